//! `explain --json`, and the parts of it that `run` and `probe` share.

use std::collections::BTreeMap;

use driftcheck::internals::suite::NewCase;
use driftcheck_cause::{Certainty, Domain, Finding, Part, Shown};
use driftcheck_core::draft::Draft;
use driftcheck_core::symptom::FindingKind;
use serde::Serialize;

use crate::analysis::explain::Explanation;
use crate::json_values::{BehavesAsJson, spelled};

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ExplainJson<'a> {
    pub explanations: Vec<ExplanationJson<'a>>,
}

/// Why one kernel's outputs for one op differ from the goldens, on one profile.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ExplanationJson<'a> {
    profile: &'a str,
    kernel: &'a str,
    op: &'a str,
    trials: usize,
    outputs: u64,
    mismatches: u64,
    /// "confirmed", "fits" or "unknown".
    #[cfg_attr(test, schemars(with = "String"))]
    certainty: Certainty,
    is_bug: bool,
    findings: Vec<FindingJson<'a>>,
    parts: Vec<PartJson<'a>>,
    /// What reproduces every output, best first.
    causes: Vec<BehavesAsJson>,
    /// Descriptions that rest on too little to be named.
    alternatives: Vec<BehavesAsJson>,
    /// Whether `causes` may be chance.
    doubtful: bool,
    cut_short: bool,
    every_set_up_to: Option<usize>,
    /// One or more `[[tolerance]]` tables.
    rule: Option<String>,
    /// Where there is no cause, what reproduces some cases.
    partial: Vec<BehavesAsJson>,
    partial_cases: Vec<Vec<&'a String>>,
    unexplained: Vec<&'a String>,
    histogram: BTreeMap<String, u64>,
    regions: &'a BTreeMap<&'static str, u64>,
}

/// Something that an experiment or a law shows, with no list of behaviours.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct FindingJson<'a> {
    /// One of the kinds in docs/findings.md.
    #[cfg_attr(test, schemars(with = "String"))]
    kind: FindingKind,
    message: String,
    /// "confirmed" or "fits".
    #[cfg_attr(test, schemars(with = "String"))]
    certainty: Certainty,
    /// The case that shows it, unless it is about them all.
    case: Option<&'a str>,
    /// That case as a `[[case]]` table, if the suite lacks it and it is small.
    witness: Option<String>,
    /// What the message says, as data. Its keys may change.
    #[cfg_attr(test, schemars(with = "serde_json::Value"))]
    details: &'a Shown,
}

/// Puts a finding into words.
pub type FindingWording = fn(&Finding) -> String;

impl<'a> FindingJson<'a> {
    pub fn all(findings: &'a [Finding], wording: FindingWording) -> Vec<Self> {
        const MOST_ELEMENTS_SHOWN: usize = 4096;
        let as_case = |draft: &Draft| {
            let elements: usize = draft
                .inputs
                .iter()
                .map(|input| input.spec.element_count())
                .sum();
            let case = NewCase {
                name: "witness".to_string(),
                draft: draft.clone(),
                ..NewCase::default()
            };
            (elements <= MOST_ELEMENTS_SHOWN).then(|| case.to_toml())
        };
        let to_json = |finding: &'a Finding| Self {
            kind: finding.kind(),
            message: wording(finding),
            certainty: finding.certainty,
            case: finding.case.as_deref(),
            witness: finding.witness.as_ref().and_then(as_case),
            details: &finding.shown,
        };
        findings.iter().map(to_json).collect()
    }
}

/// What is known of the cases of some types.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct PartJson<'a> {
    paths: Vec<Vec<String>>,
    cases: &'a [String],
    cause: Option<BehavesAsJson>,
    /// "confirmed", "fits" or "unknown".
    #[cfg_attr(test, schemars(with = "String"))]
    certainty: Certainty,
    /// The inputs that the cause holds for: "everything", "without_nans" or "ordinary".
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    domain: Option<Domain>,
    is_bug: bool,
}

impl<'a> PartJson<'a> {
    pub fn new(part: &'a Part) -> Self {
        let cause = part.cause.as_ref();
        Self {
            paths: part.paths.iter().map(|path| spelled(path.iter())).collect(),
            cases: &part.cases,
            cause: cause.map(|cause| (&cause.behaves_as).into()),
            certainty: part.certainty(),
            domain: cause.map(|cause| cause.domain),
            is_bug: part.bug.is_some(),
        }
    }
}

/// What reproduces some of the cases of `part`, and the ids of those.
fn partial_fit(part: &Part) -> Option<(BehavesAsJson, Vec<&String>)> {
    if let Some(cause) = part.departure() {
        let reproduced = part
            .cases
            .iter()
            .filter(|id| !part.unexplained.contains(id));
        return Some(((&cause.behaves_as).into(), reproduced.collect()));
    }
    let partial = part.partial.as_ref()?;
    Some(((&partial.behaviours).into(), partial.cases.iter().collect()))
}

impl<'a> ExplanationJson<'a> {
    pub fn new(
        explanation: &'a Explanation,
        rule: Option<String>,
        wording: FindingWording,
    ) -> Self {
        let (conclusions, parts) = (&explanation.conclusions, explanation.parts());
        let diagnoses = || parts.iter().map(|part| &part.diagnosis);
        let mut causes = conclusions.causes();
        let lacking_a_cause = parts.iter().copied().filter(|_| causes.is_empty());
        let (partial, partial_cases) = lacking_a_cause.filter_map(partial_fit).unzip();
        // A fit that may be chance is listed too, and `doubtful` marks it.
        if let ([], [only]) = (&causes[..], &conclusions.parts[..])
            && only.cause.is_none()
        {
            causes.clone_from(&only.diagnosis.fits);
        }
        let alternatives = diagnoses().flat_map(|diagnosis| &diagnosis.alternatives);
        let bars = explanation.spread.histogram.iter();
        Self {
            profile: &explanation.profile,
            kernel: &explanation.kernel,
            op: &explanation.op,
            trials: explanation.trials,
            outputs: explanation.outputs,
            mismatches: explanation.mismatches,
            certainty: conclusions.certainty(),
            is_bug: conclusions.is_a_bug(),
            findings: FindingJson::all(&conclusions.findings, wording),
            parts: conclusions.parts.iter().map(PartJson::new).collect(),
            causes: causes.iter().map(Into::into).collect(),
            alternatives: alternatives.map(Into::into).collect(),
            doubtful: diagnoses().any(|diagnosis| diagnosis.doubt.is_some()),
            cut_short: diagnoses().any(|diagnosis| diagnosis.extent.was_cut_short),
            every_set_up_to: diagnoses()
                .map(|diagnosis| diagnosis.extent.every_set_up_to)
                .min(),
            rule,
            partial,
            partial_cases,
            unexplained: parts.iter().flat_map(|part| &part.unexplained).collect(),
            histogram: bars
                .map(|(bucket, &elements)| (bucket.to_string(), elements))
                .collect(),
            regions: &explanation.spread.regions,
        }
    }
}
