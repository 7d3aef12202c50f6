/* Serves the function `kernel`, which is linked in, so that the header is compiled only once.
 * With `--raw` it reads the inputs from stdin and writes the output to stdout, without driftcheck. */
#include "driftcheck.h"

enum { MAX_LENGTH = 64 };

void kernel(const float *x, const float *w, const float *gaps, float *y, int n);

static void each(dc_call *call) {
    kernel(dc_input_f32(call, "x"), dc_input_f32(call, "w"), dc_input_f32(call, "gaps"), dc_output_f32(call, "y"),
           (int)dc_input(call, "x")->count);
}

static int run_raw(void) {
    static float inputs[3 * MAX_LENGTH], y[MAX_LENGTH];
    size_t n = fread(inputs, sizeof *inputs, 3 * MAX_LENGTH, stdin) / 3;
    kernel(inputs, inputs + n, inputs + 2 * n, y, (int)n);
    return fwrite(y, sizeof *y, n, stdout) != n;
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--raw") == 0) return run_raw();
    dc_driver *driver = dc_open();
    dc_offer(driver, "mine", "custom.each", each);
    return dc_serve(driver);
}
