// spatial._native: the library's calls over flat arrays, without the GIL. _grid.py checks and restores the shapes.

#include "array.hpp"
#include "askers.hpp"
#include "rounding.hpp"
#include "workers.hpp"

#include <cstring>
#include <memory>
#include <mutex>
#include <new>
#include <shared_mutex>

namespace {

using Index = py::ssize_t;
using Batch = std::unique_ptr<spatial_batch, decltype(&spatial_batch_destroy)>;

void check(spatial_status status) {
    if (status == SPATIAL_ERROR_MEMORY) throw std::bad_alloc();
    if (status < 0) throw std::invalid_argument(spatial_status_text(status));
}

Batch make_batch() {
    spatial_batch_desc desc{};
    desc.max_list_ids = PY_SSIZE_T_MAX; // as in cKDTree, only memory limits an answer
    spatial_batch *batch = nullptr;
    check(spatial_batch_create(&desc, &batch));
    return {batch, spatial_batch_destroy};
}

void run(const Batch &batch, uint32_t worker_count) {
    Workers workers(worker_count);
    const spatial_scheduler scheduler = workers.scheduler();
    check(spatial_batch_run_on(batch.get(), &scheduler));
}

// Turns the matches at the start of `words` into `count` doubles and then `count` indices. It works in place because
// the page faults of a second array would add about a quarter to a query's time.
void widen_matches(int64_t *words, size_t count, spatial_id missing) {
    struct Hit {
        spatial_id id;
        float distance;
    };
    static_assert(offsetof(spatial_match, id) == 0 && offsetof(spatial_match, distance) == offsetof(Hit, distance));
    const char *const matches = reinterpret_cast<const char *>(words);
    for (size_t i = 0; i < count; i++) std::memmove(&words[i], matches + i * sizeof(spatial_match), sizeof(Hit));
    for (size_t i = 0; i < count; i++) {
        Hit hit{};
        std::memcpy(&hit, &words[i], sizeof hit);
        const double distance = hit.distance;
        std::memcpy(&words[i], &distance, sizeof distance);
        words[count + i] = std::min(hit.id, missing);
    }
}

class Grid {
  public:
    explicit Grid(const py::object &period_of_each_axis) {
        const Array<const double> period(period_of_each_axis);
        spatial_desc desc{};
        frame_.axes = period.size();
        for (size_t axis = 0; axis < frame_.axes; axis++) {
            frame_.period.at(axis) = period[axis];
            desc.period[axis] = static_cast<float>(period[axis]);
        }
        check(spatial_create(&desc, &grid_));
    }
    Grid(const Grid &) = delete;
    Grid &operator=(const Grid &) = delete;
    ~Grid() { spatial_destroy(grid_); }

    void build(const py::object &point_array, const py::object &origin_array, uint32_t worker_count) {
        const Array<const double> points(point_array), origin(origin_array);
        change([&] {
            Frame frame = frame_;
            std::copy_n(origin.data(), frame.axes, frame.origin.begin());
            spatial_entities entities{};
            entities.count = frame.rows_in(points.size());
            const std::vector<float> positions = frame.round(points.data(), entities.count, "points");
            entities.position = frame.view(positions);
            Workers workers(worker_count);
            const spatial_scheduler scheduler = workers.scheduler();
            check(spatial_build_parts(grid_, &entities, 1, &scheduler, nullptr));
            frame_.origin = frame.origin;
            index_end_ = entities.count;
        });
    }

    void update(const py::object &id_array, const py::object &point_array) {
        const Array<const spatial_id> ids(id_array);
        const Array<const double> points(point_array);
        change([&] {
            spatial_entities entities{};
            entities.count = frame_.rows_in(points.size());
            const std::vector<float> positions = frame_.round(points.data(), entities.count, "points");
            entities.position = frame_.view(positions);
            entities.id.data = ids.data();
            check(spatial_update_all(grid_, &entities, nullptr));
            for (size_t i = 0; i < ids.size(); i++) index_end_ = std::max(index_end_, ids[i] + 1);
        });
    }

    void remove(const py::object &id_array) {
        const Array<const spatial_id> ids(id_array);
        change([&] {
            for (size_t i = 0; i < ids.size(); i++) check(spatial_remove(grid_, ids[i]));
        });
    }

    uint32_t count() {
        uint32_t count = 0;
        read([&] { count = spatial_count(grid_); });
        return count;
    }

    // All the distances, then all the indices, as 8-byte words.
    py::object nearest(const py::object &object, uint32_t k, double bound) {
        const Question question(object);
        const size_t slots = size_t{frame_.rows_in(question.points.size())} * k;
        const auto words = Array<int64_t>::empty(2 * slots);
        ask(question, [&](Askers &askers) {
            askers.query.radius = exclusive_radius(bound);
            if (bound == 0) askers.query.layers = 0;
            const Batch batch = make_batch();
            auto *const matches = reinterpret_cast<spatial_match *>(words.data());
            check(spatial_plan_nearest(batch.get(), grid_, &askers.query, &askers.columns, k, matches));
            run(batch, question.workers);
            widen_matches(words.data(), slots, index_end_);
        });
        return words.object();
    }

    py::tuple lists(const py::object &object, bool sorted, bool with_distances) {
        const Question question(object);
        const uint32_t rows = frame_.rows_in(question.points.size());
        const auto offsets = Array<uint64_t>::empty(size_t{rows} + 1);
        const Batch batch = make_batch();
        ask(question, [&](Askers &askers) {
            if (sorted) askers.query.flags |= SPATIAL_SORT_BY_ID;
            if (with_distances) askers.query.flags |= SPATIAL_LIST_DISTANCES;
            check(spatial_plan_lists(batch.get(), grid_, &askers.query, &askers.columns));
            run(batch, question.workers);
            check(spatial_batch_flatten(batch.get(), offsets.data(), nullptr, nullptr, 0));
        });
        const auto ids = Array<spatial_id>::empty(offsets[rows]);
        const auto distances = Array<float>::empty(with_distances ? ids.size() : 0);
        {
            const py::gil_scoped_release released;
            check(spatial_batch_flatten(batch.get(), offsets.data(), ids.data(),
                                        with_distances ? distances.data() : nullptr, ids.size()));
        }
        return py::make_tuple(offsets.object(), ids.object(), distances.object());
    }

    // Single queries count without storing a list, and unlike a sum of floats they stay exact past 2^24.
    py::object lengths(const py::object &object) {
        const Question question(object);
        const auto lengths = Array<Index>::empty(frame_.rows_in(question.points.size()));
        ask(question, [&](const Askers &askers) {
            Workers(question.workers).for_each_row(askers.columns.count, [&](uint32_t row) {
                const spatial_query query = askers.query_of(row);
                spatial_hits hits{};
                spatial_within(grid_, &query, &hits); // refuses only a removed point, which leaves the total 0
                lengths[row] = hits.total;
            });
        });
        return lengths.object();
    }

    py::object sums(const py::object &object, const py::object &value_array, uint32_t value_count,
                    spatial_weight weight) {
        const Question question(object);
        const Array<const float> values(value_array);
        const auto results = Array<float>::empty(size_t{frame_.rows_in(question.points.size())} * (4 + value_count));
        ask(question, [&](const Askers &askers) {
            spatial_sum sum{};
            sum.results = results.data();
            sum.weight = weight;
            if (value_count > 0) {
                sum.values = values.data();
                sum.value_count = value_count;
                sum.value_rows = static_cast<uint32_t>(values.size() / value_count);
            }
            const Batch batch = make_batch();
            check(spatial_plan_sums(batch.get(), grid_, &askers.query, &askers.columns, &sum, 1));
            run(batch, question.workers);
        });
        return results.object();
    }

    py::object pairs(double r, uint32_t worker_count) {
        const Batch batch = make_batch();
        read([&] {
            spatial_pair_query query;
            spatial_pair_query_init(&query);
            query.radius = inclusive_radius(r);
            query.flags = 0;
            check(spatial_plan_pairs(batch.get(), grid_, &query));
            run(batch, worker_count);
        });
        const uint32_t job_count = spatial_batch_job_count(batch.get());
        std::vector<size_t> starts(size_t{job_count} + 1);
        for (uint32_t job = 0, count = 0; job < job_count; job++) {
            spatial_batch_pairs(batch.get(), job, &count);
            starts[job + 1] = starts[job] + 2 * size_t{count};
        }
        const auto indices = Array<Index>::empty(starts.back());
        {
            const py::gil_scoped_release released;
            Workers(worker_count).for_each_job(job_count, [&](uint32_t job) {
                uint32_t count = 0;
                const spatial_pair *const pairs = spatial_batch_pairs(batch.get(), job, &count);
                Index *const widened = indices.data() + starts[job];
                for (size_t i = 0; i < count; i++) {
                    widened[2 * i] = pairs[i].a;
                    widened[2 * i + 1] = pairs[i].b;
                }
            });
        }
        return indices.object();
    }

  private:
    // No thread waits for the GIL while it holds a lock, nor for a lock while it holds the GIL.
    template <typename Work> void change(const Work &work) {
        const py::gil_scoped_release released;
        const std::lock_guard turn(turn_);
        const std::lock_guard alone(access_);
        work();
    }

    template <typename Work> void read(const Work &work) {
        const py::gil_scoped_release released;
        std::unique_lock turn(turn_);
        const std::shared_lock shared(access_);
        turn.unlock();
        work();
    }

    template <typename Work> void ask(const Question &question, const Work &work) {
        read([&] {
            const uint32_t rows = frame_.rows_in(question.points.size());
            Askers askers(question, frame_, rows == index_end_ && rows == spatial_count(grid_));
            work(askers);
        });
    }

    spatial_grid *grid_ = nullptr;
    Frame frame_;
    spatial_id index_end_ = 0; // above every id so far; it pads the answers of `nearest`
    std::shared_mutex access_;
    std::mutex turn_; // held by a change while it waits, so that overlapping queries cannot keep it out for ever
};

} // namespace

PYBIND11_MODULE(_native, module) {
    module.attr("VERSION") =
        py::str("{}.{}.{}").format(SPATIAL_VERSION_MAJOR, SPATIAL_VERSION_MINOR, SPATIAL_VERSION_PATCH);
    module.attr("MAX_COUNT") = SPATIAL_MAX_COUNT;
    module.attr("MAX_SUM_VALUES") = SPATIAL_MAX_SUM_VALUES;
    module.attr("WEIGHTS") = py::dict(py::arg("one") = +SPATIAL_WEIGHT_ONE, py::arg("linear") = +SPATIAL_WEIGHT_LINEAR,
                                      py::arg("smooth") = +SPATIAL_WEIGHT_SMOOTH,
                                      py::arg("inverse_square") = +SPATIAL_WEIGHT_INVERSE_SQUARE);
    py::class_<Grid>(module, "Grid")
        .def(py::init<const py::object &>())
        .def("build", &Grid::build)
        .def("update", &Grid::update)
        .def("remove", &Grid::remove)
        .def("count", &Grid::count)
        .def("nearest", &Grid::nearest)
        .def("lists", &Grid::lists)
        .def("lengths", &Grid::lengths)
        .def("sums", &Grid::sums)
        .def("pairs", &Grid::pairs);
}
