#pragma once

/* ---- Sorting a packet's candidates by id. Filtering keeps the order, so this sorts all of its lists at once. ---- */

#include "base/numbers.h"

#include "kernels/search_types.h"

/* The widths of a digit. A wider one saves a round over high ids, and lengthens the round. */
#define SPATIALI_NARROW_DIGIT 9
#define SPATIALI_WIDE_DIGIT 11
#define SPATIALI_LAST_DIGIT (16 - SPATIALI_WIDE_DIGIT) /* two of these finish an id */
#define SPATIALI_HALF_WORD 16
SPATIALI_STATIC_ASSERT(a_slot_fits_half_a_word, SPATIALI_GATHERED < 1 << SPATIALI_HALF_WORD);

/* One round of a radix sort: orders the slots by two digits of their ids, of `width` bits each, from `shift` up. */
SPATIALI_INLINE void spatiali_order_by_digits(const spatial_id *ids, size_t count, uint32_t shift, uint32_t width,
                                              uint16_t *order) {
    const uint32_t mask = spatiali_first_bits(width);
    uint32_t next[1 << SPATIALI_WIDE_DIGIT]; /* the first digit's places in the high half, the second's in the low */
    uint32_t half_sorted[SPATIALI_GATHERED]; /* the second digit, and the slot */
    memset(next, 0, sizeof *next << width);
    SPATIALI_NO_VECTORIZE
    for (size_t i = 0; i < count; i++) {
        const uint32_t digits = ids[i] >> shift;
        next[digits & mask] += 1 << SPATIALI_HALF_WORD;
        next[digits >> width & mask] += 1;
    }
    uint32_t total = 0;
    for (size_t first = 0; first <= mask; first += 8) {
        SPATIALI_UNROLL
        for (size_t digit = first; digit < first + 8; digit++) {
            const uint32_t own = next[digit];
            next[digit] = total;
            total += own;
        }
    }
    SPATIALI_NO_VECTORIZE
    for (size_t i = 0; i < count; i++) {
        const uint32_t digits = ids[i] >> shift, place = next[digits & mask];
        next[digits & mask] = place + (1 << SPATIALI_HALF_WORD);
        half_sorted[place >> SPATIALI_HALF_WORD] = (digits >> width & mask) << SPATIALI_HALF_WORD | (uint32_t)i;
    }
    SPATIALI_NO_VECTORIZE
    for (size_t i = 0; i < count; i++)
        order[(uint16_t)next[half_sorted[i] >> SPATIALI_HALF_WORD]++] = (uint16_t)half_sorted[i];
}

/* Two fields at once. */
SPATIALI_APART void spatiali_permute(void *first, void *second, const uint16_t *order, size_t count) {
    uint32_t copy[2][SPATIALI_GATHERED];
    memcpy(copy[0], first, count * sizeof **copy);
    memcpy(copy[1], second, count * sizeof **copy);
    SPATIALI_NO_VECTORIZE
    for (size_t i = 0; i < count; i++) {
        const size_t slot = order[i];
        memcpy((uint32_t *)first + i, copy[0] + slot, sizeof **copy);
        memcpy((uint32_t *)second + i, copy[1] + slot, sizeof **copy);
    }
}

SPATIALI_APART void spatiali_sort_gathered(spatiali_gathered *gathered, const spatiali_query *query) {
    const size_t count = gathered->count;
    uint32_t differing = 0;
    for (size_t i = 0; i < count; i++) differing |= gathered->id[i] ^ gathered->id[0];
    for (uint32_t round = 0; round == 0 || (round == 1 && differing >> 2 * SPATIALI_WIDE_DIGIT); round++) {
        uint16_t order[SPATIALI_GATHERED];
        if (round == 1) {
            spatiali_order_by_digits(gathered->id, count, 2 * SPATIALI_WIDE_DIGIT, SPATIALI_LAST_DIGIT, order);
        } else if (differing >> 2 * SPATIALI_NARROW_DIGIT) {
            spatiali_order_by_digits(gathered->id, count, 0, SPATIALI_WIDE_DIGIT, order);
        } else {
            spatiali_order_by_digits(gathered->id, count, 0, SPATIALI_NARROW_DIGIT, order);
        }
        spatiali_permute(gathered->id, gathered->position[0], order, count);
        spatiali_permute(gathered->position[1], gathered->position[2], order, count);
        if (query->tests & (SPATIALI_SURFACE | SPATIALI_LAYERS))
            spatiali_permute(gathered->body_radius, gathered->layers, order, count);
    }
}
