#pragma once

/* ---- Rollback: an exact copy, in time that follows what the source holds now ---- */

#include "base/allocator.h"
#include "base/numbers.h"
#include "kernels/types.h"
#include "index/grid.h"
#include "index/id_map.h"
#include "index/storage.h"
#include "index/tile.h"

/* The id map of a grid, less the end of its array if that is long and has no ids. */
static spatiali_id_map spatiali_ids_in_use(const spatial_grid *grid) {
    spatiali_id_map ids = grid->ids;
    if (ids.direct_count <= spatiali_dense_ids(grid->totals.count)) return ids;
    uint32_t ends[SPATIALI_LANES] = {0}, end = 0; /* the bitwise or of some numbers is at least the highest */
    for (uint32_t number = 0; number < grid->usage.tile_count; number++) {
        const spatiali_tile *const tile = spatiali_tile_at(&grid->index, number);
        for (const spatiali_block *block = tile->blocks; block < tile->blocks + tile->lane_count; block++) {
            SPATIALI_UNROLL
            for (uint32_t slot = 0; slot < SPATIALI_LANES; slot++) ends[slot] |= block->id[slot] + 1;
        }
    }
    for (uint32_t slot = 0; slot < SPATIALI_LANES; slot++) end |= ends[slot];
    spatiali_shorten_direct(&ids, end);
    return ids;
}

/* Whether copying a map word for word takes time that follows the entities. */
static bool spatiali_is_quick_to_copy(const spatiali_id_map *map, const spatiali_id_map *source, uint32_t count) {
    const uint64_t overwritten = map->hashed_count > 0 || source->hashed_count > 0 ? spatiali_hashed_words(map) : 0;
    return (spatiali_id_map_words(source) + overwritten) / SPATIALI_CLEARING_FRACTION <= count + SPATIALI_SHORT_ID_PAGE;
}

/* For mapping the source's ids one by one. */
static void spatiali_reserve_ids_of(spatiali_reservation *reservation, spatiali_id_map *map,
                                    const spatial_grid *source) {
    const uint32_t direct_count = spatiali_reserve_direct(reservation, map, spatiali_dense_ids(source->totals.count));
    uint32_t more[SPATIALI_SHARDS] = {0}, place = SPATIAL_NONE;
    for (spatial_id id; (id = spatiali_next_entity(source, &place)) != SPATIAL_NONE;)
        more[spatiali_shard_number(id)] += id >= direct_count;
    spatiali_reserve_hashed(reservation, map, more, false);
}

SPATIAL_API spatial_status spatial_copy(spatial_grid *grid, const spatial_grid *source) {
    spatial_status status = spatiali_check_grid(grid);
    if (status == SPATIAL_OK) status = spatiali_check_grid(source);
    if (status < 0 || grid == source) return status;
    const spatiali_id_map ids = spatiali_ids_in_use(source);
    const bool copies_ids = spatiali_is_quick_to_copy(&grid->ids, &ids, source->totals.count);
    spatiali_reservation reservation;
    spatiali_begin_reservation(&reservation, &grid->memory);
    spatiali_reserve_room(&reservation, grid, spatiali_room_in_use(source), 0);
    if (copies_ids) {
        spatiali_reserve_id_copy(&reservation, &grid->ids, &ids);
    } else {
        spatiali_reserve_ids_of(&reservation, &grid->ids, source);
        if (!reservation.has_failed) spatiali_forget_all_ids(grid); /* while its tiles tell which there are */
    }
    if (!spatiali_commit_change(&reservation, grid)) return SPATIAL_ERROR_MEMORY;
    grid->settings = source->settings;
    grid->totals = source->totals;
    grid->usage = source->usage;
    grid->density = source->density;
    grid->index.root = source->index.root;
    spatiali_refresh_index(grid);
    if (copies_ids) spatiali_copy_ids(&grid->ids, &ids);
    if (grid->usage.node_count > 0) {
        memcpy(grid->index.nodes, source->index.nodes, grid->usage.node_count * sizeof(spatiali_node));
    }
    for (uint32_t number = 0; number < grid->usage.tile_count; number++) {
        spatiali_copy_tile(&grid->index, number, &source->index, number);
        if (!copies_ids) spatiali_map_tile(&grid->ids, &grid->index, number);
    }
    return SPATIAL_OK;
}
