#pragma once

/* ---- Sorting a packet's candidates by id. Filtering keeps the order, so this sorts all of its lists at once. ---- */

#include "base/numbers.h"

#include "kernels/search_types.h"

#define SPATIALI_RADIX_BITS 9 /* at most: more save a pass over high ids, and lengthen every pass */

/* A radix sort from the lowest digit, over the bits in which the ids differ. */
static const uint16_t *spatiali_order_by_id(const spatial_id *ids, uint32_t count,
                                            uint16_t (*orders)[SPATIALI_GATHERED]) {
    uint16_t *order = orders[0], *sorted = orders[1];
    uint32_t differing = 1;
    for (uint32_t i = 0; i < count; i++) {
        order[i] = (uint16_t)i;
        differing |= ids[i] ^ ids[0];
    }
    const uint32_t bits = spatiali_highest_bit(differing) + 1;
    const uint32_t step = spatiali_divide_up(bits, spatiali_divide_up(bits, SPATIALI_RADIX_BITS));
    for (uint32_t shift = 0, mask = spatiali_first_bits(step); shift < bits; shift += step) {
        uint32_t next[1 << SPATIALI_RADIX_BITS];
        memset(next, 0, sizeof *next << step);
        SPATIALI_NO_VECTORIZE
        for (uint32_t i = 0; i < count; i++) next[ids[i] >> shift & mask]++;
        for (uint32_t digit = 0, total = 0; digit <= mask; digit++) {
            const uint32_t own = next[digit];
            next[digit] = total;
            total += own;
        }
        SPATIALI_NO_VECTORIZE
        for (uint32_t i = 0; i < count; i++) sorted[next[ids[order[i]] >> shift & mask]++] = order[i];
        uint16_t *const previous = order;
        order = sorted;
        sorted = previous;
    }
    return order;
}

static void spatiali_permute(void *field, const uint16_t *order, uint32_t count) {
    uint32_t copy[SPATIALI_GATHERED];
    memcpy(copy, field, count * sizeof *copy);
    SPATIALI_NO_VECTORIZE
    for (uint32_t i = 0; i < count; i++) memcpy((uint32_t *)field + i, copy + order[i], sizeof *copy);
}

SPATIALI_APART void spatiali_sort_gathered(spatiali_gathered *gathered, const spatiali_query *query) {
    const uint32_t count = gathered->count;
    uint16_t orders[2][SPATIALI_GATHERED];
    const uint16_t *const order = spatiali_order_by_id(gathered->id, count, orders);
    for (uint32_t axis = 0; axis < 3; axis++) {
        const bool is_used = !(query->tests & SPATIALI_FLAT) || axis == 0 || axis == query->second_axis;
        if (is_used) spatiali_permute(gathered->position[axis], order, count);
    }
    spatiali_permute(gathered->id, order, count);
    if (query->tests & SPATIALI_SURFACE) spatiali_permute(gathered->body_radius, order, count);
    if (query->tests & SPATIALI_LAYERS) spatiali_permute(gathered->layers, order, count);
}
