//! Finding the order behind one output, by elimination.
//!
//! A sum of whole rounds has no tail, and a short one is not divided into parts. So the parameters
//! can be settled in stages, each on lengths at which the later ones make no difference.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use driftcheck_core::behaviour::{Architecture, Behaviour, Behaviours};
use driftcheck_core::computation::Computation;
use driftcheck_core::op::Formula;

use super::candidates::{self, block, rank, shape, width};
use crate::lab::Lab;
use crate::sums::Site;
use crate::sums::{Size, telling};

/// A kernel that divides only longer sums than this is taken not to divide them.
pub const LONGEST: usize = 1 << 16;

pub struct Found {
    pub order: Behaviours,
    /// Orders with other lanes and accumulators, which add just the same.
    pub equivalents: Vec<Behaviours>,
}

/// A sum, and the kernel's result for it.
struct Answered {
    case: Computation,
    result: f64,
}

impl Answered {
    fn is_reproduced_by(&self, order: &Behaviours, index: usize) -> bool {
        added_in(order, &self.case).is_some_and(|result| is_same(result(index), self.result))
    }
}

/// The value of each element of the case's output, if it is added in `order`.
pub fn added_in<'a>(
    order: &Behaviours,
    case: &'a Computation,
) -> Option<impl Fn(usize) -> f64 + use<'a>> {
    let Formula::Outputs(outputs) = case.formula(order)? else {
        return None;
    };
    Some(move |index| case.outputs[0].dtype.decode(outputs[0](index)))
}

/// The sign of a zero sum depends on how the accumulators start, which no order states.
pub fn is_same(a: f64, b: f64) -> bool {
    a == b || (a.is_nan() && b.is_nan())
}

pub(crate) struct Search<'a, 'k> {
    lab: &'a mut Lab<'k>,
    site: &'a Site,
    architecture: Architecture,
    /// The lengths that the order has to hold at.
    window: RangeInclusive<usize>,
    /// Empty for a length that the kernel declines.
    answers: HashMap<(usize, Size), Vec<Answered>>,
}

impl<'a, 'k> Search<'a, 'k> {
    pub fn new(lab: &'a mut Lab<'k>, site: &'a Site, architecture: Architecture) -> Self {
        Self {
            lab,
            site,
            architecture,
            window: 1..=LONGEST,
            answers: HashMap::new(),
        }
    }

    /// `offered` has the behaviours of the site's op.
    pub fn within(
        &mut self,
        window: RangeInclusive<usize>,
        offered: &[Behaviour],
    ) -> Option<Found> {
        self.window = *window.start()..=self.site.most_terms().min(*window.end());
        let mut bodies = candidates::bodies(self.site, offered);
        bodies.retain(|body| self.holds_for_one_round(body));
        let whole_rounds = bodies
            .iter()
            .flat_map(|body| self.with_its_parts(body))
            .collect();

        let mut orders = candidates::with_tails(whole_rounds, offered);
        orders.sort_by_cached_key(|order| rank(order, self.architecture));
        orders.dedup();
        let mut found: Vec<Behaviours> = Vec::new();
        for order in orders {
            let is_new = found
                .iter()
                .all(|known| shape(known) != shape(&order) && block(known) == block(&order));
            if is_new && self.holds(&order, Size::Ordinary, telling_depths(&order)) {
                found.push(order);
            }
        }
        let mut found = found.into_iter();
        Some(Found {
            order: self.with_its_flushing(found.next()?),
            equivalents: found.collect(),
        })
    }

    fn holds_for_one_round(&mut self, body: &Behaviours) -> bool {
        // A kernel may take only some lengths.
        let first = self.window.start().next_multiple_of(width(body));
        let mut depths = (0..=8).map(|doublings| first << doublings);
        let depth = depths.find(|&depth| !self.answers_at(depth, Size::Ordinary).is_empty());
        depth.is_some_and(|depth| self.holds(body, Size::Ordinary, [depth]))
    }

    /// `body` itself if it holds for any number of rounds, and otherwise the ways to divide it that
    /// do.
    fn with_its_parts(&mut self, body: &Behaviours) -> Vec<Behaviours> {
        let doubled = (0..=LONGEST.ilog2()).map(|doublings| width(body) << doublings);
        let mut depths = doubled.clone().flat_map(|depth| [2 * depth, 3 * depth]);
        let Some(first_miss) = depths.find(|&depth| !self.holds(body, Size::Ordinary, [depth]))
        else {
            return vec![body.clone()];
        };
        let mut divided = candidates::in_parts(body, first_miss);
        let depths = doubled.filter(|depth| (first_miss..=16 * first_miss).contains(depth));
        divided.retain(|order| self.holds(order, Size::Ordinary, depths.clone()));
        divided
    }

    fn with_its_flushing(&mut self, order: Behaviours) -> Behaviours {
        let mut depths = telling_depths(&order);
        depths.truncate(100);
        let mut variants = candidates::with_flushing(&order).into_iter();
        variants
            .find(|variant| self.holds(variant, Size::Tiny, depths.iter().copied()))
            .unwrap_or(order)
    }

    fn holds(
        &mut self,
        order: &Behaviours,
        size: Size,
        depths: impl IntoIterator<Item = usize>,
    ) -> bool {
        let index = self.site.index;
        depths.into_iter().all(|depth| {
            self.answers_at(depth, size)
                .iter()
                .all(|sum| sum.is_reproduced_by(order, index))
        })
    }

    fn answers_at(&mut self, depth: usize, size: Size) -> &[Answered] {
        if !self.window.contains(&depth) {
            return &[];
        }
        let Self {
            lab, site, answers, ..
        } = self;
        // A long sum has so many roundings that two orders hardly ever agree on it.
        let trials = if depth > 300 { 4 } else { 16 };
        let ask = |trial| {
            let (case, result) = site.ask(lab, &telling(site.format(), size, depth, trial))?;
            Some(Answered { case, result })
        };
        answers
            .entry((depth, size))
            .or_insert_with(|| (0..trials).map_while(ask).collect())
    }
}

/// Short lengths, and those around each boundary that `order` has, shortest first.
fn telling_depths(order: &Behaviours) -> Vec<usize> {
    let (lanes, accumulators) = shape(order);
    let mut depths: Vec<usize> = (1..=70).chain([129, 257, 1001, 4099]).collect();
    for vectors in accumulators..=2 * accumulators {
        depths.extend([0, 1, lanes / 2 + 1, lanes - 1].map(|tail| vectors * lanes + tail));
    }
    if let Some(terms) = block(order) {
        for blocks in [1, 2, 3, 5] {
            depths.extend([
                blocks * terms - 1,
                blocks * terms + 1,
                blocks * terms + terms / 2 + 3,
            ]);
        }
    }
    depths.sort_unstable();
    depths.dedup();
    depths
}
