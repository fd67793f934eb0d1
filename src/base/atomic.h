#pragma once

/* ---- Atomics, through compiler built-ins, since C99 has none ----
 *
 * Those on numbers are relaxed, since the caller's scheduler publishes what jobs write. Those on pointers acquire and
 * release, so that one job can hand another a new chunk.
 *     add               returns the new total
 *     replace_pointer   is a compare-and-swap, and returns whether it found `expected` */

#include "base/platform.h"

#ifdef SPATIALI_MSVC

typedef uint64_t spatiali_atomic_u64;

SPATIALI_INLINE int32_t spatiali_atomic_load(const int32_t *word) { return *(const volatile int32_t *)word; }
SPATIALI_INLINE void spatiali_atomic_store(int32_t *word, int32_t value) {
    _InterlockedExchange((volatile long *)word, value);
}

/* By compare-and-swap, since 32-bit x86 has no 64-bit atomic addition. */
SPATIALI_INLINE uint64_t spatiali_atomic_add(spatiali_atomic_u64 *total, uint64_t more) {
    for (__int64 seen = 0, was;; seen = was) {
        was = _InterlockedCompareExchange64((volatile __int64 *)total, seen + (__int64)more, seen);
        if (was == seen) return (uint64_t)was + more;
    }
}
SPATIALI_INLINE uint64_t spatiali_atomic_load_u64(spatiali_atomic_u64 *total) { return spatiali_atomic_add(total, 0); }

SPATIALI_INLINE void *spatiali_atomic_load_pointer(void **pointer) {
    return _InterlockedCompareExchangePointer((void *volatile *)pointer, NULL, NULL);
}
SPATIALI_INLINE bool spatiali_atomic_replace_pointer(void **pointer, void *expected, void *desired) {
    return _InterlockedCompareExchangePointer((void *volatile *)pointer, desired, expected) == expected;
}

#else

/* On 32-bit x86 a plain uint64_t member is aligned to only 4 bytes, too few for an atomic instruction. */
typedef uint64_t spatiali_atomic_u64 __attribute__((aligned(8)));

SPATIALI_INLINE int32_t spatiali_atomic_load(const int32_t *word) { return __atomic_load_n(word, __ATOMIC_RELAXED); }
/* Not an addition of 0, which Clang 14 turns into a load that has lost its alignment and needs libatomic. */
SPATIALI_INLINE uint64_t spatiali_atomic_load_u64(const spatiali_atomic_u64 *total) {
    return __atomic_load_n(total, __ATOMIC_RELAXED);
}
/* NOLINTBEGIN(readability-non-const-parameter): the check does not see these built-ins write */
SPATIALI_INLINE void spatiali_atomic_store(int32_t *word, int32_t value) {
    __atomic_store_n(word, value, __ATOMIC_RELAXED);
}
SPATIALI_INLINE uint64_t spatiali_atomic_add(spatiali_atomic_u64 *total, uint64_t more) {
    return __atomic_add_fetch(total, more, __ATOMIC_RELAXED);
}
/* NOLINTEND(readability-non-const-parameter) */

SPATIALI_INLINE void *spatiali_atomic_load_pointer(void *const *pointer) {
    return __atomic_load_n(pointer, __ATOMIC_ACQUIRE);
}
SPATIALI_INLINE bool spatiali_atomic_replace_pointer(void **pointer, void *expected, void *desired) {
    return __atomic_compare_exchange_n(pointer, &expected, desired, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

#endif
