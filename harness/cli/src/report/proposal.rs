//! Proposed rules, in words and as JSON.

use driftcheck::internals::kernel::Reply;
use driftcheck::internals::trial::Trial;
use driftcheck_cause::rules::Objection;
use driftcheck_core::wording::count;
use driftcheck_engine::json::propose::{ProposeJson, RemovalJson, RuleJson, UnfixedJson};
use driftcheck_engine::new_rule::NewRule;
use driftcheck_engine::propose::{Obstacle, Proposal, ProposedRule, Removal, case_ids};
use itertools::Itertools;

use super::behaviour::cause_in_words;
use super::explanation::some_of;
use super::finding;
use super::rule::{evidence, headroom, objection_in_words, reason};
use crate::terminal::{GREEN, RED, YELLOW, paint, quoted_rule};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Offer {
    Rule,
    Removal,
    NoRule,
}

/// A rule or a refusal to give one, told once for all the profiles on which it reads the same.
struct Account<'a> {
    kernel: &'a str,
    op: &'a str,
    outcome: Offer,
    body: Vec<String>,
    profiles: Vec<&'a str>,
    trials: usize,
}

/// The rules, and then the trials that get none. An empty line follows each.
pub fn lines(proposals: &[Proposal<'_>]) -> Vec<String> {
    let mut merged: Vec<Account<'_>> = Vec::new();
    for account in proposals.iter().flat_map(accounts) {
        let is_same = |known: &&mut Account<'_>| {
            (known.kernel, known.op, &known.body) == (account.kernel, account.op, &account.body)
        };
        match merged.iter_mut().find(is_same) {
            Some(same) => {
                same.profiles.extend(account.profiles);
                same.trials += account.trials;
            }
            None => merged.push(account),
        }
    }
    merged.sort_by_key(|account| (account.outcome, account.op, account.kernel));
    merged.iter().flat_map(Account::lines).collect()
}

impl Account<'_> {
    fn lines(&self) -> Vec<String> {
        let subject = format!(
            "{} {} on {}",
            self.kernel,
            self.op,
            self.profiles.join(", ")
        );
        let trials = count(self.trials, "trial");
        let mut lines = vec![match self.outcome {
            Offer::Rule => paint(GREEN.bold(), format!("{subject}: this rule fixes {trials}")),
            Offer::Removal => paint(
                GREEN.bold(),
                format!("{subject}: removing a rule fixes {trials}"),
            ),
            Offer::NoRule => paint(RED.bold(), format!("{subject}: no rule for {trials}")),
        }];
        lines.extend(self.body.iter().map(|line| format!("  {line}")));
        lines.push(String::new());
        lines
    }
}

fn accounts<'a>(proposal: &Proposal<'a>) -> Vec<Account<'a>> {
    let account = |outcome, body, trials| Account {
        kernel: proposal.kernel,
        op: proposal.op,
        outcome,
        body,
        profiles: vec![&proposal.profile.name],
        trials,
    };
    let mut accounts = Vec::new();
    for rule in &proposal.rules {
        let mut body = evidence_lines(rule);
        body.extend(quoted_rule(&table(proposal, rule).to_string()));
        accounts.push(account(Offer::Rule, body, rule.fixes.len()));
    }
    for Removal { rule, fixes } in &proposal.removals {
        let body = vec![format!(
            "The rule at {} is outdated: {}",
            rule.place, rule.allows
        )];
        accounts.push(account(Offer::Removal, body, fixes.len()));
    }
    for (obstacle, trials) in proposal.by_obstacle() {
        let first = trials[0];
        let mut body = vec![
            obstacle_in_words(proposal, obstacle, first),
            format!("In {}: {}", first.case.id, first.headline()),
        ];
        if trials.len() > 1 {
            let others = some_of(&case_ids(&trials[1..]), ", ");
            body.push(format!("Also in {others}"));
        }
        accounts.push(account(Offer::NoRule, body, trials.len()));
    }
    accounts
}

pub fn table<'p>(proposal: &'p Proposal<'_>, rule: &'p ProposedRule<'_>) -> NewRule<'p> {
    NewRule {
        kernel: proposal.kernel,
        op: proposal.op,
        scope: &rule.scope,
        allows: rule.allows.clone(),
        reason: match &rule.chosen {
            Some(chosen) => reason(chosen, proposal.op),
            None => why_declined(&rule.declined),
        },
        headroom: rule
            .chosen
            .as_ref()
            .filter(|_| rule.has_headroom)
            .map(headroom),
    }
}

/// `trial` is one of those that it stands in the way of.
fn obstacle_in_words(proposal: &Proposal<'_>, obstacle: &Obstacle, trial: &Trial<'_>) -> String {
    match obstacle {
        Obstacle::Refused(objection @ Objection::Bug(_)) => {
            let cause = proposal
                .conclusions
                .part_of(&trial.case.id)
                .and_then(|part| part.departure());
            let mut sentences =
                Vec::from_iter(proposal.conclusions.findings.iter().map(finding::in_words));
            match cause {
                Some(cause) => sentences.push(format!("The kernel {}.", cause_in_words(cause))),
                None if sentences.is_empty() => sentences.push("The cause is unknown.".to_string()),
                None => {}
            }
            format!("{} {}", sentences.join(" "), objection_in_words(objection))
        }
        Obstacle::Refused(objection) => objection_in_words(objection),
        Obstacle::Unsound => "The rule that it needs would fail another trial, or `audit`.".into(),
        Obstacle::DeclinesEverything => {
            "The kernel declines every case of the op, so a rule would leave nothing checked."
                .into()
        }
        Obstacle::OwnRule => "Its present rule expects something else, so edit that rule.".into(),
        Obstacle::NothingToJudge => {
            let findings = trial.findings().into_iter().map(|(_, words)| words);
            findings
                .filter(|words| Some(words) != trial.verdict.note.as_ref())
                .chain(["No rule can allow this.".into()])
                .join(" ")
        }
    }
}

/// What speaks for the rule, and what to bear in mind.
fn evidence_lines(rule: &ProposedRule<'_>) -> Vec<String> {
    let mut lines = vec![match &rule.chosen {
        Some(chosen) => evidence(chosen),
        None => "The kernel declines these cases, so they go unchecked.".into(),
    }];
    if let Some(old) = rule.replaces {
        lines.push(format!(
            "It replaces the outdated rule at {}: {}",
            old.place, old.allows
        ));
    }
    if let Some(fault) = rule.hides {
        let warning = format!(
            "It would also pass a kernel that {}, and `audit` will say so.",
            fault.describe()
        );
        lines.push(paint(YELLOW, warning));
    }
    for place in &rule.displaces {
        lines.push(format!(
            "It takes over from the rule at {place}; \
             remove that one if `audit` finds it unused."
        ));
    }
    lines
}

/// In the kernel's own words.
fn why_declined(trials: &[&Trial<'_>]) -> String {
    let messages = trials.iter().filter_map(|trial| match &trial.reply {
        Reply::Unsupported(why) => why.lines().next(),
        _ => None,
    });
    let mut messages = messages.unique();
    match (messages.next(), messages.next()) {
        (None, _) => "The kernel declines these cases.".to_string(),
        (Some(only), None) => format!("The kernel declines these cases: {only}"),
        (Some(first), Some(_)) => format!("The kernel declines these cases, as in: {first}"),
    }
}

pub fn to_json<'a>(proposals: &[Proposal<'a>]) -> ProposeJson<'a> {
    let mut json = ProposeJson::default();
    for proposal in proposals {
        for rule in &proposal.rules {
            let text = table(proposal, rule).to_string();
            json.proposals.push(RuleJson::new(proposal, rule, text));
        }
        for removal in &proposal.removals {
            json.removals.push(RemovalJson::new(proposal, removal));
        }
        for (obstacle, trials) in proposal.by_obstacle() {
            let message = obstacle_in_words(proposal, obstacle, trials[0]);
            json.unfixed
                .push(UnfixedJson::new(proposal, obstacle, &trials, message));
        }
    }
    json
}
