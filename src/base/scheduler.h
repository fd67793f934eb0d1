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

SPATIALI_INLINE uint32_t spatiali_chunk_count(const spatial_scheduler *scheduler, uint32_t rows) {
    return scheduler && rows >= SPATIALI_PARALLEL_ROWS ? SPATIALI_CHUNKS : 1;
}

SPATIALI_INLINE uint32_t spatiali_chunk_begin(uint32_t rows, uint32_t chunk, uint32_t chunk_count) {
    return (uint32_t)((uint64_t)rows * chunk / chunk_count);
}
