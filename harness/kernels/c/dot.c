// Dot products, by the quickest instructions that each target has.

#include <string.h>

#include "vector.h"

#if defined(__SSE2__)
#include <tmmintrin.h>

// pmaddubsw adds neighbouring products in 16 bits, and saturates.
__attribute__((target("ssse3"))) static int32_t dot_of_8(const uint8_t *a, const int8_t *b) {
    __m128i pairs = _mm_maddubs_epi16(_mm_loadl_epi64((const __m128i *)a), _mm_loadl_epi64((const __m128i *)b));
    __m128i fours = _mm_madd_epi16(pairs, _mm_set1_epi16(1));
    return _mm_cvtsi128_si32(_mm_hadd_epi32(fours, fours));
}
#else
// NEON has no multiply of u8 by i8, so both are widened first.
static int32_t dot_of_8(const uint8_t *a, const int8_t *b) {
    int16x8_t products = vmulq_s16(vreinterpretq_s16_u16(vmovl_u8(vld1_u8(a))), vmovl_s8(vld1_s8(b)));
    int64x2_t fours = vpaddlq_s32(vpaddlq_s16(products));
    return (int32_t)(vgetq_lane_s64(fours, 0) + vgetq_lane_s64(fours, 1));
}
#endif

int32_t pair_sums_dot(const uint8_t *a, const int8_t *b, size_t n) {
    int64_t sum = 0;
    size_t i = 0;
    for (; i + 8 <= n; i += 8) sum += dot_of_8(a + i, b + i);
    uint8_t last_a[8] = {0};
    int8_t last_b[8] = {0};
    memcpy(last_a, a + i, n - i);
    memcpy(last_b, b + i, n - i);
    return (int32_t)(sum + dot_of_8(last_a, last_b));
}

float horizontal_sum_dot(const float a[4], const float b[4]) { return v_sum(v_multiply(v_load(a), v_load(b))); }
