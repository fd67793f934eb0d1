/* The one file that emits the implementation, for the libraries that CMake builds. */
#if defined(SPATIALI_EXPORT) && defined(_WIN32)
#define SPATIAL_API __declspec(dllexport)
#elif defined(SPATIALI_EXPORT)
#define SPATIAL_API __attribute__((visibility("default")))
#endif

#define SPATIAL_IMPLEMENTATION
#include "spatial.h"
