//! Rules that compare with something else than the golden's values: `same_as`, `nan_bits` and `nmse`.

use serde_json::json;

use crate::*;

const LIKE_HOST: &str = "same_as = { profile = 'host' }";

fn two_profiles(host_fault: &str, other_fault: &str) -> Suite {
    let suite = Suite::new(&hard_cases());
    suite.profile("host", host_fault, &rule("steps = 1"));
    suite.profile("other", other_fault, &rule(LIKE_HOST));
    suite
}

#[test]
fn a_profile_must_equal_another_whatever_the_golden() {
    let same = two_profiles("away", "away");
    same.run("run --profile other").expect(0, &["tolerated"]);
    same.run("report --profile other --strict --markdown a.md")
        .expect(0, &[]);
    let right = two_profiles("away", "");
    right.run("run").expect(1, &["not what `same_as` allows"]);
    right.strict_report().expect(1, &[]);
    right
        .run("sweep a::ties --kernel mine --range 0.25..0.26 --profile other")
        .expect(1, &[]);
}

#[test]
fn a_kernel_must_equal_another() {
    let suite = Suite::new(&hard_cases());
    let like_plain = rule("same_as = { kernel = 'plain' }");
    suite.profile("host", "also:plain", &like_plain);
    suite.run("run").expect(0, &[]);
    suite.profile("host", "awayalso:plain", &like_plain);
    suite.run("run").expect(1, &["`same_as`"]);
    suite.profile("host", "", &like_plain);
    suite
        .run("run")
        .expect(1, &["nothing to compare with", "`plain`"]);
}

#[test]
fn a_trial_is_never_compared_with_itself() {
    let suite = Suite::new(&hard_cases());
    suite.profile("host", "away", &rule(LIKE_HOST));
    suite
        .run("run")
        .expect(1, &["none matches, so results must be exact"]);
}

#[test]
fn a_peer_that_is_unknown_or_ambiguous_is_refused() {
    let suite = Suite::new(&small_cases());
    for (keys, cause) in [
        ("same_as = { profile = 'hots' }", "did you mean `host`"),
        ("same_as = {}", "needs a `profile`"),
        ("same_as.kernel = 'a'\nbehaves_as = []", "only one"),
    ] {
        suite.profile("host", "", &rule(keys));
        suite
            .run("run")
            .expect(2, &["arch-configs/host.toml:", cause]);
    }
}

#[test]
fn a_record_goes_stale_when_its_peer_moves() {
    let suite = two_profiles("away", "away");
    suite.run("run").expect(0, &[]);
    suite.run_edited("up", "run --profile host").expect(0, &[]);
    suite
        .strict_report()
        .expect(2, &["stale", "compared with `mine` on host"]);
}

#[test]
fn a_test_binary_does_not_pass_what_it_cannot_compare() {
    let suite = two_profiles("", "");
    let mut binary = suite.program(fixture(), "");
    Ran::of(binary.env("DRIFTCHECK_PROFILE", "other")).expect(2, &["needs `driftcheck run`"]);
}

#[test]
fn the_audit_finds_kernels_that_are_only_compared_with_each_other() {
    let suite = two_profiles("away", "away");
    let is_unanchored = || {
        suite.run("run").expect(0, &[]);
        suite.run("audit").text.contains("unanchored")
    };
    assert!(!is_unanchored());
    suite.profile("host", "away", &rule("same_as = { profile = 'other' }"));
    assert!(is_unanchored());
}

#[test]
fn nan_bits_count_only_on_request() {
    let suite = Suite::new(&ABS_CASE.replace("data = [-2]", "shape = [2000], generate = 'nans'"));
    let strict = rule("nan_bits = true");
    for (fault, rules, status) in [
        ("plain_nan", "", 0),
        ("", &strict, 0),
        ("plain_nan", &strict, 1),
    ] {
        suite.profile("host", fault, rules);
        suite.run("run").expect(status, &[]);
        suite.strict_report().expect(status, &[]);
    }
    let without_nans = Suite::new(ABS_CASE);
    without_nans.profile("host", "", &strict);
    without_nans.run("run").expect(0, &[]);
    without_nans.run("audit").expect(1, &["unused"]);
}

#[test]
fn nmse_is_judged_and_audited() {
    let suite = Suite::new(ABS_CASE);
    // The error is 0.0009 in 2.
    for (limit, status) in [("2e-7", 1), ("3e-7", 0), ("1e-3", 0)] {
        suite.profile("host", "offset", &rule(&format!("nmse = {limit}")));
        suite.run("run").expect(status, &[]);
    }
    let slack = &suite.json("audit", 1)["findings"][0];
    assert_eq!(
        [&slack["key"], &slack["suggested"]],
        [&json!("nmse"), &json!(2.1e-7)]
    );
}
