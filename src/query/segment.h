#pragma once

/* ---- Segments: the nearest search, with the way to the first touch as its key ----
 *
 * In a wrapping world, each image of the world that the segment comes near is searched in turn. */

#include "base/input.h"
#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/search_types.h"
#include "index/grid.h"
#include "query/match.h"
#include "query/nearest.h"
#include "query/query.h"
#include "query/score.h"
#include "query/sort.h"
#include "query/walk.h"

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
