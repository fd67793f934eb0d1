/* ---- Partition: dividing points in space, for tiles, tree nodes and jobs alike ---- */

typedef struct spatiali_record {
    float position[3];
    uint32_t row; /* where the rest of it can be found */
} spatiali_record;

typedef struct spatiali_extent {
    float lower[3], upper[3];
} spatiali_extent;

/* Of every `step`-th record; there is at least one. */
SPATIALI_INLINE spatiali_extent spatiali_extent_of(const spatiali_record *records, uint32_t count, uint32_t step) {
    spatiali_extent extent = {{FLT_MAX, FLT_MAX, FLT_MAX}, {-FLT_MAX, -FLT_MAX, -FLT_MAX}};
    for (size_t i = 0; i < count; i += step) {
        SPATIALI_UNROLL
        for (uint32_t axis = 0; axis < 3; axis++) {
            extent.lower[axis] = spatiali_minf(extent.lower[axis], records[i].position[axis]);
            extent.upper[axis] = spatiali_maxf(extent.upper[axis], records[i].position[axis]);
        }
    }
    return extent;
}

/* The axes from longest to shortest, and their lengths. */
typedef struct spatiali_shape {
    uint32_t axis[3];
    float length[3];
} spatiali_shape;

static spatiali_shape spatiali_shape_of(const spatiali_extent *extent) {
    const float x = extent->upper[0] - extent->lower[0];
    const float y = extent->upper[1] - extent->lower[1];
    const float z = extent->upper[2] - extent->lower[2];
    const uint32_t y_over_x = y > x, z_over_x = z > x, z_over_y = z > y;
    const uint32_t rank[3] = {y_over_x + z_over_x, 1 - y_over_x + z_over_y, 2 - z_over_x - z_over_y};
    const float length[3] = {x, y, z};
    spatiali_shape shape = {{0, 0, 0}, {0, 0, 0}};
    for (uint32_t axis = 0; axis < 3; axis++) {
        shape.axis[rank[axis]] = axis;
        shape.length[rank[axis]] = length[axis];
    }
    return shape;
}

/* Lengths below this count as none, which keeps every ratio of lengths finite. */
#define SPATIALI_THINNEST 1e-17f

/* How many cubes lie along the longest axis when `cubes` of them fill the shape. An axis thinner than a
 * cube does not count, so a sheet is cut into squares and a line into pieces. */
static float spatiali_cubes_along(const spatiali_shape *shape, float cubes, uint32_t *dimensions) {
    float along = cubes, scaled = cubes;
    for (*dimensions = 1; *dimensions < 3; ++*dimensions) {
        const float length = shape->length[*dimensions];
        if (length < SPATIALI_THINNEST || length * along <= shape->length[0]) break;
        scaled *= shape->length[0] / length;
        along = spatiali_root(scaled, *dimensions + 1);
    }
    return along;
}

SPATIALI_INLINE void spatiali_swap_records(spatiali_record *a, spatiali_record *b) {
    const spatiali_record first = *a;
    *a = *b;
    *b = first;
}

/* Moves the records below the pivot, or not above it, to the front, and counts them. */
SPATIALI_INLINE uint32_t spatiali_sweep_below(spatiali_record *records, uint32_t count, uint32_t axis, float pivot,
                                              bool or_equal) {
    size_t below = 0;
    for (size_t i = 0; i < count; i++) {
        const float value = records[i].position[axis];
        spatiali_swap_records(records + i, records + below);
        below += or_equal ? !(value > pivot) : pivot > value;
    }
    return (uint32_t)below;
}

static uint32_t spatiali_cut(spatiali_record *records, uint32_t count, uint32_t axis, uint32_t least, uint32_t most);

/* A value with about `rank` records below it, from a sample that is moved to the front. */
static float spatiali_pivot(spatiali_record *records, uint32_t count, uint32_t axis, uint32_t rank) {
    const uint32_t samples = spatiali_minu(count / 32, 1024);
    if (samples < 3) return records[spatiali_pick(spatiali_scramble(count), count)].position[axis];
    for (uint32_t i = 0; i < samples; i++) {
        spatiali_swap_records(records + i, records + i + spatiali_pick(spatiali_scramble(count + i), count - i));
    }
    const uint32_t below =
        spatiali_cut(records, samples, axis, rank / (count / samples + 1), rank / (count / samples + 1));
    float pivot = FLT_MAX;
    for (uint32_t i = below; i < samples; i++)
        pivot = spatiali_minf(pivot, records[i].position[axis]);
    return pivot;
}

/* Returns an index in [least, most], and arranges that no record before it lies above one after it. */
static uint32_t spatiali_cut(spatiali_record *records, uint32_t count, uint32_t axis, uint32_t least, uint32_t most) {
    const uint32_t middle = least + (most - least) / 2;
    uint32_t begin = 0, end = count;
    while (begin < least && end > most) {
        const float pivot = spatiali_pivot(records + begin, end - begin, axis, middle - begin);
        uint32_t cut = begin + spatiali_sweep_below(records + begin, end - begin, axis, pivot, false);
        if (cut == begin) { /* the pivot is the lowest value, and a cut may fall anywhere among its equals */
            cut += spatiali_sweep_below(records + begin, end - begin, axis, pivot, true);
            if (cut >= least) return spatiali_minu(cut, most);
        }
        if (cut <= middle) {
            begin = cut;
        } else {
            end = cut;
        }
    }
    return begin >= least ? begin : end;
}

/* The first step in dividing records into `parts` of at most `capacity` each: cuts off parts / 2 of them
 * across the longest axis. Half of the spare capacity buys a rough, quick cut; the rest is for later ones. */
static uint32_t spatiali_bisect(spatiali_record *records, uint32_t count, uint32_t parts, uint32_t capacity) {
    const uint32_t first_parts = parts / 2;
    const uint32_t even = (uint32_t)((uint64_t)count * first_parts / parts);
    const uint32_t tolerance = spatiali_minu(first_parts * capacity - even, even / 4) / 2;
    const spatiali_extent sample = spatiali_extent_of(records, count, count / 64 + 1);
    const uint32_t axis = spatiali_shape_of(&sample).axis[0];
    return spatiali_cut(records, count, axis,
                        even - spatiali_minu(tolerance, (parts - first_parts) * capacity - (count - even)),
                        even + tolerance);
}
