//! Integers that are narrower than the values put in them.

use crate::behaviour::{Behaviours, Choice, Parameter, Values};

/// The width parameter that the choices of narrow integers share.
pub const BITS: Parameter = Parameter::new("bits", Values::Numbers(2, 64));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    Wrap,
    Saturate,
}

/// An integer type of any width, and what it does with a value that does not fit.
#[derive(Clone, Copy, Debug)]
pub struct Width {
    low: i128,
    high: i128,
    overflow: Overflow,
}

impl Width {
    /// The type from `low` to `high`, which hold a power of two of values if it wraps.
    pub fn between((low, high): (i128, i128), overflow: Overflow) -> Self {
        Self {
            low,
            high,
            overflow,
        }
    }

    pub fn signed(bits: i32, overflow: Overflow) -> Self {
        let half = 1 << (bits - 1);
        Self::between((-half, half - 1), overflow)
    }

    pub fn unsigned(bits: i32, overflow: Overflow) -> Self {
        Self::between((0, (1 << bits) - 1), overflow)
    }

    /// The signed type that `with` chooses through one of two choices that take just `BITS`.
    pub fn chosen(with: &Behaviours, wrapping: &Choice, saturating: &Choice) -> Option<Self> {
        let width = |choice, overflow| Some(Self::signed(with.get(choice)?.arguments[0], overflow));
        width(wrapping, Overflow::Wrap).or_else(|| width(saturating, Overflow::Saturate))
    }

    #[inline]
    pub fn fit(self, value: i128) -> i128 {
        match self.overflow {
            Overflow::Wrap => self.low + (value.wrapping_sub(self.low) & (self.high - self.low)),
            Overflow::Saturate => value.clamp(self.low, self.high),
        }
    }
}
