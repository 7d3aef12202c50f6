//! One row of a tolerance table: which trials it is for, what it allows them, and why.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Case, Globs};
use crate::document::Node;
use crate::error::{Place, Result};
use crate::number::parse_dtype;
use crate::number::text::show_f64;
use crate::ops::{self, Model, Spec};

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

    fn read(self, node: Node<'_>) -> Result<f64> {
        match (self, node.amount()?) {
            (_, amount) if self.is_whole() && amount.fract() != 0.0 => {
                Err(node.expected("a whole number"))
            }
            (Self::MismatchFraction, amount) if amount > 1.0 => Err(node.expected("from 0 to 1")),
            (_, amount) => Ok(amount),
        }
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
    pub behaves_as: Option<Model>,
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

#[derive(Clone, Debug)]
pub struct Rule {
    pub place: Place,
    /// Tells apart rules that share a line.
    offset: usize,
    cases: Globs,
    kernel: Globs,
    op: Globs,
    output: Globs,
    dtype: Globs,
    pub precision: Option<u32>,
    pub allows: Allowance,
    pub reason: String,
    /// Why the rule is meant to allow more than any trial needs.
    pub headroom: Option<String>,
}

impl Rule {
    pub(super) fn read(table: Node<'_>) -> Result<Self> {
        let selectors = ["cases", "kernel", "op", "output", "dtype", "precision"];
        let others = [
            "ignore_zero_sign",
            "behaves_as",
            "known_failure",
            "unsupported",
            "reason",
            "headroom",
        ];
        table.table(&[selectors, Limit::ALL.map(Limit::key), others].concat())?;

        let mut limits = Limits {
            ignore_zero_sign: table.flag("ignore_zero_sign")?,
            ..Limits::default()
        };
        for limit in Limit::ALL {
            limits.values[limit as usize] = table.optional(limit.key(), |node| limit.read(node))?;
        }
        if let Some((first, _)) = limits
            .given()
            .next()
            .filter(|(first, _)| !Limit::ON_ELEMENTS.contains(first))
        {
            let cause = format!(
                "`{}` only narrows a limit; it needs `steps`, `ulps`, `abs` or `rel`",
                first.key()
            );
            return Err(table.require(first.key())?.error(cause));
        }

        let kernel = Globs::read(table, "kernel")?;
        let precision =
            table.optional("precision", |node| match node.integer(0..=u32::MAX) {
                Ok(16) if !kernel.is_literal() => Err(node
                    .error("a 16-bit rule must name its `kernel`, or any kernel that regresses to f16 would earn it")),
                Ok(bits @ (16 | 32)) => Ok(bits),
                _ => Err(node.expected("16 or 32")),
            })?;
        Ok(Self {
            place: table.place(),
            offset: table.offset(),
            cases: Globs::read(table, "cases")?,
            kernel,
            op: Globs::read_names(table, "op", |name| ops::find(name).map(drop))?,
            output: Globs::read(table, "output")?,
            dtype: Globs::read_names(table, "dtype", |name| parse_dtype(name).map(drop))?,
            precision,
            allows: Allowance {
                limits,
                behaves_as: table.optional("behaves_as", Model::read)?,
                known_failure: table.flag("known_failure")?,
                unsupported: table.flag("unsupported")?,
            },
            reason: table.require("reason")?.sentence()?,
            headroom: table.optional("headroom", Node::sentence)?,
        })
    }

    /// The same in every profile that inherits the rule.
    pub fn key(&self) -> (&Place, usize) {
        (&self.place, self.offset)
    }

    /// Whether the rule is for this case and kernel, whatever the output and precision.
    pub fn concerns(&self, case: &Case, kernel: &str) -> bool {
        self.kernel.matches(kernel) && self.op.matches(&case.op) && self.cases.matches(&case.id)
    }

    /// `output` is `None` for an op that has none.
    pub fn matches(
        &self,
        case: &Case,
        kernel: &str,
        output: Option<&Spec>,
        precision: Option<u32>,
    ) -> bool {
        let output_matches = match output {
            Some(spec) => self.output.matches(&spec.name) && self.dtype.matches(spec.dtype.name()),
            None => !self.output.is_given() && !self.dtype.is_given(),
        };
        output_matches
            && (self.precision.is_none() || self.precision == precision)
            && self.concerns(case, kernel)
    }
}
