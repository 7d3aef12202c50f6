//! TFLite's `softmax` of codes.

use driftcheck::{Call, DType, Outcome, Stop};

use super::fixed_point::{FixedPoint, scale_of};
use crate::calls::row_length;
use crate::elements::{read_codes, write_codes};

/// `exp(−1/8)`, `exp(−1/4)`, and so on to `exp(−16)`, in Q31.
const DECAYS: [i64; 8] = [
    1_895_147_668,
    1_672_461_947,
    1_302_514_674,
    790_015_084,
    290_630_308,
    39_332_535,
    720_401,
    242,
];
const THIRD: i64 = 715_827_883;

fn times(a: i64, b: i64) -> i64 {
    (a * b + (1 << 30)) >> 31
}

fn halved(value: i64, times: u32) -> i64 {
    (value + value.signum() * (1 << times >> 1)) / (1 << times)
}

fn exponential(q26: i64) -> i64 {
    if q26 == 0 {
        return i32::MAX.into();
    }
    let quarters = (-q26 - 1) >> 24;
    let t = (q26 + (quarters << 24)) * 32 + (1 << 28);
    let square = times(t, t);
    let rest = halved(
        times(halved(times(square, square), 2) + times(square, t), THIRD) + square,
        1,
    );
    let mut power = DECAYS[0] + times(DECAYS[0], t + rest);
    for (bit, &decay) in DECAYS[1..].iter().enumerate() {
        if quarters & (1 << bit) != 0 {
            power = times(power, decay);
        }
    }
    power
}

/// `total` is from 2^31 up to 2^32, and stands for 1 up to 2.
fn inverse(total: i64) -> i64 {
    let half = total / 2;
    let first = 1_515_870_810 + times(half, -1_010_580_540);
    let newton = |guess, _| guess + 4 * times(guess, (1 << 29) - times(half, guess));
    (2 * (0..3).fold(first, newton)).min(i32::MAX.into())
}

fn of_bytes(differences: &[i64], factor: FixedPoint, bits: u32) -> Vec<i64> {
    let power = |&difference: &i64| {
        let counts = -difference << factor.shift <= 31 << 26;
        if counts {
            exponential(factor.round_twice(difference))
        } else {
            0
        }
    };
    let powers: Vec<i64> = differences.iter().map(power).collect();
    let total: i64 = powers.iter().map(|&power| halved(power, 12)).sum();
    let inverse = inverse(total << (31 - total.ilog2()));
    powers
        .into_iter()
        .map(|power| halved(times(inverse, power), total.ilog2() + 12 - bits))
        .collect()
}

/// Interpolates at `position`, from 0 to 65,535, in the table of a `function` from 0 to 1.
fn look_up(function: fn(f64) -> f64, position: i64) -> i64 {
    let sample = |at: f64| function(at / 512.0) as f32 * 32_768.0;
    let entry = |entry: i64| {
        let (at, here) = (entry as f64, sample(entry as f64).round());
        let sag = ((here + sample(at + 1.0)) / 2.0).round() - sample(at + 0.5).round();
        let correction = if entry < 512 {
            (sag / 2.0).round()
        } else {
            0.0
        };
        ((here - correction) as i64).min(32_767)
    };
    let position = position.clamp(0, 65_535);
    let (low, high) = (entry(position / 128), entry(position / 128 + 1));
    low + (((high - low) * (position % 128) + 64) >> 7)
}

fn of_words(differences: &[i64], factor: FixedPoint) -> Vec<i64> {
    let power = |&difference: &i64| {
        look_up(
            |share| (10.0 * (share - 1.0)).exp(),
            65_535 + factor.round_twice(difference),
        )
    };
    let powers: Vec<i64> = differences.iter().map(power).collect();
    let total: i64 = powers.iter().sum();
    let inverse = look_up(
        |share| 1.0 / (1.0 + share),
        halved(total << (30 - total.ilog2()), 14) - 65_536,
    );
    powers
        .into_iter()
        .map(|power| halved(power * inverse, total.ilog2()))
        .collect()
}

pub fn softmax(call: &mut Call) -> Outcome {
    let (from, to) = (call.dtype("x")?, call.dtype("y")?);
    if from.is_float() {
        return Err(Stop::unsupported("only codes"));
    }
    let unit = if from == DType::I16 {
        10.0 / 65_535.0
    } else {
        1.0 / f64::from(1 << 26)
    };
    let factor = match call.optional::<f32>("x.scale")? {
        Some(_) => FixedPoint::nearest(call.param::<f64>("beta")? * scale_of(call, "x")? / unit),
        None => FixedPoint::all_given(call)?[0],
    };
    let zero_point: i64 = call.param("output.zero_point")?;
    let mut y = Vec::new();
    for row in read_codes(call, "x")?.chunks(row_length(call, "x")?) {
        let largest = row.iter().max().unwrap_or(&0);
        let differences = Vec::from_iter(row.iter().map(|code| code - largest));
        y.extend(match from {
            DType::I16 => of_words(&differences, factor),
            _ => of_bytes(&differences, factor, to.bits()),
        });
    }
    write_codes(call, "y", y.into_iter().map(|steps| steps + zero_point))
}
