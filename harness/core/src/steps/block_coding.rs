//! Quantizing a block: finding its peak, taking a scale from that, and rounding each value.

use super::division::TRUE_DIVISION;
use super::float::{self, FLUSHING, FUSED, Float};
use super::rounding::{self, F32Rounding};
use crate::behaviour::{Behaviour, Behaviours, Choice, Trap};
use crate::number::{Format, Rounding};

const ADD_TIES: &str = "values near ties: `generate = \"ties\"`";

static LAST_PEAK: Choice = Choice::new(
    "peak of a block",
    "last_peak",
    "takes the last value of the greatest magnitude as the peak, and not the first",
);
static POSITIVE_PEAK: Choice = Choice::new(
    "peak of a block",
    "positive_peak",
    "takes the positive one of two values with the greatest magnitude as the peak",
);
static UNSIGNED_PEAK: Choice = Choice::new(
    "peak of a block",
    "unsigned_peak",
    "takes the greatest magnitude as the peak, without its sign",
);
static NAN_PEAK: Choice = Choice::new(
    "NaN in a block",
    "nan_peak",
    "lets a NaN become the peak, and so the scale",
);
static NAN_TO_LOWEST_CODE: Choice = Choice::new(
    "NaN in a block",
    "nan_to_lowest_code",
    "passes over a NaN for the peak, and gives it the lowest code",
);
static DIRECT_INVERSE: Choice = Choice::new(
    "division",
    "direct_inverse",
    "divides the levels by the peak, where the definition takes one over the scale",
)
.common(Trap::RareValues, ADD_TIES);
static INVERSE_OF_STORED_SCALE: Choice = Choice::new(
    "scale of a block",
    "stored_scale",
    "rounds the scale to f16 before it divides by it",
)
.common(Trap::RareValues, ADD_TIES);
pub static EXACT_EXPONENT: Choice = Choice::new(
    "scale of a block",
    "exact_exponent",
    "takes the peak's own exponent, where the definition rounds its logarithm to f32 first",
);

pub static CHOICES: &[&Choice] = &[
    &LAST_PEAK,
    &POSITIVE_PEAK,
    &UNSIGNED_PEAK,
    &NAN_PEAK,
    &NAN_TO_LOWEST_CODE,
    &DIRECT_INVERSE,
    &INVERSE_OF_STORED_SCALE,
    &EXACT_EXPONENT,
];

/// The behaviours of every quantizer of blocks.
pub fn behaviours() -> Vec<Behaviour> {
    let peaks = [
        &LAST_PEAK,
        &POSITIVE_PEAK,
        &UNSIGNED_PEAK,
        &NAN_PEAK,
        &NAN_TO_LOWEST_CODE,
    ];
    peaks
        .into_iter()
        .chain(FLUSHING)
        .map(Behaviour::from)
        .collect()
}

/// Those of one that multiplies by the inverse of a scale, and rounds.
pub fn behaviours_of_rounding() -> Vec<Behaviour> {
    [
        rounding::behaviours_of_f32(),
        vec![(&TRUE_DIVISION).into()],
        float::in_f64(),
    ]
    .concat()
}

/// Those of one whose inverse is one over a scale that it stores as f16.
pub fn behaviours_of_f16_scales() -> Vec<Behaviour> {
    vec![(&DIRECT_INVERSE).into(), (&INVERSE_OF_STORED_SCALE).into()]
}

pub struct Scale {
    pub value: f64,
    divisor: f64,
    /// It is 0 for a scale of 0.
    inverse: f64,
}

pub struct BlockCoder {
    pub float: Float,
    with: Behaviours,
}

impl BlockCoder {
    pub fn new(with: &Behaviours) -> Self {
        Self {
            float: Float::f32(with),
            with: with.clone(),
        }
    }

    pub fn definition() -> Self {
        Self::new(&Behaviours::NONE)
    }

    fn has_nan_peak(&self, values: &[f64]) -> bool {
        self.with.has(&NAN_PEAK) && values.iter().any(|value| value.is_nan())
    }

    /// The first value of the greatest magnitude, or 0. A NaN does not count.
    pub fn peak(&self, values: &[f64]) -> f64 {
        if self.has_nan_peak(values) {
            return f64::NAN;
        }
        let (takes_last, takes_positive) =
            (self.with.has(&LAST_PEAK), self.with.has(&POSITIVE_PEAK));
        let mut peak = 0.0_f64;
        for value in values.iter().map(|&value| self.float.read(value)) {
            let wins_a_tie = value != 0.0 && (takes_last || (takes_positive && value > 0.0));
            if value.abs() > peak.abs() || (value.abs() == peak.abs() && wins_a_tie) {
                peak = value;
            }
        }
        if self.with.has(&UNSIGNED_PEAK) {
            peak.abs()
        } else {
            peak
        }
    }

    /// `floor(log2(peak))`, for a positive peak. Just below a power of two, the logarithm rounds up to a whole f32.
    pub fn exponent(&self, peak: f64) -> f64 {
        if self.with.has(&EXACT_EXPONENT) {
            libm::ilogb(peak).into()
        } else {
            Format::F32.round(libm::log2(peak)).floor()
        }
    }

    /// The first least value and the first greatest.
    pub fn ends(&self, values: &[f64]) -> [f64; 2] {
        if self.has_nan_peak(values) {
            return [f64::NAN; 2];
        }
        let (mut least, mut greatest) = (Format::F32.max(), -Format::F32.max());
        for value in values.iter().map(|&value| self.float.read(value)) {
            if value < least {
                least = value;
            }
            if value > greatest {
                greatest = value;
            }
        }
        [least, greatest]
    }

    /// The scale at which `reach` is that many `levels`.
    pub fn scale(&self, reach: f64, levels: f64) -> Scale {
        let value = self.float.quotient(reach, levels);
        let divisor = if self.with.has(&INVERSE_OF_STORED_SCALE) {
            Format::F16.round(value)
        } else {
            value
        };
        let inverse = if divisor == 0.0 {
            0.0
        } else if self.with.has(&DIRECT_INVERSE) {
            self.float.quotient(levels, reach)
        } else {
            self.float.quotient(1.0, divisor)
        };
        Scale {
            value: Format::F32.round(value),
            divisor,
            inverse,
        }
    }

    /// The same, for a format that works out the inverse first.
    pub fn scale_from_inverse(&self, reach: f64, levels: f64) -> Scale {
        let inverse = self.float.quotient(levels, reach);
        let value = self.float.quotient(1.0, inverse);
        Scale {
            value,
            divisor: value,
            inverse,
        }
    }

    fn steps(&self, value: f64, scale: &Scale) -> f64 {
        if self.with.has(&TRUE_DIVISION) && scale.divisor != 0.0 {
            self.float.quotient(value, scale.divisor)
        } else {
            self.float.multiply(value, scale.inverse)
        }
    }

    /// The code for a NaN, where zero has the code `middle`.
    fn code_for_nan(&self, middle: f64) -> f64 {
        if self.with.has(&NAN_TO_LOWEST_CODE) {
            f64::NEG_INFINITY
        } else {
            middle
        }
    }

    /// `own` is the definition's rounding. The result still has to be clamped.
    pub fn code(&self, value: f64, scale: &Scale, own: Rounding) -> f64 {
        let code = if self.with.has(&FUSED) && own == Rounding::TiesEven {
            // Such code rounds by adding 1.5 × 2^23, and a compiler fuses that with the product.
            const SHIFT: f64 = 12_582_912.0;
            self.float.multiply_add(value, scale.inverse, SHIFT) - SHIFT
        } else {
            F32Rounding::new(&self.with, own).round(self.steps(value, scale))
        };
        if code.is_nan() {
            self.code_for_nan(0.0)
        } else {
            code
        }
    }

    /// For a format whose definition adds `middle` and a half in one step, and truncates.
    pub fn code_by_adding(&self, value: f64, scale: &Scale, middle: f64) -> f64 {
        let code = if rounding::CHOICES.iter().any(|choice| self.with.has(choice)) {
            F32Rounding::new(&self.with, Rounding::TiesUp).round(self.steps(value, scale)) + middle
        } else if self.with.has(&FUSED) {
            self.float
                .multiply_add(value, scale.inverse, middle + 0.5)
                .trunc()
        } else {
            self.float
                .add(self.steps(value, scale), middle + 0.5)
                .trunc()
        };
        if code.is_nan() {
            self.code_for_nan(middle)
        } else {
            code
        }
    }

    /// The position of the first of `levels` that is nearest to `value`, once it is multiplied by
    /// `scale`.
    pub fn nearest(&self, value: f64, scale: f64, levels: &[i64]) -> f64 {
        let distance = |position: usize| {
            let level = Format::F32.round(levels[position] as f64 * scale);
            self.float.add(level, -value).abs()
        };
        let tie_rule = rounding::chosen(&self.with, Rounding::TiesTowardZero);
        let mut best = 0;
        for position in 1..levels.len() {
            let is_further_out = levels[position].abs() > levels[best].abs()
                && levels[position] as f64 * value > 0.0;
            let wins_a_tie = is_further_out
                && (tie_rule == Rounding::TiesAway
                    || (tie_rule == Rounding::TiesEven && position % 2 == 0));
            if distance(position) < distance(best)
                || (distance(position) == distance(best) && wins_a_tie)
            {
                best = position;
            }
        }
        best as f64
    }
}
