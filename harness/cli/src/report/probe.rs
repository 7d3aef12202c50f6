//! What a probe found on one profile, in words and as JSON.

use driftcheck::internals::suite::Profile;
use driftcheck_core::behaviour::BehavesAs;
use driftcheck_core::wording::count;
use serde_json::{Value, json};

use super::explanation::{in_words, rule_text, some_of};
use crate::analysis::explain::RuleScope;
use crate::probe::{Findings, Lab};
use crate::terminal::{BOLD, DIM, GREEN, RED, YELLOW, paint};
use crate::{json, save};

pub struct Probed {
    profile: String,
    kernel: String,
    op: String,
    inputs: usize,
    /// How many of those inputs the kernel answered otherwise than the definition.
    differing: usize,
    declined: usize,
    pub faults: Vec<String>,
    survivors: Vec<BehavesAs>,
    eliminated: Vec<BehavesAs>,
    confirmed_on: usize,
    was_cut_short: bool,
    scope: RuleScope,
    /// The ids of the cases that `--save` added.
    pub saved: Vec<String>,
}

impl Probed {
    pub fn new(
        profile: &Profile,
        kernel: &str,
        op: &str,
        lab: &Lab<'_>,
        findings: &Findings,
        scope: RuleScope,
    ) -> Self {
        Self {
            profile: profile.name.clone(),
            kernel: kernel.to_string(),
            op: op.to_string(),
            inputs: lab.experiments.len(),
            differing: lab
                .observations()
                .iter()
                .filter(|it| it.mismatches() > 0)
                .count(),
            declined: lab.declined,
            faults: lab.faults.clone(),
            survivors: findings.survivors.clone(),
            eliminated: findings
                .eliminated
                .iter()
                .map(|it| it.candidate.clone())
                .collect(),
            confirmed_on: findings.confirmed_on,
            was_cut_short: findings.diagnosis.extent.was_cut_short,
            scope,
            saved: Vec::new(),
        }
    }

    /// A kernel that follows the definition needs none.
    fn rule(&self) -> Option<String> {
        let cause = self.survivors.first().filter(|_| self.differing > 0)?;
        Some(rule_text(&self.kernel, &self.op, cause, &self.scope))
    }

    fn conclusion(&self) -> Vec<String> {
        let inputs = count(self.inputs, "input");
        if self.differing == 0 {
            return vec![paint(
                GREEN,
                format!("it follows the definition on all {inputs}, so it needs no rule"),
            )];
        }
        let Some((first, others)) = self.survivors.split_first() else {
            let mut line = format!(
                "unexplained: it departs from the definition on {} of {inputs}, and no cause was confirmed",
                self.differing
            );
            if self.was_cut_short {
                line += "; the search stopped early";
            }
            return vec![paint(YELLOW, line)];
        };
        let summary = format!(
            "{first} reproduces all {inputs}, of which {} were drawn after it was found",
            self.confirmed_on
        );
        let mut lines = vec![paint(GREEN, summary), in_words(first)];
        if !others.is_empty() {
            lines.push(format!(
                "no input was found that tells it from {}",
                some_of(others, " or ")
            ));
        }
        lines
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines = self.conclusion();
        if !self.eliminated.is_empty() {
            lines.push(format!(
                "ruled out by new inputs: {}",
                some_of(&self.eliminated, " and ")
            ));
        }
        if self.declined > 0 {
            lines.push(format!(
                "it declined {} more",
                count(self.declined, "input")
            ));
        }
        lines.extend(self.faults.iter().map(|fault| paint(RED, fault)));
        if let Some(rule) = self.rule() {
            lines.push("if that is intended, the rule is:".to_string());
            lines.extend(
                rule.lines()
                    .map(|line| paint(DIM, format_args!("  {line}"))),
            );
        }
        lines.extend(self.saved.iter().map(|id| save::advice(id)));
        let heading = paint(
            BOLD,
            format!("{} by {} on {}", self.op, self.kernel, self.profile),
        );
        [heading]
            .into_iter()
            .chain(lines.iter().map(|line| format!("  {line}")))
            .collect()
    }

    pub fn to_json(&self) -> Value {
        json!({
            "profile": self.profile,
            "kernel": self.kernel,
            "op": self.op,
            "rule": self.rule(),
            "inputs": self.inputs,
            "differing": self.differing,
            "declined": self.declined,
            "confirmed_on": self.confirmed_on,
            "survivors": Value::from_iter(self.survivors.iter().map(json::behaves_as)),
            "eliminated": Value::from_iter(self.eliminated.iter().map(json::behaves_as)),
            "faults": self.faults,
            "saved": self.saved,
        })
    }
}
