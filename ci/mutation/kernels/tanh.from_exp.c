/* The textbook form, whose error near zero is absolute. */
void kernel(const element *x, element *y, size_t n) {
    for (size_t i = 0; i < n; i++) {
        float value = load(x[i]);
        float growth = expf(2.0f * value);
        y[i] = store(1.0f - 2.0f / (growth + 1.0f));
    }
}
