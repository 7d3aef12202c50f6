//! ggml's products with a model's weights, of which only the sampled rows are read.

use std::ops::Range;

use driftcheck::DType;
use driftcheck_core::blocks::BlockFormat;
use driftcheck_core::draft::Draft;
use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

use super::selection::Selection;
use super::{Case, Evidence, Restated, Sample, draft, gather, input};
use crate::operation::arrange::{permuted, reshaped};
use crate::operation::stored_rows::StoredRows;
use crate::operation::whole::param;
use crate::trace::distance::Distance;
use crate::trace::findings::Stage;
use crate::trace::layout::converted;

/// A sample has this many outputs, from at most so many rows of the activations.
const OUTPUTS: usize = 64;
const ROWS: usize = 2;
/// ggml's kernels for repacked weights take this many rows, and other kernels take the rest.
const ROWS_AT_ONCE: usize = 4;

/// The case that quantizes all of a product's activations, if its weights are blocks.
pub fn packing_draft(x: &Tensor, weights: &StoredRows) -> Option<Draft> {
    let params = vec![param("format", weights.partner()?.name)];
    Some(draft(
        "block_quantize",
        params,
        vec![input("x", reshaped(x, &[x.len()]).ok()?)],
    ))
}

/// One of the `count` equal runs that `tensor` consists of.
fn run(tensor: &Tensor, count: usize, position: usize) -> &[u8] {
    let length = tensor.bytes().len() / count;
    &tensor.bytes()[position * length..][..length]
}

fn as_blocks(bytes: &[u8], format: &BlockFormat) -> Option<Tensor> {
    Tensor::from_bytes(
        DType::U8,
        &[bytes.len() / format.bytes, format.bytes],
        bytes,
    )
}

/// The real values are those of the activations as they are, since no operator defines their rounding.
pub fn product(
    x: &str,
    weights: &StoredRows,
    evidence: &Evidence,
    selection: &Selection,
) -> Option<Sample> {
    let x = evidence.operands.get(x)?;
    let height = x.len() / weights.depth;
    let sample = |stage, rows| {
        Tile::among(rows, [height, weights.rows], selection).sample(stage, x, weights, evidence)
    };
    let in_fours = height - height % ROWS_AT_ONCE;
    if weights.blocks.is_none() || [0, height].contains(&in_fours) {
        return sample(Stage::Whole, 0..height);
    }
    let mut whole = sample(Stage::Whole, 0..in_fours)?;
    let last = sample(Stage::LastRows, in_fours..height)?;
    whole.real.extend(last.real);
    whole.stages.extend(last.stages);
    Some(whole)
}

/// Some rows and columns of a product of `height` rows and `width` columns.
struct Tile {
    rows: Vec<usize>,
    columns: Vec<usize>,
    /// The outputs at which they cross.
    indices: Vec<usize>,
    height: usize,
    width: usize,
}

impl Tile {
    fn among(allowed: Range<usize>, [height, width]: [usize; 2], selection: &Selection) -> Self {
        let row_of = |index: usize| {
            let row = index / width;
            allowed.contains(&row).then(|| row - allowed.start)
        };
        let rows = selection.parts(allowed.len(), ROWS, row_of);
        let rows = Vec::from_iter(rows.iter().map(|row| allowed.start + row));
        let column_of = |index| rows.contains(&(index / width)).then_some(index % width);
        let columns = selection.parts(width, OUTPUTS / rows.len(), column_of);
        let places = rows.iter().cartesian_product(&columns);
        Self {
            indices: places.map(|(row, column)| row * width + column).collect(),
            rows,
            columns,
            height,
            width,
        }
    }

    fn sample(
        &self,
        stage: Stage,
        x: &Tensor,
        weights: &StoredRows,
        evidence: &Evidence,
    ) -> Option<Sample> {
        let (depth, outputs, indices) = (weights.depth, &evidence.outputs[0], &self.indices);
        let stored = weights.read(&self.columns)?;
        let (op, values, restated) = match weights.blocks.zip(weights.partner()) {
            Some((format, partner)) => {
                let dots = |packed| as_dots(self, [format, partner], &stored, packed, outputs);
                let dots = evidence.packed.as_ref().and_then(dots);
                let restated = dots.map(|dots| Restated { stage, ..dots });
                ("block_dot", format.values_of(&stored), restated)
            }
            None => {
                let terms = self
                    .rows
                    .iter()
                    .flat_map(|row| row * depth..(row + 1) * depth);
                let a = gather(x, &[self.rows.len(), depth], &terms.collect_vec());
                let restated = as_matmul(a, permuted(&stored, &[1, 0]), outputs, indices);
                ("matmul", stored, restated)
            }
        };
        let real = |at: usize| {
            let row = indices[at] / self.width * depth;
            let column = at % self.columns.len() * depth;
            (0..depth)
                .map(|term| x.value(row + term) * values.value(column + term))
                .sum()
        };
        Some(Sample::new(op, indices, real, restated))
    }
}

/// Each profile's cases have its own `packed` activations.
fn as_dots(
    tile: &Tile,
    [format, partner]: [&BlockFormat; 2],
    weights: &Tensor,
    packed: &[Tensor; 2],
    outputs: &[Tensor; 2],
) -> Option<Restated> {
    let mut cases = [Vec::new(), Vec::new()];
    for (at, &index) in tile.indices.iter().enumerate() {
        let dot = |activations: &[u8]| {
            let params = vec![
                param("a_format", format.name),
                param("b_format", partner.name),
            ];
            let columns = tile.columns.len();
            let a = as_blocks(run(weights, columns, at % columns), format)?;
            let inputs = vec![input("a", a), input("b", as_blocks(activations, partner)?)];
            Case::of(draft("block_dot", params, inputs))
        };
        let [ours, theirs] = packed
            .each_ref()
            .map(|packed| run(packed, tile.height, index / tile.width));
        let first = dot(ours)?;
        let second = if ours == theirs {
            first.clone()
        } else {
            dot(theirs)?
        };
        for (own, case) in [first, second].into_iter().enumerate() {
            cases[own].push((case, gather(&outputs[own], &[], &[index]).into()));
        }
    }
    Some(Restated {
        rounds_activations_apart: !packed[0].equals(&packed[1]),
        ..Restated::new(Stage::Whole, cases, tile.indices.clone())?
    })
}

/// Some kernels round the activations to the weights' type, and others do not. The case has them
/// rounded if both profiles' outputs are nearer to that.
fn as_matmul(a: Tensor, b: Tensor, outputs: &[Tensor; 2], indices: &[usize]) -> Option<Restated> {
    let shape = [a.shape()[0], b.shape()[1]];
    let in_type = |dtype| {
        let inputs = vec![
            input("a", converted(a.clone(), dtype)),
            input("b", converted(b.clone(), dtype)),
        ];
        let draft = draft(
            "matmul",
            vec![param("output.dtype", outputs[0].dtype().name())],
            inputs,
        );
        Restated::of(Stage::Whole, draft, outputs, &shape, indices)
    };
    let (wide, narrow) = (in_type(a.dtype())?, in_type(b.dtype())?);
    let error = |restated: &Restated, own: usize| {
        let (case, answer) = &restated.cases[own][0];
        Distance::between(&case.golden.tensors()[0], &answer.tensors()[0]).largest
    };
    Some(
        match [0, 1].map(|own| error(&narrow, own) < error(&wide, own)) {
            [true, true] => narrow,
            [first, second] => Restated {
                rounds_activations_apart: first != second,
                ..wide
            },
        },
    )
}
