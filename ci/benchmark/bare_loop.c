// The bundled simd quantize and nothing else, on every Nth block of f32 bit patterns.

#include <stdlib.h>

#include "coding.h"

#define LENGTH 65536

void simd_quantize(const float *x, uint8_t *y, size_t n, struct coding coding);

int main(int argc, char **argv) {
    static union { uint32_t bits[LENGTH]; float values[LENGTH]; } x;
    static uint8_t y[LENGTH];
    struct coding i8 = {.scale = 0.1f, .zero_point = 3, .lowest = -128};
    uint32_t every = argc > 1 ? (uint32_t)atoi(argv[1]) : 1;
    for (uint32_t block = 0; block < 65536; block += every) {
        for (uint32_t i = 0; i < LENGTH; i++) x.bits[i] = block * LENGTH + i;
        simd_quantize(x.values, y, LENGTH, i8);
    }
    return 0;
}
