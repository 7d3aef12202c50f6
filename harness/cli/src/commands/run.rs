//! `driftcheck run`.

use std::mem::ManuallyDrop;

use driftcheck::internals::error::{Error, Result, all};
use driftcheck::internals::mistakes::refuse;
use driftcheck::internals::suite::in_parallel;
use driftcheck::internals::trial::{Roster, Trial, unknown_kernels};
use serde_json::{Value, json};

use super::context::{Context, Outcome};
use super::shared_args::{FilterArgs, ProfileArgs};
use crate::analysis::explain::explain_failures;
use crate::analysis::failure::failures;
use crate::chosen_cases::ChosenCases;
use crate::drivers::Launch;
use crate::records::{Recorder, Run};
use crate::report::console::Console;
use crate::report::explanations;
use crate::running::run_profile;
use crate::terminal;

/// Run the trials, write their records, and tell the cause of each failure
#[derive(clap::Args)]
#[command(after_help = "Examples:
  driftcheck run
  driftcheck run reduce_mean fake_quant --profile armv7
  driftcheck run --exact quantize::ties::simd
  driftcheck run 'quantize::*::simd' --cross")]
pub struct Args {
    #[command(flatten)]
    filters: FilterArgs,
    #[command(flatten)]
    profiles: ProfileArgs,
    #[command(flatten)]
    launch: Launch,
    /// List every failed trial as well as each cause, and every row of the matrix
    #[arg(long)]
    full: bool,
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    // The process ends next, and freeing thousands of cases and trials would take a tenth of its
    // time.
    let chosen = ManuallyDrop::new(args.filters.load(&context.folder()?)?);
    let console = Console {
        flags: args.launch.to_args(),
        in_full: args.full,
    };
    let mut runs = ManuallyDrop::new(Vec::new());
    let ran = run_profiles(args, context, &console, &chosen, &mut runs)
        .and_then(|()| refuse_unchecked(args, &chosen, &runs));

    let explanations = explain_failures(&runs, &chosen.filter);
    let mut lines = Vec::new();
    if !context.json {
        lines = console.causes(&failures(&runs, &explanations));
    }
    if let Err(error) = ran {
        // A profile that cannot run must not hide what the others found.
        if !lines.is_empty() {
            terminal::print(&lines.join("\n"))?;
        }
        return Err(error);
    }
    lines.extend(console.summary(&runs));
    for run in runs.iter() {
        let cases = chosen.scope(&run.offers)?.cases;
        lines.extend(run.roster().skip_notice(cases, &chosen.filter));
    }
    let mut json = Value::Null;
    if context.json {
        json = to_json(&runs);
        json["explanations"] = explanations::to_json(&explanations);
    }
    Ok(Outcome {
        lines,
        json,
        passed: runs.iter().all(Run::passes),
    })
}

/// Runs and records each chosen profile, and tells of the first failure as soon as its profile
/// ends. Those that could be run are added to `runs`, even if others could not.
fn run_profiles<'a>(
    args: &Args,
    context: &Context,
    console: &Console,
    chosen: &'a ChosenCases,
    runs: &mut Vec<Run<'a>>,
) -> Result<()> {
    let ChosenCases { suite, filter, .. } = chosen;
    let profiles = args.profiles.chosen(suite)?;
    // This comes first, so that whatever goes wrong below, no earlier result passes for this run's.
    let recorder = Recorder::begin(suite, &profiles, filter)?;
    // Trials run one at a time, so their goldens are checked beforehand, on every core.
    in_parallel(&suite.cases, |case| {
        filter.takes_case(&case.id) && case.golden().is_ok()
    });

    let mut has_told = false;
    all(profiles.into_iter().map(|profile| {
        let run = run_profile(chosen, profile, &args.launch)?;
        let may_tell = !context.json && (args.full || !has_told);
        if may_tell && let Some(news) = console.first_news(&run) {
            terminal::print(&news)?;
            has_told = true;
        }
        let recorded = recorder.write(&run);
        runs.push(run);
        recorded
    }))?;
    Ok(())
}

/// Refuses a filter, a profile or a case's kernel that came to nothing.
fn refuse_unchecked(args: &Args, chosen: &ChosenCases, runs: &[Run<'_>]) -> Result<()> {
    let ChosenCases { suite, filter, .. } = chosen;
    let rosters: Vec<Roster<'_>> = runs.iter().map(Run::roster).collect();
    if runs.len() == suite.profiles.len() {
        unknown_kernels(suite.cases.iter(), &rosters)?;
    }
    // A required op that has gone explains a filter that matches nothing, and is reported as the
    // failure that it is.
    if !filter.takes_all() && runs.iter().all(|run| run.missing_ops.is_empty()) {
        let mut tests = Vec::new();
        for roster in &rosters {
            let trials = roster.trials(chosen.scope(roster.offers)?.cases);
            tests.extend(trials.into_iter().map(|(case, kernel)| (&*case.id, kernel)));
        }
        filter.require_trials(&tests, "trial")?;
    }
    // A filter may be for a kernel that only some profiles have, unless the profiles were named
    // too.
    let cause = if filter.takes_all() {
        "every case is skipped"
    } else if args.profiles.are_named() {
        "the filters match no trial"
    } else {
        return Ok(());
    };
    let idle = runs.iter().filter(|run| run.is_empty());
    refuse(idle.map(|run| {
        let name = &run.profile.name;
        Error::new(format!("{cause} on {name}, so nothing was checked there"))
    }))
}

fn to_json(runs: &[Run<'_>]) -> Value {
    let trials = runs.iter().flat_map(|run| &run.trials);
    let profile =
        |run: &Run<'_>| json!({ "name": run.profile.name, "environment": run.environment });
    json!({
        "trials": Value::from_iter(trials.map(trial_to_json)),
        "profiles": Value::from_iter(runs.iter().map(profile)),
        "missing_ops": Vec::from_iter(runs.iter().flat_map(|run| &run.missing_ops)),
        "driver_faults": Vec::from_iter(runs.iter().flat_map(|run| &run.driver_faults)),
    })
}

fn trial_to_json(trial: &Trial<'_>) -> Value {
    let verdict = &trial.verdict;
    let first_rule = trial.rules.iter().flatten().next();
    json!({
        "profile": trial.profile.name,
        "case": trial.case.id,
        "op": trial.case.op,
        "kernel": trial.kernel,
        "status": verdict.status,
        "mismatches": verdict.mismatches(),
        "max_error": crate::json::float(verdict.max_error()),
        "rule": first_rule.map(|rule| rule.place.to_string()),
        "precision": trial.precision,
        "message": verdict.note,
    })
}
