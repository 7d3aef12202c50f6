//! What can be said of a fault without a list of behaviours. docs/findings.md describes each kind.

mod dependence;
mod distortion;
mod laws;
mod marked;
mod place;
mod region;

use driftcheck_core::draft::Draft;
use driftcheck_core::op::law::BrokenLaw;
use driftcheck_core::symptom::{FindingKind, Symptom};
use serde::Serialize;

pub use self::dependence::{Dependence, Element};
pub use self::distortion::Distortion;
use self::marked::Marked;
pub use self::region::{Axis, Region, Span};
use crate::conclusions::Certainty;
use crate::lab::Lab;
use crate::observation::Observation;
use crate::variants::Variants;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Shown {
    Symptom(Symptom),
    Dependence(Dependence),
    /// Every error lies in all of these regions.
    Place(Vec<Region>),
    Distortion(Distortion),
    Law(BrokenLaw),
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub shown: Shown,
    /// The id of the case that shows it, unless it is about them all.
    pub case: Option<String>,
    /// That case, if it is not one of the caller's.
    pub witness: Option<Draft>,
    pub certainty: Certainty,
}

impl Finding {
    fn in_case(shown: Shown, id: &str) -> Self {
        Self {
            shown,
            case: Some(id.to_string()),
            witness: None,
            certainty: Certainty::Confirmed,
        }
    }

    fn everywhere(shown: Shown, certainty: Certainty) -> Self {
        Self {
            shown,
            case: None,
            witness: None,
            certainty,
        }
    }

    pub fn kind(&self) -> FindingKind {
        match &self.shown {
            Shown::Symptom(symptom) => symptom.kind(),
            Shown::Dependence(_) => FindingKind::Dependence,
            Shown::Place(_) => FindingKind::Place,
            Shown::Distortion(_) => FindingKind::Distortion,
            Shown::Law(_) => FindingKind::Range,
        }
    }

    /// Whether it makes the kernel a bug, however small its errors.
    pub fn is_a_bug(&self) -> bool {
        match &self.shown {
            Shown::Symptom(symptom) => !symptom.may_be_rounding(),
            Shown::Dependence(_) | Shown::Law(_) => true,
            Shown::Place(_) | Shown::Distortion(_) => false,
        }
    }

    /// Whether telling both would only repeat something.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        match (&self.shown, &other.shown) {
            (Shown::Symptom(ours), Shown::Symptom(theirs)) => {
                std::mem::discriminant(ours) == std::mem::discriminant(theirs)
            }
            _ => self.kind() == other.kind(),
        }
    }
}

/// The symptoms and the broken law that single cases show, each in the smallest case that does.
pub(crate) fn in_single_cases(observations: &[Observation<'_>]) -> Vec<Finding> {
    let mut by_size = observations.to_vec();
    by_size.sort_by_key(|seen| (!seen.is_given, seen.case.element_count()));
    let mut findings: Vec<Finding> = Vec::new();
    for seen in &by_size {
        for symptom in seen.symptoms() {
            let finding = Finding::in_case(Shown::Symptom(symptom.clone()), seen.id);
            if !findings.iter().any(|known| known.is_like(&finding)) {
                findings.push(finding);
            }
        }
    }
    if !by_size.iter().any(Observation::has_stray_outputs) {
        let broken = |seen: &Observation<'_>| {
            Some(Finding::in_case(Shown::Law(laws::broken(seen)?), seen.id))
        };
        findings.extend(by_size.iter().find_map(broken));
    }
    findings
}

/// The patterns that the errors in `observations` fit.
pub(crate) fn in_records(observations: &[Observation<'_>]) -> Vec<Finding> {
    let marked = Marked::all(observations);
    let place = place::guess(&marked, place::SHARE_WRONG_IN_RECORDS).map(Shown::Place);
    let distortion = distortion::fit(&marked).map(Shown::Distortion);
    let shown = place.into_iter().chain(distortion);
    shown
        .map(|shown| Finding::everywhere(shown, Certainty::Fits))
        .collect()
}

/// What experiments show of the errors in the cases that `lab` is focused on.
pub(crate) fn by_experiment(lab: &mut Lab<'_>, variants: &mut Variants) -> Vec<Finding> {
    let mut findings = Vec::from_iter(dependence::find(lab));
    findings.extend(distortion::find(lab));
    findings.extend(place::find(lab, variants));
    findings
}
