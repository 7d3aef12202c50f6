//! `y = a / b`.

use crate::behaviour::Behaviour;
use crate::number::DType;
use crate::op::pointwise::Arithmetic;
use crate::op::{Op, leeway};
use crate::steps::division::{self, RECIPROCAL};
use crate::steps::operands::EXCHANGED_OPERANDS;

pub static OP: Op = Op {
    name: "divide",
    summary: "A float quotient, rounded once.",
    inputs: &DIVIDE.inputs,
    optional_inputs: &[],
    params: &[],
    elementwise: true,
    build: |args| DIVIDE.build(args),
};

static DIVIDE: Arithmetic<2> = Arithmetic {
    inputs: ["a", "b"],
    behaviours,
    compute: |float, [a, b]| float.divide(a, b),
    leeway: |working, [a, b]| leeway::of_estimating(working, a / b),
    clears_sign: false,
};

fn behaviours(dtype: DType) -> Vec<Behaviour> {
    let plain = [&RECIPROCAL, &EXCHANGED_OPERANDS].map(Behaviour::from);
    [
        plain.into(),
        division::estimates(dtype),
        division::bounded_estimates(dtype),
    ]
    .concat()
}
