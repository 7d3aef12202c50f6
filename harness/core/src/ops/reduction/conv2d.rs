//! TFLite's convolution, with NHWC data and OHWI weights.

use crate::op::clamp::{ACTIVATION, CLAMP};
use crate::op::convolution::Convolution;
use crate::op::layer::{self, WideRescaling};
use crate::op::multipliers::{MULTIPLIER, SHIFT};
use crate::op::window::{DILATION, PADDING, PADS, STRIDE, Window};
use crate::op::{Args, Built, Op, Param, ParamKind};
use crate::steps::rescale::Form;

pub static OP: Op = Op {
    name: "conv2d",
    summary: "TFLite's convolution, on codes or on floats.",
    inputs: layer::INPUTS,
    optional_inputs: &[],
    params: &[
        Param::OUTPUT,
        STRIDE,
        DILATION,
        PADDING,
        PADS,
        Param::new("groups", ParamKind::Integer).added_later(),
        ACTIVATION,
        CLAMP,
        MULTIPLIER,
        SHIFT,
    ],
    elementwise: false,
    build,
};

const WIDE: WideRescaling = WideRescaling {
    form: Form::Short,
    correction: Some(
        "with an i64 bias, TFLite rounds the multiplier to 16 bits, and the result once",
    ),
};

fn build(args: &mut Args<'_>) -> Built {
    let (x, weights) = layer::operands(args, 4, 0)?;
    let (input_channels, channels) = (x.shape[3], weights.shape[0]);
    let groups = args.optional("groups", 1, |field| {
        let groups: usize = field.integer(1..=channels)?;
        if input_channels.is_multiple_of(groups) && channels.is_multiple_of(groups) {
            Ok(groups as i64)
        } else {
            Err(field.expected(format!(
                "a divisor of both {input_channels} and {channels} channels"
            )))
        }
    })? as usize;
    let depth = input_channels / groups;
    let of = if groups == 1 { "`x`" } else { "a group" };
    args.ensure(
        weights.shape[3] == depth,
        "weights",
        format!("end in the depth of {of}, {depth}"),
    )?;
    let window = Window::read(args, &x.shape, &weights.shape[1..3], false)?;
    let shape = window.output_shape(channels);
    let layout = Convolution {
        window,
        input_channels,
        channels,
        groups,
        has_channels_last: false,
        counts_padding: false,
    };
    layer::build(args, (x, weights), &shape, layout, WIDE)
}
