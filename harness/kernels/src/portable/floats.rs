//! Elementwise ops on floats. Each is computed in f64 and then rounded to the output's type. f64
//! has enough digits that this gives the same result as one operation in that type.

use driftcheck::{Call, DType, Outcome, Stop};

use super::broadcast;
use crate::elements::{minifloat, read_floats, write_clamped, write_codes, write_floats};

fn round_to(dtype: DType, value: f64) -> f64 {
    match minifloat(dtype) {
        Some(format) => format.decode(format.encode(value)),
        None if dtype == DType::F32 => (value as f32).into(),
        None => value,
    }
}

/// The largest finite value of a narrow float type.
pub fn saturation_limit(dtype: DType) -> f64 {
    minifloat(dtype).map_or(f64::INFINITY, |format| format.max())
}

fn unary(call: &mut Call, op: impl Fn(f64) -> f64) -> Outcome {
    let x = read_floats(call, "x")?;
    write_floats(call, "y", x.into_iter().map(op))
}

fn broadcast_pairs(
    call: &Call,
    [a, b]: [&str; 2],
) -> Result<impl Iterator<Item = (f64, f64)> + use<>, Stop> {
    let operand = |name| broadcast::to_output(call, name, &read_floats(call, name)?);
    Ok(operand(a)?.into_iter().zip(operand(b)?))
}

/// `op` of `a` and `b`, which broadcast, and then the activation.
pub fn pairwise(call: &mut Call, op: fn(f64, f64) -> f64) -> Outcome {
    let pairs = broadcast_pairs(call, ["a", "b"])?;
    write_clamped(call, pairs.map(|(a, b)| op(a, b)))
}

pub fn prelu(call: &mut Call) -> Outcome {
    let pairs = broadcast_pairs(call, ["x", "alpha"])?;
    write_floats(
        call,
        "y",
        pairs.map(|(x, alpha)| if x >= 0.0 { x } else { x * alpha }),
    )
}

pub fn abs(call: &mut Call) -> Outcome {
    unary(call, f64::abs)
}

pub fn reciprocal(call: &mut Call) -> Outcome {
    unary(call, f64::recip)
}

pub fn cast(call: &mut Call) -> Outcome {
    let limit = if call.param("saturate")? {
        saturation_limit(call.dtype("y")?)
    } else {
        f64::INFINITY
    };
    unary(call, |x| x.clamp(-limit, limit))
}

pub fn divide(call: &mut Call) -> Outcome {
    let a = read_floats(call, "a")?;
    let b = read_floats(call, "b")?;
    write_floats(call, "y", a.iter().zip(b).map(|(a, b)| a / b))
}

pub fn multiply_add(call: &mut Call) -> Outcome {
    let a = read_floats(call, "a")?;
    let b = read_floats(call, "b")?;
    let c = read_floats(call, "c")?;
    let dtype = call.dtype("y")?;
    let products = a.iter().zip(b).map(|(a, b)| round_to(dtype, a * b));
    write_floats(call, "y", products.zip(c).map(|(product, c)| product + c))
}

pub fn safe_cast(call: &mut Call) -> Outcome {
    let x = read_floats(call, "x")?;
    write_codes(call, "y", x.into_iter().map(|x| x as i128))
}
