//! `y = sin(x)`, with `x` in radians.

use crate::number::precise;
use crate::op::Op;
use crate::op::function::{ErrorScale, Function, Laws};

pub static OP: Op = Op {
    name: "sin",
    summary: "The sine, rounded once.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[],
    elementwise: true,
    build: |args| FUNCTION.build(args),
};

static FUNCTION: Function = Function::new(libm::sin, precise::sin)
    .promising(Laws::between(-1.0, 1.0).turning())
    .erring_with(ErrorScale::ResultOrOne);
