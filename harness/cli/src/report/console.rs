//! A run as the terminal shows it: the failures, the matrix and the totals.

use std::collections::BTreeMap;

use driftcheck::internals::error::Result;
use driftcheck::internals::table;
use driftcheck::internals::trial::{Rerun, Status, Trial};
use driftcheck_core::wording::count;

use crate::records::Run;
use crate::terminal::{self, BOLD, DIM, RED, paint, style_of};

/// Past this many, failures get one line each.
const FAILURES_IN_FULL: usize = 20;

/// Prints failed trials, one profile after another.
pub struct FailurePrinter {
    /// The flags that a command needs in order to rerun a trial in the same way.
    flags: Vec<String>,
    printed: usize,
}

impl FailurePrinter {
    pub fn new(flags: Vec<String>) -> Self {
        Self { flags, printed: 0 }
    }

    pub fn print(&mut self, run: &Run<'_>) -> Result<()> {
        for trial in run.trials.iter().filter(|it| !it.verdict.status.passes()) {
            let text = if self.printed < FAILURES_IN_FULL {
                self.in_full(trial)
            } else {
                in_brief(trial)
            };
            terminal::print(&text)?;
            self.printed += 1;
        }
        Ok(())
    }

    fn in_full(&self, trial: &Trial<'_>) -> String {
        let text = trial.describe(Rerun::Command(&self.flags));
        let (heading, body) = text.split_once('\n').unwrap_or((&text, ""));
        format!("{}\n{body}\n", paint(RED.bold(), heading))
    }
}

fn in_brief(trial: &Trial<'_>) -> String {
    let fail = paint(RED, "FAIL");
    let profile = &trial.profile.name;
    format!("{fail} {} on {profile}: {}", trial.name(), trial.headline())
}

/// The matrix, the failures that belong to no trial, the totals, and what went unchecked.
pub fn summary(runs: &[Run<'_>]) -> Vec<String> {
    let mut lines = matrix(runs);
    for cause in runs.iter().flat_map(Run::other_failures) {
        lines.push(paint(RED, format_args!("FAIL {cause}")));
    }
    lines.push(totals(runs));
    lines.extend(runs.iter().filter_map(declined_by_all));
    lines
}

/// A row for each op and kernel, with a column for each profile.
fn matrix(runs: &[Run<'_>]) -> Vec<String> {
    let mut statuses: BTreeMap<(&str, &str), Vec<Vec<Status>>> = BTreeMap::new();
    for (column, run) in runs.iter().enumerate() {
        for trial in &run.trials {
            let row = statuses
                .entry((&trial.case.op, &trial.kernel))
                .or_insert_with(|| vec![Vec::new(); runs.len()]);
            row[column].push(trial.verdict.status);
        }
    }
    let mut heading = vec![paint(BOLD, "op"), paint(BOLD, "kernel")];
    heading.extend(runs.iter().map(|run| paint(BOLD, &run.profile.name)));
    let mut rows = vec![heading];
    for ((op, kernel), by_profile) in statuses {
        let mut row = vec![op.to_string(), kernel.to_string()];
        row.extend(by_profile.iter().map(|statuses| cell(statuses)));
        rows.push(row);
    }
    table::lines(&rows)
}

/// The worst status and how often it came up, as in "tolerated 1/2". Declined trials count only if all were declined.
fn cell(statuses: &[Status]) -> String {
    let answered = statuses.iter().filter(|&&it| it != Status::Unsupported);
    let Some(&worst) = answered.clone().max().or(statuses.first()) else {
        return paint(DIM, "-");
    };
    let times = statuses.iter().filter(|&&status| status == worst).count();
    let out_of = answered.count();
    let mut text = format!("{} {times}", worst.name());
    if times < out_of {
        text += &format!("/{out_of}");
    }
    paint(style_of(worst), text)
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
fn declined_by_all(run: &Run<'_>) -> Option<String> {
    let is_declined = |trial: &Trial<'_>| trial.verdict.status == Status::Unsupported;
    let by_case = run.trials.chunk_by(|a, b| a.case.id == b.case.id);
    let declined = by_case
        .filter(|trials| trials.iter().all(is_declined))
        .count();
    if declined == 0 {
        return None;
    }
    let cases = count(declined, "case");
    let profile = &run.profile.name;
    Some(format!(
        "not checked on {profile}: {cases} that every kernel declined"
    ))
}
