/* The demo's reader takes files as people save them, and names the line and the cause for the rest. */
#include "points.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct sample {
    const char *bytes;
    size_t size;
    const char *expected; /* the points as `describe` writes them, or the start of the error */
} sample;

#define SAMPLE(text, expected) \
    { text, sizeof(text) - 1, expected }
#define SOLID "(1.5 -2 3)(4 5.25 600)"
#define FLAT "(1.5 -2 0)(4 5.25 0)"

static const sample accepted[] = {
    SAMPLE("1.5 -2 3\n4 5.25 600\n", SOLID),
    SAMPLE("1.5 -2\n4 5.25", FLAT),
    SAMPLE("  1.5\t-2   3 \n4\t\t5.25 +6E2\t\n", SOLID),
    SAMPLE("1.5,-2,3\n4, 5.25 ,600,\n", SOLID),
    SAMPLE("1.5;-2;3\n4; 5.25; 600;;\n", SOLID),
    SAMPLE("1,5;-2;3\n4;5,25;600\n", SOLID),
    SAMPLE("1,500;-2\n4;5,250\n", FLAT),
    SAMPLE("1,5\t-2\n4\t5,25\n", FLAT),
    SAMPLE("\"x\",\"y\"\n\"1,5\",\"-2\"\n\"4\",\"5,25\"\n", FLAT),
    SAMPLE("x,y,z\r\n1.5,-2,3\r\n\r\n,,\r\n4,5.25,600\r\n\x1A", SOLID),
    SAMPLE("1.5 -2\r4 5.25\r", FLAT),
    SAMPLE("sep=;\n3D scan\nSurvey 2024\n2024-05-01\n\nx (m);y (m)\n1.5;-2\n4;5.25\n", FLAT),
    SAMPLE("Exported 2024-05-01 12:00\n1.5 -2 3\n4 5.25 600\n", SOLID),
    SAMPLE("Easting (m),Northing (m)\n1.5,-2\n4,5.25\n", FLAT),
    SAMPLE("2\nthe count comes first\n1.5 -2 3\n4 5.25 600\n", SOLID),
    SAMPLE("# 7 8 9\n1.5 -2 3 # the first\n// 7 8 9\n4 5.25 600\n", SOLID),
    SAMPLE(",,\n,1.5,-2\n,4,5.25\n", FLAT),
    SAMPLE("\357\273\2771.5 -2\n4 5.25\n", FLAT),               /* a UTF-8 byte-order mark */
    SAMPLE("1.5\302\240\342\210\2222\n4 5.25\n", FLAT),         /* a no-break space and a typographic minus */
    SAMPLE("H\366he Breite\n1.5 -2\n4 5.25\n", FLAT),           /* Latin-1 */
    SAMPLE("\377\3761\0\t\0002\0\r\0\n\0", "(1 2 0)"),          /* UTF-16, little-endian */
    SAMPLE("\376\377\0001\0\t\0002", "(1 2 0)"),                /* and big-endian */
    SAMPLE("637177.98 849393.95\n", "(637177.98 849393.95 0)"), /* more digits than a float has */
};

static const sample refused[] = {
    SAMPLE("", "no points"),
    SAMPLE("x y z\n\n", "no points"),
    SAMPLE("1|2|3\n4|5|6\n", "no points"),
    SAMPLE("PK\3\4\0\0", "not a text file"),
    SAMPLE("1 2 3\n4 five 6\n", "line 2: \"five\" in column 2 is not a plain number"),
    SAMPLE("l.5 2 3\n4 5 6\n", "line 1: \"l.5\" in column 1 is not a plain number"),
    SAMPLE("1 two\n4 5\n", "line 1: \"two\" in column 2 is not a plain number"),
    SAMPLE("x y\nn/a 2\n4 5\n", "line 2: \"n/a\" in column 1 is not a plain number"),
    SAMPLE("about 1.5,2,3\n4,5,6\n", "line 1: \"about 1.5\" in column 1 is not a plain number"),
    SAMPLE("1m 2m 3m\n", "line 1: \"1m\" in column 1 is not a plain number"),
    SAMPLE("1,2,#N/A\n3,4,#N/A\n", "line 1: \"#N/A\" in column 3 is not a plain number"),
    SAMPLE("0x10 2 3\n", "line 1: \"0x10\" in column 1 is not a plain number"),
    SAMPLE("1.234,5;2\n", "line 1: \"1.234,5\" in column 1 is not a plain number"),
    SAMPLE("1 2\r\n\r\nTotal 3\r\n", "line 3: \"Total\" in column 1 is not a plain number"),
    SAMPLE("nan nan nan\n1 2 3\n", "line 1: \"nan\" is not a finite number"),
    SAMPLE("1 2\n3 1e19\n", "line 2: \"1e19\" is not a finite number between"),
    SAMPLE("1,2,3\n4,,6\n", "line 2: column 2 is empty"),
    SAMPLE("x y z\n1 2 3\n4 5\n", "line 3: 2 columns, but line 2 has 3"),
    SAMPLE("1 2 3 4\n", "line 1: 4 columns"),
    SAMPLE("1 2 3 4 5 6 7 8 9 1 2 3 4 5 6 7 8 9\n", "line 1: 18 columns"),
    SAMPLE("1\n2\n3\n", "line 1: 1 column"),
    SAMPLE("7\n1 2\n3 4\n", "line 1: 1 column"),
    SAMPLE("id,x,y\n1,2,3\n", "line 1: the column \"id\" is not a coordinate"),
    SAMPLE("1;2\n3,5\n", "line 2: columns are separated by ','"),
    SAMPLE("1.5\t2\n1,234\t3\n", "line 2: numbers have both points (line 1) and commas (line 2)"),
    SAMPLE("12\t2\n1,234\t3\n", "line 2: the commas may mark decimals or thousands"),
};

static void describe(const point_file *file, char *text, size_t capacity) {
    size_t used = 0;
    for (uint32_t i = 0; i < file->count && used < capacity; i++) {
        const double *point = file->points[i];
        used += (size_t)snprintf(text + used, capacity - used, "(%.10g %.10g %.10g)", point[0], point[1], point[2]);
    }
}

static bool holds(const sample *given, bool readable) {
    point_file file;
    char points[256] = "";
    const bool read = points_parse(given->bytes, given->size, &file);
    describe(&file, points, sizeof points);
    free(file.points);
    if (readable ? read && strcmp(points, given->expected) == 0
                 : !read && file.count == 0 && strstr(file.error, given->expected) == file.error)
        return true;
    printf("FAILED:\n%s\nexpected: %s\ngot: %s%s\n\n", given->bytes, given->expected, points, file.error);
    return false;
}

/* A download cut short gives points or an error; under the sanitizers, never a stray read. */
static bool survives_every_cut(const sample *given) {
    bool survived = true;
    for (size_t size = 1; size < given->size; size++) {
        char *exact = malloc(size);
        if (!exact) return false;
        point_file file;
        survived &= points_parse(memcpy(exact, given->bytes, size), size, &file) ? file.count > 0 : file.error[0] != 0;
        free(file.points);
        free(exact);
    }
    return survived;
}

int main(void) {
    int failures = 0;
    for (size_t i = 0; i < sizeof accepted / sizeof accepted[0]; i++)
        failures += !holds(&accepted[i], true) + !survives_every_cut(&accepted[i]);
    for (size_t i = 0; i < sizeof refused / sizeof refused[0]; i++)
        failures += !holds(&refused[i], false) + !survives_every_cut(&refused[i]);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
