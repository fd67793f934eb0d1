#pragma once

/* ---- The best k of a pool: bisection on the key or quickselect to drop most, then an enumeration sort ---- */

#include "base/numbers.h"
#include "kernels/isa/ops.h"
#include "kernels/search_types.h"
#include "kernels/types.h"

SPATIALI_OP spatiali_mask spatiali_precedes(spatiali_vf key, spatiali_vu id, spatiali_vf other_key,
                                            spatiali_vu other_id) {
    return spatiali_either(spatiali_less(key, other_key),
                           spatiali_both(spatiali_at_most(key, other_key), spatiali_below(id, other_id)));
}

/* Whole vectors are compared, so the lanes past the last hit need a key that precedes none. */
SPATIALI_OP void spatiali_end_pool(spatiali_pool *pool) {
    spatiali_store(pool->key + pool->count, spatiali_splat(FLT_MAX));
    spatiali_storeu(pool->id + pool->count, spatiali_splatu(SPATIAL_NONE));
}

/* Counts the hits that precede each hit. Without ids that is quicker, and wrong only where keys are equal. */
SPATIALI_OP void spatiali_enumerate(const float *keys, const spatial_id *ids, uint32_t count, bool by_id,
                                    uint32_t *ranks) {
    for (uint32_t i = 0; i < count; i += SPATIALI_WIDTH) {
        const spatiali_vf key = spatiali_load(keys + i);
        const spatiali_vu id = spatiali_loadu(ids + i);
        spatiali_vu rank = spatiali_splatu(0);
        size_t j = 0;
        for (; !by_id && j + 4 <= count; j += 4) {
            SPATIALI_UNROLL
            for (size_t n = 0; n < 4; n++) rank = spatiali_tally(rank, spatiali_less(spatiali_splat(keys[j + n]), key));
        }
        for (; j < count; j++) {
            const spatiali_vf other = spatiali_splat(keys[j]);
            rank = spatiali_tally(rank, by_id ? spatiali_precedes(other, spatiali_splatu(ids[j]), key, id)
                                              : spatiali_less(other, key));
        }
        spatiali_storeu(ranks + i, rank);
    }
}

/* Sorts the hits from `begin` on. `by_id` says that equal keys are to be expected. */
SPATIALI_KERNEL void spatiali_sort_tail(spatiali_pool *pool, uint32_t begin, bool by_id) {
    const uint32_t count = pool->count - begin;
    SPATIAL_ASSERT(count <= SPATIALI_RANKED);
    float keys[SPATIALI_RANKED];
    spatial_id ids[SPATIALI_RANKED];
    uint32_t ranks[SPATIALI_RANKED];
    for (uint32_t i = 0; i < count; i += SPATIALI_WIDTH) {
        const spatiali_mask used = spatiali_mask_of(spatiali_first_bits(spatiali_minu(count - i, SPATIALI_WIDTH)));
        spatiali_store(keys + i, spatiali_keep(used, spatiali_load(pool->key + begin + i)));
        spatiali_storeu(ids + i, spatiali_loadu(pool->id + begin + i));
    }
    for (;; by_id = true) {
        if (by_id) {
            spatiali_enumerate(keys, ids, count, true, ranks);
        } else {
            spatiali_enumerate(keys, ids, count, false, ranks);
        }
        uint32_t shortfall = count * (count - 1) / 2; /* equal keys share a rank, which lowers the sum */
        SPATIALI_NO_VECTORIZE
        for (uint32_t i = 0; i < count; i++) {
            pool->key[begin + ranks[i]] = keys[i];
            pool->id[begin + ranks[i]] = ids[i];
            shortfall -= ranks[i];
        }
        if (shortfall == 0 || by_id) return;
    }
}

/* Of at most a vector of hits. False, with nothing changed, if the least key is not alone. */
SPATIALI_OP bool spatiali_keep_least(spatiali_pool *pool) {
    const spatiali_mask used = spatiali_mask_of(spatiali_first_bits(pool->count));
    const spatiali_vf key = spatiali_select(used, spatiali_load(pool->key), spatiali_splat(FLT_MAX));
    const float least = spatiali_least_lane(key);
    const uint32_t flags = spatiali_flags(spatiali_both(used, spatiali_at_most(key, spatiali_splat(least))));
    if (spatiali_count(flags) != 1) return false;
    pool->key[0] = least;
    pool->id[0] = pool->id[spatiali_lowest_bit(flags)];
    pool->count = 1;
    return true;
}

/* Leaves the best k hits, in order. */
SPATIALI_KERNEL void spatiali_keep_best(spatiali_pool *pool, uint32_t k) {
    SPATIAL_ASSERT(k <= SPATIALI_POOL_K);
    if (k == 1 && pool->count <= SPATIALI_WIDTH && spatiali_keep_least(pool)) return;
    for (uint32_t begin = pool->count > 1; begin > 0;) {
        begin = pool->count - spatiali_minu(pool->count, SPATIALI_RANKED);
        spatiali_sort_tail(pool, begin, false);
        pool->count = spatiali_minu(pool->count, begin + k);
    }
}

SPATIALI_OP uint32_t spatiali_count_up_to(const spatiali_pool *pool, float limit) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < pool->count; i += SPATIALI_WIDTH) {
        count += spatiali_count(spatiali_flags(spatiali_at_most(spatiali_load(pool->key + i), spatiali_splat(limit))));
    }
    return count;
}

/* Moves the flagged hits of one vector down to `count`, and returns the new count. */
SPATIALI_OP uint32_t spatiali_keep_lanes(spatiali_pool *pool, uint32_t from, uint32_t flags, uint32_t count) {
    spatiali_pack(pool->id + count, spatiali_loadu(pool->id + from), flags);
    spatiali_pack(pool->key + count, spatiali_as_bits(spatiali_load(pool->key + from)), flags);
    return count + spatiali_count(flags);
}

SPATIALI_OP void spatiali_keep_up_to(spatiali_pool *pool, float limit) {
    uint32_t count = 0;
    for (uint32_t i = 0, end = pool->count; i < end; i += SPATIALI_WIDTH) {
        const spatiali_vf key = spatiali_load(pool->key + i);
        const uint32_t flags = spatiali_flags(spatiali_at_most(key, spatiali_splat(limit)));
        count = spatiali_keep_lanes(pool, i, flags, count);
    }
    pool->count = count;
}

#define SPATIALI_PIVOTS 12 /* more leave fewer hits to sort after bad luck */

/* Quickselect, for keys that bisection cannot tell apart: each round keeps the hits up to a pivot, if those are k. */
SPATIALI_KERNEL void spatiali_thin_out(spatiali_pool *pool, uint32_t k) {
    for (uint32_t round = 1; pool->count > 2 * k + SPATIALI_LANES && round <= SPATIALI_PIVOTS; round++) {
        const uint32_t pivot = spatiali_pick(spatiali_scramble(round), pool->count), end = pool->count;
        const spatiali_vf key = spatiali_splat(pool->key[pivot]);
        const spatiali_vu id = spatiali_splatu(pool->id[pivot]);
        uint16_t kept[SPATIALI_POOL / SPATIALI_WIDTH];
        uint32_t count = 0;
        spatiali_end_pool(pool);
        for (uint32_t i = 0; i < end; i += SPATIALI_WIDTH) {
            const spatiali_mask before =
                spatiali_precedes(spatiali_load(pool->key + i), spatiali_loadu(pool->id + i), key, id);
            kept[i / SPATIALI_WIDTH] = (uint16_t)spatiali_flags(before);
            count += spatiali_count(spatiali_flags(before));
        }
        if (count < k) continue;
        pool->count = 0;
        for (uint32_t i = 0; i < end; i += SPATIALI_WIDTH)
            pool->count = spatiali_keep_lanes(pool, i, kept[i / SPATIALI_WIDTH], pool->count);
    }
}

/* More steps meet the k-th key more closely, which is of use only where keys crowd together. */
#define SPATIALI_BISECTIONS 10
/* Up to this many hits, counting their ranks finds the k-th key sooner than bisection does. */
#define SPATIALI_ENUMERATED (2 * SPATIALI_WIDTH)

/* Drops most of the hits that are not among the best k, of at least k. Returns a cutoff that those all pass. */
SPATIALI_KERNEL spatiali_cutoff spatiali_tighten(spatiali_pool *pool, uint32_t k) {
    SPATIAL_ASSERT(pool->count >= k);
    spatiali_end_pool(pool);
    uint32_t ranks[SPATIALI_ENUMERATED];
    const bool is_short = pool->count <= SPATIALI_ENUMERATED;
    if (is_short) spatiali_enumerate(pool->key, pool->id, pool->count, false, ranks);
    spatiali_vf least = spatiali_splat(FLT_MAX), negated_most = least;
    for (uint32_t i = 0; i < pool->count; i += SPATIALI_WIDTH) {
        const spatiali_vf key = spatiali_load(pool->key + i);
        const spatiali_vf negated = spatiali_min(negated_most, spatiali_sub(spatiali_splat(0), key));
        least = spatiali_min(least, key);
        spatiali_mask counts = spatiali_less(key, spatiali_splat(FLT_MAX));
        if (is_short) counts = spatiali_both(counts, spatiali_less_int(spatiali_loadu(ranks + i), spatiali_splatu(k)));
        negated_most = spatiali_select(counts, negated, negated_most);
    }
    float low = spatiali_least_lane(least), high = -spatiali_least_lane(negated_most);
    const uint32_t enough = k + k / 4 + 1;
    if (k == 1) high = spatiali_minf(low, high);
    uint32_t count = spatiali_count_up_to(pool, high);
    for (uint32_t step = 0; count > enough && !is_short && step < SPATIALI_BISECTIONS && low < high; step++) {
        const float middle = low / 2 + high / 2;
        const uint32_t below = spatiali_count_up_to(pool, middle);
        low = below < k ? middle : low;
        high = below < k ? high : middle;
        count = below < k ? count : below;
    }
    if (count >= k) spatiali_keep_up_to(pool, high); /* it is less only where a score is FLT_MAX itself */
    spatiali_cutoff cutoff = {high, SPATIAL_NONE};
    if (count < k || count > enough) {
        spatiali_thin_out(pool, k);
        spatiali_keep_best(pool, k);
        cutoff.key = pool->key[k - 1];
        cutoff.id = pool->id[k - 1];
    }
    return cutoff;
}

/* Writes the place of each of some distinct ids in their order. Both arrays are whole blocks, and the ids end in
 * SPATIAL_NONE where they do not fill the last. */
SPATIALI_KERNEL void spatiali_rank_ids(const spatial_id *ids, uint32_t count, uint32_t *ranks) {
    for (uint32_t i = 0; i < count; i += SPATIALI_WIDTH) {
        const spatiali_vu id = spatiali_loadu(ids + i);
        spatiali_vu even = spatiali_splatu(0), odd = even;
        for (size_t j = 0; j < count; j += 2) {
            even = spatiali_tally(even, spatiali_below(spatiali_splatu(ids[j]), id));
            odd = spatiali_tally(odd, spatiali_below(spatiali_splatu(ids[j + 1]), id));
        }
        spatiali_storeu(ranks + i, spatiali_addu(even, odd));
    }
}
