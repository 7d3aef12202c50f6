//! The behaviours that a search draws on, and the sets that can be made of them.

use driftcheck_core::behaviour::{Behaviour, Behaviours};
use driftcheck_core::steps::float::FLUSH_SUBNORMALS;
use driftcheck_core::steps::{catalogue, nan, placement};
use itertools::Itertools;

use crate::context::Context;
use crate::observation::Observation;

/// Which kinds of behaviour to try.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Vocabulary {
    /// Those that give one exact result.
    Exact,
    /// Those that are known only as a bound. They fit too much to compete with exact ones.
    Bounded,
    /// Those that misplace results or lose terms.
    NotArithmetic,
}

pub struct Candidates(Vec<Behaviour>);

fn is_placement(behaviour: &Behaviour) -> bool {
    placement::CHOICES.iter().any(|choice| behaviour.is(choice))
}

/// How many of the behaviours in `set` are not common. Sets with fewer are tried first.
pub fn uncommon_count(set: &Behaviours) -> usize {
    set.iter()
        .filter(|behaviour| !behaviour.is_common())
        .count()
}

impl Candidates {
    pub fn new(observations: &[Observation<'_>], vocabulary: Vocabulary, context: Context) -> Self {
        let sees_nan_bits = observations.iter().any(|observation| observation.nan_bits);
        let is_wanted = |behaviour: &Behaviour| match vocabulary {
            _ if !context.is_possible(behaviour) => false,
            _ if nan::changes_only_nan_bits(behaviour) => {
                sees_nan_bits && vocabulary == Vocabulary::Exact
            }
            Vocabulary::Exact => behaviour.choice.outcomes == 1,
            // `-ffast-math` brings estimates and flushing together.
            Vocabulary::Bounded if behaviour.is(&FLUSH_SUBNORMALS) => true,
            Vocabulary::Bounded => behaviour.choice.outcomes > 1 && !behaviour.choice.is_bug,
            Vocabulary::NotArithmetic => !behaviour.choice.is_arithmetic,
        };
        let offered = observations.iter().flat_map(|seen| seen.case.behaviours());
        let mut behaviours: Vec<Behaviour> = offered.filter(is_wanted).unique().collect();
        behaviours.sort_by_cached_key(catalogue::position);
        Self(behaviours)
    }

    /// Whether `set` can take `behaviour` as well. A misplaced result hides how it was computed, so
    /// a fault of placement is only tried alone.
    fn can_join(set: &Behaviours, behaviour: &Behaviour) -> bool {
        let clashes = |other: &Behaviour| {
            other == behaviour || other.excludes(behaviour) || is_placement(other)
        };
        set.is_empty() || !(is_placement(behaviour) || set.iter().any(clashes))
    }

    /// Every set that is `set` and one more behaviour.
    pub fn extensions(&self, set: &Behaviours) -> impl Iterator<Item = Behaviours> {
        let joining = self.0.iter().filter(|next| Self::can_join(set, next));
        joining.map(|&behaviour| set.preferring(behaviour))
    }

    /// Every set that is one larger than those in `sets`, unless there are more than `most`.
    pub fn next_size(&self, sets: &[Behaviours], most: usize) -> Option<Vec<Behaviours>> {
        // Behaviours sort by name, which is too slow to compare for every pair.
        let sorted = Vec::from_iter(self.0.iter().sorted());
        let rank = |behaviour: &Behaviour| sorted.partition_point(|other| *other < behaviour);
        let ranked = Vec::from_iter(self.0.iter().map(|behaviour| (rank(behaviour), behaviour)));
        let mut additions = Vec::new();
        for set in sets {
            // Adding only behaviours that sort last makes each set just once.
            let last = set.iter().last().map(rank);
            for &(rank, behaviour) in &ranked {
                if Some(rank) > last && Self::can_join(set, behaviour) {
                    additions.push((set, *behaviour));
                }
            }
            if additions.len() > most {
                return None;
            }
        }
        let larger = additions
            .into_iter()
            .map(|(set, behaviour)| set.preferring(behaviour));
        Some(larger.collect())
    }

    /// Every set that is `set` with one behaviour replaced by another.
    pub fn neighbours(&self, set: &Behaviours) -> Vec<Behaviours> {
        let mut neighbours = Vec::new();
        for replaced in set.iter() {
            neighbours.extend(self.extensions(&set.filter(|kept| kept != replaced)));
        }
        neighbours
    }
}
