// Ways to read the answers of a batch.
#include "support.hpp"

TEST_CASE("SPATIAL_PAIRS_ONCE gives each pair once", "[batches]") {
    ON_EVERY_BACKEND(desc);
    const Points points = on_x_axis({0, 1, 1, 2.5f});
    const Grid grid(points, desc);
    Batch batch;
    const spatial_query query = query_at(origin, 1.5f, SPATIAL_EXCLUDE_ROW | SPATIAL_PAIRS_ONCE | SPATIAL_SORT_BY_ID);
    REQUIRE(batch.run_lists(grid, query, askers_at(points)) == SPATIAL_OK);
    CHECK(batch.lists(4) == Ids{1, 2, SPATIAL_NONE, 2, 3, SPATIAL_NONE, 3, SPATIAL_NONE, SPATIAL_NONE});
}

TEST_CASE("lists flatten with their distances, or say how much room they need", "[batches]") {
    ON_EVERY_BACKEND(desc);
    const Grid grid(on_x_axis({0, 1, 3}), desc);
    const Points places = on_x_axis({0.5f, 9, NAN, 2.5f});
    Batch batch;
    const spatial_query query = query_at(origin, 1.5f, SPATIAL_SORT_BY_ID | SPATIAL_LIST_DISTANCES);
    REQUIRE(batch.run_lists(grid, query, askers_at(places)) == SPATIAL_SKIPPED);
    CHECK(spatial_batch_distances(batch, 3)[0] == 1.5f);

    const uint64_t capacity = GENERATE(3u, 4u);
    std::vector<uint64_t> offsets(5, 77);
    Ids ids(4, 77);
    Floats distances(4, 77);
    const spatial_status status = spatial_batch_flatten(batch, offsets.data(), ids.data(), distances.data(), capacity);
    CHECK(status == (capacity == 4 ? SPATIAL_OK : SPATIAL_TRUNCATED));
    CHECK(offsets == std::vector<uint64_t>{0, 2, 2, 2, 4});
    CHECK(ids == (capacity == 4 ? Ids{0, 1, 1, 2} : Ids(4, 77)));
    CHECK(distances == (capacity == 4 ? Floats{0.5f, 0.5f, 1.5f, 0.5f} : Floats(4, 77)));
}

TEST_CASE("a plan shows nothing of the plan before it", "[batches]") {
    const Points points = on_x_axis({0, 1, 2});
    const spatial_askers askers = askers_at(points);
    const spatial_query query = query_at(origin, 5, SPATIAL_LIST_DISTANCES);
    const Grid grid(points);
    Batch batch;
    Matches matches;
    REQUIRE(batch.run_pairs(grid, pairs_within(5)) == SPATIAL_OK);
    REQUIRE(batch.run_lists(grid, query, askers) == SPATIAL_OK);
    CHECK(batch.pairs().empty());
    SECTION("lists without distances") { REQUIRE(batch.run_lists(grid, query_at({9, 0, 0}, 1), {3}) == SPATIAL_OK); }
    SECTION("nearest") { REQUIRE(batch.run_nearest(grid, query, askers, 1, matches) == SPATIAL_OK); }
    SECTION("sums") { REQUIRE(batch.run_sum(grid, query_at(origin), askers, Sum(3)) == SPATIAL_OK); }
    SECTION("pairs") {
        REQUIRE(batch.run_pairs(grid, pairs_within(5)) == SPATIAL_OK);
        CHECK(batch.askers_of(0).empty());
    }
    CHECK(batch.lists_are_empty(3));
    CHECK(spatial_batch_distances(batch, 0) == nullptr);
}

TEST_CASE("a job's askers lie close together", "[batches]") {
    const Points points = scattered(27000, 1);
    const spatial_askers askers = askers_at(points);
    const spatial_query query = query_at(origin, 1);
    const Grid grid(points);
    const Batch batch;
    REQUIRE(spatial_plan_lists(batch, grid, &query, &askers) == SPATIAL_OK);
    Ids order;
    for (uint32_t job = 0; job < spatial_batch_job_count(batch); job++) {
        const Ids rows = batch.askers_of(job);
        order.insert(order.end(), rows.begin(), rows.end());
    }
    REQUIRE((sorted(order) == ids_below(27000)));
    CHECK(path_length(points, order) < path_length(points, ids_below(27000)) / 5);
}

TEST_CASE("changes name who entered and who left", "[events]") {
    const Ids before{1, 3, 4, 9, SPATIAL_NONE - 1}, now{0, 3, 5, 6, 9};
    Hits entered(3), left(3), short_entered(2);
    CHECK(spatial_changes(before.data(), 5, now.data(), 5, &entered, &left) == SPATIAL_OK);
    CHECK(entered.found() == Ids{0, 5, 6});
    CHECK(left.found() == Ids{1, 4, SPATIAL_NONE - 1});
    CHECK(spatial_changes(nullptr, 0, now.data(), 5, &short_entered, &left) == SPATIAL_TRUNCATED);
    CHECK(short_entered.found() == Ids{0, 3});
    CHECK((short_entered.total == 5 && left.empty()));
}
