//! `y = cos(x)`, with `x` in radians.

use crate::behaviour::Behaviour;
use crate::number::{DType, precise};
use crate::op::Op;
use crate::op::function::{ErrorScale, Function, Laws};
use crate::steps::float::{self, FLUSHING};

pub static OP: Op = Op {
    name: "cos",
    summary: "The cosine, rounded once.",
    inputs: &["x"],
    optional_inputs: &[],
    params: &[],
    elementwise: true,
    build: |args| FUNCTION.build(args),
};

static FUNCTION: Function = Function {
    behaviours,
    ..Function::new(libm::cos, precise::cos)
        .promising(Laws::between(-1.0, 1.0).turning())
        .erring_with(ErrorScale::ResultOrOne)
};

/// No result is subnormal, and a subnormal input gives 1 as zero does, so flushing changes nothing.
fn behaviours(dtype: DType) -> Vec<Behaviour> {
    let mut behaviours = float::behaviours(dtype);
    behaviours.retain(|behaviour| !FLUSHING.iter().any(|choice| behaviour.is(choice)));
    behaviours
}
