//! The keys of a rule that bound an error.

use serde::{Deserialize, Serialize};

use crate::number::text::show_f64;
use crate::tensor::Tensor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Steps,
    Ulps,
    Abs,
    Rel,
    MismatchFraction,
    Bias,
    Nmse,
}

impl Limit {
    /// An element may meet any one of these.
    pub const ON_ELEMENTS: [Self; 4] = [Self::Steps, Self::Ulps, Self::Abs, Self::Rel];
    /// A tensor must meet all of these.
    pub const ON_TENSORS: [Self; 3] = [Self::MismatchFraction, Self::Bias, Self::Nmse];
    pub const ALL: [Self; 7] = [
        Self::Steps,
        Self::Ulps,
        Self::Abs,
        Self::Rel,
        Self::MismatchFraction,
        Self::Bias,
        Self::Nmse,
    ];

    pub fn key(self) -> &'static str {
        match self {
            Self::Steps => "steps",
            Self::Ulps => "ulps",
            Self::Abs => "abs",
            Self::Rel => "rel",
            Self::MismatchFraction => "max_mismatch_fraction",
            Self::Bias => "max_bias",
            Self::Nmse => "nmse",
        }
    }

    pub fn is_whole(self) -> bool {
        matches!(self, Self::Steps | Self::Ulps)
    }

    /// Whether it allows nothing by itself, and only narrows another limit.
    pub fn only_narrows(self) -> bool {
        matches!(self, Self::MismatchFraction | Self::Bias)
    }

    /// As a rule spells it.
    pub fn setting(self, value: f64) -> String {
        let value = if self.is_whole() {
            format!("{value:.0}")
        } else {
            show_f64(value)
        };
        format!("{} = {value}", self.key())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    bounds: [Option<f64>; Limit::ALL.len()],
    pub ignore_zero_sign: bool,
    /// Two NaNs are equal only if their signs and payloads are.
    pub nan_bits: bool,
}

impl Limits {
    #[inline]
    pub fn get(&self, limit: Limit) -> Option<f64> {
        self.bounds[limit as usize]
    }

    #[must_use]
    pub fn with(mut self, limit: Limit, bound: f64) -> Self {
        self.bounds[limit as usize] = Some(bound);
        self
    }

    pub fn given(&self) -> impl Iterator<Item = (Limit, f64)> + '_ {
        Limit::ALL
            .into_iter()
            .filter_map(|limit| Some((limit, self.get(limit)?)))
    }

    /// The indices at which these limits see a difference between the two tensors.
    pub fn differences<'a>(
        &self,
        expected: &'a Tensor,
        actual: &'a Tensor,
    ) -> impl Iterator<Item = usize> + use<'a> {
        let nan_bits = self.nan_bits;
        expected
            .bit_differences(actual)
            .filter(move |&index| nan_bits || expected.differs_at(actual, index))
    }
}
