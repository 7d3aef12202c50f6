//! TFLite's fully connected layer, with `x` as `[batch, depth]` and `weights` as
//! `[channels, depth]`.

use crate::op::layer::{self, Taps};
use crate::op::{Args, Built, Op, Param};

pub static OP: Op = Op {
    name: "fully_connected",
    summary: "TFLite's quantized fully connected layer, with 8-bit or 16-bit inputs.",
    inputs: layer::INPUTS,
    params: &[Param::OUTPUT],
    elementwise: false,
    build,
};

struct Rows {
    depth: usize,
}

fn build(args: &mut Args<'_>) -> Built {
    let (x, weights) = layer::operands(args, 2)?;
    let (batch, depth) = (x.shape[0], x.shape[1]);
    layer::build(args, x, weights, &[batch], Rows { depth })
}

impl Taps for Rows {
    fn taps(&self, position: usize) -> impl Iterator<Item = Option<usize>> {
        (position * self.depth..(position + 1) * self.depth).map(Some)
    }
}
