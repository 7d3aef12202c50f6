//! `block_quantize`.

use driftcheck::{Call, Outcome, Stop};
use half::f16;

use super::block_decoding::MXFP4_LEVELS;
use crate::elements::write;
use crate::minifloat::two_to;

fn half(value: f32) -> Vec<u8> {
    f16::from_f32(value).to_le_bytes().into()
}

fn peak(x: &[f32]) -> f32 {
    x.iter()
        .fold(0.0, |peak, &x| if x.abs() > peak.abs() { x } else { peak })
}

fn inverse(scale: f32) -> f32 {
    if scale == 0.0 { 0.0 } else { scale.recip() }
}

/// 32 codes of 4 or 5 `bits`: first their fifth bits, if they have any, and then their nibbles.
fn packed(codes: &[u8], bits: u32) -> Vec<u8> {
    let high = codes
        .iter()
        .rev()
        .fold(0_u32, |high, code| high << 1 | u32::from(code >> 4));
    let mut bytes = if bits == 5 {
        high.to_le_bytes().into()
    } else {
        Vec::new()
    };
    bytes.extend((0..16).map(|j| codes[j] & 15 | codes[j + 16] << 4));
    bytes
}

fn truncated(steps: f32, middle: u8, bits: u32) -> u8 {
    if steps.is_nan() {
        return middle;
    }
    ((steps + (f32::from(middle) + 0.5)) as u8).min((1 << bits) - 1)
}

fn around_zero(x: &[f32], bits: u32) -> Vec<u8> {
    let middle = 1 << (bits - 1);
    let scale = peak(x) / -f32::from(middle);
    let codes: Vec<u8> = x
        .iter()
        .map(|x| truncated(x * inverse(scale), middle, bits))
        .collect();
    [half(scale), packed(&codes, bits)].concat()
}

fn above_minimum(x: &[f32], bits: u32) -> Vec<u8> {
    let least = x
        .iter()
        .fold(f32::MAX, |least, &x| if x < least { x } else { least });
    let greatest = x.iter().fold(
        f32::MIN,
        |greatest, &x| if x > greatest { x } else { greatest },
    );
    let scale = (greatest - least) / f32::from((1_u8 << bits) - 1);
    let codes: Vec<u8> = x
        .iter()
        .map(|x| truncated((x - least) * inverse(scale), 0, bits))
        .collect();
    [half(scale), half(least), packed(&codes, bits)].concat()
}

/// The scale and the codes of `q8_0` and `q8_1`.
fn signed_bytes(x: &[f32]) -> (f32, Vec<i8>) {
    let scale = peak(x).abs() / 127.0;
    let code = |x: &f32| (x * inverse(scale)).round() as i8;
    (scale, x.iter().map(code).collect())
}

fn q8_0(x: &[f32]) -> Vec<u8> {
    let (scale, codes) = signed_bytes(x);
    [half(scale), bytemuck::cast_slice(&codes).to_vec()].concat()
}

fn q8_1(x: &[f32]) -> Vec<u8> {
    let (scale, codes) = signed_bytes(x);
    let sum: i32 = codes.iter().map(|&code| i32::from(code)).sum();
    [
        half(scale),
        half(sum as f32 * scale),
        bytemuck::cast_slice(&codes).to_vec(),
    ]
    .concat()
}

fn q8_k(x: &[f32]) -> Vec<u8> {
    if peak(x) == 0.0 {
        return vec![0; 292];
    }
    let factor = -127.0 / peak(x);
    let codes: Vec<i8> = x
        .iter()
        .map(|x| (x * factor).round_ties_even() as i8)
        .collect();
    let mut block = Vec::from(factor.recip().to_le_bytes());
    block.extend(bytemuck::cast_slice(&codes));
    for run in codes.chunks(16) {
        let sum: i16 = run.iter().map(|&code| i16::from(code)).sum();
        block.extend(sum.to_le_bytes());
    }
    block
}

fn mxfp4(x: &[f32]) -> Vec<u8> {
    let logarithm = f64::from(peak(x).abs()).log2() as f32;
    let exponent = (logarithm.floor() + 125.0).clamp(0.0, 255.0) as i32;
    let scale = two_to(exponent - 128) as f32;
    let nearest = |&x: &f32| {
        let distance = |code: u8| (f32::from(MXFP4_LEVELS[usize::from(code)]) * scale - x).abs();
        (1..16).fold(0, |best, code| {
            if distance(code) < distance(best) {
                code
            } else {
                best
            }
        })
    };
    [
        vec![exponent as u8],
        packed(&Vec::from_iter(x.iter().map(nearest)), 4),
    ]
    .concat()
}

type Encoder = fn(&[f32]) -> Vec<u8>;

pub fn quantize(call: &mut Call) -> Outcome {
    let (length, encode): (usize, Encoder) = match call.param::<String>("format")?.as_str() {
        "q4_0" => (32, |x| around_zero(x, 4)),
        "q5_0" => (32, |x| around_zero(x, 5)),
        "q4_1" => (32, |x| above_minimum(x, 4)),
        "q5_1" => (32, |x| above_minimum(x, 5)),
        "q8_0" => (32, q8_0),
        "q8_1" => (32, q8_1),
        "q8_K" => (256, q8_k),
        "mxfp4" => (32, mxfp4),
        other => return Err(Stop::unsupported(other)),
    };
    let x = call.input::<f32>("x")?;
    write(call, "y", x.chunks(length).flat_map(encode))
}
