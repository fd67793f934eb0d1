#pragma once

/* ---- Descents: tiles in order of nearness ---- */

#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/types.h"
#include "index/bvh.h"
#include "index/tile.h"

typedef struct spatiali_level {
    float key[SPATIALI_BLOCK];
    const spatiali_node *node;
    uint32_t open; /* a bit for each child yet to be visited */
} spatiali_level;

typedef struct spatiali_descent {
    spatiali_level levels[SPATIALI_MAX_DEPTH];
    uint32_t depth;
} spatiali_descent;

SPATIALI_INLINE void spatiali_enter(spatiali_descent *descent, const spatiali_node *node, spatial_backend backend,
                                    const spatiali_query *probe) {
    spatiali_level *const level = descent->levels + descent->depth++;
    level->node = node;
    level->open = SPATIALI_RUN(backend, test_boxes, &node->boxes, node->count, probe, level->key);
}

SPATIALI_INLINE void spatiali_begin_descent(spatiali_descent *descent, const spatiali_bvh *tree,
                                            spatial_backend backend, const spatiali_query *probe) {
    descent->depth = 0;
    if (tree->tile_count > 0) spatiali_enter(descent, tree->nodes, backend, probe);
}

/* Depth first, nearest child first, and its least key with it. The probe's limit may fall between calls. */
SPATIALI_INLINE spatiali_tile *spatiali_next_nearest(spatiali_descent *descent, const spatiali_bvh *tree,
                                                     spatial_backend backend, const spatiali_query *probe, float *key) {
    while (descent->depth > 0) {
        spatiali_level *const level = descent->levels + descent->depth - 1;
        const spatiali_node *const node = level->node;
        const uint32_t lane = SPATIALI_RUN(backend, least_of, level->key, level->open, probe->limit);
        if (lane == SPATIAL_NONE) {
            descent->depth--;
            continue;
        }
        level->open &= ~(1u << lane);
        *key = level->key[lane];
        if (node->tile_lanes >> lane & 1) return tree->tiles[node->child[lane]];
        spatiali_enter(descent, tree->nodes + node->child[lane], backend, probe);
    }
    return NULL;
}

/* Of those within the d2 `limit` of a position, other than `shunned`; null when there is none. */
static spatiali_tile *spatiali_nearest_tile(const spatiali_bvh *tree, spatial_backend backend, const float position[3],
                                            float limit, const spatiali_tile *shunned) {
    spatiali_query probe;
    memset(&probe, 0, sizeof probe);
    spatiali_stand(&probe, position);
    probe.limit = limit;
    spatiali_descent descent;
    spatiali_begin_descent(&descent, tree, backend, &probe);
    spatiali_tile *nearest = NULL, *tile;
    float key = 0;
    while ((tile = spatiali_next_nearest(&descent, tree, backend, &probe, &key)) != NULL) {
        if (tile == shunned) continue;
        nearest = tile;
        if (key <= 0) break;
        probe.limit = key * 0.999f; /* past its equals, of which a pile has many */
    }
    return nearest;
}
