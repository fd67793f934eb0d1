#pragma once

/* ---- A job of k nearest ----
 *
 * A group bets on one radius, learnt from the group before it. The askers that find fewer than k within it
 * try again with a wider one, or alone when they are few. Bets affect only the time taken. */

#include "base/allocator.h"
#include "base/platform.h"
#include "kernels/dispatch.h"
#include "kernels/types.h"
#include "index/bvh_ordered.h"
#include "index/grid.h"
#include "index/tile.h"
#include "query/collect.h"
#include "query/nearest.h"
#include "query/query.h"
#include "batch/packet.h"
#include "batch/types.h"

SPATIALI_INLINE spatial_match *spatiali_row_of(const spatiali_plan *plan, uint32_t row) {
    return plan->matches + (size_t)row * plan->k;
}

/* For an asker whose truncated keys leave no doubt. Returns how many it found. */
SPATIALI_INLINE uint32_t spatiali_read_ranking(const spatiali_plan *plan, const spatiali_group *group,
                                               const spatiali_ranking *ranking, uint32_t asker, uint32_t tests) {
    const spatiali_gathered *const gathered = &group->gathered;
    const spatiali_probe probe = group->probes[asker];
    const bool has_bodies = plan->grid->census.has_bodies;
    const uint32_t k = plan->k, slot_mask = ranking->slot_mask;
    spatial_match *const matches = spatiali_row_of(plan, group->rows[asker]);
    uint32_t count = 0;
    for (; count < k && ranking->key[count][asker] < SPATIALI_NO_CANDIDATE; count++) {
        const uint32_t slot = ranking->key[count][asker] & slot_mask;
        const float position[3] = {gathered->position[0][slot], gathered->position[1][slot],
                                   gathered->position[2][slot]};
        matches[count] = spatiali_match_at(&probe, tests, gathered->id[slot], position,
                                           has_bodies ? gathered->body_radius[slot] : 0);
    }
    return count;
}

/* Ranks one asker's candidates by their whole keys and ids. None past `limit` can be among the best. */
static uint32_t spatiali_rank_exactly(const spatiali_plan *plan, const spatiali_group *group, uint32_t asker,
                                      float limit) {
    const spatial_grid *const grid = plan->grid;
    spatiali_probe probe = group->probes[asker];
    probe.limit = spatiali_minf(probe.limit, limit);
    spatiali_pool pool;
    pool.count = 0;
    for (uint32_t begin = 0; begin < group->gathered.count; begin += SPATIALI_POOL - SPATIALI_POOL_K) {
        const uint32_t end = spatiali_minu(begin + SPATIALI_POOL - SPATIALI_POOL_K, group->gathered.count);
        pool.count += SPATIALI_RUN(grid->backend, sift, &group->gathered, begin, end, &probe, group->tests,
                                   pool.id + pool.count, pool.key + pool.count);
        SPATIALI_RUN(grid->backend, keep_best, &pool, plan->k);
    }
    spatial_match *const matches = spatiali_row_of(plan, group->rows[asker]);
    for (uint32_t i = 0; i < pool.count; i++) {
        matches[i] = spatiali_match_from_key(grid, &probe, pool.id[i], pool.key[i]);
    }
    return pool.count;
}

/* What must be added to every key of the group to make it a positive, normal float. */
static float spatiali_lift_of(const spatiali_group *group) {
    float asker = 0, candidate = 0;
    if (group->tests & SPATIALI_SURFACE) {
        for (uint32_t i = 0; i < group->count; i++) asker = spatiali_maxf(asker, group->probes[i].body_radius);
        for (uint32_t i = 0; i < group->gathered.count; i++) {
            candidate = spatiali_maxf(candidate, group->gathered.body_radius[i]);
        }
    }
    return (asker + candidate) * 1.01f + 2 * FLT_MIN;
}

/* Answers the askers that a bet on `trial` satisfies, and leaves the others in the group. */
static bool spatiali_bet(const spatiali_plan *plan, spatiali_group *group, float trial) {
    const spatial_backend backend = plan->grid->backend;
    const uint32_t k = plan->k;
    const uint32_t count = group->count;
    float limits[SPATIALI_BLOCK];
    for (uint32_t i = 0; i < count; i++) {
        limits[i] = group->probes[i].limit;
        if (limits[i] > trial + fabsf(trial) / 2) group->probes[i].limit = trial; /* else there is too little to win */
    }
    const bool gathered = spatiali_gather_group(plan, group);
    const bool in_lanes = gathered && k <= SPATIALI_GROUP_K && backend != SPATIAL_BACKEND_SCALAR;
    const float lift = in_lanes ? spatiali_lift_of(group) : 0;
    SPATIALI_ALIGNED spatiali_ranking ranking;
    if (in_lanes) {
        SPATIALI_RUN(backend, rank_group, &group->gathered, group->probes, group->count, group->tests, lift, k,
                     &ranking);
    }

    uint32_t left = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t found = 0;
        if (!in_lanes) {
            if (gathered) found = spatiali_rank_exactly(plan, group, i, FLT_MAX);
        } else if (ranking.tied >> i & 1) {
            const float above_kth = spatiali_float_of((ranking.key[k - 1][i] | ranking.slot_mask) + 1);
            found = spatiali_rank_exactly(plan, group, i, above_kth - lift * 0.99f);
        } else if (group->tests & SPATIALI_WRAP) {
            found = spatiali_read_ranking(plan, group, &ranking, i, SPATIALI_WRAP);
        } else {
            found = spatiali_read_ranking(plan, group, &ranking, i, 0);
        }
        if (found == k || (gathered && group->probes[i].limit >= limits[i])) {
            spatiali_clear_matches(spatiali_row_of(plan, group->rows[i]) + found, k - found);
            continue;
        }
        group->probes[left] = group->probes[i];
        group->probes[left].limit = limits[i];
        group->rows[left++] = group->rows[i];
    }
    group->count = left;
    return gathered;
}

/* The radius of the next bet, and what it takes to update it. */
typedef struct spatiali_hunch {
    float radius;
    float margin; /* the share of a typical k-th distance to add, for the askers that are less lucky */
} spatiali_hunch;

static spatiali_hunch spatiali_first_hunch(const spatiali_plan *plan, const spatiali_probe *probe) {
    const spatiali_tile *const tile =
        spatiali_nearest_tile(&plan->grid->tree, plan->grid->backend, probe->lower, FLT_MAX, NULL);
    const float hits = spatiali_hits_for(plan->k);
    spatiali_hunch hunch = {0, 0};
    if (!tile) return hunch;
    hunch.radius = spatiali_guess_radius(probe, &tile->layout.density, plan->k);
    hunch.margin = spatiali_root(hits / ((float)plan->k - 0.3f), tile->layout.density.dimensions) - 1;
    return hunch;
}

static void spatiali_learn(spatiali_hunch *hunch, const spatiali_plan *plan, const spatiali_record *records,
                           uint32_t count) {
    const bool by_surface = (plan->probe.tests & SPATIALI_SURFACE) != 0;
    float sum = 0;
    for (uint32_t i = 0; i < count; i++) {
        const spatial_match *const kth = spatiali_row_of(plan, records[i].row) + plan->k - 1;
        const float radius = (by_surface ? kth->surface_distance : kth->distance) + hunch->margin * kth->distance;
        sum += kth->id == SPATIAL_NONE ? hunch->radius + fabsf(hunch->radius) / 2 : radius;
    }
    hunch->radius = spatiali_minf(sum / (float)count, SPATIALI_MAX_RADIUS);
}

static void spatiali_run_nearest(const spatial_batch *batch, const spatiali_job *job) {
    const spatiali_plan *const plan = &batch->plan;
    const uint32_t count = job->count;
    const uint32_t fewest = 3; /* askers for which a shared walk beats their own */
    const bool shares = !plan->query.score && plan->k <= SPATIALI_POOL_K;
    const bool is_tiny = plan->grid->census.count <= 2 * plan->k + 32; /* so that no bet could save much */
    spatiali_wishes wishes = spatiali_wishes_of(&plan->query);
    spatiali_hunch hunch = {0, 0};
    SPATIALI_ALIGNED spatiali_group group;
    const spatiali_record *const records = spatiali_begin_groups(batch, job, &group);
    for (uint32_t done = 0; done < count; done += SPATIALI_BLOCK) {
        spatiali_load_group(plan, records + done, count - done, &group);
        const uint32_t size = group.count;
        if (done == 0) hunch = spatiali_first_hunch(plan, group.probes);
        for (uint32_t i = 0; shares && i < size; i++) {
            const char *const row = (const char *)spatiali_row_of(plan, group.rows[i]);
            const size_t row_bytes = plan->k * sizeof(spatial_match);
            for (size_t at = 0; at < row_bytes; at += SPATIALI_CACHE_LINE) SPATIALI_PREFETCH(row + at);
            SPATIALI_PREFETCH(row + row_bytes - 1);
        }
        float radius = is_tiny ? SPATIALI_MAX_RADIUS : hunch.radius;
        for (uint32_t bets = 0; shares && bets < 3 && group.count >= fewest; bets++) {
            if (!spatiali_bet(plan, &group, spatiali_trial_limit(radius, plan->probe.tests))) break;
            radius = spatiali_minf(radius + fabsf(radius) / 2, SPATIALI_MAX_RADIUS);
        }
        for (uint32_t i = 0; i < group.count; i++) {
            wishes.asker = group.rows[i];
            spatiali_nearest(plan->grid, group.probes + i, &wishes, plan->k, spatiali_row_of(plan, group.rows[i]));
        }
        spatiali_learn(&hunch, plan, records + done, size);
    }
}
