//! Failed trials, grouped by what made them fail.

use std::collections::HashMap;

use driftcheck::internals::kernel::Reply;
use driftcheck::internals::suite::Suite;
use driftcheck::internals::trial::{Status, Trial, WrongElement};
use driftcheck_cause::{Conclusions, Domain, Finding, Part, Shown};
use driftcheck_core::behaviour::{BehavesAs, Behaviours};
use driftcheck_core::compare::Peer;
use driftcheck_core::symptom::FindingKind;
use itertools::Itertools;

use super::explain::Explanation;
use super::groups::groups;
use super::other_side::{peer_conclusions, unmatched_peer};
use crate::records::Run;

/// Trials share a `Failure` when their causes are equal.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Cause<'a> {
    /// `fit` and each of its `rivals` reproduce every output of the kernel in `domain`, for the
    /// types that these trials have.
    Behaviour {
        fit: &'a BehavesAs,
        rivals: &'a [BehavesAs],
        domain: Domain,
        is_a_bug: bool,
    },
    /// Their surroundings show this, and no behaviour reproduces their outputs.
    Found {
        kernel: &'a str,
        op: &'a str,
        kind: FindingKind,
        is_a_bug: bool,
    },
    /// Nothing shows that two kernels or two ops are wrong for the same reason, so they stay apart.
    Unexplained {
        kernel: &'a str,
        op: &'a str,
        is_a_bug: bool,
    },
    /// The outputs are not those of the trial that `same_as` names. Each side has a cause of its own.
    UnlikePeer {
        peer: &'a Peer,
        profile: &'a str,
        kernel: &'a str,
        op: &'a str,
    },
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
    /// The parts of those that `trials` are in, starting with the worst trial's.
    pub parts: Vec<&'a Part>,
    /// Why the peer differs from the goldens, if the cause is that they are unlike it.
    pub peer_conclusions: Option<Conclusions>,
    pub(super) runs: &'a [Run<'a>],
}

/// Every failed trial of `runs` is in one of these. Those with the most trials come first.
pub fn failures<'a>(
    suite: &Suite,
    runs: &'a [Run<'a>],
    explanations: &'a [Explanation],
) -> Vec<Failure<'a>> {
    let explained: HashMap<_, _> = explanations
        .iter()
        .map(|found| (found.key(), found))
        .collect();
    let mut failures: Vec<Failure<'a>> = Vec::new();
    let mut positions: HashMap<Cause<'a>, usize> = HashMap::new();
    for group in groups(runs) {
        let explanation = explained.get(&group.key()).copied();
        let parts = parts_by_case(explanation);
        let mut counted_in = Vec::new();
        for &trial in group
            .trials
            .iter()
            .filter(|trial| !trial.verdict.status.passes())
        {
            let part = parts.get(trial.case.id.as_str()).copied();
            let cause = Cause::of(trial, part);
            let position = *positions.entry(cause.clone()).or_insert(failures.len());
            if position == failures.len() {
                let mut failure = Failure::new(cause, runs);
                if let Cause::UnlikePeer { peer, .. } = failure.cause {
                    failure.peer_conclusions = Some(peer_conclusions(suite, &group, peer));
                }
                failures.push(failure);
            }
            let failure = &mut failures[position];
            failure.trials.push(trial);
            let is_new =
                |&part: &&Part| !failure.parts.iter().any(|&known| std::ptr::eq(known, part));
            let new_part = part.map(|(part, _)| part).filter(is_new);
            failure.parts.extend(new_part);
            if !counted_in.contains(&position) {
                counted_in.push(position);
                let statuses = group.trials.iter().map(|trial| trial.verdict.status);
                failure.out_of += statuses
                    .filter(|&status| status != Status::Unsupported)
                    .count();
                failure.explanations.extend(explanation);
            }
        }
    }
    for failure in &mut failures {
        let trials = &mut failure.trials;
        trials.sort_by_key(|trial| trial.case.element_count());
        trials.sort_by(|a, b| distance_from_rule(b).total_cmp(&distance_from_rule(a)));
        // The command that runs it again has to name what comes before it.
        trials.sort_by_key(|trial| trial.earlier_case().is_none());
        let worst = &failure.trials[0].case.id;
        failure
            .parts
            .sort_by_cached_key(|part| !part.cases.contains(worst));
    }
    // A crash or a hang matters most, however few trials show it.
    failures.sort_by_key(|failure| {
        let is_wrong_answer = failure.worst_trial().verdict.status == Status::Failed;
        (is_wrong_answer, std::cmp::Reverse(failure.trials.len()))
    });
    failures
}

impl<'a> Failure<'a> {
    fn new(cause: Cause<'a>, runs: &'a [Run<'a>]) -> Self {
        Self {
            cause,
            trials: Vec::new(),
            out_of: 0,
            explanations: Vec::new(),
            parts: Vec::new(),
            peer_conclusions: None,
            runs,
        }
    }

    /// The trial that stands for all of them.
    pub fn worst_trial(&self) -> &'a Trial<'a> {
        self.trials[0]
    }

    pub fn kernels(&self) -> Vec<&'a str> {
        self.distinct(|trial| &trial.kernel)
    }

    pub fn ops(&self) -> Vec<&'a str> {
        self.distinct(|trial| &trial.case.op)
    }

    pub fn profiles(&self) -> Vec<&'a str> {
        self.distinct(|trial| &trial.profile.name)
    }

    fn distinct(&self, name: impl Fn(&'a Trial<'a>) -> &'a String) -> Vec<&'a str> {
        let names = self.trials.iter().map(|trial| name(trial).as_str());
        names.unique().sorted().collect()
    }

    /// What the explanations found, other than the symptoms that the trials have themselves.
    pub fn findings(&self) -> Vec<&'a Finding> {
        let is_about_outputs = matches!(
            self.cause,
            Cause::Behaviour { .. } | Cause::Found { .. } | Cause::Unexplained { .. }
        );
        let worst = self.worst_trial();
        let key = [&*worst.profile.name, &*worst.kernel, &*worst.case.op];
        let own = self
            .explanations
            .iter()
            .filter(|found| is_about_outputs && found.key() == key);
        let is_told = |finding: &&Finding| match finding.shown {
            Shown::Symptom(_) => true,
            _ => finding.kind() == FindingKind::Range && worst.verdict.broken_law.is_some(),
        };
        own.flat_map(|found| &found.conclusions.findings)
            .filter(|finding| !is_told(finding))
            .collect()
    }

    pub fn definition(&self) -> Behaviours {
        let each = self.explanations.iter().map(|found| &found.definition);
        each.fold(Behaviours::NONE, |all, more| all.union(more))
    }

    /// Whether the kernel is plainly wrong, so that no rule should allow what it does.
    pub fn is_a_bug(&self) -> bool {
        match &self.cause {
            Cause::Behaviour { is_a_bug, .. }
            | Cause::Found { is_a_bug, .. }
            | Cause::Unexplained { is_a_bug, .. } => *is_a_bug,
            Cause::Noted { status, .. } => *status != Status::Failed,
            Cause::UnlikePeer { .. } | Cause::OutdatedRule(_) | Cause::Golden(_) => false,
        }
    }

    /// The worst element of each of the worst cases, or several of a case if there are few cases.
    pub fn worst_elements(&self, most: usize) -> Vec<WrongElement> {
        let trials = self.trials.iter().unique_by(|trial| &trial.case.id);
        let trials: Vec<_> = trials.take(most).collect();
        let from_each = most / trials.len();
        let elements = trials.iter().flat_map(|trial| {
            let elements = trial.worst_elements(from_each);
            elements.into_iter().take(from_each)
        });
        elements.collect()
    }
}

/// The part that each case is in, and whether that leaves it unexplained.
fn parts_by_case(explanation: Option<&Explanation>) -> HashMap<&str, (&Part, bool)> {
    let mut parts = HashMap::new();
    for part in explanation
        .iter()
        .flat_map(|explanation| &explanation.conclusions.parts)
    {
        parts.extend(part.cases.iter().map(|id| (id.as_str(), (part, false))));
        parts.extend(
            part.unexplained
                .iter()
                .map(|id| (id.as_str(), (part, true))),
        );
    }
    parts
}

/// The largest error of any output, in steps or ULPs.
fn distance_from_rule(trial: &Trial<'_>) -> f64 {
    let checks = trial.verdict.checks.iter();
    checks
        .map(|check| check.from_expected.max_places())
        .fold(0.0, f64::max)
}

impl<'a> Cause<'a> {
    /// `part` comes with whether it leaves the trial unexplained.
    fn of(trial: &'a Trial<'a>, part: Option<(&'a Part, bool)>) -> Self {
        let verdict = &trial.verdict;
        if let Some(problem) = trial.golden_problem() {
            return Self::Golden(problem);
        }
        let is_a_bug = part.is_some_and(|(part, _)| part.bug.is_some());
        let reproduced = part.and_then(|(part, is_left)| part.departure().filter(|_| !is_left));
        if let Some(symptom) = trial.unexcused().next()
            && (reproduced.is_none() || verdict.note.is_some())
        {
            return Self::Found {
                kernel: &trial.kernel,
                op: &trial.case.op,
                kind: symptom.kind(),
                is_a_bug: is_a_bug || !symptom.may_be_rounding(),
            };
        }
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
        // How the kernel departs from the golden says nothing of how it departs from its peer.
        if let Some(peer) = unmatched_peer(trial) {
            return Self::UnlikePeer {
                peer,
                profile: &trial.profile.name,
                kernel: &trial.kernel,
                op: &trial.case.op,
            };
        }
        if let Some(cause) = reproduced {
            return Self::Behaviour {
                fit: &cause.behaves_as,
                rivals: &cause.rivals,
                domain: cause.domain,
                is_a_bug,
            };
        }
        let mut broken = trial.broken_outputs().into_iter();
        match broken.find_map(|(output, _)| trial.rules[output]?.allows.behaves_as.as_ref()) {
            Some(stated) if verdict.mismatches() == 0 => Self::OutdatedRule(stated),
            _ => Self::Unexplained {
                kernel: &trial.kernel,
                op: &trial.case.op,
                is_a_bug,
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
    let lasting = words.filter(|word| !word.contains(|letter: char| letter.is_ascii_digit()));
    lasting.collect::<Vec<_>>().join(" ")
}
