//! `probe --json`.

use driftcheck_cause::order::NoOrder;
use driftcheck_cause::order::candidates::shape;
use driftcheck_cause::{Cause, Certainty, Domain, Part};
use driftcheck_core::steps::float::FUSED;
use driftcheck_core::steps::float_sum::accumulator;
use serde::Serialize;

use super::causes::{FindingJson, FindingWording, PartJson};
use crate::inquiry::Probed;
use crate::json_values::{BehavesAsJson, spelled};

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ProbeJson<'a> {
    pub probes: Vec<ProbedJson<'a>>,
    /// A sentence for each way in which two profiles add differently.
    pub differences: Vec<String>,
    pub not_probed: Vec<String>,
}

/// One kernel and op on one profile.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ProbedJson<'a> {
    profile: &'a str,
    kernel: &'a str,
    op: &'a str,
    /// "confirmed", "fits" or "unknown".
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    certainty: Option<Certainty>,
    is_bug: bool,
    findings: Vec<FindingJson<'a>>,
    parts: Vec<PartJson<'a>>,
    /// One or more `[[tolerance]]` tables.
    rule: Option<String>,
    inputs: usize,
    differing: usize,
    declined: usize,
    confirmed_on: usize,
    /// Whether a cause leaves out the cases with a NaN.
    left_out_nans: bool,
    survivors: Vec<BehavesAsJson>,
    eliminated: Vec<BehavesAsJson>,
    orders: Vec<OrderJson<'a>>,
    faults: Vec<String>,
    /// The ids of the cases that `--save` added.
    saved: &'a [String],
}

/// How a kernel adds the floats of one type.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct OrderJson<'a> {
    dtype: &'static str,
    lanes: Option<usize>,
    accumulators: Option<usize>,
    accumulates_in: Option<&'static str>,
    fused: Option<bool>,
    /// Such as "(0 + 2) + (1 + 3)".
    tree: Option<String>,
    obstacle: Option<ObstacleJson>,
    beyond_bound: Option<Vec<&'a String>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
enum ObstacleJson {
    VariesBetweenRuns,
    DependsOnData,
    FitsNoModel,
}

impl<'a> ProbedJson<'a> {
    pub fn new(probed: &'a Probed, rule: Option<String>, wording: FindingWording) -> Self {
        let parts = || probed.parts().iter();
        let causes = || parts().flat_map(|part| &part.cause);
        let survivors = parts()
            .filter_map(Part::departure)
            .flat_map(Cause::with_rivals);
        Self {
            profile: &probed.profile,
            kernel: &probed.kernel,
            op: &probed.op,
            certainty: parts().map(Part::certainty).min(),
            is_bug: probed.investigation.conclusions.is_a_bug(),
            findings: FindingJson::all(&probed.investigation.conclusions.findings, wording),
            parts: parts().map(PartJson::new).collect(),
            rule,
            inputs: probed.total(|tried| tried.inputs),
            differing: probed.total(|tried| tried.differing),
            declined: probed.investigation.declined,
            confirmed_on: causes().filter_map(|cause| cause.confirmed_on).sum(),
            left_out_nans: causes().any(|cause| cause.domain != Domain::Everything),
            survivors: survivors.map(Into::into).collect(),
            eliminated: parts().flat_map(Part::eliminated).map(Into::into).collect(),
            orders: parts().filter_map(OrderJson::new).collect(),
            faults: spelled(&probed.investigation.faults),
            saved: &probed.saved,
        }
    }
}

impl<'a> OrderJson<'a> {
    fn new(part: &'a Part) -> Option<Self> {
        let revealed = part.revealed()?;
        let order = part.confirmed_order().filter(|order| !order.is_empty());
        let order = order.as_ref();
        let obstacle = revealed.description.as_ref().err();
        let excesses = part.excess.iter().map(|excess| &excess.case);
        Some(Self {
            dtype: part.dtypes[0].name(),
            lanes: order.map(|order| shape(order).0),
            accumulators: order.map(|order| shape(order).1),
            accumulates_in: order.and_then(accumulator).map(|dtype| dtype.name()),
            fused: order.map(|order| order.has(&FUSED)),
            tree: revealed.fixed_tree().map(ToString::to_string),
            obstacle: obstacle.map(|obstacle| match obstacle {
                NoOrder::VariesBetweenRuns => ObstacleJson::VariesBetweenRuns,
                NoOrder::DependsOnData => ObstacleJson::DependsOnData,
                NoOrder::FitsNoModel | NoOrder::DoesNotHoldFor(_) => ObstacleJson::FitsNoModel,
            }),
            beyond_bound: part.cause.is_none().then(|| excesses.collect()),
        })
    }
}
