//! What an import found, and writing its files into a suite.

use std::collections::BTreeMap;
use std::path::Path;

use driftcheck::internals::error::{Place, Result};
use driftcheck::internals::files::Lock;
use driftcheck::internals::mistakes::refuse;
use serde::Serialize;

use crate::no_case::NoCase;

/// A test or a layer that has a case.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Imported {
    pub test: String,
    /// From the suite's folder.
    pub file: String,
}

/// One that has none.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LeftOut {
    pub test: String,
    pub reason: String,
}

/// What became of each test or layer.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Import {
    pub imported: Vec<Imported>,
    pub skipped: Vec<LeftOut>,
    /// Those whose outputs the reference does not give.
    pub failed: Vec<LeftOut>,
    /// How many of those that were imported share the case of an earlier one.
    pub folded: usize,
    /// How many layers only move, clamp or unpack values, and are in none of the lists.
    pub without_arithmetic: usize,
    /// By their paths from the suite's folder: what each is for, and its content.
    #[serde(skip)]
    files: BTreeMap<String, (String, Vec<u8>)>,
}

/// Only what is safe in a path and in a case's id.
pub(crate) fn plain(name: &str) -> String {
    name.replace(|c: char| !c.is_alphanumeric() && c != '-', "_")
}

impl Import {
    pub(crate) fn add_case(&mut self, test: &str, file: &str) {
        self.imported.push(Imported {
            test: test.to_string(),
            file: file.to_string(),
        });
    }

    pub(crate) fn add_file(&mut self, test: &str, file: String, content: Vec<u8>) -> Result<()> {
        match self.files.insert(file.clone(), (test.to_string(), content)) {
            Some((other, _)) => {
                Err(Place::file(file).error(format!("both `{other}` and `{test}` need this name")))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn leave_out(&mut self, test: &str, obstacle: NoCase) -> Result<()> {
        let test = test.to_string();
        match obstacle {
            NoCase::Unsupported(reason) => self.skipped.push(LeftOut { test, reason }),
            NoCase::Disagrees(reason) => self.failed.push(LeftOut { test, reason }),
            NoCase::Unreadable(error) => return Err(error),
        }
        Ok(())
    }

    /// Writes the files that the suite at `root` lacks, or none if one is there with other content.
    pub fn write(&self, root: &Path) -> Result<()> {
        if self.files.is_empty() {
            return Ok(());
        }
        let lock = Lock::folder(&root.join("cases"))?;
        let mut missing = Vec::new();
        let mut conflicts = Vec::new();
        for (file, (_, content)) in &self.files {
            let path = root.join(file);
            let is_same = |there: Vec<u8>| match (str::from_utf8(&there), str::from_utf8(content)) {
                (Ok(there), Ok(text)) => there.lines().eq(text.lines()),
                _ => there == *content,
            };
            if path.symlink_metadata().is_err() {
                missing.push((path, content));
            } else if !std::fs::read(&path).is_ok_and(is_same) {
                let cause =
                    "this differs from what its source gives; delete it to import that again";
                conflicts.push(Place::file(file).error(cause));
            }
        }
        refuse(conflicts)?;
        for (path, content) in missing {
            lock.write(&path, content)?;
        }
        Ok(())
    }
}
