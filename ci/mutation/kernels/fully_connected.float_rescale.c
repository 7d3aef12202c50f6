/* An exact sum, which is rescaled in f32. */
void kernel(const element *x, const int8_t *weights, const int32_t *bias, element *y, size_t batch, size_t channels,
            size_t depth, float x_scale, int32_t x_zero, const float *weight_scales, float y_scale, int32_t y_zero) {
    for (size_t row = 0; row < batch; row++) {
        for (size_t channel = 0; channel < channels; channel++) {
            int32_t total = bias[channel];
            for (size_t k = 0; k < depth; k++) total += (x[row * depth + k] - x_zero) * weights[channel * depth + k];
            float ratio = x_scale * weight_scales[channel] / y_scale;
            float code = rintf(total * ratio) + y_zero;
            code = fmaxf(code, LOWEST);
            code = fminf(code, HIGHEST);
            y[row * channels + channel] = (int32_t)code;
        }
    }
}
