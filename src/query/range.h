#pragma once

/* ---- Everything that passes a query ---- */

#include "base/input.h"
#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/search_types.h"
#include "index/grid.h"
#include "query/collect.h"
#include "query/heap.h"
#include "query/match.h"
#include "query/query.h"

/* Whether the hits' keys, kept in `distances`, are worth more than looking each hit up at the end. */
SPATIALI_INLINE bool spatiali_keeps_keys(const spatiali_query *query, const spatiali_options *options) {
    return !(query->tests & SPATIALI_SURFACE) && !options->score && !(options->flags & SPATIAL_SORT_BY_ID);
}

/* Once sorted hits overflow, those that are kept form a heap of the lowest ids. */
static void spatiali_deliver(const spatiali_pool *pool, bool sorts, spatial_hits *hits) {
    const uint32_t fitting = spatiali_minu(pool->count, hits->capacity - hits->count);
    if (fitting > 0) {
        memcpy(hits->ids + hits->count, pool->id, fitting * sizeof *hits->ids);
        if (hits->distances) memcpy(hits->distances + hits->count, pool->key, fitting * sizeof *hits->distances);
        hits->count += fitting;
    }
    if (sorts && fitting < pool->count && hits->capacity > 0) {
        spatiali_heap lowest = {hits->ids, NULL, hits->count, hits->capacity};
        if (hits->total <= hits->capacity) spatiali_heapify(&lowest);
        for (uint32_t i = fitting; i < pool->count; i++) spatiali_offer(&lowest, pool->id[i], 0);
    }
    hits->total += pool->count;
}

/* For the blocks whose hits need a score, or may not fit. */
SPATIALI_APART void spatiali_add_pooled(const spatial_grid *grid, const spatiali_query *query,
                                        const spatiali_options *options, const spatiali_walk *walk, uint32_t done,
                                        spatial_hits *hits) {
    spatiali_pool pool;
    while (done < walk->block_count) {
        done += spatiali_fill_pool(grid, query, options, walk->blocks + done, walk->block_count - done, &pool);
        spatiali_deliver(&pool, (options->flags & SPATIAL_SORT_BY_ID) != 0, hits);
    }
}

#define SPATIALI_SCANNED_BLOCKS 6 /* a grid of so few is scanned whole, which is quicker than testing their boxes */

/* Appends to `hits`, with keys in place of distances. */
SPATIALI_INLINE void spatiali_add_hits_with(const spatial_grid *grid, const spatiali_query *query,
                                            const spatiali_options *options, spatial_hits *hits) {
    SPATIALI_ALIGNED spatiali_walk walk;
    for (spatiali_begin_walk(&walk, &grid->index); spatiali_walk_has_more(&walk);) {
        if (grid->index.root == SPATIALI_TILE_BIT &&
            spatiali_tile_at(&grid->index, 0)->lane_count <= SPATIALI_SCANNED_BLOCKS) {
            memcpy(walk.blocks, spatiali_lane_numbers, SPATIALI_SCANNED_BLOCKS * sizeof *walk.blocks);
            walk.block_count = spatiali_tile_at(&grid->index, 0)->lane_count;
            walk.tile_end = 0;
        } else {
            SPATIALI_RUN(grid->backend, find_blocks, &grid->index, query, query->tests, SPATIALI_WALK_BLOCKS, &walk);
        }
        uint32_t done = 0;
        if (!options->score && hits->total == hits->count) {
            done = SPATIALI_RUN(grid->backend, scan, &grid->index, walk.blocks, walk.block_count, query, hits);
            hits->total = hits->count;
        }
        if (done < walk.block_count) spatiali_add_pooled(grid, query, options, &walk, done, hits);
    }
}

SPATIALI_APART void spatiali_add_hits(const spatial_grid *grid, const spatiali_query *query,
                                      const spatiali_options *options, spatial_hits *hits) {
    spatiali_add_hits_with(grid, query, options, hits);
}

static void spatiali_finish_distances(const spatial_grid *grid, const spatiali_query *query, bool has_keys,
                                      const spatial_id *ids, uint32_t count, float *distances) {
    if (query->tests & (SPATIALI_BOX | SPATIALI_PLANES)) {
        memset(distances, 0, count * sizeof *distances);
    } else if (has_keys) {
        SPATIALI_RUN(grid->backend, take_roots, distances, count);
    } else {
        for (uint32_t i = 0; i < count; i++) distances[i] = spatiali_ball_match(grid, query, ids[i]).distance;
    }
}

SPATIALI_INLINE spatial_status spatiali_finish_hits(const spatial_grid *grid, const spatiali_query *query,
                                                    const spatiali_options *options, spatial_hits *hits) {
    if (options->flags & SPATIAL_SORT_BY_ID) spatiali_sort_ids(grid->backend, hits->ids, hits->count);
    if (hits->distances) {
        spatiali_finish_distances(grid, query, spatiali_keeps_keys(query, options), hits->ids, hits->count,
                                  hits->distances);
    }
    return hits->total > hits->count ? SPATIAL_TRUNCATED : SPATIAL_OK;
}

/* `hits` is empty. */
static spatial_status spatiali_within(const spatial_grid *grid, const spatiali_query *query,
                                      const spatiali_options *options, spatial_hits *hits) {
    spatiali_add_hits(grid, query, options, hits);
    return spatiali_finish_hits(grid, query, options, hits);
}

/* Empties the hits, and says whether they can be filled. */
SPATIALI_INLINE bool spatiali_accept_hits(spatial_hits *hits) {
    if (!hits) return false;
    hits->count = hits->total = 0;
    return hits->ids || hits->capacity == 0;
}

SPATIAL_API spatial_status spatial_neighbors(const spatial_grid *grid, float x, float y, float z, float radius,
                                             spatial_id exclude, spatial_hits *hits) {
    static const spatiali_options none = {NULL, NULL, 0, 0};
    if (!spatiali_accept_hits(hits)) return SPATIAL_ERROR_ARGUMENT;
    const spatial_status status = spatiali_check_grid(grid);
    if (status < 0) return status;
    float position[3] = {x, y, z};
    if (!spatiali_accept_position(&grid->settings, position)) return SPATIAL_ERROR_POSITION;
    if (!spatiali_is_radius(radius, 0)) return SPATIAL_ERROR_RADIUS;
    spatiali_query query;
    spatiali_begin_query(&query, grid, SPATIAL_ALL_LAYERS, 0, 0, exclude);
    spatiali_begin_ball(&query, grid, position, radius, 0);
    spatiali_simplify(grid, &query);
    spatiali_add_hits_with(grid, &query, &none, hits); /* inlined, so that the options fold away */
    return spatiali_finish_hits(grid, &query, &none, hits);
}

SPATIAL_API spatial_status spatial_neighbors_of(const spatial_grid *grid, spatial_id id, float radius,
                                                spatial_hits *hits) {
    if (!spatiali_accept_hits(hits)) return SPATIAL_ERROR_ARGUMENT;
    uint32_t place = 0;
    const spatial_status status = spatiali_find(grid, id, &place);
    if (status < 0) return status;
    const spatial_entity asker = spatiali_entity_at(&grid->index, place);
    return spatial_neighbors(grid, asker.position[0], asker.position[1], asker.position[2], radius, id, hits);
}

SPATIAL_API spatial_status spatial_within(const spatial_grid *grid, const spatial_query *query, spatial_hits *hits) {
    if (!spatiali_accept_hits(hits)) return SPATIAL_ERROR_ARGUMENT;
    spatiali_query prepared;
    const spatial_status status = spatiali_prepare_single(grid, query, &prepared);
    if (status < 0) return status;
    const spatiali_options options = spatiali_options_of(query);
    return spatiali_within(grid, &prepared, &options, hits);
}

#define SPATIALI_ANY_BLOCKS 4 /* scanned before a look for a hit: more waste work on a yes, fewer on a no */

SPATIAL_API spatial_status spatial_any(const spatial_grid *grid, const spatial_query *query, spatial_id *id) {
    if (!id) return SPATIAL_ERROR_ARGUMENT;
    *id = SPATIAL_NONE;
    spatiali_query prepared;
    const spatial_status status = spatiali_prepare_single(grid, query, &prepared);
    if (status < 0) return status;
    const spatiali_options options = spatiali_options_of(query);
    spatiali_pool pool;
    pool.count = 0;
    SPATIALI_ALIGNED spatiali_walk walk;
    for (spatiali_begin_walk(&walk, &grid->index); pool.count == 0 && spatiali_walk_has_more(&walk);) {
        SPATIALI_RUN(grid->backend, find_blocks, &grid->index, &prepared, prepared.tests, SPATIALI_ANY_BLOCKS, &walk);
        for (uint32_t done = 0; pool.count == 0 && done < walk.block_count;) {
            done += spatiali_fill_pool(grid, &prepared, &options, walk.blocks + done,
                                       spatiali_minu(walk.block_count - done, SPATIALI_ANY_BLOCKS), &pool);
        }
    }
    if (pool.count > 0) *id = pool.id[0];
    return SPATIAL_OK;
}
