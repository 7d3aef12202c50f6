//! Adding up floats: in which type, and with which products. `lanes` and `blocks` give the order.

mod adder;
pub mod blocks;
mod fold;
pub mod lanes;
mod pairs;
mod vector_loop;

use std::ops::Range;

use self::blocks::{Blocks, IN_BLOCKS, IN_HALVES};
pub use self::fold::Fold;
use self::lanes::IN_LANES;
pub use self::pairs::{BF16_PAIRS, terms_per_lane};
use self::vector_loop::VectorLoop;
use super::float::{self, F32_PRODUCTS, FUSED, Float};
use super::{nan, terms};
use crate::behaviour::{Behaviour, Behaviours, Choice, Trap};
use crate::number::{DType, Format};

pub const ACCUMULATOR_STEP: &str = "float accumulator";
const ADD_LONG_SUM: &str = "a long sum of large and small terms: `generate = \"extremes\"`";

static F32_ACCUMULATE: Choice = Choice::new(
    ACCUMULATOR_STEP,
    "f32_accumulate",
    "keeps a running sum in f32",
)
.common(Trap::RareValues, ADD_LONG_SUM);
static F16_ACCUMULATE: Choice = Choice::new(
    ACCUMULATOR_STEP,
    "f16_accumulate",
    "keeps a running sum in f16",
)
.common(Trap::WorstCaseSums, ADD_LONG_SUM);
static BF16_ACCUMULATE: Choice = Choice::new(
    ACCUMULATOR_STEP,
    "bf16_accumulate",
    "keeps a running sum in bf16",
);
static F64_ACCUMULATE: Choice = Choice::new(
    ACCUMULATOR_STEP,
    "f64_accumulate",
    "keeps a running sum in f64",
);

pub static CHOICES: &[&Choice] = &[
    &F32_ACCUMULATE,
    &F16_ACCUMULATE,
    &BF16_ACCUMULATE,
    &F64_ACCUMULATE,
    &IN_LANES,
    &IN_BLOCKS,
    &IN_HALVES,
    &BF16_PAIRS,
];

pub static ACCUMULATORS: &[(&Choice, DType)] = &[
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

/// The behaviours of a sum of floats with a result of `dtype`.
pub fn behaviours(dtype: DType) -> Vec<Behaviour> {
    [
        float::behaviours(dtype),
        accumulators(),
        lanes::behaviours(),
        blocks::behaviours(),
        terms::behaviours(),
        nan::behaviours_of_several_operands(),
    ]
    .concat()
}

/// The same, for a sum whose terms are products of two of `operands`.
pub(crate) fn behaviours_of_products(operands: DType, dtype: DType) -> Vec<Behaviour> {
    let in_pairs = Vec::from_iter((operands == DType::Bf16).then(|| (&BF16_PAIRS).into()));
    [float::behaviours_of_products(), in_pairs, behaviours(dtype)].concat()
}

/// The type of the running sum, if `with` names one.
pub fn accumulator(with: &Behaviours) -> Option<DType> {
    with.select(ACCUMULATORS)
}

/// The type of the running sum that `with` states or implies, for a result of `dtype`.
pub(crate) fn running_type(dtype: DType, with: &Behaviours) -> Option<DType> {
    let has_an_order = with.iter().any(is_an_order);
    match accumulator(with) {
        None if with.has(&F32_PRODUCTS) => Some(DType::F64),
        None if with.has(&BF16_PAIRS) => Some(DType::F32),
        None if has_an_order && dtype.float_format() != Format::F64 => Some(DType::F32),
        None if has_an_order || with.has(&FUSED) => Some(dtype),
        stated => stated,
    }
}

pub fn is_an_order(behaviour: &Behaviour) -> bool {
    [&IN_LANES, &IN_BLOCKS, &IN_HALVES]
        .iter()
        .any(|order| behaviour.is(order))
}

/// Whether `behaviour` means that a float sum is rounded as it goes, in some accumulator.
pub fn implies_an_accumulator(behaviour: &Behaviour) -> bool {
    is_an_order(behaviour)
        || behaviour.is(&FUSED)
        || behaviour.is(&F32_PRODUCTS)
        || behaviour.is(&BF16_PAIRS)
}

/// Whether `behaviour` is only one of the ways to add in `dtype` or wider, all of which `sum_ulps`
/// is meant to allow.
pub fn is_a_way_to_add(behaviour: &Behaviour, dtype: DType) -> bool {
    let accumulator = accumulator(&Behaviours::of([*behaviour]));
    behaviour.is(&FUSED) || accumulator.is_some_and(|own| own == dtype || own.bits() > dtype.bits())
}

/// A sum that is rounded at every term.
pub struct RunningSum {
    kept: Range<usize>,
    vector_loop: VectorLoop,
    blocks: Blocks,
}

impl RunningSum {
    /// The way to add `count` terms in `dtype`.
    pub fn new(dtype: DType, count: usize, with: &Behaviours) -> Self {
        Self {
            kept: terms::kept(count, with),
            vector_loop: VectorLoop::new(dtype, with),
            blocks: Blocks::new(with),
        }
    }

    /// The running sum that `with` states or implies, for a result of `dtype`.
    pub fn chosen(dtype: DType, count: usize, with: &Behaviours) -> Option<Self> {
        Some(Self::new(running_type(dtype, with)?, count, with))
    }

    /// The arithmetic that the sum ends in, and that divides it for a mean.
    pub(crate) fn finishing(&self) -> &Float {
        self.vector_loop.finishing()
    }

    /// The sum of the products of the pairs that `term` gives for each position.
    pub(crate) fn of_products(&self, term: impl Fn(usize) -> (f64, f64)) -> f64 {
        let block_sum = |positions| self.vector_loop.sum(positions, &term);
        self.blocks
            .sum(self.kept.clone(), self.finishing(), &block_sum)
    }

    /// The sum of the values that `term` gives, divided by `count`.
    pub fn mean(&self, count: usize, term: impl Fn(usize) -> f64) -> f64 {
        let sum = self.of_products(|position| (term(position), 1.0));
        self.finishing().divide(sum, count as f64)
    }
}
