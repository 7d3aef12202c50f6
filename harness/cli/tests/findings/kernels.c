/* Sound kernels, each with switches for faults that are not arithmetic.
 *     kernels OP FAULT
 * offers that op as the kernel `mine`. The fault `none` leaves it sound. */
#include "driftcheck.h"

#include <fenv.h>
#include <math.h>

static const char *fault;

static bool has(const char *name) { return strcmp(fault, name) == 0; }

static size_t length(dc_call *call, const char *name, int axis) {
    const dc_tensor *tensor = dc_input(call, name);
    return tensor->shape[axis < 0 ? tensor->rank + axis : (size_t)axis];
}

static void absolute(dc_call *call) {
    const float *x = dc_input_f32(call, "x");
    float *y = dc_output_f32(call, "y");
    long n = dc_input(call, "x")->count, end = n;
    if (has("short_at_13") && n % 16 == 13) end--;
    for (long i = 0; i < n; i++) y[i] = i < end ? fabsf(x[has("short_index") ? (uint16_t)i : i]) : 0;
    if (has("overlapping_tail") && n < 4) y[-1] = 0;
    if (has("long_store") && n % 4) y[n] = 0;
    if (has("in_place") && n > 0) ((float *)x)[0] = y[0] + 1;
    if (has("long_load") || has("declared_load"))
        for (long i = n; i % 4; i++) (void)((const volatile float *)x)[i];
    if (has("leaves_rounding")) fesetround(FE_TOWARDZERO);
    if ((has("aligned_load") || has("declared_alignment")) && (uintptr_t)x % 16) __builtin_trap();
    if (has("threaded_tail") && n > 0 && n % dc_threads(call)) y[n - 1] = -1;
}

static void sigmoid(dc_call *call) {
    const float *x = dc_input_f32(call, "x");
    float *y = dc_output_f32(call, "y");
    float top = has("above_one") ? 1.0001f : has("doubled") ? 2 : 1;
    for (size_t i = 0; i < dc_input(call, "x")->count; i++) y[i] = top / (1 + expf(-x[i]));
}

static void sum(dc_call *call) {
    static float kept, padded[1 << 17];
    const float *x = dc_input_f32(call, "x");
    float *y = dc_output_f32(call, "y");
    size_t n = length(call, "x", -1);
    for (size_t row = 0; row < dc_output(call, "y")->count; row++, x += n) {
        const float *terms = x;
        float lanes[4] = {has("keeps_total") ? kept : 0, 0, 0, 0}, head = 0;
        size_t i = 0, end = n;
        if (has("peels"))
            for (; i < n && (uintptr_t)(x + i) % 16; i++) head += x[i];
        if (has("stale_padding")) terms = memcpy(padded, x, n * sizeof *x), end = (n + 3) / 4 * 4;
        for (size_t first = i; i < end; i++) lanes[(i - first) % 4] += terms[i];
        y[row] = kept = head + ((lanes[0] + lanes[1]) + (lanes[2] + lanes[3]));
    }
}

static float to_bf16(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (!isnan(value)) bits = (bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

static void softmax(dc_call *call) {
    const float *x = dc_input_f32(call, "x");
    float *y = dc_output_f32(call, "y");
    size_t n = length(call, "x", -1);
    for (size_t row = 0; row < dc_input(call, "x")->count / n; row++, x += n, y += n) {
        float largest = -INFINITY, total = 0;
        size_t block = has("running_maximum") ? 16 : n;
        for (size_t start = 0; start < n; start += block) {
            size_t end = start + block < n ? start + block : n;
            float before = largest;
            for (size_t i = start; i < end; i++) largest = fmaxf(largest, x[i]);
            if (start > 0) total *= expf(before - largest);
            for (size_t i = start; i < end; i++) {
                if (!has("long_tail") || n < 256 || i < n / 8 * 8) total += expf(x[i] - largest);
                if (has("bf16_total")) total = to_bf16(total);
            }
        }
        for (size_t i = 0; i < n; i++) y[i] = expf(x[i] - largest) / total;
    }
}

static void layer_norm(dc_call *call) {
    const float *x = dc_input_f32(call, "x");
    float *y = dc_output_f32(call, "y");
    size_t n = length(call, "x", -1);
    for (size_t row = 0; row < dc_input(call, "x")->count / n; row++, x += n, y += n) {
        double mean = 0, variance = 0, epsilon = dc_float(call, "epsilon");
        float total = 0, squares = 0;
        for (size_t i = 0; i < n; i++) mean += x[i], total += x[i], squares += x[i] * x[i];
        mean /= n, total /= n;
        for (size_t i = 0; i < n; i++) variance += pow(x[i] - mean, 2) / n;
        for (size_t i = 0; i < n; i++)
            y[i] = has("one_pass") ? (x[i] - total) / sqrtf(squares / n - total * total + (float)epsilon)
                                   : (x[i] - mean) / sqrt(variance + epsilon);
    }
}

static void matmul(dc_call *call) {
    const float *a = dc_input_f32(call, "a"), *b = dc_input_f32(call, "b");
    float *y = dc_output_f32(call, "y");
    size_t rows = length(call, "a", 0), depth = length(call, "a", 1), columns = length(call, "b", 1);
    for (size_t row = 0; row < rows; row++) {
        size_t end = has("next_row") && row + 1 < rows ? depth + depth % 2 : depth;
        for (size_t column = 0; column < columns; column++, y++) {
            float total = 0;
            for (size_t k = 0; k < end; k++) total += a[row * depth + k] * (k < depth ? b[k * columns + column] : 0);
            *y = has("old_output") ? 0 * *y + total : total;
        }
    }
}

/* It rounds twice, as TFLite does. */
static int8_t requantize(dc_call *call, int64_t total, size_t channel) {
    size_t scale = channel % dc_length(call, "weights.scale");
    int exponent;
    double ratio = dc_float(call, "x.scale") * dc_float_at(call, "weights.scale", scale) / dc_float(call, "output.scale");
    int64_t multiplier = llround(ldexp(frexp(ratio, &exponent), 31));
    double high = floor(ldexp((double)(total * multiplier), (exponent > 0 ? exponent : 0) - 31) + 0.5);
    double code = round(ldexp(high, exponent > 0 ? 0 : exponent)) + dc_int(call, "output.zero_point");
    return (int8_t)fmin(fmax(code, -128), 127);
}

static void fully_connected(dc_call *call) {
    const int8_t *x = dc_input_i8(call, "x"), *weights = dc_input_i8(call, "weights");
    const int32_t *bias = dc_input_i32(call, "bias");
    int8_t *y = dc_output_i8(call, "y");
    size_t rows = length(call, "x", 0), depth = length(call, "x", 1), channels = length(call, "weights", 0);
    size_t share = has("worker_bias") && rows * depth * channels >= 65536 ? (channels + 1) / 2 : channels;
    int64_t zero = dc_int(call, "x.zero_point");
    for (size_t row = 0; row < rows; row++) {
        for (size_t channel = 0; channel < channels; channel++) {
            int64_t total = bias[channel % share];
            for (size_t k = 0; k < depth; k++) total += (x[row * depth + k] - zero) * weights[channel * depth + k];
            *y++ = requantize(call, total, channel);
        }
    }
}

/* The input that a tap of an output meets along an axis, or -1 for padding. */
static long tap(dc_call *call, int axis, long output, long k) {
    long n = length(call, "x", 1 + axis), outputs = dc_output(call, "y")->shape[1 + axis];
    long stride = dc_int_at(call, "stride", axis), dilation = dc_int_at(call, "dilation", axis);
    long spare = (outputs - 1) * stride + ((long)length(call, "weights", 1 + axis) - 1) * dilation + 1 - n;
    long start = k * dilation - (spare > 0 ? spare / 2 : 0), at = output * stride + start;
    if (has("first_output") && output < -start) return -1;
    return at >= 0 && at < n ? at : -1;
}

static void conv2d(dc_call *call) {
    const int8_t *x = dc_input_i8(call, "x"), *weights = dc_input_i8(call, "weights");
    const int32_t *bias = dc_input_i32(call, "bias");
    int8_t *y = dc_output_i8(call, "y");
    const size_t *in = dc_input(call, "x")->shape, *filter = dc_input(call, "weights")->shape;
    const size_t *out = dc_output(call, "y")->shape;
    int64_t zero = dc_int(call, "x.zero_point");
    for (size_t i = 0; i < dc_output(call, "y")->count; i++) {
        size_t channel = i % out[3], image = i / out[3] / out[2] / out[1];
        int64_t total = bias[channel];
        for (size_t k = 0; k < filter[1] * filter[2]; k++) {
            long row = tap(call, 0, i / out[3] / out[2] % out[1], k / filter[2]);
            long column = tap(call, 1, i / out[3] % out[2], k % filter[2]);
            for (size_t c = 0; row >= 0 && column >= 0 && c < in[3]; c++)
                total += (x[((image * in[1] + row) * in[2] + column) * in[3] + c] - zero) *
                         weights[(channel * filter[1] * filter[2] + k) * in[3] + c];
        }
        y[i] = requantize(call, total, channel);
    }
}

int main(int argc, char **argv) {
    static const struct {
        const char *op;
        dc_kernel function;
    } kernels[] = {
        {"abs", absolute}, {"sigmoid", sigmoid}, {"sum", sum}, {"softmax", softmax}, {"layer_norm", layer_norm},
        {"matmul", matmul}, {"fully_connected", fully_connected}, {"conv2d", conv2d},
    };
    dc_driver *driver = dc_open();
    fault = argv[argc - 1];
    for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++)
        if (strcmp(kernels[i].op, argv[1]) == 0) dc_offer(driver, "mine", argv[1], kernels[i].function);
    if (has("declared_load")) dc_over_read(driver, 12);
    if (has("declared_alignment")) dc_alignment(driver, 16);
    return dc_serve(driver);
}
