//! How far one tensor is from another, and whether limits allow that.

use float_cmp::{ApproxEq, F64Margin};
use serde::{Deserialize, Serialize};

use crate::number::DType;
use crate::number::text::show_figure;
use crate::ops::Spec;
use crate::suite::{Limit, Limits};
use crate::tensor::Tensor;

/// Two elements that are not equal.
#[derive(Clone, Copy, Debug)]
pub struct Gap {
    /// Actual minus expected. Infinite if either is not finite.
    pub error: f64,
    /// Values of the type from one to the other: steps for integers, ULPs for floats.
    pub places: f64,
    expected: f64,
    actual: f64,
    dtype: DType,
}

impl Gap {
    #[inline]
    pub fn at(expected: &Tensor, actual: &Tensor, index: usize) -> Self {
        let (dtype, bits) = (expected.dtype(), [expected.bits(index), actual.bits(index)]);
        let [expected, actual] = bits.map(|bits| dtype.decode(bits));
        let distance = |[from, to]: [i128; 2]| {
            i64::try_from(to - from).map_or_else(|_| (to - from) as f64, |near| near as f64)
        };
        let (error, places) = match dtype.format() {
            None => [distance(bits.map(|bits| dtype.decode_integer(bits))); 2].into(),
            Some(_) if !(expected.is_finite() && actual.is_finite()) => {
                (f64::INFINITY, f64::INFINITY)
            }
            Some(format) => (
                (actual - expected).clamp(f64::MIN, f64::MAX),
                distance(bits.map(|bits| format.ordinal(bits).into())),
            ),
        };
        Self {
            error,
            places,
            expected,
            actual,
            dtype,
        }
    }

    /// The smallest value of `limit` that allows this gap, if any does.
    #[inline]
    fn measure(&self, limit: Limit) -> Option<f64> {
        match limit {
            _ if self.error.is_infinite() => None,
            // An fp8 element is a quantized code too.
            Limit::Steps => {
                (!self.dtype.is_float() || self.dtype.bits() == 8).then_some(self.places.abs())
            }
            Limit::Ulps => self.dtype.is_float().then_some(self.places.abs()),
            Limit::Abs => Some(self.error.abs()),
            Limit::Rel if self.error == 0.0 => Some(0.0),
            Limit::Rel => {
                Some((self.error / self.expected).abs()).filter(|ratio| ratio.is_finite())
            }
            Limit::MismatchFraction | Limit::Bias => None,
        }
    }

    /// The measure, if it is within `bound`.
    #[inline]
    fn within(&self, limit: Limit, bound: f64) -> Option<f64> {
        // float-cmp's default margin and its ULP count are both too forgiving, so it gets an explicit distance.
        let is_near = |epsilon| {
            self.expected
                .approx_eq(self.actual, F64Margin { epsilon, ulps: 0 })
        };
        self.measure(limit).filter(|&measure| match limit {
            Limit::Abs if self.dtype.is_float() => is_near(bound),
            Limit::Rel if self.dtype.is_float() => is_near(bound * self.expected.abs()),
            _ => measure <= bound,
        })
    }

    fn is_zero_sign(&self) -> bool {
        self.error == 0.0
    }

    fn is_allowed(&self, limits: &Limits) -> bool {
        (limits.ignore_zero_sign && self.is_zero_sign())
            || limits
                .given()
                .any(|(limit, bound)| self.within(limit, bound).is_some())
    }
}

/// What a comparison found. Those of several tensors add up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub elements: u64,
    pub mismatches: u64,
    /// Mismatches that no limit allows.
    pub violations: u64,
    /// Mismatches that `ignore_zero_sign` forgives.
    pub forgiven: u64,
    not_finite: u64,
    largest_error: f64,
    largest_places: f64,
    signed_sum: f64,
    toward_zero_sum: f64,
    /// For each limit on elements, the largest measure that it allowed.
    largest_allowed: [f64; Limit::ON_ELEMENTS.len()],
}

impl Comparison {
    pub fn of(spec: &Spec, expected: &Tensor, actual: &Tensor, limits: &Limits) -> Self {
        let mut comparison = Self {
            elements: expected.len() as u64,
            ..Self::default()
        };
        for index in expected.differences(actual) {
            comparison.add(
                Gap::at(expected, actual, index),
                spec.affine(index).1,
                limits,
            );
        }
        comparison
    }

    /// Counts one mismatch, and says whether `limits` allow it.
    #[inline]
    pub fn add(&mut self, gap: Gap, zero_point: i64, limits: &Limits) -> bool {
        self.mismatches += 1;
        if gap.error.is_infinite() {
            self.not_finite += 1;
        } else {
            let zero = zero_point as f64;
            self.largest_error = self.largest_error.max(gap.error.abs());
            self.largest_places = self.largest_places.max(gap.places.abs());
            self.signed_sum = saturating_sum(self.signed_sum, gap.error);
            self.toward_zero_sum = saturating_sum(
                self.toward_zero_sum,
                (gap.expected - zero).abs() - (gap.actual - zero).abs(),
            );
        }
        let mut allowed = limits.ignore_zero_sign && gap.is_zero_sign();
        self.forgiven += u64::from(allowed);
        for (limit, largest) in Limit::ON_ELEMENTS
            .into_iter()
            .zip(&mut self.largest_allowed)
        {
            if let Some(measure) = limits.get(limit).and_then(|bound| gap.within(limit, bound)) {
                (*largest, allowed) = (largest.max(measure), true);
            }
        }
        self.violations += u64::from(!allowed);
        allowed
    }

    pub fn merge(&mut self, other: &Self) {
        self.elements += other.elements;
        self.mismatches += other.mismatches;
        self.violations += other.violations;
        self.forgiven += other.forgiven;
        self.not_finite += other.not_finite;
        self.largest_error = self.largest_error.max(other.largest_error);
        self.largest_places = self.largest_places.max(other.largest_places);
        self.signed_sum = saturating_sum(self.signed_sum, other.signed_sum);
        self.toward_zero_sum = saturating_sum(self.toward_zero_sum, other.toward_zero_sum);
        self.largest_allowed = std::array::from_fn(|limit| {
            self.largest_allowed[limit].max(other.largest_allowed[limit])
        });
    }

    /// In steps for integers, and as a plain difference for floats.
    pub fn max_error(&self) -> f64 {
        if self.not_finite > 0 {
            f64::INFINITY
        } else {
            self.largest_error
        }
    }

    /// How much of `limit` these elements took.
    pub fn used(&self, limit: Limit) -> f64 {
        let per_element = |total: f64| total / self.elements.max(1) as f64;
        match limit {
            Limit::MismatchFraction => per_element((self.mismatches - self.forgiven) as f64),
            Limit::Bias => per_element(self.signed_sum.abs().max(self.toward_zero_sum.abs())),
            on_elements => self.largest_allowed[on_elements as usize],
        }
    }

    /// The limit on the whole tensor that is broken, if one is.
    pub fn broken_tensor_limit(&self, limits: &Limits) -> Option<Limit> {
        let is_broken = |&limit: &Limit| {
            limits
                .get(limit)
                .is_some_and(|bound| self.used(limit) > bound)
        };
        [Limit::MismatchFraction, Limit::Bias]
            .into_iter()
            .find(is_broken)
    }

    pub fn meets(&self, limits: &Limits) -> bool {
        self.violations == 0 && self.broken_tensor_limit(limits).is_none()
    }

    /// "3 of 16 elements differ, by up to 1 step".
    pub fn summary(&self, dtype: DType) -> String {
        let count = |amount: f64, unit| crate::error::count(show_figure(amount), unit);
        let size = match self.largest_error {
            _ if self.mismatches == 0 => String::new(),
            _ if self.not_finite > 0 => {
                format!(", {} of them in being NaN or infinite", self.not_finite)
            }
            0.0 => ", in the sign of zero".to_string(),
            error if dtype.is_float() => {
                format!(
                    ", by up to {} ({})",
                    show_figure(error),
                    count(self.largest_places, "ULP")
                )
            }
            error => format!(", by up to {}", count(error, "step")),
        };
        format!(
            "{} of {} elements differ{size}",
            self.mismatches, self.elements
        )
    }
}

/// Stays finite, so that it can be stored as JSON.
#[inline]
fn saturating_sum(a: f64, b: f64) -> f64 {
    (a + b).clamp(f64::MIN, f64::MAX)
}

/// Up to `count` of the indices where the tensors differ: those that `limits` refuse first, then the furthest.
pub fn worst(expected: &Tensor, actual: &Tensor, limits: &Limits, count: usize) -> Vec<usize> {
    let mut kept: Vec<((bool, f64), usize)> = Vec::with_capacity(count + 1);
    for index in expected.differences(actual) {
        let gap = Gap::at(expected, actual, index);
        let rank = (!gap.is_allowed(limits), gap.error.abs());
        kept.insert(
            kept.partition_point(|&(other, _)| other >= rank),
            (rank, index),
        );
        kept.truncate(count);
    }
    kept.into_iter().map(|(_, index)| index).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::suite::Limit::*;

    fn limits(settings: &[(Limit, f64)]) -> Limits {
        settings
            .iter()
            .fold(Limits::default(), |limits, &(limit, value)| {
                limits.with(limit, value)
            })
    }

    fn compare(dtype: DType, expected: &[f64], actual: &[f64], limits: &Limits) -> Comparison {
        let tensor =
            |values: &[f64]| Tensor::from_values(dtype, &[values.len()], |index| values[index]);
        Comparison::of(
            &Spec::new("y", dtype, &[expected.len()]),
            &tensor(expected),
            &tensor(actual),
            limits,
        )
    }

    fn allows(dtype: DType, expected: f64, actual: f64, settings: &[(Limit, f64)]) -> bool {
        compare(dtype, &[expected], &[actual], &limits(settings)).meets(&limits(settings))
    }

    #[test]
    fn no_limit_reaches_infinity_or_nan() {
        let loosest = [(Ulps, 1e18), (Abs, f64::MAX), (Rel, f64::MAX)];
        assert!(!allows(
            DType::F32,
            f32::MAX.into(),
            f64::INFINITY,
            &loosest
        ));
        assert!(!allows(DType::F32, f64::NAN, 0.0, &loosest));
        assert!(!allows(
            DType::F32,
            f64::INFINITY,
            f64::NEG_INFINITY,
            &loosest
        ));
        assert!(allows(DType::F32, f64::NAN, -f64::NAN, &[]));
    }

    #[test]
    fn limits_mean_what_they_say() {
        let tiny = f64::from(f32::from_bits(1));
        assert!(!allows(DType::F32, 1e-8, -1e-7, &[(Ulps, 4.0)]));
        assert!(
            allows(DType::F32, tiny, -tiny, &[(Ulps, 2.0)])
                && !allows(DType::F32, tiny, -tiny, &[(Ulps, 1.0)])
        );
        assert!(
            allows(DType::F32, 4.0, 2.0, &[(Rel, 0.5)])
                && !allows(DType::F32, 2.0, 4.0, &[(Rel, 0.5)])
        );
        assert!(!allows(DType::F32, 1.0, 1.5, &[(Steps, 1.0)]));
        assert!(!allows(DType::F32, 0.0, -0.0, &[]));
        assert!(!allows(
            DType::I64,
            i64::MIN as f64,
            i64::MAX as f64,
            &[(Steps, 1.0)]
        ));
    }

    #[test]
    fn truncation_shows_only_as_a_bias_toward_zero_or_a_fraction() {
        let meets = |settings: &[(Limit, f64)]| {
            compare(
                DType::I8,
                &[3.0, -3.0, 1.0, -1.0],
                &[2.0, -2.0, 1.0, -1.0],
                &limits(settings),
            )
            .meets(&limits(settings))
        };
        assert!(meets(&[(Steps, 1.0), (Bias, 0.5), (MismatchFraction, 0.5)]));
        assert!(!meets(&[(Steps, 1.0), (Bias, 0.4)]));
        assert!(!meets(&[(Steps, 1.0), (MismatchFraction, 0.4)]));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn ulps_are_symmetric_and_tight(start: f32, ulps in 1..1000_i64) {
            let (from, format) = (f64::from(start), crate::number::Format::F32);
            let to = format.step(from, ulps);
            prop_assume!(to < f32::MAX.into());
            for (a, b) in [(from, to), (to, from)] {
                prop_assert!(allows(DType::F32, a, b, &[(Ulps, ulps as f64)]));
                prop_assert!(!allows(DType::F32, a, b, &[(Ulps, (ulps - 1) as f64)]));
            }
        }

        #[test]
        fn every_difference_is_counted(pairs in prop::collection::vec((-2..2_i8, -2..2_i8), 0..700)) {
            let (a, b): (Vec<f64>, Vec<f64>) = pairs.iter().map(|&(a, b)| (f64::from(a), f64::from(b))).unzip();
            let found = compare(DType::I8, &a, &b, &limits(&[(Steps, 1.0)]));
            prop_assert_eq!(found.mismatches as usize, pairs.iter().filter(|(a, b)| a != b).count());
            prop_assert_eq!(found.violations as usize, pairs.iter().filter(|(a, b)| (a - b).abs() > 1).count());
        }
    }
}
