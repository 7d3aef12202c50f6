use num_traits::float::FloatCore;

use super::Exact;

/// Each bin takes the values whose last place lies in a run of this many exponents.
const BIN_WIDTH: i32 = 32;
/// The exponent of the last place of the smallest f64, as `integer_decode` gives it.
const LOWEST_EXPONENT: i32 = -1075;
const BINS: usize = 64;

/// The exact sum of finite f64 values. Unlike adding `Exact`s, adding to it allocates nothing.
///
/// A value takes at most 85 bits of its bin, which leaves room for 2^42 of them.
pub struct Accumulator([i128; BINS]);

impl Default for Accumulator {
    fn default() -> Self {
        Self([0; BINS])
    }
}

impl Accumulator {
    #[inline]
    pub fn add(&mut self, value: f64) {
        let (magnitude, exponent, sign) = value.integer_decode();
        let place = i32::from(exponent) - LOWEST_EXPONENT;
        let significand = i128::from(magnitude as i64 * i64::from(sign));
        self.0[(place / BIN_WIDTH) as usize] += significand << (place % BIN_WIDTH);
    }

    pub fn total(&self) -> Exact {
        let exponents = (LOWEST_EXPONENT..).step_by(BIN_WIDTH as usize);
        let used = self.0.iter().zip(exponents).filter(|(bin, _)| **bin != 0);
        used.map(|(&bin, exponent)| Exact::new(bin, exponent)).sum()
    }

    pub fn sum(values: impl Iterator<Item = f64>) -> Exact {
        let mut accumulator = Self::default();
        values.for_each(|value| accumulator.add(value));
        accumulator.total()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn it_agrees_with_big_integers(mut values: Vec<f64>) {
            values.extend([f64::MAX, 5e-324, -0.0]);
            let plain: Exact = values.iter().map(|&value| Exact::from(value)).sum();
            prop_assert!((Accumulator::sum(values.into_iter()) - plain).is_zero());
        }
    }
}
