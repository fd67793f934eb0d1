// No index at all: loops over every entity, in the forms that a compiler vectorises.
#include "rivals.h"

#include <algorithm>
#include <cstring>

namespace {

class VectorLoop final : public Index {
  public:
    explicit VectorLoop(const Scene &scene) : scene(scene), count(static_cast<int32_t>(scene.count())) {
        if (count > capacity || count % word_bits != 0)
            throw std::logic_error("the loop takes 32, 64, ... 1024 entities");
    }

    void fill() override {
        for (int32_t i = 0; i < count; i++) {
            x[i] = scene.points[i][0], y[i] = scene.points[i][1], z[i] = scene.points[i][2];
        }
    }

    void ask_each(const Question &question, const Points &places, Answers *answers) override {
        for (const Point &place : places) {
            if (question.k > 0) {
                const int32_t id = nearest(place);
                ids[0] = id;
                if (answers == nullptr) continue;
                const spatial_match match{ids[0], std::sqrt(d2(id, place))};
                answers->add_nearest(scene, place, &match, 1);
            } else {
                const size_t found = within(place, question.radius * question.radius);
                if (answers != nullptr) answers->add_list(ids.data(), found);
            }
        }
    }

  private:
    static constexpr int32_t capacity = 1024, word_bits = 32;

    float d2(int32_t i, const Point &p) const {
        const float dx = x[i] - p[0], dy = y[i] - p[1], dz = z[i] - p[2];
        return dx * dx + dy * dy + dz * dz;
    }

    // The bits of a squared distance order as it does, and a minimum of integers may be vectorised.
    int32_t nearest(Point p) const {
        alignas(64) std::array<int32_t, capacity> keys;
        int32_t least = INT32_MAX, found = INT32_MAX;
        for (int32_t i = 0; i < count; i++) {
            const float squared = d2(i, p);
            int32_t key = 0;
            std::memcpy(&key, &squared, sizeof key);
            keys[i] = key;
            least = key < least ? key : least;
        }
        for (int32_t i = 0; i < count; i++) {
            const int32_t index = i | (keys[i] == least ? 0 : capacity);
            found = index < found ? index : found;
        }
        return found;
    }

    // A word of hits at a time, then a step for each hit.
    size_t within(Point p, float limit) {
        size_t found = 0;
        for (int32_t first = 0, end = count; first < end; first += word_bits) {
            uint32_t hits = 0;
#pragma GCC unroll 1
            for (int32_t i = 0; i < word_bits; i++) {
                hits |= static_cast<uint32_t>(d2(first + i, p) <= limit) << i;
            }
            for (; hits != 0; hits &= hits - 1) {
                ids[found++] = first + __builtin_ctz(hits);
            }
        }
        return found;
    }

    alignas(64) std::array<float, capacity> x{}, y{}, z{};
    std::array<uint32_t, capacity> ids{};
    const Scene &scene;
    int32_t count;
};

std::unique_ptr<Index> make_loop(const Scene &scene, const Question & /*question*/) {
    return std::make_unique<VectorLoop>(scene);
}

} // namespace

const Rival vector_loop{"vectorised loop", make_loop};
