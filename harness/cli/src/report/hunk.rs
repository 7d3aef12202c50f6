//! The golden and several replies to one test, side by side where they differ.

use driftcheck::internals::table;
use driftcheck::internals::trial::element_rows;
use driftcheck_engine::diff::{Differing, Hunk};

use crate::terminal::{CYAN, DIM, paint};

pub fn lines(hunk: &Hunk<'_>) -> Vec<String> {
    let case = hunk.trial.case;
    let title = paint(CYAN, format_args!("@@ {} @@", hunk.trial.name()));
    let mut lines = vec![format!("{title} {}", paint(DIM, &case.place))];
    let columns = || hunk.columns.iter();
    let headings: Vec<String> = columns().map(|column| column.names.join(", ")).collect();
    if hunk.has_refusal() {
        let decisions = columns().map(|column| column.answer.decision()).collect();
        lines.extend(indented_table(&[headings.clone(), decisions]));
    }
    for Differing {
        output,
        first,
        more,
    } in &hunk.outputs
    {
        if !first.is_empty() {
            if case.outputs.len() > 1 {
                lines.push(format!("  {}:", case.outputs[*output].name));
            }
            let headings = headings.iter().map(String::as_str);
            let named = Vec::from_iter(headings.zip(hunk.tensors(*output)));
            lines.extend(indented_table(&element_rows(case, *output, &named, first)));
        }
        if *more > 0 {
            lines.push(paint(DIM, format_args!("  ... and {more} more")));
        }
    }
    lines
}

fn indented_table(rows: &[Vec<String>]) -> Vec<String> {
    let lines = table::lines(rows).into_iter();
    lines.map(|line| format!("  {line}")).collect()
}
