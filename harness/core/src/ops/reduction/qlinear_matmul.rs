//! ONNX's QLinearMatMul: an exact integer matrix product, rescaled in f32.

use crate::behaviour::{Behaviour, Behaviours, Facts};
use crate::fields::Result;
use crate::number::Rounding;
use crate::op::{
    Args, BYTES, Built, Formula, Op, Param, Reference, Unrounded, broadcast, codes, fact,
};
use crate::spec::Spec;
use crate::steps::codes::{Coder, ZERO_POINT_FIRST, narrowing};
use crate::steps::float::{self, FUSED, Float};
use crate::steps::integer_sum::{
    self, IntegerSum, SATURATING_PAIRS, STORED_PRODUCTS, Term, check_sums_fit,
};
use crate::steps::operands::{self, Codes, Coding, EXCHANGED_ZERO_POINTS};
use crate::steps::rescale::{DOUBLE_ROUNDING, Form, Multiplier, Rescaler, SINGLE_ROUNDING};
use crate::steps::rounding;
use crate::tensor::Tensor;

pub static OP: Op = Op {
    name: "qlinear_matmul",
    summary: "ONNX's QLinearMatMul: an exact integer matrix product, rescaled in f32.",
    inputs: &["a", "b"],
    optional_inputs: &[],
    params: &[Param::OUTPUT],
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

/// The leading dimensions of a tensor of matrices.
fn batches(spec: &Spec) -> &[usize] {
    &spec.shape[..spec.shape.len() - 2]
}

/// The rows and columns of each matrix in `spec`.
fn matrix(args: &Args<'_>, spec: &Spec) -> Result<[usize; 2]> {
    let last_two = spec.shape.last_chunk().copied();
    args.ensure(last_two.is_some(), &spec.name, "have at least 2 dimensions")?;
    Ok(last_two.unwrap_or_default())
}

fn build(args: &mut Args<'_>) -> Built {
    let a = args.per_tensor("a", &BYTES)?;
    let b = args.quantized("b", &BYTES)?;
    let [rows, depth] = matrix(args, &a)?;
    let [b_rows, columns] = matrix(args, &b)?;
    args.ensure(
        b_rows == depth,
        "b",
        format!("have a row for each of the {depth} columns of `a`"),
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
        let column = index % self.columns;
        let row = index / self.columns % self.rows;
        let batch = index / self.columns / self.rows;
        let matrix_of = |spec| broadcast::source(batch, batches(&self.y), batches(spec));
        let row_start = (matrix_of(&self.a) * self.rows + row) * self.depth;
        let column_start = matrix_of(&self.b) * self.depth * self.columns + column;
        (row_start, column_start)
    }

    /// Gives the accumulator of the output at any index.
    fn sums<'a>(
        &'a self,
        inputs: &'a [Tensor],
        with: &Behaviours,
    ) -> impl Fn(usize) -> i64 + use<'a> {
        let a = Codes::new(&self.a, &inputs[0], with);
        let b = Codes::new(&self.b, &inputs[1], with);
        let [a_coding, b_coding] = Coding::pair(&self.a, &self.b, with);
        let mut sum = IntegerSum::new(self.depth, with);
        let [a_offset, b_offset] =
            [&self.a, &self.b].map(|spec| integer_sum::offset(spec.dtype, with));
        if with.has(&SATURATING_PAIRS) {
            // `pmaddubsw` takes bytes, so a kernel cannot subtract the zero points before it.
            sum = sum.of_stored_products();
        }
        move |index| {
            let (row_start, column_start) = self.starts(index);
            let a_zero = a_coding.zero_point(0);
            let b_zero = b_coding.zero_point(index % self.columns);
            let term = |k| {
                let a = a.at(row_start + k);
                let b = b.at(column_start + k * self.columns);
                Term {
                    centred: a_coding.centre(a, a_zero) * b_coding.centre(b, b_zero),
                    stored: (a - a_offset) * (b - b_offset),
                }
            };
            sum.add(0, (0..self.depth).map(term))
        }
    }

    /// Gives the factor from the accumulator of any column to the output.
    fn ratios(&self, with: &Behaviours) -> impl Fn(usize) -> f64 + use<'_> {
        let b_coding = Coding::new(&self.b, with);
        let float = Float::f32(with);
        move |column| {
            float.quotient(
                float.multiply(self.a.scale(0), b_coding.scale(column)),
                self.y.scale(0),
            )
        }
    }
}

impl Reference for Matmul {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let sums = self.sums(inputs, with);
        let ratios = self.ratios(with);
        let float = Float::f32(with);
        let coder = Coder::new(self.y.dtype, Rounding::TiesEven, with);
        let fixed_point = Form::chosen(with).map(|form| Rescaler::new(self.y.dtype, form, with));
        let zero_point = Coding::new(&self.y, with).zero_point(0);
        let code = move |index| {
            let sum = sums(index);
            let ratio = ratios(index % self.columns);
            if let Some(rescaler) = &fixed_point
                && let Some(multiplier) = Multiplier::new(ratio)
            {
                return rescaler.code(sum, multiplier, zero_point);
            }
            coder.product(float.round(sum as f64), ratio, zero_point)
        };
        codes(self.y.dtype, code).into()
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        let choices = [
            &FUSED,
            &ZERO_POINT_FIRST,
            &SINGLE_ROUNDING,
            &DOUBLE_ROUNDING,
            &SATURATING_PAIRS,
            &STORED_PRODUCTS,
            &integer_sum::SIGNED_PRODUCTS,
            &EXCHANGED_ZERO_POINTS,
        ];
        [
            rounding::behaviours_of_f32(),
            choices.map(Behaviour::from).into(),
            narrowing(self.y.dtype),
            float::in_f64(),
            operands::behaviours(&[&self.a, &self.b]),
            operands::coding_behaviours(&self.y),
            integer_sum::behaviours(&[self.a.dtype, self.b.dtype]),
        ]
        .concat()
    }

    fn own_behaviours(&self) -> Vec<Behaviour> {
        vec![rounding::named(Rounding::TiesEven)]
    }

    fn facts(&self) -> Facts {
        let direction = broadcast::direction(batches(&self.a), batches(&self.b), batches(&self.y));
        vec![
            fact("rows", self.rows),
            fact("columns", self.columns),
            fact("broadcast", direction),
        ]
    }

    fn depth(&self) -> Option<usize> {
        Some(self.depth)
    }

    fn before_rounding(&self, inputs: &[Tensor], index: usize) -> Option<Unrounded> {
        let sum = self.sums(inputs, &Behaviours::NONE)(index);
        let ratio = self.ratios(&Behaviours::NONE)(index % self.columns);
        let value = f64::from(sum as f32 * ratio as f32);
        Some(Unrounded::in_steps_of(&self.y, index, "sum / scale", value))
    }

    fn sources(&self, input: usize, index: usize) -> Option<Vec<usize>> {
        let (row_start, column_start) = self.starts(index);
        let (start, stride) = match input {
            0 => (row_start, 1),
            _ => (column_start, self.columns),
        };
        Some((0..self.depth).map(|term| start + term * stride).collect())
    }

    fn accept(&mut self, inputs: &[Tensor]) -> Result<(), String> {
        if !(0..self.columns)
            .map(self.ratios(&Behaviours::NONE))
            .all(f64::is_finite)
        {
            return Err("the ratio of the scales overflows f32".to_string());
        }
        // A product of two centred bytes is at most 255², so only a very long sum can leave i32.
        if self.depth <= i32::MAX as usize / (255 * 255) {
            return Ok(());
        }
        let sums = self.sums(inputs, &Behaviours::NONE);
        check_sums_fit(32, self.y.element_count(), |index| sums(index).into())
    }

    fn lever(&self, input: usize, index: usize) -> Option<usize> {
        let (row, column) = (index / self.columns, index % self.columns);
        let (in_a, in_b) = self.starts(index);
        // Each row of `a` or column of `b` steers one output, since a second would undo the first.
        match input {
            _ if self.depth == 0 => None,
            0 => (column == row % self.columns).then_some(in_a),
            _ => (row == 0).then_some(in_b),
        }
    }
}
