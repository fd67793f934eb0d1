#pragma once

#include <stddef.h>
#include <stdint.h>

#ifndef SPATIAL_API
#if !defined(SPATIAL_STATIC)
#define SPATIAL_API
#elif defined(__GNUC__) || defined(__clang__)
#define SPATIAL_API static __attribute__((unused))
#else
#define SPATIAL_API static
#endif
#endif
#ifdef __cplusplus
extern "C" {
#endif

/* ---- Values ---- */

#define SPATIAL_VERSION_MAJOR 1
#define SPATIAL_VERSION_MINOR 0
#define SPATIAL_VERSION_PATCH 0
#define SPATIAL_VERSION (SPATIAL_VERSION_MAJOR * 10000 + SPATIAL_VERSION_MINOR * 100 + SPATIAL_VERSION_PATCH)
/* The SPATIAL_VERSION that the implementation was compiled from. */
SPATIAL_API uint32_t spatial_version(void);

/* Chosen by the caller: any 32-bit value but SPATIAL_NONE. Memory follows the number of entities,
 * not the largest id. Of a 64-bit ECS handle pass the index, and check the generation yourself. */
typedef uint32_t spatial_id;
#define SPATIAL_NONE 0xFFFFFFFFu /* -1 when read as a signed int */
#define SPATIAL_ALL_LAYERS 0xFFFFFFFFu
#define SPATIAL_MAX_COORDINATE 1e18f /* largest magnitude of a coordinate or a body radius */
#define SPATIAL_MAX_COUNT (1u << 30) /* most entities in a grid, most askers in a batch */

/* Negative: refused, with the grid as it was and the result empty. Positive: done, with a remark. */
typedef int32_t spatial_status;
enum {
    SPATIAL_OK = 0,
    SPATIAL_TRUNCATED = 1,       /* more hits than the buffer holds */
    SPATIAL_SKIPPED = 2,         /* some askers of a batch were invalid and get empty rows */
    SPATIAL_ERROR_ARGUMENT = -1, /* null pointer, SPATIAL_NONE as id, bad cell size or flags, non-zero reserved */
    SPATIAL_ERROR_POSITION = -2, /* NaN, infinite or past SPATIAL_MAX_COORDINATE */
    SPATIAL_ERROR_RADIUS = -3,   /* radius NaN or <= 0; body radius NaN, < 0 or too large */
    SPATIAL_ERROR_VIEW = -4,     /* fov outside (0, 360], heading NaN or infinite */
    SPATIAL_ERROR_UNKNOWN_ID = -5,
    SPATIAL_ERROR_DUPLICATE_ID = -6,
    SPATIAL_ERROR_MEMORY = -7,            /* the allocator returned null */
    SPATIAL_ERROR_LIMIT = -8,             /* past SPATIAL_MAX_COUNT or a batch's max_list_ids */
    SPATIAL_ERROR_UNSUPPORTED = -9,       /* this CPU or build lacks the backend asked for */
    SPATIAL_ERROR_LAYOUT = -10,           /* the grid or batch comes from a build with another internal layout */
    SPATIAL_ERROR_WRAPPING = -11,         /* this query does not work in a wrapping world */
    SPATIAL_ERROR_SNAPSHOT_SHORT = -12,   /* the buffer ends before the snapshot does */
    SPATIAL_ERROR_SNAPSHOT_CORRUPT = -13, /* not a snapshot, or a damaged one */
    SPATIAL_ERROR_SNAPSHOT_NEWER = -14    /* saved in a format that this release does not know */
};
/* A sentence that names the cause and the cure. Never null. */
SPATIAL_API const char *spatial_status_text(spatial_status status);

typedef int32_t spatial_backend;
enum {
    SPATIAL_BACKEND_AUTO = 0, /* the fastest that the running CPU has; needs no compiler flag */
    SPATIAL_BACKEND_SCALAR = 1,
    SPATIAL_BACKEND_SIMD128 = 2, /* SSE2, NEON or WebAssembly SIMD */
    SPATIAL_BACKEND_AVX2 = 3,
    SPATIAL_BACKEND_AVX512 = 4
};
SPATIAL_API const char *spatial_backend_name(spatial_backend backend);

/* All zero means malloc and free. A batch's allocator is called from the threads that run its jobs. */
typedef struct spatial_allocator {
    void *(*allocate)(void *user, size_t bytes, size_t alignment);
    void (*release)(void *user, void *memory, size_t bytes);
    void *user;
} spatial_allocator;

/* Views of the caller's own arrays, which the grid never keeps. `stride` is the number of bytes
 * from one row to the next; 0 means packed 4-byte values. A view is absent when all its pointers are null.
 *     array of structs:  {&boids[0].x, &boids[0].y, &boids[0].z, sizeof boids[0]}
 *     struct of arrays:  {xs, ys, zs, 0}          flat:  {xs, ys, NULL, 0}   (a null axis is 0) */
typedef struct spatial_vectors {
    const float *x, *y, *z;
    size_t stride;
} spatial_vectors;
typedef struct spatial_floats {
    const float *data;
    size_t stride;
} spatial_floats;
typedef struct spatial_uints {
    const uint32_t *data;
    size_t stride;
} spatial_uints;

/* ---- The grid ---- */

typedef struct spatial_grid spatial_grid;

/* Zero picks the default, here and in every `reserved`, which later fields take their room from. */
typedef struct spatial_desc {
    float cell_size; /* 0: follow the data. Otherwise a hint, 1e-9 to 1e18. Affects speed, never who is found. */
    spatial_backend backend;
    spatial_allocator allocator;
    uint32_t reserved[29];
    float period[3]; /* 0: the axis is open. Otherwise 1e-9 to 1e18: see "Wrapping worlds". */
} spatial_desc;

SPATIAL_API spatial_status spatial_create(const spatial_desc *desc /* or null */, spatial_grid **grid);
SPATIAL_API void spatial_destroy(spatial_grid *grid /* or null */);
/* Empties the grid in place: the pointer stays valid and the memory is kept for reuse. */
SPATIAL_API void spatial_reset(spatial_grid *grid);
SPATIAL_API uint32_t spatial_count(const spatial_grid *grid);
SPATIAL_API spatial_backend spatial_get_backend(const spatial_grid *grid); /* never AUTO */

/* A change shows in the very next query; there is no commit step.
 * A new entity has body radius 0 and layers 1. */
SPATIAL_API spatial_status spatial_add(spatial_grid *grid, spatial_id id, float x, float y, float z);
/* Moves the entity, or adds it as new when it is not there (even if it was once removed). */
SPATIAL_API spatial_status spatial_update(spatial_grid *grid, spatial_id id, float x, float y, float z);
SPATIAL_API spatial_status spatial_remove(spatial_grid *grid, spatial_id id);
SPATIAL_API spatial_status spatial_set_body_radius(spatial_grid *grid, spatial_id id, float body_radius);
/* A query sees an entity when they share a layer bit, so layers 0 hides it from all. */
SPATIAL_API spatial_status spatial_set_layers(spatial_grid *grid, spatial_id id, uint32_t layers);

typedef struct spatial_entity {
    float position[3];
    float body_radius;
    uint32_t layers;
} spatial_entity;
SPATIAL_API spatial_status spatial_get(const spatial_grid *grid, spatial_id id, spatial_entity *entity);

typedef struct spatial_entities {
    uint32_t count;
    spatial_vectors position;
    spatial_uints id; /* absent: row i has id i */
    spatial_floats body_radius;
    spatial_uints layers; /* the layers that each entity is in */
    uint32_t reserved[64];
} spatial_entities;

/* Replaces the contents; `position` is required unless `count` is 0. One bad value or repeated id
 * refuses the call, and `bad_row`, if not null, gets the first such row. */
SPATIAL_API spatial_status spatial_build(spatial_grid *grid, const spatial_entities *entities, uint32_t *bad_row);
/* Moves or adds each row; of a repeated id the last wins. Entities that are not listed stay, and an
 * absent column leaves that attribute alone (with no `position`, an unknown id is a bad row). One bad
 * row refuses the call. Only on SPATIAL_ERROR_MEMORY may some rows have been applied; repeating the
 * call finishes the work. */
SPATIAL_API spatial_status spatial_update_all(spatial_grid *grid, const spatial_entities *entities, uint32_t *bad_row);

/* ---- Single queries: these never allocate ---- */

/* `count` is at most `capacity` and 0 after a refusal, so a loop over it is always safe.
 * `total` counts every hit; capacity 0 with null `ids` only counts. */
typedef struct spatial_hits {
    spatial_id *ids;
    uint32_t capacity;
    float *distances; /* optional, `capacity` long */
    uint32_t count;
    uint32_t total;
} spatial_hits;

/* Everything within `radius` of a point, but for `exclude` (or SPATIAL_NONE). Radius may be infinite. */
SPATIAL_API spatial_status spatial_neighbors(const spatial_grid *grid, float x, float y, float z, float radius,
                                             spatial_id exclude, spatial_hits *hits);
/* Everything within `radius` of an entity: never itself, but others on the same spot. */
SPATIAL_API spatial_status spatial_neighbors_of(const spatial_grid *grid, spatial_id id, float radius,
                                                spatial_hits *hits);

/* An empty slot is {SPATIAL_NONE, infinity, infinity}. */
typedef struct spatial_match {
    spatial_id id;
    float distance;
    float surface_distance;
} spatial_match;

/* A neighbourhood of the caller's own (line of sight, threat, ...). Gets, a chunk at a time, every
 * candidate that passed the built-in tests and writes a score for each: lower ranks first, NaN or
 * +infinity rejects. `asker` is the batch row, 0 in a single query. May query the grid, not change it.
 * Candidates come in no set order, and the jobs of a batch call it at the same time. */
typedef void spatial_score_fn(void *user, uint32_t asker, const spatial_match *candidates, uint32_t count,
                              float *scores);

enum {
    /* Range and rank go by surface_distance. The radius may then be 0 (touching) or negative. */
    SPATIAL_BY_SURFACE = 1 << 0,
    /* Hits and lists come by rising id (the lowest, when truncated): they depend on the contents alone. */
    SPATIAL_SORT_BY_ID = 1 << 1,
    /* The askers of a batch are the grid's own entities: row i excludes id i. Refused unless the grid's
     * ids are exactly 0 to askers.count - 1 and there is no `exclude` column, which serves other cases. */
    SPATIAL_EXCLUDE_ROW = 1 << 2,
    /* Keeps only ids above the excluded one, so that with one radius, no cone and matching layers each
     * pair of a set appears once. Refused when the call has no source of exclusion. */
    SPATIAL_PAIRS_ONCE = 1 << 3
};

/* Start from spatial_query_init, which sets the values in brackets. A zeroed query is refused. */
typedef struct spatial_query {
    float position[3];       /* [0] */
    float radius;            /* [infinity] */
    float heading[3];        /* [0] any length; a zero heading sees all around */
    float fov_degrees;       /* [360] the cone's full angle */
    float body_radius;       /* [0] the asker's; never looked up in the grid */
    uint32_t layers;         /* [SPATIAL_ALL_LAYERS] the layers to look in */
    spatial_id exclude;      /* [SPATIAL_NONE] */
    uint32_t flags;          /* [0] */
    spatial_score_fn *score; /* [null] */
    void *score_user;
    uint32_t reserved[16];
} spatial_query;
SPATIAL_API void spatial_query_init(spatial_query *query);

/* Everything that passes the query. */
SPATIAL_API spatial_status spatial_within(const spatial_grid *grid, const spatial_query *query, spatial_hits *hits);
/* The best k of those, best first, then empty slots (all empty after a refusal). Rank is by d2, or
 * surface_distance, or score; ties go to the lower id. Any k. `count` may be null. */
SPATIAL_API spatial_status spatial_nearest(const spatial_grid *grid, const spatial_query *query, uint32_t k,
                                           spatial_match *matches, uint32_t *count);

/* ---- Batches: one set of askers against the grid ---- */

/* Row i asks `query` with the fields below, where present, replaced by that row's values. */
typedef struct spatial_askers {
    uint32_t count;
    spatial_vectors position;
    spatial_vectors heading;
    spatial_floats radius;
    spatial_floats body_radius;
    spatial_uints layers; /* the layers that each asker looks in */
    spatial_uints exclude;
    uint32_t reserved[64];
} spatial_askers;

/* Working memory, kept from frame to frame so that a steady frame allocates nothing. */
typedef struct spatial_batch spatial_batch;
typedef struct spatial_batch_desc {
    spatial_allocator allocator;
    uint64_t max_list_ids; /* most ids in all the lists of one plan together; 0: 2^28 */
    uint32_t reserved[16];
} spatial_batch_desc;
SPATIAL_API spatial_status spatial_batch_create(const spatial_batch_desc *desc /* or null */, spatial_batch **batch);
SPATIAL_API void spatial_batch_destroy(spatial_batch *batch /* or null */);

/* A plan splits the work into jobs. It copies the `query` and `askers` structs, but until all jobs
 * have run the grid, the askers' arrays and `matches` must stay as they are.
 * `query` must be valid by itself. A refused plan leaves no jobs, empty lists and, when `matches` and
 * its size are usable, empty slots. An invalid row only gets an empty answer, with SPATIAL_SKIPPED.
 * Lists can also fail in any job, with SPATIAL_ERROR_LIMIT or _MEMORY; all lists then read empty. */

/* Row i gets what spatial_nearest gives, in matches[i*k] to matches[i*k + k - 1]. */
SPATIAL_API spatial_status spatial_plan_nearest(spatial_batch *batch, const spatial_grid *grid,
                                                const spatial_query *query, const spatial_askers *askers, uint32_t k,
                                                spatial_match *matches);
/* Row i gets the set that spatial_within gives; read them with spatial_batch_list. */
SPATIAL_API spatial_status spatial_plan_lists(spatial_batch *batch, const spatial_grid *grid,
                                              const spatial_query *query, const spatial_askers *askers);

/* Run each job once, on any threads and in any order: the result is the same bytes. */
SPATIAL_API uint32_t spatial_batch_job_count(const spatial_batch *batch);
SPATIAL_API spatial_status spatial_batch_run_job(spatial_batch *batch, uint32_t job);
/* Runs all the jobs on this thread. */
SPATIAL_API spatial_status spatial_batch_run(spatial_batch *batch);
/* Valid until the batch's next plan. Never null; `count` is 0 for an empty or unknown row. */
SPATIAL_API const spatial_id *spatial_batch_list(const spatial_batch *batch, uint32_t asker, uint32_t *count);

/* ---- Other questions: these never allocate either ---- */

/* Is anything there? Stops at the first entity that passes the query and gives its id, or
 * SPATIAL_NONE. Which one is unspecified, as the order of hits is, and SPATIAL_SORT_BY_ID is ignored. */
SPATIAL_API spatial_status spatial_any(const spatial_grid *grid, const spatial_query *query, spatial_id *id);

/* Start from spatial_box_init, which sets the values in brackets. */
typedef struct spatial_box {
    float lower[3];     /* [-infinity] */
    float upper[3];     /* [infinity] */
    uint32_t layers;    /* [SPATIAL_ALL_LAYERS] the layers to look in */
    spatial_id exclude; /* [SPATIAL_NONE] */
    uint32_t flags;     /* [0] or SPATIAL_SORT_BY_ID */
    uint32_t reserved[15];
} spatial_box;
SPATIAL_API void spatial_box_init(spatial_box *box);

/* Every entity whose centre has lower <= position <= upper on each axis; `distances` get 0.
 * A bound may be infinite. A NaN, or lower > upper, is SPATIAL_ERROR_POSITION. */
SPATIAL_API spatial_status spatial_within_box(const spatial_grid *grid, const spatial_box *box, spatial_hits *hits);

/* The path of a point, or of a ball: start from spatial_segment_init. */
typedef struct spatial_segment {
    float from[3];      /* [0] */
    float to[3];        /* [0] */
    float body_radius;  /* [0] of the ball, so half the thickness of the path */
    uint32_t layers;    /* [SPATIAL_ALL_LAYERS] the layers to look in */
    spatial_id exclude; /* [SPATIAL_NONE] */
    uint32_t reserved[15];
} spatial_segment;
SPATIAL_API void spatial_segment_init(spatial_segment *segment);

/* The first k bodies that the path touches, in that order, then empty slots; ties go to the lower id.
 * A match's `distance` is the way from `from` to the first touch, 0 when it starts inside, and its
 * `surface_distance` is the closest approach, 0 or less. `count` may be null. In float, unfused, with
 * dot(a, b) = (a.x*b.x + a.y*b.y) + a.z*b.z:
 *     length = (float)|w|, u = (float)(w / |w|), or 0 when w is 0     w = to - from in float, the rest in double
 *     d = entity - from     t = dot(d, u)     r = entity.body_radius + body_radius
 *     c = d - clamp(t, 0, length)*u           surface_distance = sqrtf(dot(c, c)) - r, a hit when <= 0
 *     p = d - t*u           distance = clamp(t - sqrtf(max(r*r - dot(p, p), 0)), 0, length) */
SPATIAL_API spatial_status spatial_along_segment(const spatial_grid *grid, const spatial_segment *segment, uint32_t k,
                                                 spatial_match *matches, uint32_t *count);

/* Every id, whatever its layers, with neighbours close together: an order in which to visit or store
 * your own data. `distances` get 0. */
SPATIAL_API spatial_status spatial_all_ids(const spatial_grid *grid, spatial_hits *hits);

/* For a debug overlay; takes time in proportion to the count. */
typedef struct spatial_statistics {
    uint64_t memory_bytes; /* all that the grid holds from its allocator */
    uint32_t cells_in_use; /* cells with at least one entity */
    uint32_t fullest_cell; /* entities in it; a very large pile is spread over several cells */
    uint32_t reserved[12]; /* set to 0 */
} spatial_statistics;
SPATIAL_API spatial_status spatial_get_statistics(const spatial_grid *grid, spatial_statistics *statistics);

/* ---- Wrapping worlds ----
 *
 * On an axis with a period, every position given to the library is first brought into [0, period):
 *     v = fmodf(v, period);  if (v < 0) v += period;  if (v == period) v = 0;
 * and spatial_get returns that value. Distance and view go to the nearest image, so that an entity is
 * found once however large the radius:
 *     if (dx > period/2) dx -= period;  else if (dx < -period/2) dx += period;
 * Box and segment queries refuse such a grid with SPATIAL_ERROR_WRAPPING. */

/* The (dx, dy, dz) above: the shortest way from one point to another. Zero after a refusal. */
SPATIAL_API spatial_status spatial_offset(const spatial_grid *grid, const float from[3], const float to[3],
                                          float offset[3]);

/* ---- Rollback and snapshots ---- */

/* Gives `grid` the contents, cell size and periods of `source`; it keeps its backend and allocator.
 * From then on the same calls give the same answers on both, raw order included. */
SPATIAL_API spatial_status spatial_copy(spatial_grid *grid, const spatial_grid *source);
/* Of the periods and each entity's id, position, body radius and layers, bit for bit: not of history,
 * cell size or platform. 0 for a null grid. */
SPATIAL_API uint64_t spatial_checksum(const spatial_grid *grid);

/* The bytes that spatial_save writes; 0 for a null grid. */
SPATIAL_API size_t spatial_save_bytes(const spatial_grid *grid);
/* Writes the contents, cell size and periods in a portable format that every later release loads. */
SPATIAL_API spatial_status spatial_save(const spatial_grid *grid, void *buffer, size_t buffer_bytes);
/* Replaces the contents, cell size and periods; bytes past the snapshot's end are ignored.
 * Raw order may differ from that of the grid that was saved: see SPATIAL_SORT_BY_ID. */
SPATIAL_API spatial_status spatial_load(spatial_grid *grid, const void *buffer, size_t buffer_bytes);

/* A name for a place, unrelated to cells: floor(v / step + 0.5) on each axis. A step of 0 means 100;
 * any other must be positive and finite. A key past 2^62 in magnitude is SPATIAL_ERROR_POSITION.
 * Zero after a refusal. */
SPATIAL_API spatial_status spatial_persistence_key(const double position[3], double step, int64_t key[3]);

/* ---- Hot reload ----
 *
 * A grid or batch points to no code but the caller's callbacks, so it outlives the module that made
 * it. After a reload, call these first. They answer SPATIAL_ERROR_LAYOUT when this build cannot use
 * the object; every other call then refuses it too, and destroying it does nothing. An `allocator`
 * replaces the callbacks and must be able to release what the old ones gave; null keeps them.
 * A batch loses its plan. */
SPATIAL_API spatial_status spatial_rebind(spatial_grid *grid, const spatial_allocator *allocator);
SPATIAL_API spatial_status spatial_batch_rebind(spatial_batch *batch, const spatial_allocator *allocator);

#ifdef __cplusplus
}
#endif
