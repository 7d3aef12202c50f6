/* A multiplier of 31 bits and a shift, with one rounding. */
void kernel(const int32_t *x, element *y, size_t n, double x_scale, int32_t x_zero, double y_scale, int32_t y_zero) {
    int exponent = 0;
    double fraction = frexp(x_scale / y_scale, &exponent);
    int64_t multiplier = round(ldexp(fraction, 31));
    int shift = 31 - exponent;
    if (shift > 62) {
        multiplier = 0;
        shift = 62;
    }
    int64_t half = (int64_t)1 << (shift - 1);
    for (size_t i = 0; i < n; i++) {
        int64_t steps = (int64_t)x[i] - x_zero;
        int64_t code = ((steps * multiplier + half) >> shift) + y_zero;
        if (code < LOWEST) code = LOWEST;
        if (code > HIGHEST) code = HIGHEST;
        y[i] = code;
    }
}
