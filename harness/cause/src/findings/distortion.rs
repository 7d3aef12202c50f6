//! Results that are the right ones times a factor, plus an offset.

use driftcheck_core::op::leeway::working_format;
use serde::Serialize;

use super::marked::Marked;
use super::{Finding, Shown};
use crate::conclusions::Certainty;
use crate::lab::Lab;
use crate::thresholds::{INPUTS_FOR_A_LIMIT, OUTPUTS_FOR_AN_ORDER};

/// How many outputs of a case are weighed.
const SAMPLE: usize = 128;
/// It may miss an output by this share of that output's error, beyond rounding.
const SLACK: f64 = 0.02;
/// What it leaves of all the errors together may be at most this share of them.
const MOST_LEFT: f64 = 0.25;

/// For codes, the factor applies to their distance from the zero point, and the offset is in steps.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Distortion {
    pub factor: f64,
    pub offset: f64,
}

#[derive(Clone, Copy)]
struct Pair {
    right: f64,
    given: f64,
    /// How far rounding may move the right value, and the given one.
    leeways: [f64; 2],
    is_wrong: bool,
}

/// A code at an end of its range may have been clamped, and so says nothing.
fn pairs(marked: &Marked<'_>) -> Vec<Pair> {
    let (case, golden, actual) = (marked.seen.case, marked.golden(), marked.actual());
    let (lowest, highest) = golden.dtype().finite_range();
    let leeways = case.leeways(working_format(golden.dtype()));
    let pair = |index| {
        let (right, given) = (golden.value(index), actual.value(index));
        let is_wrong = marked.is_wrong(index);
        let Some(format) = golden.dtype().format() else {
            let zero = case.outputs[0].zero_point(index) as f64;
            let is_clamped = [right, given]
                .iter()
                .any(|&code| code <= lowest || code >= highest);
            return (!is_clamped).then_some(Pair {
                right: right - zero,
                given: given - zero,
                leeways: [0.75; 2],
                is_wrong,
            });
        };
        let leeway = leeways
            .as_ref()
            .map_or(2.0 * format.spacing(right), |leeway_at| leeway_at(index));
        Some(Pair {
            right,
            given,
            leeways: [leeway, 2.0 * format.spacing(given)],
            is_wrong,
        })
    };
    marked.sample(SAMPLE).filter_map(pair).collect()
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

impl Distortion {
    fn fits(self, pairs: &[Pair]) -> bool {
        let (mut left, mut errors) = (0.0, 0.0);
        let is_near = pairs.iter().all(|pair| {
            let miss = (pair.given - self.factor * pair.right - self.offset).abs();
            let error = (pair.given - pair.right).abs();
            if pair.is_wrong {
                left += (miss / error).min(1.0);
                errors += 1.0;
            }
            let [of_right, of_given] = pair.leeways;
            miss <= self.factor.abs().max(1.0) * of_right + of_given + SLACK * error
        });
        is_near && errors >= OUTPUTS_FOR_AN_ORDER as f64 && left <= MOST_LEFT * errors
    }

    /// With as few digits as still fit.
    fn simplified(self, pairs: &[Pair]) -> Self {
        let with_digits = |digits: usize| {
            let round = |value: f64| format!("{value:.digits$e}").parse().unwrap_or(value);
            Self {
                factor: round(self.factor),
                offset: round(self.offset),
            }
        };
        (0..7)
            .map(with_digits)
            .find(|simpler| simpler.fits(pairs))
            .unwrap_or(self)
    }
}

fn fit_to(pairs: &[Pair]) -> Option<Distortion> {
    let mut wrong = Vec::from_iter(pairs.iter().filter(|pair| pair.is_wrong));
    // Rounding disturbs the ratios of the largest values least, and the differences of the smallest.
    wrong.sort_by(|a, b| a.right.abs().total_cmp(&b.right.abs()));
    let (small, large) = wrong.split_at(wrong.len() / 2);
    let offset_for =
        |factor: f64| median(small.iter().map(|pair| pair.given - factor * pair.right));
    let ratio = median(large.iter().map(|pair| pair.given / pair.right));
    let slope = median(
        small
            .iter()
            .zip(large)
            .map(|(a, b)| (b.given - a.given) / (b.right - a.right))
            .filter(|slope| slope.is_finite()),
    );
    let candidates = [
        (ratio, 0.0),
        (1.0, offset_for(1.0)),
        (slope, offset_for(slope)),
    ];
    let mut candidates = candidates
        .into_iter()
        .map(|(factor, offset)| Distortion { factor, offset });
    // With a factor of zero, the result has nothing to do with the right one.
    let found = candidates.find(|candidate| candidate.factor != 0.0 && candidate.fits(pairs))?;
    Some(found.simplified(pairs))
}

pub(super) fn fit(marked: &[Marked<'_>]) -> Option<Distortion> {
    fit_to(&Vec::from_iter(marked.iter().flat_map(pairs)))
}

/// It is confirmed if it was fitted to the cases, and holds for the new inputs too.
pub(super) fn find(lab: &Lab<'_>) -> Option<Finding> {
    let (mut of_cases, mut of_new_inputs, mut new_inputs) = (Vec::new(), Vec::new(), 0);
    for marked in Marked::all(&lab.observations()) {
        if marked.seen.is_given {
            of_cases.extend(pairs(&marked));
        } else {
            of_new_inputs.extend(pairs(&marked));
            new_inputs += 1;
        }
    }
    let confirmed = fit_to(&of_cases)
        .filter(|guess| 2 * new_inputs >= INPUTS_FOR_A_LIMIT && guess.fits(&of_new_inputs));
    let (distortion, certainty) = match confirmed {
        Some(distortion) => (distortion, Certainty::Confirmed),
        None => (
            fit_to(&[of_cases, of_new_inputs].concat())?,
            Certainty::Fits,
        ),
    };
    Some(Finding::everywhere(
        Shown::Distortion(distortion),
        certainty,
    ))
}
