// What the library is measured against. The files of rivals/ are compiled for the machine that they run on.
#pragma once

#include "index.h"

extern const Rival kd_tree;     // lists, nearest and the nearest enemy, in any scene
extern const Rival hand_grid;   // lists, nearest within a radius, pairs and sums, in an even cube or square
extern const Rival vector_loop; // single queries for a list or the one nearest, among a few
extern const Rival embree;      // the first hit along a path
