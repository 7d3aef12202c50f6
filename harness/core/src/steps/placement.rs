//! Storing the results. A fault here is not arithmetic, and any op can have it.

use crate::behaviour::{Behaviour, Behaviours, Choice, Parameter, Values};
use crate::spec::Spec;
use crate::tensor::Tensor;

const STEP: &str = "storing";

/// The value of `last` that stands for every element.
const EVERY_ELEMENT: i32 = 0;
const LAST: &[Parameter] = &[
    Parameter::new("last", Values::Numbers(1, 1 << 26)).optional(
        EVERY_ELEMENT,
        " for {last} element(s) at the end of each output",
    ),
];
const FILLS: [Fill; 4] = [Fill::Unwritten, Fill::Zero, Fill::Wrapped, Fill::Nearest];

static UNWRITTEN: Choice = Choice::new(STEP, "unwritten", "never writes its results")
    .taking(LAST)
    .not_arithmetic();
static ZEROED: Choice = Choice::new(STEP, "zeroed", "leaves its results at zero")
    .taking(LAST)
    .not_arithmetic();
static SHIFTED: Choice = Choice::new(
    STEP,
    "shifted",
    "stores each result at an offset of {by} from its place",
)
.taking(&[
    Parameter::new("by", Values::Numbers(-(1 << 26), 1 << 26)),
    Parameter::new(
        "fill",
        Values::Words(&["unwritten", "zero", "wrapped", "nearest"]),
    )
    .optional(0, ", with {fill} values in the gap"),
])
.not_arithmetic();

pub static CHOICES: &[&Choice] = &[&UNWRITTEN, &ZEROED, &SHIFTED];

pub fn behaviours() -> Vec<Behaviour> {
    let mut behaviours = Vec::new();
    for last in [EVERY_ELEMENT, 1] {
        behaviours.extend([UNWRITTEN.with(&[last]), ZEROED.with(&[last])]);
    }
    for by in [1, -1, 2, -2] {
        behaviours.extend((0..FILLS.len() as i32).map(|fill| SHIFTED.with(&[by, fill])));
    }
    behaviours
}

/// What stands where a shift leaves a gap.
#[derive(Clone, Copy)]
pub enum Fill {
    Unwritten,
    Zero,
    /// The results that fell off the other end.
    Wrapped,
    /// The nearest result, repeated.
    Nearest,
}

#[derive(Clone, Copy)]
pub enum Misplacement {
    /// The elements from `first` on hold `bits`.
    Replaced { first: usize, bits: u64 },
    Shifted {
        by: i64,
        fill: Fill,
        length: i64,
        unwritten: u64,
    },
}

impl Misplacement {
    /// How `with` misplaces the elements of `output`, if it does.
    pub fn chosen(output: &Spec, with: &Behaviours) -> Option<Self> {
        let length = output.element_count();
        let unwritten = Tensor::unwritten_bits(output.dtype);
        if let Some(shifted) = with.get(&SHIFTED) {
            let [by, fill, ..] = shifted.arguments;
            return Some(Self::Shifted {
                by: by.into(),
                fill: FILLS[fill as usize],
                length: length as i64,
                unwritten,
            });
        }
        let (chosen, bits) = match with.get(&UNWRITTEN) {
            Some(chosen) => (chosen, unwritten),
            None => (with.get(&ZEROED)?, 0),
        };
        let first = match chosen.arguments[0] {
            EVERY_ELEMENT => 0,
            last => length.saturating_sub(last as usize),
        };
        Some(Self::Replaced { first, bits })
    }

    /// What ends up at `index`, where `result` gives the bits that belong at each index.
    pub fn stored(self, index: usize, result: impl Fn(usize) -> u64) -> u64 {
        match self {
            Self::Replaced { first, bits } if index >= first => bits,
            Self::Replaced { .. } => result(index),
            Self::Shifted {
                by,
                fill,
                length,
                unwritten,
            } => {
                let source = index as i64 - by;
                match fill {
                    _ if (0..length).contains(&source) => result(source as usize),
                    Fill::Unwritten => unwritten,
                    Fill::Zero => 0,
                    Fill::Wrapped => result(source.rem_euclid(length) as usize),
                    Fill::Nearest => result(source.clamp(0, length - 1) as usize),
                }
            }
        }
    }
}
