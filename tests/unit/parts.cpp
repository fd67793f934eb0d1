// Builds from many arrays, large enough to be split into jobs.
#include "support.hpp"

TEST_CASE("rows count on from part to part, and each part has its own columns", "[parts]") {
    const Points first = on_x_axis({0, 1}), second = on_x_axis({2}), third = on_x_axis({3, 4});
    const spatial_id id = 70;
    const float body_radius = 5;
    const uint32_t layers[] = {2, 4};
    const Parts parts{entities_at(first),
                      {},
                      {1, vectors_of(second), {&id}, {&body_radius}},
                      {2, vectors_of(third), {}, {}, {layers}}};
    const Grid grid;
    REQUIRE(build_parts(grid, parts) == SPATIAL_OK);
    CHECK(ids_of(grid.nearest(query_at(origin), 9)) == Ids{0, 1, 70, 3, 4});
    spatial_entity entity;
    REQUIRE(spatial_get(grid, 70, &entity) == SPATIAL_OK);
    CHECK((entity.body_radius == 5 && entity.layers == 1));
    REQUIRE(spatial_get(grid, 4, &entity) == SPATIAL_OK);
    CHECK((entity.body_radius == 0 && entity.layers == 4));
    CHECK(spatial_build_parts(grid, nullptr, 0, nullptr, nullptr) == SPATIAL_OK);
    CHECK(spatial_count(grid) == 0);
}

TEST_CASE("a build is the same however its rows are divided and its jobs are ordered", "[parts]") {
    const uint32_t count = 150000;
    Points points = scattered(count, 1);
    Ids ids = ids_below(count);
    spatial_entities whole = entities_at(points);
    if (GENERATE(false, true)) { // a pile, strays and scattered ids
        for (uint32_t row = 0; row < count; row += 4)
            points[row] = row % 400 ? Point{9, 9, 9} : Point{points[row][0] * 1e4f, 0, 0};
        for (spatial_id &id : ids) id *= 0x9E3779B1u;
        whole.id.data = ids.data();
    }
    const Grid expected;
    REQUIRE(spatial_build(expected, &whole, nullptr) == SPATIAL_OK);
    const Ids order = expected.all_ids();

    ON_EVERY_BACKEND(desc);
    uint64_t turn = static_cast<uint64_t>(desc.backend);
    for (const uint32_t rows : {7u, 128u, 50001u, count}) {
        CAPTURE(rows);
        const Grid grid({}, desc);
        REQUIRE(build_parts(grid, parts_of(whole, rows), scheduler_of_turn(turn++)) == SPATIAL_OK);
        CHECK(broken_invariant(grid) == nullptr);
        CHECK(spatial_checksum(grid) == spatial_checksum(expected));
        CHECK((grid.all_ids() == order));
    }
}

TEST_CASE("a build in jobs names the first bad row, whichever job meets one first", "[parts][refusals]") {
    const uint32_t count = 100000, repeat_row = 40001;
    Points points = scattered(count, 2);
    Ids ids = ids_below(count);
    const uint32_t id_step = GENERATE(1u, 0x9E3779B1u);
    for (spatial_id &id : ids) id *= id_step;
    const uint32_t nan_row = GENERATE(30000u, 70000u, SPATIAL_NONE);
    if (nan_row != SPATIAL_NONE) points[nan_row][1] = points[count - 1][0] = NAN;
    ids[repeat_row] = ids[count - 2] = ids[5];
    const Parts parts = parts_of({count, vectors_of(points), {ids.data()}}, 999);
    const Grid grid(on_x_axis({1, 2, 3}));
    const uint64_t before = spatial_checksum(grid);
    for (uint64_t turn = 0; turn < SCHEDULER_TURNS; turn++) {
        uint32_t bad_row = 77;
        const spatial_status status = build_parts(grid, parts, scheduler_of_turn(turn), &bad_row);
        CHECK(status == (repeat_row < nan_row ? SPATIAL_ERROR_DUPLICATE_ID : SPATIAL_ERROR_POSITION));
        CHECK(bad_row == std::min(repeat_row, nan_row));
        CHECK(spatial_checksum(grid) == before);
        CHECK(broken_invariant(grid) == nullptr);
    }
}
