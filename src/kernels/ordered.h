#pragma once

/* ---- Ordered traversal: depth first, nearest lane first, while the caller's cutoff falls ----
 *
 * A lane's order is the bits of its least key, with its own number in place of the last four. So one minimum finds the
 * next lane, and does not wait for the cutoff: the CPU can start on that lane's cache misses while the last block is
 * still being tested. */

#include "base/numbers.h"
#include "kernels/box_tests.h"
#include "kernels/entity_tests.h"
#include "kernels/isa/ops.h"
#include "kernels/search_types.h"
#include "kernels/types.h"
#include "kernels/unordered.h"

#define SPATIALI_LANE_BITS (SPATIALI_LANES - 1u)
#define SPATIALI_CLOSED 0x7FFFFFFFu /* the order of a lane that needs no visit */

#if SPATIALI_WIDTH > 1
#define SPATIALI_UNROLL_PARTS SPATIALI_UNROLL
#else
#define SPATIALI_UNROLL_PARTS
#endif

typedef struct {
    spatiali_vu part[SPATIALI_LANES / SPATIALI_WIDTH];
} spatiali_order;

/* Keys below 0 come first, in any order. */
SPATIALI_OP spatiali_order spatiali_order_of(const float *keys, uint32_t open, uint32_t tests) {
    spatiali_order order;
    SPATIALI_UNROLL_PARTS
    for (uint32_t i = 0; i < SPATIALI_LANES; i += SPATIALI_WIDTH) {
        const spatiali_vf key =
            spatiali_keep(spatiali_mask_of(SPATIALI_WIDTH < 8 ? open >> i : ~0u), spatiali_load(keys + i));
        const spatiali_vu bits =
            spatiali_as_bits(tests & SPATIALI_SURFACE ? spatiali_max(key, spatiali_splat(0)) : key);
        const spatiali_vu tagged =
            spatiali_or(spatiali_and(bits, spatiali_splatu(SPATIALI_CLOSED - SPATIALI_LANE_BITS)),
                        spatiali_loadu(spatiali_lane_numbers + i));
        order.part[i / SPATIALI_WIDTH] =
            spatiali_selectu(spatiali_mask_of(open >> i), tagged, spatiali_splatu(SPATIALI_CLOSED));
    }
    return order;
}

SPATIALI_OP uint32_t spatiali_first_in(const spatiali_order *order) {
    spatiali_vu least = order->part[0];
    SPATIALI_UNROLL_PARTS
    for (uint32_t i = 1; i < SPATIALI_LANES / SPATIALI_WIDTH; i++) least = spatiali_min_int(least, order->part[i]);
    return spatiali_least_int(least);
}

SPATIALI_OP uint32_t spatiali_lanes_before(const spatiali_order *order, uint32_t end) {
    uint32_t flags = 0;
    SPATIALI_UNROLL_PARTS
    for (uint32_t i = 0; i < SPATIALI_LANES; i += SPATIALI_WIDTH) {
        flags |= spatiali_flags(spatiali_less_int(order->part[i / SPATIALI_WIDTH], spatiali_splatu(end))) << i;
    }
    return flags;
}

SPATIALI_OP void spatiali_close(spatiali_order *order, uint32_t lanes) {
    SPATIALI_UNROLL_PARTS
    for (uint32_t i = 0; i < SPATIALI_LANES; i += SPATIALI_WIDTH) {
        spatiali_vu *const part = order->part + i / SPATIALI_WIDTH;
        *part = spatiali_selectu(spatiali_mask_of(lanes >> i), spatiali_splatu(SPATIALI_CLOSED), *part);
    }
}

SPATIALI_OP uint32_t spatiali_count_lanes(uint32_t flags) {
    return SPATIALI_WIDTH < 8 ? spatiali_count_bits(flags) : spatiali_count(flags);
}

/* For when all open lanes are about at the cutoff. Returns the one that could hold the best hit, by exact key and then
 * by id, or SPATIALI_LANES if none could beat the cutoff. This keeps a pile on one spot from being searched in full. */
SPATIALI_KERNEL uint32_t spatiali_break_tie(const float *keys, const spatial_id *least_id, uint32_t open,
                                            spatiali_cutoff best) {
    uint32_t chosen = SPATIALI_LANES;
    for (; open; open &= open - 1) {
        const uint32_t lane = spatiali_lowest_bit(open);
        if (keys[lane] > best.key || (keys[lane] >= best.key && least_id[lane] >= best.id)) continue;
        best.key = keys[lane];
        best.id = least_id[lane];
        chosen = lane;
    }
    return chosen;
}

/* The levels above the one in hand. */
typedef struct {
    spatiali_order orders[SPATIALI_MAX_DEPTH];
    float keys[SPATIALI_MAX_DEPTH + 1][SPATIALI_LANES];
    const spatiali_node *nodes[SPATIALI_MAX_DEPTH];
} spatiali_ancestors;

/* The node or tile in hand. It is apart from the ancestors so that it can stay in registers. */
typedef struct {
    spatiali_order order;
    const spatiali_node *node; /* null in a tile */
    const spatiali_tile *tile;
    size_t depth;
    uint32_t first_block; /* of the tile */
    uint32_t next_child;  /* to enter, or SPATIAL_NONE */
} spatiali_descent;

SPATIALI_OP void spatiali_begin_descent(spatiali_descent *at, const spatiali_index *index) {
    SPATIALI_UNROLL_PARTS
    for (uint32_t i = 0; i < SPATIALI_LANES / SPATIALI_WIDTH; i++) at->order.part[i] = spatiali_splatu(SPATIALI_CLOSED);
    at->node = NULL;
    at->tile = NULL;
    at->depth = at->first_block = 0;
    at->next_child = index->root;
}

/* The blocks of a grid that is one tile of at most `few`, which are then in hand. Otherwise 0. */
SPATIALI_OP uint32_t spatiali_take_small_grid(spatiali_descent *at, const spatiali_index *index, uint32_t few) {
    if (index->root != SPATIALI_TILE_BIT || spatiali_tile_at(index, 0)->lane_count > few) return 0;
    at->tile = spatiali_tile_at(index, 0);
    at->next_child = SPATIAL_NONE;
    return spatiali_first_bits(at->tile->lane_count);
}

SPATIALI_OP void spatiali_enter(spatiali_descent *at, float *keys, const spatiali_index *index,
                                const spatiali_askers *askers, float limit, uint32_t tests, bool is_common) {
    const uint32_t child = at->next_child;
    const spatiali_boxes *boxes;
    uint32_t count;
    if (child & SPATIALI_TILE_BIT) {
        at->node = NULL;
        at->tile = spatiali_tile_at(index, child);
        at->first_block = child * SPATIALI_LANES;
        boxes = &at->tile->boxes;
        count = at->tile->lane_count;
    } else {
        at->node = index->nodes + child;
        SPATIALI_PREFETCH(at->node->child);
        boxes = &at->node->boxes;
        count = at->node->lane_count;
    }
    const uint32_t flags =
        spatiali_test_boxes(boxes, count, askers, limit, tests, SPATIALI_WIDTH >= 8 && is_common, keys);
    /* Where only the key can fail, the cutoff closes such lanes later, so the next step need not wait for flags. */
    at->order = spatiali_order_of(keys, is_common && !(tests & SPATIALI_SEGMENT) ? ~0u : flags, tests);
    at->next_child = SPATIAL_NONE;
}

/* Returns the next blocks to visit, as lanes of the tile in hand, or 0 at the end. Up to `few` come at once, since
 * ordering so few costs more than it saves. With `few` at 0 it returns instead, for a tile, the lane of the node in
 * hand that holds it. */
SPATIALI_OP uint32_t spatiali_next_blocks_with(spatiali_descent *at, spatiali_ancestors *ancestors,
                                               const spatiali_index *index, const spatiali_askers *askers,
                                               spatiali_cutoff cutoff, uint32_t few, uint32_t tests, bool is_common) {
    const float clamped = tests & SPATIALI_SURFACE ? spatiali_maxf(cutoff.key, 0) : cutoff.key;
    const uint32_t tied = spatiali_bits_of(clamped) & (SPATIALI_CLOSED - SPATIALI_LANE_BITS);
    for (;;) {
        if (at->next_child != SPATIAL_NONE) {
            spatiali_enter(at, ancestors->keys[at->depth], index, askers, cutoff.key, tests, is_common);
        }
        uint32_t open, lane = SPATIALI_LANES;
        while (lane == SPATIALI_LANES) {
            open = spatiali_lanes_before(&at->order, tied + SPATIALI_LANES);
            if (open) {
                SPATIAL_ASSERT(at->node || at->tile);
                if (few > 1 && !at->node && spatiali_count_lanes(open) <= few) {
                    spatiali_close(&at->order, ~0u);
                    return open;
                }
                const uint32_t first = spatiali_first_in(&at->order);
                lane = first & SPATIALI_LANE_BITS;
                if (first < tied) break;
                const spatial_id *const least_id = at->node ? at->node->boxes.least_id : at->tile->boxes.least_id;
                lane = spatiali_break_tie(ancestors->keys[at->depth], least_id, open, cutoff);
                if (lane < SPATIALI_LANES) break;
            }
            if (at->depth == 0) return 0;
            at->order = ancestors->orders[--at->depth];
            at->node = ancestors->nodes[at->depth];
        }
        spatiali_close(&at->order, 1u << lane);
        if (!at->node) return 1u << lane;
        if (few == 0 && (at->node->child[lane] & SPATIALI_TILE_BIT)) return 1u << lane;
        SPATIAL_ASSERT(at->depth < SPATIALI_MAX_DEPTH);
        at->next_child = at->node->child[lane];
        ancestors->orders[at->depth] = at->order;
        ancestors->nodes[at->depth++] = at->node;
    }
}

SPATIALI_KERNEL uint32_t spatiali_next_any_blocks(spatiali_descent *at, spatiali_ancestors *ancestors,
                                                  const spatiali_index *index, const spatiali_query *query,
                                                  spatiali_cutoff cutoff, uint32_t few, uint32_t tests) {
    const spatiali_askers askers = spatiali_splat_query(query, 0);
    spatiali_descent own = *at;
    const uint32_t lanes = spatiali_next_blocks_with(&own, ancestors, index, &askers, cutoff, few, tests, false);
    *at = own;
    return lanes;
}

SPATIALI_OP uint32_t spatiali_next_blocks(spatiali_descent *at, spatiali_ancestors *ancestors,
                                          const spatiali_index *index, const spatiali_askers *askers,
                                          spatiali_cutoff cutoff, uint32_t few, uint32_t tests, bool is_common) {
#if SPATIALI_WIDTH >= 8
    if (is_common) return spatiali_next_blocks_with(at, ancestors, index, askers, cutoff, few, tests, true);
#else
    (void)is_common;
#endif
    return spatiali_next_any_blocks(at, ancestors, index, askers->query, cutoff, few, tests);
}

/* Writes a tile that holds a point, or else the nearest and others that are about as near, and returns how many. It
 * leaves out `skipped`, and ignores periods. Of tiles that hold the point it prefers a small one, which keeps crowds
 * out of the tiles of strays. */
SPATIALI_KERNEL uint32_t spatiali_nearest_tiles(const spatiali_index *index, const spatiali_query *point,
                                                uint32_t skipped, uint32_t tiles[SPATIALI_NEAR_TILES]) {
    SPATIAL_ASSERT(index->root < SPATIALI_TILE_BIT);
    const spatiali_askers askers = spatiali_splat_query(point, 0);
    spatiali_cutoff cutoff = {point->limit, 0}; /* no id is below 0, so no exact tie is visited */
    uint32_t count = 0;
    float least = point->limit;
    spatiali_ancestors ancestors;
    spatiali_descent at;
    for (spatiali_begin_descent(&at, index);;) {
        const uint32_t lanes =
            spatiali_next_blocks(&at, &ancestors, index, &askers, cutoff, 0, SPATIALI_SMALLEST, true);
        if (!lanes) return count;
        SPATIAL_ASSERT(at.node);
        const uint32_t lane = spatiali_lowest_bit(lanes), tile = at.node->child[lane] & ~SPATIALI_TILE_BIT;
        if (tile == skipped) continue;
        spatiali_prefetch_head(spatiali_tile_at(index, tile));
        if (spatiali_contains(&spatiali_tile_at(index, tile)->extent, point->lower)) {
            tiles[0] = tile;
            return 1;
        }
        const float key = ancestors.keys[at.depth][lane];
        if (key * SPATIALI_AS_NEAR < least || count == SPATIALI_NEAR_TILES) count = 0;
        tiles[count++] = tile;
        least = spatiali_minf(least, key);
        /* It must never rise, since some backends close lanes by it earlier than others. */
        cutoff.key = spatiali_minf(cutoff.key, count < SPATIALI_NEAR_TILES ? least * SPATIALI_AS_NEAR : least);
    }
}

/* Of a tile's blocks that are neither empty nor full, the one whose box is nearest to a point, or SPATIALI_LANES. */
SPATIALI_KERNEL uint32_t spatiali_nearest_block(const spatiali_tile *tile, const spatiali_query *point) {
    const spatiali_askers askers = spatiali_splat_query(point, 0);
    float keys[SPATIALI_LANES] = {0};
    uint32_t counts[SPATIALI_LANES];
    for (size_t lane = 0; lane < SPATIALI_LANES; lane++) counts[lane] = tile->block_counts[lane] - 1u;
    const uint32_t open = ~spatiali_flags_above(counts, SPATIALI_LANES - 2) & spatiali_first_bits(SPATIALI_LANES);
    if (!open) return SPATIALI_LANES;
    spatiali_test_boxes_with(&tile->boxes, tile->lane_count, &askers, 0, keys);
    const spatiali_order order = spatiali_order_of(keys, open, 0);
    return spatiali_first_in(&order) & SPATIALI_LANE_BITS;
}

#undef SPATIALI_UNROLL_PARTS
