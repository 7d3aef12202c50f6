//! Custom ops, and cases with `golden_from`, under the commands that need the right answer for new inputs.

use crate::*;

fn times(x: &str) -> String {
    format!(
        "[[case]]\nname = 'times'\nop = 'custom.times'\nparams = {{ by.factor = 0.5, word = 'four' }}\n\
             inputs.x = {{ dtype = 'f32', shape = [3, 20], {x} }}\noutputs.y = {{ dtype = 'f32', shape = [3, 20] }}\n"
    )
}

/// The reference is registered only once there is a profile, so the goldens come from `Suite::new`'s own.
fn faulty_suite() -> Suite {
    let suite = Suite::new(&times("generate = 'ramp', range = [0, 59]"));
    suite.profile("host", "times_stops", "");
    suite
}

#[test]
fn every_generator_works() {
    for kind in [
        "uniform",
        "ramp",
        "ties",
        "edges",
        "extremes",
        "normal",
        "outliers",
        "nans",
        "exact_sums",
    ] {
        Suite::new(&times(&format!("generate = '{kind}'")))
            .run("run")
            .expect(0, &["1 exact"]);
    }
}

#[test]
fn a_failure_and_its_diff_show_the_inputs() {
    let suite = faulty_suite();
    let failure = suite
        .run("run")
        .expect(1, &["x = 59.0", "118.0", "no behaviours"]);
    assert!(
        !failure.text.contains("tail") && !failure.text.contains("body"),
        "{}",
        failure.text
    );
    suite
        .run("diff --all")
        .expect(0, &["11.0 (41300000)", "22.0"]);
}

#[test]
fn a_sweep_compares_with_the_registered_reference() {
    let suite = faulty_suite();
    let swept = &suite.json(
        "sweep a::times --kernel mine --range 9.99..10.01 --block 4096 --save",
        1,
    )["profiles"][0];
    assert_eq!(swept["violations"], 10.01_f32.to_bits() - 10_f32.to_bits());
    suite.run("bless").expect(0, &["added"]);
    suite.run("run sweep").expect(1, &["1 failed"]);
}

#[test]
fn shrinking_cuts_the_outputs_with_the_inputs() {
    let suite = faulty_suite();
    suite
        .run("shrink a::times --kernel mine --save")
        .expect(0, &["outputs.y = { dtype = \"f32\", shape = [1, 1] }"]);
    suite.run("bless").expect(0, &["added"]);
    suite.run("run shrunk").expect(1, &["1 failed"]);
}

#[test]
fn the_audit_finds_slack() {
    let suite = faulty_suite();
    suite.profile("host", "times_stops", &rule("abs = 1000"));
    suite.run("run").expect(0, &[]);
    suite
        .run("audit")
        .expect(1, &["slack", "the most observed is 118"]);
}

#[test]
fn golden_from_names_the_truth() {
    let suite = Suite::new(&recorded(&small_cases()));
    suite.profile("host", "truncate", "");
    suite.profile("same", "truncate", "");
    suite.profile("exact", "", "");
    suite.run("bless").expect(0, &[]);
    let sweep = |profile| {
        suite.run(&format!(
            "sweep a::three --kernel mine --range 0.3..0.31 --profile {profile}"
        ))
    };
    sweep("same").expect(0, &["compared with kernel `mine` on host"]);
    sweep("exact").expect(1, &[]);
    sweep("host").expect(2, &["compared with itself"]);
    suite
        .run("shrink a::three --kernel mine --profile same")
        .expect(2, &["nothing to shrink"]);
    suite
        .run("shrink a::three --kernel mine --profile exact")
        .expect(0, &["golden_from"]);
}
