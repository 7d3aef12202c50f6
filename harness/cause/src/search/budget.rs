//! How much work a search may do. The unit is one element of an elementwise op, or one term of a
//! sum.

use std::cell::Cell;

use crate::context::Effort;
use crate::observation::Observation;

/// The work of setting a reference up under a set of behaviours, before any element is computed.
pub const SET_UP_COST: u64 = 40;

pub struct Budget {
    left: Cell<u64>,
}

impl Budget {
    /// The work that one search of `observations` may do.
    pub fn for_search(observations: &[Observation<'_>], effort: Effort) -> Self {
        /// Of the reference, on the tensors that differ.
        const EVALUATIONS: u64 = 50;
        // Small tensors get more than their share, since all of it takes under a second.
        const LEAST: u64 = 40_000_000;
        const MOST_IN_A_RUN: u64 = 100_000_000;

        let failing = observations.iter().filter(|seen| seen.differs());
        let units = (EVALUATIONS * failing.map(Observation::cost).sum::<u64>()).max(LEAST);
        Self::new(match effort {
            Effort::Failures => units.min(MOST_IN_A_RUN),
            Effort::Full => units,
        })
    }

    fn new(units: u64) -> Self {
        Self {
            left: Cell::new(units),
        }
    }

    pub fn left(&self) -> u64 {
        self.left.get()
    }

    pub fn is_spent(&self) -> bool {
        self.left() == 0
    }

    pub fn spend(&self, units: u64) {
        self.left.set(self.left().saturating_sub(units));
    }

    /// Runs `work` on one of `parts` equal shares of what is left, and takes back what it does not
    /// use.
    pub fn with_share<T>(&self, parts: u64, work: impl FnOnce(&Self) -> T) -> T {
        let given = self.left() / parts;
        let share = Self::new(given);
        let result = work(&share);
        self.spend(given - share.left());
        result
    }
}
