#pragma once

/* ---- Pairs: one block in the lanes, against each of its candidates ---- */

#include "base/numbers.h"
#include "kernels/entity_tests.h"
#include "kernels/isa/ops.h"
#include "kernels/search_types.h"
#include "kernels/types.h"

SPATIALI_OP uint32_t spatiali_find_pairs_with(const spatiali_gathered *gathered, uint32_t begin, uint32_t end,
                                              const spatiali_query *query, uint32_t tests, uint32_t *codes) {
    spatiali_askers own[SPATIALI_LANES / SPATIALI_WIDTH];
    for (size_t i = 0; i < SPATIALI_LANES / SPATIALI_WIDTH; i++) {
        own[i] = spatiali_splat_query(query, tests);
        const spatiali_entities block = spatiali_load_gathered(gathered, i * SPATIALI_WIDTH, own[i].second_axis, tests);
        own[i].position = block.position;
        own[i].body_radius = block.body_radius;
    }
    size_t count = 0;
    for (uint32_t candidate = begin; candidate < end; candidate++) {
        const spatiali_entities other = spatiali_splat_gathered(gathered, candidate, own[0].second_axis, tests);
        const uint32_t earlier = spatiali_first_bits(spatiali_minu(candidate, SPATIALI_LANES));
        for (uint32_t lane = 0; SPATIALI_WIDTH < 8 ? earlier >> lane : lane < SPATIALI_LANES; lane += SPATIALI_WIDTH) {
            const spatiali_askers *const askers = own + lane / SPATIALI_WIDTH;
            const spatiali_v3 d = spatiali_offset(askers, other.position, tests, false);
            const spatiali_mask near = spatiali_may_reach(askers, spatiali_dot(d, d, tests), other.body_radius, tests);
            const uint32_t flags = spatiali_flags(near) & earlier >> lane;
            const spatiali_vu code =
                spatiali_or(spatiali_splatu(candidate * SPATIALI_LANES), spatiali_loadu(spatiali_lane_numbers + lane));
            spatiali_pack(codes + count, code, flags);
            count += spatiali_count(flags);
        }
    }
    return (uint32_t)count;
}

/* The first 16 gathered slots are the block itself, and each of those meets only the ones before it. Writes
 * candidate * 16 + lane for each pair in reach, and returns how many. By surface, a few may be just out of it. */
SPATIALI_KERNEL uint32_t spatiali_find_pairs(const spatiali_gathered *gathered, uint32_t begin, uint32_t end,
                                             const spatiali_query *query, uint32_t *codes) {
    const uint32_t tests = query->tests & ~(uint32_t)SPATIALI_LAYERS;
    switch (tests) {
    case 0: return spatiali_find_pairs_with(gathered, begin, end, query, 0, codes);
    case SPATIALI_FLAT: return spatiali_find_pairs_with(gathered, begin, end, query, SPATIALI_FLAT, codes);
    case SPATIALI_SURFACE: return spatiali_find_pairs_with(gathered, begin, end, query, SPATIALI_SURFACE, codes);
    case SPATIALI_SURFACE | SPATIALI_FLAT:
        return spatiali_find_pairs_with(gathered, begin, end, query, SPATIALI_SURFACE | SPATIALI_FLAT, codes);
    default: return spatiali_find_pairs_with(gathered, begin, end, query, tests & SPATIALI_BATCH_TESTS, codes);
    }
}
