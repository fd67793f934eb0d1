#pragma once

/* ---- The k nearest of one asker: branch and bound over the ordered traversal ---- */

#include "base/numbers.h"
#include "kernels/entity_tests.h"
#include "kernels/isa/ops.h"
#include "kernels/ordered.h"
#include "kernels/scan.h"
#include "kernels/search_types.h"
#include "kernels/top_k.h"
#include "kernels/types.h"
#include "kernels/unordered.h"

/* A tile's blocks are scanned together, with no look at the cutoff between them, when at most this many are left. */
#define SPATIALI_FEW_BLOCKS (SPATIALI_WIDTH < 8 ? 1 : 8)

/* For k = 1 there is no pool to rank: each lane keeps its best, and the cutoff is the answer. */
SPATIALI_OP void spatiali_improve(const spatiali_index *index, const spatiali_descent *at, uint32_t lanes,
                                  const spatiali_askers *asker, uint32_t tests, spatiali_cutoff *best,
                                  uint32_t *place) {
    spatiali_vf keys = asker->limit;
    spatiali_vu ids = spatiali_splatu(SPATIAL_NONE), firsts = ids;
    do {
        const uint32_t block = at->first_block + spatiali_lowest_bit(lanes);
        const spatiali_source source = spatiali_source_in(index, at->tile, block, tests);
        for (uint32_t slot = 0; slot < SPATIALI_LANES; slot += SPATIALI_WIDTH) {
            const spatiali_entities entities = spatiali_load_stored(&source, slot, asker->second_axis, tests);
            spatiali_vf key;
            spatiali_mask pass;
            if (tests & SPATIALI_SEGMENT) {
                pass = spatiali_passes_segment(asker, &entities, 0, &key);
                if (!spatiali_flags(pass)) continue;
            } else { /* a ball's limit is where `keys` began, so it needs no test of its own */
                const spatiali_v3 d = spatiali_sub3(entities.position, asker->position, tests);
                key = spatiali_dot(d, d, tests);
                pass = spatiali_admits(asker, &entities, spatiali_mask_of(~0u), 0);
            }
            key = spatiali_select(pass, key, spatiali_splat(FLT_MAX));
            const spatiali_vu tied =
                spatiali_selectu(spatiali_at_most(key, keys), spatiali_minu_lanes(entities.id, ids), ids);
            ids = spatiali_selectu(spatiali_less(key, keys), entities.id, tied);
            keys = spatiali_min(key, keys);
            firsts = spatiali_selectu(spatiali_equal(ids, entities.id), spatiali_splatu(block * SPATIALI_LANES + slot),
                                      firsts);
        }
        lanes &= lanes - 1;
    } while (lanes);
    if (!spatiali_flags(spatiali_below(ids, spatiali_splatu(SPATIAL_NONE)))) return;
    uint32_t each_id[SPATIALI_WIDTH], each_first[SPATIALI_WIDTH];
    spatiali_storeu(each_id, ids);
    if (tests & SPATIALI_SEGMENT) spatiali_storeu(each_first, firsts);
    const float least = spatiali_least_lane(keys);
    spatial_id id = least < best->key ? SPATIAL_NONE : best->id;
    uint32_t flags = spatiali_flags(spatiali_at_most(keys, spatiali_splat(least)));
    do {
        const uint32_t lane = spatiali_lowest_bit(flags);
        if ((tests & SPATIALI_SEGMENT) && each_id[lane] < id) *place = each_first[lane] + lane;
        id = spatiali_minu(id, each_id[lane]);
        flags &= flags - 1;
    } while (flags);
    best->id = id;
    best->key = least;
}

SPATIALI_OP void spatiali_search_one(const spatiali_index *index, const spatiali_query *query, uint32_t tests,
                                     spatiali_search *search) {
    spatiali_askers asker = spatiali_splat_query(query, tests);
    spatiali_cutoff cutoff = {query->limit, SPATIAL_NONE};
    spatiali_ancestors ancestors;
    spatiali_descent at;
    spatiali_begin_descent(&at, index);
    for (uint32_t lanes = spatiali_take_small_grid(&at, index, SPATIALI_WIDTH);; lanes = 0) {
        if (!lanes) {
            lanes = spatiali_next_blocks(&at, &ancestors, index, &asker, cutoff, SPATIALI_FEW_BLOCKS, tests, true);
        }
        if (!lanes) break;
        spatiali_improve(index, &at, lanes, &asker, tests, &cutoff, &search->place);
        asker.limit = spatiali_splat(cutoff.key);
    }
    search->pool.key[0] = cutoff.key;
    search->pool.id[0] = cutoff.id;
    search->pool.count = cutoff.id != SPATIAL_NONE;
}

/* ---- Any k ---- */

/* Drops the hits from `begin` on that tie with the cutoff and have a higher id. */
SPATIALI_KERNEL void spatiali_drop_ties(spatiali_pool *pool, uint32_t begin, spatiali_cutoff cutoff) {
    const uint32_t end = pool->count;
    for (pool->count = begin; begin < end; begin++) {
        const float key = pool->key[pool->count] = pool->key[begin];
        const spatial_id id = pool->id[pool->count] = pool->id[begin];
        pool->count += (uint32_t)(key < cutoff.key) | (uint32_t)(id < cutoff.id);
    }
}

/* Appends the hits in some lanes of the tile in hand. */
SPATIALI_OP void spatiali_pool_hits(const spatiali_index *index, const spatiali_descent *at, uint32_t lanes,
                                    const spatiali_askers *asker, float limit, uint32_t tests, bool is_common,
                                    spatiali_pool *pool) {
    if (!is_common) {
        uint32_t blocks[2 * SPATIALI_LANES];
        spatial_hits hits = {pool->id, SPATIALI_POOL, pool->key, pool->count, 0};
        spatiali_query query = *asker->query;
        query.limit = limit;
        spatiali_scan(index, blocks, spatiali_append(blocks, spatiali_lane_numbers, at->first_block, lanes), &query,
                      &hits);
        pool->count = hits.count;
        return;
    }
    size_t count = pool->count;
    for (; lanes; lanes &= lanes - 1) {
        const spatiali_source source =
            spatiali_source_in(index, at->tile, at->first_block + spatiali_lowest_bit(lanes), tests);
        for (size_t slot = 0; slot < SPATIALI_LANES; slot += SPATIALI_WIDTH) {
            const spatiali_entities entities = spatiali_load_stored(&source, slot, asker->second_axis, 0);
            spatiali_vf key;
            const spatiali_mask pass = spatiali_passes_ball(asker, &entities, tests & SPATIALI_FLAT, &key);
            count = spatiali_append_hits(pass, entities.id, key, pool->id, pool->key, count);
        }
    }
    pool->count = (uint32_t)count;
}

SPATIALI_OP void spatiali_search_many(const spatiali_index *index, const spatiali_query *query, uint32_t tests,
                                      bool is_common, spatiali_search *search) {
    spatiali_askers asker = spatiali_splat_query(query, tests);
    spatiali_pool *const pool = &search->pool;
    const uint32_t k = search->k;
    spatiali_cutoff cutoff = search->cutoff;
    uint32_t crowded = k; /* the count at which the pool is tightened: the first time, as soon as it can be */
    spatiali_ancestors ancestors;
    spatiali_descent at;
    for (spatiali_begin_descent(&at, index);;) {
        asker.limit = spatiali_splat(cutoff.key);
        const uint32_t lanes =
            spatiali_next_blocks(&at, &ancestors, index, &asker, cutoff, SPATIALI_FEW_BLOCKS, tests, is_common);
        if (!lanes) return;
        const uint32_t begin = pool->count;
        SPATIAL_ASSERT(begin + SPATIALI_TILE_SLOTS <= SPATIALI_POOL);
        spatiali_pool_hits(index, &at, lanes, &asker, cutoff.key, tests, is_common, pool);
        if (cutoff.id != SPATIAL_NONE && pool->count > begin) spatiali_drop_ties(pool, begin, cutoff);
        if (search->accept) {
            if (pool->count > begin) search->accept(search, begin);
            cutoff = search->cutoff;
        } else if (pool->count >= crowded) {
            cutoff = spatiali_tighten(pool, k);
            crowded = k + k / 2 + 4;
        }
    }
}

/* Leaves in the search's pool, in no order, hits that include the best k within its cutoff. */
SPATIALI_KERNEL void spatiali_search_nearest(const spatiali_index *index, const spatiali_query *query,
                                             spatiali_search *search) {
#if SPATIALI_WIDTH >= 8
    if (query->tests <= SPATIALI_FLAT) {
        spatiali_search_many(index, query, query->tests & SPATIALI_FLAT, true, search);
        return;
    }
#endif
    spatiali_search_many(index, query, query->tests, false, search);
}

/* The same for k = 1 with no `accept`, and a plain ball or a plain segment. One lane gains too little for a copy. */
SPATIALI_KERNEL void spatiali_search_one_ball(const spatiali_index *index, const spatiali_query *query,
                                              spatiali_search *search) {
#if SPATIALI_WIDTH == 16
    if (query->tests == 0) {
        spatiali_search_one(index, query, 0, search);
    } else {
        spatiali_search_one(index, query, SPATIALI_FLAT, search);
    }
#elif SPATIALI_WIDTH > 1
    spatiali_search_one(index, query, query->tests & SPATIALI_FLAT, search);
#else
    spatiali_search_nearest(index, query, search);
#endif
}

SPATIALI_KERNEL void spatiali_search_one_segment(const spatiali_index *index, const spatiali_query *query,
                                                 spatiali_search *search) {
#if SPATIALI_WIDTH > 1
    spatiali_search_one(index, query, SPATIALI_SEGMENT, search);
#else
    spatiali_search_nearest(index, query, search);
#endif
}
