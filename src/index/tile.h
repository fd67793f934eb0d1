#pragma once

/* ---- Tiles: up to SPATIALI_TILE_SLOTS entities in the order of their cells ----
 *
 * The cells of a row are neighbours in memory, so a query reads one run of slots for each row. A removal
 * leaves a hole; an arrival takes the nearest hole, moving one entity for each cell in between. */

#include "base/input.h"
#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/types.h"
#include "index/cell_grid.h"
#include "index/id_map.h"

/* A sort gives a tile resort_budget for each entity, and changes wear it down. More wear keeps the cells closer
 * to the entities and the holes better spread, at the price of more sorts. */
enum {
    SPATIALI_STAMINA = 32,
    SPATIALI_PACKED_STAMINA = 4, /* without holes, which the first changes should soon bring */
    SPATIALI_WEAR_OF_MOVE = 1,
    SPATIALI_WEAR_OF_SHIFT = 12,
    SPATIALI_WEAR_OF_TURNOVER = 16, /* an arrival or a departure */
    SPATIALI_WEAR_OF_GROWTH = 80    /* on top, for an arrival outside the bounds */
};

typedef struct spatiali_bounds {
    spatiali_extent extent;
    float body_radius; /* the largest */
    uint32_t layers;   /* the union */
} spatiali_bounds;

/* Bodies that dwarf the spacing. While they are few, a query by surface reads their blocks outright, and
 * reaches for the others only as far as the largest of those needs. */
typedef struct spatiali_oversized {
    uint32_t blocks[SPATIALI_TILE_BLOCKS / 32]; /* a bit for each that has held one since the sort */
    uint32_t block_count;
    float other_body_radius;
} spatiali_oversized;

struct spatiali_tile {
    spatiali_slots slots;
    spatiali_layout layout;
    spatiali_bounds bounds; /* holds every entity; tight after a sort */
    uint32_t index;
    uint32_t count;
    int32_t resort_budget;                    /* spent by changes; the tile is sorted again when none is left */
    uint32_t first_hole;                      /* none is before it, which spares a pile a long search */
    uint32_t parent;                          /* its lane in the tree */
    uint16_t start[SPATIALI_MAX_CELLS + 2];   /* each cell's first slot, then the end of the last, which ends a block */
    uint32_t holes[SPATIALI_TILE_SLOTS / 32]; /* a bit for each free slot */
    spatiali_oversized oversized;
};

/* One slot of one of a block's lanes. */
#define SPATIALI_AT(tile, lane, slot) ((tile)->slots.blocks[(slot) / SPATIALI_BLOCK].lane[(slot) % SPATIALI_BLOCK])

/* What a record leaves out, by its row. */
typedef struct spatiali_attributes {
    spatial_uints id;
    spatial_floats body_radius;
    spatial_uints layers;
} spatiali_attributes;

SPATIALI_INLINE uint32_t spatiali_end_slot(const spatiali_tile *tile) { return tile->start[tile->layout.cell_count]; }
SPATIALI_INLINE uint32_t spatiali_place(const spatiali_tile *tile, uint32_t slot) {
    return tile->index * SPATIALI_TILE_SLOTS + slot;
}

SPATIALI_INLINE spatial_entity spatiali_entity_at(const spatiali_tile *tile, uint32_t slot, bool detailed) {
    const spatial_entity entity = {{SPATIALI_AT(tile, position[0], slot), SPATIALI_AT(tile, position[1], slot),
                                    SPATIALI_AT(tile, position[2], slot)},
                                   detailed ? tile->slots.body_radius[slot] : 0,
                                   detailed ? tile->slots.layers[slot] : 1};
    return entity;
}

SPATIALI_INLINE void spatiali_set_position(spatiali_tile *tile, uint32_t slot, const float position[3]) {
    SPATIALI_AT(tile, position[0], slot) = position[0];
    SPATIALI_AT(tile, position[1], slot) = position[1];
    SPATIALI_AT(tile, position[2], slot) = position[2];
}

SPATIALI_INLINE void spatiali_put_attributes(spatiali_tile *tile, uint32_t slot, const spatial_entity *entity) {
    spatiali_oversized *const oversized = &tile->oversized;
    tile->slots.body_radius[slot] = entity->body_radius;
    tile->slots.layers[slot] = entity->layers;
    if (entity->body_radius <= oversized->other_body_radius) return;
    if (entity->body_radius <= 2 * tile->layout.density.spacing) {
        oversized->other_body_radius = entity->body_radius;
        return;
    }
    const uint32_t block = slot / SPATIALI_BLOCK;
    oversized->block_count += !(oversized->blocks[block / 32] >> block % 32 & 1);
    oversized->blocks[block / 32] |= 1u << block % 32;
}

SPATIALI_INLINE void spatiali_put(spatiali_tile *tile, uint32_t slot, spatial_id id, const spatial_entity *entity,
                                  bool detailed, spatiali_ids *ids) {
    spatiali_set_position(tile, slot, entity->position);
    SPATIALI_AT(tile, id, slot) = id;
    if (detailed) {
        spatiali_put_attributes(tile, slot, entity);
    }
    spatiali_set_place(ids, id, spatiali_place(tile, slot));
}

SPATIALI_INLINE void spatiali_make_hole(spatiali_tile *tile, uint32_t slot) {
    SPATIALI_AT(tile, position[0], slot) = SPATIALI_FAR;
    SPATIALI_AT(tile, id, slot) = SPATIAL_NONE;
    tile->holes[slot / 32] |= 1u << slot % 32;
    tile->first_hole = spatiali_minu(tile->first_hole, slot);
}

/* ---- Sorting a tile ---- */

static void spatiali_clear_attributes(spatiali_tile *tile) {
    for (uint32_t slot = 0; slot < SPATIALI_TILE_SLOTS; slot++) {
        tile->slots.body_radius[slot] = 0;
        tile->slots.layers[slot] = 1;
    }
}

/* Replaces the contents with at least one record, by a counting sort, and spreads `spare` holes among them. */
static void spatiali_sort_tile(spatial_backend backend, spatiali_tile *tile, const spatiali_record *records,
                               uint32_t count, const spatiali_attributes *attributes, uint32_t spare, float cell_size,
                               spatiali_ids *ids) {
    SPATIAL_ASSERT(count > 0 && count + spare <= SPATIALI_TILE_SLOTS);
    spatiali_bounds bounds = {{{0, 0, 0}, {0, 0, 0}}, 0, 0};
    SPATIALI_RUN(backend, bound, records, count, &bounds.extent);
    spatiali_binning binning;
    spatiali_lay_out(&tile->layout, backend, records, count, &bounds.extent, cell_size, &binning);
    memset(&tile->oversized, 0, sizeof tile->oversized);
    tile->count = count;
    tile->resort_budget = (int32_t)((spare > 0 ? SPATIALI_STAMINA : SPATIALI_PACKED_STAMINA) * (count + 8));

    const uint32_t cell_count = tile->layout.cell_count, stretch = ((count + spare) << 16) / count;
    uint16_t *const next = binning.population;
    for (uint32_t cell = 0, before = 0; cell < cell_count; cell++) {
        tile->start[cell] = (uint16_t)(before * stretch >> 16);
        before += binning.population[cell];
        next[cell] = tile->start[cell];
    }
    const uint32_t end = spatiali_divide_up(count + spare, SPATIALI_BLOCK) * SPATIALI_BLOCK;
    tile->start[cell_count] = (uint16_t)end;

    const spatiali_attributes columns = *attributes;
    const bool detailed = columns.body_radius.data || columns.layers.data;
    for (uint32_t i = 0; i < count; i++) {
        const spatiali_record *const record = records + i;
        if (ids->bucket_count > SPATIALI_TILE_SLOTS && i + SPATIALI_AHEAD < count) {
            spatiali_expect_id(ids, spatiali_uint_at(&columns.id, record[SPATIALI_AHEAD].row, 0));
        }
        spatial_entity entity = {{record->position[0], record->position[1], record->position[2]}, 0, 1};
        if (detailed) {
            entity.body_radius = spatiali_float_at(&columns.body_radius, record->row, 0);
            entity.layers = spatiali_uint_at(&columns.layers, record->row, 1);
            bounds.body_radius = spatiali_maxf(bounds.body_radius, entity.body_radius);
            bounds.layers |= entity.layers;
        }
        spatiali_put(tile, next[binning.cell_of[i]]++, spatiali_uint_at(&columns.id, record->row, record->row), &entity,
                     detailed, ids);
    }
    if (!detailed) bounds.layers = 1;
    tile->bounds = bounds;

    tile->first_hole = end;
    memset(tile->holes, 0xFF, sizeof tile->holes);
    memset(tile->holes, 0, end / 32 * sizeof tile->holes[0]);
    if (end % 32) tile->holes[end / 32] <<= end % 32;
    for (uint32_t cell = spare > 0 ? 0 : cell_count - 1; cell < cell_count; cell++) {
        for (uint32_t slot = next[cell]; slot < tile->start[cell + 1]; slot++) spatiali_make_hole(tile, slot);
    }
}

/* ---- Arrivals ---- */

/* The first slot from `slot` on that is a hole, or that is not; SPATIAL_NONE when there is none. */
SPATIALI_INLINE uint32_t spatiali_next_slot(const spatiali_tile *tile, uint32_t slot, bool hole) {
    uint32_t wanted = ~spatiali_first_bits(slot % 32);
    for (uint32_t word = slot / 32; word < SPATIALI_TILE_SLOTS / 32; word++, wanted = ~0u) {
        const uint32_t found = (hole ? tile->holes[word] : ~tile->holes[word]) & wanted;
        if (found) return word * 32 + spatiali_lowest_bit(found);
    }
    return SPATIAL_NONE;
}

/* The last hole in [least, slot), or one a little earlier, or SPATIAL_NONE. */
SPATIALI_INLINE uint32_t spatiali_hole_before(const spatiali_tile *tile, uint32_t slot, uint32_t least) {
    if (slot == 0) return SPATIAL_NONE;
    uint32_t wanted = ~0u >> (31 - (slot - 1) % 32);
    for (uint32_t word = (slot - 1) / 32 + 1; word-- > least / 32; wanted = ~0u) {
        if (tile->holes[word] & wanted) return word * 32 + spatiali_highest_bit(tile->holes[word] & wanted);
    }
    return SPATIAL_NONE;
}

/* Fills a hole from `slot`, which it returns as the new hole. */
SPATIALI_INLINE uint32_t spatiali_shift(spatiali_tile *tile, uint32_t slot, uint32_t hole, bool detailed,
                                        spatiali_ids *ids) {
    tile->resort_budget -= SPATIALI_WEAR_OF_SHIFT;
    if (slot == hole) return slot;
    const spatial_entity entity = spatiali_entity_at(tile, slot, detailed);
    spatiali_put(tile, hole, SPATIALI_AT(tile, id, slot), &entity, detailed, ids);
    return slot;
}

/* Frees a slot in a cell of a tile that is not full. */
static uint32_t spatiali_open_slot(spatiali_tile *tile, uint32_t cell, bool detailed, spatiali_ids *ids) {
    uint16_t *const start = tile->start;
    const uint32_t begin = start[cell], end = start[cell + 1];
    uint32_t hole = spatiali_next_slot(tile, spatiali_maxu(begin, tile->first_hole), true);
    if (hole > end) {
        const uint32_t least = begin - spatiali_minu(begin, hole - end);
        const uint32_t before = spatiali_hole_before(tile, begin, least);
        if (before != SPATIAL_NONE && before >= least) hole = before;
    }
    SPATIAL_ASSERT(hole <= spatiali_end_slot(tile));
    if (hole == spatiali_end_slot(tile)) {
        for (uint32_t slot = hole; slot < hole + SPATIALI_BLOCK; slot++) spatiali_make_hole(tile, slot);
        start[tile->layout.cell_count] = (uint16_t)(hole + SPATIALI_BLOCK);
    }
    tile->holes[hole / 32] &= ~(1u << hole % 32);
    if (begin <= tile->first_hole) tile->first_hole = hole;

    uint32_t owner = cell;
    while (start[owner + 1] <= hole) owner++;
    while (start[owner] > hole) owner--;
    for (; owner > cell; owner--) hole = spatiali_shift(tile, start[owner]++, hole, detailed, ids);
    for (; owner < cell; owner++) hole = spatiali_shift(tile, --start[owner + 1], hole, detailed, ids);
    return hole;
}
