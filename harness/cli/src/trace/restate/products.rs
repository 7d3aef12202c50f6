//! Matrix products, cut down to a few rows and columns at their full depth.

use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::op::broadcast;
use driftcheck_core::params::Params;
use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

use super::sums::IntegerProduct;
use super::{Evidence, Restated, Steps, draft, input, pick, quantize_draft, telling_indices};
use crate::trace::findings::Stage;
use crate::trace::operation::{Activations, Operation};

pub const ROWS: usize = 8;
pub const COLUMNS: usize = 32;

/// The product of two matrices, which gives some of a node's outputs.
pub struct Product {
    pub a: Tensor,
    pub b: Tensor,
    /// The node's column or channel for each column of `b`.
    pub columns: Vec<usize>,
    /// The node's output for each element of the product.
    pub indices: Vec<usize>,
}

impl Product {
    pub fn shape(&self) -> [usize; 2] {
        [self.a.shape()[0], self.columns.len()]
    }

    pub fn depth(&self) -> usize {
        self.a.shape()[1]
    }

    /// `a` and `b` may have further axes in front, which broadcast.
    fn of_matrices(a: &Tensor, b: &Tensor, is_b_transposed: bool, y: &[Tensor; 2]) -> Option<Self> {
        let (&depth, a_rows) = a.shape().split_last()?;
        let (&width, y_rows) = y[0].shape().split_last()?;
        let [b_batches @ .., _, _] = b.shape() else {
            return None;
        };
        let b_matrix = |row: usize| match y_rows.split_last() {
            Some((height, y_batches)) => broadcast::source(row / height, y_batches, b_batches),
            None => 0,
        };
        if a_rows.is_empty() && !b_batches.is_empty() {
            return None;
        }
        let matrix = b_matrix(telling_indices(y).next()? / width);
        let telling = || telling_indices(y).filter(|index| b_matrix(index / width) == matrix);
        let rows = pick(telling().map(|index| index / width), ROWS);
        let in_rows = telling().filter(|index| rows.contains(&(index / width)));
        let columns = pick(in_rows.map(|index| index % width), COLUMNS);

        let a_index =
            |at: usize| broadcast::source(rows[at / depth], y_rows, a_rows) * depth + at % depth;
        let b_index = |at: usize| {
            let (term, column) = (at / columns.len(), columns[at % columns.len()]);
            let within = if is_b_transposed {
                column * depth + term
            } else {
                term * width + column
            };
            matrix * depth * width + within
        };
        let places = rows.iter().cartesian_product(&columns);
        Some(Self {
            a: Tensor::from_bits(a.dtype(), &[rows.len(), depth], |at| a.bits(a_index(at))),
            b: Tensor::from_bits(b.dtype(), &[depth, columns.len()], |at| b.bits(b_index(at))),
            indices: places.map(|(row, column)| row * width + column).collect(),
            columns,
        })
    }

    /// The row of `a` and the column of `b` behind one element.
    pub fn terms(&self, at: usize) -> [Tensor; 2] {
        let Product { a, b, columns, .. } = self;
        let (depth, width) = (self.depth(), columns.len());
        [
            Tensor::from_bits(a.dtype(), &[depth], |k| a.bits(at / width * depth + k)),
            Tensor::from_bits(b.dtype(), &[depth], |k| b.bits(k * width + at % width)),
        ]
    }
}

pub fn of_floats(operation: &Operation, evidence: &Evidence) -> Option<Restated> {
    let Operation::FloatProduct {
        a,
        b,
        is_b_transposed,
        bias,
    } = operation
    else {
        return None;
    };
    let (stage, outputs) = match bias {
        Some(_) => (Stage::WithoutWeights, evidence.unweighted.as_ref()?),
        None => (Stage::Whole, &evidence.outputs[0]),
    };
    let (a, b) = (evidence.operands.get(a)?, evidence.operands.get(b)?);
    let product = Product::of_matrices(a, b, *is_b_transposed, outputs)?;
    let shape = product.shape();
    let inputs = vec![input("a", product.a), input("b", product.b)];
    let draft = draft("matmul", Params::new(), inputs);
    Some(Restated::of(
        stage,
        draft,
        outputs,
        &shape,
        &product.indices,
    ))
}

pub fn of_integers(operation: &Operation, evidence: &Evidence) -> Option<Restated> {
    let Operation::IntegerProduct {
        a,
        b,
        is_b_transposed,
        sums,
    } = operation
    else {
        return None;
    };
    let operands = &evidence.operands;
    let (a_codes, a_steps) = match a {
        Activations::Codes(a) => (
            operands.get(&a.codes)?.clone(),
            Steps::of(&a.grid, operands)?,
        ),
        Activations::Floats(x) => dynamically_quantized(operands.get(x)?)?,
    };
    let b_codes = operands.get(&b.codes)?;
    let product = Product::of_matrices(&a_codes, b_codes, *is_b_transposed, &evidence.outputs[0])?;
    let b_steps = Steps::of(&b.grid, operands)?;
    IntegerProduct::new(product, a_steps, &b_steps, evidence)?.restate(sums)
}

fn dynamically_quantized(x: &Tensor) -> Option<(Tensor, Steps)> {
    let case = quantize_draft(x.clone(), None).build().ok()?;
    let answer = case.compute(&Behaviours::NONE)?;
    let [codes, scale, zero_point] = answer.tensors() else {
        return None;
    };
    let steps = Steps {
        scales: vec![scale.value(0) as f32],
        zero_points: vec![zero_point.value(0) as i64],
    };
    Some((codes.clone(), steps))
}
