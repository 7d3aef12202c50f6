//! Giving each chosen rule its place and its reach, for one kernel and op on one profile.

use std::collections::{HashMap, HashSet};

use driftcheck::DType;
use driftcheck::internals::error::Result;
use driftcheck::internals::kernel::Reply;
use driftcheck::internals::suite::{Filter, Rule};
use driftcheck::internals::trial::Trial;
use driftcheck_cause::rules::{self, Choices, Reach};
use driftcheck_cause::{Conclusions, Investigation, Observation};
use driftcheck_core::compare::Allowance;
use itertools::Itertools;

use super::proposal::{Obstacle, Proposal, ProposedRule, Removal};
use super::rehearsal::{Candidate, Rehearsal, Sound, says_more};
use crate::analysis::groups::Group;
use crate::new_rule::RuleScope;
use crate::observing::{observe, observe_each};

pub struct Task<'a> {
    /// Every trial that the kernel has for the op, since a rule could break any of them.
    pub group: &'a Group<'a>,
    /// Chooses the trials that are to be fixed.
    pub filter: &'a Filter,
    /// Whether each rule has to name its profile.
    pub names_profile: bool,
}

impl<'a> Task<'a> {
    fn is_chosen(&self, trial: &Trial<'_>) -> bool {
        self.filter.takes_trial(&trial.case.id, &trial.kernel)
    }

    /// Whether the filter leaves out some of the group's trials, which no rule may then loosen.
    fn is_filtered(&self) -> bool {
        !self.group.trials.iter().all(|trial| self.is_chosen(trial))
    }

    fn failed(&self) -> impl Iterator<Item = &'a Trial<'a>> {
        let trials = self.group.trials.iter().copied();
        trials.filter(|trial| !trial.verdict.status.passes() && self.is_chosen(trial))
    }

    /// The rules that fail a trial for which `choices` have a rule that reaches as far.
    fn outdated(&self, choices: &Choices) -> Vec<&'a Rule> {
        let mut outdated = Vec::new();
        for trial in self.failed().filter(|trial| has_wrong_answer(trial)) {
            let Some(new) = choices
                .rules
                .iter()
                .rfind(|new| new.cases.contains(&trial.case.id))
            else {
                continue;
            };
            let is_outdated =
                |old: &&Rule| says_more(old) && (new.reach != Reach::Cases || old.lists_cases());
            outdated.extend(trial.distinct_rules().into_iter().filter(is_outdated));
        }
        outdated.into_iter().unique_by(|rule| rule.key()).collect()
    }

    /// Whether `rule` is for these trials alone, so that taking it out changes no others.
    fn owns(&self, rule: &Rule) -> bool {
        let Group {
            kernel, op, run, ..
        } = self.group;
        !self.is_filtered()
            && rule.place.file == run.profile.place.file
            && rule.is_only_for(kernel, op)
            && (!self.names_profile || rule.is_only_on(&run.profile.name))
    }
}

/// `investigate` runs the kernel on new inputs, and is called only if it has given a wrong answer.
pub fn propose<'a>(
    task: &Task<'a>,
    investigate: &dyn Fn(&[Observation<'_>]) -> Result<Investigation>,
) -> Result<Proposal<'a>> {
    let (mut conclusions, mut choices) = (Conclusions::default(), Choices::default());
    if task.failed().any(has_wrong_answer) {
        let investigation = investigate(&observe_each(&task.group.trials))?;
        (conclusions, choices) = (investigation.conclusions, investigation.choices);
    }
    let outdated = task.outdated(&choices);
    let mut removed = outdated.clone();
    removed.retain(|rule| task.owns(rule));
    let plan = |removed: &[&'a Rule]| {
        let rehearsal = Rehearsal::new(task.group, &outdated, removed, conclusions.suspects());
        Planner::new(task, rehearsal, &choices).run()
    };
    let mut planner = plan(&removed)?;
    // A rule stays if some trial would be left to fail without it.
    if planner.has_broken_a_trial() {
        planner = plan(&[])?;
    }
    Ok(planner.finish(conclusions.clone()))
}

struct Planner<'a, 'p> {
    task: &'p Task<'a>,
    rehearsal: Rehearsal<'a>,
    choices: &'p Choices,
    /// The ids of the cases that the chooser gives no rule.
    refused: HashSet<&'p str>,
    /// The ids of the cases that fail under the rules so far.
    failing: HashSet<&'a str>,
    rules: Vec<ProposedRule<'a>>,
    /// By case id, what stood in the way of a rule.
    obstacles: HashMap<&'a str, Obstacle>,
}

impl<'a, 'p> Planner<'a, 'p> {
    fn new(task: &'p Task<'a>, rehearsal: Rehearsal<'a>, choices: &'p Choices) -> Self {
        let refused = choices.refusals.iter().flat_map(|refusal| &refusal.cases);
        Self {
            task,
            failing: rehearsal.failing(),
            rehearsal,
            choices,
            refused: refused.map(String::as_str).collect(),
            rules: Vec::new(),
            obstacles: HashMap::new(),
        }
    }

    fn run(mut self) -> Result<Self> {
        for (position, rule) in self.choices.rules.iter().enumerate() {
            let later = self.choices.rules[position + 1..]
                .iter()
                .flat_map(|later| &later.cases);
            self.add_chosen(rule, later.map(String::as_str).collect())?;
        }
        self.allow_declining()?;
        Ok(self)
    }

    /// The chosen trials that fail under the rules so far.
    fn still_failing(&self) -> impl Iterator<Item = &'a Trial<'a>> {
        let trials = self.task.group.trials.iter().copied();
        trials.filter(|trial| {
            self.failing.contains(trial.case.id.as_str()) && self.task.is_chosen(trial)
        })
    }

    fn has_broken_a_trial(&self) -> bool {
        self.still_failing()
            .any(|trial| trial.verdict.status.passes())
    }

    /// `spared` has the cases of the rules that follow it.
    fn add_chosen(&mut self, chosen: &rules::Rule, spared: HashSet<&str>) -> Result<()> {
        let cases: HashSet<&str> = chosen.cases.iter().map(String::as_str).collect();
        let is_target =
            |trial: &&Trial<'_>| cases.contains(trial.case.id.as_str()) && has_wrong_answer(trial);
        let targets: Vec<&'a Trial<'a>> = self.still_failing().filter(is_target).collect();
        let mut allows = chosen.allows.clone();
        let mut observations = targets.iter().filter_map(|trial| observe(trial));
        allows.limits.nan_bits = observations.any(|seen| seen.nan_bits && seen.gave_a_nan());
        self.add(&targets, allows, Some(chosen), chosen.reach, spared)
    }

    /// Names the types of output that the kernel always declines, and then any cases that are left.
    fn allow_declining(&mut self) -> Result<()> {
        let trials = &self.task.group.trials;
        if trials.iter().all(|trial| was_declined(trial)) {
            self.note_obstacle(trials, &Obstacle::DeclinesEverything);
            return Ok(());
        }
        let taken = output_dtypes(trials.iter().copied().filter(|trial| !was_declined(trial)));
        let allows = Allowance {
            unsupported: true,
            ..Allowance::default()
        };
        for reach in [Reach::Types, Reach::Cases] {
            let mut declined: Vec<&Trial<'_>> = self
                .still_failing()
                .filter(|trial| was_declined(trial))
                .collect();
            if reach == Reach::Types {
                declined.retain(|trial| {
                    trial
                        .case
                        .outputs
                        .iter()
                        .all(|spec| !taken.contains(&spec.dtype))
                });
            }
            self.add(&declined, allows.clone(), None, reach, HashSet::new())?;
        }
        Ok(())
    }

    /// The ways to cover `targets`, from `widest` to the narrowest.
    fn scopes(&self, targets: &[&Trial<'_>], widest: Reach) -> Vec<RuleScope> {
        let widest = if self.task.is_filtered() {
            Reach::Cases
        } else {
            widest
        };
        let profile = &self.task.group.run.profile.name;
        let whole_op = RuleScope {
            profile: self.task.names_profile.then(|| profile.clone()),
            ..RuleScope::default()
        };
        let dtypes = output_dtypes(targets.iter().copied());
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
            cases: Some(targets.iter().map(|trial| trial.case.id.clone()).collect()),
            ..whole_op
        });
        scopes
    }

    /// Takes the widest of the sound scopes that have the fewest drawbacks.
    fn add(
        &mut self,
        targets: &[&'a Trial<'a>],
        allows: Allowance,
        chosen: Option<&rules::Rule>,
        widest: Reach,
        spared: HashSet<&str>,
    ) -> Result<()> {
        if targets.is_empty() {
            return Ok(());
        }
        let candidate = Candidate {
            allows: &allows,
            targets: targets.iter().map(|trial| trial.case.id.as_str()).collect(),
            spared,
            refused: &self.refused,
            may_have_slack: chosen.is_some(),
        };
        let mut best: Option<Sound<'a>> = None;
        for scope in self.scopes(targets, widest) {
            let sound = self.rehearsal.try_rule(&scope, &candidate)?;
            best = best.into_iter().chain(sound).min_by_key(Sound::drawbacks);
            if best
                .as_ref()
                .is_some_and(|best| best.drawbacks() == (false, false))
            {
                break;
            }
        }
        let Some(sound) = best else {
            self.note_obstacle(targets, &Obstacle::Unsound);
            return Ok(());
        };
        self.rehearsal.adopt(&sound);
        self.failing = self.rehearsal.failing();
        let varies = chosen.is_some_and(|rule| matches!(rule.grounds, rules::Grounds::Varies));
        self.rules.push(ProposedRule {
            fixes: self
                .task
                .failed()
                .filter(|trial| sound.fixes.contains(&trial.case.id))
                .collect(),
            declined: targets
                .iter()
                .copied()
                .filter(|trial| was_declined(trial))
                .collect(),
            has_headroom: sound.has_slack || varies,
            scope: sound.scope,
            allows,
            chosen: chosen.cloned(),
            replaces: sound.replaces,
            displaces: sound.displaces,
            hides: sound.hides,
        });
        Ok(())
    }

    fn note_obstacle(&mut self, trials: &[&'a Trial<'a>], obstacle: &Obstacle) {
        for trial in trials {
            self.obstacles.insert(&trial.case.id, obstacle.clone());
        }
    }

    fn finish(mut self, conclusions: Conclusions) -> Proposal<'a> {
        let mut removals: Vec<Removal<'a>> = self
            .rehearsal
            .vacated()
            .map(|rule| Removal {
                rule,
                fixes: Vec::new(),
            })
            .collect();
        let mut unfixed = Vec::new();
        for trial in self.task.failed() {
            let id = trial.case.id.as_str();
            if self.failing.contains(id) || !(has_wrong_answer(trial) || was_declined(trial)) {
                self.rules
                    .iter_mut()
                    .for_each(|rule| rule.fixes.retain(|fixed| fixed.case.id != id));
                let noted = self.obstacles.remove(id);
                unfixed.push((trial, noted.unwrap_or_else(|| self.plain_obstacle(trial))));
            } else if !self
                .rules
                .iter()
                .flat_map(|rule| &rule.fixes)
                .any(|fixed| fixed.case.id == id)
            {
                // Taking its rule out was enough.
                let was_its_rule = |rule: &Rule| {
                    trial
                        .distinct_rules()
                        .iter()
                        .any(|old| old.key() == rule.key())
                };
                if let Some(removal) = removals
                    .iter_mut()
                    .find(|removal| was_its_rule(removal.rule))
                {
                    removal.fixes.push(trial);
                } else if let Some(rule) = self
                    .rules
                    .iter_mut()
                    .find(|rule| rule.replaces.is_some_and(was_its_rule))
                {
                    rule.fixes.push(trial);
                }
            }
        }
        let group = self.task.group;
        Proposal {
            profile: group.run.profile,
            kernel: group.kernel,
            op: group.op,
            conclusions,
            rules: self.rules,
            removals,
            unfixed,
        }
    }

    /// The obstacle of a trial for which no rule got as far as a rehearsal.
    fn plain_obstacle(&self, trial: &Trial<'_>) -> Obstacle {
        let mut refusals = self.choices.refusals.iter();
        match refusals.find(|refusal| refusal.cases.contains(&trial.case.id)) {
            Some(refusal) if has_wrong_answer(trial) => Obstacle::Refused(refusal.why.clone()),
            _ if trial.unexcused().any(|symptom| !symptom.may_be_rounding()) => {
                Obstacle::NothingToJudge
            }
            _ if observe(trial).is_some()
                && (has_deliberate_rule(trial) || trial.verdict.note.is_none()) =>
            {
                Obstacle::OwnRule
            }
            _ => Obstacle::NothingToJudge,
        }
    }
}

fn output_dtypes<'a>(trials: impl Iterator<Item = &'a Trial<'a>>) -> Vec<DType> {
    let dtypes = trials
        .flat_map(|trial| &trial.case.outputs)
        .map(|spec| spec.dtype);
    dtypes.unique_by(|dtype| dtype.name()).collect()
}

fn was_declined(trial: &Trial<'_>) -> bool {
    matches!(trial.reply, Reply::Unsupported(_)) && trial.case.golden().is_ok()
}

/// Whether nothing but the trial's answer can be why it fails.
fn has_wrong_answer(trial: &Trial<'_>) -> bool {
    let verdict = &trial.verdict;
    let has_other_fault = verdict.note.is_some() && !verdict.decision_differs;
    observe(trial).is_some() && !has_other_fault && !has_deliberate_rule(trial)
}

/// A rule that names a peer or a known failure is a person's decision, which a proposal leaves
/// alone.
fn has_deliberate_rule(trial: &Trial<'_>) -> bool {
    trial
        .allowed()
        .any(|allows| allows.same_as.is_some() || allows.known_failure)
}
