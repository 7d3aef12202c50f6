/* A Cortex-M4: the DSP extension's pairs of 16-bit products, and a scalar FPU that fuses. */

#include <arm_acle.h>
#include <math.h>
#include <string.h>

#include "kernels.h"

float dot_f32(const float *a, const float *b, size_t count) {
    float sum = 0;
    for (size_t i = 0; i < count; i++) sum = fmaf(a[i], b[i], sum);
    return sum;
}

/* Four codes, padded with zeros. */
static uint32_t load(const int8_t *from, size_t left) {
    uint32_t codes = 0;
    memcpy(&codes, from, at_most(left, sizeof codes));
    return codes;
}

int32_t dot_i8(const int8_t *a, const int8_t *b, size_t count) {
    int32_t sum = 0;
    for (size_t i = 0; i < count; i += 4) {
        uint32_t ours = load(a + i, count - i), theirs = load(b + i, count - i);
        sum = __smlad(__sxtb16((int32_t)ours), __sxtb16((int32_t)theirs), sum);
        sum = __smlad(__sxtb16((int32_t)(ours >> 8)), __sxtb16((int32_t)(theirs >> 8)), sum);
    }
    return sum;
}

void multiply_add_f32(const float *a, const float *b, const float *c, float *y, size_t count) {
    for (size_t i = 0; i < count; i++) y[i] = fmaf(a[i], b[i], c[i]);
}

/* A division takes 14 cycles here, and a product one. */
void quantize_i8(const float *x, int8_t *y, size_t count, float scale, int zero_point) {
    float inverse = 1 / scale;
    for (size_t i = 0; i < count; i++) {
        union { float number; int32_t whole; } steps = {x[i] * inverse};
        __asm__("vcvtr.s32.f32 %0, %0" : "+t"(steps.number));
        y[i] = (int8_t)__ssat(__qadd(steps.whole, zero_point), 8);
    }
}
