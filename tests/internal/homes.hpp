// update/homes.h and index/density.h, on grids that were not built at once. No answer shows what they do, only the
// speed.
#pragma once

#include "private.hpp"

TEST_CASE("a lattice that is added line by line gets compact tiles, and counts as even", "[internal]") {
    const uint32_t side = GENERATE(30u, 160u), count = 25600;
    Grid grid;
    for (spatial_id id = 0; id < count; id++) {
        const uint32_t x = id % side, y = id / side % side, z = id / side / side;
        grid.add(id, {static_cast<float>(x), static_cast<float>(y), static_cast<float>(z)});
    }
    const spatial_grid *const filled = grid;
    float girths = 0;
    for (uint32_t number = 0; number < filled->usage.tile_count; number++)
        girths += spatiali_girth(&spatiali_tile_at(&filled->index, number)->extent);
    const bool is_solid = side * side < count;
    const float full_tile = is_solid ? 3 * std::cbrt(256.0f) : 2 * std::sqrt(256.0f);
    CHECK(girths < full_tile * static_cast<float>(filled->usage.tile_count));
    CHECK(filled->density.step > 0);
    CHECK(filled->density.is_solid == is_solid);
}

TEST_CASE("a few odd tiles leave a grid even, and more do not", "[internal]") {
    const uint32_t odd = GENERATE(0u, 2u, 3u);
    std::array<float, SPATIALI_SAMPLED_TILES> steps{};
    for (uint32_t i = 0; i < steps.size(); i++) steps[i] = i < odd ? (i % 2 ? 1e9f : 0.1f) : (i % 2 ? 4.5f : 3.5f);
    CHECK(spatiali_usual_step(steps.data()) == (odd <= SPATIALI_ODD_TILES ? 4.0f : 0.0f));
}
