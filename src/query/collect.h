#pragma once

/* ---- Collecting hits in a pool, through the caller's score if there is one ---- */

#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/search_types.h"
#include "index/grid.h"
#include "query/match.h"

#define SPATIALI_SCORED 64 /* candidates in one call of a score: more save calls, and cost stack */

/* What a query asks for beyond the kernels' tests. */
typedef struct spatiali_options {
    spatial_score_fn *score;
    void *score_user;
    uint32_t asker;
    uint32_t flags;
} spatiali_options;

SPATIALI_INLINE spatiali_options spatiali_options_of(const spatial_query *query) {
    const spatiali_options options = {query->score, query->score_user, 0, query->flags};
    return options;
}

SPATIALI_INLINE bool spatiali_ranks_by_score(const spatiali_options *options) {
    return options->score && !(options->flags & SPATIAL_SCORE_FILTERS);
}

/* Drops the hits from `begin` on that the score rejects. Unless it only filters, its scores become the keys. */
static void spatiali_score(const spatial_grid *grid, const spatiali_query *query, const spatiali_options *options,
                           spatiali_pool *pool, uint32_t begin) {
    const uint32_t end = pool->count;
    for (pool->count = begin; begin < end; begin += SPATIALI_SCORED) {
        spatial_match candidates[SPATIALI_SCORED];
        float scores[SPATIALI_SCORED];
        const uint32_t count = spatiali_minu(end - begin, SPATIALI_SCORED);
        spatiali_ball_matches(grid, query, pool->id + begin, pool->key + begin, count, candidates);
        memset(scores, 0, count * sizeof *scores);
        options->score(options->score_user, options->asker, candidates, count, scores);
        const float *const keys = spatiali_ranks_by_score(options) ? scores : pool->key + begin;
        for (uint32_t i = 0; i < count; i++) {
            pool->id[pool->count] = pool->id[begin + i];
            pool->key[pool->count] = keys[i];
            pool->count += !spatiali_is_nan(scores[i]) && spatiali_input_bits(scores[i]) != SPATIALI_INFINITY_BITS;
        }
    }
}

/* Replaces the pool's hits by those of as many blocks as it has room for, and returns how many blocks that was. */
static uint32_t spatiali_fill_pool(const spatial_grid *grid, const spatiali_query *query,
                                   const spatiali_options *options, const uint32_t *blocks, uint32_t count,
                                   spatiali_pool *pool) {
    spatial_hits hits = {pool->id, SPATIALI_POOL, pool->key, 0, 0};
    count = SPATIALI_RUN(grid->backend, scan, &grid->index, blocks, count, query, &hits);
    pool->count = hits.count;
    if (options->score) spatiali_score(grid, query, options, pool, 0);
    return count;
}
