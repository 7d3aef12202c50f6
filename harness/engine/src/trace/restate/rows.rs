//! Nodes that work on a row at a time: softmax, the norms and the reductions.

use driftcheck::DType;
use driftcheck_core::op::broadcast;
use driftcheck_core::params::{Params, Value};
use driftcheck_core::tensor::{Tensor, coordinates};
use itertools::Itertools;

use super::pointwise::spread;
use super::selection::Selection;
use super::{Case, Evidence, Operands, Purpose, Restated, Sample, draft, gather, input};
use crate::operation::whole::listed;
use crate::operation::{Axes, Operation, RowOp};
use crate::trace::findings::Stage;

/// A sample has about this many inputs, and at least one row.
const SAMPLE: usize = 2048;
const CHECKED: usize = 1 << 15;
/// A reduction has one output for each row, and it takes dozens of those to show how it adds. So it
/// is judged on this many rows, unless that would be more inputs than `REDUCED_INPUTS`.
const REDUCED_ROWS: usize = 64;
const CHECKED_REDUCED_ROWS: usize = 4096;
const REDUCED_INPUTS: usize = 1 << 19;

/// A tensor as rows. Each row is what lies along some of its axes.
struct RowsOfTensor<'a> {
    x: &'a Tensor,
    along: Vec<usize>,
    across: Vec<usize>,
}

impl<'a> RowsOfTensor<'a> {
    fn of(x: &str, axes: &Axes, operands: &'a Operands) -> Option<Self> {
        let x = operands.get(x).filter(|x| !x.is_empty())?;
        let along = listed(axes, x, operands).ok()?;
        let across = (0..x.shape().len())
            .filter(|axis| !along.contains(axis))
            .collect();
        Some(Self { x, along, across })
    }

    fn lengths(&self, axes: &[usize]) -> Vec<usize> {
        axes.iter().map(|&axis| self.x.shape()[axis]).collect()
    }

    fn length(&self) -> usize {
        self.lengths(&self.along).iter().product()
    }

    fn row_of(&self, index: usize) -> usize {
        let (shape, position) = (self.x.shape(), coordinates(index, self.x.shape()));
        let axes = self.across.iter();
        axes.fold(0, |row, &axis| row * shape[axis] + position[axis])
    }

    /// How far into the tensor the `count`th position among `axes` lies.
    fn offset(&self, axes: &[usize], count: usize) -> usize {
        let stride = |axis: usize| self.x.shape()[axis + 1..].iter().product::<usize>();
        let position = coordinates(count, &self.lengths(axes));
        let offsets = axes.iter().zip(position);
        offsets.map(|(&axis, at)| at * stride(axis)).sum()
    }

    /// The indices of the elements of `rows`, and those elements.
    fn sample(&self, rows: &[usize]) -> (Vec<usize>, Tensor) {
        let within = Vec::from_iter((0..self.length()).map(|at| self.offset(&self.along, at)));
        let starts = rows.iter().map(|&row| self.offset(&self.across, row));
        let places = starts.cartesian_product(&within);
        let indices = places.map(|(start, offset)| start + offset).collect_vec();
        let x = gather(self.x, &[rows.len(), self.length()], &indices);
        (indices, x)
    }

    fn count(&self) -> usize {
        self.x.len() / self.length()
    }

    /// The rows to sample, for an op whose outputs have the shape of its input.
    fn chosen(&self, selection: &Selection) -> Vec<usize> {
        let most = selection.size(SAMPLE, CHECKED).div_ceil(self.length());
        selection.parts(self.count(), most, |index| Some(self.row_of(index)))
    }

    fn restate(
        &self,
        stage: Stage,
        (op, params): (&str, Params),
        outputs: &[Tensor; 2],
        selection: &Selection,
    ) -> Option<Restated> {
        let (indices, x) = self.sample(&self.chosen(selection));
        let shape = x.shape().to_vec();
        let draft = draft(op, params, vec![input("x", x)]);
        Restated::of(stage, draft, outputs, &shape, &indices)
    }
}

pub fn plain(
    row_op: RowOp,
    x: &str,
    axes: &Axes,
    evidence: &Evidence,
    selection: &Selection,
) -> Option<Sample> {
    let rows = RowsOfTensor::of(x, axes, &evidence.operands)?;
    let outputs = &evidence.outputs[0];
    let op = row_op.name();
    let params = match row_op {
        RowOp::Softmax => {
            let whole = rows.restate(Stage::Whole, (op, Params::new()), outputs, selection)?;
            return Some(Sample::as_defined(op, whole));
        }
        RowOp::Mean => vec![("axes".to_string(), Value::list([-1]))],
        RowOp::Sum => Params::new(),
    };
    let most = match selection.purpose {
        Purpose::Saving => SAMPLE.div_ceil(rows.length()),
        _ => {
            let most = selection.size(REDUCED_ROWS, CHECKED_REDUCED_ROWS);
            most.min(REDUCED_INPUTS.div_ceil(rows.length()))
        }
    };
    let chosen = selection.parts(rows.count(), most, Some);
    let draft = draft(op, params, vec![input("x", rows.sample(&chosen).1)]);
    let whole = Restated::of(Stage::Whole, draft, outputs, &[chosen.len()], &chosen)?;
    Some(Sample::as_defined(op, whole))
}

/// Its stages are the norm itself, and then each profile's own result of that times the scale, plus
/// the bias.
pub fn norm(operation: &Operation, evidence: &Evidence, selection: &Selection) -> Option<Sample> {
    let Operation::Norm {
        is_centred,
        x,
        axes,
        epsilon,
        scale,
        bias,
        added,
    } = operation
    else {
        return None;
    };
    let mut rows = RowsOfTensor::of(x, axes, &evidence.operands)?;
    let (indices, x) = rows.sample(&rows.chosen(selection));
    let shape = rows.x.shape();
    let sampled = |tensor: &Tensor| spread(tensor, shape, &indices);
    let added = Option::<Vec<_>>::from_iter(added.iter().map(|name| evidence.operands.get(name)))?;
    let mut unrounded = x.values().collect_vec();
    for term in added.iter().map(|term| sampled(term)) {
        unrounded
            .iter_mut()
            .zip(term.values())
            .for_each(|(sum, term)| *sum += term);
    }
    // A kernel keeps the sums in the tensor's type, and the operator does not round them.
    let add = |sums: Tensor, term: &&Tensor| {
        let value = |at| sums.value(at) + term.value(broadcast::source(at, shape, term.shape()));
        Tensor::from_values(sums.dtype(), shape, value)
    };
    let sums = (!added.is_empty()).then(|| added.iter().fold(rows.x.clone(), add));
    rows.x = sums.as_ref().unwrap_or(rows.x);
    let scale = sampled(evidence.operands.get(scale)?);
    let bias = match bias {
        Some(name) => Some(sampled(evidence.operands.get(name)?)),
        None => None,
    };

    let op = if *is_centred {
        "layer_norm"
    } else {
        "rms_norm"
    };
    let mut stages = Vec::new();
    if let Some(normalized) = &evidence.unweighted {
        let as_op = (op, vec![("epsilon".to_string(), (*epsilon).into())]);
        let own_selection = Selection::of(normalized, selection.purpose);
        stages.extend(rows.restate(Stage::WithoutWeights, as_op, normalized, &own_selection));

        let scaled = |profile: usize| {
            let inputs = vec![
                input("a", sampled(&normalized[profile])),
                input("b", scale.clone()),
                input("c", bias.clone()?),
            ];
            let case = Case::of(draft("multiply_add", Params::new(), inputs))?;
            Some(vec![(case, sampled(&evidence.outputs[0][profile]).into())])
        };
        if let Some(cases) = scaled(0).zip(scaled(1)) {
            stages.extend(Restated::new(
                Stage::ScaleAndBias,
                cases.into(),
                indices.clone(),
            ));
        }
    }
    let normalized = normalized_in_f64(unrounded, rows.length(), *is_centred, (*epsilon).into());
    let real = |at: usize| {
        normalized[at] * scale.value(at) + bias.as_ref().map_or(0.0, |bias| bias.value(at))
    };
    // f64 is no judge of its own last digits.
    (x.dtype() != DType::F64).then(|| Sample::new(op, &indices, real, stages))
}

/// Our norms round to the type of `x`, which the operator does not do before it scales.
fn normalized_in_f64(
    mut values: Vec<f64>,
    length: usize,
    is_centred: bool,
    epsilon: f64,
) -> Vec<f64> {
    for row in values.chunks_mut(length) {
        let length = row.len() as f64;
        let total = if is_centred { row.iter().sum() } else { 0.0 };
        let centre = total / length;
        let squares: f64 = row.iter().map(|value| (value - centre).powi(2)).sum();
        let root = (squares / length + epsilon).sqrt();
        for value in row {
            *value = (*value - centre) / root;
        }
    }
    values
}
