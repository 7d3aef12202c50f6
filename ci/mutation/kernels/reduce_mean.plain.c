void kernel(const element *x, element *y, size_t rows, size_t n) {
    for (size_t row = 0; row < rows; row++) {
        real total = 0;
        for (size_t i = 0; i < n; i++) total += load(x[row * n + i]);
        real count = n;
        y[row] = store(total / count);
    }
}
