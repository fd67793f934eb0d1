// What an engine programmer writes in place of a library: dense grids, filled by a counting sort, that are told the
// world's size and the radius. The world starts at the origin, and a flat one has no z.
#include "rivals.h"
#include "searcher.h"

#include <cstring>
#include <numeric>

namespace {

constexpr size_t most_hits_each = 48; // on average: ample for the rows' scenes, and the loops below do not check

#if defined(__AVX512F__)
constexpr uint32_t lanes = 16;
#elif defined(__AVX__)
constexpr uint32_t lanes = 8;
#else
constexpr uint32_t lanes = 4;
#endif
using Floats = float __attribute__((vector_size(4 * lanes)));

// The number of cells along an axis.
int cells_across(const Scene &scene, float cell_size) {
    float extent = 0;
    for (const Point &p : scene.points) {
        extent = std::max({extent, p[0], p[1], p[2]});
    }
    return static_cast<int>(extent / cell_size) + 1;
}

// Two more than the cells. Counts go into start[cell + 2], and once placed, a cell is [start[cell], start[cell + 1]).
std::vector<uint32_t> starts_for(size_t side, int dimensions) {
    return std::vector<uint32_t>(side * side * (dimensions == 3 ? side : 1) + 2);
}

// Cells as wide as the radius, with an empty one all round.
template <int Dimensions> struct DenseGrid {
    const Scene &scene;
    float inverse;
    int side, layer; // cells from one y to the next, and from one z
    std::vector<uint32_t> start, cells, ids, near;
    std::array<std::vector<float>, Dimensions> positions, velocities;

    DenseGrid(const Scene &scene, float radius)
        : scene(scene), inverse(0.9999F / radius), side(cells_across(scene, radius) + 2), layer(side * side),
          start(starts_for(side, Dimensions)), cells(scene.count()), ids(scene.count()), near(scene.count() + 1) {
        positions.fill(std::vector<float>(scene.count() + lanes));
        velocities.fill(std::vector<float>(scene.velocities.size()));
    }

    int cell_of(const Point &p) const {
        auto along = [&](float v) { return std::min(std::max(static_cast<int>(v * inverse), 0), side - 3) + 1; };
        return along(p[0]) + side * along(p[1]) + (Dimensions == 3 ? layer * along(p[2]) : 0);
    }
    uint32_t row_at(size_t slot) const { return ids[slot]; }
    Point place_at(size_t slot) const {
        return {positions[0][slot], positions[1][slot], Dimensions == 3 ? positions.back()[slot] : 0};
    }

    void build() { scene.velocities.empty() ? sort<false>() : sort<true>(); }
    template <bool WithVelocities> void sort() {
        number_cells(cells.data());
        std::fill(start.begin(), start.end(), 0);
        for (const uint32_t cell : cells) {
            start[cell + 2]++;
        }
        std::partial_sum(start.begin(), start.end(), start.begin());
        for (uint32_t row = 0, count = scene.count(); row < count; row++) {
            const uint32_t slot = start[cells[row] + 1]++;
            ids[slot] = row;
            for (int axis = 0; axis < Dimensions; axis++) {
                positions[axis][slot] = scene.points[row][axis];
                if (WithVelocities) velocities[axis][slot] = scene.velocities[row][axis];
            }
        }
    }
    void number_cells(uint32_t *__restrict out) const {
        for (const Point &p : scene.points) {
            *out++ = cell_of(p);
        }
    }

    // Calls run(begin, end) with the slots of each row of cells around the cells first to last of one row.
    template <class Run> void around(int first, int last, Run run) const {
        constexpr int depth = Dimensions == 3 ? 1 : 0;
        for (int dz = -depth; dz <= depth; dz++) {
            for (int dy = -1; dy <= 1; dy++) {
                run(start[first + dz * layer + dy * side - 1], start[last + dz * layer + dy * side + 2]);
            }
        }
    }
    // The squared distance from `p` to a slot, as a function that holds all it needs in registers.
    auto distance_from(const Point &p) const {
        return [p, x = positions[0].data(), y = positions[1].data(), z = positions.back().data()](size_t slot) {
            const float dx = x[slot] - p[0], dy = y[slot] - p[1], dz = z[slot] - p[2];
            return Dimensions == 3 ? dx * dx + dy * dy + dz * dz : dx * dx + dy * dy;
        };
    }

    // Writes name(slot) for each slot within reach but `self`, with no branch on a distance. Returns their number.
    template <class Name>
    size_t gather(const Point &from, float reach, size_t self, Name name, uint32_t *__restrict out) const {
        const int cell = cell_of(from);
        size_t used = 0;
        around(cell, cell, [&, d2 = distance_from(from)](size_t slot, size_t end) {
            size_t at = used;
            for (; slot < end; slot++) {
                out[at] = name(slot);
                at += (d2(slot) < reach) & (slot != self);
            }
            used = at;
        });
        return used;
    }
    template <class Sink> Sink search(const Point &from, Sink sink) {
        auto itself = [](size_t slot) { return static_cast<uint32_t>(slot); };
        const size_t count = gather(from, sink.reach, SIZE_MAX, itself, near.data());
        const auto d2 = distance_from(from);
        for (size_t i = 0; i < count; i++) {
            sink.offer(ids[near[i]], place_at(near[i]), d2(near[i]));
        }
        return sink;
    }
};

template <int Dimensions> class Lists final : public Index {
  public:
    Lists(const Scene &scene, float radius)
        : grid(scene, radius), reach(reach_of(radius)), ids(most_hits_each * scene.count()), spans(scene.count()) {}
    void fill() override { grid.build(); }

    void ask_all(const Question & /*question*/, const Points & /*headings*/, Answers *answers) override {
        uint32_t used = 0;
        for (uint32_t slot = 0, count = grid.scene.count(); slot < count; slot++) {
            const uint32_t found = list(grid.place_at(slot), slot, &ids[used]);
            spans[grid.ids[slot]] = {used, found};
            used += found;
        }
        for (size_t row = 0; answers != nullptr && row < spans.size(); row++) {
            answers->add_list(&ids[spans[row].first], spans[row].second);
        }
    }
    void ask_each(const Question & /*question*/, const Points &places, Answers *answers) override {
        for (const Point &place : places) {
            const uint32_t found = list(place, SIZE_MAX, ids.data());
            if (answers != nullptr) answers->add_list(ids.data(), found);
        }
    }

  private:
    uint32_t list(const Point &from, size_t self, uint32_t *out) const {
        auto id = [ids = grid.ids.data()](size_t slot) { return ids[slot]; };
        return static_cast<uint32_t>(grid.gather(from, reach, self, id, out));
    }

    DenseGrid<Dimensions> grid;
    float reach;
    std::vector<uint32_t> ids;
    std::vector<std::pair<uint32_t, uint32_t>> spans; // each row's first id and count
};

// Equal bodies. Each looks at only the later half of the cells around it, so that a pair is met once.
template <int Dimensions> class HalfStencil final : public Index {
  public:
    explicit HalfStencil(const Scene &scene)
        : reach(2 * scene.body_radii[0]), grid(scene, reach), pairs(most_hits_each * scene.count()) {}
    void fill() override { grid.build(); }

    void ask_all(const Question & /*question*/, const Points & /*headings*/, Answers *answers) override {
        const size_t count = find(pairs.data());
        if (answers != nullptr) answers->add_pairs(grid.scene, pairs.data(), count);
    }

  private:
    size_t find(spatial_pair *__restrict out) const {
        size_t used = 0;
        for (uint32_t slot = 0, count = grid.scene.count(); slot < count; slot++) {
            const Point p = grid.place_at(slot);
            const int cell = grid.cell_of(p);
            auto run = [&, d2 = grid.distance_from(p), id = grid.ids.data(), own = grid.ids[slot],
                        limit = reach * reach](size_t other, int last_cell) {
                for (const size_t end = grid.start[last_cell + 1]; other < end; other++) {
                    out[used] = {own, id[other]};
                    used += d2(other) <= limit ? 1 : 0;
                }
            };
            auto row = [&](int middle) { run(grid.start[middle - 1], middle + 1); };
            run(slot + 1, cell + 1);
            row(cell + grid.side);
            for (int dy = -1; Dimensions == 3 && dy <= 1; dy++) {
                row(cell + grid.layer + dy * grid.side);
            }
        }
        return used;
    }

    float reach;
    DenseGrid<Dimensions> grid;
    std::vector<spatial_pair> pairs;
};

// Bodies of any size. Each goes into every cell that it covers, and the lowest cell that two share reports them.
template <int Dimensions> class CoveringGrid final : public Index {
  public:
    explicit CoveringGrid(const Scene &scene)
        : scene(scene), side(cells_across(scene, cell_size)), start(starts_for(side, Dimensions)),
          pairs(most_hits_each * scene.count()) {}

    void fill() override {
        std::fill(start.begin(), start.end(), 0);
        for (uint32_t row = 0; row < scene.count(); row++) {
            cover(row, [&](int cell, uint32_t) { start[cell + 2]++; });
        }
        std::partial_sum(start.begin(), start.end(), start.begin());
        entries.resize(start.back());
        for (uint32_t row = 0; row < scene.count(); row++) {
            cover(row, [&](int cell, uint32_t first_on) {
                entries[start[cell + 1]++] = {scene.points[row], scene.body_radii[row], row, first_on};
            });
        }
    }

    void ask_all(const Question & /*question*/, const Points & /*headings*/, Answers *answers) override {
        const size_t count = find(pairs.data());
        if (answers != nullptr) answers->add_pairs(scene, pairs.data(), count);
    }

  private:
    static constexpr float cell_size = Dimensions == 3 ? 1.6F : 2.5F; // tuned for one body to a unit of space

    struct Entry {
        Point place;
        float radius;
        uint32_t id;
        uint32_t first_on; // a bit for each axis on which this is the body's first cell
    };

    template <class Visit> void cover(uint32_t row, Visit visit) const {
        constexpr float inverse = 1 / cell_size;
        std::array<int, 3> from{}, to{};
        for (int axis = 0; axis < Dimensions; axis++) {
            const float centre = scene.points[row][axis], radius = scene.body_radii[row];
            from[axis] = std::max(static_cast<int>((centre - radius) * inverse), 0);
            to[axis] = std::min(static_cast<int>((centre + radius) * inverse), side - 1);
        }
        for (int z = from[2]; z <= to[2]; z++) {
            for (int y = from[1]; y <= to[1]; y++) {
                for (int x = from[0]; x <= to[0]; x++) {
                    visit(x + side * (y + side * z), (x == from[0]) | (y == from[1]) << 1 | (z == from[2]) << 2);
                }
            }
        }
    }

    size_t find(spatial_pair *__restrict out) const {
        size_t used = 0;
        for (size_t cell = 0; cell + 2 < start.size(); cell++) {
            for (uint32_t i = start[cell], end = start[cell + 1]; i + 1 < end; i++) {
                for (uint32_t j = i + 1; j < end; j++) {
                    const Entry &a = entries[i], &b = entries[j];
                    const float dx = a.place[0] - b.place[0], dy = a.place[1] - b.place[1],
                                dz = a.place[2] - b.place[2];
                    const float reach = a.radius + b.radius;
                    out[used] = {a.id, b.id};
                    used += (dx * dx + dy * dy + dz * dz <= reach * reach) & ((a.first_on | b.first_on) == 7);
                }
            }
        }
        return used;
    }

    const Scene &scene;
    int side;
    std::vector<uint32_t> start;
    std::vector<Entry> entries;
    std::vector<spatial_pair> pairs;
};

// A flock's sums, with consecutive boids of a row of cells in the vector lanes and each candidate broadcast.
template <int Dimensions> class LaneSums final : public Index {
  public:
    LaneSums(const Scene &scene, float radius) : grid(scene, radius), sums(scene.count() * width) {}
    void fill() override { grid.build(); }

    void ask_all(const Question &question, const Points & /*headings*/, Answers *answers) override {
        for (size_t row = 0; row + grid.side + 2 <= grid.start.size(); row += grid.side) {
            for (uint32_t slot = grid.start[row], end = grid.start[row + grid.side]; slot < end; slot += lanes) {
                add_up(slot, std::min(lanes, end - slot), question.radius * question.radius);
            }
        }
        if (answers != nullptr) answers->add_sums(grid.scene, sums);
    }

  private:
    static constexpr size_t width = 4 + Dimensions;

    void add_up(uint32_t first, uint32_t boids, float limit) {
        Floats own[Dimensions], count{}, offset[3]{}, velocity[Dimensions]{};
        for (int axis = 0; axis < Dimensions; axis++) {
            std::memcpy(&own[axis], &grid.positions[axis][first], sizeof(Floats));
        }
        auto cell_at = [&](uint32_t slot) { return grid.cell_of(grid.place_at(slot)); };
        grid.around(cell_at(first), cell_at(first + boids - 1), [&](uint32_t slot, uint32_t end) {
            for (; slot < end; slot++) {
                Floats d[Dimensions], d2{};
                for (int axis = 0; axis < Dimensions; axis++) {
                    d[axis] = grid.positions[axis][slot] - own[axis];
                    d2 = axis == 0 ? d[axis] * d[axis] : d2 + d[axis] * d[axis];
                }
                const auto near = d2 <= limit;
                count = near ? count + 1 : count;
                for (int axis = 0; axis < Dimensions; axis++) {
                    offset[axis] = near ? offset[axis] + d[axis] : offset[axis];
                    velocity[axis] = near ? velocity[axis] + grid.velocities[axis][slot] : velocity[axis];
                }
            }
        });
        for (uint32_t lane = 0; lane < boids; lane++) { // each boid counted itself
            float *out = &sums[grid.ids[first + lane] * width];
            out[0] = count[lane] - 1;
            for (int axis = 0; axis < 3; axis++) {
                out[1 + axis] = offset[axis][lane];
            }
            for (int axis = 0; axis < Dimensions; axis++) {
                out[4 + axis] = velocity[axis][lane] - grid.velocities[axis][first + lane];
            }
        }
    }

    DenseGrid<Dimensions> grid;
    std::vector<float> sums;
};

template <int Dimensions> std::unique_ptr<Index> make(const Scene &scene, const Question &question) {
    if (question.kind == Question::sums) return std::make_unique<LaneSums<Dimensions>>(scene, question.radius);
    if (question.k > 0) return std::make_unique<Searching<DenseGrid<Dimensions>>>(scene, question.radius);
    if (question.kind == Question::search) return std::make_unique<Lists<Dimensions>>(scene, question.radius);
    const auto [least, most] = std::minmax_element(scene.body_radii.begin(), scene.body_radii.end());
    if (*least == *most) return std::make_unique<HalfStencil<Dimensions>>(scene);
    return std::make_unique<CoveringGrid<Dimensions>>(scene);
}

std::unique_ptr<Index> make_hand_grid(const Scene &scene, const Question &question) {
    return scene.flat_axis == 2 ? make<2>(scene, question) : make<3>(scene, question);
}

} // namespace

const Rival hand_grid{"hand-written grid", make_hand_grid};
