/* Plans of pairs. Every pair that is given must be right, and a spread of entities must have all of theirs. */
#include "trial_batches.h"
#include <stdlib.h>

enum { MAX_PAIRS = TRIAL_MAX_LIST_IDS / 2 };

/* The pairs in which the entity at `index` is `a`. */
static uint32_t count_pairs_of(const plain_grid *plain, const spatial_pair_query *query, uint32_t index) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < plain->count; i++)
        count += plain_is_pair(plain, query, &plain->entities[index], &plain->entities[i]);
    return count;
}

static bool pairs_pass_limit(const plain_grid *plain, const spatial_pair_query *query) {
    uint32_t total = 0;
    for (uint32_t i = 0; i < plain->count && total <= MAX_PAIRS; i++) total += count_pairs_of(plain, query, i);
    return total > MAX_PAIRS;
}

/* The pairs of all jobs end to end, which the caller frees. */
static spatial_pair *gather_pairs(trial *t, const subject *s, uint32_t *total) {
    const uint32_t job_count = spatial_batch_job_count(s->batch);
    uint32_t count = 77;
    *total = 0;
    for (uint32_t job = 0; job <= job_count; job++) {
        if (!spatial_batch_pairs(s->batch, job, &count)) abort();
        *total += count;
    }
    expect_equal(t, s, "pairs past the last job", job_count, count, 0);
    spatial_pair *pairs = must_allocate(*total, sizeof *pairs);
    for (uint32_t job = 0, at = 0; job < job_count; job++, at += count) {
        const spatial_pair *own = spatial_batch_pairs(s->batch, job, &count);
        memcpy(pairs + at, own, count * sizeof *pairs);
    }
    return pairs;
}

static int compare_pairs(const void *left, const void *right) {
    const spatial_pair *p = left;
    const spatial_pair *q = right;
    return p->a != q->a ? (p->a > q->a) - (p->a < q->a) : (p->b > q->b) - (p->b < q->b);
}

static void expect_pairs(trial *t, const subject *s, const spatial_pair_query *query, spatial_pair *pairs,
                         uint32_t total) {
    const plain_grid *plain = &t->plain;
    uint32_t *counts = must_allocate(plain->count, sizeof *counts);
    qsort(pairs, total, sizeof *pairs, compare_pairs);
    for (uint32_t i = 0; i < total; i++) {
        const plain_entity *a = plain_find(plain, pairs[i].a);
        const plain_entity *b = plain_find(plain, pairs[i].b);
        const bool right = a && b && plain_is_pair(plain, query, a, b);
        const bool repeated = i > 0 && compare_pairs(&pairs[i - 1], &pairs[i]) == 0;
        if (!right || repeated)
            expect_equal(t, s, right ? "repeated partner of" : "stray partner of", pairs[i].a, pairs[i].b,
                         SPATIAL_NONE);
        if (a) counts[a - plain->entities]++;
    }
    for (uint32_t i = 0; i < plain->count; i += row_step(t, plain->count)) {
        expect_equal(t, s, "count of partners of", plain->entities[i].id, counts[i], count_pairs_of(plain, query, i));
    }
    t->hit_count += total;
    free(counts);
}

void trial_batch_pairs(trial *t, const spatial_pair_query *query) {
    const fault_set refusals = pair_query_faults(query);
    fault_set faults = refusals;
    begin_call(t, "plan_pairs", faults);
    FOR_EACH_SUBJECT(s, t) {
        spatial_status status = spatial_plan_pairs(s->batch, s->grid, query);
        expect_status(t, s, status, refusals, SPATIAL_OK);
        if (status < 0) expect_equal(t, s, "jobs after a refusal", 0, spatial_batch_job_count(s->batch), 0);
        if (status >= 0) status = run_jobs(t, s);
        if (status == SPATIAL_ERROR_LIMIT && !faults) faults = fault_if(pairs_pass_limit(&t->plain, query), status);
        expect_status(t, s, status, faults, SPATIAL_OK);
        uint32_t total = 0;
        spatial_pair *pairs = gather_pairs(t, s, &total);
        expect_equal(t, s, "pairs keep to the limit", 0, total <= (faults ? 0 : MAX_PAIRS), true);
        record_words(s, pairs, (size_t)2 * total);
        /* The other backends must match this one byte for byte. */
        if (!faults && s == t->subjects) expect_pairs(t, s, query, pairs, total);
        free(pairs);
    }
    end_call(t);
}
