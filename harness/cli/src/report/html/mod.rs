//! One self-contained page. The trials go in as JSON, and `page.js` draws only those in view.

mod binades;
mod details;
pub mod page;
pub mod sweeps;

use std::collections::{BTreeMap, HashMap};

use driftcheck::internals::trial::{Status, Trial};
use serde_json::{Value, json};

pub use self::page::Page;
use super::shared::{Report, visible};

/// Values that many trials have in common, each stored once and referred to by its position.
#[derive(Default)]
struct Shared {
    positions: HashMap<String, usize>,
    values: Vec<Value>,
}

impl Shared {
    fn add(&mut self, value: Value) -> usize {
        *self.positions.entry(value.to_string()).or_insert_with(|| {
            self.values.push(value);
            self.values.len() - 1
        })
    }
}

/// One case on one kernel, with a place for each profile.
type Row<'a> = Vec<Option<&'a Trial<'a>>>;

fn fails(row: &Row<'_>) -> bool {
    row.iter()
        .flatten()
        .any(|trial| !trial.verdict.status.passes())
}

fn profiles_disagree(row: &Row<'_>) -> bool {
    let replies = || row.iter().flatten().map(|trial| &trial.reply);
    replies()
        .zip(replies().skip(1))
        .any(|(ours, theirs)| !ours.is_like(theirs))
}

/// A row for each test. Those with a failure come first.
fn rows<'a>(report: &Report<'a>) -> Vec<Row<'a>> {
    let mut by_test: BTreeMap<(&str, &str), Row<'a>> = BTreeMap::new();
    for (column, run) in report.runs.iter().enumerate() {
        for trial in &run.trials {
            let row = by_test
                .entry((&trial.case.id, &trial.kernel))
                .or_insert_with(|| vec![None; report.runs.len()]);
            row[column] = Some(trial);
        }
    }
    let mut rows: Vec<Row<'a>> = by_test.into_values().collect();
    rows.sort_by_key(|row| !fails(row));
    rows
}

fn trial_data(
    trial: &Trial<'_>,
    outputs: Vec<Value>,
    explanation: Option<usize>,
    shared: &mut Shared,
) -> Value {
    let mut rules = Vec::new();
    for rule in trial.distinct_rules() {
        rules.push(shared.add(json!({
            "place": rule.place.to_string(),
            "allows": rule.allows.to_string(),
            "reason": rule.reason,
        })));
    }
    json!({
        "status": trial.verdict.status,
        "mismatches": trial.verdict.mismatches(),
        "account": trial.verdict.note.clone().unwrap_or_else(|| trial.headline()),
        "precision": trial.precision,
        "rules": rules,
        "explanation": explanation.filter(|_| trial.verdict.mismatches() > 0),
        "outputs": Value::from_iter(outputs.into_iter().map(|output| shared.add(output))),
    })
}

fn data(report: &Report<'_>) -> Value {
    let mut shared = Shared::default();
    let mut explained: HashMap<[&String; 3], usize> = HashMap::new();
    for found in report.explanations() {
        let mut lines = vec![found.summary()];
        lines.extend(found.details());
        let key = [&found.profile, &found.kernel, &found.op];
        explained.insert(key, shared.add(lines.into()));
    }

    let mut tests = Vec::new();
    for row in rows(report) {
        let Some(first) = row.iter().flatten().next() else {
            continue;
        };
        let cell = |trial: &Option<&Trial<'_>>| {
            let trial = (*trial)?;
            let explanation = explained
                .get(&[&trial.profile.name, &trial.kernel, &trial.case.op])
                .copied();
            let data = trial_data(trial, details::outputs(trial), explanation, &mut shared);
            Some(shared.add(data))
        };
        let cells: Vec<Option<usize>> = row.iter().map(cell).collect();
        let case = first.case;
        tests.push(json!({
            "id": case.id,
            "op": case.op,
            "kernel": first.kernel,
            "source": shared.add(json!({ "place": case.place.to_string(), "about": case.about })),
            "disagree": profiles_disagree(&row),
            "trials": cells,
        }));
    }
    let profiles = report.runs.iter().map(|run| {
        let totals = Status::ALL.map(|status| run.with_status(status));
        json!({
            "name": run.profile.name,
            "label": run.profile.label(),
            "environment": run.environment,
            "totals": totals,
        })
    });
    let statuses = Status::ALL.map(|status| json!({ "name": status, "passes": status.passes() }));
    json!({
        "verdict": report.verdict(),
        "is_clean": report.is_clean(),
        "gaps": report.gaps(),
        "statuses": statuses,
        "profiles": Value::from_iter(profiles),
        "tests": tests,
        "shared": shared.values,
    })
}

fn make_visible(value: &mut Value) {
    match value {
        Value::String(text) => *text = visible(text),
        Value::Array(items) => items.iter_mut().for_each(make_visible),
        Value::Object(entries) => entries.values_mut().for_each(make_visible),
        _ => {}
    }
}

pub fn render(report: &Report<'_>, pages: &[Page]) -> String {
    let mut data = data(report);
    make_visible(&mut data);
    format!(
        include_str!("index.html"),
        verdict = report.verdict(),
        style = concat!(
            include_str!("styles/theme.css"),
            include_str!("styles/content.css"),
            include_str!("styles/trials.css")
        ),
        pages = String::from_iter(pages.iter().map(Page::section)),
        // Only a `<` can end a script element.
        data = data.to_string().replace('<', "\\u003c"),
        script = include_str!("scripts/main.js"),
    )
}
