//! `driftcheck run`.

use std::mem::ManuallyDrop;

use driftcheck::internals::error::Result;
use driftcheck_engine::analysis::explain::explain_failures;
use driftcheck_engine::analysis::failure::failures;
use driftcheck_engine::json::run::RunJson;
use driftcheck_engine::recording::{run_and_record, unchecked};
use driftcheck_engine::records::Run;
use serde_json::{Value, json};

use super::context::{Context, Outcome};
use super::shared_args::{FilterArgs, LaunchArgs, ProfileArgs};
use crate::report::console::Console;
use crate::report::explanations;
use crate::terminal::{self, YELLOW, paint};

/// Run the trials, write their records, and tell the cause of each failure
#[derive(clap::Args)]
#[command(after_help = "Examples:
  driftcheck run
  driftcheck run reduce_mean fake_quant --profile armv7
  driftcheck run --exact quantize::ties::simd
  driftcheck run 'quantize::*::simd' --cross")]
pub struct Args {
    #[command(flatten)]
    filters: FilterArgs,
    #[command(flatten)]
    profiles: ProfileArgs,
    #[command(flatten)]
    launch: LaunchArgs,
    /// List every failed trial as well as each cause, and every row of the matrix
    #[arg(long)]
    full: bool,
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    // The process ends next, and freeing thousands of cases and trials would take a tenth of its
    // time.
    let chosen = ManuallyDrop::new(args.filters.load(&context.folder()?)?);
    let console = Console {
        flags: args.launch.get().to_args(),
        in_full: args.full,
    };
    let mut runs = ManuallyDrop::new(Vec::new());
    let profiles = args
        .profiles
        .to_run(&chosen.suite, args.launch.get(), context)?;
    // The first failure is told as soon as its profile ends.
    let mut has_told = false;
    let tell = |run: &Run<'_>| {
        let may_tell = !context.json && (args.full || !has_told);
        if may_tell && let Some(news) = console.first_news(run) {
            terminal::print(&news)?;
            has_told = true;
        }
        Ok(())
    };
    let ran = run_and_record(&chosen, &profiles, args.launch.get(), tell, &mut runs);

    let explanations = explain_failures(&runs, &chosen.filter);
    let mut lines = Vec::new();
    if !context.json {
        lines = console.causes(&failures(&chosen.suite, &runs, &explanations));
    }
    if let Err(error) = ran {
        // A profile that cannot run must not hide what the others found.
        if !lines.is_empty() {
            terminal::print(&lines.join("\n"))?;
        }
        return Err(error);
    }
    lines.extend(unchecked(&runs).map(|gap| paint(YELLOW, gap)));
    lines.extend(console.summary(&runs));
    for run in runs.iter() {
        let cases = chosen.scope(&run.offers)?.cases;
        lines.extend(run.roster().skip_notice(cases, &chosen.filter));
    }
    let mut json = Value::Null;
    if context.json {
        let explanations = explanations::to_json(&explanations);
        json = json!(RunJson::new(&runs, explanations));
    }
    Ok(Outcome {
        lines,
        json,
        passed: runs.iter().all(Run::passes),
    })
}
