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
SPATIALI_OP spatiali_cutoff spatiali_best_in(const spatiali_index *index, uint32_t first_block, uint32_t lanes,
                                             const spatiali_askers *asker, uint32_t tests, spatiali_cutoff best) {
    spatiali_vf best_key = spatiali_splat(best.key);
    spatiali_vu best_id = spatiali_splatu(best.id);
    for (; lanes; lanes &= lanes - 1) {
        const spatiali_source source = spatiali_source_at(index, first_block + spatiali_lowest_bit(lanes), tests);
        for (size_t slot = 0; slot < SPATIALI_LANES; slot += SPATIALI_WIDTH) {
            const spatiali_entities entities = spatiali_load_stored(&source, slot, asker->second_axis, tests);
            spatiali_vf key;
            const spatiali_mask pass = spatiali_passes(asker, &entities, tests, &key);
            const spatiali_mask better = spatiali_both(pass, spatiali_precedes(key, entities.id, best_key, best_id));
            best_key = spatiali_select(better, key, best_key);
            best_id = spatiali_selectu(better, entities.id, best_id);
        }
    }
    spatial_id ids[SPATIALI_WIDTH];
    spatiali_storeu(ids, best_id);
    best.key = spatiali_least_lane(best_key);
    const spatiali_mask least = spatiali_at_most(best_key, spatiali_splat(best.key));
    uint32_t flags = spatiali_flags(spatiali_differs(least, best_id, spatiali_splatu(best.id)));
    if (flags) best.id = SPATIAL_NONE;
    for (; flags; flags &= flags - 1) best.id = spatiali_minu(best.id, ids[spatiali_lowest_bit(flags)]);
    return best;
}

SPATIALI_OP void spatiali_search_with(const spatiali_index *index, const spatiali_query *query, uint32_t tests,
                                      bool is_common, spatiali_search *search) {
    spatiali_askers asker = spatiali_splat_query(query, tests);
    spatiali_pool *const pool = &search->pool;
    const uint32_t k = search->k;
    spatiali_cutoff cutoff = search->cutoff;
    uint32_t crowded = k; /* the pool is tightened at this count: the first time as soon as it can be */
    spatiali_descent descent;
    descent.top = descent.frames;
    for (uint32_t root = index->root;; root = SPATIAL_NONE) {
        asker.limit = spatiali_splat(cutoff.key);
        uint32_t lanes =
            spatiali_next_blocks(&descent, index, root, &asker, cutoff, SPATIALI_FEW_BLOCKS, tests, is_common);
        if (!lanes) break;
        const uint32_t first_block = descent.top->child * SPATIALI_LANES, begin = pool->count;
        if (k == 1 && !search->accept) {
            cutoff = spatiali_best_in(index, first_block, lanes, &asker, tests, cutoff);
            continue;
        }
        size_t count = begin;
        for (; lanes; lanes &= lanes - 1) {
            const uint32_t block = first_block + spatiali_lowest_bit(lanes);
            count = spatiali_scan_block(index, block, &asker, tests, pool->id, pool->key, count);
        }
        pool->count = (uint32_t)count;
        if (search->accept) {
            if (count > begin) search->accept(search, begin);
            cutoff = search->cutoff;
        } else if (count >= crowded) {
            cutoff = spatiali_tighten(pool, k);
            crowded = k + k / 2 + 4;
        }
    }
    if (k == 1 && !search->accept) {
        pool->key[0] = cutoff.key;
        pool->id[0] = cutoff.id;
        pool->count = cutoff.id != SPATIAL_NONE;
    }
}

/* Leaves in the search's pool, in no order, hits that include the best k within its cutoff. */
SPATIALI_KERNEL void spatiali_search_nearest(const spatiali_index *index, const spatiali_query *query,
                                             spatiali_search *search) {
    switch (query->tests) {
    case 0: spatiali_search_with(index, query, 0, true, search); break;
    case SPATIALI_FLAT: spatiali_search_with(index, query, SPATIALI_FLAT, true, search); break;
    case SPATIALI_SEGMENT: spatiali_search_with(index, query, SPATIALI_SEGMENT, true, search); break;
    default:
        spatiali_search_with(index, query, query->tests & ~(uint32_t)(SPATIALI_BOX | SPATIALI_PLANES), false, search);
    }
}
