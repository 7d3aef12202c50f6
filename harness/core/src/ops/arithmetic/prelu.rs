//! `y = x` where that is not negative, and `alpha × x` elsewhere.

use crate::op::Op;
use crate::op::pointwise::Arithmetic;

pub static OP: Op = Op {
    name: "prelu",
    summary: "Floats, with the negative ones multiplied by a slope that broadcasts.",
    inputs: &PRELU.inputs,
    optional_inputs: &[],
    params: &[],
    elementwise: false,
    build: |args| Ok(PRELU.broadcasting(args)?.1),
};

static PRELU: Arithmetic<2> = Arithmetic {
    inputs: ["x", "alpha"],
    behaviours: |_| Vec::new(),
    compute: |float, [x, alpha]| {
        if x >= 0.0 {
            float.round(float.read(x))
        } else {
            float.multiply(x, alpha)
        }
    },
    leeway: |_, _| 0.0,
    clears_sign: false,
};
