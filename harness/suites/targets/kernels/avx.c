/* AVX2, or AVX-512 if that is what it is built for. */

#include <immintrin.h>
#include <string.h>

#include "kernels.h"

#ifdef __AVX512F__
typedef __m512 vector;
#define fused _mm512_fmadd_ps
#else
typedef __m256 vector;
#define fused _mm256_fmadd_ps
#endif

enum { LANES = sizeof(vector) / sizeof(float) };

/* One vector, padded with zeros if too few values are left. */
static vector load(const float *from, size_t left) {
    vector values = {0};
    memcpy(&values, from, at_most(left, LANES) * sizeof *from);
    return values;
}

float dot_f32(const float *a, const float *b, size_t count) {
    vector sums = {0};
    for (size_t i = 0; i < count; i += LANES) sums = fused(load(a + i, count - i), load(b + i, count - i), sums);
    for (int half = LANES / 2; half > 0; half /= 2) {
        for (int lane = 0; lane < half; lane++) sums[lane] += sums[lane + half];
    }
    return sums[0];
}

int32_t dot_i8(const int8_t *a, const int8_t *b, size_t count) {
    uint32_t sum = 0;
    for (size_t i = 0; i < count; i++) sum += (uint32_t)(a[i] * b[i]);
    return (int32_t)sum;
}

void multiply_add_f32(const float *a, const float *b, const float *c, float *y, size_t count) {
    for (size_t i = 0; i < count; i += LANES) {
        size_t left = count - i;
        vector results = fused(load(a + i, left), load(b + i, left), load(c + i, left));
        memcpy(y + i, &results, at_most(left, LANES) * sizeof *y);
    }
}

void quantize_i8(const float *x, int8_t *y, size_t count, float scale, int zero_point) {
    for (size_t i = 0; i < count; i++) {
        int64_t code = (int64_t)_mm_cvtss_si32(_mm_set_ss(x[i] / scale)) + zero_point;
        y[i] = code < INT8_MIN ? INT8_MIN : code > INT8_MAX ? INT8_MAX : (int8_t)code;
    }
}
