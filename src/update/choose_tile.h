#pragma once

/* ---- The choice of a tile for a position ---- */

#include "base/numbers.h"
#include "kernels/types.h"
#include "index/bvh.h"
#include "index/bvh_ordered.h"
#include "index/grid.h"
#include "index/tile.h"

SPATIALI_INLINE bool spatiali_holds(const spatiali_extent *extent, const float position[3]) {
    float depth = FLT_MAX; /* a difference keeps its sign however it rounds */
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        depth = spatiali_minf(
            depth, spatiali_minf(position[axis] - extent->lower[axis], extent->upper[axis] - position[axis]));
    }
    return depth >= 0;
}

SPATIALI_INLINE spatiali_extent spatiali_stretched(spatiali_extent extent, const float position[3]) {
    for (uint32_t axis = 0; axis < 3; axis++) {
        extent.lower[axis] = spatiali_minf(extent.lower[axis], position[axis]);
        extent.upper[axis] = spatiali_maxf(extent.upper[axis], position[axis]);
    }
    return extent;
}

/* Along the axis where it is largest. */
static float spatiali_way_to(const spatiali_extent *extent, const float position[3]) {
    float way = 0;
    for (uint32_t axis = 0; axis < 3; axis++) {
        way = spatiali_maxf(way,
                            spatiali_maxf(extent->lower[axis] - position[axis], position[axis] - extent->upper[axis]));
    }
    return way;
}

/* The volume that two extents share, with each side padded so that flat ones have some. */
static double spatiali_overlap(const spatiali_extent *a, const spatiali_extent *b, float padding) {
    double volume = 1;
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float side =
            spatiali_minf(a->upper[axis], b->upper[axis]) - spatiali_maxf(a->lower[axis], b->lower[axis]);
        if (side < 0) return 0;
        volume *= (double)(side + padding);
    }
    SPATIALI_UNFUSED(volume);
    return volume;
}

/* For a position outside every tile. The nearest may have to grow across others, as when entities come line by
 * line, and each query there would pay for it. Of it and those, this picks the one whose growth overlaps least. */
static spatiali_tile *spatiali_tile_to_grow(const spatiali_bvh *tree, spatial_backend backend, const float position[3],
                                            spatiali_tile *nearest, const spatiali_tile *shunned) {
    enum { most_rivals = 8 };
    const spatiali_extent grown = spatiali_stretched(nearest->bounds.extent, position);
    spatiali_query probe;
    memset(&probe, 0, sizeof probe);
    memcpy(probe.lower, grown.lower, sizeof grown.lower);
    memcpy(probe.upper, grown.upper, sizeof grown.upper);
    const float padding = nearest->layout.density.spacing, way = spatiali_way_to(&nearest->bounds.extent, position);
    /* A short step is no reason for another tile to take a long one. */
    const float farthest = way < 16 * padding ? way + way + padding : FLT_MAX;
    spatiali_tile *rivals[most_rivals] = {nearest}, *tile;
    uint32_t count = 1;
    float key = 0;
    spatiali_descent descent;
    spatiali_begin_descent(&descent, tree, backend, &probe);
    while (count < most_rivals && (tile = spatiali_next_nearest(&descent, tree, backend, &probe, &key)) != NULL) {
        const spatiali_extent *const other = &tile->bounds.extent;
        if (tile == nearest || tile == shunned || spatiali_way_to(other, position) > farthest) continue;
        if (spatiali_overlap(&grown, other, padding) > spatiali_overlap(&nearest->bounds.extent, other, padding)) {
            rivals[count++] = tile;
        }
    }
    double least = DBL_MAX;
    for (uint32_t i = 0; count > 1 && i < count; i++) {
        const spatiali_extent *const before = &rivals[i]->bounds.extent, after = spatiali_stretched(*before, position);
        double growth = 0;
        for (uint32_t j = 0; j < count; j++) {
            const spatiali_extent *const other = &rivals[j]->bounds.extent;
            if (j != i) growth += spatiali_overlap(&after, other, padding) - spatiali_overlap(before, other, padding);
        }
        if (growth >= least) continue;
        least = growth;
        nearest = rivals[i];
    }
    return nearest;
}

/* The tile for a position, other than `shunned`; there is one. Changes tend to come in bunches, so the
 * last answer is tried first. */
static spatiali_tile *spatiali_home(spatial_grid *grid, const float position[3], const spatiali_tile *shunned) {
    spatiali_bvh *const tree = &grid->tree;
    spatiali_tile *tile = tree->tiles[tree->last_home < tree->tile_count ? tree->last_home : 0];
    if (tile == shunned || !spatiali_holds(&tile->bounds.extent, position)) {
        tile = spatiali_nearest_tile(tree, grid->backend, position, FLT_MAX, shunned);
        if (!spatiali_holds(&tile->bounds.extent, position)) {
            tile = spatiali_tile_to_grow(tree, grid->backend, position, tile, shunned);
        }
        tree->last_home = tile->index;
    }
    return tile;
}
