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
#define SPATIALI_FEW_BLOCKS (SPATIALI_WIDTH < 8 ? 1 : 5)

/* For k = 1 there is no pool to rank: each lane keeps its best, and the cutoff is the answer. */
SPATIALI_OP void spatiali_improve(const spatiali_index *index, const spatiali_descent *at, uint32_t lanes,
                                  const spatiali_askers *asker, uint32_t tests, spatiali_cutoff *best) {
    spatiali_vf keys = asker->limit;
    spatiali_vu ids = spatiali_splatu(SPATIAL_NONE);
    do {
        const spatiali_source source =
            spatiali_source_in(index, at->tile, at->first_block + spatiali_lowest_bit(lanes), tests);
        for (size_t slot = 0; slot < SPATIALI_LANES; slot += SPATIALI_WIDTH) {
            const spatiali_entities entities = spatiali_load_stored(&source, slot, asker->second_axis, tests);
            spatiali_vf key;
            const spatiali_mask pass = spatiali_passes(asker, &entities, tests, &key);
            key = spatiali_select(pass, key, spatiali_splat(FLT_MAX));
            const spatiali_vu tied =
                spatiali_selectu(spatiali_at_most(key, keys), spatiali_minu_lanes(entities.id, ids), ids);
            ids = spatiali_selectu(spatiali_less(key, keys), entities.id, tied);
            keys = spatiali_min(key, keys);
        }
        lanes &= lanes - 1;
    } while (lanes);
    const spatiali_mask found = spatiali_below(ids, spatiali_splatu(SPATIAL_NONE));
    if (!spatiali_flags(found)) return;
    spatial_id each[SPATIALI_WIDTH], id = SPATIAL_NONE;
    spatiali_storeu(each, ids);
    const float least = spatiali_least_lane(keys);
    uint32_t flags = spatiali_flags(spatiali_at_most(keys, spatiali_splat(least)));
    do {
        id = spatiali_minu(id, each[spatiali_lowest_bit(flags)]);
        flags &= flags - 1;
    } while (flags);
    best->id = least < best->key ? id : spatiali_minu(id, best->id);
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
        if (!lanes)
            lanes = spatiali_next_blocks(&at, &ancestors, index, &asker, cutoff, SPATIALI_FEW_BLOCKS, tests, true);
        if (!lanes) break;
        spatiali_improve(index, &at, lanes, &asker, tests, &cutoff);
        asker.limit = spatiali_splat(cutoff.key);
    }
    search->pool.key[0] = cutoff.key;
    search->pool.id[0] = cutoff.id;
    search->pool.count = cutoff.id != SPATIAL_NONE;
}

SPATIALI_KERNEL void spatiali_search_one_ball(const spatiali_index *index, const spatiali_query *query,
                                              spatiali_search *search) {
#if SPATIALI_WIDTH >= 8
    if (query->tests == 0) {
        spatiali_search_one(index, query, 0, search);
    } else {
        spatiali_search_one(index, query, SPATIALI_FLAT, search);
    }
#else
    spatiali_search_one(index, query, query->tests & SPATIALI_FLAT, search);
#endif
}

SPATIALI_KERNEL void spatiali_search_one_segment(const spatiali_index *index, const spatiali_query *query,
                                                 spatiali_search *search) {
    spatiali_search_one(index, query, SPATIALI_SEGMENT, search);
}

/* ---- Any k ----
 *
 * An asker that stands among the entities first tries the radius that their density suggests. Its blocks then do not
 * wait for each other's hits, and their cache misses overlap. If k hits lie within it, they are the best k. */

/* A trial expects 1.3 k + 6 hits: more fail less often, and leave more to sort. */
#define SPATIALI_TRIAL_HITS(k) (1.3f * (float)(k) + 6)
/* It is made when the nearest block is within this share of its d2, and cut short at this many times its hits. */
#define SPATIALI_TRIAL_NEARNESS (1.0f / 16)
#define SPATIALI_TRIAL_CROWD 2.5f

/* The d2 that holds so many entities at a tile's density, in three dimensions or in two. It affects speed alone. */
SPATIALI_OP float spatiali_trial_limit(const spatiali_tile *tile, float hits) {
    const float x = tile->extent.upper[0] - tile->extent.lower[0], y = tile->extent.upper[1] - tile->extent.lower[1];
    const float z = tile->extent.upper[2] - tile->extent.lower[2];
    const bool is_solid = 3 * spatiali_minf(spatiali_minf(x, y), z) > spatiali_maxf(spatiali_maxf(x, y), z);
    const float step = spatiali_minf(1 / tile->steps_per_unit, SPATIAL_MAX_COORDINATE);
    const float cube_root = spatiali_float_of(spatiali_bits_of(hits) / 3 + 0x2A5137A0u); /* to within 4 percent */
    /* Among even entities, one of them has a ball of 0.276 steps to itself, or a disc of 0.239. */
    return step * step * (is_solid ? 0.076f * cube_root * cube_root : 0.057f * hits);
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
        count = spatiali_scan_block(&source, asker, tests, pool->id, pool->key, count);
    }
    pool->count = (uint32_t)count;
}

/* False if it made a trial, and that failed. */
SPATIALI_OP bool spatiali_search_many(const spatiali_index *index, const spatiali_query *query, uint32_t tests,
                                      bool is_common, bool may_try, spatiali_search *search) {
    spatiali_askers asker = spatiali_splat_query(query, tests);
    spatiali_pool *const pool = &search->pool;
    const uint32_t k = search->k;
    spatiali_cutoff cutoff = search->cutoff;
    uint32_t few = SPATIALI_FEW_BLOCKS, crowded = k; /* the count at which the pool is tightened */
    bool is_trial = false;
    spatiali_ancestors ancestors;
    spatiali_descent at;
    for (spatiali_begin_descent(&at, index);; may_try = false) {
        asker.limit = spatiali_splat(cutoff.key);
        uint32_t lanes = spatiali_next_blocks(&at, &ancestors, index, &asker, cutoff, few, tests, is_common);
        if (!lanes) return !is_trial || pool->count >= k;
        const float trial = may_try ? spatiali_trial_limit(at.tile, SPATIALI_TRIAL_HITS(k)) : FLT_MAX;
        if (trial < cutoff.key &&
            ancestors.keys[at.depth][spatiali_lowest_bit(lanes)] < trial * SPATIALI_TRIAL_NEARNESS) {
            is_trial = true;
            cutoff.key = trial;
            asker.limit = spatiali_splat(trial);
            lanes |= spatiali_lanes_before(&at.order, spatiali_bits_of(trial) + SPATIALI_LANES);
            spatiali_close(&at.order, ~0u);
            few = SPATIALI_LANES;
            crowded = (uint32_t)(SPATIALI_TRIAL_CROWD * SPATIALI_TRIAL_HITS(k));
        }
        const uint32_t begin = pool->count;
        SPATIAL_ASSERT(begin + SPATIALI_TILE_SLOTS <= SPATIALI_POOL);
        spatiali_pool_hits(index, &at, lanes, &asker, cutoff.key, tests, is_common, pool);
        if (search->accept) {
            if (pool->count > begin) search->accept(search, begin);
            cutoff = search->cutoff;
        } else if (pool->count >= crowded) {
            cutoff = spatiali_tighten(pool, k);
            crowded = k + k / 2 + 4;
            few = SPATIALI_FEW_BLOCKS;
        }
    }
}

/* Leaves in the search's pool, in no order, hits that include the best k within its cutoff. */
SPATIALI_KERNEL void spatiali_search_nearest(const spatiali_index *index, const spatiali_query *query,
                                             spatiali_search *search) {
    const uint32_t tests = query->tests;
    for (bool may_try = tests <= SPATIALI_FLAT && !search->accept;; may_try = false) {
#if SPATIALI_WIDTH >= 8
        const bool is_done = tests <= SPATIALI_FLAT
                                 ? spatiali_search_many(index, query, tests & SPATIALI_FLAT, true, may_try, search)
                                 : spatiali_search_many(index, query, tests, false, false, search);
#else
        const bool is_done = spatiali_search_many(index, query, tests, false, may_try, search);
#endif
        if (is_done) return;
        search->pool.count = 0;
    }
}
