#pragma once

/* ---- Ids: from an id to the place where the entity is stored ----
 *
 * Small ids index an array. The rest go to a hash table with linear probing, so that memory follows the
 * number of entities. Both lie in one buffer, and every unused word of it is SPATIAL_NONE. */

#include "base/allocator.h"
#include "base/numbers.h"

typedef struct spatiali_ids {
    spatiali_buffer buffer;
    uint32_t direct_count; /* ids below this are in the array */
    uint32_t bucket_count;
    uint32_t hashed_count;
} spatiali_ids;

typedef struct spatiali_bucket {
    spatial_id id;
    uint32_t place;
} spatiali_bucket;

static uint64_t spatiali_ids_bytes(uint32_t direct_count, uint32_t bucket_count) {
    return (uint64_t)direct_count * sizeof(uint32_t) + (uint64_t)bucket_count * sizeof(spatiali_bucket);
}

SPATIALI_INLINE spatiali_bucket *spatiali_buckets(const spatiali_ids *ids) {
    return (spatiali_bucket *)((uint32_t *)ids->buffer.data + ids->direct_count);
}

SPATIALI_INLINE uint32_t spatiali_home_bucket(const spatiali_ids *ids, spatial_id id) {
    return spatiali_pick(spatiali_scramble(id), ids->bucket_count);
}

SPATIALI_INLINE uint32_t spatiali_next_bucket(const spatiali_ids *ids, uint32_t index) {
    return index + 1 == ids->bucket_count ? 0 : index + 1;
}

/* The id's bucket, or the empty one that it would get. */
SPATIALI_INLINE spatiali_bucket *spatiali_bucket_of(const spatiali_ids *ids, spatial_id id) {
    spatiali_bucket *const buckets = spatiali_buckets(ids);
    uint32_t index = spatiali_home_bucket(ids, id);
    while (buckets[index].id != id && buckets[index].id != SPATIAL_NONE) index = spatiali_next_bucket(ids, index);
    return buckets + index;
}

/* SPATIAL_NONE for an unknown id. */
SPATIALI_INLINE uint32_t spatiali_place_of(const spatiali_ids *ids, spatial_id id) {
    if (id < ids->direct_count) return ((const uint32_t *)ids->buffer.data)[id];
    return ids->hashed_count ? spatiali_bucket_of(ids, id)->place : SPATIAL_NONE;
}

SPATIALI_INLINE void spatiali_set_place(spatiali_ids *ids, spatial_id id, uint32_t place) {
    if (id < ids->direct_count) {
        ((uint32_t *)ids->buffer.data)[id] = place;
        return;
    }
    spatiali_bucket *const bucket = spatiali_bucket_of(ids, id);
    ids->hashed_count += bucket->id == SPATIAL_NONE;
    SPATIAL_ASSERT(ids->hashed_count < ids->bucket_count);
    bucket->id = id;
    bucket->place = place;
}

/* For a loop over scattered ids, whose mispredicted probes would otherwise meet their cache misses one by one. */
#define SPATIALI_AHEAD 12

SPATIALI_INLINE void spatiali_expect_id(const spatiali_ids *ids, spatial_id id) {
    if (id >= ids->direct_count && ids->bucket_count > 0) {
        SPATIALI_PREFETCH(spatiali_buckets(ids) + spatiali_home_bucket(ids, id));
    }
}

/* Closes the gap with later buckets, so that there are no tombstones to clear out some day. */
static void spatiali_forget_id(spatiali_ids *ids, spatial_id id) {
    if (id < ids->direct_count) {
        spatiali_set_place(ids, id, SPATIAL_NONE);
        return;
    }
    spatiali_bucket *const buckets = spatiali_buckets(ids);
    uint32_t gap = (uint32_t)(spatiali_bucket_of(ids, id) - buckets);
    for (uint32_t i = spatiali_next_bucket(ids, gap); buckets[i].id != SPATIAL_NONE; i = spatiali_next_bucket(ids, i)) {
        /* Unsigned differences keep the order of distances around the ring. */
        if (i - spatiali_home_bucket(ids, buckets[i].id) < i - gap) continue;
        buckets[gap] = buckets[i];
        gap = i;
    }
    memset(buckets + gap, 0xFF, sizeof *buckets);
    ids->hashed_count--;
}

/* Past a load of three fifths, probes grow long. */
static bool spatiali_can_hash(const spatiali_ids *ids, uint32_t more) {
    return ((uint64_t)ids->hashed_count + more) * 5 <= (uint64_t)ids->bucket_count * 3;
}

/* The ids below this are dense enough to deserve the array. */
static uint32_t spatiali_dense_ids(uint32_t count) { return count + count / 2 + 1024; }

static void spatiali_clear_ids(spatiali_ids *ids) {
    ids->hashed_count = 0;
    if (ids->buffer.data) {
        memset(ids->buffer.data, 0xFF, (size_t)spatiali_ids_bytes(ids->direct_count, ids->bucket_count));
    }
}

/* Leaves the map empty, or after a failure as it was. */
static bool spatiali_resize_ids(spatiali_ids *ids, spatiali_memory *memory, uint32_t direct_count,
                                uint32_t bucket_count) {
    if (!spatiali_reserve(memory, &ids->buffer, spatiali_ids_bytes(direct_count, bucket_count), 0)) return false;
    ids->direct_count = direct_count;
    ids->bucket_count = bucket_count;
    spatiali_clear_ids(ids);
    return true;
}
