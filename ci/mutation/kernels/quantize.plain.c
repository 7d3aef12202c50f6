void kernel(const float *x, element *y, size_t n, float scale, int32_t zero_point) {
    for (size_t i = 0; i < n; i++) {
        float code = rintf(x[i] / scale) + zero_point;
        if (isnan(code)) code = zero_point;
        if (code < LOWEST) code = LOWEST;
        if (code > HIGHEST) code = HIGHEST;
        y[i] = (int32_t)code;
    }
}
