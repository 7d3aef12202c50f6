//! Which terms reach a sum at all, and what is done to it afterwards.

use std::ops::Range;

use crate::behaviour::{Behaviour, Behaviours, Choice, Parameter, Trap, Values};

const STEP: &str = "terms of a sum";
const COUNT: Parameter = Parameter::new("terms", Values::Numbers(1, 1 << 26));
pub const LANES: Parameter = Parameter::new("lanes", Values::Numbers(2, 1 << 16));

pub static DROPPED_LAST: Choice = Choice::new(
    STEP,
    "dropped_last",
    "leaves {terms} term(s) out of the end of each sum",
)
.taking(&[COUNT.typically(1)])
.common(
    Trap::OrdinaryValues,
    "sums that are exact in any order: `generate = \"exact_sums\"`",
)
.not_arithmetic();
static DROPPED_FIRST: Choice = Choice::new(
    STEP,
    "dropped_first",
    "leaves {terms} term(s) out of the start of each sum",
)
.taking(&[COUNT])
.not_arithmetic();
static DROPPED_TAIL: Choice = Choice::new(
    STEP,
    "dropped_tail",
    "sums whole vectors of {lanes} terms, and leaves out the rest",
)
.taking(&[LANES])
.not_arithmetic();
pub(crate) static DROPPED_BIAS: Choice =
    Choice::new("bias", "dropped_bias", "leaves out the bias").not_arithmetic();

pub(crate) static BIAS_FIRST: Choice = Choice::new(
    "bias",
    "bias_first",
    "starts its running sum at the bias, and does not add that last",
);
pub(crate) static DROPPED_CLAMP: Choice =
    Choice::new("activation", "dropped_clamp", "leaves out the activation")
        .common(
            Trap::OrdinaryValues,
            "an `activation` or a `clamp` that many results reach",
        )
        .bug();
pub(crate) static WHOLE_WINDOW: Choice = Choice::new(
    "count of a mean",
    "whole_window",
    "divides a window that overhangs the input by the size of the whole filter",
)
.bug();

pub static CHOICES: &[&Choice] = &[
    &DROPPED_LAST,
    &DROPPED_FIRST,
    &DROPPED_TAIL,
    &DROPPED_BIAS,
    &BIAS_FIRST,
    &DROPPED_CLAMP,
    &WHOLE_WINDOW,
];

pub fn behaviours() -> Vec<Behaviour> {
    let mut behaviours = vec![DROPPED_LAST.with(&[1]), DROPPED_FIRST.with(&[1])];
    behaviours.extend([2, 4, 8, 16, 32, 64].map(|lanes| DROPPED_TAIL.with(&[lanes])));
    behaviours
}

/// The positions of the terms that are added, in a sum that should have `count`.
pub fn kept(count: usize, with: &Behaviours) -> Range<usize> {
    let argument = |choice| with.get(choice).map(|chosen| chosen.arguments[0] as usize);
    if let Some(dropped) = argument(&DROPPED_LAST) {
        0..count.saturating_sub(dropped)
    } else if let Some(dropped) = argument(&DROPPED_FIRST) {
        dropped.min(count)..count
    } else if let Some(lanes) = argument(&DROPPED_TAIL) {
        0..count - count % lanes
    } else {
        0..count
    }
}
