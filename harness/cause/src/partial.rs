//! Behaviours that a kernel plainly has, even though they do not account for all its errors.
//!
//! An approximate `exp` that also flushes subnormals is the usual example.

use driftcheck_core::behaviour::{BehavesAs, Behaviour, Behaviours};
use driftcheck_core::steps::{float_sum, nan};

use crate::conclusions::Partial;
use crate::context::Context;
use crate::observation::Observation;
use crate::thresholds::{OUTPUTS_FOR_A_CLAIM, SHARE_FOR_A_PARTIAL_CAUSE};

/// The plain behaviours, if they account for most of the outputs that differ.
pub fn partial_cause(observations: &[Observation<'_>], context: Context) -> Option<Partial> {
    let behaviours = plain_behaviours(observations, context);
    if behaviours.is_empty() {
        return None;
    }
    let fit = BehavesAs::Whole(behaviours.clone());
    let differing = || observations.iter().filter(|seen| seen.differs());
    let mismatches: u64 = differing().map(Observation::mismatches).sum();
    let misses: u64 = differing().map(|seen| seen.misses(&fit)).sum();
    let reproduced = differing().filter(|seen| seen.is_reproduced_by(&fit));
    let is_most = misses as f64 <= (1.0 - SHARE_FOR_A_PARTIAL_CAUSE) * mismatches as f64;
    is_most.then(|| Partial {
        behaviours,
        cases: reproduced.map(|seen| seen.id.to_string()).collect(),
    })
}

/// Common behaviours, each of which is exactly right about every output that it changes.
pub fn plain_behaviours(observations: &[Observation<'_>], context: Context) -> Behaviours {
    let departures = observations.iter().flat_map(|seen| seen.case.departures());
    let candidates = Behaviours::of(departures).filter(|candidate| {
        candidate.is_common()
            && context.is_possible(candidate)
            && candidate.choice.outcomes == 1
            && !candidate.choice.is_bug
            && !float_sum::is_an_order(candidate)
            && !nan::changes_only_nan_bits(candidate)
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
    let is_new = |new: &&Behaviour| shown.iter().all(|old| old != *new && !old.excludes(new));
    let mut supported = Vec::new();
    for &candidate in candidates.iter().filter(is_new) {
        if let Some(outputs) = support(observations, shown, candidate)
            && outputs >= OUTPUTS_FOR_A_CLAIM
        {
            supported.push((candidate, outputs));
        }
    }
    let &(best, most) = supported.iter().max_by_key(|(_, outputs)| outputs)?;
    let equally_good = supported.iter().filter(|(_, outputs)| *outputs == most);
    // If two behaviours fit equally, naming either one would be a guess.
    (equally_good.count() == 1).then_some(best)
}

/// How many outputs `candidate` changes. `None` if the kernel lacks one of those changes.
pub fn support(
    observations: &[Observation<'_>],
    shown: &Behaviours,
    candidate: Behaviour,
) -> Option<u64> {
    let with_candidate = shown.preferring(candidate);
    let mut changes = 0;
    for observation in observations {
        let computed;
        let before = if shown.is_empty() {
            observation.golden
        } else {
            computed = observation.case.compute(shown)?;
            &computed
        };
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
                changes += 1;
            }
        }
    }
    Some(changes)
}
