// What the library and its rivals have in common. Each call covers many operations, so that none pays for dispatch.
#pragma once

#include "scenes.h"
#include "spatial.h"

#include <cmath>
#include <memory>

struct Question {
    uint32_t k = 0; // 0: everything within the radius
    float radius = INFINITY;
    float fov_degrees = 360;
    bool by_surface = false;
    uint32_t layers = SPATIAL_ALL_LAYERS;
};

struct Setup {
    enum Engine { library, nanoflann, plain_loop };
    enum Follow { by_build, by_update, by_update_all };

    Engine engine = library;
    spatial_backend backend = SPATIAL_BACKEND_AUTO;
    bool fill_by_add = false;
    Follow follow = by_build;
    float cell_size = 0;
    float period = 0;
};

struct Change {
    uint32_t id;
    Point to;
};

// One number per asker, worked out from the ids it got: the same for any order of a list and any choice among ties.
class Answers {
  public:
    // A rival may round differently at the very edge of a radius, and the library's view may be a tenth of a degree
    // wider. So one asker in a thousand may differ, and with a view, one more for each of the k.
    explicit Answers(const Question &question = {}) : per_thousand(1 + (question.fov_degrees < 360 ? question.k : 0)) {}
    void add_list(const uint32_t *ids, size_t count);
    void add_nearest(const Scene &scene, const Point &from, const spatial_match *matches, uint32_t k);
    bool agree_with(const Answers &other) const;

  private:
    size_t per_thousand;
    std::vector<double> sums;
};

// An index of a scene, which must outlive it. A non-null `answers` gets the results, in a pass that is not timed.
class Index {
  public:
    virtual ~Index() = default;
    virtual void fill() = 0;
    // Everything has moved.
    virtual void follow() { fill(); }
    // A few have moved, or have left and come back elsewhere.
    virtual void patch(const std::vector<Change> & /*moves*/, const std::vector<Change> & /*respawns*/) { fill(); }
    // Every entity asks, and leaves itself out.
    virtual void ask_all(const Question &question, const Points &headings, Answers *answers) = 0;
    virtual void ask_each(const Question &question, const Points &places, Answers *answers) = 0;
};
