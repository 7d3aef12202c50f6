//! Judging the nodes of one op. A cause that was found on one node is tried on each of the others.

use std::sync::Arc;

use driftcheck::internals::suite::{Profile, in_parallel};
use driftcheck_core::tensor::Tensor;
use itertools::Itertools;

use super::accuracy::Accuracy;
use super::cause::{Fit, Seen};
use super::description::Wording;
use super::findings::{Certainty, Conduct, Part, Route, Stage};
use super::pairing::{FIRST, SECOND};
use super::restate::{Case, Restated, Sample};

/// One node's work on the first profile's inputs. Each pair is for the two profiles.
pub struct Work {
    pub searched: Sample,
    pub checked: Vec<Sample>,
    /// The node's first output.
    pub outputs: [Tensor; 2],
    pub routes: [Route; 2],
}

impl Work {
    /// How many terms its sums have, if it adds.
    pub fn depth(&self) -> Option<usize> {
        self.searched.stages.first()?.cases[FIRST][0]
            .0
            .computation
            .depth()
    }

    /// The `stage` of each checked sample, if each has it.
    fn checked_in(&self, stage: Stage) -> Option<Vec<&Restated>> {
        let samples = self.checked.iter();
        let found = samples.map(|sample| sample.stages.iter().find(|own| own.stage == stage));
        // A sample has no sums where all its outputs were clamped, which speaks against nothing.
        found
            .filter(|own| own.is_some() || stage != Stage::FloatSums)
            .collect()
    }

    fn seen<'a>(&'a self, restated: &'a Restated, profile: usize) -> Seen<'a> {
        Seen::new(
            restated,
            self.checked_in(restated.stage).as_deref(),
            profile,
        )
    }

    fn outputs_checked(&self, restated: &Restated) -> u64 {
        let checked = self.checked_in(restated.stage).into_iter().flatten();
        let indices = checked.chain([restated]).flat_map(|stage| &stage.indices);
        indices.sorted().dedup().count() as u64
    }

    fn accuracy(&self) -> Accuracy {
        let samples = self.checked.iter().chain([&self.searched]);
        Accuracy::of(
            samples.flat_map(|sample| &sample.real).copied(),
            &self.outputs,
        )
    }
}

pub struct Judge<'a> {
    /// Each side's name and profile.
    sides: [(String, &'a Profile); 2],
    wording: Wording,
    /// What has been found on each profile.
    known: [Vec<(Stage, Fit)>; 2],
}

impl<'a> Judge<'a> {
    pub fn new(sides: [(String, &'a Profile); 2], wording: Wording) -> Self {
        Self {
            wording,
            sides,
            known: Default::default(),
        }
    }

    fn known_fits(&self, stage: Stage, profile: usize) -> impl Iterator<Item = &Fit> {
        // One kernel often does all the rows, and is then to be told in the same words.
        let pool = |stage| match stage {
            Stage::LastRows => Stage::Whole,
            other => other,
        };
        let known = self.known[profile].iter();
        known
            .filter(move |&&(own, _)| pool(own) == pool(stage))
            .map(|(_, fit)| fit)
    }

    /// Looks for the causes of `work` that are not known yet. Returns whether it found any.
    pub fn search(&mut self, work: &Work) -> bool {
        let stages = work.searched.stages.iter();
        let tasks = stages.cartesian_product([FIRST, SECOND]).collect_vec();
        let found = in_parallel(&tasks, |&(restated, profile)| {
            let seen = work.seen(restated, profile);
            let mut known = self.known_fits(restated.stage, profile);
            let is_open = work.routes[profile] == Route::SameOp
                && known.all(|fit| seen.described_by(fit).is_none());
            let fit = is_open.then(|| seen.search(self.sides[profile].1))??;
            Some((profile, restated.stage, fit))
        });
        let found = found.into_iter().flatten().collect_vec();
        let is_any_found = !found.is_empty();
        for (profile, stage, fit) in found {
            self.known[profile].push((stage, fit));
        }
        is_any_found
    }

    /// The stages in which the profiles part ways. Failing those, the node as a whole.
    pub fn parts(&self, work: &Work) -> Vec<Part> {
        let accuracy = work.accuracy();
        let unknown = |profile: usize| Conduct {
            inexact: accuracy.inexact[profile],
            mean_error: accuracy.mean_errors[profile],
            route: work.routes[profile],
            certainty: Some(Certainty::Unknown),
            ..Conduct::default()
        };
        let whole = || Part {
            stage: Stage::Whole,
            op: work.searched.op.to_string(),
            outputs: accuracy.sampled,
            checked: 0,
            rounds_activations_apart: false,
            profiles: [FIRST, SECOND].map(unknown),
            nearer: accuracy.nearer.map(|profile| self.sides[profile].0.clone()),
        };
        let mut parts = Vec::new();
        for restated in &work.searched.stages {
            let mut part = Part {
                stage: restated.stage,
                op: restated.cases[FIRST][0].0.computation.op.clone(),
                checked: work.outputs_checked(restated),
                rounds_activations_apart: restated.rounds_activations_apart
                    || self.gives_other_codes(work, restated),
                profiles: [FIRST, SECOND]
                    .map(|own| self.conduct(work, restated, own, unknown(own))),
                ..whole()
            };
            // What both do, and only roughly, is not why they differ.
            if let [first, second] = &mut part.profiles
                && first
                    .cause
                    .as_ref()
                    .is_some_and(|cause| cause.is_coarse || restated.mixed.is_some())
                && first.cause == second.cause
                && !part.rounds_activations_apart
            {
                (first.certainty, second.certainty) =
                    (Some(Certainty::Unknown), Some(Certainty::Unknown));
            }
            let is_an_origin = !work.outputs[FIRST].equals(&work.outputs[SECOND]);
            if !is_an_origin || shows_a_difference(restated, &part) {
                parts.push(part);
            }
        }
        // Most kernels treat the last rows like the others, and then there is no more to tell.
        if let [others, last] = &mut parts[..]
            && last.stage == Stage::LastRows
            && others.told() == last.told()
        {
            others.checked += last.checked;
            parts.pop();
        }
        if parts.is_empty() {
            parts.push(whole());
        }
        parts
    }

    /// Whether the ways of scaling that fit the two profiles need other codes for the same activations.
    fn gives_other_codes(&self, work: &Work, restated: &Restated) -> bool {
        let [first, second] = [FIRST, SECOND].map(|profile| {
            let mut known = self
                .known_fits(restated.stage, profile)
                .filter(|_| restated.mixed.is_some());
            known.find_map(|fit| work.seen(restated, profile).codes_under(fit))
        });
        first
            .zip(second)
            .is_some_and(|(first, second)| first != second)
    }

    fn conduct(
        &self,
        work: &Work,
        restated: &Restated,
        profile: usize,
        unknown: Conduct,
    ) -> Conduct {
        let seen = work.seen(restated, profile);
        // The behaviours of an op say nothing of a profile that did not run it.
        let ran_the_op = unknown.route == Route::SameOp;
        let follows_definition = ran_the_op && seen.follows_definition();
        let known = self.known_fits(restated.stage, profile);
        let known = known.filter(|_| ran_the_op && !follows_definition);
        // Where the outputs are the exact answer, any arithmetic that is wide enough would give them.
        let is_exact = ran_the_op && restated.stage == Stage::Whole && unknown.inexact == 0;
        let mut known = known.filter(|fit| !is_exact || fit.is_only_a_rounding());
        let cause = known.find_map(|fit| seen.cause(fit, self.wording));
        let fits = cause.is_some() || ((follows_definition || is_exact) && seen.is_telling());
        Conduct {
            follows_definition,
            cause,
            is_within_any_order: seen.is_within_any_order(),
            certainty: Some(if fits {
                Certainty::Fits
            } else {
                Certainty::Unknown
            }),
            ..unknown
        }
    }
}

fn shows_a_difference(restated: &Restated, part: &Part) -> bool {
    // Only a fit shows that a kernel scales in a step of its own, and in the output's type.
    if part.stage == Stage::ScaleAndBias && !part.profiles.iter().any(Conduct::fits) {
        return false;
    }
    let [first, second] = &restated.cases;
    let mut pairs = first.iter().zip(second);
    let [ours, theirs] = part
        .profiles
        .each_ref()
        .map(|conduct| (conduct.follows_definition, &conduct.cause));
    let both_fit = part.profiles.iter().all(Conduct::fits);
    let has_other_type = part
        .profiles
        .iter()
        .any(|conduct| conduct.route == Route::OtherType);
    (both_fit && ours != theirs)
        || part.rounds_activations_apart
        || (has_other_type && part.profiles.iter().any(Conduct::fits))
        || pairs.any(|(a, b)| is_same_case(&a.0, &b.0) && !a.1.equals(&b.1))
}

fn is_same_case(first: &Arc<Case>, second: &Arc<Case>) -> bool {
    let mut inputs = first
        .computation
        .inputs
        .iter()
        .zip(&second.computation.inputs);
    Arc::ptr_eq(first, second) || inputs.all(|(ours, theirs)| ours.equals(theirs))
}
