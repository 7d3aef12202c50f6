// A dot product whose operands, products and running sum are all f16.

#include <stddef.h>

// Each target converts to f16 and back with its own instructions. An f32 sum or product of two f16 values, rounded
// this way, is what f16 hardware gives: f32 has enough digits that its own rounding never shows.
#if defined(__SSE2__)
#include <immintrin.h>

__attribute__((target("f16c"))) static float round_to_f16(float x) {
    return _cvtsh_ss(_cvtss_sh(x, _MM_FROUND_TO_NEAREST_INT));
}
#elif defined(__aarch64__)
static float round_to_f16(float x) {
    __asm__("fcvt %h0, %s0\n\tfcvt %s0, %h0" : "+w"(x));
    return x;
}
#else
__attribute__((target("fpu=neon-fp16"), noinline)) static float round_to_f16(float x) {
    __asm__("vcvtb.f16.f32 %0, %0\n\tvcvtb.f32.f16 %0, %0" : "+t"(x));
    return x;
}
#endif

float f16_sum_dot(const float *a, const float *b, size_t n) {
    float sum = 0;
    for (size_t i = 0; i < n; i++) {
        float product = round_to_f16(round_to_f16(a[i]) * round_to_f16(b[i]));
        sum = round_to_f16(sum + product);
    }
    return sum;
}
