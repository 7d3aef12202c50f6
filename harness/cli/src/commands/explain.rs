use driftcheck::internals::error::{Result, count};
use serde_json::{Map, Value, json};

use super::{Context, FilterArgs, Outcome, RecordArgs};
use crate::analysis::explain::{Effort, Explanation, explain};
use crate::terminal::{self, BOLD, DIM, GREEN, YELLOW, paint};
use crate::{json, records};

/// Name the behaviours that reproduce each kernel's outputs
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  driftcheck explain\n  driftcheck explain quantize --profile armv7"
)]
pub struct Args {
    #[command(flatten)]
    filters: FilterArgs,
    #[command(flatten)]
    records: RecordArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let suite = context.suite()?;
    let runs = records::narrow(args.records.read(&suite)?, &args.filters.filter(&suite))?;
    let _spinner = terminal::progress("trying sets of behaviours".to_string(), None);
    let explanations = explain(&runs, Effort::Full);

    let mut lines = describe(&explanations);
    lines.extend(
        explanations
            .is_empty()
            .then(|| "no recorded output differs from its golden".to_string()),
    );
    let trials = runs.iter().flat_map(|run| &run.trials);
    let others = trials
        .filter(|trial| !trial.verdict.status.passes() && trial.verdict.mismatches() == 0)
        .count();
    lines.extend((others > 0).then(|| {
        format!(
            "{} failed with no differing output to explain",
            count(others, "trial")
        )
    }));
    lines.extend(records::partial_notice(&runs));
    Ok(Outcome {
        lines,
        json: json!({ "explanations": to_json(&explanations) }),
        passed: true,
    })
}

/// Profiles on which a kernel does the same share one account.
pub fn describe(explanations: &[Explanation]) -> Vec<String> {
    let mut accounts: Vec<(&Explanation, Vec<String>, Vec<&str>)> = Vec::new();
    for explanation in explanations {
        let style = if explanation.causes.is_empty() || explanation.is_doubtful() {
            YELLOW
        } else {
            GREEN
        };
        let mut body = vec![format!(
            "{} of {} outputs differ from the golden",
            explanation.mismatches, explanation.outputs
        )];
        body.push(paint(style, explanation.summary()));
        body.extend(explanation.details());
        body.extend(explanation.rule().iter().flat_map(|rule| {
            let lead = "if that is intended, the rule is:".to_string();
            std::iter::once(lead).chain(
                rule.lines()
                    .map(|line| paint(DIM, format_args!("  {line}"))),
            )
        }));
        let is_same = |first: &Explanation| {
            (&first.kernel, &first.op) == (&explanation.kernel, &explanation.op)
        };
        match accounts
            .iter_mut()
            .find(|(first, known, _)| is_same(first) && *known == body)
        {
            Some((.., profiles)) => profiles.push(&explanation.profile),
            None => accounts.push((explanation, body, vec![&explanation.profile])),
        }
    }
    let account = |(first, body, profiles): (&Explanation, Vec<String>, Vec<&str>)| {
        let heading = format!(
            "{} by {} on {}",
            first.op,
            first.kernel,
            profiles.join(", ")
        );
        format!("{}\n  {}\n", paint(BOLD, heading), body.join("\n  "))
    };
    accounts.into_iter().map(account).collect()
}

pub fn to_json(explanations: &[Explanation]) -> Value {
    let one = |it: &Explanation| {
        let partial = it.partial.iter().flat_map(|partial| {
            partial
                .models
                .iter()
                .map(move |&model| (json::model(model), &partial.cases))
        });
        let (partial, partial_cases): (Vec<_>, Vec<_>) = partial.unzip();
        let histogram: Map<_, _> = it
            .spread
            .histogram
            .iter()
            .map(|(bucket, count)| (bucket.to_string(), json!(count)))
            .collect();
        json!({
            "profile": it.profile,
            "kernel": it.kernel,
            "op": it.op,
            "trials": it.trials,
            "outputs": it.outputs,
            "mismatches": it.mismatches,
            "causes": Value::from_iter(it.causes.iter().copied().map(json::model)),
            "doubtful": it.is_doubtful(),
        "rule": it.rule(),
            "partial": partial,
            "partial_cases": partial_cases,
            "unexplained": it.unexplained,
            "histogram": histogram,
            "regions": it.spread.regions,
        })
    };
    explanations.iter().map(one).collect()
}
