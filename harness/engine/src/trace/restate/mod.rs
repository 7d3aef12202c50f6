//! A sample of a node's work as cases of our own ops, which have references and behaviours.
//!
//! The answers to those cases are the node's own outputs, so they are what the model really ran.
//! An op's definition may round as some kernel does, so the operator's real values are kept apart.

mod convolutions;
mod layers;
mod pointwise;
mod products;
mod rows;
mod selection;
mod stored;
mod sums;
mod wholes;

use std::sync::Arc;

use driftcheck::DType;
use driftcheck_core::answer::Answer;
use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::computation::Computation;
use driftcheck_core::draft::{Draft, Input};
use driftcheck_core::fields::Fields;
use driftcheck_core::params::{Params, Value};
use driftcheck_core::quantization::Quantization;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

pub use self::pointwise::quantize_draft;
pub use self::selection::{Purpose, Selection};
pub use self::stored::packing_draft;
use super::findings::Stage;
use super::order::ConvolutionTerms;
use crate::operation::{Clamp, Grid, Operation};

pub use crate::operation::whole::Operands;

/// What both profiles made of one node, on the same operands.
pub struct Evidence {
    pub operands: Operands,
    /// For each of the node's outputs, what each profile gave.
    pub outputs: Vec<[Tensor; 2]>,
    /// The first output, once the node's `weights` were given their neutral values.
    pub unweighted: Option<[Tensor; 2]>,
    /// The blocks that each profile makes of the activations of a product.
    pub packed: Option<[Tensor; 2]>,
}

/// Some elements of a node's first output.
pub struct Sample {
    /// Our op that is most like the node.
    pub op: &'static str,
    /// Each element's index, and the operator's real value there. For codes it is not a whole
    /// number.
    pub real: Vec<(usize, f64)>,
    /// The pieces of the work that our ops cover.
    pub stages: Vec<Restated>,
}

/// A case, with the definition's answer.
pub struct Case {
    pub draft: Draft,
    pub computation: Computation,
    pub golden: Answer,
}

/// For each profile, some cases and what it answered.
type Answers = [Vec<(Arc<Case>, Answer)>; 2];

pub struct Restated {
    pub stage: Stage,
    pub cases: Answers,
    /// The node's outputs that the answers come from.
    pub indices: Vec<usize>,
    /// Only for the sums of a float convolution.
    pub convolution: Option<ConvolutionTerms>,
    /// Only for a convolution whose floats a kernel may have quantized.
    pub mixed: Option<Clamp>,
    /// Whether the profiles were seen to round the same activations to other values.
    pub rounds_activations_apart: bool,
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

/// Dequantizing is one exact product, and a sample of elements would break up blocks of scales.
pub fn can_restate(operation: &Operation) -> bool {
    match operation {
        Operation::Quantize { block_size, .. } => block_size.is_none(),
        other => !matches!(other, Operation::Dequantize { .. }),
    }
}

/// `None` if the node's operands are beyond what our ops take. Only `Purpose::Checking` gives more
/// than one sample.
pub fn restate(
    operation: &Operation,
    evidence: &Evidence,
    purpose: Purpose,
) -> Option<Vec<Sample>> {
    if evidence.outputs[0][0].is_empty() {
        return None;
    }
    let selection = &Selection::of(&evidence.outputs[0], purpose);
    let elements = || pointwise::Elements::of(evidence, selection);
    let only = match operation {
        Operation::Elementwise { op, params, inputs } => elements().floats(op, params, inputs),
        Operation::IntegerAddition { a, b, output } => elements().add(a, b, output),
        Operation::Quantize { x, grid, axis, .. } => elements().quantize(x, grid, *axis),
        Operation::DynamicQuantize { x } => elements().dynamic_quantize(x),
        Operation::Cast { x } => elements().cast(x),
        Operation::Rows { op, x, axes } => rows::plain(*op, x, axes, evidence, selection),
        Operation::Norm { .. } => rows::norm(operation, evidence, selection),
        Operation::FloatProduct { .. } => {
            return products::of_floats(operation, evidence, selection);
        }
        Operation::IntegerProduct { .. } => {
            return products::of_integers(operation, evidence, selection);
        }
        Operation::FloatConvolution { .. } => {
            return convolutions::of_floats(operation, evidence, selection);
        }
        Operation::IntegerConvolution { .. } => {
            return convolutions::of_integers(operation, evidence, selection);
        }
        Operation::MixedConvolution { .. } => {
            return convolutions::of_mixed(operation, evidence, selection);
        }
        Operation::StoredProduct { x, weights } => stored::product(x, weights, evidence, selection),
        Operation::Layer { .. } => layers::layer(operation, evidence, selection),
        Operation::BlockedProduct { .. } => wholes::blocked_product(operation, evidence, selection),
        Operation::Attention(_) => wholes::attention(operation, evidence, selection),
        Operation::Rope(_) => wholes::small("rope", operation, evidence),
        Operation::Pool { op, .. } => wholes::small(op, operation, evidence),
        Operation::Resize { .. } => wholes::small("resize", operation, evidence),
        _ => None,
    };
    Some(vec![only?])
}

impl Sample {
    fn new(
        op: &'static str,
        indices: &[usize],
        real: impl Fn(usize) -> f64,
        stages: impl IntoIterator<Item = Restated>,
    ) -> Self {
        let real = indices
            .iter()
            .enumerate()
            .map(|(at, &index)| (index, real(at)));
        Self {
            op,
            real: real.collect(),
            stages: stages.into_iter().collect(),
        }
    }

    /// For an op whose definition is the real value, rounded once. `whole` has one case.
    fn as_defined(op: &'static str, whole: Restated) -> Self {
        let (case, indices) = (whole.cases[0][0].0.clone(), whole.indices.clone());
        Self::new(
            op,
            &indices,
            |at| case.golden.tensors()[0].value(at),
            [whole],
        )
    }
}

impl Case {
    /// `None` if the op does not cover these inputs.
    fn of(draft: Draft) -> Option<Arc<Self>> {
        let computation = draft.build().ok()?;
        Some(Arc::new(Self {
            golden: computation.compute(&Behaviours::NONE)?,
            computation,
            draft,
        }))
    }
}

impl Restated {
    /// `None` if there is no case, or our op gives other types or shapes than the node did.
    fn new(stage: Stage, cases: Answers, indices: Vec<usize>) -> Option<Self> {
        let is_like = |(case, answer): &(Arc<Case>, Answer)| {
            let (ours, theirs) = (case.golden.tensors(), answer.tensors());
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| a.is_like(b))
        };
        (!cases[0].is_empty() && cases.iter().flatten().all(is_like)).then_some(Self {
            stage,
            cases,
            indices,
            convolution: None,
            mixed: None,
            rounds_activations_apart: false,
        })
    }

    /// One case for both profiles, whose answers are the elements of `outputs` at `indices`.
    fn of(
        stage: Stage,
        draft: Draft,
        outputs: &[Tensor; 2],
        shape: &[usize],
        indices: &[usize],
    ) -> Option<Self> {
        let case = Case::of(draft)?;
        let answered = |output| vec![(case.clone(), gather(output, shape, indices).into())];
        Self::new(stage, outputs.each_ref().map(answered), indices.to_vec())
    }
}

fn gather(tensor: &Tensor, shape: &[usize], indices: &[usize]) -> Tensor {
    Tensor::from_bits(tensor.dtype(), shape, |at| tensor.bits(indices[at]))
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
                .filter(|tensor| tensor.shape().len() <= 1 && !tensor.is_empty())
                .map(|tensor| tensor.values().collect_vec()),
        };
        let (scales, zero_points) = (values(&grid.scale, 1.0)?, values(&grid.zero_point, 0.0)?);
        Some(Self {
            scales: scales.into_iter().map(|scale| scale as f32).collect(),
            zero_points: zero_points
                .into_iter()
                .map(|zero_point| zero_point as i64)
                .collect(),
        })
    }

    /// Those that `dynamic_quantize` chose.
    fn chosen(scale: &Tensor, zero_point: &Tensor) -> Self {
        Self {
            scales: vec![scale.value(0) as f32],
            zero_points: vec![zero_point.value(0) as i64],
        }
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

    /// Where `value` lies among the codes of `channel`.
    fn position_of(&self, value: f64, channel: usize) -> f64 {
        value / f64::from(self.scale(channel)) + self.zero_point(channel) as f64
    }

    /// The steps of just these channels.
    fn at(&self, channels: &[usize]) -> Self {
        if self.is_single() {
            return self.clone();
        }
        Self {
            scales: channels
                .iter()
                .map(|&channel| self.scale(channel))
                .collect(),
            zero_points: channels
                .iter()
                .map(|&channel| self.zero_point(channel))
                .collect(),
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
