#pragma once

/* ---- The checksum of a grid's contents ---- */

#include "base/numbers.h"
#include "kernels/types.h"
#include "index/grid.h"

#define SPATIALI_CHECKSUM_SEED UINT64_C(0x9E3779B97F4A7C15)

/* Folds two words into a hash. For any one hash, different words give different results. */
SPATIALI_INLINE uint64_t spatiali_fold(uint64_t hash, uint32_t high, uint32_t low) {
    hash ^= (uint64_t)high << 32 | low;
    hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93u;
    hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93u;
    return hash ^ hash >> 32;
}

static uint64_t spatiali_block_checksum(const spatiali_index *index, uint32_t number) {
    const spatiali_block *const block = spatiali_block_at(index, number);
    const uint32_t *const layers = spatiali_layers_at(index, number);
    const float *const body_radii = spatiali_body_radii_at(index, number);
    const float *const halves[3] = {spatiali_half_sizes_at(index, 0, number), spatiali_half_sizes_at(index, 1, number),
                                    spatiali_half_sizes_at(index, 2, number)};
    const uint32_t count = spatiali_tile_at(index, number / SPATIALI_LANES)->block_counts[number % SPATIALI_LANES];
    uint64_t sum = 0;
    for (uint32_t slot = 0; slot < count; slot++) {
        const uint32_t half[3] = {spatiali_bits_of(halves[0][slot]), spatiali_bits_of(halves[1][slot]),
                                  spatiali_bits_of(halves[2][slot])};
        uint64_t hash = spatiali_fold(SPATIALI_CHECKSUM_SEED, block->id[slot], layers[slot]);
        hash =
            spatiali_fold(hash, spatiali_bits_of(block->position[0][slot]), spatiali_bits_of(block->position[1][slot]));
        hash = spatiali_fold(hash, spatiali_bits_of(block->position[2][slot]), spatiali_bits_of(body_radii[slot]));
        if (half[0] | half[1] | half[2]) hash = spatiali_fold(spatiali_fold(hash, half[0], half[1]), half[2], 0);
        sum += hash;
    }
    return sum;
}

/* A sum over the entities, which their order cannot affect. Peers compare it, so it must never change. */
SPATIAL_API uint64_t spatial_checksum(const spatial_grid *grid) {
    if (spatiali_check_grid(grid) < 0) return 0;
    const float *const period = grid->settings.period;
    uint64_t sum = spatiali_fold(~SPATIALI_CHECKSUM_SEED, grid->totals.count, spatiali_bits_of(period[0]));
    sum = spatiali_fold(sum, spatiali_bits_of(period[1]), spatiali_bits_of(period[2]));
    for (uint32_t tile = 0; tile < grid->usage.tile_count; tile++) {
        for (uint32_t lane = 0; lane < spatiali_tile_at(&grid->index, tile)->lane_count; lane++)
            sum += spatiali_block_checksum(&grid->index, tile * SPATIALI_LANES + lane);
    }
    return sum;
}
