//! An `[[accept]]` table: gaps in the cases that the audit need not report.

use driftcheck_core::behaviour::{Behaviour, Trap};

use super::globs::Globs;
use super::read_allowance::read_behaviour;
use super::rule::read_ops;
use crate::document::Node;
use crate::error::{Place, Result};

/// Something that a suite's cases would not catch.
#[derive(Clone, Copy)]
pub enum Gap<'a> {
    Blind(Behaviour),
    /// A trap, and the name of a path on which no case sets it.
    MissingTrap(Trap, &'a str),
}

pub struct Accept {
    pub place: Place,
    profile: Globs,
    kernel: Globs,
    op: Globs,
    behaviours: Vec<Behaviour>,
    traps: Vec<Trap>,
    path: Globs,
    pub reason: String,
}

impl Accept {
    pub(super) fn read(table: Node<'_>) -> Result<Self> {
        table.table(&[
            "profile",
            "kernel",
            "op",
            "behaviour",
            "trap",
            "path",
            "reason",
        ])?;
        if table.get("trap").is_none() {
            table.require("behaviour")?;
            if let Some(path) = table.get("path") {
                return Err(path.error("`path` needs a `trap` beside it"));
            }
        }
        let named_traps = Trap::ON_EVERY_PATH.map(|trap| (trap.name(), trap));
        let read_traps =
            |node: Node<'_>| node.one_or_list(|item| item.choice("trap", &named_traps));
        let behaviours = table.optional("behaviour", |node| node.one_or_list(read_behaviour))?;
        Ok(Self {
            place: table.place(),
            profile: Globs::read(table, "profile")?,
            kernel: Globs::read(table, "kernel")?,
            op: read_ops(table)?,
            behaviours: behaviours.unwrap_or_default(),
            traps: table.optional("trap", read_traps)?.unwrap_or_default(),
            path: Globs::read(table, "path")?,
            reason: table.require("reason")?.sentence()?,
        })
    }

    pub fn covers(&self, profile: &str, kernel: &str, op: &str, gap: Gap<'_>) -> bool {
        let names_gap = match gap {
            Gap::Blind(behaviour) => self.behaviours.contains(&behaviour),
            Gap::MissingTrap(trap, path) => self.traps.contains(&trap) && self.path.matches(path),
        };
        names_gap
            && self.profile.matches(profile)
            && self.kernel.matches(kernel)
            && self.op.matches(op)
    }
}
