#pragma once

/* ---- Records: the passes of a build or a plan. None reads past its last record, which may be another job's. ---- */

#include "base/numbers.h"
#include "kernels/entity_tests.h"
#include "kernels/isa/ops.h"
#include "kernels/types.h"

/* Takes records as they lie, rows and all, so that each fourth lane is of one axis. There is at least one. */
SPATIALI_KERNEL void spatiali_bound(const spatiali_record *records, uint32_t count, spatiali_extent *extent) {
    enum { vectors = SPATIALI_WIDTH < 4 ? 3 : 1, step = (SPATIALI_WIDTH + 3) / 4 };
#if SPATIALI_WIDTH > 4
    if (count < step) {
        SPATIALI_SCALAR(bound)(records, count, extent);
        return;
    }
#endif
    float lower[4 * step], upper[4 * step];
    for (uint32_t v = 0; v < vectors; v++) {
        spatiali_vf least = spatiali_load(records[count - step].position + v), most = least;
        for (size_t i = 0; i + step < count; i += step) {
            least = spatiali_min(least, spatiali_load(records[i].position + v));
            most = spatiali_max(most, spatiali_load(records[i].position + v));
        }
        spatiali_store(lower + v, least);
        spatiali_store(upper + v, most);
    }
    for (uint32_t i = 1; i < step; i++) {
        for (uint32_t axis = 0; axis < 4; axis++) {
            lower[axis] = spatiali_minf(lower[axis], lower[4 * i + axis]);
            upper[axis] = spatiali_maxf(upper[axis], upper[4 * i + axis]);
        }
    }
    memcpy(extent->lower, lower, sizeof extent->lower);
    memcpy(extent->upper, upper, sizeof extent->upper);
}

/* One axis's share of a cell's number: a whole number that a float holds exactly. */
SPATIALI_OP spatiali_vf spatiali_cell_term(const spatiali_ruler *ruler, uint32_t axis, spatiali_vf value) {
    const spatiali_vf cells =
        spatiali_mul(spatiali_sub(value, spatiali_splat(ruler->origin[axis])), spatiali_splat(ruler->scale[axis]));
    const spatiali_vf cell =
        spatiali_min(spatiali_max(cells, spatiali_splat(ruler->origin[3])), spatiali_splat(ruler->last[axis]));
    return spatiali_fusable_mul(spatiali_to_float(spatiali_to_whole(cell)),
                                spatiali_splat((float)(int32_t)ruler->step[axis]));
}

SPATIALI_KERNEL void spatiali_number_cells(const spatiali_record *records, uint32_t count, const spatiali_ruler *ruler,
                                           uint32_t *cells) {
#if SPATIALI_WIDTH > 1
    if (count < SPATIALI_WIDTH) {
        SPATIALI_SCALAR(number_cells)(records, count, ruler, cells);
        return;
    }
#endif
    const spatiali_ruler own = *ruler;
    for (uint32_t i = 0; i < count; i += SPATIALI_WIDTH) {
        const uint32_t first = spatiali_minu(i, count - SPATIALI_WIDTH);
        const spatiali_v3 v = spatiali_load_records(records + first);
        const spatiali_vf xy = spatiali_add(spatiali_cell_term(&own, 0, v.x), spatiali_cell_term(&own, 1, v.y));
        spatiali_storeu(cells + first, spatiali_to_whole(spatiali_add(xy, spatiali_cell_term(&own, 2, v.z))));
    }
}

SPATIALI_OP uint32_t spatiali_list_side_on(const spatiali_record *records, uint32_t count, uint32_t axis, float pivot,
                                           bool above, uint32_t *listed) {
    const uint32_t flip = above ? spatiali_first_bits(SPATIALI_WIDTH) : 0;
    size_t found = 0;
    uint32_t i = 0;
    for (; i + SPATIALI_WIDTH <= count; i += SPATIALI_WIDTH) {
        const spatiali_v3 v = spatiali_load_records(records + i);
        const uint32_t flags = spatiali_flags(spatiali_at_most(axis == 0   ? v.x
                                                               : axis == 1 ? v.y
                                                                           : v.z,
                                                               spatiali_splat(pivot))) ^
                               flip;
        spatiali_pack(listed + found, spatiali_or(spatiali_loadu(spatiali_lane_numbers), spatiali_splatu(i)), flags);
        found += spatiali_count(flags);
    }
    for (; i < count; i++) {
        listed[found] = i;
        found += (records[i].position[axis] <= pivot) != above;
    }
    return (uint32_t)found;
}

/* Lists the records that lie above the pivot, or those that do not. Needs room for all. */
SPATIALI_KERNEL uint32_t spatiali_list_side(const spatiali_record *records, uint32_t count, uint32_t axis, float pivot,
                                            bool above, uint32_t *listed) {
    if (axis == 0) return spatiali_list_side_on(records, count, 0, pivot, above, listed);
    if (axis == 1) return spatiali_list_side_on(records, count, 1, pivot, above, listed);
    return spatiali_list_side_on(records, count, 2, pivot, above, listed);
}
