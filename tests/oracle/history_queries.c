/* Random questions. Bounds are taken from the entities themselves, so that many lie exactly on an edge. */
#include "history.h"
#include "table.h"
#include <float.h>
#include <math.h>

/* Roughly the most ids or slots that a batch is asked for: enough to pass TRIAL_MAX_LIST_IDS at times. */
enum { BATCH_BUDGET = 500000 };

static void roll_spot(dice *d, const world *w, const plain_grid *plain, float position[3]) {
    const plain_entity *entity = roll_one_in(d, 2) ? plain_find(plain, roll_id(d, w, plain)) : NULL;
    if (entity) {
        memcpy(position, entity->is.position, sizeof entity->is.position);
        return;
    }
    world around = *w;
    if (roll_one_in(d, 4)) around.flat_axes = 0;
    if (roll_one_in(d, 4)) around.shape = SHAPE_EVEN;
    if (roll_one_in(d, 8)) around.unit *= roll_one_in(d, 2) ? 1000.0f : -3.0f;
    roll_position(d, &around, position);
}

static uint32_t roll_k(dice *d) {
    static const uint32_t edges[] = {0, 1, 1, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65};
    if (roll_one_in(d, 10)) return roll_below(d, 700);
    return roll_one_in(d, 2) ? ROLL_FROM(d, edges) : 1 + roll_below(d, 32);
}

static hits_buffer roll_buffer(dice *d, const plain_grid *plain) {
    const uint32_t capacity = roll_one_in(d, 3) ? roll_k(d) : plain->count;
    return (hits_buffer){capacity, roll_one_in(d, 2)};
}

/* Depends on every argument, ties often, and gives each kind of special value. */
static void moody_score(void *user, uint32_t asker, const spatial_match *candidates, uint32_t count, float *scores) {
    (void)user;
    for (uint32_t i = 0; i < count; i++) {
        const spatial_match match = candidates[i];
        const float choices[] = {NAN,  -NAN,           INFINITY,        0,      -0.0f, 1, match.surface_distance,
                                 2.5f, match.distance, -match.distance, FLT_MAX};
        const uint64_t mood = scramble((uint64_t)asker << 32 | match.id);
        scores[i] = mood % 97 ? choices[mood % COUNT_OF(choices)] : -INFINITY;
    }
}

/* The range of the nth nearest entity, or the float just below it. */
static float roll_radius(dice *d, const world *w, plain_grid *plain, const spatial_query *query) {
    static const float wide[] = {INFINITY, INFINITY, FLT_MAX, 3e9f};
    if (roll_one_in(d, 6) || query_faults(query)) return ROLL_FROM(d, wide);
    if (roll_one_in(d, 8)) return roll_fraction(d) * WORLD_SIDE * w->unit;
    const uint32_t count = plain_keep_best(plain, plain_within(plain, query, 0), 1 + roll_below(d, 60));
    if (!count) return w->unit;
    const spatial_match *last = &plain->hits[count - 1].match;
    const float radius = query->flags & SPATIAL_BY_SURFACE ? last->surface_distance : last->distance;
    if (radius == 0 && !(query->flags & SPATIAL_BY_SURFACE)) return w->unit / 64;
    return roll_one_in(d, 4) ? nextafterf(radius, -INFINITY) : radius;
}

static spatial_query roll_query(dice *d, const world *w, plain_grid *plain) {
    static const float views[] = {90, 180, 270, 270, 120, 360, 1, 1e-6f, 179.9f, 359.9f};
    spatial_query query;
    spatial_query_init(&query);
    roll_spot(d, w, plain, query.position);
    if (roll_one_in(d, 4)) query.flags |= SPATIAL_BY_SURFACE;
    if (roll_one_in(d, 3)) query.body_radius = roll_body_radius(d, w);
    query.radius = roll_spoiled(d, w, roll_radius(d, w, plain, &query));
    if (roll_one_in(d, 3)) {
        roll_heading(d, w, query.heading);
        query.fov_degrees = roll_spoiled(d, w, roll_one_in(d, 3) ? roll_fraction(d) * 360 : ROLL_FROM(d, views));
    }
    if (roll_one_in(d, 4)) query.layers = roll_layers(d);
    if (roll_one_in(d, 2)) query.exclude = roll_id(d, w, plain);
    if (roll_one_in(d, 4)) query.flags |= SPATIAL_SORT_BY_ID;
    if (roll_one_in(d, query.exclude == SPATIAL_NONE ? 30 : 5)) query.flags |= SPATIAL_PAIRS_ONCE;
    if (roll_one_in(d, 60)) query.flags |= SPATIAL_EXCLUDE_ROW;
    if (roll_one_in(d, 8)) query.score = moody_score;
    return query;
}

static void ask_box(trial *t, dice *d, const world *w, const spatial_query *like) {
    spatial_box box;
    spatial_box_init(&box);
    float corner[3];
    roll_spot(d, w, &t->plain, corner);
    for (int axis = 0; axis < 3; axis++) {
        const bool ordered = like->position[axis] < corner[axis];
        if (!roll_one_in(d, 8)) box.lower[axis] = roll_spoiled(d, w, ordered ? like->position[axis] : corner[axis]);
        if (!roll_one_in(d, 8)) box.upper[axis] = roll_spoiled(d, w, ordered ? corner[axis] : like->position[axis]);
    }
    box.layers = like->layers;
    box.exclude = like->exclude;
    box.flags = like->flags & (roll_one_in(d, 16) ? UINT32_MAX : (uint32_t)SPATIAL_SORT_BY_ID);
    trial_box(t, &box, roll_buffer(d, &t->plain));
}

static void ask_segment(trial *t, dice *d, const world *w, const spatial_query *like) {
    spatial_segment segment;
    spatial_segment_init(&segment);
    memcpy(segment.from, like->position, sizeof segment.from);
    roll_spot(d, w, &t->plain, segment.to);
    for (int axis = 0; axis < 3; axis++) {
        if (roll_one_in(d, 4)) segment.to[axis] = segment.from[axis];
    }
    if (!roll_one_in(d, 3)) segment.body_radius = roll_body_radius(d, w);
    segment.layers = like->layers;
    segment.exclude = like->exclude;
    trial_segment(t, &segment, roll_k(d));
}

void play_query(trial *t, dice *d, const world *w) {
    const spatial_query query = roll_query(d, w, &t->plain);
    const hits_buffer buffer = roll_buffer(d, &t->plain);
    const uint32_t choice = roll_below(d, 32);
    if (choice < 10) {
        trial_nearest(t, &query, roll_k(d));
    } else if (choice < 16) {
        trial_within(t, &query, buffer);
    } else if (choice < 19) {
        trial_neighbors(t, query.position, query.radius, query.exclude, buffer);
    } else if (choice < 21) {
        trial_neighbors_of(t, roll_id(d, w, &t->plain), query.radius, buffer);
    } else if (choice < 24) {
        trial_any(t, &query);
    } else if (choice < 26) {
        ask_box(t, d, w, &query);
    } else if (choice < 30) {
        ask_segment(t, d, w, &query);
    } else if (choice < 31) {
        trial_all_ids(t, buffer);
    } else {
        float to[3];
        roll_spot(d, w, &t->plain, to);
        trial_offset(t, query.position, to);
    }
}

/* With as many rows as entities, the askers are the entities. */
static void roll_askers(dice *d, const world *w, const plain_grid *plain, float radius, const table *rows) {
    for (uint32_t row = 0; row < rows->count; row++) {
        const plain_entity *self = rows->count == plain->count ? &plain->entities[row] : NULL;
        float vector[3];
        roll_spot(d, w, plain, vector);
        table_set_vector(rows, row, COLUMN_POSITION, self ? self->is.position : vector);
        roll_heading(d, w, vector);
        table_set_vector(rows, row, COLUMN_HEADING, vector);
        const float factor = roll_one_in(d, 300) ? 1000 : 0.5f + roll_fraction(d);
        *table_at(rows, row, COLUMN_RADIUS) = bits_of(roll_spoiled(d, w, radius * factor));
        *table_at(rows, row, COLUMN_BODY) = bits_of(roll_body_radius(d, w));
        *table_at(rows, row, COLUMN_LAYERS) = roll_layers(d);
        *table_at(rows, row, COLUMN_ID) = self ? self->id : roll_id(d, w, plain);
    }
}

static spatial_askers roll_asker_columns(dice *d, const world *w, const table *rows, spatial_query *query) {
    spatial_askers askers = {.count = rows->count};
    if (!roll_one_in(d, 16)) askers.position = table_vectors(rows, COLUMN_POSITION, w);
    if (roll_one_in(d, 2)) askers.heading = table_vectors(rows, COLUMN_HEADING, w);
    if (roll_one_in(d, 4)) askers.radius = table_floats(rows, COLUMN_RADIUS);
    if (roll_one_in(d, 4)) askers.body_radius = table_floats(rows, COLUMN_BODY);
    if (roll_one_in(d, 4)) askers.layers = table_uints(rows, COLUMN_LAYERS);
    if (roll_one_in(d, 3)) askers.exclude = table_uints(rows, COLUMN_ID);
    if (askers.exclude.data && roll_one_in(d, 4)) query->flags |= SPATIAL_PAIRS_ONCE;
    return askers;
}

static uint32_t count_in_range(plain_grid *plain, spatial_query query) {
    query.flags &= SPATIAL_BY_SURFACE;
    query.fov_degrees = 360;
    query.layers = SPATIAL_ALL_LAYERS;
    query.score = NULL;
    return query_faults(&query) ? 0 : plain_within(plain, &query, 0);
}

void play_batch(trial *t, dice *d, const world *w) {
    plain_grid *plain = &t->plain;
    spatial_query query = roll_query(d, w, plain);
    const bool lists = roll_one_in(d, 2);
    const uint32_t k = roll_k(d);
    const uint32_t most =
        BATCH_BUDGET / (1 + (lists || query.score ? count_in_range(plain, query) : 0) + (lists ? 0 : k));
    const uint32_t wanted = roll_one_in(d, 2) ? plain->count : roll_below(d, roll_one_in(d, 2) ? 40 : w->population);
    const table rows = roll_table(d, wanted < most ? wanted : most);
    dice bulk = roll_dice(d);
    roll_askers(&bulk, w, plain, query.radius, &rows);
    const spatial_askers askers = roll_asker_columns(d, w, &rows, &query);
    const bool rows_are_ids = plain->count && rows.count == plain->count &&
                              plain_find(plain, rows.count - 1) == &plain->entities[rows.count - 1];
    if (rows_are_ids && !askers.exclude.data && !roll_one_in(d, 4)) query.flags |= SPATIAL_EXCLUDE_ROW;
    if (lists) {
        trial_batch_lists(t, &query, &askers);
    } else {
        trial_batch_nearest(t, &query, &askers, k);
    }
    free(rows.words);
}
