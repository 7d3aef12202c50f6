/* Four lanes, a tail that is summed apart, and a product with the count's reciprocal. */
void kernel(const element *x, element *y, size_t rows, size_t n) {
    real count = n;
    real inverse = 1 / count;
    for (size_t row = 0; row < rows; row++) {
        real lanes[4] = {0};
        real tail = 0;
        size_t i = 0;
        for (; i + 4 <= n; i += 4)
            for (size_t lane = 0; lane < 4; lane++) lanes[lane] += load(x[row * n + i + lane]);
        for (; i < n; i++) tail += load(x[row * n + i]);
        real body = (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
        y[row] = store((body + tail) * inverse);
    }
}
