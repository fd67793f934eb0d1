/* ---- Descents: tiles in order of nearness, and the choice of a tile for a position ---- */

typedef struct spatiali_level {
    float key[SPATIALI_BLOCK];
    const spatiali_node *node;
    uint32_t open; /* a bit for each child yet to be visited */
} spatiali_level;

typedef struct spatiali_descent {
    spatiali_level levels[SPATIALI_MAX_DEPTH];
    uint32_t depth;
} spatiali_descent;

SPATIALI_INLINE void spatiali_enter(spatiali_descent *descent, const spatiali_node *node, spatial_backend backend,
                                    const spatiali_probe *probe) {
    spatiali_level *const level = descent->levels + descent->depth++;
    level->node = node;
    level->open = SPATIALI_RUN(backend, test_boxes, &node->boxes, node->count, probe, level->key);
}

SPATIALI_INLINE void spatiali_begin_descent(spatiali_descent *descent, const spatiali_tree *tree,
                                            spatial_backend backend, const spatiali_probe *probe) {
    descent->depth = 0;
    if (tree->tile_count > 0) spatiali_enter(descent, tree->nodes, backend, probe);
}

/* Depth first, nearest child first, and its least key with it. The probe's limit may fall between calls. */
SPATIALI_INLINE spatiali_tile *spatiali_next_nearest(spatiali_descent *descent, const spatiali_tree *tree,
                                                     spatial_backend backend, const spatiali_probe *probe, float *key) {
    while (descent->depth > 0) {
        spatiali_level *const level = descent->levels + descent->depth - 1;
        const spatiali_node *const node = level->node;
        const uint32_t lane = SPATIALI_RUN(backend, least_of, level->key, level->open, probe->limit);
        if (lane == SPATIAL_NONE) {
            descent->depth--;
            continue;
        }
        level->open &= ~(1u << lane);
        *key = level->key[lane];
        if (node->tile_lanes >> lane & 1) return tree->tiles[node->child[lane]];
        spatiali_enter(descent, tree->nodes + node->child[lane], backend, probe);
    }
    return NULL;
}

/* Of those within the d2 `limit` of a position, other than `shunned`; null when there is none. */
static spatiali_tile *spatiali_nearest_tile(const spatiali_tree *tree, spatial_backend backend, const float position[3],
                                            float limit, const spatiali_tile *shunned) {
    spatiali_probe probe;
    memset(&probe, 0, sizeof probe);
    spatiali_stand(&probe, position);
    probe.limit = limit;
    spatiali_descent descent;
    spatiali_begin_descent(&descent, tree, backend, &probe);
    spatiali_tile *nearest = NULL, *tile;
    float key = 0;
    while ((tile = spatiali_next_nearest(&descent, tree, backend, &probe, &key)) != NULL) {
        if (tile == shunned) continue;
        nearest = tile;
        if (key <= 0) break;
        probe.limit = key * 0.999f; /* past its equals, of which a pile has many */
    }
    return nearest;
}

SPATIALI_INLINE spatiali_extent spatiali_stretched(spatiali_extent extent, const float position[3]) {
    for (uint32_t axis = 0; axis < 3; axis++) {
        extent.lower[axis] = spatiali_minf(extent.lower[axis], position[axis]);
        extent.upper[axis] = spatiali_maxf(extent.upper[axis], position[axis]);
    }
    return extent;
}

/* Along the axis where it is largest. */
static float spatiali_way_to(const spatiali_extent *extent, const float position[3]) {
    float way = 0;
    for (uint32_t axis = 0; axis < 3; axis++) {
        way = spatiali_maxf(way,
                            spatiali_maxf(extent->lower[axis] - position[axis], position[axis] - extent->upper[axis]));
    }
    return way;
}

/* The volume that two extents share, with each side padded so that flat ones have some. */
static double spatiali_overlap(const spatiali_extent *a, const spatiali_extent *b, float padding) {
    double volume = 1;
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float side =
            spatiali_minf(a->upper[axis], b->upper[axis]) - spatiali_maxf(a->lower[axis], b->lower[axis]);
        if (side < 0) return 0;
        volume *= (double)(side + padding);
    }
    SPATIALI_UNFUSED(volume);
    return volume;
}

/* For a position outside every tile. The nearest may have to grow across others, as when entities come line by
 * line, and each query there would pay for it. Of it and those, this picks the one whose growth overlaps least. */
static spatiali_tile *spatiali_tile_to_grow(const spatiali_tree *tree, spatial_backend backend, const float position[3],
                                            spatiali_tile *nearest, const spatiali_tile *shunned) {
    enum { most_rivals = 8 };
    const spatiali_extent grown = spatiali_stretched(nearest->bounds.extent, position);
    spatiali_probe probe;
    memset(&probe, 0, sizeof probe);
    memcpy(probe.lower, grown.lower, sizeof grown.lower);
    memcpy(probe.upper, grown.upper, sizeof grown.upper);
    const float padding = nearest->layout.density.spacing, way = spatiali_way_to(&nearest->bounds.extent, position);
    /* A short step is no reason for another tile to take a long one. */
    const float farthest = way < 16 * padding ? way + way + padding : FLT_MAX;
    spatiali_tile *rivals[most_rivals] = {nearest}, *tile;
    uint32_t count = 1;
    float key = 0;
    spatiali_descent descent;
    spatiali_begin_descent(&descent, tree, backend, &probe);
    while (count < most_rivals && (tile = spatiali_next_nearest(&descent, tree, backend, &probe, &key)) != NULL) {
        const spatiali_extent *const other = &tile->bounds.extent;
        if (tile == nearest || tile == shunned || spatiali_way_to(other, position) > farthest) continue;
        if (spatiali_overlap(&grown, other, padding) > spatiali_overlap(&nearest->bounds.extent, other, padding)) {
            rivals[count++] = tile;
        }
    }
    double least = DBL_MAX;
    for (uint32_t i = 0; count > 1 && i < count; i++) {
        const spatiali_extent *const before = &rivals[i]->bounds.extent, after = spatiali_stretched(*before, position);
        double growth = 0;
        for (uint32_t j = 0; j < count; j++) {
            const spatiali_extent *const other = &rivals[j]->bounds.extent;
            if (j != i) growth += spatiali_overlap(&after, other, padding) - spatiali_overlap(before, other, padding);
        }
        if (growth >= least) continue;
        least = growth;
        nearest = rivals[i];
    }
    return nearest;
}
