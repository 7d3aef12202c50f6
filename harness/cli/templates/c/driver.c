#include "driftcheck.h"

#include <math.h>

/* The code under test. Put your own in its place. */
static void my_quantize(const float *x, int8_t *y, size_t count, float scale, int zero_point) {
    for (size_t i = 0; i < count; i++) {
        float steps = isnan(x[i]) ? 0 : nearbyintf(x[i] / scale);
        y[i] = (int8_t)fminf(fmaxf(steps + (float)zero_point, INT8_MIN), INT8_MAX);
    }
}

/* Asking for a type or a single value that a case does not have declines the case. */
static void quantize(dc_call *call) {
    dc_only(call, "rounding", "half_even");
    my_quantize(dc_input_f32(call, "x"), dc_output_i8(call, "y"), dc_input(call, "x")->count,
                (float)dc_float(call, "output.scale"), (int)dc_int(call, "output.zero_point"));
}

int main(void) {
    dc_driver *driver = dc_open();
    dc_offer(driver, "mine", "quantize", quantize);
    return dc_serve(driver);
}
