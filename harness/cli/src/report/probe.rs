//! What a probe found on one profile, in words and as JSON.

use driftcheck::DType;
use driftcheck_core::behaviour::BehavesAs;
use driftcheck_core::compare::Allowance;
use driftcheck_core::wording::count;
use serde_json::{Value, json};

use super::behaviour::{UNKNOWN_ORDER, in_words};
use super::explanation::some_of;
use super::order;
use crate::new_rule::{NewRule, RuleScope};
use crate::probe::{Part, Probed, allowance_by_path};
use crate::terminal::{BOLD, GREEN, RED, YELLOW, paint, quoted_rule};
use crate::{json, save};

impl Probed {
    /// One table, or one for each type of output that needs a rule of its own.
    fn rule(&self) -> Option<String> {
        if self.parts.iter().any(|part| !part.path.is_empty()) {
            return Some(self.table(allowance_by_path(&self.parts)?, &self.scope));
        }
        let mut needed: Vec<(Allowance, Vec<DType>)> = Vec::new();
        for part in &self.parts {
            let Some(allows) = part.allowance() else {
                continue;
            };
            match needed.last_mut() {
                Some((last, dtypes)) if *last == allows => dtypes.extend(&part.dtypes),
                _ => needed.push((allows, part.dtypes.clone())),
            }
        }
        let every_part_needs_one = self.parts.iter().all(|part| part.allowance().is_some());
        let is_for_all = needed.len() == 1 && every_part_needs_one;
        let mut tables = Vec::new();
        for (allows, dtypes) in needed {
            let scope = RuleScope {
                dtypes: (!is_for_all).then_some(dtypes),
                ..self.scope.clone()
            };
            tables.push(self.table(allows, &scope));
        }
        (!tables.is_empty()).then(|| tables.join("\n\n"))
    }

    fn table(&self, allows: Allowance, scope: &RuleScope) -> String {
        let (reason, headroom) = match &allows.behaves_as {
            Some(cause) => (in_words(cause), None),
            None => (
                UNKNOWN_ORDER.to_string(),
                Some("The bound is proven, and no smaller one is."),
            ),
        };
        let rule = NewRule {
            kernel: &self.kernel,
            op: &self.op,
            scope,
            allows,
            reason,
            headroom,
        };
        rule.to_string()
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for part in &self.parts {
            let heading = part_heading(self, part);
            lines.extend(under(heading.as_deref(), &part_lines(part)));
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
            lines.extend(quoted_rule(&rule));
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
        let survivors = parts().flat_map(|part| &part.survivors);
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
            "survivors": Value::from_iter(survivors.map(json::behaves_as)),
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

/// Which cases `part` is about. `None` if it is the only one of `probed`.
fn part_heading(probed: &Probed, part: &Part) -> Option<String> {
    if probed.parts.len() == 1 {
        None
    } else if part.path.is_empty() {
        Some(format!("with outputs of {}", some_of(&part.dtypes, ", ")))
    } else {
        Some(format!("where {}", some_of(&part.path, " and ")))
    }
}

/// `lines`, indented below their heading if they have one.
fn under(heading: Option<&str>, lines: &[String]) -> Vec<String> {
    let Some(heading) = heading else {
        return lines.to_vec();
    };
    let mut all = vec![format!("{heading}:")];
    all.extend(lines.iter().map(|line| format!("  {line}")));
    all
}

fn part_lines(part: &Part) -> Vec<String> {
    let inputs = count(part.inputs, "input");
    let mut lines = Vec::new();
    if part.differing == 0 {
        let line = format!("it follows the definition on all {inputs}, so it needs no rule");
        lines.push(paint(GREEN, line));
    } else if let Some((first, others)) = part.survivors.split_first() {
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
            "unexplained: it departs from the definition on {differing} of {inputs}, \
             and no cause was confirmed"
        );
        if part.was_cut_short {
            line += "; the search stopped early";
        }
        lines.push(paint(YELLOW, line));
    }
    if part.left_out_nans {
        let caveat = "that leaves out blocks with a NaN, which are unexplained";
        lines.push(paint(YELLOW, caveat));
    }
    if part.differing == 0 {
        return lines;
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

/// How profiles add differently, in one part of a kernel.
pub struct Differences {
    heading: Option<String>,
    sentences: Vec<String>,
}

impl Differences {
    /// Sets the sums of the first profile against those of each other one.
    pub fn among(results: &[&Probed]) -> Vec<Self> {
        let Some((first, others)) = results.split_first() else {
            return Vec::new();
        };
        let mut all = Vec::new();
        for ours in &first.parts {
            let is_alike = |part: &&Part| part.dtypes == ours.dtypes && part.path == ours.path;
            let mut sentences = Vec::new();
            for other in others {
                if let Some(theirs) = other.parts.iter().find(is_alike) {
                    let (us, them) = (&first.profile, &other.profile);
                    sentences.extend(order::differences((us, ours), (them, theirs)));
                }
            }
            if !sentences.is_empty() {
                let heading = part_heading(first, ours);
                all.push(Self { heading, sentences });
            }
        }
        all
    }

    pub fn lines(&self) -> Vec<String> {
        under(self.heading.as_deref(), &self.sentences)
    }

    /// Each with the heading in it, so that it can stand alone.
    pub fn whole_sentences(&self) -> impl Iterator<Item = String> {
        self.sentences.iter().map(|sentence| match &self.heading {
            Some(heading) => format!("{heading}, {sentence}"),
            None => sentence.clone(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heading_shows_once_above_all_its_differences() {
        let differences = Differences {
            heading: Some("where a == f16".to_string()),
            sentences: ["one", "two"].map(String::from).to_vec(),
        };
        assert_eq!(differences.lines(), ["where a == f16:", "  one", "  two"]);
        let in_json: Vec<String> = differences.whole_sentences().collect();
        assert_eq!(in_json, ["where a == f16, one", "where a == f16, two"]);
    }
}
