//! Rules that allow more than their trials need.

use std::collections::{BTreeMap, HashSet};

use driftcheck::internals::error::Place;
use driftcheck::internals::suite::{Rule, Suite};
use driftcheck::internals::trial::{Status, Trial};
use driftcheck_cause::rules::round_up;
use driftcheck_core::compare::{Allowance, Comparison, Limit};

use super::finding::Finding;
use crate::records::Run;

type RuleKey<'a> = (&'a Place, usize);

/// What the trials that a rule governs made of it, on every profile that has it.
#[derive(Default)]
struct Usage {
    trials: usize,
    is_needed: bool,
    comparisons: Vec<Comparison>,
    saw_a_decline: bool,
    saw_a_nan: bool,
}

/// How much of one limit the trials took.
pub struct LimitUse<'a> {
    pub rule: &'a Rule,
    pub limit: Limit,
    pub bound: f64,
    pub observed: f64,
}

impl LimitUse<'_> {
    pub fn share(&self) -> f64 {
        if self.bound > 0.0 {
            self.observed / self.bound
        } else {
            0.0
        }
    }
}

pub fn find<'a>(suite: &'a Suite, runs: &'a [Run<'a>]) -> Vec<Finding<'a>> {
    judge(audited_rules(suite, runs), trials_of(runs))
}

/// What is slack in `rules`, if `trials` are all that they govern.
pub fn judge<'a>(
    rules: impl Iterator<Item = &'a Rule>,
    trials: impl Iterator<Item = &'a Trial<'a>>,
) -> Vec<Finding<'a>> {
    usages(rules, trials)
        .flat_map(|(rule, usage)| usage.judge(rule))
        .collect()
}

/// Every limit of the audited rules, whether or not it is fair.
pub(crate) fn limit_uses<'a>(suite: &'a Suite, runs: &'a [Run<'a>]) -> Vec<LimitUse<'a>> {
    let mut uses = Vec::new();
    for (rule, usage) in usages(audited_rules(suite, runs), trials_of(runs)) {
        for (limit, bound) in rule.allows.limits.given() {
            uses.push(LimitUse {
                rule,
                limit,
                bound,
                observed: usage.observed(limit),
            });
        }
    }
    uses
}

fn trials_of<'a>(runs: &'a [Run<'a>]) -> impl Iterator<Item = &'a Trial<'a>> {
    runs.iter().flat_map(|run| &run.trials)
}

fn usages<'a>(
    rules: impl Iterator<Item = &'a Rule>,
    trials: impl Iterator<Item = &'a Trial<'a>>,
) -> impl Iterator<Item = (&'a Rule, Usage)> {
    let mut usages: BTreeMap<RuleKey<'a>, (&Rule, Usage)> = BTreeMap::new();
    for rule in rules {
        usages.insert(rule.key(), (rule, Usage::default()));
    }
    for trial in trials {
        for (output, rule) in trial.rules.iter().enumerate() {
            if let Some((rule, usage)) = rule.and_then(|rule| usages.get_mut(&rule.key())) {
                usage.add(rule, trial, output);
            }
        }
    }
    usages.into_values()
}

/// The rules of the audited profiles, less those that are inherited and that another profile may
/// need.
fn audited_rules<'a>(suite: &'a Suite, runs: &'a [Run<'a>]) -> impl Iterator<Item = &'a Rule> {
    let audited: HashSet<&str> = runs.iter().map(|run| &*run.profile.name).collect();
    let own_files: HashSet<&str> = runs.iter().map(|run| &*run.profile.place.file).collect();
    let mut shared: HashSet<RuleKey<'a>> = HashSet::new();
    for profile in &suite.profiles {
        if !audited.contains(&*profile.name) {
            shared.extend(profile.rules.iter().map(Rule::key));
        }
    }
    let rules = runs.iter().flat_map(|run| run.profile.rules.iter());
    rules.filter(move |rule| own_files.contains(&*rule.place.file) || !shared.contains(&rule.key()))
}

/// Whether `rule` allows nothing, and takes the place of an earlier rule for this output.
fn overrides_to_exact(rule: &Rule, trial: &Trial<'_>, output: usize) -> bool {
    let (case, kernel) = (trial.case, &trial.kernel);
    let also_matches = |other: &Rule| {
        other.key() != rule.key()
            && other.matches(case, kernel, case.outputs.get(output), trial.precision)
    };
    let selecting = || trial.profile.rules.selecting(case, kernel);
    rule.allows == Allowance::default() && selecting().into_iter().any(also_matches)
}

impl Usage {
    fn add(&mut self, rule: &Rule, trial: &Trial<'_>, output: usize) {
        let check = trial.verdict.checks.get(output);
        let is_exact = match check {
            Some(check) => check.from_golden.mismatches == 0,
            None => trial.verdict.status == Status::Exact,
        };
        if rule.allows.limits.nan_bits {
            let actual = trial
                .reply
                .answer()
                .and_then(|answer| answer.tensors().get(output));
            self.saw_a_nan |= actual.is_some_and(|tensor| tensor.values().any(f64::is_nan));
        }
        self.trials += 1;
        // `same_as` asks for something that the golden does not.
        self.is_needed |= !is_exact
            || rule.allows.same_as.is_some()
            || self.saw_a_nan
            || trial
                .symptoms
                .iter()
                .any(|symptom| rule.allows.excuses.contains(&symptom.kind()))
            || overrides_to_exact(rule, trial, output);
        self.saw_a_decline |= trial.verdict.status == Status::Unsupported;
        self.comparisons
            .extend(check.map(|check| check.from_expected));
    }

    fn observed(&self, limit: Limit) -> f64 {
        self.comparisons
            .iter()
            .map(|comparison| comparison.used(limit))
            .fold(0.0, f64::max)
    }

    fn judge<'a>(&self, rule: &'a Rule) -> Vec<Finding<'a>> {
        if self.trials > 0 && rule.headroom.is_some() {
            return Vec::new();
        }
        if !self.is_needed {
            return vec![Finding::UnusedRule {
                rule,
                trials: self.trials,
            }];
        }
        let Allowance {
            limits,
            unsupported,
            ..
        } = &rule.allows;
        let mut findings = Vec::new();
        for (limit, bound) in limits.given() {
            let observed = self.observed(limit);
            let most_that_is_fair = if limit == Limit::Steps {
                observed
            } else {
                2.0 * observed
            };
            if bound > most_that_is_fair {
                let enough = match limit {
                    Limit::AnyOrder => round_up(self.observed(Limit::SumUlps)),
                    _ if limit.is_whole() => observed,
                    _ => round_up(observed),
                };
                findings.push(Finding::LooseLimit {
                    rule,
                    limit,
                    bound,
                    observed,
                    enough,
                });
            }
        }
        let forgave_a_zero = self
            .comparisons
            .iter()
            .any(|comparison| comparison.forgiven > 0);
        for (key, is_set, was_used) in [
            ("unsupported", *unsupported, self.saw_a_decline),
            ("ignore_zero_sign", limits.ignore_zero_sign, forgave_a_zero),
            ("nan_bits", limits.nan_bits, self.saw_a_nan),
        ] {
            if is_set && !was_used {
                findings.push(Finding::IdleFlag { rule, key });
            }
        }
        findings
    }
}
