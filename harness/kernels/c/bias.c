// Whether a bias scale is input scale × weight scale. The check's two faults are kept apart, one in each function.

#include <math.h>
#include <stdbool.h>

// Fused with the subtraction, the product keeps digits that no stored scale can have.
bool bias_inline_product(float input, float weight, float bias, double tolerance) {
    return fabsf(bias - input * weight) <= tolerance;
}

// Widening the product makes the compiler round it first.
static double distance(float input, float weight, float bias) { return fabs((double)bias - (double)(input * weight)); }

// NaN is never greater than anything.
bool bias_passes_nan(float input, float weight, float bias, double tolerance) {
    return !(distance(input, weight, bias) > tolerance);
}

bool bias_rounded_product(float input, float weight, float bias, double tolerance) {
    return distance(input, weight, bias) <= tolerance;
}
