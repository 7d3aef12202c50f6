//! What a probe found on one profile, in words and as JSON.

use driftcheck::DType;
use driftcheck_core::behaviour::BehavesAs;
use driftcheck_core::compare::Allowance;
use driftcheck_core::wording::count;
use serde_json::{Value, json};

use super::behaviour::in_words;
use super::explanation::some_of;
use super::order;
use super::rule::RuleText;
use crate::analysis::explain::RuleScope;
use crate::probe::{Part, allowance_by_path};
use crate::terminal::{BOLD, DIM, GREEN, RED, YELLOW, paint};
use crate::{json, save};

pub struct Probed {
    pub profile: String,
    pub kernel: String,
    pub op: String,
    pub parts: Vec<Part>,
    pub declined: usize,
    /// What happened on each input that made the kernel fail, crash or hang.
    pub faults: Vec<String>,
    pub scope: RuleScope,
    /// The ids of the cases that `--save` added.
    pub saved: Vec<String>,
}

impl Probed {
    /// One table, or one for each type of output that needs a rule of its own.
    fn rule(&self) -> Option<String> {
        if self.parts.iter().any(|part| !part.path.is_empty()) {
            let text = RuleText {
                kernel: &self.kernel,
                op: &self.op,
                scope: &self.scope,
                reason: "The kernel has different code for each type or format.".to_string(),
                headroom: None,
                allows: allowance_by_path(&self.parts)?,
            };
            return Some(text.to_string());
        }
        let mut needed: Vec<(Allowance, Vec<DType>)> = Vec::new();
        for part in &self.parts {
            match (part.allowance(), needed.last_mut()) {
                (Some(allows), Some((last, dtypes))) if allows == *last => {
                    dtypes.extend(&part.dtypes)
                }
                (Some(allows), _) => needed.push((allows, part.dtypes.clone())),
                (None, _) => {}
            }
        }
        let is_for_all =
            needed.len() == 1 && self.parts.iter().all(|part| part.allowance().is_some());
        let table = |(allows, dtypes): (Allowance, Vec<DType>)| {
            let cause = allows.behaves_as.as_ref();
            let text = RuleText {
                kernel: &self.kernel,
                op: &self.op,
                scope: &RuleScope {
                    dtypes: (!is_for_all).then_some(dtypes),
                    ..self.scope.clone()
                },
                reason: cause.map_or(
                    "It rounds as it adds, in an order that is not known.".to_string(),
                    in_words,
                ),
                headroom: cause
                    .is_none()
                    .then_some("The bound is proven, and no smaller one is."),
                allows,
            };
            text.to_string()
        };
        let tables: Vec<String> = needed.into_iter().map(table).collect();
        (!tables.is_empty()).then(|| tables.join("\n\n"))
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for part in &self.parts {
            if self.parts.len() > 1 {
                lines.push(part_heading(part));
                lines.extend(part_lines(part).iter().map(|line| format!("  {line}")));
            } else {
                lines.extend(part_lines(part));
            }
            if part.left_out_nans {
                lines.push(paint(
                    YELLOW,
                    "  that leaves out blocks with a NaN, which are unexplained",
                ));
            }
        }
        if self.declined > 0 {
            lines.push(format!(
                "it declined {}",
                count(self.declined, "further input")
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
        let total = |of: fn(&Part) -> usize| self.parts.iter().map(of).sum::<usize>();
        let parts = || self.parts.iter();
        json!({
            "profile": self.profile,
            "kernel": self.kernel,
            "op": self.op,
            "rule": self.rule(),
            "inputs": total(|part| part.inputs),
            "differing": total(|part| part.differing),
            "declined": self.declined,
            "confirmed_on": total(|part| part.confirmed_on),
            "left_out_nans": parts().any(|part| part.left_out_nans),
            "survivors": Value::from_iter(parts().flat_map(|part| &part.survivors).map(json::behaves_as)),
            "eliminated": Value::from_iter(parts().flat_map(eliminated).map(json::behaves_as)),
            "orders": Value::from_iter(parts().filter_map(order::to_json)),
            "faults": self.faults,
            "saved": self.saved,
        })
    }
}

fn eliminated(part: &Part) -> Vec<&BehavesAs> {
    part.telling
        .iter()
        .flat_map(|(_, candidates)| candidates)
        .collect()
}

fn part_heading(part: &Part) -> String {
    if part.path.is_empty() {
        format!("with outputs of {}:", some_of(&part.dtypes, ", "))
    } else {
        format!("where {}:", some_of(&part.path, " and "))
    }
}

fn part_lines(part: &Part) -> Vec<String> {
    let inputs = count(part.inputs, "input");
    if part.differing == 0 {
        return vec![paint(
            GREEN,
            format!("it follows the definition on all {inputs}, so it needs no rule"),
        )];
    }
    let mut lines = Vec::new();
    if let Some((first, others)) = part.survivors.split_first() {
        let fresh = part.confirmed_on;
        lines.push(paint(
            GREEN,
            format!(
                "{first} reproduces all {inputs}, of which {fresh} were drawn after it was found"
            ),
        ));
        lines.push(in_words(first));
        if !others.is_empty() {
            lines.push(format!(
                "no input was found that tells it from {}",
                some_of(others, " or ")
            ));
        }
    } else {
        let differing = part.differing;
        let mut line = format!(
            "unexplained: it departs from the definition on {differing} of {inputs}, and no cause was confirmed"
        );
        if part.was_cut_short {
            line += "; the search stopped early";
        }
        lines.push(paint(YELLOW, line));
    }
    lines.extend(order::lines(part));
    let eliminated = eliminated(part);
    if !eliminated.is_empty() {
        lines.push(format!(
            "ruled out by new inputs: {}",
            some_of(&eliminated, " and ")
        ));
    }
    lines
}

/// How the sums of the first profile differ from those of each other one.
pub fn differences(results: &[Probed]) -> Vec<String> {
    let Some((first, others)) = results.split_first() else {
        return Vec::new();
    };
    let mut sentences = Vec::new();
    for other in others {
        for ours in &first.parts {
            let Some(theirs) = other
                .parts
                .iter()
                .find(|part| part.dtypes == ours.dtypes && part.path == ours.path)
            else {
                continue;
            };
            let lead = if !ours.path.is_empty() {
                format!("where {}, ", some_of(&ours.path, " and "))
            } else if first.parts.len() > 1 {
                format!("in {}, ", some_of(&ours.dtypes, ", "))
            } else {
                String::new()
            };
            let found = order::differences((&first.profile, ours), (&other.profile, theirs));
            sentences.extend(
                found
                    .into_iter()
                    .map(|sentence| format!("{lead}{sentence}")),
            );
        }
    }
    sentences
}
