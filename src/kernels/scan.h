#pragma once

/* ---- Scans: testing whole blocks, and appending what passes without a branch ----
 *
 * Hits come in slot order at any width. Whole vectors are written, so an output needs a block of room to spare. */

#include "base/numbers.h"
#include "kernels/box_tests.h"
#include "kernels/entity_tests.h"
#include "kernels/isa/ops.h"
#include "kernels/search_types.h"
#include "kernels/types.h"

/* `keys` may be null. Returns the new count. */
SPATIALI_OP size_t spatiali_append_hits(spatiali_mask pass, spatiali_vu id, spatiali_vf key, spatial_id *ids,
                                        float *keys, size_t count) {
    const uint32_t flags = spatiali_flags(pass);
    spatiali_pack(ids + count, id, flags);
    if (keys) spatiali_pack(keys + count, spatiali_as_bits(key), flags);
    return count + spatiali_count(flags);
}

SPATIALI_OP uint32_t spatiali_scan_with(const spatiali_index *index, const uint32_t *blocks, uint32_t block_count,
                                        const spatiali_query *query, uint32_t tests, spatial_hits *hits) {
    const spatiali_index own = *index;
    const spatiali_askers askers = spatiali_splat_query(query, tests);
    const spatial_hits to = *hits;
    size_t count = to.count;
    uint32_t done = 0;
    for (; done < block_count && to.capacity - count >= SPATIALI_LANES; done++) {
        const spatiali_source source = spatiali_source_at(&own, blocks[done], tests);
        for (size_t slot = 0; slot < SPATIALI_LANES; slot += SPATIALI_WIDTH) {
            const spatiali_entities entities = spatiali_load_stored(&source, slot, askers.second_axis, tests);
            spatiali_vf key;
            const spatiali_mask pass = spatiali_passes(&askers, &entities, tests, &key);
            count = spatiali_append_hits(pass, entities.id, key, to.ids, to.distances, count);
        }
    }
    hits->count = (uint32_t)count;
    return done;
}

#define SPATIALI_PREFETCHED_BLOCKS 32 /* more would only queue up */

/* Appends the hits of as many blocks as there is room for, with keys in place of distances. Returns how many blocks. */
SPATIALI_KERNEL uint32_t spatiali_scan(const spatiali_index *index, const uint32_t *blocks, uint32_t block_count,
                                       const spatiali_query *query, spatial_hits *hits) {
    /* Narrow vectors take so many steps over a block that the CPU would not reach the next ones' misses by itself. */
    for (uint32_t i = 0; SPATIALI_WIDTH < SPATIALI_LANES && i < spatiali_minu(block_count, SPATIALI_PREFETCHED_BLOCKS);
         i++) {
        spatiali_prefetch_block(spatiali_block_at(index, blocks[i]));
    }
    const uint32_t tests = query->tests;
    if (tests == 0) return spatiali_scan_with(index, blocks, block_count, query, 0, hits);
#if SPATIALI_WIDTH >= 8
    if (tests == SPATIALI_SEGMENT) return spatiali_scan_with(index, blocks, block_count, query, SPATIALI_SEGMENT, hits);
#endif
#if SPATIALI_WIDTH > 1
    if (tests == SPATIALI_FLAT) return spatiali_scan_with(index, blocks, block_count, query, SPATIALI_FLAT, hits);
#endif
    return spatiali_scan_with(index, blocks, block_count, query, tests, hits);
}

/* ---- Packets: gathering the candidates once, then filtering them for each asker ---- */

SPATIALI_OP uint32_t spatiali_gather_with(const spatiali_index *index, const uint32_t *blocks, uint32_t block_count,
                                          const spatiali_query *query, uint32_t tests, spatiali_gathered *gathered) {
    const spatiali_index own = *index;
    const spatiali_askers box = spatiali_splat_query(query, tests);
    size_t count = gathered->count;
    uint32_t done = 0;
    for (; done < block_count && count <= SPATIALI_GATHERED - SPATIALI_LANES; done++) {
        const spatiali_source source = spatiali_source_at(&own, blocks[done], tests);
        for (size_t slot = 0; slot < SPATIALI_LANES; slot += SPATIALI_WIDTH) {
            const spatiali_entities entities = spatiali_load_stored(&source, slot, box.second_axis, tests);
            spatiali_mask pass = spatiali_may_reach(&box, spatiali_least_d2_at(&box, entities.position, tests),
                                                    entities.body_radius, tests);
            if (tests & SPATIALI_LAYERS)
                pass = spatiali_both(pass, spatiali_in_layers(&box, entities.layers, entities.layers));
            const uint32_t flags = spatiali_flags(pass);
            spatiali_pack(gathered->position[0] + count, spatiali_as_bits(entities.position.x), flags);
            spatiali_pack(gathered->position[box.second_axis] + count, spatiali_as_bits(entities.position.y), flags);
            if (!(tests & SPATIALI_FLAT))
                spatiali_pack(gathered->position[2] + count, spatiali_as_bits(entities.position.z), flags);
            spatiali_pack(gathered->id + count, entities.id, flags);
            if (tests & SPATIALI_SURFACE)
                spatiali_pack(gathered->body_radius + count, spatiali_as_bits(entities.body_radius), flags);
            if (tests & SPATIALI_LAYERS) spatiali_pack(gathered->layers + count, entities.layers, flags);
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
    const uint32_t tests = query->tests & ~(uint32_t)(SPATIALI_CONE | SPATIALI_ABOVE);
    const uint32_t done =
        tests == 0 ? spatiali_gather_with(index, blocks, block_count, query, 0, gathered)
        : SPATIALI_WIDTH > 1 && tests == SPATIALI_FLAT
            ? spatiali_gather_with(index, blocks, block_count, query, SPATIALI_FLAT, gathered)
            : spatiali_gather_with(index, blocks, block_count, query, tests & SPATIALI_BATCH_TESTS, gathered);
    const size_t end = gathered->count;
    spatiali_store(gathered->position[0] + end, spatiali_splat(SPATIALI_FAR));
    spatiali_store(gathered->position[1] + end, spatiali_splat(0));
    spatiali_store(gathered->position[2] + end, spatiali_splat(0));
    spatiali_storeu(gathered->id + end, spatiali_splatu(SPATIAL_NONE));
    if (tests & SPATIALI_SURFACE) spatiali_store(gathered->body_radius + end, spatiali_splat(0));
    if (tests & SPATIALI_LAYERS) spatiali_storeu(gathered->layers + end, spatiali_splatu(0));
    return done;
}

SPATIALI_OP uint32_t spatiali_filter_with(const spatiali_gathered *gathered, const spatiali_packet *packet,
                                          uint32_t lane, uint32_t tests, spatial_id *ids, float *keys) {
    const spatiali_askers asker = spatiali_splat_asker(packet, lane, tests);
    const size_t end = gathered->count;
    size_t count = 0;
    for (size_t i = 0; i < end; i += SPATIALI_WIDTH) {
        const spatiali_entities entities = spatiali_load_gathered(gathered, i, asker.second_axis, tests);
        spatiali_vf key;
        const spatiali_mask pass = spatiali_passes_ball(&asker, &entities, tests, &key);
        count = spatiali_append_hits(pass, entities.id, key, ids, keys, count);
    }
    return (uint32_t)count;
}

/* Writes the hits of one asker of a packet, and their keys if `keys` is not null. Returns how many. */
SPATIALI_KERNEL uint32_t spatiali_filter(const spatiali_gathered *gathered, const spatiali_packet *packet,
                                         uint32_t lane, spatial_id *ids, float *keys) {
#if SPATIALI_WIDTH == 16
    if (spatiali_askers_tests(packet) == 0 && keys) return spatiali_filter_with(gathered, packet, lane, 0, ids, keys);
#endif
    return spatiali_filter_with(gathered, packet, lane, spatiali_askers_tests(packet), ids, keys);
}

#define SPATIALI_PREFETCHED_WORDS 256 /* ahead of the writing: the hardware alone loses the trail at each page */

SPATIALI_OP uint32_t spatiali_list_with(const spatiali_gathered *gathered, const spatiali_packet *packet, uint32_t lane,
                                        uint32_t tests, bool is_common, uint32_t **next, const uint32_t *last,
                                        const uint32_t **lists) {
    uint32_t *list = *next;
    for (const uint32_t end = packet->count; lane < end && list <= last; lane++) {
        list[0] = is_common ? spatiali_filter_with(gathered, packet, lane, tests & SPATIALI_FLAT, list + 1, NULL)
                            : spatiali_filter(gathered, packet, lane, list + 1, NULL);
        lists[packet->row[lane]] = list;
        spatiali_prefetch_next(packet->prefetcher);
        list += 1 + list[0];
        const uint32_t *const ahead = last - list > SPATIALI_PREFETCHED_WORDS ? list + SPATIALI_PREFETCHED_WORDS : last;
        SPATIALI_PREFETCH(ahead);
        SPATIALI_PREFETCH(ahead + SPATIALI_LANES);
    }
    *next = list;
    return lane;
}

/* Writes at `next` the count and the ids of each asker from `lane` on, and points its row of `lists` there, for as long
 * as a list can start by `last`. Returns the first lane that is left. */
SPATIALI_KERNEL uint32_t spatiali_list(const spatiali_gathered *gathered, const spatiali_packet *packet, uint32_t lane,
                                       uint32_t **next, const uint32_t *last, const uint32_t **lists) {
    switch (spatiali_askers_tests(packet)) {
    case 0: return spatiali_list_with(gathered, packet, lane, 0, true, next, last, lists);
#if SPATIALI_WIDTH > 1
    case SPATIALI_FLAT: return spatiali_list_with(gathered, packet, lane, SPATIALI_FLAT, true, next, last, lists);
#endif
    default: return spatiali_list_with(gathered, packet, lane, 0, false, next, last, lists);
    }
}

SPATIALI_KERNEL void spatiali_take_roots(float *values, uint32_t count) {
    uint32_t i = 0;
    for (; count - i >= SPATIALI_WIDTH; i += SPATIALI_WIDTH) {
        spatiali_store(values + i, spatiali_sqrt(spatiali_load(values + i)));
    }
    for (; i < count; i++) values[i] = spatiali_sqrtf(values[i]);
}
