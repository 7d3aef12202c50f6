//! A kernel's errors, and the tightest limits that allow them.

use std::collections::BTreeMap;
use std::rc::Rc;

use driftcheck_core::answer::Answer;
use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::compare::{Comparison, Distances, Gap, Limit, Limits, Yardstick};
use driftcheck_core::number::Format;
use driftcheck_core::spec::Spec;

use super::tightest::{round_up, tightest_limits};
use crate::lab::Experiment;
use crate::observation::Observation;
use crate::ordinary::Ordinary;
use crate::thresholds::ORDINARY_RESULTS;

/// A rule also holds for smaller results than the cases have, and there `abs` is at its loosest.
/// So this many binades below the smallest result count too, in choosing between it and `ulps`.
const UNSEEN_BINADES: u64 = 4;
/// A second key has to save this many wrong bits in each result.
const BITS_FOR_A_KEY: f64 = 0.5;

/// Which of a case's elements a limit is to allow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Elements {
    Ordinary,
    All,
}

/// A kernel's outputs for one case, beside those that the limits are measured from.
pub struct Errors<'a> {
    pub experiment: &'a Rc<Experiment>,
    pub observation: Observation<'a>,
    pub expected: Answer,
    pub ordinary: Ordinary,
}

impl<'a> Errors<'a> {
    /// The errors that are left once the kernel is `granted` some behaviours. `None` for a decision.
    pub fn beyond(granted: &Behaviours, experiment: &'a Rc<Experiment>) -> Option<Self> {
        let observation = experiment.observation().strictly();
        let expected = if granted.is_empty() {
            observation.golden.clone()
        } else {
            observation.case.compute(granted)?
        };
        let has_outputs = !observation.is_decision() && !expected.tensors().is_empty();
        has_outputs.then(|| Self {
            experiment,
            ordinary: Ordinary::of(observation.case, observation.golden),
            observation,
            expected,
        })
    }

    pub fn differ(&self) -> bool {
        self.observation.distance_from(&self.expected) > 0
    }

    fn outputs(&self) -> impl Iterator<Item = (usize, &'a Spec)> + use<'a> {
        self.observation.case.outputs.iter().enumerate()
    }

    fn compare(&self, output: usize, actual: &Answer, limits: &Limits) -> Comparison {
        let case = self.observation.case;
        let mut limits = *limits;
        limits.nan_bits = self.observation.nan_bits;
        let [expected, actual] = [&self.expected, actual].map(|answer| &answer.tensors()[output]);
        Comparison::of(
            &case.outputs[output],
            expected,
            actual,
            &Yardstick::new(&limits, case),
        )
    }

    /// Whether `limits` would pass a kernel that gave `actual`.
    pub fn would_pass(&self, actual: &Answer, limits: &Limits) -> bool {
        self.outputs()
            .all(|(output, _)| self.compare(output, actual, limits).meets(limits))
    }

    pub fn meet(&self, limits: &Limits) -> bool {
        self.would_pass(self.observation.actual, limits)
    }

    /// How much of `limit` the kernel takes under `limits`.
    pub fn used(&self, limit: Limit, limits: &Limits) -> f64 {
        let used = |(output, _)| {
            self.compare(output, self.observation.actual, limits)
                .used(limit)
        };
        self.outputs().map(used).fold(0.0, f64::max)
    }

    /// The index and the gap of each finite float among the `elements` of an output. An error too
    /// small to matter to any ordinary result is left to `with_tiny_errors`.
    fn floats(&self, output: usize, format: Format, elements: Elements) -> Vec<(usize, Gap)> {
        let expected = &self.expected.tensors()[output];
        let actual = &self.observation.actual.tensors()[output];
        let is_wanted = |&index: &usize| elements == Elements::All || self.ordinary.at(index);
        let indices = (0..expected.len()).filter(is_wanted);
        let gaps = indices.map(|index| (index, Gap::at(expected, actual, index)));
        let is_measured = |gap: &Gap| {
            gap.error == 0.0 || (tiny_error(format)..f64::INFINITY).contains(&gap.error.abs())
        };
        gaps.filter(|(_, gap)| is_measured(gap)).collect()
    }

    /// The largest of the tiny errors that `limits` do not allow.
    fn largest_tiny_error(&self, limits: &Limits) -> f64 {
        let (case, mut largest) = (self.observation.case, 0.0_f64);
        for (output, spec) in self.outputs() {
            let Some(format) = wide_format(spec) else {
                continue;
            };
            let expected = &self.expected.tensors()[output];
            let actual = &self.observation.actual.tensors()[output];
            let yardstick = Yardstick::new(limits, case);
            Comparison::of_first(
                expected.len(),
                spec,
                expected,
                actual,
                &yardstick,
                |index, is_allowed| {
                    let error = Gap::at(expected, actual, index).error.abs();
                    if !is_allowed && error < tiny_error(format) {
                        largest = largest.max(error);
                    }
                },
            );
        }
        largest
    }
}

/// An `abs` below this allows nothing for any ordinary result.
fn tiny_error(format: Format) -> f64 {
    format.spacing(*ORDINARY_RESULTS.start())
}

/// The format of an output that holds floats, and not codes. An fp8 element is a code.
fn wide_format(spec: &Spec) -> Option<Format> {
    spec.dtype.format().filter(|_| spec.dtype.bits() > 8)
}

/// The tightest limits that allow these `elements` of `errors`, which are all sound. The first
/// `cases` of those are cases, and the rest are new inputs.
pub fn tightest(errors: &[&Errors<'_>], cases: usize, elements: Elements) -> Limits {
    let Some(first) = errors.first() else {
        return Limits::default();
    };
    let mut limits = match first.observation.case.sum_scales() {
        Some(_) => limits_on_sums(errors, elements),
        None => limits_on_floats(errors, elements),
    };
    limits = with_limits_on_codes(limits, errors, cases);
    limits = with_tiny_errors(limits, errors);
    // Any other limit allows a wrong sign of zero already.
    let is_about_zeros = |errors: &&Errors<'_>| {
        let mut forgiving = limits;
        forgiving.ignore_zero_sign = true;
        errors.differ() && errors.meet(&forgiving)
    };
    limits.ignore_zero_sign = limits.given().next().is_none() && errors.iter().any(is_about_zeros);
    limits
}

fn with_tiny_errors(limits: Limits, errors: &[&Errors<'_>]) -> Limits {
    let tiny = errors
        .iter()
        .map(|errors| errors.largest_tiny_error(&limits));
    with_if_needed(limits, Limit::Abs, tiny)
}

/// `sum_ulps`, or one ULP beside a far smaller `sum_ulps` for a kernel that adds in a wider type
/// than it stores.
fn limits_on_sums(errors: &[&Errors<'_>], elements: Elements) -> Limits {
    struct Sample {
        ulps: f64,
        sum_ulps: f64,
        /// How many ULPs of the result one of the terms' magnitudes is.
        cancellation: f64,
    }
    let mut samples = Vec::new();
    for errors in errors {
        let case = errors.observation.case;
        let (Some(format), Some(scale_at)) = (case.outputs[0].dtype.format(), case.sum_scales())
        else {
            continue;
        };
        for (index, gap) in errors
            .floats(0, format, elements)
            .into_iter()
            .filter(|(_, gap)| gap.error != 0.0)
        {
            let unit = format.spacing(scale_at(index).magnitude.min(f64::MAX));
            samples.push(Sample {
                ulps: gap.places.abs(),
                sum_ulps: gap.error.abs() / unit,
                cancellation: unit / format.spacing(errors.expected.tensors()[0].value(index)),
            });
        }
    }
    let beyond = |ulps: f64| {
        let beyond = samples.iter().filter(move |sample| sample.ulps > ulps);
        beyond.map(|sample| sample.sum_ulps).fold(0.0, f64::max)
    };
    let wrong_bits = |ulps: f64| {
        let sum_ulps = beyond(ulps);
        let bits = samples
            .iter()
            .map(|sample| (1.0 + ulps.max(sum_ulps * sample.cancellation)).log2());
        bits.sum::<f64>() / samples.len() as f64
    };
    let ulps = if wrong_bits(1.0) + BITS_FOR_A_KEY < wrong_bits(0.0) {
        1.0
    } else {
        0.0
    };
    let limits = with_if_needed(Limits::default(), Limit::Ulps, [ulps]);
    with_if_needed(limits, Limit::SumUlps, [beyond(ulps)])
}

fn limits_on_floats(errors: &[&Errors<'_>], elements: Elements) -> Limits {
    let mut first_format = None;
    let mut by_exponent: BTreeMap<u64, Distances> = BTreeMap::new();
    for errors in errors {
        for (output, spec) in errors.outputs() {
            let Some(format) = wide_format(spec) else {
                continue;
            };
            let keys = *first_format.get_or_insert(format);
            for (index, gap) in errors.floats(output, format, elements) {
                let size = errors.expected.tensors()[output].value(index).abs();
                by_exponent
                    .entry(keys.encode(size) >> (keys.digits - 1))
                    .or_default()
                    .merge(&Distances {
                        ulps: gap.places.abs() as u64,
                        abs: gap.error.abs(),
                    });
            }
        }
    }
    let (Some(format), Some(&lowest)) = (first_format, by_exponent.keys().next()) else {
        return Limits::default();
    };
    for exponent in lowest.saturating_sub(UNSEEN_BINADES)..lowest {
        by_exponent.insert(exponent, Distances::default());
    }
    tightest_limits(&by_exponent, format)
}

fn with_limits_on_codes(mut limits: Limits, errors: &[&Errors<'_>], cases: usize) -> Limits {
    // The scales in a block are floats, so blocks need both keys.
    let loosest = Limits::default()
        .with(Limit::Steps, f64::MAX)
        .with(Limit::Ulps, f64::MAX);
    let comparisons = |errors: &[&Errors<'_>], is_wanted: fn(&Spec) -> bool| {
        let mut found = Vec::new();
        for errors in errors
            .iter()
            .filter(|errors| errors.observation.case.sum_scales().is_none())
        {
            let outputs = errors.outputs().filter(|(_, spec)| is_wanted(spec));
            found
                .extend(outputs.map(|(output, _)| {
                    errors.compare(output, errors.observation.actual, &loosest)
                }));
        }
        found
    };
    let used =
        |found: &[Comparison], limit| found.iter().map(|one| one.used(limit)).collect::<Vec<_>>();
    let of_codes = comparisons(errors, |spec| wide_format(spec).is_none());
    let of_blocks = comparisons(errors, |spec| spec.packed().is_some());
    limits = with_if_needed(limits, Limit::Steps, used(&of_codes, Limit::Steps));
    limits = with_if_needed(limits, Limit::Ulps, used(&of_blocks, Limit::Ulps));
    let mut outputs = errors.iter().flat_map(|errors| errors.outputs());
    if limits.get(Limit::Steps).is_none() || outputs.any(|(_, spec)| wide_format(spec).is_some()) {
        return limits;
    }
    // `steps` alone would pass a kernel with every code wrong. At 1, these two say nothing more.
    // New inputs are left out, since one code is all of a short one.
    let of_cases = comparisons(&errors[..cases], |_| true);
    for narrowing in [Limit::MismatchFraction, Limit::Bias] {
        let narrowed = with_if_needed(limits, narrowing, used(&of_cases, narrowing));
        if narrowed.get(narrowing) < Some(1.0) {
            limits = narrowed;
        }
    }
    limits
}

/// `limits`, with `limit` raised to the largest of `used` if that is above it.
pub fn with_if_needed(limits: Limits, limit: Limit, used: impl IntoIterator<Item = f64>) -> Limits {
    let largest = used.into_iter().fold(0.0, f64::max);
    if largest <= limits.get(limit).unwrap_or(0.0) {
        limits
    } else if limit.is_whole() {
        limits.with(limit, largest)
    } else {
        limits.with(limit, round_up(largest))
    }
}
