//! What is proposed for one kernel and op on one profile.

use driftcheck::internals::error::Place;
use driftcheck::internals::suite::{Profile, Rule};
use driftcheck::internals::trial::Trial;
use driftcheck_cause::Conclusions;
use driftcheck_cause::rules::{self, Objection};
use driftcheck_core::behaviour::Behaviour;
use driftcheck_core::compare::Allowance;

use crate::new_rule::RuleScope;

/// Each failed trial is fixed by one of `rules` or `removals`, or is among `unfixed`.
pub struct Proposal<'a> {
    pub profile: &'a Profile,
    pub kernel: &'a str,
    pub op: &'a str,
    pub conclusions: Conclusions,
    /// In the order in which they go into the profile.
    pub rules: Vec<ProposedRule<'a>>,
    pub removals: Vec<Removal<'a>>,
    pub unfixed: Vec<(&'a Trial<'a>, Obstacle)>,
}

impl<'a> Proposal<'a> {
    pub fn by_obstacle(&self) -> Vec<(&Obstacle, Vec<&'a Trial<'a>>)> {
        let mut groups: Vec<(&Obstacle, Vec<_>)> = Vec::new();
        for (trial, obstacle) in &self.unfixed {
            match groups.iter_mut().find(|(known, _)| *known == obstacle) {
                Some((_, trials)) => trials.push(*trial),
                None => groups.push((obstacle, vec![*trial])),
            }
        }
        groups
    }

    pub fn fixed(&self) -> usize {
        let by_rules = self.rules.iter().map(|rule| rule.fixes.len());
        by_rules
            .chain(self.removals.iter().map(|removal| removal.fixes.len()))
            .sum()
    }
}

pub struct ProposedRule<'a> {
    pub scope: RuleScope,
    pub allows: Allowance,
    /// The chooser's rule. A rule that only lets the kernel decline has none.
    pub chosen: Option<rules::Rule>,
    pub has_headroom: bool,
    /// The trials that fail without it. Those that passed under a rule that it outdates are not here.
    pub fixes: Vec<&'a Trial<'a>>,
    /// For a rule that lets the kernel decline, the trials that it does.
    pub declined: Vec<&'a Trial<'a>>,
    /// The outdated rule whose place it takes.
    pub replaces: Option<&'a Rule>,
    /// The earlier rules that this kernel and op would no longer need, and that others may.
    pub displaces: Vec<Place>,
    /// A fault that the kernel could gain, and still pass under this rule.
    pub hides: Option<Behaviour>,
}

/// An outdated rule that goes, with no other in its place.
pub struct Removal<'a> {
    pub rule: &'a Rule,
    /// The trials that it fails, and that need no rule.
    pub fixes: Vec<&'a Trial<'a>>,
}

/// Why no rule is proposed for a failed trial.
#[derive(Clone, PartialEq)]
pub enum Obstacle {
    Refused(Objection),
    /// The rule that it needs would fail another trial, or the audit.
    Unsound,
    DeclinesEverything,
    /// The trial's present rule asks for something other than the golden.
    OwnRule,
    /// It crashed, hung or gave an error, or its golden is missing or stale.
    NothingToJudge,
}

pub fn case_ids<'a>(trials: &[&'a Trial<'_>]) -> Vec<&'a str> {
    trials.iter().map(|trial| trial.case.id.as_str()).collect()
}
