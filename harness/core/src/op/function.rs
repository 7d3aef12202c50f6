//! An op that rounds a real function of each element, correctly.
//!
//! The function is estimated in f64 by the `libm` crate, which is the same code on every target.
//! Nearly always, every value within the estimate's margin of error rounds alike, and that is the
//! result. The rest take the slow path.

use super::args::Args;
use super::declaration::Built;
use super::law::{BrokenLaw, Law, Results};
use super::leeway::{self, APPROXIMATION, Leeways};
use super::reference::{Formula, Reference};
use crate::behaviour::{Behaviour, Behaviours};
use crate::number::{DType, Exact, Format, INFERENCE_FLOATS};
use crate::spec::Spec;
use crate::steps::float::{self, Float};
use crate::steps::nan::{self, NanEncoder};
use crate::steps::root::Root;
use crate::tensor::Tensor;

const LARGEST_ROUNDED_ARGUMENT: f64 = 128.0;

pub struct Function {
    /// The value in f64. It also gives the special values, and the sign of a result that
    /// underflows.
    pub estimate: fn(f64) -> f64,
    /// Bounds the relative error of `estimate`.
    pub margin: f64,
    /// The value to many more bits. It is asked only where the result is near a boundary between
    /// two floats.
    pub precise: fn(&Exact) -> Exact,
    /// As `Reference::is_monotone`.
    pub is_monotone: bool,
    pub behaviours: fn(DType) -> Vec<Behaviour>,
    /// What the errors of its usual approximations grow with.
    pub error_scale: ErrorScale,
    /// The largest such error, as a share of that.
    pub approximation: f64,
    /// Other formulas that are accepted in its place.
    pub forms: &'static [Form],
    pub laws: Laws,
}

/// What a function promises of its results.
#[derive(Clone, Copy)]
pub struct Laws {
    pub range: (f64, f64),
    /// Whether the function reaches an end of that at a turning point. An approximation then
    /// overshoots it by its own error, where one that only nears an end can be clamped.
    pub turns: bool,
    pub rises: bool,
    pub keeps_sign: bool,
}

impl Laws {
    pub const NONE: Self = Self::between(f64::NEG_INFINITY, f64::INFINITY);

    pub const fn between(lowest: f64, highest: f64) -> Self {
        Self {
            range: (lowest, highest),
            turns: false,
            rises: false,
            keeps_sign: false,
        }
    }

    pub const fn at_least(lowest: f64) -> Self {
        Self::between(lowest, f64::INFINITY)
    }

    pub(crate) const fn turning(self) -> Self {
        Self {
            turns: true,
            ..self
        }
    }

    pub const fn rising(self) -> Self {
        Self {
            rises: true,
            ..self
        }
    }

    pub(crate) const fn keeping_sign(self) -> Self {
        Self {
            keeps_sign: true,
            ..self
        }
    }
}

#[derive(Clone, Copy)]
pub enum ErrorScale {
    Result,
    /// The result, or 1 if that is larger. Near zero, the usual formulas cancel.
    ResultOrOne,
    /// The function is its input times a factor that is known to so many places.
    Input,
}

#[derive(Debug)]
pub struct Form {
    /// Completes "It follows ...".
    pub name: &'static str,
    pub value: fn(f64) -> f64,
}

impl Function {
    pub const fn new(estimate: fn(f64) -> f64, precise: fn(&Exact) -> Exact) -> Self {
        Self {
            estimate,
            // That is 64 ULPs of an f64, where `libm` errs by one or two.
            margin: 1.0 / (1_u64 << 46) as f64,
            precise,
            is_monotone: false,
            behaviours: float::behaviours,
            error_scale: ErrorScale::Result,
            approximation: APPROXIMATION,
            forms: &[],
            laws: Laws::NONE,
        }
    }

    pub const fn promising(self, laws: Laws) -> Self {
        Self { laws, ..self }
    }

    pub(crate) const fn erring_with(self, error_scale: ErrorScale) -> Self {
        Self {
            error_scale,
            ..self
        }
    }

    /// How far off a sound kernel that computes in `working` may be at `x`.
    pub fn leeway(&self, x: f64, working: Format, output: Format) -> f64 {
        let y = (self.estimate)(x);
        let scale = match self.error_scale {
            ErrorScale::Result => y.abs(),
            ErrorScale::ResultOrOne => y.abs().max(1.0),
            ErrorScale::Input => x.abs(),
        };
        // Kernels round their argument as they reduce it. Past this size, they have to take care.
        let slip = x.clamp(-LARGEST_ROUNDED_ARGUMENT, LARGEST_ROUNDED_ARGUMENT);
        let moved = (self.estimate)(x - 2.0 * working.unit_roundoff() * slip) - y;
        scale * (self.approximation + 4.0 * working.unit_roundoff())
            + moved.abs()
            + leeway::of_storing(output, y)
            + leeway::of_flushing(working)
    }

    pub const fn monotone(self) -> Self {
        Self {
            is_monotone: true,
            ..self
        }
    }

    pub fn build(&'static self, args: &Args<'_>) -> Built {
        let x = args.plain("x", &INFERENCE_FLOATS)?;
        let y = Spec::new("y", x.dtype, &x.shape);
        Ok(Box::new(Rounded { function: self, y }))
    }

    /// The function of `x`, rounded once. `estimate` is what `self.estimate` gives for `x`.
    #[inline]
    pub fn round(&self, x: f64, estimate: f64, format: Format) -> f64 {
        let quick = format.round_if_clear(estimate, self.margin);
        quick.unwrap_or_else(|| (self.precise)(&x.into()).round(format))
    }
}

/// An estimate for a function that is `x / 2` and a little more near zero.
///
/// Half of the smallest floats is a tie, and f64 loses the little more that breaks it. Stating that
/// here spares the slow path millions of inputs.
#[inline]
pub(crate) fn just_over_half(x: f64) -> Option<f64> {
    const NUDGE: f64 = 1.0 / (1_u64 << 38) as f64;
    let can_be_a_tie = x.abs() < 2.0 * f64::from(f32::MIN_POSITIVE);
    can_be_a_tie.then(|| x / 2.0 * (1.0 + NUDGE.copysign(x)))
}

/// The first result that is below that of a smaller input, by more than both may be off.
fn first_fall(x: &Tensor, results: &Results<'_>, leeway: &Leeways<'_>) -> Option<BrokenLaw> {
    let points = results
        .judged()
        .map(|(index, y)| (x.value(index), y, index));
    let mut points = Vec::from_iter(points.filter(|(x, y, _)| x.is_finite() && y.is_finite()));
    points.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut highest = *points.first()?;
    for point @ (x, y, index) in points {
        let (its_x, its_y, its_index) = highest;
        if y > its_y {
            highest = point;
        } else if x > its_x && y < its_y && its_y - y > leeway(index) + leeway(its_index) {
            return Some(Law::Rises(its_index).broken_at(index, y));
        }
    }
    None
}

struct Rounded {
    function: &'static Function,
    y: Spec,
}

impl Reference for Rounded {
    fn outputs(&self) -> Vec<Spec> {
        vec![self.y.clone()]
    }

    fn formula<'a>(&'a self, inputs: &'a [Tensor], with: &Behaviours) -> Formula<'a> {
        let (dtype, function) = (self.y.dtype, self.function);
        let float = Float::new(dtype, with);
        let root = Root::chosen(with);
        let encoder = NanEncoder::new(dtype, with);
        Formula::Outputs(vec![Box::new(move |index| {
            let bits = inputs[0].bits(index);
            let x = float.read(dtype.decode(bits));
            let y = match root {
                Some(root) => root.inverse(x, &float),
                None => function.round(x, (function.estimate)(x), float.format()),
            };
            encoder.encode(float.round(y), std::iter::once((dtype, bits)))
        })])
    }

    fn behaviours(&self) -> Vec<Behaviour> {
        let can_be_invalid = (self.function.estimate)(f64::NEG_INFINITY).is_nan();
        let of_nans = if can_be_invalid {
            nan::behaviours_of_one_operand()
        } else {
            nan::behaviours_of_passing_on()
        };
        [(self.function.behaviours)(self.y.dtype), of_nans].concat()
    }

    fn is_monotone(&self) -> bool {
        self.function.is_monotone
    }

    fn leeways<'a>(&'a self, inputs: &'a [Tensor], working: Format) -> Option<Leeways<'a>> {
        let output = self.y.dtype.float_format();
        Some(Box::new(move |index| {
            self.function
                .leeway(inputs[0].value(index), working, output)
        }))
    }

    fn broken_law(&self, inputs: &[Tensor], results: &Results<'_>) -> Option<BrokenLaw> {
        let (x, laws) = (&inputs[0], self.function.laws);
        let leeway = self.leeways(inputs, results.working)?;
        let slack = |index| {
            if laws.turns {
                leeway(index)
            } else {
                results.rounding_of_one()
            }
        };
        let has_wrong_sign =
            |&(index, y): &(usize, f64)| y * x.value(index) < 0.0 && y.abs() > leeway(index);
        let wrong_sign = || {
            let (index, y) = results.judged().find(has_wrong_sign)?;
            Some(Law::SignOfInput.broken_at(index, y))
        };
        results
            .outside(laws.range, slack)
            .or_else(|| laws.keeps_sign.then(wrong_sign)?)
            .or_else(|| laws.rises.then(|| first_fall(x, results, &leeway))?)
    }

    fn function(&self) -> Option<&'static Function> {
        Some(self.function)
    }
}
