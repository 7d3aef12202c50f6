//! Guessing what reproduces some answers: one description, or one for each of two paths.

use driftcheck_core::behaviour::{Architecture, BehavesAs, Behaviour, Behaviours, Facts};
use driftcheck_core::steps::float_sum::is_an_order;
use driftcheck_core::steps::some_order::SOME_ORDER;
use itertools::Itertools;

use crate::conditions::{self, Candidate, has_a_threshold};
use crate::context::Context;
use crate::effect::spelled_out;
use crate::evidence::{Blanks, Doubt, doubt, looks_like_x86_estimate};
use crate::observation::Observation;
use crate::paths::paths_of;
use crate::search::{Budget, Extent, Fits, Vocabulary, search, simplest_first};

/// How many single cases are searched for a first path, where the definition is neither path.
const MOST_SEEDS: usize = 2;
/// How many of the fits for some observations are tried on the others.
const FITS_COMPARED: usize = 8;

#[derive(Clone, Default)]
pub struct Diagnosis {
    /// The simplest descriptions that reproduce every output.
    pub fits: Vec<BehavesAs>,
    /// Others that reproduce every output, but are rarer, or rest on too little to be worth telling.
    pub alternatives: Vec<BehavesAs>,
    /// Why the first fit may be chance.
    pub doubt: Option<Doubt>,
    pub blanks: Blanks,
    pub extent: Extent,
}

impl Diagnosis {
    /// The fits, if enough outputs speak for them.
    pub(crate) fn sure_fits(&self) -> &[BehavesAs] {
        match self.doubt {
            Some(_) => &[],
            None => &self.fits,
        }
    }
}

pub(crate) fn diagnose(
    observations: &[Observation<'_>],
    context: Context,
    budget: &Budget,
) -> Diagnosis {
    let mut failing = observations.to_vec();
    failing.retain(Observation::differs);
    let mut diagnosis = Diagnosis {
        blanks: Blanks::count(observations),
        ..Diagnosis::default()
    };
    if failing.is_empty() {
        diagnosis.fits.push(BehavesAs::DEFINITION);
        return diagnosis;
    }
    if observations
        .iter()
        .any(|seen| seen.case.reference.is_none())
    {
        return diagnosis;
    }
    let mut guessing = Guessing {
        observations,
        failing,
        vocabulary: match diagnosis.blanks.rule_out_arithmetic() {
            true => Vocabulary::NotArithmetic,
            false => Vocabulary::Exact,
        },
        context,
        budget,
        diagnosis,
    };
    guessing.run();
    guessing.diagnosis
}

struct Guessing<'a> {
    observations: &'a [Observation<'a>],
    /// Those of `observations` that differ from their goldens.
    failing: Vec<Observation<'a>>,
    vocabulary: Vocabulary,
    context: Context,
    budget: &'a Budget,
    diagnosis: Diagnosis,
}

impl<'a> Guessing<'a> {
    fn run(&mut self) {
        // With a single observation there are no paths to save the budget for.
        let shares = if self.observations.len() == 1 { 1 } else { 2 };
        let fits = self.search(self.observations, self.vocabulary, shares);
        self.diagnosis.extent = fits.extent;
        let is_concluded = self.conclude(fits.found)
            || self.conclude(self.stated_fits())
            || self.conclude(self.bounded_fits())
            || self.conclude(self.fits_with_two_paths(&BehavesAs::DEFINITION))
            || self.conclude(self.fits_in_some_order());
        if !is_concluded && let Some(first_path) = self.widest_fit() {
            self.conclude(self.fits_with_two_paths(&first_path));
        }
    }

    /// Those of the descriptions in the cases' rules that reproduce every output.
    fn stated_fits(&self) -> Vec<BehavesAs> {
        let stated = self.failing.iter().filter_map(Observation::stated).unique();
        let fits = stated.filter(|stated| {
            let is_possible = |behaviour: &Behaviour| self.context.is_possible(behaviour);
            let is_reproduced = |seen: &Observation<'_>| seen.is_reproduced_by(stated);
            stated.behaviours().iter().all(is_possible)
                && self.observations.iter().all(is_reproduced)
        });
        fits.cloned().collect()
    }

    /// Searches with one of `shares` equal parts of the budget that is left.
    fn search(&self, among: &[Observation<'_>], vocabulary: Vocabulary, shares: u64) -> Fits {
        let search = |share: &Budget| search(among, vocabulary, self.context, share);
        self.budget.with_share(shares, search)
    }

    /// Takes the simplest of `fits`, if they deserve that.
    fn conclude(&mut self, fits: Vec<BehavesAs>) -> bool {
        let spelled = |fits: Vec<BehavesAs>| {
            let mut spelled: Vec<BehavesAs> = Vec::new();
            for fit in fits
                .iter()
                .filter_map(|fit| spelled_out(fit, self.observations))
            {
                if !spelled.contains(&fit) {
                    spelled.push(fit);
                }
            }
            spelled
        };
        let (simplest, rarer) = simplest_first(fits);
        let (simplest, rarer) = (spelled(simplest), spelled(rarer));
        let Some(first) = simplest.first() else {
            return false;
        };
        let doubt = doubt(first, self.observations);
        if !self.is_credible(first, doubt.is_some()) {
            self.diagnosis.alternatives.extend(simplest);
            return false;
        }
        self.diagnosis.fits = simplest;
        self.diagnosis.alternatives = rarer;
        self.diagnosis.doubt = doubt;
        true
    }

    /// The more ways there were to make a fit, the more it has to rest on.
    fn is_credible(&self, fit: &BehavesAs, is_doubtful: bool) -> bool {
        let behaviours = fit.behaviours();
        let arithmetic = behaviours.filter(|part| part.choice.is_arithmetic).len();
        let is_one_loop = matches!(fit, BehavesAs::Whole(_));
        let has_paths = matches!(fit, BehavesAs::When { .. });
        // Enough overflows and flushes together can turn anything into zero.
        let most_for_blanks = if is_one_loop { 2 } else { 1 };
        if self.diagnosis.blanks.dominate() && arithmetic > most_for_blanks {
            return false;
        }
        // Two paths can always stand in for one larger set that the search did not get to.
        let extent = self.diagnosis.extent;
        if has_paths && extent.was_cut_short && extent.every_set_up_to == 0 {
            return false;
        }
        let is_one_behaviour = is_one_loop && behaviours.len() <= 1 && !has_an_order(fit);
        let is_everyday =
            !has_paths && behaviours.len() <= 3 && behaviours.iter().all(Behaviour::is_common);
        !is_doubtful || is_one_behaviour || is_everyday
    }

    fn bounded_fits(&self) -> Vec<BehavesAs> {
        if self.context.architecture != Architecture::X86 {
            return Vec::new();
        }
        let mut fits = self.search(self.observations, Vocabulary::Bounded, 2).found;
        let newton_steps = |fit: &BehavesAs| {
            let estimates = fit.behaviours().filter(|part| part.choice.outcomes > 1);
            let fewest = estimates.iter().map(|part| part.arguments[0]).min();
            fewest.unwrap_or(0)
        };
        // More steps give a tighter bound, and whatever is within that is within the looser ones
        // too.
        let Some(most_steps) = fits.iter().map(newton_steps).max() else {
            return Vec::new();
        };
        if !looks_like_x86_estimate(most_steps, &self.failing) {
            return Vec::new();
        }
        fits.retain(|fit| newton_steps(fit) == most_steps);
        fits
    }

    /// The single behaviours that account for errors which no order of adding can have.
    fn fits_in_some_order(&self) -> Vec<BehavesAs> {
        let in_some_order =
            |set: Behaviours| BehavesAs::Whole(set.preferring((&SOME_ORDER).into()));
        if self
            .failing
            .iter()
            .any(|seen| seen.case.sum_scales().is_none())
        {
            return Vec::new();
        }
        let only_rounding = in_some_order(Behaviours::NONE);
        let mut failing = self.failing.clone();
        failing.sort_by_key(Observation::cost);
        let is_beyond = |seen: &&Observation<'_>| !seen.is_reproduced_by(&only_rounding);
        let Some(cheapest) = failing.iter().find(is_beyond) else {
            return Vec::new();
        };
        let is_fault = |fault: &Behaviour| {
            (fault.choice.outcomes == 1 || fault.choice.is_bug)
                && !is_an_order(fault)
                && self.context.is_possible(fault)
        };
        let faults = cheapest.case.behaviours().into_iter().filter(is_fault);
        // The cheapest observation rules out nearly every fault, so this costs little beside the
        // searches.
        let fits = faults.map(|fault| in_some_order(Behaviours::of([fault])));
        let reproduces_all = |fit: &BehavesAs| {
            let mut hardest_first = [cheapest].into_iter().chain(self.observations);
            hardest_first.all(|seen| seen.is_reproduced_by(fit))
        };
        fits.filter(reproduces_all).collect()
    }

    /// Descriptions in which `known` is one path, and a condition chooses between it and another.
    fn fits_with_two_paths(&self, known: &BehavesAs) -> Vec<BehavesAs> {
        let rest = missed_by(known, self.observations);
        if rest.len() == self.observations.len() {
            return Vec::new();
        }
        let (simplest, rarer) = simplest_first(self.search(&rest, self.vocabulary, 2).found);
        let facts: Vec<Facts> = self
            .observations
            .iter()
            .map(|seen| seen.case.facts())
            .collect();
        let known = Candidate::tried_on(known.clone(), self.observations);
        let mut found = Vec::new();
        for other in simplest.into_iter().chain(rarer).take(FITS_COMPARED) {
            let other = Candidate::tried_on(other, self.observations);
            found.extend(conditions::join(&[&other, &known], &facts));
        }
        // Some size or other separates most cases of two types, so each type gets its turn first.
        if paths_of(self.observations.iter().map(|seen| seen.case)).len() > 1 {
            found.retain(|fit| !has_a_threshold(fit));
        }
        found
    }

    /// Of the fits for single cases, the convincing one that reproduces the most failing cases.
    fn widest_fit(&self) -> Option<BehavesAs> {
        if self.observations.len() == 1 || self.diagnosis.blanks.dominate() {
            return None;
        }
        // The more outputs a case has wrong, the less likely it is that a fit for it is chance.
        let mut seeds = self.failing.clone();
        seeds.sort_by_cached_key(|seed| std::cmp::Reverse(seed.mismatches()));
        let mut widest: Option<(BehavesAs, usize)> = None;
        for seed in seeds.into_iter().take(MOST_SEEDS) {
            let (simplest, rarer) = simplest_first(self.search(&[seed], self.vocabulary, 4).found);
            // Any order is right for some of another order's sums.
            let fits = simplest
                .into_iter()
                .chain(rarer)
                .filter(|fit| !has_an_order(fit));
            for fit in fits
                .take(FITS_COMPARED)
                .take_while(|_| !self.budget.is_spent())
            {
                self.budget
                    .spend(self.failing.iter().map(Observation::cost).sum());
                let mut covered = self.failing.clone();
                covered.retain(|seen| seen.is_reproduced_by(&fit));
                let is_wider = widest
                    .as_ref()
                    .is_none_or(|(_, most)| covered.len() > *most);
                if is_wider && doubt(&fit, &covered).is_none() {
                    widest = Some((fit, covered.len()));
                }
            }
        }
        widest.map(|(fit, _)| fit)
    }
}

fn missed_by<'a>(fit: &BehavesAs, among: &[Observation<'a>]) -> Vec<Observation<'a>> {
    let missed = among.iter().filter(|seen| !seen.is_reproduced_by(fit));
    missed.copied().collect()
}

fn has_an_order(fit: &BehavesAs) -> bool {
    fit.behaviours().iter().any(is_an_order)
}
