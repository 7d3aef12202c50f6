//! Elementwise ops on floats. One f64 operation, rounded to a narrower type, equals that type's own operation.

use driftcheck::{Call, DType, Outcome};

use crate::elements::{minifloat, read_floats, write_codes, write_floats};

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
    let (a, b) = (read_floats(call, "a")?, read_floats(call, "b")?);
    write_floats(call, "y", a.iter().zip(b).map(|(a, b)| a / b))
}

pub fn multiply_add(call: &mut Call) -> Outcome {
    let (a, b, c) = (
        read_floats(call, "a")?,
        read_floats(call, "b")?,
        read_floats(call, "c")?,
    );
    let dtype = call.dtype("y")?;
    write_floats(
        call,
        "y",
        a.iter()
            .zip(b)
            .zip(c)
            .map(|((a, b), c)| round_to(dtype, a * b) + c),
    )
}

pub fn safe_cast(call: &mut Call) -> Outcome {
    let x = read_floats(call, "x")?;
    write_codes(call, "y", x.into_iter().map(|x| x as i128))
}
