//! Explaining recorded trials, from their outputs alone or with the help of their kernel.

use std::collections::{HashMap, HashSet};

use driftcheck::DType;
use driftcheck::internals::error::{Error, Result};
use driftcheck::internals::shell::Invocation;
use driftcheck::internals::suite::{Filter, Suite, in_parallel};
use driftcheck::internals::trial::{Status, Trial};
use driftcheck_cause::rules::Choices;
use driftcheck_cause::{
    Conclusions, Effort, Investigation, Observation, Part, Repetition, find, is_plain_sum,
};
use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::digest::Digest;

use super::groups::{Group, groups};
use super::other_side::{locating, unmatched_peer};
use super::spread::Spread;
use crate::drivers::Launch;
use crate::inquiry;
use crate::new_rule::RuleScope;
use crate::observing::{context, observe_each};
use crate::progress::{Activity, Ongoing};
use crate::records::Run;

/// For each of these trials, all the records are searched for another answer.
const MOST_TRIED_TO_LOCATE: usize = 32;

/// Whether the kernel was run on new inputs.
pub enum Experiment {
    NotTried,
    Made {
        choices: Choices,
        varies: bool,
    },
    /// The kernel could not be started here, for this reason.
    CannotRun(Error),
    /// The kernel no longer gives the recorded outputs, so it says nothing about them.
    KernelChanged,
}

/// Why one kernel's outputs for one op differ from the goldens, on one profile.
pub struct Explanation {
    pub profile: String,
    pub kernel: String,
    pub op: String,
    /// How many trials gave an answer to explain.
    pub trials: usize,
    pub sums_floats: bool,
    /// A case to sweep, if the op is a function.
    pub function_case: Option<String>,
    /// What the definition does in the cases that differ, at the steps where a behaviour can say
    /// it.
    pub definition: Behaviours,
    pub outputs: u64,
    pub mismatches: u64,
    pub conclusions: Conclusions,
    pub experiment: Experiment,
    /// The errors of the cases that nothing reproduces.
    pub spread: Spread,
    pub scope: RuleScope,
    /// The types of output of the cases that the kernel may decline.
    pub declined_dtypes: Vec<DType>,
    /// The `locate` for a trial that has no cause, or that is unlike its peer.
    pub locate: Option<Invocation>,
}

impl Explanation {
    /// Its profile, kernel and op.
    pub fn key(&self) -> [&str; 3] {
        [&self.profile, &self.kernel, &self.op]
    }

    /// The parts in which the kernel differs from the definition.
    pub fn parts(&self) -> Vec<&Part> {
        let differs = |part: &&Part| part.cause.is_none() || part.departure().is_some();
        let parts = self.conclusions.parts.iter();
        if parts.clone().any(|part| differs(&part)) {
            parts.filter(differs).collect()
        } else {
            parts.collect()
        }
    }

    /// Whether running the kernel on new inputs could add something.
    pub fn is_worth_probing(&self) -> bool {
        let has_a_lead = |part: &Part| {
            part.departure().is_some() || part.partial.is_some() || !part.diagnosis.fits.is_empty()
        };
        // `probe` knows far more orders of a sum than can be tried on recorded outputs.
        !matches!(self.experiment, Experiment::Made { .. })
            && (self.sums_floats || self.conclusions.parts.iter().any(has_a_lead))
    }
}

fn definition(observations: &[Observation<'_>]) -> Behaviours {
    let differing = observations.iter().filter(|seen| seen.differs());
    let references = differing.filter_map(|seen| seen.case.reference.as_ref());
    let own = Behaviours::of(references.flat_map(|reference| reference.own_behaviours()));
    // An op may list others only because they change nothing for it.
    own.filter(|behaviour| ["rounding", "rescaling"].contains(&behaviour.choice.step))
}

/// Explains what a run has just found. Its filter may have left trials out of `runs`.
pub fn explain_failures(runs: &[Run<'_>], filter: &Filter) -> Vec<Explanation> {
    let subjects = subjects(
        runs,
        &Filter::default(),
        filter.takes_all(),
        Effort::Failures,
    );
    from_records(&Vec::from_iter(&subjects), Effort::Failures)
}

/// Explains those of the recorded trials that `filter` takes, from their outputs alone.
pub fn explain(runs: &[Run<'_>], filter: &Filter) -> Vec<Explanation> {
    let subjects = subjects(runs, filter, true, Effort::Full);
    from_records(&Vec::from_iter(&subjects), Effort::Full)
}

/// The same, but a kernel with a failed trial is also run on new inputs.
pub fn explain_by_experiment(
    suite: &Suite,
    runs: &[Run<'_>],
    filter: &Filter,
    launch: Launch,
) -> Vec<Explanation> {
    let subjects = subjects(runs, filter, true, Effort::Full);
    let (mut explanations, mut unsettled, mut obstacles) = (Vec::new(), Vec::new(), Vec::new());
    for subject in &subjects {
        let investigation = subject
            .has_failed()
            .then(|| subject.investigate(suite, launch));
        let obstacle = match investigation {
            None => Experiment::NotTried,
            Some(Err(error)) => Experiment::CannotRun(error),
            Some(Ok(found)) if found.repetition == Repetition::Changed => Experiment::KernelChanged,
            Some(Ok(mut found)) => {
                found
                    .conclusions
                    .parts
                    .retain(|part| !part.cases.is_empty());
                let experiment = Experiment::Made {
                    choices: found.choices,
                    varies: found.repetition == Repetition::Varies,
                };
                explanations.push(subject.explanation(found.conclusions, experiment));
                continue;
            }
        };
        unsettled.push(subject);
        obstacles.push(obstacle);
    }
    for (explanation, experiment) in from_records(&unsettled, Effort::Full)
        .into_iter()
        .zip(obstacles)
    {
        explanations.push(Explanation {
            experiment,
            ..explanation
        });
    }
    let positions: HashMap<_, _> = subjects
        .iter()
        .map(|subject| subject.group.key())
        .zip(0..)
        .collect();
    explanations.sort_by_cached_key(|explanation| positions[&explanation.key()]);
    explanations
}

fn subjects<'a>(
    runs: &'a [Run<'a>],
    filter: &Filter,
    runs_are_unfiltered: bool,
    effort: Effort,
) -> Vec<Departure<'a>> {
    let mut subjects: Vec<Departure<'_>> = groups(runs)
        .into_iter()
        .filter_map(|group| Departure::new(group, runs, filter, runs_are_unfiltered, effort))
        .collect();
    subjects.sort_by_key(|subject| subject.group.op);
    subjects
}

fn from_records(subjects: &[&Departure<'_>], effort: Effort) -> Vec<Explanation> {
    let _ongoing = Ongoing::begin(Activity::Explaining);
    // Profiles often agree with each other, and then one search serves them all.
    let digests: Vec<String> = subjects.iter().map(|subject| subject.digest()).collect();
    let distinct: HashMap<&String, &&Departure<'_>> = digests.iter().zip(subjects).collect();
    let found = in_parallel(&Vec::from_iter(distinct), |&(digest, subject)| {
        let context = context(subject.group.run.profile, effort);
        (digest, find(&subject.observations, context))
    });
    let found: HashMap<&String, Conclusions> = found.into_iter().collect();
    let mut explanations = Vec::new();
    for (subject, digest) in subjects.iter().zip(&digests) {
        explanations.push(subject.explanation(found[digest].clone(), Experiment::NotTried));
    }
    explanations
}

/// A group that has something to explain, less the trials that a filter leaves out.
struct Departure<'a> {
    group: Group<'a>,
    runs: &'a [Run<'a>],
    observations: Vec<Observation<'a>>,
    /// Whether these are known to be all the trials that the kernel has for the op.
    is_complete: bool,
}

fn is_wrong(trial: &Trial<'_>) -> bool {
    departs(trial) && !trial.verdict.status.passes()
}

/// Whether there is anything to explain.
fn departs(trial: &Trial<'_>) -> bool {
    trial.verdict.mismatches() > 0 || trial.unexcused().next().is_some()
}

impl<'a> Departure<'a> {
    fn new(
        mut group: Group<'a>,
        runs: &'a [Run<'a>],
        filter: &Filter,
        run_is_unfiltered: bool,
        effort: Effort,
    ) -> Option<Self> {
        let recorded = group.trials.len();
        group
            .trials
            .retain(|trial| filter.takes_trial(&trial.case.id, &trial.kernel));
        let needs_explaining = |trial: &&Trial<'_>| match effort {
            Effort::Full => departs(trial),
            Effort::Failures => is_wrong(trial),
        };
        if !group.trials.iter().any(needs_explaining) {
            return None;
        }
        Some(Self {
            observations: observe_each(&group.trials),
            is_complete: run_is_unfiltered
                && group.run.not_run == 0
                && group.run.filtered_out == 0
                && group.trials.len() == recorded,
            group,
            runs,
        })
    }

    fn investigate(&self, suite: &Suite, launch: Launch) -> Result<Investigation> {
        let Group {
            run, kernel, op, ..
        } = self.group;
        let profile = run.profile;
        let session = launch.build(&suite.root, profile)?.start()?;
        session.require(kernel, op)?;
        let subject = inquiry::Subject {
            suite,
            profile,
            kernel,
            op,
        };
        subject.investigate(session, &self.observations)
    }

    fn has_failed(&self) -> bool {
        self.group.trials.iter().any(|trial| is_wrong(trial))
    }

    /// The same for subjects that must get the same conclusions.
    fn digest(&self) -> String {
        let architecture = context(self.group.run.profile, Effort::Full).architecture;
        let mut digest = Digest::default().with([architecture as u8]);
        for observation in &self.observations {
            digest = digest
                .with(observation.id)
                .with([u8::from(observation.nan_bits)]);
            digest = digest.with(observation.actual.decision());
            digest = digest.with(format!("{:?}", Vec::from_iter(observation.symptoms())));
            digest = digest.with(format!("{:?}", observation.stated()));
            for tensor in observation.actual.tensors() {
                digest = digest.with(tensor.bytes());
            }
        }
        digest.finish()
    }

    fn explanation(&self, conclusions: Conclusions, experiment: Experiment) -> Explanation {
        let group = &self.group;
        let observations = || self.observations.iter();
        let unexplained = conclusions.parts.iter().flat_map(|part| &part.unexplained);
        let unexplained: HashSet<&str> = unexplained.map(String::as_str).collect();
        let declined = group
            .trials
            .iter()
            .filter(|trial| trial.verdict.status == Status::Unsupported);
        let needs_a_place = |trial: &&&Trial<'_>| {
            unexplained.contains(trial.case.id.as_str()) || unmatched_peer(trial).is_some()
        };
        let mut to_locate = Vec::from_iter(group.trials.iter().filter(needs_a_place));
        to_locate.sort_by_key(|trial| (trial.verdict.status.passes(), trial.case.element_count()));
        Explanation {
            locate: to_locate
                .iter()
                .take(MOST_TRIED_TO_LOCATE)
                .find_map(|trial| locating(trial, self.runs)),
            profile: group.run.profile.name.clone(),
            kernel: group.kernel.to_string(),
            op: group.op.to_string(),
            trials: self.observations.len(),
            function_case: observations()
                .find(|seen| seen.case.function().is_some() && seen.differs())
                .map(|seen| seen.id.to_string()),
            sums_floats: observations().any(|seen| is_plain_sum(seen.case)),
            definition: definition(&self.observations),
            outputs: observations().map(Observation::outputs).sum(),
            mismatches: observations()
                .map(|seen| seen.strictly().mismatches())
                .sum(),
            spread: Spread::of(observations().filter(|seen| unexplained.contains(seen.id))),
            scope: self.scope(),
            declined_dtypes: declined
                .flat_map(|trial| &trial.case.outputs)
                .map(|spec| spec.dtype)
                .collect(),
            conclusions,
            experiment,
        }
    }

    fn scope(&self) -> RuleScope {
        let mut scope = RuleScope::on(self.group.run.profile);
        let observations = || self.observations.iter();
        // A trial whose golden is missing or stale was not explained, and must keep its own rule.
        if !self.is_complete
            || self
                .group
                .trials
                .iter()
                .any(|trial| trial.case.golden().is_err())
        {
            scope.cases = Some(observations().map(|seen| seen.id.to_string()).collect());
        }
        // Comparing the bits of NaNs must change nothing for the trials that ignore them now.
        scope.nan_bits = observations().any(|seen| seen.nan_bits)
            && observations().all(|seen| seen.nan_bits || !seen.gave_a_nan());
        scope
    }
}
