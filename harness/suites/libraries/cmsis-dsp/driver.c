/* CMSIS-DSP's functions as the kernel `cmsis_dsp`. */

#include "arm_math.h"
#include "driftcheck.h"

static void dot(dc_call *call) {
    const dc_tensor *a = dc_input(call, "a");
    if (dc_is(a, "i8")) {
        arm_dot_prod_q7(a->data, dc_input_i8(call, "b"), a->count, dc_output_i32(call, "y"));
    } else {
        arm_dot_prod_f32(dc_input_f32(call, "a"), dc_input_f32(call, "b"), a->count, dc_output_f32(call, "y"));
    }
}

static void exponential(dc_call *call) {
    arm_vexp_f32(dc_input_f32(call, "x"), dc_output_f32(call, "y"), dc_input(call, "x")->count);
}

static void logarithm(dc_call *call) {
    arm_vlog_f32(dc_input_f32(call, "x"), dc_output_f32(call, "y"), dc_input(call, "x")->count);
}

static arm_matrix_instance_f32 matrix(dc_call *call, const dc_tensor *tensor) {
    if (tensor->rank != 2 || tensor->count == 0 || tensor->shape[0] > UINT16_MAX || tensor->shape[1] > UINT16_MAX)
        dc_decline(call, "a matrix has two sides of 1 to 65535");
    return (arm_matrix_instance_f32){tensor->shape[0], tensor->shape[1], dc_data(call, tensor, "f32")};
}

static void matmul(dc_call *call) {
    arm_matrix_instance_f32 a = matrix(call, dc_input(call, "a")), b = matrix(call, dc_input(call, "b"));
    arm_matrix_instance_f32 y = matrix(call, dc_output(call, "y"));
    if (arm_mat_mult_f32(&a, &b, &y) != ARM_MATH_SUCCESS) dc_fail(call, "arm_mat_mult_f32 failed");
}

int main(void) {
    dc_driver *driver = dc_open();
    dc_offer(driver, "cmsis_dsp", "dot", dot);
    dc_offer(driver, "cmsis_dsp", "exp", exponential);
    dc_offer(driver, "cmsis_dsp", "log", logarithm);
    dc_offer(driver, "cmsis_dsp", "matmul", matmul);
    return dc_serve(driver);
}
