//! Reading and writing codes of the usual types.

use driftcheck::{Call, DType, Element, Outcome, Stop};

pub fn require(holds: bool) -> Outcome {
    if holds {
        Ok(())
    } else {
        Err(Stop::unsupported("not this kind of case"))
    }
}

pub fn codes(call: &Call<'_>, name: &str) -> Result<Vec<i64>, Stop> {
    fn widened<T: Element + Into<i64>>(call: &Call<'_>, name: &str) -> Result<Vec<i64>, Stop> {
        Ok(call
            .input::<T>(name)?
            .iter()
            .map(|&code| code.into())
            .collect())
    }
    match call.dtype(name)? {
        DType::I8 => widened::<i8>(call, name),
        DType::U8 => widened::<u8>(call, name),
        DType::I16 => widened::<i16>(call, name),
        DType::I32 => widened::<i32>(call, name),
        _ => widened::<i64>(call, name),
    }
}

/// The scale and zero point under `prefix`.
pub fn coding(call: &Call<'_>, prefix: &str) -> Result<(f64, i64), Stop> {
    let scale: f32 = call.param(&format!("{prefix}.scale"))?;
    Ok((scale.into(), call.param(&format!("{prefix}.zero_point"))?))
}

pub fn write<T: Element>(call: &mut Call<'_>, values: impl IntoIterator<Item = T>) -> Outcome {
    for (slot, value) in call.output::<T>("y")?.iter_mut().zip(values) {
        *slot = value;
    }
    Ok(())
}

/// Saturates each code to the output's type.
pub fn write_codes(call: &mut Call<'_>, codes: impl IntoIterator<Item = i64>) -> Outcome {
    let codes = codes.into_iter();
    match call.dtype("y")? {
        DType::I8 => write(call, codes.map(|code| code.clamp(-128, 127) as i8)),
        DType::U8 => write(call, codes.map(|code| code.clamp(0, 255) as u8)),
        DType::I16 => write(call, codes.map(|code| code.clamp(-32768, 32767) as i16)),
        _ => write(
            call,
            codes.map(|code| code.clamp(i32::MIN.into(), i32::MAX.into()) as i32),
        ),
    }
}
