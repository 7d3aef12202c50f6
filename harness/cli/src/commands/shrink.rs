//! `driftcheck shrink`.

use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::suite::Case;
use driftcheck_engine::shrink::{Shrunk, shrink};
use serde_json::json;

use super::context::{Context, Outcome};
use super::shared_args::LaunchArgs;
use super::test_args::TestArgs;
use crate::report::explanation::some_of;
use crate::report::saved_advice;

/// Reduce a failing case to the smallest shape and simplest values that still fail
#[derive(clap::Args)]
#[command(after_help = "Examples:
  driftcheck shrink quantize::ties --kernel mine --profile armv7 --save
  driftcheck shrink quantize::ties 'quantize::lengths/*' --kernel mine")]
pub struct Args {
    #[command(flatten)]
    test: TestArgs,
    /// Append the result to the case's file, as a new case
    #[arg(long)]
    save: bool,
    #[command(flatten)]
    launch: LaunchArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let suite = args.test.load(context)?;
    let kernel = args.test.kernel(&suite, &args.launch, context)?;
    let cases = kernel.cases(&args.test.cases)?;
    let shrink_one = |case: &Case| Ok(shrink(&kernel, case, args.save)?.map(outcome));
    let outcome = args.test.for_each(&cases, context, "shrunk", shrink_one)?;
    outcome.ok_or_else(|| {
        let ids: Vec<&str> = cases.iter().map(|case| case.id.as_str()).collect();
        Error::new(format!(
            "kernel `{}` fails {} on none of these profiles, so there is nothing to shrink",
            kernel.name,
            some_of(&ids, " or ")
        ))
    })
}

fn outcome(shrunk: Shrunk) -> Outcome {
    let last_line = match &shrunk.saved {
        Some(id) => saved_advice(id),
        None => "# --save appends this to the case's file".to_string(),
    };
    Outcome {
        json: json!(shrunk),
        lines: vec![shrunk.toml, last_line],
        passed: true,
    }
}
