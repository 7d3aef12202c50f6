/* The exponent, and the series of atanh for a mantissa near 1. */
void kernel(const element *x, element *y, size_t n) {
    for (size_t i = 0; i < n; i++) {
        float value = load(x[i]);
        int exponent = 0;
        float mantissa = frexpf(value, &exponent);
        if (mantissa < 0.70710678f) {
            mantissa *= 2.0f;
            exponent -= 1;
        }
        float ratio = (mantissa - 1.0f) / (mantissa + 1.0f);
        float square = ratio * ratio;
        float series = 1.0f + square * (0.33333334f + square * (0.2f + square * 0.14285715f));
        float result = 2.0f * ratio * series + exponent * 0.6931472f;
        y[i] = store(value > 0.0f && isfinite(value) ? result : logf(value));
    }
}
