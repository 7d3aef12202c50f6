//! The search itself: one size of set after another, for every loop at once.

use driftcheck_core::behaviour::{BehavesAs, Behaviours, Split};
use itertools::Itertools;

use super::budget::Budget;
use super::candidates::{Candidates, Vocabulary, uncommon_count};
use super::loops::{Loop, Loops, splits};
use super::promising::Promising;
use super::sample::Sample;
use crate::context::Context;
use crate::observation::Observation;

/// The largest sets that are tried.
const MOST_BEHAVIOURS: usize = 5;
/// Trying a set costs about this many elements, since the first few usually refute it in every
/// loop.
const ELEMENTS_TO_REFUTE: u64 = 3;
/// However large the budget, listing more sets of one size than this takes too much memory and
/// time.
const MOST_SETS: usize = 50_000;
/// Each fit is checked on every output, so only this many are kept for one loop.
const MOST_FITS: usize = 12;
const MOST_NEAR_MISSES: usize = 4;

/// How far a search got.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    /// Every set of up to this many behaviours was tried.
    pub every_set_up_to: usize,
    /// The budget ran out, so a simpler fit, or any fit, may have been missed.
    pub was_cut_short: bool,
}

#[derive(Default)]
pub struct Fits {
    /// Each reproduces every output of every observation.
    pub found: Vec<BehavesAs>,
    pub extent: Extent,
}

pub fn search(
    observations: &[Observation<'_>],
    vocabulary: Vocabulary,
    context: Context,
    budget: &Budget,
) -> Fits {
    let searcher = Searcher {
        candidates: Candidates::new(observations, vocabulary, context),
        sample: Sample::new(observations, budget),
        splits: useful_splits(observations),
        fits: vec![Vec::new(); Loop::COUNT],
        near_misses: Vec::new(),
        budget,
    };
    searcher.run()
}

/// The splits, with their positions, that divide these outputs in a way of their own.
fn useful_splits(observations: &[Observation<'_>]) -> Vec<(usize, Split)> {
    let shapes = || {
        observations
            .iter()
            .flat_map(|seen| &seen.case.outputs)
            // A loop over blocks has nothing to do with where their bytes lie.
            .filter(|spec| spec.packed().is_none())
            .map(|spec| &spec.shape[..])
    };
    let is_useful = |&(_, split): &(usize, Split)| {
        let whole_tensor = Split {
            per_row: false,
            ..split
        };
        let has_rows = |shape| split.run_length(shape) < whole_tensor.run_length(shape);
        shapes().any(|shape| split.run_length(shape) >= split.lanes)
            && shapes().any(|shape| split.run_length(shape) % split.lanes != 0)
            && (!split.per_row || shapes().any(has_rows))
    };
    splits().enumerate().filter(is_useful).collect()
}

struct Searcher<'a> {
    candidates: Candidates,
    sample: Sample<'a>,
    splits: Vec<(usize, Split)>,
    /// For each loop, the smallest sets that reproduce all its elements.
    fits: Vec<Vec<Behaviours>>,
    /// The sets of the last size that reproduced the whole sample, and were then refuted.
    near_misses: Vec<Behaviours>,
    budget: &'a Budget,
}

impl Searcher<'_> {
    fn run(mut self) -> Fits {
        let mut extent = Extent::default();
        let mut promising = Promising::new();
        // Every set of the size at hand, for as long as that is affordable.
        let mut every_set = Some(vec![Behaviours::NONE]);
        for size in 0..=MOST_BEHAVIOURS {
            let open = self.open_loops();
            let near_misses = std::mem::take(&mut self.near_misses);
            match &every_set {
                Some(sets) => self.try_sets(sets, open),
                None => self.try_likely_sets(&near_misses, &mut promising, size, open),
            }
            if self.budget.is_spent() {
                extent.was_cut_short = true;
                break;
            }
            if every_set.is_some() {
                extent.every_set_up_to = size;
            }
            // Two small sets in a split may yet lose to one larger set for the whole.
            let is_small_enough = |fit: &BehavesAs| fit.behaviours().len() <= size;
            if self.found().iter().any(is_small_enough) {
                break;
            }
            let most = self.affordable_sets(size + 1);
            every_set = every_set.and_then(|sets| self.candidates.next_size(&sets, most));
        }
        Fits {
            found: self.found(),
            extent,
        }
    }

    /// The most sets of `size` that may be tried one by one.
    fn affordable_sets(&self, size: usize) -> usize {
        // Single behaviours are always worth starting on. Larger sizes leave room for what follows.
        if size == 1 {
            return MOST_SETS;
        }
        let cost_of_a_set = ELEMENTS_TO_REFUTE * self.sample.element_cost();
        MOST_SETS.min((self.budget.left() / 2 / cost_of_a_set) as usize)
    }

    /// The loops for which no set has been found yet.
    fn open_loops(&self) -> Loops {
        let mut loops = vec![Loop::Whole];
        for &(position, _) in &self.splits {
            loops.extend([Loop::Body(position), Loop::Tail(position)]);
        }
        loops.retain(|&one| self.fits_for(one).is_empty());
        Loops::of(loops)
    }

    fn fits_for(&self, one: Loop) -> &[Behaviours] {
        &self.fits[one.number()]
    }

    fn try_likely_sets(
        &mut self,
        near_misses: &[Behaviours],
        promising: &mut Promising,
        size: usize,
        open: Loops,
    ) {
        // Mending a near miss is cheap, where scoring every set on every element of long sums is
        // not.
        let mended = near_misses
            .iter()
            .flat_map(|set| self.candidates.extensions(set));
        let mut sets: Vec<Behaviours> = mended.sorted().dedup().collect();
        self.try_sets(&sets, open);
        if self.fits_for(Loop::Whole).is_empty() {
            let mut grown = promising.grow(size, &self.candidates, &self.sample, open, self.budget);
            grown.retain(|set| sets.binary_search(set).is_err());
            self.try_sets(&grown, open);
            sets.extend(grown);
        }
        // A fit that was found this way may have rivals that were never grown.
        let first_fits = open.iter().filter_map(|one| self.fits_for(one).first());
        let rivals = first_fits.flat_map(|set| self.candidates.neighbours(set));
        let mut rivals: Vec<Behaviours> = rivals.sorted().dedup().collect();
        rivals.retain(|rival| !sets.contains(rival));
        self.try_sets(&rivals, open);
    }

    fn try_sets(&mut self, sets: &[Behaviours], open: Loops) {
        let affordable = sets.iter().take_while(|_| !self.budget.is_spent());
        let survives = |set: &&Behaviours| !self.sample.surviving_loops(set, open).is_empty();
        let mut survivors: Vec<&Behaviours> = affordable.filter(survives).collect();
        survivors.sort_by_key(|set| uncommon_count(set));

        for set in survivors {
            if self.budget.is_spent() {
                return;
            }
            let has_room = |&one: &Loop| self.fits_for(one).len() < MOST_FITS;
            let with_room = Loops::of(open.iter().filter(has_room));
            // The sample grows with each set that is refuted, so it is worth asking again.
            let surviving = self.sample.surviving_loops(set, with_room);
            let confirmed = self.sample.confirmed_loops(set, surviving);
            if surviving.without(confirmed).contains(Loop::Whole)
                && self.near_misses.len() < MOST_NEAR_MISSES
            {
                self.near_misses.push(set.clone());
            }
            for one in confirmed.iter() {
                self.fits[one.number()].push(set.clone());
            }
        }
    }

    fn found(&self) -> Vec<BehavesAs> {
        let fits = |one| self.fits_for(one).iter().cloned();
        let mut found: Vec<BehavesAs> = fits(Loop::Whole).map(BehavesAs::Whole).collect();
        for &(position, split) in &self.splits {
            for body in fits(Loop::Body(position)) {
                let with_tail = |tail| BehavesAs::Split {
                    split,
                    body: body.clone(),
                    tail,
                };
                found.extend(fits(Loop::Tail(position)).map(with_tail));
            }
        }
        found
    }
}
