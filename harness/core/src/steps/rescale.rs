//! Multiplying an integer by a real number in fixed point, as gemmlowp and TFLite do.

use super::codes::{self, Narrowing};
use super::rounding;
use super::width::{BITS, Overflow, Width};
use crate::behaviour::{Behaviour, Behaviours, Choice, Parameter, Trap, Values};
use crate::number::{DType, Rounding, exponent_of, power_of_two};

const STEP: &str = "rescaling";
const SHORT_BITS: i32 = 16;
const ADD_NEAR_TIES: &str =
    "results just short of a tie: `generate = \"ties\"` with a multiplier below 0.5";

pub static SINGLE_ROUNDING: Choice = Choice::new(
    STEP,
    "single_rounding",
    "rescales in fixed point with one rounding",
)
.common(Trap::NearTies, ADD_NEAR_TIES);
pub static DOUBLE_ROUNDING: Choice = Choice::new(
    STEP,
    "double_rounding",
    "rescales in fixed point with two roundings: in the multiply, and in the shift",
)
.common(Trap::NearTies, ADD_NEAR_TIES);
static TRUNCATED_PRODUCT: Choice = Choice::new(
    STEP,
    "truncated_product",
    "rescales with a multiply that rounds down, and then a rounding shift",
);
pub static FLOAT_RESCALE: Choice = Choice::new(
    STEP,
    "float_rescale",
    "rescales by multiplying in f32, and rounds ties to even",
);
pub static F64_RESCALE: Choice = Choice::new(
    STEP,
    "f64_rescale",
    "rescales by multiplying in f64, and rounds ties away from zero",
);
pub static WEIGHTED_SUM: Choice = Choice::new(
    STEP,
    "weighted_sum",
    "multiplies each operand by a weight of up to {bits} bits, and rounds their sum once, with ties up",
)
.taking(&[Parameter::new("bits", Values::Numbers(2, 31))]);
static WRAPPING_PRODUCT: Choice = Choice::new(
    "rescaling's intermediate",
    "wrapping_product",
    "keeps the product with the multiplier in {bits} bits",
)
.taking(&[BITS]);
static WRAPPING_ROUNDING: Choice = Choice::new(
    "rescaling's intermediate",
    "wrapping_rounding",
    "adds the half for its last rounding in {bits} bits, where the sum can need one more",
)
.taking(&[BITS.typically(32)])
.common(
    Trap::ExtremeValues,
    "inputs at the ends of i32, with a multiplier from 0.5 to 1: `generate = \"edges\"`",
);
static SHORT_MULTIPLIER: Choice = Choice::new(
    "multiplier",
    "short_multiplier",
    "rounds the multiplier to {bits} bits",
)
.taking(&[Parameter::new("bits", Values::Numbers(2, 31))]);
pub static F32_MULTIPLIER: Choice = Choice::new(
    "multiplier",
    "f32_multiplier",
    "works out the multiplier from the scales in f32, and not in f64",
);

pub static CHOICES: &[&Choice] = &[
    &SINGLE_ROUNDING,
    &WEIGHTED_SUM,
    &DOUBLE_ROUNDING,
    &TRUNCATED_PRODUCT,
    &FLOAT_RESCALE,
    &WRAPPING_PRODUCT,
    &WRAPPING_ROUNDING,
    &SHORT_MULTIPLIER,
    &F32_MULTIPLIER,
    &F64_RESCALE,
];

/// The behaviours of a rescaling to `output`.
pub fn behaviours(output: DType) -> Vec<Behaviour> {
    let forms = [
        &SINGLE_ROUNDING,
        &DOUBLE_ROUNDING,
        &TRUNCATED_PRODUCT,
        &FLOAT_RESCALE,
    ];
    let mut behaviours: Vec<Behaviour> = forms.map(Behaviour::from).into();
    behaviours.extend([
        SHORT_MULTIPLIER.with(&[SHORT_BITS]),
        WRAPPING_PRODUCT.with(&[32]),
        WRAPPING_PRODUCT.with(&[48]),
    ]);
    // A narrower output has saturated long before its rounding can overflow.
    if output.bits() >= 32 {
        behaviours.push(WRAPPING_ROUNDING.with(&[32]));
    }
    [rounding::behaviours(), behaviours, codes::narrowing(output)].concat()
}

/// The real number `multiplier × 2^(shift − 31)`.
#[derive(Clone, Copy, Debug)]
pub struct Multiplier {
    pub multiplier: i32,
    pub shift: i32,
    /// The same factor, as a kernel that rescales in f32 works it out.
    as_f32: f32,
    /// The factor before it was rounded to 31 bits.
    as_f64: f64,
}

/// `real` as a fraction of magnitude from 0.5 up to 1, times 2^31, and the power of two that is
/// left.
pub fn split(real: f64) -> (f64, i32) {
    let exponent = exponent_of(real) + 1;
    (real * power_of_two(-exponent) * power_of_two(31), exponent)
}

impl Multiplier {
    pub const LARGEST_SHIFT: i32 = 30;
    pub const SMALLEST_SHIFT: i32 = -31;

    pub fn from_parts(multiplier: i32, shift: i32) -> Self {
        let as_f64 = f64::from(multiplier) * power_of_two(shift - 31);
        Self {
            multiplier,
            shift,
            as_f32: as_f64 as f32,
            as_f64,
        }
    }

    pub fn rounded(real: f64, rounding: Rounding) -> Self {
        let (scaled, exponent) = split(real);
        let (multiplier, shift) = match rounding.round(scaled) {
            carried if carried == power_of_two(31) => (1 << 30, exponent + 1),
            fits => (fits as i32, exponent),
        };
        let (multiplier, shift) = if shift < Self::SMALLEST_SHIFT {
            (0, 0)
        } else {
            (multiplier, shift)
        };
        Self {
            multiplier,
            shift,
            as_f32: real as f32,
            as_f64: real,
        }
    }

    /// `None` where the definition does not cover `real`.
    pub fn new(real: f64) -> Option<Self> {
        let rounded = Self::rounded(real, Rounding::TiesAway);
        (real.is_finite() && rounded.shift <= Self::LARGEST_SHIFT).then_some(rounded)
    }

    /// The multiplier from the scale `from` to the scale `to`, or why there is none.
    pub fn between(from: f64, to: f64) -> Result<Self, String> {
        let ratio = from / to;
        let too_large =
            || format!("the scales give a multiplier of {ratio:e}; it must be below 2^30");
        let multiplier = Self::new(ratio).ok_or_else(too_large)?;
        Ok(Self {
            as_f32: from as f32 / to as f32,
            ..multiplier
        })
    }

    /// The same, for scales that a behaviour may have misread: too large a ratio gives the largest.
    pub fn saturating_between(from: f64, to: f64) -> Self {
        Self::between(from, to).unwrap_or_else(|_| Self::from_parts(i32::MAX, Self::LARGEST_SHIFT))
    }

    /// The multiplier that a kernel which behaves as `with` gets from the same scales.
    pub fn as_worked_out(self, with: &Behaviours) -> Self {
        let in_f32 = with
            .has(&F32_MULTIPLIER)
            .then(|| Self::new(self.as_f32.into()));
        in_f32.flatten().unwrap_or(self)
    }

    pub fn real(self) -> f64 {
        f64::from(self.multiplier) * power_of_two(self.shift - 31)
    }

    /// `x` after the left shift that comes before the multiply.
    pub fn shifted(self, x: i64) -> i128 {
        i128::from(x) << self.shift.max(0)
    }

    pub fn covers(self, x: i64) -> bool {
        i32::try_from(self.shifted(x)).is_ok()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Single,
    /// The multiply rounds in the given way, and then the shift rounds again.
    Double(Rounding),
    /// Like `Single`, with the multiplier rounded to 16 bits, so that a sum of 48 bits fits beside it.
    Short,
    InF32,
    InF64,
}

impl Form {
    pub const DOUBLE: Self = Self::Double(Rounding::TiesUp);

    pub fn chosen(with: &Behaviours) -> Option<Self> {
        with.select(&[
            (&SINGLE_ROUNDING, Self::Single),
            (&DOUBLE_ROUNDING, Self::DOUBLE),
            (&TRUNCATED_PRODUCT, Self::Double(Rounding::Floor)),
            (&FLOAT_RESCALE, Self::InF32),
            (&F64_RESCALE, Self::InF64),
        ])
    }

    /// Its last rounding, unless a behaviour replaces that.
    pub fn rounding(self) -> Rounding {
        match self {
            Self::Single | Self::Short => Rounding::TiesUp,
            Self::Double(_) | Self::InF64 => Rounding::TiesAway,
            Self::InF32 => Rounding::TiesEven,
        }
    }

    /// The behaviours that only restate a definition of this form.
    pub fn own_behaviours(self) -> Vec<Behaviour> {
        let mut own = vec![rounding::named(self.rounding())];
        own.extend(match self {
            Self::DOUBLE => Some((&DOUBLE_ROUNDING).into()),
            Self::Short => Some(SHORT_MULTIPLIER.with(&[SHORT_BITS])),
            Self::InF64 => Some((&F64_RESCALE).into()),
            _ => None,
        });
        own
    }
}

#[derive(Clone, Copy)]
pub struct Rescaler {
    form: Form,
    last_rounding: Rounding,
    multiplier_bits: Option<i32>,
    product: Option<Width>,
    rounding_sum: Option<Width>,
    narrowing: Narrowing,
}

impl Rescaler {
    /// `own` is the definition's form.
    pub fn new(output: DType, own: Form, with: &Behaviours) -> Self {
        let form = Form::chosen(with).unwrap_or(own);
        let bits = |choice| with.get(choice).map(|chosen| chosen.arguments[0]);
        let wrapping = |choice| bits(choice).map(|bits| Width::signed(bits, Overflow::Wrap));
        Self {
            form,
            last_rounding: rounding::chosen(with, form.rounding()),
            multiplier_bits: bits(&SHORT_MULTIPLIER)
                .or((form == Form::Short).then_some(SHORT_BITS)),
            product: wrapping(&WRAPPING_PRODUCT),
            rounding_sum: wrapping(&WRAPPING_ROUNDING),
            narrowing: Narrowing::new(output, with),
        }
    }

    /// The same rescaling with its usual last rounding, for a rescaling that is not the op's last.
    #[must_use]
    pub fn with_usual_rounding(self) -> Self {
        Self {
            last_rounding: self.form.rounding(),
            ..self
        }
    }

    /// `x`, rescaled, as a code of the output.
    #[inline]
    pub fn code(&self, x: i64, by: Multiplier, zero_point: i64) -> i128 {
        self.narrowing.code(self.apply(x, by), zero_point)
    }

    #[inline]
    pub fn apply(&self, x: i64, by: Multiplier) -> i128 {
        match self.form {
            Form::InF32 => self.last_rounding.round((x as f32 * by.as_f32).into()) as i128,
            // A behaviour of the multiplier or the product means that the kernel works in fixed point.
            Form::InF64 if self.multiplier_bits.is_none() && self.product.is_none() => {
                self.last_rounding.round(x as f64 * by.as_f64) as i128
            }
            Form::Single | Form::Short | Form::InF64 => {
                self.round_once(self.product(x.into(), by), (31 - by.shift) as u32)
            }
            Form::Double(first_rounding) => {
                let mut high = first_rounding.shift_right(self.product(by.shifted(x), by), 31);
                // The instruction saturates on its one overflow, which is −2^31 times −2^31.
                if by.multiplier == i32::MIN {
                    high = high.min(i32::MAX.into());
                }
                self.round_again(high, (-by.shift).max(0) as u32)
            }
        }
    }

    fn product(&self, x: i128, by: Multiplier) -> i128 {
        let mut multiplier = i128::from(by.multiplier);
        if let Some(bits) = self.multiplier_bits {
            let dropped = (32 - bits) as u32;
            let short = Rounding::TiesUp.shift_right(multiplier, dropped);
            multiplier = Width::signed(bits, Overflow::Saturate).fit(short) << dropped;
        }
        let product = x * multiplier;
        self.product.map_or(product, |width| width.fit(product))
    }

    fn round_once(&self, product: i128, places: u32) -> i128 {
        let rounded = self.last_rounding.shift_right(product, places);
        match self.rounding_sum {
            // Such a kernel shifts by one place fewer, adds 1, and drops the last bit.
            Some(width) => width.fit(2 * rounded) >> 1,
            None => rounded,
        }
    }

    fn round_again(&self, high: i128, places: u32) -> i128 {
        let rounded = self.last_rounding.shift_right(high, places);
        match self.rounding_sum {
            // Such a kernel adds the half to the multiply's result, and shifts the sum.
            Some(width) => width.fit(rounded << places) >> places,
            None => rounded,
        }
    }
}
