//! One wrong element in words: where it is, what went into it, and what came out.

use driftcheck_core::compare::Gap;
use driftcheck_core::number::text::{show_figure, show_with_bits};
use driftcheck_core::op::Unrounded;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::{Tensor, coordinates};
use driftcheck_core::wording::count;

use super::blocks;
use crate::suite::Case;

/// How many values are shown of an input that gives many to one output.
const VALUES_SHOWN: usize = 4;
/// Values that are further apart than this are plainly different, and a count of ULPs adds nothing.
const MOST_ULPS_SHOWN: f64 = 100_000.0;
/// Keeps the parts of a line apart, which have commas and spaces of their own.
const GAP: &str = "   ";

pub struct WrongElement {
    /// Such as `quantize::ties [17]`.
    pub place: String,
    /// Such as "x = 0.75, scale 0.5, zero point 3".
    pub inputs: String,
    /// Such as "x / scale = 1.5", "golden 2 + 3 = 5" and "actual 1 + 3 = 4".
    pub values: Vec<String>,
}

impl WrongElement {
    /// The last of `columns` is the kernel's, and the one before it is what the rule expects.
    pub(super) fn new(
        case: &Case,
        output: usize,
        index: usize,
        columns: &[(&str, &Tensor)],
    ) -> Self {
        let spec = &case.outputs[output];
        if let Some(format) = spec.packed() {
            return blocks::wrong_element(case, format.slot(index), columns);
        }
        let unrounded = case.before_rounding(output, index);
        let mut inputs: Vec<String> = (0..case.inputs.len())
            .map(|input| show_input(case, input, spec, index))
            .collect();
        let mut values = Vec::new();
        if let Some(unrounded) = unrounded {
            let scale = unrounded.scale.map(show_scale);
            inputs.extend(scale.map(|scale| format!("scale {scale}")));
            inputs.extend(
                unrounded
                    .zero_point
                    .map(|code| format!("zero point {code}")),
            );
            let value = show_unrounded(unrounded.value);
            values.push(format!("{} = {value}", unrounded.formula));
        }
        for (name, tensor) in columns {
            values.push(format!("{name} {}", show_result(tensor, index, unrounded)));
        }
        if let [.., (_, expected), (_, actual)] = columns {
            values.extend(ulps_apart(expected, actual, index));
        }
        Self {
            place: place(case, spec, index),
            inputs: inputs.join(", "),
            values,
        }
    }

    pub fn lines(&self) -> [String; 2] {
        let first = format!("{}{GAP}{}", self.place, self.inputs);
        [first.trim_end().to_string(), self.values.join(GAP)]
    }
}

fn place(case: &Case, output: &Spec, index: usize) -> String {
    let mut within = String::new();
    if case.outputs.len() > 1 {
        within += &output.name;
    }
    if !output.shape.is_empty() {
        within += &format!("{:?}", coordinates(index, &output.shape));
    }
    format!("{} {within}", case.id).trim_end().to_string()
}

/// What the input at position `input` gives to the element at `index` of `output`.
fn show_input(case: &Case, input: usize, output: &Spec, index: usize) -> String {
    let (spec, tensor) = (&case.input_specs[input], &case.inputs[input]);
    let name = &spec.name;
    if let Some(format) = spec.packed() {
        let blocks = count(spec.shape[0], "block");
        return format!("{name} = {blocks} of {}", format.name);
    }
    let reference = case.reference.as_ref();
    let named_by_op = reference.and_then(|reference| reference.sources(input, index));
    let sources = named_by_op.unwrap_or_else(|| {
        if spec.shape == output.shape {
            vec![index]
        } else {
            (0..tensor.len()).collect()
        }
    });
    let mut text = format!("{name} = {}", show_values(tensor, &sources));
    if let Some(&first) = sources.first()
        && spec.quantization.is_some()
    {
        let (scale, zero_point) = (show_scale(spec.scale(first)), spec.zero_point(first));
        text += &format!(" (scale {scale}, zero point {zero_point})");
    }
    text
}

fn show_values(tensor: &Tensor, indices: &[usize]) -> String {
    if let [index] = *indices {
        let is_exact_as_shown = tensor.show(index) == format!("{:?}", tensor.value(index));
        if !is_exact_as_shown {
            return show_with_bits(tensor.bits(index), tensor.dtype());
        }
    }
    let first_few = indices.iter().take(VALUES_SHOWN);
    let shown: Vec<String> = first_few.map(|&index| tensor.show(index)).collect();
    let list = shown.join(", ");
    match indices.len() {
        1 => list,
        all if all <= VALUES_SHOWN => format!("[{list}]"),
        all => format!("[{list}, and {} more]", all - VALUES_SHOWN),
    }
}

/// A code that came from rounding is shown as that rounded value plus the zero point.
fn show_result(tensor: &Tensor, index: usize, unrounded: Option<Unrounded>) -> String {
    let plain = show_with_bits(tensor.bits(index), tensor.dtype());
    let Some((unrounded, zero_point)) = unrounded.and_then(|real| Some((real, real.zero_point?)))
    else {
        return plain;
    };
    let (lowest, highest) = tensor.dtype().finite_range();
    let (code, wanted) = (tensor.value(index), unrounded.with_zero_point());
    if (code == highest && wanted > highest) || (code == lowest && wanted < lowest) {
        return format!("{plain} (clamped)");
    }
    let is_a_rounding = (code - wanted).abs() < 2.0;
    if zero_point == 0 || !is_a_rounding {
        return plain;
    }
    let rounded = tensor.integer(index) - i128::from(zero_point);
    let sign = if zero_point < 0 { '-' } else { '+' };
    format!("{rounded} {sign} {} = {plain}", zero_point.abs())
}

fn ulps_apart(expected: &Tensor, actual: &Tensor, index: usize) -> Option<String> {
    let ulps = Gap::at(expected, actual, index).places.abs();
    let is_telling = expected.dtype().is_float() && (1.0..=MOST_ULPS_SHOWN).contains(&ulps);
    is_telling.then(|| format!("{} apart", count(show_figure(ulps), "ULP")))
}

/// Scales are f32 values, whose digits as an f64 would only be noise.
pub(super) fn show_scale(scale: f64) -> String {
    format!("{:?}", scale as f32)
}

/// Shows four decimals, or more if four would make the value look like a tie or a whole step when
/// it is not.
pub(super) fn show_unrounded(value: f64) -> String {
    if !value.is_finite() || value.abs() >= 1e12 {
        return show_figure(value);
    }
    for decimals in 4..=12 {
        let text = format!("{value:.decimals$}");
        let shown: f64 = text.parse().unwrap_or(value);
        let looks_special = (shown * 2.0).fract() == 0.0;
        if shown == value || !looks_special {
            return text.trim_end_matches('0').trim_end_matches('.').to_string();
        }
    }
    format!("{value:?}")
}
