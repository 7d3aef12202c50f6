/* One pass finds both the largest value and the total, which is rescaled as the largest grows. */
void kernel(const element *x, element *y, size_t rows, size_t n) {
    for (size_t row = 0; row < rows; row++) {
        float largest = -FLT_MAX;
        float total = 0;
        for (size_t i = 0; i < n; i++) {
            float value = load(x[row * n + i]);
            if (value > largest) {
                total *= expf(largest - value);
                largest = value;
            }
            total += expf(value - largest);
        }
        float inverse = 1.0f / total;
        for (size_t i = 0; i < n; i++) y[row * n + i] = store(expf(load(x[row * n + i]) - largest) * inverse);
    }
}
