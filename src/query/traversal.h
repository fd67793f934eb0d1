#pragma once

/* ---- The walk: every block that a probe can reach, in an order that no backend affects ---- */

#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/types.h"
#include "index/bvh.h"
#include "index/grid.h"
#include "index/tile.h"
#include "query/cell_ranges.h"

#define SPATIALI_WALK_BLOCKS 64 /* blocks that a walk collects before it hands them over */

typedef struct spatiali_walk {
    uint32_t block_count;
    uint32_t node_count;
    const spatiali_node *node; /* the one whose tiles are being read */
    uint32_t tile_lanes;       /* those yet to be read */
    uint32_t nodes[SPATIALI_MAX_DEPTH * SPATIALI_BLOCK];
    uint32_t blocks[SPATIALI_WALK_BLOCKS + SPATIALI_TILE_BLOCKS + SPATIALI_AT_ONCE];
} spatiali_walk;

SPATIALI_INLINE void spatiali_begin_walk(spatiali_walk *walk, const spatial_grid *grid) {
    walk->node = NULL;
    walk->tile_lanes = 0;
    walk->nodes[0] = 0;
    walk->node_count = grid->tree.tile_count > 0;
}

static bool spatiali_collect(spatiali_walk *walk, const spatial_grid *grid, const spatiali_query *probe,
                             uint32_t enough) {
    uint32_t *end = walk->blocks;
    const spatiali_node *node = walk->node;
    uint32_t tile_lanes = walk->tile_lanes, node_count = walk->node_count;
    while (end <= walk->blocks + enough) {
        if (tile_lanes) {
            const spatiali_tile *const tile = grid->tree.tiles[node->child[spatiali_lowest_bit(tile_lanes)]];
            tile_lanes &= tile_lanes - 1;
            end = spatiali_add_near(end, tile, probe);
        } else if (node_count > 0) {
            float keys[SPATIALI_BLOCK];
            node = grid->tree.nodes + walk->nodes[--node_count];
            const uint32_t lanes = SPATIALI_RUN(grid->backend, test_boxes, &node->boxes, node->count, probe, keys);
            tile_lanes = lanes & node->tile_lanes;
            for (uint32_t rest = lanes & ~tile_lanes; rest; rest &= rest - 1) {
                walk->nodes[node_count++] = node->child[spatiali_lowest_bit(rest)];
            }
        } else {
            break;
        }
    }
    walk->node = node;
    walk->tile_lanes = tile_lanes;
    walk->node_count = node_count;
    walk->block_count = (uint32_t)(end - walk->blocks);
    return walk->block_count > 0;
}

/* Collects the next blocks, whole tiles at a time, until there are more than `enough`. False at the end. */
SPATIALI_INLINE bool spatiali_advance(spatiali_walk *walk, const spatial_grid *grid, const spatiali_query *probe,
                                      uint32_t enough) {
    return (walk->tile_lanes | walk->node_count) != 0 && spatiali_collect(walk, grid, probe, enough);
}
