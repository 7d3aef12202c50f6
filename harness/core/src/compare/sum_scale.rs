//! What the error of a sum is measured against. docs/floats.md derives the bounds.

use crate::number::Format;

/// For one output element.
#[derive(Clone, Copy, Debug)]
pub struct SumScale {
    /// The sum of the magnitudes of the terms.
    pub magnitude: f64,
    /// The furthest from the golden that adding in the output's type can end, in any order.
    pub worst_case: f64,
    pub overflow: Overflow,
    /// The size that such a result usually has, even where this one's terms happen to cancel.
    pub usual: f64,
    /// The proven worst case would check nothing, so `worst_case` is a smaller error.
    pub is_narrowed: bool,
}

/// Whether some order of adding overflows, upward or downward.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overflow {
    pub up: bool,
    pub down: bool,
}

impl Overflow {
    /// Whether overflowing can turn a sum that should be `expected` into `actual`.
    pub fn explains(self, expected: f64, actual: f64) -> bool {
        if actual.is_nan() {
            return self.up && self.down;
        }
        let is_reached = if actual > 0.0 { self.up } else { self.down };
        expected.is_finite() && actual.is_infinite() && is_reached
    }
}

/// Gives the scale of the first output's element at any index.
pub type SumScales<'a> = Box<dyn Fn(usize) -> SumScale + 'a>;

/// The largest relative error of a value that passes through `roundings` roundings:
/// `(1 + u)^roundings - 1`.
pub fn growth(format: Format, roundings: f64) -> f64 {
    libm::expm1(roundings * libm::log1p(format.unit_roundoff()))
}

impl SumScale {
    /// For a sum of `terms` over `divisor`. No term is rounded more than `roundings` times, and
    /// `underflows` results may be rounded to a subnormal.
    pub fn of_sum(
        format: Format,
        terms: impl Iterator<Item = f64> + Clone,
        divisor: f64,
        roundings: usize,
        underflows: usize,
    ) -> Self {
        let (mut positive, mut negative, mut largest) = (0.0, 0.0, 0.0_f64);
        for term in terms.clone() {
            largest = largest.max(term.abs());
            if term < 0.0 {
                negative -= term;
            } else {
                positive += term;
            }
        }
        let magnitude = (positive + negative) / divisor;
        // The golden has been rounded too, unless nothing is.
        let growth = if roundings == 0 {
            0.0
        } else {
            growth(format, roundings as f64 + 1.0)
        };
        let lost_to_underflow = match underflows {
            0 => 0.0,
            count => (count + 1) as f64 * format.spacing(0.0) / 2.0,
        };
        // No addition errs by more than the term that it adds.
        let overflows = |sum: f64| sum * (1.0 + growth.min(1.0)) > format.max();
        let squares = terms.map(|term| (term / largest) * (term / largest));
        let with_random_signs = largest * squares.sum::<f64>().sqrt();
        Self {
            magnitude,
            worst_case: growth * magnitude + (1.0 + growth) * lost_to_underflow,
            overflow: Overflow {
                up: overflows(positive),
                down: overflows(negative),
            },
            usual: (positive - negative).abs().max(with_random_signs) / divisor,
            is_narrowed: false,
        }
    }

    /// Where the worst case would pass a halved result, the error of a `plain` kernel takes its
    /// place. Where that would too, no error is allowed.
    #[must_use]
    pub fn checking_something(self, format: Format, plain: impl FnOnce() -> f64) -> Self {
        // A subnormal result is allowed the errors of the smallest normal one.
        let half = self.usual.max(format.min_normal()) / 2.0;
        if !self.magnitude.is_finite() || self.worst_case < half {
            return self;
        }
        let plain = plain();
        Self {
            worst_case: if plain < half { plain } else { 0.0 },
            is_narrowed: true,
            ..self
        }
    }
}
