// Makes an Index of any structure that can offer the candidates near a point.
#pragma once

#include "index.h"

#include <algorithm>
#include <cfloat>

// A searcher offers every candidate whose squared distance is below `reach`.
inline float reach_of(float radius) { return std::min(radius * radius * (1 + FLT_EPSILON), FLT_MAX); }

// The tests of a question beyond its radius.
struct Filter {
    const Scene &scene;
    Question question;
    float largest_body = 0; // when ranking by surface
    float cone = 0;         // the signed square of the cosine of half the view
    Point from{}, heading{};

    bool sees(uint32_t id, const Point &at, float d2) const {
        if (question.layers != SPATIAL_ALL_LAYERS && (scene.layers[id] & question.layers) == 0) return false;
        if (question.picky && !is_wanted(id)) return false;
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
        end += static_cast<size_t>(hit);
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

// A Searcher has build() and search(from, sink), and an order in which askers take turns: row_at and place_at.
template <class Searcher> class Searching : public Index {
  public:
    template <class... Settings>
    explicit Searching(const Scene &scene, Settings... settings)
        : scene(scene), searcher(scene, settings...), lists(scene.count()) {}
    void fill() override { searcher.build(); }

    void ask_all(const Question &question, const Points &headings, Answers *answers) override {
        Filter filter = filter_for(question);
        matches.resize(scene.points.size() * question.k);
        size_t used = 0;
        for (uint32_t turn = 0; turn < scene.count(); turn++) {
            const uint32_t row = searcher.row_at(turn);
            filter.from = searcher.place_at(turn);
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

  protected:
    const Scene &scene;
    Searcher searcher;

  private:
    struct Span {
        size_t begin, count;
    };

    static bool is_plain(const Question &question) {
        return question.fov_degrees == 360 && !question.by_surface && question.layers == SPATIAL_ALL_LAYERS &&
               !question.picky;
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

    std::vector<Span> lists;
    std::vector<uint32_t> ids;
    std::vector<spatial_match> matches;
};
