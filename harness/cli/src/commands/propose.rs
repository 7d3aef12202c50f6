//! `driftcheck propose`.

use std::collections::{BTreeSet, HashSet};

use driftcheck::internals::error::{Error, Result, all};
use driftcheck::internals::mistakes::refuse;
use driftcheck::internals::shell::Invocation;
use driftcheck::internals::suite::{Case, Profile, Suite};
use driftcheck_core::wording::{count, unknown};
use itertools::Itertools;
use serde_json::json;

use super::context::{Context, Outcome};
use super::probe::cases_for_probing;
use super::shared_args::{FilterArgs, ProfileArgs};
use crate::analysis::groups::{Group, groups};
use crate::chosen_cases::ChosenCases;
use crate::drivers::Launch;
use crate::probe::probe_kernel;
use crate::propose::{Proposal, Task, append_rules, propose, shares_its_file};
use crate::records::Run;
use crate::report::proposal;
use crate::running::run_some;
use crate::terminal::{self, RED, paint};

/// Run the trials, and propose the tightest rules that make the failed ones pass
#[derive(clap::Args)]
#[command(after_help = "Examples:
  driftcheck propose
  driftcheck propose --kernel mine --op exp --op dot --profile armv7
  driftcheck propose --write

A rule names the cause where one is found, and otherwise sets a limit. A bug, a crash or a large
error gets no rule, and the exit status is then 1.")]
pub struct Args {
    #[command(flatten)]
    filters: FilterArgs,
    /// Only this kernel; may be repeated
    #[arg(long = "kernel", value_name = "KERNEL")]
    kernels: Vec<String>,
    /// Only this op; may be repeated
    #[arg(long = "op", value_name = "OP")]
    ops: Vec<String>,
    #[command(flatten)]
    profiles: ProfileArgs,
    /// Add the rules to the end of each profile's file
    #[arg(long)]
    write: bool,
    #[command(flatten)]
    launch: Launch,
}

impl Args {
    fn takes(&self, kernel: &str, op: &str) -> bool {
        let lists = |names: &[String], name| names.is_empty() || names.iter().any(|it| it == name);
        lists(&self.kernels, kernel) && lists(&self.ops, op)
    }

    /// This command again, to write what it has proposed.
    fn writing_command(&self) -> Invocation {
        let command = self.filters.repeat_in(Invocation::new("propose"));
        let command = command
            .options("--kernel", &self.kernels)
            .options("--op", &self.ops);
        let command = self.profiles.repeat_in(command);
        command.flags(&self.launch.to_args()).flags(&["--write"])
    }
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let chosen = args.filters.load_whole(&context.folder()?)?;
    let suite = &chosen.suite;
    let profiles = args.profiles.chosen(suite)?;
    let runs = all(profiles.iter().map(|it| run_trials(args, &chosen, it)))?;
    refuse_idle_names(args, &chosen, &runs)?;
    // A driver that misbehaves casts doubt on all its answers.
    let driver_faults = runs.iter().flat_map(|run| &run.driver_faults);
    refuse(driver_faults.map(Error::new))?;

    let groups = groups(&runs);
    let mut proposals = Vec::new();
    for group in &groups {
        proposals.push(propose_for(args, &chosen, group)?);
    }
    let written = if args.write {
        write(suite, &proposals)?
    } else {
        Vec::new()
    };

    let missing_ops: Vec<&String> = runs.iter().flat_map(|run| &run.missing_ops).collect();
    let mut lines = proposal::lines(&proposals);
    for cause in &missing_ops {
        lines.push(paint(RED, format!("FAIL {cause}")));
    }
    lines.extend(closing_lines(args, &proposals, &written));
    let mut json = proposal::to_json(&proposals);
    json["written"] = json!(written);
    json["missing_ops"] = json!(missing_ops);
    Ok(Outcome {
        lines,
        json,
        passed: missing_ops.is_empty() && proposals.iter().all(|it| it.unfixed.is_empty()),
    })
}

/// Runs the chosen trials, and every other that the same kernels have for the same ops.
fn run_trials<'a>(args: &Args, chosen: &'a ChosenCases, profile: &'a Profile) -> Result<Run<'a>> {
    run_some(chosen, profile, &args.launch, |planned| {
        let pair = |case: &Case, kernel: &str| (kernel.to_string(), case.op.clone());
        let mut wanted = HashSet::new();
        for &(case, kernel) in planned.iter() {
            if args.takes(kernel, &case.op) && chosen.filter.takes_trial(&case.id, kernel) {
                wanted.insert(pair(case, kernel));
            }
        }
        planned.retain(|(case, kernel)| wanted.contains(&pair(case, kernel)));
    })
}

/// Refuses a kernel, an op or a filter that chose no trial.
fn refuse_idle_names(args: &Args, chosen: &ChosenCases, runs: &[Run<'_>]) -> Result<()> {
    let offered: BTreeSet<(&str, &str)> = runs.iter().flat_map(|it| it.offers.pairs()).collect();
    let kernels: BTreeSet<&str> = offered.iter().map(|&(kernel, _)| kernel).collect();
    let ops: BTreeSet<&str> = offered.iter().map(|&(_, op)| op).collect();
    let mut errors = Vec::new();
    for (kind, asked, known) in [("kernel", &args.kernels, kernels), ("op", &args.ops, ops)] {
        for name in asked.iter().filter(|name| !known.contains(name.as_str())) {
            errors.push(Error::new(unknown(kind, name, known.iter().copied())));
        }
    }
    refuse(errors)?;

    let tests: Vec<(&str, &str)> = runs.iter().flat_map(Run::tests).collect();
    chosen.filter.require_trials(&tests, "trial")?;
    if tests.is_empty() {
        return Err(Error::new("no trial was chosen, so nothing was checked"));
    }
    Ok(())
}

fn propose_for<'a>(
    args: &Args,
    chosen: &'a ChosenCases,
    group: &'a Group<'a>,
) -> Result<Proposal<'a>> {
    let (suite, profile) = (&chosen.suite, group.run.profile);
    let Group { kernel, op, .. } = group;
    let task = Task {
        group,
        filter: &chosen.filter,
        names_profile: profile.is_extended || shares_its_file(suite, profile),
    };
    let _spinner = terminal::progress(format!("trying rules for {op} on {}", profile.name), None);
    propose(&task, &|| {
        let session = args.launch.build(&suite.root, profile)?.start()?;
        let built_in = cases_for_probing(op)?;
        Ok(probe_kernel(suite, profile, session, kernel, op, &built_in)?.parts)
    })
}

/// Returns the files that have changed.
fn write<'a>(suite: &Suite, proposals: &[Proposal<'a>]) -> Result<Vec<&'a str>> {
    let mut rules = Vec::new();
    for proposal in proposals {
        for rule in &proposal.rules {
            rules.push((proposal.profile, proposal.table(rule)));
        }
    }
    append_rules(&suite.root, &rules)?;
    let changed = proposals.iter().filter(|it| !it.rules.is_empty());
    let files = changed.map(|it| it.profile.place.file.as_str());
    Ok(files.unique().collect())
}

fn closing_lines(args: &Args, proposals: &[Proposal<'_>], written: &[&str]) -> Vec<String> {
    let rules = proposals.iter().flat_map(|it| &it.rules);
    let fixed: usize = rules.map(|rule| rule.fixes.len()).sum();
    let unfixed: usize = proposals.iter().map(|it| it.unfixed.len()).sum();
    let failed = count(fixed + unfixed, "failed trial");
    if fixed + unfixed == 0 {
        return vec!["no trial fails, so no rule is needed".to_string()];
    }
    if fixed == 0 {
        return vec![format!("no rule is proposed for the {failed}")];
    }
    let mut lines = vec![format!("these rules fix {fixed} of {failed}")];
    if args.write {
        let run = args.profiles.repeat_in(Invocation::new("run"));
        let run = run.flags(&args.launch.to_args());
        lines.extend(written.iter().map(|file| format!("wrote {file}")));
        lines.push(format!("to bring the records up to date: {run}"));
    } else {
        let command = args.writing_command();
        lines.push(format!("nothing was written; to accept them: {command}"));
    }
    lines
}
