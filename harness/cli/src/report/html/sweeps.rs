//! The tab that shows the last result of each sweep.

use driftcheck_core::wording::count;
use driftcheck_engine::results::{LastSweep, Standing};
use driftcheck_engine::sweep::Swept;

use super::binades::{self, RuleLimit};
use super::page::{Page, copyable, escape, table};
use crate::report::{Report, swept};

/// `None` if no sweep of a wanted profile is stored.
pub fn page(report: &Report<'_>) -> Option<Page> {
    let headline = report.sweeps_in_words()?;
    let (first, rest) = headline.split_at(1);
    let headline = first.to_uppercase() + rest;
    let sweeps = &report.results.sweeps;
    let cards = String::from_iter(sweeps.iter().map(card));
    Some(Page {
        title: "Sweeps".to_string(),
        html: format!(
            r#"<h1>{headline}</h1><p class="dim">A sweep runs a kernel on every value of its input. These are the last results.</p>{cards}"#
        ),
        headline,
        has_failure: sweeps
            .iter()
            .any(|sweep| sweep.standing() == Standing::Failed),
    })
}

fn card(sweep: &LastSweep<'_>) -> String {
    let (status, mut body) = match &sweep.result {
        Ok(swept) => (swept.verdict().status.name(), findings(swept)),
        Err(why) => (
            "stale",
            format!(
                "<p>Its result is not shown, because {} since it ran.</p>",
                escape(why)
            ),
        ),
    };
    body += &copyable(&sweep.command);
    format!(
        r#"<article class="card"><div class="row"><span class="badge {status}">{}</span><h2>{}</h2></div>{body}</article>"#,
        status.replace('_', " "),
        escape(&sweep.subject.name())
    )
}

fn findings(swept: &Swept<'_>) -> String {
    let accuracy = swept::accuracy(swept);
    let tried = count(swept.progress.tally.inputs, "input");
    let mut lines = vec![match swept.halt {
        Some(_) => format!("stopped after {tried}"),
        None => format!("{}: {tried}", swept::inputs_in_words(swept)),
    }];
    lines.extend(swept::findings(swept, &swept.verdict()));
    lines.extend(accuracy.iter().map(|accuracy| accuracy.largest_error()));

    let lines = lines.iter().map(|line| format!("<p>{}</p>", escape(line)));
    let mut html = format!("<div>{}</div>", String::from_iter(lines));
    html.extend(
        accuracy
            .iter()
            .map(|accuracy| binades::render(accuracy, RuleLimit::of(swept))),
    );
    html.extend(swept::example_rows(swept).map(|rows| table(&rows)));
    if let Some(accuracy) = accuracy {
        html.extend(accuracy.special_rows().map(|rows| table(&rows)));
        let (advice, rule) = accuracy.advice();
        html += &format!("<p>{}</p>", escape(&advice));
        html.extend(rule.as_deref().map(copyable));
    }
    html
}
