//! Reading and writing tensors of any type, through f64 and i128.

use driftcheck::{Call, DType, Element, F8E4M3Fn, F8E5M2, I4, Outcome, Stop, U4};
use half::{bf16, f16};

use crate::minifloat::{BF16, E4M3FN, E5M2, F16, Minifloat};

fn wrong_type(dtype: DType) -> Stop {
    Stop::unsupported(format!("no code for {dtype}"))
}

pub fn minifloat(dtype: DType) -> Option<Minifloat> {
    match dtype {
        DType::F16 => Some(F16),
        DType::Bf16 => Some(BF16),
        DType::F8E4M3Fn => Some(E4M3FN),
        DType::F8E5M2 => Some(E5M2),
        _ => None,
    }
}

/// The lowest and highest value of an integer type.
pub fn code_range(dtype: DType) -> (i128, i128) {
    let count = 1_i128 << dtype.bits();
    let signed = matches!(
        dtype,
        DType::I4 | DType::I8 | DType::I16 | DType::I32 | DType::I64
    );
    if signed {
        (-count / 2, count / 2 - 1)
    } else {
        (0, count - 1)
    }
}

fn read<T: Element + Copy, V>(
    call: &Call,
    name: &str,
    widen: impl Fn(T) -> V,
) -> Result<Vec<V>, Stop> {
    Ok(call
        .input::<T>(name)?
        .iter()
        .map(|&element| widen(element))
        .collect())
}

pub fn read_floats(call: &Call, name: &str) -> Result<Vec<f64>, Stop> {
    match call.dtype(name)? {
        DType::F64 => read(call, name, |x: f64| x),
        DType::F32 => read(call, name, |x: f32| x.into()),
        DType::F16 => read(call, name, |x: f16| F16.decode(x.to_bits())),
        DType::Bf16 => read(call, name, |x: bf16| BF16.decode(x.to_bits())),
        DType::F8E4M3Fn => read(call, name, |x: F8E4M3Fn| E4M3FN.decode(x.0.into())),
        DType::F8E5M2 => read(call, name, |x: F8E5M2| E5M2.decode(x.0.into())),
        other => Err(wrong_type(other)),
    }
}

pub fn read_codes(call: &Call, name: &str) -> Result<Vec<i64>, Stop> {
    match call.dtype(name)? {
        DType::I4 => read(call, name, |x: I4| x.0.into()),
        DType::U4 => read(call, name, |x: U4| x.0.into()),
        DType::I8 => read::<i8, _>(call, name, i64::from),
        DType::U8 => read::<u8, _>(call, name, i64::from),
        DType::I16 => read::<i16, _>(call, name, i64::from),
        DType::U16 => read::<u16, _>(call, name, i64::from),
        DType::I32 => read::<i32, _>(call, name, i64::from),
        DType::I64 => read::<i64, _>(call, name, i64::from),
        other => Err(wrong_type(other)),
    }
}

/// Floats, or codes as they are stored.
pub fn read_values(call: &Call, name: &str) -> Result<Vec<f64>, Stop> {
    if call.dtype(name)?.is_float() {
        return read_floats(call, name);
    }
    Ok(read_codes(call, name)?
        .into_iter()
        .map(|code| code as f64)
        .collect())
}

pub fn read_optional(call: &Call, name: &str) -> Result<Option<Vec<f64>>, Stop> {
    call.has_input(name)
        .then(|| read_values(call, name))
        .transpose()
}

/// The codes of an input with one zero point, less that zero point.
pub fn read_centred(call: &Call, name: &str) -> Result<Vec<i64>, Stop> {
    let zero_point: i64 = call.param(&format!("{name}.zero_point"))?;
    Ok(read_codes(call, name)?
        .into_iter()
        .map(|code| code - zero_point)
        .collect())
}

pub fn write<T: Element>(
    call: &mut Call,
    name: &str,
    values: impl IntoIterator<Item = T>,
) -> Outcome {
    for (element, value) in call.output::<T>(name)?.iter_mut().zip(values) {
        *element = value;
    }
    Ok(())
}

/// Rounds each value once, to the output's type.
pub fn write_floats(call: &mut Call, name: &str, values: impl IntoIterator<Item = f64>) -> Outcome {
    let values = values.into_iter();
    match call.dtype(name)? {
        DType::F64 => write(call, name, values),
        DType::F32 => write(call, name, values.map(|x| x as f32)),
        DType::F16 => write(call, name, values.map(|x| f16::from_bits(F16.encode(x)))),
        DType::Bf16 => write(call, name, values.map(|x| bf16::from_bits(BF16.encode(x)))),
        DType::F8E4M3Fn => write(call, name, values.map(|x| F8E4M3Fn(E4M3FN.encode(x) as u8))),
        DType::F8E5M2 => write(call, name, values.map(|x| F8E5M2(E5M2.encode(x) as u8))),
        other => Err(wrong_type(other)),
    }
}

/// Saturates each value to the output's type.
pub fn write_codes<V: Into<i128>>(
    call: &mut Call,
    name: &str,
    values: impl IntoIterator<Item = V>,
) -> Outcome {
    let dtype = call.dtype(name)?;
    let (low, high) = code_range(dtype);
    let codes = values
        .into_iter()
        .map(|value| value.into().clamp(low, high));
    match dtype {
        DType::I4 => write(call, name, codes.map(|x| I4(x as i8))),
        DType::U4 => write(call, name, codes.map(|x| U4(x as u8))),
        DType::I8 => write(call, name, codes.map(|x| x as i8)),
        DType::U8 => write(call, name, codes.map(|x| x as u8)),
        DType::I16 => write(call, name, codes.map(|x| x as i16)),
        DType::U16 => write(call, name, codes.map(|x| x as u16)),
        DType::I32 => write(call, name, codes.map(|x| x as i32)),
        DType::U32 => write(call, name, codes.map(|x| x as u32)),
        DType::I64 => write(call, name, codes.map(|x| x as i64)),
        DType::U64 => write(call, name, codes.map(|x| x as u64)),
        other => Err(wrong_type(other)),
    }
}

/// Writes `y`, which has one zero point. Each value is a number of steps from that zero point.
pub fn write_steps(call: &mut Call, steps: impl IntoIterator<Item = i64>) -> Outcome {
    let zero_point: i64 = call.param("output.zero_point")?;
    let code = |steps: i64| steps.saturating_add(zero_point);
    write_codes(call, "y", steps.into_iter().map(code))
}

/// Writes `y`, whether it holds floats or codes.
pub fn write_values(call: &mut Call, values: impl IntoIterator<Item = f64>) -> Outcome {
    if call.dtype("y")?.is_float() {
        write_floats(call, "y", values)
    } else {
        write_codes(call, "y", values.into_iter().map(|code| code as i64))
    }
}

/// The same, after the op's activation.
pub fn write_clamped(call: &mut Call, values: impl IntoIterator<Item = f64>) -> Outcome {
    let bounds: Vec<f64> = call.list("clamp")?;
    write_values(
        call,
        values
            .into_iter()
            .map(|value| value.clamp(bounds[0], bounds[1])),
    )
}

/// `write_steps`, after the op's activation.
pub fn write_clamped_steps(call: &mut Call, steps: impl IntoIterator<Item = i64>) -> Outcome {
    let zero_point: f64 = call.param("output.zero_point")?;
    write_clamped(
        call,
        steps.into_iter().map(|steps| steps as f64 + zero_point),
    )
}
