/* ---- Tiles: up to SPATIALI_TILE_SLOTS entities in cell order, on a small grid fitted to them ----
 *
 * The cells of a row are neighbours in memory, so a query reads one run of slots for each row. The outer
 * cells reach to infinity, so any position has a cell. A removal leaves a hole; an arrival takes the
 * nearest hole, moving one entity for each cell in between. */

#define SPATIALI_TILE_SLOTS 2048 /* more means fewer tiles for each query, but a slower split and a coarser fit */
#define SPATIALI_TILE_BLOCKS (SPATIALI_TILE_SLOTS / SPATIALI_BLOCK)
#define SPATIALI_MAX_ROWS 128
#define SPATIALI_MAX_CELLS 512
#define SPATIALI_CUBE_ENTITIES 16 /* in a cube as wide as a row: more means fewer runs, but more misses in each */
#define SPATIALI_CUBE_CELLS 3     /* along the row: more trims the ends of runs, but more moves change cell */

typedef struct spatiali_bounds {
    spatiali_extent extent;
    float body_radius; /* the largest */
    uint32_t layers;   /* the union */
} spatiali_bounds;

/* For guessing how far a search must reach. */
typedef struct spatiali_density {
    float spacing;       /* the side of the cube, square or piece that a typical entity has to itself */
    uint32_t dimensions; /* how many axes the entities spread over */
} spatiali_density;

typedef struct spatiali_tile {
    spatiali_block blocks[SPATIALI_TILE_BLOCKS]; /* in a grid without details, every slot keeps the default ones */
    spatiali_ruler ruler;
    spatiali_bounds bounds; /* holds every entity; tight after a sort */
    uint8_t axis[4];        /* along a row, from row to row, from sheet to sheet */
    spatiali_density density;
    uint32_t index;
    uint32_t parent; /* its lane in the tree */
    uint32_t count;
    uint32_t cell_count;
    int32_t stamina;                          /* spent by changes; the tile is sorted again when none is left */
    uint16_t start[SPATIALI_MAX_CELLS + 2];   /* each cell's first slot, then the end of the last, which ends a block */
    uint32_t holes[SPATIALI_TILE_SLOTS / 32]; /* a bit for each free slot */
} spatiali_tile;

/* One lane of one slot. */
#define SPATIALI_AT(tile, lane, slot) ((tile)->blocks[(slot) / SPATIALI_BLOCK].lane[(slot) % SPATIALI_BLOCK])

/* What a record leaves out, by its row. */
typedef struct spatiali_details {
    spatial_uints id;
    spatial_floats body_radius;
    spatial_uints layers;
} spatiali_details;

SPATIALI_INLINE uint32_t spatiali_end_slot(const spatiali_tile *tile) { return tile->start[tile->cell_count]; }
SPATIALI_INLINE uint32_t spatiali_place(const spatiali_tile *tile, uint32_t slot) {
    return tile->index * SPATIALI_TILE_SLOTS + slot;
}

/* The cell on each axis, written so that compilers make one vector of it. The ruler's own 0 stands in for a
 * literal one, which they would turn into a branch. */
SPATIALI_INLINE void spatiali_measure(const spatiali_ruler *ruler, const float position[4], float shift,
                                      int32_t cell[4]) {
    const float zero = ruler->origin[3];
    for (uint32_t axis = 0; axis < 4; axis++) {
        const float cells = ((position[axis] + shift) - ruler->origin[axis]) * ruler->scale[axis];
        cell[axis] = (int32_t)spatiali_minf(spatiali_maxf(cells, zero), ruler->last[axis]);
    }
}

SPATIALI_INLINE uint32_t spatiali_cell_number(const spatiali_ruler *ruler, const int32_t cell[4]) {
    return (uint32_t)cell[0] * ruler->step[0] + (uint32_t)cell[1] * ruler->step[1] + (uint32_t)cell[2] * ruler->step[2];
}

SPATIALI_INLINE uint32_t spatiali_cell_of(const spatiali_ruler *ruler, const float position[3]) {
    const float padded[4] = {position[0], position[1], position[2], 0};
    int32_t cell[4];
    spatiali_measure(ruler, padded, 0, cell);
    return spatiali_cell_number(ruler, cell);
}

SPATIALI_INLINE spatial_entity spatiali_entity_at(const spatiali_tile *tile, uint32_t slot, bool detailed) {

    const spatial_entity entity = {{SPATIALI_AT(tile, position[0], slot), SPATIALI_AT(tile, position[1], slot),
                                    SPATIALI_AT(tile, position[2], slot)},
                                   detailed ? SPATIALI_AT(tile, body_radius, slot) : 0,
                                   detailed ? SPATIALI_AT(tile, layers, slot) : 1};
    return entity;
}

SPATIALI_INLINE void spatiali_set_position(spatiali_tile *tile, uint32_t slot, const float position[3]) {
    SPATIALI_AT(tile, position[0], slot) = position[0];
    SPATIALI_AT(tile, position[1], slot) = position[1];
    SPATIALI_AT(tile, position[2], slot) = position[2];
}

SPATIALI_INLINE void spatiali_put(spatiali_tile *tile, uint32_t slot, spatial_id id, const spatial_entity *entity,
                                  bool detailed, spatiali_ids *ids) {
    spatiali_set_position(tile, slot, entity->position);
    SPATIALI_AT(tile, id, slot) = id;
    if (detailed) {
        SPATIALI_AT(tile, body_radius, slot) = entity->body_radius;
        SPATIALI_AT(tile, layers, slot) = entity->layers;
    }
    spatiali_set_place(ids, id, spatiali_place(tile, slot));
}

SPATIALI_INLINE void spatiali_make_hole(spatiali_tile *tile, uint32_t slot) {
    SPATIALI_AT(tile, position[0], slot) = SPATIALI_FAR;
    SPATIALI_AT(tile, id, slot) = SPATIAL_NONE;
    tile->holes[slot / 32] |= 1u << slot % 32;
}

/* ---- Sorting a tile ---- */

/* The bounds, less any strays: each side stops a little beyond the second most extreme of a sample. */
static spatiali_extent spatiali_core_of(const spatiali_record *records, uint32_t count, spatiali_extent extent) {
    const uint32_t samples = 24;
    if (count < 2 * samples) return extent;
    for (uint32_t axis = 0; axis < 3; axis++) {
        float lowest = FLT_MAX, low = FLT_MAX, highest = -FLT_MAX, high = -FLT_MAX;
        for (uint32_t i = 0; i < samples; i++) {
            const float value = records[i * count / samples].position[axis];
            low = spatiali_minf(low, spatiali_maxf(lowest, value));
            lowest = spatiali_minf(lowest, value);
            high = spatiali_maxf(high, spatiali_minf(highest, value));
            highest = spatiali_maxf(highest, value);
        }
        extent.lower[axis] = spatiali_maxf(extent.lower[axis], low - (high - low));
        extent.upper[axis] = spatiali_minf(extent.upper[axis], high + (high - low));
    }
    return extent;
}

/* Rows run along the longest axis. A given cell size moves their width, but only so far as does little harm. */
static void spatiali_lay_out(spatiali_tile *tile, const spatiali_extent *core, float cell_size) {
    const spatiali_shape shape = spatiali_shape_of(core);
    uint32_t dimensions;
    const float along = spatiali_cubes_along(&shape, (float)tile->count / SPATIALI_CUBE_ENTITIES, &dimensions);
    float width = spatiali_maxf(shape.length[0], SPATIALI_THINNEST) / along;
    if (cell_size > 0) width = spatiali_minf(spatiali_maxf(cell_size, width * 0.8f), width * 1.25f);

    uint32_t cells[3], rows = 1;
    for (uint32_t i = 2; i > 0; i--) {
        cells[i] =
            spatiali_minu(spatiali_maxu((uint32_t)(shape.length[i] / width + 0.5f), 1), SPATIALI_MAX_ROWS / rows);
        rows *= cells[i];
    }
    cells[0] = spatiali_minu((uint32_t)(shape.length[0] * SPATIALI_CUBE_CELLS / width) + 1, SPATIALI_MAX_CELLS / rows);

    tile->density.dimensions = dimensions;
    tile->cell_count = 1;
    for (uint32_t i = 0; i < 3; i++) {
        const uint32_t axis = shape.axis[i];
        tile->axis[i] = (uint8_t)axis;
        tile->ruler.origin[axis] = core->lower[axis];
        tile->ruler.scale[axis] = (float)cells[i] / spatiali_maxf(shape.length[i], SPATIALI_THINNEST);
        tile->ruler.last[axis] = (float)(cells[i] - 1);
        tile->ruler.step[axis] = tile->cell_count;
        tile->cell_count *= cells[i];
    }
}

/* Goes by the company that an entity has in its cell, so that empty parts of the tile do not count. */
static float spatiali_spacing(const spatiali_tile *tile, uint32_t pairs) {
    const float scale = tile->ruler.scale[tile->axis[0]];
    float volume = (float)tile->count / (float)(pairs + 1); /* in cubes of a cell's length */
    for (uint32_t i = 1; i < tile->density.dimensions; i++) volume *= scale / tile->ruler.scale[tile->axis[i]];
    return spatiali_root(volume, tile->density.dimensions) / scale;
}

static void spatiali_clear_details(spatiali_tile *tile) {
    for (uint32_t slot = 0; slot < SPATIALI_TILE_SLOTS; slot++) {
        SPATIALI_AT(tile, body_radius, slot) = 0;
        SPATIALI_AT(tile, layers, slot) = 1;
    }
}

/* Replaces the contents with at least one record, by a counting sort, and spreads `spare` holes among them. */
static void spatiali_sort_tile(spatial_backend backend, spatiali_tile *tile, const spatiali_record *records,
                               uint32_t count, const spatiali_details *details, uint32_t spare, float cell_size,
                               spatiali_ids *ids) {
    SPATIAL_ASSERT(count > 0 && count + spare <= SPATIALI_TILE_SLOTS);
    spatiali_bounds bounds = {{{0, 0, 0}, {0, 0, 0}}, 0, 0};
    SPATIALI_RUN(backend, bound, records, count, &bounds.extent);
    const spatiali_extent core = spatiali_core_of(records, count, bounds.extent);
    tile->count = count;
    tile->stamina = (int32_t)(16 * count + 64);
    spatiali_lay_out(tile, &core, cell_size);

    uint32_t cell_of[SPATIALI_TILE_SLOTS];
    uint16_t next[SPATIALI_MAX_CELLS] = {0};
    SPATIALI_RUN(backend, number_cells, records, count, &tile->ruler, cell_of);
    for (uint32_t i = 0; i < count; i++) next[cell_of[i]]++;

    const uint32_t stretch = ((count + spare) << 16) / count;
    uint32_t before = 0, pairs = 0;
    for (uint32_t cell = 0; cell < tile->cell_count; cell++) {
        const uint32_t population = next[cell];
        tile->start[cell] = next[cell] = (uint16_t)(before * stretch >> 16);
        before += population;
        pairs += population * population - population;
    }
    tile->start[tile->cell_count] = (uint16_t)(spatiali_divide_up(count + spare, SPATIALI_BLOCK) * SPATIALI_BLOCK);
    tile->density.spacing = spatiali_spacing(tile, pairs);

    const spatiali_details columns = *details;
    const bool detailed = columns.body_radius.data || columns.layers.data;
    for (uint32_t i = 0; i < count; i++) {
        const spatiali_record *const record = records + i;
        spatial_entity entity = {{record->position[0], record->position[1], record->position[2]}, 0, 1};
        if (detailed) {
            entity.body_radius = spatiali_float_at(&columns.body_radius, record->row, 0);
            entity.layers = spatiali_uint_at(&columns.layers, record->row, 1);
            bounds.body_radius = spatiali_maxf(bounds.body_radius, entity.body_radius);
            bounds.layers |= entity.layers;
        }
        spatiali_put(tile, next[cell_of[i]]++, spatiali_uint_at(&columns.id, record->row, record->row), &entity,
                     detailed, ids);
    }
    if (!detailed) bounds.layers = 1;
    tile->bounds = bounds;

    const uint32_t end = spatiali_end_slot(tile);
    memset(tile->holes, 0xFF, sizeof tile->holes);
    memset(tile->holes, 0, end / 32 * sizeof tile->holes[0]);
    if (end % 32) tile->holes[end / 32] <<= end % 32;
    for (uint32_t cell = spare > 0 ? 0 : tile->cell_count - 1; cell < tile->cell_count; cell++) {
        for (uint32_t slot = next[cell]; slot < tile->start[cell + 1]; slot++) spatiali_make_hole(tile, slot);
    }
}

/* ---- Arrivals ---- */

/* The first hole at or after `slot`, or SPATIAL_NONE. */
SPATIALI_INLINE uint32_t spatiali_hole_from(const spatiali_tile *tile, uint32_t slot) {
    uint32_t wanted = ~spatiali_first_bits(slot % 32);
    for (uint32_t word = slot / 32; word < SPATIALI_TILE_SLOTS / 32; word++, wanted = ~0u) {
        if (tile->holes[word] & wanted) return word * 32 + spatiali_lowest_bit(tile->holes[word] & wanted);
    }
    return SPATIAL_NONE;
}

/* The last hole in [least, slot), or one a little earlier, or SPATIAL_NONE. */
SPATIALI_INLINE uint32_t spatiali_hole_before(const spatiali_tile *tile, uint32_t slot, uint32_t least) {
    if (slot == 0) return SPATIAL_NONE;
    uint32_t wanted = ~0u >> (31 - (slot - 1) % 32);
    for (uint32_t word = (slot - 1) / 32 + 1; word-- > least / 32; wanted = ~0u) {
        if (tile->holes[word] & wanted) return word * 32 + spatiali_highest_bit(tile->holes[word] & wanted);
    }
    return SPATIAL_NONE;
}

/* Fills a hole from `slot`, which it returns as the new hole. */
SPATIALI_INLINE uint32_t spatiali_shift(spatiali_tile *tile, uint32_t slot, uint32_t hole, bool detailed,
                                        spatiali_ids *ids) {
    tile->stamina -= 2;
    if (slot == hole) return slot;
    const spatial_entity entity = spatiali_entity_at(tile, slot, detailed);
    spatiali_put(tile, hole, SPATIALI_AT(tile, id, slot), &entity, detailed, ids);
    return slot;
}

/* Frees a slot in a cell of a tile that is not full. */
static uint32_t spatiali_open_slot(spatiali_tile *tile, uint32_t cell, bool detailed, spatiali_ids *ids) {
    uint16_t *const start = tile->start;
    const uint32_t begin = start[cell], end = start[cell + 1];
    uint32_t hole = spatiali_hole_from(tile, begin);
    if (hole > end) {
        const uint32_t least = begin - spatiali_minu(begin, hole - end);
        const uint32_t before = spatiali_hole_before(tile, begin, least);
        if (before != SPATIAL_NONE && before >= least) hole = before;
    }
    SPATIAL_ASSERT(hole <= spatiali_end_slot(tile));
    if (hole == spatiali_end_slot(tile)) {
        for (uint32_t slot = hole; slot < hole + SPATIALI_BLOCK; slot++) spatiali_make_hole(tile, slot);
        start[tile->cell_count] = (uint16_t)(hole + SPATIALI_BLOCK);
    }
    tile->holes[hole / 32] &= ~(1u << hole % 32);

    uint32_t owner = cell;
    while (start[owner + 1] <= hole) owner++;
    while (start[owner] > hole) owner--;
    for (; owner > cell; owner--) hole = spatiali_shift(tile, start[owner]++, hole, detailed, ids);
    for (; owner < cell; owner++) hole = spatiali_shift(tile, --start[owner + 1], hole, detailed, ids);
    return hole;
}
