//! Dividing a long sum into parts that are each added up from zero.

use std::ops::Range;

use super::fold::Fold;
use crate::behaviour::{Behaviour, Behaviours, Choice, Parameter, Values};
use crate::steps::float::Float;

const STEP: &str = "parts of a float sum";
const TERMS: Parameter = Parameter::new("terms", Values::Numbers(1, 1 << 26));

pub static IN_BLOCKS: Choice = Choice::new(
    STEP,
    "in_blocks",
    "adds up each block of {terms} terms by itself",
)
.taking(&[
    TERMS,
    Parameter::new("join", Fold::WORDS).optional(0, ", and joins the blocks by {join}"),
    Parameter::new("rest", Values::Words(&["short", "halving", "scalar"]))
        .optional(0, ", with the last terms in {rest} blocks"),
]);
pub static IN_HALVES: Choice = Choice::new(
    STEP,
    "in_halves",
    "adds pairwise, halving the sum until no part has more than {terms} terms",
)
.taking(&[
    TERMS,
    Parameter::new("multiple", Values::Numbers(1, 1 << 16))
        .optional(1, ", and splits at multiples of {multiple}"),
]);

pub fn behaviours() -> Vec<Behaviour> {
    vec![
        IN_BLOCKS.with(&[4]),
        IN_BLOCKS.with(&[8]),
        IN_HALVES.with(&[2]),
    ]
}

/// What becomes of the terms after the last whole block.
#[derive(Clone, Copy)]
pub(super) enum Rest {
    /// They are one shorter block.
    Short,
    /// They are blocks of half the size, then of a quarter, and so on.
    Halving,
    /// Each is a block by itself.
    Scalar,
}

pub(super) enum Blocks {
    One,
    Fixed {
        terms: usize,
        join: Fold,
        rest: Rest,
    },
    Halved {
        terms: usize,
        multiple: usize,
    },
}

impl Blocks {
    pub fn new(with: &Behaviours) -> Self {
        if let Some(chosen) = with.get(&IN_BLOCKS) {
            Self::Fixed {
                terms: chosen.argument("terms"),
                join: Fold::ALL[chosen.argument("join")],
                rest: [Rest::Short, Rest::Halving, Rest::Scalar][chosen.argument("rest")],
            }
        } else if let Some(chosen) = with.get(&IN_HALVES) {
            Self::Halved {
                terms: chosen.argument("terms"),
                multiple: chosen.argument("multiple"),
            }
        } else {
            Self::One
        }
    }

    /// `block_sum` adds up one part, and `float` joins the parts.
    pub fn sum(
        &self,
        positions: Range<usize>,
        float: &Float,
        block_sum: &impl Fn(Range<usize>) -> f64,
    ) -> f64 {
        match *self {
            Self::Fixed { terms, join, rest } if !positions.is_empty() => {
                let sums = cut(positions, terms, rest).map(block_sum).collect();
                join.apply(sums, |a, b| float.add(a, b))
            }
            Self::Halved { terms, multiple } if positions.len() > terms.max(2 * multiple - 1) => {
                let half = positions.len() / 2;
                let middle = positions.start + half - half % multiple;
                let lower = self.sum(positions.start..middle, float, block_sum);
                let upper = self.sum(middle..positions.end, float, block_sum);
                float.add(lower, upper)
            }
            _ => block_sum(positions),
        }
    }
}

fn cut(
    mut positions: Range<usize>,
    terms: usize,
    rest: Rest,
) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let left = positions.len();
        let length = match rest {
            _ if left == 0 => return None,
            _ if left >= terms => terms,
            Rest::Short => left,
            Rest::Halving => 1 << left.ilog2(),
            Rest::Scalar => 1,
        };
        positions.start += length;
        Some(positions.start - length..positions.start)
    })
}
