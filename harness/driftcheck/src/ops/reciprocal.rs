//! `y = 1 / x`.

use super::Behaviour::*;
use super::steps::float::estimate_in;
use super::steps::pointwise;
use super::{Args, Behaviours, Built, Op};

const INPUTS: [&str; 1] = ["x"];
pub static OP: Op = Op {
    name: "reciprocal",
    inputs: &INPUTS,
    params: &[],
    elementwise: true,
    build,
};

fn build(args: &mut Args<'_>) -> Built {
    let behaviours = |dtype| Behaviours::of([FlushSubnormals]).and(estimate_in(dtype));
    pointwise::build(args, INPUTS, behaviours, |float, [x]| float.reciprocal(x))
}
