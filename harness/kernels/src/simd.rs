//! The `simd` kernel: SSE2 on x86_64 and NEON on Arm, for f32 and for i8 and u8 with one scale.

use driftcheck::{Call, Harness, Outcome};

use crate::calls::{self, coding, input_bytes, output_bytes};
use crate::groups::Groups;
use crate::native::{self, Dequantizer, Quantizer};

pub fn offer(harness: Harness) -> Harness {
    harness
        .kernel("simd", "abs", |call| unary(call, native::vector_abs))
        .kernel("simd", "dequantize", |call| {
            calls::dequantize(call, Dequantizer::SIMD)
        })
        .kernel("simd", "divide", divide)
        .kernel("simd", "multiply_add", |call| {
            calls::multiply_add(call, native::vector_multiply_add)
        })
        .kernel("simd", "quantize", |call| {
            calls::quantize(call, Quantizer::SIMD)
        })
        .kernel("simd", "reciprocal", |call| {
            unary(call, native::vector_reciprocal)
        })
        .kernel("simd", "reduce_mean", reduce_mean)
}

fn unary(call: &mut Call, kernel: fn(&[f32], &mut [f32])) -> Outcome {
    kernel(call.input("x")?, call.output("y")?);
    Ok(())
}

fn divide(call: &mut Call) -> Outcome {
    native::vector_divide(call.input("a")?, call.input("b")?, call.output("y")?);
    Ok(())
}

fn reduce_mean(call: &mut Call) -> Outcome {
    let from = coding(call, "x", "x")?;
    let to = coding(call, "y", "output")?;
    let groups = Groups::read(call)?;
    let rows = groups.gather(input_bytes(call)?);
    native::vector_mean(&rows, output_bytes(call)?, groups.row_length, from, to);
    Ok(())
}
