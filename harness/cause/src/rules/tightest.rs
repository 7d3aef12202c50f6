//! The tightest `ulps` and `abs` that allow some measured errors.

use std::collections::BTreeMap;

use driftcheck_core::compare::{Distances, Limit, Limits};
use driftcheck_core::number::Format;

use crate::ordinary::is_ordinary_result;
use crate::thresholds::{LOOSEST_ULPS, MOST_PLACES};

/// Results that are not ordinary only decide between limits that are as good for the others.
const WEIGHT_OF_A_HARD_BINADE: f64 = 1e-4;

/// `by_exponent` has the largest errors among the goldens with each exponent, keyed by its bits.
///
/// One number of ULPs suits a kernel badly if it flushes subnormals, or has an absolute error near
/// zero. So small results may be left to `abs`. Of all the places to draw that line, this takes
/// the one that allows the fewest wrong bits.
pub fn tightest_limits(by_exponent: &BTreeMap<u64, Distances>, format: Format) -> Limits {
    let distances: Vec<Distances> = by_exponent.values().copied().collect();
    let most_ulps = (LOOSEST_ULPS / format.spacing(1.0)).max(MOST_PLACES);
    let candidates = (0..=distances.len()).map(|line| Distances {
        abs: largest(&distances[..line]).abs,
        ulps: largest(&distances[line..]).ulps,
    });
    let wrong_bits = |allowed: &Distances| -> f64 {
        let in_binade = |&exponent: &u64| wrong_bits(allowed, lowest_of(exponent, format), format);
        by_exponent.keys().map(in_binade).sum()
    };
    let best = candidates
        .filter(|allowed| allowed.ulps as f64 <= most_ulps)
        .min_by(|a, b| wrong_bits(a).total_cmp(&wrong_bits(b)))
        .unwrap_or_default();
    let mut limits = Limits::default();
    if best.ulps > 0 {
        limits = limits.with(Limit::Ulps, best.ulps as f64);
    }
    if best.abs > 0.0 {
        limits = limits.with(Limit::Abs, round_up(best.abs));
    }
    limits
}

/// The lowest value whose exponent has these bits.
pub fn lowest_of(exponent: u64, format: Format) -> f64 {
    format.decode(exponent << (format.digits - 1))
}

/// How many bits `allowed` lets a result of this `size` have wrong, weighted by how much it matters.
fn wrong_bits(allowed: &Distances, size: f64, format: Format) -> f64 {
    let ulps = (allowed.abs / format.spacing(size))
        .floor()
        .max(allowed.ulps as f64);
    let weight = if is_ordinary_result(format, size) {
        1.0
    } else {
        WEIGHT_OF_A_HARD_BINADE
    };
    weight * (1.0 + ulps).log2()
}

fn largest(distances: &[Distances]) -> Distances {
    let mut largest = Distances::default();
    for next in distances {
        largest.merge(next);
    }
    largest
}

/// A value of two significant digits that is not below `value`.
pub fn round_up(value: f64) -> f64 {
    let two_digits = |value: f64| format!("{value:.1e}").parse().unwrap_or(value);
    // Rounding to two digits takes off at most a twentieth, so a few small steps up reach the next.
    let mut nudged = (0..=20).map(|step| two_digits(value * (1.0 + 0.005 * f64::from(step))));
    nudged.find(|&rounded| rounded >= value).unwrap_or(value)
}
