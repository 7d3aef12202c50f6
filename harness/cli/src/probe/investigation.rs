//! Rounds of guessing, and of trying to refute each guess with new inputs.

use driftcheck_core::behaviour::BehavesAs;
use driftcheck_core::compare::Limits;
use driftcheck_core::computation::Computation;

use super::lab::Lab;
use super::variants::Variants;
use crate::analysis::diagnosis::{Diagnosis, Effort, diagnose};

const MOST_ROUNDS: usize = 5;
/// How many variants are drawn in a round, in the search for ones that tell candidates apart.
const VARIANTS_DRAWN: usize = 1500;
const MOST_CANDIDATES: usize = 24;
/// How many inputs test a behaviour that few outputs speak for.
const INPUTS_FOR_A_DOUBT: usize = 8;
/// A cause is confirmed only by this many new inputs, none of which was used to find it.
const FRESH_INPUTS: usize = 96;

/// A candidate that fitted everything up to one experiment.
pub struct Eliminated {
    pub candidate: BehavesAs,
    /// The position of that experiment in the lab.
    pub by: usize,
}

#[derive(Default)]
pub struct Findings {
    /// What reproduces every answer, simplest first. No input was found that tells these apart.
    pub survivors: Vec<BehavesAs>,
    pub eliminated: Vec<Eliminated>,
    /// How many new inputs the survivors reproduced after they had been found.
    pub confirmed_on: usize,
    /// The last diagnosis, which says what is known where nothing survived.
    pub diagnosis: Diagnosis,
}

/// `lab` has run at least one case, whose variants are the new inputs.
pub fn investigate(lab: &mut Lab<'_>, is_x86: bool) -> Findings {
    let mut investigation = Investigation {
        origins: lab.experiments.len(),
        lab,
        variants: Variants::new(),
    };
    let mut findings = Findings::default();
    for _ in 0..MOST_ROUNDS {
        findings.diagnosis = diagnose(&investigation.lab.observations(), is_x86, Effort::Full);

        let mut candidates = candidates(&findings.diagnosis);
        if candidates.is_empty() {
            break;
        }
        let known = investigation.lab.experiments.len();
        let doubt = findings.diagnosis.doubt.as_ref();
        investigation.tell_apart(&candidates, doubt.map(|doubt| &doubt.lesser));
        let fresh = investigation.run_fresh_inputs();
        candidates.retain(|candidate| {
            let refuted_by = investigation.lab.first_refuting(candidate, known);
            findings.eliminated.extend(refuted_by.map(|by| Eliminated {
                candidate: candidate.clone(),
                by,
            }));
            refuted_by.is_none()
        });
        // A fit that rested on too little has to be diagnosed again, with what has been learnt
        // since.
        let was_convincing = findings.diagnosis.is_sure();
        if was_convincing && !candidates.is_empty() {
            findings.survivors = candidates;
            findings.confirmed_on = fresh;
            break;
        }
    }
    findings
}

fn candidates(diagnosis: &Diagnosis) -> Vec<BehavesAs> {
    let fits = diagnosis.causes.iter().chain(&diagnosis.alternatives);
    fits.take(MOST_CANDIDATES).cloned().collect()
}

struct Investigation<'a, 'k> {
    lab: &'a mut Lab<'k>,
    /// How many of the lab's experiments came from case files.
    origins: usize,
    variants: Variants,
}

impl Investigation<'_, '_> {
    /// Draws variants, and runs those that `is_wanted` takes, until `count` are answered or too
    /// many have been drawn. Returns how many were answered.
    fn run_variants(
        &mut self,
        count: usize,
        mut is_wanted: impl FnMut(&Computation) -> bool,
    ) -> usize {
        let mut answered = 0;
        for _ in 0..VARIANTS_DRAWN {
            if answered == count || self.lab.has_given_up() {
                break;
            }
            let origin = &self.lab.experiments[self.variants.below(self.origins)];
            if let Some((draft, case)) = self.variants.of(&origin.draft)
                && is_wanted(&case)
                && self.lab.run(self.lab.next_id(self.origins), draft, case)
            {
                answered += 1;
            }
        }
        answered
    }

    fn run_fresh_inputs(&mut self) -> usize {
        self.run_variants(FRESH_INPUTS, |_| true)
    }

    /// Runs inputs on which the candidates disagree. `lesser` is the first of them without its
    /// least certain behaviour.
    fn tell_apart(&mut self, candidates: &[BehavesAs], lesser: Option<&BehavesAs>) {
        let mut limits = Limits::default();
        limits.nan_bits = self.lab.nan_bits;
        let known = self.lab.experiments.len();
        let mut standing = candidates.to_vec();
        while standing.len() > 1
            && self.run_variants(1, |case| disagree(case, &standing, &limits)) == 1
        {
            let before = standing.len();
            standing.retain(|candidate| self.lab.first_refuting(candidate, known).is_none());
            // Candidates that are known only as bounds can disagree, and yet all hold.
            if standing.len() == before {
                break;
            }
        }
        if let Some(lesser) = lesser {
            let pair = [candidates[0].clone(), lesser.clone()];
            self.run_variants(INPUTS_FOR_A_DOUBT, |case| disagree(case, &pair, &limits));
        }
    }
}

fn disagree(case: &Computation, candidates: &[BehavesAs], limits: &Limits) -> bool {
    let mut answers = candidates
        .iter()
        .filter_map(|candidate| case.predict(candidate, None, None));
    let Some(first) = answers.next() else {
        return false;
    };
    answers.any(|other| {
        let mut outputs = first.tensors().iter().zip(other.tensors());
        first.refusal() != other.refusal()
            || outputs.any(|(ours, theirs)| limits.differences(ours, theirs).next().is_some())
    })
}
