//! `audit --json`.

use serde::Serialize;

use crate::analysis::finding::Finding;
use crate::analysis::slack::LimitUse;
use crate::json_values::{PlaceJson, spelled};

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct AuditJson<'a> {
    pub findings: Vec<FindingJson<'a>>,
    pub limits: Vec<LimitJson<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FindingJson<'a> {
    /// "slack", "unused", "unanchored", "blind" or "missing_trap".
    kind: &'static str,
    message: String,
    #[serde(flatten)]
    place: Option<PlaceJson<'a>>,
    #[serde(flatten)]
    details: Details<'a>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
enum Details<'a> {
    LooseLimit {
        key: &'static str,
        limit: f64,
        observed: f64,
        suggested: f64,
    },
    IdleFlag {
        key: &'static str,
    },
    UnusedRule {
        trials: usize,
    },
    Blind {
        profiles: &'a [&'a str],
        kernel: &'a str,
        op: &'a str,
        behaviour: String,
        blame: Blame,
        rules: Vec<String>,
    },
    MissingTrap {
        profiles: &'a [&'a str],
        kernel: &'a str,
        op: &'a str,
        trap: &'static str,
        path: &'a str,
    },
    Nothing {},
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
enum Blame {
    Cases,
    Rule,
}

/// How much of a limit the trials use.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LimitJson<'a> {
    #[serde(flatten)]
    place: PlaceJson<'a>,
    key: &'static str,
    limit: f64,
    observed: f64,
    share: f64,
}

impl<'a> FindingJson<'a> {
    pub fn new(finding: &'a Finding<'a>, message: String) -> Self {
        Self {
            kind: finding.kind(),
            message,
            place: finding.place().map(Into::into),
            details: Details::of(finding),
        }
    }
}

impl<'a> Details<'a> {
    fn of(finding: &'a Finding<'a>) -> Self {
        match finding {
            Finding::LooseLimit {
                limit,
                bound,
                observed,
                enough,
                ..
            } => Self::LooseLimit {
                key: limit.key(),
                limit: *bound,
                observed: *observed,
                suggested: *enough,
            },
            Finding::IdleFlag { key, .. } => Self::IdleFlag { key },
            Finding::UnusedRule { trials, .. } => Self::UnusedRule { trials: *trials },
            Finding::UnusedAccept(_) | Finding::Unanchored(_) => Self::Nothing {},
            Finding::Blind {
                op,
                kernel,
                profiles,
                behaviour,
                rules,
            } => Self::Blind {
                profiles,
                kernel,
                op,
                behaviour: behaviour.to_string(),
                blame: if rules.is_empty() {
                    Blame::Cases
                } else {
                    Blame::Rule
                },
                rules: spelled(rules),
            },
            Finding::MissingTrap {
                op,
                kernel,
                profiles,
                trap,
                path,
            } => Self::MissingTrap {
                profiles,
                kernel,
                op,
                trap: trap.name(),
                path,
            },
        }
    }
}

impl<'a> LimitJson<'a> {
    pub fn new(usage: &LimitUse<'a>) -> Self {
        Self {
            place: (&usage.rule.place).into(),
            key: usage.limit.key(),
            limit: usage.bound,
            observed: usage.observed,
            share: usage.share(),
        }
    }
}
