#pragma once

/* ---- Scans: testing whole blocks, and appending what passes without a branch ----
 *
 * Hits come in slot order at any width. Whole vectors are written, so an output needs a block of room to spare. */

#include "base/numbers.h"
#include "kernels/box_tests.h"
#include "kernels/copies.h"
#include "kernels/entity_tests.h"
#include "kernels/isa/ops.h"
#include "kernels/search_types.h"
#include "kernels/types.h"

SPATIALI_OP void spatiali_append_hits(spatiali_mask pass, spatiali_vu id, spatiali_vf key, spatiali_pool *pool) {
    const uint32_t flags = spatiali_flags(pass);
    spatiali_pack(pool->id + pool->count, id, flags);
    if (pool->key) spatiali_pack(pool->key + pool->count, spatiali_as_bits(key), flags);
    pool->count += spatiali_count(flags);
}

/* For a ball. */
SPATIALI_OP void spatiali_scan_block(const spatiali_index *index, const spatiali_tile *tile, uint32_t block,
                                     const spatiali_asker_lanes *asker, uint32_t tests, spatiali_pool *pool) {
    for (size_t slot = 0; slot < SPATIALI_LANES; slot += SPATIALI_WIDTH) {
        const spatiali_entity_lanes entities =
            spatiali_load_stored(index, tile, block, slot, asker->second_axis, tests);
        spatiali_vf key;
        const spatiali_mask pass = spatiali_passes_ball(asker, &entities, tests, &key);
        spatiali_append_hits(pass, entities.id, key, pool);
    }
}

SPATIALI_OP uint32_t spatiali_scan_with(spatiali_index index, const uint32_t *blocks, uint32_t block_count,
                                        const spatiali_query *query, uint32_t tests, spatiali_pool *pool) {
    const spatiali_asker_lanes asker = spatiali_splat_query(query, tests);
    spatiali_pool own = *pool;
    uint32_t done = 0;
    for (; done < block_count && own.capacity - own.count >= SPATIALI_LANES; done++) {
        spatiali_scan_block(&index, spatiali_tile_at(&index, blocks[done] / SPATIALI_LANES), blocks[done], &asker,
                            tests, &own);
    }
    pool->count = own.count;
    return done;
}

SPATIALI_KERNEL uint32_t spatiali_scan_for_shape(const spatiali_index *index, const uint32_t *blocks,
                                                 uint32_t block_count, const spatiali_query *query,
                                                 spatiali_pool *pool) {
    const uint32_t tests = query->tests & ~(uint32_t)(SPATIALI_FLAT | SPATIALI_ABOVE);
    const spatiali_asker_lanes shape = spatiali_splat_query(query, tests);
    spatiali_pool own = *pool;
    uint32_t done = 0;
    for (; done < block_count && own.capacity - own.count >= SPATIALI_LANES; done++) {
        const spatiali_tile *const tile = spatiali_tile_at(index, blocks[done] / SPATIALI_LANES);
        for (size_t slot = 0; slot < SPATIALI_LANES; slot += SPATIALI_WIDTH) {
            const spatiali_entity_lanes entities = spatiali_load_stored(index, tile, blocks[done], slot, 1, tests);
            spatiali_vf key;
            const spatiali_mask pass = spatiali_passes_shape(&shape, &entities, tests, &key);
            spatiali_append_hits(pass, entities.id, key, &own);
        }
    }
    pool->count = own.count;
    return done;
}

/* Appends the hits of as many blocks as there is room for, and returns how many blocks. */
SPATIALI_KERNEL uint32_t spatiali_scan(const spatiali_index *index, const uint32_t *blocks, uint32_t block_count,
                                       const spatiali_query *query, spatiali_pool *pool) {
    if (query->tests > SPATIALI_BALL_TESTS) return spatiali_scan_for_shape(index, blocks, block_count, query, pool);
    SPATIALI_SPECIALISE(SPATIALI_COPIES_OF_SCAN, query->tests & SPATIALI_BALL_TESTS,
                        return spatiali_scan_with(*index, blocks, block_count, query, tests, pool));
}

/* ---- Packets: gathering the candidates once, then filtering them for each asker ---- */

SPATIALI_OP uint32_t spatiali_gather_with(const spatiali_index *index, const uint32_t *blocks, uint32_t block_count,
                                          const spatiali_query *query, uint32_t tests, spatiali_gathered *gathered) {
    const spatiali_index own = *index;
    const spatiali_asker_lanes box = spatiali_splat_query(query, tests);
    const bool wants_radii = gathered->wants_radii;
    size_t count = gathered->count;
    uint32_t done = 0;
    for (; done < block_count && count <= spatiali_most_gathered(tests) - SPATIALI_LANES; done++) {
        const uint32_t block = blocks[done];
        const spatiali_tile *const tile = spatiali_tile_at(&own, block / SPATIALI_LANES);
        for (size_t slot = 0; slot < SPATIALI_LANES; slot += SPATIALI_WIDTH) {
            const spatiali_entity_lanes entities =
                spatiali_load_stored(&own, tile, block, slot, box.second_axis, tests);
            spatiali_mask pass = spatiali_near_box(&box, &entities, tests);
            if (tests & SPATIALI_LAYERS)
                pass = spatiali_both(pass, spatiali_in_layers(&box, entities.layers, entities.layers));
            const uint32_t flags = spatiali_flags(pass);
            spatiali_pack_gathered(gathered, count, &entities, flags, box.second_axis, tests);
            if (wants_radii)
                spatiali_pack(gathered->body_radius + count, spatiali_loadu(spatiali_body_radii_at(&own, block) + slot),
                              flags);
            count += spatiali_count(flags);
        }
    }
    gathered->count = (uint32_t)count;
    return done;
}

/* Appends the entities that are in reach of the query's box, from as many blocks as there is room for. Returns how
 * many blocks. */
SPATIALI_KERNEL uint32_t spatiali_gather(const spatiali_index *index, const uint32_t *blocks, uint32_t block_count,
                                         const spatiali_query *query, spatiali_gathered *gathered) {
    uint32_t done;
    SPATIALI_SPECIALISE(SPATIALI_COPIES_OF_GATHER, query->tests & SPATIALI_BALL_TESTS,
                        done = spatiali_gather_with(index, blocks, block_count, query, tests, gathered));
    for (size_t i = gathered->count, end = i + SPATIALI_LANES; i < end; i += SPATIALI_WIDTH) {
        spatiali_store(gathered->position[0] + i, spatiali_splat(SPATIALI_FAR));
        spatiali_store(gathered->position[1] + i, spatiali_splat(0));
        spatiali_store(gathered->position[2] + i, spatiali_splat(0));
        spatiali_storeu(gathered->id + i, spatiali_splatu(SPATIAL_NONE));
        spatiali_store(gathered->body_radius + i, spatiali_splat(0));
        spatiali_storeu(gathered->layers + i, spatiali_splatu(0));
        for (size_t axis = 0; (query->tests & SPATIALI_HALVES) && axis < 3; axis++)
            spatiali_store(gathered->position[axis] + i + SPATIALI_GATHERED_HALVES, spatiali_splat(0));
    }
    return done;
}

SPATIALI_OP uint32_t spatiali_filter_with(const spatiali_gathered *gathered, const spatiali_packet *packet,
                                          uint32_t lane, uint32_t tests, spatiali_pool pool) {
    const spatiali_asker_lanes asker = spatiali_splat_asker(packet, lane, tests);
    for (size_t i = 0, end = gathered->count; i < end; i += SPATIALI_WIDTH) {
        const spatiali_entity_lanes entities = spatiali_load_gathered(gathered, i, asker.second_axis, tests);
        spatiali_vf key;
        const spatiali_mask pass = spatiali_passes_ball(&asker, &entities, tests, &key);
        spatiali_append_hits(pass, entities.id, key, &pool);
    }
    return pool.count;
}

/* Appends the hits of one asker of a packet to a pool that has room for every candidate. Returns its new count. */
SPATIALI_KERNEL uint32_t spatiali_filter(const spatiali_gathered *gathered, const spatiali_packet *packet,
                                         uint32_t lane, const spatiali_pool *pool) {
    SPATIALI_SPECIALISE(SPATIALI_COPIES_OF_FILTER, packet->tests & SPATIALI_BALL_TESTS,
                        return spatiali_filter_with(gathered, packet, lane, tests, *pool));
}

#define SPATIALI_PREFETCHED_WORDS 256 /* ahead of the writing: the hardware alone loses the trail at each page */

SPATIALI_OP uint32_t spatiali_list_with(const spatiali_gathered *gathered, const spatiali_packet *packet, uint32_t lane,
                                        uint32_t tests, spatiali_list_room *room) {
    uint32_t *list = room->next;
    for (const uint32_t end = packet->count; lane < end && list <= room->last; lane++) {
        const spatiali_pool pool = {list + 1, NULL, 0, SPATIALI_GATHERED};
        list[0] = tests & SPATIALI_GENERAL ? spatiali_filter(gathered, packet, lane, &pool)
                                           : spatiali_filter_with(gathered, packet, lane, tests, pool);
        room->lists[packet->row[lane]] = list;
        spatiali_prefetch_next(packet->prefetcher);
        list += 1 + list[0];
        const uint32_t *const ahead =
            room->last - list > SPATIALI_PREFETCHED_WORDS ? list + SPATIALI_PREFETCHED_WORDS : room->last;
        SPATIALI_PREFETCH(ahead);
        SPATIALI_PREFETCH(ahead + SPATIALI_LANES);
    }
    room->next = list;
    return lane;
}

/* Writes the lists of the askers from `lane` on, while there is room. Returns the first lane that is left. */
SPATIALI_KERNEL uint32_t spatiali_list(const spatiali_gathered *gathered, const spatiali_packet *packet, uint32_t lane,
                                       spatiali_list_room *room) {
    SPATIALI_SPECIALISE(SPATIALI_COPIES_OF_LIST, packet->tests,
                        return spatiali_list_with(gathered, packet, lane, tests, room));
}

/* ---- From keys that are d2 to distances ---- */

SPATIALI_KERNEL void spatiali_take_roots(float *values, uint32_t count) {
    uint32_t i = 0;
    for (; count - i >= SPATIALI_WIDTH; i += SPATIALI_WIDTH) {
        spatiali_store(values + i, spatiali_sqrt(spatiali_load(values + i)));
    }
    for (; i < count; i++) values[i] = spatiali_sqrtf(values[i]);
}
