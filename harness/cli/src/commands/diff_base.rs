//! `driftcheck diff --base`: what moved since earlier records.

use std::cmp::Ordering;
use std::path::Path;

use anstyle::Style;
use driftcheck::internals::error::Result;
use driftcheck::internals::suite::Filter;
use driftcheck::internals::trial::Trial;
use driftcheck_core::wording::count;
use serde_json::{Value, json};

use super::context::Outcome;
use crate::records::format::StoredTrial;
use crate::records::{Earlier, Run};
use crate::report::hunk::{Hunk, Side};
use crate::terminal::{GREEN, RED, YELLOW, paint};

pub fn compare(runs: &[Run<'_>], base: &Path, filter: &Filter, rows: usize) -> Result<Outcome> {
    let mut earlier = Earlier::read(base, runs)?;
    let mut lines = Vec::new();
    let mut differences = Vec::new();
    let mut not_compared = Vec::new();
    let mut compared = 0;
    for now in runs.iter().flat_map(|run| &run.trials) {
        let Some(before) = earlier.take(now) else {
            not_compared.push(identify(now));
            continue;
        };
        compared += 1;
        if !before.has_reply(&now.reply) {
            differences.push(describe_move(&before, now, rows, &mut lines));
        }
    }
    let vanished: Vec<Value> = earlier
        .rest()
        .filter(|(_, trial)| filter.takes_trial(&trial.case, &trial.kernel))
        .map(|(profile, it)| json!({ "profile": profile, "case": it.case, "kernel": it.kernel }))
        .collect();

    let trials = count(compared, "trial");
    lines.push(format!(
        "{} of {trials} moved since {}",
        differences.len(),
        base.display()
    ));
    if !not_compared.is_empty() {
        let trials = count(not_compared.len(), "trial");
        lines.push(format!(
            "not compared, being new or having other inputs: {trials}"
        ));
    }
    if !vanished.is_empty() {
        let trials = count(vanished.len(), "trial");
        lines.push(format!(
            "not compared, being only in the earlier records: {trials}"
        ));
    }
    Ok(Outcome {
        lines,
        json: json!({
            "differences": differences,
            "compared": compared,
            "not_compared": not_compared,
            "vanished": vanished,
        }),
        passed: true,
    })
}

fn identify(trial: &Trial<'_>) -> Value {
    let Trial {
        profile,
        case,
        kernel,
        ..
    } = trial;
    json!({ "profile": profile.name, "case": case.id, "op": case.op, "kernel": kernel })
}

/// Adds the account of a trial that has moved to `lines`, and returns it as JSON.
fn describe_move(
    stored: &StoredTrial,
    now: &Trial<'_>,
    rows: usize,
    lines: &mut Vec<String>,
) -> Value {
    let Trial {
        profile,
        case,
        kernel,
        ..
    } = now;
    let peers = now.peers.clone();
    let judge = |reply| Trial::judge(profile, case, kernel, now.precision, reply, peers);
    let before = stored.reply(now.case).map(judge);
    let side = |name, reply| Side {
        names: vec![name],
        reply,
    };
    let mut sides = Vec::new();
    if let Some(before) = &before {
        sides.push(side("before", &before.reply));
    }
    sides.push(side("now", &now.reply));

    let hunk = Hunk::new(now, &sides, rows);
    lines.extend(hunk.lines);
    if let Some(before) = &before {
        lines.push(format!("- before: {}", before.headline()));
    }
    lines.push(format!("+ now: {}", now.headline()));
    let direction = Direction::of(before.as_ref(), now);
    let sentence = format!("{} {}", now.profile.name, direction.words);
    lines.push(paint(direction.style, sentence) + "\n");

    let mut json = identify(now);
    json["direction"] = direction.name.into();
    json["mismatches_before"] = json!(before.as_ref().map(|it| it.verdict.mismatches()));
    json["mismatches"] = now.verdict.mismatches().into();
    json["elements"] = hunk.elements.into();
    json
}

/// Which way a trial has moved.
struct Direction {
    name: &'static str,
    words: &'static str,
    style: Style,
}

impl Direction {
    /// `before` is `None` if the earlier outputs were not kept.
    fn of(before: Option<&Trial<'_>>, now: &Trial<'_>) -> Self {
        let order = before.and_then(|before| distance(now).partial_cmp(&distance(before)));
        let (name, words, style) = match order {
            Some(Ordering::Less) => ("closer", "moved closer to the golden", GREEN),
            Some(Ordering::Greater) => ("further", "moved further from the golden", RED),
            Some(Ordering::Equal) => (
                "sideways",
                "moved, and is as far from the golden as it was",
                YELLOW,
            ),
            None => (
                "unknown",
                "moved, from a large golden that has since been replaced",
                YELLOW,
            ),
        };
        Self { name, words, style }
    }
}

/// How far a trial is from today's golden, for comparing. A trial with no answer is the furthest.
fn distance(trial: &Trial<'_>) -> (bool, u64, f64) {
    let is_unanswered = trial.reply.answer().is_none();
    let verdict = &trial.verdict;
    (is_unanswered, verdict.mismatches(), verdict.max_error())
}
