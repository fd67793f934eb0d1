/* Neighbour lists and k nearest on every backend, for a generated scene or a file of points. */
#include "common.h"
#include "compare.h"
#include "points.h"
#include "precision.h"

#include <float.h>
#include <math.h>
#include <string.h>

static const char usage[] =
    "Usage: ./dev demo [FILE] [--columns C] [--radius R] [--k K]\n"
    "  FILE         a table with one point a line, or PLY; without it, a generated scene\n"
    "  --columns C  the coordinates, by name (east,north) or by number from 1 (2,3,4); without it,\n"
    "               the columns named x, y and z, or easting, northing and elevation\n"
    "  --radius R   of the neighbour lists, in the file's unit (350 in the scene; for a file, the\n"
    "               median distance to the K-th nearest)\n"
    "  --k K        how many nearest to find for each point, at any distance (8)\n";

enum { SCENE_COUNT = 100000, PIPES_IN_A_RUN = 25, MAX_MATCHES = 1 << 27, EXIT_USAGE = 2 };

typedef struct options {
    const char *path, *columns;
    float radius; /* 0 when not given */
    uint32_t k;
} options;

/* ---- The generated scene ---- */

/* Straight runs of pipe, a piece every 200 cm, on the ten floors of a base 400 m across. */
static bool search_base(float radius, uint64_t *random) {
    vector *pipes = allocate_zeroed(SCENE_COUNT, sizeof(vector));
    for (uint32_t first = 0; first < SCENE_COUNT; first += PIPES_IN_A_RUN) {
        vector at;
        at[0] = 100 * floorf(400 * random_fraction(random));
        at[1] = 100 * floorf(400 * random_fraction(random));
        at[2] = 300 * floorf(10 * random_fraction(random));
        const int axis = random_fraction(random) < 0.5f;
        for (uint32_t piece = 0; piece < PIPES_IN_A_RUN; piece++, at[axis] += 200)
            memcpy(pipes[first + piece], at, sizeof at);
    }
    printf("\nA base of %d pipes: the neighbours of each within %g cm\n", SCENE_COUNT, radius);
    const bool agree = compare_backends(
        &(search){.count = SCENE_COUNT, .position = view(pipes), .radius = radius, .fov_degrees = 360});
    free(pipes);
    return agree;
}

static bool search_flock(uint32_t k, uint64_t *random) {
    vector *birds = allocate_zeroed(SCENE_COUNT, sizeof(vector));
    vector *headings = allocate_zeroed(SCENE_COUNT, sizeof(vector));
    for (uint32_t i = 0; i < SCENE_COUNT; i++) {
        for (int axis = 0; axis < 3; axis++) {
            birds[i][axis] = 100 * random_fraction(random);
            headings[i][axis] = random_fraction(random) - 0.5f;
        }
    }
    printf("\nA flock of %d birds: the %u nearest to each in a 270 degree view\n", SCENE_COUNT, k);
    const bool agree = compare_backends(&(search){SCENE_COUNT, view(birds), view(headings), INFINITY, 270, k, 0});
    free(headings);
    free(birds);
    return agree;
}

/* ---- A file of points ---- */

static bool matches_fit(uint32_t count, uint32_t k) {
    if ((uint64_t)count * k <= MAX_MATCHES) return true;
    fprintf(stderr, "demo: too many matches to hold; for %u points, give --k %u or less\n", count, MAX_MATCHES / count);
    return false;
}

static bool search_points(const point_file *file, vector *points, const options *given) {
    const uint32_t count = file->count;
    const uint32_t others = count > 1 ? count - 1 : 1, k = given->k < others ? given->k : others;
    if (!matches_fit(count, k)) return false;
    const search nearest = {.count = count, .position = view(points), .radius = INFINITY, .fov_degrees = 360, .k = k};
    report_rounding(file, points);
    search lists = nearest;
    lists.k = 0;
    lists.piled_ids = report_pile(file, points);
    lists.radius = given->radius > 0 ? given->radius : fmaxf(median_reach(&nearest), FLT_MIN);

    printf("\nThe neighbours of each point within %g%s\n", lists.radius,
           given->radius > 0 ? "" : " (set it with --radius)");
    const bool lists_agree = compare_backends(&lists);
    printf("\nThe %u nearest to each point\n", k);
    return compare_backends(&nearest) && lists_agree;
}

static void describe_file(const char *path, const point_file *file) {
    printf("\n%s: %u points, numbered from 0\n  coordinates from columns", path, file->count);
    for (uint32_t axis = 0; axis < file->axes; axis++) {
        printf("%s %u", axis ? "," : "", file->column[axis] + 1);
        if (*file->name[axis]) printf(" \"%s\"", file->name[axis]);
    }
    puts("");
    if (file->skipped_lines) printf("  lines of title, header or comment passed over: %u\n", file->skipped_lines);
}

static bool search_file(const options *given) {
    point_file file;
    bool agree = false;
    if (points_read(given->path, given->columns, &file)) {
        describe_file(given->path, &file);
        vector *points = to_local_floats(&file);
        agree = search_points(&file, points, given);
        free(points);
    } else {
        fprintf(stderr, "demo: %s: %s\n", given->path, file.error);
    }
    free(file.points);
    return agree;
}

/* ---- The command line ---- */

static void refuse(const char *problem, const char *argument) {
    fprintf(stderr, "demo: %s \"%s\"\n%s", problem, argument, usage);
    exit(EXIT_USAGE);
}

static bool is_option(const char *argument, const char *name) {
    return strcspn(argument, "=") == strlen(name) && strncmp(argument, name, strlen(name)) == 0;
}

/* The value of "NAME VALUE" or "NAME=VALUE" at *next, which is left on the value. */
static const char *option_value(char ***next) {
    const char *argument = **next, *equals = strchr(argument, '=');
    if (equals) return equals + 1;
    if (!*++*next) refuse("a value must follow", argument);
    return **next;
}

static double number_or_nan(const char *text) {
    char *end;
    const double value = strtod(text, &end);
    return end == text || *end ? NAN : value;
}

static options parse_options(char **arguments) {
    options given = {.k = 8};
    for (char **next = arguments; *next; next++) {
        if (is_option(*next, "--radius")) {
            const char *radius = option_value(&next);
            given.radius = (float)number_or_nan(radius);
            if (!(given.radius > 0)) refuse("--radius takes a number above 0, not", radius);
        } else if (is_option(*next, "--k")) {
            const char *k = option_value(&next);
            const double value = number_or_nan(k);
            if (!(value >= 1 && value == floor(value))) refuse("--k takes a whole number from 1 up, not", k);
            given.k = (uint32_t)fmin(value, SPATIAL_MAX_COUNT);
        } else if (is_option(*next, "--columns")) {
            given.columns = option_value(&next);
        } else if (strcmp(*next, "--help") == 0 || strcmp(*next, "-h") == 0) {
            fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        } else if (**next == '-' || given.path) {
            refuse("unexpected argument", *next);
        } else {
            given.path = *next;
        }
    }
    if (given.columns && !given.path) refuse("a file must go with", "--columns");
    return given;
}

int main(int argc, char **argv) {
    const options given = parse_options(argv + (argc > 0));
    spatial_grid *grid;
    check(spatial_create(NULL, &grid));
    printf("spatial picks %s on this CPU. Each time is one frame on one thread: the build and every query.\n",
           spatial_backend_name(spatial_get_backend(grid)));
    spatial_destroy(grid);

    if (given.path) return search_file(&given) ? EXIT_SUCCESS : EXIT_FAILURE;
    uint64_t random = 1;
    const bool agree = matches_fit(SCENE_COUNT, given.k) &&
                       search_base(given.radius > 0 ? given.radius : 350, &random) && search_flock(given.k, &random);
    return agree ? EXIT_SUCCESS : EXIT_FAILURE;
}
