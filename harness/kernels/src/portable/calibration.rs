//! Ops that derive or check scales and zero points.

use driftcheck::{Call, Outcome, Stop};

use super::exact;
use crate::elements::{read_floats, write};

/// The lowest and highest code of the type that `to` names, such as `i8`.
fn target_range(call: &Call) -> Result<(f64, f64), Stop> {
    let name: String = call.param("to")?;
    let bits: u32 = name[1..]
        .parse()
        .map_err(|_| Stop::unsupported(format!("no code for {name}")))?;
    let count = (1_u64 << bits) as f64;
    Ok(if name.starts_with('i') {
        (-count / 2.0, count / 2.0 - 1.0)
    } else {
        (0.0, count - 1.0)
    })
}

pub fn choose_qparams(call: &mut Call) -> Outcome {
    let (lowest, high) = target_range(call)?;
    let low = if call.param("narrow_range")? {
        lowest + 1.0
    } else {
        lowest
    };
    let choose = |(min, max): (f64, f64)| {
        if min == max {
            return (0.0, 0);
        }
        let scale = (max - min) / (high - low);
        let below = min / scale;
        let above = max / scale;
        // The zero point is worked out from the end that gives the smaller rounding error.
        let zero_point = if low.abs() + below.abs() < high.abs() + above.abs() {
            low - below
        } else {
            high - above
        };
        (scale, zero_point.round().clamp(low, high) as i32)
    };
    let bounds = read_floats(call, "min")?
        .into_iter()
        .zip(read_floats(call, "max")?);
    let (scales, zero_points): (Vec<f64>, Vec<i32>) = bounds.map(choose).unzip();
    write(call, "scale", scales)?;
    write(call, "zero_point", zero_points)
}

pub fn dynamic_quantize(call: &mut Call) -> Outcome {
    let x = call.input::<f32>("x")?;
    // Starting from zero makes the range include it.
    let min = x.iter().copied().fold(0.0, f32::min);
    let max = x.iter().copied().fold(0.0, f32::max);
    let scale = if min < max { (max - min) / 255.0 } else { 1.0 };
    let zero_point = (-min / scale).round_ties_even() as u8;
    let code = |x: &f32| ((x / scale).round_ties_even() + f32::from(zero_point)) as u8;
    write(call, "y", x.iter().map(code))?;
    write(call, "scale", [scale])?;
    write(call, "zero_point", [zero_point])
}

pub fn fake_quant(call: &mut Call) -> Outcome {
    let first = if call.param("narrow_range")? {
        1.0
    } else {
        0.0
    };
    let last = (1_u32 << call.param::<u32>("num_bits")?) as f32 - 1.0;
    let snap = |(x, (min, max)): (f32, (f32, f32))| {
        if min == max {
            return 0.0;
        }
        let scale = (max - min) / (last - first);
        let inverse = (last - first) / (max - min);
        let zero_point = (first - min / scale).round().clamp(first, last);
        let nudged_min = (first - zero_point) * scale;
        let nudged_max = (last - zero_point) * scale;
        let levels_below_zero = (0.5 - nudged_min * inverse).floor();
        let distance = x.clamp(nudged_min, nudged_max) - nudged_min;
        (distance * inverse - levels_below_zero + 0.5).floor() * scale
    };
    let bounds = call
        .list::<f32>("min")?
        .into_iter()
        .zip(call.list::<f32>("max")?);
    let x = call.input::<f32>("x")?;
    write(call, "y", x.iter().copied().zip(bounds.cycle()).map(snap))
}

/// `validate_bias`, with `matches` judging each input scale, weight scale, bias scale and
/// tolerance.
pub fn check_bias(call: &Call, matches: impl Fn(f32, f32, f32, f64) -> bool) -> Outcome {
    let input = call.input::<f32>("input_scale")?[0];
    let weights = call.input::<f32>("weight_scales")?;
    let biases = call.input::<f32>("bias_scales")?;
    let tolerance = call.param("tolerance")?;
    if call.input::<i32>("bias_zero_point")? != [0] {
        return Err(Stop::refused("zero_point"));
    }
    if weights.len() != biases.len() {
        return Err(Stop::refused("scale_count"));
    }
    let all_match = weights
        .iter()
        .zip(biases)
        .all(|(&weight, &bias)| matches(input, weight, bias, tolerance));
    if all_match {
        Ok(())
    } else {
        Err(Stop::refused("scale_mismatch"))
    }
}

pub fn validate_bias(call: &mut Call) -> Outcome {
    check_bias(call, |input, weight, bias, tolerance| {
        exact::within(bias.into(), (input * weight).into(), tolerance)
    })
}
