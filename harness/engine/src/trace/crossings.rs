//! The values that fall on different sides of a rounding boundary in the two real runs.

use driftcheck::DType;
use driftcheck::internals::error::Result;
use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::computation::Computation;
use driftcheck_core::draft::Draft;
use driftcheck_core::number::text::{show, show_figure};
use driftcheck_core::op::Unrounded;
use driftcheck_core::params::Value;
use driftcheck_core::tensor::{Tensor, coordinates};

use super::distance::Distance;
use super::examine::KnownStep;
use super::findings::{Crossing, Crossings};
use super::pairing::{FIRST, SECOND};
use super::restate::{Evidence, Operands, Purpose, Steps, quantize_draft, restate};
use super::steps::Comparison;
use crate::operation::whole::{Whole, param};
use crate::operation::{Activations, Operation};

const MOST_SHOWN: usize = 8;
/// Rounding may account for this share of how far a product's outputs moved.
const UNEXPLAINED_SHARE: f64 = 0.125;

/// How one profile's run rounds a tensor.
struct Rounding {
    x: Tensor,
    /// The case that quantizes `x`. Without one, `x` itself is rounded.
    quantizer: Option<Computation>,
    codes: Tensor,
}

impl Rounding {
    /// `output` is the node's first.
    fn of(operation: &Operation, x: &str, operands: &Operands, output: Tensor) -> Option<Self> {
        let x = operands.get(x).filter(|x| x.dtype().is_float())?.clone();
        let draft = match operation {
            Operation::Cast { .. } if output.dtype().is_float() => return None,
            Operation::Round { .. } | Operation::Cast { .. } => {
                return Some(Self {
                    x,
                    quantizer: None,
                    codes: output,
                });
            }
            Operation::Quantize { grid, axis, .. } => {
                let steps = Steps::of(grid, operands)?;
                quantize_draft(x.clone(), Some((output.dtype(), &steps, *axis)))
            }
            Operation::StoredProduct { weights, .. } => in_blocks(&x, weights.partner()?.values),
            _ => quantize_draft(x.clone(), None),
        };
        let quantizer = draft.build().ok()?;
        // A node that goes on to multiply does not show its codes, so they come from the
        // definition.
        let codes = match is_a_product(operation) {
            true => quantizer.compute(&Behaviours::NONE)?.tensors()[0].clone(),
            false => output,
        };
        Some(Self {
            x,
            quantizer: Some(quantizer),
            codes,
        })
    }

    fn in_steps(&self, index: usize) -> Option<Unrounded> {
        self.quantizer.as_ref()?.before_rounding(0, index)
    }

    /// The value that is rounded at `index`.
    fn unrounded(&self, index: usize) -> String {
        match self.in_steps(index) {
            Some(steps) => show(DType::F32.encode(steps.value), DType::F32),
            None => self.x.show(index),
        }
    }

    /// What it is rounded to, before any zero point is added.
    fn whole_number(&self, index: usize) -> f64 {
        let zero_point = self.in_steps(index).and_then(|steps| steps.zero_point);
        self.codes.value(index) - zero_point.unwrap_or(0) as f64
    }
}

fn is_a_product(operation: &Operation) -> bool {
    use Operation::{IntegerProduct, MixedConvolution, StoredProduct};
    matches!(
        operation,
        IntegerProduct { .. } | MixedConvolution { .. } | StoredProduct { .. }
    )
}

/// The case that gives each block of `x` the scale at which its peak is the code 127.
fn in_blocks(x: &Tensor, length: usize) -> Draft {
    let peak = |block: usize| {
        (block * length..(block + 1) * length)
            .fold(0.0, |peak: f64, at| peak.max(x.value(at).abs()))
    };
    let scales =
        (0..x.len() / length).map(|block| (peak(block) as f32 / 127.0).max(f32::MIN_POSITIVE));
    let params = vec![
        param("output.dtype", DType::I8.name()),
        param("output.scale", Value::list(scales)),
        param("output.axis", -1),
        param("output.block_size", length as i64),
    ];
    Whole::new("quantize", params, [Some(x.clone())]).draft
}

/// `x` as its codes stand for it, for a product whose real values take the activations as they are.
fn as_quantized(operation: &Operation, x: &Tensor) -> Option<Tensor> {
    let values = match operation {
        Operation::StoredProduct { weights, .. } => {
            let format = weights.partner()?;
            format.values_of(&format.pack_all(x))
        }
        Operation::MixedConvolution { .. } => {
            let answer = quantize_draft(x.clone(), None)
                .build()
                .ok()?
                .compute(&Behaviours::NONE)?;
            let [codes, scale, zero_point] = answer.tensors() else {
                return None;
            };
            Tensor::from_values(DType::F64, x.shape(), |at| {
                (codes.value(at) - zero_point.value(0)) * scale.value(0)
            })
        }
        _ => return Some(x.clone()),
    };
    Some(Tensor::from_values(x.dtype(), x.shape(), |at| {
        values.value(at)
    }))
}

/// `None` unless the subject rounds its input, and that is what moves its outputs.
pub fn find(comparison: &mut Comparison<'_>, subject: &KnownStep) -> Result<Option<Crossings>> {
    let (Operation::Quantize { x, .. }
    | Operation::DynamicQuantize { x }
    | Operation::Round { x }
    | Operation::Cast { x }
    | Operation::MixedConvolution { x, .. }
    | Operation::StoredProduct { x, .. }
    | Operation::IntegerProduct {
        a: Activations::Floats(x),
        ..
    }) = &subject.operation
    else {
        return Ok(None);
    };
    let Some(mut outputs) = comparison.paired_outputs(subject)? else {
        return Ok(None);
    };
    let [of_first, replayed] = outputs.swap_remove(0);
    let output = comparison.node_of(subject).outputs[0].clone();
    let of_second = comparison.real_value(subject, &output, SECOND)?;
    let operands = [
        comparison.operands(subject, FIRST)?,
        comparison.operands(subject, SECOND)?,
    ];
    if !of_first.is_like(&of_second) {
        return Ok(None);
    }
    let rounding = |profile: usize, output: &Tensor| {
        Rounding::of(&subject.operation, x, &operands[profile], output.clone())
    };
    let Some(roundings) = rounding(FIRST, &of_first).zip(rounding(SECOND, &of_second)) else {
        return Ok(None);
    };
    if is_a_product(&subject.operation) {
        let fits = moves_as_its_codes_do(&subject.operation, x, operands, [replayed, of_second]);
        return Ok(between(x, roundings.into(), |_| true).filter(|_| fits == Some(true)));
    }
    // Where the profiles round one value differently, the difference is the node's own.
    Ok(between(x, roundings.into(), |index| {
        !of_first.differs_at(&replayed, index)
    }))
}

/// Whether the codes that the definition gives each run's `operands` account for how a product's
/// `outputs` moved between those.
fn moves_as_its_codes_do(
    operation: &Operation,
    x: &str,
    operands: [Operands; 2],
    outputs: [Tensor; 2],
) -> Option<bool> {
    let [before, after] = operands.map(|mut operands| {
        operands.insert(x.to_string(), as_quantized(operation, operands.get(x)?)?);
        let evidence = Evidence {
            operands,
            outputs: vec![outputs.clone()],
            unweighted: None,
            packed: None,
        };
        Some(
            restate(operation, &evidence, Purpose::Searching)?
                .pop()?
                .real,
        )
    });
    let allowed = UNEXPLAINED_SHARE * Distance::between(&outputs[0], &outputs[1]).largest;
    let mut pairs = before?.into_iter().zip(after?);
    Some(pairs.all(|((index, before), (_, after))| {
        let moved = outputs[1].value(index) - outputs[0].value(index);
        (moved - (after - before)).abs() <= allowed
    }))
}

fn between(
    tensor: &str,
    roundings: [Rounding; 2],
    is_rounded_alike: impl Fn(usize) -> bool,
) -> Option<Crossings> {
    let [first, second] = &roundings;
    // Another zero point moves every code, though no input crosses anything.
    let zero_point = |rounding: &Rounding| rounding.in_steps(0)?.zero_point;
    if !first.x.is_like(&second.x) || zero_point(first) != zero_point(second) {
        return None;
    }
    let crosses = |&index: &usize| {
        (first.whole_number(index) - second.whole_number(index)).abs() > 0.0
            && is_rounded_alike(index)
    };
    let crossed: Vec<usize> = first
        .codes
        .differences(&second.codes)
        .filter(crosses)
        .collect();
    let crossing = |&index: &usize| Crossing {
        position: coordinates(index, first.x.shape()),
        x: roundings.each_ref().map(|rounding| rounding.x.show(index)),
        unrounded: roundings
            .each_ref()
            .map(|rounding| rounding.unrounded(index)),
        rounded: roundings
            .each_ref()
            .map(|rounding| show_figure(rounding.whole_number(index))),
    };
    let formula = if first.quantizer.is_some() {
        "x / scale"
    } else {
        "x"
    };
    (!crossed.is_empty()).then(|| Crossings {
        tensor: tensor.to_string(),
        formula: formula.to_string(),
        elements: first.x.len() as u64,
        count: crossed.len() as u64,
        shown: crossed.iter().take(MOST_SHOWN).map(crossing).collect(),
    })
}
