#pragma once

/* ---- Choosing the tile for an arrival ----
 *
 * It is one that holds the point. If none does, it is the near one whose growth overlaps the others least, as in an
 * R*-tree. The nearest would follow points that come line by line, right across its neighbours. */

#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/types.h"
#include "index/bounds.h"
#include "index/bvh.h"
#include "index/grid.h"

/* The choice is among this many tiles, whose d2 is within this factor of the nearest one's. More keep tiles from
 * overlapping, and make such an arrival slower. */
#define SPATIALI_NEAR_TILES 4
#define SPATIALI_AS_NEAR 9 /* times the largest d2, this is still finite */

typedef struct spatiali_tile_choice {
    const float *point;
    uint64_t classes; /* the bit of the one that is wanted */
    uint32_t skipped; /* as a child */
    float limit;      /* the d2 that a tile has to beat */
    uint32_t count;
    struct {
        uint32_t child;
        float d2;
    } nearest[SPATIALI_NEAR_TILES];
} spatiali_tile_choice;

SPATIALI_INLINE void spatiali_offer_tile(spatiali_tile_choice *choice, uint32_t child, float d2) {
    uint32_t at = spatiali_minu(choice->count, SPATIALI_NEAR_TILES - 1);
    choice->count = at + 1;
    for (; at > 0 && d2 < choice->nearest[at - 1].d2; at--) choice->nearest[at] = choice->nearest[at - 1];
    choice->nearest[at].child = child;
    choice->nearest[at].d2 = d2;
    choice->limit = choice->nearest[0].d2 * SPATIALI_AS_NEAR;
    while (choice->nearest[choice->count - 1].d2 > choice->limit) choice->count--;
    if (choice->count == SPATIALI_NEAR_TILES) choice->limit = choice->nearest[SPATIALI_NEAR_TILES - 1].d2;
}

/* Branch and bound, which ends at the first tile that holds the point. */
static void spatiali_choose_below(const spatial_grid *grid, uint32_t number, spatiali_tile_choice *choice) {
    const spatiali_node *const node = grid->index.nodes + number;
    SPATIALI_PREFETCH(node->child);
    for (uint32_t open = spatiali_first_bits(node->lane_count); open && choice->limit > 0;) {
        float d2;
        const uint32_t lane = SPATIALI_RUN(grid->backend, nearest_lane, &node->boxes, open, choice->point, &d2);
        const uint32_t child = node->child[lane];
        if (d2 >= choice->limit) return;
        open &= ~(1u << lane);
        if (node->classes != choice->classes && !(spatiali_classes_in(&grid->index, child) & choice->classes)) continue;
        if (!(child & SPATIALI_TILE_BIT)) {
            spatiali_choose_below(grid, child, choice);
        } else if (child != choice->skipped) {
            spatiali_prefetch_head(spatiali_tile_at(&grid->index, child));
            spatiali_offer_tile(choice, child, d2);
        }
    }
}

/* The volume that two boxes share, with each side longer by a margin so that flat ones count too. */
static double spatiali_shared_volume(const spatiali_extent *a, const spatiali_extent *b, float margin) {
    double volume = 1;
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float side =
            spatiali_minf(a->upper[axis], b->upper[axis]) - spatiali_maxf(a->lower[axis], b->lower[axis]);
        volume *= (double)spatiali_maxf(side + margin, 0);
    }
    SPATIALI_UNFUSED(volume);
    return volume;
}

SPATIALI_APART uint32_t spatiali_least_overlapping(const spatiali_index *index, const spatiali_tile_choice *choice) {
    uint32_t best = 0;
    double least = DBL_MAX;
    float margin = 0;
    for (uint32_t i = 0; i < choice->count && least > 0; i++) {
        const spatiali_extent *const own = &spatiali_tile_at(index, choice->nearest[i].child)->extent;
        spatiali_extent grown = spatiali_extent_at(choice->point);
        spatiali_merge_extent(&grown, own);
        if (i == 0) margin = spatiali_product(spatiali_girth(&grown) - spatiali_girth(own), 0.5f);
        double added = 0;
        for (uint32_t j = 0; j < choice->count; j++) {
            const spatiali_extent *const other = &spatiali_tile_at(index, choice->nearest[j].child)->extent;
            if (j != i)
                added += spatiali_shared_volume(&grown, other, margin) - spatiali_shared_volume(own, other, margin);
        }
        if (added >= least) continue;
        best = i;
        least = added;
    }
    return best;
}

/* The tile of a class for a point, or SPATIAL_NONE. `skipped` may be that too. */
static uint32_t spatiali_choose_tile(const spatial_grid *grid, const float point[3], uint32_t size_class,
                                     uint32_t skipped) {
    const uint32_t root = grid->index.root;
    spatiali_tile_choice choice = {point, (uint64_t)1 << size_class, skipped | SPATIALI_TILE_BIT, FLT_MAX, 0, {{0, 0}}};
    if (root == SPATIAL_NONE || root == choice.skipped || !(spatiali_classes_in(&grid->index, root) & choice.classes))
        return SPATIAL_NONE;
    if (root & SPATIALI_TILE_BIT) return root & ~SPATIALI_TILE_BIT;
    spatiali_choose_below(grid, root, &choice);
    if (choice.count == 0) return SPATIAL_NONE;
    return choice.nearest[choice.count > 1 ? spatiali_least_overlapping(&grid->index, &choice) : 0].child &
           ~SPATIALI_TILE_BIT;
}
