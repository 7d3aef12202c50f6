// What the functions need beyond vector.h: masks, bits, roots and a four-lane exp.
#pragma once

#include <math.h>
#include <string.h>

#include "vector.h"

// Integer arithmetic is exact, so the compiler's own vectors serve on every target.
typedef int32_t vbits __attribute__((vector_size(16)));

#if defined(__SSE2__)
static inline vfloat v_subtract(vfloat a, vfloat b) { return _mm_sub_ps(a, b); }
static inline vbits v_less(vfloat a, vfloat b) { return (vbits)_mm_cmplt_ps(a, b); }
static inline vbits v_equal(vfloat a, vfloat b) { return (vbits)_mm_cmpeq_ps(a, b); }
static inline vfloat v_from_integers(vbits v) { return _mm_cvtepi32_ps((vint)v); }
static inline vfloat v_sqrt(vfloat v) { return _mm_sqrt_ps(v); }
// rsqrtps differs between vendors, so this divides instead.
static inline vfloat v_rsqrt(vfloat v) { return v_divide(v_splat(1.0f), v_sqrt(v)); }
#else
static inline vfloat v_subtract(vfloat a, vfloat b) { return vsubq_f32(a, b); }
static inline vbits v_less(vfloat a, vfloat b) { return (vbits)vcltq_f32(a, b); }
static inline vbits v_equal(vfloat a, vfloat b) { return (vbits)vceqq_f32(a, b); }
static inline vfloat v_from_integers(vbits v) { return vcvtq_f32_s32((vint)v); }

// Squaring the estimate first lets the step see zero times infinity, which it takes as zero.
static inline vfloat v_rsqrt(vfloat v) {
    vfloat guess = vrsqrteq_f32(v);
    guess = vmulq_f32(guess, vrsqrtsq_f32(v, vmulq_f32(guess, guess)));
    return vmulq_f32(guess, vrsqrtsq_f32(v, vmulq_f32(guess, guess)));
}

#if defined(__aarch64__)
static inline vfloat v_sqrt(vfloat v) { return vsqrtq_f32(v); }
#else
// armv7 NEON has no square root. Zero and infinity are their own roots, and their products here would be NaN.
static inline vfloat v_sqrt(vfloat v) {
    uint32x4_t is_own_root = vorrq_u32(vceqq_f32(v, v_splat(0.0f)), vceqq_f32(v, v_splat(INFINITY)));
    vfloat guess = vrsqrteq_f32(v);
    guess = vmulq_f32(guess, vrsqrtsq_f32(vmulq_f32(v, guess), guess));
    guess = vmulq_f32(guess, vrsqrtsq_f32(vmulq_f32(v, guess), guess));
    return vmulq_f32(v, vbslq_f32(is_own_root, v_splat(1.0f), guess));
}
#endif
#endif

static inline vfloat v_select(vbits mask, vfloat if_set, vfloat otherwise) {
    return (vfloat)((mask & (vbits)if_set) | (~mask & (vbits)otherwise));
}

// `magnitude` must not be negative.
static inline vfloat v_with_sign_of(vfloat sign, vfloat magnitude) {
    return (vfloat)((vbits)magnitude | ((vbits)sign & INT32_MIN));
}

// These two pass a NaN on.
static inline vfloat v_at_least(vfloat v, float low) { return v_select(v_less(v, v_splat(low)), v_splat(low), v); }
static inline vfloat v_at_most(vfloat v, float high) { return v_select(v_less(v_splat(high), v), v_splat(high), v); }

// gcc fuses this on aarch64, and on x86 with -mfma.
static inline vfloat v_multiply_add(vfloat a, vfloat b, vfloat c) { return v_add(v_multiply(a, b), c); }

// The coefficients start with the constant.
static inline vfloat v_polynomial(vfloat x, const float *coefficients, size_t count) {
    vfloat sum = v_splat(coefficients[count - 1]);
    for (size_t i = count - 1; i > 0; i--) sum = v_multiply_add(sum, x, v_splat(coefficients[i - 1]));
    return sum;
}
#define V_POLYNOMIAL(x, coefficients) v_polynomial(x, coefficients, sizeof coefficients / sizeof(float))

// The integers nearest to x × factor. Adding 1.5 × 2^23 leaves no bits for a fraction.
static inline vbits v_nearest_integers(vfloat x, float factor) {
    vfloat shifter = v_splat(0x1.8p23f);
    return (vbits)v_multiply_add(x, v_splat(factor), shifter) - (vbits)shifter;
}

static inline vfloat v_power_of_two(vbits exponent) { return (vfloat)((exponent + 127) << 23); }

// ln 2 in two parts. The first is short, so its product with an exponent is exact.
#define LN2_HIGH 0x1.62e4p-1f
#define LN2_LOW 0x1.7f7d1cp-20f

static inline vfloat v_exp(vfloat x) {
    static const float taylor[] = {1, 1, 1 / 2.f, 1 / 6.f, 1 / 24.f, 1 / 120.f, 1 / 720.f, 1 / 5040.f};
    x = v_at_most(v_at_least(x, -105.0f), 89.0f);
    vbits exponent = v_nearest_integers(x, (float)M_LOG2E);
    vfloat whole = v_from_integers(exponent);
    vfloat rest = v_multiply_add(whole, v_splat(-LN2_LOW), v_multiply_add(whole, v_splat(-LN2_HIGH), x));
    // Two factors reach the subnormals and infinity, which one could not.
    vbits half = exponent >> 1;
    return v_multiply(v_multiply(V_POLYNOMIAL(rest, taylor), v_power_of_two(half)), v_power_of_two(exponent - half));
}

// Loads up to four of the `count` values that are left, and fills the other lanes with `padding`.
static inline vfloat v_load_some(const float *from, size_t count, float padding) {
    if (count >= 4) return v_load(from);
    float lanes[4] = {padding, padding, padding, padding};
    memcpy(lanes, from, count * sizeof(float));
    return v_load(lanes);
}

static inline void v_store_some(float *to, size_t count, vfloat v) {
    if (count >= 4) {
        v_store(to, v);
    } else {
        memcpy(to, &v, count * sizeof(float));
    }
}
