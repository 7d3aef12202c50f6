//! Passing a trial's tensors to the C kernels, and declining those that they cannot take.

use driftcheck::{Call, DType, Outcome, Stop};

use crate::elements::{code_range, read_floats, write_codes};
use crate::native::{Caster, Coding, Dequantizer, Quantizer};

/// The quantization under the parameters' `prefix`, if `tensor` is i8 or u8 with one scale.
pub fn coding(call: &Call, tensor: &str, prefix: &str) -> Result<Coding, Stop> {
    let lowest = match call.dtype(tensor)? {
        DType::I8 => i8::MIN.into(),
        DType::U8 => 0,
        other => {
            return Err(Stop::unsupported(format!(
                "`{tensor}` is {other}, not i8 or u8"
            )));
        }
    };
    Ok(Coding {
        scale: call.param(&format!("{prefix}.scale"))?,
        zero_point: call.param(&format!("{prefix}.zero_point"))?,
        lowest,
    })
}

/// The length of a tensor's last axis.
pub fn row_length(call: &Call, tensor: &str) -> Result<usize, Stop> {
    Ok(call.shape(tensor)?.last().copied().unwrap_or(1))
}

/// The bytes of `x`, whether it is i8 or u8.
pub fn input_bytes<'a>(call: &Call<'a>) -> Result<&'a [u8], Stop> {
    if call.dtype("x")? == DType::I8 {
        Ok(bytemuck::cast_slice(call.input::<i8>("x")?))
    } else {
        call.input("x")
    }
}

/// The bytes of `y`, whether it is i8 or u8.
pub fn output_bytes<'a>(call: &mut Call<'a>) -> Result<&'a mut [u8], Stop> {
    if call.dtype("y")? == DType::I8 {
        Ok(bytemuck::cast_slice_mut(call.output::<i8>("y")?))
    } else {
        call.output("y")
    }
}

pub fn quantize(call: &mut Call, quantizer: Quantizer) -> Outcome {
    if call.param::<String>("rounding")? != "half_even" {
        return Err(Stop::unsupported("only half_even"));
    }
    let coding = coding(call, "y", "output")?;
    quantizer.run(call.input("x")?, output_bytes(call)?, coding);
    Ok(())
}

pub fn dequantize(call: &mut Call, dequantizer: Dequantizer) -> Outcome {
    let coding = coding(call, "x", "x")?;
    dequantizer.run(input_bytes(call)?, call.output("y")?, coding);
    Ok(())
}

pub fn multiply_add(call: &mut Call, kernel: fn([&[f32]; 3], &mut [f32])) -> Outcome {
    let inputs = [call.input("a")?, call.input("b")?, call.input("c")?];
    kernel(inputs, call.output("y")?);
    Ok(())
}

pub fn cast_through_i32(call: &mut Call, caster: Caster) -> Outcome {
    let (low, high) = code_range(call.dtype("y")?);
    let (Ok(low), Ok(high)) = (low.try_into(), high.try_into()) else {
        return Err(Stop::unsupported("only types that fit in i32"));
    };
    let x = read_floats(call, "x")?;
    write_codes(call, "y", x.into_iter().map(|x| caster(x, low, high)))
}
