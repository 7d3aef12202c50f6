//! `driftcheck diff`.

use std::path::PathBuf;

use driftcheck::internals::error::Result;
use driftcheck_engine::diff::{Differences, Moves};
use driftcheck_engine::json::diff::{DiffJson, MovesJson};
use driftcheck_engine::records;
use serde_json::json;

use super::context::{Context, Outcome};
use super::shared_args::{FilterArgs, RecordArgs};
use crate::report::diff;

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
    let runs = records::narrow(args.records.read(&suite, context)?, &filter)?;
    let (mut lines, json) = match &args.base {
        Some(base) => {
            let moves = Moves::since(base, &runs, &filter)?;
            let json = json!(MovesJson::new(&moves, &runs, args.rows));
            (diff::of_moves(&moves, base, args.rows), json)
        }
        None => {
            let differences = Differences::among(&runs, args.all, args.rows);
            let json = json!(DiffJson::new(&differences, &runs));
            (diff::of_profiles(&differences), json)
        }
    };
    lines.extend(records::partial_notice(&runs));
    Ok(Outcome {
        lines,
        json,
        passed: true,
    })
}
