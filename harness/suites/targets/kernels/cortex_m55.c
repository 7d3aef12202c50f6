/* A Cortex-M55: Helium, whose floats always flush subnormals, and whose tails are predicated. */

#include <arm_mve.h>

#include "kernels.h"

float dot_f32(const float *a, const float *b, size_t count) {
    float32x4_t sums = vdupq_n_f32(0);
    for (size_t i = 0; i < count; i += 4) {
        mve_pred16_t lanes = vctp32q(count - i);
        sums = vfmaq_m_f32(sums, vldrwq_z_f32(a + i, lanes), vldrwq_z_f32(b + i, lanes), lanes);
    }
    return vgetq_lane_f32(sums, 0) + vgetq_lane_f32(sums, 1) + vgetq_lane_f32(sums, 2) + vgetq_lane_f32(sums, 3);
}

int32_t dot_i8(const int8_t *a, const int8_t *b, size_t count) {
    int32_t sum = 0;
    for (size_t i = 0; i < count; i += 16) {
        mve_pred16_t lanes = vctp8q(count - i);
        sum = vmladavaq_s8(sum, vldrbq_z_s8(a + i, lanes), vldrbq_z_s8(b + i, lanes));
    }
    return sum;
}

void multiply_add_f32(const float *a, const float *b, const float *c, float *y, size_t count) {
    for (size_t i = 0; i < count; i += 4) {
        mve_pred16_t lanes = vctp32q(count - i);
        float32x4_t results = vfmaq_f32(vldrwq_z_f32(c + i, lanes), vldrwq_z_f32(a + i, lanes), vldrwq_z_f32(b + i, lanes));
        vstrwq_p_f32(y + i, results, lanes);
    }
}

/* Helium cannot divide. */
void quantize_i8(const float *x, int8_t *y, size_t count, float scale, int zero_point) {
    float inverse = 1 / scale;
    for (size_t i = 0; i < count; i += 4) {
        mve_pred16_t lanes = vctp32q(count - i);
        int32x4_t steps = vcvtnq_s32_f32(vmulq_n_f32(vldrwq_z_f32(x + i, lanes), inverse));
        int32x4_t codes = vqaddq_n_s32(steps, zero_point);
        vstrbq_p_s32(y + i, vmaxq_s32(vminq_s32(codes, vdupq_n_s32(INT8_MAX)), vdupq_n_s32(INT8_MIN)), lanes);
    }
}
