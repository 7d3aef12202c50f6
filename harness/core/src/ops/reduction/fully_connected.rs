//! TFLite's fully connected layer, with `x` as `[batch, depth]` and `weights` as
//! `[channels, depth]`.

use crate::op::layer::{self, Taps, WideRescaling};
use crate::op::{Args, Built, Op, Param};
use crate::steps::rescale::Form;

pub static OP: Op = Op {
    name: "fully_connected",
    summary: "TFLite's quantized fully connected layer, with 8-bit or 16-bit inputs.",
    inputs: layer::INPUTS,
    params: &[Param::OUTPUT],
    elementwise: false,
    build,
};

const WIDE: WideRescaling = WideRescaling {
    form: Form::InF64,
    correction: "with an i64 bias, LiteRT multiplies in f64, and rounds the result once",
};

struct Rows {
    depth: usize,
}

fn build(args: &mut Args<'_>) -> Built {
    let (x, weights) = layer::operands(args, 2)?;
    let (batch, depth) = (x.shape[0], x.shape[1]);
    layer::build(args, x, weights, &[batch], Rows { depth }, WIDE)
}

impl Taps for Rows {
    fn taps(&self, position: usize) -> impl Iterator<Item = Option<usize>> {
        (position * self.depth..(position + 1) * self.depth).map(Some)
    }
}
