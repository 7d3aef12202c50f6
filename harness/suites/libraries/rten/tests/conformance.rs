//! rten-vecmath's SIMD kernels as the kernel `rten`.

use std::process::ExitCode;

use driftcheck::{Call, Harness, Outcome, Stop};
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_vecmath::{Erf, Exp, Gelu, Sigmoid, Silu, Softmax, Sum, Tanh};

/// The output, filled with the input.
fn copy_of_x<'a>(call: &mut Call<'a>) -> Result<&'a mut [f32], Stop> {
    let y = call.output::<f32>("y")?;
    y.copy_from_slice(call.input("x")?);
    Ok(y)
}

fn row_length(call: &Call) -> Result<usize, Stop> {
    Ok(call.shape("x")?.last().copied().unwrap_or(1))
}

fn unary(call: &mut Call, function: impl SimdUnaryOp<f32>) -> Outcome {
    function.map_mut(copy_of_x(call)?);
    Ok(())
}

fn softmax(call: &mut Call) -> Outcome {
    for row in copy_of_x(call)?.chunks_mut(row_length(call)?) {
        Softmax::new_mut(row).dispatch();
    }
    Ok(())
}

fn sum(call: &mut Call) -> Outcome {
    let rows = call.input::<f32>("x")?.chunks(row_length(call)?);
    for (y, row) in call.output::<f32>("y")?.iter_mut().zip(rows) {
        *y = Sum::new(row).dispatch();
    }
    Ok(())
}

fn main() -> ExitCode {
    Harness::new()
        .kernel("rten", "erf", |call| unary(call, Erf {}))
        .kernel("rten", "exp", |call| unary(call, Exp {}))
        .kernel("rten", "gelu", |call| unary(call, Gelu {}))
        .kernel("rten", "sigmoid", |call| unary(call, Sigmoid {}))
        .kernel("rten", "silu", |call| unary(call, Silu {}))
        .kernel("rten", "tanh", |call| unary(call, Tanh {}))
        .kernel("rten", "softmax", softmax)
        .kernel("rten", "sum", sum)
        .run()
}
