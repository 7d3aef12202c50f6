//! `driftcheck audit`.

use driftcheck::internals::error::Result;
use driftcheck_core::compare::Limit;
use driftcheck_core::wording::count;
use serde_json::{Value, json};

use super::context::{Context, Outcome};
use super::shared_args::{FilterArgs, RecordArgs};
use crate::analysis::audit::audit;
use crate::analysis::finding::{Finding, selects};
use crate::analysis::slack::{LimitUse, limit_uses};
use crate::records;
use crate::terminal::{self, RED, paint};

/// Find rules that are too loose and cases that are too weak; exit 1 on any finding
#[derive(clap::Args)]
#[command(after_help = "Examples:
  driftcheck run && driftcheck audit
  driftcheck audit quantize:: '*::simd'

With filters, it reports only on the rules, kernels and ops of the trials that they choose.")]
pub struct Args {
    #[command(flatten)]
    filters: FilterArgs,
    #[command(flatten)]
    records: RecordArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let suite = context.suite()?;
    let runs = args.records.read(&suite)?;
    records::require_whole(&runs)?;
    let filter = args.filters.filter(&suite);
    let chosen = records::chosen_trials(&runs, &filter)?;

    // Whether a rule is earned depends on all its trials, so the filter narrows only the findings.
    let _spinner = terminal::progress("trying wrong kernels".to_string(), None);
    let mut findings = audit(&suite, &runs);
    let mut uses = limit_uses(&suite, &runs);
    if !filter.takes_all() {
        findings.retain(|finding| chosen.iter().any(|trial| finding.concerns(trial)));
        uses.retain(|it| chosen.iter().any(|trial| selects(it.rule, trial)));
    }

    // The size of these limits cannot be read off the rule.
    let of_sums = uses
        .iter()
        .filter(|it| matches!(it.limit, Limit::SumUlps | Limit::AnyOrder));
    let mut lines: Vec<String> = of_sums.map(LimitUse::line).collect();
    lines.extend(findings.iter().map(line));
    lines.push(format!(
        "{} in {} on {}",
        count(findings.len(), "finding"),
        count(chosen.len(), "trial"),
        count(runs.len(), "profile")
    ));
    Ok(Outcome {
        lines,
        json: json!({
            "findings": Value::from_iter(findings.iter().map(Finding::to_json)),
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
