//! The order in which a vector loop adds: its lanes and accumulators, how they become one, and its
//! tail.

use super::fold::Fold;
use crate::behaviour::{Behaviour, Choice, Parameter, Values};
use crate::number::DType;
use crate::steps::terms::LANES;
use crate::wording::clauses;

const fn word(name: &'static str, words: &'static [&'static str]) -> Parameter {
    Parameter::new(name, Values::Words(words)).optional(0, "")
}

const TYPE_WORDS: &[&str] = &["same", "f32", "f64"];
const TYPES: [Option<DType>; 3] = [None, Some(DType::F32), Some(DType::F64)];

/// docs/floats.md says what each parameter means.
pub static IN_LANES: Choice = Choice::new(
    "order of a float sum",
    "in_lanes",
    "sums in vectors of {lanes} lanes",
)
.taking(&[
    LANES,
    Parameter::new("accumulators", Values::Numbers(1, 64)).optional(1, ""),
    Parameter::new("merge", Fold::WORDS).optional(0, ""),
    word("first", &["merge", "fold"]),
    Parameter::new("halve_to", Values::Numbers(0, 1 << 16)).optional(0, ""),
    Parameter::new("fold", Fold::WORDS).optional(0, ""),
    word("finish", TYPE_WORDS),
    word("spare", &["tail", "first", "in_turn", "merged"]),
    word(
        "tail",
        &["padded", "scalar", "apart", "first_lane", "half_vector"],
    ),
    word("tail_in", TYPE_WORDS),
    word("tail_products", &["same", "fused", "rounded"]),
    word("scalar_from", &["nowhere", "tail", "fold"]),
])
.described_by(in_words);

/// What a behaviour of `IN_LANES` does, as the name of each aspect and words that complete "The
/// kernel ...".
pub fn aspects(behaviour: &Behaviour) -> Vec<(&'static str, String)> {
    Order::of(behaviour).aspects()
}

fn in_words(behaviour: &Behaviour) -> String {
    let parts = aspects(behaviour).into_iter().map(|(_, words)| words);
    clauses(&Vec::from_iter(parts))
}

/// The plainest orders. There are too many to try them all on recorded outputs, so `probe` finds
/// the others.
pub fn behaviours() -> Vec<Behaviour> {
    let mut behaviours = Vec::new();
    for lanes in [2, 4, 8, 16, 32] {
        // Two lanes can be folded in only one way.
        let folds = if lanes == 2 { 1 } else { Fold::ALL.len() };
        for fold in 0..folds {
            // The tail is `padded` or `scalar`, and the fold is in the `same` type or in `f32`.
            for [tail, finish] in [[0, 0], [1, 0], [0, 1], [1, 1]] {
                let folded = IN_LANES.with(&[lanes]).setting("fold", fold);
                behaviours.push(folded.setting("tail", tail).setting("finish", finish));
            }
        }
    }
    behaviours
}

/// Where the whole vectors go that are too few for another round of all the accumulators.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spare {
    Tail,
    First,
    InTurn,
    Merged,
}

/// Where the terms go that are left after the vectors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tail {
    Padded,
    Scalar,
    Apart,
    FirstLane,
    HalfVector,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TailProducts {
    Same,
    Fused,
    Rounded,
}

/// Where scalar instructions take over, which keep subnormals even if the vector unit flushes them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ScalarFrom {
    Nowhere,
    Tail,
    Fold,
}

/// The arguments of `in_lanes`.
pub(super) struct Order {
    pub lanes: usize,
    pub accumulators: usize,
    pub merge: Fold,
    pub folds_first: bool,
    pub halve_to: usize,
    pub fold: Fold,
    pub finish: Option<DType>,
    pub spare: Spare,
    pub tail: Tail,
    pub tail_in: Option<DType>,
    pub tail_products: TailProducts,
    pub scalar_from: ScalarFrom,
}

impl Order {
    pub fn of(chosen: &Behaviour) -> Self {
        fn pick<T: Copy>(chosen: &Behaviour, parameter: &str, meanings: &[T]) -> T {
            meanings[chosen.argument(parameter)]
        }
        Self {
            lanes: chosen.argument("lanes"),
            accumulators: chosen.argument("accumulators"),
            merge: pick(chosen, "merge", &Fold::ALL),
            folds_first: pick(chosen, "first", &[false, true]),
            halve_to: chosen.argument("halve_to"),
            fold: pick(chosen, "fold", &Fold::ALL),
            finish: pick(chosen, "finish", &TYPES),
            spare: pick(
                chosen,
                "spare",
                &[Spare::Tail, Spare::First, Spare::InTurn, Spare::Merged],
            ),
            tail: pick(
                chosen,
                "tail",
                &[
                    Tail::Padded,
                    Tail::Scalar,
                    Tail::Apart,
                    Tail::FirstLane,
                    Tail::HalfVector,
                ],
            ),
            tail_in: pick(chosen, "tail_in", &TYPES),
            tail_products: pick(
                chosen,
                "tail_products",
                &[
                    TailProducts::Same,
                    TailProducts::Fused,
                    TailProducts::Rounded,
                ],
            ),
            scalar_from: pick(
                chosen,
                "scalar_from",
                &[ScalarFrom::Nowhere, ScalarFrom::Tail, ScalarFrom::Fold],
            ),
        }
    }

    fn aspects(&self) -> Vec<(&'static str, String)> {
        let width = match self.accumulators {
            1 => format!("has 1 accumulator of {} lanes", self.lanes),
            several => format!("has {several} accumulators of {} lanes", self.lanes),
        };
        let merge = (self.accumulators > 1).then(|| {
            let what = if self.folds_first {
                "each accumulator's own total"
            } else {
                "the accumulators"
            };
            format!("adds {what} {}", self.merge.in_words())
        });
        let scalar_from = match self.scalar_from {
            ScalarFrom::Nowhere => None,
            ScalarFrom::Tail => Some("keeps subnormals in the tail"),
            ScalarFrom::Fold => Some("keeps subnormals in the fold and the tail"),
        };
        let aspects = [
            ("width", Some(width)),
            ("spare", self.spare_in_words().map(String::from)),
            ("merge", merge),
            ("fold", Some(self.fold_in_words())),
            ("tail", Some(self.tail_in_words())),
            ("scalar_from", scalar_from.map(String::from)),
        ];
        aspects
            .into_iter()
            .filter_map(|(name, words)| Some((name, words?)))
            .collect()
    }

    fn spare_in_words(&self) -> Option<&'static str> {
        match self.spare {
            Spare::Tail => None,
            Spare::First => Some("gives spare vectors to the first"),
            Spare::InTurn => Some("gives spare vectors to each in turn"),
            Spare::Merged => Some("adds spare vectors after merging"),
        }
    }

    fn fold_in_words(&self) -> String {
        let mut words = match self.halve_to {
            0 => format!("folds the lanes {}", self.fold.in_words()),
            lanes => format!(
                "halves the lanes to {lanes} and folds those {}",
                self.fold.in_words()
            ),
        };
        if let Some(dtype) = self.finish {
            words += &format!(" in {dtype}");
        }
        words
    }

    fn tail_in_words(&self) -> String {
        let mut words = match self.tail {
            Tail::Padded => "pads the tail to whole vectors",
            Tail::Scalar => "adds the tail term by term",
            Tail::Apart => "adds up the tail by itself",
            Tail::FirstLane => "adds the tail to the first lane",
            Tail::HalfVector => "adds the tail as a half vector and then term by term",
        }
        .to_string();
        if let Some(dtype) = self.tail_in {
            words += &format!(" in {dtype}");
        }
        match self.tail_products {
            TailProducts::Same => words,
            TailProducts::Fused => words + " with fused products",
            TailProducts::Rounded => words + " with rounded products",
        }
    }
}
