//! Multiplying by a real number in fixed point, as gemmlowp and TFLite do.

use super::codes::narrow;
use crate::number::{Rounding, power_of_two};
use crate::ops::Behaviour::*;
use crate::ops::{Behaviours, Spec};

/// `multiplier × 2^(shift − 31)`.
#[derive(Clone, Copy, Debug)]
pub struct Multiplier {
    pub multiplier: i32,
    pub shift: i32,
}

/// `real` as a fraction of magnitude from 0.5 up to 1, times 2^31, and the power of two that is left.
pub fn split(real: f64) -> (f64, i32) {
    let exponent = (real.to_bits() >> 52 & 0x7ff) as i32 - 1022;
    (real * power_of_two(-exponent) * power_of_two(31), exponent)
}

impl Multiplier {
    pub const LARGEST_SHIFT: i32 = 30;

    pub fn rounded(real: f64, rounding: Rounding) -> Self {
        let (scaled, exponent) = split(real);
        let (multiplier, shift) = match rounding.round(scaled) {
            carried if carried == power_of_two(31) => (1 << 30, exponent + 1),
            fits => (fits as i32, exponent),
        };
        if shift < -31 {
            Self {
                multiplier: 0,
                shift: 0,
            }
        } else {
            Self { multiplier, shift }
        }
    }

    /// `None` where the definition does not cover `real`.
    pub fn new(real: f64) -> Option<Self> {
        Some(Self::rounded(real, Rounding::TiesAway))
            .filter(|it| real.is_finite() && it.shift <= Self::LARGEST_SHIFT)
    }

    pub fn for_scales(ratio: f64) -> Result<Self, String> {
        Self::new(ratio).ok_or_else(|| {
            format!("the scales give a multiplier of {ratio:e}; it must be below 2^30")
        })
    }

    pub fn real(self) -> f64 {
        f64::from(self.multiplier) * power_of_two(self.shift - 31)
    }

    pub fn covers(self, x: i64) -> bool {
        i32::try_from(i128::from(x) << self.shift.max(0)).is_ok()
    }

    /// Rounds twice, unless `with` has `single_rounding`. A rounding in `with` replaces the last one.
    pub fn apply(self, x: i64, with: Behaviours) -> i128 {
        let product = i128::from(x) * i128::from(self.multiplier);
        if with.has(SingleRounding) {
            return with
                .rounding(Rounding::TiesUp)
                .shift_right(product, (31 - self.shift) as u32);
        }
        let high = Rounding::TiesUp
            .shift_right(product << self.shift.max(0), 31)
            .min(i32::MAX.into());
        with.rounding(Rounding::TiesAway)
            .shift_right(high, (-self.shift).max(0) as u32)
    }

    /// `x`, rescaled, as a code of `y`.
    pub fn to_code(self, x: i64, y: &Spec, with: Behaviours) -> i128 {
        narrow(
            self.apply(x, with) + i128::from(y.affine(0).1),
            y.dtype,
            with,
        )
    }

    pub fn before_rounding(self, x: i64, y: &Spec) -> f64 {
        x as f64 * self.real() + y.affine(0).1 as f64
    }

    /// The behaviours that bear on `to_code`.
    pub fn behaviours() -> Behaviours {
        Behaviours::roundings_but(Rounding::TiesAway).and([SingleRounding, Wrap])
    }
}
