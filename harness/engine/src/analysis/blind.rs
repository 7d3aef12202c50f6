//! Wrong kernels that a suite would let through. Each is the kernel as its rules describe it, with
//! one more of the common behaviours.

use std::collections::BTreeSet;

use driftcheck::internals::error::Place;
use driftcheck::internals::kernel::Reply;
use driftcheck::internals::trial::{Trial, Verdict, allowances};
use driftcheck_cause::Observation;
use driftcheck_core::behaviour::{BehavesAs, Behaviour, Behaviours};
use driftcheck_core::steps::{float_sum, nan};

use crate::observing::observe;

/// The rules that tolerate a behaviour. With none, no case shows it at all.
pub type Blame = BTreeSet<Place>;

/// A trial that gave an answer, and the common faults that its case could show.
struct Answered<'a> {
    trial: &'a Trial<'a>,
    observation: Observation<'a>,
    faults: Vec<Behaviour>,
}

impl<'a> Answered<'a> {
    fn of(trial: &'a Trial<'a>) -> Option<Self> {
        let observation = observe(trial)?.strictly();
        let mut faults = trial.case.departures();
        faults.retain(|fault| {
            fault.is_common() && (observation.nan_bits || !nan::changes_only_nan_bits(fault))
        });
        // A limit on sums is there to allow these.
        if trial.allowed().any(|allows| allows.limits.bounds_sums()) {
            let dtype = trial.case.outputs.first()?.dtype;
            faults.retain(|fault| !float_sum::is_a_way_to_add(fault, dtype));
        }
        let answered = Self {
            trial,
            observation,
            faults,
        };
        // A vendor's bound cannot be made tighter, so there is nothing to mend in what it lets
        // through.
        (answered.stated().behaviours().outcomes() == 1).then_some(answered)
    }

    fn is_known_failure(&self) -> bool {
        self.trial.allowed().any(|allows| allows.known_failure)
    }

    /// What the rules say that the kernel does.
    fn stated(&self) -> &BehavesAs {
        static DEFINITION: BehavesAs = BehavesAs::DEFINITION;
        let stated = self
            .trial
            .allowed()
            .find_map(|allows| allows.behaves_as.as_ref());
        stated.unwrap_or(&DEFINITION)
    }

    /// What a kernel like `base` would answer once it had gained `fault`, if that is anything new.
    fn changed_answer(&self, base: &BehavesAs, fault: Behaviour) -> Option<Reply> {
        let case = self.trial.case;
        let before = case.predict(base, None, None)?;
        let after = case.predict(&base.preferring(fault), None, None)?;
        let with_fault = self.observation.answering(&after);
        let differs = with_fault.distance_from(&before) > 0;
        differs.then_some(Reply::Answer(after))
    }

    fn would_pass(&self, reply: &Reply) -> bool {
        let Trial { case, peers, .. } = self.trial;
        let allows = allowances(&self.trial.rules);
        let verdict = Verdict::of(case, self.observation.golden, reply, &allows, peers);
        verdict.status.passes()
    }
}

/// The behaviours that a kernel could gain unnoticed, apart from the `suspects` that it may have
/// already. `trials` are all that it has for one op on one profile.
pub fn find(trials: &[&Trial<'_>], suspects: &Behaviours) -> Vec<(Behaviour, Blame)> {
    let mut answered: Vec<Answered<'_>> = trials
        .iter()
        .filter_map(|trial| Answered::of(trial))
        .collect();
    // One trial that catches a fault settles it, so the cheap ones go first.
    answered.sort_by_key(|answer| answer.observation.cost());
    let own = answered.iter().fold(suspects.clone(), |own, answer| {
        own.union(&answer.stated().behaviours())
    });
    let faults = Behaviours::of(
        answered
            .iter()
            .flat_map(|answer| answer.faults.iter().copied()),
    );
    let mut blind_spots = Vec::new();
    for fault in faults.in_order() {
        if !own.contains(&fault)
            && let Some(blame) = slips_through(&answered, fault)
        {
            blind_spots.push((fault, blame));
        }
    }
    blind_spots
}

/// Who is to blame, if a kernel that gained `fault` would pass every trial.
fn slips_through(answered: &[Answered<'_>], fault: Behaviour) -> Option<Blame> {
    let concerned = || {
        answered
            .iter()
            .filter(|answer| answer.faults.contains(&fault))
    };
    if concerned().all(Answered::is_known_failure) {
        return None;
    }
    let mut blame = Blame::new();
    for answer in concerned().filter(|answer| !answer.is_known_failure()) {
        let Some(reply) = answer.changed_answer(answer.stated(), fault) else {
            continue;
        };
        if !answer.would_pass(&reply) {
            return None;
        }
        let rules = answer.trial.rules.iter().flatten();
        blame.extend(rules.map(|rule| rule.place.clone()));
    }
    // The cases are not at fault if they would show it, but for a known failure or for what the
    // kernel already does.
    let would_show = |answer: &Answered<'_>| {
        answer
            .changed_answer(&BehavesAs::DEFINITION, fault)
            .is_some()
    };
    if blame.is_empty() && concerned().any(would_show) {
        return None;
    }
    Some(blame)
}
