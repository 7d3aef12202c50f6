//! Adding up integer products, in accumulators of any width.

use std::ops::Range;

use super::terms::{self, LANES};
use super::width::{BITS, Overflow, Width};
use crate::behaviour::{Behaviour, Behaviours, Choice, Parameter, Trap, Values};
use crate::number::DType;

const STEP: &str = "integer accumulator";
const ADD_WORST_SUMS: &str = "long runs of the largest products: `generate = \"extremes\"`";

/// The value of `terms` for an accumulator that is never emptied.
const ALL_TERMS: i32 = 0;
/// The value of `sign` for the word "unsigned".
const UNSIGNED: i32 = 1;
const ACCUMULATOR: &[Parameter] = &[
    BITS.typically(16),
    Parameter::new("terms", Values::Numbers(1, 1 << 26))
        .optional(ALL_TERMS, ", in groups of {terms}"),
    Parameter::new("stride", Values::Numbers(1, 1 << 16))
        .optional(1, ", taking terms that lie {stride} apart"),
    Parameter::new("sign", Values::Words(&["signed", "unsigned"]))
        .optional(0, ", as an {sign} number"),
];

pub static SATURATING_PAIRS: Choice = Choice::new(
    STEP,
    "saturating_pairs",
    "adds each two neighbouring products in 16 bits and saturates, as x86's `pmaddubsw` does",
)
.common(
    Trap::WorstCaseSums,
    "large neighbouring products: `generate = \"extremes\"`",
);
static WRAPPING_SUM: Choice = Choice::new(STEP, "wrapping_sum", "sums in {bits} bits and wraps")
    .taking(ACCUMULATOR)
    .common(Trap::LongSums, ADD_WORST_SUMS);
static SATURATING_SUM: Choice =
    Choice::new(STEP, "saturating_sum", "sums in {bits} bits and saturates").taking(ACCUMULATOR);
static WIDE_TAIL: Choice = Choice::new(
    "tail of an integer sum",
    "wide_tail",
    "uses its narrow accumulator only for whole vectors of {lanes} terms, and adds the rest exactly",
)
.taking(&[LANES]);
pub static STORED_PRODUCTS: Choice = Choice::new(
    "zero points in a sum",
    "stored_products",
    "sums the stored codes' products, and corrects for the zero points afterwards",
);

pub static SIGNED_PRODUCTS: Choice = Choice::new(
    "zero points in a sum",
    "signed_products",
    "takes 128 off each u8 code, sums the products as i8, and corrects for that and the zero points afterwards",
);

/// What a kernel takes off a code of `dtype` before it multiplies.
pub fn offset(dtype: DType, with: &Behaviours) -> i64 {
    if dtype == DType::U8 && with.has(&SIGNED_PRODUCTS) {
        128
    } else {
        0
    }
}

pub static CHOICES: &[&Choice] = &[
    &SATURATING_PAIRS,
    &WRAPPING_SUM,
    &SATURATING_SUM,
    &WIDE_TAIL,
    &STORED_PRODUCTS,
    &SIGNED_PRODUCTS,
];

/// The `terms` and `stride` that SIMD instructions and unrolled loops give to a 16-bit accumulator.
const GROUPINGS: [(i32, i32); 15] = [
    (1, 1),
    (2, 1),
    (2, 4),
    (2, 8),
    (2, 16),
    (4, 1),
    (4, 8),
    (4, 16),
    (8, 1),
    (16, 1),
    (32, 1),
    (64, 1),
    (ALL_TERMS, 4),
    (ALL_TERMS, 8),
    (ALL_TERMS, 16),
];

/// The same for an unsigned accumulator.
const UNSIGNED_GROUPINGS: [(i32, i32); 5] = [
    (ALL_TERMS, 1),
    (2, 1),
    (2, 8),
    (ALL_TERMS, 8),
    (ALL_TERMS, 16),
];

/// The accumulators worth trying for a sum whose terms are made of these types.
pub fn behaviours(operands: &[DType]) -> Vec<Behaviour> {
    let is_unsigned = operands.iter().all(|dtype| !dtype.is_signed());
    let mut behaviours = Vec::new();
    for choice in [&WRAPPING_SUM, &SATURATING_SUM] {
        behaviours.extend((8..=33).chain([40]).map(|bits| choice.with(&[bits])));
        for (terms, stride) in GROUPINGS {
            behaviours.push(choice.with(&[16, terms, stride]));
        }
        if is_unsigned {
            for (terms, stride) in UNSIGNED_GROUPINGS {
                behaviours.push(choice.with(&[16, terms, stride, UNSIGNED]));
            }
        }
    }
    behaviours.extend([2, 4, 8, 16, 32, 64].map(|lanes| WIDE_TAIL.with(&[lanes])));
    [behaviours, terms::behaviours()].concat()
}

/// Narrow accumulators side by side. Each takes every `stride`-th term, and is emptied into an
/// exact sum after `terms` of them.
#[derive(Clone, Copy)]
struct Accumulators {
    width: Width,
    terms: Option<usize>,
    stride: usize,
}

impl Accumulators {
    fn chosen(with: &Behaviours) -> Option<Self> {
        if with.has(&SATURATING_PAIRS) {
            let width = Width::signed(16, Overflow::Saturate);
            return Some(Self {
                width,
                terms: Some(2),
                stride: 1,
            });
        }
        let (chosen, overflow) = match with.get(&WRAPPING_SUM) {
            Some(chosen) => (chosen, Overflow::Wrap),
            None => (with.get(&SATURATING_SUM)?, Overflow::Saturate),
        };
        let [bits, terms, stride, sign, ..] = chosen.arguments;
        Some(Self {
            width: if sign == UNSIGNED {
                Width::unsigned(bits, overflow)
            } else {
                Width::signed(bits, overflow)
            },
            terms: (terms != ALL_TERMS).then_some(terms as usize),
            stride: stride as usize,
        })
    }

    /// One accumulator's sum. Its first term is not narrowed by itself, just as `pmaddubsw` narrows
    /// only the sum of its two products.
    fn accumulate(&self, terms: impl Iterator<Item = i64>) -> i128 {
        let sum = terms
            .map(i128::from)
            .reduce(|sum, term| self.width.fit(sum + term));
        self.width.fit(sum.unwrap_or(0))
    }

    fn sum(&self, start: i64, terms: &[i64]) -> i128 {
        // A single accumulator for the whole sum starts at the bias.
        if self.terms.is_none() && self.stride == 1 {
            return self.accumulate([start].into_iter().chain(terms.iter().copied()));
        }
        let group_length = self
            .terms
            .map_or(usize::MAX, |terms| terms.saturating_mul(self.stride));
        let mut sum = i128::from(start);
        for group in terms.chunks(group_length) {
            for lane in 0..self.stride.min(group.len()) {
                sum += self.accumulate(group[lane..].iter().copied().step_by(self.stride));
            }
        }
        sum
    }
}

/// One term of a sum: a product of two codes.
#[derive(Clone, Copy)]
pub struct Term {
    /// The product of the codes less their zero points, which is what the definition adds.
    pub centred: i64,
    /// The product of the codes as they are stored, each less its `offset`.
    pub stored: i64,
}

pub struct IntegerSum {
    kept: Range<usize>,
    accumulators: Option<Accumulators>,
    vector_length: usize,
    sums_stored_products: bool,
}

impl IntegerSum {
    /// The way to do sums of `count` terms.
    pub fn new(count: usize, with: &Behaviours) -> Self {
        Self {
            kept: terms::kept(count, with),
            accumulators: Accumulators::chosen(with),
            vector_length: with
                .get(&WIDE_TAIL)
                .map_or(1, |chosen| chosen.arguments[0] as usize),
            sums_stored_products: with.has(&STORED_PRODUCTS) || with.has(&SIGNED_PRODUCTS),
        }
    }

    /// The same, as if `with` had `stored_products`.
    #[must_use]
    pub fn of_stored_products(self) -> Self {
        Self {
            sums_stored_products: true,
            ..self
        }
    }

    /// `start` plus the `terms`. The result saturates at the ends of i64.
    #[inline]
    pub fn add(&self, start: i64, terms: impl Iterator<Item = Term>) -> i64 {
        let terms = terms.take(self.kept.end).skip(self.kept.start);
        let Some(accumulators) = &self.accumulators else {
            return start.saturating_add(terms.map(|term| term.centred).sum());
        };
        let mut correction = 0;
        let mut addends = Vec::with_capacity(self.kept.len());
        for term in terms {
            let addend = if self.sums_stored_products {
                term.stored
            } else {
                term.centred
            };
            correction += term.centred - addend;
            addends.push(addend);
        }
        let (body, tail) = addends.split_at(addends.len() - addends.len() % self.vector_length);
        let exact_part = tail.iter().sum::<i64>() + correction;
        let sum = accumulators.sum(start, body) + i128::from(exact_part);
        sum.clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }
}

/// Names the first of `count` sums that a signed integer of `bits` cannot hold.
pub fn check_sums_fit(bits: i32, count: usize, sum: impl Fn(usize) -> i128) -> Result<(), String> {
    let width = Width::signed(bits, Overflow::Saturate);
    for index in 0..count {
        let sum = sum(index);
        if width.fit(sum) != sum {
            return Err(format!(
                "the sum for output {index} is {sum}, outside i{bits}"
            ));
        }
    }
    Ok(())
}
