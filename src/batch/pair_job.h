#pragma once

/* ---- A job of pairs ----
 *
 * Each block meets itself and the blocks with higher numbers, straight from the tiles, so each pair is found once. */

#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/search_types.h"
#include "index/bounds.h"
#include "index/bvh.h"
#include "index/grid.h"
#include "query/query.h"
#include "batch/packet.h"
#include "batch/types.h"

#define SPATIALI_PAIRED_CANDIDATES 64 /* in one call of the kernel: more save calls, and cost stack */

/* Past `capacity`, pairs are only counted. */
typedef struct spatiali_pair_list {
    spatial_pair *pairs;
    uint64_t capacity, count;
} spatiali_pair_list;

/* The formula of spatial_plan_pairs, for two gathered slots. */
SPATIALI_INLINE bool spatiali_bodies_touch(const spatiali_gathered *gathered, const spatiali_query *query,
                                           uint32_t tests, size_t a, size_t b) {
    SPATIALI_SCALAR(askers) asker = SPATIALI_SCALAR(splat_query)(query, tests);
    const SPATIALI_SCALAR(entities) first = SPATIALI_SCALAR(splat_gathered)(gathered, a, asker.second_axis, tests);
    const SPATIALI_SCALAR(entities) second = SPATIALI_SCALAR(splat_gathered)(gathered, b, asker.second_axis, tests);
    asker.position = first.position;
    const SPATIALI_SCALAR(v3) d = SPATIALI_SCALAR(offset)(&asker, second.position, tests, false);
    return spatiali_sqrtf(SPATIALI_SCALAR(dot)(d, d, tests)) - (first.body_radius + second.body_radius) <= query->limit;
}

/* Turns the kernel's codes into pairs, less those that fail the exact test. Returns how many are left. */
SPATIALI_INLINE uint32_t spatiali_decode_pairs(const spatiali_plan *plan, const spatiali_gathered *gathered,
                                               const spatiali_query *query, uint32_t tests, const uint32_t *codes,
                                               uint32_t code_count, spatial_pair *pairs) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < code_count; i++) {
        const size_t a = codes[i] % SPATIALI_LANES, b = codes[i] / SPATIALI_LANES;
        const spatial_id a_id = gathered->id[a], b_id = gathered->id[b];
        spatial_pair pair = {spatiali_minu(a_id, b_id), spatiali_maxu(a_id, b_id)};
        bool is_pair = !(tests & SPATIALI_SURFACE) || spatiali_bodies_touch(gathered, query, tests, a, b);
        if (tests & SPATIALI_LAYERS) {
            const uint32_t low = gathered->layers[a_id < b_id ? a : b], high = gathered->layers[a_id < b_id ? b : a];
            if (!(low & plan->a_layers) || !(high & plan->b_layers)) {
                const spatial_pair swapped = {pair.b, pair.a};
                pair = swapped;
                is_pair = is_pair && (high & plan->a_layers) && (low & plan->b_layers);
            }
        }
        pairs[count] = pair;
        count += is_pair;
    }
    return count;
}

static void spatiali_add_pairs(const spatiali_plan *plan, const spatiali_gathered *gathered, uint32_t begin,
                               uint32_t end, const spatiali_query *query, spatiali_pair_list *list) {
    uint32_t codes[(SPATIALI_PAIRED_CANDIDATES + 1) * SPATIALI_LANES];
    spatial_pair spare[SPATIALI_PAIRED_CANDIDATES * SPATIALI_LANES];
    uint32_t count = SPATIALI_RUN(plan->grid->backend, find_pairs, gathered, begin, end, query, codes);
    const bool is_direct = list->count + count <= list->capacity;
    spatial_pair *const pairs = is_direct ? list->pairs + list->count : spare;
    const uint32_t tests = query->tests;
    if (tests == (SPATIALI_SURFACE | SPATIALI_FLAT)) {
        count = spatiali_decode_pairs(plan, gathered, query, SPATIALI_SURFACE | SPATIALI_FLAT, codes, count, pairs);
    } else if (tests == SPATIALI_SURFACE) {
        count = spatiali_decode_pairs(plan, gathered, query, SPATIALI_SURFACE, codes, count, pairs);
    } else if (tests & (SPATIALI_SURFACE | SPATIALI_LAYERS)) {
        count = spatiali_decode_pairs(plan, gathered, query, tests, codes, count, pairs);
    } else if (is_direct) {
        count = spatiali_decode_pairs(plan, gathered, query, 0, codes, count, pairs);
    }
    if (!is_direct && count > 0 && list->count + count <= list->capacity) {
        memcpy(list->pairs + list->count, spare, count * sizeof *spare);
    }
    list->count += count;
}

/* Copies a block into the first gathered slots, and returns the query for its box. */
SPATIALI_INLINE spatiali_query spatiali_begin_block(const spatiali_plan *plan, uint32_t block,
                                                    spatiali_gathered *gathered) {
    const spatiali_index *const index = &plan->grid->index;
    const spatiali_boxes *const boxes = &spatiali_tile_at(index, block / SPATIALI_LANES)->boxes;
    const spatiali_bounds bounds = spatiali_get_lane(boxes, block % SPATIALI_LANES);
    const spatiali_block *const own = spatiali_block_at(index, block);
    spatiali_query query = plan->query;
    SPATIALI_UNROLL
    for (uint32_t axis = 0; axis < 3; axis++) {
        query.lower[axis] = bounds.extent.lower[axis];
        query.upper[axis] = bounds.extent.upper[axis];
        memcpy(gathered->position[axis], own->position[axis], sizeof own->position[axis]);
    }
    query.body_radius = bounds.body_radius;
    query.layers = (bounds.any_layers & plan->a_layers ? plan->b_layers : 0) |
                   (bounds.any_layers & plan->b_layers ? plan->a_layers : 0);
    memcpy(gathered->id, own->id, sizeof own->id);
    memcpy(gathered->body_radius, spatiali_body_radii_at(index, block), SPATIALI_LANES * sizeof(float));
    if (query.tests & SPATIALI_LAYERS) {
        memcpy(gathered->layers, spatiali_layers_at(index, block), SPATIALI_LANES * sizeof(uint32_t));
    }
    spatiali_simplify(plan->grid, &query);
    return query;
}

SPATIALI_APART void spatiali_pair_block(const spatiali_plan *plan, uint32_t block, uint32_t count,
                                        spatiali_pair_list *list) {
    SPATIALI_ALIGNED spatiali_gathered gathered;
    SPATIALI_ALIGNED spatiali_walk walk;
    const spatiali_query query = spatiali_begin_block(plan, block, &gathered);
    if (query.layers == 0) return;
    spatiali_begin_walk(&walk, &plan->grid->index);
    walk.first_block = block + 1;
    uint32_t done = 0, begin = 1;
    if (count < SPATIALI_LANES) { /* two empty slots would pair up */
        spatiali_add_pairs(plan, &gathered, begin, count, &query, list);
        begin = SPATIALI_LANES;
    }
    for (bool has_more = true; has_more; begin = SPATIALI_LANES) {
        gathered.count = SPATIALI_LANES;
        has_more = spatiali_gather_more(plan->grid, &query, &walk, &done, &gathered);
        for (; begin < gathered.count; begin += SPATIALI_PAIRED_CANDIDATES) {
            spatiali_add_pairs(plan, &gathered, begin,
                               spatiali_minu(begin + SPATIALI_PAIRED_CANDIDATES, gathered.count), &query, list);
        }
    }
}

/* Goes through blocks until their pairs pass the batch's limit. Returns the first block whose pairs did not all fit, or
 * `end`; `fitting` gets the count before it. */
static uint32_t spatiali_pair_blocks(const spatial_batch *batch, uint32_t block, uint32_t end, spatiali_pair_list *list,
                                     uint64_t *fitting) {
    const spatiali_index *const index = &batch->plan.grid->index;
    uint32_t first_unfit = block;
    for (; block < end && list->count <= batch->max_list_ids / 2; block++) {
        const uint32_t count = spatiali_tile_at(index, block / SPATIALI_LANES)->block_counts[block % SPATIALI_LANES];
        if (count > 0) spatiali_pair_block(&batch->plan, block, count, list);
        if (list->count > list->capacity) continue;
        first_unfit = block + 1;
        *fitting = list->count;
    }
    return first_unfit;
}

/* A job's pairs are one array. Those that overflow the buffer are counted, and found again once they have room. */
SPATIALI_APART void spatiali_run_pairs(spatial_batch *batch, uint32_t job) {
    const uint32_t end = spatiali_first_run(&batch->plan, job + 1) * SPATIALI_LANES;
    spatial_pair buffer[SPATIALI_BUFFERED / 2];
    spatiali_pair_list found = {buffer, SPATIALI_BUFFERED / 2, 0};
    uint64_t fitting = 0;
    const uint32_t rest =
        spatiali_pair_blocks(batch, spatiali_first_run(&batch->plan, job) * SPATIALI_LANES, end, &found, &fitting);
    if (found.count > UINT32_MAX) spatiali_atomic_store(&batch->failure, SPATIAL_ERROR_LIMIT);
    if (found.count == 0 || !spatiali_report_ids(batch, 2 * found.count)) return;
    spatiali_pair_list kept = {(spatial_pair *)spatiali_take_room(batch, 2 * found.count), found.count, fitting};
    if (!kept.pairs) return;
    memcpy(kept.pairs, buffer, (size_t)fitting * sizeof *buffer);
    spatiali_pair_blocks(batch, rest, end, &kept, &fitting);
    SPATIAL_ASSERT(kept.count == found.count);
    spatiali_job *const result = (spatiali_job *)batch->jobs.data + job;
    result->pairs = kept.pairs;
    result->pair_count = (uint32_t)kept.count;
}

/* A lower bound on the pairs, from runs of tiles so small that all of their entities pair up. It lets a pile fail
 * before any room is taken for it. */
static uint64_t spatiali_pairs_in_piles(const spatiali_plan *plan) {
    const spatial_grid *const grid = plan->grid;
    const spatiali_query *const query = &plan->query;
    const float reach = query->tests & SPATIALI_SURFACE ? query->limit : spatiali_sqrtf(query->limit);
    spatiali_extent pile = spatiali_empty_lane.extent;
    uint64_t pairs = 0, members = 0;
    for (uint32_t number = 0; number < grid->usage.tile_count; number++) {
        const spatiali_tile *const tile = spatiali_tile_at(&grid->index, number);
        if (tile->count == 0 || 2 * spatiali_girth(&tile->extent) > reach) continue;
        const uint32_t shared = spatiali_child_bounds(&grid->index, number | SPATIALI_TILE_BIT).shared_layers;
        if (!(shared & plan->a_layers) || !(shared & plan->b_layers)) continue;
        spatiali_merge_extent(&pile, &tile->extent);
        if (2 * spatiali_girth(&pile) > reach) { /* twice, to be clear of any rounding */
            pile = tile->extent;
            members = 0;
        }
        pairs += members * tile->count + (uint64_t)tile->count * (tile->count - 1) / 2;
        members += tile->count;
    }
    return pairs;
}
