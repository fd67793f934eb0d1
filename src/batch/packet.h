#pragma once

/* ---- Packets: reading a job's askers sixteen at a time, and gathering the candidates that they share ---- */

#include "base/input.h"
#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/search_types.h"
#include "index/grid.h"
#include "index/partition.h"
#include "index/tile.h"
#include "query/query.h"
#include "query/walk.h"
#include "batch/types.h"

/* Steps through a job's packets. */
typedef struct spatiali_feeder {
    spatiali_packet packet;
    spatiali_record records[SPATIALI_TILE_SLOTS]; /* of the present run, unless its blocks are all askers */
    spatiali_record held[SPATIALI_LANES];         /* askers that a packet has handed back */
    spatiali_prefetcher prefetcher;
    const spatial_batch *batch;
    const spatiali_run *run, *end_run;
    uint32_t lane, done;              /* the run's next block, and its askers before that */
    uint32_t held_count, alone_count; /* the last of those held go in packets of one */
} spatiali_feeder;

/* Adds a column, `bytes` of each row, to those that are prefetched. Lines past the prefetcher's room are left out. */
SPATIALI_APART void spatiali_prefetch_column(spatiali_feeder *feeder, const void *data, size_t stride, size_t bytes) {
    spatiali_prefetcher *const prefetcher = &feeder->prefetcher;
    const size_t last = bytes - sizeof(uint32_t);
    if (feeder->batch->plan.askers.count <= SPATIALI_CACHED_ROWS) return;
    for (size_t at = 0; data && prefetcher->column_count < SPATIALI_PREFETCHED_COLUMNS; at += SPATIALI_CACHE_LINE) {
        prefetcher->data[prefetcher->column_count] = (const char *)data + (at < last ? at : last);
        prefetcher->stride[prefetcher->column_count++] = stride ? stride : bytes;
        if (at >= last) return;
    }
}

static void spatiali_prefetch_vectors(spatiali_feeder *feeder, const spatial_vectors *column) {
    spatiali_prefetch_column(feeder, column->x, column->stride, sizeof(float));
    if (column->stride > sizeof(float) && column->x) return; /* a struct is mostly one line */
    spatiali_prefetch_column(feeder, column->y, column->stride, sizeof(float));
    spatiali_prefetch_column(feeder, column->z, column->stride, sizeof(float));
}

static void spatiali_begin_feeding(spatiali_feeder *feeder, const spatial_batch *batch, uint32_t job) {
    const spatiali_query *const query = &batch->plan.query;
    spatiali_packet *const packet = &feeder->packet;
    feeder->batch = batch;
    feeder->run = (const spatiali_run *)batch->runs.data + spatiali_first_run(&batch->plan, job);
    feeder->end_run = (const spatiali_run *)batch->runs.data + spatiali_first_run(&batch->plan, job + 1);
    feeder->lane = feeder->done = feeder->held_count = feeder->alone_count = 0;
    feeder->prefetcher.row = feeder->prefetcher.end = NULL;
    feeder->prefetcher.column_count = 0;
    spatiali_prefetch_vectors(feeder, &batch->plan.askers.position);
    if (query->tests & SPATIALI_CONE) spatiali_prefetch_vectors(feeder, &batch->plan.askers.heading);
    packet->prefetcher = &feeder->prefetcher;
    packet->query = *query;
    for (uint32_t lane = 0; lane < SPATIALI_LANES; lane++) {
        for (uint32_t axis = 0; axis < 3; axis++) {
            packet->heading[axis][lane] = query->heading[axis];
            packet->half_size[axis][lane] = query->half_size[axis];
        }
        packet->cone_edge[lane] = query->cone_edge;
        packet->body_radius[lane] = query->body_radius;
        packet->layers[lane] = query->layers;
        packet->exclude[lane] = query->exclude;
    }
}

/* Writes a record of where each of some valid rows asks from. */
static void spatiali_read_askers(const spatiali_plan *plan, const uint32_t *rows, uint32_t count,
                                 spatiali_record *records) {
    if (plan->are_entities && !spatiali_has_vectors(&plan->askers.position)) {
        for (uint32_t i = 0; i < count; i++) {
            const spatiali_entity entity = spatiali_entity_at(&plan->grid->index, spatiali_place_of_row(plan, rows[i]));
            memcpy(records[i].position, entity.position, sizeof entity.position);
            records[i].row = rows[i];
        }
        return;
    }
    const float *const at = plan->query.lower;
    const spatial_vectors shared = {at, at + 1, at + 2, 0};
    const bool has_own = spatiali_has_vectors(&plan->askers.position);
    spatiali_cursor cursor = spatiali_cursor_at(has_own ? &plan->askers.position : &shared, 0);
    if (!has_own) cursor.stride[0] = cursor.stride[1] = cursor.stride[2] = 0;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t row = rows[i];
        SPATIALI_UNROLL
        for (uint32_t axis = 0; axis < 3; axis++) {
            memcpy(records[i].position + axis, cursor.axis[axis] + row * cursor.stride[axis], sizeof(float));
        }
        records[i].row = row;
    }
    for (uint32_t i = 0; plan->grid->settings.wraps && i < count; i++) {
        spatiali_wrap(&plan->grid->settings, records[i].position);
    }
}

static void spatiali_take_records(spatiali_packet *packet, const spatiali_record *records, uint32_t count) {
    for (size_t lane = 0; lane < count; lane++) {
        SPATIALI_UNROLL
        for (size_t axis = 0; axis < 3; axis++) packet->position[axis][lane] = records[lane].position[axis];
        packet->row[lane] = records[lane].row;
    }
    packet->count = count;
}

/* Gives the packet the next askers of the present run, which has some left. */
static void spatiali_take_askers(spatiali_feeder *feeder) {
    const spatiali_plan *const plan = &feeder->batch->plan;
    const spatiali_run *const run = feeder->run;
    const uint32_t *const rows = (const uint32_t *)feeder->batch->rows.data + run->begin + feeder->done;
    const uint32_t left = run[1].begin - run->begin - feeder->done;
    spatiali_packet *const packet = &feeder->packet;
    const bool has_tile = run->tile != SPATIAL_NONE;
    while (has_tile && run->counts[feeder->lane] == 0) feeder->lane++;
    const uint32_t lane = feeder->lane++, count = has_tile ? run->counts[lane] : spatiali_minu(left, SPATIALI_LANES);
    if (has_tile && plan->askers.count == plan->grid->totals.count && !spatiali_has_vectors(&plan->askers.position)) {
        memcpy(packet->position, spatiali_tile_at(&plan->grid->index, run->tile)->blocks[lane].position,
               sizeof packet->position);
        memcpy(packet->row, rows, sizeof packet->row);
        packet->count = count;
        return;
    }
    if (feeder->done == 0) spatiali_read_askers(plan, rows, left, feeder->records);
    if (feeder->done == 0 && !has_tile)
        spatiali_partition_tile(plan->grid->backend, feeder->records, left, SPATIALI_LANES);
    spatiali_take_records(packet, feeder->records + feeder->done, count);
}

/* One measure of the askers' bodies, from `given` if it is there, or else from the entities that they ask as. Returns
 * the largest. */
static float spatiali_read_sizes(const spatiali_plan *plan, const uint32_t *rows, const spatial_floats *given,
                                 uint32_t column, float *sizes) {
    const bool is_stored = !given && plan->grid->index.columns[column];
    float largest = 0;
    for (uint32_t lane = 0; lane < SPATIALI_LANES; lane++) {
        sizes[lane] = is_stored ? spatiali_float_of(spatiali_stored_word(&plan->grid->index, column,
                                                                         spatiali_place_of_row(plan, rows[lane])))
                      : given   ? spatiali_float_at(given, rows[lane], 0)
                                : 0;
        largest = spatiali_maxf(largest, sizes[lane]);
    }
    return largest;
}

static void spatiali_read_bodies(const spatiali_plan *plan, spatiali_packet *packet) {
    const spatial_askers *const askers = &plan->askers;
    if (askers->body_radius.data || plan->are_entities) {
        packet->query.body_radius =
            spatiali_read_sizes(plan, packet->row, askers->body_radius.data ? &askers->body_radius : NULL,
                                SPATIALI_RADIUS_COLUMN, packet->body_radius);
    }
    const bool has_own = spatiali_has_vectors(&askers->half_size);
    const bool are_boxes = has_own || (plan->are_entities && spatiali_has_halves(plan->grid, &plan->query));
    for (uint32_t axis = 0; are_boxes && axis < 3; axis++) {
        const spatial_floats given = spatiali_axis_of(&askers->half_size, axis);
        packet->query.half_size[axis] = spatiali_read_sizes(plan, packet->row, has_own ? &given : NULL,
                                                            SPATIALI_HALF_COLUMN + axis, packet->half_size[axis]);
    }
}

/* The columns that few batches have. The packet's query gets the widest of each. */
static void spatiali_read_columns(const spatiali_plan *plan, spatiali_packet *packet) {
    const spatial_askers *const askers = &plan->askers;
    const spatiali_query *const base = &plan->query;
    spatiali_query *const all = &packet->query;
    if ((base->tests & SPATIALI_SURFACE) || plan->kind == SPATIALI_NEAREST_PLAN || plan->given.score)
        spatiali_read_bodies(plan, packet);
    for (uint32_t lane = 0; askers->radius.data && lane < SPATIALI_LANES; lane++) {
        packet->limit[lane] = spatiali_minf(
            spatiali_limit_of(spatiali_float_at(&askers->radius, packet->row[lane], 0), base->tests), plan->most_limit);
        all->limit = spatiali_maxf(lane ? all->limit : -FLT_MAX, packet->limit[lane]);
    }
    for (uint32_t lane = 0; askers->layers.data && lane < SPATIALI_LANES; lane++) {
        packet->layers[lane] = spatiali_uint_at(&askers->layers, packet->row[lane], 0);
        all->layers = (lane ? all->layers : 0) | packet->layers[lane];
    }
    const spatial_uints *const excluded = askers->entity.data ? &askers->entity : &askers->exclude;
    for (uint32_t lane = 0; excluded->data && lane < SPATIALI_LANES; lane++) {
        packet->exclude[lane] = spatiali_uint_at(excluded, packet->row[lane], 0);
    }
}

static void spatiali_read_headings(const spatiali_plan *plan, spatiali_packet *packet) {
    const spatiali_cursor cursor = spatiali_cursor_at(&plan->askers.heading, 0);
    for (uint32_t lane = 0; lane < SPATIALI_LANES; lane++) {
        SPATIALI_UNROLL
        for (uint32_t axis = 0; axis < 3; axis++) {
            memcpy(packet->heading[axis] + lane, cursor.axis[axis] + packet->row[lane] * cursor.stride[axis],
                   sizeof(float));
        }
    }
    SPATIALI_RUN(plan->grid->backend, aim_packet, packet, plan->cone_edge);
}

/* Completes a packet that has its count, rows and positions. */
static void spatiali_load_packet(spatiali_feeder *feeder) {
    const uint32_t own_tests = SPATIALI_CONE | SPATIALI_ABOVE;
    const spatiali_plan *const plan = &feeder->batch->plan;
    spatiali_packet *const packet = &feeder->packet;
    for (size_t lane = packet->count; lane < SPATIALI_LANES; lane++) {
        for (size_t axis = 0; axis < 3; axis++) packet->position[axis][lane] = packet->position[axis][0];
        packet->row[lane] = packet->row[0];
    }
    spatiali_extent extent;
    SPATIALI_RUN(plan->grid->backend, bound_lanes, packet->position[0], SPATIALI_LANES, &extent);
    spatiali_read_vector(extent.lower, packet->query.lower);
    spatiali_read_vector(extent.upper, packet->query.upper);
    const float limit = packet->query.limit = spatiali_minf(plan->query.limit, plan->most_limit);
    for (uint32_t lane = 0; lane < SPATIALI_LANES; lane++) packet->limit[lane] = limit;
    if (plan->given.flags & SPATIAL_EXCLUDE_ROW) memcpy(packet->exclude, packet->row, sizeof packet->exclude);
    if ((plan->query.tests & SPATIALI_CONE) && spatiali_has_vectors(&plan->askers.heading)) {
        spatiali_read_headings(plan, packet);
    }
    spatiali_read_columns(plan, packet);
    packet->query.tests = plan->query.tests & ~own_tests;
    spatiali_simplify(plan->grid, &packet->query);
    packet->tests = packet->query.tests | (plan->query.tests & own_tests);
    if (!plan->askers.layers.data) packet->tests &= ~(uint32_t)SPATIALI_LAYERS;
}

/* Each packet fetches 16 rows of the next run. What the last one left is fetched now. */
SPATIALI_INLINE void spatiali_advance_prefetcher(spatiali_feeder *feeder) {
    const spatiali_run *const runs = (const spatiali_run *)feeder->batch->runs.data;
    const uint32_t *const rows = (const uint32_t *)feeder->batch->rows.data;
    const uint32_t ahead = feeder->run[1].begin + feeder->done, end = runs[feeder->batch->plan.run_count].begin;
    if (feeder->prefetcher.column_count == 0) return;
    while (feeder->prefetcher.row != feeder->prefetcher.end) spatiali_prefetch_next(&feeder->prefetcher);
    feeder->prefetcher.row = rows + spatiali_minu(ahead, end);
    feeder->prefetcher.end = rows + spatiali_minu(ahead + SPATIALI_LANES, end);
}

/* Loads the job's next packet, from the askers that were handed back if there are any. False at the end. */
static bool spatiali_next_packet(spatiali_feeder *feeder) {
    if (spatiali_is_stale(&feeder->batch->plan)) return false;
    if (feeder->held_count > 0) {
        const uint32_t count = feeder->alone_count > 0 ? 1 : feeder->held_count;
        feeder->alone_count -= feeder->alone_count > 0;
        feeder->held_count -= count;
        spatiali_take_records(&feeder->packet, feeder->held + feeder->held_count, count);
    } else {
        if (feeder->run < feeder->end_run && feeder->done == feeder->run[1].begin - feeder->run->begin) {
            feeder->run++;
            feeder->lane = feeder->done = 0;
        }
        if (feeder->run == feeder->end_run) return false;
        spatiali_advance_prefetcher(feeder);
        spatiali_take_askers(feeder);
        feeder->done += feeder->packet.count;
    }
    spatiali_load_packet(feeder);
    return true;
}

SPATIALI_INLINE spatiali_record spatiali_record_of_lane(const spatiali_packet *packet, uint32_t lane) {
    const spatiali_record record = {{packet->position[0][lane], packet->position[1][lane], packet->position[2][lane]},
                                    packet->row[lane]};
    return record;
}

/* Has the packet's askers come again, one at a time. */
static void spatiali_scatter_packet(spatiali_feeder *feeder) {
    feeder->alone_count = feeder->packet.count;
    for (uint32_t lane = 0; lane < feeder->packet.count; lane++)
        feeder->held[feeder->held_count++] = spatiali_record_of_lane(&feeder->packet, lane);
}

/* Askers are alike when they look in the same layers, and their limits are within this factor. */
#define SPATIALI_ALIKE_LIMITS 4

/* Leaves in the packet the asker that looks farthest and those like it. The rest come next. False if all are alike. */
static bool spatiali_narrow_packet(spatiali_feeder *feeder) {
    const spatiali_packet *const packet = &feeder->packet;
    spatiali_record alike[SPATIALI_LANES];
    uint32_t widest = 0, count = 0;
    while (packet->limit[widest] < packet->query.limit) widest++;
    const float least = spatiali_minf(packet->limit[widest] / SPATIALI_ALIKE_LIMITS, packet->limit[widest]);
    for (uint32_t lane = 0; lane < packet->count; lane++) {
        const bool is_alike = packet->limit[lane] >= least && packet->layers[lane] == packet->layers[widest];
        *(is_alike ? alike + count++ : feeder->held + feeder->held_count++) = spatiali_record_of_lane(packet, lane);
    }
    if (count == packet->count) return false;
    spatiali_take_records(&feeder->packet, alike, count);
    spatiali_load_packet(feeder);
    return true;
}

/* With fewer blocks in reach than this, even askers that are not alike do better together. */
#define SPATIALI_CHEAP_BLOCKS 48

/* spatiali_next_packet, for askers that will each test every candidate. It also lists the first of their blocks. */
static bool spatiali_next_sharing_packet(spatiali_feeder *feeder, spatiali_walk *walk) {
    const spatial_grid *const grid = feeder->batch->plan.grid;
    if (!spatiali_next_packet(feeder)) return false;
    do {
        spatiali_begin_walk(walk, &grid->index);
    } while (spatiali_walk_on(grid, &feeder->packet.query, SPATIALI_WALK_BLOCKS, walk) >= SPATIALI_CHEAP_BLOCKS &&
             spatiali_narrow_packet(feeder));
    return true;
}

/* Makes a copy of a packet's query into what one of its askers would ask by itself. */
SPATIALI_INLINE void spatiali_ask_as_lane(const spatiali_packet *packet, uint32_t lane, spatiali_query *query) {
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        query->lower[axis] = query->upper[axis] = packet->position[axis][lane];
        query->heading[axis] = packet->heading[axis][lane];
        query->half_size[axis] = packet->half_size[axis][lane];
    }
    query->tests = packet->query.tests | packet->tests;
    query->cone_edge = packet->cone_edge[lane];
    query->limit = packet->limit[lane];
    query->body_radius = packet->body_radius[lane];
    query->layers = packet->layers[lane];
    query->exclude = packet->exclude[lane];
}
