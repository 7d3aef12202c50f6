void kernel(const element *x, element *y, size_t n) {
    for (size_t i = 0; i < n; i++) {
        float value = load(x[i]);
        y[i] = store(tanhf(value));
    }
}
