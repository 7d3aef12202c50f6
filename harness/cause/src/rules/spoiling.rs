//! Whether a limit still rejects results that are plainly wrong.

use driftcheck_core::answer::Answer;
use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::compare::{Gap, Limits};
use driftcheck_core::spec::Spec;
use driftcheck_core::steps::terms::DROPPED_LAST;
use driftcheck_core::tensor::Tensor;

use super::errors::Errors;
use crate::thresholds::SPOILING_FACTOR;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spoiler {
    Negated,
    Zeroed,
    Halved,
    /// Scaled by a few percent.
    Scaled,
    ShortOfATerm,
}

impl Spoiler {
    const ALL: [Self; 5] = [
        Self::Negated,
        Self::Zeroed,
        Self::Halved,
        Self::Scaled,
        Self::ShortOfATerm,
    ];

    /// The expected answer, spoiled. `None` if the op has nothing to spoil in this way.
    fn apply(self, errors: &Errors<'_>) -> Option<Answer> {
        let case = errors.observation.case;
        let factor = match self {
            Self::Negated => -1.0,
            Self::Zeroed => 0.0,
            Self::Halved => 0.5,
            Self::Scaled => SPOILING_FACTOR,
            Self::ShortOfATerm => return case.compute(&Behaviours::of([DROPPED_LAST.with(&[1])])),
        };
        let scaled = |(spec, tensor): (&Spec, &Tensor)| {
            let value = |index| {
                let zero = spec.zero_point(index) as f64;
                zero + (tensor.value(index) - zero) * factor
            };
            let is_plain = spec.packed().is_none();
            is_plain.then(|| Tensor::from_values(spec.dtype, &spec.shape, value))
        };
        let outputs = case.outputs.iter().zip(errors.expected.tensors());
        outputs
            .map(scaled)
            .collect::<Option<_>>()
            .map(Answer::Outputs)
    }

    /// Whether `limits` pass the case's spoiled results. `None` if spoiling them changes no more
    /// than rounding them does.
    pub(super) fn is_passed(self, errors: &Errors<'_>, limits: &Limits) -> Option<bool> {
        let spoiled = self.apply(errors)?;
        // Without a term to drop, this is the golden, which a granted behaviour may differ from.
        if spoiled.equals(errors.observation.golden) || spoiled.tensors().is_empty() {
            return None;
        }
        let is_changed = |(expected, spoiled): (&Tensor, &Tensor)| {
            let mut differences = expected.differences(spoiled);
            differences.any(|index| Gap::at(expected, spoiled, index).places.abs() > 1.0)
        };
        let is_spoiled = errors
            .expected
            .tensors()
            .iter()
            .zip(spoiled.tensors())
            .any(is_changed);
        is_spoiled.then(|| errors.would_pass(&spoiled, limits))
    }
}

/// A spoiler that `limits` pass on most ordinary inputs, or on every ordinary one of the `cases`.
pub fn passed_spoiler(
    limits: &Limits,
    cases: &[&Errors<'_>],
    new: &[&Errors<'_>],
) -> Option<Spoiler> {
    let verdicts = |spoiler: Spoiler, inputs: &[&Errors<'_>]| -> Vec<bool> {
        let ordinary = inputs
            .iter()
            .filter(|errors| errors.ordinary.is_everywhere());
        ordinary
            .filter_map(|errors| spoiler.is_passed(errors, limits))
            .collect()
    };
    Spoiler::ALL.into_iter().find(|&spoiler| {
        let of_cases = verdicts(spoiler, cases);
        let all = [&of_cases[..], &verdicts(spoiler, new)].concat();
        let passed = all.iter().filter(|&&is_passed| is_passed).count();
        2 * passed > all.len() || (!of_cases.is_empty() && !of_cases.contains(&false))
    })
}
