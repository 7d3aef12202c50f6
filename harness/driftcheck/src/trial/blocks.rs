//! Differences in blocks, told by what they mean.

use driftcheck_core::blocks::{BlockFormat, Slot};
use driftcheck_core::number::text::show_with_bits;
use driftcheck_core::tensor::Tensor;
use driftcheck_core::wording::count;

use super::WrongElement;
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

/// Its values read "block 2, code 17: 63, golden 64". The last of `columns` is the kernel's, and
/// the one before it is what the rule expects.
pub fn wrong_element(case: &Case, slot: Slot, columns: &[(&str, &Tensor)]) -> WrongElement {
    let [.., (_, expected), (_, actual)] = columns else {
        unreachable!("a golden comes before the kernel's column");
    };
    let mut values = slot.show(actual);
    for (name, tensor) in &columns[..columns.len() - 1] {
        values += &format!(", {name} {}", slot.show(tensor));
    }
    let input = input_of(case, slot);
    if input.is_none()
        && let Some(ulps) = ulps_apart(slot, expected, actual)
    {
        values = format!("{} away, at {values}", count(ulps, "ULP"));
    }
    WrongElement {
        place: case.id.clone(),
        inputs: input.map_or(String::new(), |x| format!("x = {x}")),
        values: vec![format!("{slot}: {values}")],
    }
}

/// `None` unless the slot holds a float, which is finite in both tensors.
fn ulps_apart(slot: Slot, expected: &Tensor, actual: &Tensor) -> Option<u64> {
    let ((dtype, wanted), (_, found)) = (slot.comparable(expected), slot.comparable(actual));
    let format = dtype.format()?;
    let are_finite = dtype.decode(wanted).is_finite() && dtype.decode(found).is_finite();
    are_finite.then(|| format.ordinal(wanted).abs_diff(format.ordinal(found)))
}
