void kernel(const element *x, element *y, size_t n) {
    for (size_t i = 0; i < n; i++) {
        float value = load(x[i]);
        float decay = expm1f(-2.0f * fabsf(value));
        float magnitude = -decay / (decay + 2.0f);
        y[i] = store(copysignf(magnitude, value));
    }
}
