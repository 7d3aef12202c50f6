//! What reproduces a kernel's outputs: one description of it, one for each of two paths, or only
//! parts.

use std::collections::HashSet;

use driftcheck_core::behaviour::{BehavesAs, Behaviour, Behaviours, Facts};
use driftcheck_core::steps::float_sum::is_an_order;
use driftcheck_core::steps::some_order::SOME_ORDER;

use super::evidence::{Blanks, Doubt, doubt, looks_like_x86_estimate};
use super::observation::Observation;
use super::search::{Budget, Extent, Fits, Vocabulary, search, simplest_first};
use super::separator::separators;

/// A diagnosis may cost this many evaluations of the reference on the failing tensors.
const EVALUATIONS: u64 = 50;
const MOST_PARTIAL_FITS: usize = 4;
/// How many of one observation's fits are tried on the others.
const FITS_COMPARED: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// For the failures of a run, which must not keep anyone waiting.
    Failures,
    Full,
}

impl Effort {
    fn budget(self, failing_cost: u64) -> Budget {
        // Small tensors get more than their share, since all of it takes under a second.
        const LEAST: u64 = 40_000_000;
        const MOST_IN_A_RUN: u64 = 100_000_000;
        let units = (EVALUATIONS * failing_cost).max(LEAST);
        Budget::new(if self == Self::Failures {
            units.min(MOST_IN_A_RUN)
        } else {
            units
        })
    }
}

/// A description that is exact for some of a kernel's failing cases, and not for all.
#[derive(Clone)]
pub struct Partial {
    pub fit: BehavesAs,
    /// The failing cases that it reproduces, and that no earlier partial fit does.
    pub cases: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Diagnosis {
    /// The simplest descriptions that reproduce every output.
    pub causes: Vec<BehavesAs>,
    /// Others that reproduce every output, but are rarer, or rest on too little to be called a
    /// cause.
    pub alternatives: Vec<BehavesAs>,
    /// Why the first cause may be chance.
    pub doubt: Option<Doubt>,
    pub partial: Vec<Partial>,
    /// The failing cases that nothing reproduces.
    pub unexplained: Vec<String>,
    pub blanks: Blanks,
    pub extent: Extent,
}

impl Diagnosis {
    /// Every behaviour that the kernel may have.
    pub fn suspects(&self) -> Behaviours {
        let partial_fits = self.partial.iter().map(|partial| &partial.fit);
        let mut suspects = Behaviours::NONE;
        for fit in self.causes.iter().chain(partial_fits) {
            suspects = suspects.union(&fit.behaviours());
        }
        suspects
    }

    /// Whether there is a cause, and enough outputs speak for it.
    pub fn is_sure(&self) -> bool {
        !self.causes.is_empty() && self.doubt.is_none()
    }

    /// Whether several descriptions fit, or the one that does may be chance.
    pub fn has_open_questions(&self) -> bool {
        self.causes.len() > 1 || self.doubt.is_some() || !self.alternatives.is_empty()
    }
}

/// `is_x86` says whether the kernel ran on a machine that has x86's estimates.
pub fn diagnose(observations: &[Observation<'_>], is_x86: bool, effort: Effort) -> Diagnosis {
    let mut failing = observations.to_vec();
    failing.retain(|it| it.mismatches() > 0);
    let blanks = Blanks::count(&failing);
    let mut investigation = Investigation {
        observations,
        vocabulary: if blanks.are_all_unwritten() {
            Vocabulary::NotArithmetic
        } else {
            Vocabulary::Exact
        },
        budget: effort.budget(failing.iter().map(Observation::cost).sum()),
        diagnosis: Diagnosis {
            blanks,
            ..Diagnosis::default()
        },
        failing,
    };
    investigation.run(is_x86);
    investigation.diagnosis
}

struct Investigation<'a> {
    observations: &'a [Observation<'a>],
    /// Those of `observations` that differ from their goldens.
    failing: Vec<Observation<'a>>,
    vocabulary: Vocabulary,
    budget: Budget,
    diagnosis: Diagnosis,
}

impl<'a> Investigation<'a> {
    fn run(&mut self, is_x86: bool) {
        let is_custom = |it: &Observation<'_>| it.case.reference.is_none();
        if self.observations.iter().any(is_custom) {
            self.diagnosis.unexplained = ids(&self.failing);
            return;
        }
        // With a single observation there are no paths or parts to save the budget for.
        let shares = if self.observations.len() == 1 { 1 } else { 2 };
        let fits = self.search(self.observations, self.vocabulary, shares);
        self.diagnosis.extent = fits.extent;
        if self.conclude(fits.found) || (is_x86 && self.conclude(self.bounded_fits())) {
            return;
        }
        if self.conclude(self.fits_with_two_paths(&BehavesAs::DEFINITION)) {
            return;
        }
        if self.conclude(self.fits_in_some_order()) {
            return;
        }
        let (partial, unexplained) = self.partial_fits();
        if let Some(first) = partial.first()
            && self.conclude(self.fits_with_two_paths(&first.fit))
        {
            return;
        }
        self.diagnosis.partial = partial;
        self.diagnosis.unexplained = ids(&unexplained);
    }

    /// Searches with one of `shares` equal parts of the budget that is left.
    fn search(&self, among: &[Observation<'_>], vocabulary: Vocabulary, shares: u64) -> Fits {
        self.budget
            .with_share(shares, |share| search(among, vocabulary, share))
    }

    /// Takes the simplest of `fits` as the causes, if they deserve that.
    fn conclude(&mut self, fits: Vec<BehavesAs>) -> bool {
        let (simplest, rarer) = simplest_first(fits);
        let Some(first) = simplest.first() else {
            return false;
        };
        let doubt = doubt(first, &self.failing_first());
        if !self.is_credible(first, doubt.is_some()) {
            self.diagnosis.alternatives.extend(simplest);
            return false;
        }
        self.diagnosis.causes = simplest;
        self.diagnosis.alternatives = rarer;
        self.diagnosis.doubt = doubt;
        true
    }

    /// The observations, with those that can speak for a behaviour soonest at the front.
    fn failing_first(&self) -> Vec<Observation<'a>> {
        let mut sorted = self.observations.to_vec();
        sorted.sort_by_cached_key(|it| (it.mismatches() == 0, it.cost()));
        sorted
    }

    /// The more ways there were to make a fit, the more it has to rest on.
    fn is_credible(&self, fit: &BehavesAs, is_doubtful: bool) -> bool {
        let behaviours = fit.behaviours();
        let arithmetic = behaviours.filter(|it| it.choice.is_arithmetic).len();
        let is_one_loop = matches!(fit, BehavesAs::Whole(_));
        // Enough overflows and flushes together can turn anything into zero.
        let most_for_blanks = if is_one_loop { 2 } else { 1 };
        if self.diagnosis.blanks.dominate() && arithmetic > most_for_blanks {
            return false;
        }
        // Two paths can always stand in for one larger set that the search did not get to.
        if matches!(fit, BehavesAs::When { .. })
            && self.diagnosis.extent.was_cut_short
            && self.diagnosis.extent.every_set_up_to == 0
        {
            return false;
        }
        let is_one_behaviour = is_one_loop && behaviours.len() <= 1 && !has_an_order(fit);
        let is_everyday = !matches!(fit, BehavesAs::When { .. })
            && behaviours.len() <= 3
            && behaviours.iter().all(|it| it.is_common());
        !is_doubtful || is_one_behaviour || is_everyday
    }

    fn bounded_fits(&self) -> Vec<BehavesAs> {
        let fits = self.search(self.observations, Vocabulary::Bounded, 2);
        let newton_steps = |fit: &BehavesAs| {
            let fewest = fit.behaviours().iter().map(|it| it.arguments[0]).min();
            fewest.unwrap_or(0)
        };
        // More steps give a tighter bound, and whatever is within that is within the looser ones
        // too.
        let Some(most_steps) = fits.found.iter().map(newton_steps).max() else {
            return Vec::new();
        };
        if !looks_like_x86_estimate(most_steps, &self.failing) {
            return Vec::new();
        }
        fits.found
            .into_iter()
            .filter(|fit| newton_steps(fit) == most_steps)
            .collect()
    }

    /// The single behaviours that account for errors which no order of adding can have.
    fn fits_in_some_order(&self) -> Vec<BehavesAs> {
        let in_some_order =
            |set: Behaviours| BehavesAs::Whole(set.preferring((&SOME_ORDER).into()));
        if self.failing.iter().any(|it| it.case.sum_scales().is_none()) {
            return Vec::new();
        }
        let only_rounded = in_some_order(Behaviours::NONE);
        let mut beyond = missed_by(&only_rounded, &self.failing);
        beyond.sort_by_key(|it| it.cost());
        let Some(cheapest) = beyond.first() else {
            return Vec::new();
        };
        let is_fault = |it: &Behaviour| it.choice.outcomes == 1 && !is_an_order(it);
        let faults = cheapest.case.behaviours().into_iter().filter(is_fault);
        // The cheapest observation rules out nearly every fault, so this costs little beside the
        // searches.
        let fits = faults.map(|fault| in_some_order(Behaviours::of([fault])));
        let reproduces_all = |fit: &BehavesAs| {
            let mut hardest_first = beyond.iter().chain(self.observations);
            hardest_first.all(|it| it.misses(fit) == 0)
        };
        fits.filter(reproduces_all).collect()
    }

    /// Descriptions in which `known` is one path, and a condition chooses between it and another.
    fn fits_with_two_paths(&self, known: &BehavesAs) -> Vec<BehavesAs> {
        let rest = missed_by(known, self.observations);
        if rest.len() == self.observations.len() {
            return Vec::new();
        }
        let fits = self.search(&rest, self.vocabulary, 2);
        let (simplest, rarer) = simplest_first(fits.found);

        let rest_facts = facts(&rest);
        let mut found = Vec::new();
        for other in simplest.into_iter().chain(rarer).take(FITS_COMPARED) {
            let known_facts = facts(&missed_by(&other, self.observations));
            let when = |conditions, then: &BehavesAs, otherwise: &BehavesAs| BehavesAs::When {
                conditions,
                then: Box::new(then.clone()),
                otherwise: Box::new(otherwise.clone()),
            };
            let chosen = separators(&rest_facts, &known_facts);
            // Read the other way round, the same conditions would only be told twice.
            if chosen.iter().all(|conditions| conditions.len() > 1) {
                for conditions in separators(&known_facts, &rest_facts) {
                    found.push(when(conditions, known, &other));
                }
            }
            for conditions in chosen {
                found.push(when(conditions, &other, known));
            }
        }
        found
    }

    /// Descriptions that are each exact for some failing cases, and the cases that are left over.
    fn partial_fits(&self) -> (Vec<Partial>, Vec<Observation<'a>>) {
        let mut rest = self.failing.clone();
        let mut partial = Vec::new();
        if self.observations.len() == 1 || self.diagnosis.blanks.dominate() {
            return (partial, rest);
        }
        // The more outputs a case has wrong, the less likely it is that a fit for it is chance.
        let mut seeds = rest.clone();
        seeds.sort_by_cached_key(|it| std::cmp::Reverse(it.mismatches()));
        for seed in seeds.into_iter().take(2 * MOST_PARTIAL_FITS) {
            if partial.len() == MOST_PARTIAL_FITS || !rest.iter().any(|it| it.id == seed.id) {
                continue;
            }
            if let Some((fit, covered)) = self.widest_fit(seed, &rest) {
                let cases = ids(&covered);
                let is_covered: HashSet<&str> = covered.iter().map(|it| it.id).collect();
                rest.retain(|it| !is_covered.contains(it.id));
                partial.push(Partial { fit, cases });
            }
        }
        (partial, rest)
    }

    /// Of the fits for `seed`, the convincing one that reproduces the most of `among`, with those.
    fn widest_fit(
        &self,
        seed: Observation<'a>,
        among: &[Observation<'a>],
    ) -> Option<(BehavesAs, Vec<Observation<'a>>)> {
        let fits = self.search(&[seed], self.vocabulary, 8);
        let (simplest, rarer) = simplest_first(fits.found);
        let mut widest: Option<(BehavesAs, Vec<Observation<'a>>)> = None;
        for fit in simplest.into_iter().chain(rarer).take(FITS_COMPARED) {
            if self.budget.is_spent() {
                break;
            }
            // Any order is right for some of another order's sums.
            if has_an_order(&fit) {
                continue;
            }
            self.budget.spend(among.iter().map(Observation::cost).sum());
            let mut covered = among.to_vec();
            covered.retain(|it| it.misses(&fit) == 0);
            let is_wider = widest
                .as_ref()
                .is_none_or(|(_, most)| covered.len() > most.len());
            if is_wider && self.is_substantial(&covered) && doubt(&fit, &covered).is_none() {
                widest = Some((fit, covered));
            }
        }
        widest
    }

    /// Among many small failing cases, some fit or other is exact for a few by luck.
    fn is_substantial(&self, covered: &[Observation<'_>]) -> bool {
        const PLENTY: u64 = 64;
        let explained: u64 = covered.iter().map(Observation::mismatches).sum();
        explained >= PLENTY || 4 * explained >= self.diagnosis.blanks.wrong
    }
}

fn missed_by<'a>(fit: &BehavesAs, among: &[Observation<'a>]) -> Vec<Observation<'a>> {
    let missed = among.iter().filter(|it| it.misses(fit) > 0);
    missed.copied().collect()
}

fn has_an_order(fit: &BehavesAs) -> bool {
    fit.behaviours().iter().any(is_an_order)
}

fn ids(observations: &[Observation<'_>]) -> Vec<String> {
    observations.iter().map(|it| it.id.to_string()).collect()
}

fn facts(observations: &[Observation<'_>]) -> Vec<Facts> {
    observations.iter().map(|it| it.case.facts()).collect()
}
