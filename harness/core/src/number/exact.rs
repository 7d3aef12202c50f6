use num_bigint::{BigInt, BigUint};
use num_integer::Integer;
use num_traits::float::FloatCore;
use num_traits::{Signed, ToPrimitive, Zero};

use super::{Format, Rounding, power_of_two};

/// `significand × 2^exponent`: sums and products of finite floats, with nothing rounded.
#[derive(Clone, Debug, Default)]
pub struct Exact {
    significand: BigInt,
    exponent: i32,
}

impl From<f64> for Exact {
    fn from(value: f64) -> Self {
        if value == 0.0 {
            return Self::default();
        }
        let (magnitude, exponent, sign) = value.integer_decode();
        Self {
            significand: BigInt::from(magnitude as i64 * i64::from(sign)),
            exponent: exponent.into(),
        }
    }
}

impl std::ops::Add for Exact {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        // Aligning with a zero would only make the other value longer.
        if self.is_zero() {
            return other;
        } else if other.is_zero() {
            return self;
        }
        let (fine, coarse) = if self.exponent < other.exponent {
            (self, other)
        } else {
            (other, self)
        };
        let aligned = coarse.significand << coarse.exponent.abs_diff(fine.exponent);
        Self {
            significand: fine.significand + aligned,
            exponent: fine.exponent,
        }
    }
}

impl std::iter::Sum for Exact {
    fn sum<I: Iterator<Item = Self>>(values: I) -> Self {
        values.fold(Self::default(), |sum, value| sum + value)
    }
}

impl std::ops::Neg for Exact {
    type Output = Self;

    fn neg(self) -> Self {
        Self::new(-self.significand, self.exponent)
    }
}

impl std::ops::Sub for Exact {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl std::ops::Mul<f64> for Exact {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        self.times(&factor.into())
    }
}

impl Exact {
    pub fn new(significand: impl Into<BigInt>, exponent: i32) -> Self {
        Self {
            significand: significand.into(),
            exponent,
        }
    }

    pub fn is_zero(&self) -> bool {
        self.significand.is_zero()
    }

    #[must_use]
    pub fn times(&self, factor: &Self) -> Self {
        Self::new(
            &self.significand * &factor.significand,
            self.exponent + factor.exponent,
        )
    }

    /// The exponent of the power of two just above its magnitude.
    pub(super) fn size(&self) -> i32 {
        self.exponent + self.significand.bits() as i32
    }

    /// The value cut to its first `digits` bits.
    pub(super) fn shortened(self, digits: u64) -> Self {
        let surplus = self.significand.bits().saturating_sub(digits);
        Self::new(self.significand >> surplus, self.exponent + surplus as i32)
    }

    /// The greatest whole number that is not above it.
    pub(super) fn floor(self) -> Self {
        match self.exponent {
            0.. => self,
            _ => Self::new(self.significand >> self.exponent.unsigned_abs(), 0),
        }
    }

    /// `self / divisor` to `digits` bits or one more. The last bit is set if anything was left
    /// over, so rounding it to fewer bits is the same as rounding the exact value.
    pub(super) fn quotient(&self, divisor: &Self, digits: u64) -> Self {
        let (above, below) = (
            self.significand.magnitude(),
            divisor.significand.magnitude(),
        );
        let shift = (digits + below.bits()) as i64 - above.bits() as i64;
        let scale = |value: &BigUint, places: i64| value << places.max(0).unsigned_abs();
        let (quotient, rest) = scale(above, shift).div_rem(&scale(below, -shift));
        let magnitude = quotient | BigUint::from(!rest.is_zero());
        let sign = self.significand.sign() * divisor.significand.sign();
        Self::new(
            BigInt::from_biguint(sign, magnitude),
            self.exponent - divisor.exponent - shift as i32,
        )
    }

    /// The root of its magnitude, to at least `digits` bits. The last bit is set as `quotient` sets
    /// it.
    pub(super) fn square_root(&self, digits: u64) -> Self {
        let shift = 2 * digits as i32 + self.exponent.rem_euclid(2);
        let square = self.significand.abs() << shift;
        let root = square.sqrt();
        let is_inexact = &root * &root != square;
        Self::new(root | BigInt::from(is_inexact), (self.exponent - shift) / 2)
    }

    /// `self / divisor` as `significand × 2^exponent`, with more bits than any format keeps.
    fn divide(&self, divisor: &Self) -> (i128, i32) {
        let quotient = self.quotient(divisor, 66);
        let significand = quotient.significand.to_i128().expect("at most 67 bits");
        (significand, quotient.exponent)
    }

    /// `self / divisor`, rounded once to `format`. Exactly zero gives `0.0`.
    pub fn over(&self, divisor: &Self, format: Format) -> f64 {
        let (quotient, exponent) = self.divide(divisor);
        let leading = exponent + 127 - quotient.unsigned_abs().leading_zeros() as i32;
        let last = leading.max(format.min_exponent()) + 1 - format.digits as i32;
        let kept = Rounding::TiesEven.shift_right(quotient, (last - exponent).clamp(0, 100) as u32);
        if kept == 0 {
            return 0.0_f64.copysign(quotient.signum() as f64);
        }
        format.round(kept as f64 * power_of_two(last))
    }

    /// `self / divisor`, rounded once to an integer. Past 2^53 the result is only near it.
    pub fn over_to_integer(&self, divisor: &Self, rounding: Rounding) -> f64 {
        match self.divide(divisor) {
            (quotient, exponent @ ..0) => {
                rounding.shift_right(quotient, exponent.unsigned_abs().min(100)) as f64
            }
            (quotient, exponent) => quotient as f64 * power_of_two(exponent.min(900)),
        }
    }

    pub fn round(&self, format: Format) -> f64 {
        self.over(&1.0.into(), format)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn one_operation_rounds_as_ieee_does(a: f64, b: f64, c: f32, d: f32) {
            prop_assume!(a != 0.0 && b != 0.0 && c != 0.0 && d != 0.0);
            prop_assert_eq!(Exact::from(a).over(&b.into(), Format::F64).to_bits(), (a / b).to_bits());
            prop_assert_eq!((Exact::from(a) * b).round(Format::F64).to_bits(), (a * b).to_bits());
            prop_assert_eq!((Exact::from(a) + b.into()).round(Format::F64), a + b);
            prop_assert_eq!(Exact::from(f64::from(c)).over(&f64::from(d).into(), Format::F32), f64::from(c / d));
        }
    }

    #[test]
    fn a_tiny_term_breaks_a_tie() {
        let tie = || Exact::from(5.0);
        assert_eq!(tie().over_to_integer(&2.0.into(), Rounding::TiesEven), 2.0);
        assert_eq!(
            (tie() + 1e-300.into()).over_to_integer(&2.0.into(), Rounding::TiesEven),
            3.0
        );
        assert_eq!(
            Exact::from(-1e-300).over_to_integer(&1.0.into(), Rounding::Floor),
            -1.0
        );
    }
}
