//! Reading records back as trials, judged again, and refusing those that no longer describe the
//! suite.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

use driftcheck::internals::error::{Error, Result, all};
use driftcheck::internals::kernel::{Offers, Reply};
use driftcheck::internals::shell::Invocation;
use driftcheck::internals::suite::{Case, Profile, Suite, in_parallel};
use driftcheck::internals::trial::{Roster, Trial, Verdict, check_rule_kernels, unknown_kernels};
use itertools::Itertools;

use super::FileDigests;
use super::format::{Record, StoredTrial, is_same_profile, rule_digest};
use super::run::Run;
use super::store::{RecordFile, read_folder, refuse_conflicts};

/// What each of `profiles` gave. Absent, empty, stale and conflicting records are errors.
pub fn read<'a>(suite: &'a Suite, profiles: &[&'a Profile], folder: &Path) -> Result<Vec<Run<'a>>> {
    let files = read_folder(folder)?;
    let by_profile = files.iter().into_group_map_by(|file| &file.record.profile);
    let ids = suite.cases.iter().map(|case| case.id.as_str());
    let reader = Reader {
        root: &suite.root,
        all_files: &files,
        cases: &suite.cases,
        positions: ids.zip(0..).collect(),
    };
    let runs = all(in_parallel(profiles, |&profile| {
        let files = by_profile.get(&profile.name);
        reader.merge(profile, files.map_or(&[], Vec::as_slice))
    }))?;
    refuse_moved_peers(&runs)?;
    let rosters: Vec<Roster<'_>> = runs.iter().map(Run::roster).collect();
    check_rule_kernels(&suite.profiles, &rosters)?;
    if runs.len() == suite.profiles.len() {
        // A case with no kernel at all makes the records partial instead.
        let has_kernel = |case: &&Case| rosters.iter().any(|roster| !roster.lacks_kernel(case));
        unknown_kernels(suite.cases.iter().filter(has_kernel), &rosters)?;
    }
    Ok(runs)
}

/// A trial that was compared with another by `same_as` is stale once that other's record says
/// something else.
fn refuse_moved_peers(runs: &[Run<'_>]) -> Result<()> {
    let trials = || runs.iter().flat_map(|run| &run.trials);
    if trials().all(|trial| trial.peers.is_empty()) {
        return Ok(());
    }
    let by_name: HashMap<[&str; 3], &Trial<'_>> = trials()
        .map(|trial| {
            (
                [&*trial.profile.name, &*trial.kernel, &*trial.case.id],
                trial,
            )
        })
        .collect();
    for trial in trials() {
        for compared in &trial.peers {
            let (profile, kernel) = compared.peer.of(&trial.profile.name, &trial.kernel);
            let recorded = by_name.get(&[profile, kernel, &trial.case.id]);
            let is_compared = |reply: &Reply| reply.is_like(&compared.reply);
            if recorded.is_some_and(|peer| !peer.all_replies().any(is_compared)) {
                let (name, here) = (trial.name(), &trial.profile.name);
                return Err(Error::new(format!(
                    "the record of {name} on {here} is stale: \
                     it was compared with `{kernel}` on {profile}, whose record has other outputs; run `{}`",
                    Invocation::new("run").profile(here).profile(profile)
                )));
            }
        }
    }
    Ok(())
}

struct Reader<'a, 'f> {
    root: &'a Path,
    /// The records of every profile.
    all_files: &'f [RecordFile],
    cases: &'a [Case],
    /// Where each id is in `cases`.
    positions: HashMap<&'a str, usize>,
}

impl<'a> Reader<'a, '_> {
    /// All of one profile's records, as one run.
    fn merge(&self, profile: &'a Profile, files: &[&RecordFile]) -> Result<Run<'a>> {
        let name = &profile.name;
        let rerun = format!("run `{}`", Invocation::new("run").profile(name));
        let Some(newest) = files.iter().max_by_key(|file| &file.record.run) else {
            return Err(Error::new(format!(
                "there are no records for profile {name}; {rerun}, or choose others with --profile"
            )));
        };
        let is_stale = |file: &&&RecordFile| !is_same_profile(&file.record.profile_digest, profile);
        if let Some(stale) = files.iter().find(is_stale) {
            return Err(stale.place.error(format!(
                "this record is stale: the profile's runner, `cargo`, drivers, \
                 `threads`, `target` or `env` has changed; {rerun}"
            )));
        }
        for RecordFile { place, record } in files {
            if let Some(file) = self.first_changed_file(record) {
                let cause = format!("this record is stale: {file} has changed; {rerun}");
                return Err(place.error(cause));
            }
        }
        let roster = Roster {
            profile,
            offers: &newest.record.offers,
        };

        let mut trials = BTreeMap::new();
        for RecordFile { place, record } in files {
            for stored in &record.trials {
                let refusal = |problem| {
                    place.error(format!(
                        "the record of {} {problem}; {rerun}",
                        stored.name()
                    ))
                };
                let revived = self.revive(stored, profile, roster.offers);
                let trial = revived.map_err(refusal)?;
                let position = self.positions[stored.case.as_str()];
                trials.insert((position, &stored.kernel), trial);
            }
        }
        refuse_conflicts(files, &format!("delete one of them, or {rerun}"))?;
        let trials: Vec<Trial<'a>> = trials.into_values().collect();

        let faults = files.iter().flat_map(|file| &file.record.driver_faults);
        let faults: BTreeSet<&String> = faults.collect();
        let mut run = Run {
            profile,
            environment: newest.record.environment.clone(),
            offers: roster.offers.clone(),
            not_run: self.count_not_run(roster, &trials),
            filtered_out: 0,
            unchecked: Vec::new(),
            files: FileDigests::default(),
            trials,
            missing_ops: roster.missing_ops(),
            driver_faults: faults.into_iter().cloned().collect(),
        };
        run.missing_ops.extend(run.declined_ops(self.cases));
        if run.is_empty() {
            let cause = format!("this record has no trials, so nothing was checked on {name}");
            return Err(newest.place.error(cause));
        }
        roster.require_sound_rules(self.cases)?;
        Ok(run)
    }

    /// Profiles may take turns to build one path, so what the same run built there later is no change.
    fn first_changed_file<'r>(&self, record: &'r Record) -> Option<&'r str> {
        let records = self.all_files.iter().map(|file| &file.record);
        let same_run: Vec<&Record> = records.filter(|other| other.run == record.run).collect();
        record.driver_files.changed(self.root).find(|name| {
            let built_it = |other: &&Record| other.driver_files.has_current_build(name, self.root);
            !same_run.iter().any(built_it)
        })
    }

    /// The stored trial, judged again. It is an error if anything that it was judged by has
    /// changed.
    fn revive(
        &self,
        stored: &StoredTrial,
        profile: &'a Profile,
        offers: &Offers,
    ) -> Result<Trial<'a>, &'static str> {
        let kernel = &stored.kernel;
        let case = match self.positions.get(stored.case.as_str()) {
            Some(&at) if self.cases[at].is_for(kernel) => &self.cases[at],
            _ => return Err("is stale: its case is gone"),
        };
        if stored.case_digest != case.digest() {
            return Err("is stale: its case has changed");
        }
        if stored.golden_digest.as_deref() != case.golden_digest() {
            return Err("is stale: its golden has changed");
        }
        if !offers.has(kernel, &case.op) {
            return Err("is stale: a later run found that its kernel no longer offers the op");
        }
        let (replies, peers) = stored
            .replies(case)
            .zip(stored.peers(case))
            .ok_or("is damaged: its outputs do not match their digest")?;
        let mut trial = Trial::judge(profile, case, kernel, stored.precision, replies, peers);
        let lacks_precision = stored.unmeasured && profile.asks_precision(case, kernel);
        if lacks_precision || stored.rule_digest != rule_digest(&trial.rules) {
            return Err("is stale: its rule has changed");
        }
        // Only a run can see that a user's reference has moved.
        if trial.verdict.status.passes() && !stored.status.passes() {
            trial.verdict = Verdict::failed(stored.note.clone().unwrap_or_default());
        }
        Ok(trial)
    }

    /// A case that has no kernel counts as one trial, since it was not checked either.
    fn count_not_run(&self, roster: Roster<'_>, trials: &[Trial<'_>]) -> usize {
        let recorded: HashSet<(&str, &str)> = trials
            .iter()
            .map(|trial| (trial.case.id.as_str(), trial.kernel.as_str()))
            .collect();
        let mut expected = roster.trials(self.cases);
        expected.retain(|(case, kernel)| !recorded.contains(&(case.id.as_str(), kernel)));
        let without_kernel = self.cases.iter().filter(|case| roster.lacks_kernel(case));
        expected.len() + without_kernel.count()
    }
}
