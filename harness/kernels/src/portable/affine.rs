//! `quantize` and `dequantize`, per tensor, per axis and in blocks.

use driftcheck::{Call, Outcome, Stop};

use super::floats::saturation_limit;
use crate::elements::{read_codes, read_floats, write, write_codes, write_floats};

/// The scale and zero point of each element of `x`, from the parameters under `prefix`.
fn per_element(call: &Call, prefix: &str) -> Result<Vec<(f32, i64)>, Stop> {
    let key = |name: &str| format!("{prefix}.{name}");
    let (scales, zero_points) = (
        call.list::<f32>(&key("scale"))?,
        call.list::<i64>(&key("zero_point"))?,
    );
    let pairs: Vec<(f32, i64)> = scales.into_iter().zip(zero_points).collect();
    let shape = call.shape("x")?;
    let Some(axis) = call.optional::<isize>(&key("axis"))? else {
        return Ok(pairs.repeat(shape.iter().product()));
    };
    let axis = axis.rem_euclid(shape.len() as isize) as usize;
    let (outer, length, inner): (usize, _, usize) = (
        shape[..axis].iter().product(),
        shape[axis],
        shape[axis + 1..].iter().product(),
    );
    let block_size: Option<usize> = call.optional(&key("block_size"))?;

    let mut expanded = Vec::with_capacity(outer * length * inner);
    for slab in 0..outer {
        for along in 0..length {
            match block_size {
                None => expanded.extend(std::iter::repeat_n(pairs[along], inner)),
                Some(size) => expanded.extend(
                    &pairs[(slab * length.div_ceil(size) + along / size) * inner..][..inner],
                ),
            }
        }
    }
    Ok(expanded)
}

pub fn quantize(call: &mut Call) -> Outcome {
    let (x, pairs) = (call.input::<f32>("x")?, per_element(call, "output")?);
    let steps = x
        .iter()
        .zip(pairs)
        .map(|(x, (scale, zero_point))| (x / scale, zero_point));
    let dtype = call.dtype("y")?;
    if dtype.is_float() {
        let limit = saturation_limit(dtype);
        return write_floats(
            call,
            "y",
            steps.map(|(steps, _)| f64::from(steps).clamp(-limit, limit)),
        );
    }
    let round = if call.param::<String>("rounding")? == "half_away" {
        f32::round
    } else {
        f32::round_ties_even
    };
    write_codes(
        call,
        "y",
        steps.map(|(steps, zero_point)| i64::from(round(steps) as i32) + zero_point),
    )
}

pub fn dequantize(call: &mut Call) -> Outcome {
    let pairs = per_element(call, "x")?;
    let steps: Vec<f32> = if call.dtype("x")?.is_float() {
        read_floats(call, "x")?
            .into_iter()
            .map(|x| x as f32)
            .collect()
    } else {
        read_codes(call, "x")?
            .into_iter()
            .zip(&pairs)
            .map(|(code, (_, zero_point))| (code - zero_point) as f32)
            .collect()
    };
    write(
        call,
        "y",
        steps
            .into_iter()
            .zip(pairs)
            .map(|(steps, (scale, _))| steps * scale),
    )
}
