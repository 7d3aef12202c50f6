//! `y = a × b + c`, with the product rounded and then the sum.

use super::Behaviour::*;
use super::steps::pointwise;
use super::{Args, Behaviours, Built, Op};

const INPUTS: [&str; 3] = ["a", "b", "c"];
pub static OP: Op = Op {
    name: "multiply_add",
    inputs: &INPUTS,
    params: &[],
    elementwise: true,
    build,
};

fn build(args: &mut Args<'_>) -> Built {
    let behaviours = |_| Behaviours::of([Fused, FlushSubnormals]);
    pointwise::build(args, INPUTS, behaviours, |float, [a, b, c]| {
        float.multiply_add(a, b, c)
    })
}
