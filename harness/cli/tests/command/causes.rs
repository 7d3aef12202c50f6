//! Each cause of failure is told once, in words, and briefly.

use crate::*;

const MOST_LINES_FOR_A_CAUSE: usize = 40;

/// Thirty cases that a truncating quantizer fails. The first is the smallest.
fn many_cases() -> String {
    let mut cases = quantize_case("half", 0.5, "data = [0.75]");
    for length in 21..50 {
        let x = format!("shape = [{length}], generate = 'ties'");
        cases += &quantize_case(&format!("n{length}"), 0.1, &x);
    }
    cases
}

#[track_caller]
fn assert_is_one_short_account(ran: &Ran) {
    assert_eq!(ran.text.matches("  cause   ").count(), 1, "{}", ran.text);
    let lines = ran.text.lines().count();
    assert!(lines <= MOST_LINES_FOR_A_CAUSE, "{}", ran.text);
}

#[test]
fn one_cause_on_three_profiles_is_told_once() {
    let suite = Suite::new(&many_cases());
    for profile in ["host", "second", "third"] {
        suite.profile(profile, "truncate", &rule("unsupported = true"));
    }
    let account = [
        "FAIL  mine quantize on host, second, third: 90 of 90 trials",
        "It rounds toward zero, where the definition rounds to nearest, ties to even.",
        "a::half [0]   x = 0.75, scale 0.5, zero point 3",
        "x / scale = 1.5   golden 2 + 3 = 5   actual 1 + 3 = 4",
        "so results must be exact",
        "driftcheck propose --kernel mine --op quantize --profile host",
    ];
    let ran = suite.run("run").expect(1, &account);
    assert_is_one_short_account(&ran);
    assert!(!ran.text.contains("unsupported = true"), "{}", ran.text);

    suite.run("report --markdown report.md").expect(0, &[]);
    let markdown = suite.read("report.md");
    for sentence in account {
        assert!(markdown.contains(sentence), "{sentence}\n{markdown}");
    }
}

#[test]
fn the_full_listing_and_the_json_have_every_trial() {
    let suite = Suite::new(&many_cases());
    suite.profile("host", "truncate", "");
    let ran = suite.run("run --full").expect(1, &[]);
    assert_eq!(ran.text.matches("::mine on host\n").count(), 30);
    let json = suite.json("run", 1);
    assert_eq!(json["trials"].as_array().unwrap().len(), 30);
    assert_eq!(json["explanations"][0]["causes"][0][0], "truncate");
}

#[test]
fn two_causes_stay_apart() {
    let suite = Suite::new(&many_cases());
    suite.profile("host", "truncate", "");
    suite.profile("other", "away", "");
    let headings = ["mine quantize on host: ", "mine quantize on other: "];
    let ran = suite.run("run").expect(1, &headings);
    assert_eq!(ran.text.matches("  cause   ").count(), 2);
}

#[test]
fn crashes_declines_and_unexplained_errors_are_as_short() {
    let threes =
        (0..30).map(|number| quantize_case(&format!("c{number}"), 0.5, "data = [1, 2, 3]"));
    let threes: String = threes.collect();
    for (cases, fault, sign) in [
        (&threes, "abort", "CRASH  mine quantize on host: 30 of 30"),
        (&threes, "decline", "allow that: driftcheck propose"),
        (&many_cases(), "random", "unexplained"),
    ] {
        let suite = Suite::new(cases);
        suite.profile("host", fault, "");
        assert_is_one_short_account(&suite.run("run").expect(1, &[sign]));
    }
}

#[test]
fn a_test_binary_tells_only_its_first_failures_in_full() {
    let suite = Suite::new(&many_cases());
    let run = |args| {
        let mut binary = suite.program(fixture(), args);
        binary.env("FAULT", "truncate");
        Ran::of(binary.env("DRIFTCHECK_ROOT", suite.path("")))
    };
    let ran = run("").expect(101, &["27 failures got just one line"]);
    assert_eq!(ran.text.matches("  worst   ").count(), 3, "{}", ran.text);
    assert_eq!(ran.text.matches("elements differ").count(), 30);
    run("--exact a::n49::mine").expect(101, &["  worst   a::n49 ["]);
}

#[test]
fn the_worst_float_is_the_most_ulps_off_and_not_the_largest() {
    let case = "[[case]]\nname = 'e'\nop = 'exp'\n\
                inputs.x = { dtype = 'f32', data = [80, 1.2345679] }\n";
    let suite = Suite::new(&with_key(case, "kernels = ['two_errors']"));
    suite.float_profile("host", "", "");
    suite
        .run("run")
        .expect(1, &["worst   a::e [1]", "3 ULPs apart"]);
}
