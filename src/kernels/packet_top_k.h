#pragma once

/* ---- The k-th key of each asker of a packet ----
 *
 * The askers go in the lanes and share one ordered traversal. Each candidate sinks through a chain of minima, an
 * insertion sort without branches, whose last link is each asker's limit. */

#include "base/numbers.h"
#include "kernels/box_tests.h"
#include "kernels/entity_tests.h"
#include "kernels/isa/ops.h"
#include "kernels/ordered.h"
#include "kernels/scan.h"
#include "kernels/search_types.h"
#include "kernels/types.h"

/* Candidates that sink together, so that a link is loaded and stored once for all. More waste work on padding. */
#define SPATIALI_SINKING 4
/* A packet that has met this many blocks is too spread out, or has an asker that finds too little. */
#define SPATIALI_PACKET_BLOCKS 256

SPATIALI_OP bool spatiali_anyone_reaches(const spatiali_packet *packet, const spatiali_boxes *boxes, uint32_t lane,
                                         uint32_t tests) {
    uint32_t flags = 0;
    for (size_t i = 0; i < SPATIALI_LANES; i += SPATIALI_WIDTH) {
        const spatiali_askers askers = spatiali_load_askers(packet, i, tests);
        const spatiali_vf d2 =
            spatiali_least_d2(&askers, spatiali_splat3(boxes->lower[0] + lane, SPATIALI_LANES, askers.second_axis),
                              spatiali_splat3(boxes->upper[0] + lane, SPATIALI_LANES, askers.second_axis), tests);
        spatiali_mask pass = spatiali_may_reach(&askers, d2, spatiali_splat(boxes->body_radius[lane]), tests);
        if (tests & SPATIALI_LAYERS) {
            pass = spatiali_both(pass, spatiali_in_layers(&askers, spatiali_splatu(boxes->any_layers[lane]),
                                                          spatiali_splatu(boxes->shared_layers[lane])));
        }
        flags |= spatiali_flags(pass);
    }
    return flags != 0;
}

/* Sinks the candidates from `begin` on, lowers the askers' limits, and returns the highest of them. */
SPATIALI_OP float spatiali_sink(spatiali_packet *packet, const spatiali_gathered *gathered, size_t begin,
                                float (*chain)[SPATIALI_LANES], uint32_t k, uint32_t tests) {
    spatiali_vf negated_most = spatiali_splat(FLT_MAX);
    for (size_t lane = 0; lane < SPATIALI_LANES; lane += SPATIALI_WIDTH) {
        const spatiali_askers askers = spatiali_load_askers(packet, lane, tests);
        for (size_t i = begin; i < gathered->count; i += SPATIALI_SINKING) {
            spatiali_vf keys[SPATIALI_SINKING];
            SPATIALI_UNROLL
            for (size_t j = 0; j < SPATIALI_SINKING; j++) {
                const spatiali_entities entity = spatiali_splat_gathered(gathered, i + j, askers.second_axis, tests);
                const spatiali_mask pass = spatiali_passes(&askers, &entity, tests, keys + j);
                keys[j] = spatiali_select(pass, keys[j], askers.limit);
            }
            for (uint32_t link = 0; link < k; link++) {
                spatiali_vf least = spatiali_load(chain[link] + lane);
                SPATIALI_UNROLL
                for (size_t j = 0; j < SPATIALI_SINKING; j++) {
                    const spatiali_vf key = keys[j];
                    keys[j] = spatiali_max(least, key);
                    least = spatiali_min(least, key);
                }
                spatiali_store(chain[link] + lane, least);
            }
        }
        const spatiali_vf limit = spatiali_load(chain[k - 1] + lane);
        spatiali_store(packet->limit + lane, limit);
        negated_most = spatiali_min(negated_most, spatiali_sub(spatiali_splat(0), limit));
    }
    return -spatiali_least_lane(negated_most);
}

SPATIALI_OP bool spatiali_bound_packet_with(const spatiali_index *index, spatiali_packet *packet, uint32_t k,
                                            uint32_t tests, bool is_common, spatiali_gathered *gathered) {
    float chain[SPATIALI_PACKET_K][SPATIALI_LANES];
    for (uint32_t link = 0; link < k; link++) memcpy(chain[link], packet->limit, sizeof chain[link]);
    const uint32_t box_tests = tests & ~(uint32_t)SPATIALI_CONE;
    spatiali_askers box = spatiali_splat_query(&packet->query, tests);
    spatiali_cutoff cutoff = {packet->query.limit, SPATIAL_NONE};
    spatiali_descent descent;
    descent.top = descent.frames;
    size_t count = 0;
    spatiali_end_gathered(gathered, 0, tests);
    for (uint32_t root = index->root, met = 0;; root = SPATIAL_NONE) {
        box.limit = spatiali_splat(cutoff.key);
        const uint32_t few = count < (size_t)2 * k + SPATIALI_LANES ? 1 : 6;
        uint32_t lanes = spatiali_next_blocks(&descent, index, root, &box, cutoff, few, box_tests, is_common);
        if (!lanes) return true;
        const size_t begin = count;
        met += spatiali_count_lanes(lanes);
        if (met > SPATIALI_PACKET_BLOCKS || count > SPATIALI_GATHERED - SPATIALI_TILE_SLOTS / 2) return false;
        for (; lanes; lanes &= lanes - 1) {
            const uint32_t lane = spatiali_lowest_bit(lanes);
            if (!spatiali_anyone_reaches(packet, descent.top->boxes, lane, tests)) continue;
            const uint32_t block = descent.top->child * SPATIALI_LANES + lane;
            count = spatiali_gather_block(index, block, &box, tests, gathered, count);
        }
        spatiali_end_gathered(gathered, count, tests);
        if (count > begin) cutoff.key = spatiali_sink(packet, gathered, begin, chain, k, tests);
    }
}

/* Lowers each asker's limit to its k-th key, and gathers all that is within those limits. False if it gave up; the
 * limits then still admit each asker's best k. */
SPATIALI_KERNEL bool spatiali_bound_packet(const spatiali_index *index, spatiali_packet *packet, uint32_t k,
                                           spatiali_gathered *gathered) {
    SPATIAL_ASSERT(k > 0 && k <= SPATIALI_PACKET_K);
    const uint32_t tests = packet->query.tests;
    switch (tests) {
#if SPATIALI_WIDTH > 1 /* one lane never comes here: a chain costs it more than searching alone */
    case 0: return spatiali_bound_packet_with(index, packet, k, 0, true, gathered);
    case SPATIALI_FLAT: return spatiali_bound_packet_with(index, packet, k, SPATIALI_FLAT, true, gathered);
    case SPATIALI_CONE: return spatiali_bound_packet_with(index, packet, k, SPATIALI_CONE, true, gathered);
#endif
    default: return spatiali_bound_packet_with(index, packet, k, tests & SPATIALI_BATCH_TESTS, false, gathered);
    }
}
