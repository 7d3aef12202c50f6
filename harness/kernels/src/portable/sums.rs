//! `dot`, `sum`, `matmul` and `reduce_mean`.

use driftcheck::{Call, Outcome};

use super::exact;
use crate::calls::row_length;
use crate::elements::{
    read_centred, read_codes, read_floats, write_codes, write_floats, write_steps,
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

pub fn matmul(call: &mut Call) -> Outcome {
    let (dtype, depth, columns) = (
        call.dtype("y")?,
        row_length(call, "a")?,
        row_length(call, "b")?,
    );
    let a = read_floats(call, "a")?;
    let b = read_floats(call, "b")?;
    let mut y = Vec::new();
    for row in a.chunks(depth) {
        for column in 0..columns {
            let down_column = b[column..].iter().copied().step_by(columns);
            let terms: Vec<(f64, f64)> = row.iter().copied().zip(down_column).collect();
            y.push(exact::mean_of_products(&terms, 1, dtype));
        }
    }
    write_floats(call, "y", y)
}

pub fn reduce_mean(call: &mut Call) -> Outcome {
    let groups = Groups::read(call)?;
    let count = groups.row_length;
    let dtype = call.dtype("y")?;
    if dtype.is_float() {
        let rows = groups.gather(&read_floats(call, "x")?);
        let terms: Vec<(f64, f64)> = rows.into_iter().map(|x| (x, 1.0)).collect();
        let mean = |row| exact::mean_of_products(row, count, dtype);
        return write_floats(call, "y", terms.chunks(count).map(mean));
    }
    let x_scale = call.param("x.scale")?;
    let y_scale = call.param("output.scale")?;
    let rows = groups.gather(&read_centred(call, "x")?);
    let mean = |row: &[i64]| exact::rescaled_mean(row.iter().sum(), count, x_scale, y_scale);
    write_steps(call, rows.chunks(count).map(mean))
}
