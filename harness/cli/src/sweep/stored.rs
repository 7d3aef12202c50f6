//! The last result of each sweep, kept for `report`.

use std::path::{Path, PathBuf};

use driftcheck::internals::error::{Error, Result, all};
use driftcheck::internals::files::Lock;
use driftcheck::internals::sweep::Halt;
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
