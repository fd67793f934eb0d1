#pragma once

/* ---- Whole columns of the caller's values: checking and reading them ---- */

#include "base/input.h"
#include "base/numbers.h"
#include "kernels/types.h"
#include "index/grid.h"

#define SPATIALI_SKIPPED_WORDS 48 /* in a group: whole rows of three, and records of four */

/* Passes over whole groups of packed words, which compilers test as vectors, while the masked bits of each are at most
 * those of `most`. Returns how many words that is. */
SPATIALI_APART size_t spatiali_skip_words(const void *words, size_t count, uint32_t mask, float most) {
    const uint32_t headroom = INT32_MAX - spatiali_bits_of(most);
    size_t done = 0;
    for (uint32_t signs = 0; count - done >= SPATIALI_SKIPPED_WORDS; done += SPATIALI_SKIPPED_WORDS) {
        for (uint32_t i = 0; i < SPATIALI_SKIPPED_WORDS; i++) {
            const uint32_t word = spatiali_word_at((const char *)words + done * sizeof word, 0, i) & mask;
            signs |= word | (word + headroom);
        }
        if (signs & SPATIALI_SIGN_BIT) break;
    }
    return done;
}

/* The same for a column, in rows, if it is packed. */
SPATIALI_APART uint32_t spatiali_skip_rows(const spatial_floats *column, uint32_t row, uint32_t end, uint32_t mask,
                                           float most) {
    if (!column->data) return end;
    if (column->stride > sizeof(float)) return row;
    return row + (uint32_t)spatiali_skip_words((const char *)column->data + row * sizeof(float), end - row, mask, most);
}

/* The first row from `row` on with a magnitude above `most`, or `end`. */
static uint32_t spatiali_first_above(const spatial_vectors *column, uint32_t row, uint32_t end, float most) {
    const uintptr_t x = (uintptr_t)column->x;
    uint32_t skipped = end;
    if (column->stride == 3 * sizeof(float) && (uintptr_t)column->y == x + sizeof(float) &&
        (uintptr_t)column->z == x + 2 * sizeof(float)) {
        skipped = row + (uint32_t)(spatiali_skip_words((const char *)column->x + row * column->stride,
                                                       3 * (size_t)(end - row), INT32_MAX, most) /
                                   3);
    } else {
        for (uint32_t axis = 0; axis < 3; axis++) {
            const spatial_floats one = spatiali_axis_of(column, axis);
            skipped = spatiali_skip_rows(&one, row, skipped, INT32_MAX, most);
        }
    }
    for (spatiali_cursor cursor = spatiali_cursor_at(column, skipped); skipped < end; skipped++) {
        float vector[3];
        spatiali_read_next(&cursor, vector);
        if (spatiali_largest_magnitude(vector) > spatiali_bits_of(most)) break;
    }
    return skipped;
}

/* The first row from `row` on that is negative, not a number or above `most`, or `end`. */
SPATIALI_APART uint32_t spatiali_first_larger(const spatial_floats *column, uint32_t row, uint32_t end, float most) {
    for (row = spatiali_skip_rows(column, row, end, UINT32_MAX, most); row < end; row++) {
        const float size = spatiali_float_at(column, row, 0);
        if (!spatiali_is_between(size, 0, most) && spatiali_magnitude(size) != 0) break;
    }
    return row;
}

#define SPATIALI_CHECKED_ROWS 768 /* at once, while their records are in the cache */

/* Writes a record for each row in [begin, end), numbered from `number` on and brought into the periods. Stops at the
 * first bad position, and returns its row or `end`. */
static uint32_t spatiali_read_positions(spatiali_settings settings, const spatial_vectors *column, uint32_t begin,
                                        uint32_t end, uint32_t number, spatiali_record *records) {
    spatiali_cursor cursor = spatiali_cursor_at(column, begin);
    for (size_t count; begin < end; begin += (uint32_t)count, records += count) {
        count = spatiali_minu(end - begin, SPATIALI_CHECKED_ROWS);
        for (size_t i = 0; i < count; i++) {
            spatiali_read_next(&cursor, records[i].position);
            records[i].row = number++; /* which as a float is a valid coordinate */
        }
        for (size_t i = settings.wraps ? 0
                                       : spatiali_skip_words(records, 4 * count, INT32_MAX, SPATIAL_MAX_COORDINATE) / 4;
             i < count; i++) {
            if (!spatiali_accept_position(&settings, records[i].position)) return begin + (uint32_t)i;
        }
    }
    return end;
}
