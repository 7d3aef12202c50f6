//! `qlinear_matmul`, which rescales in f32 as ONNX does.

use driftcheck::{Call, Outcome, Stop};

use super::broadcast;
use crate::elements::{read_centred, read_codes, write_steps};

/// The shape of a stack of matrices.
struct Stack {
    batches: Vec<usize>,
    rows: usize,
    columns: usize,
}

fn stack(call: &Call, name: &str) -> Result<Stack, Stop> {
    match call.shape(name)? {
        [batches @ .., rows, columns] => Ok(Stack {
            batches: batches.to_vec(),
            rows: *rows,
            columns: *columns,
        }),
        _ => Err(Stop::error("a matrix has two axes")),
    }
}

pub fn qlinear_matmul(call: &mut Call) -> Outcome {
    let a = read_centred(call, "a")?;
    let b = read_codes(call, "b")?;
    let a_scale: f32 = call.param("a.scale")?;
    let y_scale: f32 = call.param("output.scale")?;
    let b_scales: Vec<f32> = call.list("b.scale")?;
    let b_zero_points: Vec<i64> = call.list("b.zero_point")?;

    let Stack {
        batches,
        rows,
        columns,
    } = stack(call, "y")?;
    let a_stack = stack(call, "a")?;
    let depth = a_stack.columns;
    let a_matrices = broadcast::sources(&a_stack.batches, &batches);
    let b_matrices = broadcast::sources(&stack(call, "b")?.batches, &batches);

    let mut steps = Vec::new();
    for (a_matrix, b_matrix) in a_matrices.into_iter().zip(b_matrices) {
        for row in 0..rows {
            for column in 0..columns {
                // `b` has either one scale, or one for each column.
                let channel = column % b_scales.len();
                let mut sum = 0;
                for k in 0..depth {
                    let a_steps = a[(a_matrix * rows + row) * depth + k];
                    let b_code = b[(b_matrix * depth + k) * columns + column];
                    sum += a_steps * (b_code - b_zero_points[channel]);
                }
                let factor = a_scale * b_scales[channel] / y_scale;
                steps.push((sum as f32 * factor).round_ties_even() as i64);
            }
        }
    }
    write_steps(call, steps)
}
