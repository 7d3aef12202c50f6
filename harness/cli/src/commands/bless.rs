//! `driftcheck bless`.

use driftcheck::internals::bless::{Blessing, Change, Kind, refuse_under_ci};
use driftcheck::internals::error::Result;
use driftcheck::internals::suite::Case;
use driftcheck_core::wording::count;
use serde_json::json;

use super::context::{Context, Outcome};
use super::shared_args::FilterArgs;
use crate::drivers::GoldenSources;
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
    let own_cases = suite.cases.iter().filter(|it| it.included_from.is_none());
    let own_ids: Vec<&str> = own_cases.map(|case| case.id.as_str()).collect();
    filter.require_cases(&own_ids, "case of this suite's own")?;
    let chosen = own_ids.iter().filter(|id| filter.takes_case(id)).count();

    let is_chosen = |case: &Case| filter.takes_case(&case.id);
    let blessing = Blessing {
        suite: &suite,
        only: if filter.takes_all() {
            None
        } else {
            Some(&is_chosen)
        },
        check: args.check,
    };
    let mut sources = GoldenSources::new(&suite);
    let attempts = blessing.attempt(&mut |case| sources.ask(case))?;
    // A driver that ends badly casts doubt on all its answers, so none of them is stored.
    sources.finish()?;
    let changes = blessing.store(attempts)?;

    let failed = changes.iter().filter(|it| it.kind == Kind::Failed).count();
    let cases = count(chosen, "case");
    let moved = count(changes.len() - failed, "golden");
    let mut lines: Vec<String> = changes.iter().map(line).collect();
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
        json: json!({ "cases": chosen, "changes": changes }),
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
