#pragma once

/* ---- Unordered traversal: listing the blocks that may hold a hit ----
 *
 * Nodes, then tiles, are tested in flat loops that append what passes without a branch. The order of the blocks does
 * not depend on the width of a vector. */

#include "base/numbers.h"
#include "kernels/box_tests.h"
#include "kernels/entity_tests.h"
#include "kernels/isa/ops.h"
#include "kernels/search_types.h"
#include "kernels/types.h"

SPATIALI_OP uint32_t spatiali_flags_above(const uint32_t *lanes, uint32_t value) {
    uint32_t flags = 0;
    for (uint32_t i = 0; i < SPATIALI_LANES; i += SPATIALI_WIDTH) {
        flags |= spatiali_flags(spatiali_below(spatiali_splatu(value), spatiali_loadu(lanes + i))) << i;
    }
    return flags;
}

/* Writes `base` | lane for each flagged one of 16 lanes, and returns how many. It may write 16 words.  */
SPATIALI_OP uint32_t spatiali_append(uint32_t *to, const uint32_t *lanes, uint32_t base, uint32_t flags) {
    uint32_t count = 0;
#if SPATIALI_WIDTH < 8
    for (; flags; flags &= flags - 1) to[count++] = base | lanes[spatiali_lowest_bit(flags)];
#else
    for (uint32_t i = 0; i < SPATIALI_LANES; i += SPATIALI_WIDTH) {
        const uint32_t own = flags >> i & spatiali_first_bits(SPATIALI_WIDTH);
        spatiali_pack(to + count, spatiali_or(spatiali_loadu(lanes + i), spatiali_splatu(base)), own);
        count += spatiali_count(own);
    }
#endif
    return count;
}

/* The same, for a list that is read at once. The first word is written again, since that way it is ready sooner. */
SPATIALI_OP uint32_t spatiali_push(uint32_t *to, const uint32_t *lanes, uint32_t base, uint32_t flags) {
    const uint32_t count = spatiali_append(to, lanes, base, flags);
    if (SPATIALI_WIDTH >= 8) to[0] = base | lanes[spatiali_lowest_bit(flags | 1u << (SPATIALI_LANES - 1))];
    return count;
}

SPATIALI_OP void spatiali_find_blocks_with(const spatiali_index *index, const spatiali_query *query, uint32_t tests,
                                           bool is_common, uint32_t enough, spatiali_walk *walk) {
    const spatiali_askers askers = spatiali_splat_query(query, tests);
    const uint32_t first_tile = walk->first_tile;
    uint32_t node_begin = walk->node_begin, node_end = walk->node_end;
    uint32_t tile_begin = walk->tile_begin, tile_end = walk->tile_end, count = 0;
    do {
        if (tile_begin == tile_end) tile_begin = tile_end = 0;
        while (node_begin < node_end && tile_end < SPATIALI_WALK_TILES) {
            const uint32_t next = node_begin < SPATIALI_BREADTH_FIRST ? node_begin++ : --node_end;
            /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it does not see vector stores */
            const spatiali_node *const node = index->nodes + walk->nodes[next];
            const uint32_t flags =
                spatiali_test_boxes(&node->boxes, node->lane_count, &askers, query->limit, tests, is_common, NULL);
            SPATIAL_ASSERT(node_end + SPATIALI_LANES <= sizeof walk->nodes / sizeof *walk->nodes);
#if SPATIALI_WIDTH < 8
            for (uint32_t left = flags; left; left &= left - 1) {
                const uint32_t child = walk->nodes[node_end] = walk->tiles[tile_end] =
                    node->child[spatiali_lowest_bit(left)];
                node_end += child < SPATIALI_TILE_BIT;
                tile_end += child >= SPATIALI_TILE_BIT + first_tile;
            }
#else
            const uint32_t tiles = spatiali_flags_above(node->child, SPATIALI_TILE_BIT - 1);
            const uint32_t wanted =
                first_tile ? spatiali_flags_above(node->child, SPATIALI_TILE_BIT + first_tile - 1) : tiles;
            node_end += spatiali_push(walk->nodes + node_end, node->child, 0, flags & ~tiles);
            tile_end += spatiali_push(walk->tiles + tile_end, node->child, 0, flags & wanted);
#endif
        }
        while (tile_begin < tile_end && count < enough) {
            const uint32_t child = walk->tiles[tile_begin++];
            const spatiali_tile *const tile = spatiali_tile_at(index, child);
            const uint32_t flags =
                spatiali_test_boxes(&tile->boxes, tile->lane_count, &askers, query->limit, tests, is_common, NULL);
            const uint32_t base = child * SPATIALI_LANES; /* without the tile bit */
            count += spatiali_push(walk->blocks + count, spatiali_lane_numbers, base, flags);
        }
    } while (count < enough && node_begin < node_end);
    walk->node_begin = node_begin;
    walk->node_end = node_end;
    walk->tile_begin = tile_begin;
    walk->tile_end = tile_end;
    walk->block_count = count;
}

/* Replaces the walk's blocks by the next ones: all that are left, or at least `enough`. */
SPATIALI_KERNEL void spatiali_find_blocks(const spatiali_index *index, const spatiali_query *query, uint32_t tests,
                                          uint32_t enough, spatiali_walk *walk) {
    SPATIAL_ASSERT(enough > 0 && enough <= SPATIALI_WALK_BLOCKS);
    tests &= ~(uint32_t)(SPATIALI_ABOVE | SPATIALI_BOX);
#if SPATIALI_WIDTH >= 8
    if (tests == SPATIALI_SEGMENT) {
        spatiali_find_blocks_with(index, query, SPATIALI_SEGMENT, true, enough, walk);
        return;
    }
#endif
#if SPATIALI_WIDTH == 16
    if (tests == 0) {
        spatiali_find_blocks_with(index, query, 0, true, enough, walk);
        return;
    }
#endif
#if SPATIALI_WIDTH > 1
    if (tests <= SPATIALI_FLAT) {
        spatiali_find_blocks_with(index, query, SPATIALI_WIDTH == 16 ? (uint32_t)SPATIALI_FLAT : tests & SPATIALI_FLAT,
                                  true, enough, walk);
        return;
    }
#endif
    spatiali_find_blocks_with(index, query, tests, false, enough, walk);
}
