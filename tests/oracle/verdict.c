#include "verdict.h"
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { FENCE_BYTES = 64, RUBBISH = 0xA5 };

static void fail(trial *t, const subject *s, const char *what, uint32_t index, uint32_t got, uint32_t expected) {
    if (t->failure[0]) return;
    (void)snprintf(t->failure, sizeof t->failure,
                   "call %" PRIu64 ", %s on %s with %" PRIu32 " entities: %s [%" PRIu32 "] is %" PRId32
                   " (as a float %.9g), not %" PRId32 " (%.9g)",
                   t->call_count, t->call, spatial_backend_name(spatial_get_backend(s->grid)), t->plain.count, what,
                   index, (int32_t)got, (double)float_of(got), (int32_t)expected, (double)float_of(expected));
}

void expect_equal(trial *t, const subject *s, const char *what, uint32_t index, uint32_t got, uint32_t expected) {
    if (got != expected && !t->statuses_only) fail(t, s, what, index, got, expected);
}

void expect_total(trial *t, const subject *s, uint32_t index, float got, plain_total expected) {
    if (isinf(expected.tolerance) || fabs((double)got - expected.value) <= expected.tolerance) return;
    if (!t->statuses_only) fail(t, s, "sum", index, bits_of(got), bits_of((float)expected.value));
}

void expect_sound(trial *t, const subject *s) {
    const char *broken = t->validator && !t->failure[0] ? t->validator(s->grid) : NULL;
    if (broken) fail(t, s, broken, 0, false, true);
}

uint64_t turn_of(const trial *t, const subject *s) { return t->call_count + (uint64_t)(s - t->subjects); }

void begin_call(trial *t, const char *name, fault_set faults) {
    t->call = name;
    t->call_count++;
    t->refusal_count += faults != 0;
}

void end_call(trial *t) {
    FOR_EACH_SUBJECT(s, t) {
        expect_equal(t, s, "digest of the raw order", 0, (uint32_t)s->digest, (uint32_t)t->subjects[0].digest);
    }
}

void expect_status(trial *t, const subject *s, spatial_status got, fault_set faults, spatial_status otherwise) {
    if (got < 0 && (faults & fault_if(true, got))) return;
    if (!faults && (got == otherwise || (t->statuses_only && got >= 0))) return;
    spatial_status expected = faults ? SPATIAL_ERROR_ARGUMENT : otherwise;
    while (faults && !(faults & fault_if(true, expected))) expected--;
    fail(t, s, "status", 0, (uint32_t)got, (uint32_t)expected);
}

static int compare_id_to_hit(const void *id, const void *hit) {
    const spatial_id left = *(const spatial_id *)id;
    const spatial_id right = ((const plain_hit *)hit)->match.id;
    return (left > right) - (left < right);
}

void expect_hits(trial *t, const subject *s, const spatial_hits *hits, uint32_t total, bool sorted) {
    const plain_hit *expected = t->plain.hits;
    expect_equal(t, s, "total", 0, hits->total, total);
    expect_equal(t, s, "count", 0, hits->count, total < hits->capacity ? total : hits->capacity);
    if (t->failure[0] || t->statuses_only) return;
    bool *seen = must_allocate(total, sizeof *seen);
    for (uint32_t i = 0; i < hits->count; i++) {
        const plain_hit *hit = bsearch(&hits->ids[i], expected, total, sizeof *hit, compare_id_to_hit);
        if (!hit || seen[hit - expected]) {
            fail(t, s, hit ? "repeated id" : "stray id", i, hits->ids[i], SPATIAL_NONE);
            break;
        }
        seen[hit - expected] = true;
        if (sorted) expect_equal(t, s, "sorted id", i, hits->ids[i], expected[i].match.id);
        if (!hits->distances) continue;
        expect_equal(t, s, "distance", i, bits_of(hits->distances[i]), bits_of(hit->match.distance));
    }
    free(seen);
    t->hit_count += hits->count;
}

void expect_matches(trial *t, const subject *s, const spatial_match *matches, uint32_t k, uint32_t count) {
    const spatial_match empty = {SPATIAL_NONE, INFINITY, INFINITY};
    for (uint32_t i = 0; i < k; i++) {
        const spatial_match *expected = i < count ? &t->plain.hits[i].match : &empty;
        expect_equal(t, s, "id", i, matches[i].id, expected->id);
        expect_equal(t, s, "distance", i, bits_of(matches[i].distance), bits_of(expected->distance));
        expect_equal(t, s, "surface distance", i, bits_of(matches[i].surface_distance),
                     bits_of(expected->surface_distance));
    }
    t->hit_count += count;
}

void record_words(subject *s, const void *words, size_t count) {
    s->digest = digest_word(s->digest, (uint32_t)count);
    for (size_t i = 0; i < count; i++) {
        uint32_t word;
        memcpy(&word, (const char *)words + i * sizeof word, sizeof word);
        s->digest = digest_word(s->digest, word);
    }
}

void *fenced_allocate(size_t bytes) {
    return memset(must_allocate(bytes + FENCE_BYTES, 1), RUBBISH, bytes + FENCE_BYTES);
}

bool is_untouched(const void *fenced, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) {
        if (((const uint8_t *)fenced)[i] != RUBBISH) return false;
    }
    return true;
}

void fenced_release(trial *t, const subject *s, void *memory, size_t bytes) {
    const uint8_t *fence = (const uint8_t *)memory + bytes;
    for (uint32_t i = 0; i < FENCE_BYTES; i++) {
        if (fence[i] != RUBBISH) fail(t, s, "byte past the buffer", i, fence[i], RUBBISH);
    }
    free(memory);
}
