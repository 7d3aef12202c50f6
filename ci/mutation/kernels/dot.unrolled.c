/* Four accumulators, with the tail added to the first. */
void kernel(const element *a, const element *b, element *y, size_t n) {
    real first = 0;
    real second = 0;
    real third = 0;
    real fourth = 0;
    size_t i = 0;
    for (; i + 4 <= n; i += 4) {
        first += load(a[i]) * load(b[i]);
        second += load(a[i + 1]) * load(b[i + 1]);
        third += load(a[i + 2]) * load(b[i + 2]);
        fourth += load(a[i + 3]) * load(b[i + 3]);
    }
    for (; i < n; i++) first += load(a[i]) * load(b[i]);
    y[0] = store((first + second) + (third + fourth));
}
