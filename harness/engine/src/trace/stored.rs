//! The last trace of each model under each pair of profiles, kept for `report`.

use std::path::{Path, PathBuf};

use driftcheck::internals::error::{Error, Result, all};
use driftcheck::internals::files::Lock;
use driftcheck::internals::suite::{Profile, Suite};
use driftcheck_core::digest::Digest;
use serde::{Deserialize, Serialize};

use super::findings::Findings;
use super::samples;
use crate::records::format::{FORMAT, files, read_versioned};
use crate::records::{FileDigests, is_same_profile, profile_digest};

const FOLDER: &str = "traces";
const SUFFIX: &str = ".trace.json";

#[derive(Serialize, Deserialize)]
pub struct StoredTrace {
    format: u32,
    pub findings: Findings,
    /// The command that made it.
    pub command: String,
    profile_digests: [String; 2],
    /// The model, its weights and inputs, and the files that the drivers used.
    files: FileDigests,
    /// Where its samples are, if they are a folder's.
    folder: Option<PathBuf>,
    /// False if an earlier release stored it, which noted neither weights nor libraries.
    #[serde(default)]
    pub watches_all_files: bool,
}

impl StoredTrace {
    pub fn new(
        findings: Findings,
        command: String,
        profiles: [&Profile; 2],
        files: FileDigests,
        folder: Option<&Path>,
    ) -> Self {
        Self {
            format: FORMAT,
            findings,
            command,
            profile_digests: profiles.map(profile_digest),
            files,
            folder: folder.and_then(|folder| std::path::absolute(folder).ok()),
            watches_all_files: true,
        }
    }

    /// `records` is the folder of records.
    pub fn save(&self, records: &Path) -> Result<()> {
        let [first, second] = &self.findings.profiles;
        let subject = Digest::default().with(&self.findings.model);
        let batch = self.findings.batch.map(|size| size.to_string());
        let options =
            Some(&self.findings.options).filter(|sides| sides.iter().any(|own| !own.is_empty()));
        let options = options.map(|sides| format!("{sides:?}"));
        let subject = self
            .findings
            .against
            .iter()
            .chain(&batch)
            .chain(&options)
            .fold(subject, Digest::with);
        let name = subject.with(&first.name).with(&second.name).finish() + SUFFIX;
        let (folder, json) = (records.join(FOLDER), serde_json::to_vec(self));
        Lock::folder(&folder)?.write(&folder.join(name), json.map_err(Error::new)?)
    }

    pub fn read_all(records: &Path) -> Result<Vec<Self>> {
        let paths = files(&records.join(FOLDER), SUFFIX)?;
        all(paths.iter().map(|path| read_versioned(path)))
    }

    /// What has changed since it ran, if anything has.
    pub fn change(&self, suite: &Suite) -> Option<String> {
        for (traced, digest) in self.findings.profiles.iter().zip(&self.profile_digests) {
            let profile = suite.profile(&traced.name);
            if !profile.is_ok_and(|profile| is_same_profile(digest, profile)) {
                return Some(format!("the profile {}", traced.name));
            }
        }
        let changed = self.files.first_changed(&suite.root).map(String::from);
        let has_more = |folder: &&PathBuf| {
            samples::list(folder).is_ok_and(|now| now.len() > self.findings.samples)
        };
        changed.or_else(|| Some(self.folder.as_ref().filter(has_more)?.display().to_string()))
    }
}
