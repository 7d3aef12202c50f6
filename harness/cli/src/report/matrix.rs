//! A row for each op and kernel, with a column for each profile.

use std::collections::BTreeMap;

use driftcheck::internals::table;
use driftcheck::internals::trial::Status;
use driftcheck_core::wording::count;
use driftcheck_engine::records::Run;

use crate::terminal::{BOLD, DIM, paint, style_of};

/// Below an account of failures, more rows than this would push it off the screen.
const ROWS_BELOW_FAILURES: usize = 8;

struct Row<'a> {
    op: &'a str,
    kernel: &'a str,
    /// The statuses of its trials on each profile.
    statuses: &'a [Vec<Status>],
}

impl Row<'_> {
    fn passes(&self) -> bool {
        self.statuses.iter().flatten().all(|status| status.passes())
    }
}

/// Unless it is to be shown `in_full`, a long matrix with failures has only rows that fail.
pub fn lines(runs: &[Run<'_>], in_full: bool) -> Vec<String> {
    let statuses = statuses(runs);
    let mut rows = Vec::new();
    for (&(op, kernel), statuses) in &statuses {
        rows.push(Row {
            op,
            kernel,
            statuses,
        });
    }
    if !in_full && rows.len() > ROWS_BELOW_FAILURES && !rows.iter().all(Row::passes) {
        rows.retain(|row| !row.passes());
        rows.truncate(ROWS_BELOW_FAILURES);
    }

    let mut heading = vec![paint(BOLD, "op"), paint(BOLD, "kernel")];
    heading.extend(runs.iter().map(|run| paint(BOLD, &run.profile.name)));
    let mut cells = vec![heading];
    for row in &rows {
        let mut line = vec![row.op.to_string(), row.kernel.to_string()];
        line.extend(row.statuses.iter().map(|statuses| cell(statuses)));
        cells.push(line);
    }
    let mut lines = table::lines(&cells);
    if rows.len() < statuses.len() {
        let more = count(statuses.len() - rows.len(), "more row");
        lines.push(paint(
            DIM,
            format_args!("... and {more}, which --full shows"),
        ));
    }
    lines
}

/// By op and kernel, and then by profile.
fn statuses<'a>(runs: &'a [Run<'_>]) -> BTreeMap<(&'a str, &'a str), Vec<Vec<Status>>> {
    let mut statuses: BTreeMap<(&str, &str), Vec<Vec<Status>>> = BTreeMap::new();
    for (column, run) in runs.iter().enumerate() {
        for trial in &run.trials {
            let row = statuses
                .entry((&trial.case.op, &trial.kernel))
                .or_insert_with(|| vec![Vec::new(); runs.len()]);
            row[column].push(trial.verdict.status);
        }
    }
    statuses
}

/// The worst status and how often it came up, as in "tolerated 1/2". Declined trials count only if
/// all were declined.
fn cell(statuses: &[Status]) -> String {
    let answered = statuses
        .iter()
        .filter(|&&status| status != Status::Unsupported);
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
