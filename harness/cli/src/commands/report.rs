//! `driftcheck report`.

use std::path::{Path, PathBuf};

use driftcheck::internals::error::{Place, Result, all};
use driftcheck::internals::files::io_error;
use serde_json::{Value, json};

use super::context::{Context, Outcome};
use super::shared_args::RecordArgs;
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

impl Args {
    /// Each file that was asked for, and what renders it.
    fn wanted(&self) -> Result<Vec<(&Path, Render)>> {
        let formats: [(_, Render); 3] = [
            (&self.html, html::render),
            (&self.junit, junit::render),
            (&self.markdown, markdown::render),
        ];
        let mut wanted: Vec<(&Path, Render)> = Vec::new();
        for (path, render) in formats {
            let Some(path) = path else { continue };
            if wanted.iter().any(|(earlier, _)| earlier == path) {
                let place = Place::file(path.display());
                return Err(place.error("each report needs a file of its own"));
            }
            wanted.push((path, render));
        }
        Ok(wanted)
    }
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let wanted = args.wanted()?;
    let paths: Vec<&Path> = wanted.iter().map(|&(path, _)| path).collect();
    let suite = context.suite()?;
    let runs = args.records.read(&suite)?;
    let report = Report::new(&runs, args.strict);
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
        "driver_faults": Vec::from_iter(runs.iter().flat_map(|run| &run.driver_faults)),
        "missing_ops": Vec::from_iter(runs.iter().flat_map(|run| &run.missing_ops)),
    });
    Ok(Outcome {
        lines,
        json,
        passed: !args.strict || report.is_clean(),
    })
}

fn write(path: &Path, text: &str) -> Result<()> {
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder).map_err(io_error(path))?;
    }
    std::fs::write(path, text).map_err(io_error(path))
}
