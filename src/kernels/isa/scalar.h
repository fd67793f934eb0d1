#pragma once

/* ---- One lane: plain C, and the meaning of each operation ---- */

#include "base/numbers.h"
#include "kernels/types.h"

#define SPATIALI_NAME(name) spatiali_##name##_scalar
#define SPATIALI_OP SPATIALI_INLINE
#define SPATIALI_KERNEL static

typedef float spatiali_vf;
typedef uint32_t spatiali_vu;
typedef bool spatiali_mask;
typedef struct {
    spatiali_vf x, y, z;
} spatiali_v3;

SPATIALI_OP spatiali_vf spatiali_load(const float *from) { return *from; }
SPATIALI_OP void spatiali_store(float *to, spatiali_vf a) { *to = a; }
SPATIALI_OP spatiali_vf spatiali_splat(float a) { return a; }
SPATIALI_OP spatiali_vf spatiali_add(spatiali_vf a, spatiali_vf b) {
    spatiali_vf sum = a + b;
    SPATIALI_EXACT(sum);
    return sum;
}
SPATIALI_OP spatiali_vf spatiali_sub(spatiali_vf a, spatiali_vf b) {
    spatiali_vf difference = a - b;
    SPATIALI_EXACT(difference);
    return difference;
}
SPATIALI_OP spatiali_vf spatiali_fusable_mul(spatiali_vf a, spatiali_vf b) { return a * b; }
SPATIALI_OP spatiali_vf spatiali_min(spatiali_vf a, spatiali_vf b) { return spatiali_minf(a, b); }
SPATIALI_OP spatiali_vf spatiali_max(spatiali_vf a, spatiali_vf b) { return spatiali_maxf(a, b); }
SPATIALI_OP spatiali_vf spatiali_sqrt(spatiali_vf a) { return spatiali_sqrtf(a); }
SPATIALI_OP spatiali_vf spatiali_abs(spatiali_vf a) { return fabsf(a); }
SPATIALI_OP float spatiali_least_lane(spatiali_vf a) { return a; }
SPATIALI_OP spatiali_mask spatiali_at_most(spatiali_vf a, spatiali_vf b) { return a <= b; }
SPATIALI_OP spatiali_vf spatiali_select(spatiali_mask m, spatiali_vf a, spatiali_vf b) { return m ? a : b; }

SPATIALI_OP spatiali_vu spatiali_loadu(const uint32_t *from) { return *from; }
SPATIALI_OP void spatiali_storeu(uint32_t *to, spatiali_vu a) { *to = a; }
SPATIALI_OP spatiali_vu spatiali_splatu(uint32_t a) { return a; }
SPATIALI_OP spatiali_vu spatiali_and(spatiali_vu a, spatiali_vu b) { return a & b; }
SPATIALI_OP spatiali_vu spatiali_or(spatiali_vu a, spatiali_vu b) { return a | b; }
SPATIALI_OP spatiali_mask spatiali_equal(spatiali_vu a, spatiali_vu b) { return a == b; }
SPATIALI_OP spatiali_mask spatiali_below(spatiali_vu a, spatiali_vu b) { return a < b; }
/* Adds one where the mask is set. */
SPATIALI_OP spatiali_vu spatiali_tally(spatiali_vu a, spatiali_mask m) { return a + m; }
/* For the bits of positive, normal floats, which a backend may compare either way. */
SPATIALI_OP spatiali_vu spatiali_min_key(spatiali_vu a, spatiali_vu b) { return spatiali_minu(a, b); }
SPATIALI_OP spatiali_vu spatiali_max_key(spatiali_vu a, spatiali_vu b) { return spatiali_maxu(a, b); }
SPATIALI_OP spatiali_vu spatiali_as_bits(spatiali_vf a) { return spatiali_bits_of(a); }

SPATIALI_OP spatiali_mask spatiali_both(spatiali_mask a, spatiali_mask b) { return a & b; }
SPATIALI_OP spatiali_mask spatiali_either(spatiali_mask a, spatiali_mask b) { return a | b; }
SPATIALI_OP spatiali_mask spatiali_unless(spatiali_mask a, spatiali_mask b) { return a & !b; }
/* A bit for each lane. */
SPATIALI_OP uint32_t spatiali_flags(spatiali_mask m) { return m; }
SPATIALI_OP uint32_t spatiali_count(uint32_t flags) { return flags; }

/* Towards zero, for values that an int32_t holds. */
SPATIALI_OP spatiali_vu spatiali_to_whole(spatiali_vf a) { return (uint32_t)(int32_t)a; }
SPATIALI_OP spatiali_vf spatiali_to_float(spatiali_vu a) { return (float)(int32_t)a; }

/* The positions of a record for each lane. */
SPATIALI_OP spatiali_v3 spatiali_load_records(const spatiali_record *records) {
    const spatiali_v3 v = {records->position[0], records->position[1], records->position[2]};
    return v;
}

/* Writes a whole vector, with the flagged lanes first and in order. */
SPATIALI_OP void spatiali_pack(void *to, spatiali_vu a, uint32_t flags) {
    (void)flags;
    memcpy(to, &a, sizeof a);
}
