use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use driftcheck::internals::bless::{Blessing, Kind};
use driftcheck::internals::build_facts::{TRIPLE, architecture};
use driftcheck::internals::document::Source;
use driftcheck::internals::error::{Error, Place, Result, all, count, unknown};
use driftcheck::internals::files::io_error;
use driftcheck::internals::shell;
use driftcheck::internals::suite::{Suite, read_cases};
use serde_json::json;

use super::init_templates::{self, BUILT_IN_CASES, File, Language, OFFERED};
use super::{Context, Outcome};
use crate::terminal::{GREEN, paint};

/// Start a suite in this folder or in --root, overwriting nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:
  driftcheck init
  driftcheck init --lang c --root conformance --cases
  driftcheck init --cases dequantize,reduce_mean")]
pub struct Args {
    /// The language of the example kernel
    #[arg(long, value_enum, default_value = "rust")]
    lang: Language,
    /// Copy the built-in cases of these ops, or `all`. In a suite that exists, write only those [alone: quantize]
    #[arg(long, value_name = "OP", num_args = 0..=1, value_delimiter = ',', default_missing_value = OFFERED)]
    cases: Vec<String>,
    /// The driftcheck library's folder, for a Rust suite [default: the source that this command was built from]
    #[arg(long, value_name = "PATH")]
    library: Option<PathBuf>,
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let root = context.root.as_deref().unwrap_or(Path::new("."));
    let copied = built_in_cases(&args.cases)?;
    let is_new = copied.is_empty()
        || !(root.join("cases").is_dir() || root.join("driftcheck.toml").is_file());
    let unoffered: Vec<&str> = copied
        .iter()
        .map(|&(op, _)| op)
        .filter(|&op| op != OFFERED)
        .collect();

    let mut files = Vec::from_iter(
        copied
            .iter()
            .map(|(op, text)| (format!("cases/{op}.toml"), text.to_string())),
    );
    if is_new {
        files.extend(init_templates::suite(
            args.lang,
            args.library.as_deref(),
            &unoffered,
        )?);
    }
    let goldens = case_files(&files).map(|(stem, _)| format!("golden/{stem}.toml"));
    let paths: BTreeSet<String> = files
        .iter()
        .map(|(path, _)| path.clone())
        .chain(goldens)
        .collect();
    refuse_to_overwrite(root, &paths, is_new)?;

    for (path, text) in &files {
        let path = root.join(path);
        let folder = path.parent().unwrap_or(root);
        std::fs::create_dir_all(folder)
            .and_then(|()| std::fs::write(&path, text))
            .map_err(io_error(&path))?;
    }
    let cases = bless(root, &files)?;

    let mut lines: Vec<String> = paths
        .iter()
        .map(|path| format!("{} {path}", paint(GREEN, "wrote")))
        .collect();
    lines.push(format!("\n{}, with goldens", count(cases, "case")));
    if is_new {
        lines.extend((!unoffered.is_empty()).then(|| {
            format!(
                "arch-configs/common.toml skips {} that no kernel offers yet.",
                count(unoffered.len(), "op")
            )
        }));
        lines.extend(next_steps(args.lang, context));
    }
    Ok(Outcome {
        lines,
        json: json!({ "files": paths, "cases": cases }),
        passed: true,
    })
}

fn built_in_cases(names: &[String]) -> Result<Vec<(&'static str, &'static str)>> {
    let known = || BUILT_IN_CASES.iter().map(|&(op, _)| op).chain(["all"]);
    let mistakes = names.iter().filter(|name| !known().any(|op| op == *name));
    all(mistakes.map(|name| Err::<(), _>(Error::new(unknown("op", name, known())))))?;
    Ok(BUILT_IN_CASES
        .iter()
        .copied()
        .filter(|(op, _)| names.iter().any(|name| name == op || name == "all"))
        .collect())
}

/// The stem and text of each.
fn case_files(files: &[File]) -> impl Iterator<Item = (&str, &String)> {
    files.iter().filter_map(|(path, text)| {
        Some((path.strip_prefix("cases/")?.strip_suffix(".toml")?, text))
    })
}

fn refuse_to_overwrite(root: &Path, paths: &BTreeSet<String>, is_new: bool) -> Result<()> {
    // A link that leads nowhere is in the way too, and so is a file where a folder has to be.
    let is_there = |path: &Path| path.symlink_metadata().is_ok();
    let obstacle = |path: &String| {
        let path = root.join(path);
        let nearest = path.ancestors().find(|part| is_there(part))?;
        (nearest == path || !nearest.is_dir()).then(|| nearest.to_owned())
    };
    let refuse =
        |path: PathBuf| Err::<(), _>(Place::file(path.display()).error("this is already there"));
    all(paths.iter().filter_map(obstacle).map(refuse))
        .map(drop)
        .map_err(|mut error| {
            let hint = if is_new {
                "; `--root DIR` starts the suite in a folder of its own"
            } else {
                ""
            };
            error.problems.extend(
                Error::new(format!(
                    "`init` overwrites nothing, so it wrote nothing{hint}"
                ))
                .problems,
            );
            error
        })
}

/// Makes the goldens of the new cases alone, whatever state the rest of the suite is in. Returns how many.
fn bless(root: &Path, files: &[File]) -> Result<usize> {
    let read = |(stem, text): (&str, &String)| {
        read_cases(
            &Source::new(format!("cases/{stem}.toml"), text.clone()),
            stem,
            root,
            &|_| true,
        )
    };
    let cases = all(case_files(files).map(read))?
        .into_iter()
        .flatten()
        .collect();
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
    all(changes
        .iter()
        .filter(|change| change.kind == Kind::Failed)
        .map(|change| Err::<(), _>(Error::new(change))))?;
    Ok(suite.cases.len())
}

fn next_steps(language: Language, context: &Context) -> Vec<String> {
    let root_args = context.root_args();
    let command = |words: &[&'static str]| {
        shell::command(
            ["driftcheck"]
                .iter()
                .chain(words)
                .copied()
                .chain(root_args.iter().map(String::as_str)),
        )
    };
    let step = |words, does: &str| vec![format!("  {}", command(words)), does.to_string()];
    let on_host = ["run", "--profile", architecture(TRIPLE)];
    let everywhere = [
        step(&on_host, "runs it on this machine"),
        step(&["doctor"], "says what the other profiles need"),
        step(&["run"], "runs them all"),
    ];
    let (advice, steps) = match language {
        Language::Rust => (
            "The kernel is in src/lib.rs, and `cargo test` tests it too.",
            &everywhere[..],
        ),
        Language::C => ("The kernel is in driver.c.", &everywhere[..]),
        Language::Python => (
            "The kernel is in driver.py. It needs NumPy: `python3 -m pip install numpy`.",
            &everywhere[..1],
        ),
    };
    std::iter::once(advice.to_string())
        .chain(driftcheck::internals::table::lines(steps))
        .collect()
}
