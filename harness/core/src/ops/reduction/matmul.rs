//! The product of two float matrices, with each element rounded once.

use crate::behaviour::Facts;
use crate::number::INFERENCE_FLOATS;
use crate::op::clamp::{ACTIVATION, CLAMP};
use crate::op::summation::{Layout, Place, Summation};
use crate::op::{Along, Args, Built, Op, Param, broadcast, fact};

pub static OP: Op = Op {
    name: "matmul",
    summary: "The exact product of two float matrices, or of batches of them, rounded once.",
    inputs: &["a", "b"],
    optional_inputs: &["bias"],
    params: &[Param::OUTPUT, ACTIVATION, CLAMP],
    elementwise: false,
    build,
};

fn build(args: &mut Args<'_>) -> Built {
    let a = args.plain("a", &INFERENCE_FLOATS)?;
    let b = args.plain("b", &[a.dtype])?;
    args.ensure(
        a.shape.len() >= 2,
        "a",
        "have the shape [m, k], or [..., m, k]",
    )?;
    let (a_batches, matrix) = a.shape.split_at(a.shape.len() - 2);
    let (rows, depth) = (matrix[0], matrix[1]);
    args.ensure(
        depth > 0,
        "a",
        "not have an empty last axis, as there would be nothing to add",
    )?;
    let (b_batches, matrix) = b.shape.split_at(b.shape.len().saturating_sub(2));
    let batches = broadcast::shape(a_batches, b_batches);
    args.ensure(
        matrix.len() == 2 && matrix[0] == depth && batches.is_some(),
        "b",
        format!(
            "have the shape [{depth}, n], after any batches that broadcast, since `a` is {:?}",
            a.shape
        ),
    )?;
    let (batches, columns) = (batches.unwrap_or_default(), matrix[1]);
    let shape = [&batches[..], &[rows, columns]].concat();
    let count = batches
        .iter()
        .fold(1_i64, |count, &length| count.saturating_mul(length as i64));
    args.imply("batches", [count]);
    if !batches.is_empty() {
        args.extra("batches", &[]);
    }
    let layout = Matrices {
        rows,
        depth,
        columns,
        batches,
        own_batches: [a_batches.to_vec(), b_batches.to_vec()],
    };
    Summation::of_layer(args, a.dtype, layout, &shape)
}

struct Matrices {
    rows: usize,
    depth: usize,
    columns: usize,
    /// The axes before the last two: of the output, and of each input.
    batches: Vec<usize>,
    own_batches: [Vec<usize>; 2],
}

impl Layout for Matrices {
    fn depth(&self) -> usize {
        self.depth
    }

    fn terms(&self, index: usize) -> impl Fn(usize) -> Place {
        let (row, column) = (index / self.columns, index % self.columns);
        let matrix = |input: usize| {
            broadcast::source(row / self.rows, &self.batches, &self.own_batches[input])
        };
        let a_start = (matrix(0) * self.rows + row % self.rows) * self.depth;
        let b_start = matrix(1) * self.depth * self.columns + column;
        move |position| (Some(a_start + position), b_start + position * self.columns)
    }

    fn along(&self) -> Option<Vec<Along>> {
        Some(vec![
            Along::LastAxis,
            Along::Axis(self.own_batches[1].len()),
        ])
    }

    fn facts(&self) -> Facts {
        vec![fact("rows", self.rows), fact("columns", self.columns)]
    }
}
