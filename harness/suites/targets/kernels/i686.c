/* Plain C for the x87, whose registers have 64 digits and a wider range than f64. gcc rounds a value
 * to its declared type only when it stores it to memory. */

#include "kernels.h"

/* The sum is volatile, so that it is stored after every term. Each product stays in a register. */
float dot_f32(const float *a, const float *b, size_t count) {
    volatile float sum = 0;
    for (size_t i = 0; i < count; i++) sum += a[i] * b[i];
    return sum;
}

int32_t dot_i8(const int8_t *a, const int8_t *b, size_t count) {
    int32_t sum = 0;
    for (size_t i = 0; i < count; i++) sum += a[i] * b[i];
    return sum;
}

void multiply_add_f32(const float *a, const float *b, const float *c, float *y, size_t count) {
    for (size_t i = 0; i < count; i++) y[i] = a[i] * b[i] + c[i];
}

/* C leaves a conversion that overflows undefined, so this names the instruction. */
static int32_t to_nearest(float value) {
    int32_t rounded;
    __asm__("fistpl %0" : "=m"(rounded) : "t"(value) : "st");
    return rounded;
}

void quantize_i8(const float *x, int8_t *y, size_t count, float scale, int zero_point) {
    for (size_t i = 0; i < count; i++) {
        int64_t code = (int64_t)to_nearest(x[i] / scale) + zero_point;
        y[i] = (int8_t)(code < INT8_MIN ? INT8_MIN : code > INT8_MAX ? INT8_MAX : code);
    }
}
