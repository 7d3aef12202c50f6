//! `fully_connected` and `conv2d`, which rescale as TFLite does.

use driftcheck::{Call, DType, Outcome, Stop};

use super::fixed_point::{FixedPoint, scale_of};
use crate::elements::{read_centred, read_codes, write_steps};

fn four_dimensions(call: &Call, name: &str) -> Result<[usize; 4], Stop> {
    call.shape(name)?
        .try_into()
        .map_err(|_| Stop::error(format!("`{name}` needs 4 dimensions")))
}

/// Runs each of `rows`, which are as long as one channel's weights, through every channel. `rescale_wide` multiplies a
/// sum that has an i64 bias by its factor.
fn apply_weights(call: &mut Call, rows: &[i64], rescale_wide: fn(i64, f64) -> i64) -> Outcome {
    let weights = read_codes(call, "weights")?;
    let biases = read_codes(call, "bias")?;
    let x_scale = scale_of(call, "x")?;
    let y_scale = scale_of(call, "output")?;
    let factors: Vec<f64> = call
        .list::<f32>("weights.scale")?
        .into_iter()
        .map(|scale| x_scale * f64::from(scale) / y_scale)
        .collect();
    let rescale = match call.dtype("bias")? {
        DType::I64 => rescale_wide,
        _ => |sum, factor| FixedPoint::nearest(factor).round_twice(sum),
    };

    let depth = weights.len() / biases.len();
    let mut steps = Vec::new();
    for row in rows.chunks(depth) {
        for (channel, filter) in weights.chunks(depth).enumerate() {
            let sum: i64 = row.iter().zip(filter).map(|(x, weight)| x * weight).sum();
            // The weights have either one scale, or one for each channel.
            let factor = factors[channel % factors.len()];
            steps.push(rescale(sum + biases[channel], factor));
        }
    }
    write_steps(call, steps)
}

pub fn fully_connected(call: &mut Call) -> Outcome {
    let rows = read_centred(call, "x")?;
    apply_weights(call, &rows, |sum, factor| {
        (sum as f64 * factor).round() as i64
    })
}

/// The positions along one axis of the image that one output reads. `None` is padding.
type Window = Vec<Option<usize>>;

/// The window of each output along the height (`direction` 0) or the width (1).
fn windows(call: &Call, direction: usize) -> Result<Vec<Window>, Stop> {
    let axis = direction + 1;
    let length = four_dimensions(call, "x")?[axis];
    let taps = four_dimensions(call, "weights")?[axis];
    let outputs = four_dimensions(call, "y")?[axis];
    let stride = call.list::<usize>("stride")?[direction];
    let dilation = call.list::<usize>("dilation")?[direction];

    // With `valid` padding the windows never reach past the image, so this comes to zero.
    let reach = (outputs - 1) * stride + (taps - 1) * dilation + 1;
    let padding = reach.saturating_sub(length) / 2;
    let position = |output: usize, tap: usize| {
        let padded = output * stride + tap * dilation;
        padded.checked_sub(padding).filter(|&at| at < length)
    };
    let window = |output| (0..taps).map(|tap| position(output, tap)).collect();
    Ok((0..outputs).map(window).collect())
}

/// Copies each window of the image into a row, and then works as `fully_connected` does.
pub fn conv2d(call: &mut Call) -> Outcome {
    let x = read_centred(call, "x")?;
    let [batches, height, width, depth] = four_dimensions(call, "x")?;
    let vertical = windows(call, 0)?;
    let horizontal = windows(call, 1)?;

    let mut rows = Vec::new();
    for batch in 0..batches {
        for (lines, columns) in every_pair(&vertical, &horizontal) {
            for (&line, &column) in every_pair(lines, columns) {
                if let (Some(line), Some(column)) = (line, column) {
                    let start = ((batch * height + line) * width + column) * depth;
                    rows.extend(&x[start..start + depth]);
                } else {
                    rows.extend(std::iter::repeat_n(0, depth));
                }
            }
        }
    }
    apply_weights(call, &rows, |sum, factor| {
        FixedPoint::nearest(factor).round_wide(sum)
    })
}

fn every_pair<'a, T>(outer: &'a [T], inner: &'a [T]) -> impl Iterator<Item = (&'a T, &'a T)> {
    outer
        .iter()
        .flat_map(move |first| inner.iter().map(move |second| (first, second)))
}
