/* ---- Tiles: up to SPATIALI_TILE_SLOTS entities in cell order, on a small grid fitted to them ----
 *
 * The cells of a row are neighbours in memory, so a query reads one run of slots for each row. The outer
 * cells reach to infinity, so any position has a cell. A removal leaves a hole; an arrival takes the
 * nearest hole, moving one entity for each cell in between. */

#define SPATIALI_MAX_ROWS 128
#define SPATIALI_MAX_CELLS 512
#define SPATIALI_CUBE_ENTITIES 16 /* in a cube as wide as a row: more means fewer runs, but more misses in each */
#define SPATIALI_CUBE_CELLS 3     /* along the row: more trims the ends of runs, but more moves change cell */

typedef struct spatiali_bounds {
    spatiali_extent extent;
    float body_radius; /* the largest */
    uint32_t layers;   /* the union */
} spatiali_bounds;

/* One axis of a tile's grid. */
typedef struct spatiali_ruler {
    float origin;
    float scale;   /* cells per unit of length */
    float last;    /* the index of the last cell */
    uint32_t step; /* from one cell's number to the next one's */
} spatiali_ruler;

typedef struct spatiali_tile {
    spatiali_bounds bounds; /* holds every entity; tight after a sort */
    spatiali_ruler ruler[3];
    uint8_t axis[3];    /* along a row, from row to row, from sheet to sheet */
    uint8_t dimensions; /* how many axes the entities spread over */
    float spacing;      /* the side of the cube, square or piece that a typical entity has to itself */
    uint32_t index;
    uint32_t parent; /* its lane in the tree */
    uint32_t count;
    uint32_t cell_count;
    int32_t stamina;                          /* spent by changes; the tile is sorted again when none is left */
    uint16_t start[SPATIALI_MAX_CELLS + 2];   /* each cell's first slot, then the end of the last */
    uint32_t holes[SPATIALI_TILE_SLOTS / 32]; /* a bit for each free slot */
    spatiali_lanes lanes; /* in a grid without details, every slot keeps the default body radius and layers */
} spatiali_tile;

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

/* Never decreases as the value grows, which is all that exactness needs. */
SPATIALI_INLINE uint32_t spatiali_measure(const spatiali_ruler *ruler, float value) {
    const int32_t cell = (int32_t)spatiali_bits_of(spatiali_minf((value - ruler->origin) * ruler->scale, ruler->last));
    return (uint32_t)(int32_t)spatiali_float_of((uint32_t)(cell > 0 ? cell : 0));
}

SPATIALI_INLINE uint32_t spatiali_cell_of(const spatiali_ruler ruler[3], const float position[3]) {
    return spatiali_measure(ruler + 0, position[0]) * ruler[0].step +
           spatiali_measure(ruler + 1, position[1]) * ruler[1].step +
           spatiali_measure(ruler + 2, position[2]) * ruler[2].step;
}

SPATIALI_INLINE spatial_entity spatiali_entity_at(const spatiali_tile *tile, uint32_t slot, bool detailed) {
    const spatiali_lanes *const lanes = &tile->lanes;
    const spatial_entity entity = {{lanes->position[0][slot], lanes->position[1][slot], lanes->position[2][slot]},
                                   detailed ? lanes->body_radius[slot] : 0,
                                   detailed ? lanes->layers[slot] : 1};
    return entity;
}

SPATIALI_INLINE void spatiali_set_position(spatiali_tile *tile, uint32_t slot, const float position[3]) {
    tile->lanes.position[0][slot] = position[0];
    tile->lanes.position[1][slot] = position[1];
    tile->lanes.position[2][slot] = position[2];
}

SPATIALI_INLINE void spatiali_put(spatiali_tile *tile, uint32_t slot, spatial_id id, const spatial_entity *entity,
                                  bool detailed, spatiali_ids *ids) {
    spatiali_set_position(tile, slot, entity->position);
    tile->lanes.id[slot] = id;
    if (detailed) {
        tile->lanes.body_radius[slot] = entity->body_radius;
        tile->lanes.layers[slot] = entity->layers;
    }
    spatiali_set_place(ids, id, spatiali_place(tile, slot));
}

SPATIALI_INLINE void spatiali_make_hole(spatiali_tile *tile, uint32_t slot) {
    tile->lanes.position[0][slot] = SPATIALI_FAR;
    tile->lanes.id[slot] = SPATIAL_NONE;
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

    tile->dimensions = (uint8_t)dimensions;
    tile->cell_count = 1;
    for (uint32_t i = 0; i < 3; i++) {
        const float scale = (float)cells[i] / spatiali_maxf(shape.length[i], SPATIALI_THINNEST);
        const spatiali_ruler ruler = {core->lower[shape.axis[i]], scale, (float)(cells[i] - 1), tile->cell_count};
        tile->ruler[shape.axis[i]] = ruler;
        tile->axis[i] = (uint8_t)shape.axis[i];
        tile->cell_count *= cells[i];
    }
}

/* Goes by the company that an entity has in its cell, so that empty parts of the tile do not count. */
static float spatiali_spacing(const spatiali_tile *tile, uint32_t pairs) {
    const float scale = tile->ruler[tile->axis[0]].scale;
    float volume = (float)tile->count / (float)(pairs + 1); /* in cubes of a cell's length */
    for (uint32_t i = 1; i < tile->dimensions; i++)
        volume *= scale / tile->ruler[tile->axis[i]].scale;
    return spatiali_root(volume, tile->dimensions) / scale;
}

static void spatiali_clear_details(spatiali_tile *tile) {
    for (uint32_t slot = 0; slot < SPATIALI_TILE_SLOTS; slot++) {
        tile->lanes.body_radius[slot] = 0;
        tile->lanes.layers[slot] = 1;
    }
}

/* Replaces the contents with at least one record, by a counting sort, and spreads `spare` holes among them. */
static void spatiali_sort_tile(spatiali_tile *tile, const spatiali_record *records, uint32_t count,
                               const spatiali_details *details, uint32_t spare, float cell_size, spatiali_ids *ids) {
    SPATIAL_ASSERT(count > 0 && count + spare <= SPATIALI_TILE_SLOTS);
    spatiali_bounds bounds = {spatiali_extent_of(records, count, 1), 0, 0};
    const spatiali_extent core = spatiali_core_of(records, count, bounds.extent);
    tile->count = count;
    tile->stamina = (int32_t)(16 * count + 64);
    spatiali_lay_out(tile, &core, cell_size);

    uint16_t cell_of[SPATIALI_TILE_SLOTS], next[SPATIALI_MAX_CELLS] = {0};
    for (uint32_t i = 0; i < count; i++)
        cell_of[i] = (uint16_t)spatiali_cell_of(tile->ruler, records[i].position);
    for (uint32_t i = 0; i < count; i++)
        next[cell_of[i]]++;

    const uint32_t stretch = ((count + spare) << 16) / count;
    uint32_t before = 0, pairs = 0;
    for (uint32_t cell = 0; cell < tile->cell_count; cell++) {
        const uint32_t population = next[cell];
        tile->start[cell] = next[cell] = (uint16_t)(before * stretch >> 16);
        before += population;
        pairs += population * population - population;
    }
    tile->start[tile->cell_count] = (uint16_t)(count * stretch >> 16);
    tile->spacing = spatiali_spacing(tile, pairs);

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
    for (uint32_t cell = 0; spare > 0 && cell < tile->cell_count; cell++) {
        for (uint32_t slot = next[cell]; slot < tile->start[cell + 1]; slot++)
            spatiali_make_hole(tile, slot);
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
    spatiali_put(tile, hole, tile->lanes.id[slot], &entity, detailed, ids);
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
    tile->holes[hole / 32] &= ~(1u << hole % 32);
    if (hole == spatiali_end_slot(tile)) start[tile->cell_count]++;

    uint32_t owner = cell;
    while (start[owner + 1] <= hole)
        owner++;
    while (start[owner] > hole)
        owner--;
    for (; owner > cell; owner--)
        hole = spatiali_shift(tile, start[owner]++, hole, detailed, ids);
    for (; owner < cell; owner++)
        hole = spatiali_shift(tile, --start[owner + 1], hole, detailed, ids);
    return hole;
}
