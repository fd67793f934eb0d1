#pragma once

/* ---- Rollback: an exact copy, and a checksum of the contents ---- */

#include "base/allocator.h"
#include "base/numbers.h"
#include "kernels/types.h"
#include "index/bvh.h"
#include "index/grid.h"
#include "index/id_map.h"
#include "index/tile.h"

static void spatiali_copy_tile(spatiali_tile *to, const spatiali_tile *from, bool detailed) {
    const size_t end = spatiali_end_slot(from);
    memcpy((char *)to + sizeof to->slots, (const char *)from + sizeof to->slots, sizeof *to - sizeof to->slots);
    memcpy(to->slots.blocks, from->slots.blocks, end / SPATIALI_BLOCK * sizeof(spatiali_block));
    if (!detailed) return;
    memcpy(to->slots.body_radius, from->slots.body_radius, end * sizeof(float));
    memcpy(to->slots.layers, from->slots.layers, end * sizeof(uint32_t));
}

/* No decision depends on spare capacity, so the copy behaves alike without having the same. */
SPATIAL_API spatial_status spatial_copy(spatial_grid *grid, const spatial_grid *source) {
    spatial_status status = spatiali_check_grid(grid);
    if (status == SPATIAL_OK) status = spatiali_check_grid(source);
    if (status < 0 || grid == source) return status;
    const size_t id_bytes = (size_t)spatiali_ids_bytes(source->ids.direct_count, source->ids.bucket_count);
    if (!spatiali_reserve_tiles(grid, source->tree.tile_count) ||
        !spatiali_reserve(&grid->memory, &grid->ids.buffer, id_bytes, 0)) {
        return SPATIAL_ERROR_MEMORY;
    }

    grid->settings = source->settings;
    spatiali_replace_totals(grid, &source->totals);
    const spatiali_buffer id_buffer = grid->ids.buffer;
    grid->ids = source->ids;
    grid->ids.buffer = id_buffer;
    if (id_bytes > 0) memcpy(id_buffer.data, source->ids.buffer.data, id_bytes);

    spatiali_bvh *const tree = &grid->tree;
    *tree = source->tree;
    tree->nodes = (spatiali_node *)grid->nodes.data;
    tree->tiles = (spatiali_tile **)grid->tiles.data;
    if (tree->node_count > 0) memcpy(tree->nodes, source->tree.nodes, tree->node_count * sizeof(spatiali_node));
    for (uint32_t i = 0; i < tree->tile_count; i++) {
        spatiali_copy_tile(tree->tiles[i], source->tree.tiles[i], spatiali_has_attributes(source));
    }
    return SPATIAL_OK;
}

/* Folds two words into a hash. For any one hash, different words give different results. */
SPATIALI_INLINE uint64_t spatiali_fold(uint64_t hash, uint32_t high, uint32_t low) {
    hash ^= (uint64_t)high << 32 | low;
    hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93u;
    hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93u;
    return hash ^ hash >> 32;
}

/* A sum over the entities, which their order cannot affect. Peers compare it, so it must never change. */
SPATIAL_API uint64_t spatial_checksum(const spatial_grid *grid) {
    if (spatiali_check_grid(grid) < 0) return 0;
    const uint64_t seed = 0x9E3779B97F4A7C15u;
    const float *const period = grid->settings.period;
    uint64_t sum = spatiali_fold(~seed, grid->totals.count, spatiali_bits_of(period[0]));
    sum = spatiali_fold(sum, spatiali_bits_of(period[1]), spatiali_bits_of(period[2]));
    uint32_t place = SPATIAL_NONE;
    for (spatial_id id; (id = spatiali_next_entity(grid, &place)) != SPATIAL_NONE;) {
        const spatial_entity entity = spatiali_entity_in(grid, place);
        uint64_t hash = spatiali_fold(seed, id, entity.layers);
        hash = spatiali_fold(hash, spatiali_bits_of(entity.position[0]), spatiali_bits_of(entity.position[1]));
        sum += spatiali_fold(hash, spatiali_bits_of(entity.position[2]), spatiali_bits_of(entity.body_radius));
    }
    return sum;
}
