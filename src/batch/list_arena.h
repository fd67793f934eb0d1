#pragma once

/* ---- Chunks: the memory of lists, which jobs on many threads draw from without a lock ----
 *
 * Chunks come in powers of two, and each size has a chain that stays fixed while jobs run: taking a chunk
 * only moves a cursor. A job that finds the chain used up allocates, and the next plan chains those too. */

#include "base/allocator.h"
#include "base/atomic.h"
#include "base/numbers.h"

#define SPATIALI_SMALLEST_CHUNK \
    4096 /* ids: more wastes memory at the end of each job, fewer at the end of each chunk */
#define SPATIALI_CHUNK_SIZES 20

typedef struct spatiali_chunk {
    struct spatiali_chunk *next;
    uint64_t size; /* the ids that follow are SPATIALI_SMALLEST_CHUNK << size */
} spatiali_chunk;

typedef struct spatiali_chunks {
    spatiali_chunk *first[SPATIALI_CHUNK_SIZES];
    void *unused[SPATIALI_CHUNK_SIZES]; /* atomic: the next chunk to take */
} spatiali_chunks;

/* Relaxed order is enough: a chain is older than the jobs, and the scheduler publishes their results. */
static spatiali_chunk *spatiali_atomic_pop(void **cursor) {
    for (;;) {
        spatiali_chunk *const chunk = (spatiali_chunk *)spatiali_atomic_load_pointer(cursor);
        if (!chunk || spatiali_atomic_replace_pointer(cursor, chunk, chunk->next)) return chunk;
    }
}

static uint64_t spatiali_chunk_bytes(uint64_t size) {
    return sizeof(spatiali_chunk) + ((uint64_t)SPATIALI_SMALLEST_CHUNK << size) * sizeof(spatial_id);
}

/* Allocates a chunk onto a job's own chain. */
static spatiali_chunk *spatiali_new_chunk(const spatial_allocator *allocator, uint32_t size, spatiali_chunk **fresh) {
    spatiali_chunk *const chunk = (spatiali_chunk *)spatiali_allocate(allocator, spatiali_chunk_bytes(size));
    if (!chunk) return NULL;
    chunk->next = *fresh;
    chunk->size = size;
    *fresh = chunk;
    return chunk;
}

static void spatiali_adopt_chunks(spatiali_chunks *chunks, spatiali_chunk *fresh) {
    while (fresh) {
        spatiali_chunk *const chunk = fresh;
        fresh = chunk->next;
        chunk->next = chunks->first[chunk->size];
        chunks->first[chunk->size] = chunk;
    }
}

static void spatiali_release_chunks(const spatiali_chunks *chunks, const spatial_allocator *allocator) {
    for (uint32_t size = 0; size < SPATIALI_CHUNK_SIZES; size++) {
        for (spatiali_chunk *chunk = chunks->first[size], *next; chunk; chunk = next) {
            next = chunk->next;
            spatiali_release(allocator, chunk, (size_t)spatiali_chunk_bytes(size));
        }
    }
}
