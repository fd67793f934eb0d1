#pragma once

/* ---- A job of k nearest ----
 *
 * A packet bets on one radius, learnt from the packet before it. The askers that find fewer than k within it
 * try again with a wider one, or alone when they are few. Bets affect only the time taken. */

#include "base/allocator.h"
#include "base/numbers.h"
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
SPATIALI_INLINE uint32_t spatiali_read_ranking(const spatiali_plan *plan, const spatiali_packet *packet,
                                               const spatiali_ranking *ranking, uint32_t asker, uint32_t tests) {
    const spatiali_gathered *const gathered = &packet->gathered;
    const spatiali_query probe = packet->probes[asker];
    const bool has_bodies = plan->grid->totals.has_bodies;
    const uint32_t k = plan->k, slot_mask = ranking->slot_mask;
    spatial_match *const matches = spatiali_row_of(plan, packet->rows[asker]);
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
static uint32_t spatiali_rank_exactly(const spatiali_plan *plan, const spatiali_packet *packet, uint32_t asker,
                                      float limit) {
    const spatial_grid *const grid = plan->grid;
    spatiali_query probe = packet->probes[asker];
    probe.limit = spatiali_minf(probe.limit, limit);
    spatiali_pool pool;
    pool.count = 0;
    for (uint32_t begin = 0; begin < packet->gathered.count; begin += SPATIALI_POOL - SPATIALI_POOL_K) {
        const uint32_t end = spatiali_minu(begin + SPATIALI_POOL - SPATIALI_POOL_K, packet->gathered.count);
        pool.count += SPATIALI_RUN(grid->backend, sift, &packet->gathered, begin, end, &probe, packet->tests,
                                   pool.id + pool.count, pool.key + pool.count);
        SPATIALI_RUN(grid->backend, keep_best, &pool, plan->k);
    }
    spatial_match *const matches = spatiali_row_of(plan, packet->rows[asker]);
    for (uint32_t i = 0; i < pool.count; i++) {
        matches[i] = spatiali_match_from_key(grid, &probe, pool.id[i], pool.key[i]);
    }
    return pool.count;
}

/* What must be added to every key of the packet to make it a positive, normal float. */
static float spatiali_lift_of(const spatiali_packet *packet) {
    float asker = 0, candidate = 0;
    if (packet->tests & SPATIALI_SURFACE) {
        for (uint32_t i = 0; i < packet->count; i++) asker = spatiali_maxf(asker, packet->probes[i].body_radius);
        for (uint32_t i = 0; i < packet->gathered.count; i++) {
            candidate = spatiali_maxf(candidate, packet->gathered.body_radius[i]);
        }
    }
    return (asker + candidate) * 1.01f + 2 * FLT_MIN;
}

/* Answers the askers that a bet on `trial` satisfies, and leaves the others in the packet. */
static bool spatiali_bet(const spatiali_plan *plan, spatiali_packet *packet, float trial) {
    const spatial_backend backend = plan->grid->backend;
    const uint32_t k = plan->k;
    const uint32_t count = packet->count;
    float limits[SPATIALI_BLOCK];
    for (uint32_t i = 0; i < count; i++) {
        limits[i] = packet->probes[i].limit;
        if (limits[i] > trial + fabsf(trial) / 2) packet->probes[i].limit = trial; /* else there is too little to win */
    }
    const bool gathered = spatiali_gather_packet(plan, packet);
    const bool in_lanes = gathered && k <= SPATIALI_PACKET_K && backend != SPATIAL_BACKEND_SCALAR;
    const float lift = in_lanes ? spatiali_lift_of(packet) : 0;
    SPATIALI_ALIGNED spatiali_ranking ranking;
    if (in_lanes) {
        SPATIALI_RUN(backend, rank_packet, &packet->gathered, packet->probes, packet->count, packet->tests, lift, k,
                     &ranking);
    }

    uint32_t left = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t found = 0;
        if (!in_lanes) {
            if (gathered) found = spatiali_rank_exactly(plan, packet, i, FLT_MAX);
        } else if (ranking.tied >> i & 1) {
            const float above_kth = spatiali_float_of((ranking.key[k - 1][i] | ranking.slot_mask) + 1);
            found = spatiali_rank_exactly(plan, packet, i, above_kth - lift * 0.99f);
        } else if (packet->tests & SPATIALI_WRAP) {
            found = spatiali_read_ranking(plan, packet, &ranking, i, SPATIALI_WRAP);
        } else {
            found = spatiali_read_ranking(plan, packet, &ranking, i, 0);
        }
        if (found == k || (gathered && packet->probes[i].limit >= limits[i])) {
            spatiali_clear_matches(spatiali_row_of(plan, packet->rows[i]) + found, k - found);
            continue;
        }
        packet->probes[left] = packet->probes[i];
        packet->probes[left].limit = limits[i];
        packet->rows[left++] = packet->rows[i];
    }
    packet->count = left;
    return gathered;
}

/* The radius of the next bet, and what it takes to update it. */
typedef struct spatiali_trial_radius {
    float radius;
    float margin; /* the share of a typical k-th distance to add, for the askers that are less lucky */
} spatiali_trial_radius;

static spatiali_trial_radius spatiali_first_trial_radius(const spatiali_plan *plan, const spatiali_query *probe) {
    const spatiali_tile *const tile =
        spatiali_nearest_tile(&plan->grid->tree, plan->grid->backend, probe->lower, FLT_MAX, NULL);
    const float hits = spatiali_hits_for(plan->k);
    spatiali_trial_radius trial_radius = {0, 0};
    if (!tile) return trial_radius;
    trial_radius.radius = spatiali_guess_radius(probe, &tile->layout.density, plan->k);
    trial_radius.margin = spatiali_root(hits / ((float)plan->k - 0.3f), tile->layout.density.dimensions) - 1;
    return trial_radius;
}

static void spatiali_learn(spatiali_trial_radius *trial_radius, const spatiali_plan *plan,
                           const spatiali_record *records, uint32_t count) {
    const bool by_surface = (plan->probe.tests & SPATIALI_SURFACE) != 0;
    float sum = 0;
    for (uint32_t i = 0; i < count; i++) {
        const spatial_match *const kth = spatiali_row_of(plan, records[i].row) + plan->k - 1;
        const float radius =
            (by_surface ? kth->surface_distance : kth->distance) + trial_radius->margin * kth->distance;
        sum += kth->id == SPATIAL_NONE ? trial_radius->radius + fabsf(trial_radius->radius) / 2 : radius;
    }
    trial_radius->radius = spatiali_minf(sum / (float)count, SPATIALI_MAX_RADIUS);
}

static void spatiali_run_nearest(const spatial_batch *batch, const spatiali_job *job) {
    const spatiali_plan *const plan = &batch->plan;
    const uint32_t count = job->count;
    const uint32_t fewest = 3; /* askers for which a shared walk beats their own */
    const bool shares = !plan->query.score && plan->k <= SPATIALI_POOL_K;
    const bool is_tiny = plan->grid->totals.count <= 2 * plan->k + 32; /* so that no bet could save much */
    spatiali_options options = spatiali_options_of(&plan->query);
    spatiali_trial_radius trial_radius = {0, 0};
    SPATIALI_ALIGNED spatiali_packet packet;
    const spatiali_record *const records = spatiali_begin_packets(batch, job, &packet);
    for (uint32_t done = 0; done < count; done += SPATIALI_BLOCK) {
        spatiali_load_packet(plan, records + done, count - done, &packet);
        const uint32_t size = packet.count;
        if (done == 0) trial_radius = spatiali_first_trial_radius(plan, packet.probes);
        for (uint32_t i = 0; shares && i < size; i++) {
            const char *const row = (const char *)spatiali_row_of(plan, packet.rows[i]);
            const size_t row_bytes = plan->k * sizeof(spatial_match);
            for (size_t at = 0; at < row_bytes; at += SPATIALI_CACHE_LINE) SPATIALI_PREFETCH(row + at);
            SPATIALI_PREFETCH(row + row_bytes - 1);
        }
        float radius = is_tiny ? SPATIALI_MAX_RADIUS : trial_radius.radius;
        for (uint32_t bets = 0; shares && bets < 3 && packet.count >= fewest; bets++) {
            if (!spatiali_bet(plan, &packet, spatiali_trial_limit(radius, plan->probe.tests))) break;
            radius = spatiali_minf(radius + fabsf(radius) / 2, SPATIALI_MAX_RADIUS);
        }
        for (uint32_t i = 0; i < packet.count; i++) {
            options.asker = packet.rows[i];
            spatiali_nearest(plan->grid, packet.probes + i, &options, plan->k, spatiali_row_of(plan, packet.rows[i]));
        }
        spatiali_learn(&trial_radius, plan, records + done, size);
    }
}
