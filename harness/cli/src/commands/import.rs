//! `driftcheck import`.

use std::path::PathBuf;

use driftcheck::internals::error::Result;
use driftcheck::internals::suite::find_root;
use driftcheck_core::wording::count;
use driftcheck_engine::import::{Import, LeftOut};
use driftcheck_engine::{onnx, tflite};
use itertools::Itertools;
use serde_json::json;

use super::context::{Context, Outcome};
use crate::terminal::{GREEN, RED, YELLOW, paint};

/// Make cases from ONNX's tests, or from the layers of a TFLite model
#[derive(clap::Args)]
#[command(
    after_help = "Examples. ONNX 1.22 is the last release that ships its node tests as files.
  driftcheck import tflite model.tflite
  python3 -m pip install --no-deps --target onnx-1.22 'onnx==1.22.*'
  driftcheck import onnx onnx-1.22/onnx/backend/test/data/node"
)]
pub struct Args {
    #[command(subcommand)]
    source: Importer,
}

#[derive(clap::Subcommand)]
enum Importer {
    /// ONNX node tests, with their expected outputs pinned
    Onnx {
        /// A folder of node tests, or one of them
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Each layer of a model, with its real shapes, scales and weights
    Tflite {
        /// A .tflite file
        model: PathBuf,
    },
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let (import, folder) = match &args.source {
        Importer::Onnx { folder } => (onnx::import(folder)?, "onnx"),
        Importer::Tflite { model } => (tflite::import(model)?, "tflite"),
    };
    import.write(&context.root.clone().map_or_else(find_root, Ok)?)?;
    Ok(Outcome {
        lines: lines(&import, folder),
        json: json!(import),
        passed: import.failed.is_empty(),
    })
}

fn lines(import: &Import, folder: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for file in import
        .imported
        .iter()
        .map(|imported| &imported.file)
        .unique()
    {
        lines.push(format!("{} {file}", paint(GREEN, "imported")));
    }
    for LeftOut { test, reason } in &import.skipped {
        lines.push(format!("{} {test}: {reason}", paint(YELLOW, "skipped ")));
    }
    for LeftOut { test, reason } in &import.failed {
        lines.push(format!("{} {test}: {reason}", paint(RED, "FAILED  ")));
    }
    let [imported, skipped, failed] = [
        import.imported.len(),
        import.skipped.len(),
        import.failed.len(),
    ];
    lines.push(format!(
        "{imported} imported, {skipped} skipped, {failed} failed"
    ));
    if import.folded > 0 {
        lines.push(format!(
            "layers that are alike share a case, which leaves {}",
            count(imported - import.folded, "case")
        ));
    }
    if import.without_arithmetic > 0 {
        lines.push(format!(
            "not counted, since they do no arithmetic: {}",
            count(import.without_arithmetic, "layer")
        ));
    }
    if imported > 0 {
        lines.push(format!("`driftcheck bless {folder}/` makes their goldens"));
    }
    lines
}
