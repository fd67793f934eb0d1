#pragma once

/* ---- Partition: dividing points in space, for tiles, tree nodes and jobs alike ---- */

#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/types.h"

/* The axes from longest to shortest, and their lengths. */
typedef struct spatiali_shape {
    uint32_t axis[3];
    float length[3];
} spatiali_shape;

static spatiali_shape spatiali_shape_of(const spatiali_extent *extent) {
    const float x = extent->upper[0] - extent->lower[0];
    const float y = extent->upper[1] - extent->lower[1];
    const float z = extent->upper[2] - extent->lower[2];
    const uint32_t y_over_x = y > x, z_over_x = z > x, z_over_y = z > y;
    const uint32_t rank[3] = {y_over_x + z_over_x, 1 - y_over_x + z_over_y, 2 - z_over_x - z_over_y};
    const float length[3] = {x, y, z};
    spatiali_shape shape = {{0, 0, 0}, {0, 0, 0}};
    for (uint32_t axis = 0; axis < 3; axis++) {
        shape.axis[rank[axis]] = axis;
        shape.length[rank[axis]] = length[axis];
    }
    return shape;
}

/* Lengths below this count as none, which keeps every ratio of lengths finite. */
#define SPATIALI_THINNEST 1e-17f

/* How many cubes lie along the longest axis when `cubes` of them fill the shape. An axis thinner than a
 * cube does not count, so a sheet is cut into squares and a line into pieces. */
static float spatiali_cubes_along(const spatiali_shape *shape, float cubes, uint32_t *dimensions) {
    float along = cubes, scaled = cubes;
    for (*dimensions = 1; *dimensions < 3; ++*dimensions) {
        const float length = shape->length[*dimensions];
        if (length < SPATIALI_THINNEST || length * along <= shape->length[0]) break;
        scaled *= shape->length[0] / length;
        along = spatiali_root(scaled, *dimensions + 1);
    }
    return along;
}

/* By memcpy, so that each moves in one piece: a load that spans several recent stores stalls. */
SPATIALI_INLINE void spatiali_swap_records(spatiali_record *a, spatiali_record *b) {
    char first[sizeof *a], second[sizeof *b];
    memcpy(first, a, sizeof first);
    memcpy(second, b, sizeof second);
    memcpy(a, second, sizeof second);
    memcpy(b, first, sizeof first);
}

/* A stretch of records, and those of them that are on the wrong side of the pivot. */
typedef struct spatiali_misplaced {
    spatiali_record *records;
    uint32_t begin, end; /* in `listed` */
    uint32_t listed[256];
} spatiali_misplaced;

/* Moves the records up to the pivot to the front, and counts them. It works inwards from both ends: the
 * kernel lists the misplaced records of a stretch at each, and they swap in pairs. */
static uint32_t spatiali_partition(spatial_backend backend, spatiali_record *records, uint32_t count, uint32_t axis,
                                   float pivot) {
    spatiali_misplaced low, high;
    const uint32_t most = sizeof low.listed / sizeof *low.listed;
    spatiali_record *first = records, *last = records + count; /* between them, none has been looked at */
    low.records = high.records = records;
    low.begin = low.end = high.begin = high.end = 0;
    while (first < last) {
        if (low.begin == low.end) {
            const uint32_t unseen = (uint32_t)(last - first); /* half is left for the other end, if it needs more */
            const uint32_t size = spatiali_minu(high.begin == high.end ? (unseen + 1) / 2 : unseen, most);
            low.records = first;
            low.begin = 0;
            low.end = SPATIALI_RUN(backend, list_side, first, size, axis, pivot, true, low.listed);
            first += size;
        }
        if (high.begin == high.end) {
            const uint32_t size = spatiali_minu((uint32_t)(last - first), most);
            high.records = last -= size;
            high.begin = 0;
            high.end = SPATIALI_RUN(backend, list_side, last, size, axis, pivot, false, high.listed);
        }
        const uint32_t pairs = spatiali_minu(low.end - low.begin, high.end - high.begin);
        const uint32_t *const from_low = low.listed + low.begin, *const from_high = high.listed + high.end - pairs;
        for (size_t i = 0; i < pairs; i++) {
            spatiali_swap_records(low.records + from_low[i], high.records + from_high[i]);
        }
        low.begin += pairs;
        high.end -= pairs;
    }
    while (low.begin < low.end) spatiali_swap_records(low.records + low.listed[--low.end], --first);
    while (high.begin < high.end) spatiali_swap_records(high.records + high.listed[high.begin++], first++);
    return (uint32_t)(first - records);
}

/* Moves a random sample to the front. */
static void spatiali_draw(spatiali_record *records, uint32_t count, uint32_t samples) {
    for (uint32_t i = 0; i < samples; i++) {
        spatiali_swap_records(records + i, records + i + spatiali_pick(spatiali_scramble(count + i), count - i));
    }
}

/* About the next float down. A cut that misjudges equals is only a little less clean. */
static float spatiali_just_below(float value) { return value - spatiali_maxf(fabsf(value) * FLT_EPSILON, FLT_MIN); }

static uint32_t spatiali_cut(spatial_backend backend, spatiali_record *records, uint32_t count, uint32_t axis,
                             uint32_t least, uint32_t most);

/* The value of a record that has about `rank` below it. This reorders them. */
static float spatiali_pivot(spatial_backend backend, spatiali_record *records, uint32_t count, uint32_t axis,
                            uint32_t rank) {
    const uint32_t samples = spatiali_minu(count / 32 + 1, 1024), below = rank / (count / samples + 1);
    spatiali_draw(records, count, samples);
    spatiali_cut(backend, records, samples, axis, below, below);
    float pivot = records[below].position[axis];
    for (uint32_t i = below + 1; i < samples; i++) pivot = spatiali_minf(pivot, records[i].position[axis]);
    return pivot;
}

/* Returns an index in [least, most], and arranges that no record before it lies above one after it. */
static uint32_t spatiali_cut(spatial_backend backend, spatiali_record *records, uint32_t count, uint32_t axis,
                             uint32_t least, uint32_t most) {
    const uint32_t middle = least + (most - least) / 2;
    uint32_t begin = 0, end = count;
    while (begin < least && end > most) {
        const float pivot = spatiali_pivot(backend, records + begin, end - begin, axis, middle - begin);
        uint32_t cut = begin + spatiali_partition(backend, records + begin, end - begin, axis, pivot);
        if (cut == end) { /* the pivot is the highest value, and a cut may fall anywhere among its equals */
            cut = begin + spatiali_partition(backend, records + begin, end - begin, axis, spatiali_just_below(pivot));
            if (cut <= most) return spatiali_maxu(cut, middle);
        }
        if (cut <= middle) {
            begin = cut;
        } else {
            end = cut;
        }
    }
    return begin >= least ? begin : end;
}

/* The first step in dividing records into `parts` of at most `capacity` each: cuts off parts / 2 of them
 * across the longest axis. Half of the spare capacity buys a rough, quick cut; the rest is for later ones. */
static uint32_t spatiali_bisect(spatial_backend backend, spatiali_record *records, uint32_t count, uint32_t parts,
                                uint32_t capacity) {
    const uint32_t first_parts = parts / 2;
    const uint32_t even = (uint32_t)((uint64_t)count * first_parts / parts);
    const uint32_t tolerance = spatiali_minu(first_parts * capacity - even, even / 4) / 2;
    const uint32_t samples = spatiali_minu(count, 48);
    spatiali_extent sample;
    spatiali_draw(records, count, samples);
    SPATIALI_RUN(backend, bound, records, samples, &sample);
    const uint32_t axis = spatiali_shape_of(&sample).axis[0];
    return spatiali_cut(backend, records, count, axis,
                        even - spatiali_minu(tolerance, (parts - first_parts) * capacity - (count - even)),
                        even + tolerance);
}
