//! One row of a tolerance table: which trials it is for, what it allows them, and why.

use driftcheck_core::compare::Allowance;
use driftcheck_core::number::parse_dtype;
use driftcheck_core::ops;
use driftcheck_core::spec::Spec;

use super::globs::Globs;
use super::selection::{Row, Selector};
use super::{Case, read_allowance};
use crate::document::Node;
use crate::error::{Place, Result};

#[derive(Clone, Debug)]
pub struct Rule {
    pub place: Place,
    /// Where the rule starts in its file, which tells apart rules that share a line.
    offset: usize,
    selector: Selector,
    pub(super) output: Globs,
    pub(super) dtype: Globs,
    pub precision: Option<u32>,
    pub allows: Allowance,
    pub reason: String,
    /// Why the rule is meant to allow more than any trial needs.
    pub headroom: Option<String>,
}

impl Row for Rule {
    fn selector(&self) -> &Selector {
        &self.selector
    }
}

impl Rule {
    pub(super) fn read(table: Node<'_>, is_case_id: &dyn Fn(&str) -> bool) -> Result<Self> {
        let mut keys = vec![
            "profile",
            "cases",
            "kernel",
            "op",
            "output",
            "dtype",
            "precision",
        ];
        keys.extend(read_allowance::keys());
        keys.extend(["reason", "headroom"]);
        table.table(&keys)?;

        let selector = Selector {
            profile: Globs::read(table, "profile")?,
            cases: Globs::read_cases(table, is_case_id)?,
            kernel: Globs::read(table, "kernel")?,
            op: read_ops(table)?,
        };
        if let Some(behaves_as) = table.get("behaves_as") {
            let mut ops = selector.op.entries().iter().map(|entry| entry.glob.text());
            if let Some(op) = ops.find(|op| op.starts_with(ops::CUSTOM_PREFIX)) {
                return Err(behaves_as.error(no_behaviours(op)));
            }
        }
        Ok(Self {
            place: table.place(),
            offset: table.offset(),
            precision: table.optional("precision", |node| read_precision(node, &selector))?,
            selector,
            output: Globs::read(table, "output")?,
            dtype: Globs::read_names(table, "dtype", |name| parse_dtype(name).map(drop))?,
            allows: read_allowance::read(table)?,
            reason: table.require("reason")?.sentence()?,
            headroom: table.optional("headroom", Node::sentence)?,
        })
    }

    /// Identifies the rule, in every profile that inherits it.
    pub fn key(&self) -> (&Place, usize) {
        (&self.place, self.offset)
    }

    /// Whether the rule is for this case and kernel, whatever the output and precision.
    pub fn concerns(&self, case: &Case, kernel: &str) -> bool {
        self.selector.selects(case, kernel)
    }

    /// Whether the rule is for this case on some kernel.
    pub fn concerns_case(&self, case: &Case) -> bool {
        self.selector.op.matches(&case.op) && self.selector.cases.matches(&case.id)
    }

    /// `output` is `None` for an op that has none.
    pub fn matches(
        &self,
        case: &Case,
        kernel: &str,
        output: Option<&Spec>,
        precision: Option<u32>,
    ) -> bool {
        self.fits_output(case, output, precision) && self.concerns(case, kernel)
    }

    /// Whether `output`, `dtype` and `precision`, the keys that are not in the selector, match.
    pub(super) fn fits_output(
        &self,
        case: &Case,
        output: Option<&Spec>,
        precision: Option<u32>,
    ) -> bool {
        if self.precision.is_some() && self.precision != precision {
            return false;
        }
        let Some(output) = output else {
            return !self.output.is_given() && !self.dtype.is_given();
        };
        let is_output = |name: &str| case.outputs.iter().any(|spec| spec.name == name);
        self.output.matches_among(&output.name, is_output)
            && self.dtype.matches(output.dtype.name())
    }
}

/// Reads the key `op`, and refuses a name that no op has.
pub(super) fn read_ops(table: Node<'_>) -> Result<Globs> {
    Globs::read_names(table, "op", |name| ops::find(name).map(drop))
}

pub(super) fn no_behaviours(custom_op: &str) -> String {
    format!(
        "`behaves_as` does nothing for {custom_op}, as only built-in ops have behaviours; \
         remove it, or give the custom op a rule of its own"
    )
}

fn read_precision(node: Node<'_>, selector: &Selector) -> Result<u32> {
    match node.integer(0..=u32::MAX) {
        Ok(16) if !selector.kernel.is_literal() => Err(node.error(
            "a 16-bit rule must name its `kernel`, \
             or any kernel that regresses to f16 would earn it",
        )),
        Ok(bits @ (16 | 32)) => Ok(bits),
        _ => Err(node.expected("16 or 32")),
    }
}
