//! Where two tensors differ. In a tensor of blocks, that is by slot and not by byte.

use super::gap::Gap;
use super::limits::{Limit, Limits};
use super::yardstick::Yardstick;
use crate::blocks::{BlockFormat, Role};
use crate::spec::Spec;
use crate::tensor::Tensor;

/// The index of each element or slot that differs, with its gap.
pub fn gaps<'a>(
    spec: &Spec,
    expected: &'a Tensor,
    actual: &'a Tensor,
    yardstick: &'a Yardstick<'_>,
) -> Box<dyn Iterator<Item = (usize, Gap)> + 'a> {
    match spec.packed() {
        Some(format) => Box::new(block_gaps(
            format,
            expected,
            actual,
            yardstick.limits.nan_bits,
        )),
        None => {
            let indices = yardstick.limits.differences(expected, actual);
            Box::new(indices.map(|index| (index, yardstick.gap(expected, actual, index))))
        }
    }
}

/// A block's sums follow from its codes and its scale. So where those differ, a sum counts as wrong
/// only if it disagrees with them.
pub(super) fn block_gaps<'a>(
    format: &'static BlockFormat,
    expected: &'a Tensor,
    actual: &'a Tensor,
    nan_bits: bool,
) -> impl Iterator<Item = (usize, Gap)> + 'a {
    let gap_at = move |index| {
        let slot = format.slot(index);
        let (dtype, wanted) = slot.comparable(expected);
        let (_, found) = slot.comparable(actual);
        let are_nans = dtype.decode(wanted).is_nan() && dtype.decode(found).is_nan();
        let differs = wanted != found && (nan_bits || !are_nans);
        differs.then(|| (index, Gap::between(dtype, wanted, found)))
    };
    let differs = move |&block: &usize| {
        format.block(expected.bytes(), block).bytes != format.block(actual.bytes(), block).bytes
    };
    let slots = format.slots_in_a_block();
    let blocks = 0..expected.len() / format.bytes;
    blocks.filter(differs).flat_map(move |block| {
        let (of_sums, mut gaps): (Vec<_>, Vec<_>) = (block * slots..(block + 1) * slots)
            .filter_map(gap_at)
            .partition(|&(index, _)| is_sum(format, index));
        if gaps.is_empty() {
            return of_sums;
        }
        gaps.extend(gaps_of_wrong_sums(format, actual, block));
        gaps
    })
}

fn is_sum(format: &'static BlockFormat, index: usize) -> bool {
    format.slot(index).field.role == Role::Sum
}

/// The sums in one block of `actual` that disagree with that block's own codes.
fn gaps_of_wrong_sums(
    format: &'static BlockFormat,
    actual: &Tensor,
    block: usize,
) -> Vec<(usize, Gap)> {
    let slots = format.slots_in_a_block();
    let Some(first_sum) = (0..slots).find(|&slot| is_sum(format, slot)) else {
        return Vec::new();
    };
    let stored = format.block(actual.bytes(), block);
    let mut mended = stored.clone();
    mended.update_sums();
    let mended = format.tensor([mended].into_iter());

    let gap_of_sum = |position| {
        let index = block * slots + first_sum + position;
        let (dtype, wanted) = format.slot(first_sum + position).comparable(&mended);
        let (_, found) = format.slot(index).comparable(actual);
        (index, Gap::between(dtype, wanted, found))
    };
    stored.wrong_sums().into_iter().map(gap_of_sum).collect()
}

/// The limits that apply at `index`. None allows a sum of codes to be wrong.
pub(super) fn limits_at(spec: &Spec, index: usize, limits: &Limits) -> Limits {
    let slot = spec.packed().map(|format| format.slot(index));
    if slot.is_some_and(|slot| slot.field.role == Role::Sum && slot.field.count > 1) {
        Limits::default()
    } else {
        *limits
    }
}

/// Up to `count` of the indices where the tensors differ: first those that the limits refuse, and
/// among equals the furthest, in steps or ULPs unless the limits measure absolute errors.
pub fn worst(
    spec: &Spec,
    expected: &Tensor,
    actual: &Tensor,
    yardstick: &Yardstick<'_>,
    count: usize,
) -> Vec<usize> {
    let limits = yardstick.limits;
    // A block's scale matters to every value, however small its own error.
    let is_absolute =
        spec.packed().is_none() && (limits.get(Limit::Abs).is_some() || limits.bounds_sums());
    let mut kept: Vec<((bool, f64), usize)> = Vec::with_capacity(count + 1);
    for (index, gap) in gaps(spec, expected, actual, yardstick) {
        let size = if is_absolute { gap.error } else { gap.places };
        let is_refused = !gap.is_allowed(&limits_at(spec, index, limits));
        let badness = (is_refused, size.abs());
        let place = kept.partition_point(|&(other, _)| other >= badness);
        kept.insert(place, (badness, index));
        kept.truncate(count);
    }
    kept.into_iter().map(|(_, index)| index).collect()
}
