#pragma once

/* ---- Arrivals and departures of one entity ----
 *
 * It goes to the nearest block with room, in a tile of its class. Each change is charged to its tile's
 * budget, which pays for sorting the tile again. */

#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/types.h"
#include "index/bounds.h"
#include "index/bvh.h"
#include "index/grid.h"
#include "index/id_map.h"
#include "index/storage.h"
#include "index/tile.h"
#include "update/homes.h"
#include "update/resort.h"

/* What changes cost in steps, besides the growth of a box. These make a tile notice blocks that shrink or thin out. */
#define SPATIALI_MOVE_STEPS (1.0f / 256)
#define SPATIALI_DEPARTURE_STEPS (1.0f / 16)
#define SPATIALI_MOST_ARRIVAL_STEPS 2.0f /* sorting would not bring a far stray any closer */

/* A tile whose blocks hold fewer each is sorted into fewer blocks. More keep scans, copies and snapshots shorter. */
#define SPATIALI_THIN_BLOCK 7

/* A tile with fewer entities hands them to its neighbours. More saves memory, and stretches those neighbours. */
#define SPATIALI_DRAINED 16
/* So does one with fewer than this, to those that hold less than twice as many: a world that empties keeps few tiles,
 * and the rim of a crowd keeps its own. */
#define SPATIALI_SPARSE 48
SPATIALI_STATIC_ASSERT(a_split_tile_is_not_drained,
                       SPATIALI_SPLIT_COUNT / SPATIALI_SPLIT_LEAVES - SPATIALI_SPLIT_LEAVES >= SPATIALI_DRAINED);

/* Reserves the columns, what an arrival at `home` may need, and a tile more if it is `spare`. */
static void spatiali_reserve_arrival(spatiali_reservation *reservation, spatial_grid *grid, uint32_t home,
                                     uint32_t columns, bool spare) {
    const uint32_t count = home == SPATIAL_NONE ? SPATIALI_SPLIT_COUNT : spatiali_tile_at(&grid->index, home)->count;
    const uint32_t taken = (uint32_t)(count >= SPATIALI_SPLIT_COUNT) + spare;
    if (taken == 0 && count != SPATIALI_LANES && columns == grid->totals.columns) return;
    const spatiali_room room = {grid->totals.count > 0 ? (grid->usage.tile_count + taken) * SPATIALI_LANES : 1,
                                columns};
    spatiali_reserve_room(reservation, grid, room, 0);
}

/* An axis stays flat only while every extent lies in the plane, so that no move within one can leave it. */
SPATIALI_INLINE void spatiali_note_extent(spatiali_totals *totals, const spatiali_extent *extent) {
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        totals->is_flat[axis] &=
            (extent->lower[axis] >= totals->flat_at[axis]) & (extent->upper[axis] <= totals->flat_at[axis]);
    }
}

static void spatiali_arrive(spatial_grid *grid, uint32_t number, spatial_id id, const spatiali_entity *entity,
                            bool may_split) {
    spatiali_tile *const tile = spatiali_tile_at(&grid->index, number);
    const spatiali_bounds own = spatiali_bounds_of(id, entity);
    spatiali_note_extent(&grid->totals, &own.extent);
    uint32_t open = 0; /* the blocks that are neither empty nor full */
    SPATIALI_UNROLL
    for (uint32_t lane = 0; lane < SPATIALI_LANES; lane++)
        open |= (uint32_t)(tile->block_counts[lane] % SPATIALI_LANES != 0) << lane;
    if (!open || tile->resort_budget <= 0) {
        spatiali_resort(grid, number, id, entity, may_split);
        return;
    }
    float d2;
    const uint32_t lane = SPATIALI_RUN(grid->backend, nearest_lane, &tile->boxes, open, entity->position, &d2);
    const uint32_t place = (number * SPATIALI_LANES + lane) * SPATIALI_LANES + tile->block_counts[lane]++;
    tile->count++;
    spatiali_put_entity(&grid->index, place, id, entity);
    spatiali_set_place(&grid->ids, id, place);

    spatiali_bounds bounds = spatiali_get_lane(&tile->boxes, lane);
    const float girth = spatiali_girth(&bounds.extent);
    spatiali_merge(&bounds, &own);
    spatiali_set_lane(&tile->boxes, lane, &bounds);
    const float steps = spatiali_product(spatiali_girth(&bounds.extent) - girth, tile->steps_per_unit);
    tile->resort_budget -= spatiali_minf(steps, SPATIALI_MOST_ARRIVAL_STEPS);
    spatiali_enlarge(&grid->index, tile, &own);
}

/* An arrival that has been reserved for. With no `home` it gets a tile of its own, after all others. */
static void spatiali_move_in(spatial_grid *grid, uint32_t home, uint32_t size_class, spatial_id id,
                             const spatiali_entity *entity) {
    if (home != SPATIAL_NONE) {
        spatiali_arrive(grid, home, id, entity, true);
        return;
    }
    SPATIALI_ALIGNED spatiali_staging_room room;
    spatiali_staging staging = spatiali_staging_in(&room, 1, grid->totals.columns);
    spatiali_stage(&staging, id, entity);
    home = spatiali_take_tile(grid, size_class);
    spatiali_reload(grid, home, &staging, 0, 1);
    if (grid->index.root == SPATIAL_NONE) {
        spatiali_start_bvh(grid);
    } else {
        spatiali_replace_tile(grid, spatiali_last_tile(&grid->index), home);
    }
    spatiali_note_flat_axes(grid);
}

/* Makes a block's bounds tight, and those above it if they would change much. */
static void spatiali_refit_block(spatial_grid *grid, uint32_t block) {
    spatiali_tile *const tile = spatiali_tile_at(&grid->index, block / SPATIALI_LANES);
    const spatiali_bounds before = spatiali_get_lane(&tile->boxes, block % SPATIALI_LANES);
    spatiali_measure_block(&grid->index, grid->backend, block);
    const spatiali_bounds after = spatiali_get_lane(&tile->boxes, block % SPATIALI_LANES);
    const float steps = (spatiali_girth(&before.extent) - spatiali_girth(&after.extent)) * tile->steps_per_unit;
    const bool is_alike =
        steps <= 1 && spatiali_covers_attributes(&after, &before) && spatiali_covers_attributes(&before, &after);
    if (is_alike || tile->count == 0) return;
    tile->extent = spatiali_union(&tile->boxes, tile->lane_count).extent;
    spatiali_refit(&grid->index, block / SPATIALI_LANES | SPATIALI_TILE_BIT);
}

/* The entity's own id stays in the map. */
static void spatiali_take_out(spatial_grid *grid, uint32_t place) {
    spatiali_tile *const tile = spatiali_tile_of(&grid->index, place);
    spatiali_prefetch_head(tile);
    spatiali_prefetch_block(tile->blocks + place / SPATIALI_LANES % SPATIALI_LANES);
    spatiali_vacate(&grid->index, &grid->ids, place);
    tile->resort_budget -= SPATIALI_DEPARTURE_STEPS;
    spatiali_refit_block(grid, place / SPATIALI_LANES);
}

/* Hands a tile's entities to others, for as long as those have room. */
static void spatiali_drain(spatial_grid *grid, uint32_t number) {
    const spatiali_tile *const tile = spatiali_tile_at(&grid->index, number);
    for (uint32_t lane = 0; lane < tile->lane_count; lane++) {
        while (tile->block_counts[lane] > 0) {
            const uint32_t place = (number * SPATIALI_LANES + lane) * SPATIALI_LANES + tile->block_counts[lane] - 1;
            const uint32_t most = tile->count < SPATIALI_DRAINED ? SPATIALI_SPLIT_COUNT : 2 * SPATIALI_SPARSE;
            const spatial_id id = spatiali_id_at(&grid->index, place);
            const spatiali_entity entity = spatiali_entity_at(&grid->index, place);
            const uint32_t home = spatiali_choose_tile(grid, entity.position, spatiali_class_in(tile), number);
            if (home == SPATIAL_NONE || spatiali_tile_at(&grid->index, home)->count >= most) return;
            spatiali_arrive(grid, home, id, &entity, false);
            spatiali_take_out(grid, place);
        }
    }
}

/* What a tile that has lost an entity may need. None of it allocates, but it may move any entity and any tile. */
static void spatiali_after_departure(spatial_grid *grid, uint32_t number) {
    const spatiali_tile *const tile = spatiali_tile_at(&grid->index, number);
    if (tile->count < SPATIALI_SPARSE) spatiali_drain(grid, number);
    if (grid->totals.count == 0) {
        spatiali_free_all_tiles(grid);
    } else if (tile->count == 0) {
        spatiali_replace_tile(grid, number, SPATIAL_NONE);
        spatiali_free_tile(grid, number);
    } else if (tile->resort_budget <= -SPATIALI_RESORT_STEPS / 2 ||
               tile->count < (tile->lane_count - 1) * SPATIALI_THIN_BLOCK) {
        spatiali_resort(grid, number, SPATIAL_NONE, NULL, false);
    }
}

/* To another tile, or with SPATIAL_NONE to a new one. There is room for that. */
SPATIALI_APART void spatiali_transfer(spatial_grid *grid, uint32_t place, const spatiali_entity *entity, uint32_t home,
                                      uint32_t size_class) {
    /* In this order, because an arrival may build the BVH again, which no tile in it may be empty for. */
    spatiali_move_in(grid, home, size_class, spatiali_id_at(&grid->index, place), entity);
    spatiali_take_out(grid, place);
    spatiali_after_departure(grid, place / SPATIALI_TILE_SLOTS);
}
