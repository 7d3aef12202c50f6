//! The orders of a matrix product, a sum or a mean, which takes its terms as they lie.

use driftcheck_cause::Observation;
use driftcheck_cause::order::candidates::{
    block, bodies, has_tail, in_parts, rank, shape, width, with_tails,
};
use driftcheck_cause::order::{added_in, is_same};
use driftcheck_cause::sums::{Site, Size, telling};
use driftcheck_core::behaviour::{Architecture, Behaviour, Behaviours};
use driftcheck_core::computation::Computation;
use driftcheck_core::draft::Draft;
use driftcheck_core::number::DType;
use driftcheck_core::steps::float_sum::accumulator;
use driftcheck_core::steps::float_sum::lanes::IN_LANES;
use itertools::Itertools;

use super::{Sample, TELLING_SUMS};

pub struct Sums<'a> {
    real: &'a Observation<'a>,
    site: Site,
    depth: usize,
    /// The behaviours of the op.
    offered: Vec<Behaviour>,
    made_up: Vec<Computation>,
    architecture: Architecture,
}

impl<'a> Sums<'a> {
    pub fn of(
        draft: &Draft,
        real: &'a Observation<'a>,
        architecture: Architecture,
    ) -> Option<Self> {
        let site = Site::of(draft, real.case, 0)?.alone();
        let depth = real.case.depth()?;
        let mut made_up = Vec::new();
        for trial in 0..TELLING_SUMS {
            let (_, case) = site.case(&telling(site.format(), Size::Ordinary, depth, trial))?;
            made_up.push(case);
        }
        Some(Self {
            real,
            site,
            depth,
            offered: real.case.behaviours(),
            made_up,
            architecture,
        })
    }

    /// `plain_loop`, and each way to divide it into parts of any size.
    fn divisions(&self, plain_loop: &Behaviours) -> Vec<Behaviours> {
        let mut orders = vec![plain_loop.clone()];
        // The parts of a sum in f64 leave no trace in a narrower result.
        if accumulator(plain_loop) == Some(DType::F64) && self.site.dtype() != DType::F64 {
            return orders;
        }
        // Each call gives the parts that hold at least a quarter of the terms.
        let mut terms = self.depth;
        while terms > 2 {
            orders.extend(in_parts(plain_loop, terms));
            terms /= 4;
        }
        orders
    }

    /// `body`, with each way to add what is left over at this depth.
    fn endings(&self, body: Behaviours) -> Vec<Behaviours> {
        let whole = block(&body).unwrap_or(width(&body));
        if self.depth.is_multiple_of(whole) {
            return vec![body];
        }
        let mut orders = with_tails(vec![body], &self.offered);
        // A choice for a tail that is not there could pass for another way to fold the lanes.
        orders.retain(|order| has_tail(order, self.depth) || !chooses_a_tail(order));
        orders
    }
}

fn chooses_a_tail(order: &Behaviours) -> bool {
    let parameters = ["tail", "tail_in", "tail_products"];
    let lanes = order.get(&IN_LANES);
    lanes.is_some_and(|lanes| parameters.iter().any(|name| lanes.argument(name) > 0))
}

impl Sample for Sums<'_> {
    type Order = Behaviours;

    /// Plain loops, whole or in parts, in turn with vector loops. Vector loops in parts are too many.
    fn candidates(&self) -> impl Iterator<Item = Behaviours> {
        let (plain_loops, mut vector_loops): (Vec<_>, Vec<_>) = bodies(&self.site, &self.offered)
            .into_iter()
            .partition(|body| width(body) == 1);
        let plain_loops = plain_loops.iter().flat_map(|body| self.divisions(body));
        vector_loops.retain(|body| shape(body).0 <= self.depth);

        let [plain_loops, vector_loops] =
            [plain_loops.collect(), vector_loops].map(|mut bodies| {
                bodies.sort_by_cached_key(|body| rank(body, self.architecture));
                bodies.into_iter().flat_map(|body| self.endings(body))
            });
        plain_loops.interleave(vector_loops)
    }

    fn agreement(&self, order: &Behaviours) -> impl Iterator<Item = bool> {
        agreement(order, self.real)
    }

    fn fingerprint(&self, order: &Behaviours) -> Vec<u64> {
        let sums = self.made_up.iter().filter_map(|case| added_in(order, case));
        sums.map(|result| result(0).to_bits()).collect()
    }
}

/// For each of the `sums`, whether `order` gives its result.
pub fn agreement(order: &Behaviours, sums: &Observation<'_>) -> impl Iterator<Item = bool> {
    let predicted = added_in(order, sums.case);
    let actual = sums.actual.tensors()[0].values().enumerate();
    actual.map(move |(index, actual)| {
        predicted
            .as_ref()
            .is_some_and(|result| is_same(result(index), actual))
    })
}
