//! The dot product of two rows of blocks: which blocks reach it, and how their integer sums are
//! scaled.

use super::float_sum::lanes::IN_LANES;
use super::integer_sum;
use super::terms;
use crate::behaviour::{Behaviour, Behaviours, Choice, Parameter, Trap, Values};
use crate::number::DType;

const ADD_ODD_COUNTS: &str = "odd and even numbers of blocks, with `generate = \"exact_sums\"`";

static DROPPED_BLOCKS: Choice = Choice::new(
    "blocks of a sum",
    "dropped_blocks",
    "takes {per_round} blocks at a time, and drops those that are left over",
)
.taking(&[Parameter::new("per_round", Values::Numbers(2, 64)).typically(2)])
.common(Trap::OrdinaryValues, ADD_ODD_COUNTS)
.not_arithmetic();
static DROPPED_LAST_BLOCK: Choice = Choice::new(
    "blocks of a sum",
    "dropped_last_block",
    "drops the last block",
)
.not_arithmetic();
pub(crate) static STORED_SUMS: Choice = Choice::new(
    "minimum of a block",
    "stored_sums",
    "multiplies each minimum by the sum that `q8_1` stores, which is rounded to f16",
);
pub(crate) static DROPPED_MINIMUMS: Choice = Choice::new(
    "minimum of a block",
    "dropped_minimums",
    "leaves out the blocks' minimums",
)
.not_arithmetic();
pub static SCALES_IN_TURN: Choice = Choice::new(
    "scales of two blocks",
    "scales_in_turn",
    "multiplies a block's integer sum by one scale and then the other, and not by their product",
);

static SPLIT_BLOCKS: Choice = Choice::new(
    "sum of a block",
    "split_blocks",
    "scales each block in {lanes} parts, which take {run} neighbouring products in turn",
)
.taking(&[
    Parameter::new("lanes", Values::Numbers(2, 64)).typically(8),
    Parameter::new("run", Values::Numbers(1, 64)).typically(4),
]);

pub static CHOICES: &[&Choice] = &[
    &DROPPED_BLOCKS,
    &DROPPED_LAST_BLOCK,
    &STORED_SUMS,
    &DROPPED_MINIMUMS,
    &SCALES_IN_TURN,
    &SPLIT_BLOCKS,
];

pub fn behaviours() -> Vec<Behaviour> {
    // Whatever the formats, kernels add the products of signed bytes.
    let mut behaviours = integer_sum::behaviours(&[DType::I8]);
    // Kernels lose whole blocks, and not single values.
    behaviours.retain(|behaviour| !terms::CHOICES.iter().any(|choice| behaviour.is(choice)));
    behaviours.extend([2, 4, 8].map(|per_round| DROPPED_BLOCKS.with(&[per_round])));
    let plain = [
        &DROPPED_LAST_BLOCK,
        &STORED_SUMS,
        &DROPPED_MINIMUMS,
        &SCALES_IN_TURN,
        &integer_sum::STORED_PRODUCTS,
    ];
    behaviours.extend(plain.map(Behaviour::from));
    behaviours.extend(splits());
    behaviours.extend([4, 8].map(|lanes| IN_LANES.with(&[lanes])));
    behaviours
}

/// As AVX2 does it, and as NEON does with and without its dot product.
pub fn splits() -> [Behaviour; 3] {
    [[8, 4], [4, 4], [4, 2]].map(|arguments| SPLIT_BLOCKS.with(&arguments))
}

/// How many parts a block's integer sum has, and how many neighbouring products go into one.
pub fn split(with: &Behaviours) -> [usize; 2] {
    let chosen = with.get(&SPLIT_BLOCKS);
    chosen.map_or([1, 1], |split| {
        ["lanes", "run"].map(|name| split.argument(name))
    })
}

/// How many of `count` blocks are added, from the first on.
pub fn kept(count: usize, with: &Behaviours) -> usize {
    match with.get(&DROPPED_BLOCKS) {
        Some(chosen) => count - count % chosen.argument("per_round"),
        None if with.has(&DROPPED_LAST_BLOCK) => count.saturating_sub(1),
        None => count,
    }
}
