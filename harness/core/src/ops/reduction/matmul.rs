//! The product of two float matrices, with each element rounded once.

use crate::behaviour::Facts;
use crate::number::INFERENCE_FLOATS;
use crate::op::summation::{Kind, Layout, Summation};
use crate::op::{Along, Args, Built, Op, Param, fact};

pub static OP: Op = Op {
    name: "matmul",
    summary: "The exact product of two float matrices, rounded once.",
    inputs: &["a", "b"],
    params: &[Param::OUTPUT],
    elementwise: false,
    build,
};

fn build(args: &mut Args<'_>) -> Built {
    let a = args.plain("a", &INFERENCE_FLOATS)?;
    let b = args.plain("b", &[a.dtype])?;
    args.ensure(a.shape.len() == 2, "a", "have the shape [m, k]")?;
    let (rows, depth) = (a.shape[0], a.shape[1]);
    args.ensure(
        depth > 0,
        "a",
        "not have an empty last axis, as there would be nothing to add",
    )?;
    let fits = b.shape.len() == 2 && b.shape[0] == depth;
    args.ensure(
        fits,
        "b",
        format!("have the shape [{depth}, n], since `a` is {:?}", a.shape),
    )?;
    let columns = b.shape[1];
    let y = args.output_of_products(a.dtype, &[rows, columns])?;
    args.limit_products(&y, depth)?;
    Ok(Box::new(Summation {
        kind: Kind::SumOfProducts(a.dtype),
        layout: Matrices {
            rows,
            depth,
            columns,
        },
        y,
    }))
}

struct Matrices {
    rows: usize,
    depth: usize,
    columns: usize,
}

impl Layout for Matrices {
    fn depth(&self) -> usize {
        self.depth
    }

    fn terms(&self, index: usize) -> impl Fn(usize) -> [usize; 2] {
        let (row, column) = (index / self.columns, index % self.columns);
        move |position| {
            [
                row * self.depth + position,
                position * self.columns + column,
            ]
        }
    }

    fn along(&self) -> Option<Vec<Along>> {
        Some(vec![Along::Axis(1), Along::Axis(0)])
    }

    fn facts(&self) -> Facts {
        vec![fact("rows", self.rows), fact("columns", self.columns)]
    }
}
