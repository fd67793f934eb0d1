// Worked examples of plans of pairs.
#include "support.hpp"

namespace {

Pairs pairs_of(const Grid &grid, const spatial_pair_query &query) {
    Batch batch;
    REQUIRE(batch.run_pairs(grid, query) == SPATIAL_OK);
    return sorted(batch.pairs());
}

} // namespace

TEST_CASE("pairs go by centres or by surfaces, and the edge is inside", "[pairs]") {
    ON_EVERY_BACKEND(desc);
    const Grid grid(on_x_axis({0, 1, 1, 100}), desc);
    REQUIRE(spatial_set_body_radius(grid, 3, 99) == SPATIAL_OK);
    CHECK(pairs_of(grid, pairs_within(1)) == Pairs{{0, 1}, {0, 2}, {1, 2}});
    CHECK(pairs_of(grid, pairs_within(std::nextafter(1.0f, 0.0f))) == Pairs{{1, 2}});
    CHECK(pairs_of(grid, pairs_within(INFINITY)).size() == 6);
    CHECK(pairs_of(grid, touching()) == Pairs{{1, 2}, {1, 3}, {2, 3}});
    CHECK(pairs_of(grid, pairs_within(-0.5f, SPATIAL_BY_SURFACE)).empty());
}

TEST_CASE("layers decide who is first in a pair, and then the lower id", "[pairs]") {
    ON_EVERY_BACKEND(desc);
    const Grid grid(Points(5, origin), desc);
    const uint32_t layers[] = {2, 3, 1, 3, 0};
    for (spatial_id id = 0; id < 5; id++) REQUIRE(spatial_set_layers(grid, id, layers[id]) == SPATIAL_OK);
    CHECK(pairs_of(grid, {1, 1, 2}) == Pairs{{1, 0}, {1, 3}, {2, 0}, {2, 1}, {2, 3}, {3, 0}});
    CHECK(pairs_of(grid, {1, 1, 1}) == Pairs{{1, 2}, {1, 3}, {2, 3}});
    CHECK(pairs_of(grid, {1, 1, 4}).empty());
}

TEST_CASE("a pair across a seam is found once, however small the period", "[pairs][wrapping]") {
    ON_EVERY_BACKEND(desc);
    desc.period[0] = 4;
    const Grid grid(on_x_axis({0.25f, 2.25f, 3.75f}), desc);
    CHECK(pairs_of(grid, pairs_within(0.5f)) == Pairs{{0, 2}});
    CHECK(pairs_of(grid, pairs_within(9)) == Pairs{{0, 1}, {0, 2}, {1, 2}});
}

TEST_CASE("pairs may fill the limit but not pass it", "[pairs][memory]") {
    ON_EVERY_BACKEND(desc);
    const Grid grid(scattered(GENERATE(5u, 5000u), 1), desc);
    const spatial_pair_query query = pairs_within(1.5f);
    const Pairs pairs = pairs_of(grid, query);
    Batch enough({{}, 2 * pairs.size()});
    CHECK(enough.run_pairs(grid, query) == SPATIAL_OK);
    CHECK((sorted(enough.pairs()) == pairs));
    Batch one_short({{}, 2 * pairs.size() - 1});
    CHECK(one_short.run_pairs(grid, query) == SPATIAL_ERROR_LIMIT);
    CHECK(one_short.pairs().empty());
}
