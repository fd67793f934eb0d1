/* ---- Records: the passes of a build or a plan. None reads past its last record, which may be another job's. ---- */

SPATIALI_OP float spatiali_least_lane(spatiali_vf a) {
    float lanes[SPATIALI_WIDTH];
    spatiali_store(lanes, a);
    SPATIALI_UNROLL
    for (uint32_t half = SPATIALI_WIDTH / 2; half > 0; half /= 2) {
        for (uint32_t i = 0; i < half; i++) lanes[i] = spatiali_minf(lanes[i], lanes[i + half]);
    }
    return lanes[0];
}

SPATIALI_OP float spatiali_greatest_lane(spatiali_vf a) {
    return -spatiali_least_lane(spatiali_sub(spatiali_splat(0), a));
}

/* There is at least one record. */
SPATIALI_KERNEL void spatiali_bound(const spatiali_record *records, uint32_t count, spatiali_extent *extent) {
#if SPATIALI_WIDTH > 1
    if (count < SPATIALI_WIDTH) {
        spatiali_bound_scalar(records, count, extent);
        return;
    }
#endif
    spatiali_v3 lower = spatiali_load_records(records + count - SPATIALI_WIDTH), upper = lower;
    for (size_t i = 0; i + SPATIALI_WIDTH < count; i += SPATIALI_WIDTH) {
        const spatiali_v3 v = spatiali_load_records(records + i);
        const spatiali_v3 least = {spatiali_min(lower.x, v.x), spatiali_min(lower.y, v.y), spatiali_min(lower.z, v.z)};
        const spatiali_v3 most = {spatiali_max(upper.x, v.x), spatiali_max(upper.y, v.y), spatiali_max(upper.z, v.z)};
        lower = least;
        upper = most;
    }
    const spatiali_extent all = {
        {spatiali_least_lane(lower.x), spatiali_least_lane(lower.y), spatiali_least_lane(lower.z)},
        {spatiali_greatest_lane(upper.x), spatiali_greatest_lane(upper.y), spatiali_greatest_lane(upper.z)}};
    *extent = all;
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
        spatiali_number_cells_scalar(records, count, ruler, cells);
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
    static const uint32_t lanes[SPATIALI_BLOCK] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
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
        spatiali_pack(listed + found, spatiali_or(spatiali_loadu(lanes), spatiali_splatu(i)), flags);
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
