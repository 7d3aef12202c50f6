/* Abramowitz and Stegun's formula 7.1.26. */
void kernel(const element *x, element *y, size_t n) {
    for (size_t i = 0; i < n; i++) {
        float value = load(x[i]);
        float t = 1.0f / (1.0f + 0.3275911f * fabsf(value));
        float series = 1.061405429f * t - 1.453152027f;
        series = series * t + 1.421413741f;
        series = series * t - 0.284496736f;
        series = series * t + 0.254829592f;
        float magnitude = 1.0f - series * t * expf(-value * value);
        y[i] = store(copysignf(magnitude, value));
    }
}
