//! The tightest limits for errors that no cause reproduces, if they are small enough to be
//! rounding.

use std::collections::BTreeMap;

use driftcheck::internals::sweep::Distances;
use driftcheck_core::answer::Answer;
use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::compare::{Comparison, Gap, Limit, Limits, Yardstick};
use driftcheck_core::number::Format;
use driftcheck_core::spec::Spec;

use crate::analysis::observation::{Observation, is_plain_sum};
use crate::analysis::slack::round_up;
use crate::analysis::tightest::tightest_limits;

/// Two roundings can each be off by a step, or by a ULP.
pub const MOST_PLACES: f64 = 2.0;
/// Even a fast approximation of a float is closer than this share of its value.
const MOST_RELATIVE_ERROR: f64 = 0.01;
/// A rule also holds for smaller results than the cases have, and there `abs` is at its loosest.
/// So this many binades below the smallest result count too, in choosing between it and `ulps`.
const UNSEEN_BINADES: u64 = 4;

/// Which keys of a rule bound the errors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    /// `steps` for codes, and `ulps` and `abs` for floats.
    Elements,
    /// A number for `sum_ulps`.
    SumUlps,
    /// `sum_ulps = "any_order"`, which alone allows a partial sum to overflow.
    AnyOrder,
}

/// A kernel's outputs for one case, beside those that the limits are measured from.
pub struct Errors<'a> {
    observation: Observation<'a>,
    expected: Answer,
}

impl<'a> Errors<'a> {
    /// The errors that are left once the kernel is granted `shown`. `None` for a decision.
    pub fn beyond(shown: &Behaviours, observation: Observation<'a>) -> Option<Self> {
        let expected = if shown.is_empty() {
            observation.golden.clone()
        } else {
            observation.case.compute(shown)?
        };
        let has_outputs = !observation.is_decision() && !expected.tensors().is_empty();
        has_outputs.then_some(Self {
            observation,
            expected,
        })
    }

    pub fn case_id(&self) -> &'a str {
        self.observation.id
    }

    fn outputs(&self) -> impl Iterator<Item = (usize, &'a Spec)> + use<'a> {
        self.observation.case.outputs.iter().enumerate()
    }

    /// What an output takes of `limits`. `None` if they do not allow it.
    fn under(&self, output: usize, limits: &Limits) -> Option<Comparison> {
        let case = self.observation.case;
        let comparison = Comparison::of(
            &case.outputs[output],
            &self.expected.tensors()[output],
            &self.observation.actual.tensors()[output],
            &Yardstick::new(limits, case),
        );
        comparison.meets(limits).then_some(comparison)
    }

    /// Whether rounding could account for the errors, and `measure` can bound them.
    pub fn are_small(&self, measure: Measure) -> bool {
        let is_close = |(output, spec)| match wide_format(spec) {
            Some(_) => self.floats_are_close(output),
            None => self.codes_are_close(output),
        };
        match measure {
            Measure::Elements => self.outputs().all(is_close),
            Measure::SumUlps => self.sum_ulps().is_some_and(|ulps| {
                self.are_small(Measure::AnyOrder) || self.may_be_approximated(ulps)
            }),
            Measure::AnyOrder => self.under(0, &any_order()).is_some(),
        }
    }

    fn sum_ulps(&self) -> Option<f64> {
        let loosest = Limits::default().with(Limit::SumUlps, f64::MAX);
        Some(self.under(0, &loosest)?.used(Limit::SumUlps))
    }

    /// A softmax or a norm has a function beside its sum, and a kernel may approximate that.
    fn may_be_approximated(&self, sum_ulps: f64) -> bool {
        let case = self.observation.case;
        let relative_error = |format: Format| sum_ulps * format.spacing(1.0);
        let format = case.outputs[0].dtype.format();
        !is_plain_sum(case) && format.is_some_and(|it| relative_error(it) <= MOST_RELATIVE_ERROR)
    }

    fn codes_are_close(&self, output: usize) -> bool {
        let Some(comparison) = self.under(output, &loosest_for_codes()) else {
            return false;
        };
        let case = self.observation.case;
        let spec = &case.outputs[output];
        // An integer op that does not round, such as a dot product, has just one right answer.
        let may_round = case.reference.is_none()
            || spec.dtype.is_float()
            || spec.packed().is_some()
            || case.outputs.len() > 1
            || (0..spec.element_count()).any(|at| case.before_rounding(output, at).is_some());
        comparison.mismatches == 0 || (may_round && comparison.max_places() <= MOST_PLACES)
    }

    fn floats_are_close(&self, output: usize) -> bool {
        let expected = &self.expected.tensors()[output];
        let actual = &self.observation.actual.tensors()[output];
        // Near zero a result may be all cancellation, so its error is set against a usual result.
        let usual = if self.observation.case.function().is_some() {
            1.0
        } else {
            let finite = expected.values().filter(|value| value.is_finite());
            finite.map(f64::abs).fold(0.0, f64::max).min(1.0)
        };
        expected.differences(actual).all(|index| {
            let gap = Gap::at(expected, actual, index);
            let size = expected.value(index).abs().max(usual);
            let is_close = gap.error.abs() <= MOST_RELATIVE_ERROR * size;
            gap.error.is_finite() && (is_close || gap.places.abs() <= MOST_PLACES)
        })
    }

    /// Adds the errors of a float output to `by_exponent`, whose keys are exponents of `format`.
    fn add_distances(
        &self,
        output: usize,
        format: Format,
        by_exponent: &mut BTreeMap<u64, Distances>,
    ) {
        let expected = &self.expected.tensors()[output];
        let actual = &self.observation.actual.tensors()[output];
        for index in (0..expected.len()).filter(|&index| expected.value(index).is_finite()) {
            let gap = Gap::at(expected, actual, index);
            let exponent = format.encode(expected.value(index).abs()) >> (format.digits - 1);
            by_exponent.entry(exponent).or_default().merge(&Distances {
                ulps: gap.places.abs() as u64,
                abs: gap.error.abs(),
            });
        }
    }

    fn differ(&self) -> bool {
        self.observation.distance_from(&self.expected) > 0
    }
}

/// The format of an output that holds floats, and not codes. An fp8 element is a code.
fn wide_format(spec: &Spec) -> Option<Format> {
    spec.dtype.format().filter(|_| spec.dtype.bits() > 8)
}

fn any_order() -> Limits {
    Limits::default().with(Limit::AnyOrder, 1.0)
}

/// The scales in a block are floats, so blocks need both keys.
fn loosest_for_codes() -> Limits {
    let steps = Limits::default().with(Limit::Steps, f64::MAX);
    steps.with(Limit::Ulps, f64::MAX)
}

/// The tightest limits that allow all of `errors`, which are small by `measure`.
pub fn tightest(errors: &[&Errors<'_>], measure: Measure) -> Limits {
    let mut limits = match measure {
        Measure::Elements => limits_on_elements(errors),
        Measure::SumUlps => {
            let largest = errors.iter().filter_map(|it| it.sum_ulps());
            with_if_needed(Limits::default(), Limit::SumUlps, largest)
        }
        Measure::AnyOrder => any_order(),
    };
    // Any other limit allows a wrong sign of zero already.
    limits.ignore_zero_sign =
        limits.given().next().is_none() && errors.iter().any(|it| it.differ());
    limits
}

fn limits_on_elements(errors: &[&Errors<'_>]) -> Limits {
    let mut float_format = None;
    let mut by_exponent = BTreeMap::new();
    let mut of_codes = Vec::new();
    let mut of_blocks = Vec::new();
    for it in errors {
        for (output, spec) in it.outputs() {
            if let Some(format) = wide_format(spec) {
                let format = *float_format.get_or_insert(format);
                it.add_distances(output, format, &mut by_exponent);
                continue;
            }
            let comparison = it.under(output, &loosest_for_codes());
            of_codes.extend(comparison);
            of_blocks.extend(comparison.filter(|_| spec.packed().is_some()));
        }
    }
    let used = |limit| of_codes.iter().map(move |it| it.used(limit));
    if let Some(format) = float_format {
        let lowest = by_exponent.keys().next().copied().unwrap_or(0);
        for exponent in lowest.saturating_sub(UNSEEN_BINADES)..lowest {
            by_exponent.insert(exponent, Distances::default());
        }
        let limits = tightest_limits(&by_exponent, format);
        return with_if_needed(limits, Limit::Steps, used(Limit::Steps));
    }
    let mut limits = with_if_needed(Limits::default(), Limit::Steps, used(Limit::Steps));
    let of_scales = of_blocks.iter().map(|it| it.used(Limit::Ulps));
    limits = with_if_needed(limits, Limit::Ulps, of_scales);

    // `steps` alone would pass a kernel with every code wrong. At 1, these two say nothing more.
    for narrowing in [Limit::MismatchFraction, Limit::Bias] {
        let narrowed = with_if_needed(limits, narrowing, used(narrowing));
        if limits.get(Limit::Steps).is_some() && narrowed.get(narrowing) < Some(1.0) {
            limits = narrowed;
        }
    }
    limits
}

/// `limits`, with `limit` set to the largest of `used` if that is above zero.
fn with_if_needed(limits: Limits, limit: Limit, used: impl Iterator<Item = f64>) -> Limits {
    let largest = used.fold(0.0, f64::max);
    if largest == 0.0 {
        limits
    } else if limit.is_whole() {
        limits.with(limit, largest)
    } else {
        limits.with(limit, round_up(largest))
    }
}
