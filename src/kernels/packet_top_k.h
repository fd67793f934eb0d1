#pragma once

/* ---- The k nearest of each asker of a packet ----
 *
 * The askers go in the lanes and share one ordered traversal. Each candidate sinks through a chain of minima, an
 * insertion sort without branches, whose k-th link is each asker's limit. */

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
/* Up to this many blocks of a tile are gathered and sunk together. More mispredict less, and prune later. */
#define SPATIALI_SHARED_BLOCKS 8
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

/* Added to a key's bits, this doubles it, and makes even 0 a normal float. */
#define SPATIALI_LINK_BIAS 0x00800000u

/* Writes the links of the candidates from `begin` on that pass for some asker, and returns how many those are. */
SPATIALI_OP size_t spatiali_make_links(const spatiali_askers *askers, const spatiali_gathered *gathered, size_t begin,
                                       float key_bias, uint32_t tests, spatiali_vu *links) {
    const spatiali_vu none = spatiali_splatu(SPATIALI_NO_LINK);
    spatiali_vu tag = spatiali_splatu(SPATIALI_LINK_BIAS + (uint32_t)begin);
    size_t count = 0;
    for (size_t i = begin, end = gathered->count; i < end; i++) {
        const spatiali_entities entity = spatiali_splat_gathered(gathered, i, askers->second_axis, tests);
        spatiali_vf key;
        const spatiali_mask pass = spatiali_passes(askers, &entity, tests, &key);
        if (tests & SPATIALI_SURFACE)
            key = spatiali_max(spatiali_add(key, spatiali_splat(key_bias)), spatiali_splat(0));
        const spatiali_vu bits =
            spatiali_and(spatiali_as_bits(key), spatiali_splatu(SPATIALI_CLOSED - SPATIALI_SLOT_BITS));
        links[count] = spatiali_selectu(pass, spatiali_addu(bits, tag), none);
        count += spatiali_flags(pass) != 0;
        tag = spatiali_addu(tag, spatiali_splatu(1));
    }
    SPATIALI_UNROLL
    for (size_t i = 0; i < SPATIALI_SINKING - 1; i++) links[count + i] = none;
    return count;
}

/* Sinks the candidates from `begin` on, lowers the askers' limits, and returns the highest of them. */
SPATIALI_OP float spatiali_sink(spatiali_packet *packet, const spatiali_gathered *gathered, size_t begin,
                                spatiali_chain *chain, uint32_t tests) {
    const size_t k = chain->k;
    spatiali_vf negated_most = spatiali_splat(FLT_MAX);
    for (size_t lane = 0; lane < SPATIALI_LANES; lane += SPATIALI_WIDTH) {
        const spatiali_askers askers = spatiali_load_askers(packet, lane, tests);
        spatiali_vu links[SPATIALI_SHARED_BLOCKS * SPATIALI_LANES + SPATIALI_SINKING];
        const size_t count = spatiali_make_links(&askers, gathered, begin, chain->key_bias, tests, links);
        for (size_t i = 0; i < count; i += SPATIALI_SINKING) {
            spatiali_vu sinking[SPATIALI_SINKING];
            SPATIALI_UNROLL
            for (size_t j = 0; j < SPATIALI_SINKING; j++) sinking[j] = links[i + j];
            for (size_t place = 0; place <= k; place++) {
                spatiali_vu least = spatiali_loadu(chain->link[place] + lane);
                SPATIALI_UNROLL
                for (size_t j = 0; j < SPATIALI_SINKING; j++) {
                    const spatiali_vu link = sinking[j];
                    sinking[j] = spatiali_max_key(least, link);
                    least = spatiali_min_key(least, link);
                }
                spatiali_storeu(chain->link[place] + lane, least);
            }
        }
        /* The k-th key, rounded up past the dropped bits. */
        const spatiali_vu kth =
            spatiali_or(spatiali_loadu(chain->link[k - 1] + lane), spatiali_splatu(SPATIALI_SLOT_BITS));
        spatiali_vf limit = spatiali_as_float(spatiali_addu(kth, spatiali_splatu(1 - SPATIALI_LINK_BIAS)));
        if (tests & SPATIALI_SURFACE) limit = spatiali_sub(limit, spatiali_splat(chain->key_bias));
        limit = spatiali_min(limit, askers.limit);
        spatiali_store(packet->limit + lane, limit);
        negated_most = spatiali_min(negated_most, spatiali_sub(spatiali_splat(0), limit));
    }
    return -spatiali_least_lane(negated_most);
}

SPATIALI_OP bool spatiali_fill_chain(const spatiali_index *index, spatiali_packet *packet, uint32_t tests,
                                     bool is_common, spatiali_gathered *gathered, spatiali_chain *chain) {
    const uint32_t box_tests = tests & ~(uint32_t)SPATIALI_CONE;
    spatiali_askers box = spatiali_splat_query(&packet->query, tests);
    spatiali_cutoff cutoff = {packet->query.limit, SPATIAL_NONE};
    spatiali_ancestors ancestors;
    spatiali_descent at;
    spatiali_begin_descent(&at, index);
    size_t count = 0;
    for (uint32_t met = 0;;) {
        box.limit = spatiali_splat(cutoff.key);
        const uint32_t few = count < chain->k ? 1 : SPATIALI_SHARED_BLOCKS;
        uint32_t lanes = spatiali_next_blocks(&at, &ancestors, index, &box, cutoff, few, box_tests, is_common);
        if (!lanes) break;
        const size_t begin = count;
        met += spatiali_count_lanes(lanes);
        if (met > SPATIALI_PACKET_BLOCKS || count > SPATIALI_GATHERED - SPATIALI_SHARED_BLOCKS * SPATIALI_LANES)
            return false;
        uint32_t reached = 0;
        for (; lanes; lanes &= lanes - 1) {
            const uint32_t lane = spatiali_lowest_bit(lanes);
            reached |= (uint32_t)spatiali_anyone_reaches(packet, &at.tile->boxes, lane, tests) << lane;
        }
        for (; reached; reached &= reached - 1) {
            count = spatiali_gather_block(index, at.first_block + spatiali_lowest_bit(reached), &box, tests, gathered,
                                          count);
        }
        gathered->count = (uint32_t)count;
        if (count > begin) cutoff.key = spatiali_sink(packet, gathered, begin, chain, tests);
    }
    spatiali_end_gathered(gathered, count, tests);
    return true;
}

SPATIALI_OP uint32_t spatiali_find_ties(const spatiali_chain *chain) {
    const spatiali_vu slot_bits = spatiali_splatu(SPATIALI_SLOT_BITS), none = spatiali_splatu(SPATIALI_NO_LINK);
    uint32_t tied = 0;
    for (uint32_t lane = 0; lane < SPATIALI_LANES; lane += SPATIALI_WIDTH) {
        spatiali_mask equal = spatiali_mask_of(0);
        for (uint32_t place = 0; place < chain->k; place++) {
            const spatiali_vu own = spatiali_or(spatiali_loadu(chain->link[place] + lane), slot_bits);
            const spatiali_vu next = spatiali_or(spatiali_loadu(chain->link[place + 1] + lane), slot_bits);
            equal = spatiali_either(equal, spatiali_differs(spatiali_equal(own, next), own, none));
        }
        tied |= spatiali_flags(equal) << lane;
    }
    return tied;
}

/* Fills the chain, whose k and bias are set. It lowers each asker's limit to about its k-th key, and gathers all that
 * is within those limits. False if it gave up; the limits then still admit each asker's best k. */
SPATIALI_KERNEL bool spatiali_rank_packet(const spatiali_index *index, spatiali_packet *packet,
                                          spatiali_gathered *gathered, spatiali_chain *chain) {
    SPATIAL_ASSERT(chain->k > 0 && chain->k <= SPATIALI_PACKET_K);
    if (SPATIALI_WIDTH == 1) return false; /* a chain costs one lane more than searching alone */
    for (uint32_t place = 0; place <= chain->k; place++) {
        for (uint32_t lane = 0; lane < SPATIALI_LANES; lane += SPATIALI_WIDTH) {
            spatiali_storeu(chain->link[place] + lane, spatiali_splatu(SPATIALI_NO_LINK));
        }
    }
    const uint32_t tests = packet->query.tests;
    bool is_done;
    switch (tests) {
    case 0: is_done = spatiali_fill_chain(index, packet, 0, true, gathered, chain); break;
    case SPATIALI_FLAT: is_done = spatiali_fill_chain(index, packet, SPATIALI_FLAT, true, gathered, chain); break;
    case SPATIALI_CONE: is_done = spatiali_fill_chain(index, packet, SPATIALI_CONE, true, gathered, chain); break;
    default: is_done = spatiali_fill_chain(index, packet, tests & SPATIALI_BATCH_TESTS, false, gathered, chain);
    }
    chain->tied = spatiali_find_ties(chain);
    return is_done;
}
