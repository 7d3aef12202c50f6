// Four-lane arithmetic, with the instruction that each target has for it.
#pragma once

#include <stddef.h>
#include <stdint.h>

#if defined(__SSE2__)
#include <emmintrin.h>

typedef __m128 vfloat;
typedef __m128i vint;

static inline vfloat v_load(const float *from) { return _mm_loadu_ps(from); }
static inline void v_store(float *to, vfloat v) { _mm_storeu_ps(to, v); }
static inline vfloat v_splat(float value) { return _mm_set1_ps(value); }
static inline vfloat v_abs(vfloat v) { return _mm_andnot_ps(v_splat(-0.0f), v); }
static inline vfloat v_add(vfloat a, vfloat b) { return _mm_add_ps(a, b); }
static inline vfloat v_multiply(vfloat a, vfloat b) { return _mm_mul_ps(a, b); }
static inline vfloat v_divide(vfloat a, vfloat b) { return _mm_div_ps(a, b); }
static inline vint v_convert(vfloat v) { return _mm_cvtps_epi32(v); }

// The conversion gives the lowest i32 for NaN and for all that is too large, so neither may reach it.
static inline vint v_convert_saturating(vfloat v) {
    return v_convert(_mm_min_ps(_mm_and_ps(v, _mm_cmpord_ps(v, v)), v_splat(INT16_MAX)));
}

static inline float v_sum(vfloat v) {
    vfloat halves = _mm_add_ps(v, _mm_movehl_ps(v, v));
    return _mm_cvtss_f32(_mm_add_ss(halves, _mm_shuffle_ps(halves, halves, 1)));
}

// Stores 16 integers plus `offset`, saturated to i8, with the bits of `flip` inverted.
static inline void v_pack(uint8_t *to, vint a, vint b, vint c, vint d, int16_t offset, uint8_t flip) {
    __m128i low = _mm_adds_epi16(_mm_packs_epi32(a, b), _mm_set1_epi16(offset));
    __m128i high = _mm_adds_epi16(_mm_packs_epi32(c, d), _mm_set1_epi16(offset));
    _mm_storeu_si128((__m128i *)to, _mm_xor_si128(_mm_packs_epi16(low, high), _mm_set1_epi8((char)flip)));
}

// Loads 8 bytes with the bits of `flip` inverted, as unsigned numbers less `offset`.
static inline void v_unpack(const uint8_t *from, int16_t offset, uint8_t flip, vfloat *low, vfloat *high) {
    __m128i bytes = _mm_xor_si128(_mm_loadl_epi64((const __m128i *)from), _mm_set1_epi8((char)flip));
    __m128i words = _mm_sub_epi16(_mm_unpacklo_epi8(bytes, _mm_setzero_si128()), _mm_set1_epi16(offset));
    *low = _mm_cvtepi32_ps(_mm_srai_epi32(_mm_unpacklo_epi16(words, words), 16));
    *high = _mm_cvtepi32_ps(_mm_srai_epi32(_mm_unpackhi_epi16(words, words), 16));
}

// The sum of 16 unsigned bytes with the bits of `flip` inverted.
static inline uint32_t v_sum_bytes(const uint8_t *from, uint8_t flip) {
    __m128i bytes = _mm_xor_si128(_mm_loadu_si128((const __m128i *)from), _mm_set1_epi8((char)flip));
    __m128i halves = _mm_sad_epu8(bytes, _mm_setzero_si128());
    return (uint32_t)(_mm_cvtsi128_si32(halves) + _mm_extract_epi16(halves, 4));
}

#elif defined(__ARM_NEON)
#include <arm_neon.h>

typedef float32x4_t vfloat;
typedef int32x4_t vint;

static inline vfloat v_load(const float *from) { return vld1q_f32(from); }
static inline void v_store(float *to, vfloat v) { vst1q_f32(to, v); }
static inline vfloat v_splat(float value) { return vdupq_n_f32(value); }
static inline vfloat v_abs(vfloat v) { return vabsq_f32(v); }
static inline vfloat v_add(vfloat a, vfloat b) { return vaddq_f32(a, b); }
static inline vfloat v_multiply(vfloat a, vfloat b) { return vmulq_f32(a, b); }

#if defined(__aarch64__)
static inline vfloat v_divide(vfloat a, vfloat b) { return vdivq_f32(a, b); }
static inline vint v_convert(vfloat v) { return vcvtnq_s32_f32(v); }
static inline float v_sum(vfloat v) { return vaddvq_f32(v); }
#else
// armv7 NEON has no division, so an estimate of the reciprocal takes two Newton steps.
static inline vfloat v_divide(vfloat a, vfloat b) {
    vfloat inverse = vrecpeq_f32(b);
    inverse = vmulq_f32(vrecpsq_f32(b, inverse), inverse);
    inverse = vmulq_f32(vrecpsq_f32(b, inverse), inverse);
    return vmulq_f32(a, inverse);
}

// armv7 NEON has only this conversion to integers, and it truncates.
static inline vint v_convert(vfloat v) { return vcvtq_s32_f32(v); }

static inline float v_sum(vfloat v) {
    float32x2_t halves = vadd_f32(vget_low_f32(v), vget_high_f32(v));
    return vget_lane_f32(vpadd_f32(halves, halves), 0);
}
#endif

// Arm's conversions saturate, and give 0 for NaN.
static inline vint v_convert_saturating(vfloat v) { return v_convert(v); }

static inline void v_pack(uint8_t *to, vint a, vint b, vint c, vint d, int16_t offset, uint8_t flip) {
    int16x8_t low = vqaddq_s16(vcombine_s16(vqmovn_s32(a), vqmovn_s32(b)), vdupq_n_s16(offset));
    int16x8_t high = vqaddq_s16(vcombine_s16(vqmovn_s32(c), vqmovn_s32(d)), vdupq_n_s16(offset));
    vst1q_u8(to, veorq_u8(vreinterpretq_u8_s8(vcombine_s8(vqmovn_s16(low), vqmovn_s16(high))), vdupq_n_u8(flip)));
}

static inline void v_unpack(const uint8_t *from, int16_t offset, uint8_t flip, vfloat *low, vfloat *high) {
    uint8x8_t bytes = veor_u8(vld1_u8(from), vdup_n_u8(flip));
    int16x8_t words = vsubq_s16(vreinterpretq_s16_u16(vmovl_u8(bytes)), vdupq_n_s16(offset));
    *low = vcvtq_f32_s32(vmovl_s16(vget_low_s16(words)));
    *high = vcvtq_f32_s32(vmovl_s16(vget_high_s16(words)));
}

static inline uint32_t v_sum_bytes(const uint8_t *from, uint8_t flip) {
    uint64x2_t halves = vpaddlq_u32(vpaddlq_u16(vpaddlq_u8(veorq_u8(vld1q_u8(from), vdupq_n_u8(flip)))));
    return (uint32_t)(vgetq_lane_u64(halves, 0) + vgetq_lane_u64(halves, 1));
}

#else
#error "the bundled kernels need SSE2 or NEON"
#endif
