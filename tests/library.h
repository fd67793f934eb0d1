/* What library.c exports beside the public calls. */
#ifndef LIBRARY_H
#define LIBRARY_H

#include "spatial.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Walks the grid's private structure. Null when it is sound. */
const char *broken_invariant(const spatial_grid *grid);

#ifdef __cplusplus
}
#endif
#endif
