//! `y = x * erfc(-x / sqrt(2)) / 2`.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use crate::number::{Exact, precise};
use crate::op::Op;
use crate::op::function::{ErrorScale, Form, Function, Laws, just_over_half};

pub static OP: Op = Op {
    name: "gelu",
    summary: "`x` times the normal distribution below it, rounded once.",
    inputs: &["x"],
    params: &[],
    elementwise: true,
    build: |args| FUNCTION.build(args),
};

static FUNCTION: Function = Function {
    // Far below zero, `erfc` magnifies the rounding of its argument some hundred times.
    margin: 1.0 / (1_u64 << 40) as f64,
    forms: &[Form {
        name: "the tanh form of gelu",
        value: tanh_form,
    }],
    // The tanh form is the coarsest in use, and has its own entry.
    approximation: 1e-4,
    ..Function::new(estimate, precise_gelu)
        .promising(Laws::at_least(-0.171).turning().keeping_sign())
        .erring_with(ErrorScale::Input)
};

fn estimate(x: f64) -> f64 {
    if x == f64::NEG_INFINITY {
        return -0.0;
    }
    just_over_half(x).unwrap_or_else(|| x * libm::erfc(-x * FRAC_1_SQRT_2) / 2.0)
}

fn tanh_form(x: f64) -> f64 {
    let inner = FRAC_2_PI.sqrt() * (x + 0.044715 * x * x * x);
    x / (1.0 + libm::exp(-2.0 * inner))
}

fn precise_gelu(x: &Exact) -> Exact {
    let erf = precise::erf(&precise::multiply(x, &precise::sqrt(&0.5.into())));
    precise::multiply(x, &(precise::one() + erf)) * 0.5
}
