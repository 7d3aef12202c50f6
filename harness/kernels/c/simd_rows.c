// Sums of floats, and the ops that are built on them. Each row of `x` has `n` elements.

#include "vector_math.h"

// Several accumulators hide an addition's latency. armv7 has too few registers to gain from four.
#if defined(__arm__)
#define ACCUMULATORS 2
#else
#define ACCUMULATORS 4
#endif
#define ROUND (4 * ACCUMULATORS)

static inline float total(const vfloat sums[ACCUMULATORS]) {
    vfloat merged = sums[0];
    for (int i = 1; i < ACCUMULATORS; i++) merged = v_add(merged, sums[i]);
    return v_sum(merged);
}

float simd_dot(const float *a, const float *b, size_t n) {
    vfloat sums[ACCUMULATORS] = {0};
    size_t i = 0;
    while (i + ROUND <= n) {
        for (int turn = 0; turn < ACCUMULATORS; turn++, i += 4) {
            sums[turn] = v_multiply_add(v_load(a + i), v_load(b + i), sums[turn]);
        }
    }
    float sum = total(sums);
    for (; i < n; i++) sum += a[i] * b[i];
    return sum;
}

static float sum_of(const float *x, size_t n) {
    vfloat sums[ACCUMULATORS] = {0};
    size_t i = 0;
    while (i + ROUND <= n) {
        for (int turn = 0; turn < ACCUMULATORS; turn++, i += 4) sums[turn] = v_add(sums[turn], v_load(x + i));
    }
    float sum = total(sums);
    for (; i < n; i++) sum += x[i];
    return sum;
}

void simd_sum(const float *x, float *y, size_t rows, size_t n) {
    for (size_t row = 0; row < rows; row++) y[row] = sum_of(x + row * n, n);
}

// Each lane holds a column of the result, so every sum is added in order.
void simd_matmul(const float *a, const float *b, float *y, size_t rows, size_t depth, size_t columns) {
    for (size_t row = 0; row < rows; row++, a += depth, y += columns) {
        size_t column = 0;
        for (; column + 4 <= columns; column += 4) {
            vfloat sums = v_splat(0.0f);
            for (size_t k = 0; k < depth; k++) sums = v_multiply_add(v_splat(a[k]), v_load(b + k * columns + column), sums);
            v_store(y + column, sums);
        }
        for (; column < columns; column++) {
            float sum = 0;
            for (size_t k = 0; k < depth; k++) sum += a[k] * b[k * columns + column];
            y[column] = sum;
        }
    }
}

static void scale(const float *x, float *y, size_t n, float factor) {
    for (size_t i = 0; i < n; i++) y[i] = x[i] * factor;
}

void simd_softmax(const float *x, float *y, size_t rows, size_t n) {
    for (size_t row = 0; row < rows; row++, x += n, y += n) {
        float largest = -INFINITY;
        for (size_t i = 0; i < n; i++) largest = x[i] > largest ? x[i] : largest;
        for (size_t i = 0; i < n; i += 4) {
            v_store_some(y + i, n - i, v_exp(v_subtract(v_load_some(x + i, n - i, 0), v_splat(largest))));
        }
        scale(y, y, n, 1.0f / sum_of(y, n));
    }
}

static void normalise(const float *x, float *y, size_t n, float epsilon) {
    scale(x, y, n, 1.0f / sqrtf(simd_dot(x, x, n) / (float)n + epsilon));
}

void simd_rms_norm(const float *x, float *y, size_t rows, size_t n, float epsilon) {
    for (size_t row = 0; row < rows; row++, x += n, y += n) normalise(x, y, n, epsilon);
}

void simd_layer_norm(const float *x, float *y, size_t rows, size_t n, float epsilon) {
    for (size_t row = 0; row < rows; row++, x += n, y += n) {
        float mean = sum_of(x, n) / (float)n;
        for (size_t i = 0; i < n; i++) y[i] = x[i] - mean;
        normalise(y, y, n, epsilon);
    }
}
