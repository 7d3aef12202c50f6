//! `driftcheck eval`.

use std::path::{Path, PathBuf};

use driftcheck::internals::document::Source;
use driftcheck::internals::error::Result;
use driftcheck::internals::suite::read_cases;
use driftcheck_engine::evaluation::Evaluated;
use driftcheck_engine::json::other::EvalJson;
use serde_json::json;

use super::context::Outcome;
use super::shared_args::FilterArgs;
use crate::report::evaluated;

/// Print what the reference computes for a case file; this needs no suite
#[derive(clap::Args)]
#[command(after_help = "Examples:
  driftcheck eval cases/quantize.toml
  driftcheck eval cases/quantize.toml ties edges
  driftcheck eval scratch.toml --json")]
pub struct Args {
    /// A case file
    file: PathBuf,
    #[command(flatten)]
    filters: FilterArgs,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let source = Source::read(&args.file, args.file.display())?;
    let stem = args.file.file_stem().unwrap_or_default().to_string_lossy();
    let folder = args.file.parent().unwrap_or(Path::new("."));
    let cases = read_cases(&source, &stem, folder, &|_| true)?;
    if cases.is_empty() {
        return Err(source.error_at_end("there are no cases in this file"));
    }
    let filter = args.filters.among(&cases);
    let ids: Vec<&str> = cases.iter().map(|case| case.id.as_str()).collect();
    filter.require_cases(&ids, "case")?;

    let chosen = cases.iter().filter(|case| filter.takes_case(&case.id));
    let results: Vec<Evaluated<'_>> = chosen.map(Evaluated::of).collect();
    Ok(Outcome {
        lines: results.iter().flat_map(evaluated::lines).collect(),
        json: json!(EvalJson::new(&results)),
        passed: results.iter().all(|result| result.contradiction.is_none()),
    })
}
