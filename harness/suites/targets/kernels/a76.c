/* NEON with what Armv8.2 added, as on a Cortex-A76: f16 arithmetic, and dot products of bytes.
 * Built for Armv8.6, it also uses products of 2 by 8 matrices of bytes, and dot products of bf16. */

#include <arm_neon.h>
#include <string.h>

#include "kernels.h"

/* One vector, padded with zeros if fewer than 16 bytes are left. */
static uint8x16_t load(const void *from, size_t bytes_left) {
    uint8x16_t vector = vdupq_n_u8(0);
    memcpy(&vector, from, at_most(bytes_left, sizeof vector));
    return vector;
}

static float32x4_t load_f32(const float *from, size_t left) {
    return vreinterpretq_f32_u8(load(from, left * sizeof *from));
}

static float16x8_t load_f16(const __fp16 *from, size_t left) {
    return vreinterpretq_f16_u8(load(from, left * sizeof *from));
}

static int8x16_t load_i8(const int8_t *from, size_t left) { return vreinterpretq_s8_u8(load(from, left)); }

float dot_f32(const float *a, const float *b, size_t count) {
    float32x4_t sums = vdupq_n_f32(0);
    for (size_t i = 0; i < count; i += 4) sums = vfmaq_f32(sums, load_f32(a + i, count - i), load_f32(b + i, count - i));
    return vaddvq_f32(sums);
}

__fp16 dot_f16(const __fp16 *a, const __fp16 *b, size_t count) {
    float16x8_t sums = vdupq_n_f16(0);
    for (size_t i = 0; i < count; i += 8) sums = vfmaq_f16(sums, load_f16(a + i, count - i), load_f16(b + i, count - i));
    for (int lanes = 8; lanes > 1; lanes /= 2) sums = vpaddq_f16(sums, sums);
    return vgetq_lane_f16(sums, 0);
}

#ifdef HAS_BF16
static bfloat16x8_t load_bf16(const uint16_t *from, size_t left) {
    return vreinterpretq_bf16_u8(load(from, left * sizeof *from));
}

float dot_bf16(const uint16_t *a, const uint16_t *b, size_t count) {
    float32x4_t sums = vdupq_n_f32(0);
    for (size_t i = 0; i < count; i += 8) sums = vbfdotq_f32(sums, load_bf16(a + i, count - i), load_bf16(b + i, count - i));
    return vaddvq_f32(sums);
}
#endif

int32_t dot_i8(const int8_t *a, const int8_t *b, size_t count) {
    int32x4_t sums = vdupq_n_s32(0);
#ifdef __ARM_FEATURE_MATMUL_INT8
    for (size_t i = 0; i < count; i += 16) sums = vmmlaq_s32(sums, load_i8(a + i, count - i), load_i8(b + i, count - i));
    /* The diagonal has each half of `a` times the same half of `b`. */
    return (int32_t)((uint32_t)vgetq_lane_s32(sums, 0) + (uint32_t)vgetq_lane_s32(sums, 3));
#else
    for (size_t i = 0; i < count; i += 16) sums = vdotq_s32(sums, load_i8(a + i, count - i), load_i8(b + i, count - i));
    return vaddvq_s32(sums);
#endif
}

void multiply_add_f32(const float *a, const float *b, const float *c, float *y, size_t count) {
    for (size_t i = 0; i < count; i += 4) {
        size_t left = count - i;
        float32x4_t results = vfmaq_f32(load_f32(c + i, left), load_f32(a + i, left), load_f32(b + i, left));
        memcpy(y + i, &results, at_most(left, 4) * sizeof *y);
    }
}

void quantize_i8(const float *x, int8_t *y, size_t count, float scale, int zero_point) {
    for (size_t i = 0; i < count; i += 4) {
        int32x4_t steps = vcvtnq_s32_f32(vdivq_f32(load_f32(x + i, count - i), vdupq_n_f32(scale)));
        int16x4_t halves = vqmovn_s32(vqaddq_s32(steps, vdupq_n_s32(zero_point)));
        int8x8_t codes = vqmovn_s16(vcombine_s16(halves, halves));
        memcpy(y + i, &codes, at_most(count - i, 4));
    }
}
