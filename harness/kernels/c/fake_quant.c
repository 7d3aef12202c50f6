// FakeQuant of one value, with the inverse scale as it was before TensorFlow's fix and after it.

#include <math.h>

struct range {
    float min, max;   // of the real values
    float low, high;  // of the levels
};

static float scale_of(struct range range) { return (range.max - range.min) / (range.high - range.low); }

static float snap(float x, struct range range, float inverse) {
    if (range.min == 0 && range.max == 0) return 0;
    float scale = scale_of(range);
    float zero_point = fminf(fmaxf(roundf(range.low - range.min / scale), range.low), range.high);
    float nudged_min = (range.low - zero_point) * scale, nudged_max = (range.high - zero_point) * scale;
    float zero_level = floorf(-nudged_min * inverse + 0.5f);
    float distance = fminf(fmaxf(x, nudged_min), nudged_max) - nudged_min;
    // gcc fuses this multiply and subtract wherever the target has the instruction.
    return floorf(distance * inverse - zero_level + 0.5f) * scale;
}

float fake_quant_reciprocal(float x, struct range range) { return snap(x, range, 1.0f / scale_of(range)); }

float fake_quant_direct(float x, struct range range) {
    return snap(x, range, (range.high - range.low) / (range.max - range.min));
}
