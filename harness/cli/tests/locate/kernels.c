/* Kernels that differ in one way when OTHER is defined. A comment names each line at which they part. */
#include "driftcheck.h"

#include <float.h>
#include <math.h>
#include <pthread.h>
#if defined(__x86_64__)
#include <immintrin.h>
#define ESTIMATE(v) _mm_cvtss_f32(_mm_rcp_ss(_mm_set_ss(v)))
#else
#include <arm_neon.h>
#define ESTIMATE(v) vget_lane_f32(vrecpe_f32(vdup_n_f32(v)), 0)
#endif

#ifdef OTHER
#define EITHER(usual, other) (other)
#else
#define EITHER(usual, other) (usual)
#endif

/* Defines a kernel of one element, and keeps it out of the loop so that each line has its own instructions. */
#define KERNEL(name) __attribute__((noinline)) static float name(float x)

KERNEL(same) { return x * 1.7f + 0.3f; }

KERNEL(fused) {
    float v = x / 1.7f;
    v = EITHER(v * x + 0.3f, fmaf(v, x, 0.3f)); /* fused */
    return sqrtf(v) / 3;
}

KERNEL(twice) {
    float v = EITHER(x * 1.7f + 0.3f, fmaf(x, 1.7f, 0.3f)); /* twice */
    v = v * 1.3f;
    v = EITHER(v * x - 0.9f, fmaf(v, x, -0.9f)); /* twice */
    return v * 0.7f;
}

KERNEL(estimate) {
    float v = x * x + 1.1f;
    v = EITHER(1 / v, ESTIMATE(v)); /* estimate */
    return v * 0.7f + x;
}

KERNEL(order) {
    float a = x * 1.7f, b = x / 0.9f;
    float v = EITHER((a + b) + 0.3f, a + (b + 0.3f)); /* order */
    return v * 0.7f;
}

KERNEL(ties) {
    float v = floorf(x * 8) / 2;
    v = EITHER(rintf(v), roundf(v)); /* ties */
    return v * 0.7f + x;
}

KERNEL(overflow) {
    float v = x * 1.7e9f;
    int code = EITHER((int)v, (int)(long long)v); /* overflow */
    return code * 0.7f;
}

KERNEL(wrapped) {
    float v = x * 99.7f;
    v = EITHER((int)(v > 127 ? 127 : v < -128 ? -128 : v), (int8_t)(int)v); /* wrapped */
    return v * 0.7f;
}

KERNEL(shortened) {
    union { float number; uint32_t bits; } v = {x * 1.7f};
    v.bits = EITHER(v.bits, (v.bits + 0x1000) & 0xffffe000); /* shortened */
    return v.number * 0.7f + x;
}

KERNEL(flushed) {
    float v = x * 1e-38f;
    v = EITHER(v, fabsf(v) < FLT_MIN ? 0 : v); /* flushed */
    return v * 1.7e30f;
}

/* Without its scaling back, a subnormal is as good as flushed. */
KERNEL(negligible) {
    float v = x;
    if (x > 0) {
        v = v * 1e-39f;
        v = EITHER(v, fabsf(v) < FLT_MIN ? 0 : v); /* negligible */
        v = v * 1e38f;
    }
    return v * 0.57f + 0.55f;
}

KERNEL(with_nan) {
    float v = sqrtf(x);
    v = EITHER(v > 1.3f ? 1.3f : v, v < 1.3f ? v : 1.3f); /* with_nan */
    return v * 0.7f;
}

KERNEL(steered) {
    float square = x * x;
    float rest = EITHER(x * x - square, fmaf(x, x, -square)); /* steered */
    if (rest > 1e-12f) return sinf(x); /* steered branch */
    return x;
}

/* Its result is so coarse that many wrong changes would give the other side's. */
KERNEL(coarse) {
    float offset = roundf(x * 0.9f);
    float v = EITHER(x * 1.1f - 0.99f, fmaf(x, 1.1f, -0.99f)); /* coarse */
    return floorf(v) + floorf(offset + 0.6f);
}

KERNEL(threshold) {
    if (x > EITHER(0.31f, 0.93f)) return sinf(x); /* threshold */
    return x;
}

__attribute__((noinline)) static float by_series(float x) {
    float square = x * x;
    float tail = square / 120 - 1.0f / 6;
    return x + x * square * tail;
}

__attribute__((noinline)) static float by_ratio(float x) {
    float above = x * (60 - 7 * x * x);
    float below = 60 + 3 * x * x;
    return above / below;
}

KERNEL(algorithms) { return EITHER(by_series(x), by_ratio(x)); }

static void *idle(void *nothing) { return nothing; }

KERNEL(threads) {
    pthread_t thread;
    pthread_create(&thread, NULL, idle, NULL);
    pthread_join(thread, NULL);
    return fused(x);
}

KERNEL(endless) {
    for (volatile int turn = 0; turn < 200000; turn++) continue;
    return fused(x);
}

KERNEL(unsteady) {
    static int calls;
    return x + EITHER(0, ++calls);
}

static float (*chosen)(float);

static void each(dc_call *call) {
    const float *x = dc_input_f32(call, "x");
    float *y = dc_output_f32(call, "y");
    for (size_t i = 0, count = dc_input(call, "x")->count; i < count; i++) y[i] = chosen(x[i]);
}

#define ALL(X)                                                                                          \
    X(same) X(fused) X(twice) X(estimate) X(order) X(ties) X(overflow) X(wrapped) X(shortened)          \
    X(flushed) X(with_nan) X(steered) X(threshold) X(algorithms) X(by_series) X(by_ratio)         \
    X(coarse) X(negligible) X(threads) X(endless) X(unsteady)
#define DEFINE(name) static void call_##name(dc_call *call) { chosen = name, each(call); }
#define OFFER(name) dc_offer(driver, #name, "custom.each", call_##name);
ALL(DEFINE)

int main(void) {
    dc_driver *driver = dc_open();
    ALL(OFFER)
    return dc_serve(driver);
}
