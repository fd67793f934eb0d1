#pragma once

/* ---- Sorting a tile again, with room to spare in each block, and splitting one that is too full for that ---- */

#include "base/numbers.h"
#include "kernels/types.h"
#include "index/bvh.h"
#include "index/grid.h"
#include "index/partition.h"
#include "index/storage.h"
#include "index/tile.h"
#include "update/staging.h"

/* Entities in a block after a sort, while the tile has blocks enough. More scan quicker, and take fewer arrivals. */
#define SPATIALI_RESORTED_BLOCK 13
/* A tile of this many is split when an arrival has it sorted. More save memory, and leave too little room. */
#define SPATIALI_SPLIT_COUNT 216
/* A split falls on one of this many equal shares: the middle, or the rim of a dense core. */
#define SPATIALI_SPLIT_LEAVES 8
SPATIALI_STATIC_ASSERT(a_full_tile_is_split, SPATIALI_SPLIT_COUNT < SPATIALI_TILE_SLOTS);

SPATIALI_APART void spatiali_reload(spatial_grid *grid, uint32_t number, const spatiali_staging *staging,
                                    uint32_t begin, uint32_t end) {
    const spatiali_attributes attributes = spatiali_staged_attributes(staging);
    const uint32_t count = end - begin;
    SPATIAL_ASSERT(count > 0);
    /* The smallest grids have room for one block only. */
    const uint32_t lanes =
        count <= SPATIALI_LANES ? 1 : spatiali_minu(spatiali_divide_up(count, SPATIALI_RESORTED_BLOCK), SPATIALI_LANES);
    const uint32_t per_block = spatiali_divide_up(count, lanes);
    SPATIAL_ASSERT(per_block > 0);
    spatiali_partition_tile(grid->backend, staging->records + begin, count, per_block);
    spatiali_fill_tile(&grid->index, grid->backend, number, staging->records + begin, count, per_block, &attributes);
    spatiali_map_tile(&grid->ids, &grid->index, number);
}

SPATIALI_APART uint32_t spatiali_split_records(spatial_backend backend, spatiali_record *records, uint32_t count) {
    SPATIALI_ALIGNED spatiali_tile_sort_room room;
    const spatiali_sorter sorter = {backend, &room, NULL, NULL};
    const spatiali_range range = spatiali_whole_range(records, count);
    spatiali_cuts cuts;
    spatiali_cut(&sorter, &range, spatiali_divide_up(count, SPATIALI_SPLIT_LEAVES), 2, &cuts);
    return cuts.at[1];
}

/* `newcomer` may be null. With `may_split`, room has been made for that. */
SPATIALI_APART void spatiali_resort(spatial_grid *grid, uint32_t number, spatial_id id, const spatiali_entity *newcomer,
                                    bool may_split) {
    spatiali_tile *const tile = spatiali_tile_at(&grid->index, number);
    SPATIALI_ALIGNED spatiali_staging_room room;
    spatiali_staging staging = spatiali_staging_in(&room, SPATIALI_STAGED_TILE, grid->totals.columns);
    const float least_girth = tile->least_girth;
    spatiali_stage_tile(&staging, &grid->index, number);
    if (newcomer) spatiali_stage(&staging, id, newcomer);
    const bool splits = may_split && staging.count > SPATIALI_SPLIT_COUNT;
    const uint32_t cut = splits ? spatiali_split_records(grid->backend, staging.records, staging.count) : staging.count;
    spatiali_reload(grid, number, &staging, 0, cut);
    if (!splits) {
        tile->least_girth = spatiali_minf(tile->least_girth, least_girth);
        spatiali_refit(&grid->index, number | SPATIALI_TILE_BIT);
        return;
    }
    const uint32_t twin = spatiali_take_tile(grid, tile->kind);
    spatiali_reload(grid, twin, &staging, cut, staging.count);
    spatiali_replace_tile(grid, number, twin);
}
