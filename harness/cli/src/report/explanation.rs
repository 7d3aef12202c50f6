//! An explanation in sentences. The terminal, the HTML page and the Markdown summary all use these.

use driftcheck_core::behaviour::BehavesAs;
use driftcheck_core::compare::Allowance;
use driftcheck_core::ops::CUSTOM_PREFIX;
use driftcheck_core::wording::{count, with_commas};
use itertools::Itertools;

use super::behaviour::in_words;
use crate::analysis::evidence::Blanks;
use crate::analysis::explain::Explanation;
use crate::analysis::spread::Spread;
use crate::new_rule::NewRule;

const MOST_LISTED: usize = 6;
const LONGEST_BAR: u64 = 30;

/// The first few of `items`, and how many more there are.
pub fn some_of<T: ToString>(items: &[T], separator: &str) -> String {
    let listed: Vec<String> = items.iter().take(MOST_LISTED).map(T::to_string).collect();
    match items.len() - listed.len() {
        0 => listed.join(separator),
        more => format!("{}, and {more} more", listed.join(separator)),
    }
}

pub fn is_arithmetic(cause: &BehavesAs) -> bool {
    cause
        .behaviours()
        .iter()
        .all(|behaviour| behaviour.choice.is_arithmetic)
}

pub fn blanks_in_words(blanks: Blanks) -> String {
    let wrong = with_commas(blanks.wrong);
    let (unwritten, zero) = (with_commas(blanks.unwritten), with_commas(blanks.zero));
    let found = match (blanks.unwritten, blanks.zero) {
        (_, 0) => format!("{unwritten} still hold the buffer's filler"),
        (0, _) => format!("{zero} are zero"),
        _ => format!("{unwritten} still hold the buffer's filler and {zero} are zero"),
    };
    format!("Of {wrong} wrong outputs, {found}, so they may never have been computed.")
}

/// Such as "3 near tie, 1 other".
pub fn regions_in_words<'a>(counts: impl Iterator<Item = (&'a str, u64)>) -> String {
    let in_words = |(name, count): (&str, u64)| format!("{count} {}", name.replace('_', " "));
    counts.map(in_words).join(", ")
}

impl Explanation {
    /// One line.
    pub fn summary(&self) -> String {
        let diagnosis = &self.diagnosis;
        if !diagnosis.causes.is_empty() {
            return self.summary_of_causes();
        }
        if self.op.starts_with(CUSTOM_PREFIX) {
            return "unexplained: a custom op has no behaviours to try".to_string();
        }
        match (diagnosis.partial.len(), diagnosis.unexplained.len()) {
            (0, _) => "unexplained: no convincing set of behaviours was found".to_string(),
            (_, 0) => "partial: no one set of behaviours was found for every case".to_string(),
            (_, left) => format!(
                "partial: no one set of behaviours was found for every case, and none for {}",
                count(left, "case")
            ),
        }
    }

    fn summary_of_causes(&self) -> String {
        let causes = &self.diagnosis.causes;
        let all = format!(
            "all {} of {}",
            count(self.outputs, "output"),
            count(self.trials, "case")
        );
        let mut summary = match &causes[..] {
            [only] => format!("{only} reproduces {all}"),
            several => format!("{} each reproduce {all}", some_of(several, " or ")),
        };
        if let Some(doubt) = &self.diagnosis.doubt {
            let outputs = count(doubt.outputs, "output");
            summary += &format!(
                " (but `{}` decides just {outputs}, so this may be chance)",
                doubt.behaviour
            );
        }
        if causes.len() > 1 {
            summary += "; the cases cannot tell them apart";
        }
        summary
    }

    /// What follows the summary.
    pub fn details(&self) -> Vec<String> {
        let diagnosis = &self.diagnosis;
        let mut lines = Vec::new();
        if let Some(cause) = diagnosis.causes.first() {
            lines.push(in_words(cause));
            if !is_arithmetic(cause) {
                let warning = "That is a bug, and not a way to round: \
                               these outputs are unexplained by arithmetic.";
                lines.push(warning.to_string());
            }
        }
        if !diagnosis.alternatives.is_empty() {
            let lead = if diagnosis.causes.is_empty() {
                "fits that rest on too little to be named as the cause"
            } else {
                "rarer fits"
            };
            lines.push(format!(
                "{lead}: {}",
                some_of(&diagnosis.alternatives, " or ")
            ));
        }
        for partial in &diagnosis.partial {
            let cases = count(partial.cases.len(), "differing case");
            lines.push(format!(
                "partial: {} reproduces {cases}: {}",
                partial.fit,
                some_of(&partial.cases, ", ")
            ));
        }
        if !diagnosis.unexplained.is_empty() {
            lines.push(format!(
                "unexplained: {}",
                some_of(&diagnosis.unexplained, ", ")
            ));
        }
        lines.extend(self.blanks_line());
        lines.extend(spread_lines(&self.spread));
        lines.extend(self.extent_line());
        lines
    }

    fn blanks_line(&self) -> Option<String> {
        let blanks = self.diagnosis.blanks;
        let is_worth_telling = self.diagnosis.causes.is_empty() && blanks.suggest_a_bug();
        is_worth_telling.then(|| format!("this may not be arithmetic. {}", blanks_in_words(blanks)))
    }

    /// Says how far the search got, where more of it could have changed the answer.
    fn extent_line(&self) -> Option<String> {
        let extent = self.diagnosis.extent;
        let sets = format!(
            "every set of up to {}",
            count(extent.every_set_up_to, "behaviour")
        );
        let cause = self.diagnosis.causes.first();
        let is_exhaustive = cause.is_some_and(|it| it.behaviours().len() <= extent.every_set_up_to);
        if self.op.starts_with(CUSTOM_PREFIX) {
            None
        } else if extent.was_cut_short {
            Some(format!(
                "the search stopped early, having tried {sets}, because these cases are too large; \
                 a filter for smaller ones lets it go further"
            ))
        } else if is_exhaustive {
            None
        } else {
            Some(format!(
                "the search tried {sets}, and stopped at the most promising larger ones"
            ))
        }
    }

    /// The rule for the first cause. Adding it is left to a person.
    pub fn rule(&self) -> Option<String> {
        let cause = self.diagnosis.causes.first()?;
        let rule = NewRule {
            kernel: &self.kernel,
            op: &self.op,
            scope: &self.scope,
            allows: Allowance {
                behaves_as: Some(cause.clone()),
                ..Allowance::default()
            },
            reason: in_words(cause),
            headroom: None,
        };
        Some(rule.to_string())
    }
}

fn spread_lines(spread: &Spread) -> Vec<String> {
    let Some(&tallest) = spread.histogram.values().max() else {
        return Vec::new();
    };
    let mut lines = vec!["errors, in steps or ULPs:".to_string()];
    for (bucket, &elements) in &spread.histogram {
        let bar = "#".repeat((elements * LONGEST_BAR).div_ceil(tallest) as usize);
        lines.push(format!("{bucket:>16} {bar} {elements}"));
    }
    if spread.in_body + spread.in_tail > 0 {
        let lanes = Spread::SPLIT.lanes;
        lines.push(format!(
            "where: {} in whole runs of {lanes} elements, {} after the last run",
            spread.in_body, spread.in_tail
        ));
    }
    if !spread.regions.is_empty() {
        let regions = spread.regions.iter().map(|(&name, &count)| (name, count));
        lines.push(format!("inputs: {}", regions_in_words(regions)));
    }
    lines
}
