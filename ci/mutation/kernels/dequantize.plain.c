void kernel(const element *x, float *y, size_t n, float scale, int32_t zero_point) {
    for (size_t i = 0; i < n; i++) {
        int32_t steps = x[i] - zero_point;
        y[i] = steps * scale;
    }
}
