//! Records from before a change, whose goldens and rules may since have moved.

use std::collections::BTreeMap;
use std::path::Path;

use driftcheck::internals::error::{Place, Result};
use driftcheck::internals::trial::Trial;

use super::format::StoredTrial;
use super::run::Run;
use super::store::{RecordFile, read_folder, refuse_conflicts};

/// The trials, by profile, case and kernel.
pub struct Earlier(BTreeMap<[String; 3], StoredTrial>);

fn key(profile: &str, case: &str, kernel: &str) -> [String; 3] {
    [profile, case, kernel].map(String::from)
}

impl Earlier {
    /// Reads the records in `folder` of the profiles that `runs` have.
    pub fn read(folder: &Path, runs: &[Run<'_>]) -> Result<Self> {
        let files = read_folder(folder)?;
        let mut trials = BTreeMap::new();
        for run in runs {
            let profile = &run.profile.name;
            let own = files.iter().filter(|file| file.record.profile == *profile);
            let own: Vec<&RecordFile> = own.collect();
            refuse_conflicts(&own, "delete one of them")?;
            for trial in own.iter().flat_map(|file| &file.record.trials) {
                trials.insert(key(profile, &trial.case, &trial.kernel), trial.clone());
            }
        }
        if trials.is_empty() {
            let cause = "there are no records of these profiles here";
            return Err(Place::file(folder.display()).error(cause));
        }
        Ok(Self(trials))
    }

    /// Takes out the earlier result of `now`. Returns it if it had the same inputs.
    pub fn take(&mut self, now: &Trial<'_>) -> Option<StoredTrial> {
        let key = key(&now.profile.name, &now.case.id, &now.kernel);
        let before = self.0.remove(&key)?;
        (before.case_digest == now.case.digest()).then_some(before)
    }

    /// The trials that have not been taken, each with its profile.
    pub fn rest(&self) -> impl Iterator<Item = (&str, &StoredTrial)> {
        let trials = self.0.iter();
        trials.map(|([profile, ..], trial)| (profile.as_str(), trial))
    }
}
