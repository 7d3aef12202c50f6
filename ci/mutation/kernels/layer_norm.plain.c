/* Two passes, in f64, where the squares cannot overflow. */
void kernel(const element *x, element *y, size_t rows, size_t n, float epsilon) {
    double count = n;
    for (size_t row = 0; row < rows; row++) {
        double total = 0;
        for (size_t i = 0; i < n; i++) total += load(x[row * n + i]);
        double mean = total / count;
        double squares = 0;
        for (size_t i = 0; i < n; i++) {
            double centred = load(x[row * n + i]) - mean;
            squares += centred * centred;
        }
        float scale = 1.0 / sqrt(squares / count + epsilon);
        for (size_t i = 0; i < n; i++) y[row * n + i] = store((load(x[row * n + i]) - mean) * scale);
    }
}
