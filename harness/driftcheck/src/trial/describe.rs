//! A trial, told to the person who has to mend it.

use driftcheck_core::compare::{Allowance, Limit};
use driftcheck_core::number::text::show_figure;
use driftcheck_core::symptom::FindingKind;

use super::{Check, Contrast, Rerun, Status, Trial, WrongElement, allowances};
use crate::suite::Rule;
use crate::table::labelled;

/// How many of its elements the account of one trial shows.
const WORST_SHOWN: usize = 3;

const NARROWED_BOUND: &str = "the worst case of so long a sum would check nothing, \
    so \"any_order\" allows at most the error of a plain kernel";

impl Trial<'_> {
    /// One line on what differs.
    pub fn headline(&self) -> String {
        if let Some(note) = &self.verdict.note {
            return note.lines().next().unwrap_or_default().to_string();
        }
        let mut summaries = Vec::new();
        for (output, check) in self.verdict.checks.iter().enumerate() {
            if check.from_golden.mismatches > 0 {
                summaries.push(self.summary(output, check));
            }
        }
        if summaries.is_empty() && !self.verdict.status.passes() {
            return "equal to the golden, but not to what its rule expects".to_string();
        } else if summaries.is_empty() {
            return "equal to the golden".to_string();
        }
        summaries.join("; ")
    }

    fn summary(&self, output: usize, check: &Check) -> String {
        let spec = &self.case.outputs[output];
        let summary = check.from_golden.summary(spec);
        if self.case.outputs.len() > 1 {
            format!("{}: {summary}", spec.name)
        } else {
            summary
        }
    }

    /// The whole account of a trial that did not pass.
    pub fn describe(&self, rerun: Rerun<'_>) -> String {
        let mut lines = vec![self.heading()];
        let findings = Vec::from_iter(self.findings().into_iter().map(|(_, words)| words));
        lines.extend(labelled("finding", &findings));
        match &self.verdict.note {
            Some(note) if findings.contains(note) => {}
            Some(note) => lines.extend(labelled("cause", note.lines())),
            None => lines.extend(labelled("found", [self.headline()])),
        }
        let worst = self.worst_elements(WORST_SHOWN);
        let worst = worst.iter().flat_map(WrongElement::lines);
        lines.extend(labelled("worst", worst));
        let rule_lines = [self.broken_rules(), self.shortfalls()].concat();
        lines.extend(labelled("rule", rule_lines));
        if let Some(bits) = self.precision {
            lines.extend(labelled("kernel", [format!("{bits}-bit, as measured")]));
        }
        lines.extend(labelled("case", [&self.case.place]));
        lines.extend(self.rerun_lines(rerun));
        lines.join("\n")
    }

    /// What its surroundings showed, and a law that its limits let through.
    pub fn findings(&self) -> Vec<(FindingKind, String)> {
        let symptoms = self
            .unexcused()
            .map(|symptom| (symptom.kind(), symptom.to_string()));
        let law = self.verdict.broken_law.map(|law| {
            format!("{law} No limit allows that, unless its rule has `excuses = \"range\"`.")
        });
        symptoms
            .chain(law.map(|words| (FindingKind::Range, words)))
            .collect()
    }

    /// One line, for a trial that fails like another which has been described in full.
    pub(crate) fn describe_briefly(&self) -> String {
        format!("{}: {}", self.heading(), self.headline())
    }

    fn heading(&self) -> String {
        let banner = self.verdict.status.banner();
        format!("{banner} {} on {}", self.name(), self.profile.label())
    }

    /// The position of each output that breaks its rule, with what that rule allows.
    pub fn broken_outputs(&self) -> Vec<(usize, Allowance)> {
        let mut outputs: Vec<_> = allowances(&self.rules).into_iter().enumerate().collect();
        outputs.retain(|(output, allows)| {
            let check = self.verdict.checks.get(*output);
            check.is_some_and(|check| !check.meets(allows))
        });
        outputs
    }

    /// Up to `count` elements of each output that breaks its rule, furthest from it first.
    pub fn worst_elements(&self, count: usize) -> Vec<WrongElement> {
        let mut elements = Vec::new();
        for (output, allows) in self.broken_outputs() {
            let Some(contrast) = Contrast::of(self, output) else {
                continue;
            };
            let contrast = contrast.with_expected(self, output, &allows);
            let columns = contrast.columns();
            for index in contrast.worst(&allows.limits, count) {
                elements.push(WrongElement::new(self.case, output, index, &columns));
            }
        }
        elements
    }

    /// What the rules that the trial broke ask for. A trial with no answer broke none.
    pub fn broken_rules(&self) -> Vec<String> {
        let mut rules: Vec<Option<&Rule>> = Vec::new();
        if self.verdict.decision_differs && !self.verdict.status.passes() {
            rules.extend(&self.rules);
        }
        for (output, _) in self.broken_outputs() {
            rules.push(self.rules[output]);
        }
        let mut sentences: Vec<String> = rules.into_iter().map(rule_in_words).collect();
        sentences.dedup();
        sentences
    }

    /// How far each broken output is from meeting its rule, where that allows anything.
    pub fn shortfalls(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (output, allows) in self.broken_outputs() {
            if allows.limits.bounds_sums() && self.case.sum_scales().is_none() {
                let op = &self.case.op;
                lines.push(format!(
                    "`sum_ulps` allows nothing here, as this {op} sums no floats"
                ));
            } else if allows_a_difference(&allows) {
                lines.push(broken_limit(&self.verdict.checks[output], &allows));
                if allows.limits.get(Limit::AnyOrder).is_some() && self.has_a_narrowed_bound() {
                    lines.push(NARROWED_BOUND.to_string());
                }
            }
        }
        lines
    }

    fn has_a_narrowed_bound(&self) -> bool {
        let mut indices = 0..self.case.outputs[0].element_count();
        let scales = self.case.sum_scales();
        scales.is_some_and(|scale_at| indices.any(|index| scale_at(index).is_narrowed))
    }
}

impl Status {
    /// The word that starts the account of a failure.
    pub fn banner(self) -> &'static str {
        match self {
            Self::Crashed => "CRASH",
            Self::TimedOut => "TIMEOUT",
            _ => "FAIL",
        }
    }
}

fn allows_a_difference(allows: &Allowance) -> bool {
    allows.behaves_as.is_some()
        || allows.same_as.is_some()
        || allows.known_failure
        || allows.limits.ignore_zero_sign
        || allows.limits.given().next().is_some()
}

/// What `rule` asks of a result. Whether it lets the kernel decline has no bearing on that.
fn rule_in_words(rule: Option<&Rule>) -> String {
    let Some(rule) = rule else {
        return "none matches, so results must be exact".to_string();
    };
    let (place, reason) = (&rule.place, &rule.reason);
    if allows_a_difference(&rule.allows) {
        let allows = Allowance {
            unsupported: false,
            ..rule.allows.clone()
        };
        format!("{place}: {allows} ({reason})")
    } else if rule.allows.limits.nan_bits {
        format!("{place}: results must be exact, down to the bits of a NaN ({reason})")
    } else if rule.allows.unsupported {
        "none allows a difference, so results must be exact".to_string()
    } else {
        format!("{place}: results must be exact ({reason})")
    }
}

/// Says which part of a rule an output breaks.
fn broken_limit(check: &Check, allows: &Allowance) -> String {
    let found = &check.from_expected;
    if found.violations == 0
        && let Some(limit) = found.broken_tensor_limit(&allows.limits)
    {
        let needed = show_figure(found.used(limit));
        return format!("`{}` would have to be {needed}", limit.key());
    }
    let verb = if found.violations == 1 { "is" } else { "are" };
    let how = if allows.same_as.is_some() {
        "not what `same_as` allows"
    } else if allows.behaves_as.is_some() {
        "not what `behaves_as` allows"
    } else {
        "beyond what the rule allows"
    };
    format!(
        "{} of {} elements {verb} {how}",
        found.violations, found.elements
    )
}
