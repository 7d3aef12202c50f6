//! Small kernels that each have one well-known fault, or use one rounding instruction.

use driftcheck::{Call, DType, Harness, Outcome, Stop};
use half::f16;

use crate::calls;
use crate::elements::{read_centred, read_floats, write, write_steps};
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
        .kernel("half", "cast", half_crate)
}

fn requantize(call: &mut Call, rescaler: Rescaler) -> Outcome {
    let FixedPoint { multiplier, shift } = FixedPoint::between(call, "x", "output")?;
    let x = read_centred(call, "x")?;
    write_steps(
        call,
        x.into_iter()
            .map(|steps| rescaler.run(steps as i32, multiplier, shift).into()),
    )
}

fn plain_char(call: &mut Call) -> Outcome {
    if call.dtype("x")? != DType::I8 {
        return Err(Stop::unsupported("only i8"));
    }
    calls::dequantize(call, Dequantizer::PLAIN_CHAR)
}

fn pair_sums(call: &mut Call) -> Outcome {
    let sum = native::dot_by_pairs(call.input("a")?, call.input("b")?);
    write(
        call,
        "y",
        [sum.ok_or_else(|| Stop::unsupported("this CPU lacks SSSE3"))?],
    )
}

fn horizontal_sum(call: &mut Call) -> Outcome {
    let (Ok(a), Ok(b)) = (
        call.input::<f32>("a")?.try_into(),
        call.input::<f32>("b")?.try_into(),
    ) else {
        return Err(Stop::unsupported("only vectors of four"));
    };
    let sum = native::dot_of_four(a, b);
    write(call, "y", [sum])
}

fn half_crate(call: &mut Call) -> Outcome {
    if call.param("saturate")? {
        return Err(Stop::unsupported("the half crate does not saturate"));
    }
    let x = read_floats(call, "x")?;
    write(call, "y", x.into_iter().map(f16::from_f64))
}
