//! What each change around a call catches, and how a failure that needs one is reproduced.

use serde_json::json;

use crate::support::{Folder, assert_has, exits};
use crate::{PROFILE, explained, messages, suite_of, switch};

fn absolute(fault: &str) -> Folder {
    let cases = "[[case]]\nname = 'a'\nop = 'abs'\nvary.n = [3, 22]\ninputs.x = { dtype = 'f32', shape = ['$n'], generate = 'normal' }";
    suite_of("abs", fault, cases)
}

#[test]
fn each_fault_fails_the_run_and_is_told_in_every_report() {
    for (fault, kind, words) in [
        (
            "overlapping_tail",
            "stray_write",
            "It writes before the start of y.",
        ),
        ("long_store", "stray_write", "It writes past the end of y."),
        ("in_place", "input_changed", "It writes to its input x."),
        ("long_load", "over_read", "`dc_over_read(driver, 16)`"),
        (
            "leaves_rounding",
            "fp_mode",
            "It leaves the rounding mode changed.",
        ),
        ("aligned_load", "alignment", "`dc_alignment(driver, 64)`"),
        ("threaded_tail", "threads", "with 3 threads in place of one"),
    ] {
        let suite = absolute(fault);
        assert_has(&suite.driftcheck(1, &["run"]).stdout, words);
        let explanation = explained(&suite);
        assert_has(&messages(&explanation, kind), words);
        assert_eq!(explanation["is_bug"], true, "{fault}");
        assert_eq!(
            suite.json(1, &["propose"])["proposals"],
            json!([]),
            "{fault}"
        );

        suite.driftcheck(
            1,
            &[
                "report",
                "--strict",
                "--markdown",
                "r.md",
                "--junit",
                "r.xml",
            ],
        );
        for report in ["r.md", "r.xml"] {
            assert_has(&suite.read(report), words);
        }
    }
}

#[test]
fn a_kernel_gets_what_it_declares() {
    for fault in ["none", "declared_load", "declared_alignment"] {
        assert_eq!(absolute(fault).json(0, &["run"])["unchecked"], json!([]));
    }
}

#[test]
fn a_rule_may_excuse_a_changed_input_and_nothing_else_with_it() {
    let suite = absolute("in_place");
    let rule = "[[tolerance]]\nexcuses = 'input_changed'\nreason = 'It works in place.'\n";
    suite.write(PROFILE, suite.read(PROFILE) + rule);
    assert_eq!(suite.json(0, &["run"])["trials"][0]["status"], "tolerated");
    switch(&suite, "in_place", "leaves_rounding");
    suite.driftcheck(1, &["run"]);
}

#[test]
fn other_thread_counts_are_tried_only_where_the_profile_lists_them() {
    let suite = absolute("threaded_tail");
    suite.edit(PROFILE, "threads = 3", "threads = [1]");
    suite.driftcheck(0, &["run"]);
    suite.edit(PROFILE, "threads = [1]", "threads = [1, 2]");
    assert_has(&suite.driftcheck(2, &["explain"]).stderr, "stale");
    suite.edit(PROFILE, "[1, 2]", "0");
    assert_has(&suite.driftcheck(2, &["run"]).stderr, "host.toml:2");
}

#[test]
fn shrinking_keeps_the_surrounding_that_a_failure_needs() {
    let shrunk = absolute("long_load").json(0, &["shrink", "abs::a/n=22", "--kernel", "mine"]);
    assert_has(shrunk["toml"].as_str().unwrap(), "shape = [1]");
}

const SUMS: &str = "[[case]]\nname = 'a'\nop = 'sum'\nvary.n = [4, 8, 1, 5]\ninputs.x = { dtype = 'f32', shape = ['$n'], generate = 'ramp', range = [1, '$n'] }\n";

#[test]
fn a_kernel_that_keeps_its_total_fails_a_case_by_itself() {
    let suite = suite_of("sum", "keeps_total", SUMS);
    let printed = suite
        .driftcheck(1, &["run", "--exact", "sum::a/n=4::mine"])
        .stdout;
    assert_has(&printed, "another result when it is repeated");
    let shrunk = suite.json(0, &["shrink", "sum::a/n=8", "--kernel", "mine", "--save"]);
    suite.driftcheck(0, &["bless"]);
    suite.driftcheck(1, &["run", "--exact", shrunk["saved"].as_str().unwrap()]);
}

#[test]
fn a_failure_that_needs_an_earlier_case_is_reproduced_with_it() {
    let suite = suite_of("sum", "stale_padding", SUMS);
    suite.driftcheck(0, &["run", "--exact", "sum::a/n=5::mine"]);
    let printed = suite.driftcheck(1, &["run"]).stdout;
    assert_has(
        &printed,
        "another result after sum::a/n=8 than in a process of its own",
    );

    let rerun = printed
        .lines()
        .find_map(|line| line.trim().strip_prefix("rerun"))
        .unwrap();
    suite.write_script(
        "bin/driftcheck",
        &format!("exec {} \"$@\"", env!("CARGO_BIN_EXE_driftcheck")),
    );
    let rerun = exits(1, suite.command("sh").args(["-c", rerun])).stdout;
    assert_has(&rerun, "2 trials: 1 exact, 1 failed");

    suite.json(0, &["shrink", "sum::a/n=5", "--kernel", "mine", "--save"]);
    suite.driftcheck(0, &["bless"]);
    assert_has(
        &suite.driftcheck(1, &["run", "shrunk"]).stdout,
        "2 trials: 1 exact, 1 failed",
    );
}

#[test]
fn every_failure_that_one_earlier_case_causes_is_told_as_one() {
    let lengths: Vec<usize> = [64].into_iter().chain((1..60).step_by(2)).collect();
    let cases = SUMS.replace("[4, 8, 1, 5]", &format!("{lengths:?}"));
    let suite = suite_of("sum", "stale_padding", &cases);
    let printed = suite.driftcheck(1, &["run"]).stdout;
    assert_has(&printed, "30 of 31 trials");
    assert_eq!(printed.matches("  finding ").count(), 1, "{printed}");
    assert_eq!(printed.matches("  rerun ").count(), 1, "{printed}");
}
