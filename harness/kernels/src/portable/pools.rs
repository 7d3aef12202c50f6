//! The pools, and `argmax`.

use driftcheck::{Call, Outcome, Stop};

use super::exact;
use super::windows::{Tap, windows};
use crate::calls::row_length;
use crate::elements::{read_values, write_clamped, write_codes};

/// `reduce` gets the values inside each window, and how many of its taps fall on padding.
fn pooled(call: &Call, reduce: impl Fn(Vec<f64>, usize) -> f64) -> Result<Vec<f64>, Stop> {
    let (x, channels) = (read_values(call, "x")?, row_length(call, "x")?);
    // The output's shape already shows this.
    call.param::<bool>("ceil_mode")?;
    let mut y = Vec::new();
    for window in windows(call, &call.list("filter")?)? {
        let padding = window.iter().filter(|&&tap| tap == Tap::Padding).count();
        for channel in 0..channels {
            let inside = window
                .iter()
                .filter_map(|tap| Some(x[tap.pixel()? * channels + channel]));
            y.push(reduce(inside.collect(), padding));
        }
    }
    Ok(y)
}

pub fn average_pool(call: &mut Call) -> Outcome {
    let (dtype, counts_padding) = (call.dtype("y")?, call.param::<bool>("count_padding")?);
    let zero = call.optional("x.zero_point")?.unwrap_or(0.0);
    let means = pooled(call, |mut values, padding| {
        values.extend(std::iter::repeat_n(
            zero,
            if counts_padding { padding } else { 0 },
        ));
        if dtype.is_float() {
            let terms = Vec::from_iter(values.into_iter().map(|value| (value, 1.0)));
            return exact::mean_of_products(&terms, terms.len() as u64, dtype);
        }
        let (sum, count) = (values.iter().sum::<f64>() as i64, values.len() as i64);
        ((sum + sum.signum() * (count / 2)) / count) as f64
    })?;
    write_clamped(call, means)
}

/// A NaN is larger than any number.
fn position_of_largest(values: &[f64], takes_last: bool) -> usize {
    let largest = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let has_nan = values.iter().any(|value| value.is_nan());
    let is_largest = |&value: &f64| {
        if has_nan {
            value.is_nan()
        } else {
            value == largest
        }
    };
    let position = if takes_last {
        values.iter().rposition(is_largest)
    } else {
        values.iter().position(is_largest)
    };
    position.unwrap_or(0)
}

pub fn max_pool(call: &mut Call) -> Outcome {
    let largest = pooled(call, |values, _| {
        values[position_of_largest(&values, false)]
    })?;
    write_clamped(call, largest)
}

pub fn argmax(call: &mut Call) -> Outcome {
    let (x, shape, takes_last) = (
        read_values(call, "x")?,
        call.shape("x")?,
        call.param("last")?,
    );
    let axis = call.param::<i64>("axis")?.rem_euclid(shape.len() as i64) as usize;
    let stride: usize = shape[axis + 1..].iter().product();
    let mut positions = Vec::new();
    for slab in x.chunks((shape[axis] * stride).max(1)) {
        for start in 0..stride {
            let line = Vec::from_iter(slab[start..].iter().copied().step_by(stride));
            positions.push(position_of_largest(&line, takes_last) as i64);
        }
    }
    write_codes(call, "y", positions)
}
