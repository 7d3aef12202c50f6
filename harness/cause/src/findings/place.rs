//! The simplest description of where the errors lie.

use std::rc::Rc;

use super::marked::{Marked, way_of};
use super::region::{Layout, Region, holding_every_error};
use super::{Finding, Shown};
use crate::conclusions::Certainty;
use crate::lab::{Experiment, Lab, Provenance};
use crate::reshape::{self, AxisGroup};
use crate::soundness::Way;
use crate::thresholds::{CASES_FOR_A_PATH, CHANCE_OF_A_PLACE, SHAPES_TO_CONFIRM};
use crate::variants::Variants;

/// At least this share of the outputs in a place must be wrong.
const SHARE_WRONG: f64 = 0.3;
/// With no new shapes to try it on, a place must hold little but errors.
pub(super) const SHARE_WRONG_IN_RECORDS: f64 = 0.8;
const MOST_REGIONS: usize = 3;
const MOST_ROUNDS: usize = 5;
/// How many outputs of a case are weighed.
const SAMPLE: usize = 256;
/// The outputs of one case are not independent, so only this many count as evidence.
const MOST_EVIDENCE_OF_A_CASE: usize = 6;

/// A sampled output. Those of one case weigh 1 together.
#[derive(Clone, Copy)]
struct Point {
    case: usize,
    index: usize,
    weight: f64,
    is_wrong: bool,
}

struct Survey<'a> {
    cases: Vec<(&'a Marked<'a>, Layout<'a>)>,
    points: Vec<Point>,
}

impl<'a> Survey<'a> {
    fn of(marked: &'a [Marked<'a>]) -> Self {
        let mut points = Vec::new();
        for (case, marked) in marked.iter().enumerate() {
            let mut indices = Vec::from_iter(marked.sample(SAMPLE));
            // A few errors in a large output must not slip through the sample.
            indices.extend(
                marked
                    .wrong
                    .first()
                    .filter(|first| !indices.contains(first)),
            );
            let weight = 1.0 / indices.len() as f64;
            points.extend(indices.into_iter().map(|index| Point {
                case,
                index,
                weight,
                is_wrong: marked.is_wrong(index),
            }));
        }
        let cases = marked
            .iter()
            .map(|marked| (marked, Layout::of(marked.seen.case)));
        Self {
            cases: cases.collect(),
            points,
        }
    }

    fn is_in(&self, point: &Point, regions: &[Region]) -> bool {
        regions
            .iter()
            .all(|region| region.has(&self.cases[point.case].1, point.index))
    }

    /// The weights of the wrong outputs in `regions`, and of the right ones.
    fn weights(&self, regions: &[Region]) -> [f64; 2] {
        let mut weights = [0.0; 2];
        for point in self
            .points
            .iter()
            .filter(|point| self.is_in(point, regions))
        {
            weights[usize::from(!point.is_wrong)] += point.weight;
        }
        weights
    }

    fn share_wrong(&self, regions: &[Region]) -> f64 {
        let [wrong, right] = self.weights(regions);
        wrong / (wrong + right)
    }

    /// Whether each of `regions` keeps out more right outputs than chance would.
    fn speaks_for(&self, regions: &[Region]) -> bool {
        let failing = self
            .cases
            .iter()
            .filter(|(marked, _)| !marked.wrong.is_empty());
        let chance_of_right = 1.0 - self.share_wrong(regions).min(0.9);
        let is_needed = |position: usize| {
            let others = [&regions[..position], &regions[position + 1..]].concat();
            let mut kept_out = vec![0; self.cases.len()];
            for point in self
                .points
                .iter()
                .filter(|point| self.is_in(point, &others) && !self.is_in(point, regions))
            {
                kept_out[point.case] += 1;
            }
            kept_out.retain(|&count| count > 0);
            let evidence: usize = kept_out
                .iter()
                .map(|&count| MOST_EVIDENCE_OF_A_CASE.min(count))
                .sum();
            kept_out.len() >= CASES_FOR_A_PATH
                && chance_of_right.powi(evidence as i32) <= CHANCE_OF_A_PLACE
        };
        failing.count() >= CASES_FOR_A_PATH && (0..regions.len()).all(is_needed)
    }

    fn holds_every_error(&self, regions: &[Region]) -> bool {
        self.cases.iter().all(|(marked, layout)| {
            marked
                .wrong
                .iter()
                .all(|&index| regions.iter().all(|region| region.has(layout, index)))
        })
    }

    /// Adds regions one at a time, for as long as each keeps out most of the right outputs.
    fn narrowest(&self) -> Vec<Region> {
        /// A later candidate is less simple, so it has to do this much better.
        const PREFERENCE: f64 = 0.9;
        let candidates = holding_every_error(&self.cases);
        let mut regions = Vec::new();
        while regions.len() < MOST_REGIONS {
            let [wrong, right] = self.weights(&regions);
            let is_good_enough = !regions.is_empty() && right < 0.1 * wrong;
            // The first region need only leave some outputs out, as "all but the first row" does.
            let mut to_beat = if regions.is_empty() {
                right
            } else {
                0.7 * right
            };
            let mut best = None;
            for candidate in candidates.iter().filter(|_| !is_good_enough) {
                let tried = [&regions[..], std::slice::from_ref(candidate)].concat();
                let [_, left] = self.weights(&tried);
                if left < PREFERENCE * to_beat {
                    (to_beat, best) = (left, Some(tried));
                }
            }
            match best {
                Some(narrower) => regions = narrower,
                None => break,
            }
        }
        regions
    }
}

/// Regions that hold every error, if `share` of the outputs in them are wrong and that is no chance.
pub(super) fn guess(marked: &[Marked<'_>], share: f64) -> Option<Vec<Region>> {
    let survey = Survey::of(marked);
    let mut regions = survey.narrowest();
    while !regions.is_empty() && !survey.speaks_for(&regions) {
        regions.pop();
    }
    (!regions.is_empty() && survey.share_wrong(&regions) >= share).then_some(regions)
}

/// A place that new shapes could have refuted, and did not.
pub(super) fn find(lab: &mut Lab<'_>, variants: &mut Variants) -> Option<Finding> {
    let way = way_of(&lab.observations());
    let mut search = Search { lab, variants, way };
    let mut has_bisected = false;
    for _ in 0..MOST_ROUNDS {
        let observations = search.lab.observations();
        let marked = Marked::all_for(&observations, way);
        let regions = guess(&marked, SHARE_WRONG);
        let failing = marked
            .iter()
            .filter(|marked| !marked.wrong.is_empty())
            .count();
        // One failing case suggests nothing yet, but others like it may.
        if regions.is_none() && (failing == 0 || failing > SHAPES_TO_CONFIRM / 4) {
            return None;
        }
        if regions
            .as_ref()
            .is_none_or(|regions| regions.iter().any(Region::starts_at_a_size))
            && !has_bisected
        {
            search.bisect_smallest();
            has_bisected = true;
            continue;
        }
        let known = search.lab.experiments.len();
        search.run_new_shapes();
        let fresh = Marked::all_for(&search.lab.observations()[known..], way);
        let survey = Survey::of(&fresh);
        if let Some(regions) = regions
            .filter(|regions| survey.holds_every_error(regions) && survey.speaks_for(regions))
        {
            return Some(Finding::everywhere(
                Shown::Place(regions),
                Certainty::Confirmed,
            ));
        }
    }
    None
}

struct Search<'a, 'k> {
    lab: &'a mut Lab<'k>,
    variants: &'a mut Variants,
    way: Way,
}

impl Search<'_, '_> {
    fn fails(&self, experiment: &Experiment) -> bool {
        Marked::of(experiment.observation(), self.way)
            .is_some_and(|marked| !marked.wrong.is_empty())
    }

    /// The failing cases, smallest first.
    fn failing(&self) -> Vec<Rc<Experiment>> {
        let mut failing = self.lab.experiments.clone();
        failing.retain(|known| self.fails(known));
        failing.sort_by_key(|known| known.case.element_count());
        failing
    }

    /// Runs a case like `origin` with other `lengths`, if the op takes one.
    fn run(
        &mut self,
        origin: &Experiment,
        lengths: &[(&AxisGroup, usize)],
    ) -> Option<Rc<Experiment>> {
        let (draft, case) = self.variants.alike_with(origin, lengths)?;
        let is_answered = self.lab.run_new(Provenance::Drawn, draft, case);
        self.lab.experiments.last().filter(|_| is_answered).cloned()
    }

    /// Shortens each axis of the smallest failing case in turn, to where it just still fails.
    fn bisect_smallest(&mut self) {
        let Some(mut smallest) = self.failing().first().cloned() else {
            return;
        };
        let mut position = 0;
        while let Some(group) = reshape::axis_groups(&smallest.draft).get(position) {
            let origin = smallest.clone();
            let (mut passing, mut failing) = (0, group.length);
            while failing - passing > 1 {
                let length = passing.midpoint(failing);
                match self.run(&origin, &[(group, length)]) {
                    Some(shorter) if self.fails(&shorter) => {
                        (failing, smallest) = (length, shorter)
                    }
                    Some(_) => passing = length,
                    None => break,
                }
            }
            position += 1;
        }
    }

    /// Two in three are near a failing shape, since the place may be one that few shapes have.
    fn run_new_shapes(&mut self) {
        let (origins, failing) = (self.lab.origins(), self.failing());
        let mut answered = 0;
        for draw in 0..20 * SHAPES_TO_CONFIRM {
            if answered == SHAPES_TO_CONFIRM
                || failing.is_empty()
                || origins.is_empty()
                || self.lab.has_given_up()
            {
                break;
            }
            let is_answered = if answered % 3 == 0 {
                let origin = &origins[self.variants.below(origins.len())];
                let variant = self.variants.alike(origin);
                variant
                    .is_some_and(|(draft, case)| self.lab.run_new(Provenance::Drawn, draft, case))
            } else {
                let origin = &failing[self
                    .variants
                    .below(failing.len().min(SHAPES_TO_CONFIRM / 4))];
                // An op with one axis has nothing to trade.
                let trades = answered % 3 == 1 && draw % 8 != 0;
                self.run_near(origin, trades).is_some()
            };
            answered += usize::from(is_answered);
        }
    }

    /// Changes one length of `origin` a little, or `trades` part of it for more of another. That
    /// keeps the amount of work, and so tells a threshold of one length from one of their product.
    fn run_near(&mut self, origin: &Experiment, trades: bool) -> Option<Rc<Experiment>> {
        const STEPS: [isize; 14] = [-16, -8, -4, -2, -1, 0, 0, 1, 2, 4, 8, 16, 32, 64];
        let groups = reshape::axis_groups(&origin.draft);
        let [group, other] = [(); 2].map(|()| groups.get(self.variants.below(groups.len().max(1))));
        let (group, other) = (group?, other?);
        if !trades {
            let length = group
                .length
                .saturating_add_signed(STEPS[self.variants.below(STEPS.len())]);
            return self.run(origin, &[(group, length.max(1))]);
        }
        let factor = 2 << self.variants.below(4);
        let lengths = [
            (group, group.length.div_ceil(factor)),
            (other, other.length * factor),
        ];
        (!group.overlaps(other)).then(|| self.run(origin, &lengths))?
    }
}
