#pragma once

/* ---- The k nearest of a packet: askers in the lanes, and each candidate sunk through a chain of minima ---- */

#include "base/numbers.h"
#include "kernels/entity_tests.h"
#include "kernels/isa/ops.h"
#include "kernels/types.h"

/* One field of SPATIALI_WIDTH probes. */
SPATIALI_OP spatiali_vf spatiali_field(const spatiali_query *probes, size_t offset) {
    float values[SPATIALI_WIDTH];
    SPATIALI_UNROLL
    for (uint32_t i = 0; i < SPATIALI_WIDTH; i++) {
        memcpy(values + i, (const char *)(probes + i) + offset, sizeof(float));
    }
    return spatiali_load(values);
}

SPATIALI_OP spatiali_v3 spatiali_field3(const spatiali_query *probes, size_t offset) {
    const spatiali_v3 v = {spatiali_field(probes, offset), spatiali_field(probes, offset + sizeof(float)),
                           spatiali_field(probes, offset + 2 * sizeof(float))};
    return v;
}

SPATIALI_OP spatiali_askers spatiali_load_askers(const spatiali_query *probes, uint32_t tests) {
    spatiali_askers askers = spatiali_splat_probe(probes);
    askers.position = spatiali_field3(probes, offsetof(spatiali_query, lower));
    askers.limit = spatiali_field(probes, offsetof(spatiali_query, limit));
    askers.exclude = spatiali_as_bits(spatiali_field(probes, offsetof(spatiali_query, exclude)));
    if (tests & SPATIALI_SURFACE) askers.body_radius = spatiali_field(probes, offsetof(spatiali_query, body_radius));
    if (tests & SPATIALI_LAYERS) {
        askers.layers = spatiali_as_bits(spatiali_field(probes, offsetof(spatiali_query, layers)));
    }
    if (tests & SPATIALI_CONE) {
        askers.heading = spatiali_field3(probes, offsetof(spatiali_query, heading));
        askers.edge = spatiali_field(probes, offsetof(spatiali_query, edge));
    }
    return askers;
}

/* `lift` makes every key a positive, normal float without reordering any. */
SPATIALI_OP spatiali_vu spatiali_truncated_key(const spatiali_askers *askers, const spatiali_gathered *gathered,
                                               uint32_t slot, uint32_t tests, spatiali_vf lift, spatiali_vu key_mask) {
    const float position[3] = {gathered->position[0][slot], gathered->position[1][slot], gathered->position[2][slot]};
    spatiali_entities entity = {spatiali_splat3(position), spatiali_splat(0), spatiali_splatu(gathered->id[slot]),
                                spatiali_splatu(0)};
    if (tests & SPATIALI_SURFACE) entity.body_radius = spatiali_splat(gathered->body_radius[slot]);
    if (tests & SPATIALI_LAYERS) entity.layers = spatiali_splatu(gathered->layers[slot]);
    spatiali_vf key;
    const spatiali_mask pass = spatiali_passes(askers, &entity, tests, &key);
    key = spatiali_select(pass, spatiali_add(key, lift), spatiali_splat(spatiali_float_of(SPATIALI_NO_CANDIDATE)));
    return spatiali_or(spatiali_and(spatiali_as_bits(key), key_mask), spatiali_splatu(slot));
}

SPATIALI_OP void spatiali_rank_lanes(const spatiali_gathered *gathered, const spatiali_query *probes, uint32_t lane,
                                     uint32_t tests, float lift, uint32_t k, spatiali_ranking *ranking) {
    enum { at_once = 4 }; /* candidates that share each load and store of the chain */
    const spatiali_askers askers = spatiali_load_askers(probes + lane, tests);
    const spatiali_vu key_mask = spatiali_splatu(~ranking->slot_mask), none = spatiali_splatu(SPATIALI_NO_CANDIDATE);
    const uint32_t count = gathered->count;
    for (uint32_t rank = 0; rank <= k; rank++) spatiali_storeu(ranking->key[rank] + lane, none);
    for (uint32_t slot = 0; slot < count; slot += at_once) {
        spatiali_vu sinking[at_once];
        SPATIALI_UNROLL
        for (uint32_t i = 0; i < at_once; i++) {
            sinking[i] = spatiali_truncated_key(&askers, gathered, slot + i, tests, spatiali_splat(lift), key_mask);
        }
        for (uint32_t rank = 0; rank <= k; rank++) {
            spatiali_vu best = spatiali_loadu(ranking->key[rank] + lane);
            SPATIALI_UNROLL
            for (uint32_t i = 0; i < at_once; i++) {
                const spatiali_vu better = spatiali_min_key(best, sinking[i]);
                sinking[i] = spatiali_max_key(best, sinking[i]);
                best = better;
            }
            spatiali_storeu(ranking->key[rank] + lane, best);
        }
    }
    for (uint32_t rank = 0; rank < k; rank++) {
        const spatiali_vu key = spatiali_and(spatiali_loadu(ranking->key[rank] + lane), key_mask);
        const spatiali_vu next = spatiali_and(spatiali_loadu(ranking->key[rank + 1] + lane), key_mask);
        ranking->tied |= spatiali_flags(spatiali_unless(spatiali_equal(key, next), spatiali_equal(key, none))) << lane;
    }
}

/* Ranks the gathered candidates for the first `count` of SPATIALI_BLOCK probes. */
SPATIALI_KERNEL void spatiali_rank_packet(const spatiali_gathered *gathered, const spatiali_query *probes,
                                          uint32_t count, uint32_t tests, float lift, uint32_t k,
                                          spatiali_ranking *ranking) {
    ranking->slot_mask = spatiali_first_bits(spatiali_highest_bit(gathered->count | 4) + 1);
    ranking->tied = 0;
    for (uint32_t lane = 0; lane < count; lane += SPATIALI_WIDTH) {
        if (tests == 0) {
            spatiali_rank_lanes(gathered, probes, lane, 0, lift, k, ranking);
        } else if (tests == SPATIALI_CONE) {
            spatiali_rank_lanes(gathered, probes, lane, SPATIALI_CONE, lift, k, ranking);
        } else {
            spatiali_rank_lanes(gathered, probes, lane, tests & SPATIALI_ROUND_TESTS, lift, k, ranking);
        }
    }
}
