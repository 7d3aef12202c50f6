//! What a sweep finds out about a function.

use serde_json::json;

use crate::*;

fn suite() -> Suite {
    let suite =
        Suite::new("[[case]]\nname = 'exp'\nop = 'exp'\ninputs.x = { dtype = 'f32', data = [1] }");
    suite.float_profile("host", "", &rule("ulps = 1"));
    suite
}

fn sweep(suite: &Suite, kernel: &str, range: &str, code: i32) -> Value {
    suite.json(
        &format!("sweep a::exp --kernel {kernel} --range {range}"),
        code,
    )["profiles"][0]
        .take()
}

#[track_caller]
fn finds_a_planted_error(range: &str, inputs: u64) {
    let suite = suite();
    let command = format!("sweep a::exp --kernel planted {range}");
    let swept = &suite.json(&command, 1)["profiles"][0];
    let accuracy = &swept["accuracy"];
    assert_eq!(
        (&swept["inputs"], &swept["violations"]),
        (&json!(inputs), &json!(1))
    );
    assert_eq!(accuracy["input"], json!(f64::from(1.234_567_9_f32)));
    assert!((2.5..3.5).contains(&accuracy["max_ulps"].as_f64().unwrap()));
    assert_eq!(accuracy["wrong_specials"], 0);
    for binade in accuracy["binades"].as_array().unwrap() {
        assert_eq!(
            binade["max_ulps"].as_f64() > Some(0.51),
            binade["from"] == 1.0,
            "{binade}"
        );
    }
    assert!(accuracy["rule"].as_str().unwrap().contains("\nulps = 3\n"));
}

#[test]
fn one_wrong_result_is_found_in_a_range() {
    finds_a_planted_error("--range 0.96875..1.25", (1 << 19) + (1 << 21) + 1);
}

#[test]
#[ignore = "tries every f32; `ci/sweep functions` runs it"]
fn one_wrong_result_is_found_on_every_input() {
    finds_a_planted_error("", 1 << 32);
}

#[test]
fn the_tightest_rule_passes_and_leaves_flushed_results_to_abs() {
    let suite = suite();
    let swept = sweep(&suite, "flushing", "-105..-80", 1);
    let rule = swept["accuracy"]["rule"].as_str().unwrap();
    assert!(rule.contains("\nulps = 1\nabs = 1.2e-38\n"), "{rule}");
    suite.float_profile("host", "", rule);
    assert_eq!(sweep(&suite, "flushing", "-105..-80", 0)["violations"], 0);
}

#[test]
fn a_wrong_special_value_gets_no_rule_until_the_range_leaves_it_out() {
    let suite = suite();
    let accuracy = &sweep(&suite, "clamped", "3.4e38..inf", 1)["accuracy"];
    assert_eq!(accuracy["special_examples"][0]["input"], "inf");
    assert_eq!(accuracy["rule"], json!(null));
    suite
        .run("sweep a::exp --kernel clamped --range 3.4e38..inf")
        .expect(1, &["wrong special values: 13923", "`--range`"]);
    suite
        .run("sweep a::exp --kernel clamped --range 80..88")
        .expect(
            0,
            &[
                "largest error: 0.50",
                "every special value is right",
                "ulps = 1",
            ],
        );
}
