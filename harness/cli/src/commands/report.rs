use std::path::{Path, PathBuf};

use driftcheck::internals::error::{Place, Result, all};
use driftcheck::internals::files::io_error;
use serde_json::{Value, json};

use super::{Context, Outcome, RecordArgs};
use crate::report::{Report, html, junit, markdown};
use crate::terminal::{RED, paint};

/// Write the records as an HTML page, JUnit XML or Markdown
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("formats").required(true).multiple(true),
    after_help = "Examples:\n  driftcheck report --html report.html\n  driftcheck report --records merged --junit junit.xml --markdown summary.md --strict"
)]
pub struct Args {
    /// One self-contained page, with every trial
    #[arg(long, value_name = "FILE", group = "formats")]
    html: Option<PathBuf>,
    /// A test suite for each profile
    #[arg(long, value_name = "FILE", group = "formats")]
    junit: Option<PathBuf>,
    /// A summary that fits in a pull request
    #[arg(long, value_name = "FILE", group = "formats")]
    markdown: Option<PathBuf>,
    /// Exit 1 if a trial failed, a required op is missing or a record is partial
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    records: RecordArgs,
}

type Render = fn(&Report<'_>) -> String;

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let formats: [(_, Render); 3] = [
        (&args.html, html::render),
        (&args.junit, junit::render),
        (&args.markdown, markdown::render),
    ];
    let wanted: Vec<(&PathBuf, Render)> = formats
        .into_iter()
        .filter_map(|(path, render)| Some((path.as_ref()?, render)))
        .collect();
    let paths: Vec<&PathBuf> = wanted.iter().map(|&(path, _)| path).collect();
    if let Some(again) = (1..paths.len()).find(|&at| paths[..at].contains(&paths[at])) {
        return Err(
            Place::file(paths[again].display()).error("each report needs a file of its own")
        );
    }

    let suite = context.suite()?;
    let runs = args.records.read(&suite)?;
    let report = Report::new(&runs, context.root_args(), args.strict);
    all(wanted
        .iter()
        .map(|(path, render)| write(path, &render(&report))))?;

    let mut lines: Vec<String> = paths
        .iter()
        .map(|path| format!("wrote {}", path.display()))
        .collect();
    lines.extend(report.gaps().iter().map(|gap| paint(RED, gap)));
    lines.push(report.verdict());
    let json = json!({
        "files": Value::from_iter(paths.iter().map(|path| path.to_string_lossy())),
        "trials": report.trials().count(),
        "failed": report.failures().count(),
        "not_run": runs.iter().map(|run| run.not_run).sum::<usize>(),
        "missing_ops": Vec::from_iter(runs.iter().flat_map(|run| &run.missing_ops)),
    });
    Ok(Outcome {
        lines,
        json,
        passed: !args.strict || report.is_clean(),
    })
}

fn write(path: &Path, text: &str) -> Result<()> {
    let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    made.and_then(|()| std::fs::write(path, text))
        .map_err(io_error(path))
}
