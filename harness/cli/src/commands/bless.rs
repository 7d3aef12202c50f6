//! `driftcheck bless`.

use driftcheck::internals::bless::{Change, Kind, refuse_under_ci};
use driftcheck::internals::error::Result;
use driftcheck_core::wording::count;
use driftcheck_engine::blessing::{Blessed, bless};
use driftcheck_engine::json::other::BlessJson;
use serde_json::json;

use super::context::{Context, Outcome};
use super::shared_args::FilterArgs;
use crate::terminal::{GREEN, RED, YELLOW, paint};

/// Regenerate goldens, and say what moved
#[derive(clap::Args)]
#[command(after_help = "Examples:
  driftcheck bless
  driftcheck bless quantize:: dequantize::
  driftcheck bless --exact quantize::ties
  driftcheck bless --check")]
pub struct Args {
    #[command(flatten)]
    filters: FilterArgs,
    /// Write nothing, and exit 1 if anything would change
    #[arg(long)]
    check: bool,
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    if !args.check {
        refuse_under_ci()?;
    }
    let suite = context.suite()?;
    let filter = args.filters.filter(&suite);
    let blessed = bless(&suite, &filter, args.check)?;
    let Blessed {
        changes, unchecked, ..
    } = &blessed;

    let failed = blessed.failed();
    let cases = count(blessed.cases, "case");
    let moved = count(changes.len() - failed, "golden");
    let mut lines: Vec<String> = changes.iter().map(line).collect();
    lines.extend(unchecked.iter().map(|gap| paint(YELLOW, gap)));
    lines.push(if changes.is_empty() {
        format!("{cases}; every golden is up to date")
    } else if args.check {
        format!("{cases}; blessing would change {moved}; {failed} failed")
    } else {
        format!("{cases}; changed {moved}; {failed} failed")
    });
    Ok(Outcome {
        lines,
        passed: failed == 0 && (!args.check || changes.is_empty()),
        json: json!(BlessJson::new(&blessed)),
    })
}

fn line(change: &Change) -> String {
    let style = match change.kind {
        Kind::Added => GREEN,
        Kind::Changed | Kind::Removed => YELLOW,
        Kind::Failed => RED,
    };
    paint(style, change)
}
