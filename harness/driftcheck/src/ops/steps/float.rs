//! IEEE arithmetic in one type. An f64 has over twice the digits of the others, so computing in it and rounding
//! again gives the same result as rounding once.

use super::estimate::newton_reciprocal;
use crate::number::{DType, Exact, Format};
use crate::ops::Behaviour::{self, *};
use crate::ops::Behaviours;

#[derive(Clone, Copy)]
pub struct Float {
    format: Format,
    with: Behaviours,
}

/// `reciprocal_estimate` is an f32 instruction.
pub fn estimate_in(dtype: DType) -> Option<Behaviour> {
    (dtype == DType::F32).then_some(ReciprocalEstimate)
}

impl Float {
    pub fn new(dtype: DType, with: Behaviours) -> Self {
        Self {
            format: dtype.format().expect("a float type"),
            with,
        }
    }

    #[inline]
    pub fn f32(with: Behaviours) -> Self {
        Self {
            format: Format::F32,
            with,
        }
    }

    /// The type of a running sum, if `with` has one.
    pub fn accumulator(with: Behaviours) -> Option<Self> {
        let types = [(F32Accumulate, DType::F32), (F16Accumulate, DType::F16)];
        types
            .into_iter()
            .find(|&(behaviour, _)| with.has(behaviour))
            .map(|(_, dtype)| Self::new(dtype, with))
    }

    #[inline]
    pub fn flush(self, value: f64) -> f64 {
        if self.with.has(FlushSubnormals) && value.abs() < self.format.min_normal() {
            0.0_f64.copysign(value)
        } else {
            value
        }
    }

    /// As on armv7, a result is flushed if it is too small before rounding.
    #[inline]
    pub fn round(self, value: f64) -> f64 {
        self.format.round(self.flush(value))
    }

    #[inline]
    pub fn add(self, a: f64, b: f64) -> f64 {
        self.round(self.flush(a) + self.flush(b))
    }

    #[inline]
    pub fn multiply(self, a: f64, b: f64) -> f64 {
        self.round(self.flush(a) * self.flush(b))
    }

    /// A true division, whatever the behaviours.
    #[inline]
    pub fn quotient(self, a: f64, b: f64) -> f64 {
        self.round(self.flush(a) / self.flush(b))
    }

    #[inline]
    pub fn reciprocal(self, value: f64) -> f64 {
        if self.estimates() {
            newton_reciprocal(value as f32).into()
        } else {
            self.quotient(1.0, value)
        }
    }

    #[inline]
    fn estimates(self) -> bool {
        self.with.has(ReciprocalEstimate) && self.format == Format::F32
    }

    #[inline]
    pub fn divide(self, a: f64, b: f64) -> f64 {
        if self.with.has(Reciprocal) || self.estimates() {
            self.multiply(a, self.reciprocal(b))
        } else {
            self.quotient(a, b)
        }
    }

    #[inline]
    pub fn multiply_add(self, a: f64, b: f64, c: f64) -> f64 {
        if !self.with.has(Fused) {
            return self.add(self.multiply(a, b), c);
        }
        let (a, b, c) = (self.flush(a), self.flush(b), self.flush(c));
        let wide = a.mul_add(b, c);
        if self.format == Format::F64 || !wide.is_finite() || self.flush(wide) == 0.0 {
            self.flush(wide)
        } else if self.format == Format::F32 {
            (a as f32).mul_add(b as f32, c as f32).into()
        } else {
            (Exact::from(a) * b + c.into()).round(self.format)
        }
    }

    /// The sum of the products in `terms`, divided by `divisor`, with one rounding.
    pub fn exact_mean(self, terms: impl Iterator<Item = (f64, f64)> + Clone, divisor: f64) -> f64 {
        let is_finite = |&(a, b): &(f64, f64)| a.is_finite() && b.is_finite();
        if let Some(special) = terms
            .clone()
            .filter(|term| !is_finite(term))
            .map(|(a, b)| a * b)
            .reduce(|a, b| a + b)
        {
            return special;
        }
        let sum = terms.fold(Exact::default(), |sum, (a, b)| {
            sum + Exact::from(self.flush(a)) * self.flush(b)
        });
        self.flush(sum.over(&divisor.into(), self.format))
    }
}
