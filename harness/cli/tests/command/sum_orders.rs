//! What `probe` reveals of float sums, and what `sum_ulps` allows.

use std::collections::BTreeSet;

use serde_json::json;

use crate::*;

/// `probe` tries none of the longer lengths by plan.
fn dot_suite() -> Suite {
    let input = "{ dtype = 'f32', shape = ['$n'], generate = 'normal', seed = '$seed' }";
    let lengths = "[6, 23, 39, 40, 47, 203, 777, 2051, 12345]";
    let suite = Suite::new(&format!(
        "[[case]]\nname = 'n'\nop = 'dot'\nvary.n = {lengths}\nvary.seed = [1, 2, 3, 4, 5, 6]\ninputs.a = {input}\ninputs.b = {input}"
    ));
    suite.float_profile("host", "", "");
    suite
}

/// Probes in a suite of its own, so that the rule owes nothing to the cases that it is then tried on.
fn probe(kernel: &str, op: &str) -> Value {
    let suite = Suite::new(ABS_CASE);
    suite.float_profile("host", "", "");
    suite.json(&format!("probe --kernel {kernel} --op {op}"), 0)["probes"][0].take()
}

/// The kernels run as a test binary here, since `driftcheck run` would take the time to explain each failure.
fn failing_kernels(suite: &Suite, rules: &str) -> BTreeSet<String> {
    suite.write(
        "arch-configs/host.toml",
        &format!("target = '{TRIPLE}'\n{rules}"),
    );
    let ran =
        Ran::of(&mut suite.program(fixture().with_file_name("float-kernels"), "")).expect(101, &[]);
    let failed = ran
        .stdout
        .lines()
        .filter(|line| line.ends_with("... FAILED"));
    failed
        .map(|line| {
            line.split("::")
                .last()
                .unwrap()
                .split(' ')
                .next()
                .unwrap()
                .to_string()
        })
        .collect()
}

#[track_caller]
fn holds_for_it_alone(kernel: &str, behaves_as: Value) {
    let probe = probe(kernel, "dot");
    assert_eq!(probe["survivors"][0], behaves_as);
    let suite = dot_suite();
    let for_every_kernel = probe["rule"]
        .as_str()
        .unwrap()
        .replace(&format!("kernel = \"{kernel}\""), "");
    let failing = failing_kernels(&suite, &for_every_kernel);
    assert!(
        !failing.contains(kernel) && failing.len() == 15,
        "{failing:?}"
    );
}

#[test]
fn plain_loops() {
    holds_for_it_alone("in_order", json!(["f32_accumulate"]));
    holds_for_it_alone("fused", json!(["fused", "f32_accumulate"]));
    holds_for_it_alone("in_double", json!(["f32_products", "f64_accumulate"]));
}

#[test]
fn folds_and_tails() {
    for (kernel, order) in [
        ("sse", "in_lanes(lanes=4, fold=halves, tail=scalar)"),
        ("hadd", "in_lanes(lanes=4, fold=neighbours, tail=scalar)"),
        ("masked", "in_lanes(lanes=8)"),
    ] {
        holds_for_it_alone(kernel, json!(["f32_accumulate", order]));
    }
}

#[test]
fn several_accumulators() {
    let avx = "in_lanes(lanes=8, accumulators=4, merge=halves, halve_to=4, fold=neighbours, tail=scalar, tail_in=f64, tail_products=rounded)";
    holds_for_it_alone("avx", json!(["fused", "f32_accumulate", avx]));
    let neon = "in_lanes(lanes=4, accumulators=4, merge=neighbours, fold=neighbours, spare=first, tail=scalar)";
    holds_for_it_alone("neon", json!(["fused", "f32_accumulate", neon]));
}

#[test]
fn sums_in_parts() {
    holds_for_it_alone(
        "fours",
        json!(["f32_accumulate", "in_blocks(terms=4, rest=halving)"]),
    );
    let sse = "in_lanes(lanes=4, fold=halves, tail=scalar)";
    holds_for_it_alone(
        "blocked",
        json!(["f32_accumulate", sse, "in_blocks(terms=256)"]),
    );
    let eight = "in_lanes(lanes=8, fold=neighbours, tail=scalar)";
    holds_for_it_alone(
        "pairwise",
        json!(["f32_accumulate", eight, "in_halves(terms=128, multiple=8)"]),
    );
}

#[test]
fn a_path_for_short_sums() {
    let long = [
        "f32_accumulate",
        "in_lanes(lanes=4, fold=neighbours, tail=scalar)",
    ];
    holds_for_it_alone(
        "short_path",
        json!({ "when": ["depth >= 40"], "then": long, "otherwise": ["f32_accumulate"] }),
    );
}

#[test]
fn matrices_and_means() {
    let one_row = [
        "f32_accumulate",
        "in_lanes(lanes=4, fold=halves, tail=scalar)",
    ];
    assert_eq!(
        probe("two_paths", "matmul")["survivors"][0],
        json!({ "when": ["rows == 1"], "then": one_row, "otherwise": ["f32_accumulate"] })
    );
    assert_eq!(
        probe("hadd", "reduce_mean")["survivors"][0],
        json!([
            "reciprocal",
            "f32_accumulate",
            "in_lanes(lanes=4, fold=neighbours, tail=scalar)"
        ])
    );
}

#[test]
fn without_a_model_it_says_why_and_offers_a_limit() {
    for (kernel, obstacle) in [
        ("sorted", "depends_on_data"),
        ("backward", "fits_no_model"),
        ("racing", "varies_between_runs"),
    ] {
        let probe = probe(kernel, "dot");
        assert_eq!(probe["orders"][0]["obstacle"], obstacle);
        assert_eq!(probe["orders"][0]["tree"].is_string(), kernel == "backward");
        let rule = probe["rule"].as_str().unwrap();
        let (ordinary, _) = rule.split_once("reason").unwrap();
        assert!(ordinary.contains("sum_ulps = ") && !rule.contains("behaves_as"));
        assert_eq!(ordinary.contains("any_order"), kernel == "racing", "{rule}");
    }
    assert_eq!(probe("halved", "dot")["rule"], json!(null));
}

#[test]
fn it_says_how_two_profiles_differ_and_draws_the_tree() {
    let suite = Suite::new(ABS_CASE);
    suite.float_profile("host", "avx", "");
    suite.float_profile("other", "neon", "");
    suite.run("probe --kernel mine --op dot").expect(
        0,
        &[
            "host has 4 accumulators of 8 lanes, and other has 4 of 4",
            "├─ 0 + 16 + (4 + 20) + (8 + 24 + (12 + 28))",
            "└─ 32, then 33, then 34",
        ],
    );
}

#[test]
fn the_bound_passes_every_order_and_no_wrong_sum() {
    let suite = dot_suite();
    let beyond_the_bound = failing_kernels(&suite, &rule("sum_ulps = 'any_order'"));
    assert_eq!(beyond_the_bound, ["halved".to_string()].into());
    assert_eq!(failing_kernels(&suite, &rule("sum_ulps = 0.01")).len(), 16);
    suite.float_profile("host", "", &rule("sum_ulps = 'any'"));
    suite
        .run("run")
        .expect(2, &["host.toml:6", "a number or \"any_order\""]);
}

#[test]
fn a_bound_that_would_check_nothing_gives_way_to_a_plain_kernels_error() {
    // The worst case of this many terms is larger than their usual sum.
    let input = "{ dtype = 'f32', shape = [200000], generate = 'normal' }";
    let case = format!(
        "[[case]]\nname = 'a'\nop = 'dot'\nkernels = ['mine']\ninputs.a = {input}\ninputs.b = {input}"
    );
    let suite = Suite::new(&case);
    suite.float_profile("host", "in_order", &rule("sum_ulps = 'any_order'"));
    suite.run("run").expect(0, &["1 tolerated"]);
    suite.float_profile("host", "halved", &rule("sum_ulps = 'any_order'"));
    suite.run("run").expect(1, &["would check nothing"]);
}

#[test]
fn the_audit_says_how_much_of_the_bound_is_used() {
    let suite = Suite::new(
        "[[case]]\nname = 'a'\nop = 'dot'\nkernels = ['in_order']\n\
         inputs.a = { dtype = 'f32', data = [16777216, 1, 1, 0, 0] }\ninputs.b = { dtype = 'f32', data = [1, 1, 1, 1, 1] }",
    );
    for (limit, said) in [
        (
            "sum_ulps = 8",
            "the most observed is 1; `sum_ulps = 1.0` would do",
        ),
        (
            "sum_ulps = 'any_order'",
            "the most observed is 33.3% of that; `sum_ulps = 1.0` would do",
        ),
        ("sum_ulps = 2", "the trials use 50% of `sum_ulps = 2.0`"),
    ] {
        suite.float_profile("host", "", &rule(limit));
        suite.run("run").expect(0, &[]);
        suite.run("audit").expect(1, &[said]);
    }
}
