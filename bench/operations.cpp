#include "grid.h"
#include "workloads.h"

#include <algorithm>
#include <benchmark/benchmark.h>
#include <cstring>
#include <new>

namespace {

struct Filled {
    Scene scene;
    Grid grid;

    Filled(const Source &source, const Setup &setup) : scene(source()), grid(setup, scene) { grid.fill(); }
};

Trial measured_once(const char *unit, double figure) {
    return {unit, [=] { return figure; }};
}

// `prepare` gets a filled grid and returns the round.
template <class Prepare> Workload on_grid(const Source &source, const char *unit, Prepare prepare) {
    return [=](const Setup &setup) -> Trial {
        auto filled = std::make_shared<Filled>(source, setup);
        return {unit, [filled, round = prepare(filled->grid, filled->scene)]() mutable { return round(); }};
    };
}

// `prepare` returns one call that handles the whole grid.
template <class Prepare> Workload per_entity(const Source &source, Prepare prepare) {
    return on_grid(source, "ns/entity", [=](Grid &grid, const Scene &scene) {
        return [&scene, call = prepare(grid, scene)]() mutable { return nanoseconds(call) / scene.count(); };
    });
}

template <class Ask> Workload per_query(const Source &source, Ask ask) {
    return on_grid(source, "ns/query", [=](Grid &grid, const Scene &scene) {
        Random random(5);
        return [&grid, ask, places = places_near(scene, many_askers, 1, random)] {
            const double total = nanoseconds([&] {
                for (const Point &place : places) {
                    check(ask(grid, place));
                }
            });
            return total / static_cast<double>(places.size());
        };
    });
}

// An allocator that keeps accounts, for one thread.
struct Ledger {
    size_t bytes = 0, peak_bytes = 0, allocations = 0;

    spatial_allocator allocator() { return {allocate, release, this}; }

  private:
    static constexpr size_t block_alignment = 256;

    static void *allocate(void *user, size_t size, size_t alignment) {
        Ledger &ledger = *static_cast<Ledger *>(user);
        ledger.allocations++;
        ledger.bytes += size;
        ledger.peak_bytes = std::max(ledger.peak_bytes, ledger.bytes);
        if (alignment > block_alignment) return nullptr;
        return ::operator new (size, std::align_val_t{block_alignment}, std::nothrow);
    }
    static void release(void *user, void *memory, size_t size) {
        static_cast<Ledger *>(user)->bytes -= size;
        ::operator delete (memory, std::align_val_t{block_alignment});
    }
};

// Replays the scene on a new grid, and lowers each call's entry in `times` to what it took.
void time_each_update(Scene scene, const Setup &setup, std::vector<double> &times) {
    Grid grid(setup, scene);
    grid.fill();
    times.resize(scene.points.size() * scene.ticks, INFINITY);
    auto time = times.begin();
    for (int tick = 1; tick <= scene.ticks; tick++) {
        scene.move(scene.points, tick);
        for (uint32_t id = 0; id < scene.count(); id++, time++) {
            const Point p = scene.points[id];
            *time = std::min(*time, nanoseconds([&] { check(spatial_update(grid.get(), id, p[0], p[1], p[2])); }));
        }
    }
}

} // namespace

Workload removals(const Source &source) {
    return on_grid(source, "ns/entity", [](Grid &grid, const Scene &scene) {
        std::vector<uint32_t> order;
        Random random(7);
        for (uint32_t row = 0; row < scene.count(); row++) {
            order.push_back(scene.id(row));
            std::swap(order[row], order[random.below(row + 1)]);
        }
        return [&grid, &scene, order] {
            grid.fill();
            const double total = nanoseconds([&] {
                for (const uint32_t id : order) {
                    check(spatial_remove(grid.get(), id));
                }
            });
            return total / scene.count();
        };
    });
}

// An interrupt strikes a different call in each replay, while a reorganisation strikes the same one.
Workload slowest_update(const Source &source) {
    return [=](const Setup &setup) -> Trial {
        return {"us", [=, scene = source(), times = std::vector<double>()]() mutable {
                    time_each_update(scene, setup, times);
                    time_each_update(scene, setup, times);
                    return *std::max_element(times.begin(), times.end()) / 1000;
                }};
    };
}

Workload whole_build(const Source &source) {
    return on_grid(source, "us", [](Grid &grid, const Scene &) {
        return [&grid] { return nanoseconds([&] { grid.fill(); }) / 1000; };
    });
}

Workload lists_per_hit(const Source &source, float radius, float huge_radius) {
    return on_grid(source, "ns/hit", [=](Grid &grid, const Scene &scene) {
        std::vector<float> radii(scene.count(), radius);
        for (size_t row = 0; row < radii.size(); row += 2000) {
            radii[row] = huge_radius;
        }
        return [&grid, &scene, radii] {
            const double total = nanoseconds([&] {
                grid.plan({}, {}, radii.data());
                check(spatial_batch_run(grid.get_batch()));
            });
            double hits = 0;
            for (uint32_t row = 0, count = 0; row < scene.count(); row++) {
                spatial_batch_list(grid.get_batch(), row, &count);
                hits += count;
            }
            return total / hits;
        };
    });
}

Workload serial_share(const Source &source, const Question &question) {
    return on_grid(source, "%", [=](Grid &grid, const Scene &scene) {
        return [=, &grid, headings = headings_for(scene, question)] {
            grid.scheduled_nanoseconds = 0;
            const double total = nanoseconds([&] { grid.fill(), grid.ask_all(question, headings, nullptr); });
            return 100 * (1 - grid.scheduled_nanoseconds / total);
        };
    });
}

Workload peak_bytes(const Source &source) {
    return [=](const Setup &setup) -> Trial {
        Scene scene = source();
        Ledger ledger;
        Grid grid(setup, scene, ledger.allocator());
        grid.fill();
        grid.fill(); // a rebuild may hold the old and the new at once
        for (int tick = 1; tick <= scene.ticks; tick++) {
            scene.move(scene.points, tick);
            grid.follow();
        }
        return measured_once("bytes/entity", static_cast<double>(ledger.peak_bytes) / scene.count());
    };
}

// The scene's ticks play over and over, so that after the first laps no frame needs more room than an earlier one.
Workload steady_allocations(const Source &source, const Question &question) {
    return [=](const Setup &setup) -> Trial {
        Scene scene = source();
        const Points headings = headings_for(scene, question);
        Ledger ledger;
        Grid grid(setup, scene, ledger.allocator(), ledger.allocator());
        grid.fill();
        for (int lap = 0; lap < 4; lap++) {
            ledger.allocations = 0;
            for (int tick = 1; tick <= scene.ticks; tick++) {
                scene.move(scene.points, tick);
                grid.follow();
                grid.ask_all(question, headings, nullptr);
            }
        }
        return measured_once("allocations/frame", static_cast<double>(ledger.allocations) / scene.ticks);
    };
}

Workload box_queries(const Source &source, float side) {
    return per_query(source, [=](Grid &grid, const Point &place) {
        spatial_box box;
        spatial_box_init(&box);
        for (int axis = 0; axis < 3; axis++) {
            box.lower[axis] = place[axis] - side / 2;
            box.upper[axis] = place[axis] + side / 2;
        }
        spatial_hits hits = grid.room_for_all();
        return spatial_within_box(grid.get(), &box, &hits);
    });
}

Workload segment_queries(const Source &source, const Point &way, uint32_t k) {
    auto matches = std::make_shared<std::vector<spatial_match>>(k);
    return per_query(source, [=](Grid &grid, const Point &place) {
        spatial_segment segment;
        spatial_segment_init(&segment);
        for (int axis = 0; axis < 3; axis++) {
            segment.from[axis] = place[axis] - way[axis] / 2;
            segment.to[axis] = place[axis] + way[axis] / 2;
        }
        return spatial_along_segment(grid.get(), &segment, k, matches->data(), nullptr);
    });
}

Workload view_queries(const Source &source, float depth) {
    return per_query(source, [=](Grid &grid, const Point &place) {
        const auto [x, y, z] = place;
        constexpr float slope = 0.05F;
        spatial_planes view;
        spatial_planes_init(&view);
        const float planes[5][4] = {{slope, 1, 0, -slope * x - y},
                                    {slope, -1, 0, -slope * x + y},
                                    {slope, 0, 1, -slope * x - z},
                                    {slope, 0, -1, -slope * x + z},
                                    {-1, 0, 0, x + depth}};
        std::memcpy(view.planes, planes, sizeof planes);
        view.count = 5;
        spatial_hits hits = grid.room_for_all();
        return spatial_within_planes(grid.get(), &view, &hits);
    });
}

Workload any_queries(const Source &source, float radius) {
    return per_query(source, [=](Grid &grid, const Point &place) {
        spatial_query query;
        spatial_query_init(&query);
        std::copy(place.begin(), place.end(), query.position);
        query.radius = radius;
        spatial_id id = SPATIAL_NONE;
        return spatial_any(grid.get(), &query, &id);
    });
}

Workload copies(const Source &source) {
    return per_entity(source, [](Grid &grid, const Scene &scene) {
        return [&grid, copy = std::make_shared<Grid>(Setup{}, scene)] { check(spatial_copy(copy->get(), grid.get())); };
    });
}

Workload memcpys(const Source &source, size_t bytes_per_entity) {
    return per_entity(source, [=](Grid &, const Scene &scene) {
        const size_t bytes = scene.count() * bytes_per_entity;
        return [from = std::vector<char>(bytes, 1), to = std::vector<char>(bytes)]() mutable {
            std::memcpy(to.data(), from.data(), from.size());
            benchmark::ClobberMemory();
        };
    });
}

Workload checksums(const Source &source) {
    return per_entity(source, [](Grid &grid, const Scene &) { return [&grid] { spatial_checksum(grid.get()); }; });
}

Workload saves(const Source &source) {
    return per_entity(source, [](Grid &grid, const Scene &) {
        return [&grid, buffer = std::vector<char>(spatial_save_bytes(grid.get()))]() mutable {
            check(spatial_save(grid.get(), buffer.data(), buffer.size()));
        };
    });
}

Workload loads(const Source &source) {
    return per_entity(source, [](Grid &grid, const Scene &) {
        std::vector<char> buffer(spatial_save_bytes(grid.get()));
        check(spatial_save(grid.get(), buffer.data(), buffer.size()));
        return [&grid, buffer] { check(spatial_load(grid.get(), buffer.data(), buffer.size())); };
    });
}

Workload id_listings(const Source &source) {
    return per_entity(source, [](Grid &grid, const Scene &) {
        return [&grid, hits = grid.room_for_all()]() mutable { check(spatial_all_ids(grid.get(), &hits)); };
    });
}

Workload statistics(const Source &source) {
    return per_entity(source, [](Grid &grid, const Scene &) {
        return [&grid, held = spatial_statistics{}]() mutable { check(spatial_get_statistics(grid.get(), &held)); };
    });
}

Workload persistence_keys(const Source &source) {
    return per_query(source, [](Grid &, const Point &place) {
        const std::array<double, 3> position{place[0], place[1], place[2]};
        std::array<int64_t, 3> key{};
        return spatial_persistence_key(position.data(), 0, key.data());
    });
}
