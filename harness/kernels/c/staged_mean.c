// A quantized mean as the Arm Compute Library's test reference took it: one whole tensor operation for each axis,
// starting from the innermost. The first of them requantizes, and so the others see only codes.

#include <math.h>
#include <stddef.h>
#include <stdint.h>

// One axis of a row-major tensor, which is seen as having the shape [outer, length, inner].
struct axis {
    size_t outer, length, inner;
};

struct output {
    float scale, zero_point;
    float lowest, highest;
};

void staged_dequantize(const int32_t *centred, float *real, size_t n, float scale) {
    for (size_t i = 0; i < n; i++) real[i] = (float)centred[i] * scale;
}

// Writes the tensor of shape [outer, inner] that holds the quantized means along the axis.
void staged_first_axis(const float *x, int32_t *y, struct axis axis, struct output output) {
    for (size_t outer = 0; outer < axis.outer; outer++) {
        for (size_t inner = 0; inner < axis.inner; inner++) {
            float sum = 0;
            for (size_t i = 0; i < axis.length; i++) sum += x[(outer * axis.length + i) * axis.inner + inner];
            float code = roundf(sum / (float)axis.length / output.scale) + output.zero_point;
            *y++ = (int32_t)fminf(fmaxf(code, output.lowest), output.highest);
        }
    }
}

// The input already has the output's scale, so the codes are averaged as they are. C's division truncates.
void staged_later_axis(const int32_t *x, int32_t *y, struct axis axis) {
    for (size_t outer = 0; outer < axis.outer; outer++) {
        for (size_t inner = 0; inner < axis.inner; inner++) {
            int64_t sum = 0;
            for (size_t i = 0; i < axis.length; i++) sum += x[(outer * axis.length + i) * axis.inner + inner];
            *y++ = (int32_t)(sum / (int64_t)axis.length);
        }
    }
}
