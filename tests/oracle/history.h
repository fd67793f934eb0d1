/* Random calls on a trial. */
#ifndef HISTORY_H
#define HISTORY_H

#include "trial.h"
#include "world.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Fills the grid, by a build or by single adds. */
void play_opening(trial *t, dice *d, const world *w);
void play_change(trial *t, dice *d, const world *w);
void play_query(trial *t, dice *d, const world *w);
void play_batch(trial *t, dice *d, const world *w);
/* An opening, then `rounds` of changes, queries and a batch. Stops at the first failure. */
void play_history(trial *t, dice *d, const world *w, uint32_t rounds);

/* Mostly an entity that is there. */
spatial_id roll_id(dice *d, const world *w, const plain_grid *plain);

#ifdef __cplusplus
}
#endif
#endif
