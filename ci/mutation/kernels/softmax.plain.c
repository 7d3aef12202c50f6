void kernel(const element *x, element *y, size_t rows, size_t n) {
    for (size_t row = 0; row < rows; row++) {
        float largest = -INFINITY;
        for (size_t i = 0; i < n; i++) largest = fmaxf(largest, load(x[row * n + i]));
        float total = 0;
        for (size_t i = 0; i < n; i++) total += expf(load(x[row * n + i]) - largest);
        for (size_t i = 0; i < n; i++) y[row * n + i] = store(expf(load(x[row * n + i]) - largest) / total);
    }
}
