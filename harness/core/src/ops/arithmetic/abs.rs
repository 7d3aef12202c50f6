//! `y = |x|`.

use crate::op::Op;
use crate::op::pointwise::Arithmetic;

pub static OP: Op = Op {
    name: "abs",
    summary: "The magnitude of a float.",
    inputs: &ABS.inputs,
    optional_inputs: &[],
    params: &[],
    elementwise: true,
    build: |args| ABS.build(args),
};

static ABS: Arithmetic<1> = Arithmetic {
    inputs: ["x"],
    behaviours: |_| Vec::new(),
    compute: |float, [x]| float.round(float.read(x).abs()),
    leeway: |working, [x]| (working.round(x) - x).abs(),
    clears_sign: true,
};
