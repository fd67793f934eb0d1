#pragma once

/* ---- Boxes and segments: other probes for the same two searches ---- */

#include "base/input.h"
#include "base/numbers.h"
#include "kernels/types.h"
#include "index/grid.h"
#include "query/collect.h"
#include "query/nearest.h"
#include "query/query.h"
#include "query/range.h"

#define SPATIALI_BEYOND (2 * SPATIAL_MAX_COORDINATE) /* past every entity, but short of the empty slots */

static spatial_status spatiali_check_open_grid(const spatial_grid *grid) {
    const spatial_status status = spatiali_check_grid(grid);
    return status == SPATIAL_OK && grid->settings.wraps ? (spatial_status)SPATIAL_ERROR_WRAPPING : status;
}

SPATIAL_API void spatial_box_init(spatial_box *box) {
    if (!box) return;
    memset(box, 0, sizeof *box);
    for (uint32_t axis = 0; axis < 3; axis++) {
        box->lower[axis] = spatiali_float_of(SPATIALI_INFINITY_BITS | SPATIALI_SIGN_BIT);
        box->upper[axis] = spatiali_float_of(SPATIALI_INFINITY_BITS);
    }
    box->layers = SPATIAL_ALL_LAYERS;
    box->exclude = SPATIAL_NONE;
}

SPATIAL_API spatial_status spatial_within_box(const spatial_grid *grid, const spatial_box *box, spatial_hits *hits) {
    if (!spatiali_accept_hits(hits) || !box) return SPATIAL_ERROR_ARGUMENT;
    const spatial_status status = spatiali_check_open_grid(grid);
    if (status < 0) return status;
    if ((box->flags & ~(uint32_t)SPATIAL_SORT_BY_ID) || !spatiali_is_zeroed(box->reserved, sizeof box->reserved)) {
        return SPATIAL_ERROR_ARGUMENT;
    }
    spatiali_query probe;
    spatiali_begin_probe(&probe, grid, box->layers, box->exclude);
    probe.tests |= SPATIALI_BOX;
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float lower = box->lower[axis], upper = box->upper[axis];
        if (spatiali_is_nan(lower) || spatiali_is_nan(upper) || lower > upper) return SPATIAL_ERROR_POSITION;
        probe.lower[axis] = spatiali_cap(lower, SPATIALI_BEYOND);
        probe.upper[axis] = spatiali_cap(upper, SPATIALI_BEYOND);
    }
    const spatiali_options options = {NULL, NULL, 0, box->flags != 0};
    return spatiali_within(grid, &probe, &options, hits);
}

SPATIAL_API spatial_status spatial_all_ids(const spatial_grid *grid, spatial_hits *hits) {
    if (!spatiali_accept_hits(hits)) return SPATIAL_ERROR_ARGUMENT;
    const spatial_status status = spatiali_check_grid(grid);
    if (status < 0) return status;
    spatiali_query probe;
    spatiali_begin_probe(&probe, grid, SPATIAL_ALL_LAYERS, SPATIAL_NONE);
    probe.tests = SPATIALI_BOX; /* and so neither layers nor wrapping */
    for (uint32_t axis = 0; axis < 3; axis++) {
        probe.lower[axis] = -SPATIALI_BEYOND;
        probe.upper[axis] = SPATIALI_BEYOND;
    }
    const spatiali_options none = {NULL, NULL, 0, false};
    return spatiali_within(grid, &probe, &none, hits);
}

SPATIAL_API void spatial_segment_init(spatial_segment *segment) {
    if (!segment) return;
    memset(segment, 0, sizeof *segment);
    segment->layers = SPATIAL_ALL_LAYERS;
    segment->exclude = SPATIAL_NONE;
}

static spatial_status spatiali_make_segment_probe(const spatial_grid *grid, const spatial_segment *segment,
                                                  spatiali_query *probe) {
    const spatial_status status = spatiali_check_open_grid(grid);
    if (status < 0) return status;
    if (!segment || !spatiali_is_zeroed(segment->reserved, sizeof segment->reserved)) return SPATIAL_ERROR_ARGUMENT;
    if (!spatiali_is_position(segment->from) || !spatiali_is_position(segment->to)) return SPATIAL_ERROR_POSITION;
    if (!spatiali_is_body_radius(segment->body_radius)) return SPATIAL_ERROR_RADIUS;

    double way[3]; /* the square of a float is exact in a double, so fusing changes nothing here */
    for (uint32_t axis = 0; axis < 3; axis++) way[axis] = (double)(segment->to[axis] - segment->from[axis]);
    const double length = sqrt((way[0] * way[0] + way[1] * way[1]) + way[2] * way[2]);
    spatiali_begin_probe(probe, grid, segment->layers, segment->exclude);
    spatiali_stand(probe, segment->from);
    for (uint32_t axis = 0; length > 0 && axis < 3; axis++) probe->heading[axis] = (float)(way[axis] / length);
    probe->tests |= SPATIALI_SEGMENT;
    probe->limit = probe->edge = (float)length;
    probe->body_radius = segment->body_radius;
    return SPATIAL_OK;
}

SPATIAL_API spatial_status spatial_along_segment(const spatial_grid *grid, const spatial_segment *segment, uint32_t k,
                                                 spatial_match *matches, uint32_t *count) {
    const spatiali_options none = {NULL, NULL, 0, false};
    spatiali_query probe;
    const spatial_status status = spatiali_make_segment_probe(grid, segment, &probe);
    return spatiali_answer_nearest(grid, status, &probe, &none, k, matches, count);
}
