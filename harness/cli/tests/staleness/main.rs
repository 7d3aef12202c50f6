//! Stored results against the files that they were made from, and what drivers declare. These need `cc`, `make` and
//! `python3`.

mod features;
mod records;
mod runners;
#[path = "../support/mod.rs"]
mod support;
mod sweeps;
mod verdicts;

use driftcheck::internals::targets::TRIPLE;
use support::{Folder, assert_has, checkout, exits};

const CASE: &str =
    "[[case]]\nname = 'one'\nop = 'abs'\ninputs.x = { dtype = 'f32', data = [-2] }\n";

/// A suite with one blessed case of `abs`, and the profile `host` with this `[[driver]]`.
fn suite_with(driver: &str) -> Folder {
    let suite = Folder::empty();
    suite.write("cases/a.toml", CASE);
    let profile = format!("target = '{TRIPLE}'\n[[driver]]\n{driver}\n");
    suite.write("arch-configs/host.toml", profile);
    suite.driftcheck(0, &["bless"]);
    suite
}

/// A suite that is built as `init` sets it up. Its kernel runs `body` with `x`, `y` and their `count`.
fn c_suite(body: &str, libraries: &str) -> Folder {
    let suite = suite_with(&format!(
        "build = ['make', 'target/{{profile}}/driver']\ncommand = ['target/{{profile}}/driver']\n\
         env = {{ CFLAGS = '-w', LDLIBS = '{libraries}', LD_LIBRARY_PATH = '.' }}"
    ));
    for (name, original) in [
        ("Makefile", "harness/cli/templates/c/Makefile"),
        ("driftcheck.h", "harness/sdk/c/driftcheck.h"),
    ] {
        suite.write(name, std::fs::read(checkout().join(original)).unwrap());
    }
    suite.write(
        "driver.c",
        format!(
            r#"#include "driftcheck.h"
#include <dlfcn.h>
float my_abs(float);
static void kernel(dc_call *call) {{
    const float *x = dc_input_f32(call, "x");
    float *y = dc_output_f32(call, "y");
    size_t count = dc_input(call, "x")->count;
    {body}
}}
int main(void) {{
    dc_driver *driver = dc_open();
    dc_offer(driver, "mine", "abs", kernel);
    dc_offer(driver, "mine", "custom.mark", kernel);
    dc_file(driver, "weights.bin");
    return dc_serve(driver);
}}
"#
        ),
    );
    suite
}

const CALL_LIBRARY: &str = "while (count--) y[count] = my_abs(x[count]);";
const RIGHT: &str = "__builtin_fabsf(x)";

fn build_library(suite: &Folder, file: &str, result: &str) {
    suite.write(
        "k.c",
        format!("float my_abs(float x) {{ return {result}; }}"),
    );
    exits(
        0,
        suite
            .command("cc")
            .args(["-shared", "-fPIC", "k.c", "-o", file]),
    );
}

fn linked_suite(body: &str) -> Folder {
    let suite = c_suite(body, "-L. -lk");
    build_library(&suite, "libk.so", RIGHT);
    suite
}

#[track_caller]
fn strict_report(suite: &Folder, status: i32) -> String {
    let printed = suite.driftcheck(status, &["report", "--strict", "--markdown", "report.md"]);
    printed.stdout + &printed.stderr
}

/// Runs the suite, and checks that its record holds until `change` is made to `file`.
#[track_caller]
fn assert_goes_stale(suite: &Folder, file: &str, change: impl FnOnce()) {
    suite.driftcheck(0, &["run"]);
    strict_report(suite, 0);
    change();
    assert_has(
        &strict_report(suite, 2),
        &format!("stale: {file} has changed"),
    );
}
