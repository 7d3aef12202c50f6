//! `driftcheck diff`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use driftcheck::internals::error::Result;
use driftcheck::internals::trial::Trial;
use driftcheck_core::wording::count;
use serde_json::{Map, Value, json};

use super::context::{Context, Outcome};
use super::diff_base;
use super::shared_args::{FilterArgs, RecordArgs};
use crate::records::{self, Run};
use crate::report::hunk::{Hunk, Side};
use crate::terminal::{paint, style_of};

/// Show where the profiles disagree, even where a rule tolerates it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  driftcheck diff
  driftcheck diff fake_quant --profile x86_64 --profile aarch64
  driftcheck diff --base ../records-of-main")]
pub struct Args {
    #[command(flatten)]
    filters: FilterArgs,
    /// Show what moved since the earlier records in this folder instead
    #[arg(long, value_name = "DIR")]
    base: Option<PathBuf>,
    /// Also show where the profiles agree with each other but not with the golden
    #[arg(long, conflicts_with = "base")]
    all: bool,
    /// How many elements to show for each trial
    #[arg(long, value_name = "N", default_value_t = 4)]
    rows: usize,
    #[command(flatten)]
    records: RecordArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let suite = context.suite()?;
    let filter = args.filters.filter(&suite);
    let runs = records::narrow(args.records.read(&suite)?, &filter)?;
    let mut outcome = match &args.base {
        Some(base) => diff_base::compare(&runs, base, &filter, args.rows)?,
        None => compare_profiles(&runs, args),
    };
    outcome.lines.extend(records::partial_notice(&runs));
    outcome.json["not_run"] = runs.iter().map(|run| run.not_run).sum::<usize>().into();
    Ok(outcome)
}

fn compare_profiles(runs: &[Run<'_>], args: &Args) -> Outcome {
    let mut by_test: BTreeMap<(&str, &str), Vec<&Trial<'_>>> = BTreeMap::new();
    for trial in runs.iter().flat_map(|run| &run.trials) {
        let key = (trial.case.id.as_str(), trial.kernel.as_str());
        by_test.entry(key).or_default().push(trial);
    }
    let mut lines = Vec::new();
    let mut differences = Vec::new();
    let mut disagreements = 0;
    for trials in by_test.values() {
        let sides = sides(trials);
        if sides.len() > 1 {
            disagreements += 1;
        } else if !args.all || trials[0].verdict.mismatches() == 0 {
            continue;
        }
        let hunk = Hunk::new(trials[0], &sides, args.rows);
        lines.extend(hunk.lines);
        lines.extend(verdict_lines(trials));
        lines.push(String::new());
        differences.push(to_json(trials, hunk.elements));
    }
    let compared = by_test.values().filter(|trials| trials.len() > 1).count();
    let tests = count(compared, "test");
    lines.push(format!(
        "profiles disagree on {disagreements} of {tests} that more than one of them ran"
    ));
    Outcome {
        lines,
        json: json!({ "differences": differences, "compared": compared }),
        passed: true,
    }
}

/// The profiles of one test's `trials`, grouped by what the kernel gave.
fn sides<'a>(trials: &[&'a Trial<'a>]) -> Vec<Side<'a>> {
    let mut sides: Vec<Side<'_>> = Vec::new();
    for Trial { profile, reply, .. } in trials {
        match sides.iter_mut().find(|side| side.reply.is_like(reply)) {
            Some(side) => side.names.push(&profile.name),
            None => sides.push(Side {
                names: vec![&profile.name],
                reply,
            }),
        }
    }
    sides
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
        let is_alike =
            |it: &Judgement<'_>| it.account == account && it.first.reply.is_like(&trial.reply);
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

fn to_json(trials: &[&Trial<'_>], elements: Vec<Value>) -> Value {
    let mut statuses = Map::new();
    for trial in trials {
        statuses.insert(trial.profile.name.clone(), json!(trial.verdict.status));
    }
    let Trial { case, kernel, .. } = trials[0];
    json!({
        "case": case.id,
        "op": case.op,
        "kernel": kernel,
        "profiles": statuses,
        "elements": elements,
    })
}
