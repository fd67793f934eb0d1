#pragma once

/* ---- Memory: the caller's allocator, and buffers that only grow ---- */

#include "base/numbers.h"

#define SPATIALI_CACHE_LINE 64

typedef struct spatiali_memory {
    spatial_allocator allocator; /* all null for malloc, whose address a hot reload may change */
    uint64_t held_bytes;
} spatiali_memory;

typedef struct spatiali_buffer {
    void *data;
    size_t bytes;
} spatiali_buffer;

static bool spatiali_is_allocator(const spatial_allocator *allocator) {
    return (allocator->allocate == NULL) == (allocator->release == NULL);
}

/* Sizes are worked out in 64 bits, where none can overflow, and meet size_t only here. */
static void *spatiali_allocate(const spatial_allocator *allocator, uint64_t bytes) {
    if (bytes > SIZE_MAX / 2) return NULL;
    if (allocator->allocate) return allocator->allocate(allocator->user, (size_t)bytes, SPATIALI_CACHE_LINE);
    uint8_t *const block = (uint8_t *)malloc((size_t)bytes + SPATIALI_CACHE_LINE);
    if (!block) return NULL;
    const uint8_t skipped = (uint8_t)(SPATIALI_CACHE_LINE - (uintptr_t)block % SPATIALI_CACHE_LINE);
    block[skipped - 1] = skipped;
    return block + skipped;
}

static void spatiali_release(const spatial_allocator *allocator, void *data, size_t bytes) {
    if (!data) return;
    if (allocator->release) {
        allocator->release(allocator->user, data, bytes);
    } else {
        free((uint8_t *)data - ((uint8_t *)data)[-1]);
    }
}

/* Growth adds at least an eighth, so that a slowly rising need does not allocate every frame. */
SPATIALI_INLINE uint64_t spatiali_grown(uint64_t size) { return size + size / 8; }

/* Makes room for `bytes` and keeps the first `kept_bytes`. A failure changes nothing. */
static bool spatiali_reserve(spatiali_memory *memory, spatiali_buffer *buffer, uint64_t bytes, size_t kept_bytes) {
    if (bytes <= buffer->bytes) return true;
    if (bytes < spatiali_grown(buffer->bytes)) bytes = spatiali_grown(buffer->bytes);
    void *const data = spatiali_allocate(&memory->allocator, bytes);
    if (!data) return false;
    if (kept_bytes) memcpy(data, buffer->data, kept_bytes);
    spatiali_release(&memory->allocator, buffer->data, buffer->bytes);
    memory->held_bytes += bytes - buffer->bytes;
    buffer->data = data;
    buffer->bytes = (size_t)bytes;
    return true;
}

static void spatiali_release_buffer(spatiali_memory *memory, spatiali_buffer *buffer) {
    spatiali_release(&memory->allocator, buffer->data, buffer->bytes);
    memory->held_bytes -= buffer->bytes;
    buffer->data = NULL;
    buffer->bytes = 0;
}

/* Memory from malloc cannot go to callbacks, nor the other way round. */
static spatial_status spatiali_rebind(spatiali_memory *memory, const spatial_allocator *allocator) {
    if (!allocator) return SPATIAL_OK;
    const bool same_kind = (allocator->allocate == NULL) == (memory->allocator.allocate == NULL);
    if (!spatiali_is_allocator(allocator) || !same_kind) return SPATIAL_ERROR_ARGUMENT;
    memory->allocator = *allocator;
    return SPATIAL_OK;
}
