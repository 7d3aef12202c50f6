//! Quantized matrix products and convolution.

use driftcheck::{Call, Outcome, Stop};

use super::broadcast;
use super::fixed_point::{FixedPoint, scale_of};
use crate::elements::{read_centred, read_codes, write_steps};

fn dimensions<const RANK: usize>(call: &Call, name: &str) -> Result<[usize; RANK], Stop> {
    call.shape(name)?
        .try_into()
        .map_err(|_| Stop::error(format!("`{name}` needs {RANK} dimensions")))
}

fn height_and_width(call: &Call, key: &str) -> Result<[usize; 2], Stop> {
    call.list::<usize>(key)?
        .try_into()
        .map_err(|_| Stop::error(format!("`{key}` needs two values")))
}

/// Runs each of `rows`, which are as long as one channel's weights, through every channel.
fn apply_weights(call: &mut Call, rows: &[i64]) -> Outcome {
    let (weights, biases) = (read_codes(call, "weights")?, read_codes(call, "bias")?);
    let (from, to) = (scale_of(call, "x")?, scale_of(call, "output")?);
    let scales = call.list::<f32>("weights.scale")?;
    let factors: Vec<_> = scales
        .into_iter()
        .map(|scale| FixedPoint::nearest(from * f64::from(scale) / to))
        .collect();

    let depth = weights.len() / biases.len();
    let mut steps = Vec::new();
    for row in rows.chunks(depth) {
        for ((channel, bias), factor) in weights
            .chunks(depth)
            .zip(&biases)
            .zip(factors.iter().cycle())
        {
            steps.push(
                factor.round_twice(
                    bias + row
                        .iter()
                        .zip(channel)
                        .map(|(x, weight)| x * weight)
                        .sum::<i64>(),
                ),
            );
        }
    }
    write_steps(call, steps)
}

pub fn fully_connected(call: &mut Call) -> Outcome {
    let rows = read_centred(call, "x")?;
    apply_weights(call, &rows)
}

/// Copies each window of the image into a row, and then works as `fully_connected` does.
pub fn conv2d(call: &mut Call) -> Outcome {
    let (x, [batches, height, width, depth]) = (read_centred(call, "x")?, dimensions(call, "x")?);
    let (kernel, y) = (
        dimensions::<4>(call, "weights")?,
        dimensions::<4>(call, "y")?,
    );
    let (stride, dilation) = (
        height_and_width(call, "stride")?,
        height_and_width(call, "dilation")?,
    );
    // With `valid` padding the windows never reach past the image, so this gives no padding.
    let windows = |axis: usize, length: usize| -> Vec<Vec<Option<usize>>> {
        let (outputs, taps) = (y[axis + 1], kernel[axis + 1]);
        let reach = |output: usize, tap: usize| output * stride[axis] + tap * dilation[axis];
        let padding = (reach(outputs - 1, taps - 1) + 1).saturating_sub(length) / 2;
        let inside = |padded: usize| padded.checked_sub(padding).filter(|&at| at < length);
        (0..outputs)
            .map(|output| (0..taps).map(|tap| inside(reach(output, tap))).collect())
            .collect()
    };
    let (down, across) = (windows(0, height), windows(1, width));

    let mut rows = Vec::new();
    for batch in 0..batches {
        for (lines, columns) in pairs(&down, &across) {
            for (line, column) in pairs(lines, columns) {
                match line.zip(*column) {
                    Some((line, column)) => rows
                        .extend(&x[((batch * height + line) * width + column) * depth..][..depth]),
                    None => rows.extend(std::iter::repeat_n(0, depth)),
                }
            }
        }
    }
    apply_weights(call, &rows)
}

fn pairs<'a, T>(outer: &'a [T], inner: &'a [T]) -> impl Iterator<Item = (&'a T, &'a T)> {
    outer
        .iter()
        .flat_map(move |first| inner.iter().map(move |second| (first, second)))
}

pub fn qlinear_matmul(call: &mut Call) -> Outcome {
    let (a, b) = (read_centred(call, "a")?, read_codes(call, "b")?);
    let (a_scale, y_scale): (f32, f32) = (call.param("a.scale")?, call.param("output.scale")?);
    let (b_scales, b_zero_points) = (
        call.list::<f32>("b.scale")?,
        call.list::<i64>("b.zero_point")?,
    );
    let split = |name| {
        call.shape(name)?
            .split_last_chunk::<2>()
            .ok_or_else(|| Stop::error("a matrix has two axes"))
    };
    let ((a_batches, &[rows, depth]), (b_batches, &[_, columns]), (batches, _)) =
        (split("a")?, split("b")?, split("y")?);

    let mut steps = Vec::new();
    for (a_matrix, b_matrix) in broadcast::sources(a_batches, batches)
        .into_iter()
        .zip(broadcast::sources(b_batches, batches))
    {
        for row in 0..rows {
            let a_row = &a[(a_matrix * rows + row) * depth..][..depth];
            for column in 0..columns {
                let (b_scale, b_zero_point) = (
                    b_scales[column % b_scales.len()],
                    b_zero_points[column % b_scales.len()],
                );
                let b_column =
                    (0..depth).map(|k| b[(b_matrix * depth + k) * columns + column] - b_zero_point);
                let sum: i64 = a_row.iter().zip(b_column).map(|(a, b)| a * b).sum();
                steps.push((sum as f32 * (a_scale * b_scale / y_scale)).round_ties_even() as i64);
            }
        }
    }
    write_steps(call, steps)
}
