//! A suite's files: cases, goldens, profiles and settings.

mod allowance;
mod case;
mod case_file;
mod draft;
mod filter;
pub mod golden;
mod npy;
mod profile;
mod read_allowance;
mod rule;
mod settings;
mod tensor_table;
mod variants;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

pub use self::allowance::{Allowance, Limit, Limits};
pub use self::case::{Case, GoldenFrom};
pub use self::case_file::read_cases;
pub use self::draft::Draft;
pub use self::filter::{Filter, Globs};
pub use self::profile::{CargoTest, DriverSpec, Profile};
pub use self::rule::Rule;
pub use self::settings::Accept;
use self::settings::Settings;
use crate::document::Source;
use crate::error::{Error, Result, all, both};
use crate::files::{io_error, toml_stems};

pub struct Suite {
    pub root: PathBuf,
    pub cases: Vec<Case>,
    pub profiles: Vec<Profile>,
    pub accepts: Vec<Accept>,
}

/// The nearest folder with `cases/` or a settings file, from the current one upward.
pub fn find_root() -> Result<PathBuf> {
    let here = std::env::current_dir().map_err(io_error(Path::new(".")))?;
    let root = here
        .ancestors()
        .find(|folder| folder.join("cases").is_dir() || folder.join(settings::FILE).is_file());
    let missing = || {
        Error::new(format!(
            "no cases/ folder in {} or above; `driftcheck init` starts one",
            here.display()
        ))
    };
    root.map(Path::to_owned).ok_or_else(missing)
}

/// A case file: its suite's folder as seen from the root, and its path under `cases/`.
struct CaseFile<'a> {
    suite: &'a Path,
    stem: String,
    /// Which of an included suite's cases to take.
    included: Option<&'a Globs>,
}

impl CaseFile<'_> {
    fn load(&self, root: &Path, only: Option<&str>) -> Result<Vec<Case>> {
        let in_folder = |folder: &str| self.suite.join(folder).join(format!("{}.toml", self.stem));
        let wanted = |id: &str| {
            only.is_none_or(|only| only == id)
                && self.included.is_none_or(|globs| globs.matches(id))
        };
        let path = root.join(in_folder("cases"));
        let cases = Source::read(&path, in_folder("cases").display()).and_then(|source| {
            read_cases(&source, &self.stem, path.parent().unwrap_or(root), &wanted)
        });
        let (mut cases, mut stored) = both(cases, golden::read(root, &in_folder("golden")))?;
        for case in &mut cases {
            case.stored = stored.remove(&case.name);
            case.included_from = self.included.map(|_| self.suite.display().to_string());
        }
        Ok(cases)
    }
}

impl Suite {
    pub fn load(root: &Path) -> Result<Self> {
        let suite = Self::load_part(root, None)?;
        if suite.cases.is_empty() {
            return Err(Error::new(format!(
                "there are no cases under {}",
                root.join("cases").display()
            )));
        }
        Ok(suite)
    }

    /// With `only`, reads just the file of the case with that id, so that a process for each test stays cheap.
    pub fn load_part(root: &Path, only: Option<&str>) -> Result<Self> {
        let settings = Settings::read(root);
        let includes = settings
            .as_ref()
            .map_or(&[][..], |settings| &settings.includes);
        let suites = includes
            .iter()
            .map(|include| (include.suite.as_path(), Some(&include.cases)));
        let mut files = Vec::new();
        for (suite, included) in std::iter::once((Path::new(""), None)).chain(suites) {
            let folder = root.join(suite).join("cases");
            let stems = match only.and_then(|id| id.split_once("::")) {
                Some((stem, _)) => Vec::from_iter(
                    folder
                        .join(format!("{stem}.toml"))
                        .is_file()
                        .then(|| stem.into()),
                ),
                None => toml_stems(&folder)?,
            };
            files.extend(stems.into_iter().map(|stem| CaseFile {
                suite,
                stem,
                included,
            }));
        }
        let cases = all(in_parallel(&files, |file| file.load(root, only)));
        let ((cases, profiles), settings) = both(both(cases, profile::read_all(root)), settings)?;
        let cases: Vec<Case> = cases.into_iter().flatten().collect();

        let mut ids = std::collections::HashSet::new();
        all(cases
            .iter()
            .filter(|case| !ids.insert(&case.id))
            .map(|case| -> Result<()> {
                Err(case.place.error(format!(
                    "another suite that is included also has a case `{}`",
                    case.id
                )))
            }))?;
        Ok(Self {
            root: root.to_owned(),
            cases,
            profiles,
            accepts: settings.accepts,
        })
    }

    pub fn case(&self, id: &str) -> Result<&Case> {
        let ids = self.cases.iter().map(|case| case.id.as_str());
        self.cases
            .iter()
            .find(|case| case.id == id)
            .ok_or_else(|| Error::new(crate::error::unknown("case", id, ids)))
    }

    pub fn profile(&self, name: &str) -> Result<&Profile> {
        let names = self.profiles.iter().map(|profile| profile.name.as_str());
        let found = self.profiles.iter().find(|profile| profile.name == name);
        found.ok_or_else(|| Error::new(crate::error::unknown("profile", name, names)))
    }
}

/// `work` on each item, on every core, with the results in order.
pub fn in_parallel<'a, T: Sync, R: Send>(
    items: &'a [T],
    work: impl Fn(&'a T) -> R + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let claim =
            || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&index| index < items.len());
        std::iter::from_fn(claim)
            .map(|index| (index, work(&items[index])))
            .collect::<Vec<_>>()
    };
    let threads = std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(items.len());
    let mut done = std::thread::scope(|scope| {
        let helpers: Vec<_> = (1..threads).map(|_| scope.spawn(worker)).collect();
        let mut done = worker();
        for helper in helpers {
            done.extend(
                helper
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            );
        }
        done
    });
    done.sort_by_key(|&(index, _)| index);
    done.into_iter().map(|(_, result)| result).collect()
}
