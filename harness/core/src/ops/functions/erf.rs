//! `y = erf(x)`.

use crate::number::precise;
use crate::op::Op;
use crate::op::function::{ErrorScale, Function, Laws};

pub static OP: Op = Op {
    name: "erf",
    summary: "The error function, rounded once.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[],
    elementwise: true,
    build: |args| FUNCTION.build(args),
};

static FUNCTION: Function = Function::new(libm::erf, precise::erf)
    .promising(Laws::between(-1.0, 1.0).rising().keeping_sign())
    .monotone()
    .erring_with(ErrorScale::ResultOrOne);
