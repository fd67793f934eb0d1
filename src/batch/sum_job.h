#pragma once

/* ---- A job of sums ---- */

#include "base/input.h"
#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/search_types.h"
#include "index/bounds.h"
#include "index/grid.h"
#include "query/query.h"
#include "query/walk.h"
#include "batch/packet.h"
#include "batch/types.h"

#define SPATIALI_MOST_SUMMATIONS (SPATIAL_MAX_SUMS * SPATIAL_MAX_SUM_VALUES / SPATIALI_SUM_VALUES)
SPATIALI_STATIC_ASSERT(values_come_in_whole_groups, SPATIAL_MAX_SUM_VALUES % SPATIALI_SUM_VALUES == 0);

/* Askers whose box has sides of this many reaches in all, and many blocks in reach, are summed one by one. */
#define SPATIALI_SPREAD_REACHES 8

SPATIALI_INLINE float *spatiali_results_of(const spatial_sum *sum, uint32_t row) {
    return sum->results + (size_t)row * (4 + sum->value_count);
}

SPATIALI_INLINE float spatiali_limit_of_sum(const spatial_sum *sum) {
    return spatiali_is_radius(sum->radius, 0) ? spatiali_d2_limit(sum->radius) : FLT_MAX;
}

/* For a sum's values from `first` on. */
static void spatiali_begin_summation(const spatiali_plan *plan, const spatiali_packet *packet, const spatial_sum *sum,
                                     uint32_t first, spatiali_summation *summation) {
    static const float no_values[SPATIALI_SUM_VALUES] = {0};
    const float limit = spatiali_limit_of_sum(sum);
    SPATIALI_UNROLL
    for (uint32_t i = 0; i < 4 + SPATIALI_SUM_VALUES; i++) memset(summation->totals[i], 0, sizeof summation->totals[i]);
    for (uint32_t lane = 0; lane < SPATIALI_LANES; lane++) {
        summation->limit[lane] = spatiali_minf(packet->limit[lane], limit);
        summation->inverse_reach[lane] = 0;
    }
    for (uint32_t lane = 0; sum->weight != SPATIAL_WEIGHT_ONE && lane < SPATIALI_LANES; lane++) {
        uint32_t reach =
            spatiali_input_bits(spatiali_float_at(&plan->askers.radius, packet->row[lane], plan->given.radius));
        if (limit < FLT_MAX) reach = spatiali_minu(reach, spatiali_bits_of(sum->radius));
        if (reach == SPATIALI_INFINITY_BITS) continue;
        summation->inverse_reach[lane] = spatiali_quotient(1, spatiali_maxf(spatiali_float_of(reach), FLT_MIN));
    }
    summation->values =
        sum->value_count && sum->values ? (const char *)sum->values + first * sizeof(float) : (const char *)no_values;
    summation->stride = !sum->value_count   ? 0
                        : sum->value_stride ? sum->value_stride
                                            : sum->value_count * sizeof(float);
    summation->value_count = spatiali_minu(sum->value_count - first, SPATIALI_SUM_VALUES);
    summation->id_mask = sum->id_mask;
    summation->weight = sum->weight;
    summation->are_cached = !sum->value_count || plan->grid->totals.count <= SPATIALI_CACHED_ROWS;
}

/* A float adds up one buffer of candidates to within 1e-4. Longer sums are carried on in double, a buffer at a time. */
typedef double spatiali_carried[4 + SPATIALI_SUM_VALUES][SPATIALI_LANES];

SPATIALI_APART void spatiali_carry(spatiali_summation *summation, bool is_first, bool is_last,
                                   spatiali_carried carried) {
    if (is_first) memset(carried, 0, sizeof(spatiali_carried));
    for (uint32_t i = 0; i < 4 + SPATIALI_SUM_VALUES; i++) {
        for (uint32_t lane = 0; lane < SPATIALI_LANES; lane++) {
            carried[i][lane] += (double)summation->totals[i][lane];
            summation->totals[i][lane] = is_last ? (float)carried[i][lane] : 0;
        }
    }
}

SPATIALI_APART void spatiali_add_up(const spatial_grid *grid, const spatiali_packet *packet, spatiali_walk *walk,
                                    spatiali_summation *summations, spatiali_carried *carried, uint32_t count) {
    SPATIALI_ALIGNED spatiali_gathered gathered;
    for (bool is_first = true, is_last = false; !is_last; is_first = false) {
        spatiali_walk_on(grid, &packet->query, SPATIALI_WALK_BLOCKS, walk);
        spatiali_begin_gathering(&gathered, false);
        is_last = !spatiali_gather_listed(grid, &packet->query, walk, &gathered);
        for (uint32_t i = 0; i < count; i++) {
            SPATIALI_RUN(grid->backend, sum_gathered, &gathered, packet, summations + i);
            if (!is_first || !is_last) spatiali_carry(summations + i, is_first, is_last, carried[i]);
        }
    }
}

static void spatiali_sum_packet(const spatiali_plan *plan, const spatiali_packet *packet, spatiali_walk *walk) {
    SPATIALI_ALIGNED spatiali_summation summations[SPATIALI_MOST_SUMMATIONS];
    uint32_t count = 0;
    for (const spatial_sum *sum = plan->sums; sum < plan->sums + plan->sum_count; sum++) {
        for (uint32_t first = 0; first == 0 || first < sum->value_count; first += SPATIALI_SUM_VALUES) {
            spatiali_begin_summation(plan, packet, sum, first, summations + count++);
        }
    }
    spatiali_carried carried[SPATIALI_MOST_SUMMATIONS];
    spatiali_add_up(plan->grid, packet, walk, summations, carried, count);

    const spatiali_summation *summation = summations;
    for (const spatial_sum *sum = plan->sums; sum < plan->sums + plan->sum_count; sum++) {
        for (uint32_t first = 0; first == 0 || first < sum->value_count; first += SPATIALI_SUM_VALUES, summation++) {
            for (uint32_t lane = 0; lane < packet->count; lane++) {
                float *const results = spatiali_results_of(sum, packet->row[lane]);
                SPATIALI_UNROLL
                for (uint32_t i = 0; i < 4; i++) results[i] = summation->totals[i][lane];
                SPATIALI_UNROLL
                for (uint32_t i = 0; i < SPATIALI_SUM_VALUES; i++) {
                    if (i < summation->value_count) results[4 + first + i] = summation->totals[4 + i][lane];
                }
            }
        }
    }
}

SPATIALI_APART void spatiali_run_sums(const spatial_batch *batch, uint32_t job) {
    const spatiali_plan *const plan = &batch->plan;
    SPATIALI_ALIGNED spatiali_feeder feeder;
    spatiali_begin_feeding(&feeder, batch, job);
    for (const spatial_sum *sum = plan->sums; sum < plan->sums + plan->sum_count; sum++) {
        spatiali_prefetch_column(&feeder, sum->results, 0, (4 + sum->value_count) * sizeof(float));
    }
    SPATIALI_ALIGNED spatiali_walk walk;
    const spatiali_query *const query = &feeder.packet.query;
    while (plan->sum_count > 0 && spatiali_next_sharing_packet(&feeder, &walk)) {
        const spatiali_extent box = {{query->lower[0], query->lower[1], query->lower[2]},
                                     {query->upper[0], query->upper[1], query->upper[2]}};
        if (spatiali_has_unlisted(&walk) &&
            spatiali_girth(&box) > SPATIALI_SPREAD_REACHES * spatiali_sqrtf(query->limit)) {
            spatiali_scatter_packet(&feeder);
        } else {
            spatiali_sum_packet(plan, &feeder.packet, &walk);
        }
    }
}
