#pragma once

/* ---- The live index: one entity at a time ----
 *
 * A full tile splits, a worn one is sorted again, and a sparse one hands its entities to its neighbours. So no
 * change touches the entities of more than a few tiles, unless the id map must grow. */

#include "base/input.h"
#include "base/numbers.h"
#include "kernels/types.h"
#include "index/bvh.h"
#include "index/cell_grid.h"
#include "index/grid.h"
#include "index/id_map.h"
#include "index/partition.h"
#include "index/tile.h"
#include "update/choose_tile.h"

#define SPATIALI_FULL 1920  /* a tile splits here: its last few holes would be far from most arrivals */
#define SPATIALI_SPARSE 680 /* and dissolves here: higher saves memory, but tiles then dissolve and split more */

/* Copies a tile's entities to the scratch. */
static spatiali_record *spatiali_unload(spatial_grid *grid, const spatiali_tile *tile,
                                        spatiali_attributes *attributes) {
    spatiali_unloaded *const unloaded = (spatiali_unloaded *)grid->scratch.data;
    const uint32_t end = spatiali_end_slot(tile);
    const bool detailed = spatiali_has_attributes(grid);
    for (uint32_t slot = 0, count = 0; slot < end; slot++) {
        const spatial_entity entity = spatiali_entity_at(tile, slot, detailed);
        const spatiali_record record = {{entity.position[0], entity.position[1], entity.position[2]}, slot};
        unloaded->records[count] = record;
        unloaded->id[slot] = SPATIALI_AT(tile, id, slot);
        unloaded->body_radius[slot] = entity.body_radius;
        unloaded->layers[slot] = entity.layers;
        count += unloaded->id[slot] != SPATIAL_NONE;
    }
    const spatiali_attributes columns = {
        {unloaded->id, 0}, {detailed ? unloaded->body_radius : NULL, 0}, {detailed ? unloaded->layers : NULL, 0}};
    *attributes = columns;
    return unloaded->records;
}

/* A tile that has seen changes will see more, so it gets holes: more make arrivals cheaper and queries dearer. */
static void spatiali_reload(spatial_grid *grid, spatiali_tile *tile, const spatiali_record *records, uint32_t count,
                            const spatiali_attributes *attributes) {
    const uint32_t spare = spatiali_minu(count / 4, SPATIALI_TILE_SLOTS - count);
    spatiali_sort_tile(grid->backend, tile, records, count, attributes, spare, grid->settings.cell_size, &grid->ids);
}

static void spatiali_refresh(spatial_grid *grid, spatiali_tile *tile) {
    spatiali_attributes attributes;
    const spatiali_record *const records = spatiali_unload(grid, tile, &attributes);
    spatiali_reload(grid, tile, records, tile->count, &attributes);
    spatiali_refit(&grid->tree, tile);
}

SPATIALI_INLINE void spatiali_wear(spatial_grid *grid, spatiali_tile *tile, int32_t wear) {
    tile->resort_budget -= wear;
    if (tile->resort_budget < 0) spatiali_refresh(grid, tile);
}

static bool spatiali_split(spatial_grid *grid, spatiali_tile *tile) {
    if (grid->tree.tile_count == SPATIALI_MAX_TILES || !spatiali_reserve_tiles(grid, grid->tree.tile_count + 1)) {
        return false;
    }
    spatiali_tile *const half = spatiali_take_tile(grid);
    spatiali_attributes attributes;
    spatiali_record *const records = spatiali_unload(grid, tile, &attributes);
    const uint32_t count = tile->count, cut = spatiali_bisect(grid->backend, records, count, 2, count / 16 * 9);
    spatiali_reload(grid, tile, records, cut, &attributes);
    spatiali_reload(grid, half, records + cut, count - cut, &attributes);
    if (!spatiali_bvh_insert(&grid->tree, half, tile)) spatiali_build_bvh(&grid->tree, records);
    return true;
}

/* The same, but with a free slot. Null when memory runs out. */
static spatiali_tile *spatiali_home_with_room(spatial_grid *grid, const float position[3],
                                              const spatiali_tile *leaving) {
    for (;;) {
        spatiali_tile *const tile = spatiali_home(grid, position, NULL);
        if (tile->count < SPATIALI_FULL || tile == leaving) return tile;
        if (!spatiali_split(grid, tile)) return NULL;
    }
}

static void spatiali_arrive(spatial_grid *grid, spatiali_tile *tile, spatial_id id, const spatial_entity *entity) {
    const bool detailed = spatiali_has_attributes(grid);
    const uint32_t slot =
        spatiali_open_slot(tile, spatiali_cell_of(&tile->layout, entity->position), detailed, &grid->ids);
    spatiali_put(tile, slot, id, entity, detailed, &grid->ids);
    tile->count++;
    const spatiali_bounds *const bounds = &tile->bounds;
    const bool outside = !spatiali_holds(&bounds->extent, entity->position);
    if (outside || entity->body_radius > bounds->body_radius || (entity->layers & ~bounds->layers)) {
        spatiali_bvh_enlarge(&grid->tree, tile, entity);
    }
    spatiali_wear(grid, tile, SPATIALI_WEAR_OF_TURNOVER + (outside ? SPATIALI_WEAR_OF_GROWTH : 0));
}

SPATIALI_INLINE void spatiali_vacate(spatiali_tile *tile, uint32_t slot) {
    spatiali_make_hole(tile, slot);
    tile->count--;
}

/* Shrinks the bounds at once when a slot held a tile's largest body or the last of a layer, lest such an entity
 * slow every tile that it has passed through. Usually another like it is only a few slots on. */
static void spatiali_lose_attributes(spatial_grid *grid, spatiali_tile *tile, uint32_t slot, float body_radius,
                                     uint32_t layers) {
    const float wanted = body_radius < tile->bounds.body_radius ? 0 : body_radius;
    const uint32_t end = spatiali_end_slot(tile);
    float largest = 0;
    for (uint32_t left = end; left > 0 && (largest < wanted || layers != 0);
         left--, slot = slot + 1 == end ? 0 : slot + 1) {
        if (SPATIALI_AT(tile, id, slot) == SPATIAL_NONE) continue;
        largest = spatiali_maxf(largest, tile->slots.body_radius[slot]);
        layers &= ~tile->slots.layers[slot];
    }
    if (largest >= wanted && layers == 0) return;
    if (largest < wanted) tile->bounds.body_radius = largest;
    tile->bounds.layers &= ~layers;
    spatiali_refit(&grid->tree, tile);
}

/* Makes an empty tile a spare. The last tile takes its number. */
static void spatiali_retire(spatial_grid *grid, spatiali_tile *tile) {
    spatiali_bvh *const tree = &grid->tree;
    const bool patched = spatiali_bvh_remove(tree, tile);
    spatiali_tile *const last = tree->tiles[--tree->tile_count];
    if (last != tile) {
        tree->tiles[last->index] = tile;
        tree->tiles[tile->index] = last;
        last->index = tile->index;
        tree->nodes[last->parent / SPATIALI_BLOCK].child[last->parent % SPATIALI_BLOCK] = last->index;
        spatiali_index_tile(grid, last);
    }
    if (!patched) spatiali_build_bvh(tree, (spatiali_record *)grid->scratch.data);
}

/* A sparse tile gives away a few entities whenever it loses one, where that needs no split: removal cannot fail. */
static void spatiali_drain(spatial_grid *grid, spatiali_tile *tile) {
    uint32_t slot = spatiali_pick(spatiali_scramble(tile->count), spatiali_end_slot(tile));
    for (uint32_t given = 0; given < 16 && tile->count > 0; given++) {
        slot = spatiali_next_slot(tile, slot, false);
        if (slot == SPATIAL_NONE) slot = spatiali_next_slot(tile, 0, false);
        const spatial_entity entity = spatiali_entity_at(tile, slot, spatiali_has_attributes(grid));
        spatiali_tile *const home = spatiali_home(grid, entity.position, tile);
        if (home->count >= SPATIALI_FULL) return;
        spatiali_arrive(grid, home, SPATIALI_AT(tile, id, slot), &entity);
        spatiali_vacate(tile, slot);
    }
}

static void spatiali_depart(spatial_grid *grid, spatiali_tile *tile, uint32_t slot) {
    spatiali_vacate(tile, slot);
    if (spatiali_has_attributes(grid)) {
        spatiali_lose_attributes(grid, tile, slot, tile->slots.body_radius[slot], tile->slots.layers[slot]);
    }
    if (tile->count < SPATIALI_SPARSE && grid->tree.tile_count > 1) spatiali_drain(grid, tile);
    if (tile->count == 0) {
        spatiali_retire(grid, tile);
    } else {
        spatiali_wear(grid, tile, SPATIALI_WEAR_OF_TURNOVER);
    }
}

/* A move out of the tile's bounds, and perhaps to another tile. */
SPATIALI_APART spatial_status spatiali_relocate(spatial_grid *grid, spatiali_tile *tile, uint32_t slot, spatial_id id,
                                                float x, float y, float z) {
    const float position[3] = {x, y, z};
    spatiali_tile *const home = spatiali_home_with_room(grid, position, tile);
    if (!home) return SPATIAL_ERROR_MEMORY;
    spatial_entity entity = spatiali_entity_at(tile, slot, spatiali_has_attributes(grid));
    memcpy(entity.position, position, sizeof position);
    if (home == tile) spatiali_vacate(tile, slot);
    spatiali_arrive(grid, home, id, &entity);
    if (home != tile) spatiali_depart(grid, tile, slot);
    return SPATIAL_OK;
}

SPATIALI_APART spatial_status spatiali_change_cell(spatial_grid *grid, spatiali_tile *tile, uint32_t slot,
                                                   uint32_t cell, spatial_id id, float x, float y, float z) {
    const bool detailed = spatiali_has_attributes(grid);
    const spatial_entity old = spatiali_entity_at(tile, slot, detailed);
    const spatial_entity entity = {{x, y, z}, old.body_radius, old.layers};
    spatiali_make_hole(tile, slot);
    spatiali_put(tile, spatiali_open_slot(tile, cell, detailed, &grid->ids), id, &entity, detailed, &grid->ids);
    spatiali_wear(grid, tile, SPATIALI_WEAR_OF_MOVE);
    return SPATIAL_OK;
}

SPATIALI_INLINE spatial_status spatiali_move(spatial_grid *grid, spatial_id id, uint32_t place,
                                             const float position[3]) {
    spatiali_tile *const tile = spatiali_tile_at(grid, place);
    const uint32_t slot = place % SPATIALI_TILE_SLOTS, cell = spatiali_cell_of(&tile->layout, position);
    const float x = position[0], y = position[1], z = position[2];
    if (!spatiali_holds(&tile->bounds.extent, position)) return spatiali_relocate(grid, tile, slot, id, x, y, z);
    const bool stays = slot - tile->start[cell] < (uint32_t)(tile->start[cell + 1] - tile->start[cell]);
    if (!stays || tile->resort_budget <= 0) return spatiali_change_cell(grid, tile, slot, cell, id, x, y, z);
    spatiali_set_position(tile, slot, position);
    tile->resort_budget -= SPATIALI_WEAR_OF_MOVE;
    return SPATIAL_OK;
}

static bool spatiali_insert_first(spatial_grid *grid, spatial_id id, const float position[3]) {
    if (!spatiali_reserve_tiles(grid, 1)) return false;
    const spatiali_record record = {{position[0], position[1], position[2]}, id};
    const spatiali_attributes none = {{NULL, 0}, {NULL, 0}, {NULL, 0}};
    spatiali_tile *const tile = spatiali_take_tile(grid);
    if (spatiali_has_attributes(grid)) spatiali_clear_attributes(tile);
    spatiali_reload(grid, tile, &record, 1, &none);
    spatiali_build_bvh(&grid->tree, (spatiali_record *)grid->scratch.data);
    return true;
}

static spatial_status spatiali_insert(spatial_grid *grid, spatial_id id, float x, float y, float z) {
    const float position[3] = {x, y, z};
    if (grid->totals.count == SPATIAL_MAX_COUNT) return SPATIAL_ERROR_LIMIT;
    if (id >= grid->ids.direct_count && !spatiali_can_hash(&grid->ids, 1)) {
        const bool dense = id < spatiali_dense_ids(grid->totals.count);
        if (!spatiali_reserve_ids(grid, dense ? id + 1 : 0, !dense)) return SPATIAL_ERROR_MEMORY;
    }
    if (grid->totals.count == 0) {
        if (!spatiali_insert_first(grid, id, position)) return SPATIAL_ERROR_MEMORY;
    } else {
        spatiali_tile *const home = spatiali_home_with_room(grid, position, NULL);
        if (!home) return SPATIAL_ERROR_MEMORY;
        const spatial_entity entity = {{position[0], position[1], position[2]}, 0, 1};
        spatiali_arrive(grid, home, id, &entity);
    }
    grid->totals.count++;
    grid->totals.id_sum += id;
    return SPATIAL_OK;
}

static void spatiali_set_attributes(spatial_grid *grid, uint32_t place, const spatial_entity *entity) {
    grid->totals.has_bodies |= spatiali_bits_of(entity->body_radius) != 0;
    grid->totals.has_layers |= entity->layers != 1;
    spatiali_tile *const tile = spatiali_tile_at(grid, place);
    const uint32_t slot = place % SPATIALI_TILE_SLOTS;
    const spatial_entity old = spatiali_entity_at(tile, slot, true);
    spatiali_put_attributes(tile, slot, entity);
    if (entity->body_radius > tile->bounds.body_radius || (entity->layers & ~tile->bounds.layers)) {
        spatiali_bvh_enlarge(&grid->tree, tile, entity);
    }
    spatiali_lose_attributes(grid, tile, slot, old.body_radius, old.layers);
}

SPATIALI_INLINE spatial_status spatiali_check_change(const spatial_grid *grid, spatial_id id, float position[3]) {
    const spatial_status status = spatiali_check_grid(grid);
    if (status < 0) return status;
    if (id == SPATIAL_NONE) return SPATIAL_ERROR_ARGUMENT;
    return spatiali_accept_position(&grid->settings, position) ? SPATIAL_OK : SPATIAL_ERROR_POSITION;
}

SPATIAL_API spatial_status spatial_add(spatial_grid *grid, spatial_id id, float x, float y, float z) {
    float position[3] = {x, y, z};
    const spatial_status status = spatiali_check_change(grid, id, position);
    if (status < 0) return status;
    if (spatiali_place_of(&grid->ids, id) != SPATIAL_NONE) return SPATIAL_ERROR_DUPLICATE_ID;
    return spatiali_insert(grid, id, position[0], position[1], position[2]);
}

SPATIALI_APART spatial_status spatiali_update(spatial_grid *grid, spatial_id id, float x, float y, float z) {
    float position[3] = {x, y, z};
    const spatial_status status = spatiali_check_change(grid, id, position);
    if (status < 0) return status;
    const uint32_t place = spatiali_place_of(&grid->ids, id);
    if (place == SPATIAL_NONE) return spatiali_insert(grid, id, position[0], position[1], position[2]);
    return spatiali_move(grid, id, place, position);
}

/* The usual case needs no stack frame, which lets the CPU overlap the cache misses of more calls. */
SPATIAL_API spatial_status spatial_update(spatial_grid *grid, spatial_id id, float x, float y, float z) {
    const float position[3] = {x, y, z};
    if (spatiali_check_grid(grid) == SPATIAL_OK && id < grid->ids.direct_count && !grid->settings.wraps &&
        spatiali_is_position(position)) {
        const uint32_t place = spatiali_place_of(&grid->ids, id);
        if (place != SPATIAL_NONE && !spatiali_tile_at(grid, place)->layout.is_graded) {
            return spatiali_move(grid, id, place, position);
        }
    }
    return spatiali_update(grid, id, x, y, z);
}

SPATIAL_API spatial_status spatial_remove(spatial_grid *grid, spatial_id id) {
    uint32_t place = 0;
    const spatial_status status = spatiali_find(grid, id, &place);
    if (status < 0) return status;
    spatiali_forget_id(&grid->ids, id);
    grid->totals.count--;
    grid->totals.id_sum -= id;
    spatiali_depart(grid, spatiali_tile_at(grid, place), place % SPATIALI_TILE_SLOTS);
    return SPATIAL_OK;
}

SPATIAL_API spatial_status spatial_set_body_radius(spatial_grid *grid, spatial_id id, float body_radius) {
    uint32_t place = 0;
    const spatial_status status = spatiali_find(grid, id, &place);
    if (status < 0) return status;
    if (!spatiali_is_body_radius(body_radius)) return SPATIAL_ERROR_RADIUS;
    spatial_entity entity = spatiali_entity_in(grid, place);
    entity.body_radius = body_radius;
    spatiali_set_attributes(grid, place, &entity);
    return SPATIAL_OK;
}

SPATIAL_API spatial_status spatial_set_layers(spatial_grid *grid, spatial_id id, uint32_t layers) {
    uint32_t place = 0;
    const spatial_status status = spatiali_find(grid, id, &place);
    if (status < 0) return status;
    spatial_entity entity = spatiali_entity_in(grid, place);
    entity.layers = layers;
    spatiali_set_attributes(grid, place, &entity);
    return SPATIAL_OK;
}
