#pragma once

/* ---- Groups: ordering a job's askers, and gathering the candidates of sixteen at a time ---- */

#include "base/input.h"
#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/types.h"
#include "index/grid.h"
#include "index/partition.h"
#include "index/tile.h"
#include "query/query.h"
#include "query/traversal.h"
#include "batch/types.h"

/* Sorts by one axis, to within a bin. False, with nothing moved, when one bin would hold too many. */
static bool spatiali_sort_along(spatial_backend backend, spatiali_record *records, uint32_t count, uint32_t axis,
                                float lower, float length, spatiali_record *spare) {
    enum { most_bins = 64 };
    const uint32_t bin_count = spatiali_minu(count / 4, most_bins);
    spatiali_ruler ruler;
    memset(&ruler, 0, sizeof ruler);
    ruler.origin[axis] = lower;
    ruler.scale[axis] = (float)bin_count / length;
    ruler.last[axis] = (float)(bin_count - 1);
    ruler.step[axis] = 1;
    uint32_t bin_of[SPATIALI_JOB_ASKERS], next[most_bins] = {0};
    SPATIALI_RUN(backend, number_cells, records, count, &ruler, bin_of);
    for (uint32_t i = 0; i < count; i++) next[bin_of[i]]++;
    uint32_t fullest = 0;
    for (uint32_t bin = 0, before = 0; bin < bin_count; bin++) {
        const uint32_t population = next[bin];
        next[bin] = before;
        before += population;
        fullest = spatiali_maxu(fullest, population);
    }
    if (fullest > count / 4 + SPATIALI_BLOCK) return false;
    memcpy(spare, records, count * sizeof *records);
    for (uint32_t i = 0; i < count; i++) memcpy(records + next[bin_of[i]]++, spare + i, sizeof *records);
    return true;
}

/* Makes each SPATIALI_BLOCK records in a row about a cube: slabs first, then bars, then cubes. */
static void spatiali_form_packets(spatial_backend backend, spatiali_record *records, uint32_t count,
                                  spatiali_record *spare) {
    if (count <= SPATIALI_BLOCK) return;
    spatiali_extent extent;
    SPATIALI_RUN(backend, bound, records, count, &extent);
    const spatiali_shape shape = spatiali_shape_of(&extent);
    if (shape.length[0] < SPATIALI_THINNEST) return;
    const uint32_t packets = spatiali_divide_up(count, SPATIALI_BLOCK), axis = shape.axis[0];
    uint32_t dimensions;
    uint32_t parts = spatiali_maxu((uint32_t)(spatiali_cubes_along(&shape, (float)packets, &dimensions) + 0.5f), 2);
    if (!spatiali_sort_along(backend, records, count, axis, extent.lower[axis], shape.length[0], spare)) {
        parts = 2;
        spatiali_cut(backend, records, count, axis, packets / 2 * SPATIALI_BLOCK, packets / 2 * SPATIALI_BLOCK);
    }
    for (uint32_t part = 0, begin = 0; part < parts; part++) {
        const uint32_t end = spatiali_minu(packets * (part + 1) / parts * SPATIALI_BLOCK, count);
        spatiali_form_packets(backend, records + begin, end - begin, spare);
        begin = end;
    }
}

SPATIALI_INLINE void spatiali_prefetch_vector(const spatial_vectors *column, uint32_t row) {
    const size_t offset = (column->stride ? column->stride : sizeof(float)) * row;
    if (column->x) SPATIALI_PREFETCH((const char *)column->x + offset);
    if (column->y) SPATIALI_PREFETCH((const char *)column->y + offset);
    if (column->z) SPATIALI_PREFETCH((const char *)column->z + offset);
}

/* The ids of a job's share of a tile are its rows. The positions come from the askers all the same. */
static void spatiali_read_tile_askers(const spatiali_plan *plan, const spatiali_job *job, spatiali_record *records) {
    const spatial_vectors position = plan->askers.position;
    const uint32_t count = job->count;
    uint32_t slot = 0;
    for (uint32_t skipped = 0; skipped < job->skipped; slot++) {
        skipped += SPATIALI_AT(job->tile, id, slot) != SPATIAL_NONE;
    }
    for (uint32_t i = 0; i < count; slot++) {
        const spatial_id id = SPATIALI_AT(job->tile, id, slot);
        records[i].row = id;
        i += id != SPATIAL_NONE;
    }
    for (uint32_t i = 0; i < count; i++) spatiali_vector_at(&position, records[i].row, records[i].position);
    for (uint32_t i = 0; plan->grid->settings.wraps && i < count; i++) {
        spatiali_accept_position(&plan->grid->settings, records[i].position);
    }
}

/* Returns the job's records, in packets. */
static const spatiali_record *spatiali_begin_packets(const spatial_batch *batch, const spatiali_job *job,
                                                     spatiali_packet *packet) {
    const spatiali_plan *const plan = &batch->plan;
    spatiali_record *const records = (spatiali_record *)batch->records.data + job->begin;
    if (job->tile) spatiali_read_tile_askers(plan, job, records);
    /* The candidates' room is free as yet, and this use of it is all by memcpy. */
    spatiali_form_packets(plan->grid->backend, records, job->count, (spatiali_record *)&packet->gathered);
    for (uint32_t i = 0; i < SPATIALI_BLOCK; i++) packet->probes[i] = plan->probe;
    return records;
}

/* Fills the probes from the first of `count` records, and fetches the scattered headings of the next packet. */
static void spatiali_load_packet(const spatiali_plan *plan, const spatiali_record *records, uint32_t count,
                                 spatiali_packet *packet) {
    const spatial_askers *const askers = &plan->askers;
    const spatiali_query *const base = &plan->probe;
    const bool excludes_row = (plan->query.flags & SPATIAL_EXCLUDE_ROW) != 0;
    const bool aims = (base->tests & SPATIALI_CONE) && spatiali_has_vectors(&askers->heading);
    const bool has_columns =
        askers->radius.data || askers->body_radius.data || askers->layers.data || askers->exclude.data;
    packet->count = spatiali_minu(count, SPATIALI_BLOCK);
    for (uint32_t i = 0; i < packet->count; i++) {
        spatiali_query *const probe = packet->probes + i;
        const uint32_t row = packet->rows[i] = records[i].row;
        const uint32_t next_row = records[spatiali_minu(i + SPATIALI_BLOCK, count - 1)].row;
        spatiali_stand(probe, records[i].position);
        probe->limit = base->limit;
        probe->exclude = excludes_row ? row : base->exclude;
        if (aims) {
            float heading[3];
            spatiali_vector_at(&askers->heading, row, heading);
            spatiali_aim(probe, heading, plan->cone_edge);
            spatiali_prefetch_vector(&askers->heading, next_row);
        }
        if (has_columns) {
            if (askers->radius.data) {
                probe->limit = spatiali_limit_of(spatiali_float_at(&askers->radius, row, 0), base->tests);
            }
            probe->body_radius = spatiali_float_at(&askers->body_radius, row, base->body_radius);
            probe->layers = spatiali_uint_at(&askers->layers, row, base->layers);
            probe->exclude = spatiali_uint_at(&askers->exclude, row, probe->exclude);
        }
    }
}

/* Gathers all that any asker of the packet could find. False when that is too many to be worth sharing. */
static bool spatiali_gather_packet(const spatiali_plan *plan, spatiali_packet *packet) {
    const spatial_grid *const grid = plan->grid;
    spatiali_query all = packet->probes[0];
    for (uint32_t i = 1; i < packet->count; i++) {
        const spatiali_query *const probe = packet->probes + i;
        SPATIALI_UNROLL
        for (uint32_t axis = 0; axis < 3; axis++) {
            all.lower[axis] = spatiali_minf(all.lower[axis], probe->lower[axis]);
            all.upper[axis] = spatiali_maxf(all.upper[axis], probe->lower[axis]);
        }
        all.limit = spatiali_maxf(all.limit, probe->limit);
        all.body_radius = spatiali_maxf(all.body_radius, probe->body_radius);
        all.layers |= probe->layers;
    }
    spatiali_unwrap_if_clear(&all, grid);
    packet->tests = plan->askers.layers.data ? all.tests : all.tests & ~(uint32_t)SPATIALI_LAYERS;
    if (plan->matches && grid->totals.has_bodies) all.tests |= SPATIALI_BODIES;
    all.tests &= ~(uint32_t)SPATIALI_CONE; /* that is the first asker's */

    /* Askers that are far apart for their reach would walk all that lies between them, however little of it passes. */
    const spatiali_extent extent = {{all.lower[0], all.lower[1], all.lower[2]},
                                    {all.upper[0], all.upper[1], all.upper[2]}};
    const uint32_t most_blocks = 2 * SPATIALI_TILE_BLOCKS;
    uint32_t block_count = 0;
    spatiali_gathered *const gathered = &packet->gathered;
    gathered->count = 0;
    spatiali_walk walk;
    for (spatiali_begin_walk(&walk, grid); spatiali_advance(&walk, grid, &all, SPATIALI_WALK_BLOCKS);) {
        block_count += walk.block_count;
        if (block_count > most_blocks && spatiali_shape_of(&extent).length[0] > 3 * spatiali_reach(&all, 0)) {
            return false;
        }
        if (!SPATIALI_RUN(grid->backend, gather, grid->tree.tiles, walk.blocks, walk.block_count, &all, gathered)) {
            return false;
        }
    }
    const size_t end = gathered->count;
    for (size_t i = 0; i < SPATIALI_BLOCK; i++) {
        gathered->position[0][end + i] = SPATIALI_FAR;
        gathered->position[1][end + i] = gathered->position[2][end + i] = gathered->body_radius[end + i] = 0;
        gathered->id[end + i] = gathered->layers[end + i] = 0;
    }
    return true;
}
