//! ONNX's QLinearMatMul: an exact integer matrix product, rescaled in f32.

use super::Behaviour::*;
use super::steps::broadcast;
use super::steps::codes::{self, BYTES, Coder};
use super::steps::rescale::Multiplier;
use super::{Args, Behaviours, Built, Op, Reference, Spec};
use crate::number::Rounding;
use crate::tensor::{Answer, Tensor};

pub static OP: Op = Op {
    name: "qlinear_matmul",
    inputs: &["a", "b"],
    params: &["output"],
    elementwise: false,
    build,
};

struct Matmul {
    a: Spec,
    b: Spec,
    y: Spec,
    rows: usize,
    depth: usize,
    columns: usize,
}

fn batches(spec: &Spec) -> &[usize] {
    &spec.shape[..spec.shape.len() - 2]
}

fn build(args: &mut Args<'_>) -> Built {
    let (a, b) = (args.per_tensor("a", &BYTES)?, args.quantized("b", &BYTES)?);
    let matrix = |spec: &Spec| {
        args.ensure(
            spec.shape.len() >= 2,
            &spec.name,
            "have at least 2 dimensions",
        )?;
        Ok::<_, crate::error::Error>((
            spec.shape[spec.shape.len() - 2],
            spec.shape[spec.shape.len() - 1],
        ))
    };
    let ((rows, depth), (b_rows, columns)) = (matrix(&a)?, matrix(&b)?);
    args.ensure(
        b_rows == depth,
        "b",
        format_args!("have a row for each of the {depth} columns of `a`"),
    )?;
    let per_column = b
        .axis()
        .is_none_or(|axis| axis.index == b.shape.len() - 1 && axis.block_size.is_none());
    args.ensure(per_column, "b", "have one scale, or one for each column")?;
    let batch_shape = broadcast::shape(batches(&a), batches(&b));
    args.ensure(
        batch_shape.is_some(),
        "b",
        "have leading dimensions that broadcast with those of `a`",
    )?;
    let y = args.output(
        &BYTES,
        &[batch_shape.unwrap_or_default(), vec![rows, columns]].concat(),
    )?;
    args.limit_products(&y, depth)?;
    Ok(Box::new(Matmul {
        a,
        b,
        y,
        rows,
        depth,
        columns,
    }))
}

impl Matmul {
    /// Where the row of `a` and the column of `b` for the output at `index` start.
    fn starts(&self, index: usize) -> (usize, usize) {
        let (batch, row) = (
            index / self.columns / self.rows,
            index / self.columns % self.rows,
        );
        let matrix = |spec| broadcast::source(batch, batches(&self.y), batches(spec));
        let row_start = (matrix(&self.a) * self.rows + row) * self.depth;
        (
            row_start,
            matrix(&self.b) * self.depth * self.columns + index % self.columns,
        )
    }

    fn sum(&self, inputs: &[Tensor], index: usize, with: Behaviours) -> i64 {
        let (row, column) = self.starts(index);
        let pairs = (0..self.depth).map(|k| {
            (
                codes::read(&inputs[0], row + k, with),
                codes::read(&inputs[1], column + k * self.columns, with),
            )
        });
        // Kernels multiply the stored codes and correct for the zero points afterwards, in 32 bits.
        let (a_zero, b_zero) = (self.a.affine(0).1, self.b.affine(index % self.columns).1);
        let correction: i64 = pairs
            .clone()
            .map(|(a, b)| a_zero * b_zero - a * b_zero - b * a_zero)
            .sum();
        codes::sum_products(pairs.map(|(a, b)| a * b), with) + correction
    }

    fn ratio(&self, index: usize) -> f32 {
        self.a.affine(0).0 as f32 * self.b.affine(index % self.columns).0 as f32
            / self.y.affine(0).0 as f32
    }
}

impl Reference for Matmul {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn compute(&self, inputs: &[Tensor], with: Behaviours) -> Answer {
        let coder = Coder {
            dtype: self.y.dtype,
            zero_point: self.y.affine(0).1,
            rounding: Rounding::TiesEven,
            with,
        };
        let fixed_point = with.has(SingleRounding) || with.has(DoubleRounding);
        let code = |index| {
            let (sum, ratio) = (self.sum(inputs, index, with), self.ratio(index).into());
            match Multiplier::new(ratio).filter(|_| fixed_point) {
                Some(multiplier) => multiplier.to_code(sum, &self.y, with),
                None => coder.product((sum as f32).into(), ratio),
            }
        };
        self.y.codes(code).into()
    }

    fn behaviours(&self) -> Behaviours {
        let rescaling = [Fused, ZeroPointFirst, Wrap, SingleRounding, DoubleRounding];
        let summing = Behaviours::of([SaturatingPairs]).and(codes::char_sign(&[&self.a, &self.b]));
        Behaviours::roundings_but(Rounding::TiesEven)
            .and(rescaling)
            .union(summing)
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<f64> {
        let steps = self.sum(inputs, index, Behaviours::NONE) as f32 * self.ratio(index);
        Some(f64::from(steps) + self.y.affine(0).1 as f64)
    }

    fn check(&self, inputs: &[Tensor]) -> Result<(), String> {
        if (0..self.columns).any(|column| !self.ratio(column).is_finite()) {
            return Err("the ratio of the scales overflows f32".to_string());
        }
        codes::check_accumulators(self.y.element_count(), |index| {
            self.sum(inputs, index, Behaviours::NONE)
        })
    }

    fn lever(&self, input: usize, index: usize) -> Option<usize> {
        // One output for each row of `a` or column of `b`: a second would undo the first.
        let (row, column) = (index / self.columns, index % self.columns);
        let (in_a, in_b) = self.starts(index);
        let lever = if input == 0 {
            (column == row % self.columns).then_some(in_a)
        } else {
            (row == 0).then_some(in_b)
        };
        lever.filter(|_| self.depth > 0)
    }
}
