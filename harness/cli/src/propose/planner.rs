//! Choosing the rules for one kernel and op on one profile.

use std::collections::{BTreeMap, HashMap, HashSet};

use driftcheck::DType;
use driftcheck::internals::error::Result;
use driftcheck::internals::kernel::Reply;
use driftcheck::internals::suite::{Case, Filter};
use driftcheck::internals::trial::Trial;
use driftcheck_core::behaviour::BehavesAs;
use driftcheck_core::compare::{Allowance, Limit};
use driftcheck_core::computation::Computation;
use itertools::Itertools;

use super::cause::{self, Found, LazyProbe};
use super::limits::{self, Errors, Measure};
use super::proposal::{Grounds, Obstacle, Proposal, ProposedRule};
use super::rehearsal::{Rehearsal, Sound};
use super::shown::shown_behaviours;
use crate::analysis::diagnosis::{Diagnosis, Effort, diagnose};
use crate::analysis::explain::is_x86;
use crate::analysis::groups::Group;
use crate::analysis::observation::Observation;
use crate::new_rule::RuleScope;
use crate::probe::Part;

pub struct Task<'a> {
    /// Every trial that the kernel has for the op, since a rule could break any of them.
    pub group: &'a Group<'a>,
    /// Chooses the trials that are to be fixed.
    pub filter: &'a Filter,
    /// Whether each rule has to name its profile.
    pub names_profile: bool,
}

/// How far a rule reaches beyond the trials that need it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    /// Every case of the op, including those that are added later.
    Op,
    /// Every case with the same types of output.
    Dtype,
    /// Just the cases that fail.
    Cases,
}

/// `probe` runs the kernel on new inputs, and is called only if the cases leave the cause open.
pub fn propose<'a>(task: &Task<'a>, probe: &dyn Fn() -> Result<Vec<Part>>) -> Result<Proposal<'a>> {
    let group = task.group;
    let observations = Observation::of_each(&group.trials);
    let is_chosen = |trial: &Trial<'_>| task.filter.takes_trial(&trial.case.id, &trial.kernel);
    let mut failed = group.trials.clone();
    failed.retain(|trial| !trial.verdict.status.passes() && is_chosen(trial));

    let mut diagnosis = Diagnosis::default();
    if failed.iter().any(|trial| has_wrong_answer(trial)) {
        diagnosis = diagnose(&observations, is_x86(group.run.profile), Effort::Full);
    }
    let mut planner = Planner {
        task,
        is_filtered: !group.trials.iter().all(|trial| is_chosen(trial)),
        rehearsal: Rehearsal::new(group, diagnosis.suspects()),
        probe: LazyProbe::new(probe),
        failed,
        rules: Vec::new(),
        obstacles: HashMap::new(),
    };
    planner.fix_wrong_answers(&observations, &diagnosis)?;
    planner.allow_declining()?;
    Ok(planner.finish())
}

struct Planner<'a, 'p> {
    task: &'p Task<'a>,
    /// Whether the filter leaves out some of the group's trials, which no rule may then loosen.
    is_filtered: bool,
    rehearsal: Rehearsal<'a>,
    probe: LazyProbe<'p>,
    /// The chosen trials that still fail.
    failed: Vec<&'a Trial<'a>>,
    rules: Vec<ProposedRule<'a>>,
    /// By case id, what stood in the way of the last attempt at a rule.
    obstacles: HashMap<&'a str, Obstacle>,
}

impl<'a> Planner<'a, '_> {
    /// Tries one cause for all the cases, then one for each type of output, and then limits.
    fn fix_wrong_answers(
        &mut self,
        observations: &[Observation<'a>],
        diagnosis: &Diagnosis,
    ) -> Result<()> {
        if self.state_cause(observations, diagnosis, Reach::Op)? {
            return Ok(());
        }
        let mut by_dtypes: BTreeMap<Vec<&str>, Vec<Observation<'a>>> = BTreeMap::new();
        for &observation in observations {
            let outputs = observation.case.outputs.iter();
            let dtypes = outputs.map(|spec| spec.dtype.name()).collect();
            by_dtypes.entry(dtypes).or_default().push(observation);
        }
        for of_dtype in by_dtypes.values() {
            if self.targets_among(of_dtype).is_empty() {
                continue;
            }
            if by_dtypes.len() > 1 {
                let profile = self.task.group.run.profile;
                let diagnosis = diagnose(of_dtype, is_x86(profile), Effort::Full);
                if self.state_cause(of_dtype, &diagnosis, Reach::Dtype)? {
                    continue;
                }
            }
            self.set_limits(of_dtype)?;
        }
        Ok(())
    }

    /// Those of `observations` that fail, and that a new rule could fix.
    fn targets_among(&self, observations: &[Observation<'a>]) -> Vec<Observation<'a>> {
        let fixable = self.failed.iter().filter(|trial| has_wrong_answer(trial));
        let ids: HashSet<&str> = fixable.map(|trial| trial.case.id.as_str()).collect();
        let targets = observations.iter().filter(|it| ids.contains(it.id));
        targets.copied().collect()
    }

    /// Returns whether that settles all of `observations`, with a rule or as a bug.
    fn state_cause(
        &mut self,
        observations: &[Observation<'a>],
        diagnosis: &Diagnosis,
        widest: Reach,
    ) -> Result<bool> {
        let targets = self.targets_among(observations);
        if targets.is_empty() {
            return Ok(true);
        }
        match cause::find(observations, diagnosis, &mut self.probe)? {
            Found::Cause(allows, grounds) => self.add_for(&targets, *allows, grounds, widest),
            Found::Bug(bug) => {
                self.note_obstacle(targets.iter().map(|it| it.id), &Obstacle::Bug(bug));
                Ok(true)
            }
            Found::Nothing => Ok(false),
        }
    }

    /// `observations` all have the same types of output.
    fn set_limits(&mut self, observations: &[Observation<'a>]) -> Result<()> {
        let sums_floats = observations.iter().all(|it| it.case.sum_scales().is_some());
        let measures = if sums_floats {
            &[Measure::SumUlps, Measure::AnyOrder][..]
        } else {
            &[Measure::Elements]
        };
        let shown = shown_behaviours(observations);
        let errors: Vec<Errors<'a>> = observations
            .iter()
            .filter_map(|&observation| Errors::beyond(&shown, observation))
            .collect();
        // A kernel that is wrong on most cases is only close on the others by chance.
        let is_far = |it: &&Errors<'_>| !measures.iter().any(|&measure| it.are_small(measure));
        if 2 * errors.iter().filter(is_far).count() > errors.len() {
            return Ok(());
        }

        for &measure in measures {
            let mut targets = self.targets_among(observations);
            let ids: HashSet<&str> = targets.iter().map(|it| it.id).collect();
            let small: Vec<&Errors<'a>> = errors
                .iter()
                .filter(|it| ids.contains(it.case_id()) && it.are_small(measure))
                .collect();
            if small.is_empty() {
                continue;
            }
            let small_ids: HashSet<&str> = small.iter().map(|it| it.case_id()).collect();
            targets.retain(|it| small_ids.contains(it.id));
            let allows = Allowance {
                limits: limits::tightest(&small, measure),
                behaves_as: (!shown.is_empty()).then(|| BehavesAs::Whole(shown.clone())),
                ..Allowance::default()
            };
            // The worst case is far looser than any number, so only an overflow earns it.
            let widest = match measure {
                Measure::AnyOrder => Reach::Cases,
                _ => Reach::Dtype,
            };
            self.add_for(&targets, allows, Grounds::Measured, widest)?;
        }
        Ok(())
    }

    /// Names the types of output that the kernel always declines, and then any cases that are left.
    fn allow_declining(&mut self) -> Result<()> {
        let trials = &self.task.group.trials;
        if trials.iter().all(|trial| was_declined(trial)) {
            let ids = trials.iter().map(|trial| trial.case.id.as_str());
            self.note_obstacle(ids, &Obstacle::DeclinesEverything);
            return Ok(());
        }
        let taken = trials.iter().filter(|trial| !was_declined(trial));
        let taken = output_dtypes(taken.map(|trial| &trial.case.computation));
        let mut of_other_dtypes = self.declined();
        of_other_dtypes.retain(|case| case.outputs.iter().all(|it| !taken.contains(&it.dtype)));
        self.allow_to_decline(&of_other_dtypes, Reach::Dtype)?;
        self.allow_to_decline(&self.declined(), Reach::Cases)
    }

    /// The cases that fail because the kernel declines them.
    fn declined(&self) -> Vec<&'a Case> {
        let declined = self.failed.iter().filter(|trial| was_declined(trial));
        declined.map(|trial| trial.case).collect()
    }

    fn allow_to_decline(&mut self, cases: &[&'a Case], widest: Reach) -> Result<()> {
        if cases.is_empty() {
            return Ok(());
        }
        let allows = Allowance {
            unsupported: true,
            ..Allowance::default()
        };
        let ids: Vec<&'a str> = cases.iter().map(|case| case.id.as_str()).collect();
        let dtypes = output_dtypes(cases.iter().map(|case| &case.computation));
        let scopes = self.scopes(&ids, dtypes, widest);
        self.add(&ids, scopes, allows, Grounds::Declined)?;
        Ok(())
    }

    /// The ways to cover the cases with these `ids` and `dtypes`, from `widest` to the narrowest.
    fn scopes(&self, ids: &[&str], dtypes: Vec<DType>, widest: Reach) -> Vec<RuleScope> {
        let widest = if self.is_filtered {
            Reach::Cases
        } else {
            widest
        };
        let profile = &self.task.group.run.profile.name;
        let whole_op = RuleScope {
            profile: self.task.names_profile.then(|| profile.clone()),
            ..RuleScope::default()
        };
        let mut scopes = Vec::new();
        if widest == Reach::Op {
            scopes.push(whole_op.clone());
        }
        if widest != Reach::Cases && !dtypes.is_empty() {
            scopes.push(RuleScope {
                dtypes: Some(dtypes),
                ..whole_op.clone()
            });
        }
        scopes.push(RuleScope {
            cases: Some(ids.iter().map(ToString::to_string).collect()),
            ..whole_op
        });
        scopes
    }

    /// Adds a rule for `targets` that reaches no further than `widest`. Returns whether it could.
    fn add_for(
        &mut self,
        targets: &[Observation<'a>],
        mut allows: Allowance,
        grounds: Grounds,
        widest: Reach,
    ) -> Result<bool> {
        allows.limits.nan_bits = targets.iter().any(|it| it.nan_bits && it.gave_a_nan());
        let ids: Vec<&'a str> = targets.iter().map(|it| it.id).collect();
        let dtypes = output_dtypes(targets.iter().map(|it| it.case));
        let scopes = self.scopes(&ids, dtypes, widest);
        self.add(&ids, scopes, allows, grounds)
    }

    /// Takes the first of the sound `scopes` that have the fewest drawbacks.
    fn add(
        &mut self,
        ids: &[&'a str],
        scopes: Vec<RuleScope>,
        allows: Allowance,
        grounds: Grounds,
    ) -> Result<bool> {
        let targets = ids.iter().copied().collect();
        let mut sound_rules = Vec::new();
        for scope in scopes {
            sound_rules.extend(self.rehearsal.try_rule(scope, &allows, &targets)?);
        }
        let Some(sound) = sound_rules.into_iter().min_by_key(Sound::drawbacks) else {
            self.note_obstacle(ids.iter().copied(), &Obstacle::Unsound);
            return Ok(false);
        };
        // Another way to round moves some codes. A step on most of them is a fault already.
        if let Some(fault) = sound.hides
            && allows.limits.get(Limit::Steps).is_some()
            && self.most_outputs_differ()
        {
            self.note_obstacle(ids.iter().copied(), &Obstacle::WouldHide(fault));
            return Ok(false);
        }
        self.rehearsal.adopt(&sound);
        let is_fixed = |trial: &mut &Trial<'_>| {
            sound.fixes.contains(&trial.case.id) && (has_wrong_answer(trial) || was_declined(trial))
        };
        let fixes = self.failed.extract_if(.., is_fixed).collect();
        self.rules.push(ProposedRule {
            scope: sound.scope,
            allows,
            grounds,
            fixes,
            displaces: sound.displaces,
            hides: sound.hides,
        });
        Ok(true)
    }

    fn most_outputs_differ(&self) -> bool {
        let (mut differing, mut outputs) = (0, 0);
        for observation in Observation::of_each(&self.task.group.trials) {
            differing += observation.mismatches();
            outputs += observation.outputs();
        }
        2 * differing > outputs
    }

    fn note_obstacle(&mut self, ids: impl IntoIterator<Item = &'a str>, obstacle: &Obstacle) {
        for id in ids {
            self.obstacles.insert(id, obstacle.clone());
        }
    }

    fn finish(mut self) -> Proposal<'a> {
        let mut unfixed = Vec::new();
        for trial in self.failed {
            let noted = self.obstacles.remove(trial.case.id.as_str());
            unfixed.push((trial, noted.unwrap_or_else(|| plain_obstacle(trial))));
        }
        let group = self.task.group;
        Proposal {
            profile: group.run.profile,
            kernel: group.kernel,
            op: group.op,
            rules: self.rules,
            unfixed,
        }
    }
}

fn output_dtypes<'a>(cases: impl Iterator<Item = &'a Computation>) -> Vec<DType> {
    let dtypes = cases.flat_map(|case| &case.outputs).map(|spec| spec.dtype);
    dtypes.unique_by(|dtype| dtype.name()).collect()
}

fn was_declined(trial: &Trial<'_>) -> bool {
    matches!(trial.reply, Reply::Unsupported(_)) && trial.case.golden().is_ok()
}

/// Whether the trial fails only because its answer is not the golden.
fn has_wrong_answer(trial: &Trial<'_>) -> bool {
    let verdict = &trial.verdict;
    let has_other_fault = verdict.note.is_some() && !verdict.decision_differs;
    verdict.mismatches() > 0 && !has_other_fault && !has_deliberate_rule(trial)
}

/// A rule that names a peer or a known failure is a person's decision, which a proposal leaves
/// alone.
fn has_deliberate_rule(trial: &Trial<'_>) -> bool {
    trial
        .allowed()
        .any(|it| it.same_as.is_some() || it.known_failure)
}

/// The obstacle of a trial for which no rule got as far as a rehearsal.
fn plain_obstacle(trial: &Trial<'_>) -> Obstacle {
    let verdict = &trial.verdict;
    let has_answer = trial.reply.answer().is_some() && trial.case.golden().is_ok();
    if has_wrong_answer(trial) && verdict.decision_differs {
        Obstacle::Decision
    } else if has_wrong_answer(trial) {
        Obstacle::TooFar
    } else if has_answer && (has_deliberate_rule(trial) || verdict.note.is_none()) {
        Obstacle::OwnRule
    } else {
        Obstacle::NothingToJudge
    }
}
