#pragma once

/* ---- The k nearest of one asker ----
 *
 * The kernel does a plain search by itself. With a score, or a k too large for the pool, it hands each batch of hits to
 * the code here, which sets the cutoff for it. */

#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/search_types.h"
#include "index/grid.h"
#include "query/collect.h"
#include "query/heap.h"
#include "query/match.h"
#include "query/query.h"

/* A filtering score gets the nearest candidates first, this many more than k at a time. More save calls, and show it
 * more candidates beyond the answer. */
#define SPATIALI_EXTRA_FILTERED 5

typedef struct spatiali_ranking {
    spatiali_search search;
    const spatial_grid *grid;
    spatiali_query *query;
    const spatiali_options *options;
    float tried;        /* the hits with keys up to this have been taken in already */
    spatiali_heap heap; /* over the caller's matches, in use when k is above SPATIALI_POOL_K */
} spatiali_ranking;

/* Takes in the pool's hits, and lowers the cutoff unless a farther one might score better. */
static void spatiali_rank_pool(spatiali_ranking *ranking) {
    spatiali_search *const search = &ranking->search;
    spatiali_pool *const pool = &search->pool;
    spatiali_heap *const heap = &ranking->heap;
    const bool by_score = spatiali_ranks_by_score(ranking->options);
    spatiali_cutoff cutoff = search->cutoff;
    if (search->k > SPATIALI_POOL_K) {
        for (uint32_t i = 0; i < pool->count; i++) spatiali_offer(heap, pool->id[i], pool->key[i]);
        pool->count = 0;
        if (heap->count < heap->capacity) return;
        cutoff.key = heap->matches[0].distance;
        cutoff.id = heap->matches[0].id;
    } else if (pool->count >= (by_score ? 2 * search->k + SPATIALI_LANES : search->k)) {
        cutoff = SPATIALI_RUN(ranking->grid->backend, tighten, pool, search->k);
    }
    if (!by_score) search->cutoff = cutoff;
}

/* Shows a filtering score the new hits in order, until they are past the cutoff. */
static void spatiali_filter_in_order(spatiali_ranking *ranking, uint32_t begin) {
    spatiali_search *const search = &ranking->search;
    spatiali_pool *const pool = &search->pool;
    const uint32_t count = pool->count - begin;
    SPATIAL_ASSERT(count <= SPATIALI_TILE_SLOTS);
    float keys[SPATIALI_TILE_SLOTS];
    spatial_id ids[SPATIALI_TILE_SLOTS];
    SPATIALI_RUN(ranking->grid->backend, sort_tail, pool, begin, false);
    memcpy(keys, pool->key + begin, count * sizeof *keys);
    memcpy(ids, pool->id + begin, count * sizeof *ids);
    pool->count = begin;
    uint32_t i = 0;
    while (i < count && keys[i] <= ranking->tried) i++;
    for (;;) {
        const uint32_t first = pool->count, end = i + spatiali_minu(count - i, search->k + SPATIALI_EXTRA_FILTERED);
        for (; i < end && SPATIALI_SCALAR(precedes)(keys[i], ids[i], search->cutoff.key, search->cutoff.id); i++) {
            pool->key[pool->count] = keys[i];
            pool->id[pool->count++] = ids[i];
        }
        if (pool->count == first) return;
        spatiali_score(ranking->grid, ranking->query, ranking->options, pool, first);
        if (pool->count > first) spatiali_rank_pool(ranking);
    }
}

SPATIALI_INLINE bool spatiali_filters_in_order(const spatiali_ranking *ranking) {
    return ranking->options->score && !spatiali_ranks_by_score(ranking->options) &&
           ranking->search.k <= SPATIALI_POOL_K;
}

static void spatiali_rank_hits(spatiali_search *search, uint32_t begin) {
    spatiali_ranking *const ranking = (spatiali_ranking *)search;
    const spatiali_options *const options = ranking->options;
    if (spatiali_filters_in_order(ranking)) {
        spatiali_filter_in_order(ranking, begin);
        return;
    }
    if (options->score) spatiali_score(ranking->grid, ranking->query, options, &search->pool, begin);
    spatiali_rank_pool(ranking);
}

SPATIALI_INLINE void spatiali_begin_ranking(spatiali_ranking *ranking, const spatial_grid *grid, spatiali_query *query,
                                            const spatiali_options *options, uint32_t k, spatial_match *matches) {
    const spatiali_heap heap = {NULL, matches, 0, k};
    const spatiali_cutoff cutoff = {query->limit, SPATIAL_NONE};
    ranking->search.pool.count = 0;
    ranking->search.cutoff = cutoff;
    ranking->search.k = k;
    ranking->search.place = SPATIAL_NONE;
    ranking->search.accept = options->score || k > SPATIALI_POOL_K ? spatiali_rank_hits : NULL;
    ranking->grid = grid;
    ranking->query = query;
    ranking->options = options;
    ranking->tried = -FLT_MAX;
    ranking->heap = heap;
}

/* A trial that meets more blocks than this, and one for each four of k, has misjudged the density. */
#define SPATIALI_TRIAL_BLOCKS 24
/* A segment is tried whole, and may meet as many as the pool has room for. One of more steps would likely meet more. */
#define SPATIALI_SEGMENT_TRIAL_BLOCKS (SPATIALI_POOL / SPATIALI_LANES)
#define SPATIALI_SEGMENT_TRIAL_STEPS 24
SPATIALI_STATIC_ASSERT(the_pool_holds_a_trial,
                       SPATIALI_TRIAL_BLOCKS + SPATIALI_POOL_K / 4 <= SPATIALI_SEGMENT_TRIAL_BLOCKS);
#define SPATIALI_FILTERED_TRIAL 4 /* times k, for a filtering score: more suit one that rejects more */

/* The limit that an even grid suggests for a first try, or -1 for none. */
SPATIALI_INLINE float spatiali_limit_to_try(const spatiali_ranking *ranking) {
    const spatiali_density *const density = &ranking->grid->density;
    const spatiali_query *const query = ranking->query;
    const float k = (float)ranking->search.k;
    if (!spatiali_sees_density(density, query) || (query->tests & SPATIALI_CONE)) return -1;
    if (ranking->search.accept) {
        return spatiali_filters_in_order(ranking) ? spatiali_trial_limit(density, SPATIALI_FILTERED_TRIAL * k) : -1;
    }
    if (!(query->tests & SPATIALI_SEGMENT)) return spatiali_trial_limit(density, k);
    const bool is_short = query->length <= SPATIALI_SEGMENT_TRIAL_STEPS * density->step;
    return is_short && spatiali_meets_few(density, query, k) ? query->limit : -1;
}

/* Pools everything within such a limit. That takes the unordered traversal, whose cache misses overlap. True if it
 * found k hits, or all that the query allows: the best k are then among them. */
SPATIALI_INLINE bool spatiali_try_limit(spatiali_ranking *ranking) {
    const spatial_grid *const grid = ranking->grid;
    spatiali_query *const query = ranking->query;
    spatiali_search *const search = &ranking->search;
    const float own_limit = query->limit, limit = spatiali_limit_to_try(ranking);
    if (limit < 0) return false;
    const uint32_t k = search->k;
    const uint32_t most =
        query->tests & SPATIALI_SEGMENT ? SPATIALI_SEGMENT_TRIAL_BLOCKS : SPATIALI_TRIAL_BLOCKS + k / 4;
    spatial_hits hits = {search->pool.id, SPATIALI_POOL, search->pool.key, 0, 0};
    spatiali_walk walk;
    spatiali_begin_walk(&walk, &grid->index);
    query->limit = spatiali_minf(limit, own_limit);
    SPATIALI_RUN(grid->backend, find_blocks, &grid->index, query, query->tests, most, &walk);
    if (walk.block_count < most)
        SPATIALI_RUN(grid->backend, scan, &grid->index, walk.blocks, walk.block_count, query, &hits);
    query->limit = own_limit;
    if (walk.block_count >= most || (hits.count < k && limit < own_limit)) return false;
    if (search->accept && hits.count > SPATIALI_TILE_SLOTS) return false; /* more than it takes at once */
    search->pool.count = hits.count;
    if (search->accept) {
        spatiali_filter_in_order(ranking, 0);
        ranking->tried = limit;
    } else if (hits.count > k + k / 8 + SPATIALI_LANES) {
        SPATIALI_RUN(grid->backend, tighten, &search->pool, k);
    }
    return search->pool.count >= k || limit >= own_limit;
}

SPATIALI_APART void spatiali_search_for(spatiali_ranking *ranking) {
    const spatial_grid *const grid = ranking->grid;
    const spatiali_query *const query = ranking->query;
    if (spatiali_try_limit(ranking)) return;
    const bool wants_one = ranking->search.k == 1 && !ranking->search.accept;
    if (wants_one && query->tests <= SPATIALI_FLAT) {
        SPATIALI_RUN(grid->backend, search_one_ball, &grid->index, query, &ranking->search);
    } else if (wants_one && query->tests == SPATIALI_SEGMENT) {
        SPATIALI_RUN(grid->backend, search_one_segment, &grid->index, query, &ranking->search);
    } else {
        SPATIALI_RUN(grid->backend, search_nearest, &grid->index, query, &ranking->search);
    }
}

/* Leaves the best hits in order, in the pool or in the heap's matches. Returns how many. */
SPATIALI_INLINE uint32_t spatiali_end_ranking(spatiali_ranking *ranking) {
    spatiali_search *const search = &ranking->search;
    if (search->k > SPATIALI_POOL_K) {
        spatiali_sort_heap(ranking->heap);
        return ranking->heap.count;
    }
    if (search->pool.count > 1) SPATIALI_RUN(ranking->grid->backend, keep_best, &search->pool, search->k);
    return search->pool.count;
}

SPATIALI_INLINE spatial_id spatiali_ranked_id(const spatiali_ranking *ranking, uint32_t rank) {
    return ranking->search.k > SPATIALI_POOL_K ? ranking->heap.matches[rank].id : ranking->search.pool.id[rank];
}

/* Fills all k > 0 slots, and returns how many are not empty. */
SPATIALI_APART uint32_t spatiali_nearest(const spatial_grid *grid, spatiali_query *query,
                                         const spatiali_options *options, uint32_t k, spatial_match *matches) {
    spatiali_ranking ranking;
    spatiali_begin_ranking(&ranking, grid, query, options, k, matches);
    spatiali_search_for(&ranking);
    const uint32_t count = spatiali_end_ranking(&ranking);
    if (spatiali_ranks_by_score(options) || k > SPATIALI_POOL_K) {
        for (uint32_t i = 0; i < count; i++)
            matches[i] = spatiali_ball_match(grid, query, spatiali_ranked_id(&ranking, i));
    } else {
        spatiali_ball_matches(grid, query, ranking.search.pool.id, ranking.search.pool.key, count, matches);
    }
    if (count < k) spatiali_clear_matches(matches + count, k - count);
    return count;
}

/* For the calls that fill k slots: whether there is anything to search for. If not, it has emptied them. */
SPATIALI_INLINE bool spatiali_accept_slots(spatial_status *status, uint32_t k, spatial_match *matches,
                                           uint32_t *count) {
    if (count) *count = 0;
    if (k == 0) return false;
    if (!matches) *status = SPATIAL_ERROR_ARGUMENT;
    if (matches && *status < 0) spatiali_clear_matches(matches, k);
    return *status == SPATIAL_OK;
}

SPATIAL_API spatial_status spatial_nearest(const spatial_grid *grid, const spatial_query *query, uint32_t k,
                                           spatial_match *matches, uint32_t *count) {
    spatiali_query prepared;
    spatial_status status = spatiali_prepare_single(grid, query, &prepared);
    if (!spatiali_accept_slots(&status, k, matches, count)) return status;
    const spatiali_options options = spatiali_options_of(query);
    const uint32_t found = spatiali_nearest(grid, &prepared, &options, k, matches);
    if (count) *count = found;
    return SPATIAL_OK;
}
