#pragma once

/* ---- The grid: its settings, its memory and its life ---- */

#include "base/allocator.h"
#include "base/input.h"
#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/types.h"
#include "index/bvh.h"
#include "index/id_map.h"
#include "index/tile.h"

/* Raise this with any change to what a grid or a batch stores, even one that keeps the sizes. */
#ifndef SPATIALI_LAYOUT_REVISION
#define SPATIALI_LAYOUT_REVISION 1
#endif

typedef struct spatiali_settings {
    float cell_size;
    float period[3];
    bool wraps;
} spatiali_settings;

/* What is known of the entities as a whole. */
typedef struct spatiali_totals {
    uint64_t id_sum; /* distinct ids have the least possible sum only when they are 0 to count - 1 */
    uint32_t count;
    bool has_bodies; /* whether one has had a body radius since the last build */
    bool has_layers; /* the same for layers other than 1 */
} spatiali_totals;

struct spatial_grid {
    uint32_t layout; /* first in every release */
    spatial_backend backend;
    spatiali_settings settings;
    spatiali_totals totals;
    spatiali_bvh tree;
    spatiali_ids ids;
    spatiali_memory memory;
    spatiali_buffer nodes, tiles; /* behind the tree's pointers */
    spatiali_buffer scratch;
    uint32_t owned_tiles; /* in use or spare */
};

/* The entities of one tile, on their way back into it. */
typedef struct spatiali_unloaded {
    spatiali_record records[SPATIALI_TILE_SLOTS];
    spatial_id id[SPATIALI_TILE_SLOTS];
    float body_radius[SPATIALI_TILE_SLOTS];
    uint32_t layers[SPATIALI_TILE_SLOTS];
} spatiali_unloaded;

SPATIALI_INLINE uint32_t spatiali_grid_layout(void) {
    const uint32_t sizes = (uint32_t)(sizeof(spatiali_tile) << 12 ^ sizeof(spatiali_node) << 6 ^ sizeof(spatial_grid));
    return spatiali_scramble(sizes) + SPATIALI_LAYOUT_REVISION;
}

SPATIALI_INLINE spatial_status spatiali_check_grid(const spatial_grid *grid) {
    if (!grid) return SPATIAL_ERROR_ARGUMENT;
    return grid->layout == spatiali_grid_layout() ? SPATIAL_OK : SPATIAL_ERROR_LAYOUT;
}

SPATIALI_INLINE bool spatiali_has_attributes(const spatial_grid *grid) {
    return grid->totals.has_bodies | grid->totals.has_layers;
}

SPATIALI_INLINE bool spatiali_ids_are_rows(const spatiali_totals *totals) {
    return totals->id_sum * 2 + totals->count == (uint64_t)totals->count * totals->count;
}

SPATIALI_INLINE spatiali_tile *spatiali_tile_at(const spatial_grid *grid, uint32_t place) {
    return grid->tree.tiles[place / SPATIALI_TILE_SLOTS];
}

SPATIALI_INLINE spatial_entity spatiali_entity_in(const spatial_grid *grid, uint32_t place) {
    return spatiali_entity_at(spatiali_tile_at(grid, place), place % SPATIALI_TILE_SLOTS,
                              spatiali_has_attributes(grid));
}

/* For the calls that take the id of an entity that must be there. */
SPATIALI_INLINE spatial_status spatiali_find(const spatial_grid *grid, spatial_id id, uint32_t *place) {
    const spatial_status status = spatiali_check_grid(grid);
    if (status < 0) return status;
    if (id == SPATIAL_NONE) return SPATIAL_ERROR_ARGUMENT;
    *place = spatiali_place_of(&grid->ids, id);
    return *place == SPATIAL_NONE ? SPATIAL_ERROR_UNKNOWN_ID : SPATIAL_OK;
}

static float spatiali_wrapped(float value, float period) {
    if (period <= 0 || (value >= 0 && value < period)) return value;
    value = fmodf(value, period);
    if (value < 0) value += period;
    return value < period ? value : 0;
}

/* Checks a caller's position and brings it into the periods. */
SPATIALI_INLINE bool spatiali_accept_position(const spatiali_settings *settings, float position[3]) {
    if (!spatiali_is_position(position)) return false;
    if (settings->wraps) {
        SPATIALI_UNROLL
        for (uint32_t axis = 0; axis < 3; axis++) {
            position[axis] = spatiali_wrapped(position[axis], settings->period[axis]);
        }
    }
    return true;
}

/* Writes a record for each row from `row` up to the first bad position, and returns that row or `end`. */
static uint32_t spatiali_read_positions(const spatiali_settings *settings, const spatial_vectors *position,
                                        uint32_t row, uint32_t end, spatiali_record *records) {
    const uint32_t first = row;
    for (spatiali_cursor cursor = spatiali_cursor_at(position, row); row < end; row++) {
        spatiali_record *const record = records + (row - first);
        if (spatiali_read_next(&cursor, record->position) > spatiali_bits_of(SPATIAL_MAX_COORDINATE)) break;
        record->row = row;
    }
    for (uint32_t i = 0; settings->wraps && i < row - first; i++) {
        spatiali_accept_position(settings, records[i].position);
    }
    return row;
}

static bool spatiali_accept_settings(float cell_size, const float period[3], spatiali_settings *settings) {
    bool valid = spatiali_is_setting(cell_size);
    settings->cell_size = fabsf(cell_size);
    settings->wraps = false;
    for (uint32_t axis = 0; axis < 3; axis++) {
        valid &= spatiali_is_setting(period[axis]);
        settings->period[axis] = fabsf(period[axis]);
        settings->wraps |= spatiali_magnitude(period[axis]) != 0;
    }
    return valid;
}

/* Makes room for `count` tiles, and for sorting any of them or planting their tree. */
static bool spatiali_reserve_tiles(spatial_grid *grid, uint32_t count) {
    if (count <= grid->owned_tiles) return true;
    spatiali_memory *const memory = &grid->memory;
    const uint64_t centre_bytes = (uint64_t)count * sizeof(spatiali_record);
    if (!spatiali_reserve(memory, &grid->scratch,
                          centre_bytes > sizeof(spatiali_unloaded) ? centre_bytes : sizeof(spatiali_unloaded), 0)) {
        return false;
    }
    if (!spatiali_reserve(memory, &grid->nodes, ((uint64_t)count + 1) * sizeof(spatiali_node),
                          grid->tree.node_count * sizeof(spatiali_node))) {
        return false;
    }
    grid->tree.nodes = (spatiali_node *)grid->nodes.data;
    if (!spatiali_reserve(memory, &grid->tiles, (uint64_t)count * sizeof(spatiali_tile *), grid->tiles.bytes)) {
        return false;
    }
    grid->tree.tiles = (spatiali_tile **)grid->tiles.data;
    while (grid->owned_tiles < count) {
        spatiali_tile *const tile = (spatiali_tile *)spatiali_allocate(&memory->allocator, sizeof *tile);
        if (!tile) return false;
        memset(tile, 0, sizeof *tile); /* kernels read every lane of a hole too */
        spatiali_clear_attributes(tile);
        memory->held_bytes += sizeof *tile;
        grid->tree.tiles[grid->owned_tiles++] = tile;
    }
    return true;
}

static spatiali_tile *spatiali_take_tile(spatial_grid *grid) {
    SPATIAL_ASSERT(grid->tree.tile_count < grid->owned_tiles);
    spatiali_tile *const tile = grid->tree.tiles[grid->tree.tile_count];
    tile->index = grid->tree.tile_count++;
    return tile;
}

/* For a grid that is about to get new contents. */
static void spatiali_replace_totals(spatial_grid *grid, const spatiali_totals *totals) {
    const bool had_attributes = spatiali_has_attributes(grid);
    grid->totals = *totals;
    if (!had_attributes || spatiali_has_attributes(grid)) return;
    for (uint32_t i = 0; i < grid->owned_tiles; i++) spatiali_clear_attributes(grid->tree.tiles[i]);
}

static void spatiali_index_tile(spatial_grid *grid, const spatiali_tile *tile) {
    for (uint32_t slot = 0; slot < spatiali_end_slot(tile); slot++) {
        const spatial_id id = SPATIALI_AT(tile, id, slot);
        if (id != SPATIAL_NONE) spatiali_set_place(&grid->ids, id, spatiali_place(tile, slot));
    }
}

/* Makes room for the ids below `direct_count`, and for `more` others. Growth indexes every entity again,
 * so it is by a good share of the whole. */
static bool spatiali_reserve_ids(spatial_grid *grid, uint32_t direct_count, uint32_t more) {
    spatiali_ids *const ids = &grid->ids;
    const uint32_t count = grid->totals.count;
    if (direct_count <= ids->direct_count && spatiali_can_hash(ids, more)) return true;
    direct_count =
        direct_count > ids->direct_count ? spatiali_dense_ids(spatiali_maxu(direct_count, count)) : ids->direct_count;
    uint32_t hashed_count = 0;
    for (uint32_t i = 0; i < ids->bucket_count; i++) {
        const spatial_id id = spatiali_buckets(ids)[i].id;
        hashed_count += id >= direct_count && id != SPATIAL_NONE;
    }
    const uint32_t bucket_count = hashed_count + more > 0 ? 3 * hashed_count + 2 * more + count / 16 + 64 : 0;
    if (!spatiali_resize_ids(ids, &grid->memory, direct_count, bucket_count)) return false;
    for (uint32_t i = 0; i < grid->tree.tile_count; i++) spatiali_index_tile(grid, grid->tree.tiles[i]);
    return true;
}

/* Visits every entity: start with `*place` at SPATIAL_NONE, and stop when the id is. */
SPATIALI_INLINE spatial_id spatiali_next_entity(const spatial_grid *grid, uint32_t *place) {
    for (++*place; *place / SPATIALI_TILE_SLOTS < grid->tree.tile_count; ++*place) {
        const spatiali_tile *const tile = spatiali_tile_at(grid, *place);
        const uint32_t slot = *place % SPATIALI_TILE_SLOTS;
        if (slot >= spatiali_end_slot(tile)) {
            *place |= SPATIALI_TILE_SLOTS - 1;
        } else if (SPATIALI_AT(tile, id, slot) != SPATIAL_NONE) {
            return SPATIALI_AT(tile, id, slot);
        }
    }
    return SPATIAL_NONE;
}

SPATIAL_API spatial_status spatial_create(const spatial_desc *desc, spatial_grid **grid) {
    if (!grid) return SPATIAL_ERROR_ARGUMENT;
    *grid = NULL;
    spatial_desc defaults;
    memset(&defaults, 0, sizeof defaults);
    if (!desc) desc = &defaults;

    spatial_grid fresh;
    memset(&fresh, 0, sizeof fresh);
    if (!spatiali_accept_settings(desc->cell_size, desc->period, &fresh.settings) ||
        !spatiali_is_allocator(&desc->allocator) || !spatiali_is_zeroed(desc->reserved, sizeof desc->reserved) ||
        desc->backend < SPATIAL_BACKEND_AUTO || desc->backend > SPATIAL_BACKEND_AVX512) {
        return SPATIAL_ERROR_ARGUMENT;
    }
    const spatial_backend best = spatiali_best_backend();
    if (desc->backend > best) return SPATIAL_ERROR_UNSUPPORTED;
    fresh.layout = spatiali_grid_layout();
    fresh.backend = desc->backend == SPATIAL_BACKEND_AUTO ? best : desc->backend;
    fresh.memory.allocator = desc->allocator;
    fresh.memory.held_bytes = sizeof fresh;

    *grid = (spatial_grid *)spatiali_allocate(&desc->allocator, sizeof fresh);
    if (!*grid) return SPATIAL_ERROR_MEMORY;
    **grid = fresh;
    return SPATIAL_OK;
}

SPATIAL_API void spatial_destroy(spatial_grid *grid) {
    if (spatiali_check_grid(grid) < 0) return;
    const spatiali_memory memory = grid->memory;
    for (uint32_t i = 0; i < grid->owned_tiles; i++) {
        spatiali_release(&memory.allocator, grid->tree.tiles[i], sizeof(spatiali_tile));
    }
    spatiali_release_buffer(&memory, &grid->tiles);
    spatiali_release_buffer(&memory, &grid->nodes);
    spatiali_release_buffer(&memory, &grid->scratch);
    spatiali_release_buffer(&memory, &grid->ids.buffer);
    spatiali_release(&memory.allocator, grid, sizeof *grid);
}

SPATIAL_API void spatial_reset(spatial_grid *grid) {
    if (spatiali_check_grid(grid) < 0) return;
    const spatiali_totals nobody = {0, 0, false, false};
    spatiali_replace_totals(grid, &nobody);
    grid->tree.tile_count = grid->tree.node_count = grid->tree.patch_count = 0;
    spatiali_clear_ids(&grid->ids);
}

SPATIAL_API spatial_status spatial_rebind(spatial_grid *grid, const spatial_allocator *allocator) {
    spatial_status status = spatiali_check_grid(grid);
    if (status == SPATIAL_OK) status = spatiali_rebind(&grid->memory, allocator);
    if (status < 0) return status;
    const spatial_backend best = spatiali_best_backend(); /* this build may have fewer than the last */
    if (grid->backend > best) grid->backend = best;
    return SPATIAL_OK;
}

SPATIAL_API uint32_t spatial_count(const spatial_grid *grid) {
    return spatiali_check_grid(grid) < 0 ? 0 : grid->totals.count;
}

SPATIAL_API spatial_backend spatial_get_backend(const spatial_grid *grid) {
    return spatiali_check_grid(grid) < 0 ? (spatial_backend)SPATIAL_BACKEND_SCALAR : grid->backend;
}

SPATIAL_API spatial_status spatial_get(const spatial_grid *grid, spatial_id id, spatial_entity *entity) {
    if (!entity) return SPATIAL_ERROR_ARGUMENT;
    memset(entity, 0, sizeof *entity);
    uint32_t place = 0;
    const spatial_status status = spatiali_find(grid, id, &place);
    if (status == SPATIAL_OK) *entity = spatiali_entity_in(grid, place);
    return status;
}

SPATIAL_API spatial_status spatial_get_statistics(const spatial_grid *grid, spatial_statistics *statistics) {
    if (!statistics) return SPATIAL_ERROR_ARGUMENT;
    memset(statistics, 0, sizeof *statistics);
    const spatial_status status = spatiali_check_grid(grid);
    if (status < 0) return status;
    statistics->memory_bytes = grid->memory.held_bytes;
    for (uint32_t i = 0; i < grid->tree.tile_count; i++) {
        const spatiali_tile *const tile = grid->tree.tiles[i];
        for (uint32_t cell = 0; cell < tile->layout.cell_count; cell++) {
            uint32_t population = 0;
            for (uint32_t slot = tile->start[cell]; slot < tile->start[cell + 1]; slot++) {
                population += SPATIALI_AT(tile, id, slot) != SPATIAL_NONE;
            }
            statistics->cells_in_use += population > 0;
            statistics->fullest_cell = spatiali_maxu(statistics->fullest_cell, population);
        }
    }
    return SPATIAL_OK;
}
