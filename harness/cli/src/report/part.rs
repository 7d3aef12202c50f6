//! What is known of a kernel on the cases of some types, in words.

use driftcheck_cause::{Cause, Certainty, Claim, Doubt, Part};
use driftcheck_core::ops::CUSTOM_PREFIX;
use driftcheck_core::wording::count;
use itertools::Itertools;

use super::behaviour::{cause_in_words, set_in_words};
use super::explanation::{blanks_in_words, some_of};
use super::order;
use super::rule::{bug_in_words, domain_in_words, too_far_in_words};
use crate::terminal::{GREEN, YELLOW, paint};

fn certainty_in_words(certainty: Certainty) -> &'static str {
    match certainty {
        Certainty::Unknown => "unknown",
        Certainty::Fits => "fits",
        Certainty::Confirmed => "confirmed",
    }
}

/// Which cases `part` is about.
pub fn heading(part: &Part) -> String {
    let paths: Vec<String> = part
        .paths
        .iter()
        .map(|path| path.iter().join(" and "))
        .collect();
    format!("where {}", some_of(&paths, ", or "))
}

/// `lines`, indented below their heading if they have one.
pub fn under(heading: Option<&str>, lines: &[String]) -> Vec<String> {
    let Some(heading) = heading else {
        return lines.to_vec();
    };
    let mut all = vec![format!("{heading}:")];
    all.extend(lines.iter().map(|line| format!("  {line}")));
    all
}

/// Such as "`truncate` decides just 2 outputs".
pub fn doubt_in_words(doubt: &Doubt) -> String {
    let outputs = count(doubt.outputs, "output");
    match &doubt.claim {
        Claim::Behaviour(behaviour) => format!("`{behaviour}` decides just {outputs}"),
        Claim::Split => format!("the split into a body and a tail decides just {outputs}"),
        Claim::Condition(condition) => format!("too few cases try both sides of `{condition}`"),
    }
}

/// One line, which starts with how certain the cause is.
pub fn summary(part: &Part, op: &str) -> String {
    let word = certainty_in_words(part.certainty());
    let Some(cause) = &part.cause else {
        return format!("{word}: {}", what_was_seen(part, op));
    };
    let subject = match cause.is_the_definition() {
        true => "the definition".to_string(),
        false => cause.behaves_as.to_string(),
    };
    let outputs = format!("all {}", count(cause.outputs, "output"));
    let reproduced = match (cause.outputs, cause.confirmed_on) {
        (_, None) => outputs,
        (0, Some(inputs)) => format!("{} that could have refuted it", count(inputs, "new input")),
        (_, Some(inputs)) => format!(
            "{outputs}, and {} that could have refuted it",
            count(inputs, "new input")
        ),
    };
    format!("{word}: {subject} reproduces {reproduced}")
}

fn what_was_seen(part: &Part, op: &str) -> String {
    let diagnosis = &part.diagnosis;
    if op.starts_with(CUSTOM_PREFIX) {
        "a custom op has no behaviours to try, so it is unexplained".to_string()
    } else if let Some(doubt) = &diagnosis.doubt {
        let fits = some_of(&diagnosis.fits, " or ");
        format!(
            "{fits} would fit, but {}, so that may be chance",
            doubt_in_words(doubt)
        )
    } else {
        "no set of behaviours was found that fits, so it is unexplained".to_string()
    }
}

/// What follows the summary.
pub fn details(part: &Part, op: &str) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(cause) = part.departure() {
        lines.push(format!("The kernel {}.", cause_in_words(cause)));
        lines.extend(domain_in_words(cause.domain).map(String::from));
        lines.extend(rivals_line(cause));
    } else if part.diagnosis.fits.len() > 1 {
        lines.push("the cases cannot tell them apart".to_string());
    }
    if let Some(partial) = &part.partial {
        lines.push(format!(
            "partial: most of the differences are as if it {}, but something else differs too",
            set_in_words(&partial.behaviours, &[])
        ));
    }
    if part.cause.is_none() && !part.diagnosis.alternatives.is_empty() {
        let fits = some_of(&part.diagnosis.alternatives, " or ");
        lines.push(format!(
            "descriptions that rest on too little to be named: {fits}"
        ));
    }
    if !part.unexplained.is_empty() {
        lines.push(format!("unexplained: {}", some_of(&part.unexplained, ", ")));
    }
    lines.extend(verdict_lines(part));
    lines.extend(order::lines(part));
    lines.extend(extent_line(part, op));
    let eliminated = part.eliminated();
    if !eliminated.is_empty() {
        lines.push(format!(
            "ruled out by new inputs: {}",
            some_of(&eliminated, " and ")
        ));
    }
    lines
}

/// Whether it is a bug, or too far off to be allowed.
pub fn verdict_lines(part: &Part) -> Vec<String> {
    let mut lines = Vec::new();
    if part.bug == Some(driftcheck_cause::Bug::Blank) {
        lines.push(blanks_in_words(part.diagnosis.blanks));
    }
    match (&part.bug, &part.excess) {
        (Some(bug), _) => lines.push(bug_in_words(bug)),
        (None, Some(excess)) if part.cause.is_none() => lines.push(too_far_in_words(excess)),
        (None, _) => {}
    }
    lines
}

fn rivals_line(cause: &Cause) -> Option<String> {
    let rivals = some_of(&cause.rivals, " or ");
    (!cause.rivals.is_empty()).then(|| match cause.confirmed_on {
        Some(_) => format!("no input was found that tells it from {rivals}"),
        None => format!("so does {rivals}; the cases cannot tell them apart"),
    })
}

/// Says how far the search got, where more of it could have changed the answer.
fn extent_line(part: &Part, op: &str) -> Option<String> {
    let extent = part.diagnosis.extent;
    let sets = format!(
        "every set of up to {}",
        count(extent.every_set_up_to, "behaviour")
    );
    let is_exhaustive =
        |cause: &Cause| cause.behaves_as.behaviours().len() <= extent.every_set_up_to;
    if op.starts_with(CUSTOM_PREFIX) || part.certainty() == Certainty::Confirmed {
        None
    } else if extent.was_cut_short {
        Some(format!(
            "the search stopped early, having tried {sets}; \
             a filter for fewer or smaller cases lets it go further"
        ))
    } else if extent.every_set_up_to == 0 || part.cause.as_ref().is_some_and(is_exhaustive) {
        None
    } else {
        Some(format!(
            "the search tried {sets}, and stopped at the most promising larger ones"
        ))
    }
}

/// Each part's summary and details, under a heading if there are several.
pub fn lines(parts: &[Part], op: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for part in parts {
        let style = if part.cause.is_some() { GREEN } else { YELLOW };
        let mut own = vec![paint(style, summary(part, op))];
        own.extend(details(part, op));
        lines.extend(under(
            (parts.len() > 1).then(|| heading(part)).as_deref(),
            &own,
        ));
    }
    lines
}
