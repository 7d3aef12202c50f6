/* Each block of 32 products is summed from zero. */
void kernel(const element *a, const element *b, element *y, size_t rows, size_t depth, size_t columns) {
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = 0; column < columns; column++) {
            real total = 0;
            for (size_t start = 0; start < depth; start += 32) {
                size_t end = start + 32 < depth ? start + 32 : depth;
                real block = 0;
                for (size_t k = start; k < end; k++) {
                    real left = load(a[row * depth + k]);
                    real right = load(b[k * columns + column]);
                    block += left * right;
                }
                total += block;
            }
            y[row * columns + column] = store(total);
        }
    }
}
