//! Adding up the parts of a dot product of blocks.

use super::parts::{ScaledSum, Segment};
use crate::behaviour::Behaviours;
use crate::number::{DType, Exact, Format};
use crate::steps::block_sum::{Minimums, SCALES_IN_TURN, Split};
use crate::steps::float::Float;
use crate::steps::float_sum::{self, Fold, RunningSum};

/// The exact sum, unless `with` states or implies a running one.
pub fn total(segments: &[Segment], with: &Behaviours) -> f64 {
    let parts = |segment: &Segment| [&segment.products[..], &segment.minimums].concat();
    match float_sum::running_type(DType::F32, with) {
        Some(dtype) => Adding {
            dtype,
            float: Float::new(dtype, with),
            with,
        }
        .total(segments),
        None => exact_sum(&Vec::from_iter(segments.iter().flat_map(parts))),
    }
}

fn exact_sum(parts: &[ScaledSum]) -> f64 {
    let value = |part: &ScaledSum| part.scales[0] * part.scales[1] * part.integer as f64;
    let not_finite: f64 = parts
        .iter()
        .map(value)
        .filter(|value| !value.is_finite())
        .sum();
    if !not_finite.is_finite() {
        return not_finite;
    }
    let exact =
        |part: &ScaledSum| Exact::from(part.scales[0]) * part.scales[1] * part.integer as f64;
    parts.iter().map(exact).sum::<Exact>().round(Format::F32)
}

/// Two floats whose product is added.
type Factors = (f64, f64);

struct Adding<'a> {
    dtype: DType,
    float: Float,
    with: &'a Behaviours,
}

impl Adding<'_> {
    fn total(&self, segments: &[Segment]) -> f64 {
        let products = segments.iter().flat_map(|segment| &segment.products);
        let minimums = segments.iter().flat_map(|segment| &segment.minimums);
        let factors = |part| self.factors(part);
        let each = segments.iter();
        match Minimums::chosen(self.with) {
            Minimums::After => {
                let parts = each.flat_map(|own| own.products.iter().chain(&own.minimums));
                self.in_its_order(parts.map(factors))
            }
            Minimums::Rounded => {
                let rounded = |part| (self.one_by_one([factors(part)].into_iter()), 1.0);
                self.in_its_order(each.flat_map(|own| {
                    let products = own.products.iter().map(factors);
                    products.chain(own.minimums.iter().map(rounded))
                }))
            }
            Minimums::Before => {
                let parts = each.flat_map(|own| own.minimums.iter().chain(&own.products));
                self.in_its_order(parts.map(factors))
            }
            Minimums::Paired => self.in_its_order(each.map(|own| {
                let parts = own.minimums.iter().chain(&own.products);
                (self.one_by_one(parts.map(factors)), 1.0)
            })),
            Minimums::Factored => self.in_its_order(each.map(|own| {
                let parts = own.products.iter().chain(&own.minimums);
                let halfway = parts.map(|part| (part.scales[0], part.integer as f64));
                (self.one_by_one(halfway), own.products[0].scales[1])
            })),
            Minimums::Apart => self.float.add(
                self.in_its_order(products.map(factors)),
                self.one_by_one(minimums.map(factors)),
            ),
            Minimums::InPairs => {
                let minimums = Vec::from_iter(minimums.map(factors));
                let pair = |pair: &[Factors]| (self.one_by_one(pair.iter().copied()), 1.0);
                self.float.add(
                    self.in_its_order(products.map(factors)),
                    self.one_by_one(minimums.chunks(2).map(pair)),
                )
            }
            Minimums::InLanes => {
                let lanes = segments.first().map_or(0, |first| first.minimums.len());
                let sums = self.lanes(minimums, lanes.max(1));
                self.float.add(
                    self.in_its_order(products.map(factors)),
                    Fold::Halves.apply(sums, |a, b| self.float.add(a, b)),
                )
            }
            Minimums::First => {
                let sums = self.lanes(products, Split::chosen(self.with).lanes);
                let start = self.one_by_one(minimums.map(factors));
                sums.into_iter().fold(start, |a, b| self.float.add(a, b))
            }
        }
    }

    fn factors(&self, part: &ScaledSum) -> Factors {
        let ([a, b], integer) = (part.scales, part.integer as f64);
        if self.with.has(&SCALES_IN_TURN) {
            (Format::F32.round(integer) * a, b)
        } else {
            (a * b, integer)
        }
    }

    fn sum(&self, terms: impl Iterator<Item = Factors>, with: &Behaviours) -> f64 {
        let terms = Vec::from_iter(terms);
        RunningSum::new(self.dtype, terms.len(), with).of_products(|position| terms[position])
    }

    fn in_its_order(&self, terms: impl Iterator<Item = Factors>) -> f64 {
        self.sum(terms, self.with)
    }

    fn one_by_one(&self, terms: impl Iterator<Item = Factors>) -> f64 {
        self.sum(terms, &self.with.filter(|own| !float_sum::is_an_order(own)))
    }

    /// The sums of `count` lanes that take `parts` in turn.
    fn lanes<'a>(
        &self,
        parts: impl Iterator<Item = &'a ScaledSum> + Clone,
        count: usize,
    ) -> Vec<f64> {
        let lane = |lane| {
            let own = parts.clone().skip(lane).step_by(count);
            self.one_by_one(own.map(|part| self.factors(part)))
        };
        (0..count).map(lane).collect()
    }
}
