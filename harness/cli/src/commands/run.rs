use std::collections::BTreeMap;

use driftcheck::internals::error::{Error, Result, all, count};
use driftcheck::internals::kernel::Kernels;
use driftcheck::internals::suite::{Case, Filter, Profile, Suite, in_parallel};
use driftcheck::internals::table;
use driftcheck::internals::trial::{self, Precisions, Rerun, Status, Trial};
use serde_json::{Value, json};

use super::{Context, Outcome, ProfileArgs};
use crate::analysis::explain::{Effort, explain};
use crate::drivers::Launch;
use crate::records::{self, Run};
use crate::terminal::{self, BOLD, RED, paint, style_of};

/// Past this, failures get one line each.
const FAILURES_IN_FULL: usize = 20;

/// Run the trials, write their records, and print the matrix
#[derive(clap::Args)]
#[command(after_help = "Examples:
  driftcheck run
  driftcheck run reduce_mean --profile armv7
  driftcheck run 'quantize::*::simd' --cross")]
pub struct Args {
    /// Part of a test's name (case id, `::`, kernel), or a glob for all of it
    filter: Option<String>,
    #[command(flatten)]
    profiles: ProfileArgs,
    #[command(flatten)]
    launch: Launch,
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    // The process ends next, and freeing thousands of cases would take a tenth of its time.
    let (suite, filter) = (
        std::mem::ManuallyDrop::new(context.suite()?),
        Filter::new(args.filter.as_deref()),
    );
    let profiles = args.profiles.chosen(&suite)?;
    // First, so that whatever goes wrong below, no earlier result passes for this run's.
    records::forget(&records::folder(&suite), &profiles, &filter)?;
    in_parallel(&suite.cases, |case| {
        !filter.takes_case(&case.id) || case.golden().is_ok()
    });

    let runs = all(profiles
        .iter()
        .map(|profile| run_profile(&suite, profile, &filter, &args.launch)))?;
    if runs
        .iter()
        .all(|run| run.trials.is_empty() && run.missing_ops.is_empty())
    {
        let cause = filter
            .text()
            .map_or("every case is skipped".to_string(), |text| {
                format!("the filter `{text}` matches no trial")
            });
        return Err(Error::new(format!("{cause}, so nothing was checked")));
    }

    let trials = || runs.iter().flat_map(|run| &run.trials);
    let failures: Vec<&Trial<'_>> = trials()
        .filter(|trial| !trial.verdict.status.passes())
        .collect();
    let missing_ops: Vec<&String> = runs.iter().flat_map(|run| &run.missing_ops).collect();
    let mut lines = describe_failures(
        &failures,
        &[context.root_args(), args.launch.to_args()].concat(),
    );
    let explanations = explain(&runs, Effort::Failures);
    lines.extend(super::explain::describe(&explanations));
    lines.extend(matrix(&runs));
    lines.extend(
        missing_ops
            .iter()
            .map(|cause| paint(RED, format_args!("FAIL {cause}"))),
    );
    lines.push(totals(trials()));
    lines.extend(runs.iter().filter_map(declined_by_all));

    let environments = runs
        .iter()
        .map(|run| json!({ "name": run.profile.name, "environment": run.environment }));
    let json = context.json.then(|| {
        json!({
            "trials": Value::from_iter(trials().map(to_json)),
            "profiles": Value::from_iter(environments),
            "missing_ops": missing_ops,
            "explanations": super::explain::to_json(&explanations),
        })
    });
    Ok(Outcome {
        lines,
        json: json.unwrap_or_default(),
        passed: failures.is_empty() && missing_ops.is_empty(),
    })
}

fn run_profile<'a>(
    suite: &'a Suite,
    profile: &'a Profile,
    filter: &Filter,
    launch: &Launch,
) -> Result<Run<'a>> {
    let built = launch.build(&suite.root, profile)?;
    let mut session = built.start()?;
    let offers = session.offers().clone();
    let missing_ops = trial::missing_ops(profile, &offers);

    // An op that a kernel has dropped is that kernel's failure, not a mistake in the suite.
    let is_required = |case: &Case| {
        profile
            .required
            .iter()
            .any(|(kernel, op)| *op == case.op && case.is_for(kernel))
    };
    let is_unchecked = |case: &&Case| {
        offers.for_case(case).next().is_none() && !profile.skips(case) && !is_required(case)
    };
    let unchecked = suite
        .cases
        .iter()
        .filter(|case| filter.takes_case(&case.id))
        .filter(is_unchecked);
    all(unchecked.map(|case| Err::<(), _>(trial::no_kernel(profile, case))))?;

    let mut pairs: Vec<(&'a Case, String)> = Vec::new();
    for case in &suite.cases {
        let kernels = offers
            .for_case(case)
            .filter(|kernel| filter.takes_trial(&case.id, kernel));
        pairs.extend(kernels.map(|kernel| (case, kernel.to_string())));
    }
    let (progress, precisions) = (
        terminal::progress(profile.label(), Some(pairs.len() as u64)),
        Precisions::default(),
    );
    let trials = progress
        .wrap_iter(pairs.iter())
        .map(|(case, kernel)| Trial::run(profile, case, kernel, &mut session, &precisions));
    let trials = trials.collect();

    let run = Run {
        profile,
        environment: built.environment(&session),
        trials,
        missing_ops,
        not_run: 0,
    };
    records::write(&records::folder(suite), &run, &offers, filter)?;
    Ok(run)
}

fn describe_failures(failures: &[&Trial<'_>], rerun_args: &[String]) -> Vec<String> {
    let mut lines = Vec::new();
    for trial in failures.iter().take(FAILURES_IN_FULL) {
        let text = trial.describe(Rerun::Command(rerun_args));
        let (heading, body) = text.split_once('\n').unwrap_or((&text, ""));
        lines.push(format!("{}\n{body}\n", paint(RED.bold(), heading)));
    }
    for trial in failures.iter().skip(FAILURES_IN_FULL) {
        lines.push(format!(
            "{} {} on {}: {}",
            paint(RED, "FAIL"),
            trial.name(),
            trial.profile.name,
            trial.headline()
        ));
    }
    lines
}

/// A row for each op and kernel, with the worst status that each profile had there.
fn matrix(runs: &[Run<'_>]) -> Vec<String> {
    let mut statuses: BTreeMap<(&str, &str), Vec<Vec<Status>>> = BTreeMap::new();
    for (column, run) in runs.iter().enumerate() {
        for trial in &run.trials {
            let row = statuses
                .entry((&trial.case.op, &trial.kernel))
                .or_insert_with(|| vec![Vec::new(); runs.len()]);
            row[column].push(trial.verdict.status);
        }
    }
    let cell = |statuses: &Vec<Status>| {
        let ran = statuses
            .iter()
            .filter(|&&status| status != Status::Unsupported);
        let Some(&worst) = ran.clone().max().or(statuses.first()) else {
            return paint(terminal::DIM, "-");
        };
        let (times, ran) = (
            statuses.iter().filter(|&&status| status == worst).count(),
            ran.count(),
        );
        paint(
            style_of(worst),
            format!(
                "{} {times}{}",
                worst.name(),
                if times < ran {
                    format!("/{ran}")
                } else {
                    String::new()
                }
            ),
        )
    };
    let heading = ["op", "kernel"]
        .into_iter()
        .chain(runs.iter().map(|run| run.profile.name.as_str()))
        .map(|name| paint(BOLD, name));
    let rows = statuses.iter().map(|(&(op, kernel), row)| {
        [op, kernel]
            .map(String::from)
            .into_iter()
            .chain(row.iter().map(cell))
            .collect()
    });
    table::lines(
        &std::iter::once(heading.collect())
            .chain(rows)
            .collect::<Vec<_>>(),
    )
}

/// Rules may let every kernel decline a case, but that must not go unseen.
fn declined_by_all(run: &Run<'_>) -> Option<String> {
    let by_case = run.trials.chunk_by(|a, b| a.case.id == b.case.id);
    let declined = by_case
        .filter(|trials| {
            trials
                .iter()
                .all(|trial| trial.verdict.status == Status::Unsupported)
        })
        .count();
    (declined > 0).then(|| {
        format!(
            "not checked on {}: {} that every kernel declined",
            run.profile.name,
            count(declined, "case")
        )
    })
}

fn totals<'a>(trials: impl Iterator<Item = &'a Trial<'a>> + Clone) -> String {
    let with = |status| {
        trials
            .clone()
            .filter(|trial| trial.verdict.status == status)
            .count()
    };
    let present = Status::ALL.into_iter().filter(|&status| with(status) > 0);
    let parts: Vec<String> = present
        .map(|status| {
            paint(
                style_of(status),
                format_args!("{} {}", with(status), status.name()),
            )
        })
        .collect();
    format!(
        "\n{}: {}",
        count(trials.clone().count(), "trial"),
        parts.join(", ")
    )
}

fn to_json(trial: &Trial<'_>) -> Value {
    let verdict = &trial.verdict;
    json!({
        "profile": trial.profile.name,
        "case": trial.case.id,
        "op": trial.case.op,
        "kernel": trial.kernel,
        "status": verdict.status,
        "mismatches": verdict.mismatches(),
        "max_error": crate::json::float(verdict.max_error()),
        "rule": trial.rules.iter().flatten().next().map(|rule| rule.place.to_string()),
        "precision": trial.precision,
        "message": verdict.note,
    })
}
