//! `driftcheck.toml`: what holds for a whole suite. The file is optional.

use std::path::{Path, PathBuf};

use super::Globs;
use crate::document::{Node, Source};
use crate::error::{Place, Result, both};
use crate::ops::{self, Behaviour};

pub const FILE: &str = "driftcheck.toml";

#[derive(Default)]
pub struct Settings {
    pub includes: Vec<Include>,
    pub accepts: Vec<Accept>,
}

/// Cases of another suite, with their goldens.
pub struct Include {
    pub suite: PathBuf,
    pub cases: Globs,
}

/// Behaviours that the audit need not catch.
pub struct Accept {
    pub place: Place,
    profile: Globs,
    kernel: Globs,
    op: Globs,
    behaviours: Vec<Behaviour>,
    pub reason: String,
}

impl Settings {
    pub fn read(root: &Path) -> Result<Self> {
        if !root.join(FILE).exists() {
            return Ok(Self::default());
        }
        Source::read(&root.join(FILE), FILE)?.parse(|top| {
            top.table(&["include", "accept"])?;
            let includes = top.sections("include", |table| {
                let suite = table.table(&["suite", "cases"])?.require("suite")?;
                if !root.join(suite.str()?).join("cases").is_dir() {
                    return Err(suite.expected("a folder with cases/ in it"));
                }
                Ok(Include {
                    suite: suite.str()?.into(),
                    cases: Globs::read(table, "cases")?,
                })
            });
            let (includes, accepts) = both(includes, top.sections("accept", Accept::read))?;
            Ok(Self { includes, accepts })
        })
    }
}

impl Accept {
    fn read(table: Node<'_>) -> Result<Self> {
        table.table(&["profile", "kernel", "op", "behaviour", "reason"])?;
        Ok(Self {
            place: table.place(),
            profile: Globs::read(table, "profile")?,
            kernel: Globs::read(table, "kernel")?,
            op: Globs::read_names(table, "op", |name| ops::find(name).map(drop))?,
            behaviours: table
                .require("behaviour")?
                .one_or_list(|item| item.choice("behaviour", Behaviour::NAMED))?,
            reason: table.require("reason")?.sentence()?,
        })
    }

    pub fn covers(&self, profile: &str, kernel: &str, op: &str, behaviour: Behaviour) -> bool {
        self.profile.matches(profile)
            && self.kernel.matches(kernel)
            && self.op.matches(op)
            && self.behaviours.contains(&behaviour)
    }
}
