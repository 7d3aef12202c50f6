//! TFLite's fully connected layer, with `x` as `[batch, depth]` and `weights` as
//! `[channels, depth]`.

use crate::behaviour::Facts;
use crate::op::clamp::{ACTIVATION, CLAMP};
use crate::op::layer::{self, WideRescaling};
use crate::op::multipliers::{MULTIPLIER, SHIFT};
use crate::op::summation::{Layout, Place};
use crate::op::{Along, Args, Built, Op, Param, fact};
use crate::steps::rescale::Form;

pub static OP: Op = Op {
    name: "fully_connected",
    summary: "TFLite's fully connected layer, on codes or on floats.",
    inputs: layer::INPUTS,
    optional_inputs: &[],
    params: &[Param::OUTPUT, ACTIVATION, CLAMP, MULTIPLIER, SHIFT],
    elementwise: false,
    build,
};

const WIDE: WideRescaling = WideRescaling {
    form: Form::InF64,
    correction: Some("with an i64 bias, LiteRT multiplies in f64, and rounds the result once"),
};

struct Rows {
    batch: usize,
    depth: usize,
    channels: usize,
}

fn build(args: &mut Args<'_>) -> Built {
    let (x, weights) = layer::operands(args, 2, 0)?;
    let (batch, depth, channels) = (x.shape[0], x.shape[1], weights.shape[0]);
    let must = format!("end in the depth of `x`, {depth}");
    args.ensure(weights.shape[1] == depth, "weights", must)?;
    let rows = Rows {
        batch,
        depth,
        channels,
    };
    layer::build(args, (x, weights), &[batch, channels], rows, WIDE)
}

impl Layout for Rows {
    fn depth(&self) -> usize {
        self.depth
    }

    fn terms(&self, index: usize) -> impl Fn(usize) -> Place {
        let [row, channel] =
            [index / self.channels, index % self.channels].map(|at| at * self.depth);
        move |position| (Some(row + position), channel + position)
    }

    fn along(&self) -> Option<Vec<Along>> {
        Some(vec![Along::LastAxis; 2])
    }

    fn facts(&self) -> Facts {
        vec![fact("rows", self.batch), fact("columns", self.channels)]
    }
}
