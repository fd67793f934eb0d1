/* Reads two or three columns of numbers, as editors, scanners and spreadsheets save them. */
#ifndef DEMO_POINTS_H
#define DEMO_POINTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct point_file {
    double (*points)[3]; /* z is 0 when there are two columns; the caller frees this */
    uint32_t count;
    uint32_t columns;
    uint32_t heading_lines; /* titles and headers that were passed over */
    char error[256];        /* after a failure: the line and the cause */
} point_file;

/* After a failure there are no points, and nothing to free. */
bool points_parse(const void *bytes, size_t size, point_file *file);
bool points_read(const char *path, point_file *file);

#endif
