//! Adding up floats: in which type, and in which order.

use std::ops::Range;

use super::float::Float;
use super::terms::{self, LANES};
use crate::behaviour::{Behaviour, Behaviours, Choice, Parameter, Trap, Values};
use crate::number::DType;

const STEP: &str = "float accumulator";
const ADD_LONG_SUM: &str = "a long sum of large and small terms: `generate = \"extremes\"`";

static F32_ACCUMULATE: Choice = Choice::new(STEP, "f32_accumulate", "keeps a running sum in f32")
    .common(Trap::RareValues, ADD_LONG_SUM);
static F16_ACCUMULATE: Choice = Choice::new(STEP, "f16_accumulate", "keeps a running sum in f16")
    .common(Trap::WorstCaseSums, ADD_LONG_SUM);
static BF16_ACCUMULATE: Choice =
    Choice::new(STEP, "bf16_accumulate", "keeps a running sum in bf16");
static F64_ACCUMULATE: Choice = Choice::new(STEP, "f64_accumulate", "keeps a running sum in f64");

const FOLDS: [Fold; 3] = [Fold::InOrder, Fold::Halves, Fold::Neighbours];
const FINISHING_TYPES: [Option<DType>; 3] = [None, Some(DType::F32), Some(DType::F64)];
static IN_LANES: Choice = Choice::new("order of a float sum", "in_lanes", "sums in {lanes} lanes")
    .taking(&[
        LANES,
        Parameter::new("fold", Values::Words(&["in_order", "halves", "neighbours"]))
            .optional(0, ", folds them by {fold}"),
        Parameter::new("tail", Values::Words(&["padded", "scalar"]))
            .optional(0, ", adds the last terms one by one after that"),
        Parameter::new("finish", Values::Words(&["same", "f32", "f64"]))
            .optional(0, ", and finishes in {finish}"),
    ]);

pub static CHOICES: &[&Choice] = &[
    &F32_ACCUMULATE,
    &F16_ACCUMULATE,
    &BF16_ACCUMULATE,
    &F64_ACCUMULATE,
    &IN_LANES,
];

static ACCUMULATORS: &[(&Choice, DType)] = &[
    (&F32_ACCUMULATE, DType::F32),
    (&F16_ACCUMULATE, DType::F16),
    (&BF16_ACCUMULATE, DType::Bf16),
    (&F64_ACCUMULATE, DType::F64),
];

/// The types in which a kernel may keep a running sum.
pub fn accumulators() -> Vec<Behaviour> {
    ACCUMULATORS
        .iter()
        .map(|&(choice, _)| choice.into())
        .collect()
}

/// The behaviours of a sum of floats.
pub fn behaviours() -> Vec<Behaviour> {
    let mut behaviours = accumulators();
    for lanes in [2, 4, 8, 16, 32] {
        // Two lanes can be folded in only one way.
        let folds = if lanes == 2 { 1 } else { FOLDS.len() as i32 };
        for fold in 0..folds {
            for [tail, finish] in [[0, 0], [1, 0], [0, 1], [1, 1]] {
                behaviours.push(IN_LANES.with(&[lanes, fold, tail, finish]));
            }
        }
    }
    [behaviours, terms::behaviours()].concat()
}

/// The type of the running sum, if `with` names one.
pub fn accumulator(with: &Behaviours) -> Option<DType> {
    with.select(ACCUMULATORS)
}

/// How the lanes' sums become one.
#[derive(Clone, Copy)]
enum Fold {
    InOrder,
    /// The upper half is added onto the lower, again and again.
    Halves,
    /// Each two neighbours are added, again and again.
    Neighbours,
}

impl Fold {
    fn apply(self, float: &Float, mut sums: Vec<f64>) -> f64 {
        let add_up = |group: &[f64]| {
            group[1..]
                .iter()
                .fold(group[0], |sum, &next| float.add(sum, next))
        };
        while sums.len() > 1 {
            match self {
                Self::InOrder => return add_up(&sums),
                Self::Neighbours => sums = sums.chunks(2).map(add_up).collect(),
                Self::Halves => {
                    let upper = sums.split_off(sums.len().div_ceil(2));
                    for (lower, upper) in sums.iter_mut().zip(upper) {
                        *lower = float.add(*lower, upper);
                    }
                }
            }
        }
        sums[0]
    }
}

/// A sum that is rounded at every term.
pub struct RunningSum {
    kept: Range<usize>,
    float: Float,
    lanes: usize,
    fold: Fold,
    has_scalar_tail: bool,
    /// The arithmetic that folds the lanes, adds the tail, and divides for a mean.
    pub finishing: Float,
}

impl RunningSum {
    /// The way to add `count` terms in `dtype`.
    pub fn new(dtype: DType, count: usize, with: &Behaviours) -> Self {
        let one_lane = [1, 0, 0, 0, 0, 0];
        let [lanes, fold, tail, finish, ..] = with
            .get(&IN_LANES)
            .map_or(one_lane, |chosen| chosen.arguments);
        Self {
            kept: terms::kept(count, with),
            float: Float::new(dtype, with),
            lanes: lanes as usize,
            fold: FOLDS[fold as usize],
            has_scalar_tail: tail == 1,
            finishing: Float::new(FINISHING_TYPES[finish as usize].unwrap_or(dtype), with),
        }
    }

    /// The sum of the products of the pairs that `term` gives for each position.
    pub fn of_products(&self, term: impl Fn(usize) -> (f64, f64)) -> f64 {
        let add_term = |float: &Float, sum: f64, position: usize| {
            let (a, b) = term(position);
            float.multiply_add(float.round(a), float.round(b), sum)
        };
        let tail_length = if self.has_scalar_tail {
            self.kept.len() % self.lanes
        } else {
            0
        };
        let tail = self.kept.end - tail_length..self.kept.end;

        let mut sums = vec![0.0; self.lanes];
        for (position, lane) in (self.kept.start..tail.start).zip((0..self.lanes).cycle()) {
            sums[lane] = add_term(&self.float, sums[lane], position);
        }
        let folded = self.fold.apply(&self.finishing, sums);
        tail.fold(folded, |sum, position| {
            add_term(&self.finishing, sum, position)
        })
    }

    /// The sum of the values that `term` gives, divided by `count`.
    pub fn mean(&self, count: usize, term: impl Fn(usize) -> f64) -> f64 {
        let sum = self.of_products(|position| (term(position), 1.0));
        self.finishing.divide(sum, count as f64)
    }
}
