//! `driftcheck import`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use driftcheck::internals::error::{Place, Result, all};
use driftcheck::internals::files::Lock;
use driftcheck::internals::suite::find_root;
use serde_json::{Value, json};

use super::context::{Context, Outcome};
use crate::onnx::{self, Obstacle};
use crate::terminal::{GREEN, RED, YELLOW, paint};

/// Turn another project's tests into cases with pinned outputs
#[derive(clap::Args)]
#[command(
    after_help = "Example, with the last release of ONNX that ships its node tests as files:
  python3 -m pip install --no-deps --target onnx-1.22 'onnx==1.22.*'
  driftcheck import onnx onnx-1.22/onnx/backend/test/data/node"
)]
pub struct Args {
    #[command(subcommand)]
    source: Source,
}

#[derive(clap::Subcommand)]
enum Source {
    /// ONNX node tests of QuantizeLinear, DequantizeLinear, DynamicQuantizeLinear and QLinearMatMul
    Onnx {
        /// A folder of node tests, or one of them
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

/// Each case file, from the suite's root, with its test's name and its text.
type Files<'a> = BTreeMap<String, (&'a str, String)>;

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let Source::Onnx { folder } = &args.source;
    let tests = onnx::find(folder)?;
    let root = context.root.clone().map_or_else(find_root, Ok)?;

    let (mut files, mut skipped, mut disagreed) = (Files::new(), Vec::new(), Vec::new());
    all(tests.iter().map(|test| {
        match test.to_toml() {
            Ok(text) => {
                let file = format!("cases/{}.toml", test.stem());
                if let Some((other, _)) = files.insert(file.clone(), (&test.name, text)) {
                    return Err(Place::file(file)
                        .error(format!("both `{other}` and `{}` need this name", test.name)));
                }
            }
            Err(Obstacle::Unsupported(reason)) => skipped.push((&test.name, reason)),
            Err(Obstacle::Disagrees(reason)) => disagreed.push((&test.name, reason)),
            Err(Obstacle::Unreadable(error)) => return Err(error),
        }
        Ok(())
    }))?;
    if !files.is_empty() {
        write(&root, &files)?;
    }

    let mut lines = Vec::from_iter(
        files
            .keys()
            .map(|file| format!("{} {file}", paint(GREEN, "imported"))),
    );
    for (label, tests) in [
        (paint(YELLOW, "skipped "), &skipped),
        (paint(RED, "FAILED  "), &disagreed),
    ] {
        lines.extend(
            tests
                .iter()
                .map(|(name, reason)| format!("{label} {name}: {reason}")),
        );
    }
    lines.push(format!(
        "{} imported, {} skipped, {} failed",
        files.len(),
        skipped.len(),
        disagreed.len()
    ));
    lines.extend(
        (!files.is_empty()).then(|| "`driftcheck bless onnx/` makes their goldens".to_string()),
    );

    let with_reasons = |tests: &[(&String, String)]| {
        Value::from_iter(
            tests
                .iter()
                .map(|(name, reason)| json!({ "test": name, "reason": reason })),
        )
    };
    let imported = Value::from_iter(
        files
            .iter()
            .map(|(file, (name, _))| json!({ "test": name, "file": file })),
    );
    let json = json!({ "imported": imported, "skipped": with_reasons(&skipped), "failed": with_reasons(&disagreed) });
    Ok(Outcome {
        lines,
        json,
        passed: disagreed.is_empty(),
    })
}

/// Writes the files that are missing, or none if one is there with other content.
fn write(root: &Path, files: &Files<'_>) -> Result<()> {
    let lock = Lock::folder(&root.join("cases"))?;
    let missing = all(files.iter().map(|(file, (_, text))| {
        let path = root.join(file);
        match std::fs::read_to_string(&path) {
            Ok(there) if there.lines().eq(text.lines()) => Ok(None),
            _ if path.symlink_metadata().is_err() => Ok(Some((path, text))),
            _ => Err(Place::file(file)
                .error("this differs from what its test gives; delete it to import that again")),
        }
    }))?;
    missing
        .into_iter()
        .flatten()
        .try_for_each(|(path, text)| lock.write(&path, text))
}
