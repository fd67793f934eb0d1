#pragma once

/* ---- Sorting a buffer's worth of hits ----
 *
 * A distribution sort deals them into buckets by value, so that each lands close to its place. An enumeration sort then
 * settles each by counting the neighbours that precede it. */

#include "base/numbers.h"
#include "kernels/isa/ops.h"
#include "kernels/isa/widths.h"
#include "kernels/search_types.h"

#define SPATIALI_HITS_PER_BUCKET 2 /* more shorten the table of buckets, and leave more to settle */
/* The words of the copy: ids, and keys if there are any. More cost stack, and save a pass over longer arrays. */
#define SPATIALI_SORTED_WORDS 2048

/* Keys that span less or reach farther would overflow the scale of their buckets. */
#define SPATIALI_LEAST_DEALT_SPAN 1e-30f
#define SPATIALI_MOST_DEALT_KEY 1e30f

/* Added to an id, this gives a word that orders as a signed number, above the least of all. */
#define SPATIALI_ID_BIAS 0x80000001u

/* The words of ids or of keys. Both zeros get the same, and from a key's word the same steps lead back. */
SPATIALI_OP spatiali_vu spatiali_sort_words(spatiali_vu bits, bool are_keys) {
    if (!are_keys) return spatiali_addu(bits, spatiali_splatu(SPATIALI_ID_BIAS));
    return spatiali_selectu(spatiali_less_int(bits, spatiali_splatu(0)),
                            spatiali_subu(spatiali_splatu(SPATIALI_SIGN_BIT), bits), bits);
}

/* A copy of the hits, with room for a vector at each end of each array. */
typedef struct {
    uint32_t *ids;  /* as words */
    uint32_t *keys; /* as they were */
    uint32_t count;
    uint32_t window; /* hits that are farther apart than this are in order already */
} spatiali_unsettled;

/* How many of some words are less than each of a vector. One of padding follows them. */
SPATIALI_OP spatiali_vu spatiali_count_less(const uint32_t *words, size_t count, spatiali_vu word) {
    spatiali_vu even = spatiali_splatu(0), odd = even;
    for (size_t i = 0; i < count; i += 2) {
        even = spatiali_tally(even, spatiali_less_int(spatiali_splatu(words[i]), word));
        odd = spatiali_tally(odd, spatiali_less_int(spatiali_splatu(words[i + 1]), word));
    }
    return spatiali_addu(even, odd);
}

/* Where each of the hits from `first` on belongs: after those of its window that precede it. It compares `words` as
 * they are, unless `is_exact`, when they are keys. */
SPATIALI_OP spatiali_vu spatiali_enumerate(const spatiali_unsettled *hits, const uint32_t *words, uint32_t first,
                                           bool is_exact) {
    const uint32_t before = spatiali_minu(hits->window, first + SPATIALI_WIDTH - 1);
    const uint32_t *other = words + first - before, *const last =
                                                        words + spatiali_minu(first + hits->window, hits->count - 1);
    const spatiali_vu word = spatiali_loadu(words + first);
    if (SPATIALI_BROADCASTS && !is_exact && hits->window == hits->count)
        return spatiali_count_less(words, hits->count, word);
    spatiali_vu rank = spatiali_addu(spatiali_loadu(spatiali_lane_numbers), spatiali_splatu(first - before));
    for (; !is_exact && other < last; other += 2) {
        rank = spatiali_tally(spatiali_tally(rank, spatiali_less_int(spatiali_loadu(other), word)),
                              spatiali_less_int(spatiali_loadu(other + 1), word));
    }
    if (!is_exact) return other > last ? rank : spatiali_tally(rank, spatiali_less_int(spatiali_loadu(other), word));
    for (; other <= last; other++) {
        const spatiali_mask wins_tie =
            spatiali_less_int(spatiali_loadu(hits->ids + (other - words)), spatiali_loadu(hits->ids + first));
        rank = spatiali_tally(rank, spatiali_less_int(spatiali_sort_words(spatiali_loadu(other), true),
                                                      spatiali_tally(spatiali_sort_words(word, true), wins_tie)));
    }
    return rank;
}

/* Writes the hits in order. Keys that are equal or negative are rare, so it first tries without the exact test. */
SPATIALI_OP void spatiali_settle(spatiali_unsettled hits, bool by_key, uint16_t *ranks, spatiali_pool to) {
    spatiali_storeu(hits.ids - SPATIALI_WIDTH, spatiali_splatu(SPATIALI_SIGN_BIT));
    spatiali_storeu(hits.ids + hits.count, spatiali_splatu(INT32_MAX));
    spatiali_vu signs = spatiali_splatu(0);
    if (by_key) {
        spatiali_storeu(hits.keys - SPATIALI_WIDTH, spatiali_splatu(UINT32_MAX));
        spatiali_storeu(hits.keys + hits.count, spatiali_splatu(SPATIALI_INFINITY_BITS));
        for (size_t i = 0; i < hits.count; i += SPATIALI_WIDTH)
            signs = spatiali_or(signs, spatiali_loadu(hits.keys + i));
    }
    for (bool is_exact = spatiali_flags(spatiali_less_int(signs, spatiali_splatu(0))) != 0;; is_exact = true) {
        for (uint32_t first = 0; first < hits.count; first += SPATIALI_WIDTH) {
            spatiali_store_truncated(ranks + first, spatiali_to_float(spatiali_enumerate(
                                                        &hits, by_key ? hits.keys : hits.ids, first, is_exact)));
        }
        uint32_t shortfall = hits.count * (hits.count - 1) / 2; /* equal keys share a rank, which lowers the sum */
        SPATIALI_NO_VECTORIZE
        for (size_t i = 0; to.key && i < hits.count; i++) {
            to.id[ranks[i]] = hits.ids[i] - SPATIALI_ID_BIAS;
            to.key[ranks[i]] = spatiali_float_of(hits.keys[i]);
            shortfall -= ranks[i];
        }
        if (!to.key) break;
        if (shortfall == 0 || is_exact || !by_key) return;
    }
    SPATIALI_SCATTER
    for (size_t i = 0; i < hits.count; i++) to.id[ranks[i]] = hits.ids[i] - SPATIALI_ID_BIAS;
}

/* Writes the least and the greatest word, of at least a vector of hits. */
SPATIALI_OP void spatiali_bound_words(const uint32_t *values, uint32_t count, bool are_keys, int32_t bounds[2]) {
    spatiali_vu least = spatiali_splatu(INT32_MAX), negated_most = least;
    for (uint32_t next = 0; next < count; next += SPATIALI_WIDTH) {
        const spatiali_vu word =
            spatiali_sort_words(spatiali_loadu(values + spatiali_minu(next, count - SPATIALI_WIDTH)), are_keys);
        least = spatiali_min_int(least, word);
        negated_most = spatiali_min_int(negated_most, spatiali_subu(spatiali_splatu(0), word));
    }
    bounds[0] = (int32_t)spatiali_least_int(least);
    bounds[1] = -(int32_t)spatiali_least_int(negated_most);
}

/* Writes each hit's bucket, of equal ones from the least value to the greatest. False if floats cannot tell those. */
SPATIALI_OP bool spatiali_choose_buckets(const uint32_t *values, uint32_t count, bool are_keys, const int32_t bounds[2],
                                         uint16_t *buckets) {
    const uint32_t least =
        are_keys ? SPATIALI_SCALAR(sort_words)((uint32_t)bounds[0], true) : (uint32_t)bounds[0] - SPATIALI_ID_BIAS;
    const uint32_t word_span = (uint32_t)bounds[1] - (uint32_t)bounds[0];
    const int32_t most_word = (int32_t)spatiali_bits_of(SPATIALI_MOST_DEALT_KEY);
    if (are_keys ? bounds[0] < -most_word || bounds[1] > most_word : word_span > INT32_MAX) return false;
    const uint32_t most_key = are_keys ? SPATIALI_SCALAR(sort_words)((uint32_t)bounds[1], true) : 0;
    const float origin = spatiali_float_of(are_keys ? least : 0),
                span = are_keys ? spatiali_float_of(most_key) - origin : (float)word_span;
    if (span < SPATIALI_LEAST_DEALT_SPAN) return false;
    const uint32_t bucket_count = count / SPATIALI_HITS_PER_BUCKET;
    const spatiali_vf scale = spatiali_splat(spatiali_quotient((float)bucket_count - 0.5f, span));
    for (uint32_t next = 0; next < count; next += SPATIALI_WIDTH) {
        const uint32_t i = spatiali_minu(next, count - SPATIALI_WIDTH);
        const spatiali_vu bits = spatiali_loadu(values + i);
        const spatiali_vf value =
            are_keys ? spatiali_as_float(bits) : spatiali_to_float(spatiali_subu(bits, spatiali_splatu(least)));
        spatiali_store_truncated(buckets + i, spatiali_fusable_mul(spatiali_sub(value, spatiali_splat(origin)), scale));
    }
    return true;
}

/* Copies the hits bucket by bucket, and sets the window, unless a bucket has too many. Each hit's turn in its bucket is
 * noted while counting, so that no step of the copying waits for the one before. */
SPATIALI_OP bool spatiali_deal(spatiali_pool hits, const uint16_t *buckets, spatiali_unsettled *copy) {
    uint16_t starts[SPATIALI_SORTED_WORDS / SPATIALI_HITS_PER_BUCKET];
    uint8_t turns[SPATIALI_SORTED_WORDS];
    const size_t bucket_count = hits.count / SPATIALI_HITS_PER_BUCKET;
    for (size_t i = 0; i < bucket_count; i += (size_t)2 * SPATIALI_WIDTH)
        spatiali_storeu(starts + i, spatiali_splatu(0));
    SPATIALI_SCATTER
    for (size_t i = 0; i < hits.count; i++) turns[i] = (uint8_t)starts[buckets[i]]++;
    uint32_t total = 0, fullest = 0;
    SPATIALI_SCATTER
    for (size_t bucket = 0; bucket < bucket_count; bucket++) {
        const uint32_t size = starts[bucket];
        starts[bucket] = (uint16_t)total;
        total += size;
        fullest = spatiali_maxu(fullest, size);
    }
    if (fullest > SPATIALI_SETTLED) return false;
    copy->window = fullest - 1;
    SPATIALI_SCATTER
    for (size_t i = 0; i < hits.count; i++)
        copy->ids[(size_t)starts[buckets[i]] + turns[i]] = hits.id[i] + SPATIALI_ID_BIAS;
    SPATIALI_NO_VECTORIZE
    for (size_t i = 0; hits.key && i < hits.count; i++)
        copy->keys[(size_t)starts[buckets[i]] + turns[i]] = spatiali_bits_of(hits.key[i]);
    return true;
}

/* Sorts by key and then by id, or by id alone, when the keys may be null. False, with the hits as they were and their
 * words' bounds written, if they are too many or too unevenly spread. */
SPATIALI_KERNEL bool spatiali_try_sort(const spatiali_pool *pool, bool by_key, int32_t bounds[2]) {
    const spatiali_pool hits = *pool;
    SPATIALI_ALIGNED uint32_t room[SPATIALI_SORTED_WORDS + 4 * SPATIALI_LANES];
    uint16_t buckets[SPATIALI_SORTED_WORDS]; /* and later the ranks */
    const size_t first_key = SPATIALI_SORTED_WORDS / 2 + 3 * SPATIALI_LANES;
    spatiali_unsettled copy = {room + SPATIALI_LANES, room + first_key, hits.count, hits.count};
    if (hits.count <= SPATIALI_SETTLED) {
        size_t i = 0;
        for (; i < hits.count && i + SPATIALI_WIDTH <= hits.capacity; i += SPATIALI_WIDTH) {
            spatiali_storeu(copy.ids + i, spatiali_sort_words(spatiali_loadu(hits.id + i), false));
            if (hits.key) spatiali_storeu(copy.keys + i, spatiali_loadu(hits.key + i));
        }
        for (; i < hits.count; i++) {
            copy.ids[i] = hits.id[i] + SPATIALI_ID_BIAS;
            if (hits.key) copy.keys[i] = spatiali_bits_of(hits.key[i]);
        }
    } else {
        const uint32_t *const values = by_key ? (const uint32_t *)(const void *)hits.key : hits.id;
        spatiali_bound_words(values, hits.count, by_key, bounds);
        if (hits.count > (hits.key ? SPATIALI_SORTED_WORDS / 2 : SPATIALI_SORTED_WORDS) ||
            !spatiali_choose_buckets(values, hits.count, by_key, bounds, buckets) ||
            !spatiali_deal(hits, buckets, &copy)) {
            return false;
        }
    }
    spatiali_settle(copy, by_key, buckets, hits);
    return true;
}
