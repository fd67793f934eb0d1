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
 *     spatial_create(NULL, &grid);
 *     spatial_add(grid, 7, 0, 0, 0);
 *     spatial_add(grid, 8, 3, 4, 0);
 *     spatial_id ids[64];
 *     spatial_hits hits = {ids, 64};
 *     spatial_neighbors_of(grid, 7, 5, &hits);    // hits.count is 1, ids[0] is 8
 *     spatial_destroy(grid);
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
 *     surface_distance = (distance - query.body_radius) - entity.body_radius    (may be negative)
 * An entity is in range when distance <= radius, so a positive distance that the library returned,
 * given back as a radius, finds that entity. Radii are plain lengths, never squared.
 * Floats have seven digits: in a very large world, subtract a local origin first.
 * A flat world passes 0 for one axis and pays nothing for it.
 *
 * View. The cone tests centres only. Its apex (d2 == 0) and its edge are inside. So that rounding
 * never loses the edge, an entity up to 0.1 degree outside may count too, the same ones everywhere.
 * Closer than 1e-18, where squares underflow, the cone is less exact than that.
 *
 * Answers are exact: those of a loop over all entities, whatever the cell size or backend. This
 * assumes the default floating-point mode (round to nearest, denormals kept, no x87).
 *
 * Order. Without SPATIAL_SORT_BY_ID, the order of hits and lists, and so what truncation keeps, is
 * unspecified. It is still the same for the same calls on every backend and platform, but may
 * differ with history, cell size or version, and between a batch and a single query.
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
#define SPATIALI_APART static __attribute__((noinline))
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

/* Any value but NaN, brought into [-bound, bound]. */
SPATIALI_INLINE float spatiali_cap(float value, float bound) {
    const uint32_t sign = spatiali_input_bits(value) & SPATIALI_SIGN_BIT;
    return spatiali_float_of(sign | spatiali_minu(spatiali_magnitude(value), spatiali_bits_of(bound)));
}

/* The first, second or third root; the last only to within 4 percent, but without the platform's libm. */
SPATIALI_INLINE float spatiali_rough_root(float value, uint32_t degree) {
    if (degree < 3) return degree == 2 ? spatiali_sqrtf(value) : value;
    return spatiali_float_of(spatiali_bits_of(value) / 3 + 0x2A5137A0u);
}

/* The same to within a fifth of a percent. */
static float spatiali_root(float value, uint32_t degree) {
    const float guess = spatiali_rough_root(value, degree);
    return degree < 3 ? guess : (guess + guess + value / (guess * guess)) / 3;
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

/* Scrambles the bits of a word, one to one. */
SPATIALI_INLINE uint32_t spatiali_scramble(uint32_t word) {
    word *= 0x9E3779B1u;
    return (word ^ (word >> 15)) * 0x85EBCA77u;
}

/* Maps a scrambled word onto [0, count). */
SPATIALI_INLINE uint32_t spatiali_pick(uint32_t word, uint32_t count) {
    return (uint32_t)(((uint64_t)word * count) >> 32);
}

/* ---- Memory: the caller's allocator, and buffers that only grow ---- */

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

static void spatiali_release(const spatial_allocator *allocator, void *data, size_t bytes) {
    if (!data) return;
    if (allocator->release) {
        allocator->release(allocator->user, data, bytes);
    } else {
        free((uint8_t *)data - ((uint8_t *)data)[-1]);
    }
}

/* Makes room for `bytes` and keeps the first `kept_bytes`. A failure changes nothing. Growth adds at
 * least an eighth, so that a slowly rising need does not allocate every frame. */
static bool spatiali_reserve(spatiali_memory *memory, spatiali_buffer *buffer, uint64_t bytes, size_t kept_bytes) {
    if (bytes <= buffer->bytes) return true;
    const uint64_t grown_bytes = (uint64_t)buffer->bytes + buffer->bytes / 8;
    if (bytes < grown_bytes) bytes = grown_bytes;
    void *const data = spatiali_allocate(&memory->allocator, bytes);
    if (!data) return false;
    if (kept_bytes) memcpy(data, buffer->data, kept_bytes);
    spatiali_release(&memory->allocator, buffer->data, buffer->bytes);
    memory->held_bytes += bytes - buffer->bytes;
    buffer->data = data;
    buffer->bytes = (size_t)bytes;
    return true;
}

static void spatiali_release_buffer(const spatiali_memory *memory, const spatiali_buffer *buffer) {
    spatiali_release(&memory->allocator, buffer->data, buffer->bytes);
}

/* Memory from malloc cannot go to callbacks, nor the other way round. */
static spatial_status spatiali_rebind(spatiali_memory *memory, const spatial_allocator *allocator) {
    if (!allocator) return SPATIAL_OK;
    const bool same_kind = (allocator->allocate == NULL) == (memory->allocator.allocate == NULL);
    if (!spatiali_is_allocator(allocator) || !same_kind) return SPATIAL_ERROR_ARGUMENT;
    memory->allocator = *allocator;
    return SPATIAL_OK;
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

/* Returns the vector's largest magnitude. */
SPATIALI_INLINE uint32_t spatiali_read_next(spatiali_cursor *cursor, float vector[3]) {
    uint32_t largest = 0;
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        const uint32_t bits = spatiali_word_at(cursor->axis[axis] + cursor->offset[axis], 0, 0);
        cursor->offset[axis] += cursor->stride[axis];
        memcpy(vector + axis, &bits, sizeof bits);
        largest = spatiali_maxu(largest, bits & ~SPATIALI_SIGN_BIT);
    }
    return largest;
}

/* The first row from `row` on with a magnitude above `most`, or `end`. */
static uint32_t spatiali_first_above(const spatial_vectors *column, uint32_t row, uint32_t end, float most) {
    if (!spatiali_has_vectors(column)) return end;
    float vector[3];
    for (spatiali_cursor cursor = spatiali_cursor_at(column, row); row < end; row++) {
        if (spatiali_read_next(&cursor, vector) > spatiali_bits_of(most)) break;
    }
    return row;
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

SPATIALI_INLINE bool spatiali_is_radius(float radius, uint32_t flags) {
    if (flags & SPATIAL_BY_SURFACE) return !spatiali_is_nan(radius);
    return spatiali_input_bits(radius) - 1 < SPATIALI_INFINITY_BITS;
}

/* A cell size or a period. */
static bool spatiali_is_setting(float length) {
    return spatiali_magnitude(length) == 0 || spatiali_is_between(length, 1e-9f, SPATIAL_MAX_COORDINATE);
}

SPATIALI_INLINE bool spatiali_is_zeroed(const uint32_t *words, size_t bytes) {
    uint32_t any = 0;
    for (size_t i = 0; i < bytes / sizeof *words; i++) any |= words[i];
    return any == 0;
}

/* ---- Atomics, through compiler built-ins, since C99 has none ----
 *
 * All are relaxed: they order no other memory. The caller's scheduler publishes what jobs write.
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

SPATIALI_INLINE void *spatiali_atomic_load_pointer(void *const *pointer) { return *(void *const volatile *)pointer; }
SPATIALI_INLINE bool spatiali_atomic_replace_pointer(void **pointer, void *expected, void *desired) {
    return _InterlockedCompareExchangePointer((void *volatile *)pointer, desired, expected) == expected;
}

#else

/* On 32-bit x86 a plain uint64_t member is aligned to only 4 bytes, too few for an atomic instruction. */
typedef uint64_t spatiali_atomic_u64 __attribute__((aligned(8)));

SPATIALI_INLINE int32_t spatiali_atomic_load(const int32_t *word) { return __atomic_load_n(word, __ATOMIC_RELAXED); }
/* NOLINTBEGIN(readability-non-const-parameter): the check does not see these built-ins write */
SPATIALI_INLINE void spatiali_atomic_store(int32_t *word, int32_t value) {
    __atomic_store_n(word, value, __ATOMIC_RELAXED);
}
SPATIALI_INLINE uint64_t spatiali_atomic_add(spatiali_atomic_u64 *total, uint64_t more) {
    return __atomic_add_fetch(total, more, __ATOMIC_RELAXED);
}
/* NOLINTEND(readability-non-const-parameter) */

SPATIALI_INLINE void *spatiali_atomic_load_pointer(void *const *pointer) {
    return __atomic_load_n(pointer, __ATOMIC_RELAXED);
}
SPATIALI_INLINE bool spatiali_atomic_replace_pointer(void **pointer, void *expected, void *desired) {
    return __atomic_compare_exchange_n(pointer, &expected, desired, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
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
        return "Some askers were invalid and got empty rows: check their positions, headings, radii and exclusions.";
    case SPATIAL_ERROR_ARGUMENT:
        return "An argument is invalid: look for a null pointer, SPATIAL_NONE as an id, a bad cell size, period or "
               "step, flags that do not apply, or a reserved field that is not zero.";
    case SPATIAL_ERROR_POSITION:
        return "A position is not a number, infinite or too large, or a box is inside out: keep coordinates within "
               "1e18.";
    case SPATIAL_ERROR_RADIUS:
        return "A radius is not a number or out of range: a search radius must be above 0, and a body radius from 0 to "
               "1e18.";
    case SPATIAL_ERROR_VIEW:
        return "The view is invalid: give a finite heading, and a field of view above 0 and at most 360 degrees.";
    case SPATIAL_ERROR_UNKNOWN_ID: return "No entity in the grid has this id: add it first.";
    case SPATIAL_ERROR_DUPLICATE_ID:
        return "This id is taken: give each entity its own, or move it with spatial_update.";
    case SPATIAL_ERROR_MEMORY: return "The allocator returned null: free some memory and repeat the call.";
    case SPATIAL_ERROR_LIMIT:
        return "There are too many entities, askers or listed ids: use fewer or a smaller radius, or raise "
               "max_list_ids.";
    case SPATIAL_ERROR_UNSUPPORTED: return "This CPU or build lacks the backend asked for: use SPATIAL_BACKEND_AUTO.";
    case SPATIAL_ERROR_LAYOUT:
        return "The grid or batch was made by a build with another layout: save and destroy it in that build, and load "
               "it in this one.";
    case SPATIAL_ERROR_WRAPPING:
        return "This query does not work in a wrapping world: use a radius query, or a grid without periods.";
    case SPATIAL_ERROR_SNAPSHOT_SHORT:
        return "The buffer ends before the snapshot does: pass all of it, or room for spatial_save_bytes.";
    case SPATIAL_ERROR_SNAPSHOT_CORRUPT:
        return "These bytes are not a snapshot, or a damaged one: load an intact copy, read in binary mode.";
    case SPATIAL_ERROR_SNAPSHOT_NEWER:
        return "The snapshot is in a newer format than this release knows: update spatial.";
    default: return "This is not a status of spatial: pass on what a call returned.";
    }
}

/* ---- What the kernels see: lanes of entities, lanes of boxes, and the probe that they are tested against ---- */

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

/* ---- Partition: dividing points in space, for tiles, tree nodes and jobs alike ---- */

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

/* By memcpy, so that each moves in one piece: a load that spans several recent stores stalls. */
SPATIALI_INLINE void spatiali_swap_records(spatiali_record *a, spatiali_record *b) {
    char first[sizeof *a], second[sizeof *b];
    memcpy(first, a, sizeof first);
    memcpy(second, b, sizeof second);
    memcpy(a, second, sizeof second);
    memcpy(b, first, sizeof first);
}

/* A stretch of records, and those of them that are on the wrong side of the pivot. */
typedef struct spatiali_misplaced {
    spatiali_record *records;
    uint32_t begin, end; /* in `listed` */
    uint32_t listed[256];
} spatiali_misplaced;

/* Moves the records up to the pivot to the front, and counts them. It works inwards from both ends: the
 * kernel lists the misplaced records of a stretch at each, and they swap in pairs. */
static uint32_t spatiali_partition(spatial_backend backend, spatiali_record *records, uint32_t count, uint32_t axis,
                                   float pivot) {
    spatiali_misplaced low, high;
    const uint32_t most = sizeof low.listed / sizeof *low.listed;
    spatiali_record *first = records, *last = records + count; /* between them, none has been looked at */
    low.records = high.records = records;
    low.begin = low.end = high.begin = high.end = 0;
    while (first < last) {
        if (low.begin == low.end) {
            const uint32_t unseen = (uint32_t)(last - first); /* half is left for the other end, if it needs more */
            const uint32_t size = spatiali_minu(high.begin == high.end ? (unseen + 1) / 2 : unseen, most);
            low.records = first;
            low.begin = 0;
            low.end = SPATIALI_RUN(backend, list_side, first, size, axis, pivot, true, low.listed);
            first += size;
        }
        if (high.begin == high.end) {
            const uint32_t size = spatiali_minu((uint32_t)(last - first), most);
            high.records = last -= size;
            high.begin = 0;
            high.end = SPATIALI_RUN(backend, list_side, last, size, axis, pivot, false, high.listed);
        }
        const uint32_t pairs = spatiali_minu(low.end - low.begin, high.end - high.begin);
        const uint32_t *const from_low = low.listed + low.begin, *const from_high = high.listed + high.end - pairs;
        for (size_t i = 0; i < pairs; i++) {
            spatiali_swap_records(low.records + from_low[i], high.records + from_high[i]);
        }
        low.begin += pairs;
        high.end -= pairs;
    }
    while (low.begin < low.end) spatiali_swap_records(low.records + low.listed[--low.end], --first);
    while (high.begin < high.end) spatiali_swap_records(high.records + high.listed[high.begin++], first++);
    return (uint32_t)(first - records);
}

/* Moves a random sample to the front. */
static void spatiali_draw(spatiali_record *records, uint32_t count, uint32_t samples) {
    for (uint32_t i = 0; i < samples; i++) {
        spatiali_swap_records(records + i, records + i + spatiali_pick(spatiali_scramble(count + i), count - i));
    }
}

/* About the next float down. A cut that misjudges equals is only a little less clean. */
static float spatiali_just_below(float value) { return value - spatiali_maxf(fabsf(value) * FLT_EPSILON, FLT_MIN); }

static uint32_t spatiali_cut(spatial_backend backend, spatiali_record *records, uint32_t count, uint32_t axis,
                             uint32_t least, uint32_t most);

/* The value of a record that has about `rank` below it. This reorders them. */
static float spatiali_pivot(spatial_backend backend, spatiali_record *records, uint32_t count, uint32_t axis,
                            uint32_t rank) {
    const uint32_t samples = spatiali_minu(count / 32 + 1, 1024), below = rank / (count / samples + 1);
    spatiali_draw(records, count, samples);
    spatiali_cut(backend, records, samples, axis, below, below);
    float pivot = records[below].position[axis];
    for (uint32_t i = below + 1; i < samples; i++) pivot = spatiali_minf(pivot, records[i].position[axis]);
    return pivot;
}

/* Returns an index in [least, most], and arranges that no record before it lies above one after it. */
static uint32_t spatiali_cut(spatial_backend backend, spatiali_record *records, uint32_t count, uint32_t axis,
                             uint32_t least, uint32_t most) {
    const uint32_t middle = least + (most - least) / 2;
    uint32_t begin = 0, end = count;
    while (begin < least && end > most) {
        const float pivot = spatiali_pivot(backend, records + begin, end - begin, axis, middle - begin);
        uint32_t cut = begin + spatiali_partition(backend, records + begin, end - begin, axis, pivot);
        if (cut == end) { /* the pivot is the highest value, and a cut may fall anywhere among its equals */
            cut = begin + spatiali_partition(backend, records + begin, end - begin, axis, spatiali_just_below(pivot));
            if (cut <= most) return spatiali_maxu(cut, middle);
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
static uint32_t spatiali_bisect(spatial_backend backend, spatiali_record *records, uint32_t count, uint32_t parts,
                                uint32_t capacity) {
    const uint32_t first_parts = parts / 2;
    const uint32_t even = (uint32_t)((uint64_t)count * first_parts / parts);
    const uint32_t tolerance = spatiali_minu(first_parts * capacity - even, even / 4) / 2;
    const uint32_t samples = spatiali_minu(count, 48);
    spatiali_extent sample;
    spatiali_draw(records, count, samples);
    SPATIALI_RUN(backend, bound, records, samples, &sample);
    const uint32_t axis = spatiali_shape_of(&sample).axis[0];
    return spatiali_cut(backend, records, count, axis,
                        even - spatiali_minu(tolerance, (parts - first_parts) * capacity - (count - even)),
                        even + tolerance);
}

/* ---- Ids: from an id to the place where the entity is stored ----
 *
 * Small ids index an array. The rest go to a hash table with linear probing, so that memory follows the
 * number of entities. Both lie in one buffer, and every unused word of it is SPATIAL_NONE. */

typedef struct spatiali_ids {
    spatiali_buffer buffer;
    uint32_t direct_count; /* ids below this are in the array */
    uint32_t bucket_count;
    uint32_t hashed_count;
} spatiali_ids;

typedef struct spatiali_bucket {
    spatial_id id;
    uint32_t place;
} spatiali_bucket;

static uint64_t spatiali_ids_bytes(uint32_t direct_count, uint32_t bucket_count) {
    return (uint64_t)direct_count * sizeof(uint32_t) + (uint64_t)bucket_count * sizeof(spatiali_bucket);
}

SPATIALI_INLINE spatiali_bucket *spatiali_buckets(const spatiali_ids *ids) {
    return (spatiali_bucket *)((uint32_t *)ids->buffer.data + ids->direct_count);
}

SPATIALI_INLINE uint32_t spatiali_home_bucket(const spatiali_ids *ids, spatial_id id) {
    return spatiali_pick(spatiali_scramble(id), ids->bucket_count);
}

SPATIALI_INLINE uint32_t spatiali_next_bucket(const spatiali_ids *ids, uint32_t index) {
    return index + 1 == ids->bucket_count ? 0 : index + 1;
}

/* The id's bucket, or the empty one that it would get. */
SPATIALI_INLINE spatiali_bucket *spatiali_bucket_of(const spatiali_ids *ids, spatial_id id) {
    spatiali_bucket *const buckets = spatiali_buckets(ids);
    uint32_t index = spatiali_home_bucket(ids, id);
    while (buckets[index].id != id && buckets[index].id != SPATIAL_NONE) index = spatiali_next_bucket(ids, index);
    return buckets + index;
}

/* SPATIAL_NONE for an unknown id. */
SPATIALI_INLINE uint32_t spatiali_place_of(const spatiali_ids *ids, spatial_id id) {
    if (id < ids->direct_count) return ((const uint32_t *)ids->buffer.data)[id];
    return ids->hashed_count ? spatiali_bucket_of(ids, id)->place : SPATIAL_NONE;
}

SPATIALI_INLINE void spatiali_set_place(spatiali_ids *ids, spatial_id id, uint32_t place) {
    if (id < ids->direct_count) {
        ((uint32_t *)ids->buffer.data)[id] = place;
        return;
    }
    spatiali_bucket *const bucket = spatiali_bucket_of(ids, id);
    ids->hashed_count += bucket->id == SPATIAL_NONE;
    SPATIAL_ASSERT(ids->hashed_count < ids->bucket_count);
    bucket->id = id;
    bucket->place = place;
}

/* For a loop over scattered ids, whose mispredicted probes would otherwise meet their cache misses one by one. */
#define SPATIALI_AHEAD 12

SPATIALI_INLINE void spatiali_expect_id(const spatiali_ids *ids, spatial_id id) {
    if (id >= ids->direct_count && ids->bucket_count > 0) {
        SPATIALI_PREFETCH(spatiali_buckets(ids) + spatiali_home_bucket(ids, id));
    }
}

/* Closes the gap with later buckets, so that there are no tombstones to clear out some day. */
static void spatiali_forget_id(spatiali_ids *ids, spatial_id id) {
    if (id < ids->direct_count) {
        spatiali_set_place(ids, id, SPATIAL_NONE);
        return;
    }
    spatiali_bucket *const buckets = spatiali_buckets(ids);
    uint32_t gap = (uint32_t)(spatiali_bucket_of(ids, id) - buckets);
    for (uint32_t i = spatiali_next_bucket(ids, gap); buckets[i].id != SPATIAL_NONE; i = spatiali_next_bucket(ids, i)) {
        /* Unsigned differences keep the order of distances around the ring. */
        if (i - spatiali_home_bucket(ids, buckets[i].id) < i - gap) continue;
        buckets[gap] = buckets[i];
        gap = i;
    }
    memset(buckets + gap, 0xFF, sizeof *buckets);
    ids->hashed_count--;
}

/* Past a load of three fifths, probes grow long. */
static bool spatiali_can_hash(const spatiali_ids *ids, uint32_t more) {
    return ((uint64_t)ids->hashed_count + more) * 5 <= (uint64_t)ids->bucket_count * 3;
}

/* The ids below this are dense enough to deserve the array. */
static uint32_t spatiali_dense_ids(uint32_t count) { return count + count / 2 + 1024; }

static void spatiali_clear_ids(spatiali_ids *ids) {
    ids->hashed_count = 0;
    if (ids->buffer.data) {
        memset(ids->buffer.data, 0xFF, (size_t)spatiali_ids_bytes(ids->direct_count, ids->bucket_count));
    }
}

/* Leaves the map empty, or after a failure as it was. */
static bool spatiali_resize_ids(spatiali_ids *ids, spatiali_memory *memory, uint32_t direct_count,
                                uint32_t bucket_count) {
    if (!spatiali_reserve(memory, &ids->buffer, spatiali_ids_bytes(direct_count, bucket_count), 0)) return false;
    ids->direct_count = direct_count;
    ids->bucket_count = bucket_count;
    spatiali_clear_ids(ids);
    return true;
}

/* ---- Layouts: the small grid of one tile, fitted to its entities ----
 *
 * Cells are numbered along rows, which follow the longest axis. They are all of one size unless that would
 * crowd them, as a stray or a knot among thin entities does; then they are graded, so that each axis is cut
 * where the entities are. The outer cells reach to infinity, so any position has a cell. */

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

/* ---- Tiles: up to SPATIALI_TILE_SLOTS entities in the order of their cells ----
 *
 * The cells of a row are neighbours in memory, so a query reads one run of slots for each row. A removal
 * leaves a hole; an arrival takes the nearest hole, moving one entity for each cell in between. */

/* A sort gives a tile resort_budget for each entity, and changes wear it down. More wear keeps the cells closer
 * to the entities and the holes better spread, at the price of more sorts. */
enum {
    SPATIALI_STAMINA = 32,
    SPATIALI_PACKED_STAMINA = 4, /* without holes, which the first changes should soon bring */
    SPATIALI_WEAR_OF_MOVE = 1,
    SPATIALI_WEAR_OF_SHIFT = 12,
    SPATIALI_WEAR_OF_TURNOVER = 16, /* an arrival or a departure */
    SPATIALI_WEAR_OF_GROWTH = 80    /* on top, for an arrival outside the bounds */
};

typedef struct spatiali_bounds {
    spatiali_extent extent;
    float body_radius; /* the largest */
    uint32_t layers;   /* the union */
} spatiali_bounds;

/* Bodies that dwarf the spacing. While they are few, a query by surface reads their blocks outright, and
 * reaches for the others only as far as the largest of those needs. */
typedef struct spatiali_oversized {
    uint32_t blocks[SPATIALI_TILE_BLOCKS / 32]; /* a bit for each that has held one since the sort */
    uint32_t block_count;
    float other_body_radius;
} spatiali_oversized;

struct spatiali_tile {
    spatiali_slots slots;
    spatiali_layout layout;
    spatiali_bounds bounds; /* holds every entity; tight after a sort */
    uint32_t index;
    uint32_t count;
    int32_t resort_budget;                    /* spent by changes; the tile is sorted again when none is left */
    uint32_t first_hole;                      /* none is before it, which spares a pile a long search */
    uint32_t parent;                          /* its lane in the tree */
    uint16_t start[SPATIALI_MAX_CELLS + 2];   /* each cell's first slot, then the end of the last, which ends a block */
    uint32_t holes[SPATIALI_TILE_SLOTS / 32]; /* a bit for each free slot */
    spatiali_oversized oversized;
};

/* One slot of one of a block's lanes. */
#define SPATIALI_AT(tile, lane, slot) ((tile)->slots.blocks[(slot) / SPATIALI_BLOCK].lane[(slot) % SPATIALI_BLOCK])

/* What a record leaves out, by its row. */
typedef struct spatiali_attributes {
    spatial_uints id;
    spatial_floats body_radius;
    spatial_uints layers;
} spatiali_attributes;

SPATIALI_INLINE uint32_t spatiali_end_slot(const spatiali_tile *tile) { return tile->start[tile->layout.cell_count]; }
SPATIALI_INLINE uint32_t spatiali_place(const spatiali_tile *tile, uint32_t slot) {
    return tile->index * SPATIALI_TILE_SLOTS + slot;
}

SPATIALI_INLINE spatial_entity spatiali_entity_at(const spatiali_tile *tile, uint32_t slot, bool detailed) {
    const spatial_entity entity = {{SPATIALI_AT(tile, position[0], slot), SPATIALI_AT(tile, position[1], slot),
                                    SPATIALI_AT(tile, position[2], slot)},
                                   detailed ? tile->slots.body_radius[slot] : 0,
                                   detailed ? tile->slots.layers[slot] : 1};
    return entity;
}

SPATIALI_INLINE void spatiali_set_position(spatiali_tile *tile, uint32_t slot, const float position[3]) {
    SPATIALI_AT(tile, position[0], slot) = position[0];
    SPATIALI_AT(tile, position[1], slot) = position[1];
    SPATIALI_AT(tile, position[2], slot) = position[2];
}

SPATIALI_INLINE void spatiali_put_attributes(spatiali_tile *tile, uint32_t slot, const spatial_entity *entity) {
    spatiali_oversized *const oversized = &tile->oversized;
    tile->slots.body_radius[slot] = entity->body_radius;
    tile->slots.layers[slot] = entity->layers;
    if (entity->body_radius <= oversized->other_body_radius) return;
    if (entity->body_radius <= 2 * tile->layout.density.spacing) {
        oversized->other_body_radius = entity->body_radius;
        return;
    }
    const uint32_t block = slot / SPATIALI_BLOCK;
    oversized->block_count += !(oversized->blocks[block / 32] >> block % 32 & 1);
    oversized->blocks[block / 32] |= 1u << block % 32;
}

SPATIALI_INLINE void spatiali_put(spatiali_tile *tile, uint32_t slot, spatial_id id, const spatial_entity *entity,
                                  bool detailed, spatiali_ids *ids) {
    spatiali_set_position(tile, slot, entity->position);
    SPATIALI_AT(tile, id, slot) = id;
    if (detailed) {
        spatiali_put_attributes(tile, slot, entity);
    }
    spatiali_set_place(ids, id, spatiali_place(tile, slot));
}

SPATIALI_INLINE void spatiali_make_hole(spatiali_tile *tile, uint32_t slot) {
    SPATIALI_AT(tile, position[0], slot) = SPATIALI_FAR;
    SPATIALI_AT(tile, id, slot) = SPATIAL_NONE;
    tile->holes[slot / 32] |= 1u << slot % 32;
    tile->first_hole = spatiali_minu(tile->first_hole, slot);
}

/* ---- Sorting a tile ---- */

static void spatiali_clear_attributes(spatiali_tile *tile) {
    for (uint32_t slot = 0; slot < SPATIALI_TILE_SLOTS; slot++) {
        tile->slots.body_radius[slot] = 0;
        tile->slots.layers[slot] = 1;
    }
}

/* Replaces the contents with at least one record, by a counting sort, and spreads `spare` holes among them. */
static void spatiali_sort_tile(spatial_backend backend, spatiali_tile *tile, const spatiali_record *records,
                               uint32_t count, const spatiali_attributes *attributes, uint32_t spare, float cell_size,
                               spatiali_ids *ids) {
    SPATIAL_ASSERT(count > 0 && count + spare <= SPATIALI_TILE_SLOTS);
    spatiali_bounds bounds = {{{0, 0, 0}, {0, 0, 0}}, 0, 0};
    SPATIALI_RUN(backend, bound, records, count, &bounds.extent);
    spatiali_binning binning;
    spatiali_lay_out(&tile->layout, backend, records, count, &bounds.extent, cell_size, &binning);
    memset(&tile->oversized, 0, sizeof tile->oversized);
    tile->count = count;
    tile->resort_budget = (int32_t)((spare > 0 ? SPATIALI_STAMINA : SPATIALI_PACKED_STAMINA) * (count + 8));

    const uint32_t cell_count = tile->layout.cell_count, stretch = ((count + spare) << 16) / count;
    uint16_t *const next = binning.population;
    for (uint32_t cell = 0, before = 0; cell < cell_count; cell++) {
        tile->start[cell] = (uint16_t)(before * stretch >> 16);
        before += binning.population[cell];
        next[cell] = tile->start[cell];
    }
    const uint32_t end = spatiali_divide_up(count + spare, SPATIALI_BLOCK) * SPATIALI_BLOCK;
    tile->start[cell_count] = (uint16_t)end;

    const spatiali_attributes columns = *attributes;
    const bool detailed = columns.body_radius.data || columns.layers.data;
    for (uint32_t i = 0; i < count; i++) {
        const spatiali_record *const record = records + i;
        if (ids->bucket_count > SPATIALI_TILE_SLOTS && i + SPATIALI_AHEAD < count) {
            spatiali_expect_id(ids, spatiali_uint_at(&columns.id, record[SPATIALI_AHEAD].row, 0));
        }
        spatial_entity entity = {{record->position[0], record->position[1], record->position[2]}, 0, 1};
        if (detailed) {
            entity.body_radius = spatiali_float_at(&columns.body_radius, record->row, 0);
            entity.layers = spatiali_uint_at(&columns.layers, record->row, 1);
            bounds.body_radius = spatiali_maxf(bounds.body_radius, entity.body_radius);
            bounds.layers |= entity.layers;
        }
        spatiali_put(tile, next[binning.cell_of[i]]++, spatiali_uint_at(&columns.id, record->row, record->row), &entity,
                     detailed, ids);
    }
    if (!detailed) bounds.layers = 1;
    tile->bounds = bounds;

    tile->first_hole = end;
    memset(tile->holes, 0xFF, sizeof tile->holes);
    memset(tile->holes, 0, end / 32 * sizeof tile->holes[0]);
    if (end % 32) tile->holes[end / 32] <<= end % 32;
    for (uint32_t cell = spare > 0 ? 0 : cell_count - 1; cell < cell_count; cell++) {
        for (uint32_t slot = next[cell]; slot < tile->start[cell + 1]; slot++) spatiali_make_hole(tile, slot);
    }
}

/* ---- Arrivals ---- */

/* The first slot from `slot` on that is a hole, or that is not; SPATIAL_NONE when there is none. */
SPATIALI_INLINE uint32_t spatiali_next_slot(const spatiali_tile *tile, uint32_t slot, bool hole) {
    uint32_t wanted = ~spatiali_first_bits(slot % 32);
    for (uint32_t word = slot / 32; word < SPATIALI_TILE_SLOTS / 32; word++, wanted = ~0u) {
        const uint32_t found = (hole ? tile->holes[word] : ~tile->holes[word]) & wanted;
        if (found) return word * 32 + spatiali_lowest_bit(found);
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
    tile->resort_budget -= SPATIALI_WEAR_OF_SHIFT;
    if (slot == hole) return slot;
    const spatial_entity entity = spatiali_entity_at(tile, slot, detailed);
    spatiali_put(tile, hole, SPATIALI_AT(tile, id, slot), &entity, detailed, ids);
    return slot;
}

/* Frees a slot in a cell of a tile that is not full. */
static uint32_t spatiali_open_slot(spatiali_tile *tile, uint32_t cell, bool detailed, spatiali_ids *ids) {
    uint16_t *const start = tile->start;
    const uint32_t begin = start[cell], end = start[cell + 1];
    uint32_t hole = spatiali_next_slot(tile, spatiali_maxu(begin, tile->first_hole), true);
    if (hole > end) {
        const uint32_t least = begin - spatiali_minu(begin, hole - end);
        const uint32_t before = spatiali_hole_before(tile, begin, least);
        if (before != SPATIAL_NONE && before >= least) hole = before;
    }
    SPATIAL_ASSERT(hole <= spatiali_end_slot(tile));
    if (hole == spatiali_end_slot(tile)) {
        for (uint32_t slot = hole; slot < hole + SPATIALI_BLOCK; slot++) spatiali_make_hole(tile, slot);
        start[tile->layout.cell_count] = (uint16_t)(hole + SPATIALI_BLOCK);
    }
    tile->holes[hole / 32] &= ~(1u << hole % 32);
    if (begin <= tile->first_hole) tile->first_hole = hole;

    uint32_t owner = cell;
    while (start[owner + 1] <= hole) owner++;
    while (start[owner] > hole) owner--;
    for (; owner > cell; owner--) hole = spatiali_shift(tile, start[owner]++, hole, detailed, ids);
    for (; owner < cell; owner++) hole = spatiali_shift(tile, --start[owner + 1], hole, detailed, ids);
    return hole;
}

/* ---- The tree: the tiles' bounds, sixteen to a node ----
 *
 * It has a few dozen leaves for 100,000 entities, so it is patched as tiles come and go, and simply made
 * again when the patches add up. Node 0 is the root. Bounds may overlap; no search relies on a partition. */

#define SPATIALI_MAX_DEPTH 10 /* a fresh tree of SPATIALI_MAX_TILES needs 6 */
#define SPATIALI_MAX_TILES (SPATIAL_NONE / SPATIALI_TILE_SLOTS)

typedef struct spatiali_node {
    spatiali_boxes boxes;
    uint32_t child[SPATIALI_BLOCK];
    uint32_t count;
    uint32_t tile_lanes; /* a bit for each child that is a tile */
    uint32_t parent;     /* node * SPATIALI_BLOCK + lane, or SPATIAL_NONE */
    uint32_t depth;
    uint32_t padding[12]; /* to a whole cache line */
} spatiali_node;

typedef struct spatiali_bvh {
    spatiali_node *nodes;  /* room for one more than there are tiles */
    spatiali_tile **tiles; /* those in use come first, then the spares */
    uint32_t node_count;
    uint32_t tile_count;
    uint32_t patch_count;
    uint32_t last_home;       /* the tile that last took an arrival */
    spatiali_density density; /* that of every tile, roughly; the spacing is 0 when they differ */
} spatiali_bvh;

static void spatiali_set_bounds(spatiali_boxes *boxes, uint32_t lane, const spatiali_bounds *bounds) {
    for (uint32_t axis = 0; axis < 3; axis++) {
        boxes->lower[axis][lane] = bounds->extent.lower[axis];
        boxes->upper[axis][lane] = bounds->extent.upper[axis];
    }
    boxes->body_radius[lane] = bounds->body_radius;
    boxes->layers[lane] = bounds->layers;
}

SPATIALI_INLINE spatiali_bounds spatiali_lane_bounds(const spatiali_boxes *boxes, uint32_t lane) {
    const spatiali_bounds bounds = {{{boxes->lower[0][lane], boxes->lower[1][lane], boxes->lower[2][lane]},
                                     {boxes->upper[0][lane], boxes->upper[1][lane], boxes->upper[2][lane]}},
                                    boxes->body_radius[lane],
                                    boxes->layers[lane]};
    return bounds;
}

SPATIALI_INLINE void spatiali_enclose(spatiali_bounds *bounds, const spatiali_bounds *other) {
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        bounds->extent.lower[axis] = spatiali_minf(bounds->extent.lower[axis], other->extent.lower[axis]);
        bounds->extent.upper[axis] = spatiali_maxf(bounds->extent.upper[axis], other->extent.upper[axis]);
    }
    bounds->body_radius = spatiali_maxf(bounds->body_radius, other->body_radius);
    bounds->layers |= other->layers;
}

static spatiali_bounds spatiali_node_bounds(const spatiali_node *node) {
    spatiali_bounds bounds = spatiali_lane_bounds(&node->boxes, 0);
    for (uint32_t lane = 1; lane < node->count; lane++) {
        const spatiali_bounds child = spatiali_lane_bounds(&node->boxes, lane);
        spatiali_enclose(&bounds, &child);
    }
    return bounds;
}

static void spatiali_compare_density(spatiali_bvh *tree, const spatiali_tile *tile) {
    const float ratio = 1.25f, spacing = tile->layout.density.spacing;
    if (tile->layout.density.dimensions != tree->density.dimensions || spacing > tree->density.spacing * ratio ||
        spacing * ratio < tree->density.spacing) {
        tree->density.spacing = 0;
    }
}

/* Tells the tree of a tile's new bounds. */
static void spatiali_refit(spatiali_bvh *tree, const spatiali_tile *tile) {
    spatiali_compare_density(tree, tile);
    spatiali_bounds bounds = tile->bounds;
    for (uint32_t parent = tile->parent; parent != SPATIAL_NONE;) {
        spatiali_node *const node = tree->nodes + parent / SPATIALI_BLOCK;
        spatiali_set_bounds(&node->boxes, parent % SPATIALI_BLOCK, &bounds);
        bounds = spatiali_node_bounds(node);
        parent = node->parent;
    }
}

/* Grows a tile's bounds, and all above them, to hold an entity. */
static void spatiali_bvh_enlarge(spatiali_bvh *tree, spatiali_tile *tile, const spatial_entity *entity) {
    const float *const at = entity->position;
    const spatiali_bounds arrival = {
        {{at[0], at[1], at[2]}, {at[0], at[1], at[2]}}, entity->body_radius, entity->layers};
    spatiali_enclose(&tile->bounds, &arrival);
    for (uint32_t parent = tile->parent; parent != SPATIAL_NONE;) {
        spatiali_node *const node = tree->nodes + parent / SPATIALI_BLOCK;
        spatiali_bounds bounds = spatiali_lane_bounds(&node->boxes, parent % SPATIALI_BLOCK);
        spatiali_enclose(&bounds, &arrival);
        spatiali_set_bounds(&node->boxes, parent % SPATIALI_BLOCK, &bounds);
        parent = node->parent;
    }
}

static void spatiali_hang_tile(spatiali_bvh *tree, uint32_t node_index, spatiali_tile *tile) {
    spatiali_node *const node = tree->nodes + node_index;
    const uint32_t lane = node->count++;
    node->child[lane] = tile->index;
    node->tile_lanes |= 1u << lane;
    tile->parent = node_index * SPATIALI_BLOCK + lane;
    spatiali_set_bounds(&node->boxes, lane, &tile->bounds);
}

static uint32_t spatiali_new_node(spatiali_bvh *tree, uint32_t parent) {
    const uint32_t index = tree->node_count++;
    spatiali_node *const node = tree->nodes + index;
    memset(node, 0, sizeof *node);
    node->parent = parent;
    if (parent != SPATIAL_NONE) {
        spatiali_node *const above = tree->nodes + parent / SPATIALI_BLOCK;
        above->child[parent % SPATIALI_BLOCK] = index;
        above->tile_lanes &= ~(1u << parent % SPATIALI_BLOCK);
        node->depth = above->depth + 1;
    }
    return index;
}

/* Gives a node `parts` more children, with at most `capacity` of these tiles under each. */
static void spatiali_branch(spatiali_bvh *tree, uint32_t node_index, spatiali_record *centres, uint32_t count,
                            uint32_t parts, uint32_t capacity) {
    if (parts > 1) {
        const uint32_t cut = spatiali_bisect(SPATIAL_BACKEND_SCALAR, centres, count, parts, capacity);
        spatiali_branch(tree, node_index, centres, cut, parts / 2, capacity);
        spatiali_branch(tree, node_index, centres + cut, count - cut, parts - parts / 2, capacity);
    } else if (count == 1) {
        spatiali_hang_tile(tree, node_index, tree->tiles[centres->row]);
    } else {
        spatiali_node *const node = tree->nodes + node_index;
        const uint32_t lane = node->count++, below = capacity / SPATIALI_BLOCK;
        const uint32_t child = spatiali_new_node(tree, node_index * SPATIALI_BLOCK + lane);
        spatiali_branch(tree, child, centres, count, spatiali_divide_up(count, below), below);
        const spatiali_bounds bounds = spatiali_node_bounds(tree->nodes + child);
        spatiali_set_bounds(&node->boxes, lane, &bounds);
    }
}

/* `centres` is room for a record per tile. */
static void spatiali_build_bvh(spatiali_bvh *tree, spatiali_record *centres) {
    const uint32_t count = tree->tile_count;
    tree->node_count = tree->patch_count = tree->last_home = 0;
    if (count == 0) return;
    float spacing_sum = 0;
    for (uint32_t i = 0; i < count; i++) spacing_sum += tree->tiles[i]->layout.density.spacing;
    tree->density.spacing = spacing_sum / (float)count;
    tree->density.dimensions = tree->tiles[0]->layout.density.dimensions;
    for (uint32_t i = 0; i < count; i++) {
        spatiali_compare_density(tree, tree->tiles[i]);
        const spatiali_extent *const extent = &tree->tiles[i]->bounds.extent;
        for (uint32_t axis = 0; axis < 3; axis++) {
            centres[i].position[axis] = (extent->lower[axis] + extent->upper[axis]) * 0.5f;
        }
        centres[i].row = i;
    }
    uint32_t capacity = 1;
    while (capacity * SPATIALI_BLOCK < count) capacity *= SPATIALI_BLOCK;
    spatiali_branch(tree, spatiali_new_node(tree, SPATIAL_NONE), centres, count, spatiali_divide_up(count, capacity),
                    capacity);
}

static bool spatiali_may_patch(spatiali_bvh *tree) { return ++tree->patch_count <= tree->tile_count / 8; }

/* Adds a tile beside the one that it was split from. False when the tree must be planted again. */
static bool spatiali_bvh_insert(spatiali_bvh *tree, spatiali_tile *tile, spatiali_tile *sibling) {
    uint32_t node_index = sibling->parent / SPATIALI_BLOCK;
    if (!spatiali_may_patch(tree) || tree->nodes[node_index].depth + 1 == SPATIALI_MAX_DEPTH) return false;
    if (tree->nodes[node_index].count == SPATIALI_BLOCK) {
        if (tree->node_count > tree->tile_count) return false;
        node_index = spatiali_new_node(tree, sibling->parent);
        spatiali_hang_tile(tree, node_index, sibling);
    }
    spatiali_hang_tile(tree, node_index, tile);
    spatiali_refit(tree, sibling);
    return true;
}

/* Takes a tile out. False when the tree must be planted again. */
static bool spatiali_bvh_remove(spatiali_bvh *tree, const spatiali_tile *tile) {
    spatiali_node *const node = tree->nodes + tile->parent / SPATIALI_BLOCK;
    const uint32_t lane = tile->parent % SPATIALI_BLOCK, last = node->count - 1;
    if (!spatiali_may_patch(tree) || last == 0 || !(node->tile_lanes >> last)) return false;
    spatiali_tile *const moved = tree->tiles[node->child[last]];
    node->child[lane] = moved->index;
    node->tile_lanes &= ~(1u << last);
    node->count = last;
    moved->parent = tile->parent;
    spatiali_refit(tree, moved);
    return true;
}

/* ---- Descents: tiles in order of nearness ---- */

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
                                    const spatiali_query *probe) {
    spatiali_level *const level = descent->levels + descent->depth++;
    level->node = node;
    level->open = SPATIALI_RUN(backend, test_boxes, &node->boxes, node->count, probe, level->key);
}

SPATIALI_INLINE void spatiali_begin_descent(spatiali_descent *descent, const spatiali_bvh *tree,
                                            spatial_backend backend, const spatiali_query *probe) {
    descent->depth = 0;
    if (tree->tile_count > 0) spatiali_enter(descent, tree->nodes, backend, probe);
}

/* Depth first, nearest child first, and its least key with it. The probe's limit may fall between calls. */
SPATIALI_INLINE spatiali_tile *spatiali_next_nearest(spatiali_descent *descent, const spatiali_bvh *tree,
                                                     spatial_backend backend, const spatiali_query *probe, float *key) {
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
static spatiali_tile *spatiali_nearest_tile(const spatiali_bvh *tree, spatial_backend backend, const float position[3],
                                            float limit, const spatiali_tile *shunned) {
    spatiali_query probe;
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

/* ---- The grid: its settings, its memory and its life ---- */

/* Raise this with any change to what a grid or a batch stores, even one that keeps the sizes. */
#ifndef SPATIALI_LAYOUT_REVISION
#define SPATIALI_LAYOUT_REVISION 1
#endif

typedef struct spatiali_settings {
    float cell_size;
    float period[3];
    bool wraps;
} spatiali_settings;

/* What is known of the entities as a whole. */
typedef struct spatiali_totals {
    uint64_t id_sum; /* distinct ids have the least possible sum only when they are 0 to count - 1 */
    uint32_t count;
    bool has_bodies; /* whether one has had a body radius since the last build */
    bool has_layers; /* the same for layers other than 1 */
} spatiali_totals;

struct spatial_grid {
    uint32_t layout; /* first in every release */
    spatial_backend backend;
    spatiali_settings settings;
    spatiali_totals totals;
    spatiali_bvh tree;
    spatiali_ids ids;
    spatiali_memory memory;
    spatiali_buffer nodes, tiles; /* behind the tree's pointers */
    spatiali_buffer scratch;
    uint32_t owned_tiles; /* in use or spare */
};

/* The entities of one tile, on their way back into it. */
typedef struct spatiali_unloaded {
    spatiali_record records[SPATIALI_TILE_SLOTS];
    spatial_id id[SPATIALI_TILE_SLOTS];
    float body_radius[SPATIALI_TILE_SLOTS];
    uint32_t layers[SPATIALI_TILE_SLOTS];
} spatiali_unloaded;

SPATIALI_INLINE uint32_t spatiali_grid_layout(void) {
    const uint32_t sizes = (uint32_t)(sizeof(spatiali_tile) << 12 ^ sizeof(spatiali_node) << 6 ^ sizeof(spatial_grid));
    return spatiali_scramble(sizes) + SPATIALI_LAYOUT_REVISION;
}

SPATIALI_INLINE spatial_status spatiali_check_grid(const spatial_grid *grid) {
    if (!grid) return SPATIAL_ERROR_ARGUMENT;
    return grid->layout == spatiali_grid_layout() ? SPATIAL_OK : SPATIAL_ERROR_LAYOUT;
}

SPATIALI_INLINE bool spatiali_has_attributes(const spatial_grid *grid) {
    return grid->totals.has_bodies | grid->totals.has_layers;
}

SPATIALI_INLINE bool spatiali_ids_are_rows(const spatiali_totals *totals) {
    return totals->id_sum * 2 + totals->count == (uint64_t)totals->count * totals->count;
}

SPATIALI_INLINE spatiali_tile *spatiali_tile_at(const spatial_grid *grid, uint32_t place) {
    return grid->tree.tiles[place / SPATIALI_TILE_SLOTS];
}

SPATIALI_INLINE spatial_entity spatiali_entity_in(const spatial_grid *grid, uint32_t place) {
    return spatiali_entity_at(spatiali_tile_at(grid, place), place % SPATIALI_TILE_SLOTS,
                              spatiali_has_attributes(grid));
}

/* For the calls that take the id of an entity that must be there. */
SPATIALI_INLINE spatial_status spatiali_find(const spatial_grid *grid, spatial_id id, uint32_t *place) {
    const spatial_status status = spatiali_check_grid(grid);
    if (status < 0) return status;
    if (id == SPATIAL_NONE) return SPATIAL_ERROR_ARGUMENT;
    *place = spatiali_place_of(&grid->ids, id);
    return *place == SPATIAL_NONE ? SPATIAL_ERROR_UNKNOWN_ID : SPATIAL_OK;
}

static float spatiali_wrapped(float value, float period) {
    if (period <= 0 || (value >= 0 && value < period)) return value;
    value = fmodf(value, period);
    if (value < 0) value += period;
    return value < period ? value : 0;
}

/* Checks a caller's position and brings it into the periods. */
SPATIALI_INLINE bool spatiali_accept_position(const spatiali_settings *settings, float position[3]) {
    if (!spatiali_is_position(position)) return false;
    if (settings->wraps) {
        SPATIALI_UNROLL
        for (uint32_t axis = 0; axis < 3; axis++) {
            position[axis] = spatiali_wrapped(position[axis], settings->period[axis]);
        }
    }
    return true;
}

/* Writes a record for each row from `row` up to the first bad position, and returns that row or `end`. */
static uint32_t spatiali_read_positions(const spatiali_settings *settings, const spatial_vectors *position,
                                        uint32_t row, uint32_t end, spatiali_record *records) {
    const uint32_t first = row;
    for (spatiali_cursor cursor = spatiali_cursor_at(position, row); row < end; row++) {
        spatiali_record *const record = records + (row - first);
        if (spatiali_read_next(&cursor, record->position) > spatiali_bits_of(SPATIAL_MAX_COORDINATE)) break;
        record->row = row;
    }
    for (uint32_t i = 0; settings->wraps && i < row - first; i++) {
        spatiali_accept_position(settings, records[i].position);
    }
    return row;
}

static bool spatiali_accept_settings(float cell_size, const float period[3], spatiali_settings *settings) {
    bool valid = spatiali_is_setting(cell_size);
    settings->cell_size = fabsf(cell_size);
    settings->wraps = false;
    for (uint32_t axis = 0; axis < 3; axis++) {
        valid &= spatiali_is_setting(period[axis]);
        settings->period[axis] = fabsf(period[axis]);
        settings->wraps |= spatiali_magnitude(period[axis]) != 0;
    }
    return valid;
}

/* Makes room for `count` tiles, and for sorting any of them or planting their tree. */
static bool spatiali_reserve_tiles(spatial_grid *grid, uint32_t count) {
    if (count <= grid->owned_tiles) return true;
    spatiali_memory *const memory = &grid->memory;
    const uint64_t centre_bytes = (uint64_t)count * sizeof(spatiali_record);
    if (!spatiali_reserve(memory, &grid->scratch,
                          centre_bytes > sizeof(spatiali_unloaded) ? centre_bytes : sizeof(spatiali_unloaded), 0)) {
        return false;
    }
    if (!spatiali_reserve(memory, &grid->nodes, ((uint64_t)count + 1) * sizeof(spatiali_node),
                          grid->tree.node_count * sizeof(spatiali_node))) {
        return false;
    }
    grid->tree.nodes = (spatiali_node *)grid->nodes.data;
    if (!spatiali_reserve(memory, &grid->tiles, (uint64_t)count * sizeof(spatiali_tile *), grid->tiles.bytes)) {
        return false;
    }
    grid->tree.tiles = (spatiali_tile **)grid->tiles.data;
    while (grid->owned_tiles < count) {
        spatiali_tile *const tile = (spatiali_tile *)spatiali_allocate(&memory->allocator, sizeof *tile);
        if (!tile) return false;
        memset(tile, 0, sizeof *tile); /* kernels read every lane of a hole too */
        spatiali_clear_attributes(tile);
        memory->held_bytes += sizeof *tile;
        grid->tree.tiles[grid->owned_tiles++] = tile;
    }
    return true;
}

static spatiali_tile *spatiali_take_tile(spatial_grid *grid) {
    SPATIAL_ASSERT(grid->tree.tile_count < grid->owned_tiles);
    spatiali_tile *const tile = grid->tree.tiles[grid->tree.tile_count];
    tile->index = grid->tree.tile_count++;
    return tile;
}

/* For a grid that is about to get new contents. */
static void spatiali_replace_totals(spatial_grid *grid, const spatiali_totals *totals) {
    const bool had_attributes = spatiali_has_attributes(grid);
    grid->totals = *totals;
    if (!had_attributes || spatiali_has_attributes(grid)) return;
    for (uint32_t i = 0; i < grid->owned_tiles; i++) spatiali_clear_attributes(grid->tree.tiles[i]);
}

static void spatiali_index_tile(spatial_grid *grid, const spatiali_tile *tile) {
    for (uint32_t slot = 0; slot < spatiali_end_slot(tile); slot++) {
        const spatial_id id = SPATIALI_AT(tile, id, slot);
        if (id != SPATIAL_NONE) spatiali_set_place(&grid->ids, id, spatiali_place(tile, slot));
    }
}

/* Makes room for the ids below `direct_count`, and for `more` others. Growth indexes every entity again,
 * so it is by a good share of the whole. */
static bool spatiali_reserve_ids(spatial_grid *grid, uint32_t direct_count, uint32_t more) {
    spatiali_ids *const ids = &grid->ids;
    const uint32_t count = grid->totals.count;
    if (direct_count <= ids->direct_count && spatiali_can_hash(ids, more)) return true;
    direct_count =
        direct_count > ids->direct_count ? spatiali_dense_ids(spatiali_maxu(direct_count, count)) : ids->direct_count;
    uint32_t hashed_count = 0;
    for (uint32_t i = 0; i < ids->bucket_count; i++) {
        const spatial_id id = spatiali_buckets(ids)[i].id;
        hashed_count += id >= direct_count && id != SPATIAL_NONE;
    }
    const uint32_t bucket_count = hashed_count + more > 0 ? 3 * hashed_count + 2 * more + count / 16 + 64 : 0;
    if (!spatiali_resize_ids(ids, &grid->memory, direct_count, bucket_count)) return false;
    for (uint32_t i = 0; i < grid->tree.tile_count; i++) spatiali_index_tile(grid, grid->tree.tiles[i]);
    return true;
}

/* Visits every entity: start with `*place` at SPATIAL_NONE, and stop when the id is. */
SPATIALI_INLINE spatial_id spatiali_next_entity(const spatial_grid *grid, uint32_t *place) {
    for (++*place; *place / SPATIALI_TILE_SLOTS < grid->tree.tile_count; ++*place) {
        const spatiali_tile *const tile = spatiali_tile_at(grid, *place);
        const uint32_t slot = *place % SPATIALI_TILE_SLOTS;
        if (slot >= spatiali_end_slot(tile)) {
            *place |= SPATIALI_TILE_SLOTS - 1;
        } else if (SPATIALI_AT(tile, id, slot) != SPATIAL_NONE) {
            return SPATIALI_AT(tile, id, slot);
        }
    }
    return SPATIAL_NONE;
}

SPATIAL_API spatial_status spatial_create(const spatial_desc *desc, spatial_grid **grid) {
    if (!grid) return SPATIAL_ERROR_ARGUMENT;
    *grid = NULL;
    spatial_desc defaults;
    memset(&defaults, 0, sizeof defaults);
    if (!desc) desc = &defaults;

    spatial_grid fresh;
    memset(&fresh, 0, sizeof fresh);
    if (!spatiali_accept_settings(desc->cell_size, desc->period, &fresh.settings) ||
        !spatiali_is_allocator(&desc->allocator) || !spatiali_is_zeroed(desc->reserved, sizeof desc->reserved) ||
        desc->backend < SPATIAL_BACKEND_AUTO || desc->backend > SPATIAL_BACKEND_AVX512) {
        return SPATIAL_ERROR_ARGUMENT;
    }
    const spatial_backend best = spatiali_best_backend();
    if (desc->backend > best) return SPATIAL_ERROR_UNSUPPORTED;
    fresh.layout = spatiali_grid_layout();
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
    const spatiali_memory memory = grid->memory;
    for (uint32_t i = 0; i < grid->owned_tiles; i++) {
        spatiali_release(&memory.allocator, grid->tree.tiles[i], sizeof(spatiali_tile));
    }
    spatiali_release_buffer(&memory, &grid->tiles);
    spatiali_release_buffer(&memory, &grid->nodes);
    spatiali_release_buffer(&memory, &grid->scratch);
    spatiali_release_buffer(&memory, &grid->ids.buffer);
    spatiali_release(&memory.allocator, grid, sizeof *grid);
}

SPATIAL_API void spatial_reset(spatial_grid *grid) {
    if (spatiali_check_grid(grid) < 0) return;
    const spatiali_totals nobody = {0, 0, false, false};
    spatiali_replace_totals(grid, &nobody);
    grid->tree.tile_count = grid->tree.node_count = grid->tree.patch_count = 0;
    spatiali_clear_ids(&grid->ids);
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

SPATIAL_API spatial_status spatial_get(const spatial_grid *grid, spatial_id id, spatial_entity *entity) {
    if (!entity) return SPATIAL_ERROR_ARGUMENT;
    memset(entity, 0, sizeof *entity);
    uint32_t place = 0;
    const spatial_status status = spatiali_find(grid, id, &place);
    if (status == SPATIAL_OK) *entity = spatiali_entity_in(grid, place);
    return status;
}

SPATIAL_API spatial_status spatial_get_statistics(const spatial_grid *grid, spatial_statistics *statistics) {
    if (!statistics) return SPATIAL_ERROR_ARGUMENT;
    memset(statistics, 0, sizeof *statistics);
    const spatial_status status = spatiali_check_grid(grid);
    if (status < 0) return status;
    statistics->memory_bytes = grid->memory.held_bytes;
    for (uint32_t i = 0; i < grid->tree.tile_count; i++) {
        const spatiali_tile *const tile = grid->tree.tiles[i];
        for (uint32_t cell = 0; cell < tile->layout.cell_count; cell++) {
            uint32_t population = 0;
            for (uint32_t slot = tile->start[cell]; slot < tile->start[cell + 1]; slot++) {
                population += SPATIALI_AT(tile, id, slot) != SPATIAL_NONE;
            }
            statistics->cells_in_use += population > 0;
            statistics->fullest_cell = spatiali_maxu(statistics->fullest_cell, population);
        }
    }
    return SPATIAL_OK;
}

/* ---- The choice of a tile for a position ---- */

SPATIALI_INLINE bool spatiali_holds(const spatiali_extent *extent, const float position[3]) {
    float depth = FLT_MAX; /* a difference keeps its sign however it rounds */
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        depth = spatiali_minf(
            depth, spatiali_minf(position[axis] - extent->lower[axis], extent->upper[axis] - position[axis]));
    }
    return depth >= 0;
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
static spatiali_tile *spatiali_tile_to_grow(const spatiali_bvh *tree, spatial_backend backend, const float position[3],
                                            spatiali_tile *nearest, const spatiali_tile *shunned) {
    enum { most_rivals = 8 };
    const spatiali_extent grown = spatiali_stretched(nearest->bounds.extent, position);
    spatiali_query probe;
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

/* The tile for a position, other than `shunned`; there is one. Changes tend to come in bunches, so the
 * last answer is tried first. */
static spatiali_tile *spatiali_home(spatial_grid *grid, const float position[3], const spatiali_tile *shunned) {
    spatiali_bvh *const tree = &grid->tree;
    spatiali_tile *tile = tree->tiles[tree->last_home < tree->tile_count ? tree->last_home : 0];
    if (tile == shunned || !spatiali_holds(&tile->bounds.extent, position)) {
        tile = spatiali_nearest_tile(tree, grid->backend, position, FLT_MAX, shunned);
        if (!spatiali_holds(&tile->bounds.extent, position)) {
            tile = spatiali_tile_to_grow(tree, grid->backend, position, tile, shunned);
        }
        tree->last_home = tile->index;
    }
    return tile;
}

/* ---- The live index: one entity at a time ----
 *
 * A full tile splits, a worn one is sorted again, and a sparse one hands its entities to its neighbours. So no
 * change touches the entities of more than a few tiles, unless the id map must grow. */

#define SPATIALI_FULL 1920  /* a tile splits here: its last few holes would be far from most arrivals */
#define SPATIALI_SPARSE 680 /* and dissolves here: higher saves memory, but tiles then dissolve and split more */

/* Copies a tile's entities to the scratch. */
static spatiali_record *spatiali_unload(spatial_grid *grid, const spatiali_tile *tile,
                                        spatiali_attributes *attributes) {
    spatiali_unloaded *const unloaded = (spatiali_unloaded *)grid->scratch.data;
    const uint32_t end = spatiali_end_slot(tile);
    const bool detailed = spatiali_has_attributes(grid);
    for (uint32_t slot = 0, count = 0; slot < end; slot++) {
        const spatial_entity entity = spatiali_entity_at(tile, slot, detailed);
        const spatiali_record record = {{entity.position[0], entity.position[1], entity.position[2]}, slot};
        unloaded->records[count] = record;
        unloaded->id[slot] = SPATIALI_AT(tile, id, slot);
        unloaded->body_radius[slot] = entity.body_radius;
        unloaded->layers[slot] = entity.layers;
        count += unloaded->id[slot] != SPATIAL_NONE;
    }
    const spatiali_attributes columns = {
        {unloaded->id, 0}, {detailed ? unloaded->body_radius : NULL, 0}, {detailed ? unloaded->layers : NULL, 0}};
    *attributes = columns;
    return unloaded->records;
}

/* A tile that has seen changes will see more, so it gets holes: more make arrivals cheaper and queries dearer. */
static void spatiali_reload(spatial_grid *grid, spatiali_tile *tile, const spatiali_record *records, uint32_t count,
                            const spatiali_attributes *attributes) {
    const uint32_t spare = spatiali_minu(count / 4, SPATIALI_TILE_SLOTS - count);
    spatiali_sort_tile(grid->backend, tile, records, count, attributes, spare, grid->settings.cell_size, &grid->ids);
}

static void spatiali_refresh(spatial_grid *grid, spatiali_tile *tile) {
    spatiali_attributes attributes;
    const spatiali_record *const records = spatiali_unload(grid, tile, &attributes);
    spatiali_reload(grid, tile, records, tile->count, &attributes);
    spatiali_refit(&grid->tree, tile);
}

SPATIALI_INLINE void spatiali_wear(spatial_grid *grid, spatiali_tile *tile, int32_t wear) {
    tile->resort_budget -= wear;
    if (tile->resort_budget < 0) spatiali_refresh(grid, tile);
}

static bool spatiali_split(spatial_grid *grid, spatiali_tile *tile) {
    if (grid->tree.tile_count == SPATIALI_MAX_TILES || !spatiali_reserve_tiles(grid, grid->tree.tile_count + 1)) {
        return false;
    }
    spatiali_tile *const half = spatiali_take_tile(grid);
    spatiali_attributes attributes;
    spatiali_record *const records = spatiali_unload(grid, tile, &attributes);
    const uint32_t count = tile->count, cut = spatiali_bisect(grid->backend, records, count, 2, count / 16 * 9);
    spatiali_reload(grid, tile, records, cut, &attributes);
    spatiali_reload(grid, half, records + cut, count - cut, &attributes);
    if (!spatiali_bvh_insert(&grid->tree, half, tile)) spatiali_build_bvh(&grid->tree, records);
    return true;
}

/* The same, but with a free slot. Null when memory runs out. */
static spatiali_tile *spatiali_home_with_room(spatial_grid *grid, const float position[3],
                                              const spatiali_tile *leaving) {
    for (;;) {
        spatiali_tile *const tile = spatiali_home(grid, position, NULL);
        if (tile->count < SPATIALI_FULL || tile == leaving) return tile;
        if (!spatiali_split(grid, tile)) return NULL;
    }
}

static void spatiali_arrive(spatial_grid *grid, spatiali_tile *tile, spatial_id id, const spatial_entity *entity) {
    const bool detailed = spatiali_has_attributes(grid);
    const uint32_t slot =
        spatiali_open_slot(tile, spatiali_cell_of(&tile->layout, entity->position), detailed, &grid->ids);
    spatiali_put(tile, slot, id, entity, detailed, &grid->ids);
    tile->count++;
    const spatiali_bounds *const bounds = &tile->bounds;
    const bool outside = !spatiali_holds(&bounds->extent, entity->position);
    if (outside || entity->body_radius > bounds->body_radius || (entity->layers & ~bounds->layers)) {
        spatiali_bvh_enlarge(&grid->tree, tile, entity);
    }
    spatiali_wear(grid, tile, SPATIALI_WEAR_OF_TURNOVER + (outside ? SPATIALI_WEAR_OF_GROWTH : 0));
}

SPATIALI_INLINE void spatiali_vacate(spatiali_tile *tile, uint32_t slot) {
    spatiali_make_hole(tile, slot);
    tile->count--;
}

/* Shrinks the bounds at once when a slot held a tile's largest body or the last of a layer, lest such an entity
 * slow every tile that it has passed through. Usually another like it is only a few slots on. */
static void spatiali_lose_attributes(spatial_grid *grid, spatiali_tile *tile, uint32_t slot, float body_radius,
                                     uint32_t layers) {
    const float wanted = body_radius < tile->bounds.body_radius ? 0 : body_radius;
    const uint32_t end = spatiali_end_slot(tile);
    float largest = 0;
    for (uint32_t left = end; left > 0 && (largest < wanted || layers != 0);
         left--, slot = slot + 1 == end ? 0 : slot + 1) {
        if (SPATIALI_AT(tile, id, slot) == SPATIAL_NONE) continue;
        largest = spatiali_maxf(largest, tile->slots.body_radius[slot]);
        layers &= ~tile->slots.layers[slot];
    }
    if (largest >= wanted && layers == 0) return;
    if (largest < wanted) tile->bounds.body_radius = largest;
    tile->bounds.layers &= ~layers;
    spatiali_refit(&grid->tree, tile);
}

/* Makes an empty tile a spare. The last tile takes its number. */
static void spatiali_retire(spatial_grid *grid, spatiali_tile *tile) {
    spatiali_bvh *const tree = &grid->tree;
    const bool patched = spatiali_bvh_remove(tree, tile);
    spatiali_tile *const last = tree->tiles[--tree->tile_count];
    if (last != tile) {
        tree->tiles[last->index] = tile;
        tree->tiles[tile->index] = last;
        last->index = tile->index;
        tree->nodes[last->parent / SPATIALI_BLOCK].child[last->parent % SPATIALI_BLOCK] = last->index;
        spatiali_index_tile(grid, last);
    }
    if (!patched) spatiali_build_bvh(tree, (spatiali_record *)grid->scratch.data);
}

/* A sparse tile gives away a few entities whenever it loses one, where that needs no split: removal cannot fail. */
static void spatiali_drain(spatial_grid *grid, spatiali_tile *tile) {
    uint32_t slot = spatiali_pick(spatiali_scramble(tile->count), spatiali_end_slot(tile));
    for (uint32_t given = 0; given < 16 && tile->count > 0; given++) {
        slot = spatiali_next_slot(tile, slot, false);
        if (slot == SPATIAL_NONE) slot = spatiali_next_slot(tile, 0, false);
        const spatial_entity entity = spatiali_entity_at(tile, slot, spatiali_has_attributes(grid));
        spatiali_tile *const home = spatiali_home(grid, entity.position, tile);
        if (home->count >= SPATIALI_FULL) return;
        spatiali_arrive(grid, home, SPATIALI_AT(tile, id, slot), &entity);
        spatiali_vacate(tile, slot);
    }
}

static void spatiali_depart(spatial_grid *grid, spatiali_tile *tile, uint32_t slot) {
    spatiali_vacate(tile, slot);
    if (spatiali_has_attributes(grid)) {
        spatiali_lose_attributes(grid, tile, slot, tile->slots.body_radius[slot], tile->slots.layers[slot]);
    }
    if (tile->count < SPATIALI_SPARSE && grid->tree.tile_count > 1) spatiali_drain(grid, tile);
    if (tile->count == 0) {
        spatiali_retire(grid, tile);
    } else {
        spatiali_wear(grid, tile, SPATIALI_WEAR_OF_TURNOVER);
    }
}

/* A move out of the tile's bounds, and perhaps to another tile. */
SPATIALI_APART spatial_status spatiali_relocate(spatial_grid *grid, spatiali_tile *tile, uint32_t slot, spatial_id id,
                                                float x, float y, float z) {
    const float position[3] = {x, y, z};
    spatiali_tile *const home = spatiali_home_with_room(grid, position, tile);
    if (!home) return SPATIAL_ERROR_MEMORY;
    spatial_entity entity = spatiali_entity_at(tile, slot, spatiali_has_attributes(grid));
    memcpy(entity.position, position, sizeof position);
    if (home == tile) spatiali_vacate(tile, slot);
    spatiali_arrive(grid, home, id, &entity);
    if (home != tile) spatiali_depart(grid, tile, slot);
    return SPATIAL_OK;
}

SPATIALI_APART spatial_status spatiali_change_cell(spatial_grid *grid, spatiali_tile *tile, uint32_t slot,
                                                   uint32_t cell, spatial_id id, float x, float y, float z) {
    const bool detailed = spatiali_has_attributes(grid);
    const spatial_entity old = spatiali_entity_at(tile, slot, detailed);
    const spatial_entity entity = {{x, y, z}, old.body_radius, old.layers};
    spatiali_make_hole(tile, slot);
    spatiali_put(tile, spatiali_open_slot(tile, cell, detailed, &grid->ids), id, &entity, detailed, &grid->ids);
    spatiali_wear(grid, tile, SPATIALI_WEAR_OF_MOVE);
    return SPATIAL_OK;
}

SPATIALI_INLINE spatial_status spatiali_move(spatial_grid *grid, spatial_id id, uint32_t place,
                                             const float position[3]) {
    spatiali_tile *const tile = spatiali_tile_at(grid, place);
    const uint32_t slot = place % SPATIALI_TILE_SLOTS, cell = spatiali_cell_of(&tile->layout, position);
    const float x = position[0], y = position[1], z = position[2];
    if (!spatiali_holds(&tile->bounds.extent, position)) return spatiali_relocate(grid, tile, slot, id, x, y, z);
    const bool stays = slot - tile->start[cell] < (uint32_t)(tile->start[cell + 1] - tile->start[cell]);
    if (!stays || tile->resort_budget <= 0) return spatiali_change_cell(grid, tile, slot, cell, id, x, y, z);
    spatiali_set_position(tile, slot, position);
    tile->resort_budget -= SPATIALI_WEAR_OF_MOVE;
    return SPATIAL_OK;
}

static bool spatiali_insert_first(spatial_grid *grid, spatial_id id, const float position[3]) {
    if (!spatiali_reserve_tiles(grid, 1)) return false;
    const spatiali_record record = {{position[0], position[1], position[2]}, id};
    const spatiali_attributes none = {{NULL, 0}, {NULL, 0}, {NULL, 0}};
    spatiali_tile *const tile = spatiali_take_tile(grid);
    if (spatiali_has_attributes(grid)) spatiali_clear_attributes(tile);
    spatiali_reload(grid, tile, &record, 1, &none);
    spatiali_build_bvh(&grid->tree, (spatiali_record *)grid->scratch.data);
    return true;
}

static spatial_status spatiali_insert(spatial_grid *grid, spatial_id id, float x, float y, float z) {
    const float position[3] = {x, y, z};
    if (grid->totals.count == SPATIAL_MAX_COUNT) return SPATIAL_ERROR_LIMIT;
    if (id >= grid->ids.direct_count && !spatiali_can_hash(&grid->ids, 1)) {
        const bool dense = id < spatiali_dense_ids(grid->totals.count);
        if (!spatiali_reserve_ids(grid, dense ? id + 1 : 0, !dense)) return SPATIAL_ERROR_MEMORY;
    }
    if (grid->totals.count == 0) {
        if (!spatiali_insert_first(grid, id, position)) return SPATIAL_ERROR_MEMORY;
    } else {
        spatiali_tile *const home = spatiali_home_with_room(grid, position, NULL);
        if (!home) return SPATIAL_ERROR_MEMORY;
        const spatial_entity entity = {{position[0], position[1], position[2]}, 0, 1};
        spatiali_arrive(grid, home, id, &entity);
    }
    grid->totals.count++;
    grid->totals.id_sum += id;
    return SPATIAL_OK;
}

static void spatiali_set_attributes(spatial_grid *grid, uint32_t place, const spatial_entity *entity) {
    grid->totals.has_bodies |= spatiali_bits_of(entity->body_radius) != 0;
    grid->totals.has_layers |= entity->layers != 1;
    spatiali_tile *const tile = spatiali_tile_at(grid, place);
    const uint32_t slot = place % SPATIALI_TILE_SLOTS;
    const spatial_entity old = spatiali_entity_at(tile, slot, true);
    spatiali_put_attributes(tile, slot, entity);
    if (entity->body_radius > tile->bounds.body_radius || (entity->layers & ~tile->bounds.layers)) {
        spatiali_bvh_enlarge(&grid->tree, tile, entity);
    }
    spatiali_lose_attributes(grid, tile, slot, old.body_radius, old.layers);
}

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
    return spatiali_insert(grid, id, position[0], position[1], position[2]);
}

SPATIALI_APART spatial_status spatiali_update(spatial_grid *grid, spatial_id id, float x, float y, float z) {
    float position[3] = {x, y, z};
    const spatial_status status = spatiali_check_change(grid, id, position);
    if (status < 0) return status;
    const uint32_t place = spatiali_place_of(&grid->ids, id);
    if (place == SPATIAL_NONE) return spatiali_insert(grid, id, position[0], position[1], position[2]);
    return spatiali_move(grid, id, place, position);
}

/* The usual case needs no stack frame, which lets the CPU overlap the cache misses of more calls. */
SPATIAL_API spatial_status spatial_update(spatial_grid *grid, spatial_id id, float x, float y, float z) {
    const float position[3] = {x, y, z};
    if (spatiali_check_grid(grid) == SPATIAL_OK && id < grid->ids.direct_count && !grid->settings.wraps &&
        spatiali_is_position(position)) {
        const uint32_t place = spatiali_place_of(&grid->ids, id);
        if (place != SPATIAL_NONE && !spatiali_tile_at(grid, place)->layout.is_graded) {
            return spatiali_move(grid, id, place, position);
        }
    }
    return spatiali_update(grid, id, x, y, z);
}

SPATIAL_API spatial_status spatial_remove(spatial_grid *grid, spatial_id id) {
    uint32_t place = 0;
    const spatial_status status = spatiali_find(grid, id, &place);
    if (status < 0) return status;
    spatiali_forget_id(&grid->ids, id);
    grid->totals.count--;
    grid->totals.id_sum -= id;
    spatiali_depart(grid, spatiali_tile_at(grid, place), place % SPATIALI_TILE_SLOTS);
    return SPATIAL_OK;
}

SPATIAL_API spatial_status spatial_set_body_radius(spatial_grid *grid, spatial_id id, float body_radius) {
    uint32_t place = 0;
    const spatial_status status = spatiali_find(grid, id, &place);
    if (status < 0) return status;
    if (!spatiali_is_body_radius(body_radius)) return SPATIAL_ERROR_RADIUS;
    spatial_entity entity = spatiali_entity_in(grid, place);
    entity.body_radius = body_radius;
    spatiali_set_attributes(grid, place, &entity);
    return SPATIAL_OK;
}

SPATIAL_API spatial_status spatial_set_layers(spatial_grid *grid, spatial_id id, uint32_t layers) {
    uint32_t place = 0;
    const spatial_status status = spatiali_find(grid, id, &place);
    if (status < 0) return status;
    spatial_entity entity = spatiali_entity_in(grid, place);
    entity.layers = layers;
    spatiali_set_attributes(grid, place, &entity);
    return SPATIAL_OK;
}

/* ---- Building: many entities at once ---- */

/* A build leaves tiles about four fifths full: emptier costs memory, fuller makes the first arrivals split them. */
#define SPATIALI_BUILT_MEAN 1600
#define SPATIALI_BUILT_MOST 1840

/* What a check of the rows found. */
typedef struct spatiali_validate_rows {
    spatial_status status;
    uint32_t row;           /* the first bad one, or the count */
    spatiali_totals totals; /* of the rows */
    uint32_t direct_count;  /* one past the highest id that is dense enough for the array */
    uint32_t hashed_count;
} spatiali_validate_rows;

static spatiali_attributes spatiali_attributes_of(const spatial_entities *entities) {
    const spatiali_attributes attributes = {entities->id, entities->body_radius, entities->layers};
    return attributes;
}

static void spatiali_refuse_row(spatiali_validate_rows *survey, uint32_t row, spatial_status status) {
    survey->row = row;
    survey->status = status;
}

/* Each check looks only at the rows before the first bad one so far, and so ends its own loop. */
static void spatiali_validate_rows_attributes(const spatiali_attributes *attributes, uint32_t count,
                                              spatiali_validate_rows *survey) {
    memset(survey, 0, sizeof *survey);
    survey->row = survey->totals.count = count;
    if (attributes->id.data) {
        const uint32_t dense = spatiali_dense_ids(count);
        uint32_t direct_count = 0, hashed_count = 0, row = 0;
        uint64_t id_sum = 0;
        for (spatial_id id; row < count && (id = spatiali_uint_at(&attributes->id, row, 0)) != SPATIAL_NONE; row++) {
            direct_count = spatiali_maxu(direct_count, id < dense ? id + 1 : 0);
            hashed_count += id >= dense;
            id_sum += id;
        }
        if (row < count) spatiali_refuse_row(survey, row, SPATIAL_ERROR_ARGUMENT);
        survey->direct_count = direct_count;
        survey->hashed_count = hashed_count;
        survey->totals.id_sum = id_sum;
    } else {
        survey->direct_count = count;
        survey->totals.id_sum = ((uint64_t)count * count - count) / 2;
    }
    for (uint32_t row = 0; attributes->body_radius.data && row < survey->row; row++) {
        if (!spatiali_is_body_radius(spatiali_float_at(&attributes->body_radius, row, 0))) {
            spatiali_refuse_row(survey, row, SPATIAL_ERROR_RADIUS);
        }
    }
    survey->totals.has_bodies = attributes->body_radius.data != NULL;
    survey->totals.has_layers = attributes->layers.data != NULL;
}

/* Uses four words for each row as a hash set, unless the ids simply rise. */
static void spatiali_validate_rows_repeats(const spatial_uints *ids, uint32_t *words, spatiali_validate_rows *survey) {
    const uint32_t count = survey->row, word_count = spatiali_minu(count, SPATIAL_MAX_COUNT - 1) * 4;
    uint32_t row = 1;
    while (row < count && spatiali_uint_at(ids, row - 1, 0) < spatiali_uint_at(ids, row, 0)) row++;
    if (row >= count) return;
    memset(words, 0xFF, word_count * sizeof *words);
    for (row = 0; row < survey->row; row++) {
        const spatial_id id = spatiali_uint_at(ids, row, 0);
        const spatial_id later = spatiali_uint_at(ids, spatiali_minu(row + SPATIALI_AHEAD, count - 1), 0);
        SPATIALI_PREFETCH(words + spatiali_pick(spatiali_scramble(later), word_count));
        uint32_t index = spatiali_pick(spatiali_scramble(id), word_count);
        while (words[index] != SPATIAL_NONE && words[index] != id) index = index + 1 == word_count ? 0 : index + 1;
        if (words[index] == id) spatiali_refuse_row(survey, row, SPATIAL_ERROR_DUPLICATE_ID);
        words[index] = id;
    }
}

static void spatiali_fill_tiles(spatial_grid *grid, spatiali_record *records, uint32_t count, uint32_t tile_count,
                                const spatiali_attributes *attributes) {
    if (tile_count == 1) {
        spatiali_sort_tile(grid->backend, spatiali_take_tile(grid), records, count, attributes, 0,
                           grid->settings.cell_size, &grid->ids);
        return;
    }
    const uint32_t cut = spatiali_bisect(grid->backend, records, count, tile_count, SPATIALI_BUILT_MOST);
    spatiali_fill_tiles(grid, records, cut, tile_count / 2, attributes);
    spatiali_fill_tiles(grid, records + cut, count - cut, tile_count - tile_count / 2, attributes);
}

/* Replaces the contents with the records in the scratch. The tiles are reserved and the id map has room. */
static void spatiali_rebuild(spatial_grid *grid, const spatiali_attributes *attributes) {
    spatiali_record *const records = (spatiali_record *)grid->scratch.data;
    const uint32_t count = grid->totals.count;
    grid->tree.tile_count = 0;
    if (count > 0)
        spatiali_fill_tiles(grid, records, count, spatiali_divide_up(count, SPATIALI_BUILT_MEAN), attributes);
    spatiali_build_bvh(&grid->tree, records);
}

static bool spatiali_reserve_build(spatial_grid *grid, uint32_t count, size_t row_bytes) {
    return spatiali_reserve(&grid->memory, &grid->scratch, (uint64_t)count * row_bytes, 0) &&
           spatiali_reserve_tiles(grid, spatiali_divide_up(count, SPATIALI_BUILT_MEAN));
}

/* `settings` become the grid's if all goes well. */
static spatial_status spatiali_build(spatial_grid *grid, const spatiali_settings *settings,
                                     const spatial_entities *entities, uint32_t *bad_row) {
    const uint32_t count = entities->count;
    if (!spatiali_reserve_build(grid, count, sizeof(spatiali_record))) return SPATIAL_ERROR_MEMORY;
    const spatiali_attributes attributes = spatiali_attributes_of(entities);
    spatiali_validate_rows survey;
    spatiali_validate_rows_attributes(&attributes, count, &survey);
    if (attributes.id.data) spatiali_validate_rows_repeats(&attributes.id, (uint32_t *)grid->scratch.data, &survey);
    const uint32_t row =
        spatiali_read_positions(settings, &entities->position, 0, survey.row, (spatiali_record *)grid->scratch.data);
    if (row < survey.row) spatiali_refuse_row(&survey, row, SPATIAL_ERROR_POSITION);
    if (survey.status < 0) {
        if (bad_row) *bad_row = survey.row;
        return survey.status;
    }
    /* Some to spare, so that the first few newcomers do not make the map grow. */
    if (!spatiali_resize_ids(&grid->ids, &grid->memory, survey.direct_count + survey.direct_count / 8,
                             2 * survey.hashed_count + survey.hashed_count / 2 + 32)) {
        return SPATIAL_ERROR_MEMORY;
    }
    grid->settings = *settings;
    spatiali_replace_totals(grid, &survey.totals);
    spatiali_rebuild(grid, &attributes);
    return SPATIAL_OK;
}

static spatial_status spatiali_check_entities(const spatial_grid *grid, const spatial_entities *entities,
                                              uint32_t *bad_row) {
    if (bad_row) *bad_row = SPATIAL_NONE;
    const spatial_status status = spatiali_check_grid(grid);
    if (status < 0) return status;
    if (!entities || !spatiali_is_zeroed(entities->reserved, sizeof entities->reserved)) return SPATIAL_ERROR_ARGUMENT;
    return entities->count > SPATIAL_MAX_COUNT ? SPATIAL_ERROR_LIMIT : SPATIAL_OK;
}

SPATIAL_API spatial_status spatial_build(spatial_grid *grid, const spatial_entities *entities, uint32_t *bad_row) {
    const spatial_status status = spatiali_check_entities(grid, entities, bad_row);
    if (status < 0) return status;
    if (entities->count > 0 && !spatiali_has_vectors(&entities->position)) return SPATIAL_ERROR_ARGUMENT;
    const spatiali_settings settings = grid->settings;
    return spatiali_build(grid, &settings, entities, bad_row);
}

/* ---- Updating many entities: one by one when they are few, else by building again ---- */

static uint32_t spatiali_count_newcomers(const spatial_grid *grid, const spatial_uints *id_column, uint32_t count) {
    const spatiali_ids ids = grid->ids;
    const spatial_uints column = *id_column;
    uint32_t newcomers = 0;
    for (uint32_t row = 0; row < count; row++) {
        if (ids.hashed_count > 0 && row + SPATIALI_AHEAD < count) {
            spatiali_expect_id(&ids, spatiali_uint_at(&column, row + SPATIALI_AHEAD, 0));
        }
        newcomers += spatiali_place_of(&ids, spatiali_uint_at(&column, row, row)) == SPATIAL_NONE;
    }
    return newcomers;
}

static void spatiali_validate_rows_update(const spatial_grid *grid, const spatial_entities *entities,
                                          spatiali_validate_rows *survey) {
    const spatiali_attributes attributes = spatiali_attributes_of(entities);
    spatiali_validate_rows_attributes(&attributes, entities->count, survey);
    const uint32_t misplaced = spatiali_first_above(&entities->position, 0, survey->row, SPATIAL_MAX_COORDINATE);
    if (misplaced < survey->row) spatiali_refuse_row(survey, misplaced, SPATIAL_ERROR_POSITION);
    for (uint32_t row = 0; !spatiali_has_vectors(&entities->position) && row < survey->row; row++) {
        if (spatiali_place_of(&grid->ids, spatiali_uint_at(&attributes.id, row, row)) == SPATIAL_NONE) {
            spatiali_refuse_row(survey, row, SPATIAL_ERROR_UNKNOWN_ID);
        }
    }
}

static spatial_status spatiali_update_each(spatial_grid *grid, const spatial_entities *entities) {
    for (uint32_t row = 0; row < entities->count; row++) {
        const spatial_id id = spatiali_uint_at(&entities->id, row, row);
        if (spatiali_has_vectors(&entities->position)) {
            float position[3];
            spatiali_vector_at(&entities->position, row, position);
            const spatial_status status = spatial_update(grid, id, position[0], position[1], position[2]);
            if (status < 0) return status;
        }
        if (entities->body_radius.data || entities->layers.data) {
            const uint32_t place = spatiali_place_of(&grid->ids, id);
            spatial_entity entity = spatiali_entity_in(grid, place);
            entity.body_radius = spatiali_float_at(&entities->body_radius, row, entity.body_radius);
            entity.layers = spatiali_uint_at(&entities->layers, row, entity.layers);
            spatiali_set_attributes(grid, place, &entity);
        }
    }
    return SPATIAL_OK;
}

/* Every entity, in the scratch, with null for a column that the grid has no use for. */
typedef struct spatiali_staging {
    spatiali_record *records;
    spatial_id *id;
    float *body_radius;
    uint32_t *layers;
} spatiali_staging;

SPATIALI_INLINE void spatiali_stage(const spatiali_staging *staging, uint32_t row, spatial_id id,
                                    const spatial_entity *entity) {
    const spatiali_record record = {{entity->position[0], entity->position[1], entity->position[2]}, row};
    staging->records[row] = record;
    staging->id[row] = id;
    if (staging->body_radius) staging->body_radius[row] = entity->body_radius;
    if (staging->layers) staging->layers[row] = entity->layers;
}

/* Whether the grid holds attributes that the rows leave out. */
static bool spatiali_inherits(const spatial_grid *grid, const spatial_entities *entities) {
    return (grid->totals.has_bodies && !entities->body_radius.data) ||
           (grid->totals.has_layers && !entities->layers.data);
}

/* Stands in the id map, until the build, for an entity that is in the staging. No tile has this place. */
#define SPATIALI_STAGED (SPATIAL_NONE - 1)

SPATIALI_INLINE void spatiali_expect_row(const spatial_grid *grid, spatial_id id, bool inherits) {
    spatiali_expect_id(&grid->ids, id);
    const uint32_t place = inherits && id < grid->ids.direct_count ? spatiali_place_of(&grid->ids, id) : SPATIAL_NONE;
    if (place >= SPATIALI_STAGED) return;
    const spatiali_slots *const slots = &spatiali_tile_at(grid, place)->slots;
    SPATIALI_PREFETCH(slots->body_radius + place % SPATIALI_TILE_SLOTS);
    SPATIALI_PREFETCH(slots->layers + place % SPATIALI_TILE_SLOTS);
}

/* Stages the last row of each id, then the entities that no row names. Returns the new totals. */
static spatiali_totals spatiali_stage_all(spatial_grid *grid, const spatial_entities *entities,
                                          const spatiali_staging *staging) {
    const spatiali_settings settings = grid->settings;
    const spatial_vectors position = entities->position;
    const spatiali_attributes attributes = spatiali_attributes_of(entities);
    const bool inherits = spatiali_inherits(grid, entities);
    spatiali_totals totals = grid->totals;
    uint32_t staged = 0;
    for (uint32_t row = entities->count; row-- > 0;) {
        const spatial_id id = spatiali_uint_at(&attributes.id, row, row);
        const uint32_t place = spatiali_place_of(&grid->ids, id);
        if (row >= SPATIALI_AHEAD) {
            spatiali_expect_row(grid, spatiali_uint_at(&attributes.id, row - SPATIALI_AHEAD, row - SPATIALI_AHEAD),
                                inherits);
        }
        if (place == SPATIALI_STAGED) continue;
        spatiali_set_place(&grid->ids, id, SPATIALI_STAGED);
        spatial_entity entity = {{0, 0, 0}, 0, 1};
        if (place == SPATIAL_NONE) {
            totals.count++;
            totals.id_sum += id;
        } else if (inherits) {
            entity = spatiali_entity_in(grid, place);
        }
        spatiali_vector_at(&position, row, entity.position);
        if (settings.wraps) spatiali_accept_position(&settings, entity.position);
        entity.body_radius = spatiali_float_at(&attributes.body_radius, row, entity.body_radius);
        entity.layers = spatiali_uint_at(&attributes.layers, row, entity.layers);
        spatiali_stage(staging, staged++, id, &entity);
    }
    for (uint32_t place = SPATIAL_NONE; staged < totals.count;) {
        const spatial_id id = spatiali_next_entity(grid, &place);
        if (spatiali_place_of(&grid->ids, id) == SPATIALI_STAGED) continue;
        const spatial_entity entity = spatiali_entity_in(grid, place);
        spatiali_stage(staging, staged++, id, &entity);
    }
    return totals;
}

static spatial_status spatiali_update_by_building(spatial_grid *grid, const spatial_entities *entities,
                                                  const spatiali_validate_rows *survey, uint32_t newcomers) {
    const uint32_t most = grid->totals.count + newcomers;
    const bool has_bodies = grid->totals.has_bodies || survey->totals.has_bodies;
    const bool has_layers = grid->totals.has_layers || survey->totals.has_layers;
    const size_t words = (size_t)1 + has_bodies + has_layers;
    if (!spatiali_reserve_build(grid, most, sizeof(spatiali_record) + words * sizeof(uint32_t))) {
        return SPATIAL_ERROR_MEMORY;
    }
    if (newcomers > 0 &&
        !spatiali_reserve_ids(grid, survey->direct_count, spatiali_minu(newcomers, survey->hashed_count))) {
        return SPATIAL_ERROR_MEMORY;
    }

    spatiali_staging staging = {(spatiali_record *)grid->scratch.data, NULL, NULL, NULL};
    staging.id = (spatial_id *)(staging.records + most);
    if (has_bodies) staging.body_radius = (float *)(staging.id + most);
    if (has_layers) staging.layers = staging.id + (words - 1) * most;
    grid->totals = spatiali_stage_all(grid, entities, &staging);
    grid->totals.has_bodies = has_bodies;
    grid->totals.has_layers = has_layers;
    const spatiali_attributes attributes = {{staging.id, 0}, {staging.body_radius, 0}, {staging.layers, 0}};
    spatiali_rebuild(grid, &attributes);
    return SPATIAL_OK;
}

SPATIAL_API spatial_status spatial_update_all(spatial_grid *grid, const spatial_entities *entities, uint32_t *bad_row) {
    const spatial_status status = spatiali_check_entities(grid, entities, bad_row);
    if (status < 0) return status;
    const bool moves = spatiali_has_vectors(&entities->position);
    const bool names_all =
        !entities->id.data && entities->count >= grid->totals.count && spatiali_ids_are_rows(&grid->totals);
    const uint32_t newcomers = names_all ? entities->count - grid->totals.count
                                         : spatiali_count_newcomers(grid, &entities->id, entities->count);
    if (moves && entities->count - newcomers == grid->totals.count && !spatiali_inherits(grid, entities)) {
        /* Unless an id repeats, the rows replace all that the grid holds. */
        const spatial_status built = spatial_build(grid, entities, bad_row);
        if (built != SPATIAL_ERROR_DUPLICATE_ID) return built;
        if (bad_row) *bad_row = SPATIAL_NONE;
    }

    spatiali_validate_rows survey;
    spatiali_validate_rows_update(grid, entities, &survey);
    if (survey.status < 0) {
        if (bad_row) *bad_row = survey.row;
        return survey.status;
    }
    if (newcomers > SPATIAL_MAX_COUNT - grid->totals.count) return SPATIAL_ERROR_LIMIT;
    /* A move costs about twice an entity's share of a build. */
    const bool most_move = moves && entities->count > grid->totals.count / 2;
    return most_move ? spatiali_update_by_building(grid, entities, &survey, newcomers)
                     : spatiali_update_each(grid, entities);
}

/* ---- Probes: a caller's query, checked and turned into what the kernels compare ---- */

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

/* Scales the heading by a power of two to about 1, exactly, so that no square overflows or vanishes.
 * A zero heading makes both sides of the cone's test 0, and so sees all around. */
SPATIALI_INLINE void spatiali_aim(spatiali_query *probe, const float heading[3], float cone_edge) {
    float own[3] = {heading[0], heading[1], heading[2]};
    if (spatiali_largest_magnitude(own) < spatiali_bits_of(FLT_MIN)) {
        for (uint32_t axis = 0; axis < 3; axis++) own[axis] /= FLT_EPSILON;
    }
    const uint32_t exponent = spatiali_largest_magnitude(own) & SPATIALI_INFINITY_BITS;
    const float scale = spatiali_float_of(spatiali_maxu(0x7F000000u - exponent, spatiali_bits_of(FLT_MIN)));
    const float x = own[0] * scale / 2, y = own[1] * scale / 2, z = own[2] * scale / 2;
    probe->heading[0] = x;
    probe->heading[1] = y;
    probe->heading[2] = z;
    probe->edge = cone_edge * (spatiali_product(x, x) + spatiali_product(y, y) + spatiali_product(z, z));
}

/* A probe with nothing but what every question has. */
SPATIALI_INLINE void spatiali_begin_probe(spatiali_query *probe, const spatial_grid *grid, uint32_t layers,
                                          spatial_id exclude) {
    memset(probe, 0, sizeof *probe);
    memcpy(probe->period, grid->settings.period, sizeof probe->period);
    probe->layers = layers;
    probe->exclude = exclude;
    probe->tests = (grid->settings.wraps ? (uint32_t)SPATIALI_WRAP : 0) |
                   (grid->totals.has_layers || !(layers & 1) ? (uint32_t)SPATIALI_LAYERS : 0);
}

/* Checks all of a query but its flags. */
SPATIALI_INLINE spatial_status spatiali_make_probe(const spatial_grid *grid, const spatial_query *query,
                                                   spatiali_query *probe) {
    float position[3] = {query->position[0], query->position[1], query->position[2]};
    if (!spatiali_is_zeroed(query->reserved, sizeof query->reserved)) return SPATIAL_ERROR_ARGUMENT;
    if (!spatiali_accept_position(&grid->settings, position)) return SPATIAL_ERROR_POSITION;
    if (!spatiali_is_radius(query->radius, query->flags) || !spatiali_is_body_radius(query->body_radius)) {
        return SPATIAL_ERROR_RADIUS;
    }
    if (spatiali_input_bits(query->fov_degrees) - 1 >= spatiali_bits_of(360) || !spatiali_is_heading(query->heading)) {
        return SPATIAL_ERROR_VIEW;
    }

    spatiali_begin_probe(probe, grid, query->layers, query->exclude);
    spatiali_stand(probe, position);
    if (query->flags & SPATIAL_BY_SURFACE) probe->tests |= SPATIALI_SURFACE;
    if (query->flags & SPATIAL_PAIRS_ONCE) probe->tests |= SPATIALI_ABOVE;
    probe->limit = spatiali_limit_of(query->radius, probe->tests);
    probe->body_radius = query->body_radius;
    if (query->fov_degrees < SPATIALI_WIDEST_CONE && spatiali_largest_magnitude(query->heading) != 0) {
        probe->tests |= SPATIALI_CONE;
        spatiali_aim(probe, query->heading, spatiali_cone_edge(query->fov_degrees));
    }
    return SPATIAL_OK;
}

#define SPATIALI_SINGLE_FLAGS ((uint32_t)(SPATIAL_BY_SURFACE | SPATIAL_SORT_BY_ID | SPATIAL_PAIRS_ONCE))

SPATIALI_INLINE spatial_status spatiali_make_single_probe(const spatial_grid *grid, const spatial_query *query,
                                                          spatiali_query *probe) {
    const spatial_status status = spatiali_check_grid(grid);
    if (status < 0) return status;
    if (!query || (query->flags & ~SPATIALI_SINGLE_FLAGS)) return SPATIAL_ERROR_ARGUMENT;
    if ((query->flags & SPATIAL_PAIRS_ONCE) && query->exclude == SPATIAL_NONE) return SPATIAL_ERROR_ARGUMENT;
    return spatiali_make_probe(grid, query, probe);
}

/* No hit is farther than this from the probe along any axis. */
SPATIALI_INLINE float spatiali_reach(const spatiali_query *probe, float largest_body_radius) {
    if (!(probe->tests & SPATIALI_SURFACE)) {
        return spatiali_product(spatiali_sqrtf(probe->limit), 1 + SPATIALI_RELATIVE_SLACK) + SPATIALI_ABSOLUTE_SLACK;
    }
    const float bodies = probe->body_radius + largest_body_radius;
    const float slack =
        spatiali_product(fabsf(probe->limit) + bodies, SPATIALI_RELATIVE_SLACK) + SPATIALI_ABSOLUTE_SLACK;
    return spatiali_maxf(probe->limit + bodies, 0) + slack;
}

/* Most of a wrapping world is out of reach of its seams, and may use the open kernels. */
SPATIALI_INLINE void spatiali_unwrap_if_clear(spatiali_query *probe, const spatial_grid *grid) {
    if (!(probe->tests & SPATIALI_WRAP) || grid->totals.count == 0) return;
    const float reach =
        spatiali_reach(probe, probe->tests & SPATIALI_SURFACE ? spatiali_node_bounds(grid->tree.nodes).body_radius : 0);
    bool clear = true;
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float period = probe->period[axis], margin = reach + spatiali_product(period, SPATIALI_RELATIVE_SLACK);
        clear &= (period <= 0) | ((probe->lower[axis] > margin) & (probe->upper[axis] + margin < period));
    }
    if (clear) probe->tests &= ~(uint32_t)SPATIALI_WRAP;
}

SPATIALI_INLINE spatial_match spatiali_match_at(const spatiali_query *probe, uint32_t tests, spatial_id id,
                                                const float position[3], float body_radius) {
    const SPATIALI_SCALAR(askers) asker = SPATIALI_SCALAR(splat_probe)(probe);
    const SPATIALI_SCALAR(v3) d = SPATIALI_SCALAR(offset)(&asker, SPATIALI_SCALAR(splat3)(position), tests);
    spatial_match match = {id, 0, 0};
    if (tests & SPATIALI_SEGMENT) {
        match.surface_distance = SPATIALI_SCALAR(sweep)(&asker, d, body_radius, &match.distance);
    } else {
        match.distance = spatiali_sqrtf(SPATIALI_SCALAR(dot)(d, d));
        match.surface_distance = (match.distance - probe->body_radius) - body_radius;
    }
    return match;
}

static spatial_match spatiali_match_of(const spatial_grid *grid, const spatiali_query *probe, spatial_id id) {
    const spatial_entity entity = spatiali_entity_in(grid, spatiali_place_of(&grid->ids, id));
    return spatiali_match_at(probe, probe->tests, id, entity.position, entity.body_radius);
}

/* Where a hit's key is its d2 and it has no body, there is no need to look it up. */
SPATIALI_INLINE spatial_match spatiali_match_from_key(const spatial_grid *grid, const spatiali_query *probe,
                                                      spatial_id id, float key) {
    if (grid->totals.has_bodies || (probe->tests & (SPATIALI_SURFACE | SPATIALI_SEGMENT))) {
        return spatiali_match_of(grid, probe, id);
    }
    const float distance = spatiali_sqrtf(key);
    const spatial_match match = {id, distance, distance - probe->body_radius};
    return match;
}

SPATIAL_API void spatial_query_init(spatial_query *query) {
    if (!query) return;
    memset(query, 0, sizeof *query);
    query->radius = spatiali_float_of(SPATIALI_INFINITY_BITS);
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

/* ---- Cells: the blocks of a tile that a probe can reach ---- */

#define SPATIALI_AT_ONCE 8 /* blocks that are written whether or not a run needs them, to spare a mispredicted loop */

/* Lists the blocks that hold the slots [begin, end), and returns the new end of the list. The runs of a tile
 * come in order, and `*next` is its first block that none has listed. */
SPATIALI_INLINE uint32_t *spatiali_add_run(uint32_t *list, const spatiali_tile *tile, uint32_t tile_place,
                                           uint32_t begin, uint32_t end, uint32_t *next) {
    const uint32_t first = spatiali_maxu(begin / SPATIALI_BLOCK, *next);
    *next = spatiali_divide_up(end, SPATIALI_BLOCK);
    uint32_t *const list_end = list + (*next - first);
    SPATIALI_UNROLL
    for (size_t line = 0; line < 2 * sizeof(spatiali_block); line += SPATIALI_CACHE_LINE) {
        SPATIALI_PREFETCH((const char *)tile + first * sizeof(spatiali_block) + line);
    }
    uint32_t place = tile_place + first * SPATIALI_BLOCK;
    do {
        for (uint32_t i = 0; i < SPATIALI_AT_ONCE; i++) list[i] = place + i * SPATIALI_BLOCK;
        place += SPATIALI_AT_ONCE * SPATIALI_BLOCK;
        list += SPATIALI_AT_ONCE;
    } while (list < list_end);
    return list_end;
}

/* Lists the blocks of all cells within `reach` of a box, and returns the new end of the list. */
SPATIALI_INLINE uint32_t *spatiali_add_span(uint32_t *end, const spatiali_tile *tile, const float lower[4],
                                            const float upper[4], float reach) {
    const spatiali_layout *const layout = &tile->layout;
    uint32_t first[4], count[4];
    if (layout->is_graded) {
        SPATIALI_UNROLL
        for (uint32_t axis = 0; axis < 3; axis++) {
            first[axis] = spatiali_grade(layout, axis, lower[axis] - reach);
            count[axis] = spatiali_grade(layout, axis, upper[axis] + reach) + 1 - first[axis];
        }
    } else {
        for (uint32_t axis = 0; axis < 4; axis++) { /* four, so that compilers make one vector of it */
            first[axis] = spatiali_measure(&layout->ruler, axis, lower[axis] - reach);
            count[axis] = spatiali_measure(&layout->ruler, axis, upper[axis] + reach) + 1 - first[axis];
        }
    }

    /* One flat loop over the rows, so that there is one exit to mispredict. */
    const uint32_t *const step = layout->ruler.step;
    const uint32_t run_cells = count[layout->axis[0]], sheet_rows = count[layout->axis[1]];
    const uint32_t row_step = step[layout->axis[1]], sheet_skip = step[layout->axis[2]] - sheet_rows * row_step;
    const uint32_t tile_place = spatiali_place(tile, 0);
    uint32_t cell = first[0] * step[0] + first[1] * step[1] + first[2] * step[2], next = 0;
    for (uint32_t rows = sheet_rows * count[layout->axis[2]], left = sheet_rows; rows > 0; rows--) {
        end = spatiali_add_run(end, tile, tile_place, tile->start[cell], tile->start[cell + run_cells], &next);
        const uint32_t turns = 0 - (uint32_t)(--left == 0);
        cell += row_step + (sheet_skip & turns);
        left += sheet_rows & turns;
    }
    return end;
}

/* Where a probe reaches across a seam: on each axis, the hull of those of its images that meet the tile. */
static uint32_t *spatiali_add_images(uint32_t *end, const spatiali_tile *tile, const spatiali_query *probe,
                                     float reach) {
    const spatiali_extent *const extent = &tile->bounds.extent;
    float hull_lower[4] = {0, 0, 0, 0}, hull_upper[4] = {0, 0, 0, 0};
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float period = probe->period[axis], margin = reach + spatiali_product(period, SPATIALI_RELATIVE_SLACK);
        const float lower = probe->lower[axis] - margin, upper = probe->upper[axis] + margin;
        const bool below = upper - period >= extent->lower[axis], above = lower + period <= extent->upper[axis];
        const bool here = lower <= extent->upper[axis] && upper >= extent->lower[axis];
        hull_lower[axis] = below ? lower - period : here || !above ? lower : lower + period;
        hull_upper[axis] = above ? upper + period : here || !below ? upper : upper - period;
    }
    return spatiali_add_span(end, tile, hull_lower, hull_upper, 0);
}

/* A cone narrower than a half-space fills only part of the box around its reach. */
static uint32_t *spatiali_add_view(uint32_t *end, const spatiali_tile *tile, const spatiali_query *probe, float reach) {
    const spatiali_cone cone = spatiali_cone_of(probe);
    float sides[2][4] = {{0, 0, 0, 0}, {0, 0, 0, 0}};
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float across =
            spatiali_sqrtf(fabsf(1 - cone.axis[axis] * cone.axis[axis])) * cone.sine + SPATIALI_CONE_SLACK;
        for (uint32_t side = 0; side < 2; side++) {
            const float sign = side ? 1.0f : -1.0f, along = sign * cone.axis[axis];
            const float share =
                along >= cone.cosine ? 1 : spatiali_clamp(along * cone.cosine + across, SPATIALI_CONE_SLACK, 1);
            sides[side][axis] = probe->lower[axis] + sign * (share * reach + SPATIALI_BLURRED);
        }
    }
    return spatiali_add_span(end, tile, sides[0], sides[1], 0);
}

SPATIALI_INLINE uint32_t *spatiali_add_within(uint32_t *end, const spatiali_tile *tile, const spatiali_query *probe,
                                              float reach) {
    if (probe->tests & SPATIALI_WRAP) return spatiali_add_images(end, tile, probe, reach);
    if ((probe->tests & SPATIALI_CONE) && probe->edge > 0) return spatiali_add_view(end, tile, probe, reach);
    return spatiali_add_span(end, tile, probe->lower, probe->upper, reach);
}

/* The blocks of the oversized, and those in reach of the other bodies, in order. */
SPATIALI_APART uint32_t *spatiali_add_oversized(uint32_t *end, const spatiali_tile *tile, const spatiali_query *probe) {
    const spatiali_extent *const extent = &tile->bounds.extent;
    const float reach = spatiali_reach(probe, tile->oversized.other_body_radius);
    bool in_reach = true;
    for (uint32_t axis = 0; axis < 3 && !(probe->tests & SPATIALI_WRAP); axis++) {
        in_reach &=
            probe->lower[axis] - reach <= extent->upper[axis] && probe->upper[axis] + reach >= extent->lower[axis];
    }
    spatiali_oversized all = tile->oversized;
    for (const uint32_t *listed = in_reach ? spatiali_add_within(end, tile, probe, reach) : end; listed > end;) {
        const uint32_t block = *--listed % SPATIALI_TILE_SLOTS / SPATIALI_BLOCK;
        all.blocks[block / 32] |= 1u << block % 32;
    }
    for (uint32_t word = 0; word < SPATIALI_TILE_BLOCKS / 32; word++) {
        for (uint32_t rest = all.blocks[word]; rest; rest &= rest - 1) {
            *end++ = spatiali_place(tile, (word * 32 + spatiali_lowest_bit(rest)) * SPATIALI_BLOCK);
        }
    }
    return end;
}

SPATIALI_INLINE uint32_t *spatiali_add_near(uint32_t *end, const spatiali_tile *tile, const spatiali_query *probe) {
    const uint32_t most_oversized = SPATIALI_TILE_BLOCKS / 4; /* with more, a longer reach is usually cheaper */
    if ((probe->tests & SPATIALI_SURFACE) && tile->oversized.block_count - 1 < most_oversized) {
        return spatiali_add_oversized(end, tile, probe);
    }
    return spatiali_add_within(end, tile, probe, spatiali_reach(probe, tile->bounds.body_radius));
}

/* From outside, a ball reaches only a cap of the tile: the gaps on two axes use up reach on the third. */
static uint32_t *spatiali_add_cap(uint32_t *end, const spatiali_tile *tile, const spatiali_query *probe) {
    const spatiali_extent *const extent = &tile->bounds.extent;
    const float reach = spatiali_reach(probe, tile->bounds.body_radius);
    float gap2[3], lower[4] = {0, 0, 0, 0}, upper[4] = {0, 0, 0, 0};
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float gap =
            spatiali_clamp(probe->lower[axis], extent->lower[axis], extent->upper[axis]) - probe->lower[axis];
        gap2[axis] = gap * gap;
    }
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float rest = spatiali_sqrtf(fabsf(reach * reach - gap2[(axis + 1) % 3] - gap2[(axis + 2) % 3]));
        lower[axis] = probe->lower[axis] - rest;
        upper[axis] = probe->lower[axis] + rest;
    }
    return spatiali_add_span(end, tile, lower, upper, 0);
}

/* ---- Tracks: the blocks of a tile that lie along a segment. They set no order, so fusing does no harm here. ---- */

/* A range of distances along a segment. */
typedef struct spatiali_stretch {
    double begin, end;
} spatiali_stretch;

/* A segment along one axis of a tile, measured in cells. */
typedef struct spatiali_track {
    double from, pace, margin, last;
} spatiali_track;

/* The cells within the margin of a stretch: [*first, *last]. */
static void spatiali_cells_on_track(const spatiali_track *track, spatiali_stretch stretch, uint32_t *first,
                                    uint32_t *last) {
    const double a = track->from + track->pace * stretch.begin, b = track->from + track->pace * stretch.end;
    const double low = (a < b ? a : b) - track->margin, high = (a < b ? b : a) + track->margin;
    *first = (uint32_t)(low > 0 ? (low < track->last ? low : track->last) : 0);
    *last = (uint32_t)(high > 0 ? (high < track->last ? high : track->last) : 0);
}

/* Keeps the part of a stretch where from + pace * distance is in [low, high]. */
static void spatiali_narrow(spatiali_stretch *stretch, double from, double pace, double low, double high) {
    if (fabs(pace) < 1e-70) return;
    const double a = (low - from) / pace, b = (high - from) / pace;
    const double enter = a < b ? a : b, leave = a < b ? b : a;
    if (enter > stretch->begin) stretch->begin = enter;
    if (leave < stretch->end) stretch->end = leave;
}

/* The part of a stretch that is within the margin of a cell. The outer cells have no outer side. */
static spatiali_stretch spatiali_stretch_in_cell(const spatiali_track *track, spatiali_stretch stretch, uint32_t cell) {
    const double low = cell > 0 ? cell - track->margin : -1e70,
                 high = cell < track->last ? cell + 1 + track->margin : 1e70;
    spatiali_narrow(&stretch, track->from, track->pace, low, high);
    return stretch;
}

/* Graded cells have no scale to follow a line by, so they give all that meet the bounds of a stretch. */
static uint32_t *spatiali_add_stretch(uint32_t *end, const spatiali_tile *tile, const spatiali_query *segment,
                                      spatiali_stretch stretch, float margin) {
    if (stretch.begin > stretch.end) return end;
    float lower[4] = {0, 0, 0, 0}, upper[4] = {0, 0, 0, 0};
    for (uint32_t axis = 0; axis < 3; axis++) {
        const double from = (double)segment->lower[axis], heading = (double)segment->heading[axis];
        lower[axis] = (float)(from + (heading * (heading < 0 ? stretch.end : stretch.begin) - (double)margin));
        upper[axis] = (float)(from + (heading * (heading < 0 ? stretch.begin : stretch.end) + (double)margin));
    }
    return spatiali_add_span(end, tile, lower, upper, 0);
}

/* The blocks of the cells along a segment, from where it enters the tile's bounds. */
static uint32_t *spatiali_add_segment(uint32_t *end, const spatiali_tile *tile, const spatiali_query *segment) {
    const spatiali_extent *const extent = &tile->bounds.extent;
    const float radius = segment->body_radius + tile->bounds.body_radius;
    float farthest = 0;
    for (uint32_t axis = 0; axis < 3; axis++) {
        farthest = spatiali_maxf(farthest, spatiali_maxf(extent->upper[axis] - segment->lower[axis],
                                                         segment->lower[axis] - extent->lower[axis]));
    }
    const float margin = radius + (radius + farthest) * SPATIALI_RELATIVE_SLACK + SPATIALI_ABSOLUTE_SLACK;

    spatiali_track tracks[3];
    spatiali_stretch whole = {0, (double)segment->limit};
    for (uint32_t i = 0; i < 3; i++) {
        const uint32_t axis = tile->layout.axis[i];
        const spatiali_ruler *const ruler = &tile->layout.ruler;
        const double scale = (double)ruler->scale[axis], from = (double)segment->lower[axis],
                     heading = (double)segment->heading[axis];
        const spatiali_track track = {(from - (double)ruler->origin[axis]) * scale, heading * scale,
                                      (double)margin * scale + 1e-3, (double)ruler->last[axis]};
        tracks[i] = track;
        spatiali_narrow(&whole, 0, heading, ((double)extent->lower[axis] - from) - (double)margin,
                        ((double)extent->upper[axis] - from) + (double)margin);
    }

    if (tile->layout.is_graded) return spatiali_add_stretch(end, tile, segment, whole, margin);

    uint32_t sheet, last_sheet, row, last_row, first, last, next = 0;
    for (spatiali_cells_on_track(tracks + 2, whole, &sheet, &last_sheet); sheet <= last_sheet; sheet++) {
        const spatiali_stretch in_sheet = spatiali_stretch_in_cell(tracks + 2, whole, sheet);
        for (spatiali_cells_on_track(tracks + 1, in_sheet, &row, &last_row); row <= last_row; row++) {
            spatiali_cells_on_track(tracks, spatiali_stretch_in_cell(tracks + 1, in_sheet, row), &first, &last);
            const uint32_t cell = sheet * tile->layout.ruler.step[tile->layout.axis[2]] +
                                  row * tile->layout.ruler.step[tile->layout.axis[1]];
            end = spatiali_add_run(end, tile, spatiali_place(tile, 0), tile->start[cell + first],
                                   tile->start[cell + last + 1], &next);
        }
    }
    return end;
}

/* ---- The walk: every block that a probe can reach, in an order that no backend affects ---- */

#define SPATIALI_WALK_BLOCKS 64 /* blocks that a walk collects before it hands them over */

typedef struct spatiali_walk {
    uint32_t block_count;
    uint32_t node_count;
    const spatiali_node *node; /* the one whose tiles are being read */
    uint32_t tile_lanes;       /* those yet to be read */
    uint32_t nodes[SPATIALI_MAX_DEPTH * SPATIALI_BLOCK];
    uint32_t blocks[SPATIALI_WALK_BLOCKS + SPATIALI_TILE_BLOCKS + SPATIALI_AT_ONCE];
} spatiali_walk;

SPATIALI_INLINE void spatiali_begin_walk(spatiali_walk *walk, const spatial_grid *grid) {
    walk->node = NULL;
    walk->tile_lanes = 0;
    walk->nodes[0] = 0;
    walk->node_count = grid->tree.tile_count > 0;
}

static bool spatiali_collect(spatiali_walk *walk, const spatial_grid *grid, const spatiali_query *probe,
                             uint32_t enough) {
    uint32_t *end = walk->blocks;
    const spatiali_node *node = walk->node;
    uint32_t tile_lanes = walk->tile_lanes, node_count = walk->node_count;
    while (end <= walk->blocks + enough) {
        if (tile_lanes) {
            const spatiali_tile *const tile = grid->tree.tiles[node->child[spatiali_lowest_bit(tile_lanes)]];
            tile_lanes &= tile_lanes - 1;
            end = spatiali_add_near(end, tile, probe);
        } else if (node_count > 0) {
            float keys[SPATIALI_BLOCK];
            node = grid->tree.nodes + walk->nodes[--node_count];
            const uint32_t lanes = SPATIALI_RUN(grid->backend, test_boxes, &node->boxes, node->count, probe, keys);
            tile_lanes = lanes & node->tile_lanes;
            for (uint32_t rest = lanes & ~tile_lanes; rest; rest &= rest - 1) {
                walk->nodes[node_count++] = node->child[spatiali_lowest_bit(rest)];
            }
        } else {
            break;
        }
    }
    walk->node = node;
    walk->tile_lanes = tile_lanes;
    walk->node_count = node_count;
    walk->block_count = (uint32_t)(end - walk->blocks);
    return walk->block_count > 0;
}

/* Collects the next blocks, whole tiles at a time, until there are more than `enough`. False at the end. */
SPATIALI_INLINE bool spatiali_advance(spatiali_walk *walk, const spatial_grid *grid, const spatiali_query *probe,
                                      uint32_t enough) {
    return (walk->tile_lanes | walk->node_count) != 0 && spatiali_collect(walk, grid, probe, enough);
}

/* ---- Ordering within the caller's own buffers, since a query may not allocate ---- */

/* The best `capacity` hits so far, with the worst on top. It lies in an array of ids or of matches. */
typedef struct spatiali_heap {
    spatial_id *ids;
    spatial_match *matches; /* whose `distance` holds the key for now */
    uint32_t count;
    uint32_t capacity;
} spatiali_heap;

SPATIALI_INLINE spatial_match spatiali_heap_at(const spatiali_heap *heap, uint32_t index) {
    if (heap->matches) return heap->matches[index];
    const spatial_match hit = {heap->ids[index], 0, 0};
    return hit;
}

SPATIALI_INLINE void spatiali_heap_put(const spatiali_heap *heap, uint32_t index, spatial_match hit) {
    if (heap->matches) {
        heap->matches[index] = hit;
    } else {
        heap->ids[index] = hit.id;
    }
}

SPATIALI_INLINE bool spatiali_is_better(spatial_match a, spatial_match b) {
    return SPATIALI_SCALAR(precedes)(a.distance, a.id, b.distance, b.id);
}

/* Puts a hit at `index`, or as far below as it belongs. */
static void spatiali_sink(const spatiali_heap *heap, uint32_t index, spatial_match hit) {
    while (index < heap->count / 2) {
        uint32_t child = 2 * index + 1;
        if (child + 1 < heap->count) {
            child += spatiali_is_better(spatiali_heap_at(heap, child), spatiali_heap_at(heap, child + 1));
        }
        if (!spatiali_is_better(hit, spatiali_heap_at(heap, child))) break;
        spatiali_heap_put(heap, index, spatiali_heap_at(heap, child));
        index = child;
    }
    spatiali_heap_put(heap, index, hit);
}

static void spatiali_heapify(const spatiali_heap *heap) {
    for (uint32_t index = heap->count / 2; index-- > 0;) spatiali_sink(heap, index, spatiali_heap_at(heap, index));
}

/* The hits are put in heap order only once they fill it. Its capacity is not 0. */
SPATIALI_INLINE void spatiali_offer(spatiali_heap *heap, spatial_id id, float key) {
    const spatial_match hit = {id, key, 0};
    if (heap->count < heap->capacity) {
        spatiali_heap_put(heap, heap->count++, hit);
        if (heap->count == heap->capacity) spatiali_heapify(heap);
    } else if (spatiali_is_better(hit, spatiali_heap_at(heap, 0))) {
        spatiali_sink(heap, 0, hit);
    }
}

/* Best first. */
static void spatiali_sort_heap(spatiali_heap heap) {
    if (heap.count < heap.capacity) spatiali_heapify(&heap);
    while (heap.count > 1) {
        const spatial_match last = spatiali_heap_at(&heap, --heap.count);
        spatiali_heap_put(&heap, heap.count, spatiali_heap_at(&heap, 0));
        spatiali_sink(&heap, 0, last);
    }
}

/* Halves the range of values until few are left, which for distinct ids takes at most 32 levels. */
static void spatiali_sort_ids(spatial_backend backend, spatial_id *ids, uint32_t count, spatiali_pool *pool) {
    SPATIAL_ASSERT(ids || count == 0);
    while (count > SPATIALI_POOL_K / 2) {
        uint32_t lowest = SPATIAL_NONE, highest = 0, below = 0;
        for (uint32_t i = 0; i < count; i++) {
            lowest = spatiali_minu(lowest, ids[i]);
            highest = spatiali_maxu(highest, ids[i]);
        }
        for (uint32_t i = 0; i < count; i++) {
            const spatial_id id = ids[i];
            ids[i] = ids[below];
            ids[below] = id;
            below += id <= lowest + (highest - lowest) / 2;
        }
        spatiali_sort_ids(backend, ids + below, count - below, pool);
        count = below;
    }
    if (count < 2) return;
    memset(pool->key, 0, SPATIALI_POOL_K / 2 * sizeof(float));
    memcpy(pool->id, ids, count * sizeof *ids);
    pool->count = count;
    SPATIALI_RUN(backend, keep_best, pool, count);
    memcpy(ids, pool->id, count * sizeof *ids);
}

/* ---- Collecting hits in a pool, through the caller's score if there is one ---- */

/* What a query asks for beyond its probe. */
typedef struct spatiali_options {
    spatial_score_fn *score;
    void *score_user;
    uint32_t asker;
    bool sort_by_id;
} spatiali_options;

SPATIALI_INLINE spatiali_options spatiali_options_of(const spatial_query *query) {
    const spatiali_options options = {query->score, query->score_user, 0, (query->flags & SPATIAL_SORT_BY_ID) != 0};
    return options;
}

/* Replaces the keys of the hits from `begin` on by the caller's scores, and drops the rejected ones. */
static void spatiali_score(const spatial_grid *grid, const spatiali_query *probe, const spatiali_options *options,
                           spatiali_pool *pool, uint32_t begin) {
    enum { chunk = 64 };
    const uint32_t end = pool->count;
    for (pool->count = begin; begin < end; begin += chunk) {
        spatial_match candidates[chunk];
        float scores[chunk] = {0};
        const uint32_t count = spatiali_minu(end - begin, chunk);
        for (uint32_t i = 0; i < count; i++) {
            candidates[i] = spatiali_match_from_key(grid, probe, pool->id[begin + i], pool->key[begin + i]);
        }
        options->score(options->score_user, options->asker, candidates, count, scores);
        for (uint32_t i = 0; i < count; i++) {
            pool->id[pool->count] = candidates[i].id;
            pool->key[pool->count] = scores[i];
            pool->count += !spatiali_is_nan(scores[i]) && spatiali_input_bits(scores[i]) != SPATIALI_INFINITY_BITS;
        }
    }
}

/* Adds the hits of up to `count` blocks, as many as the pool has room for, and returns how many that was. */
SPATIALI_INLINE uint32_t spatiali_fill_pool(const spatial_grid *grid, const spatiali_query *probe,
                                            const spatiali_options *options, const uint32_t *blocks, uint32_t count,
                                            spatiali_pool *pool) {
    const uint32_t begin = pool->count;
    count = spatiali_minu(count, (SPATIALI_POOL - begin) / SPATIALI_BLOCK);
    pool->count +=
        SPATIALI_RUN(grid->backend, scan, grid->tree.tiles, blocks, count, probe, pool->id + begin, pool->key + begin);
    if (options->score) spatiali_score(grid, probe, options, pool, begin);
    return count;
}

/* ---- Everything that passes a probe ---- */

static void spatiali_deliver(const spatiali_pool *pool, bool sort_by_id, float *keys, spatial_hits *hits) {
    const uint32_t fitting = spatiali_minu(pool->count, hits->capacity - hits->count);
    if (fitting > 0) {
        memcpy(hits->ids + hits->count, pool->id, fitting * sizeof *hits->ids);
        if (keys) memcpy(keys + hits->count, pool->key, fitting * sizeof *keys);
        hits->count += fitting;
    }
    if (sort_by_id && fitting < pool->count && hits->capacity > 0) {
        spatiali_heap lowest = {hits->ids, NULL, hits->count, hits->capacity};
        if (hits->total <= hits->capacity) spatiali_heapify(&lowest);
        for (uint32_t i = fitting; i < pool->count; i++) spatiali_offer(&lowest, pool->id[i], 0);
    }
    hits->total += pool->count;
}

/* `hits` is empty. The probe is used up. */
static spatial_status spatiali_within(const spatial_grid *grid, spatiali_query *probe, const spatiali_options *options,
                                      spatial_hits *hits) {
    const bool keys_are_d2 = !(probe->tests & SPATIALI_SURFACE) && !options->score && !options->sort_by_id;
    float *const keys = keys_are_d2 ? hits->distances : NULL;
    spatiali_unwrap_if_clear(probe, grid);
    spatiali_pool pool;
    spatiali_walk walk;
    for (spatiali_begin_walk(&walk, grid); spatiali_advance(&walk, grid, probe, SPATIALI_WALK_BLOCKS);) {
        if (!options->score && hits->capacity - hits->count >= walk.block_count * SPATIALI_BLOCK) {
            hits->count += SPATIALI_RUN(grid->backend, scan, grid->tree.tiles, walk.blocks, walk.block_count, probe,
                                        hits->ids + hits->count, keys ? keys + hits->count : NULL);
            hits->total = hits->count;
            continue;
        }
        for (uint32_t done = 0; done < walk.block_count;) {
            pool.count = 0;
            done += spatiali_fill_pool(grid, probe, options, walk.blocks + done, walk.block_count - done, &pool);
            spatiali_deliver(&pool, options->sort_by_id, keys, hits);
        }
    }
    if (options->sort_by_id) spatiali_sort_ids(grid->backend, hits->ids, hits->count, &pool);
    if (keys) {
        SPATIALI_RUN(grid->backend, take_roots, keys, hits->count);
    } else if (hits->distances) {
        for (uint32_t i = 0; i < hits->count; i++) {
            hits->distances[i] =
                probe->tests & SPATIALI_BOX ? 0 : spatiali_match_of(grid, probe, hits->ids[i]).distance;
        }
    }
    return hits->total > hits->count ? SPATIAL_TRUNCATED : SPATIAL_OK;
}

/* Empties the hits, and says whether they can be filled. */
SPATIALI_INLINE bool spatiali_accept_hits(spatial_hits *hits) {
    if (!hits) return false;
    hits->count = hits->total = 0;
    return hits->ids || hits->capacity == 0;
}

SPATIALI_INLINE spatial_status spatiali_neighbors(const spatial_grid *grid, const float position[3], float radius,
                                                  spatial_id exclude, spatial_hits *hits) {
    if (!spatiali_is_radius(radius, 0)) return SPATIAL_ERROR_RADIUS;
    const spatiali_options none = {NULL, NULL, 0, false};
    spatiali_query probe;
    spatiali_begin_probe(&probe, grid, SPATIAL_ALL_LAYERS, exclude);
    spatiali_stand(&probe, position);
    probe.limit = spatiali_d2_limit(radius);
    return spatiali_within(grid, &probe, &none, hits);
}

SPATIAL_API spatial_status spatial_neighbors(const spatial_grid *grid, float x, float y, float z, float radius,
                                             spatial_id exclude, spatial_hits *hits) {
    if (!spatiali_accept_hits(hits)) return SPATIAL_ERROR_ARGUMENT;
    const spatial_status status = spatiali_check_grid(grid);
    if (status < 0) return status;
    float position[3] = {x, y, z};
    if (!spatiali_accept_position(&grid->settings, position)) return SPATIAL_ERROR_POSITION;
    return spatiali_neighbors(grid, position, radius, exclude, hits);
}

SPATIAL_API spatial_status spatial_neighbors_of(const spatial_grid *grid, spatial_id id, float radius,
                                                spatial_hits *hits) {
    if (!spatiali_accept_hits(hits)) return SPATIAL_ERROR_ARGUMENT;
    uint32_t place = 0;
    const spatial_status status = spatiali_find(grid, id, &place);
    if (status < 0) return status;
    const spatial_entity asker = spatiali_entity_in(grid, place);
    return spatiali_neighbors(grid, asker.position, radius, id, hits);
}

SPATIAL_API spatial_status spatial_within(const spatial_grid *grid, const spatial_query *query, spatial_hits *hits) {
    if (!spatiali_accept_hits(hits)) return SPATIAL_ERROR_ARGUMENT;
    spatiali_query probe;
    const spatial_status status = spatiali_make_single_probe(grid, query, &probe);
    if (status < 0) return status;
    const spatiali_options options = spatiali_options_of(query);
    return spatiali_within(grid, &probe, &options, hits);
}

SPATIAL_API spatial_status spatial_any(const spatial_grid *grid, const spatial_query *query, spatial_id *id) {
    if (!id) return SPATIAL_ERROR_ARGUMENT;
    *id = SPATIAL_NONE;
    spatiali_query probe;
    const spatial_status status = spatiali_make_single_probe(grid, query, &probe);
    if (status < 0) return status;
    const spatiali_options options = spatiali_options_of(query);
    spatiali_pool pool;
    pool.count = 0;
    spatiali_walk walk;
    for (spatiali_begin_walk(&walk, grid); pool.count == 0 && spatiali_advance(&walk, grid, &probe, 0);) {
        for (uint32_t done = 0; pool.count == 0 && done < walk.block_count;) {
            done += spatiali_fill_pool(grid, &probe, &options, walk.blocks + done,
                                       spatiali_minu(walk.block_count - done, 4), &pool);
        }
    }
    if (pool.count > 0) *id = pool.id[0];
    return SPATIAL_OK;
}

/* ---- The best k that pass a probe ----
 *
 * A search first bets on the radius that the local spacing suggests: if k hits lie within it, they are the
 * best. Otherwise it visits tiles nearest first, and the worst of the best k so far is the probe's limit. */

typedef struct spatiali_search {
    const spatial_grid *grid;
    const spatiali_options *options;
    spatiali_query *probe;
    spatiali_heap heap;    /* its capacity is k, but it is used only when the pool cannot rank so many */
    uint32_t ranked_count; /* of the pool, when it was last settled */
    spatiali_pool pool;
} spatiali_search;

SPATIALI_INLINE void spatiali_clear_matches(spatial_match *matches, size_t count) {
    const float infinity = spatiali_float_of(SPATIALI_INFINITY_BITS);
    const spatial_match empty = {SPATIAL_NONE, infinity, infinity};
    for (size_t i = 0; i < count; i++) matches[i] = empty;
}

/* Keeps the best k, and returns how many there are. */
static uint32_t spatiali_settle(spatiali_search *search) {
    spatiali_pool *const pool = &search->pool;
    spatiali_heap *const heap = &search->heap;
    const uint32_t k = heap->capacity;
    if (k <= SPATIALI_POOL_K) {
        if (pool->count > search->ranked_count) SPATIALI_RUN(search->grid->backend, keep_best, pool, k);
        search->ranked_count = pool->count;
        if (pool->count == k && !search->options->score) search->probe->limit = pool->key[k - 1];
        return pool->count;
    }
    for (uint32_t i = 0; i < pool->count; i++) spatiali_offer(heap, pool->id[i], pool->key[i]);
    pool->count = 0;
    if (heap->count == k && !search->options->score) search->probe->limit = heap->matches[0].distance;
    return heap->count;
}

/* The radius, in spacings, that holds `hits` entities. */
SPATIALI_INLINE float spatiali_radius_holding(float hits, uint32_t dimensions) {
    static const float inverse_ball[4] = {0, 0.5f, 0.3183f, 0.2387f};
    return spatiali_rough_root(hits * inverse_ball[dimensions], dimensions);
}

/* By chance a radius holds fewer than expected; one that expects this many rarely holds fewer than k. */
SPATIALI_INLINE float spatiali_hits_for(uint32_t k) { return (float)k + 2.5f * spatiali_sqrtf((float)k) + 1; }

/* About how much of its surroundings a probe sees: a cap of a ball, or a sector of a disc. */
static float spatiali_share_seen(const spatiali_query *probe, uint32_t dimensions) {
    const float cap = spatiali_maxf(1 - spatiali_cone_of(probe).cosine, 2e-3f) / 2;
    return dimensions == 3 ? cap : spatiali_sqrtf(cap) * (0.64f + 0.3f * cap * cap);
}

/* A radius that should hold k hits. */
SPATIALI_INLINE float spatiali_guess_radius(const spatiali_query *probe, const spatiali_density *density, uint32_t k) {
    const float hits = probe->tests & SPATIALI_CONE
                           ? spatiali_hits_for(k) / spatiali_share_seen(probe, density->dimensions)
                           : spatiali_hits_for(k);
    return spatiali_minf(density->spacing * spatiali_radius_holding(hits, density->dimensions), SPATIALI_MAX_RADIUS);
}

SPATIALI_INLINE void spatiali_restart(spatiali_search *search) {
    search->pool.count = search->heap.count = search->ranked_count = 0;
}

/* Adds the hits of some blocks, and settles whenever more than `spare` are waiting beyond the best k. */
SPATIALI_INLINE void spatiali_take(spatiali_search *search, const uint32_t *blocks, uint32_t count, uint32_t spare) {
    const uint32_t most = spatiali_minu(search->heap.capacity, SPATIALI_POOL_K) + spare;
    for (uint32_t done = 0; done < count;) {
        done += spatiali_fill_pool(search->grid, search->probe, search->options, blocks + done, count - done,
                                   &search->pool);
        if (search->pool.count > most) spatiali_settle(search);
    }
}

/* Searches all within the probe's limit in one walk, and returns the count. */
SPATIALI_INLINE uint32_t spatiali_search_at_once(spatiali_search *search) {
    spatiali_restart(search);
    spatiali_walk walk;
    for (spatiali_begin_walk(&walk, search->grid);
         spatiali_advance(&walk, search->grid, search->probe, SPATIALI_WALK_BLOCKS);) {
        spatiali_take(search, walk.blocks, walk.block_count, SPATIALI_POOL_K);
    }
    return spatiali_settle(search);
}

/* Lowers the limit to that of k hits from the blocks around the tile's nearest cell, if there are so many. */
static void spatiali_find_limit(spatiali_search *search, const spatiali_tile *tile) {
    const uint32_t k = search->heap.capacity, block_count = spatiali_end_slot(tile) / SPATIALI_BLOCK;
    const uint32_t cell = spatiali_cell_of(&tile->layout, search->probe->lower);
    const uint32_t middle = (uint32_t)(tile->start[cell] + tile->start[cell + 1]) / 2;
    uint32_t blocks[SPATIALI_TILE_BLOCKS];
    for (uint32_t count = k / 6 + 2, found = 0; found < k && count < block_count; count *= 4) {
        const uint32_t before = (count - 1) * SPATIALI_BLOCK / 2;
        const uint32_t first =
            spatiali_minu((middle - spatiali_minu(middle, before)) / SPATIALI_BLOCK, block_count - count);
        for (uint32_t i = 0; i < count; i++) blocks[i] = spatiali_place(tile, (first + i) * SPATIALI_BLOCK);
        spatiali_restart(search);
        spatiali_take(search, blocks, count, SPATIALI_POOL_K);
        found = spatiali_settle(search);
    }
}

static uint32_t spatiali_search_nearest_first(spatiali_search *search) {
    const spatial_grid *const grid = search->grid;
    const spatiali_query *const probe = search->probe;
    spatiali_descent descent;
    float key = 0;
    spatiali_begin_descent(&descent, &grid->tree, grid->backend, probe);
    const spatiali_tile *tile = spatiali_next_nearest(&descent, &grid->tree, grid->backend, probe, &key);
    if (tile && !(probe->tests & SPATIALI_SEGMENT)) spatiali_find_limit(search, tile);
    spatiali_restart(search);
    for (; tile; tile = spatiali_next_nearest(&descent, &grid->tree, grid->backend, probe, &key)) {
        uint32_t blocks[SPATIALI_TILE_BLOCKS + SPATIALI_AT_ONCE], *end;
        if (probe->tests & SPATIALI_SEGMENT) {
            end = spatiali_add_segment(blocks, tile, probe);
        } else {
            end = key > 0 && !(probe->tests & SPATIALI_WRAP) && probe->edge <= 0
                      ? spatiali_add_cap(blocks, tile, probe)
                      : spatiali_add_near(blocks, tile, probe);
        }
        spatiali_take(search, blocks, (uint32_t)(end - blocks), 0);
    }
    return spatiali_settle(search);
}

SPATIALI_INLINE float spatiali_trial_limit(float radius, uint32_t tests) {
    return tests & SPATIALI_SURFACE ? radius : radius * radius;
}

/* Bets on a radius, and once more on a wider one if that came close. Returns the count, or SPATIAL_NONE
 * when it is below k and there may be more beyond. */
SPATIALI_INLINE uint32_t spatiali_bet_alone(spatiali_search *search, const spatiali_density *density) {
    spatiali_query *const probe = search->probe;
    const uint32_t k = search->heap.capacity;
    const float limit = probe->limit;
    float radius = spatiali_guess_radius(probe, density, k);
    for (uint32_t bets = 0; bets < 2; bets++) {
        const float trial =
            spatiali_trial_limit(probe->tests & SPATIALI_SURFACE ? radius - probe->body_radius : radius, probe->tests);
        probe->limit = spatiali_minf(trial, limit);
        const uint32_t count = spatiali_search_at_once(search);
        if (count == k || trial >= limit) return count;
        if (8 * count + 2 < k) break;
        radius = spatiali_minf(radius * spatiali_root(spatiali_hits_for(k) / ((float)count + 1), density->dimensions),
                               SPATIALI_MAX_RADIUS);
    }
    probe->limit = limit;
    return SPATIAL_NONE;
}

/* That of a tile around the asker, or null. */
SPATIALI_INLINE const spatiali_density *spatiali_density_at(const spatial_grid *grid, const spatiali_query *probe) {
    if (grid->tree.density.spacing > 0) return &grid->tree.density;
    const spatiali_tile *const tile = spatiali_nearest_tile(&grid->tree, grid->backend, probe->lower, 0, NULL);
    return tile ? &tile->layout.density : NULL;
}

static uint32_t spatiali_search_best(spatiali_search *search) {
    if (search->options->score) return spatiali_search_at_once(search); /* any distance may score best */
    const spatiali_density *const density =
        search->probe->tests & SPATIALI_SEGMENT ? NULL : spatiali_density_at(search->grid, search->probe);
    const uint32_t count = density ? spatiali_bet_alone(search, density) : SPATIAL_NONE;
    return count != SPATIAL_NONE ? count : spatiali_search_nearest_first(search);
}

/* Fills all k > 0 slots, and returns how many are not empty. The probe's limit is used up. */
static uint32_t spatiali_nearest(const spatial_grid *grid, spatiali_query *probe, const spatiali_options *options,
                                 uint32_t k, spatial_match *matches) {
    spatiali_search search;
    const spatiali_heap heap = {NULL, matches, 0, k};
    search.grid = grid;
    search.options = options;
    search.probe = probe;
    search.heap = heap;
    const uint32_t count = spatiali_search_best(&search);
    if (k > SPATIALI_POOL_K) spatiali_sort_heap(search.heap);
    for (uint32_t i = 0; i < count; i++) {
        const spatial_id id = k > SPATIALI_POOL_K ? matches[i].id : search.pool.id[i];
        const float key = k > SPATIALI_POOL_K ? matches[i].distance : search.pool.key[i];
        matches[i] =
            options->score ? spatiali_match_of(grid, probe, id) : spatiali_match_from_key(grid, probe, id, key);
    }
    spatiali_clear_matches(matches + count, k - count);
    return count;
}

/* Answers a checked probe, or empties the slots after a refusal. */
SPATIALI_INLINE spatial_status spatiali_answer_nearest(const spatial_grid *grid, spatial_status status,
                                                       spatiali_query *probe, const spatiali_options *options,
                                                       uint32_t k, spatial_match *matches, uint32_t *count) {
    if (count) *count = 0;
    if (k == 0) return status;
    if (!matches) return SPATIAL_ERROR_ARGUMENT;
    if (status < 0) {
        spatiali_clear_matches(matches, k);
        return status;
    }
    const uint32_t found = spatiali_nearest(grid, probe, options, k, matches);
    if (count) *count = found;
    return SPATIAL_OK;
}

SPATIAL_API spatial_status spatial_nearest(const spatial_grid *grid, const spatial_query *query, uint32_t k,
                                           spatial_match *matches, uint32_t *count) {
    spatiali_query probe;
    spatiali_options options = {NULL, NULL, 0, false};
    const spatial_status status = spatiali_make_single_probe(grid, query, &probe);
    if (status == SPATIAL_OK) options = spatiali_options_of(query);
    return spatiali_answer_nearest(grid, status, &probe, &options, k, matches, count);
}

/* ---- Boxes and segments: other probes for the same two searches ---- */

#define SPATIALI_BEYOND (2 * SPATIAL_MAX_COORDINATE) /* past every entity, but short of the empty slots */

static spatial_status spatiali_check_open_grid(const spatial_grid *grid) {
    const spatial_status status = spatiali_check_grid(grid);
    return status == SPATIAL_OK && grid->settings.wraps ? (spatial_status)SPATIAL_ERROR_WRAPPING : status;
}

SPATIAL_API void spatial_box_init(spatial_box *box) {
    if (!box) return;
    memset(box, 0, sizeof *box);
    for (uint32_t axis = 0; axis < 3; axis++) {
        box->lower[axis] = spatiali_float_of(SPATIALI_INFINITY_BITS | SPATIALI_SIGN_BIT);
        box->upper[axis] = spatiali_float_of(SPATIALI_INFINITY_BITS);
    }
    box->layers = SPATIAL_ALL_LAYERS;
    box->exclude = SPATIAL_NONE;
}

SPATIAL_API spatial_status spatial_within_box(const spatial_grid *grid, const spatial_box *box, spatial_hits *hits) {
    if (!spatiali_accept_hits(hits) || !box) return SPATIAL_ERROR_ARGUMENT;
    const spatial_status status = spatiali_check_open_grid(grid);
    if (status < 0) return status;
    if ((box->flags & ~(uint32_t)SPATIAL_SORT_BY_ID) || !spatiali_is_zeroed(box->reserved, sizeof box->reserved)) {
        return SPATIAL_ERROR_ARGUMENT;
    }
    spatiali_query probe;
    spatiali_begin_probe(&probe, grid, box->layers, box->exclude);
    probe.tests |= SPATIALI_BOX;
    for (uint32_t axis = 0; axis < 3; axis++) {
        const float lower = box->lower[axis], upper = box->upper[axis];
        if (spatiali_is_nan(lower) || spatiali_is_nan(upper) || lower > upper) return SPATIAL_ERROR_POSITION;
        probe.lower[axis] = spatiali_cap(lower, SPATIALI_BEYOND);
        probe.upper[axis] = spatiali_cap(upper, SPATIALI_BEYOND);
    }
    const spatiali_options options = {NULL, NULL, 0, box->flags != 0};
    return spatiali_within(grid, &probe, &options, hits);
}

SPATIAL_API spatial_status spatial_all_ids(const spatial_grid *grid, spatial_hits *hits) {
    if (!spatiali_accept_hits(hits)) return SPATIAL_ERROR_ARGUMENT;
    const spatial_status status = spatiali_check_grid(grid);
    if (status < 0) return status;
    spatiali_query probe;
    spatiali_begin_probe(&probe, grid, SPATIAL_ALL_LAYERS, SPATIAL_NONE);
    probe.tests = SPATIALI_BOX; /* and so neither layers nor wrapping */
    for (uint32_t axis = 0; axis < 3; axis++) {
        probe.lower[axis] = -SPATIALI_BEYOND;
        probe.upper[axis] = SPATIALI_BEYOND;
    }
    const spatiali_options none = {NULL, NULL, 0, false};
    return spatiali_within(grid, &probe, &none, hits);
}

SPATIAL_API void spatial_segment_init(spatial_segment *segment) {
    if (!segment) return;
    memset(segment, 0, sizeof *segment);
    segment->layers = SPATIAL_ALL_LAYERS;
    segment->exclude = SPATIAL_NONE;
}

static spatial_status spatiali_make_segment_probe(const spatial_grid *grid, const spatial_segment *segment,
                                                  spatiali_query *probe) {
    const spatial_status status = spatiali_check_open_grid(grid);
    if (status < 0) return status;
    if (!segment || !spatiali_is_zeroed(segment->reserved, sizeof segment->reserved)) return SPATIAL_ERROR_ARGUMENT;
    if (!spatiali_is_position(segment->from) || !spatiali_is_position(segment->to)) return SPATIAL_ERROR_POSITION;
    if (!spatiali_is_body_radius(segment->body_radius)) return SPATIAL_ERROR_RADIUS;

    double way[3]; /* the square of a float is exact in a double, so fusing changes nothing here */
    for (uint32_t axis = 0; axis < 3; axis++) way[axis] = (double)(segment->to[axis] - segment->from[axis]);
    const double length = sqrt((way[0] * way[0] + way[1] * way[1]) + way[2] * way[2]);
    spatiali_begin_probe(probe, grid, segment->layers, segment->exclude);
    spatiali_stand(probe, segment->from);
    for (uint32_t axis = 0; length > 0 && axis < 3; axis++) probe->heading[axis] = (float)(way[axis] / length);
    probe->tests |= SPATIALI_SEGMENT;
    probe->limit = probe->edge = (float)length;
    probe->body_radius = segment->body_radius;
    return SPATIAL_OK;
}

SPATIAL_API spatial_status spatial_along_segment(const spatial_grid *grid, const spatial_segment *segment, uint32_t k,
                                                 spatial_match *matches, uint32_t *count) {
    const spatiali_options none = {NULL, NULL, 0, false};
    spatiali_query probe;
    const spatial_status status = spatiali_make_segment_probe(grid, segment, &probe);
    return spatiali_answer_nearest(grid, status, &probe, &none, k, matches, count);
}

/* ---- Chunks: the memory of lists, which jobs on many threads draw from without a lock ----
 *
 * Chunks come in powers of two, and each size has a chain that stays fixed while jobs run: taking a chunk
 * only moves a cursor. A job that finds the chain used up allocates, and the next plan chains those too. */

#define SPATIALI_SMALLEST_CHUNK \
    4096 /* ids: more wastes memory at the end of each job, fewer at the end of each chunk */
#define SPATIALI_CHUNK_SIZES 20

typedef struct spatiali_chunk {
    struct spatiali_chunk *next;
    uint64_t size; /* the ids that follow are SPATIALI_SMALLEST_CHUNK << size */
} spatiali_chunk;

typedef struct spatiali_chunks {
    spatiali_chunk *first[SPATIALI_CHUNK_SIZES];
    void *unused[SPATIALI_CHUNK_SIZES]; /* atomic: the next chunk to take */
} spatiali_chunks;

/* Relaxed order is enough: a chain is older than the jobs, and the scheduler publishes their results. */
static spatiali_chunk *spatiali_atomic_pop(void **cursor) {
    for (;;) {
        spatiali_chunk *const chunk = (spatiali_chunk *)spatiali_atomic_load_pointer(cursor);
        if (!chunk || spatiali_atomic_replace_pointer(cursor, chunk, chunk->next)) return chunk;
    }
}

static uint64_t spatiali_chunk_bytes(uint64_t size) {
    return sizeof(spatiali_chunk) + ((uint64_t)SPATIALI_SMALLEST_CHUNK << size) * sizeof(spatial_id);
}

/* Allocates a chunk onto a job's own chain. */
static spatiali_chunk *spatiali_new_chunk(const spatial_allocator *allocator, uint32_t size, spatiali_chunk **fresh) {
    spatiali_chunk *const chunk = (spatiali_chunk *)spatiali_allocate(allocator, spatiali_chunk_bytes(size));
    if (!chunk) return NULL;
    chunk->next = *fresh;
    chunk->size = size;
    *fresh = chunk;
    return chunk;
}

static void spatiali_adopt_chunks(spatiali_chunks *chunks, spatiali_chunk *fresh) {
    while (fresh) {
        spatiali_chunk *const chunk = fresh;
        fresh = chunk->next;
        chunk->next = chunks->first[chunk->size];
        chunks->first[chunk->size] = chunk;
    }
}

static void spatiali_release_chunks(const spatiali_chunks *chunks, const spatial_allocator *allocator) {
    for (uint32_t size = 0; size < SPATIALI_CHUNK_SIZES; size++) {
        for (spatiali_chunk *chunk = chunks->first[size], *next; chunk; chunk = next) {
            next = chunk->next;
            spatiali_release(allocator, chunk, (size_t)spatiali_chunk_bytes(size));
        }
    }
}

/* ---- Batches: what a plan leaves for its jobs ----
 *
 * The plan divides the askers in space into jobs. A job divides its own into packets of SPATIALI_BLOCK, and
 * each packet walks the grid once, for all of its askers. */

#define SPATIALI_JOB_ASKERS 1024 /* at most: more shortens the plan, which is serial, and costs a job stack */

typedef struct spatiali_job {
    spatiali_chunk *fresh;     /* the chunks that it allocated */
    const spatiali_tile *tile; /* where its askers are listed, or null when the plan wrote their records */
    uint32_t skipped;          /* entities of the tile that earlier jobs have */
    uint32_t begin;            /* in the batch's records */
    uint32_t count;
    bool has_run;
} spatiali_job;

typedef struct spatiali_plan {
    const spatial_grid *grid;
    spatial_query query;
    spatial_askers askers;
    spatiali_query probe; /* of the query, with the tests that any row needs */
    float cone_edge;
    spatial_match *matches;
    uint32_t k;
    uint32_t job_count;
    uint32_t list_count; /* 0 in a plan for the nearest */
    bool skips;
} spatiali_plan;

struct spatial_batch {
    uint32_t layout; /* first in every release */
    int32_t failure; /* atomic: a status */
    uint64_t max_list_ids;
    spatiali_plan plan;
    spatiali_memory memory;
    spatiali_buffer records, jobs;
    spatiali_buffer lists; /* for each row null, or a pointer to its count, which its ids follow */
    spatiali_chunks chunks;
    spatiali_atomic_u64 listed_ids; /* atomic, and far from what jobs only read */
};

/* Askers that lie close together, and the candidates that they share. */
typedef struct spatiali_packet {
    spatiali_gathered gathered;
    spatiali_query probes[SPATIALI_BLOCK];
    uint32_t rows[SPATIALI_BLOCK];
    uint32_t count;
    uint32_t tests; /* those that the gathered candidates need */
} spatiali_packet;

/* ---- Groups: ordering a job's askers, and gathering the candidates of sixteen at a time ---- */

/* Sorts by one axis, to within a bin. False, with nothing moved, when one bin would hold too many. */
static bool spatiali_sort_along(spatial_backend backend, spatiali_record *records, uint32_t count, uint32_t axis,
                                float lower, float length, spatiali_record *spare) {
    enum { most_bins = 64 };
    const uint32_t bin_count = spatiali_minu(count / 4, most_bins);
    spatiali_ruler ruler;
    memset(&ruler, 0, sizeof ruler);
    ruler.origin[axis] = lower;
    ruler.scale[axis] = (float)bin_count / length;
    ruler.last[axis] = (float)(bin_count - 1);
    ruler.step[axis] = 1;
    uint32_t bin_of[SPATIALI_JOB_ASKERS], next[most_bins] = {0};
    SPATIALI_RUN(backend, number_cells, records, count, &ruler, bin_of);
    for (uint32_t i = 0; i < count; i++) next[bin_of[i]]++;
    uint32_t fullest = 0;
    for (uint32_t bin = 0, before = 0; bin < bin_count; bin++) {
        const uint32_t population = next[bin];
        next[bin] = before;
        before += population;
        fullest = spatiali_maxu(fullest, population);
    }
    if (fullest > count / 4 + SPATIALI_BLOCK) return false;
    memcpy(spare, records, count * sizeof *records);
    for (uint32_t i = 0; i < count; i++) memcpy(records + next[bin_of[i]]++, spare + i, sizeof *records);
    return true;
}

/* Makes each SPATIALI_BLOCK records in a row about a cube: slabs first, then bars, then cubes. */
static void spatiali_form_packets(spatial_backend backend, spatiali_record *records, uint32_t count,
                                  spatiali_record *spare) {
    if (count <= SPATIALI_BLOCK) return;
    spatiali_extent extent;
    SPATIALI_RUN(backend, bound, records, count, &extent);
    const spatiali_shape shape = spatiali_shape_of(&extent);
    if (shape.length[0] < SPATIALI_THINNEST) return;
    const uint32_t packets = spatiali_divide_up(count, SPATIALI_BLOCK), axis = shape.axis[0];
    uint32_t dimensions;
    uint32_t parts = spatiali_maxu((uint32_t)(spatiali_cubes_along(&shape, (float)packets, &dimensions) + 0.5f), 2);
    if (!spatiali_sort_along(backend, records, count, axis, extent.lower[axis], shape.length[0], spare)) {
        parts = 2;
        spatiali_cut(backend, records, count, axis, packets / 2 * SPATIALI_BLOCK, packets / 2 * SPATIALI_BLOCK);
    }
    for (uint32_t part = 0, begin = 0; part < parts; part++) {
        const uint32_t end = spatiali_minu(packets * (part + 1) / parts * SPATIALI_BLOCK, count);
        spatiali_form_packets(backend, records + begin, end - begin, spare);
        begin = end;
    }
}

SPATIALI_INLINE void spatiali_prefetch_vector(const spatial_vectors *column, uint32_t row) {
    const size_t offset = (column->stride ? column->stride : sizeof(float)) * row;
    if (column->x) SPATIALI_PREFETCH((const char *)column->x + offset);
    if (column->y) SPATIALI_PREFETCH((const char *)column->y + offset);
    if (column->z) SPATIALI_PREFETCH((const char *)column->z + offset);
}

/* The ids of a job's share of a tile are its rows. The positions come from the askers all the same. */
static void spatiali_read_tile_askers(const spatiali_plan *plan, const spatiali_job *job, spatiali_record *records) {
    const spatial_vectors position = plan->askers.position;
    const uint32_t count = job->count;
    uint32_t slot = 0;
    for (uint32_t skipped = 0; skipped < job->skipped; slot++) {
        skipped += SPATIALI_AT(job->tile, id, slot) != SPATIAL_NONE;
    }
    for (uint32_t i = 0; i < count; slot++) {
        const spatial_id id = SPATIALI_AT(job->tile, id, slot);
        records[i].row = id;
        i += id != SPATIAL_NONE;
    }
    for (uint32_t i = 0; i < count; i++) spatiali_vector_at(&position, records[i].row, records[i].position);
    for (uint32_t i = 0; plan->grid->settings.wraps && i < count; i++) {
        spatiali_accept_position(&plan->grid->settings, records[i].position);
    }
}

/* Returns the job's records, in packets. */
static const spatiali_record *spatiali_begin_packets(const spatial_batch *batch, const spatiali_job *job,
                                                     spatiali_packet *packet) {
    const spatiali_plan *const plan = &batch->plan;
    spatiali_record *const records = (spatiali_record *)batch->records.data + job->begin;
    if (job->tile) spatiali_read_tile_askers(plan, job, records);
    /* The candidates' room is free as yet, and this use of it is all by memcpy. */
    spatiali_form_packets(plan->grid->backend, records, job->count, (spatiali_record *)&packet->gathered);
    for (uint32_t i = 0; i < SPATIALI_BLOCK; i++) packet->probes[i] = plan->probe;
    return records;
}

/* Fills the probes from the first of `count` records, and fetches the scattered headings of the next packet. */
static void spatiali_load_packet(const spatiali_plan *plan, const spatiali_record *records, uint32_t count,
                                 spatiali_packet *packet) {
    const spatial_askers *const askers = &plan->askers;
    const spatiali_query *const base = &plan->probe;
    const bool excludes_row = (plan->query.flags & SPATIAL_EXCLUDE_ROW) != 0;
    const bool aims = (base->tests & SPATIALI_CONE) && spatiali_has_vectors(&askers->heading);
    const bool has_columns =
        askers->radius.data || askers->body_radius.data || askers->layers.data || askers->exclude.data;
    packet->count = spatiali_minu(count, SPATIALI_BLOCK);
    for (uint32_t i = 0; i < packet->count; i++) {
        spatiali_query *const probe = packet->probes + i;
        const uint32_t row = packet->rows[i] = records[i].row;
        const uint32_t next_row = records[spatiali_minu(i + SPATIALI_BLOCK, count - 1)].row;
        spatiali_stand(probe, records[i].position);
        probe->limit = base->limit;
        probe->exclude = excludes_row ? row : base->exclude;
        if (aims) {
            float heading[3];
            spatiali_vector_at(&askers->heading, row, heading);
            spatiali_aim(probe, heading, plan->cone_edge);
            spatiali_prefetch_vector(&askers->heading, next_row);
        }
        if (has_columns) {
            if (askers->radius.data) {
                probe->limit = spatiali_limit_of(spatiali_float_at(&askers->radius, row, 0), base->tests);
            }
            probe->body_radius = spatiali_float_at(&askers->body_radius, row, base->body_radius);
            probe->layers = spatiali_uint_at(&askers->layers, row, base->layers);
            probe->exclude = spatiali_uint_at(&askers->exclude, row, probe->exclude);
        }
    }
}

/* Gathers all that any asker of the packet could find. False when that is too many to be worth sharing. */
static bool spatiali_gather_packet(const spatiali_plan *plan, spatiali_packet *packet) {
    const spatial_grid *const grid = plan->grid;
    spatiali_query all = packet->probes[0];
    for (uint32_t i = 1; i < packet->count; i++) {
        const spatiali_query *const probe = packet->probes + i;
        SPATIALI_UNROLL
        for (uint32_t axis = 0; axis < 3; axis++) {
            all.lower[axis] = spatiali_minf(all.lower[axis], probe->lower[axis]);
            all.upper[axis] = spatiali_maxf(all.upper[axis], probe->lower[axis]);
        }
        all.limit = spatiali_maxf(all.limit, probe->limit);
        all.body_radius = spatiali_maxf(all.body_radius, probe->body_radius);
        all.layers |= probe->layers;
    }
    spatiali_unwrap_if_clear(&all, grid);
    packet->tests = plan->askers.layers.data ? all.tests : all.tests & ~(uint32_t)SPATIALI_LAYERS;
    if (plan->matches && grid->totals.has_bodies) all.tests |= SPATIALI_BODIES;
    all.tests &= ~(uint32_t)SPATIALI_CONE; /* that is the first asker's */

    /* Askers that are far apart for their reach would walk all that lies between them, however little of it passes. */
    const spatiali_extent extent = {{all.lower[0], all.lower[1], all.lower[2]},
                                    {all.upper[0], all.upper[1], all.upper[2]}};
    const uint32_t most_blocks = 2 * SPATIALI_TILE_BLOCKS;
    uint32_t block_count = 0;
    spatiali_gathered *const gathered = &packet->gathered;
    gathered->count = 0;
    spatiali_walk walk;
    for (spatiali_begin_walk(&walk, grid); spatiali_advance(&walk, grid, &all, SPATIALI_WALK_BLOCKS);) {
        block_count += walk.block_count;
        if (block_count > most_blocks && spatiali_shape_of(&extent).length[0] > 3 * spatiali_reach(&all, 0)) {
            return false;
        }
        if (!SPATIALI_RUN(grid->backend, gather, grid->tree.tiles, walk.blocks, walk.block_count, &all, gathered)) {
            return false;
        }
    }
    const size_t end = gathered->count;
    for (size_t i = 0; i < SPATIALI_BLOCK; i++) {
        gathered->position[0][end + i] = SPATIALI_FAR;
        gathered->position[1][end + i] = gathered->position[2][end + i] = gathered->body_radius[end + i] = 0;
        gathered->id[end + i] = gathered->layers[end + i] = 0;
    }
    return true;
}

/* ---- A job of neighbour lists ---- */

typedef struct spatiali_writer {
    spatial_batch *batch;
    spatiali_job *job;
    spatial_id *next; /* the ids of the next list go here, after a word for their count */
    uint32_t room;
    uint32_t unreported_ids; /* not yet counted against the limit, since that is shared between threads */
    uint32_t allocated_count;
} spatiali_writer;

/* Counts ids against the limit. False when this job or another has failed. */
static bool spatiali_report(spatiali_writer *writer) {
    spatial_batch *const batch = writer->batch;
    if (spatiali_atomic_add(&batch->listed_ids, writer->unreported_ids) > batch->max_list_ids) {
        spatiali_atomic_store(&batch->failure, SPATIAL_ERROR_LIMIT);
    }
    writer->unreported_ids = 0;
    return spatiali_atomic_load(&batch->failure) == SPATIAL_OK;
}

SPATIALI_INLINE bool spatiali_keep_going(spatiali_writer *writer) {
    return writer->unreported_ids < SPATIALI_SMALLEST_CHUNK || spatiali_report(writer);
}

/* Moves on to a chunk with room for `count` ids, and for several such lists unless they are long. */
static bool spatiali_next_chunk(spatiali_writer *writer, uint32_t count) {
    spatial_batch *const batch = writer->batch;
    if (!spatiali_report(writer)) return false;
    const uint32_t wanted = (count < 4 * SPATIALI_SMALLEST_CHUNK ? 3 * count : count) + 2;
    uint32_t size = 0;
    while ((uint32_t)SPATIALI_SMALLEST_CHUNK << size < wanted) size++;
    spatiali_chunk *chunk = NULL;
    for (uint32_t larger = size; !chunk && larger < SPATIALI_CHUNK_SIZES; larger++) {
        chunk = spatiali_atomic_pop(batch->chunks.unused + larger);
    }
    if (!chunk) {
        /* Some to spare, so that a later frame whose lists pack a little worse does not allocate. */
        const bool wants_spare = size < 4 && writer->allocated_count++ % 8 == 0;
        const bool has_spare = !wants_spare || spatiali_new_chunk(&batch->memory.allocator, size, &writer->job->fresh);
        if (has_spare) chunk = spatiali_new_chunk(&batch->memory.allocator, size, &writer->job->fresh);
    }
    if (!chunk) {
        spatiali_atomic_store(&batch->failure, SPATIAL_ERROR_MEMORY);
        return false;
    }
    writer->next = (spatial_id *)(chunk + 1) + 1;
    writer->room = ((uint32_t)SPATIALI_SMALLEST_CHUNK << chunk->size) - 1;
    return true;
}

SPATIALI_INLINE void spatiali_keep_list(spatiali_writer *writer, uint32_t row, uint32_t count) {
    const uint32_t ahead = 256; /* ids: the hardware alone loses the trail at each page */
    SPATIALI_PREFETCH(writer->next + spatiali_minu(writer->room, ahead));
    SPATIALI_PREFETCH(writer->next + spatiali_minu(writer->room, ahead + SPATIALI_BLOCK));
    writer->next[-1] = count;
    ((const uint32_t **)writer->batch->lists.data)[row] = writer->next - 1;
    const uint32_t used = spatiali_minu(count + 1, writer->room);
    writer->next += used;
    writer->room -= used;
    writer->unreported_ids += count;
}

SPATIALI_INLINE spatial_hits spatiali_ask_into(const spatiali_writer *writer, const spatiali_query *probe,
                                               const spatiali_options *options, uint32_t room) {
    spatiali_query own = *probe;
    spatial_hits hits = {writer->next, room, NULL, 0, 0};
    spatiali_within(writer->batch->plan.grid, &own, options, &hits);
    return hits;
}

/* By a single query. One that does not fit has counted its hits, and is asked again with room for them. A score
 * callback must see each candidate once, so there the candidates are always counted first. */
static bool spatiali_list_alone(spatiali_writer *writer, const spatiali_query *probe, uint32_t row) {
    spatiali_options options = spatiali_options_of(&writer->batch->plan.query);
    options.asker = row;
    spatiali_options unscored = options;
    unscored.score = NULL;
    spatial_hits hits = spatiali_ask_into(writer, probe, &unscored, options.score ? 0 : writer->room);
    if (!options.score && hits.total > writer->batch->max_list_ids) {
        writer->unreported_ids += hits.total; /* too long even alone, so it must not get its room */
    } else if (hits.total > hits.count) {
        if (hits.total > writer->room && !spatiali_next_chunk(writer, hits.total)) return false;
        hits = spatiali_ask_into(writer, probe, &options, writer->room);
    }
    if (hits.count > 0) spatiali_keep_list(writer, row, hits.count);
    return spatiali_keep_going(writer);
}

static bool spatiali_list_packet(spatiali_writer *writer, spatiali_packet *packet) {
    const spatiali_plan *const plan = &writer->batch->plan;
    const spatial_backend backend = plan->grid->backend;
    for (uint32_t i = 0; i < packet->count; i++) {
        SPATIALI_PREFETCH((const uint32_t **)writer->batch->lists.data + packet->rows[i]);
    }
    if (plan->query.score || !spatiali_gather_packet(plan, packet)) {
        for (uint32_t i = 0; i < packet->count; i++) {
            if (!spatiali_list_alone(writer, packet->probes + i, packet->rows[i])) return false;
        }
        return true;
    }
    const uint32_t candidates = packet->gathered.count;
    for (uint32_t i = 0; i < packet->count && candidates > 0; i++) {
        if (writer->room < candidates + SPATIALI_BLOCK && !spatiali_next_chunk(writer, candidates + SPATIALI_BLOCK)) {
            return false;
        }
        const uint32_t count = SPATIALI_RUN(backend, sift, &packet->gathered, 0, candidates, packet->probes + i,
                                            packet->tests, writer->next, NULL);
        if (plan->query.flags & SPATIAL_SORT_BY_ID) {
            spatiali_pool pool;
            spatiali_sort_ids(backend, writer->next, count, &pool);
        }
        spatiali_keep_list(writer, packet->rows[i], count);
    }
    return spatiali_keep_going(writer);
}

static void spatiali_run_lists(spatial_batch *batch, spatiali_job *job) {
    if (job->has_run || spatiali_atomic_load(&batch->failure) < 0) return;
    job->has_run = true;

    spatiali_writer writer = {batch, job, NULL, 0, 0, 0};
    SPATIALI_ALIGNED spatiali_packet packet;
    const spatiali_record *const records = spatiali_begin_packets(batch, job, &packet);
    for (uint32_t done = 0; done < job->count; done += SPATIALI_BLOCK) {
        spatiali_load_packet(&batch->plan, records + done, job->count - done, &packet);
        if (!spatiali_list_packet(&writer, &packet)) return;
    }
    spatiali_report(&writer);
}

/* ---- A job of k nearest ----
 *
 * A packet bets on one radius, learnt from the packet before it. The askers that find fewer than k within it
 * try again with a wider one, or alone when they are few. Bets affect only the time taken. */

SPATIALI_INLINE spatial_match *spatiali_row_of(const spatiali_plan *plan, uint32_t row) {
    return plan->matches + (size_t)row * plan->k;
}

/* For an asker whose truncated keys leave no doubt. Returns how many it found. */
SPATIALI_INLINE uint32_t spatiali_read_ranking(const spatiali_plan *plan, const spatiali_packet *packet,
                                               const spatiali_ranking *ranking, uint32_t asker, uint32_t tests) {
    const spatiali_gathered *const gathered = &packet->gathered;
    const spatiali_query probe = packet->probes[asker];
    const bool has_bodies = plan->grid->totals.has_bodies;
    const uint32_t k = plan->k, slot_mask = ranking->slot_mask;
    spatial_match *const matches = spatiali_row_of(plan, packet->rows[asker]);
    uint32_t count = 0;
    for (; count < k && ranking->key[count][asker] < SPATIALI_NO_CANDIDATE; count++) {
        const uint32_t slot = ranking->key[count][asker] & slot_mask;
        const float position[3] = {gathered->position[0][slot], gathered->position[1][slot],
                                   gathered->position[2][slot]};
        matches[count] = spatiali_match_at(&probe, tests, gathered->id[slot], position,
                                           has_bodies ? gathered->body_radius[slot] : 0);
    }
    return count;
}

/* Ranks one asker's candidates by their whole keys and ids. None past `limit` can be among the best. */
static uint32_t spatiali_rank_exactly(const spatiali_plan *plan, const spatiali_packet *packet, uint32_t asker,
                                      float limit) {
    const spatial_grid *const grid = plan->grid;
    spatiali_query probe = packet->probes[asker];
    probe.limit = spatiali_minf(probe.limit, limit);
    spatiali_pool pool;
    pool.count = 0;
    for (uint32_t begin = 0; begin < packet->gathered.count; begin += SPATIALI_POOL - SPATIALI_POOL_K) {
        const uint32_t end = spatiali_minu(begin + SPATIALI_POOL - SPATIALI_POOL_K, packet->gathered.count);
        pool.count += SPATIALI_RUN(grid->backend, sift, &packet->gathered, begin, end, &probe, packet->tests,
                                   pool.id + pool.count, pool.key + pool.count);
        SPATIALI_RUN(grid->backend, keep_best, &pool, plan->k);
    }
    spatial_match *const matches = spatiali_row_of(plan, packet->rows[asker]);
    for (uint32_t i = 0; i < pool.count; i++) {
        matches[i] = spatiali_match_from_key(grid, &probe, pool.id[i], pool.key[i]);
    }
    return pool.count;
}

/* What must be added to every key of the packet to make it a positive, normal float. */
static float spatiali_lift_of(const spatiali_packet *packet) {
    float asker = 0, candidate = 0;
    if (packet->tests & SPATIALI_SURFACE) {
        for (uint32_t i = 0; i < packet->count; i++) asker = spatiali_maxf(asker, packet->probes[i].body_radius);
        for (uint32_t i = 0; i < packet->gathered.count; i++) {
            candidate = spatiali_maxf(candidate, packet->gathered.body_radius[i]);
        }
    }
    return (asker + candidate) * 1.01f + 2 * FLT_MIN;
}

/* Answers the askers that a bet on `trial` satisfies, and leaves the others in the packet. */
static bool spatiali_bet(const spatiali_plan *plan, spatiali_packet *packet, float trial) {
    const spatial_backend backend = plan->grid->backend;
    const uint32_t k = plan->k;
    const uint32_t count = packet->count;
    float limits[SPATIALI_BLOCK];
    for (uint32_t i = 0; i < count; i++) {
        limits[i] = packet->probes[i].limit;
        if (limits[i] > trial + fabsf(trial) / 2) packet->probes[i].limit = trial; /* else there is too little to win */
    }
    const bool gathered = spatiali_gather_packet(plan, packet);
    const bool in_lanes = gathered && k <= SPATIALI_PACKET_K && backend != SPATIAL_BACKEND_SCALAR;
    const float lift = in_lanes ? spatiali_lift_of(packet) : 0;
    SPATIALI_ALIGNED spatiali_ranking ranking;
    if (in_lanes) {
        SPATIALI_RUN(backend, rank_packet, &packet->gathered, packet->probes, packet->count, packet->tests, lift, k,
                     &ranking);
    }

    uint32_t left = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t found = 0;
        if (!in_lanes) {
            if (gathered) found = spatiali_rank_exactly(plan, packet, i, FLT_MAX);
        } else if (ranking.tied >> i & 1) {
            const float above_kth = spatiali_float_of((ranking.key[k - 1][i] | ranking.slot_mask) + 1);
            found = spatiali_rank_exactly(plan, packet, i, above_kth - lift * 0.99f);
        } else if (packet->tests & SPATIALI_WRAP) {
            found = spatiali_read_ranking(plan, packet, &ranking, i, SPATIALI_WRAP);
        } else {
            found = spatiali_read_ranking(plan, packet, &ranking, i, 0);
        }
        if (found == k || (gathered && packet->probes[i].limit >= limits[i])) {
            spatiali_clear_matches(spatiali_row_of(plan, packet->rows[i]) + found, k - found);
            continue;
        }
        packet->probes[left] = packet->probes[i];
        packet->probes[left].limit = limits[i];
        packet->rows[left++] = packet->rows[i];
    }
    packet->count = left;
    return gathered;
}

/* The radius of the next bet, and what it takes to update it. */
typedef struct spatiali_trial_radius {
    float radius;
    float margin; /* the share of a typical k-th distance to add, for the askers that are less lucky */
} spatiali_trial_radius;

static spatiali_trial_radius spatiali_first_trial_radius(const spatiali_plan *plan, const spatiali_query *probe) {
    const spatiali_tile *const tile =
        spatiali_nearest_tile(&plan->grid->tree, plan->grid->backend, probe->lower, FLT_MAX, NULL);
    const float hits = spatiali_hits_for(plan->k);
    spatiali_trial_radius trial_radius = {0, 0};
    if (!tile) return trial_radius;
    trial_radius.radius = spatiali_guess_radius(probe, &tile->layout.density, plan->k);
    trial_radius.margin = spatiali_root(hits / ((float)plan->k - 0.3f), tile->layout.density.dimensions) - 1;
    return trial_radius;
}

static void spatiali_learn(spatiali_trial_radius *trial_radius, const spatiali_plan *plan,
                           const spatiali_record *records, uint32_t count) {
    const bool by_surface = (plan->probe.tests & SPATIALI_SURFACE) != 0;
    float sum = 0;
    for (uint32_t i = 0; i < count; i++) {
        const spatial_match *const kth = spatiali_row_of(plan, records[i].row) + plan->k - 1;
        const float radius =
            (by_surface ? kth->surface_distance : kth->distance) + trial_radius->margin * kth->distance;
        sum += kth->id == SPATIAL_NONE ? trial_radius->radius + fabsf(trial_radius->radius) / 2 : radius;
    }
    trial_radius->radius = spatiali_minf(sum / (float)count, SPATIALI_MAX_RADIUS);
}

static void spatiali_run_nearest(const spatial_batch *batch, const spatiali_job *job) {
    const spatiali_plan *const plan = &batch->plan;
    const uint32_t count = job->count;
    const uint32_t fewest = 3; /* askers for which a shared walk beats their own */
    const bool shares = !plan->query.score && plan->k <= SPATIALI_POOL_K;
    const bool is_tiny = plan->grid->totals.count <= 2 * plan->k + 32; /* so that no bet could save much */
    spatiali_options options = spatiali_options_of(&plan->query);
    spatiali_trial_radius trial_radius = {0, 0};
    SPATIALI_ALIGNED spatiali_packet packet;
    const spatiali_record *const records = spatiali_begin_packets(batch, job, &packet);
    for (uint32_t done = 0; done < count; done += SPATIALI_BLOCK) {
        spatiali_load_packet(plan, records + done, count - done, &packet);
        const uint32_t size = packet.count;
        if (done == 0) trial_radius = spatiali_first_trial_radius(plan, packet.probes);
        for (uint32_t i = 0; shares && i < size; i++) {
            const char *const row = (const char *)spatiali_row_of(plan, packet.rows[i]);
            const size_t row_bytes = plan->k * sizeof(spatial_match);
            for (size_t at = 0; at < row_bytes; at += SPATIALI_CACHE_LINE) SPATIALI_PREFETCH(row + at);
            SPATIALI_PREFETCH(row + row_bytes - 1);
        }
        float radius = is_tiny ? SPATIALI_MAX_RADIUS : trial_radius.radius;
        for (uint32_t bets = 0; shares && bets < 3 && packet.count >= fewest; bets++) {
            if (!spatiali_bet(plan, &packet, spatiali_trial_limit(radius, plan->probe.tests))) break;
            radius = spatiali_minf(radius + fabsf(radius) / 2, SPATIALI_MAX_RADIUS);
        }
        for (uint32_t i = 0; i < packet.count; i++) {
            options.asker = packet.rows[i];
            spatiali_nearest(plan->grid, packet.probes + i, &options, plan->k, spatiali_row_of(plan, packet.rows[i]));
        }
        spatiali_learn(&trial_radius, plan, records + done, size);
    }
}

/* ---- Plans: checking the askers, and dividing them into jobs ---- */

static bool spatiali_are_batch_flags(const spatial_grid *grid, const spatial_query *query,
                                     const spatial_askers *askers) {
    if (query->flags & ~(SPATIALI_SINGLE_FLAGS | SPATIAL_EXCLUDE_ROW)) return false;
    if (query->flags & SPATIAL_EXCLUDE_ROW) {
        return !askers->exclude.data && grid->totals.count == askers->count && spatiali_ids_are_rows(&grid->totals);
    }
    return !(query->flags & SPATIAL_PAIRS_ONCE) || askers->exclude.data || query->exclude != SPATIAL_NONE;
}

/* The first row from `row` on with a bad value in one of the columns that are not vectors, or `end`. */
static uint32_t spatiali_first_bad_scalar(const spatiali_plan *plan, uint32_t row, uint32_t end) {
    const spatial_askers *const askers = &plan->askers;
    const uint32_t flags = plan->query.flags;
    if (!askers->radius.data && !askers->body_radius.data && !(flags & SPATIAL_PAIRS_ONCE)) return end;
    while (row < end && spatiali_is_radius(spatiali_float_at(&askers->radius, row, 1), flags) &&
           spatiali_is_body_radius(spatiali_float_at(&askers->body_radius, row, 0)) &&
           !((flags & SPATIAL_PAIRS_ONCE) && spatiali_uint_at(&askers->exclude, row, 0) == SPATIAL_NONE)) {
        row++;
    }
    return row;
}

/* The first invalid row from `row` on, or the count. It looks a stretch at a time, so that no column is read far
 * past another's bad row. */
static uint32_t spatiali_first_bad_row(const spatiali_plan *plan, uint32_t row) {
    const spatial_askers *const askers = &plan->askers;
    for (uint32_t stretch = 4, end = row; row == end && end < askers->count;
         stretch = spatiali_minu(2 * stretch, 512)) {
        end = spatiali_minu(row + stretch, askers->count);
        const uint32_t placed = spatiali_first_above(&askers->position, row, end, SPATIAL_MAX_COORDINATE);
        row = spatiali_first_bad_scalar(plan, row, spatiali_first_above(&askers->heading, row, placed, FLT_MAX));
    }
    return row;
}

/* Writes a record for each valid row, and empty slots for each other. Returns the number of records. */
static uint32_t spatiali_read_askers(const spatiali_plan *plan, uint32_t bad_row, spatiali_record *records) {
    uint32_t count = 0;
    for (uint32_t row = 0;; row = bad_row + 1, bad_row = spatiali_first_bad_row(plan, row)) {
        spatiali_read_positions(&plan->grid->settings, &plan->askers.position, row, bad_row, records + count);
        count += bad_row - row;
        if (bad_row == plan->askers.count) break;
        if (plan->matches) spatiali_clear_matches(spatiali_row_of(plan, bad_row), plan->k);
    }
    if (!spatiali_has_vectors(&plan->askers.position)) {
        for (uint32_t i = 0; i < count; i++) memcpy(records[i].position, plan->probe.lower, sizeof records->position);
    }
    return count;
}

/* A small batch gets smaller jobs, so that it still has several. */
static uint32_t spatiali_job_capacity(uint32_t asker_count) {
    return spatiali_minu(spatiali_maxu(asker_count / 8 / SPATIALI_BLOCK * SPATIALI_BLOCK, SPATIALI_JOB_ASKERS / 4),
                         SPATIALI_JOB_ASKERS);
}

static uint32_t spatiali_jobs_for(uint32_t asker_count, uint32_t capacity) {
    return spatiali_divide_up(asker_count, capacity / 5 * 4);
}

static uint32_t spatiali_most_jobs(uint32_t asker_count) {
    return spatiali_jobs_for(asker_count, SPATIALI_JOB_ASKERS / 4);
}

static void spatiali_make_jobs(spatial_batch *batch, uint32_t begin, uint32_t count, uint32_t job_count,
                               uint32_t capacity) {
    if (job_count == 1) {
        const spatiali_job job = {NULL, NULL, 0, begin, count, false};
        ((spatiali_job *)batch->jobs.data)[batch->plan.job_count++] = job;
        return;
    }
    const uint32_t cut = spatiali_bisect(batch->plan.grid->backend, (spatiali_record *)batch->records.data + begin,
                                         count, job_count, capacity);
    spatiali_make_jobs(batch, begin, cut, job_count / 2, capacity);
    spatiali_make_jobs(batch, begin + cut, count - cut, job_count - job_count / 2, capacity);
}

/* Whether the askers are the grid's entities and, by a sample, stand about where it has them. */
static bool spatiali_follows_grid(const spatiali_plan *plan) {
    const spatial_grid *const grid = plan->grid;
    if (!(plan->query.flags & SPATIAL_EXCLUDE_ROW) || !spatiali_has_vectors(&plan->askers.position)) return false;
    for (uint32_t i = 0; i < 16; i++) {
        const uint32_t row = spatiali_pick(spatiali_scramble(i), plan->askers.count);
        const uint32_t place = spatiali_place_of(&grid->ids, row);
        const spatial_entity entity = spatiali_entity_in(grid, place);
        const float spacing = spatiali_tile_at(grid, place)->layout.density.spacing;
        float position[3];
        spatiali_vector_at(&plan->askers.position, row, position);
        spatiali_accept_position(&grid->settings, position);
        for (uint32_t axis = 0; axis < 3; axis++) {
            if (fabsf(position[axis] - entity.position[axis]) > spacing) return false;
        }
    }
    return true;
}

/* Such askers are in spatial order already: each job takes a share of a tile, and reads its own records. */
static void spatiali_make_jobs_of_tiles(spatial_batch *batch, uint32_t capacity) {
    const spatiali_bvh *const tree = &batch->plan.grid->tree;
    for (uint32_t i = 0, begin = 0; i < tree->tile_count; begin += tree->tiles[i++]->count) {
        const spatiali_tile *const tile = tree->tiles[i];
        const uint32_t parts = spatiali_divide_up(tile->count, capacity);
        const uint32_t share = spatiali_divide_up(tile->count, parts * SPATIALI_BLOCK) * SPATIALI_BLOCK;
        for (uint32_t skipped = 0; skipped < tile->count; skipped += share) {
            const spatiali_job job = {NULL, tile, skipped, begin + skipped, spatiali_minu(share, tile->count - skipped),
                                      false};
            ((spatiali_job *)batch->jobs.data)[batch->plan.job_count++] = job;
        }
    }
}

/* Checks the arguments and takes all the memory; the batch has no plan. */
static spatial_status spatiali_begin_plan(spatial_batch *batch, const spatial_grid *grid, const spatial_query *query,
                                          const spatial_askers *askers) {
    spatial_status status = spatiali_check_grid(grid);
    if (status < 0) return status;
    if (!query || !askers || !spatiali_is_zeroed(askers->reserved, sizeof askers->reserved)) {
        return SPATIAL_ERROR_ARGUMENT;
    }
    if (askers->count > SPATIAL_MAX_COUNT) return SPATIAL_ERROR_LIMIT;
    if (!spatiali_are_batch_flags(grid, query, askers)) return SPATIAL_ERROR_ARGUMENT;
    spatiali_plan *const plan = &batch->plan;
    status = spatiali_make_probe(grid, query, &plan->probe);
    if (status < 0) return status;
    plan->grid = grid;
    plan->query = *query;
    plan->askers = *askers;
    if (askers->layers.data) plan->probe.tests |= SPATIALI_LAYERS;
    if (query->fov_degrees < SPATIALI_WIDEST_CONE && spatiali_has_vectors(&askers->heading)) {
        plan->probe.tests |= SPATIALI_CONE;
        plan->cone_edge = spatiali_cone_edge(query->fov_degrees);
    }
    const uint64_t most_jobs = spatiali_most_jobs(askers->count);
    const bool has_room =
        spatiali_reserve(&batch->memory, &batch->records, (uint64_t)askers->count * sizeof(spatiali_record), 0) &&
        spatiali_reserve(&batch->memory, &batch->jobs, most_jobs * sizeof(spatiali_job), 0);
    return has_room ? SPATIAL_OK : SPATIAL_ERROR_MEMORY;
}

static spatial_status spatiali_finish_plan(spatial_batch *batch) {
    spatiali_plan *const plan = &batch->plan;
    if (plan->askers.count == 0) return SPATIAL_OK;
    const uint32_t bad_row = spatiali_first_bad_row(plan, 0), capacity = spatiali_job_capacity(plan->askers.count);
    plan->skips = bad_row < plan->askers.count;
    const bool tiles_fit =
        plan->grid->tree.tile_count + plan->askers.count / capacity <= spatiali_most_jobs(plan->askers.count);
    if (!plan->skips && tiles_fit && spatiali_follows_grid(plan)) {
        spatiali_make_jobs_of_tiles(batch, capacity);
    } else {
        const uint32_t count = spatiali_read_askers(plan, bad_row, (spatiali_record *)batch->records.data);
        spatiali_make_jobs(batch, 0, count, spatiali_maxu(spatiali_jobs_for(count, capacity), 1), capacity);
    }
    return plan->skips ? SPATIAL_SKIPPED : SPATIAL_OK;
}

/* ---- The calls on a batch ---- */

SPATIALI_INLINE uint32_t spatiali_batch_layout(void) {
    return spatiali_scramble((uint32_t)sizeof(spatial_batch)) + SPATIALI_LAYOUT_REVISION;
}

SPATIALI_INLINE spatial_status spatiali_check_batch(const spatial_batch *batch) {
    if (!batch) return SPATIAL_ERROR_ARGUMENT;
    return batch->layout == spatiali_batch_layout() ? SPATIAL_OK : SPATIAL_ERROR_LAYOUT;
}

static void spatiali_drop_plan(spatial_batch *batch) {
    for (uint32_t i = 0; i < batch->plan.job_count; i++) {
        spatiali_adopt_chunks(&batch->chunks, ((spatiali_job *)batch->jobs.data)[i].fresh);
    }
    memcpy(batch->chunks.unused, batch->chunks.first, sizeof batch->chunks.unused);
    memset(&batch->plan, 0, sizeof batch->plan);
    batch->failure = SPATIAL_OK;
    batch->listed_ids = 0;
}

SPATIAL_API spatial_status spatial_plan_nearest(spatial_batch *batch, const spatial_grid *grid,
                                                const spatial_query *query, const spatial_askers *askers, uint32_t k,
                                                spatial_match *matches) {
    const uint64_t slot_count = askers ? (uint64_t)askers->count * k : 0;
    const bool fits =
        slot_count == 0 || (askers->count <= SPATIAL_MAX_COUNT && slot_count <= SIZE_MAX / 2 / sizeof *matches);
    spatial_status status = spatiali_check_batch(batch);
    if (status == SPATIAL_OK) {
        spatiali_drop_plan(batch);
        if (!fits) return SPATIAL_ERROR_LIMIT;
        if (!matches && slot_count > 0) return SPATIAL_ERROR_ARGUMENT;
        status = spatiali_begin_plan(batch, grid, query, askers);
    }
    if (status < 0) {
        if (matches && fits) spatiali_clear_matches(matches, (size_t)slot_count);
        return status;
    }
    batch->plan.matches = k > 0 ? matches : NULL;
    batch->plan.k = k;
    return spatiali_finish_plan(batch);
}

SPATIAL_API spatial_status spatial_plan_lists(spatial_batch *batch, const spatial_grid *grid,
                                              const spatial_query *query, const spatial_askers *askers) {
    spatial_status status = spatiali_check_batch(batch);
    if (status < 0) return status;
    spatiali_drop_plan(batch);
    status = spatiali_begin_plan(batch, grid, query, askers);
    if (status < 0) return status;
    if (!spatiali_reserve(&batch->memory, &batch->lists, (uint64_t)askers->count * sizeof(uint32_t *), 0)) {
        return SPATIAL_ERROR_MEMORY;
    }
    if (askers->count > 0) memset(batch->lists.data, 0, askers->count * sizeof(uint32_t *));
    batch->plan.list_count = askers->count;
    return spatiali_finish_plan(batch);
}

SPATIAL_API uint32_t spatial_batch_job_count(const spatial_batch *batch) {
    return spatiali_check_batch(batch) < 0 ? 0 : batch->plan.job_count;
}

SPATIAL_API spatial_status spatial_batch_run_job(spatial_batch *batch, uint32_t job) {
    const spatial_status status = spatiali_check_batch(batch);
    if (status < 0) return status;
    const spatiali_plan *const plan = &batch->plan;
    if (job >= plan->job_count) return SPATIAL_ERROR_ARGUMENT;
    spatiali_job *const work = (spatiali_job *)batch->jobs.data + job;
    if (plan->list_count > 0) spatiali_run_lists(batch, work);
    if (plan->matches) spatiali_run_nearest(batch, work);
    const spatial_status failure = spatiali_atomic_load(&batch->failure);
    return failure == SPATIAL_OK && plan->skips && job == 0 ? (spatial_status)SPATIAL_SKIPPED : failure;
}

SPATIAL_API spatial_status spatial_batch_run(spatial_batch *batch) {
    spatial_status status = spatiali_check_batch(batch);
    for (uint32_t job = 0; status >= 0 && job < batch->plan.job_count; job++) {
        const spatial_status of_job = spatial_batch_run_job(batch, job);
        if (of_job != SPATIAL_OK) status = of_job;
    }
    return status;
}

SPATIAL_API const spatial_id *spatial_batch_list(const spatial_batch *batch, uint32_t asker, uint32_t *count) {
    static const uint32_t empty[2] = {0, SPATIAL_NONE};
    const uint32_t *list = NULL;
    if (spatiali_check_batch(batch) == SPATIAL_OK && asker < batch->plan.list_count &&
        spatiali_atomic_load(&batch->failure) == SPATIAL_OK) {
        list = ((const uint32_t *const *)batch->lists.data)[asker];
    }
    if (!list) list = empty;
    if (count) *count = list[0];
    return list + 1;
}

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
    fresh->layout = spatiali_batch_layout();
    fresh->max_list_ids = desc->max_list_ids ? desc->max_list_ids : (uint64_t)1 << 28;
    fresh->memory.allocator = desc->allocator;
    *batch = fresh;
    return SPATIAL_OK;
}

SPATIAL_API void spatial_batch_destroy(spatial_batch *batch) {
    if (spatiali_check_batch(batch) < 0) return;
    const spatiali_memory memory = batch->memory;
    spatiali_drop_plan(batch);
    spatiali_release_chunks(&batch->chunks, &memory.allocator);
    spatiali_release_buffer(&memory, &batch->records);
    spatiali_release_buffer(&memory, &batch->jobs);
    spatiali_release_buffer(&memory, &batch->lists);
    spatiali_release(&memory.allocator, batch, sizeof *batch);
}

SPATIAL_API spatial_status spatial_batch_rebind(spatial_batch *batch, const spatial_allocator *allocator) {
    spatial_status status = spatiali_check_batch(batch);
    if (status == SPATIAL_OK) status = spatiali_rebind(&batch->memory, allocator);
    if (status == SPATIAL_OK) spatiali_drop_plan(batch);
    return status;
}

/* ---- Rollback: an exact copy, and a checksum of the contents ---- */

static void spatiali_copy_tile(spatiali_tile *to, const spatiali_tile *from, bool detailed) {
    const size_t end = spatiali_end_slot(from);
    memcpy((char *)to + sizeof to->slots, (const char *)from + sizeof to->slots, sizeof *to - sizeof to->slots);
    memcpy(to->slots.blocks, from->slots.blocks, end / SPATIALI_BLOCK * sizeof(spatiali_block));
    if (!detailed) return;
    memcpy(to->slots.body_radius, from->slots.body_radius, end * sizeof(float));
    memcpy(to->slots.layers, from->slots.layers, end * sizeof(uint32_t));
}

/* No decision depends on spare capacity, so the copy behaves alike without having the same. */
SPATIAL_API spatial_status spatial_copy(spatial_grid *grid, const spatial_grid *source) {
    spatial_status status = spatiali_check_grid(grid);
    if (status == SPATIAL_OK) status = spatiali_check_grid(source);
    if (status < 0 || grid == source) return status;
    const size_t id_bytes = (size_t)spatiali_ids_bytes(source->ids.direct_count, source->ids.bucket_count);
    if (!spatiali_reserve_tiles(grid, source->tree.tile_count) ||
        !spatiali_reserve(&grid->memory, &grid->ids.buffer, id_bytes, 0)) {
        return SPATIAL_ERROR_MEMORY;
    }

    grid->settings = source->settings;
    spatiali_replace_totals(grid, &source->totals);
    const spatiali_buffer id_buffer = grid->ids.buffer;
    grid->ids = source->ids;
    grid->ids.buffer = id_buffer;
    if (id_bytes > 0) memcpy(id_buffer.data, source->ids.buffer.data, id_bytes);

    spatiali_bvh *const tree = &grid->tree;
    *tree = source->tree;
    tree->nodes = (spatiali_node *)grid->nodes.data;
    tree->tiles = (spatiali_tile **)grid->tiles.data;
    if (tree->node_count > 0) memcpy(tree->nodes, source->tree.nodes, tree->node_count * sizeof(spatiali_node));
    for (uint32_t i = 0; i < tree->tile_count; i++) {
        spatiali_copy_tile(tree->tiles[i], source->tree.tiles[i], spatiali_has_attributes(source));
    }
    return SPATIAL_OK;
}

/* Folds two words into a hash. For any one hash, different words give different results. */
SPATIALI_INLINE uint64_t spatiali_fold(uint64_t hash, uint32_t high, uint32_t low) {
    hash ^= (uint64_t)high << 32 | low;
    hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93u;
    hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93u;
    return hash ^ hash >> 32;
}

/* A sum over the entities, which their order cannot affect. Peers compare it, so it must never change. */
SPATIAL_API uint64_t spatial_checksum(const spatial_grid *grid) {
    if (spatiali_check_grid(grid) < 0) return 0;
    const uint64_t seed = 0x9E3779B97F4A7C15u;
    const float *const period = grid->settings.period;
    uint64_t sum = spatiali_fold(~seed, grid->totals.count, spatiali_bits_of(period[0]));
    sum = spatiali_fold(sum, spatiali_bits_of(period[1]), spatiali_bits_of(period[2]));
    uint32_t place = SPATIAL_NONE;
    for (spatial_id id; (id = spatiali_next_entity(grid, &place)) != SPATIAL_NONE;) {
        const spatial_entity entity = spatiali_entity_in(grid, place);
        uint64_t hash = spatiali_fold(seed, id, entity.layers);
        hash = spatiali_fold(hash, spatiali_bits_of(entity.position[0]), spatiali_bits_of(entity.position[1]));
        sum += spatiali_fold(hash, spatiali_bits_of(entity.position[2]), spatiali_bits_of(entity.body_radius));
    }
    return sum;
}

/* ---- Snapshots ----
 *
 * Version 1. Every field is a little-endian 32-bit word, and floats are IEEE 754.
 *     header     "SPTL", version, entity count, cell size, period x, y and z, CRC of the 28 bytes so far
 *     entities   id, x, y, z, body radius, layers; in no set order
 *     trailer    CRC of the entities
 * The CRC is CRC-32, as in zlib and PNG. Every later version starts with the same two words. */

#define SPATIALI_SNAPSHOT_MAGIC 0x4C545053u
#define SPATIALI_SNAPSHOT_VERSION 1u
enum { SPATIALI_HEADER_BYTES = 32, SPATIALI_ENTITY_WORDS = 6, SPATIALI_ENTITY_BYTES = 24, SPATIALI_CRC_BYTES = 4 };

SPATIALI_INLINE uint32_t spatiali_read_word(const uint8_t *words, size_t index) {
    const uint8_t *const at = words + 4 * index;
    return (uint32_t)at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

SPATIALI_INLINE uint8_t *spatiali_write_word(uint8_t *at, uint32_t word) {
    const uint8_t bytes[4] = {(uint8_t)word, (uint8_t)(word >> 8), (uint8_t)(word >> 16), (uint8_t)(word >> 24)};
    memcpy(at, bytes, sizeof bytes);
    return at + sizeof bytes;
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

static bool spatiali_is_sealed(const uint8_t *words, size_t bytes) {
    return spatiali_crc(words, bytes) == spatiali_read_word(words, bytes / 4);
}

static uint64_t spatiali_snapshot_bytes(uint32_t count) {
    return SPATIALI_HEADER_BYTES + (uint64_t)count * SPATIALI_ENTITY_BYTES + SPATIALI_CRC_BYTES;
}

/* This fits a size_t, since the grid itself holds more. */
SPATIAL_API size_t spatial_save_bytes(const spatial_grid *grid) {
    return spatiali_check_grid(grid) < 0 ? 0 : (size_t)spatiali_snapshot_bytes(grid->totals.count);
}

SPATIAL_API spatial_status spatial_save(const spatial_grid *grid, void *buffer, size_t buffer_bytes) {
    const spatial_status status = spatiali_check_grid(grid);
    if (status < 0) return status;
    if (!buffer) return SPATIAL_ERROR_ARGUMENT;
    if (buffer_bytes < spatial_save_bytes(grid)) return SPATIAL_ERROR_SNAPSHOT_SHORT;

    uint8_t *const header = (uint8_t *)buffer, *const body = header + SPATIALI_HEADER_BYTES;
    uint8_t *at = spatiali_write_word(header, SPATIALI_SNAPSHOT_MAGIC);
    at = spatiali_write_word(at, SPATIALI_SNAPSHOT_VERSION);
    at = spatiali_write_word(at, grid->totals.count);
    at = spatiali_write_word(at, spatiali_bits_of(grid->settings.cell_size));
    for (uint32_t axis = 0; axis < 3; axis++) {
        at = spatiali_write_word(at, spatiali_bits_of(grid->settings.period[axis]));
    }
    at = spatiali_write_word(at, spatiali_crc(header, (size_t)(at - header)));

    uint32_t place = SPATIAL_NONE;
    for (spatial_id id; (id = spatiali_next_entity(grid, &place)) != SPATIAL_NONE;) {
        const spatial_entity entity = spatiali_entity_in(grid, place);
        at = spatiali_write_word(at, id);
        for (uint32_t axis = 0; axis < 3; axis++) at = spatiali_write_word(at, spatiali_bits_of(entity.position[axis]));
        at = spatiali_write_word(at, spatiali_bits_of(entity.body_radius));
        at = spatiali_write_word(at, entity.layers);
    }
    spatiali_write_word(at, spatiali_crc(body, (size_t)(at - body)));
    return SPATIAL_OK;
}

static spatial_status spatiali_check_snapshot(const uint8_t *header, size_t bytes, spatiali_settings *settings) {
    if (bytes >= 4 && spatiali_read_word(header, 0) != SPATIALI_SNAPSHOT_MAGIC) return SPATIAL_ERROR_SNAPSHOT_CORRUPT;
    if (bytes >= 8 && spatiali_read_word(header, 1) > SPATIALI_SNAPSHOT_VERSION) return SPATIAL_ERROR_SNAPSHOT_NEWER;
    if (bytes < SPATIALI_HEADER_BYTES) return SPATIAL_ERROR_SNAPSHOT_SHORT;
    const uint32_t count = spatiali_read_word(header, 2);
    float period[3];
    for (uint32_t axis = 0; axis < 3; axis++) period[axis] = spatiali_float_of(spatiali_read_word(header, 4 + axis));
    if (!spatiali_is_sealed(header, SPATIALI_HEADER_BYTES - SPATIALI_CRC_BYTES) || spatiali_read_word(header, 1) == 0 ||
        count > SPATIAL_MAX_COUNT ||
        !spatiali_accept_settings(spatiali_float_of(spatiali_read_word(header, 3)), period, settings)) {
        return SPATIAL_ERROR_SNAPSHOT_CORRUPT;
    }
    if (bytes < spatiali_snapshot_bytes(count)) return SPATIAL_ERROR_SNAPSHOT_SHORT;
    return spatiali_is_sealed(header + SPATIALI_HEADER_BYTES, (size_t)count * SPATIALI_ENTITY_BYTES)
               ? SPATIAL_OK
               : SPATIAL_ERROR_SNAPSHOT_CORRUPT;
}

/* Brings the words into this CPU's byte order, and describes them, less the columns that hold only defaults. */
static void spatiali_decode(const uint8_t *body, uint32_t *words, spatial_entities *entities) {
    bool has_bodies = false, has_layers = false;
    for (size_t first = 0; first < (size_t)entities->count * SPATIALI_ENTITY_WORDS; first += SPATIALI_ENTITY_WORDS) {
        for (size_t i = first; i < first + SPATIALI_ENTITY_WORDS; i++) words[i] = spatiali_read_word(body, i);
        has_bodies |= words[first + 4] != 0;
        has_layers |= words[first + 5] != 1;
    }
    const float *const floats = (const float *)words; /* columns are read by memcpy */
    const spatial_vectors position = {floats + 1, floats + 2, floats + 3, SPATIALI_ENTITY_BYTES};
    entities->position = position;
    entities->id.data = words;
    entities->body_radius.data = has_bodies ? floats + 4 : NULL;
    entities->layers.data = has_layers ? words + 5 : NULL;
    entities->id.stride = entities->body_radius.stride = entities->layers.stride = SPATIALI_ENTITY_BYTES;
}

SPATIAL_API spatial_status spatial_load(spatial_grid *grid, const void *buffer, size_t buffer_bytes) {
    spatial_status status = buffer ? spatiali_check_grid(grid) : (spatial_status)SPATIAL_ERROR_ARGUMENT;
    if (status < 0) return status;
    const uint8_t *const header = (const uint8_t *)buffer;
    spatiali_settings settings;
    status = spatiali_check_snapshot(header, buffer_bytes, &settings);
    if (status < 0) return status;

    spatial_entities entities;
    memset(&entities, 0, sizeof entities);
    entities.count = spatiali_read_word(header, 2);
    spatiali_buffer words = {NULL, (size_t)entities.count * SPATIALI_ENTITY_BYTES};
    if (entities.count > 0) {
        words.data = spatiali_allocate(&grid->memory.allocator, words.bytes);
        if (!words.data) return SPATIAL_ERROR_MEMORY;
        spatiali_decode(header + SPATIALI_HEADER_BYTES, (uint32_t *)words.data, &entities);
    }
    status = spatiali_build(grid, &settings, &entities, NULL);
    spatiali_release_buffer(&grid->memory, &words);
    return status == SPATIAL_OK || status == SPATIAL_ERROR_MEMORY ? status
                                                                  : (spatial_status)SPATIAL_ERROR_SNAPSHOT_CORRUPT;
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
#undef SPATIALI_TARGET_AVX2
#undef SPATIALI_AVX512_FEATURES
#undef SPATIALI_TARGET_AVX512
#undef SPATIALI_RESTORE_FLOAT_MODE
#undef SPATIALI_HIDE
#undef SPATIALI_UNFUSED
#undef SPATIALI_FAST_MATH
#undef SPATIALI_EXACT
#undef SPATIALI_ROOTS
#undef SPATIALI_SIGN_BIT
#undef SPATIALI_INFINITY_BITS
#undef SPATIALI_CACHE_LINE
#undef SPATIALI_BLOCK
#undef SPATIALI_TILE_SLOTS
#undef SPATIALI_TILE_BLOCKS
#undef SPATIALI_GATHERED
#undef SPATIALI_PACKET_K
#undef SPATIALI_POOL_K
#undef SPATIALI_POOL
#undef SPATIALI_FAR
#undef SPATIALI_MAX_RADIUS
#undef SPATIALI_RELATIVE_SLACK
#undef SPATIALI_ABSOLUTE_SLACK
#undef SPATIALI_CONE_SLACK
#undef SPATIALI_BLURRED
#undef SPATIALI_NO_CANDIDATE
#undef SPATIALI_INTRINSICS_ARE_EMULATED
#undef SPATIALI_WIDEST
#undef SPATIALI_SCALAR
#undef SPATIALI_WIDTH
#undef SPATIALI_RUN
#undef SPATIALI_THINNEST
#undef SPATIALI_AHEAD
#undef SPATIALI_MAX_ROWS
#undef SPATIALI_MAX_CELLS
#undef SPATIALI_MAX_GRADES
#undef SPATIALI_CUBE_ENTITIES
#undef SPATIALI_CUBE_CELLS
#undef SPATIALI_CROWDED
#undef SPATIALI_AT
#undef SPATIALI_MAX_DEPTH
#undef SPATIALI_MAX_TILES
#undef SPATIALI_LAYOUT_REVISION
#undef SPATIALI_FULL
#undef SPATIALI_SPARSE
#undef SPATIALI_BUILT_MEAN
#undef SPATIALI_BUILT_MOST
#undef SPATIALI_STAGED
#undef SPATIALI_WIDEST_CONE
#undef SPATIALI_SINGLE_FLAGS
#undef SPATIALI_AT_ONCE
#undef SPATIALI_WALK_BLOCKS
#undef SPATIALI_BEYOND
#undef SPATIALI_SMALLEST_CHUNK
#undef SPATIALI_CHUNK_SIZES
#undef SPATIALI_JOB_ASKERS
#undef SPATIALI_SNAPSHOT_MAGIC
#undef SPATIALI_SNAPSHOT_VERSION
#undef SPATIALI_NAME
#undef SPATIALI_OP
#undef SPATIALI_KERNEL
#undef SPATIALI_SIMDE
#undef SPATIALI_MM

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
