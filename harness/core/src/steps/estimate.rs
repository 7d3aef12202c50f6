//! The instructions that estimate an f32 reciprocal or reciprocal root, and the Newton steps that
//! refine them.

use super::float::flush_below;
use crate::number::{exponent_of, power_of_two};

fn flush(value: f64) -> f64 {
    flush_below(f32::MIN_POSITIVE.into(), value)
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
    let exponent = exponent_of(value);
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

/// Arm's estimate of the reciprocal root, from a table that the exponent's parity and seven bits of
/// the fraction index.
fn arm_root_estimate(value: f64) -> f64 {
    if value <= 0.0 || !value.is_finite() {
        return 1.0 / value.sqrt();
    }
    let exponent = exponent_of(value);
    let top_of_fraction = ((value.to_bits() >> 45) & 0x7f) as u32;
    // The value is scaled by an even power of two to between a quarter and one, and counted in
    // 1024ths.
    let middle_of_interval = ((128 + top_of_fraction) * 2 + 1) << exponent.rem_euclid(2);
    let ten_bits = (((1 << 28) - 1) / middle_of_interval).isqrt();
    f64::from(ten_bits.div_ceil(2)) * power_of_two(-exponent.div_euclid(2) - 9)
}

/// `vrsqrte` or `frsqrte`, and then rounds of `vrsqrts` or `frsqrts` between two multiplications.
#[derive(Clone, Copy)]
pub struct ArmRoot {
    /// armv7 flushes subnormals, and its Newton step is not fused as aarch64's is.
    pub is_armv7: bool,
    pub steps: usize,
    /// Each step squares the estimate before it multiplies by the input.
    pub squares_first: bool,
}

impl ArmRoot {
    /// The estimate of one over the root of `value`.
    pub fn of(self, value: f64) -> f64 {
        let value = self.round(value);
        let mut guess = arm_root_estimate(value);
        for _ in 0..self.steps {
            let factor = if self.squares_first {
                self.correction(value, self.round(guess * guess))
            } else {
                self.correction(self.round(value * guess), guess)
            };
            guess = self.round(guess * factor);
        }
        guess
    }

    fn round(self, exact: f64) -> f64 {
        if self.is_armv7 {
            round_flushing(exact)
        } else {
            f64::from(exact as f32)
        }
    }

    /// `vrsqrts` or `frsqrts`, which take zero times infinity as zero.
    fn correction(self, a: f64, b: f64) -> f64 {
        if (a * b).is_nan() && !a.is_nan() && !b.is_nan() {
            1.5
        } else if self.is_armv7 {
            self.round((3.0 - self.round(a * b)) / 2.0)
        } else {
            self.round((3.0 - a * b) / 2.0)
        }
    }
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

// The extreme outcomes of `x86`. Outcome 0 is the end of the bound that is nearer to zero.
const FAR_END: u8 = 1;
const NAN_FROM_STEP: u8 = 2;
const NEGATED_BY_STEP: u8 = 3;
const FLUSHED: u8 = 4;
const ZERO_FROM_STEP: u8 = 5;
const DOUBLED_BY_STEP: u8 = 6;
pub(crate) const X86_OUTCOMES: u8 = 7;

/// An extreme outcome of `rcpps` and its Newton steps.
pub fn x86(value: f64, steps: i32, outcome: u8) -> f64 {
    // The instruction reads a subnormal as zero, and flushes its result.
    let exact = 1.0 / flush(value);
    let has_special_estimate = exact.is_infinite() || value.is_infinite();
    let may_be_flushed = flush(exact * (1.0 - x86_bound(0))) == 0.0;
    match outcome {
        // An unguarded step multiplies zero by infinity, or turns an infinite estimate around.
        NAN_FROM_STEP if steps > 0 && has_special_estimate => f64::NAN,
        NEGATED_BY_STEP if steps > 0 && value != 0.0 && exact.is_infinite() => -exact,
        // gcc's step is 2r - xrr. That loses the sign of a zero, and xrr may be flushed where r was not.
        ZERO_FROM_STEP if steps > 0 && may_be_flushed => 0.0,
        DOUBLED_BY_STEP
            if steps > 0 && may_be_flushed && flush(exact * (1.0 + x86_bound(0))) != 0.0 =>
        {
            (2.0 * f64::from(f32::MIN_POSITIVE)).copysign(value)
        }
        FLUSHED if may_be_flushed => 0.0_f64.copysign(value),
        _ if flush(exact * (1.0 + x86_bound(0))) == 0.0 => 0.0_f64.copysign(value),
        FAR_END => exact * (1.0 + x86_bound(steps)),
        _ => exact * (1.0 - x86_bound(steps)),
    }
}
