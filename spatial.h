/* Generated from src/ by ./dev headers. Do not edit. */
/* spatial: exact neighbour search for games and simulations. MIT licence, at the end of this file.
 *
 * Copy spatial.h and spatial_simd.h into your project. In one C or C++ file:
 *
 *     #define SPATIAL_IMPLEMENTATION
 *     #include "spatial.h"
 *
 * and anywhere:
 *
 *     spatial_grid *grid;
 *     if (spatial_create(NULL, &grid) != SPATIAL_OK) return;
 *     spatial_add(grid, 7, 0, 0, 0);
 *     spatial_add(grid, 8, 3, 4, 0);
 *     spatial_id ids[64];
 *     spatial_hits hits = {ids, 64};
 *     spatial_status status = spatial_neighbors_of(grid, 7, 5, &hits);    // hits.count is 1, ids[0] is 8
 *     // After SPATIAL_TRUNCATED, ask again with room for hits.total. A status below 0 is a refusal.
 *     spatial_destroy(grid);
 *
 * For everyone at once, a batch finds the nearest, lists, touching pairs, sums over neighbours or what
 * segments hit, in jobs that your threads run. What lies in a box or a region of planes is a single
 * query. A body is a ball, a box or a rounded box.
 *
 * Options, defined before the include:
 *     SPATIAL_STATIC       makes every function static
 *     SPATIAL_API          goes before every public function, to export it for example
 *     SPATIAL_ASSERT(x)    replaces assert, which guards the library's own invariants, never your input
 *     SPATIAL_NO_SIMD      leaves only the scalar backend; without it, CPUs other than x86 need SIMDe
 *
 * Distance. Every backend computes, in float, one rounding per operation and nothing fused:
 *     dx = entity.x - query.x (dy, dz alike)     d2 = (dx*dx + dy*dy) + dz*dz
 *     distance = sqrtf(d2)
 *     gx = max(|dx| - (query.half_x + entity.half_x), 0)     (gy, gz alike)
 *     gap = sqrtf((gx*gx + gy*gy) + gz*gz)                   (which is `distance`, where there are no half sizes)
 *     surface_distance = (gap - query.body_radius) - entity.body_radius         (may be negative)
 * An entity is in range when distance <= radius, so a positive distance that the library returned,
 * given back as a radius, finds that entity. Radii are plain lengths, never squared.
 * Floats have seven digits: in a very large world, subtract a local origin first.
 * A flat world passes 0 for y or z, and tests of distance then skip that axis.
 *
 * View. The cone tests centres only. Its apex (d2 == 0) and its edge are inside. So that rounding
 * never loses the edge, an entity up to 0.1 degree outside may count too, the same ones everywhere.
 * Closer than 1e-18, where squares underflow, the cone is less exact than that.
 *
 * Answers are exact: those of a loop over all entities, whatever the history or backend. Only sums add
 * in an order of their own. This assumes the default floating-point mode (round to nearest, denormals
 * kept, no x87). The implementation turns -ffast-math and /fp:fast off for itself (Clang 13 or later),
 * but linking with -ffast-math may flush denormals, which changes distances under 1e-19.
 *
 * Order. Without SPATIAL_SORT_BY_ID, hits, lists and pairs come in raw order, which also decides what
 * truncation keeps. It is unspecified, but the same for the same calls on every backend and platform.
 * It may differ with history or version, and between a batch and a single query.
 *
 * Threads. Any number of threads may use a const grid at once. A call that takes a non-const grid
 * must run alone. The library starts no threads, has no global state, and never prints or exits.
 */
#ifndef SPATIAL_H
#define SPATIAL_H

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

#define SPATIAL_VERSION_MAJOR 2
#define SPATIAL_VERSION_MINOR 0
#define SPATIAL_VERSION_PATCH 0
#define SPATIAL_VERSION (SPATIAL_VERSION_MAJOR * 10000 + SPATIAL_VERSION_MINOR * 100 + SPATIAL_VERSION_PATCH)
/* The SPATIAL_VERSION that the implementation was compiled from. */
SPATIAL_API uint32_t spatial_version(void);

/* Chosen by the caller: any 32-bit value but SPATIAL_NONE. Memory follows the number of entities,
 * not the largest id. Of a 64-bit ECS handle, pack the index and some bits of the generation. */
typedef uint32_t spatial_id;
#define SPATIAL_NONE 0xFFFFFFFFu /* -1 when read as a signed int */
#define SPATIAL_ALL_LAYERS 0xFFFFFFFFu
#define SPATIAL_MAX_COORDINATE 1e18f /* largest magnitude of a coordinate, a body radius or a half size */
#define SPATIAL_MAX_COUNT (1u << 30) /* most entities in a grid, most askers in a batch */

/* Negative: refused, with the grid as it was, the result empty, and any memory that the call took given back.
 * Positive: done, with a remark. */
typedef int32_t spatial_status;
enum {
    SPATIAL_OK = 0,
    SPATIAL_TRUNCATED = 1,       /* more hits than the buffer holds */
    SPATIAL_SKIPPED = 2,         /* some askers or segments of a batch were invalid and get empty rows */
    SPATIAL_ERROR_ARGUMENT = -1, /* null pointer, SPATIAL_NONE as id, bad period or flags, non-zero reserved */
    SPATIAL_ERROR_POSITION = -2, /* NaN, infinite or past SPATIAL_MAX_COORDINATE */
    SPATIAL_ERROR_RADIUS = -3,   /* radius NaN, or <= 0 by centre; body radius or half size NaN, < 0 or too large */
    SPATIAL_ERROR_VIEW = -4,     /* fov outside (0, 360], heading NaN or infinite */
    SPATIAL_ERROR_UNKNOWN_ID = -5,
    SPATIAL_ERROR_DUPLICATE_ID = -6,
    SPATIAL_ERROR_MEMORY = -7,            /* the allocator returned null */
    SPATIAL_ERROR_LIMIT = -8,             /* past SPATIAL_MAX_COUNT or a batch's max_list_ids */
    SPATIAL_ERROR_UNSUPPORTED = -9,       /* this CPU or build lacks the backend asked for */
    SPATIAL_ERROR_LAYOUT = -10,           /* the grid or batch comes from a build with another internal layout */
    SPATIAL_ERROR_WRAPPING = -11,         /* a segment is longer than a period of the world */
    SPATIAL_ERROR_SNAPSHOT_SHORT = -12,   /* the buffer ends before the snapshot does */
    SPATIAL_ERROR_SNAPSHOT_CORRUPT = -13, /* not a snapshot, or a damaged one */
    SPATIAL_ERROR_SNAPSHOT_NEWER = -14,   /* saved in a format that this release does not know */
    SPATIAL_ERROR_NO_INIT = -15,          /* a struct that has an _init function did not start from it */
    SPATIAL_ERROR_STRIDE = -16,           /* the stride of an array of structs was left out, or is not in bytes */
    SPATIAL_ERROR_ROWS = -17,             /* SPATIAL_EXCLUDE_ROW or a sum's values need ids that are row numbers */
    SPATIAL_ERROR_STALE = -18             /* no plan, a grid that has changed since, or a job that has not run */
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

typedef void spatial_job_fn(void *context, uint32_t job);

/* The engine's parallel-for. `run` calls job(context, i) once for each i below `job_count`, on any threads
 * and in any order, and returns when all have finished. One call may use it several times, and the library never
 * keeps it. A null scheduler means the calling thread; one with a null `run` is SPATIAL_ERROR_ARGUMENT. */
typedef struct spatial_scheduler {
    void (*run)(void *user, spatial_job_fn *job, void *context, uint32_t job_count);
    void *user;
} spatial_scheduler;

/* All zero means malloc and free. A batch's allocator is called from the threads that run its jobs. */
typedef struct spatial_allocator {
    void *(*allocate)(void *user, size_t bytes, size_t alignment);
    void (*release)(void *user, void *memory, size_t bytes);
    void *user;
} spatial_allocator;

/* Views of the caller's own arrays, which the grid never keeps. `stride` is the number of bytes
 * from one row to the next; 0 means packed 4-byte values. A view is absent when all its pointers are null.
 *     array of structs:  {&boids[0].x, &boids[0].y, &boids[0].z, sizeof boids[0]}
 *     struct of arrays:  {xs, ys, zs, 0}          flat:  {xs, ys, NULL, 0}   (a null axis is 0)
 * With more than one row, it is SPATIAL_ERROR_STRIDE when a stride is shorter than a row, or when an array with
 * stride 0 overlaps another axis or column without being the same array. To overlap on purpose, give a stride of 4. */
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
    uint32_t reserved_first;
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
 * A new entity has body radius 0, half size 0 and layers 1. */
SPATIAL_API spatial_status spatial_add(spatial_grid *grid, spatial_id id, float x, float y, float z);
/* Moves the entity, or adds it as new when it is not there (even if it was once removed). */
SPATIAL_API spatial_status spatial_update(spatial_grid *grid, spatial_id id, float x, float y, float z);
/* Moves the entity and never adds it: SPATIAL_ERROR_UNKNOWN_ID when it is not there. */
SPATIAL_API spatial_status spatial_move(spatial_grid *grid, spatial_id id, float x, float y, float z);
SPATIAL_API spatial_status spatial_remove(spatial_grid *grid, spatial_id id);
/* The first body radius or half size but 0 takes room for those of all entities, and so do the first layers but 1. A
 * large body may need room apart from the small ones. So these three can fail with SPATIAL_ERROR_MEMORY. */
SPATIAL_API spatial_status spatial_set_body_radius(spatial_grid *grid, spatial_id id, float body_radius);
/* A body is a box along the axes, rounded by its body radius: a wall has a half size, a ball a radius, and an upright
 * character both. A half size is valid as a body radius is. */
SPATIAL_API spatial_status spatial_set_half_size(spatial_grid *grid, spatial_id id, float x, float y, float z);
/* A query sees an entity when they share a layer bit, so layers 0 hides it from all. */
SPATIAL_API spatial_status spatial_set_layers(spatial_grid *grid, spatial_id id, uint32_t layers);

typedef struct spatial_entity {
    float position[3];
    float body_radius;
    uint32_t layers;
} spatial_entity;
SPATIAL_API spatial_status spatial_get(const spatial_grid *grid, spatial_id id, spatial_entity *entity);
/* Zero after a refusal. */
SPATIAL_API spatial_status spatial_get_half_size(const spatial_grid *grid, spatial_id id, float half_size[3]);

typedef struct spatial_entities {
    uint32_t count;
    spatial_vectors position;
    spatial_uints id; /* absent: row i has id i */
    spatial_floats body_radius;
    spatial_uints layers; /* the layers that each entity is in */
    spatial_vectors half_size;
    uint32_t reserved[64 - sizeof(spatial_vectors) / 4];
} spatial_entities;

/* Replaces the contents; `position` is required unless `count` is 0. One bad value or repeated id
 * refuses the call, and `bad_row`, if not null, gets the first such row. Absent columns give what a new
 * entity has. */
SPATIAL_API spatial_status spatial_build(spatial_grid *grid, const spatial_entities *entities, uint32_t *bad_row);
/* spatial_build of the parts laid end to end, such as the chunks of an ECS. Rows count on from part to
 * part, for `bad_row` and for absent ids; each part may have columns of its own. The grid is the same,
 * raw order included, with any scheduler or none and however the rows are divided. The grid's allocator
 * is called only from the calling thread. `parts` may be null when `part_count` is 0. */
SPATIAL_API spatial_status spatial_build_parts(spatial_grid *grid, const spatial_entities *parts, uint32_t part_count,
                                               const spatial_scheduler *scheduler /* or null */, uint32_t *bad_row);
/* Moves or adds each row; of a repeated id the last wins. Entities that are not listed stay, and an
 * absent column leaves that attribute alone (with no `position`, an id that was not there before the
 * call is a bad row). A call that is refused changes nothing. It keeps the grid's order and sorts again only
 * when that has grown loose, so for a world that moves a little it is quicker than a build. */
SPATIAL_API spatial_status spatial_update_all(spatial_grid *grid, const spatial_entities *entities, uint32_t *bad_row);
/* spatial_update_all of the parts laid end to end, as spatial_build_parts is to spatial_build. The grid is the
 * same, raw order included, with any scheduler or none and however the rows are divided. */
SPATIAL_API spatial_status spatial_update_parts(spatial_grid *grid, const spatial_entities *parts, uint32_t part_count,
                                                const spatial_scheduler *scheduler /* or null */, uint32_t *bad_row);

/* ---- Single queries: these never allocate ---- */

/* `count` is at most `capacity` and 0 after a refusal, so a loop over it is always safe.
 * `total` counts every hit; capacity 0 with null `ids` only counts. A query may overwrite the slots between
 * `count` and `capacity`. */
typedef struct spatial_hits {
    spatial_id *ids;
    uint32_t capacity;
    float *distances; /* optional, `capacity` long, and not the same array */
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
 * +infinity rejects. `asker` is the batch row, 0 in a single query. May query the grid; if it
 * changes it, the answer is empty, with SPATIAL_ERROR_STALE.
 * Candidates come in no set order, and the jobs of a batch call it at the same time. */
typedef void spatial_score_fn(void *user, uint32_t asker, const spatial_match *candidates, uint32_t count,
                              float *scores);

enum {
    /* Range and rank go by surface_distance. The radius may then be 0 (touching) or negative. */
    SPATIAL_BY_SURFACE = 1 << 0,
    /* Hits and lists come by rising id (the lowest, when truncated): they depend on the contents alone. */
    SPATIAL_SORT_BY_ID = 1 << 1,
    /* The askers of a batch are the grid's own entities, all or the first few: row i excludes id i. With no
     * `position` it also asks as that entity: see `entity` in spatial_askers. SPATIAL_ERROR_ROWS unless the grid's
     * ids are exactly 0 to its count - 1, and the askers no more. Beside an `exclude` or `entity` column, which
     * serve other ids, it is SPATIAL_ERROR_ARGUMENT. */
    SPATIAL_EXCLUDE_ROW = 1 << 2,
    /* Keeps only ids above the excluded one, so that with one radius, no cone and matching layers each
     * pair of a set appears once. Refused when the call has no source of exclusion. */
    SPATIAL_PAIRS_ONCE = 1 << 3,
    /* For spatial_query alone. A plan of lists keeps each hit's distance too. A plan of sums refuses it,
     * and other calls ignore it. */
    SPATIAL_LIST_DISTANCES = 1 << 4,
    /* The score only accepts or rejects. Rank stays as it is without a score, so the search ends at the
     * k-th that it accepts, and the callback sees few candidates beyond it. No effect without a score. */
    SPATIAL_SCORE_FILTERS = 1 << 5,
    /* For spatial_segment alone. Ignores a ball whose centre is not ahead (t <= 0), and a box whose point nearest to
     * `from` is not, so that a ball can back away from what it touches, or slide along a wall. A segment of length 0
     * then finds nothing. */
    SPATIAL_SKIP_LEAVING = 1 << 6
};

/* Layer rules. A query, box, segment or region of planes sees an entity whose layers `e` have
 *     (e & layers) != 0  &&  (e & layers_all) == layers_all  &&  (e & layers_none) == 0
 * A bit in both `layers_all` and `layers_none` is no error: the answer is empty. */

/* Start from spatial_query_init, which sets the values in brackets, or from a copy of a query that did. Any other is
 * SPATIAL_ERROR_NO_INIT, here and for every struct with an `init_mark`. */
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
    float half_size[3]; /* [0] the asker's, as its body radius is */
    uint32_t reserved[10];
    uint32_t init_mark;
    uint32_t layers_all;  /* [0] the entity must be in every one of these */
    uint32_t layers_none; /* [0] and in none of these */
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
    /* The entity that each row asks as. Its own position and body stand in for the query's, wherever the askers have
     * no such column, and its id for the query's `exclude`. An id that is not in the grid is an invalid row.
     * Beside the column `exclude` it is SPATIAL_ERROR_ARGUMENT. */
    spatial_uints entity;
    spatial_vectors half_size;
    uint32_t reserved[64 - (sizeof(spatial_uints) + sizeof(spatial_vectors)) / 4];
} spatial_askers;

/* Working memory, kept from frame to frame so that a steady frame allocates nothing. */
typedef struct spatial_batch spatial_batch;
typedef struct spatial_batch_desc {
    spatial_allocator allocator;
    uint64_t max_list_ids; /* most ids in all the lists or pairs of one plan together; 0: 2^28 */
    uint32_t reserved[16];
} spatial_batch_desc;
SPATIAL_API spatial_status spatial_batch_create(const spatial_batch_desc *desc /* or null */, spatial_batch **batch);
SPATIAL_API void spatial_batch_destroy(spatial_batch *batch /* or null */);

/* A plan splits the work into jobs. It copies the `query` and `askers` structs, but until all jobs
 * have run the grid, the askers' arrays and `matches` must stay as they are. A plan ends the batch's
 * last one, so a column that points into that one's answers is SPATIAL_ERROR_STALE.
 * `query` must be valid by itself. A refused plan leaves no jobs, empty lists and, when `matches` and
 * its size are usable, empty slots. An invalid row only gets an empty answer, with SPATIAL_SKIPPED from
 * the plan, from job 0 and from the calls that run all jobs.
 * Lists and pairs can also fail in any job, with SPATIAL_ERROR_LIMIT or _MEMORY; all then read empty.
 * What they took is given back by spatial_batch_run, or else by the next plan. */

/* Row i gets what spatial_nearest gives, in matches[i*k] to matches[i*k + k - 1]. */
SPATIAL_API spatial_status spatial_plan_nearest(spatial_batch *batch, const spatial_grid *grid,
                                                const spatial_query *query, const spatial_askers *askers, uint32_t k,
                                                spatial_match *matches);
/* Row i gets the set that spatial_within gives; read them with spatial_batch_list. */
SPATIAL_API spatial_status spatial_plan_lists(spatial_batch *batch, const spatial_grid *grid,
                                              const spatial_query *query, const spatial_askers *askers);

/* Run each job once, on any threads and in any order: the result is the same bytes. The three calls that run jobs
 * answer a refused plan with its refusal, and a batch that has no plan with SPATIAL_ERROR_STALE. They are stale too
 * once the grid has changed: a job that had not run then empties its rows, and all lists and pairs read empty. */
SPATIAL_API uint32_t spatial_batch_job_count(const spatial_batch *batch);
SPATIAL_API spatial_status spatial_batch_run_job(spatial_batch *batch, uint32_t job);
/* Runs all the jobs on this thread. */
SPATIAL_API spatial_status spatial_batch_run(spatial_batch *batch);
/* spatial_batch_run on the scheduler's threads. SPATIAL_ERROR_STALE if it returns before every job has run. */
SPATIAL_API spatial_status spatial_batch_run_on(spatial_batch *batch, const spatial_scheduler *scheduler /* or null */);
/* The rows that a job answers, neighbours close together. Their answers may be read as soon as that job
 * has run, while they are still in the cache. Each valid row belongs to one job. Valid until the next plan. Never null;
 * `count` is 0 for an unknown job and in a plan of pairs. */
SPATIAL_API const uint32_t *spatial_batch_job_askers(const spatial_batch *batch, uint32_t job, uint32_t *count);

/* ---- Reading lists ---- */

/* Valid until the batch's next plan. Never null; `count` is 0 for an empty or unknown row. */
SPATIAL_API const spatial_id *spatial_batch_list(const spatial_batch *batch, uint32_t asker, uint32_t *count);
/* Beside spatial_batch_list's ids, and valid as long; null unless the plan of lists has SPATIAL_LIST_DISTANCES. */
SPATIAL_API const float *spatial_batch_distances(const spatial_batch *batch, uint32_t asker);

/* All lists end to end: row i is [offsets[i], offsets[i + 1]). `offsets` has room for one more than the
 * askers and is always filled. `ids` and `distances` (either may be null) are filled only when `capacity`
 * holds them all; otherwise the answer is SPATIAL_TRUNCATED. After a failed job it is that job's error, and
 * while some job has not run SPATIAL_ERROR_STALE, both with all offsets 0. Without an accepted plan of lists, or
 * with `distances` but no SPATIAL_LIST_DISTANCES, it is SPATIAL_ERROR_ARGUMENT and nothing is written. */
SPATIAL_API spatial_status spatial_batch_flatten(const spatial_batch *batch, uint64_t *offsets, spatial_id *ids,
                                                 float *distances, uint64_t capacity);

/* Enter and leave events: who is only in `now`, and who only in `before`. Both must rise strictly, as
 * SPATIAL_SORT_BY_ID gives them, and so do the answers; anything else is SPATIAL_ERROR_ARGUMENT, and so is
 * a buffer that overlaps the other, `entered` over `before` or `left` over `now`. It is SPATIAL_TRUNCATED when either
 * answer is. `distances` get 0. */
SPATIAL_API spatial_status spatial_changes(const spatial_id *before, uint32_t before_count, const spatial_id *now,
                                           uint32_t now_count, spatial_hits *entered, spatial_hits *left);

/* ---- Pairs: within a grid, or between two ---- */

typedef struct spatial_pair {
    spatial_id a, b;
} spatial_pair;

/* Two different entities pair up when one shares a bit with `a_layers`, the other with `b_layers`, and
 *     distance <= radius                                      (radius > 0), or, with SPATIAL_BY_SURFACE,
 *     distance - (a.body_radius + b.body_radius) <= radius    (any radius but NaN),
 * which is the same from both sides, and takes `gap` for `distance` as a surface distance does. Where either could be
 * `a`, it is the lower id. Wrapping worlds work. Start from spatial_pair_query_init, which sets the values in
 * brackets. */
typedef struct spatial_pair_query {
    float radius;      /* [0] */
    uint32_t a_layers; /* [SPATIAL_ALL_LAYERS] */
    uint32_t b_layers; /* [SPATIAL_ALL_LAYERS] */
    uint32_t flags;    /* [SPATIAL_BY_SURFACE] or 0; any other is SPATIAL_ERROR_ARGUMENT */
    uint32_t reserved[15];
    uint32_t init_mark;
} spatial_pair_query;
SPATIAL_API void spatial_pair_query_init(spatial_pair_query *query);

/* Each pair is found once, by one job. A pair counts as two ids against the batch's max_list_ids. */
SPATIAL_API spatial_status spatial_plan_pairs(spatial_batch *batch, const spatial_grid *grid,
                                              const spatial_pair_query *query);
/* Every pair of an entity `a` of the first grid, in `a_layers`, and an entity `b` of the second, in `b_layers`. The two
 * sets of ids are unrelated. Grids with different periods, or one grid twice, are SPATIAL_ERROR_ARGUMENT. */
SPATIAL_API spatial_status spatial_plan_pairs_between(spatial_batch *batch, const spatial_grid *a,
                                                      const spatial_grid *b, const spatial_pair_query *query);
/* One job's pairs, as one array. May be read as soon as that job has run, and until the next plan.
 * Never null; `count` is 0 for an unknown job and in any other kind of plan. */
SPATIAL_API const spatial_pair *spatial_batch_pairs(const spatial_batch *batch, uint32_t job, uint32_t *count);

/* Pairs in order, and those that began and ended. Each array rises by `a`, then by `b`, so it depends on the contents
 * alone. None is null after an accepted call. */
typedef struct spatial_contacts {
    const spatial_pair *pairs;
    const spatial_pair *began; /* only in this frame's `pairs` */
    const spatial_pair *ended; /* only in the last frame's, so also those of an entity that is gone */
    uint32_t count, began_count, ended_count;
} spatial_contacts;

/* For a plan of pairs whose jobs have all run. `contacts` comes with the last frame's `pairs` and `count`: zeroed at
 * first, then as this call left it, or after a rollback with those pairs in an array of the caller's own. It leaves
 * with this frame's. The arrays belong to the batch and last until its next accepted call of this function, whatever it
 * plans between. A refusal leaves `contacts` and its arrays as they were, so a frame that failed ends no contact.
 * After a refused plan or a failed job it is that error. SPATIAL_ERROR_STALE: no plan, a job that has not run, or
 * `pairs` that lie in the batch and are not its last. SPATIAL_ERROR_ARGUMENT: another kind of plan, or pairs that come
 * in without rising strictly. SPATIAL_ERROR_LIMIT: more come in than max_list_ids allows. */
SPATIAL_API spatial_status spatial_batch_contacts(spatial_batch *batch, spatial_contacts *contacts);

/* ---- Sums over neighbours, without lists: flocking, fluid density, crowd pressure, influence maps ---- */

/* The weight w of a neighbour, where r is the sum's reach. It is never below 0, and with an infinite reach
 * LINEAR and SMOOTH are 1. With a finite reach outside 1e-18 to 1e18, they are only sure to lie between 0 and 1. */
typedef int32_t spatial_weight;
enum {
    SPATIAL_WEIGHT_ONE = 0,
    SPATIAL_WEIGHT_LINEAR = 1,        /* 1 - distance/r */
    SPATIAL_WEIGHT_SMOOTH = 2,        /* (1 - d2/r^2)^3 */
    SPATIAL_WEIGHT_INVERSE_SQUARE = 3 /* 1/max(d2, FLT_MIN), or 0 when d2 is 0 */
};
#define SPATIAL_MAX_SUMS 4
#define SPATIAL_MAX_SUM_VALUES 8

/* A zeroed struct with `results` set counts the neighbours and adds up their offsets. */
typedef struct spatial_sum {
    /* Asker i gets 4 + value_count floats, from results[i * (4 + value_count)]: over its neighbours, the sums
     * of w, of w*dx, w*dy and w*dz (to the nearest image, in a wrapping world), and of w times each value. */
    float *results;
    const float *values; /* a row of value_count floats for each entity: the row of its id */
    size_t value_stride; /* in bytes, from row to row; 0: packed */
    uint32_t value_count;
    uint32_t value_rows; /* with values, SPATIAL_ERROR_ROWS unless this is above every entity's row */
    spatial_weight weight;
    float radius; /* the reach r is the asker's radius, or this where it is positive and smaller */
    uint32_t reserved[15];
    uint32_t id_mask; /* an entity's values are in row id & id_mask, for ids that carry a generation; 0: the whole id */
} spatial_sum;

/* The neighbours are those of spatial_within, so the view, layers and exclusion apply; those beyond r add
 * nothing, even when their values are not finite. A skipped asker gets zeros. The order of addition is
 * unspecified, as raw order is, and like it gives the same bits on every backend, platform and number of
 * threads. However many neighbours there are, a sum is off by less than 1e-4 of the sum of its terms' magnitudes,
 * and a count is the float nearest to the truth. The plan copies the `sums` structs; `sum_count` may be 0.
 * SPATIAL_ERROR_ARGUMENT: a score; any flag but SPATIAL_EXCLUDE_ROW; more than SPATIAL_MAX_SUMS sums or
 * SPATIAL_MAX_SUM_VALUES values; null `results`, or ones that overlap other results, values or askers; a `value_count`
 * with null `values`; an unknown weight. SPATIAL_ERROR_RADIUS: a sum's radius is NaN. SPATIAL_ERROR_STRIDE: a
 * `value_stride` shorter than a row, or of 0 for values that lie in the structs of askers that are entities.
 * With no askers `results` may be null, and with no entities `values` may.
 * A refused plan fills with zeros those `results` whose address and size are usable. */
SPATIAL_API spatial_status spatial_plan_sums(spatial_batch *batch, const spatial_grid *grid, const spatial_query *query,
                                             const spatial_askers *askers, const spatial_sum *sums, uint32_t sum_count);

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
    uint32_t flags;     /* [0] SPATIAL_BY_SURFACE, SPATIAL_SORT_BY_ID */
    uint32_t reserved[12];
    uint32_t init_mark;
    uint32_t layers_all;  /* [0] */
    uint32_t layers_none; /* [0] */
} spatial_box;
SPATIAL_API void spatial_box_init(spatial_box *box);

/* Every entity whose centre has lower <= position <= upper on each axis; `distances` get 0.
 * With SPATIAL_BY_SURFACE it is every body that reaches into the box:
 *     gx = max(max(lower.x - x, x - upper.x) - half_x, 0)  (gy, gz alike)
 *     sqrtf((gx*gx + gy*gy) + gz*gz) <= body_radius
 * A bound may be infinite. A NaN, or lower > upper, is SPATIAL_ERROR_POSITION. */
SPATIAL_API spatial_status spatial_within_box(const spatial_grid *grid, const spatial_box *box, spatial_hits *hits);

/* A convex region, such as a camera's frustum or a turned box: start from spatial_planes_init. */
#define SPATIAL_MAX_PLANES 8
typedef struct spatial_planes {
    float planes[SPATIAL_MAX_PLANES][4]; /* [0] only the first `count` are read */
    uint32_t count;                      /* [0] more than SPATIAL_MAX_PLANES is SPATIAL_ERROR_ARGUMENT */
    uint32_t layers;                     /* [SPATIAL_ALL_LAYERS] the layers to look in */
    uint32_t layers_all;                 /* [0] */
    uint32_t layers_none;                /* [0] */
    spatial_id exclude;                  /* [SPATIAL_NONE] */
    uint32_t flags;                      /* [0] SPATIAL_BY_SURFACE, SPATIAL_SORT_BY_ID */
    uint32_t reserved[15];
    uint32_t init_mark;
} spatial_planes;
SPATIAL_API void spatial_planes_init(spatial_planes *planes);

/* With ((a*x + b*y) + c*z) + d as its height over the plane {a, b, c, d}, an entity is inside when every
 * height is >= 0, or with SPATIAL_BY_SURFACE, for which (a, b, c) should have length 1,
 *     >= -(body_radius + ((|a|*half_x + |b|*half_y) + |c|*half_z))
 * `distances` get 0. A value that is not finite, or past SPATIAL_MAX_COORDINATE, is SPATIAL_ERROR_POSITION. */
SPATIAL_API spatial_status spatial_within_planes(const spatial_grid *grid, const spatial_planes *planes,
                                                 spatial_hits *hits);

/* The path of a point, or of a ball: start from spatial_segment_init. */
typedef struct spatial_segment {
    float from[3];      /* [0] */
    float to[3];        /* [0] */
    float body_radius;  /* [0] of the ball, so half the thickness of the path */
    uint32_t layers;    /* [SPATIAL_ALL_LAYERS] the layers to look in */
    spatial_id exclude; /* [SPATIAL_NONE] */
    uint32_t reserved_first;
    /* [null] A test of the caller's own, for turned boxes, capsules and meshes within their bodies. It gets bodies that
     * the path touches, nearest first or nearly so, and writes for each the way to the true hit, or infinity or NaN for
     * none. A value below the candidate's `distance` counts as that, and one past the length as none. Matches rank by
     * it and have it as their `distance`. The search ends at the k-th hit. */
    spatial_score_fn *score;
    void *score_user;
    uint32_t reserved[10 - (sizeof(spatial_score_fn *) + sizeof(void *)) / 4];
    uint32_t init_mark;
    uint32_t layers_all;  /* [0] */
    uint32_t layers_none; /* [0] */
    uint32_t flags;       /* [0] or SPATIAL_SKIP_LEAVING */
} spatial_segment;
SPATIAL_API void spatial_segment_init(spatial_segment *segment);

/* The first k bodies that the path touches, in that order, then empty slots; ties go to the lower id.
 * A match's `distance` is the way from `from` to the first touch, 0 when it starts inside, and its
 * `surface_distance` is the closest approach, 0 or less. `count` may be null. In float, unfused, with
 * dot(a, b) = (a.x*b.x + a.y*b.y) + a.z*b.z:
 *     length = (float)|w|, u = (float)(w / |w|), or 0 when w is 0     w = to - from in float, the rest in double
 *     d = entity - from     t = dot(d, u)     r = entity.body_radius + body_radius
 *     c = d - clamp(t, 0, length)*u           surface_distance = sqrtf(dot(c, c)) - r, a hit when <= 0
 *     p = d - t*u           distance = clamp(t - sqrtf(max(r*r - dot(p, p), 0)), 0, length)
 * A body with a half size above 0 is first touched at the least way s from 0 to `length` at which s*u is within r of
 * the box around d, at its edges and corners too. That is solved in double, from the floats above, and rounded to
 * float, with the same bits everywhere. Only a path that grazes the body, to within 1e-15 of |d| + r + the half size,
 * may count either way. To cross a flat box, or lie in its plane, is no graze. Its `surface_distance` is 0. */
SPATIAL_API spatial_status spatial_along_segment(const spatial_grid *grid, const spatial_segment *segment, uint32_t k,
                                                 spatial_match *matches, uint32_t *count);

/* Row i asks a segment with these fields, where present, replaced by that row's values. */
typedef struct spatial_segments {
    uint32_t count;
    spatial_vectors from, to;
    spatial_floats body_radius;
    spatial_uints layers, exclude;
    uint32_t reserved[64];
} spatial_segments;

/* A batch, as spatial_plan_nearest is: row i gets what spatial_along_segment gives, in matches[i*k] to
 * matches[i*k + k - 1]. `segment` must be valid by itself, and a row that is not is skipped. */
SPATIAL_API spatial_status spatial_plan_segments(spatial_batch *batch, const spatial_grid *grid,
                                                 const spatial_segment *segment, const spatial_segments *segments,
                                                 uint32_t k, spatial_match *matches);

/* Every id, whatever its layers, with neighbours close together: an order in which to visit or store
 * your own data. `distances` get 0. */
SPATIAL_API spatial_status spatial_all_ids(const spatial_grid *grid, spatial_hits *hits);

/* For a debug overlay; takes time in proportion to the count. A cell is a block of up to 16 entities that
 * are stored together. Consecutive blocks that lie all on one spot count as one cell. */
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
 *
 * A box is an interval around the axis. It holds everything when a bound is infinite or, in float,
 * upper - lower >= period. Otherwise, with lo and hi the bounds brought into [0, period) as positions are:
 *     crosses = lo > hi || (lo == hi && upper - lower > period/2)
 *     inside = crosses ? (v >= lo || v <= hi) : (lo <= v && v <= hi)
 * By surface, this takes the place of max(lower - v, v - upper), with a = lo - v and b = v - hi:
 *     crosses ? min(a, b) : min(max(a, b), period + min(a, b))
 *
 * A segment runs across seams. Its w = to - from is taken as given, and only then is `from` brought into
 * [0, period). It is refused with SPATIAL_ERROR_WRAPPING when |w| > period on an axis with a period. On each
 * such axis a body has five images, in float and with n*period exact:
 *     d = (entity - from) + n*period      for n from -2 to 2
 * Each image is tested as in an open world, SPATIAL_SKIP_LEAVING included. The body is met once: its match
 * is that of the image that hits with the least distance, and then the least surface_distance.
 *
 * Planes do not wrap: they test the positions that spatial_get returns. */

/* The (dx, dy, dz) above: the shortest way from one point to another. Zero after a refusal. */
SPATIAL_API spatial_status spatial_offset(const spatial_grid *grid, const float from[3], const float to[3],
                                          float offset[3]);

/* ---- Rollback and snapshots ---- */

/* Gives `grid` the contents and periods of `source`; it keeps its backend and allocator.
 * From then on the same calls give the same answers on both, raw order included. */
SPATIAL_API spatial_status spatial_copy(spatial_grid *grid, const spatial_grid *source);
/* Of the periods and each entity's id, position, body and layers, bit for bit: not of history
 * or platform. 0 for a null grid. */
SPATIAL_API uint64_t spatial_checksum(const spatial_grid *grid);

/* The bytes that spatial_save writes; 0 for a null grid. */
SPATIAL_API size_t spatial_save_bytes(const spatial_grid *grid);
/* Writes the contents and periods in a portable format that every later release loads, and then the structure. */
SPATIAL_API spatial_status spatial_save(const spatial_grid *grid, void *buffer, size_t buffer_bytes);
/* Replaces the contents and periods; bytes past the snapshot's end are ignored.
 * In the release that saved it, the grid then goes on as the saved one does, as after spatial_copy, on any platform.
 * Other releases load the contents, in an order of their own. A snapshot may come from a stranger: whatever it holds,
 * the grid is then valid, and has taken no more than 100 times its size, and 64 KB. */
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

#endif /* SPATIAL_H */

#if defined(SPATIAL_IMPLEMENTATION) && !defined(SPATIAL_IMPLEMENTED)
#define SPATIAL_IMPLEMENTED

/* Each part uses only those above it. */

/* ---- Platform: what differs between compilers, and arithmetic that must not ---- */

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#ifndef SPATIAL_ASSERT
#include <assert.h>
#define SPATIAL_ASSERT(condition) assert(condition)
#endif

/* C99 has no static assertion, but refuses an array of negative size. */
#define SPATIALI_STATIC_ASSERT(name, condition) typedef char spatiali_assert_##name[(condition) ? 1 : -1]

/* ARM64EC is ARM code that defines the macros of x86-64. */
#if defined(__aarch64__) || defined(_M_ARM64) || defined(__arm64ec__) || defined(_M_ARM64EC)
#define SPATIALI_ARM64
#elif defined(__x86_64__) || defined(__i386__) || defined(_M_X64) || defined(_M_IX86)
#define SPATIALI_X86
#endif

#if defined(_MSC_VER) && !defined(__clang__)
#define SPATIALI_MSVC
#include <intrin.h>
#define SPATIALI_INLINE static __forceinline
#define SPATIALI_APART static __declspec(noinline)
#define SPATIALI_ALIGNED __declspec(align(64))
#define SPATIALI_TARGET(features)
#define SPATIALI_UNROLL
#ifdef SPATIALI_X86
#define SPATIALI_PREFETCH(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#else
#define SPATIALI_PREFETCH(address) __prefetch(address)
#endif
#else
/* Unoptimised, forced inlining gives a kernel a frame of hundreds of KB. MinGW needs it all the same, since it
 * misaligns wide vectors that are passed by value. */
#if defined(__OPTIMIZE__) || (defined(__MINGW32__) && !defined(__clang__))
#define SPATIALI_INLINE static inline __attribute__((always_inline, unused))
#else
#define SPATIALI_INLINE static inline __attribute__((unused))
#endif
#define SPATIALI_APART static __attribute__((noinline, unused))
#define SPATIALI_ALIGNED __attribute__((aligned(64)))
#define SPATIALI_TARGET(features) __attribute__((target(features)))
#ifdef __clang__
#define SPATIALI_UNROLL _Pragma("unroll")
#else
#define SPATIALI_UNROLL _Pragma("GCC unroll 16")
#endif
#define SPATIALI_PREFETCH(address) __builtin_prefetch(address)
#endif

/* Goes before a loop that stores through indices read from an array. For WebAssembly, Clang 21 vectorises such a
 * loop and loses the guard on its last lanes, which then store out of bounds. */
#ifdef __clang__
#define SPATIALI_NO_VECTORIZE _Pragma("clang loop vectorize(disable) interleave(disable)")
#else
#define SPATIALI_NO_VECTORIZE
#endif

/* The same for a hot loop with a plain condition, which GCC gains by unrolling. */
#if defined(__GNUC__) && !defined(__clang__)
#define SPATIALI_SCATTER _Pragma("GCC unroll 4")
#else
#define SPATIALI_SCATTER SPATIALI_NO_VECTORIZE
#endif

/* The targets of the two wide backends. The detection of the CPU requires every feature that is named here. */
#define SPATIALI_TARGET_AVX2 SPATIALI_TARGET("avx2,bmi,bmi2,popcnt")
#define SPATIALI_AVX512_FEATURES "avx512f,bmi,bmi2,popcnt"
#ifdef __clang__
/* Clang 18 to 21 may need evex512, which the others reject, and vendors number their versions as they like. So
 * both spellings are given: Clang drops an attribute with an unknown feature, and uses the first that remains. */
/* clang-format off */
#define SPATIALI_TARGET_AVX512                                   \
    _Pragma("clang diagnostic push")                             \
    _Pragma("clang diagnostic ignored \"-Wignored-attributes\"") \
    SPATIALI_TARGET(SPATIALI_AVX512_FEATURES ",evex512")         \
    _Pragma("clang diagnostic pop")                              \
    SPATIALI_TARGET(SPATIALI_AVX512_FEATURES)
/* clang-format on */
#else
#define SPATIALI_TARGET_AVX512 SPATIALI_TARGET(SPATIALI_AVX512_FEATURES)
#endif

/* Turns -ffast-math and /fp:fast off until SPATIALI_RESTORE_FLOAT_MODE, which ends the implementation. */
#if defined(SPATIALI_MSVC)
#pragma float_control(precise, on, push)
#pragma fp_contract(off) /* which has no push, and so may stay off for the rest of the file */
#define SPATIALI_RESTORE_FLOAT_MODE __pragma(float_control(pop))
#elif defined(__clang__)
#if __clang_major__ >= 13 && (defined(SPATIALI_X86) || (defined(SPATIALI_ARM64) && __clang_major__ >= 16))
#pragma float_control(precise, on, push) /* always, since no macro tells of -ffast-math -fno-finite-math-only */
#define SPATIALI_RESTORE_FLOAT_MODE _Pragma("float_control(pop)")
#elif __clang_major__ >= 18 && defined(__FAST_MATH__) /* on a target that has no float_control */
#pragma clang fp reassociate(off) reciprocal(off)
#define SPATIALI_RESTORE_FLOAT_MODE _Pragma("clang fp reassociate(on) reciprocal(on)")
#elif __clang_major__ >= 13 && defined(__FAST_MATH__) /* spatiali_quotient does the rest */
#pragma clang fp reassociate(off)
#define SPATIALI_RESTORE_FLOAT_MODE _Pragma("clang fp reassociate(on)")
#endif
#elif defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__)
#pragma GCC push_options
#pragma GCC optimize("no-unsafe-math-optimizations", "no-associative-math", "no-reciprocal-math")
#pragma GCC optimize("no-finite-math-only", "signed-zeros", "trapping-math")
#define SPATIALI_RESTORE_FLOAT_MODE _Pragma("GCC pop_options")
#endif
#ifndef SPATIALI_RESTORE_FLOAT_MODE
#define SPATIALI_RESTORE_FLOAT_MODE
#endif

/* Hides from the optimiser where the value of a variable came from: a float, a double or a vector. */
#if defined(SPATIALI_MSVC)
#define SPATIALI_HIDE(variable) (void)0
#elif defined(SPATIALI_ARM64)
#define SPATIALI_HIDE(variable) __asm__("" : "+w"(variable))
#elif defined(__SSE2__) && defined(__SSE_MATH__) && defined(SPATIALI_X86)
#define SPATIALI_HIDE(variable) __asm__("" : "+v"(variable))
#else
#define SPATIALI_HIDE(variable) __asm__("" : "+m"(variable))
#endif

/* Keeps a product from being fused with the next addition, which GCC and Clang may do whatever the pragmas say.
 * WebAssembly has no such instruction, and MSVC heeds its pragma. */
#if defined(__wasm__) && !defined(__FAST_MATH__)
#define SPATIALI_UNFUSED(product) (void)0
#else
#define SPATIALI_UNFUSED(product) SPATIALI_HIDE(product)
#endif

/* Clang's pragma does not reach an intrinsic whose header the user included first. So a backend passes each sum
 * and difference through SPATIALI_EXACT, which stops them being regrouped, and on x86 takes its square roots by
 * SPATIALI_ROOTS, which cannot become an estimate. Both change a variable in place, and cost nothing in other builds.
 */
#if defined(__clang__) && (defined(__FAST_MATH__) || defined(_M_FP_FAST) || __FINITE_MATH_ONLY__)
#define SPATIALI_FAST_MATH
#define SPATIALI_EXACT(variable) SPATIALI_HIDE(variable)
#else
#define SPATIALI_EXACT(variable) (void)0
#endif
#if !defined(SPATIALI_FAST_MATH) || !defined(SPATIALI_X86)
#define SPATIALI_ROOTS(variable, intrinsic) (variable) = intrinsic
#elif defined(__AVX__)
#define SPATIALI_ROOTS(variable, intrinsic) __asm__("vsqrtps %0, %0" : "+v"(variable))
#else
#define SPATIALI_ROOTS(variable, intrinsic)             \
    do {                                                \
        if (sizeof(variable) == 16) {                   \
            __asm__("sqrtps %0, %0" : "+v"(variable));  \
        } else {                                        \
            __asm__("vsqrtps %0, %0" : "+v"(variable)); \
        }                                               \
    } while (0)
#endif

/* For a division of vectors, the operator heeds the pragma and cannot become an estimate. */
#if defined(SPATIALI_FAST_MATH) && defined(SPATIALI_X86)
#define SPATIALI_QUOTIENTS(a, b, intrinsic) ((a) / (b))
#else
#define SPATIALI_QUOTIENTS(a, b, intrinsic) intrinsic
#endif

/* Every product that feeds a sum goes through here, so that layouts and answers match on all platforms. */
SPATIALI_INLINE float spatiali_product(float a, float b) {
    float product = a * b;
    SPATIALI_UNFUSED(product);
    return product;
}

/* The correctly rounded root, for every use of sqrtf. Compilers do not estimate the root of a double, and rounding
 * it again to a float gives the same bits. */
SPATIALI_INLINE float spatiali_sqrtf(float value) {
#if defined(SPATIALI_FAST_MATH)
    double wide = (double)value;
    SPATIALI_HIDE(wide);
    wide = sqrt(wide);
    SPATIALI_HIDE(wide);
    return (float)wide;
#elif defined(__clang__) && __clang_major__ >= 18
    return __builtin_elementwise_sqrt(value); /* the pragma would make sqrtf check for errno */
#else
    return sqrtf(value);
#endif
}

/* A true division, never a product with the reciprocal, even where Clang has no pragma for that. */
SPATIALI_INLINE float spatiali_quotient(float dividend, float divisor) {
    SPATIALI_EXACT(dividend);
    SPATIALI_EXACT(divisor);
    float quotient = dividend / divisor;
    SPATIALI_EXACT(quotient);
    return quotient;
}

/* ---- Numbers: the bits of floats, and small integer helpers ---- */

SPATIALI_INLINE uint32_t spatiali_bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

SPATIALI_INLINE float spatiali_float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

#define SPATIALI_SIGN_BIT 0x80000000u
#define SPATIALI_INFINITY_BITS 0x7F800000u

/* The bits of a caller's float. Checks go by these, and the compiler is not told where they came
 * from, since under -ffast-math it would reason that no float is ever NaN or infinite. */
SPATIALI_INLINE uint32_t spatiali_input_bits(float value) {
    uint32_t bits = spatiali_bits_of(value);
#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
    __asm__("" : "+r"(bits));
#endif
    return bits;
}

/* Orders as the absolute value does, with NaN above infinity. */
SPATIALI_INLINE uint32_t spatiali_magnitude(float value) { return spatiali_input_bits(value) & ~SPATIALI_SIGN_BIT; }
SPATIALI_INLINE bool spatiali_is_nan(float value) { return spatiali_magnitude(value) > SPATIALI_INFINITY_BITS; }

/* For two positive bounds. */
SPATIALI_INLINE bool spatiali_is_between(float value, float least, float most) {
    return spatiali_input_bits(value) - spatiali_bits_of(least) <= spatiali_bits_of(most) - spatiali_bits_of(least);
}

SPATIALI_INLINE float spatiali_minf(float a, float b) { return a < b ? a : b; }
SPATIALI_INLINE float spatiali_maxf(float a, float b) { return a > b ? a : b; }
SPATIALI_INLINE float spatiali_clamp(float a, float least, float most) {
    return spatiali_minf(spatiali_maxf(a, least), most);
}
SPATIALI_INLINE uint32_t spatiali_minu(uint32_t a, uint32_t b) { return a < b ? a : b; }
SPATIALI_INLINE uint32_t spatiali_maxu(uint32_t a, uint32_t b) { return a > b ? a : b; }
SPATIALI_INLINE uint32_t spatiali_divide_up(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
SPATIALI_INLINE uint32_t spatiali_round_up(uint32_t a, uint32_t b) { return spatiali_divide_up(a, b) * b; }

/* Any value but NaN, brought into [-bound, bound]. */
SPATIALI_INLINE float spatiali_cap(float value, float bound) {
    const uint32_t sign = spatiali_input_bits(value) & SPATIALI_SIGN_BIT;
    return spatiali_float_of(sign | spatiali_minu(spatiali_magnitude(value), spatiali_bits_of(bound)));
}

/* `bits` is not 0. */
SPATIALI_INLINE uint32_t spatiali_lowest_bit(uint32_t bits) {
#ifdef SPATIALI_MSVC
    unsigned long index;
    _BitScanForward(&index, bits);
    return index;
#else
    return (uint32_t)__builtin_ctz(bits);
#endif
}

SPATIALI_INLINE uint32_t spatiali_highest_bit(uint32_t bits) {
#ifdef SPATIALI_MSVC
    unsigned long index;
    _BitScanReverse(&index, bits);
    return index;
#else
    return 31 - (uint32_t)__builtin_clz(bits);
#endif
}

/* The lowest `count` bits, for a count below 32. */
SPATIALI_INLINE uint32_t spatiali_first_bits(uint32_t count) { return (1u << count) - 1; }

/* Of the lowest 16, without the instruction that some CPUs lack. */
SPATIALI_INLINE uint32_t spatiali_count_bits(uint32_t bits) {
    bits -= bits >> 1 & 0x5555;
    bits = (bits & 0x3333) + (bits >> 2 & 0x3333);
    bits = (bits + (bits >> 4)) & 0x0F0F;
    return (bits + (bits >> 8)) & 0x1F;
}

/* Scrambles the bits of a word, one to one. */
SPATIALI_INLINE uint32_t spatiali_scramble(uint32_t word) {
    word *= 0x9E3779B1u;
    return (word ^ (word >> 15)) * 0x85EBCA77u;
}

/* A salt for a hash table in this memory. Without one, a stranger's snapshot could hold ids that all collide. */
SPATIALI_INLINE uint32_t spatiali_salt_of(const void *memory) {
    return spatiali_scramble((uint32_t)((uintptr_t)memory >> 4));
}

/* Maps a scrambled word onto [0, count). */
SPATIALI_INLINE uint32_t spatiali_pick(uint32_t word, uint32_t count) {
    return (uint32_t)(((uint64_t)word * count) >> 32);
}

/* ---- Memory: the caller's allocator, and the buffers that come from it ---- */

#define SPATIALI_CACHE_LINE 64

typedef struct spatiali_memory {
    spatial_allocator allocator; /* all null for malloc, whose address a hot reload may change */
    uint64_t held_bytes;
} spatiali_memory;

typedef struct spatiali_buffer {
    void *data;
    size_t bytes;
} spatiali_buffer;

static bool spatiali_is_allocator(const spatial_allocator *allocator) {
    return (allocator->allocate == NULL) == (allocator->release == NULL);
}

/* Sizes are worked out in 64 bits, where none can overflow, and meet size_t only here. */
static void *spatiali_allocate(const spatial_allocator *allocator, uint64_t bytes) {
    if (bytes > SIZE_MAX / 2) return NULL;
    if (allocator->allocate) return allocator->allocate(allocator->user, (size_t)bytes, SPATIALI_CACHE_LINE);
    uint8_t *const block = (uint8_t *)malloc((size_t)bytes + SPATIALI_CACHE_LINE);
    if (!block) return NULL;
    const uint8_t skipped = (uint8_t)(SPATIALI_CACHE_LINE - (uintptr_t)block % SPATIALI_CACHE_LINE);
    block[skipped - 1] = skipped;
    return block + skipped;
}

SPATIALI_APART void spatiali_release(const spatial_allocator *allocator, void *data, size_t bytes) {
    if (!data) return;
    if (allocator->release) {
        allocator->release(allocator->user, data, bytes);
    } else {
        free((uint8_t *)data - ((uint8_t *)data)[-1]);
    }
}

SPATIALI_APART void spatiali_release_buffer(spatiali_memory *memory, spatiali_buffer *buffer) {
    spatiali_release(&memory->allocator, buffer->data, buffer->bytes);
    memory->held_bytes -= buffer->bytes;
    buffer->data = NULL;
    buffer->bytes = 0;
}

/* So that a call on an object that was destroyed is refused, for as long as its memory is not used again. */
SPATIALI_INLINE void spatiali_spoil_tag(volatile uint32_t *layout_tag) { *layout_tag = ~*layout_tag; }

/* Memory from malloc cannot go to callbacks, nor the other way round. */
static spatial_status spatiali_rebind(spatiali_memory *memory, const spatial_allocator *allocator) {
    if (!allocator) return SPATIAL_OK;
    const bool same_kind = (allocator->allocate == NULL) == (memory->allocator.allocate == NULL);
    if (!spatiali_is_allocator(allocator) || !same_kind) return SPATIAL_ERROR_ARGUMENT;
    memory->allocator = *allocator;
    return SPATIAL_OK;
}

/* ---- Reservations: all the memory that a call needs, or none of it ----
 *
 * A call reserves each thing that must grow, which allocates but changes nothing, and then commits. If an allocation
 * has failed, or the call cancels, all of them are given back. */

struct spatiali_growth;
typedef void spatiali_install_fn(spatiali_memory *memory, const struct spatiali_growth *growth);

/* New room, and how its owner takes it over. */
typedef struct spatiali_growth {
    spatiali_buffer room;
    spatiali_install_fn *install;
    void *owner;
    size_t argument; /* for `install` */
} spatiali_growth;

#define SPATIALI_MOST_GROWTHS 56 /* one for each shard of the id map, and each other buffer of a grid */

typedef struct spatiali_reservation {
    spatiali_memory *memory;
    uint32_t count;
    bool has_failed;
    spatiali_growth growths[SPATIALI_MOST_GROWTHS];
} spatiali_reservation;

SPATIALI_INLINE void spatiali_begin_reservation(spatiali_reservation *reservation, spatiali_memory *memory) {
    reservation->memory = memory;
    reservation->count = 0;
    reservation->has_failed = false;
}

/* Returns the new room: null for no bytes, and once the reservation has failed. */
SPATIALI_APART void *spatiali_reserve_for(spatiali_reservation *reservation, uint64_t bytes,
                                          spatiali_install_fn *install, void *owner, size_t argument) {
    SPATIAL_ASSERT(reservation->count < SPATIALI_MOST_GROWTHS);
    if (reservation->has_failed) return NULL;
    void *const data = bytes > 0 ? spatiali_allocate(&reservation->memory->allocator, bytes) : NULL;
    const spatiali_growth growth = {{data, (size_t)bytes}, install, owner, argument};
    reservation->has_failed = bytes > 0 && !data;
    if (!reservation->has_failed) reservation->growths[reservation->count++] = growth;
    return data;
}

/* Growth adds at least an eighth, so that a slowly rising need does not allocate every frame. */
SPATIALI_INLINE uint64_t spatiali_grown(uint64_t size, uint64_t needed) {
    return needed > size + size / 8 ? needed : size + size / 8;
}

static void spatiali_install_buffer(spatiali_memory *memory, const spatiali_growth *growth) {
    spatiali_buffer *const buffer = (spatiali_buffer *)growth->owner;
    if (growth->argument > 0) memcpy(growth->room.data, buffer->data, growth->argument);
    spatiali_release_buffer(memory, buffer);
    *buffer = growth->room;
}

/* Reserves `bytes` in a buffer, which keeps its first `kept_bytes`. Returns where its data will be. */
SPATIALI_APART void *spatiali_reserve(spatiali_reservation *reservation, spatiali_buffer *buffer, uint64_t bytes,
                                      size_t kept_bytes) {
    if (bytes <= buffer->bytes) return buffer->data;
    return spatiali_reserve_for(reservation, spatiali_grown(buffer->bytes, bytes), spatiali_install_buffer, buffer,
                                kept_bytes);
}

static void spatiali_cancel(const spatiali_reservation *reservation) {
    for (uint32_t i = 0; i < reservation->count; i++) {
        const spatiali_buffer *const room = &reservation->growths[i].room;
        spatiali_release(&reservation->memory->allocator, room->data, room->bytes);
    }
}

/* Installs the growths in the order of their reserving. False, with nothing changed, if one has failed. */
SPATIALI_APART bool spatiali_commit(const spatiali_reservation *reservation) {
    if (reservation->has_failed) {
        spatiali_cancel(reservation);
        return false;
    }
    for (const spatiali_growth *growth = reservation->growths; growth < reservation->growths + reservation->count;
         growth++) {
        reservation->memory->held_bytes += growth->room.bytes;
        growth->install(reservation->memory, growth);
    }
    return true;
}

/* ---- Pages: an array that grows without moving what it holds, so that no growth costs in proportion to its size ----
 *
 * The pages lie in a few slabs. While less than one page is needed, the first slab is shorter than a page. */

/* The head of a later slab. Its pages start a cache line in. */
typedef struct spatiali_slab {
    struct spatiali_slab *next;
    size_t bytes;
} spatiali_slab;

typedef struct spatiali_pages {
    spatiali_buffer table; /* a pointer to each page */
    spatiali_buffer first;
    spatiali_slab *later;
    uint32_t count; /* of whole pages */
} spatiali_pages;

SPATIALI_INLINE void *spatiali_page(const spatiali_pages *pages, uint32_t index) {
    return ((void *const *)pages->table.data)[index];
}

SPATIALI_APART void spatiali_release_slabs(spatiali_memory *memory, spatiali_pages *pages) {
    spatiali_release_buffer(memory, &pages->first);
    while (pages->later) {
        spatiali_buffer slab = {pages->later, pages->later->bytes};
        pages->later = pages->later->next;
        spatiali_release_buffer(memory, &slab);
    }
    pages->count = 0;
}

static void spatiali_release_pages(spatiali_memory *memory, spatiali_pages *pages) {
    spatiali_release_slabs(memory, pages);
    spatiali_release_buffer(memory, &pages->table);
}

static void spatiali_list_pages(spatiali_pages *pages, char *page, size_t bytes, size_t page_bytes) {
    ((void **)pages->table.data)[pages->count] = page; /* even a short one */
    for (; bytes >= page_bytes; bytes -= page_bytes, page += page_bytes)
        ((void **)pages->table.data)[pages->count++] = page;
}

/* This keeps as much of the contents as fits. The argument is the size of a page, here and below. */
static void spatiali_install_first_slab(spatiali_memory *memory, const spatiali_growth *growth) {
    spatiali_pages *const pages = (spatiali_pages *)growth->owner;
    if (pages->count == 0 && pages->first.data) memcpy(growth->room.data, pages->first.data, pages->first.bytes);
    for (size_t at = 0, i = 0; i < pages->count && at + growth->argument <= growth->room.bytes;
         at += growth->argument, i++) {
        memcpy((char *)growth->room.data + at, spatiali_page(pages, (uint32_t)i), growth->argument);
    }
    spatiali_release_slabs(memory, pages);
    pages->first = growth->room;
    spatiali_list_pages(pages, (char *)growth->room.data, growth->room.bytes, growth->argument);
}

static void spatiali_install_later_slab(spatiali_memory *memory, const spatiali_growth *growth) {
    (void)memory;
    spatiali_pages *const pages = (spatiali_pages *)growth->owner;
    const spatiali_slab head = {pages->later, growth->room.bytes};
    pages->later = (spatiali_slab *)growth->room.data;
    *pages->later = head;
    spatiali_list_pages(pages, (char *)growth->room.data + SPATIALI_CACHE_LINE, head.bytes - SPATIALI_CACHE_LINE,
                        growth->argument);
}

/* Reserves `bytes` in one piece. The pages may move, and those past it lose their contents. */
static void spatiali_reserve_slab(spatiali_reservation *reservation, spatiali_pages *pages, size_t page_bytes,
                                  uint64_t bytes) {
    if (bytes <= pages->first.bytes) return;
    bytes = spatiali_grown(pages->first.bytes, bytes);
    const uint64_t count = (bytes + page_bytes - 1) / page_bytes;
    spatiali_reserve(reservation, &pages->table, count * sizeof(void *), pages->count * sizeof(void *));
    spatiali_reserve_for(reservation, count > 1 ? count * page_bytes : bytes, spatiali_install_first_slab, pages,
                         page_bytes);
}

/* Reserves `bytes`, a part of one page or whole ones, and keeps the contents. */
SPATIALI_APART void spatiali_reserve_pages(spatiali_reservation *reservation, spatiali_pages *pages, size_t page_bytes,
                                           uint64_t bytes) {
    if (pages->count == 0) {
        spatiali_reserve_slab(reservation, pages, page_bytes, bytes);
    } else if (bytes > (uint64_t)pages->count * page_bytes) {
        const uint64_t count = spatiali_grown(pages->count, bytes / page_bytes);
        spatiali_reserve(reservation, &pages->table, count * sizeof(void *), pages->count * sizeof(void *));
        spatiali_reserve_for(reservation, SPATIALI_CACHE_LINE + (count - pages->count) * page_bytes,
                             spatiali_install_later_slab, pages, page_bytes);
    }
}

/* ---- Columns: reading and checking the caller's values, at any stride and alignment ---- */

SPATIALI_INLINE uint32_t spatiali_word_at(const void *data, size_t stride, uint32_t row) {
    uint32_t word;
    memcpy(&word, (const char *)data + (stride ? stride : sizeof word) * row, sizeof word);
    return word;
}

SPATIALI_INLINE uint32_t spatiali_uint_at(const spatial_uints *column, uint32_t row, uint32_t absent) {
    return column->data ? spatiali_word_at(column->data, column->stride, row) : absent;
}

SPATIALI_INLINE float spatiali_float_at(const spatial_floats *column, uint32_t row, float absent) {
    return column->data ? spatiali_float_of(spatiali_word_at(column->data, column->stride, row)) : absent;
}

SPATIALI_INLINE void spatiali_vector_at(const spatial_vectors *column, uint32_t row, float vector[3]) {
    vector[0] = spatiali_float_of(column->x ? spatiali_word_at(column->x, column->stride, row) : 0);
    vector[1] = spatiali_float_of(column->y ? spatiali_word_at(column->y, column->stride, row) : 0);
    vector[2] = spatiali_float_of(column->z ? spatiali_word_at(column->z, column->stride, row) : 0);
}

SPATIALI_INLINE bool spatiali_has_vectors(const spatial_vectors *column) { return column->x || column->y || column->z; }

SPATIALI_INLINE spatial_floats spatiali_axis_of(const spatial_vectors *column, uint32_t axis) {
    const spatial_floats floats = {axis == 0 ? column->x : axis == 1 ? column->y : column->z, column->stride};
    return floats;
}

/* For reading a whole column of vectors without a branch: a null axis reads the same 0 again and again. */
typedef struct spatiali_cursor {
    const char *axis[3];
    size_t stride[3];
    size_t offset[3];
} spatiali_cursor;

SPATIALI_INLINE spatiali_cursor spatiali_cursor_at(const spatial_vectors *column, uint32_t row) {
    static const float zero = 0;
    const float *const axes[3] = {column->x, column->y, column->z};
    spatiali_cursor cursor;
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        cursor.axis[axis] = (const char *)(axes[axis] ? axes[axis] : &zero);
        cursor.stride[axis] = !axes[axis] ? 0 : column->stride ? column->stride : sizeof(float);
        cursor.offset[axis] = cursor.stride[axis] * row;
    }
    return cursor;
}

SPATIALI_INLINE void spatiali_read_next(spatiali_cursor *cursor, float vector[3]) {
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        memcpy(vector + axis, cursor->axis[axis] + cursor->offset[axis], sizeof *vector);
        cursor->offset[axis] += cursor->stride[axis];
    }
}

/* Reads a caller's vector a float at a time. It was most likely just written so, and a wider load would then wait for
 * everything before the call to finish. */
SPATIALI_INLINE void spatiali_read_vector(const float from[3], float to[3]) {
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        float value = from[axis];
        SPATIALI_UNFUSED(value);
        to[axis] = value;
    }
}

SPATIALI_INLINE uint32_t spatiali_largest_magnitude(const float vector[3]) {
    const uint32_t of_xy = spatiali_maxu(spatiali_magnitude(vector[0]), spatiali_magnitude(vector[1]));
    return spatiali_maxu(of_xy, spatiali_magnitude(vector[2]));
}

SPATIALI_INLINE bool spatiali_is_position(const float position[3]) {
    return spatiali_largest_magnitude(position) <= spatiali_bits_of(SPATIAL_MAX_COORDINATE);
}

SPATIALI_INLINE bool spatiali_is_heading(const float heading[3]) {
    return spatiali_largest_magnitude(heading) < SPATIALI_INFINITY_BITS;
}

SPATIALI_INLINE bool spatiali_is_body_radius(float radius) {
    return spatiali_is_between(radius, 0, SPATIAL_MAX_COORDINATE) || spatiali_magnitude(radius) == 0;
}

SPATIALI_INLINE bool spatiali_is_half_size(const float half_size[3]) {
    return spatiali_is_body_radius(half_size[0]) && spatiali_is_body_radius(half_size[1]) &&
           spatiali_is_body_radius(half_size[2]);
}

SPATIALI_INLINE bool spatiali_is_radius(float radius, uint32_t flags) {
    if (flags & SPATIAL_BY_SURFACE) return !spatiali_is_nan(radius);
    return spatiali_input_bits(radius) - 1 < SPATIALI_INFINITY_BITS;
}

static bool spatiali_is_period(float length) {
    return spatiali_magnitude(length) == 0 || spatiali_is_between(length, 1e-9f, SPATIAL_MAX_COORDINATE);
}

SPATIALI_INLINE bool spatiali_is_zeroed(const uint32_t *words, size_t bytes) {
    uint32_t any = 0;
    SPATIALI_UNROLL
    for (size_t i = 0; i < bytes / sizeof *words; i++) any |= words[i];
    return any == 0;
}

/* What an _init function leaves in `init_mark`. Memory that was zeroed or never set is unlikely to hold it. */
#define SPATIALI_INIT_MARK 0x54494E49u

/* For a struct with an `init_mark`, which may be null. */
#define SPATIALI_CHECK_INIT(given)                                                             \
    (!(given)                                                         ? SPATIAL_ERROR_ARGUMENT \
     : (given)->init_mark != SPATIALI_INIT_MARK                       ? SPATIAL_ERROR_NO_INIT  \
     : spatiali_is_zeroed((given)->reserved, sizeof(given)->reserved) ? SPATIAL_OK             \
                                                                      : SPATIAL_ERROR_ARGUMENT)

/* ---- Arrays of the caller's that overlap, which tells of a stride left out or of one buffer used for two ---- */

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

/* ---- The caller's scheduler ---- */

/* A long array is shared out in this many chunks: more suit more cores, and each costs a histogram in a sort. */
#define SPATIALI_CHUNKS 32
/* Below this many rows, waking other threads costs more than it saves. */
#define SPATIALI_PARALLEL_ROWS 32768

SPATIALI_INLINE bool spatiali_is_scheduler(const spatial_scheduler *scheduler) { return !scheduler || scheduler->run; }

static void spatiali_run_jobs(const spatial_scheduler *scheduler, spatial_job_fn *job, void *context, uint32_t count) {
    if (scheduler && count > 1) {
        scheduler->run(scheduler->user, job, context, count);
        return;
    }
    for (uint32_t i = 0; i < count; i++) job(context, i);
}

#define SPATIALI_MOST_BUILD_JOBS 128

typedef struct spatiali_roll_call {
    spatial_job_fn *job;
    void *context;
    bool has_run[SPATIALI_MOST_BUILD_JOBS];
} spatiali_roll_call;

static void spatiali_run_once(void *context, uint32_t job) {
    spatiali_roll_call *const roll = (spatiali_roll_call *)context;
    if (!roll->has_run[job]) roll->job(roll->context, job);
    roll->has_run[job] = true;
}

/* For jobs that change a grid, which cannot be left half done: it runs itself any that the scheduler leaves out. */
SPATIALI_APART void spatiali_run_every_job(const spatial_scheduler *scheduler, spatial_job_fn *job, void *context,
                                           uint32_t count) {
    SPATIAL_ASSERT(count <= SPATIALI_MOST_BUILD_JOBS);
    spatiali_roll_call roll = {job, context, {false}};
    spatiali_run_jobs(scheduler, spatiali_run_once, &roll, count);
    spatiali_run_jobs(NULL, spatiali_run_once, &roll, count);
}

SPATIALI_INLINE uint32_t spatiali_chunk_count(const spatial_scheduler *scheduler, uint32_t rows) {
    return scheduler && rows >= SPATIALI_PARALLEL_ROWS ? SPATIALI_CHUNKS : 1;
}

SPATIALI_INLINE uint32_t spatiali_chunk_begin(uint32_t rows, uint32_t chunk, uint32_t chunk_count) {
    return (uint32_t)((uint64_t)rows * chunk / chunk_count);
}

/* ---- Atomics, through compiler built-ins, since C99 has none ----
 *
 * Those on numbers are relaxed, since the caller's scheduler publishes what jobs write. Those on pointers acquire and
 * release, so that one job can hand another a new chunk.
 *     add               returns the new total
 *     replace_pointer   is a compare-and-swap, and returns whether it found `expected` */

#ifdef SPATIALI_MSVC

typedef uint64_t spatiali_atomic_u64;

SPATIALI_INLINE int32_t spatiali_atomic_load(const int32_t *word) { return *(const volatile int32_t *)word; }
SPATIALI_INLINE void spatiali_atomic_store(int32_t *word, int32_t value) {
    _InterlockedExchange((volatile long *)word, value);
}

/* By compare-and-swap, since 32-bit x86 has no 64-bit atomic addition. */
SPATIALI_INLINE uint64_t spatiali_atomic_add(spatiali_atomic_u64 *total, uint64_t more) {
    for (__int64 seen = 0, was;; seen = was) {
        was = _InterlockedCompareExchange64((volatile __int64 *)total, seen + (__int64)more, seen);
        if (was == seen) return (uint64_t)was + more;
    }
}
SPATIALI_INLINE uint64_t spatiali_atomic_load_u64(spatiali_atomic_u64 *total) { return spatiali_atomic_add(total, 0); }

SPATIALI_INLINE void *spatiali_atomic_load_pointer(void **pointer) {
    return _InterlockedCompareExchangePointer((void *volatile *)pointer, NULL, NULL);
}
SPATIALI_INLINE bool spatiali_atomic_replace_pointer(void **pointer, void *expected, void *desired) {
    return _InterlockedCompareExchangePointer((void *volatile *)pointer, desired, expected) == expected;
}

#else

/* On 32-bit x86 a plain uint64_t member is aligned to only 4 bytes, too few for an atomic instruction. */
typedef uint64_t spatiali_atomic_u64 __attribute__((aligned(8)));

SPATIALI_INLINE int32_t spatiali_atomic_load(const int32_t *word) { return __atomic_load_n(word, __ATOMIC_RELAXED); }
/* Not an addition of 0, which Clang 14 turns into a load that has lost its alignment and needs libatomic. */
SPATIALI_INLINE uint64_t spatiali_atomic_load_u64(const spatiali_atomic_u64 *total) {
    return __atomic_load_n(total, __ATOMIC_RELAXED);
}
/* NOLINTBEGIN(readability-non-const-parameter): the check does not see these built-ins write */
SPATIALI_INLINE void spatiali_atomic_store(int32_t *word, int32_t value) {
    __atomic_store_n(word, value, __ATOMIC_RELAXED);
}
SPATIALI_INLINE uint64_t spatiali_atomic_add(spatiali_atomic_u64 *total, uint64_t more) {
    return __atomic_add_fetch(total, more, __ATOMIC_RELAXED);
}
/* NOLINTEND(readability-non-const-parameter) */

SPATIALI_INLINE void *spatiali_atomic_load_pointer(void *const *pointer) {
    return __atomic_load_n(pointer, __ATOMIC_ACQUIRE);
}
SPATIALI_INLINE bool spatiali_atomic_replace_pointer(void **pointer, void *expected, void *desired) {
    return __atomic_compare_exchange_n(pointer, &expected, desired, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

#endif

/* ---- Names and texts ---- */

SPATIAL_API uint32_t spatial_version(void) { return SPATIAL_VERSION; }

SPATIAL_API const char *spatial_backend_name(spatial_backend backend) {
    switch (backend) {
    case SPATIAL_BACKEND_AUTO: return "auto";
    case SPATIAL_BACKEND_SCALAR: return "scalar";
    case SPATIAL_BACKEND_SIMD128: return "simd128";
    case SPATIAL_BACKEND_AVX2: return "avx2";
    case SPATIAL_BACKEND_AVX512: return "avx512";
    default: return "unknown";
    }
}

SPATIAL_API const char *spatial_status_text(spatial_status status) {
    switch (status) {
    case SPATIAL_OK: return "Done.";
    case SPATIAL_TRUNCATED: return "There are more hits than the buffer holds: ask again with room for `total`.";
    case SPATIAL_SKIPPED:
        return "Some askers or segments were invalid and got empty rows: check their positions, headings, radii, half "
               "sizes, lengths, exclusions and entities.";
    case SPATIAL_ERROR_ARGUMENT:
        return "An argument is invalid: look for a null pointer, SPATIAL_NONE as an id, a bad period or step, grids, "
               "flags or columns that do not go together, a count, job or weight out of range, ids that do not rise, "
               "outputs that overlap, or a reserved field that is not zero.";
    case SPATIAL_ERROR_POSITION:
        return "A position or a plane is not a number, infinite or too large, or a box is inside out: keep coordinates "
               "within 1e18, and lower bounds at most upper ones.";
    case SPATIAL_ERROR_RADIUS:
        return "A radius or a half size is not a number or out of range: a search radius must be above 0 unless it is "
               "by surface, and a body radius or a half size from 0 to 1e18.";
    case SPATIAL_ERROR_VIEW:
        return "The view is invalid: give a finite heading, and a field of view above 0 and at most 360 degrees.";
    case SPATIAL_ERROR_UNKNOWN_ID:
        return "No entity in the grid has this id: add it first, or drop the call if it was removed.";
    case SPATIAL_ERROR_DUPLICATE_ID: return "This id is taken: give each entity its own, or move it with spatial_move.";
    case SPATIAL_ERROR_MEMORY:
        return "The allocator returned null: free some memory and repeat the call, or for a job its plan.";
    case SPATIAL_ERROR_LIMIT:
        return "There are too many entities, askers, listed ids or pairs: use fewer or a smaller radius, or raise "
               "max_list_ids.";
    case SPATIAL_ERROR_UNSUPPORTED: return "This CPU or build lacks the backend asked for: use SPATIAL_BACKEND_AUTO.";
    case SPATIAL_ERROR_LAYOUT:
        return "The grid or batch was destroyed, or made by a build with another layout: create a new one, and carry "
               "the contents over by saving in the old build and loading in this one.";
    case SPATIAL_ERROR_WRAPPING:
        return "A segment is longer than a period of the wrapping world: ask for it in shorter pieces.";
    case SPATIAL_ERROR_SNAPSHOT_SHORT:
        return "The buffer ends before the snapshot does: pass all of it, or room for spatial_save_bytes.";
    case SPATIAL_ERROR_SNAPSHOT_CORRUPT:
        return "These bytes are not a snapshot, or a damaged one: load an intact copy, read in binary mode.";
    case SPATIAL_ERROR_SNAPSHOT_NEWER:
        return "The snapshot is in a newer format than this release knows: update spatial.";
    case SPATIAL_ERROR_NO_INIT:
        return "A query, box, region of planes, segment or pair query was zeroed or left unset: call its _init "
               "function, such as spatial_query_init, before you set its fields.";
    case SPATIAL_ERROR_STRIDE:
        return "The rows of a view overlap, as when its stride is left out: for an array of structs, set the stride of "
               "every column to the size of the struct in bytes.";
    case SPATIAL_ERROR_ROWS:
        return "The grid's ids are not the row numbers that SPATIAL_EXCLUDE_ROW or a sum's values need: put the "
               "askers' ids in their `entity` column, and give a sum an id_mask or value_rows above every id.";
    case SPATIAL_ERROR_STALE:
        return "The calls came out of order: make a plan from arrays of your own, run all of its jobs before the grid "
               "changes, and only then read the answers. A score must not change the grid either.";
    default: return "This is not a status of spatial: pass on what a call returned.";
    }
}

/* ---- The stored structure, as kernels see it ----
 *
 * Everything comes in sixteens, and is tested sixteen at a time: entities in a block, blocks in a tile, and tiles or
 * nodes in a node of the BVH. */

#define SPATIALI_LANES 16 /* of the widest vector */
#define SPATIALI_TILE_SLOTS 256
SPATIALI_STATIC_ASSERT(a_tile_has_a_block_for_each_lane, SPATIALI_TILE_SLOTS / SPATIALI_LANES == SPATIALI_LANES);
/* Levels of nodes. More let the BVH be patched for longer between builds, and cost every traversal stack. */
#define SPATIALI_MAX_DEPTH 12

/* An empty slot or lane has this x. From any valid position that is beyond the largest radius, yet its square is
 * finite, so kernels test it like any other. */
#define SPATIALI_FAR 1e19f
#define SPATIALI_MAX_RADIUS 4e18f /* more than any two valid positions are apart */

/* A bound that does not repeat an entity's own arithmetic is widened by these: for rounding, and for squares that
 * underflow. */
#define SPATIALI_RELATIVE_SLACK 4e-6f
#define SPATIALI_ABSOLUTE_SLACK 4e-19f

/* A cache line to each field. Entities come first, then empty slots, whose id is SPATIAL_NONE. */
typedef struct spatiali_block {
    float position[3][SPATIALI_LANES];
    spatial_id id[SPATIALI_LANES];
} spatiali_block;

/* What is known of sixteen sets of entities. Each field may be looser than the truth, never tighter. The boxes cover
 * the entities' half sizes, but not their radii. */
typedef struct spatiali_boxes {
    float lower[3][SPATIALI_LANES];
    float upper[3][SPATIALI_LANES];
    float body_radius[SPATIALI_LANES];      /* the largest */
    uint32_t any_layers[SPATIALI_LANES];    /* that some entity is in */
    uint32_t shared_layers[SPATIALI_LANES]; /* that every entity is in */
    spatial_id least_id[SPATIALI_LANES];    /* which settles ties without a look inside */
} spatiali_boxes;

typedef struct spatiali_extent {
    float lower[3], upper[3];
} spatiali_extent;

SPATIALI_INLINE bool spatiali_encloses(const spatiali_extent *extent, const spatiali_extent *other) {
    uint32_t outside = 0;
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        outside |=
            (uint32_t)(other->lower[axis] < extent->lower[axis]) | (uint32_t)(other->upper[axis] > extent->upper[axis]);
    }
    return outside == 0;
}

SPATIALI_INLINE spatiali_extent spatiali_extent_at(const float point[3]) {
    const spatiali_extent extent = {{point[0], point[1], point[2]}, {point[0], point[1], point[2]}};
    return extent;
}

SPATIALI_INLINE bool spatiali_contains(const spatiali_extent *extent, const float point[3]) {
    const spatiali_extent spot = spatiali_extent_at(point);
    return spatiali_encloses(extent, &spot);
}

/* The size of a box, as the sum of its sides: unlike a volume, that works for flat ones too. */
SPATIALI_INLINE float spatiali_girth(const spatiali_extent *extent) {
    return ((extent->upper[0] - extent->lower[0]) + (extent->upper[1] - extent->lower[1])) +
           (extent->upper[2] - extent->lower[2]);
}

/* How things are numbered, in 32 bits:
 *
 *     a place    | tile              24 | lane 4 | slot 4 |    of an entity
 *     a block             | tile              24 | lane 4 |
 *     a parent            | node              28 | lane 4 |    where a tile or a node hangs
 *     a child    | 1 | tile                            31 |    SPATIALI_TILE_BIT
 *                | 0 | node                            31 | */
#define SPATIALI_TILE_BIT 0x80000000u

typedef struct spatiali_tile {
    spatiali_boxes boxes;
    uint8_t lane_count; /* the blocks past these are never read */
    uint8_t kind;       /* | whether it has strays 1 | 0 | the class of its bodies' size 6 | */
    uint16_t count;     /* of entities */
    uint32_t parent;    /* SPATIAL_NONE at the root */
    spatiali_extent extent;
    float resort_budget; /* in steps: when it is spent, the tile is sorted again */
    float steps_per_unit;
    float sorted_girths; /* of its blocks together, at its last sort */
    float least_girth;   /* of its extent, at any sort since it was built or split */
    uint8_t block_counts[SPATIALI_LANES];
    spatiali_block blocks[SPATIALI_LANES];
} spatiali_tile;

/* Strays are entities that a bulk update took out of their blocks, or added. Classes are in index/classes.h. */
#define SPATIALI_STRAY_BIT 0x80u

SPATIALI_INLINE bool spatiali_has_strays(const spatiali_tile *tile) { return (tile->kind & SPATIALI_STRAY_BIT) != 0; }
SPATIALI_INLINE uint32_t spatiali_class_in(const spatiali_tile *tile) { return tile->kind & ~SPATIALI_STRAY_BIT; }

typedef struct spatiali_node {
    spatiali_boxes boxes;
    uint32_t child[SPATIALI_LANES];
    uint64_t classes; /* a bit for the class of each tile below, and perhaps more */
    uint32_t lane_count;
    uint32_t parent; /* as a tile's */
    uint32_t height; /* at least the levels of nodes from this one down */
    uint32_t unused[SPATIALI_LANES - 5];
} spatiali_node;

SPATIALI_STATIC_ASSERT(tiles_are_whole_cache_lines, sizeof(spatiali_tile) % 64 == 0);
SPATIALI_STATIC_ASSERT(nodes_are_whole_cache_lines, sizeof(spatiali_node) % 64 == 0);

/* An entity's attributes are words in columns beside the tiles. A grid has only those in which some entity has had
 * other than the default. A set of columns has a bit for each. */
enum {
    SPATIALI_RADIUS_COLUMN,
    SPATIALI_LAYERS_COLUMN,
    SPATIALI_HALF_COLUMN,
    SPATIALI_COLUMN_COUNT = SPATIALI_HALF_COLUMN + 3
};
#define SPATIALI_HAS_RADII (1u << SPATIALI_RADIUS_COLUMN)
#define SPATIALI_HAS_LAYERS (1u << SPATIALI_LAYERS_COLUMN)
#define SPATIALI_HAS_BOXES (7u << SPATIALI_HALF_COLUMN)
#define SPATIALI_HAS_BODIES (SPATIALI_HAS_RADII | SPATIALI_HAS_BOXES)

SPATIALI_INLINE uint32_t spatiali_default_word(uint32_t column) { return column == SPATIALI_LAYERS_COLUMN; }

/* The tables hold a pointer for each tile. */
typedef struct spatiali_index {
    void *const *tiles;
    void *const *columns[SPATIALI_COLUMN_COUNT]; /* null for those that the grid does not have */
    spatiali_node *nodes;
    uint32_t root; /* a child, or SPATIAL_NONE in an empty grid */
} spatiali_index;

SPATIALI_INLINE void spatiali_prefetch_block(const spatiali_block *block) {
    SPATIALI_UNROLL
    for (size_t axis = 0; axis < 3; axis++) SPATIALI_PREFETCH(block->position[axis]);
    SPATIALI_PREFETCH(block->id);
}

/* For a change, which would otherwise miss these lines one after another. */
SPATIALI_INLINE void spatiali_prefetch_head(const spatiali_tile *tile) {
    SPATIALI_UNROLL
    for (size_t at = 0; at < offsetof(spatiali_tile, blocks); at += sizeof tile->boxes.least_id)
        SPATIALI_PREFETCH((const char *)tile + at);
}

/* Takes a tile's number, or a child. */
SPATIALI_INLINE spatiali_tile *spatiali_tile_at(const spatiali_index *index, uint32_t tile) {
    return (spatiali_tile *)index->tiles[tile & ~SPATIALI_TILE_BIT];
}

SPATIALI_INLINE spatiali_block *spatiali_block_at(const spatiali_index *index, uint32_t block) {
    return spatiali_tile_at(index, block / SPATIALI_LANES)->blocks + block % SPATIALI_LANES;
}

/* A block's sixteen words, whether or not the grid has the column. */
SPATIALI_INLINE const void *spatiali_column_at(const spatiali_index *index, uint32_t column, uint32_t block) {
    static const float zeros[SPATIALI_LANES] = {0};
    static const uint32_t ones[SPATIALI_LANES] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    if (!index->columns[column]) return spatiali_default_word(column) ? (const void *)ones : (const void *)zeros;
    return (const uint32_t *)index->columns[column][block / SPATIALI_LANES] +
           (size_t)(block % SPATIALI_LANES) * SPATIALI_LANES;
}

SPATIALI_INLINE const float *spatiali_body_radii_at(const spatiali_index *index, uint32_t block) {
    return (const float *)spatiali_column_at(index, SPATIALI_RADIUS_COLUMN, block);
}

SPATIALI_INLINE const uint32_t *spatiali_layers_at(const spatiali_index *index, uint32_t block) {
    return (const uint32_t *)spatiali_column_at(index, SPATIALI_LAYERS_COLUMN, block);
}

SPATIALI_INLINE const float *spatiali_half_sizes_at(const spatiali_index *index, uint32_t axis, uint32_t block) {
    return (const float *)spatiali_column_at(index, SPATIALI_HALF_COLUMN + axis, block);
}

/* A point on its way to being sorted. */
typedef struct spatiali_record {
    float position[3];
    uint32_t row; /* where the rest of it can be found */
} spatiali_record;

/* Equal bins along one axis. The scale is such that the highest record falls within the last bin. */
typedef struct spatiali_quantiser {
    uint32_t axis;
    uint32_t bin_count;
    float origin, scale;
} spatiali_quantiser;

SPATIALI_INLINE uint32_t spatiali_bin_of(const spatiali_quantiser *quantiser, const spatiali_record *record) {
    /* The product is hidden, or Clang converts two in one vector, whose idle lanes may be out of range and trap. */
    const float bin = spatiali_product(record->position[quantiser->axis] - quantiser->origin, quantiser->scale);
    return (uint32_t)(int32_t)bin;
}

static const uint32_t spatiali_lane_numbers[SPATIALI_LANES] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

/* ---- A prepared query, and the working memory of searches. All of it lives on the stack. ---- */

/* A hit's key is what range and rank go by: d2, unless one of these says otherwise. */
enum {
    SPATIALI_FLAT = 1 << 0,    /* entities and askers agree on all but x and `second_axis` */
    SPATIALI_SURFACE = 1 << 1, /* the key is surface_distance */
    SPATIALI_CONE = 1 << 2,
    SPATIALI_LAYERS = 1 << 3,
    SPATIALI_ABOVE = 1 << 4, /* only ids above the excluded one */
    SPATIALI_WRAP = 1 << 5,
    SPATIALI_HALVES = 1 << 6,      /* by surface or along a segment, either side may have a half size */
    SPATIALI_BOX = 1 << 7,         /* the key is 0 between `lower` and `upper` */
    SPATIALI_PLANES = 1 << 8,      /* the key is 0 inside them */
    SPATIALI_SEGMENT = 1 << 9,     /* the key is the way along `heading` to the first touch */
    SPATIALI_AHEAD = 1 << 10,      /* a segment skips the bodies that it is leaving */
    SPATIALI_WEIGHTED = 1 << 11,   /* a sum's weight is not SPATIAL_WEIGHT_ONE */
    SPATIALI_VALUES = 1 << 12,     /* a sum adds up one value for each axis, as of a velocity */
    SPATIALI_ALL_VALUES = 1 << 13, /* or SPATIALI_SUM_VALUES of them */
    SPATIALI_ONE = 1 << 14,        /* a search wants only its best hit, as it is */
    SPATIALI_GENERAL = 1 << 15,    /* marks the copy of a kernel that does not know its tests: see kernels/copies.h */
    SPATIALI_BALL_TESTS = SPATIALI_BOX - 1 /* all that a packet can have */
};

/* A checked question, from one asker or from anywhere in the box around a packet of them. */
typedef struct spatiali_query {
    float lower[3]; /* an asker's position */
    float limit;    /* the largest key that passes */
    float upper[3]; /* the same again, but for a box or a packet */
    float body_radius;
    float half_size[3];
    uint32_t tests;
    uint32_t second_axis;
    spatial_id exclude;
    uint32_t layers, layers_all, layers_none;
    float period[3];
    float around[3]; /* what the way round adds to a gap: the period, 0 for a box that goes round, or FLT_MAX / 2 */
    float heading[3];
    float cone_edge;      /* cos * |cos| * |heading|^2 */
    float length;         /* of a segment */
    float inverse_way[3]; /* of its `to` less its `from` */
    float shift[3];       /* to the image of a wrapping world that a segment is searching */
    const spatial_planes *planes;
} spatiali_query;

/* Field by field, since GCC clears a struct of this size with a slow string instruction. */
SPATIALI_INLINE void spatiali_clear_query(spatiali_query *query) {
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        query->lower[axis] = query->upper[axis] = query->half_size[axis] = query->period[axis] = query->around[axis] =
            0;
        query->heading[axis] = query->inverse_way[axis] = query->shift[axis] = 0;
    }
    query->limit = query->body_radius = query->cone_edge = query->length = 0;
    query->tests = query->second_axis = query->exclude = query->layers = query->layers_all = query->layers_none = 0;
    query->planes = NULL;
}

SPATIALI_INLINE void spatiali_place_query(spatiali_query *query, const float position[3]) {
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) query->lower[axis] = query->upper[axis] = position[axis];
}

/* ---- Unordered traversal ---- */

#define SPATIALI_WALK_TILES 48   /* listed before their blocks are: more costs stack, fewer costs mispredicted loops */
#define SPATIALI_WALK_BLOCKS 256 /* the same for blocks and their entities */

/* What has been listed and not yet looked into. */
typedef struct spatiali_walk {
    uint32_t block_begin, block_end, tile_begin, tile_end, node_count;
    uint32_t first_tile; /* lower numbers are left out */
    uint32_t blocks[SPATIALI_WALK_BLOCKS + SPATIALI_LANES];
    uint32_t tiles[SPATIALI_WALK_TILES + SPATIALI_LANES];
    uint32_t nodes[(SPATIALI_MAX_DEPTH + 1) * SPATIALI_LANES]; /* a stack */
} spatiali_walk;

/* ---- Hits, and the search for the best of them ---- */

/* Kernels read and write whole vectors, so both arrays have SPATIALI_LANES words to spare past `capacity`. A scan
 * alone needs no such room, and may have null keys. */
typedef struct spatiali_pool {
    spatial_id *id;
    float *key;
    uint32_t count, capacity;
} spatiali_pool;

#define SPATIALI_POOL 1536 /* hits on the stack: more lets a search for a large k select less often */

typedef struct spatiali_pool_room {
    spatial_id id[SPATIALI_POOL + SPATIALI_LANES];
    float key[SPATIALI_POOL + SPATIALI_LANES];
} spatiali_pool_room;

SPATIALI_INLINE spatiali_pool spatiali_pool_in(spatiali_pool_room *room) {
    const spatiali_pool pool = {room->id, room->key, 0, SPATIALI_POOL};
    return pool;
}

/* The most that a selection of the best k leaves. More take fewer steps, and leave the cutoff higher. */
#define SPATIALI_SELECTED(k) ((k) + (k) / 8 + 3)

/* The worst hit that could still be among the best k. */
typedef struct spatiali_cutoff {
    float key;
    spatial_id id;
} spatiali_cutoff;

typedef struct spatiali_search {
    spatiali_pool pool;
    spatiali_query *query; /* whose limit is the cutoff's key */
    spatiali_walk *listed; /* or null: its blocks are all that there is to search, and need no order */
    spatial_id cutoff_id;
    bool wants_one; /* and nothing of `take` but to keep that. The kernel leaves it set if it has done so itself. */
    float surface_distance; /* of that one, along a segment */
    /* Gets the hits from `begin` on as they are found. It keeps room in the pool for a tile's worth more, and lowers
     * the cutoff. False ends the search. */
    bool (*take)(struct spatiali_search *search, uint32_t begin);
} spatiali_search;

/* ---- Packets: askers that lie close together, and the candidates that they share ---- */

#define SPATIALI_GATHERED 1024 /* more lets packets serve wider radii, and costs a job's stack */
#define SPATIALI_PACKET_K 32   /* the largest k for a chain of minima, whose cost grows with k for every candidate */
SPATIALI_STATIC_ASSERT(the_pool_holds_every_candidate, SPATIALI_GATHERED <= SPATIALI_POOL);

#define SPATIALI_PREFETCHED_COLUMNS 8
#define SPATIALI_CACHED_ROWS 65536 /* so few entities or askers stay in the cache, and are not prefetched */

/* Askers that are close in space lie anywhere in the caller's arrays. So a job fetches the lines of later rows while it
 * works, one row at a time: in bursts, the misses would fill the CPU's queue and stall it. */
typedef struct spatiali_prefetcher {
    const uint32_t *row, *end;
    size_t column_count;
    const char *data[SPATIALI_PREFETCHED_COLUMNS];
    size_t stride[SPATIALI_PREFETCHED_COLUMNS];
} spatiali_prefetcher;

SPATIALI_INLINE void spatiali_prefetch_next(spatiali_prefetcher *prefetcher) {
    if (prefetcher->row == prefetcher->end) return;
    const size_t row = *prefetcher->row++;
    for (size_t i = 0; i < prefetcher->column_count; i++)
        SPATIALI_PREFETCH(prefetcher->data[i] + row * prefetcher->stride[i]);
}

/* The lanes from `count` on repeat the first. */
typedef struct spatiali_packet {
    float position[3][SPATIALI_LANES];
    float heading[3][SPATIALI_LANES];
    float cone_edge[SPATIALI_LANES];
    float limit[SPATIALI_LANES];
    float body_radius[SPATIALI_LANES];
    float half_size[3][SPATIALI_LANES];
    uint32_t layers[SPATIALI_LANES];
    spatial_id exclude[SPATIALI_LANES];
    uint32_t row[SPATIALI_LANES];
    spatiali_query query; /* covers all of the askers, and so has no view and excludes nobody */
    spatiali_prefetcher *prefetcher;
    uint32_t count;
    uint32_t tests; /* those that are left for each asker, once the query has gathered the candidates */
} spatiali_packet;

#define SPATIALI_GATHERED_SLOTS (SPATIALI_GATHERED + SPATIALI_LANES)

/* Only the fields that the query's tests read are filled. Sixteen empty slots follow the candidates. */
typedef struct spatiali_gathered {
    float position[3][SPATIALI_GATHERED_SLOTS];
    spatial_id id[SPATIALI_GATHERED_SLOTS];
    float body_radius[SPATIALI_GATHERED_SLOTS];
    uint32_t layers[SPATIALI_GATHERED_SLOTS];
    uint32_t count;
    bool wants_radii; /* though no test reads them */
} spatiali_gathered;

SPATIALI_INLINE void spatiali_begin_gathering(spatiali_gathered *gathered, bool wants_radii) {
    gathered->count = 0;
    gathered->wants_radii = wants_radii;
}

/* With half sizes it holds fewer candidates, and those lie this far after their positions. */
#define SPATIALI_GATHERED_HALVES (SPATIALI_GATHERED_SLOTS / 2)

SPATIALI_INLINE uint32_t spatiali_most_gathered(uint32_t tests) {
    return tests & SPATIALI_HALVES ? SPATIALI_GATHERED_HALVES - SPATIALI_LANES : SPATIALI_GATHERED;
}

/* Where lists go, one after another: each a count and then its ids. */
typedef struct spatiali_list_room {
    uint32_t *next;
    const uint32_t *last;   /* where a list may start, at the latest */
    const uint32_t **lists; /* gets each row's */
} spatiali_list_room;

/* For each asker of a packet, its best k + 1 candidates so far, in order. A link is a positive, normal float:
 *
 *     | 0 | the key's exponent + 1  8 | the top of its mantissa  13 | the candidate's slot  10 | */
typedef struct spatiali_chain {
    uint32_t link[SPATIALI_PACKET_K + 1][SPATIALI_LANES];
    uint32_t k;
    float key_bias; /* makes a key by surface positive */
    bool is_even;   /* the askers reach about equally far, so their box prunes as well as they would one by one */
    uint32_t tied;  /* a bit for each asker whose order the dropped bits leave in doubt */
} spatiali_chain;

#define SPATIALI_LINK_BIAS 0x00800000u
#define SPATIALI_SLOT_BITS (SPATIALI_GATHERED - 1u)
#define SPATIALI_NO_LINK (0x7F000000u | SPATIALI_SLOT_BITS) /* above every other */
SPATIALI_STATIC_ASSERT(slots_fill_their_bits, (SPATIALI_GATHERED & SPATIALI_SLOT_BITS) == 0);

/* Values are added up this many at a time: more would not stay in registers. */
#define SPATIALI_SUM_VALUES 4

/* One sum of a packet, for up to SPATIALI_SUM_VALUES of its values. */
typedef struct spatiali_summation {
    float totals[4 + SPATIALI_SUM_VALUES][SPATIALI_LANES];
    float limit[SPATIALI_LANES]; /* on d2 */
    float inverse_reach[SPATIALI_LANES];
    const char *values;
    size_t stride;
    uint32_t id_mask;
    uint32_t value_count;
    spatial_weight weight;
    bool are_cached;
} spatiali_summation;

/* ---- Pairs: the blocks of one tile, and the candidates that they meet ---- */

/* An entity, and those of one of the tile's blocks that it pairs with. */
typedef struct spatiali_encounter {
    uint32_t other; /* its id, or until the kernel returns, its number as a candidate */
    uint16_t block; /* counted from the job's first */
    uint16_t met;   /* a bit for each slot */
} spatiali_encounter;

/* Which entity of a pair is its `a`. */
typedef enum spatiali_roles { SPATIALI_LOWER_IS_A, SPATIALI_OWN_IS_A, SPATIALI_OTHER_IS_A } spatiali_roles;

typedef struct spatiali_meeting {
    spatiali_query query; /* covers the tile, and looks in the other side's layers */
    const spatiali_index *index;
    uint32_t tile, first_tile; /* the one in hand, and the job's first */
    uint32_t own_layers;
    spatiali_roles roles;
    bool is_one_grid;
    bool starts_with_own;           /* the first candidates are the tile's own blocks, slot for slot */
    spatiali_encounter *next;       /* where they go */
    const spatiali_encounter *last; /* where a block's may start, at the latest */
    uint64_t pair_count;
} spatiali_meeting;

/* ---- Where a path first touches a rounded box, in double and once for all backends ----
 *
 * Along each axis the path approaches the box's slab, crosses it and leaves it. Between the ends of those crossings its
 * squared distance from the box is one parabola, and as a whole it is convex. So the pieces are solved in turn, until
 * one comes within the radius or stops coming closer. */

SPATIALI_INLINE double spatiali_wide_product(double a, double b) {
    double product = a * b;
    SPATIALI_UNFUSED(product);
    return product;
}

SPATIALI_INLINE double spatiali_wide_quotient(double dividend, double divisor) {
    SPATIALI_HIDE(divisor); /* from reciprocals, and from being divided by before it is known not to be 0 */
    return dividend / divisor;
}

/* The ways at which a path enters and leaves each slab that it is not parallel to. */
typedef struct spatiali_crossings {
    double enter[3], leave[3];
    double weight[3]; /* the square of the path's heading, or 0 where it is parallel */
    double spare;     /* the radius squared, less what the parallel axes take of it */
} spatiali_crossings;

/* Returns the way to the first touch, or a negative number if there is none within the length. */
static double spatiali_solve_crossings(const spatiali_crossings *slabs, double length) {
    for (double begin = 0, end;; begin = end) {
        double ahead[3], weight[3], total_weight = 0, pull = 0, gap2 = 0;
        end = length;
        for (uint32_t axis = 0; axis < 3; axis++) {
            const bool approaches = begin < slabs->enter[axis], has_left = begin >= slabs->leave[axis];
            const double face = approaches ? slabs->enter[axis] : slabs->leave[axis];
            if (!has_left && face < end) end = face;
            ahead[axis] = face - begin;
            weight[axis] = approaches || has_left ? slabs->weight[axis] : 0;
            const double own = spatiali_wide_product(weight[axis], ahead[axis]);
            total_weight += weight[axis];
            pull += own;
            gap2 += spatiali_wide_product(own, ahead[axis]);
        }
        if (gap2 <= slabs->spare) return begin;
        if (pull <= 0 || begin >= length) return -1;
        const double closest = spatiali_wide_quotient(pull, total_weight);
        double depth = slabs->spare;
        for (uint32_t axis = 0; axis < 3; axis++)
            depth -= spatiali_wide_product(weight[axis] * (ahead[axis] - closest), ahead[axis] - closest);
        if (depth < 0) continue;
        const double touch = closest - sqrt(spatiali_wide_quotient(depth, total_weight));
        if (begin + touch <= end) return touch > 0 ? begin + touch : begin;
    }
}

/* The same for a segment, and a box at `offset` from its start. Each axis of the two lies `stride` floats after the
 * one before. */
SPATIALI_APART float spatiali_touch_box(const spatiali_query *segment, const float *offset, const float *half_size,
                                        size_t stride, float radius) {
    spatiali_crossings slabs = {{0, 0, 0}, {0, 0, 0}, {0, 0, 0}, (double)radius * (double)radius};
    double approach = 0;
    for (uint32_t axis = 0; axis < 3; axis++) {
        const double heading = (double)segment->heading[axis], speed = fabs(heading),
                     half = (double)half_size[axis * stride];
        const double centre = (double)(heading < 0 ? -offset[axis * stride] : offset[axis * stride]);
        const double nearest = centre > half ? centre - half : centre < -half ? centre + half : 0;
        approach += spatiali_wide_product(nearest, speed);
        if (speed > 0) {
            slabs.enter[axis] = spatiali_wide_quotient(centre - half, speed);
            slabs.leave[axis] = spatiali_wide_quotient(centre + half, speed);
            slabs.weight[axis] = speed * speed;
        } else {
            slabs.spare -= spatiali_wide_product(nearest, nearest);
        }
    }
    if ((segment->tests & SPATIALI_AHEAD) && approach <= 0) return -1;
    return (float)spatiali_solve_crossings(&slabs, (double)segment->length);
}

/* ---- The specialised copies of kernels ----
 *
 * A kernel is written once, for any `tests`. A row below compiles it again with those tests as constants, so that the
 * others fold away. Each row costs compile time on every backend that gets it, and is kept only while it wins more than
 * a tenth on some job. What it buys is that job's time without the row, over its time with it, on AVX2. */

/* What the bullets of a game may meet. */
#define SPATIALI_GAME (SPATIALI_LAYERS | SPATIALI_HALVES | SPATIALI_AHEAD)

/* clang-format off */
/*            tests                             may also have    backends                     buys */
#define SPATIALI_COPIES_OF_FIND_BLOCKS(run) \
SPATIALI_COPY(0,                                SPATIALI_FLAT,   SPATIALI_IF_VECTORS, run) /* 1.12 on a radius */ \
SPATIALI_COPY(SPATIALI_SEGMENT,                 SPATIALI_GAME,   SPATIALI_IF_WIDE,    run) /* 1.15 on bullets */
#define SPATIALI_COPIES_OF_SCAN(run) \
SPATIALI_COPY(0,                                SPATIALI_FLAT,   true,                run) /* 1.3 on a radius */
#define SPATIALI_COPIES_OF_SEARCH(run) \
SPATIALI_COPY(0,                 SPATIALI_ONE | SPATIALI_FLAT,   SPATIALI_IF_VECTORS, run) /* 1.5 on a scan */ \
SPATIALI_COPY(SPATIALI_ONE | SPATIALI_SEGMENT,  SPATIALI_GAME,   SPATIALI_IF_VECTORS, run) /* 1.3 on rays */
#define SPATIALI_COPIES_OF_GATHER(run) \
SPATIALI_COPY(0,                                SPATIALI_FLAT,   true,                run) /* 1.14 on short lists */
#define SPATIALI_COPIES_OF_FILTER(run) \
SPATIALI_COPY(0,                                SPATIALI_FLAT,   SPATIALI_IF_VECTORS, run) /* 1.14 with a callback */
#define SPATIALI_COPIES_OF_LIST(run) \
SPATIALI_COPY(0,                                SPATIALI_FLAT,   true,                run) /* 1.6 in scalar code */
#define SPATIALI_COPIES_OF_LINKS(run) \
SPATIALI_COPY(0,                                SPATIALI_FLAT,   SPATIALI_IF_VECTORS, run) /* 1.3 in a crowd */ \
SPATIALI_COPY(SPATIALI_CONE,                    0,               SPATIALI_IF_VECTORS, run) /* 1.17 in a flock */
#define SPATIALI_COPIES_OF_PAIRS(run) \
SPATIALI_COPY(SPATIALI_SURFACE,                 SPATIALI_FLAT,   SPATIALI_IF_VECTORS, run) /* 1.2 on a frame */
#define SPATIALI_COPIES_OF_SUMS(run) \
SPATIALI_COPY(SPATIALI_VALUES,                  SPATIALI_FLAT,   true,                run) /* 1.2 on a frame */
/* clang-format on */

/* NOLINTBEGIN(bugprone-macro-parentheses): `run` is a statement */
#define SPATIALI_COPY(known, open, is_wanted, run)                                   \
    if ((is_wanted) && (given_tests & ~(uint32_t)(open)) == (uint32_t)(known)) {     \
        const uint32_t tests = (uint32_t)(known) | (given_tests & (uint32_t)(open)); \
        run;                                                                         \
        break;                                                                       \
    }

/* Runs a statement with `tests` set to `given`: as in the first row that fits, or else with SPATIALI_GENERAL. */
#define SPATIALI_SPECIALISE(copies, given, run)                            \
    do {                                                                   \
        const uint32_t given_tests = (given);                              \
        copies(run) const uint32_t tests = given_tests | SPATIALI_GENERAL; \
        run;                                                               \
    } while (0)
/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- Backends: the kernels compiled once for each width, and the choice between them ---- */

/* SIMDe's native aliases turn the intrinsics that no flag asks for into macros, which immintrin.h cannot follow. */
#if defined(SIMDE_ENABLE_NATIVE_ALIASES) && (!defined(__AVX2__) || defined(SIMDE_NO_NATIVE) || defined(_mm512_add_ps))
#define SPATIALI_INTRINSICS_ARE_EMULATED
#endif

/* The NEON of 32-bit ARM flushes denormals and has no exact square root, so it cannot give our answers. */
#if defined(SPATIAL_NO_SIMD) || defined(__arm__) || defined(_M_ARM) || \
    (defined(__wasm__) && !defined(__wasm_simd128__)) || (defined(__i386__) && !defined(__SSE2__))
#define SPATIALI_WIDEST 1
#elif defined(SPATIALI_X86) && !defined(SPATIALI_INTRINSICS_ARE_EMULATED)
#define SPATIALI_WIDEST 16
#else
#define SPATIALI_WIDEST 4
#endif

/* The scalar copy of a kernel, an operation or a type. */
#define SPATIALI_SCALAR(name) spatiali_##name##_scalar

#define SPATIALI_WIDTH 1
#include "spatial_simd.h"
#if SPATIALI_WIDEST >= 4
#define SPATIALI_WIDTH 4
#include "spatial_simd.h"
#endif
#if SPATIALI_WIDEST == 16
#define SPATIALI_WIDTH 8
#include "spatial_simd.h"
#define SPATIALI_WIDTH 16
#include "spatial_simd.h"
#endif

/* Calls a kernel. A backend is a number, never a function pointer, which a hot reload would break. */
#if SPATIALI_WIDEST == 16
#define SPATIALI_RUN(backend, kernel, ...)                                             \
    ((backend) == SPATIAL_BACKEND_AVX512    ? spatiali_##kernel##_avx512(__VA_ARGS__)  \
     : (backend) == SPATIAL_BACKEND_AVX2    ? spatiali_##kernel##_avx2(__VA_ARGS__)    \
     : (backend) == SPATIAL_BACKEND_SIMD128 ? spatiali_##kernel##_simd128(__VA_ARGS__) \
                                            : spatiali_##kernel##_scalar(__VA_ARGS__))
#elif SPATIALI_WIDEST == 4
#define SPATIALI_RUN(backend, kernel, ...)                                           \
    ((backend) == SPATIAL_BACKEND_SIMD128 ? spatiali_##kernel##_simd128(__VA_ARGS__) \
                                          : spatiali_##kernel##_scalar(__VA_ARGS__))
#else
#define SPATIALI_RUN(backend, kernel, ...) ((void)(backend), spatiali_##kernel##_scalar(__VA_ARGS__))
#endif

/* ---- The best backend for this CPU, which has the narrower ones too ----
 *
 * A hypervisor takes microseconds over each CPUID, and the library has no global in which to keep the answer. So
 * it asks the system where it can. __builtin_cpu_supports will not do: clang-cl and zig do not link it. */

#if SPATIALI_WIDEST < 16

static spatial_backend spatiali_best_backend(void) {
    return SPATIALI_WIDEST == 4 ? SPATIAL_BACKEND_SIMD128 : SPATIAL_BACKEND_SCALAR;
}

#elif defined(__APPLE__)

/* macOS turns AVX-512 on for a thread when it first uses it, so XGETBV denies it until then. */

#ifdef __cplusplus
extern "C"
#endif
    int
    sysctlbyname(const char *, void *, size_t *, void *, size_t); /* sys/sysctl.h needs more than strict POSIX */

static bool spatiali_has_feature(const char *name) {
    int value = 0;
    size_t bytes = sizeof value;
    return sysctlbyname(name, &value, &bytes, NULL, 0) == 0 && value != 0;
}

/* Before Darwin 21.3, which is macOS 12.2, a signal can corrupt the mask registers. */
static bool spatiali_keeps_masks(void) {
    char release[32] = {0};
    size_t bytes = sizeof release - 1;
    if (sysctlbyname("kern.osrelease", release, &bytes, NULL, 0) != 0) return false;
    char *end;
    const unsigned long first = strtoul(release, &end, 10);
    return first > 21 || (first == 21 && *end == '.' && strtoul(end + 1, NULL, 10) >= 3);
}

static spatial_backend spatiali_best_backend(void) {
    if (!spatiali_has_feature("hw.optional.avx2_0") || !spatiali_has_feature("hw.optional.bmi1") ||
        !spatiali_has_feature("hw.optional.bmi2")) {
        return SPATIAL_BACKEND_SIMD128;
    }
    const bool has_avx512 = spatiali_has_feature("hw.optional.avx512f") && spatiali_keeps_masks();
    return has_avx512 ? SPATIAL_BACKEND_AVX512 : SPATIAL_BACKEND_AVX2;
}

#elif defined(__GLIBC__) && __GLIBC__ * 100 + __GLIBC_MINOR__ >= 234

#if defined(__cplusplus) && !defined(_Bool)
#define _Bool bool /* the header needs it; stdbool.h does the same, except in Clang's strict C++ */
#endif
#include <sys/platform/x86.h>

static spatial_backend spatiali_best_backend(void) {
    if (!CPU_FEATURE_ACTIVE(AVX2) || !CPU_FEATURE_ACTIVE(BMI1) || !CPU_FEATURE_ACTIVE(BMI2) ||
        !CPU_FEATURE_ACTIVE(POPCNT)) {
        return SPATIAL_BACKEND_SIMD128;
    }
    return CPU_FEATURE_ACTIVE(AVX512F) ? SPATIAL_BACKEND_AVX512 : SPATIAL_BACKEND_AVX2;
}

#else

typedef struct spatiali_registers {
    uint32_t eax, ebx, ecx, edx;
} spatiali_registers;

static spatiali_registers spatiali_cpuid(uint32_t leaf) {
    spatiali_registers out;
#ifdef SPATIALI_MSVC
    int words[4];
    __cpuidex(words, (int)leaf, 0);
    memcpy(&out, words, sizeof out);
#else
    __asm__("cpuid" : "=a"(out.eax), "=b"(out.ebx), "=c"(out.ecx), "=d"(out.edx) : "a"(leaf), "c"(0));
#endif
    return out;
}

/* The registers that the operating system saves between threads. */
static uint32_t spatiali_saved_registers(void) {
#ifdef SPATIALI_MSVC
    return (uint32_t)_xgetbv(0);
#else
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
#endif
}

#if defined(_WIN32) && !defined(_WINDOWS_) /* without windows.h, whose macros a user may not want */
#ifdef __cplusplus
extern "C"
#endif
    __declspec(dllimport) int __stdcall IsProcessorFeaturePresent(unsigned long feature);
#endif

static spatial_backend spatiali_best_backend(void) {
#ifdef _WIN32
    const unsigned long pf_avx2 = 40, pf_avx512f = 41, pf_bmi2 = 60; /* older versions deny those they don't know */
    if (IsProcessorFeaturePresent(pf_avx2) && IsProcessorFeaturePresent(pf_bmi2)) {
        return IsProcessorFeaturePresent(pf_avx512f) ? SPATIAL_BACKEND_AVX512 : SPATIAL_BACKEND_AVX2;
    }
#endif
    const uint32_t popcnt_xsave_avx = 1u << 23 | 1u << 27 | 1u << 28;
    const uint32_t bmi1_avx2_bmi2 = 1u << 3 | 1u << 5 | 1u << 8;
    const uint32_t avx512f = 1u << 16, ymm_state = 0x06, zmm_state = 0xE6;
    if ((spatiali_cpuid(1).ecx & popcnt_xsave_avx) != popcnt_xsave_avx) return SPATIAL_BACKEND_SIMD128;
    /* XSAVE is set up from leaf 13, so leaf 7 exists. */
    const uint32_t features = spatiali_cpuid(7).ebx, saved = spatiali_saved_registers();
    if ((features & bmi1_avx2_bmi2) != bmi1_avx2_bmi2 || (saved & ymm_state) != ymm_state) {
        return SPATIAL_BACKEND_SIMD128;
    }
    return (features & avx512f) && (saved & zmm_state) == zmm_state ? SPATIAL_BACKEND_AVX512 : SPATIAL_BACKEND_AVX2;
}

#endif

/* ---- One entity, taken out to be worked on ---- */

typedef struct spatiali_entity {
    float position[3];
    float body_radius; /* from here on, in the order of the columns */
    uint32_t layers;
    float half_size[3];
} spatiali_entity;

/* What an empty slot holds. */
static const spatiali_entity spatiali_nobody = {{SPATIALI_FAR, 0, 0}, 0, 0, {0, 0, 0}};

SPATIALI_INLINE spatiali_entity spatiali_new_entity(const float position[3]) {
    const spatiali_entity entity = {{position[0], position[1], position[2]}, 0, 1, {0, 0, 0}};
    return entity;
}

SPATIALI_INLINE uint32_t spatiali_get_word(const spatiali_entity *entity, size_t column) {
    uint32_t word;
    memcpy(&word, (const char *)entity + offsetof(spatiali_entity, body_radius) + column * sizeof word, sizeof word);
    return word;
}

SPATIALI_INLINE void spatiali_set_word(spatiali_entity *entity, size_t column, uint32_t word) {
    memcpy((char *)entity + offsetof(spatiali_entity, body_radius) + column * sizeof word, &word, sizeof word);
}

/* The columns that a grid needs in order to hold it. */
SPATIALI_INLINE uint32_t spatiali_columns_of(const spatiali_entity *entity) {
    uint32_t columns = 0;
    SPATIALI_UNROLL
    for (uint32_t column = 0; column < SPATIALI_COLUMN_COUNT; column++)
        columns |= (uint32_t)(spatiali_get_word(entity, column) != spatiali_default_word(column)) << column;
    return columns;
}

/* How far a box reaches from its centre on one axis, padded so that no rounding of its ends, or of an offset less the
 * half size, takes it outside. */
SPATIALI_INLINE float spatiali_padded_half(float centre, float half) {
    return half > 0 ? half + spatiali_product(fabsf(centre) + half, 4 * FLT_EPSILON) : 0;
}

static spatiali_extent spatiali_extent_of(const spatiali_entity *entity) {
    spatiali_extent extent;
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float half = spatiali_padded_half(entity->position[axis], entity->half_size[axis]);
        extent.lower[axis] = entity->position[axis] - half;
        extent.upper[axis] = entity->position[axis] + half;
    }
    return extent;
}

SPATIALI_INLINE float spatiali_size_of(const spatiali_entity *entity) {
    const float *const half = entity->half_size;
    return entity->body_radius + spatiali_maxf(spatiali_maxf(half[0], half[1]), half[2]);
}

/* ---- Bounds: one lane of a set of boxes, taken out to be worked on ---- */

/* The fields are those of spatiali_boxes. */
typedef struct spatiali_bounds {
    spatiali_extent extent;
    float body_radius;
    uint32_t any_layers, shared_layers;
    spatial_id least_id;
} spatiali_bounds;

/* What an empty lane holds. It must not be merged. */
static const spatiali_bounds spatiali_empty_lane = {
    {{SPATIALI_FAR, 0, 0}, {SPATIALI_FAR, 0, 0}}, 0, 0, SPATIAL_ALL_LAYERS, SPATIAL_NONE};

SPATIALI_INLINE spatiali_bounds spatiali_bounds_of(spatial_id id, const spatiali_entity *entity) {
    const spatiali_bounds bounds = {spatiali_extent_of(entity), entity->body_radius, entity->layers, entity->layers,
                                    id};
    return bounds;
}

SPATIALI_INLINE spatiali_extent spatiali_get_extent(const spatiali_boxes *boxes, uint32_t lane) {
    const spatiali_extent extent = {{boxes->lower[0][lane], boxes->lower[1][lane], boxes->lower[2][lane]},
                                    {boxes->upper[0][lane], boxes->upper[1][lane], boxes->upper[2][lane]}};
    return extent;
}

SPATIALI_INLINE spatiali_bounds spatiali_get_lane(const spatiali_boxes *boxes, uint32_t lane) {
    const spatiali_bounds bounds = {spatiali_get_extent(boxes, lane), boxes->body_radius[lane], boxes->any_layers[lane],
                                    boxes->shared_layers[lane], boxes->least_id[lane]};
    return bounds;
}

SPATIALI_INLINE void spatiali_set_extent(spatiali_boxes *boxes, uint32_t lane, const spatiali_extent *extent) {
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        boxes->lower[axis][lane] = extent->lower[axis];
        boxes->upper[axis][lane] = extent->upper[axis];
    }
}

SPATIALI_INLINE void spatiali_set_lane(spatiali_boxes *boxes, uint32_t lane, const spatiali_bounds *bounds) {
    spatiali_set_extent(boxes, lane, &bounds->extent);
    boxes->body_radius[lane] = bounds->body_radius;
    boxes->any_layers[lane] = bounds->any_layers;
    boxes->shared_layers[lane] = bounds->shared_layers;
    boxes->least_id[lane] = bounds->least_id;
}

SPATIALI_APART void spatiali_clear_lanes(spatiali_boxes *boxes, uint32_t begin, uint32_t end) {
    for (uint32_t lane = begin; lane < end; lane++) spatiali_set_lane(boxes, lane, &spatiali_empty_lane);
}

SPATIALI_INLINE void spatiali_merge_extent(spatiali_extent *extent, const spatiali_extent *other) {
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        extent->lower[axis] = spatiali_minf(extent->lower[axis], other->lower[axis]);
        extent->upper[axis] = spatiali_maxf(extent->upper[axis], other->upper[axis]);
    }
}

SPATIALI_INLINE void spatiali_merge(spatiali_bounds *bounds, const spatiali_bounds *other) {
    spatiali_merge_extent(&bounds->extent, &other->extent);
    bounds->body_radius = spatiali_maxf(bounds->body_radius, other->body_radius);
    bounds->any_layers |= other->any_layers;
    bounds->shared_layers &= other->shared_layers;
    bounds->least_id = spatiali_minu(bounds->least_id, other->least_id);
}

SPATIALI_INLINE bool spatiali_covers_attributes(const spatiali_bounds *bounds, const spatiali_bounds *other) {
    return bounds->body_radius >= other->body_radius && !(other->any_layers & ~bounds->any_layers) &&
           !(bounds->shared_layers & ~other->shared_layers);
}

SPATIALI_INLINE bool spatiali_covers(const spatiali_bounds *bounds, const spatiali_bounds *other) {
    return spatiali_encloses(&bounds->extent, &other->extent) && spatiali_covers_attributes(bounds, other) &&
           bounds->least_id <= other->least_id;
}

/* Of the first `count` lanes, not all of which are empty. */
static spatiali_bounds spatiali_union(const spatiali_boxes *boxes, uint32_t count) {
    uint32_t lane = 0;
    while (boxes->least_id[lane] == SPATIAL_NONE) lane++;
    SPATIAL_ASSERT(lane < count);
    spatiali_bounds all = spatiali_get_lane(boxes, lane);
    while (++lane < count) {
        const spatiali_bounds one = spatiali_get_lane(boxes, lane);
        if (one.least_id != SPATIAL_NONE) spatiali_merge(&all, &one);
    }
    return all;
}

/* ---- A stable counting sort of records along one axis, to within a bin ----
 *
 * With a scheduler, a long array is counted and scattered in chunks. The result is the same. */

#define SPATIALI_MAX_BINS 1024 /* more sort more finely, and scatter to more cache lines at once */
#define SPATIALI_SORT_BYTES (sizeof(spatiali_record) + sizeof(uint16_t)) /* of temporary memory, for each record */
#define SPATIALI_BIN_GROUP 8     /* bins come in whole groups, which are summed without a branch */
#define SPATIALI_THINNEST 1e-30f /* a shorter axis counts as a point, which keeps the scale of its bins finite */
SPATIALI_STATIC_ASSERT(a_bin_fits_a_signed_short, SPATIALI_MAX_BINS <= 32768);

typedef uint32_t spatiali_histogram[SPATIALI_MAX_BINS];

typedef struct spatiali_sorter {
    spatial_backend backend;
    void *temporary;
    const spatial_scheduler *scheduler; /* or null */
    spatiali_histogram *histograms;     /* with a scheduler, one for each chunk */
} spatiali_sorter;

typedef struct spatiali_chunked_sort {
    const spatiali_sorter *sorter;
    spatiali_record *records;
    uint32_t count;
    const spatiali_quantiser *quantiser;
    spatiali_extent *extents;
} spatiali_chunked_sort;

static void spatiali_bound_chunk(void *context, uint32_t chunk) {
    const spatiali_chunked_sort *const sort = (const spatiali_chunked_sort *)context;
    const uint32_t begin = spatiali_chunk_begin(sort->count, chunk, SPATIALI_CHUNKS);
    const uint32_t end = spatiali_chunk_begin(sort->count, chunk + 1, SPATIALI_CHUNKS);
    SPATIALI_RUN(sort->sorter->backend, bound, sort->records + begin, end - begin, sort->extents + chunk);
}

static void spatiali_measure_in_chunks(const spatiali_sorter *sorter, spatiali_record *records, uint32_t count,
                                       spatiali_extent *extent) {
    spatiali_extent extents[SPATIALI_CHUNKS];
    spatiali_chunked_sort sort = {sorter, records, count, NULL, extents};
    spatiali_run_every_job(sorter->scheduler, spatiali_bound_chunk, &sort, SPATIALI_CHUNKS);
    *extent = extents[0];
    for (uint32_t chunk = 1; chunk < SPATIALI_CHUNKS; chunk++) spatiali_merge_extent(extent, extents + chunk);
}

SPATIALI_INLINE void spatiali_measure(const spatiali_sorter *sorter, spatiali_record *records, uint32_t count,
                                      spatiali_extent *extent) {
    if (spatiali_chunk_count(sorter->scheduler, count) > 1) {
        spatiali_measure_in_chunks(sorter, records, count, extent);
    } else {
        SPATIALI_RUN(sorter->backend, bound, records, count, extent);
    }
}

SPATIALI_INLINE spatiali_quantiser spatiali_quantiser_of(const spatiali_extent *extent, uint32_t axis,
                                                         uint32_t bin_count) {
    bin_count = spatiali_round_up(bin_count, SPATIALI_BIN_GROUP);
    const float length = extent->upper[axis] - extent->lower[axis];
    SPATIAL_ASSERT(length >= SPATIALI_THINNEST && bin_count <= SPATIALI_MAX_BINS);
    const spatiali_quantiser quantiser = {axis, bin_count, extent->lower[axis],
                                          spatiali_quotient((float)bin_count - 0.125f, length)};
    return quantiser;
}

/* The temporary memory holds a copy of the records, then their bins. */
SPATIALI_INLINE void spatiali_count_range(const spatiali_chunked_sort *sort, uint32_t begin, uint32_t end,
                                          uint32_t *counts) {
    spatiali_record *const copy = (spatiali_record *)sort->sorter->temporary;
    uint16_t *const bins = (uint16_t *)(copy + sort->count);
    memset(counts, 0, sort->quantiser->bin_count * sizeof *counts);
    SPATIALI_RUN(sort->sorter->backend, bin, sort->records + begin, end - begin, sort->quantiser, copy + begin,
                 bins + begin);
    size_t i = begin;
    SPATIALI_NO_VECTORIZE
    for (; i + 4 <= end; i += 4) {
        SPATIALI_UNROLL
        for (size_t j = 0; j < 4; j++) counts[bins[i + j]]++;
    }
    SPATIALI_NO_VECTORIZE
    for (; i < end; i++) counts[bins[i]]++;
}

SPATIALI_INLINE void spatiali_scatter_range(const spatiali_chunked_sort *sort, uint32_t begin, uint32_t end,
                                            uint32_t *next) {
    spatiali_record *const records = sort->records;
    const spatiali_record *const copy = (const spatiali_record *)sort->sorter->temporary;
    const uint16_t *const bins = (const uint16_t *)(copy + sort->count);
    size_t i = begin;
    SPATIALI_NO_VECTORIZE
    for (; i + 4 <= end; i += 4) {
        SPATIALI_UNROLL
        for (size_t j = 0; j < 4; j++) memcpy(records + next[bins[i + j]]++, copy + i + j, sizeof *records);
    }
    SPATIALI_NO_VECTORIZE
    for (; i < end; i++) memcpy(records + next[bins[i]]++, copy + i, sizeof *records);
}

static void spatiali_count_chunk(void *context, uint32_t chunk) {
    const spatiali_chunked_sort *const sort = (const spatiali_chunked_sort *)context;
    spatiali_count_range(sort, spatiali_chunk_begin(sort->count, chunk, SPATIALI_CHUNKS),
                         spatiali_chunk_begin(sort->count, chunk + 1, SPATIALI_CHUNKS),
                         sort->sorter->histograms[chunk]);
}

static void spatiali_scatter_chunk(void *context, uint32_t chunk) {
    const spatiali_chunked_sort *const sort = (const spatiali_chunked_sort *)context;
    spatiali_scatter_range(sort, spatiali_chunk_begin(sort->count, chunk, SPATIALI_CHUNKS),
                           spatiali_chunk_begin(sort->count, chunk + 1, SPATIALI_CHUNKS),
                           sort->sorter->histograms[chunk]);
}

/* Turns counts into the first position of each bin of each chunk. Returns the bitwise or of the bins' counts. */
SPATIALI_INLINE uint32_t spatiali_prefix_sum(spatiali_histogram *histograms, uint32_t chunk_count, uint32_t bin_count) {
    uint32_t total = 0, fullness = 0;
    for (size_t first = 0; first < bin_count; first += SPATIALI_BIN_GROUP) {
        SPATIALI_UNROLL
        for (size_t bin = first; bin < first + SPATIALI_BIN_GROUP; bin++) {
            uint32_t own = 0;
            for (uint32_t chunk = 0; chunk < chunk_count; chunk++) {
                const uint32_t count = histograms[chunk][bin];
                histograms[chunk][bin] = total + own;
                own += count;
            }
            total += own;
            fullness |= own;
        }
    }
    return fullness;
}

/* Writes where each bin ends, and returns a number that is below a power of two just when every bin's count is. */
static uint32_t spatiali_counting_sort(const spatiali_sorter *sorter, spatiali_record *records, uint32_t count,
                                       const spatiali_quantiser *quantiser, spatiali_histogram *ends) {
    spatiali_chunked_sort sort = {sorter, records, count, quantiser, NULL};
    if (spatiali_chunk_count(sorter->scheduler, count) == 1) {
        spatiali_count_range(&sort, 0, count, *ends);
        const uint32_t fullness = spatiali_prefix_sum(ends, 1, quantiser->bin_count);
        spatiali_scatter_range(&sort, 0, count, *ends);
        return fullness;
    }
    spatiali_run_every_job(sorter->scheduler, spatiali_count_chunk, &sort, SPATIALI_CHUNKS);
    const uint32_t fullness = spatiali_prefix_sum(sorter->histograms, SPATIALI_CHUNKS, quantiser->bin_count);
    spatiali_run_every_job(sorter->scheduler, spatiali_scatter_chunk, &sort, SPATIALI_CHUNKS);
    memcpy(*ends, sorter->histograms[SPATIALI_CHUNKS - 1], quantiser->bin_count * sizeof **ends);
    return fullness;
}

/* ---- Partitioning: ordering records so that each run of `leaf` of them, and each run of 16 leaves, is compact ----
 *
 * This is sort-tile-recursive packing (Leutenegger et al.): sort along the longest axis, cut into as many slabs as
 * would make the leaves cubes, and go on within each slab. Where the records are uneven it cuts in two, as a k-d tree
 * does, or around a dense core. A poor order costs speed only: bounds are taken from the records afterwards. */

#define SPATIALI_MAX_PARTS 64 /* of one cut: more save a pass over a very large flat world, and need more bins */
#define SPATIALI_NO_AXIS 3

/* Fewer bins make a small sort quicker, and leave more records to sort again at each cut. */
#define SPATIALI_BINS_PER_PART 16
/* A part that is one run of 16 leaves is sorted this finely, to within SPATIALI_FINE_BIN records, so that its own first
 * cut needs no sort. That axis is used while it is at least SPATIALI_LONG_ENOUGH of the longest. */
#define SPATIALI_FINE_BINS_PER_PART 48
#define SPATIALI_FINE_BIN 32
#define SPATIALI_LONG_ENOUGH 0.6f
/* Slabs assume an even spread. They are given up when one is this many times as thick as its share. */
#define SPATIALI_UNEVEN 2.5f
/* A core is three quarters of the records within this fraction of the length. */
#define SPATIALI_CORE_FRACTION 16
#define SPATIALI_CORE_DEPTH 24 /* a core may shed a single leaf, so deeper cuts halve, which bounds the recursion */
/* A bin that a cut falls in is sorted again when it holds more than this. Fewer make parts overlap less. */
#define SPATIALI_TOLERATED_BIN 8

/* Records that are still to be partitioned. */
typedef struct spatiali_range {
    spatiali_record *records;
    uint32_t count;
    uint32_t sorted_axis; /* along which they are finely sorted already, or SPATIALI_NO_AXIS */
    uint32_t depth;
} spatiali_range;

typedef struct spatiali_cuts {
    uint32_t part_count;
    uint32_t sorted_axis;                /* of every part */
    uint32_t at[SPATIALI_MAX_PARTS + 1]; /* part i is [at[i], at[i + 1]) */
} spatiali_cuts;

SPATIALI_INLINE spatiali_range spatiali_whole_range(spatiali_record *records, uint32_t count) {
    const spatiali_range range = {records, count, SPATIALI_NO_AXIS, 0};
    return range;
}

SPATIALI_INLINE spatiali_range spatiali_part_of(const spatiali_range *range, const spatiali_cuts *cuts, uint32_t part) {
    const spatiali_range own = {range->records + cuts->at[part], cuts->at[part + 1] - cuts->at[part], cuts->sorted_axis,
                                range->depth + 1};
    return own;
}

/* How many slabs along `axis` make the leaves cubes, or squares where one side is too short for that. */
SPATIALI_INLINE uint32_t spatiali_slab_count(const float length[3], uint32_t axis, uint32_t leaves, uint32_t most) {
    const float inverse = spatiali_quotient(1, length[axis]);
    const float a = length[axis == 2 ? 0 : axis + 1] * inverse, b = length[axis == 0 ? 2 : axis - 1] * inverse;
    const float flat = spatiali_maxf(a, b), solid = a * b;
    uint32_t slabs = 2;
    for (; slabs < spatiali_minu(leaves, most); slabs++) {
        const float next = (float)slabs + 0.5f;
        if (next * next * spatiali_maxf(flat, next * solid) > (float)leaves) break;
    }
    return slabs;
}

SPATIALI_INLINE void spatiali_cut_evenly(spatiali_cuts *cuts, uint32_t count, uint32_t unit, uint32_t leaves,
                                         uint32_t part_count) {
    const uint32_t share = leaves / part_count, rest = leaves % part_count;
    cuts->part_count = part_count;
    for (uint32_t part = 0; part < part_count; part++)
        cuts->at[part] = (part * share + spatiali_minu(part, rest)) * unit;
    cuts->at[part_count] = count;
}

SPATIALI_INLINE bool spatiali_is_even(const spatiali_range *range, const spatiali_cuts *cuts, uint32_t unit,
                                      const spatiali_extent *extent, uint32_t axis) {
    const float allowed = (extent->upper[axis] - extent->lower[axis]) * SPATIALI_UNEVEN;
    float begin = extent->lower[axis];
    bool is_even = true;
    for (uint32_t part = 1; part <= cuts->part_count; part++) {
        const float end = part < cuts->part_count ? range->records[cuts->at[part]].position[axis] : extent->upper[axis];
        const uint32_t share = spatiali_maxu(cuts->at[part] - cuts->at[part - 1], unit);
        is_even &= (end - begin) * (float)range->count <= allowed * (float)share;
        begin = end;
    }
    return is_even;
}

SPATIALI_INLINE uint32_t spatiali_bin_begin(const uint32_t *ends, uint32_t bin) { return bin ? ends[bin - 1] : 0; }

/* Cuts just inside a dense core, if there is one, so that strays share a leaf with its rim and stretch no other. */
SPATIALI_INLINE bool spatiali_cut_at_core(const spatiali_range *range, const spatiali_quantiser *quantiser,
                                          const uint32_t *ends, uint32_t unit, spatiali_cuts *cuts) {
    const uint32_t count = range->count;
    uint32_t first = spatiali_bin_of(quantiser, range->records + count / 8);
    uint32_t last = spatiali_bin_of(quantiser, range->records + count - 1 - count / 8);
    const uint32_t width = last - first + 1;
    if (width * SPATIALI_CORE_FRACTION > quantiser->bin_count || range->depth >= SPATIALI_CORE_DEPTH) return false;
    const uint32_t sparse = count / width / SPATIALI_CORE_FRACTION;
    while (first > 0 && ends[first - 1] - spatiali_bin_begin(ends, first - 1) > sparse) first--;
    while (last + 1 < quantiser->bin_count && ends[last + 1] - ends[last] > sparse) last++;
    const uint32_t begin = spatiali_round_up(spatiali_bin_begin(ends, first), unit);
    const uint32_t end = ends[last] == count ? count : ends[last] / unit * unit;
    if (begin >= end || end - begin == count) return false;
    cuts->part_count = 0;
    if (begin > 0) cuts->at[++cuts->part_count] = begin;
    cuts->at[++cuts->part_count] = end;
    if (end < count) cuts->at[++cuts->part_count] = count;
    return true;
}

/* Sorts [begin, end) ever more finely around `cut`, until few records there could be on the wrong side of it. */
static void spatiali_sharpen(const spatiali_sorter *sorter, spatiali_record *records, uint32_t begin, uint32_t cut,
                             uint32_t end, uint32_t axis) {
    while (begin < cut && end - begin > SPATIALI_TOLERATED_BIN) {
        spatiali_extent extent;
        spatiali_measure(sorter, records + begin, end - begin, &extent);
        if (extent.upper[axis] - extent.lower[axis] < SPATIALI_THINNEST) return;
        const spatiali_quantiser quantiser =
            spatiali_quantiser_of(&extent, axis, spatiali_minu(end - begin, SPATIALI_MAX_BINS / 4));
        spatiali_histogram ends;
        spatiali_counting_sort(sorter, records + begin, end - begin, &quantiser, &ends);
        const uint32_t bin = spatiali_bin_of(&quantiser, records + cut);
        end = begin + ends[bin];
        begin += spatiali_bin_begin(ends, bin);
    }
}

/* Sorts along one axis, and chooses cuts by what that shows. `cuts` comes with the even ones. */
SPATIALI_INLINE void spatiali_sort_and_cut(const spatiali_sorter *sorter, const spatiali_range *range,
                                           const spatiali_quantiser *quantiser, const spatiali_extent *extent,
                                           uint32_t unit, spatiali_cuts *cuts) {
    spatiali_histogram ends;
    const uint32_t fullness = spatiali_counting_sort(sorter, range->records, range->count, quantiser, &ends);
    if (fullness < SPATIALI_FINE_BIN && unit >= SPATIALI_TILE_SLOTS) cuts->sorted_axis = quantiser->axis;
    if (fullness < SPATIALI_TOLERATED_BIN && cuts->part_count == 2) return;
    if (!spatiali_cut_at_core(range, quantiser, ends, unit, cuts) &&
        !spatiali_is_even(range, cuts, unit, extent, quantiser->axis)) {
        spatiali_cut_evenly(cuts, range->count, unit, spatiali_divide_up(range->count, unit), 2);
    }
    for (uint32_t part = 1; fullness >= SPATIALI_TOLERATED_BIN && part < cuts->part_count; part++) {
        const uint32_t *const at = cuts->at + part, bin = spatiali_bin_of(quantiser, range->records + at[0]);
        spatiali_sharpen(sorter, range->records, spatiali_maxu(spatiali_bin_begin(ends, bin), at[-1]), at[0], ends[bin],
                         quantiser->axis);
    }
}

/* Divides more than `leaf` records into two parts or more: up to `most_parts`, or three around a core. Every part but
 * the last is a whole number of leaves, and of runs of 16 leaves while there is more than one run. */
SPATIALI_APART void spatiali_cut(const spatiali_sorter *sorter, const spatiali_range *range, uint32_t leaf,
                                 uint32_t most_parts, spatiali_cuts *cuts) {
    const uint32_t count = range->count, unit = count > leaf * SPATIALI_LANES ? leaf * SPATIALI_LANES : leaf;
    const uint32_t leaves = spatiali_divide_up(count, unit);
    SPATIAL_ASSERT(leaves > 1 && most_parts <= SPATIALI_MAX_PARTS);
    spatiali_extent extent;
    spatiali_measure(sorter, range->records, count, &extent);
    const float length[3] = {extent.upper[0] - extent.lower[0], extent.upper[1] - extent.lower[1],
                             extent.upper[2] - extent.lower[2]};
    uint32_t axis = length[1] > length[0];
    axis = length[2] > length[axis] ? 2 : axis;
    cuts->sorted_axis = SPATIALI_NO_AXIS;
    if (length[axis] < SPATIALI_THINNEST) {
        spatiali_cut_evenly(cuts, count, unit, leaves, spatiali_minu(leaves, most_parts));
        return;
    }
    const uint32_t sorted = range->sorted_axis;
    if (sorted != SPATIALI_NO_AXIS && unit == leaf && length[sorted] >= SPATIALI_LONG_ENOUGH * length[axis]) {
        spatiali_cut_evenly(cuts, count, unit, leaves, spatiali_slab_count(length, sorted, leaves, most_parts));
        if (spatiali_is_even(range, cuts, unit, &extent, sorted)) return;
    }

    const uint32_t parts = spatiali_slab_count(length, axis, leaves, most_parts);
    const bool ends_in_runs = unit > leaf && leaves < 2 * parts;
    uint32_t bin_count = parts * (ends_in_runs ? SPATIALI_FINE_BINS_PER_PART : SPATIALI_BINS_PER_PART);
    if (unit > leaf) bin_count = spatiali_maxu(bin_count, 4 * SPATIALI_CORE_FRACTION);
    const spatiali_quantiser quantiser =
        spatiali_quantiser_of(&extent, axis, spatiali_minu(bin_count, spatiali_minu(count, SPATIALI_MAX_BINS)));
    spatiali_cut_evenly(cuts, count, unit, leaves, parts);
    spatiali_sort_and_cut(sorter, range, &quantiser, &extent, unit, cuts);
}

static void spatiali_partition(const spatiali_sorter *sorter, const spatiali_range *range, uint32_t leaf) {
    if (range->count <= leaf) return;
    spatiali_cuts cuts;
    spatiali_cut(sorter, range, leaf, SPATIALI_MAX_PARTS, &cuts);
    for (uint32_t i = 0; i < cuts.part_count; i++) {
        const spatiali_range part = spatiali_part_of(range, &cuts, i);
        if (part.count > leaf) spatiali_partition(sorter, &part, leaf);
    }
}

/* Room on the stack for sorting a tile's records and one more. */
typedef struct spatiali_tile_sort_room {
    spatiali_record copy[SPATIALI_TILE_SLOTS + 1];
    uint16_t bins[SPATIALI_TILE_SLOTS + 1];
} spatiali_tile_sort_room;

SPATIALI_APART void spatiali_partition_tile(spatial_backend backend, spatiali_record *records, uint32_t count,
                                            uint32_t leaf) {
    SPATIAL_ASSERT(count <= SPATIALI_TILE_SLOTS);
    SPATIALI_ALIGNED spatiali_tile_sort_room room;
    const spatiali_sorter sorter = {backend, &room, NULL, NULL};
    const spatiali_range range = spatiali_whole_range(records, count);
    spatiali_partition(&sorter, &range, leaf);
}

/* ---- The id map: from an id to the place where its entity is stored ----
 *
 * Small ids index a paged array. The rest go to hash tables with linear probing, so that memory follows the number of
 * entities. The array grows by a page and the tables one at a time, so no add pays for the whole map. Every unused word
 * is SPATIAL_NONE. */

#define SPATIALI_ID_PAGE 1024     /* ids: more shorten the table of pages, and lengthen the add that opens one */
#define SPATIALI_SHORT_ID_PAGE 64 /* all that a grid of one block gets */
#define SPATIALI_SHARD_BITS 5     /* more make each growth shorter, and a small grid larger */
#define SPATIALI_SHARDS (1u << SPATIALI_SHARD_BITS)

typedef struct spatiali_bucket {
    spatial_id id;
    uint32_t place;
} spatiali_bucket;

typedef struct spatiali_shard {
    spatiali_bucket *buckets;
    uint32_t bucket_count;
    uint32_t count;
    uint32_t salt; /* which may differ between runs, so nothing may follow the order of the buckets */
} spatiali_shard;

typedef struct spatiali_id_map {
    uint32_t direct_count; /* ids below this are in the array */
    uint32_t hashed_count;
    spatiali_pages pages;
    spatiali_buffer shards; /* empty until an id needs them */
} spatiali_id_map;

SPATIALI_INLINE uint32_t *spatiali_direct_entry(const spatiali_id_map *map, spatial_id id) {
    return (uint32_t *)spatiali_page(&map->pages, id / SPATIALI_ID_PAGE) + id % SPATIALI_ID_PAGE;
}

SPATIALI_INLINE uint32_t spatiali_shard_number(spatial_id id) {
    return spatiali_scramble(id) >> (32 - SPATIALI_SHARD_BITS);
}

SPATIALI_INLINE spatiali_shard *spatiali_shard_at(const spatiali_id_map *map, uint32_t number) {
    return (spatiali_shard *)map->shards.data + number;
}

SPATIALI_INLINE uint32_t spatiali_home_bucket(const spatiali_shard *shard, spatial_id id) {
    return spatiali_pick(spatiali_scramble(id ^ shard->salt), shard->bucket_count);
}

SPATIALI_INLINE uint32_t spatiali_next_bucket(const spatiali_shard *shard, uint32_t index) {
    return index + 1 == shard->bucket_count ? 0 : index + 1;
}

/* The id's bucket, or the empty one that it would get. */
SPATIALI_INLINE spatiali_bucket *spatiali_bucket_of(const spatiali_shard *shard, spatial_id id) {
    uint32_t index = spatiali_home_bucket(shard, id);
    while (shard->buckets[index].id != id && shard->buckets[index].id != SPATIAL_NONE) {
        index = spatiali_next_bucket(shard, index);
    }
    return shard->buckets + index;
}

static uint32_t spatiali_hashed_place(const spatiali_id_map *map, spatial_id id) {
    if (map->hashed_count == 0) return SPATIAL_NONE;
    const spatiali_shard *const shard = spatiali_shard_at(map, spatiali_shard_number(id));
    return shard->count ? spatiali_bucket_of(shard, id)->place : SPATIAL_NONE;
}

/* SPATIAL_NONE for an unknown id. */
SPATIALI_INLINE uint32_t spatiali_place_of(const spatiali_id_map *map, spatial_id id) {
    return id < map->direct_count ? *spatiali_direct_entry(map, id) : spatiali_hashed_place(map, id);
}

static void spatiali_set_hashed_place(spatiali_id_map *map, spatial_id id, uint32_t place) {
    spatiali_shard *const shard = spatiali_shard_at(map, spatiali_shard_number(id));
    spatiali_bucket *const bucket = spatiali_bucket_of(shard, id);
    shard->count += bucket->id == SPATIAL_NONE;
    map->hashed_count += bucket->id == SPATIAL_NONE;
    SPATIAL_ASSERT(shard->count < shard->bucket_count);
    bucket->id = id;
    bucket->place = place;
}

/* A new id has been reserved. */
SPATIALI_INLINE void spatiali_set_place(spatiali_id_map *map, spatial_id id, uint32_t place) {
    if (id < map->direct_count) {
        *spatiali_direct_entry(map, id) = place;
    } else {
        spatiali_set_hashed_place(map, id, place);
    }
}

/* For a loop over scattered ids, whose mispredicted probes would otherwise meet their cache misses one by one. */
#define SPATIALI_PREFETCH_ROWS 12

SPATIALI_INLINE void spatiali_prefetch_id(const spatiali_id_map *map, spatial_id id) {
    if (id < map->direct_count || !map->shards.data) return;
    const spatiali_shard *const shard = spatiali_shard_at(map, spatiali_shard_number(id));
    if (shard->buckets) SPATIALI_PREFETCH(shard->buckets + spatiali_home_bucket(shard, id));
}

/* Backward-shift deletion, which leaves no tombstones. The id is in the map. */
static void spatiali_forget_id(spatiali_id_map *map, spatial_id id) {
    if (id < map->direct_count) {
        *spatiali_direct_entry(map, id) = SPATIAL_NONE;
        return;
    }
    spatiali_shard *const shard = spatiali_shard_at(map, spatiali_shard_number(id));
    spatiali_bucket *const buckets = shard->buckets;
    uint32_t gap = (uint32_t)(spatiali_bucket_of(shard, id) - buckets);
    SPATIAL_ASSERT(buckets[gap].id == id);
    for (uint32_t i = gap; i = spatiali_next_bucket(shard, i), buckets[i].id != SPATIAL_NONE;) {
        /* Unsigned differences keep the order of distances around the ring. */
        if (i - spatiali_home_bucket(shard, buckets[i].id) < i - gap) continue;
        buckets[gap] = buckets[i];
        gap = i;
    }
    memset(buckets + gap, 0xFF, sizeof *buckets);
    shard->count--;
    map->hashed_count--;
}

/* ---- Growth ---- */

/* In a grid of `population` entities, the ids below this are dense enough to deserve the array. */
SPATIALI_INLINE uint32_t spatiali_dense_ids(uint32_t population) {
    return population <= SPATIALI_SHORT_ID_PAGE / 4 ? SPATIALI_SHORT_ID_PAGE
                                                    : population + population / 2 + SPATIALI_ID_PAGE;
}

static void spatiali_clear_direct(const spatiali_id_map *map, uint32_t begin, uint32_t end) {
    for (uint32_t count; begin < end; begin += count) {
        count = spatiali_minu(end - begin, SPATIALI_ID_PAGE - begin % SPATIALI_ID_PAGE);
        memset(spatiali_direct_entry(map, begin), 0xFF, count * sizeof(uint32_t));
    }
}

/* Moves the ids below the argument into the array. */
static void spatiali_extend_direct(spatiali_memory *memory, const spatiali_growth *growth) {
    (void)memory;
    spatiali_id_map *const map = (spatiali_id_map *)growth->owner;
    const uint32_t end = (uint32_t)growth->argument;
    spatiali_clear_direct(map, map->direct_count, end);
    for (spatial_id id = map->direct_count; id < end && map->hashed_count > 0; id++) {
        const uint32_t place = *spatiali_direct_entry(map, id) = spatiali_hashed_place(map, id);
        if (place != SPATIAL_NONE) spatiali_forget_id(map, id);
    }
    map->direct_count = end;
}

/* Reserves the array for the ids below `end`, and returns the length that it will have. */
static uint32_t spatiali_reserve_direct(spatiali_reservation *reservation, spatiali_id_map *map, uint32_t end) {
    if (end <= map->direct_count) return map->direct_count;
    end = spatiali_round_up(end, end <= SPATIALI_SHORT_ID_PAGE ? SPATIALI_SHORT_ID_PAGE : SPATIALI_ID_PAGE);
    spatiali_reserve_pages(reservation, &map->pages, SPATIALI_ID_PAGE * sizeof(uint32_t),
                           (uint64_t)end * sizeof(uint32_t));
    spatiali_reserve_for(reservation, 0, spatiali_extend_direct, map, end);
    return end;
}

/* For a map with no id from `end` on. It keeps its pages. */
SPATIALI_INLINE void spatiali_shorten_direct(spatiali_id_map *map, uint32_t end) {
    if (end < map->direct_count)
        map->direct_count = spatiali_minu(spatiali_round_up(end, SPATIALI_ID_PAGE), map->direct_count);
}

/* `to` has room for all of `from`, and loses what it held. */
SPATIALI_APART void spatiali_copy_shard(spatiali_shard *to, const spatiali_shard *from) {
    to->count = from->count;
    if (!to->buckets) return;
    if (from->buckets && to->bucket_count == from->bucket_count) {
        memcpy(to->buckets, from->buckets, to->bucket_count * sizeof *to->buckets);
        to->salt = from->salt;
        return;
    }
    memset(to->buckets, 0xFF, to->bucket_count * sizeof *to->buckets);
    for (uint32_t i = 0; from->buckets && i < from->bucket_count; i++) {
        if (from->buckets[i].id != SPATIAL_NONE) *spatiali_bucket_of(to, from->buckets[i].id) = from->buckets[i];
    }
}

static void spatiali_release_shard(spatiali_memory *memory, const spatiali_shard *shard) {
    spatiali_buffer buffer = {shard->buckets, shard->bucket_count * sizeof *shard->buckets};
    spatiali_release_buffer(memory, &buffer);
}

static void spatiali_install_shard(spatiali_memory *memory, const spatiali_growth *growth) {
    spatiali_shard *const shard = (spatiali_shard *)growth->owner;
    spatiali_shard grown = {(spatiali_bucket *)growth->room.data,
                            (uint32_t)(growth->room.bytes / sizeof(spatiali_bucket)), 0,
                            spatiali_salt_of(growth->room.data)};
    spatiali_copy_shard(&grown, shard);
    spatiali_release_shard(memory, shard);
    *shard = grown;
}

/* Returns where the shards will be, or null if the reservation has failed. */
static spatiali_shard *spatiali_reserve_shards(spatiali_reservation *reservation, spatiali_id_map *map) {
    const size_t bytes = SPATIALI_SHARDS * sizeof(spatiali_shard);
    void *const shards = spatiali_reserve(reservation, &map->shards, bytes, 0);
    if (shards && !map->shards.data) memset(shards, 0, bytes);
    return (spatiali_shard *)shards;
}

static void spatiali_reserve_buckets(spatiali_reservation *reservation, spatiali_shard *shard, uint32_t bucket_count) {
    if (bucket_count <= shard->bucket_count) return;
    spatiali_reserve_for(reservation, (uint64_t)bucket_count * sizeof(spatiali_bucket), spatiali_install_shard, shard,
                         0);
}

/* For `count` ids in all. Past a load of three fifths probes grow long, so it then grows to a load of two fifths. */
static void spatiali_reserve_shard(spatiali_reservation *reservation, spatiali_shard *shard, uint32_t count) {
    if ((uint64_t)count * 5 <= (uint64_t)shard->bucket_count * 3) return;
    spatiali_reserve_buckets(reservation, shard, 2 * count + count / 2 + 4);
}

/* For one new id, which brings the grid to `population`. */
static void spatiali_reserve_id(spatiali_reservation *reservation, spatiali_id_map *map, spatial_id id,
                                uint32_t population) {
    if (id < map->direct_count) return;
    if (id < spatiali_dense_ids(population) && id < spatiali_reserve_direct(reservation, map, map->direct_count + 1))
        return;
    spatiali_shard *const shards = spatiali_reserve_shards(reservation, map);
    const uint32_t number = spatiali_shard_number(id);
    if (shards) spatiali_reserve_shard(reservation, shards + number, shards[number].count + 1);
}

/* For so many more ids in each shard, beside the present ones if those are `kept`. */
static void spatiali_reserve_hashed(spatiali_reservation *reservation, spatiali_id_map *map,
                                    const uint32_t more[SPATIALI_SHARDS], bool kept) {
    spatiali_shard *const shards = spatiali_reserve_shards(reservation, map);
    for (uint32_t number = 0; shards && number < SPATIALI_SHARDS; number++)
        spatiali_reserve_shard(reservation, shards + number, more[number] + (kept ? shards[number].count : 0));
}

/* For the ids of some parts, beside the present ones if those are `kept`. */
static void spatiali_reserve_ids(spatiali_reservation *reservation, spatiali_id_map *map, const spatial_entities *parts,
                                 uint32_t part_count, uint32_t population, bool kept) {
    const uint32_t dense = spatiali_dense_ids(population);
    uint32_t dense_end = 0, end = 0;
    for (uint32_t i = 0, first = 0; i < part_count; first += parts[i++].count) {
        const bool are_dense_rows = !parts[i].id.data && parts[i].count > 0 && first + parts[i].count <= dense;
        for (uint32_t row = are_dense_rows ? parts[i].count - 1 : 0; row < parts[i].count; row++) {
            const spatial_id id = spatiali_uint_at(&parts[i].id, row, first + row);
            dense_end = spatiali_maxu(dense_end, id < dense ? id + 1 : 0);
            end = spatiali_maxu(end, id + 1);
        }
    }
    const uint32_t direct_count = spatiali_reserve_direct(reservation, map, dense_end);
    if (end <= direct_count) return;
    uint32_t more[SPATIALI_SHARDS] = {0};
    for (uint32_t i = 0, first = 0; i < part_count; first += parts[i++].count) {
        for (uint32_t row = 0; row < parts[i].count; row++) {
            const spatial_id id = spatiali_uint_at(&parts[i].id, row, first + row);
            if (id >= direct_count && !(kept && spatiali_hashed_place(map, id) != SPATIAL_NONE))
                more[spatiali_shard_number(id)]++;
        }
    }
    spatiali_reserve_hashed(reservation, map, more, kept);
}

/* ---- The whole map ---- */

static uint64_t spatiali_hashed_words(const spatiali_id_map *map) {
    uint64_t words = 0;
    for (uint32_t number = 0; map->shards.data && number < SPATIALI_SHARDS; number++)
        words += 2 * (uint64_t)spatiali_shard_at(map, number)->bucket_count;
    return words;
}

/* What spatiali_clear_ids writes. */
SPATIALI_INLINE uint64_t spatiali_id_map_words(const spatiali_id_map *map) {
    return map->direct_count + (map->hashed_count > 0 ? spatiali_hashed_words(map) : 0);
}

static void spatiali_clear_ids(spatiali_id_map *map) {
    const spatiali_shard none = {NULL, 0, 0, 0};
    spatiali_clear_direct(map, 0, map->direct_count);
    for (uint32_t number = 0; map->hashed_count > 0 && number < SPATIALI_SHARDS; number++) {
        spatiali_copy_shard(spatiali_shard_at(map, number), &none);
    }
    map->hashed_count = 0;
}

static void spatiali_reserve_id_copy(spatiali_reservation *reservation, spatiali_id_map *map,
                                     const spatiali_id_map *source) {
    spatiali_shard *const shards = source->hashed_count > 0 ? spatiali_reserve_shards(reservation, map) : NULL;
    for (uint32_t number = 0; shards && number < SPATIALI_SHARDS; number++) {
        spatiali_reserve_buckets(reservation, shards + number, spatiali_shard_at(source, number)->bucket_count);
    }
    spatiali_reserve_direct(reservation, map, source->direct_count);
}

static void spatiali_copy_ids(spatiali_id_map *map, const spatiali_id_map *source) {
    const spatiali_shard none = {NULL, 0, 0, 0};
    map->direct_count = source->direct_count;
    for (spatial_id id = 0; id < map->direct_count; id += SPATIALI_ID_PAGE) {
        memcpy(spatiali_direct_entry(map, id), spatiali_direct_entry(source, id),
               spatiali_minu(map->direct_count - id, SPATIALI_ID_PAGE) * sizeof(uint32_t));
    }
    for (uint32_t number = 0; (map->hashed_count > 0 || source->hashed_count > 0) && number < SPATIALI_SHARDS;
         number++) {
        spatiali_copy_shard(spatiali_shard_at(map, number),
                            source->hashed_count > 0 ? spatiali_shard_at(source, number) : &none);
    }
    map->hashed_count = source->hashed_count;
}

static void spatiali_release_ids(spatiali_id_map *map, spatiali_memory *memory) {
    for (uint32_t number = 0; map->shards.data && number < SPATIALI_SHARDS; number++) {
        spatiali_release_shard(memory, spatiali_shard_at(map, number));
    }
    spatiali_release_buffer(memory, &map->shards);
    spatiali_release_pages(memory, &map->pages);
}

/* ---- Tiles: reading and writing the entities in their blocks ---- */

/* Changes loosen a tile's blocks. That is measured in steps, of about the side of a block when the tile was sorted, and
 * the tile is sorted again after this many. Fewer keep queries quicker and make changes slower. */
#define SPATIALI_RESORT_STEPS 24.0f

/* The rest of a record, by its row. An absent id is the row itself, and an absent column has its default. */
typedef struct spatiali_attributes {
    spatial_uints id;
    spatial_uints column[SPATIALI_COLUMN_COUNT];
} spatiali_attributes;

SPATIALI_INLINE uint32_t spatiali_attribute_at(const spatiali_attributes *attributes, uint32_t column, uint32_t row) {
    return spatiali_uint_at(attributes->column + column, row, spatiali_default_word(column));
}

SPATIALI_INLINE spatial_floats spatiali_sizes_in(const spatiali_attributes *attributes, uint32_t column) {
    const spatial_floats sizes = {(const float *)(const void *)attributes->column[column].data,
                                  attributes->column[column].stride};
    return sizes;
}

SPATIALI_INLINE uint32_t spatiali_columns_in(const spatiali_attributes *attributes) {
    uint32_t columns = 0;
    for (uint32_t column = 0; column < SPATIALI_COLUMN_COUNT; column++)
        columns |= (uint32_t)(attributes->column[column].data != NULL) << column;
    return columns;
}

SPATIALI_INLINE bool spatiali_has_boxes(const spatiali_index *index) {
    void *const *const *const halves = index->columns + SPATIALI_HALF_COLUMN;
    return halves[0] || halves[1] || halves[2];
}

SPATIALI_INLINE spatiali_tile *spatiali_tile_of(const spatiali_index *index, uint32_t place) {
    return spatiali_tile_at(index, place / SPATIALI_TILE_SLOTS);
}

SPATIALI_INLINE spatial_id spatiali_id_at(const spatiali_index *index, uint32_t place) {
    return spatiali_block_at(index, place / SPATIALI_LANES)->id[place % SPATIALI_LANES];
}

/* These two are for a column that the grid has. */
SPATIALI_INLINE uint32_t spatiali_stored_word(const spatiali_index *index, uint32_t column, uint32_t place) {
    return spatiali_word_at(index->columns[column][place / SPATIALI_TILE_SLOTS], 0, place % SPATIALI_TILE_SLOTS);
}

SPATIALI_INLINE void spatiali_store_word(const spatiali_index *index, uint32_t column, uint32_t place, uint32_t word) {
    memcpy((uint32_t *)index->columns[column][place / SPATIALI_TILE_SLOTS] + place % SPATIALI_TILE_SLOTS, &word,
           sizeof word);
}

static spatiali_entity spatiali_entity_at(const spatiali_index *index, uint32_t place) {
    const spatiali_block *const block = spatiali_block_at(index, place / SPATIALI_LANES);
    const uint32_t slot = place % SPATIALI_LANES;
    const float position[3] = {block->position[0][slot], block->position[1][slot], block->position[2][slot]};
    spatiali_entity entity = spatiali_new_entity(position);
    SPATIALI_UNROLL
    for (uint32_t column = 0; column < SPATIALI_COLUMN_COUNT; column++) {
        if (index->columns[column]) spatiali_set_word(&entity, column, spatiali_stored_word(index, column, place));
    }
    return entity;
}

/* An attribute that the grid has no column for must have its default. */
static void spatiali_put_entity(const spatiali_index *index, uint32_t place, spatial_id id,
                                const spatiali_entity *entity) {
    spatiali_block *const block = spatiali_block_at(index, place / SPATIALI_LANES);
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) block->position[axis][place % SPATIALI_LANES] = entity->position[axis];
    block->id[place % SPATIALI_LANES] = id;
    SPATIALI_UNROLL
    for (uint32_t column = 0; column < SPATIALI_COLUMN_COUNT; column++) {
        if (index->columns[column]) spatiali_store_word(index, column, place, spatiali_get_word(entity, column));
    }
}

/* Grows a block's extent from around its centres to around their boxes. */
static void spatiali_cover_boxes(const spatiali_index *index, uint32_t block) {
    spatiali_tile *const tile = spatiali_tile_at(index, block / SPATIALI_LANES);
    const uint32_t lane = block % SPATIALI_LANES;
    for (uint32_t axis = 0; axis < 3; axis++) {
        if (!index->columns[SPATIALI_HALF_COLUMN + axis]) continue;
        const float *const centres = tile->blocks[lane].position[axis], *const halves =
                                                                            spatiali_half_sizes_at(index, axis, block);
        float lower = tile->boxes.lower[axis][lane], upper = tile->boxes.upper[axis][lane];
        for (uint32_t slot = 0; slot < tile->block_counts[lane]; slot++) {
            const float half = spatiali_padded_half(centres[slot], halves[slot]);
            lower = spatiali_minf(lower, centres[slot] - half);
            upper = spatiali_maxf(upper, centres[slot] + half);
        }
        tile->boxes.lower[axis][lane] = lower;
        tile->boxes.upper[axis][lane] = upper;
    }
}

/* Makes a block's bounds tight, once its extent is that of its centres. The block is not empty. */
static void spatiali_measure_attributes(const spatiali_index *index, uint32_t block) {
    spatiali_tile *const tile = spatiali_tile_at(index, block / SPATIALI_LANES);
    const uint32_t lane = block % SPATIALI_LANES, count = tile->block_counts[lane];
    const float *const body_radii = spatiali_body_radii_at(index, block);
    const uint32_t *const layers = spatiali_layers_at(index, block);
    float largest = 0;
    uint32_t any_layers = layers[0], shared_layers = layers[0];
    spatial_id least_id = SPATIAL_NONE;
    for (uint32_t slot = 0; slot < SPATIALI_LANES; slot++)
        least_id = spatiali_minu(least_id, tile->blocks[lane].id[slot]);
    for (uint32_t slot = 0; index->columns[SPATIALI_RADIUS_COLUMN] && slot < count; slot++)
        largest = spatiali_maxf(largest, body_radii[slot]);
    for (uint32_t slot = 1; index->columns[SPATIALI_LAYERS_COLUMN] && slot < count; slot++) {
        any_layers |= layers[slot];
        shared_layers &= layers[slot];
    }
    tile->boxes.body_radius[lane] = largest;
    tile->boxes.any_layers[lane] = any_layers;
    tile->boxes.shared_layers[lane] = shared_layers;
    tile->boxes.least_id[lane] = least_id;
    if (spatiali_has_boxes(index)) spatiali_cover_boxes(index, block);
}

/* Makes a block's bounds tight. */
static void spatiali_measure_block(const spatiali_index *index, spatial_backend backend, uint32_t block) {
    spatiali_tile *const tile = spatiali_tile_at(index, block / SPATIALI_LANES);
    const uint32_t lane = block % SPATIALI_LANES;
    if (tile->block_counts[lane] == 0) {
        spatiali_clear_lanes(&tile->boxes, lane, lane + 1);
        return;
    }
    spatiali_extent extent;
    SPATIALI_RUN(backend, bound_lanes, tile->blocks[lane].position[0], tile->block_counts[lane], &extent);
    spatiali_set_extent(&tile->boxes, lane, &extent);
    spatiali_measure_attributes(index, block);
}

/* Fetches the attributes of a block whose ids are still rows. */
SPATIALI_INLINE void spatiali_fill_attributes(const spatiali_index *index, uint32_t block,
                                              const spatiali_attributes *attributes) {
    spatial_id *const ids = spatiali_block_at(index, block)->id;
    const uint32_t count = spatiali_tile_at(index, block / SPATIALI_LANES)->block_counts[block % SPATIALI_LANES];
    for (uint32_t column = 0; column < SPATIALI_COLUMN_COUNT; column++) {
        if (!index->columns[column]) continue;
        const spatial_uints from = attributes->column[column];
        uint32_t *const words = (uint32_t *)index->columns[column][block / SPATIALI_LANES] +
                                (size_t)(block % SPATIALI_LANES) * SPATIALI_LANES;
        memset(words, 0, SPATIALI_LANES * sizeof *words);
        for (uint32_t slot = 0; slot < count; slot++) {
            const uint32_t word = spatiali_uint_at(&from, ids[slot], spatiali_default_word(column));
            memcpy(words + slot, &word, sizeof word);
        }
    }
    const spatial_uints from = attributes->id;
    for (uint32_t slot = 0; from.data && slot < count; slot++) ids[slot] = spatiali_uint_at(&from, ids[slot], 0);
    spatiali_measure_attributes(index, block);
}

/* Replaces a tile's entities by partitioned records. Its kind, the BVH and the id map are left to the caller. */
static void spatiali_fill_tile(const spatiali_index *index, spatial_backend backend, uint32_t number,
                               const spatiali_record *records, uint32_t count, uint32_t per_block,
                               const spatiali_attributes *attributes) {
    spatiali_tile *const tile = spatiali_tile_at(index, number);
    tile->count = (uint16_t)count;
    tile->lane_count = (uint8_t)spatiali_divide_up(count, per_block);
    SPATIAL_ASSERT(count > 0 && per_block <= SPATIALI_LANES && tile->lane_count <= SPATIALI_LANES);
    memset(tile->block_counts, 0, sizeof tile->block_counts);
    SPATIALI_RUN(backend, store_blocks, records, count, per_block, tile);
    spatiali_clear_lanes(&tile->boxes, tile->lane_count, SPATIALI_LANES);
    spatiali_extent all = spatiali_get_extent(&tile->boxes, 0);
    float centres_girths = 0, girths = 0;
    for (uint32_t lane = 0; lane < tile->lane_count; lane++) {
        const spatiali_extent centres = spatiali_get_extent(&tile->boxes, lane);
        spatiali_fill_attributes(index, number * SPATIALI_LANES + lane, attributes);
        const spatiali_extent extent = spatiali_get_extent(&tile->boxes, lane);
        spatiali_merge_extent(&all, &extent);
        centres_girths += spatiali_girth(&centres);
        girths += spatiali_girth(&extent);
    }
    tile->extent = all;
    tile->least_girth = spatiali_girth(&all);
    tile->sorted_girths = girths;
    tile->resort_budget = SPATIALI_RESORT_STEPS;
    tile->steps_per_unit = spatiali_quotient(3 * (float)tile->lane_count,
                                             spatiali_maxf(centres_girths, SPATIALI_LANES / SPATIAL_MAX_COORDINATE));
}

/* Fills an entity's slot with the last of its block. Its own id stays in the map, and the bounds as they are. */
static void spatiali_vacate(const spatiali_index *index, spatiali_id_map *map, uint32_t place) {
    spatiali_tile *const tile = spatiali_tile_of(index, place);
    const uint32_t block = place / SPATIALI_LANES,
                   last = block * SPATIALI_LANES + --tile->block_counts[block % SPATIALI_LANES];
    SPATIAL_ASSERT(place <= last);
    if (place != last) {
        const spatial_id id = spatiali_id_at(index, last);
        const spatiali_entity entity = spatiali_entity_at(index, last);
        spatiali_put_entity(index, place, id, &entity);
        spatiali_set_place(map, id, place);
    }
    spatiali_put_entity(index, last, SPATIAL_NONE, &spatiali_nobody);
    tile->count--;
}

/* Tells the id map where a tile's entities are. */
static void spatiali_map_tile(spatiali_id_map *map, const spatiali_index *index, uint32_t number) {
    const spatiali_tile *const tile = spatiali_tile_at(index, number);
    void *const *const pages = (void *const *)map->pages.table.data;
    const uint32_t direct_count = map->direct_count;
    for (uint32_t lane = 0; lane < tile->lane_count; lane++) {
        const spatial_id *const ids = tile->blocks[lane].id;
        const uint32_t first = (number * SPATIALI_LANES + lane) * SPATIALI_LANES, count = tile->block_counts[lane];
        for (uint32_t slot = 0; map->hashed_count > 0 && slot < count; slot++) spatiali_prefetch_id(map, ids[slot]);
        for (uint32_t slot = 0; slot < count; slot++) {
            const spatial_id id = ids[slot];
            if (id < direct_count) {
                ((uint32_t *)pages[id / SPATIALI_ID_PAGE])[id % SPATIALI_ID_PAGE] = first + slot;
            } else {
                spatiali_set_hashed_place(map, id, first + slot);
            }
        }
    }
}

/* ---- The BVH over the tiles, 16 wide ----
 *
 * Its tiles lie in the order of the cuts that made them: a build's, and then each split's. It is built top down by the
 * surface area heuristic along that order, preferring the places where those cuts fell, so that siblings hardly
 * overlap. Tiles hang at any level, wherever a lane is free. Between builds, single tiles are patched in and out,
 * and a full node of a build gets a new one below it, which in its turn splits in two, as in a B-tree. Tiles of
 * different classes of size are parted first. */

/* Fewer tiles than this get no node of their own, which bounds the number of nodes. */
#define SPATIALI_FEWEST_SIBLINGS 6
/* A build that is in danger of more levels than this cuts in the middle. The rest are left for patches. */
#define SPATIALI_BUILT_DEPTH 8
SPATIALI_STATIC_ASSERT(patches_have_levels_to_spare, SPATIALI_BUILT_DEPTH < SPATIALI_MAX_DEPTH);

/* The most nodes that a build makes of so many tiles. */
SPATIALI_INLINE uint32_t spatiali_most_nodes(uint32_t tile_count) { return tile_count > 1 ? tile_count / 5 + 1 : 0; }

typedef struct spatiali_leaf {
    spatiali_bounds bounds;
    uint32_t tile, size_class;
    spatiali_extent rest; /* of the leaves from this one to the end of the span that is being cut */
} spatiali_leaf;

SPATIALI_INLINE uint32_t *spatiali_parent_of(const spatiali_index *index, uint32_t child) {
    return child & SPATIALI_TILE_BIT ? &spatiali_tile_at(index, child)->parent : &index->nodes[child].parent;
}

SPATIALI_APART spatiali_bounds spatiali_child_bounds(const spatiali_index *index, uint32_t child) {
    if (!(child & SPATIALI_TILE_BIT)) return spatiali_union(&index->nodes[child].boxes, index->nodes[child].lane_count);
    const spatiali_tile *const tile = spatiali_tile_at(index, child);
    spatiali_bounds bounds = spatiali_union(&tile->boxes, tile->lane_count);
    bounds.extent = tile->extent;
    return bounds;
}

SPATIALI_INLINE spatiali_leaf spatiali_leaf_with(const spatiali_index *index, uint32_t tile, spatiali_bounds bounds) {
    const spatiali_leaf leaf = {bounds, tile, spatiali_class_in(spatiali_tile_at(index, tile)),
                                spatiali_empty_lane.extent};
    return leaf;
}

SPATIALI_INLINE spatiali_leaf spatiali_leaf_of(const spatiali_index *index, uint32_t tile) {
    return spatiali_leaf_with(index, tile, spatiali_child_bounds(index, tile | SPATIALI_TILE_BIT));
}

SPATIALI_INLINE uint64_t spatiali_classes_in(const spatiali_index *index, uint32_t child) {
    return child & SPATIALI_TILE_BIT ? (uint64_t)1 << spatiali_class_in(spatiali_tile_at(index, child))
                                     : index->nodes[child].classes;
}

/* `parent` is node * SPATIALI_LANES + lane. */
static void spatiali_link(const spatiali_index *index, uint32_t parent, uint32_t child, const spatiali_bounds *bounds) {
    spatiali_node *const node = index->nodes + parent / SPATIALI_LANES;
    *spatiali_parent_of(index, child) = parent;
    node->child[parent % SPATIALI_LANES] = child;
    spatiali_set_lane(&node->boxes, parent % SPATIALI_LANES, bounds);
    for (const uint64_t classes = spatiali_classes_in(index, child);
         parent != SPATIAL_NONE && (classes & ~index->nodes[parent / SPATIALI_LANES].classes);
         parent = index->nodes[parent / SPATIALI_LANES].parent) {
        index->nodes[parent / SPATIALI_LANES].classes |= classes;
    }
}

SPATIALI_APART void spatiali_attach(const spatiali_index *index, uint32_t parent, uint32_t child) {
    const spatiali_bounds bounds = spatiali_child_bounds(index, child);
    spatiali_link(index, parent, child, &bounds);
}

static void spatiali_move_lane(const spatiali_index *index, uint32_t number, uint32_t from, uint32_t to) {
    const spatiali_bounds bounds = spatiali_get_lane(&index->nodes[number].boxes, from);
    spatiali_link(index, number * SPATIALI_LANES + to, index->nodes[number].child[from], &bounds);
}

SPATIALI_APART uint32_t spatiali_new_node(const spatiali_index *index, uint32_t *node_count, uint32_t height) {
    SPATIAL_ASSERT(height <= SPATIALI_MAX_DEPTH);
    spatiali_node *const node = index->nodes + *node_count;
    memset(node, 0, sizeof *node);
    spatiali_clear_lanes(&node->boxes, 0, SPATIALI_LANES);
    node->parent = SPATIAL_NONE;
    node->height = height;
    return (*node_count)++;
}

static void spatiali_add_child(spatiali_index *index, uint32_t node, uint32_t child) {
    SPATIAL_ASSERT(index->nodes[node].lane_count < SPATIALI_LANES);
    spatiali_attach(index, node * SPATIALI_LANES + index->nodes[node].lane_count++, child);
}

#define SPATIALI_OVERLAP_PENALTY 2 /* on a cut that is not clean: enough that a clean one nearly always wins */

/* Whether a plane parts two neighbouring runs of leaves, to within half of the tiles that meet at the cut. */
SPATIALI_INLINE bool spatiali_is_clean_cut(const spatiali_extent *before, const spatiali_leaf *next) {
    const spatiali_extent *const a = &next[-1].bounds.extent, *const b = &next->bounds.extent,
                                 *const after = &next->rest;
    bool is_clean = false;
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float overlap =
            spatiali_minf(before->upper[axis] - after->lower[axis], after->upper[axis] - before->lower[axis]);
        is_clean |= 2 * overlap < spatiali_minf(a->upper[axis] - a->lower[axis], b->upper[axis] - b->lower[axis]);
    }
    return is_clean;
}

/* Where to cut some leaves. Of equally good places, as in a pile, it takes the most central. */
static uint32_t spatiali_best_cut(spatiali_leaf *leaves, uint32_t count) {
    spatiali_extent extent = leaves[count - 1].bounds.extent;
    for (uint32_t i = count; i-- > 1;) {
        if (leaves[i].size_class != leaves[i - 1].size_class) return i;
        spatiali_merge_extent(&extent, &leaves[i].bounds.extent);
        leaves[i].rest = extent;
    }
    extent = leaves[0].bounds.extent;
    uint32_t best = 0;
    float least = FLT_MAX;
    for (uint32_t cut = 1; cut < count; cut++) {
        spatiali_merge_extent(&extent, &leaves[cut - 1].bounds.extent);
        float cost = spatiali_product(spatiali_girth(&extent), (float)cut) +
                     spatiali_product(spatiali_girth(&leaves[cut].rest), (float)(count - cut));
        if (cost > least) continue;
        if (!spatiali_is_clean_cut(&extent, leaves + cut)) cost *= SPATIALI_OVERLAP_PENALTY;
        if (cost < least || (cost <= least && cut <= count / 2)) {
            least = cost;
            best = cut;
        }
    }
    return best;
}

/* The fewest lanes that a span takes in its parent. */
SPATIALI_INLINE uint32_t spatiali_lanes_for(uint32_t leaf_count) {
    return leaf_count < SPATIALI_FEWEST_SIBLINGS ? leaf_count : 1;
}

/* Returns the node that holds the leaves. Its longest span is cut until the lanes are taken, or each fits one node. */
static uint32_t spatiali_build_subtree(spatiali_index *index, uint32_t *node_count, spatiali_leaf *leaves,
                                       uint32_t count, uint32_t depth) {
    SPATIAL_ASSERT(count > 1 && depth < SPATIALI_BUILT_DEPTH);
    const uint32_t levels_below = SPATIALI_BUILT_DEPTH - 1 - depth;
    const bool must_halve = count > 1u << 4 * levels_below; /* which they hold, at 16 lanes each */
    uint32_t at[SPATIALI_LANES + 1] = {0, count}, span_count = 1, spare = SPATIALI_LANES - spatiali_lanes_for(count);
    for (; spare > 0; span_count++) {
        uint32_t longest = 0;
        for (uint32_t i = 1; i < span_count; i++) {
            if (at[i + 1] - at[i] > at[longest + 1] - at[longest]) longest = i;
        }
        const uint32_t begin = at[longest], length = at[longest + 1] - begin;
        if (length <= SPATIALI_LANES) break;
        const uint32_t cut = must_halve ? length / 2 : spatiali_best_cut(leaves + begin, length);
        const uint32_t shed_lanes = spatiali_lanes_for(spatiali_minu(cut, length - cut));
        if (shed_lanes > spare) break;
        spare -= shed_lanes;
        memmove(at + longest + 2, at + longest + 1, (span_count - longest) * sizeof *at);
        at[longest + 1] = begin + cut;
    }
    const uint32_t node = spatiali_new_node(index, node_count, SPATIALI_BUILT_DEPTH - depth);
    for (uint32_t i = 0; i < span_count; i++) {
        const uint32_t length = at[i + 1] - at[i], lanes_to_unpack = length - spatiali_lanes_for(length);
        if (lanes_to_unpack > spare) {
            spatiali_add_child(index, node,
                               spatiali_build_subtree(index, node_count, leaves + at[i], length, depth + 1));
            continue;
        }
        spare -= lanes_to_unpack;
        for (const spatiali_leaf *leaf = leaves + at[i]; leaf < leaves + at[i + 1]; leaf++) {
            spatiali_link(index, node * SPATIALI_LANES + index->nodes[node].lane_count++,
                          leaf->tile | SPATIALI_TILE_BIT, &leaf->bounds);
        }
    }
    return node;
}

/* Returns the number of nodes. */
static uint32_t spatiali_build_bvh(spatiali_index *index, spatiali_leaf *leaves, uint32_t count) {
    uint32_t node_count = 0;
    SPATIAL_ASSERT(count > 0);
    index->root =
        count > 1 ? spatiali_build_subtree(index, &node_count, leaves, count, 0) : leaves->tile | SPATIALI_TILE_BIT;
    *spatiali_parent_of(index, index->root) = SPATIAL_NONE;
    SPATIAL_ASSERT(node_count <= spatiali_most_nodes(count));
    return node_count;
}

/* Appends the tiles below a child in their order, and returns the new end. */
static spatiali_leaf *spatiali_list_leaves(const spatiali_index *index, uint32_t child, spatiali_leaf *end) {
    if (child & SPATIALI_TILE_BIT) {
        *end = spatiali_leaf_of(index, child & ~SPATIALI_TILE_BIT);
        return end + 1;
    }
    const spatiali_node *const node = index->nodes + child;
    for (uint32_t lane = 0; lane < node->lane_count; lane++) {
        if (node->child[lane] & SPATIALI_TILE_BIT) {
            *end++ = spatiali_leaf_with(index, node->child[lane] & ~SPATIALI_TILE_BIT,
                                        spatiali_get_lane(&node->boxes, lane));
        } else {
            end = spatiali_list_leaves(index, node->child[lane], end);
        }
    }
    return end;
}

/* Of an index that is not empty. */
static uint32_t spatiali_last_tile(const spatiali_index *index) {
    uint32_t child = index->root;
    while (!(child & SPATIALI_TILE_BIT)) child = index->nodes[child].child[index->nodes[child].lane_count - 1];
    return child & ~SPATIALI_TILE_BIT;
}

/* Makes the bounds above a child tight again. */
static void spatiali_refit(spatiali_index *index, uint32_t child) {
    for (uint32_t parent; (parent = *spatiali_parent_of(index, child)) != SPATIAL_NONE;
         child = parent / SPATIALI_LANES) {
        const spatiali_boxes *const boxes = &index->nodes[parent / SPATIALI_LANES].boxes;
        const spatiali_bounds before = spatiali_get_lane(boxes, parent % SPATIALI_LANES);
        spatiali_attach(index, parent, child);
        const spatiali_bounds after = spatiali_get_lane(boxes, parent % SPATIALI_LANES);
        if (spatiali_covers(&before, &after) && spatiali_covers(&after, &before)) return;
    }
}

/* Grows a tile's extent, and the bounds above it, to cover one more entity. */
SPATIALI_INLINE void spatiali_enlarge(const spatiali_index *index, spatiali_tile *tile, const spatiali_bounds *entity) {
    spatiali_merge_extent(&tile->extent, &entity->extent);
    for (uint32_t parent = tile->parent; parent != SPATIAL_NONE;) {
        spatiali_node *const node = index->nodes + parent / SPATIALI_LANES;
        spatiali_bounds bounds = spatiali_get_lane(&node->boxes, parent % SPATIALI_LANES);
        if (spatiali_covers(&bounds, entity)) return;
        spatiali_merge(&bounds, entity);
        spatiali_set_lane(&node->boxes, parent % SPATIALI_LANES, &bounds);
        parent = node->parent;
    }
}

/* Hangs a child after its sibling, and refits both. A full node first hands half of its children to a new one. */
static void spatiali_insert_child(spatiali_index *index, uint32_t *node_count, uint32_t child, uint32_t sibling) {
    if (sibling == index->root) {
        index->root = spatiali_new_node(index, node_count, index->nodes[sibling].height + 1);
        spatiali_add_child(index, index->root, sibling);
    }
    const uint32_t number = *spatiali_parent_of(index, sibling) / SPATIALI_LANES;
    spatiali_node *const node = index->nodes + number;
    if (node->lane_count == SPATIALI_LANES) {
        const uint32_t twin = spatiali_new_node(index, node_count, node->height);
        node->lane_count /= 2;
        for (uint32_t lane = node->lane_count; lane < SPATIALI_LANES; lane++)
            spatiali_add_child(index, twin, node->child[lane]);
        spatiali_clear_lanes(&node->boxes, node->lane_count, SPATIALI_LANES);
        spatiali_insert_child(index, node_count, twin, number);
    }
    const uint32_t parent = *spatiali_parent_of(index, sibling), home = parent / SPATIALI_LANES;
    for (uint32_t lane = index->nodes[home].lane_count++; lane > parent % SPATIALI_LANES + 1; lane--) {
        spatiali_move_lane(index, home, lane - 1, lane);
    }
    spatiali_attach(index, parent, sibling);
    spatiali_attach(index, parent + 1, child);
    spatiali_refit(index, home);
}

/* Patches in a tile. False, with nothing changed, when that would take more than `most_nodes` or be too deep. */
static bool spatiali_insert_tile(spatiali_index *index, uint32_t *node_count, uint32_t most_nodes, uint32_t tile,
                                 uint32_t sibling) {
    uint32_t parent = spatiali_tile_at(index, sibling)->parent, needed = *node_count;
    SPATIAL_ASSERT(parent != SPATIAL_NONE);
    const spatiali_node *const above = index->nodes + parent / SPATIALI_LANES;
    if (above->lane_count == SPATIALI_LANES && above->height > 1 && needed < most_nodes) {
        /* A split would climb to the root, since a build leaves nodes full, and cost every search a level. */
        const uint32_t below = spatiali_new_node(index, node_count, 1);
        spatiali_add_child(index, below, sibling | SPATIALI_TILE_BIT);
        spatiali_attach(index, parent, below);
        parent = below * SPATIALI_LANES;
    }
    for (; parent != SPATIAL_NONE && index->nodes[parent / SPATIALI_LANES].lane_count == SPATIALI_LANES; needed++) {
        parent = index->nodes[parent / SPATIALI_LANES].parent;
    }
    const bool splits_root = parent == SPATIAL_NONE;
    if (needed + splits_root > most_nodes || (splits_root && index->nodes[index->root].height == SPATIALI_MAX_DEPTH))
        return false;
    spatiali_insert_child(index, node_count, tile | SPATIALI_TILE_BIT, sibling | SPATIALI_TILE_BIT);
    return true;
}

/* Patches out a child other than the last of all. A node that this empties goes too, unused until the next build. */
static void spatiali_remove_child(spatiali_index *index, uint32_t child) {
    const uint32_t parent = *spatiali_parent_of(index, child), number = parent / SPATIALI_LANES;
    SPATIAL_ASSERT(parent != SPATIAL_NONE);
    spatiali_node *const node = index->nodes + number;
    const uint32_t last = --node->lane_count;
    if (last == 0) {
        spatiali_remove_child(index, number);
        return;
    }
    for (uint32_t lane = parent % SPATIALI_LANES; lane < last; lane++)
        spatiali_move_lane(index, number, lane + 1, lane);
    spatiali_clear_lanes(&node->boxes, last, last + 1);
    spatiali_refit(index, number);
}

/* ---- Density: guesses for a grid that is evenly filled ----
 *
 * They are of how far the k nearest reach, and of how many bodies a segment meets.
 * None changes an answer. The step decides how far tiles stretch, and so must be the same on every platform. */

/* The grid counts as even when, of this many tiles, all but a few have steps within this factor of each other. The few
 * are such as lie at the rim of a lived-in grid. More of either lets more grids try a radius, and more trials fail. */
#define SPATIALI_SAMPLED_TILES 16
#define SPATIALI_ODD_TILES 2
#define SPATIALI_EVEN_FACTOR 1.4f
#define SPATIALI_SOLID_ASPECT 3 /* tiles whose sides differ by more count as flat */

/* As of the last build of the BVH. */
typedef struct spatiali_density {
    spatiali_bounds bounds;
    float step;        /* about the side of a block, or 0 if the grid is not even */
    float body_radius; /* the mean of a sample */
    bool is_solid;     /* whether the entities fill three dimensions */
} spatiali_density;

/* The mean of the most steps that are alike, or 0 if those are too few. */
SPATIALI_INLINE float spatiali_usual_step(const float steps[SPATIALI_SAMPLED_TILES]) {
    uint32_t most = SPATIALI_SAMPLED_TILES - SPATIALI_ODD_TILES - 1;
    float usual = 0;
    for (uint32_t least = 0; least < SPATIALI_SAMPLED_TILES; least++) {
        uint32_t count = 0;
        float sum = 0;
        for (uint32_t i = 0; i < SPATIALI_SAMPLED_TILES; i++) {
            if (steps[i] < steps[least] || steps[i] > spatiali_product(SPATIALI_EVEN_FACTOR, steps[least])) continue;
            count++;
            sum += steps[i];
        }
        if (count <= most) continue;
        most = count;
        usual = spatiali_quotient(sum, (float)count);
    }
    return usual;
}

static spatiali_density spatiali_sample_density(const spatiali_index *index, const spatiali_leaf *leaves,
                                                uint32_t count) {
    spatiali_density density = {spatiali_child_bounds(index, index->root), 0, 0, true};
    while (count > 2 && leaves[count - 1].size_class != leaves[0].size_class) count--; /* large bodies come last */
    if (count <= 2) return density;
    float steps[SPATIALI_SAMPLED_TILES];
    uint32_t solid_count = 0;
    for (uint32_t i = 0; i < SPATIALI_SAMPLED_TILES; i++) {
        const spatiali_leaf *const leaf =
            leaves + spatiali_pick(spatiali_scramble(i), count - 1); /* the last may be a scrap */
        const float *const lower = leaf->bounds.extent.lower, *const upper = leaf->bounds.extent.upper;
        const float x = upper[0] - lower[0], y = upper[1] - lower[1], z = upper[2] - lower[2];
        steps[i] = spatiali_minf(spatiali_quotient(1, spatiali_tile_at(index, leaf->tile)->steps_per_unit),
                                 SPATIAL_MAX_COORDINATE);
        solid_count +=
            SPATIALI_SOLID_ASPECT * spatiali_minf(spatiali_minf(x, y), z) > spatiali_maxf(spatiali_maxf(x, y), z);
        const float *const body_radii = spatiali_body_radii_at(index, leaf->tile * SPATIALI_LANES);
        for (uint32_t slot = 0; slot < SPATIALI_LANES; slot++)
            density.body_radius += spatiali_product(body_radii[slot], 1.0f / (SPATIALI_SAMPLED_TILES * SPATIALI_LANES));
    }
    density.step = spatiali_usual_step(steps);
    density.is_solid = solid_count >= SPATIALI_SAMPLED_TILES * 3 / 4;
    return density;
}

/* Whether a query stands among the even entities, and nothing hides many of them from it. */
SPATIALI_INLINE bool spatiali_sees_density(const spatiali_density *density, const spatiali_query *query) {
    const uint32_t hidden = density->bounds.any_layers & (~query->layers | query->layers_none);
    return density->step > 0 && !(query->tests & (SPATIALI_SURFACE | SPATIALI_CONE | SPATIALI_ABOVE)) && !hidden &&
           !query->layers_all && spatiali_contains(&density->bounds.extent, query->lower);
}

/* A trial expects this many hits for each that is wanted, and this many more. More fail less often, and leave more to
 * sort. */
#define SPATIALI_TRIAL_FACTOR 1.4f
#define SPATIALI_TRIAL_EXTRA 4
/* The radius, in steps, of the ball or the disc that each of some even entities has to itself. */
#define SPATIALI_OWN_BALL 0.276f
#define SPATIALI_OWN_DISC 0.239f

/* To within 4 percent: a third of a float's bits has a third of its exponent, and lacks two thirds of the bias. */
SPATIALI_INLINE float spatiali_rough_cube_root(float value) {
    return spatiali_float_of(spatiali_bits_of(value) / 3 + spatiali_bits_of(0.97f) / 3 * 2);
}

/* The d2 that very likely holds k entities. */
SPATIALI_INLINE float spatiali_trial_limit(const spatiali_density *density, float k) {
    const float hits = spatiali_product(SPATIALI_TRIAL_FACTOR, k) + SPATIALI_TRIAL_EXTRA;
    const float ball = SPATIALI_OWN_BALL * spatiali_rough_cube_root(hits);
    return density->step * density->step *
           (density->is_solid ? ball * ball : SPATIALI_OWN_DISC * SPATIALI_OWN_DISC * hits);
}

/* A segment is expected to meet few bodies when it is so short, or would meet so many for each that is wanted within
 * the longer way. Both ways are in steps. */
#define SPATIALI_SHORT_SEGMENT 2
#define SPATIALI_LONG_SEGMENT 24
#define SPATIALI_FEW_BODIES 1.5f

SPATIALI_INLINE bool spatiali_meets_few(const spatiali_density *density, const spatiali_query *segment, uint32_t k) {
    if (segment->length < SPATIALI_SHORT_SEGMENT * density->step) return true;
    if (segment->length >= SPATIALI_LONG_SEGMENT * density->step) return false;
    const float width = spatiali_minf(density->body_radius + segment->body_radius, density->step) / density->step;
    /* The cylinder or the strip that one step sweeps, over the ball or the disc that each entity has to itself. */
    const float per_step = density->is_solid
                               ? width * width * (0.75f / (SPATIALI_OWN_BALL * SPATIALI_OWN_BALL * SPATIALI_OWN_BALL))
                               : width * (2 / (3.1416f * SPATIALI_OWN_DISC * SPATIALI_OWN_DISC));
    return segment->length * per_step <= SPATIALI_FEW_BODIES * (float)k * density->step;
}

/* ---- The grid: what it holds, and the checks that every call on it starts with ---- */

/* Raise this with any change to what a grid or a batch stores, even one that keeps the sizes. */
#ifndef SPATIALI_LAYOUT_REVISION
#define SPATIALI_LAYOUT_REVISION 6
#endif

typedef struct spatiali_settings {
    float period[3];
    bool wraps;
} spatiali_settings;

/* What is known of the entities as a whole. */
typedef struct spatiali_totals {
    uint64_t id_sum; /* distinct ids have the least possible sum only when they are 0 to count - 1 */
    uint32_t count;
    uint32_t columns; /* those that some entity has needed since the last build */
    bool is_flat[3];  /* whether all have had the same coordinate on an axis */
    float flat_at[3];
} spatiali_totals;

/* How much of the memory for tiles and nodes is taken. */
typedef struct spatiali_usage {
    uint32_t tile_count; /* none of which is empty */
    uint32_t node_count;
    uint32_t patch_count; /* tiles patched into or out of the BVH since it was built */
    float looseness;      /* of the blocks, added up over the bulk updates since the grid was last sorted */
} spatiali_usage;

/* Nothing that shapes the structure depends on spare capacity, so a copy behaves as its source does. */
struct spatial_grid {
    uint32_t layout_tag; /* first in every release */
    spatial_backend backend;
    uint64_t revision; /* rises with each change, which tells a plan that it is stale */
    spatiali_index index;
    spatiali_settings settings;
    spatiali_totals totals;
    spatiali_id_map ids;
    spatiali_usage usage;
    spatiali_density density;
    spatiali_memory memory;
    spatiali_pages tiles, columns[SPATIALI_COLUMN_COUNT]; /* behind the index's pointers, with `nodes` */
    spatiali_buffer nodes;
    spatiali_buffer records, leaves; /* for bulk changes, and builds of the BVH; they hold nothing between calls */
};

SPATIALI_INLINE uint32_t spatiali_grid_tag(void) {
    const uint32_t sizes = (uint32_t)(sizeof(spatiali_tile) << 12 ^ sizeof(spatiali_node) << 6 ^ sizeof(spatial_grid));
    return spatiali_scramble(sizes) + SPATIALI_LAYOUT_REVISION;
}

SPATIALI_INLINE spatial_status spatiali_check_grid(const spatial_grid *grid) {
    if (!grid) return SPATIAL_ERROR_ARGUMENT;
    return grid->layout_tag == spatiali_grid_tag() ? SPATIAL_OK : SPATIAL_ERROR_LAYOUT;
}

SPATIALI_INLINE bool spatiali_ids_are_rows(const spatiali_totals *totals) {
    return totals->id_sum * 2 + totals->count == (uint64_t)totals->count * totals->count;
}

/* For the calls that take the id of an entity that must be there. */
SPATIALI_INLINE spatial_status spatiali_find(const spatial_grid *grid, spatial_id id, uint32_t *place) {
    const spatial_status status = spatiali_check_grid(grid);
    if (status < 0) return status;
    if (id == SPATIAL_NONE) return SPATIAL_ERROR_ARGUMENT;
    *place = spatiali_place_of(&grid->ids, id);
    return *place == SPATIAL_NONE ? SPATIAL_ERROR_UNKNOWN_ID : SPATIAL_OK;
}

/* Visits every entity: start with `*place` at SPATIAL_NONE, and stop when the id is. */
SPATIALI_INLINE spatial_id spatiali_next_entity(const spatial_grid *grid, uint32_t *place) {
    for (++*place; *place / SPATIALI_TILE_SLOTS < grid->usage.tile_count;
         *place = (*place | (SPATIALI_LANES - 1)) + 1) {
        const spatiali_tile *const tile = spatiali_tile_at(&grid->index, *place / SPATIALI_TILE_SLOTS);
        const uint32_t lane = *place / SPATIALI_LANES % SPATIALI_LANES, slot = *place % SPATIALI_LANES;
        if (slot < tile->block_counts[lane]) return tile->blocks[lane].id[slot];
    }
    return SPATIAL_NONE;
}

static bool spatiali_accept_settings(const float period[3], spatiali_settings *settings) {
    bool valid = true;
    settings->wraps = false;
    for (uint32_t axis = 0; axis < 3; axis++) {
        valid &= spatiali_is_period(period[axis]);
        settings->period[axis] = fabsf(period[axis]);
        settings->wraps |= spatiali_magnitude(period[axis]) != 0;
    }
    return valid;
}

static float spatiali_wrapped(float value, float period) {
    if (period <= 0 || (value >= 0 && value < period)) return value;
    value = fmodf(value, period);
    if (value < 0) value += period;
    return value < period ? value : 0;
}

SPATIALI_APART void spatiali_wrap(const spatiali_settings *settings, float position[3]) {
    for (uint32_t axis = 0; axis < 3; axis++) position[axis] = spatiali_wrapped(position[axis], settings->period[axis]);
}

/* Checks a caller's position and brings it into the periods. */
SPATIALI_INLINE bool spatiali_accept_position(const spatiali_settings *settings, float position[3]) {
    if (!spatiali_is_position(position)) return false;
    if (settings->wraps) spatiali_wrap(settings, position);
    return true;
}

/* ---- Whole columns of the caller's values: checking and reading them ---- */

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

/* ---- Classes of size: large bodies get tiles of their own, where they widen no box of the small ones ----
 *
 * A body is ordinary unless it is larger than a block, and much larger than the bodies around it. The rest are classed
 * by their size alone. A wrong class costs speed only. */

#define SPATIALI_ORDINARY 0u
/* Bodies up to this many times the lower quartile are ordinary. More keep more worlds in one class, whose searches
 * then pay more for the largest bodies. */
#define SPATIALI_ORDINARY_FACTOR 4
#define SPATIALI_CLASS_OCTAVES 3 /* fewer make tighter boxes, and more classes for each search to look into */
/* Of one sort, which puts all that is larger still in the last. Each may leave a tile nearly empty. */
#define SPATIALI_MOST_CLASSES 4

SPATIALI_INLINE uint32_t spatiali_class_of(float size) {
    return 1 + (spatiali_magnitude(size) >> (FLT_MANT_DIG - 1)) / SPATIALI_CLASS_OCTAVES;
}

/* Above the class of every valid body, and the number of bits in a node's set. */
#define SPATIALI_CLASS_COUNT 64u

/* The value that `rank` others of a sample come before. */
static float spatiali_quantile(const float sample[SPATIALI_LANES], uint32_t rank) {
    float most = 0;
    for (uint32_t i = 0; i < SPATIALI_LANES; i++) {
        uint32_t below = 0;
        for (uint32_t j = 0; j < SPATIALI_LANES; j++) below += sample[j] < sample[i];
        if (below <= rank) most = spatiali_maxf(most, sample[i]);
    }
    return most;
}

SPATIALI_INLINE float spatiali_ordinary_among(const float sizes[SPATIALI_LANES]) {
    return SPATIALI_ORDINARY_FACTOR * spatiali_quantile(sizes, SPATIALI_LANES / 4);
}

static float spatiali_size_at(const spatiali_index *index, uint32_t place) {
    const spatiali_entity entity = spatiali_entity_at(index, place);
    return spatiali_size_of(&entity);
}

/* Whether a body would be ordinary in a tile. */
static bool spatiali_fits_tile(const spatiali_index *index, uint32_t number, float size) {
    const spatiali_tile *const tile = spatiali_tile_at(index, number);
    if (size * tile->steps_per_unit <= 1) return true;
    float sizes[SPATIALI_LANES];
    for (uint32_t i = 0, lane = 0; i < SPATIALI_LANES; i++, lane = lane + 1 < tile->lane_count ? lane + 1 : 0) {
        const uint32_t first = (number * SPATIALI_LANES + lane) * SPATIALI_LANES, count = tile->block_counts[lane];
        sizes[i] = count > 0 ? spatiali_size_at(index, first + spatiali_pick(spatiali_scramble(i), count)) : size;
    }
    return size <= spatiali_ordinary_among(sizes);
}

/* ---- Records ---- */

typedef struct spatiali_classes {
    uint32_t at[SPATIALI_MOST_CLASSES + 1]; /* the records of size_class[i] are [at[i], at[i + 1]) */
    uint32_t size_class[SPATIALI_MOST_CLASSES];
} spatiali_classes;

SPATIALI_INLINE bool spatiali_may_have_classes(uint32_t count, uint32_t columns) {
    return count > SPATIALI_TILE_SLOTS && (columns & SPATIALI_HAS_BODIES);
}

/* The most tiles that a sort of so many records fills. */
SPATIALI_INLINE uint32_t spatiali_tiles_for(uint32_t count, uint32_t columns) {
    return spatiali_divide_up(count, SPATIALI_TILE_SLOTS) +
           (spatiali_may_have_classes(count, columns) ? SPATIALI_MOST_CLASSES - 1 : 0);
}

SPATIALI_APART float spatiali_size_of_row(const spatiali_attributes *attributes, uint32_t row) {
    float half = 0;
    SPATIALI_UNROLL
    for (uint32_t column = SPATIALI_HALF_COLUMN; column < SPATIALI_COLUMN_COUNT; column++)
        half = spatiali_maxf(half, spatiali_float_of(spatiali_attribute_at(attributes, column, row)));
    return spatiali_float_of(spatiali_attribute_at(attributes, SPATIALI_RADIUS_COLUMN, row)) + half;
}

/* Even numbers, so that they are never among the odd ones that they are compared with. */
SPATIALI_INLINE uint32_t spatiali_sampled_record(uint32_t i, uint32_t count) {
    return spatiali_pick(spatiali_scramble(i + 1), count) & ~1u;
}

/* About the side of a block, where most of the records are. If one record in sixteen is picked, the nearest of those
 * is half a block away, whatever the shape of the world. */
static float spatiali_guess_step(const spatiali_record *records, uint32_t count) {
    float probes[3][SPATIALI_LANES], nearest[SPATIALI_LANES];
    for (uint32_t i = 0; i < SPATIALI_LANES; i++) {
        for (uint32_t axis = 0; axis < 3; axis++)
            probes[axis][i] = records[spatiali_sampled_record(i, count)].position[axis];
        nearest[i] = SPATIALI_FAR;
    }
    for (uint32_t first = 0; first + SPATIALI_LANES <= count; first += SPATIALI_LANES) {
        const spatiali_record picked = records[first + (spatiali_pick(spatiali_scramble(first), SPATIALI_LANES) | 1)];
        for (uint32_t i = 0; i < SPATIALI_LANES; i++) {
            const float of_xy =
                spatiali_maxf(fabsf(probes[0][i] - picked.position[0]), fabsf(probes[1][i] - picked.position[1]));
            nearest[i] = spatiali_minf(nearest[i], spatiali_maxf(of_xy, fabsf(probes[2][i] - picked.position[2])));
        }
    }
    return 2 * spatiali_quantile(nearest, SPATIALI_LANES / 2);
}

/* The first row from `row` on whose body is larger than `most`, or `end`. */
static uint32_t spatiali_first_large_row(const spatiali_attributes *attributes, uint32_t row, uint32_t end,
                                         float most) {
    const spatial_floats radii = spatiali_sizes_in(attributes, SPATIALI_RADIUS_COLUMN);
    if (!(spatiali_columns_in(attributes) & SPATIALI_HAS_BOXES))
        return spatiali_first_larger(&radii, row, end, fabsf(most));
    while (row < end && spatiali_size_of_row(attributes, row) <= most) row++;
    return row;
}

/* The size above which a record is not ordinary, or FLT_MAX if all are. */
static float spatiali_ordinary_size(const spatiali_record *records, uint32_t count,
                                    const spatiali_attributes *attributes) {
    float sizes[SPATIALI_LANES];
    for (uint32_t i = 0; i < SPATIALI_LANES; i++)
        sizes[i] = spatiali_size_of_row(attributes, spatiali_sampled_record(i, count));
    const float usual = spatiali_ordinary_among(sizes);
    const uint32_t row = spatiali_first_large_row(attributes, 0, count, usual);
    if (row == count) return FLT_MAX;
    const float ordinary = spatiali_maxf(usual, spatiali_guess_step(records, count));
    return spatiali_first_large_row(attributes, row, count, ordinary) < count ? ordinary : FLT_MAX;
}

/* A stable sort by class, of records that are still in the order of their rows. `temporary` has room for them all. */
static spatiali_classes spatiali_classify(spatiali_record *records, uint32_t count,
                                          const spatiali_attributes *attributes, spatiali_record *temporary) {
    const bool may_differ = spatiali_may_have_classes(count, spatiali_columns_in(attributes));
    const float ordinary = may_differ ? spatiali_ordinary_size(records, count, attributes) : FLT_MAX;
    spatiali_classes classes = {{0}, {SPATIALI_ORDINARY}};
    uint32_t end = count, large_count = 0;
    if (ordinary < FLT_MAX) {
        end = 0;
        for (uint32_t row = 0; row < count; row++)
            *(spatiali_size_of_row(attributes, row) <= ordinary ? records + end++ : temporary + large_count++) =
                records[row];
    }
    for (uint32_t i = 1; i < SPATIALI_MOST_CLASSES; i++) {
        const uint32_t most =
            i + 1 < SPATIALI_MOST_CLASSES ? spatiali_class_of(ordinary) + i - 1 : SPATIALI_CLASS_COUNT;
        uint32_t left = 0;
        classes.at[i] = end;
        for (uint32_t j = 0; j < large_count; j++) {
            const uint32_t own = spatiali_class_of(spatiali_size_of_row(attributes, temporary[j].row));
            if (own <= most) classes.size_class[i] = own;
            *(own <= most ? records + end++ : temporary + left++) = temporary[j];
        }
        large_count = left;
    }
    classes.at[SPATIALI_MOST_CLASSES] = end;
    return classes;
}

/* ---- The grid's memory: reserving, taking and freeing tiles and their columns, and keeping the BVH over them ---- */

#define SPATIALI_MAX_TILES ((1u << 24) - 1) /* so that a place fits 32 bits, and the highest few are never used */
#define SPATIALI_COLUMN_PAGE_BYTES (SPATIALI_TILE_SLOTS * sizeof(uint32_t))
/* The BVH is rebuilt when this fraction of the tiles has been patched: sooner keeps it shallower, and costs more. */
#define SPATIALI_PATCHED_FRACTION 16

/* Room for so many blocks: one, which is all that the smallest grids get, or those of whole tiles. */
typedef struct spatiali_room {
    uint32_t block_count;
    uint32_t columns;
} spatiali_room;

SPATIALI_INLINE spatiali_room spatiali_room_for(const spatiali_totals *totals, uint32_t tile_count, bool is_one_block) {
    const spatiali_room room = {tile_count == 1 && is_one_block ? 1 : tile_count * SPATIALI_LANES, totals->columns};
    return room;
}

SPATIALI_INLINE spatiali_room spatiali_room_in_use(const spatial_grid *grid) {
    const uint32_t tile_count = grid->usage.tile_count;
    return spatiali_room_for(&grid->totals, tile_count,
                             tile_count == 1 && spatiali_tile_at(&grid->index, 0)->lane_count == 1);
}

SPATIALI_INLINE uint64_t spatiali_tile_bytes(uint32_t block_count) {
    return block_count == 1 ? offsetof(spatiali_tile, blocks) + sizeof(spatiali_block)
                            : (uint64_t)(block_count / SPATIALI_LANES) * sizeof(spatiali_tile);
}

/* After anything that may have moved a table, or changed which columns are in use. */
SPATIALI_APART void spatiali_refresh_index(spatial_grid *grid) {
    grid->index.tiles = (void *const *)grid->tiles.table.data;
    for (uint32_t column = 0; column < SPATIALI_COLUMN_COUNT; column++) {
        grid->index.columns[column] =
            grid->totals.columns >> column & 1 ? (void *const *)grid->columns[column].table.data : NULL;
    }
    grid->index.nodes = (spatiali_node *)grid->nodes.data;
}

/* Reserves the tiles and all that goes with them. A grid's only tile may move. A build's sort uses the tiles' memory,
 * so those of its `built_blocks` lie in one piece, for which all may move. */
static void spatiali_reserve_room(spatiali_reservation *reservation, spatial_grid *grid, spatiali_room room,
                                  uint32_t built_blocks) {
    const uint64_t tile_count = room.block_count / SPATIALI_LANES, tile_bytes = spatiali_tile_bytes(room.block_count);
    const uint64_t column_bytes = (uint64_t)room.block_count * SPATIALI_LANES * sizeof(uint32_t);
    reservation->has_failed |= tile_count > SPATIALI_MAX_TILES;
    if (spatiali_tile_bytes(built_blocks) > grid->tiles.first.bytes) {
        spatiali_reserve_slab(reservation, &grid->tiles, sizeof(spatiali_tile), tile_bytes);
    } else {
        spatiali_reserve_pages(reservation, &grid->tiles, sizeof(spatiali_tile), tile_bytes);
    }
    for (uint32_t left = room.columns; left; left &= left - 1)
        spatiali_reserve_pages(reservation, grid->columns + spatiali_lowest_bit(left), SPATIALI_COLUMN_PAGE_BYTES,
                               column_bytes);
    spatiali_reserve(reservation, &grid->nodes,
                     (uint64_t)spatiali_most_nodes((uint32_t)tile_count) * sizeof(spatiali_node),
                     grid->usage.node_count * sizeof(spatiali_node));
    spatiali_reserve(reservation, &grid->leaves, tile_count > 1 ? tile_count * sizeof(spatiali_leaf) : 0, 0);
}

/* The last step of a change that can fail. */
SPATIALI_APART bool spatiali_commit_change(const spatiali_reservation *reservation, spatial_grid *grid) {
    if (!spatiali_commit(reservation)) return false;
    grid->revision++;
    if (reservation->count > 0) spatiali_refresh_index(grid);
    return true;
}

static void spatiali_build_over(spatial_grid *grid, spatiali_leaf *leaves, uint32_t count) {
    grid->usage.node_count = spatiali_build_bvh(&grid->index, leaves, count);
    grid->usage.patch_count = 0;
    grid->density = spatiali_sample_density(&grid->index, leaves, count);
}

/* For tiles that have just been filled, and whose numbers are their order. */
static void spatiali_start_bvh(spatial_grid *grid) {
    const uint32_t count = grid->usage.tile_count;
    spatiali_leaf only, *const leaves = count > 1 ? (spatiali_leaf *)grid->leaves.data : &only;
    leaves[0] = spatiali_leaf_of(&grid->index, 0);
    for (uint32_t number = 1; number < count; number++) leaves[number] = spatiali_leaf_of(&grid->index, number);
    spatiali_build_over(grid, leaves, count);
}

/* Counts a patch. False when it is time to build the BVH again instead. */
static bool spatiali_may_patch(spatial_grid *grid) {
    spatiali_usage *const usage = &grid->usage;
    return ++usage->patch_count <= usage->tile_count / SPATIALI_PATCHED_FRACTION;
}

/* Tells the BVH that a tile has been split in two, or with no `twin`, that it is empty. */
static void spatiali_replace_tile(spatial_grid *grid, uint32_t number, uint32_t twin) {
    spatiali_index *const index = &grid->index;
    const uint32_t most_nodes = spatiali_most_nodes(grid->usage.tile_count - (twin == SPATIAL_NONE));
    if (spatiali_may_patch(grid) && grid->usage.node_count <= most_nodes) {
        if (twin == SPATIAL_NONE) spatiali_remove_child(index, number | SPATIALI_TILE_BIT);
        if (twin == SPATIAL_NONE || spatiali_insert_tile(index, &grid->usage.node_count, most_nodes, twin, number))
            return;
    }
    spatiali_leaf *const leaves = (spatiali_leaf *)grid->leaves.data, *at = leaves;
    const size_t count = (size_t)(spatiali_list_leaves(index, index->root, leaves) - leaves);
    while (at->tile != number) at++;
    memmove(at + (twin == SPATIAL_NONE ? 0 : 2), at + 1, (count - 1 - (size_t)(at - leaves)) * sizeof *at);
    if (twin != SPATIAL_NONE) {
        at[0] = spatiali_leaf_of(index, number);
        at[1] = spatiali_leaf_of(index, twin);
    }
    spatiali_build_over(grid, leaves, (uint32_t)(twin == SPATIAL_NONE ? count - 1 : count + 1));
}

/* One has been reserved. */
static uint32_t spatiali_take_tile(spatial_grid *grid, uint32_t kind) {
    spatiali_tile_at(&grid->index, grid->usage.tile_count)->kind = (uint8_t)kind;
    return grid->usage.tile_count++;
}

/* For a grid whose last entity has gone. */
static void spatiali_free_all_tiles(spatial_grid *grid) {
    memset(&grid->usage, 0, sizeof grid->usage);
    memset(&grid->totals, 0, sizeof grid->totals);
    grid->density.step = 0;
    grid->index.root = SPATIAL_NONE;
    spatiali_refresh_index(grid);
}

/* The two indexes have the same columns. */
static void spatiali_copy_tile(const spatiali_index *to, uint32_t to_number, const spatiali_index *from,
                               uint32_t number) {
    const spatiali_tile *const tile = spatiali_tile_at(from, number);
    const size_t column_bytes = (size_t)tile->lane_count * SPATIALI_LANES * sizeof(uint32_t);
    memcpy(to->tiles[to_number], tile, offsetof(spatiali_tile, blocks) + tile->lane_count * sizeof(spatiali_block));
    for (uint32_t column = 0; column < SPATIALI_COLUMN_COUNT; column++) {
        if (to->columns[column] && from->columns[column])
            memcpy(to->columns[column][to_number], from->columns[column][number], column_bytes);
    }
}

/* For a tile that the BVH is done with. The last takes its number, so that all that follows the tiles follows what the
 * grid holds now. */
static void spatiali_free_tile(spatial_grid *grid, uint32_t number) {
    spatiali_index *const index = &grid->index;
    if (number == --grid->usage.tile_count) return;
    spatiali_copy_tile(index, number, index, grid->usage.tile_count);
    const uint32_t parent = spatiali_tile_at(index, number)->parent;
    *(parent == SPATIAL_NONE ? &index->root : index->nodes[parent / SPATIALI_LANES].child + parent % SPATIALI_LANES) =
        number | SPATIALI_TILE_BIT;
    spatiali_map_tile(&grid->ids, index, number);
}

/* Fills the columns that the grid has just got room for with their defaults. */
static void spatiali_open_columns(spatial_grid *grid, uint32_t columns) {
    for (uint32_t left = columns & ~grid->totals.columns; left; left &= left - 1) {
        const uint32_t column = spatiali_lowest_bit(left), block_count = spatiali_room_in_use(grid).block_count;
        for (uint32_t block = 0; block < block_count; block++) {
            uint32_t *const page = (uint32_t *)spatiali_page(grid->columns + column, block / SPATIALI_LANES);
            memcpy(page + (size_t)(block % SPATIALI_LANES) * SPATIALI_LANES,
                   spatiali_column_at(&grid->index, column, block), SPATIALI_LANES * sizeof *page);
        }
        grid->totals.columns |= 1u << column;
        spatiali_refresh_index(grid);
    }
}

/* Clearing a word of the id map costs about this fraction of finding one entity's entry in it. */
#define SPATIALI_CLEARING_FRACTION 32

/* In time that follows the entities, not the most that there ever were. */
static void spatiali_forget_all_ids(spatial_grid *grid) {
    if (spatiali_id_map_words(&grid->ids) / SPATIALI_CLEARING_FRACTION < grid->totals.count) {
        spatiali_clear_ids(&grid->ids);
        return;
    }
    uint32_t place = SPATIAL_NONE;
    for (spatial_id id; (id = spatiali_next_entity(grid, &place)) != SPATIAL_NONE;) spatiali_forget_id(&grid->ids, id);
}

/* For a grid that has just got new contents. From then on, only an arrival can leave the plane. */
static void spatiali_note_flat_axes(spatial_grid *grid) {
    const spatiali_extent extent = spatiali_child_bounds(&grid->index, grid->index.root).extent;
    for (uint32_t axis = 0; axis < 3; axis++) {
        grid->totals.is_flat[axis] = extent.lower[axis] >= extent.upper[axis];
        grid->totals.flat_at[axis] = extent.lower[axis];
    }
}

/* ---- Creating and destroying a grid, and what it tells of itself ---- */

SPATIAL_API spatial_status spatial_create(const spatial_desc *desc, spatial_grid **grid) {
    if (!grid) return SPATIAL_ERROR_ARGUMENT;
    *grid = NULL;
    spatial_desc defaults;
    memset(&defaults, 0, sizeof defaults);
    if (!desc) desc = &defaults;

    spatial_grid fresh;
    memset(&fresh, 0, sizeof fresh);
    if (!spatiali_accept_settings(desc->period, &fresh.settings) || desc->reserved_first != 0 ||
        !spatiali_is_allocator(&desc->allocator) || !spatiali_is_zeroed(desc->reserved, sizeof desc->reserved) ||
        desc->backend < SPATIAL_BACKEND_AUTO || desc->backend > SPATIAL_BACKEND_AVX512) {
        return SPATIAL_ERROR_ARGUMENT;
    }
    const spatial_backend best = spatiali_best_backend();
    if (desc->backend > best) return SPATIAL_ERROR_UNSUPPORTED;
    fresh.layout_tag = spatiali_grid_tag();
    fresh.index.root = SPATIAL_NONE;
    fresh.backend = desc->backend == SPATIAL_BACKEND_AUTO ? best : desc->backend;
    fresh.memory.allocator = desc->allocator;
    fresh.memory.held_bytes = sizeof fresh;

    *grid = (spatial_grid *)spatiali_allocate(&desc->allocator, sizeof fresh);
    if (!*grid) return SPATIAL_ERROR_MEMORY;
    **grid = fresh;
    return SPATIAL_OK;
}

SPATIAL_API void spatial_destroy(spatial_grid *grid) {
    if (spatiali_check_grid(grid) < 0) return;
    spatiali_memory memory = grid->memory;
    spatiali_release_pages(&memory, &grid->tiles);
    for (uint32_t column = 0; column < SPATIALI_COLUMN_COUNT; column++)
        spatiali_release_pages(&memory, grid->columns + column);
    spatiali_release_buffer(&memory, &grid->nodes);
    spatiali_release_buffer(&memory, &grid->records);
    spatiali_release_buffer(&memory, &grid->leaves);
    spatiali_release_ids(&grid->ids, &memory);
    spatiali_spoil_tag(&grid->layout_tag);
    spatiali_release(&memory.allocator, grid, sizeof *grid);
}

SPATIAL_API void spatial_reset(spatial_grid *grid) {
    if (spatiali_check_grid(grid) < 0) return;
    grid->revision++;
    spatiali_forget_all_ids(grid);
    spatiali_free_all_tiles(grid);
}

SPATIAL_API spatial_status spatial_rebind(spatial_grid *grid, const spatial_allocator *allocator) {
    spatial_status status = spatiali_check_grid(grid);
    if (status == SPATIAL_OK) status = spatiali_rebind(&grid->memory, allocator);
    if (status < 0) return status;
    const spatial_backend best = spatiali_best_backend(); /* this build may have fewer than the last */
    if (grid->backend > best) grid->backend = best;
    return SPATIAL_OK;
}

SPATIAL_API uint32_t spatial_count(const spatial_grid *grid) {
    return spatiali_check_grid(grid) < 0 ? 0 : grid->totals.count;
}

SPATIAL_API spatial_backend spatial_get_backend(const spatial_grid *grid) {
    return spatiali_check_grid(grid) < 0 ? (spatial_backend)SPATIAL_BACKEND_SCALAR : grid->backend;
}

/* Zeroed after a refusal. */
static spatial_status spatiali_get(const spatial_grid *grid, spatial_id id, spatiali_entity *entity) {
    uint32_t place = 0;
    const spatial_status status = spatiali_find(grid, id, &place);
    memset(entity, 0, sizeof *entity);
    if (status == SPATIAL_OK) *entity = spatiali_entity_at(&grid->index, place);
    return status;
}

SPATIAL_API spatial_status spatial_get(const spatial_grid *grid, spatial_id id, spatial_entity *entity) {
    if (!entity) return SPATIAL_ERROR_ARGUMENT;
    spatiali_entity own;
    const spatial_status status = spatiali_get(grid, id, &own);
    memcpy(entity->position, own.position, sizeof own.position);
    entity->body_radius = own.body_radius;
    entity->layers = own.layers;
    return status;
}

SPATIAL_API spatial_status spatial_get_half_size(const spatial_grid *grid, spatial_id id, float half_size[3]) {
    if (!half_size) return SPATIAL_ERROR_ARGUMENT;
    spatiali_entity own;
    const spatial_status status = spatiali_get(grid, id, &own);
    memcpy(half_size, own.half_size, sizeof own.half_size);
    return status;
}

SPATIAL_API spatial_status spatial_get_statistics(const spatial_grid *grid, spatial_statistics *statistics) {
    if (!statistics) return SPATIAL_ERROR_ARGUMENT;
    memset(statistics, 0, sizeof *statistics);
    const spatial_status status = spatiali_check_grid(grid);
    if (status < 0) return status;
    statistics->memory_bytes = grid->memory.held_bytes;
    /* A cell is a block, or a run of blocks on one spot. */
    spatiali_extent previous = spatiali_empty_lane.extent;
    for (uint32_t block = 0, population = 0; block < grid->usage.tile_count * SPATIALI_LANES; block++) {
        const spatiali_tile *const tile = spatiali_tile_at(&grid->index, block / SPATIALI_LANES);
        const uint32_t count = tile->block_counts[block % SPATIALI_LANES];
        if (count == 0) continue;
        const spatiali_extent own = spatiali_get_lane(&tile->boxes, block % SPATIALI_LANES).extent;
        spatiali_merge_extent(&previous, &own);
        const bool is_new = spatiali_girth(&previous) > 0;
        population = is_new ? count : population + count;
        statistics->cells_in_use += is_new;
        statistics->fullest_cell = spatiali_maxu(statistics->fullest_cell, population);
        previous = own;
    }
    return SPATIAL_OK;
}

/* ---- The validator, for tests: define SPATIALI_VALIDATOR before the implementation ----
 *
 * Each function returns the first invariant that it finds broken, or null. */

#ifdef SPATIALI_VALIDATOR

typedef struct spatiali_seen {
    uint64_t id_sum;
    uint32_t entities, hashed, tiles;
} spatiali_seen;

static const char *spatiali_validate_slot(const spatial_grid *grid, uint32_t place, spatiali_seen *seen) {
    const spatiali_tile *const tile = spatiali_tile_of(&grid->index, place);
    const uint32_t lane = place / SPATIALI_LANES % SPATIALI_LANES;
    const spatial_id id = spatiali_id_at(&grid->index, place);
    const spatiali_entity entity = spatiali_entity_at(&grid->index, place);
    if (!spatiali_is_body_radius(entity.body_radius)) return "a slot has an invalid body radius";
    if (!spatiali_is_half_size(entity.half_size)) return "a slot has an invalid half size";
    if (place % SPATIALI_LANES >= tile->block_counts[lane]) {
        const bool is_far = spatiali_contains(&spatiali_empty_lane.extent, entity.position);
        return id == SPATIAL_NONE && is_far ? NULL : "a slot past a block's count is not empty";
    }
    if (id == SPATIAL_NONE || !spatiali_is_position(entity.position)) return "a block has a hole among its entities";
    if (spatiali_place_of(&grid->ids, id) != place) return "the id map does not lead to an entity";
    const spatiali_bounds own = spatiali_bounds_of(id, &entity), block = spatiali_get_lane(&tile->boxes, lane);
    if (!spatiali_covers(&block, &own)) return "a block's bounds do not cover an entity";
    for (uint32_t axis = 0; axis < 3; axis++) {
        if (grid->totals.is_flat[axis] && fabsf(entity.position[axis] - grid->totals.flat_at[axis]) > 0) {
            return "an entity is off the plane of a flat grid";
        }
    }
    seen->entities++;
    seen->id_sum += id;
    seen->hashed += id >= grid->ids.direct_count;
    return NULL;
}

static const char *spatiali_validate_empty_lane(const spatiali_boxes *boxes, uint32_t lane) {
    const spatiali_bounds bounds = spatiali_get_lane(boxes, lane);
    return spatiali_covers(&spatiali_empty_lane, &bounds) ? NULL : "an empty lane has bounds";
}

static const char *spatiali_validate_tile(const spatial_grid *grid, uint32_t number, spatiali_seen *seen) {
    const spatiali_tile *const tile = spatiali_tile_at(&grid->index, number);
    const uint32_t before = seen->entities;
    const char *fault = NULL;
    for (uint32_t lane = 0; lane < SPATIALI_LANES && !fault; lane++) {
        const spatiali_extent extent = spatiali_get_lane(&tile->boxes, lane).extent;
        if (tile->block_counts[lane] == 0) {
            fault = spatiali_validate_empty_lane(&tile->boxes, lane);
        } else if (lane >= tile->lane_count || tile->block_counts[lane] > SPATIALI_LANES) {
            fault = "a block's count is out of range";
        } else if (!spatiali_encloses(&tile->extent, &extent)) {
            fault = "a tile's extent does not cover a block";
        }
        for (uint32_t slot = 0; lane < tile->lane_count && slot < SPATIALI_LANES && !fault; slot++) {
            fault = spatiali_validate_slot(grid, (number * SPATIALI_LANES + lane) * SPATIALI_LANES + slot, seen);
        }
    }
    seen->tiles++;
    if (fault) return fault;
    return tile->count > 0 && tile->count == seen->entities - before ? NULL : "a tile's count is wrong";
}

static const char *spatiali_validate_child(const spatial_grid *grid, uint32_t child, uint32_t parent,
                                           uint32_t most_height, spatiali_seen *seen) {
    const uint32_t number = child & ~SPATIALI_TILE_BIT;
    if (number >= (child == number ? grid->usage.node_count : grid->usage.tile_count)) return "a child is out of range";
    if (*spatiali_parent_of(&grid->index, child) != parent) return "a parent link is wrong";
    if (child != number) return spatiali_validate_tile(grid, number, seen);

    const spatiali_node *const node = grid->index.nodes + number;
    if (node->height == 0 || node->height > most_height) return "a node's height is wrong";
    if (node->lane_count == 0 || node->lane_count > SPATIALI_LANES) return "a node's count is out of range";
    for (uint32_t lane = 0; lane < SPATIALI_LANES; lane++) {
        const char *const fault = lane < node->lane_count
                                      ? spatiali_validate_child(grid, node->child[lane], number * SPATIALI_LANES + lane,
                                                                node->height - 1, seen)
                                      : spatiali_validate_empty_lane(&node->boxes, lane);
        if (fault) return fault;
        if (lane >= node->lane_count) continue;
        const spatiali_bounds outer = spatiali_get_lane(&node->boxes, lane);
        const spatiali_bounds inner = spatiali_child_bounds(&grid->index, node->child[lane]);
        if (!spatiali_covers(&outer, &inner)) return "a node's bounds do not cover a child";
        if (spatiali_classes_in(&grid->index, node->child[lane]) & ~node->classes)
            return "a node lacks a child's class";
    }
    return NULL;
}

/* Every entity has been found through the map, so equal counts mean that it holds nothing else. */
static const char *spatiali_validate_ids(const spatiali_id_map *map, const spatiali_seen *seen) {
    uint32_t direct = 0, hashed = 0;
    for (spatial_id id = 0; id < map->direct_count; id++) direct += *spatiali_direct_entry(map, id) != SPATIAL_NONE;
    for (uint32_t number = 0; map->shards.data && number < SPATIALI_SHARDS; number++) {
        const spatiali_shard *const shard = spatiali_shard_at(map, number);
        uint32_t count = 0;
        for (uint32_t i = 0; i < shard->bucket_count; i++) count += shard->buckets[i].id != SPATIAL_NONE;
        if (count != shard->count) return "a shard's count is wrong";
        hashed += count;
    }
    const bool agrees = hashed == map->hashed_count && hashed == seen->hashed && direct + hashed == seen->entities;
    return agrees ? NULL : "the id map holds an id that no entity has";
}

static const char *spatiali_validate(const spatial_grid *grid) {
    const spatiali_usage *const usage = &grid->usage;
    spatiali_seen seen = {0, 0, 0, 0};
    if (spatiali_check_grid(grid) < 0) return "this is not a grid of this build";
    if (grid->index.root != SPATIAL_NONE) {
        const char *const fault =
            spatiali_validate_child(grid, grid->index.root, SPATIAL_NONE, SPATIALI_MAX_DEPTH, &seen);
        if (fault) return fault;
    }
    if (seen.entities != grid->totals.count || seen.id_sum != grid->totals.id_sum) return "the totals are wrong";
    if (seen.tiles != usage->tile_count) return "a tile is not in the BVH";
    if (usage->node_count > spatiali_most_nodes(usage->tile_count)) return "there are more nodes than were reserved";
    return spatiali_validate_ids(&grid->ids, &seen);
}

#endif

/* ---- Staging: entities that have been taken out of their tiles, or are not yet in one, on their way to a sort ---- */

typedef struct spatiali_staging {
    spatiali_record *records;
    spatial_id *id;
    uint32_t *column[SPATIALI_COLUMN_COUNT]; /* null for those that the grid does not have */
    uint32_t count;
} spatiali_staging;

SPATIALI_INLINE uint64_t spatiali_staging_bytes(uint32_t capacity, uint32_t columns) {
    return capacity * (sizeof(spatiali_record) + ((uint64_t)1 + spatiali_count_bits(columns)) * sizeof(uint32_t));
}

/* An empty one, whose words follow its records. */
static spatiali_staging spatiali_staging_in(void *memory, uint32_t capacity, uint32_t columns) {
    spatiali_staging staging = {(spatiali_record *)memory, NULL, {NULL}, 0};
    uint32_t *words = staging.id = (spatial_id *)(staging.records + capacity);
    for (; columns; columns &= columns - 1) staging.column[spatiali_lowest_bit(columns)] = words += capacity;
    return staging;
}

/* Room on the stack for a tile's entities and one more. */
#define SPATIALI_STAGED_TILE (SPATIALI_TILE_SLOTS + 1)
typedef struct spatiali_staging_room {
    spatiali_record records[SPATIALI_STAGED_TILE];
    uint32_t words[(1 + SPATIALI_COLUMN_COUNT) * SPATIALI_STAGED_TILE];
} spatiali_staging_room;

static spatiali_attributes spatiali_staged_attributes(const spatiali_staging *staging) {
    spatiali_attributes attributes = {{staging->id, 0}, {{NULL, 0}}};
    for (uint32_t column = 0; column < SPATIALI_COLUMN_COUNT; column++)
        attributes.column[column].data = staging->column[column];
    return attributes;
}

static void spatiali_stage(spatiali_staging *staging, spatial_id id, const spatiali_entity *entity) {
    const uint32_t row = staging->count++;
    const spatiali_record record = {{entity->position[0], entity->position[1], entity->position[2]}, row};
    staging->records[row] = record;
    staging->id[row] = id;
    for (uint32_t column = 0; column < SPATIALI_COLUMN_COUNT; column++) {
        if (staging->column[column]) staging->column[column][row] = spatiali_get_word(entity, column);
    }
}

/* Appends a tile's entities, and leaves the tile as it is. */
static void spatiali_stage_tile(spatiali_staging *staging, const spatiali_index *index, uint32_t number) {
    const spatiali_tile *const tile = spatiali_tile_at(index, number);
    const spatiali_staging to = *staging;
    uint32_t row = to.count;
    for (uint32_t lane = 0; lane < tile->lane_count; lane++) {
        const spatiali_block *const block = tile->blocks + lane;
        const uint32_t count = tile->block_counts[lane];
        for (uint32_t column = 0; column < SPATIALI_COLUMN_COUNT; column++) {
            const void *const words =
                to.column[column] ? spatiali_column_at(index, column, number * SPATIALI_LANES + lane) : NULL;
            for (uint32_t slot = 0; words && slot < count; slot++)
                to.column[column][row + slot] = spatiali_word_at(words, 0, slot);
        }
        for (size_t slot = 0; slot < count; slot++, row++) {
            const spatiali_record record = {
                {block->position[0][slot], block->position[1][slot], block->position[2][slot]}, row};
            to.records[row] = record;
            to.id[row] = block->id[slot];
        }
    }
    staging->count = row;
}

/* ---- Sorting a tile again, with room to spare in each block, and splitting one that is too full for that ---- */

/* Entities in a block after a sort, while the tile has blocks enough. More scan quicker, and take fewer arrivals. */
#define SPATIALI_RESORTED_BLOCK 13
/* A tile of this many is split when an arrival has it sorted. More save memory, and leave too little room. */
#define SPATIALI_SPLIT_COUNT 216
/* A split falls on one of this many equal shares: the middle, or the rim of a dense core. */
#define SPATIALI_SPLIT_LEAVES 8
SPATIALI_STATIC_ASSERT(a_full_tile_is_split, SPATIALI_SPLIT_COUNT < SPATIALI_TILE_SLOTS);

SPATIALI_APART void spatiali_reload(spatial_grid *grid, uint32_t number, const spatiali_staging *staging,
                                    uint32_t begin, uint32_t end) {
    const spatiali_attributes attributes = spatiali_staged_attributes(staging);
    const uint32_t count = end - begin;
    SPATIAL_ASSERT(count > 0);
    /* The smallest grids have room for one block only. */
    const uint32_t lanes =
        count <= SPATIALI_LANES ? 1 : spatiali_minu(spatiali_divide_up(count, SPATIALI_RESORTED_BLOCK), SPATIALI_LANES);
    const uint32_t per_block = spatiali_divide_up(count, lanes);
    SPATIAL_ASSERT(per_block > 0);
    spatiali_partition_tile(grid->backend, staging->records + begin, count, per_block);
    spatiali_fill_tile(&grid->index, grid->backend, number, staging->records + begin, count, per_block, &attributes);
    spatiali_map_tile(&grid->ids, &grid->index, number);
}

SPATIALI_APART uint32_t spatiali_split_records(spatial_backend backend, spatiali_record *records, uint32_t count) {
    SPATIALI_ALIGNED spatiali_tile_sort_room room;
    const spatiali_sorter sorter = {backend, &room, NULL, NULL};
    const spatiali_range range = spatiali_whole_range(records, count);
    spatiali_cuts cuts;
    spatiali_cut(&sorter, &range, spatiali_divide_up(count, SPATIALI_SPLIT_LEAVES), 2, &cuts);
    return cuts.at[1];
}

/* `newcomer` may be null. With `may_split`, room has been made for that. */
SPATIALI_APART void spatiali_resort(spatial_grid *grid, uint32_t number, spatial_id id, const spatiali_entity *newcomer,
                                    bool may_split) {
    spatiali_tile *const tile = spatiali_tile_at(&grid->index, number);
    SPATIALI_ALIGNED spatiali_staging_room room;
    spatiali_staging staging = spatiali_staging_in(&room, SPATIALI_STAGED_TILE, grid->totals.columns);
    const float least_girth = tile->least_girth;
    spatiali_stage_tile(&staging, &grid->index, number);
    if (newcomer) spatiali_stage(&staging, id, newcomer);
    const bool splits = may_split && staging.count > SPATIALI_SPLIT_COUNT;
    const uint32_t cut = splits ? spatiali_split_records(grid->backend, staging.records, staging.count) : staging.count;
    spatiali_reload(grid, number, &staging, 0, cut);
    if (!splits) {
        tile->least_girth = spatiali_minf(tile->least_girth, least_girth);
        spatiali_refit(&grid->index, number | SPATIALI_TILE_BIT);
        return;
    }
    const uint32_t twin = spatiali_take_tile(grid, tile->kind);
    spatiali_reload(grid, twin, &staging, cut, staging.count);
    spatiali_replace_tile(grid, number, twin);
}

/* ---- Choosing the tile for an arrival ----
 *
 * It is one that holds the point. If none does, it is the near one whose growth overlaps the others least, as in an
 * R*-tree. The nearest would follow points that come line by line, right across its neighbours. */

/* The choice is among this many tiles, whose d2 is within this factor of the nearest one's. More keep tiles from
 * overlapping, and make such an arrival slower. */
#define SPATIALI_NEAR_TILES 4
#define SPATIALI_AS_NEAR 9 /* times the largest d2, this is still finite */

typedef struct spatiali_tile_choice {
    const float *point;
    uint64_t classes; /* the bit of the one that is wanted */
    uint32_t skipped; /* as a child */
    float limit;      /* the d2 that a tile has to beat */
    uint32_t count;
    struct {
        uint32_t child;
        float d2;
    } nearest[SPATIALI_NEAR_TILES];
} spatiali_tile_choice;

SPATIALI_INLINE void spatiali_offer_tile(spatiali_tile_choice *choice, uint32_t child, float d2) {
    uint32_t at = spatiali_minu(choice->count, SPATIALI_NEAR_TILES - 1);
    choice->count = at + 1;
    for (; at > 0 && d2 < choice->nearest[at - 1].d2; at--) choice->nearest[at] = choice->nearest[at - 1];
    choice->nearest[at].child = child;
    choice->nearest[at].d2 = d2;
    choice->limit = choice->nearest[0].d2 * SPATIALI_AS_NEAR;
    while (choice->nearest[choice->count - 1].d2 > choice->limit) choice->count--;
    if (choice->count == SPATIALI_NEAR_TILES) choice->limit = choice->nearest[SPATIALI_NEAR_TILES - 1].d2;
}

/* Branch and bound, which ends at the first tile that holds the point. */
static void spatiali_choose_below(const spatial_grid *grid, uint32_t number, spatiali_tile_choice *choice) {
    const spatiali_node *const node = grid->index.nodes + number;
    SPATIALI_PREFETCH(node->child);
    for (uint32_t open = spatiali_first_bits(node->lane_count); open && choice->limit > 0;) {
        float d2;
        const uint32_t lane = SPATIALI_RUN(grid->backend, nearest_lane, &node->boxes, open, choice->point, &d2);
        const uint32_t child = node->child[lane];
        if (d2 >= choice->limit) return;
        open &= ~(1u << lane);
        if (node->classes != choice->classes && !(spatiali_classes_in(&grid->index, child) & choice->classes)) continue;
        if (!(child & SPATIALI_TILE_BIT)) {
            spatiali_choose_below(grid, child, choice);
        } else if (child != choice->skipped) {
            spatiali_prefetch_head(spatiali_tile_at(&grid->index, child));
            spatiali_offer_tile(choice, child, d2);
        }
    }
}

/* The volume that two boxes share, with each side longer by a margin so that flat ones count too. */
static double spatiali_shared_volume(const spatiali_extent *a, const spatiali_extent *b, float margin) {
    double volume = 1;
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float side =
            spatiali_minf(a->upper[axis], b->upper[axis]) - spatiali_maxf(a->lower[axis], b->lower[axis]);
        volume *= (double)spatiali_maxf(side + margin, 0);
    }
    SPATIALI_UNFUSED(volume);
    return volume;
}

SPATIALI_APART uint32_t spatiali_least_overlapping(const spatiali_index *index, const spatiali_tile_choice *choice) {
    uint32_t best = 0;
    double least = DBL_MAX;
    float margin = 0;
    for (uint32_t i = 0; i < choice->count && least > 0; i++) {
        const spatiali_extent *const own = &spatiali_tile_at(index, choice->nearest[i].child)->extent;
        spatiali_extent grown = spatiali_extent_at(choice->point);
        spatiali_merge_extent(&grown, own);
        if (i == 0) margin = spatiali_product(spatiali_girth(&grown) - spatiali_girth(own), 0.5f);
        double added = 0;
        for (uint32_t j = 0; j < choice->count; j++) {
            const spatiali_extent *const other = &spatiali_tile_at(index, choice->nearest[j].child)->extent;
            if (j != i)
                added += spatiali_shared_volume(&grown, other, margin) - spatiali_shared_volume(own, other, margin);
        }
        if (added >= least) continue;
        best = i;
        least = added;
    }
    return best;
}

/* The tile of a class for a point, or SPATIAL_NONE. `skipped` may be that too. */
static uint32_t spatiali_choose_tile(const spatial_grid *grid, const float point[3], uint32_t size_class,
                                     uint32_t skipped) {
    const uint32_t root = grid->index.root;
    spatiali_tile_choice choice = {point, (uint64_t)1 << size_class, skipped | SPATIALI_TILE_BIT, FLT_MAX, 0, {{0, 0}}};
    if (root == SPATIAL_NONE || root == choice.skipped || !(spatiali_classes_in(&grid->index, root) & choice.classes))
        return SPATIAL_NONE;
    if (root & SPATIALI_TILE_BIT) return root & ~SPATIALI_TILE_BIT;
    spatiali_choose_below(grid, root, &choice);
    if (choice.count == 0) return SPATIAL_NONE;
    return choice.nearest[choice.count > 1 ? spatiali_least_overlapping(&grid->index, &choice) : 0].child &
           ~SPATIALI_TILE_BIT;
}

/* ---- Arrivals and departures of one entity ----
 *
 * It goes to the nearest block with room, in a tile of its class. Each change is charged to its tile's
 * budget, which pays for sorting the tile again. */

/* What changes cost in steps, besides the growth of a box. These make a tile notice blocks that shrink or thin out. */
#define SPATIALI_MOVE_STEPS (1.0f / 256)
#define SPATIALI_DEPARTURE_STEPS (1.0f / 16)
#define SPATIALI_MOST_ARRIVAL_STEPS 2.0f /* sorting would not bring a far stray any closer */

/* A tile whose blocks hold fewer each is sorted into fewer blocks. More keep scans, copies and snapshots shorter. */
#define SPATIALI_THIN_BLOCK 7

/* A tile with fewer entities hands them to its neighbours. More saves memory, and stretches those neighbours. */
#define SPATIALI_DRAINED 16
/* So does one with fewer than this, to those that hold less than twice as many: a world that empties keeps few tiles,
 * and the rim of a crowd keeps its own. */
#define SPATIALI_SPARSE 48
SPATIALI_STATIC_ASSERT(a_split_tile_is_not_drained,
                       SPATIALI_SPLIT_COUNT / SPATIALI_SPLIT_LEAVES - SPATIALI_SPLIT_LEAVES >= SPATIALI_DRAINED);

/* Reserves the columns, what an arrival at `home` may need, and a tile more if it is `spare`. */
static void spatiali_reserve_arrival(spatiali_reservation *reservation, spatial_grid *grid, uint32_t home,
                                     uint32_t columns, bool spare) {
    const uint32_t count = home == SPATIAL_NONE ? SPATIALI_SPLIT_COUNT : spatiali_tile_at(&grid->index, home)->count;
    const uint32_t taken = (uint32_t)(count >= SPATIALI_SPLIT_COUNT) + spare;
    if (taken == 0 && count != SPATIALI_LANES && columns == grid->totals.columns) return;
    const spatiali_room room = {grid->totals.count > 0 ? (grid->usage.tile_count + taken) * SPATIALI_LANES : 1,
                                columns};
    spatiali_reserve_room(reservation, grid, room, 0);
}

/* An axis stays flat only while every extent lies in the plane, so that no move within one can leave it. */
SPATIALI_INLINE void spatiali_note_extent(spatiali_totals *totals, const spatiali_extent *extent) {
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        totals->is_flat[axis] &=
            (extent->lower[axis] >= totals->flat_at[axis]) & (extent->upper[axis] <= totals->flat_at[axis]);
    }
}

static void spatiali_arrive(spatial_grid *grid, uint32_t number, spatial_id id, const spatiali_entity *entity,
                            bool may_split) {
    spatiali_tile *const tile = spatiali_tile_at(&grid->index, number);
    const spatiali_bounds own = spatiali_bounds_of(id, entity);
    spatiali_note_extent(&grid->totals, &own.extent);
    uint32_t open = 0; /* the blocks that are neither empty nor full */
    SPATIALI_UNROLL
    for (uint32_t lane = 0; lane < SPATIALI_LANES; lane++)
        open |= (uint32_t)(tile->block_counts[lane] % SPATIALI_LANES != 0) << lane;
    if (!open || tile->resort_budget <= 0) {
        spatiali_resort(grid, number, id, entity, may_split);
        return;
    }
    float d2;
    const uint32_t lane = SPATIALI_RUN(grid->backend, nearest_lane, &tile->boxes, open, entity->position, &d2);
    const uint32_t place = (number * SPATIALI_LANES + lane) * SPATIALI_LANES + tile->block_counts[lane]++;
    tile->count++;
    spatiali_put_entity(&grid->index, place, id, entity);
    spatiali_set_place(&grid->ids, id, place);

    spatiali_bounds bounds = spatiali_get_lane(&tile->boxes, lane);
    const float girth = spatiali_girth(&bounds.extent);
    spatiali_merge(&bounds, &own);
    spatiali_set_lane(&tile->boxes, lane, &bounds);
    const float steps = spatiali_product(spatiali_girth(&bounds.extent) - girth, tile->steps_per_unit);
    tile->resort_budget -= spatiali_minf(steps, SPATIALI_MOST_ARRIVAL_STEPS);
    spatiali_enlarge(&grid->index, tile, &own);
}

/* An arrival that has been reserved for. With no `home` it gets a tile of its own, after all others. */
static void spatiali_move_in(spatial_grid *grid, uint32_t home, uint32_t size_class, spatial_id id,
                             const spatiali_entity *entity) {
    if (home != SPATIAL_NONE) {
        spatiali_arrive(grid, home, id, entity, true);
        return;
    }
    SPATIALI_ALIGNED spatiali_staging_room room;
    spatiali_staging staging = spatiali_staging_in(&room, 1, grid->totals.columns);
    spatiali_stage(&staging, id, entity);
    home = spatiali_take_tile(grid, size_class);
    spatiali_reload(grid, home, &staging, 0, 1);
    if (grid->index.root == SPATIAL_NONE) {
        spatiali_start_bvh(grid);
    } else {
        spatiali_replace_tile(grid, spatiali_last_tile(&grid->index), home);
    }
    spatiali_note_flat_axes(grid);
}

/* Makes a block's bounds tight, and those above it if they would change much. */
static void spatiali_refit_block(spatial_grid *grid, uint32_t block) {
    spatiali_tile *const tile = spatiali_tile_at(&grid->index, block / SPATIALI_LANES);
    const spatiali_bounds before = spatiali_get_lane(&tile->boxes, block % SPATIALI_LANES);
    spatiali_measure_block(&grid->index, grid->backend, block);
    const spatiali_bounds after = spatiali_get_lane(&tile->boxes, block % SPATIALI_LANES);
    const float steps = (spatiali_girth(&before.extent) - spatiali_girth(&after.extent)) * tile->steps_per_unit;
    const bool is_alike =
        steps <= 1 && spatiali_covers_attributes(&after, &before) && spatiali_covers_attributes(&before, &after);
    if (is_alike || tile->count == 0) return;
    tile->extent = spatiali_union(&tile->boxes, tile->lane_count).extent;
    spatiali_refit(&grid->index, block / SPATIALI_LANES | SPATIALI_TILE_BIT);
}

/* The entity's own id stays in the map. */
static void spatiali_take_out(spatial_grid *grid, uint32_t place) {
    spatiali_tile *const tile = spatiali_tile_of(&grid->index, place);
    spatiali_prefetch_head(tile);
    spatiali_prefetch_block(tile->blocks + place / SPATIALI_LANES % SPATIALI_LANES);
    spatiali_vacate(&grid->index, &grid->ids, place);
    tile->resort_budget -= SPATIALI_DEPARTURE_STEPS;
    spatiali_refit_block(grid, place / SPATIALI_LANES);
}

/* Hands a tile's entities to others, for as long as those have room. */
static void spatiali_drain(spatial_grid *grid, uint32_t number) {
    const spatiali_tile *const tile = spatiali_tile_at(&grid->index, number);
    for (uint32_t lane = 0; lane < tile->lane_count; lane++) {
        while (tile->block_counts[lane] > 0) {
            const uint32_t place = (number * SPATIALI_LANES + lane) * SPATIALI_LANES + tile->block_counts[lane] - 1;
            const uint32_t most = tile->count < SPATIALI_DRAINED ? SPATIALI_SPLIT_COUNT : 2 * SPATIALI_SPARSE;
            const spatial_id id = spatiali_id_at(&grid->index, place);
            const spatiali_entity entity = spatiali_entity_at(&grid->index, place);
            const uint32_t home = spatiali_choose_tile(grid, entity.position, spatiali_class_in(tile), number);
            if (home == SPATIAL_NONE || spatiali_tile_at(&grid->index, home)->count >= most) return;
            spatiali_arrive(grid, home, id, &entity, false);
            spatiali_take_out(grid, place);
        }
    }
}

/* What a tile that has lost an entity may need. None of it allocates, but it may move any entity and any tile. */
static void spatiali_after_departure(spatial_grid *grid, uint32_t number) {
    const spatiali_tile *const tile = spatiali_tile_at(&grid->index, number);
    if (tile->count < SPATIALI_SPARSE) spatiali_drain(grid, number);
    if (grid->totals.count == 0) {
        spatiali_free_all_tiles(grid);
    } else if (tile->count == 0) {
        spatiali_replace_tile(grid, number, SPATIAL_NONE);
        spatiali_free_tile(grid, number);
    } else if (tile->resort_budget <= -SPATIALI_RESORT_STEPS / 2 ||
               tile->count < (tile->lane_count - 1) * SPATIALI_THIN_BLOCK) {
        spatiali_resort(grid, number, SPATIAL_NONE, NULL, false);
    }
}

/* To another tile, or with SPATIAL_NONE to a new one. There is room for that. */
SPATIALI_APART void spatiali_transfer(spatial_grid *grid, uint32_t place, const spatiali_entity *entity, uint32_t home,
                                      uint32_t size_class) {
    /* In this order, because an arrival may build the BVH again, which no tile in it may be empty for. */
    spatiali_move_in(grid, home, size_class, spatiali_id_at(&grid->index, place), entity);
    spatiali_take_out(grid, place);
    spatiali_after_departure(grid, place / SPATIALI_TILE_SLOTS);
}

/* ---- Changing one entity ----
 *
 * A small move only grows its block's box. Anything more is a departure and an arrival. With `may_leave` false, an
 * entity stays in its tile, and nothing takes a new one but a newcomer. */

/* ---- Moving ---- */

/* In an even grid, a tile's girth may grow by this many steps before a mover has to leave it. That spares a search to
 * those who pace to and fro at its edge. More make tiles overlap. In an uneven grid, a tile of strays could stretch
 * over a whole crowd. */
#define SPATIALI_STRETCH_STEPS 0.5f

/* The tile that an entity belongs in, now that it has moved. */
static uint32_t spatiali_tile_for_mover(const spatial_grid *grid, uint32_t from, const spatiali_entity *entity) {
    const spatiali_tile *const tile = spatiali_tile_at(&grid->index, from);
    spatiali_extent stretched = spatiali_extent_of(entity);
    if (spatiali_encloses(&tile->extent, &stretched)) return from;
    spatiali_merge_extent(&stretched, &tile->extent);
    const float step = grid->density.step;
    if (step > 0 && spatiali_girth(&stretched) - tile->least_girth < SPATIALI_STRETCH_STEPS * step) return from;
    /* A box has to leave while its centre is still inside, or its tile would follow it for ever. */
    const bool is_inside = spatiali_contains(&tile->extent, entity->position);
    const uint32_t to =
        spatiali_choose_tile(grid, entity->position, spatiali_class_in(tile), is_inside ? from : SPATIAL_NONE);
    if (!is_inside) return to;
    return to != SPATIAL_NONE && spatiali_contains(&spatiali_tile_at(&grid->index, to)->extent, entity->position)
               ? to
               : from;
}

/* Only a move to another tile can need memory. */
SPATIALI_APART spatial_status spatiali_relocate(spatial_grid *grid, spatial_id id, uint32_t place, float x, float y,
                                                float z, bool may_leave) {
    const uint32_t from = place / SPATIALI_TILE_SLOTS;
    spatiali_entity entity = spatiali_entity_at(&grid->index, place);
    entity.position[0] = x;
    entity.position[1] = y;
    entity.position[2] = z;
    const uint32_t to = may_leave ? spatiali_tile_for_mover(grid, from, &entity) : from;
    if (to == from) {
        grid->revision++;
        spatiali_take_out(grid, place);
        spatiali_arrive(grid, to, id, &entity, false);
        return SPATIAL_OK;
    }
    spatiali_reservation reservation;
    spatiali_begin_reservation(&reservation, &grid->memory);
    spatiali_reserve_arrival(&reservation, grid, to, grid->totals.columns, false);
    if (!spatiali_commit_change(&reservation, grid)) return SPATIAL_ERROR_MEMORY;
    spatiali_transfer(grid, place, &entity, to, spatiali_class_in(spatiali_tile_at(&grid->index, from)));
    return SPATIAL_OK;
}

/* `body` is the entity's extent at its new position. */
SPATIALI_INLINE spatial_status spatiali_move_body(spatial_grid *grid, spatial_id id, uint32_t place,
                                                  const float position[3], spatiali_extent body, bool may_leave) {
    spatiali_tile *const tile = spatiali_tile_of(&grid->index, place);
    const uint32_t lane = place / SPATIALI_LANES % SPATIALI_LANES, slot = place % SPATIALI_LANES;
    spatiali_extent grown;
    float growth = 0;
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float lower = tile->boxes.lower[axis][lane], upper = tile->boxes.upper[axis][lane];
        grown.lower[axis] = spatiali_minf(lower, body.lower[axis]);
        grown.upper[axis] = spatiali_maxf(upper, body.upper[axis]);
        growth += (lower - grown.lower[axis]) + (grown.upper[axis] - upper);
    }
    const float steps = spatiali_product(growth, tile->steps_per_unit);
    if (!spatiali_encloses(&tile->extent, &body) || steps > 1 || tile->resort_budget <= 0) {
        return spatiali_relocate(grid, id, place, position[0], position[1], position[2], may_leave);
    }
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        tile->boxes.lower[axis][lane] = grown.lower[axis];
        tile->boxes.upper[axis][lane] = grown.upper[axis];
        tile->blocks[lane].position[axis][slot] = position[axis];
    }
    tile->resort_budget -= steps + SPATIALI_MOVE_STEPS;
    grid->revision++;
    return SPATIAL_OK;
}

/* The extent that the entity in a place would have at a position. */
static spatiali_extent spatiali_body_at(const spatial_grid *grid, uint32_t place, const float position[3]) {
    if (!(grid->totals.columns & SPATIALI_HAS_BOXES)) return spatiali_extent_at(position);
    spatiali_entity entity = spatiali_entity_at(&grid->index, place);
    memcpy(entity.position, position, sizeof entity.position);
    return spatiali_extent_of(&entity);
}

static spatial_status spatiali_move(spatial_grid *grid, spatial_id id, uint32_t place, const float position[3],
                                    bool may_leave) {
    return spatiali_move_body(grid, id, place, position, spatiali_body_at(grid, place, position), may_leave);
}

/* ---- Resizing ---- */

/* The class that the entity in a place belongs in, if it is as given. */
static uint32_t spatiali_class_for(const spatial_grid *grid, uint32_t place, const spatiali_entity *entity) {
    const float size = spatiali_size_of(entity);
    const uint32_t present = spatiali_class_in(spatiali_tile_of(&grid->index, place)), large = spatiali_class_of(size);
    if (present == large || grid->totals.count <= SPATIALI_TILE_SLOTS) return present;
    const uint32_t host = present == SPATIALI_ORDINARY
                              ? place / SPATIALI_TILE_SLOTS
                              : spatiali_choose_tile(grid, entity->position, SPATIALI_ORDINARY, SPATIAL_NONE);
    return host != SPATIAL_NONE && spatiali_fits_tile(&grid->index, host, size) ? SPATIALI_ORDINARY : large;
}

/* The first entity that has an attribute gives the grid its column. */
static spatial_status spatiali_set_attributes(spatial_grid *grid, uint32_t place, const spatiali_entity *entity,
                                              bool may_leave) {
    const uint32_t present = spatiali_class_in(spatiali_tile_of(&grid->index, place));
    const uint32_t size_class = may_leave ? spatiali_class_for(grid, place, entity) : present;
    const uint32_t home =
        size_class != present ? spatiali_choose_tile(grid, entity->position, size_class, SPATIAL_NONE) : SPATIAL_NONE;
    spatiali_room room = spatiali_room_in_use(grid);
    room.columns |= spatiali_columns_of(entity);
    spatiali_reservation reservation;
    spatiali_begin_reservation(&reservation, &grid->memory);
    if (size_class != present) {
        spatiali_reserve_arrival(&reservation, grid, home, room.columns, false);
    } else if (room.columns != grid->totals.columns) {
        spatiali_reserve_room(&reservation, grid, room, 0);
    }
    if (!spatiali_commit_change(&reservation, grid)) return SPATIAL_ERROR_MEMORY;
    spatiali_open_columns(grid, room.columns);
    if (size_class != present) {
        spatiali_transfer(grid, place, entity, home, size_class);
        return SPATIAL_OK;
    }
    const spatial_id id = spatiali_id_at(&grid->index, place);
    const spatiali_bounds bounds = spatiali_bounds_of(id, entity);
    spatiali_put_entity(&grid->index, place, id, entity);
    spatiali_note_extent(&grid->totals, &bounds.extent);
    spatiali_refit_block(grid, place / SPATIALI_LANES);
    spatiali_enlarge(&grid->index, spatiali_tile_of(&grid->index, place), &bounds);
    return SPATIAL_OK;
}

/* ---- Adding ---- */

/* A body that was ordinary stops being so as small ones crowd in around it. So each newcomer looks at the largest of
 * its block. There is room for a tile more. */
static void spatiali_evict_largest(spatial_grid *grid, uint32_t block) {
    const uint32_t first = block * SPATIALI_LANES,
                   count = spatiali_tile_of(&grid->index, first)->block_counts[block % SPATIALI_LANES];
    const float *const body_radii = spatiali_body_radii_at(&grid->index, block);
    uint32_t largest = first;
    float most = 0;
    for (uint32_t slot = 0; slot < count; slot++) {
        const float size =
            grid->totals.columns & SPATIALI_HAS_BOXES ? spatiali_size_at(&grid->index, first + slot) : body_radii[slot];
        largest = size > most ? first + slot : largest;
        most = spatiali_maxf(most, size);
    }
    if (spatiali_fits_tile(&grid->index, block / SPATIALI_LANES, most)) return;
    const spatiali_entity entity = spatiali_entity_at(&grid->index, largest);
    const uint32_t size_class = spatiali_class_of(most);
    spatiali_transfer(grid, largest, &entity, spatiali_choose_tile(grid, entity.position, size_class, SPATIAL_NONE),
                      size_class);
}

static spatial_status spatiali_insert(spatial_grid *grid, spatial_id id, const float position[3], bool may_leave) {
    if (grid->totals.count == SPATIAL_MAX_COUNT) return SPATIAL_ERROR_LIMIT;
    const spatiali_entity entity = spatiali_new_entity(position);
    const uint32_t home = spatiali_choose_tile(grid, position, SPATIALI_ORDINARY, SPATIAL_NONE);
    const bool may_evict = may_leave && spatiali_may_have_classes(grid->totals.count, grid->totals.columns);
    spatiali_reservation reservation;
    spatiali_begin_reservation(&reservation, &grid->memory);
    spatiali_reserve_id(&reservation, &grid->ids, id, grid->totals.count + 1);
    spatiali_reserve_arrival(&reservation, grid, home, grid->totals.columns, may_evict);
    if (!spatiali_commit_change(&reservation, grid)) return SPATIAL_ERROR_MEMORY;
    spatiali_move_in(grid, home, SPATIALI_ORDINARY, id, &entity);
    grid->totals.count++;
    grid->totals.id_sum += id;
    if (may_evict) spatiali_evict_largest(grid, spatiali_place_of(&grid->ids, id) / SPATIALI_LANES);
    return SPATIAL_OK;
}

/* ---- The public calls ---- */

SPATIALI_INLINE spatial_status spatiali_check_change(const spatial_grid *grid, spatial_id id, float position[3]) {
    const spatial_status status = spatiali_check_grid(grid);
    if (status < 0) return status;
    if (id == SPATIAL_NONE) return SPATIAL_ERROR_ARGUMENT;
    return spatiali_accept_position(&grid->settings, position) ? SPATIAL_OK : SPATIAL_ERROR_POSITION;
}

SPATIAL_API spatial_status spatial_add(spatial_grid *grid, spatial_id id, float x, float y, float z) {
    float position[3] = {x, y, z};
    const spatial_status status = spatiali_check_change(grid, id, position);
    if (status < 0) return status;
    if (spatiali_place_of(&grid->ids, id) != SPATIAL_NONE) return SPATIAL_ERROR_DUPLICATE_ID;
    return spatiali_insert(grid, id, position, true);
}

SPATIALI_APART spatial_status spatiali_move_or_add(spatial_grid *grid, spatial_id id, float x, float y, float z,
                                                   bool may_add) {
    float position[3] = {x, y, z};
    const spatial_status status = spatiali_check_change(grid, id, position);
    if (status < 0) return status;
    const uint32_t place = spatiali_place_of(&grid->ids, id);
    if (place != SPATIAL_NONE) return spatiali_move(grid, id, place, position, true);
    return may_add ? spatiali_insert(grid, id, position, true) : (spatial_status)SPATIAL_ERROR_UNKNOWN_ID;
}

/* The usual case needs no stack frame, which lets the CPU overlap the cache misses of more calls. */
SPATIALI_APART spatial_status spatiali_update(spatial_grid *grid, spatial_id id, float x, float y, float z,
                                              bool may_add) {
    const float position[3] = {x, y, z};
    if (spatiali_check_grid(grid) == SPATIAL_OK && id < grid->ids.direct_count && !grid->settings.wraps &&
        !(grid->totals.columns & SPATIALI_HAS_BOXES) && spatiali_is_position(position)) {
        const uint32_t place = *spatiali_direct_entry(&grid->ids, id);
        if (place != SPATIAL_NONE)
            return spatiali_move_body(grid, id, place, position, spatiali_extent_at(position), true);
    }
    return spatiali_move_or_add(grid, id, x, y, z, may_add);
}

SPATIAL_API spatial_status spatial_update(spatial_grid *grid, spatial_id id, float x, float y, float z) {
    return spatiali_update(grid, id, x, y, z, true);
}

SPATIAL_API spatial_status spatial_move(spatial_grid *grid, spatial_id id, float x, float y, float z) {
    return spatiali_update(grid, id, x, y, z, false);
}

SPATIAL_API spatial_status spatial_remove(spatial_grid *grid, spatial_id id) {
    uint32_t place = 0;
    const spatial_status status = spatiali_find(grid, id, &place);
    if (status < 0) return status;
    grid->revision++;
    spatiali_forget_id(&grid->ids, id);
    grid->totals.count--;
    grid->totals.id_sum -= id;
    spatiali_take_out(grid, place);
    spatiali_after_departure(grid, place / SPATIALI_TILE_SLOTS);
    return SPATIAL_OK;
}

/* Replaces `count` attributes, from one column on, if they are valid. */
static spatial_status spatiali_set_words(spatial_grid *grid, spatial_id id, uint32_t column, const void *words,
                                         uint32_t count, bool is_valid) {
    uint32_t place = 0;
    const spatial_status status = spatiali_find(grid, id, &place);
    if (status < 0) return status;
    if (!is_valid) return SPATIAL_ERROR_RADIUS;
    spatiali_entity entity = spatiali_entity_at(&grid->index, place);
    for (uint32_t i = 0; i < count; i++) spatiali_set_word(&entity, column + i, spatiali_word_at(words, 0, i));
    return spatiali_set_attributes(grid, place, &entity, column != SPATIALI_LAYERS_COLUMN);
}

SPATIAL_API spatial_status spatial_set_body_radius(spatial_grid *grid, spatial_id id, float body_radius) {
    return spatiali_set_words(grid, id, SPATIALI_RADIUS_COLUMN, &body_radius, 1, spatiali_is_body_radius(body_radius));
}

SPATIAL_API spatial_status spatial_set_half_size(spatial_grid *grid, spatial_id id, float x, float y, float z) {
    const float half_size[3] = {x, y, z};
    return spatiali_set_words(grid, id, SPATIALI_HALF_COLUMN, half_size, 3, spatiali_is_half_size(half_size));
}

SPATIAL_API spatial_status spatial_set_layers(spatial_grid *grid, spatial_id id, uint32_t layers) {
    return spatiali_set_words(grid, id, SPATIALI_LAYERS_COLUMN, &layers, 1, true);
}

/* ---- Checking the rows of a bulk change ----
 *
 * Each check looks only at the rows before the first bad one so far, so the verdict names the first of all. */

typedef struct spatiali_verdict {
    spatial_status status;
    uint32_t row;           /* the first bad one, or the count */
    spatiali_totals totals; /* of the rows */
} spatiali_verdict;

SPATIALI_INLINE spatial_uints spatiali_as_words(spatial_floats floats) {
    const spatial_uints words = {(const uint32_t *)(const void *)floats.data, floats.stride}; /* read by memcpy */
    return words;
}

static spatiali_attributes spatiali_attributes_of(const spatial_entities *entities) {
    spatiali_attributes attributes = {entities->id, {spatiali_as_words(entities->body_radius), entities->layers}};
    for (uint32_t axis = 0; axis < 3; axis++)
        attributes.column[SPATIALI_HALF_COLUMN + axis] =
            spatiali_as_words(spatiali_axis_of(&entities->half_size, axis));
    return attributes;
}

/* The columns that the rows replace: a view of half sizes gives 0 for its null axes. */
SPATIALI_INLINE uint32_t spatiali_given_columns(const spatiali_attributes *attributes) {
    const uint32_t columns = spatiali_columns_in(attributes);
    return columns & SPATIALI_HAS_BOXES ? columns | SPATIALI_HAS_BOXES : columns;
}

SPATIALI_INLINE void spatiali_refuse_row(spatiali_verdict *verdict, uint32_t row, spatial_status status) {
    if (row >= verdict->row) return;
    verdict->row = row;
    verdict->status = status;
}

static spatial_status spatiali_report_verdict(const spatiali_verdict *verdict, uint32_t *bad_row) {
    if (verdict->status < 0 && bad_row) *bad_row = verdict->row;
    return verdict->status;
}

static spatiali_verdict spatiali_check_attributes(const spatiali_attributes *attributes, uint32_t count) {
    spatiali_verdict verdict;
    memset(&verdict, 0, sizeof verdict);
    verdict.row = verdict.totals.count = count;
    verdict.totals.columns = spatiali_columns_in(attributes);
    verdict.totals.id_sum = ((uint64_t)count * count - count) / 2;
    if (attributes->id.data) {
        uint64_t id_sum = 0;
        uint32_t row = 0;
        for (spatial_id id; row < count && (id = spatiali_uint_at(&attributes->id, row, 0)) != SPATIAL_NONE; row++) {
            id_sum += id;
        }
        spatiali_refuse_row(&verdict, row, SPATIAL_ERROR_ARGUMENT);
        verdict.totals.id_sum = id_sum;
    }
    for (uint32_t left = verdict.totals.columns & SPATIALI_HAS_BODIES; left; left &= left - 1) {
        const spatial_floats sizes = spatiali_sizes_in(attributes, spatiali_lowest_bit(left));
        spatiali_refuse_row(&verdict, spatiali_first_larger(&sizes, 0, verdict.row, SPATIAL_MAX_COORDINATE),
                            SPATIAL_ERROR_RADIUS);
    }
    return verdict;
}

/* Unless the ids simply rise, this uses four words for each row: one as a bit set of the low ids, and three as a hash
 * set of the others. */
static void spatiali_check_repeats(const spatial_uints *ids, uint32_t *words, spatiali_verdict *verdict) {
    const uint32_t count = verdict->row, hashed_count = 3 * count;
    uint32_t row = 1;
    while (row < count && spatiali_uint_at(ids, row - 1, 0) < spatiali_uint_at(ids, row, 0)) row++;
    if (row >= count) return;
    const uint32_t bit_words = count / 8 + 1, salt = spatiali_salt_of(words);
    uint32_t *const hashed = words + bit_words;
    bool is_hashing = false;
    memset(words, 0, bit_words * sizeof *words);
    for (row = 0; row < count; row++) {
        const spatial_id id = spatiali_uint_at(ids, row, 0);
        if (id / 32 < bit_words) {
            if (words[id / 32] >> id % 32 & 1) break;
            words[id / 32] |= 1u << id % 32;
            continue;
        }
        if (!is_hashing) memset(hashed, 0xFF, (size_t)hashed_count * sizeof *hashed);
        is_hashing = true;
        const spatial_id later = spatiali_uint_at(ids, spatiali_minu(row + SPATIALI_PREFETCH_ROWS, count - 1), 0);
        SPATIALI_PREFETCH(hashed + spatiali_pick(spatiali_scramble(later ^ salt), hashed_count));
        uint32_t index = spatiali_pick(spatiali_scramble(id ^ salt), hashed_count);
        while (hashed[index] != SPATIAL_NONE && hashed[index] != id) index = index + 1 == hashed_count ? 0 : index + 1;
        if (hashed[index] == id) break;
        hashed[index] = id;
    }
    spatiali_refuse_row(verdict, row, SPATIAL_ERROR_DUPLICATE_ID);
}

static bool spatiali_part_has_strides(const spatial_entities *part) {
    spatiali_columns columns;
    columns.count = 0;
    spatiali_add_axes(&columns, &part->position, part->count);
    spatiali_add_column(&columns, part->id.data, part->id.stride, part->count);
    spatiali_add_column(&columns, part->body_radius.data, part->body_radius.stride, part->count);
    spatiali_add_column(&columns, part->layers.data, part->layers.stride, part->count);
    spatiali_add_axes(&columns, &part->half_size, part->count);
    return spatiali_has_strides(&columns);
}

/* Checks the structs themselves, and adds up their rows. */
static spatial_status spatiali_check_parts(const spatial_grid *grid, const spatial_entities *parts, uint32_t part_count,
                                           uint32_t *count, uint32_t *bad_row) {
    if (bad_row) *bad_row = SPATIAL_NONE;
    const spatial_status status = spatiali_check_grid(grid);
    if (status < 0) return status;
    if (!parts && part_count > 0) return SPATIAL_ERROR_ARGUMENT;
    uint64_t total = 0;
    for (uint32_t i = 0; i < part_count; i++) {
        if (!spatiali_is_zeroed(parts[i].reserved, sizeof parts[i].reserved)) return SPATIAL_ERROR_ARGUMENT;
        total += parts[i].count;
    }
    if (total > SPATIAL_MAX_COUNT) return SPATIAL_ERROR_LIMIT;
    for (uint32_t i = 0; i < part_count; i++) {
        if (!spatiali_part_has_strides(parts + i)) return SPATIAL_ERROR_STRIDE;
    }
    *count = (uint32_t)total;
    return SPATIAL_OK;
}

/* ---- Reading the rows of a bulk change into a record each, on the scheduler's threads ---- */

typedef struct spatiali_chunk_report {
    spatial_status status;
    uint32_t bad_row, unknown_count;
} spatiali_chunk_report;

typedef struct spatiali_reader {
    const spatial_entities *parts;
    spatiali_settings settings;
    const spatiali_id_map *ids; /* if set, each record gets the place of its row's entity, and not the row's number */
    spatiali_record *records;
    uint32_t count, chunk_count;
    spatiali_chunk_report reports[SPATIALI_CHUNKS];
} spatiali_reader;

/* For rows [begin, end) of a part that starts at row `first`. Returns the first that neither moves nor is known. */
static uint32_t spatiali_look_up_rows(const spatiali_reader *reader, const spatial_entities *part, uint32_t first,
                                      uint32_t begin, uint32_t end, uint32_t *unknown_count) {
    const spatiali_id_map ids = *reader->ids;
    const spatial_uints column = part->id;
    const bool moves = spatiali_has_vectors(&part->position);
    spatiali_record *const records = reader->records + first;
    for (uint32_t row = begin; row < end; row++) {
        if (ids.hashed_count > 0 && row + SPATIALI_PREFETCH_ROWS < end)
            spatiali_prefetch_id(&ids, spatiali_uint_at(&column, row + SPATIALI_PREFETCH_ROWS, 0));
        const uint32_t place = spatiali_place_of(&ids, spatiali_uint_at(&column, row, first + row));
        records[row].row = place;
        if (place != SPATIAL_NONE) continue;
        if (!moves) return row;
        ++*unknown_count;
    }
    return end;
}

static void spatiali_read_chunk(void *context, uint32_t chunk) {
    spatiali_reader *const reader = (spatiali_reader *)context;
    spatiali_chunk_report report = {SPATIAL_OK, SPATIAL_NONE, 0};
    const uint32_t end = spatiali_chunk_begin(reader->count, chunk + 1, reader->chunk_count);
    uint32_t row = spatiali_chunk_begin(reader->count, chunk, reader->chunk_count), first = 0;
    for (const spatial_entities *part = reader->parts; row < end && report.status == SPATIAL_OK;
         first += part++->count) {
        const uint32_t begin = row - first, own_end = spatiali_minu(part->count, end - first);
        if (own_end <= begin) continue;
        uint32_t good_end =
            spatiali_read_positions(reader->settings, &part->position, begin, own_end, row, reader->records + row);
        if (reader->ids) good_end = spatiali_look_up_rows(reader, part, first, begin, good_end, &report.unknown_count);
        row = first + good_end;
        if (good_end == own_end) continue;
        report.status = spatiali_has_vectors(&part->position) ? SPATIAL_ERROR_POSITION : SPATIAL_ERROR_UNKNOWN_ID;
        report.bad_row = row;
    }
    reader->reports[chunk] = report;
}

/* Returns how many rows have an id that is not in the map. */
static uint32_t spatiali_read_rows(spatiali_reader *reader, const spatial_scheduler *scheduler,
                                   spatiali_verdict *verdict) {
    reader->chunk_count = spatiali_chunk_count(scheduler, reader->count);
    spatiali_run_every_job(scheduler, spatiali_read_chunk, reader, reader->chunk_count);
    uint32_t unknown_count = 0;
    for (const spatiali_chunk_report *report = reader->reports; report < reader->reports + reader->chunk_count;
         report++) {
        spatiali_refuse_row(verdict, report->bad_row, report->status);
        unknown_count += report->unknown_count;
    }
    return unknown_count;
}

/* ---- Building: many entities at once ----
 *
 * The positions are read into records, and those of each class are partitioned so that each 256 are a tile. Until a
 * tile is filled, its memory serves as the sort's temporary. The first cuts are shared between threads chunk by chunk,
 * and the ranges that they leave are jobs. */

SPATIALI_STATIC_ASSERT(a_tile_holds_its_temporary, SPATIALI_SORT_BYTES <= sizeof(spatiali_tile) / SPATIALI_TILE_SLOTS);

/* A range becomes a job when it holds at most this fraction of the records. A smaller one suits more cores, and takes
 * more cuts in chunks, each of which waits for all threads three times. */
#define SPATIALI_JOB_FRACTION 12

typedef struct spatiali_builder {
    spatial_grid *grid;
    const spatiali_attributes *attributes;
    const spatial_scheduler *scheduler;
    spatiali_record *records; /* of the class in hand */
    uint32_t size_class, first_tile;
    spatiali_histogram *histograms;
    bool jobs_map_ids; /* threads may share the id map's array, but not its hash tables */
    uint32_t range_count;
    spatiali_range ranges[SPATIALI_MOST_BUILD_JOBS];
} spatiali_builder;

SPATIALI_INLINE uint32_t spatiali_first_tile_of(const spatiali_builder *builder, const spatiali_range *range) {
    return builder->first_tile + (uint32_t)(range->records - builder->records) / SPATIALI_TILE_SLOTS;
}

static void spatiali_build_range(void *context, uint32_t job) {
    const spatiali_builder *const builder = (const spatiali_builder *)context;
    const spatiali_range *const range = builder->ranges + job;
    spatial_grid *const grid = builder->grid;
    uint32_t number = spatiali_first_tile_of(builder, range);
    const spatiali_sorter sorter = {grid->backend, spatiali_tile_at(&grid->index, number), NULL, NULL};
    spatiali_partition(&sorter, range, SPATIALI_LANES);
    for (uint32_t begin = 0; begin < range->count; begin += SPATIALI_TILE_SLOTS, number++) {
        spatiali_fill_tile(&grid->index, grid->backend, number, range->records + begin,
                           spatiali_minu(range->count - begin, SPATIALI_TILE_SLOTS), SPATIALI_LANES,
                           builder->attributes);
        spatiali_tile_at(&grid->index, number)->kind = (uint8_t)builder->size_class;
        if (builder->jobs_map_ids) spatiali_map_tile(&grid->ids, &grid->index, number);
    }
}

static void spatiali_build_queued(spatiali_builder *builder) {
    spatiali_run_every_job(builder->scheduler, spatiali_build_range, builder, builder->range_count);
    builder->range_count = 0;
}

/* Makes the cuts that spatiali_partition would, so the scheduler changes nothing but who makes them. */
static void spatiali_queue_range(spatiali_builder *builder, const spatiali_range *range) {
    const spatial_grid *const grid = builder->grid;
    if (range->count <=
            spatiali_maxu(grid->totals.count / SPATIALI_JOB_FRACTION, SPATIALI_LANES * SPATIALI_TILE_SLOTS) ||
        (range->depth > 0 && range->count < SPATIALI_PARALLEL_ROWS)) {
        if (builder->range_count == SPATIALI_MOST_BUILD_JOBS) spatiali_build_queued(builder);
        builder->ranges[builder->range_count++] = *range;
        return;
    }
    const spatiali_sorter sorter = {grid->backend,
                                    spatiali_tile_at(&grid->index, spatiali_first_tile_of(builder, range)),
                                    builder->scheduler, builder->histograms};
    spatiali_cuts cuts;
    spatiali_cut(&sorter, range, SPATIALI_LANES, SPATIALI_MAX_PARTS, &cuts);
    for (uint32_t i = 0; i < cuts.part_count; i++) {
        const spatiali_range part = spatiali_part_of(range, &cuts, i);
        spatiali_queue_range(builder, &part);
    }
}

SPATIALI_INLINE uint64_t spatiali_histogram_bytes(const spatial_scheduler *scheduler, uint32_t count) {
    return spatiali_chunk_count(scheduler, count) > 1 ? SPATIALI_CHUNKS * sizeof(spatiali_histogram) : 0;
}

SPATIALI_INLINE spatiali_room spatiali_room_to_build(const spatiali_totals *totals) {
    return spatiali_room_for(totals, spatiali_tiles_for(totals->count, totals->columns),
                             totals->count <= SPATIALI_LANES);
}

/* Replaces the contents with some records. The totals are theirs, and the id map has room for them and no others. */
static void spatiali_rebuild(spatial_grid *grid, spatiali_record *records, const spatiali_attributes *attributes,
                             const spatial_scheduler *scheduler, spatiali_histogram *histograms) {
    if (grid->totals.count == 0) {
        spatiali_free_all_tiles(grid);
        return;
    }
    spatiali_refresh_index(grid);
    memset(&grid->usage, 0, sizeof grid->usage);
    const spatiali_classes classes =
        spatiali_classify(records, grid->totals.count, attributes, (spatiali_record *)grid->index.tiles[0]);

    spatiali_builder builder;
    builder.grid = grid;
    builder.attributes = attributes;
    builder.scheduler = scheduler;
    builder.histograms = histograms;
    builder.jobs_map_ids = !scheduler || !attributes->id.data || !grid->ids.shards.data;
    builder.range_count = 0;
    for (uint32_t i = 0; i < SPATIALI_MOST_CLASSES; i++) {
        const spatiali_range all = spatiali_whole_range(records + classes.at[i], classes.at[i + 1] - classes.at[i]);
        if (all.count == 0) continue;
        builder.records = all.records;
        builder.size_class = classes.size_class[i];
        builder.first_tile = grid->usage.tile_count;
        grid->usage.tile_count += spatiali_divide_up(all.count, SPATIALI_TILE_SLOTS);
        spatiali_queue_range(&builder, &all);
        spatiali_build_queued(&builder);
    }
    for (uint32_t number = 0; !builder.jobs_map_ids && number < grid->usage.tile_count; number++) {
        spatiali_map_tile(&grid->ids, &grid->index, number);
    }
    spatiali_start_bvh(grid);
    spatiali_note_flat_axes(grid);
}

/* ---- The public calls ---- */

/* Describes where the parts' attributes can be found by row. Those of several parts are joined in `words`, which has
 * room for each column that some part has; while it is null, this only tells which those are. */
SPATIALI_APART spatiali_attributes spatiali_join_attributes(const spatial_entities *parts, uint32_t part_count,
                                                            uint32_t *words) {
    spatiali_attributes all = {{NULL, 0}, {{NULL, 0}}};
    for (uint32_t i = 0; i < part_count; i++) {
        const spatiali_attributes own = spatiali_attributes_of(parts + i);
        if (parts[i].count > 0 && own.id.data) all.id = own.id;
        for (uint32_t column = 0; parts[i].count > 0 && column < SPATIALI_COLUMN_COUNT; column++) {
            if (own.column[column].data) all.column[column] = own.column[column];
        }
    }
    if (part_count == 1 || !words) return all;
    const spatial_uints ids = {all.id.data ? words : NULL, 0};
    for (uint32_t i = 0, first = 0; ids.data && i < part_count; first += parts[i++].count) {
        for (uint32_t row = 0; row < parts[i].count; row++) *words++ = spatiali_uint_at(&parts[i].id, row, first + row);
    }
    all.id = ids;
    for (uint32_t left = spatiali_columns_in(&all); left; left &= left - 1) {
        const uint32_t column = spatiali_lowest_bit(left);
        const spatial_uints joined = {words, 0};
        for (const spatial_entities *part = parts; part < parts + part_count; part++) {
            const spatiali_attributes own = spatiali_attributes_of(part);
            for (uint32_t row = 0; row < part->count; row++) *words++ = spatiali_attribute_at(&own, column, row);
        }
        all.column[column] = joined;
    }
    return all;
}

/* What is needed beside the records to fill the tiles. */
typedef struct spatiali_accepted {
    spatiali_attributes attributes;
    spatiali_histogram *histograms;
} spatiali_accepted;

/* The part of a build that can fail. It leaves a record for each row, and a grid with their totals, the `settings` and
 * room for at least `least_blocks`, whose tiles must now be filled. */
static spatial_status spatiali_accept_rows(spatial_grid *grid, const spatiali_settings *settings,
                                           const spatial_entities *parts, uint32_t part_count, uint32_t count,
                                           uint32_t least_blocks, const spatial_scheduler *scheduler,
                                           spatiali_accepted *accepted, uint32_t *bad_row) {
    spatiali_attributes attributes = spatiali_join_attributes(parts, part_count, NULL);
    const uint32_t columns =
        (uint32_t)(attributes.id.data != NULL) + spatiali_count_bits(spatiali_columns_in(&attributes));
    const uint64_t record_bytes = (uint64_t)count * sizeof(spatiali_record);
    const uint64_t histogram_bytes = spatiali_histogram_bytes(scheduler, count);
    const uint64_t column_bytes = part_count > 1 ? (uint64_t)count * columns * sizeof(uint32_t) : 0;
    spatiali_reservation reservation;
    spatiali_begin_reservation(&reservation, &grid->memory);
    void *const records =
        spatiali_reserve(&reservation, &grid->records, record_bytes + histogram_bytes + column_bytes, 0);
    if (reservation.has_failed) return SPATIAL_ERROR_MEMORY;
    char *const past_records = count > 0 ? (char *)records + record_bytes : NULL;
    if (column_bytes > 0) {
        attributes = spatiali_join_attributes(parts, part_count, (uint32_t *)(past_records + histogram_bytes));
    }

    spatiali_verdict verdict = spatiali_check_attributes(&attributes, count);
    if (attributes.id.data) spatiali_check_repeats(&attributes.id, (uint32_t *)records, &verdict);
    spatiali_reader reader = {parts, *settings, NULL, (spatiali_record *)records, verdict.row, 0, {{0, 0, 0}}};
    spatiali_read_rows(&reader, scheduler, &verdict);
    if (verdict.status < 0) {
        spatiali_cancel(&reservation);
        return spatiali_report_verdict(&verdict, bad_row);
    }

    const bool overwrites_ids =
        spatiali_ids_are_rows(&grid->totals) && spatiali_ids_are_rows(&verdict.totals) && count >= grid->totals.count;
    spatiali_reserve_ids(&reservation, &grid->ids, parts, part_count, count, false);
    const uint32_t built_blocks = spatiali_room_to_build(&verdict.totals).block_count;
    const spatiali_room room = {spatiali_maxu(built_blocks, least_blocks), verdict.totals.columns};
    spatiali_reserve_room(&reservation, grid, room, built_blocks);
    /* Before the commit, which may release the tiles that tell which ids there are. */
    if (!overwrites_ids && !reservation.has_failed) spatiali_forget_all_ids(grid);
    if (!spatiali_commit_change(&reservation, grid)) return SPATIAL_ERROR_MEMORY;
    if (spatiali_ids_are_rows(&verdict.totals)) spatiali_shorten_direct(&grid->ids, count);
    grid->settings = *settings;
    grid->totals = verdict.totals;
    accepted->attributes = attributes;
    accepted->histograms = (spatiali_histogram *)past_records;
    return SPATIAL_OK;
}

SPATIAL_API spatial_status spatial_build_parts(spatial_grid *grid, const spatial_entities *parts, uint32_t part_count,
                                               const spatial_scheduler *scheduler, uint32_t *bad_row) {
    uint32_t count = 0;
    spatial_status status = spatiali_check_parts(grid, parts, part_count, &count, bad_row);
    if (status < 0) return status;
    if (!spatiali_is_scheduler(scheduler)) return SPATIAL_ERROR_ARGUMENT;
    for (uint32_t i = 0; i < part_count; i++) {
        if (parts[i].count > 0 && !spatiali_has_vectors(&parts[i].position)) return SPATIAL_ERROR_ARGUMENT;
    }
    const spatiali_settings settings = grid->settings;
    spatiali_accepted accepted;
    status = spatiali_accept_rows(grid, &settings, parts, part_count, count, 0, scheduler, &accepted, bad_row);
    if (status == SPATIAL_OK)
        spatiali_rebuild(grid, (spatiali_record *)grid->records.data, &accepted.attributes, scheduler,
                         accepted.histograms);
    return status;
}

SPATIAL_API spatial_status spatial_build(spatial_grid *grid, const spatial_entities *entities, uint32_t *bad_row) {
    return spatial_build_parts(grid, entities, 1, NULL, bad_row);
}

/* ---- Refitting: each entity takes its new position in its old slot, and the blocks are measured again ----
 *
 * Tiles are refitted on the scheduler's threads, and each only reports what more it needs. */

/* An entity is far when it makes its block's box grow, by leaving it by this many steps at once. Fewer keep blocks
 * tighter, and leave more strays to sort each time. */
#define SPATIALI_FAR_STEPS 0.5f
#define SPATIALI_MOST_LOOSENESS 4.0f /* of one tile, so that a pile that bursts does not count for all */

typedef struct spatiali_tile_report {
    uint16_t far_slots[SPATIALI_LANES];
    uint32_t far_count;
    float looseness; /* the share by which its blocks' girths differ from those of its last sort */
} spatiali_tile_report;

typedef struct spatiali_refitter {
    const spatial_grid *grid;
    const spatiali_record *records;
    const uint32_t *rows; /* the record for each place, or SPATIAL_NONE; null when rows are ids */
    spatiali_tile_report *reports;
    uint32_t record_count, chunk_count;
    bool has_new_attributes;
} spatiali_refitter;

/* Returns whether any entity of the block has a record. */
SPATIALI_INLINE bool spatiali_fetch_positions(const spatiali_refitter *refitter, const uint32_t *rows,
                                              spatiali_block *block) {
    const spatiali_record *const records = refitter->records;
    const uint32_t record_count = refitter->record_count;
    bool has_moved = false;
    SPATIALI_UNROLL
    for (size_t slot = 0; slot < SPATIALI_LANES; slot++) {
        if (rows[slot] >= record_count) continue;
        const spatiali_record *const record = records + rows[slot];
        SPATIALI_UNROLL
        for (size_t axis = 0; axis < 3; axis++) block->position[axis][slot] = record->position[axis];
        has_moved = true;
    }
    return has_moved;
}

/* Those that have left a block's bounds by far, or have grown too large for its tile. */
static uint32_t spatiali_far_slots(const spatiali_refitter *refitter, uint32_t block, const spatiali_extent *before) {
    const spatiali_index *const index = &refitter->grid->index;
    const uint32_t number = block / SPATIALI_LANES, lane = block % SPATIALI_LANES;
    const spatiali_tile *const tile = spatiali_tile_at(index, number);
    float outside[SPATIALI_LANES] = {0};
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float *const at = tile->blocks[lane].position[axis], lower = before->lower[axis],
                           upper = before->upper[axis];
        for (uint32_t slot = 0; slot < SPATIALI_LANES; slot++)
            outside[slot] += fabsf(at[slot] - spatiali_clamp(at[slot], lower, upper));
    }
    const bool may_misfit = refitter->has_new_attributes && spatiali_class_in(tile) == SPATIALI_ORDINARY;
    uint32_t flags = 0;
    for (uint32_t slot = 0; slot < tile->block_counts[lane]; slot++) {
        const bool is_misfit =
            may_misfit && !spatiali_fits_tile(index, number, spatiali_size_at(index, block * SPATIALI_LANES + slot));
        flags |= (uint32_t)(is_misfit | (outside[slot] * tile->steps_per_unit > SPATIALI_FAR_STEPS)) << slot;
    }
    return flags;
}

static void spatiali_refit_tile(const spatiali_refitter *refitter, uint32_t number, spatiali_tile_report *report) {
    const spatial_grid *const grid = refitter->grid;
    spatiali_tile *const tile = spatiali_tile_at(&grid->index, number);
    const bool has_attributes = refitter->has_new_attributes || (grid->totals.columns & SPATIALI_HAS_BOXES);
    uint32_t changed = refitter->has_new_attributes ? ~0u : 0;
    for (uint32_t lane = 0; lane < tile->lane_count; lane++) {
        const uint32_t *const rows = refitter->rows
                                         ? refitter->rows + ((size_t)number * SPATIALI_LANES + lane) * SPATIALI_LANES
                                         : tile->blocks[lane].id;
        changed |= (uint32_t)spatiali_fetch_positions(refitter, rows, tile->blocks + lane) << lane;
    }
    float girths = 0;
    for (uint32_t lane = 0; lane < tile->lane_count; lane++) {
        if (tile->block_counts[lane] == 0) continue;
        const uint32_t block = number * SPATIALI_LANES + lane;
        const spatiali_extent before = spatiali_get_extent(&tile->boxes, lane);
        const float radius_before = tile->boxes.body_radius[lane];
        spatiali_extent after = before;
        if (changed >> lane & 1) {
            SPATIALI_RUN(grid->backend, bound_lanes, tile->blocks[lane].position[0], tile->block_counts[lane], &after);
            spatiali_set_extent(&tile->boxes, lane, &after);
            if (has_attributes) spatiali_measure_attributes(&grid->index, block);
            after = spatiali_get_extent(&tile->boxes, lane);
        }
        const float growth =
            (spatiali_girth(&after) - spatiali_girth(&before)) + (tile->boxes.body_radius[lane] - radius_before);
        if (growth * tile->steps_per_unit > SPATIALI_FAR_STEPS && !spatiali_has_strays(tile)) {
            report->far_slots[lane] = (uint16_t)spatiali_far_slots(refitter, block, &before);
            report->far_count += spatiali_count_bits(report->far_slots[lane]);
        }
        girths += spatiali_girth(report->far_slots[lane] ? &before : &after);
    }
    const float sorted = spatiali_maxf(tile->sorted_girths, FLT_MIN);
    report->looseness =
        spatiali_quotient(spatiali_minf(fabsf(girths - tile->sorted_girths), SPATIALI_MOST_LOOSENESS * sorted), sorted);
}

static void spatiali_refit_chunk(void *context, uint32_t chunk) {
    const spatiali_refitter *const refitter = (const spatiali_refitter *)context;
    const uint32_t tile_count = refitter->grid->usage.tile_count,
                   end = spatiali_chunk_begin(tile_count, chunk + 1, refitter->chunk_count);
    for (uint32_t number = spatiali_chunk_begin(tile_count, chunk, refitter->chunk_count); number < end; number++) {
        memset(refitter->reports + number, 0, sizeof *refitter->reports);
        spatiali_refit_tile(refitter, number, refitter->reports + number);
    }
}

/* ---- After a refit: the few far movers and newcomers get tiles of their own, until all is sorted again ----
 *
 * Such strays are sorted among themselves at each bulk update. That stretches no other block and splits no tile, so the
 * memory that it may take is known before anything changes. */

/* At most this fraction of a grid are strays. More would cost queries more than a sort of everything does. */
#define SPATIALI_STRAY_FRACTION 16

SPATIALI_INLINE uint32_t spatiali_most_strays(uint32_t count) {
    return count < 2 * SPATIALI_TILE_SLOTS ? 0 : count / SPATIALI_STRAY_FRACTION;
}

/* The most tiles that there can be once the strays have theirs. */
static uint32_t spatiali_tiles_with_strays(const spatial_grid *grid, uint32_t columns) {
    uint32_t count = spatiali_tiles_for(spatiali_most_strays(grid->totals.count), columns);
    for (uint32_t number = 0; number < grid->usage.tile_count; number++) {
        count += !spatiali_has_strays(spatiali_tile_at(&grid->index, number));
    }
    return spatiali_maxu(count, grid->usage.tile_count);
}

static void spatiali_stage_far(spatial_grid *grid, uint32_t number, const spatiali_tile_report *report,
                               spatiali_staging *staging) {
    for (uint32_t lane = 0; lane < SPATIALI_LANES; lane++) {
        const uint32_t block = number * SPATIALI_LANES + lane;
        /* From the last, since the last of a block fills each gap. */
        for (uint32_t left = report->far_slots[lane], slot; left; left ^= 1u << slot) {
            slot = spatiali_highest_bit(left);
            const spatiali_entity entity = spatiali_entity_at(&grid->index, block * SPATIALI_LANES + slot);
            spatiali_stage(staging, spatiali_id_at(&grid->index, block * SPATIALI_LANES + slot), &entity);
            spatiali_vacate(&grid->index, &grid->ids, block * SPATIALI_LANES + slot);
        }
        if (report->far_slots[lane]) spatiali_measure_block(&grid->index, grid->backend, block);
    }
}

SPATIALI_INLINE spatiali_leaf spatiali_tight_leaf(const spatiali_index *index, uint32_t number) {
    spatiali_tile *const tile = spatiali_tile_at(index, number);
    const spatiali_leaf leaf = spatiali_leaf_with(index, number, spatiali_union(&tile->boxes, tile->lane_count));
    tile->extent = leaf.bounds.extent;
    return leaf;
}

/* Stages the strays after the newcomers, sorts them all into tiles, and builds the BVH again. `temporary` has
 * SPATIALI_SORT_BYTES for each. */
static void spatiali_settle_strays(spatial_grid *grid, const spatiali_tile_report *reports, spatiali_staging *staging,
                                   void *temporary) {
    spatiali_index *const index = &grid->index;
    spatiali_leaf only, *const leaves = grid->leaves.data ? (spatiali_leaf *)grid->leaves.data : &only, *kept = leaves;
    for (const spatiali_leaf *leaf = leaves, *const end = spatiali_list_leaves(index, index->root, leaves); leaf < end;
         leaf++) {
        const uint32_t number = leaf->tile;
        spatiali_tile *const tile = spatiali_tile_at(index, number);
        if (reports[number].far_count > 0) spatiali_stage_far(grid, number, reports + number, staging);
        if (spatiali_has_strays(tile)) spatiali_stage_tile(staging, index, number);
        if (spatiali_has_strays(tile)) tile->count = 0;
        if (tile->count > 0) *kept++ = spatiali_tight_leaf(index, number);
    }
    const spatiali_attributes attributes = spatiali_staged_attributes(staging);
    const spatiali_sorter sorter = {grid->backend, temporary, NULL, NULL};
    const spatiali_classes classes =
        spatiali_classify(staging->records, staging->count, &attributes, (spatiali_record *)temporary);
    for (uint32_t i = 0, number = 0; i < SPATIALI_MOST_CLASSES; i++) {
        const spatiali_range all =
            spatiali_whole_range(staging->records + classes.at[i], classes.at[i + 1] - classes.at[i]);
        spatiali_partition(&sorter, &all, SPATIALI_LANES);
        for (uint32_t begin = 0; begin < all.count; begin += SPATIALI_TILE_SLOTS) {
            while (number < grid->usage.tile_count && spatiali_tile_at(index, number)->count > 0) number++;
            grid->usage.tile_count += number == grid->usage.tile_count;
            spatiali_tile_at(index, number)->kind = (uint8_t)(SPATIALI_STRAY_BIT | classes.size_class[i]);
            spatiali_fill_tile(index, grid->backend, number, all.records + begin,
                               spatiali_minu(all.count - begin, SPATIALI_TILE_SLOTS), SPATIALI_LANES, &attributes);
            spatiali_map_tile(&grid->ids, index, number);
            *kept++ = spatiali_tight_leaf(index, number);
        }
    }
    spatiali_build_over(grid, leaves, (uint32_t)(kept - leaves));
    for (uint32_t number = grid->usage.tile_count; number-- > 0;) {
        if (spatiali_tile_at(index, number)->count == 0) spatiali_free_tile(grid, number);
    }
    spatiali_note_flat_axes(grid);
}

/* ---- Planning an update of many: checking and reading its rows, and choosing between its two ways ---- */

/* Up to this fraction of the entities go one by one. At about that share, it costs as much as a refit. */
#define SPATIALI_FEW_FRACTION 8

typedef struct spatiali_update_plan {
    spatial_grid *grid;
    const spatial_entities *parts;
    const spatial_scheduler *scheduler;
    uint32_t part_count, count;
    spatiali_totals most; /* of the grid afterwards, if no new id repeats */
    bool has_attributes;
    bool rows_are_ids; /* so that nothing need be looked up */
    uint32_t arrivals; /* rows that may split a tile if they go one by one, or SPATIAL_NONE for a refit */
    char *memory;
} spatiali_update_plan;

/* ---- The memory of an update ----
 *
 *     | a record for each row | the row of each place |     | a report for each tile | histograms |
 *     | later: the staging, and the strays' temporary   | */

SPATIALI_INLINE uint64_t spatiali_place_bytes(const spatiali_update_plan *update) {
    return update->rows_are_ids ? 0 : (uint64_t)update->grid->usage.tile_count * SPATIALI_TILE_SLOTS * sizeof(uint32_t);
}

static uint64_t spatiali_reports_offset(const spatiali_update_plan *update) {
    const uint64_t first = (uint64_t)update->count * sizeof(spatiali_record) + spatiali_place_bytes(update);
    const uint64_t later = spatiali_staging_bytes(update->most.count, update->most.columns);
    return first > later ? first : later;
}

static uint64_t spatiali_update_bytes(const spatiali_update_plan *update) {
    if (update->arrivals != SPATIAL_NONE) return (uint64_t)update->count * sizeof(spatiali_record);
    return spatiali_reports_offset(update) + (uint64_t)update->grid->usage.tile_count * sizeof(spatiali_tile_report) +
           spatiali_histogram_bytes(update->scheduler, update->most.count);
}

/* ---- Checking ---- */

static spatiali_verdict spatiali_check_update(spatiali_update_plan *update) {
    const spatial_grid *const grid = update->grid;
    spatiali_verdict verdict = {SPATIAL_OK, update->count, grid->totals};
    update->most = grid->totals;
    update->rows_are_ids =
        spatiali_ids_are_rows(&grid->totals) && update->count > grid->totals.count / SPATIALI_FEW_FRACTION;
    for (uint32_t i = 0, first = 0; i < update->part_count && verdict.status == SPATIAL_OK;
         first += update->parts[i++].count) {
        const spatial_entities *const part = update->parts + i;
        const spatiali_attributes attributes = spatiali_attributes_of(part);
        if (part->count == 0) continue;
        const spatiali_verdict own = spatiali_check_attributes(&attributes, part->count);
        if (own.status < 0) spatiali_refuse_row(&verdict, first + own.row, own.status);
        update->most.columns |= own.totals.columns;
        update->has_attributes |= own.totals.columns != 0;
        update->rows_are_ids &= !part->id.data && spatiali_has_vectors(&part->position);
    }
    return verdict;
}

/* An entity with the attributes that a row gives it. */
static spatiali_entity spatiali_with_row(spatiali_entity entity, const spatiali_attributes *attributes, uint32_t row) {
    for (uint32_t left = spatiali_given_columns(attributes); left; left &= left - 1)
        spatiali_set_word(&entity, spatiali_lowest_bit(left),
                          spatiali_attribute_at(attributes, spatiali_lowest_bit(left), row));
    return entity;
}

static bool spatiali_leaves_extent(const spatial_grid *grid, uint32_t place, const float position[3]) {
    const spatiali_extent body = spatiali_body_at(grid, place, position);
    return !spatiali_encloses(&spatiali_tile_of(&grid->index, place)->extent, &body);
}

/* How often rows are new, or take an entity out of its tile or its class of size. SPATIAL_NONE if room for a split
 * each time is too much. */
static uint32_t spatiali_count_arrivals(const spatiali_update_plan *update) {
    const spatial_grid *const grid = update->grid;
    const spatiali_record *record = (const spatiali_record *)update->memory;
    uint32_t count = 0;
    for (const spatial_entities *part = update->parts; part < update->parts + update->part_count; part++) {
        const spatiali_attributes attributes = spatiali_attributes_of(part);
        const bool moves = spatiali_has_vectors(&part->position),
                   resizes = spatiali_columns_in(&attributes) & SPATIALI_HAS_BODIES;
        for (uint32_t row = 0; row < part->count; row++, record++) {
            const bool is_new = record->row == SPATIAL_NONE;
            count += is_new || (moves && spatiali_leaves_extent(grid, record->row, record->position));
            if (!resizes) continue;
            const spatiali_entity before =
                is_new ? spatiali_new_entity(record->position) : spatiali_entity_at(&grid->index, record->row);
            const spatiali_entity after = spatiali_with_row(before, &attributes, row);
            count += spatiali_class_of(spatiali_size_of(&after)) != spatiali_class_of(spatiali_size_of(&before));
        }
    }
    return count > grid->usage.tile_count / 2 + 1 ? SPATIAL_NONE : count;
}

/* Reads the rows into memory that it reserves. If they show that the update needs more, it starts again with that. */
SPATIALI_APART void spatiali_read_update(spatiali_update_plan *update, spatiali_reservation *reservation,
                                         spatiali_verdict *verdict) {
    spatial_grid *const grid = update->grid;
    const uint32_t present = grid->totals.count;
    update->arrivals = update->count > present / SPATIALI_FEW_FRACTION ? SPATIAL_NONE : 0;
    for (uint64_t bytes = spatiali_update_bytes(update);; spatiali_cancel(reservation)) {
        spatiali_begin_reservation(reservation, &grid->memory);
        update->memory = (char *)spatiali_reserve(reservation, &grid->records, bytes, 0);
        if (reservation->has_failed) return;
        spatiali_reader reader = {update->parts,
                                  grid->settings,
                                  update->rows_are_ids ? NULL : &grid->ids,
                                  (spatiali_record *)update->memory,
                                  verdict->row,
                                  0,
                                  {{0, 0, 0}}};
        const uint32_t unknown_count = spatiali_read_rows(&reader, update->scheduler, verdict);
        update->most.count = update->rows_are_ids ? spatiali_maxu(present, update->count) : present + unknown_count;
        if (verdict->status < 0 || update->most.count > SPATIAL_MAX_COUNT) return;
        if (update->arrivals != SPATIAL_NONE) update->arrivals = spatiali_count_arrivals(update);
        const uint64_t needed = spatiali_update_bytes(update);
        if (needed <= bytes || needed <= grid->records.bytes) return;
        bytes = needed;
    }
}

/* ---- Updating many entities: a few one by one, and more by a refit, which sorts everything when that is due ----
 *
 * Which it is depends on the calls alone. All memory is reserved first, so an update that fails changes nothing. */

/* Loose blocks cost a frame's queries about in proportion. Sorting when that has added up to the price of a sort, as in
 * the ski rental problem, suits any speed. A higher price suits frames that ask less. */
#define SPATIALI_SORT_PRICE 0.6f
#define SPATIALI_STRAY_LOOSENESS 2.0f /* what a stray counts for */

/* ---- One by one ---- */

/* The room for splits goes first to the newcomers, which cannot do without. Others that find none stay put. */
SPATIALI_INLINE bool spatiali_has_spare_tile(const spatiali_update_plan *update, uint32_t most_tiles) {
    return update->grid->usage.tile_count + (update->most.count - update->grid->totals.count) < most_tiles;
}

SPATIALI_APART void spatiali_update_each(const spatiali_update_plan *update) {
    spatial_grid *const grid = update->grid;
    const spatiali_record *record = (const spatiali_record *)update->memory;
    const uint32_t most_tiles = grid->usage.tile_count + update->arrivals;
    for (uint32_t i = 0, first = 0; i < update->part_count; first += update->parts[i++].count) {
        const spatial_entities *const part = update->parts + i;
        const spatiali_attributes attributes = spatiali_attributes_of(part);
        const bool has_attributes = spatiali_columns_in(&attributes) != 0;
        for (uint32_t row = 0; row < part->count; row++, record++) {
            const spatial_id id = spatiali_uint_at(&part->id, row, first + row);
            uint32_t place = spatiali_place_of(&grid->ids, id);
            spatial_status status = SPATIAL_OK;
            if (spatiali_has_vectors(&part->position)) {
                const bool may_leave = spatiali_has_spare_tile(update, most_tiles);
                status = place == SPATIAL_NONE ? spatiali_insert(grid, id, record->position, may_leave)
                                               : spatiali_move(grid, id, place, record->position, may_leave);
            }
            if (has_attributes) {
                place = spatiali_place_of(&grid->ids, id);
                const spatiali_entity entity =
                    spatiali_with_row(spatiali_entity_at(&grid->index, place), &attributes, row);
                status |= spatiali_set_attributes(grid, place, &entity, spatiali_has_spare_tile(update, most_tiles));
            }
            SPATIAL_ASSERT(status == SPATIAL_OK);
            (void)status;
        }
    }
}

/* ---- By a refit ---- */

/* Writes the attributes of the entities that are there, and notes the last row that moves each. */
static void spatiali_deal_rows(const spatiali_update_plan *update, uint32_t *rows) {
    const spatial_grid *const grid = update->grid;
    const spatiali_record *const records = (const spatiali_record *)update->memory;
    if (rows) memset(rows, 0xFF, (size_t)spatiali_place_bytes(update));
    for (uint32_t i = 0, first = 0; i < update->part_count; first += update->parts[i++].count) {
        const spatial_entities *const part = update->parts + i;
        const spatiali_attributes attributes = spatiali_attributes_of(part);
        const uint32_t end = first + part->count, moving_end = rows && spatiali_has_vectors(&part->position) ? end : 0;
        SPATIALI_NO_VECTORIZE
        for (uint32_t row = first; row < moving_end; row++) {
            if (records[row].row != SPATIAL_NONE) rows[records[row].row] = row;
        }
        for (uint32_t left = spatiali_given_columns(&attributes) & grid->totals.columns; left; left &= left - 1) {
            const uint32_t column = spatiali_lowest_bit(left);
            for (uint32_t row = first; row < end; row++) {
                const uint32_t place = rows ? records[row].row : spatiali_place_of(&grid->ids, row);
                if (place != SPATIAL_NONE)
                    spatiali_store_word(&grid->index, column, place,
                                        spatiali_attribute_at(&attributes, column, row - first));
            }
        }
    }
}

/* Until it is sorted, a newcomer's place is past the tiles, by its row in the staging. */
static void spatiali_stage_newcomers(const spatiali_update_plan *update, spatiali_staging *staging) {
    static const spatiali_entity fresh = {{0, 0, 0}, 0, 1, {0, 0, 0}};
    spatial_grid *const grid = update->grid;
    const uint32_t past_tiles = grid->usage.tile_count * SPATIALI_TILE_SLOTS;
    for (uint32_t i = 0, first = 0; i < update->part_count; first += update->parts[i++].count) {
        const spatial_entities *const part = update->parts + i;
        const spatiali_attributes attributes = spatiali_attributes_of(part);
        const uint32_t columns = spatiali_given_columns(&attributes) & grid->totals.columns;
        for (uint32_t row = 0; row < part->count; row++) {
            const spatial_id id = spatiali_uint_at(&part->id, row, first + row);
            uint32_t place = spatiali_place_of(&grid->ids, id);
            if (place < past_tiles) continue;
            if (place == SPATIAL_NONE) {
                place = past_tiles + staging->count;
                spatiali_set_place(&grid->ids, id, place);
                spatiali_stage(staging, id, &fresh);
                grid->totals.count++;
                grid->totals.id_sum += id;
            }
            const uint32_t staged = place - past_tiles;
            spatiali_read_positions(grid->settings, &part->position, row, row + 1, staged, staging->records + staged);
            for (uint32_t left = columns; left; left &= left - 1)
                staging->column[spatiali_lowest_bit(left)][staged] =
                    spatiali_attribute_at(&attributes, spatiali_lowest_bit(left), row);
        }
    }
}

/* Adds this update's looseness to the grid's, and says whether it is time to sort everything. */
static bool spatiali_is_due(const spatiali_update_plan *update, const spatiali_tile_report *reports) {
    spatial_grid *const grid = update->grid;
    uint32_t strays = update->most.count - grid->totals.count;
    float looseness = 0;
    for (uint32_t number = 0; number < grid->usage.tile_count; number++) {
        const spatiali_tile *const tile = spatiali_tile_at(&grid->index, number);
        strays += spatiali_has_strays(tile) ? tile->count : reports[number].far_count;
        if (!spatiali_has_strays(tile)) looseness += spatiali_product(reports[number].looseness, (float)tile->count);
    }
    const float count = (float)update->most.count,
                share = spatiali_minf(spatiali_quotient((float)update->count, count), 1);
    looseness += spatiali_product(SPATIALI_STRAY_LOOSENESS, (float)strays);
    grid->usage.looseness += spatiali_product(share, spatiali_quotient(looseness, count));
    return strays > spatiali_most_strays(grid->totals.count) || grid->usage.looseness > SPATIALI_SORT_PRICE;
}

SPATIALI_APART void spatiali_update_by_refit(const spatiali_update_plan *update) {
    spatial_grid *const grid = update->grid;
    spatiali_record *const records = (spatiali_record *)update->memory;
    uint32_t *const rows = update->rows_are_ids ? NULL : (uint32_t *)(records + update->count);
    spatiali_tile_report *const reports = (spatiali_tile_report *)(update->memory + spatiali_reports_offset(update));
    spatiali_deal_rows(update, rows);
    spatiali_refitter refitter = {grid,
                                  records,
                                  rows,
                                  reports,
                                  update->count,
                                  spatiali_chunk_count(update->scheduler, grid->totals.count),
                                  update->has_attributes};
    spatiali_run_every_job(update->scheduler, spatiali_refit_chunk, &refitter, refitter.chunk_count);

    const bool is_due = spatiali_is_due(update, reports);
    const uint32_t capacity = is_due ? update->most.count : spatiali_most_strays(grid->totals.count);
    spatiali_staging staging = spatiali_staging_in(update->memory, capacity, grid->totals.columns);
    if (update->most.count > grid->totals.count) spatiali_stage_newcomers(update, &staging);
    if (!is_due) {
        spatiali_settle_strays(grid, reports, &staging,
                               update->memory + spatiali_staging_bytes(capacity, grid->totals.columns));
        return;
    }
    for (uint32_t number = 0; number < grid->usage.tile_count; number++)
        spatiali_stage_tile(&staging, &grid->index, number);
    const spatiali_attributes attributes = spatiali_staged_attributes(&staging);
    spatiali_rebuild(grid, staging.records, &attributes, update->scheduler,
                     (spatiali_histogram *)(reports + grid->usage.tile_count));
}

/* ---- The public calls ---- */

static void spatiali_reserve_update(const spatiali_update_plan *update, spatiali_reservation *reservation) {
    spatial_grid *const grid = update->grid;
    const bool refits = update->arrivals == SPATIAL_NONE;
    const uint32_t tile_count =
        refits ? spatiali_tiles_with_strays(grid, update->most.columns) : grid->usage.tile_count + update->arrivals;
    spatiali_room room = spatiali_room_for(&update->most, tile_count, spatiali_room_in_use(grid).block_count == 1);
    const uint32_t built_blocks = refits ? spatiali_room_to_build(&update->most).block_count : 0;
    room.block_count = spatiali_maxu(room.block_count, built_blocks);
    /* Staged newcomers have places too. */
    reservation->has_failed |=
        tile_count + (update->most.count - grid->totals.count) / SPATIALI_TILE_SLOTS >= SPATIALI_MAX_TILES;
    if (update->most.count > grid->totals.count)
        spatiali_reserve_ids(reservation, &grid->ids, update->parts, update->part_count, update->most.count, true);
    spatiali_reserve_room(reservation, grid, room, built_blocks);
}

SPATIAL_API spatial_status spatial_update_parts(spatial_grid *grid, const spatial_entities *parts, uint32_t part_count,
                                                const spatial_scheduler *scheduler, uint32_t *bad_row) {
    spatiali_update_plan update;
    memset(&update, 0, sizeof update);
    const spatial_status status = spatiali_check_parts(grid, parts, part_count, &update.count, bad_row);
    if (status < 0) return status;
    if (!spatiali_is_scheduler(scheduler)) return SPATIAL_ERROR_ARGUMENT;
    if (update.count == 0) return SPATIAL_OK;
    update.grid = grid;
    update.parts = parts;
    update.part_count = part_count;
    update.scheduler = scheduler;

    spatiali_verdict verdict = spatiali_check_update(&update);
    spatiali_reservation reservation;
    spatiali_read_update(&update, &reservation, &verdict);
    if (verdict.status < 0 || update.most.count > SPATIAL_MAX_COUNT) {
        spatiali_cancel(&reservation);
        return verdict.status < 0 ? spatiali_report_verdict(&verdict, bad_row) : (spatial_status)SPATIAL_ERROR_LIMIT;
    }
    spatiali_reserve_update(&update, &reservation);
    if (!spatiali_commit_change(&reservation, grid)) return SPATIAL_ERROR_MEMORY;
    spatiali_open_columns(grid, update.most.columns);
    if (update.arrivals == SPATIAL_NONE) {
        spatiali_update_by_refit(&update);
    } else {
        spatiali_update_each(&update);
    }
    return SPATIAL_OK;
}

SPATIAL_API spatial_status spatial_update_all(spatial_grid *grid, const spatial_entities *entities, uint32_t *bad_row) {
    return spatial_update_parts(grid, entities, 1, NULL, bad_row);
}

/* ---- Preparing a query: checking the caller's, and turning it into what the kernels compare ---- */

/* Of all its entities. Those of a grid without bodies are of no use, and are all 0. */
SPATIALI_APART spatiali_bounds spatiali_body_bounds(const spatial_grid *grid) {
    static const spatiali_bounds none = {{{0, 0, 0}, {0, 0, 0}}, 0, 0, 0, 0};
    const bool has_any = (grid->totals.columns & SPATIALI_HAS_BODIES) && grid->totals.count > 0;
    return has_any ? spatiali_child_bounds(&grid->index, grid->index.root) : none;
}

/* How far their boxes reach past the seams of one axis. */
SPATIALI_INLINE float spatiali_overhang(const spatiali_bounds *bodies, uint32_t axis, float period) {
    return spatiali_maxf(spatiali_maxf(-bodies->extent.lower[axis], bodies->extent.upper[axis] - period), 0);
}

/* Whether a surface distance may differ from that of balls. */
SPATIALI_INLINE bool spatiali_has_halves(const spatial_grid *grid, const spatiali_query *query) {
    return (grid->totals.columns & SPATIALI_HAS_BOXES) || spatiali_largest_magnitude(query->half_size) != 0;
}

SPATIALI_INLINE uint32_t spatiali_surface_tests(const spatial_grid *grid, uint32_t flags) {
    if (!(flags & SPATIAL_BY_SURFACE)) return 0;
    return SPATIALI_SURFACE | (grid->totals.columns & SPATIALI_HAS_BOXES ? (uint32_t)SPATIALI_HALVES : 0);
}

/* The largest d2 whose root is at most the radius: the last float below the square of the midpoint
 * between the radius and its successor. That square is exact in a double, and never a float. */
SPATIALI_INLINE float spatiali_d2_limit(float radius) {
    if (spatiali_input_bits(radius) >= spatiali_bits_of(SPATIALI_MAX_RADIUS)) {
        return SPATIALI_MAX_RADIUS * SPATIALI_MAX_RADIUS;
    }
    const double midpoint = ((double)radius + (double)spatiali_float_of(spatiali_bits_of(radius) + 1)) * 0.5;
    const double square = midpoint * midpoint;
    const float nearest = (float)square;
    return spatiali_float_of(spatiali_bits_of(nearest) - ((double)nearest > square));
}

SPATIALI_INLINE float spatiali_limit_of(float radius, uint32_t tests) {
    return tests & SPATIALI_SURFACE ? spatiali_cap(radius, SPATIALI_MAX_RADIUS) : spatiali_d2_limit(radius);
}

/* cos * |cos|, which falls from 1 to -1 as the angle goes from 0 to 180 degrees. The cosine is the sine of
 * the complement, by its series, so that no platform's libm has a say. */
static double spatiali_signed_cosine2(double degrees) {
    double term = (90 - degrees) * 0.017453292519943295;
    SPATIALI_UNFUSED(term);
    const double x2 = term * term;
    double sine = term;
    SPATIALI_UNROLL
    for (uint32_t power = 3; power <= 15; power += 2) {
        term *= x2 * (-1.0 / (power * (power - 1)));
        SPATIALI_UNFUSED(term);
        sine += term;
    }
    double square = sine * fabs(sine);
    SPATIALI_UNFUSED(square);
    return square;
}

#define SPATIALI_WIDEST_CONE 359.8f /* degrees; any wider and all is within the tolerance of its edge */

/* Halfway between the cone's edge and 0.1 degree outside it, so that rounding crosses neither. */
static float spatiali_cone_edge(float fov_degrees) {
    const double half = (double)fov_degrees / 2;
    return (float)((spatiali_signed_cosine2(half) + spatiali_signed_cosine2(half + 0.1)) / 2);
}

/* A query with nothing but what every kind has. */
SPATIALI_INLINE void spatiali_begin_query(spatiali_query *query, const spatial_grid *grid, uint32_t layers,
                                          uint32_t layers_all, uint32_t layers_none, spatial_id exclude) {
    const bool admits_layer_1 = (layers & 1) && layers_all <= 1 && !(layers_none & 1);
    spatiali_clear_query(query);
    query->layers = layers;
    query->layers_all = layers_all;
    query->layers_none = layers_none;
    query->exclude = exclude;
    query->tests = (grid->totals.columns & SPATIALI_HAS_LAYERS) || !admits_layer_1 ? (uint32_t)SPATIALI_LAYERS : 0;
}

SPATIALI_APART void spatiali_add_periods(spatiali_query *query, const spatiali_settings *settings) {
    query->tests |= SPATIALI_WRAP;
    for (uint32_t axis = 0; axis < 3; axis++) {
        query->period[axis] = settings->period[axis];
        query->around[axis] = settings->period[axis] > 0 ? settings->period[axis] : FLT_MAX / 2;
    }
}

/* Makes a query that has begun into a ball, whose distances go to the nearest image. */
SPATIALI_INLINE void spatiali_begin_ball(spatiali_query *query, const spatial_grid *grid, const float position[3],
                                         float radius, uint32_t flags) {
    spatiali_place_query(query, position);
    if (grid->settings.wraps) spatiali_add_periods(query, &grid->settings);
    if (flags & SPATIAL_BY_SURFACE) query->tests |= SPATIALI_SURFACE;
    if (flags & SPATIAL_PAIRS_ONCE) query->tests |= SPATIALI_ABOVE;
    query->limit = spatiali_limit_of(radius, query->tests);
}

SPATIALI_APART void spatiali_add_view(spatiali_query *query, const spatial_query *given) {
    query->tests |= SPATIALI_CONE;
    SPATIALI_SCALAR(v3) heading = SPATIALI_SCALAR(splat3)(given->heading, 1, 1);
    query->cone_edge = SPATIALI_SCALAR(aim)(&heading, spatiali_cone_edge(given->fov_degrees));
    query->heading[0] = heading.x;
    query->heading[1] = heading.y;
    query->heading[2] = heading.z;
}

/* Checks the values of a query, but not its flags. */
SPATIALI_INLINE spatial_status spatiali_prepare(const spatial_grid *grid, const spatial_query *given,
                                                spatiali_query *query) {
    float position[3];
    spatiali_read_vector(given->position, position);
    if (!spatiali_accept_position(&grid->settings, position)) return SPATIAL_ERROR_POSITION;
    if (!spatiali_is_radius(given->radius, given->flags) || !spatiali_is_body_radius(given->body_radius) ||
        !spatiali_is_half_size(given->half_size)) {
        return SPATIAL_ERROR_RADIUS;
    }
    if (spatiali_input_bits(given->fov_degrees) - 1 >= spatiali_bits_of(360) || !spatiali_is_heading(given->heading)) {
        return SPATIAL_ERROR_VIEW;
    }
    spatiali_begin_query(query, grid, given->layers, given->layers_all, given->layers_none, given->exclude);
    spatiali_begin_ball(query, grid, position, given->radius, given->flags);
    query->body_radius = given->body_radius;
    spatiali_read_vector(given->half_size, query->half_size);
    if (given->fov_degrees < SPATIALI_WIDEST_CONE && spatiali_largest_magnitude(given->heading) != 0) {
        spatiali_add_view(query, given);
    }
    return SPATIAL_OK;
}

/* Whether nothing across a seam can be in range. */
static bool spatiali_is_clear_of_seams(const spatial_grid *grid, const spatiali_query *query) {
    const bool by_surface = (query->tests & SPATIALI_SURFACE) != 0;
    const spatiali_bounds bodies = by_surface ? spatiali_body_bounds(grid) : spatiali_empty_lane;
    const float limit = by_surface ? query->limit : spatiali_sqrtf(query->limit);
    bool is_clear = true;
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float period = query->period[axis];
        const float radii = by_surface ? query->body_radius + bodies.body_radius : 0;
        const float halves = by_surface ? query->half_size[axis] + spatiali_overhang(&bodies, axis, period) : 0;
        const float slack = spatiali_product((fabsf(limit) + radii) + (halves + period), SPATIALI_RELATIVE_SLACK);
        const float margin = (spatiali_maxf(limit + radii, 0) + halves) + (slack + SPATIALI_ABSOLUTE_SLACK);
        is_clear &= (period <= 0) | ((query->lower[axis] > margin) & (query->upper[axis] + margin < period));
    }
    return is_clear;
}

SPATIALI_INLINE bool spatiali_is_in_plane(const spatial_grid *grid, const spatiali_query *query, uint32_t axis) {
    const float at = grid->totals.flat_at[axis];
    return grid->totals.is_flat[axis] && query->lower[axis] >= at && query->upper[axis] <= at;
}

/* Spares a ball the work that cannot matter where it stands: half sizes where there are none, seams out of its reach,
 * and the axis of a flat world. */
SPATIALI_INLINE void spatiali_simplify(const spatial_grid *grid, spatiali_query *query) {
    if ((query->tests & SPATIALI_SURFACE) && spatiali_has_halves(grid, query)) query->tests |= SPATIALI_HALVES;
    if ((query->tests & SPATIALI_WRAP) && spatiali_is_clear_of_seams(grid, query)) {
        query->tests &= ~(uint32_t)SPATIALI_WRAP;
    }
    query->second_axis = spatiali_is_in_plane(grid, query, 2) ? 1 : spatiali_is_in_plane(grid, query, 1) ? 2 : 0;
    if (query->second_axis) query->tests |= SPATIALI_FLAT;
}

#define SPATIALI_SINGLE_FLAGS                                                                           \
    ((uint32_t)(SPATIAL_BY_SURFACE | SPATIAL_SORT_BY_ID | SPATIAL_PAIRS_ONCE | SPATIAL_LIST_DISTANCES | \
                SPATIAL_SCORE_FILTERS))

SPATIALI_APART spatial_status spatiali_prepare_single(const spatial_grid *grid, const spatial_query *given,
                                                      spatiali_query *query) {
    spatial_status status = spatiali_check_grid(grid);
    if (status == SPATIAL_OK) status = SPATIALI_CHECK_INIT(given);
    if (status < 0) return status;
    if (given->flags & ~SPATIALI_SINGLE_FLAGS) return SPATIAL_ERROR_ARGUMENT;
    if ((given->flags & SPATIAL_PAIRS_ONCE) && given->exclude == SPATIAL_NONE) return SPATIAL_ERROR_ARGUMENT;
    status = spatiali_prepare(grid, given, query);
    if (status == SPATIAL_OK) spatiali_simplify(grid, query);
    return status;
}

SPATIAL_API void spatial_query_init(spatial_query *query) {
    if (!query) return;
    memset(query, 0, sizeof *query);
    query->radius = spatiali_float_of(SPATIALI_INFINITY_BITS);
    query->init_mark = SPATIALI_INIT_MARK;
    query->fov_degrees = 360;
    query->layers = SPATIAL_ALL_LAYERS;
    query->exclude = SPATIAL_NONE;
}

SPATIAL_API spatial_status spatial_offset(const spatial_grid *grid, const float from[3], const float to[3],
                                          float offset[3]) {
    if (!offset) return SPATIAL_ERROR_ARGUMENT;
    spatial_status status = from && to ? spatiali_check_grid(grid) : (spatial_status)SPATIAL_ERROR_ARGUMENT;
    float result[3] = {0, 0, 0};
    if (status == SPATIAL_OK) {
        float a[3] = {from[0], from[1], from[2]}, b[3] = {to[0], to[1], to[2]};
        if (!spatiali_accept_position(&grid->settings, a) || !spatiali_accept_position(&grid->settings, b)) {
            status = SPATIAL_ERROR_POSITION;
        }
        for (uint32_t axis = 0; status == SPATIAL_OK && axis < 3; axis++) {
            result[axis] = SPATIALI_SCALAR(nearest_image)(b[axis] - a[axis], grid->settings.period[axis], true);
        }
    }
    memcpy(offset, result, sizeof result);
    return status;
}

/* ---- Matches: the distances of a hit, from its id ---- */

static void spatiali_clear_matches(spatial_match *matches, size_t count) {
    const float infinity = spatiali_float_of(SPATIALI_INFINITY_BITS);
    const spatial_match empty = {SPATIAL_NONE, infinity, infinity};
    for (size_t i = 0; i < count; i++) matches[i] = empty;
}

SPATIALI_INLINE spatiali_entity spatiali_entity_of(const spatial_grid *grid, spatial_id id) {
    return spatiali_entity_at(&grid->index, spatiali_place_of(&grid->ids, id));
}

SPATIALI_INLINE SPATIALI_SCALAR(entity_lanes) spatiali_as_lane(spatial_id id, const spatiali_entity *entity) {
    const SPATIALI_SCALAR(entity_lanes)
        lane = {SPATIALI_SCALAR(splat3)(entity->position, 1, 1), SPATIALI_SCALAR(splat3)(entity->half_size, 1, 1),
                entity->body_radius, id, entity->layers};
    return lane;
}

static spatial_match spatiali_ball_match(const spatial_grid *grid, const spatiali_query *query, spatial_id id) {
    const spatiali_entity stored = spatiali_entity_of(grid, id);
    const SPATIALI_SCALAR(entity_lanes) entity = spatiali_as_lane(id, &stored);
    const SPATIALI_SCALAR(asker_lanes) asker = SPATIALI_SCALAR(splat_query)(query, 0);
    const SPATIALI_SCALAR(v3) d = SPATIALI_SCALAR(offset)(&asker, entity.position, query->tests & SPATIALI_WRAP, false);
    const float distance = spatiali_sqrtf(SPATIALI_SCALAR(dot)(d, d, 0));
    const float gap = spatiali_has_halves(grid, query)
                          ? spatiali_sqrtf(SPATIALI_SCALAR(gap2)(d, asker.half_size, entity.half_size, SPATIALI_HALVES))
                          : distance;
    const spatial_match match = {id, distance, (gap - query->body_radius) - entity.body_radius};
    return match;
}

/* Where the hits have keys that are d2, there is no need to look up their positions. */
SPATIALI_INLINE void spatiali_ball_matches(const spatial_grid *grid, const spatiali_query *query, const spatial_id *ids,
                                           const float *keys, uint32_t count, spatial_match *matches) {
    if (!keys || (query->tests & SPATIALI_SURFACE) || spatiali_has_halves(grid, query)) {
        for (uint32_t i = 0; i < count; i++) matches[i] = spatiali_ball_match(grid, query, ids[i]);
        return;
    }
    const float own_radius = query->body_radius;
    for (uint32_t i = 0; i < count; i++) {
        const float distance = spatiali_sqrtf(keys[i]);
        const spatial_match match = {ids[i], distance, distance - own_radius};
        matches[i] = match;
    }
    for (uint32_t i = 0; (grid->totals.columns & SPATIALI_HAS_RADII) && i < count; i++) {
        const uint32_t place = spatiali_place_of(&grid->ids, ids[i]);
        matches[i].surface_distance -=
            spatiali_float_of(spatiali_stored_word(&grid->index, SPATIALI_RADIUS_COLUMN, place));
    }
}

/* ---- The one sort of hits, which works in place, since a query may not allocate ----
 *
 * What the kernel cannot sort at once is halved by value first, as in a radix exchange sort. That takes at most 32
 * levels for keys, and 32 for ids. */

SPATIALI_INLINE spatiali_pool spatiali_rest_of_pool(const spatiali_pool *pool, uint32_t begin) {
    const spatiali_pool rest = {pool->id + begin, pool->key ? pool->key + begin : NULL, pool->count - begin,
                                pool->capacity - begin};
    return rest;
}

/* Moves the hits whose word is at most `middle` to the front, and returns how many they are. */
static uint32_t spatiali_halve(spatiali_pool hits, int32_t middle, bool by_key) {
    uint32_t below = 0;
    for (uint32_t i = 0; i < hits.count; i++) {
        const spatial_id id = hits.id[i];
        const float key = hits.key ? hits.key[i] : 0;
        hits.id[i] = hits.id[below];
        hits.id[below] = id;
        if (hits.key) {
            hits.key[i] = hits.key[below];
            hits.key[below] = key;
        }
        below += (int32_t)SPATIALI_SCALAR(sort_words)(by_key ? spatiali_bits_of(key) : id, by_key) <= middle;
    }
    return below;
}

/* By key and then by id, or by id alone, when the keys may be null. */
SPATIALI_APART void spatiali_sort(spatial_backend backend, const spatiali_pool *pool, bool by_key) {
    int32_t bounds[2];
    if (pool->count < 2 || SPATIALI_RUN(backend, try_sort, pool, by_key, bounds)) return;
    if (bounds[0] == bounds[1]) { /* ids are distinct, so these are keys */
        spatiali_sort(backend, pool, false);
        return;
    }
    spatiali_pool front = *pool;
    front.count = spatiali_halve(front, (int32_t)(bounds[0] + ((int64_t)bounds[1] - bounds[0]) / 2), by_key);
    const spatiali_pool back = spatiali_rest_of_pool(pool, front.count);
    spatiali_sort(backend, &front, by_key);
    spatiali_sort(backend, &back, by_key);
}

/* ---- Showing hits to the caller's score ---- */

#define SPATIALI_SCORED 64 /* candidates in one call of a score: more save calls, and cost stack */

/* What a query asks for beyond the kernels' tests. */
typedef struct spatiali_options {
    spatial_score_fn *score;
    void *score_user;
    uint64_t revision; /* of the grid, which a score must leave as it is */
    uint32_t asker;
    uint32_t flags;
} spatiali_options;

static const spatiali_options spatiali_no_options = {NULL, NULL, 0, 0, 0};

SPATIALI_INLINE spatiali_options spatiali_options_of(const spatial_grid *grid, const spatial_query *query) {
    const spatiali_options options = {query->score, query->score_user, grid->revision, 0, query->flags};
    return options;
}

/* If so, all that was found is void, and the search must end without another look at the grid. */
SPATIALI_INLINE bool spatiali_score_changed(const spatial_grid *grid, const spatiali_options *options) {
    return options->score && grid->revision != options->revision;
}

/* Appends to the pool those of [begin, end), which lie past its count, that the score accepts. With `ranks`, their
 * scores become their keys. */
static void spatiali_score(const spatial_grid *grid, const spatiali_query *query, const spatiali_options *options,
                           uint32_t begin, uint32_t end, bool ranks, spatiali_pool *pool) {
    spatiali_pool own = *pool;
    for (; begin < end && !spatiali_score_changed(grid, options); begin += SPATIALI_SCORED) {
        spatial_match candidates[SPATIALI_SCORED];
        float scores[SPATIALI_SCORED];
        const uint32_t count = spatiali_minu(end - begin, SPATIALI_SCORED);
        spatiali_ball_matches(grid, query, own.id + begin, own.key + begin, count, candidates);
        memset(scores, 0, count * sizeof *scores);
        options->score(options->score_user, options->asker, candidates, count, scores);
        const float *const keys = ranks ? scores : own.key + begin;
        for (uint32_t i = 0; i < count; i++) {
            own.id[own.count] = own.id[begin + i];
            own.key[own.count] = keys[i];
            own.count += (uint32_t)!spatiali_is_nan(scores[i]) &
                         (uint32_t)(spatiali_input_bits(scores[i]) != SPATIALI_INFINITY_BITS);
        }
    }
    pool->count = spatiali_score_changed(grid, options) ? 0 : own.count;
}

/* Drops the hits that the score, if there is one, rejects. */
SPATIALI_INLINE void spatiali_drop_rejected(const spatial_grid *grid, const spatiali_query *query,
                                            const spatiali_options *options, spatiali_pool *pool) {
    const uint32_t end = pool->count;
    if (!options->score) return;
    pool->count = 0;
    spatiali_score(grid, query, options, 0, end, false, pool);
}

/* ---- Walking through the blocks that may hold a hit, in no order ---- */

#define SPATIALI_SMALL_GRID 6 /* blocks: so few are all scanned, which is quicker than testing their boxes */

SPATIALI_INLINE void spatiali_begin_walk(spatiali_walk *walk, const spatiali_index *index) {
    walk->block_begin = walk->block_end = walk->tile_begin = walk->tile_end = walk->node_count = walk->first_tile = 0;
    if (index->root == SPATIALI_TILE_BIT && spatiali_tile_at(index, 0)->lane_count <= SPATIALI_SMALL_GRID) {
        memcpy(walk->blocks, spatiali_lane_numbers, SPATIALI_SMALL_GRID * sizeof *walk->blocks);
        walk->block_end = spatiali_tile_at(index, 0)->lane_count;
    } else if (!(index->root & SPATIALI_TILE_BIT)) {
        walk->nodes[walk->node_count++] = index->root;
    } else if (index->root != SPATIAL_NONE) {
        walk->tiles[walk->tile_end++] = index->root;
    }
}

SPATIALI_INLINE bool spatiali_has_unlisted(const spatiali_walk *walk) {
    return (walk->node_count > 0) | (walk->tile_begin < walk->tile_end);
}

/* Returns how many blocks are listed, or 0 at the end. Once those have been used, it lists `enough` more. */
SPATIALI_INLINE uint32_t spatiali_walk_on(const spatial_grid *grid, const spatiali_query *query, uint32_t enough,
                                          spatiali_walk *walk) {
    if (walk->block_begin == walk->block_end && spatiali_has_unlisted(walk)) {
        SPATIALI_RUN(grid->backend, find_blocks, &grid->index, query, enough, walk);
    }
    return walk->block_end - walk->block_begin;
}

/* Before a scan, which would meet their misses a few at a time. More would only queue up. */
#define SPATIALI_PREFETCHED_BLOCKS 32

/* Appends the hits of as many listed blocks as the pool has room for. */
SPATIALI_INLINE void spatiali_scan_listed(const spatial_grid *grid, const spatiali_query *query, spatiali_walk *walk,
                                          spatiali_pool *pool) {
    const uint32_t end = spatiali_minu(walk->block_end, walk->block_begin + SPATIALI_PREFETCHED_BLOCKS);
    for (uint32_t i = walk->block_begin; grid->totals.count > SPATIALI_CACHED_ROWS && i < end; i++)
        spatiali_prefetch_block(spatiali_block_at(&grid->index, walk->blocks[i]));
    walk->block_begin += SPATIALI_RUN(grid->backend, scan, &grid->index, walk->blocks + walk->block_begin,
                                      walk->block_end - walk->block_begin, query, pool);
}

/* Appends the candidates of as many listed blocks as fit, and returns whether any may be left. */
static bool spatiali_gather_listed(const spatial_grid *grid, const spatiali_query *query, spatiali_walk *walk,
                                   spatiali_gathered *gathered) {
    walk->block_begin += SPATIALI_RUN(grid->backend, gather, &grid->index, walk->blocks + walk->block_begin,
                                      walk->block_end - walk->block_begin, query, gathered);
    return walk->block_begin < walk->block_end || spatiali_has_unlisted(walk);
}

/* ---- Everything that passes a query ---- */

/* Puts an id at `index` of a heap with the highest on top, or as far below as it belongs. */
static void spatiali_sift_down(spatial_id *heap, uint32_t count, uint32_t index, spatial_id id) {
    for (uint32_t child; index < count / 2; index = child) {
        child = 2 * index + 1;
        if (child + 1 < count) child += heap[child] < heap[child + 1];
        if (heap[child] < id) break;
        heap[index] = heap[child];
    }
    heap[index] = id;
}

/* Once sorted hits overflow, those that are kept form a heap of the lowest ids, and lose their keys. */
static void spatiali_deliver(const spatiali_pool *pool, bool sorts, spatial_hits *hits) {
    const uint32_t fitting = spatiali_minu(pool->count, hits->capacity - hits->count);
    if (fitting > 0) {
        memcpy(hits->ids + hits->count, pool->id, fitting * sizeof *hits->ids);
        if (hits->distances) memcpy(hits->distances + hits->count, pool->key, fitting * sizeof *hits->distances);
        hits->count += fitting;
    }
    if (sorts && fitting < pool->count && hits->count > 0) {
        for (uint32_t i = hits->total <= hits->count ? hits->count / 2 : 0; i-- > 0;) {
            spatiali_sift_down(hits->ids, hits->count, i, hits->ids[i]);
        }
        for (uint32_t i = fitting; i < pool->count; i++) {
            if (pool->id[i] < hits->ids[0]) spatiali_sift_down(hits->ids, hits->count, 0, pool->id[i]);
        }
    }
    hits->total += pool->count;
}

/* For listed blocks whose hits need a score, or may not fit. */
SPATIALI_APART void spatiali_add_pooled(const spatial_grid *grid, const spatiali_query *query,
                                        const spatiali_options *options, spatiali_walk *walk, spatial_hits *hits) {
    spatiali_pool_room room;
    spatiali_pool pool = spatiali_pool_in(&room);
    spatiali_scan_listed(grid, query, walk, &pool);
    spatiali_drop_rejected(grid, query, options, &pool);
    spatiali_deliver(&pool, (options->flags & SPATIAL_SORT_BY_ID) != 0, hits);
}

/* Sorts hits if the options say so, and turns their keys, if they have room for any, into distances. */
SPATIALI_APART void spatiali_finish_list(const spatial_grid *grid, const spatiali_query *query, uint32_t flags,
                                         bool has_keys, const spatiali_pool *list) {
    if (flags & SPATIAL_SORT_BY_ID) spatiali_sort(grid->backend, list, false);
    if (!list->key || (query->tests & (SPATIALI_BOX | SPATIALI_PLANES))) return; /* whose keys are all 0 */
    if (has_keys && !(query->tests & SPATIALI_SURFACE)) {
        SPATIALI_RUN(grid->backend, take_roots, list->key, list->count);
        return;
    }
    for (uint32_t i = 0; i < list->count; i++) list->key[i] = spatiali_ball_match(grid, query, list->id[i]).distance;
}

SPATIALI_INLINE bool spatiali_has_one_array(const spatial_hits *hits) {
    return hits->capacity > 0 && (void *)hits->ids == (void *)hits->distances;
}

/* `hits` is empty. */
SPATIALI_APART spatial_status spatiali_within(const spatial_grid *grid, const spatiali_query *query,
                                              const spatiali_options *options, spatial_hits *hits) {
    if (spatiali_has_one_array(hits)) return SPATIAL_ERROR_ARGUMENT;
    SPATIALI_ALIGNED spatiali_walk walk;
    spatiali_begin_walk(&walk, &grid->index);
    while (!spatiali_score_changed(grid, options) && spatiali_walk_on(grid, query, SPATIALI_WALK_BLOCKS, &walk)) {
        if (options->score || hits->capacity - hits->count < SPATIALI_LANES) {
            spatiali_add_pooled(grid, query, options, &walk, hits);
            continue;
        }
        spatiali_pool pool = {hits->ids, hits->distances, hits->count, hits->capacity};
        spatiali_scan_listed(grid, query, &walk, &pool);
        hits->total = hits->count = pool.count;
    }
    if (spatiali_score_changed(grid, options)) {
        hits->count = hits->total = 0;
        return SPATIAL_ERROR_STALE;
    }
    const bool sorts = (options->flags & SPATIAL_SORT_BY_ID) != 0, is_truncated = hits->total > hits->count;
    const spatiali_pool list = {hits->ids, hits->distances, hits->count, hits->capacity};
    if (sorts || hits->distances) spatiali_finish_list(grid, query, options->flags, !(sorts && is_truncated), &list);
    return is_truncated ? SPATIAL_TRUNCATED : SPATIAL_OK;
}

/* Empties the hits, and says whether they can be filled. */
SPATIALI_INLINE bool spatiali_accept_hits(spatial_hits *hits) {
    if (!hits) return false;
    hits->count = hits->total = 0;
    return hits->ids || hits->capacity == 0;
}

SPATIAL_API spatial_status spatial_neighbors(const spatial_grid *grid, float x, float y, float z, float radius,
                                             spatial_id exclude, spatial_hits *hits) {
    if (!spatiali_accept_hits(hits)) return SPATIAL_ERROR_ARGUMENT;
    const spatial_status status = spatiali_check_grid(grid);
    if (status < 0) return status;
    float position[3] = {x, y, z};
    if (!spatiali_accept_position(&grid->settings, position)) return SPATIAL_ERROR_POSITION;
    if (!spatiali_is_radius(radius, 0)) return SPATIAL_ERROR_RADIUS;
    spatiali_query query;
    spatiali_begin_query(&query, grid, SPATIAL_ALL_LAYERS, 0, 0, exclude);
    spatiali_begin_ball(&query, grid, position, radius, 0);
    spatiali_simplify(grid, &query);
    return spatiali_within(grid, &query, &spatiali_no_options, hits);
}

SPATIAL_API spatial_status spatial_neighbors_of(const spatial_grid *grid, spatial_id id, float radius,
                                                spatial_hits *hits) {
    if (!spatiali_accept_hits(hits)) return SPATIAL_ERROR_ARGUMENT;
    uint32_t place = 0;
    const spatial_status status = spatiali_find(grid, id, &place);
    if (status < 0) return status;
    const spatiali_entity asker = spatiali_entity_at(&grid->index, place);
    return spatial_neighbors(grid, asker.position[0], asker.position[1], asker.position[2], radius, id, hits);
}

SPATIAL_API spatial_status spatial_within(const spatial_grid *grid, const spatial_query *query, spatial_hits *hits) {
    if (!spatiali_accept_hits(hits)) return SPATIAL_ERROR_ARGUMENT;
    spatiali_query prepared;
    const spatial_status status = spatiali_prepare_single(grid, query, &prepared);
    if (status < 0) return status;
    const spatiali_options options = spatiali_options_of(grid, query);
    return spatiali_within(grid, &prepared, &options, hits);
}

#define SPATIALI_ANY_BLOCKS 4 /* scanned before a look for a hit: more waste work on a yes, fewer on a no */

SPATIAL_API spatial_status spatial_any(const spatial_grid *grid, const spatial_query *query, spatial_id *id) {
    if (!id) return SPATIAL_ERROR_ARGUMENT;
    *id = SPATIAL_NONE;
    spatiali_query prepared;
    const spatial_status status = spatiali_prepare_single(grid, query, &prepared);
    if (status < 0) return status;
    const spatiali_options options = spatiali_options_of(grid, query);
    spatiali_pool_room room;
    spatiali_pool pool = spatiali_pool_in(&room);
    SPATIALI_ALIGNED spatiali_walk walk;
    spatiali_begin_walk(&walk, &grid->index);
    while (pool.count == 0 && spatiali_walk_on(grid, &prepared, SPATIALI_ANY_BLOCKS, &walk)) {
        const uint32_t count = spatiali_minu(walk.block_end - walk.block_begin, SPATIALI_ANY_BLOCKS);
        walk.block_begin +=
            SPATIALI_RUN(grid->backend, scan, &grid->index, walk.blocks + walk.block_begin, count, &prepared, &pool);
        spatiali_drop_rejected(grid, &prepared, &options, &pool);
        if (spatiali_score_changed(grid, &options)) return SPATIAL_ERROR_STALE;
    }
    if (pool.count > 0) *id = pool.id[0];
    return SPATIAL_OK;
}

/* ---- The k nearest of one asker, for any k: find blocks, scan them into a pool, and select when it grows crowded ----
 *
 * A search may have a head start: all the hits up to some key, from a trial or from the asker's packet. If those are
 * too few, the ordered traversal finds the rest. */

#define SPATIALI_NO_HEAD_START (-FLT_MAX)

typedef struct spatiali_ranking {
    spatiali_search search;
    const spatial_grid *grid;
    const spatiali_options *options;
    spatial_match *matches;
    uint32_t k;
    uint32_t crowded; /* the count at which the pool is next selected from */
    float head_start; /* the key up to which it has all hits */
    bool is_sorted;
    bool is_in_matches;
} spatiali_ranking;

/* The k matches have room for the keys and ids of 1.5 k hits, and serve as the pool when that is more than the stack's.
 * Either way, a selection leaves room for the next scan. */
SPATIALI_STATIC_ASSERT(a_selection_makes_room,
                       SPATIALI_SELECTED((SPATIALI_POOL + SPATIALI_LANES) * 2 / 3 + 1) + SPATIALI_TILE_SLOTS <
                           SPATIALI_POOL);

SPATIALI_INLINE void spatiali_begin_ranking(spatiali_ranking *ranking, const spatial_grid *grid, spatiali_query *query,
                                            const spatiali_options *options, uint32_t k, spatial_match *matches,
                                            spatiali_pool_room *room) {
    k = spatiali_minu(k, grid->totals.count + 1);
    const uint32_t words = k + k / 2;
    ranking->search.pool = spatiali_pool_in(room);
    ranking->is_in_matches = words > SPATIALI_POOL + SPATIALI_LANES;
    if (ranking->is_in_matches) {
        const spatiali_pool pool = {(spatial_id *)(void *)matches + words, (float *)(void *)matches, 0,
                                    words - SPATIALI_LANES};
        ranking->search.pool = pool;
    }
    ranking->search.query = query;
    ranking->search.cutoff_id = SPATIAL_NONE;
    ranking->search.listed = NULL;
    ranking->search.wants_one = false;
    ranking->grid = grid;
    ranking->options = options;
    ranking->matches = matches;
    ranking->k = ranking->crowded = k; /* the first cutoff is worth having as soon as there can be one */
    ranking->head_start = SPATIALI_NO_HEAD_START;
    ranking->is_sorted = false;
}

SPATIALI_INLINE bool spatiali_ranks_by_score(const spatiali_options *options) {
    return options->score && !(options->flags & SPATIAL_SCORE_FILTERS);
}

/* If the pool is crowded, drops most of what is not among its best k, and lowers the cutoff. */
SPATIALI_INLINE void spatiali_keep_best(spatiali_ranking *ranking) {
    spatiali_search *const search = &ranking->search;
    spatiali_pool *const pool = &search->pool;
    const uint32_t k = ranking->k;
    if (pool->count < ranking->crowded) return;
    ranking->crowded = spatiali_minu(k + spatiali_minu(k, k / 2 + 4), pool->capacity - SPATIALI_TILE_SLOTS);
    spatiali_cutoff cutoff = {SPATIALI_RUN(ranking->grid->backend, drop_worst, pool, k), SPATIAL_NONE};
    if (pool->count > SPATIALI_SELECTED(k)) {
        spatiali_sort(ranking->grid->backend, pool, true);
        pool->count = k;
        cutoff.key = pool->key[k - 1];
        cutoff.id = pool->id[k - 1];
    }
    if (spatiali_ranks_by_score(ranking->options)) return; /* a farther hit might score better */
    if (cutoff.key < search->query->limit || cutoff.id < search->cutoff_id) search->cutoff_id = cutoff.id;
    search->query->limit = cutoff.key;
}

/* A filtering score gets this many more candidates at a time than are still wanted. More save calls, and show it more
 * candidates beyond the answer. */
#define SPATIALI_EXTRA_FILTERED 5

/* Shows a filtering score the hits from `begin` on, nearest first, until it has accepted k. It has seen those up to
 * `seen` already. */
static void spatiali_filter_in_order(spatiali_ranking *ranking, uint32_t begin, float seen) {
    spatiali_pool *const pool = &ranking->search.pool;
    const uint32_t end = pool->count, enough = begin + ranking->k;
    const spatiali_pool found = spatiali_rest_of_pool(pool, begin);
    if (!ranking->is_sorted) spatiali_sort(ranking->grid->backend, &found, true);
    for (pool->count = begin; begin < end && pool->key[begin] <= seen;) begin++;
    for (uint32_t count; begin < end && pool->count < enough; begin += count) {
        count = spatiali_minu(end - begin, enough - pool->count + SPATIALI_EXTRA_FILTERED);
        spatiali_score(ranking->grid, ranking->search.query, ranking->options, begin, begin + count, false, pool);
    }
}

static bool spatiali_take_hits(spatiali_search *search, uint32_t begin) {
    spatiali_ranking *const ranking = (spatiali_ranking *)search;
    const uint32_t end = search->pool.count;
    if (spatiali_ranks_by_score(ranking->options)) {
        search->pool.count = begin;
        spatiali_score(ranking->grid, search->query, ranking->options, begin, end, true, &search->pool);
    } else if (ranking->options->score) {
        spatiali_filter_in_order(ranking, begin, ranking->head_start);
    }
    spatiali_keep_best(ranking);
    return !spatiali_score_changed(ranking->grid, ranking->options);
}

/* A trial that meets more blocks than this, and one for each four hits that it wants, has misjudged the density. */
#define SPATIALI_TRIAL_BLOCKS 24
#define SPATIALI_FILTERED_TRIAL 4 /* times k, for a filtering score: more suit one that rejects more */

/* Gives a head start where the density suggests a limit. That takes the unordered traversal, whose misses overlap. */
SPATIALI_INLINE void spatiali_try_limit(spatiali_ranking *ranking) {
    const spatial_grid *const grid = ranking->grid;
    spatiali_query *const query = ranking->search.query;
    const uint32_t k =
        spatiali_minu(ranking->k, SPATIALI_POOL) * (ranking->options->score ? SPATIALI_FILTERED_TRIAL : 1);
    const uint32_t most = SPATIALI_TRIAL_BLOCKS + k / 4;
    const float own_limit = query->limit;
    if (most > SPATIALI_POOL / SPATIALI_LANES || spatiali_ranks_by_score(ranking->options)) return;
    if ((query->tests & SPATIALI_SEGMENT) || !spatiali_sees_density(&grid->density, query)) return;
    query->limit = spatiali_minf(spatiali_trial_limit(&grid->density, (float)k), own_limit);
    spatiali_walk walk;
    spatiali_begin_walk(&walk, &grid->index);
    if (spatiali_walk_on(grid, query, most, &walk) < most) {
        spatiali_scan_listed(grid, query, &walk, &ranking->search.pool);
        ranking->head_start = query->limit;
    }
    query->limit = own_limit;
}

/* Leaves in the pool hits that include the best k. */
SPATIALI_APART void spatiali_search_for(spatiali_ranking *ranking) {
    spatiali_search *const search = &ranking->search;
    if (ranking->head_start <= SPATIALI_NO_HEAD_START && ranking->grid->density.step > 0) spatiali_try_limit(ranking);
    if (ranking->options->score) {
        spatiali_filter_in_order(ranking, 0, SPATIALI_NO_HEAD_START);
        ranking->is_sorted = true;
        if (spatiali_score_changed(ranking->grid, ranking->options)) return;
    }
    if (search->pool.count >= ranking->k || ranking->head_start >= search->query->limit) return;
    if (!ranking->options->score) search->pool.count = 0; /* finding them again is quicker than telling them apart */
    ranking->is_sorted = false;
    search->take = spatiali_take_hits;
    search->wants_one = ranking->k == 1 && !ranking->options->score;
    SPATIALI_RUN(ranking->grid->backend, search_nearest, &ranking->grid->index, search);
}

#define SPATIALI_SORTED_EXTRA 12 /* hits beyond a selection's that are quicker to sort than to drop */

/* Leaves the best k in the pool, in order. */
SPATIALI_INLINE void spatiali_end_ranking(spatiali_ranking *ranking) {
    const spatial_backend backend = ranking->grid->backend;
    spatiali_pool *const pool = &ranking->search.pool;
    const uint32_t k = ranking->k;
    if (!ranking->is_sorted && pool->count > 1) {
        if (k == 1 || pool->count > SPATIALI_SELECTED(k) + SPATIALI_SORTED_EXTRA)
            SPATIALI_RUN(backend, drop_worst, pool, k);
        spatiali_sort(backend, pool, true);
    }
    pool->count = spatiali_minu(pool->count, k);
}

/* Gives each match the id of its hit, and its key as the distance. A pool that lies in the matches first becomes pairs
 * of words, for which its ids move out of the way. */
static void spatiali_spread_hits(const spatiali_ranking *ranking) {
    const spatiali_pool *const pool = &ranking->search.pool;
    uint32_t *const words = (uint32_t *)(void *)ranking->matches;
    spatial_uints ids = {pool->id, 0};
    spatial_floats keys = {pool->key, 0};
    if (ranking->is_in_matches) {
        const void *const moved = memmove(words + 2 * (size_t)ranking->k, pool->id, pool->count * sizeof *pool->id);
        for (uint32_t i = pool->count; i-- > 0;) {
            const uint32_t hit[2] = {spatiali_word_at(moved, 0, i), spatiali_word_at(words, 0, i)};
            memcpy(words + 2 * (size_t)i, hit, sizeof hit);
        }
        ids.data = words;
        keys.data = pool->key + 1;
        ids.stride = keys.stride = 2 * sizeof *words;
    }
    for (uint32_t i = pool->count; i-- > 0;) {
        const spatial_match match = {spatiali_uint_at(&ids, i, 0), spatiali_float_at(&keys, i, 0), 0};
        memcpy(ranking->matches + i, &match, sizeof match);
    }
}

/* Searches, fills all `slot_count` slots, and returns how many are not empty. */
SPATIALI_INLINE uint32_t spatiali_fill_matches(spatiali_ranking *ranking, uint32_t slot_count) {
    const spatiali_pool *const pool = &ranking->search.pool;
    spatiali_search_for(ranking);
    spatiali_end_ranking(ranking);
    if (ranking->is_in_matches) {
        spatiali_spread_hits(ranking);
        for (spatial_match *match = ranking->matches; match < ranking->matches + pool->count; match++)
            *match = spatiali_ball_match(ranking->grid, ranking->search.query, match->id);
    } else {
        spatiali_ball_matches(ranking->grid, ranking->search.query, pool->id,
                              spatiali_ranks_by_score(ranking->options) ? NULL : pool->key, pool->count,
                              ranking->matches);
    }
    if (pool->count < slot_count) spatiali_clear_matches(ranking->matches + pool->count, slot_count - pool->count);
    return pool->count;
}

/* For k > 0. It may lower the query's limit. */
SPATIALI_APART uint32_t spatiali_nearest(const spatial_grid *grid, spatiali_query *query,
                                         const spatiali_options *options, uint32_t k, spatial_match *matches) {
    spatiali_pool_room room;
    spatiali_ranking ranking;
    spatiali_begin_ranking(&ranking, grid, query, options, k, matches, &room);
    return spatiali_fill_matches(&ranking, k);
}

/* For the calls that fill k slots: whether there is anything to search for. If not, it has emptied them. */
SPATIALI_INLINE bool spatiali_accept_slots(spatial_status *status, uint32_t k, spatial_match *matches,
                                           uint32_t *count) {
    if (count) *count = 0;
    if (k == 0) return false;
    if (!matches) *status = SPATIAL_ERROR_ARGUMENT;
    if (matches && *status < 0) spatiali_clear_matches(matches, k);
    return *status == SPATIAL_OK;
}

SPATIAL_API spatial_status spatial_nearest(const spatial_grid *grid, const spatial_query *query, uint32_t k,
                                           spatial_match *matches, uint32_t *count) {
    spatiali_query prepared;
    spatial_status status = spatiali_prepare_single(grid, query, &prepared);
    if (!spatiali_accept_slots(&status, k, matches, count)) return status;
    const spatiali_options options = spatiali_options_of(grid, query);
    const uint32_t found = spatiali_nearest(grid, &prepared, &options, k, matches);
    if (count) *count = found;
    return spatiali_score_changed(grid, &options) ? SPATIAL_ERROR_STALE : SPATIAL_OK;
}

/* ---- Boxes and planes: other tests for the same search ---- */

#define SPATIALI_BEYOND (4 * SPATIAL_MAX_COORDINATE) /* past every body, but short of the empty slots */

SPATIAL_API void spatial_box_init(spatial_box *box) {
    if (!box) return;
    memset(box, 0, sizeof *box);
    for (uint32_t axis = 0; axis < 3; axis++) {
        box->lower[axis] = spatiali_float_of(SPATIALI_INFINITY_BITS | SPATIALI_SIGN_BIT);
        box->upper[axis] = spatiali_float_of(SPATIALI_INFINITY_BITS);
    }
    box->init_mark = SPATIALI_INIT_MARK;
    box->layers = SPATIAL_ALL_LAYERS;
    box->exclude = SPATIAL_NONE;
}

/* Sets one side of a query's box. Across a seam, its lower bound is above its upper. */
static void spatiali_set_side(spatiali_query *query, uint32_t axis, float lower, float upper) {
    const float period = query->period[axis];
    query->lower[axis] = period > 0 ? -SPATIALI_BEYOND : spatiali_cap(lower, SPATIALI_BEYOND);
    query->upper[axis] = period > 0 ? SPATIALI_BEYOND : spatiali_cap(upper, SPATIALI_BEYOND);
    if (period <= 0 || spatiali_maxu(spatiali_magnitude(lower), spatiali_magnitude(upper)) == SPATIALI_INFINITY_BITS)
        return;
    const float length = upper - lower, low = spatiali_wrapped(lower, period), high = spatiali_wrapped(upper, period);
    if (length >= period || (low >= high && low <= high && length > period / 2)) return;
    query->lower[axis] = low;
    query->upper[axis] = high;
    if (low > high) query->around[axis] = 0;
}

SPATIAL_API spatial_status spatial_within_box(const spatial_grid *grid, const spatial_box *box, spatial_hits *hits) {
    if (!spatiali_accept_hits(hits)) return SPATIAL_ERROR_ARGUMENT;
    spatial_status status = spatiali_check_grid(grid);
    if (status == SPATIAL_OK) status = SPATIALI_CHECK_INIT(box);
    if (status < 0) return status;
    if (box->flags & ~(uint32_t)(SPATIAL_BY_SURFACE | SPATIAL_SORT_BY_ID)) return SPATIAL_ERROR_ARGUMENT;
    const spatiali_options options = {NULL, NULL, 0, 0, box->flags};
    spatiali_query query;
    spatiali_begin_query(&query, grid, box->layers, box->layers_all, box->layers_none, box->exclude);
    query.tests |= SPATIALI_BOX | spatiali_surface_tests(grid, box->flags);
    if (grid->settings.wraps) spatiali_add_periods(&query, &grid->settings);
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float lower = box->lower[axis], upper = box->upper[axis];
        if (spatiali_is_nan(lower) || spatiali_is_nan(upper) || lower > upper) return SPATIAL_ERROR_POSITION;
        spatiali_set_side(&query, axis, lower, upper);
    }
    return spatiali_within(grid, &query, &options, hits);
}

SPATIAL_API spatial_status spatial_all_ids(const spatial_grid *grid, spatial_hits *hits) {
    if (!spatiali_accept_hits(hits)) return SPATIAL_ERROR_ARGUMENT;
    const spatial_status status = spatiali_check_grid(grid);
    if (status < 0) return status;
    spatiali_query query;
    spatiali_begin_query(&query, grid, SPATIAL_ALL_LAYERS, 0, 0, SPATIAL_NONE);
    query.tests = SPATIALI_BOX; /* and so not layers */
    for (uint32_t axis = 0; axis < 3; axis++) {
        query.lower[axis] = -SPATIALI_BEYOND;
        query.upper[axis] = SPATIALI_BEYOND;
    }
    return spatiali_within(grid, &query, &spatiali_no_options, hits);
}

SPATIAL_API void spatial_planes_init(spatial_planes *planes) {
    if (!planes) return;
    memset(planes, 0, sizeof *planes);
    planes->init_mark = SPATIALI_INIT_MARK;
    planes->layers = SPATIAL_ALL_LAYERS;
    planes->exclude = SPATIAL_NONE;
}

SPATIAL_API spatial_status spatial_within_planes(const spatial_grid *grid, const spatial_planes *planes,
                                                 spatial_hits *hits) {
    if (!spatiali_accept_hits(hits)) return SPATIAL_ERROR_ARGUMENT;
    spatial_status status = spatiali_check_grid(grid);
    if (status == SPATIAL_OK) status = SPATIALI_CHECK_INIT(planes);
    if (status < 0) return status;
    if ((planes->flags & ~(uint32_t)(SPATIAL_BY_SURFACE | SPATIAL_SORT_BY_ID)) || planes->count > SPATIAL_MAX_PLANES) {
        return SPATIAL_ERROR_ARGUMENT;
    }
    for (uint32_t i = 0; i < planes->count; i++) {
        const float *const plane = planes->planes[i];
        if (!spatiali_is_position(plane) || !spatiali_is_position(plane + 1)) return SPATIAL_ERROR_POSITION;
    }
    const spatiali_options options = {NULL, NULL, 0, 0, planes->flags};
    spatiali_query query;
    spatiali_begin_query(&query, grid, planes->layers, planes->layers_all, planes->layers_none, planes->exclude);
    query.tests |= SPATIALI_PLANES | spatiali_surface_tests(grid, planes->flags);
    query.planes = planes;
    return spatiali_within(grid, &query, &options, hits);
}

/* ---- Segments: the nearest search, with the way to the first touch as its key ----
 *
 * In a wrapping world, each image of the world that the segment comes near is searched in turn. */

#define SPATIALI_FARTHEST_IMAGE 2 /* in periods, as spatial.h promises */
/* A shorter way along an axis counts as this, so that its inverse times any offset is finite. The slack covers it. */
#define SPATIALI_FLATTEST 1e-19f

typedef struct spatiali_sweeper {
    spatiali_ranking ranking;
    const spatiali_options *options;
    float shifts[3][2 * SPATIALI_FARTHEST_IMAGE + 1];
    uint32_t shift_counts[3];
    uint32_t image_count;
    uint32_t image; /* that is being searched */
} spatiali_sweeper;

SPATIAL_API void spatial_segment_init(spatial_segment *segment) {
    if (!segment) return;
    memset(segment, 0, sizeof *segment);
    segment->init_mark = SPATIALI_INIT_MARK;
    segment->layers = SPATIAL_ALL_LAYERS;
    segment->exclude = SPATIAL_NONE;
}

SPATIALI_INLINE bool spatiali_fits_periods(const spatiali_settings *settings, const float from[3], const float to[3]) {
    bool fits = true;
    for (uint32_t axis = 0; settings->wraps && axis < 3; axis++)
        fits &= settings->period[axis] <= 0 || fabsf(to[axis] - from[axis]) <= settings->period[axis];
    return fits;
}

static spatial_status spatiali_check_segment(const spatial_grid *grid, const spatial_segment *segment) {
    spatial_status status = spatiali_check_grid(grid);
    if (status == SPATIAL_OK) status = SPATIALI_CHECK_INIT(segment);
    if (status < 0) return status;
    if ((segment->flags & ~(uint32_t)SPATIAL_SKIP_LEAVING) || segment->reserved_first != 0)
        return SPATIAL_ERROR_ARGUMENT;
    if (!spatiali_is_position(segment->from) || !spatiali_is_position(segment->to)) return SPATIAL_ERROR_POSITION;
    if (!spatiali_is_body_radius(segment->body_radius)) return SPATIAL_ERROR_RADIUS;
    return spatiali_fits_periods(&grid->settings, segment->from, segment->to) ? SPATIAL_OK : SPATIAL_ERROR_WRAPPING;
}

/* Of a valid one. */
SPATIALI_APART void spatiali_prepare_segment(const spatial_grid *grid, const spatial_segment *segment,
                                             spatiali_query *query) {
    float from[3], to[3], inverse_way[3];
    spatiali_read_vector(segment->from, from);
    spatiali_read_vector(segment->to, to);
    double way[3]; /* the square of a float is exact in a double, so fusing changes nothing here */
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float own = to[axis] - from[axis];
        way[axis] = (double)own;
        const uint32_t size = spatiali_maxu(spatiali_magnitude(own), spatiali_bits_of(SPATIALI_FLATTEST));
        inverse_way[axis] = spatiali_quotient(1, spatiali_float_of((spatiali_bits_of(own) & SPATIALI_SIGN_BIT) | size));
    }
    if (grid->settings.wraps) spatiali_wrap(&grid->settings, from);
    const double length = sqrt((way[0] * way[0] + way[1] * way[1]) + way[2] * way[2]);
    spatiali_begin_query(query, grid, segment->layers, segment->layers_all, segment->layers_none, segment->exclude);
    spatiali_place_query(query, from);
    double divisor = length > 0 ? length : 1;
    SPATIALI_HIDE(divisor); /* or Clang divides first and chooses afterwards, which may trap */
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        query->heading[axis] = (float)(way[axis] / divisor);
        query->inverse_way[axis] = inverse_way[axis];
    }
    query->tests |= SPATIALI_SEGMENT | (segment->flags ? (uint32_t)SPATIALI_AHEAD : 0);
    query->limit = query->length = (float)length;
    query->body_radius = segment->body_radius;
    if (grid->totals.columns & SPATIALI_HAS_BOXES) query->tests |= SPATIALI_HALVES;
}

/* Lists on each axis the shifts that bring some of the world within reach of the segment. */
static void spatiali_list_images(spatiali_sweeper *sweeper, const spatiali_query *query) {
    const spatial_grid *const grid = sweeper->ranking.grid;
    const spatiali_bounds all = spatiali_body_bounds(grid);
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float period = grid->settings.period[axis], way = query->heading[axis] * query->length;
        const float bodies = (query->body_radius + all.body_radius) + spatiali_overhang(&all, axis, period);
        const float reach = bodies + (bodies + 4 * period) * SPATIALI_RELATIVE_SLACK + SPATIALI_ABSOLUTE_SLACK;
        const float lowest = query->lower[axis] + spatiali_minf(way, 0) - reach;
        const float highest = query->lower[axis] + spatiali_maxf(way, 0) + reach;
        uint32_t count = 0;
        for (int32_t n = -SPATIALI_FARTHEST_IMAGE; n <= SPATIALI_FARTHEST_IMAGE; n++) {
            const float shift = (float)n * period;
            if (n == 0 || (period > 0 && shift <= highest && shift + period >= lowest)) {
                sweeper->shifts[axis][count++] = shift;
            }
        }
        sweeper->shift_counts[axis] = count;
        sweeper->image_count *= count;
    }
}

static void spatiali_aim_at_image(const spatiali_sweeper *sweeper, uint32_t image, spatiali_query *query) {
    query->tests |= SPATIALI_WRAP;
    for (uint32_t axis = 0; axis < 3; image /= sweeper->shift_counts[axis++]) {
        query->shift[axis] = sweeper->shifts[axis][image % sweeper->shift_counts[axis]];
    }
}

SPATIALI_APART bool spatiali_touch(const spatiali_query *query, const spatiali_entity *entity, spatial_match *match) {
    const SPATIALI_SCALAR(entity_lanes) body = spatiali_as_lane(match->id, entity);
    const SPATIALI_SCALAR(asker_lanes) segment = SPATIALI_SCALAR(splat_query)(query, 0);
    return SPATIALI_SCALAR(sweep)(&segment, &body, query->tests, &match->distance, &match->surface_distance);
}

/* Returns the image in which a body that is hit is hit first. */
static uint32_t spatiali_first_touch(const spatiali_sweeper *sweeper, spatial_id id, spatial_match *best) {
    const spatiali_entity entity = spatiali_entity_of(sweeper->ranking.grid, id);
    best->id = id;
    best->distance = best->surface_distance = 0;
    if (sweeper->image_count == 1) {
        spatiali_touch(sweeper->ranking.search.query, &entity, best);
        return 0;
    }
    spatiali_query query = *sweeper->ranking.search.query;
    uint32_t first = SPATIAL_NONE;
    for (uint32_t image = 0; image < sweeper->image_count; image++) {
        spatial_match own = {id, 0, 0};
        spatiali_aim_at_image(sweeper, image, &query);
        if (!spatiali_touch(&query, &entity, &own)) continue;
        if (first == SPATIAL_NONE || own.distance < best->distance ||
            (own.distance <= best->distance && own.surface_distance < best->surface_distance)) {
            *best = own;
            first = image;
        }
    }
    return first;
}

/* Appends the true hits among some touches: without a score, those are the touches themselves. */
static void spatiali_add_true_hits(spatiali_sweeper *sweeper, const spatial_match *touches, uint32_t count) {
    const spatiali_options *const options = sweeper->options;
    spatiali_search *const search = &sweeper->ranking.search;
    float ways[SPATIALI_SCORED];
    memset(ways, 0, count * sizeof *ways);
    if (options->score) options->score(options->score_user, options->asker, touches, count, ways);
    for (uint32_t i = 0; i < count; i++) {
        if (spatiali_is_nan(ways[i])) continue;
        const float way = spatiali_maxf(spatiali_cap(ways[i], FLT_MAX), touches[i].distance);
        search->pool.id[search->pool.count] = touches[i].id;
        search->pool.key[search->pool.count] = way;
        search->pool.count += way <= search->query->limit;
    }
}

/* Keeps a hit only in the image where its body is met first, and only if the score, if any, finds a true one. */
static bool spatiali_take_touches(spatiali_search *search, uint32_t begin) {
    spatiali_sweeper *const sweeper = (spatiali_sweeper *)search;
    const spatial_grid *const grid = sweeper->ranking.grid;
    spatiali_pool *const pool = &search->pool;
    const spatiali_pool found = spatiali_rest_of_pool(pool, begin);
    spatial_match touches[SPATIALI_TILE_SLOTS];
    uint32_t count = 0;
    spatiali_sort(grid->backend, &found, true);
    for (uint32_t i = 0; i < found.count; i++)
        count += spatiali_first_touch(sweeper, found.id[i], touches + count) == sweeper->image;
    pool->count = begin;
    for (uint32_t i = 0, step; i < count && touches[i].distance <= search->query->limit; i += step) {
        step = spatiali_minu(spatiali_minu(count - i, sweeper->ranking.k), SPATIALI_SCORED);
        spatiali_add_true_hits(sweeper, touches + i, step);
        if (spatiali_score_changed(grid, sweeper->options)) return false;
        spatiali_keep_best(&sweeper->ranking);
    }
    return true;
}

/* The blocks that a segment crosses, where a batch has found them to be few. More are worth ordering. */
#define SPATIALI_FEW_BLOCKS 12
typedef struct spatiali_crossed {
    uint32_t blocks[SPATIALI_FEW_BLOCKS];
    uint32_t count;
} spatiali_crossed;

/* A segment that meets few bodies saves little by stopping at the first k. It takes the unordered traversal, whose
 * misses overlap, unless that finds many blocks. */
SPATIALI_INLINE void spatiali_try_unordered(spatiali_ranking *ranking, const spatiali_crossed *crossed,
                                            spatiali_walk *walk) {
    const spatial_grid *const grid = ranking->grid;
    const spatiali_query *const query = ranking->search.query;
    const uint32_t most = SPATIALI_POOL / SPATIALI_LANES;
    if (crossed) {
        memcpy(walk->blocks, crossed->blocks, sizeof crossed->blocks);
        walk->block_begin = 0;
        walk->block_end = crossed->count;
    } else {
        if (!spatiali_meets_few(&grid->density, query, ranking->k)) return;
        spatiali_begin_walk(walk, &grid->index);
        if (spatiali_walk_on(grid, query, most, walk) >= most) return;
    }
    ranking->search.listed = walk;
    if (ranking->k == 1) return;
    spatiali_scan_listed(grid, query, walk, &ranking->search.pool);
    ranking->head_start = query->limit;
}

/* For k > 0. `crossed` may be null. Fills all the slots, and returns how many are not empty. */
SPATIALI_APART uint32_t spatiali_along_segment(const spatial_grid *grid, spatiali_query *query,
                                               const spatiali_options *options, const spatiali_crossed *crossed,
                                               uint32_t k, spatial_match *matches) {
    SPATIALI_ALIGNED spatiali_walk walk;
    spatiali_pool_room room;
    spatiali_sweeper sweeper;
    spatiali_search *const search = &sweeper.ranking.search;
    spatiali_begin_ranking(&sweeper.ranking, grid, query, &spatiali_no_options, k, matches, &room);
    search->surface_distance = 0;
    sweeper.options = options;
    sweeper.image_count = 1;
    if (grid->settings.wraps) spatiali_list_images(&sweeper, query);
    const bool is_plain = sweeper.image_count == 1 && !options->score;
    if (is_plain) {
        spatiali_try_unordered(&sweeper.ranking, crossed, &walk);
        spatiali_search_for(&sweeper.ranking);
    }
    for (sweeper.image = 0; !is_plain && sweeper.image < sweeper.image_count && !spatiali_score_changed(grid, options);
         sweeper.image++) {
        if (sweeper.image_count > 1) spatiali_aim_at_image(&sweeper, sweeper.image, query);
        search->take = spatiali_take_touches;
        SPATIALI_RUN(grid->backend, search_nearest, &grid->index, search);
    }
    if (spatiali_score_changed(grid, options)) search->pool.count = 0;
    spatiali_end_ranking(&sweeper.ranking);
    const uint32_t found = search->pool.count;
    if (found > 0) spatiali_spread_hits(&sweeper.ranking);
    for (spatial_match *match = matches; match < matches + found; match++) {
        spatial_match touch = {match->id, 0, search->surface_distance};
        if (!search->wants_one) spatiali_first_touch(&sweeper, match->id, &touch);
        match->surface_distance = touch.surface_distance;
    }
    spatiali_clear_matches(matches + found, k - found);
    return found;
}

SPATIALI_INLINE spatiali_options spatiali_options_of_segment(const spatial_grid *grid, const spatial_segment *segment) {
    const spatiali_options options = {segment->score, segment->score_user, grid->revision, 0, 0};
    return options;
}

SPATIAL_API spatial_status spatial_along_segment(const spatial_grid *grid, const spatial_segment *segment, uint32_t k,
                                                 spatial_match *matches, uint32_t *count) {
    spatial_status status = spatiali_check_segment(grid, segment);
    if (!spatiali_accept_slots(&status, k, matches, count)) return status;
    const spatiali_options options = spatiali_options_of_segment(grid, segment);
    spatiali_query query;
    spatiali_prepare_segment(grid, segment, &query);
    const uint32_t found = spatiali_along_segment(grid, &query, &options, NULL, k, matches);
    if (count) *count = found;
    return spatiali_score_changed(grid, &options) ? SPATIAL_ERROR_STALE : SPATIAL_OK;
}

/* ---- Enter and leave events: the merge of two sorted answers ---- */

/* Ids are looked at in runs of this fixed length, which compilers vectorise. Longer ones end less often, and leave more
 * to look at one by one. */
#define SPATIALI_ID_RUN 8

static bool spatiali_rises(const spatial_id *ids, size_t count) {
    if (!ids) return count == 0;
    uint32_t falls[SPATIALI_ID_RUN] = {0};
    size_t i = 1;
    for (; i + SPATIALI_ID_RUN <= count; i += SPATIALI_ID_RUN) {
        for (size_t j = 0; j < SPATIALI_ID_RUN; j++) falls[j] |= ids[i + j - 1] >= ids[i + j];
    }
    for (; i < count; i++) falls[0] |= ids[i - 1] >= ids[i];
    return spatiali_is_zeroed(falls, sizeof falls);
}

/* How many ids two arrays start with in common. */
SPATIALI_INLINE size_t spatiali_common_start(const spatial_id *a, const spatial_id *b, size_t count) {
    size_t i = 0;
    while (i + SPATIALI_ID_RUN <= count && memcmp(a + i, b + i, SPATIALI_ID_RUN * sizeof *a) == 0) i += SPATIALI_ID_RUN;
    while (i < count && a[i] == b[i]) i++;
    return i;
}

/* Whether hits could be written over ids that are still needed. */
static bool spatiali_overwrites(const spatial_hits *hits, const spatial_id *ids, uint32_t count) {
    const spatiali_array others = {ids, 0, sizeof *ids, count};
    return spatiali_reaches_into(&others, hits->ids, (uint64_t)hits->capacity * sizeof *ids);
}

SPATIALI_INLINE void spatiali_add_change(spatial_hits *hits, spatial_id id) {
    hits->total++;
    if (hits->count == hits->capacity) return;
    if (hits->distances) hits->distances[hits->count] = 0;
    hits->ids[hits->count++] = id;
}

SPATIAL_API spatial_status spatial_changes(const spatial_id *before, uint32_t before_count, const spatial_id *now,
                                           uint32_t now_count, spatial_hits *entered, spatial_hits *left) {
    const bool takes_entered = spatiali_accept_hits(entered), takes_left = spatiali_accept_hits(left);
    if (!takes_entered || !takes_left || entered == left || spatiali_has_one_array(entered) ||
        spatiali_has_one_array(left) || !spatiali_rises(before, before_count) || !spatiali_rises(now, now_count) ||
        spatiali_overwrites(entered, left->ids, left->capacity) || spatiali_overwrites(entered, before, before_count) ||
        spatiali_overwrites(left, now, now_count)) {
        return SPATIAL_ERROR_ARGUMENT;
    }
    for (uint32_t i = 0, j = 0; i < before_count || j < now_count;) {
        if (j == now_count || (i < before_count && before[i] < now[j])) {
            spatiali_add_change(left, before[i++]);
        } else if (i == before_count || now[j] < before[i]) {
            spatiali_add_change(entered, now[j++]);
        } else {
            const uint32_t common =
                (uint32_t)spatiali_common_start(before + i, now + j, spatiali_minu(before_count - i, now_count - j));
            i += common;
            j += common;
        }
    }
    return entered->total > entered->count || left->total > left->count ? SPATIAL_TRUNCATED : SPATIAL_OK;
}

/* ---- The arena of lists and pairs, which jobs on many threads draw from without a lock ----
 *
 * It is a chain of bump allocators. Jobs take exactly what they have written, so little is wasted, and the next plan
 * uses the same chain again. */

/* A new chunk adds a quarter to the arena, but within these sizes in words, and at most this fraction of the batch's
 * limit. Larger chunks mean fewer allocations, and more unused room in the last. */
#define SPATIALI_SMALLEST_CHUNK (1u << 14)
#define SPATIALI_LARGEST_CHUNK (1u << 22)
#define SPATIALI_CHUNK_FRACTION 16
/* A chunk with less room than this is passed by from then on, which keeps the search for room short. */
#define SPATIALI_SPENT_CHUNK 4096

/* Its words follow it. */
typedef struct spatiali_chunk {
    spatiali_atomic_u64 taken;
    uint64_t capacity;
    uint64_t earlier; /* the capacity of the chunks before it */
    void *next;       /* atomic */
} spatiali_chunk;

typedef struct spatiali_arena {
    void *first;   /* atomic */
    void *current; /* atomic: the first chunk that is not spent, or null for `first` */
} spatiali_arena;

SPATIALI_INLINE uint64_t spatiali_chunk_bytes(uint64_t capacity) {
    return sizeof(spatiali_chunk) + capacity * sizeof(uint32_t);
}

/* Hangs a new chunk on `link`, unless another thread does so first. False when memory runs out. */
static bool spatiali_append_chunk(void **link, const spatial_allocator *allocator, uint64_t earlier, uint64_t words,
                                  uint64_t limit) {
    uint64_t wanted = earlier / 4 < SPATIALI_SMALLEST_CHUNK ? SPATIALI_SMALLEST_CHUNK : earlier / 4;
    if (wanted > SPATIALI_LARGEST_CHUNK) wanted = SPATIALI_LARGEST_CHUNK;
    if (wanted > limit / SPATIALI_CHUNK_FRACTION) wanted = limit / SPATIALI_CHUNK_FRACTION;
    const spatiali_chunk head = {0, (wanted / words + 1) * words, earlier, NULL}; /* so that equal pieces fill it */
    spatiali_chunk *const chunk = (spatiali_chunk *)spatiali_allocate(allocator, spatiali_chunk_bytes(head.capacity));
    if (!chunk) return false;
    *chunk = head;
    if (!spatiali_atomic_replace_pointer(link, NULL, chunk)) {
        spatiali_release(allocator, chunk, (size_t)spatiali_chunk_bytes(head.capacity));
    }
    return true;
}

/* First fit. Null when memory runs out. */
static uint32_t *spatiali_take_words(spatiali_arena *arena, const spatial_allocator *allocator, uint64_t words,
                                     uint64_t limit) {
    void **link = spatiali_atomic_load_pointer(&arena->current) ? &arena->current : &arena->first;
    for (uint64_t earlier = 0;;) {
        spatiali_chunk *const chunk = (spatiali_chunk *)spatiali_atomic_load_pointer(link);
        if (!chunk) {
            if (!spatiali_append_chunk(link, allocator, earlier, words, limit)) return NULL;
            continue;
        }
        uint64_t taken = spatiali_atomic_load_u64(&chunk->taken);
        if (taken + words <= chunk->capacity) {
            taken = spatiali_atomic_add(&chunk->taken, words);
            if (taken <= chunk->capacity) return (uint32_t *)(chunk + 1) + (taken - words);
        }
        void *const next = spatiali_atomic_load_pointer(&chunk->next);
        if (next && taken + SPATIALI_SPENT_CHUNK > chunk->capacity) {
            spatiali_atomic_replace_pointer(&arena->current, chunk->earlier ? chunk : NULL, next);
        }
        earlier = chunk->earlier + chunk->capacity;
        link = &chunk->next;
    }
}

/* ---- While no job is running ---- */

/* The link that the next new chunk will hang on. */
static void **spatiali_arena_end(spatiali_arena *arena) {
    void **link = &arena->first;
    while (*link) link = &((spatiali_chunk *)*link)->next;
    return link;
}

/* Releases the chunks from a link on. */
static void spatiali_cut_arena(spatiali_arena *arena, const spatial_allocator *allocator, void **link) {
    arena->current = NULL;
    while (*link) {
        spatiali_chunk *const chunk = (spatiali_chunk *)*link;
        *link = chunk->next;
        spatiali_release(allocator, chunk, (size_t)spatiali_chunk_bytes(chunk->capacity));
    }
}

/* Frees every chunk for reuse, or releases them all if they hold more than `most_words`. */
static void spatiali_recycle_arena(spatiali_arena *arena, const spatial_allocator *allocator, uint64_t most_words) {
    uint64_t words = 0;
    for (spatiali_chunk *chunk = (spatiali_chunk *)arena->first; chunk; chunk = (spatiali_chunk *)chunk->next) {
        chunk->taken = 0;
        words += chunk->capacity;
    }
    arena->current = NULL;
    if (words > most_words) spatiali_cut_arena(arena, allocator, &arena->first);
}

static bool spatiali_is_in_arena(const spatiali_arena *arena, const spatiali_array *array) {
    for (const spatiali_chunk *chunk = (const spatiali_chunk *)arena->first; chunk;
         chunk = (const spatiali_chunk *)chunk->next) {
        if (spatiali_reaches_into(array, chunk, spatiali_chunk_bytes(chunk->capacity))) return true;
    }
    return false;
}

/* ---- Batches: what a plan leaves for its jobs ----
 *
 * The plan orders the askers into compact runs of up to a tile's worth, and a job takes a few runs. It divides each run
 * into packets of 16, and each packet traverses the grid once for all of its askers. In a plan of pairs, the runs are
 * the grid's tiles. */

/* A job gets up to this many runs, while that leaves this many jobs. Longer jobs cost a scheduler less, and balance
 * its threads worse. */
#define SPATIALI_JOB_RUNS 4
#define SPATIALI_ENOUGH_JOBS 16

typedef struct spatiali_run {
    uint32_t begin; /* in the batch's rows; the next run's is the end */
    uint32_t tile;  /* whose blocks are its packets, or SPATIAL_NONE if its rows are still to be divided */
    uint8_t counts[SPATIALI_LANES]; /* of the askers in each block */
} spatiali_run;

typedef struct spatiali_job {
    const spatial_pair *pairs;
    uint32_t pair_count;
    int32_t has_run; /* atomic */
} spatiali_job;

typedef enum spatiali_plan_kind {
    SPATIALI_NO_PLAN,
    SPATIALI_NEAREST_PLAN,
    SPATIALI_LIST_PLAN,
    SPATIALI_PAIR_PLAN,
    SPATIALI_SUM_PLAN,
    SPATIALI_SEGMENT_PLAN
} spatiali_plan_kind;

/* A grid as it was when a plan was made. */
typedef struct spatiali_stamp {
    const spatial_grid *grid; /* or null */
    uint64_t revision;
    uint32_t entity_count, tile_count; /* which tell another grid that has been made in its place */
} spatiali_stamp;

typedef struct spatiali_plan {
    spatiali_plan_kind kind;
    const spatial_grid *grid;
    spatiali_stamp stamps[2];
    spatial_query given;
    spatial_askers askers; /* of segments: `from` is their position, and `to` their heading */
    spatiali_query query;  /* with the tests that any row needs */
    float cone_edge;
    float most_limit; /* past which no asker needs to look */
    uint32_t run_count, runs_per_job, job_count;
    bool are_entities; /* each row asks as an entity of the grid */
    bool skips;        /* some row is invalid */
    bool follows_grid; /* the runs are the grid's tiles */

    spatial_match *matches;
    uint32_t k;
    spatial_segment segment;
    const spatial_grid *other; /* in which the tiles of `grid` look for pairs, by `query` */
    uint32_t own_layers;
    spatiali_roles roles;
    uint32_t sum_count;
    spatial_sum sums[SPATIAL_MAX_SUMS];
} spatiali_plan;

struct spatial_batch {
    uint32_t layout_tag; /* first in every release */
    int32_t failure;     /* atomic: why there is no plan, or why its jobs have failed */
    uint64_t max_list_ids;
    spatiali_plan plan;
    spatiali_memory memory;
    spatiali_buffer rows, runs, jobs;
    spatiali_buffer scratch; /* a plan's, for ordering the askers */
    spatiali_buffer lists;   /* for each row null, or a pointer to its count, which its ids and distances follow */
    spatiali_buffer contacts[2];
    spatial_contacts last_contacts;
    uint32_t contact_turn;
    spatiali_arena arena;
    spatiali_atomic_u64 listed_ids; /* far from what jobs only read */
};

SPATIALI_INLINE uint32_t spatiali_batch_tag(void) {
    return spatiali_scramble((uint32_t)sizeof(spatial_batch)) + SPATIALI_LAYOUT_REVISION;
}

SPATIALI_INLINE spatial_status spatiali_check_batch(const spatial_batch *batch) {
    if (!batch) return SPATIAL_ERROR_ARGUMENT;
    return batch->layout_tag == spatiali_batch_tag() ? SPATIAL_OK : SPATIAL_ERROR_LAYOUT;
}

SPATIALI_INLINE uint32_t spatiali_first_run(const spatiali_plan *plan, uint32_t job) {
    return spatiali_minu(job * plan->runs_per_job, plan->run_count);
}

/* The rows of a job, in any plan but one of pairs. */
static const uint32_t *spatiali_job_rows(const spatial_batch *batch, uint32_t job, uint32_t *count) {
    const spatiali_run *const runs = (const spatiali_run *)batch->runs.data;
    const uint32_t begin = runs[spatiali_first_run(&batch->plan, job)].begin;
    *count = runs[spatiali_first_run(&batch->plan, job + 1)].begin - begin;
    return (const uint32_t *)batch->rows.data + begin;
}

/* Where the entity that a row asks as is stored, or SPATIAL_NONE. */
SPATIALI_INLINE uint32_t spatiali_place_of_row(const spatiali_plan *plan, uint32_t row) {
    return spatiali_place_of(&plan->grid->ids, spatiali_uint_at(&plan->askers.entity, row, row));
}

static bool spatiali_have_all_run(const spatial_batch *batch) {
    for (uint32_t job = 0; job < batch->plan.job_count; job++) {
        if (!spatiali_atomic_load(&((const spatiali_job *)batch->jobs.data)[job].has_run)) return false;
    }
    return true;
}

SPATIALI_INLINE spatiali_stamp spatiali_stamp_of(const spatial_grid *grid) {
    const spatiali_stamp stamp = {grid, grid->revision, grid->totals.count, grid->usage.tile_count};
    return stamp;
}

SPATIALI_INLINE bool spatiali_has_changed(const spatiali_stamp *stamp) {
    const spatial_grid *const grid = stamp->grid;
    return grid && (spatiali_check_grid(grid) < 0 || grid->revision != stamp->revision ||
                    grid->totals.count != stamp->entity_count || grid->usage.tile_count != stamp->tile_count);
}

SPATIALI_APART bool spatiali_is_stale(const spatiali_plan *plan) {
    return spatiali_has_changed(plan->stamps) || spatiali_has_changed(plan->stamps + 1);
}

SPATIALI_INLINE bool spatiali_has_failed(const spatial_batch *batch) {
    return spatiali_atomic_load(&batch->failure) < 0;
}

/* Counts ids against the limit. False when this job or another has failed. */
static bool spatiali_report_ids(spatial_batch *batch, uint64_t count) {
    if (spatiali_atomic_add(&batch->listed_ids, count) > batch->max_list_ids) {
        spatiali_atomic_store(&batch->failure, SPATIAL_ERROR_LIMIT);
    }
    return !spatiali_has_failed(batch);
}

/* Null, and the batch has failed, when memory runs out. */
static uint32_t *spatiali_take_room(spatial_batch *batch, uint64_t words) {
    uint32_t *const room = spatiali_take_words(&batch->arena, &batch->memory.allocator, words, batch->max_list_ids);
    if (!room) spatiali_atomic_store(&batch->failure, SPATIAL_ERROR_MEMORY);
    return room;
}

/* ---- Packets: reading a job's askers sixteen at a time, and gathering the candidates that they share ---- */

/* Steps through a job's packets. */
typedef struct spatiali_feeder {
    spatiali_packet packet;
    spatiali_record records[SPATIALI_TILE_SLOTS]; /* of the present run, unless its blocks are all askers */
    spatiali_record held[SPATIALI_LANES];         /* askers that a packet has handed back */
    spatiali_prefetcher prefetcher;
    const spatial_batch *batch;
    const spatiali_run *run, *end_run;
    uint32_t lane, done;              /* the run's next block, and its askers before that */
    uint32_t held_count, alone_count; /* the last of those held go in packets of one */
} spatiali_feeder;

/* Adds a column, `bytes` of each row, to those that are prefetched. Lines past the prefetcher's room are left out. */
SPATIALI_APART void spatiali_prefetch_column(spatiali_feeder *feeder, const void *data, size_t stride, size_t bytes) {
    spatiali_prefetcher *const prefetcher = &feeder->prefetcher;
    const size_t last = bytes - sizeof(uint32_t);
    if (feeder->batch->plan.askers.count <= SPATIALI_CACHED_ROWS) return;
    for (size_t at = 0; data && prefetcher->column_count < SPATIALI_PREFETCHED_COLUMNS; at += SPATIALI_CACHE_LINE) {
        prefetcher->data[prefetcher->column_count] = (const char *)data + (at < last ? at : last);
        prefetcher->stride[prefetcher->column_count++] = stride ? stride : bytes;
        if (at >= last) return;
    }
}

static void spatiali_prefetch_vectors(spatiali_feeder *feeder, const spatial_vectors *column) {
    spatiali_prefetch_column(feeder, column->x, column->stride, sizeof(float));
    if (column->stride > sizeof(float) && column->x) return; /* a struct is mostly one line */
    spatiali_prefetch_column(feeder, column->y, column->stride, sizeof(float));
    spatiali_prefetch_column(feeder, column->z, column->stride, sizeof(float));
}

static void spatiali_begin_feeding(spatiali_feeder *feeder, const spatial_batch *batch, uint32_t job) {
    const spatiali_query *const query = &batch->plan.query;
    spatiali_packet *const packet = &feeder->packet;
    feeder->batch = batch;
    feeder->run = (const spatiali_run *)batch->runs.data + spatiali_first_run(&batch->plan, job);
    feeder->end_run = (const spatiali_run *)batch->runs.data + spatiali_first_run(&batch->plan, job + 1);
    feeder->lane = feeder->done = feeder->held_count = feeder->alone_count = 0;
    feeder->prefetcher.row = feeder->prefetcher.end = NULL;
    feeder->prefetcher.column_count = 0;
    spatiali_prefetch_vectors(feeder, &batch->plan.askers.position);
    if (query->tests & SPATIALI_CONE) spatiali_prefetch_vectors(feeder, &batch->plan.askers.heading);
    packet->prefetcher = &feeder->prefetcher;
    packet->query = *query;
    for (uint32_t lane = 0; lane < SPATIALI_LANES; lane++) {
        for (uint32_t axis = 0; axis < 3; axis++) {
            packet->heading[axis][lane] = query->heading[axis];
            packet->half_size[axis][lane] = query->half_size[axis];
        }
        packet->cone_edge[lane] = query->cone_edge;
        packet->body_radius[lane] = query->body_radius;
        packet->layers[lane] = query->layers;
        packet->exclude[lane] = query->exclude;
    }
}

/* Writes a record of where each of some valid rows asks from. */
static void spatiali_read_askers(const spatiali_plan *plan, const uint32_t *rows, uint32_t count,
                                 spatiali_record *records) {
    if (plan->are_entities && !spatiali_has_vectors(&plan->askers.position)) {
        for (uint32_t i = 0; i < count; i++) {
            const spatiali_entity entity = spatiali_entity_at(&plan->grid->index, spatiali_place_of_row(plan, rows[i]));
            memcpy(records[i].position, entity.position, sizeof entity.position);
            records[i].row = rows[i];
        }
        return;
    }
    const float *const at = plan->query.lower;
    const spatial_vectors shared = {at, at + 1, at + 2, 0};
    const bool has_own = spatiali_has_vectors(&plan->askers.position);
    spatiali_cursor cursor = spatiali_cursor_at(has_own ? &plan->askers.position : &shared, 0);
    if (!has_own) cursor.stride[0] = cursor.stride[1] = cursor.stride[2] = 0;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t row = rows[i];
        SPATIALI_UNROLL
        for (uint32_t axis = 0; axis < 3; axis++) {
            memcpy(records[i].position + axis, cursor.axis[axis] + row * cursor.stride[axis], sizeof(float));
        }
        records[i].row = row;
    }
    for (uint32_t i = 0; plan->grid->settings.wraps && i < count; i++) {
        spatiali_wrap(&plan->grid->settings, records[i].position);
    }
}

static void spatiali_take_records(spatiali_packet *packet, const spatiali_record *records, uint32_t count) {
    for (size_t lane = 0; lane < count; lane++) {
        SPATIALI_UNROLL
        for (size_t axis = 0; axis < 3; axis++) packet->position[axis][lane] = records[lane].position[axis];
        packet->row[lane] = records[lane].row;
    }
    packet->count = count;
}

/* Gives the packet the next askers of the present run, which has some left. */
static void spatiali_take_askers(spatiali_feeder *feeder) {
    const spatiali_plan *const plan = &feeder->batch->plan;
    const spatiali_run *const run = feeder->run;
    const uint32_t *const rows = (const uint32_t *)feeder->batch->rows.data + run->begin + feeder->done;
    const uint32_t left = run[1].begin - run->begin - feeder->done;
    spatiali_packet *const packet = &feeder->packet;
    const bool has_tile = run->tile != SPATIAL_NONE;
    while (has_tile && run->counts[feeder->lane] == 0) feeder->lane++;
    const uint32_t lane = feeder->lane++, count = has_tile ? run->counts[lane] : spatiali_minu(left, SPATIALI_LANES);
    if (has_tile && plan->askers.count == plan->grid->totals.count && !spatiali_has_vectors(&plan->askers.position)) {
        memcpy(packet->position, spatiali_tile_at(&plan->grid->index, run->tile)->blocks[lane].position,
               sizeof packet->position);
        memcpy(packet->row, rows, sizeof packet->row);
        packet->count = count;
        return;
    }
    if (feeder->done == 0) spatiali_read_askers(plan, rows, left, feeder->records);
    if (feeder->done == 0 && !has_tile)
        spatiali_partition_tile(plan->grid->backend, feeder->records, left, SPATIALI_LANES);
    spatiali_take_records(packet, feeder->records + feeder->done, count);
}

/* One measure of the askers' bodies, from `given` if it is there, or else from the entities that they ask as. Returns
 * the largest. */
static float spatiali_read_sizes(const spatiali_plan *plan, const uint32_t *rows, const spatial_floats *given,
                                 uint32_t column, float *sizes) {
    const bool is_stored = !given && plan->grid->index.columns[column];
    float largest = 0;
    for (uint32_t lane = 0; lane < SPATIALI_LANES; lane++) {
        sizes[lane] = is_stored ? spatiali_float_of(spatiali_stored_word(&plan->grid->index, column,
                                                                         spatiali_place_of_row(plan, rows[lane])))
                      : given   ? spatiali_float_at(given, rows[lane], 0)
                                : 0;
        largest = spatiali_maxf(largest, sizes[lane]);
    }
    return largest;
}

static void spatiali_read_bodies(const spatiali_plan *plan, spatiali_packet *packet) {
    const spatial_askers *const askers = &plan->askers;
    if (askers->body_radius.data || plan->are_entities) {
        packet->query.body_radius =
            spatiali_read_sizes(plan, packet->row, askers->body_radius.data ? &askers->body_radius : NULL,
                                SPATIALI_RADIUS_COLUMN, packet->body_radius);
    }
    const bool has_own = spatiali_has_vectors(&askers->half_size);
    const bool are_boxes = has_own || (plan->are_entities && spatiali_has_halves(plan->grid, &plan->query));
    for (uint32_t axis = 0; are_boxes && axis < 3; axis++) {
        const spatial_floats given = spatiali_axis_of(&askers->half_size, axis);
        packet->query.half_size[axis] = spatiali_read_sizes(plan, packet->row, has_own ? &given : NULL,
                                                            SPATIALI_HALF_COLUMN + axis, packet->half_size[axis]);
    }
}

/* The columns that few batches have. The packet's query gets the widest of each. */
static void spatiali_read_columns(const spatiali_plan *plan, spatiali_packet *packet) {
    const spatial_askers *const askers = &plan->askers;
    const spatiali_query *const base = &plan->query;
    spatiali_query *const all = &packet->query;
    if ((base->tests & SPATIALI_SURFACE) || plan->kind == SPATIALI_NEAREST_PLAN || plan->given.score)
        spatiali_read_bodies(plan, packet);
    for (uint32_t lane = 0; askers->radius.data && lane < SPATIALI_LANES; lane++) {
        packet->limit[lane] = spatiali_minf(
            spatiali_limit_of(spatiali_float_at(&askers->radius, packet->row[lane], 0), base->tests), plan->most_limit);
        all->limit = spatiali_maxf(lane ? all->limit : -FLT_MAX, packet->limit[lane]);
    }
    for (uint32_t lane = 0; askers->layers.data && lane < SPATIALI_LANES; lane++) {
        packet->layers[lane] = spatiali_uint_at(&askers->layers, packet->row[lane], 0);
        all->layers = (lane ? all->layers : 0) | packet->layers[lane];
    }
    const spatial_uints *const excluded = askers->entity.data ? &askers->entity : &askers->exclude;
    for (uint32_t lane = 0; excluded->data && lane < SPATIALI_LANES; lane++) {
        packet->exclude[lane] = spatiali_uint_at(excluded, packet->row[lane], 0);
    }
}

static void spatiali_read_headings(const spatiali_plan *plan, spatiali_packet *packet) {
    const spatiali_cursor cursor = spatiali_cursor_at(&plan->askers.heading, 0);
    for (uint32_t lane = 0; lane < SPATIALI_LANES; lane++) {
        SPATIALI_UNROLL
        for (uint32_t axis = 0; axis < 3; axis++) {
            memcpy(packet->heading[axis] + lane, cursor.axis[axis] + packet->row[lane] * cursor.stride[axis],
                   sizeof(float));
        }
    }
    SPATIALI_RUN(plan->grid->backend, aim_packet, packet, plan->cone_edge);
}

/* Completes a packet that has its count, rows and positions. */
static void spatiali_load_packet(spatiali_feeder *feeder) {
    const uint32_t own_tests = SPATIALI_CONE | SPATIALI_ABOVE;
    const spatiali_plan *const plan = &feeder->batch->plan;
    spatiali_packet *const packet = &feeder->packet;
    for (size_t lane = packet->count; lane < SPATIALI_LANES; lane++) {
        for (size_t axis = 0; axis < 3; axis++) packet->position[axis][lane] = packet->position[axis][0];
        packet->row[lane] = packet->row[0];
    }
    spatiali_extent extent;
    SPATIALI_RUN(plan->grid->backend, bound_lanes, packet->position[0], SPATIALI_LANES, &extent);
    spatiali_read_vector(extent.lower, packet->query.lower);
    spatiali_read_vector(extent.upper, packet->query.upper);
    const float limit = packet->query.limit = spatiali_minf(plan->query.limit, plan->most_limit);
    for (uint32_t lane = 0; lane < SPATIALI_LANES; lane++) packet->limit[lane] = limit;
    if (plan->given.flags & SPATIAL_EXCLUDE_ROW) memcpy(packet->exclude, packet->row, sizeof packet->exclude);
    if ((plan->query.tests & SPATIALI_CONE) && spatiali_has_vectors(&plan->askers.heading)) {
        spatiali_read_headings(plan, packet);
    }
    spatiali_read_columns(plan, packet);
    packet->query.tests = plan->query.tests & ~own_tests;
    spatiali_simplify(plan->grid, &packet->query);
    packet->tests = packet->query.tests | (plan->query.tests & own_tests);
    if (!plan->askers.layers.data) packet->tests &= ~(uint32_t)SPATIALI_LAYERS;
}

/* Each packet fetches 16 rows of the next run. What the last one left is fetched now. */
SPATIALI_INLINE void spatiali_advance_prefetcher(spatiali_feeder *feeder) {
    const spatiali_run *const runs = (const spatiali_run *)feeder->batch->runs.data;
    const uint32_t *const rows = (const uint32_t *)feeder->batch->rows.data;
    const uint32_t ahead = feeder->run[1].begin + feeder->done, end = runs[feeder->batch->plan.run_count].begin;
    if (feeder->prefetcher.column_count == 0) return;
    while (feeder->prefetcher.row != feeder->prefetcher.end) spatiali_prefetch_next(&feeder->prefetcher);
    feeder->prefetcher.row = rows + spatiali_minu(ahead, end);
    feeder->prefetcher.end = rows + spatiali_minu(ahead + SPATIALI_LANES, end);
}

/* Loads the job's next packet, from the askers that were handed back if there are any. False at the end. */
static bool spatiali_next_packet(spatiali_feeder *feeder) {
    if (spatiali_is_stale(&feeder->batch->plan)) return false;
    if (feeder->held_count > 0) {
        const uint32_t count = feeder->alone_count > 0 ? 1 : feeder->held_count;
        feeder->alone_count -= feeder->alone_count > 0;
        feeder->held_count -= count;
        spatiali_take_records(&feeder->packet, feeder->held + feeder->held_count, count);
    } else {
        if (feeder->run < feeder->end_run && feeder->done == feeder->run[1].begin - feeder->run->begin) {
            feeder->run++;
            feeder->lane = feeder->done = 0;
        }
        if (feeder->run == feeder->end_run) return false;
        spatiali_advance_prefetcher(feeder);
        spatiali_take_askers(feeder);
        feeder->done += feeder->packet.count;
    }
    spatiali_load_packet(feeder);
    return true;
}

SPATIALI_INLINE spatiali_record spatiali_record_of_lane(const spatiali_packet *packet, uint32_t lane) {
    const spatiali_record record = {{packet->position[0][lane], packet->position[1][lane], packet->position[2][lane]},
                                    packet->row[lane]};
    return record;
}

/* Has the packet's askers come again, one at a time. */
static void spatiali_scatter_packet(spatiali_feeder *feeder) {
    feeder->alone_count = feeder->packet.count;
    for (uint32_t lane = 0; lane < feeder->packet.count; lane++)
        feeder->held[feeder->held_count++] = spatiali_record_of_lane(&feeder->packet, lane);
}

/* Askers are alike when they look in the same layers, and their limits are within this factor. */
#define SPATIALI_ALIKE_LIMITS 4

/* Leaves in the packet the asker that looks farthest and those like it. The rest come next. False if all are alike. */
static bool spatiali_narrow_packet(spatiali_feeder *feeder) {
    const spatiali_packet *const packet = &feeder->packet;
    spatiali_record alike[SPATIALI_LANES];
    uint32_t widest = 0, count = 0;
    while (packet->limit[widest] < packet->query.limit) widest++;
    const float least = spatiali_minf(packet->limit[widest] / SPATIALI_ALIKE_LIMITS, packet->limit[widest]);
    for (uint32_t lane = 0; lane < packet->count; lane++) {
        const bool is_alike = packet->limit[lane] >= least && packet->layers[lane] == packet->layers[widest];
        *(is_alike ? alike + count++ : feeder->held + feeder->held_count++) = spatiali_record_of_lane(packet, lane);
    }
    if (count == packet->count) return false;
    spatiali_take_records(&feeder->packet, alike, count);
    spatiali_load_packet(feeder);
    return true;
}

/* With fewer blocks in reach than this, even askers that are not alike do better together. */
#define SPATIALI_CHEAP_BLOCKS 48

/* spatiali_next_packet, for askers that will each test every candidate. It also lists the first of their blocks. */
static bool spatiali_next_sharing_packet(spatiali_feeder *feeder, spatiali_walk *walk) {
    const spatial_grid *const grid = feeder->batch->plan.grid;
    if (!spatiali_next_packet(feeder)) return false;
    do {
        spatiali_begin_walk(walk, &grid->index);
    } while (spatiali_walk_on(grid, &feeder->packet.query, SPATIALI_WALK_BLOCKS, walk) >= SPATIALI_CHEAP_BLOCKS &&
             spatiali_narrow_packet(feeder));
    return true;
}

/* Makes a copy of a packet's query into what one of its askers would ask by itself. */
SPATIALI_INLINE void spatiali_ask_as_lane(const spatiali_packet *packet, uint32_t lane, spatiali_query *query) {
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        query->lower[axis] = query->upper[axis] = packet->position[axis][lane];
        query->heading[axis] = packet->heading[axis][lane];
        query->half_size[axis] = packet->half_size[axis][lane];
    }
    query->tests = packet->query.tests | packet->tests;
    query->cone_edge = packet->cone_edge[lane];
    query->limit = packet->limit[lane];
    query->body_radius = packet->body_radius[lane];
    query->layers = packet->layers[lane];
    query->exclude = packet->exclude[lane];
}

/* ---- A job of neighbour lists ---- */

/* A job takes room in pieces: what it needs now, a quarter of what it has written, and this many words. More take room
 * less often, and waste more at the job's end. */
#define SPATIALI_SPARE_WORDS 1024

/* A list is a count, the ids, and perhaps as many distances. */
typedef struct spatiali_writer {
    spatial_batch *batch;
    uint32_t *next;
    uint64_t room, written; /* in words */
    uint64_t unreported;    /* ids that are not yet counted against the limit, since all threads share that */
    uint32_t words_per_hit;
} spatiali_writer;

/* This and the other steps return false when the batch has failed. */
static bool spatiali_report_lists(spatiali_writer *writer) {
    const uint64_t count = writer->unreported;
    writer->unreported = 0;
    return spatiali_report_ids(writer->batch, count);
}

static bool spatiali_take_piece(spatiali_writer *writer, uint64_t words) {
    words += writer->written / 4 + SPATIALI_SPARE_WORDS;
    uint32_t *const piece = spatiali_report_lists(writer) ? spatiali_take_room(writer->batch, words) : NULL;
    if (!piece) return false;
    const bool adjoins = writer->next && piece == writer->next + writer->room;
    writer->room = adjoins ? writer->room + words : words;
    if (!adjoins) writer->next = piece;
    return true;
}

SPATIALI_INLINE bool spatiali_make_list_room(spatiali_writer *writer, uint32_t hit_count) {
    const uint64_t words = 1 + (uint64_t)hit_count * writer->words_per_hit;
    return words <= writer->room || spatiali_take_piece(writer, words);
}

SPATIALI_INLINE void spatiali_advance(spatiali_writer *writer, size_t words, size_t ids) {
    writer->next += words;
    writer->room -= words;
    writer->written += words;
    writer->unreported += ids;
}

/* The ids are in place, after the word for the count. */
static void spatiali_keep_list(spatiali_writer *writer, uint32_t row, uint32_t count, const float *distances) {
    uint32_t *const list = writer->next;
    if (distances) memmove(list + 1 + count, distances, count * sizeof *distances);
    list[0] = count;
    ((const uint32_t **)writer->batch->lists.data)[row] = list;
    spatiali_advance(writer, 1 + (size_t)count * writer->words_per_hit, count);
}

/* The distances wait behind the room for the ids, until their count is known. */
static spatial_hits spatiali_ask_into_room(const spatiali_writer *writer, const spatiali_query *query,
                                           spatiali_options options) {
    const uint64_t room = writer->room > 0 ? (writer->room - 1) / writer->words_per_hit : 0;
    const uint32_t most = room < SPATIAL_MAX_COUNT ? (uint32_t)room : SPATIAL_MAX_COUNT;
    spatial_id *const ids = most > 0 ? writer->next + 1 : NULL;
    spatial_hits hits = {ids, most, ids && writer->words_per_hit > 1 ? (float *)(ids + most) : NULL, 0, 0};
    const uint32_t flags = options.flags;
    options.flags &= ~(uint32_t)SPATIAL_SORT_BY_ID; /* until it is known that they fit */
    spatiali_within(writer->batch->plan.grid, query, &options, &hits);
    const spatiali_pool list = {hits.ids, hits.distances, hits.count, most};
    if ((flags & SPATIAL_SORT_BY_ID) && hits.total == hits.count)
        spatiali_sort(writer->batch->plan.grid->backend, &list, false);
    return hits;
}

/* By a single query. One that does not fit has counted its hits, and is asked again with room for them. A score must
 * see each candidate once, so there the candidates are always counted first. */
static bool spatiali_list_alone(spatiali_writer *writer, const spatiali_query *query, const spatiali_options *options) {
    spatial_hits hits = {NULL, 0, NULL, 0, 0};
    if (options->score) {
        spatiali_within(writer->batch->plan.grid, query, &spatiali_no_options, &hits);
    } else {
        hits = spatiali_ask_into_room(writer, query, *options);
    }
    if (hits.total > hits.count) {
        if (!options->score && hits.total > writer->batch->max_list_ids)
            return spatiali_report_ids(writer->batch, hits.total);
        if (!spatiali_make_list_room(writer, hits.total)) return false;
        hits = spatiali_ask_into_room(writer, query, *options);
    }
    if (hits.count > 0) spatiali_keep_list(writer, options->asker, hits.count, hits.distances);
    return !spatiali_has_failed(writer->batch);
}

/* From the candidates of the asker's packet. */
SPATIALI_APART bool spatiali_list_gathered(spatiali_writer *writer, const spatiali_gathered *gathered,
                                           const spatiali_packet *packet, uint32_t lane, const spatiali_query *query,
                                           const spatiali_options *options) {
    const spatial_grid *const grid = writer->batch->plan.grid;
    const uint32_t most = gathered->count + SPATIALI_LANES; /* whole vectors are written */
    float keys[SPATIALI_GATHERED_SLOTS];
    if (!spatiali_make_list_room(writer, most)) return false;
    spatiali_pool list = {writer->next + 1, options->score || writer->words_per_hit > 1 ? keys : NULL, 0, most};
    list.count = SPATIALI_RUN(grid->backend, filter, gathered, packet, lane, &list);
    spatiali_drop_rejected(grid, query, options, &list);
    if (writer->words_per_hit == 1) list.key = NULL;
    spatiali_finish_list(grid, query, options->flags, true, &list);
    spatiali_keep_list(writer, options->asker, list.count, list.key);
    return true;
}

/* The same for all askers at once, when nothing but the ids is wanted. */
static bool spatiali_list_plainly(spatiali_writer *writer, const spatiali_gathered *gathered,
                                  const spatiali_packet *packet) {
    const uint32_t most = gathered->count + SPATIALI_LANES;
    for (uint32_t lane = 0, end; lane < packet->count; lane = end) {
        if (!spatiali_make_list_room(writer, most)) return false;
        spatiali_list_room room = {writer->next, writer->next + (writer->room - 1 - most),
                                   (const uint32_t **)writer->batch->lists.data};
        end = SPATIALI_RUN(writer->batch->plan.grid->backend, list, gathered, packet, lane, &room);
        spatiali_advance(writer, (size_t)(room.next - writer->next), (size_t)(room.next - writer->next) - (end - lane));
    }
    return true;
}

static bool spatiali_list_packet(spatiali_writer *writer, const spatiali_packet *packet, spatiali_walk *walk) {
    const spatial_grid *const grid = writer->batch->plan.grid;
    spatiali_options options = spatiali_options_of(grid, &writer->batch->plan.given);
    SPATIALI_ALIGNED spatiali_gathered gathered;
    spatiali_begin_gathering(&gathered, false);
    const bool is_gathered =
        !spatiali_has_unlisted(walk) && !spatiali_gather_listed(grid, &packet->query, walk, &gathered);
    if (is_gathered && !options.score && !(options.flags & (SPATIAL_SORT_BY_ID | SPATIAL_LIST_DISTANCES))) {
        return spatiali_list_plainly(writer, &gathered, packet);
    }
    spatiali_query query = packet->query;
    bool is_kept = true;
    for (uint32_t lane = 0; is_kept && lane < packet->count && !spatiali_score_changed(grid, &options); lane++) {
        options.asker = packet->row[lane];
        spatiali_prefetch_next(packet->prefetcher);
        spatiali_ask_as_lane(packet, lane, &query);
        is_kept = is_gathered ? spatiali_list_gathered(writer, &gathered, packet, lane, &query, &options)
                              : spatiali_list_alone(writer, &query, &options);
    }
    return is_kept;
}

SPATIALI_APART void spatiali_run_lists(spatial_batch *batch, uint32_t job) {
    spatiali_writer writer = {batch, NULL, 0, 0, 0, batch->plan.given.flags & SPATIAL_LIST_DISTANCES ? 2u : 1u};
    SPATIALI_ALIGNED spatiali_feeder feeder;
    SPATIALI_ALIGNED spatiali_walk walk;
    spatiali_begin_feeding(&feeder, batch, job);
    spatiali_prefetch_column(&feeder, batch->lists.data, sizeof(uint32_t *), sizeof(uint32_t));
    while (spatiali_next_sharing_packet(&feeder, &walk)) {
        if (!spatiali_list_packet(&writer, &feeder.packet, &walk)) return;
    }
    spatiali_report_lists(&writer);
}

/* ---- A job of k nearest ----
 *
 * A packet ranks its candidates together, which gives each of its askers a head start that is mostly the answer. */

/* Askers whose box overlaps this many blocks are too far apart to share candidates. */
#define SPATIALI_SPREAD_BLOCKS 24

SPATIALI_INLINE spatial_match *spatiali_matches_of(const spatiali_plan *plan, uint32_t row) {
    return plan->matches + (size_t)row * plan->k;
}

SPATIALI_APART bool spatiali_is_spread(const spatial_grid *grid, const spatiali_packet *packet) {
    spatiali_query box = packet->query;
    box.limit = 0;
    box.tests &= SPATIALI_FLAT | SPATIALI_LAYERS;
    SPATIALI_ALIGNED spatiali_walk walk;
    spatiali_begin_walk(&walk, &grid->index);
    return spatiali_walk_on(grid, &box, SPATIALI_SPREAD_BLOCKS, &walk) >= SPATIALI_SPREAD_BLOCKS;
}

/* The candidate of a link, with its exact key. */
SPATIALI_INLINE spatiali_cutoff spatiali_follow_link(const SPATIALI_SCALAR(asker_lanes) * asker,
                                                     const spatiali_gathered *gathered, uint32_t link, uint32_t tests) {
    const SPATIALI_SCALAR(entity_lanes) entity =
        SPATIALI_SCALAR(splat_gathered)(gathered, link & SPATIALI_SLOT_BITS, asker->second_axis, tests);
    const SPATIALI_SCALAR(v3) d = SPATIALI_SCALAR(offset)(asker, entity.position, tests, false);
    const float d2 = SPATIALI_SCALAR(gap2)(d, asker->half_size, entity.half_size, tests);
    const spatiali_cutoff hit = {SPATIALI_SCALAR(key)(asker, d2, entity.body_radius, tests), entity.id};
    return hit;
}

/* Reads an asker's matches off the chain, where no tie leaves them in doubt and no body is a box. */
SPATIALI_INLINE void spatiali_read_chain(const spatiali_plan *plan, const spatiali_packet *packet,
                                         const spatiali_gathered *gathered, const spatiali_chain *chain, size_t lane) {
    const uint32_t tests = packet->tests & (SPATIALI_FLAT | SPATIALI_WRAP);
    const SPATIALI_SCALAR(asker_lanes) asker = SPATIALI_SCALAR(splat_asker)(packet, lane, tests);
    spatial_match *const matches = spatiali_matches_of(plan, packet->row[lane]);
    const uint32_t k = plan->k;
    uint32_t count = 0;
    for (; count < k && chain->link[count][lane] != SPATIALI_NO_LINK; count++) {
        const spatiali_cutoff hit = spatiali_follow_link(&asker, gathered, chain->link[count][lane], tests);
        const float distance = spatiali_sqrtf(hit.key);
        const spatial_match match = {hit.id, distance, distance - asker.body_radius};
        matches[count] = match;
    }
    for (uint32_t i = 0; gathered->wants_radii && i < count; i++)
        matches[i].surface_distance -= gathered->body_radius[chain->link[i][lane] & SPATIALI_SLOT_BITS];
    if (count < k) spatiali_clear_matches(matches + count, k - count);
}

/* Gives a search the asker's links, or if their order is in doubt, all that is within its limit. */
static void spatiali_give_head_start(const spatiali_packet *packet, const spatiali_gathered *gathered,
                                     const spatiali_chain *chain, uint32_t lane, spatiali_ranking *ranking) {
    spatiali_pool *const pool = &ranking->search.pool;
    ranking->head_start = packet->limit[lane];
    ranking->is_sorted = !(chain->tied >> lane & 1);
    if (!ranking->is_sorted) {
        pool->count = SPATIALI_RUN(ranking->grid->backend, filter, gathered, packet, lane, pool);
        return;
    }
    const SPATIALI_SCALAR(asker_lanes) asker = SPATIALI_SCALAR(splat_asker)(packet, lane, packet->tests);
    uint32_t count = 0;
    for (; count < chain->k && chain->link[count][lane] != SPATIALI_NO_LINK; count++) {
        const spatiali_cutoff hit = spatiali_follow_link(&asker, gathered, chain->link[count][lane], packet->tests);
        pool->id[count] = hit.id;
        pool->key[count] = hit.key;
    }
    if (count == chain->k) ranking->head_start = pool->key[count - 1];
    pool->count = count;
}

/* For askers on one spot, who tie for everything. If they differ only in whom they exclude, one search for k + 1
 * serves them all. False if they differ in more. */
SPATIALI_APART bool spatiali_rank_as_one(const spatiali_plan *plan, const spatiali_packet *packet) {
    const spatial_askers *const askers = &plan->askers;
    if (packet->count == 1 || plan->given.score || askers->radius.data || askers->body_radius.data ||
        askers->layers.data || spatiali_has_vectors(&askers->half_size) ||
        (plan->are_entities && (plan->grid->totals.columns & SPATIALI_HAS_BODIES)) ||
        (packet->tests & (SPATIALI_CONE | SPATIALI_ABOVE))) {
        return false;
    }
    spatial_match best[SPATIALI_PACKET_K + 1];
    spatiali_query query = packet->query;
    query.exclude = SPATIAL_NONE;
    spatiali_nearest(plan->grid, &query, &spatiali_no_options, plan->k + 1, best);
    for (uint32_t lane = 0; lane < packet->count; lane++) {
        spatial_match *const matches = spatiali_matches_of(plan, packet->row[lane]);
        for (uint32_t rank = 0, from = 0; rank < plan->k; rank++, from++) {
            from += from == rank && best[from].id == packet->exclude[lane];
            matches[rank] = best[from];
        }
    }
    return true;
}

/* `limits` are the askers' own. `chain` is null if they are to search alone. Returns how many had a head start that was
 * too short. */
SPATIALI_APART uint32_t spatiali_answer_askers(const spatiali_plan *plan, const spatiali_packet *packet,
                                               const float *limits, const spatiali_gathered *gathered,
                                               const spatiali_chain *chain) {
    const spatial_grid *const grid = plan->grid;
    SPATIALI_ALIGNED spatiali_pool_room room;
    spatiali_options options = spatiali_options_of(grid, &plan->given);
    spatiali_query query = packet->query;
    const bool is_plain = chain && !options.score && !spatiali_has_halves(grid, &query);
    uint32_t short_count = 0;
    for (uint32_t lane = 0; lane < packet->count && !spatiali_score_changed(grid, &options); lane++) {
        if (is_plain && !(chain->tied >> lane & 1)) {
            spatiali_read_chain(plan, packet, gathered, chain, lane);
            continue;
        }
        spatiali_prefetch_next(packet->prefetcher);
        spatiali_ask_as_lane(packet, lane, &query);
        query.limit = limits[lane];
        options.asker = packet->row[lane];
        spatiali_ranking ranking;
        spatiali_begin_ranking(&ranking, grid, &query, &options, plan->k, spatiali_matches_of(plan, options.asker),
                               &room);
        if (chain) spatiali_give_head_start(packet, gathered, chain, lane, &ranking);
        spatiali_fill_matches(&ranking, plan->k);
        short_count += chain && options.score && !ranking.is_sorted;
    }
    return short_count;
}

/* The same, after filling the chain, which lowers the packet's limits. */
SPATIALI_APART uint32_t spatiali_rank_askers(const spatiali_plan *plan, spatiali_packet *packet,
                                             spatiali_chain *chain) {
    SPATIALI_ALIGNED spatiali_gathered gathered;
    float limits[SPATIALI_LANES];
    memcpy(limits, packet->limit, sizeof limits);
    const bool is_filled =
        chain && SPATIALI_RUN(plan->grid->backend, rank_packet, &plan->grid->index, packet, &gathered, chain);
    return spatiali_answer_askers(plan, packet, limits, &gathered, is_filled ? chain : NULL);
}

SPATIALI_APART void spatiali_run_nearest(const spatial_batch *batch, uint32_t job) {
    const spatiali_plan *const plan = &batch->plan;
    const spatiali_options options = spatiali_options_of(plan->grid, &plan->given);
    const bool may_share = plan->k <= SPATIALI_PACKET_K && !spatiali_ranks_by_score(&options);
    const float largest_body = spatiali_body_bounds(plan->grid).body_radius;
    SPATIALI_ALIGNED spatiali_feeder feeder;
    SPATIALI_ALIGNED spatiali_chain chain;
    spatiali_packet *const packet = &feeder.packet;
    if (plan->k == 0) return;
    spatiali_begin_feeding(&feeder, batch, job);
    spatiali_prefetch_column(&feeder, plan->matches, 0, plan->k * sizeof *plan->matches);
    for (chain.k = plan->k; spatiali_next_packet(&feeder);) {
        const float *const lower = packet->query.lower, *const upper = packet->query.upper;
        const bool is_spot = lower[0] >= upper[0] && lower[1] >= upper[1] && lower[2] >= upper[2];
        if (may_share && is_spot && spatiali_rank_as_one(plan, packet)) continue;
        const bool shares = may_share && !is_spot && (plan->follows_grid || !spatiali_is_spread(plan->grid, packet));
        chain.is_even = !plan->askers.layers.data && spatiali_sees_density(&plan->grid->density, &packet->query);
        chain.key_bias = packet->query.body_radius + largest_body;
        const uint32_t short_count = spatiali_rank_askers(plan, packet, shares ? &chain : NULL);
        /* For a filtering score, the chain grows until about one asker in a packet needs more. */
        if (may_share) chain.k = spatiali_minu(spatiali_maxu(chain.k + short_count - 1, plan->k), SPATIALI_PACKET_K);
    }
}

/* ---- A job of pairs ----
 *
 * Each tile of one side gathers the candidates of the other that are in its reach, and its blocks meet them. Where the
 * two sides are the same entities, a tile looks only at itself and those with higher numbers. */

#define SPATIALI_BUFFERED_ENCOUNTERS 2304 /* on the stack: a job with more spills them into the arena */
SPATIALI_STATIC_ASSERT(a_job_s_blocks_fit_an_encounter, UINT16_MAX >= SPATIALI_JOB_RUNS * SPATIALI_LANES);

/* Its encounters follow it. Each stands for at least one pair, so spills take no more room than the pairs do. */
typedef struct spatiali_spill {
    struct spatiali_spill *next;
    size_t count;
} spatiali_spill;

typedef struct spatiali_pairing {
    spatiali_meeting meeting;
    spatial_batch *batch;
    spatiali_encounter *buffer;
    spatiali_spill **link; /* that the next spill hangs on */
    uint64_t pair_count;   /* that have been counted against the limit */
} spatiali_pairing;

/* Begins the walk of one of the plan's tiles through the other side. False if the tile has nobody on its own. */
static bool spatiali_ask_as_tile(const spatiali_plan *plan, uint32_t number, spatiali_query *query,
                                 spatiali_walk *walk) {
    const spatiali_index *const index = &plan->grid->index;
    const spatiali_tile *const tile = spatiali_tile_at(index, number);
    const spatiali_bounds bounds =
        tile->parent == SPATIAL_NONE
            ? spatiali_child_bounds(index, number | SPATIALI_TILE_BIT)
            : spatiali_get_lane(&index->nodes[tile->parent / SPATIALI_LANES].boxes, tile->parent % SPATIALI_LANES);
    if (!(bounds.any_layers & plan->own_layers)) return false;
    *query = plan->query;
    memcpy(query->lower, bounds.extent.lower, sizeof query->lower);
    memcpy(query->upper, bounds.extent.upper, sizeof query->upper);
    query->body_radius = bounds.body_radius;
    spatiali_simplify(plan->other, query);
    spatiali_begin_walk(walk, &plan->other->index);
    if (plan->roles == SPATIALI_LOWER_IS_A) {
        walk->first_tile = number + 1;
        walk->block_end = 0; /* a small grid's are the tile's own */
    }
    return true;
}

/* This and the next two return false when the batch has failed. */
static bool spatiali_report_pairs(spatiali_pairing *pairing) {
    const uint64_t more = pairing->meeting.pair_count - pairing->pair_count;
    pairing->pair_count += more;
    if (pairing->pair_count > UINT32_MAX) spatiali_atomic_store(&pairing->batch->failure, SPATIAL_ERROR_LIMIT);
    return spatiali_report_ids(pairing->batch, 2 * more);
}

static bool spatiali_spill_buffer(spatiali_pairing *pairing) {
    const spatiali_spill head = {NULL, (size_t)(pairing->meeting.next - pairing->buffer)};
    const size_t bytes = head.count * sizeof *pairing->buffer;
    if (!spatiali_report_pairs(pairing)) return false;
    void *const room = spatiali_take_room(pairing->batch, (sizeof head + bytes) / sizeof(uint32_t));
    if (!room) return false;
    spatiali_spill *const spill = *pairing->link = (spatiali_spill *)room;
    *spill = head;
    memcpy(spill + 1, pairing->buffer, bytes);
    pairing->link = &spill->next;
    pairing->meeting.next = pairing->buffer;
    return true;
}

SPATIALI_APART bool spatiali_pair_tile(spatiali_pairing *pairing, uint32_t number) {
    const spatiali_plan *const plan = &pairing->batch->plan;
    const spatial_backend backend = plan->grid->backend;
    spatiali_meeting *const meeting = &pairing->meeting;
    SPATIALI_ALIGNED spatiali_gathered gathered;
    SPATIALI_ALIGNED spatiali_walk walk;
    if (!spatiali_ask_as_tile(plan, number, &meeting->query, &walk)) return true;
    const uint32_t lane_count = spatiali_tile_at(meeting->index, number)->lane_count;
    meeting->tile = number;
    meeting->starts_with_own = plan->roles == SPATIALI_LOWER_IS_A;
    while (spatiali_walk_on(plan->other, &meeting->query, SPATIALI_WALK_BLOCKS, &walk) || meeting->starts_with_own) {
        spatiali_begin_gathering(&gathered, false);
        if (meeting->starts_with_own) SPATIALI_RUN(backend, gather_own, meeting, &gathered);
        spatiali_gather_listed(plan->other, &meeting->query, &walk, &gathered);
        for (uint32_t lane = 0;
             gathered.count > 0 && (lane = SPATIALI_RUN(backend, meet, meeting, &gathered, lane)) < lane_count;) {
            if (!spatiali_spill_buffer(pairing)) return false;
        }
        meeting->starts_with_own = false;
    }
    return true;
}

/* A job's pairs are one array, so they are written once all have been counted. */
SPATIALI_APART void spatiali_run_pairs(spatial_batch *batch, uint32_t job) {
    const spatiali_plan *const plan = &batch->plan;
    const uint32_t begin = spatiali_first_run(plan, job), end = spatiali_first_run(plan, job + 1);
    spatiali_encounter buffer[SPATIALI_BUFFERED_ENCOUNTERS + SPATIALI_GATHERED + 1];
    spatiali_spill *spill = NULL;
    spatiali_pairing pairing = {{plan->query, &plan->grid->index, begin, begin, plan->own_layers, plan->roles,
                                 plan->grid == plan->other, false, buffer, buffer + SPATIALI_BUFFERED_ENCOUNTERS, 0},
                                batch,
                                buffer,
                                &spill,
                                0};
    const spatiali_meeting *const meeting = &pairing.meeting;
    for (uint32_t number = begin; number < end; number++) {
        if (!spatiali_pair_tile(&pairing, number)) return;
    }
    if (meeting->pair_count == 0 || !spatiali_report_pairs(&pairing)) return;
    spatial_pair *const pairs = (spatial_pair *)spatiali_take_room(batch, 2 * (meeting->pair_count + SPATIALI_LANES));
    if (!pairs) return;
    spatial_pair *next = pairs;
    for (; spill; spill = spill->next) {
        const spatiali_encounter *const first = (const spatiali_encounter *)(spill + 1);
        next = SPATIALI_RUN(plan->grid->backend, expand, meeting, first, first + spill->count, next);
    }
    next = SPATIALI_RUN(plan->grid->backend, expand, meeting, buffer, meeting->next, next);
    SPATIAL_ASSERT(next == pairs + meeting->pair_count);
    spatiali_job *const result = (spatiali_job *)batch->jobs.data + job;
    result->pairs = pairs;
    result->pair_count = (uint32_t)(next - pairs);
}

/* ---- Piles: a lower bound on a plan's pairs, so that a pile fails before any time or room is spent on it ---- */

typedef struct spatiali_pile {
    spatiali_extent extent;
    float least_body_radius;
    uint64_t a_count, b_count, both_count; /* of the entities that could be a pair's `a`, its `b`, or either */
} spatiali_pile;

/* Whether any two such bodies are in range of each other. The girth counts twice, to be clear of any rounding. */
static bool spatiali_is_pile(const spatiali_query *query, const spatiali_extent *extent, float body_radius) {
    const float reach =
        query->tests & SPATIALI_SURFACE ? query->limit + (body_radius + body_radius) : spatiali_sqrtf(query->limit);
    return 2 * spatiali_girth(extent) <= reach;
}

static spatiali_pile spatiali_measure_pile(const spatiali_plan *plan, const spatiali_index *index, uint32_t number) {
    const spatiali_tile *const tile = spatiali_tile_at(index, number);
    spatiali_pile pile = {tile->extent, FLT_MAX, 0, 0, 0};
    for (uint32_t lane = 0; lane < tile->lane_count; lane++) {
        const float *const body_radii = spatiali_body_radii_at(index, number * SPATIALI_LANES + lane);
        const uint32_t *const layers = spatiali_layers_at(index, number * SPATIALI_LANES + lane);
        for (uint32_t slot = 0; slot < tile->block_counts[lane]; slot++) {
            const bool is_a = (layers[slot] & plan->own_layers) != 0, is_b = (layers[slot] & plan->query.layers) != 0;
            pile.least_body_radius = spatiali_minf(pile.least_body_radius, body_radii[slot]);
            pile.a_count += is_a;
            pile.b_count += is_b;
            pile.both_count += is_a && is_b;
        }
    }
    return pile;
}

static spatiali_pile spatiali_join_piles(spatiali_pile pile, const spatiali_pile *other) {
    spatiali_merge_extent(&pile.extent, &other->extent);
    pile.least_body_radius = spatiali_minf(pile.least_body_radius, other->least_body_radius);
    pile.a_count += other->a_count;
    pile.b_count += other->b_count;
    pile.both_count += other->both_count;
    return pile;
}

/* Each `a` with each `b`, but nobody with itself, and those who could be either only one way round. */
static uint64_t spatiali_pairs_in_pile(const spatiali_pile *pile) {
    return pile->a_count * pile->b_count - pile->both_count * (pile->both_count + 1) / 2;
}

/* The first run of tiles from `*number` on that is so small that all of its entities are in range of one another. It is
 * empty if there is none. */
static spatiali_pile spatiali_next_pile(const spatiali_plan *plan, const spatial_grid *grid, uint32_t *number) {
    spatiali_pile run = {spatiali_empty_lane.extent, 0, 0, 0, 0};
    for (bool has_begun = false; *number < grid->usage.tile_count; ++*number) {
        const spatiali_tile *const tile = spatiali_tile_at(&grid->index, *number);
        /* The largest body rules out nearly all tiles without a look inside. */
        float largest = 0;
        for (uint32_t lane = 0; lane < SPATIALI_LANES; lane++)
            largest = spatiali_maxf(largest, tile->boxes.body_radius[lane]);
        if (!spatiali_is_pile(&plan->query, &tile->extent, largest)) continue;
        const spatiali_pile own = spatiali_measure_pile(plan, &grid->index, *number);
        if (!spatiali_is_pile(&plan->query, &own.extent, own.least_body_radius)) continue;
        const spatiali_pile joined = has_begun ? spatiali_join_piles(run, &own) : own;
        if (!spatiali_is_pile(&plan->query, &joined.extent, joined.least_body_radius)) break;
        run = joined;
        has_begun = true;
    }
    return run;
}

/* Between two grids, it counts those of the largest pile of one with the piles of the other. */
static uint64_t spatiali_pairs_in_piles(const spatiali_plan *plan) {
    uint64_t pairs = 0;
    spatiali_pile largest = {spatiali_empty_lane.extent, 0, 0, 0, 0};
    for (uint32_t number = 0; number < plan->grid->usage.tile_count;) {
        const spatiali_pile pile = spatiali_next_pile(plan, plan->grid, &number);
        if (pile.a_count > largest.a_count) largest = pile;
        if (plan->other == plan->grid) pairs += spatiali_pairs_in_pile(&pile);
    }
    for (uint32_t number = 0;
         plan->other != plan->grid && largest.a_count > 0 && number < plan->other->usage.tile_count;) {
        const spatiali_pile pile = spatiali_next_pile(plan, plan->other, &number),
                            joined = spatiali_join_piles(largest, &pile);
        if (spatiali_is_pile(&plan->query, &joined.extent, joined.least_body_radius))
            pairs += largest.a_count * pile.b_count;
    }
    return pairs;
}

/* ---- A job of segments ----
 *
 * Short segments that lie close together share one traversal down to the tiles. From there each lists its blocks, and
 * is then a single search. With a score they share nothing, since that takes the ordered traversal. */

/* Turns a copy of the plan's segment, or another row's, into that of a row. */
static void spatiali_read_segment(const spatiali_plan *plan, uint32_t row, spatial_segment *segment) {
    const spatial_askers *const rows = &plan->askers;
    if (spatiali_has_vectors(&rows->position)) spatiali_vector_at(&rows->position, row, segment->from);
    if (spatiali_has_vectors(&rows->heading)) spatiali_vector_at(&rows->heading, row, segment->to);
    segment->body_radius = spatiali_float_at(&rows->body_radius, row, segment->body_radius);
    segment->layers = spatiali_uint_at(&rows->layers, row, segment->layers);
    segment->exclude = spatiali_uint_at(&rows->exclude, row, segment->exclude);
}

/* Of rows whose starts are valid, the first from `row` on whose end is not, or `end`. */
static uint32_t spatiali_first_bad_end(const spatiali_plan *plan, uint32_t row, uint32_t end) {
    for (spatial_segment segment = plan->segment; row < end; row++) {
        spatiali_read_segment(plan, row, &segment);
        if (!spatiali_is_position(segment.to) ||
            !spatiali_fits_periods(&plan->grid->settings, segment.from, segment.to))
            break;
    }
    return row;
}

#define SPATIALI_PREFETCHED_SHARE 64 /* blocks: of more, most would be fetched in vain */

/* A query for every body that any of some segments could touch, in the world's own image. */
static void spatiali_cover_segments(const spatial_grid *grid, const spatiali_query *segments, uint32_t count,
                                    spatiali_query *box) {
    spatiali_begin_query(box, grid, 0, 0, 0, SPATIAL_NONE);
    spatiali_place_query(box, segments->lower);
    box->tests = SPATIALI_SURFACE;
    for (const spatiali_query *segment = segments; segment < segments + count; segment++) {
        box->body_radius = spatiali_maxf(box->body_radius, segment->body_radius);
        SPATIALI_UNROLL
        for (uint32_t axis = 0; axis < 3; axis++) {
            const float from = segment->lower[axis], to = from + segment->heading[axis] * segment->length;
            const float slack = (fabsf(from) + segment->length) * SPATIALI_RELATIVE_SLACK;
            box->lower[axis] = spatiali_minf(box->lower[axis], spatiali_minf(from, to) - slack);
            box->upper[axis] = spatiali_maxf(box->upper[axis], spatiali_maxf(from, to) + slack);
        }
    }
}

/* All that some segments can meet, as children. Of more, it is quicker to start from the root. */
#define SPATIALI_SHARED_TILES 12
typedef struct spatiali_shared_tiles {
    uint32_t tiles[SPATIALI_SHARED_TILES + 1];
    uint32_t count;
} spatiali_shared_tiles;

/* Finds the tiles that have a block in reach of a box. False if they are too many. */
static bool spatiali_share_tiles(const spatial_grid *grid, const spatiali_query *box, spatiali_walk *walk,
                                 spatiali_shared_tiles *shared) {
    spatiali_begin_walk(walk, &grid->index);
    const uint32_t most = SPATIALI_SHARED_TILES * SPATIALI_LANES, block_count = spatiali_walk_on(grid, box, most, walk);
    uint32_t count = 0;
    for (uint32_t i = 0, last = SPATIAL_NONE; i < block_count && count <= SPATIALI_SHARED_TILES; i++) {
        const uint32_t block = walk->blocks[i], child = block / SPATIALI_LANES | SPATIALI_TILE_BIT;
        shared->tiles[count] = child;
        count += child != last;
        last = child;
        if (block_count > SPATIALI_PREFETCHED_SHARE) continue;
        spatiali_prefetch_block(spatiali_block_at(&grid->index, block));
        for (uint32_t left = grid->totals.columns; left; left &= left - 1)
            SPATIALI_PREFETCH(spatiali_column_at(&grid->index, spatiali_lowest_bit(left), block));
    }
    shared->count = count;
    return block_count < most && count <= SPATIALI_SHARED_TILES;
}

/* Lists each segment's blocks, and flags those that have few. No branch waits for a list, so the CPU overlaps them. */
SPATIALI_APART uint32_t spatiali_cross_blocks(const spatial_grid *grid, const spatiali_query *segments, uint32_t count,
                                              spatiali_crossed *crossed) {
    SPATIALI_ALIGNED spatiali_walk walk;
    spatiali_query box;
    spatiali_shared_tiles shared;
    spatiali_cover_segments(grid, segments, count, &box);
    if (!spatiali_share_tiles(grid, &box, &walk, &shared)) return 0;
    uint32_t flags = 0;
    for (uint32_t lane = 0; lane < count; lane++) {
        walk.block_begin = walk.block_end = walk.tile_begin = 0;
        walk.tile_end = shared.count;
        memcpy(walk.tiles, shared.tiles, sizeof shared.tiles);
        crossed[lane].count = spatiali_walk_on(grid, segments + lane, SPATIALI_WALK_BLOCKS, &walk);
        memcpy(crossed[lane].blocks, walk.blocks, sizeof crossed->blocks);
        flags |= (uint32_t)(crossed[lane].count <= SPATIALI_FEW_BLOCKS) << lane;
    }
    return flags;
}

static void spatiali_sweep_packet(const spatiali_plan *plan, const spatiali_packet *packet) {
    const spatial_grid *const grid = plan->grid;
    spatial_segment segment = plan->segment;
    spatiali_query segments[SPATIALI_LANES];
    for (uint32_t lane = 0; lane < packet->count; lane++) {
        spatiali_read_segment(plan, packet->row[lane], &segment);
        spatiali_prepare_segment(grid, &segment, segments + lane);
    }
    spatiali_crossed crossed[SPATIALI_LANES];
    const uint32_t listed = segment.score ? 0 : spatiali_cross_blocks(grid, segments, packet->count, crossed);
    spatiali_options options = spatiali_options_of_segment(grid, &segment);
    for (uint32_t lane = 0; lane < packet->count && !spatiali_score_changed(grid, &options); lane++) {
        spatiali_prefetch_next(packet->prefetcher);
        options.asker = packet->row[lane];
        spatiali_along_segment(grid, segments + lane, &options, listed >> lane & 1 ? crossed + lane : NULL, plan->k,
                               spatiali_matches_of(plan, options.asker));
    }
}

SPATIALI_APART void spatiali_run_segments(const spatial_batch *batch, uint32_t job) {
    const spatiali_plan *const plan = &batch->plan;
    SPATIALI_ALIGNED spatiali_feeder feeder;
    if (plan->k == 0) return;
    spatiali_begin_feeding(&feeder, batch, job);
    spatiali_prefetch_vectors(&feeder, &plan->askers.heading);
    spatiali_prefetch_column(&feeder, plan->matches, 0, plan->k * sizeof *plan->matches);
    while (spatiali_next_packet(&feeder)) spatiali_sweep_packet(plan, &feeder.packet);
}

/* ---- A job of sums ---- */

#define SPATIALI_MOST_SUMMATIONS (SPATIAL_MAX_SUMS * SPATIAL_MAX_SUM_VALUES / SPATIALI_SUM_VALUES)
SPATIALI_STATIC_ASSERT(values_come_in_whole_groups, SPATIAL_MAX_SUM_VALUES % SPATIALI_SUM_VALUES == 0);

/* Askers whose box has sides of this many reaches in all, and many blocks in reach, are summed one by one. */
#define SPATIALI_SPREAD_REACHES 8

SPATIALI_INLINE float *spatiali_results_of(const spatial_sum *sum, uint32_t row) {
    return sum->results + (size_t)row * (4 + sum->value_count);
}

SPATIALI_INLINE float spatiali_limit_of_sum(const spatial_sum *sum) {
    return spatiali_is_radius(sum->radius, 0) ? spatiali_d2_limit(sum->radius) : FLT_MAX;
}

/* For a sum's values from `first` on. */
static void spatiali_begin_summation(const spatiali_plan *plan, const spatiali_packet *packet, const spatial_sum *sum,
                                     uint32_t first, spatiali_summation *summation) {
    static const float no_values[SPATIALI_SUM_VALUES] = {0};
    const float limit = spatiali_limit_of_sum(sum);
    SPATIALI_UNROLL
    for (uint32_t i = 0; i < 4 + SPATIALI_SUM_VALUES; i++) memset(summation->totals[i], 0, sizeof summation->totals[i]);
    for (uint32_t lane = 0; lane < SPATIALI_LANES; lane++) {
        summation->limit[lane] = spatiali_minf(packet->limit[lane], limit);
        summation->inverse_reach[lane] = 0;
    }
    for (uint32_t lane = 0; sum->weight != SPATIAL_WEIGHT_ONE && lane < SPATIALI_LANES; lane++) {
        uint32_t reach =
            spatiali_input_bits(spatiali_float_at(&plan->askers.radius, packet->row[lane], plan->given.radius));
        if (limit < FLT_MAX) reach = spatiali_minu(reach, spatiali_bits_of(sum->radius));
        if (reach == SPATIALI_INFINITY_BITS) continue;
        summation->inverse_reach[lane] = spatiali_quotient(1, spatiali_maxf(spatiali_float_of(reach), FLT_MIN));
    }
    summation->values =
        sum->value_count && sum->values ? (const char *)sum->values + first * sizeof(float) : (const char *)no_values;
    summation->stride = !sum->value_count   ? 0
                        : sum->value_stride ? sum->value_stride
                                            : sum->value_count * sizeof(float);
    summation->value_count = spatiali_minu(sum->value_count - first, SPATIALI_SUM_VALUES);
    summation->id_mask = sum->id_mask;
    summation->weight = sum->weight;
    summation->are_cached = !sum->value_count || plan->grid->totals.count <= SPATIALI_CACHED_ROWS;
}

/* A float adds up one buffer of candidates to within 1e-4. Longer sums are carried on in double, a buffer at a time. */
typedef double spatiali_carried[4 + SPATIALI_SUM_VALUES][SPATIALI_LANES];

SPATIALI_APART void spatiali_carry(spatiali_summation *summation, bool is_first, bool is_last,
                                   spatiali_carried carried) {
    if (is_first) memset(carried, 0, sizeof(spatiali_carried));
    for (uint32_t i = 0; i < 4 + SPATIALI_SUM_VALUES; i++) {
        for (uint32_t lane = 0; lane < SPATIALI_LANES; lane++) {
            carried[i][lane] += (double)summation->totals[i][lane];
            summation->totals[i][lane] = is_last ? (float)carried[i][lane] : 0;
        }
    }
}

SPATIALI_APART void spatiali_add_up(const spatial_grid *grid, const spatiali_packet *packet, spatiali_walk *walk,
                                    spatiali_summation *summations, spatiali_carried *carried, uint32_t count) {
    SPATIALI_ALIGNED spatiali_gathered gathered;
    for (bool is_first = true, is_last = false; !is_last; is_first = false) {
        spatiali_walk_on(grid, &packet->query, SPATIALI_WALK_BLOCKS, walk);
        spatiali_begin_gathering(&gathered, false);
        is_last = !spatiali_gather_listed(grid, &packet->query, walk, &gathered);
        for (uint32_t i = 0; i < count; i++) {
            SPATIALI_RUN(grid->backend, sum_gathered, &gathered, packet, summations + i);
            if (!is_first || !is_last) spatiali_carry(summations + i, is_first, is_last, carried[i]);
        }
    }
}

static void spatiali_sum_packet(const spatiali_plan *plan, const spatiali_packet *packet, spatiali_walk *walk) {
    SPATIALI_ALIGNED spatiali_summation summations[SPATIALI_MOST_SUMMATIONS];
    uint32_t count = 0;
    for (const spatial_sum *sum = plan->sums; sum < plan->sums + plan->sum_count; sum++) {
        for (uint32_t first = 0; first == 0 || first < sum->value_count; first += SPATIALI_SUM_VALUES) {
            spatiali_begin_summation(plan, packet, sum, first, summations + count++);
        }
    }
    spatiali_carried carried[SPATIALI_MOST_SUMMATIONS];
    spatiali_add_up(plan->grid, packet, walk, summations, carried, count);

    const spatiali_summation *summation = summations;
    for (const spatial_sum *sum = plan->sums; sum < plan->sums + plan->sum_count; sum++) {
        for (uint32_t first = 0; first == 0 || first < sum->value_count; first += SPATIALI_SUM_VALUES, summation++) {
            for (uint32_t lane = 0; lane < packet->count; lane++) {
                float *const results = spatiali_results_of(sum, packet->row[lane]);
                SPATIALI_UNROLL
                for (uint32_t i = 0; i < 4; i++) results[i] = summation->totals[i][lane];
                SPATIALI_UNROLL
                for (uint32_t i = 0; i < SPATIALI_SUM_VALUES; i++) {
                    if (i < summation->value_count) results[4 + first + i] = summation->totals[4 + i][lane];
                }
            }
        }
    }
}

SPATIALI_APART void spatiali_run_sums(const spatial_batch *batch, uint32_t job) {
    const spatiali_plan *const plan = &batch->plan;
    SPATIALI_ALIGNED spatiali_feeder feeder;
    spatiali_begin_feeding(&feeder, batch, job);
    for (const spatial_sum *sum = plan->sums; sum < plan->sums + plan->sum_count; sum++) {
        spatiali_prefetch_column(&feeder, sum->results, 0, (4 + sum->value_count) * sizeof(float));
    }
    SPATIALI_ALIGNED spatiali_walk walk;
    const spatiali_query *const query = &feeder.packet.query;
    while (plan->sum_count > 0 && spatiali_next_sharing_packet(&feeder, &walk)) {
        const spatiali_extent box = {{query->lower[0], query->lower[1], query->lower[2]},
                                     {query->upper[0], query->upper[1], query->upper[2]}};
        if (spatiali_has_unlisted(&walk) &&
            spatiali_girth(&box) > SPATIALI_SPREAD_REACHES * spatiali_sqrtf(query->limit)) {
            spatiali_scatter_packet(&feeder);
        } else {
            spatiali_sum_packet(plan, &feeder.packet, &walk);
        }
    }
}

/* ---- Checking a plan's askers, and ordering the valid ones into runs ---- */

/* More notice a smaller share of askers that stand elsewhere than their entities. */
#define SPATIALI_SAMPLED_ASKERS 16

/* The first row from `row` on with a bad value in some column but the position and the heading, or `end`. */
static uint32_t spatiali_first_bad_scalar(const spatiali_plan *plan, uint32_t row, uint32_t end) {
    const spatial_askers *const askers = &plan->askers;
    const uint32_t flags = plan->given.flags;
    end = spatiali_first_larger(&askers->body_radius, row, end, SPATIAL_MAX_COORDINATE);
    for (uint32_t axis = 0; axis < 3; axis++) {
        const spatial_floats halves = spatiali_axis_of(&askers->half_size, axis);
        end = spatiali_first_larger(&halves, row, end, SPATIAL_MAX_COORDINATE);
    }
    if (plan->kind == SPATIALI_SEGMENT_PLAN) return spatiali_first_bad_end(plan, row, end);
    if (!askers->radius.data && !askers->entity.data && !(flags & SPATIAL_PAIRS_ONCE)) return end;
    while (row < end && spatiali_is_radius(spatiali_float_at(&askers->radius, row, 1), flags) &&
           !(askers->entity.data && spatiali_place_of_row(plan, row) == SPATIAL_NONE) &&
           !((flags & SPATIAL_PAIRS_ONCE) && spatiali_uint_at(&askers->exclude, row, 0) == SPATIAL_NONE)) {
        row++;
    }
    return row;
}

/* The first invalid row from `row` on, or the count. It looks a growing stretch at a time, so that no column is read
 * far past another's bad row. */
static uint32_t spatiali_first_bad_row(const spatiali_plan *plan, uint32_t row) {
    const spatial_askers *const askers = &plan->askers;
    for (uint32_t stretch = 4, end = row; row == end && end < askers->count; stretch *= 2) {
        end = spatiali_minu(row + stretch, askers->count);
        const uint32_t placed = spatiali_first_above(&askers->position, row, end, SPATIAL_MAX_COORDINATE);
        row = spatiali_first_bad_scalar(plan, row, spatiali_first_above(&askers->heading, row, placed, FLT_MAX));
    }
    return row;
}

static void spatiali_skip_row(const spatiali_plan *plan, uint32_t row) {
    if (plan->k > 0) spatiali_clear_matches(spatiali_matches_of(plan, row), plan->k);
    for (const spatial_sum *sum = plan->sums; sum < plan->sums + plan->sum_count; sum++) {
        memset(spatiali_results_of(sum, row), 0, (4 + sum->value_count) * sizeof(float));
    }
}

/* Whether the askers are at least half of the grid's entities and, by a sample, each stands about where its entity
 * does. */
static bool spatiali_follows_grid(const spatiali_plan *plan) {
    const spatial_grid *const grid = plan->grid;
    if (plan->askers.count > grid->totals.count || plan->askers.count < grid->totals.count / 2) return false;
    if (!spatiali_has_vectors(&plan->askers.position)) return plan->are_entities;
    if (!plan->are_entities && !spatiali_ids_are_rows(&grid->totals)) return false;
    for (uint32_t i = 0; i < SPATIALI_SAMPLED_ASKERS; i++) {
        const uint32_t row = spatiali_pick(spatiali_scramble(i), plan->askers.count);
        const uint32_t place = spatiali_place_of_row(plan, row);
        const spatiali_entity entity = spatiali_entity_at(&grid->index, place);
        float position[3];
        spatiali_vector_at(&plan->askers.position, row, position);
        spatiali_wrap(&grid->settings, position);
        for (uint32_t axis = 0; axis < 3; axis++) {
            const float apart = fabsf(position[axis] - entity.position[axis]);
            if (2 * apart * spatiali_tile_of(&grid->index, place)->steps_per_unit > 1) return false;
        }
    }
    return true;
}

static spatiali_run *spatiali_add_run(spatial_batch *batch, uint32_t end, uint32_t tile) {
    spatiali_run *const run = (spatiali_run *)batch->runs.data + batch->plan.run_count++;
    run[0].tile = tile;
    run[1].begin = end;
    return run;
}

/* Writes the row that asks from each place, or SPATIAL_NONE. False if an entity asks twice. */
static bool spatiali_note_rows(const spatiali_plan *plan, uint32_t *rows) {
    memset(rows, 0xFF, (size_t)plan->grid->usage.tile_count * SPATIALI_TILE_SLOTS * sizeof *rows);
    for (uint32_t row = 0; row < plan->askers.count; row++) {
        uint32_t *const noted = rows + spatiali_place_of_row(plan, row);
        if (*noted != SPATIAL_NONE) return false;
        *noted = row;
    }
    return true;
}

/* Such askers are in order already, and the blocks are their packets. Without `noted` rows, ids are rows. */
static void spatiali_take_runs_from_tiles(spatial_batch *batch, const uint32_t *noted) {
    const spatial_grid *const grid = batch->plan.grid;
    const uint32_t asker_count = batch->plan.askers.count;
    uint32_t *const rows = (uint32_t *)batch->rows.data;
    for (uint32_t number = 0, count = 0; number < grid->usage.tile_count; number++) {
        const spatiali_tile *const tile = spatiali_tile_at(&grid->index, number);
        const uint32_t begin = count;
        uint8_t counts[SPATIALI_LANES] = {0};
        for (uint32_t lane = 0; lane < tile->lane_count; lane++) {
            const uint32_t *const own =
                noted ? noted + ((size_t)number * SPATIALI_LANES + lane) * SPATIALI_LANES : tile->blocks[lane].id;
            const uint32_t first = count;
            if (asker_count == grid->totals.count) {
                memcpy(rows + count, own, SPATIALI_LANES * sizeof *rows);
                count += tile->block_counts[lane];
            }
            for (uint32_t slot = 0; asker_count < grid->totals.count && slot < SPATIALI_LANES; slot++) {
                rows[count] = own[slot];
                count += own[slot] < asker_count;
            }
            counts[lane] = (uint8_t)(count - first);
        }
        if (count > begin) memcpy(spatiali_add_run(batch, count, number)->counts, counts, sizeof counts);
    }
}

static void spatiali_partition_askers(spatial_batch *batch, uint32_t bad_row) {
    const spatiali_plan *const plan = &batch->plan;
    const spatial_grid *const grid = plan->grid;
    spatiali_record *const records = (spatiali_record *)batch->scratch.data;
    uint32_t *const rows = (uint32_t *)batch->rows.data, count = 0;
    for (uint32_t row = 0;; row = bad_row + 1, bad_row = spatiali_first_bad_row(plan, row)) {
        for (; row < bad_row; row++) rows[count++] = row;
        if (bad_row == plan->askers.count) break;
        spatiali_skip_row(plan, bad_row);
    }
    spatiali_read_askers(plan, rows, count, records);
    const spatiali_sorter sorter = {grid->backend, records + count, NULL, NULL};
    const spatiali_range range = spatiali_whole_range(records, count);
    spatiali_partition(&sorter, &range, SPATIALI_TILE_SLOTS);
    for (uint32_t i = 0; i < count; i++) rows[i] = records[i].row;
    for (uint32_t begin = 0; begin < count; begin += SPATIALI_TILE_SLOTS) {
        spatiali_add_run(batch, spatiali_minu(begin + SPATIALI_TILE_SLOTS, count), SPATIAL_NONE);
    }
}

/* Divides the runs into jobs, for which there is room. */
static void spatiali_make_jobs(spatial_batch *batch) {
    spatiali_plan *const plan = &batch->plan;
    plan->runs_per_job = spatiali_minu(spatiali_maxu(plan->run_count / SPATIALI_ENOUGH_JOBS, 1), SPATIALI_JOB_RUNS);
    plan->job_count = spatiali_maxu(spatiali_divide_up(plan->run_count, plan->runs_per_job), plan->skips);
    if (plan->job_count > 0) memset(batch->jobs.data, 0, plan->job_count * sizeof(spatiali_job));
}

/* After SPATIAL_ERROR_MEMORY it has written no results. */
static spatial_status spatiali_plan_runs(spatial_batch *batch) {
    spatiali_plan *const plan = &batch->plan;
    const uint64_t count = plan->askers.count;
    if (count == 0) return SPATIAL_OK;
    const uint32_t bad_row = spatiali_first_bad_row(plan, 0);
    plan->skips = bad_row < count;
    plan->follows_grid = !plan->skips && spatiali_follows_grid(plan);
    const bool notes_rows = plan->follows_grid && plan->askers.entity.data;
    const uint64_t most_runs =
        count / SPATIALI_TILE_SLOTS + 1 + (plan->follows_grid ? plan->grid->usage.tile_count : 0);
    const uint64_t noted_bytes =
        notes_rows ? (uint64_t)plan->grid->usage.tile_count * SPATIALI_TILE_SLOTS * sizeof(uint32_t) : 0;
    const uint64_t sorted_bytes =
        plan->follows_grid && !notes_rows ? 0 : count * (sizeof(spatiali_record) + SPATIALI_SORT_BYTES);
    const uint64_t scratch_bytes = noted_bytes > sorted_bytes ? noted_bytes : sorted_bytes;
    const uint64_t list_bytes = plan->kind == SPATIALI_LIST_PLAN ? count * sizeof(uint32_t *) : 0;
    spatiali_reservation reservation;
    spatiali_begin_reservation(&reservation, &batch->memory);
    spatiali_reserve(&reservation, &batch->rows, (count + SPATIALI_LANES) * sizeof(uint32_t), 0);
    spatiali_reserve(&reservation, &batch->runs, (most_runs + 1) * sizeof(spatiali_run), 0);
    spatiali_reserve(&reservation, &batch->jobs, most_runs * sizeof(spatiali_job), 0);
    spatiali_reserve(&reservation, &batch->scratch, scratch_bytes, 0);
    spatiali_reserve(&reservation, &batch->lists, list_bytes, 0);
    if (!spatiali_commit(&reservation)) return SPATIAL_ERROR_MEMORY;
    if (list_bytes > 0) memset(batch->lists.data, 0, (size_t)list_bytes);
    ((spatiali_run *)batch->runs.data)->begin = 0;
    if (notes_rows) plan->follows_grid = spatiali_note_rows(plan, (uint32_t *)batch->scratch.data);
    if (plan->follows_grid) {
        spatiali_take_runs_from_tiles(batch, notes_rows ? (const uint32_t *)batch->scratch.data : NULL);
    } else {
        spatiali_partition_askers(batch, bad_row);
    }
    spatiali_make_jobs(batch);
    return plan->skips ? SPATIAL_SKIPPED : SPATIAL_OK;
}

/* ---- Plans of nearest, lists and segments, and what all kinds share: checking each, and taking all of its memory but
 * the arena's ---- */

/* The arena keeps what a plan that fills the limit needs, with half as much again for waste. Since the next plan adds
 * no more than that, a batch stays within three times that need, beyond what follows the number of askers.
 * Distances double it, and so may the spills of pairs. After jobs that failed, it keeps nothing. */
static void spatiali_drop_plan(spatial_batch *batch) {
    const spatiali_plan *const plan = &batch->plan;
    const uint64_t limit = batch->max_list_ids < UINT64_MAX / 8 ? batch->max_list_ids : UINT64_MAX / 8;
    const bool takes_twice = (plan->given.flags & SPATIAL_LIST_DISTANCES) || plan->kind == SPATIALI_PAIR_PLAN;
    const uint64_t words = (takes_twice ? 2 * limit : limit) + batch->lists.bytes / sizeof(void *);
    const uint64_t job_slack =
        batch->jobs.bytes / sizeof(spatiali_job) * (SPATIALI_SPARE_WORDS + 2 * SPATIALI_GATHERED_SLOTS);
    const bool jobs_failed = plan->kind != SPATIALI_NO_PLAN && spatiali_has_failed(batch);
    spatiali_recycle_arena(&batch->arena, &batch->memory.allocator, jobs_failed ? 0 : words + words / 2 + job_slack);
    memset(&batch->plan, 0, sizeof batch->plan);
    batch->failure = SPATIAL_ERROR_STALE;
    batch->listed_ids = 0;
}

/* A refused plan leaves only its refusal behind. */
SPATIALI_APART spatial_status spatiali_end_plan(spatial_batch *batch, spatial_status status) {
    if (spatiali_check_batch(batch) < 0) return status;
    if (status < 0) memset(&batch->plan, 0, sizeof batch->plan);
    batch->failure = status < 0 ? status : (spatial_status)SPATIAL_OK;
    return status;
}

/* Drops the old plan, unless the batch itself is refused. */
SPATIALI_APART spatial_status spatiali_begin_plan(spatial_batch *batch, spatiali_plan_kind kind,
                                                  const spatial_grid *grid) {
    spatial_status status = spatiali_check_batch(batch);
    if (status < 0) return status;
    spatiali_drop_plan(batch);
    status = spatiali_check_grid(grid);
    if (status < 0) return status;
    batch->plan.kind = kind;
    batch->plan.grid = grid;
    batch->plan.stamps[0] = spatiali_stamp_of(grid);
    return SPATIAL_OK;
}

static void spatiali_list_asker_columns(const spatial_askers *askers, spatiali_columns *columns) {
    columns->count = 0;
    spatiali_add_axes(columns, &askers->position, askers->count);
    spatiali_add_axes(columns, &askers->heading, askers->count);
    spatiali_add_axes(columns, &askers->half_size, askers->count);
    spatiali_add_column(columns, askers->radius.data, askers->radius.stride, askers->count);
    spatiali_add_column(columns, askers->body_radius.data, askers->body_radius.stride, askers->count);
    spatiali_add_column(columns, askers->layers.data, askers->layers.stride, askers->count);
    spatiali_add_column(columns, askers->exclude.data, askers->exclude.stride, askers->count);
    spatiali_add_column(columns, askers->entity.data, askers->entity.stride, askers->count);
}

static spatial_status spatiali_check_askers(const spatial_batch *batch, const spatial_askers *askers) {
    if (!askers || !spatiali_is_zeroed(askers->reserved, sizeof askers->reserved)) return SPATIAL_ERROR_ARGUMENT;
    if (askers->count > SPATIAL_MAX_COUNT) return SPATIAL_ERROR_LIMIT;
    spatiali_columns columns;
    spatiali_list_asker_columns(askers, &columns);
    if (!spatiali_has_strides(&columns)) return SPATIAL_ERROR_STRIDE;
    for (const spatiali_array *column = columns.column; column < columns.column + columns.count; column++) {
        if (spatiali_is_in_arena(&batch->arena, column) ||
            spatiali_reaches_into(column, batch->rows.data, batch->rows.bytes)) {
            return SPATIAL_ERROR_STALE;
        }
    }
    return SPATIAL_OK;
}

static spatial_status spatiali_check_batch_flags(const spatial_grid *grid, const spatial_query *query,
                                                 const spatial_askers *askers) {
    const bool by_row = (query->flags & SPATIAL_EXCLUDE_ROW) != 0;
    const int exclusions = by_row + (askers->exclude.data != NULL) + (askers->entity.data != NULL);
    if ((query->flags & ~(SPATIALI_SINGLE_FLAGS | SPATIAL_EXCLUDE_ROW)) || exclusions > 1)
        return SPATIAL_ERROR_ARGUMENT;
    if ((query->flags & SPATIAL_PAIRS_ONCE) && exclusions == 0 && query->exclude == SPATIAL_NONE)
        return SPATIAL_ERROR_ARGUMENT;
    const bool are_rows = askers->count <= grid->totals.count && spatiali_ids_are_rows(&grid->totals);
    return by_row && !are_rows ? SPATIAL_ERROR_ROWS : SPATIAL_OK;
}

/* spatiali_begin_plan, for the kinds that have askers. */
static spatial_status spatiali_begin_asking(spatial_batch *batch, spatiali_plan_kind kind, const spatial_grid *grid,
                                            const spatial_query *query, const spatial_askers *askers) {
    spatial_status status = spatiali_check_batch(batch);
    if (status < 0) return status;
    const spatial_status of_askers = spatiali_check_askers(batch, askers); /* while the old answers are still there */
    spatiali_plan *const plan = &batch->plan;
    status = spatiali_begin_plan(batch, kind, grid);
    if (status == SPATIAL_OK) status = SPATIALI_CHECK_INIT(query);
    if (status == SPATIAL_OK) status = of_askers;
    if (status == SPATIAL_OK) status = spatiali_check_batch_flags(grid, query, askers);
    if (status == SPATIAL_OK) status = spatiali_prepare(grid, query, &plan->query);
    if (status < 0) return status;
    plan->most_limit = FLT_MAX;
    plan->given = *query;
    plan->askers = *askers;
    plan->are_entities =
        askers->entity.data || ((query->flags & SPATIAL_EXCLUDE_ROW) && !spatiali_has_vectors(&askers->position));
    if (askers->layers.data) plan->query.tests |= SPATIALI_LAYERS;
    if (query->fov_degrees < SPATIALI_WIDEST_CONE && spatiali_has_vectors(&askers->heading)) {
        plan->query.tests |= SPATIALI_CONE;
        plan->cone_edge = spatiali_cone_edge(query->fov_degrees);
    }
    return SPATIAL_OK;
}

/* Whether a result of so many bytes for each asker has a size. */
static bool spatiali_results_fit(const spatial_askers *askers, uint64_t row_bytes) {
    if (!askers || askers->count == 0 || row_bytes == 0) return true;
    return askers->count <= SPATIAL_MAX_COUNT && row_bytes <= SIZE_MAX / 2 / askers->count;
}

/* Ends a plan that fills k slots for each row, and has come so far with `status`. */
static spatial_status spatiali_plan_matches(spatial_batch *batch, spatial_status status, const spatial_askers *askers,
                                            uint32_t k, spatial_match *matches) {
    const bool fits = spatiali_results_fit(askers, (uint64_t)k * sizeof *matches);
    const size_t slot_count = askers && fits ? (size_t)askers->count * k : 0;
    if (status == SPATIAL_OK && !fits) status = SPATIAL_ERROR_LIMIT;
    if (status == SPATIAL_OK && !matches && slot_count > 0) status = SPATIAL_ERROR_ARGUMENT;
    if (status == SPATIAL_OK) {
        batch->plan.matches = matches;
        batch->plan.k = k;
        status = spatiali_plan_runs(batch);
    }
    if (status < 0 && matches) spatiali_clear_matches(matches, slot_count);
    return spatiali_end_plan(batch, status);
}

SPATIAL_API spatial_status spatial_plan_nearest(spatial_batch *batch, const spatial_grid *grid,
                                                const spatial_query *query, const spatial_askers *askers, uint32_t k,
                                                spatial_match *matches) {
    const spatial_status status = spatiali_begin_asking(batch, SPATIALI_NEAREST_PLAN, grid, query, askers);
    return spatiali_plan_matches(batch, status, askers, k, matches);
}

SPATIAL_API spatial_status spatial_plan_lists(spatial_batch *batch, const spatial_grid *grid,
                                              const spatial_query *query, const spatial_askers *askers) {
    const spatial_status status = spatiali_begin_asking(batch, SPATIALI_LIST_PLAN, grid, query, askers);
    return spatiali_end_plan(batch, status < 0 ? status : spatiali_plan_runs(batch));
}

/* `askers` are the same rows. */
static spatial_status spatiali_begin_segments(spatial_batch *batch, const spatial_grid *grid,
                                              const spatial_segment *segment, const spatial_segments *segments,
                                              const spatial_askers *askers) {
    spatial_status status = spatiali_check_batch(batch);
    if (status < 0) return status;
    const bool has_rows = segments && spatiali_is_zeroed(segments->reserved, sizeof segments->reserved);
    const spatial_status of_rows = spatiali_check_askers(batch, has_rows ? askers : NULL);
    status = spatiali_begin_plan(batch, SPATIALI_SEGMENT_PLAN, grid);
    if (status == SPATIAL_OK) status = spatiali_check_segment(grid, segment);
    if (status == SPATIAL_OK) status = of_rows;
    if (status < 0) return status;
    batch->plan.segment = *segment;
    batch->plan.askers = *askers;
    spatiali_prepare_segment(grid, segment, &batch->plan.query);
    return SPATIAL_OK;
}

SPATIAL_API spatial_status spatial_plan_segments(spatial_batch *batch, const spatial_grid *grid,
                                                 const spatial_segment *segment, const spatial_segments *segments,
                                                 uint32_t k, spatial_match *matches) {
    spatial_askers askers;
    memset(&askers, 0, sizeof askers);
    if (segments) {
        askers.count = segments->count;
        askers.position = segments->from;
        askers.heading = segments->to;
        askers.body_radius = segments->body_radius;
        askers.layers = segments->layers;
        askers.exclude = segments->exclude;
    }
    return spatiali_plan_matches(batch, spatiali_begin_segments(batch, grid, segment, segments, &askers), &askers, k,
                                 matches);
}

/* ---- A plan of pairs: choosing the side whose tiles are its jobs ---- */

SPATIAL_API void spatial_pair_query_init(spatial_pair_query *query) {
    if (!query) return;
    memset(query, 0, sizeof *query);
    query->a_layers = query->b_layers = SPATIAL_ALL_LAYERS;
    query->flags = SPATIAL_BY_SURFACE;
    query->init_mark = SPATIALI_INIT_MARK;
}

static void spatiali_cast_roles(spatiali_plan *plan, const spatial_grid *a, const spatial_grid *b,
                                const spatial_pair_query *query, spatiali_roles roles) {
    static const float origin[3] = {0, 0, 0};
    const bool is_b = roles == SPATIALI_OTHER_IS_A;
    plan->roles = roles;
    plan->grid = is_b ? b : a;
    plan->other = is_b ? a : b;
    plan->own_layers = is_b ? query->b_layers : query->a_layers;
    spatiali_begin_query(&plan->query, plan->other, is_b ? query->a_layers : query->b_layers, 0, 0, SPATIAL_NONE);
    spatiali_begin_ball(&plan->query, plan->other, origin, query->radius, query->flags);
    plan->query.tests |= spatiali_surface_tests(plan->grid, query->flags);
}

#define SPATIALI_SAMPLED_WALKS 8   /* more choose the better side more surely, and cost every plan */
#define SPATIALI_BLOCKS_PER_WALK 4 /* that cost as much to meet as a tile's walk does by itself */

/* What the plan would cost with its present roles, by a sample of its tiles. */
static uint64_t spatiali_pairing_cost(const spatiali_plan *plan) {
    const uint32_t tile_count = plan->grid->usage.tile_count,
                   sample_count = spatiali_minu(tile_count, SPATIALI_SAMPLED_WALKS);
    uint64_t blocks = 0;
    for (uint32_t i = 0; i < sample_count; i++) {
        spatiali_query query;
        SPATIALI_ALIGNED spatiali_walk walk;
        if (!spatiali_ask_as_tile(plan, spatiali_chunk_begin(tile_count, 2 * i + 1, 2 * sample_count), &query, &walk))
            continue;
        for (blocks += SPATIALI_BLOCKS_PER_WALK; spatiali_walk_on(plan->other, &query, SPATIALI_WALK_BLOCKS, &walk);
             walk.block_begin = walk.block_end)
            blocks += walk.block_end;
    }
    return sample_count > 0 ? blocks * tile_count / sample_count : 0;
}

/* Within one grid, the two sides are the same entities unless some entity's layers tell them apart. Otherwise either
 * side could do the looking, and the denser one mostly does it for less, since it fills the lanes. */
static void spatiali_choose_roles(spatiali_plan *plan, const spatial_grid *a, const spatial_grid *b,
                                  const spatial_pair_query *query) {
    const uint32_t telling = query->a_layers ^ query->b_layers;
    if (a == b &&
        (a->totals.count == 0 || !telling || !(telling & spatiali_child_bounds(&a->index, a->index.root).any_layers))) {
        spatiali_cast_roles(plan, a, b, query, SPATIALI_LOWER_IS_A);
        return;
    }
    spatiali_cast_roles(plan, a, b, query, SPATIALI_OTHER_IS_A);
    const uint64_t cost_from_b = spatiali_pairing_cost(plan);
    spatiali_cast_roles(plan, a, b, query, SPATIALI_OWN_IS_A);
    if (cost_from_b < spatiali_pairing_cost(plan)) spatiali_cast_roles(plan, a, b, query, SPATIALI_OTHER_IS_A);
}

static spatial_status spatiali_plan_pairs(spatial_batch *batch, const spatial_grid *a, const spatial_grid *b,
                                          const spatial_pair_query *query) {
    spatiali_plan *const plan = &batch->plan;
    const spatial_status status = SPATIALI_CHECK_INIT(query);
    if (status < 0) return status;
    if (query->flags & ~(uint32_t)SPATIAL_BY_SURFACE) return SPATIAL_ERROR_ARGUMENT;
    if (!spatiali_is_radius(query->radius, query->flags)) return SPATIAL_ERROR_RADIUS;
    spatiali_choose_roles(plan, a, b, query);
    /* For either side, so that a steady frame allocates nothing when they swap. */
    const uint64_t most_jobs = spatiali_maxu(a->usage.tile_count, b->usage.tile_count);
    spatiali_reservation reservation;
    spatiali_begin_reservation(&reservation, &batch->memory);
    spatiali_reserve(&reservation, &batch->jobs, most_jobs * sizeof(spatiali_job), 0);
    if (!spatiali_commit(&reservation)) return SPATIAL_ERROR_MEMORY;
    plan->stamps[1] = spatiali_stamp_of(b);
    plan->run_count = plan->grid->usage.tile_count;
    spatiali_make_jobs(batch);
    return SPATIAL_OK;
}

/* `status` is that of the checks so far. A plan that piles take past the limit is made, and its jobs fail. */
static spatial_status spatiali_end_pair_plan(spatial_batch *batch, spatial_status status, const spatial_grid *a,
                                             const spatial_grid *b, const spatial_pair_query *query) {
    status = spatiali_end_plan(batch, status < 0 ? status : spatiali_plan_pairs(batch, a, b, query));
    if (status == SPATIAL_OK && spatiali_pairs_in_piles(&batch->plan) > batch->max_list_ids / 2)
        batch->failure = SPATIAL_ERROR_LIMIT;
    return status;
}

SPATIAL_API spatial_status spatial_plan_pairs(spatial_batch *batch, const spatial_grid *grid,
                                              const spatial_pair_query *query) {
    return spatiali_end_pair_plan(batch, spatiali_begin_plan(batch, SPATIALI_PAIR_PLAN, grid), grid, grid, query);
}

SPATIAL_API spatial_status spatial_plan_pairs_between(spatial_batch *batch, const spatial_grid *a,
                                                      const spatial_grid *b, const spatial_pair_query *query) {
    spatial_status status = spatiali_begin_plan(batch, SPATIALI_PAIR_PLAN, a);
    if (status == SPATIAL_OK) status = a == b ? (spatial_status)SPATIAL_ERROR_ARGUMENT : spatiali_check_grid(b);
    for (uint32_t axis = 0; status == SPATIAL_OK && axis < 3; axis++) {
        if (spatiali_bits_of(a->settings.period[axis]) != spatiali_bits_of(b->settings.period[axis]))
            status = SPATIAL_ERROR_ARGUMENT;
    }
    return spatiali_end_pair_plan(batch, status, a, b, query);
}

/* ---- A plan of sums: checking their values and results ---- */

/* The highest row of values that an entity of a grid that is not empty has. */
static uint32_t spatiali_highest_value_row(const spatial_grid *grid, uint32_t id_mask) {
    if (spatiali_ids_are_rows(&grid->totals) && id_mask == SPATIAL_NONE) return grid->totals.count - 1;
    uint32_t highest = 0, place = SPATIAL_NONE;
    for (spatial_id id; (id = spatiali_next_entity(grid, &place)) != SPATIAL_NONE;)
        highest = spatiali_maxu(highest, id & id_mask);
    return highest;
}

SPATIALI_INLINE uint64_t spatiali_sum_row_bytes(const spatial_sum *sum) {
    return (4 + (uint64_t)sum->value_count) * sizeof(float);
}

/* Where the askers are entities, values in their structs must have the askers' stride. */
static bool spatiali_values_have_stride(const spatiali_plan *plan, const spatiali_array *values) {
    if (values->stride > 0 || !(plan->are_entities || (plan->given.flags & SPATIAL_EXCLUDE_ROW)))
        return spatiali_stride_of(values) >= values->row_bytes;
    spatiali_columns columns;
    spatiali_list_asker_columns(&plan->askers, &columns);
    for (const spatiali_array *column = columns.column; column < columns.column + columns.count; column++) {
        if (spatiali_stride_of(column) != values->row_bytes &&
            spatiali_reaches_into(column, values->data, (uint64_t)values->count * values->row_bytes)) {
            return false;
        }
    }
    return true;
}

/* Whether an array lies in the results of one of the plan's first `sum_count` sums. */
static bool spatiali_is_in_results(const spatiali_plan *plan, uint32_t sum_count, const spatiali_array *array) {
    for (const spatial_sum *sum = plan->sums; sum < plan->sums + sum_count; sum++) {
        if (spatiali_reaches_into(array, sum->results, plan->askers.count * spatiali_sum_row_bytes(sum))) return true;
    }
    return false;
}

static spatial_status spatiali_check_values(const spatiali_plan *plan, const spatial_sum *sum) {
    if (sum->value_count == 0 || plan->grid->totals.count == 0) return SPATIAL_OK;
    if (!sum->values) return SPATIAL_ERROR_ARGUMENT;
    const uint32_t highest = spatiali_highest_value_row(plan->grid, sum->id_mask);
    if (highest >= sum->value_rows) return SPATIAL_ERROR_ROWS;
    const spatiali_array values = {sum->values, sum->value_stride, sum->value_count * sizeof(float), highest + 1};
    if (highest > 0 && !spatiali_values_have_stride(plan, &values)) return SPATIAL_ERROR_STRIDE;
    return spatiali_is_in_results(plan, plan->sum_count, &values) ? SPATIAL_ERROR_ARGUMENT : SPATIAL_OK;
}

static spatial_status spatiali_accept_sum(spatiali_plan *plan, const spatial_sum *sum) {
    if ((!sum->results && plan->askers.count > 0) || sum->value_count > SPATIAL_MAX_SUM_VALUES ||
        sum->weight < SPATIAL_WEIGHT_ONE || sum->weight > SPATIAL_WEIGHT_INVERSE_SQUARE ||
        !spatiali_is_zeroed(sum->reserved, sizeof sum->reserved)) {
        return SPATIAL_ERROR_ARGUMENT;
    }
    if (spatiali_is_nan(sum->radius)) return SPATIAL_ERROR_RADIUS;
    if (!spatiali_results_fit(&plan->askers, spatiali_sum_row_bytes(sum))) return SPATIAL_ERROR_LIMIT;
    const spatiali_array results = {sum->results, 0, (size_t)spatiali_sum_row_bytes(sum), plan->askers.count};
    if (spatiali_is_in_results(plan, plan->sum_count, &results)) return SPATIAL_ERROR_ARGUMENT;
    spatial_sum *const kept = plan->sums + plan->sum_count++;
    *kept = *sum;
    if (sum->id_mask == 0) kept->id_mask = SPATIAL_NONE;
    plan->most_limit = spatiali_maxf(kept > plan->sums ? plan->most_limit : 0, spatiali_limit_of_sum(sum));
    return SPATIAL_OK;
}

static spatial_status spatiali_accept_sums(spatiali_plan *plan, const spatial_sum *sums, uint32_t sum_count) {
    if (plan->given.score || (plan->given.flags & ~(uint32_t)SPATIAL_EXCLUDE_ROW) || sum_count > SPATIAL_MAX_SUMS ||
        (!sums && sum_count > 0)) {
        return SPATIAL_ERROR_ARGUMENT;
    }
    spatial_status status = SPATIAL_OK;
    for (uint32_t i = 0; status == SPATIAL_OK && i < sum_count; i++) status = spatiali_accept_sum(plan, sums + i);
    for (uint32_t i = 0; status == SPATIAL_OK && i < sum_count; i++)
        status = spatiali_check_values(plan, plan->sums + i);
    spatiali_columns columns;
    spatiali_list_asker_columns(&plan->askers, &columns);
    for (uint32_t i = 0; status == SPATIAL_OK && i < columns.count; i++) {
        if (spatiali_is_in_results(plan, sum_count, columns.column + i)) status = SPATIAL_ERROR_ARGUMENT;
    }
    return status;
}

SPATIAL_API spatial_status spatial_plan_sums(spatial_batch *batch, const spatial_grid *grid, const spatial_query *query,
                                             const spatial_askers *askers, const spatial_sum *sums,
                                             uint32_t sum_count) {
    spatial_status status = spatiali_begin_asking(batch, SPATIALI_SUM_PLAN, grid, query, askers);
    if (status == SPATIAL_OK) status = spatiali_accept_sums(&batch->plan, sums, sum_count);
    status = spatiali_end_plan(batch, status < 0 ? status : spatiali_plan_runs(batch));
    for (uint32_t i = 0; status < 0 && askers && sums && sum_count <= SPATIAL_MAX_SUMS && i < sum_count; i++) {
        const uint64_t row_bytes = spatiali_sum_row_bytes(sums + i);
        if (sums[i].results && sums[i].value_count <= SPATIAL_MAX_SUM_VALUES &&
            spatiali_results_fit(askers, row_bytes)) {
            memset(sums[i].results, 0, (size_t)(askers->count * row_bytes));
        }
    }
    return status;
}

/* ---- Creating and destroying a batch, and running its jobs ---- */

SPATIAL_API spatial_status spatial_batch_create(const spatial_batch_desc *desc, spatial_batch **batch) {
    if (!batch) return SPATIAL_ERROR_ARGUMENT;
    *batch = NULL;
    spatial_batch_desc defaults;
    memset(&defaults, 0, sizeof defaults);
    if (!desc) desc = &defaults;
    if (!spatiali_is_allocator(&desc->allocator) || !spatiali_is_zeroed(desc->reserved, sizeof desc->reserved)) {
        return SPATIAL_ERROR_ARGUMENT;
    }
    spatial_batch *const fresh = (spatial_batch *)spatiali_allocate(&desc->allocator, sizeof *fresh);
    if (!fresh) return SPATIAL_ERROR_MEMORY;
    memset(fresh, 0, sizeof *fresh);
    fresh->layout_tag = spatiali_batch_tag();
    fresh->failure = SPATIAL_ERROR_STALE;
    fresh->max_list_ids = desc->max_list_ids ? desc->max_list_ids : (uint64_t)1 << 28;
    fresh->memory.allocator = desc->allocator;
    *batch = fresh;
    return SPATIAL_OK;
}

SPATIAL_API void spatial_batch_destroy(spatial_batch *batch) {
    if (spatiali_check_batch(batch) < 0) return;
    spatiali_memory memory = batch->memory;
    spatiali_recycle_arena(&batch->arena, &memory.allocator, 0);
    spatiali_release_buffer(&memory, &batch->rows);
    spatiali_release_buffer(&memory, &batch->runs);
    spatiali_release_buffer(&memory, &batch->jobs);
    spatiali_release_buffer(&memory, &batch->scratch);
    spatiali_release_buffer(&memory, &batch->lists);
    spatiali_release_buffer(&memory, batch->contacts);
    spatiali_release_buffer(&memory, batch->contacts + 1);
    spatiali_spoil_tag(&batch->layout_tag);
    spatiali_release(&memory.allocator, batch, sizeof *batch);
}

SPATIAL_API spatial_status spatial_batch_rebind(spatial_batch *batch, const spatial_allocator *allocator) {
    spatial_status status = spatiali_check_batch(batch);
    if (status == SPATIAL_OK) status = spatiali_rebind(&batch->memory, allocator);
    if (status == SPATIAL_OK) spatiali_drop_plan(batch);
    return status;
}

SPATIAL_API uint32_t spatial_batch_job_count(const spatial_batch *batch) {
    return spatiali_check_batch(batch) < 0 ? 0 : batch->plan.job_count;
}

/* For a job whose plan no longer fits the grid. */
static void spatiali_abandon_job(spatial_batch *batch, uint32_t job) {
    uint32_t count = 0;
    const uint32_t *const rows = batch->plan.kind == SPATIALI_PAIR_PLAN ? NULL : spatiali_job_rows(batch, job, &count);
    for (uint32_t i = 0; i < count; i++) spatiali_skip_row(&batch->plan, rows[i]);
    spatiali_atomic_store(&batch->failure, SPATIAL_ERROR_STALE);
}

static void spatiali_run_job(void *context, uint32_t job) {
    spatial_batch *const batch = (spatial_batch *)context;
    int32_t *const has_run = &((spatiali_job *)batch->jobs.data)[job].has_run;
    const spatiali_plan_kind kind = batch->plan.kind;
    const bool is_new = !spatiali_atomic_load(has_run); /* a job that takes room in the arena does so only once */
    if (spatiali_is_stale(&batch->plan)) {
        if (is_new) spatiali_abandon_job(batch, job);
        return;
    }
    if (kind == SPATIALI_NEAREST_PLAN) spatiali_run_nearest(batch, job);
    if (kind == SPATIALI_SEGMENT_PLAN) spatiali_run_segments(batch, job);
    if (kind == SPATIALI_SUM_PLAN) spatiali_run_sums(batch, job);
    if (kind == SPATIALI_LIST_PLAN && is_new && !spatiali_has_failed(batch)) spatiali_run_lists(batch, job);
    if (kind == SPATIALI_PAIR_PLAN && is_new && !spatiali_has_failed(batch)) spatiali_run_pairs(batch, job);
    if (is_new && spatiali_is_stale(&batch->plan)) spatiali_abandon_job(batch, job); /* its score changed the grid */
    spatiali_atomic_store(has_run, 1);
}

/* Whether a batch has a plan to run. */
static spatial_status spatiali_check_plan(const spatial_batch *batch) {
    const spatial_status status = spatiali_check_batch(batch);
    return status == SPATIAL_OK && batch->plan.kind == SPATIALI_NO_PLAN ? batch->failure : status;
}

static spatial_status spatiali_batch_status(const spatial_batch *batch, bool tells_of_skips) {
    if (spatiali_has_failed(batch)) return spatiali_atomic_load(&batch->failure);
    if (spatiali_is_stale(&batch->plan)) return SPATIAL_ERROR_STALE;
    return batch->plan.skips && tells_of_skips ? SPATIAL_SKIPPED : SPATIAL_OK;
}

SPATIAL_API spatial_status spatial_batch_run_job(spatial_batch *batch, uint32_t job) {
    const spatial_status status = spatiali_check_plan(batch);
    if (status < 0) return status;
    if (job >= batch->plan.job_count) return SPATIAL_ERROR_ARGUMENT;
    spatiali_run_job(batch, job);
    return spatiali_batch_status(batch, job == 0);
}

SPATIAL_API spatial_status spatial_batch_run_on(spatial_batch *batch, const spatial_scheduler *scheduler) {
    spatial_status status = spatiali_check_plan(batch);
    if (status < 0) return status;
    if (!spatiali_is_scheduler(scheduler)) return SPATIAL_ERROR_ARGUMENT;
    void **const arena_end = spatiali_arena_end(&batch->arena);
    spatiali_run_jobs(scheduler, spatiali_run_job, batch, batch->plan.job_count);
    status = spatiali_batch_status(batch, true);
    /* A scheduler may have read some job's answers, which must last until the next plan. */
    if (status < 0 && !scheduler) spatiali_cut_arena(&batch->arena, &batch->memory.allocator, arena_end);
    return status < 0 || spatiali_have_all_run(batch) ? status : (spatial_status)SPATIAL_ERROR_STALE;
}

SPATIAL_API spatial_status spatial_batch_run(spatial_batch *batch) { return spatial_batch_run_on(batch, NULL); }

/* ---- Reading what a batch's jobs have found ---- */

SPATIALI_INLINE bool spatiali_has_plan(const spatial_batch *batch, spatiali_plan_kind kind) {
    return spatiali_check_batch(batch) == SPATIAL_OK && batch->plan.kind == kind;
}

SPATIALI_INLINE bool spatiali_has_distances(const spatial_batch *batch) {
    return spatiali_has_plan(batch, SPATIALI_LIST_PLAN) && (batch->plan.given.flags & SPATIAL_LIST_DISTANCES);
}

/* A row's count, which its ids and distances follow. */
SPATIALI_INLINE const uint32_t *spatiali_list_of(const spatial_batch *batch, uint32_t asker) {
    static const uint32_t empty[2] = {0, SPATIAL_NONE};
    if (!spatiali_has_plan(batch, SPATIALI_LIST_PLAN) || asker >= batch->plan.askers.count ||
        spatiali_has_failed(batch)) {
        return empty;
    }
    const uint32_t *const list = ((const uint32_t *const *)batch->lists.data)[asker];
    return list ? list : empty;
}

SPATIAL_API const spatial_id *spatial_batch_list(const spatial_batch *batch, uint32_t asker, uint32_t *count) {
    const uint32_t *const list = spatiali_list_of(batch, asker);
    if (count) *count = list[0];
    return list + 1;
}

SPATIAL_API const float *spatial_batch_distances(const spatial_batch *batch, uint32_t asker) {
    const uint32_t *const list = spatiali_list_of(batch, asker);
    return spatiali_has_distances(batch) ? (const float *)(list + 1 + list[0]) : NULL;
}

#define SPATIALI_PREFETCHED_LISTS 8 /* lists lie in the order of space, so each row's is a cache miss */

SPATIAL_API spatial_status spatial_batch_flatten(const spatial_batch *batch, uint64_t *offsets, spatial_id *ids,
                                                 float *distances, uint64_t capacity) {
    const spatial_status status = spatiali_check_batch(batch);
    if (status < 0) return status;
    if (!offsets || batch->plan.kind != SPATIALI_LIST_PLAN ||
        (distances && (!spatiali_has_distances(batch) || (void *)distances == (void *)ids))) {
        return SPATIAL_ERROR_ARGUMENT;
    }
    const uint32_t row_count = batch->plan.askers.count;
    if (spatiali_has_failed(batch) || !spatiali_have_all_run(batch)) {
        memset(offsets, 0, ((size_t)row_count + 1) * sizeof *offsets);
        return spatiali_has_failed(batch) ? spatiali_atomic_load(&batch->failure) : (spatial_status)SPATIAL_ERROR_STALE;
    }
    offsets[0] = 0;
    for (uint32_t row = 0; row < row_count; row++) offsets[row + 1] = offsets[row] + spatiali_list_of(batch, row)[0];
    if (offsets[row_count] > capacity) return SPATIAL_TRUNCATED;
    for (uint32_t row = 0; (ids || distances) && row < row_count; row++) {
        const uint32_t *const list = spatiali_list_of(batch, row);
        SPATIALI_PREFETCH(spatiali_list_of(batch, row + SPATIALI_PREFETCHED_LISTS));
        if (ids) memcpy(ids + offsets[row], list + 1, list[0] * sizeof *ids);
        if (distances) memcpy(distances + offsets[row], list + 1 + list[0], list[0] * sizeof *distances);
    }
    return SPATIAL_OK;
}

SPATIAL_API const uint32_t *spatial_batch_job_askers(const spatial_batch *batch, uint32_t job, uint32_t *count) {
    static const uint32_t empty = SPATIAL_NONE;
    if (count) *count = 0;
    if (spatiali_check_batch(batch) < 0 || job >= batch->plan.job_count || batch->plan.kind == SPATIALI_PAIR_PLAN) {
        return &empty;
    }
    uint32_t unwanted;
    return spatiali_job_rows(batch, job, count ? count : &unwanted);
}

SPATIAL_API const spatial_pair *spatial_batch_pairs(const spatial_batch *batch, uint32_t job, uint32_t *count) {
    static const spatial_pair empty = {SPATIAL_NONE, SPATIAL_NONE};
    if (count) *count = 0;
    if (!spatiali_has_plan(batch, SPATIALI_PAIR_PLAN) || job >= batch->plan.job_count || spatiali_has_failed(batch)) {
        return &empty;
    }
    const spatiali_job *const result = (const spatiali_job *)batch->jobs.data + job;
    if (count) *count = result->pair_count;
    return result->pairs ? result->pairs : &empty;
}

/* ---- Contacts: a plan's pairs in order, by a radix sort, and their merge with the last frame's ---- */

#define SPATIALI_WIDEST_DIGIT 12 /* bits: more save a pass over high ids, and cost stack and cache */

SPATIALI_INLINE uint64_t spatiali_pair_word(spatial_pair pair) { return (uint64_t)pair.a << 32 | pair.b; }

/* Sorts by as many passes as the bits in which ids differ need. Returns the result: `pairs` or `spare`. */
static spatial_pair *spatiali_sort_pairs(spatial_pair *pairs, spatial_pair *spare, uint32_t count) {
    spatial_pair differing = {1, 1};
    for (size_t i = 0; i < count; i++) {
        differing.a |= pairs[i].a ^ pairs[0].a;
        differing.b |= pairs[i].b ^ pairs[0].b;
    }
    const uint32_t b_bits = spatiali_highest_bit(differing.b) + 1,
                   bits = spatiali_highest_bit(differing.a) + 1 + b_bits;
    const uint32_t passes =
        spatiali_divide_up(bits, spatiali_minu(spatiali_highest_bit(count | 16), SPATIALI_WIDEST_DIGIT));
    const uint32_t width = spatiali_divide_up(bits, passes), mask = spatiali_first_bits(width);
    const uint32_t b_mask = UINT32_MAX >> (32 - b_bits);
    for (uint32_t shift = 0; shift < bits; shift += width) {
        uint32_t next[1 << SPATIALI_WIDEST_DIGIT];
        memset(next, 0, sizeof *next << width);
        SPATIALI_SCATTER
        for (size_t i = 0; i < count; i++)
            next[((uint64_t)pairs[i].a << b_bits | (pairs[i].b & b_mask)) >> shift & mask]++;
        for (uint32_t digit = 0, total = 0; digit <= mask; digit++) {
            const uint32_t size = next[digit];
            next[digit] = total;
            total += size;
        }
        SPATIALI_SCATTER
        for (size_t i = 0; i < count; i++)
            spare[next[((uint64_t)pairs[i].a << b_bits | (pairs[i].b & b_mask)) >> shift & mask]++] = pairs[i];
        spatial_pair *const sorted = spare;
        spare = pairs;
        pairs = sorted;
    }
    return pairs;
}

static bool spatiali_pairs_rise(const spatial_pair *pairs, uint32_t count) {
    if (!pairs) return count == 0;
    bool rises = true;
    for (size_t i = 1; i < count; i++) rises &= spatiali_pair_word(pairs[i - 1]) < spatiali_pair_word(pairs[i]);
    return rises;
}

/* `began` has room for all of `now`, and `ended` for all that were there before. */
static void spatiali_merge_contacts(const spatial_pair *now, uint32_t count, spatial_pair *began, spatial_pair *ended,
                                    spatial_contacts *contacts) {
    const spatial_pair *const before = contacts->pairs;
    const size_t before_count = contacts->count;
    size_t i = 0, j = 0, began_count = 0, ended_count = 0;
    while (i < before_count && j < count) {
        const uint64_t was = spatiali_pair_word(before[i]), is = spatiali_pair_word(now[j]);
        if (was == is) {
            i++;
            j++;
        } else if (was < is) {
            ended[ended_count++] = before[i++];
        } else {
            began[began_count++] = now[j++];
        }
    }
    while (i < before_count) ended[ended_count++] = before[i++];
    while (j < count) began[began_count++] = now[j++];
    const spatial_contacts merged = {now, began, ended, count, (uint32_t)began_count, (uint32_t)ended_count};
    *contacts = merged;
}

/* Each call starts its arrays at the next of this many places, so that older `pairs` are not taken for the last. */
#define SPATIALI_CONTACT_STARTS 251

/* Whether the pairs are the batch's own, but not those of its last call. */
static bool spatiali_are_outdated(const spatial_batch *batch, const spatial_contacts *contacts) {
    const spatiali_array before = {contacts->pairs, 0, sizeof *contacts->pairs, contacts->count};
    const spatiali_buffer *const buffers = batch->contacts;
    if (contacts->pairs == batch->last_contacts.pairs && contacts->count == batch->last_contacts.count) return false;
    return spatiali_reaches_into(&before, buffers[0].data, buffers[0].bytes) ||
           spatiali_reaches_into(&before, buffers[1].data, buffers[1].bytes);
}

static spatial_status spatiali_check_contacts(const spatial_batch *batch, const spatial_contacts *contacts) {
    const spatial_status status = spatiali_check_batch(batch);
    if (status < 0) return status;
    if (!contacts || (batch->plan.kind != SPATIALI_PAIR_PLAN && batch->plan.kind != SPATIALI_NO_PLAN))
        return SPATIAL_ERROR_ARGUMENT;
    if (spatiali_has_failed(batch)) return batch->failure;
    if (!spatiali_have_all_run(batch) || spatiali_are_outdated(batch, contacts)) return SPATIAL_ERROR_STALE;
    if (contacts->count > batch->max_list_ids / 2 || batch->listed_ids / 2 > UINT32_MAX) return SPATIAL_ERROR_LIMIT;
    return spatiali_pairs_rise(contacts->pairs, contacts->count) ? SPATIAL_OK : SPATIAL_ERROR_ARGUMENT;
}

/* The batch's two buffers take turns, so that the last frame's pairs can be read while this frame's are written. */
SPATIAL_API spatial_status spatial_batch_contacts(spatial_batch *batch, spatial_contacts *contacts) {
    const spatial_status status = spatiali_check_contacts(batch, contacts);
    if (status < 0) return status;
    const uint32_t count = (uint32_t)(batch->listed_ids / 2);
    spatiali_buffer *const buffer = batch->contacts + batch->contact_turn % 2;
    /* Both the count and the last one vary from frame to frame, so a buffer that must grow takes an eighth to spare. */
    const uint64_t bytes =
        (2 * (uint64_t)count + spatiali_maxu(count, contacts->count) + SPATIALI_CONTACT_STARTS) * sizeof(spatial_pair);
    spatiali_reservation reservation;
    spatiali_begin_reservation(&reservation, &batch->memory);
    if (bytes > buffer->bytes) spatiali_reserve(&reservation, buffer, spatiali_grown(bytes, 0), 0);
    if (!spatiali_commit(&reservation)) return SPATIAL_ERROR_MEMORY;

    spatial_pair *const first = (spatial_pair *)buffer->data + batch->contact_turn++ % SPATIALI_CONTACT_STARTS;
    spatial_pair *const second = first + count, *end = first;
    for (const spatiali_job *job = (const spatiali_job *)batch->jobs.data; end < second; end += job++->pair_count) {
        if (job->pair_count > 0) memcpy(end, job->pairs, job->pair_count * sizeof *end);
    }
    const spatial_pair *const sorted = spatiali_sort_pairs(first, second, count);
    spatiali_merge_contacts(sorted, count, sorted == first ? second : first, second + count, contacts);
    batch->last_contacts = *contacts;
    return SPATIAL_OK;
}

/* ---- Rollback: an exact copy, in time that follows what the source holds now ---- */

/* The id map of a grid, less the end of its array if that is long and has no ids. */
static spatiali_id_map spatiali_ids_in_use(const spatial_grid *grid) {
    spatiali_id_map ids = grid->ids;
    if (ids.direct_count <= spatiali_dense_ids(grid->totals.count)) return ids;
    uint32_t ends[SPATIALI_LANES] = {0}, end = 0; /* the bitwise or of some numbers is at least the highest */
    for (uint32_t number = 0; number < grid->usage.tile_count; number++) {
        const spatiali_tile *const tile = spatiali_tile_at(&grid->index, number);
        for (const spatiali_block *block = tile->blocks; block < tile->blocks + tile->lane_count; block++) {
            SPATIALI_UNROLL
            for (uint32_t slot = 0; slot < SPATIALI_LANES; slot++) ends[slot] |= block->id[slot] + 1;
        }
    }
    for (uint32_t slot = 0; slot < SPATIALI_LANES; slot++) end |= ends[slot];
    spatiali_shorten_direct(&ids, end);
    return ids;
}

/* Whether copying a map word for word takes time that follows the entities. */
static bool spatiali_is_quick_to_copy(const spatiali_id_map *map, const spatiali_id_map *source, uint32_t count) {
    const uint64_t overwritten = map->hashed_count > 0 || source->hashed_count > 0 ? spatiali_hashed_words(map) : 0;
    return (spatiali_id_map_words(source) + overwritten) / SPATIALI_CLEARING_FRACTION <= count + SPATIALI_SHORT_ID_PAGE;
}

/* For mapping the source's ids one by one. */
static void spatiali_reserve_ids_of(spatiali_reservation *reservation, spatiali_id_map *map,
                                    const spatial_grid *source) {
    const uint32_t direct_count = spatiali_reserve_direct(reservation, map, spatiali_dense_ids(source->totals.count));
    uint32_t more[SPATIALI_SHARDS] = {0}, place = SPATIAL_NONE;
    for (spatial_id id; (id = spatiali_next_entity(source, &place)) != SPATIAL_NONE;)
        more[spatiali_shard_number(id)] += id >= direct_count;
    spatiali_reserve_hashed(reservation, map, more, false);
}

SPATIAL_API spatial_status spatial_copy(spatial_grid *grid, const spatial_grid *source) {
    spatial_status status = spatiali_check_grid(grid);
    if (status == SPATIAL_OK) status = spatiali_check_grid(source);
    if (status < 0 || grid == source) return status;
    const spatiali_id_map ids = spatiali_ids_in_use(source);
    const bool copies_ids = spatiali_is_quick_to_copy(&grid->ids, &ids, source->totals.count);
    spatiali_reservation reservation;
    spatiali_begin_reservation(&reservation, &grid->memory);
    spatiali_reserve_room(&reservation, grid, spatiali_room_in_use(source), 0);
    if (copies_ids) {
        spatiali_reserve_id_copy(&reservation, &grid->ids, &ids);
    } else {
        spatiali_reserve_ids_of(&reservation, &grid->ids, source);
        if (!reservation.has_failed) spatiali_forget_all_ids(grid); /* while its tiles tell which there are */
    }
    if (!spatiali_commit_change(&reservation, grid)) return SPATIAL_ERROR_MEMORY;
    grid->settings = source->settings;
    grid->totals = source->totals;
    grid->usage = source->usage;
    grid->density = source->density;
    grid->index.root = source->index.root;
    spatiali_refresh_index(grid);
    if (copies_ids) spatiali_copy_ids(&grid->ids, &ids);
    if (grid->usage.node_count > 0) {
        memcpy(grid->index.nodes, source->index.nodes, grid->usage.node_count * sizeof(spatiali_node));
    }
    for (uint32_t number = 0; number < grid->usage.tile_count; number++) {
        spatiali_copy_tile(&grid->index, number, &source->index, number);
        if (!copies_ids) spatiali_map_tile(&grid->ids, &grid->index, number);
    }
    return SPATIAL_OK;
}

/* ---- The checksum of a grid's contents ---- */

#define SPATIALI_CHECKSUM_SEED UINT64_C(0x9E3779B97F4A7C15)

/* Folds two words into a hash. For any one hash, different words give different results. */
SPATIALI_INLINE uint64_t spatiali_fold(uint64_t hash, uint32_t high, uint32_t low) {
    hash ^= (uint64_t)high << 32 | low;
    hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93u;
    hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93u;
    return hash ^ hash >> 32;
}

static uint64_t spatiali_block_checksum(const spatiali_index *index, uint32_t number) {
    const spatiali_block *const block = spatiali_block_at(index, number);
    const uint32_t *const layers = spatiali_layers_at(index, number);
    const float *const body_radii = spatiali_body_radii_at(index, number);
    const float *const halves[3] = {spatiali_half_sizes_at(index, 0, number), spatiali_half_sizes_at(index, 1, number),
                                    spatiali_half_sizes_at(index, 2, number)};
    const uint32_t count = spatiali_tile_at(index, number / SPATIALI_LANES)->block_counts[number % SPATIALI_LANES];
    uint64_t sum = 0;
    for (uint32_t slot = 0; slot < count; slot++) {
        const uint32_t half[3] = {spatiali_bits_of(halves[0][slot]), spatiali_bits_of(halves[1][slot]),
                                  spatiali_bits_of(halves[2][slot])};
        uint64_t hash = spatiali_fold(SPATIALI_CHECKSUM_SEED, block->id[slot], layers[slot]);
        hash =
            spatiali_fold(hash, spatiali_bits_of(block->position[0][slot]), spatiali_bits_of(block->position[1][slot]));
        hash = spatiali_fold(hash, spatiali_bits_of(block->position[2][slot]), spatiali_bits_of(body_radii[slot]));
        if (half[0] | half[1] | half[2]) hash = spatiali_fold(spatiali_fold(hash, half[0], half[1]), half[2], 0);
        sum += hash;
    }
    return sum;
}

/* A sum over the entities, which their order cannot affect. Peers compare it, so it must never change. */
SPATIAL_API uint64_t spatial_checksum(const spatial_grid *grid) {
    if (spatiali_check_grid(grid) < 0) return 0;
    const float *const period = grid->settings.period;
    uint64_t sum = spatiali_fold(~SPATIALI_CHECKSUM_SEED, grid->totals.count, spatiali_bits_of(period[0]));
    sum = spatiali_fold(sum, spatiali_bits_of(period[1]), spatiali_bits_of(period[2]));
    for (uint32_t tile = 0; tile < grid->usage.tile_count; tile++) {
        for (uint32_t lane = 0; lane < spatiali_tile_at(&grid->index, tile)->lane_count; lane++)
            sum += spatiali_block_checksum(&grid->index, tile * SPATIALI_LANES + lane);
    }
    return sum;
}

/* ---- Little-endian words, and the CRC-32 of zlib and PNG ---- */

SPATIALI_INLINE uint32_t spatiali_read_word(const uint8_t *words, size_t index) {
    const uint8_t *const at = words + 4 * index;
    return (uint32_t)at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

/* A word at a time, by a table for each of its bytes. */
static uint32_t spatiali_crc(const uint8_t *words, size_t bytes) {
    uint32_t table[4][256];
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (uint32_t bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (0xEDB88320u & (0 - (crc & 1)));
        table[0][byte] = crc;
    }
    for (uint32_t i = 1; i < 4; i++) {
        for (uint32_t byte = 0; byte < 256; byte++) {
            table[i][byte] = table[i - 1][byte] >> 8 ^ table[0][table[i - 1][byte] & 255];
        }
    }
    uint32_t crc = ~0u;
    for (size_t i = 0; i < bytes / 4; i++) {
        crc ^= spatiali_read_word(words, i);
        crc = table[3][crc & 255] ^ table[2][crc >> 8 & 255] ^ table[1][crc >> 16 & 255] ^ table[0][crc >> 24];
    }
    return ~crc;
}

/* Whether some words are followed by their CRC. */
static bool spatiali_is_sealed(const uint8_t *words, size_t count) {
    return spatiali_crc(words, 4 * count) == spatiali_read_word(words, count);
}

typedef struct spatiali_word_writer {
    uint8_t *words; /* or null, to only count them */
    size_t count;
} spatiali_word_writer;

SPATIALI_INLINE void spatiali_write_word(spatiali_word_writer *writer, uint32_t word) {
    const uint8_t bytes[4] = {(uint8_t)word, (uint8_t)(word >> 8), (uint8_t)(word >> 16), (uint8_t)(word >> 24)};
    if (writer->words) memcpy(writer->words + 4 * writer->count, bytes, sizeof bytes);
    writer->count++;
}

/* Both zeros are written as one, since backends differ in which of them a minimum keeps. */
SPATIALI_APART void spatiali_write_floats(spatiali_word_writer *writer, const float *values, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        spatiali_write_word(writer, spatiali_magnitude(values[i]) ? spatiali_bits_of(values[i]) : 0);
}

/* Appends the CRC of the words from `first` on. */
static void spatiali_seal(spatiali_word_writer *writer, size_t first) {
    spatiali_write_word(writer, spatiali_crc(writer->words + 4 * first, 4 * (writer->count - first)));
}

/* For words that may be false. Past its end, or out of a value's range, it gives a harmless one and notes that. */
typedef struct spatiali_word_reader {
    const uint8_t *words;
    size_t count, next;
    bool is_false;
} spatiali_word_reader;

SPATIALI_APART uint32_t spatiali_take_word(spatiali_word_reader *reader, uint32_t least, uint32_t most) {
    const uint32_t word = reader->next < reader->count ? spatiali_read_word(reader->words, reader->next) : 0;
    const bool is_valid = reader->next++ < reader->count && word >= least && word <= most;
    reader->is_false |= !is_valid;
    return is_valid ? word : least;
}

/* Between two bounds that are not negative, or with `is_signed` of such a magnitude. */
SPATIALI_APART float spatiali_take_float(spatiali_word_reader *reader, float least, float most, bool is_signed) {
    const uint32_t bits = spatiali_take_word(reader, 0, UINT32_MAX),
                   size = is_signed ? bits & ~SPATIALI_SIGN_BIT : bits;
    const bool is_valid = size >= spatiali_bits_of(least) && size <= spatiali_bits_of(most);
    reader->is_false |= !is_valid;
    return spatiali_float_of(is_valid ? bits : spatiali_bits_of(least));
}

/* ---- A snapshot's structure: all that shapes a grid's future and does not follow from its contents ----
 *
 * Only the release that wrote it reads it, so it may change with each.
 *
 *     the grid       SPATIAL_VERSION, tile count, node count, patch count, looseness, density
 *     each tile      lane count, kind, extent, four measures, block counts, the extent of each block in use
 *     the BVH        from the root, depth first: a child, and for a node its height, then each lane's bounds and child
 *
 * It may be false, and is read twice: to check it, and then to fill a grid that has room. Bounds only ever widen those
 * that are measured, and a tree written so has no cycles, so whatever passes is a valid grid. */

/* A node stands as the number of its lanes, and a tile as a child. */
SPATIALI_STATIC_ASSERT(a_count_is_no_tile, SPATIALI_LANES < SPATIALI_TILE_BIT);

/* ---- Writing ---- */

SPATIALI_APART void spatiali_write_extent(spatiali_word_writer *writer, spatiali_extent extent) {
    spatiali_write_floats(writer, extent.lower, 3);
    spatiali_write_floats(writer, extent.upper, 3);
}

static void spatiali_write_bounds(spatiali_word_writer *writer, spatiali_bounds bounds) {
    spatiali_write_extent(writer, bounds.extent);
    spatiali_write_floats(writer, &bounds.body_radius, 1);
    spatiali_write_word(writer, bounds.any_layers);
    spatiali_write_word(writer, bounds.shared_layers);
    spatiali_write_word(writer, bounds.least_id);
}

/*     a tile's first word    | kind 8 | lane count 8 |
 *     its block counts       a byte each, from the lowest */
static void spatiali_write_tile(spatiali_word_writer *writer, const spatiali_tile *tile) {
    const float measures[4] = {tile->resort_budget, tile->steps_per_unit, tile->sorted_girths, tile->least_girth};
    spatiali_write_word(writer, (uint32_t)tile->kind << 8 | tile->lane_count);
    spatiali_write_extent(writer, tile->extent);
    spatiali_write_floats(writer, measures, 4);
    for (uint32_t lane = 0; lane < tile->lane_count; lane += 4)
        spatiali_write_word(writer, spatiali_read_word(tile->block_counts, lane / 4));
    for (uint32_t lane = 0; lane < tile->lane_count; lane++) {
        if (tile->block_counts[lane] > 0) spatiali_write_extent(writer, spatiali_get_extent(&tile->boxes, lane));
    }
}

static void spatiali_write_child(spatiali_word_writer *writer, const spatiali_index *index, uint32_t child) {
    spatiali_write_word(writer, child & SPATIALI_TILE_BIT ? child : index->nodes[child].lane_count);
    if (child & SPATIALI_TILE_BIT) return;
    const spatiali_node *const node = index->nodes + child;
    spatiali_write_word(writer, node->height);
    for (uint32_t lane = 0; lane < node->lane_count; lane++) {
        spatiali_write_bounds(writer, spatiali_get_lane(&node->boxes, lane));
        spatiali_write_child(writer, index, node->child[lane]);
    }
}

/* An empty grid has none. */
static void spatiali_write_structure(spatiali_word_writer *writer, const spatial_grid *grid) {
    const spatiali_usage *const usage = &grid->usage;
    const spatiali_density *const density = &grid->density;
    if (usage->tile_count == 0) return;
    spatiali_write_word(writer, SPATIAL_VERSION);
    spatiali_write_word(writer, usage->tile_count);
    spatiali_write_word(writer, usage->node_count);
    spatiali_write_word(writer, usage->patch_count);
    spatiali_write_floats(writer, &usage->looseness, 1);
    spatiali_write_floats(writer, &density->step, 1);
    if (spatiali_bits_of(density->step) != 0) {
        spatiali_write_bounds(writer, density->bounds);
        spatiali_write_floats(writer, &density->body_radius, 1);
        spatiali_write_word(writer, density->is_solid);
    }
    for (uint32_t number = 0; number < usage->tile_count; number++)
        spatiali_write_tile(writer, spatiali_tile_at(&grid->index, number));
    spatiali_write_child(writer, &grid->index, grid->index.root);
}

/* ---- Reading ---- */

/* Above all that a true structure has of a length or a scale, and of a number of steps. */
#define SPATIALI_LONGEST (3.5f * SPATIAL_MAX_COORDINATE)
#define SPATIALI_MOST_STEPS 1e6f

typedef struct spatiali_restorer {
    spatiali_word_reader reader;
    uint32_t entity_count;
    uint8_t *is_placed; /* for checking: room for a flag for each entity, and so for each tile */
    spatial_grid *grid; /* null while checking */
    const spatiali_attributes *attributes;
    spatiali_usage usage;
    uint32_t block_count; /* that the grid needs room for */
    uint32_t entities_read, tiles_placed, nodes_read;
} spatiali_restorer;

SPATIALI_APART spatiali_extent spatiali_take_extent(spatiali_word_reader *reader) {
    spatiali_extent extent;
    for (uint32_t axis = 0; axis < 3; axis++)
        extent.lower[axis] = spatiali_take_float(reader, 0, SPATIALI_LONGEST, true);
    for (uint32_t axis = 0; axis < 3; axis++)
        extent.upper[axis] = spatiali_take_float(reader, 0, SPATIALI_LONGEST, true);
    return extent;
}

static spatiali_bounds spatiali_take_bounds(spatiali_word_reader *reader) {
    spatiali_bounds bounds;
    bounds.extent = spatiali_take_extent(reader);
    bounds.body_radius = spatiali_take_float(reader, 0, SPATIAL_MAX_COORDINATE, true);
    bounds.any_layers = spatiali_take_word(reader, 0, UINT32_MAX);
    bounds.shared_layers = spatiali_take_word(reader, 0, UINT32_MAX);
    bounds.least_id = spatiali_take_word(reader, 0, UINT32_MAX);
    return bounds;
}

/* Fills a block, whose count is set, with the next records. */
static void spatiali_restore_block(const spatiali_restorer *restorer, uint32_t block, uint32_t count) {
    const spatial_grid *const grid = restorer->grid;
    const spatiali_record *const records = (const spatiali_record *)grid->records.data;
    for (uint32_t slot = 0, row = restorer->entities_read; slot < SPATIALI_LANES; slot++, row++) {
        spatiali_entity entity = slot < count ? spatiali_new_entity(records[row].position) : spatiali_nobody;
        for (uint32_t left = slot < count ? grid->totals.columns : 0; left; left &= left - 1)
            spatiali_set_word(&entity, spatiali_lowest_bit(left),
                              spatiali_attribute_at(restorer->attributes, spatiali_lowest_bit(left), row));
        spatiali_put_entity(&grid->index, block * SPATIALI_LANES + slot,
                            slot < count ? spatiali_uint_at(&restorer->attributes->id, row, 0) : SPATIAL_NONE, &entity);
    }
    spatiali_measure_block(&grid->index, grid->backend, block);
}

/* Reads all that comes before the extents of its blocks. */
static void spatiali_read_tile_head(spatiali_word_reader *reader, spatiali_tile *tile) {
    const uint32_t first = spatiali_take_word(reader, 1, UINT16_MAX);
    tile->kind = (uint8_t)(first >> 8 & (SPATIALI_STRAY_BIT | (SPATIALI_CLASS_COUNT - 1)));
    tile->lane_count = (uint8_t)spatiali_minu(first & 0xFF, SPATIALI_LANES);
    tile->extent = spatiali_take_extent(reader);
    tile->resort_budget = spatiali_take_float(reader, 0, SPATIALI_MOST_STEPS, true);
    tile->steps_per_unit = spatiali_take_float(reader, 1 / SPATIALI_LONGEST, SPATIALI_LONGEST, false);
    tile->sorted_girths = spatiali_take_float(reader, 0, 6 * SPATIALI_LANES * SPATIALI_LONGEST, false);
    tile->least_girth = spatiali_take_float(reader, 0, 6 * SPATIALI_LONGEST, false);
    tile->count = 0;
    for (uint32_t lane = 0, counts = 0; lane < SPATIALI_LANES; lane++, counts >>= 8) {
        if (lane % 4 == 0 && lane < tile->lane_count) counts = spatiali_take_word(reader, 0, UINT32_MAX);
        tile->block_counts[lane] = (uint8_t)(lane < tile->lane_count ? counts : 0);
        tile->count = (uint16_t)(tile->count + tile->block_counts[lane]);
        reader->is_false |= tile->block_counts[lane] > SPATIALI_LANES;
    }
    reader->is_false |= tile->count == 0;
}

static void spatiali_read_tile(spatiali_restorer *restorer, uint32_t number) {
    spatial_grid *const grid = restorer->grid;
    spatiali_tile unkept, *const tile = grid ? spatiali_tile_at(&grid->index, number) : &unkept;
    spatiali_read_tile_head(&restorer->reader, tile);
    restorer->reader.is_false |= tile->count > restorer->entity_count - restorer->entities_read;
    restorer->block_count = number == 0 && tile->lane_count == 1 ? 1 : (number + 1) * SPATIALI_LANES;
    for (uint32_t lane = 0; lane < tile->lane_count; restorer->entities_read += tile->block_counts[lane++]) {
        if (grid) spatiali_restore_block(restorer, number * SPATIALI_LANES + lane, tile->block_counts[lane]);
        if (tile->block_counts[lane] == 0) continue;
        const spatiali_extent saved = spatiali_take_extent(&restorer->reader);
        if (!grid) continue;
        spatiali_extent extent = spatiali_get_extent(&tile->boxes, lane);
        spatiali_merge_extent(&extent, &saved);
        spatiali_set_extent(&tile->boxes, lane, &extent);
        spatiali_merge_extent(&tile->extent, &extent);
    }
    if (!grid) return;
    spatiali_clear_lanes(&tile->boxes, tile->lane_count, SPATIALI_LANES);
    spatiali_map_tile(&grid->ids, &grid->index, number);
}

/* Returns the child, which may be a node of up to `most_height`. */
static uint32_t spatiali_read_child(spatiali_restorer *restorer, uint32_t most_height) {
    spatiali_word_reader *const reader = &restorer->reader;
    const spatiali_index *const index = restorer->grid ? &restorer->grid->index : NULL;
    const uint32_t word = spatiali_take_word(reader, 1, SPATIALI_TILE_BIT + restorer->usage.tile_count - 1);
    if (word & SPATIALI_TILE_BIT) {
        reader->is_false |= !index && restorer->is_placed[word - SPATIALI_TILE_BIT]++ > 0;
        restorer->tiles_placed++;
        return word;
    }
    const uint32_t height = spatiali_take_word(reader, 1, most_height);
    reader->is_false |= word > SPATIALI_LANES || restorer->nodes_read >= restorer->usage.node_count;
    const uint32_t node = index ? spatiali_new_node(index, &restorer->nodes_read, height) : restorer->nodes_read++;
    for (uint32_t lane = 0; lane < word && !reader->is_false; lane++) {
        const spatiali_bounds saved = spatiali_take_bounds(reader);
        const uint32_t child = spatiali_read_child(restorer, height - 1);
        if (!index) continue;
        spatiali_bounds bounds = spatiali_child_bounds(index, child);
        spatiali_merge(&bounds, &saved);
        spatiali_link(index, node * SPATIALI_LANES + index->nodes[node].lane_count++, child, &bounds);
    }
    return node;
}

static spatiali_density spatiali_take_density(spatiali_word_reader *reader) {
    spatiali_density density = {spatiali_empty_lane, spatiali_take_float(reader, 0, SPATIALI_LONGEST, false), 0, false};
    if (spatiali_bits_of(density.step) == 0) return density;
    density.bounds = spatiali_take_bounds(reader);
    density.body_radius = spatiali_take_float(reader, 0, SPATIALI_LONGEST, false);
    density.is_solid = spatiali_take_word(reader, 0, 1) != 0;
    return density;
}

/* False if it is of another release, or does not fit the contents. With a grid, it has been checked. */
static bool spatiali_read_structure(spatiali_restorer *restorer) {
    spatiali_word_reader *const reader = &restorer->reader;
    spatiali_usage *const usage = &restorer->usage;
    spatial_grid *const grid = restorer->grid;
    reader->next = restorer->entities_read = restorer->tiles_placed = restorer->nodes_read = 0;
    spatiali_take_word(reader, SPATIAL_VERSION, SPATIAL_VERSION);
    usage->tile_count = spatiali_take_word(reader, 1, spatiali_minu(restorer->entity_count, SPATIALI_MAX_TILES));
    usage->node_count = spatiali_take_word(reader, 0, spatiali_most_nodes(usage->tile_count));
    usage->patch_count = spatiali_take_word(reader, 0, usage->tile_count);
    usage->looseness = spatiali_take_float(reader, 0, SPATIALI_MOST_STEPS, false);
    const spatiali_density density = spatiali_take_density(reader);
    for (uint32_t number = 0; number < usage->tile_count && !reader->is_false; number++)
        spatiali_read_tile(restorer, number);
    if (reader->is_false || restorer->entities_read != restorer->entity_count) return false;
    if (!grid) memset(restorer->is_placed, 0, usage->tile_count);
    const uint32_t root = spatiali_read_child(restorer, SPATIALI_MAX_DEPTH);
    if (!grid) return !reader->is_false && reader->next == reader->count && restorer->tiles_placed == usage->tile_count;
    grid->usage = *usage;
    grid->density = density;
    grid->index.root = root;
    *spatiali_parent_of(&grid->index, root) = SPATIAL_NONE;
    spatiali_note_flat_axes(grid);
    return true;
}

/* ---- Snapshots ----
 *
 * Every field is a little-endian 32-bit word, and floats are IEEE 754. Each part ends with its CRC.
 *     header       "SPTL", version, entity count, the set of columns, period x, y and z
 *     contents     for each entity: id, x, y, z, then a word for each column
 *     structure    the number of its words, and those: see state/structure.h
 * Version 1 has no structure, and the columns of radii and layers, whatever that word holds. */

#define SPATIALI_SNAPSHOT_MAGIC 0x4C545053u
#define SPATIALI_SNAPSHOT_VERSION 2u
#define SPATIALI_HEADER_WORDS 8 /* with its CRC */

SPATIALI_INLINE size_t spatiali_row_words(uint32_t columns) { return 4 + (size_t)spatiali_count_bits(columns); }

/* Where the structure begins, after the CRC of the contents. */
SPATIALI_INLINE uint64_t spatiali_past_contents(uint32_t count, uint32_t columns) {
    return SPATIALI_HEADER_WORDS + (uint64_t)count * spatiali_row_words(columns) + 1;
}

static size_t spatiali_structure_words(const spatial_grid *grid) {
    spatiali_word_writer counter = {NULL, 0};
    spatiali_write_structure(&counter, grid);
    return counter.count;
}

/* This fits a size_t, since the grid itself holds more. */
SPATIAL_API size_t spatial_save_bytes(const spatial_grid *grid) {
    if (spatiali_check_grid(grid) < 0) return 0;
    return 4 * ((size_t)spatiali_past_contents(grid->totals.count, grid->totals.columns) +
                spatiali_structure_words(grid) + 2);
}

static void spatiali_write_contents(spatiali_word_writer *writer, const spatial_grid *grid) {
    spatiali_word_writer own = *writer;
    uint32_t place = SPATIAL_NONE;
    for (spatial_id id; (id = spatiali_next_entity(grid, &place)) != SPATIAL_NONE;) {
        const spatiali_block *const block = spatiali_block_at(&grid->index, place / SPATIALI_LANES);
        spatiali_write_word(&own, id);
        for (uint32_t axis = 0; axis < 3; axis++)
            spatiali_write_word(&own, spatiali_bits_of(block->position[axis][place % SPATIALI_LANES]));
        for (uint32_t left = grid->totals.columns; left; left &= left - 1)
            spatiali_write_word(&own, spatiali_stored_word(&grid->index, spatiali_lowest_bit(left), place));
    }
    *writer = own;
}

SPATIAL_API spatial_status spatial_save(const spatial_grid *grid, void *buffer, size_t buffer_bytes) {
    const spatial_status status = spatiali_check_grid(grid);
    if (status < 0) return status;
    if (!buffer) return SPATIAL_ERROR_ARGUMENT;
    if (buffer_bytes < spatial_save_bytes(grid)) return SPATIAL_ERROR_SNAPSHOT_SHORT;

    spatiali_word_writer writer = {(uint8_t *)buffer, 0};
    spatiali_write_word(&writer, SPATIALI_SNAPSHOT_MAGIC);
    spatiali_write_word(&writer, SPATIALI_SNAPSHOT_VERSION);
    spatiali_write_word(&writer, grid->totals.count);
    spatiali_write_word(&writer, grid->totals.columns);
    spatiali_write_floats(&writer, grid->settings.period, 3);
    spatiali_seal(&writer, 0);
    spatiali_write_contents(&writer, grid);
    spatiali_seal(&writer, SPATIALI_HEADER_WORDS);
    const size_t structure = writer.count;
    spatiali_write_word(&writer, (uint32_t)spatiali_structure_words(grid));
    spatiali_write_structure(&writer, grid);
    spatiali_seal(&writer, structure);
    return SPATIAL_OK;
}

/* The parts of a snapshot whose lengths and CRCs are right. */
typedef struct spatiali_snapshot {
    spatiali_settings settings;
    uint32_t version, count, columns;
    const uint8_t *contents;
    spatiali_word_reader structure;
} spatiali_snapshot;

static spatial_status spatiali_open_header(const uint8_t *words, size_t word_count, spatiali_snapshot *snapshot) {
    if (word_count > 0 && spatiali_read_word(words, 0) != SPATIALI_SNAPSHOT_MAGIC)
        return SPATIAL_ERROR_SNAPSHOT_CORRUPT;
    if (word_count > 1 && spatiali_read_word(words, 1) > SPATIALI_SNAPSHOT_VERSION) return SPATIAL_ERROR_SNAPSHOT_NEWER;
    if (word_count < SPATIALI_HEADER_WORDS) return SPATIAL_ERROR_SNAPSHOT_SHORT;
    snapshot->version = spatiali_read_word(words, 1);
    snapshot->count = spatiali_read_word(words, 2);
    snapshot->columns =
        snapshot->version == 1 ? SPATIALI_HAS_RADII | SPATIALI_HAS_LAYERS : spatiali_read_word(words, 3);
    float period[3];
    for (uint32_t axis = 0; axis < 3; axis++) period[axis] = spatiali_float_of(spatiali_read_word(words, 4 + axis));
    const bool is_valid = spatiali_is_sealed(words, SPATIALI_HEADER_WORDS - 1) && snapshot->version > 0 &&
                          snapshot->count <= SPATIAL_MAX_COUNT && snapshot->columns >> SPATIALI_COLUMN_COUNT == 0 &&
                          spatiali_accept_settings(period, &snapshot->settings);
    return is_valid ? SPATIAL_OK : SPATIAL_ERROR_SNAPSHOT_CORRUPT;
}

static spatial_status spatiali_open_snapshot(const uint8_t *words, size_t word_count, spatiali_snapshot *snapshot) {
    memset(snapshot, 0, sizeof *snapshot);
    const spatial_status status = spatiali_open_header(words, word_count, snapshot);
    if (status < 0) return status;
    const uint64_t past_contents = spatiali_past_contents(snapshot->count, snapshot->columns);
    if (word_count < past_contents + (snapshot->version > 1 ? 2 : 0)) return SPATIAL_ERROR_SNAPSHOT_SHORT;
    snapshot->contents = words + (size_t)4 * SPATIALI_HEADER_WORDS;
    if (snapshot->version > 1) {
        const uint8_t *const structure = words + 4 * (size_t)past_contents;
        snapshot->structure.words = structure + 4;
        snapshot->structure.count = spatiali_read_word(structure, 0);
        if (word_count - past_contents - 2 < snapshot->structure.count) return SPATIAL_ERROR_SNAPSHOT_SHORT;
        if (!spatiali_is_sealed(structure, snapshot->structure.count + 1)) return SPATIAL_ERROR_SNAPSHOT_CORRUPT;
    }
    return spatiali_is_sealed(snapshot->contents, (size_t)past_contents - SPATIALI_HEADER_WORDS - 1)
               ? SPATIAL_OK
               : SPATIAL_ERROR_SNAPSHOT_CORRUPT;
}

/* Brings the contents into this CPU's byte order, and describes them. Of version 1, it leaves out the columns that hold
 * only defaults. */
static void spatiali_decode(const spatiali_snapshot *snapshot, uint32_t *words, spatial_entities *entities) {
    const size_t row_words = spatiali_row_words(snapshot->columns), end = snapshot->count * row_words,
                 stride = 4 * row_words;
    const float *const floats = (const float *)words; /* columns are read by memcpy */
    const float *columns[SPATIALI_COLUMN_COUNT] = {NULL};
    for (size_t i = 0; i < end; i++) words[i] = spatiali_read_word(snapshot->contents, i);
    for (uint32_t left = snapshot->columns, first = 4; left; left &= left - 1, first++) {
        size_t i = first;
        while (snapshot->version == 1 && i < end && words[i] == spatiali_default_word(spatiali_lowest_bit(left)))
            i += row_words;
        if (i < end) columns[spatiali_lowest_bit(left)] = floats + first;
    }
    const float *const *const halves = columns + SPATIALI_HALF_COLUMN;
    const spatial_vectors position = {floats + 1, floats + 2, floats + 3, stride},
                          half_size = {halves[0], halves[1], halves[2], stride};
    entities->position = position;
    entities->half_size = half_size;
    entities->id.data = words;
    entities->body_radius.data = columns[SPATIALI_RADIUS_COLUMN];
    entities->layers.data = (const uint32_t *)(const void *)columns[SPATIALI_LAYERS_COLUMN];
    entities->id.stride = entities->body_radius.stride = entities->layers.stride = stride;
}

/* `words` has room for the contents. A structure that cannot be used is left out, and the contents are built. */
static spatial_status spatiali_load_snapshot(spatial_grid *grid, const spatiali_snapshot *snapshot, uint32_t *words) {
    spatiali_restorer restorer;
    memset(&restorer, 0, sizeof restorer);
    restorer.reader = snapshot->structure;
    restorer.entity_count = snapshot->count;
    restorer.is_placed = (uint8_t *)words;
    const bool has_structure = words && spatiali_read_structure(&restorer);

    spatial_entities entities;
    memset(&entities, 0, sizeof entities);
    entities.count = snapshot->count;
    if (words) spatiali_decode(snapshot, words, &entities);
    spatiali_accepted accepted;
    const spatial_status status = spatiali_accept_rows(grid, &snapshot->settings, &entities, 1, entities.count,
                                                       has_structure ? restorer.block_count : 0, NULL, &accepted, NULL);
    if (status < 0) return status == SPATIAL_ERROR_MEMORY ? status : (spatial_status)SPATIAL_ERROR_SNAPSHOT_CORRUPT;
    if (!has_structure) {
        spatiali_rebuild(grid, (spatiali_record *)grid->records.data, &accepted.attributes, NULL, NULL);
        return SPATIAL_OK;
    }
    restorer.grid = grid;
    restorer.attributes = &accepted.attributes;
    spatiali_refresh_index(grid);
    spatiali_read_structure(&restorer);
    return SPATIAL_OK;
}

SPATIAL_API spatial_status spatial_load(spatial_grid *grid, const void *buffer, size_t buffer_bytes) {
    spatial_status status = buffer ? spatiali_check_grid(grid) : (spatial_status)SPATIAL_ERROR_ARGUMENT;
    spatiali_snapshot snapshot;
    if (status == SPATIAL_OK) status = spatiali_open_snapshot((const uint8_t *)buffer, buffer_bytes / 4, &snapshot);
    if (status < 0) return status;
    const size_t bytes = 4 * spatiali_row_words(snapshot.columns) * snapshot.count;
    void *const words = bytes > 0 ? spatiali_allocate(&grid->memory.allocator, bytes) : NULL;
    if (bytes > 0 && !words) return SPATIAL_ERROR_MEMORY;
    status = spatiali_load_snapshot(grid, &snapshot, (uint32_t *)words);
    spatiali_release(&grid->memory.allocator, words, bytes);
    return status;
}

/* ---- Persistence keys: names for places, which have nothing to do with the grid ---- */

/* The counterpart of spatiali_input_bits. */
static uint64_t spatiali_double_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    const volatile uint64_t hidden = bits;
    return hidden;
}

SPATIAL_API spatial_status spatial_persistence_key(const double position[3], double step, int64_t key[3]) {
    const uint64_t magnitude = ~(uint64_t)0 >> 1, largest_key_bits = spatiali_double_bits(4611686018427387904.0);
    if (!key) return SPATIAL_ERROR_ARGUMENT;
    memset(key, 0, 3 * sizeof *key);
    if ((spatiali_double_bits(step) & magnitude) == 0) step = 100;
    if (!position || spatiali_double_bits(step) > spatiali_double_bits(DBL_MAX)) return SPATIAL_ERROR_ARGUMENT;
    int64_t rounded[3];
    for (uint32_t axis = 0; axis < 3; axis++) {
        const volatile double divisor = step; /* or -ffast-math would multiply by its inverse */
        const double steps = position[axis] / divisor + 0.5;
        if ((spatiali_double_bits(steps) & magnitude) > largest_key_bits) return SPATIAL_ERROR_POSITION;
        rounded[axis] = (int64_t)floor(steps);
    }
    memcpy(key, rounded, sizeof rounded);
    return SPATIAL_OK;
}

SPATIALI_RESTORE_FLOAT_MODE

#undef SPATIALI_STATIC_ASSERT
#undef SPATIALI_ARM64
#undef SPATIALI_X86
#undef SPATIALI_MSVC
#undef SPATIALI_INLINE
#undef SPATIALI_APART
#undef SPATIALI_ALIGNED
#undef SPATIALI_TARGET
#undef SPATIALI_UNROLL
#undef SPATIALI_PREFETCH
#undef SPATIALI_NO_VECTORIZE
#undef SPATIALI_SCATTER
#undef SPATIALI_TARGET_AVX2
#undef SPATIALI_AVX512_FEATURES
#undef SPATIALI_TARGET_AVX512
#undef SPATIALI_RESTORE_FLOAT_MODE
#undef SPATIALI_HIDE
#undef SPATIALI_UNFUSED
#undef SPATIALI_FAST_MATH
#undef SPATIALI_EXACT
#undef SPATIALI_ROOTS
#undef SPATIALI_QUOTIENTS
#undef SPATIALI_SIGN_BIT
#undef SPATIALI_INFINITY_BITS
#undef SPATIALI_CACHE_LINE
#undef SPATIALI_MOST_GROWTHS
#undef SPATIALI_INIT_MARK
#undef SPATIALI_CHECK_INIT
#undef SPATIALI_MOST_COLUMNS
#undef SPATIALI_CHUNKS
#undef SPATIALI_PARALLEL_ROWS
#undef SPATIALI_MOST_BUILD_JOBS
#undef SPATIALI_LANES
#undef SPATIALI_TILE_SLOTS
#undef SPATIALI_MAX_DEPTH
#undef SPATIALI_FAR
#undef SPATIALI_MAX_RADIUS
#undef SPATIALI_RELATIVE_SLACK
#undef SPATIALI_ABSOLUTE_SLACK
#undef SPATIALI_TILE_BIT
#undef SPATIALI_STRAY_BIT
#undef SPATIALI_HAS_RADII
#undef SPATIALI_HAS_LAYERS
#undef SPATIALI_HAS_BOXES
#undef SPATIALI_HAS_BODIES
#undef SPATIALI_WALK_TILES
#undef SPATIALI_WALK_BLOCKS
#undef SPATIALI_POOL
#undef SPATIALI_SELECTED
#undef SPATIALI_GATHERED
#undef SPATIALI_PACKET_K
#undef SPATIALI_PREFETCHED_COLUMNS
#undef SPATIALI_CACHED_ROWS
#undef SPATIALI_GATHERED_SLOTS
#undef SPATIALI_GATHERED_HALVES
#undef SPATIALI_LINK_BIAS
#undef SPATIALI_SLOT_BITS
#undef SPATIALI_NO_LINK
#undef SPATIALI_SUM_VALUES
#undef SPATIALI_GAME
#undef SPATIALI_COPIES_OF_FIND_BLOCKS
#undef SPATIALI_COPIES_OF_SCAN
#undef SPATIALI_COPIES_OF_SEARCH
#undef SPATIALI_COPIES_OF_GATHER
#undef SPATIALI_COPIES_OF_FILTER
#undef SPATIALI_COPIES_OF_LIST
#undef SPATIALI_COPIES_OF_LINKS
#undef SPATIALI_COPIES_OF_PAIRS
#undef SPATIALI_COPIES_OF_SUMS
#undef SPATIALI_COPY
#undef SPATIALI_SPECIALISE
#undef SPATIALI_INTRINSICS_ARE_EMULATED
#undef SPATIALI_WIDEST
#undef SPATIALI_SCALAR
#undef SPATIALI_WIDTH
#undef SPATIALI_RUN
#undef SPATIALI_MAX_BINS
#undef SPATIALI_SORT_BYTES
#undef SPATIALI_BIN_GROUP
#undef SPATIALI_THINNEST
#undef SPATIALI_MAX_PARTS
#undef SPATIALI_NO_AXIS
#undef SPATIALI_BINS_PER_PART
#undef SPATIALI_FINE_BINS_PER_PART
#undef SPATIALI_FINE_BIN
#undef SPATIALI_LONG_ENOUGH
#undef SPATIALI_UNEVEN
#undef SPATIALI_CORE_FRACTION
#undef SPATIALI_CORE_DEPTH
#undef SPATIALI_TOLERATED_BIN
#undef SPATIALI_ID_PAGE
#undef SPATIALI_SHORT_ID_PAGE
#undef SPATIALI_SHARD_BITS
#undef SPATIALI_SHARDS
#undef SPATIALI_PREFETCH_ROWS
#undef SPATIALI_RESORT_STEPS
#undef SPATIALI_FEWEST_SIBLINGS
#undef SPATIALI_BUILT_DEPTH
#undef SPATIALI_OVERLAP_PENALTY
#undef SPATIALI_SAMPLED_TILES
#undef SPATIALI_ODD_TILES
#undef SPATIALI_EVEN_FACTOR
#undef SPATIALI_SOLID_ASPECT
#undef SPATIALI_TRIAL_FACTOR
#undef SPATIALI_TRIAL_EXTRA
#undef SPATIALI_OWN_BALL
#undef SPATIALI_OWN_DISC
#undef SPATIALI_SHORT_SEGMENT
#undef SPATIALI_LONG_SEGMENT
#undef SPATIALI_FEW_BODIES
#undef SPATIALI_LAYOUT_REVISION
#undef SPATIALI_SKIPPED_WORDS
#undef SPATIALI_CHECKED_ROWS
#undef SPATIALI_ORDINARY
#undef SPATIALI_ORDINARY_FACTOR
#undef SPATIALI_CLASS_OCTAVES
#undef SPATIALI_MOST_CLASSES
#undef SPATIALI_CLASS_COUNT
#undef SPATIALI_MAX_TILES
#undef SPATIALI_COLUMN_PAGE_BYTES
#undef SPATIALI_PATCHED_FRACTION
#undef SPATIALI_CLEARING_FRACTION
#undef SPATIALI_STAGED_TILE
#undef SPATIALI_RESORTED_BLOCK
#undef SPATIALI_SPLIT_COUNT
#undef SPATIALI_SPLIT_LEAVES
#undef SPATIALI_NEAR_TILES
#undef SPATIALI_AS_NEAR
#undef SPATIALI_MOVE_STEPS
#undef SPATIALI_DEPARTURE_STEPS
#undef SPATIALI_MOST_ARRIVAL_STEPS
#undef SPATIALI_THIN_BLOCK
#undef SPATIALI_DRAINED
#undef SPATIALI_SPARSE
#undef SPATIALI_STRETCH_STEPS
#undef SPATIALI_JOB_FRACTION
#undef SPATIALI_FAR_STEPS
#undef SPATIALI_MOST_LOOSENESS
#undef SPATIALI_STRAY_FRACTION
#undef SPATIALI_FEW_FRACTION
#undef SPATIALI_SORT_PRICE
#undef SPATIALI_STRAY_LOOSENESS
#undef SPATIALI_WIDEST_CONE
#undef SPATIALI_SINGLE_FLAGS
#undef SPATIALI_SCORED
#undef SPATIALI_SMALL_GRID
#undef SPATIALI_PREFETCHED_BLOCKS
#undef SPATIALI_ANY_BLOCKS
#undef SPATIALI_NO_HEAD_START
#undef SPATIALI_EXTRA_FILTERED
#undef SPATIALI_TRIAL_BLOCKS
#undef SPATIALI_FILTERED_TRIAL
#undef SPATIALI_SORTED_EXTRA
#undef SPATIALI_BEYOND
#undef SPATIALI_FARTHEST_IMAGE
#undef SPATIALI_FLATTEST
#undef SPATIALI_FEW_BLOCKS
#undef SPATIALI_ID_RUN
#undef SPATIALI_SMALLEST_CHUNK
#undef SPATIALI_LARGEST_CHUNK
#undef SPATIALI_CHUNK_FRACTION
#undef SPATIALI_SPENT_CHUNK
#undef SPATIALI_JOB_RUNS
#undef SPATIALI_ENOUGH_JOBS
#undef SPATIALI_ALIKE_LIMITS
#undef SPATIALI_CHEAP_BLOCKS
#undef SPATIALI_SPARE_WORDS
#undef SPATIALI_SPREAD_BLOCKS
#undef SPATIALI_BUFFERED_ENCOUNTERS
#undef SPATIALI_PREFETCHED_SHARE
#undef SPATIALI_SHARED_TILES
#undef SPATIALI_MOST_SUMMATIONS
#undef SPATIALI_SPREAD_REACHES
#undef SPATIALI_SAMPLED_ASKERS
#undef SPATIALI_SAMPLED_WALKS
#undef SPATIALI_BLOCKS_PER_WALK
#undef SPATIALI_PREFETCHED_LISTS
#undef SPATIALI_WIDEST_DIGIT
#undef SPATIALI_CONTACT_STARTS
#undef SPATIALI_CHECKSUM_SEED
#undef SPATIALI_LONGEST
#undef SPATIALI_MOST_STEPS
#undef SPATIALI_SNAPSHOT_MAGIC
#undef SPATIALI_SNAPSHOT_VERSION
#undef SPATIALI_HEADER_WORDS
#undef SPATIALI_NAME
#undef SPATIALI_OP
#undef SPATIALI_KERNEL
#undef SPATIALI_SIMDE
#undef SPATIALI_MM
#undef SPATIALI_IF_VECTORS
#undef SPATIALI_IF_WIDE
#undef SPATIALI_LANES_TO_DO
#undef SPATIALI_BLOCKS_TOGETHER
#undef SPATIALI_UNORDERED_BLOCKS
#undef SPATIALI_SETTLED
#undef SPATIALI_BROADCASTS
#undef SPATIALI_SINKING
#undef SPATIALI_UNROLL_VECTORS
#undef SPATIALI_CONE_SLACK
#undef SPATIALI_BLURRED
#undef SPATIALI_FEW_IN_WIDE_VIEW
#undef SPATIALI_LANE_BITS
#undef SPATIALI_CLOSED
#undef SPATIALI_NEGLIGIBLE
#undef SPATIALI_PREFETCHED_WORDS
#undef SPATIALI_BISECTIONS
#undef SPATIALI_HITS_PER_BUCKET
#undef SPATIALI_SORTED_WORDS
#undef SPATIALI_LEAST_DEALT_SPAN
#undef SPATIALI_MOST_DEALT_KEY
#undef SPATIALI_ID_BIAS
#undef SPATIALI_SHARED_BLOCKS
#undef SPATIALI_PACKET_BLOCKS
#undef SPATIALI_EXPANDED_PAIRS

#endif /* SPATIAL_IMPLEMENTATION */

/*
MIT License

Copyright (c) 2026 the spatial contributors

Permission is hereby granted, free of charge, to any person obtaining a copy
of this software and associated documentation files (the "Software"), to deal
in the Software without restriction, including without limitation the rights
to use, copy, modify, merge, publish, distribute, sublicense, and/or sell
copies of the Software, and to permit persons to whom the Software is
furnished to do so, subject to the following conditions:

The above copyright notice and this permission notice shall be included in all
copies or substantial portions of the Software.

THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR
IMPLIED, INCLUDING BUT NOT LIMITED TO THE WARRANTIES OF MERCHANTABILITY,
FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO EVENT SHALL THE
AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES OR OTHER
LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM,
OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER DEALINGS IN THE
SOFTWARE.
*/
