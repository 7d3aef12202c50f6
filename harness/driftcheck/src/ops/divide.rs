//! `y = a / b`.

use super::Behaviour::*;
use super::steps::float::estimate_in;
use super::steps::pointwise;
use super::{Args, Behaviours, Built, Op};

const INPUTS: [&str; 2] = ["a", "b"];
pub static OP: Op = Op {
    name: "divide",
    inputs: &INPUTS,
    params: &[],
    elementwise: true,
    build,
};

fn build(args: &mut Args<'_>) -> Built {
    let behaviours = |dtype| Behaviours::of([Reciprocal, FlushSubnormals]).and(estimate_in(dtype));
    pointwise::build(args, INPUTS, behaviours, |float, [a, b]| float.divide(a, b))
}
