//! `y = |x|`.

use super::Behaviour::*;
use super::steps::pointwise;
use super::{Args, Behaviours, Built, Op};

const INPUTS: [&str; 1] = ["x"];
pub static OP: Op = Op {
    name: "abs",
    inputs: &INPUTS,
    params: &[],
    elementwise: true,
    build,
};

fn build(args: &mut Args<'_>) -> Built {
    let behaviours = |_| Behaviours::of([FlushSubnormals]);
    pointwise::build(args, INPUTS, behaviours, |float, [x]| float.flush(x).abs())
}
