//! Telling a cause whole: with what it only implies, and with its largest effect first.

use driftcheck_core::behaviour::{BehavesAs, Behaviour, Behaviours};
use driftcheck_core::compare::Gap;
use driftcheck_core::steps::float_sum::{accumulator, accumulators, implies_an_accumulator};

use crate::observation::Observation;
use crate::ordinary::Ordinary;

/// More outputs than this do not change which effect is the largest.
const MOST_WORK: u64 = 1 << 18;

/// `fit`, with the accumulator that a float sum implies spelled out. Fusing changes little beside
/// rounding at every term, so without that the cause would leave out most of itself. `None` if the
/// observations imply different accumulators.
pub fn spelled_out(fit: &BehavesAs, observations: &[Observation<'_>]) -> Option<BehavesAs> {
    let only_implies =
        |set: &Behaviours| accumulator(set).is_none() && set.iter().any(implies_an_accumulator);
    let sums_floats = |seen: &Observation<'_>| seen.case.sum_scales().is_some();
    if !fit.sets().into_iter().any(only_implies) || !observations.iter().any(sums_floats) {
        return Some(fit.clone());
    }
    let with = |stated: Behaviour| {
        fit.map_sets(&mut |set| match only_implies(set) {
            true => set.preferring(stated),
            false => set.clone(),
        })
    };
    let mut spelled = accumulators().into_iter().map(with);
    spelled.find(|fit| observations.iter().all(|seen| seen.is_reproduced_by(fit)))
}

/// `set` without `behaviour`, and without whatever would bring that back.
pub fn without(set: &Behaviours, behaviour: Behaviour) -> Behaviours {
    let is_an_accumulator = accumulator(&Behaviours::of([behaviour])).is_some();
    set.filter(|kept| *kept != behaviour && !(is_an_accumulator && implies_an_accumulator(kept)))
}

/// The behaviours of `fit`: any bug first, then by how much of the error on ordinary inputs goes
/// with each, and then by the same on hard ones.
pub fn by_effect(fit: &BehavesAs, observations: &[Observation<'_>]) -> Vec<Behaviour> {
    let mut behaviours = fit.behaviours().in_order();
    if behaviours.len() < 2 {
        return behaviours;
    }
    let mut sample: Vec<Observation<'_>> = observations.to_vec();
    sample.retain(|seen| seen.differs() && !seen.is_decision());
    sample.sort_by_key(Observation::cost);
    let mut work = 0;
    let affordable = sample.iter().take_while(|seen| {
        let is_affordable = work <= MOST_WORK;
        work += seen.cost();
        is_affordable
    });
    let sample: Vec<(&Observation<'_>, Ordinary)> = affordable
        .map(|seen| (seen, Ordinary::of(seen.case, seen.golden)))
        .collect();
    let whole = errors(fit, &sample);
    behaviours.sort_by_cached_key(|&behaviour| {
        let lesser = errors(&fit.map_sets(&mut |set| without(set, behaviour)), &sample);
        // The whole error goes with an accumulator, and what only rearranges that cannot outweigh it.
        let is_rearranging = implies_an_accumulator(&behaviour);
        let effects = [0, 1].map(|kind| whole[kind].abs_diff(lesser[kind]).min(whole[kind]));
        std::cmp::Reverse((behaviour.choice.is_bug, effects, !is_rearranging))
    });
    behaviours
}

/// The steps or ULPs by which `fit` misses the goldens in all, on ordinary inputs and on hard ones.
fn errors(fit: &BehavesAs, sample: &[(&Observation<'_>, Ordinary)]) -> [u64; 2] {
    // One result near zero must not outweigh all the others.
    const MOST_PLACES: f64 = 65536.0;
    let mut totals = [0; 2];
    for (seen, ordinary) in sample {
        let Some(predicted) = seen.predict(fit) else {
            continue;
        };
        for (golden, predicted) in seen.golden.tensors().iter().zip(predicted.tensors()) {
            for index in golden.differences(predicted) {
                let places = Gap::at(golden, predicted, index).places.abs();
                totals[usize::from(!ordinary.at(index))] += places.min(MOST_PLACES) as u64;
            }
        }
    }
    totals
}
