#pragma once

/* ---- A job of neighbour lists ---- */

#include "base/atomic.h"
#include "base/numbers.h"
#include "kernels/dispatch.h"
#include "kernels/types.h"
#include "index/grid.h"
#include "query/collect.h"
#include "query/heap.h"
#include "query/range.h"
#include "batch/list_arena.h"
#include "batch/packet.h"
#include "batch/types.h"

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
