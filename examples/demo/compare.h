/* Runs one search on every backend, and prints what it found and how long each backend took. */
#ifndef DEMO_COMPARE_H
#define DEMO_COMPARE_H

#include "spatial.h"

#include <stdbool.h>

typedef float vector[3];

static inline spatial_vectors view(vector *rows) {
    return (spatial_vectors){&rows[0][0], &rows[0][1], &rows[0][2], sizeof rows[0]};
}

/* Every point asks about all the others. */
typedef struct search {
    uint32_t count;
    spatial_vectors position;
    spatial_vectors heading; /* may be absent */
    float radius;
    float fov_degrees;
    uint32_t k;         /* 0 asks for neighbour lists */
    uint64_t piled_ids; /* in the lists at any radius, from points that share a spot */
} search;

/* False when the search is too large or the backends disagree. */
bool compare_backends(const search *work);
/* The k matches of each point in turn. The caller frees them. */
spatial_match *find_nearest(const search *work);
/* The median distance from a point to its k-th nearest. */
float median_reach(const search *work);

#endif
