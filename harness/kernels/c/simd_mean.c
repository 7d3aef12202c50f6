// The quantized mean of each row. Nothing is lost before the last conversion, so any drift is that instruction's.

#include "coding.h"

static int64_t centred_sum(const uint8_t *row, size_t length, struct coding coding) {
    uint8_t flip = to_unsigned(coding);
    int64_t sum = 0;
    size_t i = 0;
    for (; i + BLOCK <= length; i += BLOCK) sum += v_sum_bytes(row + i, flip);
    for (; i < length; i++) sum += row[i] ^ flip;
    return sum - (int64_t)length * (coding.zero_point - coding.lowest);
}

// Rounds to f32, but gives an inexact result an odd last bit, so that it cannot be taken for a tie or a whole number.
static float narrow_to_odd(double wide) {
    float narrow = (float)wide;
    uint32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    if (narrow != wide && bits % 2 == 0) bits = fabsf(narrow) < fabs(wide) ? bits + 1 : bits - 1;
    memcpy(&narrow, &bits, sizeof bits);
    return narrow;
}

void simd_mean(const uint8_t *x, uint8_t *y, size_t rows, size_t length, struct coding in, struct coding out) {
    for (size_t first = 0; first < rows; first += BLOCK) {
        float steps[BLOCK] = {0};
        size_t count = block_length(rows - first);
        for (size_t i = 0; i < count; i++) {
            double sum = (double)centred_sum(x + (first + i) * length, length, in);
            steps[i] = narrow_to_odd(sum * in.scale / ((double)length * out.scale));
        }
        store_block(y + first, count, steps, v_convert_saturating, out);
    }
}
