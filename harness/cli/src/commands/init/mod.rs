//! `driftcheck init`.

mod cases;
mod kernel;
mod next_steps;
mod origin;
mod paths;
mod profiles;
mod rust;
mod rust_targets;
mod templates;
mod workflow;
mod workspace;
mod writing;

use std::path::{Path, PathBuf};

use driftcheck::internals::build_facts::TRIPLE;
use driftcheck::internals::error::Result;
use driftcheck::internals::suite::Suite;
use driftcheck::internals::targets::TARGETS;
use driftcheck_core::wording::count;
use serde_json::json;

pub use self::cases::built_in_cases;
use self::kernel::Kernel;
use self::origin::Origin;
use self::paths::resolve;
use self::profiles::Profiles;
pub use self::profiles::{ARM_PYTHON, HOST_PYTHON};
use self::templates::{File, Language, OFFERED};
use self::workflow::Workflow;
use self::writing::{paths_with_goldens, refuse_to_overwrite, write};
use super::context::{Context, Outcome};
use crate::terminal::{GREEN, paint};

/// Start a suite in this folder or in --root, overwriting nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:
  driftcheck init
  driftcheck init --lang c --root conformance --cases
  driftcheck init --lang c --profile x86_64 --profile riscv64
  driftcheck init --lang onnx
  driftcheck init --cases dequantize,reduce_mean
  driftcheck init --ci")]
pub struct Args {
    /// The language of the example kernel [default: rust, or that of a suite that exists]
    #[arg(long, value_enum)]
    lang: Option<Language>,
    #[arg(long = "profile", value_name = "NAME", help = profile_help())]
    profiles: Vec<String>,
    /// Copy the built-in cases of these ops, or `all`. In a suite that exists, write only those [alone: quantize]
    #[arg(long, value_name = "OP", num_args = 0..=1, value_delimiter = ',', default_missing_value = OFFERED)]
    cases: Vec<String>,
    /// The driftcheck library's folder, for a Rust suite [default: the source that this command was built from]
    #[arg(long, value_name = "PATH")]
    library: Option<PathBuf>,
    /// Write a GitHub workflow that runs the suite and posts a summary. In a suite that exists, write only that
    #[arg(long)]
    ci: bool,
    /// The git repository from which CI gets driftcheck; `#COMMIT` pins it [default: where this command came from]
    #[arg(long, value_name = "URL", requires = "ci", value_parser = Origin::from_argument)]
    git: Option<Origin>,
}

impl Args {
    /// Where CI is to get driftcheck, if a workflow is wanted and that is known.
    fn origin(&self) -> Option<Origin> {
        if !self.ci {
            return None;
        }
        self.git.clone().or_else(Origin::of_this_command)
    }
}

fn profile_help() -> String {
    let names = Vec::from_iter(TARGETS.iter().map(|target| target.name.as_str()));
    format!(
        "Write this profile in place of the usual ones; may be repeated. \
         In a suite that exists, write only those [possible values: {}]",
        names.join(", ")
    )
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let root = &resolve(context.root.as_deref().unwrap_or(Path::new(".")))?;
    let mut files = cases::chosen(&args.cases)?;
    let has_suite = root.join("cases").is_dir() || root.join("driftcheck.toml").is_file();
    let asks_for_a_part = !files.is_empty() || !args.profiles.is_empty() || args.ci;
    let is_new = !has_suite || !asks_for_a_part;
    let existing_language = Language::of_suite(root).filter(|_| !is_new);
    let language = args.lang.or(existing_language).unwrap_or(Language::Rust);
    let profiles = Profiles::choose(language, TRIPLE, &args.profiles)?;
    let origin = args.origin();

    let mut advice = Vec::new();
    let mut steps = Vec::new();
    if is_new {
        let ops = files.iter().filter_map(File::case_stem);
        let unoffered: Vec<&str> = ops.filter(|&op| op != OFFERED).collect();
        steps = next_steps::lines(language, &profiles, unoffered.len());
        files.extend(templates::example(language, &unoffered));
        let kernel = Kernel::new(language, root, args.library.as_deref(), origin.as_ref())?;
        files.extend(kernel.files);
        advice = kernel.advice;
    }
    if is_new || !args.profiles.is_empty() {
        files.extend(profiles.files());
        let is_lacking = |helper: &File| is_new || !root.join(&helper.path).is_file();
        files.extend(profiles.helpers().into_iter().filter(is_lacking));
    }
    let workflow = args.ci.then(|| Workflow::new(root, origin.as_ref()));
    let workflow = workflow.transpose()?;
    if args.ci && !is_new {
        // The workflow follows from the profiles, so a mistake in them has to show before anything is written.
        Suite::load_part(root, None)?;
    }

    let mut paths = paths_with_goldens(&files);
    paths.extend(workflow.iter().map(Workflow::path));
    refuse_to_overwrite(root, &paths, is_new.then_some(language))?;
    for file in &files {
        write(root, file)?;
    }
    let cases = cases::bless(root, &files)?;
    if let Some(workflow) = workflow {
        let suite = Suite::load_part(root, None)?;
        write(root, &workflow.file(&suite.profiles))?;
        advice.extend(workflow.advice());
    }

    let mut lines: Vec<String> = paths
        .iter()
        .map(|path| format!("{} {path}", paint(GREEN, "wrote")))
        .collect();
    if cases > 0 {
        lines.push(format!("\n{}, with goldens", count(cases, "case")));
    }
    lines.extend(advice);
    lines.extend(steps);
    Ok(Outcome {
        lines,
        json: json!({ "files": paths, "cases": cases }),
        passed: true,
    })
}
