//! `driftcheck.toml`: what holds for a whole suite. The file is optional.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::accept::Accept;
use super::globs::{Entry, Globs};
use super::listing::{dangling_link, is_misspelt_toml};
use crate::document::{Node, Source};
use crate::error::{Place, Result, both};
use crate::files::io_error;

pub const FILE: &str = "driftcheck.toml";

#[derive(Default)]
pub struct Settings {
    /// One for each suite, however many `[[include]]` tables name it.
    pub includes: Vec<Include>,
    pub accepts: Vec<Accept>,
}

/// Cases of another suite, with their goldens.
pub struct Include {
    pub place: Place,
    /// The other suite's folder, from this suite's root.
    pub suite: PathBuf,
    pub cases: Globs,
    /// Every glob that is written for this suite, even if another table takes all of its cases.
    pub entries: Vec<Entry>,
}

impl Settings {
    pub fn read(root: &Path) -> Result<Self> {
        let path = root.join(FILE);
        if !path.exists() {
            refuse_look_alikes(root)?;
            return Ok(Self::default());
        }
        Source::read(&path, FILE)?.parse(|top| {
            top.table(&["include", "accept"])?;
            let includes = top.sections("include", |table| Include::read(table, root));
            let (includes, accepts) = both(includes, top.sections("accept", Accept::read))?;
            Ok(Self {
                includes: Include::merge(&includes),
                accepts,
            })
        })
    }
}

/// Without its settings a suite would silently lose the cases that it includes.
fn refuse_look_alikes(root: &Path) -> Result<()> {
    if root.join(FILE).is_symlink() {
        return Err(dangling_link(Path::new(FILE)));
    }
    for entry in root.read_dir().map_err(io_error(root))?.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let lowered = name.to_lowercase();
        let is_misspelt = lowered.starts_with("driftcheck.") && is_misspelt_toml(&entry.path());
        if lowered == FILE || is_misspelt {
            let cause = format!("this file is not read; rename it to `{FILE}`");
            return Err(Place::file(name).error(cause));
        }
    }
    Ok(())
}

impl Include {
    fn read(table: Node<'_>, root: &Path) -> Result<Self> {
        let suite = table.table(&["suite", "cases"])?.require("suite")?;
        if !root.join(suite.str()?).join("cases").is_dir() {
            return Err(suite.expected("a folder with cases/ in it"));
        }
        let cases = Globs::read(table, "cases")?;
        if cases.is_empty_list() {
            return Err(table.require("cases")?.expected("at least one glob"));
        }
        Ok(Self {
            place: table.place(),
            suite: suite.str()?.into(),
            entries: cases.entries().to_vec(),
            cases,
        })
    }

    /// Joins the tables that name the same suite, so that its files are read once.
    fn merge(tables: &[Self]) -> Vec<Self> {
        let mut by_suite: BTreeMap<&Path, Vec<&Self>> = BTreeMap::new();
        for table in tables {
            by_suite.entry(&table.suite).or_default().push(table);
        }
        let join = |tables: Vec<&Self>| {
            let lists: Vec<&Globs> = tables.iter().map(|table| &table.cases).collect();
            Self {
                place: tables[0].place.clone(),
                suite: tables[0].suite.clone(),
                cases: Globs::union(&lists),
                entries: tables
                    .iter()
                    .flat_map(|table| table.entries.clone())
                    .collect(),
            }
        };
        let mut includes: Vec<Self> = by_suite.into_values().map(join).collect();
        includes.sort_by_key(|include| include.place.line);
        includes
    }
}
