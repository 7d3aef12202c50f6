// Elementwise f32 arithmetic, each with a vector body and a scalar tail.

#include <math.h>

#include "vector.h"

void simd_abs(const float *x, float *y, size_t n) {
    size_t i = 0;
    for (; i + 4 <= n; i += 4) v_store(y + i, v_abs(v_load(x + i)));
    for (; i < n; i++) y[i] = fabsf(x[i]);
}

void simd_reciprocal(const float *x, float *y, size_t n) {
    size_t i = 0;
    for (; i + 4 <= n; i += 4) v_store(y + i, v_divide(v_splat(1.0f), v_load(x + i)));
    for (; i < n; i++) y[i] = 1.0f / x[i];
}

void simd_divide(const float *a, const float *b, float *y, size_t n) {
    size_t i = 0;
    for (; i + 4 <= n; i += 4) v_store(y + i, v_divide(v_load(a + i), v_load(b + i)));
    for (; i < n; i++) y[i] = a[i] / b[i];
}

void simd_multiply_add(const float *a, const float *b, const float *c, float *y, size_t n) {
    size_t i = 0;
    for (; i + 4 <= n; i += 4) v_store(y + i, v_add(v_multiply(v_load(a + i), v_load(b + i)), v_load(c + i)));
    for (; i < n; i++) y[i] = a[i] * b[i] + c[i];
}
