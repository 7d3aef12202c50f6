/* XNNPACK's operators as the kernel `xnnpack`. With no thread pool, they run on the calling thread. */

#include <math.h>
#include <xnnpack.h>

#include "driftcheck.h"

/* The operator of the current call. Declining jumps out of a kernel, so the next call frees it. */
static xnn_operator_t current;

/* Frees the last operator, and returns the place for the next. */
static xnn_operator_t *fresh(void) {
    if (current) xnn_delete_operator(current);
    current = NULL;
    return &current;
}

static void check(dc_call *call, const char *function, enum xnn_status status) {
    switch (status) {
    case xnn_status_success: return;
    case xnn_status_invalid_parameter: dc_decline(call, "%s: invalid parameter", function);
    case xnn_status_unsupported_parameter: dc_decline(call, "%s: unsupported parameter", function);
    case xnn_status_unsupported_hardware: dc_decline(call, "%s: unsupported hardware", function);
    default: dc_fail(call, "%s: status %d", function, (int)status);
    }
}

#define CREATE(name, ...) check(call, "xnn_create_" #name, xnn_create_##name(__VA_ARGS__, fresh()))
#define RUN(name, ...)                                                                              \
    do {                                                                                            \
        check(call, "xnn_setup_" #name, xnn_setup_##name(current, __VA_ARGS__, NULL));              \
        check(call, "xnn_run_operator", xnn_run_operator(current, NULL));                           \
    } while (0)

/* A tensor's quantization, in the order in which most operators take it. SCALE declines a list. */
#define SCALE(name) dc_float(call, name ".scale")
#define ZERO_POINT(name) dc_int_at(call, name ".zero_point", 0)
#define QUANTIZATION(name) ZERO_POINT(name), SCALE(name)

static bool is_signed(dc_call *call, const dc_tensor *tensor) {
    if (!dc_is(tensor, "i8") && !dc_is(tensor, "u8"))
        dc_decline(call, "%s is %s, and XNNPACK takes i8 or u8", tensor->name, tensor->dtype);
    return dc_is(tensor, "i8");
}

static void quantize(dc_call *call) {
    const dc_tensor *y = dc_output(call, "y");
    const float *x = dc_input_f32(call, "x");
    dc_only(call, "rounding", "half_even");
    if (is_signed(call, y)) {
        /* Elementwise operators get one channel, with strides of 1, so each element is a row. */
        CREATE(convert_nc_f32_qs8, 1, 1, 1, SCALE("output"), ZERO_POINT("output"), INT8_MIN, INT8_MAX, 0);
        RUN(convert_nc_f32_qs8, y->count, x, y->data);
    } else {
        CREATE(convert_nc_f32_qu8, 1, 1, 1, SCALE("output"), ZERO_POINT("output"), 0, UINT8_MAX, 0);
        RUN(convert_nc_f32_qu8, y->count, x, y->data);
    }
}

static void dequantize(dc_call *call) {
    const dc_tensor *x = dc_input(call, "x");
    float *y = dc_output_f32(call, "y");
    if (is_signed(call, x)) {
        CREATE(convert_nc_qs8_f32, 1, 1, 1, SCALE("x"), ZERO_POINT("x"), 0);
        RUN(convert_nc_qs8_f32, x->count, x->data, y);
    } else {
        CREATE(convert_nc_qu8_f32, 1, 1, 1, SCALE("x"), ZERO_POINT("x"), 0);
        RUN(convert_nc_qu8_f32, x->count, x->data, y);
    }
}

static void cast(dc_call *call) {
    const float *x = dc_input_f32(call, "x");
    uint16_t *y = dc_output_f16(call, "y");
    if (dc_has(call, "saturate")) dc_only(call, "saturate", "false");
    CREATE(convert_nc_f32_f16, 1, 1, 1, 0);
    RUN(convert_nc_f32_f16, dc_input(call, "x")->count, x, y);
}

static void absolute(dc_call *call) {
    const float *x = dc_input_f32(call, "x");
    CREATE(abs_nc_f32, 1, 1, 1, 0);
    RUN(abs_nc_f32, dc_input(call, "x")->count, x, dc_output_f32(call, "y"));
}

static void divide(dc_call *call) {
    const float *a = dc_input_f32(call, "a"), *b = dc_input_f32(call, "b");
    const size_t *count = &dc_input(call, "a")->count;
    CREATE(divide_nd_f32, -INFINITY, INFINITY, 0);
    RUN(divide_nd_f32, 1, count, 1, count, a, b, dc_output_f32(call, "y"));
}

/* Pooling averages the middle axis of [batch, width, channels]. */
typedef struct {
    size_t batch, width, channels;
} pooling_shape;

static bool is_reduced(dc_call *call, size_t rank, size_t axis) {
    for (size_t i = 0; i < dc_length(call, "axes"); i++)
        if ((size_t)(dc_int_at(call, "axes", i) + (int64_t)rank) % rank == axis) return true;
    return false;
}

static pooling_shape as_pooling(dc_call *call, const dc_tensor *x) {
    pooling_shape shape = {1, 1, 1};
    for (size_t axis = 0; axis < x->rank; axis++) {
        size_t length = x->shape[axis];
        if (is_reduced(call, x->rank, axis)) {
            if (shape.channels != 1 && length != 1) dc_decline(call, "average pooling reduces adjacent axes only");
            shape.width *= length;
        } else if (shape.width == 1) {
            shape.batch *= length;
        } else {
            shape.channels *= length;
        }
    }
    return shape;
}

static void reduce_mean(dc_call *call) {
    const dc_tensor *x = dc_input(call, "x");
    void *y = dc_data(call, dc_output(call, "y"), x->dtype);
    pooling_shape shape = as_pooling(call, x);
    size_t channels = shape.channels;
    if (dc_is(x, "f32")) {
        CREATE(global_average_pooling_nwc_f32, channels, channels, channels, -INFINITY, INFINITY, 0);
        RUN(global_average_pooling_nwc_f32, shape.batch, shape.width, x->data, y);
    } else if (is_signed(call, x)) {
        CREATE(global_average_pooling_nwc_qs8, channels, channels, channels, QUANTIZATION("x"),
               QUANTIZATION("output"), INT8_MIN, INT8_MAX, 0);
        RUN(global_average_pooling_nwc_qs8, shape.batch, shape.width, x->data, y);
    } else {
        CREATE(global_average_pooling_nwc_qu8, channels, channels, channels, QUANTIZATION("x"),
               QUANTIZATION("output"), 0, UINT8_MAX, 0);
        RUN(global_average_pooling_nwc_qu8, shape.batch, shape.width, x->data, y);
    }
}

static void add(dc_call *call) {
    const dc_tensor *a = dc_input(call, "a"), *b = dc_input(call, "b");
    const void *b_data = dc_data(call, b, a->dtype);
    void *y = dc_data(call, dc_output(call, "y"), a->dtype);
    if (is_signed(call, a)) {
        CREATE(add_nd_qs8, QUANTIZATION("a"), QUANTIZATION("b"), QUANTIZATION("output"), INT8_MIN, INT8_MAX, 0);
        RUN(add_nd_qs8, a->rank, a->shape, b->rank, b->shape, a->data, b_data, y);
    } else {
        CREATE(add_nd_qu8, QUANTIZATION("a"), QUANTIZATION("b"), QUANTIZATION("output"), 0, UINT8_MAX, 0);
        RUN(add_nd_qu8, a->rank, a->shape, b->rank, b->shape, a->data, b_data, y);
    }
}

static void fully_connected(dc_call *call) {
    const int8_t *x = dc_input_i8(call, "x"), *weights = dc_input_i8(call, "weights");
    const size_t *shape = dc_input(call, "weights")->shape;
    double weight_scale = dc_float_at(call, "weights.scale", 0);
    for (size_t i = 1; i < dc_length(call, "weights.scale"); i++)
        if (dc_float_at(call, "weights.scale", i) != weight_scale)
            dc_decline(call, "XNNPACK's fully connected operator has one scale for all channels");
    CREATE(fully_connected_nc_qs8, shape[1], shape[0], shape[1], shape[0], QUANTIZATION("x"), weight_scale,
           weights, dc_input_i32(call, "bias"), QUANTIZATION("output"), INT8_MIN, INT8_MAX, 0);
    RUN(fully_connected_nc_qs8, dc_input(call, "x")->shape[0], x, dc_output_i8(call, "y"));
}

static void conv2d(dc_call *call) {
    const int8_t *x = dc_input_i8(call, "x"), *weights = dc_input_i8(call, "weights");
    const int32_t *bias = dc_input_i32(call, "bias");
    int8_t *y = dc_output_i8(call, "y");
    const size_t *nhwc = dc_input(call, "x")->shape, *ohwi = dc_input(call, "weights")->shape;
    uint32_t flags = strcmp(dc_string(call, "padding"), "same") == 0 ? XNN_FLAG_TENSORFLOW_SAME_PADDING : 0;
    size_t scale_count = dc_length(call, "weights.scale");
    float *scales = dc_scratch(call, scale_count * sizeof *scales);
    for (size_t i = 0; i < scale_count; i++) scales[i] = dc_float_at(call, "weights.scale", i);

/* The four paddings, the filter's size, the strides, the dilations, one group with its input and output
 * channels, and the distances from one pixel to the next in the input and the output. */
#define GEOMETRY                                                                                    \
    0, 0, 0, 0, ohwi[1], ohwi[2], dc_int_at(call, "stride", 0), dc_int_at(call, "stride", 1),       \
        dc_int_at(call, "dilation", 0), dc_int_at(call, "dilation", 1), 1, ohwi[3], ohwi[0], ohwi[3], ohwi[0]
    if (scale_count == 1) {
        CREATE(convolution2d_nhwc_qs8, GEOMETRY, QUANTIZATION("x"), scales[0], weights, bias,
               QUANTIZATION("output"), INT8_MIN, INT8_MAX, flags);
        RUN(convolution2d_nhwc_qs8, nhwc[0], nhwc[1], nhwc[2], x, y);
    } else {
        CREATE(convolution2d_nhwc_qc8, GEOMETRY, QUANTIZATION("x"), scales, weights, bias,
               QUANTIZATION("output"), INT8_MIN, INT8_MAX, flags);
        RUN(convolution2d_nhwc_qc8, nhwc[0], nhwc[1], nhwc[2], x, y);
    }
}

static void offer(dc_driver *driver, const char *op, dc_kernel function) {
    dc_offer(driver, "xnnpack", op, function);
    dc_over_read(driver, XNN_EXTRA_BYTES);
}

int main(void) {
    dc_driver *driver = dc_open();
    if (xnn_initialize(NULL) != xnn_status_success) {
        fputs("XNNPACK does not support this CPU\n", stderr);
        return 1;
    }
    dc_fact(driver, "xnnpack", XNNPACK_VERSION);
    offer(driver, "quantize", quantize);
    offer(driver, "dequantize", dequantize);
    offer(driver, "cast", cast);
    offer(driver, "abs", absolute);
    offer(driver, "divide", divide);
    offer(driver, "reduce_mean", reduce_mean);
    offer(driver, "add", add);
    offer(driver, "fully_connected", fully_connected);
    offer(driver, "conv2d", conv2d);
    return dc_serve(driver);
}
