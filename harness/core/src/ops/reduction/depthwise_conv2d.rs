//! TFLite's depthwise convolution, with NHWC data and weights of `[1, height, width, channels]`.

use crate::op::clamp::{ACTIVATION, CLAMP};
use crate::op::convolution::Convolution;
use crate::op::layer::{self, WideRescaling};
use crate::op::multipliers::{MULTIPLIER, SHIFT};
use crate::op::window::{DILATION, PADDING, PADS, STRIDE, Window};
use crate::op::{Args, Built, Op, Param};
use crate::steps::rescale::Form;

pub static OP: Op = Op {
    name: "depthwise_conv2d",
    summary: "TFLite's convolution of each channel by itself, on codes or on floats.",
    inputs: layer::INPUTS,
    optional_inputs: &[],
    params: &[
        Param::OUTPUT,
        STRIDE,
        DILATION,
        PADDING,
        PADS,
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
    correction: None,
};

fn build(args: &mut Args<'_>) -> Built {
    let (x, weights) = layer::operands(args, 4, 3)?;
    let (input_channels, channels) = (x.shape[3], weights.shape[3]);
    args.ensure(
        weights.shape[0] == 1 && channels.is_multiple_of(input_channels),
        "weights",
        format!("have the shape [1, height, width, channels], with a multiple of the {input_channels} channels of `x`"),
    )?;
    args.imply("depth_multiplier", [(channels / input_channels) as i64]);
    let window = Window::read(args, &x.shape, &weights.shape[1..3], false)?;
    let shape = window.output_shape(channels);
    let layout = Convolution {
        window,
        input_channels,
        channels,
        groups: input_channels,
        has_channels_last: true,
        counts_padding: false,
    };
    layer::build(args, (x, weights), &shape, layout, WIDE)
}
