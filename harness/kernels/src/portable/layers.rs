//! `fully_connected` and the convolutions. On codes they rescale as TFLite does.

use driftcheck::{Call, DType, Outcome, Stop};

use super::exact;
use super::fixed_point::{FixedPoint, scale_of};
use super::windows::windows;
use crate::calls::row_length;
use crate::elements::{read_centred, read_codes, read_floats, write_clamped, write_clamped_steps};

/// Multiplies a sum that has an i64 bias by a factor, which comes both real and rounded.
type WideRescaling = fn(i64, f64, FixedPoint) -> i64;

const IN_F64: WideRescaling = |sum, real, _| (sum as f64 * real).round() as i64;
const SHORTENED: WideRescaling = |sum, _, rounded| rounded.round_wide(sum);

/// The factor of each channel, or one for them all.
fn factors(call: &Call) -> Result<Vec<(f64, FixedPoint)>, Stop> {
    if call.optional::<f32>("output.scale")?.is_none() {
        return Ok(FixedPoint::all_given(call)?
            .into_iter()
            .map(|given| (given.real(), given))
            .collect());
    }
    let (x_scale, y_scale) = (scale_of(call, "x")?, scale_of(call, "output")?);
    let reals = call
        .list::<f32>("weights.scale")?
        .into_iter()
        .map(|scale| x_scale * f64::from(scale) / y_scale);
    Ok(reals
        .map(|real| (real, FixedPoint::nearest(real)))
        .collect())
}

/// `pairs` gives the input and the weight of each term, for a position and a channel of the output.
fn layer(
    call: &mut Call,
    wide: WideRescaling,
    pairs: impl Fn(usize, usize) -> Vec<(usize, usize)>,
) -> Outcome {
    let (dtype, channels) = (call.dtype("y")?, row_length(call, "y")?);
    let outputs = (0..call.shape("y")?.iter().product())
        .map(|index: usize| (index / channels, index % channels));
    if dtype.is_float() {
        let [x, weights, biases] = ["x", "weights", "bias"].map(|name| read_floats(call, name));
        let (x, weights, biases) = (x?, weights?, biases?);
        let sum = |(position, channel)| {
            let products = pairs(position, channel)
                .into_iter()
                .map(|(at, weight)| (x[at], weights[weight]));
            exact::mean_of_products(
                &Vec::from_iter(products.chain([(biases[channel], 1.0)])),
                1,
                dtype,
            )
        };
        return write_clamped(call, outputs.map(sum));
    }
    let (x, weights, biases) = (
        read_centred(call, "x")?,
        read_codes(call, "weights")?,
        read_codes(call, "bias")?,
    );
    let factors = factors(call)?;
    let rescale = match call.dtype("bias")? {
        DType::I64 => wide,
        _ => |sum, _, rounded: FixedPoint| rounded.round_twice(sum),
    };
    let steps = |(position, channel)| {
        let sum: i64 = pairs(position, channel)
            .into_iter()
            .map(|(at, weight)| x[at] * weights[weight])
            .sum();
        let (real, rounded) = factors[channel % factors.len()];
        rescale(sum + biases[channel], real, rounded)
    };
    write_clamped_steps(call, outputs.map(steps))
}

pub fn fully_connected(call: &mut Call) -> Outcome {
    let depth = row_length(call, "x")?;
    layer(call, IN_F64, |row, channel| {
        (row * depth..).zip(channel * depth..).take(depth).collect()
    })
}

pub fn conv2d(call: &mut Call) -> Outcome {
    let (shape, x_depth) = (call.shape("weights")?, row_length(call, "x")?);
    let windows = windows(call, &shape[1..3])?;
    let (depth, group_channels) = (shape[3], shape[0] / call.param::<usize>("groups")?);
    layer(call, SHORTENED, |position, channel| {
        let mut pairs = Vec::new();
        for (tap, at) in windows[position].iter().enumerate() {
            if let Some(pixel) = at.pixel() {
                let inputs = pixel * x_depth + channel / group_channels * depth..;
                let weights = (channel * shape[1] * shape[2] + tap) * depth..;
                pairs.extend(inputs.zip(weights).take(depth));
            }
        }
        pairs
    })
}

pub fn depthwise_conv2d(call: &mut Call) -> Outcome {
    let (shape, x_depth) = (call.shape("weights")?, row_length(call, "x")?);
    let windows = windows(call, &shape[1..3])?;
    let copies = shape[3] / x_depth;
    layer(call, SHORTENED, |position, channel| {
        let taps = windows[position].iter().enumerate();
        taps.filter_map(|(tap, at)| {
            Some((
                at.pixel()? * x_depth + channel / copies,
                tap * shape[3] + channel,
            ))
        })
        .collect()
    })
}
