/* Offers one file of kernels/ as the kernel `native`, and its 16-bit floats as `native_f16` and `native_bf16`. */

#include "driftcheck.h"
#include "kernels/kernels.h"

static void dot(dc_call *call) {
    const dc_tensor *a = dc_input(call, "a");
    if (dc_is(a, "i8")) {
        *dc_output_i32(call, "y") = dot_i8(a->data, dc_input_i8(call, "b"), a->count);
    } else {
        *dc_output_f32(call, "y") = dot_f32(dc_input_f32(call, "a"), dc_input_f32(call, "b"), a->count);
    }
}

#ifdef HAS_F16
static void half_dot(dc_call *call) {
    const void *a = dc_input_f16(call, "a"), *b = dc_input_f16(call, "b");
    __fp16 y = dot_f16(a, b, dc_input(call, "a")->count);
    memcpy(dc_output_f16(call, "y"), &y, sizeof y);
}
#endif

#ifdef HAS_BF16
static void bf16_dot(dc_call *call) {
    const uint16_t *a = dc_input_bf16(call, "a"), *b = dc_input_bf16(call, "b");
    *dc_output_f32(call, "y") = dot_bf16(a, b, dc_input(call, "a")->count);
}
#endif

static void multiply_add(dc_call *call) {
    multiply_add_f32(dc_input_f32(call, "a"), dc_input_f32(call, "b"), dc_input_f32(call, "c"),
                     dc_output_f32(call, "y"), dc_input(call, "a")->count);
}

static void quantize(dc_call *call) {
    dc_only(call, "rounding", "half_even");
    quantize_i8(dc_input_f32(call, "x"), dc_output_i8(call, "y"), dc_input(call, "x")->count,
                (float)dc_float(call, "output.scale"), (int)dc_int(call, "output.zero_point"));
}

int main(void) {
    dc_driver *driver = dc_open();
    dc_offer(driver, "native", "dot", dot);
    dc_offer(driver, "native", "multiply_add", multiply_add);
    dc_offer(driver, "native", "quantize", quantize);
#ifdef HAS_F16
    dc_offer(driver, "native_f16", "dot", half_dot);
#endif
#ifdef HAS_BF16
    dc_offer(driver, "native_bf16", "dot", bf16_dot);
#endif
    return dc_serve(driver);
}
