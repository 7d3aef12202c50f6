//! `quantize` and `dequantize`, per tensor, per axis and in blocks.

use driftcheck::{Call, Outcome, Stop};

use super::floats::saturation_limit;
use crate::elements::{read_codes, read_floats, write, write_codes, write_floats};
use crate::groups::axis_index;

#[derive(Clone, Copy)]
struct Affine {
    scale: f32,
    zero_point: i64,
}

/// The scale and zero point of each element of `x`, from the parameters under `prefix`.
fn per_element(call: &Call, prefix: &str) -> Result<Vec<Affine>, Stop> {
    let key = |name: &str| format!("{prefix}.{name}");
    let scales: Vec<f32> = call.list(&key("scale"))?;
    let zero_points: Vec<i64> = call.list(&key("zero_point"))?;
    let affine = |index: usize| Affine {
        scale: scales[index],
        zero_point: zero_points[index],
    };
    let shape = call.shape("x")?;
    let Some(axis) = call.optional(&key("axis"))? else {
        return Ok(vec![affine(0); shape.iter().product()]);
    };
    let axis = axis_index(axis, shape.len());
    let block_size: Option<usize> = call.optional(&key("block_size"))?;

    // The tensor is seen as having the shape [outer, length, inner].
    let outer: usize = shape[..axis].iter().product();
    let length = shape[axis];
    let inner: usize = shape[axis + 1..].iter().product();
    let mut expanded = Vec::with_capacity(outer * length * inner);
    for slab in 0..outer {
        for along in 0..length {
            if let Some(size) = block_size {
                // The scales have the tensor's own shape, with one position for each block.
                let first = (slab * length.div_ceil(size) + along / size) * inner;
                expanded.extend((first..first + inner).map(affine));
            } else {
                expanded.extend(std::iter::repeat_n(affine(along), inner));
            }
        }
    }
    Ok(expanded)
}

pub fn quantize(call: &mut Call) -> Outcome {
    let x = call.input::<f32>("x")?;
    let elements = x.iter().zip(per_element(call, "output")?);
    let dtype = call.dtype("y")?;
    if dtype.is_float() {
        let limit = saturation_limit(dtype);
        let y = elements.map(|(x, affine)| f64::from(x / affine.scale).clamp(-limit, limit));
        return write_floats(call, "y", y);
    }
    let round = if call.param::<String>("rounding")? == "half_away" {
        f32::round
    } else {
        f32::round_ties_even
    };
    let codes = elements.map(|(x, affine)| {
        let steps = round(x / affine.scale) as i32;
        i64::from(steps) + affine.zero_point
    });
    write_codes(call, "y", codes)
}

pub fn dequantize(call: &mut Call) -> Outcome {
    let affines = per_element(call, "x")?;
    if call.dtype("x")?.is_float() {
        let elements = read_floats(call, "x")?.into_iter().zip(affines);
        return write(
            call,
            "y",
            elements.map(|(x, affine)| x as f32 * affine.scale),
        );
    }
    let elements = read_codes(call, "x")?.into_iter().zip(affines);
    let y = elements.map(|(code, affine)| (code - affine.zero_point) as f32 * affine.scale);
    write(call, "y", y)
}
