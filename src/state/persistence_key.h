#pragma once

/* ---- Persistence keys: names for places, which have nothing to do with the grid ---- */

#include "base/numbers.h"

/* The counterpart of spatiali_input_bits. */
static uint64_t spatiali_double_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    const volatile uint64_t hidden = bits;
    return hidden;
}

SPATIAL_API spatial_status spatial_persistence_key(const double position[3], double step, int64_t key[3]) {
    const uint64_t magnitude = ~(uint64_t)0 >> 1, largest_key_bits = spatiali_double_bits(4611686018427387904.0);
    if (!key) return SPATIAL_ERROR_ARGUMENT;
    memset(key, 0, 3 * sizeof *key);
    if ((spatiali_double_bits(step) & magnitude) == 0) step = 100;
    if (!position || spatiali_double_bits(step) > spatiali_double_bits(DBL_MAX)) return SPATIAL_ERROR_ARGUMENT;
    int64_t rounded[3];
    for (uint32_t axis = 0; axis < 3; axis++) {
        const volatile double divisor = step; /* or -ffast-math would multiply by its inverse */
        const double steps = position[axis] / divisor + 0.5;
        if ((spatiali_double_bits(steps) & magnitude) > largest_key_bits) return SPATIAL_ERROR_POSITION;
        rounded[axis] = (int64_t)floor(steps);
    }
    memcpy(key, rounded, sizeof rounded);
    return SPATIAL_OK;
}
