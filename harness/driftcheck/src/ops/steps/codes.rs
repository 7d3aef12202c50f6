//! Reading integer codes, summing their products, and turning a result back into a code.

use super::float::Float;
use crate::number::{DType, Rounding};
use crate::ops::Behaviour::{self, *};
use crate::ops::{Behaviours, Spec};
use crate::tensor::Tensor;

pub const BYTES: [DType; 2] = [DType::I8, DType::U8];
pub const UP_TO_16_BITS: [DType; 4] = [DType::I8, DType::U8, DType::I16, DType::U16];

#[inline]
pub fn read(tensor: &Tensor, index: usize, with: Behaviours) -> i64 {
    let unsigned = with.has(UnsignedChar) && tensor.dtype() == DType::I8;
    if unsigned {
        tensor.bits(index) as i64
    } else {
        tensor.integer(index) as i64
    }
}

/// `unsigned_char`, if any of `inputs` is i8.
pub fn char_sign(inputs: &[&Spec]) -> Option<Behaviour> {
    inputs
        .iter()
        .any(|spec| spec.dtype == DType::I8)
        .then_some(UnsignedChar)
}

pub fn sum_products(mut products: impl Iterator<Item = i64>, with: Behaviours) -> i64 {
    if !with.has(SaturatingPairs) {
        return products.sum();
    }
    let pairs = std::iter::from_fn(|| Some(products.next()? + products.next().unwrap_or(0)));
    pairs
        .map(|pair| pair.clamp(i16::MIN.into(), i16::MAX.into()))
        .sum()
}

/// Names the first of `count` sums that i32 cannot hold.
pub fn check_accumulators(count: usize, sum: impl Fn(usize) -> i64) -> Result<(), String> {
    match (0..count)
        .map(|index| (index, sum(index)))
        .find(|&(_, sum)| i32::try_from(sum).is_err())
    {
        Some((index, sum)) => Err(format!("the sum for output {index} is {sum}, outside i32")),
        None => Ok(()),
    }
}

#[inline]
pub fn narrow(value: i128, dtype: DType, with: Behaviours) -> i128 {
    let (low, high) = dtype.codes();
    if with.has(Wrap) {
        low + (value.wrapping_sub(low) & (high - low))
    } else {
        value.clamp(low, high)
    }
}

/// The code for a rounded float, to which `zero_point` is still to be added.
#[inline]
pub fn from_rounded(rounded: f64, zero_point: i64, dtype: DType, with: Behaviours) -> i128 {
    let sum = if with.has(Int32Overflow) && f64::from(rounded as i32) != rounded {
        if !with.has(Wrap) {
            return dtype.codes().0;
        }
        (i64::from(i32::MIN) + zero_point).into()
    } else if with.has(Int32Wrap) {
        ((rounded as i64).wrapping_add(zero_point) as i32).into()
    } else if with.has(ZeroPointOverflow) {
        (rounded as i32).wrapping_add(zero_point as i32).into()
    } else {
        // A conversion to a wider integer comes first, and that one saturates.
        match dtype.bits() {
            ..32 => (i64::from(rounded as i32) + zero_point).into(),
            32 => i128::from(rounded as i64) + i128::from(zero_point),
            _ => rounded as i128,
        }
    };
    narrow(sum, dtype, with)
}

/// Rounding to codes with one zero point.
#[derive(Clone, Copy)]
pub struct Coder {
    pub dtype: DType,
    pub zero_point: i64,
    /// The definition's.
    pub rounding: Rounding,
    pub with: Behaviours,
}

impl Coder {
    /// The code for `x / scale`.
    #[inline]
    pub fn quotient(self, x: f64, scale: f64) -> i128 {
        let float = Float::f32(self.with);
        if self.with.has(Fused) {
            self.product(x, float.reciprocal(scale))
        } else {
            self.steps(float.divide(x, scale))
        }
    }

    /// The code for `x × factor`.
    #[inline]
    pub fn product(self, x: f64, factor: f64) -> i128 {
        let float = Float::f32(self.with);
        if self.with.has(Fused) {
            self.finish(float.multiply_add(x, factor, self.zero_point as f64), 0)
        } else {
            self.steps(float.multiply(x, factor))
        }
    }

    /// The code for an f32 number of steps from the zero point.
    #[inline]
    pub fn steps(self, steps: f64) -> i128 {
        if self.with.has(ZeroPointFirst) {
            self.finish(Float::f32(self.with).add(steps, self.zero_point as f64), 0)
        } else {
            self.finish(steps, self.zero_point)
        }
    }

    #[inline]
    fn finish(self, value: f64, still_to_add: i64) -> i128 {
        match value.is_nan() {
            true if self.with.has(NanToZero) => 0,
            true if self.with.has(NanToHighest) => self.dtype.codes().1,
            true if !self.with.has(Int32Overflow) => self.zero_point.into(),
            _ => from_rounded(
                self.with.rounding(self.rounding).round(value),
                still_to_add,
                self.dtype,
                self.with,
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn infinity_wraps_into_64_bits_without_overflow() {
        assert_eq!(
            from_rounded(f64::INFINITY, 0, DType::I64, Behaviours::of([Wrap])),
            -1
        );
    }
}
