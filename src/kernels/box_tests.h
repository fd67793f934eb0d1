#pragma once

/* ---- Boxes: the least key that anything inside could have ----
 *
 * These repeat an entity's arithmetic on the box's nearest corner. Rounding never reorders two values,
 * so the result is a true lower bound and needs no slack. */

#include "base/numbers.h"
#include "kernels/entity_tests.h"
#include "kernels/isa/ops.h"
#include "kernels/types.h"

/* Between two ranges on one axis, or their nearest images, given how far each begins after the other ends. */
SPATIALI_OP spatiali_vf spatiali_gap(spatiali_vf after, spatiali_vf before, spatiali_vf period, spatiali_vf zero,
                                     uint32_t tests) {
    spatiali_vf gap = spatiali_max(after, before);
    if (tests & SPATIALI_WRAP) gap = spatiali_min(gap, spatiali_abs(spatiali_add(period, spatiali_min(after, before))));
    return spatiali_max(gap, zero);
}

SPATIALI_OP spatiali_vf spatiali_least_key(const spatiali_askers *askers, spatiali_v3 lower, spatiali_v3 upper,
                                           spatiali_vf body_radius, uint32_t tests) {
    const spatiali_v3 after = spatiali_sub3(lower, askers->upper), before = spatiali_sub3(askers->position, upper);
    const spatiali_v3 gap = {spatiali_gap(after.x, before.x, askers->period.x, askers->zero, tests),
                             spatiali_gap(after.y, before.y, askers->period.y, askers->zero, tests),
                             spatiali_gap(after.z, before.z, askers->period.z, askers->zero, tests)};
    return spatiali_key(askers, spatiali_dot(gap, gap), body_radius, tests);
}

/* The same for points, which in an open world takes fewer steps. */
SPATIALI_OP spatiali_vf spatiali_least_key_at(const spatiali_askers *askers, spatiali_v3 at, spatiali_vf body_radius,
                                              uint32_t tests) {
    if (tests & SPATIALI_WRAP) return spatiali_least_key(askers, at, at, body_radius, tests);
    const spatiali_v3 nearest = {spatiali_min(spatiali_max(at.x, askers->position.x), askers->upper.x),
                                 spatiali_min(spatiali_max(at.y, askers->position.y), askers->upper.y),
                                 spatiali_min(spatiali_max(at.z, askers->position.z), askers->upper.z)};
    const spatiali_v3 gap = spatiali_sub3(at, nearest);
    return spatiali_key(askers, spatiali_dot(gap, gap), body_radius, tests);
}

/* Narrows [enter, leave] to where a line from 0 lies between `least - margin` and `most + margin`. */
SPATIALI_OP void spatiali_clip(spatiali_vf least, spatiali_vf most, spatiali_vf margin, float heading,
                               spatiali_vf *enter, spatiali_vf *leave) {
    /* A heading this flat strays less than the slack, and its inverse cannot overflow. */
    const spatiali_vf inverse = spatiali_splat(fabsf(heading) < 1e-12f ? 1e12f : 1 / heading);
    const spatiali_vf a = spatiali_mul(spatiali_sub(least, margin), inverse);
    const spatiali_vf b = spatiali_mul(spatiali_add(most, margin), inverse);
    *enter = spatiali_max(*enter, spatiali_min(a, b));
    *leave = spatiali_min(*leave, spatiali_max(a, b));
}

SPATIALI_OP spatiali_vf spatiali_largest(spatiali_v3 a) {
    return spatiali_max(spatiali_max(spatiali_abs(a.x), spatiali_abs(a.y)), spatiali_abs(a.z));
}

/* Where a segment enters a box grown by the bodies, or FLT_MAX. Unlike the above, this needs slack. */
SPATIALI_OP spatiali_vf spatiali_entry(const spatiali_query *segment, spatiali_v3 lower, spatiali_v3 upper,
                                       spatiali_vf body_radius) {
    const spatiali_v3 from = spatiali_splat3(segment->lower);
    const spatiali_v3 least = spatiali_sub3(lower, from), most = spatiali_sub3(upper, from);
    const spatiali_vf r = spatiali_add(body_radius, spatiali_splat(segment->body_radius + SPATIALI_ABSOLUTE_SLACK));
    const spatiali_vf scale = spatiali_add(r, spatiali_max(spatiali_largest(least), spatiali_largest(most)));
    const spatiali_vf margin = spatiali_add(r, spatiali_mul(scale, spatiali_splat(SPATIALI_RELATIVE_SLACK)));
    spatiali_vf enter = spatiali_splat(0), leave = spatiali_splat(segment->edge);
    spatiali_clip(least.x, most.x, margin, segment->heading[0], &enter, &leave);
    spatiali_clip(least.y, most.y, margin, segment->heading[1], &enter, &leave);
    spatiali_clip(least.z, most.z, margin, segment->heading[2], &enter, &leave);
    return spatiali_select(spatiali_at_most(enter, leave), enter, spatiali_splat(FLT_MAX));
}

SPATIALI_OP uint32_t spatiali_test_boxes_with(const spatiali_boxes *boxes, uint32_t count, const spatiali_query *probe,
                                              uint32_t tests, float *keys) {
    const spatiali_askers askers = spatiali_splat_probe(probe);
    uint32_t flags = 0;
    for (uint32_t i = 0; i < (SPATIALI_WIDTH < 8 ? count : SPATIALI_BLOCK); i += SPATIALI_WIDTH) {
        const spatiali_v3 lower = spatiali_load3(boxes->lower[0] + i, boxes->lower[1] + i, boxes->lower[2] + i);
        const spatiali_v3 upper = spatiali_load3(boxes->upper[0] + i, boxes->upper[1] + i, boxes->upper[2] + i);
        const spatiali_vf body_radius = spatiali_load(boxes->body_radius + i);
        const spatiali_vf key = tests & SPATIALI_SEGMENT
                                    ? spatiali_entry(probe, lower, upper, body_radius)
                                    : spatiali_least_key(&askers, lower, upper, body_radius, tests);
        spatiali_mask pass = spatiali_at_most(key, askers.limit);
        if (tests & SPATIALI_LAYERS) {
            pass = spatiali_unless(pass, spatiali_apart(askers.layers, spatiali_loadu(boxes->layers + i)));
        }
        spatiali_store(keys + i, key);
        flags |= spatiali_flags(pass) << i;
    }
    return flags & spatiali_first_bits(count);
}

/* Flags the boxes whose bounding spheres may meet the probe's cone. */
SPATIALI_OP uint32_t spatiali_boxes_in_view(const spatiali_boxes *boxes, uint32_t count, const spatiali_query *probe) {
    const spatiali_cone cone = spatiali_cone_of(probe);
    const spatiali_v3 apex = spatiali_splat3(probe->lower);
    uint32_t flags = 0;
    for (uint32_t i = 0; i < count; i += SPATIALI_WIDTH) {
        const spatiali_v3 lower = spatiali_load3(boxes->lower[0] + i, boxes->lower[1] + i, boxes->lower[2] + i);
        const spatiali_v3 upper = spatiali_load3(boxes->upper[0] + i, boxes->upper[1] + i, boxes->upper[2] + i);
        /* All lengths are doubled. */
        const spatiali_v3 centre = spatiali_sub3(spatiali_sub3(lower, apex), spatiali_sub3(apex, upper)),
                          size = spatiali_sub3(upper, lower);
        const spatiali_vf d2 = spatiali_dot(centre, centre), ahead = spatiali_dot(centre, spatiali_splat3(cone.axis));
        const spatiali_vf aside = spatiali_sqrt(spatiali_abs(spatiali_sub(d2, spatiali_mul(ahead, ahead))));
        spatiali_vf outside = spatiali_sub(spatiali_mul(aside, spatiali_splat(cone.cosine)),
                                           spatiali_mul(ahead, spatiali_splat(cone.sine)));
        if (cone.cosine > SPATIALI_CONE_SLACK) outside = spatiali_max(outside, spatiali_sub(spatiali_splat(0), ahead));
        const spatiali_vf radius =
            spatiali_add(spatiali_sqrt(spatiali_dot(size, size)), spatiali_splat(SPATIALI_BLURRED));
        const spatiali_vf slack =
            spatiali_mul(spatiali_add(spatiali_sqrt(d2), radius), spatiali_splat(SPATIALI_CONE_SLACK));
        flags |= spatiali_flags(spatiali_at_most(outside, spatiali_add(radius, slack))) << i;
    }
    return flags;
}

/* Writes each box's least key, and flags the boxes that may hold a hit. */
SPATIALI_KERNEL uint32_t spatiali_test_boxes(const spatiali_boxes *boxes, uint32_t count, const spatiali_query *probe,
                                             float *keys) {
    const uint32_t tests = probe->tests & (SPATIALI_SURFACE | SPATIALI_LAYERS | SPATIALI_WRAP | SPATIALI_SEGMENT);
    if (!probe->tests) return spatiali_test_boxes_with(boxes, count, probe, 0, keys);
    const uint32_t flags = spatiali_test_boxes_with(boxes, count, probe, tests, keys);
    const bool worth_a_look =
        (probe->tests & (SPATIALI_CONE | SPATIALI_WRAP)) == SPATIALI_CONE && (flags & (flags - 1));
    return worth_a_look ? flags & spatiali_boxes_in_view(boxes, count, probe) : flags;
}

SPATIALI_OP uint32_t spatiali_keys_up_to(const float *keys, uint32_t open, float limit) {
    uint32_t flags = 0;
    for (uint32_t i = 0; SPATIALI_WIDTH < 8 ? open >> i : i < SPATIALI_BLOCK; i += SPATIALI_WIDTH) {
        flags |= spatiali_flags(spatiali_at_most(spatiali_load(keys + i), spatiali_splat(limit))) << i;
    }
    return flags & open;
}

/* The open box with the least key up to `limit`, or SPATIAL_NONE. Any that holds the asker will do. */
SPATIALI_KERNEL uint32_t spatiali_least_of(const float *keys, uint32_t open, float limit) {
    static const uint32_t bits[SPATIALI_BLOCK] = {1,   2,   4,    8,    16,   32,   64,    128,
                                                  256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    const uint32_t holding = spatiali_keys_up_to(keys, open, spatiali_minf(limit, 0));
    if (holding) return spatiali_lowest_bit(holding);
    spatiali_vf least = spatiali_splat(limit);
    for (uint32_t i = 0; SPATIALI_WIDTH < 8 ? open >> i : i < SPATIALI_BLOCK; i += SPATIALI_WIDTH) {
        const spatiali_mask closed = spatiali_apart(spatiali_splatu(open), spatiali_loadu(bits + i));
        least = spatiali_select(closed, least, spatiali_min(least, spatiali_load(keys + i)));
    }
    open = spatiali_keys_up_to(keys, open, spatiali_least_lane(least));
    return open ? spatiali_lowest_bit(open) : SPATIAL_NONE;
}
