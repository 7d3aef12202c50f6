//! The one loop of guessing, and of trying to refute each guess with new inputs.

use std::rc::Rc;

use driftcheck_core::behaviour::{BehavesAs, Behaviour, Behaviours, Condition, Fact};
use driftcheck_core::compare::Limits;
use driftcheck_core::computation::Computation;
use driftcheck_core::draft::Draft;
use itertools::Itertools;

use crate::conditions::{conditions_of, threshold};
use crate::evidence::{Challenge, challenges, doubt};
use crate::lab::{Experiment, Lab, Provenance};
use crate::search::simplest_first;
use crate::variants::Variants;

const MOST_ROUNDS: usize = 7;
const MOST_CANDIDATES: usize = 24;
/// How many variants may be drawn for each one that is wanted, since the op or the kernel may
/// refuse most.
const DRAWS_FOR_AN_INPUT: usize = 30;
/// How many are drawn in the search for one on which two descriptions disagree.
const DRAWS_FOR_A_DISAGREEMENT: usize = 400;
/// How many inputs are run on each side of a threshold, and how many further from it.
const INPUTS_AT_A_THRESHOLD: usize = 8;
const INPUTS_NEAR_A_THRESHOLD: usize = 24;

/// What reproduces every answer, simplest first. No input was found that tells these apart.
pub struct Survivors {
    pub fits: Vec<BehavesAs>,
    /// How many new inputs confirmed the first. `None` if those left one of its claims untested.
    pub confirmed_on: Option<usize>,
}

pub struct Trying<'a, 'k> {
    pub lab: &'a mut Lab<'k>,
    pub variants: &'a mut Variants,
    origins: Vec<Rc<Experiment>>,
    /// Each new input that ruled candidates out, with those.
    telling: Vec<(Rc<Experiment>, Vec<BehavesAs>)>,
}

impl<'a, 'k> Trying<'a, 'k> {
    /// New inputs are modelled on the cases that `lab` is focused on.
    pub fn new(lab: &'a mut Lab<'k>, variants: &'a mut Variants) -> Self {
        Self {
            origins: lab.origins(),
            lab,
            variants,
            telling: Vec::new(),
        }
    }

    pub fn into_telling(self) -> Vec<(Draft, Vec<BehavesAs>)> {
        let telling = self.telling.into_iter();
        telling
            .map(|(input, ruled_out)| (input.draft.clone(), ruled_out))
            .collect()
    }

    /// `guess` gives descriptions that reproduce every answer so far, best first. A confirmation
    /// takes `inputs` new inputs.
    pub fn confirm(
        &mut self,
        inputs: usize,
        guess: &mut dyn FnMut(&mut Lab<'_>) -> Vec<BehavesAs>,
    ) -> Option<Survivors> {
        let mut candidates = Vec::new();
        for _ in 0..MOST_ROUNDS {
            if candidates.is_empty() {
                candidates = guess(self.lab);
                candidates.truncate(MOST_CANDIDATES);
            }
            let best = candidates.first()?.clone();
            let known = self.lab.experiments.len();
            self.challenge(&candidates, inputs);
            candidates.retain(|candidate| self.survives(candidate, known));
            if candidates.first() != Some(&best) {
                continue;
            }
            let observations = self.lab.observations();
            let fresh = &observations[known..];
            let is_confirmed = fresh.len() >= inputs && doubt(&best, fresh).is_none();
            let fits = is_confirmed || doubt(&best, &observations).is_none();
            let (simplest, _) = simplest_first(candidates.clone());
            candidates.retain(|candidate| *candidate == best || simplest.contains(candidate));
            return fits.then_some(Survivors {
                fits: candidates,
                confirmed_on: is_confirmed.then_some(fresh.len()),
            });
        }
        None
    }

    fn survives(&mut self, candidate: &BehavesAs, known: usize) -> bool {
        let Some(input) = self.lab.first_refuting(candidate, known) else {
            return true;
        };
        match self
            .telling
            .iter_mut()
            .find(|(noted, _)| Rc::ptr_eq(noted, input))
        {
            Some((_, ruled_out)) => ruled_out.push(candidate.clone()),
            None => self.telling.push((input.clone(), vec![candidate.clone()])),
        }
        false
    }

    /// Runs new inputs: any at first, and then those that could refute what is still untested.
    fn challenge(&mut self, candidates: &[BehavesAs], inputs: usize) {
        let (best, known) = (&candidates[0], self.lab.experiments.len());
        let origins = self.origins.clone();
        self.run_variants(
            &origins,
            inputs,
            DRAWS_FOR_AN_INPUT * inputs,
            |_| None,
            |_| true,
        );
        for condition in conditions_of(best) {
            self.run_beside(condition);
        }
        if self.lab.first_refuting(best, known).is_some() {
            return;
        }
        for challenge in challenges(best) {
            self.meet(best, &challenge, known);
        }
        self.look_behind_a_bug(best, known);
        self.tell_apart(candidates, known);
    }

    /// A bug may saturate most outputs, and so hide the rest of the cause from random inputs. This
    /// runs an input that would show each common behaviour beside it.
    fn look_behind_a_bug(&mut self, best: &BehavesAs, known: usize) {
        let (BehavesAs::Whole(stated), true) = (best, best.has_a_bug()) else {
            return;
        };
        let offered = self
            .origins
            .iter()
            .flat_map(|origin| origin.case.departures());
        let can_join = |other: &Behaviour| {
            let is_taken = |own: &Behaviour| own == other || own.excludes(other);
            other.is_common() && !other.choice.is_bug && !stated.iter().any(is_taken)
        };
        for other in Vec::from_iter(offered.filter(can_join).unique()) {
            let rival = BehavesAs::Whole(stated.union(&Behaviours::of([other])));
            self.run_where_they_disagree(&[best.clone(), rival]);
            if self.lab.first_refuting(best, known).is_some() {
                return;
            }
        }
    }

    /// Runs inputs on which `best` and the challenge's rival disagree, until there are enough.
    fn meet(&mut self, best: &BehavesAs, challenge: &Challenge, known: usize) {
        let is_met = |lab: &Lab<'_>| challenge.doubt(&lab.observations()[known..]).is_none();
        if is_met(self.lab) {
            return;
        }
        let pair = [best.clone(), challenge.rival.clone()];
        while !is_met(self.lab)
            && self.lab.first_refuting(best, known).is_none()
            && self.run_where_they_disagree(&pair)
        {}
    }

    fn tell_apart(&mut self, candidates: &[BehavesAs], known: usize) {
        let mut standing = candidates.to_vec();
        loop {
            let before = standing.len();
            standing.retain(|candidate| self.lab.first_refuting(candidate, known).is_none());
            // Candidates that are known only as bounds can disagree, and yet all hold.
            let is_stuck = standing.len() == before && before < candidates.len();
            if standing.len() < 2 || is_stuck || !self.run_where_they_disagree(&standing) {
                return;
            }
            if standing
                .iter()
                .any(|candidate| candidate.behaviours().outcomes() > 1)
            {
                return;
            }
        }
    }

    /// Returns whether it found such an input, and the kernel answered it.
    pub fn run_where_they_disagree(&mut self, descriptions: &[BehavesAs]) -> bool {
        let mut limits = Limits::default();
        limits.nan_bits = self.lab.nan_bits;
        let disagree = |case: &Computation| disagree(case, descriptions, &limits);
        // A case on which they disagree already is the best model for another.
        let mut origins = self.origins.clone();
        let telling = self
            .lab
            .experiments
            .iter()
            .filter(|known| disagree(&known.case));
        let telling: Vec<_> = telling.take(origins.len()).cloned().collect();
        origins.extend(telling.iter().cycle().take(origins.len()).cloned());
        self.run_variants(&origins, 1, DRAWS_FOR_A_DISAGREEMENT, |_| None, disagree) == 1
    }

    /// Tries the sizes on both sides of a threshold, and others around it in case it is misplaced.
    fn run_beside(&mut self, condition: &Condition) {
        let Some(size) = threshold(condition).filter(|&size| size > 1) else {
            return;
        };
        let origins = self.origins.clone();
        for (sizes, count) in [
            (size - 1..=size - 1, INPUTS_AT_A_THRESHOLD),
            (size..=size, INPUTS_AT_A_THRESHOLD),
            (size / 2..=size + size / 2, INPUTS_NEAR_A_THRESHOLD),
        ] {
            let (least, span) = (*sizes.start() as usize, sizes.clone().count());
            let length = |variants: &mut Variants| Some(least + variants.below(span));
            let has_size = |case: &Computation| {
                case.facts().iter().any(|(name, fact)| {
                    *name == condition.fact
                        && matches!(fact, Fact::Number(size) if sizes.contains(size))
                })
            };
            self.run_variants(
                &origins,
                count,
                DRAWS_FOR_AN_INPUT * count,
                length,
                has_size,
            );
        }
    }

    /// Draws variants of `origins`, and runs those that `is_wanted` takes, until `count` are
    /// answered or `draws` have been drawn. Returns how many were answered.
    fn run_variants(
        &mut self,
        origins: &[Rc<Experiment>],
        count: usize,
        draws: usize,
        length: impl Fn(&mut Variants) -> Option<usize>,
        is_wanted: impl Fn(&Computation) -> bool,
    ) -> usize {
        let mut answered = 0;
        for _ in 0..draws {
            if answered == count || origins.is_empty() || self.lab.has_given_up() {
                break;
            }
            let origin = &origins[self.variants.below(origins.len())];
            let length = length(self.variants);
            if let Some((draft, case)) = self.variants.any(origin, length)
                && is_wanted(&case)
                && self.lab.run_new(Provenance::Drawn, draft, case)
            {
                answered += 1;
            }
        }
        answered
    }
}

fn disagree(case: &Computation, descriptions: &[BehavesAs], limits: &Limits) -> bool {
    let mut answers = descriptions
        .iter()
        .filter_map(|one| case.predict(one, None, None));
    let Some(first) = answers.next() else {
        return false;
    };
    answers.any(|other| {
        let mut outputs = first.tensors().iter().zip(other.tensors());
        first.refusal() != other.refusal()
            || outputs.any(|(ours, theirs)| limits.differences(ours, theirs).next().is_some())
    })
}
