//! `y = 1 / sqrt(x)`.

use crate::number::{Exact, precise};
use crate::op::Op;
use crate::op::function::{Function, Laws};
use crate::steps::{float, root};

pub static OP: Op = Op {
    name: "rsqrt",
    summary: "One over the square root, rounded once.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[],
    elementwise: true,
    build: |args| FUNCTION.build(args),
};

static FUNCTION: Function = Function {
    behaviours: |dtype| [root::behaviours(dtype), float::behaviours(dtype)].concat(),
    // The well-known magic constant, with one Newton step, comes this near.
    approximation: 1.8e-3,
    ..Function::new(|x| 1.0 / x.sqrt(), precise_rsqrt)
        .promising(Laws::at_least(0.0))
        .monotone()
};

fn precise_rsqrt(x: &Exact) -> Exact {
    precise::sqrt(&precise::divide(&precise::one(), x))
}
