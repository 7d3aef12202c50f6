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

/// The six-bit scale and minimum of one of eight groups. The first four groups have a byte for
/// each. The last four share a byte for their low bits, and keep their top bits above those of the
/// first four.
fn scale_and_minimum(packed: &[u8], group: usize) -> (u8, u8) {
    if group < 4 {
        return (packed[group] & 63, packed[group + 4] & 63);
    }
    let low_bits = packed[group + 4];
    let scale = (low_bits & 15) + 16 * (packed[group - 4] >> 6);
    let minimum = (low_bits >> 4) + 16 * (packed[group] >> 6);
    (scale, minimum)
}

/// A block of `q4_K`, or of `q5_K` with its fifth bits in `high`.
fn with_group_minimums(block: &[u8], high: &[u8]) -> Vec<f64> {
    let nibbles = &block[block.len() - 128..];
    let value = |index: usize| {
        let (group, along) = (index / 32, index % 32);
        let (scale, minimum) = scale_and_minimum(&block[4..16], group);
        let low = nibbles[32 * (group / 2) + along] >> (4 * (group % 2)) & 15;
        let fifth = high.get(along).map_or(0, |byte| byte >> group & 1);
        let scaled = half_at(block, 0) * f64::from(scale) * f64::from(low + 16 * fifth);
        scaled - half_at(block, 2) * f64::from(minimum)
    };
    (0..256).map(value).collect()
}

/// A block of `q6_K`.
fn six_bits(block: &[u8]) -> Vec<f64> {
    let value = |index: usize| {
        let (half, quarter, along) = (index / 128, index / 32 % 4, index % 32);
        let low = block[64 * half + 32 * (quarter % 2) + along] >> (4 * (quarter / 2)) & 15;
        let high = block[128 + 32 * half + along] >> (2 * quarter) & 3;
        let scale = half_at(block, 208) * f64::from(block[192 + index / 16] as i8);
        scale * (f64::from(low + 16 * high) - 32.0)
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
