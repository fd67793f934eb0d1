#include "index.h"

#include <algorithm>

namespace {

double digest_of(uint32_t id) { return 4096 + (id * 2654435761U >> 20); }

} // namespace

void Answers::add_list(const uint32_t *ids, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += digest_of(ids[i]);
    }
    digests.push_back(sum);
}

void Answers::add_nearest(const Scene &scene, const Point &from, const spatial_match *matches, uint32_t k) {
    double sum = 0;
    for (uint32_t i = 0; i < k && matches[i].id != SPATIAL_NONE; i++) {
        const Point offset = scene.points.at(matches[i].id) + from * -1;
        sum += std::hypot(offset[0], offset[1], offset[2]) + matches[i].distance;
    }
    digests.push_back(sum);
}

void Answers::add_pairs(const Scene &scene, const spatial_pair *pairs, size_t count) {
    digests.resize(scene.count());
    for (size_t i = 0; i < count; i++) {
        digests.at(pairs[i].a) += digest_of(pairs[i].b);
        digests.at(pairs[i].b) += digest_of(pairs[i].a);
    }
}

// The order of addition differs. Starting from 1000 makes agree_with's relative tolerance an absolute one of 0.001.
void Answers::add_sums(const Scene &scene, const std::vector<float> &rows) {
    const size_t width = rows.size() / scene.count();
    for (size_t first = 0; first < rows.size(); first += width) {
        double sum = rows[first] > 0 ? 1000 : 0;
        for (size_t column = 0; column < width; column++) {
            sum += static_cast<double>(column + 1) * rows[first + column];
        }
        digests.push_back(sum);
    }
}

bool Answers::agree_with(const Answers &other) const {
    if (std::all_of(digests.begin(), digests.end(), [](double digest) { return digest == 0; })) return false;
    if (digests.size() != other.digests.size()) return false;
    size_t same = 0;
    for (size_t i = 0; i < digests.size(); i++) {
        if (std::fabs(digests[i] - other.digests[i]) <= 1e-6 * digests[i]) same++;
    }
    return digests.size() - same <= (digests.size() * per_thousand + 500) / 1000;
}
