//! `driftcheck audit`.

use driftcheck::internals::error::Result;
use driftcheck_core::compare::Limit;
use driftcheck_core::wording::count;
use serde_json::{Value, json};

use super::context::{Context, Outcome};
use super::shared_args::RecordArgs;
use crate::analysis::audit::audit;
use crate::analysis::finding::Finding;
use crate::analysis::slack::{LimitUse, limit_uses};
use crate::records;
use crate::terminal::{self, RED, paint};

/// Find rules that are too loose and cases that are too weak; exit 1 on any finding
#[derive(clap::Args)]
#[command(after_help = "Example:\n  driftcheck run && driftcheck audit")]
pub struct Args {
    #[command(flatten)]
    records: RecordArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let suite = context.suite()?;
    let runs = args.records.read(&suite)?;
    records::require_whole(&runs)?;
    let _spinner = terminal::progress("trying wrong kernels".to_string(), None);
    let findings = audit(&suite, &runs);

    let uses = limit_uses(&suite, &runs);

    // The size of these limits cannot be read off the rule.
    let of_sums = uses
        .iter()
        .filter(|it| matches!(it.limit, Limit::SumUlps | Limit::AnyOrder));
    let mut lines: Vec<String> = of_sums.map(LimitUse::line).collect();
    lines.extend(findings.iter().map(line));
    let trials: usize = runs.iter().map(|run| run.trials.len()).sum();
    lines.push(format!(
        "{} in {} on {}",
        count(findings.len(), "finding"),
        count(trials, "trial"),
        count(runs.len(), "profile")
    ));
    Ok(Outcome {
        lines,
        json: json!({ "findings": Value::from_iter(findings.iter().map(Finding::to_json)),
        "limits": Value::from_iter(uses.iter().map(LimitUse::to_json)),
        }),
        passed: findings.is_empty(),
    })
}

fn line(finding: &Finding<'_>) -> String {
    let kind = paint(RED, finding.kind());
    match finding.place() {
        Some(place) => format!("{kind} {place}: {}", finding.message()),
        None => format!("{kind} {}", finding.message()),
    }
}
