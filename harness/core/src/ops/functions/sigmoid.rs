//! `y = 1 / (1 + exp(-x))`.

use crate::number::precise;
use crate::op::Op;
use crate::op::function::{ErrorScale, Function, Laws};

pub static OP: Op = Op {
    name: "sigmoid",
    summary: "The logistic function, rounded once.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[],
    elementwise: true,
    build: |args| FUNCTION.build(args),
};

static FUNCTION: Function = Function::new(|x| 1.0 / (1.0 + libm::exp(-x)), precise::sigmoid)
    .promising(Laws::between(0.0, 1.0).rising())
    .monotone()
    .erring_with(ErrorScale::ResultOrOne);
