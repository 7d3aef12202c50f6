//! From each sample's score to the survey: spreads, decisions and suggested limits.

use itertools::Itertools;

use super::outputs::Holds;
use super::survey::{Decisions, Spread, SuggestedLimit, Suggestion, Survey, Text};
use super::surveying::{Score, Surveying, Tally};

/// Fewer samples say too little of those that were not run.
const FEWEST_FOR_A_LIMIT: usize = 8;
/// A suggested limit is at least this many times what was seen.
const HEADROOM: f64 = 2.0;
/// A limit of more than this share of an output's size, or of the decisions, checks next to nothing.
const LOOSEST: f64 = 0.1;

/// The least of 1, 2, 5, 10, 20 and so on, at any power of ten, that is no less than `value`.
fn rounded_up(value: f64) -> f64 {
    if value == 0.0 || !value.is_finite() {
        return value;
    }
    let power = value.log10().floor();
    // Parsing gives the very float that the printed limit will be read as.
    let candidates = [1, 2, 5, 10, 20].map(|digits| format!("{digits}e{power}").parse());
    let mut candidates = candidates.into_iter().flatten();
    candidates.find(|&limit| limit >= value).unwrap_or(value)
}

fn has_changed_labels(tally: &Tally, holds: Holds) -> bool {
    match holds {
        Holds::Numbers => false,
        Holds::Labels => tally.differs,
        Holds::Both => tally.whole_numbers_differ,
    }
}

fn share_changed<'a>(scores: impl Iterator<Item = &'a Score> + Clone) -> f64 {
    let made: u64 = scores.clone().map(|score| score.decisions).sum();
    scores.map(|score| score.changed).sum::<u64>() as f64 / made.max(1) as f64
}

impl Surveying<'_> {
    /// `holds` is for each output, and `traced` is a sample and its step.
    pub fn survey(
        &self,
        scores: &[Score],
        texts: Vec<Text>,
        holds: &[Holds],
        traced: (usize, usize),
    ) -> Survey {
        let spread = |(position, output): (usize, &String)| {
            let tallies = || scores.iter().map(|score| &score.tallies[position]);
            let sizes = tallies().map(|tally| tally.largest);
            let worst = sizes.clone().position_max_by(f64::total_cmp).unwrap_or(0);
            let sizes = sizes.sorted_by(f64::total_cmp).collect_vec();
            let is_relabelled = |tally: &&Tally| has_changed_labels(tally, holds[position]);
            Spread {
                output: output.clone(),
                is_cache: self.is_cache(output),
                smallest: sizes[0],
                median: sizes[(sizes.len() - 1) / 2].midpoint(sizes[sizes.len() / 2]),
                largest: sizes[sizes.len() - 1],
                worst: scores[worst].sample.clone(),
                changed_labels: tallies().filter(is_relabelled).count(),
                with_numbers: tallies().filter(|tally| tally.has_numbers).count(),
                without_numbers: tallies().filter(|tally| tally.lacks_numbers).count(),
            }
        };
        let decisions = |output: &String| Decisions {
            output: output.clone(),
            made: scores.iter().map(|score| score.decisions).sum(),
            changed: scores.iter().map(|score| score.changed).sum(),
            samples: scores.iter().filter(|score| score.changed > 0).count(),
        };
        Survey {
            traced: scores[traced.0].sample.clone(),
            traced_step: traced.1,
            differing: scores.iter().filter(|score| score.differs()).count(),
            spreads: self.outputs.iter().enumerate().map(spread).collect(),
            decisions: self.deciding.as_ref().map(decisions),
            texts,
            suggestion: (scores.len() >= FEWEST_FOR_A_LIMIT).then(|| self.suggest(scores, holds)),
        }
    }

    /// The halves take turns, since files that are neighbours by name tend to be alike.
    fn suggest(&self, scores: &[Score], holds: &[Holds]) -> Suggestion {
        let [seen, unseen] = [0, 1].map(|first| scores.iter().skip(first).step_by(2));
        let limit = |(position, output): (usize, &String)| {
            let tallies = || seen.clone().map(|score| &score.tallies[position]);
            let most = |figure: fn(&Tally) -> f64| tallies().map(figure).fold(0.0, f64::max);
            let limit = rounded_up(HEADROOM * most(|tally| tally.largest));
            let fails_anyway =
                |tally: &Tally| tally.lacks_numbers || has_changed_labels(tally, holds[position]);
            let is_sound = limit <= LOOSEST * most(|tally| tally.root_mean_square)
                && tallies().any(|tally| tally.has_numbers)
                && !tallies().any(fails_anyway);
            let others = unseen.clone().map(|score| &score.tallies[position]);
            let exceeding = others.filter(|tally| tally.largest > limit || fails_anyway(tally));
            SuggestedLimit {
                output: output.clone(),
                limit: is_sound.then_some(limit),
                exceeded: exceeding.count(),
            }
        };
        let outputs = self.outputs.iter().enumerate();
        let share = rounded_up(HEADROOM * share_changed(seen.clone()));
        let has_share = share <= LOOSEST && seen.clone().any(|score| score.decisions > 0);
        Suggestion {
            chosen_from: seen.len(),
            checked_on: unseen.len(),
            limits: outputs
                .filter(|(_, name)| !self.is_cache(name))
                .map(limit)
                .collect(),
            max_changed: has_share.then(|| (share, share_changed(unseen.clone()) <= share)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_rounded_up_to_one_digit() {
        let rounded = [0.0, 1e-3, 1.01e-3, 3e-7, 0.51, 9999.0].map(rounded_up);
        assert_eq!(rounded, [0.0, 1e-3, 2e-3, 5e-7, 1.0, 1e4]);
    }
}
