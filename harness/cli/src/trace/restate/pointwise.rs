//! Nodes whose outputs each come from one element of each operand.

use driftcheck::DType;
use driftcheck_core::answer::Answer;
use driftcheck_core::draft::Draft;
use driftcheck_core::op::broadcast;
use driftcheck_core::params::Params;
use driftcheck_core::tensor::{Tensor, coordinates};
use itertools::Itertools;

use super::{Evidence, Restated, Steps, draft, gather, input, pick, telling_indices};
use crate::trace::findings::Stage;
use crate::trace::operation::{Codes, Grid};

const SAMPLE: usize = 1024;

/// Some elements of a node's first output.
struct Sample<'a> {
    evidence: &'a Evidence,
    indices: Vec<usize>,
}

impl<'a> Sample<'a> {
    fn of(evidence: &'a Evidence) -> Self {
        let indices = pick(telling_indices(&evidence.outputs[0]), SAMPLE);
        Self { evidence, indices }
    }

    fn shape(&self) -> &[usize] {
        self.evidence.outputs[0][0].shape()
    }

    fn output_dtype(&self) -> DType {
        self.evidence.outputs[0][0].dtype()
    }

    /// The elements of an operand that go into the sample.
    fn operand(&self, name: &str) -> Option<Tensor> {
        let operand = self.evidence.operands.get(name)?;
        Some(spread(operand, self.shape(), &self.indices))
    }

    fn restated(&self, draft: Draft) -> Restated {
        let (outputs, shape) = (&self.evidence.outputs[0], [self.indices.len()]);
        Restated::of(Stage::Whole, draft, outputs, &shape, &self.indices)
    }
}

/// The elements at `indices`, of `operand` once it is broadcast to `shape`.
pub(super) fn spread(operand: &Tensor, shape: &[usize], indices: &[usize]) -> Tensor {
    Tensor::from_bits(operand.dtype(), &[indices.len()], |at| {
        operand.bits(broadcast::source(indices[at], shape, operand.shape()))
    })
}

pub fn floats(op: &str, operands: &[String], evidence: &Evidence) -> Option<Restated> {
    let sample = Sample::of(evidence);
    let names: &[&str] = if operands.len() == 1 {
        &["x"]
    } else {
        &["a", "b"]
    };
    let inputs = names.iter().zip(operands);
    let inputs = inputs.map(|(name, operand)| Some(input(name, sample.operand(operand)?)));
    Some(sample.restated(draft(op, Params::new(), Option::from_iter(inputs)?)))
}

pub fn cast(x: &str, evidence: &Evidence) -> Option<Restated> {
    let sample = Sample::of(evidence);
    let to = sample.output_dtype();
    let op = if to.is_float() { "cast" } else { "safe_cast" };
    let params = vec![("to".to_string(), to.name().into())];
    Some(sample.restated(draft(op, params, vec![input("x", sample.operand(x)?)])))
}

pub fn add(a: &Codes, b: &Codes, output: &Grid, evidence: &Evidence) -> Option<Restated> {
    let sample = Sample::of(evidence);
    let steps = |grid| Steps::of(grid, &evidence.operands).filter(Steps::is_single);
    let codes = |name, it: &Codes, steps: Steps| steps.input(name, sample.operand(&it.codes)?, 0);
    let inputs = vec![
        codes("a", a, steps(&a.grid)?)?,
        codes("b", b, steps(&b.grid)?)?,
    ];
    let params = steps(output)?.output_params(sample.output_dtype(), 0);
    Some(sample.restated(draft("add", params, inputs)))
}

/// `dynamic_quantize` of `x`, or with `onto`, its `quantize` to that type and those steps along
/// that axis.
pub fn quantize_draft(x: Tensor, onto: Option<(DType, &Steps, i64)>) -> Draft {
    let inputs = vec![input("x", x)];
    match onto {
        Some((dtype, steps, axis)) => draft("quantize", steps.output_params(dtype, axis), inputs),
        None => draft("dynamic_quantize", Params::new(), inputs),
    }
}

pub fn quantize(x: &str, grid: &Grid, axis: i64, evidence: &Evidence) -> Option<Restated> {
    let sample = Sample::of(evidence);
    let shape = sample.shape();
    let channel = |&index: &usize| match shape.len() as i64 {
        0 => 0,
        rank => coordinates(index, shape)[axis.rem_euclid(rank) as usize],
    };
    // The sample is flat, so each of its elements has a channel of its own.
    let channels = sample.indices.iter().map(channel).collect_vec();
    let steps = Steps::of(grid, &evidence.operands)?.at(&channels);
    let onto = (sample.output_dtype(), &steps, 0);
    Some(sample.restated(quantize_draft(sample.operand(x)?, Some(onto))))
}

pub fn dynamic_quantize(x: &str, evidence: &Evidence) -> Option<Restated> {
    let [codes, scale, zero_point] = &evidence.outputs[..] else {
        return None;
    };
    let x = evidence.operands.get(x)?;
    // The two extremes set the scale.
    let (least, greatest) = x.values().position_minmax().into_option()?;
    let indices = [least, greatest].into_iter().chain(telling_indices(codes));
    let indices = pick(indices, SAMPLE);
    let shape = [indices.len()];
    let case = |profile: usize| {
        let codes = gather(&codes[profile], &shape, &indices);
        let answer = vec![codes, scale[profile].clone(), zero_point[profile].clone()];
        let draft = quantize_draft(gather(x, &shape, &indices), None);
        vec![(draft, Answer::Outputs(answer))]
    };
    Some(Restated::new(Stage::Whole, std::array::from_fn(case)))
}
