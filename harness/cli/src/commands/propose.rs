//! `driftcheck propose`.

use driftcheck::internals::error::Result;
use driftcheck::internals::shell::Invocation;
use driftcheck_core::wording::count;
use driftcheck_engine::analysis::groups::groups;
use driftcheck_engine::json::propose::ProposeJson;
use driftcheck_engine::propose::{Proposal, Proposing, write_proposals};
use serde_json::json;

use super::context::{Context, Outcome};
use super::shared_args::{FilterArgs, LaunchArgs, ProfileArgs};
use crate::report::proposal;
use crate::terminal::{RED, paint};

/// Run the trials, and propose the tightest rules that make the failed ones pass
#[derive(clap::Args)]
#[command(after_help = "Examples:
  driftcheck propose
  driftcheck propose --kernel mine --op exp --op dot --profile armv7
  driftcheck propose --write

A rule names the cause where one is confirmed, and otherwise sets a limit. A bug, a crash or a large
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
    /// Put the rules in each profile's file, in the place of those that they outdate
    #[arg(long)]
    write: bool,
    #[command(flatten)]
    launch: LaunchArgs,
}

impl Args {
    /// This command again, to write what it has proposed.
    fn writing_command(&self) -> Invocation {
        let command = self.filters.repeat_in(Invocation::new("propose"));
        let command = command
            .options("--kernel", &self.kernels)
            .options("--op", &self.ops);
        let command = self.profiles.repeat_in(command);
        command
            .flags(&self.launch.get().to_args())
            .flags(&["--write"])
    }
}

pub fn run(args: &Args, context: &Context) -> Result<Outcome> {
    let chosen = args.filters.load_whole(&context.folder()?)?;
    let suite = &chosen.suite;
    let proposing = Proposing {
        chosen: &chosen,
        kernels: &args.kernels,
        ops: &args.ops,
        launch: args.launch.get(),
    };
    let runs = proposing.run_trials(
        &args
            .profiles
            .to_run(suite, args.launch.get(), context)?
            .list,
    )?;
    let groups = groups(&runs);
    let mut proposals = Vec::new();
    for group in &groups {
        proposals.push(proposing.propose_for(group)?);
    }
    let mut written = Vec::new();
    if args.write {
        written = write_proposals(&suite.root, &proposals, proposal::table)?;
    }

    let missing_ops: Vec<&String> = runs.iter().flat_map(|run| &run.missing_ops).collect();
    let mut lines = proposal::lines(&proposals);
    for cause in &missing_ops {
        lines.push(paint(RED, format!("FAIL {cause}")));
    }
    lines.extend(closing_lines(args, &proposals, &written));
    let passed =
        missing_ops.is_empty() && proposals.iter().all(|proposal| proposal.unfixed.is_empty());
    let json = json!(ProposeJson {
        written,
        missing_ops,
        ..proposal::to_json(&proposals)
    });
    Ok(Outcome {
        lines,
        json,
        passed,
    })
}

fn closing_lines(args: &Args, proposals: &[Proposal<'_>], written: &[&str]) -> Vec<String> {
    let fixed: usize = proposals.iter().map(Proposal::fixed).sum();
    let unfixed: usize = proposals
        .iter()
        .map(|proposal| proposal.unfixed.len())
        .sum();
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
        let run = run.flags(&args.launch.get().to_args());
        lines.extend(written.iter().map(|file| format!("wrote {file}")));
        lines.push(format!("to bring the records up to date: {run}"));
    } else {
        let command = args.writing_command();
        lines.push(format!("nothing was written; to accept them: {command}"));
    }
    lines
}
