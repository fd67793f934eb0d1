/* The implementation with its private validator, for the tests and the fuzzers. */
#define SPATIALI_VALIDATOR
#define SPATIAL_IMPLEMENTATION
#include "library.h"

const char *broken_invariant(const spatial_grid *grid) { return spatiali_validate(grid); }
