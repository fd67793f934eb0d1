/* The input is a snapshot. It is loaded as it is, and then again with its count and CRCs put right,
 * which a fuzzer would never guess. */
#include "../library.h"
#include "../oracle/dice.h"
#include "../oracle/format.h"
#include "../oracle/plain.h"
#include <stdlib.h>

static void require(bool holds) {
    if (!holds) abort();
}

/* The structure is sound, and each entity is listed and is found where the grid says that it is. */
static void require_whole(const spatial_grid *grid, uint32_t count) {
    require(!broken_invariant(grid));
    spatial_id *ids = must_allocate(2 * (size_t)count, sizeof *ids);
    spatial_hits all = {.ids = ids, .capacity = count};
    require(spatial_count(grid) == count && spatial_all_ids(grid, &all) == SPATIAL_OK && all.count == count);
    for (uint32_t i = 0; i < count; i++) {
        spatial_entity entity;
        require(spatial_get(grid, ids[i], &entity) == SPATIAL_OK);
        require(!position_faults(entity.position) && !body_radius_faults(entity.body_radius));
        const float *at = entity.position;
        spatial_hits near = {.ids = ids + count, .capacity = count};
        require(spatial_neighbors(grid, at[0], at[1], at[2], 1e-20f, SPATIAL_NONE, &near) == SPATIAL_OK);
        uint32_t times_found = 0;
        for (uint32_t j = 0; j < near.count; j++) times_found += near.ids[j] == ids[i];
        require(times_found == (entity.layers != 0));
    }
    free(ids);
}

static void require_round_trip(spatial_grid *grid) {
    const uint64_t checksum = spatial_checksum(grid);
    const size_t bytes = spatial_save_bytes(grid);
    void *snapshot = must_allocate(bytes, 1);
    require(spatial_save(grid, snapshot, bytes) == SPATIAL_OK && spatial_load(grid, snapshot, bytes) == SPATIAL_OK);
    require(spatial_checksum(grid) == checksum);
    free(snapshot);
}

static spatial_status load(spatial_grid *grid, const uint8_t *data, size_t bytes) {
    const uint64_t before = spatial_checksum(grid);
    const spatial_status status = spatial_load(grid, data, bytes);
    if (status == SPATIAL_OK) {
        require_round_trip(grid);
    } else {
        require(status <= SPATIAL_ERROR_SNAPSHOT_SHORT && status >= SPATIAL_ERROR_SNAPSHOT_NEWER);
        require(spatial_checksum(grid) == before);
    }
    require_whole(grid, spatial_count(grid));
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    spatial_grid *grid = NULL;
    require(spatial_create(NULL, &grid) == SPATIAL_OK && spatial_add(grid, 3, 1, 2, 3) == SPATIAL_OK);
    load(grid, data, bytes);
    if (bytes / 4 > HEADER_WORDS) {
        const uint32_t count = (uint32_t)((bytes / 4 - HEADER_WORDS - 1) / ENTITY_WORDS);
        uint8_t *sealed = memcpy(must_allocate(bytes, 1), data, bytes);
        put_word(sealed, WORD_COUNT, count);
        seal(sealed, count);
        if (load(grid, sealed, bytes) == SPATIAL_OK) require(spatial_count(grid) == count);
        free(sealed);
    }
    spatial_destroy(grid);
    return 0;
}
