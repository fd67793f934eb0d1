#pragma once

/* ---- Collecting hits in a pool, through the caller's score if there is one ---- */

#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/types.h"
#include "index/grid.h"
#include "query/query.h"

/* What a query asks for beyond its probe. */
typedef struct spatiali_options {
    spatial_score_fn *score;
    void *score_user;
    uint32_t asker;
    bool sort_by_id;
} spatiali_options;

SPATIALI_INLINE spatiali_options spatiali_options_of(const spatial_query *query) {
    const spatiali_options options = {query->score, query->score_user, 0, (query->flags & SPATIAL_SORT_BY_ID) != 0};
    return options;
}

/* Replaces the keys of the hits from `begin` on by the caller's scores, and drops the rejected ones. */
static void spatiali_score(const spatial_grid *grid, const spatiali_query *probe, const spatiali_options *options,
                           spatiali_pool *pool, uint32_t begin) {
    enum { chunk = 64 };
    const uint32_t end = pool->count;
    for (pool->count = begin; begin < end; begin += chunk) {
        spatial_match candidates[chunk];
        float scores[chunk] = {0};
        const uint32_t count = spatiali_minu(end - begin, chunk);
        for (uint32_t i = 0; i < count; i++) {
            candidates[i] = spatiali_match_from_key(grid, probe, pool->id[begin + i], pool->key[begin + i]);
        }
        options->score(options->score_user, options->asker, candidates, count, scores);
        for (uint32_t i = 0; i < count; i++) {
            pool->id[pool->count] = candidates[i].id;
            pool->key[pool->count] = scores[i];
            pool->count += !spatiali_is_nan(scores[i]) && spatiali_input_bits(scores[i]) != SPATIALI_INFINITY_BITS;
        }
    }
}

/* Adds the hits of up to `count` blocks, as many as the pool has room for, and returns how many that was. */
SPATIALI_INLINE uint32_t spatiali_fill_pool(const spatial_grid *grid, const spatiali_query *probe,
                                            const spatiali_options *options, const uint32_t *blocks, uint32_t count,
                                            spatiali_pool *pool) {
    const uint32_t begin = pool->count;
    count = spatiali_minu(count, (SPATIALI_POOL - begin) / SPATIALI_BLOCK);
    pool->count +=
        SPATIALI_RUN(grid->backend, scan, grid->tree.tiles, blocks, count, probe, pool->id + begin, pool->key + begin);
    if (options->score) spatiali_score(grid, probe, options, pool, begin);
    return count;
}
