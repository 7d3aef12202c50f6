//! `driftcheck init`.

pub mod cache;
mod case_types;
mod cases;
mod kernel;
mod library;
mod next_steps;
mod origin;
mod paths;
mod plan;
mod profiles;
mod rust;
mod rust_targets;
mod templates;
mod workflow;
mod workspace;
mod writing;

use std::path::{Path, PathBuf};

use driftcheck::DType;
use driftcheck::internals::error::Result;
use driftcheck::internals::suite::Suite;
use driftcheck::internals::targets::TARGETS;
use driftcheck_core::number::parse_dtype;
use driftcheck_core::wording::count;
use itertools::Itertools;
use serde_json::json;

use self::library::COPY_FOLDER;
use self::origin::Origin;
use self::paths::resolve;
use self::plan::Plan;
use self::templates::{Language, OFFERED};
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
  driftcheck init --cases dot,matmul --types f32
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
    /// Copy only the cases whose inputs and outputs all have these types, such as f32,i8
    #[arg(long, value_name = "DTYPE", value_delimiter = ',', requires = "cases", value_parser = parse_dtype)]
    types: Vec<DType>,
    /// The driftcheck library's folder, for a Rust suite [default: where this command was installed from, or else a copy]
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
         In a suite that exists, write only those [possible values: {}, and macos on a Mac]",
        names.join(", ")
    )
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let root = &resolve(context.root.as_deref().unwrap_or(Path::new(".")))?;
    let origin = args.origin();
    let mut plan = Plan::new(args, root, origin.as_ref())?;
    let workflow = args.ci.then(|| Workflow::new(root, origin.as_ref()));
    let workflow = workflow.transpose()?;
    if args.ci && plan.new_suite.is_none() {
        // The workflow follows from the profiles, so a mistake in them has to show before anything is written.
        Suite::load_part(root, None)?;
    }

    let mut paths = paths_with_goldens(&plan.files);
    paths.extend(workflow.iter().map(Workflow::path));
    refuse_to_overwrite(root, &paths, plan.new_suite)?;
    for file in &plan.files {
        write(root, file)?;
    }
    let cases = cases::bless(root, &plan.files)?;
    if let Some(workflow) = workflow {
        let suite = Suite::load_part(root, None)?;
        write(root, &workflow.file(&suite.profiles))?;
        plan.advice.extend(workflow.advice(&suite.profiles));
    }

    let mut lines: Vec<String> = paths
        .iter()
        .map(|path| match path.split_once('/') {
            Some((COPY_FOLDER, _)) => {
                format!("{COPY_FOLDER}/, a copy of the library, to commit with the suite")
            }
            _ => path.clone(),
        })
        .dedup()
        .map(|path| format!("{} {path}", paint(GREEN, "wrote")))
        .collect();
    if cases > 0 {
        lines.push(format!("\n{}, with goldens", count(cases, "case")));
    }
    lines.extend(plan.advice);
    lines.extend(plan.next_steps);
    Ok(Outcome {
        lines,
        json: json!({ "files": paths, "cases": cases }),
        passed: true,
    })
}
