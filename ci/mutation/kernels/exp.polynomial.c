/* A power of two, times Taylor's series on what remains. ln 2 is split so that its product is exact. */
void kernel(const element *x, element *y, size_t n) {
    for (size_t i = 0; i < n; i++) {
        float value = load(x[i]);
        if (value > 89.0f) value = 89.0f;
        if (value < -105.0f) value = -105.0f;
        float power = rintf(value * 1.442695f);
        float rest = value - power * 0.693359375f;
        rest += power * 2.1219444e-4f;
        float series = 0.0013888889f * rest + 0.008333334f;
        series = series * rest + 0.041666668f;
        series = series * rest + 0.16666667f;
        series = series * rest + 0.5f;
        series = series * rest + 1.0f;
        series = series * rest + 1.0f;
        y[i] = store(isnan(value) ? value : ldexpf(series, (int)power));
    }
}
