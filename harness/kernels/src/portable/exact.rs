//! Arithmetic with no rounding until the end, on big integers.

use driftcheck::DType;
use num_bigint::{BigInt, BigUint, Sign};
use num_integer::Integer;

use crate::elements::minifloat;
use crate::minifloat::two_to;

/// Every product of two f64 values is a whole number of units of 2^-`PLACES`.
const PLACES: i32 = 2 * 1074;

/// A finite value as an integer, and how many places up from 2^-1074 it stands.
fn digits(value: f64) -> (i64, u32) {
    let (field, fraction) = (
        (value.to_bits() >> 52) as u32 & 0x7ff,
        value.to_bits() as i64 & ((1 << 52) - 1),
    );
    let (magnitude, places) = if field == 0 {
        (fraction, 0)
    } else {
        (fraction | 1 << 52, field - 1)
    };
    (if value < 0.0 { -magnitude } else { magnitude }, places)
}

fn product(a: f64, b: f64) -> BigInt {
    let ((a, a_places), (b, b_places)) = (digits(a), digits(b));
    BigInt::from(i128::from(a) * i128::from(b)) << (a_places + b_places)
}

/// Rounds half to even, and saturates.
fn nearest_quotient(dividend: &BigUint, divisor: &BigUint) -> i64 {
    let (quotient, remainder) = dividend.div_rem(divisor);
    let up = (remainder * 2_u8, quotient.is_odd()) > (divisor.clone(), false);
    (quotient + u8::from(up)).try_into().unwrap_or(i64::MAX)
}

/// Whether `a` and `b` are finite and at most `distance` apart.
pub fn within(a: f64, b: f64, distance: f64) -> bool {
    a.is_finite()
        && b.is_finite()
        && (product(a, 1.0) - product(b, 1.0)).magnitude() <= product(distance, 1.0).magnitude()
}

/// The integer nearest to `sum × from / (count × to)`.
pub fn rescaled_mean(sum: i64, count: usize, from: f32, to: f32) -> i64 {
    let (dividend, divisor) = (
        product(sum as f64, from.into()),
        product(count as f64, to.into()),
    );
    sum.signum() * nearest_quotient(dividend.magnitude(), divisor.magnitude())
}

/// The sum of the products, over `count`, rounded to the digits of `dtype`.
pub fn mean_of_products(terms: &[(f64, f64)], count: usize, dtype: DType) -> f64 {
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
    let magnitude = nearest_quotient(&sum, &(BigUint::from(count) << (last_place + PLACES))) as f64
        * two_to(last_place);
    if sign == Sign::Minus {
        -magnitude
    } else {
        magnitude
    }
}
