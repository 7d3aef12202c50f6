//! What comparing two tensors finds.

use super::differences::{block_gaps, limits_at};
use super::yardstick::Yardstick;
use crate::blocks::{BlockFormat, Role};
use serde::{Deserialize, Serialize};

use super::gap::Gap;
use super::limits::{Limit, Limits};
use crate::number::DType;
use crate::number::text::show_figure;
use crate::spec::Spec;
use crate::tensor::Tensor;
use crate::wording::count;

/// The comparisons of several tensors add up. Sweep shards store this, so a new field needs a
/// default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub elements: u64,
    pub mismatches: u64,
    /// Mismatches that no limit allows.
    pub violations: u64,
    /// Mismatches that `ignore_zero_sign` forgives.
    pub forgiven: u64,
    /// Mismatches between two NaNs, which only `nan_bits` sees.
    #[serde(default)]
    other_nans: u64,
    /// Mismatches in which just one side is NaN, infinite or outside the type.
    not_finite: u64,
    largest_error: f64,
    largest_places: f64,
    signed_sum: f64,
    toward_zero_sum: f64,
    /// For `steps`, `ulps`, `abs` and `rel`, the largest measure that each allowed.
    largest_allowed: [f64; 4],
    /// The largest error that `sum_ulps` allowed, in spacings and as a share of the worst case.
    #[serde(default)]
    largest_of_sums: [f64; 2],
    /// Of the worst tensor, and measured only under a rule that limits it.
    #[serde(default)]
    largest_nmse: f64,
    /// In blocks, the other distances are those of the codes alone.
    #[serde(default)]
    largest_scale_error: f64,
}

impl Comparison {
    pub fn of(spec: &Spec, expected: &Tensor, actual: &Tensor, yardstick: &Yardstick<'_>) -> Self {
        match spec.packed() {
            Some(format) => Self::of_blocks(spec, format, expected, actual, yardstick.limits),
            None => Self::of_first(expected.len(), spec, expected, actual, yardstick, |_, _| {}),
        }
    }

    fn of_blocks(
        spec: &Spec,
        format: &'static BlockFormat,
        expected: &Tensor,
        actual: &Tensor,
        limits: &Limits,
    ) -> Self {
        let (mut codes, mut scales) = (Self::default(), Self::default());
        let code_of_zero = format.code_of_zero();
        for (index, mut gap) in block_gaps(format, expected, actual, limits.nan_bits) {
            let limits = limits_at(spec, index, limits);
            if format.slot(index).field.role == Role::Code {
                gap.count_in_steps();
                codes.add(gap, code_of_zero, &limits);
            } else {
                scales.add(gap, 0, &limits);
            }
        }
        codes.merge(&Self {
            elements: (spec.shape[0] * format.slots_in_a_block()) as u64,
            largest_scale_error: scales.largest_places,
            largest_error: 0.0,
            largest_places: 0.0,
            signed_sum: 0.0,
            toward_zero_sum: 0.0,
            ..scales
        });
        if codes.mismatches > 0 && limits.get(Limit::Nmse).is_some() {
            let [expected, actual] = [expected, actual].map(|blocks| format.values_of(blocks));
            let values = Spec::new(&spec.name, DType::F64, expected.shape());
            codes.largest_nmse = nmse(expected.len(), &values, &expected, &actual);
        }
        codes
    }

    /// Compares the first `length` elements. `on_mismatch` gets the index of each that differs, and
    /// whether the limits allow it.
    #[inline]
    pub fn of_first(
        length: usize,
        spec: &Spec,
        expected: &Tensor,
        actual: &Tensor,
        yardstick: &Yardstick<'_>,
        mut on_mismatch: impl FnMut(usize, bool),
    ) -> Self {
        let limits = yardstick.limits;
        let mut comparison = Self {
            elements: length as u64,
            ..Self::default()
        };
        for index in limits
            .differences(expected, actual)
            .take_while(|&index| index < length)
        {
            let is_allowed = comparison.add(
                yardstick.gap(expected, actual, index),
                spec.zero_point(index),
                limits,
            );
            on_mismatch(index, is_allowed);
        }
        if comparison.mismatches > 0 && limits.get(Limit::Nmse).is_some() {
            comparison.largest_nmse = nmse(length, spec, expected, actual);
        }
        comparison
    }

    /// Counts one mismatch, and says whether `limits` allow it.
    #[inline]
    fn add(&mut self, gap: Gap, zero_point: i64, limits: &Limits) -> bool {
        self.mismatches += 1;
        if gap.expected.is_nan() && gap.actual.is_nan() {
            self.other_nans += 1;
        } else if gap.error.is_infinite() {
            self.not_finite += 1;
        } else {
            let zero = zero_point as f64;
            let toward_zero = (gap.expected - zero).abs() - (gap.actual - zero).abs();
            self.largest_error = self.largest_error.max(gap.error.abs());
            self.largest_places = self.largest_places.max(gap.places.abs());
            self.signed_sum = saturating_sum(self.signed_sum, gap.error);
            self.toward_zero_sum = saturating_sum(self.toward_zero_sum, toward_zero);
        }

        let is_forgiven = limits.ignore_zero_sign && gap.is_zero_sign();
        let mut is_allowed = is_forgiven || gap.is_left_to_nmse(limits);
        for limit in Limit::ON_ELEMENTS {
            let Some(measure) = limits.get(limit).and_then(|bound| gap.within(limit, bound)) else {
                continue;
            };
            is_allowed = true;
            self.note(limit, measure);
            // The audit suggests a number in place of a worst case that is far away.
            if limit == Limit::AnyOrder {
                self.note(Limit::SumUlps, gap.measure(Limit::SumUlps).unwrap_or(0.0));
            }
        }
        self.forgiven += u64::from(is_forgiven);
        self.violations += u64::from(!is_allowed);
        is_allowed
    }

    /// Keeps the largest `measure` that a limit on elements has allowed.
    #[inline]
    fn note(&mut self, limit: Limit, measure: f64) {
        let largest = match limit {
            Limit::SumUlps => &mut self.largest_of_sums[0],
            Limit::AnyOrder => &mut self.largest_of_sums[1],
            other => &mut self.largest_allowed[other as usize],
        };
        *largest = largest.max(measure);
    }

    pub fn merge(&mut self, other: &Self) {
        self.elements += other.elements;
        self.mismatches += other.mismatches;
        self.violations += other.violations;
        self.forgiven += other.forgiven;
        self.other_nans += other.other_nans;
        self.not_finite += other.not_finite;
        self.largest_error = self.largest_error.max(other.largest_error);
        self.largest_places = self.largest_places.max(other.largest_places);
        self.largest_nmse = self.largest_nmse.max(other.largest_nmse);
        self.largest_scale_error = self.largest_scale_error.max(other.largest_scale_error);
        self.signed_sum = saturating_sum(self.signed_sum, other.signed_sum);
        self.toward_zero_sum = saturating_sum(self.toward_zero_sum, other.toward_zero_sum);
        for limit in Limit::ON_ELEMENTS {
            self.note(limit, other.used(limit));
        }
    }

    /// In steps for integers, and as a plain difference for floats.
    pub fn max_error(&self) -> f64 {
        if self.not_finite > 0 {
            f64::INFINITY
        } else {
            self.largest_error.max(self.largest_scale_error)
        }
    }

    /// In steps for integers, and in ULPs for floats.
    pub fn max_places(&self) -> f64 {
        if self.not_finite > 0 {
            f64::INFINITY
        } else {
            self.largest_places.max(self.largest_scale_error)
        }
    }

    /// How much of `limit` these elements took.
    pub fn used(&self, limit: Limit) -> f64 {
        let per_element = |total: f64| total / self.elements.max(1) as f64;
        match limit {
            Limit::MismatchFraction => per_element((self.mismatches - self.forgiven) as f64),
            Limit::Bias => per_element(self.signed_sum.abs().max(self.toward_zero_sum.abs())),
            Limit::Nmse => self.largest_nmse,
            Limit::SumUlps => self.largest_of_sums[0],
            Limit::AnyOrder => self.largest_of_sums[1],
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
        Limit::ON_TENSORS.into_iter().find(is_broken)
    }

    pub fn meets(&self, limits: &Limits) -> bool {
        self.violations == 0 && self.broken_tensor_limit(limits).is_none()
    }

    /// "3 of 16 elements differ, by up to 1 step".
    pub fn summary(&self, spec: &Spec) -> String {
        if spec.packed().is_some() {
            return self.summary_of_blocks();
        }
        let dtype = spec.dtype;
        let error = show_figure(self.largest_error);
        let how = if self.mismatches == 0 {
            String::new()
        } else if self.not_finite > 0 {
            let state = if dtype.is_float() {
                "NaN or infinite".to_string()
            } else {
                format!("outside {dtype}")
            };
            format!(", {} of them in being {state}", self.not_finite)
        } else if self.largest_error == 0.0 && self.other_nans > 0 {
            ", in a NaN's sign or payload".to_string()
        } else if self.largest_error == 0.0 {
            ", in the sign of zero".to_string()
        } else if dtype.is_float() {
            format!(
                ", by up to {error} ({})",
                count(show_figure(self.largest_places), "ULP")
            )
        } else {
            format!(", by up to {}", count(error, "step"))
        };
        format!(
            "{} of {} elements differ{how}",
            self.mismatches, self.elements
        )
    }

    fn summary_of_blocks(&self) -> String {
        let mut summary = format!(
            "{} of {} codes and scales differ",
            self.mismatches, self.elements
        );
        for (what, largest, unit) in [
            ("codes", self.largest_error, "step"),
            ("scales or sums", self.largest_scale_error, "ULP"),
        ] {
            if largest > 0.0 {
                summary += &format!(", {what} by up to {}", count(show_figure(largest), unit));
            }
        }
        if self.not_finite > 0 {
            summary += &format!(", {} of them in being NaN or infinite", self.not_finite);
        }
        summary
    }
}

/// Stays finite, so that it can be stored as JSON.
#[inline]
fn saturating_sum(a: f64, b: f64) -> f64 {
    (a + b).clamp(f64::MIN, f64::MAX)
}

/// The sum of the squared errors over the sum of the squared expected values, for the first
/// `length` elements. Codes count from their zero point, and elements that are not finite are left
/// out.
fn nmse(length: usize, spec: &Spec, expected: &Tensor, actual: &Tensor) -> f64 {
    let real = |tensor: &Tensor, index| {
        (tensor.value(index) - spec.zero_point(index) as f64) * spec.scale(index)
    };
    let pairs = (0..length)
        .map(|index| (real(expected, index), real(actual, index)))
        .filter(|(expected, actual)| expected.is_finite() && actual.is_finite());
    // Measuring in units of the largest value keeps the squares from overflowing or vanishing.
    let magnitudes = pairs
        .clone()
        .map(|(expected, actual)| expected.abs().max(actual.abs()));
    let unit = magnitudes.fold(f64::MIN_POSITIVE, f64::max);
    let mut squared_errors = 0.0;
    let mut squared_values = 0.0;
    for (expected, actual) in pairs {
        let (expected, actual) = (expected / unit, actual / unit);
        squared_errors += (actual - expected) * (actual - expected);
        squared_values += expected * expected;
    }
    if squared_errors == 0.0 {
        0.0
    } else {
        (squared_errors / squared_values).min(f64::MAX)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::compare::Limit::*;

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
            &limits.into(),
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

    #[test]
    fn a_bound_of_zero_keeps_the_sign_of_zero() {
        for limit in [Ulps, Abs, Rel, Nmse] {
            assert!(!allows(DType::F32, 0.0, -0.0, &[(limit, 0.0)]), "{limit:?}");
            assert!(allows(DType::F32, 0.0, -0.0, &[(limit, 1.0)]), "{limit:?}");
        }
        assert!(!allows(DType::F8E5M2, 0.0, -0.0, &[(Steps, 0.0)]));
    }

    #[test]
    fn no_limit_reaches_a_code_outside_its_type() {
        let [seven, eight] = [7, 8].map(|code| Tensor::from_bits(DType::I4, &[], |_| code));
        let loosest = limits(&[(Steps, 99.0), (Abs, 99.0)]);
        assert!(
            !Comparison::of(
                &Spec::new("y", DType::I4, &[]),
                &seven,
                &eight,
                &(&loosest).into()
            )
            .meets(&loosest)
        );
    }

    #[test]
    fn nmse_is_the_squared_error_over_the_squared_golden() {
        let meets = |dtype, unit: f64, settings: &[(Limit, f64)]| {
            let limits = limits(settings);
            compare(
                dtype,
                &[3.0 * unit, 4.0 * unit],
                &[3.0 * unit, 5.0 * unit],
                &limits,
            )
            .meets(&limits)
        };
        for (dtype, unit) in [
            (DType::I8, 1.0),
            (DType::F32, 1.0),
            (DType::F64, 1e-200),
            (DType::F64, 1e200),
        ] {
            assert!(
                meets(dtype, unit, &[(Nmse, 0.0401)]) && !meets(dtype, unit, &[(Nmse, 0.0399)]),
                "{dtype} {unit}"
            );
        }
        assert!(!meets(DType::F32, 1.0, &[(Nmse, 1.0), (Abs, 0.5)]));
        assert!(!allows(DType::F32, 0.0, 1e-30, &[(Nmse, 1e9)]));
        assert!(!allows(DType::F32, 1.0, f64::NAN, &[(Nmse, 1e9)]));
    }

    #[test]
    fn nan_bits_are_compared_only_on_request() {
        let [positive, negative] =
            [0x7fc0_0000, 0xffc0_0000].map(|bits| Tensor::from_bits(DType::F32, &[], |_| bits));
        let found = |limits: Limits| {
            Comparison::of(
                &Spec::new("y", DType::F32, &[]),
                &positive,
                &negative,
                &(&limits).into(),
            )
        };
        let mut strict = Limits::default();
        assert_eq!(found(strict).violations, 0);
        strict.nan_bits = true;
        assert_eq!(
            found(strict).summary(&Spec::new("y", DType::F32, &[])),
            "1 of 1 elements differ, in a NaN's sign or payload"
        );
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
