#pragma once

/* ---- Probes: a caller's query, checked and turned into what the kernels compare ---- */

#include "base/input.h"
#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/types.h"
#include "index/bvh.h"
#include "index/grid.h"
#include "index/id_map.h"

/* The largest d2 whose root is at most the radius: the last float below the square of the midpoint
 * between the radius and its successor. That square is exact in a double, and never a float. */
SPATIALI_INLINE float spatiali_d2_limit(float radius) {
    if (spatiali_input_bits(radius) >= spatiali_bits_of(SPATIALI_MAX_RADIUS)) {
        return SPATIALI_MAX_RADIUS * SPATIALI_MAX_RADIUS;
    }
    const double midpoint = ((double)radius + (double)spatiali_float_of(spatiali_bits_of(radius) + 1)) * 0.5;
    const double square = midpoint * midpoint;
    const float nearest = (float)square;
    return spatiali_float_of(spatiali_bits_of(nearest) - ((double)nearest > square));
}

SPATIALI_INLINE float spatiali_limit_of(float radius, uint32_t tests) {
    return tests & SPATIALI_SURFACE ? spatiali_cap(radius, SPATIALI_MAX_RADIUS) : spatiali_d2_limit(radius);
}

/* cos * |cos|, which falls from 1 to -1 as the angle goes from 0 to 180 degrees. The cosine is the sine of
 * the complement, by its series, so that no platform's libm has a say. */
static double spatiali_signed_cosine2(double degrees) {
    double term = (90 - degrees) * 0.017453292519943295;
    SPATIALI_UNFUSED(term);
    const double x2 = term * term;
    double sine = term;
    SPATIALI_UNROLL
    for (uint32_t power = 3; power <= 15; power += 2) {
        term *= x2 * (-1.0 / (power * (power - 1)));
        SPATIALI_UNFUSED(term);
        sine += term;
    }
    double square = sine * fabs(sine);
    SPATIALI_UNFUSED(square);
    return square;
}

#define SPATIALI_WIDEST_CONE 359.8f /* degrees; any wider and all is within the tolerance of its edge */

/* Halfway between the cone's edge and 0.1 degree outside it, so that rounding crosses neither. */
static float spatiali_cone_edge(float fov_degrees) {
    const double half = (double)fov_degrees / 2;
    return (float)((spatiali_signed_cosine2(half) + spatiali_signed_cosine2(half + 0.1)) / 2);
}

/* Scales the heading by a power of two to about 1, exactly, so that no square overflows or vanishes.
 * A zero heading makes both sides of the cone's test 0, and so sees all around. */
SPATIALI_INLINE void spatiali_aim(spatiali_query *probe, const float heading[3], float cone_edge) {
    float own[3] = {heading[0], heading[1], heading[2]};
    if (spatiali_largest_magnitude(own) < spatiali_bits_of(FLT_MIN)) {
        for (uint32_t axis = 0; axis < 3; axis++) own[axis] /= FLT_EPSILON;
    }
    const uint32_t exponent = spatiali_largest_magnitude(own) & SPATIALI_INFINITY_BITS;
    const float scale = spatiali_float_of(spatiali_maxu(0x7F000000u - exponent, spatiali_bits_of(FLT_MIN)));
    const float x = own[0] * scale / 2, y = own[1] * scale / 2, z = own[2] * scale / 2;
    probe->heading[0] = x;
    probe->heading[1] = y;
    probe->heading[2] = z;
    probe->edge = cone_edge * (spatiali_product(x, x) + spatiali_product(y, y) + spatiali_product(z, z));
}

/* A probe with nothing but what every question has. */
SPATIALI_INLINE void spatiali_begin_probe(spatiali_query *probe, const spatial_grid *grid, uint32_t layers,
                                          spatial_id exclude) {
    memset(probe, 0, sizeof *probe);
    memcpy(probe->period, grid->settings.period, sizeof probe->period);
    probe->layers = layers;
    probe->exclude = exclude;
    probe->tests = (grid->settings.wraps ? (uint32_t)SPATIALI_WRAP : 0) |
                   (grid->totals.has_layers || !(layers & 1) ? (uint32_t)SPATIALI_LAYERS : 0);
}

/* Checks all of a query but its flags. */
SPATIALI_INLINE spatial_status spatiali_make_probe(const spatial_grid *grid, const spatial_query *query,
                                                   spatiali_query *probe) {
    float position[3] = {query->position[0], query->position[1], query->position[2]};
    if (!spatiali_is_zeroed(query->reserved, sizeof query->reserved)) return SPATIAL_ERROR_ARGUMENT;
    if (!spatiali_accept_position(&grid->settings, position)) return SPATIAL_ERROR_POSITION;
    if (!spatiali_is_radius(query->radius, query->flags) || !spatiali_is_body_radius(query->body_radius)) {
        return SPATIAL_ERROR_RADIUS;
    }
    if (spatiali_input_bits(query->fov_degrees) - 1 >= spatiali_bits_of(360) || !spatiali_is_heading(query->heading)) {
        return SPATIAL_ERROR_VIEW;
    }

    spatiali_begin_probe(probe, grid, query->layers, query->exclude);
    spatiali_stand(probe, position);
    if (query->flags & SPATIAL_BY_SURFACE) probe->tests |= SPATIALI_SURFACE;
    if (query->flags & SPATIAL_PAIRS_ONCE) probe->tests |= SPATIALI_ABOVE;
    probe->limit = spatiali_limit_of(query->radius, probe->tests);
    probe->body_radius = query->body_radius;
    if (query->fov_degrees < SPATIALI_WIDEST_CONE && spatiali_largest_magnitude(query->heading) != 0) {
        probe->tests |= SPATIALI_CONE;
        spatiali_aim(probe, query->heading, spatiali_cone_edge(query->fov_degrees));
    }
    return SPATIAL_OK;
}

#define SPATIALI_SINGLE_FLAGS ((uint32_t)(SPATIAL_BY_SURFACE | SPATIAL_SORT_BY_ID | SPATIAL_PAIRS_ONCE))

SPATIALI_INLINE spatial_status spatiali_make_single_probe(const spatial_grid *grid, const spatial_query *query,
                                                          spatiali_query *probe) {
    const spatial_status status = spatiali_check_grid(grid);
    if (status < 0) return status;
    if (!query || (query->flags & ~SPATIALI_SINGLE_FLAGS)) return SPATIAL_ERROR_ARGUMENT;
    if ((query->flags & SPATIAL_PAIRS_ONCE) && query->exclude == SPATIAL_NONE) return SPATIAL_ERROR_ARGUMENT;
    return spatiali_make_probe(grid, query, probe);
}

/* No hit is farther than this from the probe along any axis. */
SPATIALI_INLINE float spatiali_reach(const spatiali_query *probe, float largest_body_radius) {
    if (!(probe->tests & SPATIALI_SURFACE)) {
        return spatiali_product(spatiali_sqrtf(probe->limit), 1 + SPATIALI_RELATIVE_SLACK) + SPATIALI_ABSOLUTE_SLACK;
    }
    const float bodies = probe->body_radius + largest_body_radius;
    const float slack =
        spatiali_product(fabsf(probe->limit) + bodies, SPATIALI_RELATIVE_SLACK) + SPATIALI_ABSOLUTE_SLACK;
    return spatiali_maxf(probe->limit + bodies, 0) + slack;
}

/* Most of a wrapping world is out of reach of its seams, and may use the open kernels. */
SPATIALI_INLINE void spatiali_unwrap_if_clear(spatiali_query *probe, const spatial_grid *grid) {
    if (!(probe->tests & SPATIALI_WRAP) || grid->totals.count == 0) return;
    const float reach =
        spatiali_reach(probe, probe->tests & SPATIALI_SURFACE ? spatiali_node_bounds(grid->tree.nodes).body_radius : 0);
    bool clear = true;
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float period = probe->period[axis], margin = reach + spatiali_product(period, SPATIALI_RELATIVE_SLACK);
        clear &= (period <= 0) | ((probe->lower[axis] > margin) & (probe->upper[axis] + margin < period));
    }
    if (clear) probe->tests &= ~(uint32_t)SPATIALI_WRAP;
}

SPATIALI_INLINE spatial_match spatiali_match_at(const spatiali_query *probe, uint32_t tests, spatial_id id,
                                                const float position[3], float body_radius) {
    const SPATIALI_SCALAR(askers) asker = SPATIALI_SCALAR(splat_probe)(probe);
    const SPATIALI_SCALAR(v3) d = SPATIALI_SCALAR(offset)(&asker, SPATIALI_SCALAR(splat3)(position), tests);
    spatial_match match = {id, 0, 0};
    if (tests & SPATIALI_SEGMENT) {
        match.surface_distance = SPATIALI_SCALAR(sweep)(&asker, d, body_radius, &match.distance);
    } else {
        match.distance = spatiali_sqrtf(SPATIALI_SCALAR(dot)(d, d));
        match.surface_distance = (match.distance - probe->body_radius) - body_radius;
    }
    return match;
}

static spatial_match spatiali_match_of(const spatial_grid *grid, const spatiali_query *probe, spatial_id id) {
    const spatial_entity entity = spatiali_entity_in(grid, spatiali_place_of(&grid->ids, id));
    return spatiali_match_at(probe, probe->tests, id, entity.position, entity.body_radius);
}

/* Where a hit's key is its d2 and it has no body, there is no need to look it up. */
SPATIALI_INLINE spatial_match spatiali_match_from_key(const spatial_grid *grid, const spatiali_query *probe,
                                                      spatial_id id, float key) {
    if (grid->totals.has_bodies || (probe->tests & (SPATIALI_SURFACE | SPATIALI_SEGMENT))) {
        return spatiali_match_of(grid, probe, id);
    }
    const float distance = spatiali_sqrtf(key);
    const spatial_match match = {id, distance, distance - probe->body_radius};
    return match;
}

SPATIAL_API void spatial_query_init(spatial_query *query) {
    if (!query) return;
    memset(query, 0, sizeof *query);
    query->radius = spatiali_float_of(SPATIALI_INFINITY_BITS);
    query->fov_degrees = 360;
    query->layers = SPATIAL_ALL_LAYERS;
    query->exclude = SPATIAL_NONE;
}

SPATIAL_API spatial_status spatial_offset(const spatial_grid *grid, const float from[3], const float to[3],
                                          float offset[3]) {
    if (!offset) return SPATIAL_ERROR_ARGUMENT;
    spatial_status status = from && to ? spatiali_check_grid(grid) : (spatial_status)SPATIAL_ERROR_ARGUMENT;
    float result[3] = {0, 0, 0};
    if (status == SPATIAL_OK) {
        float a[3] = {from[0], from[1], from[2]}, b[3] = {to[0], to[1], to[2]};
        if (!spatiali_accept_position(&grid->settings, a) || !spatiali_accept_position(&grid->settings, b)) {
            status = SPATIAL_ERROR_POSITION;
        }
        for (uint32_t axis = 0; status == SPATIAL_OK && axis < 3; axis++) {
            result[axis] = SPATIALI_SCALAR(nearest_image)(b[axis] - a[axis], grid->settings.period[axis], true);
        }
    }
    memcpy(offset, result, sizeof result);
    return status;
}
