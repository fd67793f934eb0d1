#pragma once

/* ---- Classes of size: large bodies get tiles of their own, where they widen no box of the small ones ----
 *
 * A body is ordinary unless it is larger than a block, and much larger than the bodies around it. The rest are classed
 * by their size alone. A wrong class costs speed only. */

#include "base/numbers.h"
#include "kernels/types.h"
#include "index/columns.h"
#include "index/entity.h"
#include "index/tile.h"

#define SPATIALI_ORDINARY 0u
/* Bodies up to this many times the lower quartile are ordinary. More keep more worlds in one class, whose searches
 * then pay more for the largest bodies. */
#define SPATIALI_ORDINARY_FACTOR 4
#define SPATIALI_CLASS_OCTAVES 3 /* fewer make tighter boxes, and more classes for each search to look into */
/* Of one sort, which puts all that is larger still in the last. Each may leave a tile nearly empty. */
#define SPATIALI_MOST_CLASSES 4

SPATIALI_INLINE uint32_t spatiali_class_of(float size) {
    return 1 + (spatiali_magnitude(size) >> (FLT_MANT_DIG - 1)) / SPATIALI_CLASS_OCTAVES;
}

/* Above the class of every valid body, and the number of bits in a node's set. */
#define SPATIALI_CLASS_COUNT 64u

/* The value that `rank` others of a sample come before. */
static float spatiali_quantile(const float sample[SPATIALI_LANES], uint32_t rank) {
    float most = 0;
    for (uint32_t i = 0; i < SPATIALI_LANES; i++) {
        uint32_t below = 0;
        for (uint32_t j = 0; j < SPATIALI_LANES; j++) below += sample[j] < sample[i];
        if (below <= rank) most = spatiali_maxf(most, sample[i]);
    }
    return most;
}

SPATIALI_INLINE float spatiali_ordinary_among(const float sizes[SPATIALI_LANES]) {
    return SPATIALI_ORDINARY_FACTOR * spatiali_quantile(sizes, SPATIALI_LANES / 4);
}

static float spatiali_size_at(const spatiali_index *index, uint32_t place) {
    const spatiali_entity entity = spatiali_entity_at(index, place);
    return spatiali_size_of(&entity);
}

/* Whether a body would be ordinary in a tile. */
static bool spatiali_fits_tile(const spatiali_index *index, uint32_t number, float size) {
    const spatiali_tile *const tile = spatiali_tile_at(index, number);
    if (size * tile->steps_per_unit <= 1) return true;
    float sizes[SPATIALI_LANES];
    for (uint32_t i = 0, lane = 0; i < SPATIALI_LANES; i++, lane = lane + 1 < tile->lane_count ? lane + 1 : 0) {
        const uint32_t first = (number * SPATIALI_LANES + lane) * SPATIALI_LANES, count = tile->block_counts[lane];
        sizes[i] = count > 0 ? spatiali_size_at(index, first + spatiali_pick(spatiali_scramble(i), count)) : size;
    }
    return size <= spatiali_ordinary_among(sizes);
}

/* ---- Records ---- */

typedef struct spatiali_classes {
    uint32_t at[SPATIALI_MOST_CLASSES + 1]; /* the records of size_class[i] are [at[i], at[i + 1]) */
    uint32_t size_class[SPATIALI_MOST_CLASSES];
} spatiali_classes;

SPATIALI_INLINE bool spatiali_may_have_classes(uint32_t count, uint32_t columns) {
    return count > SPATIALI_TILE_SLOTS && (columns & SPATIALI_HAS_BODIES);
}

/* The most tiles that a sort of so many records fills. */
SPATIALI_INLINE uint32_t spatiali_tiles_for(uint32_t count, uint32_t columns) {
    return spatiali_divide_up(count, SPATIALI_TILE_SLOTS) +
           (spatiali_may_have_classes(count, columns) ? SPATIALI_MOST_CLASSES - 1 : 0);
}

SPATIALI_APART float spatiali_size_of_row(const spatiali_attributes *attributes, uint32_t row) {
    float half = 0;
    SPATIALI_UNROLL
    for (uint32_t column = SPATIALI_HALF_COLUMN; column < SPATIALI_COLUMN_COUNT; column++)
        half = spatiali_maxf(half, spatiali_float_of(spatiali_attribute_at(attributes, column, row)));
    return spatiali_float_of(spatiali_attribute_at(attributes, SPATIALI_RADIUS_COLUMN, row)) + half;
}

/* Even numbers, so that they are never among the odd ones that they are compared with. */
SPATIALI_INLINE uint32_t spatiali_sampled_record(uint32_t i, uint32_t count) {
    return spatiali_pick(spatiali_scramble(i + 1), count) & ~1u;
}

/* About the side of a block, where most of the records are. If one record in sixteen is picked, the nearest of those
 * is half a block away, whatever the shape of the world. */
static float spatiali_guess_step(const spatiali_record *records, uint32_t count) {
    float probes[3][SPATIALI_LANES], nearest[SPATIALI_LANES];
    for (uint32_t i = 0; i < SPATIALI_LANES; i++) {
        for (uint32_t axis = 0; axis < 3; axis++)
            probes[axis][i] = records[spatiali_sampled_record(i, count)].position[axis];
        nearest[i] = SPATIALI_FAR;
    }
    for (uint32_t first = 0; first + SPATIALI_LANES <= count; first += SPATIALI_LANES) {
        const spatiali_record picked = records[first + (spatiali_pick(spatiali_scramble(first), SPATIALI_LANES) | 1)];
        for (uint32_t i = 0; i < SPATIALI_LANES; i++) {
            const float of_xy =
                spatiali_maxf(fabsf(probes[0][i] - picked.position[0]), fabsf(probes[1][i] - picked.position[1]));
            nearest[i] = spatiali_minf(nearest[i], spatiali_maxf(of_xy, fabsf(probes[2][i] - picked.position[2])));
        }
    }
    return 2 * spatiali_quantile(nearest, SPATIALI_LANES / 2);
}

/* The first row from `row` on whose body is larger than `most`, or `end`. */
static uint32_t spatiali_first_large_row(const spatiali_attributes *attributes, uint32_t row, uint32_t end,
                                         float most) {
    const spatial_floats radii = spatiali_sizes_in(attributes, SPATIALI_RADIUS_COLUMN);
    if (!(spatiali_columns_in(attributes) & SPATIALI_HAS_BOXES))
        return spatiali_first_larger(&radii, row, end, fabsf(most));
    while (row < end && spatiali_size_of_row(attributes, row) <= most) row++;
    return row;
}

/* The size above which a record is not ordinary, or FLT_MAX if all are. */
static float spatiali_ordinary_size(const spatiali_record *records, uint32_t count,
                                    const spatiali_attributes *attributes) {
    float sizes[SPATIALI_LANES];
    for (uint32_t i = 0; i < SPATIALI_LANES; i++)
        sizes[i] = spatiali_size_of_row(attributes, spatiali_sampled_record(i, count));
    const float usual = spatiali_ordinary_among(sizes);
    const uint32_t row = spatiali_first_large_row(attributes, 0, count, usual);
    if (row == count) return FLT_MAX;
    const float ordinary = spatiali_maxf(usual, spatiali_guess_step(records, count));
    return spatiali_first_large_row(attributes, row, count, ordinary) < count ? ordinary : FLT_MAX;
}

/* A stable sort by class, of records that are still in the order of their rows. `temporary` has room for them all. */
static spatiali_classes spatiali_classify(spatiali_record *records, uint32_t count,
                                          const spatiali_attributes *attributes, spatiali_record *temporary) {
    const bool may_differ = spatiali_may_have_classes(count, spatiali_columns_in(attributes));
    const float ordinary = may_differ ? spatiali_ordinary_size(records, count, attributes) : FLT_MAX;
    spatiali_classes classes = {{0}, {SPATIALI_ORDINARY}};
    uint32_t end = count, large_count = 0;
    if (ordinary < FLT_MAX) {
        end = 0;
        for (uint32_t row = 0; row < count; row++)
            *(spatiali_size_of_row(attributes, row) <= ordinary ? records + end++ : temporary + large_count++) =
                records[row];
    }
    for (uint32_t i = 1; i < SPATIALI_MOST_CLASSES; i++) {
        const uint32_t most =
            i + 1 < SPATIALI_MOST_CLASSES ? spatiali_class_of(ordinary) + i - 1 : SPATIALI_CLASS_COUNT;
        uint32_t left = 0;
        classes.at[i] = end;
        for (uint32_t j = 0; j < large_count; j++) {
            const uint32_t own = spatiali_class_of(spatiali_size_of_row(attributes, temporary[j].row));
            if (own <= most) classes.size_class[i] = own;
            *(own <= most ? records + end++ : temporary + left++) = temporary[j];
        }
        large_count = left;
    }
    classes.at[SPATIALI_MOST_CLASSES] = end;
    return classes;
}
