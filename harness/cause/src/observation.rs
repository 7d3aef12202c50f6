//! What a kernel answered to one case. Explanations are built from these alone.

use driftcheck_core::answer::Answer;
use driftcheck_core::behaviour::BehavesAs;
use driftcheck_core::compare::{Comparison, Limit, Limits, Yardstick};
use driftcheck_core::computation::Computation;
use driftcheck_core::symptom::{FindingKind, Symptom};
use driftcheck_core::tensor::Tensor;

/// Whether each output is just a sum of floats. A softmax or a norm does more with its sum.
pub fn is_plain_sum(case: &Computation) -> bool {
    case.sum_scales().is_some() && !shares_sums(case)
}

pub(crate) fn shares_sums(case: &Computation) -> bool {
    case.reference
        .as_ref()
        .is_some_and(|reference| reference.shares_sums())
}

#[derive(Clone, Copy)]
pub struct Observation<'a> {
    pub id: &'a str,
    pub case: &'a Computation,
    pub golden: &'a Answer,
    pub actual: &'a Answer,
    /// Whether the signs and payloads of NaNs count.
    pub nan_bits: bool,
    /// What changing the call's surroundings showed.
    symptoms: &'a [Symptom],
    /// The kinds of finding that the case's rule excuses.
    pub(crate) excuses: &'a [FindingKind],
    /// What the case's rule says that the kernel does.
    stated: Option<&'a BehavesAs>,
    /// Whether it is one of the caller's cases, and not one that was added here.
    pub(crate) is_given: bool,
    /// The sign of a zero sum depends on how the accumulators start, which no behaviour states.
    pub(crate) ignores_zero_signs: bool,
}

impl<'a> Observation<'a> {
    pub fn new(id: &'a str, case: &'a Computation, golden: &'a Answer, actual: &'a Answer) -> Self {
        Self {
            id,
            case,
            golden,
            actual,
            nan_bits: false,
            symptoms: &[],
            excuses: &[],
            stated: None,
            is_given: true,
            ignores_zero_signs: is_plain_sum(case),
        }
    }

    #[must_use]
    pub fn with_nan_bits(self, nan_bits: bool) -> Self {
        Self { nan_bits, ..self }
    }

    /// A rule may state what only experiments can find, so the search tries that too.
    #[must_use]
    pub fn with_stated(self, stated: Option<&'a BehavesAs>) -> Self {
        Self { stated, ..self }
    }

    pub fn stated(&self) -> Option<&'a BehavesAs> {
        self.stated
    }

    #[must_use]
    pub fn with_symptoms(self, symptoms: &'a [Symptom], excuses: &'a [FindingKind]) -> Self {
        Self {
            symptoms,
            excuses,
            ..self
        }
    }

    /// Those that are not excused.
    pub fn symptoms(&self) -> impl Iterator<Item = &'a Symptom> + use<'a> {
        let excuses = self.excuses;
        self.symptoms
            .iter()
            .filter(move |symptom| !excuses.contains(&symptom.kind()))
    }

    /// Whether its outputs may hold what some memory did, so that their values say nothing.
    pub(crate) fn has_stray_outputs(&self) -> bool {
        let is_stray = |symptom: &Symptom| {
            matches!(
                symptom,
                Symptom::UsesOldOutput { .. }
                    | Symptom::LeavesUnwritten { .. }
                    | Symptom::UsesBytesOutside
                    | Symptom::MovesAfterOthers { .. }
            )
        };
        self.symptoms().any(is_stray)
    }

    /// The same case, had the kernel given `actual`.
    #[must_use]
    pub fn answering(self, actual: &'a Answer) -> Self {
        Self { actual, ..self }
    }

    /// The same, with the signs of zeros counting as they do in a trial.
    #[must_use]
    pub fn strictly(self) -> Self {
        Self {
            ignores_zero_signs: false,
            ..self
        }
    }

    /// Whether the answer is a decision to accept or refuse, with no elements to compare.
    pub fn is_decision(&self) -> bool {
        self.golden.tensors().is_empty() || self.actual.tensors().is_empty()
    }

    pub fn gave_a_nan(&self) -> bool {
        let mut outputs = self.actual.tensors().iter();
        outputs.any(|tensor| tensor.values().any(f64::is_nan))
    }

    /// The elements of the answer. A decision counts as one.
    pub fn outputs(&self) -> u64 {
        if self.is_decision() {
            return 1;
        }
        self.actual
            .tensors()
            .iter()
            .map(|output| output.len() as u64)
            .sum()
    }

    /// The work of computing one element, where an elementwise op takes 1.
    pub fn element_cost(&self) -> u64 {
        self.case.depth().unwrap_or(1).max(1) as u64
    }

    /// The work of one evaluation of the reference.
    pub fn cost(&self) -> u64 {
        if shares_sums(self.case) {
            return self.outputs();
        }
        self.outputs() * self.element_cost()
    }

    /// The indices at which the kernel's output at position `output` is not `expected`.
    pub fn differences<'b>(
        &self,
        output: usize,
        expected: &'b Tensor,
    ) -> impl Iterator<Item = usize> + use<'b>
    where
        'a: 'b,
    {
        let mut limits = Limits::default();
        limits.nan_bits = self.nan_bits;
        let (actual, ignores_zero_signs) =
            (&self.actual.tensors()[output], self.ignores_zero_signs);
        let is_zero_sign = move |index| expected.value(index) == 0.0 && actual.value(index) == 0.0;
        let differences = limits.differences(expected, actual);
        differences.filter(move |&index| !(ignores_zero_signs && is_zero_sign(index)))
    }

    /// How many of the kernel's outputs are not as in `expected`.
    pub fn distance_from(&self, expected: &Answer) -> u64 {
        if expected.refusal() != self.actual.refusal() {
            return 1;
        }
        let compared = expected.tensors().iter().take(self.actual.tensors().len());
        let mut distance = 0;
        for (output, tensor) in compared.enumerate() {
            distance += self.differences(output, tensor).count() as u64;
        }
        distance
    }

    /// How many of the kernel's outputs differ from the golden.
    pub fn mismatches(&self) -> u64 {
        self.distance_from(self.golden)
    }

    pub fn differs(&self) -> bool {
        self.mismatches() > 0
    }

    /// The answer under `behaves_as`. Where that is only a bound, it is the nearest to the
    /// kernel's.
    pub fn predict(&self, behaves_as: &BehavesAs) -> Option<Answer> {
        self.case.predict(behaves_as, Some(self.actual), None)
    }

    /// How many of the kernel's outputs `behaves_as` fails to reproduce.
    pub fn misses(&self, behaves_as: &BehavesAs) -> u64 {
        match self.predict(behaves_as) {
            Some(predicted) => self.distance_from(&predicted),
            None => self.outputs(),
        }
    }

    pub fn is_reproduced_by(&self, behaves_as: &BehavesAs) -> bool {
        self.misses(behaves_as) == 0
    }

    /// The first output against the golden's, under `limits`. `None` for a decision.
    fn compare(&self, limits: &Limits) -> Option<Comparison> {
        let golden = self.golden.tensors().first()?;
        let actual = self.actual.tensors().first()?;
        let spec = &self.case.outputs[0];
        let yardstick = Yardstick::new(limits, self.case);
        Some(Comparison::of(spec, golden, actual, &yardstick))
    }

    /// Whether the op sums floats, and adding them in some order could be this far off.
    pub fn is_within_any_order(&self) -> bool {
        let limits = Limits::default().with(Limit::AnyOrder, 1.0);
        self.case.sum_scales().is_some()
            && self
                .compare(&limits)
                .is_some_and(|found| found.meets(&limits))
    }

    /// The golden's and the kernel's value at each element where they differ, as tensors and an
    /// index.
    pub fn wrong_elements(
        &self,
    ) -> impl Iterator<Item = (&'a Tensor, &'a Tensor, usize)> + use<'a> {
        let observation = *self;
        let outputs = self.golden.tensors().iter().zip(self.actual.tensors());
        outputs
            .enumerate()
            .flat_map(move |(output, (golden, actual))| {
                observation
                    .differences(output, golden)
                    .map(move |index| (golden, actual, index))
            })
    }
}
