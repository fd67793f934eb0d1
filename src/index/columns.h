#pragma once

/* ---- Whole columns of the caller's values: checking them with vectors where they are packed, and reading them ---- */

#include "base/input.h"
#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/types.h"
#include "index/grid.h"

/* Rows that are checked together: few enough to be still in the cache when they are read. */
#define SPATIALI_CHECKED_ROWS 512

/* False only if a column's rows are packed and none has a word above `most` in the bits of `mask`. */
SPATIALI_APART bool spatiali_may_exceed(spatial_backend backend, const void *data, size_t stride, size_t row_words,
                                        uint32_t begin, uint32_t end, uint32_t mask, float most) {
    if (!data) return false;
    if ((stride ? stride : sizeof(float)) != row_words * sizeof(float)) return true;
    return SPATIALI_RUN(backend, any_above, (const char *)data + begin * row_words * sizeof(float),
                        (end - begin) * row_words, mask, spatiali_bits_of(most));
}

static bool spatiali_vectors_may_exceed(spatial_backend backend, const spatial_vectors *column, uint32_t begin,
                                        uint32_t end, float most) {
    const uint32_t mask = ~SPATIALI_SIGN_BIT;
    if (spatiali_is_xyz(column))
        return spatiali_may_exceed(backend, column->x, column->stride, 3, begin, end, mask, most);
    return spatiali_may_exceed(backend, column->x, column->stride, 1, begin, end, mask, most) ||
           spatiali_may_exceed(backend, column->y, column->stride, 1, begin, end, mask, most) ||
           spatiali_may_exceed(backend, column->z, column->stride, 1, begin, end, mask, most);
}

/* The first row from `row` on with a magnitude above `most`, or `end`. */
static uint32_t spatiali_first_above(spatial_backend backend, const spatial_vectors *column, uint32_t row, uint32_t end,
                                     float most) {
    if (row == end || !spatiali_vectors_may_exceed(backend, column, row, end, most)) return end;
    for (spatiali_cursor cursor = spatiali_cursor_at(column, row); row < end; row++) {
        float vector[3];
        spatiali_read_next(&cursor, vector);
        if (spatiali_largest_magnitude(vector) > spatiali_bits_of(most)) break;
    }
    return row;
}

static uint32_t spatiali_first_bad_body_radius(spatial_backend backend, const spatial_floats *column, uint32_t row,
                                               uint32_t end) {
    if (!spatiali_may_exceed(backend, column->data, column->stride, 1, row, end, ~0u, SPATIAL_MAX_COORDINATE))
        return end;
    while (row < end && spatiali_is_body_radius(spatiali_float_at(column, row, 0))) row++;
    return row;
}

/* Writes a record for each row in [begin, end), numbered from `number` on, without checking it. */
static void spatiali_copy_positions(const spatial_vectors *column, uint32_t begin, uint32_t end, uint32_t number,
                                    spatiali_record *records) {
    spatiali_cursor cursor = spatiali_cursor_at(column, begin);
    uint32_t i = 0;
    if (spatiali_is_packed_xyz(column)) {
        /* One wide copy, whose fourth word is the next row's x. */
        for (const char *const from = cursor.axis[0] + cursor.offset[0]; i + 1 < end - begin; i++) {
            memcpy(records + i, from + i * sizeof records->position, sizeof *records);
            records[i].row = number + i;
        }
        cursor = spatiali_cursor_at(column, begin + i);
    }
    for (; i < end - begin; i++) {
        spatiali_read_next(&cursor, records[i].position);
        records[i].row = number + i;
    }
}

/* The same, but checked and brought into the periods. Stops at the first bad position, and returns its row or `end`. */
static uint32_t spatiali_read_positions(spatial_backend backend, const spatiali_settings *settings,
                                        const spatial_vectors *column, uint32_t begin, uint32_t end, uint32_t number,
                                        spatiali_record *records) {
    for (uint32_t count; begin < end; begin += count, number += count, records += count) {
        count = spatiali_minu(end - begin, SPATIALI_CHECKED_ROWS);
        spatiali_copy_positions(column, begin, begin + count, number, records);
        /* As a float, a record's number is small too. */
        const bool is_suspect = spatiali_may_exceed(backend, records, sizeof *records, 4, 0, count, ~SPATIALI_SIGN_BIT,
                                                    SPATIAL_MAX_COORDINATE);
        for (uint32_t i = 0; (is_suspect || settings->wraps) && i < count; i++) {
            if (!spatiali_accept_position(settings, records[i].position)) return begin + i;
        }
    }
    return end;
}
