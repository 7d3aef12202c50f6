//! Where profiles disagree, or what has moved, as a diff.

use std::path::Path;

use driftcheck::internals::trial::Trial;
use driftcheck_core::wording::count;
use driftcheck_engine::diff::{Differences, Direction, Move, Moves};

use super::hunk;
use crate::terminal::{GREEN, RED, YELLOW, paint, style_of};

pub fn of_profiles(differences: &Differences<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    for difference in &differences.list {
        lines.extend(hunk::lines(&difference.hunk));
        lines.extend(verdict_lines(&difference.trials));
        lines.push(String::new());
    }
    lines.push(format!(
        "profiles disagree on {} of {} that more than one of them ran",
        differences.disagreements,
        count(differences.compared, "test")
    ));
    lines
}

/// Profiles that gave the same reply, and were judged alike.
struct Judgement<'a> {
    first: &'a Trial<'a>,
    account: String,
    profiles: Vec<&'a str>,
}

/// A line that starts with `-` for the profiles that gave the golden, and one with `+` for each
/// other result.
fn verdict_lines(trials: &[&Trial<'_>]) -> Vec<String> {
    let mut judgements: Vec<Judgement<'_>> = Vec::new();
    for &trial in trials {
        let mut account = format!("{}: {}", trial.verdict.status.name(), trial.headline());
        if let Some(rule) = trial.rules.iter().flatten().next() {
            account += &format!(" ({})", rule.place);
        }
        let is_alike = |known: &Judgement<'_>| {
            known.account == account && known.first.reply.is_like(&trial.reply)
        };
        match judgements.iter().position(is_alike) {
            Some(at) => judgements[at].profiles.push(&trial.profile.name),
            None => judgements.push(Judgement {
                first: trial,
                account,
                profiles: vec![&trial.profile.name],
            }),
        }
    }
    let line = |judgement: &Judgement<'_>| {
        let Trial { reply, verdict, .. } = judgement.first;
        let gave_golden = reply.answer().is_some() && verdict.mismatches() == 0;
        let sign = if gave_golden { '-' } else { '+' };
        let profiles = judgement.profiles.join(", ");
        let text = format!("{sign} {profiles}: {}", judgement.account);
        paint(style_of(verdict.status), text)
    };
    judgements.iter().map(line).collect()
}

pub fn of_moves(moves: &Moves<'_>, base: &Path, rows: usize) -> Vec<String> {
    let each = moves.moved.iter().flat_map(|moved| move_lines(moved, rows));
    let mut lines: Vec<String> = each.collect();
    lines.push(format!(
        "{} of {} moved since {}",
        moves.moved.len(),
        count(moves.compared, "trial"),
        base.display()
    ));
    for (trials, being) in [
        (moves.not_compared.len(), "new or having other inputs"),
        (moves.vanished.len(), "only in the earlier records"),
    ] {
        if trials > 0 {
            lines.push(format!(
                "not compared, being {being}: {}",
                count(trials, "trial")
            ));
        }
    }
    lines
}

fn move_lines(moved: &Move<'_>, rows: usize) -> Vec<String> {
    let mut lines = hunk::lines(&moved.hunk(rows));
    if let Some(before) = &moved.before {
        lines.push(format!("- before: {}", before.headline()));
    }
    lines.push(format!("+ now: {}", moved.now.headline()));
    let (style, words) = match moved.direction() {
        Direction::Closer => (GREEN, "moved closer to the golden"),
        Direction::Further => (RED, "moved further from the golden"),
        Direction::Sideways => (YELLOW, "moved, and is as far from the golden as it was"),
        Direction::Unknown => (
            YELLOW,
            "moved, from a large golden that has since been replaced",
        ),
    };
    lines.push(paint(style, format!("{} {words}", moved.now.profile.name)) + "\n");
    lines
}
