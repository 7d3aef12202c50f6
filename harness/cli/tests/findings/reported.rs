//! Kinds of fault from public bug reports. Each has a small input with its right value, is caught
//! by the built-in cases, and is told truly.

use serde_json::{Value, json};

use crate::support::assert_has;
use crate::{explained, messages, suite_of, switch, under_the_sound_rules};

/// `case` pins the right outputs, which the sound kernel gives within `limit` and the faulty one
/// does not. Returns what `explain` makes of the fault on the built-in cases.
#[track_caller]
fn told(op: &str, fault: &str, case: &str, limit: &str) -> Value {
    let small = suite_of(
        op,
        "none",
        &format!("[[case]]\nname = 'small'\nop = '{op}'\n{case}"),
    );
    let rule = format!("[[tolerance]]\n{limit}\nreason = 'It rounds.'\n");
    small.write(crate::PROFILE, small.read(crate::PROFILE) + &rule);
    small.driftcheck(0, &["run"]);
    switch(&small, "none", fault);
    small.driftcheck(1, &["run"]);

    let suite = under_the_sound_rules(op);
    switch(&suite, "none", fault);
    explained(&suite)
}

fn floats(name: &str, data: &str) -> String {
    format!("{name} = {{ dtype = 'f32', data = {data} }}\n")
}

#[track_caller]
fn assert_is_a_bug(explanation: &Value) {
    assert_eq!(
        (&explanation["is_bug"], &explanation["rule"]),
        (&json!(true), &Value::Null)
    );
}

#[test]
#[ignore = "it runs every built-in case of its op"]
fn a_variance_in_one_pass() {
    let case = floats("inputs.x", "[40000, 40001, 40002, 40003]")
        + &floats(
            "outputs.y",
            "[-1.3416355, -0.4472118, 0.4472118, 1.3416355]",
        );
    let explanation = told("layer_norm", "one_pass", &case, "ulps = 2");
    assert_has(
        &explanation["parts"][0]["cause"].to_string(),
        "one_pass_variance",
    );
    assert_is_a_bug(&explanation);
}

#[test]
#[ignore = "it runs every built-in case of its op"]
fn a_total_in_bf16() {
    let case = floats("inputs.x", &format!("{:?}", [0; 512]))
        + &floats("outputs.y", &format!("{:?}", [1.0 / 512.0; 512]));
    let explanation = told("softmax", "bf16_total", &case, "ulps = 1");
    assert_has(&explanation["causes"][0].to_string(), "bf16_accumulate");
    assert_has(&messages(&explanation, "range"), "must total 1");
    assert_is_a_bug(&explanation);
}

#[test]
#[ignore = "it runs every built-in case of its op"]
fn a_running_maximum_that_starts_masked() {
    let case = floats("inputs.x", &format!("[{}0]", "-inf, ".repeat(16)))
        + &floats("outputs.y", &format!("[{}1]", "0, ".repeat(16)));
    let explanation = told("softmax", "running_maximum", &case, "ulps = 1");
    assert_has(
        &explanation["causes"][0].to_string(),
        "running_maximum(block=16)",
    );
    assert_has(&messages(&explanation, "range"), "is NaN");
    assert_is_a_bug(&explanation);
}

#[test]
#[ignore = "it runs every built-in case of its op"]
fn a_long_row_whose_tail_is_left_out_of_the_total() {
    let case = "inputs.x = { dtype = 'f32', shape = [263], generate = 'ramp', range = [0, 0] }";
    let explanation = told("softmax", "long_tail", case, "ulps = 1");
    assert_has(
        &messages(&explanation, "dependence"),
        "which it should read",
    );
    assert_is_a_bug(&explanation);
}

#[test]
#[ignore = "it runs every built-in case of its op"]
fn a_product_that_reads_on_into_the_next_row() {
    let case = floats("inputs.a", "[[1], [inf]]")
        + &floats("inputs.b", "[[1]]")
        + &floats("outputs.y", "[[1], [inf]]");
    let explanation = told("matmul", "next_row", &case, "ulps = 1");
    assert_has(
        &messages(&explanation, "dependence"),
        "y[1, 0] changes with a[2, 0], which it should not read",
    );
    assert_is_a_bug(&explanation);
}

#[test]
#[ignore = "it runs every built-in case of its op"]
fn zero_times_the_old_output() {
    let case =
        floats("inputs.a", "[[2]]") + &floats("inputs.b", "[[3]]") + &floats("outputs.y", "[[6]]");
    let explanation = told("matmul", "old_output", &case, "ulps = 1");
    assert_has(
        &messages(&explanation, "old_output"),
        "y[0] depends on what the output held",
    );
    assert_eq!(explanation["causes"], json!([]));
    assert_is_a_bug(&explanation);
}

fn codes(name: &str, shape: &str, value: i32) -> String {
    format!(
        "inputs.{name} = {{ dtype = 'i8', shape = {shape}, generate = 'ramp', range = [{value}, {value}], scale = 1 }}\n"
    )
}

#[test]
#[ignore = "it runs every built-in case of its op"]
fn workers_that_each_read_the_bias_from_its_start() {
    let bias = Vec::from_iter(0..32);
    let case = format!(
        "params.output = {{ dtype = 'i8', scale = 1 }}\n{}{}inputs.bias = {{ dtype = 'i32', data = {bias:?} }}\n\
         outputs.y = {{ dtype = 'i8', data = {:?} }}",
        codes("x", "[32, 64]", 0),
        codes("weights", "[32, 64]", 0),
        vec![&bias; 32],
    );
    let explanation = told("fully_connected", "worker_bias", &case, "steps = 1");
    assert_has(
        &messages(&explanation, "dependence"),
        "From column 18 on, bias is read 18 places too early",
    );
    let place = messages(&explanation, "place");
    assert_has(&place, "where the number of products is at least 65,536");
    assert!(!place.contains("column 16"), "{place}");
    assert_is_a_bug(&explanation);
}

#[test]
#[ignore = "it runs every built-in case of its op"]
fn a_first_output_that_is_found_without_the_stride() {
    let case = format!(
        "params = {{ stride = [1, 2], padding = 'same', output = {{ dtype = 'i8', scale = 1 }} }}\n\
         inputs.x = {{ dtype = 'i8', data = [[[[1], [2], [3]]]], scale = 1 }}\n{}\
         inputs.bias = {{ dtype = 'i32', data = [0] }}\noutputs.y = {{ dtype = 'i8', data = [6, 6] }}",
        codes("weights", "[1, 1, 5, 1]", 1),
    );
    let explanation = told("conv2d", "first_output", &case, "ignore_zero_sign = false");
    assert_has(
        &messages(&explanation, "dependence"),
        "which it should read",
    );
    assert_is_a_bug(&explanation);
}

#[test]
#[ignore = "it runs every built-in case of its op"]
fn a_sum_that_peels_terms_until_it_is_aligned() {
    let case = "inputs.x = { dtype = 'f32', shape = [9, 1024], generate = 'normal' }";
    let order =
        "behaves_as = ['f32_accumulate', 'in_lanes(lanes=4, fold=neighbours, tail=padded)']";
    let explanation = told("sum", "peels", case, order);
    assert_has(
        &messages(&explanation, "alignment"),
        "changes when its tensors' addresses do",
    );
    // It only adds in another order, so it gets no cause, and may have a limit.
    assert_eq!(
        (&explanation["causes"], &explanation["is_bug"]),
        (&json!([]), &json!(false))
    );
    assert_has(explanation["rule"].as_str().unwrap(), "sum_ulps");
}

#[test]
fn faults_at_one_remainder_or_past_16_bits_are_placed() {
    let suite = under_the_sound_rules("abs");
    switch(&suite, "none", "short_at_13");
    assert_has(
        &messages(&explained(&suite), "place"),
        "where the length is 13 modulo 16",
    );
    switch(&suite, "short_at_13", "short_index");
    let explanation = explained(&suite);
    assert_has(
        &messages(&explanation, "place"),
        "from element 65,536 on. New inputs confirmed that.",
    );
    assert_has(
        &messages(&explanation, "dependence"),
        "x is read 65,536 places too early",
    );
}

#[test]
fn no_limit_excuses_a_broken_law_unless_its_rule_says_so() {
    let case = format!(
        "[[case]]\nname = 'a'\nop = 'sigmoid'\n{}",
        floats("inputs.x", "[-1, 0.5, 20]")
    );
    let suite = suite_of("sigmoid", "above_one", &case);
    let rule = "[[tolerance]]\nabs = 0.001\nreason = 'It approximates.'\n";
    suite.write(crate::PROFILE, suite.read(crate::PROFILE) + rule);
    assert_has(
        &suite.driftcheck(1, &["run"]).stdout,
        "Element 2 of the result is 1.0001, and none may be above 1",
    );
    suite.edit(
        crate::PROFILE,
        "abs = 0.001",
        "abs = 0.001\nexcuses = 'range'",
    );
    suite.driftcheck(0, &["run"]);
    suite.edit(crate::PROFILE, "'range'", "'stray_write'");
    assert_has(
        &suite.driftcheck(2, &["run"]).stderr,
        "expected one of input_changed, fp_mode, range",
    );
}

#[test]
fn results_that_are_all_doubled_are_told_so() {
    let case = "[[case]]\nname = 'a'\nop = 'sigmoid'\ninputs.x = { dtype = 'f32', shape = [40], generate = 'normal' }";
    let explanation = explained(&suite_of("sigmoid", "doubled", case));
    assert_has(
        &messages(&explanation, "distortion"),
        "the right ones times 2. New inputs confirmed that.",
    );
    assert_eq!(messages(&explanation, "place"), "");
}
