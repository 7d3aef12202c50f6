//! Trying a rule on outputs that the kernel has already given, as `run` and `audit` would.

use std::collections::HashSet;

use driftcheck::internals::document::Source;
use driftcheck::internals::error::{Place, Result};
use driftcheck::internals::suite::{Profile, Rule};
use driftcheck::internals::trial::{Status, Trial};
use driftcheck_core::behaviour::{Behaviour, Behaviours};
use driftcheck_core::compare::Allowance;
use itertools::Itertools;

use crate::analysis::finding::Finding;
use crate::analysis::groups::Group;
use crate::analysis::{blind, slack};
use crate::new_rule::{NewRule, RuleScope};

/// A place in the table of rules.
#[derive(Clone)]
enum Slot<'a> {
    Filled(Box<Rule>),
    /// This outdated rule has been taken out.
    Vacated(&'a Rule),
}

/// One kernel's trials for one op, under a profile that gains rules one at a time.
pub struct Rehearsal<'a> {
    group: &'a Group<'a>,
    /// The rules that concern the group, with those that have been adopted so far.
    slots: Vec<Slot<'a>>,
    /// The rules that the kernel has outgrown, and that a new one may take over from.
    outdated: Vec<&'a Rule>,
    adopted: usize,
    /// The behaviours that the kernel may have already, which the audit does not try.
    suspects: Behaviours,
}

/// A rule to try, and the ids of the cases that matter to it.
pub struct Candidate<'c> {
    pub allows: &'c Allowance,
    /// It has to fix these.
    pub targets: HashSet<&'c str>,
    /// It may fail these, since a later rule is for them.
    pub spared: HashSet<&'c str>,
    /// It must not make these pass.
    pub refused: &'c HashSet<&'c str>,
    /// Whether it was measured on more inputs than the trials have.
    pub may_have_slack: bool,
}

/// A rule that has passed its rehearsal.
pub struct Sound<'a> {
    pub scope: RuleScope,
    /// The ids of the cases that pass under it, and that failed before.
    pub fixes: HashSet<String>,
    /// Whether the audit would call it slack.
    pub has_slack: bool,
    pub replaces: Option<&'a Rule>,
    /// The earlier rules that these trials needed, and that they no longer do.
    pub displaces: Vec<Place>,
    /// A fault that the kernel could gain, and still pass under this rule.
    pub hides: Option<Behaviour>,
    slots: Vec<Slot<'a>>,
}

impl Sound<'_> {
    /// Lower is better. Hiding a fault is worse than leaving an earlier rule idle.
    pub fn drawbacks(&self) -> (bool, bool) {
        (self.hides.is_some(), !self.displaces.is_empty())
    }
}

fn is_among(rule: &Rule, rules: &[&Rule]) -> bool {
    rules.iter().any(|other| other.key() == rule.key())
}

impl<'a> Rehearsal<'a> {
    /// The rules in `removed`, which are among `outdated`, are taken out first.
    pub fn new(
        group: &'a Group<'a>,
        outdated: &[&'a Rule],
        removed: &[&'a Rule],
        suspects: Behaviours,
    ) -> Self {
        let profile = group.run.profile;
        let selecting = group
            .trials
            .iter()
            .flat_map(|trial| profile.rules.selecting(trial.case, group.kernel));
        let concerned: HashSet<_> = selecting.map(Rule::key).collect();
        let slot = |rule: &'a Rule| match is_among(rule, removed) {
            true => Slot::Vacated(rule),
            false => Slot::Filled(Box::new(rule.clone())),
        };
        Self {
            group,
            slots: profile
                .rules
                .iter()
                .filter(|rule| concerned.contains(&rule.key()))
                .map(slot)
                .collect(),
            outdated: outdated.to_vec(),
            adopted: 0,
            suspects,
        }
    }

    pub fn adopt(&mut self, sound: &Sound<'a>) {
        self.slots.clone_from(&sound.slots);
        self.adopted += 1;
    }

    /// The ids of the cases that fail under the rules so far.
    pub fn failing(&self) -> HashSet<&'a str> {
        let profile = self.profile(&self.slots);
        let judged = self.group.trials.iter().zip(self.judge(&profile));
        let failing = judged.filter(|(_, now)| !now.verdict.status.passes());
        failing.map(|(trial, _)| trial.case.id.as_str()).collect()
    }

    /// The rules that were taken out, and that no new one has replaced.
    pub fn vacated(&self) -> impl Iterator<Item = &'a Rule> {
        self.slots.iter().filter_map(|slot| match slot {
            Slot::Vacated(rule) => Some(*rule),
            Slot::Filled(_) => None,
        })
    }

    /// Tries a rule in the place of each outdated one that reached as far, and then at the end.
    /// `None` if it does not fix its targets, or fails another trial, or allows more than it needs to.
    pub fn try_rule(
        &self,
        scope: &RuleScope,
        candidate: &Candidate<'_>,
    ) -> Result<Option<Sound<'a>>> {
        let is_vacant = |&position: &usize| match self.slots[position] {
            Slot::Vacated(old) => {
                old.lists_cases() == scope.cases.is_some() && !candidate.allows.unsupported
            }
            Slot::Filled(_) => false,
        };
        let end = self.slots.len();
        for position in (0..end).filter(is_vacant).chain([end]) {
            if let Some(sound) = self.try_at(position, scope.clone(), candidate)? {
                return Ok(Some(sound));
            }
        }
        Ok(None)
    }

    fn try_at(
        &self,
        position: usize,
        mut scope: RuleScope,
        candidate: &Candidate<'_>,
    ) -> Result<Option<Sound<'a>>> {
        let old_profile = self.profile(&self.slots);
        let before = self.judge(&old_profile);
        let mut slots = self.with_rule(position, &scope, candidate.allows)?;
        let mut profile = self.profile(&slots);
        // The last rule that matches wins whole, so this one takes over from the earlier ones.
        for trial in before.iter().filter(|trial| self.governs(&profile, trial)) {
            let is_deliberate = |rule: &&Rule| says_more(rule) && !is_among(rule, &self.outdated);
            if !candidate.targets.contains(trial.case.id.as_str())
                && trial.rules.iter().flatten().any(is_deliberate)
            {
                return Ok(None);
            }
            scope.unsupported |= trial.verdict.status == Status::Unsupported;
        }
        if scope.unsupported {
            slots = self.with_rule(position, &scope, candidate.allows)?;
            profile = self.profile(&slots);
        }

        let after = self.judge(&profile);
        let mut fixes = HashSet::new();
        for (before, after) in before.iter().zip(&after) {
            let id = after.case.id.as_str();
            let (passed, passes) = (
                before.verdict.status.passes(),
                after.verdict.status.passes(),
            );
            let must_pass =
                candidate.targets.contains(id) || (passed && !candidate.spared.contains(id));
            if (must_pass && !passes) || (passes && !passed && candidate.refused.contains(id)) {
                return Ok(None);
            }
            if passes && !passed {
                fixes.insert(id.to_string());
            }
        }
        let has_slack = self.has_slack(&after);
        if has_slack && !candidate.may_have_slack {
            return Ok(None);
        }
        Ok(Some(Sound {
            scope,
            fixes,
            has_slack,
            replaces: match self.slots.get(position) {
                Some(Slot::Vacated(old)) => Some(old),
                _ => None,
            },
            displaces: self.displaced(&before, &after),
            hides: self.hidden_fault(&after),
            slots,
        }))
    }

    /// The name of the file that the rule on trial is read from, which tells it from all others.
    fn candidate_file(&self) -> String {
        format!("proposed rule {}", self.adopted + 1)
    }

    fn is_candidate(&self, place: &Place) -> bool {
        place.file == self.candidate_file()
    }

    /// The rule is printed and read back, so that what is tried is what would be written.
    fn with_rule(
        &self,
        position: usize,
        scope: &RuleScope,
        allows: &Allowance,
    ) -> Result<Vec<Slot<'a>>> {
        let rule = NewRule {
            kernel: self.group.kernel,
            op: self.group.op,
            scope,
            allows: allows.clone(),
            reason: "It is on trial.".to_string(),
            headroom: None,
        };
        let read = Rule::read_all(&Source::new(self.candidate_file(), rule.to_string()))?;
        let mut slots = self.slots.clone();
        slots.splice(
            position..slots.len().min(position + 1),
            read.into_iter().map(Box::new).map(Slot::Filled),
        );
        Ok(slots)
    }

    fn profile(&self, slots: &[Slot<'_>]) -> Profile {
        let rules = slots.iter().filter_map(|slot| match slot {
            Slot::Filled(rule) => Some(Rule::clone(rule)),
            Slot::Vacated(_) => None,
        });
        self.group.run.profile.with_only(rules.collect())
    }

    /// Whether the candidate in `profile` is the rule for an output of `trial`.
    fn governs(&self, profile: &Profile, trial: &Trial<'_>) -> bool {
        let rules = profile.rules_for(trial.case, &trial.kernel, trial.precision);
        let mut rules = rules.into_iter().flatten();
        rules.any(|rule| self.is_candidate(&rule.place))
    }

    fn judge<'p>(&self, profile: &'p Profile) -> Vec<Trial<'p>>
    where
        'a: 'p,
    {
        let judge = |trial: &&'a Trial<'a>| {
            let (replies, peers) = (trial.replies(), trial.peers.clone());
            Trial::judge(
                profile,
                trial.case,
                &trial.kernel,
                trial.precision,
                replies,
                peers,
            )
        };
        self.group.trials.iter().map(judge).collect()
    }

    /// The rules that lose trials to the candidate, and that are outdated or now fail the audit.
    fn displaced(&self, before: &[Trial<'_>], after: &[Trial<'_>]) -> Vec<Place> {
        let is_taken_over = |(_, after): &(&Trial<'_>, &Trial<'_>)| {
            after
                .rules
                .iter()
                .flatten()
                .any(|rule| self.is_candidate(&rule.place))
        };
        let taken_over = before.iter().zip(after).filter(is_taken_over);
        let old_rules = taken_over.flat_map(|(before, _)| before.distinct_rules());
        let outdated = old_rules.filter(|rule| is_among(rule, &self.outdated));
        let places = outdated.map(|rule| rule.place.clone());
        places.chain(newly_slack(before, after)).unique().collect()
    }

    fn has_slack(&self, trials: &[Trial<'_>]) -> bool {
        let candidate = rules_of(trials).filter(|rule| self.is_candidate(&rule.place));
        !slack::judge(candidate, trials.iter()).is_empty()
    }

    /// A blind spot for which `audit` would blame the candidate.
    fn hidden_fault(&self, trials: &[Trial<'_>]) -> Option<Behaviour> {
        let is_loose = |rule: &Rule| {
            self.is_candidate(&rule.place) && rule.allows.limits.given().next().is_some()
        };
        if !rules_of(trials).any(is_loose) {
            return None;
        }
        let trials: Vec<&Trial<'_>> = trials.iter().collect();
        let mut blind_spots = blind::find(&trials, &self.suspects).into_iter();
        let (fault, _) =
            blind_spots.find(|(_, blame)| blame.iter().any(|place| self.is_candidate(place)))?;
        Some(fault)
    }
}

/// Whether `rule` says anything other than that the kernel may decline.
pub fn says_more(rule: &Rule) -> bool {
    let only_declining = Allowance {
        unsupported: true,
        ..Allowance::default()
    };
    rule.allows != only_declining
}

fn rules_of<'t>(trials: &'t [Trial<'t>]) -> impl Iterator<Item = &'t Rule> {
    let rules = trials.iter().flat_map(|trial| &trial.rules);
    rules.flatten().copied()
}

/// The rules in which the audit finds a fault on the trials `after` that it did not find `before`.
fn newly_slack(before: &[Trial<'_>], after: &[Trial<'_>]) -> Vec<Place> {
    let known = slack::judge(rules_of(before), before.iter());
    let mut places = Vec::new();
    for finding in slack::judge(rules_of(before), after.iter()) {
        let Some(rule) = finding.rule() else { continue };
        let is_same = |old: &Finding<'_>| {
            old.kind() == finding.kind() && old.rule().is_some_and(|old| old.key() == rule.key())
        };
        if !known.iter().any(is_same) {
            places.push(rule.place.clone());
        }
    }
    places
}
