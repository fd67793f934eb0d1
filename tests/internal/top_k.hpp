// The selection and the sort of hits, against std::sort.
#pragma once

#include "private.hpp"

using Ranking = std::vector<std::pair<float, spatial_id>>;

enum class Keys { distinct, few, equal, signed_zeros, crowded, exponential, largest };

#define ON_EVERY_KIND_OF_KEYS(keys)                                                                       \
    const Keys keys = GENERATE(Keys::distinct, Keys::few, Keys::equal, Keys::signed_zeros, Keys::crowded, \
                               Keys::exponential, Keys::largest);                                         \
    CAPTURE(keys)

inline float roll_key(dice *d, Keys keys) {
    const float any = roll_signed(d);
    switch (keys) {
    case Keys::distinct: break;
    case Keys::few: return std::floor(any * 4);
    case Keys::equal: return 2;
    case Keys::signed_zeros: return std::copysign(0.0f, any);
    case Keys::crowded: return float_of(1 + roll_below(d, 5)); // denormals, which do not halve exactly
    case Keys::exponential: return std::exp2(any * 120);
    case Keys::largest: return any < -0.9f ? -FLT_MAX : any < -0.8f ? any : FLT_MAX;
    }
    return any;
}

// The ids are in no order, and half have the sign bit.
inline Ranking roll_hits(Keys keys, uint32_t count) {
    dice d = dice_seeded(count);
    Ranking hits(count);
    for (uint32_t i = 0; i < count; i++) hits[i] = {roll_key(&d, keys), i * 2654435761u};
    return hits;
}

inline Ranking best_of(Ranking hits, size_t k) {
    std::sort(hits.begin(), hits.end());
    hits.resize(std::min(k, hits.size()));
    return hits;
}

// Its unused lanes hold a hit that would win.
struct Pool : spatiali_pool {
    explicit Pool(const Ranking &hits, uint32_t spare = SPATIALI_LANES)
        : spatiali_pool{}, ids(hits.size() + spare, 0), keys(hits.size() + spare, -FLT_MAX) {
        id = ids.data();
        key = keys.data();
        for (const auto &hit : hits) {
            key[count] = hit.first;
            id[count++] = hit.second;
        }
        capacity = count + spare;
    }
    Ranking hits() const {
        Ranking found(count);
        for (uint32_t i = 0; i < count; i++) found[i] = {key[i], id[i]};
        return found;
    }

    Ids ids;
    Floats keys;
};

// Around the limits of each way to sort. SPATIALI_SETTLED is 32 or 64, by backend.
const std::array<uint32_t, 13> sorted_counts = {
    0, 1, 2, 15, 17, 32, 33, 64, 65, 300, SPATIALI_SORTED_WORDS / 2, SPATIALI_SORTED_WORDS, SPATIALI_SORTED_WORDS + 1};

TEST_CASE("hits are sorted in place by key and id, or by id with their keys", "[internal]") {
    ON_EVERY_BACKEND(desc);
    ON_EVERY_KIND_OF_KEYS(keys);
    for (const uint32_t count : sorted_counts) {
        Ranking hits = roll_hits(keys, count);
        Pool pool(hits, count % 2 ? 0 : SPATIALI_LANES);
        CAPTURE(count);
        spatiali_sort(desc.backend, &pool, true);
        std::sort(hits.begin(), hits.end());
        CHECK((pool.hits() == hits));
        spatiali_sort(desc.backend, &pool, false);
        std::sort(hits.begin(), hits.end(), [](const auto &a, const auto &b) { return a.second < b.second; });
        CHECK((pool.hits() == hits));
    }
}

TEST_CASE("ids are sorted in place, however they are spread", "[internal]") {
    ON_EVERY_BACKEND(desc);
    const uint32_t step = GENERATE(1u, UINT32_MAX, 1u << 20, 2654435761u);
    for (const uint32_t count : sorted_counts) {
        Ids ids(count);
        for (uint32_t i = 0; i < count; i++) ids[i] = (step == 1 ? 0 : SPATIAL_NONE - 1) + i * step;
        const Ids expected = sorted(ids);
        const spatiali_pool pool{ids.data(), nullptr, count, count};
        spatiali_sort(desc.backend, &pool, false);
        CAPTURE(step, count);
        CHECK((ids == expected));
    }
}

TEST_CASE("a selection keeps the best k, and few others unless keys crowd together", "[internal]") {
    ON_EVERY_BACKEND(desc);
    ON_EVERY_KIND_OF_KEYS(keys);
    const std::pair<uint32_t, uint32_t> sizes[] = {
        {1, 1}, {1, 2}, {8, 8}, {8, 41}, {20, 257}, {128, 129}, {3, SPATIALI_POOL}, {2000, 2900}};
    for (const auto &size : sizes) {
        const uint32_t k = size.first, count = size.second;
        CAPTURE(k, count);
        const Ranking hits = roll_hits(keys, count);
        Pool pool(hits);
        const float cutoff = SPATIALI_RUN(desc.backend, drop_worst, &pool, k);
        CHECK(best_of(pool.hits(), k) == best_of(hits, k));
        CHECK(std::count_if(hits.begin(), hits.end(), [&](const auto &hit) { return hit.first <= cutoff; }) ==
              std::ptrdiff_t{pool.count});
        CHECK((keys != Keys::distinct || pool.count <= SPATIALI_SELECTED(k)));
    }
}
