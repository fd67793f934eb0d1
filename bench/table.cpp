// Every benchmark, with the bound that it is held to.
#include "table.h"

#include <algorithm>
#include <filesystem>
#include <iomanip>
#include <sstream>

namespace {

constexpr size_t usual_count = 100000;
constexpr float usual_radius = 1.97F; // holds 32 neighbours at one entity per unit of volume
constexpr float flat_radius = 3.2F;   // and at one per unit of area
constexpr uint32_t scattered_ids = 0x2545F491;
constexpr uint32_t aligned_ids = 65536;

constexpr Question within(float radius) { return {0, radius}; }
constexpr Question nearest(uint32_t k) { return {k}; }
constexpr Question in_view(uint32_t k, float radius = usual_radius) { return {k, radius, 270}; }
constexpr Question by_surface(uint32_t k) { return {k, 1.7F, 360, true}; }
constexpr Question in_layers(uint32_t k) { return {k, usual_radius, 360, false, 0x3}; }
constexpr Question nearby = within(usual_radius), flock = in_view(8), crowd = {10, 3};

constexpr Setup on(spatial_backend backend) { return {Setup::library, backend}; }
constexpr Setup following(Setup::Follow how) { return {Setup::library, SPATIAL_BACKEND_AUTO, false, how}; }
constexpr Setup with_cells(float size, bool fill_by_add = false) {
    return {Setup::library, SPATIAL_BACKEND_AUTO, fill_by_add, Setup::by_build, size};
}
constexpr Setup added = with_cells(0, true);
constexpr Setup updated = following(Setup::by_update), bulk_updated = following(Setup::by_update_all);

using Text = const std::string &;
using Bound = std::optional<double>;

Row on_backends(Text name, Text description, const Workload &work, bool bounded = false) {
    auto cell = [&](Text label, spatial_backend backend, Bound floor) {
        return Cell{label, work, {Setup::library, backend, false, Setup::by_update}, bounded ? floor : Bound{}};
    };
    return {name,
            description,
            {cell("scalar", SPATIAL_BACKEND_SCALAR, {}), cell("simd128", SPATIAL_BACKEND_SIMD128, 1.5),
             cell("avx2", SPATIAL_BACKEND_AVX2, 2.2), cell("avx512", SPATIAL_BACKEND_AVX512, 3)}};
}

// Floors are set for AVX-512. Any other CPU is held to two thirds.
Row against_tree(Text name, Text description, Bound floor, const Workload &work, const Setup &setup = {}) {
    if (floor && setup.backend == SPATIAL_BACKEND_AUTO && !can_run(on(SPATIAL_BACKEND_AVX512))) *floor *= 2.0 / 3;
    return {name, description, {{"nanoflann", work, {Setup::nanoflann}}, {"spatial", work, setup, floor}}};
}

Row twins(Text name, Text description, Bound ceiling, const Workload &ordinary, const Workload &hard,
          const Setup &hard_setup = {}, const Setup &ordinary_setup = {}) {
    return {name, description, {{"twin", ordinary, ordinary_setup}, {"case", hard, hard_setup, ceiling}}};
}

Row single(Text name, Text description, Bound ceiling, const Workload &work, const Setup &setup = {}) {
    return {name, description, {{"spatial", work, setup, ceiling}}};
}

Section backends() {
    const Source even = cube(usual_count);
    const std::vector<Row> rows{
        on_backends("build", "Build", upkeep(even)),
        on_backends("update", "Update one by one", upkeep(walking(usual_count, 10))),
        on_backends("radius", "One radius query", queries(even, nearby)),
        on_backends("nearest", "One query, 8 nearest", queries(even, nearest(8))),
        on_backends("lists", "Frame of lists", frames(even, nearby), true),
        on_backends("flock", "Frame of 8 nearest in view", frames(even, flock), true),
        on_backends("crowd", "Frame of 10 nearest, flat", frames(plane(usual_count, 2), crowd), true),
        on_backends("box", "One box of 32 entities", box_queries(even, 3.2F)),
        on_backends("segment", "First hit on a segment", segment_queries(with_bodies(even), {8, 4, 1}, 1)),
        on_backends("any", "Anything within 0.6?", any_queries(even, 0.6F)),
    };
    return {"backends", "Each backend against scalar", Section::speedups, rows};
}

Section even_scenes() {
    const Source even = cube(usual_count);
    const std::vector<Row> rows{
        against_tree("lists", "Frame of lists", 12, frames(even, nearby)),
        against_tree("lists-1m", "Frame of lists, 1M", 10, frames(cube(1000000), nearby)),
        against_tree("flock", "Frame of 8 nearest in view", 7, frames(even, flock)),
        against_tree("flock-1k", "Frame of 7 nearest in view, 1k", 5, frames(redrawn(1000), in_view(7))),
        against_tree("crowd", "Frame of 10 nearest, flat", 8, frames(plane(usual_count, 2), crowd)),
        against_tree("radius-10k", "One radius query, 10k", 7, queries(cube(10000), nearby)),
        against_tree("radius-1m", "One radius query, 1M", 6, queries(cube(1000000), nearby)),
        against_tree("base", "One radius query, base of 10k, 200 cm cells", 3, queries(base(10000), within(350), 0),
                     with_cells(200, true)),
        against_tree("nearest-1", "One query, the nearest", 2.5, queries(even, nearest(1))),
        against_tree("nearest-8", "One query, 8 nearest", 3, queries(even, nearest(8))),
        against_tree("live", "Frame of a live world", 20, live_world(even, nearby)),
    };
    return {"even", "Even scenes against nanoflann", Section::speedups, rows, true};
}

Section uneven_scenes() {
    const Source clumps = clusters(200000);
    std::vector<Row> rows{
        against_tree("clusters", "Clusters of 200k: frame of 8 nearest", 3, frames(clumps, nearest(8))),
        against_tree("clusters-one", "Clusters of 200k: one query, 8 nearest", 1.5, queries(clumps, nearest(8))),
        against_tree("far-askers", "Clusters of 200k: 4 nearest from afar", 1,
                     queries(clumps, nearest(4), 4000, 20000)),
        against_tree("moving", "Moving clusters: frame of 8 nearest", 3,
                     frames(moving_clusters(usual_count, 6), nearest(8)), bulk_updated),
        against_tree("strays", "Strays 1e9 away: frame of lists", 8, frames(with_strays(cube(usual_count)), nearby)),
        against_tree("wide", "One radius query for a tenth of the world", 4,
                     queries(cube(usual_count), within(15), 1, 500)),
    };
    auto add = [&](Text name, Text shape, const Source &source, float radius) {
        rows.push_back(against_tree(name + "-lists", shape + ": frame of lists", 6, frames(source, within(radius))));
        rows.push_back(
            against_tree(name + "-nearest", shape + ": frame of 16 nearest", 3, frames(source, nearest(16))));
    };
    add("hills", "Hills", hills(usual_count), flat_radius);
    add("shell", "A planet's surface", shell(usual_count), flat_radius);
    add("corridors", "Corridors", corridors(usual_count), 2.2F);
    add("towns", "Towns on a map", towns(usual_count), 1);
    return {"uneven", "Uneven scenes against nanoflann", Section::speedups, rows, true};
}

// Each row is held to the floor of the even row that it varies.
Section variations() {
    const Source even = cube(usual_count);
    std::vector<Row> rows{
        against_tree("sparse", "Lists of 4", 12, frames(even, within(usual_radius / 2))),
        against_tree("dense", "Lists of 256", 12, frames(even, within(usual_radius * 2))),
        against_tree("small-unit", "Lists, all scaled by 1e-4", 12,
                     frames(transformed(even, 1e-4F, 0), within(usual_radius * 1e-4F))),
        against_tree("large-unit", "Lists, all scaled by 1e5", 12,
                     frames(transformed(even, 1e5F, 0), within(usual_radius * 1e5F))),
        against_tree("offset-lists", "Lists, 1e5 from the origin", 12, frames(transformed(even, 1, 1e5F), nearby)),
        against_tree("offset-flock", "8 in view, 1e5 from the origin", 7, frames(transformed(even, 1, 1e5F), flock)),
        against_tree("plane-xz", "10 nearest on the xz plane", 8, frames(plane(usual_count, 1), crowd)),
        against_tree("plane-yz", "10 nearest on the yz plane", 8, frames(plane(usual_count, 0), crowd)),
        against_tree("slope", "10 nearest on a tilted plane", 8, frames(slope(usual_count), crowd)),
        against_tree("lattice-lists", "Lists on a lattice", 12, frames(lattice(usual_count), nearby)),
        against_tree("lattice-flock", "8 in view on a lattice", 7, frames(lattice(usual_count), flock)),
        against_tree("lattice-one", "One query, 8 nearest, on a lattice", 3,
                     queries(lattice(usual_count), nearest(8), 0)),
        against_tree("bodies-lists", "Lists by surface", 12, frames(with_bodies(even), by_surface(0))),
        against_tree("bodies-nearest", "8 nearest by surface", 7, frames(with_bodies(even), by_surface(8))),
        against_tree("layers-lists", "Lists in two layers of four", 12, frames(with_layers(even), in_layers(0))),
        against_tree("layers-nearest", "8 nearest in two layers of four", 7, frames(with_layers(even), in_layers(8))),
        against_tree("scalar-lists", "Lists, scalar backend", 1, frames(even, nearby), on(SPATIAL_BACKEND_SCALAR)),
        against_tree("scalar-flock", "8 in view, scalar backend", 1, frames(even, flock), on(SPATIAL_BACKEND_SCALAR)),
        against_tree("scalar-crowd", "10 nearest, flat, scalar backend", 1, frames(plane(usual_count, 2), crowd),
                     on(SPATIAL_BACKEND_SCALAR)),
    };
    for (const uint32_t k : {1, 4, 16, 32}) {
        const std::string n = std::to_string(k);
        rows.push_back(
            against_tree("flock-" + n, n + " in view", 7, frames(even, in_view(k, k > 8 ? 2.5F : usual_radius))));
    }
    for (const uint32_t k : {4, 16, 32}) {
        const std::string n = std::to_string(k);
        rows.push_back(against_tree("nearest-" + n, "One query, " + n + " nearest", 3, queries(even, nearest(k))));
    }
    return {"varied", "Variations against nanoflann", Section::speedups, rows};
}

Section tiny_sets() {
    std::vector<Row> rows;
    auto add = [&](Text name, Text description, size_t count, const Workload &work) {
        const std::string n = std::to_string(count);
        rows.push_back(
            {name + "-" + n, description + " among " + n, {{"loop", work, {Setup::plain_loop}}, {"spatial", work}}});
    };
    for (const size_t count : {16, 100, 1000}) {
        add("radius", "One radius query", count, queries(cube(count), nearby));
        add("nearest", "One query, 8 nearest", count, queries(cube(count), nearest(8)));
        add("lists", "Frame of lists", count, frames(redrawn(count), nearby));
    }
    return {"tiny", "Tiny sets against a plain loop", Section::speedups, rows};
}

Section sizes() {
    auto row = [](Text name, Text description, const std::function<Workload(size_t)> &work, const Setup &setup = {}) {
        Row result{name, description, {}};
        size_t count = 10;
        for (const char *label : {"100", "1k", "10k", "100k", "1M", "10M"}) {
            result.cells.push_back({label, work(count *= 10), setup});
        }
        return result;
    };
    auto ticks = [](size_t n) { return static_cast<int>(std::clamp<size_t>(limited(1000000) / n, 1, 1000)); };
    auto radius = [](size_t n) { return queries(cube(n), nearby); };
    const std::vector<Row> rows{
        row("build", "Build", [](size_t n) { return upkeep(redrawn(n)); }),
        row(
            "update", "Update one by one", [=](size_t n) { return upkeep(walking(n, ticks(n))); }, updated),
        row("lists", "Frame of lists", [](size_t n) { return frames(redrawn(n), nearby); }),
        row("nearest", "One query, 8 nearest", [](size_t n) { return queries(cube(n), nearest(8)); }),
        row("radius", "One radius query", radius),
        row("radius-nanoflann", "The same in nanoflann", radius, {Setup::nanoflann}),
        row("memory", "Peak memory", [](size_t n) { return peak_bytes(cube(n)); }),
    };
    return {"sizes", "Cost by number of entities", Section::figures, rows};
}

Section cliffs() {
    const Source even = cube(usual_count), heap = pile(usual_count);
    std::vector<Row> rows;
    auto add = [&](Text name, Text description, const Workload &ordinary, const Workload &hard,
                   const Setup &hard_setup = {}, const Setup &ordinary_setup = {}) {
        rows.push_back(twins(name, description, 3, ordinary, hard, hard_setup, ordinary_setup));
    };
    // The same queries on a grid that was set up or kept in another way, and on one freshly built.
    auto add_queries = [&](Text name, Text description, const Source &source, float unit, const Setup &setup) {
        const Workload radius = queries(source, within(usual_radius * unit), unit),
                       best = queries(source, nearest(8), unit);
        add(name + "-radius", description + ": radius", radius, radius, setup);
        add(name + "-nearest", description + ": 8 nearest", best, best, setup);
    };
    auto add_changes = [&](Text name, Text description, const Source &ordinary, const Source &hard) {
        add(name + "-build", description + ": build", upkeep(ordinary), upkeep(hard));
        add(name + "-add", description + ": add", upkeep(ordinary), upkeep(hard), added, added);
        add(name + "-move", description + ": move", upkeep(drifting(ordinary, 4)), upkeep(drifting(hard, 4)), updated,
            updated);
        add(name + "-remove", description + ": remove", removals(ordinary), removals(hard));
    };

    add_queries("added", "Filled by add", even, 1, added);
    add_queries("added-small", "Filled by add, unit 1e-4", transformed(even, 1e-4F, 0), 1e-4F, added);
    add_queries("added-large", "Filled by add, unit 1e5", transformed(even, 1e5F, 0), 1e5F, added);
    add_queries("added-lines", "Filled by add, line by line", in_lines(lattice(usual_count)), 1, added);
    add_queries("walked", "After 200 frames of walking", walking(usual_count, 200), 1, updated);
    add_queries("drifted", "After 100 frames of drifting away", drifting(even, 100), 1, updated);
    add_queries("migrated", "After 100 frames of moving clusters", moving_clusters(usual_count, 100), 0.1F, updated);
    add_queries("gathered", "Gathered at one spot", gathering(usual_count, gathering_ticks),
                std::pow(0.7F, float{gathering_ticks}), updated);
    add_queries("scattered", "Scattered again", gathering(usual_count, 2 * gathering_ticks), 1, updated);
    const Workload rally = frames(gathering(usual_count, 2 * gathering_ticks), nearest(8));
    add("gathering-frames", "Gathering and scattering: updates and 8 nearest", rally, rally, updated);
    for (const auto &[name, scale] : {std::pair<std::string, float>{"small", 0.1F}, {"large", 10.F}}) {
        const std::string description = "Cell size 10 times too " + name;
        add_queries(name + "-cells", description, even, 1, with_cells(usual_radius * scale));
        add(name + "-cells-lists", description + ": lists", frames(even, nearby), frames(even, nearby),
            with_cells(usual_radius * scale));
    }
    const Source bodies = with_bodies(even), giant = with_bodies(even, 20);
    add("giant-radius", "One giant body: radius", queries(bodies, by_surface(0)), queries(giant, by_surface(0)));
    add("giant-nearest", "One giant body: 8 nearest", queries(bodies, by_surface(8)), queries(giant, by_surface(8)));
    add("giant-lists", "One giant body: lists", frames(bodies, by_surface(0)), frames(giant, by_surface(0)));
    add("giant-frame", "One giant body: frame of 8 nearest", frames(bodies, by_surface(8)),
        frames(giant, by_surface(8)));
    add("huge-askers", "50 askers with radius 20: lists", lists_per_hit(even, usual_radius, usual_radius),
        lists_per_hit(even, usual_radius, 20));
    add_changes("pile", "All on one spot", even, heap);
    add_changes("scattered-ids", "Ids over 32 bits", even, with_ids(even, scattered_ids));
    add_changes("aligned-ids", "65,536 multiples of 65,536 as ids", cube(65536), with_ids(cube(65536), aligned_ids));
    return {"cliffs", "Hard cases against their ordinary twins", Section::costs, rows};
}

Section relative_costs() {
    const Source even = cube(usual_count), walk = walking(usual_count, 20), bodies = with_bodies(even);
    Setup wrapping;
    wrapping.period = cube_side(usual_count);
    const std::vector<Row> rows{
        twins("update-all", "update_all, all moved a little, against build", 1.5, upkeep(walk), upkeep(walk),
              bulk_updated),
        twins("add", "Filling by add, against build", {}, upkeep(even), upkeep(even), added),
        twins("slowest-update", "Slowest of 2M updates, against one build", 0.1, whole_build(even),
              slowest_update(walk)),
        twins("wrapping", "Lists in a wrapping world, against an open one", 1.3, frames(even, nearby),
              frames(even, nearby), wrapping),
        twins("copy", "Copy, against memcpy of 20 bytes an entity", 2, memcpys(even, 20), copies(even)),
        twins("diagonal", "All hits on a diagonal segment, against one along x", 3,
              segment_queries(bodies, {26, 0, 0}, 32), segment_queries(bodies, {15, 15, 15}, 32)),
        twins("narrow-view", "8 nearest in a 10 degree view, against all around", {}, queries(even, nearest(8)),
              queries(even, {8, INFINITY, 10})),
        twins("any-wide", "Anything within 15, against within 2", 3, any_queries(even, 2), any_queries(even, 15)),
    };
    return {"costs", "One operation against another", Section::costs, rows};
}

Section threads() {
    auto row = [](Text name, Text description, const Question &question) {
        const Source even = cube(usual_count);
        return Row{
            name,
            description,
            {{"one", batch_on_threads(even, question, 1)}, {"two", batch_on_threads(even, question, 2), {}, 1.6}}};
    };
    return {"threads",
            "Two threads against one",
            Section::speedups,
            {row("lists", "Plan and run lists", nearby), row("flock", "Plan and run 8 nearest in view", flock)}};
}

Section other_figures() {
    const Source even = cube(usual_count), lap = walking(usual_count, 5);
    const std::vector<Row> rows{
        single("peak-added", "Peak memory, filled by add", 96, peak_bytes(even), added),
        single("peak-full", "Peak memory with body radii, layers and scattered ids", 96,
               peak_bytes(with_ids(with_layers(with_bodies(even)), scattered_ids))),
        single("peak-walked", "Peak memory over 100 frames of walking", 96, peak_bytes(walking(usual_count, 100)),
               updated),
        single("peak-drifted", "Peak memory over 200 frames of drifting away", 96, peak_bytes(drifting(even, 200)),
               updated),
        single("peak-update-all", "Peak memory with update_all", 96, peak_bytes(lap), bulk_updated),
        single("steady-build", "Steady frame of build and lists", 0, steady_allocations(lap, nearby)),
        single("steady-update", "Steady frame of updates and lists", 0, steady_allocations(lap, nearby), updated),
        single("steady-update-all", "Steady frame of update_all and 8 nearest in view", 0,
               steady_allocations(lap, flock), bulk_updated),
        single("serial-lists", "Planning's share of a batch of lists", {}, serial_share(even, nearby)),
        single("serial-flock", "Planning's share of a batch of 8 nearest in view", {}, serial_share(even, flock)),
        single("checksum", "Checksum", {}, checksums(even)),
        single("save", "Save", {}, saves(even)),
        single("load", "Load", {}, loads(even)),
        single("all-ids", "All ids in spatial order", {}, id_listings(even)),
        single("statistics", "Statistics", {}, statistics(even)),
        single("key", "One persistence key", {}, persistence_keys(base(usual_count))),
    };
    return {"figures", "Memory, serial work and whole-grid calls", Section::figures, rows};
}

} // namespace

std::string format_number(double value) {
    std::ostringstream text;
    const int decimals = value == 0 || value >= 100 ? 0 : value >= 3 ? 1 : value >= 0.2 ? 2 : 3;
    text << std::fixed << std::setprecision(decimals) << value;
    return text.str();
}

Table all_benchmarks() {
    return {even_scenes(), uneven_scenes(), variations(), backends(),       tiny_sets(),
            sizes(),       threads(),       cliffs(),     relative_costs(), other_figures()};
}

Section file_benchmarks(const std::string &path, float radius) {
    const std::filesystem::path file(path);
    const std::vector<Row> rows{
        against_tree("lists", "Frame of lists", 6, frames(from_file(path), within(radius))),
        against_tree("nearest", "Frame of 16 nearest", 3, frames(from_file(path), nearest(16))),
    };
    return {"file/" + file.stem().string(), file.filename().string() + " against nanoflann", Section::speedups, rows};
}
