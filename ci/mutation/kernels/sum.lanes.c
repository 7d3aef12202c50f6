/* Eight lanes, folded by halves, and then a scalar tail. */
void kernel(const element *x, element *y, size_t rows, size_t n) {
    for (size_t row = 0; row < rows; row++) {
        real lanes[8] = {0};
        size_t i = 0;
        for (; i + 8 <= n; i += 8)
            for (size_t lane = 0; lane < 8; lane++) lanes[lane] += load(x[row * n + i + lane]);
        for (size_t lane = 0; lane < 4; lane++) lanes[lane] += lanes[lane + 4];
        real even = lanes[0] + lanes[2];
        real odd = lanes[1] + lanes[3];
        real total = even + odd;
        for (; i < n; i++) total += load(x[row * n + i]);
        y[row] = store(total);
    }
}
