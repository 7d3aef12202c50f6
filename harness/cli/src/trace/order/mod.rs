//! Finding the order in which a node added, from the sums in its sample.
//!
//! `probe` asks a kernel about sums of its own making. A runtime chooses its order by a node's
//! shapes and constants, so here the candidates are tried on the node's own outputs instead.

mod convolution;
mod plain;
#[cfg(test)]
mod tests;

use driftcheck_core::draft::Draft;

pub use self::convolution::ConvolutionTerms;
use super::findings::Cause;
use crate::analysis::observation::{Observation, is_plain_sum};
use crate::probe::order::LONGEST;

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

    fn describe(&self, order: &Self::Order) -> Cause;
}

/// `draft` is the case of the first observation. `None` unless the op is a sum of floats, and the
/// sample leaves no doubt about its order.
pub fn find(
    draft: &Draft,
    observations: &[Observation<'_>],
    convolution: Option<ConvolutionTerms>,
    is_x86: bool,
) -> Option<Cause> {
    let first = observations.first()?;
    let depth = first.case.depth().filter(|it| (1..=LONGEST).contains(it))?;
    let inexact: u64 = observations.iter().map(Observation::mismatches).sum();
    if inexact < FEWEST_INEXACT || !is_plain_sum(first.case) {
        return None;
    }
    match (convolution, observations) {
        (Some(terms), _) => only_order(&convolution::Sums::of(terms, observations)?, depth),
        (None, [only]) => only_order(&plain::Sums::of(draft, only, is_x86)?, depth),
        _ => None,
    }
}

/// The most likely order that reproduces every sum, unless a different order does so too.
fn only_order(sample: &impl Sample, depth: usize) -> Option<Cause> {
    let mut candidates = sample.candidates().take(MOST_TERMS_ADDED / depth);
    let fits = |order: &_, sums: usize| sample.agreement(order).take(sums).all(|agrees| agrees);
    let order = candidates.find(|order| fits(order, usize::MAX))?;
    let fingerprint = sample.fingerprint(&order);
    // One order has many spellings. The first few sums and the fingerprint pass over those cheaply.
    let has_a_rival = candidates.any(|other| {
        fits(&other, 8) && sample.fingerprint(&other) != fingerprint && fits(&other, usize::MAX)
    });
    (!has_a_rival).then(|| sample.describe(&order))
}
