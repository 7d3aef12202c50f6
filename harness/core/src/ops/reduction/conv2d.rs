//! TFLite's convolution, with NHWC data and OHWI weights.

use crate::fields::{Field, Result};
use crate::op::layer::{self, Taps, WideRescaling};
use crate::op::{Args, Built, Op, Param, ParamKind};
use crate::params::Value;
use crate::steps::rescale::Form;

pub static OP: Op = Op {
    name: "conv2d",
    summary: "TFLite's quantized convolution, with 8-bit or 16-bit inputs.",
    inputs: layer::INPUTS,
    params: &[
        Param::OUTPUT,
        Param::new("stride", ParamKind::Integers),
        Param::new("dilation", ParamKind::Integers),
        Param::new("padding", ParamKind::Choice(&["valid", "same"])),
    ],
    elementwise: false,
    build,
};

const WIDE: WideRescaling = WideRescaling {
    form: Form::Short,
    correction: "with an i64 bias, TFLite rounds the multiplier to 16 bits, and the result once",
};

const LARGEST_STEP: i64 = 1 << 16;

/// A value for the height, and one for the width.
#[derive(Clone, Copy, PartialEq)]
struct Pair([i64; 2]);

impl Pair {
    const ONES: Self = Self([1, 1]);

    fn read(field: Field<'_>) -> Result<Self> {
        let values = field.list(|item| item.integer(1..=LARGEST_STEP))?;
        values
            .try_into()
            .map(Self)
            .map_err(|_| field.expected("[height, width]"))
    }
}

impl From<Pair> for Value {
    fn from(pair: Pair) -> Self {
        Self::list(pair.0)
    }
}

/// One spatial axis. The numbers are signed, since positions run off both ends.
#[derive(Clone, Copy)]
struct Extent {
    inputs: i64,
    outputs: i64,
    kernel: i64,
    stride: i64,
    dilation: i64,
    /// The padding before the first input.
    padding: i64,
}

impl Extent {
    fn new(inputs: i64, kernel: i64, stride: i64, dilation: i64, is_padded: bool) -> Self {
        let span = (kernel - 1) * dilation + 1;
        let starts = if is_padded { inputs } else { inputs - span + 1 };
        let outputs = (starts + stride - 1).div_euclid(stride);
        let overhang = (outputs - 1) * stride + span - inputs;
        let padding = if is_padded { overhang.max(0) / 2 } else { 0 };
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
        (0..self.kernel).map(move |tap| {
            let position = output * self.stride + tap * self.dilation - self.padding;
            (0..self.inputs).contains(&position).then_some(position)
        })
    }
}

struct Window {
    height: Extent,
    width: Extent,
    depth: usize,
    is_padded: bool,
}

fn build(args: &mut Args<'_>) -> Built {
    let (x, weights) = layer::operands(args, 4)?;
    let Pair(stride) = args.optional("stride", Pair::ONES, Pair::read)?;
    let Pair(dilation) = args.optional("dilation", Pair::ONES, Pair::read)?;
    let is_padded = args.choice("padding", &[false, true])?;
    let [height, width] = [0, 1].map(|axis| {
        let inputs = x.shape[axis + 1] as i64;
        let kernel = weights.shape[axis + 1] as i64;
        Extent::new(inputs, kernel, stride[axis], dilation[axis], is_padded)
    });
    args.ensure(
        height.outputs > 0 && width.outputs > 0,
        "x",
        "be as large as the dilated kernel",
    )?;
    let positions = [x.shape[0], height.outputs as usize, width.outputs as usize];
    let window = Window {
        height,
        width,
        depth: x.shape[3],
        is_padded,
    };
    layer::build(args, x, weights, &positions, window, WIDE)
}

impl Taps for Window {
    fn taps(&self, position: usize) -> impl Iterator<Item = Option<usize>> {
        let Self {
            height,
            width,
            depth,
            ..
        } = *self;
        let column = position as i64 % width.outputs;
        let row = position as i64 / width.outputs % height.outputs;
        let batch = position as i64 / width.outputs / height.outputs;
        let pixel = move |y: Option<i64>, x: Option<i64>| {
            Some(((batch * height.inputs + y?) * width.inputs + x?) as usize)
        };
        height
            .reads(row)
            .flat_map(move |y| width.reads(column).map(move |x| pixel(y, x)))
            .flat_map(move |pixel| (0..depth).map(move |channel| Some(pixel? * depth + channel)))
    }

    fn has_padding(&self) -> bool {
        self.is_padded
    }
}
