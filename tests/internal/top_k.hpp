// kernels/top_k.h and query/heap.h, against std::sort.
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
    explicit Pool(const Ranking &hits) : spatiali_pool{} {
        std::fill(std::begin(key), std::end(key), -FLT_MAX);
        for (const auto &hit : hits) {
            key[count] = hit.first;
            id[count++] = hit.second;
        }
    }
    Ranking hits() const {
        Ranking found(count);
        for (uint32_t i = 0; i < count; i++) found[i] = {key[i], id[i]};
        return found;
    }
};

TEST_CASE("the tail of a pool is sorted by key and id, and the rest is left alone", "[internal]") {
    ON_EVERY_BACKEND(desc);
    ON_EVERY_KIND_OF_KEYS(keys);
    for (const uint32_t count : {0u, 1u, 2u, 15u, 16u, 17u, uint32_t{SPATIALI_RANKED}}) {
        const uint32_t begin = count % 2 ? 3 : SPATIALI_POOL - count;
        Ranking hits = roll_hits(keys, begin + count);
        Pool pool(hits);
        SPATIALI_RUN(desc.backend, sort_tail, &pool, begin, count == 16);
        std::sort(hits.begin() + begin, hits.end());
        CAPTURE(count);
        CHECK((pool.hits() == hits));
    }
}

TEST_CASE("a pool keeps its best k in order, and tightening drops most others but none of those", "[internal]") {
    ON_EVERY_BACKEND(desc);
    ON_EVERY_KIND_OF_KEYS(keys);
    const std::pair<uint32_t, uint32_t> sizes[] = {{1, 1},
                                                   {1, 2},
                                                   {5, 3},
                                                   {8, 8},
                                                   {8, 41},
                                                   {20, SPATIALI_RANKED + 1},
                                                   {SPATIALI_POOL_K, SPATIALI_POOL_K + 1},
                                                   {3, SPATIALI_POOL}};
    for (const auto &size : sizes) {
        const uint32_t k = size.first, count = size.second;
        CAPTURE(k, count);
        const Ranking hits = roll_hits(keys, count), best = best_of(hits, k);
        Pool ranked(hits), tightened(hits);
        SPATIALI_RUN(desc.backend, keep_best, &ranked, k);
        CHECK(ranked.hits() == best);
        if (count < k) continue;
        const spatiali_cutoff cutoff = SPATIALI_RUN(desc.backend, tighten, &tightened, k);
        CHECK(best_of(tightened.hits(), k) == best);
        CHECK(tightened.count <= 2 * k);
        const std::pair worst{cutoff.key, cutoff.id};
        const auto passing = std::count_if(hits.begin(), hits.end(), [&](const auto &hit) { return hit <= worst; });
        CHECK((passing >= k && passing <= 2 * std::ptrdiff_t{k}));
    }
}

TEST_CASE("a heap keeps the best of the hits that it is offered, as matches or as ids", "[internal]") {
    ON_EVERY_KIND_OF_KEYS(keys);
    for (const uint32_t capacity : {1u, 2u, 7u, 64u, 300u, 301u}) {
        const Ranking hits = roll_hits(keys, 300);
        Matches matches(capacity);
        Ids ids(capacity), all_ids;
        spatiali_heap by_key{nullptr, matches.data(), 0, capacity}, by_id{ids.data(), nullptr, 0, capacity};
        for (const auto &[key, id] : hits) {
            spatiali_offer(&by_key, id, key);
            spatiali_offer(&by_id, id, 0);
            all_ids.push_back(id);
        }
        spatiali_sort_heap(by_key);
        spatiali_sort_heap(by_id);
        Ranking found(by_key.count);
        for (uint32_t i = 0; i < by_key.count; i++) found[i] = {matches[i].distance, matches[i].id};
        CAPTURE(capacity);
        CHECK(found == best_of(hits, capacity));
        all_ids = sorted(all_ids);
        CHECK(std::equal(ids.begin(), ids.begin() + by_id.count, all_ids.begin()));
    }
}

TEST_CASE("ids are sorted in place, however they are spread", "[internal]") {
    ON_EVERY_BACKEND(desc);
    const uint32_t step = GENERATE(1u, UINT32_MAX, 1u << 22, 2654435761u);
    for (const uint32_t count : {0u, 1u, 2u, uint32_t{SPATIALI_ENUMERATED_IDS}, SPATIALI_ENUMERATED_IDS + 1u, 1000u}) {
        Ids ids(count);
        for (uint32_t i = 0; i < count; i++) ids[i] = SPATIAL_NONE - 2000 + i * step;
        const Ids expected = sorted(ids);
        spatiali_sort_ids(desc.backend, ids.data(), count);
        CAPTURE(step, count);
        CHECK((ids == expected));
    }
}
