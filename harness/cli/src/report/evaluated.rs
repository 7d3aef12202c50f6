//! A case's inputs and the reference's answer, as text.

use driftcheck_core::blocks::BlockFormat;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;
use driftcheck_core::wording::count;
use driftcheck_engine::evaluation::Evaluated;
use itertools::Itertools;

use crate::terminal::{BOLD, RED, paint};

const VALUES_SHOWN: usize = 64;
const BLOCKS_SHOWN: usize = 4;

pub fn lines(evaluated: &Evaluated<'_>) -> Vec<String> {
    let case = evaluated.case;
    let mut lines = vec![format!("{} ({})", paint(BOLD, &case.name), case.op)];
    lines.extend(tensor_lines("in ", &case.input_specs, &case.inputs));
    if case.left_out > 0 {
        let values = count(case.left_out, "generated value");
        lines.push(format!(
            "  left out {values} that {} does not cover",
            case.op
        ));
    }
    match &evaluated.answer {
        None => lines.push(
            "  a custom op with no `data`: \
             its golden comes from a kernel or a registered reference"
                .to_string(),
        ),
        Some(answer) if answer.tensors().is_empty() => {
            lines.push(format!("  {}", answer.decision()));
        }
        Some(answer) => lines.extend(tensor_lines("out", &case.outputs, answer.tensors())),
    }
    if let Some(cause) = &evaluated.contradiction {
        lines.push(paint(RED, format_args!("  FAIL {}: {cause}", case.place)));
    }
    lines
}

fn tensor_lines(role: &str, specs: &[Spec], tensors: &[Tensor]) -> Vec<String> {
    let mut lines = Vec::new();
    for (spec, tensor) in specs.iter().zip(tensors) {
        let lead = format!("  {role} {}:", spec.name);
        if let Some(format) = spec.packed() {
            let blocks = count(spec.shape[0], "block");
            lines.push(format!("{lead} {blocks} of {}", format.name));
            lines.extend(block_lines(format, tensor));
        } else {
            let values = first_values(tensor.len(), |index| tensor.show(index));
            let (dtype, shape) = (tensor.dtype(), tensor.shape());
            lines.push(format!("{lead} {dtype} {shape:?} = {values}"));
        }
    }
    lines
}

/// A line for each field of the first few blocks, such as "block 0, scale = 1.0 (3c00)".
fn block_lines(format: &'static BlockFormat, tensor: &Tensor) -> Vec<String> {
    let blocks = tensor.shape()[0];
    let mut lines = Vec::new();
    let mut first_slot = 0;
    for block in 0..blocks.min(BLOCKS_SHOWN) {
        for field in format.fields {
            let show = |position| format.slot(first_slot + position).show(tensor);
            let values = first_values(field.count, show);
            let plural = if field.count > 1 { "s" } else { "" };
            lines.push(format!(
                "    block {block}, {}{plural} = {values}",
                field.name
            ));
            first_slot += field.count;
        }
    }
    if blocks > BLOCKS_SHOWN {
        let more = count(blocks - BLOCKS_SHOWN, "more block");
        lines.push(format!("    ... ({more} in --json, as bytes)"));
    }
    lines
}

fn first_values(length: usize, show: impl Fn(usize) -> String) -> String {
    let shown = (0..length.min(VALUES_SHOWN)).map(show).join(" ");
    if length <= VALUES_SHOWN {
        return shown;
    }
    format!("{shown} ... ({} more in --json)", length - VALUES_SHOWN)
}
