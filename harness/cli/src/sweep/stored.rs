//! The last result of each sweep, kept for `report`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use driftcheck::internals::error::{Error, Result, all};
use driftcheck::internals::files::Lock;
use driftcheck::internals::sweep::Halt;
use driftcheck_core::digest::Digest;
use serde::{Deserialize, Serialize};

use super::progress::Progress;
use crate::records::format::{FORMAT, files, read_versioned};

const SUFFIX: &str = ".result.json";

#[derive(Serialize, Deserialize)]
pub struct StoredSweep {
    format: u32,
    pub progress: Progress,
    pub halt: Option<Halt>,
}

/// Where sweeps are kept, within a folder of records.
pub fn folder(records: &Path) -> PathBuf {
    records.join("sweeps")
}

impl StoredSweep {
    /// Replaces the last result of the same case, kernel and profile.
    pub fn save(progress: &Progress, halt: Option<&Halt>, folder: &Path) -> Result<()> {
        let stored = Self {
            format: FORMAT,
            progress: progress.clone(),
            halt: halt.cloned(),
        };
        let path = folder.join(progress.subject.file_stem() + SUFFIX);
        Lock::folder(folder)?.write(&path, serde_json::to_vec(&stored).map_err(Error::new)?)
    }

    pub fn read_all(folder: &Path) -> Result<Vec<Self>> {
        let paths = files(folder, SUFFIX)?;
        all(paths.iter().map(|path| read_versioned(path)))
    }
}

/// The digest of each file that the drivers' commands name, by the word that names it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct DriverFiles(BTreeMap<String, String>);

fn digest_of_file(root: &Path, word: &str) -> Option<String> {
    let path = Some(root.join(word)).filter(|path| path.is_file())?;
    Some(Digest::default().with(std::fs::read(path).ok()?).finish())
}

impl DriverFiles {
    pub fn named_by<'a>(words: impl Iterator<Item = &'a String>, root: &Path) -> Self {
        let digests = words.filter_map(|word| Some((word.clone(), digest_of_file(root, word)?)));
        Self(digests.collect())
    }

    /// A file that is no longer the same. One that is absent does not count, since the sweep may
    /// have run on another machine.
    pub fn first_changed(&self, root: &Path) -> Option<&str> {
        let mut files = self.0.iter();
        let changed =
            files.find(|(word, was)| digest_of_file(root, word).is_some_and(|now| now != **was));
        changed.map(|(word, _)| word.as_str())
    }
}
