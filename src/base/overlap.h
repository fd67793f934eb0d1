#pragma once

/* ---- Arrays of the caller's that overlap, which tells of a stride left out or of one buffer used for two ---- */

#include "base/numbers.h"

/* `count` rows of `row_bytes` each. A stride of 0 means packed, as in a view. */
typedef struct spatiali_array {
    const void *data; /* or null */
    size_t stride, row_bytes;
    uint32_t count;
} spatiali_array;

SPATIALI_INLINE size_t spatiali_stride_of(const spatiali_array *array) {
    return array->stride ? array->stride : array->row_bytes;
}

/* Whether some row of an array has a byte in a piece of memory. */
SPATIALI_APART bool spatiali_reaches_into(const spatiali_array *array, const void *memory, uint64_t bytes) {
    if (!array->data || !memory || bytes == 0 || array->row_bytes == 0) return false;
    const uint64_t first = (uintptr_t)array->data, begin = (uintptr_t)memory, stride = spatiali_stride_of(array);
    const uint64_t rows_before = first + array->row_bytes > begin ? 0 : (begin - first - array->row_bytes) / stride + 1;
    return rows_before < array->count && rows_before * stride < begin + bytes - first && first < begin + bytes;
}

/* The columns of one struct of views, axis by axis. */
#define SPATIALI_MOST_COLUMNS 14
typedef struct spatiali_columns {
    spatiali_array column[SPATIALI_MOST_COLUMNS];
    uint32_t count;
} spatiali_columns;

SPATIALI_APART void spatiali_add_column(spatiali_columns *columns, const void *data, size_t stride,
                                        uint32_t row_count) {
    SPATIAL_ASSERT(columns->count < SPATIALI_MOST_COLUMNS);
    const spatiali_array column = {data, stride, sizeof(float), row_count};
    if (data) columns->column[columns->count++] = column;
}

/* Axes that follow each other are one column, so that a stride too short for all of them shows. */
static void spatiali_add_axes(spatiali_columns *columns, const spatial_vectors *view, uint32_t row_count) {
    const uintptr_t x = (uintptr_t)view->x, step = sizeof(float);
    const bool has_xy = x && view->stride > step && (uintptr_t)view->y == x + step,
               has_xyz = has_xy && (uintptr_t)view->z == x + 2 * step;
    spatiali_add_column(columns, view->x, view->stride, row_count);
    if (has_xy) columns->column[columns->count - 1].row_bytes = (has_xyz ? 3 : 2) * step;
    if (!has_xy) spatiali_add_column(columns, view->y, view->stride, row_count);
    if (!has_xyz) spatiali_add_column(columns, view->z, view->stride, row_count);
}

/* The rule for SPATIAL_ERROR_STRIDE, which api.h gives with the views. */
static bool spatiali_has_strides(const spatiali_columns *columns) {
    const spatiali_array *const end = columns->column + columns->count;
    for (const spatiali_array *own = columns->column; own < end && own->count > 1; own++) {
        if (spatiali_stride_of(own) < own->row_bytes) return false;
        for (const spatiali_array *other = columns->column; own->stride == 0 && other < end; other++) {
            const bool is_same = other->data == own->data && spatiali_stride_of(other) == own->row_bytes;
            if (!is_same && spatiali_reaches_into(other, own->data, (uint64_t)own->count * own->row_bytes))
                return false;
        }
    }
    return true;
}
