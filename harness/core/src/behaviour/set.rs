//! The behaviours that one loop of a kernel has.

use super::choice::{Behaviour, Choice};

/// A set of behaviours. The empty set is the definition itself.
///
/// `steps::catalogue` spells and parses sets, since that needs the list of all choices.
#[derive(
    Clone,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
)]
pub struct Behaviours(Vec<Behaviour>);

impl Behaviours {
    pub const NONE: Self = Self(Vec::new());

    pub fn of(behaviours: impl IntoIterator<Item = impl Into<Behaviour>>) -> Self {
        let mut sorted: Vec<Behaviour> = behaviours.into_iter().map(Into::into).collect();
        sorted.sort_unstable();
        sorted.dedup();
        Self(sorted)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Behaviour> + Clone {
        self.0.iter()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, behaviour: &Behaviour) -> bool {
        self.0.contains(behaviour)
    }

    pub fn includes(&self, other: &Self) -> bool {
        other.iter().all(|behaviour| self.contains(behaviour))
    }

    /// The behaviour that makes `choice`, with its arguments.
    #[inline]
    pub fn get(&self, choice: &Choice) -> Option<&Behaviour> {
        self.iter().find(|behaviour| behaviour.is(choice))
    }

    #[inline]
    pub fn has(&self, choice: &Choice) -> bool {
        self.get(choice).is_some()
    }

    /// Whether it makes `choice` for the tensor called `operand`.
    pub fn has_for(&self, choice: &Choice, operand: &str) -> bool {
        self.iter()
            .any(|behaviour| behaviour.is(choice) && behaviour.operand() == Some(operand))
    }

    /// The value that `table` gives for the first of its choices that this set makes.
    pub fn select<T: Copy>(&self, table: &[(&Choice, T)]) -> Option<T> {
        let (_, value) = table.iter().find(|(choice, _)| self.has(choice))?;
        Some(*value)
    }

    /// Adds `behaviour` in place of any that it excludes.
    #[must_use]
    pub fn preferring(&self, behaviour: Behaviour) -> Self {
        let kept = self.iter().filter(|other| !other.excludes(&behaviour));
        Self::of(kept.copied().chain([behaviour]))
    }

    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        Self::of(self.iter().chain(other.iter()).copied())
    }

    #[must_use]
    pub fn filter(&self, keep: impl Fn(&Behaviour) -> bool) -> Self {
        Self(self.iter().copied().filter(keep).collect())
    }

    /// How many extreme outcomes the set has: one, unless a behaviour is known only as a bound.
    pub fn outcomes(&self) -> u8 {
        self.iter()
            .map(|behaviour| behaviour.choice.outcomes)
            .max()
            .unwrap_or(1)
    }

    /// The set with each bounded behaviour at one of its extreme outcomes.
    #[must_use]
    pub fn at_outcome(&self, outcome: u8) -> Self {
        let at_outcome = |behaviour: &Behaviour| Behaviour {
            outcome: outcome.min(behaviour.choice.outcomes - 1),
            ..*behaviour
        };
        Self(self.iter().map(at_outcome).collect())
    }
}
