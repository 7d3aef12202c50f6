//! How a kernel divides.

use super::estimate;
use crate::behaviour::{Architecture, Behaviour, Behaviours, Choice, Parameter, Trap, Values};
use crate::number::DType;

const STEP: &str = "division";
const ADD_DIVISORS: &str =
    "divisors that are not powers of two: `generate = \"ties\"` at a scale such as 0.1";
const NEWTON_STEPS: &[Parameter] = &[Parameter::new("steps", Values::Numbers(0, 3))];

pub static RECIPROCAL: Choice = Choice::new(
    STEP,
    "reciprocal",
    "multiplies by the rounded reciprocal of the divisor",
)
.common(Trap::RareValues, ADD_DIVISORS);
pub(crate) static RECIPROCAL_ESTIMATE: Choice = Choice::new(
    STEP,
    "reciprocal_estimate",
    "multiplies by armv7's estimate of the reciprocal, after two Newton steps",
)
.only_on(Architecture::Armv7)
.common(Trap::RareValues, ADD_DIVISORS);
static ARMV7_ESTIMATE: Choice = Choice::new(
    STEP,
    "armv7_estimate",
    "multiplies by armv7's estimate of the reciprocal (`vrecpe`), after {steps} Newton step(s)",
)
.only_on(Architecture::Armv7)
.taking(NEWTON_STEPS);
static AARCH64_ESTIMATE: Choice = Choice::new(
    STEP,
    "aarch64_estimate",
    "multiplies by aarch64's estimate of the reciprocal (`frecpe`), after {steps} Newton step(s)",
)
.only_on(Architecture::Aarch64)
.taking(NEWTON_STEPS);
static X86_ESTIMATE: Choice = Choice::new(
    STEP,
    "x86_estimate",
    "multiplies by a reciprocal within the bound of x86's estimate (`rcpps`), after {steps} Newton step(s)",
)
.only_on(Architecture::X86)
.taking(NEWTON_STEPS)
.bounded(estimate::X86_OUTCOMES);
pub(crate) static TRUE_DIVISION: Choice = Choice::new(
    STEP,
    "true_division",
    "divides each element by the scale, where the definition multiplies by its inverse",
)
.common(Trap::RareValues, "values near ties: `generate = \"ties\"`");

pub static CHOICES: &[&Choice] = &[
    &RECIPROCAL,
    &RECIPROCAL_ESTIMATE,
    &ARMV7_ESTIMATE,
    &AARCH64_ESTIMATE,
    &X86_ESTIMATE,
    &TRUE_DIVISION,
];

/// Arm's estimates, which are known to the bit. They are f32 instructions.
pub fn estimates(dtype: DType) -> Vec<Behaviour> {
    if dtype != DType::F32 {
        return Vec::new();
    }
    let mut behaviours = vec![Behaviour::from(&RECIPROCAL_ESTIMATE)];
    // With two steps, armv7's is `reciprocal_estimate`.
    behaviours.extend([0, 1].map(|steps| ARMV7_ESTIMATE.with(&[steps])));
    behaviours.extend([0, 1, 2].map(|steps| AARCH64_ESTIMATE.with(&[steps])));
    behaviours
}

/// x86's estimates, tightest bound first. Only an op whose output is the quotient itself takes
/// them: after a later rounding, the bound would cover nearly any fault near a tie.
pub(crate) fn bounded_estimates(dtype: DType) -> Vec<Behaviour> {
    if dtype != DType::F32 {
        return Vec::new();
    }
    [2, 1, 0].map(|steps| X86_ESTIMATE.with(&[steps])).into()
}

/// The ways to divide by a scale, which is an f32.
pub(crate) fn behaviours_of_scales() -> Vec<Behaviour> {
    [vec![(&RECIPROCAL).into()], estimates(DType::F32)].concat()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Division {
    Exact,
    ByReciprocal,
    ByEstimate(Estimate),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Estimate {
    Armv7 { steps: i32 },
    Aarch64 { steps: i32 },
    X86 { steps: i32, outcome: u8 },
}

impl Division {
    pub fn new(with: &Behaviours) -> Self {
        let estimate = if with.has(&RECIPROCAL_ESTIMATE) {
            Estimate::Armv7 { steps: 2 }
        } else if let Some(chosen) = with.get(&ARMV7_ESTIMATE) {
            Estimate::Armv7 {
                steps: chosen.arguments[0],
            }
        } else if let Some(chosen) = with.get(&AARCH64_ESTIMATE) {
            Estimate::Aarch64 {
                steps: chosen.arguments[0],
            }
        } else if let Some(chosen) = with.get(&X86_ESTIMATE) {
            Estimate::X86 {
                steps: chosen.arguments[0],
                outcome: chosen.outcome,
            }
        } else if with.has(&RECIPROCAL) {
            return Self::ByReciprocal;
        } else {
            return Self::Exact;
        };
        Self::ByEstimate(estimate)
    }
}

impl Estimate {
    /// The estimate of `1 / value`, for a `value` that is an f32.
    pub fn of(self, value: f64) -> f64 {
        match self {
            Self::Armv7 { steps } => estimate::armv7(value, steps),
            Self::Aarch64 { steps } => estimate::aarch64(value, steps),
            Self::X86 { steps, outcome } => estimate::x86(value, steps, outcome),
        }
    }
}
