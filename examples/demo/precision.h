/* Turns a file's doubles into floats, and tells the user where that, or the file, puts points too close to tell apart.
 */
#ifndef DEMO_PRECISION_H
#define DEMO_PRECISION_H

#include "compare.h"
#include "points.h"

/* Measures from the median of each axis, which a stray row does not move. The caller frees the result. */
vector *to_local_floats(const point_file *file);
/* Prints how coarse the rounding is, if it comes near the distance from some point to its nearest. */
void report_rounding(const point_file *file, vector *points);
/* Prints the largest pile of points on one spot, if it is large. Returns the ids that all piles put in the lists. */
uint64_t report_pile(const point_file *file, vector *points);

#endif
