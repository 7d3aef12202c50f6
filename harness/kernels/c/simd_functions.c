// Functions as inference libraries approximate them: a reduction of the range, and then a polynomial.

#include <float.h>

#include "vector_math.h"

static inline vfloat v_negate(vfloat v) { return (vfloat)((vbits)v ^ INT32_MIN); }

// With x = 2^e × m and m near 1, ln m = 2 atanh((m - 1) / (m + 1)).
static inline vfloat v_log(vfloat x) {
    static const float series[] = {2, 2 / 3.f, 2 / 5.f, 2 / 7.f, 2 / 9.f};
    vfloat zero = v_splat(0.0f), one = v_splat(1.0f);
    vbits is_subnormal = v_less(x, v_splat(FLT_MIN));
    vbits bits = (vbits)v_select(is_subnormal, v_multiply(x, v_splat(0x1p24f)), x) & INT32_MAX;
    vbits exponent = (bits - (vbits)v_splat((float)M_SQRT1_2)) >> 23;
    vfloat m = (vfloat)(bits - exponent * (1 << 23));
    vfloat ratio = v_divide(v_subtract(m, one), v_add(m, one));
    vfloat of_m = v_multiply(ratio, V_POLYNOMIAL(v_multiply(ratio, ratio), series));
    vfloat whole = v_from_integers(exponent - (is_subnormal & 24));
    vfloat y = v_multiply_add(whole, v_splat(LN2_HIGH), v_multiply_add(whole, v_splat(LN2_LOW), of_m));
    y = v_select(v_less(x, v_splat(INFINITY)), y, x);
    y = v_select(v_less(x, zero), v_splat(NAN), y);
    return v_select(v_equal(x, zero), v_splat(-INFINITY), y);
}

static inline vfloat v_sigmoid(vfloat x) {
    vfloat one = v_splat(1.0f), power = v_exp(v_negate(v_abs(x)));
    return v_divide(v_select(v_less(x, v_splat(0.0f)), power, one), v_add(one, power));
}

// The lower limit keeps -inf from meeting a zero.
static inline vfloat v_silu(vfloat x) { return v_multiply(v_at_least(x, -200.0f), v_sigmoid(x)); }

static inline vfloat v_tanh(vfloat x) {
    static const float taylor[] = {1, -1 / 3.f, 2 / 15.f, -17 / 315.f, 62 / 2835.f, -1382 / 155925.f};
    vfloat one = v_splat(1.0f), power = v_exp(v_multiply(v_abs(x), v_splat(-2.0f)));
    vfloat near_zero = v_multiply(x, V_POLYNOMIAL(v_multiply(x, x), taylor));
    vfloat further = v_with_sign_of(x, v_divide(v_subtract(one, power), v_add(one, power)));
    return v_select(v_less(v_abs(x), v_splat(0.35f)), near_zero, further);
}

// Beyond 1 it uses formula 7.1.26 of Abramowitz and Stegun.
static inline vfloat v_erf(vfloat x) {
    static const float taylor[] = {
        1, -1 / 3.f, 1 / 10.f, -1 / 42.f, 1 / 216.f, -1 / 1320.f, 1 / 9360.f, -1 / 75600.f, 1 / 685440.f, -1 / 6894720.f,
    };
    static const float fitted[] = {0, 0.254829592f, -0.284496736f, 1.421413741f, -1.453152027f, 1.061405429f};
    vfloat one = v_splat(1.0f), square = v_multiply(x, x);
    vfloat near_zero = v_multiply(x, v_multiply(V_POLYNOMIAL(square, taylor), v_splat((float)M_2_SQRTPI)));
    vfloat t = v_divide(one, v_multiply_add(v_at_most(v_abs(x), 10.0f), v_splat(0.3275911f), one));
    vfloat further = v_subtract(one, v_multiply(V_POLYNOMIAL(t, fitted), v_exp(v_negate(square))));
    return v_select(v_less(square, one), near_zero, v_with_sign_of(x, further));
}

// Far below zero, 1 + erf cancels, so the error there is only small in absolute terms.
static inline vfloat v_gelu(vfloat x) {
    vfloat twice_share = v_add(v_splat(1.0f), v_erf(v_multiply(x, v_splat((float)M_SQRT1_2))));
    return v_multiply(v_at_least(x, -200.0f), v_multiply(twice_share, v_splat(0.5f)));
}

// The sine of x plus some quarter turns. Past 100, where three parts of π / 2 are too few, `scalar` takes over.
static inline vfloat v_turned_sine(vfloat x, int32_t quarter_turns, float (*scalar)(float)) {
    static const float sine[] = {1, -1 / 6.f, 1 / 120.f, -1 / 5040.f, 1 / 362880.f};
    static const float cosine[] = {1, -1 / 2.f, 1 / 24.f, -1 / 720.f, 1 / 40320.f, -1 / 3628800.f};
    static const float half_pi[] = {0x1.921fp0f, 0x1.6a88p-17f, 0x1.0b4612p-34f};
    vbits is_near = v_less(v_abs(x), v_splat(100.0f));
    vfloat rest = v_select(is_near, x, v_splat(0.0f));
    vbits quadrant = v_nearest_integers(rest, (float)M_2_PI);
    vfloat whole = v_from_integers(quadrant);
    for (int part = 0; part < 3; part++) rest = v_subtract(rest, v_multiply(whole, v_splat(half_pi[part])));
    quadrant += quarter_turns;
    vfloat square = v_multiply(rest, rest);
    vfloat y = v_select((quadrant & 1) != 0, V_POLYNOMIAL(square, cosine), v_multiply(rest, V_POLYNOMIAL(square, sine)));
    y = v_select((quadrant & 2) != 0, v_negate(y), y);
    for (int lane = 0; lane < 4; lane++) {
        if (!is_near[lane]) y[lane] = scalar(x[lane]);
    }
    return y;
}

static inline vfloat v_sin(vfloat x) { return v_turned_sine(x, 0, sinf); }
static inline vfloat v_cos(vfloat x) { return v_turned_sine(x, 1, cosf); }

#define FUNCTION(name)                                                                                       \
    void simd_##name(const float *x, float *y, size_t n) {                                                   \
        for (size_t i = 0; i < n; i += 4) v_store_some(y + i, n - i, v_##name(v_load_some(x + i, n - i, 1))); \
    }

FUNCTION(cos)
FUNCTION(erf)
FUNCTION(exp)
FUNCTION(gelu)
FUNCTION(log)
FUNCTION(rsqrt)
FUNCTION(sigmoid)
FUNCTION(silu)
FUNCTION(sin)
FUNCTION(sqrt)
FUNCTION(tanh)
