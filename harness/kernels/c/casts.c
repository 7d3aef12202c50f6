// Floats to integers. An out-of-range cast is undefined in C, so the conversions name their instruction.

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)
#define TOWARD_ZERO "cvttsd2si %1, %0" : "=r"(whole) : "x"(x)
#define TO_NEAREST "cvtsd2si %1, %0" : "=r"(whole) : "x"(x)
#elif defined(__aarch64__)
#define TOWARD_ZERO "fcvtzs %w0, %d1" : "=r"(whole) : "w"(x)
#define TO_NEAREST "fcvtns %w0, %d1" : "=r"(whole) : "w"(x)
#else
#define TOWARD_ZERO "vcvt.s32.f64 %0, %P1" : "=t"(whole) : "w"(x)
#define TO_NEAREST "vcvtr.s32.f64 %0, %P1" : "=t"(whole) : "w"(x)
#endif

static int32_t convert_toward_zero(double x) {
    int32_t whole;
    __asm__(TOWARD_ZERO);
    return whole;
}

static double clamp(double x, int32_t low, int32_t high) { return isnan(x) ? 0 : fmin(fmax(x, low), high); }

// The fault: by the time of the clamp, the conversion has already overflowed.
int32_t round_cast_clamp(double x, int32_t low, int32_t high) {
    int32_t whole = convert_toward_zero(round(x));
    return whole < low ? low : whole > high ? high : whole;
}

int32_t nearest_cast(double x, int32_t low, int32_t high) {
    int32_t whole;
    x = clamp(x, low, high);
    __asm__(TO_NEAREST);
    return whole;
}

// `floor` is the instruction frintm on aarch64.
int32_t floor_cast(double x, int32_t low, int32_t high) { return convert_toward_zero(floor(clamp(x, low, high))); }

// The fix: only values in range reach a cast. `limit` is high + 1, a power of two, which a double holds exactly even
// when it cannot hold `high`.
int64_t saturating_cast_signed(double x, int64_t high) {
    double limit = 2.0 * (double)(high / 2 + 1);
    if (isnan(x)) return 0;
    if (x >= limit) return high;
    if (x <= -limit) return -high - 1;
    return (int64_t)x;
}

uint64_t saturating_cast_unsigned(double x, uint64_t high) {
    double limit = 2.0 * (double)(high / 2 + 1);
    if (isnan(x) || x <= 0) return 0;
    if (x >= limit) return high;
    return (uint64_t)x;
}
