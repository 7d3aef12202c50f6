//! Small kernels that each have one well-known fault, or use one rounding instruction.

use driftcheck::{Call, DType, Harness, Outcome, Stop};
use half::f16;

use crate::calls;
use crate::elements::{read_centred, read_floats, write, write_floats, write_steps};
use crate::native::{self, Dequantizer, Quantizer, Rescaler};
use crate::portable::FixedPoint;

pub fn offer(harness: Harness) -> Harness {
    harness
        .kernel("fused_quantize", "quantize", |call| {
            calls::quantize(call, Quantizer::FUSED)
        })
        .kernel("reciprocal_quantize", "quantize", |call| {
            calls::quantize(call, Quantizer::RECIPROCAL)
        })
        .kernel("add_half", "quantize", |call| {
            calls::quantize(call, Quantizer::ADD_HALF)
        })
        .kernel("convert_pack", "quantize", |call| {
            calls::quantize(call, Quantizer::CONVERT_PACK)
        })
        .kernel("unclamped", "quantize", |call| {
            calls::quantize(call, Quantizer::UNCLAMPED)
        })
        .kernel("fixed_point", "multiply_by_quantized_multiplier", multiply)
        .kernel("fixed_point", "requantize", |call| {
            requantize(call, Rescaler::FIXED_POINT)
        })
        .kernel("rounding_shift", "requantize", |call| {
            requantize(call, Rescaler::ROUNDING_SHIFT)
        })
        .kernel("nearest_cast", "safe_cast", |call| {
            calls::cast_through_i32(call, native::nearest_cast)
        })
        .kernel("floor_cast", "safe_cast", |call| {
            calls::cast_through_i32(call, native::floor_cast)
        })
        .kernel("plain_c", "multiply_add", |call| {
            calls::multiply_add(call, native::scalar_multiply_add)
        })
        .kernel("plain_char", "dequantize", plain_char)
        .kernel("pair_sums", "dot", pair_sums)
        .kernel("horizontal_sum", "dot", horizontal_sum)
        .kernel("f16_sum", "dot", f16_sum)
        .kernel("half", "cast", half_crate)
        .kernel("estimate_0", "reciprocal", |call| estimate(call, 0))
        .kernel("estimate_1", "reciprocal", |call| estimate(call, 1))
        .kernel("estimate_2", "reciprocal", |call| estimate(call, 2))
}

fn estimate(call: &mut Call, newton_steps: u32) -> Outcome {
    let x = call.input::<f32>("x")?;
    write(
        call,
        "y",
        x.iter()
            .map(|&x| native::estimated_reciprocal(x, newton_steps)),
    )
}

fn requantize(call: &mut Call, rescaler: Rescaler) -> Outcome {
    let FixedPoint { multiplier, shift } = FixedPoint::between(call, "x", "output")?;
    let x = read_centred(call, "x")?;
    let rescale = |steps: i64| rescaler.run(steps as i32, multiplier, shift).into();
    write_steps(call, x.into_iter().map(rescale))
}

/// Rounds as often as the target's instructions do, whatever the case's `rounding` asks for.
fn multiply(call: &mut Call) -> Outcome {
    let multiplier: i32 = call.param("multiplier")?;
    if multiplier < 0 {
        return Err(Stop::unsupported("only multipliers that are not negative"));
    }
    let shift = call.param("shift")?;
    let rescale = |&x: &i32| Rescaler::FIXED_POINT.run(x, multiplier, shift);
    let x = call.input::<i32>("x")?;
    write(call, "y", x.iter().map(rescale))
}

fn plain_char(call: &mut Call) -> Outcome {
    if call.dtype("x")? != DType::I8 {
        return Err(Stop::unsupported("only i8"));
    }
    calls::dequantize(call, Dequantizer::PLAIN_CHAR)
}

fn pair_sums(call: &mut Call) -> Outcome {
    let sum = native::dot_by_pairs(call.input("a")?, call.input("b")?);
    let sum = sum.ok_or_else(|| Stop::unsupported("this CPU lacks SSSE3"))?;
    write(call, "y", [sum])
}

fn horizontal_sum(call: &mut Call) -> Outcome {
    let four = |name| {
        <[f32; 4]>::try_from(call.input(name)?)
            .map_err(|_| Stop::unsupported("only vectors of four"))
    };
    let sum = native::dot_of_four(&four("a")?, &four("b")?);
    write(call, "y", [sum])
}

fn f16_sum(call: &mut Call) -> Outcome {
    if !matches!(call.dtype("y")?, DType::F16 | DType::F32) {
        return Err(Stop::unsupported("only f16 and f32"));
    }
    let as_f32 = |values: Vec<f64>| Vec::from_iter(values.into_iter().map(|value| value as f32));
    let a = as_f32(read_floats(call, "a")?);
    let b = as_f32(read_floats(call, "b")?);
    let sum = native::dot_in_f16(&a, &b).ok_or_else(|| Stop::unsupported("this CPU lacks F16C"))?;
    write_floats(call, "y", [sum.into()])
}

fn half_crate(call: &mut Call) -> Outcome {
    if call.param("saturate")? {
        return Err(Stop::unsupported("the half crate does not saturate"));
    }
    let x = read_floats(call, "x")?;
    write(call, "y", x.into_iter().map(f16::from_f64))
}
