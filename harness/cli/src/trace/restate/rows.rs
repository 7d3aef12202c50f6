//! Nodes that work on a row at a time: softmax, the norms and the reductions.

use driftcheck_core::draft::Input;
use driftcheck_core::params::{Params, Value};
use driftcheck_core::tensor::{Tensor, coordinates};
use itertools::Itertools;

use super::pointwise::spread;
use super::{Evidence, Operands, Purpose, Restated, draft, gather, input, pick, telling_indices};
use crate::trace::findings::Stage;
use crate::trace::operation::{Axes, Operation};

/// A sample has about this many inputs, and at least one row.
const SAMPLE: usize = 2048;
/// A reduction has one output for each row, and it takes dozens of those to show how it adds. So it
/// is judged on this many rows, unless that would be more inputs than `REDUCED_INPUTS`.
const REDUCED_ROWS: usize = 64;
const REDUCED_INPUTS: usize = 1 << 19;

/// A tensor as rows. Each row is what lies along some of its axes.
struct Rows<'a> {
    x: &'a Tensor,
    along: Vec<usize>,
    across: Vec<usize>,
}

impl<'a> Rows<'a> {
    fn of(x: &str, axes: &Axes, operands: &'a Operands) -> Option<Self> {
        let x = operands.get(x).filter(|x| !x.is_empty())?;
        let rank = x.shape().len() as i64;
        let from_start = |axis: i64| if axis < 0 { axis + rank } else { axis };
        let listed = match axes {
            Axes::Listed(axes) => axes.clone(),
            Axes::From(first) => (from_start(*first)..rank).collect(),
            Axes::InTensor(name) => operands.get(name)?.values().map(|it| it as i64).collect(),
        };
        let is_listed = |&axis: &usize| listed.iter().any(|&it| from_start(it) == axis as i64);
        let (along, across): (Vec<_>, _) = (0..x.shape().len()).partition(is_listed);
        (!along.is_empty()).then_some(Self { x, along, across })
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

    /// The indices of the elements of `rows`, and those elements as the input `x`.
    fn sample(&self, rows: &[usize]) -> (Vec<usize>, Input) {
        let places = rows.iter().cartesian_product(0..self.length());
        let index = |(&row, at)| self.offset(&self.across, row) + self.offset(&self.along, at);
        let indices = places.map(index).collect_vec();
        let x = gather(self.x, &[rows.len(), self.length()], &indices);
        (indices, input("x", x))
    }

    /// For an op whose outputs have the shape of its input.
    fn restate(&self, stage: Stage, op: &str, params: Params, outputs: &[Tensor; 2]) -> Restated {
        let rows = telling_indices(outputs).map(|it| self.row_of(it));
        let rows = pick(rows, SAMPLE.div_ceil(self.length()));
        let (indices, x) = self.sample(&rows);
        let shape = [rows.len(), self.length()];
        Restated::of(stage, draft(op, params, vec![x]), outputs, &shape, &indices)
    }
}

pub fn plain(op: &str, x: &str, axes: &Axes, evidence: &Evidence) -> Option<Restated> {
    let rows = Rows::of(x, axes, &evidence.operands)?;
    let outputs = &evidence.outputs[0];
    let params = match op {
        "softmax" => return Some(rows.restate(Stage::Whole, op, Params::new(), outputs)),
        "reduce_mean" => vec![("axes".to_string(), Value::list([-1]))],
        _ => Params::new(),
    };
    let most = match evidence.purpose {
        Purpose::Judging => REDUCED_ROWS.min(REDUCED_INPUTS.div_ceil(rows.length())),
        Purpose::Saving => SAMPLE.div_ceil(rows.length()),
    };
    let chosen = pick(telling_indices(outputs), most);
    let (_, x) = rows.sample(&chosen);
    let draft = draft(op, params, vec![x]);
    Some(Restated::of(
        Stage::Whole,
        draft,
        outputs,
        &[chosen.len()],
        &chosen,
    ))
}

/// The norm itself, and then each profile's own result of that times the scale, plus the bias.
pub fn norm(operation: &Operation, evidence: &Evidence) -> Option<Vec<Restated>> {
    let Operation::Norm {
        op,
        x,
        axes,
        epsilon,
        scale,
        bias,
    } = operation
    else {
        return None;
    };
    let rows = Rows::of(x, axes, &evidence.operands)?;
    let normalized = evidence.unweighted.as_ref()?;
    let params = vec![("epsilon".to_string(), (*epsilon).into())];
    let mut parts = vec![rows.restate(Stage::WithoutWeights, op, params, normalized)];

    if let Some(bias) = bias {
        let (outputs, shape) = (&evidence.outputs[0], rows.x.shape());
        let indices = pick(telling_indices(outputs), SAMPLE);
        let (scale, bias) = (evidence.operands.get(scale)?, evidence.operands.get(bias)?);
        let case = |profile: usize| {
            let operands = [("a", &normalized[profile]), ("b", scale), ("c", bias)];
            let inputs = operands.map(|(name, it)| input(name, spread(it, shape, &indices)));
            let answer = spread(&outputs[profile], shape, &indices);
            vec![(
                draft("multiply_add", Params::new(), inputs.into()),
                answer.into(),
            )]
        };
        parts.push(Restated::new(
            Stage::ScaleAndBias,
            std::array::from_fn(case),
        ));
    }
    Some(parts)
}
