//! A whole kernel, described by behaviours: what `behaves_as` states and `explain` looks for.

use super::choice::Behaviour;
use super::condition::{Condition, Facts};
use super::set::Behaviours;

#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub enum BehavesAs {
    /// One loop computes every output.
    Whole(Behaviours),
    /// A vector loop computes the body of each output, and a scalar loop its tail.
    Split {
        split: Split,
        body: Behaviours,
        tail: Behaviours,
    },
    /// The kernel takes one path when all the conditions hold, and another when they do not.
    When {
        conditions: Vec<Condition>,
        then: Box<BehavesAs>,
        otherwise: Box<BehavesAs>,
    },
}

/// How a vector loop divides `n` elements: the first `n − n % lanes` are its body.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct Split {
    /// The loop runs over each row of the last axis, and not once over the whole tensor.
    pub per_row: bool,
    pub lanes: usize,
}

impl Split {
    /// The number of elements that one run of the loop covers, in a tensor of `shape`.
    pub fn run_length(self, shape: &[usize]) -> usize {
        match shape.last() {
            Some(&row) if self.per_row => row,
            _ => shape.iter().product(),
        }
    }

    /// Whether the element at `index` is in the body, when the loop covers `run_length` at a time.
    #[inline]
    pub fn is_in_body(self, index: usize, run_length: usize) -> bool {
        index % run_length < run_length - run_length % self.lanes
    }
}

impl BehavesAs {
    pub const DEFINITION: Self = Self::Whole(Behaviours::NONE);

    /// The path that a case with these `facts` takes. It is never a `When`.
    pub fn path_for(&self, facts: &Facts) -> &Self {
        match self {
            Self::When {
                conditions,
                then,
                otherwise,
            } => {
                let holds = conditions.iter().all(|condition| condition.holds(facts));
                if holds { then } else { otherwise }.path_for(facts)
            }
            path => path,
        }
    }

    /// The set of each of its loops.
    pub fn sets(&self) -> Vec<&Behaviours> {
        match self {
            Self::Whole(all) => vec![all],
            Self::Split { body, tail, .. } => vec![body, tail],
            Self::When {
                then, otherwise, ..
            } => [then.sets(), otherwise.sets()].concat(),
        }
    }

    /// Every behaviour that it names.
    pub fn behaviours(&self) -> Behaviours {
        Behaviours::of(self.sets().into_iter().flat_map(Behaviours::iter).copied())
    }

    /// Whether it names something that no kernel does on purpose.
    pub fn has_a_bug(&self) -> bool {
        self.behaviours()
            .iter()
            .any(|behaviour| behaviour.choice.is_bug)
    }

    /// The same loops, with `change` applied to each set in the order of `sets`.
    #[must_use]
    pub fn map_sets(&self, change: &mut impl FnMut(&Behaviours) -> Behaviours) -> Self {
        match self {
            Self::Whole(all) => Self::Whole(change(all)),
            Self::Split { split, body, tail } => Self::Split {
                split: *split,
                body: change(body),
                tail: change(tail),
            },
            Self::When {
                conditions,
                then,
                otherwise,
            } => Self::When {
                conditions: conditions.clone(),
                then: Box::new(then.map_sets(change)),
                otherwise: Box::new(otherwise.map_sets(change)),
            },
        }
    }

    /// With `behaviour` in every loop, in place of any that it excludes.
    #[must_use]
    pub fn preferring(&self, behaviour: Behaviour) -> Self {
        self.map_sets(&mut |set| set.preferring(behaviour))
    }
}
