//! The dot product of two rows of blocks: which blocks reach it, and how their integer sums are
//! scaled.

use super::float_sum::lanes::IN_LANES;
use super::integer_sum;
use super::terms;
use crate::behaviour::{Behaviour, Behaviours, Choice, Parameter, Trap, Values};
use crate::blocks::BlockFormat;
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
pub static STORED_SUMS: Choice = Choice::new(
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
    Parameter::new("zero", Values::Words(&["same", "stretches"])).optional(
        0,
        ", and each take the codes' zero off for one stretch of the block",
    ),
]);

pub static INTEGER_SCALES: Choice = Choice::new(
    "scales of a block's groups",
    "integer_scales",
    "applies its groups' scales as integers, and goes to floats once in {products} products",
)
.taking(&[
    Parameter::new("products", Values::Numbers(16, 256)).typically(256),
    Parameter::new("minimums", Values::Numbers(16, 256))
        .optional(256, ", and once in {minimums} for the minimums"),
]);

/// docs/blocks.md says what each word means.
pub static MINIMUMS: Choice = Choice::new(
    "place of the minimums",
    "minimums",
    "adds the blocks' minimums in another way than their products",
)
.taking(&[Parameter::new(
    "added",
    Values::Words(&[
        "rounded", "before", "paired", "factored", "apart", "in_pairs", "in_lanes", "first",
    ]),
)])
.described_by(|chosen| Minimums::OTHERS[chosen.argument("added")].1.to_string());

/// Where the minimums join the sum of the products.
#[derive(Clone, Copy)]
pub(crate) enum Minimums {
    After,
    Rounded,
    Before,
    Paired,
    Factored,
    Apart,
    InPairs,
    InLanes,
    First,
}

impl Minimums {
    /// In the order of the words of `MINIMUMS`.
    const OTHERS: [(Self, &str); 8] = [
        (Self::Rounded, "rounds each minimum before it adds it"),
        (Self::Before, "adds a block's minimums before its products"),
        (Self::Paired, "adds up each block by itself, minimums first"),
        (
            Self::Factored,
            "adds up each block by itself before it applies the second scale",
        ),
        (Self::Apart, "adds up the minimums by themselves"),
        (
            Self::InPairs,
            "adds up the minimums by themselves, two at a time",
        ),
        (Self::InLanes, "adds up the minimums in lanes of their own"),
        (
            Self::First,
            "adds up the minimums first, and then each part's own sum",
        ),
    ];

    pub fn chosen(with: &Behaviours) -> Self {
        let chosen = with.get(&MINIMUMS);
        chosen.map_or(Self::After, |own| Self::OTHERS[own.argument("added")].0)
    }
}

pub static CHOICES: &[&Choice] = &[
    &DROPPED_BLOCKS,
    &DROPPED_LAST_BLOCK,
    &STORED_SUMS,
    &DROPPED_MINIMUMS,
    &SCALES_IN_TURN,
    &SPLIT_BLOCKS,
    &INTEGER_SCALES,
    &MINIMUMS,
];

pub fn behaviours(formats: [&BlockFormat; 2]) -> Vec<Behaviour> {
    // Whatever the formats, kernels add the products of signed bytes.
    let mut behaviours = integer_sum::behaviours(&[DType::I8]);
    // Kernels lose whole blocks, and not single values.
    behaviours.retain(|behaviour| !terms::CHOICES.iter().any(|choice| behaviour.is(choice)));
    behaviours.extend([2, 4, 8].map(|per_round| DROPPED_BLOCKS.with(&[per_round])));
    let plain = [
        &DROPPED_LAST_BLOCK,
        &DROPPED_MINIMUMS,
        &SCALES_IN_TURN,
        &integer_sum::STORED_PRODUCTS,
    ];
    behaviours.extend(plain.map(Behaviour::from));
    behaviours.extend(splits());
    behaviours.extend([4, 8].map(|lanes| IN_LANES.with(&[lanes])));
    if formats[0].has_minimum() && formats[1].name == "q8_1" {
        behaviours.push((&STORED_SUMS).into());
    }
    if formats.iter().any(|format| format.has_groups()) {
        behaviours.push(INTEGER_SCALES.with(&[256]));
    }
    if formats.iter().any(|format| format.has_minimum()) {
        behaviours.extend(MINIMUMS.with(&[0]).with_each("added"));
    }
    behaviours
}

/// As AVX2 does it, and as NEON does with and without its dot product.
pub fn splits() -> [Behaviour; 3] {
    [[8, 4], [4, 4], [4, 2]].map(|arguments| SPLIT_BLOCKS.with(&arguments))
}

/// The splits of the formats with groups: as ggml's plain C does it, and as AVX2 does for `q6_K`.
pub fn splits_of_groups() -> [Behaviour; 3] {
    [[8, 4, 0], [8, 1, 0], [8, 4, 1]].map(|arguments| SPLIT_BLOCKS.with(&arguments))
}

/// The parts of a block's integer sum.
pub(crate) struct Split {
    pub lanes: usize,
    /// How many neighbouring products go into one lane.
    run: usize,
    pub takes_zero_off_by_stretches: bool,
}

impl Split {
    pub fn chosen(with: &Behaviours) -> Self {
        let chosen = with.get(&SPLIT_BLOCKS);
        let argument = |name, usual| chosen.map_or(usual, |split| split.argument(name));
        Self {
            lanes: argument("lanes", 1),
            run: argument("run", 1),
            takes_zero_off_by_stretches: argument("zero", 0) == 1,
        }
    }

    pub fn lane_of(&self, position: usize) -> usize {
        position / self.run % self.lanes
    }
}

/// How many of `count` blocks are added, from the first on.
pub fn kept(count: usize, with: &Behaviours) -> usize {
    match with.get(&DROPPED_BLOCKS) {
        Some(chosen) => count - count % chosen.argument("per_round"),
        None if with.has(&DROPPED_LAST_BLOCK) => count.saturating_sub(1),
        None => count,
    }
}
