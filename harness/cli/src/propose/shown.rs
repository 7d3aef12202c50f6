//! Behaviours that a kernel plainly has, even though they do not account for all its errors.
//!
//! An approximate `exp` that also flushes subnormals is the usual example. Naming the flush leaves
//! a limit of a ULP or two, where it would otherwise take millions.

use driftcheck_core::behaviour::{Behaviour, Behaviours};
use driftcheck_core::compare::Gap;
use driftcheck_core::steps::float_sum;

use super::limits::MOST_PLACES;
use crate::analysis::observation::Observation;

/// Among errors of a ULP, a behaviour can be right about fewer small changes than this by luck.
const CONVINCING: u64 = 12;
/// A change that is too large for rounding is worth this many small ones.
const WEIGHT_OF_A_LARGE_CHANGE: u64 = 3;

/// Common behaviours, each of which is exactly right about every output that it changes.
pub fn shown_behaviours(observations: &[Observation<'_>]) -> Behaviours {
    let departures = observations.iter().flat_map(|it| it.case.departures());
    let candidates = Behaviours::of(departures).filter(|it| {
        it.is_common()
            && it.choice.outcomes == 1
            && !it.choice.is_bug
            && !float_sum::is_an_order(it)
    });
    let mut shown = Behaviours::NONE;
    while let Some(next) = best_addition(observations, &candidates, &shown) {
        shown = shown.preferring(next);
    }
    shown
}

fn best_addition(
    observations: &[Observation<'_>],
    candidates: &Behaviours,
    shown: &Behaviours,
) -> Option<Behaviour> {
    let is_new = |it: &&Behaviour| shown.iter().all(|old| old != *it && !old.excludes(it));
    let mut supported = Vec::new();
    for &candidate in candidates.iter().filter(is_new) {
        if let Some(weight) = support(observations, shown, candidate)
            && weight >= CONVINCING
        {
            supported.push((candidate, weight));
        }
    }
    let &(best, most) = supported.iter().max_by_key(|(_, weight)| weight)?;
    let equally_good = supported.iter().filter(|(_, weight)| *weight == most);
    // If two behaviours fit equally, naming either one would be a guess.
    (equally_good.count() == 1).then_some(best)
}

/// The weight of the changes that `candidate` makes. `None` if the kernel lacks one of them.
fn support(
    observations: &[Observation<'_>],
    shown: &Behaviours,
    candidate: Behaviour,
) -> Option<u64> {
    let with_candidate = shown.preferring(candidate);
    let mut weight = 0;
    for observation in observations {
        let before = observation.case.compute(shown)?;
        let after = observation.case.compute(&with_candidate)?;
        if before.refusal() != after.refusal() {
            return None;
        }
        let outputs = before.tensors().iter().zip(after.tensors());
        for ((before, after), actual) in outputs.zip(observation.actual.tensors()) {
            for index in before.differences(after) {
                if after.differs_at(actual, index) {
                    return None;
                }
                let is_large = Gap::at(before, after, index).places.abs() > MOST_PLACES;
                weight += if is_large {
                    WEIGHT_OF_A_LARGE_CHANGE
                } else {
                    1
                };
            }
        }
    }
    Some(weight)
}
