//! `driftcheck init`.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use driftcheck::internals::bless::{Blessing, Kind};
use driftcheck::internals::build_facts::{TRIPLE, architecture};
use driftcheck::internals::document::Source;
use driftcheck::internals::error::{Error, Place, Problem, Result};
use driftcheck::internals::files::io_error;
use driftcheck::internals::shell::Invocation;
use driftcheck::internals::suite::{Suite, read_cases};
use driftcheck::internals::table;
use driftcheck::internals::targets::TARGETS;
use driftcheck_core::wording::{count, unknown};
use serde_json::json;

use super::context::{Context, Outcome};
use super::init_origin::Origin;
use super::init_paths::{join, resolve, shown};
use super::init_rust::{Library, Package};
use super::init_targets::Profiles;
use super::init_templates::{self, File, Language, OFFERED};
use super::init_workflow::Workflow;
use super::init_workspace::Workspace;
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
    let mut files = chosen_cases(&args.cases)?;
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
        steps = next_steps(language, &profiles, unoffered.len());
        files.extend(init_templates::example(language, &unoffered));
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
    let cases = bless(root, &files)?;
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

/// The example kernel of a new suite, with what builds it.
struct Kernel {
    files: Vec<File>,
    advice: Vec<String>,
}

impl Kernel {
    fn new(
        language: Language,
        root: &Path,
        library: Option<&Path>,
        origin: Option<&Origin>,
    ) -> Result<Self> {
        let files = match language {
            Language::Rust => return Self::in_rust(root, Library::find(library, origin)?),
            Language::C => init_templates::c_files(),
            Language::Python => init_templates::python_files(),
            Language::Onnx => init_templates::onnx_files(),
        };
        // A manifest that cannot be read is no concern of a suite that does not use cargo.
        if let Ok(Some(workspace)) = Workspace::around(root)
            && let Some(listing) = workspace.listing
        {
            return Err(listing.error(format!(
                "this makes {} a member, and cargo would fail on a suite that is not a Rust \
                 package; choose another folder, or add this one to `exclude`",
                shown(root)
            )));
        }
        let advice = Vec::new();
        Ok(Self { files, advice })
    }

    fn in_rust(root: &Path, library: Library) -> Result<Self> {
        let workspace = Workspace::around(root)?;
        let package = Package {
            root,
            library,
            workspace: workspace.as_ref(),
        };
        Ok(Self {
            files: package.files()?,
            advice: package.advice(),
        })
    }
}

fn fail_on(problems: Vec<Problem>) -> Result<()> {
    if problems.is_empty() {
        Ok(())
    } else {
        Err(Error { problems })
    }
}

/// The built-in case files that `--cases` names.
fn chosen_cases(names: &[String]) -> Result<Vec<File>> {
    let built_in = init_templates::built_in_cases();
    let known: Vec<&str> = built_in.keys().copied().chain(["all"]).collect();
    let names: BTreeSet<&str> = names.iter().map(String::as_str).collect();
    let mut problems = Vec::new();
    for name in names.iter().filter(|name| !known.contains(name)) {
        problems.extend(Error::new(unknown("op", name, known.clone())).problems);
    }
    fail_on(problems)?;
    Ok(built_in
        .into_iter()
        .filter(|(op, _)| names.contains(op) || names.contains("all"))
        .map(|(op, text)| File::new(format!("cases/{op}.toml"), text))
        .collect())
}

fn paths_with_goldens(files: &[File]) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for file in files {
        paths.insert(file.path.clone());
        if let Some(stem) = file.case_stem() {
            paths.insert(format!("golden/{stem}.toml"));
        }
    }
    paths
}

/// What is in the way of a new file: anything at its path, even a link that leads nowhere, or a
/// file where one of its folders has to be.
fn obstacle(path: &Path) -> Option<PathBuf> {
    let nearest = path
        .ancestors()
        .find(|part| part.symlink_metadata().is_ok())?;
    let is_in_the_way = nearest == path || !nearest.is_dir();
    is_in_the_way.then(|| nearest.to_owned())
}

/// `new_suite` is the language, if a whole suite is being started.
fn refuse_to_overwrite(
    root: &Path,
    paths: &BTreeSet<String>,
    new_suite: Option<Language>,
) -> Result<()> {
    let obstacles: BTreeSet<PathBuf> = paths
        .iter()
        .filter_map(|path| obstacle(&join(root, path)))
        .collect();
    if obstacles.is_empty() {
        return Ok(());
    }
    let mut problems = Vec::new();
    for path in obstacles {
        let error = Place::file(shown(&path)).error("this is already there");
        problems.extend(error.problems);
    }
    let mut summary = "`init` overwrites nothing, so it wrote nothing".to_string();
    if new_suite.is_some() {
        summary += "; `--root DIR` starts the suite in a folder of its own";
    }
    if new_suite == Some(Language::Rust) && Workspace::is_at(root) {
        summary += ". To make it a member of this workspace, first add DIR to `members`";
    }
    problems.extend(Error::new(summary).problems);
    Err(Error { problems })
}

fn write(root: &Path, file: &File) -> Result<()> {
    let path = join(root, &file.path);
    std::fs::create_dir_all(path.parent().unwrap_or(root)).map_err(io_error(&path))?;
    let created = std::fs::File::create_new(&path);
    let written = created.and_then(|mut it| it.write_all(file.text.as_bytes()));
    written.map_err(io_error(&path))
}

/// Makes the goldens of the new cases alone, whatever state the rest of the suite is in.
/// Returns how many cases there are.
fn bless(root: &Path, files: &[File]) -> Result<usize> {
    let mut cases = Vec::new();
    for file in files {
        if let Some(stem) = file.case_stem() {
            let source = Source::new(&file.path, file.text.clone());
            cases.extend(read_cases(&source, stem, root, &|_| true)?);
        }
    }
    let suite = Suite {
        root: root.to_owned(),
        cases,
        profiles: Vec::new(),
        accepts: Vec::new(),
    };
    let changes = Blessing {
        suite: &suite,
        only: Some(&|_| true),
        check: false,
    }
    .run(&mut |_| Ok(None))?;
    let failures = changes.iter().filter(|change| change.kind == Kind::Failed);
    fail_on(
        failures
            .flat_map(|change| Error::new(change).problems)
            .collect(),
    )?;
    Ok(suite.cases.len())
}

/// What to tell the owner of a new suite. `skipped_ops` have cases and no kernel.
fn next_steps(language: Language, profiles: &Profiles<'_>, skipped_ops: usize) -> Vec<String> {
    let mut lines = Vec::new();
    if skipped_ops > 0 {
        let ops = count(skipped_ops, "op");
        lines.push(format!(
            "arch-configs/common.toml skips {ops} that no kernel offers yet."
        ));
    }
    let kernel = match language {
        Language::Rust => "The kernel is in src/lib.rs, and `cargo test` tests it too.",
        Language::C => "The kernel is in driver.c.",
        Language::Python if !profiles.has_native() => "The kernel is in driver.py.",
        Language::Python => {
            "The kernel is in driver.py. It needs NumPy: `python3 -m pip install numpy`."
        }
        Language::Onnx => "The kernels are onnxruntime's, at the version in requirements.txt.",
    };
    lines.push(kernel.to_string());
    if language.runs_python() && profiles.has_foreign() {
        lines.push(
            "The first run fetches an Arm Python, and the wheels in requirements.txt, into target/."
                .to_string(),
        );
    }

    let step = |command: Invocation, effect: &str| vec![format!("  {command}"), effect.to_string()];
    let mut steps = Vec::new();
    if profiles.has_native() {
        let on_host = Invocation::new("run").profile(architecture(TRIPLE));
        steps.push(step(on_host, "runs it on this machine"));
    }
    if profiles.has_foreign() {
        steps.push(step(
            Invocation::new("doctor"),
            "says what each profile needs",
        ));
        steps.push(step(Invocation::new("run"), "runs them all"));
    }
    if language == Language::Onnx {
        let trace = Invocation::new("trace").operand("MODEL.onnx");
        steps.push(step(
            trace.option("--seed", "0"),
            "finds where a model drifts",
        ));
    }
    lines.extend(table::lines(&steps));
    lines
}
