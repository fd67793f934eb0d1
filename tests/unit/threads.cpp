// Readers and jobs on many threads. These also run under TSan.
#include "ledger.hpp"
#include <thread>

namespace {

constexpr uint32_t thread_count = 8;

template <typename Work> void on_threads(Work work) {
    std::vector<std::thread> threads(thread_count);
    for (uint32_t index = 0; index < thread_count; index++) threads[index] = std::thread(work, index);
    for (std::thread &thread : threads) thread.join();
}

// Gives the lowest status. The threads share nothing of their own that could hide a race from TSan.
spatial_status run_on_threads(spatial_batch *batch) {
    std::array<spatial_status, thread_count> lowest{};
    on_threads([&](uint32_t index) {
        for (uint32_t job = index; job < spatial_batch_job_count(batch); job += thread_count) {
            lowest[index] = std::min(lowest[index], spatial_batch_run_job(batch, job));
        }
    });
    return *std::min_element(lowest.begin(), lowest.end());
}

struct Reading {
    uint64_t digest = 0;
    uint32_t refusals = 0, empty_answers = 0;

    void note(spatial_status status) { refusals += status < 0; }
    void note(spatial_status status, const Ids &answer) {
        note(status);
        empty_answers += answer.empty() || answer[0] == SPATIAL_NONE;
        for (const spatial_id id : answer) digest = digest_word(digest, id);
    }
    void note(spatial_status status, const Hits &hits) { note(status, hits.found()); }
    void note(spatial_status status, const Matches &matches) { note(status, ids_of(matches)); }
};

// Asks every kind of question that a const grid answers. Each has an answer when entity 2i is at points[2i].
Reading read_everything(const spatial_grid *grid, const Points &points) {
    Hits hits(100);
    Matches matches(70);
    Reading reading{spatial_checksum(grid)};
    for (spatial_id id = 0; id < 120; id += 2) {
        const spatial_query query = facing({1, 1, 0}, 200, query_at(points[id], 3, id / 2 % 4));
        const spatial_segment segment = segment_between(points[id], points[id + 1], 0.5f);
        spatial_box box = whole_box();
        box.upper[0] = points[id][0];
        reading.note(spatial_neighbors_of(grid, id, 3, &hits), hits);
        reading.note(spatial_within(grid, &query, &hits), hits);
        reading.note(spatial_nearest(grid, &query, id / 2 + 10, matches.data(), nullptr), matches);
        reading.note(spatial_any(grid, &query, &matches[0].id), matches);
        reading.note(spatial_within_box(grid, &box, &hits), hits);
        reading.note(spatial_along_segment(grid, &segment, 8, matches.data(), nullptr), matches);
    }
    spatial_statistics statistics;
    Bytes snapshot(spatial_save_bytes(grid));
    spatial_grid *copy = nullptr;
    spatial_batch *batch = nullptr;
    const spatial_query query = query_at(origin, 2);
    const spatial_askers askers{70, vectors_of(points)};
    reading.note(spatial_all_ids(grid, &hits), hits);
    reading.note(spatial_get_statistics(grid, &statistics));
    reading.note(spatial_save(grid, snapshot.data(), snapshot.size()));
    reading.note(spatial_create(nullptr, &copy));
    reading.note(spatial_copy(copy, grid));
    reading.note(spatial_all_ids(copy, &hits), hits);
    reading.note(spatial_batch_create(nullptr, &batch));
    reading.note(spatial_plan_nearest(batch, grid, &query, &askers, 1, matches.data()));
    reading.note(spatial_batch_run(batch), matches);
    spatial_batch_destroy(batch);
    spatial_destroy(copy);
    return reading;
}

// Prefers the candidate with the fewest neighbours of its own.
void score_by_crowding(void *user, uint32_t, const spatial_match *candidates, uint32_t count, float *scores) {
    for (uint32_t i = 0; i < count; i++) {
        spatial_hits hits{};
        spatial_neighbors_of(static_cast<const spatial_grid *>(user), candidates[i].id, 1, &hits);
        scores[i] = static_cast<float>(hits.total);
    }
}

} // namespace

TEST_CASE("many threads may read one grid", "[threads]") {
    ON_EVERY_BACKEND(desc);
    const Points points = scattered(6000, 1);
    Grid grid(scattered(6000, 2), desc);
    for (spatial_id id = 0; id < 6000; id += 2) grid.update(id, points[id]);
    std::vector<Reading> readings(thread_count);
    on_threads([&](uint32_t index) { readings[index] = read_everything(grid, points); });
    const uint64_t alone = read_everything(grid, points).digest;
    for (const Reading &reading : readings) {
        CHECK(reading.refusals == 0);
        CHECK(reading.empty_answers == 0);
        CHECK(reading.digest == alone);
    }
}

TEST_CASE("jobs on many threads give the same bytes as on one", "[threads]") {
    ON_EVERY_BACKEND(desc);
    const Points points = scattered(12000, 3);
    const spatial_askers askers = askers_at(points);
    const Grid grid(points, desc);
    const spatial_query query = query_at(origin, 1.5f, SPATIAL_EXCLUDE_ROW);
    Batch alone;
    const Batch shared;
    REQUIRE(alone.run_lists(grid, query, askers) == SPATIAL_OK);
    REQUIRE(spatial_plan_lists(shared, grid, &query, &askers) == SPATIAL_OK);
    REQUIRE(spatial_batch_job_count(shared) >= thread_count);
    CHECK(run_on_threads(shared) == SPATIAL_OK);
    CHECK((shared.lists(askers.count) == alone.lists(askers.count)));

    Matches expected;
    REQUIRE(alone.run_nearest(grid, query, askers, 6, expected) == SPATIAL_OK);
    Matches matches(expected.size());
    REQUIRE(spatial_plan_nearest(shared, grid, &query, &askers, 6, matches.data()) == SPATIAL_OK);
    CHECK(run_on_threads(shared) == SPATIAL_OK);
    CHECK(memcmp(static_cast<void *>(matches.data()), expected.data(), matches.size() * sizeof matches[0]) == 0);
}

TEST_CASE("a job that fails on one thread empties the lists of all", "[threads]") {
    const Points points = scattered(12000, 4);
    const spatial_askers askers = askers_at(points);
    const Grid grid(points);
    const spatial_query query = query_at(origin, 1.5f);
    const bool limited = GENERATE(true, false);
    Ledger ledger;
    const Batch batch(limited ? spatial_batch_desc{{}, 100000} : ledger.batch_desc());
    REQUIRE(spatial_plan_lists(batch, grid, &query, &askers) == SPATIAL_OK);
    ledger.failing_request = ledger.requests + 2;
    CHECK(run_on_threads(batch) == (limited ? SPATIAL_ERROR_LIMIT : SPATIAL_ERROR_MEMORY));
    CHECK(batch.lists_are_empty(askers.count));
}

TEST_CASE("a score callback may query the grid, from many jobs at once", "[threads]") {
    const Points points = scattered(5000, 5);
    const spatial_askers askers = askers_at(points);
    const Grid grid(points);
    spatial_query query = query_at(origin, 1.2f);
    query.score = score_by_crowding;
    query.score_user = static_cast<spatial_grid *>(grid);
    Matches matches(points.size());
    const Batch batch;
    REQUIRE(spatial_plan_nearest(batch, grid, &query, &askers, 1, matches.data()) == SPATIAL_OK);
    REQUIRE(run_on_threads(batch) == SPATIAL_OK);
    const auto less_crowded = [&](spatial_id a, spatial_id b) {
        return grid.neighbors(points[a], 1).size() < grid.neighbors(points[b], 1).size();
    };
    for (uint32_t row = 0; row < askers.count; row += 97) {
        const Ids near = grid.neighbors(points[row], 1.2f);
        REQUIRE(matches[row].id == *std::min_element(near.begin(), near.end(), less_crowded));
    }
}
