//! A sample of a node's work as cases of our own ops, which have references and behaviours.
//!
//! The answers to those cases are the node's own outputs, so they are what the model really ran.

mod convolutions;
mod pointwise;
mod products;
mod rows;
mod sums;

use std::collections::HashMap;

use driftcheck::DType;
use driftcheck_core::answer::Answer;
use driftcheck_core::draft::{Draft, Input};
use driftcheck_core::fields::Fields;
use driftcheck_core::params::{Params, Value};
use driftcheck_core::quantization::Quantization;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

pub use self::pointwise::quantize_draft;
use super::distance::Distance;
use super::findings::Stage;
use super::operation::{Grid, Operation};
use super::order::ConvolutionTerms;

/// The tensors and constants that a node reads, by name.
pub type Operands = HashMap<String, Tensor>;

/// What a sample is for. One that is saved as a case has to be small.
#[derive(Clone, Copy)]
pub enum Purpose {
    Judging,
    Saving,
}

/// What both profiles made of one node, on the same operands.
pub struct Evidence {
    pub purpose: Purpose,
    pub operands: Operands,
    /// For each of the node's outputs, what each profile gave.
    pub outputs: Vec<[Tensor; 2]>,
    /// The first output, once the node's `weights` were given their neutral values.
    pub unweighted: Option<[Tensor; 2]>,
}

pub struct Restated {
    pub stage: Stage,
    /// For each profile, the cases and what it answered.
    pub cases: [Vec<(Draft, Answer)>; 2],
    /// Only for the sums of a float convolution.
    pub convolution: Option<ConvolutionTerms>,
}

/// The operands that our op for `operation` does not have, each with the value that takes it out.
pub fn weights(operation: &Operation) -> Vec<(&String, f64)> {
    let (scale, bias) = match operation {
        Operation::Norm { scale, bias, .. } => (Some(scale), bias.as_ref()),
        Operation::FloatProduct { bias, .. } => (None, bias.as_ref()),
        _ => (None, None),
    };
    let scale = scale.map(|name| (name, 1.0));
    scale
        .into_iter()
        .chain(bias.map(|name| (name, 0.0)))
        .collect()
}

/// `None` if the node's operands are beyond what our ops take.
pub fn restate(operation: &Operation, evidence: &Evidence) -> Option<Vec<Restated>> {
    let one = |restated: Option<Restated>| Some(vec![restated?]);
    match operation {
        Operation::Elementwise { op, inputs } => one(pointwise::floats(op, inputs, evidence)),
        Operation::IntegerAddition { a, b, output } => one(pointwise::add(a, b, output, evidence)),
        Operation::Quantize { x, grid, axis } => one(pointwise::quantize(x, grid, *axis, evidence)),
        Operation::DynamicQuantize { x } => one(pointwise::dynamic_quantize(x, evidence)),
        Operation::Rows { op, x, axes } => one(rows::plain(op, x, axes, evidence)),
        Operation::Norm { .. } => rows::norm(operation, evidence),
        Operation::FloatProduct { .. } => one(products::of_floats(operation, evidence)),
        Operation::IntegerProduct { .. } => one(products::of_integers(operation, evidence)),
        Operation::FloatConvolution { .. } => one(convolutions::of_floats(operation, evidence)),
        Operation::IntegerConvolution { .. } => one(convolutions::of_integers(operation, evidence)),
        Operation::Cast { x } => one(pointwise::cast(x, evidence)),
        Operation::Round { .. } => None,
    }
}

impl Restated {
    fn new(stage: Stage, cases: [Vec<(Draft, Answer)>; 2]) -> Self {
        Self {
            stage,
            cases,
            convolution: None,
        }
    }

    /// One case for both profiles, whose answers are the elements of `outputs` at `indices`.
    fn of(
        stage: Stage,
        draft: Draft,
        outputs: &[Tensor; 2],
        shape: &[usize],
        indices: &[usize],
    ) -> Self {
        let case = |output| vec![(draft.clone(), gather(output, shape, indices).into())];
        Self::new(stage, outputs.each_ref().map(case))
    }
}

fn gather(tensor: &Tensor, shape: &[usize], indices: &[usize]) -> Tensor {
    Tensor::from_bits(tensor.dtype(), shape, |at| tensor.bits(indices[at]))
}

/// The indices of two tensors of one shape: the worst, the others that differ, and then all of
/// them.
fn telling_indices([first, second]: &[Tensor; 2]) -> impl Iterator<Item = usize> {
    let distance = Distance::between(first, second);
    let worst = distance.differs().then_some(distance.worst);
    let differing = worst.into_iter().chain(first.differences(second));
    differing.chain(0..first.len())
}

/// The first `most` distinct `items`, in rising order.
fn pick(items: impl Iterator<Item = usize>, most: usize) -> Vec<usize> {
    items.unique().take(most).sorted().collect()
}

fn input(name: &str, tensor: Tensor) -> Input {
    Input::given(&Spec::new(name, tensor.dtype(), &[]), tensor)
}

fn draft(op: &str, params: Params, inputs: Vec<Input>) -> Draft {
    Draft {
        op: op.to_string(),
        params,
        inputs,
        outputs: Vec::new(),
    }
}

/// The values of a `Grid`. Each list has one value, or one for each channel.
#[derive(Clone)]
pub struct Steps {
    scales: Vec<f32>,
    zero_points: Vec<i64>,
}

impl Steps {
    pub fn of(grid: &Grid, operands: &Operands) -> Option<Self> {
        let values = |name: &Option<String>, usual: f64| match name {
            None => Some(vec![usual]),
            // A scale for each block or each row would have a second axis.
            Some(name) => operands
                .get(name)
                .filter(|it| it.shape().len() <= 1 && !it.is_empty())
                .map(|it| it.values().collect_vec()),
        };
        let (scales, zero_points) = (values(&grid.scale, 1.0)?, values(&grid.zero_point, 0.0)?);
        Some(Self {
            scales: scales.into_iter().map(|it| it as f32).collect(),
            zero_points: zero_points.into_iter().map(|it| it as i64).collect(),
        })
    }

    fn is_single(&self) -> bool {
        self.scales.len() == 1 && self.zero_points.len() == 1
    }

    fn scale(&self, channel: usize) -> f32 {
        self.scales[channel % self.scales.len()]
    }

    fn zero_point(&self, channel: usize) -> i64 {
        self.zero_points[channel % self.zero_points.len()]
    }

    /// The steps of just these channels.
    fn at(&self, channels: &[usize]) -> Self {
        if self.is_single() {
            return self.clone();
        }
        Self {
            scales: channels.iter().map(|&it| self.scale(it)).collect(),
            zero_points: channels.iter().map(|&it| self.zero_point(it)).collect(),
        }
    }

    /// Under a case file's keys. Several scales lie along `axis`.
    fn params(&self, axis: i64) -> Params {
        let values = if self.is_single() {
            vec![self.scales[0].into(), self.zero_points[0].into()]
        } else {
            let scales = Value::list(self.scales.iter().copied());
            let zero_points = (0..self.scales.len()).map(|channel| self.zero_point(channel));
            vec![scales, Value::list(zero_points), axis.into()]
        };
        let keys = Quantization::KEYS.into_iter().map(String::from);
        keys.zip(values).collect()
    }

    fn output_params(&self, dtype: DType, axis: i64) -> Params {
        let mut params = vec![("dtype".to_string(), dtype.name().into())];
        params.extend(self.params(axis));
        let prefixed = |(key, value)| (format!("output.{key}"), value);
        params.into_iter().map(prefixed).collect()
    }

    fn input(&self, name: &str, codes: Tensor, axis: i64) -> Option<Input> {
        let mut input = input(name, codes);
        let Spec { dtype, shape, .. } = &input.spec;
        let params = self.params(axis);
        input.spec.quantization =
            Quantization::read(Fields::new(&[], &params), *dtype, shape).ok()?;
        Some(input)
    }
}
