/* A quantizer that converts with each architecture's own instruction. The one on armv7 truncates. */
#include "driftcheck.h"

#include <math.h>

#if defined(__aarch64__)
#include <arm_neon.h>
static int32_t to_integer(float value) {
    return vgetq_lane_s32(vcvtnq_s32_f32(vdupq_n_f32(value)), 0);
}
#elif defined(__arm__)
#pragma GCC target("fpu=neon")
#include <arm_neon.h>
static int32_t to_integer(float value) {
    return vgetq_lane_s32(vcvtq_s32_f32(vdupq_n_f32(value)), 0);
}
#else
#include <emmintrin.h>
static int32_t to_integer(float value) {
    return _mm_cvtsi128_si32(_mm_cvtps_epi32(_mm_set1_ps(value)));
}
#endif

static void quantize(dc_call *call) {
    dc_only(call, "rounding", "half_even");
    const float *x = dc_input_f32(call, "x");
    int8_t *y = dc_output_i8(call, "y");
    float scale = (float)dc_float(call, "output.scale");
    int32_t zero_point = (int32_t)dc_int(call, "output.zero_point");
    float lowest = (float)(INT8_MIN - zero_point);
    float highest = (float)(INT8_MAX - zero_point);
    for (size_t i = 0; i < dc_input(call, "x")->count; i++) {
        float steps = isnan(x[i]) ? 0 : x[i] / scale;
        y[i] = (int8_t)(to_integer(fminf(fmaxf(steps, lowest), highest)) + zero_point);
    }
}

int main(void) {
    dc_driver *driver = dc_open();
    dc_offer(driver, "mine", "quantize", quantize);
    return dc_serve(driver);
}
