//! The values that fall on different sides of a rounding boundary in the two real runs.

use driftcheck::DType;
use driftcheck::internals::error::Result;
use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::computation::Computation;
use driftcheck_core::number::text::{show, show_figure};
use driftcheck_core::op::Unrounded;
use driftcheck_core::tensor::{Tensor, coordinates};

use super::examine::Subject;
use super::findings::{Crossing, Crossings};
use super::operation::{Activations, Operation};
use super::pairing::{FIRST, SECOND};
use super::restate::{Operands, Steps, quantize_draft};
use super::steps::Comparison;

const MOST_SHOWN: usize = 8;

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
            _ => quantize_draft(x.clone(), None),
        };
        let quantizer = draft.build().ok()?;
        // A node that goes on to multiply does not show its codes, so they come from the
        // definition.
        let codes = match operation {
            Operation::IntegerProduct { .. } => {
                quantizer.compute(&Behaviours::NONE)?.tensors()[0].clone()
            }
            _ => output,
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

/// `None` if the subject does not round its input, or rounds every value alike in both runs.
pub fn find(comparison: &mut Comparison<'_>, subject: &Subject) -> Result<Option<Crossings>> {
    let (Operation::Quantize { x, .. }
    | Operation::DynamicQuantize { x }
    | Operation::Round { x }
    | Operation::Cast { x }
    | Operation::IntegerProduct {
        a: Activations::Floats(x),
        ..
    }) = &subject.operation
    else {
        return Ok(None);
    };
    let output = comparison.node_of(subject).outputs[0].clone();
    if comparison.pairing.link(subject.own, &output).is_none() {
        return Ok(None);
    }
    let mut rounding = |profile| -> Result<_> {
        let operands = comparison.operands(subject, profile)?;
        let output = comparison.real_value(subject, &output, profile)?;
        Ok(Rounding::of(&subject.operation, x, &operands, output))
    };
    let roundings = rounding(FIRST)?.zip(rounding(SECOND)?);
    Ok(roundings.and_then(|(first, second)| between(x, [first, second])))
}

fn between(tensor: &str, roundings: [Rounding; 2]) -> Option<Crossings> {
    let [first, second] = &roundings;
    if !first.x.is_like(&second.x) {
        return None;
    }
    let crosses =
        |&index: &usize| (first.whole_number(index) - second.whole_number(index)).abs() > 0.0;
    let crossed: Vec<usize> = (0..first.x.len()).filter(crosses).collect();
    let crossing = |&index: &usize| Crossing {
        position: coordinates(index, first.x.shape()),
        x: roundings.each_ref().map(|it| it.x.show(index)),
        unrounded: roundings.each_ref().map(|it| it.unrounded(index)),
        rounded: roundings
            .each_ref()
            .map(|it| show_figure(it.whole_number(index))),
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
