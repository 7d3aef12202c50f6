/* What each file in this folder provides, written with its own target's instructions. */
#ifndef KERNELS_H
#define KERNELS_H

#include <stddef.h>
#include <stdint.h>

static inline size_t at_most(size_t count, size_t limit) { return count < limit ? count : limit; }

float dot_f32(const float *a, const float *b, size_t count);
int32_t dot_i8(const int8_t *a, const int8_t *b, size_t count);
void multiply_add_f32(const float *a, const float *b, const float *c, float *y, size_t count);
void quantize_i8(const float *x, int8_t *y, size_t count, float scale, int zero_point);

#ifdef __ARM_FEATURE_FP16_VECTOR_ARITHMETIC
#define HAS_F16 1
__fp16 dot_f16(const __fp16 *a, const __fp16 *b, size_t count);
#endif

#ifdef __ARM_FEATURE_BF16_VECTOR_ARITHMETIC
#define HAS_BF16 1
float dot_bf16(const uint16_t *a, const uint16_t *b, size_t count);
#endif

#endif
