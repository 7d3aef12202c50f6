//! A case in a suite: a computation, with its name, its place and what is known of its answer.

use std::ops::Deref;
use std::sync::OnceLock;

use driftcheck_core::answer::Answer;
use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::computation::Computation;
use driftcheck_core::tensor::Tensor;

use super::golden::Stored;
use crate::error::Place;

/// The kernel whose outputs are a case's golden.
#[derive(Clone, Debug)]
pub struct GoldenFrom {
    pub kernel: String,
    pub profile: String,
}

/// What a case file says of the answer, from a source other than the reference.
#[derive(Clone, Debug, Default)]
pub struct Pins {
    /// The values of each output, where they are given.
    pub outputs: Vec<Option<Tensor>>,
    pub within: Option<Within>,
    pub refusal: Option<String>,
}

/// How far a pinned float may be from the golden, where its source rounded as it went.
#[derive(Clone, Copy, Debug)]
pub struct Within {
    pub abs: f64,
    pub rel: f64,
}

impl Within {
    fn holds(self, pinned: &Tensor, given: &Tensor, index: usize) -> bool {
        let gap = (pinned.value(index) - given.value(index)).abs();
        pinned.dtype().is_float()
            && gap.is_finite()
            && gap <= self.abs + self.rel * pinned.value(index).abs()
    }
}

pub struct Case {
    pub id: String,
    pub name: String,
    pub place: Place,
    pub about: Option<String>,
    pub computation: Computation,
    pub pins: Pins,
    /// The only kernels that run the case, if it names any.
    pub kernels: Option<Vec<String>>,
    pub golden_from: Option<GoldenFrom>,
    /// The other suite that the case and its golden belong to.
    pub included_from: Option<String>,
    pub stored: Option<Stored>,
    pub(super) digest: OnceLock<String>,
    pub(super) golden: OnceLock<Result<Answer, String>>,
    pub(super) golden_digest: OnceLock<Option<String>>,
}

/// A case is used as its computation far more often than as anything else.
impl Deref for Case {
    type Target = Computation;

    fn deref(&self) -> &Computation {
        &self.computation
    }
}

impl Case {
    /// The file's path under `cases/`, without `.toml`.
    pub fn stem(&self) -> &str {
        &self.id[..self.id.len() - self.name.len() - "::".len()]
    }

    pub fn is_for(&self, kernel: &str) -> bool {
        match &self.kernels {
            Some(kernels) => kernels.iter().any(|listed| listed == kernel),
            None => true,
        }
    }

    /// Changes with whatever could change the golden, and with nothing else.
    pub fn digest(&self) -> &str {
        self.digest.get_or_init(|| match &self.golden_from {
            Some(from) => self.computation.digest(&[&from.kernel, &from.profile]),
            None => self.computation.digest(&[]),
        })
    }

    /// The digest of the golden, if the case has one that can be trusted.
    pub fn golden_digest(&self) -> Option<&str> {
        let digest = self
            .golden_digest
            .get_or_init(|| self.golden().ok().map(Answer::digest));
        digest.as_deref()
    }

    /// The answer that needs no kernel: the built-in reference's, or else one that is pinned in
    /// full.
    pub fn own_answer(&self) -> Option<Answer> {
        self.compute(&Behaviours::NONE)
            .or_else(|| self.pins.whole_answer())
    }

    /// Says how `answer`, which `source` gave, contradicts what the case pins.
    pub fn check_pins(&self, answer: &Answer, source: &str) -> Result<(), String> {
        self.pins.check(&self.computation, answer, source)
    }
}

impl Pins {
    fn whole_answer(&self) -> Option<Answer> {
        match &self.refusal {
            Some(kind) => Some(Answer::Refused(kind.clone())),
            None if self.within.is_some() => None,
            None => {
                let outputs: Option<Vec<Tensor>> = self.outputs.iter().cloned().collect();
                outputs.map(Answer::Outputs)
            }
        }
    }

    /// Says how `answer`, which `source` gave for `computation`, contradicts these.
    pub fn check(
        &self,
        computation: &Computation,
        answer: &Answer,
        source: &str,
    ) -> Result<(), String> {
        let pins_something = self.refusal.is_some() || self.outputs.iter().any(Option::is_some);
        if pins_something && answer.refusal() != self.refusal.as_deref() {
            let pinned = match &self.refusal {
                Some(kind) => format!("refused {kind}"),
                None => "outputs".to_string(),
            };
            return Err(format!(
                "the case pins {pinned}, but {source} has {}",
                answer.decision()
            ));
        }
        let outputs = self.outputs.iter().zip(answer.tensors());
        for (spec, (pinned, given)) in computation.outputs.iter().zip(outputs) {
            let Some(pinned) = pinned else { continue };
            let is_near = |index| {
                self.within
                    .is_some_and(|within| within.holds(pinned, given, index))
            };
            let differences = || pinned.differences(given).filter(|&index| !is_near(index));
            if let Some(index) = differences().next() {
                return Err(format!(
                    "the case pins {}[{index}] = {}, but {source} gives {} ({} of {} differ)",
                    spec.name,
                    pinned.show(index),
                    given.show(index),
                    differences().count(),
                    given.len(),
                ));
            }
        }
        Ok(())
    }
}
