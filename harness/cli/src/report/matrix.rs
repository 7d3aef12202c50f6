//! A row for each op and kernel, with a column for each profile.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use driftcheck::internals::kernel::Reply;
use driftcheck::internals::table;
use driftcheck::internals::trial::Status;
use driftcheck_core::wording::count;
use driftcheck_engine::records::Run;
use itertools::Itertools;

use crate::terminal::{BOLD, DIM, paint, style_of};

const SCREENFUL: usize = 16;
/// More rows than this would push an account of failures off the screen. So few are never folded.
const FEW_ROWS: usize = 8;

struct Row {
    /// The statuses of its trials on each profile.
    statuses: Vec<Vec<Status>>,
    /// On how many of its cases the profiles give different replies.
    disagreements: usize,
}

/// Why a row is worth showing, the strongest reason first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Interest {
    Fails,
    Disagrees,
    None,
}

impl Row {
    fn interest(&self) -> Interest {
        if self
            .statuses
            .iter()
            .flatten()
            .any(|status| !status.passes())
        {
            Interest::Fails
        } else if self.disagreements > 0 {
            Interest::Disagrees
        } else {
            Interest::None
        }
    }
}

/// Unless it is to be shown `in_full`, a long matrix has only rows that fail or on which profiles disagree.
pub fn lines(runs: &[Run<'_>], in_full: bool) -> Vec<String> {
    let mut rows = Vec::from_iter(rows(runs));
    let mut folded = Vec::new();
    if !in_full && rows.len() > FEW_ROWS {
        rows.sort_by_key(|(_, row)| (row.interest(), Reverse(row.disagreements)));
        let has_failure = rows[0].1.interest() == Interest::Fails;
        let room = if has_failure { FEW_ROWS } else { SCREENFUL };
        let of_interest = rows.partition_point(|(_, row)| row.interest() != Interest::None);
        folded = rows.split_off(room.min(of_interest));
        rows.sort_by_key(|&(names, ref row)| (row.interest(), names));
    }

    let mut heading = vec![paint(BOLD, "op"), paint(BOLD, "kernel")];
    heading.extend(runs.iter().map(|run| paint(BOLD, &run.profile.name)));
    let mut cells = vec![heading];
    for ((op, kernel), row) in &rows {
        let mut line = vec![op.to_string(), kernel.to_string()];
        line.extend(row.statuses.iter().map(|statuses| cell(statuses)));
        cells.push(line);
    }
    let mut lines = if rows.is_empty() {
        Vec::new()
    } else {
        table::lines(&cells)
    };
    if !folded.is_empty() {
        let interests = folded.iter().map(|(_, row)| row.interest());
        let kinds = interests
            .dedup_with_count()
            .map(|(times, interest)| match interest {
                Interest::Fails => format!("{times} with failures"),
                Interest::Disagrees => format!("{times} where profiles disagree within the rules"),
                Interest::None if runs.len() == 1 => format!("{times} with none failing"),
                Interest::None => format!("{times} where they pass and agree"),
            });
        let more = count(
            folded.len(),
            if rows.is_empty() { "row" } else { "more row" },
        );
        let kinds = kinds.format(", ");
        lines.push(paint(DIM, format_args!("... --full shows {more}: {kinds}")));
    }
    lines
}

/// By op and kernel.
fn rows<'a>(runs: &'a [Run<'_>]) -> BTreeMap<(&'a str, &'a str), Row> {
    let mut rows = BTreeMap::new();
    // The first answer to each test, until another is found to differ from it.
    let mut first_replies: HashMap<(&str, &str), Option<&Reply>> = HashMap::new();
    for (column, run) in runs.iter().enumerate() {
        for trial in &run.trials {
            let row = rows
                .entry((&*trial.case.op, &*trial.kernel))
                .or_insert_with(|| Row {
                    statuses: vec![Vec::new(); runs.len()],
                    disagreements: 0,
                });
            row.statuses[column].push(trial.verdict.status);
            if runs.len() > 1 && trial.verdict.status != Status::Unsupported {
                let first = first_replies.entry((&trial.case.id, &trial.kernel));
                let first = first.or_insert(Some(&trial.reply));
                let differs = |reply: &mut &Reply| !reply.is_like(&trial.reply);
                row.disagreements += usize::from(first.take_if(differs).is_some());
            }
        }
    }
    rows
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
