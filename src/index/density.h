#pragma once

/* ---- Density: a guess at how far the k nearest reach, for a grid that is evenly filled ----
 *
 * It never changes an answer. Its step decides how far tiles stretch, and so must be the same on every platform. */

#include "base/numbers.h"
#include "kernels/search_types.h"
#include "kernels/types.h"
#include "index/bounds.h"
#include "index/bvh.h"

/* The grid counts as even when the steps of this many tiles are within this factor of each other. A larger one lets
 * more grids try a radius, and makes more trials fail. */
#define SPATIALI_SAMPLED_TILES 16
#define SPATIALI_EVEN_FACTOR 1.4f
#define SPATIALI_SOLID_ASPECT 3 /* a tile whose sides differ by more counts as flat */

/* As of the last build of the BVH. */
typedef struct spatiali_density {
    spatiali_bounds bounds;
    float step;        /* about the side of a block, or 0 if the grid is not even */
    float body_radius; /* the mean of a sample */
    bool is_solid;     /* whether the entities fill three dimensions */
} spatiali_density;

static spatiali_density spatiali_sample_density(const spatiali_index *index, const spatiali_leaf *leaves,
                                                uint32_t count) {
    spatiali_density density = {spatiali_child_bounds(index, index->root), 0, 0, true};
    float least = FLT_MAX, most = 0;
    for (uint32_t i = 0; count > 2 && i < SPATIALI_SAMPLED_TILES; i++) {
        const spatiali_leaf *const leaf =
            leaves + spatiali_pick(spatiali_scramble(i), count - 1); /* the last may be a scrap */
        const float *const lower = leaf->bounds.extent.lower, *const upper = leaf->bounds.extent.upper;
        const float x = upper[0] - lower[0], y = upper[1] - lower[1], z = upper[2] - lower[2];
        const float step =
            spatiali_minf(1 / spatiali_tile_at(index, leaf->tile)->steps_per_unit, SPATIAL_MAX_COORDINATE);
        density.step += step / SPATIALI_SAMPLED_TILES;
        density.is_solid &=
            SPATIALI_SOLID_ASPECT * spatiali_minf(spatiali_minf(x, y), z) > spatiali_maxf(spatiali_maxf(x, y), z);
        const float *const body_radii = spatiali_body_radii_at(index, leaf->tile * SPATIALI_LANES);
        const uint32_t bodies = spatiali_tile_at(index, leaf->tile)->block_counts[0];
        for (uint32_t slot = 0; slot < bodies; slot++) {
            density.body_radius += body_radii[slot] / (float)(SPATIALI_SAMPLED_TILES * bodies);
        }
        least = spatiali_minf(least, step);
        most = spatiali_maxf(most, step);
    }
    if (most / SPATIALI_EVEN_FACTOR > least) density.step = 0;
    return density;
}

/* Whether a query stands among the even entities, and nothing but its view hides many of them from it. */
SPATIALI_INLINE bool spatiali_sees_density(const spatiali_density *density, const spatiali_query *query) {
    const uint32_t hidden = density->bounds.any_layers & (~query->layers | query->layers_none);
    return density->step > 0 && !(query->tests & (SPATIALI_SURFACE | SPATIALI_ABOVE)) && !hidden &&
           !query->layers_all && spatiali_contains(&density->bounds.extent, query->lower);
}

/* The d2 that very likely holds k entities. It expects 1.4 k + 4: more fail less often, and leave more to sort. */
SPATIALI_INLINE float spatiali_trial_limit(const spatiali_density *density, float k) {
    const float hits = 1.4f * k + 4;
    const float cube_root = spatiali_float_of(spatiali_bits_of(hits) / 3 + 0x2A5137A0u); /* to within 4 percent */
    /* Among even entities, each has a ball of 0.276 steps to itself, or a disc of 0.239. */
    return density->step * density->step * (density->is_solid ? 0.076f * cube_root * cube_root : 0.057f * hits);
}

/* Whether a segment likely meets so few bodies that stopping at the first k would save little. Among even entities,
 * each has 0.088 cubic steps to itself, or 0.18 square ones. This allows 1.5 k hits, or any within two steps. */
SPATIALI_INLINE bool spatiali_meets_few(const spatiali_density *density, const spatiali_query *segment, float k) {
    if (segment->length <= 2 * density->step) return true;
    const float radius = spatiali_minf(density->body_radius + segment->body_radius, density->step) / density->step;
    return segment->length * (density->is_solid ? 36 * radius * radius : 11 * radius) <= 1.5f * k * density->step;
}
