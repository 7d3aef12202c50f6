//! Converting a float to a narrower one.

use super::float::{self, FLUSH_SUBNORMALS, ROUND_THROUGH};
use super::nan::{self, Nan, NanEncoder};
use super::rounding;
use crate::behaviour::{Behaviour, Behaviours, Choice, Parameter, Trap, Values};
use crate::number::{DType, Format, Rounding};

const NAN_STEP: &str = "converting NaN";

static NAN_PAYLOAD_ROUNDED: Choice = Choice::new(
    NAN_STEP,
    "nan_payload_rounded",
    "rounds a NaN's bits as if they were a number's, so a small payload gives infinity and a large one carries into the sign",
)
.common(Trap::RareValues, "NaNs with payloads: `generate = \"nans\"`");
static NAN_PAYLOAD_TRUNCATED: Choice = Choice::new(
    NAN_STEP,
    "nan_payload_truncated",
    "keeps only the top of a NaN's payload, so a small payload gives infinity",
);
static NAN_AS_OVERFLOW: Choice = Choice::new(
    NAN_STEP,
    "nan_as_overflow",
    "treats NaN as a value that is too large",
);
static ALWAYS_SATURATES: Choice = Choice::new(
    "float overflow",
    "always_saturates",
    "gives the largest finite value for whatever is too large",
);
static NEVER_SATURATES: Choice = Choice::new(
    "float overflow",
    "never_saturates",
    "overflows where it should saturate",
);

static TRUNCATED_SOURCE: Choice = Choice::new(
    "source of a conversion",
    "truncated_source",
    "looks at only the first {digits} binary digits of its input",
)
.taking(&[Parameter::new("digits", Values::Numbers(2, 52))]);

/// The digits in the upper word of an f64.
const UPPER_WORD_DIGITS: i32 = 21;

pub static CHOICES: &[&Choice] = &[
    &NAN_PAYLOAD_ROUNDED,
    &NAN_PAYLOAD_TRUNCATED,
    &NAN_AS_OVERFLOW,
    &ALWAYS_SATURATES,
    &NEVER_SATURATES,
    &TRUNCATED_SOURCE,
];

/// The behaviours of a conversion from `source` to `target` that `saturates` or does not.
pub fn behaviours(source: DType, target: DType, saturates: bool) -> Vec<Behaviour> {
    let target = target.float_format();
    let mut choices = vec![&FLUSH_SUBNORMALS, &NAN_AS_OVERFLOW];
    choices.push(if saturates {
        &NEVER_SATURATES
    } else {
        &ALWAYS_SATURATES
    });
    if target.has_infinity {
        choices.extend([&NAN_PAYLOAD_ROUNDED, &NAN_PAYLOAD_TRUNCATED]);
    }
    [
        rounding::behaviours(),
        choices.into_iter().map(Behaviour::from).collect(),
        float::behaviours_between(source.float_format(), target),
        nan::behaviours_of_passing_on(),
        vec![TRUNCATED_SOURCE.with(&[UPPER_WORD_DIGITS])],
    ]
    .concat()
}

#[derive(Clone, Copy)]
enum NanFault {
    PayloadRounded,
    PayloadTruncated,
    AsOverflow,
}

pub struct Conversion {
    source: DType,
    target: Format,
    /// The bits of an f64 that are looked at.
    source_mask: u64,
    through: Option<Format>,
    rounding: Rounding,
    flushes: bool,
    saturates: bool,
    nan_fault: Option<NanFault>,
    encoder: NanEncoder,
}

impl Conversion {
    pub fn new(source: DType, target: DType, saturates: bool, with: &Behaviours) -> Self {
        let chosen_overflow = with.select(&[(&ALWAYS_SATURATES, true), (&NEVER_SATURATES, false)]);
        let ignored_digits = match with.get(&TRUNCATED_SOURCE) {
            Some(chosen) => Format::F64.digits as usize - chosen.argument("digits"),
            None => 0,
        };
        let is_narrower_than_source =
            |format: &Format| format.digits < source.float_format().digits;
        Self {
            source,
            target: target.float_format(),
            source_mask: u64::MAX << ignored_digits,
            through: float::intermediate(with, &ROUND_THROUGH).filter(is_narrower_than_source),
            rounding: rounding::chosen(with, Rounding::TiesEven),
            flushes: with.has(&FLUSH_SUBNORMALS),
            saturates: chosen_overflow.unwrap_or(saturates),
            nan_fault: with.select(&[
                (&NAN_PAYLOAD_ROUNDED, NanFault::PayloadRounded),
                (&NAN_PAYLOAD_TRUNCATED, NanFault::PayloadTruncated),
                (&NAN_AS_OVERFLOW, NanFault::AsOverflow),
            ]),
            encoder: NanEncoder::new(target, with),
        }
    }

    /// The target's bits for the source's `bits`.
    #[inline]
    pub fn convert(&self, bits: u64) -> u64 {
        match Nan::of(self.source, bits) {
            Some(nan) => self.convert_nan(nan, bits),
            None => self.convert_number(self.source.decode(bits)),
        }
    }

    fn convert_number(&self, value: f64) -> u64 {
        let value = f64::from_bits(value.to_bits() & self.source_mask);
        let mut value = self.through.map_or(value, |format| format.round(value));
        if self.flushes {
            value = float::flush_below(self.target.min_normal(), value);
        }
        let mut rounded = self.target.round_by(value, self.rounding);
        // IEEE 754: a finite value that is rounded toward zero never becomes infinite.
        let rounds_toward_zero = match self.rounding {
            Rounding::Truncate => true,
            Rounding::Floor => value > 0.0,
            Rounding::Ceiling => value < 0.0,
            _ => false,
        };
        if self.saturates || (rounds_toward_zero && value.is_finite()) {
            rounded = rounded.clamp(-self.target.max(), self.target.max());
        }
        if rounded.is_infinite() {
            // In a format with no infinity, this is the NaN of that sign.
            let overflow = Nan {
                is_negative: rounded < 0.0,
                fraction: 0,
            };
            return overflow.sign_and_exponent(self.target);
        }
        self.target.encode(rounded)
    }

    fn convert_nan(&self, nan: Nan, bits: u64) -> u64 {
        // The hardware's conversion to the intermediate type quiets a NaN.
        let nan = if self.through.is_some() {
            nan.quieted()
        } else {
            nan
        };
        match self.nan_fault {
            None => self
                .encoder
                .encode(f64::NAN, [(self.source, bits)].into_iter()),
            Some(NanFault::PayloadTruncated) => nan.truncated_to(self.target),
            Some(NanFault::AsOverflow) => self.convert_number(if nan.is_negative {
                f64::NEG_INFINITY
            } else {
                f64::INFINITY
            }),
            Some(NanFault::PayloadRounded) => {
                let fraction = self
                    .rounding
                    .shift_right(nan.fraction.into(), 65 - self.target.digits);
                let sum = nan.sign_and_exponent(self.target) + fraction as u64;
                // A carry out of the sign's bit is lost.
                sum % (2 * self.target.sign())
            }
        }
    }
}
