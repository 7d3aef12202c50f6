//! Differences in blocks, told by what they mean.

use driftcheck_core::blocks::{BlockFormat, Slot};
use driftcheck_core::number::text::show_with_bits;
use driftcheck_core::tensor::Tensor;
use driftcheck_core::wording::count;

use crate::suite::Case;

/// The input that a code was made from.
fn input_of(case: &Case, slot: Slot) -> Option<String> {
    let x = case.inputs.first()?;
    Some(show_with_bits(x.bits(slot.value_index()?), x.dtype()))
}

/// A heading, and a row for each of the slots at `indices`.
pub fn rows(
    case: &Case,
    format: &'static BlockFormat,
    columns: &[(&str, &Tensor)],
    indices: &[usize],
) -> Vec<Vec<String>> {
    let names = ["where", "x"]
        .into_iter()
        .chain(columns.iter().map(|(name, _)| *name));
    let mut rows = vec![names.map(String::from).collect()];
    for slot in indices.iter().map(|&index| format.slot(index)) {
        let mut row = vec![slot.to_string(), input_of(case, slot).unwrap_or_default()];
        row.extend(columns.iter().map(|(_, tensor)| slot.show(tensor)));
        rows.push(row);
    }
    rows
}

/// As in "block 2, code 17: 63, golden 64" or "block 0, scale: 1 ULP". The last of `columns` is the kernel's, and the one before
/// it is what the rule expects.
pub fn line(case: &Case, slot: Slot, columns: &[(&str, &Tensor)]) -> String {
    let [.., (_, expected), (_, actual)] = columns else {
        unreachable!("a golden comes before the kernel's column");
    };
    let mut parts = vec![slot.show(actual)];
    let others = &columns[..columns.len() - 1];
    parts.extend(
        others
            .iter()
            .map(|(name, tensor)| format!("{name} {}", slot.show(tensor))),
    );
    let values = parts.join(", ");

    let ((dtype, wanted), (_, found)) = (slot.comparable(expected), slot.comparable(actual));
    let are_finite = dtype.decode(wanted).is_finite() && dtype.decode(found).is_finite();
    match (input_of(case, slot), dtype.format()) {
        (Some(x), _) => format!("{slot}: {values}, for x = {x}"),
        (None, Some(format)) if are_finite => {
            let distance = format.ordinal(wanted).abs_diff(format.ordinal(found));
            format!("{slot}: {} away, at {values}", count(distance, "ULP"))
        }
        (None, _) => format!("{slot}: {values}"),
    }
}
