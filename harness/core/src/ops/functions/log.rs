//! `y = ln(x)`.

use crate::number::precise;
use crate::op::Op;
use crate::op::function::{ErrorScale, Function, Laws};

pub static OP: Op = Op {
    name: "log",
    summary: "The natural logarithm, rounded once.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[],
    elementwise: true,
    build: |args| FUNCTION.build(args),
};

static FUNCTION: Function = Function::new(libm::log, precise::log)
    .promising(Laws::NONE.rising())
    .monotone()
    .erring_with(ErrorScale::ResultOrOne);
