#pragma once

/* ---- The calls on a batch ---- */

#include "base/allocator.h"
#include "base/atomic.h"
#include "base/input.h"
#include "base/numbers.h"
#include "index/grid.h"
#include "query/nearest.h"
#include "batch/list_arena.h"
#include "batch/list_job.h"
#include "batch/nearest_job.h"
#include "batch/plan.h"
#include "batch/types.h"

SPATIALI_INLINE uint32_t spatiali_batch_layout(void) {
    return spatiali_scramble((uint32_t)sizeof(spatial_batch)) + SPATIALI_LAYOUT_REVISION;
}

SPATIALI_INLINE spatial_status spatiali_check_batch(const spatial_batch *batch) {
    if (!batch) return SPATIAL_ERROR_ARGUMENT;
    return batch->layout == spatiali_batch_layout() ? SPATIAL_OK : SPATIAL_ERROR_LAYOUT;
}

static void spatiali_drop_plan(spatial_batch *batch) {
    for (uint32_t i = 0; i < batch->plan.job_count; i++) {
        spatiali_adopt_chunks(&batch->chunks, ((spatiali_job *)batch->jobs.data)[i].fresh);
    }
    memcpy(batch->chunks.unused, batch->chunks.first, sizeof batch->chunks.unused);
    memset(&batch->plan, 0, sizeof batch->plan);
    batch->failure = SPATIAL_OK;
    batch->listed_ids = 0;
}

SPATIAL_API spatial_status spatial_plan_nearest(spatial_batch *batch, const spatial_grid *grid,
                                                const spatial_query *query, const spatial_askers *askers, uint32_t k,
                                                spatial_match *matches) {
    const uint64_t slot_count = askers ? (uint64_t)askers->count * k : 0;
    const bool fits =
        slot_count == 0 || (askers->count <= SPATIAL_MAX_COUNT && slot_count <= SIZE_MAX / 2 / sizeof *matches);
    spatial_status status = spatiali_check_batch(batch);
    if (status == SPATIAL_OK) {
        spatiali_drop_plan(batch);
        if (!fits) return SPATIAL_ERROR_LIMIT;
        if (!matches && slot_count > 0) return SPATIAL_ERROR_ARGUMENT;
        status = spatiali_begin_plan(batch, grid, query, askers);
    }
    if (status < 0) {
        if (matches && fits) spatiali_clear_matches(matches, (size_t)slot_count);
        return status;
    }
    batch->plan.matches = k > 0 ? matches : NULL;
    batch->plan.k = k;
    return spatiali_finish_plan(batch);
}

SPATIAL_API spatial_status spatial_plan_lists(spatial_batch *batch, const spatial_grid *grid,
                                              const spatial_query *query, const spatial_askers *askers) {
    spatial_status status = spatiali_check_batch(batch);
    if (status < 0) return status;
    spatiali_drop_plan(batch);
    status = spatiali_begin_plan(batch, grid, query, askers);
    if (status < 0) return status;
    if (!spatiali_reserve(&batch->memory, &batch->lists, (uint64_t)askers->count * sizeof(uint32_t *), 0)) {
        return SPATIAL_ERROR_MEMORY;
    }
    if (askers->count > 0) memset(batch->lists.data, 0, askers->count * sizeof(uint32_t *));
    batch->plan.list_count = askers->count;
    return spatiali_finish_plan(batch);
}

SPATIAL_API uint32_t spatial_batch_job_count(const spatial_batch *batch) {
    return spatiali_check_batch(batch) < 0 ? 0 : batch->plan.job_count;
}

SPATIAL_API spatial_status spatial_batch_run_job(spatial_batch *batch, uint32_t job) {
    const spatial_status status = spatiali_check_batch(batch);
    if (status < 0) return status;
    const spatiali_plan *const plan = &batch->plan;
    if (job >= plan->job_count) return SPATIAL_ERROR_ARGUMENT;
    spatiali_job *const work = (spatiali_job *)batch->jobs.data + job;
    if (plan->list_count > 0) spatiali_run_lists(batch, work);
    if (plan->matches) spatiali_run_nearest(batch, work);
    const spatial_status failure = spatiali_atomic_load(&batch->failure);
    return failure == SPATIAL_OK && plan->skips && job == 0 ? (spatial_status)SPATIAL_SKIPPED : failure;
}

SPATIAL_API spatial_status spatial_batch_run(spatial_batch *batch) {
    spatial_status status = spatiali_check_batch(batch);
    for (uint32_t job = 0; status >= 0 && job < batch->plan.job_count; job++) {
        const spatial_status of_job = spatial_batch_run_job(batch, job);
        if (of_job != SPATIAL_OK) status = of_job;
    }
    return status;
}

SPATIAL_API const spatial_id *spatial_batch_list(const spatial_batch *batch, uint32_t asker, uint32_t *count) {
    static const uint32_t empty[2] = {0, SPATIAL_NONE};
    const uint32_t *list = NULL;
    if (spatiali_check_batch(batch) == SPATIAL_OK && asker < batch->plan.list_count &&
        spatiali_atomic_load(&batch->failure) == SPATIAL_OK) {
        list = ((const uint32_t *const *)batch->lists.data)[asker];
    }
    if (!list) list = empty;
    if (count) *count = list[0];
    return list + 1;
}

SPATIAL_API spatial_status spatial_batch_create(const spatial_batch_desc *desc, spatial_batch **batch) {
    if (!batch) return SPATIAL_ERROR_ARGUMENT;
    *batch = NULL;
    spatial_batch_desc defaults;
    memset(&defaults, 0, sizeof defaults);
    if (!desc) desc = &defaults;
    if (!spatiali_is_allocator(&desc->allocator) || !spatiali_is_zeroed(desc->reserved, sizeof desc->reserved)) {
        return SPATIAL_ERROR_ARGUMENT;
    }
    spatial_batch *const fresh = (spatial_batch *)spatiali_allocate(&desc->allocator, sizeof *fresh);
    if (!fresh) return SPATIAL_ERROR_MEMORY;
    memset(fresh, 0, sizeof *fresh);
    fresh->layout = spatiali_batch_layout();
    fresh->max_list_ids = desc->max_list_ids ? desc->max_list_ids : (uint64_t)1 << 28;
    fresh->memory.allocator = desc->allocator;
    *batch = fresh;
    return SPATIAL_OK;
}

SPATIAL_API void spatial_batch_destroy(spatial_batch *batch) {
    if (spatiali_check_batch(batch) < 0) return;
    const spatiali_memory memory = batch->memory;
    spatiali_drop_plan(batch);
    spatiali_release_chunks(&batch->chunks, &memory.allocator);
    spatiali_release_buffer(&memory, &batch->records);
    spatiali_release_buffer(&memory, &batch->jobs);
    spatiali_release_buffer(&memory, &batch->lists);
    spatiali_release(&memory.allocator, batch, sizeof *batch);
}

SPATIAL_API spatial_status spatial_batch_rebind(spatial_batch *batch, const spatial_allocator *allocator) {
    spatial_status status = spatiali_check_batch(batch);
    if (status == SPATIAL_OK) status = spatiali_rebind(&batch->memory, allocator);
    if (status == SPATIAL_OK) spatiali_drop_plan(batch);
    return status;
}
