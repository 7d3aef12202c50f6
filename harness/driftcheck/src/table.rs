//! Text in columns.

use std::fmt::Display;

use anstream::adapter::strip_str;

/// The spaces between two columns.
const GAP: usize = 2;

/// How many characters of `cell` show. Those that only set a colour do not.
fn width(cell: &str) -> usize {
    strip_str(cell).map(|text| text.chars().count()).sum()
}

/// One line for each row, with the columns aligned.
pub fn lines(rows: &[Vec<String>]) -> Vec<String> {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let mut widths = vec![0; columns];
    for row in rows {
        for (widest, cell) in widths.iter_mut().zip(row) {
            *widest = width(cell).max(*widest);
        }
    }
    let line = |row: &Vec<String>| {
        let mut line = String::new();
        for (cell, widest) in row.iter().zip(&widths) {
            line += cell;
            line += &" ".repeat(widest - width(cell) + GAP);
        }
        line.trim_end().to_string()
    };
    rows.iter().map(line).collect()
}

/// The `lines` indented under a heading, with `label` in the margin of the first.
pub fn labelled(label: &str, lines: impl IntoIterator<Item = impl Display>) -> Vec<String> {
    let mut margin = label;
    let mut labelled = Vec::new();
    for line in lines {
        labelled.push(format!("  {margin:<7} {line}"));
        margin = "";
    }
    labelled
}
