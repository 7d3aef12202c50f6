//! Which outputs are further off than a sound kernel's.

use driftcheck_core::tensor::Tensor;

use crate::observation::Observation;
use crate::ordinary::Ordinary;
use crate::soundness::{Way, assess_all, unsound_elements};

/// The first output of a case that has ordinary inputs.
pub(super) struct Marked<'a> {
    pub seen: Observation<'a>,
    ordinary: Ordinary,
    /// In rising order.
    pub wrong: Vec<usize>,
}

impl<'a> Marked<'a> {
    /// It leaves out the cases that have no ordinary element to judge.
    pub fn all(observations: &[Observation<'a>]) -> Vec<Self> {
        Self::all_for(observations, way_of(observations))
    }

    pub fn all_for(observations: &[Observation<'a>], way: Way) -> Vec<Self> {
        observations
            .iter()
            .filter_map(|seen| Self::of(*seen, way))
            .collect()
    }

    pub fn of(seen: Observation<'a>, way: Way) -> Option<Self> {
        let has_elements = !seen.is_decision() && seen.case.outputs[0].packed().is_none();
        if !has_elements || seen.case.reference.is_none() {
            return None;
        }
        let ordinary = Some(Ordinary::of(seen.case, seen.golden)).filter(Ordinary::is_anywhere)?;
        let mut wrong = unsound_elements(&seen, way);
        wrong.retain(|&index| ordinary.at(index));
        Some(Self {
            seen,
            ordinary,
            wrong,
        })
    }

    pub fn golden(&self) -> &'a Tensor {
        &self.seen.golden.tensors()[0]
    }

    pub fn actual(&self) -> &'a Tensor {
        &self.seen.actual.tensors()[0]
    }

    pub fn is_wrong(&self, index: usize) -> bool {
        self.wrong.binary_search(&index).is_ok()
    }

    /// About `most` ordinary elements, spread over the output, or all if it has no more.
    pub fn sample(&self, most: usize) -> impl Iterator<Item = usize> {
        let length = self.golden().len();
        // A stride that is prime to every vector width meets every lane.
        let stride = length.div_ceil(most) | 1;
        (0..length)
            .step_by(stride)
            .filter(|&index| self.ordinary.at(index))
    }
}

/// What the kernel aims at.
pub(super) fn way_of(observations: &[Observation<'_>]) -> Way {
    let observed = Vec::from_iter(observations.iter().map(|seen| (*seen, seen.golden)));
    assess_all(&observed).0
}
