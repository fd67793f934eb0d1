#pragma once

/* ---- What the kernels see: lanes of entities, lanes of boxes, and the probe that they are tested against ---- */

#include "base/numbers.h"

#define SPATIALI_BLOCK 16        /* lanes in the widest vector */
#define SPATIALI_TILE_SLOTS 2048 /* more means fewer tiles for each query, but a slower split and a coarser fit */
#define SPATIALI_TILE_BLOCKS (SPATIALI_TILE_SLOTS / SPATIALI_BLOCK)
#define SPATIALI_GATHERED 1024 /* candidates that one packet of askers may share; bounds a job's stack */
#define SPATIALI_PACKET_K 32   /* the largest k for which askers go in the lanes */
#define SPATIALI_POOL_K 64     /* the largest k that is ranked by counting, and not in a heap */
#define SPATIALI_POOL 512      /* hits that may wait to be ranked or delivered; bounds a query's stack */

/* A slot without an entity has this x. From any valid position that is beyond the largest radius, yet
 * its square is finite, so kernels test such slots like any other. */
#define SPATIALI_FAR 1e19f
#define SPATIALI_MAX_RADIUS 4e18f /* more than any two valid positions are apart */

/* Bounds are widened by these two, for rounding and for squares that underflow. */
#define SPATIALI_RELATIVE_SLACK 4e-6f
#define SPATIALI_ABSOLUTE_SLACK 4e-19f

static const uint32_t spatiali_lane_numbers[SPATIALI_BLOCK] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

/* Sixteen slots of a tile, a cache line to each lane. Kernels take whole blocks: testing a few entities
 * too many costs less than masking them. */
typedef struct spatiali_block {
    float position[3][SPATIALI_BLOCK];
    spatial_id id[SPATIALI_BLOCK];
} spatiali_block;

/* The first member of a tile, and all that kernels know of it. The attributes lie apart, since most queries
 * do not read them; in a grid that has none, every slot keeps the defaults. */
typedef struct spatiali_slots {
    spatiali_block blocks[SPATIALI_TILE_BLOCKS];
    float body_radius[SPATIALI_TILE_SLOTS];
    uint32_t layers[SPATIALI_TILE_SLOTS];
} spatiali_slots;

/* A place is tile * SPATIALI_TILE_SLOTS + slot. A block goes by the place of its first slot. */
typedef struct spatiali_tile spatiali_tile;

/* The candidates of a packet of askers, followed by a block of empty slots. */
typedef struct spatiali_gathered {
    float position[3][SPATIALI_GATHERED + SPATIALI_BLOCK];
    spatial_id id[SPATIALI_GATHERED + SPATIALI_BLOCK];
    float body_radius[SPATIALI_GATHERED + SPATIALI_BLOCK];
    uint32_t layers[SPATIALI_GATHERED + SPATIALI_BLOCK];
    uint32_t count;
} spatiali_gathered;

/* A point on its way to being sorted. */
typedef struct spatiali_record {
    float position[3];
    uint32_t row; /* where the rest of it can be found */
} spatiali_record;

typedef struct spatiali_extent {
    float lower[3], upper[3];
} spatiali_extent;

/* A small grid: on each axis, a cell is trunc(clamp((position - origin) * scale, 0, last)). That never falls as
 * the position rises, which is all that exactness needs. The fourth lanes are 0, and fill a vector. */
typedef struct spatiali_ruler {
    float origin[4];
    float scale[4];
    float last[4];
    uint32_t step[4]; /* from one cell's number to the next one's */
} spatiali_ruler;

/* The bounds of up to SPATIALI_BLOCK sets of entities. */
typedef struct spatiali_boxes {
    float lower[3][SPATIALI_BLOCK];
    float upper[3][SPATIALI_BLOCK];
    float body_radius[SPATIALI_BLOCK]; /* the largest inside */
    uint32_t layers[SPATIALI_BLOCK];   /* the union */
} spatiali_boxes;

/* Hits on their way to being ranked. */
typedef struct spatiali_pool {
    float key[SPATIALI_POOL + SPATIALI_BLOCK];
    spatial_id id[SPATIALI_POOL + SPATIALI_BLOCK];
    uint32_t count;
} spatiali_pool;

/* A hit's key is what range and rank go by: d2, unless a test below says otherwise. */
enum {
    SPATIALI_SURFACE = 1 << 0, /* the key is surface_distance */
    SPATIALI_CONE = 1 << 1,
    SPATIALI_LAYERS = 1 << 2,
    SPATIALI_ABOVE = 1 << 3, /* only ids above the excluded one */
    SPATIALI_WRAP = 1 << 4,
    SPATIALI_BOX = 1 << 5,                  /* the key is 0 between `lower` and `upper` */
    SPATIALI_SEGMENT = 1 << 6,              /* the key is the way along `heading` to the first touch */
    SPATIALI_BODIES = 1 << 7,               /* not a test: gather the body radii all the same */
    SPATIALI_ROUND_TESTS = SPATIALI_BOX - 1 /* those that a batch can have */
};

/* A checked question, from one asker or from anywhere in the box around a packet of them. */
typedef struct spatiali_query {
    float lower[4]; /* an asker's position, and a 0 that fills a vector */
    float upper[4]; /* the same again, but for a box or a packet */
    float limit;    /* the largest key that passes */
    float body_radius;
    float heading[3];
    float edge; /* of a cone: cos * |cos| * |heading|^2. Of a segment: its length. */
    float period[3];
    uint32_t layers;
    spatial_id exclude;
    uint32_t tests;
} spatiali_query;

SPATIALI_INLINE void spatiali_stand(spatiali_query *probe, const float position[3]) {
    const float padded[4] = {position[0], position[1], position[2], 0};
    memcpy(probe->lower, padded, sizeof padded);
    memcpy(probe->upper, padded, sizeof padded);
}

/* A probe's cone in plain terms, for ruling out whole regions. It is good to about a thousandth of a radian. */
typedef struct spatiali_cone {
    float axis[3]; /* of length 1 */
    float cosine, sine;
} spatiali_cone;

#define SPATIALI_CONE_SLACK 4e-3f
#define SPATIALI_BLURRED 1e-16f /* closer than this, squares are too coarse for a view to rule anything out */

SPATIALI_INLINE spatiali_cone spatiali_cone_of(const spatiali_query *probe) {
    const float *const h = probe->heading;
    const float length2 = h[0] * h[0] + h[1] * h[1] + h[2] * h[2];
    spatiali_cone cone = {{1, 0, 0}, -1, 0}; /* all around */
    if (length2 <= 0) return cone;
    const float length = spatiali_sqrtf(length2), cosine2 = spatiali_minf(fabsf(probe->edge) / length2, 1);
    for (uint32_t axis = 0; axis < 3; axis++) cone.axis[axis] = h[axis] / length;
    cone.cosine = probe->edge < 0 ? -spatiali_sqrtf(cosine2) : spatiali_sqrtf(cosine2);
    cone.sine = spatiali_sqrtf(1 - cosine2);
    return cone;
}

/* For each asker of a packet, its best k + 1 candidates by a truncated key whose low bits are the slot. */
typedef struct spatiali_ranking {
    uint32_t key[SPATIALI_PACKET_K + 1][SPATIALI_BLOCK];
    uint32_t slot_mask;
    uint32_t tied; /* a bit for each asker whose order the truncation left in doubt */
} spatiali_ranking;

#define SPATIALI_NO_CANDIDATE 0x7F000000u /* a truncated key above all others */
