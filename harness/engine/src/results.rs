//! Everything that a report covers, which is trials, sweeps, traces and places, and whether it all passes.

use std::path::Path;

use driftcheck::internals::error::{Result, all};
use driftcheck::internals::shell;
use driftcheck::internals::suite::{Filter, Suite};

use crate::locate::located::Located;
use crate::locate::stored::StoredPlaces;
use crate::records::Run;
use crate::sweep::Swept;
use crate::sweep::progress::Subject;
use crate::sweep::stored::{self, StoredSweep};
use crate::trace::stored::StoredTrace;

/// How a stored sweep or trace stands, from the worst to the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Failed,
    /// It says nothing of the suite as it is now.
    Stale,
    /// It found differences, and no rule or limit forbids them.
    Differs,
    Exact,
}

impl Standing {
    pub fn passes(self) -> bool {
        self >= Self::Differs
    }
}

pub struct LastSweep<'a> {
    pub subject: Subject,
    /// The command that replaces it, or that removes it if it cannot be run again.
    pub command: String,
    /// The error says what made it stale.
    pub result: Result<Swept<'a>, String>,
}

impl<'a> LastSweep<'a> {
    fn new(suite: &'a Suite, stored: StoredSweep, folder: &Path) -> Result<Self> {
        let subject = stored.progress.subject.clone();
        let (Ok(case), Ok(profile)) = (suite.case(&subject.case), suite.profile(&subject.profile))
        else {
            return Ok(Self {
                subject,
                command: shell::command(["rm", &stored.path(folder).to_string_lossy()]),
                result: Err("its case or its profile has been removed".to_string()),
            });
        };
        let command = stored.rerun(case).to_string();
        let result = match stored.change(case, profile, &suite.root) {
            Some(what) => Err(format!("{what} has changed")),
            None => Ok(Swept::of_stored(
                suite,
                case,
                profile,
                stored.progress,
                stored.halt,
            )?),
        };
        Ok(Self {
            subject,
            command,
            result,
        })
    }

    pub fn standing(&self) -> Standing {
        match self.result.as_ref().map(Swept::verdict) {
            Err(_) => Standing::Stale,
            Ok(verdict) if !verdict.status.passes() => Standing::Failed,
            Ok(verdict) if verdict.mismatches() > 0 => Standing::Differs,
            Ok(_) => Standing::Exact,
        }
    }
}

pub struct LastTrace {
    pub stored: StoredTrace,
    /// What has changed since it ran, if anything has.
    pub change: Option<String>,
}

impl LastTrace {
    pub fn standing(&self) -> Standing {
        let findings = &self.stored.findings;
        if self.change.is_some() {
            Standing::Stale
        } else if findings.is_past_limit() {
            Standing::Failed
        } else if findings.outputs_differ() {
            Standing::Differs
        } else {
            Standing::Exact
        }
    }
}

/// What `locate` found. It explains a difference and judges none, so it is no part of a verdict.
pub struct LastPlaces {
    pub located: Located,
    /// What has changed since, if anything has.
    pub change: Option<String>,
}

pub struct Results<'a> {
    pub suite: &'a Suite,
    pub runs: Vec<Run<'a>>,
    /// The worst come first, here and among the traces.
    pub sweeps: Vec<LastSweep<'a>>,
    pub sweeps_filtered_out: usize,
    pub traces: Vec<LastTrace>,
    pub places: Vec<LastPlaces>,
}

impl<'a> Results<'a> {
    /// The sweeps and traces in the folder of `records` that are of wanted profiles, with no runs yet.
    pub fn of_sweeps_and_traces(
        suite: &'a Suite,
        records: &Path,
        filter: &Filter,
        takes_profile: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        let folder = stored::folder(records);
        let mut sweeps = StoredSweep::read_all(&folder)?;
        sweeps.retain(|sweep| takes_profile(&sweep.progress.subject.profile));
        let unfiltered = sweeps.len();
        sweeps.retain(|sweep| {
            let subject = &sweep.progress.subject;
            filter.takes_trial(&subject.case, &subject.kernel)
        });
        let mut sweeps = all(sweeps
            .into_iter()
            .map(|sweep| LastSweep::new(suite, sweep, &folder)))?;
        sweeps.sort_by_cached_key(|sweep| (sweep.standing(), sweep.subject.name()));

        let mut traces = Vec::new();
        for stored in StoredTrace::read_all(records)? {
            if stored
                .findings
                .profiles
                .iter()
                .all(|profile| takes_profile(&profile.name))
            {
                let change = stored.change(suite);
                traces.push(LastTrace { stored, change });
            }
        }
        traces.sort_by_key(LastTrace::standing);

        let mut places = Vec::new();
        for stored in StoredPlaces::read_all(records)? {
            let Located { case, sides, .. } = &stored.located;
            if sides.iter().all(|side| takes_profile(&side.profile))
                && sides
                    .iter()
                    .any(|side| filter.takes_trial(case, &side.kernel))
            {
                places.push(LastPlaces {
                    change: stored.change(suite),
                    located: stored.located,
                });
            }
        }
        places.sort_by(|a, b| a.located.case.cmp(&b.located.case));
        Ok(Self {
            suite,
            places,
            runs: Vec::new(),
            sweeps_filtered_out: unfiltered - sweeps.len(),
            sweeps,
            traces,
        })
    }

    pub fn has_sweeps_or_traces(&self) -> bool {
        self.sweeps.len() + self.sweeps_filtered_out + self.traces.len() > 0
    }

    /// Whether nothing failed, and nothing is partial or stale.
    pub fn is_clean(&self) -> bool {
        self.runs.iter().all(|run| run.passes() && run.not_run == 0)
            && self.sweeps.iter().all(|sweep| sweep.standing().passes())
            && self.traces.iter().all(|trace| trace.standing().passes())
    }
}
