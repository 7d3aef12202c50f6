//! `driftcheck eval`.

use std::path::{Path, PathBuf};

use driftcheck::internals::document::Source;
use driftcheck::internals::error::Result;
use driftcheck::internals::suite::{Case, read_cases};
use driftcheck_core::answer::Answer;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;
use driftcheck_core::wording::count;
use serde_json::{Map, Value, json};

use super::context::Outcome;
use crate::json;
use crate::terminal::{BOLD, RED, paint};

/// Print what the reference computes for a case file; this needs no suite
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  driftcheck eval cases/quantize.toml\n  driftcheck eval scratch.toml --json"
)]
pub struct Args {
    file: PathBuf,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let source = Source::read(&args.file, args.file.display())?;
    let stem = args.file.file_stem().unwrap_or_default().to_string_lossy();
    let cases = read_cases(
        &source,
        &stem,
        args.file.parent().unwrap_or(Path::new(".")),
        &|_| true,
    )?;
    if cases.is_empty() {
        return Err(source.error_at_end("there are no cases in this file"));
    }

    let (mut lines, mut listed, mut passed) = (Vec::new(), Vec::new(), true);
    for case in &cases {
        let answer = case.own_answer();
        let contradiction = answer
            .as_ref()
            .and_then(|answer| case.check_pins(answer, "the reference").err());
        lines.extend(describe(case, answer.as_ref()));
        lines.extend(
            contradiction
                .iter()
                .map(|cause| paint(RED, format_args!("  FAIL {}: {cause}", case.place))),
        );
        passed &= contradiction.is_none();
        listed.push(to_json(case, answer.as_ref(), contradiction));
    }
    Ok(Outcome {
        lines,
        json: json!({ "cases": listed }),
        passed,
    })
}

fn tensor_line(role: &str, name: &str, tensor: &Tensor) -> String {
    const SHOWN: usize = 64;
    let mut values: Vec<String> = (0..tensor.len().min(SHOWN))
        .map(|index| tensor.show(index))
        .collect();
    values.extend(
        (tensor.len() > SHOWN).then(|| format!("... ({} more in --json)", tensor.len() - SHOWN)),
    );
    format!(
        "  {role} {name}: {} {:?} = {}",
        tensor.dtype(),
        tensor.shape(),
        values.join(" ")
    )
}

fn describe(case: &Case, answer: Option<&Answer>) -> Vec<String> {
    let mut lines = vec![format!("{} ({})", paint(BOLD, &case.name), case.op)];
    lines.extend(
        case.input_specs
            .iter()
            .zip(&case.inputs)
            .map(|(spec, tensor)| tensor_line("in ", &spec.name, tensor)),
    );
    if case.left_out > 0 {
        lines.push(format!(
            "  left out {} that {} does not cover",
            count(case.left_out, "generated value"),
            case.op
        ));
    }
    match answer {
        None => {
            lines.push("  a custom op with no `data`: its golden comes from a kernel or a registered reference".into())
        }
        Some(answer) if answer.tensors().is_empty() => lines.push(format!("  {}", answer.decision())),
        Some(answer) => {
            lines.extend(
                case.outputs.iter().zip(answer.tensors()).map(|(spec, tensor)| tensor_line("out", &spec.name, tensor)),
            );
        }
    }
    lines
}

fn to_json(case: &Case, answer: Option<&Answer>, contradiction: Option<String>) -> Value {
    let named = |specs: &[Spec], tensors: &[Tensor]| -> Map<String, Value> {
        specs
            .iter()
            .zip(tensors)
            .map(|(spec, tensor)| (spec.name.clone(), json::tensor(tensor)))
            .collect()
    };
    let mut listed = json!({ "name": case.name, "op": case.op, "left_out": case.left_out });
    listed["inputs"] = named(&case.input_specs, &case.inputs).into();
    match answer {
        Some(Answer::Outputs(tensors)) => listed["outputs"] = named(&case.outputs, tensors).into(),
        Some(Answer::Refused(kind)) => listed["refused"] = kind.as_str().into(),
        None => {}
    }
    if let Some(cause) = contradiction {
        listed["error"] = cause.into();
    }
    listed
}
