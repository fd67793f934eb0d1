#pragma once

/* ---- Layouts: the small grid of one tile, fitted to its entities ----
 *
 * Cells are numbered along rows, which follow the longest axis. They are all of one size unless that would
 * crowd them, as a stray or a knot among thin entities does; then they are graded, so that each axis is cut
 * where the entities are. The outer cells reach to infinity, so any position has a cell. */

#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/types.h"
#include "index/partition.h"

#define SPATIALI_MAX_ROWS 128
#define SPATIALI_MAX_CELLS 512
#define SPATIALI_MAX_GRADES 16    /* graded cells along one axis */
#define SPATIALI_CUBE_ENTITIES 16 /* in a cube as wide as a row: more means fewer runs, but more misses in each */
#define SPATIALI_CUBE_CELLS 3     /* along the row: more trims the ends of runs, but more moves change cell */
#define SPATIALI_CROWDED 24       /* cell mates on average, past which graded cells repay their slower look-up */

/* For guessing how far a search must reach. */
typedef struct spatiali_density {
    float spacing;       /* the side of the cube, square or piece that a typical entity has to itself */
    uint32_t dimensions; /* how many axes the entities spread over */
} spatiali_density;

typedef struct spatiali_layout {
    float marks[3][SPATIALI_MAX_GRADES]; /* where each graded cell but the first begins, then FLT_MAX */
    spatiali_ruler ruler;                /* of graded cells, only the steps count */
    uint8_t axis[3];                     /* along a row, from row to row, from sheet to sheet */
    bool is_graded;
    uint32_t cell_count;
    spatiali_density density;
} spatiali_layout;

/* The cell on one axis. The ruler's own 0 stands in for a literal one, which compilers would turn into a branch. */
SPATIALI_INLINE uint32_t spatiali_measure(const spatiali_ruler *ruler, uint32_t axis, float value) {
    const float cells = (value - ruler->origin[axis]) * ruler->scale[axis];
    return (uint32_t)(int32_t)spatiali_clamp(cells, ruler->origin[3], ruler->last[axis]);
}

SPATIALI_INLINE uint32_t spatiali_grade(const spatiali_layout *layout, uint32_t axis, float value) {
    uint32_t cell = 0;
    for (uint32_t i = 0; i < SPATIALI_MAX_GRADES; i++) cell += layout->marks[axis][i] <= value;
    return cell;
}

SPATIALI_INLINE uint32_t spatiali_cell_of(const spatiali_layout *layout, const float position[3]) {
    uint32_t cell = 0;
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        cell += layout->ruler.step[axis] * (layout->is_graded ? spatiali_grade(layout, axis, position[axis])
                                                              : spatiali_measure(&layout->ruler, axis, position[axis]));
    }
    return cell;
}

/* Divides an extent evenly, with at most `most` cells on an axis. A given cell size moves the width of the
 * rows, but only so far as does little harm. */
static void spatiali_divide(spatiali_layout *layout, const spatiali_extent *extent, uint32_t count, float cell_size,
                            uint32_t most) {
    const spatiali_shape shape = spatiali_shape_of(extent);
    const float along =
        spatiali_cubes_along(&shape, (float)count / SPATIALI_CUBE_ENTITIES, &layout->density.dimensions);
    float width = spatiali_maxf(shape.length[0], SPATIALI_THINNEST) / along;
    if (cell_size > 0) width = spatiali_clamp(cell_size, width * 0.8f, width * 1.25f);

    uint32_t cells[3], rows = 1;
    for (uint32_t i = 2; i > 0; i--) {
        const uint32_t wanted = spatiali_maxu((uint32_t)(shape.length[i] / width + 0.5f), 1);
        cells[i] = spatiali_minu(wanted, spatiali_minu(SPATIALI_MAX_ROWS / rows, most));
        rows *= cells[i];
    }
    cells[0] = spatiali_minu((uint32_t)(shape.length[0] * SPATIALI_CUBE_CELLS / width) + 1,
                             spatiali_minu(SPATIALI_MAX_CELLS / rows, most));

    layout->cell_count = 1;
    for (uint32_t i = 0; i < 3; i++) {
        const uint32_t axis = shape.axis[i];
        layout->axis[i] = (uint8_t)axis;
        layout->ruler.origin[axis] = extent->lower[axis];
        layout->ruler.scale[axis] = (float)cells[i] / spatiali_maxf(shape.length[i], SPATIALI_THINNEST);
        layout->ruler.last[axis] = (float)(cells[i] - 1);
        layout->ruler.step[axis] = layout->cell_count;
        layout->cell_count *= cells[i];
    }
}

/* Where cell `i` of `cells` begins in a sorted sample. Outer cells are the widest, and the first that a far
 * asker meets, so a smoothstep gives them fewer entities. */
static uint32_t spatiali_quantile(uint32_t i, uint32_t cells, uint32_t samples) {
    return samples * i * i * (3 * cells - 2 * i) / (cells * cells * cells);
}

/* Cuts each axis at the quantiles of a sample. The shape goes by where each axis is densest. */
static void spatiali_divide_by_sample(spatiali_layout *layout, spatial_backend backend, const spatiali_record *records,
                                      uint32_t count) {
    enum { samples = SPATIALI_POOL_K, window = samples / 4 };
    float sorted[3][samples];
    spatiali_extent core = {{0, 0, 0}, {FLT_MAX, FLT_MAX, FLT_MAX}};
    spatiali_pool pool;
    for (uint32_t axis = 0; axis < 3; axis++) {
        for (pool.count = 0; pool.count < samples; pool.count++) {
            pool.key[pool.count] = records[pool.count * count / samples].position[axis];
            pool.id[pool.count] = pool.count;
        }
        SPATIALI_RUN(backend, keep_best, &pool, samples);
        memcpy(sorted[axis], pool.key, sizeof sorted[axis]);
        for (uint32_t i = window; i < samples; i++) {
            core.upper[axis] = spatiali_minf(core.upper[axis], pool.key[i] - pool.key[i - window]);
        }
        core.upper[axis] = spatiali_product(core.upper[axis], 6);
    }
    spatiali_divide(layout, &core, 2 * count, 0, SPATIALI_MAX_GRADES); /* twice the cells, since they fill unevenly */
    for (uint32_t axis = 0; axis < 3; axis++) {
        const uint32_t cells = (uint32_t)layout->ruler.last[axis] + 1;
        for (uint32_t i = 1; i <= SPATIALI_MAX_GRADES; i++) {
            layout->marks[axis][i - 1] = i < cells ? sorted[axis][spatiali_quantile(i, cells, samples)] : FLT_MAX;
        }
    }
}

/* Each record's cell, and each cell's population. */
typedef struct spatiali_binning {
    uint32_t cell_of[SPATIALI_TILE_SLOTS];
    uint16_t population[SPATIALI_MAX_CELLS];
} spatiali_binning;

/* Returns how many cell mates an entity has on average, which empty cells do not affect. */
static float spatiali_count_cells(spatiali_binning *binning, uint32_t count, uint32_t cell_count) {
    memset(binning->population, 0, cell_count * sizeof *binning->population);
    for (uint32_t i = 0; i < count; i++) binning->population[binning->cell_of[i]]++;
    uint32_t squares = 0;
    for (uint32_t cell = 0; cell < cell_count; cell++) {
        squares += (uint32_t)binning->population[cell] * binning->population[cell];
    }
    return (float)(squares - count + 1) / (float)count;
}

static void spatiali_lay_out(spatiali_layout *layout, spatial_backend backend, const spatiali_record *records,
                             uint32_t count, const spatiali_extent *extent, float cell_size,
                             spatiali_binning *binning) {
    spatiali_divide(layout, extent, count, cell_size, SPATIALI_MAX_CELLS);
    SPATIALI_RUN(backend, number_cells, records, count, &layout->ruler, binning->cell_of);
    float mates = spatiali_count_cells(binning, count, layout->cell_count);
    layout->is_graded = mates > SPATIALI_CROWDED && layout->cell_count > 1;
    if (layout->is_graded) {
        spatiali_divide_by_sample(layout, backend, records, count);
        for (uint32_t i = 0; i < count; i++) binning->cell_of[i] = spatiali_cell_of(layout, records[i].position);
        mates = spatiali_count_cells(binning, count, layout->cell_count);
    }
    const float mean = (float)count / (float)layout->cell_count;
    if (mates < 1.4f * mean) mates = mean; /* an even spread, whose mates only add noise */
    const float *const scale = layout->ruler.scale, along = scale[layout->axis[0]];
    float volume = 1 / mates; /* an entity's own, in cubes of a cell's length */
    for (uint32_t i = 1; i < layout->density.dimensions; i++) volume *= along / scale[layout->axis[i]];
    layout->density.spacing = spatiali_root(volume, layout->density.dimensions) / along;
}
