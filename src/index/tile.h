#pragma once

/* ---- Tiles: reading and writing the entities in their blocks ---- */

#include "base/input.h"
#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/types.h"
#include "index/bounds.h"
#include "index/id_map.h"

/* Changes loosen a tile's blocks. That is measured in steps, of about the side of a block when the tile was sorted, and
 * the tile is sorted again after this many. Fewer keep queries quicker and make changes slower. */
#define SPATIALI_RESORT_STEPS 16.0f

/* The rest of a record, by its row. An absent column means the row itself, radius 0 and layers 1. */
typedef struct spatiali_attributes {
    spatial_uints id;
    spatial_floats body_radius;
    spatial_uints layers;
} spatiali_attributes;

SPATIALI_INLINE spatiali_tile *spatiali_tile_of(const spatiali_index *index, uint32_t place) {
    return spatiali_tile_at(index, place / SPATIALI_TILE_SLOTS);
}

SPATIALI_INLINE spatial_id spatiali_id_at(const spatiali_index *index, uint32_t place) {
    return spatiali_block_at(index, place / SPATIALI_LANES)->id[place % SPATIALI_LANES];
}

SPATIALI_INLINE spatial_entity spatiali_entity_at(const spatiali_index *index, uint32_t place) {
    const uint32_t number = place / SPATIALI_LANES, slot = place % SPATIALI_LANES;
    const spatiali_block *const block = spatiali_block_at(index, number);
    const spatial_entity entity = {{block->position[0][slot], block->position[1][slot], block->position[2][slot]},
                                   spatiali_body_radii_at(index, number)[slot],
                                   spatiali_layers_at(index, number)[slot]};
    return entity;
}

/* An attribute that the grid has no lanes for must have its default. */
SPATIALI_INLINE void spatiali_put_entity(const spatiali_index *index, uint32_t place, spatial_id id,
                                         const spatial_entity *entity) {
    spatiali_block *const block = spatiali_block_at(index, place / SPATIALI_LANES);
    const uint32_t tile = place / SPATIALI_TILE_SLOTS, slot = place % SPATIALI_TILE_SLOTS;
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) block->position[axis][slot % SPATIALI_LANES] = entity->position[axis];
    block->id[slot % SPATIALI_LANES] = id;
    if (index->body_radii) ((float *)index->body_radii[tile])[slot] = entity->body_radius;
    if (index->layers) ((uint32_t *)index->layers[tile])[slot] = entity->layers;
}

/* The tight bounds of a block. */
static spatiali_bounds spatiali_measure_block(const spatiali_index *index, uint32_t block) {
    const uint32_t count = spatiali_tile_at(index, block / SPATIALI_LANES)->block_counts[block % SPATIALI_LANES];
    const spatiali_block *const slots = spatiali_block_at(index, block);
    if (count == 0) return spatiali_empty_lane;
    const spatial_entity first = spatiali_entity_at(index, block * SPATIALI_LANES);
    spatiali_bounds bounds = spatiali_bounds_of(slots->id[0], &first);
    for (uint32_t slot = 1; slot < count; slot++) {
        const float x = slots->position[0][slot], y = slots->position[1][slot], z = slots->position[2][slot];
        const spatiali_extent own = {{x, y, z}, {x, y, z}};
        spatiali_merge_extent(&bounds.extent, &own);
        bounds.least_id = spatiali_minu(bounds.least_id, slots->id[slot]);
    }
    for (uint32_t slot = 1; index->body_radii && slot < count; slot++) {
        bounds.body_radius = spatiali_maxf(bounds.body_radius, spatiali_body_radii_at(index, block)[slot]);
    }
    for (uint32_t slot = 1; index->layers && slot < count; slot++) {
        bounds.any_layers |= spatiali_layers_at(index, block)[slot];
        bounds.shared_layers &= spatiali_layers_at(index, block)[slot];
    }
    return bounds;
}

/* Fetches the attributes of a block whose ids are still rows, and bounds them. */
SPATIALI_INLINE void spatiali_fill_attributes(const spatiali_index *index, uint32_t number, uint32_t lane,
                                              const spatiali_attributes *attributes) {
    spatiali_tile *const tile = spatiali_tile_at(index, number);
    spatial_id *const ids = tile->blocks[lane].id;
    const uint32_t count = tile->block_counts[lane];
    float largest = 0;
    uint32_t any_layers = 1, shared_layers = 1;
    if (index->body_radii) {
        const spatial_floats column = attributes->body_radius;
        float *const body_radii = (float *)index->body_radii[number] + (size_t)lane * SPATIALI_LANES;
        memset(body_radii, 0, SPATIALI_LANES * sizeof *body_radii);
        for (uint32_t slot = 0; slot < count; slot++) {
            body_radii[slot] = spatiali_float_at(&column, ids[slot], 0);
            largest = spatiali_maxf(largest, body_radii[slot]);
        }
    }
    if (index->layers) {
        const spatial_uints column = attributes->layers;
        uint32_t *const layers = (uint32_t *)index->layers[number] + (size_t)lane * SPATIALI_LANES;
        memset(layers, 0, SPATIALI_LANES * sizeof *layers);
        any_layers = 0;
        shared_layers = SPATIAL_ALL_LAYERS;
        for (uint32_t slot = 0; slot < count; slot++) {
            layers[slot] = spatiali_uint_at(&column, ids[slot], 1);
            any_layers |= layers[slot];
            shared_layers &= layers[slot];
        }
    }
    if (attributes->id.data) {
        const spatial_uints column = attributes->id;
        for (uint32_t slot = 0; slot < count; slot++) ids[slot] = spatiali_uint_at(&column, ids[slot], 0);
    }
    spatial_id least_id = SPATIAL_NONE;
    for (uint32_t slot = 0; slot < SPATIALI_LANES; slot++) least_id = spatiali_minu(least_id, ids[slot]);
    tile->boxes.body_radius[lane] = largest;
    tile->boxes.any_layers[lane] = any_layers;
    tile->boxes.shared_layers[lane] = shared_layers;
    tile->boxes.least_id[lane] = least_id;
}

/* Replaces a tile's entities by partitioned records. The BVH and the id map are left to the caller. */
static void spatiali_fill_tile(const spatiali_index *index, spatial_backend backend, uint32_t number,
                               const spatiali_record *records, uint32_t count, uint32_t per_block,
                               const spatiali_attributes *attributes) {
    spatiali_tile *const tile = spatiali_tile_at(index, number);
    tile->count = count;
    tile->lane_count = spatiali_divide_up(count, per_block);
    SPATIAL_ASSERT(count > 0 && per_block <= SPATIALI_LANES && tile->lane_count <= SPATIALI_LANES);
    memset(tile->block_counts, 0, sizeof tile->block_counts);
    SPATIALI_RUN(backend, store_blocks, records, count, per_block, tile);
    spatiali_clear_lanes(&tile->boxes, tile->lane_count, SPATIALI_LANES);
    spatiali_extent all = spatiali_get_lane(&tile->boxes, 0).extent;
    float girths = 0;
    for (uint32_t lane = 0; lane < tile->lane_count; lane++) {
        spatiali_fill_attributes(index, number, lane, attributes);
        const spatiali_extent extent = spatiali_get_lane(&tile->boxes, lane).extent;
        spatiali_merge_extent(&all, &extent);
        girths += spatiali_girth(&extent);
    }
    tile->extent = all;
    tile->least_girth = spatiali_girth(&all);
    tile->resort_budget = SPATIALI_RESORT_STEPS;
    tile->steps_per_unit =
        spatiali_quotient(3 * (float)tile->lane_count, spatiali_maxf(girths, SPATIALI_LANES / SPATIAL_MAX_COORDINATE));
}

/* Tells the id map where a tile's entities are. */
static void spatiali_map_tile(spatiali_id_map *map, const spatiali_index *index, uint32_t number) {
    const spatiali_tile *const tile = spatiali_tile_at(index, number);
    void *const *const pages = (void *const *)map->pages.table.data;
    const uint32_t direct_count = map->direct_count;
    for (uint32_t lane = 0; lane < tile->lane_count; lane++) {
        const spatial_id *const ids = tile->blocks[lane].id;
        const uint32_t first = (number * SPATIALI_LANES + lane) * SPATIALI_LANES, count = tile->block_counts[lane];
        for (uint32_t slot = 0; map->hashed_count > 0 && slot < count; slot++) spatiali_prefetch_id(map, ids[slot]);
        for (uint32_t slot = 0; slot < count; slot++) {
            const spatial_id id = ids[slot];
            if (id < direct_count) {
                ((uint32_t *)pages[id / SPATIALI_ID_PAGE])[id % SPATIALI_ID_PAGE] = first + slot;
            } else {
                spatiali_set_hashed_place(map, id, first + slot);
            }
        }
    }
}
