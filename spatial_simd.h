/* Generated from src/ by ./dev headers. Do not edit. */
/* The vector operations and kernels of spatial. Keep this file beside spatial.h, whose licence it shares.
 *
 * spatial.h includes it once for each backend, with SPATIALI_WIDTH set to the number of lanes. A backend
 * supplies the operations; the kernels are written once, over those. Included by itself, it is empty.
 */
#ifdef SPATIALI_WIDTH

/* ---- Each backend gets its own copy of these, under its own suffix ---- */

#define spatiali_abs SPATIALI_NAME(abs)
#define spatiali_abs3 SPATIALI_NAME(abs3)
#define spatiali_add SPATIALI_NAME(add)
#define spatiali_add3 SPATIALI_NAME(add3)
#define spatiali_add_where SPATIALI_NAME(add_where)
#define spatiali_addu SPATIALI_NAME(addu)
#define spatiali_admits SPATIALI_NAME(admits)
#define spatiali_aim SPATIALI_NAME(aim)
#define spatiali_aim_packet SPATIALI_NAME(aim_packet)
#define spatiali_and SPATIALI_NAME(and)
#define spatiali_append SPATIALI_NAME(append)
#define spatiali_append_hits SPATIALI_NAME(append_hits)
#define spatiali_as_bits SPATIALI_NAME(as_bits)
#define spatiali_as_float SPATIALI_NAME(as_float)
#define spatiali_asker_lanes SPATIALI_NAME(asker_lanes)
#define spatiali_at_most SPATIALI_NAME(at_most)
#define spatiali_begin_descent SPATIALI_NAME(begin_descent)
#define spatiali_below SPATIALI_NAME(below)
#define spatiali_bin SPATIALI_NAME(bin)
#define spatiali_both SPATIALI_NAME(both)
#define spatiali_bound SPATIALI_NAME(bound)
#define spatiali_bound_into SPATIALI_NAME(bound_into)
#define spatiali_bound_lanes SPATIALI_NAME(bound_lanes)
#define spatiali_bound_words SPATIALI_NAME(bound_words)
#define spatiali_boxes_in_ball SPATIALI_NAME(boxes_in_ball)
#define spatiali_boxes_in_planes SPATIALI_NAME(boxes_in_planes)
#define spatiali_boxes_in_view SPATIALI_NAME(boxes_in_view)
#define spatiali_boxes_on_segment SPATIALI_NAME(boxes_on_segment)
#define spatiali_break_tie SPATIALI_NAME(break_tie)
#define spatiali_choose_buckets SPATIALI_NAME(choose_buckets)
#define spatiali_clamp3 SPATIALI_NAME(clamp3)
#define spatiali_clip SPATIALI_NAME(clip)
#define spatiali_close SPATIALI_NAME(close)
#define spatiali_count SPATIALI_NAME(count)
#define spatiali_count_lanes SPATIALI_NAME(count_lanes)
#define spatiali_count_less SPATIALI_NAME(count_less)
#define spatiali_count_up_to SPATIALI_NAME(count_up_to)
#define spatiali_d2_of_gaps SPATIALI_NAME(d2_of_gaps)
#define spatiali_deal SPATIALI_NAME(deal)
#define spatiali_descent SPATIALI_NAME(descent)
#define spatiali_differs SPATIALI_NAME(differs)
#define spatiali_div SPATIALI_NAME(div)
#define spatiali_dot SPATIALI_NAME(dot)
#define spatiali_drop_reversed SPATIALI_NAME(drop_reversed)
#define spatiali_drop_worst SPATIALI_NAME(drop_worst)
#define spatiali_either SPATIALI_NAME(either)
#define spatiali_enter SPATIALI_NAME(enter)
#define spatiali_enters SPATIALI_NAME(enters)
#define spatiali_entity_lanes SPATIALI_NAME(entity_lanes)
#define spatiali_enumerate SPATIALI_NAME(enumerate)
#define spatiali_equal SPATIALI_NAME(equal)
#define spatiali_expand SPATIALI_NAME(expand)
#define spatiali_exponent SPATIALI_NAME(exponent)
#define spatiali_fill_chain SPATIALI_NAME(fill_chain)
#define spatiali_filter SPATIALI_NAME(filter)
#define spatiali_filter_with SPATIALI_NAME(filter_with)
#define spatiali_find_blocks SPATIALI_NAME(find_blocks)
#define spatiali_find_blocks_with SPATIALI_NAME(find_blocks_with)
#define spatiali_find_ties SPATIALI_NAME(find_ties)
#define spatiali_first_in SPATIALI_NAME(first_in)
#define spatiali_flag_boxes SPATIALI_NAME(flag_boxes)
#define spatiali_flagged_lanes SPATIALI_NAME(flagged_lanes)
#define spatiali_flags SPATIALI_NAME(flags)
#define spatiali_fusable_mul SPATIALI_NAME(fusable_mul)
#define spatiali_gap2 SPATIALI_NAME(gap2)
#define spatiali_gaps SPATIALI_NAME(gaps)
#define spatiali_gather SPATIALI_NAME(gather)
#define spatiali_gather_own SPATIALI_NAME(gather_own)
#define spatiali_gather_with SPATIALI_NAME(gather_with)
#define spatiali_in_box SPATIALI_NAME(in_box)
#define spatiali_in_layers SPATIALI_NAME(in_layers)
#define spatiali_in_planes SPATIALI_NAME(in_planes)
#define spatiali_in_range SPATIALI_NAME(in_range)
#define spatiali_in_view SPATIALI_NAME(in_view)
#define spatiali_is_worth_skipping SPATIALI_NAME(is_worth_skipping)
#define spatiali_keep SPATIALI_NAME(keep)
#define spatiali_key SPATIALI_NAME(key)
#define spatiali_lanes_before SPATIALI_NAME(lanes_before)
#define spatiali_least_d2 SPATIALI_NAME(least_d2)
#define spatiali_least_int SPATIALI_NAME(least_int)
#define spatiali_least_lane SPATIALI_NAME(least_lane)
#define spatiali_less SPATIALI_NAME(less)
#define spatiali_less_int SPATIALI_NAME(less_int)
#define spatiali_level SPATIALI_NAME(level)
#define spatiali_list SPATIALI_NAME(list)
#define spatiali_list_runs SPATIALI_NAME(list_runs)
#define spatiali_list_with SPATIALI_NAME(list_with)
#define spatiali_load SPATIALI_NAME(load)
#define spatiali_load3 SPATIALI_NAME(load3)
#define spatiali_load_askers SPATIALI_NAME(load_askers)
#define spatiali_load_field SPATIALI_NAME(load_field)
#define spatiali_load_gathered SPATIALI_NAME(load_gathered)
#define spatiali_load_gathered3 SPATIALI_NAME(load_gathered3)
#define spatiali_load_rows SPATIALI_NAME(load_rows)
#define spatiali_load_stored SPATIALI_NAME(load_stored)
#define spatiali_loadu SPATIALI_NAME(loadu)
#define spatiali_make_links SPATIALI_NAME(make_links)
#define spatiali_mask SPATIALI_NAME(mask)
#define spatiali_mask_of SPATIALI_NAME(mask_of)
#define spatiali_max SPATIALI_NAME(max)
#define spatiali_max3 SPATIALI_NAME(max3)
#define spatiali_max_key SPATIALI_NAME(max_key)
#define spatiali_may_reach SPATIALI_NAME(may_reach)
#define spatiali_meet SPATIALI_NAME(meet)
#define spatiali_meet_block SPATIALI_NAME(meet_block)
#define spatiali_merge_into SPATIALI_NAME(merge_into)
#define spatiali_min SPATIALI_NAME(min)
#define spatiali_min3 SPATIALI_NAME(min3)
#define spatiali_min_int SPATIALI_NAME(min_int)
#define spatiali_min_key SPATIALI_NAME(min_key)
#define spatiali_miss SPATIALI_NAME(miss)
#define spatiali_mul SPATIALI_NAME(mul)
#define spatiali_near_box SPATIALI_NAME(near_box)
#define spatiali_nearest_image SPATIALI_NAME(nearest_image)
#define spatiali_nearest_lane SPATIALI_NAME(nearest_lane)
#define spatiali_next_any_blocks SPATIALI_NAME(next_any_blocks)
#define spatiali_next_blocks SPATIALI_NAME(next_blocks)
#define spatiali_next_listed SPATIALI_NAME(next_listed)
#define spatiali_offset SPATIALI_NAME(offset)
#define spatiali_on_segment SPATIALI_NAME(on_segment)
#define spatiali_or SPATIALI_NAME(or)
#define spatiali_order SPATIALI_NAME(order)
#define spatiali_order_of SPATIALI_NAME(order_of)
#define spatiali_pack SPATIALI_NAME(pack)
#define spatiali_pack_gathered SPATIALI_NAME(pack_gathered)
#define spatiali_pack_gathered3 SPATIALI_NAME(pack_gathered3)
#define spatiali_passes_ball SPATIALI_NAME(passes_ball)
#define spatiali_passes_segment SPATIALI_NAME(passes_segment)
#define spatiali_passes_shape SPATIALI_NAME(passes_shape)
#define spatiali_pick_candidates SPATIALI_NAME(pick_candidates)
#define spatiali_pick_own SPATIALI_NAME(pick_own)
#define spatiali_positive_part SPATIALI_NAME(positive_part)
#define spatiali_rank_packet SPATIALI_NAME(rank_packet)
#define spatiali_reached_boxes SPATIALI_NAME(reached_boxes)
#define spatiali_run_network SPATIALI_NAME(run_network)
#define spatiali_scaled SPATIALI_NAME(scaled)
#define spatiali_scan SPATIALI_NAME(scan)
#define spatiali_scan_block SPATIALI_NAME(scan_block)
#define spatiali_scan_for_many SPATIALI_NAME(scan_for_many)
#define spatiali_scan_for_one SPATIALI_NAME(scan_for_one)
#define spatiali_scan_for_shape SPATIALI_NAME(scan_for_shape)
#define spatiali_scan_with SPATIALI_NAME(scan_with)
#define spatiali_search_nearest SPATIALI_NAME(search_nearest)
#define spatiali_search_with SPATIALI_NAME(search_with)
#define spatiali_segment_offset SPATIALI_NAME(segment_offset)
#define spatiali_select SPATIALI_NAME(select)
#define spatiali_selectu SPATIALI_NAME(selectu)
#define spatiali_settle SPATIALI_NAME(settle)
#define spatiali_sink SPATIALI_NAME(sink)
#define spatiali_slots_in SPATIALI_NAME(slots_in)
#define spatiali_sort_words SPATIALI_NAME(sort_words)
#define spatiali_splat SPATIALI_NAME(splat)
#define spatiali_splat3 SPATIALI_NAME(splat3)
#define spatiali_splat_asker SPATIALI_NAME(splat_asker)
#define spatiali_splat_gathered SPATIALI_NAME(splat_gathered)
#define spatiali_splat_gathered3 SPATIALI_NAME(splat_gathered3)
#define spatiali_splat_query SPATIALI_NAME(splat_query)
#define spatiali_splatu SPATIALI_NAME(splatu)
#define spatiali_sqrt SPATIALI_NAME(sqrt)
#define spatiali_store SPATIALI_NAME(store)
#define spatiali_store3 SPATIALI_NAME(store3)
#define spatiali_store_blocks SPATIALI_NAME(store_blocks)
#define spatiali_store_bounds SPATIALI_NAME(store_bounds)
#define spatiali_store_pairs SPATIALI_NAME(store_pairs)
#define spatiali_store_truncated SPATIALI_NAME(store_truncated)
#define spatiali_storeu SPATIALI_NAME(storeu)
#define spatiali_sub SPATIALI_NAME(sub)
#define spatiali_sub3 SPATIALI_NAME(sub3)
#define spatiali_subu SPATIALI_NAME(subu)
#define spatiali_sum_gathered SPATIALI_NAME(sum_gathered)
#define spatiali_sum_lanes SPATIALI_NAME(sum_lanes)
#define spatiali_sweep SPATIALI_NAME(sweep)
#define spatiali_sweep_balls SPATIALI_NAME(sweep_balls)
#define spatiali_sweep_boxes SPATIALI_NAME(sweep_boxes)
#define spatiali_take_roots SPATIALI_NAME(take_roots)
#define spatiali_take_small_grid SPATIALI_NAME(take_small_grid)
#define spatiali_tally SPATIALI_NAME(tally)
#define spatiali_test_any_boxes SPATIALI_NAME(test_any_boxes)
#define spatiali_test_boxes SPATIALI_NAME(test_boxes)
#define spatiali_third_axis SPATIALI_NAME(third_axis)
#define spatiali_tiles_among SPATIALI_NAME(tiles_among)
#define spatiali_to_float SPATIALI_NAME(to_float)
#define spatiali_trail SPATIALI_NAME(trail)
#define spatiali_try_sort SPATIALI_NAME(try_sort)
#define spatiali_unless SPATIALI_NAME(unless)
#define spatiali_unsettled SPATIALI_NAME(unsettled)
#define spatiali_v3 SPATIALI_NAME(v3)
#define spatiali_vf SPATIALI_NAME(vf)
#define spatiali_vu SPATIALI_NAME(vu)
#define spatiali_weigh SPATIALI_NAME(weigh)
#define spatiali_wrap_centre SPATIALI_NAME(wrap_centre)
#define spatiali_xor SPATIALI_NAME(xor)
#define spatiali_zero3 SPATIALI_NAME(zero3)

#if SPATIALI_WIDTH == 1

/* ---- One lane: plain C, and the meaning of each operation ---- */

#define SPATIALI_NAME(name) spatiali_##name##_scalar
#define SPATIALI_OP SPATIALI_INLINE
#define SPATIALI_KERNEL SPATIALI_APART

typedef float spatiali_vf;
typedef uint32_t spatiali_vu;
typedef bool spatiali_mask;
typedef struct {
    spatiali_vf x, y, z;
} spatiali_v3;

/* ---- Floats ---- */

SPATIALI_OP spatiali_vu spatiali_as_bits(spatiali_vf a) { return spatiali_bits_of(a); }
SPATIALI_OP spatiali_vf spatiali_as_float(spatiali_vu a) { return spatiali_float_of(a); }
/* From signed numbers. */
SPATIALI_OP spatiali_vf spatiali_to_float(spatiali_vu a) { return (float)(int32_t)a; }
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
SPATIALI_OP spatiali_vf spatiali_div(spatiali_vf a, spatiali_vf b) { return spatiali_quotient(a, b); }
SPATIALI_OP spatiali_vf spatiali_min(spatiali_vf a, spatiali_vf b) { return spatiali_minf(a, b); }
SPATIALI_OP spatiali_vf spatiali_max(spatiali_vf a, spatiali_vf b) { return spatiali_maxf(a, b); }
SPATIALI_OP spatiali_vf spatiali_sqrt(spatiali_vf a) { return spatiali_sqrtf(a); }
SPATIALI_OP spatiali_vf spatiali_abs(spatiali_vf a) { return fabsf(a); }
SPATIALI_OP float spatiali_least_lane(spatiali_vf a) { return a; }

/* ---- Words ---- */

SPATIALI_OP spatiali_vu spatiali_loadu(const void *from) {
    uint32_t a;
    memcpy(&a, from, sizeof a);
    return a;
}
SPATIALI_OP void spatiali_storeu(void *to, spatiali_vu a) { memcpy(to, &a, sizeof a); }
SPATIALI_OP spatiali_vu spatiali_splatu(uint32_t a) { return a; }
SPATIALI_OP spatiali_vu spatiali_and(spatiali_vu a, spatiali_vu b) { return a & b; }
SPATIALI_OP spatiali_vu spatiali_or(spatiali_vu a, spatiali_vu b) { return a | b; }
SPATIALI_OP spatiali_vu spatiali_addu(spatiali_vu a, spatiali_vu b) { return a + b; }
SPATIALI_OP spatiali_vu spatiali_subu(spatiali_vu a, spatiali_vu b) { return a - b; }
/* These two go by signed numbers, which most backends compare more quickly. */
SPATIALI_OP spatiali_vu spatiali_min_int(spatiali_vu a, spatiali_vu b) { return (int32_t)a < (int32_t)b ? a : b; }
SPATIALI_OP uint32_t spatiali_least_int(spatiali_vu a) { return a; }
/* For the bits of positive, normal floats, which a backend may compare either way. */
SPATIALI_OP spatiali_vu spatiali_min_key(spatiali_vu a, spatiali_vu b) { return spatiali_minu(a, b); }
SPATIALI_OP spatiali_vu spatiali_max_key(spatiali_vu a, spatiali_vu b) { return spatiali_maxu(a, b); }

/* ---- Masks ---- */

SPATIALI_OP spatiali_mask spatiali_at_most(spatiali_vf a, spatiali_vf b) { return a <= b; }
SPATIALI_OP spatiali_mask spatiali_less(spatiali_vf a, spatiali_vf b) { return a < b; }
SPATIALI_OP spatiali_mask spatiali_equal(spatiali_vu a, spatiali_vu b) { return a == b; }
SPATIALI_OP spatiali_mask spatiali_below(spatiali_vu a, spatiali_vu b) { return a < b; }
SPATIALI_OP spatiali_mask spatiali_less_int(spatiali_vu a, spatiali_vu b) { return (int32_t)a < (int32_t)b; }
SPATIALI_OP spatiali_mask spatiali_both(spatiali_mask a, spatiali_mask b) { return a & b; }
SPATIALI_OP spatiali_mask spatiali_either(spatiali_mask a, spatiali_mask b) { return a | b; }
SPATIALI_OP spatiali_mask spatiali_unless(spatiali_mask a, spatiali_mask b) { return a & !b; }
/* The mask, less the lanes where the two are equal. */
SPATIALI_OP spatiali_mask spatiali_differs(spatiali_mask m, spatiali_vu a, spatiali_vu b) { return m & (a != b); }
/* From the lowest bit of `flags`, one for each lane. */
SPATIALI_OP spatiali_mask spatiali_mask_of(uint32_t flags) { return flags & 1; }
/* A bit for each lane. */
SPATIALI_OP uint32_t spatiali_flags(spatiali_mask m) { return m; }
SPATIALI_OP uint32_t spatiali_count(uint32_t flags) { return flags; }
SPATIALI_OP spatiali_vf spatiali_select(spatiali_mask m, spatiali_vf a, spatiali_vf b) { return m ? a : b; }
SPATIALI_OP spatiali_vu spatiali_selectu(spatiali_mask m, spatiali_vu a, spatiali_vu b) { return m ? a : b; }
/* Zero where the mask is clear. Neither of these computes on such lanes of `a`. */
SPATIALI_OP spatiali_vf spatiali_keep(spatiali_mask m, spatiali_vf a) { return m ? a : 0; }
SPATIALI_OP spatiali_vf spatiali_add_where(spatiali_mask m, spatiali_vf total, spatiali_vf a) {
    return spatiali_add(total, spatiali_keep(m, a));
}
/* Adds one where the mask is set. */
SPATIALI_OP spatiali_vu spatiali_tally(spatiali_vu a, spatiali_mask m) { return a + m; }

/* ---- Records and packing ---- */

/* One coordinate, or the row, of a record for each lane. */
SPATIALI_OP spatiali_vf spatiali_load_field(const spatiali_record *records, uint32_t axis) {
    return records->position[axis];
}
SPATIALI_OP spatiali_vu spatiali_load_rows(const spatiali_record *records) { return records->row; }
/* Towards zero, for values below 2^15. */
SPATIALI_OP void spatiali_store_truncated(uint16_t *to, spatiali_vf a) { *to = (uint16_t)(int32_t)a; }
/* Wider backends also have spatiali_store_bounds, which reduces vectors of whole records to one record each. */

/* A pair for each lane. */
SPATIALI_OP void spatiali_store_pairs(spatial_pair *to, spatiali_vu a, spatiali_vu b) {
    to->a = a;
    to->b = b;
}

/* Writes a whole vector, with the flagged lanes first and in order. */
SPATIALI_OP void spatiali_pack(void *to, spatiali_vu a, uint32_t flags) {
    (void)flags;
    memcpy(to, &a, sizeof a);
}

#elif SPATIALI_WIDTH == 4

/* ---- Four lanes: SSE2, NEON and WebAssembly SIMD, through SIMDe ----
 *
 * SIMDe keeps x86's rules for NaN and overflow, at a cost of several instructions. Kernels never need those, so where
 * it would emulate them, NEON and WebAssembly get their own operation. */

#define SPATIALI_NAME(name) spatiali_##name##_simd128
#define SPATIALI_OP SPATIALI_INLINE
#define SPATIALI_KERNEL SPATIALI_APART

#ifndef __has_include
#define SPATIALI_SIMDE
#elif __has_include(<simde/x86/sse2.h>)
#define SPATIALI_SIMDE
#endif

/* SIMDe 0.8 takes for granted that Clang has _Float16, which for WebAssembly it has not. */
#if defined(__wasm__) && !defined(__EMSCRIPTEN__) && !defined(SIMDE_FLOAT16_API)
#define SIMDE_FLOAT16_API SIMDE_FLOAT16_API_PORTABLE
#endif

/* For Windows on ARM, SIMDe uses C11's atomics without including them. */
#if defined(_MSC_VER) && defined(SPATIALI_ARM64) && defined(__STDC_VERSION__) && !defined(__STDC_NO_ATOMICS__)
#if __STDC_VERSION__ >= 201112L
#include <stdatomic.h>
#endif
#endif

#if defined(SPATIALI_SIMDE) && defined(SPATIALI_X86)
#include <simde/x86/sse2.h>
#elif defined(SPATIALI_SIMDE)
#include <simde/x86/sse4.1.h>
#elif defined(SPATIALI_X86)
#include <emmintrin.h>
#else
#error \
    "spatial needs SIMDe on this CPU: install it (libsimde-dev) or add it to the include path, or define SPATIAL_NO_SIMD"
#endif

#ifdef SPATIALI_SIMDE
#define SPATIALI_MM(name) simde_mm_##name
typedef simde__m128 spatiali_vf;
typedef simde__m128i spatiali_vu;
#else
#define SPATIALI_MM(name) _mm_##name
typedef __m128 spatiali_vf;
typedef __m128i spatiali_vu;
#endif
typedef spatiali_vu spatiali_mask;
typedef struct {
    spatiali_vf x, y, z;
} spatiali_v3;

/* ---- Floats ---- */

SPATIALI_OP spatiali_vu spatiali_as_bits(spatiali_vf a) { return SPATIALI_MM(castps_si128)(a); }
SPATIALI_OP spatiali_vf spatiali_as_float(spatiali_vu a) { return SPATIALI_MM(castsi128_ps)(a); }
SPATIALI_OP spatiali_vf spatiali_to_float(spatiali_vu a) { return SPATIALI_MM(cvtepi32_ps)(a); }
SPATIALI_OP spatiali_vf spatiali_load(const float *from) { return SPATIALI_MM(loadu_ps)(from); }
SPATIALI_OP void spatiali_store(float *to, spatiali_vf a) { SPATIALI_MM(storeu_ps)(to, a); }
SPATIALI_OP spatiali_vf spatiali_splat(float a) { return SPATIALI_MM(set1_ps)(a); }
SPATIALI_OP spatiali_vf spatiali_add(spatiali_vf a, spatiali_vf b) {
    spatiali_vf sum = SPATIALI_MM(add_ps)(a, b);
    SPATIALI_EXACT(sum);
    return sum;
}
SPATIALI_OP spatiali_vf spatiali_sub(spatiali_vf a, spatiali_vf b) {
    spatiali_vf difference = SPATIALI_MM(sub_ps)(a, b);
    SPATIALI_EXACT(difference);
    return difference;
}
SPATIALI_OP spatiali_vf spatiali_fusable_mul(spatiali_vf a, spatiali_vf b) { return SPATIALI_MM(mul_ps)(a, b); }
SPATIALI_OP spatiali_vf spatiali_div(spatiali_vf a, spatiali_vf b) {
    SPATIALI_EXACT(a);
    return SPATIALI_QUOTIENTS(a, b, SPATIALI_MM(div_ps)(a, b));
}
SPATIALI_OP spatiali_vf spatiali_min(spatiali_vf a, spatiali_vf b) {
#if defined(SIMDE_ARM_NEON_A64V8_NATIVE)
    return simde__m128_from_neon_f32(vminq_f32(simde__m128_to_neon_f32(a), simde__m128_to_neon_f32(b)));
#elif defined(SIMDE_WASM_SIMD128_NATIVE)
    return (spatiali_vf)wasm_f32x4_pmin((v128_t)b, (v128_t)a);
#else
    return SPATIALI_MM(min_ps)(a, b);
#endif
}
SPATIALI_OP spatiali_vf spatiali_max(spatiali_vf a, spatiali_vf b) {
#if defined(SIMDE_ARM_NEON_A64V8_NATIVE)
    return simde__m128_from_neon_f32(vmaxq_f32(simde__m128_to_neon_f32(a), simde__m128_to_neon_f32(b)));
#elif defined(SIMDE_WASM_SIMD128_NATIVE)
    return (spatiali_vf)wasm_f32x4_pmax((v128_t)b, (v128_t)a);
#else
    return SPATIALI_MM(max_ps)(a, b);
#endif
}
SPATIALI_OP spatiali_vf spatiali_sqrt(spatiali_vf a) {
    SPATIALI_ROOTS(a, SPATIALI_MM(sqrt_ps)(a));
    return a;
}
SPATIALI_OP spatiali_vf spatiali_abs(spatiali_vf a) {
#if defined(SIMDE_ARM_NEON_A64V8_NATIVE)
    return simde__m128_from_neon_f32(vabsq_f32(simde__m128_to_neon_f32(a)));
#else
    return SPATIALI_MM(andnot_ps)(spatiali_splat(-0.0f), a);
#endif
}
SPATIALI_OP float spatiali_least_lane(spatiali_vf a) {
#if defined(SIMDE_ARM_NEON_A64V8_NATIVE)
    return vminvq_f32(simde__m128_to_neon_f32(a));
#else
    a = spatiali_min(a, SPATIALI_MM(movehl_ps)(a, a));
    a = spatiali_min(a, spatiali_as_float(SPATIALI_MM(srli_si128)(spatiali_as_bits(a), 4)));
    return SPATIALI_MM(cvtss_f32)(a);
#endif
}

/* ---- Words ---- */

SPATIALI_OP spatiali_vu spatiali_loadu(const void *from) { return SPATIALI_MM(loadu_si128)((const spatiali_vu *)from); }
SPATIALI_OP void spatiali_storeu(void *to, spatiali_vu a) { SPATIALI_MM(storeu_si128)((spatiali_vu *)to, a); }
SPATIALI_OP spatiali_vu spatiali_splatu(uint32_t a) { return SPATIALI_MM(set1_epi32)((int32_t)a); }
SPATIALI_OP spatiali_vu spatiali_and(spatiali_vu a, spatiali_vu b) { return SPATIALI_MM(and_si128)(a, b); }
SPATIALI_OP spatiali_vu spatiali_or(spatiali_vu a, spatiali_vu b) { return SPATIALI_MM(or_si128)(a, b); }
SPATIALI_OP spatiali_vu spatiali_xor(spatiali_vu a, spatiali_vu b) { return SPATIALI_MM(xor_si128)(a, b); }
SPATIALI_OP spatiali_vu spatiali_addu(spatiali_vu a, spatiali_vu b) { return SPATIALI_MM(add_epi32)(a, b); }
SPATIALI_OP spatiali_vu spatiali_subu(spatiali_vu a, spatiali_vu b) { return SPATIALI_MM(sub_epi32)(a, b); }
SPATIALI_OP spatiali_vu spatiali_min_key(spatiali_vu a, spatiali_vu b) {
#if defined(SPATIALI_X86)
    return spatiali_as_bits(spatiali_min(spatiali_as_float(a), spatiali_as_float(b)));
#else
    return simde_mm_min_epi32(a, b);
#endif
}
SPATIALI_OP spatiali_vu spatiali_max_key(spatiali_vu a, spatiali_vu b) {
#if defined(SPATIALI_X86)
    return spatiali_as_bits(spatiali_max(spatiali_as_float(a), spatiali_as_float(b)));
#else
    return simde_mm_max_epi32(a, b);
#endif
}

/* ---- Masks ---- */

SPATIALI_OP spatiali_mask spatiali_at_most(spatiali_vf a, spatiali_vf b) {
    return spatiali_as_bits(SPATIALI_MM(cmple_ps)(a, b));
}
SPATIALI_OP spatiali_mask spatiali_less(spatiali_vf a, spatiali_vf b) {
    return spatiali_as_bits(SPATIALI_MM(cmplt_ps)(a, b));
}
SPATIALI_OP spatiali_mask spatiali_equal(spatiali_vu a, spatiali_vu b) { return SPATIALI_MM(cmpeq_epi32)(a, b); }
SPATIALI_OP spatiali_mask spatiali_below(spatiali_vu a, spatiali_vu b) {
#if defined(SIMDE_ARM_NEON_A64V8_NATIVE)
    return simde__m128i_from_neon_u32(vcltq_u32(simde__m128i_to_neon_u32(a), simde__m128i_to_neon_u32(b)));
#elif defined(SIMDE_WASM_SIMD128_NATIVE)
    return (spatiali_vu)wasm_u32x4_lt((v128_t)a, (v128_t)b);
#else
    return SPATIALI_MM(cmpgt_epi32)(spatiali_xor(b, spatiali_splatu(SPATIALI_SIGN_BIT)),
                                    spatiali_xor(a, spatiali_splatu(SPATIALI_SIGN_BIT)));
#endif
}
SPATIALI_OP spatiali_mask spatiali_less_int(spatiali_vu a, spatiali_vu b) { return SPATIALI_MM(cmpgt_epi32)(b, a); }
SPATIALI_OP spatiali_mask spatiali_both(spatiali_mask a, spatiali_mask b) { return spatiali_and(a, b); }
SPATIALI_OP spatiali_mask spatiali_either(spatiali_mask a, spatiali_mask b) { return spatiali_or(a, b); }
SPATIALI_OP spatiali_mask spatiali_unless(spatiali_mask a, spatiali_mask b) { return SPATIALI_MM(andnot_si128)(b, a); }
SPATIALI_OP spatiali_mask spatiali_differs(spatiali_mask m, spatiali_vu a, spatiali_vu b) {
    return spatiali_unless(m, spatiali_equal(a, b));
}
SPATIALI_OP spatiali_mask spatiali_mask_of(uint32_t flags) {
    const spatiali_vu bits = SPATIALI_MM(setr_epi32)(1, 2, 4, 8);
    return spatiali_equal(spatiali_and(spatiali_splatu(flags), bits), bits);
}
SPATIALI_OP uint32_t spatiali_flags(spatiali_mask m) {
#if defined(SIMDE_ARM_NEON_A64V8_NATIVE)
    static const uint32_t weights[4] = {1, 2, 4, 8};
    return vaddvq_u32(vandq_u32(simde__m128i_to_neon_u32(m), vld1q_u32(weights)));
#elif defined(SIMDE_WASM_SIMD128_NATIVE)
    return (uint32_t)wasm_i32x4_bitmask((v128_t)m);
#else
    return (uint32_t)SPATIALI_MM(movemask_ps)(spatiali_as_float(m));
#endif
}
SPATIALI_OP uint32_t spatiali_count(uint32_t flags) {
    static const uint8_t counts[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
    return counts[flags];
}
SPATIALI_OP spatiali_vu spatiali_selectu(spatiali_mask m, spatiali_vu a, spatiali_vu b) {
#if defined(SIMDE_ARM_NEON_A64V8_NATIVE)
    return simde__m128i_from_neon_u32(
        vbslq_u32(simde__m128i_to_neon_u32(m), simde__m128i_to_neon_u32(a), simde__m128i_to_neon_u32(b)));
#else
    return spatiali_or(spatiali_and(m, a), SPATIALI_MM(andnot_si128)(m, b));
#endif
}
SPATIALI_OP spatiali_vf spatiali_select(spatiali_mask m, spatiali_vf a, spatiali_vf b) {
    return spatiali_as_float(spatiali_selectu(m, spatiali_as_bits(a), spatiali_as_bits(b)));
}
SPATIALI_OP spatiali_vf spatiali_keep(spatiali_mask m, spatiali_vf a) {
    return spatiali_as_float(spatiali_and(m, spatiali_as_bits(a)));
}
SPATIALI_OP spatiali_vf spatiali_add_where(spatiali_mask m, spatiali_vf total, spatiali_vf a) {
    return spatiali_add(total, spatiali_keep(m, a));
}
SPATIALI_OP spatiali_vu spatiali_tally(spatiali_vu a, spatiali_mask m) { return SPATIALI_MM(sub_epi32)(a, m); }

/* ---- Words again: SSE2 has no minimum of its own ---- */

SPATIALI_OP spatiali_vu spatiali_min_int(spatiali_vu a, spatiali_vu b) {
#ifdef SPATIALI_X86
    return spatiali_selectu(spatiali_less_int(a, b), a, b);
#else
    return simde_mm_min_epi32(a, b);
#endif
}
SPATIALI_OP uint32_t spatiali_least_int(spatiali_vu a) {
#if defined(SIMDE_ARM_NEON_A64V8_NATIVE)
    return (uint32_t)vminvq_s32(simde__m128i_to_neon_i32(a));
#else
    a = spatiali_min_int(a, SPATIALI_MM(shuffle_epi32)(a, 0x4E));
    return (uint32_t)SPATIALI_MM(cvtsi128_si32)(spatiali_min_int(a, SPATIALI_MM(shuffle_epi32)(a, 0xB1)));
#endif
}

/* ---- Records and packing ---- */

SPATIALI_OP spatiali_vf spatiali_load_field(const spatiali_record *records, uint32_t axis) {
    return SPATIALI_MM(setr_ps)(records[0].position[axis], records[1].position[axis], records[2].position[axis],
                                records[3].position[axis]);
}
SPATIALI_OP spatiali_vu spatiali_load_rows(const spatiali_record *records) {
    return SPATIALI_MM(setr_epi32)((int32_t)records[0].row, (int32_t)records[1].row, (int32_t)records[2].row,
                                   (int32_t)records[3].row);
}
SPATIALI_OP void spatiali_store_truncated(uint16_t *to, spatiali_vf a) {
#if defined(SIMDE_ARM_NEON_A64V8_NATIVE)
    vst1_u16(to, vmovn_u32(vcvtq_u32_f32(simde__m128_to_neon_f32(a))));
#elif defined(SIMDE_WASM_SIMD128_NATIVE)
    const v128_t whole = wasm_i32x4_trunc_sat_f32x4((v128_t)a), narrow = wasm_i16x8_narrow_i32x4(whole, whole);
    memcpy(to, &narrow, 4 * sizeof *to);
#else
    const spatiali_vu whole = SPATIALI_MM(cvttps_epi32)(a), narrow = SPATIALI_MM(packs_epi32)(whole, whole);
    memcpy(to, &narrow, 4 * sizeof *to);
#endif
}
SPATIALI_OP void spatiali_store_pairs(spatial_pair *to, spatiali_vu a, spatiali_vu b) {
    spatiali_storeu(to, SPATIALI_MM(unpacklo_epi32)(a, b));
    spatiali_storeu(to + 2, SPATIALI_MM(unpackhi_epi32)(a, b));
}
SPATIALI_OP void spatiali_store_bounds(float lower[4], float upper[4], spatiali_vf least, spatiali_vf most) {
    spatiali_store(lower, least);
    spatiali_store(upper, most);
}

#ifdef SPATIALI_X86 /* SSE2 has no variable shuffle */

SPATIALI_OP void spatiali_pack(void *to, spatiali_vu a, uint32_t flags) {
    /* For each set of flags, the lanes that take from one lane up, then those that take from two up. */
    static const int32_t takers[16][8] = {
        {0, 0, 0, 0, 0, 0, 0, 0},   {0, 0, 0, 0, 0, 0, 0, 0},   {-1, 0, 0, 0, 0, 0, 0, 0},   {0, 0, 0, 0, 0, 0, 0, 0},
        {0, 0, 0, 0, -1, 0, 0, 0},  {0, -1, 0, 0, 0, 0, 0, 0},  {-1, -1, 0, 0, 0, 0, 0, 0},  {0, 0, 0, 0, 0, 0, 0, 0},
        {0, 0, -1, 0, -1, 0, 0, 0}, {0, 0, 0, 0, 0, -1, 0, 0},  {-1, 0, 0, 0, 0, -1, 0, 0},  {0, 0, -1, 0, 0, 0, 0, 0},
        {0, 0, 0, 0, -1, -1, 0, 0}, {0, -1, -1, 0, 0, 0, 0, 0}, {-1, -1, -1, 0, 0, 0, 0, 0}, {0, 0, 0, 0, 0, 0, 0, 0}};
    a = spatiali_xor(a, spatiali_and(spatiali_xor(a, SPATIALI_MM(srli_si128)(a, 4)), spatiali_loadu(takers[flags])));
    a = spatiali_xor(a,
                     spatiali_and(spatiali_xor(a, SPATIALI_MM(srli_si128)(a, 8)), spatiali_loadu(takers[flags] + 4)));
    spatiali_storeu(to, a);
}

#else

SPATIALI_OP void spatiali_pack(void *to, spatiali_vu a, uint32_t flags) {
    /* For each set of flags, the bytes of the flagged lanes. */
    static const uint32_t bytes[16][4] = {
        {0x03020100, 0x03020100, 0x03020100, 0x03020100}, {0x03020100, 0x03020100, 0x03020100, 0x03020100},
        {0x07060504, 0x03020100, 0x03020100, 0x03020100}, {0x03020100, 0x07060504, 0x03020100, 0x03020100},
        {0x0B0A0908, 0x03020100, 0x03020100, 0x03020100}, {0x03020100, 0x0B0A0908, 0x03020100, 0x03020100},
        {0x07060504, 0x0B0A0908, 0x03020100, 0x03020100}, {0x03020100, 0x07060504, 0x0B0A0908, 0x03020100},
        {0x0F0E0D0C, 0x03020100, 0x03020100, 0x03020100}, {0x03020100, 0x0F0E0D0C, 0x03020100, 0x03020100},
        {0x07060504, 0x0F0E0D0C, 0x03020100, 0x03020100}, {0x03020100, 0x07060504, 0x0F0E0D0C, 0x03020100},
        {0x0B0A0908, 0x0F0E0D0C, 0x03020100, 0x03020100}, {0x03020100, 0x0B0A0908, 0x0F0E0D0C, 0x03020100},
        {0x07060504, 0x0B0A0908, 0x0F0E0D0C, 0x03020100}, {0x03020100, 0x07060504, 0x0B0A0908, 0x0F0E0D0C}};
#if defined(SIMDE_ARM_NEON_A64V8_NATIVE)
    spatiali_storeu(
        to, simde__m128i_from_neon_u8(vqtbl1q_u8(simde__m128i_to_neon_u8(a), vld1q_u8((const uint8_t *)bytes[flags]))));
#elif defined(SIMDE_WASM_SIMD128_NATIVE)
    spatiali_storeu(to, (spatiali_vu)wasm_i8x16_swizzle((v128_t)a, (v128_t)spatiali_loadu(bytes[flags])));
#else
    spatiali_storeu(to, simde_mm_shuffle_epi8(a, spatiali_loadu(bytes[flags])));
#endif
}

#endif

#elif SPATIALI_WIDTH == 8

/* ---- Eight lanes: AVX2 ----
 *
 * SIMDe chooses between native and emulated code when it is included, so it cannot serve a function that
 * has its own target. The two wide backends therefore use the same vocabulary without the prefix. */

#include <immintrin.h>
/* For Windows and PlayStation, Clang's immintrin.h leaves out what no flag asks for. */
#if defined(__clang__) && (defined(_MSC_VER) || defined(__SCE__))
#include <smmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#include <bmiintrin.h>
#include <bmi2intrin.h>
#endif

#define SPATIALI_NAME(name) spatiali_##name##_avx2
#define SPATIALI_OP SPATIALI_INLINE SPATIALI_TARGET_AVX2
#define SPATIALI_KERNEL SPATIALI_APART SPATIALI_TARGET_AVX2

typedef __m256 spatiali_vf;
typedef __m256i spatiali_vu;
typedef __m256i spatiali_mask;
typedef struct {
    spatiali_vf x, y, z;
} spatiali_v3;

/* ---- Floats ---- */

SPATIALI_OP spatiali_vu spatiali_as_bits(spatiali_vf a) { return _mm256_castps_si256(a); }
SPATIALI_OP spatiali_vf spatiali_as_float(spatiali_vu a) { return _mm256_castsi256_ps(a); }
SPATIALI_OP spatiali_vf spatiali_to_float(spatiali_vu a) { return _mm256_cvtepi32_ps(a); }
SPATIALI_OP spatiali_vf spatiali_load(const float *from) { return _mm256_loadu_ps(from); }
SPATIALI_OP void spatiali_store(float *to, spatiali_vf a) { _mm256_storeu_ps(to, a); }
SPATIALI_OP spatiali_vf spatiali_splat(float a) { return _mm256_set1_ps(a); }
SPATIALI_OP spatiali_vf spatiali_add(spatiali_vf a, spatiali_vf b) {
    spatiali_vf sum = _mm256_add_ps(a, b);
    SPATIALI_EXACT(sum);
    return sum;
}
SPATIALI_OP spatiali_vf spatiali_sub(spatiali_vf a, spatiali_vf b) {
    spatiali_vf difference = _mm256_sub_ps(a, b);
    SPATIALI_EXACT(difference);
    return difference;
}
SPATIALI_OP spatiali_vf spatiali_fusable_mul(spatiali_vf a, spatiali_vf b) { return _mm256_mul_ps(a, b); }
SPATIALI_OP spatiali_vf spatiali_div(spatiali_vf a, spatiali_vf b) {
    SPATIALI_EXACT(a);
    return SPATIALI_QUOTIENTS(a, b, _mm256_div_ps(a, b));
}
SPATIALI_OP spatiali_vf spatiali_min(spatiali_vf a, spatiali_vf b) { return _mm256_min_ps(a, b); }
SPATIALI_OP spatiali_vf spatiali_max(spatiali_vf a, spatiali_vf b) { return _mm256_max_ps(a, b); }
SPATIALI_OP spatiali_vf spatiali_sqrt(spatiali_vf a) {
    SPATIALI_ROOTS(a, _mm256_sqrt_ps(a));
    return a;
}
SPATIALI_OP spatiali_vf spatiali_abs(spatiali_vf a) { return _mm256_andnot_ps(spatiali_splat(-0.0f), a); }
SPATIALI_OP float spatiali_least_lane(spatiali_vf a) {
    a = spatiali_min(a, _mm256_permute2f128_ps(a, a, 1));
    a = spatiali_min(a, _mm256_permute_ps(a, 0x4E));
    return _mm256_cvtss_f32(spatiali_min(a, _mm256_permute_ps(a, 0xB1)));
}

/* ---- Words ---- */

SPATIALI_OP spatiali_vu spatiali_loadu(const void *from) { return _mm256_loadu_si256((const spatiali_vu *)from); }
SPATIALI_OP void spatiali_storeu(void *to, spatiali_vu a) { _mm256_storeu_si256((spatiali_vu *)to, a); }
SPATIALI_OP spatiali_vu spatiali_splatu(uint32_t a) { return _mm256_set1_epi32((int32_t)a); }
SPATIALI_OP spatiali_vu spatiali_and(spatiali_vu a, spatiali_vu b) { return _mm256_and_si256(a, b); }
SPATIALI_OP spatiali_vu spatiali_or(spatiali_vu a, spatiali_vu b) { return _mm256_or_si256(a, b); }
SPATIALI_OP spatiali_vu spatiali_addu(spatiali_vu a, spatiali_vu b) { return _mm256_add_epi32(a, b); }
SPATIALI_OP spatiali_vu spatiali_subu(spatiali_vu a, spatiali_vu b) { return _mm256_sub_epi32(a, b); }
SPATIALI_OP spatiali_vu spatiali_min_int(spatiali_vu a, spatiali_vu b) { return _mm256_min_epi32(a, b); }
SPATIALI_OP uint32_t spatiali_least_int(spatiali_vu a) {
    __m128i four = _mm_min_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256(a, 1));
    four = _mm_min_epi32(four, _mm_shuffle_epi32(four, 0x4E));
    return (uint32_t)_mm_cvtsi128_si32(_mm_min_epi32(four, _mm_shuffle_epi32(four, 0xB1)));
}
SPATIALI_OP spatiali_vu spatiali_min_key(spatiali_vu a, spatiali_vu b) { return spatiali_min_int(a, b); }
SPATIALI_OP spatiali_vu spatiali_max_key(spatiali_vu a, spatiali_vu b) { return _mm256_max_epi32(a, b); }

/* ---- Masks ---- */

SPATIALI_OP spatiali_mask spatiali_at_most(spatiali_vf a, spatiali_vf b) {
    return spatiali_as_bits(_mm256_cmp_ps(a, b, _CMP_LE_OQ));
}
SPATIALI_OP spatiali_mask spatiali_less(spatiali_vf a, spatiali_vf b) {
    return spatiali_as_bits(_mm256_cmp_ps(a, b, _CMP_LT_OQ));
}
SPATIALI_OP spatiali_mask spatiali_equal(spatiali_vu a, spatiali_vu b) { return _mm256_cmpeq_epi32(a, b); }
SPATIALI_OP spatiali_mask spatiali_below(spatiali_vu a, spatiali_vu b) {
    const spatiali_vu sign = spatiali_splatu(SPATIALI_SIGN_BIT);
    return _mm256_cmpgt_epi32(_mm256_xor_si256(b, sign), _mm256_xor_si256(a, sign));
}
SPATIALI_OP spatiali_mask spatiali_less_int(spatiali_vu a, spatiali_vu b) { return _mm256_cmpgt_epi32(b, a); }
SPATIALI_OP spatiali_mask spatiali_both(spatiali_mask a, spatiali_mask b) { return spatiali_and(a, b); }
SPATIALI_OP spatiali_mask spatiali_either(spatiali_mask a, spatiali_mask b) { return spatiali_or(a, b); }
SPATIALI_OP spatiali_mask spatiali_unless(spatiali_mask a, spatiali_mask b) { return _mm256_andnot_si256(b, a); }
SPATIALI_OP spatiali_mask spatiali_differs(spatiali_mask m, spatiali_vu a, spatiali_vu b) {
    return spatiali_unless(m, spatiali_equal(a, b));
}
SPATIALI_OP spatiali_mask spatiali_mask_of(uint32_t flags) {
    const spatiali_vu bits = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
    return spatiali_equal(spatiali_and(spatiali_splatu(flags), bits), bits);
}
SPATIALI_OP uint32_t spatiali_flags(spatiali_mask m) { return (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(m)); }
SPATIALI_OP uint32_t spatiali_count(uint32_t flags) { return (uint32_t)_mm_popcnt_u32(flags); }
SPATIALI_OP spatiali_vf spatiali_select(spatiali_mask m, spatiali_vf a, spatiali_vf b) {
    return _mm256_blendv_ps(b, a, _mm256_castsi256_ps(m));
}
SPATIALI_OP spatiali_vu spatiali_selectu(spatiali_mask m, spatiali_vu a, spatiali_vu b) {
    return _mm256_blendv_epi8(b, a, m);
}
SPATIALI_OP spatiali_vf spatiali_keep(spatiali_mask m, spatiali_vf a) { return _mm256_and_ps(spatiali_as_float(m), a); }
SPATIALI_OP spatiali_vf spatiali_add_where(spatiali_mask m, spatiali_vf total, spatiali_vf a) {
    return spatiali_add(total, spatiali_keep(m, a));
}
SPATIALI_OP spatiali_vu spatiali_tally(spatiali_vu a, spatiali_mask m) { return _mm256_sub_epi32(a, m); }

/* ---- Records and packing ---- */

SPATIALI_OP spatiali_vf spatiali_load_field(const spatiali_record *records, uint32_t axis) {
    spatiali_vf two[4];
    SPATIALI_UNROLL
    for (size_t i = 0; i < 4; i++)
        two[i] = _mm256_permutevar_ps(spatiali_as_float(spatiali_loadu(records + 2 * i)), spatiali_splatu(axis));
    const spatiali_vf even_then_odd =
        _mm256_blend_ps(_mm256_blend_ps(two[0], two[1], 0x22), _mm256_blend_ps(two[2], two[3], 0x88), 0xCC);
    return _mm256_permutevar8x32_ps(even_then_odd, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}
SPATIALI_OP spatiali_vu spatiali_load_rows(const spatiali_record *records) {
    return spatiali_as_bits(spatiali_load_field(records, 3));
}
SPATIALI_OP void spatiali_store_truncated(uint16_t *to, spatiali_vf a) {
    const spatiali_vu whole = _mm256_cvttps_epi32(a);
    _mm_storeu_si128((__m128i *)(void *)to,
                     _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1)));
}
SPATIALI_OP void spatiali_store_pairs(spatial_pair *to, spatiali_vu a, spatiali_vu b) {
    const spatiali_vu low = _mm256_unpacklo_epi32(a, b), high = _mm256_unpackhi_epi32(a, b);
    spatiali_storeu(to, _mm256_permute2x128_si256(low, high, 0x20));
    spatiali_storeu(to + 4, _mm256_permute2x128_si256(low, high, 0x31));
}
SPATIALI_OP void spatiali_store_bounds(float lower[4], float upper[4], spatiali_vf least, spatiali_vf most) {
    _mm_storeu_ps(lower, _mm_min_ps(_mm256_castps256_ps128(least), _mm256_extractf128_ps(least, 1)));
    _mm_storeu_ps(upper, _mm_max_ps(_mm256_castps256_ps128(most), _mm256_extractf128_ps(most, 1)));
}

/* For each set of flags, the flagged lanes, a hexadecimal digit each, from the right. */
static const uint32_t spatiali_flagged_lanes[256] = {
    0x00000000, 0x00000000, 0x00000001, 0x00000010, 0x00000002, 0x00000020, 0x00000021, 0x00000210, 0x00000003,
    0x00000030, 0x00000031, 0x00000310, 0x00000032, 0x00000320, 0x00000321, 0x00003210, 0x00000004, 0x00000040,
    0x00000041, 0x00000410, 0x00000042, 0x00000420, 0x00000421, 0x00004210, 0x00000043, 0x00000430, 0x00000431,
    0x00004310, 0x00000432, 0x00004320, 0x00004321, 0x00043210, 0x00000005, 0x00000050, 0x00000051, 0x00000510,
    0x00000052, 0x00000520, 0x00000521, 0x00005210, 0x00000053, 0x00000530, 0x00000531, 0x00005310, 0x00000532,
    0x00005320, 0x00005321, 0x00053210, 0x00000054, 0x00000540, 0x00000541, 0x00005410, 0x00000542, 0x00005420,
    0x00005421, 0x00054210, 0x00000543, 0x00005430, 0x00005431, 0x00054310, 0x00005432, 0x00054320, 0x00054321,
    0x00543210, 0x00000006, 0x00000060, 0x00000061, 0x00000610, 0x00000062, 0x00000620, 0x00000621, 0x00006210,
    0x00000063, 0x00000630, 0x00000631, 0x00006310, 0x00000632, 0x00006320, 0x00006321, 0x00063210, 0x00000064,
    0x00000640, 0x00000641, 0x00006410, 0x00000642, 0x00006420, 0x00006421, 0x00064210, 0x00000643, 0x00006430,
    0x00006431, 0x00064310, 0x00006432, 0x00064320, 0x00064321, 0x00643210, 0x00000065, 0x00000650, 0x00000651,
    0x00006510, 0x00000652, 0x00006520, 0x00006521, 0x00065210, 0x00000653, 0x00006530, 0x00006531, 0x00065310,
    0x00006532, 0x00065320, 0x00065321, 0x00653210, 0x00000654, 0x00006540, 0x00006541, 0x00065410, 0x00006542,
    0x00065420, 0x00065421, 0x00654210, 0x00006543, 0x00065430, 0x00065431, 0x00654310, 0x00065432, 0x00654320,
    0x00654321, 0x06543210, 0x00000007, 0x00000070, 0x00000071, 0x00000710, 0x00000072, 0x00000720, 0x00000721,
    0x00007210, 0x00000073, 0x00000730, 0x00000731, 0x00007310, 0x00000732, 0x00007320, 0x00007321, 0x00073210,
    0x00000074, 0x00000740, 0x00000741, 0x00007410, 0x00000742, 0x00007420, 0x00007421, 0x00074210, 0x00000743,
    0x00007430, 0x00007431, 0x00074310, 0x00007432, 0x00074320, 0x00074321, 0x00743210, 0x00000075, 0x00000750,
    0x00000751, 0x00007510, 0x00000752, 0x00007520, 0x00007521, 0x00075210, 0x00000753, 0x00007530, 0x00007531,
    0x00075310, 0x00007532, 0x00075320, 0x00075321, 0x00753210, 0x00000754, 0x00007540, 0x00007541, 0x00075410,
    0x00007542, 0x00075420, 0x00075421, 0x00754210, 0x00007543, 0x00075430, 0x00075431, 0x00754310, 0x00075432,
    0x00754320, 0x00754321, 0x07543210, 0x00000076, 0x00000760, 0x00000761, 0x00007610, 0x00000762, 0x00007620,
    0x00007621, 0x00076210, 0x00000763, 0x00007630, 0x00007631, 0x00076310, 0x00007632, 0x00076320, 0x00076321,
    0x00763210, 0x00000764, 0x00007640, 0x00007641, 0x00076410, 0x00007642, 0x00076420, 0x00076421, 0x00764210,
    0x00007643, 0x00076430, 0x00076431, 0x00764310, 0x00076432, 0x00764320, 0x00764321, 0x07643210, 0x00000765,
    0x00007650, 0x00007651, 0x00076510, 0x00007652, 0x00076520, 0x00076521, 0x00765210, 0x00007653, 0x00076530,
    0x00076531, 0x00765310, 0x00076532, 0x00765320, 0x00765321, 0x07653210, 0x00007654, 0x00076540, 0x00076541,
    0x00765410, 0x00076542, 0x00765420, 0x00765421, 0x07654210, 0x00076543, 0x00765430, 0x00765431, 0x07654310,
    0x00765432, 0x07654320, 0x07654321, 0x76543210};

SPATIALI_OP void spatiali_pack(void *to, spatiali_vu a, uint32_t flags) {
    const spatiali_vu digits = _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28);
    const spatiali_vu lanes = _mm256_srlv_epi32(spatiali_splatu(spatiali_flagged_lanes[flags]), digits);
    spatiali_storeu(to, _mm256_permutevar8x32_epi32(a, lanes));
}

#else

/* ---- Sixteen lanes: AVX-512F ---- */

#include <immintrin.h>
#if defined(__clang__) && (defined(_MSC_VER) || defined(__SCE__))
#include <smmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#include <avx512fintrin.h>
#endif

#define SPATIALI_NAME(name) spatiali_##name##_avx512
#define SPATIALI_OP SPATIALI_INLINE SPATIALI_TARGET_AVX512
#define SPATIALI_KERNEL SPATIALI_APART SPATIALI_TARGET_AVX512

typedef __m512 spatiali_vf;
typedef __m512i spatiali_vu;
typedef __mmask16 spatiali_mask;
typedef struct {
    spatiali_vf x, y, z;
} spatiali_v3;

/* Some operations are spelled with a full mask, which costs nothing: GCC 12 warns about its plain forms. */

/* ---- Floats ---- */

SPATIALI_OP spatiali_vu spatiali_as_bits(spatiali_vf a) { return _mm512_castps_si512(a); }
SPATIALI_OP spatiali_vf spatiali_as_float(spatiali_vu a) { return _mm512_castsi512_ps(a); }
SPATIALI_OP spatiali_vf spatiali_to_float(spatiali_vu a) { return _mm512_maskz_cvtepi32_ps(0xFFFF, a); }
SPATIALI_OP spatiali_vf spatiali_load(const float *from) { return _mm512_loadu_ps(from); }
SPATIALI_OP void spatiali_store(float *to, spatiali_vf a) { _mm512_storeu_ps(to, a); }
SPATIALI_OP spatiali_vf spatiali_splat(float a) { return _mm512_set1_ps(a); }
SPATIALI_OP spatiali_vf spatiali_add(spatiali_vf a, spatiali_vf b) {
    spatiali_vf sum = _mm512_add_ps(a, b);
    SPATIALI_EXACT(sum);
    return sum;
}
SPATIALI_OP spatiali_vf spatiali_sub(spatiali_vf a, spatiali_vf b) {
    spatiali_vf difference = _mm512_sub_ps(a, b);
    SPATIALI_EXACT(difference);
    return difference;
}
SPATIALI_OP spatiali_vf spatiali_fusable_mul(spatiali_vf a, spatiali_vf b) { return _mm512_mul_ps(a, b); }
SPATIALI_OP spatiali_vf spatiali_div(spatiali_vf a, spatiali_vf b) {
    SPATIALI_EXACT(a);
    return SPATIALI_QUOTIENTS(a, b, _mm512_maskz_div_ps(0xFFFF, a, b));
}
SPATIALI_OP spatiali_vf spatiali_min(spatiali_vf a, spatiali_vf b) { return _mm512_maskz_min_ps(0xFFFF, a, b); }
SPATIALI_OP spatiali_vf spatiali_max(spatiali_vf a, spatiali_vf b) { return _mm512_maskz_max_ps(0xFFFF, a, b); }
SPATIALI_OP spatiali_vf spatiali_sqrt(spatiali_vf a) {
    SPATIALI_ROOTS(a, _mm512_maskz_sqrt_ps(0xFFFF, a));
    return a;
}
SPATIALI_OP spatiali_vf spatiali_abs(spatiali_vf a) { return _mm512_abs_ps(a); }
SPATIALI_OP float spatiali_least_lane(spatiali_vf a) {
    const __m256 upper = _mm256_castpd_ps(_mm512_maskz_extractf64x4_pd(0xF, _mm512_castps_pd(a), 1));
    const __m256 eight =
        _mm256_min_ps(_mm256_castpd_ps(_mm512_maskz_extractf64x4_pd(0xF, _mm512_castps_pd(a), 0)), upper);
    __m128 four = _mm_min_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps(eight, 1));
    four = _mm_min_ps(four, _mm_permute_ps(four, 0x4E));
    return _mm_cvtss_f32(_mm_min_ps(four, _mm_permute_ps(four, 0xB1)));
}

/* ---- Words ---- */

SPATIALI_OP spatiali_vu spatiali_loadu(const void *from) { return _mm512_loadu_si512(from); }
SPATIALI_OP void spatiali_storeu(void *to, spatiali_vu a) { _mm512_storeu_si512(to, a); }
SPATIALI_OP spatiali_vu spatiali_splatu(uint32_t a) { return _mm512_set1_epi32((int32_t)a); }
SPATIALI_OP spatiali_vu spatiali_and(spatiali_vu a, spatiali_vu b) { return _mm512_and_si512(a, b); }
SPATIALI_OP spatiali_vu spatiali_or(spatiali_vu a, spatiali_vu b) { return _mm512_or_si512(a, b); }
SPATIALI_OP spatiali_vu spatiali_addu(spatiali_vu a, spatiali_vu b) { return _mm512_add_epi32(a, b); }
SPATIALI_OP spatiali_vu spatiali_subu(spatiali_vu a, spatiali_vu b) { return _mm512_sub_epi32(a, b); }
SPATIALI_OP spatiali_vu spatiali_min_int(spatiali_vu a, spatiali_vu b) { return _mm512_maskz_min_epi32(0xFFFF, a, b); }
SPATIALI_OP uint32_t spatiali_least_int(spatiali_vu a) {
    const __m256i eight =
        _mm256_min_epi32(_mm512_maskz_extracti64x4_epi64(0xF, a, 0), _mm512_maskz_extracti64x4_epi64(0xF, a, 1));
    __m128i four = _mm_min_epi32(_mm256_castsi256_si128(eight), _mm256_extracti128_si256(eight, 1));
    four = _mm_min_epi32(four, _mm_shuffle_epi32(four, 0x4E));
    return (uint32_t)_mm_cvtsi128_si32(_mm_min_epi32(four, _mm_shuffle_epi32(four, 0xB1)));
}
SPATIALI_OP spatiali_vu spatiali_min_key(spatiali_vu a, spatiali_vu b) { return spatiali_min_int(a, b); }
SPATIALI_OP spatiali_vu spatiali_max_key(spatiali_vu a, spatiali_vu b) { return _mm512_maskz_max_epi32(0xFFFF, a, b); }

/* ---- Masks ---- */

SPATIALI_OP spatiali_mask spatiali_at_most(spatiali_vf a, spatiali_vf b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
}
SPATIALI_OP spatiali_mask spatiali_less(spatiali_vf a, spatiali_vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
SPATIALI_OP spatiali_mask spatiali_equal(spatiali_vu a, spatiali_vu b) { return _mm512_cmpeq_epi32_mask(a, b); }
SPATIALI_OP spatiali_mask spatiali_below(spatiali_vu a, spatiali_vu b) { return _mm512_cmplt_epu32_mask(a, b); }
SPATIALI_OP spatiali_mask spatiali_less_int(spatiali_vu a, spatiali_vu b) { return _mm512_cmplt_epi32_mask(a, b); }
SPATIALI_OP spatiali_mask spatiali_both(spatiali_mask a, spatiali_mask b) { return (spatiali_mask)(a & b); }
SPATIALI_OP spatiali_mask spatiali_either(spatiali_mask a, spatiali_mask b) { return (spatiali_mask)(a | b); }
SPATIALI_OP spatiali_mask spatiali_unless(spatiali_mask a, spatiali_mask b) { return (spatiali_mask)(a & ~b); }
SPATIALI_OP spatiali_mask spatiali_differs(spatiali_mask m, spatiali_vu a, spatiali_vu b) {
    return _mm512_mask_cmpneq_epi32_mask(m, a, b);
}
SPATIALI_OP spatiali_mask spatiali_mask_of(uint32_t flags) { return (spatiali_mask)flags; }
SPATIALI_OP uint32_t spatiali_flags(spatiali_mask m) { return m; }
SPATIALI_OP uint32_t spatiali_count(uint32_t flags) { return (uint32_t)_mm_popcnt_u32(flags); }
SPATIALI_OP spatiali_vf spatiali_select(spatiali_mask m, spatiali_vf a, spatiali_vf b) {
    return _mm512_mask_blend_ps(m, b, a);
}
SPATIALI_OP spatiali_vu spatiali_selectu(spatiali_mask m, spatiali_vu a, spatiali_vu b) {
    return _mm512_mask_blend_epi32(m, b, a);
}
SPATIALI_OP spatiali_vf spatiali_keep(spatiali_mask m, spatiali_vf a) {
    return spatiali_as_float(_mm512_maskz_mov_epi32(m, spatiali_as_bits(a)));
}
SPATIALI_OP spatiali_vf spatiali_add_where(spatiali_mask m, spatiali_vf total, spatiali_vf a) {
    total = _mm512_mask_add_ps(total, m, total, a);
    SPATIALI_EXACT(total);
    return total;
}
SPATIALI_OP spatiali_vu spatiali_tally(spatiali_vu a, spatiali_mask m) {
    return _mm512_mask_add_epi32(a, m, a, spatiali_splatu(1));
}

/* ---- Records and packing ---- */

SPATIALI_OP spatiali_vf spatiali_load_field(const spatiali_record *records, uint32_t axis) {
    const spatiali_vu firsts = _mm512_set_epi32(28, 24, 20, 16, 12, 8, 4, 0, 28, 24, 20, 16, 12, 8, 4, 0);
    const spatiali_vu words = spatiali_or(firsts, spatiali_splatu(axis));
    const spatiali_vf low = _mm512_permutex2var_ps(_mm512_loadu_ps(records), words, _mm512_loadu_ps(records + 4));
    const spatiali_vf high = _mm512_permutex2var_ps(_mm512_loadu_ps(records + 8), words, _mm512_loadu_ps(records + 12));
    return spatiali_select(0xFF, low, high);
}
SPATIALI_OP spatiali_vu spatiali_load_rows(const spatiali_record *records) {
    return spatiali_as_bits(spatiali_load_field(records, 3));
}
SPATIALI_OP void spatiali_store_truncated(uint16_t *to, spatiali_vf a) {
    _mm256_storeu_si256((__m256i *)(void *)to,
                        _mm512_maskz_cvtepi32_epi16(0xFFFF, _mm512_maskz_cvttps_epi32(0xFFFF, a)));
}
SPATIALI_OP void spatiali_store_bounds(float lower[4], float upper[4], spatiali_vf least, spatiali_vf most) {
    least = spatiali_min(least, _mm512_maskz_shuffle_f32x4(0xFFFF, least, least, 0x4E));
    most = spatiali_max(most, _mm512_maskz_shuffle_f32x4(0xFFFF, most, most, 0x4E));
    _mm_storeu_ps(lower,
                  _mm_min_ps(_mm512_maskz_extractf32x4_ps(0xF, least, 0), _mm512_maskz_extractf32x4_ps(0xF, least, 1)));
    _mm_storeu_ps(upper,
                  _mm_max_ps(_mm512_maskz_extractf32x4_ps(0xF, most, 0), _mm512_maskz_extractf32x4_ps(0xF, most, 1)));
}
SPATIALI_OP void spatiali_store_pairs(spatial_pair *to, spatiali_vu a, spatiali_vu b) {
    const spatiali_vu low = _mm512_set_epi32(23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
    spatiali_storeu(to, _mm512_permutex2var_epi32(a, low, b));
    spatiali_storeu(to + 8, _mm512_permutex2var_epi32(a, spatiali_addu(low, spatiali_splatu(8)), b));
}
/* Compresses in a register: straight to memory is very slow on Zen 4. Merging into `a` itself avoids a
 * false dependence on the destination. */
SPATIALI_OP void spatiali_pack(void *to, spatiali_vu a, uint32_t flags) {
    _mm512_storeu_si512(to, _mm512_mask_compress_epi32(a, (spatiali_mask)flags, a));
}

#endif

/* ---- Every choice that follows the width of a vector. Kernels use the width only as the step of their loops. ---- */

/* Whether this backend gets the copies of kernels that kernels/copies.h marks so. */
#define SPATIALI_IF_VECTORS (SPATIALI_WIDTH > 1)
#define SPATIALI_IF_WIDE (SPATIALI_WIDTH >= 8)

/* Where a loop over the first `count` of 16 lanes ends. For one or two vectors, all are quicker than a branch. */
#define SPATIALI_LANES_TO_DO(count) (SPATIALI_IF_WIDE ? SPATIALI_LANES : (count))

/* A search scans a tile's last few blocks together, with no look at its cutoff between them. More mispredict less,
 * and test more entities in vain. */
#define SPATIALI_BLOCKS_TOGETHER (SPATIALI_IF_WIDE ? 8 : 1)

/* In a grid of so few blocks, the one nearest is found by a scan of them all. */
#define SPATIALI_UNORDERED_BLOCKS SPATIALI_WIDTH

/* The most hits that a sort settles among each other, in time that grows as the square: all of them, or a bucket's. */
#define SPATIALI_SETTLED (SPATIALI_IF_WIDE ? 64 : 32)

/* Whether to compare a vector with one word at a time, where a window that slides past it would do too. */
#define SPATIALI_BROADCASTS SPATIALI_IF_WIDE

/* Candidates that sink through a chain together. Scalar code takes one: for WebAssembly, Clang 14 vectorises four and
 * reloads a link after it was overwritten. */
#define SPATIALI_SINKING (SPATIALI_IF_VECTORS ? 4 : 1)

/* Goes before a loop over the vectors of 16 lanes, where those are few enough to stay in registers. */
#undef SPATIALI_UNROLL_VECTORS
#if SPATIALI_IF_WIDE
#define SPATIALI_UNROLL_VECTORS SPATIALI_UNROLL
#else
#define SPATIALI_UNROLL_VECTORS
#endif

/* Whether to skip work whose result the mask will drop. Only for a single lane is that likely enough. */
SPATIALI_OP bool spatiali_is_worth_skipping(spatiali_mask pass) {
    return !SPATIALI_IF_VECTORS && !spatiali_flags(pass);
}

/* Without a branch, which scalar code would take on a literal 0. */
SPATIALI_OP spatiali_vf spatiali_positive_part(spatiali_vf a) {
    spatiali_vf zero = spatiali_splat(0);
#if SPATIALI_WIDTH == 1
    SPATIALI_UNFUSED(zero);
#endif
    return spatiali_max(a, zero);
}

/* Of flags for 16 lanes. */
SPATIALI_OP uint32_t spatiali_count_lanes(uint32_t flags) {
    return SPATIALI_IF_WIDE ? spatiali_count(flags) : spatiali_count_bits(flags);
}

/* Writes `base` | lane for each flagged one of 16 lanes, and returns how many. It may write 16 words. */
SPATIALI_OP uint32_t spatiali_append(uint32_t *to, const uint32_t *lanes, uint32_t base, uint32_t flags) {
    uint32_t count = 0;
#if SPATIALI_IF_WIDE
    SPATIALI_UNROLL
    for (uint32_t i = 0; i < SPATIALI_LANES; i += SPATIALI_WIDTH) {
        const uint32_t own = flags >> i & spatiali_first_bits(SPATIALI_WIDTH);
        spatiali_pack(to + count, spatiali_or(spatiali_loadu(lanes + i), spatiali_splatu(base)), own);
        count += spatiali_count(own);
    }
#else
    for (; flags; flags &= flags - 1) to[count++] = base | lanes[spatiali_lowest_bit(flags)];
#endif
    return count;
}

/* The box around some records. Each array gets a fourth value, of no use. `count` is not 0. */
SPATIALI_OP void spatiali_bound_into(const spatiali_record *records, uint32_t count, float lower[4], float upper[4]) {
#if SPATIALI_WIDTH >= 4
    /* A row is below 2^30, so read as a float it is a small number, and does no harm. */
    const uint32_t step = SPATIALI_WIDTH / 4;
    if (count >= step) {
        spatiali_vf least = spatiali_as_float(spatiali_loadu(records + count - step)), most = least;
        for (uint32_t i = 0; i + step < count; i += step) {
            const spatiali_vf some = spatiali_as_float(spatiali_loadu(records + i));
            least = spatiali_min(least, some);
            most = spatiali_max(most, some);
        }
        spatiali_store_bounds(lower, upper, least, most);
        return;
    }
#endif
    spatiali_record least = records[0], most = least;
    for (uint32_t i = 1; i < count; i++) {
        SPATIALI_UNROLL
        for (uint32_t axis = 0; axis < 3; axis++) {
            least.position[axis] = spatiali_minf(least.position[axis], records[i].position[axis]);
            most.position[axis] = spatiali_maxf(most.position[axis], records[i].position[axis]);
        }
    }
    memcpy(lower, least.position, sizeof least.position);
    memcpy(upper, most.position, sizeof most.position);
}

/* ---- Askers and entities in the lanes of vectors. Either side may be the one that varies. ----
 *
 * `tests` is passed apart from the query so that a kernel can make it a constant in its common cases. With
 * SPATIALI_FLAT, a vector's y is the query's second axis and its z is never used. */

typedef struct {
    spatiali_v3 position, upper, heading, half_size;
    spatiali_vf limit, body_radius, cone_edge;
    spatiali_vu layers, exclude;
    const spatiali_query *query; /* for what all askers share */
    size_t second_axis;
} spatiali_asker_lanes;

typedef struct {
    spatiali_v3 position, half_size;
    spatiali_vf body_radius;
    spatiali_vu id, layers;
} spatiali_entity_lanes;

SPATIALI_OP spatiali_vf spatiali_mul(spatiali_vf a, spatiali_vf b) {
    spatiali_vf product = spatiali_fusable_mul(a, b);
    SPATIALI_UNFUSED(product);
    return product;
}

/* From a point's x, where each axis lies `stride` floats after the one before. */
SPATIALI_OP spatiali_v3 spatiali_splat3(const void *x, size_t stride, size_t second_axis) {
    const float *const from = (const float *)x;
    const spatiali_v3 v = {spatiali_splat(from[0]), spatiali_splat(from[second_axis * stride]),
                           spatiali_splat(from[2 * stride])};
    return v;
}

SPATIALI_OP spatiali_v3 spatiali_load3(const float *x, size_t stride, size_t second_axis) {
    const spatiali_v3 v = {spatiali_load(x), spatiali_load(x + second_axis * stride), spatiali_load(x + 2 * stride)};
    return v;
}

SPATIALI_OP void spatiali_store3(float *x, spatiali_v3 v) {
    spatiali_store(x, v.x);
    spatiali_store(x + SPATIALI_LANES, v.y);
    spatiali_store(x + (size_t)2 * SPATIALI_LANES, v.z);
}

SPATIALI_OP spatiali_v3 spatiali_add3(spatiali_v3 a, spatiali_v3 b) {
    const spatiali_v3 v = {spatiali_add(a.x, b.x), spatiali_add(a.y, b.y), spatiali_add(a.z, b.z)};
    return v;
}

SPATIALI_OP spatiali_v3 spatiali_sub3(spatiali_v3 a, spatiali_v3 b, uint32_t tests) {
    const spatiali_v3 v = {spatiali_sub(a.x, b.x), spatiali_sub(a.y, b.y),
                           tests & SPATIALI_FLAT ? spatiali_splat(0) : spatiali_sub(a.z, b.z)};
    return v;
}

SPATIALI_OP spatiali_v3 spatiali_abs3(spatiali_v3 a) {
    const spatiali_v3 v = {spatiali_abs(a.x), spatiali_abs(a.y), spatiali_abs(a.z)};
    return v;
}

SPATIALI_OP spatiali_v3 spatiali_min3(spatiali_v3 a, spatiali_v3 b) {
    const spatiali_v3 v = {spatiali_min(a.x, b.x), spatiali_min(a.y, b.y), spatiali_min(a.z, b.z)};
    return v;
}

SPATIALI_OP spatiali_v3 spatiali_max3(spatiali_v3 a, spatiali_v3 b) {
    const spatiali_v3 v = {spatiali_max(a.x, b.x), spatiali_max(a.y, b.y), spatiali_max(a.z, b.z)};
    return v;
}

SPATIALI_OP spatiali_v3 spatiali_clamp3(spatiali_v3 a, spatiali_v3 lower, spatiali_v3 upper) {
    return spatiali_min3(spatiali_max3(a, lower), upper);
}

SPATIALI_OP spatiali_v3 spatiali_scaled(spatiali_v3 a, spatiali_vf scale) {
    const spatiali_v3 v = {spatiali_mul(a.x, scale), spatiali_mul(a.y, scale), spatiali_mul(a.z, scale)};
    return v;
}

/* Leaving out a term that is 0 changes no bits, wherever it stood. */
SPATIALI_OP spatiali_vf spatiali_dot(spatiali_v3 a, spatiali_v3 b, uint32_t tests) {
    const spatiali_vf sum = spatiali_add(spatiali_mul(a.x, b.x), spatiali_mul(a.y, b.y));
    return tests & SPATIALI_FLAT ? sum : spatiali_add(sum, spatiali_mul(a.z, b.z));
}

/* ---- Loading either side ---- */

SPATIALI_OP spatiali_asker_lanes spatiali_splat_query(const spatiali_query *query, uint32_t tests) {
    const size_t second = tests & SPATIALI_FLAT ? query->second_axis : 1;
    const spatiali_asker_lanes askers = {spatiali_splat3(query->lower, 1, second),
                                         spatiali_splat3(query->upper, 1, second),
                                         spatiali_splat3(query->heading, 1, second),
                                         spatiali_splat3(query->half_size, 1, second),
                                         spatiali_splat(query->limit),
                                         spatiali_splat(query->body_radius),
                                         spatiali_splat(query->cone_edge),
                                         spatiali_splatu(query->layers),
                                         spatiali_splatu(query->exclude),
                                         query,
                                         second};
    return askers;
}

SPATIALI_OP spatiali_asker_lanes spatiali_splat_asker(const spatiali_packet *packet, size_t lane, uint32_t tests) {
    const size_t second = tests & SPATIALI_FLAT ? packet->query.second_axis : 1;
    const spatiali_v3 position = spatiali_splat3(packet->position[0] + lane, SPATIALI_LANES, second);
    const spatiali_asker_lanes askers = {position,
                                         position,
                                         spatiali_splat3(packet->heading[0] + lane, SPATIALI_LANES, second),
                                         spatiali_splat3(packet->half_size[0] + lane, SPATIALI_LANES, second),
                                         spatiali_splat(packet->limit[lane]),
                                         spatiali_splat(packet->body_radius[lane]),
                                         spatiali_splat(packet->cone_edge[lane]),
                                         spatiali_splatu(packet->layers[lane]),
                                         spatiali_splatu(packet->exclude[lane]),
                                         &packet->query,
                                         second};
    return askers;
}

SPATIALI_OP spatiali_asker_lanes spatiali_load_askers(const spatiali_packet *packet, size_t lane, uint32_t tests) {
    const size_t second = tests & SPATIALI_FLAT ? packet->query.second_axis : 1;
    const spatiali_v3 position = spatiali_load3(packet->position[0] + lane, SPATIALI_LANES, second);
    const spatiali_asker_lanes askers = {position,
                                         position,
                                         spatiali_load3(packet->heading[0] + lane, SPATIALI_LANES, second),
                                         spatiali_load3(packet->half_size[0] + lane, SPATIALI_LANES, second),
                                         spatiali_load(packet->limit + lane),
                                         spatiali_load(packet->body_radius + lane),
                                         spatiali_load(packet->cone_edge + lane),
                                         spatiali_loadu(packet->layers + lane),
                                         spatiali_loadu(packet->exclude + lane),
                                         &packet->query,
                                         second};
    return askers;
}

SPATIALI_OP spatiali_v3 spatiali_zero3(void) {
    const spatiali_v3 v = {spatiali_splat(0), spatiali_splat(0), spatiali_splat(0)};
    return v;
}

/* A flat world neither fetches nor gathers its third axis. Its x stands in: Clang may compute on a value that is
 * dropped, and trap. */
SPATIALI_OP size_t spatiali_third_axis(uint32_t tests) { return tests & SPATIALI_FLAT ? 0 : 2; }

/* From a block of a tile, by its number in the index. Only the columns that the tests read are looked up. */
SPATIALI_OP spatiali_entity_lanes spatiali_load_stored(const spatiali_index *index, const spatiali_tile *tile,
                                                       uint32_t number, size_t slot, size_t second_axis,
                                                       uint32_t tests) {
    const spatiali_block *const block = tile->blocks + number % SPATIALI_LANES;
    const spatiali_v3 position = {spatiali_load(block->position[0] + slot),
                                  spatiali_load(block->position[second_axis] + slot),
                                  spatiali_load(block->position[spatiali_third_axis(tests)] + slot)};
    spatiali_entity_lanes entities = {position, spatiali_zero3(), spatiali_splat(0), spatiali_loadu(block->id + slot),
                                      spatiali_splatu(0)};
    if (tests & (SPATIALI_SURFACE | SPATIALI_SEGMENT))
        entities.body_radius = spatiali_load(spatiali_body_radii_at(index, number) + slot);
    if (tests & SPATIALI_LAYERS) entities.layers = spatiali_loadu(spatiali_layers_at(index, number) + slot);
    if (tests & SPATIALI_HALVES) {
        entities.half_size.x = spatiali_load(spatiali_half_sizes_at(index, 0, number) + slot);
        entities.half_size.y = spatiali_load(spatiali_half_sizes_at(index, (uint32_t)second_axis, number) + slot);
        entities.half_size.z = spatiali_load(spatiali_half_sizes_at(index, 2, number) + slot);
    }
    return entities;
}

SPATIALI_OP spatiali_v3 spatiali_load_gathered3(const spatiali_gathered *gathered, size_t i, size_t second_axis,
                                                uint32_t tests) {
    const spatiali_v3 v = {spatiali_load(gathered->position[0] + i), spatiali_load(gathered->position[second_axis] + i),
                           spatiali_load(gathered->position[spatiali_third_axis(tests)] + i)};
    return v;
}

SPATIALI_OP spatiali_v3 spatiali_splat_gathered3(const spatiali_gathered *gathered, size_t i, size_t second_axis,
                                                 uint32_t tests) {
    const spatiali_v3 v = {spatiali_splat(gathered->position[0][i]), spatiali_splat(gathered->position[second_axis][i]),
                           spatiali_splat(gathered->position[spatiali_third_axis(tests)][i])};
    return v;
}

SPATIALI_OP spatiali_entity_lanes spatiali_load_gathered(const spatiali_gathered *gathered, size_t i,
                                                         size_t second_axis, uint32_t tests) {
    const spatiali_entity_lanes entities = {
        spatiali_load_gathered3(gathered, i, second_axis, tests),
        tests & SPATIALI_HALVES ? spatiali_load_gathered3(gathered, i + SPATIALI_GATHERED_HALVES, second_axis, tests)
                                : spatiali_zero3(),
        tests & SPATIALI_SURFACE ? spatiali_load(gathered->body_radius + i) : spatiali_splat(0),
        spatiali_loadu(gathered->id + i),
        tests & SPATIALI_LAYERS ? spatiali_loadu(gathered->layers + i) : spatiali_splatu(0)};
    return entities;
}

SPATIALI_OP spatiali_entity_lanes spatiali_splat_gathered(const spatiali_gathered *gathered, size_t i,
                                                          size_t second_axis, uint32_t tests) {
    const spatiali_entity_lanes entities = {
        spatiali_splat_gathered3(gathered, i, second_axis, tests),
        tests & SPATIALI_HALVES ? spatiali_splat_gathered3(gathered, i + SPATIALI_GATHERED_HALVES, second_axis, tests)
                                : spatiali_zero3(),
        spatiali_splat(tests & SPATIALI_SURFACE ? gathered->body_radius[i] : 0), spatiali_splatu(gathered->id[i]),
        spatiali_splatu(tests & SPATIALI_LAYERS ? gathered->layers[i] : 0)};
    return entities;
}

SPATIALI_OP void spatiali_pack_gathered3(spatiali_gathered *gathered, size_t i, spatiali_v3 v, uint32_t flags,
                                         size_t second_axis, uint32_t tests) {
    spatiali_pack(gathered->position[0] + i, spatiali_as_bits(v.x), flags);
    spatiali_pack(gathered->position[second_axis] + i, spatiali_as_bits(v.y), flags);
    if (!(tests & SPATIALI_FLAT)) spatiali_pack(gathered->position[2] + i, spatiali_as_bits(v.z), flags);
}

/* Writes the flagged entities from `i` on. */
SPATIALI_OP void spatiali_pack_gathered(spatiali_gathered *gathered, size_t i, const spatiali_entity_lanes *entities,
                                        uint32_t flags, size_t second_axis, uint32_t tests) {
    spatiali_pack_gathered3(gathered, i, entities->position, flags, second_axis, tests);
    spatiali_pack(gathered->id + i, entities->id, flags);
    if (tests & SPATIALI_SURFACE)
        spatiali_pack(gathered->body_radius + i, spatiali_as_bits(entities->body_radius), flags);
    if (tests & SPATIALI_LAYERS) spatiali_pack(gathered->layers + i, entities->layers, flags);
    if (tests & SPATIALI_HALVES)
        spatiali_pack_gathered3(gathered, i + SPATIALI_GATHERED_HALVES, entities->half_size, flags, second_axis, tests);
}

/* ---- Segments: the formulas of spatial_along_segment, and the slab test that bounds them ---- */

SPATIALI_OP spatiali_v3 spatiali_segment_offset(const spatiali_asker_lanes *segment, spatiali_v3 position,
                                                uint32_t tests) {
    const spatiali_v3 d = spatiali_sub3(position, segment->position, 0);
    return tests & SPATIALI_WRAP ? spatiali_add3(d, spatiali_splat3(segment->query->shift, 1, 1)) : d;
}

/* The squared distance from `d` to the point `t` along the segment. */
SPATIALI_OP spatiali_vf spatiali_miss(const spatiali_asker_lanes *segment, spatiali_v3 d, spatiali_vf t) {
    const spatiali_v3 miss = spatiali_sub3(d, spatiali_scaled(segment->heading, t), 0);
    return spatiali_dot(miss, miss, 0);
}

SPATIALI_OP spatiali_vf spatiali_on_segment(const spatiali_asker_lanes *segment, spatiali_vf t) {
    return spatiali_min(spatiali_max(t, spatiali_splat(0)), spatiali_splat(segment->query->length));
}

/* Narrows [enter, leave] to where a line from 0 lies between `least - margin` and `most + margin`. */
SPATIALI_OP void spatiali_clip(spatiali_vf least, spatiali_vf most, spatiali_vf margin, float inverse_way,
                               spatiali_vf *enter, spatiali_vf *leave) {
    const spatiali_vf a = spatiali_mul(spatiali_sub(least, margin), spatiali_splat(inverse_way));
    const spatiali_vf b = spatiali_mul(spatiali_add(most, margin), spatiali_splat(inverse_way));
    *enter = spatiali_max(*enter, spatiali_min(a, b));
    *leave = spatiali_min(*leave, spatiali_max(a, b));
}

/* The slab test: where a segment enters a box, given by its offsets, that is grown by a radius. It works in shares of
 * the whole way, and so need not wait for the length. An entity's rounding errors grow with the way travelled on each
 * axis, so the slack is a share of that, and a long segment is no blunter than a short one. It leaves the limit to
 * whoever orders the keys. */
SPATIALI_OP spatiali_mask spatiali_enters(const spatiali_asker_lanes *segment, spatiali_v3 least, spatiali_v3 most,
                                          spatiali_vf r, spatiali_vf *key) {
    const spatiali_query *const query = segment->query;
    const spatiali_vf margin = spatiali_add(spatiali_mul(r, spatiali_splat(1 + SPATIALI_RELATIVE_SLACK)),
                                            spatiali_splat(SPATIALI_ABSOLUTE_SLACK));
    spatiali_vf enter = spatiali_splat(0), leave = spatiali_splat(1);
    spatiali_clip(least.x, most.x, margin, query->inverse_way[0], &enter, &leave);
    spatiali_clip(least.y, most.y, margin, query->inverse_way[1], &enter, &leave);
    spatiali_clip(least.z, most.z, margin, query->inverse_way[2], &enter, &leave);
    enter = spatiali_mul(enter, spatiali_splat(1 - SPATIALI_RELATIVE_SLACK));
    *key = spatiali_mul(spatiali_min(enter, spatiali_splat(1)), spatiali_splat(query->length));
    return spatiali_at_most(enter, leave);
}

/* The last two are of use only in the lanes that touch, here and below. */
SPATIALI_OP spatiali_mask spatiali_sweep_balls(const spatiali_asker_lanes *segment, spatiali_v3 d, spatiali_vf r,
                                               uint32_t tests, spatiali_vf *first_touch,
                                               spatiali_vf *surface_distance) {
    const spatiali_vf zero = spatiali_splat(0), t = spatiali_dot(d, segment->heading, 0), r2 = spatiali_mul(r, r);
    const spatiali_vf closest2 = spatiali_miss(segment, d, spatiali_on_segment(segment, t));

    /* Most blocks hold no hit, and are done without a square root. */
    const spatiali_vf padded = spatiali_mul(r2, spatiali_splat(1 + SPATIALI_RELATIVE_SLACK));
    spatiali_mask touches = spatiali_at_most(closest2, spatiali_add(padded, spatiali_splat(FLT_MIN)));
    *first_touch = *surface_distance = zero;
    if (!spatiali_flags(touches)) return touches;

    const spatiali_vf half_chord = spatiali_sqrt(spatiali_max(spatiali_sub(r2, spatiali_miss(segment, d, t)), zero));
    *first_touch = spatiali_on_segment(segment, spatiali_sub(t, half_chord));
    *surface_distance = spatiali_sub(spatiali_sqrt(closest2), r);
    touches = spatiali_at_most(*surface_distance, zero);
    return tests & SPATIALI_AHEAD ? spatiali_both(touches, spatiali_less(zero, t)) : touches;
}

/* Writes the way to the first touch of each flagged box, which lies at an offset, or a negative one for none. */
SPATIALI_KERNEL void spatiali_sweep_boxes(const spatiali_query *query, const float *offsets, const float *halves,
                                          const float *radii, uint32_t flags, float *ways) {
    const spatiali_asker_lanes segment = spatiali_splat_query(query, 0);
    const spatiali_v3 d = spatiali_load3(offsets, SPATIALI_LANES, 1);
    const spatiali_v3 padded =
        spatiali_scaled(spatiali_load3(halves, SPATIALI_LANES, 1), spatiali_splat(1 + SPATIALI_RELATIVE_SLACK));
    spatiali_vf entry;
    flags &= spatiali_flags(
        spatiali_enters(&segment, spatiali_sub3(d, padded, 0), spatiali_add3(d, padded), spatiali_load(radii), &entry));
    for (spatiali_store(ways, spatiali_splat(-1)); flags; flags &= flags - 1) {
        const uint32_t lane = spatiali_lowest_bit(flags);
        ways[lane] = spatiali_touch_box(query, offsets + lane, halves + lane, SPATIALI_LANES, radii[lane]);
    }
}

SPATIALI_OP spatiali_mask spatiali_sweep(const spatiali_asker_lanes *segment, const spatiali_entity_lanes *entities,
                                         uint32_t tests, spatiali_vf *first_touch, spatiali_vf *surface_distance) {
    const spatiali_v3 d = spatiali_segment_offset(segment, entities->position, tests), half = entities->half_size;
    const spatiali_vf zero = spatiali_splat(0), r = spatiali_add(entities->body_radius, segment->body_radius);
    const spatiali_mask balls = spatiali_sweep_balls(segment, d, r, tests, first_touch, surface_distance);
    if (!(tests & SPATIALI_HALVES)) return balls;
    const spatiali_mask is_box = spatiali_less(zero, spatiali_max(spatiali_max(half.x, half.y), half.z));
    if (!spatiali_flags(is_box)) return balls;

    float offsets[3 * SPATIALI_LANES], halves[3 * SPATIALI_LANES], radii[SPATIALI_LANES], ways[SPATIALI_LANES];
    spatiali_store3(offsets, d);
    spatiali_store3(halves, half);
    spatiali_store(radii, r);
    spatiali_sweep_boxes(segment->query, offsets, halves, radii, spatiali_flags(is_box), ways);
    *first_touch = spatiali_select(is_box, spatiali_load(ways), *first_touch);
    *surface_distance = spatiali_select(is_box, zero, *surface_distance);
    return spatiali_either(spatiali_unless(balls, is_box), spatiali_at_most(zero, spatiali_load(ways)));
}

/* ---- The tests of one asker against one entity, in every lane ---- */

/* ---- Balls and cones ---- */

/* An open axis has period 0, which changes nothing. Where the sign is not needed, the size alone is quicker. */
SPATIALI_OP spatiali_vf spatiali_nearest_image(spatiali_vf d, float period, bool is_signed) {
    const spatiali_vf size = spatiali_abs(d), rest = spatiali_sub(spatiali_splat(period), size);
    if (!is_signed) return spatiali_min(size, rest);
    const spatiali_vf image =
        spatiali_select(spatiali_at_most(d, spatiali_splat(0)), rest, spatiali_sub(d, spatiali_splat(period)));
    return spatiali_select(spatiali_at_most(size, rest), d, image);
}

SPATIALI_OP spatiali_v3 spatiali_offset(const spatiali_asker_lanes *askers, spatiali_v3 position, uint32_t tests,
                                        bool is_signed) {
    spatiali_v3 d = spatiali_sub3(position, askers->position, tests);
    if (tests & SPATIALI_WRAP) {
        d.x = spatiali_nearest_image(d.x, askers->query->period[0], is_signed);
        d.y = spatiali_nearest_image(d.y, askers->query->period[askers->second_axis], is_signed);
        if (!(tests & SPATIALI_FLAT)) d.z = spatiali_nearest_image(d.z, askers->query->period[2], is_signed);
    }
    return d;
}

/* The square of a distance, from gaps that are below 0 where there are none. */
SPATIALI_OP spatiali_vf spatiali_d2_of_gaps(spatiali_v3 gap, uint32_t tests) {
    const spatiali_v3 apart = {spatiali_positive_part(gap.x), spatiali_positive_part(gap.y),
                               spatiali_positive_part(gap.z)};
    return spatiali_dot(apart, apart, tests);
}

/* What takes the place of d2 in a key by surface. */
SPATIALI_OP spatiali_vf spatiali_gap2(spatiali_v3 d, spatiali_v3 one_half, spatiali_v3 other_half, uint32_t tests) {
    if (!(tests & SPATIALI_HALVES)) return spatiali_dot(d, d, tests);
    return spatiali_d2_of_gaps(spatiali_sub3(spatiali_abs3(d), spatiali_add3(one_half, other_half), 0), tests);
}

SPATIALI_OP spatiali_vf spatiali_key(const spatiali_asker_lanes *askers, spatiali_vf d2, spatiali_vf body_radius,
                                     uint32_t tests) {
    if (!(tests & SPATIALI_SURFACE)) return d2;
    return spatiali_sub(spatiali_sub(spatiali_sqrt(d2), askers->body_radius), body_radius);
}

/* Whether the key could be within the limit, found without a square root. It errs only towards yes. */
SPATIALI_OP spatiali_mask spatiali_may_reach(const spatiali_asker_lanes *askers, spatiali_vf d2,
                                             spatiali_vf body_radius, uint32_t tests) {
    if (!(tests & SPATIALI_SURFACE)) return spatiali_at_most(d2, askers->limit);
    const spatiali_vf size = spatiali_add(spatiali_abs(askers->limit), askers->body_radius);
    const spatiali_vf slack = spatiali_add(spatiali_mul(size, spatiali_splat(SPATIALI_RELATIVE_SLACK)),
                                           spatiali_splat(SPATIALI_ABSOLUTE_SLACK));
    const spatiali_vf own = spatiali_add(spatiali_add(askers->limit, askers->body_radius), slack);
    const spatiali_vf reach = spatiali_add(own, spatiali_mul(body_radius, spatiali_splat(1 + SPATIALI_RELATIVE_SLACK)));
    return spatiali_at_most(d2, spatiali_mul(reach, spatiali_abs(reach)));
}

/* The bits of the largest exponent. */
SPATIALI_OP spatiali_vu spatiali_exponent(spatiali_v3 a) {
    const spatiali_vf largest = spatiali_max(spatiali_max(spatiali_abs(a.x), spatiali_abs(a.y)), spatiali_abs(a.z));
    return spatiali_and(spatiali_as_bits(largest), spatiali_splatu(SPATIALI_INFINITY_BITS));
}

/* Scales a heading by a power of two to about 1, exactly, so that no square overflows or vanishes, and returns the
 * cone's edge for that length. A zero heading makes both sides of the cone's test 0, and so sees all around. */
SPATIALI_OP spatiali_vf spatiali_aim(spatiali_v3 *heading, float cone_edge) {
    const spatiali_mask is_denormal = spatiali_equal(spatiali_exponent(*heading), spatiali_splatu(0));
    const spatiali_v3 normal =
        spatiali_scaled(*heading, spatiali_select(is_denormal, spatiali_splat(1 / FLT_EPSILON), spatiali_splat(1)));
    const spatiali_vu inverse = spatiali_subu(spatiali_splatu(0x7F000000u), spatiali_exponent(normal));
    const spatiali_vf scale = spatiali_max(spatiali_as_float(inverse), spatiali_splat(FLT_MIN));
    *heading = spatiali_scaled(spatiali_scaled(normal, scale), spatiali_splat(0.5f));
    return spatiali_mul(spatiali_splat(cone_edge), spatiali_dot(*heading, *heading, 0));
}

/* dot >= cos * |d| * |heading|, with both sides squared and their signs kept. */
SPATIALI_OP spatiali_mask spatiali_in_view(const spatiali_asker_lanes *askers, spatiali_v3 d, spatiali_vf d2,
                                           uint32_t tests) {
    const spatiali_vf dot = spatiali_dot(d, askers->heading, tests);
    const spatiali_mask inside =
        spatiali_at_most(spatiali_mul(askers->cone_edge, d2), spatiali_mul(dot, spatiali_abs(dot)));
    return spatiali_either(inside, spatiali_at_most(d2, spatiali_splat(0)));
}

/* For a set of entities, by the layers that any and all of them are in. For one entity the two are the same. */
SPATIALI_OP spatiali_mask spatiali_in_layers(const spatiali_asker_lanes *askers, spatiali_vu any, spatiali_vu shared) {
    const spatiali_vu zero = spatiali_splatu(0), all = spatiali_splatu(askers->query->layers_all);
    const spatiali_vu banned = spatiali_and(shared, spatiali_splatu(askers->query->layers_none));
    return spatiali_unless(spatiali_both(spatiali_equal(spatiali_and(any, all), all), spatiali_equal(banned, zero)),
                           spatiali_equal(spatiali_and(any, askers->layers), zero));
}

/* ---- Boxes and planes ---- */

/* How far apart boxes and the askers' box are on each axis, or their nearest images: not above 0 where they meet.
 * Either may overhang a seam. A query's box that goes round one has its bounds reversed. Empty boxes stay far away. */
SPATIALI_OP spatiali_v3 spatiali_gaps(const spatiali_asker_lanes *askers, spatiali_v3 lower, spatiali_v3 upper,
                                      uint32_t tests) {
    const spatiali_v3 after = spatiali_sub3(lower, askers->upper, tests),
                      before = spatiali_sub3(askers->position, upper, tests);
    const spatiali_v3 direct = spatiali_max3(after, before);
    if (!(tests & SPATIALI_WRAP)) return direct;
    const spatiali_v3 around = spatiali_splat3(askers->query->around, 1, askers->second_axis);
    spatiali_v3 gap = spatiali_min3(direct, spatiali_add3(spatiali_min3(after, before), around));
    gap.x = spatiali_select(spatiali_less(spatiali_splat(SPATIALI_FAR / 2), after.x), after.x, gap.x);
    return gap;
}

SPATIALI_OP spatiali_mask spatiali_in_box(const spatiali_asker_lanes *box, const spatiali_entity_lanes *entities,
                                          uint32_t tests) {
    const spatiali_v3 gap =
        spatiali_gaps(box, entities->position, entities->position, tests & ~(uint32_t)SPATIALI_FLAT);
    if (!(tests & SPATIALI_SURFACE))
        return spatiali_at_most(spatiali_max(spatiali_max(gap.x, gap.y), gap.z), spatiali_splat(0));
    return spatiali_at_most(spatiali_sqrt(spatiali_d2_of_gaps(spatiali_sub3(gap, entities->half_size, 0), 0)),
                            entities->body_radius);
}

/* For a box, by its highest corner over each plane. For an entity, `lower` and `upper` are the same. */
SPATIALI_OP spatiali_mask spatiali_in_planes(const spatial_planes *planes, spatiali_v3 lower, spatiali_v3 upper,
                                             spatiali_vf body_radius, spatiali_v3 half_size, uint32_t tests) {
    spatiali_mask inside = spatiali_less(lower.x, spatiali_splat(SPATIALI_FAR));
    for (uint32_t i = 0; i < planes->count; i++) {
        const float *const plane = planes->planes[i];
        const spatiali_v3 corner = {plane[0] < 0 ? lower.x : upper.x, plane[1] < 0 ? lower.y : upper.y,
                                    plane[2] < 0 ? lower.z : upper.z};
        const spatiali_v3 normal = spatiali_splat3(plane, 1, 1);
        const spatiali_vf height = spatiali_add(spatiali_dot(normal, corner, 0), spatiali_splat(plane[3]));
        const spatiali_vf reach = tests & SPATIALI_HALVES
                                      ? spatiali_add(body_radius, spatiali_dot(spatiali_abs3(normal), half_size, 0))
                                      : body_radius;
        inside = spatiali_both(inside, spatiali_at_most(spatiali_sub(spatiali_splat(0), reach), height));
    }
    return inside;
}

/* ---- All of it ---- */

SPATIALI_OP spatiali_mask spatiali_admits(const spatiali_asker_lanes *askers, const spatiali_entity_lanes *entities,
                                          spatiali_mask pass, uint32_t tests) {
    if (tests & SPATIALI_LAYERS) {
        pass = spatiali_both(pass, spatiali_in_layers(askers, entities->layers, entities->layers));
    }
    if (tests & SPATIALI_ABOVE) return spatiali_both(pass, spatiali_below(askers->exclude, entities->id));
    return spatiali_differs(pass, askers->exclude, entities->id);
}

SPATIALI_OP spatiali_mask spatiali_passes_ball(const spatiali_asker_lanes *askers,
                                               const spatiali_entity_lanes *entities, uint32_t tests,
                                               spatiali_vf *key) {
    const spatiali_v3 d = spatiali_offset(askers, entities->position, tests, (tests & SPATIALI_CONE) != 0);
    const spatiali_vf d2 = spatiali_dot(d, d, tests);
    *key = spatiali_key(askers,
                        tests & SPATIALI_HALVES ? spatiali_gap2(d, askers->half_size, entities->half_size, tests) : d2,
                        entities->body_radius, tests);
    spatiali_mask pass = spatiali_at_most(*key, askers->limit);
    if (tests & SPATIALI_CONE) pass = spatiali_both(pass, spatiali_in_view(askers, d, d2, tests));
    return spatiali_admits(askers, entities, pass, tests);
}

SPATIALI_OP spatiali_mask spatiali_passes_segment(const spatiali_asker_lanes *segment,
                                                  const spatiali_entity_lanes *entities, uint32_t tests,
                                                  spatiali_vf *key, spatiali_vf *surface_distance) {
    const spatiali_mask touches = spatiali_sweep(segment, entities, tests, key, surface_distance);
    if (!spatiali_flags(touches)) return touches; /* which leaves the ids unread */
    return spatiali_admits(segment, entities, spatiali_both(touches, spatiali_at_most(*key, segment->limit)), tests);
}

/* For a segment, a box or planes. */
SPATIALI_OP spatiali_mask spatiali_passes_shape(const spatiali_asker_lanes *askers,
                                                const spatiali_entity_lanes *entities, uint32_t tests,
                                                spatiali_vf *key) {
    spatiali_vf unwanted;
    if (tests & SPATIALI_SEGMENT) return spatiali_passes_segment(askers, entities, tests, key, &unwanted);
    const spatiali_v3 at = entities->position;
    const spatiali_mask inside =
        tests & SPATIALI_BOX
            ? spatiali_in_box(askers, entities, tests)
            : spatiali_in_planes(askers->query->planes, at, at, entities->body_radius, entities->half_size, tests);
    *key = spatiali_splat(0);
    return spatiali_admits(askers, entities, inside, tests);
}

/* ---- Boxes: the least key that anything inside could have ----
 *
 * For balls and planes this repeats an entity's arithmetic on the box's nearest corner. Rounding never reorders two
 * values, so the result is a true lower bound and needs no slack. Segments, cones and half sizes are padded. */

/* The least d2 between a box and the askers' box, or with half sizes the least that is left of it after `half_size`. */
SPATIALI_OP spatiali_vf spatiali_least_d2(const spatiali_asker_lanes *askers, spatiali_v3 lower, spatiali_v3 upper,
                                          spatiali_v3 half_size, uint32_t tests) {
    spatiali_v3 gap = spatiali_gaps(askers, lower, upper, tests);
    if (tests & SPATIALI_HALVES) {
        const spatiali_v3 size =
            spatiali_add3(half_size, spatiali_splat3(askers->query->period, 1, askers->second_axis));
        const spatiali_v3 padded =
            spatiali_add3(half_size, spatiali_scaled(size, spatiali_splat(SPATIALI_RELATIVE_SLACK)));
        gap = spatiali_sub3(spatiali_scaled(gap, spatiali_splat(1 - SPATIALI_RELATIVE_SLACK)), padded, 0);
    }
    return spatiali_d2_of_gaps(gap, tests);
}

/* Whether entities may be in reach of the askers' box. For balls in an open world, which is all that the specialised
 * copies have, that takes fewer steps. */
SPATIALI_OP spatiali_mask spatiali_near_box(const spatiali_asker_lanes *askers, const spatiali_entity_lanes *entities,
                                            uint32_t tests) {
    const spatiali_v3 at = entities->position;
    const spatiali_v3 gap = spatiali_sub3(at, spatiali_clamp3(at, askers->position, askers->upper), tests);
    const spatiali_vf d2 =
        tests & SPATIALI_GENERAL
            ? spatiali_least_d2(askers, at, at, spatiali_add3(askers->half_size, entities->half_size), tests)
            : spatiali_dot(gap, gap, tests);
    return spatiali_may_reach(askers, d2, entities->body_radius, tests);
}

/* Flags those of a vector of boxes, from lane `i` on, that pass and have the right layers. */
SPATIALI_OP uint32_t spatiali_flag_boxes(const spatiali_boxes *boxes, uint32_t i, const spatiali_asker_lanes *askers,
                                         spatiali_mask pass, uint32_t tests) {
    if (tests & SPATIALI_LAYERS)
        pass = spatiali_both(pass, spatiali_in_layers(askers, spatiali_loadu(boxes->any_layers + i),
                                                      spatiali_loadu(boxes->shared_layers + i)));
    return spatiali_flags(pass) << i;
}

/* These three flag the boxes that may hold a hit, and write their least keys if `keys` is not null. This one, which
 * serves a query's box too, leaves out the cone. */
SPATIALI_OP uint32_t spatiali_boxes_in_ball(const spatiali_boxes *boxes, uint32_t count,
                                            const spatiali_asker_lanes *askers, uint32_t tests, float *keys) {
    uint32_t flags = 0;
    for (uint32_t i = 0; i < SPATIALI_LANES_TO_DO(count); i += SPATIALI_WIDTH) {
        const spatiali_v3 lower = spatiali_load3(boxes->lower[0] + i, SPATIALI_LANES, askers->second_axis);
        const spatiali_v3 upper = spatiali_load3(boxes->upper[0] + i, SPATIALI_LANES, askers->second_axis);
        const spatiali_vf body_radius =
            tests & SPATIALI_SURFACE ? spatiali_load(boxes->body_radius + i) : spatiali_splat(0);
        const spatiali_vf d2 = spatiali_least_d2(askers, lower, upper, askers->half_size, tests);
        const spatiali_vf key = keys ? spatiali_key(askers, d2, body_radius, tests) : d2;
        if (keys) spatiali_store(keys + i, key);
        flags |= spatiali_flag_boxes(
            boxes, i, askers,
            keys ? spatiali_at_most(key, askers->limit) : spatiali_may_reach(askers, d2, body_radius, tests), tests);
    }
    return flags;
}

/* With half sizes, the roundings differ from an entity's by a share of the shift to an image. */
SPATIALI_OP uint32_t spatiali_boxes_on_segment(const spatiali_boxes *boxes, uint32_t count,
                                               const spatiali_asker_lanes *segment, uint32_t tests, float *keys) {
    uint32_t flags = 0;
    for (uint32_t i = 0; i < SPATIALI_LANES_TO_DO(count); i += SPATIALI_WIDTH) {
        spatiali_v3 least =
            spatiali_segment_offset(segment, spatiali_load3(boxes->lower[0] + i, SPATIALI_LANES, 1), tests);
        spatiali_v3 most =
            spatiali_segment_offset(segment, spatiali_load3(boxes->upper[0] + i, SPATIALI_LANES, 1), tests);
        if (tests & SPATIALI_WRAP) {
            const spatiali_v3 blur = spatiali_scaled(spatiali_abs3(spatiali_splat3(segment->query->shift, 1, 1)),
                                                     spatiali_splat(SPATIALI_RELATIVE_SLACK));
            least = spatiali_sub3(least, blur, 0);
            most = spatiali_add3(most, blur);
        }
        spatiali_vf key;
        const spatiali_mask pass = spatiali_enters(
            segment, least, most, spatiali_add(spatiali_load(boxes->body_radius + i), segment->body_radius), &key);
        if (keys) spatiali_store(keys + i, key);
        flags |= spatiali_flag_boxes(boxes, i, segment, pass, tests);
    }
    return flags;
}

/* With half sizes, the roundings differ from an entity's by a share of the coordinates. Planes have no keys. */
SPATIALI_OP uint32_t spatiali_boxes_in_planes(const spatiali_boxes *boxes, uint32_t count,
                                              const spatiali_asker_lanes *region, uint32_t tests) {
    const spatiali_vf slack = spatiali_splat(SPATIALI_RELATIVE_SLACK);
    uint32_t flags = 0;
    for (uint32_t i = 0; i < SPATIALI_LANES_TO_DO(count); i += SPATIALI_WIDTH) {
        const spatiali_v3 lower = spatiali_load3(boxes->lower[0] + i, SPATIALI_LANES, 1),
                          upper = spatiali_load3(boxes->upper[0] + i, SPATIALI_LANES, 1);
        const spatiali_v3 blur = spatiali_scaled(spatiali_add3(spatiali_abs3(lower), spatiali_abs3(upper)), slack);
        const spatiali_vf radius = tests & SPATIALI_SURFACE ? spatiali_load(boxes->body_radius + i) : spatiali_splat(0);
        const spatiali_vf padded =
            spatiali_add(spatiali_add(radius, spatiali_mul(radius, slack)), spatiali_splat(FLT_MIN));
        flags |= spatiali_flag_boxes(
            boxes, i, region, spatiali_in_planes(region->query->planes, lower, upper, padded, blur, tests), tests);
    }
    return flags;
}

/* In radians. The cone's sine, taken from its cosine, is good to about a quarter of this. */
#define SPATIALI_CONE_SLACK 4e-3f
#define SPATIALI_BLURRED 1e-16f /* closer than this, squares are too coarse for a view to rule anything out */

/* Takes the centres of boxes to their nearest image on one axis, and flags those that reach around into another. */
SPATIALI_OP uint32_t spatiali_wrap_centre(spatiali_vf *centre, spatiali_vf half_side, float period) {
    if (period <= 0) return 0;
    *centre = spatiali_nearest_image(*centre, period, true);
    const float half_period = spatiali_product(period, 0.5f - SPATIALI_RELATIVE_SLACK);
    return spatiali_flags(
        spatiali_at_most(spatiali_splat(half_period), spatiali_add(spatiali_abs(*centre), half_side)));
}

/* Of the flagged boxes, those whose bounding spheres may meet the query's cone. */
SPATIALI_KERNEL uint32_t spatiali_boxes_in_view(const spatiali_boxes *boxes, uint32_t flags,
                                                const spatiali_query *query) {
    const float *const h = query->heading;
    const float length2 = spatiali_product(h[0], h[0]) + spatiali_product(h[1], h[1]) + spatiali_product(h[2], h[2]);
    if (length2 <= 0) return flags;
    const float cosine2 = spatiali_minf(spatiali_quotient(fabsf(query->cone_edge), length2), 1);
    const float cosine = query->cone_edge < 0 ? -spatiali_sqrtf(cosine2) : spatiali_sqrtf(cosine2);
    const float sine = spatiali_sqrtf(1 - cosine2), scale = spatiali_quotient(1, spatiali_sqrtf(length2));
    const spatiali_v3 apex = spatiali_splat3(query->lower, 1, 1), heading = spatiali_splat3(h, 1, 1);
    const float *const period = query->period;
    const float blur =
        spatiali_product((period[0] + period[1]) + period[2], SPATIALI_RELATIVE_SLACK / 8) + SPATIALI_BLURRED;
    uint32_t seen = 0;
    for (uint32_t i = 0; flags >> i; i += SPATIALI_WIDTH) {
        const spatiali_v3 lower = spatiali_load3(boxes->lower[0] + i, SPATIALI_LANES, 1);
        const spatiali_v3 size = spatiali_sub3(spatiali_load3(boxes->upper[0] + i, SPATIALI_LANES, 1), lower, 0);
        const spatiali_v3 corner = spatiali_scaled(size, spatiali_splat(0.5f));
        spatiali_v3 centre = spatiali_add3(spatiali_sub3(lower, apex, 0), corner);
        seen |= (spatiali_wrap_centre(&centre.x, corner.x, period[0]) |
                 spatiali_wrap_centre(&centre.y, corner.y, period[1]) |
                 spatiali_wrap_centre(&centre.z, corner.z, period[2]))
                << i;
        const spatiali_vf d2 = spatiali_dot(centre, centre, 0);
        const spatiali_vf ahead = spatiali_mul(spatiali_dot(centre, heading, 0), spatiali_splat(scale));
        const spatiali_vf aside = spatiali_sqrt(spatiali_abs(spatiali_sub(d2, spatiali_mul(ahead, ahead))));
        spatiali_vf outside =
            spatiali_sub(spatiali_mul(aside, spatiali_splat(cosine)), spatiali_mul(ahead, spatiali_splat(sine)));
        if (cosine > SPATIALI_CONE_SLACK) outside = spatiali_max(outside, spatiali_sub(spatiali_splat(0), ahead));
        const spatiali_vf radius = spatiali_add(spatiali_sqrt(spatiali_dot(corner, corner, 0)), spatiali_splat(blur));
        const spatiali_vf slack =
            spatiali_mul(spatiali_add(spatiali_sqrt(d2), radius), spatiali_splat(SPATIALI_CONE_SLACK));
        seen |= spatiali_flags(spatiali_at_most(outside, spatiali_add(radius, slack))) << i;
    }
    return flags & seen;
}

/* A view wider than a half space rules out few boxes, so it is tried only on more than this many. */
#define SPATIALI_FEW_IN_WIDE_VIEW 8

SPATIALI_KERNEL uint32_t spatiali_test_any_boxes(const spatiali_boxes *boxes, uint32_t count,
                                                 const spatiali_query *query, float *keys) {
    const spatiali_asker_lanes askers = spatiali_splat_query(query, query->tests);
    if (query->tests & SPATIALI_PLANES) return spatiali_boxes_in_planes(boxes, count, &askers, query->tests);
    if (query->tests & SPATIALI_SEGMENT) return spatiali_boxes_on_segment(boxes, count, &askers, query->tests, keys);
    const uint32_t flags = spatiali_boxes_in_ball(boxes, count, &askers, query->tests, keys);
    const uint32_t few = query->cone_edge < 0 ? SPATIALI_FEW_IN_WIDE_VIEW : 1;
    const bool tries_view = (query->tests & SPATIALI_CONE) && spatiali_count_lanes(flags) > few;
    return tries_view ? spatiali_boxes_in_view(boxes, flags, query) : flags;
}

/* The general copies of the traversals share one copy of the test, which goes by the askers' query. The others have
 * only the tests that are named here, and saying so spares the compiler the rest. */
SPATIALI_OP uint32_t spatiali_test_boxes(const spatiali_boxes *boxes, uint32_t count,
                                         const spatiali_asker_lanes *askers, uint32_t tests, float *keys) {
    if (tests & SPATIALI_GENERAL) return spatiali_test_any_boxes(boxes, count, askers->query, keys);
    if (!(tests & SPATIALI_SEGMENT)) return spatiali_boxes_in_ball(boxes, count, askers, tests & SPATIALI_FLAT, keys);
    return spatiali_boxes_on_segment(boxes, count, askers, tests & SPATIALI_LAYERS, keys);
}

/* ---- Unordered traversal: listing the blocks that may hold a hit ----
 *
 * Nodes, then tiles, are tested in flat loops that append what passes without a branch. The order of the blocks does
 * not depend on the width of a vector. */

/* Flags the children that are tiles. */
SPATIALI_OP uint32_t spatiali_tiles_among(const uint32_t *children) {
    uint32_t flags = 0;
    SPATIALI_UNROLL
    for (uint32_t i = 0; i < SPATIALI_LANES; i += SPATIALI_WIDTH) {
        flags |= spatiali_flags(spatiali_less_int(spatiali_loadu(children + i), spatiali_splatu(0))) << i;
    }
    return flags;
}

SPATIALI_OP void spatiali_find_blocks_with(const spatiali_index *index, const spatiali_query *query, uint32_t enough,
                                           uint32_t tests, spatiali_walk *walk) {
    const spatiali_asker_lanes askers = spatiali_splat_query(query, tests);
    const uint32_t first_child = SPATIALI_TILE_BIT | walk->first_tile;
    uint32_t node_count = walk->node_count, tile_begin = walk->tile_begin, tile_end = walk->tile_end, count = 0;
    do {
        if (tile_begin == tile_end) tile_begin = tile_end = 0;
        while (node_count > 0 && tile_end < SPATIALI_WALK_TILES) {
            /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it does not see vector stores */
            const spatiali_node *const node = index->nodes + walk->nodes[--node_count];
            const uint32_t flags = spatiali_test_boxes(&node->boxes, node->lane_count, &askers, tests, NULL);
            const uint32_t tiles = spatiali_tiles_among(node->child);
            SPATIAL_ASSERT(node_count + SPATIALI_LANES <= sizeof walk->nodes / sizeof *walk->nodes);
            node_count += spatiali_append(walk->nodes + node_count, node->child, 0, flags & ~tiles);
            tile_end += spatiali_append(walk->tiles + tile_end, node->child, 0, flags & tiles);
        }
        while (tile_begin < tile_end && count < enough) {
            const uint32_t child = walk->tiles[tile_begin++];
            if (child < first_child) continue;
            const spatiali_tile *const tile = spatiali_tile_at(index, child);
            const uint32_t flags = spatiali_test_boxes(&tile->boxes, tile->lane_count, &askers, tests, NULL);
            const uint32_t first_block = child * SPATIALI_LANES; /* without the tile bit */
            count += spatiali_append(walk->blocks + count, spatiali_lane_numbers, first_block, flags);
        }
    } while (count < enough && node_count > 0);
    walk->node_count = node_count;
    walk->tile_begin = tile_begin;
    walk->tile_end = tile_end;
    walk->block_begin = 0;
    walk->block_end = count;
}

/* Replaces the walk's blocks by the next ones: all that are left, or at least `enough`. */
SPATIALI_KERNEL void spatiali_find_blocks(const spatiali_index *index, const spatiali_query *query, uint32_t enough,
                                          spatiali_walk *walk) {
    SPATIAL_ASSERT(enough > 0 && enough <= SPATIALI_WALK_BLOCKS);
    SPATIALI_SPECIALISE(SPATIALI_COPIES_OF_FIND_BLOCKS, query->tests & ~(uint32_t)(SPATIALI_ABOVE | SPATIALI_BOX),
                        spatiali_find_blocks_with(index, query, enough, tests, walk));
}

/* ---- Ordered traversal: depth first, nearest lane first, while the caller's cutoff falls ----
 *
 * One minimum over the lanes' orders finds the next lane, and does not wait for the cutoff: the CPU can start on that
 * lane's cache misses while the last block is still being tested.
 *
 *     an order    | 0 | the top bits of the lane's least key  27 | lane 4 | */

#define SPATIALI_LANE_BITS (SPATIALI_LANES - 1u)
#define SPATIALI_CLOSED 0x7FFFFFFFu /* the order of a lane that needs no visit */

typedef struct {
    spatiali_vu part[SPATIALI_LANES / SPATIALI_WIDTH];
} spatiali_order;

/* Keys below 0 come first, in any order. */
SPATIALI_OP spatiali_order spatiali_order_of(const float *keys, uint32_t open, uint32_t tests) {
    spatiali_order order;
    SPATIALI_UNROLL
    for (uint32_t i = 0; i < SPATIALI_LANES; i += SPATIALI_WIDTH) {
        spatiali_vu bits = spatiali_loadu(keys + i);
        if (tests & SPATIALI_SURFACE)
            bits = spatiali_selectu(spatiali_less_int(bits, spatiali_splatu(0)), spatiali_splatu(0), bits);
        const spatiali_vu top = spatiali_and(bits, spatiali_splatu(SPATIALI_CLOSED - SPATIALI_LANE_BITS));
        order.part[i / SPATIALI_WIDTH] =
            spatiali_selectu(spatiali_mask_of(open >> i), spatiali_or(top, spatiali_loadu(spatiali_lane_numbers + i)),
                             spatiali_splatu(SPATIALI_CLOSED));
    }
    return order;
}

SPATIALI_OP uint32_t spatiali_first_in(const spatiali_order *order) {
    spatiali_vu least = order->part[0];
    SPATIALI_UNROLL
    for (uint32_t i = 1; i < SPATIALI_LANES / SPATIALI_WIDTH; i++) least = spatiali_min_int(least, order->part[i]);
    return spatiali_least_int(least);
}

SPATIALI_OP uint32_t spatiali_lanes_before(const spatiali_order *order, uint32_t end) {
    uint32_t flags = 0;
    SPATIALI_UNROLL
    for (uint32_t i = 0; i < SPATIALI_LANES; i += SPATIALI_WIDTH) {
        flags |= spatiali_flags(spatiali_less_int(order->part[i / SPATIALI_WIDTH], spatiali_splatu(end))) << i;
    }
    return flags;
}

SPATIALI_OP void spatiali_close(spatiali_order *order, uint32_t lanes) {
    SPATIALI_UNROLL
    for (uint32_t i = 0; i < SPATIALI_LANES; i += SPATIALI_WIDTH) {
        spatiali_vu *const part = order->part + i / SPATIALI_WIDTH;
        *part = spatiali_selectu(spatiali_mask_of(lanes >> i), spatiali_splatu(SPATIALI_CLOSED), *part);
    }
}

/* A node or a tile that has been entered, and its lanes that are still to visit. */
typedef struct {
    spatiali_order order;
    const spatiali_boxes *boxes; /* the start of the node or tile */
} spatiali_level;

/* What lies on the stack, apart from the descent so that that can stay in registers. */
typedef struct {
    spatiali_level ancestors[SPATIALI_MAX_DEPTH];
    float keys[SPATIALI_MAX_DEPTH + 1][SPATIALI_LANES];
} spatiali_trail;

typedef struct {
    spatiali_level level; /* the one in hand */
    const spatiali_index *index;
    spatiali_trail *trail;
    size_t depth;
    uint32_t first_block; /* of the tile in hand, or SPATIAL_NONE in a node */
    uint32_t next_child;  /* to enter, or SPATIAL_NONE */
} spatiali_descent;

SPATIALI_OP void spatiali_begin_descent(spatiali_descent *at, const spatiali_index *index, spatiali_trail *trail) {
    SPATIALI_UNROLL
    for (uint32_t i = 0; i < SPATIALI_LANES / SPATIALI_WIDTH; i++)
        at->level.order.part[i] = spatiali_splatu(SPATIALI_CLOSED);
    at->level.boxes = NULL;
    at->index = index;
    at->trail = trail;
    at->depth = 0;
    at->first_block = SPATIAL_NONE;
    at->next_child = index->root;
}

SPATIALI_OP void spatiali_enter(spatiali_descent *at, const spatiali_asker_lanes *askers, uint32_t tests) {
    float *const keys = at->trail->keys[at->depth];
    uint32_t count;
    if (at->next_child & SPATIALI_TILE_BIT) {
        const spatiali_tile *const tile = spatiali_tile_at(at->index, at->next_child);
        at->level.boxes = &tile->boxes;
        at->first_block = at->next_child * SPATIALI_LANES;
        count = tile->lane_count;
    } else {
        const spatiali_node *const node = at->index->nodes + at->next_child;
        SPATIALI_PREFETCH(node->child);
        at->level.boxes = &node->boxes;
        count = node->lane_count;
    }
    const uint32_t flags = spatiali_test_boxes(at->level.boxes, count, askers, tests, keys);
    /* Where only the key can fail, the cutoff closes such lanes later, so the next step need not wait for flags. */
    const bool goes_by_key = !(tests & ~(uint32_t)SPATIALI_FLAT);
    at->level.order =
        spatiali_order_of(keys, goes_by_key ? spatiali_first_bits(SPATIALI_LANES_TO_DO(count)) : flags, tests);
    at->next_child = SPATIAL_NONE;
}

/* For when all open lanes are about at the cutoff. Flags the one that could hold the best hit, by exact key and then by
 * id, if any could beat the cutoff. This keeps a pile on one spot from being searched in full. */
SPATIALI_KERNEL uint32_t spatiali_break_tie(const float *keys, const spatial_id *least_ids, uint32_t open,
                                            spatiali_cutoff best) {
    uint32_t chosen = 0;
    for (; open; open &= open - 1) {
        const uint32_t lane = spatiali_lowest_bit(open);
        const spatiali_cutoff own = {keys[lane], least_ids[lane]};
        if (own.key > best.key || (own.key >= best.key && own.id >= best.id)) continue;
        best = own;
        chosen = 1u << lane;
    }
    return chosen;
}

/* Returns the next blocks to visit, as lanes of the tile in hand, or 0 at the end. The last `together` of a tile come
 * at once, since ordering so few costs more than it saves. */
SPATIALI_OP uint32_t spatiali_next_blocks(spatiali_descent *at, const spatiali_asker_lanes *askers,
                                          spatiali_cutoff cutoff, uint32_t together, uint32_t tests) {
    const uint32_t tied = spatiali_bits_of(spatiali_maxf(cutoff.key, 0)) & (SPATIALI_CLOSED - SPATIALI_LANE_BITS);
    for (;;) {
        if (at->next_child != SPATIAL_NONE) spatiali_enter(at, askers, tests);
        const bool is_tile = at->first_block != SPATIAL_NONE;
        uint32_t lanes = spatiali_lanes_before(&at->level.order, tied + SPATIALI_LANES);
        if (lanes && is_tile && together > 1 && spatiali_count_lanes(lanes) <= together) {
            spatiali_close(&at->level.order, ~0u);
            return lanes;
        }
        const uint32_t first = lanes ? spatiali_first_in(&at->level.order) : 0;
        uint32_t lane = first & SPATIALI_LANE_BITS;
        SPATIAL_ASSERT(!lanes || at->level.boxes);
        if (lanes && first >= tied) {
            lanes = spatiali_break_tie(at->trail->keys[at->depth], at->level.boxes->least_id, lanes, cutoff);
            lane = spatiali_lowest_bit(lanes | 1u << SPATIALI_LANES);
        }
        if (!lanes) {
            if (at->depth == 0) return 0;
            at->level = at->trail->ancestors[--at->depth];
            at->first_block = SPATIAL_NONE;
            continue;
        }
        spatiali_close(&at->level.order, 1u << lane);
        if (is_tile) return 1u << lane;
        SPATIAL_ASSERT(at->depth < SPATIALI_MAX_DEPTH);
        at->next_child = ((const spatiali_node *)at->level.boxes)->child[lane];
        at->trail->ancestors[at->depth++] = at->level;
    }
}

/* The general copy, whose cutoff is the query's limit. */
SPATIALI_KERNEL uint32_t spatiali_next_any_blocks(spatiali_descent *at, const spatiali_query *query,
                                                  spatial_id cutoff_id, uint32_t together) {
    const spatiali_asker_lanes askers = spatiali_splat_query(query, 0);
    const spatiali_cutoff cutoff = {query->limit, cutoff_id};
    return spatiali_next_blocks(at, &askers, cutoff, together, query->tests | SPATIALI_GENERAL);
}

#define SPATIALI_NEGLIGIBLE 1e-30f /* times the size of a box, less than any d2 that matters beside it */

/* Of the open lanes, which are not 0, the one whose box is nearest to a point, with no regard to periods. Of those
 * that hold the point it is the smallest, which keeps crowds out of the boxes of strays. Writes its d2. */
SPATIALI_KERNEL uint32_t spatiali_nearest_lane(const spatiali_boxes *boxes, uint32_t open, const float point[3],
                                               float *d2) {
    const spatiali_v3 at = spatiali_splat3(point, 1, 1);
    float each_d2[SPATIALI_LANES], keys[SPATIALI_LANES];
    for (uint32_t i = 0; i < SPATIALI_LANES; i += SPATIALI_WIDTH) {
        const spatiali_v3 lower = spatiali_load3(boxes->lower[0] + i, SPATIALI_LANES, 1);
        const spatiali_v3 upper = spatiali_load3(boxes->upper[0] + i, SPATIALI_LANES, 1);
        const spatiali_v3 gap = spatiali_sub3(at, spatiali_clamp3(at, lower, upper), 0),
                          side = spatiali_sub3(upper, lower, 0);
        const spatiali_vf own = spatiali_dot(gap, gap, 0), girth = spatiali_add(spatiali_add(side.x, side.y), side.z);
        spatiali_store(each_d2 + i, own);
        spatiali_store(keys + i, spatiali_add(own, spatiali_mul(girth, spatiali_splat(SPATIALI_NEGLIGIBLE))));
    }
    const spatiali_order order = spatiali_order_of(keys, open, 0);
    const uint32_t lane = spatiali_first_in(&order) & SPATIALI_LANE_BITS;
    *d2 = each_d2[lane];
    return lane;
}

/* ---- Scans: testing whole blocks, and appending what passes without a branch ----
 *
 * Hits come in slot order at any width. Whole vectors are written, so an output needs a block of room to spare. */

SPATIALI_OP void spatiali_append_hits(spatiali_mask pass, spatiali_vu id, spatiali_vf key, spatiali_pool *pool) {
    const uint32_t flags = spatiali_flags(pass);
    spatiali_pack(pool->id + pool->count, id, flags);
    if (pool->key) spatiali_pack(pool->key + pool->count, spatiali_as_bits(key), flags);
    pool->count += spatiali_count(flags);
}

/* For a ball. */
SPATIALI_OP void spatiali_scan_block(const spatiali_index *index, const spatiali_tile *tile, uint32_t block,
                                     const spatiali_asker_lanes *asker, uint32_t tests, spatiali_pool *pool) {
    for (size_t slot = 0; slot < SPATIALI_LANES; slot += SPATIALI_WIDTH) {
        const spatiali_entity_lanes entities =
            spatiali_load_stored(index, tile, block, slot, asker->second_axis, tests);
        spatiali_vf key;
        const spatiali_mask pass = spatiali_passes_ball(asker, &entities, tests, &key);
        spatiali_append_hits(pass, entities.id, key, pool);
    }
}

SPATIALI_OP uint32_t spatiali_scan_with(spatiali_index index, const uint32_t *blocks, uint32_t block_count,
                                        const spatiali_query *query, uint32_t tests, spatiali_pool *pool) {
    const spatiali_asker_lanes asker = spatiali_splat_query(query, tests);
    spatiali_pool own = *pool;
    uint32_t done = 0;
    for (; done < block_count && own.capacity - own.count >= SPATIALI_LANES; done++) {
        spatiali_scan_block(&index, spatiali_tile_at(&index, blocks[done] / SPATIALI_LANES), blocks[done], &asker,
                            tests, &own);
    }
    pool->count = own.count;
    return done;
}

SPATIALI_KERNEL uint32_t spatiali_scan_for_shape(const spatiali_index *index, const uint32_t *blocks,
                                                 uint32_t block_count, const spatiali_query *query,
                                                 spatiali_pool *pool) {
    const uint32_t tests = query->tests & ~(uint32_t)(SPATIALI_FLAT | SPATIALI_ABOVE);
    const spatiali_asker_lanes shape = spatiali_splat_query(query, tests);
    spatiali_pool own = *pool;
    uint32_t done = 0;
    for (; done < block_count && own.capacity - own.count >= SPATIALI_LANES; done++) {
        const spatiali_tile *const tile = spatiali_tile_at(index, blocks[done] / SPATIALI_LANES);
        for (size_t slot = 0; slot < SPATIALI_LANES; slot += SPATIALI_WIDTH) {
            const spatiali_entity_lanes entities = spatiali_load_stored(index, tile, blocks[done], slot, 1, tests);
            spatiali_vf key;
            const spatiali_mask pass = spatiali_passes_shape(&shape, &entities, tests, &key);
            spatiali_append_hits(pass, entities.id, key, &own);
        }
    }
    pool->count = own.count;
    return done;
}

/* Appends the hits of as many blocks as there is room for, and returns how many blocks. */
SPATIALI_KERNEL uint32_t spatiali_scan(const spatiali_index *index, const uint32_t *blocks, uint32_t block_count,
                                       const spatiali_query *query, spatiali_pool *pool) {
    if (query->tests > SPATIALI_BALL_TESTS) return spatiali_scan_for_shape(index, blocks, block_count, query, pool);
    SPATIALI_SPECIALISE(SPATIALI_COPIES_OF_SCAN, query->tests & SPATIALI_BALL_TESTS,
                        return spatiali_scan_with(*index, blocks, block_count, query, tests, pool));
}

/* ---- Packets: gathering the candidates once, then filtering them for each asker ---- */

SPATIALI_OP uint32_t spatiali_gather_with(const spatiali_index *index, const uint32_t *blocks, uint32_t block_count,
                                          const spatiali_query *query, uint32_t tests, spatiali_gathered *gathered) {
    const spatiali_index own = *index;
    const spatiali_asker_lanes box = spatiali_splat_query(query, tests);
    const bool wants_radii = gathered->wants_radii;
    size_t count = gathered->count;
    uint32_t done = 0;
    for (; done < block_count && count <= spatiali_most_gathered(tests) - SPATIALI_LANES; done++) {
        const uint32_t block = blocks[done];
        const spatiali_tile *const tile = spatiali_tile_at(&own, block / SPATIALI_LANES);
        for (size_t slot = 0; slot < SPATIALI_LANES; slot += SPATIALI_WIDTH) {
            const spatiali_entity_lanes entities =
                spatiali_load_stored(&own, tile, block, slot, box.second_axis, tests);
            spatiali_mask pass = spatiali_near_box(&box, &entities, tests);
            if (tests & SPATIALI_LAYERS)
                pass = spatiali_both(pass, spatiali_in_layers(&box, entities.layers, entities.layers));
            const uint32_t flags = spatiali_flags(pass);
            spatiali_pack_gathered(gathered, count, &entities, flags, box.second_axis, tests);
            if (wants_radii)
                spatiali_pack(gathered->body_radius + count, spatiali_loadu(spatiali_body_radii_at(&own, block) + slot),
                              flags);
            count += spatiali_count(flags);
        }
    }
    gathered->count = (uint32_t)count;
    return done;
}

/* Appends the entities that are in reach of the query's box, from as many blocks as there is room for. Returns how
 * many blocks. */
SPATIALI_KERNEL uint32_t spatiali_gather(const spatiali_index *index, const uint32_t *blocks, uint32_t block_count,
                                         const spatiali_query *query, spatiali_gathered *gathered) {
    uint32_t done;
    SPATIALI_SPECIALISE(SPATIALI_COPIES_OF_GATHER, query->tests & SPATIALI_BALL_TESTS,
                        done = spatiali_gather_with(index, blocks, block_count, query, tests, gathered));
    for (size_t i = gathered->count, end = i + SPATIALI_LANES; i < end; i += SPATIALI_WIDTH) {
        spatiali_store(gathered->position[0] + i, spatiali_splat(SPATIALI_FAR));
        spatiali_store(gathered->position[1] + i, spatiali_splat(0));
        spatiali_store(gathered->position[2] + i, spatiali_splat(0));
        spatiali_storeu(gathered->id + i, spatiali_splatu(SPATIAL_NONE));
        spatiali_store(gathered->body_radius + i, spatiali_splat(0));
        spatiali_storeu(gathered->layers + i, spatiali_splatu(0));
        for (size_t axis = 0; (query->tests & SPATIALI_HALVES) && axis < 3; axis++)
            spatiali_store(gathered->position[axis] + i + SPATIALI_GATHERED_HALVES, spatiali_splat(0));
    }
    return done;
}

SPATIALI_OP uint32_t spatiali_filter_with(const spatiali_gathered *gathered, const spatiali_packet *packet,
                                          uint32_t lane, uint32_t tests, spatiali_pool pool) {
    const spatiali_asker_lanes asker = spatiali_splat_asker(packet, lane, tests);
    for (size_t i = 0, end = gathered->count; i < end; i += SPATIALI_WIDTH) {
        const spatiali_entity_lanes entities = spatiali_load_gathered(gathered, i, asker.second_axis, tests);
        spatiali_vf key;
        const spatiali_mask pass = spatiali_passes_ball(&asker, &entities, tests, &key);
        spatiali_append_hits(pass, entities.id, key, &pool);
    }
    return pool.count;
}

/* Appends the hits of one asker of a packet to a pool that has room for every candidate. Returns its new count. */
SPATIALI_KERNEL uint32_t spatiali_filter(const spatiali_gathered *gathered, const spatiali_packet *packet,
                                         uint32_t lane, const spatiali_pool *pool) {
    SPATIALI_SPECIALISE(SPATIALI_COPIES_OF_FILTER, packet->tests & SPATIALI_BALL_TESTS,
                        return spatiali_filter_with(gathered, packet, lane, tests, *pool));
}

#define SPATIALI_PREFETCHED_WORDS 256 /* ahead of the writing: the hardware alone loses the trail at each page */

SPATIALI_OP uint32_t spatiali_list_with(const spatiali_gathered *gathered, const spatiali_packet *packet, uint32_t lane,
                                        uint32_t tests, spatiali_list_room *room) {
    uint32_t *list = room->next;
    for (const uint32_t end = packet->count; lane < end && list <= room->last; lane++) {
        const spatiali_pool pool = {list + 1, NULL, 0, SPATIALI_GATHERED};
        list[0] = tests & SPATIALI_GENERAL ? spatiali_filter(gathered, packet, lane, &pool)
                                           : spatiali_filter_with(gathered, packet, lane, tests, pool);
        room->lists[packet->row[lane]] = list;
        spatiali_prefetch_next(packet->prefetcher);
        list += 1 + list[0];
        const uint32_t *const ahead =
            room->last - list > SPATIALI_PREFETCHED_WORDS ? list + SPATIALI_PREFETCHED_WORDS : room->last;
        SPATIALI_PREFETCH(ahead);
        SPATIALI_PREFETCH(ahead + SPATIALI_LANES);
    }
    room->next = list;
    return lane;
}

/* Writes the lists of the askers from `lane` on, while there is room. Returns the first lane that is left. */
SPATIALI_KERNEL uint32_t spatiali_list(const spatiali_gathered *gathered, const spatiali_packet *packet, uint32_t lane,
                                       spatiali_list_room *room) {
    SPATIALI_SPECIALISE(SPATIALI_COPIES_OF_LIST, packet->tests,
                        return spatiali_list_with(gathered, packet, lane, tests, room));
}

/* ---- From keys that are d2 to distances ---- */

SPATIALI_KERNEL void spatiali_take_roots(float *values, uint32_t count) {
    uint32_t i = 0;
    for (; count - i >= SPATIALI_WIDTH; i += SPATIALI_WIDTH) {
        spatiali_store(values + i, spatiali_sqrt(spatiali_load(values + i)));
    }
    for (; i < count; i++) values[i] = spatiali_sqrtf(values[i]);
}

/* ---- Selecting about the best k of a pool, by bisection on the key ---- */

SPATIALI_OP uint32_t spatiali_count_up_to(const spatiali_pool *pool, float limit) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < pool->count; i += SPATIALI_WIDTH) {
        count += spatiali_count(spatiali_flags(spatiali_at_most(spatiali_load(pool->key + i), spatiali_splat(limit))));
    }
    return count;
}

/* More steps meet the k-th key more closely, which is of use only where keys crowd together. */
#define SPATIALI_BISECTIONS 12

/* Drops hits that are not among the best k, of at least k, and returns a key that the rest are within. They are more
 * than SPATIALI_SELECTED(k) only where many keys are close to the k-th. */
SPATIALI_KERNEL float spatiali_drop_worst(spatiali_pool *pool, uint32_t k) {
    const spatiali_pool all = *pool;
    SPATIAL_ASSERT(all.count >= k);
    spatiali_vf least = spatiali_splat(all.key[0]), most = least;
    spatiali_store(all.key + all.count, least);
    for (uint32_t i = 0; i < all.count; i += SPATIALI_WIDTH) {
        least = spatiali_min(least, spatiali_load(all.key + i));
        most = spatiali_max(most, spatiali_load(all.key + i));
    }
    float low = spatiali_least_lane(least),
          high = k == 1 ? low : -spatiali_least_lane(spatiali_sub(spatiali_splat(0), most));
    if (high >= FLT_MAX) return high; /* only a score can be, and so tie with the padding */
    spatiali_store(all.key + all.count, spatiali_splat(FLT_MAX));
    for (uint32_t step = 0, count = all.count; low < high && count > SPATIALI_SELECTED(k) && step < SPATIALI_BISECTIONS;
         step++) {
        const float middle = low / 2 + high / 2;
        const uint32_t within = spatiali_count_up_to(&all, middle);
        low = within < k ? middle : low;
        high = within < k ? high : middle;
        count = within < k ? count : within;
    }
    uint32_t count = 0;
    for (uint32_t i = 0; i < all.count; i += SPATIALI_WIDTH) {
        const spatiali_vf key = spatiali_load(all.key + i);
        const uint32_t flags = spatiali_flags(spatiali_at_most(key, spatiali_splat(high)));
        spatiali_pack(all.id + count, spatiali_loadu(all.id + i), flags);
        spatiali_pack(all.key + count, spatiali_as_bits(key), flags);
        count += spatiali_count(flags);
    }
    pool->count = count;
    return high;
}

/* ---- Sorting a buffer's worth of hits ----
 *
 * A distribution sort deals them into buckets by value, so that each lands close to its place. An enumeration sort then
 * settles each by counting the neighbours that precede it. */

#define SPATIALI_HITS_PER_BUCKET 2 /* more shorten the table of buckets, and leave more to settle */
/* The words of the copy: ids, and keys if there are any. More cost stack, and save a pass over longer arrays. */
#define SPATIALI_SORTED_WORDS 2048

/* Keys that span less or reach farther would overflow the scale of their buckets. */
#define SPATIALI_LEAST_DEALT_SPAN 1e-30f
#define SPATIALI_MOST_DEALT_KEY 1e30f

/* Added to an id, this gives a word that orders as a signed number, above the least of all. */
#define SPATIALI_ID_BIAS 0x80000001u

/* The words of ids or of keys. Both zeros get the same, and from a key's word the same steps lead back. */
SPATIALI_OP spatiali_vu spatiali_sort_words(spatiali_vu bits, bool are_keys) {
    if (!are_keys) return spatiali_addu(bits, spatiali_splatu(SPATIALI_ID_BIAS));
    return spatiali_selectu(spatiali_less_int(bits, spatiali_splatu(0)),
                            spatiali_subu(spatiali_splatu(SPATIALI_SIGN_BIT), bits), bits);
}

/* A copy of the hits, with room for a vector at each end of each array. */
typedef struct {
    uint32_t *ids;  /* as words */
    uint32_t *keys; /* as they were */
    uint32_t count;
    uint32_t window; /* hits that are farther apart than this are in order already */
} spatiali_unsettled;

/* How many of some words are less than each of a vector. One of padding follows them. */
SPATIALI_OP spatiali_vu spatiali_count_less(const uint32_t *words, size_t count, spatiali_vu word) {
    spatiali_vu even = spatiali_splatu(0), odd = even;
    for (size_t i = 0; i < count; i += 2) {
        even = spatiali_tally(even, spatiali_less_int(spatiali_splatu(words[i]), word));
        odd = spatiali_tally(odd, spatiali_less_int(spatiali_splatu(words[i + 1]), word));
    }
    return spatiali_addu(even, odd);
}

/* Where each of the hits from `first` on belongs: after those of its window that precede it. It compares `words` as
 * they are, unless `is_exact`, when they are keys. */
SPATIALI_OP spatiali_vu spatiali_enumerate(const spatiali_unsettled *hits, const uint32_t *words, uint32_t first,
                                           bool is_exact) {
    const uint32_t before = spatiali_minu(hits->window, first + SPATIALI_WIDTH - 1);
    const uint32_t *other = words + first - before, *const last =
                                                        words + spatiali_minu(first + hits->window, hits->count - 1);
    const spatiali_vu word = spatiali_loadu(words + first);
    if (SPATIALI_BROADCASTS && !is_exact && hits->window == hits->count)
        return spatiali_count_less(words, hits->count, word);
    spatiali_vu rank = spatiali_addu(spatiali_loadu(spatiali_lane_numbers), spatiali_splatu(first - before));
    for (; !is_exact && other < last; other += 2) {
        rank = spatiali_tally(spatiali_tally(rank, spatiali_less_int(spatiali_loadu(other), word)),
                              spatiali_less_int(spatiali_loadu(other + 1), word));
    }
    if (!is_exact) return other > last ? rank : spatiali_tally(rank, spatiali_less_int(spatiali_loadu(other), word));
    for (; other <= last; other++) {
        const spatiali_mask wins_tie =
            spatiali_less_int(spatiali_loadu(hits->ids + (other - words)), spatiali_loadu(hits->ids + first));
        rank = spatiali_tally(rank, spatiali_less_int(spatiali_sort_words(spatiali_loadu(other), true),
                                                      spatiali_tally(spatiali_sort_words(word, true), wins_tie)));
    }
    return rank;
}

/* Writes the hits in order. Keys that are equal or negative are rare, so it first tries without the exact test. */
SPATIALI_OP void spatiali_settle(spatiali_unsettled hits, bool by_key, uint16_t *ranks, spatiali_pool to) {
    spatiali_storeu(hits.ids - SPATIALI_WIDTH, spatiali_splatu(SPATIALI_SIGN_BIT));
    spatiali_storeu(hits.ids + hits.count, spatiali_splatu(INT32_MAX));
    spatiali_vu signs = spatiali_splatu(0);
    if (by_key) {
        spatiali_storeu(hits.keys - SPATIALI_WIDTH, spatiali_splatu(UINT32_MAX));
        spatiali_storeu(hits.keys + hits.count, spatiali_splatu(SPATIALI_INFINITY_BITS));
        for (size_t i = 0; i < hits.count; i += SPATIALI_WIDTH)
            signs = spatiali_or(signs, spatiali_loadu(hits.keys + i));
    }
    for (bool is_exact = spatiali_flags(spatiali_less_int(signs, spatiali_splatu(0))) != 0;; is_exact = true) {
        for (uint32_t first = 0; first < hits.count; first += SPATIALI_WIDTH) {
            spatiali_store_truncated(ranks + first, spatiali_to_float(spatiali_enumerate(
                                                        &hits, by_key ? hits.keys : hits.ids, first, is_exact)));
        }
        uint32_t shortfall = hits.count * (hits.count - 1) / 2; /* equal keys share a rank, which lowers the sum */
        SPATIALI_NO_VECTORIZE
        for (size_t i = 0; to.key && i < hits.count; i++) {
            to.id[ranks[i]] = hits.ids[i] - SPATIALI_ID_BIAS;
            to.key[ranks[i]] = spatiali_float_of(hits.keys[i]);
            shortfall -= ranks[i];
        }
        if (!to.key) break;
        if (shortfall == 0 || is_exact || !by_key) return;
    }
    SPATIALI_SCATTER
    for (size_t i = 0; i < hits.count; i++) to.id[ranks[i]] = hits.ids[i] - SPATIALI_ID_BIAS;
}

/* Writes the least and the greatest word, of at least a vector of hits. */
SPATIALI_OP void spatiali_bound_words(const uint32_t *values, uint32_t count, bool are_keys, int32_t bounds[2]) {
    spatiali_vu least = spatiali_splatu(INT32_MAX), negated_most = least;
    for (uint32_t next = 0; next < count; next += SPATIALI_WIDTH) {
        const spatiali_vu word =
            spatiali_sort_words(spatiali_loadu(values + spatiali_minu(next, count - SPATIALI_WIDTH)), are_keys);
        least = spatiali_min_int(least, word);
        negated_most = spatiali_min_int(negated_most, spatiali_subu(spatiali_splatu(0), word));
    }
    bounds[0] = (int32_t)spatiali_least_int(least);
    bounds[1] = -(int32_t)spatiali_least_int(negated_most);
}

/* Writes each hit's bucket, of equal ones from the least value to the greatest. False if floats cannot tell those. */
SPATIALI_OP bool spatiali_choose_buckets(const uint32_t *values, uint32_t count, bool are_keys, const int32_t bounds[2],
                                         uint16_t *buckets) {
    const uint32_t least =
        are_keys ? SPATIALI_SCALAR(sort_words)((uint32_t)bounds[0], true) : (uint32_t)bounds[0] - SPATIALI_ID_BIAS;
    const uint32_t word_span = (uint32_t)bounds[1] - (uint32_t)bounds[0];
    const int32_t most_word = (int32_t)spatiali_bits_of(SPATIALI_MOST_DEALT_KEY);
    if (are_keys ? bounds[0] < -most_word || bounds[1] > most_word : word_span > INT32_MAX) return false;
    const uint32_t most_key = are_keys ? SPATIALI_SCALAR(sort_words)((uint32_t)bounds[1], true) : 0;
    const float origin = spatiali_float_of(are_keys ? least : 0),
                span = are_keys ? spatiali_float_of(most_key) - origin : (float)word_span;
    if (span < SPATIALI_LEAST_DEALT_SPAN) return false;
    const uint32_t bucket_count = count / SPATIALI_HITS_PER_BUCKET;
    const spatiali_vf scale = spatiali_splat(spatiali_quotient((float)bucket_count - 0.5f, span));
    for (uint32_t next = 0; next < count; next += SPATIALI_WIDTH) {
        const uint32_t i = spatiali_minu(next, count - SPATIALI_WIDTH);
        const spatiali_vu bits = spatiali_loadu(values + i);
        const spatiali_vf value =
            are_keys ? spatiali_as_float(bits) : spatiali_to_float(spatiali_subu(bits, spatiali_splatu(least)));
        spatiali_store_truncated(buckets + i, spatiali_fusable_mul(spatiali_sub(value, spatiali_splat(origin)), scale));
    }
    return true;
}

/* Copies the hits bucket by bucket, and sets the window, unless a bucket has too many. Each hit's turn in its bucket is
 * noted while counting, so that no step of the copying waits for the one before. */
SPATIALI_OP bool spatiali_deal(spatiali_pool hits, const uint16_t *buckets, spatiali_unsettled *copy) {
    uint16_t starts[SPATIALI_SORTED_WORDS / SPATIALI_HITS_PER_BUCKET];
    uint8_t turns[SPATIALI_SORTED_WORDS];
    const size_t bucket_count = hits.count / SPATIALI_HITS_PER_BUCKET;
    for (size_t i = 0; i < bucket_count; i += (size_t)2 * SPATIALI_WIDTH)
        spatiali_storeu(starts + i, spatiali_splatu(0));
    SPATIALI_SCATTER
    for (size_t i = 0; i < hits.count; i++) turns[i] = (uint8_t)starts[buckets[i]]++;
    uint32_t total = 0, fullest = 0;
    SPATIALI_SCATTER
    for (size_t bucket = 0; bucket < bucket_count; bucket++) {
        const uint32_t size = starts[bucket];
        starts[bucket] = (uint16_t)total;
        total += size;
        fullest = spatiali_maxu(fullest, size);
    }
    if (fullest > SPATIALI_SETTLED) return false;
    copy->window = fullest - 1;
    SPATIALI_SCATTER
    for (size_t i = 0; i < hits.count; i++)
        copy->ids[(size_t)starts[buckets[i]] + turns[i]] = hits.id[i] + SPATIALI_ID_BIAS;
    SPATIALI_NO_VECTORIZE
    for (size_t i = 0; hits.key && i < hits.count; i++)
        copy->keys[(size_t)starts[buckets[i]] + turns[i]] = spatiali_bits_of(hits.key[i]);
    return true;
}

/* Sorts by key and then by id, or by id alone, when the keys may be null. False, with the hits as they were and their
 * words' bounds written, if they are too many or too unevenly spread. */
SPATIALI_KERNEL bool spatiali_try_sort(const spatiali_pool *pool, bool by_key, int32_t bounds[2]) {
    const spatiali_pool hits = *pool;
    SPATIALI_ALIGNED uint32_t room[SPATIALI_SORTED_WORDS + 4 * SPATIALI_LANES];
    uint16_t buckets[SPATIALI_SORTED_WORDS]; /* and later the ranks */
    const size_t first_key = SPATIALI_SORTED_WORDS / 2 + 3 * SPATIALI_LANES;
    spatiali_unsettled copy = {room + SPATIALI_LANES, room + first_key, hits.count, hits.count};
    if (hits.count <= SPATIALI_SETTLED) {
        size_t i = 0;
        for (; i < hits.count && i + SPATIALI_WIDTH <= hits.capacity; i += SPATIALI_WIDTH) {
            spatiali_storeu(copy.ids + i, spatiali_sort_words(spatiali_loadu(hits.id + i), false));
            if (hits.key) spatiali_storeu(copy.keys + i, spatiali_loadu(hits.key + i));
        }
        for (; i < hits.count; i++) {
            copy.ids[i] = hits.id[i] + SPATIALI_ID_BIAS;
            if (hits.key) copy.keys[i] = spatiali_bits_of(hits.key[i]);
        }
    } else {
        const uint32_t *const values = by_key ? (const uint32_t *)(const void *)hits.key : hits.id;
        spatiali_bound_words(values, hits.count, by_key, bounds);
        if (hits.count > (hits.key ? SPATIALI_SORTED_WORDS / 2 : SPATIALI_SORTED_WORDS) ||
            !spatiali_choose_buckets(values, hits.count, by_key, bounds, buckets) ||
            !spatiali_deal(hits, buckets, &copy)) {
            return false;
        }
    }
    spatiali_settle(copy, by_key, buckets, hits);
    return true;
}

/* ---- The search of one asker: branch and bound over the ordered traversal ---- */

/* For one hit there is no need for a pool: each lane keeps its best, and the best of those becomes the cutoff. */
SPATIALI_OP void spatiali_scan_for_one(const spatiali_descent *at, uint32_t lanes, const spatiali_asker_lanes *asker,
                                       uint32_t tests, spatiali_cutoff *best, float *surface_distance) {
    const spatiali_vu sign = spatiali_splatu(SPATIALI_SIGN_BIT), none = spatiali_splatu(INT32_MAX);
    spatiali_vf keys = asker->limit, surfaces = keys, surface = keys;
    spatiali_vu ids = spatiali_splatu(best->id ^ SPATIALI_SIGN_BIT); /* which then order as signed numbers */
    for (; lanes; lanes &= lanes - 1) {
        const uint32_t block = at->first_block + spatiali_lowest_bit(lanes);
        for (size_t slot = 0; slot < SPATIALI_LANES; slot += SPATIALI_WIDTH) {
            const spatiali_entity_lanes entities = spatiali_load_stored(
                at->index, (const spatiali_tile *)at->level.boxes, block, slot, asker->second_axis, tests);
            const spatiali_v3 d = spatiali_sub3(entities.position, asker->position, tests);
            spatiali_vf key = spatiali_dot(d, d, tests); /* a ball's limit is where `keys` began */
            const spatiali_mask pass = tests & SPATIALI_SEGMENT
                                           ? spatiali_passes_segment(asker, &entities, tests, &key, &surface)
                                           : spatiali_admits(asker, &entities, spatiali_mask_of(~0u), tests);
            if ((tests & SPATIALI_SEGMENT) && !spatiali_flags(pass)) continue;
            key = spatiali_select(pass, key, spatiali_splat(FLT_MAX));
            const spatiali_vu id =
                spatiali_selectu(spatiali_at_most(key, keys), spatiali_addu(entities.id, sign), none);
            ids = spatiali_min_int(id, spatiali_selectu(spatiali_less(key, keys), none, ids));
            keys = spatiali_min(key, keys);
            if (tests & SPATIALI_SEGMENT)
                surfaces = spatiali_select(spatiali_both(pass, spatiali_equal(ids, id)), surface, surfaces);
        }
    }
    if (!spatiali_flags(
            spatiali_differs(spatiali_at_most(keys, asker->limit), ids, spatiali_splatu(best->id ^ SPATIALI_SIGN_BIT))))
        return;
    uint32_t each_id[SPATIALI_WIDTH];
    float each_surface[SPATIALI_WIDTH];
    spatiali_storeu(each_id, spatiali_addu(ids, sign));
    if (tests & SPATIALI_SEGMENT) spatiali_store(each_surface, surfaces);
    best->key = spatiali_least_lane(keys);
    uint32_t tied = spatiali_flags(spatiali_at_most(keys, spatiali_splat(best->key))),
             first = spatiali_lowest_bit(tied);
    while ((tied &= tied - 1) != 0)
        first = each_id[spatiali_lowest_bit(tied)] < each_id[first] ? spatiali_lowest_bit(tied) : first;
    best->id = each_id[first];
    if (tests & SPATIALI_SEGMENT) *surface_distance = each_surface[first];
}

SPATIALI_OP void spatiali_scan_for_many(const spatiali_descent *at, uint32_t lanes, const spatiali_asker_lanes *asker,
                                        uint32_t tests, spatiali_pool *pool) {
    SPATIAL_ASSERT(pool->key && pool->capacity - pool->count >= SPATIALI_TILE_SLOTS);
    if (tests & SPATIALI_GENERAL) {
        uint32_t blocks[2 * SPATIALI_LANES];
        spatiali_scan(at->index, blocks, spatiali_append(blocks, spatiali_lane_numbers, at->first_block, lanes),
                      asker->query, pool);
        return;
    }
    spatiali_pool own = *pool;
    for (; lanes; lanes &= lanes - 1)
        spatiali_scan_block(at->index, (const spatiali_tile *)at->level.boxes,
                            at->first_block + spatiali_lowest_bit(lanes), asker, tests & SPATIALI_FLAT, &own);
    pool->count = own.count;
}

/* Puts the tile of the next listed block in hand, and flags that block. 0 at the end. */
SPATIALI_OP uint32_t spatiali_next_listed(spatiali_descent *at, spatiali_walk *walk) {
    if (walk->block_begin == walk->block_end) return 0;
    const uint32_t block = walk->blocks[walk->block_begin++];
    at->level.boxes = &spatiali_tile_at(at->index, block / SPATIALI_LANES)->boxes;
    at->first_block = block - block % SPATIALI_LANES;
    return 1u << block % SPATIALI_LANES;
}

/* The same for all the blocks of a grid that has few, whose scan then waits for no test of a box. Otherwise 0. */
SPATIALI_OP uint32_t spatiali_take_small_grid(spatiali_descent *at) {
    const spatiali_tile *const tile = at->index->root == SPATIALI_TILE_BIT ? spatiali_tile_at(at->index, 0) : NULL;
    if (!tile || tile->lane_count > SPATIALI_UNORDERED_BLOCKS) return 0;
    at->level.boxes = &tile->boxes;
    at->first_block = 0;
    at->next_child = SPATIAL_NONE;
    return spatiali_first_bits(tile->lane_count);
}

SPATIALI_OP void spatiali_search_with(const spatiali_index *index, uint32_t tests, spatiali_search *search) {
    const bool keeps_one = (tests & (SPATIALI_ONE | SPATIALI_GENERAL)) == SPATIALI_ONE;
    tests &= SPATIALI_GENERAL | SPATIALI_FLAT | SPATIALI_SEGMENT | SPATIALI_GAME;
    search->wants_one = keeps_one;
    spatiali_asker_lanes asker = spatiali_splat_query(search->query, tests);
    spatiali_cutoff cutoff = {search->query->limit, search->cutoff_id};
    spatiali_trail trail;
    spatiali_descent at;
    spatiali_begin_descent(&at, index, &trail);
    for (uint32_t lanes = keeps_one && !(tests & SPATIALI_SEGMENT) ? spatiali_take_small_grid(&at) : 0;;
         lanes = 0, asker.limit = spatiali_splat(cutoff.key)) {
        if ((tests & SPATIALI_SEGMENT) && search->listed) {
            lanes = spatiali_next_listed(&at, search->listed);
        } else if (tests & SPATIALI_GENERAL) {
            lanes = spatiali_next_any_blocks(&at, search->query, cutoff.id, SPATIALI_BLOCKS_TOGETHER);
        } else if (!lanes) {
            lanes = spatiali_next_blocks(&at, &asker, cutoff, SPATIALI_BLOCKS_TOGETHER, tests);
        }
        if (!lanes) break;
        if (keeps_one) {
            spatiali_scan_for_one(&at, lanes, &asker, tests, &cutoff, &search->surface_distance);
            continue;
        }
        const uint32_t begin = search->pool.count;
        spatiali_scan_for_many(&at, lanes, &asker, tests, &search->pool);
        if (search->pool.count > begin && !search->take(search, begin)) return;
        cutoff.key = search->query->limit;
        cutoff.id = search->cutoff_id;
    }
    if (!keeps_one) return;
    search->pool.id[0] = cutoff.id;
    search->pool.key[0] = cutoff.key;
    search->pool.count = cutoff.id != SPATIAL_NONE;
}

/* Gives the search every hit within its cutoff, from the nearest blocks first. */
SPATIALI_KERNEL void spatiali_search_nearest(const spatiali_index *index, spatiali_search *search) {
    SPATIALI_SPECIALISE(SPATIALI_COPIES_OF_SEARCH,
                        search->query->tests | (search->wants_one ? (uint32_t)SPATIALI_ONE : 0),
                        spatiali_search_with(index, tests, search));
}

/* ---- The k nearest of each asker of a packet ----
 *
 * The askers go in the lanes and share one ordered traversal. Each candidate sinks through a chain of minima, an
 * insertion sort without branches, whose k-th link is each asker's limit. */

/* Up to this many blocks of a tile are gathered and sunk together. More mispredict less, and prune later. */
#define SPATIALI_SHARED_BLOCKS 8
/* A packet that has met this many blocks is too spread out, or has an asker that finds too little. */
#define SPATIALI_PACKET_BLOCKS 256

/* Of the flagged boxes, those that are in reach of some asker, and not only of the box around them all. */
SPATIALI_OP uint32_t spatiali_reached_boxes(const spatiali_packet *packet, const spatiali_boxes *boxes, uint32_t flags,
                                            uint32_t tests) {
    uint32_t reached = 0;
    for (size_t i = 0; i < SPATIALI_LANES; i += SPATIALI_WIDTH) {
        const spatiali_asker_lanes askers = spatiali_load_askers(packet, i, tests);
        for (uint32_t left = flags & ~reached; left; left &= left - 1) {
            const uint32_t lane = spatiali_lowest_bit(left);
            const spatiali_vf d2 = spatiali_least_d2(
                &askers, spatiali_splat3(boxes->lower[0] + lane, SPATIALI_LANES, askers.second_axis),
                spatiali_splat3(boxes->upper[0] + lane, SPATIALI_LANES, askers.second_axis), askers.half_size, tests);
            spatiali_mask pass = spatiali_may_reach(&askers, d2, spatiali_splat(boxes->body_radius[lane]), tests);
            if (tests & SPATIALI_LAYERS) {
                pass = spatiali_both(pass, spatiali_in_layers(&askers, spatiali_splatu(boxes->any_layers[lane]),
                                                              spatiali_splatu(boxes->shared_layers[lane])));
            }
            reached |= (uint32_t)(spatiali_flags(pass) != 0) << lane;
        }
    }
    return reached;
}

/* Writes the links of the candidates from `begin` on that pass for some asker, and returns how many those are. */
SPATIALI_OP size_t spatiali_make_links(const spatiali_packet *packet, size_t lane, const spatiali_gathered *gathered,
                                       size_t begin, float key_bias, uint32_t tests, spatiali_vu *links) {
    const spatiali_asker_lanes askers = spatiali_load_askers(packet, lane, tests);
    const spatiali_vu none = spatiali_splatu(SPATIALI_NO_LINK);
    spatiali_vu tag = spatiali_splatu(SPATIALI_LINK_BIAS + (uint32_t)begin);
    size_t count = 0;
    for (size_t i = begin, end = gathered->count; i < end; i++) {
        const spatiali_entity_lanes entity = spatiali_splat_gathered(gathered, i, askers.second_axis, tests);
        spatiali_vf key;
        const spatiali_mask pass = spatiali_passes_ball(&askers, &entity, tests, &key);
        if (tests & SPATIALI_SURFACE)
            key = spatiali_max(spatiali_add(key, spatiali_splat(key_bias)), spatiali_splat(0));
        const spatiali_vu bits =
            spatiali_and(spatiali_as_bits(key), spatiali_splatu(SPATIALI_CLOSED - SPATIALI_SLOT_BITS));
        links[count] = spatiali_selectu(pass, spatiali_addu(bits, tag), none);
        count += spatiali_flags(pass) != 0;
        tag = spatiali_addu(tag, spatiali_splatu(1));
    }
    return count;
}

/* Runs a sorting network. Each comparator is two hexadecimal digits: who gets the lesser link, and who the greater. */
SPATIALI_OP void spatiali_run_network(const uint8_t *comparators, size_t count, spatiali_vu *links) {
    SPATIALI_UNROLL
    for (size_t i = 0; i < count; i++) {
        const spatiali_vu a = links[comparators[i] / 16], b = links[comparators[i] % 16];
        links[comparators[i] / 16] = spatiali_min_key(a, b);
        links[comparators[i] % 16] = spatiali_max_key(a, b);
    }
}

/* Sinks four links through the chain, four places at a time. Batcher's odd-even merge does that in 9 comparisons, not
 * 16. Returns the first of the places that are left over. */
SPATIALI_OP size_t spatiali_merge_into(spatiali_chain *chain, size_t lane, spatiali_vu *sinking) {
    static const uint8_t sort[] = {0x01, 0x23, 0x02, 0x13, 0x12};
    static const uint8_t merge[] = {0x04, 0x15, 0x26, 0x37, 0x24, 0x35, 0x12, 0x34, 0x56};
    const size_t end = SPATIALI_SINKING == 4 ? (chain->k + 1) / 4 * 4 : 0;
    if (end > 0) spatiali_run_network(sort, sizeof sort, sinking);
    for (size_t place = 0; place < end; place += 4) {
        spatiali_vu eight[8];
        SPATIALI_UNROLL
        for (size_t i = 0; i < 4; i++) {
            eight[i] = spatiali_loadu(chain->link[place + i] + lane);
            eight[4 + i] = sinking[i];
        }
        spatiali_run_network(merge, sizeof merge, eight);
        SPATIALI_UNROLL
        for (size_t i = 0; i < 4; i++) {
            spatiali_storeu(chain->link[place + i] + lane, eight[i]);
            sinking[i] = eight[4 + i];
        }
    }
    return end;
}

/* Sinks the candidates from `begin` on, lowers the askers' limits, and returns the highest of them. */
SPATIALI_KERNEL float spatiali_sink(spatiali_packet *packet, const spatiali_gathered *gathered, size_t begin,
                                    spatiali_chain *chain) {
    const size_t k = chain->k;
    spatiali_vf negated_most = spatiali_splat(FLT_MAX);
    for (size_t lane = 0; lane < SPATIALI_LANES; lane += SPATIALI_WIDTH) {
        spatiali_vu links[SPATIALI_SHARED_BLOCKS * SPATIALI_LANES + SPATIALI_SINKING];
        size_t count;
        SPATIALI_SPECIALISE(SPATIALI_COPIES_OF_LINKS, packet->tests,
                            count = spatiali_make_links(packet, lane, gathered, begin, chain->key_bias, tests, links));
        SPATIALI_UNROLL
        for (size_t i = 1; i < SPATIALI_SINKING; i++) links[count + i - 1] = spatiali_splatu(SPATIALI_NO_LINK);
        for (size_t i = 0; i < count; i += SPATIALI_SINKING) {
            spatiali_prefetch_next(packet->prefetcher);
            spatiali_vu sinking[SPATIALI_SINKING];
            SPATIALI_UNROLL
            for (size_t j = 0; j < SPATIALI_SINKING; j++) sinking[j] = links[i + j];
            for (size_t place = spatiali_merge_into(chain, lane, sinking); place <= k; place++) {
                spatiali_vu least = spatiali_loadu(chain->link[place] + lane);
                SPATIALI_UNROLL
                for (size_t j = 0; j < SPATIALI_SINKING; j++) {
                    const spatiali_vu link = sinking[j];
                    sinking[j] = spatiali_max_key(least, link);
                    least = spatiali_min_key(least, link);
                }
                spatiali_storeu(chain->link[place] + lane, least);
            }
        }
        /* The k-th key, rounded up past the dropped bits. */
        const spatiali_vu kth =
            spatiali_or(spatiali_loadu(chain->link[k - 1] + lane), spatiali_splatu(SPATIALI_SLOT_BITS));
        spatiali_vf limit = spatiali_as_float(spatiali_addu(kth, spatiali_splatu(1 - SPATIALI_LINK_BIAS)));
        if (packet->query.tests & SPATIALI_SURFACE) limit = spatiali_sub(limit, spatiali_splat(chain->key_bias));
        limit = spatiali_min(limit, spatiali_load(packet->limit + lane));
        spatiali_store(packet->limit + lane, limit);
        negated_most = spatiali_min(negated_most, spatiali_sub(spatiali_splat(0), limit));
    }
    return -spatiali_least_lane(negated_most);
}

SPATIALI_OP bool spatiali_fill_chain(const spatiali_index *index, spatiali_packet *packet, spatiali_gathered *gathered,
                                     spatiali_chain *chain) {
    spatiali_query *const box = &packet->query;
    const uint32_t tests = box->tests & SPATIALI_BALL_TESTS;
    spatiali_trail trail;
    spatiali_descent at;
    spatiali_begin_descent(&at, index, &trail);
    spatiali_begin_gathering(gathered, index->columns[SPATIALI_RADIUS_COLUMN] != NULL);
    for (uint32_t met = 0;;) {
        const uint32_t begin = gathered->count;
        const uint32_t lanes =
            spatiali_next_any_blocks(&at, box, SPATIAL_NONE, begin < chain->k ? 1 : SPATIALI_SHARED_BLOCKS);
        if (!lanes) return true;
        met += spatiali_count_lanes(lanes);
        if (met > SPATIALI_PACKET_BLOCKS ||
            begin > spatiali_most_gathered(tests) - SPATIALI_SHARED_BLOCKS * SPATIALI_LANES)
            return false;
        const uint32_t reached = chain->is_even ? lanes : spatiali_reached_boxes(packet, at.level.boxes, lanes, tests);
        uint32_t blocks[2 * SPATIALI_LANES];
        if (!reached) continue;
        spatiali_gather(index, blocks, spatiali_append(blocks, spatiali_lane_numbers, at.first_block, reached), box,
                        gathered);
        if (gathered->count > begin) box->limit = spatiali_sink(packet, gathered, begin, chain);
    }
}

SPATIALI_OP uint32_t spatiali_find_ties(const spatiali_chain *chain) {
    const spatiali_vu slot_bits = spatiali_splatu(SPATIALI_SLOT_BITS), none = spatiali_splatu(SPATIALI_NO_LINK);
    uint32_t tied = 0;
    for (uint32_t lane = 0; lane < SPATIALI_LANES; lane += SPATIALI_WIDTH) {
        spatiali_mask equal = spatiali_mask_of(0);
        for (uint32_t place = 0; place < chain->k; place++) {
            const spatiali_vu own = spatiali_or(spatiali_loadu(chain->link[place] + lane), slot_bits);
            const spatiali_vu next = spatiali_or(spatiali_loadu(chain->link[place + 1] + lane), slot_bits);
            equal = spatiali_either(equal, spatiali_differs(spatiali_equal(own, next), own, none));
        }
        tied |= spatiali_flags(equal) << lane;
    }
    return tied;
}

/* Fills the chain's links and ties. It lowers each asker's limit to about its k-th key, and gathers all that
 * is within those limits. False if it gave up. */
SPATIALI_KERNEL bool spatiali_rank_packet(const spatiali_index *index, spatiali_packet *packet,
                                          spatiali_gathered *gathered, spatiali_chain *chain) {
    SPATIAL_ASSERT(chain->k > 0 && chain->k <= SPATIALI_PACKET_K);
    for (uint32_t place = 0; place <= chain->k; place++) {
        for (uint32_t lane = 0; lane < SPATIALI_LANES; lane += SPATIALI_WIDTH) {
            spatiali_storeu(chain->link[place] + lane, spatiali_splatu(SPATIALI_NO_LINK));
        }
    }
    const bool is_done = spatiali_fill_chain(index, packet, gathered, chain);
    chain->tied = spatiali_find_ties(chain);
    return is_done;
}

/* ---- The pairs of one tile ----
 *
 * Each block picks the gathered candidates that are in reach of its box, and tests each of those against its sixteen
 * entities. What passes is kept as encounters, which become pairs once it is known how many those are. */

/* Flags the slots of a block that are in any of some layers. */
SPATIALI_OP uint32_t spatiali_slots_in(const spatiali_index *index, uint32_t block, uint32_t layers) {
    uint32_t outside = 0;
    for (uint32_t slot = 0; slot < SPATIALI_LANES; slot += SPATIALI_WIDTH) {
        const spatiali_vu shared =
            spatiali_and(spatiali_loadu(spatiali_layers_at(index, block) + slot), spatiali_splatu(layers));
        outside |= spatiali_flags(spatiali_equal(shared, spatiali_splatu(0))) << slot;
    }
    return ~outside & spatiali_first_bits(SPATIALI_LANES);
}

/* Makes the tile's own blocks the first candidates. Entities outside its layers become empty slots. */
SPATIALI_KERNEL void spatiali_gather_own(const spatiali_meeting *meeting, spatiali_gathered *gathered) {
    const spatiali_index *const index = meeting->index;
    const spatiali_tile *const tile = spatiali_tile_at(index, meeting->tile);
    for (uint32_t lane = 0; lane < tile->lane_count; lane++) {
        const uint32_t block = meeting->tile * SPATIALI_LANES + lane, first = lane * SPATIALI_LANES;
        const size_t bytes = SPATIALI_LANES * sizeof(float);
        SPATIALI_UNROLL
        for (uint32_t axis = 0; axis < 3; axis++)
            memcpy(gathered->position[axis] + first, tile->blocks[lane].position[axis], bytes);
        memcpy(gathered->id + first, tile->blocks[lane].id, bytes);
        memcpy(gathered->body_radius + first, spatiali_body_radii_at(index, block), bytes);
        for (uint32_t axis = 0; (meeting->query.tests & SPATIALI_HALVES) && axis < 3; axis++)
            memcpy(gathered->position[axis] + first + SPATIALI_GATHERED_HALVES,
                   spatiali_half_sizes_at(index, axis, block), bytes);
        for (uint32_t left = (uint16_t)~spatiali_slots_in(index, block, meeting->own_layers); left; left &= left - 1)
            gathered->position[0][first + spatiali_lowest_bit(left)] = SPATIALI_FAR;
    }
    gathered->count = (uint32_t)tile->lane_count * SPATIALI_LANES;
}

/* Lists the runs of sixteen candidates that a block must look at, and returns how many. Of its own tile, those are the
 * later blocks in reach. */
SPATIALI_OP uint32_t spatiali_list_runs(const spatiali_meeting *meeting, const spatiali_gathered *gathered,
                                        uint32_t lane, const spatiali_asker_lanes *box, uint32_t tests,
                                        uint32_t *runs) {
    const spatiali_tile *const tile = spatiali_tile_at(meeting->index, meeting->tile);
    const uint32_t first = meeting->starts_with_own ? tile->lane_count : 0;
    const uint32_t count = spatiali_divide_up(gathered->count, SPATIALI_LANES) - first;
    for (uint32_t i = 0; i < count; i += SPATIALI_WIDTH)
        spatiali_storeu(runs + i, spatiali_addu(spatiali_loadu(spatiali_lane_numbers), spatiali_splatu(first + i)));
    if (!meeting->starts_with_own) return count;
    const uint32_t reached = spatiali_boxes_in_ball(&tile->boxes, tile->lane_count, box, tests, NULL);
    return count + spatiali_append(runs + count, spatiali_lane_numbers, 0, reached & ~spatiali_first_bits(lane + 1));
}

/* Writes the candidates that are in reach of a block's box, and returns the end.
 *
 *     a pick    | the slots that it may pair with 16 | the candidate 16 | */
SPATIALI_OP uint32_t *spatiali_pick_candidates(const spatiali_meeting *meeting, const spatiali_gathered *gathered,
                                               uint32_t lane, uint32_t wanted, uint32_t tests, uint32_t *picks) {
    const spatiali_tile *const tile = spatiali_tile_at(meeting->index, meeting->tile);
    spatiali_asker_lanes box = spatiali_splat_query(&meeting->query, tests);
    box.position = spatiali_splat3(tile->boxes.lower[0] + lane, SPATIALI_LANES, box.second_axis);
    box.upper = spatiali_splat3(tile->boxes.upper[0] + lane, SPATIALI_LANES, box.second_axis);
    box.body_radius = spatiali_splat(tile->boxes.body_radius[lane]);
    uint32_t runs[SPATIALI_GATHERED / SPATIALI_LANES + 2 * SPATIALI_LANES];
    const uint32_t run_count = spatiali_list_runs(meeting, gathered, lane, &box, tests, runs);
    for (uint32_t run = 0; run < run_count; run++) {
        for (uint32_t i = runs[run] * SPATIALI_LANES, end = i + SPATIALI_LANES; i < end; i += SPATIALI_WIDTH) {
            const spatiali_entity_lanes entities = spatiali_load_gathered(gathered, i, box.second_axis, tests);
            const uint32_t flags = spatiali_flags(spatiali_near_box(&box, &entities, tests));
            spatiali_pack(
                picks,
                spatiali_addu(spatiali_loadu(spatiali_lane_numbers), spatiali_splatu(wanted << SPATIALI_LANES | i)),
                flags);
            picks += spatiali_count(flags);
        }
    }
    return picks;
}

/* Writes a pick for each of a block's own entities but the first, which pairs with those before it. Returns the end. */
SPATIALI_OP uint32_t *spatiali_pick_own(uint32_t lane, uint32_t count, uint32_t wanted, uint32_t *picks) {
    static const uint32_t each[SPATIALI_LANES] = {0x00010001, 0x00030002, 0x00070003, 0x000F0004, 0x001F0005,
                                                  0x003F0006, 0x007F0007, 0x00FF0008, 0x01FF0009, 0x03FF000A,
                                                  0x07FF000B, 0x0FFF000C, 0x1FFF000D, 0x3FFF000E, 0x7FFF000F};
    for (uint32_t i = 0; i < SPATIALI_LANES; i += SPATIALI_WIDTH) {
        const spatiali_vu pick =
            spatiali_and(spatiali_loadu(each + i), spatiali_splatu(wanted << SPATIALI_LANES | UINT16_MAX));
        spatiali_storeu(picks + i, spatiali_or(pick, spatiali_splatu(lane * SPATIALI_LANES)));
    }
    return picks + count - 1;
}

/* Flags those of a pick's slots that are in range of its candidate. */
SPATIALI_OP uint32_t spatiali_in_range(const spatiali_entity_lanes *own, const spatiali_gathered *gathered,
                                       uint32_t pick, spatiali_asker_lanes asker, uint32_t tests) {
    const spatiali_entity_lanes other = spatiali_splat_gathered(gathered, pick & UINT16_MAX, asker.second_axis, tests);
    const uint32_t wanted = pick >> SPATIALI_LANES;
    uint32_t flags = 0;
    asker.position = other.position;
    SPATIALI_UNROLL_VECTORS
    for (uint32_t first = 0; first < SPATIALI_LANES_TO_DO(spatiali_highest_bit(wanted | 1) + 1);
         first += SPATIALI_WIDTH, own++) {
        spatiali_vf key =
            spatiali_gap2(spatiali_offset(&asker, own->position, tests, false), own->half_size, other.half_size, tests);
        if (tests & SPATIALI_SURFACE)
            key = spatiali_sub(spatiali_sqrt(key), spatiali_add(own->body_radius, other.body_radius));
        flags |= spatiali_flags(spatiali_at_most(key, asker.limit)) << first;
    }
    return flags & wanted;
}

/* Appends the encounters of a block whose `wanted` slots, which are not none, are on its side. */
SPATIALI_OP spatiali_encounter *spatiali_meet_block(const spatiali_meeting *meeting, const spatiali_gathered *gathered,
                                                    uint32_t lane, uint32_t wanted, uint32_t tests,
                                                    spatiali_encounter *next) {
    const spatiali_tile *const tile = spatiali_tile_at(meeting->index, meeting->tile);
    const uint32_t block = meeting->tile * SPATIALI_LANES + lane;
    uint32_t picks[SPATIALI_GATHERED_SLOTS];
    uint32_t *const others =
        meeting->starts_with_own ? spatiali_pick_own(lane, tile->block_counts[lane], wanted, picks) : picks;
    const uint32_t *const end = spatiali_pick_candidates(meeting, gathered, lane, wanted, tests, others);
    const spatiali_asker_lanes asker = spatiali_splat_query(&meeting->query, tests);
    spatiali_entity_lanes own[SPATIALI_LANES / SPATIALI_WIDTH];
    SPATIALI_UNROLL_VECTORS
    for (size_t i = 0; i < SPATIALI_LANES / SPATIALI_WIDTH; i++)
        own[i] = spatiali_load_stored(meeting->index, tile, block, i * SPATIALI_WIDTH, asker.second_axis, tests);
    for (const uint32_t *pick = picks, in_job = block - meeting->first_tile * SPATIALI_LANES; pick < end; pick++) {
        const uint32_t met = spatiali_in_range(own, gathered, *pick, asker, tests);
        next->other = *pick & UINT16_MAX;
        next->block = (uint16_t)in_job;
        next->met = (uint16_t)met;
        next += met != 0;
    }
    return next;
}

/* Two entities that could each be either side meet twice. Drops the meetings that are the wrong way round, and returns
 * the encounters' new end. `either` flags such entities of the block. */
SPATIALI_OP spatiali_encounter *spatiali_drop_reversed(const spatiali_meeting *meeting,
                                                       const spatiali_gathered *gathered, const spatial_id *ids,
                                                       uint32_t either, spatiali_encounter *next,
                                                       const spatiali_encounter *end) {
    for (const spatiali_encounter *one = next; one < end; one++) {
        const spatiali_vu other = spatiali_splatu(gathered->id[one->other]);
        uint32_t kept = gathered->layers[one->other] & meeting->own_layers ? ~either : ~0u;
        for (uint32_t slot = 0; slot < SPATIALI_LANES; slot += SPATIALI_WIDTH) {
            const spatiali_vu own = spatiali_loadu(ids + slot);
            kept |= spatiali_flags(meeting->roles == SPATIALI_OWN_IS_A ? spatiali_below(own, other)
                                                                       : spatiali_below(other, own))
                    << slot;
        }
        const spatiali_encounter left = {one->other, one->block, (uint16_t)(one->met & kept)};
        *next = left;
        next += left.met != 0;
    }
    return next;
}

/* Has the tile's blocks from `lane` on meet the candidates, while there is room. Returns the first that is left. */
SPATIALI_KERNEL uint32_t spatiali_meet(spatiali_meeting *meeting, const spatiali_gathered *gathered, uint32_t lane) {
    const spatiali_tile *const tile = spatiali_tile_at(meeting->index, meeting->tile);
    spatiali_encounter *next = meeting->next;
    const bool may_meet_twice = meeting->is_one_grid && meeting->roles != SPATIALI_LOWER_IS_A;
    for (; lane < tile->lane_count && next <= meeting->last; lane++) {
        const uint32_t block = meeting->tile * SPATIALI_LANES + lane;
        const uint32_t wanted = spatiali_slots_in(meeting->index, block, meeting->own_layers) &
                                spatiali_first_bits(tile->block_counts[lane]);
        if (!wanted) continue;
        spatiali_encounter *const first = next;
        SPATIALI_SPECIALISE(SPATIALI_COPIES_OF_PAIRS,
                            meeting->query.tests & (SPATIALI_FLAT | SPATIALI_SURFACE | SPATIALI_WRAP | SPATIALI_HALVES),
                            next = spatiali_meet_block(meeting, gathered, lane, wanted, tests, next));
        const uint32_t either =
            may_meet_twice ? wanted & spatiali_slots_in(meeting->index, block, meeting->query.layers) : 0;
        if (either) next = spatiali_drop_reversed(meeting, gathered, tile->blocks[lane].id, either, first, next);
    }
    uint32_t pair_count = 0;
    for (spatiali_encounter *one = meeting->next; one < next; one++) {
        one->other = gathered->id[one->other];
        pair_count += spatiali_count_lanes(one->met);
    }
    meeting->pair_count += pair_count;
    meeting->next = next;
    return lane;
}

#define SPATIALI_EXPANDED_PAIRS 256 /* at once: more save loops, and cost stack */

/* Writes the pairs of the encounters from `one` on, and returns their end. It may write 16 more. */
SPATIALI_KERNEL spatial_pair *spatiali_expand(const spatiali_meeting *meeting, const spatiali_encounter *one,
                                              const spatiali_encounter *end, spatial_pair *pairs) {
    spatial_id own[SPATIALI_EXPANDED_PAIRS + 2 * SPATIALI_LANES], other[SPATIALI_EXPANDED_PAIRS + 2 * SPATIALI_LANES];
    void *const *const tiles = meeting->index->tiles + meeting->first_tile;
    const spatiali_roles roles = meeting->roles;
    while (one < end) {
        size_t count = 0;
        for (; one < end && count < SPATIALI_EXPANDED_PAIRS; one++) {
            const spatiali_block *const block =
                ((const spatiali_tile *)tiles[one->block / SPATIALI_LANES])->blocks + one->block % SPATIALI_LANES;
            const spatiali_vu id = spatiali_splatu(one->other);
            const uint32_t added = spatiali_append(own + count, block->id, 0, one->met);
            for (size_t i = 0; i < SPATIALI_LANES_TO_DO(added); i += SPATIALI_WIDTH)
                spatiali_storeu(other + count + i, id);
            count += added;
        }
        for (size_t i = 0; i < count; i += SPATIALI_WIDTH) {
            const spatiali_vu x = spatiali_loadu(own + i), y = spatiali_loadu(other + i);
            const spatiali_mask own_is_a = roles == SPATIALI_LOWER_IS_A
                                               ? spatiali_below(x, y)
                                               : spatiali_mask_of(roles == SPATIALI_OWN_IS_A ? ~0u : 0);
            spatiali_store_pairs(pairs + i, spatiali_selectu(own_is_a, x, y), spatiali_selectu(own_is_a, y, x));
        }
        pairs += count;
    }
    return pairs;
}

/* ---- Sums: the askers in the lanes, and each candidate broadcast ----
 *
 * Each lane adds in the order of the candidates, so the bits do not depend on the width of a vector. */

/* `scale` is 1 / reach. Lanes out of reach come with a d2 of 0. */
SPATIALI_OP spatiali_vf spatiali_weigh(spatial_weight weight, spatiali_vf d2, spatiali_vf scale) {
    const spatiali_vf zero = spatiali_splat(0), one = spatiali_splat(1);
    if (weight == SPATIAL_WEIGHT_LINEAR) {
        return spatiali_max(spatiali_sub(one, spatiali_mul(spatiali_sqrt(d2), scale)), zero);
    }
    if (weight == SPATIAL_WEIGHT_SMOOTH) {
        const spatiali_vf rest = spatiali_max(spatiali_sub(one, spatiali_mul(spatiali_mul(d2, scale), scale)), zero);
        return spatiali_mul(spatiali_mul(rest, rest), rest);
    }
    return spatiali_keep(spatiali_less(zero, d2), spatiali_div(one, spatiali_max(d2, spatiali_splat(FLT_MIN))));
}

SPATIALI_OP void spatiali_sum_lanes(const spatiali_gathered *gathered, const spatiali_packet *packet, size_t lane,
                                    uint32_t tests, spatiali_summation *sum) {
    const bool is_weighted = (tests & SPATIALI_WEIGHTED) != 0;
    const size_t axis_count = tests & SPATIALI_FLAT ? 2 : 3;
    const size_t value_count = tests & SPATIALI_ALL_VALUES ? SPATIALI_SUM_VALUES
                               : tests & SPATIALI_VALUES   ? axis_count
                                                           : 0;
    const spatiali_asker_lanes askers = spatiali_load_askers(packet, lane, tests);
    const spatiali_vf limit = spatiali_load(sum->limit + lane), scale = spatiali_load(sum->inverse_reach + lane);
    const size_t id_mask = sum->id_mask, stride = sum->stride;
    const size_t rows[4] = {0, 1, 1 + askers.second_axis, 3};
    spatiali_vf totals[4 + SPATIALI_SUM_VALUES];
    const char *values[SPATIALI_SUM_VALUES];
    SPATIALI_UNROLL
    for (size_t i = 0; i < 4 + SPATIALI_SUM_VALUES; i++)
        totals[i] = spatiali_load(sum->totals[i < 4 ? rows[i] : i] + lane);
    /* Values past the count repeat the first, since a loop of constant length keeps the totals in registers. */
    SPATIALI_UNROLL
    for (size_t i = 0; i < SPATIALI_SUM_VALUES; i++)
        values[i] = sum->values + (i < sum->value_count ? i : 0) * sizeof(float);

    for (size_t candidate = 0, end = gathered->count; candidate < end; candidate++) {
        const spatiali_entity_lanes entity = spatiali_splat_gathered(gathered, candidate, askers.second_axis, tests);
        const spatiali_v3 d = spatiali_offset(&askers, entity.position, tests, true);
        const spatiali_vf d2 = spatiali_dot(d, d, tests);
        spatiali_mask pass = spatiali_admits(&askers, &entity, spatiali_at_most(d2, limit), tests);
        if (tests & SPATIALI_CONE) pass = spatiali_both(pass, spatiali_in_view(&askers, d, d2, tests));
        if (spatiali_is_worth_skipping(pass)) continue;
        const spatiali_vf one = spatiali_splat(1), offset[4] = {one, d.x, d.y, d.z};
        const spatiali_vf weight = is_weighted ? spatiali_weigh(sum->weight, spatiali_keep(pass, d2), scale) : one;
        const size_t row = (gathered->id[candidate] & id_mask) * stride;
        SPATIALI_UNROLL
        for (size_t i = 0; i < 4 + SPATIALI_SUM_VALUES; i++) {
            if (i >= 4 + value_count || (i == 3 && (tests & SPATIALI_FLAT))) continue;
            spatiali_vf term =
                i < 4 ? offset[i] : spatiali_splat(spatiali_float_of(spatiali_word_at(values[i - 4] + row, 0, 0)));
            if (is_weighted) term = i == 0 ? weight : spatiali_mul(weight, spatiali_keep(pass, term));
            totals[i] = spatiali_add_where(pass, totals[i], term);
        }
    }
    SPATIALI_UNROLL
    for (size_t i = 0; i < 4 + SPATIALI_SUM_VALUES; i++) {
        if (i < 4 + value_count && (i != 3 || !(tests & SPATIALI_FLAT)))
            spatiali_store(sum->totals[i < 4 ? rows[i] : i] + lane, totals[i]);
    }
}

/* Adds the gathered candidates to the totals. */
SPATIALI_KERNEL void spatiali_sum_gathered(const spatiali_gathered *gathered, const spatiali_packet *packet,
                                           spatiali_summation *sum) {
    uint32_t wanted = packet->tests & (SPATIALI_FLAT | SPATIALI_CONE | SPATIALI_LAYERS | SPATIALI_WRAP);
    if (sum->weight != SPATIAL_WEIGHT_ONE) wanted |= SPATIALI_WEIGHTED;
    if (sum->weight == SPATIAL_WEIGHT_ONE || sum->value_count > 0) wanted |= SPATIALI_VALUES;
    if (sum->value_count > (wanted & SPATIALI_FLAT ? 2u : 3u)) wanted |= SPATIALI_ALL_VALUES;
    const char *const values = sum->values;
    for (size_t i = 0, end = sum->are_cached ? 0 : gathered->count, stride = sum->stride, id_mask = sum->id_mask;
         i < end; i++)
        SPATIALI_PREFETCH(values + (gathered->id[i] & id_mask) * stride);
    for (size_t lane = 0; lane < packet->count; lane += SPATIALI_WIDTH) {
        for (size_t i = 0; i < SPATIALI_WIDTH && packet->prefetcher->column_count > 0; i++)
            spatiali_prefetch_next(packet->prefetcher);
        SPATIALI_SPECIALISE(SPATIALI_COPIES_OF_SUMS, wanted, spatiali_sum_lanes(gathered, packet, lane, tests, sum));
    }
}

/* ---- The vector steps of taking in rows: bounding and binning records, and storing them in lanes ---- */

SPATIALI_KERNEL void spatiali_bound(const spatiali_record *records, uint32_t count, spatiali_extent *extent) {
    float lower[4], upper[4];
    spatiali_bound_into(records, count, lower, upper);
    memcpy(extent->lower, lower, sizeof extent->lower);
    memcpy(extent->upper, upper, sizeof extent->upper);
}

/* Copies the records, and writes the bin of each. */
SPATIALI_KERNEL void spatiali_bin(const spatiali_record *records, uint32_t count, const spatiali_quantiser *quantiser,
                                  spatiali_record *copy, uint16_t *bins) {
    const spatiali_quantiser own = *quantiser;
    if (count < SPATIALI_WIDTH) {
        for (uint32_t i = 0; i < count; i++) {
            bins[i] = (uint16_t)spatiali_bin_of(&own, records + i);
            copy[i] = records[i];
        }
        return;
    }
    for (uint32_t next = 0; next < count; next += SPATIALI_WIDTH) {
        const uint32_t i = spatiali_minu(next, count - SPATIALI_WIDTH); /* the last vector overlaps the one before */
        const spatiali_vf offset = spatiali_sub(spatiali_load_field(records + i, own.axis), spatiali_splat(own.origin));
        SPATIALI_UNROLL
        for (size_t word = 0; word < (size_t)4 * SPATIALI_WIDTH; word += SPATIALI_WIDTH) {
            spatiali_storeu((uint32_t *)(copy + i) + word, spatiali_loadu((const uint32_t *)(records + i) + word));
        }
        spatiali_store_truncated(bins + i, spatiali_fusable_mul(offset, spatiali_splat(own.scale)));
    }
}

/* The box around the first `count` of 16 points, which is not 0. */
SPATIALI_KERNEL void spatiali_bound_lanes(const float *xs, uint32_t count, spatiali_extent *extent) {
    SPATIALI_UNROLL
    for (size_t axis = 0; axis < 3; axis++) {
        const float *const values = xs + axis * SPATIALI_LANES;
        spatiali_vf least = spatiali_splat(values[0]), most = least;
        for (uint32_t i = 0; i < SPATIALI_LANES; i += SPATIALI_WIDTH) {
            const spatiali_vf value = spatiali_select(spatiali_mask_of(spatiali_first_bits(count) >> i),
                                                      spatiali_load(values + i), spatiali_splat(values[0]));
            least = spatiali_min(least, value);
            most = spatiali_max(most, value);
        }
        extent->lower[axis] = spatiali_least_lane(least);
        extent->upper[axis] = -spatiali_least_lane(spatiali_sub(spatiali_splat(0), most));
    }
}

/* Puts `per_block` records in each of a tile's blocks, with their rows as ids, and sets the blocks' extents. */
SPATIALI_KERNEL void spatiali_store_blocks(const spatiali_record *records, uint32_t count, uint32_t per_block,
                                           spatiali_tile *tile) {
    const spatiali_record empty = {{SPATIALI_FAR, 0, 0}, SPATIAL_NONE};
    for (uint32_t lane = 0, begin = 0; begin < count; lane++, begin += per_block) {
        const uint32_t own_count = count - begin < per_block ? count - begin : per_block;
        const spatiali_record *own = records + begin;
        float lower[4], upper[4];
        spatiali_bound_into(own, own_count, lower, upper);
        spatiali_record padded[SPATIALI_LANES];
        if (own_count < SPATIALI_LANES) {
            for (uint32_t i = 0; i < SPATIALI_LANES; i++) padded[i] = *(i < own_count ? own + i : &empty);
            own = padded;
        }
        for (uint32_t i = 0; i < SPATIALI_LANES; i += SPATIALI_WIDTH) {
            const spatiali_v3 at = {spatiali_load_field(own + i, 0), spatiali_load_field(own + i, 1),
                                    spatiali_load_field(own + i, 2)};
            spatiali_storeu(tile->blocks[lane].id + i, spatiali_load_rows(own + i));
            spatiali_store3(tile->blocks[lane].position[0] + i, at);
        }
        SPATIALI_UNROLL
        for (uint32_t axis = 0; axis < 3; axis++) {
            tile->boxes.lower[axis][lane] = lower[axis];
            tile->boxes.upper[axis][lane] = upper[axis];
        }
        tile->block_counts[lane] = (uint8_t)own_count;
    }
}

SPATIALI_KERNEL void spatiali_aim_packet(spatiali_packet *packet, float cone_edge) {
    for (uint32_t lane = 0; lane < SPATIALI_LANES; lane += SPATIALI_WIDTH) {
        spatiali_v3 heading = spatiali_load3(packet->heading[0] + lane, SPATIALI_LANES, 1);
        spatiali_store(packet->cone_edge + lane, spatiali_aim(&heading, cone_edge));
        spatiali_store3(packet->heading[0] + lane, heading);
    }
}

/* ---- The end of one backend ---- */

#undef spatiali_abs
#undef spatiali_abs3
#undef spatiali_add
#undef spatiali_add3
#undef spatiali_add_where
#undef spatiali_addu
#undef spatiali_admits
#undef spatiali_aim
#undef spatiali_aim_packet
#undef spatiali_and
#undef spatiali_append
#undef spatiali_append_hits
#undef spatiali_as_bits
#undef spatiali_as_float
#undef spatiali_asker_lanes
#undef spatiali_at_most
#undef spatiali_begin_descent
#undef spatiali_below
#undef spatiali_bin
#undef spatiali_both
#undef spatiali_bound
#undef spatiali_bound_into
#undef spatiali_bound_lanes
#undef spatiali_bound_words
#undef spatiali_boxes_in_ball
#undef spatiali_boxes_in_planes
#undef spatiali_boxes_in_view
#undef spatiali_boxes_on_segment
#undef spatiali_break_tie
#undef spatiali_choose_buckets
#undef spatiali_clamp3
#undef spatiali_clip
#undef spatiali_close
#undef spatiali_count
#undef spatiali_count_lanes
#undef spatiali_count_less
#undef spatiali_count_up_to
#undef spatiali_d2_of_gaps
#undef spatiali_deal
#undef spatiali_descent
#undef spatiali_differs
#undef spatiali_div
#undef spatiali_dot
#undef spatiali_drop_reversed
#undef spatiali_drop_worst
#undef spatiali_either
#undef spatiali_enter
#undef spatiali_enters
#undef spatiali_entity_lanes
#undef spatiali_enumerate
#undef spatiali_equal
#undef spatiali_expand
#undef spatiali_exponent
#undef spatiali_fill_chain
#undef spatiali_filter
#undef spatiali_filter_with
#undef spatiali_find_blocks
#undef spatiali_find_blocks_with
#undef spatiali_find_ties
#undef spatiali_first_in
#undef spatiali_flag_boxes
#undef spatiali_flagged_lanes
#undef spatiali_flags
#undef spatiali_fusable_mul
#undef spatiali_gap2
#undef spatiali_gaps
#undef spatiali_gather
#undef spatiali_gather_own
#undef spatiali_gather_with
#undef spatiali_in_box
#undef spatiali_in_layers
#undef spatiali_in_planes
#undef spatiali_in_range
#undef spatiali_in_view
#undef spatiali_is_worth_skipping
#undef spatiali_keep
#undef spatiali_key
#undef spatiali_lanes_before
#undef spatiali_least_d2
#undef spatiali_least_int
#undef spatiali_least_lane
#undef spatiali_less
#undef spatiali_less_int
#undef spatiali_level
#undef spatiali_list
#undef spatiali_list_runs
#undef spatiali_list_with
#undef spatiali_load
#undef spatiali_load3
#undef spatiali_load_askers
#undef spatiali_load_field
#undef spatiali_load_gathered
#undef spatiali_load_gathered3
#undef spatiali_load_rows
#undef spatiali_load_stored
#undef spatiali_loadu
#undef spatiali_make_links
#undef spatiali_mask
#undef spatiali_mask_of
#undef spatiali_max
#undef spatiali_max3
#undef spatiali_max_key
#undef spatiali_may_reach
#undef spatiali_meet
#undef spatiali_meet_block
#undef spatiali_merge_into
#undef spatiali_min
#undef spatiali_min3
#undef spatiali_min_int
#undef spatiali_min_key
#undef spatiali_miss
#undef spatiali_mul
#undef spatiali_near_box
#undef spatiali_nearest_image
#undef spatiali_nearest_lane
#undef spatiali_next_any_blocks
#undef spatiali_next_blocks
#undef spatiali_next_listed
#undef spatiali_offset
#undef spatiali_on_segment
#undef spatiali_or
#undef spatiali_order
#undef spatiali_order_of
#undef spatiali_pack
#undef spatiali_pack_gathered
#undef spatiali_pack_gathered3
#undef spatiali_passes_ball
#undef spatiali_passes_segment
#undef spatiali_passes_shape
#undef spatiali_pick_candidates
#undef spatiali_pick_own
#undef spatiali_positive_part
#undef spatiali_rank_packet
#undef spatiali_reached_boxes
#undef spatiali_run_network
#undef spatiali_scaled
#undef spatiali_scan
#undef spatiali_scan_block
#undef spatiali_scan_for_many
#undef spatiali_scan_for_one
#undef spatiali_scan_for_shape
#undef spatiali_scan_with
#undef spatiali_search_nearest
#undef spatiali_search_with
#undef spatiali_segment_offset
#undef spatiali_select
#undef spatiali_selectu
#undef spatiali_settle
#undef spatiali_sink
#undef spatiali_slots_in
#undef spatiali_sort_words
#undef spatiali_splat
#undef spatiali_splat3
#undef spatiali_splat_asker
#undef spatiali_splat_gathered
#undef spatiali_splat_gathered3
#undef spatiali_splat_query
#undef spatiali_splatu
#undef spatiali_sqrt
#undef spatiali_store
#undef spatiali_store3
#undef spatiali_store_blocks
#undef spatiali_store_bounds
#undef spatiali_store_pairs
#undef spatiali_store_truncated
#undef spatiali_storeu
#undef spatiali_sub
#undef spatiali_sub3
#undef spatiali_subu
#undef spatiali_sum_gathered
#undef spatiali_sum_lanes
#undef spatiali_sweep
#undef spatiali_sweep_balls
#undef spatiali_sweep_boxes
#undef spatiali_take_roots
#undef spatiali_take_small_grid
#undef spatiali_tally
#undef spatiali_test_any_boxes
#undef spatiali_test_boxes
#undef spatiali_third_axis
#undef spatiali_tiles_among
#undef spatiali_to_float
#undef spatiali_trail
#undef spatiali_try_sort
#undef spatiali_unless
#undef spatiali_unsettled
#undef spatiali_v3
#undef spatiali_vf
#undef spatiali_vu
#undef spatiali_weigh
#undef spatiali_wrap_centre
#undef spatiali_xor
#undef spatiali_zero3

#undef SPATIALI_KERNEL
#undef SPATIALI_OP
#undef SPATIALI_NAME
#undef SPATIALI_WIDTH

#endif /* SPATIALI_WIDTH */
