//! A run as the terminal shows it: the failures, the matrix and the totals.

use driftcheck::internals::shell::Invocation;
use driftcheck::internals::suite::literal_glob;
use driftcheck::internals::table::labelled;
use driftcheck::internals::trial::{Rerun, Status, Trial};
use driftcheck_core::wording::{count, with_commas};
use driftcheck_engine::analysis::failure::{Cause, Failure};
use driftcheck_engine::records::Run;
use itertools::Itertools;

use super::failure;
use super::matrix;
use crate::terminal::{RED, paint, style_of};

/// Past this many, a cause gets only its first sentence and the command that reruns it.
const CAUSES_IN_FULL: usize = 10;
/// With its cases in more files than this, a kernel is chosen by its name alone.
const MOST_FILES_NAMED: usize = 3;

pub struct Console {
    /// The flags that a command needs in order to run the kernels in the same way.
    pub flags: Vec<String>,
    /// Whether to list every failed trial, and to leave out nothing else.
    pub in_full: bool,
}

impl Console {
    /// What can be said of a profile's failures at once, while their causes are still unknown.
    pub fn first_news(&self, run: &Run<'_>) -> Option<String> {
        let failed: Vec<&Trial<'_>> = run.failed_trials().collect();
        let first = failed.first()?;
        if self.in_full {
            let accounts = failed.iter().map(|trial| self.trial_account(trial));
            return Some(accounts.collect::<Vec<_>>().join("\n"));
        }
        let banner = paint(RED, first.verdict.status.banner());
        let mut news = format!("{banner} {} on {}", first.name(), run.profile.name);
        if failed.len() > 1 {
            let others = with_commas(failed.len() as u64 - 1);
            news += &format!(", and {} there", count(others, "more trial"));
        }
        Some(news + "; looking for the cause")
    }

    fn trial_account(&self, trial: &Trial<'_>) -> String {
        let text = trial.describe(Rerun::Command(&self.flags));
        let (heading, body) = text.split_once('\n').unwrap_or((&text, ""));
        format!("{}\n{body}\n", paint(RED.bold(), heading))
    }

    /// An account of each cause, with empty lines around them.
    pub fn causes(&self, failures: &[Failure<'_>]) -> Vec<String> {
        let mut lines = Vec::new();
        for (position, failure) in failures.iter().enumerate() {
            let heading = format!(
                "{}  {}",
                failure::banner(failure),
                failure::heading(failure)
            );
            lines.extend([String::new(), paint(RED.bold(), heading)]);
            if self.in_full || position < CAUSES_IN_FULL {
                lines.extend(failure::body(
                    failure,
                    &self.flags,
                    explain_command(failure),
                ));
            } else {
                lines.extend(labelled("cause", failure::account_lines(failure).first()));
                lines.extend(labelled("rerun", [failure.rerun(&self.flags)]));
            }
        }
        if !failures.is_empty() {
            lines.push(String::new());
        }
        lines
    }

    /// The matrix, the failures that belong to no trial, the totals, and what went unchecked.
    pub fn summary(&self, runs: &[Run<'_>]) -> Vec<String> {
        let mut lines = matrix::lines(runs, self.in_full);
        for cause in runs.iter().flat_map(Run::other_failures).unique() {
            lines.push(paint(RED, format_args!("FAIL {cause}")));
        }
        lines.push(totals(runs));
        lines.extend(declined_notices(runs));
        lines
    }
}

/// The `explain` that reads these trials from the records that the run has just written.
fn explain_command(failure: &Failure<'_>) -> Option<Invocation> {
    let has_more_to_say = matches!(
        failure.cause,
        Cause::Behaviour { .. } | Cause::Unexplained { .. }
    );
    if !has_more_to_say {
        return None;
    }
    let trials = failure.trials.iter();
    let files: Vec<&str> = trials
        .map(|trial| trial.case.stem())
        .unique()
        .sorted()
        .collect();
    let mut command = Invocation::new("explain");
    for kernel in failure.kernels() {
        let runs_in = |file: &str| {
            let mut trials = failure.trials.iter();
            trials.any(|trial| trial.kernel == kernel && trial.case.stem() == file)
        };
        let kernel = literal_glob(kernel);
        if files.len() > MOST_FILES_NAMED {
            command = command.operand(&format!("*::{kernel}"));
            continue;
        }
        for file in files.iter().filter(|file| runs_in(file)) {
            command = command.operand(&format!("{}::*::{kernel}", literal_glob(file)));
        }
    }
    Some(command.options("--profile", &failure.profiles()))
}

fn totals(runs: &[Run<'_>]) -> String {
    let mut parts = Vec::new();
    for status in Status::ALL {
        let times: usize = runs.iter().map(|run| run.with_status(status)).sum();
        if times > 0 {
            parts.push(paint(
                style_of(status),
                format_args!("{times} {}", status.name()),
            ));
        }
    }
    let trials: usize = runs.iter().map(|run| run.trials.len()).sum();
    let mut line = format!("\n{}: {}", count(trials, "trial"), parts.join(", "));
    let others = runs.iter().flat_map(Run::other_failures).count();
    if others > 0 {
        line += &format!("; {}", paint(RED.bold(), count(others, "other failure")));
    }
    line
}

/// Rules may let every kernel decline a case, but that must not go unseen.
fn declined_notices(runs: &[Run<'_>]) -> Vec<String> {
    let counts: Vec<usize> = runs.iter().map(cases_declined_by_all).collect();
    let mut notices = Vec::new();
    for &declined in counts.iter().filter(|&&count| count > 0).unique() {
        let alike = runs
            .iter()
            .zip(&counts)
            .filter(|(_, count)| **count == declined);
        let profiles = alike.map(|(run, _)| &run.profile.name).join(", ");
        let cases = count(declined, "case");
        notices.push(format!(
            "not checked on {profiles}: {cases} that every kernel declined"
        ));
    }
    notices
}

fn cases_declined_by_all(run: &Run<'_>) -> usize {
    let is_declined = |trial: &Trial<'_>| trial.verdict.status == Status::Unsupported;
    let by_case = run.trials.chunk_by(|a, b| a.case.id == b.case.id);
    by_case
        .filter(|trials| trials.iter().all(is_declined))
        .count()
}
