/* The clamp keeps -inf from giving NaN. */
void kernel(const element *x, element *y, size_t n) {
    for (size_t i = 0; i < n; i++) {
        float value = load(x[i]);
        if (value < -120.0f) value = -120.0f;
        y[i] = store(value / (1.0f + expf(-value)));
    }
}
