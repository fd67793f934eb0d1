#pragma once

/* ---- Density: guesses for a grid that is evenly filled ----
 *
 * They are of how far the k nearest reach, and of how many bodies a segment meets.
 * None changes an answer. The step decides how far tiles stretch, and so must be the same on every platform. */

#include "base/numbers.h"
#include "kernels/search_types.h"
#include "kernels/types.h"
#include "index/bounds.h"
#include "index/bvh.h"

/* The grid counts as even when, of this many tiles, all but a few have steps within this factor of each other. The few
 * are such as lie at the rim of a lived-in grid. More of either lets more grids try a radius, and more trials fail. */
#define SPATIALI_SAMPLED_TILES 16
#define SPATIALI_ODD_TILES 2
#define SPATIALI_EVEN_FACTOR 1.4f
#define SPATIALI_SOLID_ASPECT 3 /* tiles whose sides differ by more count as flat */

/* As of the last build of the BVH. */
typedef struct spatiali_density {
    spatiali_bounds bounds;
    float step;        /* about the side of a block, or 0 if the grid is not even */
    float body_radius; /* the mean of a sample */
    bool is_solid;     /* whether the entities fill three dimensions */
} spatiali_density;

/* The mean of the most steps that are alike, or 0 if those are too few. */
SPATIALI_INLINE float spatiali_usual_step(const float steps[SPATIALI_SAMPLED_TILES]) {
    uint32_t most = SPATIALI_SAMPLED_TILES - SPATIALI_ODD_TILES - 1;
    float usual = 0;
    for (uint32_t least = 0; least < SPATIALI_SAMPLED_TILES; least++) {
        uint32_t count = 0;
        float sum = 0;
        for (uint32_t i = 0; i < SPATIALI_SAMPLED_TILES; i++) {
            if (steps[i] < steps[least] || steps[i] > spatiali_product(SPATIALI_EVEN_FACTOR, steps[least])) continue;
            count++;
            sum += steps[i];
        }
        if (count <= most) continue;
        most = count;
        usual = spatiali_quotient(sum, (float)count);
    }
    return usual;
}

static spatiali_density spatiali_sample_density(const spatiali_index *index, const spatiali_leaf *leaves,
                                                uint32_t count) {
    spatiali_density density = {spatiali_child_bounds(index, index->root), 0, 0, true};
    while (count > 2 && leaves[count - 1].size_class != leaves[0].size_class) count--; /* large bodies come last */
    if (count <= 2) return density;
    float steps[SPATIALI_SAMPLED_TILES];
    uint32_t solid_count = 0;
    for (uint32_t i = 0; i < SPATIALI_SAMPLED_TILES; i++) {
        const spatiali_leaf *const leaf =
            leaves + spatiali_pick(spatiali_scramble(i), count - 1); /* the last may be a scrap */
        const float *const lower = leaf->bounds.extent.lower, *const upper = leaf->bounds.extent.upper;
        const float x = upper[0] - lower[0], y = upper[1] - lower[1], z = upper[2] - lower[2];
        steps[i] = spatiali_minf(spatiali_quotient(1, spatiali_tile_at(index, leaf->tile)->steps_per_unit),
                                 SPATIAL_MAX_COORDINATE);
        solid_count +=
            SPATIALI_SOLID_ASPECT * spatiali_minf(spatiali_minf(x, y), z) > spatiali_maxf(spatiali_maxf(x, y), z);
        const float *const body_radii = spatiali_body_radii_at(index, leaf->tile * SPATIALI_LANES);
        for (uint32_t slot = 0; slot < SPATIALI_LANES; slot++)
            density.body_radius += spatiali_product(body_radii[slot], 1.0f / (SPATIALI_SAMPLED_TILES * SPATIALI_LANES));
    }
    density.step = spatiali_usual_step(steps);
    density.is_solid = solid_count >= SPATIALI_SAMPLED_TILES * 3 / 4;
    return density;
}

/* Whether a query stands among the even entities, and nothing hides many of them from it. */
SPATIALI_INLINE bool spatiali_sees_density(const spatiali_density *density, const spatiali_query *query) {
    const uint32_t hidden = density->bounds.any_layers & (~query->layers | query->layers_none);
    return density->step > 0 && !(query->tests & (SPATIALI_SURFACE | SPATIALI_CONE | SPATIALI_ABOVE)) && !hidden &&
           !query->layers_all && spatiali_contains(&density->bounds.extent, query->lower);
}

/* A trial expects this many hits for each that is wanted, and this many more. More fail less often, and leave more to
 * sort. */
#define SPATIALI_TRIAL_FACTOR 1.4f
#define SPATIALI_TRIAL_EXTRA 4
/* The radius, in steps, of the ball or the disc that each of some even entities has to itself. */
#define SPATIALI_OWN_BALL 0.276f
#define SPATIALI_OWN_DISC 0.239f

/* To within 4 percent: a third of a float's bits has a third of its exponent, and lacks two thirds of the bias. */
SPATIALI_INLINE float spatiali_rough_cube_root(float value) {
    return spatiali_float_of(spatiali_bits_of(value) / 3 + spatiali_bits_of(0.97f) / 3 * 2);
}

/* The d2 that very likely holds k entities. */
SPATIALI_INLINE float spatiali_trial_limit(const spatiali_density *density, float k) {
    const float hits = spatiali_product(SPATIALI_TRIAL_FACTOR, k) + SPATIALI_TRIAL_EXTRA;
    const float ball = SPATIALI_OWN_BALL * spatiali_rough_cube_root(hits);
    return density->step * density->step *
           (density->is_solid ? ball * ball : SPATIALI_OWN_DISC * SPATIALI_OWN_DISC * hits);
}

/* A segment is expected to meet few bodies when it is so short, or would meet so many for each that is wanted within
 * the longer way. Both ways are in steps. */
#define SPATIALI_SHORT_SEGMENT 2
#define SPATIALI_LONG_SEGMENT 24
#define SPATIALI_FEW_BODIES 1.5f

SPATIALI_INLINE bool spatiali_meets_few(const spatiali_density *density, const spatiali_query *segment, uint32_t k) {
    if (segment->length < SPATIALI_SHORT_SEGMENT * density->step) return true;
    if (segment->length >= SPATIALI_LONG_SEGMENT * density->step) return false;
    const float width = spatiali_minf(density->body_radius + segment->body_radius, density->step) / density->step;
    /* The cylinder or the strip that one step sweeps, over the ball or the disc that each entity has to itself. */
    const float per_step = density->is_solid
                               ? width * width * (0.75f / (SPATIALI_OWN_BALL * SPATIALI_OWN_BALL * SPATIALI_OWN_BALL))
                               : width * (2 / (3.1416f * SPATIALI_OWN_DISC * SPATIALI_OWN_DISC));
    return segment->length * per_step <= SPATIALI_FEW_BODIES * (float)k * density->step;
}
