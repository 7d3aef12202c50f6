//! Causes that dwarf the rounding of a node's sums, such as quantizing its activations. They can be
//! told although the order of adding is not known.

use driftcheck_cause::Observation;
use driftcheck_cause::thresholds::OUTPUTS_FOR_AN_ORDER;
use driftcheck_core::behaviour::{Behaviour, Behaviours};
use driftcheck_core::steps::dynamic;
use itertools::Itertools;

/// A cause fits if what it leaves of the error is at most this share of it.
const MOST_LEFT: f64 = 1.0 / 32.0;

/// Each way to do one or two of the coarse things that the op knows.
fn candidates(observation: &Observation<'_>) -> Vec<Behaviours> {
    let is_coarse =
        |behaviour: &Behaviour| dynamic::CHOICES.iter().any(|choice| behaviour.is(choice));
    let coarse = observation
        .case
        .behaviours()
        .into_iter()
        .filter(is_coarse)
        .collect_vec();
    let pairs = coarse.iter().copied().array_combinations();
    let pairs = pairs.filter(|[first, second]| !first.excludes(second));
    let singles = coarse.iter().map(|only| Behaviours::of([*only]));
    singles.chain(pairs.map(Behaviours::of)).collect()
}

/// The root mean square of how far the outputs are from what `with` gives.
fn error(observations: &[Observation<'_>], with: &Behaviours) -> Option<f64> {
    let (mut squares, mut count) = (0.0, 0);
    for observation in observations {
        let predicted = match with.is_empty() {
            true => observation.golden.clone(),
            false => observation.case.compute(with)?,
        };
        let (expected, actual) = (
            predicted.tensors().first()?,
            observation.actual.tensors().first()?,
        );
        let gaps = expected.values().zip(actual.values());
        squares += gaps.map(|(a, b)| (a - b).powi(2)).sum::<f64>();
        count += actual.len() as u64;
    }
    let error = (squares / count as f64).sqrt();
    (count >= OUTPUTS_FOR_AN_ORDER && error.is_finite()).then_some(error)
}

/// Whether `with` accounts for nearly all of the error. With no behaviours: whether the error is far
/// less than any of them would cause.
pub fn fits(observations: &[Observation<'_>], with: &Behaviours) -> bool {
    let Some(first) = observations.first() else {
        return false;
    };
    let rivals = match with.is_empty() {
        true => candidates(first)
            .into_iter()
            .filter(|set| set.len() == 1)
            .collect(),
        false => vec![Behaviours::NONE],
    };
    let Some(left) = error(observations, with).filter(|_| !rivals.is_empty()) else {
        return false;
    };
    // A rival that changes nothing here, such as narrowing scales that are narrow already, is none.
    let mut errors = rivals
        .iter()
        .filter_map(|rival| error(observations, rival))
        .filter(|&error| error != left)
        .peekable();
    errors.peek().is_some() && errors.all(|error| left <= MOST_LEFT * error)
}

/// The behaviours that leave least, if they fit. A second one has to halve what the first leaves.
pub fn find(observations: &[Observation<'_>]) -> Option<Behaviours> {
    let candidates = candidates(observations.first()?);
    if candidates.is_empty() {
        return None;
    }
    let cost =
        |with: Behaviours| Some((error(observations, &with)? * (1 << with.len()) as f64, with));
    let costs = [Behaviours::NONE]
        .into_iter()
        .chain(candidates)
        .filter_map(cost);
    let (_, best) = costs.min_by(|a, b| a.0.total_cmp(&b.0))?;
    fits(observations, &best).then_some(best)
}
