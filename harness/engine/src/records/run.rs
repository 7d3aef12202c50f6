//! What one profile gave, whether it has just run or was read from records.

use std::collections::BTreeMap;

use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::kernel::Offers;
use driftcheck::internals::mistakes::refuse;
use driftcheck::internals::shell::Invocation;
use driftcheck::internals::suite::{Case, Filter, Profile};
use driftcheck::internals::trial::{Roster, Status, Trial};
use driftcheck_core::wording::count;

use super::FileDigests;

pub struct Run<'a> {
    pub profile: &'a Profile,
    pub environment: BTreeMap<String, String>,
    pub offers: Offers,
    pub trials: Vec<Trial<'a>>,
    /// Each is a failure: `require` lists an op that was not offered, or whose every case was
    /// declined.
    pub missing_ops: Vec<String>,
    /// Each is a failure: a driver misbehaved after it had answered.
    pub driver_faults: Vec<String>,
    /// What could not be checked of the drivers. Only a run that has just ended knows.
    pub unchecked: Vec<String>,
    /// The files that the drivers used. Only a run that has just ended has them.
    pub files: FileDigests,
    /// How many trials the suite has and the records lack.
    pub not_run: usize,
    /// How many recorded trials the reader's filter has left out.
    pub filtered_out: usize,
}

impl<'a> Run<'a> {
    pub fn roster(&self) -> Roster<'_> {
        Roster {
            profile: self.profile,
            offers: &self.offers,
        }
    }

    /// A sentence for each required op of which its kernel declined every one of the suite's
    /// `cases`.
    pub fn declined_ops(&self, cases: &[Case]) -> Vec<String> {
        let trials = self.trials.iter();
        let declined = trials.filter(|trial| trial.verdict.status == Status::Unsupported);
        let pairs = declined.map(|trial| (trial.case.op.as_str(), trial.kernel.as_str()));
        self.roster().declined_ops(cases, pairs)
    }

    pub fn passes(&self) -> bool {
        self.failed_trials().next().is_none() && self.other_failures().next().is_none()
    }

    pub fn failed_trials(&self) -> impl Iterator<Item = &Trial<'a>> {
        self.trials
            .iter()
            .filter(|trial| !trial.verdict.status.passes())
    }

    /// The failures that belong to no one trial.
    pub fn other_failures(&self) -> impl Iterator<Item = &String> {
        self.missing_ops.iter().chain(&self.driver_faults)
    }

    /// Whether it has nothing to show, good or bad.
    pub fn is_empty(&self) -> bool {
        self.trials.is_empty() && self.other_failures().next().is_none()
    }

    pub fn with_status(&self, status: Status) -> usize {
        let statuses = self.trials.iter().map(|trial| trial.verdict.status);
        statuses.filter(|&own| own == status).count()
    }

    /// The case id and kernel of each trial.
    pub fn tests(&self) -> impl Iterator<Item = (&str, &str)> {
        let trials = self.trials.iter();
        trials.map(|trial| (trial.case.id.as_str(), trial.kernel.as_str()))
    }
}

/// The trials that `filter` takes. It is an error if one of its terms takes none.
pub fn chosen_trials<'a>(runs: &'a [Run<'a>], filter: &Filter) -> Result<Vec<&'a Trial<'a>>> {
    let tests: Vec<(&str, &str)> = runs.iter().flat_map(Run::tests).collect();
    filter.require_trials(&tests, "recorded trial")?;
    let trials = runs.iter().flat_map(|run| &run.trials);
    let chosen = trials.filter(|trial| filter.takes_trial(&trial.case.id, &trial.kernel));
    Ok(chosen.collect())
}

/// Keeps only the [`chosen_trials`].
pub fn narrow<'a>(mut runs: Vec<Run<'a>>, filter: &Filter) -> Result<Vec<Run<'a>>> {
    chosen_trials(&runs, filter)?;
    for run in &mut runs {
        let recorded = run.trials.len();
        run.trials
            .retain(|trial| filter.takes_trial(&trial.case.id, &trial.kernel));
        run.filtered_out = recorded - run.trials.len();
    }
    Ok(runs)
}

pub fn partial_notice(runs: &[Run<'_>]) -> Option<String> {
    let not_run = not_run(runs);
    if not_run == 0 {
        return None;
    }
    let lacking = count(not_run, "trial");
    Some(format!("the records are partial: they lack {lacking}"))
}

pub fn require_whole(runs: &[Run<'_>]) -> Result<()> {
    let partial = runs.iter().filter(|run| run.not_run > 0);
    refuse(partial.map(|run| {
        let name = &run.profile.name;
        let lacking = count(run.not_run, "trial");
        let rerun = Invocation::new("run").profile(name);
        Error::new(format!(
            "the records of {name} are partial: they lack {lacking}; run `{rerun}`, with no filter"
        ))
    }))
}

/// How many trials the records lack, on all the profiles together.
pub fn not_run(runs: &[Run<'_>]) -> usize {
    runs.iter().map(|run| run.not_run).sum()
}
