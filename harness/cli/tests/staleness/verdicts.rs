//! What every report makes of sweeps, traces and declined trials.

use super::*;

const FORMATS: [&str; 8] = [
    "report",
    "--strict",
    "--markdown",
    "r.md",
    "--junit",
    "r.xml",
    "--html",
    "r.html",
];

#[test]
fn a_failed_sweep_fails_every_report_and_going_stale_does_not_clear_it() {
    let suite = linked_suite(CALL_LIBRARY);
    let sweep = ["sweep", "a::one", "--kernel", "mine", "--range", "1..1.001"];
    build_library(&suite, "libk.so", "x == 1 ? 0 : __builtin_fabsf(x)");
    suite.driftcheck(0, &["run"]);
    suite.driftcheck(1, &sweep);
    let verdict = "1 of 1 sweep failed; no failures in 1 trial";
    assert_has(&suite.driftcheck(1, &FORMATS).stdout, verdict);
    assert_has(&suite.read("r.md"), &format!("## driftcheck: {verdict}"));
    assert_has(
        &suite.read("r.md"),
        "| sweep of `a::one::mine on host` | failed |",
    );
    assert_has(&suite.read("r.html"), verdict);
    assert_has(
        &suite.read("r.xml"),
        r#"<testsuite name="sweeps" tests="1" failures="1""#,
    );
    assert_eq!(suite.json(1, &FORMATS)["sweeps"][0]["standing"], "failed");

    build_library(&suite, "libk.so", RIGHT);
    suite.driftcheck(0, &["run"]);
    assert_has(
        &strict_report(&suite, 1),
        "is stale: libk.so has changed; run `driftcheck sweep",
    );
    suite.driftcheck(0, &["report", "--junit", "r.xml"]);
    assert_has(
        &suite.read("r.xml"),
        r#"failures="0" errors="0" skipped="1""#,
    );
    suite.driftcheck(0, &sweep);
    assert_has(&strict_report(&suite, 0), "1 sweep passed");
}

#[test]
fn declined_trials_are_counted_apart_everywhere() {
    let suite = c_suite("y[0] = x[0];", "");
    let cases = [
        ("right", "'f32', data = [2]"),
        ("half", "'f16', data = [2]"),
    ];
    let cases = cases.map(|(name, x)| CASE.replace("one", name).replace("'f32', data = [-2]", x));
    suite.write("cases/b.toml", cases.concat());
    let rule = "[[tolerance]]\nunsupported = true\nreason = 'Only f32.'\n[[driver]]";
    suite.edit("arch-configs/host.toml", "[[driver]]", rule);
    suite.driftcheck(0, &["bless"]);
    let printed = suite.driftcheck(1, &["run"]).stdout;
    assert_has(&printed, ": 1 of 2 trials");
    assert_has(&printed, "failed 1/2");
    assert_has(
        &strict_report(&suite, 1),
        "1 of 2 trials failed; 1 more declined",
    );
}

#[test]
fn a_misspelled_kernel_in_a_rule_stops_run_report_and_sweep() {
    let suite = linked_suite(CALL_LIBRARY);
    suite.driftcheck(0, &["run"]);
    let rule = "[[tolerance]]\nkernel = 'mien'\nnan_bits = true\nreason = 'So.'\n[[driver]]";
    suite.edit("arch-configs/host.toml", "[[driver]]", rule);
    let sweep = ["sweep", "a::one", "--kernel", "mine", "--range", "1..1"];
    for command in [&FORMATS[..], &["run"], &sweep] {
        assert_has(
            &suite.driftcheck(2, command).stderr,
            "`mien` matches no kernel",
        );
    }
}

#[test]
fn a_golden_from_a_kernel_keeps_the_bits_of_its_nans() {
    let suite = c_suite("y[0] = __builtin_nanf(\"0x123\");", "");
    suite.write(
        "cases/a.toml",
        format!("{CASE}golden_from = {{ kernel = 'mine', profile = 'host' }}"),
    );
    suite.driftcheck(0, &["bless"]);
    assert_has(&suite.read("golden/a.toml"), "0: bits:7fc00123");
    suite.edit("driver.c", "0x123", "0");
    suite.driftcheck(0, &["bless", "--check"]);

    let rule = "[[tolerance]]\nnan_bits = true\nreason = 'So.'\n[[driver]]";
    suite.edit("arch-configs/host.toml", "[[driver]]", rule);
    suite.driftcheck(1, &["run"]);
    assert_has(
        &suite.driftcheck(0, &["bless"]).stdout,
        "the bits of a NaN ([0] 7fc00123 -> 7fc00000)",
    );
    suite.driftcheck(0, &["run"]);
}
