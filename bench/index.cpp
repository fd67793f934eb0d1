#include "index.h"

void Answers::add_list(const uint32_t *ids, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += 4096 + (ids[i] * 2654435761U >> 20);
    }
    sums.push_back(sum);
}

void Answers::add_nearest(const Scene &scene, const Point &from, const spatial_match *matches, uint32_t k) {
    double sum = 0;
    for (uint32_t i = 0; i < k && matches[i].id != SPATIAL_NONE; i++) {
        const Point offset = scene.points.at(matches[i].id) + from * -1;
        sum += std::hypot(offset[0], offset[1], offset[2]) + matches[i].distance;
    }
    sums.push_back(sum);
}

bool Answers::agree_with(const Answers &other) const {
    if (sums.size() != other.sums.size()) return false;
    size_t same = 0;
    for (size_t i = 0; i < sums.size(); i++) {
        if (std::fabs(sums[i] - other.sums[i]) <= 1e-6 * sums[i]) same++;
    }
    return sums.size() - same <= (sums.size() * per_thousand + 500) / 1000;
}
