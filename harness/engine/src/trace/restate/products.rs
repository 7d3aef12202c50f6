//! Matrix products, cut down to a few rows and columns at their full depth.

use driftcheck::DType;
use driftcheck_core::number::{Accumulator, Format};
use driftcheck_core::op::broadcast;
use driftcheck_core::params::Params;
use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

use super::pointwise::spread;
use super::selection::{Selection, Tile};
use super::sums::IntegerProduct;
use super::{Case, Evidence, Restated, Sample, Steps, draft, input, quantize_draft};
use crate::operation::{Activations, Operation};
use crate::trace::findings::Stage;

/// The product of two matrices, which gives some of a node's outputs.
pub struct Product {
    pub a: Tensor,
    pub b: Tensor,
    /// The node's column or channel for each column of `b`.
    pub columns: Vec<usize>,
    /// The node's output for each element of the product.
    pub indices: Vec<usize>,
    /// The rows of `a` and the columns of `b`, decoded once.
    lines: [Vec<f64>; 2],
}

impl Product {
    pub fn new(a: Tensor, b: Tensor, columns: Vec<usize>, indices: Vec<usize>) -> Self {
        let (depth, width) = (a.shape()[1], columns.len());
        let by_columns = (0..b.len()).map(|at| b.value(at % depth * width + at / depth));
        Self {
            lines: [a.values().collect(), by_columns.collect()],
            a,
            b,
            columns,
            indices,
        }
    }

    pub fn shape(&self) -> [usize; 2] {
        [self.a.shape()[0], self.columns.len()]
    }

    pub fn depth(&self) -> usize {
        self.a.shape()[1]
    }

    /// One for each sampled matrix of `b`. `a` and `b` may have further axes in front, which
    /// broadcast.
    fn of_matrices(
        (a, b, is_b_transposed): (&Tensor, &Tensor, bool),
        y: &Tensor,
        selection: &Selection,
    ) -> Option<Vec<Self>> {
        let (&depth, a_rows) = a.shape().split_last().filter(|_| !a.is_empty())?;
        let (&width, y_rows) = y.shape().split_last()?;
        let [b_batches @ .., _, _] = b.shape() else {
            return None;
        };
        let (height, y_batches) = match y_rows.split_last() {
            _ if b_batches.is_empty() => (y.len() / width, &[][..]),
            Some((&height, y_batches)) if !a_rows.is_empty() => (height, y_batches),
            _ => return None,
        };
        let product = |Tile {
                           group,
                           rows,
                           columns,
                       }| {
            let rows = Vec::from_iter(rows.iter().map(|row| group * height + row));
            let a_start = |&row: &usize| broadcast::source(row, y_rows, a_rows) * depth;
            let a_starts = rows.iter().map(a_start).collect_vec();
            let b_start = broadcast::source(group, y_batches, b_batches) * depth * width;
            let a_element = |at: usize| a.bits(a_starts[at / depth] + at % depth);
            let b_element = |at: usize| {
                let (term, column) = (at / columns.len(), columns[at % columns.len()]);
                let within = if is_b_transposed {
                    column * depth + term
                } else {
                    term * width + column
                };
                b.bits(b_start + within)
            };
            let places = rows.iter().cartesian_product(&columns);
            let indices = places.map(|(row, column)| row * width + column).collect();
            let a = Tensor::from_bits(a.dtype(), &[rows.len(), depth], a_element);
            let b = Tensor::from_bits(b.dtype(), &[depth, columns.len()], b_element);
            Self::new(a, b, columns, indices)
        };
        let size = [y.len() / width / height, height, width];
        let place_of = |index: usize| {
            [
                index / width / height,
                index / width % height,
                index % width,
            ]
        };
        let tiles = selection.tiles(size, depth, place_of);
        Some(tiles.into_iter().map(product).collect())
    }

    /// The row of `a` and the column of `b` behind one element.
    pub fn lines(&self, at: usize) -> [&[f64]; 2] {
        let (depth, width) = (self.depth(), self.columns.len());
        let [rows, columns] = &self.lines;
        [
            &rows[at / width * depth..][..depth],
            &columns[at % width * depth..][..depth],
        ]
    }

    /// The same, as tensors.
    pub fn factors(&self, at: usize) -> [Tensor; 2] {
        let [row, column] = self.lines(at);
        [(&self.a, row), (&self.b, column)]
            .map(|(like, line)| Tensor::from_values(like.dtype(), &[line.len()], |term| line[term]))
    }

    /// Whether f64 holds the product of any two factors, as `real_sum` needs.
    pub fn has_exact_terms(&self) -> bool {
        self.a.dtype().is_float() && self.a.dtype() != DType::F64
    }

    /// One element of a float product, with `added`.
    pub fn real_sum(&self, at: usize, added: &[f64]) -> f64 {
        let [row, column] = self.lines(at);
        let products = row.iter().zip(column).map(|(a, b)| a * b);
        let terms = products.chain(added.iter().copied()).collect_vec();
        match terms.iter().sum::<f64>() {
            sum if sum.is_finite() => Accumulator::sum(terms.into_iter()).round(Format::F64),
            not_finite => not_finite,
        }
    }

    fn as_matmul(&self, stage: Stage, outputs: &[Tensor; 2]) -> Option<Restated> {
        let inputs = vec![input("a", self.a.clone()), input("b", self.b.clone())];
        let draft = draft("matmul", Params::new(), inputs);
        Restated::of(stage, draft, outputs, &self.shape(), &self.indices)
    }
}

pub fn of_floats(
    operation: &Operation,
    evidence: &Evidence,
    selection: &Selection,
) -> Option<Vec<Sample>> {
    let Operation::FloatProduct {
        a,
        b,
        is_b_transposed,
        bias,
    } = operation
    else {
        return None;
    };
    let (operands, outputs) = (&evidence.operands, &evidence.outputs[0]);
    let matrices = (operands.get(a)?, operands.get(b)?, *is_b_transposed);
    let sample = |product: Product| {
        let Some(bias) = bias else {
            return Some(Sample::as_defined(
                "matmul",
                product.as_matmul(Stage::Whole, outputs)?,
            ));
        };
        let bias = spread(operands.get(bias)?, outputs[0].shape(), &product.indices);
        let unweighted = evidence.unweighted.as_ref();
        let sums = unweighted.and_then(|sums| product.as_matmul(Stage::WithoutWeights, sums));
        let real = |at| product.real_sum(at, &[bias.value(at)]);
        (product.has_exact_terms()).then(|| Sample::new("matmul", &product.indices, real, sums))
    };
    let products = Product::of_matrices(matrices, &outputs[0], selection)?;
    products.into_iter().map(sample).collect()
}

pub fn of_integers(
    operation: &Operation,
    evidence: &Evidence,
    selection: &Selection,
) -> Option<Vec<Sample>> {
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
    let matrices = (&a_codes, operands.get(&b.codes)?, *is_b_transposed);
    let products = Product::of_matrices(matrices, &evidence.outputs[0][0], selection)?;
    let steps = [a_steps, Steps::of(&b.grid, operands)?];
    let sample = |product| IntegerProduct::new(product, &steps, evidence)?.restate(sums, selection);
    products.into_iter().map(sample).collect()
}

fn dynamically_quantized(x: &Tensor) -> Option<(Tensor, Steps)> {
    let case = Case::of(quantize_draft(x.clone(), None))?;
    let [codes, scale, zero_point] = case.golden.tensors() else {
        return None;
    };
    Some((codes.clone(), Steps::chosen(scale, zero_point)))
}
