/* Serves the function `kernel` of a shared library, so that the header is compiled only once.
 *     driver LIBRARY OP DTYPE
 * Cases of any other type are declined. */
#include "driftcheck.h"

#include <dlfcn.h>

static void *kernel;
static dc_kernel glue;
static const char *dtype;

#define KERNEL(...) ((void (*)(__VA_ARGS__))kernel)

static const void *input(dc_call *call, const char *name) { return dc_data(call, dc_input(call, name), dtype); }
static void *output(dc_call *call) { return dc_data(call, dc_output(call, "y"), dtype); }
static size_t count(dc_call *call, const char *name) { return dc_input(call, name)->count; }
static size_t length(dc_call *call, const char *name, size_t axis) { return dc_input(call, name)->shape[axis]; }
static size_t row_length(dc_call *call) { return length(call, "x", dc_input(call, "x")->rank - 1); }

static void function(dc_call *call) {
    KERNEL(const void *, void *, size_t)(input(call, "x"), output(call), count(call, "x"));
}

static void rows(dc_call *call) {
    size_t n = row_length(call);
    KERNEL(const void *, void *, size_t, size_t)(input(call, "x"), output(call), count(call, "x") / n, n);
}

static void norm(dc_call *call) {
    size_t n = row_length(call);
    KERNEL(const void *, void *, size_t, size_t, float)
    (input(call, "x"), output(call), count(call, "x") / n, n, dc_float(call, "epsilon"));
}

/* Gathers the terms of each mean into one row, in their row-major order. */
static void reduce_mean(dc_call *call) {
    const dc_tensor *x = dc_input(call, "x");
    const char *from = input(call, "x");
    char *gathered;
    size_t means = dc_output(call, "y")->count;
    unsigned reduced = 0;
    void *y = output(call);
    if (x->count == 0) return;
    if (x->rank == 2 && dc_length(call, "axes") == 1 && dc_int(call, "axes") == 1) {
        KERNEL(const void *, void *, size_t, size_t)(from, y, means, x->shape[1]);
        return;
    }
    gathered = dc_scratch(call, x->bytes);
    for (size_t i = 0; i < dc_length(call, "axes"); i++)
        reduced |= 1u << (dc_int_at(call, "axes", i) + x->rank) % x->rank;
    size_t size = x->bytes / x->count, terms = x->count / means;
    for (size_t i = 0; i < x->count; i++) {
        size_t rest = i, place = 0, term_stride = 1, row_stride = terms;
        for (size_t axis = x->rank; axis-- > 0; rest /= x->shape[axis]) {
            size_t *stride = reduced >> axis & 1 ? &term_stride : &row_stride;
            place += rest % x->shape[axis] * *stride;
            *stride *= x->shape[axis];
        }
        memcpy(gathered + place * size, from + i * size, size);
    }
    KERNEL(const void *, void *, size_t, size_t)(gathered, y, means, terms);
}

static void dot(dc_call *call) {
    KERNEL(const void *, const void *, void *, size_t)
    (input(call, "a"), input(call, "b"), output(call), count(call, "a"));
}

static void matmul(dc_call *call) {
    KERNEL(const void *, const void *, void *, size_t, size_t, size_t)
    (input(call, "a"), input(call, "b"), output(call), length(call, "a", 0), length(call, "a", 1), length(call, "b", 1));
}

static void quantize(dc_call *call) {
    dc_only(call, "rounding", "half_even");
    KERNEL(const float *, void *, size_t, float, int32_t)
    (dc_input_f32(call, "x"), output(call), count(call, "x"), dc_float(call, "output.scale"),
     dc_int(call, "output.zero_point"));
}

static void dequantize(dc_call *call) {
    KERNEL(const void *, float *, size_t, float, int32_t)
    (input(call, "x"), dc_output_f32(call, "y"), count(call, "x"), dc_float(call, "x.scale"),
     dc_int(call, "x.zero_point"));
}

static void requantize(dc_call *call) {
    KERNEL(const int32_t *, void *, size_t, double, int32_t, double, int32_t)
    (dc_input_i32(call, "x"), output(call), count(call, "x"), dc_float(call, "x.scale"), dc_int(call, "x.zero_point"),
     dc_float(call, "output.scale"), dc_int(call, "output.zero_point"));
}

static void fully_connected(dc_call *call) {
    size_t channels = length(call, "weights", 0), scales = dc_length(call, "weights.scale");
    float *weight_scales = dc_scratch(call, channels * sizeof *weight_scales);
    for (size_t i = 0; i < channels; i++) weight_scales[i] = dc_float_at(call, "weights.scale", i % scales);
    KERNEL(const void *, const int8_t *, const int32_t *, void *, size_t, size_t, size_t, float, int32_t,
           const float *, float, int32_t)
    (input(call, "x"), dc_input_i8(call, "weights"), dc_input_i32(call, "bias"), output(call), length(call, "x", 0),
     channels, length(call, "x", 1), dc_float(call, "x.scale"), dc_int(call, "x.zero_point"), weight_scales,
     dc_float(call, "output.scale"), dc_int(call, "output.zero_point"));
}

static dc_kernel glue_of(const char *op) {
    static const struct {
        const char *op;
        dc_kernel glue;
    } table[] = {
        {"sum", rows}, {"softmax", rows}, {"layer_norm", norm}, {"rms_norm", norm}, {"reduce_mean", reduce_mean},
        {"dot", dot}, {"matmul", matmul}, {"quantize", quantize}, {"dequantize", dequantize},
        {"requantize", requantize}, {"fully_connected", fully_connected},
    };
    for (size_t i = 0; i < sizeof table / sizeof *table; i++)
        if (strcmp(table[i].op, op) == 0) return table[i].glue;
    return function;
}

/* Under AddressSanitizer each tensor gets a block of its own size, so that it sees every stray access. */
static void serve(dc_call *call) {
#ifdef __SANITIZE_ADDRESS__
    void *own[call->line_count];
    for (size_t i = 0; i < call->line_count; i++) {
        dc_tensor *tensor = &call->lines[i].tensor;
        if (!dc_is_tensor_(&call->lines[i])) continue;
        own[i] = tensor->data;
        tensor->data = memcpy(malloc(tensor->bytes), own[i], tensor->bytes);
    }
    glue(call);
    for (size_t i = 0; i < call->line_count; i++)
        if (dc_is_tensor_(&call->lines[i])) call->lines[i].tensor.data = own[i];
#else
    glue(call);
#endif
}

int main(int argc, char **argv) {
    void *library = argc == 4 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!library || !(kernel = dlsym(library, "kernel"))) {
        fprintf(stderr, "%s\n", argc == 4 ? dlerror() : "usage: driver LIBRARY OP DTYPE");
        return 2;
    }
    dtype = argv[3];
    dc_driver *driver = dc_open();
    glue = glue_of(argv[2]);
    dc_offer(driver, "mine", argv[2], serve);
    return dc_serve(driver);
}
