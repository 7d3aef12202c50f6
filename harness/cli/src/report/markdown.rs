//! A summary for a pull request. Each table has a budget, so the whole stays under GitHub's limit for a comment.

use std::collections::BTreeMap;

use driftcheck::internals::trial::Status;

use super::{Report, visible, with_status};

/// In bytes. With the headings they come to under 60,000.
const GAPS_BUDGET: usize = 6_000;
const PROFILES_BUDGET: usize = 6_000;
const FAILURES_BUDGET: usize = 25_000;
const DRIFT_BUDGET: usize = 20_000;
const CELL_CHARACTERS: usize = 240;

/// Text of the user's, as code: that is the one place where GitHub makes no links, mentions or emoji.
fn code(text: &str) -> String {
    let mut text = visible(text).replace('\n', " ");
    if let Some((end, _)) = text.char_indices().nth(CELL_CHARACTERS) {
        text.replace_range(end.., "…");
    }
    if !text.is_empty() && !text.contains(['`', '|', '\\', '<']) {
        return format!("`{text}`");
    }
    // Renderers disagree on how to escape those between backticks in a table, and agree on character references.
    let escape = |c: char| {
        if c.is_ascii_punctuation() {
            format!("&#{};", u32::from(c))
        } else {
            c.to_string()
        }
    };
    format!(
        "<code>{}</code>",
        text.chars().map(escape).collect::<String>()
    )
}

/// Nothing if there are no rows.
fn table(
    title: &str,
    headings: &[&str],
    budget: usize,
    mut rows: impl Iterator<Item = Vec<String>>,
) -> String {
    let (mut body, mut left_out) = (String::new(), 0);
    while let Some(row) = rows.next() {
        let line = format!("| {} |\n", row.join(" | "));
        if body.len() + line.len() > budget {
            left_out = 1 + rows.by_ref().count();
            break;
        }
        body += &line;
    }
    if left_out > 0 {
        body += &format!("\n… and {left_out} more, which the HTML report shows.\n");
    } else if body.is_empty() {
        return body;
    }
    format!(
        "\n### {title}\n\n| {} |\n{}|\n{body}",
        headings.join(" | "),
        "|---".repeat(headings.len())
    )
}

/// Profiles that drift alike share a row.
fn drift(report: &Report<'_>) -> impl Iterator<Item = Vec<String>> {
    let mut alike: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for found in report.explanations() {
        let differing = format!("{} of {}", found.mismatches, found.outputs);
        alike
            .entry((&found.op, &found.kernel, differing, found.summary()))
            .or_default()
            .push(&found.profile);
    }
    alike
        .into_iter()
        .map(|((op, kernel, differing, summary), profiles)| {
            vec![
                code(op),
                code(kernel),
                code(&profiles.join(", ")),
                differing,
                code(&summary),
            ]
        })
}

pub fn render(report: &Report<'_>) -> String {
    let occurs = |status: &Status| report.trials().any(|trial| trial.verdict.status == *status);
    let statuses: Vec<Status> = Status::ALL.into_iter().filter(occurs).collect();
    let columns: Vec<&str> = std::iter::once("profile")
        .chain(statuses.iter().map(|status| status.name()))
        .collect();
    let profiles = report.runs.iter().map(|run| {
        let totals = statuses
            .iter()
            .map(|&status| with_status(run, status).to_string());
        std::iter::once(code(&run.profile.label()))
            .chain(totals)
            .collect()
    });
    let failures = report.failures().map(|trial| {
        let status = trial.verdict.status.name().to_string();
        vec![
            code(&trial.name()),
            code(&trial.profile.name),
            status,
            code(&trial.headline()),
        ]
    });
    [
        format!("## driftcheck: {}\n", report.verdict()),
        table(
            "Not checked",
            &["cause"],
            GAPS_BUDGET,
            report.gaps().iter().map(|gap| vec![code(gap)]),
        ),
        table("Trials", &columns, PROFILES_BUDGET, profiles),
        table(
            "Failures",
            &["test", "profile", "status", "what happened"],
            FAILURES_BUDGET,
            failures,
        ),
        table(
            "Drift from the goldens",
            &["op", "kernel", "profiles", "outputs", "explanation"],
            DRIFT_BUDGET,
            drift(report),
        ),
    ]
    .concat()
}
