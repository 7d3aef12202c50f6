/* The usual approximation. The clamp keeps -inf from giving NaN. */
void kernel(const element *x, element *y, size_t n) {
    for (size_t i = 0; i < n; i++) {
        float value = load(x[i]);
        if (value < -20.0f) value = -20.0f;
        float inner = 0.7978846f * (value + 0.044715f * value * value * value);
        y[i] = store(0.5f * value * (1.0f + tanhf(inner)));
    }
}
