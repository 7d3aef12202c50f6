//! A rule's limits, with what they need to know of one case.

use super::gap::Gap;
use super::limits::Limits;
use super::sum_scale::SumScales;
use crate::computation::Computation;
use crate::tensor::Tensor;

pub struct Yardstick<'a> {
    pub limits: &'a Limits,
    /// Only where a limit needs them, and the op sums floats.
    sums: Option<SumScales<'a>>,
}

impl<'a> From<&'a Limits> for Yardstick<'a> {
    fn from(limits: &'a Limits) -> Self {
        Self { limits, sums: None }
    }
}

impl<'a> Yardstick<'a> {
    pub fn new(limits: &'a Limits, case: &'a Computation) -> Self {
        let sums = limits.bounds_sums().then(|| case.sum_scales()).flatten();
        Self { limits, sums }
    }

    #[inline]
    pub(super) fn gap(&self, expected: &Tensor, actual: &Tensor, index: usize) -> Gap {
        let mut gap = Gap::at(expected, actual, index);
        gap.sum = self.sums.as_ref().map(|scale_at| scale_at(index));
        gap
    }
}
