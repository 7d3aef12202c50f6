// A reciprocal from the target's estimate instruction, and a given number of Newton steps.

#include "vector.h"

#if defined(__SSE2__)
static vfloat estimate(vfloat x) { return _mm_rcp_ps(x); }
static vfloat correction(vfloat x, vfloat guess) { return _mm_sub_ps(v_splat(2.0f), _mm_mul_ps(x, guess)); }
#else
static vfloat estimate(vfloat x) { return vrecpeq_f32(x); }
static vfloat correction(vfloat x, vfloat guess) { return vrecpsq_f32(x, guess); }
#endif

float estimated_reciprocal(float value, uint32_t newton_steps) {
    vfloat x = v_splat(value);
    vfloat guess = estimate(x);
    for (uint32_t step = 0; step < newton_steps; step++) guess = v_multiply(guess, correction(x, guess));
    return guess[0];
}
