#pragma once

/* ---- Creating and destroying a batch, and running its jobs ---- */

#include "base/allocator.h"
#include "base/atomic.h"
#include "base/input.h"
#include "base/numbers.h"
#include "base/scheduler.h"
#include "batch/arena.h"
#include "batch/list_job.h"
#include "batch/nearest_job.h"
#include "batch/pair_job.h"
#include "batch/plan.h"
#include "batch/sum_job.h"
#include "batch/types.h"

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
    fresh->layout_tag = spatiali_batch_tag();
    fresh->max_list_ids = desc->max_list_ids ? desc->max_list_ids : (uint64_t)1 << 28;
    fresh->memory.allocator = desc->allocator;
    *batch = fresh;
    return SPATIAL_OK;
}

SPATIAL_API void spatial_batch_destroy(spatial_batch *batch) {
    if (spatiali_check_batch(batch) < 0) return;
    spatiali_memory memory = batch->memory;
    spatiali_recycle_arena(&batch->arena, &memory.allocator, 0);
    spatiali_release_buffer(&memory, &batch->rows);
    spatiali_release_buffer(&memory, &batch->runs);
    spatiali_release_buffer(&memory, &batch->jobs);
    spatiali_release_buffer(&memory, &batch->scratch);
    spatiali_release_buffer(&memory, &batch->lists);
    spatiali_release(&memory.allocator, batch, sizeof *batch);
}

SPATIAL_API spatial_status spatial_batch_rebind(spatial_batch *batch, const spatial_allocator *allocator) {
    spatial_status status = spatiali_check_batch(batch);
    if (status == SPATIAL_OK) status = spatiali_rebind(&batch->memory, allocator);
    if (status == SPATIAL_OK) spatiali_drop_plan(batch);
    return status;
}

SPATIAL_API uint32_t spatial_batch_job_count(const spatial_batch *batch) {
    return spatiali_check_batch(batch) < 0 ? 0 : batch->plan.job_count;
}

/* A job that takes room in the arena does so only once. */
static void spatiali_run_job(void *context, uint32_t job) {
    spatial_batch *const batch = (spatial_batch *)context;
    spatiali_job *const state = (spatiali_job *)batch->jobs.data + job;
    const spatiali_plan_kind kind = batch->plan.kind;
    if (kind == SPATIALI_NEAREST_PLAN) spatiali_run_nearest(batch, job);
    if (kind == SPATIALI_SUM_PLAN) spatiali_run_sums(batch, job);
    if (state->has_run || spatiali_has_failed(batch)) return;
    state->has_run = true;
    if (kind == SPATIALI_LIST_PLAN) spatiali_run_lists(batch, job);
    if (kind == SPATIALI_PAIR_PLAN) spatiali_run_pairs(batch, job);
}

static spatial_status spatiali_batch_status(const spatial_batch *batch, bool tells_of_skips) {
    const spatial_status failure = spatiali_atomic_load(&batch->failure);
    return failure == SPATIAL_OK && batch->plan.skips && tells_of_skips ? (spatial_status)SPATIAL_SKIPPED : failure;
}

SPATIAL_API spatial_status spatial_batch_run_job(spatial_batch *batch, uint32_t job) {
    const spatial_status status = spatiali_check_batch(batch);
    if (status < 0) return status;
    if (job >= batch->plan.job_count) return SPATIAL_ERROR_ARGUMENT;
    spatiali_run_job(batch, job);
    return spatiali_batch_status(batch, job == 0);
}

SPATIAL_API spatial_status spatial_batch_run_on(spatial_batch *batch, const spatial_scheduler *scheduler) {
    const spatial_status status = spatiali_check_batch(batch);
    if (status < 0) return status;
    if (!spatiali_is_scheduler(scheduler)) return SPATIAL_ERROR_ARGUMENT;
    spatiali_run_jobs(scheduler, spatiali_run_job, batch, batch->plan.job_count);
    return spatiali_batch_status(batch, true);
}

SPATIAL_API spatial_status spatial_batch_run(spatial_batch *batch) { return spatial_batch_run_on(batch, NULL); }
