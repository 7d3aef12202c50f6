//! The last result of each sweep, kept for `report`.

use std::path::{Path, PathBuf};

use driftcheck::internals::error::{Error, Result, all};
use driftcheck::internals::files::Lock;
use driftcheck::internals::shell::Invocation;
use driftcheck::internals::suite::{Case, Profile};
use driftcheck::internals::sweep::{BATCH, Halt};
use driftcheck_core::number::text::show;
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
        let path = stored.path(folder);
        Lock::folder(folder)?.write(&path, serde_json::to_vec(&stored).map_err(Error::new)?)
    }

    pub fn path(&self, folder: &Path) -> PathBuf {
        folder.join(self.progress.subject.file_stem() + SUFFIX)
    }

    /// What has changed since it ran, if anything has.
    pub fn change(&self, case: &Case, profile: &Profile, root: &Path) -> Option<&str> {
        if self.progress.is_stale(case, profile) {
            return Some("the case, its rule or the profile");
        }
        self.progress.driver_files.first_changed(root)
    }

    /// The command that sweeps the same again.
    pub fn rerun(&self, case: &Case) -> Invocation {
        let Progress {
            subject,
            conditions,
            ..
        } = &self.progress;
        let mut command = Invocation::new("sweep")
            .operand(&subject.case)
            .option("--kernel", &subject.kernel)
            .profile(&subject.profile);
        // The ends are stored as bits, which mean nothing if the case has another type by now.
        if let Some(ends) = conditions.range
            && conditions.case_digest == case.digest()
        {
            let ends = ends.map(|bits| show(bits, case.inputs[0].dtype()));
            command = command.option("--range", &ends.join(".."));
        }
        if conditions.block != BATCH {
            command = command.option("--block", &conditions.block.to_string());
        }
        command
    }

    pub fn read_all(folder: &Path) -> Result<Vec<Self>> {
        let paths = files(folder, SUFFIX)?;
        all(paths.iter().map(|path| read_versioned(path)))
    }
}
