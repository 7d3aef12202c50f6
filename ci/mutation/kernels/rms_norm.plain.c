/* The squares are summed in f64, where they cannot overflow. */
void kernel(const element *x, element *y, size_t rows, size_t n, float epsilon) {
    for (size_t row = 0; row < rows; row++) {
        double squares = 0;
        for (size_t i = 0; i < n; i++) {
            double value = load(x[row * n + i]);
            squares += value * value;
        }
        double count = n;
        float scale = 1.0 / sqrt(squares / count + epsilon);
        for (size_t i = 0; i < n; i++) y[row * n + i] = store(load(x[row * n + i]) * scale);
    }
}
