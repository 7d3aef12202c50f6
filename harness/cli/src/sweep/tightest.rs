//! The tightest limits that a swept function passes.

use driftcheck::internals::sweep::{Accuracy, Distances};
use driftcheck_core::compare::{Limit, Limits};
use driftcheck_core::number::Format;

use crate::analysis::slack::round_up;

/// `None` if a result is NaN or infinite where the golden is not, or the other way round.
///
/// One number of ULPs suits a kernel badly if it flushes subnormals, or has an absolute error near zero. So small results may
/// be left to `abs`. Of all the places to draw that line, this takes the one that allows the fewest wrong bits.
pub fn tightest_limits(accuracy: &Accuracy, format: Format) -> Option<Limits> {
    if accuracy.beyond_limits > 0 {
        return None;
    }
    let exponents: Vec<u64> = accuracy.distances.keys().copied().collect();
    let distances: Vec<Distances> = accuracy.distances.values().copied().collect();
    let splits = (0..=distances.len()).map(|small| Distances {
        abs: largest(&distances[..small]).abs,
        ulps: largest(&distances[small..]).ulps,
    });
    let wrong_bits = |allowed: &Distances| -> f64 {
        let spacing =
            |exponent: u64| format.spacing(format.decode(exponent << (format.digits - 1)));
        let in_ulps = |&exponent: &u64| {
            (allowed.abs / spacing(exponent))
                .floor()
                .max(allowed.ulps as f64)
        };
        exponents
            .iter()
            .map(|exponent| (1.0 + in_ulps(exponent)).log2())
            .sum()
    };
    let best = splits.min_by(|a, b| wrong_bits(a).total_cmp(&wrong_bits(b)))?;

    let mut limits = Limits::default();
    if best.ulps > 0 {
        limits = limits.with(Limit::Ulps, best.ulps as f64);
    }
    if best.abs > 0.0 {
        limits = limits.with(Limit::Abs, round_up(best.abs));
    }
    limits.ignore_zero_sign = accuracy.zero_signs > 0 && limits.given().next().is_none();
    Some(limits)
}

fn largest(distances: &[Distances]) -> Distances {
    let mut largest = Distances::default();
    distances.iter().for_each(|next| largest.merge(next));
    largest
}
