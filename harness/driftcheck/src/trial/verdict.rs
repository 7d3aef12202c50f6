//! Judging a kernel's reply by the golden and the rules.

use driftcheck_core::answer::Answer;
use driftcheck_core::compare::{Allowance, Comparison, Yardstick};
use driftcheck_core::computation::Computation;
use driftcheck_core::op::law::BrokenLaw;
use driftcheck_core::symptom::{FindingKind, Symptom};
use serde::{Deserialize, Serialize};

use super::expected::{Expected, PeerReply};
use crate::kernel::{Reply, invalid_code};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Exact,
    Tolerated,
    KnownFailure,
    Unsupported,
    Failed,
    Crashed,
    TimedOut,
}

impl Status {
    pub const ALL: [Self; 7] = [
        Self::Exact,
        Self::Tolerated,
        Self::KnownFailure,
        Self::Unsupported,
        Self::Failed,
        Self::Crashed,
        Self::TimedOut,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Tolerated => "tolerated",
            Self::KnownFailure => "known_failure",
            Self::Unsupported => "unsupported",
            Self::Failed => "failed",
            Self::Crashed => "crashed",
            Self::TimedOut => "timed_out",
        }
    }

    pub fn passes(self) -> bool {
        self < Self::Failed
    }
}

/// One output, measured.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Check {
    pub from_golden: Comparison,
    /// The distance from what the rule expects: the golden, or the result of its `behaves_as` or
    /// `same_as`.
    pub from_expected: Comparison,
}

impl Check {
    pub fn meets(&self, allows: &Allowance) -> bool {
        !allows.bounds_values() || self.from_expected.meets(&allows.limits)
    }

    /// Whether it differs from the golden by more than the sign of a zero that the rule ignores.
    pub(super) fn mismatches(&self) -> bool {
        self.from_golden.mismatches > self.from_golden.forgiven
    }
}

#[derive(Clone, Debug)]
pub struct Verdict {
    pub status: Status,
    /// What happened, where the checks do not show it.
    pub note: Option<String>,
    /// One for each output. It is empty unless both the golden and the kernel have outputs.
    pub checks: Vec<Check>,
    /// Whether the golden or the kernel accepted what the other refused, or they refused for
    /// different reasons.
    pub decision_differs: bool,
    /// A law of the op that fails it, though its limits are met.
    pub broken_law: Option<BrokenLaw>,
}

pub(super) const NO_LONGER_FAILS: &str =
    "this is marked as a known failure, but it passes; remove or narrow the rule";

impl Verdict {
    fn bare(status: Status, note: Option<String>) -> Self {
        Self {
            status,
            note,
            checks: Vec::new(),
            decision_differs: false,
            broken_law: None,
        }
    }

    pub fn failed(note: String) -> Self {
        Self::bare(Status::Failed, Some(note))
    }

    /// `allows` has a place for each output, and at least one. `peers` has what their `same_as`
    /// name.
    pub fn of(
        case: &Computation,
        golden: &Answer,
        reply: &Reply,
        allows: &[Allowance],
        peers: &[PeerReply],
    ) -> Self {
        let Reply::Answer(actual) = reply else {
            return Self::unanswered(reply, allows);
        };
        // A fresh reply has been through this check, but one from an earlier release's record has
        // not.
        if let Some(cause) = invalid_code(&case.outputs, actual.tensors()) {
            return Self::unanswered(&Reply::Error(cause), allows);
        }
        let mut expected = Vec::with_capacity(allows.len());
        for allows in allows {
            match Expected::under(allows, case, actual, peers) {
                Ok(of_output) => expected.push(of_output),
                Err(cause) => return Self::failed(cause),
            }
        }
        let is_decision = |answer: &Answer| answer.tensors().is_empty();
        let expects_a_decision = expected
            .iter()
            .flatten()
            .any(|expected| is_decision(&expected.answer));
        if is_decision(golden) || is_decision(actual) || expects_a_decision {
            return Self::of_decision(golden, actual, allows, &expected);
        }
        let mut checks = Vec::with_capacity(case.outputs.len());
        for (output, spec) in case.outputs.iter().enumerate() {
            let yardstick = Yardstick::new(&allows[output].limits, case);
            let compare = |expected: &Answer| {
                let expected = &expected.tensors()[output];
                Comparison::of(spec, expected, &actual.tensors()[output], &yardstick)
            };
            let from_golden = compare(golden);
            let from_expected = match &expected[output] {
                Some(expected) => compare(&expected.answer),
                None => from_golden,
            };
            checks.push(Check {
                from_golden,
                from_expected,
            });
        }
        let mut verdict = Self::of_checks(checks, allows);
        let first = &allows[0];
        let rests_on_a_limit =
            verdict.status == Status::Tolerated && first.limits.given().next().is_some();
        if rests_on_a_limit && !first.excuses.contains(&FindingKind::Range) {
            verdict.broken_law = case.broken_law(actual, &|_| true);
        }
        if verdict.broken_law.is_some() {
            verdict.status = Status::Failed;
        }
        verdict
    }

    /// Judges each of `replies`, and returns the position and the verdict of the one that stands
    /// for the trial: the worst, and among equals the first.
    pub fn of_worst(
        case: &Computation,
        golden: &Answer,
        replies: &[Reply],
        allows: &[Allowance],
        peers: &[PeerReply],
    ) -> (usize, Self) {
        let judge = |reply| Self::of(case, golden, reply, allows, peers);
        let mut worst = (0, judge(&replies[0]));
        for (position, reply) in replies.iter().enumerate().skip(1) {
            let verdict = judge(reply);
            if verdict.severity() > worst.1.severity() {
                worst = (position, verdict);
            }
        }
        worst
    }

    fn severity(&self) -> (u8, f64) {
        match self.status {
            // Declining in one surrounding leaves the others checked.
            Status::Unsupported => (0, 0.0),
            Status::Exact | Status::Tolerated => (1, self.max_error()),
            // A failure that is known need not show in every surrounding.
            Status::Failed if self.note.as_deref() == Some(NO_LONGER_FAILS) => (2, 0.0),
            Status::KnownFailure => (3, 0.0),
            Status::Failed | Status::Crashed | Status::TimedOut => (4, 0.0),
        }
    }

    /// Fails a trial that would pass, if one of `symptoms` is a breach that no rule excuses.
    pub fn heed(&mut self, symptoms: &[Symptom], allows: &[Allowance]) {
        let is_excused = |symptom: &Symptom| allows.iter().any(|allows| allows.excuses(symptom));
        let mut breaches = symptoms.iter().filter(|symptom| symptom.is_a_breach());
        match breaches.clone().find(|breach| !is_excused(breach)) {
            Some(breach) if self.status.passes() => {
                (self.status, self.note) = (Status::Failed, Some(breach.to_string()))
            }
            None if self.status == Status::Exact && breaches.next().is_some() => {
                self.status = Status::Tolerated
            }
            _ => {}
        }
    }

    /// Judges a reply that is not an answer.
    pub fn unanswered(reply: &Reply, allows: &[Allowance]) -> Self {
        let account = reply.account();
        match reply {
            Reply::Unsupported(_) => Self::declined(account, allows),
            Reply::Crashed(_) => Self::bare(Status::Crashed, Some(account)),
            Reply::TimedOut(_) => Self::bare(Status::TimedOut, Some(account)),
            Reply::Error(_) | Reply::Answer(_) => Self::failed(account),
        }
    }

    /// Declining leaves every output unchecked, so the rule of every output has to allow it.
    fn declined(account: String, allows: &[Allowance]) -> Self {
        let allowing = allows.iter().filter(|allows| allows.unsupported).count();
        if allowing == 0 {
            Self::failed(format!(
                "{account}; only a rule with `unsupported = true` allows that"
            ))
        } else if allowing < allows.len() {
            Self::failed(format!(
                "{account}; the rule of every output needs `unsupported = true` to allow that"
            ))
        } else {
            Self::bare(Status::Unsupported, Some(account))
        }
    }

    /// Judges an answer where the golden or the kernel has no outputs. A refusal takes the place of
    /// every output, so the rule of every output has to allow it.
    fn of_decision(
        golden: &Answer,
        actual: &Answer,
        allows: &[Allowance],
        expected: &[Option<Expected<'_>>],
    ) -> Self {
        let contrast = |source: &str, answer: &Answer| {
            let (ours, theirs) = (actual.decision(), answer.decision());
            format!("the kernel {ours}, but {source} is: {theirs}")
        };
        let decision_differs = golden.refusal() != actual.refusal();
        let golden_note = decision_differs.then(|| contrast("the golden", golden));
        let objection = |(allows, expected): (&Allowance, &Option<Expected<'_>>)| match expected {
            _ if !allows.bounds_values() => None,
            None => golden_note.clone(),
            // Where the golden refuses, two kernels may both give outputs, and those must agree
            // too.
            Some(expected) if expected.answer.equals(actual) => None,
            Some(Expected { key, answer }) => {
                let note = || contrast(&format!("what `{key}` gives"), answer);
                Some(golden_note.clone().unwrap_or_else(note))
            }
        };
        let is_known = allows.iter().any(|allows| allows.known_failure);

        let mut verdict = match allows.iter().zip(expected).find_map(objection) {
            Some(note) => Self::failed(note),
            None if is_known && decision_differs => Self::bare(Status::KnownFailure, golden_note),
            None if is_known => Self::failed(NO_LONGER_FAILS.to_string()),
            None if decision_differs => Self::bare(Status::Tolerated, golden_note),
            None => Self::bare(Status::Exact, None),
        };
        verdict.decision_differs = decision_differs;
        verdict
    }

    pub fn of_checks(checks: Vec<Check>, allows: &[Allowance]) -> Self {
        let outputs = || checks.iter().zip(allows);
        let is_known = allows.iter().any(|allows| allows.known_failure);
        let fails_as_known =
            outputs().any(|(check, allows)| allows.known_failure && check.mismatches());

        let mut verdict = if is_known && !fails_as_known {
            Self::failed(NO_LONGER_FAILS.to_string())
        } else if !outputs().all(|(check, allows)| check.meets(allows)) {
            Self::bare(Status::Failed, None)
        } else if is_known {
            Self::bare(Status::KnownFailure, None)
        } else if checks.iter().any(|check| check.from_golden.mismatches > 0) {
            Self::bare(Status::Tolerated, None)
        } else {
            Self::bare(Status::Exact, None)
        };
        verdict.checks = checks;
        verdict
    }

    /// Elements that differ from the golden. A different decision counts as one.
    pub fn mismatches(&self) -> u64 {
        let per_output = self.checks.iter().map(|check| check.from_golden.mismatches);
        per_output.sum::<u64>() + u64::from(self.decision_differs)
    }

    pub fn max_error(&self) -> f64 {
        self.checks
            .iter()
            .map(|check| check.from_golden.max_error())
            .fold(0.0, f64::max)
    }
}
