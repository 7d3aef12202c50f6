//! One query: the weight that it gives each key, and the means that it takes with those.

use std::cell::OnceCell;

use crate::compare::{Overflow, SumScale, growth};
use crate::number::{Accumulator, Exact, Format, power_of_two, precise};
use crate::op::leeway::{self, APPROXIMATION};

/// A key whose score is this far below the highest has no weight.
pub const NEGLIGIBLE: f64 = 300.0;
/// Beyond this, `tanh` is 1 to every bit that is kept.
const FLAT_TANH: f64 = 120.0;
/// The worst case takes a kernel's `exp` to be within 4 ULPs.
const ROUNDINGS_OF_EXP: f64 = 8.0;

/// A key that is not masked.
pub struct Key {
    /// In `k` and `v`.
    pub row: usize,
    pub products: Vec<f64>,
    pub mask: f64,
}

struct Weighed {
    key: Key,
    /// The score, less the highest.
    exponent: Exact,
    distance: f64,
    power: f64,
    /// The magnitudes of what the score is the sum of.
    size: f64,
}

pub struct Query {
    keys: Vec<Weighed>,
    scale: f64,
    /// Of the powers. It is NaN if a score is not finite.
    total: f64,
    precise_powers: OnceCell<Vec<Exact>>,
}

fn capped(score: Exact, cap: f64) -> Exact {
    let ratio = precise::divide(&score, &cap.into());
    match ratio.round(Format::F64) {
        estimate if estimate.abs() > FLAT_TANH => cap.copysign(estimate).into(),
        _ => (precise::sigmoid(&(ratio * 2.0)) * 2.0 - precise::one()) * cap,
    }
}

impl Query {
    pub fn new(keys: Vec<Key>, scale: f64, softcap: Option<f64>) -> Self {
        let mut query = Self {
            keys: Vec::new(),
            scale,
            total: f64::NAN,
            precise_powers: OnceCell::new(),
        };
        let is_finite = |key: &Key| {
            key.mask.is_finite() && key.products.iter().all(|product| product.is_finite())
        };
        if !keys.iter().all(is_finite) {
            return query;
        }
        let score = |key: &Key| {
            let score = Accumulator::sum(key.products.iter().copied()) * scale;
            softcap.into_iter().fold(score, capped) + key.mask.into()
        };
        let scores: Vec<Exact> = keys.iter().map(score).collect();
        let higher = |a: Exact, b: Exact| {
            if (b.clone() - a.clone()).round(Format::F64) > 0.0 {
                b
            } else {
                a
            }
        };
        let highest = scores.iter().cloned().reduce(higher).unwrap_or_default();
        for (key, score) in keys.into_iter().zip(scores) {
            let exponent = score - highest.clone();
            let distance = -exponent.round(Format::F64);
            if distance <= NEGLIGIBLE {
                let size = scale
                    * key
                        .products
                        .iter()
                        .map(|product| product.abs())
                        .sum::<f64>()
                    + key.mask.abs();
                query.keys.push(Weighed {
                    key,
                    exponent,
                    distance,
                    power: libm::exp(-distance),
                    size,
                });
            }
        }
        query.total = query.powers().sum();
        query
    }

    /// The rows of `v` that have a weight. The methods below take a value from each.
    pub fn rows(&self) -> impl Iterator<Item = usize> {
        self.keys.iter().map(|weighed| weighed.key.row)
    }

    pub fn powers(&self) -> impl Iterator<Item = f64> {
        self.keys.iter().map(|weighed| weighed.power)
    }

    fn terms(&self, values: &[f64]) -> impl Iterator<Item = f64> {
        self.powers()
            .zip(values)
            .map(|(power, value)| power / self.total * value)
    }

    pub fn estimate(&self, values: &[f64]) -> f64 {
        // A sum of no terms is -0.
        if self.total.is_nan() {
            f64::NAN
        } else {
            self.terms(values).sum::<f64>() + 0.0
        }
    }

    pub fn rounded(&self, values: &[f64], format: Format) -> f64 {
        let estimate = self.estimate(values);
        let magnitude: f64 = self.terms(values).map(f64::abs).sum();
        if !estimate.is_finite() || magnitude == 0.0 {
            return estimate;
        }
        // Rounding an exponent errs by as many ULPs as it is large, and each sum by one a term.
        let error = magnitude * (NEGLIGIBLE + 8.0 + values.len() as f64) * power_of_two(-51);
        let quick = (error < estimate.abs())
            .then(|| format.round_if_clear(estimate, error / estimate.abs()));
        quick
            .flatten()
            .unwrap_or_else(|| self.rounded_slowly(values, format))
    }

    fn rounded_slowly(&self, values: &[f64], format: Format) -> f64 {
        let power = |weighed: &Weighed| precise::exp(&weighed.exponent);
        let powers = self
            .precise_powers
            .get_or_init(|| self.keys.iter().map(power).collect());
        let terms = powers
            .iter()
            .zip(values)
            .map(|(power, &value)| power.clone() * value);
        terms
            .sum::<Exact>()
            .over(&powers.iter().cloned().sum(), format)
    }

    /// The relative error of each weight in a sound kernel.
    pub fn leeways_of_weights(&self, working: Format) -> Vec<f64> {
        let of_weight = |weighed: &Weighed| {
            let of_score = self.scale * leeway::of_running_sum(&weighed.key.products, working);
            let roundings = 4.0 + 2.0 * (weighed.distance + weighed.size);
            libm::expm1(of_score + roundings * working.unit_roundoff()) + APPROXIMATION
        };
        self.keys.iter().map(of_weight).collect()
    }

    /// How far relative `errors` of the weights can move the mean of `values`.
    fn moved_by(&self, errors: impl Iterator<Item = f64>, values: &[f64]) -> f64 {
        let mean = self.estimate(values);
        let shares = self
            .powers()
            .zip(values)
            .map(|(power, value)| power / self.total * (value - mean).abs());
        shares.zip(errors).map(|(share, error)| share * error).sum()
    }

    pub fn leeway(
        &self,
        of_weights: &[f64],
        values: &[f64],
        working: Format,
        output: Format,
    ) -> f64 {
        if values.is_empty() {
            return 0.0;
        }
        let (mean, terms) = (self.estimate(values), Vec::from_iter(self.terms(values)));
        let of_total = leeway::of_running_sum(&Vec::from_iter(self.powers()), working) / self.total;
        self.moved_by(of_weights.iter().copied(), values)
            + 2.0 * leeway::of_running_sum(&terms, working)
            + mean.abs() * (of_total + 4.0 * working.unit_roundoff())
            + leeway::of_storing(output, mean)
            + leeway::of_flushing(working)
    }

    pub fn sum_scale(&self, values: &[f64], format: Format) -> SumScale {
        let count = values.len() as f64;
        let of_weight = |weighed: &Weighed| {
            let of_score = growth(format, weighed.key.products.len() as f64 + 4.0) * weighed.size;
            libm::expm1(2.0 * of_score + growth(format, ROUNDINGS_OF_EXP + weighed.distance))
        };
        let size: f64 = self.terms(values).map(f64::abs).sum();
        let sizes = self
            .keys
            .iter()
            .map(|weighed| weighed.size + weighed.distance);
        // A running maximum rescales both sums at each key.
        let of_sums =
            growth(format, 4.0 * count + 4.0) * size + (count + 1.0) * format.spacing(0.0);
        SumScale {
            magnitude: size + self.moved_by(sizes, values),
            worst_case: self.moved_by(self.keys.iter().map(of_weight), values) + of_sums,
            overflow: Overflow::default(),
            usual: size / count.max(1.0).sqrt(),
            is_narrowed: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 24, ..crate::seeded() })]

        #[test]
        fn the_fast_path_agrees_with_the_slow_one(
            pairs in prop::collection::vec((-60.0..60_f32, -2.0..2_f32), 1..12),
            softcap in prop::option::of(Just(20.0)),
        ) {
            let key = |&(score, _): &(f32, f32)| Key { row: 0, products: vec![score.into()], mask: 0.0 };
            let query = Query::new(pairs.iter().map(key).collect(), 0.5, softcap);
            let values = Vec::from_iter(pairs.iter().map(|&(_, value)| f64::from(value)));
            prop_assert_eq!(query.rounded(&values, Format::F32), query.rounded_slowly(&values, Format::F32));
        }
    }
}
