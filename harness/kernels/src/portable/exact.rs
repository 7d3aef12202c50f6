//! Arithmetic with no rounding until the end, on big integers.

use std::cmp::Ordering;

use driftcheck::DType;
use num_bigint::{BigInt, BigUint, Sign};
use num_integer::Integer;

use crate::elements::minifloat;
use crate::minifloat::two_to;

/// Every product of two f64 values is a whole number of units of 2^-`PLACES`.
const PLACES: i32 = 2 * 1074;

/// A finite value as `(digits, shift)`, such that it equals `digits × 2^(shift − 1074)`.
fn decompose(value: f64) -> (i64, u32) {
    const LEADING_DIGIT: i64 = 1 << 52;
    let bits = value.abs().to_bits();
    let exponent_field = (bits >> 52) as u32;
    let fraction = bits as i64 % LEADING_DIGIT;
    let sign = if value < 0.0 { -1 } else { 1 };
    if exponent_field == 0 {
        (sign * fraction, 0)
    } else {
        (sign * (LEADING_DIGIT + fraction), exponent_field - 1)
    }
}

/// The exact product, in units of 2^-`PLACES`.
fn product(a: f64, b: f64) -> BigInt {
    let (a_digits, a_shift) = decompose(a);
    let (b_digits, b_shift) = decompose(b);
    BigInt::from(i128::from(a_digits) * i128::from(b_digits)) << (a_shift + b_shift)
}

/// Rounds half to even, and saturates.
fn nearest_quotient(dividend: &BigUint, divisor: &BigUint) -> i64 {
    let (quotient, remainder) = dividend.div_rem(divisor);
    let rounds_up = match (remainder * 2_u8).cmp(divisor) {
        Ordering::Less => false,
        Ordering::Equal => quotient.is_odd(),
        Ordering::Greater => true,
    };
    (quotient + u8::from(rounds_up))
        .try_into()
        .unwrap_or(i64::MAX)
}

/// Whether `a` and `b` are finite and at most `distance` apart.
pub fn within(a: f64, b: f64, distance: f64) -> bool {
    if !a.is_finite() || !b.is_finite() {
        return false;
    }
    let difference = product(a, 1.0) - product(b, 1.0);
    difference.magnitude() <= product(distance, 1.0).magnitude()
}

/// The integer nearest to `sum × from / (count × to)`.
pub fn rescaled_mean(sum: i64, count: usize, from: f32, to: f32) -> i64 {
    let dividend = product(sum as f64, from.into());
    let divisor = product(count as f64, to.into());
    sum.signum() * nearest_quotient(dividend.magnitude(), divisor.magnitude())
}

/// The sum of the products, over `count`, rounded to the digits of `dtype`.
pub fn mean_of_products(terms: &[(f64, f64)], count: u64, dtype: DType) -> f64 {
    // Infinities and NaNs decide the result alone, if there are any.
    let not_finite: f64 = terms
        .iter()
        .filter(|(a, b)| !a.is_finite() || !b.is_finite())
        .map(|(a, b)| a * b)
        .sum();
    if !not_finite.is_finite() {
        return not_finite;
    }
    let (fraction_bits, min_exponent) = match minifloat(dtype) {
        Some(format) => (format.fraction_bits, format.min_exponent),
        None if dtype == DType::F32 => (23, -126),
        None => (52, -1022),
    };
    let (sign, sum) = terms
        .iter()
        .map(|&(a, b)| product(a, b))
        .sum::<BigInt>()
        .into_parts();
    let exponent = (&sum / count).bits() as i32 - 1 - PLACES;
    let last_place = exponent.max(min_exponent) - fraction_bits;
    let divisor = BigUint::from(count) << (last_place + PLACES);
    let magnitude = nearest_quotient(&sum, &divisor) as f64 * two_to(last_place);
    if sign == Sign::Minus {
        -magnitude
    } else {
        magnitude
    }
}
