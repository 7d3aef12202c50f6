//! `block_dequantize` and `block_dot`.

use driftcheck::{Call, DType, Outcome, Stop};
use half::f16;

use super::exact;
use crate::elements::write_floats;
use crate::minifloat::two_to;

pub const MXFP4_LEVELS: [i8; 16] = [0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12];

fn half_at(block: &[u8], at: usize) -> f64 {
    f16::from_le_bytes([block[at], block[at + 1]]).to_f64()
}

/// The 32 codes in the last 16 bytes of `block`. `high` has their fifth bits, if they have any.
fn small_codes(block: &[u8], high: &[u8]) -> impl Iterator<Item = f64> {
    let nibbles = &block[block.len() - 16..];
    (0..32).map(move |j| {
        let low = if j < 16 {
            nibbles[j] & 15
        } else {
            nibbles[j - 16] >> 4
        };
        let fifth = high.get(j / 8).map_or(0, |byte| byte >> (j % 8) & 1);
        f64::from(low + 16 * fifth)
    })
}

fn signed_bytes(bytes: &[u8], scale: f64) -> Vec<f64> {
    bytes
        .iter()
        .map(|&byte| f64::from(byte as i8) * scale)
        .collect()
}

fn with_group_minimums(block: &[u8], high: &[u8]) -> Vec<f64> {
    let (s, nibbles) = (&block[4..16], &block[block.len() - 128..]);
    let value = |i: usize| {
        let (j, l) = (i / 32, i % 32);
        let (a, b) = if j < 4 {
            (s[j] & 63, s[j + 4] & 63)
        } else {
            (
                s[j + 4] & 15 | s[j - 4] >> 6 << 4,
                s[j + 4] >> 4 | s[j] >> 6 << 4,
            )
        };
        let low = nibbles[32 * (j / 2) + l] >> (4 * (j % 2)) & 15;
        let code = low + 16 * high.get(l).map_or(0, |byte| byte >> j & 1);
        half_at(block, 0) * f64::from(a) * f64::from(code) - half_at(block, 2) * f64::from(b)
    };
    (0..256).map(value).collect()
}

fn six_bits(block: &[u8]) -> Vec<f64> {
    let value = |i: usize| {
        let (n, g, l) = (i / 128, i / 32 % 4, i % 32);
        let low = block[64 * n + 32 * (g % 2) + l] >> (4 * (g / 2)) & 15;
        let high = block[128 + 32 * n + l] >> (2 * g) & 3;
        half_at(block, 208)
            * f64::from(block[192 + i / 16] as i8)
            * (f64::from(low + 16 * high) - 32.0)
    };
    (0..256).map(value).collect()
}

/// The exact values of one block.
fn decode(format: &str, block: &[u8]) -> Option<Vec<f64>> {
    let scale = half_at(block, 0);
    let around = |middle: f64, high| {
        small_codes(block, high)
            .map(|code| (code - middle) * scale)
            .collect()
    };
    let above_minimum = |high| {
        small_codes(block, high)
            .map(|code| code * scale + half_at(block, 2))
            .collect()
    };
    Some(match format {
        "q4_0" => around(8.0, &[]),
        "q5_0" => around(16.0, &block[2..6]),
        "q4_1" => above_minimum(&[]),
        "q5_1" => above_minimum(&block[4..8]),
        "q8_0" => signed_bytes(&block[2..], scale),
        "q8_1" => signed_bytes(&block[4..], scale),
        "q8_K" => signed_bytes(
            &block[4..260],
            f32::from_le_bytes(*block.first_chunk()?).into(),
        ),
        "q4_K" => with_group_minimums(block, &[]),
        "q5_K" => with_group_minimums(block, &block[16..48]),
        "q6_K" => six_bits(block),
        "mxfp4" => {
            let scale = two_to(i32::from(block[0]) - 128);
            small_codes(block, &[])
                .map(|code| f64::from(MXFP4_LEVELS[code as usize]) * scale)
                .collect()
        }
        _ => return None,
    })
}

fn values(call: &Call, input: &str, format_key: &str) -> Result<Vec<f64>, Stop> {
    let format: String = call.param(format_key)?;
    let mut values = Vec::new();
    for block in call.input::<u8>(input)?.chunks(call.shape(input)?[1]) {
        values.extend(decode(&format, block).ok_or_else(|| Stop::unsupported(&format))?);
    }
    Ok(values)
}

pub fn dequantize(call: &mut Call) -> Outcome {
    let values = values(call, "x", "format")?;
    write_floats(call, "y", values)
}

pub fn dot(call: &mut Call) -> Outcome {
    let (a, b) = (
        values(call, "a", "a_format")?,
        values(call, "b", "b_format")?,
    );
    let terms: Vec<(f64, f64)> = a.into_iter().zip(b).collect();
    write_floats(call, "y", [exact::mean_of_products(&terms, 1, DType::F32)])
}
