// What holds when denormals are flushed to zero. These also run with the library built under -ffast-math.
#include "support.hpp"
#ifdef __SSE2__
#include <xmmintrin.h>
#endif

#if defined(__SSE2__) || defined(__aarch64__)

namespace {

class FlushToZero : Pinned {
  public:
    FlushToZero() {
        set_mode(saved | flush_bits);
        const volatile float smallest = FLT_MIN;
        REQUIRE(bits_of(smallest / 2) == 0);
    }
    ~FlushToZero() { set_mode(saved); }

  private:
#ifdef __SSE2__
    static constexpr uint32_t flush_bits = 0x8040; // results and operands
    static uint32_t mode() { return _mm_getcsr(); }
    static void set_mode(uint32_t bits) { _mm_setcsr(bits); }
#else
    static constexpr uint32_t flush_bits = 1u << 24;
    static uint32_t mode() {
        uint64_t bits;
        __asm__ volatile("mrs %0, fpcr" : "=r"(bits));
        return static_cast<uint32_t>(bits);
    }
    static void set_mode(uint32_t bits) { __asm__ volatile("msr fpcr, %0" : : "r"(uint64_t{bits})); }
#endif
    uint32_t saved = mode();
};

double distance_between(const Point &a, const Point &b) {
    return std::hypot(double{a[0]} - double{b[0]}, double{a[1]} - double{b[1]}, double{a[2]} - double{b[2]});
}

} // namespace

TEST_CASE("without denormals, hostile histories get the right statuses", "[float-modes]") {
    const FlushToZero flush;
    for (uint64_t seed = 0; seed < 100; seed++) {
        CAPTURE(seed);
        dice d = dice_seeded(seed);
        world w = roll_world(&d, seed % 10 ? 200 : 5000);
        w.hostile_odds = seed % 3 ? 200 : 12;
        Trial t(w.desc);
        t.statuses_only = true;
        play_history(&t, &d, &w, 6);
        REQUIRE(t.failure == std::string());
    }
}

TEST_CASE("without denormals, answers are right to a part in a million", "[float-modes]") {
    ON_EVERY_BACKEND(desc);
    const FlushToZero flush;
    const float unit = GENERATE(1e-12f, 1.0f, 1e12f);
    const Points points = scattered(4000, 1, 16 * unit);
    const Grid grid(points, desc);
    const spatial_query query = query_at(origin, 2 * unit, SPATIAL_SORT_BY_ID);
    Batch batch;
    Matches matches;
    REQUIRE(batch.run_nearest(grid, query_at(origin), askers_at(points), 8, matches) == SPATIAL_OK);
    REQUIRE(batch.run_lists(grid, query, askers_at(points)) == SPATIAL_OK);
    uint32_t wrong = 0;
    for (uint32_t row = 0; row < 4000; row += 100) {
        std::vector<double> distances;
        for (const Point &point : points) distances.push_back(distance_between(point, points[row]));
        for (const Ids &found : {grid.neighbors(points[row], query.radius), batch.list(row)}) {
            for (spatial_id id = 0; id < 4000; id++) {
                const double share = distances[id] / double{query.radius};
                wrong += std::binary_search(found.begin(), found.end(), id) ? share > 1 + 1e-6 : share < 1 - 1e-6;
            }
        }
        std::partial_sort(distances.begin(), distances.begin() + 8, distances.end());
        const Matches single = grid.nearest(query_at(points[row]), 8);
        for (uint32_t i = 0; i < 8; i++) {
            for (const spatial_match &match : {single.at(i), matches[row * 8 + i]}) {
                wrong += !(std::abs(double{match.distance} - distances[i]) <= distances[i] * 1e-6);
                wrong +=
                    std::abs(distance_between(points.at(match.id), points[row]) - distances[i]) > distances[i] * 1e-6;
            }
        }
    }
    CHECK(wrong == 0);
}

#endif
