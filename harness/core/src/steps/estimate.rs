//! The instructions that estimate an f32 reciprocal, and the Newton steps that refine it.

use crate::number::power_of_two;

fn flush(value: f64) -> f64 {
    if value.abs() < f32::MIN_POSITIVE.into() {
        0.0_f64.copysign(value)
    } else {
        value
    }
}

/// Rounds a result as armv7 NEON does, flushing it if it is too small before rounding.
fn round_flushing(value: f64) -> f64 {
    f64::from(flush(value) as f32)
}

/// Arm's estimate, from a table that the top eight bits of the fraction index.
fn arm_estimate(value: f64) -> f64 {
    if value == 0.0 || !value.is_finite() {
        return 1.0 / value;
    }
    // As an f64, even a subnormal f32 is normal.
    let exponent = ((value.to_bits() >> 52) & 0x7ff) as i32 - 1023;
    let top_of_fraction = ((value.to_bits() >> 44) & 0xff) as u32;
    let middle_of_interval = (256 + top_of_fraction) * 2 + 1;
    let nine_bits = ((1 << 19) / middle_of_interval).div_ceil(2);
    let magnitude = f64::from(nine_bits) * power_of_two(-exponent - 9);
    f64::from(magnitude as f32).copysign(value)
}

/// `vrecpe.f32`, then rounds of `vrecps.f32` and `vmul.f32`. All three flush subnormals.
pub fn armv7(value: f64, steps: i32) -> f64 {
    let value = flush(value);
    let mut guess = flush(arm_estimate(value));
    for _ in 0..steps {
        let product = round_flushing(value * guess);
        // `vrecps` takes zero times infinity as zero.
        let product = if product.is_nan() && !value.is_nan() {
            0.0
        } else {
            product
        };
        guess = round_flushing(guess * round_flushing(2.0 - product));
    }
    guess
}

/// `frecpe`, then rounds of `frecps` and `fmul`. These keep subnormals, and `frecps` is fused.
pub fn aarch64(value: f64, steps: i32) -> f64 {
    let mut guess = arm_estimate(value) as f32;
    let value = value as f32;
    for _ in 0..steps {
        let correction = (-value).mul_add(guess, 2.0);
        // `frecps` takes zero times infinity as zero.
        guess *= if correction.is_nan() && !value.is_nan() {
            2.0
        } else {
            correction
        };
    }
    guess.into()
}

/// The largest relative error of `rcpps` after `steps` Newton steps.
///
/// Intel and AMD both promise 1.5 × 2^-12 for the instruction. A step squares the error, and adds
/// up to four roundings of 2^-24, however it is written.
pub fn x86_bound(steps: i32) -> f64 {
    let mut bound = 1.5 * power_of_two(-12);
    for _ in 0..steps {
        bound = bound * bound + 4.0 * power_of_two(-24);
    }
    bound
}

/// How many extreme outcomes `x86` has.
pub const X86_OUTCOMES: u8 = 5;

/// An extreme outcome of `rcpps` and its Newton steps. Outcomes 0 and 1 are the ends of the bound.
pub fn x86(value: f64, steps: i32, outcome: u8) -> f64 {
    // The instruction reads a subnormal as zero, and flushes its result.
    let exact = 1.0 / flush(value);
    let has_special_estimate = exact.is_infinite() || value.is_infinite();
    let may_be_flushed = flush(exact * (1.0 - x86_bound(0))) == 0.0;
    match outcome {
        // An unguarded step multiplies zero by infinity, or turns an infinite estimate around.
        2 if steps > 0 && has_special_estimate => f64::NAN,
        3 if steps > 0 && value != 0.0 && exact.is_infinite() => -exact,
        4 if may_be_flushed => 0.0_f64.copysign(value),
        _ if flush(exact * (1.0 + x86_bound(0))) == 0.0 => 0.0_f64.copysign(value),
        1 => exact * (1.0 + x86_bound(steps)),
        _ => exact * (1.0 - x86_bound(steps)),
    }
}
