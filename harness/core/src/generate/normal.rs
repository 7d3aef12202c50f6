//! Values like real activations and weights: a bell curve, with or without outliers.

use super::maker::Maker;
use super::{Generator, Kind};
use crate::tensor::Tensor;

/// One element in this many is an outlier.
const OUTLIER_EVERY: usize = 64;
/// Outliers lie this many deviations from the mean, as they do in transformers' activations.
const OUTLIER_DISTANCES: (f64, f64) = (20.0, 100.0);

impl Maker<'_> {
    pub(super) fn normal(&mut self, generator: Generator) -> Result<Tensor, String> {
        let Generator {
            mean, deviation, ..
        } = generator;
        let has_outliers = generator.kind == Kind::Outliers;
        let count = self.spec.element_count();
        let mut outlier = None;
        self.fill(|maker, index| {
            // Each stretch gets one outlier, so that even a short tensor has one.
            if has_outliers && index % OUTLIER_EVERY == 0 {
                let stretch = OUTLIER_EVERY.min(count - index);
                outlier = Some(index + maker.random.whole(0.0, stretch as f64 - 1.0) as usize);
            }
            let (usual_mean, usual_deviation) = maker.usual_curve(index, has_outliers);
            let distance = if outlier == Some(index) {
                maker.outlier_distance()
            } else {
                maker.standard_normal()
            };
            mean.unwrap_or(usual_mean) + distance * deviation.unwrap_or(usual_deviation)
        })
    }

    /// The mean and deviation where the case gives none: 0 and 1 for floats, and otherwise a curve
    /// that just fits in the range or the integer type.
    fn usual_curve(&self, index: usize, has_outliers: bool) -> (f64, f64) {
        if self.spec.dtype.is_float() && self.range.is_none() {
            return (0.0, 1.0);
        }
        let (low, high) = self.range.unwrap_or(self.spec.dtype.finite_range());
        let half_width = high / 2.0 - low / 2.0;
        let is_quantized = self.spec.quantization.is_some() && self.range.is_none();
        let mean = if is_quantized {
            self.spec.zero_point(index) as f64
        } else {
            low + half_width
        };
        let reach = if has_outliers {
            OUTLIER_DISTANCES.1
        } else {
            4.0
        };
        (mean, half_width / reach)
    }

    /// The sum of twelve uniform values has variance 1, and is close to normal out to its ends at
    /// ±6. It needs no logarithm, which would differ between machines.
    fn standard_normal(&mut self) -> f64 {
        (0..12).map(|_| self.random.fraction()).sum::<f64>() - 6.0
    }

    fn outlier_distance(&mut self) -> f64 {
        let (nearest, furthest) = OUTLIER_DISTANCES;
        let distance = nearest + self.random.fraction() * (furthest - nearest);
        distance * self.random.pick(&[1.0, -1.0])
    }
}
