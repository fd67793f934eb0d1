// Worked examples, and the promises that a comparison with the plain loop cannot show.
#include "ledger.hpp"
#include <set>

namespace {

using Key = std::array<int64_t, 3>;

Key key_of(std::array<double, 3> position, double step, spatial_status expected = SPATIAL_OK) {
    Key key{7, 7, 7};
    CHECK(spatial_persistence_key(position.data(), step, key.data()) == expected);
    return key;
}

// Accepts everyone and notes their ids.
void tally(void *user, uint32_t, const spatial_match *candidates, uint32_t count, float *scores) {
    for (uint32_t i = 0; i < count; i++) static_cast<std::multiset<spatial_id> *>(user)->insert(candidates[i].id);
    std::fill_n(scores, count, 0.0f);
}

} // namespace

TEST_CASE("the version, each status and each backend have their own names", "[basics]") {
    CHECK(spatial_version() == SPATIAL_VERSION);
    std::set<std::string> texts{spatial_status_text(INT32_MIN)};
    for (spatial_status status = SPATIAL_ERROR_SNAPSHOT_NEWER; status <= SPATIAL_SKIPPED; status++) {
        CHECK(texts.insert(spatial_status_text(status)).second);
    }
    CHECK(spatial_status_text(INT32_MAX) != nullptr);
    texts = {spatial_backend_name(-1)};
    for (spatial_backend backend = SPATIAL_BACKEND_AUTO; backend <= SPATIAL_BACKEND_AVX512; backend++) {
        CHECK(texts.insert(spatial_backend_name(backend)).second);
    }
}

TEST_CASE("the default backend is the widest that the CPU has", "[basics]") {
    spatial_backend widest = SPATIAL_BACKEND_SIMD128;
#if defined(__x86_64__) && defined(__GNUC__)
    if (__builtin_cpu_supports("avx2")) widest = SPATIAL_BACKEND_AVX2;
    if (__builtin_cpu_supports("avx512f")) widest = SPATIAL_BACKEND_AVX512;
#endif
    CHECK(spatial_get_backend(Grid()) == widest);
    for (spatial_backend backend = SPATIAL_BACKEND_SCALAR; backend <= SPATIAL_BACKEND_AVX512; backend++) {
        const spatial_desc desc{0, backend};
        spatial_grid *grid = nullptr;
        CHECK(spatial_create(&desc, &grid) == (backend <= widest ? SPATIAL_OK : SPATIAL_ERROR_UNSUPPORTED));
        if (grid) CHECK(spatial_get_backend(grid) == backend);
        spatial_destroy(grid);
    }
}

TEST_CASE("the init calls set the documented defaults", "[basics]") {
    spatial_query query;
    spatial_box box;
    spatial_segment segment;
    memset(&query, 0xA5, sizeof query);
    memset(&box, 0xA5, sizeof box);
    memset(&segment, 0xA5, sizeof segment);
    spatial_query_init(&query);
    spatial_box_init(&box);
    spatial_segment_init(&segment);
    const uint32_t all = SPATIAL_ALL_LAYERS;
    const spatial_query usual_query{{}, INFINITY, {}, 360, 0, all, SPATIAL_NONE};
    const spatial_box usual_box{{-INFINITY, -INFINITY, -INFINITY}, {INFINITY, INFINITY, INFINITY}, all, SPATIAL_NONE};
    const spatial_segment usual_segment{{}, {}, 0, all, SPATIAL_NONE};
    const auto bytes_of = [](const auto &value) {
        Bytes bytes(sizeof value);
        memcpy(bytes.data(), &value, sizeof value);
        return bytes;
    };
    CHECK(bytes_of(query) == bytes_of(usual_query));
    CHECK(bytes_of(box) == bytes_of(usual_box));
    CHECK(bytes_of(segment) == bytes_of(usual_segment));
}

TEST_CASE("an entity that returns has lost its body radius and layers", "[basics]") {
    Grid grid(on_x_axis({0, 1}));
    REQUIRE(spatial_set_body_radius(grid, 1, 5) == SPATIAL_OK);
    REQUIRE(spatial_set_layers(grid, 1, 0) == SPATIAL_OK);
    CHECK(grid.neighbors(origin, 9) == Ids{0});
    REQUIRE(spatial_remove(grid, 1) == SPATIAL_OK);
    REQUIRE(grid.update(1, {1, 0, 0}) == SPATIAL_OK);
    spatial_entity entity;
    REQUIRE(spatial_get(grid, 1, &entity) == SPATIAL_OK);
    CHECK((entity.body_radius == 0 && entity.layers == 1));
}

TEST_CASE("by surface, a far giant outranks a near speck", "[queries]") {
    ON_EVERY_BACKEND(desc);
    const Grid grid(on_x_axis({2, 100, 1}), desc);
    REQUIRE(spatial_set_body_radius(grid, 1, 101) == SPATIAL_OK);
    spatial_query query = query_at(origin, INFINITY, SPATIAL_BY_SURFACE | SPATIAL_SORT_BY_ID);
    query.body_radius = 1;
    const Matches matches = grid.nearest(query, 3);
    REQUIRE(ids_of(matches) == Ids{1, 2, 0});
    CHECK((matches[0].distance == 100 && matches[0].surface_distance == -2));
    query.radius = 0;
    CHECK(grid.within(query) == Ids{1, 2});
    query.radius = -1;
    CHECK(grid.within(query) == Ids{1});
}

TEST_CASE("a segment gives bodies in the order that it touches them", "[queries]") {
    ON_EVERY_BACKEND(desc);
    const Grid grid({{4, 0, 0}, {6, 3, 0}, {-0.5f, 0, 0}, {5, 2, 0}, {12, 0, 0}}, desc);
    const float body_radii[] = {1, 5, 1, 1, 1};
    for (spatial_id id = 0; id < 5; id++) REQUIRE(spatial_set_body_radius(grid, id, body_radii[id]) == SPATIAL_OK);
    spatial_segment segment = segment_between(origin, {10, 0, 0});
    Matches matches(5);
    REQUIRE(spatial_along_segment(grid, &segment, 5, matches.data(), nullptr) == SPATIAL_OK);
    CHECK(ids_of(matches) == Ids{2, 1, 0, SPATIAL_NONE, SPATIAL_NONE});
    CHECK((matches[0].distance == 0 && matches[1].distance == 2 && matches[2].distance == 3));
    CHECK(matches[1].surface_distance == -2);
    segment.body_radius = 1;
    REQUIRE(spatial_along_segment(grid, &segment, 5, matches.data(), nullptr) == SPATIAL_OK);
    CHECK(ids_of(matches) == Ids{2, 1, 0, 3, 4});
}

TEST_CASE("a box holds its faces and may be flat", "[queries]") {
    ON_EVERY_BACKEND(desc);
    const Grid grid({{0, 0, 0}, {2, 3, 0}, {2, 3, 1e-6f}, {1, 1, 0}, {2.5f, 0, 0}}, desc);
    const spatial_box box{{0, 0, 0}, {2, 3, 0}, SPATIAL_ALL_LAYERS, 3, SPATIAL_SORT_BY_ID};
    Hits hits(5);
    CHECK(spatial_within_box(grid, &box, &hits) == SPATIAL_OK);
    CHECK(hits.found() == Ids{0, 1});
}

TEST_CASE("asking whether anything is there stops early", "[queries]") {
    ON_EVERY_BACKEND(desc);
    const Grid grid(scattered(50000, 1), desc);
    std::multiset<spatial_id> scored;
    spatial_query query = query_at(origin);
    query.score = tally;
    query.score_user = &scored;
    spatial_id id = SPATIAL_NONE;
    CHECK(spatial_any(grid, &query, &id) == SPATIAL_OK);
    CHECK(id != SPATIAL_NONE);
    CHECK(scored.size() < 1000);
}

TEST_CASE("a score callback gets every candidate once, and no one else", "[queries]") {
    ON_EVERY_BACKEND(desc);
    const Grid grid(scattered(9000, 2), desc);
    spatial_query query = facing({1, 0, 0}, 200, query_at({9, 9, 9}, 14));
    const Ids candidates = sorted(grid.within(query));
    REQUIRE(candidates.size() > 4096);
    std::multiset<spatial_id> scored;
    query.score = tally;
    query.score_user = &scored;
    Matches matches;
    SECTION("within") { grid.within(query); }
    SECTION("nearest") { grid.nearest(query, 3); }
    SECTION("batch of nearest") { CHECK(Batch().run_nearest(grid, query, {1}, 3, matches) == SPATIAL_OK); }
    SECTION("batch of lists") { CHECK(Batch().run_lists(grid, query, {1}) == SPATIAL_OK); }
    CHECK((Ids(scored.begin(), scored.end()) == candidates));
}

TEST_CASE("SPATIAL_PAIRS_ONCE gives each pair once", "[batches]") {
    ON_EVERY_BACKEND(desc);
    const Points points = on_x_axis({0, 1, 1, 2.5f});
    const Grid grid(points, desc);
    Batch batch;
    const spatial_query query = query_at(origin, 1.5f, SPATIAL_EXCLUDE_ROW | SPATIAL_PAIRS_ONCE | SPATIAL_SORT_BY_ID);
    REQUIRE(batch.run_lists(grid, query, askers_at(points)) == SPATIAL_OK);
    CHECK(batch.lists(4) == Ids{1, 2, SPATIAL_NONE, 2, 3, SPATIAL_NONE, 3, SPATIAL_NONE, SPATIAL_NONE});
}

TEST_CASE("a plan keeps its own copy of the query and the askers", "[batches]") {
    const Points points = on_x_axis({0, 1, 5});
    const Grid grid(points);
    const Batch batch;
    spatial_query query = query_at(origin, 2, SPATIAL_EXCLUDE_ROW);
    spatial_askers askers = askers_at(points);
    REQUIRE(spatial_plan_lists(batch, grid, &query, &askers) == SPATIAL_OK);
    memset(&query, 0xFF, sizeof query);
    memset(&askers, 0xFF, sizeof askers);
    REQUIRE(spatial_batch_run(batch) == SPATIAL_OK);
    CHECK(batch.lists(3) == Ids{1, SPATIAL_NONE, 0, SPATIAL_NONE, SPATIAL_NONE});
    CHECK((batch.list(3).empty() && batch.list(SPATIAL_NONE).empty()));
}

TEST_CASE("the offset between two points takes the short way round", "[wrapping]") {
    spatial_desc desc{};
    desc.period[0] = desc.period[1] = 10;
    const Point from{9, 21, 9};
    const Point to{1, -1, 1};
    Point offset;
    REQUIRE(spatial_offset(Grid({}, desc), from.data(), to.data(), offset.data()) == SPATIAL_OK);
    CHECK(offset == Point{2, -2, -8});
}

TEST_CASE("all ids come with neighbours close together", "[queries]") {
    const Points points = scattered(27000, 3);
    const bool one_by_one = GENERATE(false, true);
    Grid grid(one_by_one ? Points{} : points);
    for (spatial_id id = 0; one_by_one && id < points.size(); id++) grid.add(id, points[id]);
    const auto path_length = [&](const Ids &order) {
        float length = 0;
        for (size_t i = 1; i < order.size(); i++) {
            const Point &a = points[order[i - 1]];
            const Point &b = points[order[i]];
            length += std::hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]);
        }
        return length;
    };
    REQUIRE((sorted(grid.all_ids()) == ids_below(27000)));
    CHECK(path_length(grid.all_ids()) < path_length(ids_below(27000)) / 5);
}

TEST_CASE("statistics report the memory held and the cells in use", "[basics]") {
    Ledger ledger;
    Grid grid({}, ledger.grid_desc());
    const auto statistics = [&] {
        spatial_statistics now;
        memset(&now, 0xA5, sizeof now);
        REQUIRE(spatial_get_statistics(grid, &now) == SPATIAL_OK);
        CHECK(now.memory_bytes == ledger.held_bytes);
        CHECK(std::count(std::begin(now.reserved), std::end(now.reserved), 0u) == COUNT_OF(now.reserved));
        return now;
    };
    CHECK((statistics().cells_in_use == 0 && statistics().fullest_cell == 0));
    grid.build(Points(300, {1, 2, 3}));
    CHECK((statistics().cells_in_use == 1 && statistics().fullest_cell == 300));
    grid.build(scattered(20000, 4));
    CHECK(statistics().cells_in_use > 200);
    CHECK(statistics().fullest_cell < 200);
    for (spatial_id id = 1; id < 20000; id++) spatial_remove(grid, id);
    CHECK((statistics().cells_in_use == 1 && statistics().fullest_cell == 1));
}

TEST_CASE("a persistence key rounds halves upward", "[keys]") {
    CHECK(key_of({50, -50, -50.1}, 0) == Key{1, 0, -1});
    CHECK(key_of({-150, 49.999, 0}, 100) == Key{-1, 0, 0});
    CHECK(key_of({0.125, -0.375, 1e15}, 0.25) == Key{1, -1, 4000000000000000});
    CHECK(key_of({0x1p62, -0x1p62, 16777217}, 1) == Key{int64_t{1} << 62, -(int64_t{1} << 62), 16777217});
}

TEST_CASE("a persistence key refuses a bad step or position", "[keys][refusals]") {
    for (const double step : {-1.0, double{NAN}, double{INFINITY}}) {
        CHECK(key_of({1, 2, 3}, step, SPATIAL_ERROR_ARGUMENT) == Key{});
    }
    for (const double bad : {double{NAN}, -double{INFINITY}, 0x1.0000000000001p62, -DBL_MAX}) {
        CHECK(key_of({500, 500, bad}, 1, SPATIAL_ERROR_POSITION) == Key{});
    }
    CHECK(key_of({1e300, 0, 0}, 1e-300, SPATIAL_ERROR_POSITION) == Key{});
}
