//! A sweep on disk. The same file resumes an interrupted sweep and, once that is done, is merged
//! with other shards.

use std::path::{Path, PathBuf};

use driftcheck::internals::error::{Error, Place, Result, all};
use driftcheck::internals::files::Lock;
use driftcheck::internals::mistakes::refuse;
use driftcheck::internals::suite::{Case, Profile};
use driftcheck::internals::sweep::Tally;
use driftcheck_core::digest::Digest;
use serde::{Deserialize, Serialize};

use super::plan::Shard;
use crate::progress::{Notice, notice};
use crate::records::format::{FORMAT, files, read_versioned, rule_digest};
use crate::records::{FileDigests, file_safe, is_same_profile};

const SUFFIX: &str = ".sweep.json";

/// What is being swept.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    pub profile: String,
    pub case: String,
    pub kernel: String,
}

impl Subject {
    pub fn name(&self) -> String {
        format!("{}::{} on {}", self.case, self.kernel, self.profile)
    }

    pub(super) fn file_stem(&self) -> String {
        let test = Digest::default().with(&self.case).with(&self.kernel);
        format!("{}.{}", file_safe(&self.profile), test.finish())
    }
}

/// Two results belong together only if all of this is the same.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Conditions {
    pub case_digest: String,
    pub profile_digest: String,
    pub rule_digest: String,
    pub build_digest: String,
    pub precision: Option<u32>,
    pub range: Option<[u64; 2]>,
    pub block: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Progress {
    format: u32,
    pub subject: Subject,
    pub conditions: Conditions,
    pub shard: Shard,
    pub pieces: usize,
    /// The tally is of exactly the first this many pieces.
    pub pieces_done: usize,
    pub tally: Tally,
    #[serde(default)]
    pub driver_files: FileDigests,
}

impl Progress {
    pub fn new(
        subject: Subject,
        conditions: Conditions,
        shard: Shard,
        pieces: usize,
        outputs: usize,
    ) -> Self {
        Self {
            format: FORMAT,
            subject,
            conditions,
            shard,
            pieces,
            pieces_done: 0,
            tally: Tally::new(outputs),
            driver_files: FileDigests::default(),
        }
    }

    fn path(&self, folder: &Path) -> PathBuf {
        let Shard { index, of } = self.shard;
        let stem = self.subject.file_stem();
        folder.join(format!("{stem}.{index}-of-{of}{SUFFIX}"))
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        let json = serde_json::to_vec(self).map_err(Error::new)?;
        Lock::folder(folder)?.write(&self.path(folder), json)
    }

    /// Removes what was saved, so that it is neither resumed nor merged.
    pub(crate) fn discard(&self, folder: &Path) -> Result<()> {
        Lock::folder(folder)?.remove(&self.path(folder))
    }

    /// Where an interrupted sweep of the same thing had got to. A finished one is never taken for a
    /// new one.
    pub fn resumed(self, folder: &Path, root: &Path) -> Result<Self> {
        let path = self.path(folder);
        let earlier: Option<Self> = path.exists().then(|| read_versioned(&path)).transpose()?;
        let continues = |earlier: &Self| {
            earlier.conditions == self.conditions
                && earlier.pieces == self.pieces
                && !earlier.is_done()
        };
        let Some(earlier) = earlier.filter(continues) else {
            return Ok(self);
        };
        match earlier
            .driver_files
            .first_obstacle(&self.driver_files, root)
        {
            Some(file) => {
                notice(Notice::SweepRestarts { file });
                Ok(self)
            }
            None => Ok(earlier),
        }
    }

    /// Whether the case, its rule or the profile has changed since the sweep.
    pub(crate) fn is_stale(&self, case: &Case, profile: &Profile) -> bool {
        let was = &self.conditions;
        let rules = profile.rules_for(case, &self.subject.kernel, was.precision);
        was.case_digest != case.digest()
            || was.rule_digest != rule_digest(&rules)
            || !is_same_profile(&was.profile_digest, profile)
    }

    pub(crate) fn is_done(&self) -> bool {
        self.pieces_done >= self.pieces
    }

    /// Every shard of `subject` in `folder`, as one.
    pub fn merged(folder: &Path, subject: &Subject, root: &Path) -> Result<Self> {
        let read =
            |path: PathBuf| Ok((Place::file(path.display()), read_versioned::<Self>(&path)?));
        let mut shards = all(files(folder, SUFFIX)?.into_iter().map(read))?;
        shards.retain(|(_, shard)| shard.subject == *subject);
        shards.sort_by_key(|(_, shard)| shard.shard.index);
        let name = subject.name();
        let here = Place::file(folder.display());
        let Some((_, first)) = shards.first() else {
            return Err(here.error(format!("there are no shards of {name} here")));
        };
        refuse_misfits(&shards, root)?;
        let of = first.shard.of;
        let is_present = |index| shards.iter().any(|(_, stored)| stored.shard.index == index);
        if let Some(index) = (1..=of).find(|&index| !is_present(index)) {
            return Err(here.error(format!("shard {index}/{of} of {name} is missing")));
        }

        let mut whole = Self {
            shard: Shard::WHOLE,
            pieces: 0,
            pieces_done: 0,
            tally: Tally::new(first.tally.checks.len()),
            ..first.clone()
        };
        for (_, shard) in &shards {
            whole.tally.merge(&shard.tally);
            whole.driver_files.merge(&shard.driver_files);
        }
        Ok(whole)
    }
}

/// Refuses those of `shards` that cannot be added to the first. They are sorted by index.
fn refuse_misfits(shards: &[(Place, Progress)], root: &Path) -> Result<()> {
    let (first_place, first) = &shards[0];
    let mut errors = Vec::new();
    let mut previous = None;
    for (place, progress) in shards {
        let shard = progress.shard;
        let is_repeated = previous.replace(shard) == Some(shard);
        let problem = if is_repeated || shard.of != first.shard.of {
            format!("overlaps another here, such as {first_place}; delete one of them")
        } else if progress.conditions != first.conditions {
            format!(
                "does not match {first_place}: its case, rule, build, range or block is another"
            )
        } else if let Some(file) = progress.driver_files.first_changed(root) {
            format!("is stale: {file} has changed; run it again")
        } else if let Some(file) = progress.driver_files.first_difference(&first.driver_files) {
            format!("does not match {first_place}: it ran with another {file}")
        } else if !progress.is_done() {
            "is not finished; run it again to resume".to_string()
        } else {
            continue;
        };
        errors.push(place.error(format!("shard {shard} {problem}")));
    }
    refuse(errors)
}
