//! The commands that once took one name or none take several.

use serde_json::json;

use crate::*;

#[test]
fn eval_prints_the_chosen_cases() {
    let suite = Suite::new(&(small_cases() + ABS_CASE));
    let cases = &suite.json("eval cases/a.toml two a::abs", 0)["cases"];
    assert_eq!(column(cases, "name"), json!(["two", "abs"]));
    suite
        .run("eval cases/a.toml two tree")
        .expect(2, &["the filter `tree` matches no case"]);
}

#[test]
fn audit_reports_only_on_the_chosen_trials() {
    let suite = Suite::new(&(small_cases() + ABS_CASE));
    let rules = rule("op = 'abs'\nulps = 1") + &rule("cases = 'a::two'\nsteps = 1");
    suite.profile("host", "", &rules);
    suite.run("run").expect(0, &[]);
    let unused = |filters: &str| {
        let text = suite.run(&format!("audit {filters}")).text;
        ["(ulps = 1)", "(steps = 1)"].map(|rule| text.contains(rule))
    };
    assert_eq!(unused("a::abs"), [true, false]);
    assert_eq!(unused("a::two"), [false, true]);
    assert_eq!(unused("a::abs a::two"), [true, true]);
    assert!(!suite.run("audit a::abs").text.contains("quantize"));
    suite.run("audit nothing").expect(2, &["matches no"]);
}

#[test]
fn sweep_takes_ids_and_filters() {
    let product = "[[case]]\nname = 'twin'\nop = 'dot'\n\
                   inputs = { a = { dtype = 'f32', data = [1] }, b = { dtype = 'f32', data = [1] } }\n";
    let longer = quantize_case("two_more", 0.25, "data = [1]");
    let suite = Suite::new(&(small_cases() + &longer + product));
    let sweep = |cases: &str| format!("sweep {cases} --kernel mine --range 1..1.001");
    let swept = |cases| column(&suite.json(&sweep(cases), 0)["sweeps"], "case");
    assert_eq!(suite.json(&sweep("a::two"), 0)["case"], "a::two");
    assert_eq!(swept("a::two a::three"), json!(["a::two", "a::three"]));
    assert_eq!(swept("a::tw a::two"), json!(["a::two", "a::two_more"]));
    suite
        .run(&sweep("a::two a::twin"))
        .expect(2, &["`a::twin` cannot be swept"]);
    suite
        .run(&sweep("twin"))
        .expect(2, &["nothing was checked"]);
    suite
        .run(&sweep("a::two a::tree"))
        .expect(2, &["did you mean `a::three`?"]);
}

#[test]
fn shrink_takes_those_of_the_chosen_cases_that_fail() {
    let suite = Suite::new(&(hard_cases() + &small_cases()));
    suite.profile("host", "truncate", "");
    let shrunk = &suite.json("shrink a::edges a::t --kernel mine", 0)["shrunk"];
    assert_eq!(
        column(shrunk, "case"),
        json!(["a::edges", "a::ties", "a::three"])
    );
}

#[test]
fn probe_takes_several_kernels_and_ops() {
    let suite = Suite::new(&(small_cases() + ABS_CASE));
    suite.profile("host", "also:other", "");
    let both = "probe --kernel mine --kernel other --op quantize --op abs";
    let probes = &suite.json(both, 0)["probes"];
    assert_eq!(column(probes, "kernel"), json!(["mine", "mine", "other"]));
    assert_eq!(column(probes, "op"), json!(["quantize", "abs", "quantize"]));
    suite
        .run("probe --kernel mine --op abs --op exp")
        .expect(2, &["no profile has a kernel `mine` for exp"]);
}

#[test]
fn a_report_has_only_the_chosen_trials_and_says_so() {
    let suite = Suite::new(&(hard_cases() + &small_cases() + ABS_CASE));
    suite.profile("host", "truncate", "");
    suite.run("run").expect(1, &[]);
    let report = |filters: &str| suite.run(&format!("report {filters} --strict --junit j.xml"));
    report("a::two a::abs").expect(
        0,
        &["no failures in 2 trials; the filters left out 3 trials"],
    );
    assert_eq!(suite.read("j.xml").matches("<testcase").count(), 2);
    report("a::two ties").expect(1, &["1 of 2 trials failed"]);
    report("tree").expect(2, &["matches no recorded trial"]);
}
