/* Generated from src/ by ./dev headers. Do not edit. */
/* The vector operations and kernels of spatial. Keep this file beside spatial.h, whose licence it shares.
 *
 * spatial.h includes it once for each backend, with SPATIALI_WIDTH set to the number of lanes. A backend
 * supplies the operations; the kernels are written once, over those. Included by itself, it is empty.
 */
#ifdef SPATIALI_WIDTH

/* ---- Each backend gets its own copy of these, under its own suffix ---- */

#define spatiali_abs SPATIALI_NAME(abs)
#define spatiali_add SPATIALI_NAME(add)
#define spatiali_and SPATIALI_NAME(and)
#define spatiali_apart SPATIALI_NAME(apart)
#define spatiali_append_hits SPATIALI_NAME(append_hits)
#define spatiali_as_bits SPATIALI_NAME(as_bits)
#define spatiali_as_float SPATIALI_NAME(as_float)
#define spatiali_askers SPATIALI_NAME(askers)
#define spatiali_at_most SPATIALI_NAME(at_most)
#define spatiali_below SPATIALI_NAME(below)
#define spatiali_both SPATIALI_NAME(both)
#define spatiali_bound SPATIALI_NAME(bound)
#define spatiali_boxes_in_view SPATIALI_NAME(boxes_in_view)
#define spatiali_cell_term SPATIALI_NAME(cell_term)
#define spatiali_clip SPATIALI_NAME(clip)
#define spatiali_count SPATIALI_NAME(count)
#define spatiali_dot SPATIALI_NAME(dot)
#define spatiali_either SPATIALI_NAME(either)
#define spatiali_entities SPATIALI_NAME(entities)
#define spatiali_entry SPATIALI_NAME(entry)
#define spatiali_equal SPATIALI_NAME(equal)
#define spatiali_field SPATIALI_NAME(field)
#define spatiali_field3 SPATIALI_NAME(field3)
#define spatiali_flagged_lanes SPATIALI_NAME(flagged_lanes)
#define spatiali_flags SPATIALI_NAME(flags)
#define spatiali_fusable_mul SPATIALI_NAME(fusable_mul)
#define spatiali_gap SPATIALI_NAME(gap)
#define spatiali_gather SPATIALI_NAME(gather)
#define spatiali_gather_with SPATIALI_NAME(gather_with)
#define spatiali_in_view SPATIALI_NAME(in_view)
#define spatiali_keep_best SPATIALI_NAME(keep_best)
#define spatiali_keep_least SPATIALI_NAME(keep_least)
#define spatiali_key SPATIALI_NAME(key)
#define spatiali_keys_up_to SPATIALI_NAME(keys_up_to)
#define spatiali_largest SPATIALI_NAME(largest)
#define spatiali_least_key SPATIALI_NAME(least_key)
#define spatiali_least_key_at SPATIALI_NAME(least_key_at)
#define spatiali_least_lane SPATIALI_NAME(least_lane)
#define spatiali_least_of SPATIALI_NAME(least_of)
#define spatiali_list_side SPATIALI_NAME(list_side)
#define spatiali_list_side_on SPATIALI_NAME(list_side_on)
#define spatiali_load SPATIALI_NAME(load)
#define spatiali_load3 SPATIALI_NAME(load3)
#define spatiali_load_apart SPATIALI_NAME(load_apart)
#define spatiali_load_askers SPATIALI_NAME(load_askers)
#define spatiali_load_axis SPATIALI_NAME(load_axis)
#define spatiali_load_block SPATIALI_NAME(load_block)
#define spatiali_load_gathered SPATIALI_NAME(load_gathered)
#define spatiali_load_records SPATIALI_NAME(load_records)
#define spatiali_loadu SPATIALI_NAME(loadu)
#define spatiali_mask SPATIALI_NAME(mask)
#define spatiali_max SPATIALI_NAME(max)
#define spatiali_max_key SPATIALI_NAME(max_key)
#define spatiali_min SPATIALI_NAME(min)
#define spatiali_min_key SPATIALI_NAME(min_key)
#define spatiali_miss SPATIALI_NAME(miss)
#define spatiali_mul SPATIALI_NAME(mul)
#define spatiali_nearest_image SPATIALI_NAME(nearest_image)
#define spatiali_number_cells SPATIALI_NAME(number_cells)
#define spatiali_offset SPATIALI_NAME(offset)
#define spatiali_on_segment SPATIALI_NAME(on_segment)
#define spatiali_or SPATIALI_NAME(or)
#define spatiali_ordered SPATIALI_NAME(ordered)
#define spatiali_pack SPATIALI_NAME(pack)
#define spatiali_passes SPATIALI_NAME(passes)
#define spatiali_precedes SPATIALI_NAME(precedes)
#define spatiali_rank_lanes SPATIALI_NAME(rank_lanes)
#define spatiali_rank_packet SPATIALI_NAME(rank_packet)
#define spatiali_scan SPATIALI_NAME(scan)
#define spatiali_scan_with SPATIALI_NAME(scan_with)
#define spatiali_select SPATIALI_NAME(select)
#define spatiali_sift SPATIALI_NAME(sift)
#define spatiali_sift_with SPATIALI_NAME(sift_with)
#define spatiali_sort_front SPATIALI_NAME(sort_front)
#define spatiali_splat SPATIALI_NAME(splat)
#define spatiali_splat3 SPATIALI_NAME(splat3)
#define spatiali_splat_probe SPATIALI_NAME(splat_probe)
#define spatiali_splatu SPATIALI_NAME(splatu)
#define spatiali_sqrt SPATIALI_NAME(sqrt)
#define spatiali_store SPATIALI_NAME(store)
#define spatiali_storeu SPATIALI_NAME(storeu)
#define spatiali_sub SPATIALI_NAME(sub)
#define spatiali_sub3 SPATIALI_NAME(sub3)
#define spatiali_sweep SPATIALI_NAME(sweep)
#define spatiali_take_roots SPATIALI_NAME(take_roots)
#define spatiali_tally SPATIALI_NAME(tally)
#define spatiali_test_boxes SPATIALI_NAME(test_boxes)
#define spatiali_test_boxes_with SPATIALI_NAME(test_boxes_with)
#define spatiali_to_float SPATIALI_NAME(to_float)
#define spatiali_to_whole SPATIALI_NAME(to_whole)
#define spatiali_truncated_key SPATIALI_NAME(truncated_key)
#define spatiali_unless SPATIALI_NAME(unless)
#define spatiali_v3 SPATIALI_NAME(v3)
#define spatiali_vf SPATIALI_NAME(vf)
#define spatiali_vu SPATIALI_NAME(vu)
#define spatiali_with_attributes SPATIALI_NAME(with_attributes)
#define spatiali_xor SPATIALI_NAME(xor)

#if SPATIALI_WIDTH == 1

/* ---- One lane: plain C, and the meaning of each operation ---- */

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

#elif SPATIALI_WIDTH == 4

/* ---- Four lanes: SSE2, NEON and WebAssembly SIMD, through SIMDe ---- */

#define SPATIALI_NAME(name) spatiali_##name##_simd128
#define SPATIALI_OP SPATIALI_INLINE
#define SPATIALI_KERNEL static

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

SPATIALI_OP spatiali_vu spatiali_as_bits(spatiali_vf a) { return SPATIALI_MM(castps_si128)(a); }
SPATIALI_OP spatiali_vf spatiali_as_float(spatiali_vu a) { return SPATIALI_MM(castsi128_ps)(a); }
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
SPATIALI_OP spatiali_vf spatiali_min(spatiali_vf a, spatiali_vf b) { return SPATIALI_MM(min_ps)(a, b); }
SPATIALI_OP spatiali_vf spatiali_max(spatiali_vf a, spatiali_vf b) { return SPATIALI_MM(max_ps)(a, b); }
SPATIALI_OP spatiali_vf spatiali_sqrt(spatiali_vf a) {
    SPATIALI_ROOTS(a, SPATIALI_MM(sqrt_ps)(a));
    return a;
}
SPATIALI_OP spatiali_vf spatiali_abs(spatiali_vf a) { return SPATIALI_MM(andnot_ps)(spatiali_splat(-0.0f), a); }
SPATIALI_OP spatiali_mask spatiali_at_most(spatiali_vf a, spatiali_vf b) {
    return spatiali_as_bits(SPATIALI_MM(cmple_ps)(a, b));
}
SPATIALI_OP spatiali_vf spatiali_select(spatiali_mask m, spatiali_vf a, spatiali_vf b) {
    const spatiali_vf first = spatiali_as_float(m);
    return SPATIALI_MM(or_ps)(SPATIALI_MM(and_ps)(first, a), SPATIALI_MM(andnot_ps)(first, b));
}

SPATIALI_OP spatiali_vu spatiali_loadu(const void *from) { return SPATIALI_MM(loadu_si128)((const spatiali_vu *)from); }
SPATIALI_OP void spatiali_storeu(void *to, spatiali_vu a) { SPATIALI_MM(storeu_si128)((spatiali_vu *)to, a); }
SPATIALI_OP spatiali_vu spatiali_splatu(uint32_t a) { return SPATIALI_MM(set1_epi32)((int32_t)a); }
SPATIALI_OP spatiali_vu spatiali_and(spatiali_vu a, spatiali_vu b) { return SPATIALI_MM(and_si128)(a, b); }
SPATIALI_OP spatiali_vu spatiali_or(spatiali_vu a, spatiali_vu b) { return SPATIALI_MM(or_si128)(a, b); }
SPATIALI_OP spatiali_vu spatiali_xor(spatiali_vu a, spatiali_vu b) { return SPATIALI_MM(xor_si128)(a, b); }
SPATIALI_OP spatiali_mask spatiali_equal(spatiali_vu a, spatiali_vu b) { return SPATIALI_MM(cmpeq_epi32)(a, b); }
SPATIALI_OP spatiali_mask spatiali_below(spatiali_vu a, spatiali_vu b) {
    const spatiali_vu sign = spatiali_splatu(SPATIALI_SIGN_BIT);
    return SPATIALI_MM(cmpgt_epi32)(spatiali_xor(b, sign), spatiali_xor(a, sign));
}
SPATIALI_OP spatiali_vu spatiali_tally(spatiali_vu a, spatiali_mask m) { return SPATIALI_MM(sub_epi32)(a, m); }

SPATIALI_OP spatiali_mask spatiali_both(spatiali_mask a, spatiali_mask b) { return spatiali_and(a, b); }
SPATIALI_OP spatiali_mask spatiali_either(spatiali_mask a, spatiali_mask b) { return spatiali_or(a, b); }
SPATIALI_OP spatiali_mask spatiali_unless(spatiali_mask a, spatiali_mask b) { return SPATIALI_MM(andnot_si128)(b, a); }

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

SPATIALI_OP spatiali_vu spatiali_to_whole(spatiali_vf a) { return SPATIALI_MM(cvttps_epi32)(a); }
SPATIALI_OP spatiali_vf spatiali_to_float(spatiali_vu a) { return SPATIALI_MM(cvtepi32_ps)(a); }

SPATIALI_OP float spatiali_least_lane(spatiali_vf a) {
    a = spatiali_min(a, SPATIALI_MM(movehl_ps)(a, a));
    a = spatiali_min(a, spatiali_as_float(SPATIALI_MM(srli_si128)(spatiali_as_bits(a), 4)));
    return SPATIALI_MM(cvtss_f32)(a);
}

SPATIALI_OP spatiali_v3 spatiali_load_records(const spatiali_record *records) {
    const spatiali_vf a = spatiali_as_float(spatiali_loadu(records)),
                      b = spatiali_as_float(spatiali_loadu(records + 1));
    const spatiali_vf c = spatiali_as_float(spatiali_loadu(records + 2)),
                      d = spatiali_as_float(spatiali_loadu(records + 3));
    const spatiali_vf xy_ab = SPATIALI_MM(unpacklo_ps)(a, b), xy_cd = SPATIALI_MM(unpacklo_ps)(c, d);
    const spatiali_vf z_ab = SPATIALI_MM(unpackhi_ps)(a, b), z_cd = SPATIALI_MM(unpackhi_ps)(c, d);
    const spatiali_v3 v = {SPATIALI_MM(movelh_ps)(xy_ab, xy_cd), SPATIALI_MM(movehl_ps)(xy_cd, xy_ab),
                           SPATIALI_MM(movelh_ps)(z_ab, z_cd)};
    return v;
}

#ifdef SPATIALI_X86 /* SSE2 has neither an integer minimum nor a variable shuffle */

SPATIALI_OP spatiali_vu spatiali_min_key(spatiali_vu a, spatiali_vu b) {
    return spatiali_as_bits(spatiali_min(spatiali_as_float(a), spatiali_as_float(b)));
}
SPATIALI_OP spatiali_vu spatiali_max_key(spatiali_vu a, spatiali_vu b) {
    return spatiali_as_bits(spatiali_max(spatiali_as_float(a), spatiali_as_float(b)));
}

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

SPATIALI_OP spatiali_vu spatiali_min_key(spatiali_vu a, spatiali_vu b) { return simde_mm_min_epi32(a, b); }
SPATIALI_OP spatiali_vu spatiali_max_key(spatiali_vu a, spatiali_vu b) { return simde_mm_max_epi32(a, b); }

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
    spatiali_storeu(to, simde_mm_shuffle_epi8(a, spatiali_loadu(bytes[flags])));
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
#define SPATIALI_KERNEL static SPATIALI_TARGET_AVX2

typedef __m256 spatiali_vf;
typedef __m256i spatiali_vu;
typedef __m256i spatiali_mask;
typedef struct {
    spatiali_vf x, y, z;
} spatiali_v3;

SPATIALI_OP spatiali_vu spatiali_as_bits(spatiali_vf a) { return _mm256_castps_si256(a); }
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
SPATIALI_OP spatiali_vf spatiali_min(spatiali_vf a, spatiali_vf b) { return _mm256_min_ps(a, b); }
SPATIALI_OP spatiali_vf spatiali_max(spatiali_vf a, spatiali_vf b) { return _mm256_max_ps(a, b); }
SPATIALI_OP spatiali_vf spatiali_sqrt(spatiali_vf a) {
    SPATIALI_ROOTS(a, _mm256_sqrt_ps(a));
    return a;
}
SPATIALI_OP spatiali_vf spatiali_abs(spatiali_vf a) { return _mm256_andnot_ps(spatiali_splat(-0.0f), a); }
SPATIALI_OP spatiali_mask spatiali_at_most(spatiali_vf a, spatiali_vf b) {
    return spatiali_as_bits(_mm256_cmp_ps(a, b, _CMP_LE_OQ));
}
SPATIALI_OP spatiali_vf spatiali_select(spatiali_mask m, spatiali_vf a, spatiali_vf b) {
    return _mm256_blendv_ps(b, a, _mm256_castsi256_ps(m));
}

SPATIALI_OP spatiali_vu spatiali_loadu(const uint32_t *from) {
    return _mm256_loadu_si256((const spatiali_vu *)(const void *)from);
}
SPATIALI_OP void spatiali_storeu(void *to, spatiali_vu a) { _mm256_storeu_si256((spatiali_vu *)to, a); }
SPATIALI_OP spatiali_vu spatiali_splatu(uint32_t a) { return _mm256_set1_epi32((int32_t)a); }
SPATIALI_OP spatiali_vu spatiali_and(spatiali_vu a, spatiali_vu b) { return _mm256_and_si256(a, b); }
SPATIALI_OP spatiali_vu spatiali_or(spatiali_vu a, spatiali_vu b) { return _mm256_or_si256(a, b); }
SPATIALI_OP spatiali_mask spatiali_equal(spatiali_vu a, spatiali_vu b) { return _mm256_cmpeq_epi32(a, b); }
SPATIALI_OP spatiali_mask spatiali_below(spatiali_vu a, spatiali_vu b) {
    const spatiali_vu sign = spatiali_splatu(SPATIALI_SIGN_BIT);
    return _mm256_cmpgt_epi32(_mm256_xor_si256(b, sign), _mm256_xor_si256(a, sign));
}
SPATIALI_OP spatiali_vu spatiali_tally(spatiali_vu a, spatiali_mask m) { return _mm256_sub_epi32(a, m); }
SPATIALI_OP spatiali_vu spatiali_min_key(spatiali_vu a, spatiali_vu b) { return _mm256_min_epi32(a, b); }
SPATIALI_OP spatiali_vu spatiali_max_key(spatiali_vu a, spatiali_vu b) { return _mm256_max_epi32(a, b); }

SPATIALI_OP spatiali_mask spatiali_both(spatiali_mask a, spatiali_mask b) { return spatiali_and(a, b); }
SPATIALI_OP spatiali_mask spatiali_either(spatiali_mask a, spatiali_mask b) { return spatiali_or(a, b); }
SPATIALI_OP spatiali_mask spatiali_unless(spatiali_mask a, spatiali_mask b) { return _mm256_andnot_si256(b, a); }
SPATIALI_OP uint32_t spatiali_flags(spatiali_mask m) { return (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(m)); }
SPATIALI_OP uint32_t spatiali_count(uint32_t flags) { return (uint32_t)_mm_popcnt_u32(flags); }

SPATIALI_OP spatiali_vu spatiali_to_whole(spatiali_vf a) { return _mm256_cvttps_epi32(a); }
SPATIALI_OP spatiali_vf spatiali_to_float(spatiali_vu a) { return _mm256_cvtepi32_ps(a); }

SPATIALI_OP float spatiali_least_lane(spatiali_vf a) {
    a = spatiali_min(a, _mm256_permute2f128_ps(a, a, 1));
    a = spatiali_min(a, _mm256_permute_ps(a, 0x4E));
    return _mm256_cvtss_f32(spatiali_min(a, _mm256_permute_ps(a, 0xB1)));
}

SPATIALI_OP spatiali_vf spatiali_load_apart(const spatiali_record *first) {
    return _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(first[0].position)),
                                _mm_loadu_ps(first[4].position), 1);
}

SPATIALI_OP spatiali_v3 spatiali_load_records(const spatiali_record *records) {
    const spatiali_vf a = spatiali_load_apart(records), b = spatiali_load_apart(records + 1);
    const spatiali_vf c = spatiali_load_apart(records + 2), d = spatiali_load_apart(records + 3);
    const spatiali_vf xy_ab = _mm256_unpacklo_ps(a, b), xy_cd = _mm256_unpacklo_ps(c, d);
    const spatiali_vf z_ab = _mm256_unpackhi_ps(a, b), z_cd = _mm256_unpackhi_ps(c, d);
    const spatiali_v3 v = {_mm256_shuffle_ps(xy_ab, xy_cd, 0x44), _mm256_shuffle_ps(xy_ab, xy_cd, 0xEE),
                           _mm256_shuffle_ps(z_ab, z_cd, 0x44)};
    return v;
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
#define SPATIALI_KERNEL static SPATIALI_TARGET_AVX512

typedef __m512 spatiali_vf;
typedef __m512i spatiali_vu;
typedef __mmask16 spatiali_mask;
typedef struct {
    spatiali_vf x, y, z;
} spatiali_v3;

/* Some operations are spelled with a full mask, which costs nothing: GCC 12 warns about its plain forms. */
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
SPATIALI_OP spatiali_vf spatiali_min(spatiali_vf a, spatiali_vf b) { return _mm512_maskz_min_ps(0xFFFF, a, b); }
SPATIALI_OP spatiali_vf spatiali_max(spatiali_vf a, spatiali_vf b) { return _mm512_maskz_max_ps(0xFFFF, a, b); }
SPATIALI_OP spatiali_vf spatiali_sqrt(spatiali_vf a) {
    SPATIALI_ROOTS(a, _mm512_maskz_sqrt_ps(0xFFFF, a));
    return a;
}
SPATIALI_OP spatiali_vf spatiali_abs(spatiali_vf a) { return _mm512_abs_ps(a); }
SPATIALI_OP spatiali_mask spatiali_at_most(spatiali_vf a, spatiali_vf b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
}
SPATIALI_OP spatiali_vf spatiali_select(spatiali_mask m, spatiali_vf a, spatiali_vf b) {
    return _mm512_mask_blend_ps(m, b, a);
}

SPATIALI_OP spatiali_vu spatiali_loadu(const uint32_t *from) { return _mm512_loadu_si512(from); }
SPATIALI_OP void spatiali_storeu(uint32_t *to, spatiali_vu a) { _mm512_storeu_si512(to, a); }
SPATIALI_OP spatiali_vu spatiali_splatu(uint32_t a) { return _mm512_set1_epi32((int32_t)a); }
SPATIALI_OP spatiali_vu spatiali_and(spatiali_vu a, spatiali_vu b) { return _mm512_and_si512(a, b); }
SPATIALI_OP spatiali_vu spatiali_or(spatiali_vu a, spatiali_vu b) { return _mm512_or_si512(a, b); }
SPATIALI_OP spatiali_mask spatiali_equal(spatiali_vu a, spatiali_vu b) { return _mm512_cmpeq_epi32_mask(a, b); }
SPATIALI_OP spatiali_mask spatiali_below(spatiali_vu a, spatiali_vu b) { return _mm512_cmplt_epu32_mask(a, b); }
SPATIALI_OP spatiali_vu spatiali_tally(spatiali_vu a, spatiali_mask m) {
    return _mm512_mask_add_epi32(a, m, a, spatiali_splatu(1));
}
SPATIALI_OP spatiali_vu spatiali_min_key(spatiali_vu a, spatiali_vu b) { return _mm512_maskz_min_epi32(0xFFFF, a, b); }
SPATIALI_OP spatiali_vu spatiali_max_key(spatiali_vu a, spatiali_vu b) { return _mm512_maskz_max_epi32(0xFFFF, a, b); }
SPATIALI_OP spatiali_vu spatiali_as_bits(spatiali_vf a) { return _mm512_castps_si512(a); }

SPATIALI_OP spatiali_mask spatiali_both(spatiali_mask a, spatiali_mask b) { return (spatiali_mask)(a & b); }
SPATIALI_OP spatiali_mask spatiali_either(spatiali_mask a, spatiali_mask b) { return (spatiali_mask)(a | b); }
SPATIALI_OP spatiali_mask spatiali_unless(spatiali_mask a, spatiali_mask b) { return (spatiali_mask)(a & ~b); }
SPATIALI_OP uint32_t spatiali_flags(spatiali_mask m) { return m; }
SPATIALI_OP uint32_t spatiali_count(uint32_t flags) { return (uint32_t)_mm_popcnt_u32(flags); }

SPATIALI_OP spatiali_vu spatiali_to_whole(spatiali_vf a) { return _mm512_maskz_cvttps_epi32(0xFFFF, a); }
SPATIALI_OP spatiali_vf spatiali_to_float(spatiali_vu a) { return _mm512_maskz_cvtepi32_ps(0xFFFF, a); }

SPATIALI_OP float spatiali_least_lane(spatiali_vf a) {
    a = spatiali_min(a, _mm512_maskz_shuffle_f32x4(0xFFFF, a, a, 0x4E));
    a = spatiali_min(a, _mm512_maskz_shuffle_f32x4(0xFFFF, a, a, 0xB1));
    a = spatiali_min(a, _mm512_maskz_permute_ps(0xFFFF, a, 0x4E));
    return _mm512_cvtss_f32(spatiali_min(a, _mm512_maskz_permute_ps(0xFFFF, a, 0xB1)));
}

SPATIALI_OP spatiali_vf spatiali_load_axis(const spatiali_record *records, int32_t axis) {
    const spatiali_vu firsts = _mm512_set_epi32(28, 24, 20, 16, 12, 8, 4, 0, 28, 24, 20, 16, 12, 8, 4, 0);
    const spatiali_vu words = _mm512_or_si512(firsts, _mm512_set1_epi32(axis));
    const spatiali_vf low = _mm512_permutex2var_ps(_mm512_loadu_ps(records), words, _mm512_loadu_ps(records + 4));
    const spatiali_vf high = _mm512_permutex2var_ps(_mm512_loadu_ps(records + 8), words, _mm512_loadu_ps(records + 12));
    return spatiali_select(0xFF, low, high);
}

SPATIALI_OP spatiali_v3 spatiali_load_records(const spatiali_record *records) {
    const spatiali_v3 v = {spatiali_load_axis(records, 0), spatiali_load_axis(records, 1),
                           spatiali_load_axis(records, 2)};
    return v;
}

/* Compresses in a register: straight to memory is very slow on Zen 4. Merging into `a` itself avoids a
 * false dependence on the destination. */
SPATIALI_OP void spatiali_pack(void *to, spatiali_vu a, uint32_t flags) {
    _mm512_storeu_si512(to, _mm512_mask_compress_epi32(a, (spatiali_mask)flags, a));
}

#endif

/* ---- The tests of one asker against one entity, in every lane. Either side may be the one that varies. ----
 *
 * `tests` is passed apart from the probe so that a kernel can make it a constant in its common cases. */

typedef struct {
    spatiali_v3 position, upper, heading, period;
    spatiali_vf limit, body_radius, edge;
    spatiali_vu layers, exclude;
    spatiali_vf zero; /* from memory: scalar code would branch on a literal one */
} spatiali_askers;

typedef struct {
    spatiali_v3 position;
    spatiali_vf body_radius;
    spatiali_vu id, layers;
} spatiali_entities;

SPATIALI_OP spatiali_vf spatiali_mul(spatiali_vf a, spatiali_vf b) {
    spatiali_vf product = spatiali_fusable_mul(a, b);
    SPATIALI_UNFUSED(product);
    return product;
}

SPATIALI_OP spatiali_v3 spatiali_splat3(const float a[3]) {
    const spatiali_v3 v = {spatiali_splat(a[0]), spatiali_splat(a[1]), spatiali_splat(a[2])};
    return v;
}

SPATIALI_OP spatiali_v3 spatiali_load3(const float *x, const float *y, const float *z) {
    const spatiali_v3 v = {spatiali_load(x), spatiali_load(y), spatiali_load(z)};
    return v;
}

SPATIALI_OP spatiali_v3 spatiali_sub3(spatiali_v3 a, spatiali_v3 b) {
    const spatiali_v3 v = {spatiali_sub(a.x, b.x), spatiali_sub(a.y, b.y), spatiali_sub(a.z, b.z)};
    return v;
}

SPATIALI_OP spatiali_vf spatiali_dot(spatiali_v3 a, spatiali_v3 b) {
    return spatiali_add(spatiali_add(spatiali_mul(a.x, b.x), spatiali_mul(a.y, b.y)), spatiali_mul(a.z, b.z));
}

SPATIALI_OP spatiali_askers spatiali_splat_probe(const spatiali_query *probe) {
    const spatiali_askers askers = {spatiali_splat3(probe->lower),   spatiali_splat3(probe->upper),
                                    spatiali_splat3(probe->heading), spatiali_splat3(probe->period),
                                    spatiali_splat(probe->limit),    spatiali_splat(probe->body_radius),
                                    spatiali_splat(probe->edge),     spatiali_splatu(probe->layers),
                                    spatiali_splatu(probe->exclude), spatiali_splat(probe->lower[3])};
    return askers;
}

/* An open axis has period 0, which changes nothing. Only a cone needs the sign, and the size alone is quicker. */
SPATIALI_OP spatiali_vf spatiali_nearest_image(spatiali_vf d, spatiali_vf period, bool is_signed) {
    const spatiali_vf size = spatiali_abs(d), rest = spatiali_sub(period, size);
    if (!is_signed) return spatiali_min(size, rest);
    const spatiali_vf image = spatiali_select(spatiali_at_most(d, spatiali_splat(0)), rest, spatiali_sub(d, period));
    return spatiali_select(spatiali_at_most(size, rest), d, image);
}

SPATIALI_OP spatiali_v3 spatiali_offset(const spatiali_askers *askers, spatiali_v3 position, uint32_t tests) {
    spatiali_v3 d = spatiali_sub3(position, askers->position);
    if (tests & SPATIALI_WRAP) {
        const bool is_signed = (tests & SPATIALI_CONE) != 0;
        d.x = spatiali_nearest_image(d.x, askers->period.x, is_signed);
        d.y = spatiali_nearest_image(d.y, askers->period.y, is_signed);
        d.z = spatiali_nearest_image(d.z, askers->period.z, is_signed);
    }
    return d;
}

SPATIALI_OP spatiali_vf spatiali_key(const spatiali_askers *askers, spatiali_vf d2, spatiali_vf body_radius,
                                     uint32_t tests) {
    if (!(tests & SPATIALI_SURFACE)) return d2;
    return spatiali_sub(spatiali_sub(spatiali_sqrt(d2), askers->body_radius), body_radius);
}

/* dot >= cos * |d| * |heading|, with both sides squared and their signs kept. */
SPATIALI_OP spatiali_mask spatiali_in_view(const spatiali_askers *askers, spatiali_v3 d, spatiali_vf d2) {
    const spatiali_vf dot = spatiali_dot(d, askers->heading);
    const spatiali_mask inside = spatiali_at_most(spatiali_mul(askers->edge, d2), spatiali_mul(dot, spatiali_abs(dot)));
    return spatiali_either(inside, spatiali_at_most(d2, spatiali_splat(0)));
}

SPATIALI_OP spatiali_mask spatiali_apart(spatiali_vu layers, spatiali_vu other_layers) {
    return spatiali_equal(spatiali_and(layers, other_layers), spatiali_splatu(0));
}

SPATIALI_OP spatiali_mask spatiali_ordered(spatiali_v3 a, spatiali_v3 b) {
    return spatiali_both(spatiali_both(spatiali_at_most(a.x, b.x), spatiali_at_most(a.y, b.y)),
                         spatiali_at_most(a.z, b.z));
}

/* The squared distance from `d` to the point `t` along a segment. */
SPATIALI_OP spatiali_vf spatiali_miss(const spatiali_askers *segment, spatiali_v3 d, spatiali_vf t) {
    const spatiali_v3 u = segment->heading;
    const spatiali_v3 point = {spatiali_mul(t, u.x), spatiali_mul(t, u.y), spatiali_mul(t, u.z)};
    const spatiali_v3 miss = spatiali_sub3(d, point);
    return spatiali_dot(miss, miss);
}

SPATIALI_OP spatiali_vf spatiali_on_segment(const spatiali_askers *segment, spatiali_vf t) {
    return spatiali_min(spatiali_max(t, spatiali_splat(0)), segment->edge);
}

/* The formulas of spatial_along_segment: returns surface_distance. */
SPATIALI_OP spatiali_vf spatiali_sweep(const spatiali_askers *segment, spatiali_v3 d, spatiali_vf body_radius,
                                       spatiali_vf *first_touch) {
    const spatiali_vf t = spatiali_dot(d, segment->heading);
    const spatiali_vf r = spatiali_add(body_radius, segment->body_radius);
    const spatiali_vf chord2 = spatiali_sub(spatiali_mul(r, r), spatiali_miss(segment, d, t));
    *first_touch =
        spatiali_on_segment(segment, spatiali_sub(t, spatiali_sqrt(spatiali_max(chord2, spatiali_splat(0)))));
    return spatiali_sub(spatiali_sqrt(spatiali_miss(segment, d, spatiali_on_segment(segment, t))), r);
}

SPATIALI_OP spatiali_mask spatiali_passes(const spatiali_askers *askers, const spatiali_entities *entities,
                                          uint32_t tests, spatiali_vf *key) {
    const spatiali_v3 d = spatiali_offset(askers, entities->position, tests);
    spatiali_mask pass;
    if (tests & SPATIALI_BOX) {
        *key = spatiali_splat(0);
        pass = spatiali_both(spatiali_ordered(askers->position, entities->position),
                             spatiali_ordered(entities->position, askers->upper));
    } else if (tests & SPATIALI_SEGMENT) {
        const spatiali_vf gap = spatiali_sweep(askers, d, entities->body_radius, key);
        pass = spatiali_both(spatiali_at_most(gap, spatiali_splat(0)), spatiali_at_most(*key, askers->limit));
    } else {
        const spatiali_vf d2 = spatiali_dot(d, d);
        *key = spatiali_key(askers, d2, entities->body_radius, tests);
        pass = spatiali_at_most(*key, askers->limit);
        if (tests & SPATIALI_CONE) pass = spatiali_both(pass, spatiali_in_view(askers, d, d2));
    }
    if (tests & SPATIALI_LAYERS) pass = spatiali_unless(pass, spatiali_apart(askers->layers, entities->layers));
    if (tests & SPATIALI_ABOVE) return spatiali_both(pass, spatiali_below(askers->exclude, entities->id));
    return spatiali_unless(pass, spatiali_equal(askers->exclude, entities->id));
}

/* ---- Boxes: the least key that anything inside could have ----
 *
 * These repeat an entity's arithmetic on the box's nearest corner. Rounding never reorders two values,
 * so the result is a true lower bound and needs no slack. */

/* Between two ranges on one axis, or their nearest images, given how far each begins after the other ends. */
SPATIALI_OP spatiali_vf spatiali_gap(spatiali_vf after, spatiali_vf before, spatiali_vf period, spatiali_vf zero,
                                     uint32_t tests) {
    spatiali_vf gap = spatiali_max(after, before);
    if (tests & SPATIALI_WRAP) gap = spatiali_min(gap, spatiali_abs(spatiali_add(period, spatiali_min(after, before))));
    return spatiali_max(gap, zero);
}

SPATIALI_OP spatiali_vf spatiali_least_key(const spatiali_askers *askers, spatiali_v3 lower, spatiali_v3 upper,
                                           spatiali_vf body_radius, uint32_t tests) {
    const spatiali_v3 after = spatiali_sub3(lower, askers->upper), before = spatiali_sub3(askers->position, upper);
    const spatiali_v3 gap = {spatiali_gap(after.x, before.x, askers->period.x, askers->zero, tests),
                             spatiali_gap(after.y, before.y, askers->period.y, askers->zero, tests),
                             spatiali_gap(after.z, before.z, askers->period.z, askers->zero, tests)};
    return spatiali_key(askers, spatiali_dot(gap, gap), body_radius, tests);
}

/* The same for points, which in an open world takes fewer steps. */
SPATIALI_OP spatiali_vf spatiali_least_key_at(const spatiali_askers *askers, spatiali_v3 at, spatiali_vf body_radius,
                                              uint32_t tests) {
    if (tests & SPATIALI_WRAP) return spatiali_least_key(askers, at, at, body_radius, tests);
    const spatiali_v3 nearest = {spatiali_min(spatiali_max(at.x, askers->position.x), askers->upper.x),
                                 spatiali_min(spatiali_max(at.y, askers->position.y), askers->upper.y),
                                 spatiali_min(spatiali_max(at.z, askers->position.z), askers->upper.z)};
    const spatiali_v3 gap = spatiali_sub3(at, nearest);
    return spatiali_key(askers, spatiali_dot(gap, gap), body_radius, tests);
}

/* Narrows [enter, leave] to where a line from 0 lies between `least - margin` and `most + margin`. */
SPATIALI_OP void spatiali_clip(spatiali_vf least, spatiali_vf most, spatiali_vf margin, float heading,
                               spatiali_vf *enter, spatiali_vf *leave) {
    /* A heading this flat strays less than the slack, and its inverse cannot overflow. */
    const spatiali_vf inverse = spatiali_splat(fabsf(heading) < 1e-12f ? 1e12f : 1 / heading);
    const spatiali_vf a = spatiali_mul(spatiali_sub(least, margin), inverse);
    const spatiali_vf b = spatiali_mul(spatiali_add(most, margin), inverse);
    *enter = spatiali_max(*enter, spatiali_min(a, b));
    *leave = spatiali_min(*leave, spatiali_max(a, b));
}

SPATIALI_OP spatiali_vf spatiali_largest(spatiali_v3 a) {
    return spatiali_max(spatiali_max(spatiali_abs(a.x), spatiali_abs(a.y)), spatiali_abs(a.z));
}

/* Where a segment enters a box grown by the bodies, or FLT_MAX. Unlike the above, this needs slack. */
SPATIALI_OP spatiali_vf spatiali_entry(const spatiali_query *segment, spatiali_v3 lower, spatiali_v3 upper,
                                       spatiali_vf body_radius) {
    const spatiali_v3 from = spatiali_splat3(segment->lower);
    const spatiali_v3 least = spatiali_sub3(lower, from), most = spatiali_sub3(upper, from);
    const spatiali_vf r = spatiali_add(body_radius, spatiali_splat(segment->body_radius + SPATIALI_ABSOLUTE_SLACK));
    const spatiali_vf scale = spatiali_add(r, spatiali_max(spatiali_largest(least), spatiali_largest(most)));
    const spatiali_vf margin = spatiali_add(r, spatiali_mul(scale, spatiali_splat(SPATIALI_RELATIVE_SLACK)));
    spatiali_vf enter = spatiali_splat(0), leave = spatiali_splat(segment->edge);
    spatiali_clip(least.x, most.x, margin, segment->heading[0], &enter, &leave);
    spatiali_clip(least.y, most.y, margin, segment->heading[1], &enter, &leave);
    spatiali_clip(least.z, most.z, margin, segment->heading[2], &enter, &leave);
    return spatiali_select(spatiali_at_most(enter, leave), enter, spatiali_splat(FLT_MAX));
}

SPATIALI_OP uint32_t spatiali_test_boxes_with(const spatiali_boxes *boxes, uint32_t count, const spatiali_query *probe,
                                              uint32_t tests, float *keys) {
    const spatiali_askers askers = spatiali_splat_probe(probe);
    uint32_t flags = 0;
    for (uint32_t i = 0; i < (SPATIALI_WIDTH < 8 ? count : SPATIALI_BLOCK); i += SPATIALI_WIDTH) {
        const spatiali_v3 lower = spatiali_load3(boxes->lower[0] + i, boxes->lower[1] + i, boxes->lower[2] + i);
        const spatiali_v3 upper = spatiali_load3(boxes->upper[0] + i, boxes->upper[1] + i, boxes->upper[2] + i);
        const spatiali_vf body_radius = spatiali_load(boxes->body_radius + i);
        const spatiali_vf key = tests & SPATIALI_SEGMENT
                                    ? spatiali_entry(probe, lower, upper, body_radius)
                                    : spatiali_least_key(&askers, lower, upper, body_radius, tests);
        spatiali_mask pass = spatiali_at_most(key, askers.limit);
        if (tests & SPATIALI_LAYERS) {
            pass = spatiali_unless(pass, spatiali_apart(askers.layers, spatiali_loadu(boxes->layers + i)));
        }
        spatiali_store(keys + i, key);
        flags |= spatiali_flags(pass) << i;
    }
    return flags & spatiali_first_bits(count);
}

/* Flags the boxes whose bounding spheres may meet the probe's cone. */
SPATIALI_OP uint32_t spatiali_boxes_in_view(const spatiali_boxes *boxes, uint32_t count, const spatiali_query *probe) {
    const spatiali_cone cone = spatiali_cone_of(probe);
    const spatiali_v3 apex = spatiali_splat3(probe->lower);
    uint32_t flags = 0;
    for (uint32_t i = 0; i < count; i += SPATIALI_WIDTH) {
        const spatiali_v3 lower = spatiali_load3(boxes->lower[0] + i, boxes->lower[1] + i, boxes->lower[2] + i);
        const spatiali_v3 upper = spatiali_load3(boxes->upper[0] + i, boxes->upper[1] + i, boxes->upper[2] + i);
        /* All lengths are doubled. */
        const spatiali_v3 centre = spatiali_sub3(spatiali_sub3(lower, apex), spatiali_sub3(apex, upper)),
                          size = spatiali_sub3(upper, lower);
        const spatiali_vf d2 = spatiali_dot(centre, centre), ahead = spatiali_dot(centre, spatiali_splat3(cone.axis));
        const spatiali_vf aside = spatiali_sqrt(spatiali_abs(spatiali_sub(d2, spatiali_mul(ahead, ahead))));
        spatiali_vf outside = spatiali_sub(spatiali_mul(aside, spatiali_splat(cone.cosine)),
                                           spatiali_mul(ahead, spatiali_splat(cone.sine)));
        if (cone.cosine > SPATIALI_CONE_SLACK) outside = spatiali_max(outside, spatiali_sub(spatiali_splat(0), ahead));
        const spatiali_vf radius =
            spatiali_add(spatiali_sqrt(spatiali_dot(size, size)), spatiali_splat(SPATIALI_BLURRED));
        const spatiali_vf slack =
            spatiali_mul(spatiali_add(spatiali_sqrt(d2), radius), spatiali_splat(SPATIALI_CONE_SLACK));
        flags |= spatiali_flags(spatiali_at_most(outside, spatiali_add(radius, slack))) << i;
    }
    return flags;
}

/* Writes each box's least key, and flags the boxes that may hold a hit. */
SPATIALI_KERNEL uint32_t spatiali_test_boxes(const spatiali_boxes *boxes, uint32_t count, const spatiali_query *probe,
                                             float *keys) {
    const uint32_t tests = probe->tests & (SPATIALI_SURFACE | SPATIALI_LAYERS | SPATIALI_WRAP | SPATIALI_SEGMENT);
    if (!probe->tests) return spatiali_test_boxes_with(boxes, count, probe, 0, keys);
    const uint32_t flags = spatiali_test_boxes_with(boxes, count, probe, tests, keys);
    const bool worth_a_look =
        (probe->tests & (SPATIALI_CONE | SPATIALI_WRAP)) == SPATIALI_CONE && (flags & (flags - 1));
    return worth_a_look ? flags & spatiali_boxes_in_view(boxes, count, probe) : flags;
}

SPATIALI_OP uint32_t spatiali_keys_up_to(const float *keys, uint32_t open, float limit) {
    uint32_t flags = 0;
    for (uint32_t i = 0; SPATIALI_WIDTH < 8 ? open >> i : i < SPATIALI_BLOCK; i += SPATIALI_WIDTH) {
        flags |= spatiali_flags(spatiali_at_most(spatiali_load(keys + i), spatiali_splat(limit))) << i;
    }
    return flags & open;
}

/* The open box with the least key up to `limit`, or SPATIAL_NONE. Any that holds the asker will do. */
SPATIALI_KERNEL uint32_t spatiali_least_of(const float *keys, uint32_t open, float limit) {
    static const uint32_t bits[SPATIALI_BLOCK] = {1,   2,   4,    8,    16,   32,   64,    128,
                                                  256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    const uint32_t holding = spatiali_keys_up_to(keys, open, spatiali_minf(limit, 0));
    if (holding) return spatiali_lowest_bit(holding);
    spatiali_vf least = spatiali_splat(limit);
    for (uint32_t i = 0; SPATIALI_WIDTH < 8 ? open >> i : i < SPATIALI_BLOCK; i += SPATIALI_WIDTH) {
        const spatiali_mask closed = spatiali_apart(spatiali_splatu(open), spatiali_loadu(bits + i));
        least = spatiali_select(closed, least, spatiali_min(least, spatiali_load(keys + i)));
    }
    open = spatiali_keys_up_to(keys, open, spatiali_least_lane(least));
    return open ? spatiali_lowest_bit(open) : SPATIAL_NONE;
}

/* ---- Scans: candidates in the lanes, and the hits appended without a branch ---- */

/* Reads only the attributes that the tests need: the others would cost cache lines. */
SPATIALI_OP spatiali_entities spatiali_with_attributes(spatiali_v3 position, const spatial_id *id,
                                                       const float *body_radius, const uint32_t *layers,
                                                       uint32_t tests) {
    spatiali_entities entities = {position, spatiali_splat(0), spatiali_loadu(id), spatiali_splatu(0)};
    if (tests & (SPATIALI_SURFACE | SPATIALI_SEGMENT | SPATIALI_BODIES)) {
        entities.body_radius = spatiali_load(body_radius);
    }
    if (tests & SPATIALI_LAYERS) entities.layers = spatiali_loadu(layers);
    return entities;
}

SPATIALI_OP spatiali_entities spatiali_load_block(spatiali_tile *const *tiles, uint32_t place, size_t i,
                                                  uint32_t tests) {
    const spatiali_slots *const slots = (const spatiali_slots *)tiles[place / SPATIALI_TILE_SLOTS];
    const size_t first = place % SPATIALI_TILE_SLOTS;
    const spatiali_block *const block = slots->blocks + first / SPATIALI_BLOCK;
    const spatiali_v3 position = spatiali_load3(block->position[0] + i, block->position[1] + i, block->position[2] + i);
    return spatiali_with_attributes(position, block->id + i, slots->body_radius + first + i, slots->layers + first + i,
                                    tests);
}

SPATIALI_OP spatiali_entities spatiali_load_gathered(const spatiali_gathered *from, size_t slot, uint32_t tests) {
    const spatiali_v3 position =
        spatiali_load3(from->position[0] + slot, from->position[1] + slot, from->position[2] + slot);
    return spatiali_with_attributes(position, from->id + slot, from->body_radius + slot, from->layers + slot, tests);
}

/* Appends the hits of one vector to those `found` so far, and returns the new count. */
SPATIALI_OP size_t spatiali_append_hits(const spatiali_askers *asker, const spatiali_entities *entities, uint32_t tests,
                                        spatial_id *ids, float *keys, size_t found) {
    spatiali_vf key;
    const uint32_t flags = spatiali_flags(spatiali_passes(asker, entities, tests, &key));
    spatiali_pack(ids + found, entities->id, flags);
    if (keys) spatiali_pack(keys + found, spatiali_as_bits(key), flags);
    return found + spatiali_count(flags);
}

SPATIALI_OP uint32_t spatiali_scan_with(spatiali_tile *const *tiles, const uint32_t *blocks, uint32_t block_count,
                                        const spatiali_query *probe, uint32_t tests, spatial_id *ids, float *keys) {
    const spatiali_askers asker = spatiali_splat_probe(probe);
    size_t found = 0;
    for (uint32_t b = 0; b < block_count; b++) {
        for (size_t i = 0; i < SPATIALI_BLOCK; i += SPATIALI_WIDTH) {
            const spatiali_entities entities = spatiali_load_block(tiles, blocks[b], i, tests);
            found = spatiali_append_hits(&asker, &entities, tests, ids, keys, found);
        }
    }
    return (uint32_t)found;
}

/* Writes the id of each hit, and its key unless `keys` is null. Needs room for every block to be full. */
SPATIALI_KERNEL uint32_t spatiali_scan(spatiali_tile *const *tiles, const uint32_t *blocks, uint32_t block_count,
                                       const spatiali_query *probe, spatial_id *ids, float *keys) {
    if (probe->tests) return spatiali_scan_with(tiles, blocks, block_count, probe, probe->tests, ids, keys);
    if (keys) return spatiali_scan_with(tiles, blocks, block_count, probe, 0, ids, keys);
    return spatiali_scan_with(tiles, blocks, block_count, probe, 0, ids, NULL);
}

SPATIALI_OP bool spatiali_gather_with(spatiali_tile *const *tiles, const uint32_t *blocks, uint32_t block_count,
                                      const spatiali_query *probe, uint32_t tests, spatiali_gathered *out) {
    const spatiali_askers packet = spatiali_splat_probe(probe);
    size_t found = out->count;
    for (uint32_t b = 0; b < block_count; b++) {
        for (size_t i = 0; i < SPATIALI_BLOCK; i += SPATIALI_WIDTH) {
            const spatiali_entities e = spatiali_load_block(tiles, blocks[b], i, tests);
            spatiali_mask pass =
                spatiali_at_most(spatiali_least_key_at(&packet, e.position, e.body_radius, tests), packet.limit);
            if (tests & SPATIALI_LAYERS) pass = spatiali_unless(pass, spatiali_apart(packet.layers, e.layers));
            const uint32_t flags = spatiali_flags(pass);
            spatiali_pack(out->position[0] + found, spatiali_as_bits(e.position.x), flags);
            spatiali_pack(out->position[1] + found, spatiali_as_bits(e.position.y), flags);
            spatiali_pack(out->position[2] + found, spatiali_as_bits(e.position.z), flags);
            spatiali_pack(out->id + found, e.id, flags);
            if (tests & (SPATIALI_SURFACE | SPATIALI_BODIES)) {
                spatiali_pack(out->body_radius + found, spatiali_as_bits(e.body_radius), flags);
            }
            if (tests & SPATIALI_LAYERS) spatiali_pack(out->layers + found, e.layers, flags);
            found += spatiali_count(flags);
        }
        if (found > SPATIALI_GATHERED) return false;
    }
    out->count = (uint32_t)found;
    return true;
}

/* Appends the entities that some asker in the probe's box could find. False when they do not fit. */
SPATIALI_KERNEL bool spatiali_gather(spatiali_tile *const *tiles, const uint32_t *blocks, uint32_t block_count,
                                     const spatiali_query *probe, spatiali_gathered *out) {
    const uint32_t tests = probe->tests & (SPATIALI_SURFACE | SPATIALI_LAYERS | SPATIALI_WRAP | SPATIALI_BODIES);
    if (tests == SPATIALI_WRAP) return spatiali_gather_with(tiles, blocks, block_count, probe, SPATIALI_WRAP, out);
    if (tests) return spatiali_gather_with(tiles, blocks, block_count, probe, tests, out);
    return spatiali_gather_with(tiles, blocks, block_count, probe, 0, out);
}

SPATIALI_OP uint32_t spatiali_sift_with(const spatiali_gathered *gathered, uint32_t begin, uint32_t end,
                                        const spatiali_query *probe, uint32_t tests, spatial_id *ids, float *keys) {
    const spatiali_askers asker = spatiali_splat_probe(probe);
    size_t found = 0;
    for (size_t slot = begin; slot < end; slot += SPATIALI_WIDTH) {
        const spatiali_entities entities = spatiali_load_gathered(gathered, slot, tests);
        found = spatiali_append_hits(&asker, &entities, tests, ids, keys, found);
    }
    return (uint32_t)found;
}

/* A scan of gathered slots, which must end with a whole block or with the last. Needs room for a block more. */
SPATIALI_KERNEL uint32_t spatiali_sift(const spatiali_gathered *gathered, uint32_t begin, uint32_t end,
                                       const spatiali_query *probe, uint32_t tests, spatial_id *ids, float *keys) {
    if (tests == SPATIALI_CONE) return spatiali_sift_with(gathered, begin, end, probe, SPATIALI_CONE, ids, keys);
    if (tests == SPATIALI_WRAP) return spatiali_sift_with(gathered, begin, end, probe, SPATIALI_WRAP, ids, keys);
    if (tests) return spatiali_sift_with(gathered, begin, end, probe, tests & SPATIALI_ROUND_TESTS, ids, keys);
    if (keys) return spatiali_sift_with(gathered, begin, end, probe, 0, ids, keys);
    return spatiali_sift_with(gathered, begin, end, probe, 0, ids, NULL);
}

/* ---- Ranking: the best few of a pool, in exact order ---- */

SPATIALI_OP spatiali_mask spatiali_precedes(spatiali_vf key, spatiali_vu id, spatiali_vf other_key,
                                            spatiali_vu other_id) {
    const spatiali_mask loses_tie = spatiali_unless(spatiali_at_most(other_key, key), spatiali_below(id, other_id));
    return spatiali_unless(spatiali_at_most(key, other_key), loses_tie);
}

#if SPATIALI_WIDTH == 1

/* With one lane, inserting is quicker than counting. */
SPATIALI_KERNEL void spatiali_keep_best(spatiali_pool *pool, uint32_t k) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < pool->count; i++) {
        const float key = pool->key[i];
        const spatial_id id = pool->id[i];
        if (kept == k && !spatiali_precedes(key, id, pool->key[k - 1], pool->id[k - 1])) continue;
        uint32_t at = kept < k ? kept++ : k - 1;
        for (; at > 0 && spatiali_precedes(key, id, pool->key[at - 1], pool->id[at - 1]); at--) {
            pool->key[at] = pool->key[at - 1];
            pool->id[at] = pool->id[at - 1];
        }
        pool->key[at] = key;
        pool->id[at] = id;
    }
    pool->count = kept;
}

#else

/* Sorts the first `count` hits by counting how many precede each: quadratic, but free of branches. */
SPATIALI_OP void spatiali_sort_front(spatiali_pool *pool, uint32_t count) {
    float keys[2 * SPATIALI_POOL_K];
    uint32_t ids[2 * SPATIALI_POOL_K], ranks[2 * SPATIALI_POOL_K];
    for (uint32_t i = 0; i < count; i += SPATIALI_WIDTH) {
        const spatiali_vf key = spatiali_load(pool->key + i);
        const spatiali_vu id = spatiali_loadu(pool->id + i);
        spatiali_vu rank = spatiali_splatu(0);
        for (uint32_t j = 0; j < count; j++) {
            rank = spatiali_tally(
                rank, spatiali_precedes(spatiali_splat(pool->key[j]), spatiali_splatu(pool->id[j]), key, id));
        }
        spatiali_store(keys + i, key);
        spatiali_storeu(ids + i, id);
        spatiali_storeu(ranks + i, rank);
    }
    SPATIALI_NO_VECTORIZE
    for (uint32_t i = 0; i < count; i++) {
        pool->key[ranks[i]] = keys[i];
        pool->id[ranks[i]] = ids[i];
    }
}

/* The best of one vector of hits, without a loop to mispredict. False when it takes the ids to tell. */
SPATIALI_OP bool spatiali_keep_least(spatiali_pool *pool) {
    const spatiali_mask used = spatiali_below(spatiali_loadu(spatiali_lane_numbers), spatiali_splatu(pool->count));
    const spatiali_vf keys = spatiali_select(used, spatiali_load(pool->key), spatiali_splat(FLT_MAX));
    const uint32_t least =
        spatiali_flags(spatiali_both(used, spatiali_at_most(keys, spatiali_splat(spatiali_least_lane(keys)))));
    if (spatiali_count(least) != 1) return false;
    pool->key[0] = pool->key[spatiali_lowest_bit(least)];
    pool->id[0] = pool->id[spatiali_lowest_bit(least)];
    pool->count = 1;
    return true;
}

/* Leaves the best k hits, in order. Each round sorts a few more than k, then drops from the rest all that
 * the k-th precedes. */
SPATIALI_KERNEL void spatiali_keep_best(spatiali_pool *pool, uint32_t k) {
    spatiali_store(pool->key + pool->count, spatiali_splat(FLT_MAX)); /* whole vectors are compared */
    if (k == 1 && pool->count <= SPATIALI_WIDTH && spatiali_keep_least(pool)) return;
    const uint32_t front =
        spatiali_minu(spatiali_divide_up(2 * k + 6, SPATIALI_WIDTH) * SPATIALI_WIDTH, 2 * SPATIALI_POOL_K);
    uint32_t count = pool->count;
    for (;;) {
        spatiali_sort_front(pool, spatiali_minu(count, front));
        if (count <= front) break;
        const spatiali_vf worst_key = spatiali_splat(pool->key[k - 1]);
        const spatiali_vu worst_id = spatiali_splatu(pool->id[k - 1]);
        uint32_t kept = k;
        for (uint32_t i = front; i < count; i += SPATIALI_WIDTH) {
            const spatiali_vf key = spatiali_load(pool->key + i);
            const spatiali_vu id = spatiali_loadu(pool->id + i);
            const uint32_t used = spatiali_first_bits(spatiali_minu(count - i, SPATIALI_WIDTH));
            const uint32_t flags = spatiali_flags(spatiali_precedes(key, id, worst_key, worst_id)) & used;
            spatiali_pack(pool->key + kept, spatiali_as_bits(key), flags);
            spatiali_pack(pool->id + kept, id, flags);
            kept += spatiali_count(flags);
        }
        count = kept;
        if (count == k) break;
    }
    pool->count = spatiali_minu(count, k);
}

#endif

/* Turns d2 into distance, in place. */
SPATIALI_KERNEL void spatiali_take_roots(float *values, uint32_t count) {
    uint32_t i = 0;
    for (; count - i >= SPATIALI_WIDTH; i += SPATIALI_WIDTH) {
        spatiali_store(values + i, spatiali_sqrt(spatiali_load(values + i)));
    }
    for (; i < count; i++) values[i] = spatiali_sqrtf(values[i]);
}

/* ---- The k nearest of a packet: askers in the lanes, and each candidate sunk through a chain of minima ---- */

/* One field of SPATIALI_WIDTH probes. */
SPATIALI_OP spatiali_vf spatiali_field(const spatiali_query *probes, size_t offset) {
    float values[SPATIALI_WIDTH];
    SPATIALI_UNROLL
    for (uint32_t i = 0; i < SPATIALI_WIDTH; i++) {
        memcpy(values + i, (const char *)(probes + i) + offset, sizeof(float));
    }
    return spatiali_load(values);
}

SPATIALI_OP spatiali_v3 spatiali_field3(const spatiali_query *probes, size_t offset) {
    const spatiali_v3 v = {spatiali_field(probes, offset), spatiali_field(probes, offset + sizeof(float)),
                           spatiali_field(probes, offset + 2 * sizeof(float))};
    return v;
}

SPATIALI_OP spatiali_askers spatiali_load_askers(const spatiali_query *probes, uint32_t tests) {
    spatiali_askers askers = spatiali_splat_probe(probes);
    askers.position = spatiali_field3(probes, offsetof(spatiali_query, lower));
    askers.limit = spatiali_field(probes, offsetof(spatiali_query, limit));
    askers.exclude = spatiali_as_bits(spatiali_field(probes, offsetof(spatiali_query, exclude)));
    if (tests & SPATIALI_SURFACE) askers.body_radius = spatiali_field(probes, offsetof(spatiali_query, body_radius));
    if (tests & SPATIALI_LAYERS) {
        askers.layers = spatiali_as_bits(spatiali_field(probes, offsetof(spatiali_query, layers)));
    }
    if (tests & SPATIALI_CONE) {
        askers.heading = spatiali_field3(probes, offsetof(spatiali_query, heading));
        askers.edge = spatiali_field(probes, offsetof(spatiali_query, edge));
    }
    return askers;
}

/* `lift` makes every key a positive, normal float without reordering any. */
SPATIALI_OP spatiali_vu spatiali_truncated_key(const spatiali_askers *askers, const spatiali_gathered *gathered,
                                               uint32_t slot, uint32_t tests, spatiali_vf lift, spatiali_vu key_mask) {
    const float position[3] = {gathered->position[0][slot], gathered->position[1][slot], gathered->position[2][slot]};
    spatiali_entities entity = {spatiali_splat3(position), spatiali_splat(0), spatiali_splatu(gathered->id[slot]),
                                spatiali_splatu(0)};
    if (tests & SPATIALI_SURFACE) entity.body_radius = spatiali_splat(gathered->body_radius[slot]);
    if (tests & SPATIALI_LAYERS) entity.layers = spatiali_splatu(gathered->layers[slot]);
    spatiali_vf key;
    const spatiali_mask pass = spatiali_passes(askers, &entity, tests, &key);
    key = spatiali_select(pass, spatiali_add(key, lift), spatiali_splat(spatiali_float_of(SPATIALI_NO_CANDIDATE)));
    return spatiali_or(spatiali_and(spatiali_as_bits(key), key_mask), spatiali_splatu(slot));
}

SPATIALI_OP void spatiali_rank_lanes(const spatiali_gathered *gathered, const spatiali_query *probes, uint32_t lane,
                                     uint32_t tests, float lift, uint32_t k, spatiali_ranking *ranking) {
    enum { at_once = 4 }; /* candidates that share each load and store of the chain */
    const spatiali_askers askers = spatiali_load_askers(probes + lane, tests);
    const spatiali_vu key_mask = spatiali_splatu(~ranking->slot_mask), none = spatiali_splatu(SPATIALI_NO_CANDIDATE);
    const uint32_t count = gathered->count;
    for (uint32_t rank = 0; rank <= k; rank++) spatiali_storeu(ranking->key[rank] + lane, none);
    for (uint32_t slot = 0; slot < count; slot += at_once) {
        spatiali_vu sinking[at_once];
        SPATIALI_UNROLL
        for (uint32_t i = 0; i < at_once; i++) {
            sinking[i] = spatiali_truncated_key(&askers, gathered, slot + i, tests, spatiali_splat(lift), key_mask);
        }
        for (uint32_t rank = 0; rank <= k; rank++) {
            spatiali_vu best = spatiali_loadu(ranking->key[rank] + lane);
            SPATIALI_UNROLL
            for (uint32_t i = 0; i < at_once; i++) {
                const spatiali_vu better = spatiali_min_key(best, sinking[i]);
                sinking[i] = spatiali_max_key(best, sinking[i]);
                best = better;
            }
            spatiali_storeu(ranking->key[rank] + lane, best);
        }
    }
    for (uint32_t rank = 0; rank < k; rank++) {
        const spatiali_vu key = spatiali_and(spatiali_loadu(ranking->key[rank] + lane), key_mask);
        const spatiali_vu next = spatiali_and(spatiali_loadu(ranking->key[rank + 1] + lane), key_mask);
        ranking->tied |= spatiali_flags(spatiali_unless(spatiali_equal(key, next), spatiali_equal(key, none))) << lane;
    }
}

/* Ranks the gathered candidates for the first `count` of SPATIALI_BLOCK probes. */
SPATIALI_KERNEL void spatiali_rank_packet(const spatiali_gathered *gathered, const spatiali_query *probes,
                                          uint32_t count, uint32_t tests, float lift, uint32_t k,
                                          spatiali_ranking *ranking) {
    ranking->slot_mask = spatiali_first_bits(spatiali_highest_bit(gathered->count | 4) + 1);
    ranking->tied = 0;
    for (uint32_t lane = 0; lane < count; lane += SPATIALI_WIDTH) {
        if (tests == 0) {
            spatiali_rank_lanes(gathered, probes, lane, 0, lift, k, ranking);
        } else if (tests == SPATIALI_CONE) {
            spatiali_rank_lanes(gathered, probes, lane, SPATIALI_CONE, lift, k, ranking);
        } else {
            spatiali_rank_lanes(gathered, probes, lane, tests & SPATIALI_ROUND_TESTS, lift, k, ranking);
        }
    }
}

/* ---- Records: the passes of a build or a plan. None reads past its last record, which may be another job's. ---- */

/* Takes records as they lie, rows and all, so that each fourth lane is of one axis. There is at least one. */
SPATIALI_KERNEL void spatiali_bound(const spatiali_record *records, uint32_t count, spatiali_extent *extent) {
    enum { vectors = SPATIALI_WIDTH < 4 ? 3 : 1, step = (SPATIALI_WIDTH + 3) / 4 };
#if SPATIALI_WIDTH > 4
    if (count < step) {
        SPATIALI_SCALAR(bound)(records, count, extent);
        return;
    }
#endif
    float lower[4 * step], upper[4 * step];
    for (uint32_t v = 0; v < vectors; v++) {
        spatiali_vf least = spatiali_load(records[count - step].position + v), most = least;
        for (size_t i = 0; i + step < count; i += step) {
            least = spatiali_min(least, spatiali_load(records[i].position + v));
            most = spatiali_max(most, spatiali_load(records[i].position + v));
        }
        spatiali_store(lower + v, least);
        spatiali_store(upper + v, most);
    }
    for (uint32_t i = 1; i < step; i++) {
        for (uint32_t axis = 0; axis < 4; axis++) {
            lower[axis] = spatiali_minf(lower[axis], lower[4 * i + axis]);
            upper[axis] = spatiali_maxf(upper[axis], upper[4 * i + axis]);
        }
    }
    memcpy(extent->lower, lower, sizeof extent->lower);
    memcpy(extent->upper, upper, sizeof extent->upper);
}

/* One axis's share of a cell's number: a whole number that a float holds exactly. */
SPATIALI_OP spatiali_vf spatiali_cell_term(const spatiali_ruler *ruler, uint32_t axis, spatiali_vf value) {
    const spatiali_vf cells =
        spatiali_mul(spatiali_sub(value, spatiali_splat(ruler->origin[axis])), spatiali_splat(ruler->scale[axis]));
    const spatiali_vf cell =
        spatiali_min(spatiali_max(cells, spatiali_splat(ruler->origin[3])), spatiali_splat(ruler->last[axis]));
    return spatiali_fusable_mul(spatiali_to_float(spatiali_to_whole(cell)),
                                spatiali_splat((float)(int32_t)ruler->step[axis]));
}

SPATIALI_KERNEL void spatiali_number_cells(const spatiali_record *records, uint32_t count, const spatiali_ruler *ruler,
                                           uint32_t *cells) {
#if SPATIALI_WIDTH > 1
    if (count < SPATIALI_WIDTH) {
        SPATIALI_SCALAR(number_cells)(records, count, ruler, cells);
        return;
    }
#endif
    const spatiali_ruler own = *ruler;
    for (uint32_t i = 0; i < count; i += SPATIALI_WIDTH) {
        const uint32_t first = spatiali_minu(i, count - SPATIALI_WIDTH);
        const spatiali_v3 v = spatiali_load_records(records + first);
        const spatiali_vf xy = spatiali_add(spatiali_cell_term(&own, 0, v.x), spatiali_cell_term(&own, 1, v.y));
        spatiali_storeu(cells + first, spatiali_to_whole(spatiali_add(xy, spatiali_cell_term(&own, 2, v.z))));
    }
}

SPATIALI_OP uint32_t spatiali_list_side_on(const spatiali_record *records, uint32_t count, uint32_t axis, float pivot,
                                           bool above, uint32_t *listed) {
    const uint32_t flip = above ? spatiali_first_bits(SPATIALI_WIDTH) : 0;
    size_t found = 0;
    uint32_t i = 0;
    for (; i + SPATIALI_WIDTH <= count; i += SPATIALI_WIDTH) {
        const spatiali_v3 v = spatiali_load_records(records + i);
        const uint32_t flags = spatiali_flags(spatiali_at_most(axis == 0   ? v.x
                                                               : axis == 1 ? v.y
                                                                           : v.z,
                                                               spatiali_splat(pivot))) ^
                               flip;
        spatiali_pack(listed + found, spatiali_or(spatiali_loadu(spatiali_lane_numbers), spatiali_splatu(i)), flags);
        found += spatiali_count(flags);
    }
    for (; i < count; i++) {
        listed[found] = i;
        found += (records[i].position[axis] <= pivot) != above;
    }
    return (uint32_t)found;
}

/* Lists the records that lie above the pivot, or those that do not. Needs room for all. */
SPATIALI_KERNEL uint32_t spatiali_list_side(const spatiali_record *records, uint32_t count, uint32_t axis, float pivot,
                                            bool above, uint32_t *listed) {
    if (axis == 0) return spatiali_list_side_on(records, count, 0, pivot, above, listed);
    if (axis == 1) return spatiali_list_side_on(records, count, 1, pivot, above, listed);
    return spatiali_list_side_on(records, count, 2, pivot, above, listed);
}

/* ---- The end of one backend ---- */

#undef spatiali_abs
#undef spatiali_add
#undef spatiali_and
#undef spatiali_apart
#undef spatiali_append_hits
#undef spatiali_as_bits
#undef spatiali_as_float
#undef spatiali_askers
#undef spatiali_at_most
#undef spatiali_below
#undef spatiali_both
#undef spatiali_bound
#undef spatiali_boxes_in_view
#undef spatiali_cell_term
#undef spatiali_clip
#undef spatiali_count
#undef spatiali_dot
#undef spatiali_either
#undef spatiali_entities
#undef spatiali_entry
#undef spatiali_equal
#undef spatiali_field
#undef spatiali_field3
#undef spatiali_flagged_lanes
#undef spatiali_flags
#undef spatiali_fusable_mul
#undef spatiali_gap
#undef spatiali_gather
#undef spatiali_gather_with
#undef spatiali_in_view
#undef spatiali_keep_best
#undef spatiali_keep_least
#undef spatiali_key
#undef spatiali_keys_up_to
#undef spatiali_largest
#undef spatiali_least_key
#undef spatiali_least_key_at
#undef spatiali_least_lane
#undef spatiali_least_of
#undef spatiali_list_side
#undef spatiali_list_side_on
#undef spatiali_load
#undef spatiali_load3
#undef spatiali_load_apart
#undef spatiali_load_askers
#undef spatiali_load_axis
#undef spatiali_load_block
#undef spatiali_load_gathered
#undef spatiali_load_records
#undef spatiali_loadu
#undef spatiali_mask
#undef spatiali_max
#undef spatiali_max_key
#undef spatiali_min
#undef spatiali_min_key
#undef spatiali_miss
#undef spatiali_mul
#undef spatiali_nearest_image
#undef spatiali_number_cells
#undef spatiali_offset
#undef spatiali_on_segment
#undef spatiali_or
#undef spatiali_ordered
#undef spatiali_pack
#undef spatiali_passes
#undef spatiali_precedes
#undef spatiali_rank_lanes
#undef spatiali_rank_packet
#undef spatiali_scan
#undef spatiali_scan_with
#undef spatiali_select
#undef spatiali_sift
#undef spatiali_sift_with
#undef spatiali_sort_front
#undef spatiali_splat
#undef spatiali_splat3
#undef spatiali_splat_probe
#undef spatiali_splatu
#undef spatiali_sqrt
#undef spatiali_store
#undef spatiali_storeu
#undef spatiali_sub
#undef spatiali_sub3
#undef spatiali_sweep
#undef spatiali_take_roots
#undef spatiali_tally
#undef spatiali_test_boxes
#undef spatiali_test_boxes_with
#undef spatiali_to_float
#undef spatiali_to_whole
#undef spatiali_truncated_key
#undef spatiali_unless
#undef spatiali_v3
#undef spatiali_vf
#undef spatiali_vu
#undef spatiali_with_attributes
#undef spatiali_xor

#undef SPATIALI_KERNEL
#undef SPATIALI_OP
#undef SPATIALI_NAME
#undef SPATIALI_WIDTH

#endif /* SPATIALI_WIDTH */
