//! `driftcheck report`.

use std::path::{Path, PathBuf};

use driftcheck::internals::error::{Place, Result, all};
use driftcheck::internals::files::io_error;
use driftcheck::internals::suite::{Filter, Suite};
use serde_json::{Value, json};

use super::context::{Context, Outcome};
use super::shared_args::{FilterArgs, RecordArgs};
use crate::records::{self, Run};
use crate::report::html::{self, Page};
use crate::report::{Report, junit, markdown};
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
    /// Exit 1 if a trial failed, a required op is missing or a record is partial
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

    /// The HTML report's further tabs, from what commands other than `run` have left among the
    /// records.
    fn pages(&self, suite: &Suite, filter: &Filter) -> Result<Vec<Page>> {
        let folder = self.records.folder(suite);
        let takes_profile = |name: &str| self.records.takes(name);
        let mut pages = Vec::new();
        pages.extend(html::sweeps::page(suite, &folder, filter, takes_profile)?);
        pages.extend(html::traces::page(suite, &folder, takes_profile)?);
        Ok(pages)
    }

    /// Only the HTML report can do without records, and only if it has further tabs to show.
    fn runs<'a>(&self, suite: &'a Suite, pages: &[Page]) -> Result<Vec<Run<'a>>> {
        let needs_trials =
            pages.is_empty() || self.strict || self.junit.is_some() || self.markdown.is_some();
        if needs_trials || records::has_any(&self.records.folder(suite))? {
            self.records.read(suite)
        } else {
            Ok(Vec::new())
        }
    }
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let paths = args.paths()?;
    let suite = context.suite()?;
    all(args.all_values.iter().map(|id| suite.case(id)))?;
    let filter = args.filters.filter(&suite);
    let pages = match args.html {
        Some(_) => args.pages(&suite, &filter)?,
        None => Vec::new(),
    };
    let runs = records::narrow(args.runs(&suite, &pages)?, &filter)?;
    let report = Report::new(&runs, args.strict);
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
    lines.extend(pages.iter().map(|page| page.headline.clone()));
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

/// Does nothing if the file was not asked for.
fn write(path: &Option<PathBuf>, render: impl FnOnce() -> String) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder).map_err(io_error(path))?;
    }
    std::fs::write(path, render()).map_err(io_error(path))
}
