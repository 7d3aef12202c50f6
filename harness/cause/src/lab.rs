//! A kernel that can be run, and everything that it has answered.

use std::collections::BTreeMap;
use std::rc::Rc;

use driftcheck_core::answer::Answer;
use driftcheck_core::behaviour::{BehavesAs, Behaviours};
use driftcheck_core::computation::Computation;
use driftcheck_core::draft::Draft;
use driftcheck_core::number::DType;
use driftcheck_core::symptom::{FindingKind, Symptom};
use itertools::Itertools;

use crate::observation::Observation;
use crate::ordinary::Domain;
use crate::paths::{Path, takes_any};

/// A kernel that hangs would use up a timeout on every input.
const MOST_FAULTS: usize = 8;
const ELSEWHERE: &str = "in other surroundings";

/// Runs one kernel.
pub trait Oracle {
    fn run(&mut self, case: &Computation) -> Response;

    /// Runs it in several surroundings, which takes longer.
    fn examine(&mut self, case: &Computation) -> Examined {
        Examined {
            usual: self.run(case),
            others: Vec::new(),
            symptoms: Vec::new(),
        }
    }
}

pub struct Examined {
    pub usual: Response,
    /// The other answers that some surroundings gave.
    pub others: Vec<Answer>,
    pub symptoms: Vec<Symptom>,
}

pub enum Response {
    Answer(Answer),
    Declined,
    /// It reported this error.
    Error(String),
    /// It crashed or hung, as this tells.
    Crash(String),
}

/// An input on which the kernel failed, crashed or hung.
#[derive(Clone)]
pub struct Fault {
    pub input: String,
    pub account: String,
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.input, self.account)
    }
}

/// Whether the kernel gives its answers again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Repetition {
    Same,
    /// It now gives other answers than it was seen to, and sticks to those.
    Changed,
    /// The same call gives different answers.
    Varies,
}

/// Where an input came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Provenance {
    /// It is one of the caller's cases.
    Given,
    BuiltIn,
    /// It was drawn with ordinary values like those of a case.
    Alike,
    /// It was drawn with any values.
    Drawn,
}

/// A case that the kernel answered.
pub struct Experiment {
    pub id: String,
    pub provenance: Provenance,
    pub draft: Draft,
    pub case: Computation,
    pub golden: Answer,
    actual: Answer,
    nan_bits: bool,
    symptoms: Vec<Symptom>,
    excuses: Vec<FindingKind>,
}

impl Experiment {
    pub fn observation(&self) -> Observation<'_> {
        let mut seen = Observation::new(&self.id, &self.case, &self.golden, &self.actual);
        seen.is_given = self.provenance == Provenance::Given;
        seen.with_nan_bits(self.nan_bits)
            .with_symptoms(&self.symptoms, &self.excuses)
    }

    /// Another answer to the same case, as one more sample of the errors.
    fn with_answer(&self, actual: Answer, when: &str) -> Self {
        Self {
            id: format!("{}, {when}", self.id),
            provenance: if self.provenance == Provenance::Drawn {
                Provenance::Drawn
            } else {
                Provenance::Alike
            },
            case: self.draft.build().expect("it was built before"),
            draft: self.draft.clone(),
            golden: self.golden.clone(),
            actual,
            nan_bits: self.nan_bits,
            symptoms: Vec::new(),
            excuses: self.excuses.clone(),
        }
    }

    /// Whether new inputs are modelled on it.
    pub fn is_an_origin(&self) -> bool {
        matches!(self.provenance, Provenance::Given | Provenance::BuiltIn)
    }

    /// The elements of the kernel's first output. Where it refused, each is NaN.
    pub fn values(&self) -> impl Iterator<Item = f64> {
        let output = self.actual.tensors().first();
        (0..self.case.outputs[0].element_count())
            .map(move |index| output.map_or(f64::NAN, |output| output.value(index)))
    }
}

pub struct Lab<'a> {
    oracle: &'a mut dyn Oracle,
    /// Whether the signs and payloads of NaNs count in new inputs.
    pub nan_bits: bool,
    /// Every experiment so far.
    pub archive: Vec<Rc<Experiment>>,
    /// Those that the present question is about.
    pub experiments: Vec<Rc<Experiment>>,
    /// `run` passes over a case outside this.
    domain: Domain,
    drawn: usize,
    /// What the rule of any given case excuses is excused in new inputs too.
    excuses: Vec<FindingKind>,
    /// Each crash takes a new process, so after one, surroundings are varied no more.
    survives_surroundings: bool,
    pub declined: usize,
    pub faults: Vec<Fault>,
    /// Each ordinary input on which the kernel crashed or hung, with what happened.
    crashes: Vec<(Computation, String)>,
}

impl<'a> Lab<'a> {
    /// The kernel has answered `given` already.
    pub fn new(oracle: &'a mut dyn Oracle, given: &[Observation<'_>], nan_bits: bool) -> Self {
        let copy = |seen: &Observation<'_>| {
            let draft = Draft::of(seen.case);
            Rc::new(Experiment {
                id: seen.id.to_string(),
                provenance: Provenance::Given,
                case: draft.build().expect("the draft of a case builds it again"),
                draft,
                golden: seen.golden.clone(),
                actual: seen.actual.clone(),
                nan_bits: seen.nan_bits,
                symptoms: seen.symptoms().cloned().collect(),
                excuses: seen.excuses.to_vec(),
            })
        };
        let archive: Vec<_> = given.iter().map(copy).collect();
        Self {
            oracle,
            nan_bits,
            experiments: archive.clone(),
            archive,
            domain: Domain::Everything,
            drawn: 0,
            excuses: given
                .iter()
                .flat_map(|seen| seen.excuses)
                .copied()
                .unique()
                .collect(),
            survives_surroundings: !given
                .iter()
                .flat_map(Observation::symptoms)
                .any(Symptom::is_a_crash),
            declined: 0,
            faults: Vec::new(),
            crashes: Vec::new(),
        }
    }

    pub fn on_paths(&self, paths: &[Path]) -> impl Iterator<Item = &Rc<Experiment>> {
        let archive = self.archive.iter();
        archive
            .filter(|known| takes_any(&known.case, paths))
            .collect::<Vec<_>>()
            .into_iter()
    }

    /// Turns to the cases on `paths` that lie in `domain`.
    pub fn focus(&mut self, paths: &[Path], domain: Domain) {
        let in_domain = |known: &&Rc<Experiment>| domain.admits(&known.case, &known.golden);
        self.experiments = self.on_paths(paths).filter(in_domain).cloned().collect();
        self.domain = domain;
    }

    pub fn origins(&self) -> Vec<Rc<Experiment>> {
        let origins = self.experiments.iter().filter(|known| known.is_an_origin());
        origins.cloned().collect()
    }

    /// Runs the kernel on `case`, without keeping the answer.
    pub fn ask(&mut self, id: &str, case: &Computation) -> Option<Answer> {
        if self.has_given_up() {
            return None;
        }
        let response = self.oracle.run(case);
        self.answer_in(response, id, case)
    }

    /// The usual answer, with what other surroundings show.
    fn examine(
        &mut self,
        id: &str,
        case: &Computation,
    ) -> Option<(Answer, Vec<Answer>, Vec<Symptom>)> {
        if self.has_given_up() || !self.survives_surroundings {
            return Some((self.ask(id, case)?, Vec::new(), Vec::new()));
        }
        let Examined {
            usual,
            mut others,
            symptoms,
        } = self.oracle.examine(case);
        self.survives_surroundings = !symptoms.iter().any(Symptom::is_a_crash);
        // Only answers that rounding may account for are samples of the kernel's errors.
        others.retain(|_| symptoms.iter().any(Symptom::may_be_rounding));
        Some((self.answer_in(usual, id, case)?, others, symptoms))
    }

    /// Notes why `response` has no answer, if it has none.
    fn answer_in(&mut self, response: Response, id: &str, case: &Computation) -> Option<Answer> {
        let account = match response {
            Response::Answer(answer) => return Some(answer),
            Response::Declined => {
                self.declined += 1;
                return None;
            }
            Response::Error(account) => account,
            Response::Crash(account) => {
                let golden = case.compute(&Behaviours::NONE);
                if golden.is_some_and(|golden| Domain::Ordinary.admits(case, &golden)) {
                    let copy = Draft::of(case).build();
                    self.crashes
                        .extend(copy.ok().map(|case| (case, account.clone())));
                }
                account
            }
        };
        let input = id.to_string();
        self.faults.push(Fault { input, account });
        None
    }

    pub fn has_given_up(&self) -> bool {
        self.faults.len() > MOST_FAULTS
    }

    pub fn crash_on(&self, paths: &[Path]) -> Option<&str> {
        let crash = self.crashes.iter().find(|(case, _)| takes_any(case, paths));
        crash.map(|(_, account)| account.as_str())
    }

    /// Runs the kernel on `case`, which `draft` builds, and keeps its answer. Returns whether there
    /// was one.
    pub fn run(
        &mut self,
        id: String,
        provenance: Provenance,
        draft: Draft,
        case: Computation,
    ) -> bool {
        let golden = case.compute(&Behaviours::NONE);
        let golden = golden.expect("only built-in ops get new inputs");
        if !self.domain.admits(&case, &golden) {
            return false;
        }
        let answered = match provenance {
            Provenance::Drawn => self
                .ask(&id, &case)
                .map(|actual| (actual, Vec::new(), Vec::new())),
            _ => self.examine(&id, &case),
        };
        let Some((actual, others, symptoms)) = answered else {
            return false;
        };
        let experiment = Experiment {
            id,
            provenance,
            draft,
            case,
            golden,
            actual,
            nan_bits: self.nan_bits,
            symptoms,
            excuses: self.excuses.clone(),
        };
        for other in others {
            self.keep(experiment.with_answer(other, ELSEWHERE));
        }
        self.keep(experiment);
        true
    }

    pub fn has_symptom(&self, is_wanted: fn(&Symptom) -> bool) -> bool {
        let mut symptoms = self
            .archive
            .iter()
            .flat_map(|known| known.observation().symptoms());
        symptoms.any(is_wanted)
    }

    /// Keeps every answer that other surroundings give to `experiments`.
    pub fn repeat_elsewhere(&mut self, experiments: &[Rc<Experiment>]) {
        for first in experiments {
            let Some((usual, others, _)) = self.examine(&first.id, &first.case) else {
                continue;
            };
            for other in others
                .into_iter()
                .chain([usual])
                .filter(|other| !other.equals(&first.actual))
            {
                self.keep(first.with_answer(other, ELSEWHERE));
            }
        }
    }

    /// The same for an input that has no name yet.
    pub fn run_new(&mut self, provenance: Provenance, draft: Draft, case: Computation) -> bool {
        let id = format!("new input {}", self.drawn + 1);
        let is_answered = self.run(id, provenance, draft, case);
        self.drawn += usize::from(is_answered);
        is_answered
    }

    fn keep(&mut self, experiment: Experiment) {
        let experiment = Rc::new(experiment);
        self.experiments.push(experiment.clone());
        self.archive.push(experiment);
    }

    /// Asks for each answer again. A different one is kept too, as one more sample of the errors.
    pub fn repeat(&mut self, experiments: &[Rc<Experiment>]) -> Repetition {
        let mut repetition = Repetition::Same;
        for first in experiments {
            let Some(second) = self.ask(&first.id, &first.case) else {
                continue;
            };
            if second.equals(&first.actual) {
                continue;
            }
            let third = self.ask(&first.id, &first.case);
            repetition = repetition.max(match third.is_some_and(|third| third.equals(&second)) {
                true if first.provenance == Provenance::Given => Repetition::Changed,
                _ => Repetition::Varies,
            });
            self.keep(first.with_answer(second, "run again"));
        }
        repetition
    }

    pub fn observations(&self) -> Vec<Observation<'_>> {
        self.experiments
            .iter()
            .map(|known| known.observation())
            .collect()
    }

    /// The first experiment, from the position `start` on, that `candidate` does not reproduce.
    pub fn first_refuting(&self, candidate: &BehavesAs, start: usize) -> Option<&Rc<Experiment>> {
        let mut later = self.experiments[start..].iter();
        later.find(|known| !known.observation().is_reproduced_by(candidate))
    }
}

/// The experiments that have each combination of types of output.
pub fn by_output_types(experiments: &[Rc<Experiment>]) -> Vec<Vec<Rc<Experiment>>> {
    let mut groups: BTreeMap<Vec<&str>, Vec<Rc<Experiment>>> = BTreeMap::new();
    for experiment in experiments {
        let types = experiment.case.outputs.iter().map(|spec| spec.dtype.name());
        groups
            .entry(types.collect())
            .or_default()
            .push(experiment.clone());
    }
    groups.into_values().collect()
}

/// The caller's cases among `experiments`, or the built-in ones if there are none.
pub fn models(experiments: &[Rc<Experiment>]) -> Vec<Rc<Experiment>> {
    let with = |provenance| {
        let chosen = experiments
            .iter()
            .filter(|known| known.provenance == provenance);
        chosen.cloned().collect::<Vec<_>>()
    };
    let given = with(Provenance::Given);
    if given.is_empty() {
        with(Provenance::BuiltIn)
    } else {
        given
    }
}

pub fn dtypes_of(experiments: &[Rc<Experiment>]) -> Vec<DType> {
    let outputs = experiments.iter().flat_map(|known| &known.case.outputs);
    outputs
        .map(|spec| spec.dtype)
        .unique_by(|dtype| dtype.name())
        .collect()
}
