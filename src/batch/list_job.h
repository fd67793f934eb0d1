#pragma once

/* ---- A job of neighbour lists ---- */

#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/search_types.h"
#include "index/grid.h"
#include "query/collect.h"
#include "query/range.h"
#include "batch/packet.h"
#include "batch/types.h"

#define SPATIALI_BUFFERED_LISTS 256 /* that may wait for their place in the arena */
SPATIALI_STATIC_ASSERT(the_buffer_holds_a_packets_longest_list, 1 + 2 * SPATIALI_GATHERED_SLOTS <= SPATIALI_BUFFERED);

/* Lists wait here as they will lie in the arena: a count, the ids, and perhaps as many distances. */
typedef struct spatiali_writer {
    uint32_t words[SPATIALI_BUFFERED];
    float distances[SPATIALI_BUFFERED / 2]; /* of the list that is being written */
    uint32_t rows[SPATIALI_BUFFERED_LISTS];
    uint16_t begins[SPATIALI_BUFFERED_LISTS];
    uint32_t word_count, list_count;
    uint32_t words_per_hit;
    spatial_batch *batch;
    uint32_t *spare; /* room in the arena that a scored list did not need */
    uint64_t spare_words;
} spatiali_writer;
SPATIALI_STATIC_ASSERT(a_begin_fits_a_short, SPATIALI_BUFFERED <= UINT16_MAX);

/* This and the other steps return false when the batch has failed. */
static bool spatiali_flush(spatiali_writer *writer) {
    spatial_batch *const batch = writer->batch;
    if (writer->list_count == 0) return true;
    if (!spatiali_report_ids(batch, (writer->word_count - writer->list_count) / writer->words_per_hit)) return false;
    uint32_t *const room = spatiali_take_room(batch, writer->word_count);
    if (!room) return false;
    memcpy(room, writer->words, writer->word_count * sizeof *room);
    const uint32_t **const lists = (const uint32_t **)batch->lists.data;
    for (uint32_t i = 0; i < writer->list_count; i++) lists[writer->rows[i]] = room + writer->begins[i];
    writer->word_count = writer->list_count = 0;
    return true;
}

SPATIALI_INLINE bool spatiali_make_buffer_room(spatiali_writer *writer, uint32_t hit_count) {
    const bool fits = writer->word_count + 1 + hit_count * writer->words_per_hit <= SPATIALI_BUFFERED;
    return (fits && writer->list_count < SPATIALI_BUFFERED_LISTS) || spatiali_flush(writer);
}

SPATIALI_INLINE spatial_id *spatiali_next_ids(spatiali_writer *writer) {
    return writer->words + writer->word_count + 1;
}

SPATIALI_INLINE float *spatiali_next_distances(spatiali_writer *writer) {
    return writer->words_per_hit > 1 ? writer->distances : NULL;
}

/* An empty list takes no room. */
SPATIALI_INLINE void spatiali_keep_list(spatiali_writer *writer, uint32_t row, uint32_t count) {
    if (writer->words_per_hit > 1) memcpy(spatiali_next_ids(writer) + count, writer->distances, count * sizeof(float));
    writer->words[writer->word_count] = count;
    writer->rows[writer->list_count] = row;
    writer->begins[writer->list_count] = (uint16_t)writer->word_count;
    writer->list_count += count > 0;
    writer->word_count += (count > 0) + count * writer->words_per_hit;
}

/* Straight into the arena, for a list of at most `most` hits. */
static bool spatiali_write_long_list(spatiali_writer *writer, const spatiali_query *query,
                                     const spatiali_options *options, uint32_t most) {
    spatial_batch *const batch = writer->batch;
    const uint64_t words = 1 + (uint64_t)most * writer->words_per_hit;
    if (!options->score && !spatiali_report_ids(batch, most)) return false;
    if (writer->spare_words < words) {
        writer->spare = spatiali_take_room(batch, words);
        writer->spare_words = words;
        if (!writer->spare) return false;
    }
    uint32_t *const list = writer->spare;
    spatial_hits hits = {list + 1, most, writer->words_per_hit > 1 ? (float *)(list + 1 + most) : NULL, 0, 0};
    spatiali_within(batch->plan.grid, query, options, &hits);
    if (hits.distances) memmove(hits.ids + hits.count, hits.distances, hits.count * sizeof(float));
    list[0] = hits.count;
    ((const uint32_t **)batch->lists.data)[options->asker] = list;
    writer->spare += 1 + (size_t)hits.count * writer->words_per_hit;
    writer->spare_words -= 1 + (uint64_t)hits.count * writer->words_per_hit;
    return !options->score || spatiali_report_ids(batch, hits.count);
}

/* By a single query. One that does not fit has counted its hits, and is asked again with room for them. A score must
 * see each candidate once, so there the candidates are always counted first. */
static bool spatiali_list_alone(spatiali_writer *writer, const spatiali_packet *packet, uint32_t lane) {
    static const spatiali_options counting = {NULL, NULL, 0, 0};
    const spatial_grid *const grid = writer->batch->plan.grid;
    const spatiali_query query = spatiali_query_of_lane(packet, lane);
    spatiali_options options = spatiali_options_of(&writer->batch->plan.given);
    options.asker = packet->row[lane];
    if (!spatiali_make_buffer_room(writer, SPATIALI_GATHERED)) return false;
    const uint32_t room = (SPATIALI_BUFFERED - 1 - writer->word_count) / writer->words_per_hit;
    spatial_hits hits = {spatiali_next_ids(writer), room, spatiali_next_distances(writer), 0, 0};
    spatial_hits counted = {NULL, 0, NULL, 0, 0};
    if (options.score) spatiali_within(grid, &query, &counting, &counted);
    if (counted.total > room) return spatiali_write_long_list(writer, &query, &options, counted.total);
    spatiali_within(grid, &query, &options, &hits);
    if (hits.total > room) return spatiali_write_long_list(writer, &query, &options, hits.total);
    spatiali_keep_list(writer, options.asker, hits.count);
    return true;
}

#define SPATIALI_RADIX_BITS 9 /* at most: more save a pass over high ids, and lengthen every pass */

SPATIALI_INLINE void spatiali_permute(void *field, const uint16_t *order, uint32_t count, uint32_t *spare) {
    memcpy(spare, field, count * sizeof *spare);
    SPATIALI_NO_VECTORIZE
    for (uint32_t i = 0; i < count; i++) memcpy((uint32_t *)field + i, spare + order[i], sizeof *spare);
}

/* A radix sort by id, from the lowest digit. Filtering keeps the order, so this sorts all of the packet's lists. */
SPATIALI_APART void spatiali_sort_gathered(spatiali_gathered *gathered, const spatiali_query *query, uint32_t *spare) {
    const uint32_t count = gathered->count;
    const spatial_id *const ids = gathered->id;
    uint16_t orders[2][SPATIALI_GATHERED], *order = orders[0], *sorted = orders[1];
    uint32_t differing = 1;
    for (uint32_t i = 0; i < count; i++) {
        order[i] = (uint16_t)i;
        differing |= ids[i] ^ ids[0];
    }
    const uint32_t bits = spatiali_highest_bit(differing) + 1;
    const uint32_t step =
        spatiali_divide_up(bits, spatiali_divide_up(bits, count < 128 ? SPATIALI_RADIX_BITS - 3 : SPATIALI_RADIX_BITS));
    for (uint32_t shift = 0, mask = spatiali_first_bits(step); shift < bits; shift += step) {
        uint16_t next[1 << SPATIALI_RADIX_BITS];
        memset(next, 0, sizeof *next << step);
        SPATIALI_NO_VECTORIZE
        for (uint32_t i = 0; i < count; i++) next[ids[i] >> shift & mask]++;
        for (uint32_t digit = 0, total = 0; digit <= mask; digit++) {
            const uint32_t own = next[digit];
            next[digit] = (uint16_t)total;
            total += own;
        }
        SPATIALI_NO_VECTORIZE
        for (uint32_t i = 0; i < count; i++) sorted[next[ids[order[i]] >> shift & mask]++] = order[i];
        uint16_t *const previous = order;
        order = sorted;
        sorted = previous;
    }
    for (uint32_t axis = 0; axis < 3; axis++) {
        const bool is_used = !(query->tests & SPATIALI_FLAT) || axis == 0 || axis == query->second_axis;
        if (is_used) spatiali_permute(gathered->position[axis], order, count, spare);
    }
    spatiali_permute(gathered->id, order, count, spare);
    if (query->tests & SPATIALI_SURFACE) spatiali_permute(gathered->body_radius, order, count, spare);
    if (query->tests & SPATIALI_LAYERS) spatiali_permute(gathered->layers, order, count, spare);
}

/* Writes the lists of the askers from the first on, and returns how many: none if they have too many candidates. */
SPATIALI_APART uint32_t spatiali_list_together(spatiali_writer *writer, const spatiali_packet *packet) {
    const spatiali_plan *const plan = &writer->batch->plan;
    const spatial_grid *const grid = plan->grid;
    SPATIALI_ALIGNED spatiali_gathered gathered;
    SPATIALI_ALIGNED spatiali_walk walk;
    spatiali_begin_walk(&walk, &grid->index);
    spatiali_find_shared_blocks(grid, &packet->query, &walk);
    uint32_t done = gathered.count = 0;
    if (spatiali_walk_has_more(&walk) || spatiali_gather_more(grid, &packet->query, &walk, &done, &gathered)) return 0;
    if (plan->given.flags & SPATIAL_SORT_BY_ID)
        spatiali_sort_gathered(&gathered, &packet->query, (uint32_t *)writer->distances);

    float *const distances = spatiali_next_distances(writer);
    for (uint32_t lane = 0; lane < packet->count; lane++) {
        if (!spatiali_make_buffer_room(writer, gathered.count + SPATIALI_LANES)) return lane;
        spatial_id *const ids = spatiali_next_ids(writer);
        const uint32_t count = SPATIALI_RUN(grid->backend, filter, &gathered, packet, lane, ids, distances);
        if (distances) {
            const spatiali_query query = spatiali_query_of_lane(packet, lane);
            spatiali_finish_distances(grid, &query, !(query.tests & SPATIALI_SURFACE), ids, count, distances);
        }
        spatiali_keep_list(writer, packet->row[lane], count);
    }
    return packet->count;
}

SPATIALI_APART void spatiali_run_lists(spatial_batch *batch, uint32_t job) {
    SPATIALI_ALIGNED spatiali_writer writer;
    writer.batch = batch;
    writer.word_count = writer.list_count = 0;
    writer.words_per_hit = batch->plan.given.flags & SPATIAL_LIST_DISTANCES ? 2 : 1;
    writer.spare = NULL;
    writer.spare_words = 0;
    SPATIALI_ALIGNED spatiali_feeder feeder;
    for (spatiali_begin_feeding(&feeder, batch, job); spatiali_next_packet(&feeder);) {
        uint32_t lane = batch->plan.given.score ? 0 : spatiali_list_together(&writer, &feeder.packet);
        for (; lane < feeder.packet.count; lane++) {
            if (spatiali_has_failed(batch) || !spatiali_list_alone(&writer, &feeder.packet, lane)) return;
        }
    }
    spatiali_flush(&writer);
}
