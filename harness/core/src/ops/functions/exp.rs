//! `y = e^x`.

use crate::number::precise;
use crate::op::Op;
use crate::op::function::{Function, Laws};

pub static OP: Op = Op {
    name: "exp",
    summary: "The exponential, rounded once.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[],
    elementwise: true,
    build: |args| FUNCTION.build(args),
};

static FUNCTION: Function = Function::new(libm::exp, precise::exp)
    .promising(Laws::at_least(0.0).rising())
    .monotone();
