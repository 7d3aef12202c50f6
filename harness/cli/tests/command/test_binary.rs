//! What `cargo test` and nextest do with a user's binary.

use crate::*;

fn suite(cases: &str) -> Suite {
    let suite = Suite::new(cases);
    suite.write("arch-configs/host.toml", &format!("target = '{TRIPLE}'"));
    suite
}

fn test(suite: &Suite, args: &str, env: &[(&str, &str)]) -> Ran {
    Ran::of(suite.program(fixture(), args).envs(env.iter().copied()))
}

#[test]
fn there_is_a_test_for_each_case_and_kernel() {
    let suite = suite(&small_cases());
    assert_eq!(
        test(&suite, "--list --format terse", &[]).stdout,
        "a::three::mine: test\na::two::mine: test\n"
    );
    test(&suite, "thr", &[]).expect(0, &["1 passed", "1 filtered out"]);
    test(&suite, "", &[("FAULT", "panic")]).expect(
        101,
        &["1 passed; 1 failed", "it panicked: three is too many"],
    );
    test(&suite, "", &[("FAULT", "floor")])
        .expect(101, &["x / scale = 0.8", "-- --exact a::three::mine"]);
    test(&suite, "", &[("FAULT", "typo")]).expect(2, &["did you mean `quantize`"]);

    // One test loads one file, so it does not even see this.
    suite.write("cases/b.toml", "broken");
    test(&suite, "--exact a::two::mine", &[]).expect(0, &["1 passed"]);
    test(&suite, "", &[]).expect(2, &["cases/b.toml:1"]);
}

#[test]
fn a_declined_trial_is_ignored_and_listed_so() {
    let suite = suite(&small_cases());
    suite.write(
        "arch-configs/host.toml",
        &format!(
            "target = '{TRIPLE}'\n{}",
            rule("cases = '*two'\nunsupported = true")
        ),
    );
    test(&suite, "", &[("FAULT", "decline")]).expect(101, &["1 failed; 1 ignored"]);
    let ignored = |fault| {
        test(
            &suite,
            "--list --format terse --ignored",
            &[("FAULT", fault)],
        )
        .stdout
    };
    assert_eq!(
        [ignored("decline"), ignored("print")],
        ["a::two::mine: test\n", ""]
    );
}

#[test]
fn it_never_passes_without_checking() {
    let suite = suite(&small_cases());
    suite.write(
        "arch-configs/host.toml",
        &format!("target = '{TRIPLE}'\nrequire.mine = ['divide']"),
    );
    test(&suite, "", &[]).expect(2, &["to offer divide"]);
    suite.write("arch-configs/host.toml", &format!("target = '{TRIPLE}'"));
    suite.write(
        "cases/a.toml",
        &small_cases().replace("op =", "kernels = ['yours']\nop ="),
    );
    test(&suite, "", &[]).expect(101, &["no kernel among [\"yours\"]"]);
    suite.profile("host", "", "");
    test(&suite, "", &[]).expect(2, &["nothing would be checked"]);
    suite.write("cases/a.toml", "");
    test(&suite, "", &[]).expect(2, &["no cases"]);
}

#[test]
fn it_runs_under_the_profile_for_its_target() {
    let (suite, floor) = (suite(&small_cases()), ("FAULT", "floor"));
    suite.write(
        "arch-configs/loose.toml",
        &format!("extends = 'host'\n{}", rule("steps = 1")),
    );
    test(&suite, "", &[]).expect(2, &["default = true"]);
    suite.write(
        "arch-configs/host.toml",
        &format!("target = '{TRIPLE}'\ndefault = true"),
    );
    test(&suite, "", &[floor]).expect(101, &[]);
    test(&suite, "", &[floor, ("DRIFTCHECK_PROFILE", "loose")]).expect(0, &[]);
    suite.write(
        "arch-configs/host.toml",
        "target = 'riscv64gc-unknown-linux-gnu'",
    );
    test(&suite, "", &[("DRIFTCHECK_PROFILE", "loose")]).expect(2, &["was built for"]);
    test(&suite, "", &[floor]).expect(101, &["results must be exact"]);
}

#[test]
fn it_blesses_what_the_command_does() {
    let (suite, bless) = (suite(&small_cases()), ("DRIFTCHECK_BLESS", "1"));
    let golden = suite.read("golden/a.toml");
    std::fs::remove_dir_all(suite.path("golden")).unwrap();
    test(&suite, "", &[bless, ("CI", "1")]).expect(2, &["CI is set"]);
    test(&suite, "--list", &[bless]).expect(0, &[]);
    test(&suite, "", &[]).expect(101, &["the golden is missing"]);
    test(&suite, "--exact a::two::mine", &[bless]).expect(0, &["added   a::two"]);
    assert!(!suite.read("golden/a.toml").contains("three"));
    test(&suite, "three", &[bless]).expect(0, &[]);
    assert_eq!(suite.read("golden/a.toml"), golden);
}

#[test]
fn it_takes_the_arguments_of_the_standard_harness() {
    let suite = suite(&(small_cases() + ABS_CASE));
    for (args, told) in [
        (
            "two three",
            "2 passed; 0 failed; 0 ignored; 0 measured; 1 filtered out",
        ),
        ("two --no-capture three --skip thr", "1 passed"),
        ("--exact a::two::mine a::abs::mine a::thr", "2 passed"),
        ("--exact --skip two", "3 passed"),
        ("-q --format pretty --nocapture --no-capture", "3 passed"),
        (
            "--test --bench -Z unstable-options --report-time",
            "3 passed",
        ),
        ("twi", "did you mean `a::two::mine`"),
    ] {
        test(&suite, args, &[]).expect(0, &[told]);
    }
}

#[test]
fn an_ignored_test_runs_when_it_is_asked_for() {
    let suite = suite(&small_cases());
    let tables = skip("cases = 'a::three'") + &rule("unsupported = true");
    suite.write(
        "arch-configs/host.toml",
        &format!("target = '{TRIPLE}'\n{tables}"),
    );
    let floor = [("FAULT", "floor")];
    test(&suite, "", &floor).expect(0, &["1 passed; 0 failed; 1 ignored"]);
    test(&suite, "--exact a::three::mine --ignored", &floor).expect(101, &["1 failed"]);
    let decline = [("FAULT", "decline")];
    test(&suite, "--exact a::two::mine --ignored", &decline)
        .expect(0, &["running 1 test", "not today"]);
}

#[test]
fn a_required_kernel_must_answer_something() {
    let suite = suite(&small_cases());
    let tables = format!("require.mine = 'quantize'\n{}", rule("unsupported = true"));
    suite.write(
        "arch-configs/host.toml",
        &format!("target = '{TRIPLE}'\n{tables}"),
    );
    let decline = [("FAULT", "decline")];
    test(&suite, "two", &decline).expect(0, &[]);
    // nextest asks for this listing before it runs anything.
    for args in ["", "--list --ignored"] {
        test(&suite, args, &decline).expect(101, &["declined every case"]);
    }
}

#[test]
fn a_name_that_matches_nothing_is_refused_here_too() {
    let suite = suite(&small_cases());
    suite.write(
        "cases/a.toml",
        &with_key(&small_cases(), "kernels = ['mine', 'nine']"),
    );
    test(&suite, "", &[]).expect(2, &["`nine`", "did you mean `mine`"]);
    suite.write("cases/a.toml", &small_cases());
    suite.write("cases/b.TOML", ABS_CASE);
    test(&suite, "", &[]).expect(2, &["cases/b.TOML: this file is not read"]);
}

#[test]
fn its_printed_commands_keep_the_profile_and_choose_one_test() {
    let suite = suite(&small_cases());
    suite.write("cases/-b.toml", ABS_CASE);
    let told =
        format!("bless   DRIFTCHECK_BLESS=1 DRIFTCHECK_PROFILE=host cargo test --target {TRIPLE}");
    let args = "--exact -- -b::abs::mine";
    test(&suite, "", &[("DRIFTCHECK_PROFILE", "host")]).expect(101, &[&told, args]);
    suite.edit("cases/a.toml", "0.4", "0.8");
    test(&suite, args, &[("DRIFTCHECK_BLESS", "1")]).expect(0, &["1 passed"]);
    test(&suite, "", &[]).expect(101, &["2 passed; 1 failed"]);
}
