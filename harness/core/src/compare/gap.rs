//! The distance between two elements.

use super::sum_scale::SumScale;
use float_cmp::{ApproxEq, F64Margin};

use super::limits::{Limit, Limits};
use crate::number::DType;
use crate::tensor::Tensor;

/// Two elements that are not equal.
#[derive(Clone, Copy, Debug)]
pub struct Gap {
    /// Actual minus expected. Infinite if either is not a finite value of the type.
    pub error: f64,
    /// Values of the type from one to the other: steps for integers, ULPs for floats.
    pub places: f64,
    pub(super) expected: f64,
    pub(super) actual: f64,
    dtype: DType,
    pub(super) sum: Option<SumScale>,
}

/// The largest distances from the golden, among several floats.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Distances {
    pub ulps: u64,
    pub abs: f64,
}

impl Distances {
    pub fn merge(&mut self, other: &Self) {
        self.ulps = self.ulps.max(other.ulps);
        self.abs = self.abs.max(other.abs);
    }
}

/// `to − from`. Converting from an i64 is much quicker, and nearly always possible.
#[inline]
fn distance(from: i128, to: i128) -> f64 {
    match i64::try_from(to - from) {
        Ok(near) => near as f64,
        Err(_) => (to - from) as f64,
    }
}

impl Gap {
    #[inline]
    pub fn at(expected: &Tensor, actual: &Tensor, index: usize) -> Self {
        Self::between(expected.dtype(), expected.bits(index), actual.bits(index))
    }

    #[inline]
    pub(super) fn between(dtype: DType, expected_bits: u64, actual_bits: u64) -> Self {
        let (expected, actual) = (dtype.decode(expected_bits), dtype.decode(actual_bits));
        let unmeasurable = Self {
            error: f64::INFINITY,
            places: f64::INFINITY,
            expected,
            actual,
            dtype,
            sum: None,
        };
        match dtype.format() {
            None => {
                // A 4-bit element has a byte to itself, which can hold what the type cannot.
                let (lowest, highest) = dtype.codes();
                let code = dtype.decode_integer(actual_bits);
                if !(lowest..=highest).contains(&code) {
                    return unmeasurable;
                }
                let steps = distance(dtype.decode_integer(expected_bits), code);
                Self {
                    error: steps,
                    places: steps,
                    ..unmeasurable
                }
            }
            Some(format) if expected.is_finite() && actual.is_finite() => Self {
                error: (actual - expected).clamp(f64::MIN, f64::MAX),
                places: distance(
                    format.ordinal(expected_bits).into(),
                    format.ordinal(actual_bits).into(),
                ),
                ..unmeasurable
            },
            Some(_) => unmeasurable,
        }
    }

    /// Measures a code that is compared as a tiny float in its steps instead.
    pub(super) fn count_in_steps(&mut self) {
        if let Some(format) = self.dtype.format() {
            let step = format.spacing(0.0);
            let [expected, actual] =
                [self.expected, self.actual].map(|value| DType::I8.encode(value / step));
            *self = Self::between(DType::I8, expected, actual);
        }
    }

    /// Whether the two differ only in the sign of zero.
    pub(super) fn is_zero_sign(&self) -> bool {
        self.error == 0.0
    }

    /// The smallest value of `limit` that allows this gap, if any does.
    #[inline]
    pub(super) fn measure(&self, limit: Limit) -> Option<f64> {
        let is_float = self.dtype.is_float();
        // An fp8 element is a quantized code too.
        let is_code = !is_float || self.dtype.bits() == 8;
        match limit {
            // An overflow is the worst case itself.
            Limit::AnyOrder if self.sum?.overflow.explains(self.expected, self.actual) => Some(1.0),
            _ if self.error.is_infinite() => None,
            Limit::Steps if is_code => Some(self.places.abs()),
            Limit::Ulps if is_float => Some(self.places.abs()),
            Limit::Abs => Some(self.error.abs()),
            Limit::Rel if self.is_zero_sign() => Some(0.0),
            Limit::Rel => {
                Some((self.error / self.expected).abs()).filter(|ratio| ratio.is_finite())
            }
            Limit::SumUlps => {
                let magnitude = self.sum?.magnitude.min(f64::MAX);
                let spacing = self.dtype.format()?.spacing(magnitude);
                Some((self.error.abs() / spacing).min(f64::MAX))
            }
            Limit::AnyOrder if self.is_zero_sign() => self.sum.map(|_| 0.0),
            Limit::AnyOrder => Some(self.error.abs() / self.sum?.worst_case),
            _ => None,
        }
    }

    /// The measure of this gap by `limit`, if that is within `bound`.
    #[inline]
    pub(super) fn within(&self, limit: Limit, bound: f64) -> Option<f64> {
        // A bound of zero asks for the exact result, and −0 is not exactly 0.
        let measure = self.measure(limit).filter(|_| bound > 0.0)?;
        // float-cmp's default margin and its ULP count are both too forgiving, so it gets a
        // distance.
        let is_near = |epsilon| {
            self.expected
                .approx_eq(self.actual, F64Margin { epsilon, ulps: 0 })
        };
        let is_within = match limit {
            Limit::Abs if self.dtype.is_float() => is_near(bound),
            Limit::Rel if self.dtype.is_float() => is_near(bound * self.expected.abs()),
            _ => measure <= bound,
        };
        is_within.then_some(measure)
    }

    /// Whether `limits` leave this gap to `nmse`, having no limit on single elements.
    #[inline]
    pub(super) fn is_left_to_nmse(&self, limits: &Limits) -> bool {
        self.error.is_finite()
            && limits.get(Limit::Nmse).is_some_and(|bound| bound > 0.0)
            && Limit::ON_ELEMENTS
                .iter()
                .all(|&limit| limits.get(limit).is_none())
    }

    pub(super) fn is_allowed(&self, limits: &Limits) -> bool {
        (limits.ignore_zero_sign && self.is_zero_sign())
            || self.is_left_to_nmse(limits)
            || limits
                .given()
                .any(|(limit, bound)| self.within(limit, bound).is_some())
    }
}
