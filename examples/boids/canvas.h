/* Draws the flock as a long exposure: every boid adds light, and old light fades. */
#ifndef BOIDS_CANVAS_H
#define BOIDS_CANVAS_H

#include "flock.h"

enum { CANVAS_ROW_BYTES = 3 * WORLD_WIDTH };

typedef struct canvas {
    float light[WORLD_HEIGHT][WORLD_WIDTH][3];
    uint8_t pixels[WORLD_HEIGHT][WORLD_WIDTH][3]; /* red, green, blue */
} canvas;

/* `picture` starts zeroed. */
void canvas_draw(canvas *picture, const flock *world);

#endif
