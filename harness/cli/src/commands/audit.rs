//! `driftcheck audit`.

use driftcheck::internals::error::Result;
use driftcheck_core::compare::Limit;
use driftcheck_core::wording::count;
use driftcheck_engine::analysis::audit::{Audited, audit_chosen};
use driftcheck_engine::analysis::finding::Finding;
use driftcheck_engine::json::audit::{AuditJson, FindingJson, LimitJson};
use serde_json::json;

use super::context::{Context, Outcome};
use super::shared_args::{FilterArgs, RecordArgs};
use crate::report::audit;
use crate::terminal::{RED, paint};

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
    let runs = args.records.read(&suite, context)?;
    let Audited {
        findings,
        uses,
        trials,
    } = audit_chosen(&suite, &runs, &args.filters.filter(&suite))?;

    // The size of these limits cannot be read off the rule.
    let of_sums = uses
        .iter()
        .filter(|usage| matches!(usage.limit, Limit::SumUlps | Limit::AnyOrder));
    let mut lines: Vec<String> = of_sums.map(audit::usage_line).collect();
    lines.extend(findings.iter().map(line));
    lines.push(format!(
        "{} in {} on {}",
        count(findings.len(), "finding"),
        count(trials, "trial"),
        count(runs.len(), "profile")
    ));
    Ok(Outcome {
        lines,
        json: json!(AuditJson {
            findings: findings
                .iter()
                .map(|found| FindingJson::new(found, audit::message(found)))
                .collect(),
            limits: uses.iter().map(LimitJson::new).collect(),
        }),
        passed: findings.is_empty(),
    })
}

fn line(finding: &Finding<'_>) -> String {
    let kind = paint(RED, finding.kind());
    match finding.place() {
        Some(place) => format!("{kind} {place}: {}", audit::message(finding)),
        None => format!("{kind} {}", audit::message(finding)),
    }
}
