// Per-tensor quantization to i8 or u8. Inverting the top bit turns one type into the other, so one loop serves both.
#pragma once

#include <math.h>
#include <string.h>

#include "vector.h"

enum { BLOCK = 16 };

struct coding {
    float scale;
    int32_t zero_point;
    int32_t lowest;  // -128 or 0
};

// The bits to invert to read a code as its distance from the lowest.
static inline uint8_t to_unsigned(struct coding coding) { return coding.lowest ? 0x80 : 0; }

// The code for a whole number that already includes the zero point.
static inline uint8_t clamp_to_code(float value, struct coding coding) {
    if (isnan(value)) return (uint8_t)coding.zero_point;
    return (uint8_t)(int32_t)fminf(fmaxf(value, coding.lowest), coding.lowest + 255);
}

// Stores the codes for a block of steps from the zero point.
static inline void store_codes(uint8_t *to, vint a, vint b, vint c, vint d, struct coding coding) {
    v_pack(to, a, b, c, d, (int16_t)(coding.zero_point - coding.lowest - 128), to_unsigned(coding) ^ 0x80);
}

// Converts a whole block of `steps`, and stores the first `count` codes.
static inline void store_block(uint8_t *to, size_t count, const float steps[BLOCK], vint (*convert)(vfloat),
                               struct coding coding) {
    uint8_t codes[BLOCK];
    store_codes(codes, convert(v_load(steps)), convert(v_load(steps + 4)), convert(v_load(steps + 8)),
                convert(v_load(steps + 12)), coding);
    memcpy(to, codes, count);
}

static inline size_t block_length(size_t left) { return left < BLOCK ? left : BLOCK; }
