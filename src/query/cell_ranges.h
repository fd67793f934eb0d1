#pragma once

/* ---- Cells: the blocks of a tile that a probe can reach ---- */

#include "base/allocator.h"
#include "base/numbers.h"
#include "kernels/types.h"
#include "index/cell_grid.h"
#include "index/tile.h"
#include "query/query.h"

#define SPATIALI_AT_ONCE 8 /* blocks that are written whether or not a run needs them, to spare a mispredicted loop */

/* Lists the blocks that hold the slots [begin, end), and returns the new end of the list. The runs of a tile
 * come in order, and `*next` is its first block that none has listed. */
SPATIALI_INLINE uint32_t *spatiali_add_run(uint32_t *list, const spatiali_tile *tile, uint32_t tile_place,
                                           uint32_t begin, uint32_t end, uint32_t *next) {
    const uint32_t first = spatiali_maxu(begin / SPATIALI_BLOCK, *next);
    *next = spatiali_divide_up(end, SPATIALI_BLOCK);
    uint32_t *const list_end = list + (*next - first);
    SPATIALI_UNROLL
    for (size_t line = 0; line < 2 * sizeof(spatiali_block); line += SPATIALI_CACHE_LINE) {
        SPATIALI_PREFETCH((const char *)tile + first * sizeof(spatiali_block) + line);
    }
    uint32_t place = tile_place + first * SPATIALI_BLOCK;
    do {
        for (uint32_t i = 0; i < SPATIALI_AT_ONCE; i++) list[i] = place + i * SPATIALI_BLOCK;
        place += SPATIALI_AT_ONCE * SPATIALI_BLOCK;
        list += SPATIALI_AT_ONCE;
    } while (list < list_end);
    return list_end;
}

/* Lists the blocks of all cells within `reach` of a box, and returns the new end of the list. */
SPATIALI_INLINE uint32_t *spatiali_add_span(uint32_t *end, const spatiali_tile *tile, const float lower[4],
                                            const float upper[4], float reach) {
    const spatiali_layout *const layout = &tile->layout;
    uint32_t first[4], count[4];
    if (layout->is_graded) {
        SPATIALI_UNROLL
        for (uint32_t axis = 0; axis < 3; axis++) {
            first[axis] = spatiali_grade(layout, axis, lower[axis] - reach);
            count[axis] = spatiali_grade(layout, axis, upper[axis] + reach) + 1 - first[axis];
        }
    } else {
        for (uint32_t axis = 0; axis < 4; axis++) { /* four, so that compilers make one vector of it */
            first[axis] = spatiali_measure(&layout->ruler, axis, lower[axis] - reach);
            count[axis] = spatiali_measure(&layout->ruler, axis, upper[axis] + reach) + 1 - first[axis];
        }
    }

    /* One flat loop over the rows, so that there is one exit to mispredict. */
    const uint32_t *const step = layout->ruler.step;
    const uint32_t run_cells = count[layout->axis[0]], sheet_rows = count[layout->axis[1]];
    const uint32_t row_step = step[layout->axis[1]], sheet_skip = step[layout->axis[2]] - sheet_rows * row_step;
    const uint32_t tile_place = spatiali_place(tile, 0);
    uint32_t cell = first[0] * step[0] + first[1] * step[1] + first[2] * step[2], next = 0;
    for (uint32_t rows = sheet_rows * count[layout->axis[2]], left = sheet_rows; rows > 0; rows--) {
        end = spatiali_add_run(end, tile, tile_place, tile->start[cell], tile->start[cell + run_cells], &next);
        const uint32_t turns = 0 - (uint32_t)(--left == 0);
        cell += row_step + (sheet_skip & turns);
        left += sheet_rows & turns;
    }
    return end;
}

/* Where a probe reaches across a seam: on each axis, the hull of those of its images that meet the tile. */
static uint32_t *spatiali_add_images(uint32_t *end, const spatiali_tile *tile, const spatiali_query *probe,
                                     float reach) {
    const spatiali_extent *const extent = &tile->bounds.extent;
    float hull_lower[4] = {0, 0, 0, 0}, hull_upper[4] = {0, 0, 0, 0};
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float period = probe->period[axis], margin = reach + spatiali_product(period, SPATIALI_RELATIVE_SLACK);
        const float lower = probe->lower[axis] - margin, upper = probe->upper[axis] + margin;
        const bool below = upper - period >= extent->lower[axis], above = lower + period <= extent->upper[axis];
        const bool here = lower <= extent->upper[axis] && upper >= extent->lower[axis];
        hull_lower[axis] = below ? lower - period : here || !above ? lower : lower + period;
        hull_upper[axis] = above ? upper + period : here || !below ? upper : upper - period;
    }
    return spatiali_add_span(end, tile, hull_lower, hull_upper, 0);
}

/* A cone narrower than a half-space fills only part of the box around its reach. */
static uint32_t *spatiali_add_view(uint32_t *end, const spatiali_tile *tile, const spatiali_query *probe, float reach) {
    const spatiali_cone cone = spatiali_cone_of(probe);
    float sides[2][4] = {{0, 0, 0, 0}, {0, 0, 0, 0}};
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float across =
            spatiali_sqrtf(fabsf(1 - cone.axis[axis] * cone.axis[axis])) * cone.sine + SPATIALI_CONE_SLACK;
        for (uint32_t side = 0; side < 2; side++) {
            const float sign = side ? 1.0f : -1.0f, along = sign * cone.axis[axis];
            const float share =
                along >= cone.cosine ? 1 : spatiali_clamp(along * cone.cosine + across, SPATIALI_CONE_SLACK, 1);
            sides[side][axis] = probe->lower[axis] + sign * (share * reach + SPATIALI_BLURRED);
        }
    }
    return spatiali_add_span(end, tile, sides[0], sides[1], 0);
}

SPATIALI_INLINE uint32_t *spatiali_add_within(uint32_t *end, const spatiali_tile *tile, const spatiali_query *probe,
                                              float reach) {
    if (probe->tests & SPATIALI_WRAP) return spatiali_add_images(end, tile, probe, reach);
    if ((probe->tests & SPATIALI_CONE) && probe->edge > 0) return spatiali_add_view(end, tile, probe, reach);
    return spatiali_add_span(end, tile, probe->lower, probe->upper, reach);
}

/* The blocks of the oversized, and those in reach of the other bodies, in order. */
SPATIALI_APART uint32_t *spatiali_add_oversized(uint32_t *end, const spatiali_tile *tile, const spatiali_query *probe) {
    const spatiali_extent *const extent = &tile->bounds.extent;
    const float reach = spatiali_reach(probe, tile->oversized.other_body_radius);
    bool in_reach = true;
    for (uint32_t axis = 0; axis < 3 && !(probe->tests & SPATIALI_WRAP); axis++) {
        in_reach &=
            probe->lower[axis] - reach <= extent->upper[axis] && probe->upper[axis] + reach >= extent->lower[axis];
    }
    spatiali_oversized all = tile->oversized;
    for (const uint32_t *listed = in_reach ? spatiali_add_within(end, tile, probe, reach) : end; listed > end;) {
        const uint32_t block = *--listed % SPATIALI_TILE_SLOTS / SPATIALI_BLOCK;
        all.blocks[block / 32] |= 1u << block % 32;
    }
    for (uint32_t word = 0; word < SPATIALI_TILE_BLOCKS / 32; word++) {
        for (uint32_t rest = all.blocks[word]; rest; rest &= rest - 1) {
            *end++ = spatiali_place(tile, (word * 32 + spatiali_lowest_bit(rest)) * SPATIALI_BLOCK);
        }
    }
    return end;
}

SPATIALI_INLINE uint32_t *spatiali_add_near(uint32_t *end, const spatiali_tile *tile, const spatiali_query *probe) {
    const uint32_t most_oversized = SPATIALI_TILE_BLOCKS / 4; /* with more, a longer reach is usually cheaper */
    if ((probe->tests & SPATIALI_SURFACE) && tile->oversized.block_count - 1 < most_oversized) {
        return spatiali_add_oversized(end, tile, probe);
    }
    return spatiali_add_within(end, tile, probe, spatiali_reach(probe, tile->bounds.body_radius));
}

/* From outside, a ball reaches only a cap of the tile: the gaps on two axes use up reach on the third. */
static uint32_t *spatiali_add_cap(uint32_t *end, const spatiali_tile *tile, const spatiali_query *probe) {
    const spatiali_extent *const extent = &tile->bounds.extent;
    const float reach = spatiali_reach(probe, tile->bounds.body_radius);
    float gap2[3], lower[4] = {0, 0, 0, 0}, upper[4] = {0, 0, 0, 0};
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float gap =
            spatiali_clamp(probe->lower[axis], extent->lower[axis], extent->upper[axis]) - probe->lower[axis];
        gap2[axis] = gap * gap;
    }
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float rest = spatiali_sqrtf(fabsf(reach * reach - gap2[(axis + 1) % 3] - gap2[(axis + 2) % 3]));
        lower[axis] = probe->lower[axis] - rest;
        upper[axis] = probe->lower[axis] + rest;
    }
    return spatiali_add_span(end, tile, lower, upper, 0);
}
