#pragma once

/* ---- The caller's scheduler ---- */

#include "base/numbers.h"

/* A long array is shared out in this many chunks: more suit more cores, and each costs a histogram in a sort. */
#define SPATIALI_CHUNKS 32
/* Below this many rows, waking other threads costs more than it saves. */
#define SPATIALI_PARALLEL_ROWS 32768

SPATIALI_INLINE bool spatiali_is_scheduler(const spatial_scheduler *scheduler) { return !scheduler || scheduler->run; }

static void spatiali_run_jobs(const spatial_scheduler *scheduler, spatial_job_fn *job, void *context, uint32_t count) {
    if (scheduler && count > 1) {
        scheduler->run(scheduler->user, job, context, count);
        return;
    }
    for (uint32_t i = 0; i < count; i++) job(context, i);
}

#define SPATIALI_MOST_BUILD_JOBS 128

typedef struct spatiali_roll_call {
    spatial_job_fn *job;
    void *context;
    bool has_run[SPATIALI_MOST_BUILD_JOBS];
} spatiali_roll_call;

static void spatiali_run_once(void *context, uint32_t job) {
    spatiali_roll_call *const roll = (spatiali_roll_call *)context;
    if (!roll->has_run[job]) roll->job(roll->context, job);
    roll->has_run[job] = true;
}

/* For jobs that change a grid, which cannot be left half done: it runs itself any that the scheduler leaves out. */
SPATIALI_APART void spatiali_run_every_job(const spatial_scheduler *scheduler, spatial_job_fn *job, void *context,
                                           uint32_t count) {
    SPATIAL_ASSERT(count <= SPATIALI_MOST_BUILD_JOBS);
    spatiali_roll_call roll = {job, context, {false}};
    spatiali_run_jobs(scheduler, spatiali_run_once, &roll, count);
    spatiali_run_jobs(NULL, spatiali_run_once, &roll, count);
}

SPATIALI_INLINE uint32_t spatiali_chunk_count(const spatial_scheduler *scheduler, uint32_t rows) {
    return scheduler && rows >= SPATIALI_PARALLEL_ROWS ? SPATIALI_CHUNKS : 1;
}

SPATIALI_INLINE uint32_t spatiali_chunk_begin(uint32_t rows, uint32_t chunk, uint32_t chunk_count) {
    return (uint32_t)((uint64_t)rows * chunk / chunk_count);
}
