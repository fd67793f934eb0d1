#pragma once

/* ---- A job of neighbour lists ---- */

#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/search_types.h"
#include "index/grid.h"
#include "query/collect.h"
#include "query/heap.h"
#include "query/range.h"
#include "batch/packet.h"
#include "batch/sort_by_id.h"
#include "batch/types.h"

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

/* Where the distances of a list of at most `most` hits wait, until its length is known. */
SPATIALI_INLINE float *spatiali_waiting_distances(const spatiali_writer *writer, uint32_t most) {
    return writer->words_per_hit > 1 ? (float *)(writer->next + 1 + most) : NULL;
}

SPATIALI_INLINE void spatiali_advance(spatiali_writer *writer, size_t words, size_t ids) {
    writer->next += words;
    writer->room -= words;
    writer->written += words;
    writer->unreported += ids;
}

SPATIALI_INLINE void spatiali_keep_list(spatiali_writer *writer, uint32_t row, uint32_t count, const float *distances) {
    uint32_t *const list = writer->next;
    if (distances) memmove(list + 1 + count, distances, count * sizeof *distances);
    list[0] = count;
    ((const uint32_t **)writer->batch->lists.data)[row] = list;
    spatiali_advance(writer, 1 + (size_t)count * writer->words_per_hit, count);
}

static spatial_hits spatiali_ask_into_room(const spatiali_writer *writer, const spatiali_query *query,
                                           const spatiali_options *options) {
    const uint64_t room = writer->room > 0 ? (writer->room - 1) / writer->words_per_hit : 0;
    const uint32_t most = room < SPATIAL_MAX_COUNT ? (uint32_t)room : SPATIAL_MAX_COUNT;
    spatial_hits hits = {most ? writer->next + 1 : NULL, most, most ? spatiali_waiting_distances(writer, most) : NULL,
                         0, 0};
    spatiali_within(writer->batch->plan.grid, query, options, &hits);
    return hits;
}

/* By a single query. One that does not fit has counted its hits, and is asked again with room for them. A score must
 * see each candidate once, so there the candidates are always counted first. */
static bool spatiali_list_alone(spatiali_writer *writer, const spatiali_packet *packet, uint32_t lane) {
    static const spatiali_options counting = {NULL, NULL, 0, 0};
    const spatiali_plan *const plan = &writer->batch->plan;
    const spatiali_query query = spatiali_query_of_lane(packet, lane);
    spatiali_options options = spatiali_options_of(&plan->given);
    options.asker = packet->row[lane];
    spatial_hits hits = {NULL, 0, NULL, 0, 0};
    if (options.score) {
        spatiali_within(plan->grid, &query, &counting, &hits);
    } else {
        hits = spatiali_ask_into_room(writer, &query, &options);
    }
    if (hits.total > hits.count) {
        if (!options.score && hits.total > writer->batch->max_list_ids)
            return spatiali_report_ids(writer->batch, hits.total);
        if (!spatiali_make_list_room(writer, hits.total)) return false;
        hits = spatiali_ask_into_room(writer, &query, &options);
    }
    if (hits.count > 0) spatiali_keep_list(writer, options.asker, hits.count, hits.distances);
    return true;
}

/* With at most this many candidates for each lane of a vector, it is quicker to sort each list than the candidates. */
#define SPATIALI_FEW_CANDIDATES 8u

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
    const bool sorts = (plan->given.flags & SPATIAL_SORT_BY_ID) != 0;
    const bool sorts_each =
        sorts && writer->words_per_hit == 1 && gathered.count <= SPATIALI_FEW_CANDIDATES << grid->backend;
    if (sorts && !sorts_each) spatiali_sort_gathered(&gathered, &packet->query);

    const uint32_t most = gathered.count + SPATIALI_LANES; /* whole vectors are written */

    uint32_t lane = 0;
    while (lane < packet->count && spatiali_make_list_room(writer, most)) {
        float *const distances = spatiali_waiting_distances(writer, most);
        if (distances) {
            const spatiali_query query = spatiali_query_of_lane(packet, lane);
            const uint32_t count =
                SPATIALI_RUN(grid->backend, filter, &gathered, packet, lane, writer->next + 1, distances);
            spatiali_finish_distances(grid, &query, !(query.tests & SPATIALI_SURFACE), writer->next + 1, count,
                                      distances);
            spatiali_keep_list(writer, packet->row[lane++], count, distances);
            continue;
        }
        const uint32_t first = lane;
        uint32_t *next = writer->next;
        lane = SPATIALI_RUN(grid->backend, list, &gathered, packet, lane, &next, next + (writer->room - 1 - most),
                            (const uint32_t **)writer->batch->lists.data);
        for (uint32_t *list = writer->next; sorts_each && list < next; list += 1 + list[0]) {
            spatiali_sort_ids(grid->backend, list + 1, list[0]);
        }
        spatiali_advance(writer, (size_t)(next - writer->next), (size_t)(next - writer->next) - (lane - first));
    }
    return lane;
}

SPATIALI_APART void spatiali_run_lists(spatial_batch *batch, uint32_t job) {
    spatiali_writer writer = {batch, NULL, 0, 0, 0, batch->plan.given.flags & SPATIAL_LIST_DISTANCES ? 2u : 1u};
    SPATIALI_ALIGNED spatiali_feeder feeder;
    spatiali_begin_feeding(&feeder, batch, job);
    spatiali_prefetch_column(&feeder, batch->lists.data, sizeof(uint32_t *), sizeof(uint32_t));
    while (spatiali_next_packet(&feeder)) {
        uint32_t lane = batch->plan.given.score ? 0 : spatiali_list_together(&writer, &feeder.packet);
        for (; lane < feeder.packet.count; lane++) {
            if (spatiali_has_failed(batch) || !spatiali_list_alone(&writer, &feeder.packet, lane)) return;
        }
    }
    spatiali_report_lists(&writer);
}
