//! Trying a rule on outputs that the kernel has already given, as `run` and `audit` would.

use std::collections::HashSet;

use driftcheck::internals::document::Source;
use driftcheck::internals::error::{Place, Result};
use driftcheck::internals::suite::{Profile, Rule};
use driftcheck::internals::trial::{Status, Trial};
use driftcheck_core::behaviour::{Behaviour, Behaviours};
use driftcheck_core::compare::Allowance;

use crate::analysis::finding::Finding;
use crate::analysis::groups::Group;
use crate::analysis::{blind, slack};
use crate::new_rule::{NewRule, RuleScope};

/// One kernel's trials for one op, under a profile that gains rules one at a time.
pub struct Rehearsal<'a> {
    group: &'a Group<'a>,
    /// The group's profile, with the rules that have been adopted so far.
    profile: Profile,
    adopted: usize,
    /// The behaviours that the kernel may have already, which the audit does not try.
    suspects: Behaviours,
}

/// A rule that has passed its rehearsal.
pub struct Sound {
    pub scope: RuleScope,
    /// The ids of the cases that pass under it, and that failed before.
    pub fixes: HashSet<String>,
    /// The earlier rules that these trials needed, and that they no longer do.
    pub displaces: Vec<Place>,
    /// A fault that the kernel could gain, and still pass under this rule.
    pub hides: Option<Behaviour>,
    profile: Profile,
}

impl Sound {
    /// Lower is better. Hiding a fault is worse than leaving an earlier rule idle.
    pub fn drawbacks(&self) -> (bool, bool) {
        (self.hides.is_some(), !self.displaces.is_empty())
    }
}

impl<'a> Rehearsal<'a> {
    pub fn new(group: &'a Group<'a>, suspects: Behaviours) -> Self {
        Self {
            group,
            profile: group.run.profile.clone(),
            adopted: 0,
            suspects,
        }
    }

    pub fn adopt(&mut self, sound: &Sound) {
        self.profile = sound.profile.clone();
        self.adopted += 1;
    }

    /// Tries a rule that is meant to fix the cases with the ids in `targets`. `None` if it does
    /// not, or if it fails another trial, or allows more than it needs to.
    pub fn try_rule(
        &self,
        mut scope: RuleScope,
        allows: &Allowance,
        targets: &HashSet<&str>,
    ) -> Result<Option<Sound>> {
        let before = self.judge(&self.profile);
        let mut profile = self.with_rule(&scope, allows)?;

        // The last rule that matches wins whole, so this one takes over from the earlier ones.
        for trial in before.iter().filter(|it| self.governs(&profile, it)) {
            let is_target = targets.contains(trial.case.id.as_str());
            if !is_target && trial.rules.iter().flatten().any(|it| says_more(it)) {
                return Ok(None);
            }
            scope.unsupported |= trial.verdict.status == Status::Unsupported;
        }
        if scope.unsupported {
            profile = self.with_rule(&scope, allows)?;
        }

        let after = self.judge(&profile);
        let mut fixes = HashSet::new();
        for (before, after) in before.iter().zip(&after) {
            let id = &after.case.id;
            let passed = before.verdict.status.passes();
            let passes = after.verdict.status.passes();
            if !passes && (passed || targets.contains(id.as_str())) {
                return Ok(None);
            }
            if passes && !passed {
                fixes.insert(id.clone());
            }
        }
        if self.has_slack(&after) {
            return Ok(None);
        }
        Ok(Some(Sound {
            scope,
            fixes,
            displaces: displaced(&before, &after),
            hides: self.hidden_fault(&after),
            profile,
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
    fn with_rule(&self, scope: &RuleScope, allows: &Allowance) -> Result<Profile> {
        let rule = NewRule {
            kernel: self.group.kernel,
            op: self.group.op,
            scope,
            allows: allows.clone(),
            reason: "It is on trial.".to_string(),
            headroom: None,
        };
        let source = Source::new(self.candidate_file(), rule.to_string());
        self.profile.with_rules(&source)
    }

    /// Whether the candidate at the end of `profile` is the rule for an output of `trial`.
    fn governs(&self, profile: &Profile, trial: &Trial<'_>) -> bool {
        let rules = profile.rules_for(trial.case, &trial.kernel, trial.precision);
        let mut rules = rules.into_iter().flatten();
        rules.any(|rule| self.is_candidate(&rule.place))
    }

    fn judge<'p>(&self, profile: &'p Profile) -> Vec<Trial<'p>>
    where
        'a: 'p,
    {
        let judge = |it: &&'a Trial<'a>| {
            let (reply, peers) = (it.reply.clone(), it.peers.clone());
            Trial::judge(profile, it.case, &it.kernel, it.precision, reply, peers)
        };
        self.group.trials.iter().map(judge).collect()
    }

    fn has_slack(&self, trials: &[Trial<'_>]) -> bool {
        let candidate = rules_of(trials).filter(|rule| self.is_candidate(&rule.place));
        !slack::judge(candidate, trials.iter()).is_empty()
    }

    /// A blind spot for which `audit` would blame the candidate.
    fn hidden_fault(&self, trials: &[Trial<'_>]) -> Option<Behaviour> {
        let trials: Vec<&Trial<'_>> = trials.iter().collect();
        let mut blind_spots = blind::find(&trials, &self.suspects).into_iter();
        let (fault, _) =
            blind_spots.find(|(_, blame)| blame.iter().any(|place| self.is_candidate(place)))?;
        Some(fault)
    }
}

/// Whether `rule` says anything other than that the kernel may decline.
fn says_more(rule: &Rule) -> bool {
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
fn displaced(before: &[Trial<'_>], after: &[Trial<'_>]) -> Vec<Place> {
    let known = slack::judge(rules_of(before), before.iter());
    let mut places = Vec::new();
    for finding in slack::judge(rules_of(before), after.iter()) {
        let Some(rule) = finding.rule() else { continue };
        let is_same = |old: &Finding<'_>| {
            old.kind() == finding.kind() && old.rule().is_some_and(|it| it.key() == rule.key())
        };
        if !known.iter().any(is_same) {
            places.push(rule.place.clone());
        }
    }
    places.dedup();
    places
}
