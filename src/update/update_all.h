#pragma once

/* ---- Updating many entities: one by one when they are few, else by building again ---- */

#include "base/input.h"
#include "base/numbers.h"
#include "kernels/types.h"
#include "index/grid.h"
#include "index/id_map.h"
#include "index/tile.h"
#include "update/build.h"
#include "update/incremental.h"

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
