//! The JSON of the commands that have only a little, and of an error.

use std::collections::BTreeMap;

use driftcheck::internals::bless::Kind;
use driftcheck::internals::error::Error;
use driftcheck_core::answer::Answer;
use driftcheck_core::spec::Spec;
use driftcheck_core::tensor::Tensor;
use serde::Serialize;

use crate::blessing::Blessed;
use crate::evaluation::Evaluated;
use crate::json_values::{PlaceJson, TensorJson};
use crate::results::Standing;
use crate::trace::findings::Findings;
use crate::trace::saving::Saved;

/// What any command prints when it exits with status 2.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ErrorJson<'a> {
    errors: Vec<ProblemJson<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct ProblemJson<'a> {
    #[serde(flatten)]
    place: Option<PlaceJson<'a>>,
    cause: &'a str,
}

impl<'a> ErrorJson<'a> {
    pub fn new(error: &'a Error) -> Self {
        let problems = error.problems.iter().map(|problem| ProblemJson {
            place: problem.place.as_ref().map(Into::into),
            cause: &problem.cause,
        });
        Self {
            errors: problems.collect(),
        }
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct BlessJson<'a> {
    /// How many cases were chosen.
    cases: usize,
    changes: Vec<ChangeJson<'a>>,
    unchecked: &'a [String],
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct ChangeJson<'a> {
    case: &'a str,
    /// "added", "changed", "removed" or "failed".
    #[cfg_attr(test, schemars(with = "String"))]
    kind: Kind,
    detail: &'a str,
}

impl<'a> BlessJson<'a> {
    pub fn new(blessed: &'a Blessed) -> Self {
        let changes = blessed.changes.iter().map(|change| ChangeJson {
            case: &change.case,
            kind: change.kind,
            detail: &change.detail,
        });
        Self {
            cases: blessed.cases,
            changes: changes.collect(),
            unchecked: &blessed.unchecked,
        }
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct EvalJson<'a> {
    cases: Vec<EvaluatedJson<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct EvaluatedJson<'a> {
    name: &'a str,
    op: &'a str,
    /// The generated values that the op does not cover.
    left_out: usize,
    inputs: BTreeMap<&'a str, TensorJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outputs: Option<BTreeMap<&'a str, TensorJson>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    refused: Option<&'a str>,
    /// How the answer contradicts the outputs that the case pins.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
}

fn by_name<'a>(specs: &'a [Spec], tensors: &[Tensor]) -> BTreeMap<&'a str, TensorJson> {
    let names = specs.iter().map(|spec| spec.name.as_str());
    names.zip(tensors.iter().map(Into::into)).collect()
}

impl<'a> EvalJson<'a> {
    pub fn new(results: &'a [Evaluated<'a>]) -> Self {
        let cases = results.iter().map(
            |Evaluated {
                 case,
                 answer,
                 contradiction,
             }| EvaluatedJson {
                name: &case.name,
                op: &case.op,
                left_out: case.left_out,
                inputs: by_name(&case.input_specs, &case.inputs),
                outputs: match answer {
                    Some(Answer::Outputs(tensors)) => Some(by_name(&case.outputs, tensors)),
                    _ => None,
                },
                refused: answer.as_ref().and_then(Answer::refusal),
                error: contradiction.as_deref(),
            },
        );
        Self {
            cases: cases.collect(),
        }
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TraceJson<'a> {
    #[serde(flatten)]
    pub findings: &'a Findings,
    /// Whether `--max-difference` or `--max-changed` fails.
    pub is_past_limit: bool,
    pub saved: &'a [Saved],
    /// Outside a suite: the folder that has the runtimes and the trace.
    pub cache: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ReportJson<'a> {
    /// The reports that were written.
    pub files: Vec<String>,
    pub trials: usize,
    pub failed: usize,
    pub not_run: usize,
    pub driver_faults: Vec<&'a String>,
    pub missing_ops: Vec<&'a String>,
    pub sweeps: Vec<Brief>,
    pub traces: Vec<Brief>,
    /// Whether `--strict` passes.
    pub is_clean: bool,
}

/// One stored sweep or trace.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Brief {
    /// "sweep" or "trace".
    pub kind: &'static str,
    pub name: String,
    pub standing: Standing,
    /// What it found, or why it is stale.
    pub message: String,
    pub command: String,
}
