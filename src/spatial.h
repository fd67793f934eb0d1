#pragma once

/* spatial: exact neighbour search for games and simulations. MIT licence, at the end of this file.
 *
 * Copy spatial.h and spatial_simd.h into your project. In one C or C++ file:
 *
 *     #define SPATIAL_IMPLEMENTATION
 *     #include "spatial.h"
 *
 * and anywhere:
 *
 *     spatial_grid *grid;
 *     if (spatial_create(NULL, &grid) != SPATIAL_OK) return;
 *     spatial_add(grid, 7, 0, 0, 0);
 *     spatial_add(grid, 8, 3, 4, 0);
 *     spatial_id ids[64];
 *     spatial_hits hits = {ids, 64};
 *     spatial_status status = spatial_neighbors_of(grid, 7, 5, &hits);    // hits.count is 1, ids[0] is 8
 *     // After SPATIAL_TRUNCATED, ask again with room for hits.total. A status below 0 is a refusal.
 *     spatial_destroy(grid);
 *
 * For everyone at once, a batch finds the nearest, lists, touching pairs, sums over neighbours or what
 * segments hit, in jobs that your threads run. What lies in a box or a region of planes is a single
 * query. A body is a ball, a box or a rounded box.
 *
 * Options, defined before the include:
 *     SPATIAL_STATIC       makes every function static
 *     SPATIAL_API          goes before every public function, to export it for example
 *     SPATIAL_ASSERT(x)    replaces assert, which guards the library's own invariants, never your input
 *     SPATIAL_NO_SIMD      leaves only the scalar backend; without it, CPUs other than x86 need SIMDe
 *
 * Distance. Every backend computes, in float, one rounding per operation and nothing fused:
 *     dx = entity.x - query.x (dy, dz alike)     d2 = (dx*dx + dy*dy) + dz*dz
 *     distance = sqrtf(d2)
 *     gx = max(|dx| - (query.half_x + entity.half_x), 0)     (gy, gz alike)
 *     gap = sqrtf((gx*gx + gy*gy) + gz*gz)                   (which is `distance`, where there are no half sizes)
 *     surface_distance = (gap - query.body_radius) - entity.body_radius         (may be negative)
 * An entity is in range when distance <= radius, so a positive distance that the library returned,
 * given back as a radius, finds that entity. Radii are plain lengths, never squared.
 * Floats have seven digits: in a very large world, subtract a local origin first.
 * A flat world passes 0 for y or z, and tests of distance then skip that axis.
 *
 * View. The cone tests centres only. Its apex (d2 == 0) and its edge are inside. So that rounding
 * never loses the edge, an entity up to 0.1 degree outside may count too, the same ones everywhere.
 * Closer than 1e-18, where squares underflow, the cone is less exact than that.
 *
 * Answers are exact: those of a loop over all entities, whatever the history or backend. Only sums add
 * in an order of their own. This assumes the default floating-point mode (round to nearest, denormals
 * kept, no x87). The implementation turns -ffast-math and /fp:fast off for itself (Clang 13 or later),
 * but linking with -ffast-math may flush denormals, which changes distances under 1e-19.
 *
 * Order. Without SPATIAL_SORT_BY_ID, hits, lists and pairs come in raw order, which also decides what
 * truncation keeps. It is unspecified, but the same for the same calls on every backend and platform.
 * It may differ with history or version, and between a batch and a single query.
 *
 * Threads. Any number of threads may use a const grid at once. A call that takes a non-const grid
 * must run alone. The library starts no threads, has no global state, and never prints or exits.
 */
#ifndef SPATIAL_H
#define SPATIAL_H

#include "api.h"

#endif /* SPATIAL_H */

#if defined(SPATIAL_IMPLEMENTATION) && !defined(SPATIAL_IMPLEMENTED)
#define SPATIAL_IMPLEMENTED

/* Each part uses only those above it. */

#include "base/platform.h"
#include "base/numbers.h"
#include "base/allocator.h"
#include "base/reservation.h"
#include "base/pages.h"
#include "base/input.h"
#include "base/overlap.h"
#include "base/scheduler.h"
#include "base/atomic.h"
#include "base/strings.h"

#include "kernels/types.h"
#include "kernels/search_types.h"
#include "kernels/rounded_box.h"
#include "kernels/copies.h"
#include "kernels/dispatch.h"

#include "index/entity.h"
#include "index/bounds.h"
#include "index/counting_sort.h"
#include "index/partition.h"
#include "index/id_map.h"
#include "index/tile.h"
#include "index/bvh.h"
#include "index/density.h"
#include "index/grid.h"
#include "index/columns.h"
#include "index/classes.h"
#include "index/storage.h"
#include "index/lifecycle.h"
#include "index/validate.h"

#include "update/staging.h"
#include "update/resort.h"
#include "update/homes.h"
#include "update/arrivals.h"
#include "update/incremental.h"
#include "update/rows.h"
#include "update/reader.h"
#include "update/build.h"
#include "update/refit.h"
#include "update/strays.h"
#include "update/update_plan.h"
#include "update/update_all.h"

#include "query/query.h"
#include "query/match.h"
#include "query/sort.h"
#include "query/score.h"
#include "query/walk.h"
#include "query/range.h"
#include "query/nearest.h"
#include "query/regions.h"
#include "query/segment.h"
#include "query/changes.h"

#include "batch/arena.h"
#include "batch/types.h"
#include "batch/packet.h"
#include "batch/list_job.h"
#include "batch/nearest_job.h"
#include "batch/pair_job.h"
#include "batch/piles.h"
#include "batch/segment_job.h"
#include "batch/sum_job.h"
#include "batch/runs.h"
#include "batch/plan.h"
#include "batch/pair_plan.h"
#include "batch/sum_plan.h"
#include "batch/batch.h"
#include "batch/results.h"
#include "batch/contacts.h"

#include "state/copy.h"
#include "state/checksum.h"
#include "state/words.h"
#include "state/structure.h"
#include "state/snapshot.h"
#include "state/persistence_key.h"

SPATIALI_RESTORE_FLOAT_MODE

/* @undefine private macros@ */

#endif /* SPATIAL_IMPLEMENTATION */

/*
@license@
*/
