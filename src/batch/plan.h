#pragma once

/* ---- The four kinds of plan: checking each, and taking all of its memory but the arena's ---- */

#include "base/allocator.h"
#include "base/input.h"
#include "base/numbers.h"
#include "index/grid.h"
#include "query/match.h"
#include "query/query.h"
#include "batch/arena.h"
#include "batch/list_job.h"
#include "batch/piles.h"
#include "batch/runs.h"
#include "batch/types.h"

/* The arena keeps what a plan that fills the limit needs, with half as much again for waste. Since the next plan adds
 * no more than that, a batch stays within three times its limit, beyond what follows the number of askers. */
static void spatiali_drop_plan(spatial_batch *batch) {
    const spatiali_plan *const plan = &batch->plan;
    const uint64_t limit = batch->max_list_ids < UINT64_MAX / 8 ? batch->max_list_ids : UINT64_MAX / 8;
    const uint64_t words =
        (plan->given.flags & SPATIAL_LIST_DISTANCES ? 2 * limit : limit) + batch->lists.bytes / sizeof(void *);
    const uint64_t job_slack =
        batch->jobs.bytes / sizeof(spatiali_job) * (SPATIALI_SPARE_WORDS + 2 * SPATIALI_GATHERED_SLOTS);
    spatiali_recycle_arena(&batch->arena, &batch->memory.allocator, words + words / 2 + job_slack);
    memset(&batch->plan, 0, sizeof batch->plan);
    batch->failure = SPATIAL_OK;
    batch->listed_ids = 0;
}

/* Drops the old plan, unless the batch itself is refused. */
static spatial_status spatiali_begin_plan(spatial_batch *batch) {
    const spatial_status status = spatiali_check_batch(batch);
    if (status == SPATIAL_OK) spatiali_drop_plan(batch);
    return status;
}

/* A refused plan leaves nothing behind. */
static spatial_status spatiali_end_plan(spatial_batch *batch, spatiali_plan_kind kind, spatial_status status) {
    if (status < 0) {
        memset(&batch->plan, 0, sizeof batch->plan);
    } else {
        batch->plan.kind = kind;
    }
    return status;
}

static bool spatiali_are_batch_flags(const spatial_grid *grid, const spatial_query *query,
                                     const spatial_askers *askers) {
    if (query->flags & ~(SPATIALI_SINGLE_FLAGS | SPATIAL_EXCLUDE_ROW)) return false;
    if (query->flags & SPATIAL_EXCLUDE_ROW) {
        return !askers->exclude.data && grid->totals.count == askers->count && spatiali_ids_are_rows(&grid->totals);
    }
    return !(query->flags & SPATIAL_PAIRS_ONCE) || askers->exclude.data || query->exclude != SPATIAL_NONE;
}

static spatial_status spatiali_accept_askers(spatiali_plan *plan, const spatial_grid *grid, const spatial_query *query,
                                             const spatial_askers *askers) {
    spatial_status status = spatiali_check_grid(grid);
    if (status < 0) return status;
    if (!query || !askers || !spatiali_is_zeroed(askers->reserved, sizeof askers->reserved)) {
        return SPATIAL_ERROR_ARGUMENT;
    }
    if (askers->count > SPATIAL_MAX_COUNT) return SPATIAL_ERROR_LIMIT;
    if (!spatiali_are_batch_flags(grid, query, askers)) return SPATIAL_ERROR_ARGUMENT;
    status = spatiali_prepare(grid, query, &plan->query);
    if (status < 0) return status;
    plan->grid = grid;
    plan->given = *query;
    plan->askers = *askers;
    if (askers->layers.data) plan->query.tests |= SPATIALI_LAYERS;
    if (query->fov_degrees < SPATIALI_WIDEST_CONE && spatiali_has_vectors(&askers->heading)) {
        plan->query.tests |= SPATIALI_CONE;
        plan->cone_edge = spatiali_cone_edge(query->fov_degrees);
    }
    return SPATIAL_OK;
}

/* Whether a result of so many bytes for each asker has a size. */
static bool spatiali_results_fit(const spatial_askers *askers, uint64_t row_bytes) {
    if (!askers || askers->count == 0 || row_bytes == 0) return true;
    return askers->count <= SPATIAL_MAX_COUNT && row_bytes <= SIZE_MAX / 2 / askers->count;
}

SPATIAL_API spatial_status spatial_plan_nearest(spatial_batch *batch, const spatial_grid *grid,
                                                const spatial_query *query, const spatial_askers *askers, uint32_t k,
                                                spatial_match *matches) {
    const bool fits = spatiali_results_fit(askers, (uint64_t)k * sizeof *matches);
    const size_t slot_count = askers && fits ? (size_t)askers->count * k : 0;
    spatial_status status = spatiali_begin_plan(batch);
    if (status == SPATIAL_OK) {
        if (!fits) return SPATIAL_ERROR_LIMIT;
        if (!matches && slot_count > 0) return SPATIAL_ERROR_ARGUMENT;
        batch->plan.matches = matches;
        batch->plan.k = k;
        status = spatiali_accept_askers(&batch->plan, grid, query, askers);
        status = spatiali_end_plan(batch, SPATIALI_NEAREST_PLAN, status < 0 ? status : spatiali_plan_runs(batch));
    }
    if (status < 0 && matches) spatiali_clear_matches(matches, slot_count);
    return status;
}

SPATIAL_API spatial_status spatial_plan_lists(spatial_batch *batch, const spatial_grid *grid,
                                              const spatial_query *query, const spatial_askers *askers) {
    spatial_status status = spatiali_begin_plan(batch);
    if (status < 0) return status;
    status = spatiali_accept_askers(&batch->plan, grid, query, askers);
    if (status == SPATIAL_OK && askers->count > 0) {
        const bool has_room =
            spatiali_reserve(&batch->memory, &batch->lists, (uint64_t)askers->count * sizeof(uint32_t *), 0);
        if (has_room) memset(batch->lists.data, 0, askers->count * sizeof(uint32_t *));
        status = has_room ? spatiali_plan_runs(batch) : (spatial_status)SPATIAL_ERROR_MEMORY;
    }
    return spatiali_end_plan(batch, SPATIALI_LIST_PLAN, status);
}

/* ---- Pairs ---- */

SPATIAL_API void spatial_pair_query_init(spatial_pair_query *query) {
    if (!query) return;
    memset(query, 0, sizeof *query);
    query->a_layers = query->b_layers = SPATIAL_ALL_LAYERS;
    query->flags = SPATIAL_BY_SURFACE;
}

SPATIAL_API spatial_status spatial_plan_pairs(spatial_batch *batch, const spatial_grid *grid,
                                              const spatial_pair_query *query) {
    static const float origin[3] = {0, 0, 0};
    spatial_status status = spatiali_begin_plan(batch);
    if (status == SPATIAL_OK) status = spatiali_check_grid(grid);
    if (status < 0) return status;
    if (!query || (query->flags & ~(uint32_t)SPATIAL_BY_SURFACE) ||
        !spatiali_is_zeroed(query->reserved, sizeof query->reserved)) {
        return SPATIAL_ERROR_ARGUMENT;
    }
    if (!spatiali_is_radius(query->radius, query->flags)) return SPATIAL_ERROR_RADIUS;
    if (!spatiali_reserve(&batch->memory, &batch->jobs, (uint64_t)grid->usage.tile_count * sizeof(spatiali_job), 0)) {
        return SPATIAL_ERROR_MEMORY;
    }
    spatiali_plan *const plan = &batch->plan;
    plan->grid = grid;
    plan->a_layers = query->a_layers;
    plan->b_layers = query->b_layers;
    plan->run_count = grid->usage.tile_count;
    spatiali_begin_query(&plan->query, grid, query->a_layers & query->b_layers, 0, 0, SPATIAL_NONE);
    spatiali_begin_ball(&plan->query, grid, origin, query->radius, query->flags);
    spatiali_make_jobs(batch);
    if (spatiali_pairs_in_piles(plan) > batch->max_list_ids / 2) batch->failure = SPATIAL_ERROR_LIMIT;
    return spatiali_end_plan(batch, SPATIALI_PAIR_PLAN, SPATIAL_OK);
}

/* ---- Sums ---- */

static bool spatiali_ids_are_below(const spatial_grid *grid, uint32_t end) {
    if (spatiali_ids_are_rows(&grid->totals)) return grid->totals.count <= end;
    uint32_t place = SPATIAL_NONE;
    for (spatial_id id; (id = spatiali_next_entity(grid, &place)) != SPATIAL_NONE;) {
        if (id >= end) return false;
    }
    return true;
}

SPATIALI_INLINE uint64_t spatiali_sum_row_bytes(const spatial_sum *sum) {
    return (4 + (uint64_t)sum->value_count) * sizeof(float);
}

static spatial_status spatiali_accept_sums(spatiali_plan *plan, const spatial_sum *sums, uint32_t sum_count) {
    if (plan->given.score || (plan->given.flags & ~(uint32_t)SPATIAL_EXCLUDE_ROW) || sum_count > SPATIAL_MAX_SUMS ||
        (!sums && sum_count > 0)) {
        return SPATIAL_ERROR_ARGUMENT;
    }
    uint32_t value_rows = SPATIAL_NONE;
    for (uint32_t i = 0; i < sum_count; i++) {
        const spatial_sum *const sum = sums + i;
        if ((!sum->results && plan->askers.count > 0) || sum->value_count > SPATIAL_MAX_SUM_VALUES ||
            (sum->value_count > 0 && !sum->values && plan->grid->totals.count > 0) ||
            sum->weight < SPATIAL_WEIGHT_ONE || sum->weight > SPATIAL_WEIGHT_INVERSE_SQUARE ||
            !spatiali_is_zeroed(sum->reserved, sizeof sum->reserved)) {
            return SPATIAL_ERROR_ARGUMENT;
        }
        if (spatiali_is_nan(sum->radius)) return SPATIAL_ERROR_RADIUS;
        if (!spatiali_results_fit(&plan->askers, spatiali_sum_row_bytes(sum))) return SPATIAL_ERROR_LIMIT;
        if (sum->value_count > 0) value_rows = spatiali_minu(value_rows, sum->value_rows);
        plan->sums[plan->sum_count++] = *sum;
    }
    return value_rows == SPATIAL_NONE || spatiali_ids_are_below(plan->grid, value_rows) ? SPATIAL_OK
                                                                                        : SPATIAL_ERROR_ARGUMENT;
}

SPATIAL_API spatial_status spatial_plan_sums(spatial_batch *batch, const spatial_grid *grid, const spatial_query *query,
                                             const spatial_askers *askers, const spatial_sum *sums,
                                             uint32_t sum_count) {
    spatial_status status = spatiali_begin_plan(batch);
    if (status == SPATIAL_OK) {
        status = spatiali_accept_askers(&batch->plan, grid, query, askers);
        if (status == SPATIAL_OK) status = spatiali_accept_sums(&batch->plan, sums, sum_count);
        status = spatiali_end_plan(batch, SPATIALI_SUM_PLAN, status < 0 ? status : spatiali_plan_runs(batch));
    }
    for (uint32_t i = 0; status < 0 && askers && sums && sum_count <= SPATIAL_MAX_SUMS && i < sum_count; i++) {
        const uint64_t row_bytes = spatiali_sum_row_bytes(sums + i);
        if (sums[i].results && sums[i].value_count <= SPATIAL_MAX_SUM_VALUES &&
            spatiali_results_fit(askers, row_bytes)) {
            memset(sums[i].results, 0, (size_t)(askers->count * row_bytes));
        }
    }
    return status;
}
