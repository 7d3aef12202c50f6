//! Text in columns.

use anstream::adapter::strip_str;

/// The characters that show, without those that only set a colour.
fn width(cell: &str) -> usize {
    strip_str(cell).map(|text| text.chars().count()).sum()
}

/// One line for each row, with the columns aligned.
pub fn lines(rows: &[Vec<String>]) -> Vec<String> {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widest = |column: usize| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell| width(cell))
            .max()
    };
    let widths: Vec<usize> = (0..columns)
        .map(|column| widest(column).unwrap_or(0))
        .collect();
    let line = |row: &Vec<String>| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, widest)| cell.clone() + &" ".repeat(widest - width(cell) + 2));
        cells.collect::<String>().trim_end().to_string()
    };
    rows.iter().map(line).collect()
}
