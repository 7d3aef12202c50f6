//! How far a kernel is from a real function, and not only from that function's rounded value.

use std::collections::BTreeMap;

use driftcheck_core::compare::Distances;
use driftcheck_core::number::{DType, Format};
use driftcheck_core::tensor::Tensor;
use serde::{Deserialize, Serialize};

use super::tally::{Example, Examples};

/// The inputs of one sign and exponent. The subnormals are one binade, with zero.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Binade {
    pub inputs: u64,
    pub mismatches: u64,
    /// From the exact value, in ULPs of that value.
    pub largest_error: f64,
    /// The bits of an input with that error.
    pub worst_input: u64,
}

impl Binade {
    fn merge(&mut self, other: &Self) {
        let is_worse = other.largest_error > self.largest_error
            || (other.largest_error == self.largest_error && other.worst_input < self.worst_input);
        if self.inputs == 0 || is_worse {
            self.largest_error = other.largest_error;
            self.worst_input = other.worst_input;
        }
        self.inputs += other.inputs;
        self.mismatches += other.mismatches;
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Accuracy {
    /// By the bits of the inputs' sign and exponent.
    pub binades: BTreeMap<u64, Binade>,
    /// By the bits of the goldens' exponent. It has an entry for each exponent that occurs.
    pub distances: BTreeMap<u64, Distances>,
    /// Mismatches where the input is a zero or not finite, or either result is not finite.
    pub wrong_specials: u64,
    pub special_examples: Examples,
    /// Mismatches that no limit can allow, since a NaN or an infinity is on one side.
    pub beyond_limits: u64,
    /// Mismatches between 0 and -0.
    pub zero_signs: u64,
}

/// A batch of inputs with its results.
pub struct Batch<'a> {
    pub x: &'a Tensor,
    pub golden: &'a Tensor,
    pub actual: &'a Tensor,
}

impl Accuracy {
    pub fn mismatches(&self) -> u64 {
        self.binades.values().map(|binade| binade.mismatches).sum()
    }

    /// The binade with the largest error.
    pub fn worst(&self) -> Binade {
        let mut all = Binade::default();
        self.binades.values().for_each(|binade| all.merge(binade));
        all
    }

    /// Measures the first `count` elements. `estimate` gives the exact result at an index, to f64's
    /// precision. With `is_flat`, the function is monotone over the batch, and the golden is the
    /// same throughout.
    pub(super) fn measure(
        &mut self,
        batch: &Batch<'_>,
        count: usize,
        is_flat: bool,
        estimate: impl Fn(usize) -> f64,
    ) {
        let format = format_of(batch.x.dtype());
        let binade_at = |index| batch.x.bits(index) >> (format.digits - 1);
        let mut start = 0;
        while start < count {
            let key = binade_at(start);
            let end = if binade_at(count - 1) == key {
                count
            } else {
                let next_binade = (start..count).find(|&index| binade_at(index) != key);
                next_binade.unwrap_or(count)
            };
            let binade = if is_flat && batch.golden.bytes() == batch.actual.bytes() {
                // One value is furthest from a monotone function at one of the ends.
                self.measure_each(batch, [start, end - 1].into_iter(), &estimate)
            } else {
                self.measure_each(batch, start..end, &estimate)
            };
            let inputs = (end - start) as u64;
            self.binades
                .entry(key)
                .or_default()
                .merge(&Binade { inputs, ..binade });
            start = end;
        }
    }

    /// `indices` lie in one binade of the inputs.
    fn measure_each(
        &mut self,
        batch: &Batch<'_>,
        indices: impl Iterator<Item = usize>,
        estimate: &impl Fn(usize) -> f64,
    ) -> Binade {
        let format = format_of(batch.x.dtype());
        let mut binade = Binade {
            largest_error: -1.0,
            ..Binade::default()
        };
        // Neighbouring results nearly always share their exponent, so the table is seldom touched.
        let mut current: Option<(u64, Distances)> = None;
        for index in indices {
            let (golden_bits, actual_bits) = (batch.golden.bits(index), batch.actual.bits(index));
            let (golden, actual) = (format.decode(golden_bits), format.decode(actual_bits));
            if golden_bits != actual_bits && batch.golden.differs_at(batch.actual, index) {
                binade.mismatches += 1;
                self.count_special(batch, index, golden, actual);
            }
            let mut error = 0.0;
            if golden.is_finite() && actual.is_finite() {
                let exact = estimate(index);
                error = (actual - exact).abs() / format.spacing(exact);
                let exponent = (golden_bits & !format.sign()) >> (format.digits - 1);
                self.store(current.take_if(|(known, _)| *known != exponent));
                let (_, distances) = current.get_or_insert((exponent, Distances::default()));
                let golden_place = format.ordinal(golden_bits);
                distances.merge(&Distances {
                    ulps: golden_place.abs_diff(format.ordinal(actual_bits)),
                    abs: (actual - golden).abs(),
                });
            }
            if error > binade.largest_error {
                binade.largest_error = error;
                binade.worst_input = batch.x.bits(index);
            }
        }
        self.store(current);
        binade
    }

    fn store(&mut self, measured: Option<(u64, Distances)>) {
        if let Some((exponent, distances)) = measured {
            self.distances
                .entry(exponent)
                .or_default()
                .merge(&distances);
        }
    }

    /// For an element that differs from its golden.
    fn count_special(&mut self, batch: &Batch<'_>, index: usize, golden: f64, actual: f64) {
        let x = batch.x.value(index);
        let is_beyond_limits = !golden.is_finite() || !actual.is_finite();
        self.beyond_limits += u64::from(is_beyond_limits);
        self.zero_signs += u64::from(golden == actual);
        if is_beyond_limits || x == 0.0 || !x.is_finite() {
            self.wrong_specials += 1;
            let example = Example::at(index, batch.x, 0, batch.golden, batch.actual);
            self.special_examples.offer(example);
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (&key, binade) in &other.binades {
            self.binades.entry(key).or_default().merge(binade);
        }
        for (&exponent, &distances) in &other.distances {
            self.store(Some((exponent, distances)));
        }
        self.wrong_specials += other.wrong_specials;
        self.special_examples.merge(&other.special_examples);
        self.beyond_limits += other.beyond_limits;
        self.zero_signs += other.zero_signs;
    }
}

fn format_of(dtype: DType) -> Format {
    dtype.format().expect("a function takes floats")
}
