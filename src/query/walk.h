#pragma once

/* ---- Walking through the blocks that may hold a hit, in no order ---- */

#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/search_types.h"
#include "index/grid.h"

#define SPATIALI_SMALL_GRID 6 /* blocks: so few are all scanned, which is quicker than testing their boxes */

SPATIALI_INLINE void spatiali_begin_walk(spatiali_walk *walk, const spatiali_index *index) {
    walk->block_begin = walk->block_end = walk->tile_begin = walk->tile_end = walk->node_count = walk->first_tile = 0;
    if (index->root == SPATIALI_TILE_BIT && spatiali_tile_at(index, 0)->lane_count <= SPATIALI_SMALL_GRID) {
        memcpy(walk->blocks, spatiali_lane_numbers, SPATIALI_SMALL_GRID * sizeof *walk->blocks);
        walk->block_end = spatiali_tile_at(index, 0)->lane_count;
    } else if (!(index->root & SPATIALI_TILE_BIT)) {
        walk->nodes[walk->node_count++] = index->root;
    } else if (index->root != SPATIAL_NONE) {
        walk->tiles[walk->tile_end++] = index->root;
    }
}

SPATIALI_INLINE bool spatiali_has_unlisted(const spatiali_walk *walk) {
    return (walk->node_count > 0) | (walk->tile_begin < walk->tile_end);
}

/* Returns how many blocks are listed, or 0 at the end. Once those have been used, it lists `enough` more. */
SPATIALI_INLINE uint32_t spatiali_walk_on(const spatial_grid *grid, const spatiali_query *query, uint32_t enough,
                                          spatiali_walk *walk) {
    if (walk->block_begin == walk->block_end && spatiali_has_unlisted(walk)) {
        SPATIALI_RUN(grid->backend, find_blocks, &grid->index, query, enough, walk);
    }
    return walk->block_end - walk->block_begin;
}

/* Before a scan, which would meet their misses a few at a time. More would only queue up. */
#define SPATIALI_PREFETCHED_BLOCKS 32

/* Appends the hits of as many listed blocks as the pool has room for. */
SPATIALI_INLINE void spatiali_scan_listed(const spatial_grid *grid, const spatiali_query *query, spatiali_walk *walk,
                                          spatiali_pool *pool) {
    const uint32_t end = spatiali_minu(walk->block_end, walk->block_begin + SPATIALI_PREFETCHED_BLOCKS);
    for (uint32_t i = walk->block_begin; grid->totals.count > SPATIALI_CACHED_ROWS && i < end; i++)
        spatiali_prefetch_block(spatiali_block_at(&grid->index, walk->blocks[i]));
    walk->block_begin += SPATIALI_RUN(grid->backend, scan, &grid->index, walk->blocks + walk->block_begin,
                                      walk->block_end - walk->block_begin, query, pool);
}

/* Appends the candidates of as many listed blocks as fit, and returns whether any may be left. */
static bool spatiali_gather_listed(const spatial_grid *grid, const spatiali_query *query, spatiali_walk *walk,
                                   spatiali_gathered *gathered) {
    walk->block_begin += SPATIALI_RUN(grid->backend, gather, &grid->index, walk->blocks + walk->block_begin,
                                      walk->block_end - walk->block_begin, query, gathered);
    return walk->block_begin < walk->block_end || spatiali_has_unlisted(walk);
}
