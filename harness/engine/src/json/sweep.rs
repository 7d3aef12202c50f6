//! `sweep --json`.

use std::collections::BTreeMap;

use driftcheck::internals::sweep::Example;
use driftcheck::internals::trial::Status;
use driftcheck_core::number::text::show_bits;
use serde::Serialize;

use crate::json_values::Number;
use crate::sweep::{Measured, Swept};

/// One case's sweep.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SweepJson<'a> {
    pub case: &'a str,
    pub op: &'a str,
    pub kernel: &'a str,
    pub profiles: Vec<SweptJson<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SweptJson<'a> {
    /// The profile's.
    name: &'a str,
    #[cfg_attr(test, schemars(with = "String"))]
    status: Status,
    message: Option<String>,
    shard: String,
    inputs: u64,
    /// The inputs that the op does not cover.
    left_out: u64,
    resumed_after: u64,
    mismatches: u64,
    /// The outputs that are beyond the rule.
    violations: u64,
    max_error: Number,
    regions: BTreeMap<&'static str, u64>,
    /// The simplest failing inputs.
    examples: Vec<ExampleJson<'a>>,
    /// Only for a function, once every input that was asked for has been tried.
    accuracy: Option<AccuracyJson>,
    /// What gave the right answers, if not the built-in reference.
    compared_with: Option<&'a str>,
    /// The id of the case that `--save` made.
    saved: Option<&'a str>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct ExampleJson<'a> {
    #[serde(flatten)]
    values: WrongValue,
    /// The input's.
    bits: String,
    output: &'a str,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct WrongValue {
    input: Number,
    expected: Number,
    actual: Number,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct AccuracyJson {
    /// From the exact value.
    max_ulps: f64,
    /// Where that error is.
    input: Number,
    bits: String,
    binades: Vec<BinadeJson>,
    wrong_specials: u64,
    special_examples: Vec<WrongValue>,
    /// A `[[tolerance]]` table.
    rule: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct BinadeJson {
    from: Number,
    to: Number,
    inputs: u64,
    mismatches: u64,
    max_ulps: f64,
    input: Number,
}

impl WrongValue {
    fn new(example: &Example, swept: &Swept<'_>) -> Self {
        let output = |bits| Number::of_bits(swept.case.outputs[example.output].dtype, bits);
        Self {
            input: Number::of_bits(swept.case.inputs[0].dtype(), example.input),
            expected: output(example.expected),
            actual: output(example.actual),
        }
    }
}

impl<'a> SweptJson<'a> {
    /// `rule` is the one that a function's accuracy earns.
    pub fn new(swept: &'a Swept<'a>, rule: Option<String>) -> Self {
        let (verdict, tally) = (swept.verdict(), &swept.progress.tally);
        let examples = tally.examples.iter().map(|example| ExampleJson {
            values: WrongValue::new(example, swept),
            bits: show_bits(example.input, swept.case.inputs[0].dtype()),
            output: &swept.case.outputs[example.output].name,
        });
        let accuracy = swept.measured();
        Self {
            name: &swept.profile.name,
            status: verdict.status,
            shard: swept.progress.shard.to_string(),
            inputs: tally.inputs,
            left_out: tally.left_out,
            resumed_after: swept.resumed_after,
            mismatches: verdict.mismatches(),
            violations: swept.violations(),
            max_error: verdict.max_error().into(),
            regions: swept.regions().collect(),
            examples: examples.collect(),
            accuracy: accuracy.map(|measured| AccuracyJson::new(measured, swept, rule)),
            compared_with: swept.truth.as_deref(),
            saved: swept.saved.as_deref(),
            message: verdict.note,
        }
    }
}

impl AccuracyJson {
    fn new(measured: Measured<'_>, swept: &Swept<'_>, rule: Option<String>) -> Self {
        let Measured {
            accuracy, dtype, ..
        } = measured;
        let number = |bits| Number::of_bits(dtype, bits);
        let binades = measured.finite_binades().map(|(key, binade)| BinadeJson {
            from: number(measured.ends(key)[0]),
            to: number(measured.ends(key)[1]),
            inputs: binade.inputs,
            mismatches: binade.mismatches,
            max_ulps: binade.largest_error,
            input: number(binade.worst_input),
        });
        let (worst, specials) = (accuracy.worst(), accuracy.special_examples.iter());
        Self {
            max_ulps: worst.largest_error,
            input: number(worst.worst_input),
            bits: show_bits(worst.worst_input, dtype),
            binades: binades.collect(),
            wrong_specials: accuracy.wrong_specials,
            special_examples: specials
                .map(|example| WrongValue::new(example, swept))
                .collect(),
            rule,
        }
    }
}
