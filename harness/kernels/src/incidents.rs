//! The five incidents of docs/incidents.md, before and after their fixes. The second one's vector mean is in `simd`.

use driftcheck::{Call, Harness, Outcome, Stop};

use crate::elements::{limits, read_centred, read_floats, write, write_codes};
use crate::groups::Groups;
use crate::native::{self, BiasCheck, FakeQuant, Range};
use crate::portable::check_bias;
use crate::{backends, calls, staged};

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
    let (mins, maxes) = (call.list::<f32>("min")?, call.list::<f32>("max")?);
    let ranges = mins.into_iter().zip(maxes).map(|(min, max)| Range {
        min,
        max,
        low,
        high,
    });
    let y = call
        .input::<f32>("x")?
        .iter()
        .zip(ranges.cycle())
        .map(|(&x, range)| kernel(x, range));
    write(call, "y", y)
}

fn staged_mean(call: &mut Call) -> Outcome {
    if call.dtype("x")?.is_float() {
        return Err(Stop::unsupported("only quantized tensors"));
    }
    let (from, to): (f32, f32) = (call.param("x.scale")?, call.param("output.scale")?);
    let (zero_point, (low, high)) = (
        call.param::<f32>("output.zero_point")?,
        limits(call.dtype("y")?),
    );
    let quantize =
        |mean: f32| ((mean / to).round() + zero_point).clamp(low as f32, high as f32) as i64;

    let groups = Groups::read(call)?;
    let values: Vec<f32> = groups
        .gather(&read_centred(call, "x")?)
        .iter()
        .map(|&steps| steps as f32 * from)
        .collect();
    write_codes(
        call,
        "y",
        values
            .chunks(groups.row_length())
            .map(|row| staged::mean(row, &groups.reduced, quantize)),
    )
}

fn saturating_cast(call: &mut Call) -> Outcome {
    let (x, (low, high)) = (
        read_floats(call, "x")?.into_iter(),
        limits(call.dtype("y")?),
    );
    if low < 0 {
        write_codes(
            call,
            "y",
            x.map(|x| native::saturating_cast_signed(x, high as i64)),
        )
    } else {
        write_codes(
            call,
            "y",
            x.map(|x| native::saturating_cast_unsigned(x, high as u64)),
        )
    }
}

fn validate_bias(call: &Call, check: BiasCheck) -> Outcome {
    check_bias(call, |input, weight, bias, tolerance| {
        check(input, weight, bias, tolerance)
    })
}

fn backend(call: &mut Call, op: fn(f32) -> Option<f32>) -> Outcome {
    let y: Option<Vec<f32>> = call.input::<f32>("x")?.iter().map(|&x| op(x)).collect();
    write(
        call,
        "y",
        y.ok_or_else(|| Stop::unsupported("a value is outside this backend's range"))?,
    )
}
