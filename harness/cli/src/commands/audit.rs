use driftcheck::internals::error::{Result, count};
use serde_json::json;

use super::{Context, Outcome, RecordArgs};
use crate::analysis::audit::{Finding, audit};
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

    let line = |finding: &Finding| {
        let place = finding
            .place
            .as_ref()
            .map_or(String::new(), |place| format!("{place}: "));
        format!(
            "{} {place}{}",
            paint(RED, format!("{:?}", finding.kind).to_lowercase()),
            finding.message
        )
    };
    let mut lines: Vec<String> = findings.iter().map(line).collect();
    let trials = count(
        runs.iter().map(|run| run.trials.len()).sum::<usize>(),
        "trial",
    );
    lines.push(format!(
        "{} in {trials} on {}",
        count(findings.len(), "finding"),
        count(runs.len(), "profile")
    ));
    Ok(Outcome {
        lines,
        passed: findings.is_empty(),
        json: json!({ "findings": findings }),
    })
}
