/* A game's module: the library, and allocator callbacks that move with it. */
#define SPATIAL_IMPLEMENTATION
#include "spatial.h"

/* `user` counts the bytes held. */
static void *allocate(void *user, size_t bytes, size_t alignment) {
    *(size_t *)user += bytes;
    return aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
}

static void release(void *user, void *memory, size_t bytes) {
    *(size_t *)user -= bytes;
    free(memory);
}

spatial_allocator module_allocator(void *held_bytes) { return (spatial_allocator){allocate, release, held_bytes}; }
