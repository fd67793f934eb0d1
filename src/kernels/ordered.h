#pragma once

/* ---- Ordered traversal: depth first, nearest lane first, while the caller's cutoff falls ---- */

#include "base/numbers.h"
#include "kernels/box_tests.h"
#include "kernels/entity_tests.h"
#include "kernels/isa/ops.h"
#include "kernels/search_types.h"
#include "kernels/types.h"

/* The open lane with the least key, to within the key's last four bits, which carry the lane through the reduction. */
SPATIALI_OP uint32_t spatiali_nearest_lane(const float *keys, uint32_t open) {
    spatiali_vf least = spatiali_splat(FLT_MAX);
    for (uint32_t i = 0; SPATIALI_WIDTH < 8 ? open >> i : i < SPATIALI_LANES; i += SPATIALI_WIDTH) {
        const spatiali_vu normal = spatiali_as_bits(spatiali_max(spatiali_load(keys + i), spatiali_splat(FLT_MIN)));
        const spatiali_vu tagged = spatiali_or(spatiali_and(normal, spatiali_splatu(~(SPATIALI_LANES - 1u))),
                                               spatiali_loadu(spatiali_lane_numbers + i));
        least = spatiali_select(spatiali_mask_of(open >> i), spatiali_min(least, spatiali_as_float(tagged)), least);
    }
    return spatiali_bits_of(spatiali_least_lane(least)) % SPATIALI_LANES;
}

/* Of the lanes whose least key is the cutoff's, closes those that hold no lower id. Returns the lane with the lowest,
 * or SPATIALI_LANES. This is what keeps a pile on one spot from being searched in full. */
SPATIALI_KERNEL uint32_t spatiali_break_ties(spatiali_frame *frame, uint32_t tied, spatial_id cutoff) {
    const spatial_id *const least_id = frame->boxes->least_id;
    uint32_t lowest = SPATIALI_LANES;
    for (; tied; tied &= tied - 1) {
        const uint32_t lane = spatiali_lowest_bit(tied);
        if (least_id[lane] >= cutoff) {
            frame->open &= ~(1u << lane);
        } else if (lowest == SPATIALI_LANES || least_id[lane] < least_id[lowest]) {
            lowest = lane;
        }
    }
    return lowest;
}

SPATIALI_OP void spatiali_enter(spatiali_frame *frame, const spatiali_index *index, uint32_t child,
                                const spatiali_askers *askers, float limit, uint32_t tests, bool is_common) {
    const spatiali_tile *const tile = child & SPATIALI_TILE_BIT ? spatiali_tile_at(index, child) : NULL;
    const uint32_t count = tile ? tile->lane_count : index->nodes[child].lane_count;
    frame->boxes = tile ? &tile->boxes : &index->nodes[child].boxes;
    frame->child = child;
    frame->open = spatiali_test_boxes(frame->boxes, count, askers, limit, tests, is_common, frame->key);
}

/* Closes the lanes beyond the cutoff. Returns the one to visit next if ties decide that, or SPATIALI_LANES. */
SPATIALI_OP uint32_t spatiali_prune(spatiali_frame *frame, spatiali_cutoff cutoff) {
    uint32_t within = 0, below = 0;
    for (uint32_t i = 0; SPATIALI_WIDTH < 8 ? frame->open >> i : i < SPATIALI_LANES; i += SPATIALI_WIDTH) {
        const spatiali_vf key = spatiali_load(frame->key + i);
        within |= spatiali_flags(spatiali_at_most(key, spatiali_splat(cutoff.key))) << i;
        below |= spatiali_flags(spatiali_less(key, spatiali_splat(cutoff.key))) << i;
    }
    frame->open &= within;
    if (!(frame->open & ~below)) return SPATIALI_LANES;
    const uint32_t lane = spatiali_break_ties(frame, frame->open & ~below, cutoff.id);
    return frame->open & below ? SPATIALI_LANES : lane;
}

SPATIALI_OP uint32_t spatiali_count_lanes(uint32_t flags) {
    return SPATIALI_WIDTH < 8 ? spatiali_count_bits(flags) : spatiali_count(flags);
}

/* A frame for each level of nodes, one for a tile, and one below them all that ends the traversal. */
typedef struct {
    spatiali_frame frames[SPATIALI_MAX_DEPTH + 2];
    spatiali_frame *top;
} spatiali_descent;

/* Returns the next blocks to visit, as lanes of the tile in the top frame, or 0 at the end. Up to `few` come at once,
 * since ordering so few costs more than it saves. `entered` is the root at the first call, and then SPATIAL_NONE. */
SPATIALI_OP uint32_t spatiali_next_blocks(spatiali_descent *descent, const spatiali_index *index, uint32_t entered,
                                          const spatiali_askers *askers, spatiali_cutoff cutoff, uint32_t few,
                                          uint32_t tests, bool is_common) {
    spatiali_frame *top = descent->top;
    for (;;) {
        uint32_t lane = SPATIALI_LANES;
        if (entered != SPATIAL_NONE) {
            top++;
            SPATIAL_ASSERT(top < descent->frames + SPATIALI_MAX_DEPTH + 2);
            spatiali_enter(top, index, entered, askers, cutoff.key, tests, is_common);
            entered = SPATIAL_NONE;
        }
        if (top == descent->frames) return 0;
        if (top->open) lane = spatiali_prune(top, cutoff);
        const uint32_t open = top->open;
        if (!open) {
            top--;
            continue;
        }
        const bool is_tile = (top->child & SPATIALI_TILE_BIT) != 0;
        descent->top = top;
        if (is_tile && lane == SPATIALI_LANES && spatiali_count_lanes(open) <= few) {
            top->open = 0;
            return open;
        }
        if (lane == SPATIALI_LANES) lane = spatiali_nearest_lane(top->key, open);
        top->open = open & ~(1u << lane);
        if (is_tile) return 1u << lane;
        entered = index->nodes[top->child].child[lane];
        top -= top->open == 0;
    }
}

/* The tile whose box is nearest to a point, other than `skipped`, or SPATIAL_NONE. Periods are ignored. */
SPATIALI_KERNEL uint32_t spatiali_nearest_tile(const spatiali_index *index, const spatiali_query *point,
                                               uint32_t skipped) {
    SPATIAL_ASSERT(index->root < SPATIALI_TILE_BIT);
    const spatiali_askers askers = spatiali_splat_query(point, 0);
    spatiali_frame frames[SPATIALI_MAX_DEPTH], *top = frames;
    uint32_t best = SPATIAL_NONE;
    float least = FLT_MAX;
    spatiali_enter(top, index, index->root, &askers, point->limit, 0, true);
    while (least > 0) {
        const uint32_t lane = top->open ? spatiali_nearest_lane(top->key, top->open) : 0;
        if (!top->open || top->key[lane] >= least) {
            if (top == frames) break;
            top--;
            continue;
        }
        top->open &= ~(1u << lane);
        const uint32_t child = index->nodes[top->child].child[lane];
        if (!(child & SPATIALI_TILE_BIT)) {
            spatiali_enter(++top, index, child, &askers, point->limit, 0, true);
        } else if ((child & ~SPATIALI_TILE_BIT) != skipped) {
            best = child & ~SPATIALI_TILE_BIT;
            least = top->key[lane];
        }
    }
    return best;
}

/* Of a tile's blocks in `open`, the one whose box is nearest to a point. */
SPATIALI_KERNEL uint32_t spatiali_nearest_block(const spatiali_tile *tile, const spatiali_query *point, uint32_t open) {
    const spatiali_askers askers = spatiali_splat_query(point, 0);
    float keys[SPATIALI_LANES];
    spatiali_test_boxes_with(&tile->boxes, tile->lane_count, &askers, 0, keys);
    return spatiali_nearest_lane(keys, open);
}
