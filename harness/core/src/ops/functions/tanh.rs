//! `y = tanh(x)`.

use crate::number::{Exact, precise};
use crate::op::Op;
use crate::op::function::{ErrorScale, Function, Laws};

pub static OP: Op = Op {
    name: "tanh",
    summary: "The hyperbolic tangent, rounded once.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[],
    elementwise: true,
    build: |args| FUNCTION.build(args),
};

static FUNCTION: Function = Function::new(libm::tanh, precise_tanh)
    .promising(Laws::between(-1.0, 1.0).rising().keeping_sign())
    .monotone()
    .erring_with(ErrorScale::ResultOrOne);

fn precise_tanh(x: &Exact) -> Exact {
    precise::sigmoid(&(x.clone() * 2.0)) * 2.0 - precise::one()
}
