#pragma once

/* ---- A job of segments ----
 *
 * Short segments that lie close together share one traversal down to the tiles. From there each lists its blocks, and
 * is then a single search. With a score they share nothing, since that takes the ordered traversal. */

#include "base/input.h"
#include "query/segment.h"
#include "query/walk.h"
#include "batch/nearest_job.h"
#include "batch/packet.h"
#include "batch/types.h"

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
