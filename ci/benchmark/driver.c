// The C driver that the benchmark times.

#include <math.h>

#include "driftcheck.h"

static void quantize(dc_call *call) {
    const float *x = dc_input_f32(call, "x");
    int8_t *y = dc_output_i8(call, "y");
    float scale = dc_float(call, "output.scale"), zero_point = dc_int(call, "output.zero_point");
    for (size_t i = 0, count = dc_input(call, "x")->count; i < count; i++)
        y[i] = fminf(fmaxf(rintf(x[i] / scale) + zero_point, -128), 127);
}

int main(void) {
    dc_driver *driver = dc_open();
    dc_offer(driver, "simd", "quantize", quantize);
    return dc_serve(driver);
}
