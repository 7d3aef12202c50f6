//! Choosing between a cause, a limit and no rule, for each type of output.

use std::rc::Rc;

use driftcheck_core::behaviour::{BehavesAs, Behaviours};
use driftcheck_core::compare::Allowance;
use driftcheck_core::steps::some_order::SOME_ORDER;
use itertools::Itertools;

use super::errors::Errors;
use super::limiting::{self, Measuring};
use super::{Choices, Grounds, Objection, Reach, Refusal, Rule};
use crate::conclusions::{Cause, Conclusions, Part};
use crate::confirm::Trying;
use crate::context::Context;
use crate::lab::{Experiment, Lab, Provenance, Repetition, by_output_types, dtypes_of, models};
use crate::ordinary::Domain;
use crate::partial::{plain_behaviours, support};
use crate::paths::{Path, by_path, takes_any};
use crate::soundness::Way;
use crate::thresholds::OUTPUTS_FOR_A_CLAIM;
use crate::variants::Variants;

pub fn choose(
    lab: &mut Lab<'_>,
    variants: &mut Variants,
    conclusions: &Conclusions,
    repetition: Repetition,
    context: Context,
) -> Choices {
    let mut chooser = Chooser {
        lab,
        variants,
        repetition,
        context,
        choices: Choices::default(),
    };
    for of_types in by_output_types(&chooser.lab.archive.clone()) {
        chooser.choose_for(&of_types, conclusions);
    }
    merged(chooser.choices)
}

/// The part's cause, if a rule may state it. `some_order` is only the worst case of a sum.
fn statable(part: &Part) -> Option<&Cause> {
    let cause = part
        .cause
        .as_ref()
        .filter(|cause| cause.confirmed_on.is_some())?;
    (!cause.behaves_as.behaviours().has(&SOME_ORDER)).then_some(cause)
}

fn on_paths_of(parts: &[&Part], among: &[Rc<Experiment>]) -> Vec<Rc<Experiment>> {
    let is_on_one =
        |known: &&Rc<Experiment>| parts.iter().any(|part| takes_any(&known.case, &part.paths));
    among.iter().filter(is_on_one).cloned().collect()
}

struct Chooser<'a, 'k> {
    lab: &'a mut Lab<'k>,
    variants: &'a mut Variants,
    repetition: Repetition,
    context: Context,
    choices: Choices,
}

impl Chooser<'_, '_> {
    /// `experiments` are all that have one combination of types of output.
    fn choose_for(&mut self, experiments: &[Rc<Experiment>], conclusions: &Conclusions) {
        let (mut with_causes, mut without) = (Vec::new(), Vec::new());
        for part in &conclusions.parts {
            let own = on_paths_of(&[part], experiments);
            match (&part.bug, statable(part)) {
                _ if own.is_empty() => {}
                (Some(bug), _) => self
                    .choices
                    .refusals
                    .push(Refusal::of(&own, Objection::Bug(bug.clone()))),
                (None, Some(_)) => with_causes.push(part),
                (None, None) => without.push(part),
            }
        }
        let rules_before = self.choices.rules.len();
        if !without.is_empty() {
            self.set_limits(&on_paths_of(&without, experiments), &without);
        }
        if !with_causes.is_empty() {
            // A rule can pick the type of an output, and not that of an input.
            let is_taken = self.choices.rules.len() > rules_before;
            let reach = if is_taken { Reach::Cases } else { Reach::Types };
            self.state_causes(&on_paths_of(&with_causes, experiments), &with_causes, reach);
        }
    }

    fn state_causes(&mut self, experiments: &[Rc<Experiment>], parts: &[&Part], reach: Reach) {
        let causes: Vec<(&[Path], &Cause)> = parts
            .iter()
            .filter_map(|part| Some((&part.paths[..], statable(part)?)))
            .collect();
        let mut cause = causes[0].1.clone();
        cause.behaves_as = by_path(
            causes
                .iter()
                .map(|&(paths, cause)| (paths, &cause.behaves_as)),
        );
        for (_, other) in &causes[1..] {
            cause.by_effect.extend(&other.by_effect);
            cause.rivals.clear();
            cause.outputs += other.outputs;
            cause.confirmed_on = cause
                .confirmed_on
                .zip(other.confirmed_on)
                .map(|(a, b)| a + b);
            if other.domain != Domain::Everything {
                cause.domain = other.domain;
            }
        }
        let (reproduced, others): (Vec<_>, Vec<_>) = experiments
            .iter()
            .partition(|known| known.observation().is_reproduced_by(&cause.behaves_as));
        let misses_a_sign = |known: &&&Rc<Experiment>| {
            !known
                .observation()
                .strictly()
                .is_reproduced_by(&cause.behaves_as)
        };
        let with_wrong_signs: Vec<_> = reproduced.iter().filter(misses_a_sign).collect();
        let is_given = |known: &Experiment| known.provenance == Provenance::Given;

        let mut allows = Allowance {
            behaves_as: (!cause.is_the_definition()).then(|| cause.behaves_as.clone()),
            ..Allowance::default()
        };
        allows.limits.ignore_zero_sign = !with_wrong_signs.is_empty();
        let given = reproduced.iter().filter(|known| is_given(known));
        self.choices.rules.push(Rule {
            has_headroom: allows.limits.ignore_zero_sign
                && !with_wrong_signs.iter().any(|known| is_given(known)),
            allows,
            reach,
            dtypes: dtypes_of(experiments),
            cases: given.map(|known| known.id.clone()).collect(),
            grounds: Grounds::Cause(cause),
        });
        let hard = others.into_iter().filter(|known| is_given(known));
        let hard: Vec<Errors<'_>> = hard
            .filter_map(|known| Errors::beyond(&Behaviours::NONE, known))
            .collect();
        limiting::for_hard_cases(
            &Vec::from_iter(&hard),
            Way::Definition,
            &Behaviours::NONE,
            &mut self.choices,
        );
    }

    fn set_limits(&mut self, experiments: &[Rc<Experiment>], parts: &[&Part]) {
        let is_built_in = experiments[0].case.reference.is_some();
        let has_new_inputs = experiments.iter().any(|known| !known.is_an_origin());
        if is_built_in
            && (self.lab.has_given_up() || !has_new_inputs && !self.lab.faults.is_empty())
        {
            self.choices
                .refusals
                .push(Refusal::of(experiments, Objection::Untried));
            return;
        }
        let measuring = Measuring {
            granted: self.granted(experiments, parts),
            experiments,
            varies: self.repetition != Repetition::Same,
        };
        measuring.choose(&mut self.choices);
    }

    /// The confirmed behaviours that a limit may be measured from.
    fn granted(&mut self, experiments: &[Rc<Experiment>], parts: &[&Part]) -> Behaviours {
        if let [only] = parts
            && let Some(cause) = only
                .cause
                .as_ref()
                .filter(|cause| cause.confirmed_on.is_some())
            && let BehavesAs::Whole(all) = &cause.behaves_as
        {
            return all.filter(|behaviour| !behaviour.is(&SOME_ORDER));
        }
        let cases = models(experiments);
        let observations: Vec<_> = cases.iter().map(|known| known.observation()).collect();
        let granted = plain_behaviours(&observations, self.context);
        if granted.is_empty() {
            return granted;
        }
        let paths: Vec<Path> = parts.iter().flat_map(|part| part.paths.clone()).collect();
        self.lab.focus(&paths, Domain::Everything);
        self.lab
            .experiments
            .retain(|known| dtypes_of(std::slice::from_ref(known)) == dtypes_of(experiments));
        let known = self.lab.experiments.len();
        let mut trying = Trying::new(self.lab, self.variants);
        for &behaviour in granted.iter() {
            let others = granted.filter(|other| *other != behaviour);
            let pair = [granted.clone(), others.clone()].map(BehavesAs::Whole);
            for _ in 0..OUTPUTS_FOR_A_CLAIM {
                trying.run_where_they_disagree(&pair);
            }
            let observations = trying.lab.observations();
            let holds = support(&observations[..known], &others, behaviour).is_some();
            if !holds
                || support(&observations[known..], &others, behaviour) < Some(OUTPUTS_FOR_A_CLAIM)
            {
                return Behaviours::NONE;
            }
        }
        granted
    }
}

/// Joins the rules of several types that state one cause, and puts the widest first.
fn merged(choices: Choices) -> Choices {
    let mut rules: Vec<Rule> = Vec::new();
    for rule in choices.rules {
        let is_same = |known: &&mut Rule| {
            let both_state_causes = matches!(
                (&known.grounds, &rule.grounds),
                (Grounds::Cause(_), Grounds::Cause(_))
            );
            both_state_causes
                && known.allows == rule.allows
                && [known.reach, rule.reach] == [Reach::Types; 2]
        };
        match rules.iter_mut().find(is_same) {
            Some(known) => {
                known.dtypes.extend(rule.dtypes);
                known.dtypes = known
                    .dtypes
                    .iter()
                    .copied()
                    .unique_by(|dtype| dtype.name())
                    .collect();
                known.cases.extend(rule.cases);
                known.has_headroom &= rule.has_headroom;
            }
            None => rules.push(rule),
        }
    }
    rules.sort_by_key(|rule| rule.reach == Reach::Cases);
    let is_about_hard_inputs = |refusal: &Refusal| refusal.why == Objection::HardInputs;
    let wide = rules
        .iter()
        .filter(|rule| rule.reach == Reach::Types)
        .count();
    if wide == 1
        && matches!(rules[0].grounds, Grounds::Cause(_))
        && choices.refusals.iter().all(is_about_hard_inputs)
    {
        rules[0].reach = Reach::Op;
    }
    Choices {
        rules,
        refusals: choices.refusals,
    }
}
