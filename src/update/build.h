#pragma once

/* ---- Building: many entities at once ----
 *
 * The positions are read into records, and those of each class are partitioned so that each 256 are a tile. Until a
 * tile is filled, its memory serves as the sort's temporary. The first cuts are shared between threads chunk by chunk,
 * and the ranges that they leave are jobs. */

#include "base/allocator.h"
#include "base/input.h"
#include "base/numbers.h"
#include "base/pages.h"
#include "base/scheduler.h"
#include "kernels/types.h"
#include "index/classes.h"
#include "index/grid.h"
#include "index/id_map.h"
#include "index/partition.h"
#include "index/storage.h"
#include "index/tile.h"
#include "update/reader.h"
#include "update/rows.h"

SPATIALI_STATIC_ASSERT(a_tile_holds_its_temporary, SPATIALI_SORT_BYTES <= sizeof(spatiali_tile) / SPATIALI_TILE_SLOTS);

/* A range becomes a job when it holds at most this fraction of the records. A smaller one suits more cores, and takes
 * more cuts in chunks, each of which waits for all threads three times. */
#define SPATIALI_JOB_FRACTION 12

typedef struct spatiali_builder {
    spatial_grid *grid;
    const spatiali_attributes *attributes;
    const spatial_scheduler *scheduler;
    spatiali_record *records; /* of the class in hand */
    uint32_t size_class, first_tile;
    spatiali_histogram *histograms;
    bool jobs_map_ids; /* threads may share the id map's array, but not its hash tables */
    uint32_t range_count;
    spatiali_range ranges[SPATIALI_MOST_BUILD_JOBS];
} spatiali_builder;

SPATIALI_INLINE uint32_t spatiali_first_tile_of(const spatiali_builder *builder, const spatiali_range *range) {
    return builder->first_tile + (uint32_t)(range->records - builder->records) / SPATIALI_TILE_SLOTS;
}

static void spatiali_build_range(void *context, uint32_t job) {
    const spatiali_builder *const builder = (const spatiali_builder *)context;
    const spatiali_range *const range = builder->ranges + job;
    spatial_grid *const grid = builder->grid;
    uint32_t number = spatiali_first_tile_of(builder, range);
    const spatiali_sorter sorter = {grid->backend, spatiali_tile_at(&grid->index, number), NULL, NULL};
    spatiali_partition(&sorter, range, SPATIALI_LANES);
    for (uint32_t begin = 0; begin < range->count; begin += SPATIALI_TILE_SLOTS, number++) {
        spatiali_fill_tile(&grid->index, grid->backend, number, range->records + begin,
                           spatiali_minu(range->count - begin, SPATIALI_TILE_SLOTS), SPATIALI_LANES,
                           builder->attributes);
        spatiali_tile_at(&grid->index, number)->kind = (uint8_t)builder->size_class;
        if (builder->jobs_map_ids) spatiali_map_tile(&grid->ids, &grid->index, number);
    }
}

static void spatiali_build_queued(spatiali_builder *builder) {
    spatiali_run_every_job(builder->scheduler, spatiali_build_range, builder, builder->range_count);
    builder->range_count = 0;
}

/* Makes the cuts that spatiali_partition would, so the scheduler changes nothing but who makes them. */
static void spatiali_queue_range(spatiali_builder *builder, const spatiali_range *range) {
    const spatial_grid *const grid = builder->grid;
    if (range->count <=
            spatiali_maxu(grid->totals.count / SPATIALI_JOB_FRACTION, SPATIALI_LANES * SPATIALI_TILE_SLOTS) ||
        (range->depth > 0 && range->count < SPATIALI_PARALLEL_ROWS)) {
        if (builder->range_count == SPATIALI_MOST_BUILD_JOBS) spatiali_build_queued(builder);
        builder->ranges[builder->range_count++] = *range;
        return;
    }
    const spatiali_sorter sorter = {grid->backend,
                                    spatiali_tile_at(&grid->index, spatiali_first_tile_of(builder, range)),
                                    builder->scheduler, builder->histograms};
    spatiali_cuts cuts;
    spatiali_cut(&sorter, range, SPATIALI_LANES, SPATIALI_MAX_PARTS, &cuts);
    for (uint32_t i = 0; i < cuts.part_count; i++) {
        const spatiali_range part = spatiali_part_of(range, &cuts, i);
        spatiali_queue_range(builder, &part);
    }
}

SPATIALI_INLINE uint64_t spatiali_histogram_bytes(const spatial_scheduler *scheduler, uint32_t count) {
    return spatiali_chunk_count(scheduler, count) > 1 ? SPATIALI_CHUNKS * sizeof(spatiali_histogram) : 0;
}

SPATIALI_INLINE spatiali_room spatiali_room_to_build(const spatiali_totals *totals) {
    return spatiali_room_for(totals, spatiali_tiles_for(totals->count, totals->columns),
                             totals->count <= SPATIALI_LANES);
}

/* Replaces the contents with some records. The totals are theirs, and the id map has room for them and no others. */
static void spatiali_rebuild(spatial_grid *grid, spatiali_record *records, const spatiali_attributes *attributes,
                             const spatial_scheduler *scheduler, spatiali_histogram *histograms) {
    if (grid->totals.count == 0) {
        spatiali_free_all_tiles(grid);
        return;
    }
    spatiali_refresh_index(grid);
    memset(&grid->usage, 0, sizeof grid->usage);
    const spatiali_classes classes =
        spatiali_classify(records, grid->totals.count, attributes, (spatiali_record *)grid->index.tiles[0]);

    spatiali_builder builder;
    builder.grid = grid;
    builder.attributes = attributes;
    builder.scheduler = scheduler;
    builder.histograms = histograms;
    builder.jobs_map_ids = !scheduler || !attributes->id.data || !grid->ids.shards.data;
    builder.range_count = 0;
    for (uint32_t i = 0; i < SPATIALI_MOST_CLASSES; i++) {
        const spatiali_range all = spatiali_whole_range(records + classes.at[i], classes.at[i + 1] - classes.at[i]);
        if (all.count == 0) continue;
        builder.records = all.records;
        builder.size_class = classes.size_class[i];
        builder.first_tile = grid->usage.tile_count;
        grid->usage.tile_count += spatiali_divide_up(all.count, SPATIALI_TILE_SLOTS);
        spatiali_queue_range(&builder, &all);
        spatiali_build_queued(&builder);
    }
    for (uint32_t number = 0; !builder.jobs_map_ids && number < grid->usage.tile_count; number++) {
        spatiali_map_tile(&grid->ids, &grid->index, number);
    }
    spatiali_start_bvh(grid);
    spatiali_note_flat_axes(grid);
}

/* ---- The public calls ---- */

/* Describes where the parts' attributes can be found by row. Those of several parts are joined in `words`, which has
 * room for each column that some part has; while it is null, this only tells which those are. */
SPATIALI_APART spatiali_attributes spatiali_join_attributes(const spatial_entities *parts, uint32_t part_count,
                                                            uint32_t *words) {
    spatiali_attributes all = {{NULL, 0}, {{NULL, 0}}};
    for (uint32_t i = 0; i < part_count; i++) {
        const spatiali_attributes own = spatiali_attributes_of(parts + i);
        if (parts[i].count > 0 && own.id.data) all.id = own.id;
        for (uint32_t column = 0; parts[i].count > 0 && column < SPATIALI_COLUMN_COUNT; column++) {
            if (own.column[column].data) all.column[column] = own.column[column];
        }
    }
    if (part_count == 1 || !words) return all;
    const spatial_uints ids = {all.id.data ? words : NULL, 0};
    for (uint32_t i = 0, first = 0; ids.data && i < part_count; first += parts[i++].count) {
        for (uint32_t row = 0; row < parts[i].count; row++) *words++ = spatiali_uint_at(&parts[i].id, row, first + row);
    }
    all.id = ids;
    for (uint32_t left = spatiali_columns_in(&all); left; left &= left - 1) {
        const uint32_t column = spatiali_lowest_bit(left);
        const spatial_uints joined = {words, 0};
        for (const spatial_entities *part = parts; part < parts + part_count; part++) {
            const spatiali_attributes own = spatiali_attributes_of(part);
            for (uint32_t row = 0; row < part->count; row++) *words++ = spatiali_attribute_at(&own, column, row);
        }
        all.column[column] = joined;
    }
    return all;
}

/* What is needed beside the records to fill the tiles. */
typedef struct spatiali_accepted {
    spatiali_attributes attributes;
    spatiali_histogram *histograms;
} spatiali_accepted;

/* The part of a build that can fail. It leaves a record for each row, and a grid with their totals, the `settings` and
 * room for at least `least_blocks`, whose tiles must now be filled. */
static spatial_status spatiali_accept_rows(spatial_grid *grid, const spatiali_settings *settings,
                                           const spatial_entities *parts, uint32_t part_count, uint32_t count,
                                           uint32_t least_blocks, const spatial_scheduler *scheduler,
                                           spatiali_accepted *accepted, uint32_t *bad_row) {
    spatiali_attributes attributes = spatiali_join_attributes(parts, part_count, NULL);
    const uint32_t columns =
        (uint32_t)(attributes.id.data != NULL) + spatiali_count_bits(spatiali_columns_in(&attributes));
    const uint64_t record_bytes = (uint64_t)count * sizeof(spatiali_record);
    const uint64_t histogram_bytes = spatiali_histogram_bytes(scheduler, count);
    const uint64_t column_bytes = part_count > 1 ? (uint64_t)count * columns * sizeof(uint32_t) : 0;
    spatiali_reservation reservation;
    spatiali_begin_reservation(&reservation, &grid->memory);
    void *const records =
        spatiali_reserve(&reservation, &grid->records, record_bytes + histogram_bytes + column_bytes, 0);
    if (reservation.has_failed) return SPATIAL_ERROR_MEMORY;
    char *const past_records = count > 0 ? (char *)records + record_bytes : NULL;
    if (column_bytes > 0) {
        attributes = spatiali_join_attributes(parts, part_count, (uint32_t *)(past_records + histogram_bytes));
    }

    spatiali_verdict verdict = spatiali_check_attributes(&attributes, count);
    if (attributes.id.data) spatiali_check_repeats(&attributes.id, (uint32_t *)records, &verdict);
    spatiali_reader reader = {parts, *settings, NULL, (spatiali_record *)records, verdict.row, 0, {{0, 0, 0}}};
    spatiali_read_rows(&reader, scheduler, &verdict);
    if (verdict.status < 0) {
        spatiali_cancel(&reservation);
        return spatiali_report_verdict(&verdict, bad_row);
    }

    const bool overwrites_ids =
        spatiali_ids_are_rows(&grid->totals) && spatiali_ids_are_rows(&verdict.totals) && count >= grid->totals.count;
    spatiali_reserve_ids(&reservation, &grid->ids, parts, part_count, count, false);
    const uint32_t built_blocks = spatiali_room_to_build(&verdict.totals).block_count;
    const spatiali_room room = {spatiali_maxu(built_blocks, least_blocks), verdict.totals.columns};
    spatiali_reserve_room(&reservation, grid, room, built_blocks);
    /* Before the commit, which may release the tiles that tell which ids there are. */
    if (!overwrites_ids && !reservation.has_failed) spatiali_forget_all_ids(grid);
    if (!spatiali_commit_change(&reservation, grid)) return SPATIAL_ERROR_MEMORY;
    if (spatiali_ids_are_rows(&verdict.totals)) spatiali_shorten_direct(&grid->ids, count);
    grid->settings = *settings;
    grid->totals = verdict.totals;
    accepted->attributes = attributes;
    accepted->histograms = (spatiali_histogram *)past_records;
    return SPATIAL_OK;
}

SPATIAL_API spatial_status spatial_build_parts(spatial_grid *grid, const spatial_entities *parts, uint32_t part_count,
                                               const spatial_scheduler *scheduler, uint32_t *bad_row) {
    uint32_t count = 0;
    spatial_status status = spatiali_check_parts(grid, parts, part_count, &count, bad_row);
    if (status < 0) return status;
    if (!spatiali_is_scheduler(scheduler)) return SPATIAL_ERROR_ARGUMENT;
    for (uint32_t i = 0; i < part_count; i++) {
        if (parts[i].count > 0 && !spatiali_has_vectors(&parts[i].position)) return SPATIAL_ERROR_ARGUMENT;
    }
    const spatiali_settings settings = grid->settings;
    spatiali_accepted accepted;
    status = spatiali_accept_rows(grid, &settings, parts, part_count, count, 0, scheduler, &accepted, bad_row);
    if (status == SPATIAL_OK)
        spatiali_rebuild(grid, (spatiali_record *)grid->records.data, &accepted.attributes, scheduler,
                         accepted.histograms);
    return status;
}

SPATIAL_API spatial_status spatial_build(spatial_grid *grid, const spatial_entities *entities, uint32_t *bad_row) {
    return spatial_build_parts(grid, entities, 1, NULL, bad_row);
}
