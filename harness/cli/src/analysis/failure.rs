//! Failed trials, grouped by what made them fail.

use std::collections::HashMap;

use driftcheck::internals::kernel::Reply;
use driftcheck::internals::trial::{Status, Trial};
use driftcheck_core::behaviour::BehavesAs;
use driftcheck_core::compare::Peer;

use super::explain::Explanation;
use super::groups::groups;
use crate::records::Run;

/// Trials share a `Failure` when their causes are equal.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Cause<'a> {
    /// Each of `fits` reproduces every output of the kernel for the op. There is at least one.
    Behaviour {
        fits: &'a [BehavesAs],
        may_be_chance: bool,
    },
    /// `fit` reproduces these trials, but not all of the kernel's others.
    Partial { fit: &'a BehavesAs },
    /// Nothing shows that two kernels or two ops are wrong for the same reason, so they stay apart.
    Unexplained { kernel: &'a str, op: &'a str },
    /// The outputs are not those of the trial that `same_as` names.
    UnlikePeer(&'a Peer),
    /// The outputs are the golden's, and the rule's `behaves_as` expects others.
    OutdatedRule(&'a BehavesAs),
    /// The golden has this problem, which blessing mends.
    Golden(&'a str),
    /// The trials' notes say what happened, such as a crash. `gist` is what those have in common.
    Noted {
        kernel: &'a str,
        status: Status,
        gist: String,
    },
}

/// The trials that fail for one cause.
pub struct Failure<'a> {
    pub cause: Cause<'a>,
    /// There is at least one. The furthest from its rule comes first, and among equals the
    /// smallest.
    pub trials: Vec<&'a Trial<'a>>,
    /// How many trials their kernels have for their ops on their profiles, failed or not.
    pub out_of: usize,
    /// One for each profile, kernel and op among `trials` that has one.
    pub explanations: Vec<&'a Explanation>,
}

/// Every failed trial of `runs` is in one of these. Those with the most trials come first.
pub fn failures<'a>(runs: &'a [Run<'a>], explanations: &'a [Explanation]) -> Vec<Failure<'a>> {
    let explained: HashMap<_, _> = explanations.iter().map(|it| (it.key(), it)).collect();
    let mut failures: Vec<Failure<'a>> = Vec::new();
    let mut positions: HashMap<Cause<'a>, usize> = HashMap::new();
    for group in groups(runs) {
        let explanation = explained.get(&group.key()).copied();
        let partial_fits = partial_fits(explanation);
        let mut counted_in = Vec::new();
        for &trial in group.trials.iter().filter(|it| !it.verdict.status.passes()) {
            let partial_fit = partial_fits.get(trial.case.id.as_str()).copied();
            let cause = Cause::of(trial, explanation, partial_fit);
            let position = *positions.entry(cause.clone()).or_insert(failures.len());
            if position == failures.len() {
                failures.push(Failure::new(cause));
            }
            let failure = &mut failures[position];
            failure.trials.push(trial);
            if !counted_in.contains(&position) {
                counted_in.push(position);
                failure.out_of += group.trials.len();
                failure.explanations.extend(explanation);
            }
        }
    }
    for failure in &mut failures {
        let trials = &mut failure.trials;
        trials.sort_by_key(|trial| trial.case.element_count());
        trials.sort_by(|a, b| distance_from_rule(b).total_cmp(&distance_from_rule(a)));
    }
    failures.sort_by_key(|failure| std::cmp::Reverse(failure.trials.len()));
    failures
}

impl<'a> Failure<'a> {
    fn new(cause: Cause<'a>) -> Self {
        Self {
            cause,
            trials: Vec::new(),
            out_of: 0,
            explanations: Vec::new(),
        }
    }

    /// The trial that stands for all of them.
    pub fn worst_trial(&self) -> &'a Trial<'a> {
        self.trials[0]
    }
}

/// The partial fit of each case that has one.
fn partial_fits(explanation: Option<&Explanation>) -> HashMap<&str, &BehavesAs> {
    let mut fits = HashMap::new();
    for partial in explanation.iter().flat_map(|it| &it.diagnosis.partial) {
        fits.extend(partial.cases.iter().map(|id| (id.as_str(), &partial.fit)));
    }
    fits
}

/// The largest error of any output, in steps or ULPs.
fn distance_from_rule(trial: &Trial<'_>) -> f64 {
    let checks = trial.verdict.checks.iter();
    checks
        .map(|it| it.from_expected.max_places())
        .fold(0.0, f64::max)
}

impl<'a> Cause<'a> {
    fn of(
        trial: &'a Trial<'a>,
        explanation: Option<&'a Explanation>,
        partial_fit: Option<&'a BehavesAs>,
    ) -> Self {
        let verdict = &trial.verdict;
        if let Some(problem) = trial.golden_problem() {
            return Self::Golden(problem);
        }
        let diagnosis = explanation.map(|it| &it.diagnosis);
        let reproduced = diagnosis.filter(|it| !it.causes.is_empty());
        // A behaviour can account for a wrong refusal, but for nothing else that a note tells of.
        if let Some(note) = &verdict.note
            && !(verdict.decision_differs && reproduced.is_some())
        {
            // One kind of rule allows every decline, whatever reason the kernel gives.
            let is_declined = matches!(trial.reply, Reply::Unsupported(_));
            return Self::Noted {
                kernel: &trial.kernel,
                status: verdict.status,
                gist: if is_declined {
                    String::new()
                } else {
                    gist(note)
                },
            };
        }
        let broken = trial.broken_outputs().into_iter();
        let rules = broken.filter_map(|(output, _)| trial.rules[output]);
        let allowances: Vec<_> = rules.map(|rule| &rule.allows).collect();
        // How the kernel departs from the golden says nothing of how it departs from its peer.
        if let Some(peer) = allowances.iter().find_map(|it| it.same_as.as_ref()) {
            return Self::UnlikePeer(peer);
        }
        if let Some(diagnosis) = reproduced {
            return Self::Behaviour {
                fits: &diagnosis.causes,
                may_be_chance: diagnosis.doubt.is_some(),
            };
        }
        let stated = allowances.iter().find_map(|it| it.behaves_as.as_ref());
        match (stated, partial_fit) {
            (Some(stated), _) if verdict.mismatches() == 0 => Self::OutdatedRule(stated),
            (_, Some(fit)) => Self::Partial { fit },
            _ => Self::Unexplained {
                kernel: &trial.kernel,
                op: &trial.case.op,
            },
        }
    }
}

/// The first and last lines of `note`, less the words with digits, which vary from case to case.
///
/// The last line of a driver's stderr is where an assertion or an exception shows.
fn gist(note: &str) -> String {
    // qemu adds a line of its own to a crash, which is no different for that.
    let mut lines = note.lines().filter(|line| !line.starts_with("| qemu: "));
    let first = lines.next().unwrap_or_default();
    let last = lines
        .rfind(|line| line.starts_with("| "))
        .unwrap_or_default();
    let words = first.split_whitespace().chain(last.split_whitespace());
    let lasting = words.filter(|word| !word.contains(|it: char| it.is_ascii_digit()));
    lasting.collect::<Vec<_>>().join(" ")
}
