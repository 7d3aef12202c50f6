//! Quantizing a product's activations on the fly, and narrowing its weights' scales.

use crate::behaviour::{Behaviour, Behaviours, Choice, Parameter, Values};
use crate::number::{DType, Format, Rounding};

const STEP: &str = "activations";
const BLOCK: Parameter = Parameter::new("block", Values::Numbers(1, 1 << 16)).typically(32);
const SCALE_TYPES: [DType; 2] = [DType::F16, DType::Bf16];

static INT8_BLOCKS: Choice = Choice::new(
    STEP,
    "int8_blocks",
    "rounds the activations to int8, with a scale for each block of {block}",
)
.taking(&[
    BLOCK,
    Parameter::new("scale", Values::Words(&["f32", "f16"]))
        .optional(0, ", which it keeps in {scale}"),
]);
static INT8_ROWS: Choice = Choice::new(
    STEP,
    "int8_rows",
    "rounds the activations to int8, with a scale for each row",
)
.taking(&[
    Parameter::new("range", Values::Words(&["asymmetric", "symmetric"]))
        .optional(0, ", over a {range} range"),
]);
static SCALES_THROUGH: Choice = Choice::new(
    "scales of weights",
    "scales_through",
    "rounds the weights' scales to {type}",
)
.taking(&[
    Parameter::new("type", Values::Words(&["f16", "bf16"])),
    Parameter::new("toward", Values::Words(&["nearest", "zero"])).optional(0, ", toward {toward}"),
]);

pub static CHOICES: &[&Choice] = &[&INT8_BLOCKS, &INT8_ROWS, &SCALES_THROUGH];

/// For weights with a scale for each `block`.
pub fn behaviours(block: usize) -> Vec<Behaviour> {
    let mut blocks = vec![32, block.min(1 << 16) as i32];
    blocks.dedup();
    let by_blocks = blocks
        .into_iter()
        .flat_map(|block| INT8_BLOCKS.with(&[block]).with_each("scale"));
    let others = [
        INT8_ROWS.with(&[]).with_each("range"),
        SCALES_THROUGH.with(&[0]).with_each("type"),
        // KleidiAI keeps the upper half of an f32.
        vec![SCALES_THROUGH.with(&[1, 1])],
    ];
    by_blocks.chain(others.concat()).collect()
}

/// With a scale for each row.
pub fn by_rows(is_symmetric: bool) -> Behaviour {
    INT8_ROWS.with(&[is_symmetric.into()])
}

/// A scale of the weights, as a kernel keeps it.
pub(crate) fn kept_scale(scale: f64, with: &Behaviours) -> f64 {
    let Some(chosen) = with.get(&SCALES_THROUGH) else {
        return scale;
    };
    let format = SCALE_TYPES[chosen.argument("type")].float_format();
    match chosen.argument("toward") {
        0 => format.round(scale),
        _ => format.round_by(scale, Rounding::Truncate),
    }
}

/// Replaces each value of a `row` by what its code stands for, if `with` quantizes it.
pub fn quantize(row: &mut [f64], with: &Behaviours) {
    if let Some(chosen) = with.get(&INT8_BLOCKS) {
        let kept_in = [Format::F32, Format::F16][chosen.argument("scale")];
        row.chunks_mut(chosen.argument("block"))
            .for_each(|block| symmetric(block, kept_in));
    } else if let Some(chosen) = with.get(&INT8_ROWS) {
        match chosen.argument("range") {
            0 => asymmetric(row),
            _ => symmetric(row, Format::F32),
        }
    }
}

fn symmetric(values: &mut [f64], kept_in: Format) {
    let peak = values
        .iter()
        .fold(0.0_f32, |peak, &value| peak.max(value.abs() as f32));
    let (scale, inverse) = (
        kept_in.round((peak / 127.0).into()),
        if peak == 0.0 { 0.0 } else { 127.0 / peak },
    );
    for value in values {
        *value = f64::from((*value as f32 * inverse).round_ties_even()) * scale;
    }
}

/// As KleidiAI and XNNPACK do: the codes span the values and zero.
fn asymmetric(values: &mut [f64]) {
    let ends =
        |(least, most): (f32, f32), &value: &f64| (least.min(value as f32), most.max(value as f32));
    let (least, most) = values.iter().fold((0.0, 0.0), ends);
    let inverse = if least == most {
        1.0
    } else {
        255.0 / (most - least)
    };
    let (low, high) = (least * inverse, most * inverse);
    let zero_point = if (low - 128.0) + (high + 127.0) > 0.0 {
        -128.0 - low
    } else {
        127.0 - high
    };
    let zero_point = zero_point.clamp(-128.0, 127.0).round_ties_even();
    for value in values {
        let code = ((*value as f32 * inverse).round_ties_even() + zero_point).clamp(-128.0, 127.0);
        *value = f64::from(code - zero_point) * f64::from(1.0 / inverse);
    }
}
