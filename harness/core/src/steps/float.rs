//! IEEE arithmetic in one type.
//!
//! Values are held as f64. That has over twice the digits of the other types, so computing in it
//! and rounding again gives the same result as rounding once.

use super::division::Division;
use crate::behaviour::{Behaviour, Behaviours, Choice, Parameter, Trap, Values};
use crate::number::{Accumulator, DType, Exact, Format};

const DIGITS_BEYOND_F32: u32 = 29;
const ADD_SUBNORMALS: &str =
    "subnormal inputs or results: a subnormal scale, or `generate = \"edges\"`";

/// The types that a value may pass through, in the order of the `type` parameter's words.
const INTERMEDIATES: [DType; 3] = [DType::F32, DType::F16, DType::Bf16];
const TYPE: &[Parameter] =
    &[Parameter::new("type", Values::Words(&["f32", "f16", "bf16"])).typically(0)];

pub static FUSED: Choice = Choice::new("fusing", "fused", "rounds a multiply and an add once").common(
    Trap::RareValues,
    "products that need rounding and sums that nearly cancel: `generate = \"ties\"` at a scale such as 0.1",
);
pub static F32_PRODUCTS: Choice = Choice::new(
    "fusing",
    "f32_products",
    "rounds each product to f32, and then adds it to a wider sum",
);
pub static FLUSH_SUBNORMALS: Choice = Choice::new(
    "subnormals",
    "flush_subnormals",
    "turns subnormal operands and results into zero",
)
.common(Trap::RareValues, ADD_SUBNORMALS);
static FLUSH_OPERANDS: Choice = Choice::new(
    "subnormals",
    "flush_operands",
    "reads subnormal operands as zero, but gives subnormal results",
);
static FLUSH_RESULTS: Choice = Choice::new(
    "subnormals",
    "flush_results",
    "turns subnormal results into zero, but reads subnormal operands",
);
pub(crate) static ROUND_THROUGH: Choice = Choice::new(
    "precision",
    "round_through",
    "rounds to {type} on the way to the result",
)
.taking(TYPE)
.common(
    Trap::RareValues,
    "f64 inputs just beside a tie: `generate = \"ties\"`",
);
static F64_ARITHMETIC: Choice = Choice::new(
    "precision",
    "f64_arithmetic",
    "computes in f64 where the definition rounds to f32",
);
static OPERANDS_THROUGH: Choice = Choice::new(
    "operand precision",
    "operands_through",
    "rounds its operands to {type} first",
)
.taking(TYPE);

pub(crate) static FUSING: &[&Choice] = &[&FUSED, &F32_PRODUCTS];
pub static FLUSHING: [&Choice; 3] = [&FLUSH_SUBNORMALS, &FLUSH_OPERANDS, &FLUSH_RESULTS];
pub static CHOICES: &[&Choice] = &[
    &FLUSH_SUBNORMALS,
    &FLUSH_OPERANDS,
    &FLUSH_RESULTS,
    &ROUND_THROUGH,
    &F64_ARITHMETIC,
    &OPERANDS_THROUGH,
];

/// `choice` with each intermediate type that `is_possible`.
fn through(choice: &'static Choice, is_possible: impl Fn(Format) -> bool) -> Vec<Behaviour> {
    let mut behaviours = Vec::new();
    for (position, dtype) in INTERMEDIATES.into_iter().enumerate() {
        if is_possible(dtype.float_format()) {
            behaviours.push(choice.with(&[position as i32]));
        }
    }
    behaviours
}

/// The departures of any arithmetic in `dtype`: flushing, and passing through a 16-bit type.
pub fn behaviours(dtype: DType) -> Vec<Behaviour> {
    let is_narrower = |format: Format| dtype.bits() > 16 && format != Format::F32;
    let flushing = FLUSHING.map(Behaviour::from);
    [
        flushing.into(),
        through(&ROUND_THROUGH, is_narrower),
        through(&OPERANDS_THROUGH, is_narrower),
    ]
    .concat()
}

/// The ways to round the products in a sum.
pub(crate) fn behaviours_of_products() -> Vec<Behaviour> {
    FUSING.iter().map(|&choice| choice.into()).collect()
}

/// The types that a conversion from `source` to `target` may round through.
pub(crate) fn behaviours_between(source: Format, target: Format) -> Vec<Behaviour> {
    through(&ROUND_THROUGH, |format| {
        source.digits > format.digits && format.digits > target.digits
    })
}

/// For an op that rounds an f32 intermediate again, so that a wider one can change its result.
pub fn in_f64() -> Vec<Behaviour> {
    vec![(&F64_ARITHMETIC).into()]
}

/// The type that `with` names through `choice`.
pub(crate) fn intermediate(with: &Behaviours, choice: &Choice) -> Option<Format> {
    let position = with.get(choice)?.arguments[0];
    Some(INTERMEDIATES[position as usize].float_format())
}

#[derive(Clone, Copy)]
pub struct Float {
    format: Format,
    /// Operands below this magnitude are read as zero.
    least_operand: f64,
    /// Results below this magnitude become zero.
    least_result: f64,
    operands_through: Option<Format>,
    results_through: Option<Format>,
    division: Division,
    is_fused: bool,
}

impl Float {
    pub fn new(dtype: DType, with: &Behaviours) -> Self {
        let format = dtype.float_format();
        let least = |only: &Choice| {
            let flushes = with.has(&FLUSH_SUBNORMALS) || with.has(only);
            if flushes { format.min_normal() } else { 0.0 }
        };
        Self {
            format,
            least_operand: least(&FLUSH_OPERANDS),
            least_result: least(&FLUSH_RESULTS),
            operands_through: intermediate(with, &OPERANDS_THROUGH),
            results_through: intermediate(with, &ROUND_THROUGH),
            division: Division::new(with),
            is_fused: with.has(&FUSED),
        }
    }

    /// The arithmetic of a step that the definition does in f32.
    pub fn f32(with: &Behaviours) -> Self {
        let dtype = if with.has(&F64_ARITHMETIC) {
            DType::F64
        } else {
            DType::F32
        };
        Self::new(dtype, with)
    }

    #[must_use]
    pub fn fusing(self, is_fused: bool) -> Self {
        Self { is_fused, ..self }
    }

    #[must_use]
    pub(crate) fn keeping_subnormals(self) -> Self {
        Self {
            least_operand: 0.0,
            least_result: 0.0,
            ..self
        }
    }

    pub fn format(&self) -> Format {
        self.format
    }

    pub fn is_fused(&self) -> bool {
        self.is_fused
    }

    /// Whether `divide` multiplies by a reciprocal, exact or estimated.
    pub(crate) fn uses_reciprocal(&self) -> bool {
        self.division != Division::Exact
    }

    /// An operand, as the arithmetic sees it.
    #[inline]
    pub fn read(&self, value: f64) -> f64 {
        let value = self
            .operands_through
            .map_or(value, |format| format.round(value));
        flush_below(self.least_operand, value)
    }

    /// An exact result, rounded. As on armv7, it is flushed if it is too small before rounding.
    #[inline]
    pub fn round(&self, value: f64) -> f64 {
        let rounded = self.format.round(flush_below(self.least_result, value));
        self.results_through
            .map_or(rounded, |format| format.round(rounded))
    }

    #[inline]
    pub fn add(&self, a: f64, b: f64) -> f64 {
        self.round(self.read(a) + self.read(b))
    }

    #[inline]
    pub fn multiply(&self, a: f64, b: f64) -> f64 {
        self.round(self.read(a) * self.read(b))
    }

    /// A true division, whatever the behaviours.
    #[inline]
    pub fn quotient(&self, a: f64, b: f64) -> f64 {
        self.round(self.read(a) / self.read(b))
    }

    #[inline]
    pub fn reciprocal(&self, value: f64) -> f64 {
        match self.division {
            Division::ByEstimate(estimate) => self.round(estimate.of(self.read(value))),
            Division::Exact | Division::ByReciprocal => self.quotient(1.0, value),
        }
    }

    #[inline]
    pub fn divide(&self, a: f64, b: f64) -> f64 {
        if self.uses_reciprocal() {
            self.multiply(a, self.reciprocal(b))
        } else {
            self.quotient(a, b)
        }
    }

    #[inline]
    pub fn multiply_add(&self, a: f64, b: f64, c: f64) -> f64 {
        if self.is_fused {
            self.fused(a, b, c)
        } else {
            self.add(self.multiply(a, b), c)
        }
    }

    fn fused(&self, a: f64, b: f64, c: f64) -> f64 {
        let [a, b, c] = [a, b, c].map(|operand| self.read(operand));
        let mut wide = flush_below(self.least_result, a.mul_add(b, c));
        // A result just below the least one may have been rounded up to it.
        if wide.abs() == self.least_result && a.mul_add(b, c - wide) * wide.signum() < 0.0 {
            wide = 0.0_f64.copysign(wide);
        }
        // Unlike a single operation, a fused one can come out wrong if it is rounded through f64.
        let rounded = if self.format == Format::F64 || !wide.is_finite() || wide == 0.0 {
            wide
        } else if self.format == Format::F32 {
            (a as f32).mul_add(b as f32, c as f32).into()
        } else if wide - c == a * b && wide - a * b == c {
            // Nothing was rounded yet.
            self.format.round(wide)
        } else {
            (Exact::from(a) * b + c.into()).round(self.format)
        };
        self.results_through
            .map_or(rounded, |format| format.round(rounded))
    }

    /// The sum of the products in `terms`, divided by `divisor`, with one rounding.
    pub(crate) fn exact_mean(&self, terms: impl Iterator<Item = (f64, f64)>, divisor: f64) -> f64 {
        let mut finite_sum = Exact::default();
        let mut narrow_sum = Accumulator::default();
        let mut special_sum = 0.0;
        for (a, b) in terms {
            let [a_read, b_read] = [a, b].map(|operand| self.read(operand));
            if !a.is_finite() || !b.is_finite() {
                special_sum += a * b;
            } else if !a_read.is_finite() || !b_read.is_finite() {
                special_sum += a_read * b_read;
            } else if self.format != Format::F64 {
                let product = a_read * b_read;
                narrow_sum.add(product);
                // An f64 holds the product of two narrower floats exactly, but a factor may itself
                // be a product.
                if (a_read.to_bits() | b_read.to_bits()).trailing_zeros() < DIGITS_BEYOND_F32 {
                    narrow_sum.add(a_read.mul_add(b_read, -product));
                }
            } else {
                finite_sum = finite_sum + Exact::from(a_read) * b_read;
            }
        }
        if !special_sum.is_finite() {
            return special_sum;
        }
        let sum = finite_sum + narrow_sum.total();
        self.round(sum.over(&divisor.into(), self.format))
    }
}

/// `value`, or a zero of its sign if its magnitude is below `least`.
#[inline]
pub(crate) fn flush_below(least: f64, value: f64) -> f64 {
    if value.abs() < least {
        0.0_f64.copysign(value)
    } else {
        value
    }
}
