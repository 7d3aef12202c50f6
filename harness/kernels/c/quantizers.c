// Quantizers that each take one common short cut.

#include "coding.h"

void reciprocal_quantize(const float *x, uint8_t *y, size_t n, struct coding coding) {
    float inverse = 1.0f / coding.scale;
    for (size_t i = 0; i < n; i++) y[i] = clamp_to_code(rintf(x[i] * inverse) + coding.zero_point, coding);
}

// With the zero point inside the rounding, the compiler sees a multiply and an add.
void fused_quantize(const float *x, uint8_t *y, size_t n, struct coding coding) {
    float inverse = 1.0f / coding.scale, zero_point = coding.zero_point;
    for (size_t i = 0; i < n; i++) y[i] = clamp_to_code(rintf(x[i] * inverse + zero_point), coding);
}

// The usual stand-in for the round-to-nearest conversion that armv7 lacks.
static vint convert_adding_half(vfloat v) {
#if defined(__arm__)
    v = v_add(v, vbslq_f32(vdupq_n_u32(0x80000000), v, v_splat(0.5f)));
#endif
    return v_convert_saturating(v);
}

void add_half_quantize(const float *x, uint8_t *y, size_t n, struct coding coding) {
    for (size_t first = 0; first < n; first += BLOCK) {
        float steps[BLOCK] = {0};
        size_t count = block_length(n - first);
        for (size_t i = 0; i < count; i++) steps[i] = x[first + i] / coding.scale;
        store_block(y + first, count, steps, convert_adding_half, coding);
    }
}

// This trusts the saturating packs to do all the clamping, though the conversion before them may overflow.
void convert_pack_quantize(const float *x, uint8_t *y, size_t n, struct coding coding) {
    for (size_t first = 0; first < n; first += BLOCK) {
        float steps[BLOCK] = {0};
        size_t count = block_length(n - first);
        for (size_t i = 0; i < count; i++) steps[i] = rintf(x[first + i] / coding.scale);
        store_block(y + first, count, steps, v_convert, coding);
    }
}

// Nothing clamps the code, so the cast to a byte keeps its low bits. Only the conversion to i32 is guarded, because C
// leaves that undefined for NaN and for values out of range.
void unclamped_quantize(const float *x, uint8_t *y, size_t n, struct coding coding) {
    for (size_t i = 0; i < n; i++) {
        double steps = rintf(x[i] / coding.scale);
        int32_t whole = isnan(steps) ? 0 : (int32_t)fmin(fmax(steps, INT32_MIN), INT32_MAX);
        y[i] = (uint8_t)((int64_t)whole + coding.zero_point);
    }
}
