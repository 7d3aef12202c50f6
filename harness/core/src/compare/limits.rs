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
    SumUlps,
    /// `sum_ulps = "any_order"`. It measures the share of the proven worst case, so its bound is 1.
    AnyOrder,
}

impl Limit {
    /// The value of `sum_ulps` that stands for `AnyOrder`.
    pub const ANY_ORDER: &str = "any_order";
    /// An element may meet any one of these.
    pub const ON_ELEMENTS: [Self; 6] = [
        Self::Steps,
        Self::Ulps,
        Self::Abs,
        Self::Rel,
        Self::SumUlps,
        Self::AnyOrder,
    ];
    /// A tensor must meet all of these.
    pub const ON_TENSORS: [Self; 3] = [Self::MismatchFraction, Self::Bias, Self::Nmse];
    pub const ALL: [Self; 9] = [
        Self::Steps,
        Self::Ulps,
        Self::Abs,
        Self::Rel,
        Self::MismatchFraction,
        Self::Bias,
        Self::Nmse,
        Self::SumUlps,
        Self::AnyOrder,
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
            Self::SumUlps | Self::AnyOrder => "sum_ulps",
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
        let value = if self == Self::AnyOrder {
            format!("{:?}", Self::ANY_ORDER)
        } else if self.is_whole() {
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

    pub fn bounds_sums(&self) -> bool {
        self.get(Limit::SumUlps).is_some() || self.get(Limit::AnyOrder).is_some()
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
