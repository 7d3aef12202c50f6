//! `diff --base`: what moved since earlier records.

use std::cmp::Ordering;
use std::path::Path;

use driftcheck::internals::error::{Result, count};
use driftcheck::internals::trial::Trial;
use serde_json::json;

use super::Outcome;
use super::diff::Hunk;
use crate::records::{Earlier, Run};
use crate::terminal::{GREEN, RED, YELLOW, paint};

/// How far a trial is from today's golden. No answer is furthest.
fn distance(trial: &Trial<'_>) -> (bool, u64, f64) {
    (
        trial.reply.answer().is_none(),
        trial.verdict.mismatches(),
        trial.verdict.max_error(),
    )
}

pub fn run(runs: &[Run<'_>], base: &Path, rows: usize) -> Result<Outcome> {
    let earlier = Earlier::read(base, runs)?;
    let (mut lines, mut differences, mut compared, mut new) =
        (Vec::new(), Vec::new(), 0, Vec::new());
    for now in runs.iter().flat_map(|run| &run.trials) {
        let (case, profile) = (now.case, now.profile);
        let mut listed = json!({ "profile": profile.name, "case": case.id, "op": case.op, "kernel": now.kernel });
        let Some(before) = earlier.like(now) else {
            new.push(listed);
            continue;
        };
        compared += 1;
        if before.is_same_as(&now.reply) {
            continue;
        }
        let before = before
            .reply(case)
            .map(|reply| Trial::judge(profile, case, &now.kernel, now.precision, reply));
        let (direction, words, style) = match before
            .as_ref()
            .and_then(|before| distance(now).partial_cmp(&distance(before)))
        {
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
        let sides = before
            .iter()
            .map(|before| ("before".to_string(), &before.reply))
            .chain([("now".to_string(), &now.reply)]);
        let hunk = Hunk::new(now, &sides.collect::<Vec<_>>(), rows);
        lines.extend(hunk.lines);
        lines.extend(
            before
                .iter()
                .map(|before| format!("- before: {}", before.headline())),
        );
        lines.push(format!(
            "+ now: {}\n{}\n",
            now.headline(),
            paint(style, format_args!("{} {words}", profile.name))
        ));
        listed["direction"] = direction.into();
        listed["mismatches_before"] = json!(before.map(|before| before.verdict.mismatches()));
        listed["mismatches"] = now.verdict.mismatches().into();
        listed["elements"] = hunk.elements.into();
        differences.push(listed);
    }
    lines.push(format!(
        "{} of {} moved since {}",
        differences.len(),
        count(compared, "trial"),
        base.display()
    ));
    lines.extend((!new.is_empty()).then(|| {
        format!(
            "not compared, being new or having other inputs: {}",
            count(new.len(), "trial")
        )
    }));
    Ok(Outcome {
        lines,
        json: json!({ "differences": differences, "compared": compared, "not_compared": new }),
        passed: true,
    })
}
