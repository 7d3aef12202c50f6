//! A suite to report on: one C driver, on host profiles of which all but `even` truncate.

use driftcheck::internals::suite::toml_string;
use driftcheck::internals::targets::TRIPLE;

use super::{Folder, checkout, exits};

/// Markup in each of the three formats.
pub const MARKUP: &str = "</script><img src=x> ]]> &amp; \"a\" | `b` *c* [d](e) \\| {data}";

const DRIVER: &str = r#"
#include "driftcheck.h"
#include <math.h>

static void quantize(dc_call *call) {
    const float *x = dc_input_f32(call, "x");
    int8_t *y = dc_output_i8(call, "y");
    float scale = (float)dc_float(call, "output.scale");
    if (scale == 7) dc_fail(call, "a bell \a and an escape \033[31m <b>");
    if (scale == 9) _Exit(3);
    for (size_t i = 0; i < dc_input(call, "x")->count; i++) {
        float steps = getenv("TRUNCATE") ? truncf(x[i] / scale) : nearbyintf(x[i] / scale);
        y[i] = (int8_t)fminf(fmaxf(steps, -128), 127);
    }
}

int main(void) {
    dc_driver *driver = dc_open();
    dc_offer(driver, "mine", "quantize", quantize);
    return dc_serve(driver);
}
"#;

fn toml(text: &str) -> String {
    toml_string(text)
}

pub fn case(name: &str, output: &str, x: &str) -> String {
    let name = toml(name);
    format!(
        "[[case]]\nname = {name}\nop = 'quantize'\nparams.output = {{ {output} }}\ninputs.x = {{ dtype = 'f32', {x} }}\n"
    )
}

pub fn compile(suite: &Folder) {
    let headers = checkout().join("harness/sdk/c");
    exits(
        0,
        suite
            .command("cc")
            .args(["driver.c", "-o", "driver", "-lm", "-I"])
            .arg(headers),
    );
}

/// Blessed, and not yet run.
pub fn suite(cases: &str, truncating: &[&str]) -> Folder {
    let suite = Folder::empty();
    suite.write("driver.c", DRIVER);
    compile(&suite);
    suite.write("cases/q.toml", cases);
    let reason = toml(&format!("{MARKUP} \u{1}\u{ffff}"));
    let mut allowed = String::new();
    if cases.contains("allowed") {
        allowed = format!("[[tolerance]]\ncases = 'q::allowed*'\nsteps = 4\nreason = {reason}\n");
    }
    let even = format!(
        "target = '{TRIPLE}'\n[[driver]]\ncommand = ['./driver']\n{allowed}\
         [[tolerance]]\ndtype = 'u8'\nunsupported = true\nreason = 'Only i8.'\n"
    );
    suite.write("arch-configs/even.toml", even);
    for name in truncating {
        suite.write(
            &format!("arch-configs/{name}.toml"),
            "extends = 'even'\nenv = { TRUNCATE = '1' }\n",
        );
    }
    suite.driftcheck(0, &["bless"]);
    suite
}

/// Six cases, run on `even` and `trunc`: 4 trials are exact, 1 tolerated, 2 unsupported, 3 failed and 2 crashed.
pub fn mixed() -> Folder {
    let plain = "dtype = 'i8', scale = 1";
    let cases = [
        case("whole", plain, "data = [1, 2]"),
        case("allowed", plain, "data = [[0.75, 1, -1.75], [2, 3, 4.75]]"),
        case(MARKUP, plain, "data = [1, 2.75]"),
        case("unsigned", "dtype = 'u8', scale = 1", "data = [1]"),
        case("error", "dtype = 'i8', scale = 7", "data = [1]"),
        case("exit", "dtype = 'i8', scale = 9", "data = [1]"),
    ];
    let suite = suite(&cases.concat(), &["trunc"]);
    suite.driftcheck(1, &["run"]);
    suite
}

/// 5,000 cases on three profiles. Nearly every trial on two of them fails.
pub fn large() -> Folder {
    let seeds = Vec::from_iter(0..5000);
    let cases = case(
        "many",
        "dtype = 'i8', scale = 0.1",
        "shape = [64], generate = 'ties', seed = '$seed'",
    );
    let suite = suite(
        &format!("{cases}vary.seed = {seeds:?}\n"),
        &["trunc", "trunc2"],
    );
    suite.driftcheck(1, &["run"]);
    suite
}
