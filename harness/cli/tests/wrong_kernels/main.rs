//! The built-in cases catch each of some dozens of wrong kernels, and `explain` names its fault or says nothing.

#[path = "../support/mod.rs"]
mod support;

use std::path::Path;
use std::process::Command;

use driftcheck::internals::targets::TRIPLE;
use serde_json::{Value, json};
use support::{Folder, checkout};

const COMMAND: &str = env!("CARGO_BIN_EXE_driftcheck");
/// The cause of a fault that no behaviour describes.
const OUTSIDE: Value = Value::Null;

/// A suite with the built-in cases of `op`, and a kernel for each of `faults`.
fn suite(op: &str, faults: &[&str]) -> Folder {
    let suite = Folder::empty();
    let driver = Path::new(COMMAND).with_file_name("examples/wrong-kernels");
    let command = [&[driver.to_str().unwrap(), op], faults].concat();
    suite.write(
        "driftcheck.toml",
        format!("[[include]]\nsuite = {:?}\ncases = '{op}::*'", checkout()),
    );
    let driver = format!("[[driver]]\ncommand = {command:?}\nenv.DRIFTCHECK_SERVE = '1'");
    let rule = "[[tolerance]]\nunsupported = true\nreason = 'Each takes a few types.'";
    suite.write(
        "arch-configs/host.toml",
        format!("target = '{TRIPLE}'\n{driver}\n{rule}\n"),
    );
    suite
}

fn json_of(suite: &Folder, arguments: &[&str]) -> Value {
    let output = Command::new(COMMAND)
        .args(arguments)
        .arg("--json")
        .current_dir(suite.path(""))
        .output()
        .unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Each fault comes with its cause. The kernel `right` has none, which shows that the others fail by their faults alone.
#[track_caller]
fn check(op: &str, faults: &[(&str, Value)]) {
    let names: Vec<&str> = faults
        .iter()
        .map(|(name, _)| *name)
        .chain(["right"])
        .collect();
    let suite = suite(op, &names);
    let run = json_of(&suite, &["run"]);
    let mut mistakes = Vec::new();
    for trial in run["trials"].as_array().unwrap_or_else(|| panic!("{run}")) {
        if !trial["message"].is_null() && trial["status"] != "unsupported"
            || trial["kernel"] == "right" && trial["status"] == "failed"
        {
            mistakes.push(trial.to_string());
        }
    }
    for (name, cause) in faults {
        let Some(explanation) = run["explanations"]
            .as_array()
            .unwrap()
            .iter()
            .find(|trial| trial["kernel"] == *name)
        else {
            mistakes.push(format!("{name} is not caught"));
            continue;
        };
        // Where the cases are too few for a cause to fit, new inputs have to confirm it.
        let mut explanation = explanation.clone();
        if explanation["certainty"] == "unknown" && *cause != OUTSIDE {
            let filter = format!("*::{name}");
            explanation = json_of(&suite, &["explain", &filter])["explanations"][0].take();
        }
        if explanation["causes"][0] != *cause {
            mistakes.push(format!(
                "{name}: {} and not {cause}; or {}",
                explanation["causes"], explanation["alternatives"]
            ));
        }
    }
    assert!(mistakes.is_empty(), "{}", mistakes.join("\n"));
}

#[test]
fn quantize() {
    check(
        "quantize",
        &[
            ("plus_half_cast", json!(["add_half_truncate"])),
            ("minus_half_ceil", json!(["ties_down"])),
            ("in_double", json!(["f64_arithmetic"])),
            ("nan_is_lowest", json!(["nan_to_lowest"])),
            ("first_scale", json!(["first_scale_only(operand=y)"])),
            (
                "subtracts_zero_point",
                json!(["zero_point_negated(operand=y)"]),
            ),
            ("narrow_range", json!(["symmetric_clamp"])),
            (
                "no_tail",
                json!({ "lanes": 8, "body": [], "tail": ["unwritten"] }),
            ),
            (
                "zero_tail",
                json!({ "lanes": 8, "body": [], "tail": ["zeroed"] }),
            ),
            ("off_by_one", json!(["shifted(by=-1, fill=wrapped)"])),
            ("stochastic", OUTSIDE),
            ("scale_of_256ths", OUTSIDE),
            ("relu", OUTSIDE),
            ("lanes_reversed", OUTSIDE),
        ],
    );
}

#[test]
fn dequantize_and_fake_quant() {
    check(
        "dequantize",
        &[
            ("byte_difference", json!(["wrapping_difference(bits=8)"])),
            ("distributed", OUTSIDE),
        ],
    );
    check(
        "fake_quant",
        &[
            ("divides", json!(["true_division"])),
            ("not_nudged", OUTSIDE),
        ],
    );
}

#[test]
fn casts() {
    check(
        "cast",
        &[
            ("no_nan_check", json!(["nan_payload_rounded"])),
            ("shift_only", json!(["truncate", "nan_payload_rounded"])),
            ("adds_half", json!(["ties_away"])),
            ("through_f32", json!(["round_through(type=f32)"])),
            ("to_odd", OUTSIDE),
        ],
    );
    check(
        "safe_cast",
        &[("float_argument", json!(["round_through(type=f32)"]))],
    );
}

#[test]
fn float_arithmetic() {
    check(
        "divide",
        &[
            ("upside_down", json!(["exchanged_operands"])),
            ("with_epsilon", OUTSIDE),
        ],
    );
    check(
        "reciprocal",
        &[("magic_constant", OUTSIDE), ("squared_rsqrt", OUTSIDE)],
    );
    check(
        "multiply_add",
        &[(
            "fused_body",
            json!({ "lanes": 16, "body": ["fused"], "tail": [] }),
        )],
    );
}

#[test]
fn rescaling() {
    check(
        "multiply_by_quantized_multiplier",
        &[
            (
                "vector_rounds_twice",
                json!({ "lanes": 4, "body": ["double_rounding"], "tail": [] }),
            ),
            (
                "narrow_intermediate",
                json!({ "when": ["rounding == single"], "then": ["wrapping_rounding(bits=32)"], "otherwise": [] }),
            ),
        ],
    );
    check(
        "requantize",
        &[
            ("q15_multiplier", json!(["short_multiplier(bits=16)"])),
            ("in_float", json!(["float_rescale"])),
            (
                "copies_at_equal_scales",
                json!({ "when": ["scales == equal"], "then": ["zero_point_ignored(operand=x)", "zero_point_ignored(operand=y)"], "otherwise": [] }),
            ),
            ("zero_point_last", OUTSIDE),
        ],
    );
}

#[test]
fn add() {
    check(
        "add",
        &[
            (
                "swaps_to_broadcast",
                json!({ "when": ["broadcast == a"], "then": ["exchanged_operands"], "otherwise": [] }),
            ),
            ("swaps_scales", json!(["exchanged_scales"])),
            ("one_scale", OUTSIDE),
        ],
    );
}

#[test]
fn dot() {
    check(
        "dot",
        &[
            (
                "wraps_lane_pairs",
                json!(["wrapping_sum(bits=16, terms=2, stride=8)"]),
            ),
            ("saturates_short", json!(["saturating_sum(bits=16)"])),
            ("short_accumulator", json!(["wrapping_sum(bits=16)"])),
            ("24_bits", json!(["wrapping_sum(bits=24)"])),
            ("unsigned_b", json!(["unsigned(operand=b)"])),
            ("signed_a", json!(["signed(operand=a)"])),
            ("no_tail", json!(["dropped_tail(lanes=16)"])),
            ("stops_one_short", json!(["dropped_last(terms=1)"])),
            (
                "f16_lanes",
                json!(["f16_accumulate", "in_lanes(lanes=8, finish=f32)"]),
            ),
            ("overlapping_tail", OUTSIDE),
        ],
    );
}

#[test]
fn means_and_matrices() {
    check(
        "reduce_mean",
        &[
            (
                "unsigned_short",
                json!(["wrapping_sum(bits=16, sign=unsigned)", "stored_products"]),
            ),
            ("padded_count", OUTSIDE),
        ],
    );
    check(
        "qlinear_matmul",
        &[
            (
                "one_row_pairs",
                json!({ "when": ["rows == 1", "b == i8"], "then": ["saturating_pairs"], "otherwise": [] }),
            ),
            ("swaps_zero_points", json!(["exchanged_zero_points"])),
            ("b_transposed", OUTSIDE),
        ],
    );
}

#[test]
fn layers() {
    check(
        "fully_connected",
        &[
            ("int_accumulator", json!(["wrapping_sum(bits=32)"])),
            ("no_bias", json!(["dropped_bias"])),
            ("first_bias", OUTSIDE),
        ],
    );
    check(
        "conv2d",
        &[
            ("pads_with_zero", json!(["zero_padding"])),
            ("flips_the_kernel", OUTSIDE),
        ],
    );
}

#[test]
fn blocks() {
    check(
        "block_dot",
        &[
            (
                "short_sums",
                json!(["wrapping_sum(bits=16)", "f32_accumulate"]),
            ),
            (
                "even_blocks",
                json!(["f32_accumulate", "dropped_blocks(per_round=2)"]),
            ),
            (
                "short_sums_backward",
                json!(["wrapping_sum(bits=16)", "some_order"]),
            ),
            (
                "even_blocks_backward",
                json!(["some_order", "dropped_blocks(per_round=2)"]),
            ),
            ("first_scale", OUTSIDE),
        ],
    );
    check(
        "block_quantize",
        &[
            ("rint", json!(["ties_even"])),
            ("half_scale", json!(["stored_scale"])),
            ("over_128", OUTSIDE),
        ],
    );
}
