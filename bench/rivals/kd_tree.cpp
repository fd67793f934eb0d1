// nanoflann, tuned.
#include "rivals.h"
#include "searcher.h"

#ifdef WITH_NANOFLANN
#include <nanoflann.hpp>
#include <numeric>
#include <optional>

namespace {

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
    Point place_at(uint32_t turn) const {
        if constexpr (Dimensions == 3) return points[turn];
        return scene.points[rows[turn]];
    }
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

// For the nearest enemy: a tree for each of two teams. The first team's rows come first.
template <int Dimensions> class TreePerTeam final : public Index {
  public:
    explicit TreePerTeam(const Scene &scene)
        : scene(scene),
          split(static_cast<uint32_t>(std::count(scene.layers.begin(), scene.layers.end(), scene.layers[0]))),
          first(scene, 0, split), second(scene, split, scene.count()), matches(scene.count()) {}

    void fill() override {
        first.tree.build();
        second.tree.build();
    }
    void ask_all(const Question &question, const Points & /*headings*/, Answers *answers) override {
        ask(first, second, question);
        ask(second, first, question);
        for (uint32_t row = 0; answers != nullptr && row < scene.count(); row++) {
            answers->add_nearest(scene, scene.points[row], &matches[row], 1);
        }
    }

  private:
    struct Team {
        uint32_t begin;
        Scene members;
        KdTree<Dimensions> tree{members};

        Team(const Scene &all, uint32_t begin, uint32_t end)
            : begin(begin), members{{all.points.begin() + begin, all.points.begin() + end}} {
            members.flat_axis = all.flat_axis;
        }
    };

    void ask(const Team &team, const Team &enemy, const Question &question) {
        const Filter filter{enemy.members, question};
        for (uint32_t turn = 0; turn < team.members.count(); turn++) {
            spatial_match &match = matches[team.begin + team.tree.row_at(turn)];
            enemy.tree.search(team.tree.place_at(turn), NearestSink<true>{filter, SPATIAL_NONE, &match}).finish();
            match.id += enemy.begin;
        }
    }

    const Scene &scene;
    uint32_t split;
    Team first, second;
    std::vector<spatial_match> matches;
};

template <int Dimensions> std::unique_ptr<Index> make(const Scene &scene, const Question &question) {
    if (question.kind == Question::enemy) return std::make_unique<TreePerTeam<Dimensions>>(scene);
    return std::make_unique<Searching<KdTree<Dimensions>>>(scene);
}

std::unique_ptr<Index> make_kd_tree(const Scene &scene, const Question &question) {
    return scene.flat_axis >= 0 ? make<2>(scene, question) : make<3>(scene, question);
}

} // namespace

const Rival kd_tree{"nanoflann", make_kd_tree, NANOFLANN_VERSION >> 8, NANOFLANN_VERSION >> 4 & 15};
#else
const Rival kd_tree{"nanoflann"};
#endif
