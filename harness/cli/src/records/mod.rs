//! The one seam between running kernels and everything that reads the results.

pub mod format;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use driftcheck::internals::digest::Digest;
use driftcheck::internals::error::{Error, Place, Result, all, count};
use driftcheck::internals::files::Lock;
use driftcheck::internals::kernel::Offers;
use driftcheck::internals::suite::{Case, Filter, Profile, Suite, in_parallel};
use driftcheck::internals::trial::{Trial, Verdict, missing_ops};

use self::format::{
    FORMAT, Record, SUFFIX, StoredTrial, files, golden_digest, read_versioned, rule_digest,
};

/// What one profile gave.
pub struct Run<'a> {
    pub profile: &'a Profile,
    pub environment: BTreeMap<String, String>,
    pub trials: Vec<Trial<'a>>,
    /// Each is a failure: `require` lists an op that was not offered.
    pub missing_ops: Vec<String>,
    /// Trials that the suite has and the records lack.
    pub not_run: usize,
}

pub fn folder(suite: &Suite) -> PathBuf {
    suite.root.join("target/driftcheck")
}

pub fn profile_digest(profile: &Profile) -> String {
    let start = Digest::default().with(&profile.target);
    profile
        .env
        .iter()
        .fold(start, |digest, (key, value)| digest.with(key).with(value))
        .finish()
}

/// Keeps a name from reaching outside the folder. The file's content says whose it is.
pub fn file_safe(name: &str) -> String {
    name.replace('/', "%2F")
}

fn is_of(path: &Path, profile: &Profile) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = name
        .strip_suffix(SUFFIX)
        .and_then(|stem| stem.rsplit_once('.'));
    stem.is_some_and(|(owner, _run)| owner == file_safe(&profile.name))
}

fn save(lock: &Lock, path: &Path, record: &Record) -> Result<()> {
    lock.write(path, serde_json::to_vec(record).map_err(Error::new)?)
}

fn forget_under(lock: &Lock, folder: &Path, profile: &Profile, filter: &Filter) -> Result<()> {
    for path in files(folder, SUFFIX)?
        .iter()
        .filter(|path| is_of(path, profile))
    {
        let mut kept = filter
            .text()
            .map(|_| read_versioned::<Record>(path))
            .transpose()?;
        let before = kept.as_ref().map(|record| record.trials.len());
        kept.iter_mut().for_each(|record| {
            record
                .trials
                .retain(|trial| !filter.takes_trial(&trial.case, &trial.kernel))
        });
        match kept {
            Some(record) if Some(record.trials.len()) == before && !record.trials.is_empty() => {}
            Some(record) if !record.trials.is_empty() => save(lock, path, &record)?,
            _ => lock.remove(path)?,
        }
    }
    Ok(())
}

/// Removes the stored trials that a run with `filter` is about to replace.
pub fn forget(folder: &Path, profiles: &[&Profile], filter: &Filter) -> Result<()> {
    let lock = Lock::folder(folder)?;
    profiles
        .iter()
        .try_for_each(|profile| forget_under(&lock, folder, profile, filter))
}

pub fn write(folder: &Path, run: &Run<'_>, offers: &Offers, filter: &Filter) -> Result<()> {
    // Unique, so that records from other machines can be copied in beside it.
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    let id = format!(
        "{}-{:08x}",
        now.as_secs(),
        now.subsec_nanos() ^ std::process::id()
    );
    let record = Record {
        format: FORMAT,
        profile: run.profile.name.clone(),
        profile_digest: profile_digest(run.profile),
        filter: filter.text().map(String::from),
        environment: run.environment.clone(),
        offers: offers.clone(),
        trials: run
            .trials
            .iter()
            .map(|trial| StoredTrial::new(trial, &id))
            .collect(),
        run: id,
    };
    let lock = Lock::folder(folder)?;
    // Another run may have finished meanwhile.
    forget_under(&lock, folder, run.profile, filter)?;
    if record.trials.is_empty() && filter.text().is_some() {
        return Ok(());
    }
    save(
        &lock,
        &folder.join(format!(
            "{}.{}{SUFFIX}",
            file_safe(&record.profile),
            record.run
        )),
        &record,
    )
}

fn read_files(folder: &Path) -> Result<Vec<(Place, Record)>> {
    all(in_parallel(&files(folder, SUFFIX)?, |path| {
        Ok((Place::file(path.display()), read_versioned(path)?))
    }))
}

/// The stored trial, judged again. It is an error if anything that it was judged by has changed.
fn revive<'a>(
    stored: &StoredTrial,
    profile: &'a Profile,
    case: Option<&'a Case>,
) -> Result<Trial<'a>, &'static str> {
    let case = case
        .filter(|case| case.is_for(&stored.kernel))
        .ok_or("is stale: its case is gone")?;
    if stored.case_digest != case.digest() {
        return Err("is stale: its case has changed");
    } else if stored.golden_digest != golden_digest(case) {
        return Err("is stale: its golden has changed");
    }
    let reply = stored
        .reply(case)
        .ok_or("is damaged: its outputs do not match their digest")?;
    let mut trial = Trial::judge(profile, case, &stored.kernel, stored.precision, reply);
    if stored.rule_digest != rule_digest(&trial.rules) {
        return Err("is stale: its rule has changed");
    }
    // Only a run can see that a user's reference has moved.
    if trial.verdict.status.passes() && !stored.status.passes() {
        trial.verdict = Verdict::failed(stored.note.clone().unwrap_or_default());
    }
    Ok(trial)
}

fn merge<'a>(
    suite: &'a Suite,
    profile: &'a Profile,
    records: &[&(Place, Record)],
) -> Result<Run<'a>> {
    let rerun = format!(
        "run `{}`",
        driftcheck::internals::shell::command(["driftcheck", "run", "--profile", &profile.name])
    );
    let Some((_, newest)) = records.iter().max_by_key(|(_, record)| &record.run) else {
        return Err(Error::new(format!(
            "there are no records for profile {}; {rerun}, or choose others with --profile",
            profile.name
        )));
    };
    let cases: HashMap<&str, usize> = suite
        .cases
        .iter()
        .enumerate()
        .map(|(index, case)| (case.id.as_str(), index))
        .collect();
    let mut trials: BTreeMap<(usize, &str), (&Place, Trial<'a>)> = BTreeMap::new();
    for (place, record) in records {
        if record.profile_digest != profile_digest(profile) {
            return Err(place.error(format!(
                "this record is stale: the profile's `target` or `env` has changed; {rerun}"
            )));
        }
        for stored in &record.trials {
            let (index, name) = (
                cases.get(stored.case.as_str()).copied(),
                format!("{}::{}", stored.case, stored.kernel),
            );
            let trial = revive(stored, profile, index.map(|index| &suite.cases[index]));
            let trial = trial
                .map_err(|cause| place.error(format!("the record of {name} {cause}; {rerun}")))?;
            let replaced =
                trials.insert((index.unwrap_or_default(), &stored.kernel), (place, trial));
            if let Some((other, _)) = replaced.filter(|(_, other)| !stored.is_same_as(&other.reply))
            {
                return Err(place.error(format!(
                    "this record conflicts with {other} on {name}; delete one of them, or {rerun}"
                )));
            }
        }
    }
    let expected = suite.cases.iter().enumerate().flat_map(|(index, case)| {
        let mut kernels: Vec<&str> = newest.offers.for_case(case).collect();
        // A case that came after the run, and that no kernel of that run offers, was not checked either.
        kernels.extend((kernels.is_empty() && !profile.skips(case)).then_some(""));
        kernels.into_iter().map(move |kernel| (index, kernel))
    });
    Ok(Run {
        profile,
        environment: newest.environment.clone(),
        missing_ops: missing_ops(profile, &newest.offers),
        not_run: expected.filter(|key| !trials.contains_key(key)).count(),
        trials: trials.into_values().map(|(_, trial)| trial).collect(),
    })
}

/// What each of `profiles` gave. Absent, stale and conflicting records are errors.
pub fn read<'a>(suite: &'a Suite, profiles: &[&'a Profile], folder: &Path) -> Result<Vec<Run<'a>>> {
    let records = read_files(folder)?;
    all(in_parallel(profiles, |&profile| {
        merge(
            suite,
            profile,
            &records
                .iter()
                .filter(|(_, record)| record.profile == profile.name)
                .collect::<Vec<_>>(),
        )
    }))
}

/// Only the trials that `filter` takes. It is an error if there are none.
pub fn narrow<'a>(mut runs: Vec<Run<'a>>, filter: &Filter) -> Result<Vec<Run<'a>>> {
    runs.iter_mut().for_each(|run| {
        run.trials
            .retain(|trial| filter.takes_trial(&trial.case.id, &trial.kernel))
    });
    match filter.text() {
        Some(text) if runs.iter().all(|run| run.trials.is_empty()) => Err(Error::new(format!(
            "the filter `{text}` matches no recorded trial"
        ))),
        _ => Ok(runs),
    }
}

pub fn partial_notice(runs: &[Run<'_>]) -> Option<String> {
    let not_run: usize = runs.iter().map(|run| run.not_run).sum();
    (not_run > 0).then(|| {
        format!(
            "the records are partial: they lack {}",
            count(not_run, "trial")
        )
    })
}

pub fn require_whole(runs: &[Run<'_>]) -> Result<()> {
    let partial = runs.iter().filter(|run| run.not_run > 0).map(|run| {
        let (name, missing) = (&run.profile.name, count(run.not_run, "trial"));
        Err::<(), _>(Error::new(format!(
            "the records of {name} are partial: they lack {missing}; run `driftcheck run` with no filter"
        )))
    });
    all(partial).map(drop)
}

/// Records from before a change, whose goldens and rules may since have moved.
pub struct Earlier(HashMap<[String; 3], StoredTrial>);

impl Earlier {
    pub fn read(folder: &Path, runs: &[Run<'_>]) -> Result<Self> {
        let mut records = read_files(folder)?;
        records.retain(|(_, record)| runs.iter().any(|run| run.profile.name == record.profile));
        if records.is_empty() {
            return Err(
                Place::file(folder.display()).error("there are no records of these profiles here")
            );
        }
        let mut trials: HashMap<[String; 3], StoredTrial> = HashMap::new();
        for (place, record) in records {
            for trial in record.trials {
                let key = [
                    record.profile.clone(),
                    trial.case.clone(),
                    trial.kernel.clone(),
                ];
                if trials
                    .get(&key)
                    .is_some_and(|other| !other.agrees_with(&trial))
                {
                    return Err(place.error(format!(
                        "this record conflicts with another here on {}::{}",
                        trial.case, trial.kernel
                    )));
                }
                trials.insert(key, trial);
            }
        }
        Ok(Self(trials))
    }

    /// The same trial on the same inputs.
    pub fn like(&self, now: &Trial<'_>) -> Option<&StoredTrial> {
        let key = [
            now.profile.name.clone(),
            now.case.id.clone(),
            now.kernel.clone(),
        ];
        self.0
            .get(&key)
            .filter(|before| before.case_digest == now.case.digest())
    }
}
