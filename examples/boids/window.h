#ifndef BOIDS_WINDOW_H
#define BOIDS_WINDOW_H

#include "canvas.h"

#include <stdbool.h>

/* Flies the flock in a window until that is closed or, if `frames` is not 0, for that long. */
bool window_run(flock *world, canvas *picture, uint32_t frames);

#endif
