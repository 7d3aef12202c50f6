//! The ops whose outputs are each an exact sum.

use driftcheck::{Call, Outcome};

use super::{broadcast, exact};
use crate::calls::row_length;
use crate::elements::{
    code_range, read_centred, read_codes, read_floats, read_optional, read_values, write_clamped,
    write_codes, write_floats, write_steps,
};
use crate::groups::Groups;

pub fn dot(call: &mut Call) -> Outcome {
    let dtype = call.dtype("y")?;
    if dtype.is_float() {
        let a = read_floats(call, "a")?;
        let b = read_floats(call, "b")?;
        let terms: Vec<(f64, f64)> = a.into_iter().zip(b).collect();
        return write_floats(call, "y", [exact::mean_of_products(&terms, 1, dtype)]);
    }
    let a = read_codes(call, "a")?;
    let b = read_codes(call, "b")?;
    let sum: i64 = a.iter().zip(b).map(|(a, b)| a * b).sum();
    write_codes(call, "y", [sum])
}

pub fn sum(call: &mut Call) -> Outcome {
    let (dtype, length) = (call.dtype("y")?, row_length(call, "x")?);
    let terms: Vec<(f64, f64)> = read_floats(call, "x")?
        .into_iter()
        .map(|x| (x, 1.0))
        .collect();
    let sum = |row| exact::mean_of_products(row, 1, dtype);
    write_floats(call, "y", terms.chunks(length).map(sum))
}

/// Each row of `a` with each of `columns`, which `columns_for` gives for the row's number.
fn products<'a>(
    call: &mut Call,
    a: &[f64],
    columns_for: impl Fn(usize) -> &'a [Vec<f64>],
) -> Outcome {
    let (dtype, bias) = (call.dtype("y")?, read_optional(call, "bias")?);
    let mut y = Vec::new();
    for (number, row) in a.chunks(row_length(call, "a")?).enumerate() {
        for (at, column) in columns_for(number).iter().enumerate() {
            let mut terms = Vec::from_iter(row.iter().copied().zip(column.iter().copied()));
            terms.extend(bias.as_ref().map(|bias| (bias[at], 1.0)));
            y.push(exact::mean_of_products(&terms, 1, dtype));
        }
    }
    write_clamped(call, y)
}

pub fn matmul(call: &mut Call) -> Outcome {
    let (depth, width) = (row_length(call, "a")?, row_length(call, "b")?);
    let (a, b, y_shape) = (
        read_floats(call, "a")?,
        read_floats(call, "b")?,
        call.shape("y")?,
    );
    if call.param::<usize>("batches")? == 0 || y_shape.contains(&0) {
        return write_clamped(call, []);
    }
    let (batches, height) = (&y_shape[..y_shape.len() - 2], y_shape[y_shape.len() - 2]);
    let matrices = |name| {
        call.shape(name)
            .map(|shape| broadcast::sources(&shape[..shape.len() - 2], batches))
    };
    let (of_a, of_b) = (matrices("a")?, matrices("b")?);
    let a = Vec::from_iter(
        of_a.into_iter()
            .flat_map(|matrix| &a[matrix * height * depth..][..height * depth])
            .copied(),
    );
    let columns = |matrix: &[f64]| {
        Vec::from_iter((0..width).map(|at| matrix[at..].iter().copied().step_by(width).collect()))
    };
    let columns: Vec<Vec<Vec<f64>>> = b.chunks(depth * width).map(columns).collect();
    products(call, &a, |row| &columns[of_b[row / height]])
}

pub fn matmul_nbits(call: &mut Call) -> Outcome {
    let (depth, block_size) = (row_length(call, "a")?, call.param::<usize>("block_size")?);
    let (scales, zero_points) = (
        read_floats(call, "block_scales")?,
        read_optional(call, "zero_points")?,
    );
    let is_signed = code_range(call.dtype("b")?).0 < 0;
    let half = f64::from(1 << (call.param::<u32>("bits")? - 1));
    let mut columns = Vec::new();
    let mut block = 0;
    for codes in read_values(call, "b")?.chunks(depth) {
        let mut column = Vec::new();
        for codes in codes.chunks(block_size) {
            let zero_point = zero_points
                .as_ref()
                .map_or(if is_signed { 0.0 } else { half }, |given| given[block]);
            column.extend(codes.iter().map(|code| (code - zero_point) * scales[block]));
            block += 1;
        }
        columns.push(column);
    }
    let a = read_floats(call, "a")?;
    products(call, &a, |_| &columns)
}

pub fn rope(call: &mut Call) -> Outcome {
    let (dtype, shape, pairs) = (call.dtype("y")?, call.shape("x")?, row_length(call, "cos")?);
    let (mut x, cos, sin) = (
        read_floats(call, "x")?,
        read_floats(call, "cos")?,
        read_floats(call, "sin")?,
    );
    let is_interleaved: bool = call.param("interleaved")?;
    for (number, row) in x.chunks_mut(shape[3]).enumerate() {
        let (batch, token) = (number / shape[2] / shape[1], number % shape[2]);
        // A table without batches starts again for each.
        let angles = (batch * shape[2] + token) * pairs % cos.len();
        for pair in 0..pairs {
            let (first, second) = if is_interleaved {
                (2 * pair, 2 * pair + 1)
            } else {
                (pair, pairs + pair)
            };
            let (a, b, cos, sin) = (
                row[first],
                row[second],
                cos[angles + pair],
                sin[angles + pair],
            );
            row[first] = exact::mean_of_products(&[(a, cos), (-b, sin)], 1, dtype);
            row[second] = exact::mean_of_products(&[(a, sin), (b, cos)], 1, dtype);
        }
        // As a sum, a zero is +0.
        row[2 * pairs..].iter_mut().for_each(|kept| *kept += 0.0);
    }
    write_floats(call, "y", x)
}

pub fn reduce_mean(call: &mut Call) -> Outcome {
    let groups = Groups::read(call)?;
    let count = groups.row_length;
    let dtype = call.dtype("y")?;
    if dtype.is_float() {
        let rows = groups.gather(&read_floats(call, "x")?);
        let terms: Vec<(f64, f64)> = rows.into_iter().map(|x| (x, 1.0)).collect();
        let mean = |row| exact::mean_of_products(row, count as u64, dtype);
        return write_floats(call, "y", terms.chunks(count).map(mean));
    }
    let x_scale = call.param("x.scale")?;
    let y_scale = call.param("output.scale")?;
    let rows = groups.gather(&read_centred(call, "x")?);
    let mean = |row: &[i64]| exact::rescaled_mean(row.iter().sum(), count, x_scale, y_scale);
    write_steps(call, rows.chunks(count).map(mean))
}
