// ggml's CPU kernels as the kernel `ggml`. They are linked without the rest of ggml, so this file fills their tables.

#include <cmath>
#include <cstdarg>
#include <cstring>

#include "driftcheck.h"
#include "ggml-quants.h"
#include "quants.h"
#include "vec.h"

float ggml_table_f32_f16[1 << 16];
float ggml_table_f32_e8m0_half[1 << 8];

void ggml_abort(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, format, arguments);
    abort();
}

template <typename Block> using Decoder = void (*)(const Block *, float *, int64_t);

template <typename Block, Decoder<Block> decode> static void decode_any(const void *x, float *y, int64_t count) {
    decode(static_cast<const Block *>(x), y, count);
}
#define DECODER(format) decode_any<block_##format, dequantize_row_##format>

struct Format {
    const char *name;
    int values;
    void (*quantize)(const float *, void *, int64_t);
    void (*dequantize)(const void *, float *, int64_t);
    // The format that ggml quantizes activations to, for weights of this one.
    const char *partner;
    void (*dot)(int, float *, size_t, const void *, size_t, const void *, size_t, int);
};

static const Format FORMATS[] = {
    {"q4_0", 32, quantize_row_q4_0, DECODER(q4_0), "q8_0", ggml_vec_dot_q4_0_q8_0},
    {"q4_1", 32, quantize_row_q4_1, DECODER(q4_1), "q8_1", ggml_vec_dot_q4_1_q8_1},
    {"q5_0", 32, quantize_row_q5_0, DECODER(q5_0), "q8_0", ggml_vec_dot_q5_0_q8_0},
    {"q5_1", 32, quantize_row_q5_1, DECODER(q5_1), "q8_1", ggml_vec_dot_q5_1_q8_1},
    {"q8_0", 32, quantize_row_q8_0, DECODER(q8_0), "q8_0", ggml_vec_dot_q8_0_q8_0},
    {"mxfp4", 32, quantize_row_mxfp4, DECODER(mxfp4), "q8_0", ggml_vec_dot_mxfp4_q8_0},
    {"q8_1", 32, quantize_row_q8_1, nullptr, nullptr, nullptr},
    {"q4_K", 256, nullptr, DECODER(q4_K), "q8_K", ggml_vec_dot_q4_K_q8_K},
    {"q5_K", 256, nullptr, DECODER(q5_K), "q8_K", ggml_vec_dot_q5_K_q8_K},
    {"q6_K", 256, nullptr, DECODER(q6_K), "q8_K", ggml_vec_dot_q6_K_q8_K},
    {"q8_K", 256, quantize_row_q8_K, DECODER(q8_K), nullptr, nullptr},
};

static const Format &format_of(dc_call *call, const char *key) {
    for (const Format &format : FORMATS) {
        if (strcmp(format.name, dc_string(call, key)) == 0) return format;
    }
    dc_decline(call, "this driver has no %s", dc_string(call, key));
}

static void block_quantize(dc_call *call) {
    const Format &format = format_of(call, "format");
    if (!format.quantize) dc_decline(call, "this driver does not quantize to %s", format.name);
    // ggml leaves the sums of an all-zero q8_K block as they were, so the output is cleared first.
    memset(dc_output_u8(call, "y"), 0, dc_output(call, "y")->count);
    format.quantize(dc_input_f32(call, "x"), dc_output_u8(call, "y"), dc_input(call, "x")->count);
}

static void block_dequantize(dc_call *call) {
    const Format &format = format_of(call, "format");
    if (!format.dequantize) dc_decline(call, "ggml does not dequantize %s", format.name);
    format.dequantize(dc_input_u8(call, "x"), dc_output_f32(call, "y"), dc_output(call, "y")->count);
}

static void block_dot(dc_call *call) {
    const Format &format = format_of(call, "a_format");
    if (!format.dot) dc_decline(call, "ggml has no weights of %s", format.name);
    dc_only(call, "b_format", format.partner);
    int count = dc_input(call, "a")->shape[0] * format.values;
    format.dot(count, dc_output_f32(call, "y"), 0, dc_input_u8(call, "a"), 0, dc_input_u8(call, "b"), 0, 1);
}

static void dot(dc_call *call) {
    const dc_tensor *a = dc_input(call, "a"), *b = dc_input(call, "b");
    float *y = dc_output_f32(call, "y");
    if (dc_is(a, "f16")) {
        ggml_vec_dot_f16(a->count, y, 0, static_cast<ggml_fp16_t *>(a->data), 0, static_cast<ggml_fp16_t *>(b->data), 0, 1);
    } else {
        ggml_vec_dot_f32(a->count, y, 0, dc_input_f32(call, "a"), 0, dc_input_f32(call, "b"), 0, 1);
    }
}

static void silu(dc_call *call) {
    ggml_vec_silu_f32(dc_input(call, "x")->count, dc_output_f32(call, "y"), dc_input_f32(call, "x"));
}

// These are the steps of ggml's soft_max operator, with no mask and no scale.
static void softmax(dc_call *call) {
    const dc_tensor *tensor = dc_input(call, "x");
    const float *x = dc_input_f32(call, "x");
    float *y = dc_output_f32(call, "y");
    size_t length = tensor->shape[tensor->rank - 1];
    for (size_t start = 0; start < tensor->count; start += length) {
        float largest = -INFINITY;
        ggml_vec_max_f32(length, &largest, x + start);
        ggml_float sum = ggml_vec_soft_max_f32(length, y + start, x + start, largest);
        ggml_vec_scale_f32(length, y + start, 1.0 / sum);
    }
}

// Blocks travel as bytes, and some have an f32 in them.
static void offer_for_blocks(dc_driver *driver, const char *op, dc_kernel function) {
    dc_offer(driver, "ggml", op, function);
    dc_alignment(driver, alignof(float));
}

int main() {
    dc_driver *driver = dc_open();
    for (int bits = 0; bits < 1 << 16; bits++) ggml_table_f32_f16[bits] = GGML_COMPUTE_FP16_TO_FP32(bits);
    for (int bits = 0; bits < 1 << 8; bits++) ggml_table_f32_e8m0_half[bits] = GGML_E8M0_TO_FP32_HALF(bits);
    dc_fact(driver, "ggml", GGML_SOURCE);
    offer_for_blocks(driver, "block_quantize", block_quantize);
    offer_for_blocks(driver, "block_dequantize", block_dequantize);
    offer_for_blocks(driver, "block_dot", block_dot);
    dc_offer(driver, "ggml", "dot", dot);
    dc_offer(driver, "ggml", "silu", silu);
    dc_offer(driver, "ggml", "softmax", softmax);
    return dc_serve(driver);
}
