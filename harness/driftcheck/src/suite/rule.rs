//! One row of a tolerance table: which trials it is for, what it allows them, and why.

use super::{Allowance, Case, Globs, read_allowance};
use crate::document::Node;
use crate::error::{Place, Result};
use crate::number::parse_dtype;
use crate::ops::{self, Spec};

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
        table.table(
            &[
                &selectors[..],
                &read_allowance::keys(),
                &["reason", "headroom"],
            ]
            .concat(),
        )?;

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
            allows: read_allowance::read(table)?,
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
