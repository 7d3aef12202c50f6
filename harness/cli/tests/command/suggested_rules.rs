//! Pasting the rule that `explain` suggests fixes the trials that it names, and breaks no others.

use crate::*;

fn suggested(suite: &Suite, args: &str) -> String {
    let explanations = suite.json(&format!("explain {args}"), 0);
    format!(
        "{}\n",
        explanations["explanations"][0]["rule"].as_str().unwrap()
    )
}

#[test]
fn a_rule_from_some_cases_is_only_for_those() {
    let long = quantize_case("long[1]", 0.5, "shape = [200], generate = 'ties'");
    let suite =
        Suite::new(&(long + &quantize_case("long1", 0.5, "shape = [40], generate = 'ties'")));
    suite.profile("host", "long_away", "");
    suite.run("run").expect(1, &[]);
    suite.profile(
        "host",
        "long_away",
        &suggested(&suite, "--exact a::long[1]"),
    );
    suite.run("run").expect(0, &[]);
}

#[test]
fn a_rule_does_not_reach_a_profile_that_extends_its_own() {
    let suite = Suite::new(&hard_cases());
    let write_host = |rules: &str| {
        let driver = format!(
            "[[driver]]\ncommand = [{:?}]\nenv.DRIFTCHECK_SERVE = '1'",
            fixture()
        );
        suite.write(
            "arch-configs/host.toml",
            &format!("target = '{TRIPLE}'\nenv.FAULT = 'away'\n{driver}\n{rules}"),
        );
    };
    write_host("");
    suite.write(
        "arch-configs/child.toml",
        "extends = 'host'\nenv.FAULT = ''",
    );
    suite.run("run").expect(1, &[]);
    write_host(&suggested(&suite, "--profile host"));
    suite.run("run").expect(0, &[]);
}

#[test]
fn a_rule_keeps_allowing_what_was_declined() {
    let unsigned = quantize_case("unsigned", 0.5, "data = [1]").replace("'i8'", "'u8'");
    let suite = Suite::new(&(hard_cases() + &unsigned));
    let declines = rule("unsupported = true");
    suite.profile("host", "away", &declines);
    suite.run("run").expect(1, &[]);
    suite.profile("host", "away", &(declines + &suggested(&suite, "")));
    suite.run("run").expect(0, &[]);
}
