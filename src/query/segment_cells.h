#pragma once

/* ---- Tracks: the blocks of a tile that lie along a segment. They set no order, so fusing does no harm here. ---- */

#include "base/numbers.h"
#include "kernels/types.h"
#include "index/tile.h"
#include "query/cell_ranges.h"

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
static uint32_t *spatiali_add_stretch(uint32_t *end, const spatiali_tile *tile, const spatiali_query *segment,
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
static uint32_t *spatiali_add_segment(uint32_t *end, const spatiali_tile *tile, const spatiali_query *segment) {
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

    uint32_t sheet, last_sheet, row, last_row, first, last, next = 0;
    for (spatiali_cells_on_track(tracks + 2, whole, &sheet, &last_sheet); sheet <= last_sheet; sheet++) {
        const spatiali_stretch in_sheet = spatiali_stretch_in_cell(tracks + 2, whole, sheet);
        for (spatiali_cells_on_track(tracks + 1, in_sheet, &row, &last_row); row <= last_row; row++) {
            spatiali_cells_on_track(tracks, spatiali_stretch_in_cell(tracks + 1, in_sheet, row), &first, &last);
            const uint32_t cell = sheet * tile->layout.ruler.step[tile->layout.axis[2]] +
                                  row * tile->layout.ruler.step[tile->layout.axis[1]];
            end = spatiali_add_run(end, tile, spatiali_place(tile, 0), tile->start[cell + first],
                                   tile->start[cell + last + 1], &next);
        }
    }
    return end;
}
