//! `driftcheck import`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use driftcheck::internals::error::{Place, Result, all};
use driftcheck::internals::files::Lock;
use driftcheck::internals::mistakes::refuse;
use driftcheck::internals::suite::find_root;
use serde::Serialize;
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

/// A test that gives a case file.
struct Imported<'a> {
    test: &'a str,
    text: String,
}

/// A test that gives none.
#[derive(Serialize)]
struct LeftOut<'a> {
    test: &'a str,
    reason: String,
}

/// What became of each test.
#[derive(Default)]
struct Import<'a> {
    /// By their paths from the suite's root.
    files: BTreeMap<String, Imported<'a>>,
    skipped: Vec<LeftOut<'a>>,
    failed: Vec<LeftOut<'a>>,
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let Source::Onnx { folder } = &args.source;
    let tests = onnx::find(folder)?;
    let root = context.root.clone().map_or_else(find_root, Ok)?;

    let mut import = Import::default();
    all(tests
        .iter()
        .map(|test| import.add(&test.name, &test.stem(), test.to_toml())))?;
    if !import.files.is_empty() {
        write(&root, &import.files)?;
    }
    Ok(Outcome {
        lines: import.lines(),
        json: import.to_json(),
        passed: import.failed.is_empty(),
    })
}

impl<'a> Import<'a> {
    fn add(&mut self, test: &'a str, stem: &str, toml: Result<String, Obstacle>) -> Result<()> {
        match toml {
            Ok(text) => {
                let file = format!("cases/{stem}.toml");
                if let Some(other) = self.files.insert(file.clone(), Imported { test, text }) {
                    let cause = format!("both `{}` and `{test}` need this name", other.test);
                    return Err(Place::file(file).error(cause));
                }
            }
            Err(Obstacle::Unsupported(reason)) => self.skipped.push(LeftOut { test, reason }),
            Err(Obstacle::Disagrees(reason)) => self.failed.push(LeftOut { test, reason }),
            Err(Obstacle::Unreadable(error)) => return Err(error),
        }
        Ok(())
    }

    fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for file in self.files.keys() {
            lines.push(format!("{} {file}", paint(GREEN, "imported")));
        }
        for LeftOut { test, reason } in &self.skipped {
            lines.push(format!("{} {test}: {reason}", paint(YELLOW, "skipped ")));
        }
        for LeftOut { test, reason } in &self.failed {
            lines.push(format!("{} {test}: {reason}", paint(RED, "FAILED  ")));
        }
        lines.push(format!(
            "{} imported, {} skipped, {} failed",
            self.files.len(),
            self.skipped.len(),
            self.failed.len()
        ));
        if !self.files.is_empty() {
            lines.push("`driftcheck bless onnx/` makes their goldens".to_string());
        }
        lines
    }

    fn to_json(&self) -> Value {
        let files = self.files.iter();
        let imported = files.map(|(file, it)| json!({ "test": it.test, "file": file }));
        json!({
            "imported": Value::from_iter(imported),
            "skipped": self.skipped,
            "failed": self.failed,
        })
    }
}

/// Writes the files that are missing, or none if one is there with other content.
fn write(root: &Path, files: &BTreeMap<String, Imported<'_>>) -> Result<()> {
    let lock = Lock::folder(&root.join("cases"))?;
    let mut missing = Vec::new();
    let mut conflicts = Vec::new();
    for (file, Imported { text, .. }) in files {
        let path = root.join(file);
        let is_same = |there: String| there.lines().eq(text.lines());
        if path.symlink_metadata().is_err() {
            missing.push((path, text));
        } else if !std::fs::read_to_string(&path).is_ok_and(is_same) {
            let cause = "this differs from what its test gives; delete it to import that again";
            conflicts.push(Place::file(file).error(cause));
        }
    }
    refuse(conflicts)?;
    for (path, text) in missing {
        lock.write(&path, text)?;
    }
    Ok(())
}
