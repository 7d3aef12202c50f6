//! Finding the order in which a node added, from the sums in its sample.
//!
//! `probe` asks a kernel about sums of its own making. A runtime chooses its order by a node's
//! shapes and constants, so here the candidates are tried on the node's own outputs instead.

mod blocks;
mod convolution;
mod plain;
#[cfg(test)]
mod tests;

use driftcheck_cause::order::LONGEST;
use driftcheck_cause::{Observation, is_plain_sum};
use driftcheck_core::behaviour::{Architecture, BehavesAs, Behaviours};
use driftcheck_core::draft::Draft;

pub use self::convolution::{ConvolutionTerms, Walk};
use super::description::Description;

/// Two orders often round alike, and thousands are tried. So one is named only if it reproduces
/// this many outputs that are not the exact answer.
const FEWEST_INEXACT: u64 = 24;
/// The search tries as many candidates as can add this many terms, in under a second.
const MOST_TERMS_ADDED: usize = 20_000_000;
/// Two orders count as the same if they agree on this many sums of telling terms.
const TELLING_SUMS: usize = 16;

/// The sums that one profile computed, and some made-up sums of the same length.
trait Sample {
    type Order;

    /// The most likely first.
    fn candidates(&self) -> impl Iterator<Item = Self::Order>;

    /// For each of the profile's sums, whether `order` gives its result.
    fn agreement(&self, order: &Self::Order) -> impl Iterator<Item = bool>;

    /// What `order` makes of the made-up sums, as bits.
    fn fingerprint(&self, order: &Self::Order) -> Vec<u64>;
}

pub enum Order {
    Plain(Behaviours),
    Walk(Walk),
    Blocks(Behaviours),
}

impl Order {
    pub fn reproduces(&self, sums: &Observation<'_>, layout: Option<ConvolutionTerms>) -> bool {
        match (self, layout) {
            (Self::Plain(order), None) => plain::agreement(order, sums).all(|agrees| agrees),
            (Self::Walk(walk), Some(layout)) => walk.reproduces(layout, sums),
            (Self::Blocks(order), _) => {
                blocks::reproduces(&blocks::as_it_bears_on(order, sums), sums)
            }
            _ => false,
        }
    }

    /// What it comes to for sums of this length. `None` if they could show no order.
    pub fn describe(
        &self,
        sums: &[Observation<'_>],
        layout: Option<ConvolutionTerms>,
    ) -> Option<Description> {
        let depth = telling_depth(sums)?;
        Some(match self {
            Self::Plain(order) => Description::Order {
                order: order.clone(),
                dtype: sums[0].case.inputs[0].dtype(),
                depth,
            },
            Self::Blocks(order) => {
                Description::Behaviours(BehavesAs::Whole(blocks::as_it_bears_on(order, &sums[0])))
            }
            Self::Walk(walk) => Description::Convolution {
                walk: *walk,
                layout: layout?,
            },
        })
    }
}

/// The length of the sums, if they are sums of floats, and enough of them are inexact.
pub fn telling_depth(observations: &[Observation<'_>]) -> Option<usize> {
    let first = observations.first()?;
    let depth = first
        .case
        .depth()
        .filter(|depth| (1..=LONGEST).contains(depth))?;
    let inexact: u64 = observations.iter().map(Observation::mismatches).sum();
    (inexact >= FEWEST_INEXACT && is_plain_sum(first.case)).then_some(depth)
}

/// `draft` is the case of the first observation. `None` unless the op is a sum of floats, and the
/// sample leaves no doubt about its order.
pub fn find(
    draft: &Draft,
    observations: &[Observation<'_>],
    convolution: Option<ConvolutionTerms>,
    architecture: Architecture,
) -> Option<Order> {
    let depth = telling_depth(observations)?;
    match (convolution, observations) {
        _ if draft.op == "block_dot" => blocks::find(observations).map(Order::Blocks),
        (Some(terms), _) => {
            only_order(&convolution::Sums::of(terms, observations)?, depth).map(Order::Walk)
        }
        (None, [only]) => {
            only_order(&plain::Sums::of(draft, only, architecture)?, depth).map(Order::Plain)
        }
        _ => None,
    }
}

/// Whether any walk reproduces a convolution's sums, though they may be too few to say which.
pub fn may_be_a_walk(terms: ConvolutionTerms, sums: &[Observation<'_>]) -> bool {
    convolution::Sums::of(terms, sums).is_some_and(|sample| {
        let mut candidates = sample
            .candidates()
            .take(MOST_TERMS_ADDED / terms.products());
        candidates.any(|walk| sample.agreement(&walk).all(|agrees| agrees))
    })
}

/// The most likely order that reproduces every sum, unless a different order does so too.
fn only_order<S: Sample>(sample: &S, depth: usize) -> Option<S::Order> {
    let mut candidates = sample.candidates().take(MOST_TERMS_ADDED / depth);
    let fits = |order: &_, sums: usize| sample.agreement(order).take(sums).all(|agrees| agrees);
    let order = candidates.find(|order| fits(order, usize::MAX))?;
    let fingerprint = sample.fingerprint(&order);
    // One order has many spellings. The first few sums and the fingerprint pass over those cheaply.
    let has_a_rival = candidates.any(|other| {
        fits(&other, 8) && sample.fingerprint(&other) != fingerprint && fits(&other, usize::MAX)
    });
    (!has_a_rival).then_some(order)
}
