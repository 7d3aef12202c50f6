/* The clamp keeps -inf from giving NaN. */
void kernel(const element *x, element *y, size_t n) {
    for (size_t i = 0; i < n; i++) {
        float value = load(x[i]);
        if (value < -20.0f) value = -20.0f;
        float share = 0.5f * (1.0f + erff(value * 0.70710678f));
        y[i] = store(value * share);
    }
}
