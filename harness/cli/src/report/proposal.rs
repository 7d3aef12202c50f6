//! Proposed rules, in words and as JSON.

use driftcheck::internals::kernel::Reply;
use driftcheck::internals::trial::Trial;
use driftcheck_core::compare::Limit;
use driftcheck_core::wording::{count, with_commas};
use itertools::Itertools;
use serde_json::{Value, json};

use super::behaviour::{UNKNOWN_ORDER, in_words, path_in_words};
use super::explanation::some_of;
use crate::analysis::observation::is_plain_sum;
use crate::new_rule::NewRule;
use crate::propose::{Grounds, Obstacle, Proposal, ProposedRule};
use crate::terminal::{GREEN, RED, YELLOW, paint, quoted_rule};

/// A rule or a refusal to give one, told once for all the profiles on which it reads the same.
struct Account<'a> {
    kernel: &'a str,
    op: &'a str,
    is_a_rule: bool,
    body: Vec<String>,
    profiles: Vec<&'a str>,
    trials: usize,
}

/// The rules, and then the trials that get none. An empty line follows each.
pub fn lines(proposals: &[Proposal<'_>]) -> Vec<String> {
    let mut merged: Vec<Account<'_>> = Vec::new();
    for account in proposals.iter().flat_map(Proposal::accounts) {
        let is_same = |it: &&mut Account<'_>| {
            (it.kernel, it.op, &it.body) == (account.kernel, account.op, &account.body)
        };
        match merged.iter_mut().find(is_same) {
            Some(same) => {
                same.profiles.extend(account.profiles);
                same.trials += account.trials;
            }
            None => merged.push(account),
        }
    }
    merged.sort_by_key(|account| (!account.is_a_rule, account.op, account.kernel));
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
        let mut lines = vec![if self.is_a_rule {
            paint(GREEN.bold(), format!("{subject}: this rule fixes {trials}"))
        } else {
            paint(RED.bold(), format!("{subject}: no rule for {trials}"))
        }];
        lines.extend(self.body.iter().map(|line| format!("  {line}")));
        lines.push(String::new());
        lines
    }
}

impl<'a> Proposal<'a> {
    fn accounts(&self) -> Vec<Account<'a>> {
        let account = |is_a_rule, body, trials| Account {
            kernel: self.kernel,
            op: self.op,
            is_a_rule,
            body,
            profiles: vec![&self.profile.name],
            trials,
        };
        let mut accounts = Vec::new();
        for rule in &self.rules {
            let mut body = self.evidence(rule);
            body.extend(quoted_rule(&self.table(rule).to_string()));
            accounts.push(account(true, body, rule.fixes.len()));
        }
        for (obstacle, trials) in self.by_obstacle() {
            let first = trials[0];
            let mut body = vec![
                obstacle_in_words(obstacle),
                format!("In {}: {}", first.case.id, first.headline()),
            ];
            if trials.len() > 1 {
                let others = some_of(&case_ids(&trials[1..]), ", ");
                body.push(format!("Also in {others}"));
            }
            accounts.push(account(false, body, trials.len()));
        }
        accounts
    }

    fn by_obstacle(&self) -> Vec<(&Obstacle, Vec<&'a Trial<'a>>)> {
        let mut groups: Vec<(&Obstacle, Vec<_>)> = Vec::new();
        for (trial, obstacle) in &self.unfixed {
            match groups.iter_mut().find(|(known, _)| *known == obstacle) {
                Some((_, trials)) => trials.push(*trial),
                None => groups.push((obstacle, vec![*trial])),
            }
        }
        groups
    }

    pub fn table<'p>(&'p self, rule: &'p ProposedRule<'a>) -> NewRule<'p> {
        NewRule {
            kernel: self.kernel,
            op: self.op,
            scope: &rule.scope,
            allows: rule.allows.clone(),
            reason: self.reason(rule),
            headroom: None,
        }
    }

    /// What the kernel does, as far as that is known.
    fn reason(&self, rule: &ProposedRule<'_>) -> String {
        let mut sentences = Vec::from_iter(rule.allows.behaves_as.as_ref().map(in_words));
        match &rule.grounds {
            Grounds::Cause { rivals, .. } => {
                if let Some(rival) = rivals.first() {
                    let does = path_in_words(rival);
                    sentences.push(format!("Or it {does}; the cases cannot tell."));
                }
            }
            Grounds::Measured => sentences.extend(self.source_of_errors(rule)),
            Grounds::Declined => sentences.push(why_declined(&rule.fixes)),
        }
        if rule.allows.limits.ignore_zero_sign {
            sentences.push("It gives some zeros the wrong sign.".to_string());
        }
        sentences.join(" ")
    }

    /// `None` if the rule has no limit.
    fn source_of_errors(&self, rule: &ProposedRule<'_>) -> Option<String> {
        let (limits, case) = (&rule.allows.limits, rule.fixes[0].case);
        limits.given().next()?;
        Some(if limits.get(Limit::AnyOrder).is_some() {
            "It rounds as it adds, and a partial sum can overflow.".to_string()
        } else if is_plain_sum(case) {
            UNKNOWN_ORDER.to_string()
        } else if limits.bounds_sums() {
            "It rounds each step, where the definition rounds only the result.".to_string()
        } else if case.function().is_some() {
            let op = self.op;
            format!("It approximates {op}, where the definition is correctly rounded.")
        } else {
            "It rounds some results differently, at a step that is not known.".to_string()
        })
    }

    /// What speaks for the rule, and what to bear in mind.
    fn evidence(&self, rule: &ProposedRule<'_>) -> Vec<String> {
        let mut lines = vec![match &rule.grounds {
            Grounds::Cause {
                outputs,
                confirmed_on,
                ..
            } => {
                let outputs = with_commas(*outputs);
                let mut line = format!("The cause accounts for every output, {outputs} in all");
                if let Some(inputs) = confirmed_on {
                    line += &format!(", and was confirmed on {}", count(inputs, "new input"));
                }
                line + "."
            }
            Grounds::Measured => {
                "No cause accounts for every output, so it allows what the cases show. \
                 Other inputs may need more."
                    .to_string()
            }
            Grounds::Declined => "The kernel declines these cases, so they go unchecked.".into(),
        }];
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

fn obstacle_in_words(obstacle: &Obstacle) -> String {
    match obstacle {
        Obstacle::Bug(bug) => format!("{} That is a bug, so fix the kernel.", in_words(bug)),
        Obstacle::TooFar => {
            "No cause was found, and the kernel is too far off for rounding to be one.".into()
        }
        Obstacle::WouldHide(fault) => format!(
            "No cause was found. Most outputs differ, \
             and a limit would also pass a kernel that {}.",
            fault.describe()
        ),
        Obstacle::Unsound => "The rule that it needs would fail another trial, or `audit`.".into(),
        Obstacle::Decision => {
            "The kernel and the golden disagree on whether to refuse, and no cause was found."
                .into()
        }
        Obstacle::DeclinesEverything => {
            "The kernel declines every case of the op, so a rule would leave nothing checked."
                .into()
        }
        Obstacle::OwnRule => "Its present rule expects something else, so edit that rule.".into(),
        Obstacle::NothingToJudge => "No rule can allow this.".into(),
    }
}

fn case_ids<'a>(trials: &[&'a Trial<'_>]) -> Vec<&'a str> {
    trials.iter().map(|trial| trial.case.id.as_str()).collect()
}

pub fn to_json(proposals: &[Proposal<'_>]) -> Value {
    let mut rules = Vec::new();
    let mut unfixed = Vec::new();
    for proposal in proposals {
        let Proposal {
            profile,
            kernel,
            op,
            ..
        } = proposal;
        for rule in &proposal.rules {
            let kind = match rule.grounds {
                Grounds::Cause { .. } => "cause",
                Grounds::Measured => "limit",
                Grounds::Declined => "unsupported",
            };
            rules.push(json!({
                "profile": profile.name,
                "kernel": kernel,
                "op": op,
                "file": profile.place.file,
                "kind": kind,
                "rule": proposal.table(rule).to_string(),
                "fixes": case_ids(&rule.fixes),
                "hides": rule.hides,
                "displaces": Value::from_iter(rule.displaces.iter().map(ToString::to_string)),
            }));
        }
        for (obstacle, trials) in proposal.by_obstacle() {
            unfixed.push(json!({
                "profile": profile.name,
                "kernel": kernel,
                "op": op,
                "cases": case_ids(&trials),
                "message": obstacle_in_words(obstacle),
            }));
        }
    }
    json!({ "proposals": rules, "unfixed": unfixed })
}
