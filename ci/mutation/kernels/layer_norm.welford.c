/* Welford's running mean and variance. */
void kernel(const element *x, element *y, size_t rows, size_t n, float epsilon) {
    for (size_t row = 0; row < rows; row++) {
        double count = 0;
        double mean = 0;
        double squares = 0;
        for (size_t i = 0; i < n; i++) {
            double value = load(x[row * n + i]);
            double step = value - mean;
            count += 1;
            mean += step / count;
            squares += step * (value - mean);
        }
        float deviation = sqrt(squares / count + epsilon);
        for (size_t i = 0; i < n; i++) y[row * n + i] = store((load(x[row * n + i]) - mean) / deviation);
    }
}
