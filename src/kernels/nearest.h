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
                                     bool is_common, spatiali_search *search) {
    spatiali_askers asker = spatiali_splat_query(query, tests);
    spatiali_cutoff cutoff = {query->limit, SPATIAL_NONE};
    spatiali_ancestors ancestors;
    spatiali_descent at;
    spatiali_begin_descent(&at, index);
    for (uint32_t lanes = spatiali_take_small_grid(&at, index, SPATIALI_WIDTH);; lanes = 0) {
        if (!lanes)
            lanes = spatiali_next_blocks(&at, &ancestors, index, &asker, cutoff, SPATIALI_FEW_BLOCKS, tests, is_common);
        if (!lanes) break;
        spatiali_improve(index, &at, lanes, &asker, tests, &cutoff);
        asker.limit = spatiali_splat(cutoff.key);
    }
    search->pool.key[0] = cutoff.key;
    search->pool.id[0] = cutoff.id;
    search->pool.count = cutoff.id != SPATIAL_NONE;
}

/* The d2 within which k entities very likely lie, where they are as dense as in a tile. */
SPATIALI_OP float spatiali_trial_limit(const spatiali_tile *tile, uint32_t k) {
    const float x = tile->extent.upper[0] - tile->extent.lower[0], y = tile->extent.upper[1] - tile->extent.lower[1];
    const float z = tile->extent.upper[2] - tile->extent.lower[2];
    const bool is_solid = 3 * spatiali_minf(spatiali_minf(x, y), z) > spatiali_maxf(spatiali_maxf(x, y), z);
    const float step = spatiali_minf(1 / tile->steps_per_unit, SPATIAL_MAX_COORDINATE), hits = 1.3f * (float)k + 6;
    const float root = spatiali_float_of(spatiali_bits_of(hits) / 3 + 0x2A5137A0u);
    return step * step * (is_solid ? 0.076f * root * root : 0.057f * hits);
}

SPATIALI_OP void spatiali_search_many(const spatiali_index *index, const spatiali_query *query, uint32_t tests,
                                      bool is_common, spatiali_search *search) {
    spatiali_askers asker = spatiali_splat_query(query, tests);
    spatiali_pool *const pool = &search->pool;
    const uint32_t k = search->k;
    bool may_try = is_common && !search->accept, is_trial = false;
    spatiali_cutoff cutoff = search->cutoff;
    uint32_t few = SPATIALI_FEW_BLOCKS,
             crowded = k; /* the pool is tightened at this count: the first time as soon as it can be */
    spatiali_ancestors ancestors;
    spatiali_descent at;
    for (spatiali_begin_descent(&at, index);;) {
        asker.limit = spatiali_splat(cutoff.key);
        uint32_t lanes = spatiali_next_blocks(&at, &ancestors, index, &asker, cutoff, few, tests, is_common);
        if (!lanes) {
            if (!is_trial || pool->count >= k) break;
            is_trial = false;
            cutoff = search->cutoff;
            few = SPATIALI_FEW_BLOCKS;
            crowded = k;
            pool->count = 0;
            spatiali_begin_descent(&at, index);
            continue;
        }
        if (may_try) {
            const float trial = spatiali_trial_limit(at.tile, k);
            may_try = false;
            is_trial = trial < cutoff.key && ancestors.keys[at.depth][spatiali_lowest_bit(lanes)] * 16 < trial;
            if (is_trial) {
                cutoff.key = trial;
                asker.limit = spatiali_splat(trial);
                lanes |= spatiali_lanes_before(&at.order, spatiali_bits_of(trial) + SPATIALI_LANES);
                spatiali_close(&at.order, ~0u);
                few = SPATIALI_LANES;
                crowded = 3 * k + 16;
            }
        }
        const uint32_t begin = pool->count;
        size_t count = begin;
        for (; lanes; lanes &= lanes - 1) {
            const spatiali_source source =
                spatiali_source_in(index, at.tile, at.first_block + spatiali_lowest_bit(lanes), tests);
            count = spatiali_scan_block(&source, &asker, tests, pool->id, pool->key, count);
        }
        pool->count = (uint32_t)count;
        if (search->accept) {
            if (count > begin) search->accept(search, begin);
            cutoff = search->cutoff;
        } else if (count >= crowded) {
            cutoff = spatiali_tighten(pool, k);
            crowded = k + k / 2 + 4;
            few = SPATIALI_FEW_BLOCKS;
        }
    }
}

/* For k = 1 with no `accept`. Leaves the best hit, if there is one, in the search's pool. */
SPATIALI_KERNEL void spatiali_search_first(const spatiali_index *index, const spatiali_query *query,
                                           spatiali_search *search) {
    switch (query->tests) {
    case 0: spatiali_search_one(index, query, 0, true, search); break;
    case SPATIALI_FLAT: spatiali_search_one(index, query, SPATIALI_FLAT, true, search); break;
    case SPATIALI_SEGMENT: spatiali_search_one(index, query, SPATIALI_SEGMENT, true, search); break;
    default:
        spatiali_search_one(index, query, query->tests & ~(uint32_t)(SPATIALI_BOX | SPATIALI_PLANES), false, search);
    }
}

/* Leaves in the search's pool, in no order, hits that include the best k within its cutoff. */
SPATIALI_KERNEL void spatiali_search_nearest(const spatiali_index *index, const spatiali_query *query,
                                             spatiali_search *search) {
    switch (query->tests) {
    case 0: spatiali_search_many(index, query, 0, true, search); break;
    case SPATIALI_FLAT: spatiali_search_many(index, query, SPATIALI_FLAT, true, search); break;

    default:
        spatiali_search_many(index, query, query->tests & ~(uint32_t)(SPATIALI_BOX | SPATIALI_PLANES), false, search);
    }
}
