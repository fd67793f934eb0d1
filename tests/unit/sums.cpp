// Worked examples of plans of sums. The numbers are chosen so that nothing rounds.
#include "support.hpp"

TEST_CASE("a sum adds up weights, weighted offsets and weighted values", "[sums]") {
    ON_EVERY_BACKEND(desc);
    const Grid grid({{1, 1, 1}, {3, 1, 1}, {1, 0, 1}, {1, 1, 5}, {1, 1, -3.5f}}, desc);
    const auto totals = [&](spatial_weight weight, float radius) {
        const Sum sum(1, weight, 1, {1, 64, 4096, 16, 8});
        REQUIRE(Batch().run_sum(grid, query_at({1, 1, 1}, radius), {1}, sum) == SPATIAL_OK);
        return sum.totals;
    };
    CHECK(totals(SPATIAL_WEIGHT_ONE, 4) == Floats{4, 2, -1, 4, 4177});
    CHECK(totals(SPATIAL_WEIGHT_LINEAR, 4) == Floats{2.25f, 1, -0.75f, 0, 3105});
    CHECK(totals(SPATIAL_WEIGHT_SMOOTH, 4) == Floats{9199.0f / 4096, 54.0f / 64, -3375.0f / 4096, 0, 3403});
    CHECK(totals(SPATIAL_WEIGHT_INVERSE_SQUARE, 4) == Floats{1.3125f, 0.5f, -1, 0.25f, 4113});
    CHECK(totals(SPATIAL_WEIGHT_LINEAR, INFINITY) == totals(SPATIAL_WEIGHT_ONE, INFINITY));
    CHECK(totals(SPATIAL_WEIGHT_SMOOTH, INFINITY) == totals(SPATIAL_WEIGHT_ONE, INFINITY));
}

TEST_CASE("those beyond a sum's reach or out of view add nothing, not even a NaN", "[sums]") {
    ON_EVERY_BACKEND(desc);
    const Grid grid(on_x_axis({1, 3, 9, -1, 0.5f}), desc);
    spatial_query query = facing({1, 0, 0}, 90, query_at(origin, 4));
    query.exclude = 4;
    Sum sum(1, GENERATE(as<spatial_weight>{}, SPATIAL_WEIGHT_ONE, SPATIAL_WEIGHT_INVERSE_SQUARE), 1,
            {7, NAN, INFINITY, NAN, NAN});
    sum.radius = 1;
    REQUIRE(Batch().run_sum(grid, query, {1}, sum) == SPATIAL_OK);
    CHECK(sum.totals == Floats{1, 1, 0, 0, 7});
}

TEST_CASE("a sum's offsets take the short way round", "[sums][wrapping]") {
    ON_EVERY_BACKEND(desc);
    desc.period[0] = 10;
    const Points points = on_x_axis({0.5f, 9});
    const Sum sum(2);
    const spatial_query query = query_at(origin, 99, SPATIAL_EXCLUDE_ROW);
    REQUIRE(Batch().run_sum(Grid(points, desc), query, askers_at(points), sum) == SPATIAL_OK);
    CHECK(sum.totals == Floats{1, -1.5f, 0, 0, 1, 1.5f, 0, 0});
}

TEST_CASE("an inverse square stays finite however near the neighbour", "[sums]") {
    ON_EVERY_BACKEND(desc);
    const Sum sum(1, SPATIAL_WEIGHT_INVERSE_SQUARE);
    REQUIRE(Batch().run_sum(Grid(on_x_axis({0, 0x1p-70f}), desc), query_at(origin, 1), {1}, sum) == SPATIAL_OK);
    CHECK(sum.totals == Floats{0x1p126f, 0x1p56f, 0, 0});
}

TEST_CASE("a plan keeps its own copy of the sums, and may have none", "[sums]") {
    const Grid grid(on_x_axis({1, 2}));
    const spatial_query query = query_at(origin);
    const spatial_askers one{1};
    const Batch batch;
    CHECK(spatial_plan_sums(batch, grid, &query, &one, nullptr, 0) == SPATIAL_OK);
    CHECK(spatial_batch_run(batch) == SPATIAL_OK);

    const Sum sum(1);
    spatial_sum copy = static_cast<const spatial_sum &>(sum);
    REQUIRE(spatial_plan_sums(batch, grid, &query, &one, &copy, 1) == SPATIAL_OK);
    memset(&copy, 0xFF, sizeof copy);
    REQUIRE(spatial_batch_run(batch) == SPATIAL_OK);
    CHECK(sum.totals == Floats{2, 3, 0, 0});
}

TEST_CASE("an empty grid needs no values, and its sums are zeros", "[sums]") {
    const Grid grid;
    const spatial_query query = query_at(origin);
    const spatial_askers one{1};
    const Batch batch;
    Floats results(4 + SPATIAL_MAX_SUM_VALUES, 1.0f);
    spatial_sum sum{};
    sum.value_count = SPATIAL_MAX_SUM_VALUES;
    sum.results = results.data();
    REQUIRE(spatial_plan_sums(batch, grid, &query, &one, &sum, 1) == SPATIAL_OK);
    REQUIRE(spatial_batch_run(batch) == SPATIAL_OK);
    CHECK(results == Floats(results.size(), 0.0f));
}

TEST_CASE("values need a row for the highest id that is still in the grid", "[sums][refusals]") {
    Grid grid(on_x_axis({0, 1}));
    const Sum sum(1, SPATIAL_WEIGHT_ONE, 1, {1, 2});
    const spatial_id outsider = GENERATE(2u, 4000000000u);
    REQUIRE(grid.add(outsider, {99, 0, 0}) == SPATIAL_OK);
    CHECK(Batch().run_sum(grid, query_at(origin, 5), {1}, sum) == SPATIAL_ERROR_ROWS);
    CHECK(sum.is_zero());
    REQUIRE(spatial_remove(grid, outsider) == SPATIAL_OK);
    CHECK(Batch().run_sum(grid, query_at(origin, 5), {1}, sum) == SPATIAL_OK);
    CHECK(sum.totals[4] == 3);
}
