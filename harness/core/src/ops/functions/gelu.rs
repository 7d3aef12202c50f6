//! `y = x * erfc(-x / sqrt(2)) / 2`, or the form of it that uses `tanh`.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use crate::number::{Exact, precise};
use crate::op::function::{ErrorScale, Form, Function, Laws, just_over_half};
use crate::op::{Op, Param, ParamKind};

pub static OP: Op = Op {
    name: "gelu",
    summary: "`x` times the normal distribution below it, rounded once.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[Param::new("approximate", ParamKind::Choice(&["none", "tanh"])).added_later()],
    elementwise: true,
    build: |args| {
        args.choice("approximate", &[&FUNCTION, &TANH_FORM])?
            .build(args)
    },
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

static TANH_FORM: Function = Function {
    margin: FUNCTION.margin,
    // Kernels clamp the argument of a tanh that they approximate.
    approximation: 2e-4,
    ..Function::new(estimate_of_tanh_form, precise_tanh_form)
        .promising(FUNCTION.laws)
        .erring_with(ErrorScale::Input)
};

fn estimate_of_tanh_form(x: f64) -> f64 {
    if x == f64::NEG_INFINITY {
        return -0.0;
    }
    just_over_half(x).unwrap_or_else(|| tanh_form(x))
}

fn precise_tanh_form(x: &Exact) -> Exact {
    let cubic = precise::divide(&(x.times(x).times(x) * 44_715.0), &1e6.into());
    let factor = precise::sqrt(&precise::divide(&8.0.into(), &precise::PI));
    precise::multiply(
        x,
        &precise::sigmoid(&precise::multiply(&factor, &(x.clone() + cubic))),
    )
}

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
