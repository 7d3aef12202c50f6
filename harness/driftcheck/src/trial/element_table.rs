//! Elements of one output as a table.

use driftcheck_core::number::text::show_with_bits;
use driftcheck_core::tensor::{Tensor, coordinates};

use super::blocks;
use super::element::{show_scale, show_unrounded};
use crate::suite::Case;

/// A heading, and a row for each of `indices`. A row has the element's position, the inputs there,
/// its value in each of `columns`, and the value that is rounded, with its scale and zero point.
pub fn element_rows(
    case: &Case,
    output: usize,
    columns: &[(&str, &Tensor)],
    indices: &[usize],
) -> Vec<Vec<String>> {
    if let Some(format) = case.outputs[output].packed() {
        return blocks::rows(case, format, columns, indices);
    }
    let mut shown: Vec<(&str, &Tensor)> = Vec::new();
    if case.is_elementwise() {
        let names = case.input_specs.iter().map(|spec| spec.name.as_str());
        shown.extend(names.zip(&case.inputs));
    }
    shown.extend(columns);

    let mut heading = vec!["index".to_string()];
    heading.extend(shown.iter().map(|(name, _)| name.to_string()));
    let mut rows = Vec::new();
    let mut rounding_headings = Vec::new();
    for &index in indices {
        let position = coordinates(index, &case.outputs[output].shape);
        let mut row = vec![format!("{position:?}")];
        for (_, tensor) in &shown {
            row.push(show_with_bits(tensor.bits(index), tensor.dtype()));
        }
        let (headings, cells): (Vec<&str>, Vec<String>) =
            rounding_cells(case, output, index).into_iter().unzip();
        if !headings.is_empty() {
            rounding_headings = headings;
        }
        row.extend(cells);
        rows.push(row);
    }
    heading.extend(rounding_headings.into_iter().map(String::from));
    rows.insert(0, heading);
    rows
}

/// The cells on the element's last rounding, each after its heading.
fn rounding_cells(case: &Case, output: usize, index: usize) -> Vec<(&'static str, String)> {
    let Some(unrounded) = case.before_rounding(output, index) else {
        return Vec::new();
    };
    let mut cells = vec![("before rounding", show_unrounded(unrounded.value))];
    if let Some(scale) = unrounded.scale {
        cells.push(("scale", show_scale(scale)));
    }
    if let Some(zero_point) = unrounded.zero_point {
        cells.push(("zero point", zero_point.to_string()));
    }
    cells
}
