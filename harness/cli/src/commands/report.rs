//! `driftcheck report`.

use std::path::{Path, PathBuf};

use driftcheck::internals::error::{Place, Result, all};
use driftcheck::internals::files::io_error;
use driftcheck::internals::suite::Suite;
use driftcheck_engine::json::other::ReportJson;
use driftcheck_engine::records;
use driftcheck_engine::results::Results;
use serde_json::json;

use super::context::{Context, Outcome};
use super::shared_args::{FilterArgs, RecordArgs};
use crate::report::html::{self, Page};
use crate::report::{Report, beyond_trials, junit, markdown};
use crate::terminal::{RED, paint};

/// Write the records as an HTML page, JUnit XML or Markdown
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("formats").required(true).multiple(true),
    after_help = "Examples:\n  driftcheck report --html report.html\n  driftcheck report --records merged --junit junit.xml --markdown summary.md --strict"
)]
pub struct Args {
    #[command(flatten)]
    filters: FilterArgs,
    /// One self-contained page, with every trial
    #[arg(long, value_name = "FILE", group = "formats")]
    html: Option<PathBuf>,
    /// A test suite for each profile
    #[arg(long, value_name = "FILE", group = "formats")]
    junit: Option<PathBuf>,
    /// A summary that fits in a pull request
    #[arg(long, value_name = "FILE", group = "formats")]
    markdown: Option<PathBuf>,
    /// Put every value of this case in the HTML page, however large; may be repeated
    #[arg(long, value_name = "CASE_ID", requires = "html")]
    all_values: Vec<String>,
    /// Exit 1 if a trial, sweep or trace failed, a required op is missing, or a result is partial or stale
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    records: RecordArgs,
}

impl Args {
    /// The files that were asked for.
    fn paths(&self) -> Result<Vec<&Path>> {
        let mut paths: Vec<&Path> = Vec::new();
        let asked = [&self.html, &self.junit, &self.markdown];
        for path in asked.into_iter().flatten() {
            if paths.contains(&path.as_path()) {
                let place = Place::file(path.display());
                return Err(place.error("each report needs a file of its own"));
            }
            paths.push(path);
        }
        Ok(paths)
    }

    /// Only the HTML report can do without records, and only if it has further tabs to show.
    fn results<'a>(&self, suite: &'a Suite, context: &Context) -> Result<Results<'a>> {
        let (folder, filter) = (self.records.folder(suite), self.filters.filter(suite));
        let takes_profile = |name: &str| self.records.takes(name);
        let mut results = Results::of_sweeps_and_traces(suite, &folder, &filter, takes_profile)?;
        let needs_trials = self.strict || self.junit.is_some() || self.markdown.is_some();
        if needs_trials
            || (!results.has_sweeps_or_traces() && results.places.is_empty())
            || records::has_any(&folder)?
        {
            results.runs = self.records.read(suite, context)?;
        }
        results.runs = records::narrow(results.runs, &filter)?;
        Ok(results)
    }

    /// The HTML report's further tabs.
    fn pages(&self, suite: &Suite, report: &Report<'_>) -> Result<Vec<Page>> {
        let takes_profile = |name: &str| self.records.takes(name);
        let traces = html::traces::page(suite, &self.records.folder(suite), takes_profile)?;
        let pages = [
            html::places::page(report),
            html::sweeps::page(report),
            traces,
        ];
        Ok(pages.into_iter().flatten().collect())
    }
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let paths = args.paths()?;
    let suite = context.suite()?;
    all(args.all_values.iter().map(|id| suite.case(id)))?;
    let results = args.results(&suite, context)?;
    let (runs, report) = (&results.runs, Report::new(&results, args.strict));
    let pages = match args.html {
        Some(_) => args.pages(&suite, &report)?,
        None => Vec::new(),
    };
    all([
        write(&args.html, || {
            html::render(&report, &pages, &args.all_values)
        }),
        write(&args.junit, || junit::render(&report)),
        write(&args.markdown, || markdown::render(&report)),
    ])?;

    let mut lines: Vec<String> = paths
        .iter()
        .map(|path| format!("wrote {}", path.display()))
        .collect();
    lines.extend(report.gaps().iter().map(|gap| paint(RED, gap)));
    let shortfalls = report
        .sweeps_and_traces()
        .filter(|brief| !brief.standing.passes());
    lines.extend(shortfalls.map(|brief| paint(RED, beyond_trials::sentence(&brief))));
    lines.push(report.verdict());
    let json = json!(ReportJson {
        files: paths
            .iter()
            .map(|path| path.display().to_string())
            .collect(),
        trials: report.trials().count(),
        failed: report.failures().count(),
        not_run: records::not_run(runs),
        driver_faults: runs.iter().flat_map(|run| &run.driver_faults).collect(),
        missing_ops: runs.iter().flat_map(|run| &run.missing_ops).collect(),
        sweeps: report.sweeps(),
        traces: report.traces(),
        is_clean: results.is_clean(),
    });
    Ok(Outcome {
        lines,
        json,
        passed: !args.strict || results.is_clean(),
    })
}

/// Does nothing if the file was not asked for.
fn write(path: &Option<PathBuf>, render: impl FnOnce() -> String) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder).map_err(io_error(path))?;
    }
    std::fs::write(path, render()).map_err(io_error(path))
}
