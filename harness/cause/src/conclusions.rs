//! What is known of one kernel and op.

use driftcheck_core::behaviour::{BehavesAs, Behaviour, Behaviours};
use driftcheck_core::draft::Draft;
use driftcheck_core::number::DType;
use itertools::Itertools;

use crate::diagnosis::Diagnosis;
use crate::findings::Finding;
use crate::order::Revealed;
use crate::ordinary::Domain;
use crate::paths::{Path, by_path};
use crate::soundness::Excess;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Certainty {
    Unknown,
    /// It reproduces every output in its scope, and enough of them could have gone otherwise.
    Fits,
    /// An experiment on new inputs could have refuted it, and did not.
    Confirmed,
}

#[derive(Clone, Debug)]
pub struct Cause {
    /// It is the definition itself for a kernel that does not depart from that.
    pub behaves_as: BehavesAs,
    /// Its behaviours, with the largest effect first.
    pub by_effect: Vec<Behaviour>,
    /// Others that reproduce the same outputs, and that nothing tells from it.
    pub rivals: Vec<BehavesAs>,
    /// How many new inputs confirmed it. With none, it only fits.
    pub confirmed_on: Option<usize>,
    /// The inputs for which it holds.
    pub domain: Domain,
    /// How many of the given outputs lie in that.
    pub outputs: u64,
}

impl Cause {
    pub fn is_the_definition(&self) -> bool {
        self.behaves_as == BehavesAs::DEFINITION
    }

    pub fn certainty(&self) -> Certainty {
        match self.confirmed_on {
            Some(_) => Certainty::Confirmed,
            None => Certainty::Fits,
        }
    }

    /// Itself, and then its rivals.
    pub fn with_rivals(&self) -> impl Iterator<Item = &BehavesAs> {
        [&self.behaves_as].into_iter().chain(&self.rivals)
    }
}

/// Why no rule may allow what a kernel does.
#[derive(Clone, Debug, PartialEq)]
pub enum Bug {
    /// Its cause is something that no kernel does on purpose.
    Named,
    /// A finding shows something that no sound kernel does.
    Found,
    /// Nearly every wrong output is unwritten or zero.
    Blank,
    /// On an ordinary input, it is further off than even a 16-bit kernel would be.
    TooFar(Excess),
    /// What happened when it crashed or hung on an ordinary input.
    Crash(String),
}

/// Behaviours that are right about every output that they change, and yet are not the whole cause.
#[derive(Clone, Debug)]
pub struct Partial {
    pub behaviours: Behaviours,
    /// The differing cases that they reproduce.
    pub cases: Vec<String>,
}

/// What running the kernel added to a part.
#[derive(Clone, Default)]
pub struct Tried {
    pub inputs: usize,
    /// How many of those the kernel answered otherwise than the definition.
    pub differing: usize,
    /// Each new input that ruled candidates out, with those.
    pub telling: Vec<(Draft, Vec<BehavesAs>)>,
    /// A new input on which no sound kernel would be as far off.
    pub counterexample: Option<Draft>,
    /// Only for a sum along one axis.
    pub revealed: Option<Revealed>,
}

/// The cases of some types, for which the kernel has one cause, or none that is known.
#[derive(Clone)]
pub struct Part {
    /// What picks its cases from those of the other parts.
    pub paths: Vec<Path>,
    /// The types of its outputs.
    pub dtypes: Vec<DType>,
    /// The ids of its given cases.
    pub cases: Vec<String>,
    pub cause: Option<Cause>,
    pub partial: Option<Partial>,
    /// The differing cases that neither of those reproduces.
    pub unexplained: Vec<String>,
    pub bug: Option<Bug>,
    /// The worst error on an ordinary input, if no plain sound kernel makes one so large.
    pub excess: Option<Excess>,
    /// What the last search saw, which is all that is known where there is no cause.
    pub diagnosis: Diagnosis,
    pub tried: Option<Tried>,
}

impl Part {
    /// The guesses that new inputs ruled out, each once.
    pub fn eliminated(&self) -> Vec<&BehavesAs> {
        let telling = self.tried.iter().flat_map(|tried| &tried.telling);
        telling.flat_map(|(_, guesses)| guesses).unique().collect()
    }

    /// What experiments showed of how it adds floats.
    pub fn revealed(&self) -> Option<&Revealed> {
        self.tried.as_ref()?.revealed.as_ref()
    }

    /// The one order that the kernel has for its longest sums, if that was confirmed.
    pub fn confirmed_order(&self) -> Option<Behaviours> {
        let revealed = self.revealed()?;
        let order = || revealed.order.clone().unwrap_or_default();
        revealed.description.is_ok().then(order)
    }

    /// Its cause, unless the kernel follows the definition there.
    pub fn departure(&self) -> Option<&Cause> {
        self.cause
            .as_ref()
            .filter(|cause| !cause.is_the_definition())
    }

    pub fn certainty(&self) -> Certainty {
        self.cause
            .as_ref()
            .map_or(Certainty::Unknown, Cause::certainty)
    }

    /// Whether its cause accounts for all that was seen.
    pub fn is_explained(&self) -> bool {
        let cause = self.cause.as_ref();
        cause.is_some_and(|cause| cause.domain == Domain::Everything)
    }
}

#[derive(Clone, Default)]
pub struct Conclusions {
    pub findings: Vec<Finding>,
    pub parts: Vec<Part>,
}

impl Conclusions {
    pub fn part_of(&self, case_id: &str) -> Option<&Part> {
        let has_case = |part: &&Part| part.cases.iter().any(|id| id == case_id);
        self.parts.iter().find(has_case)
    }

    pub fn is_a_bug(&self) -> bool {
        self.parts.iter().any(|part| part.bug.is_some())
    }

    /// The descriptions that reproduce every given output, best first.
    pub fn causes(&self) -> Vec<BehavesAs> {
        let is_settled = |part: &Part| part.cause.is_some() && part.unexplained.is_empty();
        let mut parts = self.parts.iter().filter(|part| !part.cases.is_empty());
        if !parts.all(is_settled) {
            return Vec::new();
        }
        let parts = self.parts.iter().filter(|part| !part.cases.is_empty());
        let causes: Vec<(&[Path], &Cause)> = parts
            .filter_map(|part| Some((&part.paths[..], part.cause.as_ref()?)))
            .collect();
        match causes[..] {
            [] => Vec::new(),
            [(_, only)] => only.with_rivals().cloned().collect(),
            _ => vec![by_path(
                causes
                    .iter()
                    .map(|&(paths, cause)| (paths, &cause.behaves_as)),
            )],
        }
    }

    /// That of the least certain part, or unknown if any given case is left unexplained.
    pub fn certainty(&self) -> Certainty {
        if self.causes().is_empty() {
            return Certainty::Unknown;
        }
        let parts = self.parts.iter().filter(|part| !part.cases.is_empty());
        parts
            .map(Part::certainty)
            .min()
            .unwrap_or(Certainty::Unknown)
    }

    /// Every behaviour that the kernel may have.
    pub fn suspects(&self) -> Behaviours {
        let mut suspects = Behaviours::NONE;
        for part in &self.parts {
            let causes = part.cause.iter().flat_map(Cause::with_rivals);
            for fit in causes.chain(&part.diagnosis.fits) {
                suspects = suspects.union(&fit.behaviours());
            }
            if let Some(partial) = &part.partial {
                suspects = suspects.union(&partial.behaviours);
            }
        }
        suspects
    }
}
