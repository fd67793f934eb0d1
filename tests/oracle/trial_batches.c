/* Batches. Every row is compared between backends; of a large batch, a spread of rows meets the plain loop. */
#include "verdict.h"
#include <stdlib.h>

enum { DISTANCES_PER_BATCH = 2000000 };

static uint32_t row_step(const trial *t, const spatial_askers *askers) {
    return 1 + (uint32_t)((uint64_t)askers->count * t->plain.count / DISTANCES_PER_BATCH);
}

static fault_set plan_faults(const trial *t, const spatial_query *query, const spatial_askers *askers) {
    const uint32_t count = t->plain.count;
    const bool ids_are_rows = count == askers->count && (count == 0 || t->plain.entities[count - 1].id == count - 1);
    const bool by_row = query->flags & SPATIAL_EXCLUDE_ROW;
    spatial_query common = *query;
    if (by_row || askers->exclude.data) common.exclude = 0; /* the rows are a source of exclusion */
    return query_faults(&common) | fault_if(by_row && (!ids_are_rows || askers->exclude.data), SPATIAL_ERROR_ARGUMENT);
}

static spatial_status remark_on_rows(const spatial_query *query, const spatial_askers *askers) {
    for (uint32_t row = 0; row < askers->count; row++) {
        const spatial_query own = query_of_row(query, askers, row);
        if (query_faults(&own)) return SPATIAL_SKIPPED;
    }
    return SPATIAL_OK;
}

static uint32_t plain_row(trial *t, const spatial_query *query, const spatial_askers *askers, uint32_t row) {
    const spatial_query own = query_of_row(query, askers, row);
    return query_faults(&own) ? 0 : plain_within(&t->plain, &own, row);
}

/* By turns, spatial_batch_run or single jobs from last to first. Gives the worst status. */
static spatial_status run_jobs(const trial *t, const subject *s) {
    if ((t->call_count + (uint64_t)(s - t->subjects)) % 2) return spatial_batch_run(s->batch);
    spatial_status worst = SPATIAL_OK;
    for (uint32_t job = spatial_batch_job_count(s->batch); job-- > 0;) {
        const spatial_status status = spatial_batch_run_job(s->batch, job);
        if (worst >= 0 && status != SPATIAL_OK) worst = status;
    }
    return worst;
}

void trial_batch_nearest(trial *t, const spatial_query *query, const spatial_askers *askers, uint32_t k) {
    const fault_set faults = plan_faults(t, query, askers);
    const spatial_status remark = remark_on_rows(query, askers);
    const size_t slots = (size_t)askers->count * k;
    spatial_match *matches[COUNT_OF(t->subjects)] = {NULL};
    begin_call(t, "plan_nearest", faults);
    FOR_EACH_SUBJECT(s, t) {
        spatial_match *own = matches[s - t->subjects] = fenced_allocate(slots * sizeof *own);
        expect_status(t, s, spatial_plan_nearest(s->batch, s->grid, query, askers, k, own), faults, remark);
        if (faults) expect_equal(t, s, "jobs after a refusal", 0, spatial_batch_job_count(s->batch), 0);
        if (!faults) expect_status(t, s, run_jobs(t, s), 0, remark);
        record_words(s, own, 3 * slots);
    }
    for (uint32_t row = 0; row < askers->count; row += row_step(t, askers)) {
        const uint32_t best = faults ? 0 : plain_keep_best(&t->plain, plain_row(t, query, askers, row), k);
        FOR_EACH_SUBJECT(s, t) { expect_matches(t, s, matches[s - t->subjects] + (size_t)row * k, k, best); }
    }
    FOR_EACH_SUBJECT(s, t) { fenced_release(t, s, matches[s - t->subjects], slots * sizeof(spatial_match)); }
    end_call(t);
}

static bool lists_pass_limit(trial *t, const spatial_query *query, const spatial_askers *askers) {
    uint32_t total = 0;
    for (uint32_t row = 0; row < askers->count && total <= TRIAL_MAX_LIST_IDS; row++) {
        total += plain_row(t, query, askers, row);
    }
    return total > TRIAL_MAX_LIST_IDS;
}

static uint64_t record_lists(subject *s, uint32_t rows) {
    uint64_t total = 0;
    for (uint32_t row = 0; row <= rows; row++) {
        uint32_t count = 77;
        const spatial_id *ids = spatial_batch_list(s->batch, row, &count);
        if (!ids) abort();
        record_words(s, ids, count);
        total += count;
    }
    return total;
}

static void expect_list(trial *t, const subject *s, uint32_t row, uint32_t total, bool sorted) {
    uint32_t count = 0;
    const spatial_id *list = spatial_batch_list(s->batch, row, &count);
    spatial_id *ids = memcpy(must_allocate(count, sizeof *ids), list, count * sizeof *ids);
    const spatial_hits hits = {.ids = ids, .capacity = count, .count = count, .total = count};
    expect_equal(t, s, "length of list", row, count, total);
    expect_hits(t, s, &hits, total, sorted);
    free(ids);
}

void trial_batch_lists(trial *t, const spatial_query *query, const spatial_askers *askers) {
    fault_set faults = plan_faults(t, query, askers);
    const spatial_status remark = remark_on_rows(query, askers);
    begin_call(t, "plan_lists", faults);
    FOR_EACH_SUBJECT(s, t) {
        spatial_status status = spatial_plan_lists(s->batch, s->grid, query, askers);
        if (status < 0) expect_equal(t, s, "jobs after a refusal", 0, spatial_batch_job_count(s->batch), 0);
        if (status >= 0) {
            expect_status(t, s, status, faults & ~fault_if(true, SPATIAL_ERROR_LIMIT), remark);
            status = run_jobs(t, s);
        }
        if (status == SPATIAL_ERROR_LIMIT && !faults) faults = fault_if(lists_pass_limit(t, query, askers), status);
        expect_status(t, s, status, faults, remark);
        const uint64_t most = faults ? 0 : TRIAL_MAX_LIST_IDS;
        expect_equal(t, s, "lists keep to the limit", 0, record_lists(s, askers->count) <= most, true);
    }
    for (uint32_t row = 0; !faults && row < askers->count; row += row_step(t, askers)) {
        const uint32_t total = plain_row(t, query, askers, row);
        FOR_EACH_SUBJECT(s, t) { expect_list(t, s, row, total, query->flags & SPATIAL_SORT_BY_ID); }
    }
    end_call(t);
}
