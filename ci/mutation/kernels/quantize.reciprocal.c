/* It multiplies by the scale's reciprocal, and clamps before it rounds. */
void kernel(const float *x, element *y, size_t n, float scale, int32_t zero_point) {
    float inverse = 1.0f / scale;
    float low = LOWEST - zero_point;
    float high = HIGHEST - zero_point;
    for (size_t i = 0; i < n; i++) {
        float steps = isnan(x[i]) ? 0.0f : x[i] * inverse;
        steps = fmaxf(steps, low);
        steps = fminf(steps, high);
        y[i] = (int32_t)rintf(steps) + zero_point;
    }
}
