//! The exact sum along the last axis, rounded once.

use crate::op::rows::Rows;
use crate::op::summation::{Kind, Summation};
use crate::op::{Args, Built, Op};
use crate::spec::Spec;

pub static OP: Op = Op {
    name: "sum",
    summary: "The exact sum of each row of floats, rounded once.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[],
    elementwise: false,
    build,
};

fn build(args: &mut Args<'_>) -> Built {
    let (x, rows) = Rows::read(args)?;
    let y = Spec::new("y", x.dtype, &x.shape[..x.shape.len() - 1]);
    Ok(Box::new(Summation::new(Kind::Sum, rows, y)))
}
