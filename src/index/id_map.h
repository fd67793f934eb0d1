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
#include "base/reservation.h"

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
    uint32_t salt; /* which may differ between runs, so nothing may follow the order of the buckets */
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
    return spatiali_pick(spatiali_scramble(id ^ shard->salt), shard->bucket_count);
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

/* ---- Growth ---- */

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

/* Moves the ids below the argument into the array. */
static void spatiali_extend_direct(spatiali_memory *memory, const spatiali_growth *growth) {
    (void)memory;
    spatiali_id_map *const map = (spatiali_id_map *)growth->owner;
    const uint32_t end = (uint32_t)growth->argument;
    spatiali_clear_direct(map, map->direct_count, end);
    for (spatial_id id = map->direct_count; id < end && map->hashed_count > 0; id++) {
        const uint32_t place = *spatiali_direct_entry(map, id) = spatiali_hashed_place(map, id);
        if (place != SPATIAL_NONE) spatiali_forget_id(map, id);
    }
    map->direct_count = end;
}

/* Reserves the array for the ids below `end`, and returns the length that it will have. */
static uint32_t spatiali_reserve_direct(spatiali_reservation *reservation, spatiali_id_map *map, uint32_t end) {
    if (end <= map->direct_count) return map->direct_count;
    end = spatiali_round_up(end, end <= SPATIALI_SHORT_ID_PAGE ? SPATIALI_SHORT_ID_PAGE : SPATIALI_ID_PAGE);
    spatiali_reserve_pages(reservation, &map->pages, SPATIALI_ID_PAGE * sizeof(uint32_t),
                           (uint64_t)end * sizeof(uint32_t));
    spatiali_reserve_for(reservation, 0, spatiali_extend_direct, map, end);
    return end;
}

/* For a map with no id from `end` on. It keeps its pages. */
SPATIALI_INLINE void spatiali_shorten_direct(spatiali_id_map *map, uint32_t end) {
    if (end < map->direct_count)
        map->direct_count = spatiali_minu(spatiali_round_up(end, SPATIALI_ID_PAGE), map->direct_count);
}

/* `to` has room for all of `from`, and loses what it held. */
SPATIALI_APART void spatiali_copy_shard(spatiali_shard *to, const spatiali_shard *from) {
    to->count = from->count;
    if (!to->buckets) return;
    if (from->buckets && to->bucket_count == from->bucket_count) {
        memcpy(to->buckets, from->buckets, to->bucket_count * sizeof *to->buckets);
        to->salt = from->salt;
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

static void spatiali_install_shard(spatiali_memory *memory, const spatiali_growth *growth) {
    spatiali_shard *const shard = (spatiali_shard *)growth->owner;
    spatiali_shard grown = {(spatiali_bucket *)growth->room.data,
                            (uint32_t)(growth->room.bytes / sizeof(spatiali_bucket)), 0,
                            spatiali_salt_of(growth->room.data)};
    spatiali_copy_shard(&grown, shard);
    spatiali_release_shard(memory, shard);
    *shard = grown;
}

/* Returns where the shards will be, or null if the reservation has failed. */
static spatiali_shard *spatiali_reserve_shards(spatiali_reservation *reservation, spatiali_id_map *map) {
    const size_t bytes = SPATIALI_SHARDS * sizeof(spatiali_shard);
    void *const shards = spatiali_reserve(reservation, &map->shards, bytes, 0);
    if (shards && !map->shards.data) memset(shards, 0, bytes);
    return (spatiali_shard *)shards;
}

static void spatiali_reserve_buckets(spatiali_reservation *reservation, spatiali_shard *shard, uint32_t bucket_count) {
    if (bucket_count <= shard->bucket_count) return;
    spatiali_reserve_for(reservation, (uint64_t)bucket_count * sizeof(spatiali_bucket), spatiali_install_shard, shard,
                         0);
}

/* For `count` ids in all. Past a load of three fifths probes grow long, so it then grows to a load of two fifths. */
static void spatiali_reserve_shard(spatiali_reservation *reservation, spatiali_shard *shard, uint32_t count) {
    if ((uint64_t)count * 5 <= (uint64_t)shard->bucket_count * 3) return;
    spatiali_reserve_buckets(reservation, shard, 2 * count + count / 2 + 4);
}

/* For one new id, which brings the grid to `population`. */
static void spatiali_reserve_id(spatiali_reservation *reservation, spatiali_id_map *map, spatial_id id,
                                uint32_t population) {
    if (id < map->direct_count) return;
    if (id < spatiali_dense_ids(population) && id < spatiali_reserve_direct(reservation, map, map->direct_count + 1))
        return;
    spatiali_shard *const shards = spatiali_reserve_shards(reservation, map);
    const uint32_t number = spatiali_shard_number(id);
    if (shards) spatiali_reserve_shard(reservation, shards + number, shards[number].count + 1);
}

/* For so many more ids in each shard, beside the present ones if those are `kept`. */
static void spatiali_reserve_hashed(spatiali_reservation *reservation, spatiali_id_map *map,
                                    const uint32_t more[SPATIALI_SHARDS], bool kept) {
    spatiali_shard *const shards = spatiali_reserve_shards(reservation, map);
    for (uint32_t number = 0; shards && number < SPATIALI_SHARDS; number++)
        spatiali_reserve_shard(reservation, shards + number, more[number] + (kept ? shards[number].count : 0));
}

/* For the ids of some parts, beside the present ones if those are `kept`. */
static void spatiali_reserve_ids(spatiali_reservation *reservation, spatiali_id_map *map, const spatial_entities *parts,
                                 uint32_t part_count, uint32_t population, bool kept) {
    const uint32_t dense = spatiali_dense_ids(population);
    uint32_t dense_end = 0, end = 0;
    for (uint32_t i = 0, first = 0; i < part_count; first += parts[i++].count) {
        const bool are_dense_rows = !parts[i].id.data && parts[i].count > 0 && first + parts[i].count <= dense;
        for (uint32_t row = are_dense_rows ? parts[i].count - 1 : 0; row < parts[i].count; row++) {
            const spatial_id id = spatiali_uint_at(&parts[i].id, row, first + row);
            dense_end = spatiali_maxu(dense_end, id < dense ? id + 1 : 0);
            end = spatiali_maxu(end, id + 1);
        }
    }
    const uint32_t direct_count = spatiali_reserve_direct(reservation, map, dense_end);
    if (end <= direct_count) return;
    uint32_t more[SPATIALI_SHARDS] = {0};
    for (uint32_t i = 0, first = 0; i < part_count; first += parts[i++].count) {
        for (uint32_t row = 0; row < parts[i].count; row++) {
            const spatial_id id = spatiali_uint_at(&parts[i].id, row, first + row);
            if (id >= direct_count && !(kept && spatiali_hashed_place(map, id) != SPATIAL_NONE))
                more[spatiali_shard_number(id)]++;
        }
    }
    spatiali_reserve_hashed(reservation, map, more, kept);
}

/* ---- The whole map ---- */

static uint64_t spatiali_hashed_words(const spatiali_id_map *map) {
    uint64_t words = 0;
    for (uint32_t number = 0; map->shards.data && number < SPATIALI_SHARDS; number++)
        words += 2 * (uint64_t)spatiali_shard_at(map, number)->bucket_count;
    return words;
}

/* What spatiali_clear_ids writes. */
SPATIALI_INLINE uint64_t spatiali_id_map_words(const spatiali_id_map *map) {
    return map->direct_count + (map->hashed_count > 0 ? spatiali_hashed_words(map) : 0);
}

static void spatiali_clear_ids(spatiali_id_map *map) {
    const spatiali_shard none = {NULL, 0, 0, 0};
    spatiali_clear_direct(map, 0, map->direct_count);
    for (uint32_t number = 0; map->hashed_count > 0 && number < SPATIALI_SHARDS; number++) {
        spatiali_copy_shard(spatiali_shard_at(map, number), &none);
    }
    map->hashed_count = 0;
}

static void spatiali_reserve_id_copy(spatiali_reservation *reservation, spatiali_id_map *map,
                                     const spatiali_id_map *source) {
    spatiali_shard *const shards = source->hashed_count > 0 ? spatiali_reserve_shards(reservation, map) : NULL;
    for (uint32_t number = 0; shards && number < SPATIALI_SHARDS; number++) {
        spatiali_reserve_buckets(reservation, shards + number, spatiali_shard_at(source, number)->bucket_count);
    }
    spatiali_reserve_direct(reservation, map, source->direct_count);
}

static void spatiali_copy_ids(spatiali_id_map *map, const spatiali_id_map *source) {
    const spatiali_shard none = {NULL, 0, 0, 0};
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
