//! A summary for a pull request. Each table has a budget, so that the whole stays under GitHub's
//! limit for a comment.

use std::collections::BTreeMap;

use driftcheck::internals::trial::Status;

use super::shared::{Report, visible};
use super::{beyond_trials, explanation, failure};

// The budgets are in bytes. With the headings, they come to under 60,000.
const GAPS_BUDGET: usize = 6_000;
const PROFILES_BUDGET: usize = 6_000;
const SWEEPS_BUDGET: usize = 5_000;
const FAILURES_BUDGET: usize = 25_000;
const DRIFT_BUDGET: usize = 15_000;
const LONGEST_LINE: usize = 1_000;
const CELL_CHARACTERS: usize = 240;

/// The user's text as code, which is the one place where GitHub makes no links, mentions or emoji.
fn code(text: &str) -> String {
    let mut text = visible(text).replace('\n', " ");
    if let Some((end, _)) = text.char_indices().nth(CELL_CHARACTERS) {
        text.replace_range(end.., "…");
    }
    // Renderers disagree on how to escape these characters between backticks in a table.
    if text.is_empty() || text.contains(['`', '|', '\\', '<']) {
        html_code(&text)
    } else {
        format!("`{text}`")
    }
}

/// An HTML `code` element, with all punctuation written as character references.
fn html_code(text: &str) -> String {
    let mut html = String::from("<code>");
    for character in text.chars() {
        if character.is_ascii_punctuation() {
            html += &format!("&#{};", u32::from(character));
        } else {
            html.push(character);
        }
        // GitHub looks for e-mail addresses after it has decoded the references. It finds none
        // that is split between two elements.
        if character == '@' {
            html += "</code><code>";
        }
    }
    html + "</code>"
}

/// A fenced block, in which the user's text stays text.
fn code_block(lines: &[String]) -> String {
    let mut body = String::new();
    for line in lines {
        // Half of a command could do something else than the whole, so no line is cut.
        if line.len() > LONGEST_LINE {
            body += "  … a line that is too long for this summary\n";
        } else {
            body += &format!("{}\n", visible(line));
        }
    }
    let runs_of_backticks = body.split(|character| character != '`');
    let longest_run = runs_of_backticks.map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("\n{fence}text\n{body}{fence}\n")
}

fn left_out(count: usize) -> String {
    format!("\n… and {count} more, which the HTML report shows.\n")
}

/// A table with as many of the rows as fit in `budget`, or nothing if there are no rows.
fn table(
    title: &str,
    headings: &[&str],
    budget: usize,
    mut rows: impl Iterator<Item = Vec<String>>,
) -> String {
    let mut body = String::new();
    while let Some(row) = rows.next() {
        let line = format!("| {} |\n", row.join(" | "));
        if body.len() + line.len() > budget {
            body += &left_out(1 + rows.count());
            break;
        }
        body += &line;
    }
    if body.is_empty() {
        return body;
    }
    let rule = "|---".repeat(headings.len());
    let headings = headings.join(" | ");
    format!("\n### {title}\n\n| {headings} |\n{rule}|\n{body}")
}

fn gaps(report: &Report<'_>) -> String {
    let gaps = report.gaps();
    let rows = gaps.iter().map(|gap| vec![code(gap)]);
    table("Not checked", &["cause"], GAPS_BUDGET, rows)
}

/// A row for each profile, and a column for each status that occurs.
fn totals(report: &Report<'_>) -> String {
    let occurs = |status: &Status| report.trials().any(|trial| trial.verdict.status == *status);
    let statuses: Vec<Status> = Status::ALL.into_iter().filter(occurs).collect();
    let mut headings = vec!["profile"];
    headings.extend(statuses.iter().map(|status| status.name()));
    let rows = report.runs.iter().map(|run| {
        let mut row = vec![code(&run.profile.label())];
        for &status in &statuses {
            row.push(run.with_status(status).to_string());
        }
        row
    });
    table("Trials", &headings, PROFILES_BUDGET, rows)
}

fn sweeps_and_traces(report: &Report<'_>) -> String {
    let mut briefs = Vec::from_iter(report.sweeps_and_traces());
    briefs.sort_by_key(|brief| brief.standing);
    let rows = briefs.iter().map(|brief| {
        vec![
            format!("{} of {}", brief.kind, code(&brief.name)),
            beyond_trials::standing_in_words(brief).to_string(),
            code(&brief.message),
        ]
    });
    table(
        "Sweeps and traces",
        &["check", "result", "details"],
        SWEEPS_BUDGET,
        rows,
    )
}

/// Each cause as the terminal tells it, for as many as fit in the budget.
fn failures(report: &Report<'_>) -> String {
    let causes = report.causes();
    if causes.is_empty() {
        return String::new();
    }
    let mut text = String::from("\n### Failures\n");
    for (told, failure) in causes.iter().enumerate() {
        let mut lines = vec![format!(
            "{}  {}",
            failure::banner(failure),
            failure::heading(failure)
        )];
        lines.extend(failure::body(failure, &[], None));
        let block = code_block(&lines);
        if text.len() + block.len() > FAILURES_BUDGET {
            text += &left_out(causes.len() - told);
            break;
        }
        text += &block;
    }
    text
}

/// Profiles that drift alike share a row.
fn drift(report: &Report<'_>) -> String {
    let mut alike: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for found in report.explanations() {
        let differing = format!("{} of {}", found.mismatches, found.outputs);
        alike
            .entry((
                &found.op,
                &found.kernel,
                differing,
                explanation::summary(found),
            ))
            .or_default()
            .push(&found.profile);
    }
    let headings = ["op", "kernel", "profiles", "outputs", "explanation"];
    let rows = alike
        .into_iter()
        .map(|((op, kernel, differing, summary), profiles)| {
            vec![
                code(op),
                code(kernel),
                code(&profiles.join(", ")),
                differing,
                code(&summary),
            ]
        });
    table("Drift from the goldens", &headings, DRIFT_BUDGET, rows)
}

pub fn render(report: &Report<'_>) -> String {
    let title = format!("## driftcheck: {}\n", report.verdict());
    let sections = [
        title,
        gaps(report),
        totals(report),
        sweeps_and_traces(report),
        failures(report),
        drift(report),
    ];
    sections.concat()
}
