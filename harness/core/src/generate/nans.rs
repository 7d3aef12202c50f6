//! NaNs of both signs, quiet and signalling, with the payloads that bit arithmetic gets wrong.

use super::maker::Maker;
use crate::tensor::Tensor;

impl Maker<'_> {
    pub(super) fn nans(&mut self) -> Result<Tensor, String> {
        let dtype = self.spec.dtype;
        let format = dtype.format().ok_or(format!("{dtype} has no NaN"))?;
        if !self.admits(f64::NAN) {
            return Err("`nans` takes no `range`, and needs an op that covers NaN".to_string());
        }
        let quiet = 1_u64 << (format.digits - 2);
        let all_ones = 2 * quiet - 1;
        // The smallest payload vanishes when it is narrowed, and the largest carries when it is
        // rounded.
        let telling = [1, all_ones, quiet, quiet - 1, quiet + 1, quiet / 2];
        let count = self.spec.element_count();
        Ok(Tensor::from_bits(dtype, &self.spec.shape, |index| {
            // Later inputs are shifted, so that each NaN meets other NaNs and ordinary values.
            let place = index.min(count - 1 - index) + 3 * self.input;
            let fraction = match telling.get(place) {
                Some(&fraction) => fraction,
                // Ordinary values among them show a NaN that spreads to its neighbours.
                None if place % 4 == 3 => return dtype.encode(self.uniform(index)),
                None if place % 4 == 2 => self.random.pick(&telling),
                None => self.random.whole(1.0, all_ones as f64) as u64,
            };
            let sign = self.random.pick(&[0, format.sign()]);
            sign | format.first_not_finite() | fraction
        }))
    }
}
