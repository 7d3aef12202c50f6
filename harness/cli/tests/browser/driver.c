/* Kernels that are right, unless the profile sets TRUNCATE or a case has one of the scales below. */
#include "driftcheck.h"

#include <math.h>
#include <unistd.h>

enum { SCALE_THAT_ERRS = 7, SCALE_THAT_CRASHES = 9, SCALE_THAT_HANGS = 11 };

static float to_code(double steps, double zero_point, double lowest, double highest) {
    double rounded = getenv("TRUNCATE") ? trunc(steps) : nearbyint(steps);
    return (float)fmin(fmax(rounded + zero_point, lowest), highest);
}

static void quantize(dc_call *call) {
    const float *x = dc_input_f32(call, "x");
    int8_t *y = dc_output_i8(call, "y");
    float scale = (float)dc_float(call, "output.scale");
    if (scale == SCALE_THAT_ERRS) dc_fail(call, "an escape \033[31m and <b>markup</b>");
    if (scale == SCALE_THAT_HANGS) pause();
    if (scale == SCALE_THAT_CRASHES && getenv("TRUNCATE")) {
        fputs("the buffer <i>overflowed</i>\n", stderr);
        abort();
    }
    for (size_t i = 0; i < dc_input(call, "x")->count; i++) {
        y[i] = (int8_t)to_code(x[i] / scale, (double)dc_int(call, "output.zero_point"), -128, 127);
    }
}

/* Over every axis, from codes with a scale of 1 to the same. */
static void reduce_mean(dc_call *call) {
    size_t count = dc_input(call, "x")->count;
    double sum = 0;
    for (size_t i = 0; i < count; i++) sum += dc_input_i8(call, "x")[i];
    dc_output_i8(call, "y")[0] = (int8_t)to_code(sum / (double)count, 0, -128, 127);
}

/* Only for inputs from 0 to 255. With TRUNCATE, it gets its second output wrong and no other. */
static void dynamic_quantize(dc_call *call) {
    for (size_t i = 0; i < dc_input(call, "x")->count; i++) {
        dc_output_u8(call, "y")[i] = (uint8_t)dc_input_f32(call, "x")[i];
    }
    dc_output_f32(call, "scale")[0] = getenv("TRUNCATE") ? 1 + 0x1p-22f : 1;
    dc_output_u8(call, "zero_point")[0] = 0;
}

/* It is three ULPs too high at 4. */
static void root(dc_call *call) {
    const float *x = dc_input_f32(call, "x");
    float *y = dc_output_f32(call, "y");
    for (size_t i = 0; i < dc_input(call, "x")->count; i++) {
        y[i] = x[i] == 4 ? 2 + 3 * 0x1p-22f : sqrtf(x[i]);
    }
}

static void zeros(dc_call *call) {
    const dc_tensor *y = dc_output(call, "y");
    memset(y->data, 0, y->bytes);
}

int main(void) {
    dc_driver *driver = dc_open();
    dc_offer(driver, "mine", "quantize", quantize);
    dc_offer(driver, "mine", "reduce_mean", reduce_mean);
    dc_offer(driver, "mine", "dynamic_quantize", dynamic_quantize);
    dc_offer(driver, "other", "sqrt", root);
    dc_offer(driver, "zeros", "cast", zeros);
    dc_offer(driver, "zeros", "safe_cast", zeros);
    dc_offer(driver, "zeros", "block_quantize", zeros);
    return dc_serve(driver);
}
