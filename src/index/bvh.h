#pragma once

/* ---- The tree: the tiles' bounds, sixteen to a node ----
 *
 * It has a few dozen leaves for 100,000 entities, so it is patched as tiles come and go, and simply made
 * again when the patches add up. Node 0 is the root. Bounds may overlap; no search relies on a partition. */

#include "base/numbers.h"
#include "kernels/types.h"
#include "index/cell_grid.h"
#include "index/partition.h"
#include "index/tile.h"

#define SPATIALI_MAX_DEPTH 10 /* a fresh tree of SPATIALI_MAX_TILES needs 6 */
#define SPATIALI_MAX_TILES (SPATIAL_NONE / SPATIALI_TILE_SLOTS)

typedef struct spatiali_node {
    spatiali_boxes boxes;
    uint32_t child[SPATIALI_BLOCK];
    uint32_t count;
    uint32_t tile_lanes; /* a bit for each child that is a tile */
    uint32_t parent;     /* node * SPATIALI_BLOCK + lane, or SPATIAL_NONE */
    uint32_t depth;
    uint32_t padding[12]; /* to a whole cache line */
} spatiali_node;

typedef struct spatiali_bvh {
    spatiali_node *nodes;  /* room for one more than there are tiles */
    spatiali_tile **tiles; /* those in use come first, then the spares */
    uint32_t node_count;
    uint32_t tile_count;
    uint32_t patch_count;
    uint32_t last_home;       /* the tile that last took an arrival */
    spatiali_density density; /* that of every tile, roughly; the spacing is 0 when they differ */
} spatiali_bvh;

static void spatiali_set_bounds(spatiali_boxes *boxes, uint32_t lane, const spatiali_bounds *bounds) {
    for (uint32_t axis = 0; axis < 3; axis++) {
        boxes->lower[axis][lane] = bounds->extent.lower[axis];
        boxes->upper[axis][lane] = bounds->extent.upper[axis];
    }
    boxes->body_radius[lane] = bounds->body_radius;
    boxes->layers[lane] = bounds->layers;
}

SPATIALI_INLINE spatiali_bounds spatiali_lane_bounds(const spatiali_boxes *boxes, uint32_t lane) {
    const spatiali_bounds bounds = {{{boxes->lower[0][lane], boxes->lower[1][lane], boxes->lower[2][lane]},
                                     {boxes->upper[0][lane], boxes->upper[1][lane], boxes->upper[2][lane]}},
                                    boxes->body_radius[lane],
                                    boxes->layers[lane]};
    return bounds;
}

SPATIALI_INLINE void spatiali_enclose(spatiali_bounds *bounds, const spatiali_bounds *other) {
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        bounds->extent.lower[axis] = spatiali_minf(bounds->extent.lower[axis], other->extent.lower[axis]);
        bounds->extent.upper[axis] = spatiali_maxf(bounds->extent.upper[axis], other->extent.upper[axis]);
    }
    bounds->body_radius = spatiali_maxf(bounds->body_radius, other->body_radius);
    bounds->layers |= other->layers;
}

static spatiali_bounds spatiali_node_bounds(const spatiali_node *node) {
    spatiali_bounds bounds = spatiali_lane_bounds(&node->boxes, 0);
    for (uint32_t lane = 1; lane < node->count; lane++) {
        const spatiali_bounds child = spatiali_lane_bounds(&node->boxes, lane);
        spatiali_enclose(&bounds, &child);
    }
    return bounds;
}

static void spatiali_compare_density(spatiali_bvh *tree, const spatiali_tile *tile) {
    const float ratio = 1.25f, spacing = tile->layout.density.spacing;
    if (tile->layout.density.dimensions != tree->density.dimensions || spacing > tree->density.spacing * ratio ||
        spacing * ratio < tree->density.spacing) {
        tree->density.spacing = 0;
    }
}

/* Tells the tree of a tile's new bounds. */
static void spatiali_refit(spatiali_bvh *tree, const spatiali_tile *tile) {
    spatiali_compare_density(tree, tile);
    spatiali_bounds bounds = tile->bounds;
    for (uint32_t parent = tile->parent; parent != SPATIAL_NONE;) {
        spatiali_node *const node = tree->nodes + parent / SPATIALI_BLOCK;
        spatiali_set_bounds(&node->boxes, parent % SPATIALI_BLOCK, &bounds);
        bounds = spatiali_node_bounds(node);
        parent = node->parent;
    }
}

/* Grows a tile's bounds, and all above them, to hold an entity. */
static void spatiali_bvh_enlarge(spatiali_bvh *tree, spatiali_tile *tile, const spatial_entity *entity) {
    const float *const at = entity->position;
    const spatiali_bounds arrival = {
        {{at[0], at[1], at[2]}, {at[0], at[1], at[2]}}, entity->body_radius, entity->layers};
    spatiali_enclose(&tile->bounds, &arrival);
    for (uint32_t parent = tile->parent; parent != SPATIAL_NONE;) {
        spatiali_node *const node = tree->nodes + parent / SPATIALI_BLOCK;
        spatiali_bounds bounds = spatiali_lane_bounds(&node->boxes, parent % SPATIALI_BLOCK);
        spatiali_enclose(&bounds, &arrival);
        spatiali_set_bounds(&node->boxes, parent % SPATIALI_BLOCK, &bounds);
        parent = node->parent;
    }
}

static void spatiali_hang_tile(spatiali_bvh *tree, uint32_t node_index, spatiali_tile *tile) {
    spatiali_node *const node = tree->nodes + node_index;
    const uint32_t lane = node->count++;
    node->child[lane] = tile->index;
    node->tile_lanes |= 1u << lane;
    tile->parent = node_index * SPATIALI_BLOCK + lane;
    spatiali_set_bounds(&node->boxes, lane, &tile->bounds);
}

static uint32_t spatiali_new_node(spatiali_bvh *tree, uint32_t parent) {
    const uint32_t index = tree->node_count++;
    spatiali_node *const node = tree->nodes + index;
    memset(node, 0, sizeof *node);
    node->parent = parent;
    if (parent != SPATIAL_NONE) {
        spatiali_node *const above = tree->nodes + parent / SPATIALI_BLOCK;
        above->child[parent % SPATIALI_BLOCK] = index;
        above->tile_lanes &= ~(1u << parent % SPATIALI_BLOCK);
        node->depth = above->depth + 1;
    }
    return index;
}

/* Gives a node `parts` more children, with at most `capacity` of these tiles under each. */
static void spatiali_branch(spatiali_bvh *tree, uint32_t node_index, spatiali_record *centres, uint32_t count,
                            uint32_t parts, uint32_t capacity) {
    if (parts > 1) {
        const uint32_t cut = spatiali_bisect(SPATIAL_BACKEND_SCALAR, centres, count, parts, capacity);
        spatiali_branch(tree, node_index, centres, cut, parts / 2, capacity);
        spatiali_branch(tree, node_index, centres + cut, count - cut, parts - parts / 2, capacity);
    } else if (count == 1) {
        spatiali_hang_tile(tree, node_index, tree->tiles[centres->row]);
    } else {
        spatiali_node *const node = tree->nodes + node_index;
        const uint32_t lane = node->count++, below = capacity / SPATIALI_BLOCK;
        const uint32_t child = spatiali_new_node(tree, node_index * SPATIALI_BLOCK + lane);
        spatiali_branch(tree, child, centres, count, spatiali_divide_up(count, below), below);
        const spatiali_bounds bounds = spatiali_node_bounds(tree->nodes + child);
        spatiali_set_bounds(&node->boxes, lane, &bounds);
    }
}

/* `centres` is room for a record per tile. */
static void spatiali_build_bvh(spatiali_bvh *tree, spatiali_record *centres) {
    const uint32_t count = tree->tile_count;
    tree->node_count = tree->patch_count = tree->last_home = 0;
    if (count == 0) return;
    float spacing_sum = 0;
    for (uint32_t i = 0; i < count; i++) spacing_sum += tree->tiles[i]->layout.density.spacing;
    tree->density.spacing = spacing_sum / (float)count;
    tree->density.dimensions = tree->tiles[0]->layout.density.dimensions;
    for (uint32_t i = 0; i < count; i++) {
        spatiali_compare_density(tree, tree->tiles[i]);
        const spatiali_extent *const extent = &tree->tiles[i]->bounds.extent;
        for (uint32_t axis = 0; axis < 3; axis++) {
            centres[i].position[axis] = (extent->lower[axis] + extent->upper[axis]) * 0.5f;
        }
        centres[i].row = i;
    }
    uint32_t capacity = 1;
    while (capacity * SPATIALI_BLOCK < count) capacity *= SPATIALI_BLOCK;
    spatiali_branch(tree, spatiali_new_node(tree, SPATIAL_NONE), centres, count, spatiali_divide_up(count, capacity),
                    capacity);
}

static bool spatiali_may_patch(spatiali_bvh *tree) { return ++tree->patch_count <= tree->tile_count / 8; }

/* Adds a tile beside the one that it was split from. False when the tree must be planted again. */
static bool spatiali_bvh_insert(spatiali_bvh *tree, spatiali_tile *tile, spatiali_tile *sibling) {
    uint32_t node_index = sibling->parent / SPATIALI_BLOCK;
    if (!spatiali_may_patch(tree) || tree->nodes[node_index].depth + 1 == SPATIALI_MAX_DEPTH) return false;
    if (tree->nodes[node_index].count == SPATIALI_BLOCK) {
        if (tree->node_count > tree->tile_count) return false;
        node_index = spatiali_new_node(tree, sibling->parent);
        spatiali_hang_tile(tree, node_index, sibling);
    }
    spatiali_hang_tile(tree, node_index, tile);
    spatiali_refit(tree, sibling);
    return true;
}

/* Takes a tile out. False when the tree must be planted again. */
static bool spatiali_bvh_remove(spatiali_bvh *tree, const spatiali_tile *tile) {
    spatiali_node *const node = tree->nodes + tile->parent / SPATIALI_BLOCK;
    const uint32_t lane = tile->parent % SPATIALI_BLOCK, last = node->count - 1;
    if (!spatiali_may_patch(tree) || last == 0 || !(node->tile_lanes >> last)) return false;
    spatiali_tile *const moved = tree->tiles[node->child[last]];
    node->child[lane] = moved->index;
    node->tile_lanes &= ~(1u << last);
    node->count = last;
    moved->parent = tile->parent;
    spatiali_refit(tree, moved);
    return true;
}
