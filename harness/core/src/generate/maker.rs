//! One input of a case, being made, and the plain ways to draw its elements.

use super::random::Random;
use crate::number::power_of_two;
use crate::op::{Grid, Reference};
use crate::spec::Spec;
use crate::tensor::Tensor;

pub struct Maker<'a> {
    pub spec: &'a Spec,
    /// Its position among the op's inputs.
    pub input: usize,
    /// `None` for a custom op.
    pub reference: Option<&'a dyn Reference>,
    /// The outputs of the op.
    pub outputs: &'a [Spec],
    pub range: Option<(f64, f64)>,
    pub random: Random,
    pub left_out: usize,
}

impl Maker<'_> {
    /// Where the ties lie for the element at `index`, if the op rounds this input by itself.
    pub fn grid(&self, index: usize) -> Option<Grid> {
        if self.input != 0 || self.spec.element_count() == 0 {
            return None;
        }
        self.reference?.grid(index)
    }

    /// The value of the input's type that is nearest to `value`.
    pub fn nearest(&self, value: f64) -> f64 {
        self.spec.dtype.decode(self.spec.dtype.encode(value))
    }

    /// Whether `value` is in range and covered by the op. Counts those that are left out.
    pub fn admits(&mut self, value: f64) -> bool {
        let in_range = self
            .range
            .is_none_or(|(low, high)| (low..=high).contains(&value));
        let covered = self
            .reference
            .is_none_or(|reference| reference.covers(self.input, value));
        self.left_out += usize::from(in_range && !covered);
        in_range && covered
    }

    /// Asks `draw` for each element until it gives one that is in range and covered.
    pub fn fill(
        &mut self,
        mut draw: impl FnMut(&mut Self, usize) -> f64,
    ) -> Result<Tensor, String> {
        const TRIES: usize = 200;
        let mut tensor = Tensor::junk(self.spec.dtype, &self.spec.shape);
        for index in 0..tensor.len() {
            let admitted = (0..TRIES).find_map(|attempt| {
                // A draw that is not random would give the same value for ever.
                let value = if attempt < TRIES / 2 {
                    draw(self, index)
                } else {
                    self.uniform(index)
                };
                Some(self.nearest(value)).filter(|&value| self.admits(value))
            });
            let value = admitted.ok_or(
                "the op covers too few of these values; set `range` to some that it covers",
            )?;
            tensor.set_bits(index, self.spec.dtype.encode(value));
        }
        Ok(tensor)
    }

    /// `range`; or else what reaches the op's outputs, with a step to spare at each end.
    pub fn span(&self, index: usize) -> (f64, f64) {
        let (min, max) = self.spec.dtype.finite_range();
        self.range.unwrap_or_else(|| match self.grid(index) {
            Some(Grid::Steps {
                origin,
                unit,
                low,
                high,
            }) => (
                (origin + (low - 1.0) * unit).max(min),
                (origin + (high + 1.0) * unit).min(max),
            ),
            _ if self.spec.dtype.is_float() => (-1.0, 1.0),
            _ => (min, max),
        })
    }

    pub fn uniform(&mut self, index: usize) -> f64 {
        let (low, high) = self.span(index);
        if self.spec.dtype.is_float() {
            between(low, high, self.random.fraction())
        } else {
            self.random.whole(low, high)
        }
    }

    pub fn ramp(&mut self, index: usize) -> f64 {
        let (low, high) = self.span(index);
        between(
            low,
            high,
            index as f64 / (self.spec.element_count() - 1).max(1) as f64,
        )
    }

    /// A run of the highest value, then for integers a run of the lowest, then a mixture.
    pub fn extreme(&mut self, index: usize) -> f64 {
        let (is_float, (min, max)) = (self.spec.dtype.is_float(), self.spec.dtype.finite_range());
        // From 2^24 on, adding 1 to an f32 does nothing.
        let large = max.min(power_of_two(24));
        let (low, high) = self.range.unwrap_or(if is_float {
            (-large, large)
        } else {
            (min, max)
        });
        match index * 4 / self.spec.element_count() {
            0 | 1 => high,
            _ if is_float => self
                .random
                .pick(&[low, low, high, 1.0_f64.clamp(low, high)]),
            2 => low,
            _ => self.random.pick(&[low, high]),
        }
    }
}

/// Written so that the widest range does not overflow.
fn between(low: f64, high: f64, fraction: f64) -> f64 {
    (low * (1.0 - fraction) + high * fraction)
        .max(low)
        .min(high)
}
