//! `y = x * sigmoid(x)`.

use crate::number::{Exact, precise};
use crate::op::Op;
use crate::op::function::{ErrorScale, Function, Laws, just_over_half};

pub static OP: Op = Op {
    name: "silu",
    summary: "`x` times its logistic function, rounded once.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[],
    elementwise: true,
    build: |args| FUNCTION.build(args),
};

static FUNCTION: Function = Function::new(estimate, precise_silu)
    .promising(Laws::at_least(-0.279).turning().keeping_sign())
    .erring_with(ErrorScale::Input);

fn estimate(x: f64) -> f64 {
    if x == f64::NEG_INFINITY {
        return -0.0;
    }
    just_over_half(x).unwrap_or_else(|| x / (1.0 + libm::exp(-x)))
}

fn precise_silu(x: &Exact) -> Exact {
    precise::multiply(x, &precise::sigmoid(x))
}
