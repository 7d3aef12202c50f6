/* WebAssembly's 128-bit SIMD, which has no fused multiply-add. */

#include <string.h>
#include <wasm_simd128.h>

#include "kernels.h"

/* One vector, padded with zeros if fewer than 16 bytes are left. */
static v128_t load(const void *from, size_t bytes_left) {
    v128_t vector = wasm_i32x4_splat(0);
    memcpy(&vector, from, at_most(bytes_left, sizeof vector));
    return vector;
}

static v128_t load_f32(const float *from, size_t left) { return load(from, left * sizeof *from); }

float dot_f32(const float *a, const float *b, size_t count) {
    v128_t sums = wasm_f32x4_splat(0);
    for (size_t i = 0; i < count; i += 4)
        sums = wasm_f32x4_add(sums, wasm_f32x4_mul(load_f32(a + i, count - i), load_f32(b + i, count - i)));
    sums = wasm_f32x4_add(sums, wasm_i32x4_shuffle(sums, sums, 2, 3, 0, 1));
    return wasm_f32x4_extract_lane(sums, 0) + wasm_f32x4_extract_lane(sums, 1);
}

int32_t dot_i8(const int8_t *a, const int8_t *b, size_t count) {
    v128_t sums = wasm_i32x4_splat(0);
    for (size_t i = 0; i < count; i += 8) {
        v128_t wide_a = wasm_i16x8_extend_low_i8x16(load(a + i, count - i));
        v128_t wide_b = wasm_i16x8_extend_low_i8x16(load(b + i, count - i));
        sums = wasm_i32x4_add(sums, wasm_i32x4_dot_i16x8(wide_a, wide_b));
    }
    sums = wasm_i32x4_add(sums, wasm_i32x4_shuffle(sums, sums, 2, 3, 0, 1));
    return wasm_i32x4_extract_lane(sums, 0) + wasm_i32x4_extract_lane(sums, 1);
}

void multiply_add_f32(const float *a, const float *b, const float *c, float *y, size_t count) {
    for (size_t i = 0; i < count; i += 4) {
        size_t left = count - i;
        v128_t results = wasm_f32x4_add(wasm_f32x4_mul(load_f32(a + i, left), load_f32(b + i, left)), load_f32(c + i, left));
        memcpy(y + i, &results, at_most(left, 4) * sizeof *y);
    }
}

void quantize_i8(const float *x, int8_t *y, size_t count, float scale, int zero_point) {
    for (size_t i = 0; i < count; i += 4) {
        v128_t quotients = wasm_f32x4_div(load_f32(x + i, count - i), wasm_f32x4_splat(scale));
        v128_t steps = wasm_i32x4_trunc_sat_f32x4(wasm_f32x4_nearest(quotients));
        v128_t halves = wasm_i16x8_add_sat(wasm_i16x8_narrow_i32x4(steps, steps), wasm_i16x8_splat((int16_t)zero_point));
        v128_t codes = wasm_i8x16_narrow_i16x8(halves, halves);
        memcpy(y + i, &codes, at_most(count - i, 4));
    }
}
