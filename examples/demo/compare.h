/* Runs one search on every backend, and prints what it found and how long each backend took. */
#ifndef DEMO_COMPARE_H
#define DEMO_COMPARE_H

#include "spatial.h"

#include <stdbool.h>

/* Every point asks about all the others. */
typedef struct search {
    uint32_t count;
    spatial_vectors position;
    spatial_vectors heading; /* may be absent */
    float radius;
    float fov_degrees;
    uint32_t k; /* 0 asks for neighbour lists */
} search;

/* False when the search is too large or the backends disagree. */
bool compare_backends(const search *work);
/* The median distance from a point to its k-th nearest. */
float median_reach(const search *work);

#endif
