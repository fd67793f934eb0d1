#pragma once

/* ---- Ordering within the caller's own buffers, since a query may not allocate ---- */

#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/search_types.h"

/* The best `capacity` hits so far, with the worst on top. It lies in an array of ids or of matches. */
typedef struct spatiali_heap {
    spatial_id *ids;
    spatial_match *matches; /* whose `distance` holds the key for now */
    uint32_t count;
    uint32_t capacity;
} spatiali_heap;

SPATIALI_INLINE spatial_match spatiali_heap_at(const spatiali_heap *heap, uint32_t index) {
    if (heap->matches) return heap->matches[index];
    const spatial_match hit = {heap->ids[index], 0, 0};
    return hit;
}

SPATIALI_INLINE void spatiali_heap_put(const spatiali_heap *heap, uint32_t index, spatial_match hit) {
    if (heap->matches) {
        heap->matches[index] = hit;
    } else {
        heap->ids[index] = hit.id;
    }
}

SPATIALI_INLINE bool spatiali_is_better(spatial_match a, spatial_match b) {
    return SPATIALI_SCALAR(precedes)(a.distance, a.id, b.distance, b.id);
}

/* Puts a hit at `index`, or as far below as it belongs. */
static void spatiali_sift_down(const spatiali_heap *heap, uint32_t index, spatial_match hit) {
    while (index < heap->count / 2) {
        uint32_t child = 2 * index + 1;
        if (child + 1 < heap->count) {
            child += spatiali_is_better(spatiali_heap_at(heap, child), spatiali_heap_at(heap, child + 1));
        }
        if (!spatiali_is_better(hit, spatiali_heap_at(heap, child))) break;
        spatiali_heap_put(heap, index, spatiali_heap_at(heap, child));
        index = child;
    }
    spatiali_heap_put(heap, index, hit);
}

static void spatiali_heapify(const spatiali_heap *heap) {
    for (uint32_t index = heap->count / 2; index-- > 0;) spatiali_sift_down(heap, index, spatiali_heap_at(heap, index));
}

/* The hits are put in heap order only once they fill it. Its capacity is not 0. */
SPATIALI_INLINE void spatiali_offer(spatiali_heap *heap, spatial_id id, float key) {
    const spatial_match hit = {id, key, 0};
    if (heap->count < heap->capacity) {
        spatiali_heap_put(heap, heap->count++, hit);
        if (heap->count == heap->capacity) spatiali_heapify(heap);
    } else if (spatiali_is_better(hit, spatiali_heap_at(heap, 0))) {
        spatiali_sift_down(heap, 0, hit);
    }
}

/* Best first. */
static void spatiali_sort_heap(spatiali_heap heap) {
    if (heap.count < heap.capacity) spatiali_heapify(&heap);
    while (heap.count > 1) {
        const spatial_match last = spatiali_heap_at(&heap, --heap.count);
        spatiali_heap_put(&heap, heap.count, spatiali_heap_at(&heap, 0));
        spatiali_sift_down(&heap, 0, last);
    }
}

#define SPATIALI_ENUMERATED_IDS 64 /* sorted by counting, in time that grows as the square */

SPATIALI_STATIC_ASSERT(enumerated_ids_are_whole_vectors, SPATIALI_ENUMERATED_IDS % SPATIALI_LANES == 0);

/* Halves the range of values until few are left, which for distinct ids takes at most 32 levels. */
static void spatiali_sort_ids(spatial_backend backend, spatial_id *ids, uint32_t count) {
    SPATIAL_ASSERT(ids || count == 0);
    while (count > SPATIALI_ENUMERATED_IDS) {
        uint32_t lowest = SPATIAL_NONE, highest = 0, below = 0;
        for (uint32_t i = 0; i < count; i++) {
            lowest = spatiali_minu(lowest, ids[i]);
            highest = spatiali_maxu(highest, ids[i]);
        }
        for (uint32_t i = 0; i < count; i++) {
            const spatial_id id = ids[i];
            ids[i] = ids[below];
            ids[below] = id;
            below += id <= lowest + (highest - lowest) / 2;
        }
        spatiali_sort_ids(backend, ids + below, count - below);
        count = below;
    }
    if (count < 2) return;
    spatial_id copy[SPATIALI_ENUMERATED_IDS];
    uint32_t ranks[SPATIALI_ENUMERATED_IDS];
    memset(copy + spatiali_round_up(count, SPATIALI_LANES) - SPATIALI_LANES, 0xFF, SPATIALI_LANES * sizeof *copy);
    memcpy(copy, ids, count * sizeof *ids);
    SPATIALI_RUN(backend, rank_ids, copy, count, ranks);
    SPATIALI_NO_VECTORIZE
    for (uint32_t i = 0; i < count; i++) ids[ranks[i]] = copy[i];
}
