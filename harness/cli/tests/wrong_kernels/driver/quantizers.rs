//! `quantize`, `dequantize` and `fake_quant`.

use driftcheck::{Call, DType, Outcome};

use crate::tensors::{codes, coding, require, write, write_codes};

pub fn quantize(call: &mut Call<'_>, fault: &str) -> Outcome {
    require(call.param::<String>("rounding")? == "half_even")?;
    require(call.optional::<usize>("output.block_size")?.is_none())?;
    let x = call.input::<f32>("x")?;
    let scales: Vec<f32> = call.list("output.scale")?;
    let zero_points: Vec<i64> = call.list("output.zero_point")?;
    let shape = call.shape("x")?;
    let axis = call
        .optional::<isize>("output.axis")?
        .unwrap_or(0)
        .rem_euclid(shape.len().max(1) as isize);
    let stride: usize = shape.iter().skip(axis as usize + 1).product();
    let is_signed = call.dtype("y")? == DType::I8;
    require(is_signed || call.dtype("y")? == DType::U8)?;
    let code = |(index, &x): (usize, &f32)| {
        let channel = index / stride % scales.len();
        let scale = scales[if fault == "first_scale" { 0 } else { channel }];
        let steps = x / scale;
        let rounded = match fault {
            "plus_half_cast" => (steps + 0.5).trunc(),
            "minus_half_ceil" => (f64::from(steps) - 0.5).ceil() as f32,
            "in_double" => (f64::from(x) / f64::from(scale)).round_ties_even() as f32,
            "nan_is_lowest" if x.is_nan() => f32::MIN,
            "stochastic" => (steps + (index * 37 % 64) as f32 / 64.0).floor(),
            "scale_of_256ths" => (steps * (256.0 / 255.0)).round_ties_even(),
            "relu" => steps.max(0.0).round_ties_even(),
            _ => steps.round_ties_even(),
        };
        let zero_point = if fault == "subtracts_zero_point" {
            -zero_points[channel]
        } else {
            zero_points[channel]
        };
        let code = i64::from(rounded as i32) + zero_point;
        if fault == "narrow_range" && is_signed {
            code.max(-127)
        } else {
            code
        }
    };
    let mut y: Vec<i64> = x.iter().enumerate().map(code).collect();
    let body = y.len() - y.len() % 8;
    match fault {
        "no_tail" => y.truncate(body),
        "zero_tail" => y[body..].fill(0),
        "off_by_one" if !y.is_empty() => y.rotate_left(1),
        "lanes_reversed" => y[..body].chunks_mut(4).for_each(<[i64]>::reverse),
        _ => {}
    }
    write_codes(call, y)
}

pub fn dequantize(call: &mut Call<'_>, fault: &str) -> Outcome {
    require(call.dtype("x")? == DType::I8)?;
    let (scale, zero_point) = coding(call, "x")?;
    let scale = scale as f32;
    let value = |code: i64| match fault {
        "byte_difference" => f32::from((code - zero_point) as i8) * scale,
        "distributed" => code as f32 * scale - zero_point as f32 * scale,
        _ => (code - zero_point) as f32 * scale,
    };
    write(call, codes(call, "x")?.into_iter().map(value))
}

pub fn fake_quant(call: &mut Call<'_>, fault: &str) -> Outcome {
    let (min, max): (f32, f32) = (call.param("min")?, call.param("max")?);
    require(min < max)?;
    let low = f32::from(call.param::<bool>("narrow_range")?);
    let high = ((1 << call.param::<u32>("num_bits")?) - 1) as f32;
    let scale = (max - min) / (high - low);
    let inverse = (high - low) / (max - min);
    let zero_point = (low - min / scale).round().clamp(low, high);
    let (bottom, top) = ((low - zero_point) * scale, (high - zero_point) * scale);
    let zero_level = (-bottom * inverse + 0.5).floor();
    let value = |&x: &f32| match fault {
        "divides" => {
            ((x.clamp(bottom, top) - bottom) / scale - zero_level + 0.5).floor() * scale + 0.0
        }
        "not_nudged" => ((x.clamp(min, max) - min) * inverse + 0.5).floor() * scale + min,
        _ => ((x.clamp(bottom, top) - bottom) * inverse - zero_level + 0.5).floor() * scale + 0.0,
    };
    write(call, call.input::<f32>("x")?.iter().map(value))
}
