//! TFLite's fully connected layer, with `x` as `[batch, depth]` and `weights` as `[channels, depth]`.

use super::steps::layer::{self, Taps};
use super::{Args, Built, Op};

pub static OP: Op = Op {
    name: "fully_connected",
    inputs: layer::INPUTS,
    params: &["output"],
    elementwise: false,
    build,
};

struct Rows {
    depth: usize,
}

fn build(args: &mut Args<'_>) -> Built {
    let (x, weights) = layer::operands(args, 2)?;
    let (batch, depth) = (x.shape[0], x.shape[1]);
    layer::build(args, x, &weights, &[batch], Rows { depth })
}

impl Taps for Rows {
    fn taps(&self, position: usize) -> impl Iterator<Item = Option<usize>> {
        (position * self.depth..(position + 1) * self.depth).map(Some)
    }
}
