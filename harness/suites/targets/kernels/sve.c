/* SVE. No vector length is written here or compiled in: the CPU decides it. */

#include <arm_sve.h>

#include "kernels.h"

float dot_f32(const float *a, const float *b, size_t count) {
    svfloat32_t sums = svdup_f32(0);
    for (size_t i = 0; i < count; i += svcntw()) {
        svbool_t active = svwhilelt_b32(i, count);
        sums = svmla_m(active, sums, svld1(active, a + i), svld1(active, b + i));
    }
    return svaddv(svptrue_b32(), sums);
}

__fp16 dot_f16(const __fp16 *a, const __fp16 *b, size_t count) {
    svfloat16_t sums = svdup_f16(0);
    for (size_t i = 0; i < count; i += svcnth()) {
        svbool_t active = svwhilelt_b16(i, count);
        sums = svmla_m(active, sums, svld1(active, a + i), svld1(active, b + i));
    }
    return svaddv(svptrue_b16(), sums);
}

int32_t dot_i8(const int8_t *a, const int8_t *b, size_t count) {
    svint32_t sums = svdup_s32(0);
    for (size_t i = 0; i < count; i += svcntb()) {
        svbool_t active = svwhilelt_b8(i, count);
        sums = svdot(sums, svld1(active, a + i), svld1(active, b + i));
    }
    return (int32_t)svaddv(svptrue_b32(), sums);
}

void multiply_add_f32(const float *a, const float *b, const float *c, float *y, size_t count) {
    for (size_t i = 0; i < count; i += svcntw()) {
        svbool_t active = svwhilelt_b32(i, count);
        svst1(active, y + i, svmla_x(active, svld1(active, c + i), svld1(active, a + i), svld1(active, b + i)));
    }
}

void quantize_i8(const float *x, int8_t *y, size_t count, float scale, int zero_point) {
    for (size_t i = 0; i < count; i += svcntw()) {
        svbool_t active = svwhilelt_b32(i, count);
        svfloat32_t steps = svrintn_x(active, svdiv_x(active, svld1(active, x + i), scale));
        svint32_t codes = svqadd(svcvt_s32_x(active, steps), zero_point);
        svst1b(active, y + i, svmin_x(active, svmax_x(active, codes, INT8_MIN), INT8_MAX));
    }
}
