/* ---- Cells: the blocks of a tile that a probe can reach ---- */

/* Each row may end in a partial block, and spatiali_add_run writes up to three past the last. */
#define SPATIALI_TILE_BLOCKS (SPATIALI_TILE_SLOTS / SPATIALI_BLOCK + SPATIALI_MAX_ROWS + 3)

/* Writes three blocks whether or not the run needs them: that is cheaper than predicting its length. */
SPATIALI_INLINE spatiali_block *spatiali_add_run(spatiali_block *blocks, const spatiali_tile *tile, uint32_t begin,
                                                 uint32_t end) {
    const uint32_t length = end - begin, count = (length + SPATIALI_BLOCK - 1) / SPATIALI_BLOCK;
    SPATIALI_UNROLL
    for (uint32_t i = 0; i < 3; i++) {
        const spatiali_block block = {&tile->lanes, begin + i * SPATIALI_BLOCK,
                                      spatiali_minu(length - i * SPATIALI_BLOCK, SPATIALI_BLOCK)};
        blocks[i] = block;
    }
    for (uint32_t i = 3; i < count; i++) {
        const spatiali_block block = {&tile->lanes, begin + i * SPATIALI_BLOCK,
                                      spatiali_minu(length - i * SPATIALI_BLOCK, SPATIALI_BLOCK)};
        blocks[i] = block;
    }
    return blocks + count;
}

/* The blocks of all cells that meet the span. */
SPATIALI_INLINE spatiali_block *spatiali_add_span(spatiali_block *blocks, const spatiali_tile *tile,
                                                  const spatiali_extent *span) {
    uint32_t first[3], count[3], cell = 0;
    SPATIALI_UNROLL
    for (uint32_t i = 0; i < 3; i++) {
        const uint32_t axis = tile->axis[i];
        first[i] = spatiali_measure(tile->ruler + axis, span->lower[axis]);
        count[i] = spatiali_measure(tile->ruler + axis, span->upper[axis]) + 1 - first[i];
        cell += first[i] * tile->ruler[axis].step;
    }
    /* One flat loop over the rows, so that there is one exit to mispredict. */
    const uint32_t row_step = tile->ruler[tile->axis[1]].step;
    const uint32_t sheet_skip = tile->ruler[tile->axis[2]].step - count[1] * row_step;
    for (uint32_t rows = count[1] * count[2], left = count[1]; rows > 0; rows--) {
        blocks = spatiali_add_run(blocks, tile, tile->start[cell], tile->start[cell + count[0]]);
        const uint32_t turns = 0 - (uint32_t)(--left == 0);
        cell += row_step + (sheet_skip & turns);
        left += count[1] & turns;
    }
    return blocks;
}

/* Replaces each side of a span by the hull of those of its images that meet the tile. */
static void spatiali_wrap_span(spatiali_extent *span, const spatiali_extent *tile, const float period[3]) {
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float slack = spatiali_product(period[axis], SPATIALI_RELATIVE_SLACK);
        const float lower = span->lower[axis] - slack, upper = span->upper[axis] + slack;
        const bool below = upper - period[axis] >= tile->lower[axis], above = lower + period[axis] <= tile->upper[axis];
        const bool here = lower <= tile->upper[axis] && upper >= tile->lower[axis];
        span->lower[axis] = below ? lower - period[axis] : here || !above ? lower : lower + period[axis];
        span->upper[axis] = above ? upper + period[axis] : here || !below ? upper : upper - period[axis];
    }
}

/* A range of distances along a segment. */
typedef struct spatiali_stretch {
    double begin, end;
} spatiali_stretch;

/* A segment along one axis of a tile, measured in cells. */
typedef struct spatiali_track {
    double from, pace, margin, last;
} spatiali_track;

/* The cells within the margin of a stretch: [*first, *last]. */
static void spatiali_cells_on_track(const spatiali_track *track, spatiali_stretch stretch, uint32_t *first,
                                    uint32_t *last) {
    const double a = track->from + track->pace * stretch.begin, b = track->from + track->pace * stretch.end;
    const double low = (a < b ? a : b) - track->margin, high = (a < b ? b : a) + track->margin;
    *first = (uint32_t)(low > 0 ? (low < track->last ? low : track->last) : 0);
    *last = (uint32_t)(high > 0 ? (high < track->last ? high : track->last) : 0);
}

/* Keeps the part of a stretch where from + pace * distance is in [low, high]. */
static void spatiali_narrow(spatiali_stretch *stretch, double from, double pace, double low, double high) {
    if (fabs(pace) < 1e-70) return;
    const double a = (low - from) / pace, b = (high - from) / pace;
    const double enter = a < b ? a : b, leave = a < b ? b : a;
    if (enter > stretch->begin) stretch->begin = enter;
    if (leave < stretch->end) stretch->end = leave;
}

/* The part of a stretch that is within the margin of a cell. The outer cells have no outer side. */
static spatiali_stretch spatiali_stretch_in_cell(const spatiali_track *track, spatiali_stretch stretch, uint32_t cell) {
    const double low = cell > 0 ? cell - track->margin : -1e70,
                 high = cell < track->last ? cell + 1 + track->margin : 1e70;
    spatiali_narrow(&stretch, track->from, track->pace, low, high);
    return stretch;
}

/* The blocks of the cells along a segment, from where it enters the tile's bounds. */
static spatiali_block *spatiali_add_segment(spatiali_block *blocks, const spatiali_tile *tile,
                                            const spatiali_probe *segment) {
    const spatiali_extent *const extent = &tile->bounds.extent;
    const float radius = segment->body_radius + tile->bounds.body_radius;
    float farthest = 0;
    for (uint32_t axis = 0; axis < 3; axis++) {
        farthest = spatiali_maxf(farthest, spatiali_maxf(extent->upper[axis] - segment->lower[axis],
                                                         segment->lower[axis] - extent->lower[axis]));
    }
    const float margin = radius + (radius + farthest) * SPATIALI_RELATIVE_SLACK + SPATIALI_ABSOLUTE_SLACK;

    spatiali_track tracks[3];
    spatiali_stretch whole = {0, (double)segment->limit};
    for (uint32_t i = 0; i < 3; i++) {
        const uint32_t axis = tile->axis[i];
        const spatiali_ruler *const ruler = tile->ruler + axis;
        const double scale = (double)ruler->scale, from = (double)segment->lower[axis],
                     heading = (double)segment->heading[axis];
        const spatiali_track track = {(from - (double)ruler->origin) * scale, heading * scale,
                                      (double)margin * scale + 1e-3, (double)ruler->last};
        tracks[i] = track;
        spatiali_narrow(&whole, 0, heading, ((double)extent->lower[axis] - from) - (double)margin,
                        ((double)extent->upper[axis] - from) + (double)margin);
    }

    uint32_t sheet, last_sheet, row, last_row, first, last;
    for (spatiali_cells_on_track(tracks + 2, whole, &sheet, &last_sheet); sheet <= last_sheet; sheet++) {
        const spatiali_stretch in_sheet = spatiali_stretch_in_cell(tracks + 2, whole, sheet);
        for (spatiali_cells_on_track(tracks + 1, in_sheet, &row, &last_row); row <= last_row; row++) {
            spatiali_cells_on_track(tracks, spatiali_stretch_in_cell(tracks + 1, in_sheet, row), &first, &last);
            const uint32_t cell = sheet * tile->ruler[tile->axis[2]].step + row * tile->ruler[tile->axis[1]].step;
            blocks = spatiali_add_run(blocks, tile, tile->start[cell + first], tile->start[cell + last + 1]);
        }
    }
    return blocks;
}

SPATIALI_INLINE spatiali_extent spatiali_span_of(const spatiali_probe *probe, const spatiali_tile *tile) {
    const float reach = spatiali_reach(probe, tile->bounds.body_radius);
    spatiali_extent span = {{probe->lower[0] - reach, probe->lower[1] - reach, probe->lower[2] - reach},
                            {probe->upper[0] + reach, probe->upper[1] + reach, probe->upper[2] + reach}};
    if (probe->tests & SPATIALI_WRAP) spatiali_wrap_span(&span, &tile->bounds.extent, probe->period);
    return span;
}

/* From outside, a ball reaches only a cap of the tile: the gaps on two axes use up reach on the third. */
static spatiali_extent spatiali_cap_span_of(const spatiali_probe *probe, const spatiali_tile *tile) {
    const spatiali_extent *const extent = &tile->bounds.extent;
    const float reach = spatiali_reach(probe, tile->bounds.body_radius);
    float gap2[3];
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float gap =
            spatiali_maxf(extent->lower[axis] - probe->lower[axis], probe->lower[axis] - extent->upper[axis]);
        gap2[axis] = spatiali_maxf(gap, 0) * spatiali_maxf(gap, 0);
    }
    spatiali_extent span;
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float rest = sqrtf(spatiali_maxf(reach * reach - gap2[(axis + 1) % 3] - gap2[(axis + 2) % 3], 0));
        span.lower[axis] = probe->lower[axis] - rest;
        span.upper[axis] = probe->lower[axis] + rest;
    }
    return span;
}
