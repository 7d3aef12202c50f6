//! TFLite's convolution, with NHWC data and OHWI weights.

use super::steps::layer::{self, Taps};
use super::{Args, Built, Op};
use crate::error::Result;
use crate::params::Value;

pub static OP: Op = Op {
    name: "conv2d",
    inputs: layer::INPUTS,
    params: &["output", "stride", "dilation", "padding"],
    elementwise: false,
    build,
};

const LARGEST_STEP: i64 = 1 << 16;

/// One spatial axis. Signed and wide, since positions run off both ends.
#[derive(Clone, Copy)]
struct Extent {
    inputs: i64,
    outputs: i64,
    kernel: i64,
    stride: i64,
    dilation: i64,
    padding: i64,
}

impl Extent {
    fn new(inputs: i64, kernel: i64, stride: i64, dilation: i64, same: bool) -> Self {
        let span = (kernel - 1) * dilation + 1;
        let outputs =
            (if same { inputs } else { inputs - span + 1 } + stride - 1).div_euclid(stride);
        let padding = if same {
            ((outputs - 1) * stride + span - inputs).max(0) / 2
        } else {
            0
        };
        Self {
            inputs,
            outputs,
            kernel,
            stride,
            dilation,
            padding,
        }
    }

    /// The input that each tap of `output` reads, unless that is padding.
    fn reads(self, output: i64) -> impl Iterator<Item = Option<i64>> {
        let position = move |tap| output * self.stride + tap * self.dilation - self.padding;
        (0..self.kernel)
            .map(move |tap| Some(position(tap)).filter(|at| (0..self.inputs).contains(at)))
    }
}

struct Window {
    height: Extent,
    width: Extent,
    depth: usize,
}

fn read_pair(args: &mut Args<'_>, key: &str) -> Result<[i64; 2]> {
    let pair = match args.get(key) {
        None => [1, 1],
        Some(node) => {
            let values = node.list(|item| item.integer(1..=LARGEST_STEP))?;
            values
                .try_into()
                .map_err(|_| node.expected("[height, width]"))?
        }
    };
    args.send(key, Value::list(pair));
    Ok(pair)
}

fn build(args: &mut Args<'_>) -> Built {
    let (x, weights) = layer::operands(args, 4)?;
    let (stride, dilation) = (read_pair(args, "stride")?, read_pair(args, "dilation")?);
    let same = args.choice("padding", &[("valid", false), ("same", true)])?;
    let [height, width] = [0, 1].map(|axis| {
        Extent::new(
            x.shape[axis + 1] as i64,
            weights.shape[axis + 1] as i64,
            stride[axis],
            dilation[axis],
            same,
        )
    });
    args.ensure(
        height.outputs > 0 && width.outputs > 0,
        "x",
        "be as large as the dilated kernel",
    )?;
    let (positions, depth) = (
        [x.shape[0], height.outputs as usize, width.outputs as usize],
        x.shape[3],
    );
    layer::build(
        args,
        x,
        &weights,
        &positions,
        Window {
            height,
            width,
            depth,
        },
    )
}

impl Taps for Window {
    fn taps(&self, position: usize) -> impl Iterator<Item = Option<usize>> {
        let Self {
            height,
            width,
            depth,
        } = *self;
        let (line, column) = (
            position as i64 / width.outputs,
            position as i64 % width.outputs,
        );
        let (batch, row) = (line / height.outputs, line % height.outputs);
        let pixel = move |y: Option<i64>, x: Option<i64>| {
            Some(((batch * height.inputs + y?) * width.inputs + x?) as usize)
        };
        height
            .reads(row)
            .flat_map(move |y| width.reads(column).map(move |x| pixel(y, x)))
            .flat_map(move |pixel| (0..depth).map(move |channel| Some(pixel? * depth + channel)))
    }
}
