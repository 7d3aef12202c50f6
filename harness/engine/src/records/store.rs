//! The folder of records, and the files in it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use driftcheck::internals::error::{Place, Result, all};
use driftcheck::internals::suite::{Profile, Suite, in_parallel};

use super::format::{Record, files, read_versioned};

pub const SUFFIX: &str = ".record.json";

pub fn folder(suite: &Suite) -> PathBuf {
    suite.root.join("target/driftcheck")
}

/// Keeps a name from reaching outside the folder.
pub fn file_safe(name: &str) -> String {
    name.replace('/', "%2F")
}

pub fn file_name(profile: &str, run: &str) -> String {
    format!("{}.{run}{SUFFIX}", file_safe(profile))
}

/// The profile in a name that [`file_name`] made, as [`file_safe`] spells it. A copied file may
/// have any other name.
fn owner_by_name(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?.strip_suffix(SUFFIX)?;
    let (owner, run) = name.rsplit_once('.')?;
    let (seconds, rest) = run.split_once('-')?;
    let is_hex = rest.chars().all(|c| c.is_ascii_hexdigit());
    let is_run_id = seconds.parse::<u64>().is_ok() && is_hex && rest.len() >= 8;
    is_run_id.then_some(owner)
}

/// A record, and the file that it came from.
pub struct RecordFile {
    pub place: Place,
    pub record: Record,
}

pub fn has_any(folder: &Path) -> Result<bool> {
    Ok(!files(folder, SUFFIX)?.is_empty())
}

pub fn has_any_of(folder: &Path, profile: &Profile) -> bool {
    files(folder, SUFFIX).is_ok_and(|paths| paths.iter().any(|path| is_of(path, profile)))
}

/// A file's name usually says whose it is, which saves reading the records of other profiles.
pub fn is_of(path: &Path, profile: &Profile) -> bool {
    match owner_by_name(path) {
        Some(owner) => owner == file_safe(&profile.name),
        None => read_versioned::<Record>(path).is_ok_and(|record| record.profile == profile.name),
    }
}

pub fn read_folder(folder: &Path) -> Result<Vec<RecordFile>> {
    all(in_parallel(&files(folder, SUFFIX)?, |path| {
        Ok(RecordFile {
            place: Place::file(path.display()),
            record: read_versioned(path)?,
        })
    }))
}

/// Refuses two of one profile's `files` that give different replies to one trial. The error ends
/// with `advice`.
pub fn refuse_conflicts(files: &[&RecordFile], advice: &str) -> Result<()> {
    let mut seen = HashMap::new();
    for RecordFile { place, record } in files {
        for trial in &record.trials {
            if let Some((other_place, other)) =
                seen.insert((&trial.case, &trial.kernel), (place, trial))
                && !trial.agrees_with(other)
            {
                let name = trial.name();
                return Err(place.error(format!(
                    "this record conflicts with {other_place} on {name}; {advice}"
                )));
            }
        }
    }
    Ok(())
}
