// Checks that a bias scale is input scale × weight scale. The first two functions each have one of the check's faults.

#include <math.h>
#include <stdbool.h>

// Fused with the subtraction, the product keeps digits that no stored scale can have.
bool bias_inline_product(float input, float weight, float bias, double tolerance) {
    return fabsf(bias - input * weight) <= tolerance;
}

// Widening the product makes the compiler round it first.
static double distance(float input, float weight, float bias) { return fabs((double)bias - (double)(input * weight)); }

// This accepts a NaN distance, because NaN is never greater than the tolerance.
bool bias_passes_nan(float input, float weight, float bias, double tolerance) {
    return !(distance(input, weight, bias) > tolerance);
}

bool bias_rounded_product(float input, float weight, float bias, double tolerance) {
    return distance(input, weight, bias) <= tolerance;
}
