//! Growing sets one behaviour at a time, keeping those that reproduce the most of the sample.

use std::collections::HashSet;

use driftcheck_core::behaviour::Behaviours;

use super::budget::Budget;
use super::candidates::Candidates;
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
            let mut seen = HashSet::new();
            made = self
                .sets
                .iter()
                .flat_map(|set| candidates.extensions(set))
                .collect();
            made.retain(|set| seen.insert(set.clone()));
            let affordable = made.iter().take_while(|_| !budget.is_spent());
            let scored: Vec<Scored> = affordable.map(|set| score(set, sample)).collect();
            self.sets = best(&scored, sample, open);
            self.size += 1;
        }
        made
    }
}

fn score(set: &Behaviours, sample: &Sample<'_>) -> Scored {
    let reproduces = sample
        .elements
        .iter()
        .map(|&element| sample.reproduces(set, element));
    Scored {
        set: set.clone(),
        reproduces: reproduces.collect(),
    }
}

/// The best sets for the whole, and for the narrowest body and the narrowest tail that are still open.
fn best(scored: &[Scored], sample: &Sample<'_>, open: Loops) -> Vec<Behaviours> {
    let size = |one: &Loop| {
        sample
            .elements
            .iter()
            .filter(|element| element.loops.contains(*one))
            .count()
    };
    let narrowest_body = open
        .iter()
        .filter(|one| matches!(one, Loop::Body(_)))
        .min_by_key(size);
    let narrowest_tail = open
        .iter()
        .filter(|one| matches!(one, Loop::Tail(_)))
        .min_by_key(size);

    let mut kept: Vec<Behaviours> = Vec::new();
    for one in [Some(Loop::Whole), narrowest_body, narrowest_tail]
        .into_iter()
        .flatten()
    {
        let within_loop = |it: &Scored| -> Vec<bool> {
            let elements = sample.elements.iter().zip(&it.reproduces);
            elements
                .map(|(element, &is_right)| is_right && element.loops.contains(one))
                .collect()
        };
        let mut ranked: Vec<(Vec<bool>, &Behaviours)> =
            scored.iter().map(|it| (within_loop(it), &it.set)).collect();
        ranked.sort_by_cached_key(|(right, set)| {
            let wrong = right.iter().filter(|is_right| !**is_right).count();
            (
                wrong,
                set.iter()
                    .filter(|behaviour| !behaviour.is_common())
                    .count(),
            )
        });
        // Sets that reproduce the same elements would crowd out the others.
        let mut seen = HashSet::new();
        ranked.retain(|(right, _)| seen.insert(right.clone()));
        for (_, set) in ranked.into_iter().take(KEPT) {
            if !kept.contains(set) {
                kept.push(set.clone());
            }
        }
    }
    kept
}
