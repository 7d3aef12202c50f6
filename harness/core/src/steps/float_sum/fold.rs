//! How several sums become one.

use crate::behaviour::Values;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fold {
    InOrder,
    /// The upper half is added onto the lower, again and again.
    Halves,
    /// Each two neighbours are added, again and again.
    Neighbours,
}

impl Fold {
    pub const ALL: [Self; 3] = [Self::InOrder, Self::Halves, Self::Neighbours];
    pub const WORDS: Values = Values::Words(&["in_order", "halves", "neighbours"]);

    /// Completes "It adds them ...".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::InOrder => "in order",
            Self::Halves => "upper half onto lower",
            Self::Neighbours => "neighbours first",
        }
    }

    /// The total of `sums`, which must not be empty.
    pub fn apply(self, mut sums: Vec<f64>, add: impl Fn(f64, f64) -> f64) -> f64 {
        let in_order = |group: &[f64]| {
            group[1..]
                .iter()
                .fold(group[0], |sum, &next| add(sum, next))
        };
        while sums.len() > 1 {
            match self {
                Self::InOrder => return in_order(&sums),
                Self::Neighbours => sums = sums.chunks(2).map(in_order).collect(),
                Self::Halves => halve(&mut sums, &add),
            }
        }
        sums[0]
    }
}

/// Adds the upper half of `sums` onto the lower half, and keeps that.
pub fn halve(sums: &mut Vec<f64>, add: impl Fn(f64, f64) -> f64) {
    let upper = sums.split_off(sums.len().div_ceil(2));
    for (lower, upper) in sums.iter_mut().zip(upper) {
        *lower = add(*lower, upper);
    }
}
