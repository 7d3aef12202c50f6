//! The exponential and the reciprocal in fixed point, with the bits that TFLite gives. docs/ops.md
//! defines them.

use std::sync::LazyLock;

use crate::number::{Rounding, power_of_two};

const LARGEST: i64 = i32::MAX as i64;

/// `real`, with this many bits after the point.
fn fixed(real: f64, places: i32) -> i64 {
    (real * power_of_two(places)).round() as i64
}

/// The product, with 31 places dropped.
pub fn multiply(a: i64, b: i64) -> i64 {
    ((a * b + (1 << 30)) >> 31).min(LARGEST)
}

pub fn shift_right(value: i64, places: u32) -> i64 {
    Rounding::TiesAway.shift_right(value.into(), places) as i64
}

/// `exp(−2^n)`, for `n` from −3 on.
static DECAYS: LazyLock<[i64; 8]> =
    LazyLock::new(|| std::array::from_fn(|n| fixed(libm::exp(-power_of_two(n as i32 - 3)), 31)));

/// `exp(x)` with 31 places, for an `x` with 26 that is above −32 and not above 0.
pub fn exponential(x: i64) -> i64 {
    const QUARTER: i64 = 1 << 24;
    if x == 0 {
        return LARGEST;
    }
    // The series is around -1/8, and serves the last quarter below 0.
    let within = x.rem_euclid(QUARTER) - QUARTER;
    let t = (within << 5) + (1 << 28);
    let square = multiply(t, t);
    let higher = shift_right(multiply(square, square), 2) + multiply(square, t);
    let series = t + shift_right(multiply(higher, fixed(1.0 / 3.0, 31)) + square, 1);
    let quarters = (within - x) / QUARTER;
    let factors = (0..7)
        .filter(|bit| quarters >> bit & 1 == 1)
        .map(|bit| DECAYS[bit + 1]);
    factors.fold(DECAYS[0] + multiply(DECAYS[0], series), multiply)
}

/// `1 / (1 + x)` for an `x` from 0 up to 1, both with 31 places.
pub fn reciprocal(x: i64) -> i64 {
    let half = (x + LARGEST + 1) / 2;
    // Newton's steps find the reciprocal of that half, with 29 places.
    let mut guess = fixed(48.0 / 17.0, 29) + multiply(half, fixed(-32.0 / 17.0, 29));
    for _ in 0..3 {
        guess += multiply(guess, (1 << 29) - multiply(half, guess)) << 2;
    }
    (guess << 1).min(LARGEST)
}

/// A function at 513 evenly spaced i16 codes, with 15 places.
pub struct Table(Vec<i64>);

impl Table {
    /// From −10 to 0.
    pub fn exponential() -> &'static Self {
        static TABLE: LazyLock<Table> = LazyLock::new(|| Table::of(libm::exp, -10.0, 0.0));
        &TABLE
    }

    /// `1 / (1 + x)`, from 0 to 1.
    pub fn reciprocal() -> &'static Self {
        static TABLE: LazyLock<Table> = LazyLock::new(|| Table::of(|x| 1.0 / (1.0 + x), 0.0, 1.0));
        &TABLE
    }

    /// Each entry is moved by half of the error that interpolating would leave beside it.
    fn of(function: fn(f64) -> f64, first: f64, last: f64) -> Self {
        let sample =
            |entry: f64| (function(first + entry * (last - first) / 512.0) as f32) * 32_768.0;
        let entry = |entry: u16| {
            let [here, middle, next] = [0.0, 0.5, 1.0].map(|step| sample(f64::from(entry) + step));
            let error = ((next + here.round()) / 2.0).round() - middle.round();
            let moved = if entry == 512 {
                0.0
            } else {
                (error / 2.0).round()
            };
            ((here.round() - moved) as i64).min(i16::MAX.into())
        };
        Self((0..=512).map(entry).collect())
    }

    /// Interpolates at `code`, once that is clamped to i16.
    pub fn at(&self, code: i64) -> i64 {
        let from_first = code.clamp(i16::MIN.into(), i16::MAX.into()) + 32_768;
        let (entry, within) = ((from_first >> 7) as usize, from_first % 128);
        self.0[entry] + (((self.0[entry + 1] - self.0[entry]) * within + 64) >> 7)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_are_near_the_real_functions() {
        for step in 0..1000 {
            let x = f64::from(step) / 1000.0;
            let power = exponential(fixed(-31.0 * x, 26));
            assert!((power - fixed(libm::exp(-31.0 * x), 31)).abs() < 600, "{x}");
            assert!(
                (reciprocal(fixed(x, 31)) - fixed(1.0 / (1.0 + x), 31)).abs() < 20,
                "{x}"
            );
        }
    }
}
