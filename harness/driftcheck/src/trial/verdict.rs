//! Judging a kernel's reply by the golden and the rules.

use serde::{Deserialize, Serialize};

use crate::compare::Comparison;
use crate::kernel::Reply;
use crate::ops::BehavesAs;
use crate::suite::{Allowance, Case};
use crate::tensor::Answer;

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
        [
            "exact",
            "tolerated",
            "known_failure",
            "unsupported",
            "failed",
            "crashed",
            "timed_out",
        ][self as usize]
    }

    pub fn passes(self) -> bool {
        self < Self::Failed
    }
}

/// One output, measured.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Check {
    pub from_golden: Comparison,
    /// From what the rule expects: the golden, or the result of its `behaves_as`.
    pub from_expected: Comparison,
}

impl Check {
    pub fn meets(&self, allows: &Allowance) -> bool {
        !allows.bounds_values() || self.from_expected.meets(&allows.limits)
    }

    fn mismatches(&self) -> bool {
        self.from_golden.mismatches > self.from_golden.forgiven
    }
}

#[derive(Clone, Debug)]
pub struct Verdict {
    pub status: Status,
    /// What happened, where the checks do not show it.
    pub note: Option<String>,
    /// For each output. Empty unless both the golden and the kernel have outputs.
    pub checks: Vec<Check>,
    /// One of them accepted what the other refused, or they refused for different reasons.
    pub decision_differs: bool,
}

const NO_LONGER_FAILS: &str =
    "this is marked as a known failure, but it passes; remove or narrow the rule";

impl Case {
    /// What a kernel that `model` describes would answer. A custom op has no behaviours.
    pub fn modelled(&self, model: BehavesAs, block: Option<usize>) -> Option<Answer> {
        let reference = self.reference.as_ref()?;
        Some(model.answer(block, |with| {
            reference.compute(&self.inputs, self.relevant(with))
        }))
    }
}

impl Verdict {
    fn bare(status: Status, note: Option<String>) -> Self {
        Self {
            status,
            note,
            checks: Vec::new(),
            decision_differs: false,
        }
    }

    pub fn failed(note: String) -> Self {
        Self::bare(Status::Failed, Some(note))
    }

    /// `allows` has a place for each output, and at least one.
    pub fn of(case: &Case, golden: &Answer, reply: &Reply, allows: &[Allowance]) -> Self {
        let Reply::Answer(actual) = reply else {
            return Self::unanswered(reply, allows);
        };
        let modelled: Vec<Option<Answer>> = allows
            .iter()
            .map(|allows| case.modelled(allows.behaves_as?, None))
            .collect();
        if golden.tensors().is_empty() || actual.tensors().is_empty() {
            return Self::of_decision(
                golden,
                modelled[0].as_ref().unwrap_or(golden),
                actual,
                &allows[0],
            );
        }
        let check = |output: usize| {
            let compare = |expected: &Answer| {
                Comparison::of(
                    &case.outputs[output],
                    &expected.tensors()[output],
                    &actual.tensors()[output],
                    &allows[output].limits,
                )
            };
            let from_golden = compare(golden);
            Check {
                from_golden,
                from_expected: modelled[output].as_ref().map_or(from_golden, compare),
            }
        };
        Self::of_checks((0..case.outputs.len()).map(check).collect(), allows)
    }

    pub fn unanswered(reply: &Reply, allows: &[Allowance]) -> Self {
        let account = reply.account();
        match reply {
            Reply::Unsupported(_) if allows.iter().any(|allows| allows.unsupported) => {
                Self::bare(Status::Unsupported, Some(account))
            }
            Reply::Unsupported(_) => Self::failed(format!(
                "{account}; only a rule with `unsupported = true` allows that"
            )),
            Reply::Crashed(_) => Self::bare(Status::Crashed, Some(account)),
            Reply::TimedOut(_) => Self::bare(Status::TimedOut, Some(account)),
            Reply::Error(_) | Reply::Answer(_) => Self::failed(account),
        }
    }

    fn of_decision(
        golden: &Answer,
        expected: &Answer,
        actual: &Answer,
        allows: &Allowance,
    ) -> Self {
        let decision_differs = golden.refusal() != actual.refusal();
        let contrast = |source: &str, answer: &Answer| {
            format!(
                "the kernel {}, but {source} is: {}",
                actual.decision(),
                answer.decision()
            )
        };
        let note = decision_differs.then(|| contrast("the golden", golden));
        let (status, note) = match (decision_differs, allows.known_failure) {
            _ if allows.bounds_values() && expected.refusal() != actual.refusal() => (
                Status::Failed,
                note.or_else(|| Some(contrast("what `behaves_as` gives", expected))),
            ),
            (false, true) => (Status::Failed, Some(NO_LONGER_FAILS.to_string())),
            (true, true) => (Status::KnownFailure, note),
            (true, false) => (Status::Tolerated, note),
            (false, false) => (Status::Exact, None),
        };
        Self {
            decision_differs,
            ..Self::bare(status, note)
        }
    }

    pub fn of_checks(checks: Vec<Check>, allows: &[Allowance]) -> Self {
        let pairs = || checks.iter().zip(allows);
        let is_known = allows.iter().any(|allows| allows.known_failure);
        let (status, note) = if is_known
            && !pairs().any(|(check, allows)| allows.known_failure && check.mismatches())
        {
            (Status::Failed, Some(NO_LONGER_FAILS.to_string()))
        } else if !pairs().all(|(check, allows)| check.meets(allows)) {
            (Status::Failed, None)
        } else if is_known {
            (Status::KnownFailure, None)
        } else if checks.iter().any(|check| check.from_golden.mismatches > 0) {
            (Status::Tolerated, None)
        } else {
            (Status::Exact, None)
        };
        Self {
            checks,
            ..Self::bare(status, note)
        }
    }

    /// Elements that differ from the golden. A different decision counts as one.
    pub fn mismatches(&self) -> u64 {
        self.checks
            .iter()
            .map(|check| check.from_golden.mismatches)
            .sum::<u64>()
            + u64::from(self.decision_differs)
    }

    pub fn max_error(&self) -> f64 {
        self.checks
            .iter()
            .map(|check| check.from_golden.max_error())
            .fold(0.0, f64::max)
    }
}
