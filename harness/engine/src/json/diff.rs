//! `diff --json`, with and without `--base`.

use std::collections::BTreeMap;

use driftcheck::internals::trial::Status;
use driftcheck_core::tensor::coordinates;
use serde::Serialize;

use super::run::TrialName;
use crate::diff::{Difference, Differences, Direction, Hunk, Move, Moves, Vanished};
use crate::json_values::Number;
use crate::records::{Run, not_run};

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DiffJson<'a> {
    differences: Vec<DifferenceJson<'a>>,
    /// How many tests more than one profile ran.
    compared: usize,
    not_run: usize,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct DifferenceJson<'a> {
    case: &'a str,
    op: &'a str,
    kernel: &'a str,
    /// The status on each profile.
    #[cfg_attr(test, schemars(with = "BTreeMap<String, String>"))]
    profiles: BTreeMap<&'a str, Status>,
    elements: Vec<ElementJson<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct MovesJson<'a> {
    differences: Vec<MoveJson<'a>>,
    compared: usize,
    /// These are new, or have other inputs.
    not_compared: Vec<TrialName<'a>>,
    vanished: &'a [Vanished],
    not_run: usize,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct MoveJson<'a> {
    #[serde(flatten)]
    name: TrialName<'a>,
    direction: Direction,
    mismatches_before: Option<u64>,
    mismatches: u64,
    elements: Vec<ElementJson<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct ElementJson<'a> {
    output: &'a str,
    /// In a block format, the block and the position in its field.
    index: Vec<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<&'static str>,
    /// By who gave each.
    values: BTreeMap<&'a str, Number>,
}

impl<'a> DiffJson<'a> {
    pub fn new(differences: &Differences<'a>, runs: &[Run<'_>]) -> Self {
        Self {
            differences: differences.list.iter().map(DifferenceJson::new).collect(),
            compared: differences.compared,
            not_run: not_run(runs),
        }
    }
}

impl<'a> DifferenceJson<'a> {
    fn new(Difference { trials, hunk }: &Difference<'a>) -> Self {
        let statuses = trials
            .iter()
            .map(|trial| (trial.profile.name.as_str(), trial.verdict.status));
        Self {
            case: &hunk.trial.case.id,
            op: &hunk.trial.case.op,
            kernel: &hunk.trial.kernel,
            profiles: statuses.collect(),
            elements: elements(hunk),
        }
    }
}

impl<'a> MovesJson<'a> {
    /// Lists up to `rows` elements of each output.
    pub fn new(moves: &'a Moves<'a>, runs: &[Run<'_>], rows: usize) -> Self {
        let of_move = |moved: &'a Move<'a>| MoveJson {
            name: TrialName::of(moved.now),
            direction: moved.direction(),
            mismatches_before: moved
                .before
                .as_ref()
                .map(|before| before.verdict.mismatches()),
            mismatches: moved.now.verdict.mismatches(),
            elements: elements(&moved.hunk(rows)),
        };
        Self {
            differences: moves.moved.iter().map(of_move).collect(),
            compared: moves.compared,
            not_compared: moves
                .not_compared
                .iter()
                .copied()
                .map(TrialName::of)
                .collect(),
            vanished: &moves.vanished,
            not_run: not_run(runs),
        }
    }
}

fn elements<'a>(hunk: &Hunk<'a>) -> Vec<ElementJson<'a>> {
    let mut elements = Vec::new();
    for differing in &hunk.outputs {
        let indices = differing.first.iter();
        elements.extend(indices.map(|&index| element(hunk, differing.output, index)));
    }
    elements
}

fn element<'a>(hunk: &Hunk<'a>, output: usize, index: usize) -> ElementJson<'a> {
    let spec = &hunk.trial.case.outputs[output];
    let slot = spec.packed().map(|format| format.slot(index));
    let mut values = BTreeMap::new();
    for (column, tensor) in hunk.columns.iter().zip(hunk.tensors(output)) {
        let value = match slot {
            Some(slot) => slot.value(tensor).into(),
            None => Number::at(tensor, index),
        };
        values.extend(column.names.iter().map(|&name| (name, value.clone())));
    }
    ElementJson {
        output: &spec.name,
        index: match slot {
            Some(slot) => vec![slot.block, slot.position],
            None => coordinates(index, &spec.shape),
        },
        field: slot.map(|slot| slot.field.name),
        values,
    }
}
