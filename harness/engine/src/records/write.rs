//! Writing a run's records, so that no earlier result passes for this run's and no older run
//! replaces a newer one.
//!
//! A run removes the stored trials that it is about to replace before it starts. Runs that started
//! earlier and are still going have stored nothing yet, so it leaves a note in the ticket of each,
//! and they drop those trials themselves. No clock is consulted, as records may come from other
//! machines.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::files::{Lock, io_error};
use driftcheck::internals::suite::{Filter, Profile, Suite};
use driftcheck::internals::trial::Trial;
use serde::{Deserialize, Serialize};

use super::format::{FORMAT, Record, StoredTrial, files, profile_digest, read_versioned};
use super::run::Run;
use super::store::{self, SUFFIX, file_name, is_of};

const TICKET_SUFFIX: &str = ".running";

/// The trials that a run replaces. It is one line of JSON in the ticket of each earlier run.
#[derive(Serialize, Deserialize)]
struct Claim {
    profiles: Vec<String>,
    filters: Vec<String>,
    is_exact: bool,
}

/// A run that has begun, and may write records.
pub struct Recorder<'a> {
    suite: &'a Suite,
    filter: &'a Filter,
    folder: PathBuf,
    /// It is unique, so that records from other machines can be copied in beside this run's.
    id: String,
    ticket: PathBuf,
    /// The lock on the ticket shows later runs that this one is alive.
    _held: File,
}

impl<'a> Recorder<'a> {
    pub fn begin(suite: &'a Suite, profiles: &[&Profile], filter: &'a Filter) -> Result<Self> {
        let folder = store::folder(suite);
        let lock = Lock::folder(&folder)?;
        let claim = Claim {
            profiles: profiles
                .iter()
                .map(|profile| profile.name.clone())
                .collect(),
            filters: filter.texts(),
            is_exact: filter.is_exact(),
        };
        for ticket in files(&folder, TICKET_SUFFIX)? {
            leave_claim(&ticket, &claim).map_err(io_error(&ticket))?;
        }
        for path in files(&folder, SUFFIX)? {
            if profiles.iter().any(|profile| is_of(&path, profile)) {
                forget(&lock, &path, filter)?;
            }
        }

        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        let (seconds, nanoseconds) = (now.as_secs(), now.subsec_nanos());
        let id = format!("{seconds}-{nanoseconds:08x}{:x}", std::process::id());
        let ticket = folder.join(format!(".{id}{TICKET_SUFFIX}"));
        let held = File::create(&ticket).map_err(io_error(&ticket))?;
        held.lock().map_err(io_error(&ticket))?;
        Ok(Self {
            suite,
            filter,
            folder,
            id,
            ticket,
            _held: held,
        })
    }

    /// Stores `run`, less the trials that a later run has claimed.
    pub fn write(&self, run: &Run<'_>) -> Result<()> {
        let lock = Lock::folder(&self.folder)?;
        let later_filters = self.later_filters(run.profile)?;
        let is_claimed = |trial: &Trial<'_>| {
            let mut filters = later_filters.iter();
            filters.any(|filter| filter.takes_trial(&trial.case.id, &trial.kernel))
        };
        let trials: Vec<&Trial<'_>> = run
            .trials
            .iter()
            .filter(|trial| !is_claimed(trial))
            .collect();
        let is_replaced = !later_filters.is_empty() && trials.is_empty();
        if is_replaced || run.is_empty() {
            return Ok(());
        }
        let text = serde_json::to_vec(&self.to_record(run, &trials)).map_err(Error::new)?;
        let name = file_name(&run.profile.name, &self.id);
        lock.write(&self.folder.join(name), text)
    }

    fn to_record(&self, run: &Run<'_>, trials: &[&Trial<'_>]) -> Record {
        let store = |trial: &&Trial<'_>| StoredTrial::new(trial, &self.id, &run.offers);
        let filters = self.filter.texts();
        Record {
            format: FORMAT,
            profile: run.profile.name.clone(),
            profile_digest: profile_digest(run.profile),
            run: self.id.clone(),
            filter: (!filters.is_empty()).then(|| filters.join(" ")),
            environment: run.environment.clone(),
            offers: run.offers.clone(),
            driver_faults: run.driver_faults.clone(),
            driver_files: run.files.clone(),
            trials: trials.iter().map(store).collect(),
        }
    }

    /// The filters of the runs of `profile` that have begun since this one did.
    fn later_filters(&self, profile: &Profile) -> Result<Vec<Filter>> {
        // The ticket is gone if the folder was cleared meanwhile, and then so is anything that
        // could be replaced.
        let claims = fs::read_to_string(&self.ticket).unwrap_or_default();
        let mut filters = Vec::new();
        for line in claims.lines() {
            let claim: Claim = serde_json::from_str(line).map_err(Error::new)?;
            if claim.profiles.contains(&profile.name) {
                filters.push(Filter::new(&claim.filters, claim.is_exact).among(&self.suite.cases));
            }
        }
        Ok(filters)
    }
}

impl Drop for Recorder<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.ticket);
    }
}

/// Adds `claim` to an earlier run's ticket, or removes the ticket if that run was killed.
fn leave_claim(ticket: &Path, claim: &Claim) -> std::io::Result<()> {
    let mut file = match File::options().append(true).open(ticket) {
        // That run has just ended.
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    if file.try_lock().is_ok() {
        let _ = fs::remove_file(ticket);
        return Ok(());
    }
    file.write_all(format!("{}\n", serde_json::to_string(claim)?).as_bytes())
}

/// Removes the trials that `filter` takes from the record at `path`, and the file too if that
/// leaves none.
fn forget(lock: &Lock, path: &Path, filter: &Filter) -> Result<()> {
    // The file is not even read, so a whole run also clears away a damaged record.
    if filter.takes_all() {
        return lock.remove(path);
    }
    let mut record: Record = read_versioned(path)?;
    let before = record.trials.len();
    record.remove_trials(filter);
    match record.trials.len() {
        0 => lock.remove(path),
        left if left < before => lock.write(path, serde_json::to_vec(&record).map_err(Error::new)?),
        _ => Ok(()),
    }
}
