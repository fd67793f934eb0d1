#pragma once

/* ---- Plans: checking the askers, and dividing them into jobs ---- */

#include "base/allocator.h"
#include "base/input.h"
#include "base/numbers.h"
#include "kernels/types.h"
#include "index/bvh.h"
#include "index/grid.h"
#include "index/id_map.h"
#include "index/partition.h"
#include "index/tile.h"
#include "query/nearest.h"
#include "query/query.h"
#include "batch/nearest_job.h"
#include "batch/types.h"

static bool spatiali_are_batch_flags(const spatial_grid *grid, const spatial_query *query,
                                     const spatial_askers *askers) {
    if (query->flags & ~(SPATIALI_SINGLE_FLAGS | SPATIAL_EXCLUDE_ROW)) return false;
    if (query->flags & SPATIAL_EXCLUDE_ROW) {
        return !askers->exclude.data && grid->totals.count == askers->count && spatiali_ids_are_rows(&grid->totals);
    }
    return !(query->flags & SPATIAL_PAIRS_ONCE) || askers->exclude.data || query->exclude != SPATIAL_NONE;
}

/* The first row from `row` on with a bad value in one of the columns that are not vectors, or `end`. */
static uint32_t spatiali_first_bad_scalar(const spatiali_plan *plan, uint32_t row, uint32_t end) {
    const spatial_askers *const askers = &plan->askers;
    const uint32_t flags = plan->query.flags;
    if (!askers->radius.data && !askers->body_radius.data && !(flags & SPATIAL_PAIRS_ONCE)) return end;
    while (row < end && spatiali_is_radius(spatiali_float_at(&askers->radius, row, 1), flags) &&
           spatiali_is_body_radius(spatiali_float_at(&askers->body_radius, row, 0)) &&
           !((flags & SPATIAL_PAIRS_ONCE) && spatiali_uint_at(&askers->exclude, row, 0) == SPATIAL_NONE)) {
        row++;
    }
    return row;
}

/* The first invalid row from `row` on, or the count. It looks a stretch at a time, so that no column is read far
 * past another's bad row. */
static uint32_t spatiali_first_bad_row(const spatiali_plan *plan, uint32_t row) {
    const spatial_askers *const askers = &plan->askers;
    for (uint32_t stretch = 4, end = row; row == end && end < askers->count;
         stretch = spatiali_minu(2 * stretch, 512)) {
        end = spatiali_minu(row + stretch, askers->count);
        const uint32_t placed = spatiali_first_above(&askers->position, row, end, SPATIAL_MAX_COORDINATE);
        row = spatiali_first_bad_scalar(plan, row, spatiali_first_above(&askers->heading, row, placed, FLT_MAX));
    }
    return row;
}

/* Writes a record for each valid row, and empty slots for each other. Returns the number of records. */
static uint32_t spatiali_read_askers(const spatiali_plan *plan, uint32_t bad_row, spatiali_record *records) {
    uint32_t count = 0;
    for (uint32_t row = 0;; row = bad_row + 1, bad_row = spatiali_first_bad_row(plan, row)) {
        spatiali_read_positions(&plan->grid->settings, &plan->askers.position, row, bad_row, records + count);
        count += bad_row - row;
        if (bad_row == plan->askers.count) break;
        if (plan->matches) spatiali_clear_matches(spatiali_row_of(plan, bad_row), plan->k);
    }
    if (!spatiali_has_vectors(&plan->askers.position)) {
        for (uint32_t i = 0; i < count; i++) memcpy(records[i].position, plan->probe.lower, sizeof records->position);
    }
    return count;
}

/* A small batch gets smaller jobs, so that it still has several. */
static uint32_t spatiali_job_capacity(uint32_t asker_count) {
    return spatiali_minu(spatiali_maxu(asker_count / 8 / SPATIALI_BLOCK * SPATIALI_BLOCK, SPATIALI_JOB_ASKERS / 4),
                         SPATIALI_JOB_ASKERS);
}

static uint32_t spatiali_jobs_for(uint32_t asker_count, uint32_t capacity) {
    return spatiali_divide_up(asker_count, capacity / 5 * 4);
}

static uint32_t spatiali_most_jobs(uint32_t asker_count) {
    return spatiali_jobs_for(asker_count, SPATIALI_JOB_ASKERS / 4);
}

static void spatiali_make_jobs(spatial_batch *batch, uint32_t begin, uint32_t count, uint32_t job_count,
                               uint32_t capacity) {
    if (job_count == 1) {
        const spatiali_job job = {NULL, NULL, 0, begin, count, false};
        ((spatiali_job *)batch->jobs.data)[batch->plan.job_count++] = job;
        return;
    }
    const uint32_t cut = spatiali_bisect(batch->plan.grid->backend, (spatiali_record *)batch->records.data + begin,
                                         count, job_count, capacity);
    spatiali_make_jobs(batch, begin, cut, job_count / 2, capacity);
    spatiali_make_jobs(batch, begin + cut, count - cut, job_count - job_count / 2, capacity);
}

/* Whether the askers are the grid's entities and, by a sample, stand about where it has them. */
static bool spatiali_follows_grid(const spatiali_plan *plan) {
    const spatial_grid *const grid = plan->grid;
    if (!(plan->query.flags & SPATIAL_EXCLUDE_ROW) || !spatiali_has_vectors(&plan->askers.position)) return false;
    for (uint32_t i = 0; i < 16; i++) {
        const uint32_t row = spatiali_pick(spatiali_scramble(i), plan->askers.count);
        const uint32_t place = spatiali_place_of(&grid->ids, row);
        const spatial_entity entity = spatiali_entity_in(grid, place);
        const float spacing = spatiali_tile_at(grid, place)->layout.density.spacing;
        float position[3];
        spatiali_vector_at(&plan->askers.position, row, position);
        spatiali_accept_position(&grid->settings, position);
        for (uint32_t axis = 0; axis < 3; axis++) {
            if (fabsf(position[axis] - entity.position[axis]) > spacing) return false;
        }
    }
    return true;
}

/* Such askers are in spatial order already: each job takes a share of a tile, and reads its own records. */
static void spatiali_make_jobs_of_tiles(spatial_batch *batch, uint32_t capacity) {
    const spatiali_bvh *const tree = &batch->plan.grid->tree;
    for (uint32_t i = 0, begin = 0; i < tree->tile_count; begin += tree->tiles[i++]->count) {
        const spatiali_tile *const tile = tree->tiles[i];
        const uint32_t parts = spatiali_divide_up(tile->count, capacity);
        const uint32_t share = spatiali_divide_up(tile->count, parts * SPATIALI_BLOCK) * SPATIALI_BLOCK;
        for (uint32_t skipped = 0; skipped < tile->count; skipped += share) {
            const spatiali_job job = {NULL, tile, skipped, begin + skipped, spatiali_minu(share, tile->count - skipped),
                                      false};
            ((spatiali_job *)batch->jobs.data)[batch->plan.job_count++] = job;
        }
    }
}

/* Checks the arguments and takes all the memory; the batch has no plan. */
static spatial_status spatiali_begin_plan(spatial_batch *batch, const spatial_grid *grid, const spatial_query *query,
                                          const spatial_askers *askers) {
    spatial_status status = spatiali_check_grid(grid);
    if (status < 0) return status;
    if (!query || !askers || !spatiali_is_zeroed(askers->reserved, sizeof askers->reserved)) {
        return SPATIAL_ERROR_ARGUMENT;
    }
    if (askers->count > SPATIAL_MAX_COUNT) return SPATIAL_ERROR_LIMIT;
    if (!spatiali_are_batch_flags(grid, query, askers)) return SPATIAL_ERROR_ARGUMENT;
    spatiali_plan *const plan = &batch->plan;
    status = spatiali_make_probe(grid, query, &plan->probe);
    if (status < 0) return status;
    plan->grid = grid;
    plan->query = *query;
    plan->askers = *askers;
    if (askers->layers.data) plan->probe.tests |= SPATIALI_LAYERS;
    if (query->fov_degrees < SPATIALI_WIDEST_CONE && spatiali_has_vectors(&askers->heading)) {
        plan->probe.tests |= SPATIALI_CONE;
        plan->cone_edge = spatiali_cone_edge(query->fov_degrees);
    }
    const uint64_t most_jobs = spatiali_most_jobs(askers->count);
    const bool has_room =
        spatiali_reserve(&batch->memory, &batch->records, (uint64_t)askers->count * sizeof(spatiali_record), 0) &&
        spatiali_reserve(&batch->memory, &batch->jobs, most_jobs * sizeof(spatiali_job), 0);
    return has_room ? SPATIAL_OK : SPATIAL_ERROR_MEMORY;
}

static spatial_status spatiali_finish_plan(spatial_batch *batch) {
    spatiali_plan *const plan = &batch->plan;
    if (plan->askers.count == 0) return SPATIAL_OK;
    const uint32_t bad_row = spatiali_first_bad_row(plan, 0), capacity = spatiali_job_capacity(plan->askers.count);
    plan->skips = bad_row < plan->askers.count;
    const bool tiles_fit =
        plan->grid->tree.tile_count + plan->askers.count / capacity <= spatiali_most_jobs(plan->askers.count);
    if (!plan->skips && tiles_fit && spatiali_follows_grid(plan)) {
        spatiali_make_jobs_of_tiles(batch, capacity);
    } else {
        const uint32_t count = spatiali_read_askers(plan, bad_row, (spatiali_record *)batch->records.data);
        spatiali_make_jobs(batch, 0, count, spatiali_maxu(spatiali_jobs_for(count, capacity), 1), capacity);
    }
    return plan->skips ? SPATIAL_SKIPPED : SPATIAL_OK;
}
