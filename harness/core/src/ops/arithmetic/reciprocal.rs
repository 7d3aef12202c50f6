//! `y = 1 / x`.

use crate::op::Op;
use crate::op::pointwise::Arithmetic;
use crate::steps::division;

pub static OP: Op = Op {
    name: "reciprocal",
    summary: "One over a float, rounded once.",
    inputs: &RECIPROCAL.inputs,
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
    clears_sign: false,
};
