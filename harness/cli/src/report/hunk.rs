//! The golden and several replies to one test, side by side where they differ.

use driftcheck::internals::kernel::Reply;
use driftcheck::internals::suite::Case;
use driftcheck::internals::table;
use driftcheck::internals::trial::{Trial, element_rows};
use driftcheck_core::answer::Answer;
use driftcheck_core::compare::{Limits, gaps};
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::{Tensor, coordinates};
use itertools::Itertools;
use serde_json::{Map, Value, json};

use crate::json;
use crate::terminal::{CYAN, DIM, paint};

/// One reply, and the names of those who gave it.
pub struct Side<'a> {
    pub names: Vec<&'a str>,
    pub reply: &'a Reply,
}

/// An answer, and the names above its column.
struct Column<'a> {
    names: Vec<&'a str>,
    answer: &'a Answer,
}

pub struct Hunk {
    pub lines: Vec<String>,
    /// The elements that are shown, as JSON.
    pub elements: Vec<Value>,
}

impl Hunk {
    /// Shows up to `rows` elements of each output.
    pub fn new(trial: &Trial<'_>, sides: &[Side<'_>], rows: usize) -> Self {
        let case = trial.case;
        let title = paint(CYAN, format_args!("@@ {} @@", trial.name()));
        let mut hunk = Self {
            lines: vec![format!("{title} {}", paint(DIM, &case.place))],
            elements: Vec::new(),
        };
        let mut columns = Vec::new();
        if let Ok(answer) = case.golden() {
            let names = vec!["golden"];
            columns.push(Column { names, answer });
        }
        for side in sides {
            if let Some(answer) = side.reply.answer() {
                let names = side.names.clone();
                columns.push(Column { names, answer });
            }
        }

        if columns.iter().any(|it| it.answer.tensors().is_empty()) {
            let names = columns.iter().map(|it| it.names.join(", ")).collect();
            let decisions = columns.iter().map(|it| it.answer.decision()).collect();
            hunk.push_table(&[names, decisions]);
        } else {
            for output in 0..case.outputs.len() {
                hunk.push_output(case, output, &columns, rows);
            }
        }
        hunk
    }

    fn push_table(&mut self, rows: &[Vec<String>]) {
        for line in table::lines(rows) {
            self.lines.push(format!("  {line}"));
        }
    }

    fn push_output(&mut self, case: &Case, output: usize, columns: &[Column<'_>], rows: usize) {
        let spec = &case.outputs[output];
        let tensors: Vec<&Tensor> = columns
            .iter()
            .map(|it| &it.answer.tensors()[output])
            .collect();
        // Several replies are compared with each other, and a single one with the golden.
        let leaves_out_golden = case.golden().is_ok() && tensors.len() > 2;
        let compared = if leaves_out_golden {
            &tensors[1..]
        } else {
            &tensors[..]
        };
        let Some((first, others)) = compared.split_first() else {
            return;
        };
        let exact = Limits::default();
        let yardstick = (&exact).into();
        let of_each = others
            .iter()
            .map(|other| gaps(spec, first, other, &yardstick).map(|(index, _)| index));
        let mut differing = of_each.kmerge().dedup();
        let shown: Vec<usize> = differing.by_ref().take(rows).collect();
        let more = differing.count();

        if !shown.is_empty() {
            if case.outputs.len() > 1 {
                self.lines.push(format!("  {}:", spec.name));
            }
            let headings: Vec<String> = columns.iter().map(|it| it.names.join(", ")).collect();
            let headings = headings.iter().map(String::as_str);
            let named: Vec<(&str, &Tensor)> = headings.zip(tensors.iter().copied()).collect();
            self.push_table(&element_rows(case, output, &named, &shown));
        }
        if more > 0 {
            self.lines
                .push(paint(DIM, format_args!("  ... and {more} more")));
        }
        for index in shown {
            let element = element_to_json(spec, columns, &tensors, index);
            self.elements.push(element);
        }
    }
}

/// `tensors` has the output that `spec` describes, for each of `columns`.
fn element_to_json(
    spec: &Spec,
    columns: &[Column<'_>],
    tensors: &[&Tensor],
    index: usize,
) -> Value {
    let slot = spec.packed().map(|format| format.slot(index));
    let mut values = Map::new();
    for (column, tensor) in columns.iter().zip(tensors) {
        let value = match slot {
            Some(slot) => json::float(slot.value(tensor)),
            None => json::in_tensor(tensor, index),
        };
        for name in &column.names {
            values.insert(name.to_string(), value.clone());
        }
    }
    let mut element = json!({ "output": spec.name, "values": values });
    match slot {
        Some(slot) => {
            element["index"] = json!([slot.block, slot.position]);
            element["field"] = json!(slot.field.name);
        }
        None => element["index"] = json!(coordinates(index, &spec.shape)),
    }
    element
}
