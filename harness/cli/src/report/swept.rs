//! One profile's sweep, as text and as JSON.

use driftcheck::internals::table;
use driftcheck::internals::trial::Verdict;
use driftcheck_core::number::text::{show, show_with_bits};
use driftcheck_engine::json::sweep::SweptJson;
use driftcheck_engine::sweep::progress::Progress;
use driftcheck_engine::sweep::{Shard, Swept};

use super::accuracy::AccuracyReport;
use super::explanation::regions_in_words;
use crate::report::saved_advice;
use crate::terminal::{paint, style_of};

/// Such as "every f32 from 1.0 to 2.0".
pub(super) fn inputs_in_words(swept: &Swept<'_>) -> String {
    let dtype = swept.case.inputs[0].dtype();
    let mut words = format!("every {dtype}");
    if let Some([low, high]) = swept.progress.conditions.range {
        words += &format!(" from {} to {}", show(low, dtype), show(high, dtype));
    }
    if swept.progress.shard != Shard::WHOLE {
        words += &format!(" in shard {}", swept.progress.shard);
    }
    words
}

pub(super) fn accuracy<'a>(swept: &'a Swept<'_>) -> Option<AccuracyReport<'a>> {
    Some(AccuracyReport {
        measured: swept.measured()?,
        kernel: &swept.progress.subject.kernel,
        op: &swept.case.op,
        scope: swept.rule_scope(),
        swept: inputs_in_words(swept),
    })
}

pub fn lines(swept: &Swept<'_>) -> Vec<String> {
    let verdict = swept.verdict();
    let Progress {
        subject,
        shard,
        tally,
        ..
    } = &swept.progress;
    let status = paint(style_of(verdict.status), verdict.status.name());
    let mut heading = format!(
        "{status} {}::{} on {}",
        swept.case.id,
        subject.kernel,
        swept.profile.label()
    );
    if *shard != Shard::WHOLE {
        heading += &format!(", shard {shard}");
    }
    let mut lines = vec![format!("{heading}: {} inputs", tally.inputs)];
    for line in details(swept, &verdict) {
        lines.push(format!("  {line}"));
    }
    lines
}

fn details(swept: &Swept<'_>, verdict: &Verdict) -> Vec<String> {
    let mut lines = findings(swept, verdict);
    if let Some(rows) = example_rows(swept) {
        lines.extend(table::lines(&rows));
    }
    lines.extend(accuracy(swept).iter().flat_map(AccuracyReport::lines));
    lines.extend(swept.saved.as_deref().map(saved_advice));
    lines
}

/// What differs, and what the rules make of it.
pub(super) fn findings(swept: &Swept<'_>, verdict: &Verdict) -> Vec<String> {
    let (case, tally) = (swept.case, &swept.progress.tally);
    let note = verdict.note.as_deref().unwrap_or_default();
    let mut lines: Vec<String> = note.lines().map(String::from).collect();
    if let Some(truth) = &swept.truth {
        lines.push(format!("compared with {truth}"));
    }
    if swept.resumed_after > 0 {
        lines.push(format!("resumed after {} inputs", swept.resumed_after));
    }
    if tally.left_out > 0 {
        lines.push(format!(
            "left out {} inputs that {} does not cover",
            tally.left_out, case.op
        ));
    }
    for (spec, check) in case.outputs.iter().zip(&tally.checks) {
        lines.push(format!(
            "{}: {}",
            spec.name,
            check.from_golden.summary(spec)
        ));
    }
    if verdict.mismatches() > 0 && tally.accuracy.is_none() {
        let regions = swept.regions().filter(|&(_, count)| count > 0);
        lines.push(format!("where: {}", regions_in_words(regions)));
    }
    for rule in swept.rules.iter().flatten() {
        lines.push(format!(
            "rule {}: {}; {} beyond it",
            rule.place,
            rule.allows,
            swept.violations()
        ));
    }
    lines
}

/// A heading and a row for each of the simplest failing inputs, if there are any.
pub(super) fn example_rows(swept: &Swept<'_>) -> Option<Vec<Vec<String>>> {
    let examples = &swept.progress.tally.examples;
    if examples.is_empty() {
        return None;
    }
    let heading = ["simplest failing inputs", "expected", "actual"];
    let mut rows = vec![heading.map(String::from).to_vec()];
    for example in examples.iter() {
        let output = |bits| show_with_bits(bits, swept.case.outputs[example.output].dtype);
        let input = show_with_bits(example.input, swept.case.inputs[0].dtype());
        rows.push(vec![
            input,
            output(example.expected),
            output(example.actual),
        ]);
    }
    Some(rows)
}

pub fn to_json<'a>(swept: &'a Swept<'a>) -> SweptJson<'a> {
    let rule = accuracy(swept).and_then(|accuracy| accuracy.advice().1);
    SweptJson::new(swept, rule)
}
