//! Writing a case file for each node test that can have one.

use std::collections::BTreeMap;
use std::path::Path;

use driftcheck::internals::error::{Place, Result, all};
use driftcheck::internals::files::Lock;
use driftcheck::internals::mistakes::refuse;
use serde::Serialize;

use super::{NodeTest, Obstacle};

/// A test that gives a case file.
pub struct Imported<'a> {
    pub test: &'a str,
    text: String,
}

/// A test that gives none.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LeftOut<'a> {
    pub test: &'a str,
    pub reason: String,
}

/// What became of each test.
#[derive(Default)]
pub struct Import<'a> {
    /// By their paths from the suite's root.
    pub files: BTreeMap<String, Imported<'a>>,
    pub skipped: Vec<LeftOut<'a>>,
    pub failed: Vec<LeftOut<'a>>,
}

impl<'a> Import<'a> {
    /// `root` is the suite's folder.
    pub fn run(tests: &'a [NodeTest], root: &Path) -> Result<Self> {
        let mut import = Self::default();
        let add = |test: &'a NodeTest| import.add(&test.name, &test.stem(), test.to_toml());
        all(tests.iter().map(add))?;
        if !import.files.is_empty() {
            write(root, &import.files)?;
        }
        Ok(import)
    }

    fn add(&mut self, test: &'a str, stem: &str, toml: Result<String, Obstacle>) -> Result<()> {
        match toml {
            Ok(text) => {
                let file = format!("cases/{stem}.toml");
                if let Some(other) = self.files.insert(file.clone(), Imported { test, text }) {
                    let cause = format!("both `{}` and `{test}` need this name", other.test);
                    return Err(Place::file(file).error(cause));
                }
            }
            Err(Obstacle::Unsupported(reason)) => self.skipped.push(LeftOut { test, reason }),
            Err(Obstacle::Disagrees(reason)) => self.failed.push(LeftOut { test, reason }),
            Err(Obstacle::Unreadable(error)) => return Err(error),
        }
        Ok(())
    }
}

/// Writes the files that are missing, or none if one is there with other content.
fn write(root: &Path, files: &BTreeMap<String, Imported<'_>>) -> Result<()> {
    let lock = Lock::folder(&root.join("cases"))?;
    let mut missing = Vec::new();
    let mut conflicts = Vec::new();
    for (file, Imported { text, .. }) in files {
        let path = root.join(file);
        let is_same = |there: String| there.lines().eq(text.lines());
        if path.symlink_metadata().is_err() {
            missing.push((path, text));
        } else if !std::fs::read_to_string(&path).is_ok_and(is_same) {
            let cause = "this differs from what its test gives; delete it to import that again";
            conflicts.push(Place::file(file).error(cause));
        }
    }
    refuse(conflicts)?;
    for (path, text) in missing {
        lock.write(&path, text)?;
    }
    Ok(())
}
