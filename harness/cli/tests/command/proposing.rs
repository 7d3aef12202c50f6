//! `propose` gives rules that fix their trials, break no others and pass the audit.

use serde_json::json;

use crate::*;

/// Writes the proposals, checks that they leave the run and the rules clean, and returns their text.
#[track_caller]
fn accept_all(suite: &Suite) -> Vec<String> {
    let proposed = suite.json("propose --write", 0);
    suite.run("run").expect(0, &[]);
    assert_audit_blames_no_rule(suite);
    suite.run("propose").expect(0, &["no rule is needed"]);
    rule_texts(&proposed)
}

#[track_caller]
fn assert_audit_blames_no_rule(suite: &Suite) {
    let audit: Value = serde_json::from_str(&suite.run("audit --json").stdout).unwrap();
    for finding in audit["findings"].as_array().unwrap() {
        assert!(finding["file"].is_null(), "{finding}");
    }
}

fn rule_texts(proposed: &Value) -> Vec<String> {
    serde_json::from_value(column(&proposed["proposals"], "rule")).unwrap()
}

#[track_caller]
fn assert_has_lines(rule: &str, lines: &[&str]) {
    for line in lines {
        assert!(
            rule.lines().any(|own| own == *line),
            "no {line} in:\n{rule}"
        );
    }
}

/// A suite whose `cases` are for just one of the float kernels.
fn float_suite(cases: &str, kernel: &str) -> Suite {
    let suite = Suite::new(&with_key(cases, &format!("kernels = ['{kernel}']")));
    let driver = fixture().with_file_name("float-kernels");
    let profile = format!(
        "target = '{TRIPLE}'\n[[driver]]\ncommand = [{driver:?}]\n\
         env.DRIFTCHECK_SERVE = '1'\n"
    );
    suite.write("arch-configs/host.toml", &profile);
    suite
}

fn exp_case(name: &str, x: &str) -> String {
    format!("[[case]]\nname = '{name}'\nop = 'exp'\ninputs.x = {{ dtype = 'f32', {x} }}\n")
}

fn dot_cases() -> String {
    let case = |length| {
        let input = |seed| {
            format!("{{ dtype = 'f32', shape = [{length}], generate = 'normal', seed = {seed} }}")
        };
        let (a, b) = (input(1), input(2));
        format!("[[case]]\nname = 'n{length}'\nop = 'dot'\ninputs = {{ a = {a}, b = {b} }}\n")
    };
    [7, 33, 100, 259, 1000].map(case).concat()
}

fn unsigned_case() -> String {
    quantize_case("unsigned", 0.5, "data = [1]").replace("'i8'", "'u8'")
}

/// The fixture's `expf` is 3 ULPs off here if it is `planted`.
const PLANTED: &str = "data = [1.2345679, 0.5, 2]";

#[test]
fn a_cause_is_proposed_and_written_only_when_asked() {
    let suite = Suite::new(&hard_cases());
    suite.profile("host", "truncate", "");
    let before = suite.read("arch-configs/host.toml");
    suite.run("propose ties edges --profile host").expect(
        0,
        &[
            "mine quantize on host: this rule fixes 2 trials",
            "to accept them: driftcheck propose ties edges --profile host --write",
        ],
    );
    assert_eq!(suite.read("arch-configs/host.toml"), before);

    let rule = "[[tolerance]]\nkernel = \"mine\"\nop = \"quantize\"\n\
                behaves_as = [\"truncate\"]\nreason = \"The kernel rounds toward zero.\"";
    assert_eq!(accept_all(&suite), [rule]);
    let after = suite.read("arch-configs/host.toml");
    assert_eq!(after, format!("{before}\n\n{rule}\n"));
}

#[test]
fn the_order_of_a_sum_is_found_by_probing() {
    let suite = float_suite(&dot_cases(), "hadd");
    suite.run("propose").expect(0, &["was confirmed on"]);
    let rules = accept_all(&suite);
    assert!(rules[0].contains("in_lanes(lanes=4"), "{rules:?}");
    assert!(!rules[0].contains("sum_ulps"), "{rules:?}");
}

#[test]
fn a_sum_with_no_fixed_order_gets_the_limit_that_it_needs() {
    let suite = float_suite(&dot_cases(), "sorted");
    let rules = accept_all(&suite);
    assert!(rules[0].contains("Its order is unknown"), "{rules:?}");
    let limit = rules[0]
        .lines()
        .find_map(|line| line.strip_prefix("sum_ulps = "));
    assert!(limit.unwrap().parse::<f64>().unwrap() < 4.0, "{rules:?}");
}

#[test]
fn an_approximation_gets_its_largest_error() {
    let suite = float_suite(&exp_case("planted", PLANTED), "planted");
    let reason = "reason = \"It is as near to exp as a usual approximation.\"";
    assert_has_lines(&accept_all(&suite)[0], &["ulps = 3", reason]);
}

#[test]
fn a_flush_is_named_beside_the_limit_of_an_approximation() {
    let tiny = exp_case("tiny", "data = [-88, -89, -90, -91, -92, -93]");
    let suite = float_suite(&(exp_case("planted", PLANTED) + &tiny), "planted_flushing");
    let rules = accept_all(&suite);
    let lines = ["behaves_as = [\"flush_subnormals\"]", "ulps = 3"];
    assert_has_lines(&rules[0], &lines);
    assert!(!rules[0].contains("abs ="), "{rules:?}");
}

#[test]
fn flushed_results_are_not_taken_for_unwritten_ones() {
    let tiny: Vec<f64> = (0..40).map(|step| -88.0 - f64::from(step) / 4.0).collect();
    let x = format!("data = {:?}", [&tiny[..], &[1.2345679]].concat());
    let suite = float_suite(&exp_case("both", &x), "planted_flushing");
    let ran = suite.run("run").expect(1, &["driftcheck propose"]);
    assert!(!ran.text.contains("never have been"), "{}", ran.text);
}

#[test]
fn what_no_rule_should_allow_gets_none() {
    let faulty = |cases: &str, fault| {
        let suite = Suite::new(cases);
        suite.profile("host", fault, "");
        suite
    };
    let overflow = exp_case("overflow", "data = [100]");
    let one_off = (0..8).map(|number| quantize_case(&format!("c{number}"), 0.5, "data = [0.3]"));
    for (suite, why) in [
        (faulty(&hard_cases(), "skip"), "That is a bug"),
        (faulty(&small_cases(), "abort"), "No rule can allow this"),
        (faulty(&small_cases(), "decline"), "declines every case"),
        (float_suite(&dot_cases(), "halved"), "too far off"),
        (float_suite(&overflow, "clamped"), "too far off"),
        (
            faulty(&one_off.collect::<String>(), "random"),
            "too far off",
        ),
    ] {
        let before = suite.read("arch-configs/host.toml");
        suite
            .run("propose --write")
            .expect(1, &[why, "no rule is proposed"]);
        assert_eq!(suite.read("arch-configs/host.toml"), before);
    }
}

#[test]
fn a_known_failure_is_left_to_the_user() {
    let suite = Suite::new(&hard_cases());
    suite.profile("host", "", &rule("known_failure = true"));
    suite.run("propose").expect(1, &["edit that rule"]);
}

#[test]
fn steps_are_narrowed_by_how_often_they_are_needed() {
    let suite = Suite::new(&hard_cases());
    suite.profile("host", "jitter", "");
    let lines = ["steps = 1", "max_mismatch_fraction = 0.0"];
    suite.run("propose").expect(0, &lines);
}

#[test]
fn a_limit_that_would_hide_a_fault_says_what_the_audit_will() {
    let suite = Suite::new(&hard_cases());
    suite.profile("host", "jitter", "");
    let warning = "It would also pass a kernel that multiplies by the rounded reciprocal";
    suite.run("propose").expect(0, &[warning]);
    let proposed = suite.json("propose --write", 0);
    assert_eq!(proposed["proposals"][0]["hides"], "reciprocal");
    suite.run("run").expect(0, &[]);
    suite
        .run("audit")
        .expect(1, &["with `reciprocal`. The rule is to blame"]);
}

#[test]
fn declining_is_allowed_by_type_or_else_by_case() {
    let away = with_key(&small_cases(), "params.rounding = 'half_away'").replace("'t", "'away_t");
    let suite = Suite::new(&(small_cases() + &unsigned_case() + &away));
    let rules = accept_all(&suite);
    assert_has_lines(&rules[0], &["dtype = [\"u8\"]", "unsupported = true"]);
    assert_has_lines(
        &rules[1],
        &[
            "cases = [\"a::away_three\", \"a::away_two\"]",
            "reason = \"The kernel declines these cases: only half_even\"",
        ],
    );
}

#[test]
fn an_earlier_rule_stays_in_use() {
    let suite = Suite::new(&(hard_cases() + &unsigned_case()));
    suite.profile("host", "truncate", &rule("unsupported = true"));
    assert_has_lines(&accept_all(&suite)[0], &["dtype = [\"i8\"]"]);
}

#[test]
fn an_earlier_rule_that_loses_its_trials_is_pointed_out() {
    let suite = float_suite(&exp_case("planted", PLANTED), "planted");
    let profile = suite.read("arch-configs/host.toml") + &rule("ulps = 2");
    suite.write("arch-configs/host.toml", &profile);
    let proposed = &suite.json("propose", 0)["proposals"][0];
    assert_eq!(proposed["displaces"], json!(["arch-configs/host.toml:5"]));
}

#[test]
fn a_case_with_a_rule_of_its_own_keeps_it() {
    let suite = Suite::new(&(hard_cases() + &small_cases()));
    let own = rule("cases = ['a::edges', 'a::two']\nbehaves_as = ['truncate']");
    suite.profile("host", "truncate", &own);
    let rules = accept_all(&suite);
    assert_has_lines(&rules[0], &["cases = [\"a::ties\", \"a::three\"]"]);
}

#[test]
fn a_filter_confines_the_rule_to_its_cases() {
    let suite = Suite::new(&hard_cases());
    suite.profile("host", "truncate", "");
    suite.run("propose a::ties --write").expect(0, &[]);
    let trials = &suite.json("run", 1)["trials"];
    assert_eq!(column(trials, "status"), json!(["tolerated", "failed"]));
}

#[test]
fn a_rule_reaches_no_other_profile() {
    let suite = Suite::new(&hard_cases());
    suite.profile("host", "", "env.EDIT = 'away'");
    suite.write("arch-configs/child.toml", "extends = 'host'\nenv.EDIT = ''");
    assert_has_lines(&accept_all(&suite)[0], &["profile = \"host\""]);

    let suite = Suite::new(&hard_cases());
    suite.profile("host", "away", "");
    std::os::unix::fs::symlink("host.toml", suite.path("arch-configs/twin.toml")).unwrap();
    let rules = rule_texts(&suite.json("propose --write", 0));
    assert_has_lines(&rules[1], &["profile = \"twin\""]);
    assert!(suite.path("arch-configs/twin.toml").is_symlink());
    suite.run("run").expect(0, &["4 tolerated"]);
}

#[test]
fn writing_keeps_every_byte_of_any_spelling() {
    let own = "{ cases = 'a::unsigned', unsupported = true, reason = 'Mine.' }";
    let suite = Suite::new(&(hard_cases() + &unsigned_case()));
    for rules in [
        "# Nothing yet.".to_string(),
        "tolerance = []".to_string(),
        format!("tolerance = [{own}] # [a comment]"),
        format!("\"tolerance\" = [\n  {own} # no comma, here\n]"),
        format!("tolerance = [\n  {own}, # a comma\n]"),
    ] {
        suite.profile("host", "truncate", &rules);
        let plain = suite.read("arch-configs/host.toml");
        let from_windows = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
        for before in [plain, from_windows] {
            suite.write("arch-configs/host.toml", &before);
            suite.run("propose --write").expect(0, &[]);
            suite.run("run").expect(0, &[]);
            let after = suite.read("arch-configs/host.toml");
            let mut kept = after.chars();
            assert!(
                before.chars().all(|old| kept.any(|new| new == old)),
                "{after}"
            );
            if before.contains('\r') {
                assert!(!after.replace("\r\n", "").contains('\n'), "{after:?}");
            }
        }
    }
}

#[test]
fn a_name_that_chooses_nothing_is_refused() {
    let suite = Suite::new(&small_cases());
    for (arguments, cause) in [
        ("--kernel mien", "did you mean `mine`?"),
        ("--op quantise", "did you mean `quantize`?"),
        ("--op abs", "nothing was checked"),
        ("three tree", "the filter `tree` matches no trial"),
    ] {
        let command = format!("propose {arguments}");
        suite.run(&command).expect(2, &[cause]);
    }
}
