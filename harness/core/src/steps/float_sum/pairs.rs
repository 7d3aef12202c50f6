//! Arm's bf16 dot products, `bfdot` and `bfmmla`, whose arithmetic is not IEEE's.

use crate::behaviour::{Architecture, Behaviours, Choice};
use crate::number::Format;
use crate::steps::float::flush_below;

pub static BF16_PAIRS: Choice = Choice::new(
    "fusing",
    "bf16_pairs",
    "adds its products in pairs, rounds to odd and flushes subnormals, as `bfdot` does",
)
.only_on(Architecture::Aarch64);

/// How many terms a lane takes at a time.
pub fn terms_per_lane(with: &Behaviours) -> usize {
    1 + usize::from(with.has(&BF16_PAIRS))
}

const F32: Format = Format::F32;

fn flush(value: f64) -> f64 {
    flush_below(F32.min_normal(), value)
}

/// `a + b` as an f32. If that is not exact, it is the neighbour whose last bit is set.
fn add_to_odd(a: f64, b: f64) -> f64 {
    let sum = a + b;
    if !sum.is_finite() || sum.abs() < F32.min_normal() {
        return flush(sum);
    }
    if sum.abs() > F32.max() {
        let is_beyond = sum.abs() >= F32.max() + F32.spacing(F32.max());
        return if is_beyond { f64::INFINITY } else { F32.max() }.copysign(sum);
    }
    // What the f64 lost, by Knuth's two-sum.
    let from_b = sum - a;
    let lost = (a - (sum - from_b)) + (b - from_b);
    let nearest = sum as f32;
    let rest = sum - f64::from(nearest) + lost;
    match nearest.to_bits() & 1 {
        0 if rest > 0.0 => nearest.next_up().into(),
        0 if rest < 0.0 => flush(nearest.next_down().into()),
        _ => nearest.into(),
    }
}

pub fn add_pair(sum: f64, pair: [(f64, f64); 2]) -> f64 {
    // The product of two bf16 values is exact, unless it is out of range.
    let [first, second] = pair.map(|(a, b)| flush(F32.round(flush(flush(a) * flush(b)))));
    add_to_odd(flush(sum), add_to_odd(first, second))
}

#[test]
fn an_inexact_sum_has_its_last_bit_set_and_only_a_large_one_overflows() {
    let (step, max) = (f64::from(f32::EPSILON), F32.max());
    for (a, b, expected) in [
        (1.0, 2.0 * step, 1.0 + 2.0 * step),
        (1.0, 1e-30, 1.0 + step),
        (1.0, -1e-30, 1.0 - step / 2.0),
        (1.0 + step, step * 0.75, 1.0 + step),
        (max, max * step / 4.0, max),
        (-max, -max, f64::NEG_INFINITY),
        (1.5 * F32.min_normal(), -F32.min_normal(), 0.0),
    ] {
        assert_eq!(add_to_odd(a, b), expected, "{a} + {b}");
    }
}
