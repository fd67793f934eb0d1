/* Stands in for assert.h, math.h, stdlib.h and string.h: all that the library may ask of a C library.
 * Also for windows.h, which SIMDe includes and in C11 does not need. */
#ifndef LIBC_H
#define LIBC_H

#include <stddef.h>

#define INFINITY __builtin_inff()
#define assert(condition) ((condition) ? (void)0 : __builtin_trap())

#ifdef __cplusplus
extern "C" {
#endif

double fabs(double value);
double floor(double value);
double sqrt(double value);
float fabsf(float value);
float fmodf(float dividend, float divisor);
float sqrtf(float value);

void *malloc(size_t bytes);
void free(void *memory);

void *memcpy(void *to, const void *from, size_t bytes);
void *memmove(void *to, const void *from, size_t bytes);
void *memset(void *to, int byte, size_t bytes);
int memcmp(const void *a, const void *b, size_t bytes);

#ifdef __cplusplus
}
#endif
#endif
