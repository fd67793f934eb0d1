#pragma once

#include "array.hpp"
#include "rounding.hpp"

#include <numeric>

// The fields of a Question from _arguments.py, which can be read without the GIL.
struct Question {
    explicit Question(const py::handle &question)
        : points(question.attr("points")), radii(question.attr("radii")), headings(question.attr("headings")),
          fov(question.attr("fov").cast<float>()), is_own(question.attr("is_own").cast<bool>()),
          workers(question.attr("workers").cast<uint32_t>()) {}

    Array<const double> points, radii, headings;
    float fov;
    bool is_own;
    uint32_t workers;
};

// A question, checked and rounded, as the two structs that a plan takes.
class Askers {
  public:
    spatial_query query{};
    spatial_askers columns{};

    Askers(const Question &question, const Frame &frame, bool ids_are_rows) {
        spatial_query_init(&query);
        columns.count = frame.rows_in(question.points.size());
        positions_ = frame.round(question.points.data(), columns.count, "x", question.is_own);
        columns.position = frame.view(positions_);
        axes_ = frame.axes;
        read_radii(question.radii);
        read_headings(question.headings);
        columns.heading = frame.view(headings_);
        query.fov_degrees = question.fov;
        if (question.is_own) exclude_selves(ids_are_rows);
    }
    Askers(const Askers &) = delete;
    Askers &operator=(const Askers &) = delete;

    spatial_query query_of(uint32_t row) const {
        spatial_query single = query;
        std::copy_n(&positions_[row * axes_], axes_, single.position);
        if (!headings_.empty()) std::copy_n(&headings_[row * axes_], axes_, single.heading);
        if (!radii_.empty()) single.radius = radii_[row];
        if (!selves_.empty() || (query.flags & SPATIAL_EXCLUDE_ROW)) single.exclude = row;
        single.flags = 0;
        return single;
    }

  private:
    bool is_removed(size_t row) const { return std::isnan(positions_[row * axes_]); }

    void read_radii(const Array<const double> &radii) {
        for (size_t row = 0; row < radii.size(); row++) {
            if (radii[row] >= 0 || (radii.size() > 1 && is_removed(row))) continue;
            refuse_row(row, "r", "is negative or NaN");
        }
        if (radii.size() == 1) {
            query.radius = inclusive_radius(radii[0]);
            return;
        }
        radii_.resize(radii.size());
        std::transform(radii.data(), radii.data() + radii.size(), radii_.begin(), inclusive_radius);
        columns.radius.data = radii_.data();
    }

    void read_headings(const Array<const double> &headings) {
        headings_.resize(headings.size());
        for (size_t i = 0; i < headings.size(); i++) {
            headings_[i] = static_cast<float>(headings[i]);
            if (std::isfinite(headings_[i]) || is_removed(i / axes_)) continue;
            refuse_row(i / axes_, "heading", "is NaN or infinite as a float32");
        }
    }

    // The flag is faster than the column, since it tells the library that it has these askers in order already.
    void exclude_selves(bool ids_are_rows) {
        if (ids_are_rows) {
            query.flags |= SPATIAL_EXCLUDE_ROW;
            return;
        }
        selves_.resize(columns.count);
        std::iota(selves_.begin(), selves_.end(), 0);
        columns.exclude.data = selves_.data();
    }

    size_t axes_ = 0;
    std::vector<float> positions_, radii_, headings_;
    std::vector<spatial_id> selves_;
};
