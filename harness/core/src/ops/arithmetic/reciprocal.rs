//! `y = 1 / x`.

use crate::op::pointwise::Arithmetic;
use crate::op::{Op, leeway};
use crate::steps::division;

pub static OP: Op = Op {
    name: "reciprocal",
    summary: "One over a float, rounded once.",
    inputs: &RECIPROCAL.inputs,
    optional_inputs: &[],
    params: &[],
    elementwise: true,
    build: |args| RECIPROCAL.build(args),
};

static RECIPROCAL: Arithmetic<1> = Arithmetic {
    inputs: ["x"],
    behaviours: |dtype| {
        [
            division::estimates(dtype),
            division::bounded_estimates(dtype),
        ]
        .concat()
    },
    compute: |float, [x]| float.reciprocal(x),
    leeway: |working, [x]| leeway::of_estimating(working, 1.0 / x),
    clears_sign: false,
};
