//! Terms whose sums are exact in any order, and none of which is zero.
//!
//! A kernel then has no rounding to blame: it gives the exact sum, or it has lost a term.

use super::maker::Maker;
use crate::number::power_of_two;
use crate::tensor::Tensor;

/// The largest magnitude, where the type could hold more.
const LARGEST: f64 = 7.0;

impl Maker<'_> {
    pub(super) fn exact_sums(&mut self) -> Result<Tensor, String> {
        let depth = self.reference.and_then(|reference| reference.depth());
        let terms = depth.unwrap_or(self.spec.element_count()).max(1) as f64;
        let dtype = self.spec.dtype;
        // A float holds every whole number up to 2^digits, and a term may be a product of two
        // values.
        let largest = match dtype.format() {
            Some(format) => (power_of_two(format.digits as i32) / terms)
                .sqrt()
                .floor()
                .min(LARGEST),
            None => LARGEST,
        };
        if largest < 1.0 {
            return Err(format!(
                "{dtype} cannot hold every sum of {terms} terms exactly; use fewer terms"
            ));
        }
        let (lowest, highest) = self.range.unwrap_or(dtype.finite_range());
        self.fill(|maker, index| {
            let zero = maker.spec.zero_point(index) as f64;
            let magnitude = maker.random.whole(1.0, largest);
            let offset = magnitude * maker.random.pick(&[1.0, -1.0]);
            if (lowest..=highest).contains(&(zero + offset)) {
                zero + offset
            } else {
                zero - offset
            }
        })
    }
}
