//! `y = a × b + c`, with the product rounded and then the sum.

use crate::op::Op;
use crate::op::pointwise::Arithmetic;
use crate::steps::float::FUSED;

pub static OP: Op = Op {
    name: "multiply_add",
    summary: "A float product and sum, each rounded.",
    inputs: &MULTIPLY_ADD.inputs,
    optional_inputs: &[],
    params: &[],
    elementwise: true,
    build: |args| MULTIPLY_ADD.build(args),
};

static MULTIPLY_ADD: Arithmetic<3> = Arithmetic {
    inputs: ["a", "b", "c"],
    behaviours: |_| vec![(&FUSED).into()],
    compute: |float, [a, b, c]| float.multiply_add(a, b, c),
    leeway: |working, [a, b, c]| 2.0 * working.spacing((a * b).abs() + c.abs()),
    clears_sign: false,
};
