//! Loading a suite, or a part of it.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use driftcheck_core::wording::unknown;

use super::case_file::read_cases_within;
use super::glob::has_wildcard;
use super::globs::unmatched;
use super::listing::Listing;
use super::part::{Part, split_id};
use super::settings::{self, Include, Settings};
use super::table_index::LargeFile;
use super::{Accept, Case, Profile, golden, names, profile_file, rule_names};
use crate::document::Source;
use crate::error::{Error, Result, all, both};
use crate::files::io_error;
use crate::mistakes::refuse;
use crate::parallel::in_parallel;

pub struct Suite {
    pub root: PathBuf,
    pub cases: Vec<Case>,
    pub profiles: Vec<Profile>,
    pub accepts: Vec<Accept>,
}

/// The nearest folder with `cases/` or a settings file, from the current one upward.
pub fn find_root() -> Result<PathBuf> {
    let here = std::env::current_dir().map_err(io_error(Path::new(".")))?;
    let is_root =
        |folder: &&Path| folder.join("cases").is_dir() || folder.join(settings::FILE).is_file();
    match here.ancestors().find(is_root) {
        Some(root) => Ok(root.to_owned()),
        None => Err(Error::new(format!(
            "no cases/ folder in {} or above; `driftcheck init` starts one",
            here.display()
        ))),
    }
}

impl Suite {
    /// Reads every file, and refuses a name in one of them that matches nothing.
    pub fn load(root: &Path) -> Result<Self> {
        let suite = Self::load_part(root, None)?;
        if suite.cases.is_empty() {
            let folder = root.join("cases");
            let cause = format!("there are no cases under {}", folder.display());
            return Err(Error::new(cause));
        }
        names::check(&suite.cases, &suite.profiles)?;
        Ok(suite)
    }

    /// With `only`, reads just the case with that id, so that a process for each test stays cheap.
    pub fn load_part(root: &Path, only: Option<&str>) -> Result<Self> {
        Self::load_within(root, only.map(Part::of_case).as_ref())
    }

    /// With a `part`, reads just those cases. Mistakes elsewhere in the suite may then go
    /// unnoticed.
    pub fn load_within(root: &Path, part: Option<&Part>) -> Result<Self> {
        let settings = Settings::read(root);
        let includes = settings.as_ref().map_or(&[][..], |read| &read.includes);
        let loader = Loader {
            root,
            includes,
            part,
        };
        let found = loader.read_cases();
        let is_case_id = |text: &str| match &found {
            Ok(found) => found.glob_like_ids.contains(text) || loader.has_unread_case(text),
            Err(_) => false,
        };
        let profiles = profile_file::read_all(root, &is_case_id);
        let ((found, profiles), settings) = both(both(found, profiles), settings)?;
        rule_names::check_without_cases(&profiles)?;
        Ok(Self {
            root: root.to_owned(),
            cases: found.cases,
            profiles,
            accepts: settings.accepts,
        })
    }

    pub fn case(&self, id: &str) -> Result<&Case> {
        let ids = self.cases.iter().map(|case| case.id.as_str());
        let found = self.cases.iter().find(|case| case.id == id);
        found.ok_or_else(|| Error::new(unknown("case", id, ids)))
    }

    pub fn profile(&self, name: &str) -> Result<&Profile> {
        let names = self.profiles.iter().map(|profile| profile.name.as_str());
        let found = self.profiles.iter().find(|profile| profile.name == name);
        found.ok_or_else(|| Error::new(unknown("profile", name, names)))
    }
}

struct Loader<'a> {
    root: &'a Path,
    includes: &'a [Include],
    part: Option<&'a Part>,
}

/// A file under `cases/`, in this suite or in one that it includes.
struct CaseFile<'a> {
    include: Option<&'a Include>,
    stem: String,
}

/// What some case files hold.
#[derive(Default)]
struct Loaded {
    cases: Vec<Case>,
    /// The ids with a wildcard character in them, whether or not those cases were loaded.
    glob_like_ids: HashSet<String>,
    /// The ids that an `[[include]]` left behind.
    not_included: Vec<String>,
}

impl CaseFile<'_> {
    /// The path of this file's namesake under `folder`, from the root.
    fn under(&self, folder: &str) -> PathBuf {
        suite_folder(self.include, folder).join(format!("{}.toml", self.stem))
    }
}

fn suite_folder(include: Option<&Include>, folder: &str) -> PathBuf {
    include.map_or_else(|| folder.into(), |include| include.suite.join(folder))
}

impl<'a> Loader<'a> {
    /// `None` for the suite itself, and then each suite that it includes.
    fn suites(&self) -> impl Iterator<Item = Option<&'a Include>> {
        std::iter::once(None).chain(self.includes.iter().map(Some))
    }

    fn all_files(&self) -> Result<Vec<CaseFile<'a>>> {
        let mut files = Vec::new();
        for include in self.suites() {
            let listing = Listing::of(self.root, &suite_folder(include, "cases"))?;
            let stems = listing.into_checked_stems()?;
            files.extend(stems.into_iter().map(|stem| CaseFile { include, stem }));
        }
        Ok(files)
    }

    /// The files that could hold a case of `part`.
    fn files_for(&self, part: &Part) -> Result<Vec<CaseFile<'a>>> {
        let Some(stems) = part.known_stems() else {
            let mut files = self.all_files()?;
            files.retain(|file| part.takes_file(&file.stem));
            return Ok(files);
        };
        let mut files = Vec::new();
        for include in self.suites() {
            files.extend(stems.iter().cloned().map(|stem| CaseFile { include, stem }));
        }
        files.retain(|file| {
            is_listed_stem(&file.stem) && self.root.join(file.under("cases")).is_file()
        });
        Ok(files)
    }

    fn read_cases(&self) -> Result<Loaded> {
        let files = match self.part {
            Some(part) => self.files_for(part)?,
            None => self.all_files()?,
        };
        let parts = all(in_parallel(&files, |file| self.read_file(file, self.part)))?;
        if self.part.is_none() {
            refuse_idle_includes(self.includes, &files, &parts)?;
        }
        let case_count = parts.iter().map(|part| part.cases.len()).sum();
        let mut found = Loaded::default();
        found.cases.reserve(case_count);
        for part in parts {
            found.cases.extend(part.cases);
            found.glob_like_ids.extend(part.glob_like_ids);
        }
        // Within one suite, a file's name and its own check keep ids apart.
        if !self.includes.is_empty() {
            refuse_duplicates(&found.cases)?;
        }
        Ok(found)
    }

    fn read_file(&self, file: &CaseFile<'_>, part: Option<&Part>) -> Result<Loaded> {
        let golden_file = file.under("golden");
        let (mut found, mut goldens) = match part.map(|part| part.in_file(&file.stem)) {
            Some(part) => both(
                self.read_some_cases(file, &part),
                golden::read_some(self.root, &golden_file, |name| part.takes_name(name)),
            )?,
            None => both(
                self.read_all_cases(file),
                golden::read(self.root, &golden_file),
            )?,
        };
        let included_from = file
            .include
            .map(|include| for_shell(&self.root.join(&include.suite)));
        for case in &mut found.cases {
            case.stored = goldens.remove(&case.name);
            case.included_from.clone_from(&included_from);
        }
        Ok(found)
    }

    fn source(&self, file: &CaseFile<'_>) -> Result<Source> {
        let name = file.under("cases");
        Source::read(&self.root.join(&name), name.display())
    }

    fn read_all_cases(&self, file: &CaseFile<'_>) -> Result<Loaded> {
        self.parse_cases(file, &self.source(file)?, None)
    }

    /// Goes by the file's index if it has one, and otherwise leaves one for the next process.
    fn read_some_cases(&self, file: &CaseFile<'_>, part: &Part) -> Result<Loaded> {
        let large = LargeFile::open(self.root, &file.under("cases"));
        let is_wanted = |name: &str| part.may_take_variant_of(name);
        if let Some(excerpt) = large.as_ref().and_then(|large| large.excerpt(is_wanted)) {
            let mut found = self.parse_cases(file, &excerpt.source, Some(part))?;
            found.glob_like_ids.extend(excerpt.glob_like_ids);
            return Ok(found);
        }
        let source = self.source(file)?;
        let found = self.parse_cases(file, &source, Some(part))?;
        if let Some(large) = large {
            large.write_index(&source, &Vec::from_iter(found.glob_like_ids.clone()));
        }
        Ok(found)
    }

    fn parse_cases(
        &self,
        file: &CaseFile<'_>,
        source: &Source,
        part: Option<&Part>,
    ) -> Result<Loaded> {
        let found = RefCell::new(Loaded::default());
        let is_wanted = |id: &str| {
            if has_wildcard(id) {
                found.borrow_mut().glob_like_ids.insert(id.to_string());
            }
            if file
                .include
                .is_some_and(|include| !include.cases.matches(id))
            {
                found.borrow_mut().not_included.push(id.to_string());
                return false;
            }
            let name = &id[file.stem.len() + "::".len()..];
            part.is_none_or(|part| part.takes_name(name))
        };
        let path = self.root.join(file.under("cases"));
        let folder = path.parent().unwrap_or(self.root);
        let cases = read_cases_within(source, &file.stem, folder, part, &is_wanted)?;
        Ok(Loaded {
            cases,
            ..found.into_inner()
        })
    }

    /// Whether `id` is a case in a file that was not loaded. That matters only if the file's own
    /// name looks like a glob, since `id` could then match the cases of other files.
    fn has_unread_case(&self, id: &str) -> bool {
        if self.part.is_none() || !split_id(id).is_some_and(|(stem, _)| has_wildcard(stem)) {
            return false;
        }
        let part = Part::of_case(id);
        let holds_id = |file: &CaseFile<'_>| {
            let found = self.read_file(file, Some(&part));
            found.is_ok_and(|found| found.glob_like_ids.contains(id))
        };
        self.files_for(&part)
            .is_ok_and(|files| files.iter().any(holds_id))
    }
}

/// Whether listing a folder could give this stem. It never gives a hidden file, or a path that
/// leaves the folder.
fn is_listed_stem(stem: &str) -> bool {
    stem.split('/')
        .all(|name| !name.is_empty() && !name.starts_with('.'))
}

/// The path as a command that we print should give it: from the current folder, if it lies under
/// that.
fn for_shell(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let short = path.strip_prefix(here).unwrap_or(path);
    if short.as_os_str().is_empty() {
        return ".".to_string();
    }
    short.display().to_string()
}

/// `parts` has what was found in each of `files`, which are in the order of `includes`.
fn refuse_idle_includes(
    includes: &[Include],
    files: &[CaseFile<'_>],
    parts: &[Loaded],
) -> Result<()> {
    let mut included = files
        .iter()
        .zip(parts)
        .filter_map(|(file, part)| Some((file.include?, part)))
        .peekable();
    let mut errors = Vec::new();
    for include in includes {
        let mut ids = Vec::new();
        while let Some((_, part)) = included.next_if(|(owner, _)| owner.suite == include.suite) {
            ids.extend(part.cases.iter().map(|case| case.id.as_str()));
            ids.extend(part.not_included.iter().map(String::as_str));
        }
        let suite = include.suite.display();
        if ids.is_empty() {
            let cause = format!("the suite `{suite}` has no cases to include");
            errors.push(include.place.error(cause));
        } else {
            let entries: Vec<_> = include.entries.iter().collect();
            let kind = format!("case of the suite `{suite}`");
            errors.extend(unmatched(&entries, &ids, &kind));
        }
    }
    refuse(errors)
}

fn refuse_duplicates(cases: &[Case]) -> Result<()> {
    let mut ids = HashSet::new();
    let duplicates = cases.iter().filter(|case| !ids.insert(&case.id));
    refuse(duplicates.map(|Case { id, place, .. }| {
        place.error(format!(
            "another suite that is included also has a case `{id}`"
        ))
    }))
}
