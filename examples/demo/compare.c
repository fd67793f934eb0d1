#include "compare.h"

#include "common.h"

#include <math.h>
#include <string.h>

enum { MAX_ROUNDS = 5, ENOUGH_MILLISECONDS = 500, IDS_SHOWN = 8, MAX_LIST_IDS = 1 << 28 };

/* In milliseconds. Below it, a ratio shows the clock and the caches more than the backend. */
static const double shortest_compared = 0.05;

typedef struct answer {
    spatial_grid *grid;
    spatial_batch *batch;   /* holds the lists */
    spatial_match *matches; /* k for each point */
} answer;

/* False when this CPU lacks the backend. */
static bool answer_create(const search *work, spatial_backend backend, answer *result) {
    const spatial_desc desc = {.backend = backend};
    const spatial_status status = spatial_create(&desc, &result->grid);
    if (status == SPATIAL_ERROR_UNSUPPORTED) return false;
    check(status);
    check(spatial_batch_create(&(spatial_batch_desc){.max_list_ids = MAX_LIST_IDS}, &result->batch));
    result->matches = allocate_zeroed((size_t)work->count * work->k, sizeof(spatial_match));
    return true;
}

static void answer_destroy(answer *result) {
    free(result->matches);
    spatial_batch_destroy(result->batch);
    spatial_destroy(result->grid);
}

/* What a game does each frame: build the grid, then answer every asker. */
static spatial_status run_frame(const search *work, answer *result) {
    const spatial_entities entities = {.count = work->count, .position = work->position};
    check(spatial_build(result->grid, &entities, NULL));

    spatial_query query;
    spatial_query_init(&query);
    query.radius = work->radius;
    query.fov_degrees = work->fov_degrees;
    query.flags = SPATIAL_EXCLUDE_ROW;
    const spatial_askers askers = {.count = work->count, .position = work->position, .heading = work->heading};
    const spatial_status status =
        work->k ? spatial_plan_nearest(result->batch, result->grid, &query, &askers, work->k, result->matches)
                : spatial_plan_lists(result->batch, result->grid, &query, &askers);
    return status < 0 ? status : spatial_batch_run(result->batch);
}

/* The best of a few frames, or infinity when the lists are too long to hold. */
static double time_frame(const search *work, answer *result) {
    double best = INFINITY, total = 0;
    for (int round = 0; round < MAX_ROUNDS && total < ENOUGH_MILLISECONDS; round++) {
        const double start = milliseconds();
        const spatial_status status = run_frame(work, result);
        if (status == SPATIAL_ERROR_LIMIT) return INFINITY;
        check(status);
        const double elapsed = milliseconds() - start;
        best = fmin(best, elapsed);
        total += elapsed;
    }
    return best;
}

static bool same_answers(const search *work, const answer *a, const answer *b) {
    if (work->k) return memcmp(a->matches, b->matches, sizeof(spatial_match) * work->count * work->k) == 0;
    for (uint32_t i = 0; i < work->count; i++) {
        uint32_t count_a, count_b;
        const spatial_id *ids_a = spatial_batch_list(a->batch, i, &count_a);
        const spatial_id *ids_b = spatial_batch_list(b->batch, i, &count_b);
        if (count_a != count_b || memcmp(ids_a, ids_b, count_a * sizeof(spatial_id)) != 0) return false;
    }
    return true;
}

static void describe_lists(const search *work, const answer *result) {
    unsigned long long total = 0;
    uint32_t most = 0, alone = 0, count;
    for (uint32_t i = 0; i < work->count; i++) {
        spatial_batch_list(result->batch, i, &count);
        total += count;
        most = count > most ? count : most;
        alone += count == 0;
    }
    printf("  %llu neighbours: %.1f each on average, %u at most, %u with none\n", total, (double)total / work->count,
           most, alone);
    const spatial_id *ids = spatial_batch_list(result->batch, 0, &count);
    printf("  number 0 has %u%s", count, count ? ":" : "");
    for (uint32_t i = 0; i < count && i < IDS_SHOWN; i++) printf(" %u", ids[i]);
    puts(count > IDS_SHOWN ? " ..." : "");
}

static void describe_nearest(const search *work, const answer *result) {
    unsigned long long total = 0;
    double distance = 0;
    for (size_t i = 0; i < (size_t)work->count * work->k; i++) {
        if (result->matches[i].id == SPATIAL_NONE) continue;
        total++;
        distance += result->matches[i].distance;
    }
    printf("  %llu matches, at a mean distance of %.4g\n", total, total ? distance / (double)total : 0);
    printf("  nearest to number 0:%s", result->matches[0].id == SPATIAL_NONE ? " none" : "");
    for (uint32_t i = 0; i < work->k && i < IDS_SHOWN / 2 && result->matches[i].id != SPATIAL_NONE; i++)
        printf("%s %u at %.4g", i ? "," : "", result->matches[i].id, result->matches[i].distance);
    puts("");
}

static void print_time(spatial_backend backend, double time) {
    printf("    %-8s ", spatial_backend_name(backend));
    printf(time < shortest_compared ? "   < %.2f ms" : "%9.2f ms", fmax(time, shortest_compared));
}

static bool compare_with_scalar(const search *work, const answer *scalar, double scalar_time) {
    bool agree = true;
    print_time(SPATIAL_BACKEND_SCALAR, scalar_time);
    puts("");
    for (spatial_backend backend = SPATIAL_BACKEND_SIMD128; backend <= SPATIAL_BACKEND_AVX512; backend++) {
        answer result;
        if (!answer_create(work, backend, &result)) {
            printf("    %-8s not on this CPU or in this build\n", spatial_backend_name(backend));
            continue;
        }
        const double time = time_frame(work, &result);
        const bool same = same_answers(work, scalar, &result);
        print_time(backend, time);
        if (fmin(time, scalar_time) >= shortest_compared) printf(" %5.1fx", scalar_time / time);
        puts(same ? "  same answers" : "  DIFFERENT ANSWERS");
        agree &= same;
        answer_destroy(&result);
    }
    return agree;
}

bool compare_backends(const search *work) {
    answer scalar;
    if (!answer_create(work, SPATIAL_BACKEND_SCALAR, &scalar)) return false;
    const bool piled = work->piled_ids > MAX_LIST_IDS;
    const double time = piled ? INFINITY : time_frame(work, &scalar);
    bool agree = false;
    if (isinf(time)) {
        fflush(stdout);
        fprintf(stderr, "demo: the lists are too long to hold%s\n",
                piled ? " at any radius; remove the points that share a spot" : "; give a smaller --radius");
    } else {
        (work->k ? describe_nearest : describe_lists)(work, &scalar);
        agree = compare_with_scalar(work, &scalar, time);
    }
    answer_destroy(&scalar);
    return agree;
}

static int by_distance(const void *a, const void *b) {
    const float left = ((const spatial_match *)a)->distance, right = ((const spatial_match *)b)->distance;
    return (left > right) - (left < right);
}

spatial_match *find_nearest(const search *work) {
    answer result;
    if (!answer_create(work, SPATIAL_BACKEND_AUTO, &result)) check(SPATIAL_ERROR_UNSUPPORTED);
    check(run_frame(work, &result));
    spatial_match *matches = result.matches;
    result.matches = NULL;
    answer_destroy(&result);
    return matches;
}

float median_reach(const search *work) {
    spatial_match *matches = find_nearest(work);
    for (size_t i = 0; i < work->count; i++) matches[i] = matches[(i + 1) * work->k - 1];
    qsort(matches, work->count, sizeof(spatial_match), by_distance);
    const float median = matches[work->count / 2].distance;
    free(matches);
    return median;
}
