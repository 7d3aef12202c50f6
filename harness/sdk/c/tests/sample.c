/* The kernels that the tests call; sample.py has the same. Each argument pair is one more to offer. */

/* First, so that the header cannot rely on feature macros of its own. */
#include <stdio.h>
#include <unistd.h>
#ifdef __cpp_exceptions
#include <stdexcept>
#endif

#include "driftcheck.h"

__attribute__((constructor)) static void print_early(void) {
    printf("flushed half line");
    fflush(stdout);
    printf("buffered early");
}

static void copy(dc_call *call) {
    const dc_tensor *x = dc_input(call, "x");
    memcpy(dc_data(call, dc_output(call, "y"), x->dtype), x->data, x->bytes);
}

static void swap(dc_call *call) {
    memcpy(dc_output_i8(call, "second"), dc_input_i8(call, "b"), dc_input(call, "b")->bytes);
    memcpy(dc_output_f32(call, "first"), dc_input_f32(call, "a"), dc_input(call, "a")->bytes);
}

static void scale(dc_call *call) { (void)dc_float(call, "x.scale"); }

static void lists(dc_call *call) {
    size_t i;
    for (i = 0; i < dc_length(call, "floats"); i++)
        dc_output_f64(call, "floats")[i] = dc_float_at(call, "floats", i);
    for (i = 0; i < dc_length(call, "ints"); i++) dc_output_i64(call, "ints")[i] = dc_int_at(call, "ints", i);
}

static void singles(dc_call *call) {
    double *y = dc_output_f64(call, "y");
    dc_only(call, "mode", "plain");
    y[0] = dc_float(call, "float");
    y[1] = (double)dc_int(call, "int");
    y[2] = dc_bool(call, "bool");
    y[3] = dc_has(call, "optional");
}

static void refuse(dc_call *call) { dc_refuse(call, dc_string(call, "text")); }
static void decline(dc_call *call) { dc_decline(call, "<%s>", dc_string(call, "text")); }
static void fail(dc_call *call) { dc_fail(call, "<%s>", dc_string(call, "text")); }

static void noisy(dc_call *call) {
    printf("buffered noise\n");
    if (write(STDOUT_FILENO, "raw noise\n", 10) < 0) dc_fail(call, "cannot print");
}

static void print(dc_call *call) { printf("%s\n", dc_string(call, "text")); }
static void scratch(dc_call *call) { dc_scratch(call, (size_t)dc_int(call, "bytes")); }
static void poke(dc_call *call) { *(volatile char *)(uintptr_t)dc_int(call, "address") = 1; }

static void fill(dc_call *call) { memset(dc_output_u8(call, "y"), 1, (size_t)dc_int(call, "count")); }

static void misalignment(dc_call *call) {
    uintptr_t bits = (uintptr_t)dc_input(call, "x")->data | (uintptr_t)dc_output(call, "y")->data;
    *dc_output_u8(call, "y") = (uint8_t)((bits | (uintptr_t)dc_scratch(call, 3)) % 64);
}

static void past_list(dc_call *call) { dc_int_at(call, "ints", dc_length(call, "ints")); }

#ifdef __cpp_exceptions
static void throws(dc_call *call) {
    struct Witness {
        ~Witness() { printf("unwound\n"); }
    } witness;
    if (dc_bool(call, "standard")) throw std::runtime_error("thrown");
    throw 7;
}
#endif

int main(int argc, char **argv) {
    dc_driver *driver = dc_open();
    int i;
    dc_fact(driver, "sample", "two\nlines");
    dc_reference(driver, "custom.copy", copy);
    dc_offer(driver, "sample", "copy", copy);
    dc_offer(driver, "sample", "swap", swap);
    dc_offer(driver, "sample", "scale", scale);
    dc_offer(driver, "sample", "lists", lists);
    dc_offer(driver, "sample", "singles", singles);
    dc_offer(driver, "sample", "refuse", refuse);
    dc_offer(driver, "sample", "decline", decline);
    dc_offer(driver, "sample", "fail", fail);
    dc_offer(driver, "sample", "noisy", noisy);
    dc_offer(driver, "sample", "print", print);
    dc_offer(driver, "sample", "scratch", scratch);
    dc_offer(driver, "sample", "poke", poke);
    dc_offer(driver, "sample", "fill", fill);
    dc_offer(driver, "sample", "misalignment", misalignment);
    dc_offer(driver, "sample", "past_list", past_list);
#ifdef __cpp_exceptions
    dc_offer(driver, "sample", "throws", throws);
#endif
    for (i = 1; i + 1 < argc; i += 2) dc_offer(driver, argv[i], argv[i + 1], copy);
    return dc_serve(driver);
}
