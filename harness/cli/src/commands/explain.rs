//! `driftcheck explain`.

use driftcheck::internals::error::Result;
use driftcheck_core::wording::count;
use serde_json::json;

use super::context::{Context, Outcome};
use super::shared_args::{FilterArgs, RecordArgs};
use crate::analysis::explain::explain;
use crate::records;
use crate::report::explanations;
use crate::terminal;

/// Name the behaviours that reproduce each kernel's outputs
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  driftcheck explain\n  driftcheck explain quantize --profile armv7"
)]
pub struct Args {
    #[command(flatten)]
    filters: FilterArgs,
    #[command(flatten)]
    records: RecordArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let suite = context.suite()?;
    let runs = args.records.read(&suite)?;
    let filter = args.filters.filter(&suite);
    let chosen = records::chosen_trials(&runs, &filter)?;

    let _spinner = terminal::progress("trying sets of behaviours".to_string(), None);
    let found = explain(&runs, &filter);
    let mut lines = explanations::describe(&found);
    if found.is_empty() {
        lines.push("no recorded output differs from its golden".to_string());
    }
    let verdicts = chosen.iter().map(|trial| &trial.verdict);
    let others = verdicts
        .filter(|it| !it.status.passes() && it.mismatches() == 0)
        .count();
    if others > 0 {
        lines.push(format!(
            "{} failed with no differing output to explain",
            count(others, "trial")
        ));
    }
    lines.extend(records::partial_notice(&runs));
    Ok(Outcome {
        lines,
        json: json!({ "explanations": explanations::to_json(&found) }),
        passed: true,
    })
}
