#pragma once

/* ---- Every choice that follows the width of a vector. Kernels use the width only as the step of their loops. ---- */

#include "base/numbers.h"
#include "kernels/isa/ops.h"
#include "kernels/types.h"

/* Whether this backend gets the copies of kernels that kernels/copies.h marks so. */
#define SPATIALI_IF_VECTORS (SPATIALI_WIDTH > 1)
#define SPATIALI_IF_WIDE (SPATIALI_WIDTH >= 8)

/* Where a loop over the first `count` of 16 lanes ends. For one or two vectors, all are quicker than a branch. */
#define SPATIALI_LANES_TO_DO(count) (SPATIALI_IF_WIDE ? SPATIALI_LANES : (count))

/* A search scans a tile's last few blocks together, with no look at its cutoff between them. More mispredict less,
 * and test more entities in vain. */
#define SPATIALI_BLOCKS_TOGETHER (SPATIALI_IF_WIDE ? 8 : 1)

/* In a grid of so few blocks, the one nearest is found by a scan of them all. */
#define SPATIALI_UNORDERED_BLOCKS SPATIALI_WIDTH

/* The most hits that a sort settles among each other, in time that grows as the square: all of them, or a bucket's. */
#define SPATIALI_SETTLED (SPATIALI_IF_WIDE ? 64 : 32)

/* Whether to compare a vector with one word at a time, where a window that slides past it would do too. */
#define SPATIALI_BROADCASTS SPATIALI_IF_WIDE

/* Candidates that sink through a chain together. Scalar code takes one: for WebAssembly, Clang 14 vectorises four and
 * reloads a link after it was overwritten. */
#define SPATIALI_SINKING (SPATIALI_IF_VECTORS ? 4 : 1)

/* Goes before a loop over the vectors of 16 lanes, where those are few enough to stay in registers. */
#undef SPATIALI_UNROLL_VECTORS
#if SPATIALI_IF_WIDE
#define SPATIALI_UNROLL_VECTORS SPATIALI_UNROLL
#else
#define SPATIALI_UNROLL_VECTORS
#endif

/* Whether to skip work whose result the mask will drop. Only for a single lane is that likely enough. */
SPATIALI_OP bool spatiali_is_worth_skipping(spatiali_mask pass) {
    return !SPATIALI_IF_VECTORS && !spatiali_flags(pass);
}

/* Without a branch, which scalar code would take on a literal 0. */
SPATIALI_OP spatiali_vf spatiali_positive_part(spatiali_vf a) {
    spatiali_vf zero = spatiali_splat(0);
#if SPATIALI_WIDTH == 1
    SPATIALI_UNFUSED(zero);
#endif
    return spatiali_max(a, zero);
}

/* Of flags for 16 lanes. */
SPATIALI_OP uint32_t spatiali_count_lanes(uint32_t flags) {
    return SPATIALI_IF_WIDE ? spatiali_count(flags) : spatiali_count_bits(flags);
}

/* Writes `base` | lane for each flagged one of 16 lanes, and returns how many. It may write 16 words. */
SPATIALI_OP uint32_t spatiali_append(uint32_t *to, const uint32_t *lanes, uint32_t base, uint32_t flags) {
    uint32_t count = 0;
#if SPATIALI_IF_WIDE
    SPATIALI_UNROLL
    for (uint32_t i = 0; i < SPATIALI_LANES; i += SPATIALI_WIDTH) {
        const uint32_t own = flags >> i & spatiali_first_bits(SPATIALI_WIDTH);
        spatiali_pack(to + count, spatiali_or(spatiali_loadu(lanes + i), spatiali_splatu(base)), own);
        count += spatiali_count(own);
    }
#else
    for (; flags; flags &= flags - 1) to[count++] = base | lanes[spatiali_lowest_bit(flags)];
#endif
    return count;
}

/* The box around some records. Each array gets a fourth value, of no use. `count` is not 0. */
SPATIALI_OP void spatiali_bound_into(const spatiali_record *records, uint32_t count, float lower[4], float upper[4]) {
#if SPATIALI_WIDTH >= 4
    /* A row is below 2^30, so read as a float it is a small number, and does no harm. */
    const uint32_t step = SPATIALI_WIDTH / 4;
    if (count >= step) {
        spatiali_vf least = spatiali_as_float(spatiali_loadu(records + count - step)), most = least;
        for (uint32_t i = 0; i + step < count; i += step) {
            const spatiali_vf some = spatiali_as_float(spatiali_loadu(records + i));
            least = spatiali_min(least, some);
            most = spatiali_max(most, some);
        }
        spatiali_store_bounds(lower, upper, least, most);
        return;
    }
#endif
    spatiali_record least = records[0], most = least;
    for (uint32_t i = 1; i < count; i++) {
        SPATIALI_UNROLL
        for (uint32_t axis = 0; axis < 3; axis++) {
            least.position[axis] = spatiali_minf(least.position[axis], records[i].position[axis]);
            most.position[axis] = spatiali_maxf(most.position[axis], records[i].position[axis]);
        }
    }
    memcpy(lower, least.position, sizeof least.position);
    memcpy(upper, most.position, sizeof most.position);
}
