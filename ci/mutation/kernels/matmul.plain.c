void kernel(const element *a, const element *b, element *y, size_t rows, size_t depth, size_t columns) {
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = 0; column < columns; column++) {
            real total = 0;
            for (size_t k = 0; k < depth; k++) total += load(a[row * depth + k]) * load(b[k * columns + column]);
            y[row * columns + column] = store(total);
        }
    }
}
