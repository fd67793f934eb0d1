#pragma once

/* ---- Everything that passes a probe ---- */

#include "base/input.h"
#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/types.h"
#include "index/grid.h"
#include "query/collect.h"
#include "query/heap.h"
#include "query/query.h"
#include "query/traversal.h"

static void spatiali_deliver(const spatiali_pool *pool, bool sort_by_id, float *keys, spatial_hits *hits) {
    const uint32_t fitting = spatiali_minu(pool->count, hits->capacity - hits->count);
    if (fitting > 0) {
        memcpy(hits->ids + hits->count, pool->id, fitting * sizeof *hits->ids);
        if (keys) memcpy(keys + hits->count, pool->key, fitting * sizeof *keys);
        hits->count += fitting;
    }
    if (sort_by_id && fitting < pool->count && hits->capacity > 0) {
        spatiali_heap lowest = {hits->ids, NULL, hits->count, hits->capacity};
        if (hits->total <= hits->capacity) spatiali_heapify(&lowest);
        for (uint32_t i = fitting; i < pool->count; i++) spatiali_offer(&lowest, pool->id[i], 0);
    }
    hits->total += pool->count;
}

/* `hits` is empty. The probe is used up. */
static spatial_status spatiali_within(const spatial_grid *grid, spatiali_query *probe, const spatiali_options *options,
                                      spatial_hits *hits) {
    const bool keys_are_d2 = !(probe->tests & SPATIALI_SURFACE) && !options->score && !options->sort_by_id;
    float *const keys = keys_are_d2 ? hits->distances : NULL;
    spatiali_unwrap_if_clear(probe, grid);
    spatiali_pool pool;
    spatiali_walk walk;
    for (spatiali_begin_walk(&walk, grid); spatiali_advance(&walk, grid, probe, SPATIALI_WALK_BLOCKS);) {
        if (!options->score && hits->capacity - hits->count >= walk.block_count * SPATIALI_BLOCK) {
            hits->count += SPATIALI_RUN(grid->backend, scan, grid->tree.tiles, walk.blocks, walk.block_count, probe,
                                        hits->ids + hits->count, keys ? keys + hits->count : NULL);
            hits->total = hits->count;
            continue;
        }
        for (uint32_t done = 0; done < walk.block_count;) {
            pool.count = 0;
            done += spatiali_fill_pool(grid, probe, options, walk.blocks + done, walk.block_count - done, &pool);
            spatiali_deliver(&pool, options->sort_by_id, keys, hits);
        }
    }
    if (options->sort_by_id) spatiali_sort_ids(grid->backend, hits->ids, hits->count, &pool);
    if (keys) {
        SPATIALI_RUN(grid->backend, take_roots, keys, hits->count);
    } else if (hits->distances) {
        for (uint32_t i = 0; i < hits->count; i++) {
            hits->distances[i] =
                probe->tests & SPATIALI_BOX ? 0 : spatiali_match_of(grid, probe, hits->ids[i]).distance;
        }
    }
    return hits->total > hits->count ? SPATIAL_TRUNCATED : SPATIAL_OK;
}

/* Empties the hits, and says whether they can be filled. */
SPATIALI_INLINE bool spatiali_accept_hits(spatial_hits *hits) {
    if (!hits) return false;
    hits->count = hits->total = 0;
    return hits->ids || hits->capacity == 0;
}

SPATIALI_INLINE spatial_status spatiali_neighbors(const spatial_grid *grid, const float position[3], float radius,
                                                  spatial_id exclude, spatial_hits *hits) {
    if (!spatiali_is_radius(radius, 0)) return SPATIAL_ERROR_RADIUS;
    const spatiali_options none = {NULL, NULL, 0, false};
    spatiali_query probe;
    spatiali_begin_probe(&probe, grid, SPATIAL_ALL_LAYERS, exclude);
    spatiali_stand(&probe, position);
    probe.limit = spatiali_d2_limit(radius);
    return spatiali_within(grid, &probe, &none, hits);
}

SPATIAL_API spatial_status spatial_neighbors(const spatial_grid *grid, float x, float y, float z, float radius,
                                             spatial_id exclude, spatial_hits *hits) {
    if (!spatiali_accept_hits(hits)) return SPATIAL_ERROR_ARGUMENT;
    const spatial_status status = spatiali_check_grid(grid);
    if (status < 0) return status;
    float position[3] = {x, y, z};
    if (!spatiali_accept_position(&grid->settings, position)) return SPATIAL_ERROR_POSITION;
    return spatiali_neighbors(grid, position, radius, exclude, hits);
}

SPATIAL_API spatial_status spatial_neighbors_of(const spatial_grid *grid, spatial_id id, float radius,
                                                spatial_hits *hits) {
    if (!spatiali_accept_hits(hits)) return SPATIAL_ERROR_ARGUMENT;
    uint32_t place = 0;
    const spatial_status status = spatiali_find(grid, id, &place);
    if (status < 0) return status;
    const spatial_entity asker = spatiali_entity_in(grid, place);
    return spatiali_neighbors(grid, asker.position, radius, id, hits);
}

SPATIAL_API spatial_status spatial_within(const spatial_grid *grid, const spatial_query *query, spatial_hits *hits) {
    if (!spatiali_accept_hits(hits)) return SPATIAL_ERROR_ARGUMENT;
    spatiali_query probe;
    const spatial_status status = spatiali_make_single_probe(grid, query, &probe);
    if (status < 0) return status;
    const spatiali_options options = spatiali_options_of(query);
    return spatiali_within(grid, &probe, &options, hits);
}

SPATIAL_API spatial_status spatial_any(const spatial_grid *grid, const spatial_query *query, spatial_id *id) {
    if (!id) return SPATIAL_ERROR_ARGUMENT;
    *id = SPATIAL_NONE;
    spatiali_query probe;
    const spatial_status status = spatiali_make_single_probe(grid, query, &probe);
    if (status < 0) return status;
    const spatiali_options options = spatiali_options_of(query);
    spatiali_pool pool;
    pool.count = 0;
    spatiali_walk walk;
    for (spatiali_begin_walk(&walk, grid); pool.count == 0 && spatiali_advance(&walk, grid, &probe, 0);) {
        for (uint32_t done = 0; pool.count == 0 && done < walk.block_count;) {
            done += spatiali_fill_pool(grid, &probe, &options, walk.blocks + done,
                                       spatiali_minu(walk.block_count - done, 4), &pool);
        }
    }
    if (pool.count > 0) *id = pool.id[0];
    return SPATIAL_OK;
}
