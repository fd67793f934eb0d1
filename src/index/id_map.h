#pragma once

/* ---- The id map: from an id to the place where its entity is stored ----
 *
 * Small ids index a paged array. The rest go to hash tables with linear probing, so that memory follows the number of
 * entities. The array grows by a page and the tables one at a time, so no add pays for the whole map. Every unused word
 * is SPATIAL_NONE. */

#include "base/allocator.h"
#include "base/input.h"
#include "base/numbers.h"
#include "base/pages.h"

#define SPATIALI_ID_PAGE 1024     /* ids: more shorten the table of pages, and lengthen the add that opens one */
#define SPATIALI_SHORT_ID_PAGE 64 /* all that a grid of one block gets */
#define SPATIALI_SHARD_BITS 5     /* more make each growth shorter, and a small grid larger */
#define SPATIALI_SHARDS (1u << SPATIALI_SHARD_BITS)

typedef struct spatiali_bucket {
    spatial_id id;
    uint32_t place;
} spatiali_bucket;

typedef struct spatiali_shard {
    spatiali_bucket *buckets;
    uint32_t bucket_count;
    uint32_t count;
} spatiali_shard;

typedef struct spatiali_id_map {
    uint32_t direct_count; /* ids below this are in the array */
    uint32_t hashed_count;
    spatiali_pages pages;
    spatiali_buffer shards; /* empty until an id needs them */
} spatiali_id_map;

SPATIALI_INLINE uint32_t *spatiali_direct_entry(const spatiali_id_map *map, spatial_id id) {
    return (uint32_t *)spatiali_page(&map->pages, id / SPATIALI_ID_PAGE) + id % SPATIALI_ID_PAGE;
}

SPATIALI_INLINE uint32_t spatiali_shard_number(spatial_id id) {
    return spatiali_scramble(id) >> (32 - SPATIALI_SHARD_BITS);
}

SPATIALI_INLINE spatiali_shard *spatiali_shard_at(const spatiali_id_map *map, uint32_t number) {
    return (spatiali_shard *)map->shards.data + number;
}

SPATIALI_INLINE uint32_t spatiali_home_bucket(const spatiali_shard *shard, spatial_id id) {
    return spatiali_pick(spatiali_scramble(id) << SPATIALI_SHARD_BITS, shard->bucket_count);
}

SPATIALI_INLINE uint32_t spatiali_next_bucket(const spatiali_shard *shard, uint32_t index) {
    return index + 1 == shard->bucket_count ? 0 : index + 1;
}

/* The id's bucket, or the empty one that it would get. */
SPATIALI_INLINE spatiali_bucket *spatiali_bucket_of(const spatiali_shard *shard, spatial_id id) {
    uint32_t index = spatiali_home_bucket(shard, id);
    while (shard->buckets[index].id != id && shard->buckets[index].id != SPATIAL_NONE) {
        index = spatiali_next_bucket(shard, index);
    }
    return shard->buckets + index;
}

static uint32_t spatiali_hashed_place(const spatiali_id_map *map, spatial_id id) {
    if (map->hashed_count == 0) return SPATIAL_NONE;
    const spatiali_shard *const shard = spatiali_shard_at(map, spatiali_shard_number(id));
    return shard->count ? spatiali_bucket_of(shard, id)->place : SPATIAL_NONE;
}

/* SPATIAL_NONE for an unknown id. */
SPATIALI_INLINE uint32_t spatiali_place_of(const spatiali_id_map *map, spatial_id id) {
    return id < map->direct_count ? *spatiali_direct_entry(map, id) : spatiali_hashed_place(map, id);
}

static void spatiali_set_hashed_place(spatiali_id_map *map, spatial_id id, uint32_t place) {
    spatiali_shard *const shard = spatiali_shard_at(map, spatiali_shard_number(id));
    spatiali_bucket *const bucket = spatiali_bucket_of(shard, id);
    shard->count += bucket->id == SPATIAL_NONE;
    map->hashed_count += bucket->id == SPATIAL_NONE;
    SPATIAL_ASSERT(shard->count < shard->bucket_count);
    bucket->id = id;
    bucket->place = place;
}

/* A new id has been reserved. */
SPATIALI_INLINE void spatiali_set_place(spatiali_id_map *map, spatial_id id, uint32_t place) {
    if (id < map->direct_count) {
        *spatiali_direct_entry(map, id) = place;
    } else {
        spatiali_set_hashed_place(map, id, place);
    }
}

/* For a loop over scattered ids, whose mispredicted probes would otherwise meet their cache misses one by one. */
#define SPATIALI_PREFETCH_ROWS 12

SPATIALI_INLINE void spatiali_prefetch_id(const spatiali_id_map *map, spatial_id id) {
    if (id < map->direct_count || !map->shards.data) return;
    const spatiali_shard *const shard = spatiali_shard_at(map, spatiali_shard_number(id));
    if (shard->buckets) SPATIALI_PREFETCH(shard->buckets + spatiali_home_bucket(shard, id));
}

/* Backward-shift deletion, which leaves no tombstones. The id is in the map. */
static void spatiali_forget_id(spatiali_id_map *map, spatial_id id) {
    if (id < map->direct_count) {
        *spatiali_direct_entry(map, id) = SPATIAL_NONE;
        return;
    }
    spatiali_shard *const shard = spatiali_shard_at(map, spatiali_shard_number(id));
    spatiali_bucket *const buckets = shard->buckets;
    uint32_t gap = (uint32_t)(spatiali_bucket_of(shard, id) - buckets);
    SPATIAL_ASSERT(buckets[gap].id == id);
    for (uint32_t i = gap; i = spatiali_next_bucket(shard, i), buckets[i].id != SPATIAL_NONE;) {
        /* Unsigned differences keep the order of distances around the ring. */
        if (i - spatiali_home_bucket(shard, buckets[i].id) < i - gap) continue;
        buckets[gap] = buckets[i];
        gap = i;
    }
    memset(buckets + gap, 0xFF, sizeof *buckets);
    shard->count--;
    map->hashed_count--;
}

/* ---- Growth. Each step keeps the contents, after a failure too. ---- */

/* In a grid of `population` entities, the ids below this are dense enough to deserve the array. */
SPATIALI_INLINE uint32_t spatiali_dense_ids(uint32_t population) {
    return population <= SPATIALI_SHORT_ID_PAGE / 4 ? SPATIALI_SHORT_ID_PAGE
                                                    : population + population / 2 + SPATIALI_ID_PAGE;
}

static void spatiali_clear_direct(const spatiali_id_map *map, uint32_t begin, uint32_t end) {
    for (uint32_t count; begin < end; begin += count) {
        count = spatiali_minu(end - begin, SPATIALI_ID_PAGE - begin % SPATIALI_ID_PAGE);
        memset(spatiali_direct_entry(map, begin), 0xFF, count * sizeof(uint32_t));
    }
}

/* Moves the ids below `end` into the array. */
static bool spatiali_extend_direct(spatiali_id_map *map, spatiali_memory *memory, uint32_t end) {
    if (end <= map->direct_count) return true;
    end = spatiali_round_up(end, end <= SPATIALI_SHORT_ID_PAGE ? SPATIALI_SHORT_ID_PAGE : SPATIALI_ID_PAGE);
    if (!spatiali_reserve_pages(memory, &map->pages, SPATIALI_ID_PAGE * sizeof(uint32_t),
                                (uint64_t)end * sizeof(uint32_t))) {
        return false;
    }
    spatiali_clear_direct(map, map->direct_count, end);
    for (spatial_id id = map->direct_count; id < end && map->hashed_count > 0; id++) {
        const uint32_t place = *spatiali_direct_entry(map, id) = spatiali_hashed_place(map, id);
        if (place != SPATIAL_NONE) spatiali_forget_id(map, id);
    }
    map->direct_count = end;
    return true;
}

/* `to` has room for all of `from`, and loses what it held. */
static void spatiali_copy_shard(spatiali_shard *to, const spatiali_shard *from) {
    to->count = from->count;
    if (!to->buckets) return;
    if (from->buckets && to->bucket_count == from->bucket_count) {
        memcpy(to->buckets, from->buckets, to->bucket_count * sizeof *to->buckets);
        return;
    }
    memset(to->buckets, 0xFF, to->bucket_count * sizeof *to->buckets);
    for (uint32_t i = 0; from->buckets && i < from->bucket_count; i++) {
        if (from->buckets[i].id != SPATIAL_NONE) *spatiali_bucket_of(to, from->buckets[i].id) = from->buckets[i];
    }
}

static void spatiali_release_shard(spatiali_memory *memory, const spatiali_shard *shard) {
    spatiali_buffer buffer = {shard->buckets, shard->bucket_count * sizeof *shard->buckets};
    spatiali_release_buffer(memory, &buffer);
}

static bool spatiali_reserve_buckets(spatiali_id_map *map, spatiali_memory *memory, uint32_t number,
                                     uint32_t bucket_count) {
    if (!map->shards.data) {
        if (!spatiali_reserve(memory, &map->shards, SPATIALI_SHARDS * sizeof(spatiali_shard), 0)) return false;
        SPATIAL_ASSERT(map->shards.data);
        memset(map->shards.data, 0, map->shards.bytes);
    }
    spatiali_shard *const shard = spatiali_shard_at(map, number);
    if (bucket_count <= shard->bucket_count) return true;
    spatiali_buffer buffer = {NULL, 0};
    if (!spatiali_reserve(memory, &buffer, (uint64_t)bucket_count * sizeof(spatiali_bucket), 0)) return false;
    spatiali_shard grown = {(spatiali_bucket *)buffer.data, bucket_count, 0};
    spatiali_copy_shard(&grown, shard);
    spatiali_release_shard(memory, shard);
    *shard = grown;
    return true;
}

/* Makes room in a shard for `more` ids, and for those that it holds if they are `kept`. Past a load of three fifths
 * probes grow long, so it then grows to a load of two fifths. */
static bool spatiali_reserve_shard(spatiali_id_map *map, spatiali_memory *memory, uint32_t number, uint32_t more,
                                   bool kept) {
    const spatiali_shard none = {NULL, 0, 0}, *const shard = map->shards.data ? spatiali_shard_at(map, number) : &none;
    const uint32_t count = more + (kept ? shard->count : 0);
    if ((uint64_t)count * 5 <= (uint64_t)shard->bucket_count * 3) return true;
    return spatiali_reserve_buckets(map, memory, number, 2 * count + count / 2 + 4);
}

/* Makes room for one new id, which brings the grid to `population`. */
SPATIALI_INLINE bool spatiali_reserve_id(spatiali_id_map *map, spatiali_memory *memory, spatial_id id,
                                         uint32_t population) {
    if (id < map->direct_count) return true;
    if (id < spatiali_dense_ids(population) && !spatiali_extend_direct(map, memory, map->direct_count + 1))
        return false;
    return id < map->direct_count || spatiali_reserve_shard(map, memory, spatiali_shard_number(id), 1, true);
}

/* Makes room for a column of ids, beside the present ones if those are `kept`. */
static bool spatiali_reserve_ids(spatiali_id_map *map, spatiali_memory *memory, const spatial_uints *ids,
                                 uint32_t count, uint32_t population, bool kept) {
    if (!ids->data) return spatiali_extend_direct(map, memory, count);
    const uint32_t dense = spatiali_dense_ids(population);
    uint32_t dense_end = 0, highest = 0;
    for (uint32_t row = 0; row < count; row++) {
        const spatial_id id = spatiali_word_at(ids->data, ids->stride, row);
        dense_end = spatiali_maxu(dense_end, id < dense ? id + 1 : 0);
        highest = spatiali_maxu(highest, id);
    }
    if (!spatiali_extend_direct(map, memory, dense_end)) return false;
    uint32_t more[SPATIALI_SHARDS] = {0};
    for (uint32_t row = 0; highest >= map->direct_count && row < count; row++) {
        const spatial_id id = spatiali_word_at(ids->data, ids->stride, row);
        if (id < map->direct_count || (kept && spatiali_hashed_place(map, id) != SPATIAL_NONE)) continue;
        more[spatiali_shard_number(id)]++;
    }
    for (uint32_t number = 0; number < SPATIALI_SHARDS; number++) {
        if (more[number] > 0 && !spatiali_reserve_shard(map, memory, number, more[number], kept)) return false;
    }
    return true;
}

/* ---- The whole map ---- */

/* What spatiali_clear_ids writes. */
static uint64_t spatiali_id_map_words(const spatiali_id_map *map) {
    uint64_t words = map->direct_count;
    for (uint32_t number = 0; map->hashed_count > 0 && number < SPATIALI_SHARDS; number++) {
        words += 2 * (uint64_t)spatiali_shard_at(map, number)->bucket_count;
    }
    return words;
}

static void spatiali_clear_ids(spatiali_id_map *map) {
    const spatiali_shard none = {NULL, 0, 0};
    spatiali_clear_direct(map, 0, map->direct_count);
    for (uint32_t number = 0; map->hashed_count > 0 && number < SPATIALI_SHARDS; number++) {
        spatiali_copy_shard(spatiali_shard_at(map, number), &none);
    }
    map->hashed_count = 0;
}

static bool spatiali_reserve_id_copy(spatiali_id_map *map, spatiali_memory *memory, const spatiali_id_map *source) {
    for (uint32_t number = 0; source->hashed_count > 0 && number < SPATIALI_SHARDS; number++) {
        if (!spatiali_reserve_buckets(map, memory, number, spatiali_shard_at(source, number)->bucket_count))
            return false;
    }
    return spatiali_extend_direct(map, memory, source->direct_count);
}

static void spatiali_copy_ids(spatiali_id_map *map, const spatiali_id_map *source) {
    const spatiali_shard none = {NULL, 0, 0};
    map->direct_count = source->direct_count;
    for (spatial_id id = 0; id < map->direct_count; id += SPATIALI_ID_PAGE) {
        memcpy(spatiali_direct_entry(map, id), spatiali_direct_entry(source, id),
               spatiali_minu(map->direct_count - id, SPATIALI_ID_PAGE) * sizeof(uint32_t));
    }
    for (uint32_t number = 0; (map->hashed_count > 0 || source->hashed_count > 0) && number < SPATIALI_SHARDS;
         number++) {
        spatiali_copy_shard(spatiali_shard_at(map, number),
                            source->hashed_count > 0 ? spatiali_shard_at(source, number) : &none);
    }
    map->hashed_count = source->hashed_count;
}

static void spatiali_release_ids(spatiali_id_map *map, spatiali_memory *memory) {
    for (uint32_t number = 0; map->shards.data && number < SPATIALI_SHARDS; number++) {
        spatiali_release_shard(memory, spatiali_shard_at(map, number));
    }
    spatiali_release_buffer(memory, &map->shards);
    spatiali_release_pages(memory, &map->pages);
}
