// index/partition.h, and the counting sort beneath it.
#pragma once

#include "private.hpp"

// The temporary memory is exactly as large as is promised, so the sanitizers see a step outside it.
struct Records : Pinned {
    Records(const Points &points, spatial_backend backend, const spatial_scheduler *scheduler = nullptr)
        : temporary(points.size() * SPATIALI_SORT_BYTES), sorter{backend, temporary.data(), scheduler, histograms} {
        all.reserve(points.size());
        for (const Point &point : points) all.push_back({{point[0], point[1], point[2]}, count()});
    }

    uint32_t count() const { return static_cast<uint32_t>(all.size()); }
    spatiali_range range() { return spatiali_whole_range(all.data(), count()); }
    Records &partition(uint32_t leaf) {
        const spatiali_range whole = range();
        spatiali_partition(&sorter, &whole, leaf);
        return *this;
    }
    Ids rows() const {
        Ids found(all.size());
        std::transform(all.begin(), all.end(), found.begin(), [](const spatiali_record &one) { return one.row; });
        return found;
    }
    bool is_permutation_of(const Points &points) const {
        std::vector<bool> seen(points.size());
        return std::all_of(all.begin(), all.end(), [&](const spatiali_record &one) {
            if (one.row >= points.size() || seen[one.row]) return false;
            seen[one.row] = true;
            return std::equal(one.position, one.position + 3, points[one.row].begin());
        });
    }
    // Of each run of so many records, from the smallest to the largest.
    Floats girths(uint32_t run) {
        Floats found;
        for (uint32_t begin = 0; begin < count(); begin += run) {
            spatiali_extent extent;
            spatiali_measure(&sorter, &all[begin], std::min(run, count() - begin), &extent);
            found.push_back(spatiali_girth(&extent));
        }
        return sorted(found);
    }

    std::vector<spatiali_record> all;
    Bytes temporary;
    spatiali_histogram histograms[SPATIALI_CHUNKS];
    spatiali_sorter sorter;
};

TEST_CASE("the counting sort is stable, and tells where each bin ends", "[internal]") {
    ON_EVERY_BACKEND(desc);
    const uint32_t count = GENERATE(2u, 15u, 17u, 1001u, SPATIALI_PARALLEL_ROWS + 5u), axis = count % 3;
    CAPTURE(count);
    const Points points = scattered(count, 1);
    Records records(points, desc.backend, scheduler_of_turn(0));
    spatiali_extent extent;
    spatiali_measure(&records.sorter, records.all.data(), count, &extent);
    const spatiali_quantiser quantiser = spatiali_quantiser_of(&extent, axis, 100);
    std::vector<Ids> bins(quantiser.bin_count);
    for (const spatiali_record &one : records.all) bins.at(spatiali_bin_of(&quantiser, &one)).push_back(one.row);
    Ids expected, expected_ends;
    uint32_t fullest = 0;
    for (const Ids &bin : bins) {
        expected.insert(expected.end(), bin.begin(), bin.end());
        expected_ends.push_back(static_cast<uint32_t>(expected.size()));
        fullest = std::max(fullest, static_cast<uint32_t>(bin.size()));
    }
    CHECK((!bins.front().empty() && !bins.back().empty()));

    spatiali_histogram ends;
    const uint32_t fullness = spatiali_counting_sort(&records.sorter, records.all.data(), count, &quantiser, &ends);
    CHECK((records.rows() == expected));
    CHECK(Ids(ends, ends + quantiser.bin_count) == expected_ends);
    CHECK(spatiali_highest_bit(fullness) == spatiali_highest_bit(fullest));
}

TEST_CASE("a partition only reorders its records, and alike on every backend", "[internal]") {
    ON_EVERY_SPREAD(spread);
    const uint32_t leaf = GENERATE(4, SPATIALI_RESORTED_BLOCK, SPATIALI_LANES);
    for (const uint32_t count : {leaf, leaf + 1, leaf * SPATIALI_LANES, leaf * SPATIALI_LANES + 1, 1500u}) {
        CAPTURE(leaf, count);
        const Points points = spread_points(spread, count);
        Records scalar(points, SPATIAL_BACKEND_SCALAR);
        CHECK(scalar.partition(leaf).is_permutation_of(points));
        for (const spatial_backend backend : backends()) {
            CAPTURE(backend);
            CHECK((Records(points, backend).partition(leaf).rows() == scalar.rows()));
        }
    }
}

// Cuts as spatiali_partition does. Returns the depth of the recursion.
inline uint32_t check_cuts(const spatiali_sorter &sorter, const spatiali_range &range, uint32_t most_parts) {
    if (range.count <= SPATIALI_LANES) return range.depth;
    const uint32_t unit = range.count > SPATIALI_TILE_SLOTS ? SPATIALI_TILE_SLOTS : SPATIALI_LANES;
    spatiali_cuts cuts;
    spatiali_cut(&sorter, &range, SPATIALI_LANES, most_parts, &cuts);
    REQUIRE((cuts.part_count >= 2 && cuts.part_count <= std::max(most_parts, 3u)));
    REQUIRE((cuts.at[0] == 0 && cuts.at[cuts.part_count] == range.count));
    uint32_t depth = 0;
    for (uint32_t i = 0; i < cuts.part_count; i++) {
        REQUIRE((cuts.at[i] < cuts.at[i + 1] && cuts.at[i] % unit == 0));
        depth = std::max(depth, check_cuts(sorter, spatiali_part_of(&range, &cuts, i), most_parts));
    }
    return depth;
}

TEST_CASE("cuts leave whole tiles and blocks, never an empty part, and end within a bounded depth", "[internal]") {
    ON_EVERY_SPREAD(spread);
    const uint32_t most_parts = GENERATE(2u, SPATIALI_MAX_PARTS), count = 5003;
    Records records(spread_points(spread, count), backends().back());
    CHECK(check_cuts(records.sorter, records.range(), most_parts) <= SPATIALI_CORE_DEPTH + spatiali_highest_bit(count));
}

TEST_CASE("evenly spread records get blocks and tiles that are nearly cubes", "[internal]") {
    const auto [spread, axes] =
        GENERATE(std::pair{Spread::line, 1.0f}, std::pair{Spread::sheet, 2.0f}, std::pair{Spread::cube, 3.0f});
    const uint32_t count = 10000;
    Records records(spread_points(spread, count), backends().back());
    records.partition(SPATIALI_LANES);
    for (const uint32_t run : {SPATIALI_LANES, SPATIALI_TILE_SLOTS}) {
        const Floats girths = records.girths(run);
        const float ideal = axes * std::pow(static_cast<float>(run) / count, 1 / axes);
        CAPTURE(spread, run);
        CHECK(girths[girths.size() * 9 / 10] < 2 * ideal);
    }
}

TEST_CASE("a cut is sharp even where most records share a bin", "[internal]") {
    const uint32_t count = 5000;
    Records records(spread_points(Spread::exponential, count), backends().back());
    const spatiali_range range = records.range();
    spatiali_cuts cuts;
    spatiali_cut(&records.sorter, &range, SPATIALI_LANES, SPATIALI_MAX_PARTS, &cuts);
    Floats xs;
    for (const spatiali_record &one : records.all) xs.push_back(one.position[0]);
    for (uint32_t part = 1; part < cuts.part_count; part++) {
        const uint32_t *const at = cuts.at + part;
        const float boundary = sorted(xs)[at[0]];
        const auto misplaced = std::count_if(xs.begin() + at[0], xs.end(), [&](float x) { return x < boundary; });
        CHECK(misplaced <= std::ptrdiff_t{std::min(at[0] - at[-1], at[1] - at[0]) / 4});
    }
}

TEST_CASE("a cut parts a dense core from far strays", "[internal]") {
    const uint32_t count = 10000, strays = 100;
    Points points = spread_points(Spread::cube, count);
    for (size_t row = 0; row < count; row += count / strays) points[row][0] = (points[row][0] - 0.5f) * 1e6f;
    Records records(points, backends().back());
    const spatiali_range range = records.range();
    spatiali_cuts cuts;
    spatiali_cut(&records.sorter, &range, SPATIALI_LANES, SPATIALI_MAX_PARTS, &cuts);
    REQUIRE(cuts.part_count == 3);
    const spatiali_range core = spatiali_part_of(&range, &cuts, 1);
    spatiali_extent extent;
    spatiali_measure(&records.sorter, core.records, core.count, &extent);
    CHECK(spatiali_girth(&extent) <= 3);
    CHECK(core.count >= count - strays - 2 * SPATIALI_TILE_SLOTS);
}
