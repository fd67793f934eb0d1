// The kinds of work that are measured.
#pragma once

#include "clock.h"
#include "index.h"

// Work that is set up and ready to repeat.
struct Trial {
    std::string unit;
    std::function<double()> round;      // does the work once and gives its figure, of which the lowest counts
    std::function<Answers()> answers{}; // optional
};
using Workload = std::function<Trial(const Setup &)>;

// Enough askers that no branch predictor learns their answers.
constexpr size_t many_askers = 50000;

// False for a rival that the build lacks, or a backend that the CPU lacks.
bool can_run(const Setup &setup);

// Random unit headings if the question has a view, or else none.
Points headings_for(const Scene &scene, const Question &question);

// ---- For any index: workloads.cpp ----

// Fills the index with a still scene, or follows a moving one through all its ticks.
Workload upkeep(const Source &source);
// The same, and each time every entity asks.
Workload frames(const Source &source, const Question &question);
// One query at a time, after the index has followed all the scene's ticks. They come from the scene's places, or else
// from up to `spread` beside the entities.
Workload queries(const Source &source, const Question &question, float spread = 1, size_t askers = many_askers);
// One path at a time, in any direction, from beside the entities and outside their bodies.
Workload first_hits(const Source &source, float length);
// In each frame a tenth of the entities step, a hundredth respawn and a hundredth ask.
Workload live_world(const Source &source, const Question &question);

// ---- For the library alone: operations.cpp ----

Workload removals(const Source &source);
Workload slowest_update(const Source &source);
Workload whole_build(const Source &source); // in the unit of slowest_update
Workload lists_per_hit(const Source &source, float radius, float huge_radius);
Workload serial_share(const Source &source, const Question &question); // of a frame, outside the scheduler
Workload peak_bytes(const Source &source);
Workload steady_allocations(const Source &source, const Question &question);

Workload box_queries(const Source &source, float side);
Workload segment_queries(const Source &source, const Point &way, uint32_t k);
Workload view_queries(const Source &source, float depth); // a square pyramid, a tenth as wide as deep
Workload any_queries(const Source &source, float radius);

Workload copies(const Source &source);
Workload memcpys(const Source &source, size_t bytes_per_entity);
Workload checksums(const Source &source);
Workload saves(const Source &source);
Workload loads(const Source &source);
Workload id_listings(const Source &source);
Workload statistics(const Source &source);
Workload persistence_keys(const Source &source);
