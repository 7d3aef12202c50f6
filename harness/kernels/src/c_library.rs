//! The `libm` kernel, which is the C library's `expf`; and the `in_f64` kernel, which computes each
//! function and each row in f64 with the C library, and rounds that to the output's type.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use driftcheck::{Call, Harness, Outcome};

use crate::calls::row_length;
use crate::elements::{read_floats, read_optional, write_floats};
use crate::native::{erf, erfc, expf};
use crate::portable::broadcast;

/// Keeps -inf from meeting a zero. Both products are zero long before this.
const FAR_BELOW_ZERO: f64 = -1000.0;

type Function = (&'static str, fn(f64) -> f64);

const FUNCTIONS: [Function; 10] = [
    ("cos", f64::cos),
    ("erf", |x| erf(x)),
    ("exp", f64::exp),
    ("log", f64::ln),
    ("rsqrt", |x| x.sqrt().recip()),
    ("sigmoid", sigmoid),
    ("silu", silu),
    ("sin", f64::sin),
    ("sqrt", f64::sqrt),
    ("tanh", f64::tanh),
];

pub fn offer(mut harness: Harness) -> Harness {
    for (op, function) in FUNCTIONS {
        harness = harness.kernel("in_f64", op, move |call| {
            let x = read_floats(call, "x")?;
            write_floats(call, "y", x.into_iter().map(function))
        });
    }
    harness
        .kernel("in_f64", "gelu", |call| {
            let form = if call.param::<String>("approximate")? == "tanh" {
                tanh_gelu
            } else {
                gelu
            };
            let x = read_floats(call, "x")?;
            write_floats(call, "y", x.into_iter().map(form))
        })
        .kernel("in_f64", "attention", attention)
        .kernel("in_f64", "softmax", |call| on_rows(call, softmax))
        .kernel("in_f64", "rms_norm", |call| norm(call, |_| 0.0))
        .kernel("in_f64", "layer_norm", |call| {
            norm(call, |row| mean(row.iter().copied()))
        })
        .kernel("libm", "exp", |call| {
            for (y, &x) in call.output::<f32>("y")?.iter_mut().zip(call.input("x")?) {
                *y = expf(x);
            }
            Ok(())
        })
}

fn sigmoid(x: f64) -> f64 {
    if is_near_zero(x) {
        return add_rounding_to_odd(0.5, (x / 2.0).tanh() / 2.0);
    }
    1.0 / (1.0 + (-x).exp())
}

fn silu(x: f64) -> f64 {
    if is_near_zero(x) {
        return add_rounding_to_odd(x / 2.0, x / 2.0 * (x / 2.0).tanh());
    }
    x.clamp(FAR_BELOW_ZERO, f64::INFINITY) * sigmoid(x)
}

fn gelu(x: f64) -> f64 {
    if is_near_zero(x) {
        return add_rounding_to_odd(x / 2.0, x / 2.0 * erf(x * FRAC_1_SQRT_2));
    }
    x.clamp(FAR_BELOW_ZERO, f64::INFINITY) * erfc(-x * FRAC_1_SQRT_2) / 2.0
}

fn tanh_gelu(x: f64) -> f64 {
    let inner = FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3));
    if is_near_zero(x) {
        return add_rounding_to_odd(x / 2.0, x / 2.0 * inner.tanh());
    }
    x.clamp(FAR_BELOW_ZERO, f64::INFINITY) * sigmoid(2.0 * inner)
}

/// Here the first terms of a series often land on a tie between two f32 values, and the term that
/// breaks the tie is too small for f64.
fn is_near_zero(x: f64) -> bool {
    x != 0.0 && x.abs() < 0.125
}

/// An inexact sum gets an odd last bit, so that rounding it again to a narrower type never sees a
/// false tie.
fn add_rounding_to_odd(large: f64, small: f64) -> f64 {
    let sum = large + small;
    let lost = small - (sum - large);
    if lost == 0.0 || sum.to_bits() % 2 == 1 {
        sum
    } else if lost > 0.0 {
        sum.next_up()
    } else {
        sum.next_down()
    }
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

fn on_rows(call: &mut Call, change: impl Fn(&mut [f64])) -> Outcome {
    let mut values = read_floats(call, "x")?;
    values.chunks_mut(row_length(call, "x")?).for_each(change);
    write_floats(call, "y", values)
}

fn softmax(row: &mut [f64]) {
    let largest = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    row.iter_mut().for_each(|x| *x = (*x - largest).exp());
    let total: f64 = row.iter().sum();
    row.iter_mut().for_each(|x| *x /= total);
}

fn norm(call: &mut Call, centre_of: fn(&[f64]) -> f64) -> Outcome {
    let epsilon = f64::from(call.param::<f32>("epsilon")?);
    let (weights, bias) = (
        read_optional(call, "weights")?,
        read_optional(call, "bias")?,
    );
    on_rows(call, |row| {
        let centre = centre_of(row);
        row.iter_mut().for_each(|x| *x -= centre);
        let root = (mean(row.iter().map(|x| x * x)) + epsilon).sqrt();
        row.iter_mut().for_each(|x| *x /= root);
        row.iter_mut()
            .zip(weights.iter().flatten())
            .for_each(|(x, weight)| *x *= weight);
        row.iter_mut()
            .zip(bias.iter().flatten())
            .for_each(|(x, bias)| *x += bias);
    })
}

fn attention(call: &mut Call) -> Outcome {
    let (q, k, v) = (
        read_floats(call, "q")?,
        read_floats(call, "k")?,
        read_floats(call, "v")?,
    );
    let (shape, of_values) = (call.shape("q")?, call.shape("v")?);
    let (size, keys, width) = (shape[3], of_values[2], of_values[3]);
    let (scale, softcap): (f64, f64) = (call.param("scale")?, call.param("softcap")?);
    let (is_causal, past): (bool, i64) = (call.param("causal")?, call.param("past")?);
    let masks = match read_optional(call, "mask")? {
        Some(mask) => {
            let sources = broadcast::sources(call.shape("mask")?, &[&shape[..3], &[keys]].concat());
            sources.into_iter().map(|at| mask[at]).collect()
        }
        None => vec![0.0; q.len() / size * keys],
    };
    let mut y = Vec::new();
    for (row, (query, mask)) in q.chunks(size).zip(masks.chunks(keys)).enumerate() {
        let first = row / shape[2] / (shape[1] / of_values[1]) * keys;
        let is_seen = |&key: &usize| {
            mask[key] != f64::NEG_INFINITY
                && !(is_causal && key as i64 > (row % shape[2]) as i64 + past)
        };
        let seen: Vec<usize> = (0..keys).filter(is_seen).collect();
        let score = |&key: &usize| {
            let score = scale
                * query
                    .iter()
                    .zip(&k[(first + key) * size..])
                    .map(|(q, k)| q * k)
                    .sum::<f64>();
            let capped = if softcap > 0.0 {
                softcap * (score / softcap).tanh()
            } else {
                score
            };
            if score.is_finite() {
                capped + mask[key]
            } else {
                f64::NAN
            }
        };
        let scores: Vec<f64> = seen.iter().map(score).collect();
        let highest = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let weighed = seen
            .into_iter()
            .zip(scores)
            .filter(|(_, score)| score.is_nan() || highest - score <= 300.0);
        let powers =
            Vec::from_iter(weighed.map(|(key, score)| (first + key, (score - highest).exp())));
        let total = if powers.is_empty() {
            1.0
        } else {
            powers.iter().map(|(_, power)| power).sum()
        };
        let mean = |at: usize| {
            powers
                .iter()
                .fold(0.0, |sum, (key, power)| sum + power * v[key * width + at])
                / total
        };
        y.extend((0..width).map(mean));
    }
    write_floats(call, "y", y)
}
