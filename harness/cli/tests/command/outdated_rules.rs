//! After an intended change, `propose --write` replaces the rules that it outdates.

use crate::*;

const PROFILE: &str = "arch-configs/host.toml";
const OWN: &str = "kernel = 'mine'\nop = 'quantize'\nbehaves_as = ['truncate']";

fn changed(fault: &str, rules: &str) -> Suite {
    let suite = Suite::new(&(hard_cases() + ABS_CASE));
    suite.profile("host", fault, rules);
    suite.run("run").expect(1, &[]);
    suite
}

#[track_caller]
fn accept(suite: &Suite, said: &str) -> String {
    suite.run("propose --write").expect(0, &[said]);
    suite.run("run").expect(0, &[]);
    suite.read(PROFILE)
}

#[test]
fn the_new_rule_takes_the_old_ones_place_and_comments_stay() {
    let rules = format!("# Before.\n{}# After.\n", rule(OWN));
    let suite = changed("away", &rules);
    let before = suite.read(PROFILE);
    let new = "[[tolerance]]\nkernel = \"mine\"\nop = \"quantize\"\nbehaves_as = [\"ties_away\"]\n\
               reason = \"The kernel rounds to nearest, ties away from zero.\"\n";
    let after = accept(
        &suite,
        "It replaces the outdated rule at arch-configs/host.toml:3",
    );
    assert_eq!(after, before.replace(&rule(OWN), new));
}

#[test]
fn a_rule_that_is_no_longer_needed_is_removed_in_any_spelling() {
    let inline = "{ kernel = 'mine', op = 'quantize', behaves_as = ['truncate'], reason = 'Old.' }";
    let other = "{ op = 'abs', unsupported = true, reason = 'Kept.' }";
    let nested = "[[tolerance]]\nkernel = 'mine'\nop = 'quantize'\nreason = 'Old.'\n\
                  [tolerance.behaves_as]\nlanes = 4\nbody = ['truncate']\ntail = []\n";
    for rules in [
        rule(OWN),
        nested.to_string(),
        format!("tolerance = [{inline}, {other}]"),
        format!("tolerance = [\n  {inline} # Kept, too.\n  , {other}\n]"),
        format!("tolerance = [{other}, {inline}]"),
    ] {
        let after = accept(&changed("", &rules), "removing a rule fixes 2 trials");
        assert!(
            !after.contains("truncate") && !after.contains("Old."),
            "{after}"
        );
        assert_eq!(
            after.matches("Kept").count(),
            rules.matches("Kept").count(),
            "{after}"
        );
    }
}

#[test]
fn a_rule_that_others_may_need_is_overridden_and_kept() {
    for fault in ["", "away"] {
        let after = accept(
            &changed(fault, &rule("behaves_as = ['truncate']")),
            "takes over from",
        );
        assert!(after.contains("behaves_as = ['truncate']"), "{after}");
    }
}

#[test]
fn a_change_that_is_a_bug_replaces_nothing() {
    let suite = changed("skip", &rule(OWN));
    let before = suite.read(PROFILE);
    suite.run("propose --write").expect(1, &["That is a bug"]);
    assert_eq!(suite.read(PROFILE), before);
}
