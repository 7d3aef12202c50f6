//! `dot` and `reduce_mean`.

use driftcheck::{Call, Outcome};

use super::exact;
use crate::elements::{
    read_centred, read_codes, read_floats, write_codes, write_floats, write_steps,
};
use crate::groups::Groups;

pub fn dot(call: &mut Call) -> Outcome {
    let dtype = call.dtype("y")?;
    if dtype.is_float() {
        let terms: Vec<(f64, f64)> = read_floats(call, "a")?
            .into_iter()
            .zip(read_floats(call, "b")?)
            .collect();
        return write_floats(call, "y", [exact::mean_of_products(&terms, 1, dtype)]);
    }
    let sum: i64 = read_codes(call, "a")?
        .into_iter()
        .zip(read_codes(call, "b")?)
        .map(|(a, b)| a * b)
        .sum();
    write_codes(call, "y", [sum])
}

pub fn reduce_mean(call: &mut Call) -> Outcome {
    let (groups, dtype) = (Groups::read(call)?, call.dtype("y")?);
    let count = groups.row_length();
    if dtype.is_float() {
        let terms: Vec<(f64, f64)> = groups
            .gather(&read_floats(call, "x")?)
            .into_iter()
            .map(|x| (x, 1.0))
            .collect();
        return write_floats(
            call,
            "y",
            terms
                .chunks(count)
                .map(|row| exact::mean_of_products(row, count, dtype)),
        );
    }
    let (from, to) = (call.param("x.scale")?, call.param("output.scale")?);
    let rows = groups.gather(&read_centred(call, "x")?);
    write_steps(
        call,
        rows.chunks(count)
            .map(|row| exact::rescaled_mean(row.iter().sum(), count, from, to)),
    )
}
