// Ordinary C, whose result is up to the compiler and the ABI.

#include <stdbool.h>

#include "coding.h"

bool compiler_has_fma(void) {
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
    return true;
#else
    return false;
#endif
}

void plain_multiply_add(const float *a, const float *b, const float *c, float *y, size_t n) {
    for (size_t i = 0; i < n; i++) y[i] = a[i] * b[i] + c[i];
}

// The fault: `char` stands for i8.
void plain_char_dequantize(const uint8_t *x, float *y, size_t n, struct coding coding) {
    const char *codes = (const char *)x;
    for (size_t i = 0; i < n; i++) y[i] = (float)(codes[i] - coding.zero_point) * coding.scale;
}
