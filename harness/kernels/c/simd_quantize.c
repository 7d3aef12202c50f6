// Quantize and dequantize, each with a vector body and a scalar tail.

#include "coding.h"

static inline vint steps_at(const float *x, vfloat scale) { return v_convert_saturating(v_divide(v_load(x), scale)); }

void simd_quantize(const float *x, uint8_t *y, size_t n, struct coding coding) {
    vfloat scale = v_splat(coding.scale);
    size_t i = 0;
    for (; i + BLOCK <= n; i += BLOCK) {
        store_codes(y + i, steps_at(x + i, scale), steps_at(x + i + 4, scale), steps_at(x + i + 8, scale),
                    steps_at(x + i + 12, scale), coding);
    }
    for (; i < n; i++) y[i] = clamp_to_code(rintf(x[i] / coding.scale) + coding.zero_point, coding);
}

void simd_dequantize(const uint8_t *x, float *y, size_t n, struct coding coding) {
    vfloat scale = v_splat(coding.scale), low, high;
    int16_t zero = (int16_t)(coding.zero_point - coding.lowest);
    uint8_t flip = to_unsigned(coding);
    size_t i = 0;
    for (; i + 8 <= n; i += 8) {
        v_unpack(x + i, zero, flip, &low, &high);
        v_store(y + i, v_multiply(low, scale));
        v_store(y + i + 4, v_multiply(high, scale));
    }
    for (; i < n; i++) y[i] = (float)((x[i] ^ flip) - zero) * coding.scale;
}
