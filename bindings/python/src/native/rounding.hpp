#pragma once

// From Python's doubles to the library's floats.

#include "spatial.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

[[noreturn]] inline void refuse_row(size_t row, const char *name, const char *problem) {
    throw std::invalid_argument("row " + std::to_string(row) + " of " + name + " " + problem);
}

// The library's radius for `distance <= r`. It takes no radius of 0, but no distance lies between 0 and FLT_MIN.
inline float inclusive_radius(double r) {
    const float nearest = static_cast<float>(r);
    const double square = static_cast<double>(nearest) * nearest;
    // A distance with an exact square is itself exact, as on a lattice, so 5 - 1e-9 must not round up to 5.
    const bool passes_exact_distance = nearest > r && static_cast<float>(square) == square;
    return std::max(passes_exact_distance ? std::nextafter(nearest, 0.0f) : nearest, FLT_MIN);
}

// The library's radius for `distance < r`, where r > 0.
inline float exclusive_radius(double r) {
    const float nearest = static_cast<float>(r);
    return std::max(nearest < r || std::isinf(r) ? nearest : std::nextafter(nearest, 0.0f), FLT_MIN);
}

// How the caller's coordinates map to the grid's.
struct Frame {
    size_t axes = 0;
    std::array<double, 3> origin{};
    std::array<double, 3> period{};

    uint32_t rows_in(size_t coordinates) const {
        if (coordinates / axes > SPATIAL_MAX_COUNT) throw std::length_error("spatial takes at most 2**30 points");
        return static_cast<uint32_t>(coordinates / axes);
    }

    // With `keeps_nan`, NaN marks a removed point, whose row the library then skips.
    std::vector<float> round(const double *points, size_t rows, const char *name, bool keeps_nan = false) const {
        std::vector<float> rounded(rows * axes);
        for (size_t row = 0, i = 0; row < rows; row++) {
            for (size_t axis = 0; axis < axes; axis++, i++) {
                double value = points[i] - origin[axis];
                if (period[axis] > 0 && (value < 0 || value >= period[axis])) {
                    value = std::fmod(value, period[axis]) + (value < 0 ? period[axis] : 0);
                }
                rounded[i] = static_cast<float>(value);
                if (std::fabs(rounded[i]) <= SPATIAL_MAX_COORDINATE || (keeps_nan && std::isnan(points[i]))) continue;
                if (std::isnan(points[i])) refuse_row(row, name, "holds NaN");
                refuse_row(row, name, std::isinf(points[i]) ? "is infinite" : "is over 1e18 from the grid's origin");
            }
        }
        return rounded;
    }

    spatial_vectors view(const std::vector<float> &vectors) const {
        if (vectors.empty()) return {};
        const float *const x = vectors.data();
        return {x, axes > 1 ? x + 1 : nullptr, axes > 2 ? x + 2 : nullptr, axes * sizeof(float)};
    }
};
