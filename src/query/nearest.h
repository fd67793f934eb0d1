#pragma once

/* ---- The best k that pass a probe ----
 *
 * A search first bets on the radius that the local spacing suggests: if k hits lie within it, they are the
 * best. Otherwise it visits tiles nearest first, and the worst of the best k so far is the probe's limit. */

#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/types.h"
#include "index/bvh_ordered.h"
#include "index/cell_grid.h"
#include "index/grid.h"
#include "index/tile.h"
#include "query/cell_ranges.h"
#include "query/collect.h"
#include "query/heap.h"
#include "query/query.h"
#include "query/segment_cells.h"
#include "query/traversal.h"

typedef struct spatiali_search {
    const spatial_grid *grid;
    const spatiali_options *options;
    spatiali_query *probe;
    spatiali_heap heap;    /* its capacity is k, but it is used only when the pool cannot rank so many */
    uint32_t ranked_count; /* of the pool, when it was last settled */
    spatiali_pool pool;
} spatiali_search;

SPATIALI_INLINE void spatiali_clear_matches(spatial_match *matches, size_t count) {
    const float infinity = spatiali_float_of(SPATIALI_INFINITY_BITS);
    const spatial_match empty = {SPATIAL_NONE, infinity, infinity};
    for (size_t i = 0; i < count; i++) matches[i] = empty;
}

/* Keeps the best k, and returns how many there are. */
static uint32_t spatiali_settle(spatiali_search *search) {
    spatiali_pool *const pool = &search->pool;
    spatiali_heap *const heap = &search->heap;
    const uint32_t k = heap->capacity;
    if (k <= SPATIALI_POOL_K) {
        if (pool->count > search->ranked_count) SPATIALI_RUN(search->grid->backend, keep_best, pool, k);
        search->ranked_count = pool->count;
        if (pool->count == k && !search->options->score) search->probe->limit = pool->key[k - 1];
        return pool->count;
    }
    for (uint32_t i = 0; i < pool->count; i++) spatiali_offer(heap, pool->id[i], pool->key[i]);
    pool->count = 0;
    if (heap->count == k && !search->options->score) search->probe->limit = heap->matches[0].distance;
    return heap->count;
}

/* The radius, in spacings, that holds `hits` entities. */
SPATIALI_INLINE float spatiali_radius_holding(float hits, uint32_t dimensions) {
    static const float inverse_ball[4] = {0, 0.5f, 0.3183f, 0.2387f};
    return spatiali_rough_root(hits * inverse_ball[dimensions], dimensions);
}

/* By chance a radius holds fewer than expected; one that expects this many rarely holds fewer than k. */
SPATIALI_INLINE float spatiali_hits_for(uint32_t k) { return (float)k + 2.5f * spatiali_sqrtf((float)k) + 1; }

/* About how much of its surroundings a probe sees: a cap of a ball, or a sector of a disc. */
static float spatiali_share_seen(const spatiali_query *probe, uint32_t dimensions) {
    const float cap = spatiali_maxf(1 - spatiali_cone_of(probe).cosine, 2e-3f) / 2;
    return dimensions == 3 ? cap : spatiali_sqrtf(cap) * (0.64f + 0.3f * cap * cap);
}

/* A radius that should hold k hits. */
SPATIALI_INLINE float spatiali_guess_radius(const spatiali_query *probe, const spatiali_density *density, uint32_t k) {
    const float hits = probe->tests & SPATIALI_CONE
                           ? spatiali_hits_for(k) / spatiali_share_seen(probe, density->dimensions)
                           : spatiali_hits_for(k);
    return spatiali_minf(density->spacing * spatiali_radius_holding(hits, density->dimensions), SPATIALI_MAX_RADIUS);
}

SPATIALI_INLINE void spatiali_restart(spatiali_search *search) {
    search->pool.count = search->heap.count = search->ranked_count = 0;
}

/* Adds the hits of some blocks, and settles whenever more than `spare` are waiting beyond the best k. */
SPATIALI_INLINE void spatiali_take(spatiali_search *search, const uint32_t *blocks, uint32_t count, uint32_t spare) {
    const uint32_t most = spatiali_minu(search->heap.capacity, SPATIALI_POOL_K) + spare;
    for (uint32_t done = 0; done < count;) {
        done += spatiali_fill_pool(search->grid, search->probe, search->options, blocks + done, count - done,
                                   &search->pool);
        if (search->pool.count > most) spatiali_settle(search);
    }
}

/* Searches all within the probe's limit in one walk, and returns the count. */
SPATIALI_INLINE uint32_t spatiali_search_at_once(spatiali_search *search) {
    spatiali_restart(search);
    spatiali_walk walk;
    for (spatiali_begin_walk(&walk, search->grid);
         spatiali_advance(&walk, search->grid, search->probe, SPATIALI_WALK_BLOCKS);) {
        spatiali_take(search, walk.blocks, walk.block_count, SPATIALI_POOL_K);
    }
    return spatiali_settle(search);
}

/* Lowers the limit to that of k hits from the blocks around the tile's nearest cell, if there are so many. */
static void spatiali_find_limit(spatiali_search *search, const spatiali_tile *tile) {
    const uint32_t k = search->heap.capacity, block_count = spatiali_end_slot(tile) / SPATIALI_BLOCK;
    const uint32_t cell = spatiali_cell_of(&tile->layout, search->probe->lower);
    const uint32_t middle = (uint32_t)(tile->start[cell] + tile->start[cell + 1]) / 2;
    uint32_t blocks[SPATIALI_TILE_BLOCKS];
    for (uint32_t count = k / 6 + 2, found = 0; found < k && count < block_count; count *= 4) {
        const uint32_t before = (count - 1) * SPATIALI_BLOCK / 2;
        const uint32_t first =
            spatiali_minu((middle - spatiali_minu(middle, before)) / SPATIALI_BLOCK, block_count - count);
        for (uint32_t i = 0; i < count; i++) blocks[i] = spatiali_place(tile, (first + i) * SPATIALI_BLOCK);
        spatiali_restart(search);
        spatiali_take(search, blocks, count, SPATIALI_POOL_K);
        found = spatiali_settle(search);
    }
}

static uint32_t spatiali_search_nearest_first(spatiali_search *search) {
    const spatial_grid *const grid = search->grid;
    const spatiali_query *const probe = search->probe;
    spatiali_descent descent;
    float key = 0;
    spatiali_begin_descent(&descent, &grid->tree, grid->backend, probe);
    const spatiali_tile *tile = spatiali_next_nearest(&descent, &grid->tree, grid->backend, probe, &key);
    if (tile && !(probe->tests & SPATIALI_SEGMENT)) spatiali_find_limit(search, tile);
    spatiali_restart(search);
    for (; tile; tile = spatiali_next_nearest(&descent, &grid->tree, grid->backend, probe, &key)) {
        uint32_t blocks[SPATIALI_TILE_BLOCKS + SPATIALI_AT_ONCE], *end;
        if (probe->tests & SPATIALI_SEGMENT) {
            end = spatiali_add_segment(blocks, tile, probe);
        } else {
            end = key > 0 && !(probe->tests & SPATIALI_WRAP) && probe->edge <= 0
                      ? spatiali_add_cap(blocks, tile, probe)
                      : spatiali_add_near(blocks, tile, probe);
        }
        spatiali_take(search, blocks, (uint32_t)(end - blocks), 0);
    }
    return spatiali_settle(search);
}

SPATIALI_INLINE float spatiali_trial_limit(float radius, uint32_t tests) {
    return tests & SPATIALI_SURFACE ? radius : radius * radius;
}

/* Bets on a radius, and once more on a wider one if that came close. Returns the count, or SPATIAL_NONE
 * when it is below k and there may be more beyond. */
SPATIALI_INLINE uint32_t spatiali_bet_alone(spatiali_search *search, const spatiali_density *density) {
    spatiali_query *const probe = search->probe;
    const uint32_t k = search->heap.capacity;
    const float limit = probe->limit;
    float radius = spatiali_guess_radius(probe, density, k);
    for (uint32_t bets = 0; bets < 2; bets++) {
        const float trial =
            spatiali_trial_limit(probe->tests & SPATIALI_SURFACE ? radius - probe->body_radius : radius, probe->tests);
        probe->limit = spatiali_minf(trial, limit);
        const uint32_t count = spatiali_search_at_once(search);
        if (count == k || trial >= limit) return count;
        if (8 * count + 2 < k) break;
        radius = spatiali_minf(radius * spatiali_root(spatiali_hits_for(k) / ((float)count + 1), density->dimensions),
                               SPATIALI_MAX_RADIUS);
    }
    probe->limit = limit;
    return SPATIAL_NONE;
}

/* That of a tile around the asker, or null. */
SPATIALI_INLINE const spatiali_density *spatiali_density_at(const spatial_grid *grid, const spatiali_query *probe) {
    if (grid->tree.density.spacing > 0) return &grid->tree.density;
    const spatiali_tile *const tile = spatiali_nearest_tile(&grid->tree, grid->backend, probe->lower, 0, NULL);
    return tile ? &tile->layout.density : NULL;
}

static uint32_t spatiali_search_best(spatiali_search *search) {
    if (search->options->score) return spatiali_search_at_once(search); /* any distance may score best */
    const spatiali_density *const density =
        search->probe->tests & SPATIALI_SEGMENT ? NULL : spatiali_density_at(search->grid, search->probe);
    const uint32_t count = density ? spatiali_bet_alone(search, density) : SPATIAL_NONE;
    return count != SPATIAL_NONE ? count : spatiali_search_nearest_first(search);
}

/* Fills all k > 0 slots, and returns how many are not empty. The probe's limit is used up. */
static uint32_t spatiali_nearest(const spatial_grid *grid, spatiali_query *probe, const spatiali_options *options,
                                 uint32_t k, spatial_match *matches) {
    spatiali_search search;
    const spatiali_heap heap = {NULL, matches, 0, k};
    search.grid = grid;
    search.options = options;
    search.probe = probe;
    search.heap = heap;
    const uint32_t count = spatiali_search_best(&search);
    if (k > SPATIALI_POOL_K) spatiali_sort_heap(search.heap);
    for (uint32_t i = 0; i < count; i++) {
        const spatial_id id = k > SPATIALI_POOL_K ? matches[i].id : search.pool.id[i];
        const float key = k > SPATIALI_POOL_K ? matches[i].distance : search.pool.key[i];
        matches[i] =
            options->score ? spatiali_match_of(grid, probe, id) : spatiali_match_from_key(grid, probe, id, key);
    }
    spatiali_clear_matches(matches + count, k - count);
    return count;
}

/* Answers a checked probe, or empties the slots after a refusal. */
SPATIALI_INLINE spatial_status spatiali_answer_nearest(const spatial_grid *grid, spatial_status status,
                                                       spatiali_query *probe, const spatiali_options *options,
                                                       uint32_t k, spatial_match *matches, uint32_t *count) {
    if (count) *count = 0;
    if (k == 0) return status;
    if (!matches) return SPATIAL_ERROR_ARGUMENT;
    if (status < 0) {
        spatiali_clear_matches(matches, k);
        return status;
    }
    const uint32_t found = spatiali_nearest(grid, probe, options, k, matches);
    if (count) *count = found;
    return SPATIAL_OK;
}

SPATIAL_API spatial_status spatial_nearest(const spatial_grid *grid, const spatial_query *query, uint32_t k,
                                           spatial_match *matches, uint32_t *count) {
    spatiali_query probe;
    spatiali_options options = {NULL, NULL, 0, false};
    const spatial_status status = spatiali_make_single_probe(grid, query, &probe);
    if (status == SPATIAL_OK) options = spatiali_options_of(query);
    return spatiali_answer_nearest(grid, status, &probe, &options, k, matches, count);
}
