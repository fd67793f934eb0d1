/* ---- Cells: the blocks of a tile that a probe can reach ---- */

#define SPATIALI_AT_ONCE 8 /* blocks that are written whether or not a run needs them, to spare a mispredicted loop */

typedef struct spatiali_blocks {
    uint32_t *end;
    uint32_t first_place; /* of the tile */
    uint32_t next;        /* the tile's first block that is not listed yet */
} spatiali_blocks;

/* Lists the blocks that hold the slots [begin, end). The runs of a tile must come in order. */
SPATIALI_INLINE void spatiali_add_run(spatiali_blocks *list, const spatiali_tile *tile, uint32_t begin, uint32_t end) {
    const uint32_t first = spatiali_maxu(begin / SPATIALI_BLOCK, list->next);
    list->next = spatiali_divide_up(end, SPATIALI_BLOCK);
    const size_t count = list->next - first;
    SPATIALI_UNROLL
    for (size_t line = 0; line < 2 * sizeof(spatiali_block); line += SPATIALI_CACHE_LINE)
        SPATIALI_PREFETCH((const char *)tile + first * sizeof(spatiali_block) + line);
    uint32_t place = list->first_place + first * SPATIALI_BLOCK, *at = list->end;
    do {
        for (uint32_t i = 0; i < SPATIALI_AT_ONCE; i++) at[i] = place + i * SPATIALI_BLOCK;
        place += SPATIALI_AT_ONCE * SPATIALI_BLOCK;
        at += SPATIALI_AT_ONCE;
    } while (at < list->end + count);
    list->end += count;
}

/* Lists the blocks of all cells within `reach` of a box, and returns the new end of the list. */
SPATIALI_INLINE uint32_t *spatiali_add_span(uint32_t *end, const spatiali_tile *tile, const float lower[4],
                                            const float upper[4], float reach) {
    const spatiali_ruler *const ruler = &tile->layout.ruler;
    uint32_t first[4], count[4];
    if (tile->layout.is_graded) {
        SPATIALI_UNROLL
        for (uint32_t axis = 0; axis < 3; axis++) {
            first[axis] = spatiali_grade(&tile->layout, axis, lower[axis] - reach);
            count[axis] = spatiali_grade(&tile->layout, axis, upper[axis] + reach) + 1 - first[axis];
        }
    } else {
        for (uint32_t axis = 0; axis < 4; axis++) { /* four, so that compilers make one vector of it */
            first[axis] = spatiali_measure(ruler, axis, lower[axis] - reach);
            count[axis] = spatiali_measure(ruler, axis, upper[axis] + reach) + 1 - first[axis];
        }
    }

    /* One flat loop over the rows, so that there is one exit to mispredict. */
    const uint32_t run_cells = count[tile->layout.axis[0]], sheet_rows = count[tile->layout.axis[1]],
                   row_step = ruler->step[tile->layout.axis[1]];
    const uint32_t sheet_skip = ruler->step[tile->layout.axis[2]] - sheet_rows * row_step;
    uint32_t cell = first[0] * ruler->step[0] + first[1] * ruler->step[1] + first[2] * ruler->step[2];
    spatiali_blocks list = {end, spatiali_place(tile, 0), 0};
    for (uint32_t rows = sheet_rows * count[tile->layout.axis[2]], left = sheet_rows; rows > 0; rows--) {
        spatiali_add_run(&list, tile, tile->start[cell], tile->start[cell + run_cells]);
        const uint32_t turns = 0 - (uint32_t)(--left == 0);
        cell += row_step + (sheet_skip & turns);
        left += sheet_rows & turns;
    }
    return list.end;
}

/* Where a probe reaches across a seam: on each axis, the hull of those of its images that meet the tile. */
static uint32_t *spatiali_add_images(uint32_t *end, const spatiali_tile *tile, const spatiali_probe *probe,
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

SPATIALI_INLINE uint32_t *spatiali_add_near(uint32_t *end, const spatiali_tile *tile, const spatiali_probe *probe) {
    const float reach = spatiali_reach(probe, tile->bounds.body_radius);
    if (probe->tests & SPATIALI_WRAP) return spatiali_add_images(end, tile, probe, reach);
    return spatiali_add_span(end, tile, probe->lower, probe->upper, reach);
}

/* From outside, a ball reaches only a cap of the tile: the gaps on two axes use up reach on the third. */
static uint32_t *spatiali_add_cap(uint32_t *end, const spatiali_tile *tile, const spatiali_probe *probe) {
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
        const float rest = sqrtf(fabsf(reach * reach - gap2[(axis + 1) % 3] - gap2[(axis + 2) % 3]));
        lower[axis] = probe->lower[axis] - rest;
        upper[axis] = probe->lower[axis] + rest;
    }
    return spatiali_add_span(end, tile, lower, upper, 0);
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

/* Graded cells have no scale to follow a line by, so they give all that meet the bounds of a stretch. */
static uint32_t *spatiali_add_stretch(uint32_t *end, const spatiali_tile *tile, const spatiali_probe *segment,
                                      spatiali_stretch stretch, float margin) {
    if (stretch.begin > stretch.end) return end;
    float lower[4] = {0, 0, 0, 0}, upper[4] = {0, 0, 0, 0};
    for (uint32_t axis = 0; axis < 3; axis++) {
        const double from = (double)segment->lower[axis], heading = (double)segment->heading[axis];
        lower[axis] = (float)(from + (heading * (heading < 0 ? stretch.end : stretch.begin) - (double)margin));
        upper[axis] = (float)(from + (heading * (heading < 0 ? stretch.begin : stretch.end) + (double)margin));
    }
    return spatiali_add_span(end, tile, lower, upper, 0);
}

/* The blocks of the cells along a segment, from where it enters the tile's bounds. */
static uint32_t *spatiali_add_segment(uint32_t *end, const spatiali_tile *tile, const spatiali_probe *segment) {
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
        const uint32_t axis = tile->layout.axis[i];
        const spatiali_ruler *const ruler = &tile->layout.ruler;
        const double scale = (double)ruler->scale[axis], from = (double)segment->lower[axis],
                     heading = (double)segment->heading[axis];
        const spatiali_track track = {(from - (double)ruler->origin[axis]) * scale, heading * scale,
                                      (double)margin * scale + 1e-3, (double)ruler->last[axis]};
        tracks[i] = track;
        spatiali_narrow(&whole, 0, heading, ((double)extent->lower[axis] - from) - (double)margin,
                        ((double)extent->upper[axis] - from) + (double)margin);
    }

    if (tile->layout.is_graded) return spatiali_add_stretch(end, tile, segment, whole, margin);

    spatiali_blocks list = {end, spatiali_place(tile, 0), 0};
    uint32_t sheet, last_sheet, row, last_row, first, last;
    for (spatiali_cells_on_track(tracks + 2, whole, &sheet, &last_sheet); sheet <= last_sheet; sheet++) {
        const spatiali_stretch in_sheet = spatiali_stretch_in_cell(tracks + 2, whole, sheet);
        for (spatiali_cells_on_track(tracks + 1, in_sheet, &row, &last_row); row <= last_row; row++) {
            spatiali_cells_on_track(tracks, spatiali_stretch_in_cell(tracks + 1, in_sheet, row), &first, &last);
            const uint32_t cell = sheet * tile->layout.ruler.step[tile->layout.axis[2]] +
                                  row * tile->layout.ruler.step[tile->layout.axis[1]];
            spatiali_add_run(&list, tile, tile->start[cell + first], tile->start[cell + last + 1]);
        }
    }
    return list.end;
}
