//! A cause that is certain enough to be written down as a rule.

use driftcheck::internals::error::Result;
use driftcheck::internals::kernel::Reply;
use driftcheck::internals::trial::Verdict;
use driftcheck_core::behaviour::BehavesAs;
use driftcheck_core::compare::Allowance;

use super::proposal::Grounds;
use crate::analysis::diagnosis::Diagnosis;
use crate::analysis::observation::{Observation, is_plain_sum};
use crate::probe::{Part, allowance_by_path};

pub enum Found {
    Cause(Box<Allowance>, Grounds),
    Bug(BehavesAs),
    Nothing,
}

/// Probes the kernel once, when that is first needed.
pub struct LazyProbe<'a> {
    probe: &'a dyn Fn() -> Result<Vec<Part>>,
    parts: Option<Vec<Part>>,
}

impl<'a> LazyProbe<'a> {
    pub fn new(probe: &'a dyn Fn() -> Result<Vec<Part>>) -> Self {
        Self { probe, parts: None }
    }

    fn parts(&mut self) -> Result<&[Part]> {
        if self.parts.is_none() {
            self.parts = Some((self.probe)()?);
        }
        Ok(self.parts.as_deref().unwrap_or_default())
    }
}

/// What reproduces all of `observations`. Where their `diagnosis` leaves that open, an experiment
/// comes first.
pub fn find(
    observations: &[Observation<'_>],
    diagnosis: &Diagnosis,
    probe: &mut LazyProbe<'_>,
) -> Result<Found> {
    let outputs = observations.iter().map(Observation::outputs).sum();
    let causes = &diagnosis.causes;
    let is_sure = diagnosis.is_sure();
    if is_sure && causes.iter().all(BehavesAs::has_a_bug) {
        return Ok(Found::Bug(causes[0].clone()));
    }

    let sums_floats = observations.iter().any(|it| is_plain_sum(it.case));
    // An order that fits a few sums may not hold at other lengths, which a probe tries.
    if (sums_floats || diagnosis.has_open_questions())
        && let Some((allows, inputs)) = confirmed(probe.parts()?, observations)
    {
        if let Some(bug) = allows.behaves_as.as_ref().filter(|it| it.has_a_bug()) {
            return Ok(Found::Bug(bug.clone()));
        }
        let grounds = Grounds::Cause {
            outputs,
            confirmed_on: Some(inputs),
            rivals: Vec::new(),
        };
        return Ok(Found::Cause(Box::new(allows), grounds));
    }

    let mut intended = causes.iter().filter(|it| !it.has_a_bug()).cloned();
    let Some(cause) = intended.next().filter(|_| is_sure) else {
        return Ok(Found::Nothing);
    };
    let grounds = Grounds::Cause {
        outputs,
        confirmed_on: None,
        rivals: causes.iter().filter(|it| **it != cause).cloned().collect(),
    };
    Ok(Found::Cause(Box::new(behaving_as(cause)), grounds))
}

fn behaving_as(cause: BehavesAs) -> Allowance {
    Allowance {
        behaves_as: Some(cause),
        ..Allowance::default()
    }
}

/// A cause from the probe that holds for `observations`, and how many new inputs confirmed it.
fn confirmed(parts: &[Part], observations: &[Observation<'_>]) -> Option<(Allowance, usize)> {
    let mut candidates = Vec::new();
    for part in parts {
        if let Some(survivor) = part.survivors.first() {
            candidates.push((survivor.clone(), part.confirmed_on));
        }
    }
    if parts.len() > 1 && parts.iter().all(Part::is_explained) {
        let inputs = parts.iter().map(|part| part.confirmed_on).sum();
        let by_path = allowance_by_path(parts).and_then(|allows| allows.behaves_as);
        candidates.extend(by_path.map(|cause| (cause, inputs)));
    }
    for (cause, inputs) in candidates {
        let mut allows = behaving_as(cause);
        // The probe may have met a wrong sign of zero that these cases do not have.
        for ignore_zero_sign in [false, true] {
            allows.limits.ignore_zero_sign = ignore_zero_sign;
            if observations.iter().all(|it| passes(it, &allows)) {
                return Some((allows, inputs));
            }
        }
    }
    None
}

fn passes(observation: &Observation<'_>, allows: &Allowance) -> bool {
    let Observation { case, golden, .. } = observation;
    let mut allows = allows.clone();
    allows.limits.nan_bits = observation.nan_bits;
    let for_each_output = vec![allows; case.outputs.len().max(1)];
    let reply = Reply::Answer(observation.actual.clone());
    let verdict = Verdict::of(case, golden, &reply, &for_each_output, &[]);
    verdict.status.passes()
}
