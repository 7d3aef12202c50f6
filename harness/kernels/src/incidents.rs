//! The five incidents of docs/incidents.md, before and after their fixes. The vector mean of the
//! second one is in `simd`.

use driftcheck::{Call, Harness, Outcome, Stop};

use crate::elements::{code_range, read_centred, read_floats, write, write_codes};
use crate::groups::reduced_axes;
use crate::native::{self, BiasCheck, FakeQuant, MeanOutput, Range};
use crate::portable::check_bias;
use crate::{backends, calls};

pub fn offer(harness: Harness) -> Harness {
    harness
        .kernel("fake_quant_reciprocal", "fake_quant", |call| {
            fake_quant(call, native::fake_quant_reciprocal)
        })
        .kernel("fake_quant_direct", "fake_quant", |call| {
            fake_quant(call, native::fake_quant_direct)
        })
        .kernel("staged_mean", "reduce_mean", staged_mean)
        .kernel("round_cast_clamp", "safe_cast", |call| {
            calls::cast_through_i32(call, native::round_cast_clamp)
        })
        .kernel("saturating_cast", "safe_cast", saturating_cast)
        .kernel("bias_inline_product", "validate_bias", |call| {
            validate_bias(call, native::bias_inline_product)
        })
        .kernel("bias_passes_nan", "validate_bias", |call| {
            validate_bias(call, native::bias_passes_nan)
        })
        .kernel("bias_rounded_product", "validate_bias", |call| {
            validate_bias(call, native::bias_rounded_product)
        })
        .kernel("f16_backend", "abs", |call| {
            backend(call, backends::f16_abs)
        })
        .kernel("f16_backend", "reciprocal", |call| {
            backend(call, backends::f16_reciprocal)
        })
        .kernel("f32_backend", "abs", |call| {
            backend(call, |x| Some(x.abs()))
        })
        .kernel("f32_backend", "reciprocal", |call| {
            backend(call, backends::rough_reciprocal)
        })
}

fn fake_quant(call: &mut Call, kernel: FakeQuant) -> Outcome {
    let low = f32::from(call.param::<bool>("narrow_range")?);
    let high = ((1_u32 << call.param::<u32>("num_bits")?) - 1) as f32;
    let mins: Vec<f32> = call.list("min")?;
    let maxes: Vec<f32> = call.list("max")?;
    let ranges = mins.into_iter().zip(maxes).map(|(min, max)| Range {
        min,
        max,
        low,
        high,
    });
    // There is either one range, or one for each position along the last axis.
    let elements = call.input::<f32>("x")?.iter().zip(ranges.cycle());
    write(call, "y", elements.map(|(&x, range)| kernel(x, range)))
}

fn staged_mean(call: &mut Call) -> Outcome {
    if call.dtype("x")?.is_float() {
        return Err(Stop::unsupported("only quantized tensors"));
    }
    let (lowest, highest) = code_range(call.dtype("y")?);
    let output = MeanOutput {
        scale: call.param("output.scale")?,
        zero_point: call.param("output.zero_point")?,
        lowest: lowest as f32,
        highest: highest as f32,
    };
    let centred = read_centred(call, "x")?;
    let centred: Vec<i32> = centred.into_iter().map(|steps| steps as i32).collect();
    let scale = call.param("x.scale")?;
    let axes = reduced_axes(call)?;
    let codes = native::staged_mean(&centred, scale, call.shape("x")?, &axes, output);
    write_codes(call, "y", codes)
}

fn saturating_cast(call: &mut Call) -> Outcome {
    let (lowest, highest) = code_range(call.dtype("y")?);
    let cast = |x: f64| {
        if lowest < 0 {
            i128::from(native::saturating_cast_signed(x, highest as i64))
        } else {
            i128::from(native::saturating_cast_unsigned(x, highest as u64))
        }
    };
    let x = read_floats(call, "x")?;
    write_codes(call, "y", x.into_iter().map(cast))
}

fn validate_bias(call: &Call, check: BiasCheck) -> Outcome {
    check_bias(call, |input, weight, bias, tolerance| {
        check(input, weight, bias, tolerance)
    })
}

fn backend(call: &mut Call, op: fn(f32) -> Option<f32>) -> Outcome {
    let y: Option<Vec<f32>> = call.input::<f32>("x")?.iter().map(|&x| op(x)).collect();
    let y = y.ok_or_else(|| Stop::unsupported("a value is outside this backend's range"))?;
    write(call, "y", y)
}
