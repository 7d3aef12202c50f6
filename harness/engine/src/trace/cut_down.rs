//! Cutting a saved node's tensors down, for as long as its largest difference stays just as it is.

use driftcheck_cause::reshape;
use driftcheck_core::draft::Draft;
use driftcheck_core::tensor::{Tensor, coordinates};

use super::distance::Distance;

/// A case with no more elements than this is left as it is.
const SMALL: usize = 64;

/// A case of one output, with what each profile answers.
pub struct Shown {
    pub draft: Draft,
    pub answers: [Tensor; 2],
}

/// Which inputs are cut along with an axis of the output. Nothing here knows the op, so each is
/// tried.
#[derive(Clone, Copy)]
enum Follow {
    /// The axes that line up with the output's, as in broadcasting.
    Aligned,
    /// Only those of the variables, as for the rows of a product.
    Variables,
    /// Only the last axes of the constants, as for its columns.
    Columns,
    /// Only the first axes of the constants, as for the filters of a convolution.
    Filters,
}

/// The half of an axis of the output that holds the largest difference.
#[derive(Clone, Copy)]
struct Half {
    /// Counted from the last axis, which is 0.
    axis_from_end: usize,
    /// The length of the whole axis.
    whole: usize,
    start: usize,
    length: usize,
}

impl Shown {
    fn elements(&self) -> usize {
        let inputs = self
            .draft
            .inputs
            .iter()
            .map(|input| input.spec.element_count());
        inputs.sum::<usize>() + self.answers[0].len()
    }

    fn distance(&self) -> Distance {
        Distance::between(&self.answers[0], &self.answers[1])
    }

    fn half_of(&self, axis: usize) -> Option<Half> {
        let shape = self.answers[0].shape();
        let (whole, length) = (shape[axis], shape[axis].div_ceil(2));
        let worst = coordinates(self.distance().worst, shape)[axis];
        (whole > 1).then_some(Half {
            axis_from_end: shape.len() - 1 - axis,
            whole,
            // With the element in the middle, whatever it needs of its neighbours stays too.
            start: worst.saturating_sub(length / 2).min(whole - length),
            length,
        })
    }

    /// `None` if no input has an axis to follow the output's.
    fn halved(&self, half: Half, follow: Follow, variables: usize) -> Option<Draft> {
        let mut draft = self.draft.clone();
        let mut is_cut = false;
        for (position, input) in self.draft.inputs.iter().enumerate() {
            let shape = &input.spec.shape;
            let axis = match (follow, position < variables) {
                (Follow::Aligned, _) | (Follow::Variables, true) => {
                    shape.len().checked_sub(half.axis_from_end + 1)
                }
                (Follow::Columns, false) => shape.len().checked_sub(1),
                (Follow::Filters, false) => (!shape.is_empty()).then_some(0),
                _ => None,
            };
            // A strided op reads several places for each that it writes.
            let most_stride = if position < variables { 4 } else { 1 };
            let strides =
                |&axis: &usize| (1..=most_stride).find(|stride| shape[axis] == stride * half.whole);
            if let Some((axis, stride)) = axis.zip(axis.as_ref().and_then(strides)) {
                let places =
                    Vec::from_iter(half.start * stride..(half.start + half.length) * stride);
                reshape::select_along(&mut draft.inputs[position], axis, &places);
                is_cut = true;
            }
        }
        let shape = &mut draft.outputs[0].shape;
        let axis = shape.len() - 1 - half.axis_from_end;
        shape[axis] = half.length;
        is_cut.then_some(draft)
    }

    /// Whether the largest difference here is between the same two values as in `other`.
    fn has_worst_of(&self, other: &Self) -> bool {
        let worst = |shown: &Self| {
            let index = shown.distance().worst;
            shown.answers.each_ref().map(|answer| answer.bits(index))
        };
        worst(self) == worst(other)
    }
}

/// The first `variables` inputs are not constants. `ask` runs a draft on both profiles.
pub fn cut_down(
    mut shown: Shown,
    variables: usize,
    mut ask: impl FnMut(Draft) -> Option<Shown>,
) -> Shown {
    const WAYS: [Follow; 4] = [
        Follow::Aligned,
        Follow::Variables,
        Follow::Columns,
        Follow::Filters,
    ];
    for axis in 0..shown.answers[0].shape().len() {
        for follow in WAYS {
            while shown.elements() > SMALL
                && let Some(half) = shown.half_of(axis)
                && let Some(smaller) = shown.halved(half, follow, variables).and_then(&mut ask)
                && smaller.has_worst_of(&shown)
            {
                shown = smaller;
            }
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use driftcheck::DType;
    use driftcheck_core::draft::Input;
    use driftcheck_core::spec::Spec;

    use super::*;

    /// Each row is divided by its sum, and the second profile is off where the input is 700.
    fn normalized(draft: Draft) -> Option<Shown> {
        let x = draft.inputs[0].tensor()?;
        let width = x.shape()[1];
        let sum = |index: usize| {
            x.values()
                .skip(index / width * width)
                .take(width)
                .sum::<f64>()
        };
        let answers = [0.0, 1.0].map(|error| {
            let off = |index| if x.value(index) == 700.0 { error } else { 0.0 };
            Tensor::from_values(DType::F32, x.shape(), |at| x.value(at) / sum(at) + off(at))
        });
        Some(Shown { draft, answers })
    }

    #[test]
    fn rows_are_cut_away_and_a_row_that_the_difference_needs_stays_whole() {
        let x = Tensor::from_values(DType::F32, &[21, 50], |index| index as f64);
        let spec = Spec::new("x", DType::F32, &[21, 50]);
        let draft = Draft {
            inputs: vec![Input::given(&spec, x)],
            outputs: vec![spec],
            ..Draft::default()
        };
        let small = cut_down(normalized(draft).unwrap(), 1, normalized);
        let x = small.draft.inputs[0].tensor().unwrap();
        assert_eq!((x.shape(), x.value(0)), (&[1, 50][..], 700.0));
        assert_eq!(small.draft.outputs[0].shape, [1, 50]);
    }
}
