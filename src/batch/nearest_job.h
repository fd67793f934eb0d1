#pragma once

/* ---- A job of k nearest ----
 *
 * A packet finds each asker's k-th key together. Each asker then filters the shared candidates by its own, which leaves
 * hardly more than k to sort. Askers for whom sharing would not pay search alone. */

#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/search_types.h"
#include "index/grid.h"
#include "query/collect.h"
#include "query/match.h"
#include "query/nearest.h"
#include "batch/packet.h"
#include "batch/types.h"

/* Askers whose box overlaps this many blocks are too far apart to share candidates. */
#define SPATIALI_SPREAD_BLOCKS 24
/* With more ties than this for its k-th key, an asker searches alone, which prunes them by id. */
#define SPATIALI_SORTED_TIES 48

SPATIALI_INLINE spatial_match *spatiali_matches_of(const spatiali_plan *plan, uint32_t row) {
    return plan->matches + (size_t)row * plan->k;
}

SPATIALI_APART bool spatiali_is_spread(const spatial_grid *grid, const spatiali_packet *packet) {
    spatiali_query box = packet->query;
    box.limit = 0;
    SPATIALI_ALIGNED spatiali_walk walk;
    spatiali_begin_walk(&walk, &grid->index);
    SPATIALI_RUN(grid->backend, find_blocks, &grid->index, &box, box.tests & (SPATIALI_FLAT | SPATIALI_LAYERS),
                 SPATIALI_SPREAD_BLOCKS, &walk);
    return walk.block_count >= SPATIALI_SPREAD_BLOCKS;
}

SPATIALI_INLINE bool spatiali_is_worth_sharing(const spatiali_plan *plan, const spatiali_packet *packet) {
    const float *const lower = packet->query.lower, *const upper = packet->query.upper;
    const bool is_one_spot = lower[0] >= upper[0] && lower[1] >= upper[1] && lower[2] >= upper[2];
    if (plan->given.score || plan->k > SPATIALI_PACKET_K || plan->grid->backend == SPATIAL_BACKEND_SCALAR ||
        is_one_spot) {
        return false;
    }
    return plan->follows_grid || !spatiali_is_spread(plan->grid, packet);
}

/* Returns a bit for each asker that it has answered. It may lower the limits of the others. */
SPATIALI_APART uint32_t spatiali_rank_together(const spatiali_plan *plan, spatiali_packet *packet) {
    const spatial_grid *const grid = plan->grid;
    const uint32_t k = plan->k;
    SPATIALI_ALIGNED spatiali_gathered gathered;
    SPATIALI_ALIGNED spatiali_pool pool;
    if (!SPATIALI_RUN(grid->backend, bound_packet, &grid->index, packet, k, &gathered)) return 0;
    uint32_t answered = 0;
    for (uint32_t lane = 0; lane < packet->count; lane++) {
        pool.count = SPATIALI_RUN(grid->backend, filter, &gathered, packet, lane, pool.id, pool.key);
        if (pool.count > k + SPATIALI_SORTED_TIES) continue;
        if (pool.count > 1) SPATIALI_RUN(grid->backend, keep_best, &pool, k);
        spatial_match *const matches = spatiali_matches_of(plan, packet->row[lane]);
        if (packet->query.tests & SPATIALI_SURFACE) {
            const spatiali_query query = spatiali_query_of_lane(packet, lane);
            spatiali_ball_matches(grid, &query, pool.id, pool.key, pool.count, matches);
        } else {
            spatiali_matches_from_d2(grid, packet->body_radius[lane], pool.id, pool.key, pool.count, matches);
        }
        if (pool.count < k) spatiali_clear_matches(matches + pool.count, k - pool.count);
        answered |= 1u << lane;
    }
    return answered;
}

SPATIALI_APART void spatiali_run_nearest(const spatial_batch *batch, uint32_t job) {
    const spatiali_plan *const plan = &batch->plan;
    spatiali_options options = spatiali_options_of(&plan->given);
    SPATIALI_ALIGNED spatiali_feeder feeder;
    spatiali_packet *const packet = &feeder.packet;
    for (spatiali_begin_feeding(&feeder, batch, job); plan->k > 0 && spatiali_next_packet(&feeder);) {
        for (uint32_t lane = 0; lane < packet->count; lane++) {
            const spatial_match *const matches = spatiali_matches_of(plan, packet->row[lane]);
            SPATIALI_PREFETCH(matches);
            SPATIALI_PREFETCH(matches + plan->k / 2);
            SPATIALI_PREFETCH(&matches[plan->k - 1].surface_distance);
        }
        const uint32_t answered = spatiali_is_worth_sharing(plan, packet) ? spatiali_rank_together(plan, packet) : 0;
        for (uint32_t left = spatiali_first_bits(packet->count) & ~answered; left; left &= left - 1) {
            const spatiali_query query = spatiali_query_of_lane(packet, spatiali_lowest_bit(left));
            options.asker = packet->row[spatiali_lowest_bit(left)];
            spatiali_nearest(plan->grid, &query, &options, plan->k, spatiali_matches_of(plan, options.asker));
        }
    }
}
