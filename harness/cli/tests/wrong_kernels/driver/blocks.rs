//! Kernels for `q8_0` and `q4_0` blocks.

use driftcheck::{Call, Outcome, Stop};
use half::f16;

fn scale(block: &[u8]) -> f32 {
    f16::from_le_bytes([block[0], block[1]]).to_f32()
}

fn levels(block: &[u8]) -> Vec<i32> {
    let codes = block[2..].iter().map(|&byte| i32::from(byte));
    if block.len() == 34 {
        return codes.map(|code| (code as i8).into()).collect();
    }
    codes
        .clone()
        .map(|byte| byte & 15)
        .chain(codes.map(|byte| byte >> 4))
        .map(|code| code - 8)
        .collect()
}

pub fn dot(call: &mut Call<'_>, fault: &str) -> Outcome {
    if !["q4_0", "q8_0"].contains(&call.param::<String>("a_format")?.as_str()) {
        return Err(Stop::unsupported("only q4_0 and q8_0"));
    }
    let a = call.input::<u8>("a")?.chunks(call.shape("a")?[1]);
    let mut pairs: Vec<(&[u8], &[u8])> = a.zip(call.input::<u8>("b")?.chunks(34)).collect();
    if fault.starts_with("even_blocks") {
        pairs.truncate(pairs.len() / 2 * 2);
    }
    if fault.ends_with("backward") {
        pairs.reverse();
    }
    let first_scale = pairs.first().map_or(0.0, |(_, b)| scale(b));
    let terms = pairs.iter().map(|(a, b)| {
        let mut sum: i32 = levels(a).iter().zip(levels(b)).map(|(a, b)| a * b).sum();
        if fault.starts_with("short_sums") {
            sum = (sum as i16).into();
        }
        (
            scale(a)
                * if fault == "first_scale" {
                    first_scale
                } else {
                    scale(b)
                },
            sum as f32,
        )
    });
    call.output::<f32>("y")?[0] = if fault == "right" {
        terms
            .map(|(scale, sum)| f64::from(scale) * f64::from(sum))
            .sum::<f64>() as f32
    } else {
        terms.fold(0.0, |total, (scale, sum)| total + scale * sum)
    };
    Ok(())
}

/// It fuses its rounding. A NaN becomes the peak, and the next value then replaces it.
fn quantize_to_nibbles(call: &mut Call<'_>) -> Outcome {
    let blocks = call.output::<u8>("y")?.chunks_mut(18);
    for (block, x) in blocks.zip(call.input::<f32>("x")?.chunks(32)) {
        let larger = |peak: f32, &x: &f32| if peak.abs() >= x.abs() { peak } else { x };
        let scale = x.iter().fold(0.0, larger) / -8.0;
        let inverse = if scale == 0.0 { 0.0 } else { scale.recip() };
        block[..2].copy_from_slice(&f16::from_f32(scale).to_le_bytes());
        let code = |at: usize| (x[at].mul_add(inverse, 8.5) as u8).min(15);
        for (at, byte) in block[2..].iter_mut().enumerate() {
            *byte = code(at) | code(at + 16) << 4;
        }
    }
    Ok(())
}

pub fn quantize(call: &mut Call<'_>, fault: &str) -> Outcome {
    if fault == "by_format" && call.param::<String>("format")? == "q4_0" {
        return quantize_to_nibbles(call);
    }
    if call.param::<String>("format")? != "q8_0" {
        return Err(Stop::unsupported("only q8_0"));
    }
    let blocks = call.output::<u8>("y")?.chunks_mut(34);
    for (block, x) in blocks.zip(call.input::<f32>("x")?.chunks(32)) {
        let peak = x.iter().fold(0.0, |peak: f32, x| peak.max(x.abs()));
        let exact = peak / if fault == "over_128" { 128.0 } else { 127.0 };
        let stored = f16::from_f32(exact);
        let divisor = if ["half_scale", "by_format"].contains(&fault) {
            stored.to_f32()
        } else {
            exact
        };
        let inverse = if divisor == 0.0 { 0.0 } else { divisor.recip() };
        block[..2].copy_from_slice(&stored.to_le_bytes());
        for (code, x) in block[2..].iter_mut().zip(x) {
            let steps = x * inverse;
            *code = if ["rint", "by_format"].contains(&fault) {
                steps.round_ties_even()
            } else {
                steps.round()
            } as i8 as u8;
        }
    }
    Ok(())
}
