/* The implementation, as each platform's build compiles it. */
#ifdef __MINGW32__
#include <windows.h> /* for its macros, such as near, far, min and max */
#endif

#define SPATIAL_IMPLEMENTATION
#include "spatial.h"

#if (defined(__aarch64__) || defined(__arm64ec__)) && !defined(SIMDE_ARM_NEON_A64V8_NATIVE)
#error "SIMDe is emulating NEON"
#endif
#if defined(__wasm__) && !defined(SIMDE_WASM_SIMD128_NATIVE)
#error "SIMDe is emulating WebAssembly SIMD"
#endif
#if defined(EXPECTED_SIMDE_MINOR) && SIMDE_VERSION_MINOR != EXPECTED_SIMDE_MINOR
#error "another version of SIMDe is in use"
#endif
