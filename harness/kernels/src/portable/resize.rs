//! `resize`. Weights are whole numbers over one divisor, so that nothing is rounded until the end.

use driftcheck::{Call, Outcome, Stop};

use super::exact;
use crate::elements::{read_values, write_values};

/// For each output along an axis: the inputs that it reads, with their weights.
type Weights = Vec<Vec<(usize, i64)>>;

/// The cubic's weight at `distance / whole`, times `4 × whole³`.
fn cubic(distance: i64, whole: i64) -> i64 {
    if distance <= whole {
        (distance - whole) * (5 * distance * distance - 4 * distance * whole - 4 * whole * whole)
    } else {
        -3 * (distance - whole) * (distance - 2 * whole).pow(2)
    }
}

fn weights(call: &Call, axis: usize) -> Result<Weights, Stop> {
    let (length, outputs) = (call.shape("x")?[axis] as i64, call.shape("y")?[axis] as i64);
    let [mode, coordinates, nearest] =
        ["mode", "coordinates", "nearest"].map(|key| call.param::<String>(key));
    let (mode, coordinates, nearest) = (mode?, coordinates?, nearest?);
    let (from, to) = match call.list::<f64>("factors") {
        Ok(factors) if (factors[axis - 1] * 16.0).fract() != 0.0 => {
            return Err(Stop::unsupported("only sixteenths as factors"));
        }
        Ok(factors) => (16, (factors[axis - 1] * 16.0) as i64),
        Err(_) if coordinates == "align_corners" && outputs > 1 => (length - 1, outputs - 1),
        Err(_) => (length, outputs),
    };
    let (is_centred, of_codes) = (
        i64::from(coordinates == "half_pixel"),
        !call.dtype("x")?.is_float(),
    );
    let of_output = |output: i64| {
        let (at, whole) = if of_codes {
            let step = (1024 * from + to / 2) / to;
            (output * step + is_centred * (step / 2 - 512), 1024)
        } else {
            ((2 * output + is_centred) * from - is_centred * to, 2 * to)
        };
        let (below, rest) = (at.div_euclid(whole), at.rem_euclid(whole));
        let in_f32 = (output as f32 + is_centred as f32 / 2.0) * (from as f32 / to as f32);
        let taps = match (mode.as_str(), nearest.as_str(), coordinates.as_str()) {
            ("linear", ..) => vec![(below, whole - rest), (below + 1, rest)],
            ("cubic", ..) => (-1..3)
                .map(|tap| (below + tap, cubic((rest - tap * whole).abs(), whole)))
                .collect(),
            (_, _, "align_corners") if of_codes => vec![(in_f32.round() as i64, 1)],
            _ if of_codes => vec![(in_f32 as i64, 1)],
            (_, "floor", _) | (_, "usual", "asymmetric") => vec![(below, 1)],
            (_, "ceiling", _) => vec![(below + i64::from(rest > 0), 1)],
            (_, "ties_down", _) => vec![(below + i64::from(2 * rest > whole), 1)],
            _ => vec![(below + i64::from(2 * rest >= whole), 1)],
        };
        let weighed = taps.into_iter().filter(|&(_, weight)| weight != 0);
        weighed
            .map(|(input, weight)| (input.clamp(0, length - 1) as usize, weight))
            .collect()
    };
    Ok((0..outputs).map(of_output).collect())
}

pub fn resize(call: &mut Call) -> Outcome {
    let (x, shape, dtype) = (read_values(call, "x")?, call.shape("x")?, call.dtype("x")?);
    let (rows, columns) = (weights(call, 1)?, weights(call, 2)?);
    let mut y = Vec::new();
    for image in x.chunks(shape[1] * shape[2] * shape[3]) {
        for (down, across) in rows
            .iter()
            .flat_map(|down| columns.iter().map(move |across| (down, across)))
        {
            let [height, width] =
                [down, across].map(|taps| taps.iter().map(|(_, weight)| weight).sum::<i64>());
            let divisor = height
                .checked_mul(width)
                .filter(|&divisor| divisor < 1 << 52);
            let divisor =
                divisor.ok_or_else(|| Stop::unsupported("its weights need more than 52 bits"))?;
            for channel in 0..shape[3] {
                let mut terms = Vec::new();
                for (row, first) in down {
                    let value =
                        |column: usize| image[(row * shape[2] + column) * shape[3] + channel];
                    terms.extend(
                        across
                            .iter()
                            .map(|&(column, second)| (value(column), (first * second) as f64)),
                    );
                }
                y.push(match terms[..] {
                    [(only, _)] => only,
                    _ if dtype.is_float() => exact::mean_of_products(&terms, divisor as u64, dtype),
                    _ => (terms
                        .iter()
                        .map(|(code, weight)| code * weight)
                        .sum::<f64>()
                        / divisor as f64)
                        .round(),
                });
            }
        }
    }
    write_values(call, y)
}
