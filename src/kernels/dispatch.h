#pragma once

/* ---- Backends: the kernels compiled once for each width, and the choice between them ---- */

#include "base/numbers.h"
#include "kernels/types.h"

/* The NEON of 32-bit ARM flushes denormals and has no exact square root, so it cannot give our answers. */
#if defined(SPATIAL_NO_SIMD) || defined(__arm__) || defined(_M_ARM) || \
    (defined(__wasm__) && !defined(__wasm_simd128__)) || (defined(__i386__) && !defined(__SSE2__))
#define SPATIALI_WIDEST 1
#elif defined(SPATIALI_X86)
#define SPATIALI_WIDEST 16
#else
#define SPATIALI_WIDEST 4
#endif

#ifndef SPATIALI_JOINED

/* Before the join there is one copy of the kernels, the scalar one, and its names have no suffix. */
#include "kernels/backend.h"
#define SPATIALI_RUN(backend, kernel, ...) ((void)(backend), spatiali_##kernel(__VA_ARGS__))

#else /* SPATIALI_JOINED */

/* The scalar copy of a kernel, an operation or a type. */
#define SPATIALI_SCALAR(name) spatiali_##name##_scalar

#define SPATIALI_WIDTH 1
#include "kernels/backend.h"
#if SPATIALI_WIDEST >= 4
#define SPATIALI_WIDTH 4
#include "kernels/backend.h"
#endif
#if SPATIALI_WIDEST == 16
#define SPATIALI_WIDTH 8
#include "kernels/backend.h"
#define SPATIALI_WIDTH 16
#include "kernels/backend.h"
#endif

/* Calls a kernel. A backend is a number, never a function pointer, which a hot reload would break. */
#if SPATIALI_WIDEST == 16
#define SPATIALI_RUN(backend, kernel, ...)                                             \
    ((backend) == SPATIAL_BACKEND_AVX512    ? spatiali_##kernel##_avx512(__VA_ARGS__)  \
     : (backend) == SPATIAL_BACKEND_AVX2    ? spatiali_##kernel##_avx2(__VA_ARGS__)    \
     : (backend) == SPATIAL_BACKEND_SIMD128 ? spatiali_##kernel##_simd128(__VA_ARGS__) \
                                            : spatiali_##kernel##_scalar(__VA_ARGS__))
#elif SPATIALI_WIDEST == 4
#define SPATIALI_RUN(backend, kernel, ...)                                           \
    ((backend) == SPATIAL_BACKEND_SIMD128 ? spatiali_##kernel##_simd128(__VA_ARGS__) \
                                          : spatiali_##kernel##_scalar(__VA_ARGS__))
#else
#define SPATIALI_RUN(backend, kernel, ...) ((void)(backend), spatiali_##kernel##_scalar(__VA_ARGS__))
#endif

#endif /* SPATIALI_JOINED */

#if SPATIALI_WIDEST == 16

typedef struct spatiali_registers {
    uint32_t eax, ebx, ecx, edx;
} spatiali_registers;

static spatiali_registers spatiali_cpuid(uint32_t leaf) {
    spatiali_registers out;
#ifdef SPATIALI_MSVC
    int words[4];
    __cpuidex(words, (int)leaf, 0);
    memcpy(&out, words, sizeof out);
#else
    __asm__("cpuid" : "=a"(out.eax), "=b"(out.ebx), "=c"(out.ecx), "=d"(out.edx) : "a"(leaf), "c"(0));
#endif
    return out;
}

/* The registers that the operating system saves between threads. */
static uint32_t spatiali_saved_registers(void) {
#ifdef SPATIALI_MSVC
    return (uint32_t)_xgetbv(0);
#else
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
#endif
}

/* Each backend's CPU has the narrower ones too. */
static spatial_backend spatiali_best_backend(void) {
    const uint32_t popcnt_xsave_avx = 1u << 23 | 1u << 27 | 1u << 28;
    const uint32_t bmi1_avx2_bmi2 = 1u << 3 | 1u << 5 | 1u << 8;
    const uint32_t avx512f = 1u << 16, ymm_state = 0x06, zmm_state = 0xE6;
    if (spatiali_cpuid(0).eax < 7) return SPATIAL_BACKEND_SIMD128;
    if ((spatiali_cpuid(1).ecx & popcnt_xsave_avx) != popcnt_xsave_avx) return SPATIAL_BACKEND_SIMD128;
    const uint32_t features = spatiali_cpuid(7).ebx, saved = spatiali_saved_registers();
    if ((features & bmi1_avx2_bmi2) != bmi1_avx2_bmi2 || (saved & ymm_state) != ymm_state) {
        return SPATIAL_BACKEND_SIMD128;
    }
    return (features & avx512f) && (saved & zmm_state) == zmm_state ? SPATIAL_BACKEND_AVX512 : SPATIAL_BACKEND_AVX2;
}

#else

static spatial_backend spatiali_best_backend(void) {
    return SPATIALI_WIDEST == 4 ? SPATIAL_BACKEND_SIMD128 : SPATIAL_BACKEND_SCALAR;
}

#endif
