/* The exponential never overflows. */
void kernel(const element *x, element *y, size_t n) {
    for (size_t i = 0; i < n; i++) {
        float value = load(x[i]);
        float decay = expf(-fabsf(value));
        float lower = decay / (1.0f + decay);
        y[i] = store(value < 0.0f ? lower : 1.0f - lower);
    }
}
