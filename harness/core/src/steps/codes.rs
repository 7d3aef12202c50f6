//! Turning a result into an integer code: adding the zero point, rounding, and narrowing.

use super::float::Float;
use super::rounding::F32Rounding;
use super::width::{BITS, Overflow, Width};
use crate::behaviour::{Behaviour, Behaviours, Choice, Trap};
use crate::number::{DType, Rounding};

const ADD_HUGE: &str = "infinities and values beyond i32: `generate = \"edges\"`";
const ADD_SPECIAL: &str = "infinities and NaN: `generate = \"edges\"` with an odd zero point";

pub(crate) static ZERO_POINT_FIRST: Choice = Choice::new(
    "adding the zero point",
    "zero_point_first",
    "adds the zero point in f32 before it rounds",
)
.common(
    Trap::RareValues,
    "`generate = \"ties\"` with an odd zero point",
);
pub static WRAP: Choice = Choice::new(
    "narrowing",
    "wrap",
    "keeps the low bits of a result that does not fit",
)
.common(
    Trap::ExtremeValues,
    "results beyond the output's range: `generate = \"edges\"` or `\"extremes\"`",
);
static SYMMETRIC_CLAMP: Choice = Choice::new(
    "narrowing",
    "symmetric_clamp",
    "never gives the lowest code of a signed type",
);
static WRAPPING_RESULT: Choice = Choice::new(
    "rounded result",
    "wrapping_result",
    "wraps the rounded result in {bits} bits, before it adds the zero point and clamps",
)
.taking(&[BITS]);
static SATURATING_RESULT: Choice = Choice::new(
    "rounded result",
    "saturating_result",
    "clamps the rounded result to {bits} bits before it adds the zero point",
)
.taking(&[BITS]);
static INT32_OVERFLOW: Choice = Choice::new(
    "conversion to i32",
    "int32_overflow",
    "converts as x86 does, so NaN and values outside i32 give the lowest i32",
)
.common(Trap::ExtremeValues, ADD_HUGE);
static INT32_OVERFLOW_TWICE: Choice = Choice::new(
    "conversion to i32",
    "int32_overflow_twice",
    "converts as x86 does, and then overflows as it adds a negative zero point to the lowest i32",
);
static INT32_WRAP: Choice = Choice::new(
    "conversion to i32",
    "int32_wrap",
    "converts to i64, and keeps the low 32 bits before it clamps",
)
.common(Trap::ExtremeValues, ADD_HUGE);
static ZERO_POINT_OVERFLOW: Choice = Choice::new(
    "conversion to i32",
    "zero_point_overflow",
    "saturates to i32, and then overflows as it adds the zero point",
)
.common(Trap::RareValues, ADD_SPECIAL);
static NAN_TO_ZERO: Choice = Choice::new("code for NaN", "nan_to_zero", "gives the code 0 for NaN")
    .common(Trap::RareValues, ADD_SPECIAL);
static NAN_TO_HIGHEST: Choice = Choice::new(
    "code for NaN",
    "nan_to_highest",
    "gives the highest code for NaN",
)
.common(Trap::RareValues, ADD_SPECIAL);
static NAN_TO_LOWEST: Choice = Choice::new(
    "code for NaN",
    "nan_to_lowest",
    "gives the lowest code for NaN",
);
static NAN_TO_ZERO_POINT: Choice = Choice::new(
    "code for NaN",
    "nan_to_zero_point",
    "tests for NaN before it converts, and gives the zero point for it",
);

pub(crate) static FROM_LOWEST_LEVEL: Choice = Choice::new(
    "counting levels",
    "from_lowest_level",
    "counts levels from the lowest and not from zero, and adds that level back after scaling",
);

pub static CHOICES: &[&Choice] = &[
    &FROM_LOWEST_LEVEL,
    &ZERO_POINT_FIRST,
    &WRAP,
    &SYMMETRIC_CLAMP,
    &WRAPPING_RESULT,
    &SATURATING_RESULT,
    &INT32_OVERFLOW,
    &INT32_OVERFLOW_TWICE,
    &INT32_WRAP,
    &ZERO_POINT_OVERFLOW,
    &NAN_TO_ZERO,
    &NAN_TO_HIGHEST,
    &NAN_TO_LOWEST,
    &NAN_TO_ZERO_POINT,
];

/// The ways to narrow a result to `dtype`.
pub fn narrowing(dtype: DType) -> Vec<Behaviour> {
    let mut behaviours = vec![Behaviour::from(&WRAP)];
    if dtype.is_signed() {
        behaviours.push((&SYMMETRIC_CLAMP).into());
    }
    if dtype.bits() <= 16 {
        behaviours.push(WRAPPING_RESULT.with(&[16]));
        behaviours.push(SATURATING_RESULT.with(&[dtype.bits() as i32]));
    }
    behaviours
}

/// What an op that quantizes any f32 may do with huge values and NaN.
pub(crate) fn special_values() -> Vec<Behaviour> {
    let choices = [
        &INT32_OVERFLOW,
        &INT32_OVERFLOW_TWICE,
        &INT32_WRAP,
        &ZERO_POINT_OVERFLOW,
        &NAN_TO_ZERO,
        &NAN_TO_HIGHEST,
        &NAN_TO_LOWEST,
        &NAN_TO_ZERO_POINT,
    ];
    choices.map(Behaviour::from).into()
}

/// The same for a cast, which has no zero point.
pub(crate) fn special_values_of_casts() -> Vec<Behaviour> {
    [
        &INT32_OVERFLOW,
        &NAN_TO_HIGHEST,
        &NAN_TO_LOWEST,
        &NAN_TO_ZERO_POINT,
    ]
    .map(Behaviour::from)
    .into()
}

/// Fits a whole number of steps into the output's type.
#[derive(Clone, Copy)]
pub struct Narrowing {
    before_zero_point: Option<Width>,
    output: Width,
    wraps: bool,
}

impl Narrowing {
    pub fn new(dtype: DType, with: &Behaviours) -> Self {
        let (mut low, high) = dtype.codes();
        if with.has(&SYMMETRIC_CLAMP) {
            low += 1;
        }
        let overflow = if with.has(&WRAP) {
            Overflow::Wrap
        } else {
            Overflow::Saturate
        };
        Self {
            before_zero_point: Width::chosen(with, &WRAPPING_RESULT, &SATURATING_RESULT),
            output: Width::between((low, high), overflow),
            wraps: overflow == Overflow::Wrap,
        }
    }

    #[inline]
    pub fn code(&self, steps: i128, zero_point: i64) -> i128 {
        let steps = self
            .before_zero_point
            .map_or(steps, |width| width.fit(steps));
        self.output.fit(steps.saturating_add(zero_point.into()))
    }

    /// The code for what x86's conversion gives when it fails. Clamped, that is the lowest code.
    fn code_of_lowest_i32(&self, zero_point: i64) -> i128 {
        let steps = if self.wraps {
            i32::MIN.into()
        } else {
            i64::MIN.into()
        };
        self.code(steps, zero_point)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Conversion {
    Saturating,
    Int32Overflow,
    Int32OverflowTwice,
    Int32Wrap,
    ZeroPointOverflow,
}

/// Rounds floats to the codes of one integer type.
#[derive(Clone, Copy)]
pub struct Coder {
    dtype: DType,
    float: Float,
    rounding: F32Rounding,
    adds_zero_point_first: bool,
    conversion: Conversion,
    code_for_nan: Option<i128>,
    /// Whether a NaN reaches x86's conversion, which fails on it.
    converts_nan: bool,
    narrowing: Narrowing,
}

impl Coder {
    /// `rounding` is the definition's.
    pub fn new(dtype: DType, rounding: Rounding, with: &Behaviours) -> Self {
        let (lowest, highest) = dtype.codes();
        let conversion = with.select(&[
            (&INT32_OVERFLOW, Conversion::Int32Overflow),
            (&INT32_OVERFLOW_TWICE, Conversion::Int32OverflowTwice),
            (&INT32_WRAP, Conversion::Int32Wrap),
            (&ZERO_POINT_OVERFLOW, Conversion::ZeroPointOverflow),
        ]);
        Self {
            dtype,
            float: Float::f32(with),
            rounding: F32Rounding::new(with, rounding),
            adds_zero_point_first: with.has(&ZERO_POINT_FIRST),
            conversion: conversion.unwrap_or(Conversion::Saturating),
            code_for_nan: with.select(&[
                (&NAN_TO_ZERO, 0),
                (&NAN_TO_HIGHEST, highest),
                (&NAN_TO_LOWEST, lowest),
            ]),
            converts_nan: (with.has(&INT32_OVERFLOW) || with.has(&INT32_OVERFLOW_TWICE))
                && !with.has(&NAN_TO_ZERO_POINT),
            narrowing: Narrowing::new(dtype, with),
        }
    }

    /// The code for `x / scale`.
    #[inline]
    pub fn quotient(&self, x: f64, scale: f64, zero_point: i64) -> i128 {
        if self.float.is_fused() {
            self.product(x, self.float.reciprocal(scale), zero_point)
        } else {
            self.steps(self.float.divide(x, scale), zero_point)
        }
    }

    /// The code for `x × factor`.
    #[inline]
    pub fn product(&self, x: f64, factor: f64, zero_point: i64) -> i128 {
        if self.float.is_fused() {
            let code = self.float.multiply_add(x, factor, zero_point as f64);
            self.round(code, zero_point, 0)
        } else {
            self.steps(self.float.multiply(x, factor), zero_point)
        }
    }

    /// The code for a float number of steps from the zero point.
    #[inline]
    pub fn steps(&self, steps: f64, zero_point: i64) -> i128 {
        if self.adds_zero_point_first {
            self.round(self.float.add(steps, zero_point as f64), zero_point, 0)
        } else {
            self.round(steps, zero_point, zero_point)
        }
    }

    /// `still_to_add` is the zero point, or 0 if `value` includes it already.
    #[inline]
    fn round(&self, value: f64, zero_point: i64, still_to_add: i64) -> i128 {
        if value.is_nan() {
            if let Some(code) = self.code_for_nan {
                return code;
            }
            if !self.converts_nan {
                return self.narrowing.code(0, zero_point);
            }
        }
        self.convert(self.rounding.round(value), still_to_add)
    }

    /// The code for a float that is already a whole number of steps.
    #[inline]
    pub fn convert(&self, steps: f64, zero_point: i64) -> i128 {
        let narrowing = &self.narrowing;
        let fits_i32 = f64::from(steps as i32) == steps;
        match self.conversion {
            Conversion::Int32Overflow if !fits_i32 => narrowing.code_of_lowest_i32(zero_point),
            Conversion::Int32OverflowTwice => {
                let converted = if fits_i32 { steps as i32 } else { i32::MIN };
                narrowing.code(converted.wrapping_add(zero_point as i32).into(), 0)
            }
            Conversion::Int32Wrap => {
                let low_bits = (steps as i64).wrapping_add(zero_point) as i32;
                narrowing.code(low_bits.into(), 0)
            }
            Conversion::ZeroPointOverflow => {
                let sum = (steps as i32).wrapping_add(zero_point as i32);
                narrowing.code(sum.into(), 0)
            }
            // A kernel first converts to an integer that is wider than its output, and that
            // saturates.
            _ => match self.dtype.bits() {
                ..32 => narrowing.code((steps as i32).into(), zero_point),
                32 => narrowing.code((steps as i64).into(), zero_point),
                _ => narrowing.code(steps as i128, zero_point),
            },
        }
    }
}
