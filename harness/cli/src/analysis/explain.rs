//! Explaining recorded trials. It works from outputs alone, and so on any kernel.

use std::collections::{HashMap, HashSet};

use driftcheck::internals::suite::{Filter, Profile, in_parallel};
use driftcheck::internals::trial::{Status, Trial};
use driftcheck_core::behaviour::Behaviours;
use driftcheck_core::digest::Digest;

use super::diagnosis::{Diagnosis, Effort, diagnose};
use super::groups::{Group, groups};
use super::observation::{Observation, is_plain_sum};
use super::spread::Spread;
use crate::new_rule::RuleScope;
use crate::records::Run;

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
    pub diagnosis: Diagnosis,
    /// The errors of the cases that nothing reproduces.
    pub spread: Spread,
    pub scope: RuleScope,
}

impl Explanation {
    /// Its profile, kernel and op.
    pub fn key(&self) -> [&str; 3] {
        [&self.profile, &self.kernel, &self.op]
    }
    /// Whether running the kernel on new inputs could settle what the cases leave open.
    pub fn is_worth_probing(&self) -> bool {
        // `probe` knows far more orders of a sum than can be tried on recorded outputs.
        let is_unknown_sum = self.sums_floats && self.diagnosis.causes.is_empty();
        is_unknown_sum || self.diagnosis.has_open_questions()
    }
}

fn definition(observations: &[Observation<'_>]) -> Behaviours {
    let differing = observations.iter().filter(|it| it.mismatches() > 0);
    let references = differing.filter_map(|it| it.case.reference.as_ref());
    let own = Behaviours::of(references.flat_map(|it| it.own_behaviours()));
    // An op may list others only because they change nothing for it.
    own.filter(|it| ["rounding", "rescaling"].contains(&it.choice.step))
}

pub fn is_x86(profile: &Profile) -> bool {
    ["x86", "i586", "i686"]
        .iter()
        .any(|start| profile.target.starts_with(start))
}

/// Explains what a run has just found. Its filter may have left trials out of `runs`.
pub fn explain_failures(runs: &[Run<'_>], filter: &Filter) -> Vec<Explanation> {
    let everything = Filter::default();
    explain_subjects(runs, &everything, filter.takes_all(), Effort::Failures)
}

/// Explains those of the recorded trials that `filter` takes.
pub fn explain(runs: &[Run<'_>], filter: &Filter) -> Vec<Explanation> {
    explain_subjects(runs, filter, true, Effort::Full)
}

fn explain_subjects(
    runs: &[Run<'_>],
    filter: &Filter,
    runs_are_unfiltered: bool,
    effort: Effort,
) -> Vec<Explanation> {
    let mut subjects: Vec<Subject<'_>> = groups(runs)
        .into_iter()
        .filter_map(|group| Subject::new(group, filter, runs_are_unfiltered, effort))
        .collect();
    subjects.sort_by_key(|subject| subject.group.op);

    // Profiles often agree with each other, and then one diagnosis serves them all.
    let digests: Vec<String> = subjects.iter().map(Subject::digest).collect();
    let distinct: HashMap<&String, &Subject<'_>> = digests.iter().zip(&subjects).collect();
    let distinct: Vec<(&String, &Subject<'_>)> = distinct.into_iter().collect();
    let diagnoses = in_parallel(&distinct, |&(digest, subject)| {
        let is_x86 = is_x86(subject.group.run.profile);
        (digest, diagnose(&subject.observations, is_x86, effort))
    });
    let diagnoses: HashMap<&String, Diagnosis> = diagnoses.into_iter().collect();
    let explained =
        |(subject, digest): (&Subject<'_>, &String)| subject.explanation(diagnoses[digest].clone());
    subjects.iter().zip(&digests).map(explained).collect()
}

/// A group that has something to explain, less the trials that a filter leaves out.
struct Subject<'a> {
    group: Group<'a>,
    observations: Vec<Observation<'a>>,
    /// Whether these are known to be all the trials that the kernel has for the op.
    is_complete: bool,
}

impl<'a> Subject<'a> {
    fn new(
        mut group: Group<'a>,
        filter: &Filter,
        run_is_unfiltered: bool,
        effort: Effort,
    ) -> Option<Self> {
        let recorded = group.trials.len();
        group
            .trials
            .retain(|trial| filter.takes_trial(&trial.case.id, &trial.kernel));
        let needs_explaining = |trial: &&Trial<'_>| {
            trial.verdict.mismatches() > 0
                && (effort == Effort::Full || !trial.verdict.status.passes())
        };
        if !group.trials.iter().any(needs_explaining) {
            return None;
        }
        Some(Self {
            observations: Observation::of_each(&group.trials),
            is_complete: run_is_unfiltered
                && group.run.not_run == 0
                && group.run.filtered_out == 0
                && group.trials.len() == recorded,
            group,
        })
    }

    /// The same for subjects that must get the same diagnosis.
    fn digest(&self) -> String {
        let mut digest = Digest::default().with([u8::from(is_x86(self.group.run.profile))]);
        for observation in &self.observations {
            digest = digest
                .with(observation.id)
                .with([u8::from(observation.nan_bits)]);
            digest = digest.with(observation.actual.decision());
            for tensor in observation.actual.tensors() {
                digest = digest.with(tensor.bytes());
            }
        }
        digest.finish()
    }

    fn explanation(&self, diagnosis: Diagnosis) -> Explanation {
        let Self {
            group,
            observations,
            ..
        } = self;
        let unexplained: HashSet<&str> = diagnosis.unexplained.iter().map(String::as_str).collect();
        Explanation {
            profile: group.run.profile.name.clone(),
            kernel: group.kernel.to_string(),
            op: group.op.to_string(),
            trials: observations.len(),
            function_case: observations
                .iter()
                .find(|it| it.case.function().is_some() && it.mismatches() > 0)
                .map(|it| it.id.to_string()),
            sums_floats: observations.iter().any(|it| is_plain_sum(it.case)),
            definition: definition(observations),
            outputs: observations.iter().map(Observation::outputs).sum(),
            mismatches: observations.iter().map(Observation::mismatches).sum(),
            spread: Spread::of(observations.iter().filter(|it| unexplained.contains(it.id))),
            scope: self.scope(),
            diagnosis,
        }
    }

    fn scope(&self) -> RuleScope {
        let trials = || self.group.trials.iter();
        let mut scope = RuleScope::on(self.group.run.profile);
        // A trial whose golden is missing or stale was not explained, and must keep its own rule.
        if self.is_complete && trials().all(|trial| trial.case.golden().is_ok()) {
            scope.unsupported = trials().any(|trial| trial.verdict.status == Status::Unsupported);
        } else {
            let ids = self.observations.iter().map(|it| it.id.to_string());
            scope.cases = Some(ids.collect());
        }
        // Comparing the bits of NaNs must change nothing for the trials that ignore them now.
        let observations = || self.observations.iter();
        scope.nan_bits = observations().any(|it| it.nan_bits)
            && observations().all(|it| it.nan_bits || !it.gave_a_nan());
        scope
    }
}
