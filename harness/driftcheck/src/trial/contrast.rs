//! One output of a trial, beside what it is compared with.

use driftcheck_core::compare::{Allowance, Limits, Yardstick, worst};
use driftcheck_core::tensor::Tensor;

use super::{Expected, Trial};
use crate::suite::Case;

pub struct Contrast<'a> {
    case: &'a Case,
    output: usize,
    pub golden: &'a Tensor,
    pub actual: &'a Tensor,
    /// What the rule expects in place of the golden, after the key that says so.
    expected: Option<(&'static str, Tensor)>,
}

impl<'a> Contrast<'a> {
    /// `None` unless both the golden and the kernel have outputs.
    pub fn of(trial: &'a Trial<'_>, output: usize) -> Option<Self> {
        Some(Self {
            case: trial.case,
            output,
            golden: trial.case.golden().ok()?.tensors().get(output)?,
            actual: trial.reply.answer()?.tensors().get(output)?,
            expected: None,
        })
    }

    /// Adds what `allows` expects in place of the golden, if anything. That may run the reference
    /// again.
    #[must_use]
    pub fn with_expected(mut self, trial: &Trial<'_>, output: usize, allows: &Allowance) -> Self {
        if let Some(actual) = trial.reply.answer()
            && let Ok(Some(Expected { key, answer })) =
                Expected::under(allows, trial.case, actual, &trial.peers)
        {
            let tensor = answer.tensors().get(output);
            self.expected = tensor.map(|tensor| (key, tensor.clone()));
        }
        self
    }

    /// The indices of up to `count` elements, furthest from what the rule expects first.
    pub fn worst(&self, limits: &Limits, count: usize) -> Vec<usize> {
        let expected = match &self.expected {
            Some((_, tensor)) => tensor,
            None => self.golden,
        };
        let spec = &self.case.outputs[self.output];
        let yardstick = Yardstick::new(limits, self.case);
        worst(spec, expected, self.actual, &yardstick, count)
    }

    /// The golden, what the rule expects if that is something else, and the kernel's output, each
    /// after its name.
    pub fn columns(&self) -> Vec<(&'static str, &Tensor)> {
        let mut columns = vec![("golden", self.golden)];
        if let Some((key, expected)) = &self.expected {
            columns.push((key, expected));
        }
        columns.push(("actual", self.actual));
        columns
    }
}
