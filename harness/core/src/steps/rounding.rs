//! The last rounding of an op.

use crate::behaviour::{Behaviour, Behaviours, Choice, Trap};
use crate::number::{Format, Rounding};

const STEP: &str = "rounding";
const ADD_TIES: &str = "exact ties of both signs: `generate = \"ties\"`";

static TRUNCATE: Choice =
    Choice::new(STEP, "truncate", "rounds toward zero").common(Trap::OrdinaryValues, ADD_TIES);
static FLOOR: Choice =
    Choice::new(STEP, "floor", "rounds down").common(Trap::OrdinaryValues, ADD_TIES);
static TIES_EVEN: Choice =
    Choice::new(STEP, "ties_even", "rounds to nearest, ties to even").common(Trap::Ties, ADD_TIES);
static TIES_AWAY: Choice = Choice::new(STEP, "ties_away", "rounds to nearest, ties away from zero")
    .common(Trap::Ties, ADD_TIES);
static TIES_UP: Choice =
    Choice::new(STEP, "ties_up", "rounds to nearest, ties up").common(Trap::Ties, ADD_TIES);
static CEILING: Choice = Choice::new(STEP, "ceiling", "rounds up");
static TIES_DOWN: Choice = Choice::new(STEP, "ties_down", "rounds to nearest, ties down");
static TIES_TOWARD_ZERO: Choice = Choice::new(
    STEP,
    "ties_toward_zero",
    "rounds to nearest, ties toward zero",
);
static ADD_SIGNED_HALF: Choice = Choice::new(
    STEP,
    "add_signed_half",
    "adds a half of the value's sign in f32, and truncates",
);
static ADD_HALF_FLOOR: Choice = Choice::new(
    STEP,
    "add_half_floor",
    "adds a half in f32, and rounds down",
);
static ADD_HALF_TRUNCATE: Choice = Choice::new(
    STEP,
    "add_half_truncate",
    "adds a half in f32 whatever the sign, and truncates",
);

pub static CHOICES: &[&Choice] = &[
    &TRUNCATE,
    &FLOOR,
    &TIES_EVEN,
    &TIES_AWAY,
    &TIES_UP,
    &CEILING,
    &TIES_DOWN,
    &TIES_TOWARD_ZERO,
    &ADD_SIGNED_HALF,
    &ADD_HALF_FLOOR,
    &ADD_HALF_TRUNCATE,
];

static EXACT: &[(&Choice, Rounding)] = &[
    (&TRUNCATE, Rounding::Truncate),
    (&FLOOR, Rounding::Floor),
    (&TIES_EVEN, Rounding::TiesEven),
    (&TIES_AWAY, Rounding::TiesAway),
    (&TIES_UP, Rounding::TiesUp),
    (&CEILING, Rounding::Ceiling),
    (&TIES_DOWN, Rounding::TiesDown),
    (&TIES_TOWARD_ZERO, Rounding::TiesTowardZero),
];

/// Every exact rounding. The definition's own is among them: it changes nothing by itself, but it
/// matters beside a behaviour that brings another, such as `staged`.
pub fn behaviours() -> Vec<Behaviour> {
    EXACT.iter().map(|&(choice, _)| choice.into()).collect()
}

/// The roundings of an op that rounds an f32, which may also be done by adding a half.
pub fn behaviours_of_f32() -> Vec<Behaviour> {
    CHOICES.iter().map(|&choice| choice.into()).collect()
}

/// The behaviour that names `rounding`.
pub fn named(rounding: Rounding) -> Behaviour {
    let row = EXACT.iter().find(|(_, known)| *known == rounding);
    row.expect("every rounding has a name").0.into()
}

/// The rounding that `with` chooses, or else the definition's `own`.
pub fn chosen(with: &Behaviours, own: Rounding) -> Rounding {
    with.select(EXACT).unwrap_or(own)
}

/// A way to turn an f32 into a whole number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum F32Rounding {
    Exact(Rounding),
    AddSignedHalf,
    /// Adds a half, and then rounds the sum in this way.
    AddHalf(Rounding),
}

impl F32Rounding {
    pub fn new(with: &Behaviours, own: Rounding) -> Self {
        let by_adding = with.select(&[
            (&ADD_SIGNED_HALF, Self::AddSignedHalf),
            (&ADD_HALF_FLOOR, Self::AddHalf(Rounding::Floor)),
            (&ADD_HALF_TRUNCATE, Self::AddHalf(Rounding::Truncate)),
        ]);
        by_adding.unwrap_or_else(|| Self::Exact(chosen(with, own)))
    }

    #[inline]
    pub fn round(self, value: f64) -> f64 {
        match self {
            Self::Exact(rounding) => rounding.round(value),
            Self::AddSignedHalf => Format::F32.round(value + 0.5_f64.copysign(value)).trunc(),
            Self::AddHalf(rounding) => rounding.round(Format::F32.round(value + 0.5)),
        }
    }
}
