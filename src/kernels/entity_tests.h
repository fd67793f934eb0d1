#pragma once

/* ---- The tests of one asker against one entity, in every lane. Either side may be the one that varies. ----
 *
 * `tests` is passed apart from the probe so that a kernel can make it a constant in its common cases. */

#include "base/numbers.h"
#include "kernels/isa/ops.h"
#include "kernels/types.h"

typedef struct {
    spatiali_v3 position, upper, heading, period;
    spatiali_vf limit, body_radius, edge;
    spatiali_vu layers, exclude;
    spatiali_vf zero; /* from memory: scalar code would branch on a literal one */
} spatiali_askers;

typedef struct {
    spatiali_v3 position;
    spatiali_vf body_radius;
    spatiali_vu id, layers;
} spatiali_entities;

SPATIALI_OP spatiali_vf spatiali_mul(spatiali_vf a, spatiali_vf b) {
    spatiali_vf product = spatiali_fusable_mul(a, b);
    SPATIALI_UNFUSED(product);
    return product;
}

SPATIALI_OP spatiali_v3 spatiali_splat3(const float a[3]) {
    const spatiali_v3 v = {spatiali_splat(a[0]), spatiali_splat(a[1]), spatiali_splat(a[2])};
    return v;
}

SPATIALI_OP spatiali_v3 spatiali_load3(const float *x, const float *y, const float *z) {
    const spatiali_v3 v = {spatiali_load(x), spatiali_load(y), spatiali_load(z)};
    return v;
}

SPATIALI_OP spatiali_v3 spatiali_sub3(spatiali_v3 a, spatiali_v3 b) {
    const spatiali_v3 v = {spatiali_sub(a.x, b.x), spatiali_sub(a.y, b.y), spatiali_sub(a.z, b.z)};
    return v;
}

SPATIALI_OP spatiali_vf spatiali_dot(spatiali_v3 a, spatiali_v3 b) {
    return spatiali_add(spatiali_add(spatiali_mul(a.x, b.x), spatiali_mul(a.y, b.y)), spatiali_mul(a.z, b.z));
}

SPATIALI_OP spatiali_askers spatiali_splat_probe(const spatiali_query *probe) {
    const spatiali_askers askers = {spatiali_splat3(probe->lower),   spatiali_splat3(probe->upper),
                                    spatiali_splat3(probe->heading), spatiali_splat3(probe->period),
                                    spatiali_splat(probe->limit),    spatiali_splat(probe->body_radius),
                                    spatiali_splat(probe->edge),     spatiali_splatu(probe->layers),
                                    spatiali_splatu(probe->exclude), spatiali_splat(probe->lower[3])};
    return askers;
}

/* An open axis has period 0, which changes nothing. Only a cone needs the sign, and the size alone is quicker. */
SPATIALI_OP spatiali_vf spatiali_nearest_image(spatiali_vf d, spatiali_vf period, bool is_signed) {
    const spatiali_vf size = spatiali_abs(d), rest = spatiali_sub(period, size);
    if (!is_signed) return spatiali_min(size, rest);
    const spatiali_vf image = spatiali_select(spatiali_at_most(d, spatiali_splat(0)), rest, spatiali_sub(d, period));
    return spatiali_select(spatiali_at_most(size, rest), d, image);
}

SPATIALI_OP spatiali_v3 spatiali_offset(const spatiali_askers *askers, spatiali_v3 position, uint32_t tests) {
    spatiali_v3 d = spatiali_sub3(position, askers->position);
    if (tests & SPATIALI_WRAP) {
        const bool is_signed = (tests & SPATIALI_CONE) != 0;
        d.x = spatiali_nearest_image(d.x, askers->period.x, is_signed);
        d.y = spatiali_nearest_image(d.y, askers->period.y, is_signed);
        d.z = spatiali_nearest_image(d.z, askers->period.z, is_signed);
    }
    return d;
}

SPATIALI_OP spatiali_vf spatiali_key(const spatiali_askers *askers, spatiali_vf d2, spatiali_vf body_radius,
                                     uint32_t tests) {
    if (!(tests & SPATIALI_SURFACE)) return d2;
    return spatiali_sub(spatiali_sub(spatiali_sqrt(d2), askers->body_radius), body_radius);
}

/* dot >= cos * |d| * |heading|, with both sides squared and their signs kept. */
SPATIALI_OP spatiali_mask spatiali_in_view(const spatiali_askers *askers, spatiali_v3 d, spatiali_vf d2) {
    const spatiali_vf dot = spatiali_dot(d, askers->heading);
    const spatiali_mask inside = spatiali_at_most(spatiali_mul(askers->edge, d2), spatiali_mul(dot, spatiali_abs(dot)));
    return spatiali_either(inside, spatiali_at_most(d2, spatiali_splat(0)));
}

SPATIALI_OP spatiali_mask spatiali_apart(spatiali_vu layers, spatiali_vu other_layers) {
    return spatiali_equal(spatiali_and(layers, other_layers), spatiali_splatu(0));
}

SPATIALI_OP spatiali_mask spatiali_ordered(spatiali_v3 a, spatiali_v3 b) {
    return spatiali_both(spatiali_both(spatiali_at_most(a.x, b.x), spatiali_at_most(a.y, b.y)),
                         spatiali_at_most(a.z, b.z));
}

/* The squared distance from `d` to the point `t` along a segment. */
SPATIALI_OP spatiali_vf spatiali_miss(const spatiali_askers *segment, spatiali_v3 d, spatiali_vf t) {
    const spatiali_v3 u = segment->heading;
    const spatiali_v3 point = {spatiali_mul(t, u.x), spatiali_mul(t, u.y), spatiali_mul(t, u.z)};
    const spatiali_v3 miss = spatiali_sub3(d, point);
    return spatiali_dot(miss, miss);
}

SPATIALI_OP spatiali_vf spatiali_on_segment(const spatiali_askers *segment, spatiali_vf t) {
    return spatiali_min(spatiali_max(t, spatiali_splat(0)), segment->edge);
}

/* The formulas of spatial_along_segment: returns surface_distance. */
SPATIALI_OP spatiali_vf spatiali_sweep(const spatiali_askers *segment, spatiali_v3 d, spatiali_vf body_radius,
                                       spatiali_vf *first_touch) {
    const spatiali_vf t = spatiali_dot(d, segment->heading);
    const spatiali_vf r = spatiali_add(body_radius, segment->body_radius);
    const spatiali_vf chord2 = spatiali_sub(spatiali_mul(r, r), spatiali_miss(segment, d, t));
    *first_touch =
        spatiali_on_segment(segment, spatiali_sub(t, spatiali_sqrt(spatiali_max(chord2, spatiali_splat(0)))));
    return spatiali_sub(spatiali_sqrt(spatiali_miss(segment, d, spatiali_on_segment(segment, t))), r);
}

SPATIALI_OP spatiali_mask spatiali_passes(const spatiali_askers *askers, const spatiali_entities *entities,
                                          uint32_t tests, spatiali_vf *key) {
    const spatiali_v3 d = spatiali_offset(askers, entities->position, tests);
    spatiali_mask pass;
    if (tests & SPATIALI_BOX) {
        *key = spatiali_splat(0);
        pass = spatiali_both(spatiali_ordered(askers->position, entities->position),
                             spatiali_ordered(entities->position, askers->upper));
    } else if (tests & SPATIALI_SEGMENT) {
        const spatiali_vf gap = spatiali_sweep(askers, d, entities->body_radius, key);
        pass = spatiali_both(spatiali_at_most(gap, spatiali_splat(0)), spatiali_at_most(*key, askers->limit));
    } else {
        const spatiali_vf d2 = spatiali_dot(d, d);
        *key = spatiali_key(askers, d2, entities->body_radius, tests);
        pass = spatiali_at_most(*key, askers->limit);
        if (tests & SPATIALI_CONE) pass = spatiali_both(pass, spatiali_in_view(askers, d, d2));
    }
    if (tests & SPATIALI_LAYERS) pass = spatiali_unless(pass, spatiali_apart(askers->layers, entities->layers));
    if (tests & SPATIALI_ABOVE) return spatiali_both(pass, spatiali_below(askers->exclude, entities->id));
    return spatiali_unless(pass, spatiali_equal(askers->exclude, entities->id));
}
