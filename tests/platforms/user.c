/* A user's file, in C or C++. The headers come first without the implementation, then twice with it. */
#ifdef OWN_ASSERT
static int assertion_count;
#define SPATIAL_ASSERT(condition) (void)(assertion_count += (condition) ? 1 : 0)
#endif

#include "spatial.h"
#include "spatial_simd.h"
#define SPATIAL_IMPLEMENTATION
#include "spatial.h" /* NOLINT(readability-duplicate-include) */
#include "spatial.h" /* NOLINT(readability-duplicate-include) */

int main(void) {
    spatial_grid *grid = NULL;
    if (spatial_create(NULL, &grid) != SPATIAL_OK) return 1;
    for (spatial_id id = 0; id < 5000; id++) spatial_add(grid, id, (float)id, 0, 0);
    spatial_hits hits = {NULL, 0, NULL, 0, 0};
    spatial_neighbors_of(grid, 7, 2, &hits);
    const int is_scalar = spatial_get_backend(grid) == SPATIAL_BACKEND_SCALAR;
    spatial_destroy(grid);
#ifdef OWN_ASSERT
    if (assertion_count == 0) return 2;
#endif
#ifdef SPATIAL_NO_SIMD
    return hits.total == 4 && is_scalar ? 0 : 3;
#else
    return hits.total == 4 && !is_scalar ? 0 : 3;
#endif
}
