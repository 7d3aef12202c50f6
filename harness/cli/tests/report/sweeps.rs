//! The results of sweeps in the HTML report.

use driftcheck::internals::targets::TRIPLE;

use crate::support::drifting::compile;
use crate::support::{Folder, assert_has};

/// A square root that is three ULPs too high at 4, and that crashes at 64.
const DRIVER: &str = r#"
#include "driftcheck.h"
#include <math.h>

static void root(dc_call *call) {
    const float *x = dc_input_f32(call, "x");
    float *y = dc_output_f32(call, "y");
    for (size_t i = 0; i < dc_input(call, "x")->count; i++) {
        if (x[i] == 64) _Exit(3);
        y[i] = x[i] == 4 ? 2 + 3 * 0x1p-22f : sqrtf(x[i]);
    }
}

int main(void) {
    dc_driver *driver = dc_open();
    dc_offer(driver, "mine", "sqrt", root);
    return dc_serve(driver);
}
"#;

const HTML: [&str; 3] = ["report", "--html", "r.html"];
const SWEEP: [&str; 4] = ["sweep", "f::<b>", "--kernel", "mine"];
/// Some inputs on each side of 4, and so two binades.
const AROUND_FOUR: &str = "3.999..4.001";

fn suite() -> Folder {
    let suite = Folder::empty();
    suite.write("driver.c", DRIVER);
    compile(&suite);
    suite.write(
        "cases/f.toml",
        "[[case]]\nname = '<b>'\nop = 'sqrt'\ninputs.x = { dtype = 'f32', data = [1] }\n",
    );
    suite.write(
        "arch-configs/host.toml",
        format!("target = '{TRIPLE}'\n[[driver]]\ncommand = ['./driver']\n"),
    );
    suite.driftcheck(0, &["bless"]);
    suite
}

#[track_caller]
fn sweep(suite: &Folder, status: i32, flags: &[&str]) {
    suite.driftcheck(status, &[&SWEEP[..], flags].concat());
}

fn swept() -> Folder {
    let suite = suite();
    sweep(&suite, 1, &["--range", AROUND_FOUR]);
    suite
}

/// The static tabs of a new report.
fn tabs(suite: &Folder) -> String {
    suite.driftcheck(0, &HTML);
    let page = suite.read("r.html");
    let (_, tabs) = page.split_once("data-title=").unwrap();
    tabs.split_once("<script").unwrap().0.to_string()
}

#[test]
fn a_function_sweep_is_plotted_by_binade_with_no_run() {
    let tabs = tabs(&swept());
    assert_eq!(tabs.matches("<rect class=\"good\"").count(), 1);
    assert_eq!(tabs.matches("<rect class=\"bad\"").count(), 1);
    for part in [
        "1 of 1 sweep failed",
        "f::&lt;b&gt;::mine on host",
        "4.0 to 4.001: up to 3 ULPs, at x = 4.0; 1 of ",
        "\nulps = 3\n",
        "--kernel mine --profile host --range 3.999..4.001",
    ] {
        assert_has(&tabs, part);
    }
    assert!(!tabs.contains("<b>"));
}

#[test]
fn only_the_html_report_can_do_without_records() {
    let suite = suite();
    assert_has(&suite.driftcheck(2, &HTML).stderr, "no records");
    sweep(&suite, 0, &["--range", "1..1.001"]);
    assert_has(
        &suite.driftcheck(0, &HTML).stdout,
        "no trials have been run; 1 sweep passed",
    );
    for more in [&["--strict"][..], &["--junit", "r"], &["--markdown", "r"]] {
        let refused = suite.driftcheck(2, &[&HTML[..], more].concat());
        assert_has(&refused.stderr, "no records");
    }
}

#[test]
fn filters_choose_the_sweeps_as_they_do_the_trials() {
    let suite = swept();
    suite.write("cases/g.toml", suite.read("cases/f.toml"));
    suite.driftcheck(0, &["bless"]);
    suite.driftcheck(0, &["run"]);
    let sweep_other = ["sweep", "g::<b>", "--kernel", "mine", "--range", "1..1.001"];
    suite.driftcheck(0, &sweep_other);

    let filtered = suite.driftcheck(0, &[&HTML[..], &["g::"]].concat());
    assert_has(
        &filtered.stdout,
        "1 sweep passed; the filters left out 1 sweep",
    );
    let page = suite.read("r.html");
    assert_has(&page, "g::&lt;b&gt;::mine on host");
    assert!(!page.contains("f::&lt;b&gt;::mine on host"));
}

#[test]
fn sweeps_are_counted_even_if_the_filters_leave_out_all_of_them() {
    let suite = swept();
    suite.write("cases/g.toml", suite.read("cases/f.toml"));
    suite.driftcheck(0, &["bless"]);
    suite.driftcheck(0, &["run"]);

    let filtered = suite.driftcheck(0, &[&HTML[..], &["g::"]].concat());
    assert_has(&filtered.stdout, "; the filters left out 1 sweep\n");
    let page = suite.read("r.html");
    assert_has(&page, "<h1>The filters left out 1 sweep</h1>");
    assert!(!page.contains("f::&lt;b&gt;::mine on host"));
}

#[test]
fn a_stale_sweep_is_named_and_not_plotted() {
    let rule = "[[tolerance]]\nulps = 3\nreason = 'It is close.'\n[[driver]]";
    let changed = "the case, its rule or the profile has changed";
    for (file, from, to, why) in [
        ("cases/f.toml", "'f32'", "'f16'", changed),
        ("cases/f.toml", "<b>", "other", "has been removed"),
        ("arch-configs/host.toml", "[[driver]]", rule, changed),
        (
            "arch-configs/host.toml",
            "command",
            "env.A = 'b'\ncommand",
            changed,
        ),
        ("driver.c", "2 + 3", "2 + 0", "driver has changed"),
    ] {
        let suite = swept();
        suite.edit(file, from, to);
        compile(&suite);
        let tabs = tabs(&suite);
        assert_has(&tabs, "1 sweep is stale");
        assert_has(&tabs, why);
        assert!(!tabs.contains("<svg") && !tabs.contains("failed"), "{tabs}");
    }
}

#[test]
fn shards_are_shown_once_they_are_merged() {
    let suite = suite();
    sweep(&suite, 1, &["--shard", "1/2", "--range", AROUND_FOUR]);
    suite.driftcheck(2, &HTML);
    sweep(&suite, 2, &["--shard", "2/2", "--range", AROUND_FOUR]);
    sweep(&suite, 1, &["--merge"]);
    assert_has(&tabs(&suite), "up to 3 ULPs");
}

#[test]
fn a_crash_replaces_the_last_result() {
    let suite = swept();
    sweep(&suite, 1, &["--range", "64..64.001"]);
    let tabs = tabs(&suite);
    assert_has(&tabs, ">crashed<");
    assert!(!tabs.contains("<svg"), "{tabs}");
}

#[test]
fn a_result_of_a_newer_format_is_refused() {
    let suite = swept();
    let files = suite.files();
    let result = files.keys().find(|name| name.ends_with(".result.json"));
    suite.edit(result.unwrap(), "{\"format\":1", "{\"format\":2");
    assert_has(&suite.driftcheck(2, &HTML).stderr, "format version 2");
}
