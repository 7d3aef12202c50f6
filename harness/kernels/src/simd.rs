//! The `simd` kernel: SSE2 on x86_64 and NEON on Arm, for f32 and for i8 and u8 with one scale.

use driftcheck::{Call, Harness, Outcome};

use crate::calls::{self, coding, input_bytes, output_bytes, row_length};
use crate::groups::Groups;
use crate::native::{self, Dequantizer, Function, Norm, Quantizer};

pub fn offer(mut harness: Harness) -> Harness {
    for (op, function) in Function::ALL {
        harness = harness.kernel("simd", op, move |call| {
            unary(call, |x, y| function.run(x, y))
        });
    }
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
        .kernel("simd", "dot", dot)
        .kernel("simd", "matmul", matmul)
        .kernel("simd", "sum", |call| on_rows(call, native::vector_sum))
        .kernel("simd", "softmax", |call| {
            on_rows(call, native::vector_softmax)
        })
        .kernel("simd", "rms_norm", |call| norm(call, Norm::RMS))
        .kernel("simd", "layer_norm", |call| norm(call, Norm::LAYER))
}

fn unary(call: &mut Call, kernel: impl Fn(&[f32], &mut [f32])) -> Outcome {
    kernel(call.input("x")?, call.output("y")?);
    Ok(())
}

fn on_rows(call: &mut Call, kernel: impl Fn(&[f32], &mut [f32], usize)) -> Outcome {
    let length = row_length(call, "x")?;
    unary(call, |x, y| kernel(x, y, length))
}

fn norm(call: &mut Call, norm: Norm) -> Outcome {
    let epsilon = call.param("epsilon")?;
    on_rows(call, |x, y, length| norm.run(x, y, length, epsilon))
}

fn dot(call: &mut Call) -> Outcome {
    let sum = native::vector_dot(call.input("a")?, call.input("b")?);
    call.output::<f32>("y")?[0] = sum;
    Ok(())
}

fn matmul(call: &mut Call) -> Outcome {
    let depth = row_length(call, "a")?;
    native::vector_matmul(call.input("a")?, call.input("b")?, call.output("y")?, depth);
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
