//! Limits for errors that no cause reproduces: one for ordinary inputs, and others for hard cases.

use std::rc::Rc;

use driftcheck_core::behaviour::{BehavesAs, Behaviours};
use driftcheck_core::compare::{Allowance, Limit, Limits};
use driftcheck_core::computation::Computation;

use super::errors::{Elements, Errors, tightest, with_if_needed};
use super::spoiling::{Spoiler, passed_spoiler};
use super::{Choices, ErrorKind, Grounds, Objection, Reach, Refusal, Rule};
use crate::effect::by_effect;
use crate::lab::{Experiment, Provenance, dtypes_of, models};
use crate::observation::is_plain_sum;
use crate::soundness::{Way, assess, assess_all};

/// A kernel whose answers vary may go this many times as far as it was seen to.
const ROOM_TO_VARY: f64 = 2.0;
/// Hard cases share a rule if their limits are within this factor of each other.
const ALIKE: f64 = 4.0;

pub struct Measuring<'a> {
    /// They have the same types of output.
    pub experiments: &'a [Rc<Experiment>],
    /// Confirmed behaviours, which may be named beside the limit.
    pub granted: Behaviours,
    pub varies: bool,
}

fn any_order() -> Limits {
    Limits::default().with(Limit::AnyOrder, 1.0)
}

fn allowance(limits: Limits, granted: &Behaviours) -> Allowance {
    Allowance {
        limits,
        behaves_as: (!granted.is_empty()).then(|| BehavesAs::Whole(granted.clone())),
        ..Allowance::default()
    }
}

fn is_given(errors: &Errors<'_>) -> bool {
    errors.experiment.provenance == Provenance::Given
}

fn experiments_of(errors: &[&Errors<'_>]) -> Vec<Rc<Experiment>> {
    errors
        .iter()
        .map(|errors| errors.experiment.clone())
        .collect()
}

fn kind_of(case: &Computation) -> ErrorKind {
    if is_plain_sum(case) {
        ErrorKind::Sum
    } else if case.sum_scales().is_some() {
        ErrorKind::Steps
    } else if case.function().is_some() {
        ErrorKind::Function
    } else {
        ErrorKind::Rounding
    }
}

impl Measuring<'_> {
    pub fn choose(self, choices: &mut Choices) {
        let errors = self
            .experiments
            .iter()
            .filter_map(|known| Errors::beyond(&self.granted, known));
        let errors: Vec<Errors<'_>> = errors.collect();
        let mut decisions = self.experiments.to_vec();
        decisions
            .retain(|known| known.observation().is_decision() && known.observation().differs());
        let observed: Vec<_> = errors
            .iter()
            .map(|errors| (errors.observation, &errors.expected))
            .collect();
        let (way, assessment) = assess_all(&observed);
        if let Some(excess) = assessment.excess {
            choices
                .refusals
                .push(Refusal::of(self.experiments, Objection::TooFar(excess)));
            return;
        }
        let is_sound =
            |errors: &&Errors<'_>| assess(&errors.observation, &errors.expected, way).is_sound();
        let (sound, unsound): (Vec<&Errors<'_>>, Vec<_>) = errors.iter().partition(is_sound);

        let models = models(self.experiments);
        let is_a_model = |errors: &&Errors<'_>| {
            models
                .iter()
                .any(|case| Rc::ptr_eq(case, errors.experiment))
        };
        let cases: Vec<&Errors<'_>> = sound.iter().copied().filter(is_a_model).collect();
        let is_alike = |errors: &&Errors<'_>| errors.experiment.provenance == Provenance::Alike;
        let alike: Vec<&Errors<'_>> = sound.iter().copied().filter(is_alike).collect();
        let measured = [&cases[..], &alike].concat();
        let limits = self.limits(&measured, cases.len());

        // A behaviour is named only if the limit would not pass it anyway. Otherwise something else
        // that is off by as much could be behind what it seems to show.
        let is_needed =
            |errors: &&Errors<'_>| !errors.would_pass(errors.observation.golden, &limits);
        if !self.granted.is_empty() && !cases.iter().any(is_needed) {
            let granted = Behaviours::NONE;
            return Self { granted, ..self }.choose(choices);
        }
        if let Some(spoiler) = passed_spoiler(&limits, &cases, &alike) {
            choices
                .refusals
                .push(Refusal::of(self.experiments, Objection::WouldPass(spoiler)));
            return;
        }
        let given = cases.iter().copied().filter(|errors| is_given(errors));
        let (passing, hard): (Vec<&Errors<'_>>, Vec<_>) =
            given.partition(|errors| errors.meet(&limits));
        if !measured.is_empty() {
            choices
                .rules
                .push(self.rule(limits, way, &passing, alike.len()));
        }
        let unsound = unsound.into_iter().filter(|errors| is_given(errors));
        for_hard_cases(
            &Vec::from_iter(hard.into_iter().chain(unsound)),
            way,
            &self.granted,
            choices,
        );
        if !decisions.is_empty() {
            choices
                .refusals
                .push(Refusal::of(&decisions, Objection::Decision));
        }
    }

    /// The first `cases` of `measured` are cases, and the rest are new inputs.
    fn limits(&self, measured: &[&Errors<'_>], cases: usize) -> Limits {
        let mut limits = tightest(measured, cases, Elements::Ordinary);
        if !self.varies {
            return limits;
        }
        // Only the proven bound is sure to hold on the next run.
        let (models, alike) = measured.split_at(cases);
        if measured.iter().all(|errors| errors.meet(&any_order()))
            && passed_spoiler(&any_order(), models, alike).is_none()
        {
            return any_order();
        }
        for (limit, bound) in limits
            .clone()
            .given()
            .filter(|(limit, _)| *limit != Limit::Steps)
        {
            limits = with_if_needed(limits, limit, [ROOM_TO_VARY * bound]);
        }
        limits
    }

    fn rule(&self, limits: Limits, way: Way, passing: &[&Errors<'_>], inputs: usize) -> Rule {
        // These are the audit's measures of a rule that allows more than its trials need.
        let is_slack = |(limit, bound): (Limit, f64)| {
            let used = passing
                .iter()
                .map(|errors| errors.used(limit, &limits))
                .fold(0.0, f64::max);
            bound
                > if limit == Limit::Steps {
                    used
                } else {
                    2.0 * used
                }
        };
        let forgives_nothing =
            limits.ignore_zero_sign && !passing.iter().any(|errors| errors.differ());
        let observations: Vec<_> = passing.iter().map(|errors| errors.observation).collect();
        let grounds = if self.varies {
            Grounds::Varies
        } else {
            Grounds::Measured {
                kind: kind_of(&self.experiments[0].case),
                way,
                inputs,
                granted: by_effect(&BehavesAs::Whole(self.granted.clone()), &observations),
            }
        };
        Rule {
            allows: allowance(limits, &self.granted),
            reach: Reach::Types,
            dtypes: dtypes_of(self.experiments),
            cases: passing
                .iter()
                .map(|errors| errors.experiment.id.clone())
                .collect(),
            grounds,
            has_headroom: self.varies || forgives_nothing || limits.given().any(is_slack),
        }
    }
}

/// Gives each of `cases`, which the rule for ordinary inputs fails, a rule of its own or none.
pub fn for_hard_cases(
    cases: &[&Errors<'_>],
    way: Way,
    granted: &Behaviours,
    choices: &mut Choices,
) {
    let mut groups: Vec<(Limits, Vec<&Errors<'_>>)> = Vec::new();
    let mut refused = Vec::new();
    for &errors in cases {
        let Some(limits) = own_limits(errors, way) else {
            refused.push(errors);
            continue;
        };
        match groups
            .iter_mut()
            .find(|(known, _)| are_alike(known, &limits))
        {
            Some((_, members)) => members.push(errors),
            None => groups.push((limits, vec![errors])),
        }
    }
    for (mut limits, members) in groups {
        for member in members.iter().filter_map(|errors| own_limits(errors, way)) {
            for (limit, bound) in member.given() {
                limits = with_if_needed(limits, limit, [bound]);
            }
        }
        let experiments = experiments_of(&members);
        choices.rules.push(Rule {
            grounds: if limits == any_order() {
                Grounds::Overflow
            } else {
                Grounds::HardCases
            },
            allows: allowance(limits, granted),
            reach: Reach::Cases,
            dtypes: dtypes_of(&experiments),
            cases: experiments.iter().map(|known| known.id.clone()).collect(),
            has_headroom: false,
        });
    }
    if !refused.is_empty() {
        choices.refusals.push(Refusal::of(
            &experiments_of(&refused),
            Objection::HardInputs,
        ));
    }
}

fn own_limits(errors: &Errors<'_>, way: Way) -> Option<Limits> {
    if !assess(&errors.observation, &errors.expected, way).is_sound() {
        return None;
    }
    // The worst case is far looser than any number, so only an overflow earns it.
    let mut candidates = [tightest(&[errors], 1, Elements::All), any_order()].into_iter();
    let limits = candidates.find(|limits| errors.meet(limits))?;
    // A result that is all cancellation has no sign to check, and the limit on sums knows that.
    let checks_something =
        limits.bounds_sums() || Spoiler::Negated.is_passed(errors, &limits) != Some(true);
    checks_something.then_some(limits)
}

fn are_alike(ours: &Limits, theirs: &Limits) -> bool {
    let is_near = |limit| match (ours.get(limit), theirs.get(limit)) {
        (Some(ours), Some(theirs)) => ours.max(theirs) <= ALIKE * ours.min(theirs),
        (ours, theirs) => ours == theirs,
    };
    Limit::ALL.into_iter().all(is_near) && ours.ignore_zero_sign == theirs.ignore_zero_sign
}
