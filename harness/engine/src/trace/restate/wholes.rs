//! Nodes that are one op of ours as they stand, once they are cut down to a size that is quick.

use driftcheck::DType;
use driftcheck_core::draft::Draft;
use driftcheck_core::op::broadcast;
use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

use super::selection::{Purpose, Selection};
use super::{Evidence, Restated, Sample, input};
use crate::operation::Operation;
use crate::operation::whole::{Whole, param};
use crate::trace::findings::Stage;

/// A node that is not cut down may have this many outputs.
pub const MOST_OUTPUTS: usize = 1 << 14;
/// The rows and columns of a blocked product that are searched, and that are checked.
const BLOCKED_TILES: [[usize; 2]; 2] = [[4, 16], [4, 32]];
/// How many queries of one head are taken.
const QUERIES: usize = 4;

fn sample(
    op: &'static str,
    draft: Draft,
    evidence: &Evidence,
    indices: &[usize],
) -> Option<Sample> {
    let shape = draft.build().ok()?.outputs.first()?.shape.clone();
    let whole = Restated::of(Stage::Whole, draft, &evidence.outputs[0], &shape, indices)?;
    Some(Sample::as_defined(op, whole))
}

/// The node's output for each output of our op, which has the given shape.
fn indices(whole: &Whole, y: &Tensor, shape: &[usize]) -> Option<Vec<usize>> {
    let own = Tensor::from_bits(DType::U32, y.shape(), |index| index as u64);
    let arranged = whole.output.apply(&own, shape).ok()?;
    Some(Vec::from_iter(
        (0..arranged.len()).map(|at| arranged.bits(at) as usize),
    ))
}

pub fn small(op: &'static str, operation: &Operation, evidence: &Evidence) -> Option<Sample> {
    let y = Some(&evidence.outputs[0][0]).filter(|y| y.len() <= MOST_OUTPUTS)?;
    let whole = Whole::of(operation, &evidence.operands, y).ok()?;
    let indices = indices(&whole, y, &whole.draft.build().ok()?.outputs.first()?.shape)?;
    sample(op, whole.draft, evidence, &indices)
}

/// Some of the `count` equal runs that `tensor` consists of.
fn runs(tensor: &Tensor, count: usize, chosen: &[usize]) -> Tensor {
    let length = tensor.len() / count;
    Tensor::from_bits(tensor.dtype(), &[chosen.len(), length], |at| {
        tensor.bits(chosen[at / length] * length + at % length)
    })
}

/// A few rows of the activations, times the weights of a few columns.
pub fn blocked_product(
    operation: &Operation,
    evidence: &Evidence,
    selection: &Selection,
) -> Option<Sample> {
    let Operation::BlockedProduct {
        a,
        b,
        scales,
        zero_points,
        bias,
        ..
    } = operation
    else {
        return None;
    };
    let y = &evidence.outputs[0][0];
    let width = *y.shape().last()?;
    let height = y.len() / width;
    let [most_rows, most_columns] =
        BLOCKED_TILES[usize::from(selection.purpose == Purpose::Checking)];
    let rows = selection.parts(height, most_rows, |index| Some(index / width));
    let most_columns = most_columns * most_rows / rows.len();
    let columns = selection.parts(width, most_columns, |index| Some(index % width));

    let mut operands = super::Operands::new();
    operands.insert(a.clone(), runs(evidence.operands.get(a)?, height, &rows));
    for name in [b, scales].into_iter().chain(zero_points) {
        operands.insert(
            name.clone(),
            runs(evidence.operands.get(name)?, width, &columns),
        );
    }
    if let Some(name) = bias {
        let all = evidence
            .operands
            .get(name)
            .filter(|all| all.len() == width)?;
        operands.insert(name.clone(), super::gather(all, &[columns.len()], &columns));
    }
    let tile = Tensor::junk(y.dtype(), &[rows.len(), columns.len()]);
    let whole = Whole::of(operation, &operands, &tile).ok()?;
    let places = rows.iter().cartesian_product(&columns);
    let indices = places
        .map(|(row, column)| row * width + column)
        .collect_vec();
    sample("matmul_nbits", whole.draft, evidence, &indices)
}

/// A few neighbouring queries of one head.
pub fn attention(
    operation: &Operation,
    evidence: &Evidence,
    selection: &Selection,
) -> Option<Sample> {
    let y = &evidence.outputs[0][0];
    let whole = Whole::of(operation, &evidence.operands, y).ok()?;
    let tensors =
        Option::<Vec<_>>::from_iter(whole.draft.inputs.iter().map(|input| input.tensor()))?;
    let (q, k, v, mask) = (tensors[0], tensors[1], tensors[2], tensors.get(3));
    let (&[batch, heads, queries, size], &[_, key_heads, keys, value_size]) =
        (q.shape(), v.shape())
    else {
        return None;
    };
    let all = indices(&whole, y, &[batch, heads, queries, value_size])?;
    let row_of = |index| Some(all.iter().position(|&own| own == index)? / value_size);
    let row = match selection.worst() {
        Some(worst) => row_of(worst)?,
        None => batch * heads * queries - 1,
    };
    let (head, count) = (row / queries, queries.min(QUERIES));
    let first = (row % queries).min(queries - count);
    let key_head = head.checked_div(heads.checked_div(key_heads)?)?;
    let part = |tensor: &Tensor, start: usize, rows: usize, length: usize| {
        Tensor::from_bits(tensor.dtype(), &[1, 1, rows, length], |at| {
            tensor.bits(start * length + at)
        })
    };
    let mut inputs = vec![
        input("q", part(q, head * queries + first, count, size)),
        input("k", part(k, key_head * keys, keys, size)),
        input("v", part(v, key_head * keys, keys, value_size)),
    ];
    let start = head * queries + first;
    inputs.extend(mask.map(|mask| {
        let scores = [batch, heads, queries, keys];
        let source = |at| broadcast::source(start * keys + at, &scores, mask.shape());
        input(
            "mask",
            Tensor::from_bits(mask.dtype(), &[count, keys], |at| mask.bits(source(at))),
        )
    }));
    let mut draft = Draft {
        inputs,
        ..whole.draft.clone()
    };
    for (key, value) in &mut draft.params {
        if key == "past" {
            let past: i64 = value.words().first()?.parse().ok()?;
            *value = param(key, past + first as i64).1;
        }
    }
    sample(
        "attention",
        draft,
        evidence,
        &all[start * value_size..][..count * value_size],
    )
}
