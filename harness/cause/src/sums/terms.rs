//! Terms whose sum depends on how they are added.

use driftcheck_core::generate::random::Random;
use driftcheck_core::number::{Format, power_of_two};

/// A term's two factors. An op that adds plain values takes only the first.
pub type Term = [f64; 2];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Size {
    Ordinary,
    /// Around the smallest normal value, where flushing shows.
    Tiny,
}

/// The `trial`-th list of `depth` terms in `format`.
///
/// In three trials of four the terms cancel in pairs. What is left is then nothing but rounding
/// errors, which change with the order. The wider the terms' sizes are spread, the wider the
/// accumulator whose errors still show.
pub fn telling(format: Format, size: Size, depth: usize, trial: usize) -> Vec<Term> {
    let mut random = Random::new(depth as u64, trial);
    let wanted_spread = [2, 2, 14, 44][trial % 4];
    // The sum of many products has to stay finite.
    let highest = (format.max_exponent() - 7).min(wanted_spread / 2);
    let (lowest, highest) = match size {
        Size::Ordinary => (
            (highest - wanted_spread).max(format.min_exponent()),
            highest,
        ),
        Size::Tiny => (format.min_exponent() - 3, format.min_exponent() + 1),
    };
    let mut draw = |lowest: i32, highest: i32| {
        let exponent = random.whole(lowest.into(), highest.into()) as i32;
        format.round((1.0 + random.fraction()) * power_of_two(exponent) * random.pick(&[1.0, -1.0]))
    };
    let mut terms: Vec<Term> = (0..depth)
        .map(|_| [draw(lowest, highest), draw(-1, 0)])
        .collect();
    if trial.is_multiple_of(4) {
        return terms;
    }
    for pair in terms.chunks_exact_mut(2) {
        pair[1] = [-pair[0][0], pair[0][1]];
    }
    if let [.., odd_one] = &mut terms[depth - depth % 2..] {
        odd_one[0] = draw(lowest, lowest);
    }
    for position in 1..depth {
        terms.swap(position, random.whole(0.0, position as f64) as usize);
    }
    terms
}
