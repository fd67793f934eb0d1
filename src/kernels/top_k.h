#pragma once

/* ---- Ranking: the best few of a pool, in exact order ---- */

#include "base/numbers.h"
#include "kernels/isa/ops.h"
#include "kernels/types.h"

SPATIALI_OP spatiali_mask spatiali_precedes(spatiali_vf key, spatiali_vu id, spatiali_vf other_key,
                                            spatiali_vu other_id) {
    const spatiali_mask loses_tie = spatiali_unless(spatiali_at_most(other_key, key), spatiali_below(id, other_id));
    return spatiali_unless(spatiali_at_most(key, other_key), loses_tie);
}

#if SPATIALI_WIDTH == 1

/* With one lane, inserting is quicker than counting. */
SPATIALI_KERNEL void spatiali_keep_best(spatiali_pool *pool, uint32_t k) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < pool->count; i++) {
        const float key = pool->key[i];
        const spatial_id id = pool->id[i];
        if (kept == k && !spatiali_precedes(key, id, pool->key[k - 1], pool->id[k - 1])) continue;
        uint32_t at = kept < k ? kept++ : k - 1;
        for (; at > 0 && spatiali_precedes(key, id, pool->key[at - 1], pool->id[at - 1]); at--) {
            pool->key[at] = pool->key[at - 1];
            pool->id[at] = pool->id[at - 1];
        }
        pool->key[at] = key;
        pool->id[at] = id;
    }
    pool->count = kept;
}

#else

/* Sorts the first `count` hits by counting how many precede each: quadratic, but free of branches. */
SPATIALI_OP void spatiali_sort_front(spatiali_pool *pool, uint32_t count) {
    float keys[2 * SPATIALI_POOL_K];
    uint32_t ids[2 * SPATIALI_POOL_K], ranks[2 * SPATIALI_POOL_K];
    for (uint32_t i = 0; i < count; i += SPATIALI_WIDTH) {
        const spatiali_vf key = spatiali_load(pool->key + i);
        const spatiali_vu id = spatiali_loadu(pool->id + i);
        spatiali_vu rank = spatiali_splatu(0);
        for (uint32_t j = 0; j < count; j++) {
            rank = spatiali_tally(
                rank, spatiali_precedes(spatiali_splat(pool->key[j]), spatiali_splatu(pool->id[j]), key, id));
        }
        spatiali_store(keys + i, key);
        spatiali_storeu(ids + i, id);
        spatiali_storeu(ranks + i, rank);
    }
    SPATIALI_NO_VECTORIZE
    for (uint32_t i = 0; i < count; i++) {
        pool->key[ranks[i]] = keys[i];
        pool->id[ranks[i]] = ids[i];
    }
}

/* The best of one vector of hits, without a loop to mispredict. False when it takes the ids to tell. */
SPATIALI_OP bool spatiali_keep_least(spatiali_pool *pool) {
    const spatiali_mask used = spatiali_below(spatiali_loadu(spatiali_lane_numbers), spatiali_splatu(pool->count));
    const spatiali_vf keys = spatiali_select(used, spatiali_load(pool->key), spatiali_splat(FLT_MAX));
    const uint32_t least =
        spatiali_flags(spatiali_both(used, spatiali_at_most(keys, spatiali_splat(spatiali_least_lane(keys)))));
    if (spatiali_count(least) != 1) return false;
    pool->key[0] = pool->key[spatiali_lowest_bit(least)];
    pool->id[0] = pool->id[spatiali_lowest_bit(least)];
    pool->count = 1;
    return true;
}

/* Leaves the best k hits, in order. Each round sorts a few more than k, then drops from the rest all that
 * the k-th precedes. */
SPATIALI_KERNEL void spatiali_keep_best(spatiali_pool *pool, uint32_t k) {
    spatiali_store(pool->key + pool->count, spatiali_splat(FLT_MAX)); /* whole vectors are compared */
    if (k == 1 && pool->count <= SPATIALI_WIDTH && spatiali_keep_least(pool)) return;
    const uint32_t front =
        spatiali_minu(spatiali_divide_up(2 * k + 6, SPATIALI_WIDTH) * SPATIALI_WIDTH, 2 * SPATIALI_POOL_K);
    uint32_t count = pool->count;
    for (;;) {
        spatiali_sort_front(pool, spatiali_minu(count, front));
        if (count <= front) break;
        const spatiali_vf worst_key = spatiali_splat(pool->key[k - 1]);
        const spatiali_vu worst_id = spatiali_splatu(pool->id[k - 1]);
        uint32_t kept = k;
        for (uint32_t i = front; i < count; i += SPATIALI_WIDTH) {
            const spatiali_vf key = spatiali_load(pool->key + i);
            const spatiali_vu id = spatiali_loadu(pool->id + i);
            const uint32_t used = spatiali_first_bits(spatiali_minu(count - i, SPATIALI_WIDTH));
            const uint32_t flags = spatiali_flags(spatiali_precedes(key, id, worst_key, worst_id)) & used;
            spatiali_pack(pool->key + kept, spatiali_as_bits(key), flags);
            spatiali_pack(pool->id + kept, id, flags);
            kept += spatiali_count(flags);
        }
        count = kept;
        if (count == k) break;
    }
    pool->count = spatiali_minu(count, k);
}

#endif

/* Turns d2 into distance, in place. */
SPATIALI_KERNEL void spatiali_take_roots(float *values, uint32_t count) {
    uint32_t i = 0;
    for (; count - i >= SPATIALI_WIDTH; i += SPATIALI_WIDTH) {
        spatiali_store(values + i, spatiali_sqrt(spatiali_load(values + i)));
    }
    for (; i < count; i++) values[i] = spatiali_sqrtf(values[i]);
}
