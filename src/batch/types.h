#pragma once

/* ---- Batches: what a plan leaves for its jobs ----
 *
 * The plan divides the askers in space into jobs. A job divides its own into packets of SPATIALI_BLOCK, and
 * each packet walks the grid once, for all of its askers. */

#include "base/allocator.h"
#include "base/numbers.h"
#include "kernels/types.h"
#include "index/grid.h"
#include "index/tile.h"
#include "batch/list_arena.h"

#define SPATIALI_JOB_ASKERS 1024 /* at most: more shortens the plan, which is serial, and costs a job stack */

typedef struct spatiali_job {
    spatiali_chunk *fresh;     /* the chunks that it allocated */
    const spatiali_tile *tile; /* where its askers are listed, or null when the plan wrote their records */
    uint32_t skipped;          /* entities of the tile that earlier jobs have */
    uint32_t begin;            /* in the batch's records */
    uint32_t count;
    bool has_run;
} spatiali_job;

typedef struct spatiali_plan {
    const spatial_grid *grid;
    spatial_query query;
    spatial_askers askers;
    spatiali_query probe; /* of the query, with the tests that any row needs */
    float cone_edge;
    spatial_match *matches;
    uint32_t k;
    uint32_t job_count;
    uint32_t list_count; /* 0 in a plan for the nearest */
    bool skips;
} spatiali_plan;

struct spatial_batch {
    uint32_t layout; /* first in every release */
    int32_t failure; /* atomic: a status */
    uint64_t max_list_ids;
    spatiali_plan plan;
    spatiali_memory memory;
    spatiali_buffer records, jobs;
    spatiali_buffer lists; /* for each row null, or a pointer to its count, which its ids follow */
    spatiali_chunks chunks;
    spatiali_atomic_u64 listed_ids; /* atomic, and far from what jobs only read */
};

/* Askers that lie close together, and the candidates that they share. */
typedef struct spatiali_packet {
    spatiali_gathered gathered;
    spatiali_query probes[SPATIALI_BLOCK];
    uint32_t rows[SPATIALI_BLOCK];
    uint32_t count;
    uint32_t tests; /* those that the gathered candidates need */
} spatiali_packet;
