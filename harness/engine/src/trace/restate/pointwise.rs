//! Nodes whose outputs each come from one element of each operand.

use driftcheck::DType;
use driftcheck_core::answer::Answer;
use driftcheck_core::draft::Draft;
use driftcheck_core::op::broadcast;
use driftcheck_core::params::Params;
use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

use super::selection::Selection;
use super::{Case, Evidence, Restated, Sample, Steps, draft, gather, input};
use crate::operation::whole::Whole;
use crate::operation::{Codes, Grid};
use crate::trace::findings::Stage;

const SAMPLE: usize = 1024;
const CHECKED: usize = 1 << 16;

/// Some elements of a node's first output.
pub struct Elements<'a> {
    evidence: &'a Evidence,
    pub indices: Vec<usize>,
}

impl<'a> Elements<'a> {
    pub fn of(evidence: &'a Evidence, selection: &Selection) -> Self {
        let count = evidence.outputs[0][0].len();
        let indices = selection.parts(count, selection.size(SAMPLE, CHECKED), Some);
        Self { evidence, indices }
    }

    fn shape(&self) -> &[usize] {
        self.evidence.outputs[0][0].shape()
    }

    fn output_dtype(&self) -> DType {
        self.evidence.outputs[0][0].dtype()
    }

    /// The elements of an operand that go into the sample.
    pub fn operand(&self, name: &str) -> Option<Tensor> {
        let operand = self.evidence.operands.get(name)?;
        Some(spread(operand, self.shape(), &self.indices))
    }

    fn restated(&self, draft: Draft) -> Option<Restated> {
        let (outputs, shape) = (&self.evidence.outputs[0], [self.indices.len()]);
        Restated::of(Stage::Whole, draft, outputs, &shape, &self.indices)
    }

    pub fn floats(&self, op: &'static str, params: &Params, operands: &[String]) -> Option<Sample> {
        let inputs = operands.iter().map(|operand| self.operand(operand));
        let whole = self.restated(Whole::new(op, params.clone(), inputs).draft)?;
        Some(Sample::as_defined(op, whole))
    }

    pub fn cast(&self, x: &str) -> Option<Sample> {
        // An integer that does not fit another integer type wraps, by definition.
        let x = self.operand(x).filter(|x| x.dtype().is_float())?;
        let to = self.output_dtype();
        let op = if to.is_float() { "cast" } else { "safe_cast" };
        let params = vec![("to".to_string(), to.name().into())];
        let whole = self.restated(draft(op, params, vec![input("x", x.clone())]));
        let real = |at| match x.value(at) {
            value if to.is_float() => value,
            value => value.trunc(),
        };
        Some(Sample::new(op, &self.indices, real, whole))
    }

    pub fn add(&self, a: &Codes, b: &Codes, output: &Grid) -> Option<Sample> {
        let steps = |grid| Steps::of(grid, &self.evidence.operands).filter(Steps::is_single);
        let terms = [
            ("a", self.operand(&a.codes)?, steps(&a.grid)?),
            ("b", self.operand(&b.codes)?, steps(&b.grid)?),
        ];
        let output = steps(output)?;
        let inputs = terms
            .iter()
            .map(|(name, codes, steps)| steps.input(name, codes.clone(), 0));
        let params = output.output_params(self.output_dtype(), 0);
        let whole = Option::from_iter(inputs)
            .and_then(|inputs| self.restated(draft("add", params, inputs)));
        let real = |at| {
            let values = terms.iter().map(|(_, codes, steps)| {
                (codes.value(at) - steps.zero_point(0) as f64) * f64::from(steps.scale(0))
            });
            output.position_of(values.sum(), 0)
        };
        Some(Sample::new("add", &self.indices, real, whole))
    }

    pub fn quantize(&self, x: &str, grid: &Grid, axis: i64) -> Option<Sample> {
        let shape = self.shape();
        let axis = axis.rem_euclid(shape.len().max(1) as i64) as usize;
        let stride: usize = shape.iter().skip(axis + 1).product();
        let channel = |index: &usize| index / stride % shape.get(axis).unwrap_or(&1);
        // The sample is flat, so each of its elements has a channel of its own.
        let channels = self.indices.iter().map(channel).collect_vec();
        let steps = Steps::of(grid, &self.evidence.operands)?.at(&channels);
        let x = self.operand(x)?;
        let onto = (self.output_dtype(), &steps, 0);
        let whole = self.restated(quantize_draft(x.clone(), Some(onto)));
        let real = |at| steps.position_of(x.value(at), at);
        Some(Sample::new("quantize", &self.indices, real, whole))
    }

    /// The scale and zero point are outputs too, so the real codes are those on their grid.
    pub fn dynamic_quantize(&self, x: &str) -> Option<Sample> {
        let [codes, scale, zero_point] = &self.evidence.outputs[..] else {
            return None;
        };
        let x = self.evidence.operands.get(x)?;
        // The two extremes set the scale.
        let (least, greatest) = x.values().position_minmax().into_option()?;
        let indices = self.indices.iter().copied().chain([least, greatest]);
        let indices = indices.sorted().dedup().collect_vec();
        let shape = [indices.len()];
        let case = Case::of(quantize_draft(gather(x, &shape, &indices), None))?;
        let answered = |profile: usize| {
            let codes = gather(&codes[profile], &shape, &indices);
            let answer = vec![codes, scale[profile].clone(), zero_point[profile].clone()];
            vec![(case.clone(), Answer::Outputs(answer))]
        };
        let whole = Restated::new(Stage::Whole, std::array::from_fn(answered), indices.clone());
        let steps = Steps::chosen(&case.golden.tensors()[1], &case.golden.tensors()[2]);
        let real = |at: usize| steps.position_of(x.value(indices[at]), 0);
        Some(Sample::new("dynamic_quantize", &indices, real, whole))
    }
}

/// The elements at `indices`, of `operand` once it is broadcast to `shape`.
pub(super) fn spread(operand: &Tensor, shape: &[usize], indices: &[usize]) -> Tensor {
    Tensor::from_bits(operand.dtype(), &[indices.len()], |at| {
        operand.bits(broadcast::source(indices[at], shape, operand.shape()))
    })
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
