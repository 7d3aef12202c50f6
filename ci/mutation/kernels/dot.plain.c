void kernel(const element *a, const element *b, element *y, size_t n) {
    real total = 0;
    for (size_t i = 0; i < n; i++) {
        real left = load(a[i]);
        real right = load(b[i]);
        total += left * right;
    }
    y[0] = store(total);
}
