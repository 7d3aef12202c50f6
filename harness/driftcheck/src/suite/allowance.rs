//! What a rule allows.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::number::text::show_f64;
use crate::ops::BehavesAs;

/// A key that bounds an error. An element may meet any of the first four; a tensor must meet both of the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Steps,
    Ulps,
    Abs,
    Rel,
    MismatchFraction,
    Bias,
}

impl Limit {
    pub const ALL: [Self; 6] = [
        Self::Steps,
        Self::Ulps,
        Self::Abs,
        Self::Rel,
        Self::MismatchFraction,
        Self::Bias,
    ];
    pub const ON_ELEMENTS: [Self; 4] = [Self::Steps, Self::Ulps, Self::Abs, Self::Rel];

    pub fn key(self) -> &'static str {
        [
            "steps",
            "ulps",
            "abs",
            "rel",
            "max_mismatch_fraction",
            "max_bias",
        ][self as usize]
    }

    pub fn is_whole(self) -> bool {
        matches!(self, Self::Steps | Self::Ulps)
    }

    /// As a rule spells it.
    pub fn setting(self, value: f64) -> String {
        format!(
            "{} = {}",
            self.key(),
            if self.is_whole() {
                format!("{value:.0}")
            } else {
                show_f64(value)
            }
        )
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    values: [Option<f64>; Limit::ALL.len()],
    pub ignore_zero_sign: bool,
}

impl Limits {
    pub fn get(&self, limit: Limit) -> Option<f64> {
        self.values[limit as usize]
    }

    #[must_use]
    pub fn with(mut self, limit: Limit, value: f64) -> Self {
        self.values[limit as usize] = Some(value);
        self
    }

    pub fn given(&self) -> impl Iterator<Item = (Limit, f64)> + '_ {
        Limit::ALL
            .into_iter()
            .filter_map(|limit| Some((limit, self.get(limit)?)))
    }
}

/// The default allows nothing, which is what a trial with no rule gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Allowance {
    pub limits: Limits,
    pub behaves_as: Option<BehavesAs>,
    pub known_failure: bool,
    pub unsupported: bool,
}

impl Allowance {
    /// A bare known failure may give any wrong answer.
    pub fn bounds_values(&self) -> bool {
        !self.known_failure || self.behaves_as.is_some() || self.limits.given().next().is_some()
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flags = [
            ("ignore_zero_sign", self.limits.ignore_zero_sign),
            ("known_failure", self.known_failure),
            ("unsupported", self.unsupported),
        ];
        let settings: Vec<String> = (self
            .behaves_as
            .iter()
            .map(|model| format!("behaves_as = {model}")))
        .chain(
            self.limits
                .given()
                .map(|(limit, value)| limit.setting(value)),
        )
        .chain(
            flags
                .into_iter()
                .filter(|&(_, set)| set)
                .map(|(key, _)| format!("{key} = true")),
        )
        .collect();
        if settings.is_empty() {
            f.write_str("exact")
        } else {
            f.write_str(&settings.join(", "))
        }
    }
}
