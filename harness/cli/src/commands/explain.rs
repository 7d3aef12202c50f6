//! `driftcheck explain`.

use driftcheck::internals::error::Result;
use driftcheck_core::wording::count;
use driftcheck_engine::analysis::explain::{explain, explain_by_experiment};
use driftcheck_engine::json::causes::ExplainJson;
use driftcheck_engine::records;
use serde_json::json;

use super::context::{Context, Outcome};
use super::shared_args::{FilterArgs, LaunchArgs, RecordArgs};
use crate::report::explanations;

/// Name the cause of each kernel's differences, and confirm it where a trial fails
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  driftcheck explain\n  driftcheck explain quantize --profile armv7"
)]
pub struct Args {
    #[command(flatten)]
    filters: FilterArgs,
    #[command(flatten)]
    records: RecordArgs,
    #[command(flatten)]
    launch: LaunchArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let suite = context.suite()?;
    let runs = args.records.read(&suite, context)?;
    let filter = args.filters.filter(&suite);
    let chosen = records::chosen_trials(&runs, &filter)?;

    // Records in another folder come from other machines, whose kernels are not these.
    let found = if args.records.folder(&suite) != records::folder(&suite) {
        explain(&runs, &filter)
    } else {
        explain_by_experiment(&suite, &runs, &filter, args.launch.get())
    };
    let mut lines = explanations::describe(&found);
    if found.is_empty() {
        lines.push("no recorded output differs from its golden".to_string());
    }
    let verdicts = chosen.iter().map(|trial| &trial.verdict);
    let others = verdicts
        .filter(|verdict| !verdict.status.passes() && verdict.mismatches() == 0)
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
        json: json!(ExplainJson {
            explanations: explanations::to_json(&found)
        }),
        passed: true,
    })
}
