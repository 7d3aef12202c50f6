//! `driftcheck import`.

use std::path::PathBuf;

use driftcheck::internals::error::Result;
use driftcheck::internals::suite::find_root;
use driftcheck_engine::json::other::ImportJson;
use driftcheck_engine::onnx;
use driftcheck_engine::onnx::import::{Import, LeftOut};
use serde_json::json;

use super::context::{Context, Outcome};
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

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let Source::Onnx { folder } = &args.source;
    let tests = onnx::find(folder)?;
    let root = context.root.clone().map_or_else(find_root, Ok)?;

    let import = Import::run(&tests, &root)?;
    Ok(Outcome {
        lines: lines(&import),
        json: json!(ImportJson::new(&import)),
        passed: import.failed.is_empty(),
    })
}

fn lines(import: &Import<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    for file in import.files.keys() {
        lines.push(format!("{} {file}", paint(GREEN, "imported")));
    }
    for LeftOut { test, reason } in &import.skipped {
        lines.push(format!("{} {test}: {reason}", paint(YELLOW, "skipped ")));
    }
    for LeftOut { test, reason } in &import.failed {
        lines.push(format!("{} {test}: {reason}", paint(RED, "FAILED  ")));
    }
    lines.push(format!(
        "{} imported, {} skipped, {} failed",
        import.files.len(),
        import.skipped.len(),
        import.failed.len()
    ));
    if !import.files.is_empty() {
        lines.push("`driftcheck bless onnx/` makes their goldens".to_string());
    }
    lines
}
