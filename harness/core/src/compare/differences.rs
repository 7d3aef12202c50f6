//! Where two tensors differ. In a tensor of blocks, that is by slot and not by byte.

use super::gap::Gap;
use super::limits::Limits;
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

/// Sums follow from the codes and the scale. Where those differ, a sum counts only if it does not agree with them.
pub(super) fn block_gaps<'a>(
    format: &'static BlockFormat,
    expected: &'a Tensor,
    actual: &'a Tensor,
    nan_bits: bool,
) -> impl Iterator<Item = (usize, Gap)> + 'a {
    let slots = format.slots_in_a_block();
    let gap_at = move |index| {
        let slot = format.slot(index);
        let ((dtype, ours), (_, theirs)) = (slot.comparable(expected), slot.comparable(actual));
        let are_nans = dtype.decode(ours).is_nan() && dtype.decode(theirs).is_nan();
        (ours != theirs && (nan_bits || !are_nans))
            .then(|| (index, Gap::between(dtype, ours, theirs)))
    };
    let blocks = format
        .blocks(expected.bytes())
        .zip(format.blocks(actual.bytes()))
        .enumerate();
    blocks
        .filter(|(_, (ours, theirs))| ours.bytes != theirs.bytes)
        .flat_map(move |(block, (_, theirs))| {
            let is_sum = |index| format.slot(index).field.role == Role::Sum;
            let mut gaps: Vec<(usize, Gap)> = (block * slots..(block + 1) * slots)
                .filter_map(gap_at)
                .collect();
            if gaps.iter().all(|&(index, _)| is_sum(index)) {
                return gaps;
            }
            gaps.retain(|&(index, _)| !is_sum(index));
            let first_sum = (block * slots..)
                .take(slots)
                .find(|&index| is_sum(index))
                .unwrap_or(0);
            let mut right = theirs.clone();
            right.update_sums();
            let right = format.tensor([right].into_iter());
            for index in theirs
                .wrong_sums()
                .into_iter()
                .map(|position| first_sum + position)
            {
                let ((dtype, wanted), (_, found)) = (
                    format.slot(index % slots).comparable(&right),
                    format.slot(index).comparable(actual),
                );
                gaps.push((index, Gap::between(dtype, wanted, found)));
            }
            gaps
        })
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

/// Up to `count` of the indices where the tensors differ: first those that the limits refuse, and among equals the furthest.
pub fn worst(
    spec: &Spec,
    expected: &Tensor,
    actual: &Tensor,
    yardstick: &Yardstick<'_>,
    count: usize,
) -> Vec<usize> {
    let mut kept: Vec<((bool, f64), usize)> = Vec::with_capacity(count + 1);
    for (index, gap) in gaps(spec, expected, actual, yardstick) {
        // A block's scale matters to every value, however small its own error.
        let size = if spec.packed().is_some() {
            gap.places.abs()
        } else {
            gap.error.abs()
        };
        let badness = (
            !gap.is_allowed(&limits_at(spec, index, yardstick.limits)),
            size,
        );
        let place = kept.partition_point(|&(other, _)| other >= badness);
        kept.insert(place, (badness, index));
        kept.truncate(count);
    }
    kept.into_iter().map(|(_, index)| index).collect()
}
