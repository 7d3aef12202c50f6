// x × multiplier × 2^(shift − 31), for a multiplier that is not negative.

#include "vector.h"

static inline int32_t left_shift(int32_t shift) { return shift > 0 ? shift : 0; }
static inline int32_t right_shift(int32_t shift) { return shift < 0 ? -shift : 0; }

#if defined(__ARM_NEON)

static int32x2_t high_product(int32_t x, int32_t multiplier, int32_t shift) {
    return vqrdmulh_n_s32(vshl_s32(vdup_n_s32(x), vdup_n_s32(left_shift(shift))), multiplier);
}

// NEON rounds in its multiply, and again in its shift. The nudge sends the shift's negative ties away from zero.
int32_t fixed_point_rescale(int32_t x, int32_t multiplier, int32_t shift) {
    int32x2_t high = high_product(x, multiplier, shift), right = vdup_n_s32(-right_shift(shift));
    int32x2_t nudge = vshr_n_s32(vand_s32(high, right), 31);
    return vget_lane_s32(vrshl_s32(vqadd_s32(high, nudge), right), 0);
}

int32_t rounding_shift_rescale(int32_t x, int32_t multiplier, int32_t shift) {
    return vget_lane_s32(vrshl_s32(high_product(x, multiplier, shift), vdup_n_s32(-right_shift(shift))), 0);
}

#else

static int64_t rounding_shift(int64_t value, int32_t places) { return (value + ((INT64_C(1) << places) >> 1)) >> places; }

// x86 has no rounding multiply of 32-bit lanes, so libraries keep the 64-bit product and round it once.
int32_t fixed_point_rescale(int32_t x, int32_t multiplier, int32_t shift) {
    return (int32_t)rounding_shift((int64_t)x * multiplier, 31 - shift);
}

int32_t rounding_shift_rescale(int32_t x, int32_t multiplier, int32_t shift) {
    int64_t high = rounding_shift((int64_t)x * multiplier, 31 - left_shift(shift));
    return (int32_t)rounding_shift(high, right_shift(shift));
}

#endif
