//! The tightest `ulps` and `abs` that allow some measured errors.

use std::collections::BTreeMap;

use driftcheck::internals::sweep::Distances;
use driftcheck_core::compare::{Limit, Limits};
use driftcheck_core::number::Format;

use super::slack::round_up;

/// `by_exponent` has the largest errors among the goldens with each exponent, keyed by its bits.
///
/// One number of ULPs suits a kernel badly if it flushes subnormals, or has an absolute error near
/// zero. So small results may be left to `abs`. Of all the places to draw that line, this takes
/// the one that allows the fewest wrong bits.
pub fn tightest_limits(by_exponent: &BTreeMap<u64, Distances>, format: Format) -> Limits {
    let distances: Vec<Distances> = by_exponent.values().copied().collect();
    let candidates = (0..=distances.len()).map(|line| Distances {
        abs: largest(&distances[..line]).abs,
        ulps: largest(&distances[line..]).ulps,
    });
    let spacings: Vec<f64> = by_exponent
        .keys()
        .map(|exponent| format.spacing(format.decode(exponent << (format.digits - 1))))
        .collect();
    let best = candidates
        .min_by(|a, b| wrong_bits(a, &spacings).total_cmp(&wrong_bits(b, &spacings)))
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

/// How many bits `allowed` lets a result have wrong, added up over results with these `spacings`.
fn wrong_bits(allowed: &Distances, spacings: &[f64]) -> f64 {
    let mut bits = 0.0;
    for spacing in spacings {
        let ulps = (allowed.abs / spacing).floor().max(allowed.ulps as f64);
        bits += (1.0 + ulps).log2();
    }
    bits
}

fn largest(distances: &[Distances]) -> Distances {
    let mut largest = Distances::default();
    for next in distances {
        largest.merge(next);
    }
    largest
}
