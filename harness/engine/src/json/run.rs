//! `run --json`.

use std::collections::BTreeMap;

use driftcheck::internals::trial::{Status, Trial};
use driftcheck_core::symptom::FindingKind;
use serde::Serialize;

use super::causes::ExplanationJson;
use crate::json_values::Number;
use crate::recording::unchecked;
use crate::records::Run;

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RunJson<'a> {
    trials: Vec<TrialJson<'a>>,
    profiles: Vec<ProfileJson<'a>>,
    missing_ops: Vec<&'a String>,
    driver_faults: Vec<&'a String>,
    unchecked: Vec<&'a String>,
    explanations: Vec<ExplanationJson<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct ProfileJson<'a> {
    name: &'a str,
    environment: &'a BTreeMap<String, String>,
}

/// Which trial it is.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct TrialName<'a> {
    profile: &'a str,
    case: &'a str,
    op: &'a str,
    kernel: &'a str,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct TrialJson<'a> {
    #[serde(flatten)]
    name: TrialName<'a>,
    #[cfg_attr(test, schemars(with = "String"))]
    status: Status,
    mismatches: u64,
    max_error: Number,
    /// The file and line of its first rule.
    rule: Option<String>,
    precision: Option<u32>,
    message: Option<&'a str>,
    /// What its surroundings showed, and a law that fails it.
    findings: Vec<TrialFindingJson>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct TrialFindingJson {
    #[cfg_attr(test, schemars(with = "String"))]
    kind: FindingKind,
    message: String,
}

impl<'a> RunJson<'a> {
    pub fn new(runs: &'a [Run<'a>], explanations: Vec<ExplanationJson<'a>>) -> Self {
        let trials = runs.iter().flat_map(|run| &run.trials);
        let profiles = runs.iter().map(|run| ProfileJson {
            name: &run.profile.name,
            environment: &run.environment,
        });
        Self {
            trials: trials.map(TrialJson::new).collect(),
            profiles: profiles.collect(),
            missing_ops: runs.iter().flat_map(|run| &run.missing_ops).collect(),
            driver_faults: runs.iter().flat_map(|run| &run.driver_faults).collect(),
            unchecked: unchecked(runs).collect(),
            explanations,
        }
    }
}

impl<'a> TrialName<'a> {
    pub fn of(trial: &'a Trial<'a>) -> Self {
        Self {
            profile: &trial.profile.name,
            case: &trial.case.id,
            op: &trial.case.op,
            kernel: &trial.kernel,
        }
    }
}

impl<'a> TrialJson<'a> {
    fn new(trial: &'a Trial<'a>) -> Self {
        let verdict = &trial.verdict;
        let findings = trial.findings().into_iter();
        let first_rule = trial.rules.iter().flatten().next();
        Self {
            name: TrialName::of(trial),
            status: verdict.status,
            mismatches: verdict.mismatches(),
            max_error: verdict.max_error().into(),
            rule: first_rule.map(|rule| rule.place.to_string()),
            precision: trial.precision,
            message: verdict.note.as_deref(),
            findings: findings
                .map(|(kind, message)| TrialFindingJson { kind, message })
                .collect(),
        }
    }
}
