//! Which inputs are ordinary, and which are hard: not finite, very large or very small.
//!
//! A sound kernel gets ordinary inputs right, whereas many give up on some hard ones. So a hard
//! input never makes a kernel a bug, and never widens the rule for ordinary ones.

use driftcheck_core::answer::Answer;
use driftcheck_core::computation::Computation;
use driftcheck_core::number::Format;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;

use crate::thresholds::{ORDINARY_ELEMENTS, ORDINARY_PEAKS, ORDINARY_RESULTS, ORDINARY_SATURATION};

/// The inputs that a cause is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Domain {
    Everything,
    /// Cases that have no NaN in their inputs or their golden.
    WithoutNans,
    Ordinary,
}

impl Domain {
    pub(crate) const WIDEST_FIRST: [Self; 3] =
        [Self::Everything, Self::WithoutNans, Self::Ordinary];

    pub fn admits(self, case: &Computation, golden: &Answer) -> bool {
        match self {
            Self::Everything => true,
            Self::WithoutNans => {
                let mut tensors = case.inputs.iter().chain(golden.tensors());
                !tensors.any(|tensor| tensor.values().any(f64::is_nan))
            }
            Self::Ordinary => Ordinary::of(case, golden).is_everywhere(),
        }
    }
}

/// Which elements of a case's outputs come from ordinary inputs.
pub(crate) enum Ordinary {
    /// All or none, for an op whose outputs share their inputs.
    Whole(bool),
    Each(Vec<bool>),
}

impl Ordinary {
    pub fn of(case: &Computation, golden: &Answer) -> Self {
        let is_like_output = |input: &Tensor| input.len() == case.outputs[0].element_count();
        match golden.tensors() {
            [y] if case.is_elementwise() && case.inputs.iter().all(is_like_output) => Self::Each(
                (0..y.len())
                    .map(|at| is_ordinary_element(case, y, at))
                    .collect(),
            ),
            outputs => Self::Whole(is_ordinary_case(case, outputs)),
        }
    }

    /// The same, but the masked elements of a row do not make it hard.
    pub fn with_masks(case: &Computation, golden: &Answer) -> Self {
        let ([x], Some(reference)) = (&case.inputs[..], &case.reference) else {
            return Self::of(case, golden);
        };
        if !x.values().any(|value| reference.is_a_mask(0, value)) {
            return Self::of(case, golden);
        }
        let unmasked = |index| Some(x.value(index)).filter(|&value| !reference.is_a_mask(0, value));
        let unmasked =
            Tensor::from_values(x.dtype(), x.shape(), |index| unmasked(index).unwrap_or(0.0));
        let is_finite = golden
            .tensors()
            .iter()
            .flat_map(Tensor::values)
            .all(f64::is_finite);
        Self::Whole(is_finite && has_ordinary_peak(&unmasked))
    }

    pub fn at(&self, index: usize) -> bool {
        match self {
            Self::Whole(all) => *all,
            Self::Each(each) => each[index],
        }
    }

    pub fn is_everywhere(&self) -> bool {
        match self {
            Self::Whole(all) => *all,
            Self::Each(each) => !each.contains(&false),
        }
    }

    pub fn is_anywhere(&self) -> bool {
        match self {
            Self::Whole(all) => *all,
            Self::Each(each) => each.contains(&true),
        }
    }
}

pub(crate) fn is_ordinary_result(format: Format, value: f64) -> bool {
    let in_type = format.min_normal()..=format.max() / 2.0;
    in_type.contains(&value.abs()) && ORDINARY_RESULTS.contains(&value.abs())
}

fn is_ordinary_element(case: &Computation, golden: &Tensor, index: usize) -> bool {
    let inputs = || case.inputs.iter().filter(|input| input.dtype().is_float());
    let values = || inputs().map(|input| input.value(index));
    // The inputs of a quantizer are as large as its scale makes them.
    if let Some(unrounded) = case.before_rounding(0, index) {
        let (lowest, highest) = golden.dtype().finite_range();
        let is_normal = |value: f64| value == 0.0 || is_ordinary_result(Format::F32, value);
        return unrounded.value.abs() <= ORDINARY_SATURATION * (highest - lowest)
            && values().chain(unrounded.scale).all(is_normal);
    }
    if !values().all(|value| value == 0.0 || ORDINARY_ELEMENTS.contains(&value.abs())) {
        return false;
    }
    let result = golden.value(index);
    // A zero that no input accounts for has probably underflowed.
    let is_true_zero = result == 0.0 && (inputs().count() == 0 || values().any(|x| x == 0.0));
    let format = golden.dtype().format();
    format.is_none_or(|format| is_true_zero || is_ordinary_result(format, result))
}

fn is_ordinary_case(case: &Computation, golden: &[Tensor]) -> bool {
    let is_ordinary = |(position, (spec, input)): (usize, (&Spec, &Tensor))| {
        // An input that is there to mask is ordinary when it does.
        let masks = |value| {
            position > 0
                && case
                    .reference
                    .as_ref()
                    .is_some_and(|op| op.is_a_mask(position, value))
        };
        if !input.values().any(masks) {
            return is_ordinary_input(spec, input);
        }
        let unmasked = |index| {
            Some(input.value(index))
                .filter(|&value| !masks(value))
                .unwrap_or(0.0)
        };
        has_ordinary_peak(&Tensor::from_values(input.dtype(), input.shape(), unmasked))
    };
    case.input_specs
        .iter()
        .zip(&case.inputs)
        .enumerate()
        .all(is_ordinary)
        && golden.iter().flat_map(Tensor::values).all(f64::is_finite)
        && !may_overflow(case)
}

fn is_ordinary_input(spec: &Spec, input: &Tensor) -> bool {
    if let Some(format) = spec.packed() {
        return has_ordinary_peak(&format.values_of(input));
    }
    if spec.dtype.is_float() {
        return has_ordinary_peak(input);
    }
    // Worst cases are built from the codes at the ends of their type.
    let (lowest, highest) = spec.dtype.finite_range();
    let in_use = input.values().filter(|&code| code != 0.0);
    let is_at_an_end = |&code: &f64| code >= highest - 1.0 || (code < 0.0 && code <= lowest + 1.0);
    2 * in_use.clone().filter(is_at_an_end).count() <= in_use.count()
}

fn has_ordinary_peak(floats: &Tensor) -> bool {
    let peak = floats.values().map(f64::abs).fold(0.0, f64::max);
    floats.values().all(f64::is_finite) && (peak == 0.0 || ORDINARY_PEAKS.contains(&peak))
}

/// Whether a partial sum can overflow. With ordinary peaks, that takes a type as narrow as f16.
fn may_overflow(case: &Computation) -> bool {
    let Some(scale_at) = case.sum_scales() else {
        return false;
    };
    let (_, highest) = case.outputs[0].dtype.finite_range();
    let overflows = |index| scale_at(index).overflow.up || scale_at(index).overflow.down;
    ORDINARY_RESULTS.contains(&highest) && (0..case.outputs[0].element_count()).any(overflows)
}
