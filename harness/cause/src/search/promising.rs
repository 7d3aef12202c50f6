//! Growing sets one behaviour at a time, keeping those that reproduce the most of the sample.

use driftcheck_core::behaviour::Behaviours;
use itertools::Itertools;

use super::budget::Budget;
use super::candidates::{Candidates, uncommon_count};
use super::loops::{Loop, Loops};
use super::sample::Sample;

/// How many sets are kept at each size, for each loop.
const KEPT: usize = 3;

struct Scored {
    set: Behaviours,
    /// For each element of the sample, whether the set reproduces it.
    reproduces: Vec<bool>,
}

pub struct Promising {
    /// The sets that are kept, which all have `size` behaviours.
    sets: Vec<Behaviours>,
    size: usize,
}

impl Promising {
    pub fn new() -> Self {
        Self {
            sets: vec![Behaviours::NONE],
            size: 0,
        }
    }

    /// Grows the kept sets to `size`. Returns every set of that size that was made on the way.
    pub fn grow(
        &mut self,
        size: usize,
        candidates: &Candidates,
        sample: &Sample<'_>,
        open: Loops,
        budget: &Budget,
    ) -> Vec<Behaviours> {
        let mut made = Vec::new();
        while self.size < size {
            let grown = self.sets.iter().flat_map(|set| candidates.extensions(set));
            made = grown.unique().collect();
            let affordable = made.iter().take_while(|_| !budget.is_spent());
            let scored: Vec<Scored> = affordable.map(|set| score(set, sample)).collect();
            self.sets = best(&scored, sample, open);
            // If nothing mends a single element, no set is more promising than another.
            if !scored.iter().any(|set| set.reproduces.contains(&true)) {
                self.sets.clear();
            }
            self.size += 1;
        }
        made
    }
}

fn score(set: &Behaviours, sample: &Sample<'_>) -> Scored {
    let elements = sample.elements.iter();
    let reproduces = elements.map(|&element| sample.reproduces(set, element));
    Scored {
        set: set.clone(),
        reproduces: reproduces.collect(),
    }
}

/// The best sets for the whole, and for the narrowest body and the narrowest tail that are still
/// open.
fn best(scored: &[Scored], sample: &Sample<'_>, open: Loops) -> Vec<Behaviours> {
    let size = |&one: &Loop| {
        let elements = sample.elements.iter();
        elements
            .filter(|element| element.loops.contains(one))
            .count()
    };
    let bodies = open.iter().filter(|one| matches!(one, Loop::Body(_)));
    let tails = open.iter().filter(|one| matches!(one, Loop::Tail(_)));

    let mut loops = vec![Loop::Whole];
    loops.extend(bodies.min_by_key(size));
    loops.extend(tails.min_by_key(size));
    let kept = loops.iter().flat_map(|&one| best_in(one, scored, sample));
    kept.unique().cloned().collect()
}

fn best_in<'a>(one: Loop, scored: &'a [Scored], sample: &Sample<'_>) -> Vec<&'a Behaviours> {
    let mut ranked: Vec<(Vec<bool>, &Behaviours)> = Vec::new();
    for Scored { set, reproduces } in scored {
        let elements = sample.elements.iter().zip(reproduces);
        let right = elements.map(|(element, &is_right)| is_right && element.loops.contains(one));
        ranked.push((right.collect(), set));
    }
    ranked.sort_by_cached_key(|(right, set)| {
        let wrong = right.iter().filter(|&&is_right| !is_right).count();
        (wrong, uncommon_count(set))
    });
    // Sets that reproduce the same elements would crowd out the others.
    let distinct = ranked.iter().unique_by(|&(right, _)| right);
    distinct.take(KEPT).map(|&(_, set)| set).collect()
}
