#pragma once

/* ---- Scans: candidates in the lanes, and the hits appended without a branch ---- */

#include "base/numbers.h"
#include "kernels/box_tests.h"
#include "kernels/entity_tests.h"
#include "kernels/isa/ops.h"
#include "kernels/types.h"

/* Reads only the attributes that the tests need: the others would cost cache lines. */
SPATIALI_OP spatiali_entities spatiali_with_attributes(spatiali_v3 position, const spatial_id *id,
                                                       const float *body_radius, const uint32_t *layers,
                                                       uint32_t tests) {
    spatiali_entities entities = {position, spatiali_splat(0), spatiali_loadu(id), spatiali_splatu(0)};
    if (tests & (SPATIALI_SURFACE | SPATIALI_SEGMENT | SPATIALI_BODIES)) {
        entities.body_radius = spatiali_load(body_radius);
    }
    if (tests & SPATIALI_LAYERS) entities.layers = spatiali_loadu(layers);
    return entities;
}

SPATIALI_OP spatiali_entities spatiali_load_block(spatiali_tile *const *tiles, uint32_t place, size_t i,
                                                  uint32_t tests) {
    const spatiali_slots *const slots = (const spatiali_slots *)tiles[place / SPATIALI_TILE_SLOTS];
    const size_t first = place % SPATIALI_TILE_SLOTS;
    const spatiali_block *const block = slots->blocks + first / SPATIALI_BLOCK;
    const spatiali_v3 position = spatiali_load3(block->position[0] + i, block->position[1] + i, block->position[2] + i);
    return spatiali_with_attributes(position, block->id + i, slots->body_radius + first + i, slots->layers + first + i,
                                    tests);
}

SPATIALI_OP spatiali_entities spatiali_load_gathered(const spatiali_gathered *from, size_t slot, uint32_t tests) {
    const spatiali_v3 position =
        spatiali_load3(from->position[0] + slot, from->position[1] + slot, from->position[2] + slot);
    return spatiali_with_attributes(position, from->id + slot, from->body_radius + slot, from->layers + slot, tests);
}

/* Appends the hits of one vector to those `found` so far, and returns the new count. */
SPATIALI_OP size_t spatiali_append_hits(const spatiali_askers *asker, const spatiali_entities *entities, uint32_t tests,
                                        spatial_id *ids, float *keys, size_t found) {
    spatiali_vf key;
    const uint32_t flags = spatiali_flags(spatiali_passes(asker, entities, tests, &key));
    spatiali_pack(ids + found, entities->id, flags);
    if (keys) spatiali_pack(keys + found, spatiali_as_bits(key), flags);
    return found + spatiali_count(flags);
}

SPATIALI_OP uint32_t spatiali_scan_with(spatiali_tile *const *tiles, const uint32_t *blocks, uint32_t block_count,
                                        const spatiali_query *probe, uint32_t tests, spatial_id *ids, float *keys) {
    const spatiali_askers asker = spatiali_splat_probe(probe);
    size_t found = 0;
    for (uint32_t b = 0; b < block_count; b++) {
        for (size_t i = 0; i < SPATIALI_BLOCK; i += SPATIALI_WIDTH) {
            const spatiali_entities entities = spatiali_load_block(tiles, blocks[b], i, tests);
            found = spatiali_append_hits(&asker, &entities, tests, ids, keys, found);
        }
    }
    return (uint32_t)found;
}

/* Writes the id of each hit, and its key unless `keys` is null. Needs room for every block to be full. */
SPATIALI_KERNEL uint32_t spatiali_scan(spatiali_tile *const *tiles, const uint32_t *blocks, uint32_t block_count,
                                       const spatiali_query *probe, spatial_id *ids, float *keys) {
    if (probe->tests) return spatiali_scan_with(tiles, blocks, block_count, probe, probe->tests, ids, keys);
    if (keys) return spatiali_scan_with(tiles, blocks, block_count, probe, 0, ids, keys);
    return spatiali_scan_with(tiles, blocks, block_count, probe, 0, ids, NULL);
}

SPATIALI_OP bool spatiali_gather_with(spatiali_tile *const *tiles, const uint32_t *blocks, uint32_t block_count,
                                      const spatiali_query *probe, uint32_t tests, spatiali_gathered *out) {
    const spatiali_askers packet = spatiali_splat_probe(probe);
    size_t found = out->count;
    for (uint32_t b = 0; b < block_count; b++) {
        for (size_t i = 0; i < SPATIALI_BLOCK; i += SPATIALI_WIDTH) {
            const spatiali_entities e = spatiali_load_block(tiles, blocks[b], i, tests);
            spatiali_mask pass =
                spatiali_at_most(spatiali_least_key_at(&packet, e.position, e.body_radius, tests), packet.limit);
            if (tests & SPATIALI_LAYERS) pass = spatiali_unless(pass, spatiali_apart(packet.layers, e.layers));
            const uint32_t flags = spatiali_flags(pass);
            spatiali_pack(out->position[0] + found, spatiali_as_bits(e.position.x), flags);
            spatiali_pack(out->position[1] + found, spatiali_as_bits(e.position.y), flags);
            spatiali_pack(out->position[2] + found, spatiali_as_bits(e.position.z), flags);
            spatiali_pack(out->id + found, e.id, flags);
            if (tests & (SPATIALI_SURFACE | SPATIALI_BODIES)) {
                spatiali_pack(out->body_radius + found, spatiali_as_bits(e.body_radius), flags);
            }
            if (tests & SPATIALI_LAYERS) spatiali_pack(out->layers + found, e.layers, flags);
            found += spatiali_count(flags);
        }
        if (found > SPATIALI_GATHERED) return false;
    }
    out->count = (uint32_t)found;
    return true;
}

/* Appends the entities that some asker in the probe's box could find. False when they do not fit. */
SPATIALI_KERNEL bool spatiali_gather(spatiali_tile *const *tiles, const uint32_t *blocks, uint32_t block_count,
                                     const spatiali_query *probe, spatiali_gathered *out) {
    const uint32_t tests = probe->tests & (SPATIALI_SURFACE | SPATIALI_LAYERS | SPATIALI_WRAP | SPATIALI_BODIES);
    if (tests == SPATIALI_WRAP) return spatiali_gather_with(tiles, blocks, block_count, probe, SPATIALI_WRAP, out);
    if (tests) return spatiali_gather_with(tiles, blocks, block_count, probe, tests, out);
    return spatiali_gather_with(tiles, blocks, block_count, probe, 0, out);
}

SPATIALI_OP uint32_t spatiali_sift_with(const spatiali_gathered *gathered, uint32_t begin, uint32_t end,
                                        const spatiali_query *probe, uint32_t tests, spatial_id *ids, float *keys) {
    const spatiali_askers asker = spatiali_splat_probe(probe);
    size_t found = 0;
    for (size_t slot = begin; slot < end; slot += SPATIALI_WIDTH) {
        const spatiali_entities entities = spatiali_load_gathered(gathered, slot, tests);
        found = spatiali_append_hits(&asker, &entities, tests, ids, keys, found);
    }
    return (uint32_t)found;
}

/* A scan of gathered slots, which must end with a whole block or with the last. Needs room for a block more. */
SPATIALI_KERNEL uint32_t spatiali_sift(const spatiali_gathered *gathered, uint32_t begin, uint32_t end,
                                       const spatiali_query *probe, uint32_t tests, spatial_id *ids, float *keys) {
    if (tests == SPATIALI_CONE) return spatiali_sift_with(gathered, begin, end, probe, SPATIALI_CONE, ids, keys);
    if (tests == SPATIALI_WRAP) return spatiali_sift_with(gathered, begin, end, probe, SPATIALI_WRAP, ids, keys);
    if (tests) return spatiali_sift_with(gathered, begin, end, probe, tests & SPATIALI_ROUND_TESTS, ids, keys);
    if (keys) return spatiali_sift_with(gathered, begin, end, probe, 0, ids, keys);
    return spatiali_sift_with(gathered, begin, end, probe, 0, ids, NULL);
}
