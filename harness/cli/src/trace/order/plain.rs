//! The orders of a matrix product, a sum or a mean, which takes its terms as they lie.

use driftcheck_core::behaviour::{BehavesAs, Behaviours};
use driftcheck_core::computation::Computation;
use driftcheck_core::draft::Draft;
use driftcheck_core::op::Formula;
use itertools::Itertools;

use super::{Sample, TELLING_SUMS};
use crate::analysis::observation::Observation;
use crate::probe::order::candidates::{bodies, in_parts, rank, shape, width, with_tails};
use crate::probe::order::{Site, Size, is_same, telling};
use crate::report::order::at_one_length;
use crate::trace::findings::Cause;

pub struct Sums<'a> {
    real: &'a Observation<'a>,
    site: Site,
    depth: usize,
    made_up: Vec<Computation>,
    is_x86: bool,
}

impl<'a> Sums<'a> {
    pub fn of(draft: &Draft, real: &'a Observation<'a>, is_x86: bool) -> Option<Self> {
        let site = Site::of(draft, 0)?.alone();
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
            made_up,
            is_x86,
        })
    }

    /// `plain_loop`, and each way to divide it into parts of any size.
    fn divisions(&self, plain_loop: &Behaviours) -> Vec<Behaviours> {
        let mut orders = vec![plain_loop.clone()];
        // Each call gives the parts that hold at least a quarter of the terms.
        let mut terms = self.depth;
        while terms > 2 {
            orders.extend(in_parts(plain_loop, terms));
            terms /= 4;
        }
        orders
    }
}

/// The bits of each element of the case's output, if it is added in `order`.
fn results<'a>(case: &'a Computation, order: &Behaviours) -> impl Fn(usize) -> u64 + use<'a> {
    let Some(Formula::Outputs(outputs)) = case.formula(order) else {
        unreachable!("a sum of floats has an output in any order");
    };
    move |index| outputs[0](index)
}

impl Sample for Sums<'_> {
    type Order = Behaviours;

    /// Plain loops, whole or in parts, and then vector loops. Vector loops in parts are too many.
    fn candidates(&self) -> impl Iterator<Item = Behaviours> {
        let offered = self.real.case.behaviours();
        let (plain_loops, mut vector_loops): (Vec<_>, Vec<_>) = bodies(&self.site, &offered)
            .into_iter()
            .partition(|body| width(body) == 1);
        let divided = plain_loops.iter().flat_map(|body| self.divisions(body));
        let mut plain_loops = with_tails(divided.collect(), &offered);
        plain_loops.sort_by_cached_key(|order| rank(order, self.is_x86));

        vector_loops.retain(|body| shape(body).0 <= self.depth);
        vector_loops.sort_by_cached_key(|body| rank(body, self.is_x86));
        let with_its_tails = move |body: Behaviours| {
            if self.depth.is_multiple_of(width(&body)) {
                vec![body]
            } else {
                with_tails(vec![body], &offered)
            }
        };
        let vector_loops = vector_loops.into_iter().flat_map(with_its_tails);
        plain_loops.into_iter().chain(vector_loops)
    }

    fn agreement(&self, order: &Behaviours) -> impl Iterator<Item = bool> {
        let predicted = results(self.real.case, order);
        let actual = &self.real.actual.tensors()[0];
        (0..actual.len())
            .map(move |index| is_same(actual.dtype().decode(predicted(index)), actual.value(index)))
    }

    fn fingerprint(&self, order: &Behaviours) -> Vec<u64> {
        let made_up = self.made_up.iter();
        made_up.map(|case| results(case, order)(0)).collect_vec()
    }

    fn describe(&self, order: &Behaviours) -> Cause {
        Cause {
            behaves_as: BehavesAs::Whole(order.clone()).to_string(),
            in_words: at_one_length(order, self.site.dtype(), self.depth),
            is_sure: true,
        }
    }
}
