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
#define SPATIALI_RESORT_STEPS 24.0f

/* The rest of a record, by its row. An absent id is the row itself, and an absent column has its default. */
typedef struct spatiali_attributes {
    spatial_uints id;
    spatial_uints column[SPATIALI_COLUMN_COUNT];
} spatiali_attributes;

SPATIALI_INLINE uint32_t spatiali_attribute_at(const spatiali_attributes *attributes, uint32_t column, uint32_t row) {
    return spatiali_uint_at(attributes->column + column, row, spatiali_default_word(column));
}

SPATIALI_INLINE spatial_floats spatiali_sizes_in(const spatiali_attributes *attributes, uint32_t column) {
    const spatial_floats sizes = {(const float *)(const void *)attributes->column[column].data,
                                  attributes->column[column].stride};
    return sizes;
}

SPATIALI_INLINE uint32_t spatiali_columns_in(const spatiali_attributes *attributes) {
    uint32_t columns = 0;
    for (uint32_t column = 0; column < SPATIALI_COLUMN_COUNT; column++)
        columns |= (uint32_t)(attributes->column[column].data != NULL) << column;
    return columns;
}

SPATIALI_INLINE bool spatiali_has_boxes(const spatiali_index *index) {
    void *const *const *const halves = index->columns + SPATIALI_HALF_COLUMN;
    return halves[0] || halves[1] || halves[2];
}

SPATIALI_INLINE spatiali_tile *spatiali_tile_of(const spatiali_index *index, uint32_t place) {
    return spatiali_tile_at(index, place / SPATIALI_TILE_SLOTS);
}

SPATIALI_INLINE spatial_id spatiali_id_at(const spatiali_index *index, uint32_t place) {
    return spatiali_block_at(index, place / SPATIALI_LANES)->id[place % SPATIALI_LANES];
}

/* These two are for a column that the grid has. */
SPATIALI_INLINE uint32_t spatiali_stored_word(const spatiali_index *index, uint32_t column, uint32_t place) {
    return spatiali_word_at(index->columns[column][place / SPATIALI_TILE_SLOTS], 0, place % SPATIALI_TILE_SLOTS);
}

SPATIALI_INLINE void spatiali_store_word(const spatiali_index *index, uint32_t column, uint32_t place, uint32_t word) {
    memcpy((uint32_t *)index->columns[column][place / SPATIALI_TILE_SLOTS] + place % SPATIALI_TILE_SLOTS, &word,
           sizeof word);
}

static spatiali_entity spatiali_entity_at(const spatiali_index *index, uint32_t place) {
    const spatiali_block *const block = spatiali_block_at(index, place / SPATIALI_LANES);
    const uint32_t slot = place % SPATIALI_LANES;
    const float position[3] = {block->position[0][slot], block->position[1][slot], block->position[2][slot]};
    spatiali_entity entity = spatiali_new_entity(position);
    SPATIALI_UNROLL
    for (uint32_t column = 0; column < SPATIALI_COLUMN_COUNT; column++) {
        if (index->columns[column]) spatiali_set_word(&entity, column, spatiali_stored_word(index, column, place));
    }
    return entity;
}

/* An attribute that the grid has no column for must have its default. */
static void spatiali_put_entity(const spatiali_index *index, uint32_t place, spatial_id id,
                                const spatiali_entity *entity) {
    spatiali_block *const block = spatiali_block_at(index, place / SPATIALI_LANES);
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) block->position[axis][place % SPATIALI_LANES] = entity->position[axis];
    block->id[place % SPATIALI_LANES] = id;
    SPATIALI_UNROLL
    for (uint32_t column = 0; column < SPATIALI_COLUMN_COUNT; column++) {
        if (index->columns[column]) spatiali_store_word(index, column, place, spatiali_get_word(entity, column));
    }
}

/* Grows a block's extent from around its centres to around their boxes. */
static void spatiali_cover_boxes(const spatiali_index *index, uint32_t block) {
    spatiali_tile *const tile = spatiali_tile_at(index, block / SPATIALI_LANES);
    const uint32_t lane = block % SPATIALI_LANES;
    for (uint32_t axis = 0; axis < 3; axis++) {
        if (!index->columns[SPATIALI_HALF_COLUMN + axis]) continue;
        const float *const centres = tile->blocks[lane].position[axis], *const halves =
                                                                            spatiali_half_sizes_at(index, axis, block);
        float lower = tile->boxes.lower[axis][lane], upper = tile->boxes.upper[axis][lane];
        for (uint32_t slot = 0; slot < tile->block_counts[lane]; slot++) {
            const float half = spatiali_padded_half(centres[slot], halves[slot]);
            lower = spatiali_minf(lower, centres[slot] - half);
            upper = spatiali_maxf(upper, centres[slot] + half);
        }
        tile->boxes.lower[axis][lane] = lower;
        tile->boxes.upper[axis][lane] = upper;
    }
}

/* Makes a block's bounds tight, once its extent is that of its centres. The block is not empty. */
static void spatiali_measure_attributes(const spatiali_index *index, uint32_t block) {
    spatiali_tile *const tile = spatiali_tile_at(index, block / SPATIALI_LANES);
    const uint32_t lane = block % SPATIALI_LANES, count = tile->block_counts[lane];
    const float *const body_radii = spatiali_body_radii_at(index, block);
    const uint32_t *const layers = spatiali_layers_at(index, block);
    float largest = 0;
    uint32_t any_layers = layers[0], shared_layers = layers[0];
    spatial_id least_id = SPATIAL_NONE;
    for (uint32_t slot = 0; slot < SPATIALI_LANES; slot++)
        least_id = spatiali_minu(least_id, tile->blocks[lane].id[slot]);
    for (uint32_t slot = 0; index->columns[SPATIALI_RADIUS_COLUMN] && slot < count; slot++)
        largest = spatiali_maxf(largest, body_radii[slot]);
    for (uint32_t slot = 1; index->columns[SPATIALI_LAYERS_COLUMN] && slot < count; slot++) {
        any_layers |= layers[slot];
        shared_layers &= layers[slot];
    }
    tile->boxes.body_radius[lane] = largest;
    tile->boxes.any_layers[lane] = any_layers;
    tile->boxes.shared_layers[lane] = shared_layers;
    tile->boxes.least_id[lane] = least_id;
    if (spatiali_has_boxes(index)) spatiali_cover_boxes(index, block);
}

/* Makes a block's bounds tight. */
static void spatiali_measure_block(const spatiali_index *index, spatial_backend backend, uint32_t block) {
    spatiali_tile *const tile = spatiali_tile_at(index, block / SPATIALI_LANES);
    const uint32_t lane = block % SPATIALI_LANES;
    if (tile->block_counts[lane] == 0) {
        spatiali_clear_lanes(&tile->boxes, lane, lane + 1);
        return;
    }
    spatiali_extent extent;
    SPATIALI_RUN(backend, bound_lanes, tile->blocks[lane].position[0], tile->block_counts[lane], &extent);
    spatiali_set_extent(&tile->boxes, lane, &extent);
    spatiali_measure_attributes(index, block);
}

/* Fetches the attributes of a block whose ids are still rows. */
SPATIALI_INLINE void spatiali_fill_attributes(const spatiali_index *index, uint32_t block,
                                              const spatiali_attributes *attributes) {
    spatial_id *const ids = spatiali_block_at(index, block)->id;
    const uint32_t count = spatiali_tile_at(index, block / SPATIALI_LANES)->block_counts[block % SPATIALI_LANES];
    for (uint32_t column = 0; column < SPATIALI_COLUMN_COUNT; column++) {
        if (!index->columns[column]) continue;
        const spatial_uints from = attributes->column[column];
        uint32_t *const words = (uint32_t *)index->columns[column][block / SPATIALI_LANES] +
                                (size_t)(block % SPATIALI_LANES) * SPATIALI_LANES;
        memset(words, 0, SPATIALI_LANES * sizeof *words);
        for (uint32_t slot = 0; slot < count; slot++) {
            const uint32_t word = spatiali_uint_at(&from, ids[slot], spatiali_default_word(column));
            memcpy(words + slot, &word, sizeof word);
        }
    }
    const spatial_uints from = attributes->id;
    for (uint32_t slot = 0; from.data && slot < count; slot++) ids[slot] = spatiali_uint_at(&from, ids[slot], 0);
    spatiali_measure_attributes(index, block);
}

/* Replaces a tile's entities by partitioned records. Its kind, the BVH and the id map are left to the caller. */
static void spatiali_fill_tile(const spatiali_index *index, spatial_backend backend, uint32_t number,
                               const spatiali_record *records, uint32_t count, uint32_t per_block,
                               const spatiali_attributes *attributes) {
    spatiali_tile *const tile = spatiali_tile_at(index, number);
    tile->count = (uint16_t)count;
    tile->lane_count = (uint8_t)spatiali_divide_up(count, per_block);
    SPATIAL_ASSERT(count > 0 && per_block <= SPATIALI_LANES && tile->lane_count <= SPATIALI_LANES);
    memset(tile->block_counts, 0, sizeof tile->block_counts);
    SPATIALI_RUN(backend, store_blocks, records, count, per_block, tile);
    spatiali_clear_lanes(&tile->boxes, tile->lane_count, SPATIALI_LANES);
    spatiali_extent all = spatiali_get_extent(&tile->boxes, 0);
    float centres_girths = 0, girths = 0;
    for (uint32_t lane = 0; lane < tile->lane_count; lane++) {
        const spatiali_extent centres = spatiali_get_extent(&tile->boxes, lane);
        spatiali_fill_attributes(index, number * SPATIALI_LANES + lane, attributes);
        const spatiali_extent extent = spatiali_get_extent(&tile->boxes, lane);
        spatiali_merge_extent(&all, &extent);
        centres_girths += spatiali_girth(&centres);
        girths += spatiali_girth(&extent);
    }
    tile->extent = all;
    tile->least_girth = spatiali_girth(&all);
    tile->sorted_girths = girths;
    tile->resort_budget = SPATIALI_RESORT_STEPS;
    tile->steps_per_unit = spatiali_quotient(3 * (float)tile->lane_count,
                                             spatiali_maxf(centres_girths, SPATIALI_LANES / SPATIAL_MAX_COORDINATE));
}

/* Fills an entity's slot with the last of its block. Its own id stays in the map, and the bounds as they are. */
static void spatiali_vacate(const spatiali_index *index, spatiali_id_map *map, uint32_t place) {
    spatiali_tile *const tile = spatiali_tile_of(index, place);
    const uint32_t block = place / SPATIALI_LANES,
                   last = block * SPATIALI_LANES + --tile->block_counts[block % SPATIALI_LANES];
    SPATIAL_ASSERT(place <= last);
    if (place != last) {
        const spatial_id id = spatiali_id_at(index, last);
        const spatiali_entity entity = spatiali_entity_at(index, last);
        spatiali_put_entity(index, place, id, &entity);
        spatiali_set_place(map, id, place);
    }
    spatiali_put_entity(index, last, SPATIAL_NONE, &spatiali_nobody);
    tile->count--;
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
