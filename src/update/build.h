#pragma once

/* ---- Building: many entities at once ---- */

#include "base/allocator.h"
#include "base/input.h"
#include "base/numbers.h"
#include "kernels/types.h"
#include "index/bvh.h"
#include "index/grid.h"
#include "index/id_map.h"
#include "index/partition.h"
#include "index/tile.h"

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
