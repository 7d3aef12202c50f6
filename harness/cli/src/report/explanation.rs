//! An explanation in sentences. The terminal, the HTML page and the Markdown summary all use these.

use driftcheck_cause::{Blanks, Part};
use driftcheck_core::wording::with_commas;
use driftcheck_engine::analysis::explain::{Experiment, Explanation};
use driftcheck_engine::analysis::spread::Spread;
use itertools::Itertools;

use super::behaviour::against_definition;
use super::finding;
use super::part::{self, under};
use super::rule::Suggestion;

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

fn heading_of(explanation: &Explanation, part: &Part) -> Option<String> {
    (explanation.conclusions.parts.len() > 1).then(|| part::heading(part))
}

/// What the kernel does, if one cause fits all its outputs.
pub fn cause_in_words(explanation: &Explanation) -> Option<String> {
    let causes = explanation.conclusions.causes();
    let parts = explanation
        .conclusions
        .parts
        .iter()
        .filter_map(Part::departure);
    let order: Vec<_> = parts.flat_map(|cause| cause.by_effect.clone()).collect();
    let subject = if causes.len() == 1 {
        "It"
    } else {
        "Perhaps it"
    };
    let cause = causes.first().filter(|_| !order.is_empty())?;
    Some(against_definition(
        subject,
        cause,
        &order,
        &explanation.definition,
    ))
}

/// One line.
pub fn summary(explanation: &Explanation) -> String {
    let of_part = |part: &Part| match heading_of(explanation, part) {
        Some(heading) => format!("{heading}, {}", part::summary(part, &explanation.op)),
        None => part::summary(part, &explanation.op),
    };
    let findings = finding::lines(&explanation.conclusions.findings).into_iter();
    findings
        .chain([explanation.parts().into_iter().map(of_part).join("; ")])
        .join(" ")
}

/// What follows the summary.
pub fn details(explanation: &Explanation) -> Vec<String> {
    let mut lines = Vec::new();
    for part in explanation.parts() {
        lines.extend(under(
            heading_of(explanation, part).as_deref(),
            &part::details(part, &explanation.op),
        ));
    }
    lines.extend(spread_lines(&explanation.spread));
    lines
}

/// The summary and the details together, for a terminal.
pub fn lines(explanation: &Explanation) -> Vec<String> {
    let mut lines = finding::lines(&explanation.conclusions.findings);
    for part in explanation.parts() {
        let own = part::lines(std::slice::from_ref(part), &explanation.op);
        lines.extend(under(heading_of(explanation, part).as_deref(), &own));
    }
    lines.extend(spread_lines(&explanation.spread));
    lines
}

/// Rules come only from an experiment. Adding them is left to a person.
pub fn suggestion(explanation: &Explanation) -> Option<Suggestion<'_>> {
    let Experiment::Made { choices, .. } = &explanation.experiment else {
        return None;
    };
    Some(Suggestion {
        kernel: &explanation.kernel,
        op: &explanation.op,
        choices,
        scope: &explanation.scope,
        declined_dtypes: &explanation.declined_dtypes,
        is_for_every_type: false,
    })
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
