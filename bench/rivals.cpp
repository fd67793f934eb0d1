// nanoflann and a plain loop, each as an Index. This file alone is compiled for the machine that it runs on.
#include "rivals.h"

#include <algorithm>
#include <cfloat>
#include <numeric>
#include <optional>
#include <sstream>
#include <stdexcept>

#ifdef WITH_NANOFLANN
#include <nanoflann.hpp>
#endif

namespace {

// A searcher offers every candidate whose squared distance is below `reach`.
float reach_of(float radius) { return std::min(radius * radius * (1 + FLT_EPSILON), FLT_MAX); }

// The tests of a question beyond its radius.
struct Filter {
    const Scene &scene;
    Question question;
    float largest_body = 0; // when ranking by surface
    float cone = 0;         // the signed square of the cosine of half the view
    Point from{}, heading{};

    bool sees(uint32_t id, const Point &at, float d2) const {
        if (question.layers != SPATIAL_ALL_LAYERS && (scene.layers[id] & question.layers) == 0) return false;
        if (question.fov_degrees == 360) return true;
        const Point d = at + from * -1;
        const float ahead = d[0] * heading[0] + d[1] * heading[1] + d[2] * heading[2];
        return ahead * std::fabs(ahead) >= cone * d2;
    }
    float surface_distance(uint32_t id, float d2) const { return std::sqrt(d2) - scene.body_radii[id]; }
};

// The two sinks below write into memory that is already there. A plain question compiles without the filter.
template <bool Plain> struct ListSink {
    const Filter &filter;
    uint32_t self;
    uint32_t *end;
    float reach = reach_of(filter.question.radius + filter.largest_body);

    void offer(uint32_t id, const Point &at, float d2) {
        bool hit = (d2 < reach) & (id != self);
        if (!Plain) hit &= filter.sees(id, at, d2);
        if (!Plain && filter.question.by_surface) hit &= filter.surface_distance(id, d2) <= filter.question.radius;
        *end = id;
        end += hit ? 1 : 0;
    }
};

// Until `finish`, a match holds its squared distance, and its rank in place of its surface distance.
template <bool Plain> struct NearestSink {
    const Filter &filter;
    uint32_t self;
    spatial_match *best;
    uint32_t k = filter.question.k, count = 0;
    bool by_surface = !Plain && filter.question.by_surface;
    float reach = reach_of(filter.question.radius + filter.largest_body);
    float worst = by_surface ? filter.question.radius : reach;

    void offer(uint32_t id, const Point &at, float d2) {
        const float rank = !Plain && by_surface ? filter.surface_distance(id, d2) : d2;
        if (rank >= worst || id == self || (!Plain && !filter.sees(id, at, d2))) return;
        count = std::min(count + 1, k);
        spatial_match *slot = best + count - 1;
        for (; slot > best && slot[-1].surface_distance > rank; slot--) {
            slot[0] = slot[-1];
        }
        *slot = {id, d2, rank};
        if (count < k) return;
        worst = best[k - 1].surface_distance;
        reach = !Plain && by_surface ? reach_of(worst + filter.largest_body) : worst;
    }
    void finish() {
        for (uint32_t i = 0; i < count; i++) {
            best[i].distance = std::sqrt(best[i].distance);
            if (!by_surface) best[i].surface_distance = best[i].distance;
        }
        std::fill(best + count, best + k, spatial_match{SPATIAL_NONE, INFINITY, INFINITY});
    }
};

class Loop {
  public:
    explicit Loop(const Scene &scene) : points(scene.points) {}
    void build() {}
    static uint32_t row_at(uint32_t turn) { return turn; }
    template <class Sink> Sink search(const Point &from, Sink sink) const {
        for (uint32_t id = 0, count = static_cast<uint32_t>(points.size()); id < count; id++) {
            const Point d = points[id] + from * -1;
            sink.offer(id, points[id], d[0] * d[0] + d[1] * d[1] + d[2] * d[2]);
        }
        return sink;
    }

  private:
    const Points &points;
};

#ifdef NANOFLANN_VERSION
// A flat scene gets a tree of two dimensions.
template <int Dimensions> class KdTree {
  public:
    explicit KdTree(const Scene &scene) : scene(scene), points(scene.count()) {}

    void build() {
        std::transform(scene.points.begin(), scene.points.end(), points.begin(),
                       [&](const Point &p) { return project(p); });
        tree.emplace(Dimensions, *this, nanoflann::KDTreeSingleIndexAdaptorParams(leaf_size));
        // Store the points leaf by leaf, so that a search reads runs of memory.
        rows = leaf_order();
        std::transform(rows.begin(), rows.end(), points.begin(),
                       [&](uint32_t row) { return project(scene.points[row]); });
        std::iota(leaf_order().begin(), leaf_order().end(), 0);
    }
    // Askers take turns leaf by leaf, so that each finds the last one's nodes in the cache.
    uint32_t row_at(uint32_t turn) const { return rows[turn]; }
    template <class Sink> Sink search(const Point &from, Sink sink) const {
        Results<Sink> results{sink, rows.data(), points.data()};
        tree->findNeighbors(results, project(from).data(), {});
        return results.sink;
    }

    size_t kdtree_get_point_count() const { return points.size(); }
    float kdtree_get_pt(size_t slot, size_t axis) const { return points[slot][axis]; }
    template <class Box> bool kdtree_get_bbox(Box & /*box*/) const { return false; }

  private:
    static constexpr size_t leaf_size = 32;
    using Stored = std::array<float, Dimensions>;
    using Metric = nanoflann::L2_Simple_Adaptor<float, KdTree, float, uint32_t>;

    template <class Sink> struct Results {
        Sink sink;
        const uint32_t *rows;
        const Stored *points;
        bool addPoint(float d2, uint32_t slot) {
            if constexpr (Dimensions == 3) {
                sink.offer(rows[slot], points[slot], d2);
            } else {
                sink.offer(rows[slot], sink.filter.scene.points[rows[slot]], d2);
            }
            return true;
        }
        float worstDist() const { return sink.reach; }
        bool full() const { return true; }
        void sort() {}
    };

    Stored project(const Point &p) const {
        if constexpr (Dimensions == 3) {
            return p;
        } else {
            return {p[scene.flat_axis == 0 ? 1 : 0], p[scene.flat_axis == 2 ? 1 : 2]};
        }
    }
#if NANOFLANN_VERSION >= 0x150
    std::vector<uint32_t> &leaf_order() { return tree->vAcc_; }
#else
    std::vector<uint32_t> &leaf_order() { return tree->vAcc; }
#endif

    const Scene &scene;
    std::vector<Stored> points;
    std::vector<uint32_t> rows; // of each stored point
    std::optional<nanoflann::KDTreeSingleIndexAdaptor<Metric, KdTree, Dimensions, uint32_t>> tree;
};
#endif

template <class Searcher> class Rival final : public Index {
  public:
    explicit Rival(const Scene &scene) : scene(scene), searcher(scene), lists(scene.count()) {}
    void fill() override { searcher.build(); }

    void ask_all(const Question &question, const Points &headings, Answers *answers) override {
        Filter filter = filter_for(question);
        matches.resize(scene.points.size() * question.k);
        size_t used = 0;
        for (uint32_t turn = 0; turn < scene.count(); turn++) {
            const uint32_t row = searcher.row_at(turn);
            filter.from = scene.points[row];
            if (!headings.empty()) filter.heading = headings[row];
            if (question.k > 0) {
                nearest(filter, row, &matches[size_t{row} * question.k]);
            } else {
                lists[row] = {used, list(filter, row, used)};
                used += lists[row].count;
            }
        }
        for (size_t row = 0; answers != nullptr && row < scene.count(); row++) {
            if (question.k > 0) answers->add_nearest(scene, scene.points[row], &matches[row * question.k], question.k);
            if (question.k == 0) answers->add_list(&ids[lists[row].begin], lists[row].count);
        }
    }

    void ask_each(const Question &question, const Points &places, Answers *answers) override {
        Filter filter = filter_for(question);
        matches.resize(question.k);
        for (const Point &place : places) {
            filter.from = place;
            if (question.k > 0) {
                nearest(filter, SPATIAL_NONE, matches.data());
                if (answers != nullptr) answers->add_nearest(scene, place, matches.data(), question.k);
            } else {
                const size_t count = list(filter, SPATIAL_NONE, 0);
                if (answers != nullptr) answers->add_list(ids.data(), count);
            }
        }
    }

  private:
    struct Span {
        size_t begin, count;
    };

    static bool is_plain(const Question &question) {
        return question.fov_degrees == 360 && !question.by_surface && question.layers == SPATIAL_ALL_LAYERS;
    }
    Filter filter_for(const Question &question) const {
        Filter filter{scene, question};
        if (question.by_surface)
            filter.largest_body = *std::max_element(scene.body_radii.begin(), scene.body_radii.end());
        const float cosine = std::cos(question.fov_degrees / 360 * std::acos(-1.F));
        filter.cone = cosine * std::fabs(cosine);
        return filter;
    }
    size_t list(const Filter &filter, uint32_t self, size_t begin) {
        if (ids.size() <= begin + scene.count()) ids.resize(2 * (begin + scene.count()));
        auto run = [&](auto sink) { return static_cast<size_t>(searcher.search(filter.from, sink).end - &ids[begin]); };
        return is_plain(filter.question) ? run(ListSink<true>{filter, self, &ids[begin]})
                                         : run(ListSink<false>{filter, self, &ids[begin]});
    }
    void nearest(const Filter &filter, uint32_t self, spatial_match *best) {
        auto run = [&](auto sink) { searcher.search(filter.from, sink).finish(); };
        is_plain(filter.question) ? run(NearestSink<true>{filter, self, best})
                                  : run(NearestSink<false>{filter, self, best});
    }

    const Scene &scene;
    Searcher searcher;
    std::vector<Span> lists;
    std::vector<uint32_t> ids;
    std::vector<spatial_match> matches;
};

} // namespace

std::string nanoflann_version() {
    std::ostringstream text;
#ifdef NANOFLANN_VERSION
    text << (NANOFLANN_VERSION >> 8) << '.' << (NANOFLANN_VERSION >> 4 & 15);
#endif
    return text.str();
}

std::unique_ptr<Index> make_rival(Setup::Engine engine, const Scene &scene) {
    if (engine == Setup::plain_loop) return std::make_unique<Rival<Loop>>(scene);
#ifdef NANOFLANN_VERSION
    if (scene.flat_axis >= 0) return std::make_unique<Rival<KdTree<2>>>(scene);
    return std::make_unique<Rival<KdTree<3>>>(scene);
#else
    throw std::logic_error("built without nanoflann");
#endif
}
