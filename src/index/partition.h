#pragma once

/* ---- Partitioning: ordering records so that each run of `leaf` of them, and each run of 16 leaves, is compact ----
 *
 * This is sort-tile-recursive packing (Leutenegger et al.): sort along the longest axis, cut into as many slabs as
 * would make the leaves cubes, and go on within each slab. Where the records are uneven it cuts in two, as a k-d tree
 * does, or around a dense core. A poor order costs speed only: bounds are taken from the records afterwards. */

#include "base/numbers.h"
#include "kernels/types.h"
#include "index/counting_sort.h"

#define SPATIALI_MAX_PARTS 64 /* of one cut: more save a pass over a very large flat world, and need more bins */
#define SPATIALI_NO_AXIS 3

/* Fewer bins make a small sort quicker, and leave more records to sort again at each cut. */
#define SPATIALI_BINS_PER_PART 16
/* A part that is one run of 16 leaves is sorted this finely, to within SPATIALI_FINE_BIN records, so that its own first
 * cut needs no sort. That axis is used while it is at least SPATIALI_LONG_ENOUGH of the longest. */
#define SPATIALI_FINE_BINS_PER_PART 48
#define SPATIALI_FINE_BIN 32
#define SPATIALI_LONG_ENOUGH 0.6f
/* Slabs assume an even spread. They are given up when one is this many times as thick as its share. */
#define SPATIALI_UNEVEN 2.5f
/* A core is three quarters of the records within this fraction of the length. */
#define SPATIALI_CORE_FRACTION 16
#define SPATIALI_CORE_DEPTH 24 /* a core may shed a single leaf, so deeper cuts halve, which bounds the recursion */
/* A bin that a cut falls in is sorted again when it holds more than this. Fewer make parts overlap less. */
#define SPATIALI_TOLERATED_BIN 8

/* Records that are still to be partitioned. */
typedef struct spatiali_range {
    spatiali_record *records;
    uint32_t count;
    uint32_t sorted_axis; /* along which they are finely sorted already, or SPATIALI_NO_AXIS */
    uint32_t depth;
} spatiali_range;

typedef struct spatiali_cuts {
    uint32_t part_count;
    uint32_t sorted_axis;                /* of every part */
    uint32_t at[SPATIALI_MAX_PARTS + 1]; /* part i is [at[i], at[i + 1]) */
} spatiali_cuts;

SPATIALI_INLINE spatiali_range spatiali_whole_range(spatiali_record *records, uint32_t count) {
    const spatiali_range range = {records, count, SPATIALI_NO_AXIS, 0};
    return range;
}

SPATIALI_INLINE spatiali_range spatiali_part_of(const spatiali_range *range, const spatiali_cuts *cuts, uint32_t part) {
    const spatiali_range own = {range->records + cuts->at[part], cuts->at[part + 1] - cuts->at[part], cuts->sorted_axis,
                                range->depth + 1};
    return own;
}

/* How many slabs along `axis` make the leaves cubes, or squares where one side is too short for that. */
SPATIALI_INLINE uint32_t spatiali_slab_count(const float length[3], uint32_t axis, uint32_t leaves, uint32_t most) {
    const float inverse = spatiali_quotient(1, length[axis]);
    const float a = length[axis == 2 ? 0 : axis + 1] * inverse, b = length[axis == 0 ? 2 : axis - 1] * inverse;
    const float flat = spatiali_maxf(a, b), solid = a * b;
    uint32_t slabs = 2;
    for (; slabs < spatiali_minu(leaves, most); slabs++) {
        const float next = (float)slabs + 0.5f;
        if (next * next * spatiali_maxf(flat, next * solid) > (float)leaves) break;
    }
    return slabs;
}

SPATIALI_INLINE void spatiali_cut_evenly(spatiali_cuts *cuts, uint32_t count, uint32_t unit, uint32_t leaves,
                                         uint32_t part_count) {
    const uint32_t share = leaves / part_count, rest = leaves % part_count;
    cuts->part_count = part_count;
    for (uint32_t part = 0; part < part_count; part++)
        cuts->at[part] = (part * share + spatiali_minu(part, rest)) * unit;
    cuts->at[part_count] = count;
}

SPATIALI_INLINE bool spatiali_is_even(const spatiali_range *range, const spatiali_cuts *cuts, uint32_t unit,
                                      const spatiali_extent *extent, uint32_t axis) {
    const float allowed = (extent->upper[axis] - extent->lower[axis]) * SPATIALI_UNEVEN;
    float begin = extent->lower[axis];
    bool is_even = true;
    for (uint32_t part = 1; part <= cuts->part_count; part++) {
        const float end = part < cuts->part_count ? range->records[cuts->at[part]].position[axis] : extent->upper[axis];
        const uint32_t share = spatiali_maxu(cuts->at[part] - cuts->at[part - 1], unit);
        is_even &= (end - begin) * (float)range->count <= allowed * (float)share;
        begin = end;
    }
    return is_even;
}

SPATIALI_INLINE uint32_t spatiali_bin_begin(const uint32_t *ends, uint32_t bin) { return bin ? ends[bin - 1] : 0; }

/* Cuts just inside a dense core, if there is one, so that strays share a leaf with its rim and stretch no other. */
SPATIALI_INLINE bool spatiali_cut_at_core(const spatiali_range *range, const spatiali_quantiser *quantiser,
                                          const uint32_t *ends, uint32_t unit, spatiali_cuts *cuts) {
    const uint32_t count = range->count;
    uint32_t first = spatiali_bin_of(quantiser, range->records + count / 8);
    uint32_t last = spatiali_bin_of(quantiser, range->records + count - 1 - count / 8);
    const uint32_t width = last - first + 1;
    if (width * SPATIALI_CORE_FRACTION > quantiser->bin_count || range->depth >= SPATIALI_CORE_DEPTH) return false;
    const uint32_t sparse = count / width / SPATIALI_CORE_FRACTION;
    while (first > 0 && ends[first - 1] - spatiali_bin_begin(ends, first - 1) > sparse) first--;
    while (last + 1 < quantiser->bin_count && ends[last + 1] - ends[last] > sparse) last++;
    const uint32_t begin = spatiali_round_up(spatiali_bin_begin(ends, first), unit);
    const uint32_t end = ends[last] == count ? count : ends[last] / unit * unit;
    if (begin >= end || end - begin == count) return false;
    cuts->part_count = 0;
    if (begin > 0) cuts->at[++cuts->part_count] = begin;
    cuts->at[++cuts->part_count] = end;
    if (end < count) cuts->at[++cuts->part_count] = count;
    return true;
}

/* Sorts [begin, end) ever more finely around `cut`, until few records there could be on the wrong side of it. */
static void spatiali_sharpen(const spatiali_sorter *sorter, spatiali_record *records, uint32_t begin, uint32_t cut,
                             uint32_t end, uint32_t axis) {
    while (begin < cut && end - begin > SPATIALI_TOLERATED_BIN) {
        spatiali_extent extent;
        spatiali_measure(sorter, records + begin, end - begin, &extent);
        if (extent.upper[axis] - extent.lower[axis] < SPATIALI_THINNEST) return;
        const spatiali_quantiser quantiser =
            spatiali_quantiser_of(&extent, axis, spatiali_minu(end - begin, SPATIALI_MAX_BINS / 4));
        spatiali_histogram ends;
        spatiali_counting_sort(sorter, records + begin, end - begin, &quantiser, &ends);
        const uint32_t bin = spatiali_bin_of(&quantiser, records + cut);
        end = begin + ends[bin];
        begin += spatiali_bin_begin(ends, bin);
    }
}

/* Sorts along one axis, and chooses cuts by what that shows. `cuts` comes with the even ones. */
SPATIALI_INLINE void spatiali_sort_and_cut(const spatiali_sorter *sorter, const spatiali_range *range,
                                           const spatiali_quantiser *quantiser, const spatiali_extent *extent,
                                           uint32_t unit, spatiali_cuts *cuts) {
    spatiali_histogram ends;
    const uint32_t fullness = spatiali_counting_sort(sorter, range->records, range->count, quantiser, &ends);
    if (fullness < SPATIALI_FINE_BIN && unit >= SPATIALI_TILE_SLOTS) cuts->sorted_axis = quantiser->axis;
    if (fullness < SPATIALI_TOLERATED_BIN && cuts->part_count == 2) return;
    if (!spatiali_cut_at_core(range, quantiser, ends, unit, cuts) &&
        !spatiali_is_even(range, cuts, unit, extent, quantiser->axis)) {
        spatiali_cut_evenly(cuts, range->count, unit, spatiali_divide_up(range->count, unit), 2);
    }
    for (uint32_t part = 1; fullness >= SPATIALI_TOLERATED_BIN && part < cuts->part_count; part++) {
        const uint32_t *const at = cuts->at + part, bin = spatiali_bin_of(quantiser, range->records + at[0]);
        spatiali_sharpen(sorter, range->records, spatiali_maxu(spatiali_bin_begin(ends, bin), at[-1]), at[0], ends[bin],
                         quantiser->axis);
    }
}

/* Divides more than `leaf` records into two parts or more: up to `most_parts`, or three around a core. Every part but
 * the last is a whole number of leaves, and of runs of 16 leaves while there is more than one run. */
SPATIALI_APART void spatiali_cut(const spatiali_sorter *sorter, const spatiali_range *range, uint32_t leaf,
                                 uint32_t most_parts, spatiali_cuts *cuts) {
    const uint32_t count = range->count, unit = count > leaf * SPATIALI_LANES ? leaf * SPATIALI_LANES : leaf;
    const uint32_t leaves = spatiali_divide_up(count, unit);
    SPATIAL_ASSERT(leaves > 1 && most_parts <= SPATIALI_MAX_PARTS);
    spatiali_extent extent;
    spatiali_measure(sorter, range->records, count, &extent);
    const float length[3] = {extent.upper[0] - extent.lower[0], extent.upper[1] - extent.lower[1],
                             extent.upper[2] - extent.lower[2]};
    uint32_t axis = length[1] > length[0];
    axis = length[2] > length[axis] ? 2 : axis;
    cuts->sorted_axis = SPATIALI_NO_AXIS;
    if (length[axis] < SPATIALI_THINNEST) {
        spatiali_cut_evenly(cuts, count, unit, leaves, spatiali_minu(leaves, most_parts));
        return;
    }
    const uint32_t sorted = range->sorted_axis;
    if (sorted != SPATIALI_NO_AXIS && unit == leaf && length[sorted] >= SPATIALI_LONG_ENOUGH * length[axis]) {
        spatiali_cut_evenly(cuts, count, unit, leaves, spatiali_slab_count(length, sorted, leaves, most_parts));
        if (spatiali_is_even(range, cuts, unit, &extent, sorted)) return;
    }

    const uint32_t parts = spatiali_slab_count(length, axis, leaves, most_parts);
    const bool ends_in_runs = unit > leaf && leaves < 2 * parts;
    uint32_t bin_count = parts * (ends_in_runs ? SPATIALI_FINE_BINS_PER_PART : SPATIALI_BINS_PER_PART);
    if (unit > leaf) bin_count = spatiali_maxu(bin_count, 4 * SPATIALI_CORE_FRACTION);
    const spatiali_quantiser quantiser =
        spatiali_quantiser_of(&extent, axis, spatiali_minu(bin_count, spatiali_minu(count, SPATIALI_MAX_BINS)));
    spatiali_cut_evenly(cuts, count, unit, leaves, parts);
    spatiali_sort_and_cut(sorter, range, &quantiser, &extent, unit, cuts);
}

static void spatiali_partition(const spatiali_sorter *sorter, const spatiali_range *range, uint32_t leaf) {
    if (range->count <= leaf) return;
    spatiali_cuts cuts;
    spatiali_cut(sorter, range, leaf, SPATIALI_MAX_PARTS, &cuts);
    for (uint32_t i = 0; i < cuts.part_count; i++) {
        const spatiali_range part = spatiali_part_of(range, &cuts, i);
        if (part.count > leaf) spatiali_partition(sorter, &part, leaf);
    }
}

/* Room on the stack for sorting a tile's records and one more. */
typedef struct spatiali_tile_sort_room {
    spatiali_record copy[SPATIALI_TILE_SLOTS + 1];
    uint16_t bins[SPATIALI_TILE_SLOTS + 1];
} spatiali_tile_sort_room;

SPATIALI_APART void spatiali_partition_tile(spatial_backend backend, spatiali_record *records, uint32_t count,
                                            uint32_t leaf) {
    SPATIAL_ASSERT(count <= SPATIALI_TILE_SLOTS);
    SPATIALI_ALIGNED spatiali_tile_sort_room room;
    const spatiali_sorter sorter = {backend, &room, NULL, NULL};
    const spatiali_range range = spatiali_whole_range(records, count);
    spatiali_partition(&sorter, &range, leaf);
}
