//! The sign and payload of a NaN result. Only a rule with `nan_bits` looks at them.

use crate::behaviour::{Behaviour, Behaviours, Choice, Trap};
use crate::number::{DType, Format};

static NEGATIVE_DEFAULT_NAN: Choice = Choice::new(
    "default NaN",
    "negative_default_nan",
    "gives a NaN with its sign set for an invalid operation, as x86 does",
)
.common(
    Trap::RareValues,
    "invalid operations such as 0 / 0: `generate = \"edges\"`",
);
static CANONICAL_NAN: Choice = Choice::new(
    "NaN operands",
    "canonical_nan",
    "gives the default NaN for a NaN operand, as armv7 NEON and RISC-V do",
)
.common(
    Trap::RareValues,
    "NaNs with payloads: `generate = \"nans\"`",
);
static SIGNALLING_NAN_FIRST: Choice = Choice::new(
    "NaN operands",
    "signalling_nan_first",
    "prefers a signalling NaN operand to an earlier quiet one, as Arm does",
);

pub static CHOICES: &[&Choice] = &[&NEGATIVE_DEFAULT_NAN, &CANONICAL_NAN, &SIGNALLING_NAN_FIRST];

/// The behaviours of an op that only passes a NaN on, and never makes one.
pub(crate) fn behaviours_of_passing_on() -> Vec<Behaviour> {
    vec![(&CANONICAL_NAN).into()]
}

/// Those of an op with one operand, which is invalid for some values.
pub(crate) fn behaviours_of_one_operand() -> Vec<Behaviour> {
    vec![(&CANONICAL_NAN).into(), (&NEGATIVE_DEFAULT_NAN).into()]
}

/// Those of an op with several operands, which may also have two NaNs to choose between.
pub(crate) fn behaviours_of_several_operands() -> Vec<Behaviour> {
    [
        behaviours_of_one_operand(),
        vec![(&SIGNALLING_NAN_FIRST).into()],
    ]
    .concat()
}

/// Whether `behaviour` changes nothing but the bits of NaNs.
pub fn changes_only_nan_bits(behaviour: &Behaviour) -> bool {
    CHOICES.iter().any(|choice| behaviour.is(choice))
}

/// A NaN, taken apart.
#[derive(Clone, Copy)]
pub struct Nan {
    pub is_negative: bool,
    /// The fraction's bits, moved to the top of the word. The first is set in a quiet NaN.
    pub fraction: u64,
}

impl Nan {
    const QUIET: u64 = 1 << 63;

    /// `None` if these bits of `dtype` are not a NaN.
    pub fn of(dtype: DType, bits: u64) -> Option<Self> {
        let format = dtype
            .format()
            .filter(|format| format.decode(bits).is_nan())?;
        // A format with no infinity has just one NaN of each sign, and no payload.
        let fraction = if format.has_infinity {
            bits << (65 - format.digits)
        } else {
            Self::QUIET
        };
        Some(Self {
            is_negative: bits & format.sign() != 0,
            fraction,
        })
    }

    #[must_use]
    pub(crate) fn quieted(self) -> Self {
        Self {
            fraction: self.fraction | Self::QUIET,
            ..self
        }
    }

    /// The bits of infinity in `format`, with this sign.
    pub(crate) fn sign_and_exponent(self, format: Format) -> u64 {
        let sign = if self.is_negative { format.sign() } else { 0 };
        sign | format.first_not_finite()
    }

    /// Its sign and the top of its fraction, in `format`. That is infinity if none of those is set.
    pub(crate) fn truncated_to(self, format: Format) -> u64 {
        self.sign_and_exponent(format) | (self.fraction >> (65 - format.digits))
    }
}

/// Encodes the results of an op, choosing the bits of those that are NaN.
#[derive(Clone, Copy)]
pub struct NanEncoder {
    format: Format,
    default_is_negative: bool,
    passes_operands_on: bool,
    prefers_signalling: bool,
}

impl NanEncoder {
    pub fn new(output: DType, with: &Behaviours) -> Self {
        Self {
            format: output.float_format(),
            default_is_negative: with.has(&NEGATIVE_DEFAULT_NAN),
            passes_operands_on: !with.has(&CANONICAL_NAN),
            prefers_signalling: with.has(&SIGNALLING_NAN_FIRST),
        }
    }

    /// The bits of `value`. A NaN is the first NaN among `operands`, quieted, or else the default.
    #[inline]
    pub fn encode(&self, value: f64, operands: impl Iterator<Item = (DType, u64)>) -> u64 {
        if !value.is_nan() {
            return self.format.encode(value);
        }
        let nans = operands.filter_map(|(dtype, bits)| Nan::of(dtype, bits));
        let goes_last = |nan: &Nan| self.prefers_signalling && nan.fraction & Nan::QUIET != 0;
        let nan = match nans.min_by_key(goes_last) {
            Some(operand) if self.passes_operands_on => operand,
            _ => Nan {
                is_negative: self.default_is_negative,
                fraction: 0,
            },
        };
        nan.quieted().truncated_to(self.format)
    }
}
