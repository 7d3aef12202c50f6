//! How a kernel takes the reciprocal of a square root.

use super::estimate::ArmRoot;
use super::float::Float;
use crate::behaviour::{Architecture, Behaviour, Behaviours, Choice, Parameter, Values};
use crate::number::DType;

const STEP: &str = "reciprocal root";
const NEWTON_STEPS: &[Parameter] = &[
    Parameter::new("steps", Values::Numbers(0, 3)),
    Parameter::new("product", Values::Words(&["input_first", "square_first"]))
        .optional(0, ", each of which squares the estimate first"),
];

static ROUNDED_ROOT: Choice = Choice::new(
    STEP,
    "rounded_root",
    "rounds the square root, and then divides by it",
);
static ARMV7_ESTIMATE: Choice = Choice::new(
    STEP,
    "armv7_root_estimate",
    "takes armv7's estimate of the reciprocal root (`vrsqrte`), after {steps} Newton step(s)",
)
.only_on(Architecture::Armv7)
.taking(NEWTON_STEPS);
static AARCH64_ESTIMATE: Choice = Choice::new(
    STEP,
    "aarch64_root_estimate",
    "takes aarch64's estimate of the reciprocal root (`frsqrte`), after {steps} Newton step(s)",
)
.only_on(Architecture::Aarch64)
.taking(NEWTON_STEPS);

pub static CHOICES: &[&Choice] = &[&ROUNDED_ROOT, &ARMV7_ESTIMATE, &AARCH64_ESTIMATE];

pub fn behaviours(dtype: DType) -> Vec<Behaviour> {
    let mut behaviours = vec![Behaviour::from(&ROUNDED_ROOT)];
    if dtype == DType::F32 {
        for estimate in [&ARMV7_ESTIMATE, &AARCH64_ESTIMATE] {
            behaviours.push(estimate.with(&[0]));
            behaviours.extend(
                [1, 2]
                    .into_iter()
                    .flat_map(|steps| estimate.with(&[steps]).with_each("product")),
            );
        }
    }
    behaviours
}

#[derive(Clone, Copy)]
pub enum Root {
    Rounded,
    Estimated(ArmRoot),
}

impl Root {
    pub fn chosen(with: &Behaviours) -> Option<Self> {
        let Some(chosen) = with.get(&ARMV7_ESTIMATE).or(with.get(&AARCH64_ESTIMATE)) else {
            return with.has(&ROUNDED_ROOT).then_some(Self::Rounded);
        };
        Some(Self::Estimated(ArmRoot {
            is_armv7: chosen.is(&ARMV7_ESTIMATE),
            steps: chosen.argument("steps"),
            squares_first: chosen.argument("product") == 1,
        }))
    }

    /// One over the root of `value`.
    pub fn inverse(self, value: f64, float: &Float) -> f64 {
        match self {
            Self::Rounded => float.quotient(1.0, float.round(value.sqrt())),
            Self::Estimated(estimate) => estimate.of(value),
        }
    }
}
