//! A profile's `[[skip]]`: cases that it does not run.

use super::globs::Globs;
use super::rule::read_ops;
use super::selection::{Row, Selector};
use crate::document::Node;
use crate::error::{Place, Result};

#[derive(Clone, Debug)]
pub struct Skip {
    pub place: Place,
    /// It has no `kernel`, since a skip holds for every kernel.
    selector: Selector,
}

impl Row for Skip {
    fn selector(&self) -> &Selector {
        &self.selector
    }
}

impl Skip {
    pub(super) fn read(table: Node<'_>, is_case_id: &dyn Fn(&str) -> bool) -> Result<Self> {
        table.table(&["cases", "op", "reason"])?;
        table.require("reason")?.sentence()?;
        let selector = Selector {
            cases: Globs::read_cases(table, is_case_id)?,
            op: read_ops(table)?,
            ..Selector::default()
        };
        if !selector.cases.is_given() && !selector.op.is_given() {
            return Err(table.error("a skip needs `cases` or `op`"));
        }
        Ok(Self {
            place: table.place(),
            selector,
        })
    }
}
