//! Ops that add up products.

use driftcheck::{Call, DType, Outcome};
use half::f16;

use crate::rescaling::Factor;
use crate::tensors::{codes, coding, require, write, write_codes};

fn clamp_to_i16(value: i64) -> i64 {
    value.clamp(i16::MIN.into(), i16::MAX.into())
}

/// The sum of `terms`, as a kernel with `fault` adds them.
fn total(terms: &[i64], fault: &str) -> i64 {
    let plain = |terms: &[i64]| terms.iter().sum::<i64>();
    match fault {
        "wraps_lane_pairs" => {
            let lane = |group: &[i64], lane| {
                i64::from(group.iter().skip(lane).step_by(8).sum::<i64>() as i16)
            };
            terms
                .chunks(16)
                .flat_map(|group| (0..8).map(move |at| lane(group, at)))
                .sum()
        }
        "saturates_pairs" => terms.chunks(2).map(|pair| clamp_to_i16(plain(pair))).sum(),
        "saturates_short" => terms.iter().fold(0, |sum, term| clamp_to_i16(sum + term)),
        "short_accumulator" => (plain(terms) as i16).into(),
        "unsigned_short" => (plain(terms) as u16).into(),
        "24_bits" => (plain(terms) << 40) >> 40,
        "int_accumulator" => (plain(terms) as i32).into(),
        "no_tail" => plain(&terms[..terms.len() - terms.len() % 16]),
        "stops_one_short" => plain(&terms[..terms.len().saturating_sub(1)]),
        // The last vector is moved back to end with the data, and what it overlaps is counted again.
        "overlapping_tail" if terms.len() > 8 => {
            let overlap = terms.len().next_multiple_of(8) - terms.len();
            plain(terms) + plain(&terms[terms.len() - 8..][..overlap])
        }
        _ => plain(terms),
    }
}

pub fn dot(call: &mut Call<'_>, fault: &str) -> Outcome {
    if fault == "f16_lanes" {
        let mut lanes = [f16::ZERO; 8];
        for (at, (&a, &b)) in call
            .input::<f16>("a")?
            .iter()
            .zip(call.input::<f16>("b")?)
            .enumerate()
        {
            lanes[at % 8] += a * b;
        }
        return write(
            call,
            [f16::from_f32(lanes.iter().map(|lane| lane.to_f32()).sum())],
        );
    }
    let (a, b) = (codes(call, "a")?, codes(call, "b")?);
    require(fault != "wraps_lane_pairs" || [call.dtype("a")?, call.dtype("b")?] == [DType::I8; 2])?;
    let product = |(&a, &b): (&i64, &i64)| match fault {
        "unsigned_b" => a * i64::from(b as u8),
        "signed_a" => i64::from(a as i8) * b,
        _ => a * b,
    };
    let terms: Vec<i64> = a.iter().zip(&b).map(product).collect();
    write_codes(call, [total(&terms, fault)])
}

pub fn mean(call: &mut Call<'_>, fault: &str) -> Outcome {
    let shape = call.shape("x")?;
    let axis: isize = call.param("axes")?;
    require(call.dtype("x")? == DType::U8 && (axis == -1 || axis as usize + 1 == shape.len()))?;
    let ((from, from_zero), (to, to_zero)) = (coding(call, "x")?, coding(call, "output")?);
    let length = shape[shape.len() - 1];
    let count = if fault == "padded_count" {
        length.next_multiple_of(16)
    } else {
        length
    };
    let mean = |row: &[i64]| {
        let sum = total(row, fault) - from_zero * length as i64;
        (sum as f64 * from / (count as f64 * to)).round_ties_even() as i64 + to_zero
    };
    write_codes(call, codes(call, "x")?.chunks(length).map(mean))
}

pub fn matmul(call: &mut Call<'_>, fault: &str) -> Outcome {
    let (&[rows, depth], &[_, columns]) = (call.shape("a")?, call.shape("b")?) else {
        return require(false);
    };
    let (a, b) = (codes(call, "a")?, codes(call, "b")?);
    let ((a_scale, mut a_zero), (b_scale, mut b_zero)) = (coding(call, "a")?, coding(call, "b")?);
    let (scale, zero_point) = coding(call, "output")?;
    if fault == "swaps_zero_points" {
        std::mem::swap(&mut a_zero, &mut b_zero);
    }
    let is_u8_by_i8 = [call.dtype("a")?, call.dtype("b")?] == [DType::U8, DType::I8];
    let summing = if fault == "one_row_pairs" && rows == 1 && is_u8_by_i8 {
        "saturates_pairs"
    } else {
        ""
    };
    write_codes(
        call,
        (0..rows * columns).map(|index| {
            let (row, column) = (index / columns, index % columns);
            let in_b = |k| {
                if fault == "b_transposed" {
                    column * depth + k
                } else {
                    k * columns + column
                }
            };
            let pairs = (0..depth).map(|k| (a[row * depth + k], b[in_b(k)]));
            let stored: Vec<i64> = pairs.clone().map(|(a, b)| a * b).collect();
            let correction: i64 = pairs
                .map(|(a, b)| a_zero * b_zero - a * b_zero - b * a_zero)
                .sum();
            let sum = (total(&stored, summing) + correction) as f32;
            (sum * (a_scale as f32 * b_scale as f32 / scale as f32)).round_ties_even() as i64
                + zero_point
        }),
    )
}

/// Runs each of `rows`, whose zero point has been subtracted, through every channel.
fn layer(
    call: &mut Call<'_>,
    rows: &[i64],
    fault: &str,
    rescale_wide: fn(i64, f64) -> i64,
) -> Outcome {
    let (weights, biases) = (codes(call, "weights")?, codes(call, "bias")?);
    let scales: Vec<f32> = call.list("weights.scale")?;
    let (x_scale, _) = coding(call, "x")?;
    let (scale, zero_point) = coding(call, "output")?;
    let depth = weights.len() / biases.len();
    let mut y = Vec::new();
    for row in rows.chunks(depth) {
        for (channel, filter) in weights.chunks(depth).enumerate() {
            let mut terms = vec![match fault {
                "no_bias" => 0,
                "first_bias" => biases[0],
                _ => biases[channel],
            }];
            terms.extend(row.iter().zip(filter).map(|(x, weight)| x * weight));
            let real = x_scale * f64::from(scales[channel % scales.len()]) / scale;
            let sum = total(&terms, fault);
            let steps = match call.dtype("bias")? {
                DType::I64 => rescale_wide(sum, real),
                _ => Factor::of(real).twice(sum),
            };
            y.push(steps + zero_point);
        }
    }
    write_codes(call, y)
}

pub fn fully_connected(call: &mut Call<'_>, fault: &str) -> Outcome {
    let (_, zero_point) = coding(call, "x")?;
    let rows: Vec<i64> = codes(call, "x")?
        .iter()
        .map(|code| code - zero_point)
        .collect();
    layer(call, &rows, fault, |sum, real| {
        (sum as f64 * real).round() as i64
    })
}

pub fn conv2d(call: &mut Call<'_>, fault: &str) -> Outcome {
    let (x_shape, kernel, y_shape) = (call.shape("x")?, call.shape("weights")?, call.shape("y")?);
    let (stride, dilation): (Vec<usize>, Vec<usize>) =
        (call.list("stride")?, call.list("dilation")?);
    let x = codes(call, "x")?;
    let (_, zero_point) = coding(call, "x")?;
    let padding = if fault == "pads_with_zero" {
        0
    } else {
        zero_point
    };
    // The position along an axis that one tap of one output reads, unless that is padding.
    let read = |axis: usize, output: usize, tap: usize| {
        let tap = if fault == "flips_the_kernel" {
            kernel[axis] - 1 - tap
        } else {
            tap
        };
        let reach =
            (y_shape[axis] - 1) * stride[axis - 1] + (kernel[axis] - 1) * dilation[axis - 1] + 1;
        let padded = output * stride[axis - 1] + tap * dilation[axis - 1];
        padded
            .checked_sub(reach.saturating_sub(x_shape[axis]) / 2)
            .filter(|&at| at < x_shape[axis])
    };
    let mut rows = Vec::new();
    for position in 0..y_shape[..3].iter().product() {
        let batch: usize = position / y_shape[2] / y_shape[1];
        for tap in 0..kernel[1] * kernel[2] {
            let line = read(1, position / y_shape[2] % y_shape[1], tap / kernel[2]);
            let column = read(2, position % y_shape[2], tap % kernel[2]);
            let pixel = line
                .zip(column)
                .map(|(line, column)| (batch * x_shape[1] + line) * x_shape[2] + column);
            rows.extend((0..x_shape[3]).map(|channel| {
                pixel.map_or(padding, |pixel| x[pixel * x_shape[3] + channel]) - zero_point
            }));
        }
    }
    layer(call, &rows, fault, |sum, real| {
        let unit = 2_f64.powi(real.log2().floor() as i32 - 14);
        let short = (real / unit).round().min(i16::MAX.into());
        (sum as f64 * short * unit + 0.5).floor() as i64
    })
}
